//! Runs the searches of several points in step, such as bisections, probes of a table and walks down a tree.
//!
//! Each trip of a search waits for its load before it knows the next. With several searches in one loop, that many loads
//! are under way at once. A point that has finished is masked until the last one has.

use super::bisection::Bisection;
use super::coarsen::{Point, jam};
use updraft_analysis::{Context, Footprint, Variance, escapes, has_effect, has_loop};
use updraft_ir::{Block, Effect, End, If, Label, Loop, Op, Region, Stmt, Value, ValueList};

/// Each of these holds a register for every point.
const MAX_EARLY_LOADS: usize = 2;

/// Whether `stmt` is a search, or a branch that only reads and whose loops all are.
pub(crate) fn is_chase(cx: &Context, stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Block(block) => as_search(cx, block).is_some(),
        Stmt::If(If { arms, .. }) => {
            let is_plain = |arm: &Region| {
                matches!(arm.end, End::Yield(_)) && arm.stmts.iter().all(|it| only_reads(it) || is_chase(cx, it))
            };
            has_loop(stmt) && arms.iter().all(is_plain)
        }
        _ => false,
    }
}

/// Moves the loads that no search of `body` decides before the first search, so that they arrive during it.
pub(super) fn start_loads_early(cx: &mut Context, body: &mut Region) {
    let Some(first) = body.stmts.iter().position(|stmt| is_chase(cx, stmt)) else { return };
    let (footprint, mut later) = (Footprint::of(&body.stmts), Region::new(body.stmts.split_off(first)));
    let mut with_later = Variance::of_variables(&[], std::slice::from_ref(&later));
    let is_early = |stmt: &mut Stmt| {
        matches!(&*stmt, Stmt::Op(op @ Op { effect: Effect::Load(from), .. })
            if !footprint.changes(&cx.function, *from) && !with_later.varies(cx, op.args[0]) && cx.prove_in_bounds(op))
    };
    body.stmts.extend(later.stmts.extract_if(.., is_early).take(MAX_EARLY_LOADS));
    body.stmts.append(&mut later.stmts);
}

fn only_reads(stmt: &Stmt) -> bool {
    !has_loop(stmt) && !escapes(stmt) && !has_effect(stmt, |it| !matches!(it, Effect::Load(_) | Effect::Check(_)))
}

/// The loop that is all of `block`, if it loads from device memory, changes nothing, and only leaves by plain exits.
fn as_search<'a>(cx: &Context, block: &'a Block) -> Option<&'a Loop> {
    let [Stmt::Loop(repeat)] = &block.body.stmts[..] else { return None };
    let is_search = matches!(repeat.body.end, End::Exit(label, _) if label == repeat.label)
        && repeat.body.stmts.iter().all(|stmt| only_reads(stmt) || as_exit(stmt, block.label).is_some())
        && repeat.body.stmts.iter().any(escapes)
        && repeat.body.any_effect(|effect| effect.reads().is_some_and(|from| cx.is_global(from)));
    is_search.then_some(repeat)
}

/// The test and the values of a statement that does nothing but leave by `label`.
fn as_exit(stmt: &Stmt, label: Label) -> Option<(Value, &[Value])> {
    let Stmt::If(If { test, arms: [leave, stay], .. }) = stmt else { return None };
    let leaves = leave.stmts.is_empty() && matches!(leave.end, End::Exit(target, _) if target == label);
    (leaves && *stay == Region::default()).then(|| (*test, leave.end.args()))
}

/// Appends a statement that [`is_chase`] for all `points`.
pub(super) fn in_step(cx: &mut Context, points: &mut [Point], stmt: &Stmt, out: &mut Vec<Stmt>) {
    let masks: Vec<Value> = points.iter().map(|point| point.mask).collect();
    let results = match stmt {
        Stmt::If(branch) => choose(cx, points, branch, &masks, out),
        Stmt::Block(block) if let Some(repeat) = as_search(cx, block) => search(cx, points, block, repeat, out),
        _ => unreachable!("a chase is a branch or a search"),
    };
    let each = stmt.results().len();
    for (number, (point, mask)) in points.iter_mut().zip(masks).enumerate() {
        point.mask = mask;
        point.define(stmt.results(), &results[number * each..][..each]);
    }
}

