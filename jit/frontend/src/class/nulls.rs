//! Words the message of a `NullPointerException` as the JVM does (JEP 358), from the bytecode alone.

use super::{Code, Constant, Instruction, Invocation, Member, Method, Primitive, Signature, Test};
use super::{class_of_descriptor, dotted, slots};
use cafebabe::MethodAccessFlags;
use updraft_ir::{Scalar, Type};

/// How many steps of the way to a null are named.
const DETAIL: u32 = 5;

/// For each slot of the operand stack, the instruction that pushed it, unless paths disagree.
pub(super) type Sources = Vec<Option<usize>>;

impl Instruction {
    /// How many slots lie above the reference that must not be null, if there is one.
    pub fn dereferences(&self) -> Option<usize> {
        match self {
            Instruction::ArrayLength | Instruction::GetField(_) | Instruction::Throw | Instruction::Monitor => Some(0),
            Instruction::ArrayLoad(_) => Some(1),
            &Instruction::ArrayStore(element) => Some(1 + element_slots(element)),
            Instruction::PutField(field) => Some(slots(&field.descriptor)),
            Instruction::Invoke(Invocation::Special | Invocation::Virtual, method) => {
                Some(Signature::of(&method.descriptor).parameter_slots())
            }
            _ => None,
        }
    }

    /// The slots that it pops, and the new ones that it pushes.
    fn stack_effect(&self) -> (usize, usize) {
        use Instruction::*;
        let call = |descriptor, receivers| {
            let signature = Signature::of(descriptor);
            (signature.parameter_slots() + receivers, slots(signature.result))
        };
        match self {
            Nop | Increment(..) | Goto(_) | CheckCast(_) | Duplicate { .. } | Swap | Obsolete => (0, 0),
            Constant(super::Constant::Scalar(number)) => (0, width(number.ty())),
            Null | Constant(_) | New(_) => (0, 1),
            &Load { width, .. } => (0, width.into()),
            &(Store { width, .. } | Pop(width) | Return(width)) => (width.into(), 0),
            &Binary(op, ty) => (width(ty) + if op.is_shift() { 1 } else { width(ty) }, width(ty)),
            &Negate(ty) => (width(ty), width(ty)),
            &Convert(from, to) => (width(from), width(to)),
            Narrow(_) | ArrayLength | InstanceOf(_) => (1, 1),
            Compare(comparison) => (2 * width(comparison.ty), 1),
            Branch(Test::Numbers(..) | Test::Same(_), _) => (2, 0),
            Branch(..) | Switch(..) | Throw | Monitor => (1, 0),
            &NewArray(_, dimensions) => (dimensions.into(), 1),
            &ArrayLoad(element) => (2, element_slots(element)),
            &ArrayStore(element) => (2 + element_slots(element), 0),
            GetField(field) => (1, slots(&field.descriptor)),
            PutField(field) => (1 + slots(&field.descriptor), 0),
            GetStatic(field) => (0, slots(&field.descriptor)),
            PutStatic(field) => (slots(&field.descriptor), 0),
            Invoke(invocation, method) => call(&method.descriptor, (*invocation != Invocation::Static).into()),
            InvokeDynamic(site) => call(&site.descriptor, 0),
        }
    }
}

fn width(ty: Type) -> usize {
    ty.bits() as usize / 32
}

fn element_slots(element: Option<Primitive>) -> usize {
    element.map_or(1, |primitive| width(primitive.ty()))
}

/// The sources before each instruction that a forward pass reaches. Compilers leave no operand across a back edge.
fn trace(code: &Code) -> Vec<Option<Sources>> {
    let mut before = vec![None; code.instructions.len() + 1];
    before[0] = Some(Sources::new());
    code.handlers.iter().for_each(|handler| before[handler.start] = Some(vec![None]));
    for (position, instruction) in code.instructions.iter().enumerate() {
        let mut stack = before[position].get_or_insert_default().clone();
        let (top, (popped, pushed)) = (stack.len(), instruction.stack_effect());
        stack.truncate(top.saturating_sub(popped));
        stack.extend(std::iter::repeat_n(Some(position), pushed));
        let mut successors = vec![position + 1];
        match *instruction {
            Instruction::Duplicate { count, under } if usize::from(count + under) <= top => {
                stack.extend_from_within(top - usize::from(count)..);
                stack[top - usize::from(count + under)..].rotate_right(count.into());
            }
            Instruction::Swap if top >= 2 => stack.swap(top - 2, top - 1),
            Instruction::Branch(_, target) => successors.push(target),
            Instruction::Goto(target) => successors = vec![target],
            Instruction::Switch(ref cases, default) => {
                successors = cases.iter().map(|it| it.1).chain([default]).collect()
            }
            Instruction::Return(_) | Instruction::Throw => successors.clear(),
            _ => {}
        }
        for successor in successors.into_iter().filter(|&successor| successor > position) {
            let known = before[successor].get_or_insert_with(|| stack.clone());
            known.iter_mut().zip(&stack).for_each(|(known, &other)| *known = known.filter(|_| *known == other));
        }
    }
    before
}

