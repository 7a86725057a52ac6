//! Gives numbers to the objects that a plan meets, without keeping them alive.

use super::array::JavaArray;
use super::crowds::Crowd;
use crate::host::{self, Packing};
use crate::java::{Outcome, map_objects};
use jni::errors::Result as JniResult;
use jni::ids::JStaticMethodID;
use jni::objects::{JClass, JObject, JObjectArray, JValue};
use jni::refs::{Global, Weak};
use jni::signature::{Primitive, ReturnType};
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use updraft_runtime::host::{HostArray, ObjectId};
use updraft_runtime::plan::Named;

const SMALLEST_SWEEP: usize = 256;

struct Known {
    object: Weak<JObject<'static>>,
    id: ObjectId,
    /// The arrays that it is or that are derived from it, while the plan uses them.
    arrays: Vec<std::sync::Weak<JavaArray>>,
}

pub struct Objects {
    system: Global<JClass<'static>>,
    identity_hash_code: JStaticMethodID,
    by_hash: FxHashMap<i32, Vec<Known>>,
    /// The Java session's set of arrangements.
    kept: Arc<Weak<JObject<'static>>>,
    next_id: u64,
    /// The size of the map at which collected objects are next removed.
    sweep_at: usize,
}

impl Objects {
    pub fn new(env: &mut Env<'_>, kept: &JObject<'_>) -> Outcome<Self> {
        let system = env.find_class(jni_str!("java/lang/System"))?;
        let method =
            env.get_static_method_id(&system, jni_str!("identityHashCode"), jni_sig!("(Ljava/lang/Object;)I"))?;
        let (system, by_hash) = (env.new_global_ref(system)?, FxHashMap::default());
        let kept = Arc::new(env.new_weak_ref(kept)?);
        Ok(Self { system, identity_hash_code: method, by_hash, kept, next_id: 0, sweep_at: SMALLEST_SWEEP })
    }

    pub fn id(&mut self, env: &mut Env<'_>, object: &JObject<'_>) -> Outcome<ObjectId> {
        Ok(self.known(env, object)?.id)
    }

    /// An `Object[]` of the objects whose numbers are `wanted`, and those numbers. Null stands for one that has been
    /// collected.
    pub fn gather<'local>(
        &self,
        env: &mut Env<'local>,
        wanted: impl Fn(ObjectId) -> bool,
    ) -> JniResult<(JObject<'local>, Vec<ObjectId>)> {
        let chosen: Vec<&Known> = self.by_hash.values().flatten().filter(|known| wanted(known.id)).collect();
        let array = JObjectArray::<JObject>::new(env, chosen.len(), JObject::null())?;
        for (position, known) in chosen.iter().enumerate() {
            if let Some(object) = known.object.upgrade_local(env)? {
                array.set_element(env, position, &object)?;
                env.delete_local_ref(object);
            }
        }
        Ok((array.into(), chosen.iter().map(|known| known.id).collect()))
    }

    /// Those of the `wanted` objects that an `Object[]` holds.
    pub fn among(
        &self,
        env: &mut Env<'_>,
        all: &JObject<'_>,
        wanted: impl Fn(ObjectId) -> bool,
    ) -> JniResult<Vec<ObjectId>> {
        let (objects, ids) = self.gather(env, wanted)?;
        let found = host::are_among(env, &objects, all)?;
        Ok(ids.into_iter().zip(found).filter_map(|(id, is_among)| is_among.then_some(id)).collect())
    }

    /// The array that `object` is, or that `packing` derives from it. While it is in use, it is the same `Arc`.
    pub fn array(
        &mut self,
        env: &mut Env<'_>,
        object: &JObject<'_>,
        packing: Option<&Arc<Packing>>,
    ) -> Outcome<Arc<JavaArray>> {
        let kept = self.kept.clone();
        let known = self.known(env, object)?;
        known.arrays.retain(|array| array.strong_count() > 0);
        for array in known.arrays.iter().filter_map(std::sync::Weak::upgrade) {
            if array.is(env, object, packing)? {
                return Ok(array);
            }
        }
        let array = Arc::new(match packing {
            Some(packing) => JavaArray::derived(env, object, known.id, packing, kept)?,
            None => JavaArray::plain(env, object, known.id)?,
        });
        known.arrays.push(Arc::downgrade(&array));
        Ok(array)
    }

    /// Reads what `Reach.of` gives: the object, those that it leads to, and the arrays among all these. Of a crowd,
    /// only the members that already have a number are listed.
    pub fn named(&mut self, env: &mut Env<'_>, reach: &JObject<'_>) -> Outcome<(Named, Option<Crowd>)> {
        let reach = env.as_cast::<JObjectArray<'_>>(reach)?;
        let [object, members, arrays] = [0, 1, 2].map(|index| reach.get_element(env, index));
        let (object, members) = (object?, members?);
        let id = self.id(env, &object)?;
        let arrays = map_objects(env, &arrays?, |env, array| Ok(self.array(env, array, None)? as Arc<dyn HostArray>))?;
        let crowd = Crowd::of(env, id, &object, &members)?;
        let reachable = match crowd {
            Some(_) => self.among(env, &members, |_| true)?,
            None => map_objects(env, &members, |env, member| self.id(env, member))?,
        };
        Ok((Named { object: id, reachable, arrays }, crowd))
    }

    fn known(&mut self, env: &mut Env<'_>, object: &JObject<'_>) -> Outcome<&mut Known> {
        if self.by_hash.len() >= self.sweep_at {
            self.by_hash.retain(|_, twins| {
                twins.retain(|known| !known.object.is_garbage_collected(env).unwrap_or(false));
                !twins.is_empty()
            });
            self.sweep_at = SMALLEST_SWEEP.max(2 * self.by_hash.len());
        }
        let hash = self.hash(env, object)?;
        let twins = self.by_hash.entry(hash).or_default();
        let found = position(env, twins, object);
        let index = found.unwrap_or(twins.len());
        if found.is_none() {
            twins.push(Known { object: env.new_weak_ref(object)?, id: ObjectId(self.next_id), arrays: Vec::new() });
            self.next_id += 1;
        }
        Ok(&mut twins[index])
    }

    fn hash(&self, env: &mut Env<'_>, object: &JObject<'_>) -> JniResult<i32> {
        let (int, arguments) = (ReturnType::Primitive(Primitive::Int), [JValue::Object(object).as_jni()]);
        // SAFETY: the method is this class's, takes one object and returns an int.
        unsafe { env.call_static_method_unchecked(&self.system, self.identity_hash_code, int, &arguments) }?.i()
    }
}

fn position(env: &Env<'_>, twins: &[Known], object: &JObject<'_>) -> Option<usize> {
    twins.iter().position(|known| !object.is_null() && env.is_same_object(&known.object, object).unwrap_or(false))
}
