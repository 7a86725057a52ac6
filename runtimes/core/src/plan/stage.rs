//! The commands and transfers of consecutive units on one device.
//!
//! A transfer takes one of three routes. Small ones pass through a pinned mailbox, and neighbours share one command.
//! Large off-heap arrays are registered with the driver and copied directly. The host copies the rest itself, before
//! and after the commands: to mapped memory at once, and to device memory through staging buffers.

use super::Shared;
use super::arrays::Arrays;
use super::branches::{self, Use};
use super::commands::{Addresses, Commands, Purpose, Scratch};
use super::failure::FailureRecords;
use super::journal::EventKind;
use super::overlap;
use super::port::PortId;
use super::residency::{Residency, StorageId, ViewId};
use super::rounds::Rounds;
use super::storage::{Placement, Replica};
use super::unit::Unit;
use super::usage::Usage;
use super::verdicts::Verdicts;
use crate::Result;
use crate::compile::{Call, Operand, Step};
use crate::device::{ALIGNMENT, DevicePointer, HostMemory, HostPointer, Operation};
use crate::memory::Allocation;
use std::ops::Range;

/// Above this size, a second copy within the host costs more than a command of its own.
const LARGEST_IN_MAILBOX: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Through this offset of the mailbox.
    Mailbox(usize),
    /// Straight from or to the array at this address.
    Direct(HostPointer),
    /// Into mapped memory at this address that no other graph uses, so that the host need not wait for those.
    Private(HostPointer),
    ByHost,
}

pub struct Transfer {
    pub view: ViewId,
    pub route: Route,
    pub on_device: DevicePointer,
}

/// What a stage does to a storage.
pub struct Change {
    pub storage: StorageId,
    pub written: bool,
    /// Whether the stage's uploads replace all of it.
    pub uploaded: bool,
}

pub struct Stage {
    pub port: PortId,
    pub units: Range<usize>,
    /// The storages whose contents must be on the device beforehand.
    pub needs: Vec<StorageId>,
    pub changes: Vec<Change>,
    pub uploads: Vec<Transfer>,
    pub downloads: Vec<Transfer>,
    /// What runs before `main`, if a unit has a loop that the device steers.
    pub rounds: Rounds,
    pub main: Commands,
    /// Downloads that reach the user's arrays, and so must wait until the execution is known to have succeeded.
    pub commit: Commands,
    pub mailbox: Option<Allocation<HostMemory>>,
    pub failures: Option<FailureRecords>,
    scratch: Scratch,
    pub verdicts: Verdicts,
    /// Where each unit's commands start, unless they are interleaved with transfers or not in `main`.
    unit_starts: Vec<Option<usize>>,
    /// Whether an array was not worth registering yet, but will be if the graph runs again.
    pub is_provisional: bool,
    /// Whether `main` writes the user's arrays.
    pub writes_host: bool,
}

impl Stage {
    pub fn new(port: PortId) -> Self {
        let (needs, changes, uploads, downloads, main, commit, unit_starts) = Default::default();
        let (rounds, mailbox, failures, scratch, verdicts, is_provisional, writes_host) = Default::default();
        Self {
            port,
            units: 0..0,
            needs,
            changes,
            uploads,
            downloads,
            rounds,
            main,
            commit,
            mailbox,
            failures,
            scratch,
            verdicts,
            unit_starts,
            is_provisional,
            writes_host,
        }
    }

    /// Chooses the transfers of the stage with this `index`. Its storages must have been placed.
    pub fn choose_transfers(&mut self, shared: &mut Shared, arrays: &Arrays, usages: &[Usage], index: usize) {
        (self.needs, self.changes, self.uploads, self.downloads) = Default::default();
        (self.is_provisional, self.writes_host) = (false, false);
        for usage in usages.iter().filter(|usage| !usage.untouched) {
            let Some(turn) = usage.stages.iter().position(|&(stage, _)| stage == index) else { continue };
            let uploads = if turn == 0 { &usage.uploads[..] } else { &[] };
            let downloads = if usage.last_writer() == Some(index) { &usage.downloads[..] } else { &[] };
            let (storage, written) = (usage.storage, usage.stages[turn].1);
            let uploaded = usage.is_covered_by(uploads, &shared.residency, arrays);
            if !(uploaded || (turn == 0 && usage.overwritten)) {
                self.needs.push(storage);
            }
            if written || !uploads.is_empty() {
                self.changes.push(Change { storage, written, uploaded });
            }
            if shared.residency.storage_mut(storage).replica_mut(self.port).placement() == Placement::InPlace {
                self.writes_host |= written;
                continue;
            }
            for &position in uploads {
                let entry = &arrays.entries[position];
                let mut transfer = self.route(shared, entry.view);
                let storage = shared.residency.storage_of(entry.view);
                let is_private = !entry.modes.kept && storage.views.len() == 1 && shared.journal.graph.is_none();
                if let Some(memory) = storage.replica(self.port).and_then(Replica::on_host).filter(|_| is_private) {
                    transfer.route = Route::Private(memory.advanced(shared.residency.view(entry.view).offset));
                }
                self.uploads.push(transfer);
            }
            for &position in downloads {
                let transfer = self.route(shared, arrays.entries[position].view);
                self.downloads.push(transfer);
            }
        }
    }

