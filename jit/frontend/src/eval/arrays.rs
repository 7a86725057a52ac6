//! Reads and writes arrays: the task's own, which are values or memory, and the host's.

use super::allocation::Allocation;
use super::bounds::Bound;
use super::loops::FEW_TRIPS;
use super::state::*;
use super::stored::{NESTING, elements_of};
use super::throw::Fault;
use super::{Evaluator, Flow, Stop};
use crate::class::{Primitive, class_of_descriptor};
use crate::{ClassId, Column, Path, Step, limits};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, End, Type, Value};

/// The off-heap array that all of the API's arrays wrap. To a kernel it is a primitive array.
pub const ELEMENTS: &str = "dev/updraft/memory/Elements";

/// A primitive array of up to this length stays in values even if it is indexed by a variable.
const TINY: u32 = 4;

/// Where the elements of one array are.
pub enum Storage {
    Values(VirtualId),
    /// In a buffer, from this index on.
    Memory(Buffer, Value),
    /// In another array of the task's, from this index on.
    Within(Referent, Value),
    /// In a constant buffer, with these bytes.
    Table(Buffer, std::sync::Arc<[u8]>),
    /// In a collection, from this index on.
    Members(CollectionId, Value),
    /// At the ends of one path each.
    Paths(Path),
    /// In a buffer, by value.
    Stored,
    /// In a collection, at the positions that its [`Column::Order`] gives.
    Reordered(CollectionId),
    /// In the places of the exchange with this number.
    Exchanged(usize),
    /// Nowhere: they are the rows of this allocation.
    Rows(AllocationId),
    /// Nowhere: they are the parts of this [`Referent::Block`].
    Parts(AllocationId, u8, Value),
}

