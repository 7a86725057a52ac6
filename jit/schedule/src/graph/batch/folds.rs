//! Finds how the threads that share a loop can each work on their own part of what it carries.

use super::contest::Contest;
use super::running::Running;
use updraft_analysis::{Context, Variance, folded_by};
use updraft_ir::{BinaryOp, For};

/// The values that a loop carries, by their positions.
#[derive(Default)]
pub(super) struct Folds {
    /// Those whose parts one operation combines at the end.
    pub exact: Vec<(usize, BinaryOp)>,
    pub contests: Vec<(Vec<usize>, Contest)>,
    /// Those that the iterations look at on the way.
    pub running: Vec<Running>,
}

impl Folds {
    /// Running totals are only looked for if the loop `may_scan`.
    pub fn of(cx: &mut Context, count: &For, may_scan: bool) -> Option<Folds> {
        let (mut exact, mut rest) = (Vec::new(), Vec::new());
        for position in 0..count.params.len() {
            match exact_fold(cx, count, position) {
                Some(op) => exact.push((position, op)),
                None => rest.push(position),
            }
        }
        if let Some(contests) = contests(cx, count, &rest) {
            return Some(Folds { exact, contests, running: Vec::new() });
        }
        may_scan.then_some(())?;
        let all: Vec<Running> = rest.iter().filter_map(|&position| Running::of(cx, count, position)).collect();
        // An extreme so far may be the leader of a contest instead.
        let sums = all.iter().filter(|it| !it.is_extreme()).cloned().collect();
        [sums, all].into_iter().find_map(|running: Vec<Running>| {
            let is_other = |position: &usize| running.iter().all(|it| it.position != *position);
            let others: Vec<usize> = rest.iter().copied().filter(is_other).collect();
            Some(Folds { exact: exact.clone(), contests: contests(cx, count, &others)?, running })
        })
    }

    /// Whether no part has to be compared with, or to wait for, those before it.
    pub fn are_exact(&self) -> bool {
        self.contests.is_empty() && self.running.is_empty()
    }
}

/// The values at `positions` as one contest, or as several side by side.
fn contests(cx: &Context, count: &For, positions: &[usize]) -> Option<Vec<(Vec<usize>, Contest)>> {
    if let Some(contest) = Contest::of(cx, count, positions) {
        return Some(vec![(positions.to_vec(), contest)]);
    }
    let (next, mut found) = (count.body.end.args(), Vec::new());
    for &leader in positions {
        let mut with_leader = Variance::of([count.params[leader]]);
        let own: Vec<usize> = positions.iter().copied().filter(|&it| with_leader.varies(cx, next[it])).collect();
        found.extend(Contest::of(cx, count, &own).map(|contest| (own, contest)));
    }
    let mut covered: Vec<usize> = found.iter().flat_map(|it| it.0.clone()).collect();
    covered.sort_unstable();
    (covered == positions).then_some(found)
}

/// The operation of a carried value, if no order of the iterations changes a bit of it.
fn exact_fold(cx: &mut Context, count: &For, position: usize) -> Option<BinaryOp> {
    folded_by(cx, count, position).filter(|&op| op != BinaryOp::Add || cx.ty(count.params[position]).is_int())
}

/// [`exact_fold`] for all that `count` carries.
pub(super) fn exact_folds(cx: &mut Context, count: &For) -> Option<Vec<BinaryOp>> {
    (0..count.params.len()).map(|position| exact_fold(cx, count, position)).collect()
}
