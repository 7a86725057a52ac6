//! What a plan hands over when it moves to another engine, or takes when it comes from one.

use super::seed::Seed;
use super::storage::{Placement, State};
use super::{Plan, Shared};
use crate::Result;
use crate::host::{ArrayKey, HostArray};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// How the contents that a graph holds for an array came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents {
    /// Whether a kernel wrote them, and the host has not seen them.
    pub is_newer: bool,
    /// The number of the last graph execution that used them.
    pub last_run: u64,
}

impl Plan {
    /// Copies a graph's contents of `array` to another array of the same size, if the device holds any.
    pub fn copy_contents(&mut self, graph: usize, array: &ArrayKey, to: &dyn HostArray) -> Result<Option<Contents>> {
        self.shared.settle()?;
        self.graphs[graph].store_intermediates(&mut self.shared)?;
        let Shared { residency, ports, .. } = &mut self.shared;
        let Some(view) = residency.held_by(graph).get(array).map(|&view| residency.view(view)) else {
            return Ok(None);
        };
        let (range, last_run, storage) = (view.range(), view.last_run, residency.storage_mut(view.storage));
        storage.check_not_lost()?;
        if !storage.has_contents() || storage.current_placement() == Some(Placement::InPlace) {
            return Ok(None);
        }
        storage.read(ports, range, |at, piece| to.write(at, piece))?;
        Ok(Some(Contents { is_newer: storage.state == State::Newer, last_run }))
    }

    /// Gives the host every result that only the device has, except those of the arrays that were `copied`.
    pub fn download_all_but(&mut self, copied: &FxHashSet<ArrayKey>) -> Result<()> {
        self.shared.settle()?;
        let mut views = Vec::new();
        for graph in 0..self.graphs.len() {
            self.graphs[graph].store_intermediates(&mut self.shared)?;
            let held = self.shared.residency.held_by(graph);
            views.extend(held.iter().filter(|(key, _)| !copied.contains(key)).map(|(_, &id)| id));
        }
        let residency = &self.shared.residency;
        views.retain(|&id| residency.storage_of(id).state == State::Newer && residency.view(id).array.is_alive());
        views.sort_by_key(|&id| residency.view(id).last_run);
        views.into_iter().try_for_each(|id| self.shared.download(id, (0, self.shared.residency.view(id).info().bytes)))
    }

    /// The bytes that a graph's next reduction into `array` starts from, if it has reduced into it before.
    pub fn reduction_start(&mut self, graph: usize, array: &ArrayKey) -> Result<Option<Vec<u8>>> {
        let residency = &mut self.shared.residency;
        let Some(&id) = residency.held_by(graph).get(array) else { return Ok(None) };
        residency.view_mut(id).observe_writes()?;
        Ok(residency.view(id).seed.as_ref().map(|seed| seed.start.clone()))
    }

    /// Makes a graph's reductions into `array` start from `start`, until the host writes the array.
    pub fn set_reduction_start(&mut self, graph: usize, array: &Arc<dyn HostArray>, start: Vec<u8>) -> Result<()> {
        let id = self.shared.residency.hold(graph, array, None);
        self.shared.residency.view_mut(id).seed = Some(Seed::new(&**array, Some(start))?);
        Ok(())
    }
}
