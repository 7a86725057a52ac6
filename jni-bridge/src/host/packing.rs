//! Buffers that no Java array backs: a field that kernels write, or a column of an array of objects.

use super::Result;
use super::links::{self, Links};
use super::members::{Members, indexable};
use super::stored::References;
use jni::objects::JObject;
use jni::{Env, jni_sig, jni_str};
use std::sync::Arc;
use updraft_frontend::class::{Primitive, dotted};
use updraft_frontend::{BufferSource, Column, FieldRef, Kind, Step, Stored};
use updraft_runtime::host::{Change, Update};

/// What comes between the steps in a name. No name of a class or a field has it.
const SEPARATOR: &str = " / ";

/// How a buffer is made from an object, and how the object is updated from it.
pub struct Packing {
    name: String,
    /// The way from an array's elements to the members. Without one, the object itself is the only member.
    steps: Option<Vec<Step>>,
    column: Column,
    primitive: Primitive,
    links: Arc<Links>,
}

impl Packing {
    pub(super) fn of(source: &BufferSource, links: &Arc<Links>) -> Option<Packing> {
        let (steps, column) = match source {
            BufferSource::Array(_) => return None,
            BufferSource::Field(_, field) => (None, Column::Field(field.clone())),
            BufferSource::Stored(_, stored) => (None, Column::Stored(stored.clone())),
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
            Column::First => ("first positions".to_owned(), Primitive::Int),
            Column::Offsets(primitive) => (format!("offsets of {} rows", rows(primitive)), Primitive::Int),
            Column::Lengths(primitive) => (format!("lengths of {} rows", rows(primitive)), Primitive::Int),
            Column::Data(primitive) => (format!("{} rows", primitive.keyword()), *primitive),
        };
        let way =
            steps.iter().flatten().map(|step| if let Step::Field(it) = step { field(it) } else { "[]".to_owned() });
        let name = way.chain([last]).collect::<Vec<_>>().join(SEPARATOR);
        Some(Packing { name, steps, column, primitive, links: links.clone() })
    }

    /// Tells the buffers of one object apart, in the same way for every task.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is one field of one object.
    pub fn is_field(&self) -> bool {
        self.steps.is_none() && !matches!(self.column, Column::Stored(Stored { field: None, .. }))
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
            (_, Column::Stored(stored)) => {
                let count = env.with_local_frame(16, |env| self.references(env, object, stored).map(|it| it.count))?;
                indexable(env, count * stored.layout.words())?
            }
            (None, _) => 1,
            (_, &Column::Data(primitive)) => {
                env.with_local_frame(16, |env| self.members(env, object)?.rows(env, Some(primitive)))?.total
            }
            (Some(steps), _) if !steps.contains(&Step::Flatten) => links::array_length(env, object)?,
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
        self.members(env, object).map(Members::into_array)
    }

    /// If it comes from an array of objects: how many levels of arrays lie between that array and the first field.
    pub fn nesting(&self) -> Option<usize> {
        Some(self.steps.as_ref()?.iter().take_while(|&step| *step == Step::Flatten).count())
    }

    /// Fills the buffer from the members that were [gathered](Self::gather).
    pub fn pack(&self, env: &mut Env<'_>, members: &JObject<'_>, to: &mut [u8]) -> Result<()> {
        env.with_local_frame(32, |env| {
            let members = env.new_local_ref(members).and_then(|it| Members::from_array(env, it))?;
            let numbers = match &self.column {
                Column::Field(field) => return self.pack_field(env, &members, field, to),
                Column::Data(_) => {
                    return self
                        .each_row(env, &members, to.len(), |at, row| to[at..][..row.len()].copy_from_slice(row));
                }
                Column::Stored(stored) => {
                    let references = References::of(env, &self.links, stored, members)?;
                    self.require_count(env, references.count * stored.layout.words(), to.len())?;
                    return references.pack(env, to);
                }
                Column::Tag(kinds) => self.tags(env, &members, kinds)?,
                Column::First => members.first_positions(env)?,
                &Column::Offsets(primitive) => members.rows(env, primitive)?.offsets,
                &Column::Lengths(primitive) => members.rows(env, primitive)?.lengths,
            };
            self.require_count(env, numbers.len(), to.len())?;
            to.chunks_exact_mut(4).zip(numbers).for_each(|(to, number)| to.copy_from_slice(&number.to_le_bytes()));
            Ok(())
        })
    }

    /// Updates the members that were [gathered](Self::gather). Kernels write only fields, rows and references.
    ///
    /// With a `change` that leads to `from`, it writes no more than that, and gives what [`Change::exchange`] gives.
    pub fn unpack(
        &self,
        env: &mut Env<'_>,
        members: &JObject<'_>,
        from: &[u8],
        change: Option<&Change<'_>>,
    ) -> Result<bool> {
        env.with_local_frame(32, |env| {
            let members = env.new_local_ref(members).and_then(|it| Members::from_array(env, it))?;
            match (&self.column, change) {
                (Column::Field(field), Some(change)) => return self.merge_field(env, &members, field, change),
                (Column::Field(field), None) => self.unpack_field(env, &members, field, from)?,
                (Column::Data(_), _) => self.each_row(env, &members, from.len(), |at, row| {
                    let (range, after) = (at..at + row.len(), &from[at..][..row.len()]);
                    match change {
                        // Rows that were written earlier cannot be taken back.
                        Some(change) => {
                            let update = if change.update == Update::Swaps { Update::Adds } else { change.update };
                            Change { before: &change.before[range], after, update, ..*change }.apply(row);
                        }
                        None => row.copy_from_slice(after),
                    }
                })?,
                (Column::Stored(stored), _) => {
                    let references = References::of(env, &self.links, stored, members)?;
                    self.require_count(env, references.count * stored.layout.words(), from.len())?;
                    references.unpack(env, from, change.map(|change| change.before))?;
                }
                _ => {}
            }
            Ok(true)
        })
    }