    fn route(&mut self, shared: &mut Shared, id: ViewId) -> Transfer {
        let on_device = shared.residency.pointer(id, self.port);
        let placement = shared.residency.storage_of(id).replica(self.port).map(|replica| replica.placement());
        let view = shared.residency.view_mut(id);
        let route = if placement != Some(Placement::Device) {
            Route::ByHost
        } else if view.info().bytes <= LARGEST_IN_MAILBOX {
            Route::Mailbox(0)
        } else if view.is_divisible() && !view.is_plain() {
            Route::ByHost
        } else if view.last_run == 0 {
            // Pinning costs more than one staged copy, so it waits for the second.
            self.is_provisional = true;
            Route::ByHost
        } else if !view.is_divisible() {
            // It must be gathered somewhere in one piece, and that may as well be pinned memory.
            Route::Mailbox(0)
        } else {
            view.pin(self.port, &shared.ports[self.port].context).map_or(Route::ByHost, Route::Direct)
        };
        Transfer { view: id, route, on_device }
    }

    /// Writes the commands. Unless `may_commit_early`, none in `main` writes the user's arrays.
    pub fn write(&mut self, shared: &Shared, arrays: &Arrays, units: &[Unit], may_commit_early: bool) -> Result<()> {
        let residency = &shared.residency;
        let mut mailbox_bytes = 0;
        let [uploads, downloads] =
            [&mut self.uploads, &mut self.downloads].map(|transfers| pack(residency, transfers, &mut mailbox_bytes));
        self.allocate(shared, units, mailbox_bytes)?;
        let mailbox = self.mailbox.as_ref().map_or(HostPointer(0), |mailbox| mailbox.pointer());
        self.rounds.clear();
        self.main.clear();
        self.commit.clear();
        self.unit_starts.clear();

        for Parcel { offset, on_device: to, bytes, reported } in uploads {
            let upload = Operation::Upload { from: mailbox.advanced(offset), to, bytes };
            self.main.push(Purpose::Transfer(EventKind::Upload, reported), upload);
        }
        let overlapped = match units {
            [only] if may_commit_early && only.shape.recipe.options.chunked => {
                let addresses = self.addresses(residency, arrays, 0, only);
                overlap::write(self, residency, arrays, only, &addresses)?
            }
            _ => false,
        };
        if !overlapped {
            push_direct(&mut self.main, residency, &self.uploads, EventKind::Upload);
            self.write_units(residency, arrays, units, mailbox_bytes)?;
            let commands = if may_commit_early { &mut self.main } else { &mut self.commit };
            push_direct(commands, residency, &self.downloads, EventKind::Download);
        }
        for Parcel { offset, on_device: from, bytes, reported } in downloads {
            let download = Operation::Download { from, to: mailbox.advanced(offset), bytes };
            self.main.push(Purpose::Transfer(EventKind::Download, reported), download);
        }
        if let Some(download) = self.failures.as_ref().and_then(FailureRecords::download) {
            self.main.push(Purpose::Housekeeping, download);
        }
        self.find_branches(residency, arrays, units);
        let is_direct = |transfer: &Transfer| matches!(transfer.route, Route::Direct(_));
        self.writes_host |= may_commit_early && self.downloads.iter().any(is_direct);
        Ok(())
    }

