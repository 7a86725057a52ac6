//! Replaces a run of a float sum's steps by two, with the same bits.
//!
//! Between two powers of two, floats are evenly spaced. While a sum stays there, what a term adds to it depends only on
//! its last bit, which decides ties. So a run can be taken ahead of time, from an even and from an odd guess near its
//! start. The two then move apart by at most one unit, which is what adding half a unit does to them.
//!
//! A run of such leaps is again a leap. A run that passes a power of two still serves a sum that equals its guess, as a
//! sum of small integers, a zero, an infinity or a NaN does.

use updraft_analysis::{Context, Variance, store, walk_values};
use updraft_ir::{BinaryOp, Buffer, CompareOp, If, Loop, Region, Scalar, Stmt, Type, UnaryOp, Value, ValueList};

/// The units that a sum keeps from a power of two, for the odd run and for the half unit.
const MARGIN: i64 = 3;
/// The leaps that [`follow`] tries before it branches. It reads up to this many past the last.
pub(crate) const LEAPS_AT_ONCE: u32 = 8;

/// What a run does to the sums whose bits lie in a range.
#[derive(Clone, Copy)]
pub(crate) struct Leap {
    /// The start and the length of that range.
    least: Value,
    room: Value,
    /// What is added first: zero or half a unit, or what clears the one sum that the leap suits.
    nudge: Value,
    stride: Value,
}

impl Leap {
    /// The integers, each of a sum's width, that hold a leap.
    pub const WORDS: u32 = 4;

    /// Appends the stores that make this the leap with some `number` in `cells`.
    pub fn store(self, cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, number: Value) {
        for (word, part) in (0..).zip([self.least, self.room, self.nudge, self.stride]) {
            out.push(store(cells, cx.linear(&[(number, Leap::WORDS)], word), cx.bits(part)));
        }
    }

    /// Undoes [`Leap::store`] for sums of type `ty`.
    pub fn load(cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, number: Value, ty: Type) -> Leap {
        let [least, room, nudge, stride] = [0, 1, 2, 3].map(|word| {
            let cell = cx.linear(&[(number, Leap::WORDS)], word);
            cx.load(out, cells, cell)
        });
        Leap { least, room, nudge: cx.bitcast(ty, nudge), stride: cx.bitcast(ty, stride) }
    }

    /// How far into the range `sum` lies.
    fn place(self, cx: &mut Context, sum: Value) -> Value {
        let bits = cx.bits(sum);
        cx.sub(bits, self.least)
    }

    /// Whether [`Leap::take`] gives what the run gives for `sum`.
    fn suits(self, cx: &mut Context, sum: Value) -> Value {
        let place = self.place(cx, sum);
        cx.compare(CompareOp::ULt, place, self.room)
    }

    fn take(self, cx: &mut Context, sum: Value) -> Value {
        let nudged = cx.add(sum, self.nudge);
        cx.add(nudged, self.stride)
    }
}

/// The way of a guess through a run, so far. Each pair is for the even and the odd sum that the guess is one of.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    guess: Value,
    starts: [Value; 2],
    pub sums: [Value; 2],
    /// The least and the greatest bits that the even sum had.
    extremes: [Value; 2],
    /// Whether the sum is what the run's own steps give.
    is_right: [Value; 2],
}

impl Passage {
    pub fn new(cx: &mut Context, guess: Value) -> Passage {
        let (ty, bits) = (cx.ty(guess), cx.bits(guess));
        let [even, odd] = [(BinaryOp::And, -2), (BinaryOp::Or, 1)].map(|(op, mask)| cx.binary_imm(op, bits, mask));
        let starts = [even, odd].map(|start| cx.bitcast(ty, start));
        Passage { guess, starts, sums: starts, extremes: [even; 2], is_right: [cx.always(); 2] }
    }

    /// What a loop over steps must carry.
    pub fn state(&self) -> ValueList {
        [self.sums, self.extremes].into_iter().flatten().collect()
    }

