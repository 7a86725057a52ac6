//! Takes most of a division out of a step whose divisor is known beforehand, as a triangular solve's diagonal is.
//!
//! With the divisor's correctly rounded reciprocal, a product and two fused multiply-adds give the correctly rounded
//! quotient (Brisebarre, Muller and Raina, "Accelerating correctly rounded floating-point division when the divisor is
//! known in advance", 2004). Extreme operands, whose residual could underflow, are divided as written.

use super::piece::Blocking;
use crate::peephole::divisions::correct;
use updraft_analysis::{Context, Variance, closure, store};
use updraft_ir::{BinaryOp, Effect, For, If, Node, Op, Region, Scalar, Space, Stmt, Type, UnaryOp, Value};

/// Rewrites the divisions between the loops of a step by what it loads from local memory. The loops that find a block's
/// reciprocals are appended to `before`.
pub(super) fn invert_divisors(cx: &mut Context, blocking: &Blocking, steps: &mut For, before: &mut Vec<Stmt>) {
    let mut with_data = Variance::of_variables(&[], std::slice::from_ref(&steps.body));
    let mut pending = Region::new(std::mem::take(&mut steps.body.stmts));
    while let Some(next) = pending.stmts.first() {
        let found = closure(cx, next.args()).into_iter().find_map(|value| {
            let Node::Binary(BinaryOp::Div, dividend, divisor) = cx[value] else { return None };
            let load = steps.body.stmts.iter().find_map(|stmt| match stmt {
                Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. }) if op.results[0] == divisor => {
                    Some((op, *buffer))
                }
                _ => None,
            });
            let (load, buffer) = load.filter(|_| cx.ty(value).is_float())?;
            let is_early = cx.function.buffers[buffer].space == Space::Local && !with_data.varies(cx, load.args[0]);
            is_early.then(|| (value, dividend, load.clone()))
        });
        if let Some((value, dividend, load)) = found {
            let inverses = cx.add_array("reciprocals", Space::Private, cx.ty(value), blocking.size);
            let (place, divisor, ty) = (cx.sub(steps.index, blocking.first), load.results[0], cx.ty(value));
            let [one, none] = [1.0, f64::NAN].map(|number| float(cx, ty, number));
            let (inverse, is_usual) = (cx.binary(BinaryOp::Div, one, divisor), is_moderate(cx, divisor));
            let body = Region::new(vec![Stmt::Op(load), store(inverses, place, cx.select(is_usual, inverse, none))]);
            let each =
                For { parallel: true, ..For::sequential(steps.index, [steps.start, steps.end, steps.step], body) };
            before.extend(cx.copy(&Region::new(vec![Stmt::For(each)]), &[]).stmts);

            let inverse = cx.load(&mut steps.body.stmts, inverses, place);
            let (estimate, quotient) = (cx.mul(dividend, inverse), cx.var(ty));
            let arms = [correct(cx, estimate, divisor, dividend, inverse), value]
                .map(|it| Region::yielding(Vec::new(), &[it]));
            steps.body.stmts.push(Stmt::If(If {
                test: is_moderate(cx, estimate),
                arms,
                results: [quotient][..].into(),
            }));
            cx.replace(&mut pending, &[(value, quotient)]);
        }
        steps.body.stmts.push(pending.stmts.remove(0));
    }
}

fn float(cx: &mut Context, ty: Type, number: f64) -> Value {
    cx.constant(Scalar::F64(number).convert(ty))
}

/// Whether products of two such numbers, and their residuals, are all normal.
fn is_moderate(cx: &mut Context, number: Value) -> Value {
    let (ty, size) = (cx.ty(number), cx.unary(UnaryOp::Abs, number));
    let most = if ty == Type::F32 { 36 } else { 400 };
    let [low, high] = [-most, most].map(|exponent| float(cx, ty, 2.0_f64.powi(exponent)));
    let (is_above, is_below) = (cx.less(low, size), cx.less(size, high));
    cx.and(is_above, is_below)
}
