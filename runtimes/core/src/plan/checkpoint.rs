//! Copies of what an execution is about to change on a device, for when it must be started again.
//!
//! A kernel may give up half way, for example when it runs out of stack. That is no failure to the program, since the
//! host then runs the task, so the host must find the contents that the execution found.

use super::port::{PortId, Ports};
use super::residency::{Residency, StorageId};
use super::storage::State;
use super::unit::Unit;
use crate::Result;
use crate::device::{CommandList, DeviceMemory, Operation};
use crate::memory::Allocation;
use updraft_ir::SiteData;

/// The exceptions by which a kernel asks to be started again, elsewhere or with more room.
const RESTARTS: [&str; 2] =
    ["uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException", "dev.updraft.plan.ArrayResults$NoRoom"];

pub fn restarts(site: &SiteData) -> bool {
    RESTARTS.contains(&&*site.exception)
}

pub fn may_restart(unit: &Unit) -> bool {
    unit.can_fail() && unit.family.as_ref().is_some_and(|family| family.function.source.sites.values().any(restarts))
}

struct Checkpoint {
    storage: StorageId,
    port: PortId,
    memory: Allocation<DeviceMemory>,
    list: CommandList,
    /// The state of the storage, if the running execution has saved it.
    state: Option<State>,
}

/// Their memory is used again by each execution of one script.
#[derive(Default)]
pub struct Checkpoints(Vec<Checkpoint>);

impl Checkpoints {
    pub fn begin(&mut self) {
        self.0.iter_mut().for_each(|checkpoint| checkpoint.state = None);
    }

    /// Queues a copy of a storage whose contents are on `port`, unless this execution has made one.
    ///
    /// A device with no room for it still runs the task. Giving up then loses the contents, as an exception does.
    pub fn save(&mut self, residency: &Residency, ports: &mut Ports, storage: StorageId, port: PortId) -> Result<()> {
        let held = residency.storage(storage);
        let Some(replica) = held.replica(port).filter(|replica| replica.current && held.bytes > 0) else {
            return Ok(());
        };
        if !self.0.iter().any(|checkpoint| checkpoint.storage == storage) {
            let Ok(memory) = ports[port].context.allocate(held.bytes) else { return Ok(()) };
            self.0.push(Checkpoint { storage, port, memory, list: CommandList::new(), state: None });
        }
        let is_due = |it: &&mut Checkpoint| it.storage == storage && it.port == port && it.state.is_none();
        let Some(checkpoint) = self.0.iter_mut().find(is_due) else { return Ok(()) };
        checkpoint.state = Some(held.state.clone());
        let copy = Operation::Copy { from: replica.pointer, to: checkpoint.memory.pointer(), bytes: held.bytes };
        checkpoint.submit(ports, copy)
    }

    /// Puts back what this execution saved. All queues must be idle.
    pub fn restore(&mut self, residency: &mut Residency, ports: &mut Ports) -> Result<()> {
        for checkpoint in &mut self.0 {
            let Some(state) = checkpoint.state.take() else { continue };
            let storage = residency.storage_mut(checkpoint.storage);
            let to = storage.replica_mut(checkpoint.port).pointer;
            let copy = Operation::Copy { from: checkpoint.memory.pointer(), to, bytes: storage.bytes };
            checkpoint.submit(ports, copy).and(ports.wait())?;
            storage.changed_on(checkpoint.port, state);
        }
        Ok(())
    }
}

impl Checkpoint {
    fn submit(&mut self, ports: &mut Ports, copy: Operation) -> Result<()> {
        self.list.clear();
        self.list.push(copy);
        // SAFETY: both ranges have the storage's size, and the plan waits for its queues before it changes either of
        // them or the list.
        unsafe { ports[self.port].submit(&mut self.list) }
    }
}
