//! Decides which of an item's loops the threads of its group share, and marks exactly those parallel.

use super::counts;
use super::distribute::has_shuffles;
use super::folds::Folds;
use super::merging::merged;
use super::running::only_totals_order;
use super::table::Table;
use updraft_analysis::{Context, Footprint, Variance, barrier, has_parallel_loop};
use updraft_ir::{Buffer, Effect, For, Region, Stmt};

/// A shorter loop is not worth a barrier.
const MIN_ITERATIONS: i64 = 4;
/// A search takes several exchanges to find its winner.
const MIN_CANDIDATES: i64 = 16;
/// A scan takes more, and loads each term twice.
const MIN_TOTALS: i64 = 32;
/// A loop with this many iterations keeps a group busy without the loop inside it.
const WIDE: i64 = 256;

const SHORT_ARRAY: i64 = 1 << 16;

/// What a group does with a statement.
pub(super) enum Role<'a> {
    /// Its threads take the iterations of the loop, and then combine what they carry.
    Shared(&'a For, Folds),
    /// Its threads take the rows of a table, each a little behind the one before.
    Skewed(Table<'a>),
    /// All threads follow the control flow, since there is something to share inside.
    Control,
    /// There is nothing to share.
    Serial,
}

/// The role of a statement in a region that has been [marked](mark).
pub(super) fn role<'a>(cx: &mut Context, stmt: &'a Stmt) -> Role<'a> {
    match stmt {
        Stmt::For(count) if count.parallel => match Folds::of(cx, count, !is_table(count)) {
            Some(folds) if !is_table(count) => Role::Shared(count, folds),
            _ => Role::Skewed(Table::of(cx, count).expect("the loop was marked as a table")),
        },
        _ if has_parallel_loop(stmt) => Role::Control,
        _ => Role::Serial,
    }
}

/// The rows of a table are marked by a barrier at their end, which no task has.
pub(super) fn is_table(count: &For) -> bool {
    matches!(count.body.stmts.last(), Some(Stmt::Op(op)) if op.effect == Effect::Barrier)
}

/// What to do with a loop around loops that could be shared, if it is also a table whose rows share their memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefer {
    Sharing,
    /// Sharing, even at the price of scans and of merged loops, because the items are too few to fill the device.
    Width,
    Tables,
}

/// Marks the loops to share, and the loops directly inside those that can be shared with them.
pub(super) fn mark(cx: &mut Context, region: &mut Region, prefer: Prefer) {
    for stmt in &mut region.stmts {
        if let Stmt::For(count) = stmt {
            if let Some(wider) = (prefer == Prefer::Width).then(|| widened(cx, count)).flatten() {
                *count = For { parallel: true, ..wider };
                unmark(&mut count.body);
                continue;
            }
            let mut inside = count.body.clone();
            mark(cx, &mut inside, prefer);
            let is_free = is_shareable(cx, count, prefer);
            let inner = widest(cx, &inside);
            if is_free && (iterations(cx, count) >= inner.min(32) || inner_axis(cx, count, &inside).is_some()) {
                let axis = inner_axis(cx, count, &inside).cloned();
                count.parallel = true;
                unmark(&mut count.body);
                if let Some(axis) = axis {
                    *count.body.stmts.last_mut().expect("the inner loop") = Stmt::For(axis);
                }
                continue;
            }
            count.parallel = false;
            if let Some(atomic) = counts::with_atomics(cx, count).filter(|atomic| is_shareable(cx, atomic, prefer)) {
                *count = For { parallel: true, ..atomic };
            } else if let Some(table) = Table::prepare(cx, count, &inside, prefer) {
                *count = For { parallel: true, ..table };
                unmark(&mut count.body);
                count.body.stmts.push(barrier());
            } else {
                count.body = inside;
            }
            continue;
        }
        stmt.regions_mut().iter_mut().for_each(|inner| mark(cx, inner, prefer));
    }
}