impl Evaluator<'_> {
    pub fn load(&mut self, buffer: Buffer, index: Value, guard: Option<Value>) -> Value {
        let result = self.function.values.var(self.function.buffers[buffer].element.ty());
        self.emit_if(guard, Effect::Load(buffer), &[index], Some(result));
        result
    }

    pub fn store(&mut self, buffer: Buffer, index: Value, val: &Val, guard: Option<Value>) -> Flow {
        let value = self.scalar(val, self.function.buffers[buffer].element.ty())?;
        self.emit_if(guard, Effect::Store(buffer), &[index, value], None);
        Ok(())
    }

    /// The length of an array that is not null.
    pub fn length(&mut self, array: &Ref) -> Flow<Value> {
        let lengths = array.cases.iter().map(|case| self.length_of(case.1)).collect::<Flow<Vec<_>>>()?;
        if let Some(length) = self.common_length(array, &lengths)? {
            return Ok(length);
        }
        let mut lengths = lengths.into_iter();
        self.map_cases_to(Type::I32, array, |_, _| Ok(lengths.next().expect("each case has a length")))
    }

    fn length_of(&mut self, array: Referent) -> Flow<Value> {
        match array {
            Referent::Block(id, depth, _) => Ok(self.int(self.allocations[id].sides[usize::from(depth)] as i32)),
            Referent::Virtual(id) if let Shape::Array(_, length) = self.object(id).shape => Ok(self.int(length as i32)),
            Referent::InArena(id, position) => self.extent_in_arena(id, position, 1),
            Referent::Prefix(_, length) | Referent::Matrix(_, length) => Ok(length),
            Referent::Row(id, _) if let Some(cell) = self.allocations[id].varying_length => {
                let (first, longest) = (self.int(0), self.allocations[id].length);
                let length = self.load(cell, first, None);
                self.bounds.variables.insert(length, Bound::Length(longest));
                Ok(length)
            }
            Referent::Array(id) | Referent::Row(id, _) => Ok(self.int(self.allocations[id].length as i32)),
            Referent::Host(path) => {
                let holds_objects = self.class_name(self.imports[path].class).starts_with('[')
                    && self.imported_primitive(path)?.is_none();
                let is_unpacked = holds_objects && self.is_unpacked(path)?;
                self.import_length(path, is_unpacked)
            }
            Referent::Member(id, class, index) if self.class_name(class).starts_with('[') => {
                self.row_length(id, Primitive::in_array(&self.class_name(class)), index)
            }
            _ => self.malformed("an array is expected"),
        }
    }

    /// The type of an array's elements, unless they are objects.
    pub fn primitive_of(&mut self, array: Referent) -> Flow<Option<Primitive>> {
        match array {
            Referent::Matrix(..) | Referent::Block(..) => Ok(None),
            _ if let Some(id) = array.allocation() => Ok(self.allocations[id].primitive),
            Referent::Host(path) => self.imported_primitive(path),
            _ => Ok(Primitive::in_array(&self.class_name_of(array)?)),
        }
    }

    pub fn storage(&mut self, array: Referent) -> Flow<Storage> {
        self.require_unmoved(array)?;
        Ok(match array {
            Referent::Block(id, depth, number) => Storage::Parts(id, depth, number),
            Referent::Virtual(id) => Storage::Values(id),
            Referent::Row(id, row) => {
                let Allocation { buffer, length, .. } = self.allocations[id];
                Storage::Memory(buffer, self.function.values.binary_imm(BinaryOp::Mul, row, length.into()))
            }
            Referent::InArena(id, position) => {
                let (all, start) = (self.arena_column(id, 0)?, self.extent_in_arena(id, position, 0)?);
                Storage::Within(all, start)
            }
            Referent::Matrix(id, _) => Storage::Rows(id),
            Referent::Prefix(id, _) if self.allocations[id].layout.is_some() => Storage::Stored,
            Referent::Array(id) | Referent::Prefix(id, _) => Storage::Memory(self.allocations[id].buffer, self.int(0)),
            Referent::Host(path) => match self.imported_primitive(path)? {
                Some(primitive) => match self.import_table(path, primitive)? {
                    Some(table) => Storage::Table(table.buffer, table.bytes),
                    None => Storage::Memory(self.import_array(path, primitive)?, self.int(0)),
                },
                None if self.is_stored_into(self.imports[path].class) => self.changing_elements(path)?,
                None if self.is_unpacked(path)? => Storage::Paths(path),
                None => Storage::Members(self.packed_elements(path), self.int(0)),
            },
            Referent::Member(id, class, index) => {
                let primitive = Primitive::in_array(&self.class_name(class));
                let offset = self.row_offset(id, primitive, index)?;
                match primitive {
                    Some(primitive) => {
                        self.unpack_for_rows(id, primitive)?;
                        Storage::Memory(self.column(id, Column::Data(primitive))?, offset)
                    }
                    None if self.is_stored_into(class) => Storage::Stored,
                    None => Storage::Members(self.derived(id, Step::Flatten), offset),
                }
            }
            _ => return self.malformed("an array is expected"),
        })
    }

    /// Where the elements of a host array of objects are, given that tasks store into it.
    fn changing_elements(&mut self, array: Path) -> Flow<Storage> {
        let class = self.imports[array].class;
        Ok(if let Some(number) = self.exchanged_elements(array)? {
            Storage::Exchanged(number)
        } else if self.is_unpacked(array)? || self.layout_of(class, &self.class_name(class)[1..], NESTING)?.is_some() {
            Storage::Stored
        } else {
            Storage::Reordered(self.packed_elements(array))
        })
    }

    /// Pops an index and an array, and checks both.
    pub fn pop_element(&mut self, fault: &Fault) -> Flow<(Ref, Value)> {
        let index = self.pop_int()?;
        let array = self.pop_non_null()?;
        let index = self.hosts_selection(&array, index)?;
        if !self.is_trusted_access() {
            let length = self.length(&array)?;
            self.check_index(index, length, fault)?;
        }

        Ok((self.not_empty(&array)?, index))
    }

    /// An array that is known to have an element.
    pub fn not_empty(&self, array: &Ref) -> Flow<Ref> {
        let is_empty = |it| match it {
            Referent::Virtual(id) => self.object(id).fields.is_empty(),
            Referent::Host(path) => self.imports.length(path).and_then(|it| self.function.values.as_int(it)) == Some(0),
            _ => false,
        };
        array.narrowed(|referent| !is_empty(referent)).ok_or(Stop::Left(End::Unreachable))
    }

    /// Checks an index against a length that is not negative.
    pub fn check_index(&mut self, index: Value, length: Value, fault: &Fault) -> Flow {
        let values = &mut self.function.values;
        let is_empty = values.as_int(length) == Some(0);
        let ok = if is_empty { values.constant(false) } else { values.compare(CompareOp::ULt, index, length) };
        self.check(ok, fault, &[index, length])
    }

    pub fn array_load(&mut self, primitive: Option<Primitive>, fault: &Fault) -> Flow {
        let (array, index) = self.pop_element(fault)?;
        if self.holds_halves(&array) {
            return self.load_halves(&array, index);
        }
        let element = self.read_element(&array, index)?;
        match primitive {
            Some(primitive) => self.scalar(&element, primitive.ty()).map(|value| self.push(value)),
            None => self.reference(element).map(|reference| self.push(reference)),
        }
    }

    pub fn array_store(&mut self, primitive: Option<Primitive>, fault: &Fault) -> Flow {
        let val = self.pop_as(primitive)?;
        let (array, index) = self.pop_element(fault)?;
        if self.holds_halves(&array) {
            return self.store_halves(&array, index, val);
        }
        self.write_element(&array, index, &val)
    }

    /// The element at an index that is in range.
    pub fn read_element(&mut self, array: &Ref, index: Value) -> Flow<Val> {
        self.map_cases(array, |this, referent, guard| this.read_from(referent, index, guard))
    }

    /// The element at an index that is in range where the guard holds.
    pub fn read_from(&mut self, array: Referent, index: Value, guard: Option<Value>) -> Flow<Val> {
        let known = self.function.values.as_int(index).map(|index| index as usize);
        match self.storage(array)? {
            Storage::Values(id) => {
                let fields = &self.object(id).fields;
                if let Some(known) = known {
                    return Ok(fields.get(known).unwrap_or(&fields[0]).clone());
                }
                let options: Vec<_> = (0..).zip(fields.iter().cloned()).collect();
                self.note_variable_index(id, index, FEW_TRIPS)?;
                self.pick(index, &options)
            }
            Storage::Memory(..) if let Some(size) = self.read_shape(array, index)? => Ok(size.into()),
            Storage::Memory(buffer, offset) => {
                let index = self.function.values.add(offset, index);
                let loaded = self.load(buffer, index, guard);
                self.note_size(array, index, loaded).map(|()| loaded.into())
            }
            Storage::Within(all, start) => {
                let index = self.function.values.add(start, index);
                self.read_from(all, index, guard)
            }
            Storage::Table(buffer, bytes) => {
                let found = known.and_then(|known| self.function.buffers[buffer].element.load_from(&bytes, known));
                Ok(match found {
                    Some(element) => self.function.values.constant(element),
                    None => self.load(buffer, index, guard),
                }
                .into())
            }
            Storage::Members(id, offset) => {
                let (index, first) = (self.function.values.add(offset, index), self.int(0));
                self.select(id, index);
                let index = guard.map_or(index, |guard| self.function.values.select(guard, index, first));
                self.member(id, index).map(Val::from)
            }
            Storage::Stored => self.element_cell(array, index).and_then(|cell| self.load_value(&cell, guard)),
            Storage::Exchanged(number) => {
                let options: Vec<_> = (0..).zip(self.exchanged(number).iter().cloned()).collect();
                if options.is_empty() { Ok(Referent::Null.into()) } else { self.pick(index, &options) }
            }
            Storage::Reordered(id) => {
                let order = self.column(id, Column::Order)?;
                let position = self.load(order, index, guard);
                self.member(id, position).map(Val::from)
            }
            Storage::Rows(id) => self.require_row(id, index, true, guard).map(|()| Referent::Row(id, index).into()),
            Storage::Parts(id, depth, number) => Ok(self.part_of_block(id, depth, number, index).into()),
            Storage::Paths(path) => self.read_path_element(path, index),
        }
    }

    fn read_path_element(&mut self, array: Path, index: Value) -> Flow<Val> {
        let length = self.import_length(array, true)?;
        let length = self.constant_length(length, "array")?;
        let positions = match self.function.values.as_int(index) {
            Some(known) if (0..length.into()).contains(&known) => known as u32..known as u32 + 1,
            _ if length == 0 => return Ok(Referent::Null.into()),
            _ => self.prefer_constant(index, FEW_TRIPS).map(|()| 0..length)?,
        };
        let options = positions.map(|position| Ok((position as i32, self.import_element(array, position)?.into())));
        let options = options.collect::<Flow<Vec<_>>>()?;
        self.pick(index, &options)
    }

    /// Stores an element at an index that is in range.
    pub fn write_element(&mut self, array: &Ref, index: Value, val: &Val) -> Flow {
        // Only one case holds, so each may take a new row as its own.
        let row = val.referents().find_map(Referent::allocation).map(|id| (id, self.allocations[id].moved_to));
        let mut moved_to = None;
        self.for_cases(array, |this, referent, guard| {
            this.write_to(referent, index, val, guard)?;
            moved_to =
                row.and_then(|(id, before)| std::mem::replace(&mut this.allocations[id].moved_to, before)).or(moved_to);
            Ok(())
        })?;
        row.into_iter().for_each(|(id, _)| self.allocations[id].moved_to = moved_to);
        Ok(())
    }

    /// Stores an element where the guard holds, at an index that is in range there.
    pub fn write_to(&mut self, array: Referent, index: Value, val: &Val, guard: Option<Value>) -> Flow {
        match self.storage(array)? {
            Storage::Values(id) => self.write_value(id, index, val, guard),
            Storage::Memory(buffer, offset) => {
                self.note_changed(array)?;
                let index = self.function.values.add(offset, index);
                self.store(buffer, index, val, guard)
            }
            Storage::Within(all, start) => {
                let index = self.function.values.add(start, index);
                self.write_to(all, index, val, guard)
            }
            Storage::Table(..) => self.refuse("it changes a table of the JDK's", "Do that on the host."),
            Storage::Rows(id) => self.adopt_row(id, index, val, guard),
            Storage::Parts(id, ..) => self.keep_rows_apart(self.allocations[id].place),
            Storage::Exchanged(number) => {
                let class = self.class_of(array)?;
                self.note_written(&elements_of(&self.class_name(class)))?;
                let val = &self.storable(class, self.reference(val.clone())?, guard)?.into();
                (0..self.exchanged(number).len()).try_for_each(|position| {
                    let is_here = self.function.values.compare_imm(CompareOp::Eq, index, position as i64);
                    let is_here = guard.map_or(is_here, |guard| self.function.values.and(guard, is_here));
                    self.write_exchanged((number, position), val, Some(is_here))
                })
            }
            Storage::Reordered(id) => {
                self.class_name_of(array).and_then(|name| self.reorder(id, &name, index, val, guard))
            }
            Storage::Stored | Storage::Members(..) | Storage::Paths(_) => self.store_element(array, index, val, guard),
        }
    }

    fn write_value(&mut self, id: VirtualId, index: Value, val: &Val, guard: Option<Value>) -> Flow {
        let (Shape::Array(class, length), old) = (self.object(id).shape, self.object(id).fields[0].clone()) else {
            return self.malformed("an array is expected");
        };
        let val = match (old, val) {
            (Val::Scalar(old), _) => self.scalar(val, self.function.values.ty(old))?.into(),
            _ => self.storable(class, self.reference(val.clone())?, guard)?.into(),
        };
        self.gather_rows(id, &val)?;
        if let Some(known) = self.function.values.as_int(index) {
            return if known < length.into() { self.update(id, known as usize, val, guard) } else { Ok(()) };
        }

        self.note_variable_index(id, index, limits::UNROLLED_TRIPS)?;
        for position in 0..length {
            let is_here = self.function.values.compare_imm(CompareOp::Eq, index, position.into());
            let is_here = guard.map_or(is_here, |guard| self.function.values.and(guard, is_here));
            self.update(id, position as usize, val.clone(), Some(is_here))?;
        }
        Ok(())
    }

    /// `element` after the check that an array of `class` can hold it, where the guard holds.
    pub fn storable(&mut self, class: ClassId, element: Ref, guard: Option<Value>) -> Flow<Ref> {
        let name = self.class_name(class);
        let component = self.find_class(class, class_of_descriptor(&name[1..]))?;
        for &(_, referent) in &element.cases {
            if referent != Referent::Null && !self.is_instance(referent, component)? {
                let fails = self.points_to(&element, |other| other == referent);
                let fails = guard.map_or(fails, |guard| self.function.values.and(guard, fails));
                let (ok, actual) = (self.function.values.not(fails), self.class_name_of(referent)?);
                self.check_with_text(ok, "java/lang/ArrayStoreException", &crate::class::dotted(&actual))?;
            }
        }
        Ok(element)
    }

    /// Looks for a better way than a choice among all elements of an array that is held in values.
    fn note_variable_index(&mut self, id: VirtualId, index: Value, trips: usize) -> Flow {
        let object = self.object(id);
        let is_matrix = object.fields.iter().flat_map(Val::referents).all(|row| matches!(row, Referent::Row(..)));
        match (&object.fields[0], object.place) {
            (Val::Ref(_), _) if is_matrix => {}
            (Val::Ref(_), place) => {
                // The planes of a block are chosen by arithmetic, and once there are arenas memory can hold any reference.
                let is_block =
                    matches!(object.shape, Shape::Array(class, _) if self.class_name(class).starts_with("[[["));
                let has_other_form =
                    object.fields.len() > TINY as usize && (is_block || self.memory.hints.arenas.are_allowed);
                self.prefer_constant(index, trips)?;
                if let Some(place) = place.filter(|_| has_other_form)
                    && self.memory.hints.in_memory.insert(place)
                {
                    return Err(Stop::Restart);
                }
            }
            (_, Some(place)) if object.fields.len() > TINY as usize => {
                self.is_stale |= self.memory.hints.in_memory.insert(place);
            }
            _ => {}
        }
        Ok(())
    }
}
