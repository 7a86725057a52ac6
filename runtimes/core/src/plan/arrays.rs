//! The arrays of one graph, and when each is copied.

use super::Shared;
use super::consumed::Consumed;
use super::residency::{Residency, ViewId};
use super::spec::{GraphSpec, Role};
use crate::Result;
use crate::host::{ArrayInfo, ArrayKey, Binding, HostArray, HostBuffer, ObjectId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// All that a graph's transfers say about one array.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modes {
    pub upload_always: bool,
    pub download_always: bool,
    /// Whether another graph or the user is expected to ask for the device's contents.
    pub kept: bool,
    /// Whether the array is treated as by a plain call: a reduction starts from whatever it holds, and other threads
    /// may change the elements that the task does not write.
    pub acts_as_call: bool,
    /// Whether any graph of the plan consumes it.
    pub shared: bool,
    /// Whether it is consumed, and from which graph if one is named.
    pub consumed: Option<Option<usize>>,
}

pub struct Entry {
    pub array: Arc<dyn HostArray>,
    pub owners: Vec<ObjectId>,
    pub modes: Modes,
    pub view: ViewId,
}

impl Entry {
    pub fn info(&self) -> &ArrayInfo {
        self.array.info()
    }

    /// If it is consumed but no other graph has it: the producer's views that share memory with it.
    fn consumed_parts(&self, residency: &Residency) -> Vec<ViewId> {
        match self.modes.consumed {
            Some(producer) if residency.view(self.view).holders == 1 => residency.overlapping(self.info(), producer),
            _ => Vec::new(),
        }
    }
}

/// The arrays that a graph's tasks use, and those that it only hands on to other graphs.
#[derive(Default)]
pub struct Arrays {
    pub entries: Vec<Entry>,
    positions: FxHashMap<ArrayKey, usize>,
    consumed: Vec<usize>,
}

/// The roles of a graph by the objects that they reach.
#[derive(Default)]
struct Roles(FxHashMap<ObjectId, SmallVec<[Role; 2]>>);

impl Roles {
    fn of(spec: &GraphSpec) -> Self {
        let mut roles = Self::default();
        for (role, named) in &spec.transfers {
            named.objects().for_each(|object| roles.0.entry(object).or_default().push(*role));
        }
        roles
    }

    /// The roles of the array and of all that hold it add up, so the most frequent transfer wins.
    fn modes(&self, buffer: &HostBuffer, consumed_anywhere: &Consumed) -> Modes {
        let path = || std::iter::once(&buffer.array.info().key.object).chain(buffer.owners.iter().rev());
        let shared = path().any(|object| consumed_anywhere.contains(object));
        let mut modes = Modes { shared, kept: shared, ..Modes::default() };
        for role in path().filter_map(|object| self.0.get(object)).flatten() {
            match *role {
                Role::UploadOnce => {}
                Role::UploadAlways => modes.upload_always = true,
                Role::DownloadAlways => modes.download_always = true,
                Role::Persist => modes.kept = true,
                Role::Consume(producer) => modes.consumed = modes.consumed.or(Some(producer)),
            }
        }
        modes
    }
}

/// Each array once, with all the ways to it.
#[derive(Default)]
struct Buffers {
    buffers: Vec<HostBuffer>,
    positions: FxHashMap<ArrayKey, usize>,
}

impl Buffers {
    fn add(&mut self, array: &Arc<dyn HostArray>, owners: &[ObjectId]) {
        let position = *self.positions.entry(array.info().key.clone()).or_insert(self.buffers.len());
        match self.buffers.get_mut(position) {
            Some(known) if known.owners.ends_with(owners) => {}
            Some(known) => known.owners.extend(owners),
            None => self.buffers.push(HostBuffer { array: array.clone(), owners: owners.to_vec() }),
        }
    }

