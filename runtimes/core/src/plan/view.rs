//! One host array's place in a storage, and the host's end of its transfers.

use super::port::PortId;
use super::residency::StorageId;
use super::seed::Seed;
use super::storage::Pin;
use crate::device::HostPointer;
use crate::host::{ArrayInfo, Change, HostArray, Memory, Update};
use crate::memory::{copy_bytes, zeroed_bytes};
use crate::{Context, Result};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// A host array as one graph sees it, or several graphs if they consume it from each other.
pub struct View {
    pub array: Arc<dyn HostArray>,
    pub storage: StorageId,
    /// Where the array starts in its storage.
    pub offset: usize,
    /// The number of graphs that hold it.
    pub holders: u32,
    /// When a graph last ran with it, counting the plan's executions from 1.
    pub last_run: u64,
    /// Whether it shows a part of another array, so that its own address and first contents mean nothing.
    pub mapped: bool,
    /// Whether no task uses it any more, and it holds its array only weakly.
    pub retired: bool,
    /// Whether another plan uses its memory too.
    pub is_lent: bool,
    /// Whether its own graph uploads it at each execution and does not bring it back, as a counter that starts afresh.
    pub is_reset: bool,
    /// For an array of objects: those that the device's contents belong to, wherever the host has put them since.
    pub frozen: Option<Arc<dyn HostArray>>,
    pub seed: Option<Seed>,
    pub original: Option<Original>,
    /// The devices that were asked to register the array, and their answers.
    pins: SmallVec<[(PortId, Option<Pin>); 1]>,
}

/// What was uploaded of an array that other threads may be changing, so that only a task's own changes go back.
pub struct Original {
    pub update: Update,
    pub before: Vec<u8>,
    /// The result of atomic updates, which waits here until it is known to hold.
    pub after: Vec<u8>,
}

impl View {
    pub fn new(array: Arc<dyn HostArray>, storage: StorageId) -> Self {
        Self {
            array,
            storage,
            offset: 0,
            holders: 1,
            last_run: 0,
            mapped: false,
            retired: false,
            is_lent: false,
            is_reset: false,
            frozen: None,
            seed: None,
            original: None,
            pins: SmallVec::new(),
        }
    }

    pub fn info(&self) -> &ArrayInfo {
        self.array.info()
    }

    /// The offset and size of the array in its storage.
    pub fn range(&self) -> (usize, usize) {
        (self.offset, self.info().bytes)
    }

    /// The host's end of transfers.
    pub fn host(&self) -> &dyn HostArray {
        &**self.frozen.as_ref().unwrap_or(&self.array)
    }

    /// Ties the view to the objects that its array holds now, unless it is tied already.
    pub fn freeze(&mut self) -> Result<()> {
        if self.frozen.is_none() {
            self.frozen = self.array.freeze()?;
        }
        Ok(())
    }

    /// Makes later uploads restore what the host last wrote to these bytes.
    pub fn restart_at_uploads(&mut self, mut updated: Vec<Range<usize>>) -> Result<()> {
        if self.seed.is_none() && !updated.is_empty() {
            self.seed = Some(Seed::new(self.host(), None)?);
        }
        updated.sort_by_key(|range| range.start);
        if let Some(seed) = &mut self.seed {
            seed.updated = updated;
        }
        Ok(())
    }

    /// Makes later downloads write only what differs from the last upload, or with `None` everything.
    pub fn merge_downloads(&mut self, update: Option<Update>) -> Result<()> {
        if self.original.as_ref().map(|original| original.update) != update {
            let room = |is_needed| zeroed_bytes(if is_needed { self.info().bytes } else { 0 });
            self.original = match update {
                Some(update) => Some(Original { update, before: room(true)?, after: room(update != Update::Stores)? }),
                None => None,
            };
        }
        Ok(())
    }

    /// The atomic updates that the last download brought.
    pub fn pending(&self) -> Option<Change<'_>> {
        let Original { update, before, after } = self.original.as_ref().filter(|it| it.update != Update::Stores)?;
        Some(Change { before, after, element_bytes: self.info().element_bytes, update: *update })
    }

    /// Whether the driver may copy to and from the array itself.
    pub fn is_plain(&self) -> bool {
        self.is_divisible() && self.original.is_none() && matches!(self.info().memory, Memory::Owned(_))
    }

    pub fn restarts(&self) -> bool {
        self.seed.is_some()
    }

    /// Whether [`View::read`] and [`View::write`] can take the array in pieces.
    pub fn is_divisible(&self) -> bool {
        self.seed.is_none() && !matches!(self.info().memory, Memory::Packed | Memory::Field | Memory::Message)
    }

    /// Gives what an upload sends.
    pub fn read(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        let host = &**self.frozen.as_ref().unwrap_or(&self.array);
        host.read(offset, to)?;
        if let Some(seed) = &mut self.seed {
            seed.observe(host, to)?;
            seed.restart(to);
        }
        if let Some(original) = &mut self.original {
            copy_bytes(&mut original.before[offset..offset + to.len()], to);
        }
        Ok(())
    }

    /// Notes what the host has written, before a download that it asked for covers that up.
    pub fn observe_writes(&mut self) -> Result<()> {
        let Some(seed) = &mut self.seed else { return Ok(()) };
        let (host, mut now) = (&**self.frozen.as_ref().unwrap_or(&self.array), zeroed_bytes(seed.start.len())?);
        host.read(0, &mut now)?;
        seed.observe(host, &now)
    }

    /// Takes what a download brings.
    pub fn write(&mut self, offset: usize, from: &[u8]) -> Result<()> {
        let (host, range) = (&**self.frozen.as_ref().unwrap_or(&self.array), offset..offset + from.len());
        match &mut self.original {
            None => host.write(offset, from)?,
            Some(Original { update: Update::Stores, before, .. }) => {
                let element_bytes = host.info().element_bytes;
                host.merge(
                    offset,
                    &Change { before: &before[range], after: from, element_bytes, update: Update::Stores },
                )?;
            }
            Some(original) => copy_bytes(&mut original.after[range], from),
        }
        self.seed.iter_mut().for_each(|seed| seed.downloaded(offset, from));
        Ok(())
    }

    /// The array's address for the commands of one device, registering it if that has not been tried.
    pub fn pin(&mut self, port: PortId, context: &Context) -> Option<HostPointer> {
        let known = self.pins.iter().position(|(other, _)| *other == port);
        let index = known.unwrap_or_else(|| {
            self.pins.push((port, Pin::new(context, &self.array)));
            self.pins.len() - 1
        });
        self.pins[index].1.as_ref().map(Pin::pointer)
    }

    pub fn unpin(&mut self) {
        self.pins.clear();
    }
}
