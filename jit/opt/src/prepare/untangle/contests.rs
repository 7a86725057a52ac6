//! Guesses the state at the start of each run, in a loop that keeps the best of its candidates by any comparison.
//!
//! The winner of a run is the last of its iterations to change the state. Winners meet in a tournament, which gives the
//! true states if the comparison is an order. Like any guess, it is then checked.

use crate::prepare::runs::{Runs, Table, differ};
use updraft_analysis::{Context, store};
use updraft_ir::{Buffer, Element, For, If, Region, Stmt, Type, Value, ValueList};

/// The winners that meet in one thread.
const HEAT: u32 = 32;

/// Appends the guesses at what `count` carries at the `starts` of its `runs`.
pub(super) fn guess(cx: &mut Context, out: &mut Vec<Stmt>, count: &For, runs: &Runs, starts: &Table) {
    let winners = find_winners(cx, out, count, runs, |cx, out, index, state| {
        (cx.sub(index, count.start), cx.trip(out, count, index, state, &[]))
    });
    hand_down(cx, out, count, (winners, runs.most), starts);
}

/// Gives the number of each run's winning iteration, or -1. `play` gives an entry's number and the state after it.
fn find_winners(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    count: &For,
    runs: &Runs,
    play: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> (Value, ValueList),
) -> Buffer {
    let (winners, none) = (cx.add_scratch("winners", Element::I32, runs.most), cx.int(-1));
    cx.each_in_parallel(out, runs.most, count.loc, |cx, out, run| {
        // A slice gives up on a run that will throw.
        out.push(store(winners, run, none));
        let last = runs.through(cx, out, run, &[&[none], &count.inits[..]].concat(), |cx, out, place, carried| {
            let (number, mut next) = play(cx, out, place, &carried[1..]);
            let wins = differ(cx, &next, &carried[1..]);
            next.insert(0, cx.select(wins, number, carried[0]));
            next
        });
        out.push(store(winners, run, last[0]));
    });
    winners
}

/// Appends what fills `starts` with the state before each of so many `winners`.
fn hand_down(cx: &mut Context, out: &mut Vec<Stmt>, count: &For, (winners, all): (Buffer, Value), starts: &Table) {
    let play = |cx: &mut Context, out: &mut Vec<Stmt>, place: Value, state: &[Value]| {
        let (number, none, mut stmts) = (cx.load(out, winners, place), cx.int(-1), Vec::new());
        let index = cx.add(count.start, number);
        let (next, results) = (cx.trip(&mut stmts, count, index, state, &[]), cx.vars_like(state));
        let arms = [Region::yielding(stmts, &next), Region::yielding(Vec::new(), state)];
        out.push(Stmt::If(If { test: cx.less(none, number), arms, results: results.clone() }));
        (number, results)
    };
    let note_and_play = |cx: &mut Context, out: &mut Vec<Stmt>, place: Value, state: &[Value]| {
        starts.put(cx, out, place, state);
        play(cx, out, place, state).1
    };
    let (range, estimate) = ([cx.int(0), all, cx.int(1)], cx.convert(Type::I64, all));
    let over_all = For::sequential(cx.var(Type::I32), range, Region::default());
    let Some(heats) = cx.reaches(estimate, (2 * HEAT).into()).then(|| Runs::new(cx, &over_all, HEAT)).flatten() else {
        cx.count(out, range, &count.inits, note_and_play);
        return;
    };
    let (finalists, above) =
        (find_winners(cx, out, count, &heats, play), Table::new(cx, "states", &count.inits, heats.most));
    cx.each_in_parallel(out, heats.most, count.loc, |cx, out, heat| above.put(cx, out, heat, &count.inits));
    hand_down(cx, out, count, (finalists, heats.most), &above);
    cx.each_in_parallel(out, heats.count, count.loc, |cx, out, heat| {
        let state = above.get(cx, out, heat);
        heats.through(cx, out, heat, &state, note_and_play);
    });
}
