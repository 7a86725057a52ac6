//! The references that tasks exchange among the fields or elements of one object.
//!
//! A device knows each by its identity hash, or in a packed array by its position.

use super::Result;
use super::links::{Hasher, Links};
use super::members::Members;
use jni::Env;
use jni::objects::{JObject, JObjectArray, JValue};
use updraft_frontend::Places;

/// What each place holds, with its identity hash, which is zero for null.
fn contents<'local>(
    env: &mut Env<'local>,
    links: &Links,
    holder: &JObject<'_>,
    places: &Places,
) -> Result<Vec<(i32, JObject<'local>)>> {
    env.ensure_local_capacity(2 * places.count() + 8)?;
    let hasher = Hasher::new(env)?;
    let read = |position| {
        let object = match places {
            // SAFETY: the holder has the class that it had when the translation found these fields in it.
            Places::Fields(fields) => unsafe { links.read(env, Some(holder), &fields[position]) }?.l()?,
            Places::Elements(_) => env.new_cast_local_ref::<JObjectArray>(holder)?.get_element(env, position)?,
        };
        Ok((hasher.hash(env, &object)?, object))
    };
    (0..places.count()).map(read).collect()
}

pub fn identities(env: &mut Env<'_>, links: &Links, holder: &JObject<'_>, places: &Places) -> Result<Vec<i32>> {
    Ok(contents(env, links, holder, places)?.into_iter().map(|(identity, _)| identity).collect())
}

/// Moves objects among the places, to where `identities` has them.
pub fn rearrange(
    env: &mut Env<'_>,
    links: &Links,
    holder: &JObject<'_>,
    places: &Places,
    identities: &[u8],
) -> Result<()> {
    let mut old = contents(env, links, holder, places)?;
    old.push((0, JObject::null()));
    for (position, &wanted) in identities.as_chunks().0.iter().enumerate() {
        let wanted = i32::from_le_bytes(wanted);
        let Some((_, object)) = old.iter().find(|it| it.0 == wanted && wanted != old[position].0) else { continue };
        // SAFETY: the object comes from a place of the same type.
        unsafe { store(env, links, holder, (places, position), object) }?;
    }
    Ok(())
}

/// Stores an object in one of the places.
///
/// # Safety
/// The object must have the place's type, and `holder` the class that it had when the translation found the places.
pub unsafe fn store(
    env: &mut Env<'_>,
    links: &Links,
    holder: &JObject<'_>,
    (places, position): (&Places, usize),
    object: &JObject<'_>,
) -> Result<()> {
    match places {
        // SAFETY: the caller's promise.
        Places::Fields(fields) => unsafe { links.field(&fields[position]).set(env, holder, JValue::Object(object)) },
        Places::Elements(_) => env.new_cast_local_ref::<JObjectArray>(holder)?.set_element(env, position, object),
    }
}

/// Gives each element of `array` the member at the position that `order` has, unless that is as it was `before`.
pub fn reorder(
    env: &mut Env<'_>,
    array: &JObject<'_>,
    members: &Members<'_>,
    order: &[u8],
    before: Option<&[u8]>,
) -> Result<()> {
    let array = env.new_cast_local_ref::<JObjectArray>(array)?;
    for (index, &position) in order.as_chunks().0.iter().enumerate() {
        if before.is_none_or(|before| before.as_chunks().0[index] != position) {
            members.with(env, u32::from_le_bytes(position) as usize, |env, member| {
                array.set_element(env, index, member)
            })?;
        }
    }
    Ok(())
}
