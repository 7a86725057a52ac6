//! Moves the bytes of Java's arrays.

use super::arrangement::Arrangement;
use crate::host::{Held, Packing};
use crate::java::{Outcome, call_back, numbers, with_java};
use jni::objects::{JIntArray, JLongArray, JObject, JValue};
use jni::refs::{Global, Weak};
use jni::strings::JNIStr;
use jni::sys::JNI_ABORT;
use jni::{Env, jni_sig, jni_str};
use std::sync::{Arc, OnceLock};
use updraft_runtime::host::{ArrayInfo, ArrayKey, Change, HostArray, Memory, ObjectId, Update};
use updraft_runtime::{Error, Result, copy_bytes};

/// The most bytes that are copied while the collector is held off: under a millisecond's worth.
const CRITICAL_BYTES: usize = 16 << 20;

/// A primitive array, an `Elements`, or an array that is derived from objects.
pub struct JavaArray {
    info: ArrayInfo,
    object: Weak<JObject<'static>>,
    /// Only plain arrays are held strongly: other objects may lead back to the plan.
    _strong: Option<Global<JObject<'static>>>,
    packing: Option<Arc<Packing>>,
    /// If it is packed: the Java session's set of arrangements.
    kept: Arc<Weak<JObject<'static>>>,
    /// If it is frozen: the objects that it is packed from.
    arrangement: Option<Arrangement>,
    /// The counts of writes that an `Elements` keeps, once they have been asked for.
    counts: OnceLock<Global<JIntArray<'static>>>,
}

impl JavaArray {
    /// `object` is anything that `Callbacks.describe` takes.
    pub fn plain(env: &mut Env<'_>, object: &JObject<'_>, id: ObjectId) -> Outcome<Self> {
        let signature = jni_sig!("(Ljava/lang/Object;)[J");
        let facts = call_back(env, jni_str!("describe"), signature, &[JValue::Object(object)])?.l()?;
        let facts = env.cast_local::<JLongArray<'_>>(facts)?;
        let facts: Vec<usize> = numbers(env, &facts)?.into_iter().map(|fact| fact as usize).collect();
        let [kind, address, length, element_bytes, header_bytes, writable] = facts[..] else {
            unreachable!("an array is described by six numbers")
        };
        let info = ArrayInfo {
            key: ArrayKey { object: id, part: None },
            bytes: length * element_bytes,
            element_bytes,
            header_bytes,
            memory: [Memory::Owned(address), Memory::Borrowed(address), Memory::Movable, Memory::Field][kind],
            writable: writable != 0,
        };
        Ok(Self {
            info,
            object: env.new_weak_ref(object)?,
            _strong: Some(env.new_global_ref(object)?),
            packing: None,
            kept: Arc::default(),
            arrangement: None,
            counts: OnceLock::new(),
        })
    }

    pub fn derived(
        env: &mut Env<'_>,
        object: &JObject<'_>,
        id: ObjectId,
        packing: &Arc<Packing>,
        kept: Arc<Weak<JObject<'static>>>,
    ) -> Outcome<Self> {
        let info = ArrayInfo {
            key: ArrayKey { object: id, part: Some(packing.name().into()) },
            bytes: packing.byte_len(env, object)?,
            element_bytes: packing.element_bytes(),
            header_bytes: 0,
            memory: packing.memory(),
            writable: true,
        };
        Ok(Self {
            info,
            object: env.new_weak_ref(object)?,
            _strong: None,
            packing: Some(packing.clone()),
            kept,
            arrangement: None,
            counts: OnceLock::new(),
        })
    }

    /// Whether this still is what `object` and `packing` give.
    pub fn is(&self, env: &mut Env<'_>, object: &JObject<'_>, packing: Option<&Arc<Packing>>) -> Outcome<bool> {
        Ok(self.is_of(env, object, packing)?
            && packing.map(|packing| packing.byte_len(env, object)).transpose()?.is_none_or(|n| n == self.info.bytes))
    }

