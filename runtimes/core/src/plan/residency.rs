//! Which arrays a plan keeps on its devices, and for which graphs.
//!
//! Each graph holds a [`View`] of each array that it uses, and a graph that consumes an array holds its producer's.
//! Views that overlap on the host lie in one [`Storage`], so they overlap on the device too.

use super::port::{PortId, Ports};
use super::storage::{Placement, Replica, State, Storage};
use super::view::View;
use crate::device::{ALIGNMENT, DevicePointer};
use crate::host::{ArrayInfo, ArrayKey, HostArray, Memory};
use crate::memory::zeroed_bytes;
use crate::{Error, Result};
use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ViewId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StorageId(usize);

pub struct Residency {
    views: Slab<View>,
    storages: Slab<Storage>,
    /// By graph.
    held: Vec<FxHashMap<ArrayKey, ViewId>>,
    views_by_key: FxHashMap<ArrayKey, SmallVec<[ViewId; 1]>>,
    /// Memory of arrays that were just replaced, for their replacements.
    spare: Vec<Replica>,
    /// The views that have been retired since dead ones were last looked for.
    retirements: usize,
    /// Changes whenever a view moves or loses its memory, so that commands that name it are out of date.
    pub version: u64,
    /// The number of graph executions so far.
    pub runs: u64,
    /// How often a view has been found to hold objects that the host has rearranged.
    pub rearrangements: u64,
}

impl Residency {
    pub fn new(graphs: usize) -> Self {
        Self {
            views: Slab::new(),
            storages: Slab::new(),
            held: vec![FxHashMap::default(); graphs],
            views_by_key: FxHashMap::default(),
            spare: Vec::new(),
            retirements: 0,
            version: 0,
            runs: 0,
            rearrangements: 0,
        }
    }

    pub fn view(&self, id: ViewId) -> &View {
        &self.views[id.0]
    }

    pub fn view_mut(&mut self, id: ViewId) -> &mut View {
        &mut self.views[id.0]
    }

    pub fn storage(&self, id: StorageId) -> &Storage {
        &self.storages[id.0]
    }

    pub fn storage_mut(&mut self, id: StorageId) -> &mut Storage {
        &mut self.storages[id.0]
    }

    pub fn storage_of(&self, id: ViewId) -> &Storage {
        self.storage(self.view(id).storage)
    }

    pub fn held_by(&self, graph: usize) -> &FxHashMap<ArrayKey, ViewId> {
        &self.held[graph]
    }

    pub fn frozen_views(&self) -> impl Iterator<Item = ViewId> {
        self.views.iter().filter(|(_, view)| view.frozen.is_some()).map(|(id, _)| ViewId(id))
    }

    /// The view that consuming `key` means: the producer's if it has one, or else the one that ran last.
    pub fn source(&self, key: &ArrayKey, producer: Option<usize>) -> Option<ViewId> {
        let named = producer.and_then(|graph| self.held[graph].get(key));
        named.or_else(|| self.views_by_key.get(key)?.iter().rev().max_by_key(|&&id| self.view(id).last_run)).copied()
    }

    /// The views of one graph, or of all, that share memory with an array on the host.
    pub fn overlapping(&self, array: &ArrayInfo, graph: Option<usize>) -> Vec<ViewId> {
        let graphs = graph.map_or(&self.held[..], |graph| std::slice::from_ref(&self.held[graph]));
        let is_part = |view: &View| !view.retired && view.info().key != array.key && view.info().overlaps(array);
        graphs.iter().flat_map(FxHashMap::values).copied().filter(|&id| is_part(self.view(id))).collect()
    }

    /// Makes `graph` hold `array`: through `shared` if that is given, or else as it did before, or else afresh.
    pub fn hold(&mut self, graph: usize, array: &Arc<dyn HostArray>, shared: Option<ViewId>) -> ViewId {
        let key = &array.info().key;
        let old = self.held[graph].get(key).copied();
        let kept = shared.into_iter().chain(old).find(|&id| self.view(id).info().bytes == array.info().bytes);
        if kept != old {
            self.release(graph, key);
        }
        let id = match kept {
            Some(id) => {
                let view = self.view_mut(id);
                view.holders += u32::from(kept != old);
                (view.array, view.retired) = (array.clone(), false);
                id
            }
            None => {
                let storage = StorageId(self.storages.insert(Storage::new(array.info().bytes)));
                let id = ViewId(self.views.insert(View::new(array.clone(), storage)));
                self.storage_mut(storage).views.push(id);
                self.views_by_key.entry(key.clone()).or_default().push(id);
                id
            }
        };
        self.held[graph].insert(key.clone(), id);
        id
    }

