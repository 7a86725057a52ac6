//! Arrays of objects on the Java heap. They are packed into one buffer for each primitive field that the task reads,
//! so that neighbouring threads read neighbouring addresses, and a reference to a member is its index.

use super::arrays::ELEMENTS;
use super::bounds::Bound;
use super::classes::Field;
use super::imports::Constancy;
use super::state::*;
use super::stored::elements_of;
use super::unpacking::Unpacking;
use super::{Evaluator, Flow, Stop};
use crate::class::{Primitive, Relation, simple_name};
use crate::{
    BufferSource, Collection, Column, Fact, FieldRef, Kind, ObjectId, Path, RowLengths, ScalarSource, Step, Stored,
    limits,
};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use updraft_ir::{BinaryOp, Buffer, Element, Scalar, Type, Value};

/// A collection, as every attempt names it.
type Key = (ObjectId, Vec<Step>);

/// What the host has found in collections. Looking takes a pass over all members, so attempts share the answers.
#[derive(Default)]
pub struct Surveys {
    kinds: FxHashMap<Key, Rc<[Kind]>>,
    duplicates: FxHashMap<Key, bool>,
    zeros: FxHashMap<(Key, FieldRef), bool>,
    lengths: FxHashMap<(Key, Option<Primitive>), RowLengths>,
}

