//! Packs references by value, as a [`Layout`] says, and makes objects of the words that a task has changed.
//!
//! `dev.updraft.bridge.Codec` does the work, since it would take several calls into the JVM for each field.

use super::Result;
use super::links::Links;
use super::members::{Members, reflected_fields};
use jni::objects::{JObject, JValue};
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use updraft_frontend::class::Primitive;
use updraft_frontend::{Collection, Layout, Path, Stored, Variant};

const WORD: usize = size_of::<u32>();

/// What layouts refer to.
#[derive(Default)]
pub struct Referents<'local> {
    pub collections: FxHashMap<Collection, Members<'local>>,
    pub given: FxHashMap<Path, JObject<'local>>,
    /// An `Object[]` for each arena.
    pub arenas: FxHashMap<u32, JObject<'local>>,
}

/// The references in some objects or arrays.
pub struct References<'a, 'local> {
    links: &'a Links,
    stored: &'a Stored,
    holders: Members<'local>,
    pub count: usize,
}

impl<'a, 'local> References<'a, 'local> {
    pub fn of(env: &mut Env<'local>, links: &'a Links, stored: &'a Stored, holders: Members<'local>) -> Result<Self> {
        let count = if stored.field.is_some() { holders.count } else { holders.rows(env, None)?.total };
        Ok(References { links, stored, holders, count })
    }

    /// Their codec and an `Object[]` of them, for a buffer of this size.
    fn open<'env>(&self, env: &mut Env<'env>, bytes: usize) -> Result<[JObject<'env>; 2]> {
        assert_eq!(bytes, self.count * self.stored.layout.words() * WORD, "words for each reference");
        let values = match &self.stored.field {
            Some(field) => self.holders.fields(env, self.links, field)?,
            None => self.holders.joined(env, None)?,
        };
        Ok([codec(env, self.links, &self.stored.layout, &Referents::default())?, values])
    }

    pub fn pack(&self, env: &mut Env<'_>, to: &mut [u8]) -> Result<()> {
        let [codec, values] = self.open(env, to.len())?;
        let arguments = [JValue::Object(&values), JValue::Long(to.as_mut_ptr() as i64)];
        env.call_method(&codec, jni_str!("pack"), jni_sig!("([Ljava/lang/Object;J)V"), &arguments)?.v()
    }

    /// Replaces the references that have changed, and that also differ from `before` if that is given.
    pub fn unpack(&self, env: &mut Env<'_>, from: &[u8], before: Option<&[u8]>) -> Result<()> {
        assert!(before.is_none_or(|before| before.len() == from.len()), "two states of one buffer");
        let [codec, values] = self.open(env, from.len())?;
        let [from, before] = [Some(from), before].map(|bytes| JValue::Long(bytes.map_or(0, |it| it.as_ptr() as i64)));
        let (signature, arguments) = (jni_sig!("([Ljava/lang/Object;JJ)[B"), [JValue::Object(&values), from, before]);
        let marks = env.call_method(&codec, jni_str!("unpack"), signature, &arguments)?.l()?;
        match &self.stored.field {
            Some(field) => self.holders.set_fields(env, self.links, field, [&values, &marks]),
            None => self.holders.split(env, &values, &marks),
        }
    }
}

/// Fills an array of objects with the values whose words lie one after another.
pub fn fill(
    env: &mut Env<'_>,
    links: &Links,
    array: &JObject<'_>,
    (layout, referents): (&Layout, &Referents<'_>),
    words: &[u32],
) -> Result<()> {
    assert!(super::links::array_length(env, array)? * layout.words() <= words.len(), "words for each element");
    let codec = codec(env, links, layout, referents)?;
    let arguments = [JValue::Object(array), JValue::Long(words.as_ptr() as i64)];
    env.call_method(&codec, jni_str!("fill"), jni_sig!("([Ljava/lang/Object;J)V"), &arguments)?.v()
}

fn codec<'local>(
    env: &mut Env<'local>,
    links: &Links,
    layout: &Layout,
    referents: &Referents<'_>,
) -> Result<JObject<'local>> {
    env.ensure_local_capacity(4)?;
    let class = env.find_class(jni_str!("dev/updraft/bridge/Codec"))?;
    let arguments = [layout.words() as i32, Layout::FOREIGN as i32].map(JValue::Int);
    let whole = env.new_object(&class, jni_sig!("(II)V"), &arguments)?;
    let add_constant = |env: &mut Env<'_>, value: &JObject<'_>| {
        env.call_method(&whole, jni_str!("addConstant"), jni_sig!("(Ljava/lang/Object;)V"), &[JValue::Object(value)])?
            .v()
    };
    let add_member = |env: &mut Env<'_>, own: &JObject<'_>, all: &JObject<'_>| {
        let signature = jni_sig!("(Ljava/lang/Class;[Ljava/lang/Object;)V");
        env.call_method(&whole, jni_str!("addMember"), signature, &[JValue::Object(own), JValue::Object(all)])?.v()
    };
    for variant in &layout.variants {
        env.with_local_frame(16, |env| match variant {
            Variant::Constant(field) => {
                // SAFETY: a static field has no holder.
                let value = unsafe { links.read(env, None, field) }?.l()?;
                add_constant(env, &value)
            }
            Variant::Given(path) => add_constant(env, &referents.given[path]),
            Variant::Text(text) => literal(env, text).and_then(|text| add_constant(env, &text)),
            Variant::Member(collection, id) => {
                let own = links.class(env, *id)?;
                add_member(env, &own, referents.collections[collection].array())
            }
            Variant::InArena(number) => {
                let any = env.find_class(jni_str!("java/lang/Object"))?;
                add_member(env, &any, &referents.arenas[number])
            }
            Variant::Instance(id, fields) => {
                let inners = env.new_object_array(fields.len() as i32, &class, JObject::null())?;
                for (position, inner) in fields.iter().enumerate().filter_map(|(at, it)| Some((at, it.1.as_ref()?))) {
                    let inner = codec(env, links, inner, referents)?;
                    inners.set_element(env, position, &inner)?;
                }
                let (own, fields) =
                    (links.class(env, *id)?, reflected_fields(env, links, fields.iter().map(|it| &it.0))?);
                let is_box = JValue::Bool(Primitive::in_box(links.name(*id)).is_some());
                let arguments = [JValue::Object(&own), JValue::Object(&fields), JValue::Object(&inners), is_box];
                let signature = jni_sig!("(Ljava/lang/Class;[Ljava/lang/reflect/Field;[Ldev/updraft/bridge/Codec;Z)V");
                env.call_method(&whole, jni_str!("addInstance"), signature, &arguments)?.v()
            }
        })?;
    }
    Ok(whole)
}

/// The string that a literal with this text stands for.
pub fn literal<'local>(env: &mut Env<'local>, text: &str) -> Result<JObject<'local>> {
    let text = env.new_string(text)?;
    env.call_method(&text, jni_str!("intern"), jni_sig!("()Ljava/lang/String;"), &[])?.l()
}
