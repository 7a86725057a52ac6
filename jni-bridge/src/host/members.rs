//! Walks the objects of a [`updraft_frontend::Collection`].

use super::Result;
use super::links::{Hasher, Links, array_length};
use crate::java::text;
use jni::objects::{JClass, JObject, JObjectArray};
use jni::strings::JNIString;
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use updraft_frontend::class::Primitive;
use updraft_frontend::{ClassId, FieldRef, Kind, Step, limits};

/// The members of a collection, in an array of our own, so that other threads cannot change them under us.
pub struct Members<'local> {
    array: JObjectArray<'local>,
    pub count: usize,
}

/// The members that are arrays of one type, laid end to end. A row that occurs twice is taken once.
pub struct Rows {
    /// Where each member starts. One that is not a row has no length.
    pub offsets: Vec<u32>,
    pub lengths: Vec<u32>,
    /// The members at which the rows first occur.
    pub distinct: Vec<usize>,
    pub total: usize,
}

/// The kinds of the members.
pub struct Census<'local> {
    /// The first member of each kind.
    examples: Vec<Example<'local>>,
    /// The kind of each member.
    pub tags: Vec<u32>,
}

struct Example<'local> {
    object: JObject<'local>,
    /// The class of an object that is neither null nor an enum's constant, each of which is a kind of its own.
    class: Option<JClass<'local>>,
}

/// Finds where an object first occurs among some members.
pub struct Index<'m, 'local> {
    members: &'m Members<'local>,
    hasher: Hasher<'local>,
    by_hash: FxHashMap<(i32, u32), u32>,
}

