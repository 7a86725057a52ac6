//! What the emitters need to know of a kernel's buffers.

use super::tallies;
use cranelift_entity::EntitySet;
use std::collections::BTreeMap;
use updraft_ir::{Buffer, Effect, Element, Function, Space, Target};

/// The alignment of every array that a kernel declares.
pub const ARRAY_ALIGNMENT: u32 = 16;

/// A buffer that the kernel accesses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// The slot that holds a global buffer's address.
    pub slot: Option<usize>,
    /// The number of elements in any other buffer, at least 1.
    pub length: u32,
    /// Whether nothing changes it while the kernel runs.
    pub read_only: bool,
    /// Whether C's `restrict` holds for it.
    pub exclusive: bool,
    /// Whether a private array's address must be stored somewhere, so that the driver leaves its layout alone.
    ///
    /// Intel's CPU driver otherwise interleaves the copies of the threads that it vectorises, and under divergent
    /// control flow then reads the wrong thread's elements. PoCL splits an array with volatile loads into scalars that
    /// keep the array's alignment, packs the threads' copies of those with no padding, and crashes on an aligned store.
    pub escapes: bool,
    /// Whether its loads must be volatile, so that the driver neither repeats them later nor gathers them into vectors.
    pub volatile: bool,
}

/// The size of a buffer that is not global, padded to [`ARRAY_ALIGNMENT`].
pub fn array_bytes(function: &Function, buffer: Buffer, memory: &Memory) -> u64 {
    let bytes = u64::from(memory.length) * u64::from(function.buffers[buffer].element.bytes());
    bytes.next_multiple_of(ARRAY_ALIGNMENT.into())
}

/// Describes each buffer that `function` uses. `slots` tells where the addresses of the global ones are passed.
pub fn survey(
    function: &Function,
    target: &Target,
    slots: impl Iterator<Item = (Buffer, usize)>,
) -> BTreeMap<Buffer, Memory> {
    let slots: BTreeMap<Buffer, usize> = slots.collect();
    let (mut used, mut written, mut atomic) = (EntitySet::new(), EntitySet::new(), EntitySet::new());
    let mut has_barrier = false;
    function.body.walk_ops(|op| {
        op.effect.clone().map_buffers(|buffer| {
            used.insert(buffer);
            buffer
        });
        written.extend(op.effect.writes());
        atomic.extend(op.effect.writes().filter(|_| matches!(op.effect, Effect::Atomic(..))));
        has_barrier |= op.effect == Effect::Barrier;
    });
    let tallies = tallies::at_risk(function, target);
    let describe = |buffer: Buffer| {
        let read_only = !written.iter().any(|other| function.may_alias(buffer, other));
        let alone = !used.iter().any(|other| other != buffer && function.may_alias(buffer, other));
        let length = function.constant_length(buffer).unwrap_or(0).max(1);
        let may_repeat = target.quirks.repeats_loads && has_barrier && !read_only;
        let may_interleave = target.quirks.misses_joins && length > 1;
        Memory {
            slot: slots.get(&buffer).copied(),
            length,
            escapes: function.buffers[buffer].space == Space::Private && (may_interleave || may_repeat),
            read_only,
            volatile: may_repeat || tallies.contains(&buffer),
            // `restrict` would let a compiler keep an element in a register while another thread changes it.
            exclusive: read_only || (alone && !has_barrier && !atomic.contains(buffer)),
        }
    };
    used.iter().map(|buffer| (buffer, describe(buffer))).collect()
}

/// The bits of the first `length` elements of a constant table, which zeros follow.
pub fn table_elements(bytes: &[u8], element: Element, length: u32) -> impl Iterator<Item = u64> {
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(element.bytes() as usize).map(bits).chain(std::iter::repeat(0)).take(length as usize)
}
