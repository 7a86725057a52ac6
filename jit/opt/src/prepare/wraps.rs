//! Makes indices that wrap around, as on a ring or a torus, plain to prove and cheap to compute.

use updraft_analysis::{Context, Poly, conjuncts, used_values};
use updraft_ir::{BinaryOp, CompareOp, Node, Region, Substitution, Type, Value};

/// Restates `Math.floorMod` by a positive number as a test of the remainder's sign, whose range can be proved.
pub(super) fn restate_floor_mod(cx: &mut Context, body: &mut Region) -> bool {
    rewrite_values(cx, body, |cx, value| {
        let Node::Select(test, raised, remainder) = cx[value] else { return None };
        let Node::Binary(BinaryOp::Rem, a, period) = cx[remainder] else { return None };
        (cx.ty(a).is_int() && cx.poly(raised) == cx.poly(remainder).plus(&cx.poly(period))).then_some(())?;
        let signs = cx.binary(BinaryOp::Xor, a, period);
        let idiom = [cx.compare_imm(CompareOp::Lt, signs, 0), cx.compare_imm(CompareOp::Ne, remainder, 0)];
        let parts = conjuncts(cx, test);
        (parts.len() == idiom.len() && idiom.iter().all(|part| parts.contains(part))).then_some(())?;
        cx.attempt(|cx| cx.prove_at_least(period, 1)).then_some(())?;
        let is_negative = cx.compare_imm(CompareOp::Lt, remainder, 0);
        Some(if cx.attempt(|cx| cx.prove_at_least(a, 0)) {
            remainder
        } else {
            cx.select(is_negative, raised, remainder)
        })
    })
}

/// Replaces the remainder of a number that is less than one period out of range by a comparison.
pub(super) fn drop_divisions(cx: &mut Context, body: &mut Region) -> bool {
    rewrite_values(cx, body, |cx, value| {
        let Node::Binary(op @ (BinaryOp::Rem | BinaryOp::URem), a, period) = cx[value] else { return None };
        let is_mask = cx.as_int(period).is_some_and(|period| period.count_ones() == 1);
        (cx.ty(a) == Type::I32 && cx.is_uniform(period) && !is_mask).then_some(())?;
        let (mut is_inside, length) = (false, cx.exact(period));
        let low = if op == BinaryOp::Rem { length.scaled(-1).offset(1) } else { Poly::default() };
        let is_near = cx.attempt(|cx| {
            is_inside = cx.prove_between(a, &low, &length.offset(-1));
            let fits = cx.prove_at_least(period, 1) && cx.prove(&Poly::constant(1 << 30).minus(&length));
            fits && (is_inside || cx.prove_between(a, &low, &length.scaled(2).offset(-1)))
        });
        is_near.then_some(())?;
        let (is_below, lowered) = (cx.less(a, period), cx.sub(a, period));
        Some(if is_inside { a } else { cx.select(is_below, a, lowered) })
    })
}

/// Offers `rewrite` each value that varies, with its operands already rewritten. Tells whether it took any.
fn rewrite_values(cx: &mut Context, body: &mut Region, rewrite: impl Fn(&mut Context, Value) -> Option<Value>) -> bool {
    let (mut better, mut changed) = (Substitution::default(), false);
    for value in used_values(cx, body) {
        let rebuilt = better.value(cx, value);
        if !cx.is_uniform(rebuilt)
            && let Some(replacement) = rewrite(cx, rebuilt)
        {
            better.insert(value, replacement);
            changed = true;
        }
    }
    better.apply(cx, body);
    changed
}
