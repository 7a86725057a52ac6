//! Walks the objects of a [`updraft_frontend::Collection`].
//!
//! A call into the JVM costs as much as Java takes for dozens of objects, so `Survey` and `Columns` do the long walks.

use super::Result;
use super::links::{self, Links, array_length};
use crate::java::{new_longs, numbers, text};
use jni::objects::{JClass, JIntArray, JObject, JObjectArray, JValue, JValueOwned};
use jni::signature::MethodSignature;
use jni::strings::{JNIStr, JNIString};
use jni::{Env, jni_sig, jni_str};
use updraft_frontend::class::Primitive;
use updraft_frontend::{ClassId, FieldRef, Kind, Step, limits};

/// For fewer members than this, setting up reflection costs more than it saves.
const MANY: usize = 1024;

/// The members of a collection, in an array of our own, so that other threads cannot change them under us.
pub struct Members<'local> {
    array: JObjectArray<'local>,
    pub count: usize,
}

/// The members that are arrays of one type, laid end to end. A row that occurs twice is taken once.
pub struct Rows<'local> {
    record: JObject<'local>,
    pub total: usize,
    pub longest: u32,
    /// The length of every row, if there are some and each member is a row of its own.
    pub width: Option<u32>,
}

/// The kinds of the members.
pub struct Census<'local>(JObject<'local>);

