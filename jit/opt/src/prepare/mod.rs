//! Rewrites of a whole task that come before it is cut into kernels.

mod accumulate;
mod array_expansion;
mod bit_sets;
mod byte_offsets;
mod carried;
mod checks;
mod chosen;
mod chunks;
mod counts;
mod delinearise;
mod dependence;
mod expand;
mod failures;
mod few_items;
mod fills;
mod fission;
mod floats;
mod fuse;
mod gathers;
mod geometric;
mod grid;
mod groups;
mod homes;
mod interchange;
mod limits;
mod long_loops;
mod narrow;
mod own_totals;
mod races;
mod range_checks;
mod rebase;
mod reductions;
mod reversal;
mod runs;
mod safe_loads;
mod scan;
mod selections;
mod slice;
mod slots;
mod specialise;
mod speculation;
mod surroundings;
mod swaps;
mod tabulate;
mod unswitch;
mod untangle;
mod wraps;

pub use carried::{carry_recurrences, update_outside_branch};
pub use checks::drop_signs;
pub use grid::Threads;
pub use runs::loads_come_first;
pub use scan::{only_appends, running_totals};
pub use speculation::{can_speculate, test_indices};

use crate::passes::{Pass, PassManager};
use crate::simplify::{simplify_task, unroll_small_loops};
use std::cell::Cell;
use updraft_analysis::{Context, Error, starts_groups};
use updraft_ir::Region;

const PROVE_CHECKS: Pass = Pass::once("checks", checks::prove_away);
const SWAPS: Pass = Pass::once("swaps", swaps::unroll_by_period);

/// Give loops their plainest form.
const NORMALISE: &[Pass] = &[
    Pass::repeated("geometric", geometric::unroll),
    SWAPS,
    // A decided branch can expose a counted loop, and a counted loop can expose more branches.
    Pass::repeated("specialise", specialise::specialise),
    Pass::once("reversal", reversal::close_counters),
    Pass::once("long-loops", long_loops::count_with_ints),
    Pass::once("floor-mod", wraps::restate_floor_mod),
    Pass::once("delinearise", delinearise::delinearise),
    // A loop is only counted once it is known not to overflow, and its range then decides the checks inside it.
    Pass::repeated("checks", checks::prove_away),
    Pass::once("chosen", |cx, body| {
        chosen::clamp(cx, body) && {
            checks::prove_away(cx, body);
            true
        }
    }),
    Pass::once("counts", counts::count_steps),
    Pass::repeated("best", selections::plain_searches),
    Pass::once("bit-sets", bit_sets::pack_flags),
    Pass::once("rebase", rebase::rebase),
    Pass::once("byte-offsets", |cx, body| {
        byte_offsets::divide(cx, body) && {
            checks::prove_away(cx, body);
            true
        }
    }),
    Pass::once("own-totals", own_totals::add_in_runs),
    Pass::once("range-checks", range_checks::check_at_ends),
];

const PROMOTE: Pass = Pass::once("promote", |cx, body| stays_simple(interchange::promote_outer_loops, cx, body));

/// Find the loops that are parallel as they stand, and give their arrays a place.
const PARALLELISE: &[Pass] = &[
    Pass::once("failures", failures::place_checks),
    Pass::once("slots", slots::separate),
    Pass::once("best-cells", selections::carry_best),
    Pass::once("scratch", fills::privatise_scratch),
    Pass::once("results", homes::place_results),
    // A loop that gets the whole device to itself would tie the loops around it to their order.
    PROMOTE,
    Pass::once("few-items", few_items::take_in_turn),
    Pass::once("homes", homes::place_arrays),
    Pass::once("fills", fills::remove_overwritten),
    Pass::once("array-expansion", array_expansion::expand_private_arrays),
];

/// Take the order out of what loops carry and accumulate.
const COMBINE: &[Pass] = &[
    Pass::once("gathers", gathers::gather),
    Pass::repeated("own-rows", reductions::isolate),
    Pass::once("reductions", reductions::recognise),
    // An element that only accumulates has become a reduction, which is cheaper than a scan.
    Pass::once("totals", scan::carry_totals),
    Pass::once("caps", scan::lift_caps),
    Pass::once("cells", selections::carry_results),
    Pass::once("selections", selections::search_and_replay),
    Pass::repeated("accumulate", accumulate::share_out),
];

const DEPENDENCE: Pass = Pass::once("dependence", dependence::prove_or_test);

/// Deal with the loops that still carry something. A scan proves its own loop independent.
const CARRIED: &[Pass] = &[Pass::repeated("scan", scan::scan), Pass::once("ordered", dependence::demote_ordered_loops)];

/// Join, cut and turn nests.
const RESTRUCTURE: &[Pass] = &[
    Pass::once("fuse", fuse::fuse),
    Pass::once("expand", expand::expand),
    Pass::once("interchange", interchange::expose_parallelism),
    Pass::once("fuse-starts", fuse::fuse_starts),
    Pass::once("tabulate", tabulate::tabulate),
    Pass::once("limits", limits::bound_by_arrays),
];

const UNTANGLE: Pass = Pass::once("untangle", untangle::untangle);
/// How often what is left of a loop is taken apart again.
const MAX_LAYERS: usize = 5;

const LEVELS: Pass = Pass::once("levels", dependence::run_by_levels);

const UNSWITCH: Pass = Pass::once("unswitch", unswitch::unswitch);

const UNROLL: Pass = Pass::once("unroll", |cx, body| {
    std::mem::swap(&mut cx.function.body, body);
    let unrolled = unroll_small_loops(&mut cx.function);
    std::mem::swap(&mut cx.function.body, body);
    unrolled | specialise::unroll_rereading_loops(cx, body)
});