/// A short loop that carries values, merged with loops inside it, if the result can be shared.
fn widened(cx: &mut Context, count: &For) -> Option<For> {
    cx.attempt_some(|cx| {
        let both = (iterations(cx, count) < WIDE).then(|| merged(cx, count)).flatten();
        both.filter(|both| is_shareable(cx, both, Prefer::Width)).map(|both| widened(cx, &both).unwrap_or(both))
    })
}

pub(super) fn unmark(region: &mut Region) {
    region.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            count.parallel = false;
        }
    });
}

/// About how many iterations a loop has. One whose limits are loaded is taken to walk a good part of a short array.
pub(super) fn iterations(cx: &mut Context, count: &For) -> i64 {
    let trips = cx.trips(count);
    let walked = cx.longest_span(count.start, count.end).is_none().then(|| walked_array(cx, count)).flatten();
    walked.map_or_else(|| cx.peek(trips).unwrap_or(0), |length| length * 3 / 4)
}

/// The length of the shortest array that a loop fills from a place that the host knows, if it is short.
pub(super) fn walked_array(cx: &mut Context, count: &For) -> Option<i64> {
    let mut lengths = Vec::new();
    count.body.walk_ops(|op| {
        let Some(buffer) = op.effect.writes() else { return };
        let (stride, rest) = cx.poly(op.args[0]).split(count.index);
        let walks = matches!(stride.as_constant(), Some(1 | -1)) && rest.atoms().all(|atom| cx.is_uniform(atom));
        lengths.extend(cx.function.buffers[buffer].length.filter(|_| walks).and_then(|length| cx.peek(length)));
    });
    lengths.into_iter().min().filter(|&length| length <= SHORT_ARRAY)
}

/// The most iterations of any loop in `region` that is marked parallel.
pub(super) fn widest(cx: &mut Context, region: &Region) -> i64 {
    let mut most = 0;
    region.walk(&mut |stmt| match stmt {
        Stmt::For(count) if count.parallel && !is_table(count) => most = iterations(cx, count).max(most),
        _ => {}
    });
    most
}

/// The shared loop that ends `body`, the marked body of `outer`, if every thread may run what comes before it.
pub(super) fn inner_axis<'a>(cx: &Context, outer: &For, body: &'a Region) -> Option<&'a For> {
    let (Stmt::For(inner), before) = body.stmts.split_last()? else { return None };
    let footprint = Footprint::of(&body.stmts);
    let is_plain = inner.parallel && !is_table(inner) && inner.params.is_empty() && outer.params.is_empty();
    (is_plain && before.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt))).then_some(inner)
}

/// Whether the limits of `inner` are the same in every iteration of `outer`.
pub(super) fn is_rectangular(cx: &Context, outer: &For, inner: &For) -> bool {
    let mut inside = Variance::of_variables(&[outer.index], std::slice::from_ref(&outer.body));
    !inside.varies(cx, inner.start) && !inside.varies(cx, inner.end)
}

fn is_shareable(cx: &mut Context, count: &For, prefer: Prefer) -> bool {
    let is_plain = count.counts_by_ones(cx) && count.runs_to_the_end();
    let trips = iterations(cx, count);
    if !is_plain || !count.parallel && trips < MIN_ITERATIONS {
        return false;
    }
    let may_scan = prefer == Prefer::Width && has_shuffles(cx) && trips >= MIN_TOTALS;
    Folds::of(cx, count, may_scan).is_some_and(|folds| {
        if folds.running.is_empty() {
            (folds.are_exact() || trips >= MIN_CANDIDATES)
                && (count.parallel || has_short_arrays(cx, count) && cx.is_independent(count))
        } else {
            has_short_arrays(cx, count) && only_totals_order(cx, count, &folds.running)
        }
    })
}

/// Whether every thread could have a copy of the arrays that each iteration of a loop makes.
fn has_short_arrays(cx: &Context, count: &For) -> bool {
    let words = |array: Buffer| {
        u64::from(cx.function.constant_length(array).unwrap_or(u32::MAX))
            * u64::from(cx.element_bytes(array).div_ceil(4))
    };
    cx.own_arrays(count).into_iter().map(words).sum::<u64>() <= u64::from(cx.target.registers / 2)
}
