//! Replays runs of launches as CUDA graphs, which start a kernel in about a third of the time.
//!
//! Only launches go into a graph. Their arguments are plain bits, so no memory that a plan frees or unpins can spoil
//! one, and a changed launch is patched in place.
//!
//! A kernel that waits for its predecessor by itself is started while that one finishes, which NVIDIA calls
//! programmatic dependent launch. The branches of a list become those of its graphs.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUgraphNode, CUstream};
use updraft_runtime::device::{Branches, Changes, Command, Kernel, Lane, Launch, Operation, Result};

use crate::context::{Context, Owned};
use crate::driver::{self, Edge};
use crate::kernel::CudaKernel;
use crate::libraries::CudaRoutine;

/// A single launch gains too little to be worth recording.
const SHORTEST_RUN: usize = 2;

/// Graphs that last this many submissions have repaid their recording.
const LONG_LIFE: u32 = 64;

/// The commands of a list, and its branches if it has any.
type List<'a> = (&'a [Command], Option<&'a Branches>);

/// The graphs of one command list.
#[derive(Default)]
pub struct Graphs {
    /// In the order of their commands. `None` until the list has proved steady.
    recorded: Option<Vec<Graph>>,
    /// Submissions since the list last changed shape, up to `u32::MAX`.
    steady_for: u32,
    /// How often in a row graphs were thrown away too soon. Each time doubles the wait before recording again.
    discards: u32,
}

impl Graphs {
    /// Records, patches or discards graphs so that they match `commands`. The context must be current.
    pub fn update(&mut self, context: &Arc<Context>, list @ (commands, _): List<'_>, changes: Changes<'_>) {
        let still_valid = match (changes, &mut self.recorded) {
            (Changes::Everything, _) => false,
            (Changes::Operations(changed), Some(graphs)) => changed.iter().all(|&index| {
                covering(graphs, index)
                    .is_none_or(|found| graphs[found].patch(context, index, &commands[index].operation))
            }),
            (Changes::Operations(_), None) => true,
        };
        if !still_valid {
            if self.recorded.take().is_some() {
                self.discards = if self.steady_for < LONG_LIFE { self.discards + 1 } else { 0 };
            }
            self.steady_for = 0;
            return;
        }
        self.steady_for = self.steady_for.saturating_add(1);
        if self.recorded.is_none() && self.steady_for >= 1 << self.discards {
            // Launches that cannot be recorded go one by one, and any real fault shows there.
            let record = |run: Range<usize>| {
                [true, false].into_iter().find_map(|overlaps| Graph::record(context, list, run.clone(), overlaps).ok())
            };
            self.recorded = Some(runs(commands).into_iter().filter_map(record).collect());
        }
    }

    /// The graph that holds the command at `index`, if any.
    pub fn covering(&self, index: usize) -> Option<&Graph> {
        let graphs = self.recorded.as_deref()?;
        covering(graphs, index).map(|found| &graphs[found])
    }
}

fn covering(graphs: &[Graph], index: usize) -> Option<usize> {
    let position = graphs.partition_point(|graph| graph.run.end <= index);
    graphs.get(position).is_some_and(|graph| graph.run.contains(&index)).then_some(position)
}

fn as_launch(operation: &Operation) -> Option<&Launch> {
    match operation {
        Operation::Launch(launch) if !operation.is_empty() && CudaRoutine::of(launch).is_none() => Some(launch),
        _ => None,
    }
}

fn awaits_predecessor(launch: &Launch) -> bool {
    launch.kernel.downcast::<CudaKernel>().awaits_predecessor
}

/// The stretches of consecutive launches that are worth a graph. A list with side lanes is bound by its copies.
fn runs(commands: &[Command]) -> Vec<Range<usize>> {
    if commands.iter().any(|command| command.lane != Lane::Main) {
        return Vec::new();
    }
    let mut start = 0;
    let stretches = commands.split(|command| as_launch(&command.operation).is_none()).map(|launches| {
        let run = start..start + launches.len();
        start = run.end + 1;
        run
    });
    stretches.filter(|run| run.len() >= SHORTEST_RUN).collect()
}