    /// Ends a graph's use of an array. If that would lose data, the view stays for as long as the host has the array.
    pub fn retire(&mut self, graph: usize, key: &ArrayKey) -> Result<()> {
        let Some(&id) = self.held[graph].get(key).filter(|&&id| !self.view(id).retired) else { return Ok(()) };
        let (view, storage) = (self.view(id), self.storage_of(id));
        let precious = !matches!(storage.state, State::Empty | State::Shared) || view.restarts() || view.mapped;
        if view.holders == 1 && precious {
            let view = self.view_mut(id);
            view.unpin();
            (view.array, view.retired) = (view.array.weaken()?, true);
            self.retirements += 1;
            if self.retirements > self.views.len() / 2 {
                self.release_dead();
            }
        } else {
            self.release(graph, key);
        }
        Ok(())
    }

    /// Lets go of the retired views whose arrays the host has reclaimed.
    pub fn release_dead(&mut self) {
        self.retirements = 0;
        for graph in 0..self.held.len() {
            let is_dead = |&(_, &id): &(&ArrayKey, &ViewId)| self.view(id).retired && !self.view(id).array.is_alive();
            let dead: Vec<ArrayKey> = self.held[graph].iter().filter(is_dead).map(|(key, _)| key.clone()).collect();
            dead.iter().for_each(|key| self.release(graph, key));
        }
    }

    pub fn release(&mut self, graph: usize, key: &ArrayKey) {
        let Some(id) = self.held[graph].remove(key) else { return };
        self.view_mut(id).holders -= 1;
        if self.view(id).holders == 0 {
            self.leave_storage(id);
            self.views.remove(id.0);
            let twins = self.views_by_key.get_mut(key).expect("every view is listed");
            twins.retain(|other| *other != id);
            if twins.is_empty() {
                self.views_by_key.remove(key);
            }
        }
    }

    fn leave_storage(&mut self, id: ViewId) {
        let storage = self.view(id).storage;
        self.storage_mut(storage).views.retain(|other| *other != id);
        if self.storage(storage).views.is_empty() {
            let replicas = self.storages.remove(storage.0).replicas;
            self.spare.extend(replicas.into_iter().filter(|replica| replica.capacity() > 0));
        }
    }

    pub fn drop_spare_memory(&mut self) {
        self.spare.clear();
    }

    /// Frees the memory that only these graphs use.
    pub fn free(&mut self, graphs: std::ops::Range<usize>) {
        let mut holders = FxHashMap::<ViewId, u32>::default();
        graphs.flat_map(|graph| self.held[graph].values()).for_each(|&id| *holders.entry(id).or_default() += 1);
        for (_, storage) in &mut self.storages {
            if storage.views.iter().all(|id| holders.get(id) == Some(&self.views[id.0].holders)) {
                storage.replicas.clear();
                storage.discard(State::Empty);
                storage.views.iter().for_each(|id| self.views[id.0].unpin());
            }
        }
        self.spare.clear();
        self.version += 1;
    }

    /// Gives up all contents. Those that the host lacks are `lost`.
    pub fn distrust(&mut self, lost: &State) {
        for (_, storage) in self.storages.iter_mut().filter(|(_, storage)| storage.has_contents()) {
            storage.discard(if storage.state == State::Newer { lost.clone() } else { State::Empty });
        }
    }

    /// Takes a storage off all devices, keeping its contents in host memory until one needs them.
    pub fn evict(&mut self, ports: &mut Ports, id: StorageId) -> Result<()> {
        let storage = &mut self.storages[id.0];
        self.version += u64::from(!storage.replicas.is_empty());
        storage.evict(ports, |_| true)
    }

    /// Drops the devices' copies of an array that the host has changed, unless kernels have written them.
    pub fn outdate(&mut self, key: &ArrayKey) {
        for view in self.views_by_key.get(key).into_iter().flatten() {
            let storage = &mut self.storages[self.views[view.0].storage.0];
            if storage.state == State::Shared {
                storage.discard(State::Empty);
            }
        }
    }

    pub fn mark_run(&mut self, id: ViewId) {
        self.views[id.0].last_run = self.runs;
    }