impl<'local> Members<'local> {
    pub fn of(env: &mut Env<'local>, links: &Links, root: &JObject<'_>, steps: &[Step]) -> Result<Members<'local>> {
        env.ensure_local_capacity(8 * steps.len() + 16)?;
        let mut members = if steps.first() == Some(&Step::Itself) {
            Members::one(env, root)?
        } else {
            let survey = survey(env, root)?;
            let copy = env.get_field(&survey, jni_str!("members"), jni_sig!("[Ljava/lang/Object;"))?.l()?;
            Members::from_array(env, copy)?
        };
        for step in steps {
            let next = match step {
                Step::Itself => continue,
                Step::Field(field) => members.fields(env, links, field)?,
                Step::Flatten => members.joined(env, None)?,
                Step::Reach(fields) => members.closure(env, links, fields)?,
            };
            members = Members::from_array(env, next)?;
        }
        Ok(members)
    }

    /// A collection of one object.
    pub fn one(env: &mut Env<'local>, object: &JObject<'_>) -> Result<Members<'local>> {
        Ok(Members { array: JObjectArray::<JObject>::new(env, 1, object)?, count: 1 })
    }

    /// The members in an array that [`Members::into_array`] gave.
    pub fn from_array(env: &mut Env<'local>, array: JObject<'local>) -> Result<Members<'local>> {
        let array = env.cast_local::<JObjectArray>(array)?;
        Ok(Members { count: array.len(env)?, array })
    }

    /// The same for an array that the caller keeps.
    pub fn borrowing(env: &mut Env<'local>, array: &JObject<'_>) -> Result<Members<'local>> {
        env.new_local_ref(array).and_then(|array| Members::from_array(env, array))
    }

    pub fn array(&self) -> &JObject<'local> {
        &self.array
    }

    pub fn into_array(self) -> JObject<'local> {
        self.array.into()
    }

    pub fn get<'env>(&self, env: &mut Env<'env>, position: usize) -> Result<JObject<'env>> {
        self.array.get_element(env, position)
    }

    /// Lends the member at `position` to `work`.
    pub fn with<'env, T>(
        &self,
        env: &mut Env<'env>,
        position: usize,
        work: impl FnOnce(&mut Env<'env>, &JObject<'env>) -> Result<T>,
    ) -> Result<T> {
        let member = self.get(env, position)?;
        let result = work(env, &member);
        env.delete_local_ref(member);
        result
    }

    /// Visits the members at some positions that are instances of `class`.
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

    /// Calls a method of the members' `Survey`.
    fn ask<'env>(
        &self,
        env: &mut Env<'env>,
        name: &JNIStr,
        signature: MethodSignature<'_, '_>,
        arguments: &[JValue<'_>],
    ) -> Result<JValueOwned<'env>> {
        let survey = survey(env, &self.array)?;
        let answer = env.call_method(&survey, name, signature, arguments);
        env.delete_local_ref(survey);
        answer
    }

    /// Calls a method of `Columns` on the members.
    fn walk<'env>(
        &self,
        env: &mut Env<'env>,
        name: &JNIStr,
        signature: MethodSignature<'_, '_>,
        others: &[JValue<'_>],
    ) -> Result<JValueOwned<'env>> {
        let class = env.find_class(jni_str!("dev/updraft/bridge/Columns"))?;
        let arguments: Vec<_> = [JValue::Object(&self.array)].into_iter().chain(others.iter().copied()).collect();
        env.call_static_method(&class, name, signature, &arguments)
    }

    /// An `Object[]` of each member's field, or of null if it has no such field.
    pub fn fields<'env>(&self, env: &mut Env<'env>, links: &Links, field: &FieldRef) -> Result<JObject<'env>> {
        if self.count >= MANY {
            let (field, signature) = (
                links.reflected(env, field)?,
                jni_sig!("([Ljava/lang/Object;Ljava/lang/reflect/Field;)[Ljava/lang/Object;"),
            );
            return self.walk(env, jni_str!("references"), signature, &[JValue::Object(&field)])?.l();
        }
        let (class, field) = (links.class(env, field.class)?, links.field(field));
        let values = JObjectArray::<JObject>::new(env, self.count, JObject::null())?;
        self.instances_in(env, 0..self.count, &class, |env, position, member| {
            // SAFETY: the member is an instance of the field's class.
            let value = unsafe { field.get(env, member) }?.l()?;
            values.set_element(env, position, &value)?;
            env.delete_local_ref(value);
            Ok(())
        })?;
        Ok(values.into())
    }

    /// Gives the field of the members whose marks are not zero the object at their position.
    pub fn set_fields(
        &self,
        env: &mut Env<'_>,
        links: &Links,
        field: &FieldRef,
        [values, marks]: [&JObject<'_>; 2],
    ) -> Result<()> {
        let signature = jni_sig!("([Ljava/lang/Object;Ljava/lang/reflect/Field;[Ljava/lang/Object;[B)V");
        let field = links.reflected(env, field)?;
        self.walk(
            env,
            jni_str!("setReferences"),
            signature,
            &[JValue::Object(&field), JValue::Object(values), JValue::Object(marks)],
        )?
        .v()
    }

    /// Fills an array with each member's primitive field, or zero if it has no such field.
    pub fn pack_field(&self, env: &mut Env<'_>, links: &Links, field: &FieldRef, to: &mut [u8]) -> Result<()> {
        let size = size_of_field(field);
        assert_eq!(to.len(), self.count * size, "an element for each member");
        if self.count >= MANY {
            let (field, address) = (links.reflected(env, field)?, JValue::Long(to.as_mut_ptr() as i64));
            let signature = jni_sig!("([Ljava/lang/Object;Ljava/lang/reflect/Field;J)V");
            return self.walk(env, jni_str!("pack"), signature, &[JValue::Object(&field), address])?.v();
        }
        let (class, field) = (links.class(env, field.class)?, links.field(field));
        to.fill(0);
        self.instances_in(env, 0..self.count, &class, |env, position, member| {
            // SAFETY: the member is an instance of the field's class.
            let bits = links::scalar(&unsafe { field.get(env, member) }?)?.bits();
            to[position * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            Ok(())
        })
    }

    pub fn is_zero(&self, env: &mut Env<'_>, links: &Links, field: &FieldRef) -> Result<bool> {
        let mut bytes = vec![0; self.count * size_of_field(field)];
        self.pack_field(env, links, field, &mut bytes).map(|()| bytes.iter().all(|&byte| byte == 0))
    }

    /// Gives the primitive field of the members at some positions new bits, in order.
    pub fn set_bits(
        &self,
        env: &mut Env<'_>,
        links: &Links,
        field: &FieldRef,
        changes: impl Iterator<Item = (usize, u64)>,
    ) -> Result<()> {
        let (positions, bits): (Vec<_>, Vec<_>) =
            changes.map(|(position, bits)| (position as i64, bits as i64)).unzip();
        if positions.len() >= MANY {
            let arguments = [links.reflected(env, field)?, new_longs(env, &positions)?, new_longs(env, &bits)?];
            let signature = jni_sig!("([Ljava/lang/Object;Ljava/lang/reflect/Field;[J[J)V");
            return self.walk(env, jni_str!("setBits"), signature, &arguments.each_ref().map(JValue::Object))?.v();
        }
        let primitive = Primitive::of(&field.descriptor).expect("a column is of a primitive field");
        let (class, field) = (links.class(env, field.class)?, links.field(field));
        positions.into_iter().zip(bits).try_for_each(|(position, bits)| {
            self.instances_in(env, std::iter::once(position as usize), &class, |env, _, member| {
                // SAFETY: the member is an instance of the field's class, and `primitive` is from the field's descriptor.
                unsafe { field.set(env, member, links::primitive_value(primitive, bits as u64)) }
            })
        })
    }

    fn closure(&self, env: &mut Env<'local>, links: &Links, fields: &[FieldRef]) -> Result<JObject<'local>> {
        let reflected = reflected_fields(env, links, fields.iter())?;
        let signature = jni_sig!("([Ljava/lang/Object;[Ljava/lang/reflect/Field;)[Ljava/lang/Object;");
        self.walk(env, jni_str!("closure"), signature, &[JValue::Object(&reflected)])?.l()
    }

    /// The members that are arrays of `primitive`, or with none of objects.
    pub fn rows<'env>(&self, env: &mut Env<'env>, primitive: Option<Primitive>) -> Result<Rows<'env>> {
        let (class, signature) =
            (row_class(env, primitive)?, jni_sig!("(Ljava/lang/Class;)Ldev/updraft/bridge/Survey$Rows;"));
        let record = self.ask(env, jni_str!("rows"), signature, &[JValue::Object(&class)])?.l()?;
        let total = env.get_field(&record, jni_str!("total"), jni_sig!("J"))?.j()? as usize;
        let longest = env.get_field(&record, jni_str!("longest"), jni_sig!("I"))?.i()? as u32;
        let width = env.get_field(&record, jni_str!("isRectangular"), jni_sig!("Z"))?.z()?.then_some(longest);
        Ok(Rows { record, total: indexable(env, total)?, longest, width })
    }

    /// The elements of those rows, in one new array.
    pub fn joined<'env>(&self, env: &mut Env<'env>, primitive: Option<Primitive>) -> Result<JObject<'env>> {
        self.rows(env, primitive)?;
        let class = row_class(env, primitive)?;
        self.ask(env, jni_str!("join"), jni_sig!("(Ljava/lang/Class;)Ljava/lang/Object;"), &[JValue::Object(&class)])?
            .l()
    }

    /// Fills `to` with the elements of the rows of `primitive`.
    pub fn pack_rows(&self, env: &mut Env<'_>, rows: &Rows<'_>, primitive: Primitive, to: &mut [u8]) -> Result<()> {
        assert_eq!(to.len(), rows.total * primitive.element().bytes() as usize, "room for all rows");
        let class = row_class(env, Some(primitive))?;
        let arguments = [JValue::Object(&class), JValue::Long(to.as_mut_ptr() as i64)];
        self.ask(env, jni_str!("pack"), jni_sig!("(Ljava/lang/Class;J)V"), &arguments)?.v()
    }

    /// The reverse, for the elements that differ from `before` if that is given.
    pub fn unpack_rows(
        &self,
        env: &mut Env<'_>,
        rows: &Rows<'_>,
        primitive: Primitive,
        (from, before): (&[u8], Option<&[u8]>),
    ) -> Result<()> {
        let bytes = rows.total * primitive.element().bytes() as usize;
        assert!(from.len() == bytes && before.is_none_or(|before| before.len() == bytes), "all rows");
        let [from, before] = [Some(from), before].map(|bytes| JValue::Long(bytes.map_or(0, |it| it.as_ptr() as i64)));
        let class = row_class(env, Some(primitive))?;
        self.ask(env, jni_str!("unpack"), jni_sig!("(Ljava/lang/Class;JJ)V"), &[JValue::Object(&class), from, before])?
            .v()
    }

    /// The reverse of [`Self::joined`], for the elements whose marks in a `byte[]` are not zero.
    pub fn split(&self, env: &mut Env<'_>, joined: &JObject<'_>, marks: &JObject<'_>) -> Result<()> {
        self.ask(
            env,
            jni_str!("split"),
            jni_sig!("(Ljava/lang/Object;[B)V"),
            &[JValue::Object(joined), JValue::Object(marks)],
        )?
        .v()
    }

    /// The length of the first member, or zero if it is not an array.
    pub fn first_length(&self, env: &mut Env<'local>) -> Result<usize> {
        let first = if self.count > 0 { self.array.get_element(env, 0)? } else { JObject::null() };
        let class = if first.is_null() { return Ok(0) } else { env.get_object_class(&first)? };
        let is_array = env.call_method(&class, jni_str!("isArray"), jni_sig!("()Z"), &[])?.z()?;
        if is_array { array_length(env, &first) } else { Ok(0) }
    }

    /// The first position of each member. Null counts as a new object each time.
    pub fn first_positions(&self, env: &mut Env<'_>) -> Result<Vec<i32>> {
        self.ask(env, jni_str!("firstPositions"), jni_sig!("()[I"), &[]).and_then(|it| ints(env, it))
    }

    pub fn has_duplicates(&self, env: &mut Env<'_>) -> Result<bool> {
        self.ask(env, jni_str!("hasDuplicates"), jni_sig!("()Z"), &[])?.z()
    }

    /// The first position of each of `others`, or -1 for one that is no member.
    pub fn positions_of(&self, env: &mut Env<'_>, others: &Members<'_>) -> Result<Vec<i32>> {
        let signature = jni_sig!("([Ljava/lang/Object;)[I");
        self.ask(env, jni_str!("positionsOf"), signature, &[JValue::Object(&others.array)]).and_then(|it| ints(env, it))
    }

    pub fn contains_any(&self, env: &mut Env<'_>, others: &Members<'_>) -> Result<bool> {
        Ok(self.positions_of(env, others)?.into_iter().any(|position| position >= 0))
    }

    pub fn contains(&self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<bool> {
        env.with_local_frame(8, |env| Members::one(env, object).and_then(|one| self.contains_any(env, &one)))
    }

    /// Sorts the members into kinds. It gives up once there are more than a kernel could tell apart.
    pub fn census<'env>(&self, env: &mut Env<'env>) -> Result<Census<'env>> {
        let (signature, limit) =
            (jni_sig!("(I)Ldev/updraft/bridge/Survey$Census;"), JValue::Int(limits::ALTERNATIVES as i32));
        self.ask(env, jni_str!("census"), signature, &[limit])?.l().map(Census)
    }
}

