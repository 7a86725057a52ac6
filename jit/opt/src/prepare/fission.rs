//! Cuts a loop into several, so that each part of its body can have the shape that suits it.
//!
//! Values that a later part needs are loaded again where that is possible, and otherwise pass through scratch memory.

use super::few_items;
use super::surroundings::Surroundings;
use updraft_analysis::{
    Context, Footprint, Variance, element_for, escapes, free_variables, has_effect, has_loop, has_parallel_loop,
    rereads, store, uses, walk_values,
};
use updraft_ir::{Buffer, DeviceKind, Effect, End, For, Region, Stmt, Value};

/// With fewer points than this to a compute unit, a group for each leaves most of a GPU waiting for memory.
const FEW_POINTS: i64 = 2;
/// The fewest parts of a point that make it an item of a batch.
const MANY_PARTS: usize = 5;
/// The least work of a part, in one trip, that is worth a kernel.
const HEAVY_PART: i64 = 1 << 12;
/// The same for a part whose operands are shared, in one trip and in all of them.
const SHARING_PART: i64 = 1 << 8;
const HEAVY_NEST: i64 = 1 << 24;
/// From this many points on, a further launch costs less than a poor shape.
const LARGE_NEST: i64 = 1 << 22;
/// The fewest trips of a pass over two rows, and pairs to a compute unit, for which tiles pay.
const LONG_PASS: i64 = 32;
const MANY_PAIRS: i64 = 256;
/// The fewest trips of a sequential loop that are worth cutting it for.
const MIN_TRIPS: i64 = 16;

/// Gives the nests in a parallel loop their own copies of it, where that pays. `within` describes its body.
pub(super) fn distribute(cx: &mut Context, count: For, within: Surroundings) -> Vec<Stmt> {
    if let Some(loops) = one_product_each(cx, &count, within) {
        return loops.into_iter().map(Stmt::For).collect();
    }
    let footprint = Footprint::of(&count.body.stmts);
    let parts: Vec<(usize, &Stmt)> =
        count.body.stmts.iter().enumerate().filter(|(_, stmt)| !footprint.can_repeat(&cx.function, stmt)).collect();
    if parts.len() < 2 {
        return vec![Stmt::For(count)];
    } else if !can_split(cx, &count) {
        let parts: Vec<&Stmt> = parts.iter().map(|part| part.1).collect();
        let parallel = !(within.depth() == 1 && few_items::have_wide_nests(cx, &count, &parts));
        return vec![Stmt::For(For { parallel, ..count })];
    }
    if !parts.iter().any(|(_, stmt)| as_deep_nest(stmt).is_some()) {
        let cuts = around_only_row(cx, &count, &parts, within).unwrap_or_default();
        return split(cx, &count, &cuts, None).into_iter().map(Stmt::For).collect();
    }
    // Many parts that pass an array of the point's own along are better off in one group, with that array on the chip.
    let is_batch = parts.len() >= MANY_PARTS
        && footprint.written.iter().any(|buffer| cx.expanded.contains(buffer))
        && !within.has_fewer_per_unit(cx, FEW_POINTS);
    let all_nests = !is_batch
        && footprint.written.iter().all(|&buffer| cx.is_global(buffer))
        && parts.iter().all(|(_, stmt)| stmt.results().is_empty() && has_parallel_loop(stmt));
    let point = (!all_nests && cx.target.kind == DeviceKind::Gpu).then(|| within.numbered(cx, 1)).flatten();
    let mut stands_alone = |stmt: &Stmt| {
        all_nests || point.is_some() && as_deep_nest(stmt).is_some_and(|nest| gains_alone(cx, &count, nest, within))
    };
    let alone: Vec<bool> = parts.iter().map(|(_, stmt)| stands_alone(stmt)).collect();
    let cuts = (1..parts.len()).filter(|&part| alone[part - 1] || alone[part]).map(|part| parts[part - 1].0 + 1);
    // A point's own array cannot pass from one nest to the next.
    let is_clean = |&cut: &usize| {
        let (before, after) = count.body.stmts.split_at(cut);
        let later = Footprint::of(after).buffers();
        Footprint::of(before).buffers().into_iter().all(|array| !is_private(cx, array) || !later.contains(&array))
    };
    let cuts: Vec<usize> = cuts.filter(is_clean).collect();
    split(cx, &count, &cuts, point).into_iter().map(Stmt::For).collect()
}

