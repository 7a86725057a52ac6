//! Of the trips that write one element, the last wins.

use super::{can_replay, replay};
use crate::prepare::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, Variance, accesses, conjuncts, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, DeviceKind, Effect, For, Node, Op, Region, Space, Stmt, Type, Value};

/// The least work of a loop in a replay that is worth sharing.
const LONG_REPLAY: i64 = 32;

/// Leaves the stores to elements that every trip may write to the last trip that does, if the loop `is_shared`.
pub(super) fn last_stores(
    cx: &mut Context,
    count: &mut For,
    [before, after]: [&mut Vec<Stmt>; 2],
    around: Surroundings,
    is_shared: impl Fn(&mut Context, &For) -> bool,
) -> Option<()> {
    let contested = single_elements(cx, count);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let depends_on_trip = |&buffer: &Buffer| {
        let ops = accesses(&count.body, buffer);
        ops.iter().any(|op| op.args[1] != ops[0].args[1] || inside.varies(cx, op.args[1]))
    };
    (contested.iter().any(depends_on_trip) && is_shared(cx, count)).then_some(())?;
    search(cx, count, &contested, [before, after], around)
}

fn search(
    cx: &mut Context,
    count: &mut For,
    contested: &[Buffer],
    [before, after]: [&mut Vec<Stmt>; 2],
    around: Surroundings,
) -> Option<()> {
    (!contested.is_empty() && can_replay(cx, count)).then_some(())?;
    // Arrays that are always written together have the same last trip.
    let places: Vec<Vec<usize>> = contested.iter().map(|&buffer| storing_regions(&count.body, buffer)).collect();
    let (zero, none, number, original) = (cx.int(0), cx.int(-1), cx.sub(count.index, count.start), count.clone());
    for first in (0..contested.len()).filter(|&position| !places[..position].contains(&places[position])) {
        let together = contested.iter().zip(&places).filter(|(_, place)| **place == places[first]);
        let together: Vec<Buffer> = together.map(|(&buffer, _)| buffer).collect();
        let last = cx.add_array("last", Space::Private, Type::I32, 1);
        before.push(store(last, zero, none));
        replace_stores(&mut count.body, contested[first], &mut |out| cx.update(out, last, zero, BinaryOp::Max, number));
        count.body.retain_ops(&mut |op| !op.effect.writes().is_some_and(|buffer| together.contains(&buffer)));
        let winner = cx.load(after, last, zero);
        // The remainder changes nothing, but tells proofs and the cost model the range of the replay's counters.
        let span = cx.sub(count.end, count.start);
        let in_range = cx.binary(BinaryOp::URem, winner, span);
        let mut trip = replay(cx, &original, in_range, &together);
        if cx.target.kind == DeviceKind::Gpu && around.has_few_points(cx) {
            cx.learn_counters(&trip);
            search_within(cx, &mut trip, around);
        }
        after.push(Stmt::when(cx.less(none, winner), trip.stmts));
    }
    cx.explain(count.loc, "only the last iteration that writes an element stores it");
    Some(())
}

/// Narrows a replay down to the last trip of each of its own loops, so that threads can share those too.
fn search_within(cx: &mut Context, trip: &mut Region, around: Surroundings) {
    for mut stmt in std::mem::take(&mut trip.stmts) {
        let mut after = Vec::new();
        match &mut stmt {
            Stmt::For(count) if count.params.is_empty() && count.counts_by_ones(cx) && !count.body.escapes() => {
                let (contested, work) = (single_elements(cx, count), cx.loop_work(count));
                let searches = cx.reaches(work, LONG_REPLAY)
                    && search(cx, count, &contested, [&mut trip.stmts, &mut after], around).is_some();
                count.parallel = searches
                    && !count.body.any_effect(|effect| matches!(effect, Effect::Store(to) if cx.is_global(*to)));
            }
            Stmt::If(branch) => branch.arms.iter_mut().for_each(|arm| search_within(cx, arm, around)),
            _ => {}
        }
        trip.stmts.push(stmt);
        trip.stmts.append(&mut after);
    }
}

/// The arrays of which the loop does nothing but write one element, on any number of trips.
fn single_elements(cx: &mut Context, count: &For) -> Vec<Buffer> {
    let footprint = Footprint::of(&count.body.stmts);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let mut is_one_element = |cx: &mut Context, buffer: Buffer| {
        let ops = accesses(&count.body, buffer);
        let same_element = |op: &&Op| op.effect == Effect::Store(buffer) && op.args[0] == ops[0].args[0];
        cx.is_global(buffer)
            && ops.iter().all(same_element)
            && !inside.varies(cx, ops[0].args[0])
            && footprint.is_alone(&cx.function, buffer)
            && is_written_by_many(cx, &mut inside, count.index, &count.body, buffer)
    };
    footprint.buffers().into_iter().filter(|&buffer| is_one_element(cx, buffer)).collect()
}

/// Whether `region` stores to `buffer` other than under a test such as `counter == 0`.
fn is_written_by_many(cx: &Context, inside: &mut Variance, counter: Value, region: &Region, buffer: Buffer) -> bool {
    region.stmts.iter().any(|stmt| {
        let mut arms = stmt.regions();
        if let Stmt::If(branch) = stmt {
            let picks_one = |test: &Value| match cx[*test] {
                Node::Compare(CompareOp::Eq, a, b) => {
                    [(a, b), (b, a)].iter().any(|&(own, other)| own == counter && !inside.varies(cx, other))
                }
                _ => false,
            };
            arms = &arms[usize::from(conjuncts(cx, branch.test).iter().any(picks_one))..];
        }
        matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(buffer))
            || arms.iter().any(|arm| is_written_by_many(cx, inside, counter, arm, buffer))
    })
}

/// The numbers of the runs of plain operations that store to `buffer`. Control reaches all of a run or none of it.
fn storing_regions(body: &Region, buffer: Buffer) -> Vec<usize> {
    fn search(region: &Region, buffer: Buffer, run: &mut usize, found: &mut Vec<usize>) {
        for stmt in &region.stmts {
            match stmt {
                Stmt::Op(op) => found.extend((op.effect == Effect::Store(buffer)).then_some(*run)),
                _ => stmt.regions().iter().for_each(|inner| {
                    *run += 1;
                    search(inner, buffer, run, found);
                    *run += 1;
                }),
            }
        }
    }
    let mut found = Vec::new();
    search(body, buffer, &mut 0, &mut found);
    found
}

fn replace_stores(region: &mut Region, buffer: Buffer, append: &mut impl FnMut(&mut Vec<Stmt>)) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| replace_stores(inner, buffer, append));
        match &stmt {
            Stmt::Op(op) if op.effect == Effect::Store(buffer) => append(&mut region.stmts),
            _ => region.stmts.push(stmt),
        }
    }
}