impl Evaluator<'_> {
    /// Whether the elements of a host array of objects are bound one by one.
    pub fn is_unpacked(&mut self, array: Path) -> Flow<bool> {
        let (object, constancy) = (self.imports[array].object, self.imports[array].constancy);
        let wants_elements = self.options.bind_elements
            || matches!(self.unpacking(object), Some(Unpacking::Needed | Unpacking::Preferred));
        Ok((wants_elements || constancy == Constancy::Table) && self.is_short(object)?)
    }

    /// The elements of a host array of objects.
    pub fn packed_elements(&mut self, array: Path) -> CollectionId {
        self.collection(Collection { array, steps: Vec::new() })
    }

    fn is_short(&mut self, array: ObjectId) -> Flow<bool> {
        Ok(self.ask(|host| host.array_length(array))? as usize <= limits::ALTERNATIVES)
    }

    pub fn collection(&mut self, collection: Collection) -> CollectionId {
        let known = self.imports.collections.iter().find(|(_, known)| **known == collection).map(|(id, _)| id);
        self.imports.is_changeable = true;
        known.unwrap_or_else(|| self.imports.collections.push(collection))
    }

    /// The collection that `step` makes of another.
    pub fn derived(&mut self, id: CollectionId, step: Step) -> CollectionId {
        let mut collection = self.imports.collections[id].clone();
        collection.steps.push(step);
        self.collection(collection)
    }

    /// A collection whose members the host must find again after the task, by their positions.
    pub fn steady_collection(&mut self, id: CollectionId) -> Flow<Collection> {
        let collection = self.imports.collections[id].clone();
        let class = self.imports[collection.array].class;
        if self.class_name(class).starts_with('[') && self.is_stored_into(class) {
            let cause =
                format!("it both moves the elements of `{}` and hands one back", self.imports[collection.array].name);
            return self.refuse(cause, "Hand back its index.");
        }
        Ok(collection)
    }

    fn survey_key(&self, id: CollectionId) -> Key {
        let Collection { array, steps } = &self.imports.collections[id];
        (self.imports[*array].object, steps.clone())
    }

    fn kinds(&mut self, id: CollectionId) -> Flow<Rc<[Kind]>> {
        let key = self.survey_key(id);
        if !self.memory.surveys.kinds.contains_key(&key) {
            // A linked structure gives ever more collections, each of which takes a pass over the heap.
            self.spend(limits::INSTRUCTIONS as usize / 1000)?;
            let kinds = self.ask(|host| host.kinds(key.0, &key.1))?;
            self.memory.surveys.kinds.insert(key.clone(), kinds.into());
        }
        let kinds = self.memory.surveys.kinds[&key].clone();
        self.imports.assume(Fact::Kinds(self.imports.collections[id].clone(), kinds.to_vec()));
        Ok(kinds)
    }

    /// The member at `index`, which is in range unless the collection is empty.
    pub fn member(&mut self, id: CollectionId, index: Value) -> Flow<Ref> {
        let kinds = self.kinds(id)?;
        let mut options = Vec::with_capacity(kinds.len());
        for (number, kind) in (0..).zip(kinds.iter()) {
            options.push((number, self.member_of_kind(id, kind, index)?));
        }
        let member = match &options[..] {
            [] => Referent::Null.into(),
            [(_, only)] => only.clone(),
            _ => {
                let tag = self.load_column(id, Column::Tag(kinds.to_vec()), index)?;
                self.pick(tag, &options)?
            }
        };
        self.reference(member)
    }

    fn member_of_kind(&mut self, id: CollectionId, kind: &Kind, index: Value) -> Flow<Val> {
        match *kind {
            Kind::Null => Ok(Referent::Null.into()),
            Kind::Constant(class, ref name) => {
                let descriptor = format!("L{};", self.class_name(class)).into();
                self.import_field(None, &FieldRef { class, name: name.clone(), descriptor }, true)
            }
            Kind::Instance(class) if can_be_packed(&self.class_name(class)) => {
                self.member_object(id, class, index).map(Val::from)
            }
            Kind::Instance(_) => {
                self.unpack(id)?;
                let name = &self.imports[self.imports.collections[id].array].name;
                self.refuse(
                    format!("`{name}` leads to off-heap memory, and has more than {} elements", limits::ALTERNATIVES),
                    "Put the data in one off-heap array, or in heap arrays such as float[][].",
                )
            }
        }
    }

    /// Starts again with a collection's array bound element by element, if it is short enough.
    pub fn unpack(&mut self, id: CollectionId) -> Flow {
        let array = &self.imports[self.imports.collections[id].array];
        let (object, class) = (array.object, array.class);
        if self.class_name(class).starts_with('[')
            && self.is_short(object)?
            && self.memory.hints.unpacked.insert(object, Unpacking::Needed) != Some(Unpacking::Needed)
        {
            return Err(Stop::Restart);
        }
        Ok(())
    }

    pub fn row_lengths(&mut self, id: CollectionId, rows: Option<Primitive>) -> Flow<RowLengths> {
        let key = (self.survey_key(id), rows);
        if !self.memory.surveys.lengths.contains_key(&key) {
            let ((array, steps), _) = &key;
            let lengths = self.ask(|host| host.row_lengths(*array, steps, rows))?;
            self.memory.surveys.lengths.insert(key.clone(), lengths);
        }
        Ok(self.memory.surveys.lengths[&key])
    }

    /// A length that no row exceeds. It is a round one, so that the translation serves other arguments too.
    pub fn longest_row(&mut self, id: CollectionId, rows: Option<Primitive>) -> Flow<u32> {
        let longest = self.row_lengths(id, rows)?.longest.next_power_of_two();
        self.imports.assume(Fact::Short(self.imports.collections[id].clone(), rows, longest));
        Ok(longest)
    }

    /// Whether a field that never changes is zero in every member.
    pub fn is_always_zero(&mut self, id: CollectionId, field: &FieldRef) -> Flow<bool> {
        let key = (self.survey_key(id), field.clone());
        if !self.memory.surveys.zeros.contains_key(&key) {
            let is_zero = self.ask(|host| host.is_zero(key.0.0, &key.0.1, field))?;
            self.memory.surveys.zeros.insert(key.clone(), is_zero);
        }
        let is_zero = self.memory.surveys.zeros[&key];
        if is_zero {
            self.imports.assume(Fact::Zero(self.imports.collections[id].clone(), key.1));
        }
        Ok(is_zero)
    }

    /// The length of every row, if the members are different rows of one length.
    fn width(&mut self, id: CollectionId, rows: Option<Primitive>) -> Flow<Option<Value>> {
        let Some(width) = self.row_lengths(id, rows)?.width else { return Ok(None) };
        let collection = self.imports.collections[id].clone();
        self.imports.assume(Fact::Rectangular(collection.clone(), rows));
        Ok(Some(self.import_scalar(ScalarSource::Width(collection), Scalar::I32(width as i32), false)))
    }

    /// The length of the row at `index`.
    pub fn row_length(&mut self, id: CollectionId, rows: Option<Primitive>, index: Value) -> Flow<Value> {
        if let Some(width) = self.width(id, rows)? {
            return Ok(width);
        }
        let length = self.load_column(id, Column::Lengths(rows), index)?;
        self.bounds.variables.insert(length, Bound::Row(id, rows));
        // No JVM makes a longer array, so `i <= row.length` is a loop that ends.
        self.limit_lengths(id, rows, i32::MAX as u32 - 2)?;
        Ok(length)
    }

    /// Tells the optimiser that no ragged row is longer than `longest`.
    pub fn limit_lengths(&mut self, id: CollectionId, rows: Option<Primitive>, longest: u32) -> Flow<()> {
        let lengths = self.column(id, Column::Lengths(rows))?;
        let known = &mut self.function.buffers[lengths].longest;
        *known = Some(known.map_or(longest, |known| known.min(longest)));
        Ok(())
    }

    /// Where the row at `index` starts. In a rectangular matrix that is affine, so the optimiser can tile it.
    pub fn row_offset(&mut self, id: CollectionId, rows: Option<Primitive>, index: Value) -> Flow<Value> {
        match self.width(id, rows)? {
            Some(width) => Ok(self.function.values.mul(index, width)),
            None => self.load_column(id, Column::Offsets(rows), index),
        }
    }

    /// The number of members.
    fn count(&mut self, id: CollectionId) -> Flow<Value> {
        let collection = self.imports.collections[id].clone();
        let Some(last) = collection.steps.iter().rposition(|step| !matches!(step, Step::Field(_))) else {
            return self.import_length(collection.array, false);
        };
        if collection.steps[last] != Step::Flatten {
            let structure = Collection { array: collection.array, steps: collection.steps[..=last].to_vec() };
            return Ok(self.import_scalar(ScalarSource::Members(structure), Scalar::I32(0), false));
        }
        let rows = self.collection(Collection { array: collection.array, steps: collection.steps[..last].to_vec() });
        self.total_length(rows, None, ScalarSource::Members(collection))
    }

    /// The number of references that `stored` stands for in the members.
    pub fn stored_count(&mut self, id: CollectionId, stored: &Stored) -> Flow<Value> {
        let holders = if stored.field.is_some() { id } else { self.derived(id, Step::Flatten) };
        self.count(holders)
    }

    /// The length of all rows together, which for ragged rows comes from `source`.
    fn total_length(&mut self, id: CollectionId, rows: Option<Primitive>, source: ScalarSource) -> Flow<Value> {
        match self.width(id, rows)? {
            Some(width) => self.count(id).map(|count| self.function.values.mul(count, width)),
            // No expression of the user's depends on it, so its present value does not matter.
            None => Ok(self.import_scalar(source, Scalar::I32(0), false)),
        }
    }

    /// The buffer that holds a column.
    pub fn column(&mut self, id: CollectionId, column: Column) -> Flow<Buffer> {
        let collection = self.imports.collections[id].clone();
        let mut name = self.imports[collection.array].name.to_string();
        for step in &collection.steps {
            name += &if let Step::Field(field) = step { format!("[].{}", field.name) } else { "[]".to_owned() };
        }
        let (suffix, element) = match &column {
            Column::Field(field) => (&*field.name, Primitive::of(&field.descriptor).map(Primitive::element)),
            Column::Tag(_) => ("class", None),
            Column::Stored(stored) => (stored.field.as_ref().map_or("elements", |field| &*field.name), None),
            Column::Position(_) => ("position", None),
            Column::Identities(_) => ("identities", None),
            Column::Order => ("order", None),
            Column::First => ("identity", None),
            Column::Offsets(_) => ("offset", None),
            Column::Lengths(_) => ("length", None),
            Column::Data(primitive) => ("elements", Some(primitive.element())),
        };
        let length = match column {
            Column::Data(rows) => {
                self.total_length(id, Some(rows), ScalarSource::DataLength(collection.clone(), rows))?
            }
            Column::Stored(ref stored) => {
                let count = self.stored_count(id, stored)?;
                self.function.values.binary_imm(BinaryOp::Mul, count, stored.layout.words() as i64)
            }
            _ => self.count(id)?,
        };
        let name = format!("{name}[].{suffix}");
        Ok(self.import_buffer(BufferSource::Column(collection, column), &name, element.unwrap_or(Element::I32), length))
    }

    pub fn load_column(&mut self, id: CollectionId, column: Column, index: Value) -> Flow<Value> {
        let buffer = self.column(id, column)?;
        let loaded = self.load(buffer, index, None);
        self.imports.loaded.insert(loaded, self.imports.collections[id].array);
        Ok(loaded)
    }

    /// The first position of the member at `index`.
    pub fn first_position(&mut self, id: CollectionId, index: Value) -> Flow<Value> {
        let key = self.survey_key(id);
        if !self.memory.surveys.duplicates.contains_key(&key) {
            let found = self.ask(|host| host.has_duplicates(key.0, &key.1))?;
            self.memory.surveys.duplicates.insert(key.clone(), found);
        }
        if self.memory.surveys.duplicates[&key] {
            return self.load_column(id, Column::First, index);
        }
        self.imports.assume(Fact::Unique(self.imports.collections[id].clone()));
        Ok(index)
    }

    /// Where a member's field that tasks write is.
    pub fn member_cell(&mut self, id: CollectionId, index: Value, field: &Field) -> Flow<(Buffer, Value)> {
        Ok((self.column(id, Column::Field(field.reference.clone()))?, self.first_position(id, index)?))
    }

    /// Whether a member is the same object as another member or a host object, of the same class.
    pub fn same_member(&mut self, member: Referent, other: Referent) -> Flow<Value> {
        let Referent::Member(id, _, index) = member else { unreachable!("the caller has tested it") };
        let (collections, paths) = match other {
            Referent::Member(other, _, other_index) if other == id => {
                let (a, b) = (self.first_position(id, index)?, self.first_position(id, other_index)?);
                return Ok(self.relate(a, Relation::Eq, b));
            }
            Referent::Member(other, ..) => (vec![self.imports.collections[other].clone()], vec![]),
            Referent::Host(path) => (vec![], vec![path]),
            _ => unreachable!("the caller has tested it"),
        };
        self.imports.assume(Fact::Disjoint(self.imports.collections[id].clone(), collections, paths));
        Ok(self.function.values.constant(false))
    }

    /// Stores one of a collection's own members at `index` of its array, whose class is `array_class`.
    pub fn reorder(
        &mut self,
        id: CollectionId,
        array_class: &str,
        index: Value,
        member: &Val,
        guard: Option<Value>,
    ) -> Flow {
        self.note_written(&elements_of(array_class))?;
        let mut member = self.reference(member.clone())?;
        // What has been through a new array may be null, as far as can be told here.
        if let Some(present) = member.narrowed(|it| it != Referent::Null) {
            let (is_null, values) = (self.points_to(&member, |it| it == Referent::Null), &mut self.function.values);
            let fails = guard.map_or(is_null, |guard| values.and(guard, is_null));
            let (ok, cause) = (values.not(fails), format!("it stores null in a given {}", simple_name(array_class)));
            self.bail_out_unless(ok, &cause, "Mark the object with a field instead.")?;
            member = present;
        }
        let position = self.map_cases_to(Type::I32, &member, |this, referent| match referent {
            Referent::Member(own, _, position) if own == id => Ok(position),
            _ => this.refuse(
                format!(
                    "it stores a reference in a given {}, other than by moving one that is there",
                    simple_name(array_class)
                ),
                if array_class.starts_with("[[") {
                    "Copy the elements into the row that is there."
                } else {
                    "Change the object that is there, or use a record of numbers."
                },
            ),
        })?;
        let order = self.column(id, Column::Order)?;
        self.store(order, index, &position.into(), guard)
    }
}

/// Memory outside the heap cannot be.
fn can_be_packed(class: &str) -> bool {
    let is_segment = class.starts_with("jdk/internal/foreign/") && class.ends_with("MemorySegmentImpl");
    !(class == ELEMENTS || class.starts_with("java/nio/Direct") || is_segment)
}
