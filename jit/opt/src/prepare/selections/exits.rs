//! Of the trips that would leave a loop, the first wins.

use super::{bare, can_replay, carry_greatest};
use crate::prepare::surroundings::{Surroundings, is_long};
use updraft_analysis::{Context, has_loop};
use updraft_ir::{Block, DeviceKind, Effect, End, For, Label, Region, Stmt, Type};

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
    let is_search = only_looks && cx.options.checks && count.params.is_empty() && count.body.end == End::default();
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
