//! Converts the references that tasks overwrite to the words of a [`Layout`], and back.

use super::Result;
use super::links::{self, Links, primitive_value};
use super::members::Members;
use jni::objects::{JObject, JObjectArray, JValue, JValueOwned};
use jni::signature::RuntimeMethodSignature;
use jni::{Env, jni_str};
use updraft_frontend::class::Primitive;
use updraft_frontend::{ClassId, FieldRef, Layout, Stored, Variant};

const WORD: usize = size_of::<u32>();

/// The references in some objects or arrays.
pub struct References<'a, 'local> {
    links: &'a Links,
    layout: &'a Layout,
    holders: Members<'local>,
    places: Places<'a>,
    pub count: usize,
}

enum Places<'a> {
    Field(&'a FieldRef),
    /// Each row's position among the holders, and its elements.
    Elements(Vec<(usize, std::ops::Range<usize>)>),
}

impl<'a, 'local> References<'a, 'local> {
    pub fn of(env: &mut Env<'local>, links: &'a Links, stored: &'a Stored, holders: Members<'local>) -> Result<Self> {
        let (count, places) = match &stored.field {
            Some(field) => (holders.count, Places::Field(field)),
            None => holders.rows(env, None).and_then(|rows| Ok((rows.total, Places::Elements(rows.spans(env)?))))?,
        };
        Ok(References { links, layout: &stored.layout, holders, places, count })
    }

    /// Where each word of the reference at `index` starts in the buffer.
    fn offsets(&self, index: usize) -> impl Iterator<Item = usize> {
        (0..self.layout.words()).map(move |word| (word * self.count + index) * WORD)
    }

    pub fn pack(&self, env: &mut Env<'_>, to: &mut [u8]) -> Result<()> {
        to.fill(0);
        self.update_each(env, |_, index, words| {
            self.offsets(index).zip(words).for_each(|(at, word)| to[at..][..WORD].copy_from_slice(&word.to_le_bytes()));
            Ok(None)
        })
    }

    /// Replaces the references that have changed, and that also differ from `before` if that is given.
    pub fn unpack(&self, env: &mut Env<'_>, from: &[u8], before: Option<&[u8]>) -> Result<()> {
        self.update_each(env, |env, index, old| {
            let words_in = |bytes: &[u8]| -> Vec<_> {
                let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
                self.offsets(index).map(word).collect()
            };
            let words = words_in(from);
            let has_changed = words != old && before.is_none_or(|before| words != words_in(before));
            has_changed.then(|| self.decode(env, self.layout, &words)).transpose()
        })
    }

    /// Shows `visit` the index and the words of each reference. What it gives replaces the reference.
    fn update_each<'env>(
        &self,
        env: &mut Env<'env>,
        mut visit: impl FnMut(&mut Env<'env>, usize, Vec<u32>) -> Result<Option<JObject<'env>>>,
    ) -> Result<()> {
        let mut visit = |env: &mut Env<'env>, index, old: JObject<'env>| {
            let words = self.encode(env, self.layout, &old)?;
            env.delete_local_ref(old);
            visit(env, index, words)
        };
        match &self.places {
            Places::Field(field) => {
                let (class, field) = (self.links.class(env, field.class)?, self.links.field(field));
                // An object that occurs twice has its value at its first position, which is therefore stored last.
                self.holders.instances_in(env, (0..self.count).rev(), &class, |env, index, holder| {
                    // SAFETY: the holder is an instance of the field's class.
                    let old = unsafe { field.get(env, holder) }?.l()?;
                    let Some(new) = visit(env, index, old)? else { return Ok(()) };
                    // SAFETY: as above, and every variant of the layout has the field's type.
                    unsafe { field.set(env, holder, JValue::Object(&new)) }?;
                    env.delete_local_ref(new);
                    Ok(())
                })
            }
            Places::Elements(rows) => rows.iter().try_for_each(|(position, span)| {
                self.holders.with(env, *position, |env, row| {
                    let row = env.new_cast_local_ref::<JObjectArray>(row)?;
                    for at in 0..span.len() {
                        let old = row.get_element(env, at)?;
                        if let Some(new) = visit(env, span.start + at, old)? {
                            row.set_element(env, at, &new)?;
                            env.delete_local_ref(new);
                        }
                    }
                    env.delete_local_ref(row);
                    Ok(())
                })
            }),
        }
    }