    fn merge_field(
        &self,
        env: &mut Env<'_>,
        members: &Members<'_>,
        field: &FieldRef,
        change: &Change<'_>,
    ) -> Result<bool> {
        self.require_count(env, members.count, change.after.len())?;
        let (class, field) = (self.links.class(env, field.class)?, self.links.field(field));
        if change.update != Update::Stores {
            return change.exchange(|position, expected, new| {
                members
                    .with(env, position, |env, number| compare_exchange(env, number, self.primitive, [expected, new]))
            });
        }
        for (position, _, bits) in change.elements() {
            members.instances_in(env, std::iter::once(position), &class, |env, _, member| {
                // SAFETY: the member is an instance of the field's class, and `primitive` is from the field's descriptor.
                unsafe { field.set(env, member, links::primitive_value(self.primitive, bits)) }
            })?;
        }
        Ok(true)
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

    fn pack_field(&self, env: &mut Env<'_>, members: &Members<'_>, field: &FieldRef, to: &mut [u8]) -> Result<()> {
        self.require_count(env, members.count, to.len())?;
        let (class, field, size) = (self.links.class(env, field.class)?, self.links.field(field), self.element_bytes());
        to.fill(0);
        members.instances(env, &class, |env, position, member| {
            // SAFETY: the member is an instance of the field's class.
            let bits = links::scalar(&unsafe { field.get(env, member) }?)?.bits();
            to[position * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            Ok(())
        })
    }

    fn unpack_field(&self, env: &mut Env<'_>, members: &Members<'_>, field: &FieldRef, from: &[u8]) -> Result<()> {
        self.require_count(env, members.count, from.len())?;
        let (class, field) = (self.links.class(env, field.class)?, self.links.field(field));
        // An object that occurs twice has its value at its first position, which is therefore stored last.
        members.instances_in(env, (0..members.count).rev(), &class, |env, position, member| {
            let bits = self.primitive.element().load_from(from, position).expect("the count was tested").bits();
            // SAFETY: the member is an instance of the field's class, and `primitive` is from the field's descriptor.
            unsafe { field.set(env, member, links::primitive_value(self.primitive, bits)) }
        })
    }

    /// Lends the bytes of each row to `work`, with their offset in a buffer of `bytes`.
    fn each_row<'local>(
        &self,
        env: &mut Env<'local>,
        members: &Members<'local>,
        bytes: usize,
        mut work: impl FnMut(usize, &mut [u8]),
    ) -> Result<()> {
        let rows = members.rows(env, Some(self.primitive))?;
        self.require_count(env, rows.total, bytes)?;
        rows.distinct.iter().try_for_each(|&position| {
            let copy = |row: &mut [u8]| work(rows.offsets[position] as usize * self.element_bytes(), row);
            // SAFETY: `rows` has found this member to be an array of that primitive.
            members.with(env, position, |env, row| unsafe { links::with_bytes(env, row, self.primitive, copy) })
        })
    }

    fn tags<'local>(&self, env: &mut Env<'local>, members: &Members<'local>, kinds: &[Kind]) -> Result<Vec<u32>> {
        let census = members.census(env)?;
        let found = census.kinds(env, |env, class| self.links.find(env, class))?;
        let position = |found: &Kind| kinds.iter().position(|kind| kind == found);
        match found.and_then(|found| found.iter().map(position).collect::<Option<Vec<_>>>()) {
            Some(positions) => Ok(census.tags.iter().map(|&tag| positions[tag as usize] as u32).collect()),
            None => changed(env),
        }
    }

    fn require_count(&self, env: &mut Env<'_>, count: usize, bytes: usize) -> Result<()> {
        if count * self.element_bytes() == bytes { Ok(()) } else { changed(env) }
    }
}

/// Only the fields of `AtomicInteger` and `AtomicLong` are updated atomically.
fn compare_exchange(env: &mut Env<'_>, number: &JObject<'_>, primitive: Primitive, bits: [u64; 2]) -> Result<u64> {
    let signature = if primitive == Primitive::Long { jni_sig!("(JJ)J") } else { jni_sig!("(II)I") };
    let arguments = bits.map(|bits| links::primitive_value(primitive, bits));
    Ok(links::scalar(&env.call_method(number, jni_str!("compareAndExchange"), signature, &arguments)?)?.bits())
}

fn changed<T>(env: &mut Env<'_>) -> Result<T> {
    env.throw_new(
        jni_str!("java/util/ConcurrentModificationException"),
        jni_str!("An array of objects changed its shape while a device had a copy. Change it between executions."),
    )?;
    Err(jni::errors::Error::JavaException)
}
