//! Gives each item of a batch a work-group, with its data in local memory (the intra-group version of Henriksen et al.,
//! "Incremental flattening for nested data parallelism", 2019).
//!
//! An item is an iteration of a parallel nest that has sequential loops around parallel ones, as a transform, a small
//! solve or a dynamic program has. A sequential loop around small nests is a batch of one, and so becomes one
//! persistent kernel. The alternative is always to leave the nest to the schedules that give a thread to each item.

mod accumulators;
mod alone;
mod barriers;
mod build;
mod checks_first;
mod cluster;
mod columns;
mod contest;
mod counts;
mod distribute;
mod estimate;
mod flatten;
mod folds;
mod items;
mod layouts;
mod levels;
mod merging;
mod owners;
mod packing;
mod placement;
mod prefetch;
mod producer;
mod radix;
mod registers;
mod renaming;
mod roles;
mod running;
mod sliding;
mod staging;
mod starved;
mod table;
mod terms;
mod windows;

pub(super) use distribute::{Group, has_shuffles, provided, share_nest, shuffle};

use crate::Nest;
use crate::graph::flatten::tentatively;
use crate::nest::Axis;
use levels::Batch;
use updraft_analysis::{
    Context, Footprint, accesses, element_for, ends_in_notice, escapes, has_loop, has_parallel_loop, store,
};
use updraft_ir::{Buffer, DeviceKind, Effect, For, LANES, Region, Stmt, Type, Value};
use updraft_opt::simplify::simplify_region;

/// Gives what to put in the place of how many of the first statements of a region of the task.
type Finder = fn(&mut Context, &[Stmt], &Region) -> Option<(usize, Vec<Stmt>)>;

/// Cuts the large tables outside all parallel loops into tiles. Tells whether there were any.
pub(super) fn tile_tables(cx: &mut Context, body: &mut Region) -> bool {
    rewrite(cx, body, |cx, stmts, _| Some((1, table::in_tiles(cx, &stmts[0])?)))
}

/// Tells whether any loop changed.
pub(super) fn give_groups(cx: &mut Context, body: &mut Region) -> bool {
    let renamed = cx.target.kind == DeviceKind::Gpu && renaming::copy_what_is_read_ahead(cx, body, false);
    let find: Finder = |cx, stmts, task| {
        let joined = items::leading_batch(cx, stmts);
        joined.and_then(|(taken, batch)| Some((taken, in_groups(cx, batch, &stmts[..taken], task)?))).or_else(|| {
            match &stmts[0] {
                Stmt::For(count) if count.parallel => Some((
                    1,
                    in_groups(cx, count.clone(), &stmts[..1], task).or_else(|| staging::in_strips(cx, count))?,
                )),
                other => Some((1, in_one_group(cx, other, task, None)?)),
            }
        })
    };
    rewrite(cx, body, find) || renamed
}

fn rewrite(cx: &mut Context, body: &mut Region, find: Finder) -> bool {
    // Threads that race could disagree on a branch around a barrier.
    if cx.target.kind != DeviceKind::Gpu || cx.has_races {
        return false;
    }
    let mut grouped = body.clone();
    let exposed = placement::expose_task_arrays(cx, &mut grouped);
    let task = grouped.clone();
    let changed = visit(cx, &mut grouped, &task, find);
    if changed {
        placement::hide_unshared(&mut grouped, &exposed);
        *body = grouped;
    }
    changed
}

fn visit(cx: &mut Context, region: &mut Region, task: &Region, find: Finder) -> bool {
    // What stands in for a loop that fails its test seldom runs, and a group's code for it takes long to compile.
    if ends_in_notice(region) && !region.stmts.iter().any(has_parallel_loop) {
        return false;
    }
    let (mut place, mut changed) = (0, false);
    while let Some(first) = region.stmts.get(place) {
        let is_done = first.any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.threads().is_some()));
        if let Some((taken, stmts)) =
            (has_loop(first) && !is_done).then(|| find(cx, &region.stmts[place..], task)).flatten()
        {
            let count = stmts.len();
            region.stmts.splice(place..place + taken, stmts);
            if let [before @ .., groups] = &mut region.stmts[..place + count.min(1)]
                && count > 0
                && let Some(absorbed) = producer::absorb(cx, before, groups)
            {
                region.stmts.remove(absorbed);
                place -= 1;
            }
            (place, changed) = (place + count, true);
            continue;
        }
        if !matches!(first, Stmt::For(count) if count.parallel) {
            region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, task, find));
        }
        place += 1;
    }
    changed
}

