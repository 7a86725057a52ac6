//! How a kernel is called, and how it reports a failed check.
//!
//! A launch passes 64-bit slots: three that belong to the runtime, the address of element 0 of each global buffer,
//! and the bits of each scalar parameter.
//!
//! - SPIR-V takes `(uchar* heapBase, ulong frameOffset)` and finds the slots at `heapBase + frameOffset`.
//! - PTX takes one `.u64` parameter for each slot.
//! - OpenCL C takes a `ulong` for a scalar slot, and a buffer and a byte offset for a memory slot.
//!
//! A kernel that succeeds writes neither the failure record nor the flag. A failing thread sets the flag to the number
//! of its launch, which stops later launches. If no failure with an earlier position is known, it also adds an entry to
//! the record, and the host takes the earliest entry. Both start as zeros, and the host clears them after a failure.

use cranelift_entity::EntityRef;
use std::hash::BuildHasher;
use updraft_ir::{Failure, Function, Site, Type};

/// The number of slots that come before a kernel's arguments.
pub const RUNTIME_SLOTS: usize = 3;

/// The size of the failure flag, whose 64-bit words are the launch's number plus one, how early the earliest failure
/// is, and the number of entries made.
pub const FAILURE_FLAG_BYTES: usize = 24;

/// The 32-bit locks that follow the flag, for a device with no 64-bit atomics. They start as zeros too.
pub(crate) const LOCKS: usize = 256;

/// The size of the memory that [`Slot::FailureFlag`] names.
pub const FLAG_AND_LOCKS_BYTES: usize = FAILURE_FLAG_BYTES + 4 * LOCKS;

/// The 64-bit words of an entry of the record: the site's number plus one, the position, then the operands.
pub(crate) const ENTRY_WORDS: usize = 2 + Failure::MAX_OPERANDS;

/// The entries of the record. Later ones overwrite the oldest, which are of later failures.
pub(crate) const ENTRIES: usize = 64;

/// The size of the failure record: its entries, then a notice.
pub const FAILURE_RECORD_BYTES: usize = NOTICE_OFFSET + 8;

/// Where a kernel that gives a notice leaves its [`notice_word`] in the record.
pub const NOTICE_OFFSET: usize = 8 * ENTRY_WORDS * ENTRIES;

/// What stands for the text of a notice. It is never zero.
pub fn notice_word(text: &str) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(text) | 1
}

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The address of the failure record. It is only stored to, so it may be mapped host memory.
    FailureRecord,
    /// The address of the failure flag, which the kernels of an execution share. It must be device memory.
    FailureFlag,
    /// A number that no other launch of the execution has, if the kernel can fail.
    LaunchNumber,
    /// The address of element 0 of the kernel's global buffer with this position.
    Buffer(u32),
    /// The bits of the scalar parameter with this position, in the low end.
    Scalar(u32, Type),
}

impl Slot {
    /// The slots of `kernel`, in order.
    pub fn all(kernel: &Function) -> Vec<Slot> {
        let runtime: [Slot; RUNTIME_SLOTS] = [Slot::FailureRecord, Slot::FailureFlag, Slot::LaunchNumber];
        let buffers = (0..).zip(kernel.global_buffers()).map(|(position, _)| Slot::Buffer(position));
        let scalars = (0..).zip(&kernel.params).map(|(position, &ty)| Slot::Scalar(position, ty));
        runtime.into_iter().chain(buffers).chain(scalars).collect()
    }

    /// Whether the slot holds an address.
    pub fn is_memory(self) -> bool {
        matches!(self, Slot::FailureRecord | Slot::FailureFlag | Slot::Buffer(_))
    }
}

/// The failure that a record holds, if any.
pub fn decode_failure(record: &[u8; FAILURE_RECORD_BYTES]) -> Option<Failure> {
    let (entries, _) = record.as_chunks::<8>().0.as_chunks::<ENTRY_WORDS>();
    let made = entries.iter().map(|entry| entry.map(u64::from_le_bytes)).take_while(|entry| entry[0] != 0);
    let [site, _, operands @ ..] = made.min_by_key(|entry| entry[1])?;
    Some(Failure { site: Site::new(site as usize - 1), operands })
}

/// The record that a kernel leaves for `failure`.
pub fn encode_failure(failure: &Failure) -> [u8; FAILURE_RECORD_BYTES] {
    let mut record = [0; FAILURE_RECORD_BYTES];
    let words = [failure.site.index() as u64 + 1, 0].into_iter().chain(failure.operands);
    record.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    record
}
