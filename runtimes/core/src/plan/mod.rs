//! Execution plans: task graphs, the device's copies of their data, and the commands that run them.
//!
//! A graph's tasks are grouped into units (`fusion`, `unit`), its arrays are held (`arrays`, `residency`), and
//! from how the units use them (`usage`) a `script` of commands is written, one `stage` for each device.

mod arrangement;
mod arrays;
mod atomics;
mod batch;
mod branches;
mod chain;
mod checkpoint;
mod commands;
mod consumed;
mod failure;
mod fusion;
mod graph;
mod handover;
mod intermediates;
mod journal;
mod loans;
mod overlap;
mod pace;
mod port;
mod report;
mod residency;
mod rounds;
mod script;
mod seed;
mod sequential;
mod serpentine;
mod spec;
mod stage;
mod storage;
mod tuner;
mod unit;
mod upload;
mod usage;
mod verdicts;
mod view;

pub use commands::launch_count;
pub use handover::Contents;
pub use journal::{Event, EventKind};
pub use loans::Loan;
pub use pace::Stop;
pub use spec::{GraphOptions, GraphSpec, Named, Role};

use crate::host::{ArrayKey, Host, HostArray, ObjectId, Tasks};
use crate::memory::Charge;
use crate::{Context, Error, Flags, Result};
use consumed::Consumed;
use graph::Graph;
use journal::Journal;
use port::{PortId, Ports};
use residency::{Residency, ViewId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;
use storage::State;
use updraft_outline::Grid;

/// About what a plan's queue, recordings and translations take.
const PLAN_BYTES: u64 = 64 << 10;

/// Task graphs that can share data. Between calls, only a short graph in a chain may be running on a device.
pub struct Plan {
    /// Declared first, so that the queues have been waited for before any memory or command is dropped.
    shared: Shared,
    graphs: Vec<Graph>,
    /// The graph that was executed last.
    last_graph: Option<usize>,
    _charge: Charge,
}

/// What the graphs of a plan have in common.
struct Shared {
    ports: Ports,
    residency: Residency,
    journal: Journal,
    host: Box<dyn Host>,
    flags: Flags,
    consumed: Consumed,
    /// Whether any task has had an array that is packed from objects.
    packs_objects: bool,
    /// How often all devices have been waited for.
    settlements: u64,
    /// Whether another plan may use some of its memory.
    shares_memory: bool,
}

impl Plan {
    /// Compiles and allocates nothing yet. Each graph must be [configured](Plan::configure) before it is used.
    pub fn new(graphs: Vec<GraphSpec>, flags: Flags, host: Box<dyn Host>) -> Self {
        let (ports, residency, journal) = (Ports::default(), Residency::new(graphs.len()), Journal::new());
        let graphs: Vec<_> = graphs.into_iter().enumerate().map(|(index, spec)| Graph::new(index, spec)).collect();
        let mut consumed = Consumed::default();
        graphs.iter().for_each(|graph| _ = consumed.replace(&[], &graph.spec.transfers));
        let shared = Shared {
            ports,
            residency,
            journal,
            host,
            flags,
            consumed,
            packs_objects: false,
            settlements: 0,
            shares_memory: false,
        };
        Self { shared, graphs, last_graph: None, _charge: Charge::new(PLAN_BYTES) }
    }

    /// The indices of all graphs.
    pub fn all_graphs(&self) -> Range<usize> {
        0..self.graphs.len()
    }

    /// Sets a graph's options. Its data follows it to other devices.
    pub fn configure(&mut self, graph: usize, options: GraphOptions) -> Result<()> {
        assert_eq!(options.devices.len(), self.graphs[graph].spec.task_names.len(), "every task has a device");
        self.shared.settle()?;
        self.graphs[graph].store_intermediates(&mut self.shared)?;
        let old = std::mem::replace(&mut self.graphs[graph].options, options);
        self.graphs[graph].invalidate();
        let stays = |old| self.graphs[graph].options.devices.iter().any(|new| Arc::ptr_eq(old, new));
        if old.devices.iter().all(stays) {
            return Ok(());
        }
        self.graphs[graph].drop_script();
        let Shared { residency, ports, .. } = &mut self.shared;
        let storages: Vec<_> = residency.held_by(graph).values().map(|&view| residency.view(view).storage).collect();
        storages.into_iter().try_for_each(|storage| residency.evict(ports, storage))
    }

    /// Sets or removes the grid of a task.
    pub fn set_grid(&mut self, graph: usize, task: usize, grid: Option<Grid>) {
        self.graphs[graph].set_grid(task, grid);
    }

    /// The tasks of a graph, as the type that the host gave.
    pub fn tasks_mut<T: Tasks>(&mut self, graph: usize) -> &mut T {
        let tasks: &mut dyn std::any::Any = &mut *self.graphs[graph].spec.tasks;
        tasks.downcast_mut().expect("the host knows the type of its tasks")
    }

    /// Replaces what a graph says about its data, when its tasks are given other arguments.
    pub fn set_transfers(&mut self, graph: usize, transfers: Vec<(Role, Named)>) -> Result<()> {
        let old = std::mem::replace(&mut self.graphs[graph].spec.transfers, transfers);
        self.graphs[graph].invalidate();
        let concerns_others = self.shared.consumed.replace(&old, &self.graphs[graph].spec.transfers);
        self.shared.residency.version += u64::from(concerns_others);
        if concerns_others && self.shared.residency.runs > 0 {
            self.graphs.iter_mut().try_for_each(|graph| graph.store_intermediates(&mut self.shared))?;
        }
        Ok(())
    }

    /// Compiles graphs, and neither copies nor runs anything.
    pub fn compile(&mut self, mut graphs: Range<usize>) -> Result<()> {
        graphs.try_for_each(|graph| self.prepare(graph))
    }

    fn prepare(&mut self, graph: usize) -> Result<()> {
        self.shared.distrust_failed_executions();
        self.graphs[graph].link.settle(&mut self.shared)?;
        if self.graphs[graph].read_tasks(&mut self.shared)? && self.shared.packs_objects {
            self.agree_on_packing(graph)?;
        }
        if self.graphs[graph].needs_layout(&self.shared.residency) {
            self.complete_producers(graph)?;
        }
        self.graphs[graph].prepare(&mut self.shared)
    }

    /// A graph that is consumed through a slice could not know it, and may have left out stores.
    fn complete_producers(&mut self, consumer: usize) -> Result<()> {
        let transfers = self.graphs[consumer].spec.transfers.iter();
        let consumed = transfers.filter(|(role, _)| matches!(role, Role::Consume(_)));
        let arrays: Vec<_> = consumed.flat_map(|(_, named)| named.arrays.iter().cloned()).collect();
        for (index, graph) in self.graphs.iter_mut().enumerate() {
            let shares =
                |array: &Arc<dyn HostArray>| !self.shared.residency.overlapping(array.info(), Some(index)).is_empty();
            if graph.has_debts() && arrays.iter().any(shares) {
                graph.store_intermediates(&mut self.shared)?;
            }
        }
        Ok(())
    }

    /// The host stops packing an array once it sees a graph reach one of its objects in another way. So where graphs
    /// hand data on, it must see them all before one runs.
    fn agree_on_packing(&mut self, graph: usize) -> Result<()> {
        let hands_on = !self.shared.consumed.is_empty();
        for other in self.all_graphs().filter(|&other| hands_on && other != graph) {
            match self.graphs[other].read_tasks(&mut self.shared) {
                // It will say so again when it is asked to run.
                Ok(_) | Err(Error::Refused(_) | Error::Misuse(_)) => self.graphs[other].unpack(&mut self.shared)?,
                Err(error) => return Err(error),
            }
        }
        if hands_on {
            self.graphs[graph].read_tasks(&mut self.shared)?;
        }
        self.graphs[graph].unpack(&mut self.shared)
    }

    /// Runs graphs in order. None runs unless all can be compiled.
    pub fn execute(&mut self, graphs: Range<usize>) -> Result<()> {
        if graphs.len() > 1 {
            self.compile(graphs.clone())?;
        }
        self.shared.ports.begin_execution();
        for (turn, graph) in graphs.enumerate() {
            let is_mid_chain = self.is_mid_chain(graph);
            let outcome = self.prepare(graph).and_then(|()| {
                // The sanitizer only finds races between the groups of one launch.
                let stopping = self.graphs[graph].stopping().filter(|it| it.is_strict || !self.shared.flags.sanitize);
                self.shared.ports.set_stop(stopping);
                self.graphs[graph].run(&mut self.shared, is_mid_chain)
            });
            self.shared.ports.set_stop(None);
            match outcome {
                // Running the plan elsewhere would repeat what the earlier graphs did.
                Err(Error::Refused(cause) | Error::NeedsFp64(cause)) if turn > 0 => return Err(Error::Misuse(cause)),
                other => other?,
            }
        }
        Ok(())
    }

    /// Waits for the devices. A panic may leave anything running, so whoever catches one needs this.
    pub fn recover(&mut self) {
        // A driver's error here says nothing that the panic does not.
        let _ = self.shared.ports.wait();
        self.shared.ports.set_stop(None);
        self.graphs.iter_mut().for_each(Graph::drop_script);
        self.graphs.iter_mut().for_each(Graph::invalidate);
    }

    /// Copies to the host every array that an object stands for, from whichever of `graphs` ran with it last.
    /// Returns whether they know the object.
    pub fn download(&mut self, graphs: Range<usize>, named: &Named) -> Result<bool> {
        let views = self.find(graphs.clone(), named)?;
        for &(graph, view) in &views {
            // After plain calls, an array that none of them wrote is as the host left it.
            if !self.graphs[graph].spec.infer_transfers || self.shared.residency.storage_of(view).state != State::Shared
            {
                self.observe(graph);
                self.shared.download(view, (0, self.shared.residency.view(view).info().bytes))?;
            }
        }
        let is_named = |graph: &Graph| graph.spec.transfers.iter().any(|(_, other)| other.object == named.object);
        Ok(!views.is_empty() || self.graphs[graphs].iter().any(is_named))
    }

    /// Like [`Plan::download`], for a range of the bytes of one array.
    pub fn download_range(&mut self, graphs: Range<usize>, named: &Named, bytes: Range<usize>) -> Result<bool> {
        let views = self.find(graphs.clone(), named)?;
        for &(graph, view) in &views {
            let held = self.shared.residency.view(view).info();
            // A task may hold only a slice of the array.
            let whole = named.arrays.first().map_or(held, |array| array.info());
            if bytes.end > whole.bytes {
                let size = whole.bytes;
                return Err(Error::Misuse(format!("The bytes {bytes:?} are outside an array of {size} bytes")));
            }
            let skipped = held.address().zip(whole.address()).map_or(0, |(held, whole)| held.saturating_sub(whole));
            let [start, end] = [bytes.start, bytes.end].map(|at| at.saturating_sub(skipped).min(held.bytes));
            self.observe(graph);
            self.shared.download(view, (start, end.saturating_sub(start)))?;
        }
        Ok(!views.is_empty() || self.download(graphs, named)?)
    }

    /// Makes `target` in one graph show `source` in another, from byte `offset` on.
    pub fn map_region(
        &mut self,
        (source_graph, source): (usize, &Arc<dyn HostArray>),
        offset: usize,
        (target_graph, target): (usize, &Arc<dyn HostArray>),
    ) -> Result<()> {
        let (wanted, available) = (target.info().bytes, source.info().bytes);
        if offset.saturating_add(wanted) > available || !offset.is_multiple_of(target.info().element_bytes) {
            return Err(Error::Misuse(format!(
                "Cannot map {wanted} bytes at byte {offset} of an array of {available} bytes: the region must lie \
                 inside it, and start at a multiple of the size of its elements"
            )));
        }
        self.shared.settle()?;
        for graph in [source_graph, target_graph] {
            self.graphs[graph].store_intermediates(&mut self.shared)?;
        }
        let [source, target] = [(source_graph, source), (target_graph, target)].map(|(graph, array)| {
            self.graphs[graph].keep_mapped(array);
            self.shared.residency.hold(graph, array, None)
        });
        if source != target {
            self.shared.residency.map(source, offset, target);
        }
        Ok(())
    }

    /// Frees the memory of some graphs, whose next execution is then like their first.
    pub fn free_memory(&mut self, graphs: Range<usize>) {
        // What a failure has spoilt is freed or marked as lost.
        let _ = self.shared.settle();
        self.graphs[graphs.clone()].iter_mut().for_each(Graph::drop_script);
        self.shared.residency.free(graphs);
    }

    /// The size of the plan's arrays on all devices, as users count it.
    pub fn memory_in_use(&self) -> u64 {
        self.shared.residency.bytes_in_use()
    }

    /// What the observed graphs have done since the last call.
    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.shared.journal.events)
    }

    fn observe(&mut self, graph: usize) {
        self.shared.journal.graph = self.graphs[graph].options.observed.then_some(graph);
    }

    /// For each array that `named` stands for, the view that ran last and a graph that holds it. Newest last.
    fn find(&mut self, graphs: Range<usize>, named: &Named) -> Result<Vec<(usize, ViewId)>> {
        self.shared.settle()?;
        let residency = &self.shared.residency;
        let objects: FxHashSet<ObjectId> = named.objects().collect();
        let mut latest = FxHashMap::<&ArrayKey, (usize, ViewId)>::default();
        for graph in graphs {
            let reached = residency.held_by(graph).iter().filter(|(key, _)| objects.contains(&key.object));
            let owned = self.graphs[graph]
                .arrays
                .entries
                .iter()
                .filter(|entry| entry.owners.iter().any(|owner| objects.contains(owner)));
            for (key, &view) in reached.chain(owned.map(|entry| (&entry.info().key, &entry.view))) {
                let found = latest.entry(key).or_insert((graph, view));
                if residency.view(view).last_run > residency.view(found.1).last_run {
                    *found = (graph, view);
                }
            }
        }
        let mut views: Vec<_> = latest.into_values().collect();
        views.sort_by_key(|&(_, view)| residency.view(view).last_run);
        for &(graph, view) in &views {
            if self.graphs[graph].owes(view) {
                self.graphs[graph].store_intermediates(&mut self.shared)?;
            }
        }
        Ok(views)
    }
}

