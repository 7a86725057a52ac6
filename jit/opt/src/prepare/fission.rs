//! Cuts a loop into several, so that each part of its body can have the shape that suits it.
//!
//! Values that a later part needs are loaded again where that is possible, and otherwise pass through scratch memory.

use crate::analysis::{Footprint, escapes, free_variables, has_effect, has_loop, has_parallel_loop};
use crate::context::{Context, element_for, store};
use updraft_ir::{DeviceKind, Effect, End, For, Region, Stmt, Type, Value};

/// The most trips whose values are kept in memory.
const MAX_TRIPS: i64 = 1 << 24;
/// With fewer points than this to a compute unit, a group for each leaves most of a GPU waiting for memory.
const FEW_POINTS: i64 = 2;
/// The least work of a part, in one trip, that is worth a kernel.
const HEAVY_PART: i64 = 1 << 13;
/// The fewest trips of a sequential loop that are worth running side by side.
const MIN_TRIPS: i64 = 16;

/// Gives the nests in a parallel loop their own copies of it, where that pays.
pub(super) fn distribute(cx: &mut Context, count: For) -> Vec<Stmt> {
    let footprint = Footprint::of(&count.body.stmts);
    let is_deep =
        |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.parallel && inner.body.stmts.iter().any(has_loop));
    let parts: Vec<(usize, &Stmt)> =
        count.body.stmts.iter().enumerate().filter(|(_, stmt)| !footprint.can_repeat(&cx.function, stmt)).collect();
    if parts.len() < 2 || !parts.iter().any(|(_, stmt)| is_deep(stmt)) || !can_split(cx, &count) {
        return vec![Stmt::For(count)];
    }
    let is_separate = |stmt: &Stmt| {
        stmt.results().is_empty()
            && has_parallel_loop(stmt)
            && !has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))
    };
    let (all_separate, trips) = (parts.iter().all(|(_, stmt)| is_separate(stmt)), cx.span(count.start, count.end));
    let few = FEW_POINTS * i64::from(cx.target.compute_units);
    let has_few_points = !all_separate && cx.target.kind == DeviceKind::Gpu && cx.within(trips, 0, few);
    let mut stands_alone = |stmt: &Stmt| {
        all_separate
            || has_few_points && is_deep(stmt) && {
                let work = cx.work(std::slice::from_ref(stmt));
                cx.reaches(work, HEAVY_PART)
            }
    };
    let alone: Vec<bool> = parts.iter().map(|(_, stmt)| stands_alone(stmt)).collect();
    let cuts = (1..parts.len()).filter(|&part| alone[part - 1] || alone[part]).map(|part| parts[part - 1].0 + 1);
    let cuts: Vec<usize> = cuts.collect();
    split(cx, &count, &cuts).into_iter().map(Stmt::For).collect()
}

/// Takes from a sequential loop the inner loops that come before its parallel one and do not depend on it or on other
/// trips. Gives them as a parallel loop, and the rest.
pub(super) fn split_off_head(cx: &mut Context, count: &For) -> Option<[For; 2]> {
    let (last @ Stmt::For(For { parallel: true, .. }), head) = count.body.stmts.split_last()? else { return None };
    let (early, late) = (Footprint::of(head), Footprint::of([last]));
    let apart = early.buffers().into_iter().all(|buffer| !late.changes(&cx.function, buffer))
        && late
            .buffers()
            .into_iter()
            .all(|buffer| !early.changes(&cx.function, buffer) || cx.trips_are_apart(count, buffer));
    (head.iter().any(has_loop) && apart && cx.can_reorder(count) && can_split(cx, count)).then_some(())?;
    let (trips, first) = (cx.span(count.start, count.end), For { body: Region::new(head.to_vec()), ..count.clone() });
    cx.attempt(|cx| cx.within(trips, MIN_TRIPS, MAX_TRIPS) && cx.can_run_in_parallel(&first)).then_some(())?;
    let [first, rest] = split(cx, count, &[head.len()]).try_into().ok()?;
    cx.explain(count.loc, "what comes before its parallel loop is independent, so it may run in parallel");
    Some([For { parallel: true, ..first }, rest])
}

fn can_split(cx: &Context, count: &For) -> bool {
    count.params.is_empty()
        && count.body.end == End::default()
        && !count.body.stmts.iter().any(escapes)
        && Footprint::of(&count.body.stmts).written.iter().all(|&buffer| cx.is_global(buffer))
}

/// A loop for each part of the body between `cuts`. If values pass between them, the trips must be uniform.
fn split(cx: &mut Context, count: &For, cuts: &[usize]) -> Vec<For> {
    if cuts.is_empty() {
        return vec![count.clone()];
    }
    let (stmts, footprint) = (&count.body.stmts, Footprint::of(&count.body.stmts));
    let (number, trips) = (cx.sub(count.index, count.start), cx.span(count.start, count.end));
    let [number, trips] = [number, trips].map(|value| cx.convert(Type::I32, value));
    // What makes the variables of the parts so far visible in the next.
    let (mut imports, mut loops) = (Vec::new(), Vec::new());
    for (&start, &end) in [0].iter().chain(cuts).zip(cuts.iter().chain([&stmts.len()])) {
        let runs_later = |&(place, stmt): &(usize, &Stmt)| place >= end || footprint.can_repeat(&cx.function, stmt);
        let later = stmts.iter().enumerate().filter(runs_later);
        let needed: Vec<Value> = later.flat_map(|(_, stmt)| free_variables(cx, stmt)).collect();
        let mut body = [&imports[..], &stmts[start..end]].concat();
        for stmt in stmts[start..end].iter().filter(|_| end < stmts.len()) {
            if footprint.can_repeat(&cx.function, stmt) {
                imports.push(stmt.clone());
                continue;
            }
            for &result in stmt.results().iter().filter(|result| needed.contains(result)) {
                let kept = cx.add_scratch("variable", element_for(cx.ty(result)), trips);
                body.push(store(kept, number, cx.widened(result)));
                imports.push(cx.fetch([kept], number, &[result]));
            }
        }
        let part = Region::new(vec![Stmt::For(For { body: Region::new(body), ..count.clone() })]);
        let copy = cx.copy(&part, &[]);
        cx.learn_counters(&copy);
        loops.extend(copy.stmts.into_iter().filter_map(|stmt| if let Stmt::For(it) = stmt { Some(it) } else { None }));
    }
    loops
}
