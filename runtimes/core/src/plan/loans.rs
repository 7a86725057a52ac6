//! Lets several plans use one copy of an array on a device. The memory lasts for as long as any of them has it.

use super::residency::ViewId;
use super::storage::{Placement, Replica, State};
use super::{Plan, script};
use crate::host::ArrayKey;
use crate::{Context, Result};
use std::sync::Arc;

/// One plan's device copy of an array, on its way to another plan.
pub struct Loan {
    context: Arc<Context>,
    replica: Replica,
}

impl Plan {
    /// Whether a kernel has written an array, and the host has not seen that.
    pub fn is_ahead(&self, array: &ArrayKey) -> bool {
        let residency = &self.shared.residency;
        residency.source(array, None).is_some_and(|view| residency.storage_of(view).state == State::Newer)
    }

    /// A graph's copy of an array, unless it has none, or one that overlaps other arrays. It is put on `device` first.
    pub fn lend(&mut self, graph: usize, array: &ArrayKey, device: &Arc<Context>) -> Result<Option<Loan>> {
        self.shared.settle()?;
        self.graphs[graph].store_intermediates(&mut self.shared)?;
        let Some(view) = self.whole_view(graph, array) else { return Ok(None) };
        let (id, shared) = (self.shared.residency.view(view).storage, &mut self.shared);
        let storage = shared.residency.storage(id);
        storage.check_not_lost()?;
        if !storage.has_contents() || storage.current_placement() == Some(Placement::InPlace) {
            return Ok(None);
        }
        let placement = if shared.works_on_host_memory(device) { Placement::Mapped } else { Placement::Device };
        let port = shared.ports.open(device);
        shared.residency.place(&mut shared.ports, id, port, placement)?;
        script::provide(shared, id, port)?;
        // Graphs that share memory with another plan can no longer keep it in place, nor leave work running.
        if !std::mem::replace(&mut shared.residency.view_mut(view).is_lent, true) {
            shared.residency.version += 1;
        }
        shared.shares_memory = true;
        Ok(Some(Loan { context: device.clone(), replica: shared.residency.storage_mut(id).replica_mut(port).clone() }))
    }

    /// Makes another plan's copy of an array a graph's own. Returns false if the graph does not hold the array by itself.
    pub fn borrow(&mut self, graph: usize, array: &ArrayKey, loan: &Loan) -> Result<bool> {
        self.shared.settle()?;
        self.prepare(graph)?;
        let Some(view) = self.whole_view(graph, array) else { return Ok(false) };
        self.graphs[graph].store_intermediates(&mut self.shared)?;
        let shared = &mut self.shared;
        let mut replica = loan.replica.clone();
        (replica.port, replica.is_borrowed) = (shared.ports.open(&loan.context), true);
        let (port, id) = (replica.port, shared.residency.view(view).storage);
        if shared.residency.storage(id).replica(port).is_none_or(|known| known.pointer != replica.pointer) {
            shared.residency.storage_mut(id).replicas = [replica].into();
            shared.residency.version += 1;
        }
        // Whatever happens, the host's contents must not be uploaded over the other plan's.
        shared.residency.storage_mut(id).changed_on(port, State::Newer);
        (shared.residency.view_mut(view).is_lent, shared.shares_memory) = (true, true);
        Ok(true)
    }

    fn whole_view(&self, graph: usize, array: &ArrayKey) -> Option<ViewId> {
        let residency = &self.shared.residency;
        let is_whole = |&view: &ViewId| residency.view(view).range() == (0, residency.storage_of(view).bytes);
        residency.held_by(graph).get(array).copied().filter(is_whole)
    }
}
