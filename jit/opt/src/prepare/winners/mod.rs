//! Takes the order out of loops in which one trip decides a result: the last to set a variable or an element, the
//! one with the greatest value, or the first to leave.
//!
//! The loop only searches for that trip, as a maximum that can be taken in any order. The trip then runs again by
//! itself, which gives the result to the bit, with Java's handling of ties, NaNs and zeros.

use super::accumulate::{Surroundings, is_long};
use crate::analysis::{Footprint, Variance, accesses, closure, free_variables, has_loop};
use crate::context::{Context, store};
use updraft_ir::{
    BinaryOp, Block, Buffer, CompareOp, DeviceKind, Effect, End, For, Label, Node, Op, Region, Space, Stmt,
    Substitution, Type, Value, ValueList,
};

/// From this many trips on, comparing them one after another is slower than loading them.
const LONG_CHAIN: i64 = 1024;
/// From this many on, a row is worth sharing among lanes however many rows there are.
const LONG_ROW: i64 = 128;

/// From this many trips on, a group looks at all of them sooner than one thread at a few.
const LONG_SEARCH: i64 = 256;

/// Tells whether any loop changed.
pub(super) fn search_and_replay(cx: &mut Context, body: &mut Region) -> bool {
    let top = Surroundings::none(cx);
    visit(cx, body, top, false)
}

/// Within a loop that is `wanted`, a choice must lose its order however short its own loop is.
fn visit(cx: &mut Context, region: &mut Region, around: Surroundings, wanted: bool) -> bool {
    let mut changed = false;
    for stmt in std::mem::take(&mut region.stmts) {
        let Stmt::For(mut count) = stmt else {
            let mut stmt = stmt;
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, around, false));
            region.stmts.push(stmt);
            continue;
        };
        let mut after = Vec::new();
        let can_search = cx.as_int(count.step) == Some(1) && cx.ty(count.index) == Type::I32;
        let is_shared = |cx: &mut Context, count: &For| count.parallel || around.is_top() && is_long(cx, count);
        if can_search && !count.body.escapes() && matches!(count.body.end, End::Yield(_)) {
            changed |= last_stores(cx, &mut count, &mut region.stmts, &mut after, is_shared).is_some();
            let carries = !count.params.is_empty();
            let wanted = carries && (wanted || is_shared(cx, &count) || is_long_chain(cx, &count, around));
            let within = around.within(cx, &count);
            changed |= visit(cx, &mut count.body, within, wanted);
            changed |= wanted && carry_best_element(cx, &mut count, &mut region.stmts).is_some();
            while wanted && choices(cx, &mut count, &mut after).is_some() {
                changed = true;
            }
        } else if can_search && let Some(stmts) = first_exit(cx, &count, around) {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        } else {
            let within = around.within(cx, &count);
            changed |= visit(cx, &mut count.body, within, false);
        }
        region.stmts.push(Stmt::For(count));
        region.stmts.append(&mut after);
    }
    changed
}

fn is_long_chain(cx: &mut Context, count: &For, around: Surroundings) -> bool {
    if cx.target.kind != DeviceKind::Gpu {
        return false;
    }
    let trips = cx.trips(count);
    around.has_few_points(cx) && cx.reaches(trips, LONG_CHAIN)
        || walks_own_row(cx, count) && cx.reaches(trips, LONG_ROW)
}

/// Whether the loop streams elements that no other point loads, so that memory hides the cost of a search.
fn walks_own_row(cx: &Context, count: &For) -> bool {
    let outer = free_variables(cx, &Stmt::For(count.clone())).into_iter().filter(|&variable| !cx.is_host(variable));
    let (mut per_point, mut per_trip) = (Variance::of(outer), Variance::of([count.index]));
    let mut is_own = |stmt: &Stmt| match stmt {
        Stmt::Op(op @ Op { effect: Effect::Load(_), .. }) => {
            per_point.varies(cx, op.args[0]) && per_trip.varies(cx, op.args[0])
        }
        _ => false,
    };
    count.body.stmts.iter().any(&mut is_own) && !count.body.stmts.iter().any(has_loop)
}