/// Cuts the loop over the second of two rows between its passes over them, as a fit and then its residuals are. A tile of
/// pairs can share the rows of only one such pass.
fn one_product_each(cx: &mut Context, count: &For, within: Surroundings) -> Option<Vec<For>> {
    let has_passes = count.body.stmts.iter().filter(|stmt| has_loop(stmt)).count() > 1;
    (has_passes && cx.target.kind == DeviceKind::Gpu && !count.body.stmts.iter().any(has_parallel_loop))
        .then_some(())?;
    let outer = within.counters(cx).into_iter().filter(|&counter| counter != count.index);
    let mut sides = [Variance::of(outer), Variance::of([count.index])];
    let mut is_product = |cx: &mut Context, stmt: &Stmt| {
        let Stmt::For(pass) = stmt else { return false };
        let (mut with_trip, mut rows) = (Variance::of([pass.index]), Vec::new());
        pass.body.walk_ops(|op| {
            let is_walked = matches!(op.effect, Effect::Load(_)) && with_trip.varies(cx, op.args[0]);
            rows.extend(is_walked.then(|| sides.each_mut().map(|side| side.varies(cx, op.args[0]))));
        });
        let trips = cx.trips(pass);
        rows.contains(&[true, false]) && rows.contains(&[false, true]) && cx.reaches(trips, LONG_PASS)
    };
    let places: Vec<usize> =
        (0..count.body.stmts.len()).filter(|&it| count.body.stmts[it].any(&mut |stmt| is_product(cx, stmt))).collect();
    let is_plain = Footprint::of(&count.body.stmts).buffers().iter().all(|&buffer| cx.is_global(buffer));
    (places.len() > 1 && is_plain && can_split(cx, count) && !within.has_fewer_per_unit(cx, MANY_PAIRS))
        .then_some(())?;
    let point = within.numbered(cx, 1)?;
    Some(split_keeping(cx, count, &places[1..], Some(point), &places))
}

/// Gives the statement at `place` in the body of an independent loop, which no parallel one holds, a copy of its own.
pub(super) fn cut_out(cx: &mut Context, count: &For, place: usize) -> Option<Vec<Stmt>> {
    let (stmts, footprint) = (&count.body.stmts, Footprint::of(&count.body.stmts));
    (can_split(cx, count) && footprint.written.iter().all(|&buffer| cx.is_global(buffer))).then_some(())?;
    let is_part = |stmt: &Stmt| !footprint.can_repeat(&cx.function, stmt);
    let before = stmts[..place].iter().rposition(is_part).map(|last| last + 1);
    let cuts: Vec<usize> =
        before.into_iter().chain(stmts[place + 1..].iter().any(is_part).then_some(place + 1)).collect();
    let point = Surroundings::of(cx, &[count]).numbered(cx, 1).filter(|_| !cuts.is_empty())?;
    Some(split(cx, count, &cuts, Some(point)).into_iter().map(Stmt::For).collect())
}

