//! Questions about references, and choices among values. None of this forks the state.

use super::state::*;
use super::stored::has_equals;
use super::text::Template;
use super::{Evaluator, Flow, Stop, throw};
use crate::class::{Instruction, Name, Primitive, array_of, dotted};
use crate::{ClassId, limits};
use smallvec::SmallVec;
use updraft_ir::{CompareOp, Type, Value};

impl Evaluator<'_> {
    /// The condition under which a case of `reference` holds, unless it always does.
    pub fn guard(&mut self, reference: &Ref, number: i32) -> Option<Value> {
        reference.tag.map(|tag| self.function.values.compare_imm(CompareOp::Eq, tag, number.into()))
    }

    /// Whether `reference` points to something that passes `test`.
    pub fn points_to(&mut self, reference: &Ref, mut test: impl FnMut(Referent) -> bool) -> Value {
        let (passing, failing): (Vec<_>, Vec<_>) = reference.cases.iter().partition(|case| test(case.1));
        let inverted = passing.len() > failing.len();
        let mut any = self.function.values.constant(false);
        for &(number, _) in if inverted { failing } else { passing } {
            let holds = self.guard(reference, number).expect("a minority is one of several cases");
            any = self.function.values.or(any, holds);
        }
        if inverted { self.function.values.not(any) } else { any }
    }

    /// What `f` gives for the case that holds. It is also told the case's guard.
    pub fn map_cases(
        &mut self,
        reference: &Ref,
        mut f: impl FnMut(&mut Self, Referent, Option<Value>) -> Flow<Val>,
    ) -> Flow<Val> {
        let Some(tag) = reference.tag else { return f(self, reference.cases[0].1, None) };
        let mut options = Vec::with_capacity(reference.cases.len());
        for &(number, referent) in &reference.cases {
            let guard = self.guard(reference, number);
            options.push((number, f(self, referent, guard)?));
        }
        self.pick(tag, &options)
    }

    /// Runs `f` for each case, which it must confine to the case's guard.
    pub fn for_cases(
        &mut self,
        reference: &Ref,
        mut f: impl FnMut(&mut Self, Referent, Option<Value>) -> Flow,
    ) -> Flow {
        self.map_cases(reference, |this, referent, guard| f(this, referent, guard).map(|()| Val::Dead)).map(drop)
    }

    /// [`Self::map_cases`] for a number or a truth value.
    pub fn map_cases_to(
        &mut self,
        ty: Type,
        reference: &Ref,
        mut f: impl FnMut(&mut Self, Referent) -> Flow<Value>,
    ) -> Flow<Value> {
        let result = self.map_cases(reference, |this, referent, _| f(this, referent).map(Val::from))?;
        self.scalar(&result, ty)
    }

    /// `new` where the guard holds or there is none, and otherwise `old`.
    pub fn choose(&mut self, guard: Option<Value>, new: Val, old: Val) -> Flow<Val> {
        let Some(guard) = guard else { return Ok(new) };
        let selector = self.function.values.convert(Type::I32, guard);
        self.pick(selector, &[(1, new), (0, old)])
    }

    /// The option whose number `selector` is. There must be one.
    pub fn pick(&mut self, selector: Value, options: &[(i32, Val)]) -> Flow<Val> {
        self.spend(options.len())?;
        let (_, first) = &options[0];
        if let Some(known) = self.function.values.as_int(selector) {
            return Ok(options.iter().find(|option| i64::from(option.0) == known).map_or(first, |it| &it.1).clone());
        }
        match first {
            _ if options.iter().all(|option| option.1 == *first) => Ok(first.clone()),
            &Val::Scalar(value) => {
                let ty = self.function.values.ty(value);
                let options = options.iter().map(|(number, val)| Ok((*number, self.scalar(val, ty)?)));
                let options = options.collect::<Flow<Vec<_>>>()?;
                Ok(self.pick_value(selector, &options).into())
            }
            _ => {
                let options = options.iter().map(|(number, val)| Ok((*number, self.reference(val.clone())?)));
                let options = options.collect::<Flow<Vec<_>>>()?;
                self.pick_reference(selector, &options).map(Val::from)
            }
        }
    }

    pub fn pick_value(&mut self, selector: Value, options: &[(i32, Value)]) -> Value {
        self.select_chain(selector, options, true)
    }

    fn select_chain(&mut self, selector: Value, options: &[(i32, Value)], is_exhaustive: bool) -> Value {
        let values = &mut self.function.values;
        let ((_, last), others) = options.split_last().expect("there is an option");
        let is_own_number = |&(number, value): &(i32, Value)| values.as_const(value) == Some(number.into());
        if is_exhaustive && !others.is_empty() && options.iter().all(is_own_number) {
            return selector;
        }
        others.iter().rfold(*last, |rest, &(number, value)| {
            let holds = values.compare_imm(CompareOp::Eq, selector, number.into());
            values.select(holds, value, rest)
        })
    }

    fn pick_reference(&mut self, selector: Value, options: &[(i32, Ref)]) -> Flow<Ref> {
        let mut cases: SmallVec<[(i32, Referent); 1]> = SmallVec::new();
        let (mut tags, mut indices) = (Vec::with_capacity(options.len()), Vec::new());
        for (option, reference) in options {
            self.spend(reference.cases.len() * (1 + cases.len() / 32))?;
            let mut renumbered = Vec::with_capacity(reference.cases.len());
            for &(number, referent) in &reference.cases {
                let known = cases.iter().position(|case| case.1.is_like(referent));
                let position = known.unwrap_or_else(|| {
                    // With the option's own number the selector can often serve as the tag.
                    let wanted = if reference.tag.is_none() { *option } else { number };
                    cases.push((free_number(cases.iter().map(|case| case.0), wanted), referent));
                    cases.len() - 1
                });
                indices.extend(referent.index().map(|index| (position, (*option, index))));
                renumbered.push((number, self.int(cases[position].0)));
            }
            tags.push((*option, self.pick_value(reference.tag.unwrap_or(selector), &renumbered)));
        }
        for (position, (_, referent)) in cases.iter_mut().enumerate() {
            if let Some(index) = referent.index_mut() {
                let own: Vec<_> = indices.iter().filter(|it| it.0 == position).map(|it| it.1).collect();
                // The selector itself may serve as the index only if it never has another value.
                *index = self.select_chain(selector, &own, own.len() == options.len());
            }
        }
        let tag = self.pick_value(selector, &tags);
        self.make_reference(tag, cases)
    }

    pub fn make_reference(&self, tag: Value, cases: SmallVec<[(i32, Referent); 1]>) -> Flow<Ref> {
        match cases[..] {
            [(_, referent)] => Ok(referent.into()),
            _ if cases.len() <= limits::ALTERNATIVES => Ok(Ref { tag: Some(tag), cases }),
            _ => self.refuse(
                format!("a variable may refer to any of more than {} objects", limits::ALTERNATIVES),
                "Keep the data in primitive arrays, or in one array of records, and refer to it by index.",
            ),
        }
    }

    /// Checks the reference on the stack that the current instruction goes through, if there is one.
    pub fn check_not_null(&mut self, instruction: &Instruction) -> Flow {
        let Some(above) = instruction.dereferences() else { return Ok(()) };
        let slot = self.top(above + 1)?;
        if self.state.slots.stack[slot].referents().any(|referent| referent == Referent::Null) {
            let (reference, frame) = (self.reference(self.state.slots.stack[slot].clone())?, self.frame());
            let message = frame.method.null_message(frame.position);
            self.state.slots.stack[slot] = self.without_null(reference, message.as_deref())?.into();
        }
        Ok(())
    }

    /// `reference` after a null check that no instruction makes, and that so has no message.
    pub fn non_null(&mut self, reference: Ref) -> Flow<Ref> {
        self.without_null(reference, None)
    }

    fn without_null(&mut self, reference: Ref, message: Option<&str>) -> Flow<Ref> {
        let ok = self.points_to(&reference, |referent| referent != Referent::Null);
        self.raise_unless(ok, throw::NULL, message.map(Template::of))?;
        Ok(reference.narrowed(|referent| referent != Referent::Null).expect("a check that always fails leaves"))
    }

    pub fn pop_non_null(&mut self) -> Flow<Ref> {
        let reference = self.pop_ref()?;
        self.non_null(reference)
    }

    /// The class of something that is not null. A lambda of the task's own counts as its interface.
    pub fn class_of(&mut self, referent: Referent) -> Flow<ClassId> {
        let name = match referent {
            Referent::Virtual(id) => match self.object(id).shape {
                Shape::Instance(class) | Shape::Array(class, _) => return Ok(class),
                Shape::Lambda(lambda) => return Ok(self.lambdas[lambda].interfaces[0]),
                Shape::Boxed(primitive) => primitive.box_class(),
                Shape::Text(_) | Shape::Substring => "java/lang/String",
                Shape::Builder => "java/lang/StringBuilder",
            },
            Referent::Array(id) | Referent::Row(id, _) | Referent::Prefix(id, _) => {
                return Ok(self.allocations[id].class);
            }
            Referent::Matrix(id, _) => {
                let rows = self.allocations[id].class;
                return self.find_class(rows, &array_of(&self.class_name(rows)));
            }
            Referent::Block(id, depth, _) => return self.class_in_block(id, depth),
            Referent::InArena(id, _) => return Ok(self.memory.hints.arenas.class(id)),
            Referent::Host(path) => return Ok(self.imports[path].class),
            Referent::Member(_, class, _) => return Ok(class),
            Referent::Text(_) => "java/lang/String",
            Referent::Class(_) => "java/lang/Class",
            Referent::Null | Referent::Trace(_) => return self.malformed("an object is expected"),
        };
        self.library_class(name)
    }

    pub fn class_name_of(&mut self, referent: Referent) -> Flow<Name> {
        self.class_of(referent).map(|class| self.class_name(class))
    }

    pub fn is_instance(&mut self, referent: Referent, class: ClassId) -> Flow<bool> {
        let classes = match referent {
            Referent::Null => return Ok(false),
            Referent::Virtual(id) if let Shape::Lambda(lambda) = self.object(id).shape => {
                self.lambdas[lambda].interfaces.clone()
            }
            _ => return self.class_of(referent).and_then(|own| self.is_subtype(own, class)),
        };
        classes.into_iter().try_fold(false, |any, own| Ok(any || self.is_subtype(own, class)?))
    }

    /// The cases of `reference` that are instances of `class`.
    pub fn instances(&mut self, reference: &Ref, class: ClassId) -> Flow<SmallVec<[Referent; 2]>> {
        let mut instances = SmallVec::new();
        for &(_, referent) in &reference.cases {
            if self.is_instance(referent, class)? {
                instances.push(referent);
            }
        }
        Ok(instances)
    }

    pub fn instance_of(&mut self, reference: &Ref, class: ClassId) -> Flow<Value> {
        let instances = self.instances(reference, class)?;
        Ok(self.points_to(reference, |referent| instances.contains(&referent)))
    }

    /// `reference` after the JVM's cast to `class`.
    pub fn cast(&mut self, reference: Ref, class: ClassId) -> Flow<Ref> {
        self.cast_saying(reference, class, |this, classes @ [actual, wanted]| {
            let [actual_name, wanted_name] = classes.map(|class| dotted(&this.class_name(class)));
            let homes = this.ask(|host| Ok([host.home(actual)?, host.home(wanted)?]))?;
            let places = match homes {
                [first, second] if first == second => format!("{actual_name} and {wanted_name} are in {first}"),
                [first, second] => format!("{actual_name} is in {first}; {wanted_name} is in {second}"),
            };
            Ok(format!("class {actual_name} cannot be cast to class {wanted_name} ({places})"))
        })
    }

    /// `reference` after a cast to `class`. `message` is given the class that fails it, and then `class`.
    pub fn cast_saying(
        &mut self,
        mut reference: Ref,
        class: ClassId,
        message: impl Fn(&mut Self, [ClassId; 2]) -> Flow<String>,
    ) -> Flow<Ref> {
        for (_, referent) in reference.cases.clone() {
            if referent != Referent::Null && !self.is_instance(referent, class)? {
                let message = self.class_of(referent).and_then(|actual| message(self, [actual, class]))?;
                let ok = self.points_to(&reference, |other| other != referent);
                self.check_with_text(ok, "java/lang/ClassCastException", &message)?;
                reference = reference.narrowed(|other| other != referent).expect("a check that always fails leaves");
            }
        }
        Ok(reference)
    }

    /// Java's `==`.
    pub fn same(&mut self, a: &Ref, b: &Ref) -> Flow<Value> {
        self.map_cases_to(Type::Bool, a, |this, a| this.map_cases_to(Type::Bool, b, |this, b| this.same_referent(a, b)))
    }

    fn same_referent(&mut self, a: Referent, b: Referent) -> Flow<Value> {
        let is_null = a == Referent::Null || b == Referent::Null;
        if (a == b && !self.may_be_computed(a)) || is_null || self.class_of(a)? != self.class_of(b)? {
            return Ok(self.function.values.constant(a == b));
        }
        if let (Referent::InArena(_, first), Referent::InArena(_, second)) = (a, b) {
            let values = &mut self.function.values;
            return Ok(if a.is_like(b) {
                values.compare(CompareOp::Eq, first, second)
            } else {
                values.constant(false)
            });
        }
        [a, b].into_iter().try_for_each(|it| self.require_unmoved(it))?;
        // The JDK's collections only try identity to save a call of `equals`.
        let is_shortcut = self.frames.last().is_some_and(|frame| {
            ["java.util.Hash", "java.util.LinkedHash", "java.util.Objects"]
                .iter()
                .any(|start| frame.method.class.starts_with(start))
        });
        let class = self.class_of(a)?;
        if self.is_by_value(class) {
            let has_equals = has_equals(&*self.class_file(class)?);
            return if is_shortcut && has_equals {
                Ok(self.function.values.constant(false))
            } else {
                self.identity_lost(class)
            };
        }
        let class = self.class_name(class);
        if is_shortcut && (&*class == "java/lang/String" || Primitive::in_box(&class).is_some()) {
            return Ok(self.function.values.constant(false));
        }
        match (a, b) {
            (Referent::Row(a, first), Referent::Row(b, second))
            | (Referent::Block(a, _, first), Referent::Block(b, _, second))
                if a == b =>
            {
                return Ok(self.function.values.compare(CompareOp::Eq, first, second));
            }
            (Referent::Prefix(a, _), Referent::Prefix(b, _)) | (Referent::Matrix(a, _), Referent::Matrix(b, _)) => {
                return Ok(self.function.values.constant(a == b));
            }
            (Referent::Host(a), Referent::Host(b)) => self.assume_distinct(a, b),
            (Referent::Member(..), Referent::Member(..) | Referent::Host(_)) => return self.same_member(a, b),
            (Referent::Host(_), Referent::Member(..)) => return self.same_member(b, a),
            (Referent::Virtual(a), Referent::Virtual(b)) if self.object(a).is_copied && self.object(b).is_copied => {
                return self.need_identity(a);
            }
            (Referent::Text(_), Referent::Text(_)) | (Referent::Class(_), Referent::Class(_)) if a != b => {}
            _ if matches!(&*class, "java/lang/String" | "java/lang/Class") => {
                let cause = format!("it compares two {} objects with ==", crate::class::simple_name(&class));
                return self.refuse(cause, "Use equals or instanceof.");
            }
            _ if let Some(primitive) = Primitive::in_box(&class) => return self.same_box(primitive, a, b),
            _ => {}
        }
        Ok(self.function.values.constant(false))
    }

    /// Boxes from different calls of `valueOf` are the same if their value is one that the JDK caches.
    fn same_box(&mut self, primitive: Primitive, a: Referent, b: Referent) -> Flow<Value> {
        let is_constructed =
            |it| matches!(it, Referent::Virtual(id) if matches!(self.object(id).shape, Shape::Instance(_)));
        if primitive.ty().is_float() || is_constructed(a) || is_constructed(b) {
            return Ok(self.function.values.constant(false));
        }
        let (a, b) = (self.unbox(a.into(), primitive)?, self.unbox(b.into(), primitive)?);
        let values = &mut self.function.values;
        let shifted = values.binary_imm(updraft_ir::BinaryOp::Add, a, 128);
        let (cached, equal) = (values.compare_imm(CompareOp::ULt, shifted, 256), values.compare(CompareOp::Eq, a, b));
        Ok(values.and(cached, equal))
    }

    /// Reacts to a copied object's being changed or compared.
    pub fn need_identity<T>(&mut self, object: VirtualId) -> Flow<T> {
        if !std::mem::replace(&mut self.memory.hints.keep_identities, true) {
            return Err(Stop::Restart);
        }
        self.move_to_arenas(None, [Referent::Virtual(object)])?;
        self.refuse(
            "an object that has been through a recursive call is changed or compared with ==",
            "Create a new object instead, or use a loop.",
        )
    }
}

/// `wanted`, or if that is taken another number.
pub fn free_number(taken: impl Iterator<Item = i32>, wanted: i32) -> i32 {
    let (is_taken, largest) = taken.fold((false, 0), |(any, largest), n| (any || n == wanted, n.max(largest)));
    if is_taken { largest + 1 } else { wanted }
}