fn size_of_field(field: &FieldRef) -> usize {
    Primitive::of(&field.descriptor).expect("a column is of a primitive field").element().bytes() as usize
}

/// A `Field[]`.
pub fn reflected_fields<'a, 'local>(
    env: &mut Env<'local>,
    links: &Links,
    fields: impl ExactSizeIterator<Item = &'a FieldRef>,
) -> Result<JObject<'local>> {
    let class = env.find_class(jni_str!("java/lang/reflect/Field"))?;
    let reflected = env.new_object_array(fields.len() as i32, &class, JObject::null())?;
    for (position, field) in fields.enumerate() {
        let field = links.reflected(env, field)?;
        reflected.set_element(env, position, &field)?;
        env.delete_local_ref(field);
    }
    Ok(reflected.into())
}

fn survey<'local>(env: &mut Env<'local>, array: &JObject<'_>) -> Result<JObject<'local>> {
    let class = env.find_class(jni_str!("dev/updraft/bridge/Survey"))?;
    let signature = jni_sig!("([Ljava/lang/Object;)Ldev/updraft/bridge/Survey;");
    let survey = env.call_static_method(&class, jni_str!("of"), signature, &[JValue::Object(array)]);
    env.delete_local_ref(class);
    survey?.l()
}

fn row_class<'local>(env: &mut Env<'local>, primitive: Option<Primitive>) -> Result<JClass<'local>> {
    env.find_class(JNIString::new(format!("[{}", primitive.map_or("Ljava/lang/Object;", |it| it.descriptor()))))
}