    /// The size that users are told of one replica of a storage.
    pub fn reported_bytes(&self, id: StorageId) -> u64 {
        let header = self.storage(id).views.iter().map(|&view| self.view(view).info().header_bytes).max();
        (self.storage(id).bytes + header.unwrap_or(0)) as u64
    }

    /// The size of all the plan's arrays, wherever they are.
    pub fn bytes(&self) -> usize {
        self.storages.iter().map(|(_, storage)| storage.bytes).sum()
    }

    /// The size that users are told of everything on the devices.
    pub fn bytes_in_use(&self) -> u64 {
        self.storages
            .iter()
            .map(|(id, storage)| {
                storage.replicas.iter().filter(|it| !it.is_borrowed).count() as u64 * self.reported_bytes(StorageId(id))
            })
            .sum()
    }

    /// Puts those of `views` that overlap on the host into one storage.
    pub fn merge_overlaps(&mut self, ports: &mut Ports, views: impl Iterator<Item = ViewId>) -> Result<()> {
        let extent = |id: ViewId| {
            let view = self.view(id);
            let start = view.info().address().filter(|_| !view.mapped && view.info().bytes > 0)?;
            Some((start, start + view.info().bytes, id))
        };
        let mut extents: Vec<_> = views.filter_map(extent).collect();
        extents.sort_unstable_by_key(|&(start, ..)| start);
        let mut furthest: Option<(usize, ViewId)> = None;
        for (start, end, id) in extents {
            if let Some((_, other)) = furthest.filter(|&(reach, _)| start < reach)
                && self.view(other).storage != self.view(id).storage
            {
                self.merge(ports, [other, id])?;
            }
            furthest = furthest.filter(|&(reach, _)| reach >= end).or(Some((end, id)));
        }
        Ok(())
    }

    /// Replaces the storages of two views by one. Where either has contents, they win over the host's.
    fn merge(&mut self, ports: &mut Ports, pair: [ViewId; 2]) -> Result<()> {
        let mut members = Vec::new();
        for anchor in pair {
            self.storage_mut(self.view(anchor).storage).leave_host_array();
            let base = self.view(anchor).info().address().expect("only arrays with addresses overlap");
            let base = base - self.view(anchor).offset;
            members.extend(self.storage_of(anchor).views.iter().map(|&id| (id, base + self.view(id).offset)));
        }
        // Addresses keep their low bits, so that every view stays aligned for its own type.
        let start = members.iter().map(|&(_, address)| address).min().unwrap_or(0) / ALIGNMENT * ALIGNMENT;
        let end = members.iter().map(|&(id, address)| address + self.view(id).info().bytes).max().unwrap_or(0);
        let mut merged = Storage::new(end - start);
        let states = pair.map(|id| self.storage_of(id).state.clone());
        if let Some(lost) = states.iter().find(|state| matches!(state, State::Lost(_))) {
            merged.state = lost.clone();
        } else if states != [State::Empty, State::Empty] {
            let mut contents = zeroed_bytes(merged.bytes)?;
            let age = |storage: &Storage| (storage.has_contents(), storage.state == State::Newer);
            members.sort_by_key(|&(id, _)| age(self.storage_of(id)));
            for &(id, address) in &members {
                let view = &mut self.views[id.0];
                let to = &mut contents[address - start..][..view.info().bytes];
                match &mut self.storages[view.storage.0] {
                    storage if storage.has_contents() => storage.read_into(ports, view.offset, to)?,
                    _ if view.mapped || !view.array.is_alive() => {}
                    _ => view.read(0, to)?,
                }
            }
            merged.state = if states.contains(&State::Newer) { State::Newer } else { State::Shared };
            merged.stash = Some(contents);
        }
        let merged = StorageId(self.storages.insert(merged));
        members.into_iter().for_each(|(id, address)| self.move_view(id, merged, address - start));
        Ok(())
    }

    fn move_view(&mut self, id: ViewId, storage: StorageId, offset: usize) {
        if self.view(id).storage != storage {
            self.leave_storage(id);
            self.storage_mut(storage).views.push(id);
        }
        let view = self.view_mut(id);
        (view.storage, view.offset) = (storage, offset);
        self.version += 1;
    }

    /// Makes `target` show `source` from byte `offset` on. The caller has checked that it fits.
    pub fn map(&mut self, source: ViewId, offset: usize, target: ViewId) {
        let (storage, start) = (self.view(source).storage, self.view(source).offset);
        self.storage_mut(storage).leave_host_array();
        self.move_view(target, storage, start + offset);
        self.view_mut(target).mapped = true;
    }

