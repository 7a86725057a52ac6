//! Tells which float sums are worth [leaping](crate::steps::leap) over.

use updraft_analysis::Context;
use updraft_ir::{BinaryOp, Node, UnaryOp, Value};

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
