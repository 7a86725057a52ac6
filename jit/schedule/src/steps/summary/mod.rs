//! Replaces a run of a float sum's steps by one, with the same bits.
//!
//! Between two powers of two, floats are evenly spaced. Sums that start near each other, and so lie between the same
//! powers after each step of a run, round to the same grids. Two steps of the coarsest grid make a period: a sum that
//! starts a period higher also ends a period higher, even after ties. On that grid the sums of one period have only two
//! values. So what the run does is a staircase with two steps to the period, whatever the signs of the terms.
//!
//! Such a summary is [found from a guess](Passage) at the run's start, and two in a row [make one](Summary::then), so
//! that a [`Tree`] takes many runs at once. A run that comes too near a power of two still serves a sum that equals its
//! guess, as a sum of small integers, a zero, an infinity or a NaN does.

mod passage;
mod tree;

pub(crate) use passage::Passage;
pub(crate) use tree::Tree;

use updraft_analysis::{Context, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Node, Scalar, Stmt, Type, UnaryOp, Value};

/// What a run does to the sums that start near a guess. All its parts are floats like the sum.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    guess: Value,
    /// What the run makes of the guess.
    end: Value,
    /// It suits the sums that lie less far than this from the guess. Zero stands for the guess alone, and less for none.
    room: Value,
    /// A power of two, which is less than the room of a summary that has any.
    period: Value,
    /// How far above the guess the two steps of a period lie. The first is above zero, and the second at most the period.
    steps: [Value; 2],
    /// The height of the first step. Both together rise by a period.
    rise: Value,
}

impl Summary {
    /// The floats that hold a summary.
    pub const WORDS: u32 = 7;

    fn words(self) -> [Value; Summary::WORDS as usize] {
        [self.guess, self.end, self.room, self.period, self.steps[0], self.steps[1], self.rise]
    }

    fn from_words([guess, end, room, period, first, second, rise]: [Value; Summary::WORDS as usize]) -> Summary {
        Summary { guess, end, room, period, steps: [first, second], rise }
    }

    /// The summary that suits no sum.
    pub fn none(cx: &mut Context, ty: Type) -> Summary {
        let [zero, one, room] = [0.0, 1.0, -1.0].map(|number| float(cx, ty, number));
        Summary { guess: zero, end: zero, room, period: one, steps: [one; 2], rise: one }
    }

    /// Appends the stores that make this the summary with some `number` in `cells`.
    pub fn store(self, cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, number: Value) {
        for (word, part) in (0..).zip(self.words()) {
            out.push(store(cells, cx.linear(&[(number, Summary::WORDS)], word), part));
        }
    }

    /// Undoes [`Summary::store`].
    pub fn load(cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, number: Value) -> Summary {
        Summary::from_words(std::array::from_fn(|word| {
            let cell = cx.linear(&[(number, Summary::WORDS)], word as u32);
            cx.load(out, cells, cell)
        }))
    }

    /// Whether [`Summary::take`] gives what the run gives for `sum`.
    pub fn suits(self, cx: &mut Context, sum: Value) -> Value {
        let (offset, zero) = (cx.sub(sum, self.guess), cx.zero_like(sum));
        let distance = cx.unary(UnaryOp::Abs, offset);
        let (is_near, is_guess) = (cx.less(distance, self.room), self.is_guess(cx, sum));
        let is_right = cx.compare(CompareOp::Le, zero, self.room);
        let is_exact = cx.and(is_guess, is_right);
        cx.or(is_near, is_exact)
    }

    /// The sum after the run.
    pub fn take(self, cx: &mut Context, sum: Value) -> Value {
        let offset = cx.sub(sum, self.guess);
        let (height, is_guess) = (self.height(cx, offset), self.is_guess(cx, sum));
        let end = cx.add(self.end, height);
        cx.select(is_guess, self.end, end)
    }

