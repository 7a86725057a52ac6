//! What the loop over a table's rows carries: counts, extremes, and the place of the best cell.
//!
//! Each sweep starts these from nothing, and the sweeps' parts are then joined in order.

use super::Sweep;
use crate::graph::batch::roles::exact_folds;
use updraft_analysis::{Context, Variance, free_variables, identity};
use updraft_ir::{BinaryOp, CompareOp, For, Node, Value, ValueList};

pub(super) struct Totals {
    /// For each sweep, the positions at which it carries them, if they all pass straight through.
    pub threaded: Vec<Vec<usize>>,
    /// How two parts of the first kind are joined, and the position of the extreme whose first winner sets the others.
    ops: Vec<Option<BinaryOp>>,
    leader: Option<usize>,
}

impl Totals {
    pub fn of(cx: &mut Context, rows: &For, sweeps: &[Sweep]) -> Option<Totals> {
        let threaded = threaded(rows, sweeps).unwrap_or_default();
        if let Some(ops) = exact_folds(cx, rows) {
            return Some(Totals { threaded, ops: ops.into_iter().map(Some).collect(), leader: None });
        }
        let contests = sweeps.iter().zip(&threaded).map(|(sweep, positions)| contest(cx, sweep.columns, positions));
        let contests: Vec<(usize, BinaryOp)> = contests.collect::<Option<_>>()?;
        let (leader, op) = *contests.first().filter(|&first| contests.iter().all(|other| other == first))?;
        let mut with_totals = Variance::of(
            rows.params
                .iter()
                .chain(sweeps.iter().zip(&threaded).flat_map(|(it, at)| at.iter().map(|&at| &it.columns.results[at])))
                .copied(),
        );
        let mut is_seen = false;
        for (sweep, positions) in sweeps.iter().zip(&threaded) {
            let others = sweep.columns.inits.iter().enumerate().filter(|(at, _)| !positions.contains(at));
            is_seen |= others.into_iter().any(|(_, &init)| with_totals.varies(cx, init));
            let around = sweep.before.iter().chain(&sweep.after).copied().chain(&sweep.columns.body.stmts);
            is_seen |= around.flat_map(|stmt| free_variables(cx, stmt)).any(|used| with_totals.varies(cx, used));
        }
        let ops = (0..rows.params.len()).map(|position| (position == leader).then_some(op)).collect();
        (!is_seen).then_some(Totals { threaded, ops, leader: Some(leader) })
    }

    /// The part that changes nothing.
    pub fn neutral(&self, cx: &mut Context, rows: &For) -> ValueList {
        let neutral = |(op, &param): (&Option<BinaryOp>, &Value)| match (op, cx.ty(param)) {
            (Some(op), ty) => identity(cx, *op, ty),
            (None, _) => cx.zero_like(param),
        };
        self.ops.iter().zip(&rows.params).map(neutral).collect()
    }

    /// Joins a part to the `earlier` ones.
    pub fn join(&self, cx: &mut Context, earlier: &[Value], later: &[Value]) -> ValueList {
        let pairs = earlier.iter().copied().zip(later.iter().copied());
        let Some(leader) = self.leader else {
            return pairs.zip(self.ops.iter().flatten()).map(|((a, b), &op)| cx.binary(op, a, b)).collect();
        };
        let (old, new) = (earlier[leader], later[leader]);
        let wins = if self.ops[leader] == Some(BinaryOp::Max) { cx.less(old, new) } else { cx.less(new, old) };
        pairs.map(|(old, new)| cx.select(wins, new, old)).collect()
    }
}

fn threaded(rows: &For, sweeps: &[Sweep]) -> Option<Vec<Vec<usize>>> {
    let (mut now, mut all) = (rows.params.clone(), Vec::new());
    for Sweep { columns, .. } in sweeps {
        let positions = now.iter().map(|value| columns.inits.iter().position(|init| init == value));
        let positions: Vec<usize> = positions.collect::<Option<_>>()?;
        now = positions.iter().map(|&position| columns.results[position]).collect();
        all.push(positions);
    }
    (rows.body.end.args() == &now[..]).then_some(all)
}

/// Which of the values that `columns` carries at `positions` is an extreme, and whether the greatest or the least, if
/// all are set together whenever a cell beats it, and nothing else sees them.
fn contest(cx: &mut Context, columns: &For, positions: &[usize]) -> Option<(usize, BinaryOp)> {
    let (params, next) = (&columns.params, columns.body.end.args());
    let test =
        positions.iter().find_map(|&at| if let Node::Select(test, ..) = cx[next[at]] { Some(test) } else { None })?;
    let Node::Compare(CompareOp::Lt, low, high) = cx[test] else { return None };
    let leader = positions.iter().position(|&at| params[at] == low || params[at] == high)?;
    let best = params[positions[leader]];
    let (op, cell) = if best == low { (BinaryOp::Max, high) } else { (BinaryOp::Min, low) };
    let mut with_totals = Variance::of(positions.iter().map(|&at| params[at]));
    let follows = |at: usize| match cx[next[at]] {
        _ if !positions.contains(&at) => !with_totals.varies(cx, next[at]),
        Node::Select(own, taken, kept) => {
            (own, kept) == (test, params[at]) && !with_totals.varies(cx, taken) && (kept != best || taken == cell)
        }
        // Such a selection of integers has been folded.
        Node::Binary(own, a, b) => {
            own == op && params[at] == best && cx.ty(best).is_int() && [(a, b), (b, a)].contains(&(best, cell))
        }
        _ => false,
    };
    let is_unseen = (0..next.len()).all(follows);
    let used = columns.body.stmts.iter().flat_map(|stmt| free_variables(cx, stmt));
    (is_unseen && !used.chain([cell]).any(|used| with_totals.varies(cx, used))).then_some((leader, op))
}
