//! Packing copies objects, so one that a task writes must not be in two of a graph's buffers.

use super::members::Members;
use super::{Packing, Result};
use jni::objects::{JObject, JObjectArray, JValue};
use jni::{Env, jni_sig, jni_str};
use updraft_frontend::limits;

/// A global buffer of some task.
pub struct Held<'a, 'local> {
    /// The array, or the object that is packed.
    pub object: JObject<'local>,
    /// How it is packed, unless it is an array.
    pub packing: Option<&'a Packing>,
    /// Whether the task writes it.
    pub is_written: bool,
}

/// Why a task is refused if objects are shared even when short arrays are bound element by element.
pub fn sharing_problem() -> (String, &'static str) {
    let cause = format!(
        "it changes, compares or transfers an object that is reached both through an array of more than {} objects and in another way",
        limits::ALTERNATIVES
    );
    (cause, "Reach the object through that array only, by its index, and name the array in transfers.")
}

impl Held<'_, '_> {
    fn copy(&self) -> Option<&Packing> {
        self.packing.filter(|packing| packing.is_copy())
    }

    fn is(&self, env: &Env<'_>, other: &Held<'_, '_>) -> Result<bool> {
        let has_same_name = self.packing.map(Packing::name) == other.packing.map(Packing::name);
        Ok(has_same_name && env.is_same_object(&self.object, &other.object)?)
    }
}

/// Whether a row or a field that is written is in a packed buffer and in another.
pub fn shares_objects(env: &mut Env<'_>, buffers: &[Held<'_, '_>]) -> Result<bool> {
    let mut searched = Vec::new();
    for packing in buffers.iter().filter_map(Held::copy) {
        if searched.iter().any(|&earlier| packing.may_overlap(Some(earlier))) {
            continue;
        }
        searched.push(packing);
        // Each buffer that could hold the same field or row, once, and whether any task writes it.
        let mut rivals: Vec<(&Held<'_, '_>, bool)> = Vec::new();
        'buffers: for buffer in buffers.iter().filter(|buffer| packing.may_overlap(buffer.packing)) {
            for (known, is_written) in &mut rivals {
                if known.is(env, buffer)? {
                    *is_written |= buffer.is_written;
                    continue 'buffers;
                }
            }
            rivals.push((buffer, buffer.is_written));
        }
        let is_at_risk = rivals.len() > 1 && rivals.iter().any(|&(_, is_written)| is_written);
        if is_at_risk && env.with_local_frame(16, |env| overlap(env, rivals))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an `Object[]` has one of the rows or objects that a buffer is packed from.
pub fn packs_any(env: &mut Env<'_>, buffer: &Held<'_, '_>, objects: &JObject<'_>) -> Result<bool> {
    let Some(packing) = buffer.packing else { return Ok(false) };
    let objects = Members::borrowing(env, objects)?;
    packing.members(env, &buffer.object)?.contains_any(env, &objects)
}

/// For each element of an `Object[]`, whether it is among those of another.
pub fn are_among(env: &mut Env<'_>, objects: &JObject<'_>, all: &JObject<'_>) -> Result<Vec<bool>> {
    let (objects, all) = (Members::borrowing(env, objects)?, Members::borrowing(env, all)?);
    Ok(all.positions_of(env, &objects)?.into_iter().map(|position| position >= 0).collect())
}

fn overlap(env: &mut Env<'_>, mut rivals: Vec<(&Held<'_, '_>, bool)>) -> Result<bool> {
    rivals.sort_by_key(|(buffer, _)| buffer.copy().is_none());
    let contents = JObjectArray::<JObject>::new(env, rivals.len(), JObject::null())?;
    for (position, (buffer, _)) in rivals.iter().enumerate() {
        env.with_local_frame(16, |env| match buffer.copy() {
            Some(packing) => {
                let members = packing.members(env, &buffer.object)?;
                contents.set_element(env, position, members.array())
            }
            None => contents.set_element(env, position, &buffer.object),
        })?;
    }
    let are_written = env.new_boolean_array(rivals.len())?;
    are_written.set_region(env, 0, &rivals.iter().map(|&(_, is_written)| is_written).collect::<Vec<_>>())?;
    let packed = rivals.partition_point(|(buffer, _)| buffer.copy().is_some());
    let class = env.find_class(jni_str!("dev/updraft/bridge/Overlap"))?;
    let arguments = [JValue::Object(&contents), JValue::Int(packed as i32), JValue::Object(&are_written)];
    env.call_static_method(&class, jni_str!("exists"), jni_sig!("([Ljava/lang/Object;I[Z)Z"), &arguments)?.z()
}
