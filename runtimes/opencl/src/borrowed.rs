//! Lets a device that has only buffer objects, such as Apple's, work on the host's arrays in place.
//!
//! A buffer is made over the array. It stays mapped, so that the host may use it, except while commands name it. A
//! driver may keep a hidden copy of such a buffer, which would cost more than our own copies, so it is tested first.

use std::collections::HashMap;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ocl::ffi::{self, cl_command_queue, cl_event};
use updraft_runtime::device::{Command, DevicePointer, HostMemory, HostPointer, Operation, Result, Slot};

use crate::context::Context;
use crate::memory::{MappedBuffer, base};

/// No driver asks for more alignment than Apple's pages have.
const PAGE_BITS: u32 = 14;
const PAGE: usize = 1 << PAGE_BITS;

#[derive(Default)]
pub struct Borrowed {
    /// The host's range of each buffer that is made over one.
    ranges: Mutex<HashMap<u64, (HostPointer, usize)>>,
    /// Whether the driver makes no copy, by the alignments of a range's start and size.
    verdicts: Mutex<HashMap<[u32; 2], bool>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A buffer over the host's memory, which leaves the list before it is released.
struct Loan {
    buffer: MappedBuffer,
    context: Arc<Context>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.context.borrowed.ranges).remove(&self.buffer.pointer().base);
    }
}

/// A borrowed buffer that a list names.
pub struct Use {
    buffer: DevicePointer,
    start: HostPointer,
    bytes: usize,
}

impl Context {
    /// Gives kernels a range of the host's memory, if the driver would use it in place.
    ///
    /// # Safety
    /// The range must stay allocated until the result is dropped.
    pub unsafe fn borrow(self: &Arc<Self>, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        let alignments = [start.0, bytes].map(|number| number.trailing_zeros().min(PAGE_BITS));
        let test = || self.makes_no_copy(alignments).unwrap_or(false);
        if !*lock(&self.borrowed.verdicts).entry(alignments).or_insert_with(test) {
            return None;
        }
        // SAFETY: the caller's promise.
        let buffer = self.map(unsafe { self.buffer_over(start, bytes) }.ok()?, bytes).ok()?;
        let pointer = buffer.pointer();
        lock(&self.borrowed.ranges).insert(pointer.base, (start, bytes));
        Some(HostMemory::new(start, Some(pointer), bytes, Loan { buffer, context: self.clone() }))
    }

    /// Whether the device's writes to such a buffer reach the host's memory unasked.
    fn makes_no_copy(&self, [of_start, of_size]: [u32; 2]) -> Result<bool> {
        let (pages, bytes) = (self.pages(20 * PAGE)?, 16 * PAGE + (1 << of_size));
        let start = HostPointer(pages.pointer().0.next_multiple_of(PAGE) + (1 << of_start));
        // SAFETY: the range is within the pages, which outlive the buffer.
        let (buffer, queue) = (unsafe { self.buffer_over(start, bytes) }?, self.command_queue(false)?);
        let first = DevicePointer { base: buffer.raw() as u64, offset: 0 };
        // SAFETY: the buffer has this byte, and the fill is waited for.
        let event = crate::queue::event_of(|event| unsafe { self.fill(queue.raw(), first, 1, 1, event) })?;
        // SAFETY: the list holds one live event.
        self.status.check("clWaitForEvents", unsafe { ffi::clWaitForEvents(1, &event.raw()) })?;
        // SAFETY: the byte is within the pages, and nothing is writing it.
        Ok(unsafe { start.as_ptr::<u8>().read_volatile() } == 1)
    }

    /// The borrowed buffers that `commands` name, each once.
    pub fn borrowed_by(&self, commands: &[Command]) -> Vec<Use> {
        let (ranges, mut uses) = (lock(&self.borrowed.ranges), Vec::<Use>::new());
        let mut note = |buffer: DevicePointer| {
            if let Some(&(start, bytes)) = ranges.get(&buffer.base)
                && !uses.iter().any(|known| known.buffer.base == buffer.base)
            {
                uses.push(Use { buffer, start, bytes });
            }
        };
        for command in commands.iter().take_while(|_| !ranges.is_empty()) {
            match command.operation {
                Operation::Upload { to, .. } | Operation::Fill { to, .. } => note(to),
                Operation::Download { from, .. } => note(from),
                Operation::Copy { from, to, .. } => [from, to].into_iter().for_each(&mut note),
                Operation::Launch(ref launch) => {
                    let memory = |slot: &Slot| if let Slot::Memory(pointer) = *slot { Some(pointer) } else { None };
                    launch.slots.iter().filter_map(memory).for_each(&mut note);
                }
            }
        }
        uses
    }

    /// Hands a borrowed buffer to the commands that follow in `queue`.
    ///
    /// # Safety
    /// The buffer must be alive and mapped.
    pub unsafe fn hand_to_device(&self, queue: cl_command_queue, used: &Use) -> Result<()> {
        let (buffer, start) = (base(used.buffer), used.start.as_ptr());
        // SAFETY: a buffer over the host's memory is mapped at that memory's own address.
        let status = unsafe { ffi::clEnqueueUnmapMemObject(queue, buffer, start, 0, null(), null_mut()) };
        self.status.check("clEnqueueUnmapMemObject", status)
    }

    /// Hands it back once the commands so far have finished, and stores the event of that in `event`.
    ///
    /// # Safety
    /// The buffer must be alive.
    pub unsafe fn hand_to_host(&self, queue: cl_command_queue, used: &Use, event: *mut cl_event) -> Result<()> {
        let (buffer, access, mut status) = (base(used.buffer), ffi::CL_MAP_READ | ffi::CL_MAP_WRITE, ffi::CL_SUCCESS);
        // SAFETY: the range is the whole buffer.
        unsafe {
            ffi::clEnqueueMapBuffer(queue, buffer, ffi::CL_FALSE, access, 0, used.bytes, 0, null(), event, &mut status)
        };
        self.status.check("clEnqueueMapBuffer", status)
    }
}