fn ints(env: &mut Env<'_>, array: JValueOwned<'_>) -> Result<Vec<i32>> {
    numbers(env, &*env.as_cast::<JIntArray>(&array.l()?)?)
}

impl Rows<'_> {
    /// Where each member starts.
    pub fn offsets(&self, env: &mut Env<'_>) -> Result<Vec<i32>> {
        env.get_field(&self.record, jni_str!("offsets"), jni_sig!("[I")).and_then(|it| ints(env, it))
    }

    /// The length of each member. One that is not a row has none.
    pub fn lengths(&self, env: &mut Env<'_>) -> Result<Vec<i32>> {
        env.get_field(&self.record, jni_str!("lengths"), jni_sig!("[I")).and_then(|it| ints(env, it))
    }

    /// The position at which each row first occurs, and the elements that it has once the rows are joined.
    pub fn spans(&self, env: &mut Env<'_>) -> Result<Vec<(usize, std::ops::Range<usize>)>> {
        let (offsets, lengths) = (self.offsets(env)?, self.lengths(env)?);
        let distinct =
            env.get_field(&self.record, jni_str!("distinct"), jni_sig!("[I")).and_then(|it| ints(env, it))?;
        let span = |row: usize| (row, offsets[row] as usize..(offsets[row] + lengths[row]) as usize);
        Ok(distinct.into_iter().map(|row| span(row as usize)).collect())
    }
}