/// Runs each arm that some point takes, and gives the results of all points.
fn choose(cx: &mut Context, points: &mut [Point], branch: &If, masks: &[Value], out: &mut Vec<Stmt>) -> ValueList {
    let [taken, other] = [(branch.test, 0), (cx.not(branch.test), 1)].map(|(test, side)| {
        let (arm, mut stmts) = (&branch.arms[side], Vec::new());
        for (point, &mask) in points.iter_mut().zip(masks) {
            let takes = point.get(cx, test);
            point.mask = cx.and(mask, takes);
        }
        jam(cx, points, &arm.stmts, &mut stmts);
        let yielded: ValueList = points.iter_mut().flat_map(|point| point.get_all(cx, arm.end.args())).collect();
        let (zeros, results) = (zeros_like(cx, &yielded), cx.vars_like(&yielded));
        let arms = [Region::yielding(stmts, &yielded), Region::yielding(Vec::new(), &zeros)];
        out.push(Stmt::If(If { test: any_exists(cx, points), arms, results: results.clone() }));
        results
    });
    let select = |place: usize| {
        let test = points[place / branch.results.len()].get(cx, branch.test);
        cx.select(test, taken[place], other[place])
    };
    (0..taken.len()).map(select).collect()
}

/// Runs one loop until all points have left theirs, and gives their results.
fn search(cx: &mut Context, points: &mut [Point], block: &Block, repeat: &Loop, out: &mut Vec<Stmt>) -> ValueList {
    let [done, again] = [(); 2].map(|()| cx.function.new_label());
    let (mut inits, mut params, mut found) = (ValueList::new(), ValueList::new(), Vec::new());
    let starts = match as_exit(&repeat.body.stmts[0], block.label).and_then(|it| Bisection::of(cx, repeat, it.0)) {
        Some(bisection) => bisection.sure_trips(cx, points, out),
        None => points.iter_mut().map(|point| point.get_all(cx, &repeat.inits)).collect(),
    };
    for (point, start) in points.iter_mut().zip(starts) {
        let first = [&[point.mask], &start[..], &zeros_like(cx, &block.results)[..]].concat();
        let own = cx.vars_like(&first);
        let (carried, results) = own[1..].split_at(repeat.params.len());
        point.mask = own[0];
        point.define(&repeat.params, carried);
        found.push(results.to_vec());
        inits.extend(first);
        params.extend(own);
    }
    let mut stmts = Vec::new();
    for stmt in &repeat.body.stmts {
        let Some((test, args)) = as_exit(stmt, block.label) else {
            jam(cx, points, std::slice::from_ref(stmt), &mut stmts);
            continue;
        };
        for (point, results) in points.iter_mut().zip(&mut found) {
            // Until a point leaves, its results do not matter.
            for (result, own) in results.iter_mut().zip(point.get_all(cx, args)) {
                *result = cx.select(point.mask, own, *result);
            }
            let leaves = point.get(cx, test);
            let stays = cx.not(leaves);
            point.mask = cx.and(point.mask, stays);
        }
        let goes_on = any_exists(cx, points);
        stmts.push(Stmt::exit_if(cx.not(goes_on), done, &found.concat()));
    }
    let mut next = ValueList::new();
    for (point, results) in points.iter_mut().zip(&found) {
        next.push(point.mask);
        next.extend(point.get_all(cx, repeat.body.end.args()).into_iter().chain(results.iter().copied()));
    }
    let (body, results) = (Region { stmts, end: End::Exit(again, next) }, cx.vars_like(&found.concat()));
    let all = Loop { label: again, params, inits, body, results: ValueList::new(), parallel: false, loc: repeat.loc };
    let body = Region { stmts: vec![Stmt::Loop(all)], end: End::Unreachable };
    out.push(Stmt::Block(Block { label: done, body, results: results.clone() }));
    results
}

fn any_exists(cx: &mut Context, points: &[Point]) -> Value {
    let none = cx.constant(false);
    points.iter().fold(none, |any, point| cx.or(any, point.mask))
}

fn zeros_like(cx: &mut Context, values: &[Value]) -> ValueList {
    values.iter().map(|&value| cx.zero_like(value)).collect()
}
