//! Creates arrays, in values or in memory.

use super::arrays::ELEMENTS;
use super::state::*;
use super::{Evaluator, Flow, Place, throw};
use crate::class::{Primitive, simple_name};
use crate::{ClassId, limits};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, For, Region, Space, Stmt, Type, Value};

/// A primitive array of up to this length is held in values until it is indexed by a variable.
pub const SHORT: u32 = 16;

/// An array that the task has created in memory.
pub struct Allocation {
    pub buffer: Buffer,
    pub class: ClassId,
    /// Its length, or that of each of its rows.
    pub length: u32,
    /// The element that holds the real length of its rows, if `length` is only the room that each has.
    pub varying_length: Option<Buffer>,
    /// The lengths of the arrays above its rows, outermost first, if it is a block of more than two dimensions.
    pub sides: Vec<u32>,
    /// Says which rows it has been given, if it was created with none.
    pub marks: Option<Buffer>,
    /// Where the matrix was created that it has become a row of.
    pub moved_to: Option<Place>,
    /// The type of its elements, unless they are objects.
    pub primitive: Option<Primitive>,
    /// How it holds objects by value, unless they are half-precision numbers.
    pub layout: Option<crate::Layout>,
    pub name: String,
    pub place: Place,
    /// Whether another attempt could hold it in values.
    pub may_be_values: bool,
    /// Whether it is only taken while no array is left in it.
    pub is_pooled: bool,
    /// Whether another attempt could take it from a pool.
    pub may_be_pooled: bool,
    /// The collection whose elements it holds, if it has all the room that the collection will get.
    pub collection: Option<crate::class::Name>,
}