    /// Gets the memory that the commands need beside the arrays, keeping what is large enough.
    fn allocate(&mut self, shared: &Shared, units: &[Unit], transfer_bytes: usize) -> Result<()> {
        let (context, own) = (&shared.ports[self.port].context, &units[self.units.clone()]);
        let constant_bytes = |step: &Step| if let Step::Initialise(_, bytes) = step { bytes.len() } else { 0 };
        let constants: usize = own.iter().flat_map(|unit| &unit.work.steps).map(constant_bytes).sum();
        let mailbox_bytes = transfer_bytes + constants;
        self.mailbox.take_if(|mailbox| mailbox.bytes() < mailbox_bytes as u64);
        if self.mailbox.is_none() && mailbox_bytes > 0 {
            self.mailbox = Some(context.allocate_pinned(mailbox_bytes)?);
        }
        own.iter().try_for_each(|unit| self.scratch.reserve(unit))?;
        let fallible: Vec<usize> = self.units.clone().filter(|&position| units[position].work.can_fail).collect();
        self.failures.take_if(|failures| !failures.serves(&fallible));
        if self.failures.is_none() && !fallible.is_empty() {
            self.failures = Some(FailureRecords::new(context, fallible)?);
        }
        Ok(())
    }

    /// The constants that steps need go into the mailbox from `free_offset` on.
    fn write_units(
        &mut self,
        residency: &Residency,
        arrays: &Arrays,
        units: &[Unit],
        mut free_offset: usize,
    ) -> Result<()> {
        for position in self.units.clone() {
            let addresses = self.addresses(residency, arrays, position, &units[position]);
            self.unit_starts.push(Some(self.main.len()));
            let mut calls = 0;
            for step in &units[position].work.steps {
                calls += usize::from(matches!(step, Step::Call(_)));
                match (step, &mut self.mailbox) {
                    (Step::Call(_), _) if self.verdicts.skips(position, calls - 1) => {}
                    (Step::Call(call), _) => {
                        let index = self.main.push(Purpose::of_call(position, call), addresses.launch(call));
                        call.direction.into_iter().for_each(|slot| self.main.serpentine.add(index, slot));
                    }
                    (&Step::Copy { from, to, bytes }, _) => {
                        let (from, to) = (addresses.pointer(from), addresses.pointer(to));
                        self.main.push(Purpose::Housekeeping, Operation::Copy { from, to, bytes });
                    }
                    (Step::Initialise(scratch, contents), Some(mailbox)) => {
                        let (from, bytes) = (mailbox.pointer().advanced(free_offset), contents.len());
                        // SAFETY: scripts are written while the plan's queues are idle.
                        unsafe { mailbox.slice(free_offset, bytes) }.copy_from_slice(contents);
                        let to = addresses.pointer(Operand::Memory(updraft_outline::Memory::Scratch(*scratch), 0));
                        self.main.push(Purpose::Housekeeping, Operation::Upload { from, to, bytes });
                        free_offset += bytes;
                    }
                    (Step::Initialise(..), None) => {}
                    (Step::Begin, _) => self.rounds.begin(&mut self.main),
                    (&Step::RepeatWhile(scratch), _) => {
                        let answer = addresses.pointer(Operand::Memory(updraft_outline::Memory::Scratch(scratch), 0));
                        let failed = self.failures.as_ref().map(FailureRecords::flag);
                        self.rounds.end(&units[position].shape.context, &mut self.main, answer, failed)?;
                        // The launches of these units are no longer in `main`.
                        self.unit_starts.fill(None);
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the commands, once submitted, need no array of the host's.
    pub fn lets_go_of_host(&self) -> bool {
        !self.is_provisional && !self.uploads.iter().any(|upload| matches!(upload.route, Route::Direct(_)))
    }

    /// Does the host's part of some downloads, once the commands have finished.
    pub fn deliver(&mut self, shared: &mut Shared, is_wanted: impl Fn(ViewId) -> bool) -> Result<()> {
        for download in self.downloads.iter().filter(|download| is_wanted(download.view)) {
            let view = shared.residency.view_mut(download.view);
            let bytes = view.info().bytes;
            match (download.route, &mut self.mailbox) {
                // SAFETY: the stage's commands have finished.
                (Route::Mailbox(offset), Some(mailbox)) => view.write(0, unsafe { mailbox.slice(offset, bytes) })?,
                (Route::ByHost, _) => shared.download(download.view, (0, bytes))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Replaces the launches of a unit whose work has kept its shape. Returns whether that was possible.
    pub fn rewrite_calls(&mut self, residency: &Residency, arrays: &Arrays, position: usize, unit: &Unit) -> bool {
        let Some(&Some(start)) = self.unit_starts.get(position - self.units.start) else { return false };
        if !self.verdicts.follow(position, unit) {
            return false;
        }
        let addresses = self.addresses(residency, arrays, position, unit);
        for (index, call) in (start..).zip(due_calls(&self.verdicts, position, unit)) {
            self.main.list.set(index, addresses.launch(call));
        }
        true
    }

    /// Tells the list which launches may run side by side, unless it knows.
    pub fn find_branches(&mut self, residency: &Residency, arrays: &Arrays, units: &[Unit]) {
        if self.main.list.branches().is_some() {
            return;
        }
        let mut uses = Vec::new();
        uses.resize_with(if self.main.len() <= branches::MOST_COMMANDS { self.main.len() } else { 0 }, || None);
        for (position, &start) in self.units.clone().zip(&self.unit_starts) {
            let unit = &units[position];
            let storage = |buffer: usize| residency.view(arrays.entries[unit.arrays[buffer]].view).storage;
            let places = (start.unwrap_or(uses.len())..uses.len()).filter(|&index| self.main.is_call(index));
            places
                .zip(due_calls(&self.verdicts, position, unit))
                .for_each(|(index, call)| uses[index] = Use::of(call, storage));
        }
        self.main.list.set_branches(branches::find(&uses).into());
    }

    fn addresses(&self, residency: &Residency, arrays: &Arrays, position: usize, unit: &Unit) -> Addresses {
        let buffers = unit.arrays.iter().map(|&array| residency.pointer(arrays.entries[array].view, self.port));
        Addresses::new(position, buffers.collect(), &self.scratch, self.failures.as_ref())
            .with_scratch(self.verdicts.flags(position))
    }
}

fn due_calls<'a>(verdicts: &'a Verdicts, position: usize, unit: &'a Unit) -> impl Iterator<Item = &'a Call> {
    unit.work.calls().enumerate().filter(move |&(number, _)| !verdicts.skips(position, number)).map(|(_, call)| call)
}

/// One copy between the mailbox and the device.
struct Parcel {
    offset: usize,
    on_device: DevicePointer,
    bytes: usize,
    reported: u64,
}

/// Gives the mailbox's transfers their offsets, from `used` on, so that neighbours on the device are neighbours there.
fn pack(residency: &Residency, transfers: &mut [Transfer], used: &mut usize) -> Vec<Parcel> {
    transfers.sort_by_key(|transfer| (transfer.on_device.base, transfer.on_device.offset));
    let mut parcels: Vec<Parcel> = Vec::new();
    // Where the next storage starts, if all that lies between is the last one's padding.
    let mut neighbour = None;
    for transfer in transfers.iter_mut().filter(|transfer| matches!(transfer.route, Route::Mailbox(_))) {
        let view = residency.view(transfer.view);
        let (bytes, reported) = (view.info().bytes, view.info().reported_bytes());
        match parcels.last_mut().filter(|_| neighbour == Some(transfer.on_device)) {
            Some(last) => (last.bytes, last.reported) = (*used - last.offset + bytes, last.reported + reported),
            None => parcels.push(Parcel { offset: *used, on_device: transfer.on_device, bytes, reported }),
        }
        transfer.route = Route::Mailbox(*used);
        let padded = bytes.max(1).next_multiple_of(ALIGNMENT);
        *used += padded;
        let is_whole = view.range() == (0, residency.storage(view.storage).bytes);
        neighbour = is_whole.then(|| transfer.on_device.advanced(padded as u64));
    }
    parcels
}

fn push_direct(commands: &mut Commands, residency: &Residency, transfers: &[Transfer], kind: EventKind) {
    for transfer in transfers {
        let info = residency.view(transfer.view).info();
        if let Some(copy) = transfer.direct(kind, 0..info.bytes) {
            commands.push(Purpose::Transfer(kind, info.reported_bytes()), copy);
        }
    }
}

impl Transfer {
    /// The command that copies a range of the array's bytes, if it is copied directly.
    pub fn direct(&self, kind: EventKind, range: Range<usize>) -> Option<Operation> {
        let Route::Direct(array) = self.route else { return None };
        let (host, device) = (array.advanced(range.start), self.on_device.advanced(range.start as u64));
        Some(match kind {
            EventKind::Upload => Operation::Upload { from: host, to: device, bytes: range.len() },
            _ => Operation::Download { from: device, to: host, bytes: range.len() },
        })
    }
}
