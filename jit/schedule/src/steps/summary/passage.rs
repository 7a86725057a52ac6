//! Finds the summary of a run by taking its steps from a guess, and from sums just above that.

use super::{Summary, float};
use updraft_analysis::{Context, Variance, walk_values};
use updraft_ir::{BinaryOp, CompareOp, If, Loop, Node, Region, Stmt, Substitution, Type, UnaryOp, Value, ValueList};

/// The way of two sums through a run, so far.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    pub sums: [Value; 2],
    /// The [high words](high_word) of the greatest power of two that the first sum has reached, and of its least distance
    /// from any.
    peak: Value,
    clearance: Value,
}

impl Passage {
    /// The start of a way.
    pub fn new(cx: &mut Context, sums: [Value; 2]) -> Passage {
        Passage { sums, peak: cx.int(0), clearance: cx.int(i32::MAX) }.touch(cx, sums[0])
    }

    /// What a loop over steps must carry.
    pub fn state(&self) -> ValueList {
        [self.sums[0], self.sums[1], self.peak, self.clearance][..].into()
    }

    /// Undoes [`Passage::state`].
    pub fn at(state: &[Value]) -> Passage {
        Passage { sums: [state[0], state[1]], peak: state[2], clearance: state[3] }
    }

    /// Goes on by pure values, if that step `exists`.
    pub fn step(self, cx: &mut Context, exists: Value, mut step: impl FnMut(&mut Context, Value) -> Value) -> Passage {
        // A variable shows which values are sums on the way, whatever folds with the actual one.
        let sum = cx.var_like(self.sums[0]);
        let (next, mut with_sum, mut passed) = (step(cx, sum), Variance::of([sum]), Vec::new());
        walk_values(cx, vec![next], |value| {
            let is_new = value != sum && with_sum.varies(cx, value);
            passed.extend(is_new.then_some(value));
            is_new
        });
        let from = |cx: &mut Context, before: Value, value: Value| {
            let after = Substitution::of([(sum, before)]).value(cx, value);
            cx.select(exists, after, before)
        };
        let sums = self.sums.map(|before| from(cx, before, next));
        passed.into_iter().fold(Passage { sums, ..self }, |passage, value| {
            let value = from(cx, self.sums[0], value);
            passage.touch(cx, value)
        })
    }

    fn touch(self, cx: &mut Context, sum: Value) -> Passage {
        let (ty, peak) = (cx.ty(sum), exponent(cx, sum));
        let (power, size) = (from_high_word(cx, ty, peak), cx.unary(UnaryOp::Abs, sum));
        let [half, middle] = [0.5, -1.5].map(|factor| float(cx, ty, factor));
        let from_middle = cx.make(Node::Fma(power, middle, size));
        let from_middle = cx.unary(UnaryOp::Abs, from_middle);
        let negated = cx.unary(UnaryOp::Neg, from_middle);
        let distance = cx.make(Node::Fma(power, half, negated));
        let distance = high_word(cx, distance);
        let clearance = cx.binary(BinaryOp::Min, self.clearance, distance);
        Passage { peak: cx.binary(BinaryOp::Max, self.peak, peak), clearance, ..self }
    }
}

impl Summary {
    /// Appends what finds the summary of a run from a `guess` at its start. `run` appends the run's steps.
    pub fn of(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        guess: Value,
        mut run: impl FnMut(&mut Context, &mut Vec<Stmt>, Passage) -> Passage,
    ) -> Summary {
        let (ty, own, zero) = (cx.ty(guess), exponent(cx, guess), cx.zero_like(guess));
        let (digit, digits) = (1_i64 << exponent_shift(ty), i64::from(digits(ty)));
        let below = |cx: &mut Context, exponent: Value, places: i64| {
            let lower = cx.binary_imm(BinaryOp::Sub, exponent, places * digit);
            from_high_word(cx, ty, lower)
        };
        let unit = below(cx, own, digits - 1);
        let neighbour = cx.add(guess, unit);
        let start = Passage::new(cx, [guess, neighbour]);
        let Passage { sums: [end, above], peak, clearance } = run(cx, out, start);

        // On the way, a sum lies less than a period further from the guess's than at the start.
        let (period, clearance) = (below(cx, peak, digits - 2), from_high_word(cx, ty, clearance));
        let slack = cx.add(period, period);
        let room = cx.sub(clearance, slack);
        let least = cx.int(digits * digit);
        let (is_normal, is_finite) = (cx.less(least, own), cx.compare_imm(CompareOp::Lt, peak, exponent_mask(ty)));
        let (is_moderate, has_room) = (cx.and(is_normal, is_finite), cx.less(period, room));
        let is_wide = cx.and(is_moderate, has_room);
        let summary =
            Summary { guess, end, room: cx.select(is_wide, room, zero), period, steps: [period; 2], rise: period };

        let (rises, mut search) = (cx.less(own, peak), Vec::new());
        let (plain, searched) = (summary.lowered(cx, unit, [above; 2]), summary.bisect(cx, &mut search, unit, run));
        let arms = [Region::yielding(search, &searched.stairs()), Region::yielding(Vec::new(), &plain.stairs())];
        let results = cx.vars_like(&summary.stairs());
        out.push(Stmt::If(If { test: cx.and(is_wide, rises), arms, results: results.clone() }));
        summary.with_stairs(&results)
    }