/// Make what each thread computes cheaper.
const POLISH: &[Pass] = &[
    Pass::once("safe-loads", safe_loads::hoist),
    Pass::once("carried", carried::separate),
    Pass::once("narrow", narrow::narrow),
    Pass::once("floats", |cx, body| stays_simple(floats::relax, cx, body)),
    Pass::once("wraps", wraps::drop_divisions),
    Pass::once("signs", |cx, body| stays_simple(checks::drop_signs, cx, body)),
];

/// Every pass of [`prepare`], for tests that run one alone.
pub fn passes() -> impl Iterator<Item = Pass> {
    [
        NORMALISE,
        PARALLELISE,
        COMBINE,
        &[DEPENDENCE],
        CARRIED,
        RESTRUCTURE,
        &[UNTANGLE, LEVELS, UNSWITCH, UNROLL],
        POLISH,
    ]
    .concat()
    .into_iter()
}

fn stays_simple(rewrite: fn(&mut Context, &mut Region), cx: &mut Context, body: &mut Region) -> bool {
    rewrite(cx, body);
    false
}

/// Brings a task into the form that scheduling expects: every loop that is marked parallel can run so.
pub fn prepare(cx: &mut Context) -> Result<Prepared, Error> {
    if !cx.options.checks {
        checks::drop_implicit(cx);
    }
    groups::describe_device(cx);
    cx.edit_body(homes::place_totals);
    cx.edit_body(homes::place_tables);
    simplify_task(cx);
    groups::specialise(cx)?;
    let grid = grid::bind(cx)?;
    if cx.function.body.stmts.iter().any(starts_groups) {
        if !cx.options.sanitize {
            // No part holds the whole of a loop that swaps arrays around a sort.
            let known = cx.facts.depth();
            PassManager::new(cx).run(cx, &[SWAPS]);
            cx.facts.truncate(known);
        }
        groups::in_parts(cx, &[Part::Task, Part::Kernel], &run_passes);
        return Ok(Prepared {
            threads: None,
            manager: (!cx.options.sanitize).then(|| PassManager::new(cx)),
            starts_groups: true,
        });
    }
    if cx.options.sanitize {
        if !grid.implied_loops {
            // Only for its notices: a carried variable or a `break` is a dependence that no access shows.
            let mut copy = cx.function.body.clone();
            reductions::recognise(cx, &mut copy);
            dependence::prove_or_test(cx, &mut copy);
            dependence::demote_ordered_loops(cx, &mut copy);
        }
        return Ok(Prepared { threads: grid.threads, manager: None, starts_groups: false });
    }
    let manager = PassManager::new(cx);
    let part = match grid {
        grid::Binding { threads: Some(_), .. } => Part::Kernel,
        grid::Binding { implied_loops: true, .. } => Part::Grid,
        _ => Part::Task,
    };
    run_passes(cx, &manager, part);
    if part != Part::Task {
        races::notice(cx, grid.threads.as_ref());
    }
    Ok(Prepared { threads: grid.threads, manager: Some(manager), starts_groups: false })
}

/// What the function's body is while the passes run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// Statements that run once.
    Task,
    /// A user's grid that has become parallel loops, whose threads have no order to keep.
    Grid,
    /// What each thread of a grid runs.
    Kernel,
}

fn run_passes(cx: &mut Context, manager: &PassManager, part: Part) {
    manager.run(cx, NORMALISE);
    if part != Part::Kernel {
        manager.run(cx, PARALLELISE);
        manager.run(cx, COMBINE);
        if part == Part::Task {
            manager.run(cx, &[DEPENDENCE]);
        }
        manager.run(cx, CARRIED);
        manager.run(cx, RESTRUCTURE);
        let again = [&[PROVE_CHECKS, PROMOTE], COMBINE, CARRIED, RESTRUCTURE].concat();
        for _ in 0..MAX_LAYERS {
            if !manager.run(cx, &[UNTANGLE]) {
                break;
            }
            manager.run(cx, &again);
        }
        if manager.run(cx, &[LEVELS]) {
            manager.run(cx, &[&[PROVE_CHECKS], CARRIED].concat());
        }
    }
}

/// A task whose loops have their final order, and which only lacks [`Prepared::polish`].
pub struct Prepared {
    /// The user's grid, if the whole task is one kernel, which each of its threads runs.
    pub threads: Option<Threads>,
    /// Missing if the task must stay as it was written.
    manager: Option<PassManager>,
    /// Whether the task has work-groups of its own, which no step may reshape.
    starts_groups: bool,
}

impl Prepared {
    /// Runs the steps that reshape a task's nests, and tells whether any did. Short loops are not unrolled yet.
    pub fn reshape(&self, cx: &mut Context, steps: &[Pass]) -> bool {
        let Some(manager) = self.manager.as_ref().filter(|_| self.threads.is_none()) else { return false };
        if !self.starts_groups {
            return manager.run(cx, steps);
        }
        let changed = Cell::new(false);
        groups::in_parts(cx, &[Part::Task], &|cx, part, _| changed.set(part.run(cx, steps) | changed.get()));
        manager.renumber(cx);
        changed.get()
    }

    /// Makes what each thread computes cheaper.
    pub fn polish(&self, cx: &mut Context) {
        let Some(manager) = &self.manager else { return };
        if manager.run(cx, &[UNSWITCH, UNROLL]) {
            manager.run(cx, &[PROVE_CHECKS]);
        }
        manager.run(cx, POLISH);
        manager.renumber(cx);
    }
}
