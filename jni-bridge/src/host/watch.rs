//! Reads a task again by looking only at what can have changed.
//!
//! A task that reaches a hundred objects through final fields, and one counter that is not final, costs one look.

use super::{Reading, Result, Translation, links};
use jni::Env;
use jni::objects::{JObject, JObjectArray};
use jni::refs::Weak;
use updraft_frontend::{Fact, FieldRef, Mutable, Origin, Path, ScalarSource};
use updraft_ir::Scalar;

/// The fields and elements of one reading that are not final, in the order in which they were reached.
pub struct Watch(Vec<Watched>);

struct Watched {
    /// The object or array, unless it is a static field.
    holder: Option<Weak<JObject<'static>>>,
    slot: Slot,
    content: Content,
}

enum Slot {
    Field(FieldRef),
    Element(u32),
}

enum Content {
    /// It must stay this object, or null.
    Reference(Option<Weak<JObject<'static>>>),
    Scalar {
        /// The parameter that it gives.
        position: Option<usize>,
        /// The value that the translation takes it to have.
        assumed: Option<Scalar>,
    },
}

impl Translation {
    /// A watch on one of its readings, unless that depends on too much.
    pub fn watch(&self, env: &Env<'_>, reading: &Reading<'_>) -> Result<Option<Watch>> {
        let bindings = &self.bindings;
        let Some(mutables) = &bindings.mutables else { return Ok(None) };
        let weak = |path: Option<Path>| {
            let object = path.map(|path| &reading.objects[path]).filter(|object| !object.is_null());
            object.map(|object| env.new_weak_ref(object)).transpose()
        };
        let watched = mutables.iter().map(|mutable| {
            let (holder, slot, content) = match mutable {
                &Mutable::Reference(path) => {
                    let origin = &bindings.paths[path].origin;
                    let slot = match origin {
                        Origin::Static(field) | Origin::Field(_, field) => Slot::Field(field.clone()),
                        &Origin::Element(_, index) => Slot::Element(index),
                        _ => unreachable!("only fields and elements are assigned to"),
                    };
                    (origin.holder(), slot, Content::Reference(weak(Some(path))?))
                }
                Mutable::Scalar(source) => {
                    let position = bindings.scalars.iter().position(|known| known == source);
                    let assumed = bindings.facts.iter().find_map(|fact| match fact {
                        Fact::Equals(known, value) if known == source => Some(*value),
                        _ => None,
                    });
                    let (holder, slot) = match source {
                        ScalarSource::Field(holder, field) => (*holder, Slot::Field(field.clone())),
                        &ScalarSource::Element(array, index) => (Some(array), Slot::Element(index)),
                        _ => unreachable!("only fields and elements are assigned to"),
                    };
                    (holder, slot, Content::Scalar { position, assumed })
                }
            };
            Ok(Watched { holder: weak(holder)?, slot, content })
        });
        watched.collect::<Result<_>>().map(|all| Some(Watch(all)))
    }

    /// The scalars of the watched reading as they are now, if nothing else has changed. They were `earlier`.
    pub fn read_again(&self, env: &mut Env<'_>, watch: &Watch, earlier: &[u64]) -> Result<Option<Vec<u64>>> {
        let mut scalars = earlier.to_vec();
        for watched in &watch.0 {
            if !env.with_local_frame(8, |env| self.look_at(env, watched, &mut scalars))? {
                return Ok(None);
            }
        }
        Ok(Some(scalars))
    }

    /// Whether the translation still holds as far as this slot goes.
    fn look_at(&self, env: &mut Env<'_>, watched: &Watched, scalars: &mut [u64]) -> Result<bool> {
        let holder = match (&watched.holder, &watched.slot) {
            (Some(holder), _) => match holder.upgrade_local(env)? {
                None => return Ok(false),
                holder => holder,
            },
            (None, Slot::Field(field)) if self.links.is_unloaded(env, field.class)? => return Ok(false),
            (None, _) => None,
        };
        // SAFETY: the holder is the very object that the translation read this field from.
        let read = |env: &mut _, field| unsafe { self.links.read(env, holder.as_ref(), field) };
        let array = || holder.as_ref().expect("an element is in an array");
        match &watched.content {
            Content::Reference(earlier) => {
                let object = match &watched.slot {
                    Slot::Field(field) => read(env, field)?.l()?,
                    &Slot::Element(index) => {
                        env.new_cast_local_ref::<JObjectArray>(array())?.get_element(env, index as usize)?
                    }
                };
                match earlier {
                    // A weak reference to what has been collected is the same as null.
                    Some(earlier) => Ok(!object.is_null() && env.is_same_object(earlier, &object)?),
                    None => Ok(object.is_null()),
                }
            }
            &Content::Scalar { position, assumed } => {
                let value = match &watched.slot {
                    Slot::Field(field) => links::scalar(&read(env, field)?)?,
                    &Slot::Element(index) => links::int_element(env, array(), index)?,
                };
                position.into_iter().for_each(|position| scalars[position] = value.bits());
                Ok(assumed.is_none_or(|assumed| assumed == value))
            }
        }
    }
}
