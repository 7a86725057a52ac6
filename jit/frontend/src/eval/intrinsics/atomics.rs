//! Atomic operations on elements and fields.
//!
//! Only the author's own are atomic in the IR, which leaves their order open. Plain reads and writes serve for what the
//! task itself created, and for the state that the JDK hides in objects such as a `Random`. If the trips of a parallel
//! loop share such a number, the optimiser sees the dependence.

use super::super::arrays::{ELEMENTS, Storage};
use super::super::classes::{Field, is_jdk};
use super::super::state::*;
use super::super::{Evaluator, Flow, throw};
use super::Call;
use crate::class::{Member, Primitive, Relation};
use crate::{ClassId, Origin, Step};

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
            this.update_element(op, referent, index, &operands, guard)
        })?;
        self.push(old);
        Ok(())
    }

    /// Updates an element where the guard holds, and gives its old value.
    pub(super) fn update_element(
        &mut self,
        op: AtomicOp,
        array: Referent,
        index: Value,
        operands: &[Value],
        guard: Option<Value>,
    ) -> Flow<Val> {
        self.note_changed(array)?;
        if let Referent::Host(path) = array {
            self.is_stale |=
                self.memory.hints.updated.insert(self.imports[path].object) && self.imports.polled.contains(&path);
        }
        if let Storage::Memory(buffer, offset) = self.storage(array)?
            && self.function.buffers[buffer].space != Space::Private
        {
            let index = self.function.values.add(offset, index);
            return Ok(self.atomic(op, buffer, index, operands, guard).into());
        }
        let old = self.read_from(array, index, guard)?;
        let new = self.updated(op, self.scalar(&old, self.function.values.ty(operands[0]))?, operands);
        self.write_to(array, index, &new.into(), guard).map(|()| old)
    }

    /// A volatile read must see other threads' updates, which a plain load need not.
    pub(super) fn read_volatile_element(&mut self, array: Referent, index: Value, guard: Option<Value>) -> Flow<Val> {
        if let Referent::Host(path) = array
            && !self.memory.hints.updated.contains(&self.imports[path].object)
        {
            self.imports.polled.insert(path);
            let val = self.read_from(array, index, guard)?;
            self.watch("an atomic array".into(), &val);
            return Ok(val);
        }
        let ty = self.primitive_of(array)?.map_or(Type::I32, Primitive::ty);
        let (op, operands) = self.idle_update(ty);
        self.update_element(op, array, index, &operands, guard)
    }

    /// An update that changes nothing.
    fn idle_update(&mut self, ty: Type) -> (AtomicOp, Vec<Value>) {
        let zero = self.function.values.number(ty, 0);
        if ty.is_int() {
            (AtomicOp::Combine(BinaryOp::Add), vec![zero])
        } else {
            (AtomicOp::CompareExchange, vec![zero; 2])
        }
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
                let bits = self.function.values.ty(old).bits_type();
                let [found, expected] = [old, operands[0]].map(|value| self.function.values.bitcast(bits, value));
                let is_expected = self.relate(found, Relation::Eq, expected);
                self.function.values.select(is_expected, operands[1], old)
            }
        }
    }

    /// Updates a field where the guard holds, and gives its old value.
    pub(super) fn update_field(
        &mut self,
        op: AtomicOp,
        holder: Referent,
        field: &Field,
        operands: &[Value],
        guard: Option<Value>,
    ) -> Flow<Val> {
        let (ty, declared) = (self.function.values.ty(operands[0]), field.primitive.map_or(Type::I32, Primitive::ty));
        if self.is_authors(holder) {
            let (buffer, index) = self.written_cell(holder, field)?;
            if self.function.buffers[buffer].element.ty() == ty {
                return Ok(self.atomic(op, buffer, index, operands, guard).into());
            }
        }
        let old = self.read_field(&holder.into(), field)?;
        let old = self.function.values.bitcast(ty, self.scalar(&old, declared)?);
        let new = self.updated(op, old, operands);
        let new = self.function.values.bitcast(declared, new);
        self.write_field(holder, field, &new.into(), guard).map(|()| old.into())
    }

    /// Whether an object is on the Java heap, and is not an atomic number that a class of the JDK keeps for itself.
    fn is_authors(&self, object: Referent) -> bool {
        let field = match object {
            Referent::Host(path)
                if let Origin::Field(_, field) | Origin::Static(field) = &self.imports.bindings.paths[path].origin =>
            {
                field
            }
            Referent::Member(id, ..) if let Some(Step::Field(field)) = self.imports.collections[id].steps.last() => {
                field
            }
            _ => return !object.is_own(),
        };
        !(is_jdk(&self.class_name(field.class)) && field.descriptor.starts_with("Ljava/util/concurrent/atomic/"))
    }

    /// [`Self::read_volatile_element`] for a field.
    pub(super) fn read_volatile_field(&mut self, holder: Referent, field: &Field, guard: Option<Value>) -> Flow<Val> {
        let word = field.primitive.filter(|primitive| primitive.element().bytes() >= 4);
        match word.filter(|_| self.memory.hints.written_fields.contains(&field.name) && self.is_authors(holder)) {
            Some(primitive) => {
                let (op, operands) = self.idle_update(primitive.ty());
                self.update_field(op, holder, field, &operands, guard)
            }
            None => self.read_field(&holder.into(), field),
        }
    }

    /// The methods of the JDK's atomic numbers and adders that do not go through `Unsafe`, or that need threads.
    pub(super) fn atomic_number(&mut self, class: ClassId, call: &Call<'_>) -> Flow<bool> {
        let (field, op) = match (call.name, call.primitive(0), Primitive::of(call.signature.result)) {
            ("get", _, Some(primitive)) => (("value", primitive.descriptor()), None),
            ("set", Some(primitive), _) => (("value", primitive.descriptor()), Some((AtomicOp::Exchange, primitive))),
            ("add", Some(primitive), _) => (("base", "J"), Some((AtomicOp::Combine(BinaryOp::Add), primitive))),
            _ => return Ok(false),
        };
        let field = self.resolve_field(class, &Member::new(&self.class_name(class), field.0, field.1))?;
        let update =
            op.map(|(op, primitive)| self.pop_scalar(primitive.ty()).map(|operand| (op, operand))).transpose()?;
        let number = self.pop_non_null()?;
        let old = self.map_cases(&number, |this, holder, guard| match update {
            Some((op, operand)) => this.update_field(op, holder, &field, &[operand], guard),
            None => this.read_volatile_field(holder, &field, guard),
        })?;
        if update.is_none() {
            self.push(old);
        }
        Ok(true)
    }
}