impl Method {
    /// What the JVM says if the instruction at `position` meets null.
    pub fn null_message(&self, position: usize) -> Option<String> {
        let code = self.code.as_ref()?;
        let instruction = &code.instructions[position];
        let array = |element: Option<Primitive>| match element {
            Some(Primitive::Byte) => "byte/boolean",
            _ => element.map_or("object", Primitive::keyword),
        };
        let action = match instruction {
            &Instruction::ArrayLoad(element) => format!("load from {} array", array(element)),
            &Instruction::ArrayStore(element) => format!("store to {} array", array(element)),
            Instruction::ArrayLength => "read the array length".to_owned(),
            Instruction::GetField(field) => format!("read field \"{}\"", field.name),
            Instruction::PutField(field) => format!("assign field \"{}\"", field.name),
            Instruction::Invoke(_, method) => format!("invoke \"{}\"", method_name(method)),
            Instruction::Throw => "throw exception".to_owned(),
            Instruction::Monitor => "enter synchronized block".to_owned(),
            _ => return None,
        };
        let origins = Origins { method: self, code, before: code.sources.get_or_init(|| trace(code)) };
        let above = instruction.dereferences()?;
        let is_call =
            origins.source(position, above).is_some_and(|it| matches!(code.instructions[it], Instruction::Invoke(..)));
        let subject = if is_call { "the return value of " } else { "" };
        let reason =
            origins.expression(position, above, DETAIL).map(|it| format!(" because {subject}\"{it}\" is null"));
        Some(format!("Cannot {action}{}", reason.unwrap_or_default()))
    }
}

struct Origins<'m> {
    method: &'m Method,
    code: &'m Code,
    before: &'m [Option<Sources>],
}

impl Origins<'_> {
    fn source(&self, user: usize, above: usize) -> Option<usize> {
        *self.before[user].as_ref()?.iter().rev().nth(above)?
    }

    /// The Java for an operand of the instruction at `user`.
    fn expression(&self, user: usize, above: usize, detail: u32) -> Option<String> {
        let (source, less) = (self.source(user, above)?, detail.checked_sub(1)?);
        Some(match &self.code.instructions[source] {
            &Instruction::Load { slot, .. } => self.variable(slot, source),
            Instruction::Null => "null".to_owned(),
            &Instruction::Constant(Constant::Scalar(Scalar::I32(number))) => i16::try_from(number).ok()?.to_string(),
            Instruction::ArrayLoad(None | Some(Primitive::Int)) => {
                let part = |above, detail| self.expression(source, above, detail).unwrap_or_else(|| "...".to_owned());
                format!("{}[{}]", part(1, less), part(0, less))
            }
            Instruction::GetStatic(field) => format!("{}.{}", class_name(&field.class), field.name),
            Instruction::GetField(field) => match self.expression(source, 0, less) {
                Some(holder) => format!("{holder}.{}", field.name),
                None => field.name.to_string(),
            },
            Instruction::Invoke(_, method) => method_name(method),
            _ => return None,
        })
    }

    /// The name of the variable that the instruction at `position` loads.
    fn variable(&self, slot: u16, position: usize) -> String {
        let mut variables = self.code.variables.iter();
        if let Some((_, name)) = variables.find(|(it, _)| it.slot == slot && it.scope.contains(&position)) {
            return name.to_string();
        }
        let stores = |it: &Instruction| matches!(*it, Instruction::Store { slot: stored, .. } if stored == slot);
        let is_unchanged = slot < 64 && !self.code.instructions[..position].iter().any(stores);
        let mut next = usize::from(!self.method.is(MethodAccessFlags::STATIC));
        if is_unchanged && usize::from(slot) < next {
            return "this".to_owned();
        }
        let parameter = Signature::of(&self.method.descriptor).parameters.iter().position(|parameter| {
            next += slots(parameter);
            usize::from(slot) < next
        });
        match parameter.filter(|_| is_unchanged) {
            Some(before) => format!("<parameter{}>", before + 1),
            None => format!("<local{slot}>"),
        }
    }
}

fn class_name(class: &str) -> String {
    let is_familiar = matches!(class, "java/lang/Object" | "java/lang/String");
    dotted(class.strip_prefix("java/lang/").filter(|_| is_familiar).unwrap_or(class))
}

fn method_name(method: &Member) -> String {
    let parameters: Vec<_> = Signature::of(&method.descriptor).parameters.into_iter().map(parameter_type).collect();
    format!("{}.{}({})", class_name(&method.class), method.name, parameters.join(", "))
}

fn parameter_type(descriptor: &str) -> String {
    if let Some(element) = descriptor.strip_prefix('[') {
        return parameter_type(element) + "[]";
    }
    let class = class_of_descriptor(descriptor);
    // The JVM also shortens names that only start like these.
    let short = class.strip_prefix("java/lang/").filter(|it| it.starts_with("Object") || it.starts_with("String"));
    Primitive::of(descriptor).map_or_else(|| dotted(short.unwrap_or(class)), |primitive| primitive.keyword().to_owned())
}