/// Whether a trip can run again after the loop and find what it found before, and its number fits an `I32`.
fn can_replay(cx: &mut Context, count: &For) -> bool {
    let footprint = Footprint::of(&count.body.stmts);
    let span = cx.exact(count.end).minus(&cx.exact(count.start));
    !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_)))
        && footprint.read.iter().all(|&buffer| !footprint.changes(&cx.function, buffer))
        && !count.body.stmts.iter().flat_map(|stmt| free_variables(cx, stmt)).any(|used| count.params.contains(&used))
        && cx.attempt(|cx| cx.prove(&span.offset(-1)) && cx.prove(&span.scaled(-1).offset(i32::MAX.into())))
}

/// The trip with this `number`, as if it were the first, with no effect but its stores to `kept`.
fn replay(cx: &mut Context, count: &For, number: Value, kept: &[Buffer]) -> Region {
    let index = cx.add(count.start, number);
    let mut trip = Region::default();
    trip.end = End::Yield(cx.trip(&mut trip.stmts, count, index, &count.inits, &[]));
    trip.retain_ops(&mut |op| match op.effect {
        Effect::Store(buffer) => kept.contains(&buffer),
        _ => matches!(op.effect, Effect::Load(_)),
    });
    trip.walk_mut(&mut |stmt| {
        if let Stmt::For(inner) = stmt {
            inner.parallel = false;
        }
    });
    trip
}

/// Leaves the stores to elements that every trip may write to the last trip that does.
fn last_stores(
    cx: &mut Context,
    count: &mut For,
    before: &mut Vec<Stmt>,
    after: &mut Vec<Stmt>,
    is_shared: impl Fn(&mut Context, &For) -> bool,
) -> Option<()> {
    let contested = contested_buffers(cx, count);
    (!contested.is_empty() && is_shared(cx, count) && can_replay(cx, count)).then_some(())?;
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
        let trip = replay(cx, &original, winner, &together);
        after.push(Stmt::when(cx.less(none, winner), trip.stmts));
    }
    cx.explain(count.loc, "only the last trip that writes an element stores it");
    Some(())
}

/// The arrays of which the loop only writes one element, if any gets a value that depends on the trip.
fn contested_buffers(cx: &mut Context, count: &For) -> Vec<Buffer> {
    let footprint = Footprint::of(&count.body.stmts);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let mut is_one_element = |cx: &mut Context, buffer: Buffer| {
        let ops = accesses(&count.body, buffer);
        let same_element = |op: &&Op| op.effect == Effect::Store(buffer) && op.args[0] == ops[0].args[0];
        cx.is_global(buffer)
            && ops.iter().all(same_element)
            && !inside.varies(cx, ops[0].args[0])
            && footprint.is_alone(&cx.function, buffer)
            && is_written_by_many(cx, count.index, &count.body, buffer)
    };
    let buffers: Vec<Buffer> = footprint.buffers().into_iter().filter(|&buffer| is_one_element(cx, buffer)).collect();
    let is_contested = |&buffer: &Buffer| {
        let ops = accesses(&count.body, buffer);
        ops.iter().any(|op| op.args[1] != ops[0].args[1] || inside.varies(cx, op.args[1]))
    };
    if buffers.iter().any(is_contested) { buffers } else { Vec::new() }
}

