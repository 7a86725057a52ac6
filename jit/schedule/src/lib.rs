//! Decides which thread runs which trips of a parallel nest, and in what shape.
//!
//! A schedule is a list of `steps`. The `recipes` propose a few for a nest and a device, the `cost` model ranks them,
//! and `search` carries out the best. Every finished kernel then goes through the `peephole` rewrites.

#![forbid(unsafe_code)]

mod arrays;
mod cost;
mod estimate;
mod graph;
mod in_flight;
mod merge_axes;
mod nest;
mod peephole;
mod recipes;
mod reshape;
mod search;
mod steps;
mod text;

pub use arrays::interleave_on_chip;
pub use estimate::{Estimate, Limit};
pub use graph::{GRAPH_STEPS, Graph, Scheduled, schedule_task, stage_of};
pub use in_flight::allow_registers;
pub use nest::Nest;
pub use peephole::{
    aggregate_appends, batch_divisions, load_before_checks, make_reversible, sink_stores, skip_costly_arms, vectorise,
};
pub use reshape::can_share;
pub use search::schedule;
pub use text::requested_rank;

use peephole::reverse::{self, Reversible};
use steps::unroll;
use updraft_analysis::Context;
use updraft_ir::{AtomicOp, DeviceKind, Effect, For, Loc, Loop, Op, Region, Stmt, Value};
use updraft_opt::Threads;

/// A kernel whose statements still belong to the task's function.
pub struct Kernel {
    /// The statements.
    pub body: Region,
    /// The threads of a group.
    pub group_size: [u32; 3],
    /// The number of groups, which the host computes.
    pub groups: [Value; 3],
    /// The dimensions that are in use.
    pub dimensions: u8,
    /// How many groups should fit on a compute unit at once.
    pub resident_groups: Option<u32>,
    /// Whether all of its groups are known to run at once, so that none can make up for an uneven start.
    pub is_one_wave: bool,
    /// Set if each group takes a fixed run of the outermost loop's trips.
    pub outer: Option<OuterAxis>,
    /// What may run in the opposite order.
    pub reversible: Reversible,
    /// The parallel loop that it is for.
    pub loc: Option<Loc>,
    /// Its time, if a schedule tells that.
    pub estimate: Option<Estimate>,
    /// The same for the present arguments, if the schedule was chosen with no regard to their sizes.
    pub present_estimate: Option<Estimate>,
}

/// Group `g` of `dimension` starts at trip `origin + g * trips_per_group`.
#[derive(Clone, Copy)]
pub struct OuterAxis {
    /// The dimension of the grid.
    pub dimension: u8,
    /// The first iteration of the first group.
    pub origin: Value,
    /// The iterations of each group.
    pub trips_per_group: u32,
}

impl Kernel {
    /// A kernel that is one group of `threads`.
    pub fn single_group(cx: &mut Context, stmts: Vec<Stmt>, threads: u32) -> Kernel {
        let (group_size, groups) = ([threads, 1, 1], [cx.int(1); 3]);
        let (body, reversible, loc, estimate) = (Region::new(stmts), Reversible::Nothing, None, None);
        Kernel {
            body,
            group_size,
            groups,
            dimensions: 1,
            resident_groups: None,
            is_one_wave: false,
            outer: None,
            reversible,
            loc,
            estimate,
            present_estimate: None,
        }
    }

    /// Whether every launch of it has just one group.
    pub fn is_one_group(&self, cx: &Context) -> bool {
        self.groups.iter().all(|&groups| cx.as_int(groups) == Some(1))
    }

    /// Whether its group runs on several compute units.
    pub fn is_cluster(&self, cx: &Context) -> bool {
        cx.target.units_of_group(self.group_size.iter().product()) > 1
    }

    /// The line to report it under: that of its nest, or else of its first loop or its first operation.
    pub fn line(&self) -> Option<Loc> {
        let (mut of_loop, mut of_op) = (self.loc, None);
        self.body.walk(&mut |stmt| match stmt {
            Stmt::For(For { loc, .. }) | Stmt::Loop(Loop { loc, .. }) => of_loop = of_loop.or(*loc),
            Stmt::Op(op) => of_op = of_op.or(op.loc),
            _ => {}
        });
        of_loop.or(of_op)
    }
}

/// The kernel for a task whose author chose the grid.
pub fn as_written(cx: &mut Context, mut body: Region, threads: Threads) -> Kernel {
    if cx.target.kind == DeviceKind::Gpu {
        in_flight::unroll(cx, &mut body, threads.group_size.iter().product());
    }
    let Threads { group_size, groups, dimensions } = threads;
    let reversible = reverse::as_written(cx, &body);
    Kernel { body, group_size, groups, dimensions, reversible, ..Kernel::single_group(cx, Vec::new(), 1) }
}

/// The kernel for code that runs once.
pub fn one_thread(cx: &mut Context, mut stmts: Vec<Stmt>, condition: Value, work: Vec<Stmt>) -> Kernel {
    let mut work = Region::new(work);
    replace_updates(cx, &mut work, &mut |cx, out, op| {
        let Effect::Atomic(AtomicOp::Combine(how), buffer) = op.effect else { return false };
        cx.update(out, buffer, op.args[0], how, op.args[1]);
        true
    });
    // Updates that were atomic now tie the trips of a parallel loop to their order.
    work.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            count.parallel = false;
        }
    });
    // The stand-in for a loop that fails its test seldom runs, so more copies of a long one only keep the driver compiling.
    let stands_in = work.any_effect(|effect| matches!(effect, Effect::Notice(_)));
    if !stands_in || updraft_analysis::used_values(cx, &work).len() <= unroll::LONG_TRIP {
        unroll::innermost(cx, &mut work, 8);
    }
    stmts.push(Stmt::when(condition, work.stmts));
    Kernel::single_group(cx, stmts, 1)
}

/// Offers each atomic operation whose result is unused to `replace`, which tells whether it appended a substitute.
fn replace_updates(
    cx: &mut Context,
    region: &mut Region,
    replace: &mut impl FnMut(&mut Context, &mut Vec<Stmt>, &Op) -> bool,
) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| replace_updates(cx, inner, replace));
        match &stmt {
            Stmt::Op(op @ Op { effect: Effect::Atomic(..), .. })
                if op.results.is_empty() && replace(cx, &mut region.stmts, op) => {}
            _ => region.stmts.push(stmt),
        }
    }
}