impl Shared {
    fn works_on_host_memory(&self, context: &Context) -> bool {
        self.flags.shared_memory && context.device().info().shares_host_memory
    }

    /// Copies a view to a device, and waits.
    fn upload(&mut self, view: ViewId, port: PortId) -> Result<()> {
        let start = self.journal.now();
        self.residency.upload(&mut self.ports, view, port)?;
        self.journal.record_bytes(EventKind::Upload, start, self.residency.view(view).info().reported_bytes());
        Ok(())
    }

    /// Copies a range of a view to the host, if the plan has anything that the host could take.
    fn download(&mut self, id: ViewId, (offset, bytes): (usize, usize)) -> Result<()> {
        let (view, storage) = (self.residency.view(id), self.residency.storage_of(id));
        storage.check_not_lost()?;
        if !storage.has_contents() || !view.info().writable {
            return Ok(());
        }
        let reported = if bytes == view.info().bytes { view.info().reported_bytes() } else { bytes as u64 };
        let (storage, is_whole, start) = (view.storage, bytes == storage.bytes, self.journal.now());
        self.residency.view_mut(id).observe_writes()?;
        self.residency.download(&mut self.ports, id, (offset, bytes))?;
        if is_whole {
            self.residency.storage_mut(storage).state = State::Shared;
        }
        self.journal.record_bytes(EventKind::Download, start, reported);
        Ok(())
    }
}
