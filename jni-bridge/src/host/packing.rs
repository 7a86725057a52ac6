//! Buffers that no Java array backs: a field that kernels write, or a column of an array of objects.

use super::links::{self, Links};
use super::members::{Members, Rows, indexable};
use super::parcel::Delivery;
use super::stored::References;
use super::{Result, exchanges, internals, rows};
use jni::objects::JObject;
use jni::{Env, jni_str};
use std::sync::Arc;
use updraft_frontend::class::{Primitive, dotted};
use updraft_frontend::{Bindings, BufferSource, Column, FieldRef, Kind, Origin, Step, Stored};
use updraft_runtime::host::{Change, Memory, Update};

/// What comes between the steps in a name. No name of a class or a field has it.
const SEPARATOR: &str = " / ";

/// What `List.of`, `List.copyOf` and `Stream.toList` give. Nothing else refers to its array.
const FIXED_LIST: &str = "java/util/ImmutableCollections$ListN";

/// How a buffer is made from an object, and how the object is updated from it.
pub struct Packing {
    name: String,
    /// The way from an array's elements to the members. Without one, the object itself is the only member.
    steps: Option<Vec<Step>>,
    column: Column,
    primitive: Primitive,
    links: Arc<Links>,
    /// Whether it is packed from an array that nothing can change.
    is_fixed: bool,
    /// What the buffer is instead, if tasks only write it.
    delivery: Option<Delivery>,
}

impl Packing {
    pub(super) fn of(source: &BufferSource, bindings: &Bindings, links: &Arc<Links>) -> Option<Packing> {
        let (steps, column) = match source {
            BufferSource::Array(_) | BufferSource::Parcel(..) => return None,
            BufferSource::Field(_, field) => (None, Column::Field(field.clone())),
            BufferSource::Stored(_, stored) => (None, Column::Stored(stored.clone())),
            BufferSource::Exchanged(_, places) => (None, Column::Identities(places.clone())),
            BufferSource::Column(collection, column) => (Some(collection.steps.clone()), column.clone()),
        };
        let field = |field: &FieldRef| format!("{}.{}", dotted(links.name(field.class)), field.name);
        let rows = |primitive: &Option<Primitive>| primitive.map_or("object", Primitive::keyword);
        let kind = |kind: &Kind| match kind {
            Kind::Null => "null".to_owned(),
            Kind::Instance(class) => dotted(links.name(*class)),
            Kind::Constant(class, name) => format!("{}.{name}", dotted(links.name(*class))),
        };
        let (last, primitive) = match &column {
            Column::Field(it) => (field(it), Primitive::of(&it.descriptor)?),
            Column::Tag(kinds) => (kinds.iter().map(kind).collect::<Vec<_>>().join("|") + "?", Primitive::Int),
            Column::Stored(Stored { field: Some(it), .. }) => (field(it), Primitive::Int),
            Column::Stored(stored) => (format!("{} values", dotted(links.name(stored.layout.class))), Primitive::Int),
            Column::Identities(places) => {
                (places.fields().iter().map(field).collect::<Vec<_>>().join("|") + " identities", Primitive::Int)
            }
            Column::Order => ("order".to_owned(), Primitive::Int),
            Column::Position(_) => ("positions".to_owned(), Primitive::Int),
            Column::First => ("first positions".to_owned(), Primitive::Int),
            Column::Offsets(primitive) => (format!("offsets of {} rows", rows(primitive)), Primitive::Int),
            Column::Lengths(primitive) => (format!("lengths of {} rows", rows(primitive)), Primitive::Int),
            Column::Data(primitive) => (format!("{} rows", primitive.keyword()), *primitive),
        };
        let way = steps.iter().flatten().map(|step| match step {
            Step::Itself => "itself".to_owned(),
            Step::Field(it) => field(it),
            Step::Flatten => "[]".to_owned(),
            Step::Reach(links) => format!("({})*", links.iter().map(field).collect::<Vec<_>>().join("|")),
        });
        let name = way.chain([last]).collect::<Vec<_>>().join(SEPARATOR);
        let is_fixed = matches!(source, BufferSource::Column(all, _)
            if matches!(&bindings.paths[all.array].origin, Origin::Field(_, field) if &**links.name(field.class) == FIXED_LIST));
        Some(Packing { name, steps, column, primitive, links: links.clone(), is_fixed, delivery: None })
    }

    /// For a parcel. `number` tells it from all others, unless they are of the same translation and refer to the same.
    pub(super) fn of_delivery(delivery: Delivery, number: u64, links: &Arc<Links>) -> Packing {
        let (name, column) = (
            format!("parcel {number} of {} words", delivery.words),
            Column::Identities(delivery.parcel.places.clone()),
        );
        Packing {
            name,
            steps: None,
            column,
            primitive: Primitive::Int,
            links: links.clone(),
            is_fixed: false,
            delivery: Some(delivery),
        }
    }

