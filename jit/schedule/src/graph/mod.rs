//! Schedules a whole task, as a graph of stages and the control flow around them.
//!
//! Each parallel nest is a stage. The code between nests runs once, on one thread or in one group. Control flow around
//! nests stays on the host where the host can follow it, and is otherwise steered by the device.

mod attention;
mod batch;
mod bits;
mod butterflies;
mod collapse;
mod crossing;
mod flatten;
mod groups;
mod join;
mod layouts;
mod long_rows;
mod nests;
mod stages;
mod steer;
mod stencils;
mod sums;
mod sweeps;

pub use stages::stage_of;

use crate::{Kernel, Nest};
use stages::{Stage, Work};
use updraft_analysis::{Context, Error, starts_groups};
use updraft_ir::{Effect, Region, Stmt};
use updraft_opt::{Pass, Threads};

/// The steps that span nests or sequential loops, in order. Each rewrites the task into other nests, or into
/// [work-groups](groups), and keeps the order of the operations that make one result, unless the plan has fast math.
pub const GRAPH_STEPS: &[Pass] = &[
    Pass::once("attention", attention::stream),
    Pass::once("tables", batch::tile_tables),
    Pass::once("butterflies", butterflies::fuse),
    Pass::once("stencils", stencils::tile),
    Pass::once("sweeps", sweeps::block_sweeps),
    Pass::once("wavefronts", sweeps::by_diagonals),
    Pass::once("layouts", layouts::transpose),
    Pass::once("sums", sums::spread_sums),
    Pass::once("long-rows", long_rows::take_first),
    Pass::once("batches", batch::give_groups),
];

/// A task whose iterations have all been given to threads.
pub struct Graph {
    /// The host program, in which `Launch(k)` stands for the k-th stage.
    pub host: Region,
    /// The stages.
    pub stages: Vec<Scheduled>,
    /// For each stage, how many of its schedules are worth timing.
    pub candidates: Vec<u32>,
}

/// The kernels of a stage, which run in order.
#[derive(Default)]
pub struct Scheduled {
    /// The parallel loops that they run, if the stage is nothing else.
    pub nest: Option<Nest>,
    /// The kernels.
    pub kernels: Vec<Kernel>,
}

/// Schedules the body of a task. With the user's `threads`, it is one kernel.
pub fn schedule_task(cx: &mut Context, body: Region, threads: Option<Threads>) -> Result<Graph, Error> {
    if threads.is_some() || cx.options.sanitize && !body.stmts.iter().any(starts_groups) {
        let kernel = match threads {
            Some(threads) => crate::as_written(cx, body, threads),
            None => Kernel::single_group(cx, body.stmts, 1),
        };
        let host = Region::new(vec![Stmt::op(Effect::Launch(0), &[], &[])]);
        return Ok(Graph { host, stages: vec![Scheduled { nest: None, kernels: vec![kernel] }], candidates: vec![1] });
    }
    let (host, mut stages) = stages::cut(cx, body);
    crossing::connect(cx, &mut stages);
    stages::join_serial(cx, &host, &mut stages);
    let mut candidates = vec![1; stages.len()];
    let stages = stages.into_iter().zip(&mut candidates).enumerate().map(|(number, (stage, candidates))| {
        cx.candidate = cx.options.candidates.get(number).copied().unwrap_or(0);
        schedule_stage(cx, stage, candidates)
    });
    let mut stages: Vec<Scheduled> = stages.collect::<Result<_, _>>()?;
    join::join_small_kernels(cx, &host, &mut stages);
    Ok(Graph { host, stages, candidates })
}

fn schedule_stage(cx: &mut Context, stage: Stage, candidates: &mut u32) -> Result<Scheduled, Error> {
    if !stage.has_effects() {
        return Ok(Scheduled::default());
    }
    let Stage { prologue, condition, work } = stage;
    let (nest, mut kernels) = match work {
        Work::Serial(stmts) => {
            return Ok(Scheduled { nest: None, kernels: vec![crate::one_thread(cx, prologue, condition, stmts)] });
        }
        Work::Nest(count) if cx.options.sanitize => {
            (None, vec![Kernel::single_group(cx, [prologue.clone(), vec![Stmt::For(count)]].concat(), 1)])
        }
        Work::Groups(count) => (None, vec![groups::kernel(cx, prologue.clone(), count)]),
        Work::Shared(stmts) => {
            let mut nest = Nest::of_one_point(cx, prologue.clone(), stmts);
            (None, schedule_nest(cx, &mut nest, candidates)?)
        }
        Work::Nest(count) => {
            let mut nest = Nest::new(cx, prologue.clone(), count);
            let kernels = schedule_nest(cx, &mut nest, candidates)?;
            (Some(nest), kernels)
        }
    };
    // A branch around the whole kernel leaves the nest's limits to the host, and so every schedule open.
    let is_conditional = condition != cx.always();
    for kernel in kernels.iter_mut().filter(|_| is_conditional) {
        let test = cx.copy(&Region::yielding(prologue.clone(), &[condition]), &[]);
        let work = Stmt::when(test.end.args()[0], std::mem::take(&mut kernel.body.stmts));
        kernel.body.stmts = [test.stmts, vec![work]].concat();
    }
    Ok(Scheduled { nest, kernels })
}

fn schedule_nest(cx: &mut Context, nest: &mut Nest, candidates: &mut u32) -> Result<Vec<Kernel>, Error> {
    let (reductions, mut kernels) = (nest.split_off_reductions(cx), Vec::new());
    nest.collapse_loops(cx);
    nest.merge_axes(cx);
    for nest in [&*nest].into_iter().chain(&reductions) {
        let (scheduled, count) = crate::schedule(cx, nest)?;
        kernels.extend(scheduled);
        *candidates = count.max(*candidates);
    }
    Ok(kernels)
}