    /// The same passage in another [state](Passage::state).
    pub fn at(self, state: &[Value]) -> Passage {
        Passage { sums: [state[0], state[1]], extremes: [state[2], state[3]], ..self }
    }

    /// Goes on by pure values.
    pub fn step(self, cx: &mut Context, mut step: impl FnMut(&mut Context, Value) -> Value) -> Passage {
        let sums = self.sums.map(|sum| step(cx, sum));
        self.reach(cx, sums)
    }

    /// Goes on to `sums`, which pure values make of the present ones.
    pub fn reach(self, cx: &mut Context, sums: [Value; 2]) -> Passage {
        let (mut with_sum, mut passed) = (Variance::of([self.sums[0]]), Vec::new());
        walk_values(cx, vec![sums[0]], |value| {
            let is_new = value != self.sums[0] && with_sum.varies(cx, value);
            passed.extend(is_new.then_some(value));
            is_new
        });
        passed.into_iter().rev().fold(Passage { sums, ..self }, |passage, value| {
            let bits = cx.bits(value);
            passage.touch(cx, [bits; 2])
        })
    }

    /// Goes on by the leap of a shorter run.
    pub fn over(self, cx: &mut Context, leap: Leap) -> Passage {
        // The ends of its range narrow this one as the powers of two do, less the unit that a tie can move a sum.
        let ([floor, ceiling], below) = (self.limits(cx), leap.place(cx, self.sums[0]));
        let above = cx.sub(leap.room, below);
        let [below, above] = [below, above].map(|units| cx.binary_imm(BinaryOp::Sub, units, 1));
        let extremes = [cx.add(floor, below), cx.sub(ceiling, above)];
        let suits = self.sums.map(|sum| leap.suits(cx, sum));
        Passage { sums: self.sums.map(|sum| leap.take(cx, sum)), ..self }.touch(cx, extremes).provided(cx, suits)
    }

    /// The same passage if `tests` hold, and otherwise one whose leap suits no sum.
    pub fn provided(self, cx: &mut Context, tests: [Value; 2]) -> Passage {
        Passage { is_right: [0, 1].map(|parity| cx.and(self.is_right[parity], tests[parity])), ..self }
    }

    fn touch(self, cx: &mut Context, [low, high]: [Value; 2]) -> Passage {
        let [least, most] = self.extremes;
        Passage { extremes: [cx.binary(BinaryOp::Min, least, low), cx.binary(BinaryOp::Max, most, high)], ..self }
    }

    /// The bits that a sum must stay between.
    fn limits(&self, cx: &mut Context) -> [Value; 2] {
        let digits = if cx.ty(self.guess) == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let (units, bits) = (1_i64 << (digits - 1), cx.bits(self.guess));
        let power = cx.binary_imm(BinaryOp::And, bits, -units);
        [MARGIN, units - 1 - MARGIN].map(|offset| cx.binary_imm(BinaryOp::Add, power, offset))
    }

    /// The leap for the run so far.
    pub fn leap(self, cx: &mut Context) -> Leap {
        let (ty, first) = (cx.ty(self.guess), cx.bits(self.starts[0]));
        let ([low, high], [floor, ceiling]) = (self.extremes, self.limits(cx));
        let [above, below] = [(floor, low), (high, ceiling)].map(|(a, b)| cx.compare(CompareOp::Le, a, b));
        let (down, up) = (cx.sub(low, floor), cx.sub(ceiling, high));
        let [stride, odd_stride] = [0, 1].map(|parity| cx.sub(self.sums[parity], self.starts[parity]));
        let (gap, half) = (cx.sub(odd_stride, stride), cx.constant(Scalar::F32(0.5).convert(ty)));
        let nudge = cx.mul(gap, half);
        // The smallest unit has no half.
        let twice = cx.add(nudge, nudge);
        let is_half = cx.compare(CompareOp::Eq, twice, gap);
        let is_wide =
            [above, below, self.is_right[0], self.is_right[1]].into_iter().fold(is_half, |all, test| cx.and(all, test));
        let (wide, exact) = ([cx.sub(first, down), cx.add(down, up), nudge, stride], self.exact_leap(cx));
        let exact = [exact.least, exact.room, exact.nudge, exact.stride];
        let [least, room, nudge, stride] = [0, 1, 2, 3].map(|part| cx.select(is_wide, wide[part], exact[part]));
        Leap { least, room, nudge, stride }
    }

