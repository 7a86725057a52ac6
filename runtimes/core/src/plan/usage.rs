//! How a graph's units, taken in order, use each storage. Transfers and placement follow from it.

use super::Shared;
use super::arrays::{Arrays, Entry};
use super::atomics;
use super::residency::{Residency, StorageId};
use super::storage::Placement;
use super::unit::Unit;
use crate::host::{Memory, Update};
use crate::{Context, Error, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// Below this size, registering an array costs more than copying it.
const SMALLEST_IN_PLACE: usize = 64 << 10;

/// Up to this size, a kernel that uses an array lightly gets it across the bus sooner than a copy could start.
const LARGEST_MAPPED: usize = 16 << 10;

/// Each kernel that uses a mapped array waits for the bus once.
const MOST_MAPPED_USES: u32 = 2;

const CACHE_LINE_BYTES: usize = 64;

/// What a graph does to one storage.
pub struct Usage {
    pub storage: StorageId,
    /// The positions of the graph's arrays that lie in it.
    pub arrays: SmallVec<[usize; 1]>,
    /// The stages that use it, in order, and whether each writes it.
    pub stages: SmallVec<[(usize, bool); 1]>,
    /// Whether its first use replaces all of it without reading it.
    pub overwritten: bool,
    /// Whether no kernel reads or writes it.
    pub untouched: bool,
    /// The arrays that go to the device before every execution.
    pub uploads: SmallVec<[usize; 1]>,
    /// The arrays that come back after every execution.
    pub downloads: SmallVec<[usize; 1]>,
    /// How many kernels use it, if all do so lightly.
    light_uses: Option<u32>,
}

/// What a graph's units write in one of its arrays.
#[derive(Clone, Default)]
struct Writes {
    /// The bytes that reductions update.
    reduced: Vec<Range<usize>>,
    is_filled: bool,
    /// How they update it atomically, if that matters to other threads.
    atomic: Option<Update>,
}

impl Usage {
    /// `stages` are the runs of units that share a device.
    pub fn of_graph(residency: &mut Residency, arrays: &Arrays, stages: &[&[Unit]]) -> Result<Vec<Usage>> {
        let mut usages: Vec<Usage> = Vec::new();
        let mut by_storage = FxHashMap::default();
        let mut usage_of = Vec::new();
        for (position, entry) in arrays.entries.iter().enumerate() {
            let storage = residency.view(entry.view).storage;
            let index = *by_storage.entry(storage).or_insert_with(|| {
                usages.push(Usage::new(storage));
                usages.len() - 1
            });
            usages[index].arrays.push(position);
            usage_of.push(index);
        }
        let mut writes = vec![Writes::default(); arrays.entries.len()];
        for (stage, unit) in stages.iter().enumerate().flat_map(|(stage, units)| units.iter().map(move |u| (stage, u)))
        {
            for (buffer, (&position, access)) in unit.arrays.iter().zip(&unit.work.access).enumerate() {
                let (entry, usage) = (&arrays.entries[position], &mut usages[usage_of[position]]);
                if access.written && !entry.info().writable {
                    return Err(Error::Misuse(format!("{} writes an array whose memory is read-only", unit.name())));
                }
                if usage.untouched {
                    let is_whole = residency.view(entry.view).range() == (0, residency.storage(usage.storage).bytes);
                    usage.overwritten =
                        access.overwritten && is_whole && unit.arguments.buffers[buffer].alias_class.is_none();
                }
                usage.untouched &= !access.read && !access.written;
                let light_uses = unit.work.light_uses.get(buffer).copied().flatten();
                usage.light_uses = usage.light_uses.zip(light_uses).map(|(before, here)| before + here);
                usage.use_in(stage, access.written);
                let (writes, info) = (&mut writes[position], entry.info());
                let byte = |element: u64| (element as usize * info.element_bytes).min(info.bytes);
                let reduced = unit.work.reduced.iter().filter(|(reduced, _)| access.reduced && *reduced == buffer);
                writes.reduced.extend(reduced.map(|(_, it)| byte(it.start.min(it.end))..byte(it.end)));
                writes.is_filled |= access.filled;
                if entry.modes.acts_as_call && access.written {
                    writes.atomic = writes.atomic.or(atomics::update_of(unit, buffer));
                }
            }
        }
        for usage in &mut usages {
            usage.choose_transfers(residency, arrays, &writes)?;
        }
        usages.retain(|usage| !usage.stages.is_empty());
        Ok(usages)
    }

    fn new(storage: StorageId) -> Self {
        let (arrays, stages, uploads, downloads) = Default::default();
        Self { storage, arrays, stages, overwritten: false, untouched: true, uploads, downloads, light_uses: Some(0) }
    }

    fn use_in(&mut self, stage: usize, written: bool) {
        match self.stages.last_mut() {
            Some((last, writes)) if *last == stage => *writes |= written,
            _ => self.stages.push((stage, written)),
        }
    }

    pub fn last_writer(&self) -> Option<usize> {
        self.stages.iter().rev().find(|(_, written)| *written).map(|(stage, _)| *stage)
    }

    fn choose_transfers(&mut self, residency: &mut Residency, arrays: &Arrays, writes: &[Writes]) -> Result<()> {
        let written = self.last_writer().is_some();
        for position in self.arrays.clone() {
            let Entry { modes, view, array, .. } = &arrays.entries[position];
            let is_own = modes.consumed.is_none() && !residency.view(*view).mapped;
            // What this graph hands on is uploaded when this graph runs, even if none of its tasks looks at it.
            if self.untouched && modes.kept && (is_own || modes.upload_always) {
                self.untouched = false;
                if self.stages.is_empty() {
                    self.use_in(0, false);
                }
            }
            if self.untouched {
                continue;
            }
            if array.info().memory == Memory::Message {
                self.overwritten = true;
                self.downloads.push(position);
                continue;
            }
            let Writes { reduced, is_filled, atomic } = &writes[position];
            let restarts = !reduced.is_empty() && is_own && !self.overwritten && !modes.acts_as_call;
            if is_own {
                residency.view_mut(*view).restart_at_uploads(if restarts { reduced.clone() } else { Vec::new() })?;
            }
            // The host may write a field at any time, even with the value that it had. That can only be told from no
            // write if the host always has the latest value, which is then read afresh like a scalar.
            let is_reset = modes.upload_always && !modes.download_always;
            let view = residency.view_mut(*view);
            view.is_reset = if is_own { is_reset } else { view.is_reset };
            let is_field = array.info().memory == Memory::Field && !is_reset && !view.is_reset;
            let uploads = (modes.upload_always || restarts || is_field) && !self.overwritten;
            let downloads = (modes.download_always || is_field) && written && array.info().writable;
            self.uploads.extend(uploads.then_some(position));
            self.downloads.extend(downloads.then_some(position));
            let update = atomic.or((!is_filled).then_some(Update::Stores));
            view.merge_downloads(update.filter(|_| modes.acts_as_call && uploads && downloads))?;
        }
        Ok(())
    }

    /// Whether copying the arrays at `positions` copies the whole storage.
    pub fn is_covered_by(&self, positions: &[usize], residency: &Residency, arrays: &Arrays) -> bool {
        let storage = residency.storage(self.storage);
        let is_whole = |&position: &usize| residency.view(arrays.entries[position].view).range() == (0, storage.bytes);
        positions.len() == storage.views.len() || positions.iter().any(is_whole)
    }

    /// Where the storage should be on a device. `may_skip_copies` is false if a failure or an observer could tell.
    pub fn placement(
        &self,
        shared: &Shared,
        context: &Context,
        arrays: &Arrays,
        may_skip_copies: [bool; 2],
    ) -> Placement {
        let entry = &arrays.entries[self.arrays[0]];
        let (view, storage) = (shared.residency.view(entry.view), shared.residency.storage(self.storage));
        let is_private = storage.views.len() == 1 && view.holders == 1 && !entry.modes.kept && self.stages.len() == 1;
        if !shared.works_on_host_memory(context) {
            let travels = !self.uploads.is_empty() || !self.downloads.is_empty();
            let is_light = storage.bytes <= LARGEST_MAPPED && self.light_uses.is_some_and(|n| n <= MOST_MAPPED_USES);
            return if is_private && travels && is_light { Placement::Mapped } else { Placement::Device };
        }
        let written = self.last_writer().is_some();
        // The host defines it before each execution, and has all its changes afterwards.
        let is_transient = is_private
            && (self.overwritten || !self.uploads.is_empty())
            && (!written || !self.downloads.is_empty())
            && view.range() == (0, storage.bytes);
        let is_fit = matches!(entry.info().memory, Memory::Owned(address) if address.is_multiple_of(CACHE_LINE_BYTES))
            && storage.bytes >= SMALLEST_IN_PLACE
            && !view.restarts();
        let is_in_place = is_transient && is_fit && may_skip_copies[usize::from(written)];
        if is_in_place { Placement::InPlace } else { Placement::Mapped }
    }
}