    /// Tells the buffers of one object apart, in the same way for every task.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the host keeps what the buffer holds.
    pub fn memory(&self) -> Memory {
        match (&self.delivery, &self.steps, &self.column) {
            (Some(_), ..) => Memory::Message,
            (_, Some(_), _) | (.., Column::Stored(Stored { field: None, .. })) => Memory::Packed,
            _ => Memory::Field,
        }
    }

    /// Whether it holds the fields or rows of many objects, which something else may hold too.
    pub fn is_copy(&self) -> bool {
        self.steps.is_some() && matches!(self.column, Column::Field(_) | Column::Data(_) | Column::Stored(_))
    }

    /// Whether it could hold the same field or row as another buffer, which with no packing is an array.
    pub(super) fn may_overlap(&self, other: Option<&Packing>) -> bool {
        match other {
            Some(other) => self.name.rsplit(SEPARATOR).next() == other.name.rsplit(SEPARATOR).next(),
            None => matches!(self.column, Column::Data(_)),
        }
    }

    /// The size of an element.
    pub fn element_bytes(&self) -> usize {
        self.primitive.element().bytes() as usize
    }

    /// The size of the buffer for `object`.
    pub fn byte_len(&self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<usize> {
        let count = match (&self.steps, &self.column) {
            _ if let Some(delivery) = &self.delivery => delivery.words,
            (_, Column::Stored(stored)) => {
                let count = env.with_local_frame(16, |env| self.references(env, object, stored).map(|it| it.count))?;
                indexable(env, count * stored.layout.words())?
            }
            (_, Column::Identities(places)) => places.count(),
            (None, _) => 1,
            (_, &Column::Data(primitive)) => env.with_local_frame(16, |env| {
                self.members(env, object)?.rows(env, Some(primitive)).map(|rows| rows.total)
            })?,
            (Some(steps), _) if steps.iter().all(|step| matches!(step, Step::Field(_))) => {
                links::array_length(env, object)?
            }
            _ => env.with_local_frame(16, |env| self.members(env, object).map(|members| members.count))?,
        };
        Ok(count * self.element_bytes())
    }

    pub(super) fn members<'local>(&self, env: &mut Env<'local>, object: &JObject<'_>) -> Result<Members<'local>> {
        match &self.steps {
            Some(steps) => Members::of(env, &self.links, object, steps),
            None => Members::one(env, object),
        }
    }

    /// An `Object[]` of the objects or rows that the buffer for `object` is made from.
    pub fn gather<'local>(&self, env: &mut Env<'local>, object: &JObject<'_>) -> Result<JObject<'local>> {
        match (&self.steps, &self.column) {
            (Some(steps), &Column::Position(among)) => Members::of(env, &self.links, object, &steps[..among]),
            _ => self.members(env, object),
        }
        .map(Members::into_array)
    }

    /// If it comes from an array of objects: how many levels of arrays lie between that array and the first field.
    pub fn nesting(&self) -> Option<usize> {
        let steps = self.steps.as_ref().filter(|steps| steps.first() != Some(&Step::Itself))?;
        Some(steps.iter().take_while(|&step| *step == Step::Flatten).count())
    }

    /// Whether the host could put other objects in the arrays that lie before the first field.
    pub fn can_be_rearranged(&self) -> bool {
        !(self.is_fixed && self.nesting() == Some(0))
    }

    /// Fills the buffer from the members that were [gathered](Self::gather).
    pub fn pack(&self, env: &mut Env<'_>, members: &JObject<'_>, to: &mut [u8]) -> Result<()> {
        env.with_local_frame(32, |env| {
            let members = Members::borrowing(env, members)?;
            let numbers = match &self.column {
                _ if self.delivery.is_some() => return Ok(()),
                Column::Field(field) => {
                    self.require_count(env, members.count, to.len())?;
                    return members.pack_field(env, &self.links, field, to);
                }
                Column::Data(_) => {
                    return self
                        .measured(env, &members, to.len())
                        .and_then(|it| rows::pack(env, &members, &it, self.primitive, to));
                }
                Column::Stored(stored) => {
                    let references = References::of(env, &self.links, stored, members)?;
                    self.require_count(env, references.count * stored.layout.words(), to.len())?;
                    return references.pack(env, to);
                }
                Column::Identities(places) => {
                    members.with(env, 0, |env, holder| exchanges::identities(env, &self.links, holder, places))?
                }
                Column::Tag(kinds) => self.tags(env, &members, kinds)?,
                Column::Order => (0..members.count as i32).collect(),
                Column::First => members.first_positions(env)?,
                &Column::Position(among) => {
                    let step = &self.steps.as_deref().unwrap_or_default()[among..];
                    let all = members.into_array();
                    let targets = Members::of(env, &self.links, &all, step)?;
                    Members::from_array(env, all)?
                        .positions_of(env, &targets)?
                        .into_iter()
                        .map(|it| it.max(0))
                        .collect()
                }
                &Column::Offsets(primitive) => members.rows(env, primitive)?.offsets(env)?,
                &Column::Lengths(primitive) => members.rows(env, primitive)?.lengths(env)?,
            };
            self.fill(env, &numbers, to)
        })
    }

    fn fill(&self, env: &mut Env<'_>, numbers: &[impl Copy + Into<i64>], to: &mut [u8]) -> Result<()> {
        fn narrow<const SIZE: usize>(numbers: &[impl Copy + Into<i64>], to: &mut [u8]) {
            let elements = to.as_chunks_mut::<SIZE>().0.iter_mut().zip(numbers);
            elements.for_each(|(to, &number)| to.copy_from_slice(&number.into().to_le_bytes()[..SIZE]));
        }
        self.require_count(env, numbers.len(), to.len())?;
        match self.element_bytes() {
            1 => narrow::<1>(numbers, to),
            2 => narrow::<2>(numbers, to),
            4 => narrow::<4>(numbers, to),
            _ => narrow::<8>(numbers, to),
        }
        Ok(())
    }

    /// Updates `object`, or the members that were [gathered](Self::gather) from it.
    ///
    /// With a `change` that leads to `from`, it writes no more than that, and gives what [`Change::exchange`] gives.
    pub fn unpack(
        &self,
        env: &mut Env<'_>,
        object: &JObject<'_>,
        members: &JObject<'_>,
        from: &[u8],
        change: Option<&Change<'_>>,
    ) -> Result<bool> {
        env.with_local_frame(32, |env| {
            let members = Members::borrowing(env, members)?;
            match &self.column {
                _ if let Some(delivery) = &self.delivery => delivery.unpack(env, &self.links, object, from)?,
                Column::Field(field) => return self.unpack_field(env, &members, field, from, change),
                Column::Data(_) => {
                    let measured = self.measured(env, &members, from.len())?;
                    rows::unpack(env, &members, &measured, self.primitive, from, change)?;
                }
                Column::Stored(stored) => {
                    let references = References::of(env, &self.links, stored, members)?;
                    self.require_count(env, references.count * stored.layout.words(), from.len())?;
                    references.unpack(env, from, change.map(|change| change.before))?;
                }
                Column::Identities(places) => {
                    members.with(env, 0, |env, holder| exchanges::rearrange(env, &self.links, holder, places, from))?
                }
                Column::Order => exchanges::reorder(env, object, &members, from, change.map(|change| change.before))?,
                _ => {}
            }
            Ok(true)
        })
    }

    fn unpack_field(
        &self,
        env: &mut Env<'_>,
        members: &Members<'_>,
        field: &FieldRef,
        from: &[u8],
        change: Option<&Change<'_>>,
    ) -> Result<bool> {
        self.require_count(env, members.count, from.len())?;
        match change {
            Some(change) if change.update != Update::Stores => {
                let class = self.links.class(env, field.class)?;
                let (offset, is_wide) = (internals::field_offset(env, &class, &field.name)?, self.element_bytes() == 8);
                return change.exchange(|position, expected, new| {
                    members.with(env, position, |env, holder| {
                        internals::compare_exchange(env, holder, offset, is_wide, [expected, new])
                    })
                });
            }
            Some(change) => {
                members.set_bits(env, &self.links, field, change.elements().map(|(position, _, bits)| (position, bits)))
            }
            None => {
                let bits =
                    |position| self.primitive.element().load_from(from, position).expect("the count was tested").bits();
                // An object that occurs twice has its value at its first position, which is therefore stored last.
                members.set_bits(
                    env,
                    &self.links,
                    field,
                    (0..members.count).rev().map(|position| (position, bits(position))),
                )
            }
        }
        .map(|()| true)
    }

    /// The rows of a buffer of `bytes`.
    fn measured<'local>(&self, env: &mut Env<'local>, members: &Members<'_>, bytes: usize) -> Result<Rows<'local>> {
        let rows = members.rows(env, Some(self.primitive))?;
        self.require_count(env, rows.total, bytes).map(|()| rows)
    }

    fn references<'a, 'local>(
        &'a self,
        env: &mut Env<'local>,
        object: &JObject<'_>,
        stored: &'a Stored,
    ) -> Result<References<'a, 'local>> {
        let holders = self.members(env, object)?;
        References::of(env, &self.links, stored, holders)
    }

    fn tags<'local>(&self, env: &mut Env<'local>, members: &Members<'local>, kinds: &[Kind]) -> Result<Vec<i32>> {
        let census = members.census(env)?;
        let found = census.kinds(env, |env, class| self.links.find(env, class))?;
        let position = |found: &Kind| kinds.iter().position(|kind| kind == found);
        match found.and_then(|found| found.iter().map(position).collect::<Option<Vec<_>>>()) {
            Some(positions) => Ok(census.tags(env)?.into_iter().map(|tag| positions[tag as usize] as i32).collect()),
            None => changed(env),
        }
    }

    fn require_count(&self, env: &mut Env<'_>, count: usize, bytes: usize) -> Result<()> {
        if count * self.element_bytes() == bytes { Ok(()) } else { changed(env) }
    }
}

pub(super) fn changed<T>(env: &mut Env<'_>) -> Result<T> {
    env.throw_new(
        jni_str!("java/util/ConcurrentModificationException"),
        jni_str!("An array of objects changed its shape while a device had a copy. Change it between executions."),
    )?;
    Err(jni::errors::Error::JavaException)
}
