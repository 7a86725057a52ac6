//! Evaluates the instructions that do not branch.

use super::state::*;
use super::{Evaluator, Flow, throw};
use crate::ClassId;
use crate::class::{Constant, Instruction, Relation, ThreeWay};
use std::mem;
use std::ops::Range;
use updraft_ir::{BinaryOp, CompareOp, Type, UnaryOp, Value};

impl Evaluator<'_> {
    pub fn instructions(&mut self, positions: Range<usize>) -> Flow {
        self.spend(positions.len())?;
        let frame = self.frame();
        let (class, method, structure) = (frame.class, frame.method.clone(), frame.structure.clone());
        let code = method.code.as_ref().expect("only methods with code have frames");
        for position in positions {
            self.frame().position = position;
            self.check_not_null(&code.instructions[position])?;
            self.instruction(class, &code.instructions[position], structure.dead_after[position])?;
        }
        Ok(())
    }

    /// `is_last_use` says that the variable that the instruction names is dead afterwards.
    fn instruction(&mut self, owner: ClassId, instruction: &Instruction, is_last_use: bool) -> Flow {
        match *instruction {
            Instruction::Nop => {}
            Instruction::Null => self.push(Referent::Null),
            Instruction::Constant(ref constant) => self.load_constant(owner, constant)?,
            Instruction::Load { slot, width } => {
                let local = &mut self.state.slots.locals[usize::from(slot)];
                let kept = if is_last_use { mem::take(local) } else { local.clone() };
                let val = self.load_variable(kept);
                self.state.slots.stack.push(val);
                self.state.slots.stack.extend((1..width).map(|_| Val::Dead));
            }
            Instruction::Store { slot, width } => {
                let start = self.top(width.into())?;
                let val = self.state.slots.stack.drain(start..).next().filter(|_| !is_last_use).unwrap_or_default();
                self.state.slots.locals[usize::from(slot)] = self.store_variable(slot, val)?;
            }
            Instruction::Increment(slot, amount) => {
                let old = self.scalar(&self.state.slots.locals[usize::from(slot)], Type::I32)?;
                let new = self.function.values.binary_imm(BinaryOp::Add, old, amount.into());
                self.state.slots.locals[usize::from(slot)] = new.into();
            }
            Instruction::Pop(count) => drop(self.pop_slots(count.into())?),
            Instruction::Duplicate { count, under } => {
                let (copied, below) = (self.top(count.into())?, self.top((count + under).into())?);
                self.state.slots.stack.extend_from_within(copied..);
                self.state.slots.stack[below..].rotate_right(count.into());
            }
            Instruction::Swap => self.swap()?,
            Instruction::Binary(BinaryOp::Rem, ty) if ty.is_float() => self.float_remainder(ty)?,
            Instruction::Binary(op, ty) => self.binary(op, ty)?,
            Instruction::Negate(ty) => self.unary(UnaryOp::Neg, ty)?,
            Instruction::Convert(from, to) => {
                let operand = self.pop_scalar(from)?;
                let converted = self.function.values.convert(to, operand);
                self.push(converted);
            }
            Instruction::Narrow(to) => {
                let operand = self.pop_int()?;
                let narrowed = self.function.values.as_stored(to.element(), operand);
                self.push(narrowed);
            }
            Instruction::Compare(three_way) => self.three_way(three_way)?,
            Instruction::Monitor => {
                let lock = self.pop_non_null()?;
                self.synchronize(&lock.into())?;
            }
            Instruction::Obsolete => {
                return self.refuse("it uses subroutines, which Java 7 abolished", "Compile it for Java 8 or later.");
            }
            _ => self.object_instruction(owner, instruction)?,
        }
        Ok(())
    }

    fn object_instruction(&mut self, owner: ClassId, instruction: &Instruction) -> Flow {
        match instruction {
            Instruction::New(name) => self.new_object(owner, name),
            Instruction::NewArray(name, dimensions) => self.new_arrays(owner, name, (*dimensions).into()),
            Instruction::ArrayLength => {
                let array = self.pop_non_null()?;
                self.length(&array).map(|length| self.push(length))
            }
            &Instruction::ArrayLoad(primitive) => self.array_load(primitive, &throw::ARRAY_INDEX),
            &Instruction::ArrayStore(primitive) => self.array_store(primitive, &throw::ARRAY_INDEX),
            Instruction::GetField(member) => self.get_field(owner, member),
            Instruction::PutField(member) => self.put_field(owner, member),
            Instruction::GetStatic(member) => self.get_static(owner, member),
            Instruction::PutStatic(member) => self.refuse(
                format!("it assigns the static field `{}`, which a device cannot reach", member.name),
                "Store the value in an array or an object that is an argument of the task.",
            ),
            Instruction::Invoke(invocation, member) => self.invoke(owner, *invocation, member),
            Instruction::InvokeDynamic(site) => self.invoke_dynamic(owner, site),
            Instruction::CheckCast(name) => {
                let reference = self.pop_ref()?;
                self.cast_to(reference, owner, name).map(|cast| self.push(cast))
            }
            Instruction::InstanceOf(name) => {
                let (reference, class) = (self.pop_ref()?, self.find_class(owner, name)?);
                self.instance_of(&reference, class).map(|holds| self.push_truth(holds))
            }
            _ => unreachable!("the structure holds the branches"),
        }
    }

    /// Casts as the JVM does, which loads no class for null.
    pub fn cast_to(&mut self, reference: Ref, owner: ClassId, name: &str) -> Flow<Ref> {
        if reference.only() == Some(Referent::Null) || name == "java/lang/Object" {
            return Ok(reference);
        }
        let class = self.find_class(owner, name)?;
        self.cast(reference, class)
    }

    /// A lock on an object that only this thread knows does nothing.
    pub fn synchronize(&self, lock: &Val) -> Flow {
        if matches!(lock, Val::Ref(_)) && lock.referents().all(Referent::is_own) {
            return Ok(());
        }
        self.refuse("it synchronizes, and a device has no locks", "Use @Reduce or an atomic operation.")
    }

    pub fn duplicate_top(&mut self) -> Flow {
        let top = self.top(1)?;
        self.state.slots.stack.extend_from_within(top..);
        Ok(())
    }

    pub fn swap(&mut self) -> Flow {
        let start = self.top(2)?;
        self.state.slots.stack.swap(start, start + 1);
        Ok(())
    }

    /// Pushes a `Bool` as Java's `boolean`.
    pub fn push_truth(&mut self, holds: Value) {
        let number = self.function.values.convert(Type::I32, holds);
        self.push(number);
    }

    fn load_constant(&mut self, owner: ClassId, constant: &Constant) -> Flow {
        let val: Val = match constant {
            &Constant::Scalar(scalar) => self.function.values.constant(scalar).into(),
            Constant::Text(text) => self.literal(text).into(),
            Constant::Class(name) => Referent::Class(self.find_class(owner, name)?).into(),
            Constant::MethodType(_) | Constant::Handle(..) | Constant::Enum(..) | Constant::Computed => {
                let advice = "Compute the value on the host, and pass it as an argument.";
                return self.refuse("it uses a method handle or a dynamic constant", advice);
            }
        };
        self.push(val);
        Ok(())
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type) -> Flow {
        let operand = self.pop_scalar(ty)?;
        let result = self.function.values.unary(op, operand);
        self.push(result);
        Ok(())
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Type) -> Flow {
        let right = self.pop_scalar(if op.is_shift() { Type::I32 } else { ty })?;
        let left = self.pop_scalar(ty)?;
        if ty.is_int() && matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::UDiv | BinaryOp::URem) {
            let ok = self.function.values.compare_imm(CompareOp::Ne, right, 0);
            self.check(ok, &throw::DIVISION, &[])?;
        }
        let result = self.function.values.binary(op, left, right);
        self.push(result);
        Ok(())
    }

    fn three_way(&mut self, ThreeWay { ty, unordered }: ThreeWay) -> Flow {
        let (right, left) = (self.pop_scalar(ty)?, self.pop_scalar(ty)?);
        let (relation, sign) = if unordered > 0 { (Relation::Lt, -1) } else { (Relation::Gt, 1) };
        let (ordered, equal) = (self.relate(left, relation, right), self.relate(left, Relation::Eq, right));
        let [if_ordered, if_equal, otherwise] = [sign, 0, -sign].map(|n| self.int(n));
        let rest = self.function.values.select(equal, if_equal, otherwise);
        let result = self.function.values.select(ordered, if_ordered, rest);
        self.push(result);
        Ok(())
    }
}
