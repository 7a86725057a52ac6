//! Creates arrays, in values or in memory.

use super::arrays::ELEMENTS;
use super::state::*;
use super::{Evaluator, Flow, Place, throw};
use crate::class::{Primitive, simple_name};
use crate::{ClassId, limits};
use updraft_ir::{Buffer, CompareOp, Effect, Element, Space, Type, Value};

/// A primitive array of up to this length is held in values until it is indexed by a variable.
const SHORT: u32 = 16;

/// An array that the task has created in memory.
pub struct Allocation {
    pub buffer: Buffer,
    pub class: ClassId,
    /// Its length, or that of each of its rows.
    pub length: u32,
    /// The element that holds the real length of its rows, if `length` is only the room that each has.
    pub varying_length: Option<Buffer>,
    /// The type of its elements, unless they are half-precision objects.
    pub primitive: Option<Primitive>,
    pub name: String,
    pub place: Place,
    /// Whether another attempt could hold it in values.
    pub may_be_values: bool,
}

impl Evaluator<'_> {
    /// Pushes a new array of the class `name`, whose first `dimensions` lengths are on the stack.
    pub fn new_arrays(&mut self, owner: ClassId, name: &str, dimensions: usize) -> Flow {
        if dimensions == 0 || name.bytes().take_while(|&byte| byte == b'[').count() < dimensions {
            return self.malformed("an array has too few dimensions");
        }
        let mut lengths = (0..dimensions).map(|_| self.pop_int()).collect::<Flow<Vec<_>>>()?;
        lengths.reverse();
        let known = lengths.iter().map(|&length| self.constant_int(length)).collect::<Flow<Vec<_>>>()?;
        let array = match (Primitive::in_array(&name[dimensions - 1..]), &lengths[..], &known[..]) {
            (Some(primitive), &[length], [None]) => self.varying_array(owner, name, primitive, length)?,
            (Some(primitive), &[rows, width], &[count, length])
                if length.is_none() || count.is_none_or(|count| count > limits::OBJECT_ARRAY_LENGTH as i32) =>
            {
                self.matrix(owner, name, primitive, [rows, width])?
            }
            _ => {
                let lengths = lengths.iter().map(|&length| self.constant_length(length, &simple_name(name)));
                let lengths = lengths.collect::<Flow<Vec<_>>>()?;
                self.nested_array(owner, name, &lengths)?
            }
        };
        self.push(array);
        Ok(())
    }

    fn varying_array(&mut self, owner: ClassId, name: &str, primitive: Primitive, length: Value) -> Flow<Referent> {
        let (room, class) = (self.room_for(length, name)?, self.find_class(owner, name)?);
        let id = self.new_private(class, primitive, room)?;
        self.allocations[id].may_be_values = false;
        Ok(Referent::Prefix(id, length))
    }

    /// A matrix whose rows cannot be objects of their own, because they are many or their number or length varies.
    fn matrix(
        &mut self,
        owner: ClassId,
        name: &str,
        primitive: Primitive,
        [rows, width]: [Value; 2],
    ) -> Flow<Referent> {
        let (count, length) = (self.room_for(rows, name)?, self.room_for(width, name)?);
        let class = self.find_class(owner, &name[1..])?;
        let id = self.new_private(class, primitive, count.saturating_mul(length))?;
        (self.allocations[id].length, self.allocations[id].may_be_values) = (length, false);
        if self.constant_int(width)? != Some(length as i32) {
            let (cell, first) = (self.function.add_array("row length", Space::Private, Element::I32, 1), self.int(0));
            self.emit(Effect::Store(cell), &[first, width], &[]);
            self.allocations[id].varying_length = Some(cell);
        }
        Ok(Referent::Matrix(id, rows))
    }

    /// Checks a length of a new array of the class `name`, and gives one that is at least as great and not zero.
    fn room_for(&mut self, length: Value, name: &str) -> Flow<u32> {
        let known = self.constant_int(length)?;
        let longest = known.map_or_else(|| self.upper_bound(length), |known| Ok(known.into()))?;
        if known.is_none() && longest > limits::VARYING_LENGTH.into() {
            return self.refuse(
                format!("the length of a new {} varies, and may exceed {}", simple_name(name), limits::VARYING_LENGTH),
                "Bound it, as in Math.min(length, 64), or pass the array as an argument.",
            );
        }
        let zero = self.int(0);
        let ok = self.function.values.compare(CompareOp::Le, zero, length);
        self.check(ok, &throw::NEGATIVE_SIZE, &[length])?;
        Ok(longest.max(1) as u32)
    }

    /// The length of a new array, which must not depend on the thread or on data.
    pub fn constant_length(&mut self, length: Value, kind: &str) -> Flow<u32> {
        let Some(constant) = self.constant_int(length)? else {
            return self.refuse(
                format!("the length of a new {kind} is not known when the kernel is compiled"),
                "Give it a length that depends only on constants and the task's arguments, or pass it as an argument.",
            );
        };
        let (ok, length) = (self.function.values.constant(constant >= 0), self.int(constant));
        self.check(ok, &throw::NEGATIVE_SIZE, &[length])?;
        Ok(constant as u32)
    }

    fn nested_array(&mut self, owner: ClassId, name: &str, lengths: &[u32]) -> Flow<Referent> {
        let class = self.find_class(owner, name)?;
        let array = self.new_array(class, Primitive::in_array(name), lengths[0])?;
        if let (Referent::Virtual(id), [_, inner @ ..]) = (array, lengths)
            && !inner.is_empty()
        {
            let block = self.block_of_rows(owner, &name[1..], lengths)?;
            for position in 0..lengths[0] as usize {
                let row = match block {
                    Some(block) => Referent::Row(block, self.int(position as i32)),
                    None => self.nested_array(owner, &name[1..], inner)?,
                };
                self.update(id, position, row.into(), None)?;
            }
        }
        Ok(array)
    }

    /// One allocation for all rows of a matrix that is not small, so that choosing a row is only arithmetic.
    fn block_of_rows(&mut self, owner: ClassId, row_class: &str, lengths: &[u32]) -> Flow<Option<AllocationId>> {
        let (Some(primitive), &[rows, length]) = (Primitive::in_array(row_class), lengths) else { return Ok(None) };
        let total = rows.saturating_mul(length);
        if total <= SHORT || self.memory.hints.in_values.contains(&self.place()) {
            return Ok(None);
        }
        let class = self.find_class(owner, row_class)?;
        let id = self.new_private(class, primitive, total)?;
        self.allocations[id].length = length;
        Ok(Some(id))
    }

    /// A new array of zeros or nulls.
    pub fn new_array(&mut self, class: ClassId, primitive: Option<Primitive>, length: u32) -> Flow<Referent> {
        let (place, hints) = (self.place(), &self.memory.hints);
        let wants_memory = (length > SHORT || hints.in_memory.contains(&place)) && !hints.in_values.contains(&place);
        let fits_values = length <= limits::OBJECT_ARRAY_LENGTH;
        match primitive {
            Some(primitive) if length > 0 && (wants_memory || !fits_values) => {
                self.new_private(class, primitive, length).map(Referent::Array)
            }
            _ if fits_values => {
                self.spend(length as usize / 4)?;
                let zero = self.default_value(primitive);
                Ok(self.create(Shape::Array(class, length), vec![zero; length as usize]))
            }
            _ => self.refuse(
                format!("it creates an array of more than {} objects", limits::OBJECT_ARRAY_LENGTH),
                "Use a primitive array for each field.",
            ),
        }
    }

    /// One element of private memory, for a field of an object of `class`.
    pub fn new_cell(&mut self, class: ClassId, primitive: Primitive) -> Flow<Referent> {
        self.new_private(class, primitive, 1).map(Referent::Array)
    }

    /// An array of zeros in private memory.
    pub fn new_private(&mut self, class: ClassId, primitive: Primitive, length: u32) -> Flow<AllocationId> {
        let id = self.allocate(class, Space::Private, primitive, length)?;
        let (buffer, values) = (self.allocations[id].buffer, &mut self.function.values);
        let [start, end, step] = [0, length, 1].map(|n| values.number(Type::I32, n.into()));
        let (index, zero) = (values.var(Type::I32), values.number(primitive.ty(), 0));
        self.emit(Effect::Store(buffer), &[index, zero], &[]);
        let (body, loc) = (updraft_ir::Region::new(self.stmts.pop().into_iter().collect()), self.loc());
        let (params, inits, results) = Default::default();
        let clear = updraft_ir::For { index, start, end, step, params, inits, body, results, parallel: false, loc };
        self.stmts.push(updraft_ir::Stmt::For(clear));
        Ok(id)
    }

    /// An array in memory, with undefined contents.
    pub fn allocate(&mut self, class: ClassId, space: Space, primitive: Primitive, length: u32) -> Flow<AllocationId> {
        if u64::from(length) * u64::from(primitive.element().bytes()) > limits::ARRAY_BYTES {
            let cause = format!("it creates an array of more than {} bytes", limits::ARRAY_BYTES);
            return self.refuse(cause, "Create it on the host, and pass it as an argument.");
        }
        self.spend(8)?;
        let name = format!("new {}[{length}]", primitive.keyword());
        let is_plain = space == Space::Private && &*self.class_name(class) != ELEMENTS;
        let may_be_values = is_plain && length <= limits::OBJECT_ARRAY_LENGTH;
        let (buffer, place) = (self.function.add_array(&name, space, primitive.element(), length.max(1)), self.place());
        let primitive = Some(primitive);
        Ok(self.allocations.push(Allocation {
            buffer,
            class,
            length,
            varying_length: None,
            primitive,
            name,
            place,
            may_be_values,
        }))
    }
}