/// The cuts that make an axis of the one loop among the `parts` of a large nest, if the others only store an element or two.
fn around_only_row(
    cx: &mut Context,
    count: &For,
    parts: &[(usize, &Stmt)],
    within: Surroundings,
) -> Option<Vec<usize>> {
    let mut loops = parts.iter().enumerate().filter(|(_, part)| has_loop(part.1));
    let (Some((number, &(place, Stmt::For(row @ For { parallel: true, .. })))), None) = (loops.next(), loops.next())
    else {
        return None;
    };
    let is_plain = cx.target.kind == DeviceKind::Gpu
        && cx.is_uniform(row.start)
        && cx.is_uniform(row.end)
        && Footprint::of(&count.body.stmts).written.iter().all(|&buffer| cx.is_global(buffer))
        && parts
            .iter()
            .all(|(_, stmt)| stmt.results().is_empty() && !has_effect(stmt, |it| matches!(it, Effect::Check(_))));
    let work = cx.loop_work(row);
    let in_all = cx.times(work, within.points());
    (is_plain && cx.reaches(in_all, LARGE_NEST)).then_some(())?;
    let before = number.checked_sub(1).map(|earlier| parts[earlier].0 + 1);
    Some(before.into_iter().chain((number + 1 < parts.len()).then_some(place + 1)).collect())
}

fn as_deep_nest(stmt: &Stmt) -> Option<&For> {
    match stmt {
        Stmt::For(nest) if nest.parallel && nest.body.stmts.iter().any(has_loop) => Some(nest),
        _ => None,
    }
}

/// Whether a nest in the body of `outer` is heavy, and either has too few points or shares operands among them.
fn gains_alone(cx: &mut Context, outer: &For, nest: &For, within: Surroundings) -> bool {
    let alone = For { body: Region::new(vec![Stmt::For(nest.clone())]), ..outer.clone() };
    let shares = within.counters(cx).into_iter().chain([outer.index]).any(|index| {
        let along = For { index, ..alone.clone() };
        nest.body.any(&mut |stmt| matches!(stmt, Stmt::For(inner) if rereads(&cx.function, &along, inner) > 0))
    });
    let work = cx.loop_work(nest);
    let in_all = cx.times(work, within.points());
    (shares || within.has_fewer_per_unit(cx, FEW_POINTS)) && cx.reaches(work, HEAVY_PART)
        || shares && cx.reaches(work, SHARING_PART) && cx.reaches(in_all, HEAVY_NEST)
}

/// Cuts a sequential loop before the parallel loop that ends its body, if what comes before does not depend on that.
///
/// The first loop keeps what was carried. The second only loads what the parallel loop needs from it, and so can move
/// inside that.
pub(super) fn split_off_head(cx: &mut Context, count: &For, around: Surroundings) -> Option<[For; 2]> {
    let (last @ Stmt::For(For { parallel: true, .. }), head) = count.body.stmts.split_last()? else { return None };
    let (whole, early, late) = (Footprint::of(&count.body.stmts), Footprint::of(head), Footprint::of([last]));
    let is_in_the_way = !count.params.is_empty() || head.iter().any(has_loop);
    let is_plain = cx.as_int(count.step) == Some(1)
        && count.runs_to_the_end()
        && !(around.is_top() && count.body.any_effect(|effect| matches!(effect, Effect::Check(_))));
    (is_in_the_way && is_plain && !head.iter().any(has_parallel_loop)).then_some(())?;
    let is_legal = |cx: &mut Context| {
        whole.buffers().into_iter().all(|buffer| {
            let is_used = |part: &Footprint| part.buffers().contains(&buffer);
            !(is_used(&early) && late.changes(&cx.function, buffer))
                && (!(is_used(&late) && early.changes(&cx.function, buffer)) || cx.trips_are_apart(count, buffer))
        })
    };
    let trips = cx.trips(count);
    (cx.attempt(is_legal) && cx.reaches(trips, MIN_TRIPS)).then_some(())?;
    let (number, points) = around.number_trips(cx, count)?;

    let (mut first, mut rest) = (head.to_vec(), Vec::new());
    let mut pairs = Vec::new();
    for value in passed_on(cx, count, last) {
        let (kept, variable) = (cx.add_scratch("variable", element_for(cx.ty(value)), points), cx.var_like(value));
        first.push(store(kept, number, cx.widened(value)));
        rest.push(cx.fetch([kept], number, &[variable]));
        pairs.push((value, variable));
    }
    rest.extend(cx.copy(&Region::new(vec![last.clone()]), &pairs).stmts);
    let (params, inits, results) = Default::default();
    let rest = renumbered(cx, For { params, inits, results, body: Region::new(rest), ..count.clone() });
    Some([For { body: Region { stmts: first, end: count.body.end.clone() }, ..count.clone() }, rest])
}

