//! Of the trips that would leave a loop, the first wins.

use super::{bare, can_replay, carry_greatest};
use crate::prepare::surroundings::{Surroundings, is_long};
use updraft_analysis::{Context, Update, Variance, escapes, has_loop, store};
use updraft_ir::{BinaryOp, Block, DeviceKind, Effect, Element, End, For, If, Label, Region, Stmt, Type, Value};

/// From this many trips on, a group looks at all of them sooner than one thread at a few.
const LONG_SEARCH: i64 = 256;

/// Replaces a loop that does nothing until it leaves by a search, and the trip that leaves.
///
/// The search also runs the later trips, so they must be short and unable to fail.
pub(super) fn first_exit(cx: &mut Context, count: &For, around: Surroundings) -> Option<Vec<Stmt>> {
    let mut trip = Region::new(count.body.stmts.clone());
    let label = cx.function.new_label();
    stop_at_exits(cx, &mut trip, label);
    trip.end = End::Yield([cx.constant(false)][..].into());
    let only_looks = !trip.any_effect(|effect| !matches!(effect, Effect::Load(_)))
        && !trip.stmts.iter().any(has_loop)
        && !trip.escapes_past(Some(label));
    // Without checks, nothing shows that the later trips stay in bounds.
    let is_search = only_looks && cx.options.checks && matches!(count.body.end, End::Yield(_));
    if is_search && !count.params.is_empty() {
        return first_exit_with_totals(cx, count, around);
    }
    let pays = |cx: &mut Context| {
        let trips = cx.trips(count);
        let is_shared =
            cx.target.kind == DeviceKind::Gpu && around.has_few_points(cx) && cx.reaches(trips, LONG_SEARCH);
        is_shared || around.is_top() && (count.parallel || is_long(cx, count))
    };
    (is_search && pays(cx)).then(|| bare(cx, count)).filter(|bare| can_replay(cx, bare))?;
    let leaves = cx.var(Type::Bool);
    let body = Region::new(vec![Stmt::Block(Block { label, body: trip, results: [leaves][..].into() })]);
    let mut search = For { body, ..count.clone() };
    let (remaining, none) = (cx.sub(count.end, count.index), cx.int(0));
    let most = carry_greatest(cx, &mut search, leaves, remaining, none);
    let search = cx.copy(&Region::yielding(vec![Stmt::For(search)], &[most]), &[]);
    let (most, mut stmts) = (search.end.args()[0], search.stmts);
    let (found, first) = (cx.less(none, most), cx.sub(count.end, most));
    stmts.push(Stmt::when(found, cx.copy(&count.body, &[(count.index, first)]).stmts));
    cx.explain(count.loc, "the first iteration that leaves is searched for in any order");
    Some(stmts)
}

/// The same for a loop that carries sums, such as one that ends where a cumulative weight reaches a random number.
fn first_exit_with_totals(cx: &mut Context, count: &For, around: Surroundings) -> Option<Vec<Stmt>> {
    let (mut whole, mut leaves) = (count.clone(), cx.constant(false));
    // Without its exits the loop goes on past them, where nothing but a proof keeps its loads in bounds.
    for stmt in whole.body.stmts.extract_if(.., |stmt| escapes(stmt)) {
        let Stmt::If(If { test, arms: [Region { end: End::Exit(..), .. }, other], .. }) = stmt else { return None };
        leaves = (other == Region::default()).then(|| cx.or(leaves, test))?;
    }
    let mut with_totals = Variance::of(count.params.iter().copied());
    let is_sum = |(&old, &new): (&Value, &Value)| {
        Update::of(cx, old, new).is_some_and(|it| it.op == BinaryOp::Add && !with_totals.varies(cx, it.term))
    };
    let are_sums = count.params.iter().zip(count.body.end.args()).all(is_sum);
    let is_safe = |stmt: &Stmt| matches!(stmt, Stmt::Op(load) if cx.prove_in_bounds(load));
    (are_sums && around.is_top() && whole.body.stmts.iter().all(is_safe)).then_some(())?;
    (cx.target.kind == DeviceKind::Gpu && is_long(cx, count)).then_some(())?;

    // With the outcomes in memory, the sums are a plain scan and the search a plain maximum.
    let (length, number) = (cx.span_bound(count), cx.sub(count.index, count.start));
    cx.within(length, 1, cx.target.scratch.into()).then_some(())?;
    let length = cx.convert(Type::I32, length);
    let (marks, mut marking) = (cx.add_scratch("exits", Element::I32, length), whole.clone());
    marking.body.stmts.push(store(marks, number, cx.widened(leaves)));
    let mut search =
        For { loc: count.loc, ..For::sequential(count.index, [count.start, count.end, count.step], Region::default()) };
    let mark = cx.load(&mut search.body.stmts, marks, number);
    let (remaining, none, is_marked) = (cx.sub(count.end, count.index), cx.int(0), cx.narrowed(mark, Type::Bool));
    let most = carry_greatest(cx, &mut search, is_marked, remaining, none);
    let mut stmts = cx.copy(&Region::new(vec![Stmt::For(marking)]), &[]).stmts;
    let search = cx.copy(&Region::yielding(vec![Stmt::For(search)], &[most]), &[]);
    let most = search.end.args()[0];
    stmts.extend(search.stmts);

    // The minimum changes nothing, but shows that the loop up to the exit is long.
    let first = cx.sub(count.end, most);
    whole.end = cx.binary(BinaryOp::Min, first, count.end);
    let mut last = Vec::new();
    cx.trip(&mut last, count, first, &count.results, &[]);
    stmts.extend([Stmt::For(whole), Stmt::when(cx.less(none, most), last)]);
    cx.explain(count.loc, "the first iteration that leaves is searched for among all its running totals");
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
