//! One host array's place in a storage, and the host's end of its transfers.

use super::port::PortId;
use super::residency::StorageId;
use super::storage::Pin;
use crate::device::HostPointer;
use crate::host::{ArrayInfo, HostArray, Memory};
use crate::memory::zeroed_bytes;
use crate::{Context, Result};
use smallvec::SmallVec;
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
    seed: Option<Seed>,
    /// The devices that were asked to register the array, and their answers.
    pins: SmallVec<[(PortId, Option<Pin>); 1]>,
}

/// What a reduction starts from: the values that the host last wrote, never the previous result.
///
/// Writes cannot be observed, so an element counts as written when it differs from what it was last seen to hold.
struct Seed {
    start: Vec<u8>,
    seen: Vec<u8>,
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
            seed: None,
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

    /// Makes every later upload restore what the host last wrote.
    pub fn restart_at_uploads(&mut self) -> Result<()> {
        if self.seed.is_none() {
            let mut start = zeroed_bytes(self.info().bytes)?;
            self.array.read(0, &mut start)?;
            self.seed = Some(Seed { seen: start.clone(), start });
        }
        Ok(())
    }

    /// Makes later uploads restore `start`, as if the host had written that and now held a result.
    pub fn restart_from(&mut self, start: Vec<u8>) -> Result<()> {
        let mut seen = zeroed_bytes(self.info().bytes)?;
        assert_eq!(start.len(), seen.len(), "a reduction starts from a whole array");
        self.array.read(0, &mut seen)?;
        self.seed = Some(Seed { start, seen });
        Ok(())
    }

    pub fn restarts(&self) -> bool {
        self.seed.is_some()
    }

    /// Whether [`View::read`] and [`View::write`] can take the array in pieces.
    pub fn is_divisible(&self) -> bool {
        self.seed.is_none() && !matches!(self.info().memory, Memory::Packed | Memory::Field)
    }

    /// Gives what an upload sends.
    pub fn read(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        self.array.read(offset, to)?;
        if let Some(Seed { start, seen }) = &mut self.seed {
            let size = self.array.info().element_bytes;
            for ((now, start), seen) in to.chunks(size).zip(start.chunks_mut(size)).zip(seen.chunks(size)) {
                if now != seen {
                    start.copy_from_slice(now);
                }
            }
            seen.copy_from_slice(to);
            to.copy_from_slice(start);
        }
        Ok(())
    }

    /// Takes what a download brings.
    pub fn write(&mut self, offset: usize, from: &[u8]) -> Result<()> {
        self.array.write(offset, from)?;
        if let Some(seed) = &mut self.seed {
            seed.seen[offset..offset + from.len()].copy_from_slice(from);
        }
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