    /// [`Self::is`], whatever the size now.
    pub fn is_of(&self, env: &Env<'_>, object: &JObject<'_>, packing: Option<&Arc<Packing>>) -> Outcome<bool> {
        Ok(env.is_same_object(&self.object, object)? && self.info.key.part.as_deref() == packing.map(|it| it.name()))
    }

    /// Whether it holds the fields or rows of many objects.
    pub fn is_copy(&self) -> bool {
        self.packing.as_deref().is_some_and(Packing::is_copy)
    }

    /// The array as [`crate::host::shares_objects`] takes it, unless it is off the heap or gone.
    pub fn held<'local>(&self, env: &mut Env<'local>, is_written: bool) -> Outcome<Option<Held<'_, 'local>>> {
        let object = self.object.upgrade_local(env)?.filter(|_| self.info.address().is_none());
        Ok(object.map(|object| Held { object, packing: self.packing.as_deref(), is_written }))
    }

    fn with_object<T>(&self, call: impl FnOnce(&mut Env<'_>, &JObject<'_>) -> Outcome<T>) -> Result<T> {
        with_java(|env| {
            let gone = || Error::Misuse("An object was taken from a task's arguments while the task ran".into());
            let object = self.object.upgrade_local(env)?.ok_or_else(gone)?;
            call(env, &object)
        })
    }

    fn with_members<T>(
        &self,
        packing: &Packing,
        call: impl FnOnce(&mut Env<'_>, &JObject<'_>, &JObject<'_>) -> Outcome<T>,
    ) -> Result<T> {
        self.with_object(|env, object| {
            let members = match &self.arrangement {
                Some(arrangement) => arrangement.members(env)?,
                None => packing.gather(env, object)?,
            };
            call(env, object, &members)
        })
    }

    /// The same array, held weakly.
    fn copy(
        &self,
        env: &mut Env<'_>,
        info: ArrayInfo,
        arrangement: Option<Arrangement>,
    ) -> Outcome<Arc<dyn HostArray>> {
        let (object, packing) = (self.object.clone_in_jvm(env)?.unwrap_or_default(), self.packing.clone());
        let (kept, counts) = (self.kept.clone(), OnceLock::new());
        Ok(Arc::new(Self { info, object, _strong: None, packing, kept, arrangement, counts }))
    }

    /// Has Java write what differs from `before`, in memory that only Java may touch.
    fn merge_in_java(&self, offset: usize, before: &[u8], after: &[u8]) -> Result<()> {
        let pieces = before.chunks(CRITICAL_BYTES).zip(after.chunks(CRITICAL_BYTES));
        (offset..).step_by(CRITICAL_BYTES).zip(pieces).try_for_each(|(at, pieces)| {
            self.with_object(|env, array| {
                // SAFETY: the callback only reads the bytes, and does not keep the buffers.
                let [before, after] = <[_; 2]>::from(pieces)
                    .map(|it| unsafe { env.new_direct_byte_buffer(it.as_ptr().cast_mut(), it.len()) });
                let (before, after) = (before?, after?);
                let arguments =
                    [JValue::Object(array), JValue::Long(at as i64), JValue::Object(&before), JValue::Object(&after)];
                let signature = jni_sig!("(Ljava/lang/Object;JLjava/nio/ByteBuffer;Ljava/nio/ByteBuffer;)V");
                Ok(call_back(env, jni_str!("merge"), signature, &arguments)?.v()?)
            })
        })
    }

    fn check_range(&self, offset: usize, bytes: usize) {
        assert!(offset.checked_add(bytes).is_some_and(|end| end <= self.info.bytes), "a copy past the end of an array");
    }
}

