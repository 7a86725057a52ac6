//! Lets owners take a strip of float sums a run at a time.
//!
//! Each member adds up one run of adjacent terms, and the owner makes a guess at where each run starts from those totals.
//! From its guess a member makes a [`Leap`], which the owner takes if it suits the true sum. The other runs, in which a
//! sum passes a power of two, are taken term by term.

use super::owners::{BATCH, Owners, Turn};
use super::speculation::Leap;
use crate::steps::unroll;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, If, Loop, Region, Space, Stmt, Type, Value, ValueList};

/// The leaps that an owner tries before it branches. As many that suit no sum follow each row's last.
pub(crate) const LEAPS_AT_ONCE: u32 = 8;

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
        let starts: Vec<[Value; 2]> = guesses.iter().map(|&guess| Leap::starts(cx, guess)).collect();
        let by_parity = [0, 1].map(|parity| starts.iter().map(|starts| starts[parity]).collect());
        let [even, odd] = self.whole_run(cx, out, &turn, by_parity);
        let (terms, length) = (self.terms_in_run(cx, &turn, member), self.plan.run());
        let is_whole = cx.compare_imm(CompareOp::Eq, terms, length.into());
        let mut padding = Vec::new();
        for (sum, &cells) in runs.leaps.iter().enumerate() {
            let words = Leap::of(cx, starts[sum], [even[sum], odd[sum]], is_whole).to_words(cx);
            for (position, word) in (0..).zip(words) {
                let [cell, after_last] = [0, self.plan.members]
                    .map(|skipped| cx.linear(&[(own, Leap::WORDS)], Leap::WORDS * skipped + position));
                out.push(store(cells, cell, word));
                padding.push(store(cells, after_last, cx.zero_like(word)));
            }
        }
        out.push(Stmt::when(cx.compare_imm(CompareOp::Lt, member, LEAPS_AT_ONCE.into()), padding));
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
        let (first, sums, mut stmts) = (cx.var(Type::I32), cx.vars_like(&before), Vec::new());
        let (mut all_suit, mut run, mut hoped, mut reached) = (cx.always(), first, sums.clone(), sums.clone());
        let cell = self.run_cell(cx, turn.row, first);
        for tried in 0..LEAPS_AT_ONCE {
            let place = cx.linear(&[(cell, Leap::WORDS)], Leap::WORDS * tried);
            for (sum, &cells) in hoped.iter_mut().zip(&runs.leaps) {
                let words = (0..Leap::WORDS).map(|position| {
                    let index = cx.linear(&[(place, 1)], position);
                    cx.load(&mut stmts, cells, index)
                });
                let words: ValueList = words.collect();
                let leap = Leap::from_words(cx, &words, cx.ty(*sum));
                let suits = leap.suits(cx, *sum);
                (all_suit, *sum) = (cx.and(all_suit, suits), leap.take(cx, *sum));
            }
            reached.iter_mut().zip(&hoped).for_each(|(kept, &sum)| *kept = cx.select(all_suit, sum, *kept));
            let next = cx.linear(&[(first, 1)], tried + 1);
            run = cx.select(all_suit, next, run);
        }
        let count = cx.binary_imm(BinaryOp::Max, trips, 0);
        let count = cx.div_ceil(count, self.plan.run());
        let (exists, is_stuck) = (cx.less(run, count), cx.not(all_suit));
        let (mut by_terms, end) = (Vec::new(), self.terms_in_run(cx, turn, run));
        let mut stepped = self.step_through(cx, &mut by_terms, turn, [run, end], self.carried.words, &reached);
        stepped.push(cx.linear(&[(run, 1)], 1));
        reached.push(run);
        let (next, after, label) = (cx.vars_like(&reached), cx.vars_like(&before), cx.function.new_label());
        let arms = [Region::yielding(by_terms, &stepped), Region::yielding(Vec::new(), &reached)];
        stmts.push(Stmt::If(If { test: cx.and(is_stuck, exists), arms, results: next.clone() }));
        stmts.push(Stmt::exit_if(cx.less(next[sums.len()], count), label, &next));

        let with = |sums: &[Value], run: Value| sums.iter().copied().chain([run]).collect();
        let (params, inits) = (with(&sums, first), with(&before, cx.int(0)));
        let body = Region::yielding(stmts, &next[..sums.len()]);
        out.push(Stmt::Loop(Loop { label, params, inits, body, results: after.clone(), parallel: false, loc: None }));
        out.extend(self.values.iter().zip(after).map(|(&cells, sum)| store(cells, turn.row, sum)));
    }
}
