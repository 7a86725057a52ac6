//! Builds the objects that a task has left on the Java heap, from the words of its [`Parcel`].

use super::links::{Links, primitive_value, with_bytes};
use super::members::Members;
use super::packing::changed;
use super::stored::{self, Referents};
use super::{Packing, Result, exchanges};
use jni::objects::{JObject, JObjectArray, JValue};
use jni::refs::Weak;
use jni::signature::ReturnType;
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use updraft_frontend::class::Primitive;
use updraft_frontend::{BufferSource, ClassId, Contents, NewArena, NewObject, Parcel, Part, Path, Slot, Target};

const ARENAS: &jni::strings::JNIStr = jni_str!("dev/updraft/bridge/Arenas");

/// A parcel of a translation.
pub struct Order {
    parcel: Arc<Parcel>,
    /// The paths of what it needs to be given.
    pub paths: Vec<Path>,
    number: u64,
}

impl Order {
    pub fn of(source: &BufferSource) -> Option<Order> {
        let BufferSource::Parcel(_, parcel) = source else { return None };
        let mut paths: Vec<_> = parcel.given().chain(parcel.collections().map(|collection| collection.array)).collect();
        paths.sort_unstable();
        paths.dedup();
        Some(Order { parcel: Arc::new(parcel.clone()), paths, number: next_number() })
    }

    /// The buffer for one reading, which gives the objects at the ends of the paths.
    pub fn packing(&self, words: usize, given: Vec<Weak<JObject<'static>>>, links: &Arc<Links>) -> Packing {
        let number = if given.is_empty() { self.number } else { next_number() };
        let given = self.paths.iter().copied().zip(given).collect();
        Packing::of_delivery(Delivery { parcel: self.parcel.clone(), words, given }, number, links)
    }
}

fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A parcel for one reading of a task's arguments.
pub struct Delivery {
    pub parcel: Arc<Parcel>,
    /// The room that it needs.
    pub words: usize,
    /// The host's objects that it may refer to, or to whose members it may.
    given: Vec<(Path, Weak<JObject<'static>>)>,
}

impl Delivery {
    /// Fills the places of `holder`. None changes until all objects have been built.
    pub fn unpack(&self, env: &mut Env<'_>, links: &Links, holder: &JObject<'_>, bytes: &[u8]) -> Result<()> {
        let mut given = FxHashMap::default();
        for (path, object) in &self.given {
            env.ensure_local_capacity(16)?;
            given.insert(*path, object.upgrade_local(env)?.ok_or(jni::errors::Error::ObjectFreed)?);
        }
        let mut collections = FxHashMap::default();
        for collection in self.parcel.collections() {
            if !collections.contains_key(collection) {
                let members = Members::of(env, links, &given[&collection.array], &collection.steps)?;
                collections.insert(collection.clone(), members);
            }
        }
        let words = bytemuck::try_cast_slice(bytes)
            .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(bytes)), Cow::Borrowed);
        let referents = Referents { collections, given, arenas: FxHashMap::default() };
        let mut builder =
            Builder { parcel: &self.parcel, links, referents, words: &words, built: FxHashMap::default() };
        self.parcel.arenas.iter().try_for_each(|arena| builder.create_arena(env, arena))?;
        self.parcel.arenas.iter().try_for_each(|arena| builder.fill_arena(env, arena))?;
        let mut changes = Vec::new();
        for (position, slot) in self.parcel.slots.iter().enumerate() {
            if let Some(slot) = slot.as_ref().filter(|slot| *builder.target(slot) != Target::Unchanged) {
                changes.push((position, builder.reference(env, slot)?));
            }
        }
        changes.iter().try_for_each(|(position, object)| {
            // SAFETY: the task's bytecode stored an object of this class in the place.
            unsafe { exchanges::store(env, links, holder, (&self.parcel.places, *position), object) }
        })
    }
}

