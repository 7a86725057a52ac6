//! Keeps floating-point operations in order on CPU drivers.
//!
//! With no option asking it to, Intel's CPU driver vectorises a loop's sum or product into partial ones, and turns
//! `(a - b) * 3` into `a * 3 - b * 3` where neighbouring stores do the like. It does neither to a call of `fma`, and
//! `fma(x, 1, s)` and `fma(s, x, -0)` are exactly `s + x` and `s * x`. If it sees both constants, though, it turns
//! the pair back into operations that it feels free to contract, so the zero is one that it cannot see.

use crate::Options;
use cranelift_entity::{EntityRef, EntitySet};
use updraft_ir::{
    BinaryOp, Builtin, Effect, FloatMode, Function, Node, Stmt, Substitution, Target, Type, UnaryOp, Value, Values,
};

pub fn pin(function: &mut Function, target: &Target, options: &Options) {
    if !target.quirks.reorders_floats || options.float_mode == FloatMode::Fast {
        return;
    }
    let (accumulators, values) = (accumulators(function), &mut function.values);
    let mut fused = Substitution::default();
    for value in (0..values.count()).map(Value::new) {
        if let Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b) = values[value]
            && values.ty(value).is_float()
            && [a, b].into_iter().any(|x| accumulators.contains(x) || op == BinaryOp::Mul && is_sum(values[x]))
        {
            let [a, b] = [a, b].map(|operand| fused.value(values, operand));
            let [one, minus_one] = [1, -1].map(|n| values.number(values.ty(value), n));
            let node = match op {
                BinaryOp::Add => Node::Fma(b, one, a),
                BinaryOp::Sub => Node::Fma(b, minus_one, a),
                _ => Node::Fma(a, b, hidden_negative_zero(values, values.ty(value))),
            };
            fused.insert(value, values.intern(node));
        }
    }
    fused.apply(values, &mut function.body);
}

/// No launch has 2^31 groups, but the driver does not know that when it compiles.
fn hidden_negative_zero(values: &mut Values, ty: Type) -> Value {
    let (groups, shift) = (values.builtin(Builtin::GroupCount(0)), values.constant(31));
    let zero = values.intern(Node::Binary(BinaryOp::UShr, groups, shift));
    let zero = values.convert(ty, zero);
    values.unary(UnaryOp::Neg, zero)
}

fn is_sum(node: Node) -> bool {
    matches!(node, Node::Binary(BinaryOp::Add | BinaryOp::Sub, ..) | Node::Fma(..))
}

/// The carried variables, and the elements that a loop both loads and stores, which a driver may carry too.
fn accumulators(function: &Function) -> EntitySet<Value> {
    let mut found = EntitySet::new();
    function.body.walk(&mut |stmt| {
        let (Stmt::For(_) | Stmt::Loop(_), [body]) = (stmt, stmt.regions()) else { return };
        found.extend(stmt.params());
        let mut stored = rustc_hash::FxHashSet::default();
        body.walk_ops(|op| stored.extend(op.effect.writes().map(|buffer| (buffer, op.args[0]))));
        body.walk_ops(|op| {
            if matches!(op.effect, Effect::Load(buffer) if stored.contains(&(buffer, op.args[0]))) {
                found.extend(op.results.iter().copied());
            }
        });
    });
    found
}