/// Whether `region` stores to `buffer` other than under a test such as `counter == 0`.
fn is_written_by_many(cx: &mut Context, counter: Value, region: &Region, buffer: Buffer) -> bool {
    region.stmts.iter().any(|stmt| {
        let mut arms = stmt.regions();
        if let Stmt::If(branch) = stmt {
            let picks_one = |test: &Value| match cx[*test] {
                Node::Compare(CompareOp::Eq, a, b) => [a, b].contains(&counter),
                _ => false,
            };
            arms = &arms[usize::from(conjuncts(cx, branch.test).iter().any(picks_one))..];
        }
        matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(buffer))
            || arms.iter().any(|arm| is_written_by_many(cx, counter, arm, buffer))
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

/// Carries `a[best]` beside `best`, in a loop that compares `a[i]` with it.
fn carry_best_element(cx: &mut Context, count: &mut For, before: &mut Vec<Stmt>) -> Option<()> {
    let (footprint, next) = (Footprint::of(&count.body.stmts), count.body.end.args());
    let as_load = |stmt: &Stmt| match stmt {
        Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. }) => Some((*buffer, op.args[0], op.results[0])),
        _ => None,
    };
    let loads: Vec<_> = count.body.stmts.iter().map_while(as_load).collect();
    let mut with_data = Variance::of_variables(&[count.index], std::slice::from_ref(&count.body));
    let (place, init, follows) = (0..next.len()).find_map(|position| {
        let best = count.params[position];
        let Node::Select(test, taken, kept) = cx[next[position]] else { return None };
        let place = loads.iter().position(|load| closure(cx, [load.1]).contains(&best))?;
        let (buffer, index, element) = loads[place];
        let is_fixed = |value: &Value| *value == best || !count.params.contains(value);
        let only_best = !with_data.varies(cx, index) && closure(cx, [index]).iter().all(is_fixed);
        (kept == best && only_best && !footprint.changes(&cx.function, buffer)).then_some(())?;
        let [init, new] =
            [count.inits[position], taken].map(|value| Substitution::of([(best, value)]).value(cx, index));
        let challenger = loads.iter().find(|load| load.0 == buffer && cx.poly(load.1) == cx.poly(new))?.2;
        Some((place, init, cx.select(test, challenger, element)))
    })?;
    let has_trip = cx.less(count.start, count.end);
    cx.is_known(has_trip, true).then_some(())?;
    let (buffer, _, element) = loads[place];
    count.body.stmts.remove(place);
    count.carry(cx.load(before, buffer, init), element, follows, cx.var_like(element));
    Some(())
}

/// Carried values that all take new values when one test holds, and that nothing else in the loop sees.
struct Choice {
    positions: Vec<usize>,
    /// The part of the test that depends on no carried value.
    eligible: Value,
    contest: Option<Contest>,
}

/// A test of a trip's value against the best so far.
struct Contest {
    term: Value,
    greatest_wins: bool,
    first_wins_ties: bool,
}

/// Replaces one [`Choice`] of the loop by a search, and puts the replay at the start of `after`.
fn choices(cx: &mut Context, count: &mut For, after: &mut Vec<Stmt>) -> Option<()> {
    let choice = (0..count.params.len()).find_map(|position| find_choice(cx, count, position))?;
    can_replay(cx, count).then_some(())?;
    let (original, mut out) = (count.clone(), Vec::new());
    let results: ValueList = choice.positions.iter().map(|&position| count.results[position]).collect();
    let mut next = ValueList::from(count.body.end.args());
    for &position in choice.positions.iter().rev() {
        for list in [&mut count.params, &mut count.inits, &mut count.results, &mut next] {
            list.remove(position);
        }
    }
    count.body.end = End::Yield(next);
    let winner = search(cx, count, &choice, &mut out);
    let mut trip = replay(cx, &original, winner, &[]);
    trip.end = End::Yield(choice.positions.iter().map(|&position| trip.end.args()[position]).collect());
    out.push(Stmt::Block(Block { label: cx.function.new_label(), body: trip, results }));
    after.splice(0..0, out);
    cx.explain(count.loc, "the trip that decides a variable is searched for in any order");
    Some(())
}

