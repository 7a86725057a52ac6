//! Replaces a run of a float sum's steps by two, with the same bits.
//!
//! Between two powers of two, floats are evenly spaced. While a sum stays there, what a term adds to it depends only on
//! its last bit, which decides ties. So a run can be taken ahead of time, from an even and from an odd guess near its
//! start. The two then move apart by at most one unit, which is what adding half a unit does to them.

use updraft_analysis::{Context, Variance, closure};
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value};

/// The units that a sum keeps from a power of two, for the odd run and for the half unit.
const MARGIN: i64 = 3;

/// What a run does to the sums whose bits lie in a range.
#[derive(Clone, Copy)]
pub(crate) struct Leap {
    /// The start and the length of that range.
    least: Value,
    room: Value,
    /// Zero, or half a unit.
    nudge: Value,
    stride: Value,
}

impl Leap {
    /// The integers, each of a sum's width, that hold a leap.
    pub const WORDS: u32 = 4;

    /// The even and the odd sum to take a run from.
    pub fn starts(cx: &mut Context, guess: Value) -> [Value; 2] {
        let (ty, bits) = (cx.ty(guess), cx.bits(guess));
        [(BinaryOp::And, -2), (BinaryOp::Or, 1)].map(|(op, mask)| {
            let start = cx.binary_imm(op, bits, mask);
            cx.bitcast(ty, start)
        })
    }

    /// The leap for a run that takes `starts` to `ends` by pure values. It suits no sum unless `is_whole`.
    pub fn of(cx: &mut Context, starts: [Value; 2], ends: [Value; 2], is_whole: Value) -> Leap {
        let (ty, first, mut with_start) = (cx.ty(starts[0]), cx.bits(starts[0]), Variance::of([starts[0]]));
        let (mut low, mut high) = (first, first);
        for passed in closure(cx, [ends[0]]) {
            if with_start.varies(cx, passed) {
                let bits = cx.bits(passed);
                (low, high) = (cx.binary(BinaryOp::Min, low, bits), cx.binary(BinaryOp::Max, high, bits));
            }
        }
        let units = 1_i64 << (if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1);
        let power = cx.binary_imm(BinaryOp::And, first, -units);
        let [floor, ceiling] = [MARGIN, units - 1 - MARGIN].map(|offset| cx.binary_imm(BinaryOp::Add, power, offset));
        let [above, below] = [(floor, low), (high, ceiling)].map(|(a, b)| cx.compare(CompareOp::Le, a, b));
        let (down, up, none) = (cx.sub(low, floor), cx.sub(ceiling, high), cx.zero_like(first));
        let room = cx.add(down, up);

        let [stride, odd_stride] = [0, 1].map(|parity| cx.sub(ends[parity], starts[parity]));
        let (gap, half) = (cx.sub(odd_stride, stride), cx.constant(Scalar::F32(0.5).convert(ty)));
        let nudge = cx.mul(gap, half);
        // The smallest unit has no half.
        let twice = cx.add(nudge, nudge);
        let is_half = cx.compare(CompareOp::Eq, twice, gap);
        let is_usable = [above, below, is_half].into_iter().fold(is_whole, |all, test| cx.and(all, test));
        Leap { least: cx.sub(first, down), room: cx.select(is_usable, room, none), nudge, stride }
    }

    pub fn to_words(self, cx: &mut Context) -> [Value; 4] {
        [self.least, self.room, self.nudge, self.stride].map(|part| cx.bits(part))
    }

    /// Undoes [`Leap::to_words`] for sums of type `ty`. Zeros give a leap that suits no sum.
    pub fn from_words(cx: &mut Context, words: &[Value], ty: Type) -> Leap {
        Leap { least: words[0], room: words[1], nudge: cx.bitcast(ty, words[2]), stride: cx.bitcast(ty, words[3]) }
    }

    /// Whether [`Leap::take`] gives what the run gives for `sum`.
    pub fn suits(self, cx: &mut Context, sum: Value) -> Value {
        let bits = cx.bits(sum);
        let place = cx.sub(bits, self.least);
        cx.compare(CompareOp::ULt, place, self.room)
    }

    pub fn take(self, cx: &mut Context, sum: Value) -> Value {
        let nudged = cx.add(sum, self.nudge);
        cx.add(nudged, self.stride)
    }
}

/// Whether a term's form suggests that it keeps its sign, so that its sum seldom passes a power of two.
pub fn seems_one_signed(cx: &Context, term: Value, depth: u32) -> bool {
    let inner = |operand| depth > 0 && seems_one_signed(cx, operand, depth - 1);
    match cx[term] {
        Node::Const(_) | Node::Unary(UnaryOp::Abs | UnaryOp::Sqrt | UnaryOp::ApproxExp2, _) => true,
        // An exponential ends by scaling with a power of two that it made from bits.
        Node::Binary(BinaryOp::Mul, a, b) if a == b || [a, b].iter().any(|&x| matches!(cx[x], Node::Bitcast(..))) => {
            true
        }
        Node::Binary(BinaryOp::Max, a, b) => inner(a) || inner(b),
        Node::Binary(BinaryOp::Add | BinaryOp::Mul | BinaryOp::Div, a, b) | Node::Select(_, a, b) => {
            inner(a) && inner(b)
        }
        Node::Convert(_, a) | Node::Unary(UnaryOp::Neg, a) => inner(a),
        _ => false,
    }
}