    /// The summary for this run and the `next`. The one with the longer period decides where the steps lie.
    pub fn then(self, cx: &mut Context, next: Summary) -> Summary {
        let (offset, zero) = (cx.sub(self.end, next.guess), cx.zero_like(self.end));
        let (rest, [first, second]) = (next.locate(cx, offset)[1], next.steps);
        let [past_first, past_second] = next.steps.map(|step| cx.compare(CompareOp::Le, step, rest));
        let [third, fourth] = next.steps.map(|step| cx.add(step, next.period));
        let ahead = [[first, second, third], [second, third, fourth]].map(|[near, middle, far]| {
            let step = cx.select(past_first, middle, near);
            let step = cx.select(past_second, far, step);
            let height = cx.sub(step, rest);
            self.least_offset(cx, height)
        });
        let (is_between, other_rise) =
            (cx.binary(BinaryOp::Xor, past_first, past_second), cx.sub(next.period, next.rise));
        let coarse_rise = cx.select(is_between, other_rise, next.rise);
        let above = cx.add(offset, self.rise);
        let [low, high] = [offset, above].map(|offset| next.height(cx, offset));
        let (fine_rise, is_coarser) = (cx.sub(high, low), cx.less(self.period, next.period));
        let [period, first, second, rise] = [
            (next.period, self.period),
            (ahead[0], self.steps[0]),
            (ahead[1], self.steps[1]),
            (coarse_rise, fine_rise),
        ]
        .map(|(coarse, fine)| cx.select(is_coarser, coarse, fine));

        // This run moves a sum by less than a period against its guess. Another period covers the rounding here.
        let (distance, slack) = (cx.unary(UnaryOp::Abs, offset), cx.add(self.period, self.period));
        let used = cx.add(distance, slack);
        let left = cx.sub(next.room, used);
        let is_wide = [(zero, self.room), (zero, next.room), (period, self.room), (period, left)].into_iter().fold(
            cx.always(),
            |all, (low, high)| {
                let is_below = cx.less(low, high);
                cx.and(all, is_below)
            },
        );
        let (is_tighter, starts_right) = (cx.less(left, self.room), cx.compare(CompareOp::Le, zero, self.room));
        let (wide, ends_right) = (cx.select(is_tighter, left, self.room), next.suits(cx, self.end));
        let (is_right, ty) = (cx.and(starts_right, ends_right), cx.ty(zero));
        let none = float(cx, ty, -1.0);
        let narrow = cx.select(is_right, zero, none);
        let (room, end) = (cx.select(is_wide, wide, narrow), next.take(cx, self.end));
        Summary { guess: self.guess, end, room, period, steps: [first, second], rise }
    }

    fn is_guess(self, cx: &mut Context, sum: Value) -> Value {
        let [sum, guess] = [sum, self.guess].map(|float| cx.bits(float));
        cx.compare(CompareOp::Eq, sum, guess)
    }

    /// How many periods an offset is, with their fraction.
    fn periods(self, cx: &mut Context, offset: Value) -> Value {
        let ty = cx.ty(offset);
        let one = float(cx, ty, 1.0);
        // Negating the exponent inverts a power of two.
        let [one, period] = [one, self.period].map(|float| cx.bits(float));
        let twice = cx.add(one, one);
        let inverse = cx.sub(twice, period);
        let inverse = cx.bitcast(ty, inverse);
        cx.mul(offset, inverse)
    }

    /// What is left of an offset after so many periods.
    fn without(self, cx: &mut Context, offset: Value, periods: Value) -> Value {
        let negated = cx.unary(UnaryOp::Neg, periods);
        cx.make(Node::Fma(negated, self.period, offset))
    }

    /// The whole periods of an offset from the guess, and the rest.
    fn locate(self, cx: &mut Context, offset: Value) -> [Value; 2] {
        let periods = self.periods(cx, offset);
        let whole = cx.unary(UnaryOp::Floor, periods);
        [whole, self.without(cx, offset, whole)]
    }

    /// How far above the guess's end a sum ends that starts at an offset from it.
    fn height(self, cx: &mut Context, offset: Value) -> Value {
        let ([whole, rest], zero) = (self.locate(cx, offset), cx.zero_like(offset));
        let within = self.steps.into_iter().zip([self.rise, self.period]).fold(zero, |below, (step, height)| {
            let is_past = cx.compare(CompareOp::Le, step, rest);
            cx.select(is_past, height, below)
        });
        cx.make(Node::Fma(whole, self.period, within))
    }

    /// The least offset that reaches a [`Summary::height`].
    fn least_offset(self, cx: &mut Context, height: Value) -> Value {
        let (periods, ty) = (self.periods(cx, height), cx.ty(height));
        let (begun, one) = (cx.unary(UnaryOp::Ceil, periods), float(cx, ty, 1.0));
        let whole = cx.sub(begun, one);
        let rest = self.without(cx, height, whole);
        let is_first = cx.compare(CompareOp::Le, rest, self.rise);
        let step = cx.select(is_first, self.steps[0], self.steps[1]);
        cx.make(Node::Fma(whole, self.period, step))
    }
}

fn float(cx: &mut Context, ty: Type, number: f32) -> Value {
    cx.constant(Scalar::F32(number).convert(ty))
}
