//! Converts the references that tasks overwrite to the words of a [`Layout`], and back.

use super::Result;
use super::links::{self, Links, primitive_value};
use super::members::Members;
use super::packing::changed;
use jni::Env;
use jni::objects::{JObject, JObjectArray, JValue, JValueOwned};
use jni::signature::ReturnType;
use rustc_hash::FxHashMap;
use updraft_frontend::class::Primitive;
use updraft_frontend::{ClassId, Collection, FieldRef, Layout, Stored, Variant};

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
        let decoder = Decoder { links: self.links, collections: FxHashMap::default() };
        self.update_each(env, |env, index, old| {
            let words_in = |bytes: &[u8]| -> Vec<_> {
                let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
                self.offsets(index).map(word).collect()
            };
            let words = words_in(from);
            let has_changed = words != old && before.is_none_or(|before| words != words_in(before));
            has_changed.then(|| decoder.decode(env, self.layout, &words)).transpose()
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
            Variant::Member(..) => return Ok(false),
            Variant::Constant(field) => {
                constant(env, self.links, field).map(|it| (env.is_same_object(&it, object), it))?
            }
            &Variant::Instance(class, _) => {
                env.get_object_class(object).map(|it| (self.links.is_class(env, class, &it), it.into()))?
            }
        };
        env.delete_local_ref(local);
        is_of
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
}

/// Makes objects of words.
pub struct Decoder<'a, 'local> {
    pub links: &'a Links,
    /// Those that the words may name members of.
    pub collections: FxHashMap<Collection, Members<'local>>,
}

impl Decoder<'_, '_> {
    pub fn decode<'env>(&self, env: &mut Env<'env>, layout: &Layout, words: &[u32]) -> Result<JObject<'env>> {
        match (words[0] as usize).checked_sub(1).and_then(|position| layout.variants.get(position)) {
            None => Ok(JObject::null()),
            Some(Variant::Constant(field)) => constant(env, self.links, field),
            Some(Variant::Member(collection, class)) => self.member(env, collection, *class, words[1]),
            Some(Variant::Instance(class, fields)) => self.instance(env, *class, fields, &words[1..]),
        }
    }

    /// The member at a position, which had this class when the task started.
    pub fn member<'env>(
        &self,
        env: &mut Env<'env>,
        collection: &Collection,
        class: ClassId,
        position: u32,
    ) -> Result<JObject<'env>> {
        let member = self.collections[collection].get(env, position as usize)?;
        if self.links.is_instance(env, class, &member)? { Ok(member) } else { changed(env) }
    }

    /// Small boxes must be the JDK's own.
    pub fn boxed<'env>(
        &self,
        env: &mut Env<'env>,
        id: ClassId,
        primitive: Primitive,
        words: &[u32],
    ) -> Result<JObject<'env>> {
        let (class, method) = (self.links.class(env, id)?, self.links.value_of(env, id, primitive)?);
        let arguments = [number(primitive, words).as_jni()];
        // SAFETY: the method is this class's, takes such a number and returns an object.
        let boxed = unsafe { env.call_static_method_unchecked(&class, method, ReturnType::Object, &arguments) };
        env.delete_local_ref(class);
        boxed?.l()
    }

    /// The kernel has run the constructor, so this only fills in the fields.
    fn instance<'env>(
        &self,
        env: &mut Env<'env>,
        id: ClassId,
        fields: &[(FieldRef, Option<Layout>)],
        mut words: &[u32],
    ) -> Result<JObject<'env>> {
        if let Some(primitive) = Primitive::in_box(self.links.name(id)) {
            return self.boxed(env, id, primitive, words);
        }
        let class = self.links.class(env, id)?;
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

/// The number at the start of `words`.
pub fn number(primitive: Primitive, words: &[u32]) -> JValue<'static> {
    let own = &words[..primitive.ty().bits() as usize / 32];
    primitive_value(primitive, own.iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)))
}

fn constant<'env>(env: &mut Env<'env>, links: &Links, field: &FieldRef) -> Result<JObject<'env>> {
    // SAFETY: a static field has no holder.
    unsafe { links.read(env, None, field) }?.l()
}
