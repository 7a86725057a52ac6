//! Rewrites of a whole task that come before it is cut into kernels.

mod accumulate;
mod carried;
mod checks;
mod delinearise;
mod dependence;
mod ends;
mod expand;
mod fission;
mod floats;
mod fuse;
mod grid;
mod interchange;
mod limits;
mod narrow;
mod rebase;
mod reductions;
mod rows;
mod scan;
mod specialise;
mod surroundings;
mod winners;

pub use grid::Threads;

use crate::simplify::simplify_task;
use crate::simplify::unroll_small_loops;
use updraft_analysis::{Context, Error};
use updraft_ir::Region;

/// The most times that a pass runs in a row.
const MAX_ROUNDS: usize = 3;

/// Brings a task into the form that outlining expects: every loop that is marked parallel can run so.
///
/// Gives the user's grid if the whole task is one kernel, which each of its threads runs.
pub fn prepare(cx: &mut Context) -> Result<Option<Threads>, Error> {
    if !cx.options.checks {
        checks::drop_implicit(cx);
    }
    simplify_task(cx);
    let grid = grid::bind(cx)?;
    if cx.options.sanitize {
        if !grid.implied_loops {
            // Only for its notices: a carried variable or a `break` is a dependence that no access shows.
            let mut copy = cx.function.body.clone();
            reductions::recognise(cx, &mut copy);
            dependence::demote_dependent_loops(cx, &mut copy);
        }
        return Ok(grid.threads);
    }
    let mut passes = Passes { ambient: cx.facts.depth(), cx };
    passes.renumber();
    // A decided branch can expose a counted loop, and a counted loop can expose more branches.
    passes.repeat(specialise::specialise);
    passes.run(delinearise::delinearise);
    // A loop is only counted once it is known not to overflow, and its range then decides the checks inside it.
    passes.repeat(checks::prove_away);
    passes.run(rebase::rebase);
    passes.run(ends::check_at_ends);
    if grid.threads.is_none() {
        // A loop that gets the whole device to itself would tie the loops around it to their order.
        passes.cx.edit_body(interchange::promote_outer_loops);
        passes.run(rows::expand_private_arrays);
        passes.cx.edit_body(reductions::recognise);
        passes.run(winners::search_and_replay);
        passes.repeat(accumulate::share_out);
        passes.run(scan::scan);
        if !grid.implied_loops {
            passes.run(|cx, body| {
                let before = body.clone();
                dependence::demote_dependent_loops(cx, body);
                *body != before
            });
        }
        passes.run(fuse::fuse);
        passes.run(expand::expand);
        passes.run(interchange::expose_parallelism);
        passes.run(limits::bound_by_arrays);
    }
    if unroll_small_loops(&mut passes.cx.function) | passes.cx.edit_body(specialise::unroll_rereading_loops) {
        passes.simplify();
        passes.run(checks::prove_away);
    }
    passes.run(carried::separate);
    passes.run(narrow::narrow);
    passes.cx.edit_body(floats::relax);
    passes.cx.edit_body(checks::drop_signs);
    passes.renumber();
    Ok(grid.threads)
}

/// Runs passes, and keeps the task simplified and the ranges of its counters known between them.
struct Passes<'a, 'b> {
    cx: &'a mut Context<'b>,
    /// The number of facts that hold throughout the task.
    ambient: usize,
}

impl Passes<'_, '_> {
    /// `pass` tells whether it changed anything, and so does this.
    fn run(&mut self, pass: impl FnOnce(&mut Context, &mut Region) -> bool) -> bool {
        let changed = self.cx.edit_body(|cx, body| pass(cx, body));
        if changed {
            self.simplify();
        }
        changed
    }

    fn repeat(&mut self, pass: fn(&mut Context, &mut Region) -> bool) {
        for _ in 0..MAX_ROUNDS {
            if !self.run(pass) {
                break;
            }
        }
    }

    fn simplify(&mut self) {
        simplify_task(self.cx);
        self.renumber();
    }

    /// Numbers the variables in the order of their definitions, which proofs go by, and learns the counters' ranges.
    fn renumber(&mut self) {
        self.cx.facts.truncate(self.ambient);
        self.cx.edit_body(|cx, body| {
            *body = cx.copy(body, &[]);
            cx.learn_counters(body);
        });
    }
}