/// What tells the new objects apart, so that one that is reached twice is built once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Object(usize),
    Array(u32),
    /// In an allocation, at this height above its rows, with this number.
    Part(u32, usize, u32),
}

struct Builder<'a, 'local> {
    parcel: &'a Parcel,
    links: &'a Links,
    referents: Referents<'local>,
    words: &'a [u32],
    built: FxHashMap<Identity, JObject<'local>>,
}

impl<'local> Builder<'_, 'local> {
    fn target<'s>(&self, slot: &'s Slot) -> &'s Target {
        &slot.targets[self.words[slot.word as usize] as usize]
    }

    fn reference(&mut self, env: &mut Env<'local>, slot: &Slot) -> Result<JObject<'local>> {
        env.ensure_local_capacity(16)?;
        let [index, length, offset] = [1, 2, 3].map(|word| self.words[(slot.word + word) as usize]);
        match self.target(slot) {
            Target::Null | Target::Unchanged => Ok(JObject::null()),
            Target::Given(path) => env.new_local_ref(&self.referents.given[path]),
            Target::Member(collection, class) => {
                let member = self.referents.collections[collection].get(env, index as usize)?;
                if self.links.is_instance(env, *class, &member)? { Ok(member) } else { changed(env) }
            }
            Target::Text(text) => stored::literal(env, text),
            Target::InArena(number) => env
                .as_cast::<JObjectArray<'_, JObject<'_>>>(&self.referents.arenas[number])?
                .get_element(env, index as usize),
            &Target::Object(position) => self.object(env, position),
            &Target::Array { class, allocation, ref contents } => {
                let class = self.links.class(env, class)?.into();
                self.array(env, &class, allocation, contents, [index, length, offset])
            }
        }
    }

    fn create_arena(&mut self, env: &mut Env<'local>, arena: &NewArena) -> Result<()> {
        env.ensure_local_capacity(16)?;
        let all = match *arena {
            NewArena::Instances { class, count, .. } => {
                let (class, signature) =
                    (self.links.class(env, class)?, jni_sig!("(Ljava/lang/Class;I)[Ljava/lang/Object;"));
                let arguments = [JValue::Object(&class), JValue::Int(self.words[count as usize] as i32)];
                env.call_static_method(ARENAS, jni_str!("instances"), signature, &arguments)?
            }
            NewArena::Arrays { class, ref lengths, .. } => {
                let (class, lengths) = (self.links.class(env, class)?, self.reference(env, lengths)?);
                let (signature, arguments) = (
                    jni_sig!("(Ljava/lang/Class;[I)[Ljava/lang/Object;"),
                    [JValue::Object(&class), JValue::Object(&lengths)],
                );
                env.call_static_method(ARENAS, jni_str!("arrays"), signature, &arguments)?
            }
        };
        self.referents.arenas.insert(arena.number(), all.l()?);
        Ok(())
    }

    fn fill_arena(&mut self, env: &mut Env<'local>, arena: &NewArena) -> Result<()> {
        let all = env.new_local_ref(&self.referents.arenas[&arena.number()])?;
        if let NewArena::Arrays { elements, .. } = arena {
            let (elements, signature) =
                (self.reference(env, elements)?, jni_sig!("([Ljava/lang/Object;Ljava/lang/Object;)V"));
            env.call_static_method(
                ARENAS,
                jni_str!("setElements"),
                signature,
                &[JValue::Object(&all), JValue::Object(&elements)],
            )?;
        }
        arena.fields().iter().try_for_each(|(field, values)| {
            let (values, field) = (self.reference(env, values)?, self.links.reflected(env, field)?);
            let signature = jni_sig!("([Ljava/lang/Object;Ljava/lang/reflect/Field;Ljava/lang/Object;)V");
            env.call_static_method(
                ARENAS,
                jni_str!("setField"),
                signature,
                &[&all, &field, &values].map(JValue::Object),
            )?
            .v()
        })
    }

    /// The object with this identity, which `fill` completes if `create` had to make it.
    fn once(
        &mut self,
        env: &mut Env<'local>,
        identity: Identity,
        create: impl FnOnce(&mut Env<'local>) -> Result<JObject<'local>>,
        fill: impl FnOnce(&mut Self, &mut Env<'local>, &JObject<'local>) -> Result<()>,
    ) -> Result<JObject<'local>> {
        env.ensure_local_capacity(16)?;
        if let Some(known) = self.built.get(&identity) {
            return env.new_local_ref(known);
        }
        let object = create(env)?;
        self.built.insert(identity, env.new_local_ref(&object)?);
        fill(self, env, &object).map(|()| object)
    }

    fn object(&mut self, env: &mut Env<'local>, position: usize) -> Result<JObject<'local>> {
        let (links, words, identity) = (self.links, self.words, Identity::Object(position));
        match &self.parcel.objects[position] {
            NewObject::Instance(class, fields) if Primitive::in_box(links.name(*class)).is_some() => {
                let [(_, Part::Number(primitive, word))] = fields[..] else { unreachable!("a box holds a number") };
                let boxed = boxed(env, links, *class, primitive, &words[word as usize..])?;
                self.once(env, identity, |_| Ok(boxed), |_, _, _| Ok(()))
            }
            NewObject::Instance(class, fields) => {
                let create = |env: &mut Env<'local>| links.class(env, *class).and_then(|it| env.alloc_object(&it));
                self.once(env, identity, create, |this, env, object| {
                    fields.iter().try_for_each(|(field, part)| {
                        let inner;
                        let value = match part {
                            &Part::Number(primitive, word) => number(primitive, &words[word as usize..]),
                            Part::Reference(slot) => {
                                inner = this.reference(env, slot)?;
                                JValue::Object(&inner)
                            }
                        };
                        // SAFETY: the object is of the field's class, and the task's bytecode stored such a value there.
                        unsafe { links.field(field).set(env, object, value) }
                    })
                })
            }
            NewObject::Array(class, parts) => self.short_array(env, identity, *class, parts),
        }
    }

    fn short_array(
        &mut self,
        env: &mut Env<'local>,
        identity: Identity,
        class: ClassId,
        parts: &[Part],
    ) -> Result<JObject<'local>> {
        let class = self.links.class(env, class)?.into();
        self.once(
            env,
            identity,
            |env| new_array(env, &class, parts.len() as u32),
            |this, env, array| {
                if let Some(&Part::Number(primitive, first)) = parts.first() {
                    // SAFETY: the parts have the type of the array's elements.
                    return unsafe { fill(env, array, primitive, &this.words[first as usize..]) };
                }
                parts.iter().enumerate().try_for_each(|(position, part)| {
                    let Part::Reference(slot) = part else { unreachable!("an array's elements have one type") };
                    this.reference(env, slot).and_then(|element| set_element(env, array, position, element))
                })
            },
        )
    }

    fn array(
        &mut self,
        env: &mut Env<'local>,
        class: &JObject<'_>,
        allocation: u32,
        contents: &Contents,
        [index, length, offset]: [u32; 3],
    ) -> Result<JObject<'local>> {
        let identity = match contents {
            Contents::Row(..) => Identity::Part(allocation, 0, index),
            Contents::Block(.., sides) => Identity::Part(allocation, sides.len(), index),
            _ => Identity::Array(allocation),
        };
        let words = &self.words[offset as usize..];
        self.once(
            env,
            identity,
            |env| new_array(env, class, length),
            |this, env, array| match *contents {
                // SAFETY: the translation found the class and the type together.
                Contents::Numbers(primitive) => unsafe { fill(env, array, primitive, words) },
                Contents::Row(primitive, stride) => {
                    let row = &words[index as usize * stride as usize * words_in(primitive)..];
                    // SAFETY: as above.
                    unsafe { fill(env, array, primitive, row) }
                }
                Contents::Rows(primitive, stride) => {
                    let (class, contents) = (component_type(env, class)?, Contents::Row(primitive, stride));
                    (0..length).try_for_each(|position| {
                        let row = this.array(env, &class, allocation, &contents, [position, index, offset])?;
                        set_element(env, array, position as usize, row)
                    })
                }
                Contents::Block(primitive, width, ref sides) => {
                    let (class, below) = (component_type(env, class)?, &sides[1..]);
                    let (contents, side) = match below.first() {
                        Some(&side) => (Contents::Block(primitive, width, below.to_vec()), side),
                        None => (Contents::Row(primitive, width), width),
                    };
                    (0..length).try_for_each(|position| {
                        let part =
                            this.array(env, &class, allocation, &contents, [index * length + position, side, offset])?;
                        set_element(env, array, position as usize, part)
                    })
                }
                Contents::Values(ref layout) => stored::fill(env, this.links, array, (layout, &this.referents), words),
            },
        )
    }
}

