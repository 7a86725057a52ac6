//! Takes most of a division out of a step whose divisor is known beforehand, as a triangular solve's diagonal is.
//!
//! With the divisor's correctly rounded reciprocal, a product and two fused multiply-adds give the correctly rounded
//! quotient (Brisebarre, Muller and Raina, "Accelerating correctly rounded floating-point division when the divisor is
//! known in advance", 2004). A block with an extreme operand, whose residual could underflow, is taken again as written.

use super::piece::Blocking;
use crate::peephole::divisions::correct;
use updraft_analysis::{Context, Variance, defined, store, used_values};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, For, Node, Op, Region, Scalar, Space, Stmt, Substitution, Type, UnaryOp, Value,
};

/// What stands for `steps`, if they divide by what they load from local memory. `start` fills the private arrays that
/// they work on, and they read nothing else that they write.
pub(super) fn by_reciprocals(cx: &mut Context, blocking: &Blocking, steps: &For, start: &[Stmt]) -> Option<Vec<Stmt>> {
    let (mut results, mut inner) = (Vec::new(), Vec::new());
    steps.body.walk(&mut |stmt| results.extend(stmt.results().iter().copied()));
    for stmt in &steps.body.stmts {
        inner.extend(defined(stmt).into_iter().filter(|variable| !stmt.results().contains(variable)));
    }
    let [mut with_data, mut with_inner] = [results, inner].map(Variance::of);
    // A wrong quotient must lead to no access that the right one does not repeat.
    let is_steered = &mut |stmt: &Stmt| match stmt {
        Stmt::Op(op) => matches!(op.effect, Effect::Check(_)) || with_data.varies(cx, op.args[0]),
        _ => stmt.args().iter().any(|&arg| with_data.varies(cx, arg)),
    };
    (!steps.body.any(is_steered)).then_some(())?;

    let (mut out, mut quick, mut quotients) = (Vec::new(), steps.clone(), Substitution::default());
    let [so_far, was_usual] = [(); 2].map(|()| cx.var(Type::Bool));
    let mut is_usual = so_far;
    for value in used_values(cx, &steps.body) {
        let Node::Binary(BinaryOp::Div, dividend, divisor) = cx[value] else { continue };
        let load = steps.body.stmts.iter().find(|stmt| stmt.results()[..] == [divisor]);
        let Some(load @ Stmt::Op(Op { effect: Effect::Load(buffer), .. })) = load else { continue };
        if !cx.ty(value).is_float()
            || cx.function.buffers[*buffer].space != Space::Local
            || with_inner.varies(cx, value)
        {
            continue;
        }
        let (inverses, place) = (invert(cx, &mut out, blocking, steps, load), cx.sub(steps.index, blocking.first));
        let mut fetch = Vec::new();
        let (inverse, dividend) = (cx.load(&mut fetch, inverses, place), quotients.value(cx, dividend));
        quick.body.stmts.splice(..0, fetch);
        let (estimate, zero) = (cx.mul(dividend, inverse), cx.zero_like(dividend));
        // Correcting a zero would lose its sign. With no reciprocal, the estimate is not a number.
        let [is_zero, stays_zero] = [dividend, estimate].map(|it| cx.compare(CompareOp::Eq, it, zero));
        let (corrected, is_exact) = (correct(cx, estimate, divisor, dividend, inverse), cx.and(is_zero, stays_zero));
        let is_moderate = is_moderate(cx, estimate);
        let is_right = cx.or(is_moderate, is_exact);
        is_usual = cx.and(is_usual, is_right);
        quotients.insert(value, cx.select(is_zero, estimate, corrected));
    }
    (!out.is_empty()).then_some(())?;
    quotients.apply(cx, &mut quick.body);
    quick.carry(cx.always(), so_far, is_usual, was_usual);

    let mut again = cx.copy(&Region::new(vec![Stmt::when(was_usual, start.to_vec()), Stmt::For(steps.clone())]), &[]);
    cx.learn_counters(&again);
    let [Stmt::If(restart), Stmt::For(as_written)] = &mut again.stmts[..] else { unreachable!("a copy of both") };
    // A loop with no trips costs less than shuffles under a branch.
    (restart.test, as_written.end) = (cx.not(was_usual), cx.select(was_usual, steps.start, steps.end));
    Some([out, vec![Stmt::For(quick)], again.stmts].concat())
}

/// Appends the loop that finds the reciprocal of what each step gets from a `load`, and gives its array.
fn invert(cx: &mut Context, out: &mut Vec<Stmt>, blocking: &Blocking, steps: &For, load: &Stmt) -> Buffer {
    let (place, divisor) = (cx.sub(steps.index, blocking.first), load.results()[0]);
    let ty = cx.ty(divisor);
    let inverses = cx.add_array("reciprocals", Space::Private, ty, blocking.size);
    let [one, none] = [1.0, f64::NAN].map(|number| float(cx, ty, number));
    let (inverse, is_usual) = (cx.binary(BinaryOp::Div, one, divisor), is_moderate(cx, divisor));
    let body = Region::new(vec![load.clone(), store(inverses, place, cx.select(is_usual, inverse, none))]);
    let each = For { parallel: true, ..For::sequential(steps.index, [steps.start, steps.end, steps.step], body) };
    out.extend(cx.copy(&Region::new(vec![Stmt::For(each)]), &[]).stmts);
    inverses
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