/// `batch`, which stands for the statements `written`, with a group for each item, if that is the choice.
fn in_groups(cx: &mut Context, batch: For, written: &[Stmt], task: &Region) -> Option<Vec<Stmt>> {
    let has_inner_loops =
        batch.body.stmts.iter().any(|stmt| stmt.regions().iter().any(|it| it.stmts.iter().any(has_loop)));
    let phases = batch.body.stmts.iter().filter(|stmt| has_loop(stmt)).count();
    let items = cx.trips(&batch);
    let is_idle = phases > 0 && cx.peek(items).is_some_and(|items| starved::is_idle(cx, items as f64));
    (cx.ty(batch.index) == Type::I32 && (has_inner_loops || phases > 1 || is_idle)).then_some(())?;
    let is_joined = written.len() > 1 || !matches!(&written[0], Stmt::For(count) if count.parallel);
    tentatively(cx, |cx| {
        let mut nest = Nest::new(cx, Vec::new(), batch);
        let batch = Batch::new(cx, &mut nest, written, task)?;
        let rival = if is_joined { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        batch.choose(cx, rival, !is_joined)
    })
}

/// A loop that another step has made small, as one group of at most so many `threads`.
pub(super) fn as_one_group(cx: &mut Context, stmt: &Stmt, threads: u32) -> Option<Vec<Stmt>> {
    in_one_group(cx, stmt, &Region::new(vec![Stmt::op(Effect::Launch(0), &[], &[])]), Some(threads))
}

/// A sequential statement as one group, if that is quicker than its launches or than one thread, or if its most `threads`
/// are given.
fn in_one_group(cx: &mut Context, stmt: &Stmt, task: &Region, threads: Option<u32>) -> Option<Vec<Stmt>> {
    let is_loop = matches!(stmt, Stmt::For(_) | Stmt::Loop(_) | Stmt::Block(_));
    let is_unknown = &mut |inner: &Stmt| matches!(inner, Stmt::For(it) if it.parallel && cx.longest_span(it.start, it.end).is_none() && roles::walked_array(cx, it).is_none());
    (is_loop && !escapes(stmt) && !stmt.any(is_unknown)).then_some(())?;
    // The group would get a copy of its own of an array that the one thread around it has filled.
    let own = Region::new(vec![stmt.clone()]);
    let is_borrowed =
        |&array: &Buffer| cx.is_private(array) && accesses(task, array).len() > accesses(&own, array).len();
    (!Footprint::of([stmt]).buffers().iter().any(is_borrowed)).then_some(())?;
    let (zero, one) = (cx.int(0), cx.int(1));
    let cell = |&result: &Value| cx.add_scratch("variable", element_for(cx.ty(result)), one);
    let cells: Vec<Buffer> = stmt.results().iter().map(cell).collect();
    let mut body = vec![stmt.clone()];
    body.extend(cells.iter().zip(stmt.results()).map(|(&cell, &result)| store(cell, zero, cx.widened(result))));
    let mut body = cx.copy(&Region::new(body), &[]);
    let (written, mark) = (std::slice::from_ref(stmt), cx.assume.mark());
    simplify_region(cx, &mut body);
    let (known, mut loc) = (cx.facts.depth(), None);
    stmt.walk(&mut |inner| loc = loc.or(if let Stmt::For(count) = inner { count.loc } else { None }));
    let axes = vec![Axis { index: cx.var(Type::I32), start: zero, end: one }];
    let mut nest = Nest { prologue: Vec::new(), axes, body: cx.copy(&body, &[]), loc };
    let found = Batch::new(cx, &mut nest, written, task).and_then(|batch| {
        let rival = if has_parallel_loop(stmt) { batch.by_launches(cx, written) } else { batch.by_threads(cx) };
        let most_threads = batch.most_threads.min(threads.unwrap_or(u32::MAX).max(LANES));
        Batch { most_threads, ..batch }.choose(cx, if threads.is_some() { f64::INFINITY } else { rival }, false)
    });
    cx.facts.truncate(known);
    if found.is_none() {
        cx.assume.retract(mark);
    }
    Some([found?, vec![cx.fetch(cells, zero, stmt.results())]].concat())
}