    /// The leap that suits only the guess.
    fn exact_leap(self, cx: &mut Context) -> Leap {
        let (least, even) = (cx.bits(self.guess), cx.bits(self.starts[0]));
        let is_even = cx.compare(CompareOp::Eq, least, even);
        let [end, is_right] = [self.sums, self.is_right].map(|[even, odd]| cx.select(is_even, even, odd));
        // Zeros and infinities are their own doubles, and adding to them what a run made of them gives that.
        let (doubled, negated) = (cx.add(self.guess, self.guess), cx.unary(UnaryOp::Neg, self.guess));
        let stays = cx.compare(CompareOp::Eq, doubled, self.guess);
        let ty = cx.ty(least);
        Leap { least, room: cx.convert(ty, is_right), nudge: cx.select(stays, self.guess, negated), stride: end }
    }
}

/// Appends the way of `sums` along `count` leaps from `first` on, which each has in a buffer. Gives the sums at its end.
///
/// It leaps as far as they suit. Then `redo` takes the next run in another way, given its number among these, and so on.
pub(crate) fn follow(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    leaps: &[Buffer],
    [first, count]: [Value; 2],
    before: &[Value],
    redo: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
) -> ValueList {
    let (start, sums, mut stmts) = (cx.var(Type::I32), cx.vars_like(before), Vec::new());
    let (mut all_suit, mut run, mut hoped, mut reached) = (cx.always(), start, sums.clone(), sums.clone());
    for tried in 0..LEAPS_AT_ONCE {
        let number = cx.linear(&[(start, 1)], tried);
        let (cell, exists) = (cx.add(first, number), cx.less(number, count));
        all_suit = cx.and(all_suit, exists);
        for (sum, &cells) in hoped.iter_mut().zip(leaps) {
            let leap = Leap::load(cx, &mut stmts, cells, cell, cx.ty(*sum));
            let suits = leap.suits(cx, *sum);
            (all_suit, *sum) = (cx.and(all_suit, suits), leap.take(cx, *sum));
        }
        reached.iter_mut().zip(&hoped).for_each(|(kept, &sum)| *kept = cx.select(all_suit, sum, *kept));
        let next = cx.linear(&[(start, 1)], tried + 1);
        run = cx.select(all_suit, next, run);
    }
    let (exists, is_stuck, mut again) = (cx.less(run, count), cx.not(all_suit), Vec::new());
    let mut redone = redo(cx, &mut again, run, &reached);
    redone.push(cx.linear(&[(run, 1)], 1));
    reached.push(run);
    let (next, results, label) = (cx.vars_like(&reached), cx.vars_like(before), cx.function.new_label());
    let arms = [Region::yielding(again, &redone), Region::yielding(Vec::new(), &reached)];
    stmts.push(Stmt::If(If { test: cx.and(is_stuck, exists), arms, results: next.clone() }));
    stmts.push(Stmt::exit_if(cx.less(next[sums.len()], count), label, &next));

    let with = |sums: &[Value], run: Value| sums.iter().copied().chain([run]).collect();
    let (params, inits) = (with(&sums, start), with(before, cx.int(0)));
    let body = Region::yielding(stmts, &next[..sums.len()]);
    out.push(Stmt::Loop(Loop { label, params, inits, body, results: results.clone(), parallel: false, loc: None }));
    results
}