/// Kernel nodes, ready to launch.
pub struct Graph {
    /// The indices of its commands.
    pub run: Range<usize>,
    executable: Owned<CUgraphExec>,
    /// Patches name the nodes of the template, so it is kept.
    _template: Owned<CUgraph>,
    nodes: Vec<Node>,
}

/// A module must stay loaded while a graph names it, even once the list has moved on to another kernel.
struct Node {
    raw: CUgraphNode,
    starts_early: bool,
    _in_template: Arc<dyn Kernel>,
    in_executable: Arc<dyn Kernel>,
}

// SAFETY: the nodes belong to the template, which may move between threads.
unsafe impl Send for Graph {}

impl Graph {
    fn record(
        context: &Arc<Context>,
        (commands, branches): List<'_>,
        run: Range<usize>,
        overlaps: bool,
    ) -> Result<Self> {
        // SAFETY: the calls are a pair.
        let template =
            unsafe { context.create("cuGraphCreate", driver::cuGraphDestroy, |out| driver::cuGraphCreate(out, 0)) }?;
        let mut nodes: Vec<Node> = Vec::with_capacity(run.len());
        for launch in commands[run.clone()].iter().filter_map(|command| as_launch(&command.operation)) {
            let last = nodes.last().map(|node| node.raw);
            // What comes before the run has finished when its graph starts.
            let node_of = |earlier: &usize| Some(nodes[earlier.checked_sub(run.start)?].raw);
            let parents: Vec<CUgraphNode> = match branches {
                Some(branches) => branches[run.start + nodes.len()].iter().filter_map(node_of).collect(),
                None => last.into_iter().collect(),
            };
            let (previous, count) = (parents.first().map_or(std::ptr::null(), |_| parents.as_ptr()), parents.len());
            let starts_early = overlaps && last.is_some_and(|last| parents == [last]) && awaits_predecessor(launch);
            let (mut node, count) = (null_mut(), if starts_early { 0 } else { count });
            CudaKernel::describe(launch, |description| {
                // SAFETY: the driver copies the description and the arguments.
                let status =
                    unsafe { driver::cuGraphAddKernelNode_v2(&mut node, template.raw(), previous, count, description) };
                context.check("cuGraphAddKernelNode", status)
            })?;
            if starts_early {
                // SAFETY: each list holds one element, and both nodes are the template's.
                let status = unsafe {
                    driver::cuGraphAddDependencies_v2(template.raw(), previous, &node, &Edge::PROGRAMMATIC, 1)
                };
                context.check("cuGraphAddDependencies", status)?;
            }
            let kernel = &launch.kernel;
            nodes.push(Node { raw: node, starts_early, _in_template: kernel.clone(), in_executable: kernel.clone() });
        }
        // SAFETY: the calls are a pair.
        let executable = unsafe {
            context.create("cuGraphInstantiate", driver::cuGraphExecDestroy, |out| {
                driver::cuGraphInstantiateWithFlags(out, template.raw(), 0)
            })
        }?;
        Ok(Self { run, executable, _template: template, nodes })
    }

    /// Returns whether the node of the command at `index` now does `operation`.
    fn patch(&mut self, context: &Context, index: usize, operation: &Operation) -> bool {
        let node = &mut self.nodes[index - self.run.start];
        let set = |description: &_| {
            // SAFETY: the node is from this graph's template, and the driver copies the description.
            let status =
                unsafe { driver::cuGraphExecKernelNodeSetParams_v2(self.executable.raw(), node.raw, description) };
            context.check("cuGraphExecKernelNodeSetParams", status)
        };
        let fitting = as_launch(operation).filter(|launch| awaits_predecessor(launch) || !node.starts_early);
        let patched = fitting.filter(|launch| CudaKernel::describe(launch, set).is_ok());
        patched.map(|launch| node.in_executable.clone_from(&launch.kernel)).is_some()
    }

    /// Appends the whole run to `stream`.
    ///
    /// # Safety
    /// As for `Queue::submit`.
    pub unsafe fn launch(&self, context: &Context, stream: CUstream) -> Result<()> {
        // SAFETY: the caller vouches for the launches.
        context.check("cuGraphLaunch", unsafe { driver::cuGraphLaunch(self.executable.raw(), stream) })
    }
}