impl Evaluator<'_> {
    /// Pushes a new array of the class `name`, whose first `dimensions` lengths are on the stack.
    pub fn new_arrays(&mut self, owner: ClassId, name: &str, dimensions: usize) -> Flow {
        if dimensions == 0 || name.bytes().take_while(|&byte| byte == b'[').count() < dimensions {
            return self.malformed("an array has too few dimensions");
        }
        let mut lengths = (0..dimensions).map(|_| self.pop_int()).collect::<Flow<Vec<_>>>()?;
        lengths.reverse();
        lengths.iter().try_for_each(|&length| self.unpack_for_size(length))?;
        if self.new_arena_arrays(owner, name, &lengths)? {
            return Ok(());
        }
        if let (Some(primitive), &[length]) = (Primitive::in_array(name), &lengths[..])
            && self.new_shared_array(owner, name, (primitive, 1), length)?
        {
            return Ok(());
        }
        if let (None, &[length]) = (Primitive::in_array(name), &lengths[..])
            && self.new_value_array(owner, name, length)?
        {
            return Ok(());
        }
        let known = lengths.iter().map(|&length| self.known_length(length)).collect::<Flow<Vec<_>>>()?;
        if self.new_block(owner, name, &known)? {
            return Ok(());
        }
        let (is_pooled, first) = (self.memory.hints.pooled.contains(&self.place()), self.allocations.len());
        let primitive = Primitive::in_array(&name[dimensions - 1..]);
        match (primitive, &lengths[..], &known[..]) {
            (Some(primitive), &[length], &[known]) if known.is_none() || is_pooled => {
                self.vector(owner, name, primitive, length)
            }
            (Some(primitive), &[rows, width], &[count, length])
                if is_pooled
                    || length.is_none()
                    || count.is_none_or(|count| count > limits::OBJECT_ARRAY_LENGTH as i32) =>
            {
                self.matrix(owner, name, primitive, [rows, width])
            }
            _ => {
                let lengths = lengths.iter().map(|&length| self.constant_length(length, &simple_name(name)));
                let lengths = lengths.collect::<Flow<Vec<_>>>()?;
                self.nested_array(owner, name, &lengths).map(|array| self.push(array))
            }
        }?;
        self.allocations
            .values_mut()
            .skip(first)
            .for_each(|it| it.may_be_pooled = primitive.is_some() && dimensions <= 2);
        Ok(())
    }

    /// An array that cannot be held in values, because its length varies or it is long and outlives its trip.
    pub fn vector(&mut self, owner: ClassId, name: &str, primitive: Primitive, length: Value) -> Flow {
        let ((room, length), class) = (self.room_for(length, name, true)?, self.find_class(owner, name)?);
        let begin = |this: &mut Self, id| {
            this.allocations[id].may_be_values = false;
            this.clear(id, length);
            Ok(if this.function.values.as_int(length) == Some(room.into()) {
                Referent::Array(id)
            } else {
                Referent::Prefix(id, length)
            })
        };
        let size = [self.int(room as i32)];
        self.take_from_pool(&size, |this| this.allocate(class, Space::Private, primitive, room), begin)
    }

    /// A matrix whose rows cannot be objects of their own, because they are many or their number or length varies.
    pub fn matrix(&mut self, owner: ClassId, name: &str, primitive: Primitive, [rows, width]: [Value; 2]) -> Flow {
        let ((count, rows), (length, width)) = (self.room_for(rows, name, false)?, self.room_for(width, name, false)?);
        let class = self.find_class(owner, &name[1..])?;
        let allocate = |this: &mut Self| {
            let id = this.allocate(class, Space::Private, primitive, count.saturating_mul(length))?;
            let varies = this.function.values.as_int(width) != Some(length.into());
            let varying_length = varies.then(|| this.function.add_array("row length", Space::Private, Element::I32, 1));
            let allocation = &mut this.allocations[id];
            (allocation.length, allocation.varying_length, allocation.may_be_values) = (length, varying_length, false);
            Ok(id)
        };
        let size = [count, length].map(|side| self.int(side as i32));
        self.take_from_pool(&size, allocate, |this, id| {
            let (used, first) = (this.function.values.binary_imm(BinaryOp::Mul, rows, length.into()), this.int(0));
            this.clear(id, used);
            this.allocations[id]
                .varying_length
                .into_iter()
                .for_each(|cell| this.emit(Effect::Store(cell), &[first, width], &[]));
            Ok(Referent::Matrix(id, rows))
        })
    }

    /// Checks a length of a new array of the class `name`, which `is_alone` if the array has no other. Gives one that
    /// is at least as great and not zero, and the length itself, as a constant if it can be.
    fn room_for(&mut self, length: Value, name: &str, is_alone: bool) -> Flow<(u32, Value)> {
        let known = self.known_length(length)?;
        let longest = known.map_or_else(|| self.upper_bound(length), |known| Ok(known.into()))?;
        let length = known.map_or(length, |known| self.int(known));
        self.check_size(length)?;
        if known.is_some() || longest <= limits::VARYING_LENGTH.into() {
            return Ok((longest.max(1) as u32, length));
        }
        let room = if is_alone || self.runs_once() { limits::GUESSED_LENGTH } else { limits::GUESSED_LENGTH.isqrt() };
        let room = if is_alone { self.likely_bound(length, longest)?.max(room) } else { room };
        self.guess_room(length, name, Some(room)).map(|_| (room, length))
    }

    /// Unrolling is not worth trying for a length that comes from data, or for the array of a `BitSet` that may grow.
    fn known_length(&mut self, length: Value) -> Flow<Option<i32>> {
        if self.is_counted(length) && (!self.is_in_bit_set() || self.function.values.is_uniform(length)) {
            self.constant_int(length)
        } else {
            Ok(None)
        }
    }

    /// Whether the code at hand is `BitSet`'s, or is called by it.
    pub fn is_in_bit_set(&self) -> bool {
        self.frames.iter().rev().take(2).any(|frame| &*frame.method.class == "java.util.BitSet")
    }

    pub fn check_size(&mut self, length: Value) -> Flow {
        let zero = self.int(0);
        let ok = self.function.values.compare(CompareOp::Le, zero, length);
        self.check(ok, &throw::NEGATIVE_SIZE, &[length])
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
        let length = self.int(length as i32);
        self.clear(id, length);
        Ok(id)
    }

    /// Starts an array's life, by filling the first elements of its allocation with zeros.
    pub fn clear(&mut self, id: AllocationId, count: Value) {
        let data = &mut self.function.buffers[self.allocations[id].buffer];
        data.is_temporary = data.space == Space::Private && !self.allocations[id].is_pooled;
        let first = self.int(0);
        self.clear_range(id, first, count);
    }

    pub fn clear_range(&mut self, id: AllocationId, start: Value, end: Value) {
        self.clear_buffer(self.allocations[id].buffer, start, end);
    }

    pub fn clear_buffer(&mut self, buffer: Buffer, start: Value, end: Value) {
        let (ty, range) = (self.function.buffers[buffer].element.ty(), [start, end, self.int(1)]);
        let (index, zero) = (self.function.values.var(Type::I32), self.function.values.number(ty, 0));
        self.emit(Effect::Store(buffer), &[index, zero], &[]);
        let body = Region::new(self.stmts.pop().into_iter().collect());
        let clear = For { loc: self.loc(), ..For::sequential(index, range, body) };
        self.stmts.push(Stmt::For(clear));
    }

    /// Emits a loop whose body neither branches nor changes the state.
    pub fn for_each_index(&mut self, count: Value, body: impl FnOnce(&mut Self, Value) -> Flow) -> Flow {
        let (index, outer) = (self.function.values.var(Type::I32), std::mem::take(&mut self.stmts));
        let outcome = body(self, index);
        let (body, range) = (std::mem::replace(&mut self.stmts, outer), [self.int(0), count, self.int(1)]);
        let each = For { loc: self.loc(), ..For::sequential(index, range, Region::new(body)) };
        outcome.map(|()| self.stmts.push(Stmt::For(each)))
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
            sides: Vec::new(),
            marks: None,
            moved_to: None,
            layout: None,
            primitive,
            name,
            place,
            may_be_values,
            is_pooled: false,
            may_be_pooled: false,
            collection: None,
        }))
    }
}