    /// This summary if its run `exists`, and otherwise one that leaves the sums near its end as they are.
    pub fn or_stay(self, cx: &mut Context, out: &mut Vec<Stmt>, exists: Value) -> Summary {
        let empty = Summary::of(cx, out, self.end, |_, _, passage| passage);
        let (own, empty) = (self.words(), empty.words());
        Summary::from_words(std::array::from_fn(|word| cx.select(exists, own[word], empty[word])))
    }

    fn stairs(self) -> [Value; 3] {
        [self.steps[0], self.steps[1], self.rise]
    }

    fn with_stairs(self, stairs: &[Value]) -> Summary {
        Summary { steps: [stairs[0], stairs[1]], rise: stairs[2], ..self }
    }

    /// Moves each step down by `width` if it lies that low. `ends` is what the run makes of the sums that start there.
    fn lowered(self, cx: &mut Context, width: Value, ends: [Value; 2]) -> Summary {
        let ([rise, height], zero) = (ends.map(|end| cx.sub(end, self.end)), cx.zero_like(width));
        let is_past = [cx.less(zero, rise), cx.compare(CompareOp::Le, self.period, height)];
        let steps = [0, 1].map(|step| {
            let lower = cx.sub(self.steps[step], width);
            cx.select(is_past[step], lower, self.steps[step])
        });
        Summary { steps, rise: cx.select(is_past[0], rise, self.rise), ..self }
    }

    /// Appends the search for the steps, which lie on a grid of this `unit`, and are so far at the end of the period.
    fn bisect(
        self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        unit: Value,
        mut run: impl FnMut(&mut Context, &mut Vec<Stmt>, Passage) -> Passage,
    ) -> Summary {
        let state = |summary: Summary, width: Value| summary.stairs().into_iter().chain([width]).collect::<ValueList>();
        let (inits, ty, mut stmts) = (state(self, self.period), cx.ty(unit), Vec::new());
        let (params, half) = (cx.vars_like(&inits), float(cx, ty, 0.5));
        let (summary, width) = (self.with_stairs(&params), cx.mul(params[3], half));
        let starts = summary.steps.map(|step| {
            let offset = cx.sub(step, width);
            cx.add(self.guess, offset)
        });
        let start = Passage::new(cx, starts);
        let ends = run(cx, &mut stmts, start).sums;
        let (next, label) = (summary.lowered(cx, width, ends), cx.function.new_label());
        stmts.push(Stmt::exit_if(cx.less(unit, width), label, &state(next, width)));
        let (body, results) = (Region::yielding(stmts, &next.stairs()), cx.vars_like(&next.stairs()));
        out.push(Stmt::Loop(Loop { label, params, inits, body, results: results.clone(), parallel: false, loc: None }));
        self.with_stairs(&results)
    }
}

fn digits(ty: Type) -> u32 {
    if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }
}

/// Where the exponent starts in a [high word](high_word).
fn exponent_shift(ty: Type) -> u32 {
    digits(ty) - 1 - (ty.bits() - 32)
}

fn exponent_mask(ty: Type) -> i64 {
    (1 << 31) - (1 << exponent_shift(ty))
}

/// The upper 32 bits of a float. They order floats that are not negative, and are cheaper to compare.
fn high_word(cx: &mut Context, float: Value) -> Value {
    let (width, bits) = (cx.ty(float).bits(), cx.bits(float));
    let high = cx.binary_imm(BinaryOp::UShr, bits, (width - 32).into());
    cx.convert(Type::I32, high)
}

fn from_high_word(cx: &mut Context, ty: Type, word: Value) -> Value {
    let low = cx.convert(ty.bits_type(), word);
    let bits = cx.binary_imm(BinaryOp::Shl, low, (ty.bits() - 32).into());
    cx.bitcast(ty, bits)
}

/// The high word of the power of two at or below the size of a float.
fn exponent(cx: &mut Context, float: Value) -> Value {
    let (ty, word) = (cx.ty(float), high_word(cx, float));
    cx.binary_imm(BinaryOp::And, word, exponent_mask(ty))
}