    /// Lets an array that only a transfer names stand for the memory that it shares with the buffers. It owns those that
    /// lie inside it, and so need not be on the device itself.
    fn link(&mut self, array: &Arc<dyn HostArray>) {
        let named = array.info();
        if self.positions.contains_key(&named.key) {
            return;
        }
        let mut cuts_a_buffer = false;
        for buffer in self.buffers.iter_mut().filter(|buffer| buffer.array.info().overlaps(named)) {
            if buffer.array.info().shared_bytes(named) == buffer.array.info().bytes {
                buffer.owners.push(named.key.object);
            } else {
                cuts_a_buffer = true;
            }
        }
        if cuts_a_buffer {
            self.add(array, &[]);
        }
    }
}

impl Arrays {
    /// Makes the graph hold the arrays that it now needs, and no others.
    pub fn hold<'a>(
        shared: &mut Shared,
        (graph, spec): (usize, &GraphSpec),
        bindings: impl Iterator<Item = &'a Binding>,
        mapped: &[Arc<dyn HostArray>],
    ) -> Result<Arrays> {
        let mut buffers = Buffers::default();
        bindings.flat_map(|binding| &binding.buffers).for_each(|buffer| buffers.add(&buffer.array, &buffer.owners));
        for array in spec.transfers.iter().flat_map(|(_, named)| &named.arrays) {
            if shared.consumed.contains(&array.info().key.object) {
                buffers.add(array, &[]);
            } else {
                buffers.link(array);
            }
        }
        mapped.iter().for_each(|array| buffers.add(array, &[]));
        let Buffers { buffers, positions } = buffers;
        release_unneeded(&mut shared.residency, graph, &buffers, &positions)?;

        let roles = Roles::of(spec);
        let entry = |buffer: HostBuffer| {
            let mut modes = roles.modes(&buffer, &shared.consumed);
            modes.acts_as_call = spec.infer_transfers && modes.consumed.is_none();
            modes.upload_always |= modes.acts_as_call;
            modes.download_always |= modes.acts_as_call;
            let source = modes.consumed.and_then(|from| shared.residency.source(&buffer.array.info().key, from));
            let view = shared.residency.hold(graph, &buffer.array, source);
            let is_lent = shared.residency.view(view).is_lent;
            (modes.shared, modes.kept) = (modes.shared | is_lent, modes.kept | is_lent);
            Entry { array: buffer.array, owners: buffer.owners, modes, view }
        };
        let entries: Vec<Entry> = buffers.into_iter().map(entry).collect();
        let views = entries.iter().map(|entry| entry.view);
        let consumed_parts: Vec<_> = entries.iter().flat_map(|entry| entry.consumed_parts(&shared.residency)).collect();
        shared.residency.merge_overlaps(&mut shared.ports, views.chain(consumed_parts))?;
        let consumed = (0..entries.len()).filter(|&position| entries[position].modes.consumed.is_some()).collect();
        Ok(Arrays { entries, positions, consumed })
    }

    pub fn position(&self, array: &dyn HostArray) -> usize {
        self.positions[&array.info().key]
    }

    /// Whether a consumed array should now come from another graph than it does.
    pub fn has_new_source(&self, residency: &Residency) -> bool {
        self.consumed.iter().map(|&position| &self.entries[position]).any(|entry| {
            let key = &residency.view(entry.view).info().key;
            residency.source(key, entry.modes.consumed.flatten()) != Some(entry.view)
        })
    }
}

fn release_unneeded(
    residency: &mut Residency,
    graph: usize,
    buffers: &[HostBuffer],
    positions: &FxHashMap<ArrayKey, usize>,
) -> Result<()> {
    // The arrays derived from one object only make sense together: if one is resized, all start afresh.
    let held = residency.held_by(graph);
    let is_resized =
        |info: &&ArrayInfo| held.get(&info.key).is_some_and(|&id| residency.view(id).info().bytes != info.bytes);
    let infos = buffers.iter().map(|buffer| buffer.array.info());
    let resized: Vec<ObjectId> = infos.filter(is_resized).map(|info| info.key.object).collect();
    let is_unneeded = |key: &ArrayKey, id| !residency.view(id).retired && !positions.contains_key(key);
    let unneeded = held.iter().filter(|&(key, &id)| is_unneeded(key, id) || resized.contains(&key.object));
    for key in unneeded.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
        if resized.contains(&key.object) {
            residency.release(graph, &key);
        } else {
            residency.retire(graph, &key)?;
        }
    }
    Ok(())
}