impl HostArray for JavaArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.check_range(offset, to.len());
        match (self.info.memory, &self.packing) {
            _ if to.is_empty() => Ok(()),
            (_, Some(packing)) => self.with_members(packing, |env, _, members| Ok(packing.pack(env, members, to)?)),
            (Memory::Owned(address), _) => {
                // SAFETY: the range is inside memory that lives as long as the array, which `self` holds.
                copy_bytes(to, unsafe { std::slice::from_raw_parts((address + offset) as *const u8, to.len()) });
                Ok(())
            }
            (Memory::Movable, _) => self.with_object(|env, array| {
                (offset..).step_by(CRITICAL_BYTES).zip(to.chunks_mut(CRITICAL_BYTES)).try_for_each(|(at, piece)| {
                    // SAFETY: the range was checked against the array's size.
                    unsafe { with_elements(env, array, (at, piece.len()), JNI_ABORT, |from| copy_bytes(piece, from)) }
                })
            }),
            // SAFETY: `to` is writable, and outlives the call.
            _ => self.with_object(|env, array| unsafe {
                copy_in_java(env, jni_str!("read"), array, offset, (to.as_mut_ptr(), to.len()))
            }),
        }
    }

    fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        self.check_range(offset, from.len());
        assert!(self.info.writable, "a copy to read-only memory");
        match (self.info.memory, &self.packing) {
            _ if from.is_empty() => Ok(()),
            (_, Some(packing)) => self.with_members(packing, |env, object, members| {
                Ok(packing.unpack(env, object, members, from, None).map(drop)?)
            }),
            (Memory::Owned(address), _) => {
                // SAFETY: the range is inside writable memory that lives as long as the array, which `self` holds.
                copy_bytes(unsafe { std::slice::from_raw_parts_mut((address + offset) as *mut u8, from.len()) }, from);
                Ok(())
            }
            (Memory::Movable, _) => self.with_object(|env, array| {
                (offset..).step_by(CRITICAL_BYTES).zip(from.chunks(CRITICAL_BYTES)).try_for_each(|(at, piece)| {
                    // SAFETY: the range was checked against the array's size.
                    unsafe { with_elements(env, array, (at, piece.len()), 0, |to| copy_bytes(to, piece)) }
                })
            }),
            // SAFETY: the callback only reads `from`, which outlives the call.
            _ => self.with_object(|env, array| unsafe {
                copy_in_java(env, jni_str!("write"), array, offset, (from.as_ptr().cast_mut(), from.len()))
            }),
        }
    }

    fn merge(&self, offset: usize, change: &Change<'_>) -> Result<bool> {
        let bytes = change.after.len();
        self.check_range(offset, bytes);
        assert!(self.info.writable, "a copy to read-only memory");
        match (self.info.memory, &self.packing) {
            _ if bytes == 0 => Ok(true),
            (_, Some(packing)) => self.with_members(packing, |env, object, members| {
                Ok(packing.unpack(env, object, members, change.after, Some(change))?)
            }),
            (Memory::Owned(address), _) => {
                // SAFETY: as in `write`.
                Ok(change.apply(unsafe { std::slice::from_raw_parts_mut((address + offset) as *mut u8, bytes) }))
            }
            (Memory::Movable, _) => self.with_object(|env, array| {
                let mut is_done = false;
                // SAFETY: the range was checked against the array's size.
                unsafe { with_elements(env, array, (offset, bytes), 0, |to| is_done = change.apply(to)) }?;
                Ok(is_done)
            }),
            _ if change.update == Update::Stores => {
                self.merge_in_java(offset, change.before, change.after).map(|()| true)
            }
            _ => {
                let mut words = vec![0_u64; bytes.div_ceil(size_of::<u64>())];
                let updated = &mut bytemuck::cast_slice_mut(&mut words)[..bytes];
                self.read(offset, updated)?;
                let now = updated.to_vec();
                Ok(change.apply(updated) && self.merge_in_java(offset, &now, updated).map(|()| true)?)
            }
        }
    }

    fn count_writes(&self, counts: &mut Vec<i32>) -> Result<()> {
        if self.info.address().is_none() {
            return Ok(());
        }
        self.with_object(|env, object| {
            let known = match self.counts.get() {
                Some(known) => known,
                None => {
                    let signature = jni_sig!("(Ljava/lang/Object;)[I");
                    let new = call_back(env, jni_str!("countWrites"), signature, &[JValue::Object(object)])?.l()?;
                    let new = env.new_cast_global_ref::<JIntArray<'_>>(new)?;
                    self.counts.get_or_init(|| new)
                }
            };
            counts.resize(known.len(env)?, 0);
            Ok(known.get_region(env, 0, counts)?)
        })
    }

    fn freeze(&self) -> Result<Option<Arc<dyn HostArray>>> {
        let Some(packing) = self.packing.as_deref().filter(|packing| packing.nesting().is_some()) else {
            return Ok(None);
        };
        self.with_object(|env, object| {
            let kept = self.kept.upgrade_local(env)?.expect("a session keeps its arrangements");
            let arrangement = Arrangement::new(env, &kept, object, packing)?;
            self.copy(env, self.info.clone(), Some(arrangement)).map(Some)
        })
    }

    fn is_rearranged(&self, thorough: bool) -> Result<bool> {
        let may_be = thorough || self.packing.as_deref().is_some_and(Packing::can_be_rearranged);
        let Some(arrangement) = self.arrangement.as_ref().filter(|_| may_be) else { return Ok(false) };
        with_java(|env| {
            let Some(object) = self.object.upgrade_local(env)? else { return Ok(false) };
            Ok(!arrangement.holds_for(env, &object, self.packing.as_deref().filter(|_| thorough))?)
        })
    }

    fn weaken(&self) -> Result<Arc<dyn HostArray>> {
        let mut info = self.info.clone();
        if let Memory::Owned(address) = info.memory {
            info.memory = Memory::Borrowed(address);
        }
        with_java(|env| self.copy(env, info, None))
    }

    fn is_alive(&self) -> bool {
        with_java(|env| Ok(self.object.is_garbage_collected(env)?)).is_ok_and(|collected| !collected)
    }
}

