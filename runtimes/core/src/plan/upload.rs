//! Uploads outside an execution. The contents wait in host memory until a device needs them.

use super::Plan;
use super::arrays::Entry;
use super::residency::ViewId;
use super::spec::Named;
use super::storage::{Placement, State};
use crate::Result;
use crate::host::ArrayKey;
use crate::memory::zeroed_bytes;
use rustc_hash::FxHashSet;

impl Plan {
    /// Gives a graph the host's contents of every array that it uses and that an object stands for.
    pub fn upload(&mut self, graph: usize, named: &Named) -> Result<()> {
        let objects: FxHashSet<_> = named.objects().collect();
        let is_named = |entry: &Entry| {
            objects.contains(&entry.info().key.object)
                || entry.owners.iter().any(|owner| objects.contains(owner))
                || named.arrays.iter().any(|array| array.info().overlaps(entry.info()))
        };
        self.views_of(graph, is_named)?.into_iter().try_for_each(|view| self.take_host_contents(view, State::Shared))
    }

    /// Gives a graph the host's contents of all its arrays, as if it had just run and had written those in `newer`.
    pub fn upload_all(&mut self, graph: usize, newer: &FxHashSet<ArrayKey>) -> Result<()> {
        let views = self.views_of(graph, |_| true)?;
        self.shared.residency.runs += 1;
        for view in views {
            let (held, storage) = (self.shared.residency.view(view), self.shared.residency.storage_of(view));
            if !held.mapped {
                let is_newer = newer.contains(&held.info().key) || storage.state == State::Newer;
                self.take_host_contents(view, if is_newer { State::Newer } else { State::Shared })?;
            }
            self.shared.residency.mark_run(view);
        }
        Ok(())
    }

    fn views_of(&mut self, graph: usize, wanted: impl Fn(&Entry) -> bool) -> Result<Vec<ViewId>> {
        self.shared.settle()?;
        self.graphs[graph].store_intermediates(&mut self.shared)?;
        // The host's objects replace what the device has, however they are arranged now.
        for entry in self.graphs[graph].arrays.entries.iter().filter(|entry| wanted(entry)) {
            let view = self.shared.residency.view_mut(entry.view);
            if view.frozen.take().is_some() {
                let storage = view.storage;
                self.shared.residency.storage_mut(storage).discard(State::Empty);
            }
        }
        self.prepare(graph)?;
        Ok(self.graphs[graph].arrays.entries.iter().filter(|entry| wanted(entry)).map(|entry| entry.view).collect())
    }

    fn take_host_contents(&mut self, id: ViewId, state: State) -> Result<()> {
        let (residency, ports) = (&mut self.shared.residency, &mut self.shared.ports);
        let is_whole = residency.view(id).range() == (0, residency.storage_of(id).bytes);
        let storage_id = residency.view(id).storage;
        let storage = residency.storage_mut(storage_id);
        if storage.current_placement() == Some(Placement::InPlace) {
            return Ok(());
        }
        let mut contents = zeroed_bytes(storage.bytes)?;
        let keeps_the_rest = !is_whole && storage.has_contents();
        let state = if keeps_the_rest && storage.state == State::Newer { State::Newer } else { state };
        if keeps_the_rest {
            storage.read_into(ports, 0, &mut contents)?;
        }
        for other in if is_whole || keeps_the_rest { vec![id] } else { storage.views.to_vec() } {
            let view = residency.view_mut(other);
            if (other == id || !view.mapped) && view.array.is_alive() {
                let (offset, bytes) = view.range();
                view.freeze()?;
                view.read(0, &mut contents[offset..][..bytes])?;
            }
        }
        let storage = residency.storage_mut(storage_id);
        storage.discard(state);
        storage.stash = Some(contents);
        Ok(())
    }
}
