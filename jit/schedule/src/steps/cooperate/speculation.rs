//! Tells which float sums are worth [summarising](crate::steps::summary).

use crate::text::Setting;
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, Node, UnaryOp, Value};

/// Which sums to summarise. One that changes its sign takes more work. The text form is the position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Speculation {
    Never,
    /// Where the terms seem to keep their sign.
    OneSigned,
    Always,
}

impl Setting for Speculation {
    fn numbers(&self) -> Vec<u32> {
        vec![*self as u32]
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        let all = [Speculation::Never, Speculation::OneSigned, Speculation::Always];
        all.into_iter().find(|setting| setting.numbers() == numbers).map(|setting| *self = setting)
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