/// Lends `bytes` from `offset` of a primitive array to `visit`, which must neither block nor call Java.
///
/// # Safety
/// The range must be inside the array.
unsafe fn with_elements(
    env: &Env<'_>,
    array: &JObject<'_>,
    (offset, bytes): (usize, usize),
    release_mode: i32,
    visit: impl FnOnce(&mut [u8]),
) -> Outcome<()> {
    let raw = env.get_raw();
    // SAFETY: an `Env` points to the JVM's table, and every JVM has these functions.
    let functions = unsafe { &(**raw).v1_2 };
    // SAFETY: `array` is a live reference to a primitive array.
    let elements = unsafe { (functions.GetPrimitiveArrayCritical)(raw, array.as_raw(), std::ptr::null_mut()) };
    if elements.is_null() {
        return Err(jni::errors::Error::NullPtr("GetPrimitiveArrayCritical").into());
    }
    // SAFETY: the caller vouches for the range, and the array cannot move until it is released.
    visit(unsafe { std::slice::from_raw_parts_mut(elements.cast::<u8>().add(offset), bytes) });
    // SAFETY: these are the elements that were just taken.
    unsafe { (functions.ReleasePrimitiveArrayCritical)(raw, array.as_raw(), elements, release_mode) };
    Ok(())
}

/// Has Java copy between an array and native memory. Java keeps an arena open while it copies, and throws if it is
/// closed, confined to another thread, or a mapped file that has shrunk.
///
/// # Safety
/// The memory must be valid for what `method` does to it.
unsafe fn copy_in_java(
    env: &mut Env<'_>,
    method: &JNIStr,
    array: &JObject<'_>,
    offset: usize,
    (start, bytes): (*mut u8, usize),
) -> Outcome<()> {
    // A byte buffer holds less than 2 GiB.
    for at in (0..bytes).step_by(1 << 30) {
        // SAFETY: the caller's promise, and the callback does not keep the buffer.
        let buffer = unsafe { env.new_direct_byte_buffer(start.wrapping_add(at), (bytes - at).min(1 << 30)) }?;
        let arguments = [JValue::Object(array), JValue::Long((offset + at) as i64), JValue::Object(&buffer)];
        call_back(env, method, jni_sig!("(Ljava/lang/Object;JLjava/nio/ByteBuffer;)V"), &arguments)?;
    }
    Ok(())
}
