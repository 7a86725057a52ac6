//! Runs commands in order, as they are submitted.

use crate::kernel::InterpretedKernel;
use crate::memory::Allocations;
use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;
use updraft_ir::interpret::Window;
use updraft_runtime::device::{
    CommandList, DeviceError, DevicePointer, ErrorKind, HostPointer, Operation, Queue, Result, Slot, Timing,
};

pub(crate) struct InterpreterQueue {
    pub label: String,
    pub allocations: Arc<Allocations>,
}

impl InterpreterQueue {
    fn address(&self, pointer: DevicePointer, bytes: usize) -> std::result::Result<HostPointer, String> {
        if self.allocations.room_after(pointer) < bytes {
            return Err(format!("a copy of {bytes} bytes at {pointer:x?} is outside its allocation"));
        }
        Ok(HostPointer(pointer.address() as usize))
    }

    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn run(&self, operation: &Operation, races: &mut Vec<String>) -> std::result::Result<(), String> {
        let (from, to, bytes) = match *operation {
            Operation::Download { .. } if !races.is_empty() => return Ok(()),
            Operation::Upload { from, to, bytes } => (from, self.address(to, bytes)?, bytes),
            Operation::Download { from, to, bytes } => (self.address(from, bytes)?, to, bytes),
            Operation::Copy { from, to, bytes } => (self.address(from, bytes)?, self.address(to, bytes)?, bytes),
            Operation::Fill { to, value, bytes } => {
                // SAFETY: the range is inside a live allocation, which nothing else is using.
                unsafe { self.address(to, bytes)?.as_ptr::<u8>().write_bytes(value, bytes) };
                return Ok(());
            }
            Operation::Launch(ref launch) => {
                let memory = |slot: Slot| {
                    let Slot::Memory(DevicePointer { base, offset }) = slot else { return Window::default() };
                    // A batch's pointer lies before its allocation, by the size of the batches before it.
                    let skipped = (offset as i64).min(0).unsigned_abs();
                    let start = DevicePointer { base, offset: offset.wrapping_add(skipped) };
                    let (first, room) = (HostPointer(start.address() as usize), self.allocations.room_after(start));
                    if room == 0 {
                        return Window::default();
                    }
                    // SAFETY: the range is initialised and stays allocated during the launch. Cells may overlap, and
                    // the kernel touches only the elements that a device would.
                    let bytes = unsafe { std::slice::from_raw_parts(first.as_ptr::<Cell<u8>>(), room) };
                    Window { skipped: skipped as usize, bytes }
                };
                return launch.kernel.downcast::<InterpretedKernel>().run(launch.grid, &launch.slots, memory, races);
            }
        };
        // SAFETY: device ranges were just tested, and the caller vouches for host ranges.
        unsafe { std::ptr::copy(from.as_ptr::<u8>(), to.as_ptr(), bytes) };
        Ok(())
    }
}

impl Queue for InterpreterQueue {
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        let origin = Instant::now();
        let now = || origin.elapsed().as_nanos() as u64;
        list.submit_with(|commands, _, timings: &mut Vec<Timing>| {
            timings.clear();
            let mut reports = Vec::new();
            for command in commands {
                let start = now();
                if !command.operation.is_empty() {
                    // SAFETY: the caller's promise covers each command.
                    let outcome = unsafe { self.run(&command.operation, &mut reports) };
                    if let Err(report) = outcome {
                        reports.push(report);
                        break;
                    }
                }
                timings.push(Timing { start, duration: now() - start });
            }
            let failure = || DeviceError::new(ErrorKind::Failed, &self.label, reports.join("\n"));
            if reports.is_empty() { Ok(()) } else { Err(failure()) }
        })
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        Ok(list.recording::<Vec<Timing>>().cloned().unwrap_or_default())
    }
}