fn find_choice(cx: &mut Context, count: &For, position: usize) -> Option<Choice> {
    let (next, mut with_carried) = (count.body.end.args(), Variance::of(count.params.iter().copied()));
    let mut assignment = |cx: &mut Context, position: usize| {
        let (test, taken) = match cx[next[position]] {
            Node::Select(test, taken, kept) if kept == count.params[position] => (test, taken),
            Node::Select(test, kept, taken) if kept == count.params[position] => (cx.not(test), taken),
            _ => (cx.always(), next[position]),
        };
        (!with_carried.varies(cx, taken)).then_some((test, taken))
    };
    let assignments: Vec<_> = (0..next.len()).map(|position| assignment(cx, position)).collect();
    let test = assignments[position]?.0;
    let mut positions: Vec<usize> =
        (0..next.len()).filter(|&other| assignments[other].is_some_and(|(own, _)| own == test)).collect();
    let (comparisons, others): (Vec<Value>, Vec<Value>) =
        conjuncts(cx, test).into_iter().partition(|&part| with_carried.varies(cx, part));
    let always = cx.always();
    let eligible = others.into_iter().fold(always, |all, part| cx.and(all, part));
    let contest = match comparisons[..] {
        [] => None,
        [comparison] => {
            let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), low, high) = cx[comparison] else { return None };
            let greatest_wins = with_carried.varies(cx, low);
            let (best, term) = if greatest_wins { (low, high) } else { (high, low) };
            let leader = count.params.iter().position(|&param| param == best)?;
            // Such a selection of integers has been folded.
            let extreme = cx.binary(if greatest_wins { BinaryOp::Max } else { BinaryOp::Min }, best, term);
            if cx.ty(term).is_int() && eligible == always && next[leader] == extreme {
                positions.push(leader);
                positions.sort_unstable();
            } else if assignments[leader] != Some((test, term)) {
                return None;
            }
            (!with_carried.varies(cx, term)).then_some(())?;
            Some(Contest { term, greatest_wins, first_wins_ties: op == CompareOp::Lt })
        }
        _ => return None,
    };
    let mut with_chosen = Variance::of(positions.iter().map(|&position| count.params[position]));
    let is_unseen = (0..next.len()).all(|other| positions.contains(&other) || !with_chosen.varies(cx, next[other]));
    is_unseen.then_some(Choice { positions, eligible, contest })
}

fn conjuncts(cx: &Context, test: Value) -> Vec<Value> {
    match cx[test] {
        Node::Binary(BinaryOp::And, a, b) => [conjuncts(cx, a), conjuncts(cx, b)].concat(),
        _ => vec![test],
    }
}

/// Gives the number of the trip that decides `choice`, or 0 if none does. Replaying that one then changes nothing.
fn search(cx: &mut Context, count: &mut For, choice: &Choice, after: &mut Vec<Stmt>) -> Value {
    let (number, zero) = (cx.sub(count.index, count.start), cx.int(0));
    let Some(contest) = &choice.contest else { return carry_greatest(cx, count, choice.eligible, number, zero) };
    let is_number = cx.compare(CompareOp::Eq, contest.term, contest.term);
    let (eligible, merit) = (cx.and(choice.eligible, is_number), merit(cx, contest));
    // The greater rank wins a tie. Flipping the bits of a number reverses the order, and is its own inverse.
    let flip = cx.int(if contest.first_wins_ties { i32::MAX } else { 0 });
    let rank = cx.binary(BinaryOp::Xor, number, flip);
    let best_rank = if cx.ty(merit) == Type::I32 {
        let least = cx.int(i32::MIN);
        let [key, first_key] = [(merit, rank), (least, flip)].map(|(high, low)| {
            let [high, low] = [high, low].map(|half| cx.convert(Type::I64, half));
            let high = cx.binary_imm(BinaryOp::Shl, high, 32);
            cx.or(high, low)
        });
        let best = carry_greatest(cx, count, eligible, key, first_key);
        cx.convert(Type::I32, best)
    } else {
        // Merit and rank do not fit one number, so a second loop looks among the trips with the best merit.
        let (mut second, least) = (bare(count), cx.constant(i64::MIN));
        let best = carry_greatest(cx, count, eligible, merit, least);
        let is_best = cx.compare(CompareOp::Eq, merit, best);
        let (eligible, none) = (cx.and(eligible, is_best), cx.int(-1));
        let found = carry_greatest(cx, &mut second, eligible, rank, none);
        let second = cx.copy(&Region::yielding(vec![Stmt::For(second)], &[found]), &[]);
        let found = second.end.args()[0];
        after.extend(second.stmts);
        let missing = cx.less(found, zero);
        cx.select(missing, flip, found)
    };
    cx.binary(BinaryOp::Xor, best_rank, flip)
}

