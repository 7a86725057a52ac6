//! Packing copies objects, so one that a task writes must not be in two of a graph's buffers.

use super::members::Members;
use super::{Packing, Result};
use jni::Env;
use jni::objects::JObject;
use updraft_frontend::limits;
use updraft_runtime::host::Memory;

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

/// Whether a row or a field that is written is in a packed buffer and in another.
pub fn shares_objects(env: &mut Env<'_>, buffers: &[Held<'_, '_>]) -> Result<bool> {
    for packed in buffers {
        let Some(packing) = packed.packing.filter(|packing| packing.is_copy()) else { continue };
        let mut rivals = Vec::new();
        for other in buffers.iter().filter(|other| other.is_written || packed.is_written) {
            let is_itself =
                other.packing.is_some_and(|it| it.name() == packing.name() && it.memory() == Memory::Packed)
                    && env.is_same_object(&other.object, &packed.object)?;
            if !is_itself && packing.may_overlap(other.packing) {
                rivals.push(other);
            }
        }
        if !rivals.is_empty() && env.with_local_frame(16, |env| overlaps(env, packing, &packed.object, &rivals))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an `Object[]` has one of the rows or objects that a buffer is packed from.
pub fn packs_any<'local>(env: &mut Env<'local>, buffer: &Held<'_, '_>, objects: JObject<'local>) -> Result<bool> {
    let Some(packing) = buffer.packing else { return Ok(false) };
    let objects = Members::from_array(env, objects)?;
    packing.members(env, &buffer.object)?.contains_any(env, &objects)
}

fn overlaps(env: &mut Env<'_>, packing: &Packing, object: &JObject<'_>, rivals: &[&Held<'_, '_>]) -> Result<bool> {
    let members = packing.members(env, object)?;

    for rival in rivals {
        let is_shared = match rival.packing {
            None => members.contains(env, &rival.object)?,
            Some(other) => env.with_local_frame(16, |env| {
                let others = other.members(env, &rival.object)?;
                members.contains_any(env, &others)
            })?,
        };
        if is_shared {
            return Ok(true);
        }
    }
    Ok(false)
}