impl<'local> Members<'local> {
    pub fn of(env: &mut Env<'local>, links: &Links, array: &JObject<'_>, steps: &[Step]) -> Result<Members<'local>> {
        env.ensure_local_capacity(steps.len() + 16)?;
        let array = env.call_method(array, jni_str!("clone"), jni_sig!("()Ljava/lang/Object;"), &[])?.l()?;
        let array = env.cast_local::<JObjectArray>(array)?;
        let mut members = Members { count: array.len(env)?, array };
        for step in steps {
            let next = match step {
                Step::Field(field) => members.fields(env, links, field)?,
                Step::Flatten => members.flattened(env)?,
            };
            env.delete_local_ref(std::mem::replace(&mut members, next).array);
        }
        Ok(members)
    }

    /// The members in an array that [`Members::into_array`] gave.
    pub fn from_array(env: &mut Env<'local>, array: JObject<'local>) -> Result<Members<'local>> {
        let array = env.cast_local::<JObjectArray>(array)?;
        Ok(Members { count: array.len(env)?, array })
    }

    pub fn into_array(self) -> JObject<'local> {
        self.array.into()
    }

    /// A collection of one object.
    pub fn one(env: &mut Env<'local>, object: &JObject<'_>) -> Result<Members<'local>> {
        Ok(Members { array: JObjectArray::<JObject>::new(env, 1, object)?, count: 1 })
    }

    fn empty(env: &mut Env<'local>, count: usize) -> Result<Members<'local>> {
        Ok(Members { array: JObjectArray::<JObject>::new(env, count, JObject::null())?, count })
    }

    /// Lends the member at `position` to `work`.
    pub fn with<'env, T>(
        &self,
        env: &mut Env<'env>,
        position: usize,
        work: impl FnOnce(&mut Env<'env>, &JObject<'env>) -> Result<T>,
    ) -> Result<T> {
        let member = self.array.get_element(env, position)?;
        let result = work(env, &member);
        env.delete_local_ref(member);
        result
    }

    /// Visits the members that are instances of `class`, with their positions.
    pub fn instances<'env>(
        &self,
        env: &mut Env<'env>,
        class: &JClass<'_>,
        visit: impl FnMut(&mut Env<'env>, usize, &JObject<'env>) -> Result<()>,
    ) -> Result<()> {
        self.instances_in(env, 0..self.count, class, visit)
    }

    /// [`Self::instances`] in a given order.
    pub fn instances_in<'env>(
        &self,
        env: &mut Env<'env>,
        mut positions: impl Iterator<Item = usize>,
        class: &JClass<'_>,
        mut visit: impl FnMut(&mut Env<'env>, usize, &JObject<'env>) -> Result<()>,
    ) -> Result<()> {
        positions.try_for_each(|position| {
            self.with(env, position, |env, member| match !member.is_null() && env.is_instance_of(member, class)? {
                true => visit(env, position, member),
                false => Ok(()),
            })
        })
    }

    fn fields(&self, env: &mut Env<'local>, links: &Links, field: &FieldRef) -> Result<Members<'local>> {
        let (fields, class, field) =
            (Members::empty(env, self.count)?, links.class(env, field.class)?, links.field(field));
        self.instances(env, &class, |env, position, member| {
            // SAFETY: the member is an instance of the field's class.
            let value = unsafe { field.get(env, member) }?.l()?;
            fields.array.set_element(env, position, &value)?;
            env.delete_local_ref(value);
            Ok(())
        })?;
        Ok(fields)
    }

    fn flattened(&self, env: &mut Env<'local>) -> Result<Members<'local>> {
        let rows = self.rows(env, None)?;
        let flat = Members::empty(env, rows.total)?;
        for &position in &rows.distinct {
            let row = self.array.get_element(env, position)?;
            let row = Members { array: env.cast_local::<JObjectArray>(row)?, count: rows.lengths[position] as usize };
            let start = rows.offsets[position] as usize;
            (0..row.count).try_for_each(|k| row.with(env, k, |env, it| flat.array.set_element(env, start + k, it)))?;
            env.delete_local_ref(row.array);
        }
        Ok(flat)
    }

    /// The members that are arrays of `primitive`, or with none of objects.
    pub fn rows(&self, env: &mut Env<'local>, primitive: Option<Primitive>) -> Result<Rows> {
        let class = env
            .find_class(JNIString::new(format!("[{}", primitive.map_or("Ljava/lang/Object;", |it| it.descriptor()))))?;
        let firsts = self.first_positions(env)?;
        let mut rows =
            Rows { offsets: vec![0; self.count], lengths: vec![0; self.count], distinct: Vec::new(), total: 0 };
        self.instances(env, &class, |env, position, row| {
            let (first, length) = (firsts[position] as usize, array_length(env, row)?);
            rows.lengths[position] = length as u32;
            rows.offsets[position] = if first == position { rows.total as u32 } else { rows.offsets[first] };
            if first == position {
                rows.distinct.push(position);
                rows.total += length;
            }
            Ok(())
        })?;
        indexable(env, rows.total)?;
        Ok(rows)
    }

    /// The length of the first member, or zero if it is not an array.
    pub fn first_length(&self, env: &mut Env<'local>) -> Result<usize> {
        let first = if self.count > 0 { self.array.get_element(env, 0)? } else { JObject::null() };
        let class = if first.is_null() { return Ok(0) } else { env.get_object_class(&first)? };
        let is_array = env.call_method(&class, jni_str!("isArray"), jni_sig!("()Z"), &[])?.z()?;
        if is_array { array_length(env, &first) } else { Ok(0) }
    }

    /// An index of the members, and the first position of each. Null counts as a new object each time.
    pub fn index(&self, env: &mut Env<'local>) -> Result<(Index<'_, 'local>, Vec<u32>)> {
        let mut index = Index { members: self, hasher: Hasher::new(env)?, by_hash: FxHashMap::default() };
        let mut firsts = Vec::with_capacity(self.count);
        for position in 0..self.count as u32 {
            let found = self.with(env, position as usize, |env, member| index.find(env, member))?;
            firsts.push(found.unwrap_or_else(|vacancy| {
                index.by_hash.extend(vacancy.map(|key| (key, position)));
                position
            }));
        }
        Ok((index, firsts))
    }

    pub fn first_positions(&self, env: &mut Env<'local>) -> Result<Vec<u32>> {
        Ok(self.index(env)?.1)
    }

    pub fn has_duplicates(&self, env: &mut Env<'local>) -> Result<bool> {
        Ok((0..).zip(self.first_positions(env)?).any(|(position, first)| position != first))
    }

    /// Sorts the members into kinds. It gives up once there are more than a kernel could tell apart.
    pub fn census(&self, env: &mut Env<'local>) -> Result<Census<'local>> {
        let enums = env.find_class(jni_str!("java/lang/Enum"))?;
        let mut census = Census { examples: Vec::new(), tags: Vec::with_capacity(self.count) };
        while census.tags.len() < self.count && census.examples.len() <= limits::ALTERNATIVES {
            let object = self.array.get_element(env, census.tags.len())?;
            let class = (!object.is_null()).then(|| env.get_object_class(&object)).transpose()?;
            let tag = census.find(env, &object, class.as_ref())?;
            census.tags.push(tag as u32);
            if tag < census.examples.len() {
                class.into_iter().map(JObject::from).chain([object]).for_each(|local| env.delete_local_ref(local));
            } else {
                env.ensure_local_capacity(16)?;
                let is_constant = env.is_instance_of(&object, &enums)?;
                census.examples.push(Example { object, class: class.filter(|_| !is_constant) });
            }
        }
        Ok(census)
    }
}

impl Rows {
    pub fn longest(&self) -> u32 {
        self.lengths.iter().copied().max().unwrap_or(0)
    }

    /// The length of every row, if there are some and each member is a row of its own.
    pub fn width(&self) -> Option<u32> {
        let is_regular =
            |&width: &u32| self.distinct.len() == self.lengths.len() && self.lengths.iter().all(|&it| it == width);
        self.lengths.first().copied().filter(is_regular)
    }
}

impl Index<'_, '_> {
    /// The first position of `object`, or else the key under which it would be entered, unless it is null.
    fn find(&self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<Result<u32, Option<(i32, u32)>>> {
        if object.is_null() {
            return Ok(Err(None));
        }
        let mut key = (self.hasher.hash(env, object)?, 0);
        while let Some(&position) = self.by_hash.get(&key) {
            if self.members.with(env, position as usize, |env, member| env.is_same_object(member, object))? {
                return Ok(Ok(position));
            }
            key.1 += 1;
        }
        Ok(Err(Some(key)))
    }

    pub fn contains(&self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<bool> {
        Ok(self.find(env, object)?.is_ok())
    }

    pub fn contains_any(&self, env: &mut Env<'_>, others: &Members<'_>) -> Result<bool> {
        let mut found = (0..others.count).map(|position| others.with(env, position, |env, it| self.contains(env, it)));
        found.find(|found| !matches!(found, Ok(false))).unwrap_or(Ok(false))
    }
}

impl Census<'_> {
    /// The tag of `object`, which is one past the last if it is of a new kind.
    fn find(&self, env: &Env<'_>, object: &JObject<'_>, class: Option<&JClass<'_>>) -> Result<usize> {
        for (tag, example) in self.examples.iter().enumerate() {
            let is_alike = match (&example.class, class) {
                (Some(known), Some(class)) => env.is_same_object(known, class)?,
                _ => env.is_same_object(&example.object, object)?,
            };
            if is_alike {
                return Ok(tag);
            }
        }
        Ok(self.examples.len())
    }

    /// The kinds, in the order of their tags, unless `id_of` does not know one of their classes.
    pub fn kinds(
        &self,
        env: &mut Env<'_>,
        mut id_of: impl FnMut(&mut Env<'_>, &JClass<'_>) -> Result<Option<ClassId>>,
    ) -> Result<Option<Vec<Kind>>> {
        let kinds = self.examples.iter().map(|Example { object, class }| {
            env.with_local_frame(8, |env| match class {
                Some(class) => Ok(id_of(env, class)?.map(Kind::Instance)),
                None if object.is_null() => Ok(Some(Kind::Null)),
                None => {
                    let class = env
                        .call_method(object, jni_str!("getDeclaringClass"), jni_sig!("()Ljava/lang/Class;"), &[])?
                        .l()?;
                    let name = env.call_method(object, jni_str!("name"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
                    let (class, name) = (env.cast_local::<JClass>(class)?, text(env, &name)?);
                    Ok(id_of(env, &class)?.map(|class| Kind::Constant(class, name.into())))
                }
            })
        });
        kinds.collect()
    }
}

/// `count`, if a kernel can index that many elements.
pub fn indexable(env: &mut Env<'_>, count: usize) -> Result<usize> {
    if i32::try_from(count).is_err() {
        let message = jni_str!("An array of objects packs into more than 2^31 - 1 numbers. Split it.");
        env.throw_new(jni_str!("java/lang/IllegalArgumentException"), message)?;
    }
    Ok(count)
}