/// An integer of the term's width that is greater for a better term, and equal for an equal one.
fn merit(cx: &mut Context, contest: &Contest) -> Value {
    let (mut merit, ty) = (contest.term, cx.ty(contest.term));
    if ty.is_float() {
        let without_negative_zero = cx.binary_imm(BinaryOp::Add, merit, 0);
        let bits = cx.bitcast(if ty == Type::F32 { Type::I32 } else { Type::I64 }, without_negative_zero);
        let sign = cx.binary_imm(BinaryOp::Shr, bits, (ty.bits() - 1).into());
        let magnitude = cx.binary_imm(BinaryOp::UShr, sign, 1);
        merit = cx.binary(BinaryOp::Xor, bits, magnitude);
    }
    cx.binary_imm(BinaryOp::Xor, merit, if contest.greatest_wins { 0 } else { -1 })
}

/// The loop with nothing carried and no effect but loads. No statement may use what it carried.
fn bare(count: &For) -> For {
    let (params, inits, results) = Default::default();
    let mut body = Region::new(count.body.stmts.clone());
    body.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)));
    For { params, inits, results, body, ..count.clone() }
}

/// Makes the loop carry the greatest of `first` and of the `key` of each `eligible` trip, and gives the result.
fn carry_greatest(cx: &mut Context, count: &mut For, eligible: Value, key: Value, first: Value) -> Value {
    let (so_far, result, key) = (cx.var_like(key), cx.var_like(key), cx.select(eligible, key, first));
    let next = cx.binary(BinaryOp::Max, so_far, key);
    count.carry(first, so_far, next, result);
    result
}

/// Replaces a loop that does nothing until it leaves by a search, and the trip that leaves.
///
/// The search also runs the later trips, so they must be short and unable to fail.
fn first_exit(cx: &mut Context, count: &For, around: Surroundings) -> Option<Vec<Stmt>> {
    let mut trip = Region::new(count.body.stmts.clone());
    let label = cx.function.new_label();
    stop_at_exits(cx, &mut trip, label);
    trip.end = End::Yield([cx.constant(false)][..].into());
    let only_looks = !trip.any_effect(|effect| !matches!(effect, Effect::Load(_)))
        && !trip.stmts.iter().any(has_loop)
        && !trip.escapes_past(Some(label));
    let is_search = only_looks && count.params.is_empty() && count.body.end == End::default();
    let pays = |cx: &mut Context| {
        let trips = cx.trips(count);
        let is_shared =
            cx.target.kind == DeviceKind::Gpu && around.has_few_points(cx) && cx.reaches(trips, LONG_SEARCH);
        is_shared || around.is_top() && (count.parallel || is_long(cx, count))
    };
    (is_search && pays(cx) && can_replay(cx, &bare(count))).then_some(())?;
    let leaves = cx.var(Type::Bool);
    let body = Region::new(vec![Stmt::Block(Block { label, body: trip, results: [leaves][..].into() })]);
    let mut search = For { body, ..count.clone() };
    let (remaining, none) = (cx.sub(count.end, count.index), cx.int(0));
    let most = carry_greatest(cx, &mut search, leaves, remaining, none);
    let search = cx.copy(&Region::yielding(vec![Stmt::For(search)], &[most]), &[]);
    let (most, mut stmts) = (search.end.args()[0], search.stmts);
    let (found, first) = (cx.less(none, most), cx.sub(count.end, most));
    stmts.push(Stmt::when(found, cx.copy(&count.body, &[(count.index, first)]).stmts));
    cx.explain(count.loc, "the first trip that leaves is searched for in any order");
    Some(stmts)
}

/// Replaces each arm that ends in an exit by an exit to `label` that passes true. `region` must hold no labels.
fn stop_at_exits(cx: &mut Context, region: &mut Region, label: Label) {
    for stmt in &mut region.stmts {
        let Stmt::If(branch) = stmt else { continue };
        for arm in &mut branch.arms {
            match arm.end {
                End::Exit(..) => *arm = Region { stmts: Vec::new(), end: End::Exit(label, [cx.always()][..].into()) },
                _ => stop_at_exits(cx, arm, label),
            }
        }
    }
}