/// The values that `last` takes from the statements before it in the body of `count`, or from what that carries.
fn passed_on(cx: &Context, count: &For, last: &Stmt) -> Vec<Value> {
    let defined = count.body.stmts.iter().flat_map(|stmt| stmt.results().clone());
    let (mut with_head, mut inside) = (Variance::of(defined.chain(count.params.clone())), Variance::inside(last));
    let mut passed = Vec::new();
    walk_values(cx, uses(&Region::new(vec![last.clone()])), |value| {
        let is_own = inside.varies(cx, value);
        passed.extend((!is_own && with_head.varies(cx, value)).then_some(value));
        is_own
    });
    passed
}

/// A copy of a loop with variables of its own, whose ranges are known.
fn renumbered(cx: &mut Context, count: For) -> For {
    let mut copy = cx.copy(&Region::new(vec![Stmt::For(count)]), &[]);
    cx.learn_counters(&copy);
    let Some(Stmt::For(count)) = copy.stmts.pop() else { unreachable!("a copy of a loop") };
    count
}

fn can_split(cx: &Context, count: &For) -> bool {
    // A kernel that fails stops those after it, which may have had an earlier failure.
    count.params.is_empty()
        && !count.body.any_effect(|effect| cx.is_unmarked_check(effect))
        && count.body.end == End::default()
        && !count.body.stmts.iter().any(escapes)
        && Footprint::of(&count.body.stmts).written.iter().all(|&buffer| cx.is_global(buffer) || is_private(cx, buffer))
}

fn is_private(cx: &Context, array: Buffer) -> bool {
    cx.function.buffers[array].lives_for_one_iteration()
}

/// A loop for each part of the body between `cuts`. Values can pass between them only if the `point` is
/// [numbered](Surroundings::numbered).
fn split(cx: &mut Context, count: &For, cuts: &[usize], point: Option<(Value, Value)>) -> Vec<For> {
    split_keeping(cx, count, cuts, point, &[])
}

/// [`split`], which never repeats the statements at the places that are `costly`.
fn split_keeping(
    cx: &mut Context,
    count: &For,
    cuts: &[usize],
    point: Option<(Value, Value)>,
    costly: &[usize],
) -> Vec<For> {
    if cuts.is_empty() {
        return vec![count.clone()];
    }
    let (stmts, footprint) = (&count.body.stmts, Footprint::of(&count.body.stmts));
    let repeats: Vec<bool> = (0..stmts.len())
        .map(|place| !costly.contains(&place) && footprint.can_repeat(&cx.function, &stmts[place]))
        .collect();
    // What makes the variables of the parts so far visible in the next.
    let (mut imports, mut loops) = (Vec::new(), Vec::new());
    for (&start, &end) in [0].iter().chain(cuts).zip(cuts.iter().chain([&stmts.len()])) {
        let later = stmts.iter().enumerate().filter(|&(place, _)| place >= end || repeats[place]);
        let needed: Vec<Value> = later.flat_map(|(_, stmt)| free_variables(cx, stmt)).collect();
        let mut body = [&imports[..], &stmts[start..end]].concat();
        for (place, stmt) in (start..).zip(&stmts[start..end]).filter(|_| end < stmts.len()) {
            if repeats[place] {
                imports.push(stmt.clone());
                continue;
            }
            for &result in stmt.results().iter().filter(|result| needed.contains(result)) {
                let (number, points) = point.expect("nests that are cut apart with no numbers have no results");
                let kept = cx.add_scratch("variable", element_for(cx.ty(result)), points);
                body.push(store(kept, number, cx.widened(result)));
                imports.push(cx.fetch([kept], number, &[result]));
            }
        }
        loops.push(renumbered(cx, For { body: Region::new(body), ..count.clone() }));
    }
    loops
}