    fn encode(&self, env: &mut Env<'_>, layout: &Layout, object: &JObject<'_>) -> Result<Vec<u32>> {
        let mut words = Vec::with_capacity(layout.words());
        for (number, variant) in (1..).zip(&layout.variants).take_while(|_| !object.is_null()) {
            if self.is_of(env, variant, object)? {
                words.push(number);
                let fields = if let Variant::Instance(_, fields) = variant { &fields[..] } else { &[] };
                fields.iter().try_for_each(|field| self.encode_field(env, object, field, &mut words))?;
                break;
            }
        }
        words.extend((words.is_empty() && !object.is_null()).then_some(Layout::FOREIGN));
        words.resize(layout.words(), 0);
        Ok(words)
    }

    fn is_of(&self, env: &mut Env<'_>, variant: &Variant, object: &JObject<'_>) -> Result<bool> {
        let (is_of, local) = match variant {
            Variant::Constant(field) => self.constant(env, field).map(|it| (env.is_same_object(&it, object), it))?,
            &Variant::Instance(class, _) => {
                env.get_object_class(object).map(|it| (self.links.is_class(env, class, &it), it.into()))?
            }
        };
        env.delete_local_ref(local);
        is_of
    }

    fn constant<'env>(&self, env: &mut Env<'env>, field: &FieldRef) -> Result<JObject<'env>> {
        // SAFETY: a static field has no holder.
        unsafe { self.links.read(env, None, field) }?.l()
    }

    /// `object` is known to be of the field's class.
    fn encode_field(
        &self,
        env: &mut Env<'_>,
        object: &JObject<'_>,
        (field, inner): &(FieldRef, Option<Layout>),
        words: &mut Vec<u32>,
    ) -> Result<()> {
        // SAFETY: the only caller has tested the object's class.
        match (unsafe { self.links.field(field).get(env, object) }?, inner) {
            (JValueOwned::Object(part), Some(inner)) => {
                words.extend(self.encode(env, inner, &part)?);
                env.delete_local_ref(part);
            }
            (number, _) => {
                let number = links::scalar(&number)?;
                words.extend((0..number.ty().bits()).step_by(32).map(|shift| (number.bits() >> shift) as u32));
            }
        }
        Ok(())
    }

    fn decode<'env>(&self, env: &mut Env<'env>, layout: &Layout, words: &[u32]) -> Result<JObject<'env>> {
        match (words[0] as usize).checked_sub(1).and_then(|position| layout.variants.get(position)) {
            None => Ok(JObject::null()),
            Some(Variant::Constant(field)) => self.constant(env, field),
            Some(Variant::Instance(class, fields)) => self.instance(env, *class, fields, &words[1..]),
        }
    }

    /// The kernel has run the constructor, so this only fills in the fields. Small boxes must be the JDK's own.
    fn instance<'env>(
        &self,
        env: &mut Env<'env>,
        id: ClassId,
        fields: &[(FieldRef, Option<Layout>)],
        mut words: &[u32],
    ) -> Result<JObject<'env>> {
        let number = |primitive, words: &[u32]| {
            primitive_value(primitive, words.iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)))
        };
        let (class, name) = (self.links.class(env, id)?, self.links.name(id));
        if let Some(primitive) = Primitive::in_box(name) {
            let signature = RuntimeMethodSignature::from_str(format!("({})L{name};", primitive.descriptor()))?;
            let value = number(primitive, &words[..Layout::words_of_field(&fields[0])]);
            let boxed = env.call_static_method(&class, jni_str!("valueOf"), signature.method_signature(), &[value]);
            env.delete_local_ref(class);
            return boxed?.l();
        }
        let object = env.alloc_object(&class)?;
        env.delete_local_ref(class);
        for field @ (reference, inner) in fields {
            let own = words.split_off(..Layout::words_of_field(field)).expect("the layout has room");
            let part = inner.as_ref().map_or(Ok(JObject::null()), |inner| self.decode(env, inner, own))?;
            let value = Primitive::of(&reference.descriptor).map_or(JValue::Object(&part), |it| number(it, own));
            // SAFETY: the object is of the field's class, and the value was made for the field's descriptor.
            unsafe { self.links.field(reference).set(env, &object, value) }?;
            env.delete_local_ref(part);
        }
        Ok(object)
    }
}
