//! Atomic operations on array elements, and on `AtomicInteger` and `AtomicLong`.
//!
//! What the task itself created is private, and plain reads and writes serve for it. If the trips of a parallel loop
//! share such a counter, the optimiser sees the dependence and runs them in order.

use super::super::arrays::{ELEMENTS, Storage};
use super::super::classes::Field;
use super::super::state::*;
use super::super::{Evaluator, Flow, throw};
use super::Call;
use crate::ClassId;
use crate::class::{Member, Primitive, Relation};
use std::rc::Rc;
use updraft_ir::{AtomicOp, BinaryOp, Buffer, Effect, Space, Type, Value};

/// The operations in the order of their numbers in `Intrinsics`.
const OPERATIONS: [AtomicOp; 7] = [
    AtomicOp::Combine(BinaryOp::Add),
    AtomicOp::Combine(BinaryOp::Min),
    AtomicOp::Combine(BinaryOp::Max),
    AtomicOp::Combine(BinaryOp::And),
    AtomicOp::Combine(BinaryOp::Or),
    AtomicOp::Combine(BinaryOp::Xor),
    AtomicOp::Exchange,
];

impl Evaluator<'_> {
    pub(super) fn array_atomic(&mut self, call: &Call<'_>) -> Flow {
        let Some(ty) = Primitive::of(call.signature.result).map(Primitive::ty) else {
            return self.malformed("an atomic operation has no result");
        };
        let compares = call.name.starts_with("compare");
        let operands = self.pop_operands(ty, compares)?;
        let target = self.state.slots.stack[self.top(2)?].referents().find(|&it| it != Referent::Null);
        let is_off_heap = target.map(|it| self.class_name_of(it)).transpose()?.is_some_and(|it| &*it == ELEMENTS);
        let (array, index) = self.pop_element(if is_off_heap { &throw::INDEX } else { &throw::ARRAY_INDEX })?;
        let op = if compares { AtomicOp::CompareExchange } else { OPERATIONS[self.pop_selector("operation", 7)?] };
        if ty.is_float() && matches!(op, AtomicOp::Combine(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) {
            return self.refuse("it applies a bitwise atomic operation to a floating-point number", "Use integers.");
        }
        let old = self.map_cases(&array, |this, referent, guard| {
            if this.primitive_of(referent)?.map(Primitive::element) != Some(updraft_ir::Element::of(ty)) {
                return this.refuse("an atomic operation does not match its array's type", "Use the matching one.");
            }
            if let Storage::Memory(buffer, offset) = this.storage(referent)?
                && this.function.buffers[buffer].space != Space::Private
            {
                let index = this.function.values.add(offset, index);
                return Ok(this.atomic(op, buffer, index, &operands, guard).into());
            }
            let old = this.read_from(referent, index, guard)?;
            let new = this.updated(op, this.scalar(&old, ty)?, &operands);
            this.write_to(referent, index, &new.into(), guard).map(|()| old)
        })?;
        self.push(old);
        Ok(())
    }

    fn pop_operands(&mut self, ty: Type, compares: bool) -> Flow<Vec<Value>> {
        let last = self.pop_scalar(ty)?;
        Ok(if compares { vec![self.pop_scalar(ty)?, last] } else { vec![last] })
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        buffer: Buffer,
        index: Value,
        operands: &[Value],
        guard: Option<Value>,
    ) -> Value {
        let old = self.function.values.var_like(operands[0]);
        self.emit_if(guard, Effect::Atomic(op, buffer), &[&[index], operands].concat(), Some(old));
        old
    }

    fn updated(&mut self, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
        match op {
            AtomicOp::Combine(op) => self.function.values.binary(op, old, operands[0]),
            AtomicOp::Exchange => operands[0],
            AtomicOp::CompareExchange => {
                let is_expected = self.relate(old, Relation::Eq, operands[0]);
                self.function.values.select(is_expected, operands[1], old)
            }
        }
    }

    /// The `value` of an `AtomicInteger` or an `AtomicLong`.
    fn atomic_field(&mut self, ty: Type) -> Flow<Rc<Field>> {
        let (class, descriptor) = match ty {
            Type::I64 => ("java/util/concurrent/atomic/AtomicLong", "J"),
            _ => ("java/util/concurrent/atomic/AtomicInteger", "I"),
        };
        let owner = self.library_class(class)?;
        self.resolve_field(owner, &Member::new(class, "value", descriptor))
    }

    /// Pops an atomic number, updates it and gives its old value.
    fn update_number(&mut self, op: AtomicOp, operands: &[Value]) -> Flow<Value> {
        let ty = self.function.values.ty(operands[0]);
        let (number, field) = (self.pop_non_null()?, self.atomic_field(ty)?);
        if self.instances(&number, field.reference.class)?.len() < number.cases.len() {
            return self.unsafe_unsupported();
        }
        let old = self.map_cases(&number, |this, referent, guard| {
            if !matches!(referent, Referent::Virtual(_)) {
                let (buffer, index) = this.written_cell(referent, &field)?;
                return Ok(this.atomic(op, buffer, index, operands, guard).into());
            }
            let old = this.read_field(&referent.into(), &field)?;
            let new = this.updated(op, this.scalar(&old, ty)?, operands);
            this.write_field(referent, &field, &new.into(), guard).map(|()| old)
        })?;
        self.scalar(&old, ty)
    }

    /// A volatile read must see other threads' updates, which a plain load need not. The rest goes through `Unsafe`.
    pub(super) fn atomic_number(&mut self, class: ClassId, call: &Call<'_>) -> Flow<bool> {
        let ty = if self.class_name(class).ends_with("Long") { Type::I64 } else { Type::I32 };
        let field = self.atomic_field(ty)?;
        match call.name {
            "get" if self.memory.hints.written_fields.contains(&field.name) => {
                let zero = self.function.values.number(ty, 0);
                self.update_number(AtomicOp::Combine(BinaryOp::Add), &[zero]).map(|value| self.push(value))?;
            }
            "set" => {
                let operands = self.pop_operands(ty, false)?;
                self.update_number(AtomicOp::Exchange, &operands)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The calls of `Unsafe` that the JDK's atomic numbers make.
    pub(super) fn unsafe_access(&mut self, call: &Call<'_>) -> Flow<bool> {
        let ty = match call.signature.parameters[..] {
            ["Ljava/lang/Object;", "J", ..] if call.name.contains("Int") => Type::I32,
            ["Ljava/lang/Object;", "J", ..] if call.name.contains("Long") => Type::I64,
            _ => return self.unsafe_unsupported(),
        };
        let (op, operands) = match call.signature.parameters.len() {
            2 => (AtomicOp::Combine(BinaryOp::Add), vec![self.function.values.number(ty, 0)]),
            3 if call.name.starts_with("getAndAdd") => {
                (AtomicOp::Combine(BinaryOp::Add), self.pop_operands(ty, false)?)
            }
            3 if !call.name.contains("Bitwise") => (AtomicOp::Exchange, self.pop_operands(ty, false)?),
            4 if call.name.contains("ompareAnd") => (AtomicOp::CompareExchange, self.pop_operands(ty, true)?),
            _ => return self.unsafe_unsupported(),
        };
        self.pop_scalar(Type::I64)?;
        let old = self.update_number(op, &operands)?;
        self.pop_ref()?;
        match call.signature.result {
            "V" => {}
            "Z" => {
                let succeeded = self.relate(old, Relation::Eq, operands[0]);
                self.push_truth(succeeded);
            }
            _ => self.push(old),
        }
        Ok(true)
    }

    fn unsafe_unsupported<T>(&self) -> Flow<T> {
        self.refuse("it calls a part of the JDK that works on raw memory", "Write the operation as a plain loop.")
    }
}
