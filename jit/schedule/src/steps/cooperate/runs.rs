//! Lets a team take a strip of float sums a run at a time.
//!
//! Each member adds up one run of adjacent terms, and those totals give a guess at where each run starts. From its guess a
//! member makes a [`Summary`], and the owner follows the [`Tree`] of those.

use super::owners::{Owners, Turn};
use crate::steps::summary::{Passage, Summary, Tree};
use updraft_analysis::{Context, identity, store};
use updraft_ir::{BinaryOp, Stmt, Value, ValueList};

impl Owners<'_> {
    /// Appends all the work on a strip whose terms are in place.
    pub(crate) fn take_in_runs(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value) {
        let turn = Turn { strip, row: self.team.row, origin: self.trips.origin, span: self.trips.span };
        let starts = self.current(cx, out, turn.row);
        let leaf = |(sum, &start): (usize, &Value)| {
            let ty = cx.ty(start);
            let none = identity(cx, BinaryOp::Add, ty);
            let none = Passage::new(cx, [none; 2]);
            let total = self.own_run(cx, out, &turn, sum, none).sums[0];
            let before = self.team.sum_before(cx, out, total);
            let guess = cx.add(start, before);
            Summary::of(cx, out, guess, |cx, out, passage| self.own_run(cx, out, &turn, sum, passage))
        };
        let leaves: Vec<Summary> = starts.iter().enumerate().map(leaf).collect();
        let trees = Tree::grow(cx, out, self.team, &leaves);
        let summarising = self.by_owners(cx, strip, 0, |cx, out, turn| self.follow_summaries(cx, out, &trees, turn));
        out.push(summarising);
    }

    /// The number of a run's terms that exist, which may be negative.
    fn terms_in_run(&self, cx: &mut Context, turn: &Turn, run: Value) -> Value {
        let (length, end) = (self.plan.run(), self.trips_in_strip(cx, turn));
        if cx.as_int(end) == Some(self.plan.strip().into()) {
            return cx.int(length);
        }
        let before = cx.linear(&[(run, length)], 0);
        let left = cx.sub(end, before);
        cx.binary_imm(BinaryOp::Min, left, length.into())
    }

    /// Appends the steps of the member's run for one `sum`, on which the others have no bearing.
    fn own_run(&self, cx: &mut Context, out: &mut Vec<Stmt>, turn: &Turn, sum: usize, start: Passage) -> Passage {
        let (count, mut sums): (_, ValueList) =
            (self.terms_in_run(cx, turn, self.team.member), self.ordered().collect());
        (0..self.plan.run()).fold(start, |passage, within| {
            let within = cx.int(within);
            let (trip, exists) = (self.load_trip(cx, out, turn, self.team.member, within), cx.less(within, count));
            passage.step(cx, exists, |cx, before| {
                sums[sum] = before;
                self.advance(cx, trip.clone(), &sums)[sum]
            })
        })
    }

    /// Appends the owner's way through a strip.
    fn follow_summaries(&self, cx: &mut Context, out: &mut Vec<Stmt>, trees: &[Tree], turn: &Turn) {
        let (before, trips) = (self.current(cx, out, turn.row), self.trips_in_strip(cx, turn));
        let trips = cx.binary_imm(BinaryOp::Max, trips, 0);
        let runs = cx.div_ceil(trips, self.plan.run());
        for (sum, tree) in trees.iter().enumerate() {
            let after = tree.follow(cx, out, [turn.row, runs], before[sum], |cx, out, run, start| {
                let (end, mut sums) = (self.terms_in_run(cx, turn, run), before.clone());
                sums[sum] = start;
                self.step_through(cx, out, turn, [run, end], self.carried.words, &sums)[sum]
            });
            out.push(store(self.values[sum], turn.row, after));
        }
    }
}