    /// Gives a storage memory on a device, unless it has some. Returns whether it allocated.
    pub fn place(&mut self, ports: &mut Ports, id: StorageId, port: PortId, wanted: Placement) -> Result<bool> {
        let storage = &mut self.storages[id.0];
        if (storage.replica(port).map(Replica::placement), wanted) == (Some(Placement::Mapped), Placement::Device) {
            storage.evict(ports, |replica| replica.port == port)?;
            self.version += 1;
        }
        if wanted != Placement::InPlace {
            storage.leave_host_array();
        } else if storage.replica(port).map(Replica::placement) == Some(wanted) {
            return Ok(false);
        } else if let Some(replica) = Replica::in_place(ports, port, &self.views[storage.views[0].0].array) {
            storage.replicas = SmallVec::from_buf([replica]);
            storage.discard(State::Empty);
            return Ok(true);
        }
        if storage.replica(port).is_some() {
            return Ok(false);
        }
        let wanted = if wanted != Placement::Device && ports[port].context.maps_host_memory()? {
            wanted
        } else {
            Placement::Device
        };
        let fits = |spare: &Replica| {
            let sizes = storage.bytes..=2 * storage.bytes.max(ALIGNMENT);
            let mapped = spare.placement() == Placement::Mapped;
            spare.port == port && sizes.contains(&spare.capacity()) && mapped == (wanted != Placement::Device)
        };
        let mut replica = match self.spare.iter().position(fits) {
            Some(index) => self.spare.remove(index),
            None => Replica::allocate(ports, port, storage.bytes, wanted).or_else(|error| {
                if !matches!(error, Error::OutOfMemory(_)) || self.spare.is_empty() {
                    return Err(error);
                }
                self.spare.clear();
                Replica::allocate(ports, port, storage.bytes, wanted)
            })?,
        };
        replica.current = false;
        storage.replicas.push(replica);
        Ok(true)
    }

    /// Where kernels on `port` find a view that has been placed there.
    pub fn pointer(&self, id: ViewId, port: PortId) -> DevicePointer {
        let replica = self.storage_of(id).replica(port).expect("a storage is placed before it is used");
        replica.pointer.advanced(self.view(id).offset as u64)
    }

    /// Copies a view from the host to its replica on `port`. The caller records what that does to the storage.
    pub fn upload(&mut self, ports: &mut Ports, id: ViewId, port: PortId) -> Result<()> {
        let view = &mut self.views[id.0];
        let (replica, range) = (self.storages[view.storage.0].replica_mut(port), view.range());
        if view.is_divisible() || replica.placement() != Placement::Device {
            return replica.write(ports, range, |at, piece| view.read(at, piece));
        }
        let mut whole = zeroed_bytes(range.1)?;
        view.read(0, &mut whole)?;
        replica.write_from(ports, range.0, &whole)
    }

    /// Gives the next upload of a reduction's array what only the device has of it.
    pub fn carry(&mut self, ports: &mut Ports, id: ViewId) -> Result<()> {
        let view = &mut self.views[id.0];
        let storage = &mut self.storages[view.storage.0];
        if let Some(seed) = view.seed.as_mut().filter(|_| storage.state == State::Newer) {
            storage.read_into(ports, view.offset, seed.carried.insert(zeroed_bytes(seed.start.len())?))?;
        }
        Ok(())
    }

    /// Copies `bytes` of a view from `offset` to the host. The storage must have contents.
    pub fn download(&mut self, ports: &mut Ports, id: ViewId, (offset, bytes): (usize, usize)) -> Result<()> {
        let view = &mut self.views[id.0];
        let storage = &mut self.storages[view.storage.0];
        if view.is_divisible() || storage.current_placement() != Some(Placement::Device) {
            return storage.read(ports, (view.offset + offset, bytes), |at, piece| view.write(offset + at, piece));
        }
        let mut first = [u8::MAX; size_of::<u32>()];
        if view.info().memory == Memory::Message {
            storage.read_into(ports, view.offset, &mut first)?;
        }
        let mut whole = zeroed_bytes(bytes.min(u32::from_le_bytes(first) as usize * first.len()))?;
        storage.read_into(ports, view.offset + offset, &mut whole)?;
        view.write(offset, &whole)
    }
}
