//! Of the trips that set a variable, the last wins, or the one with the best value if that is the test.

use super::{bare, can_replay, carry_greatest, replay};
use crate::prepare::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, Variance, closure, conjuncts, free_variables, has_loop};
use updraft_ir::{
    BinaryOp, CompareOp, DeviceKind, Effect, End, For, If, Node, Op, Region, Stmt, Substitution, Type, Value, ValueList,
};

/// From this many trips on, comparing them one after another is slower than loading them.
const LONG_CHAIN: i64 = 1024;
/// From this many on, a row is worth sharing among lanes however many rows there are.
const LONG_ROW: i64 = 128;

/// Whether a search pays inside parallel loops.
pub(super) fn is_long_chain(cx: &mut Context, count: &For, around: Surroundings) -> bool {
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

/// Carries `a[best]` beside `best`, in a loop that compares `a[i]` with it.
pub(super) fn carry_best_element(cx: &mut Context, count: &mut For, before: &mut Vec<Stmt>) -> Option<()> {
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
    /// Their new values.
    taken: Vec<Value>,
    /// The part of the test that depends on no carried value.
    eligible: Value,
    contest: Option<Contest>,
}

/// A test of a trip's value against the best so far.
struct Contest {
    comparison: Value,
    term: Value,
    greatest_wins: bool,
    first_wins_ties: bool,
}

/// Replaces one [`Choice`] of the loop by a search, and puts the replay at the start of `after`.
/// It adds to `later` what the results of the loop then are.
pub(super) fn search_for_choice(
    cx: &mut Context,
    count: &mut For,
    after: &mut Vec<Stmt>,
    later: &mut Vec<(Value, Value)>,
) -> Option<()> {
    let choice = (0..count.params.len()).find_map(|position| find_choice(cx, count, position))?;
    can_replay(cx, count).then_some(())?;
    let has_trip = cx.less(count.start, count.end);
    let test = if cx.is_known(has_trip, true) { cx.always() } else { has_trip };
    let (mut original, mut out) = (count.clone(), Vec::new());
    let results: ValueList = choice.positions.iter().map(|&position| count.results[position]).collect();
    choice.positions.iter().for_each(|&position| count.stop_carrying(original.params[position]));
    let winner = search(cx, count, &choice, &mut out);
    // The winner meets the first values outside its branch, so that a loop around this one has a choice too.
    let parts = [&choice.taken[..], &[choice.eligible], choice.contest.as_ref().map(|it| it.term).as_slice()].concat();
    original.body.end = End::Yield(parts[..].into());
    let (trip, found) = (replay(cx, &original, winner, &[]), cx.vars_like(&parts));
    let nothing: ValueList = parts.iter().map(|&part| cx.zero_like(part)).collect();
    out.push(Stmt::If(If { test, arms: [trip, Region::yielding(Vec::new(), &nothing)], results: found.clone() }));
    let firsts = original.params.iter().copied().zip(original.inits.iter().copied());
    let mut known =
        Substitution::of(parts.iter().copied().zip(found).filter(|(part, _)| !cx.is_uniform(*part)).chain(firsts));
    let wins = choice.contest.iter().fold(choice.eligible, |wins, contest| cx.and(wins, contest.comparison));
    let wins = known.value(cx, wins);
    let wins = cx.and(test, wins);
    let chosen = choice.positions.iter().zip(&choice.taken).map(|(&position, &taken)| {
        let taken = known.value(cx, taken);
        cx.select(wins, taken, original.inits[position])
    });
    let chosen: ValueList = chosen.collect();
    later.extend(results.into_iter().zip(chosen));
    after.splice(0..0, out);
    cx.explain(count.loc, "the iteration that decides a variable is searched for in any order");
    Some(())
}

fn find_choice(cx: &mut Context, count: &For, position: usize) -> Option<Choice> {
    let (next, mut with_carried) = (count.body.end.args(), Variance::of(count.params.iter().copied()));
    let mut assignment = |cx: &mut Context, position: usize| {
        let (mut test, mut taken) = (cx.always(), next[position]);
        loop {
            let (own, inner) = match cx[taken] {
                Node::Select(own, inner, kept) if kept == count.params[position] => (own, inner),
                Node::Select(own, kept, inner) if kept == count.params[position] => (cx.not(own), inner),
                _ => break,
            };
            (test, taken) = (cx.and(test, own), inner);
        }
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
            Some(Contest { comparison, term, greatest_wins, first_wins_ties: op == CompareOp::Lt })
        }
        _ => return None,
    };
    let mut with_chosen = Variance::of(positions.iter().map(|&position| count.params[position]));
    let is_unseen = (0..next.len()).all(|other| positions.contains(&other) || !with_chosen.varies(cx, next[other]));
    let taken = positions.iter().map(|&position| match (assignments[position], &contest) {
        (Some((own, taken)), _) if own == test => Some(taken),
        (_, contest) => contest.as_ref().map(|it| it.term),
    });
    is_unseen.then_some(Choice { taken: taken.collect::<Option<_>>()?, positions, eligible, contest })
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
        let (mut second, least) = (bare(cx, count), cx.constant(i64::MIN));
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
