//! A plan's own queue on one device, and the copies that go through pinned staging buffers.

use super::pace::{Pace, Stopping};
use crate::device::{CommandList, DeviceError, DevicePointer, HostMemory, Operation, Queue, Timing};
use crate::memory::Allocation;
use crate::{Context, Result};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// The size of the pieces in which memory that a driver cannot reach is copied.
const PIECE_BYTES: usize = 8 << 20;
/// A device reads at half speed what still lies in the caches of the cores that wrote it. So from this size on, an upload
/// goes in pieces that outgrow those, although they take longer to pin.
const LONG_UPLOAD_BYTES: usize = 64 << 20;

/// One of the devices that a plan uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortId(usize);

/// The devices that a plan uses.
#[derive(Default)]
pub struct Ports(Vec<Port>);

/// A device, with the queue that one plan has on it.
pub struct Port {
    queue: Option<Box<dyn Queue>>,
    busy: bool,
    /// Whether an execution that has returned may still be running, and how one such has failed.
    pub is_behind: bool,
    late_failure: Option<DeviceError>,
    pub pace: Pace,
    pub context: Arc<Context>,
}

impl Ports {
    pub fn open(&mut self, context: &Arc<Context>) -> PortId {
        PortId(self.0.iter().position(|port| Arc::ptr_eq(&port.context, context)).unwrap_or_else(|| {
            self.0.push(Port {
                context: context.clone(),
                queue: None,
                busy: false,
                is_behind: false,
                late_failure: None,
                pace: Pace::default(),
            });
            self.0.len() - 1
        }))
    }

    pub fn set_stop(&mut self, stopping: Option<Stopping>) {
        self.0.iter_mut().for_each(|port| port.pace.stopping = stopping);
    }

    pub fn begin_execution(&mut self) {
        self.0.iter_mut().for_each(|port| port.pace.begin_execution());
    }

    pub fn take_late_failure(&mut self) -> Option<DeviceError> {
        self.0.iter_mut().find_map(|port| port.late_failure.take())
    }

    /// Waits for every device, even if one fails.
    pub fn wait(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for port in &mut self.0 {
            outcome = outcome.and(port.wait());
        }
        outcome
    }
}

impl Index<PortId> for Ports {
    type Output = Port;

    fn index(&self, id: PortId) -> &Port {
        &self.0[id.0]
    }
}

impl IndexMut<PortId> for Ports {
    fn index_mut(&mut self, id: PortId) -> &mut Port {
        &mut self.0[id.0]
    }
}

/// The two buffers of a staged transfer: the host works on one while the device works on the other.
struct Staging<'a> {
    port: &'a mut Port,
    buffers: Vec<Allocation<HostMemory>>,
    list: CommandList,
}

impl Port {
    /// # Safety
    /// As for [`Queue::submit`].
    pub unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        if list.commands().is_empty() {
            return Ok(());
        }
        self.busy = true;
        let queue = self.queue()?;
        // SAFETY: the caller's promise.
        let outcome = unsafe { queue.submit(list) };
        self.noting_late_failure(outcome)
    }

    pub fn wait(&mut self) -> Result<()> {
        let busy = std::mem::take(&mut self.busy);
        let outcome = self.queue.as_mut().filter(|_| busy).map_or(Ok(()), |queue| self.pace.waiting(|| queue.wait()));
        let outcome = self.noting_late_failure(outcome);
        self.is_behind = false;
        outcome
    }

    fn noting_late_failure(&mut self, outcome: crate::device::Result<()>) -> Result<()> {
        Ok(outcome.inspect_err(|error| self.late_failure = self.is_behind.then(|| error.clone()))?)
    }

    pub fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        if list.commands().is_empty() { Ok(Vec::new()) } else { Ok(self.queue()?.timings(list)?) }
    }

    /// Copies `bytes` to the device and waits. `fill` gives them piece by piece, by offset.
    ///
    /// # Safety
    /// `to` must be the start of `bytes` of this device's memory.
    pub unsafe fn upload(
        &mut self,
        to: DevicePointer,
        bytes: usize,
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let size = if bytes < LONG_UPLOAD_BYTES { PIECE_BYTES } else { 2 * PIECE_BYTES };
        let mut staging = Staging::new(self, bytes, size)?;
        for (turn, (offset, bytes)) in pieces(bytes, size).enumerate() {
            let buffer = &mut staging.buffers[turn % 2];
            // SAFETY: only the other buffer is in use.
            fill(offset, unsafe { buffer.slice(0, bytes) })?;
            let from = buffer.pointer();
            // SAFETY: the caller vouches for the device's range.
            unsafe { staging.start(Operation::Upload { from, to: to.advanced(offset as u64), bytes }) }?;
        }
        staging.port.wait()
    }

    /// Copies `bytes` from the device, after all that was submitted. `drain` takes them piece by piece, by offset.
    ///
    /// # Safety
    /// `from` must be the start of `bytes` of this device's memory.
    pub unsafe fn download(
        &mut self,
        from: DevicePointer,
        bytes: usize,
        mut drain: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut staging = Staging::new(self, bytes, PIECE_BYTES)?;
        let mut arriving = None;
        for (turn, next) in pieces(bytes, PIECE_BYTES).map(Some).chain([None]).enumerate() {
            match next {
                Some((offset, bytes)) => {
                    let to = staging.buffers[turn % 2].pointer();
                    // SAFETY: the caller vouches for the device's range.
                    unsafe { staging.start(Operation::Download { from: from.advanced(offset as u64), to, bytes }) }?;
                }
                None => staging.port.wait()?,
            }
            if let Some((offset, bytes)) = std::mem::replace(&mut arriving, next) {
                // SAFETY: this buffer's copy was waited for, and only the other buffer is in use.
                drain(offset, unsafe { staging.buffers[(turn - 1) % 2].slice(0, bytes) })?;
            }
        }
        Ok(())
    }

    fn queue(&mut self) -> Result<&mut dyn Queue> {
        let queue = match self.queue.take() {
            Some(queue) => queue,
            None => self.context.device().queue()?,
        };
        Ok(&mut **self.queue.insert(queue))
    }
}

fn pieces(bytes: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..bytes).step_by(size).map(move |offset| (offset, size.min(bytes - offset)))
}

impl<'a> Staging<'a> {
    fn new(port: &'a mut Port, bytes: usize, size: usize) -> Result<Self> {
        let buffers =
            pieces(bytes, size).take(2).map(|_| port.context.take_staging(bytes.min(size))).collect::<Result<_>>()?;
        Ok(Self { port, buffers, list: CommandList::new() })
    }

    /// Waits for the last copy and starts another.
    ///
    /// # Safety
    /// The copy must be between one of the buffers and a range of this device's memory.
    unsafe fn start(&mut self, copy: Operation) -> Result<()> {
        self.port.wait()?;
        // A new list each time, because a driver would record one that it sees again.
        self.list = CommandList::new();
        self.list.push(copy);
        // SAFETY: `self` keeps the list and the buffers until it has waited.
        unsafe { self.port.submit(&mut self.list) }
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // Something is still running only if the transfer is being abandoned for an error, which is the one to report.
        let _ = self.port.wait();
        self.buffers.drain(..).for_each(|buffer| self.port.context.return_staging(buffer));
    }
}
