//! What the loop over a table's rows carries: counts, extremes, and the place of the best cell.
//!
//! Each sweep starts these from nothing, and the sweeps' parts are then joined in order.

use super::Sweep;
use crate::graph::batch::contest::Contest;
use crate::graph::batch::folds::exact_folds;
use updraft_analysis::{Context, Variance, free_variables, identity};
use updraft_ir::{BinaryOp, For, Value, ValueList};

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
        let contests = sweeps.iter().zip(&threaded).map(|(sweep, positions)| Contest::of(cx, sweep.columns, positions));
        let contests: Vec<Contest> = contests.collect::<Option<_>>()?;
        let Contest { leader, op, ignores_signs } =
            *contests.first().filter(|&first| contests.iter().all(|other| other == first))?;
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
        (!is_seen && !ignores_signs).then_some(Totals { threaded, ops, leader: Some(leader) })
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
