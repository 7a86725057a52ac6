//! Lets owners take a strip of float sums a run at a time.
//!
//! Each member adds up one run of adjacent terms, and the owner makes a guess at where each run starts from those totals.
//! From its guess a member makes a [`Leap`], which the owner takes if it suits the true sum. The other runs, in which a
//! sum passes a power of two, are taken term by term.

use super::owners::{BATCH, Owners, Turn};
use crate::steps::leap::{LEAPS_AT_ONCE, Leap, Passage, follow};
use crate::steps::unroll;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Region, Space, Stmt, Value, ValueList};

/// For each sum, what its row's members and owner pass to each other.
pub(crate) struct Runs {
    totals: Vec<Buffer>,
    starts: Vec<Buffer>,
    leaps: Vec<Buffer>,
}

impl Runs {
    pub fn new(cx: &mut Context, sums: &[Value], rows: u32, members: u32) -> Runs {
        let length = rows * (members + LEAPS_AT_ONCE);
        let mut by_run = |name| sums.iter().map(|&sum| cx.add_array(name, Space::Local, cx.ty(sum), length)).collect();
        let (totals, starts) = (by_run("totals"), by_run("starts"));
        let leaps = |&sum: &Value| {
            let bits = cx.bits(sum);
            cx.add_array("leaps", Space::Local, cx.ty(bits), Leap::WORDS * length)
        };
        Runs { totals, starts, leaps: sums.iter().map(leaps).collect() }
    }
}

impl Owners<'_> {
    /// Appends all the work on a strip whose terms are in place.
    pub(crate) fn take_in_runs(&self, cx: &mut Context, out: &mut Vec<Stmt>, runs: &Runs, strip: Value) {
        let (member, own) = (self.team.member, self.run_cell(cx, self.team.row, self.team.member));
        let turn = Turn { strip, row: self.team.row, origin: self.trips.origin, span: self.trips.span };
        let zeros: ValueList = self.ordered().map(|sum| cx.zero_like(sum)).collect();
        let [totals] = self.whole_run(cx, out, &turn, [zeros]);
        out.extend(runs.totals.iter().zip(totals).map(|(&cells, total)| store(cells, own, total)));
        let guessing = self.by_owners(cx, strip, 0, |cx, out, turn| self.guess_starts(cx, out, runs, turn.row));
        out.extend([barrier(), guessing, barrier()]);

        let guesses = self.load_ordered(cx, out, &runs.starts, own);
        let passages: Vec<Passage> = guesses.iter().map(|&guess| Passage::new(cx, guess)).collect();
        let by_parity = [0, 1].map(|parity| passages.iter().map(|passage| passage.sums[parity]).collect());
        let [even, odd] = self.whole_run(cx, out, &turn, by_parity);
        let (terms, length) = (self.terms_in_run(cx, &turn, member), self.plan.run());
        let is_whole = cx.compare_imm(CompareOp::Eq, terms, length.into());
        for (sum, &cells) in runs.leaps.iter().enumerate() {
            let passage = passages[sum].reach(cx, [even[sum], odd[sum]]).provided(cx, [is_whole; 2]);
            passage.leap(cx).store(cx, out, cells, own);
        }
        out.extend([barrier(), self.by_owners(cx, strip, 0, |cx, out, turn| self.leap_along(cx, out, runs, turn))]);
    }

    fn run_cell(&self, cx: &mut Context, row: Value, run: Value) -> Value {
        cx.linear(&[(row, self.plan.members + LEAPS_AT_ONCE), (run, 1)], 0)
    }

    /// The number of a run's terms that exist, which may be negative.
    fn terms_in_run(&self, cx: &mut Context, turn: &Turn, run: Value) -> Value {
        let (length, end) = (self.plan.run(), self.trips_in_strip(cx, turn));
        if cx.as_const(end).is_some_and(|end| end.as_int() == Some(self.plan.strip().into())) {
            return cx.int(length);
        }
        let before = cx.linear(&[(run, length)], 0);
        let left = cx.sub(end, before);
        cx.binary_imm(BinaryOp::Min, left, length.into())
    }

    /// Appends the loads of the member's run, and gives what it makes of each set of sums.
    fn whole_run<const N: usize>(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        turn: &Turn,
        mut sums: [ValueList; N],
    ) -> [ValueList; N] {
        for within in 0..self.plan.run() {
            let within = cx.int(within);
            let trip = self.load_trip(cx, out, turn, self.team.member, within);
            sums = sums.map(|current| self.advance(cx, trip.clone(), &current));
        }
        sums
    }

    fn guess_starts(&self, cx: &mut Context, out: &mut Vec<Stmt>, runs: &Runs, row: Value) {
        let (before, mut guessing) = (self.current(cx, out, row), Region::default());
        let range = [0, self.plan.members, 1].map(|limit| cx.int(limit));
        cx.count(&mut guessing.stmts, range, &before, |cx, out, run, guesses| {
            let cell = self.run_cell(cx, row, run);
            let totals = self.load_ordered(cx, out, &runs.totals, cell);
            out.extend(runs.starts.iter().zip(guesses).map(|(&cells, &guess)| store(cells, cell, guess)));
            guesses.iter().zip(totals).map(|(&guess, total)| cx.add(guess, total)).collect()
        });
        unroll::innermost(cx, &mut guessing, self.plan.members.min(BATCH / 4));
        out.extend(guessing.stmts);
    }

    /// Appends the owner's way through a strip: leaps as far as they suit, then one run by its terms, and so on.
    fn leap_along(&self, cx: &mut Context, out: &mut Vec<Stmt>, runs: &Runs, turn: &Turn) {
        let (before, trips) = (self.current(cx, out, turn.row), self.trips_in_strip(cx, turn));
        let (zero, trips) = (cx.int(0), cx.binary_imm(BinaryOp::Max, trips, 0));
        let range = [self.run_cell(cx, turn.row, zero), cx.div_ceil(trips, self.plan.run())];
        let after = follow(cx, out, &runs.leaps, range, &before, |cx, out, run, sums| {
            let end = self.terms_in_run(cx, turn, run);
            self.step_through(cx, out, turn, [run, end], self.carried.words, sums)
        });
        out.extend(self.values.iter().zip(after).map(|(&cells, sum)| store(cells, turn.row, sum)));
    }
}