/// The number at the start of `words`.
fn number(primitive: Primitive, words: &[u32]) -> JValue<'static> {
    primitive_value(primitive, words[..words_in(primitive)].iter().rfold(0, |bits, &word| bits << 32 | u64::from(word)))
}

/// Small boxes must be the JDK's own.
fn boxed<'env>(
    env: &mut Env<'env>,
    links: &Links,
    id: ClassId,
    primitive: Primitive,
    words: &[u32],
) -> Result<JObject<'env>> {
    let (class, method) = (links.class(env, id)?, links.value_of(env, id, primitive)?);
    let arguments = [number(primitive, words).as_jni()];
    // SAFETY: the method is this class's, takes such a number and returns an object.
    unsafe { env.call_static_method_unchecked(&class, method, ReturnType::Object, &arguments) }?.l()
}

fn words_in(primitive: Primitive) -> usize {
    primitive.ty().bits() as usize / 32
}

fn component_type<'local>(env: &mut Env<'local>, class: &JObject<'_>) -> Result<JObject<'local>> {
    env.call_method(class, jni_str!("getComponentType"), jni_sig!("()Ljava/lang/Class;"), &[])?.l()
}

fn new_array<'local>(env: &mut Env<'local>, class: &JObject<'_>, length: u32) -> Result<JObject<'local>> {
    let component = component_type(env, class)?;
    let (owner, signature) = (jni_str!("java/lang/reflect/Array"), jni_sig!("(Ljava/lang/Class;I)Ljava/lang/Object;"));
    let arguments = [JValue::Object(&component), JValue::Int(length as i32)];
    let array = env.call_static_method(owner, jni_str!("newInstance"), signature, &arguments)?.l();
    env.delete_local_ref(component);
    array
}

fn set_element(env: &mut Env<'_>, array: &JObject<'_>, position: usize, element: JObject<'_>) -> Result<()> {
    // SAFETY: only arrays of objects are given elements, and the wrapper does not own the reference.
    let outcome =
        unsafe { JObjectArray::<JObject<'_>>::from_raw(env, array.as_raw()) }.set_element(env, position, &element);
    env.delete_local_ref(element);
    outcome
}

/// Gives an array the numbers at the start of `words`.
///
/// # Safety
/// `array` must be an array of `primitive`.
unsafe fn fill(env: &Env<'_>, array: &JObject<'_>, primitive: Primitive, words: &[u32]) -> Result<()> {
    let size = primitive.element().bytes() as usize;
    let copy = |to: &mut [u8]| match size {
        1 | 2 => to.chunks_mut(size).zip(words).for_each(|(to, word)| to.copy_from_slice(&word.to_le_bytes()[..size])),
        _ => updraft_runtime::copy_bytes(to, &bytemuck::cast_slice(words)[..to.len()]),
    };
    // SAFETY: the caller's promise.
    unsafe { with_bytes(env, array, primitive, copy) }
}