impl Census<'_> {
    /// The kind of each member.
    pub fn tags(&self, env: &mut Env<'_>) -> Result<Vec<i32>> {
        env.get_field(&self.0, jni_str!("tags"), jni_sig!("[I")).and_then(|it| ints(env, it))
    }

    /// The kinds, in the order of their tags, unless `id_of` does not know one of their classes.
    pub fn kinds(
        &self,
        env: &mut Env<'_>,
        mut id_of: impl FnMut(&mut Env<'_>, &JClass<'_>) -> Result<Option<ClassId>>,
    ) -> Result<Option<Vec<Kind>>> {
        let examples = env.get_field(&self.0, jni_str!("examples"), jni_sig!("[Ljava/lang/Object;"))?.l()?;
        let (examples, enums) = (Members::from_array(env, examples)?, env.find_class(jni_str!("java/lang/Enum"))?);
        let kinds = (0..examples.count).map(|tag| {
            env.with_local_frame(8, |env| {
                let object = examples.array.get_element(env, tag)?;
                if object.is_null() {
                    return Ok(Some(Kind::Null));
                } else if !env.is_instance_of(&object, &enums)? {
                    let class = env.get_object_class(&object)?;
                    return Ok(id_of(env, &class)?.map(Kind::Instance));
                }
                let class = env
                    .call_method(&object, jni_str!("getDeclaringClass"), jni_sig!("()Ljava/lang/Class;"), &[])?
                    .l()?;
                let name = env.call_method(&object, jni_str!("name"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
                let (class, name) = (env.cast_local::<JClass>(class)?, text(env, &name)?);
                Ok(id_of(env, &class)?.map(|class| Kind::Constant(class, name.into())))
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
