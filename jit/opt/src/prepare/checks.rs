//! Removes the checks, branches and signed divisions that the ranges of indices make needless.

use updraft_analysis::{Context, Poly, Update, has_parallel_loop, narrow_range, used_values, walk_values};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, Function, Node, Region, Stmt, Substitution, Type, Value};

/// An index may depend on all that went before it. Looking at no more than this keeps the time linear.
const MAX_PARTS: usize = 128;

/// Removes the checks that the JVM makes by itself.
pub(super) fn drop_implicit(cx: &mut Context) {
    let Function { body, source, values, .. } = &mut cx.function;
    // One that always fails is all that keeps control from an unreachable end.
    body.retain_ops(&mut |op| {
        !matches!(op.effect, Effect::Check(site) if source.sites[site].implicit && values.as_const(op.args[0]).is_none())
    });
}

/// Decides every test that the enclosing loops and branches decide, under guards. Tells whether any was.
pub(super) fn prove_away(cx: &mut Context, body: &mut Region) -> bool {
    let one_kernel = !body.stmts.iter().any(has_parallel_loop);
    let mut decided = false;
    visit(cx, body, one_kernel, &mut decided);
    decided
}

/// A check vouches for what follows it only `in_kernel`: later kernels start before the host sees a failure.
fn visit(cx: &mut Context, region: &mut Region, in_kernel: bool, decided: &mut bool) {
    let known = cx.facts.depth();
    for stmt in &mut region.stmts {
        match stmt {
            Stmt::Op(op) => match op.effect {
                Effect::Check(_) if cx.is_known(op.args[0], true) || is_known_by_parts(cx, op.args[0]) => {
                    (op.args[0], *decided) = (cx.always(), true);
                }
                Effect::Check(_) if in_kernel => cx.learn(op.args[0], true),
                Effect::Load(buffer) => {
                    let Some((low, high)) = narrow_range(cx.function.buffers[buffer].element) else { continue };
                    cx.learn_range(op.results[0], &Poly::constant(low), &Poly::constant(high));
                }
                _ => {}
            },
            Stmt::If(branch) => {
                // Each flag that a guard tested would cost a variant, so those are left to the kernel.
                let throws = branch.arms.iter().any(|arm| arm.end == End::Unreachable);
                if (throws || !cx.is_uniform(branch.test) && !cx.options.generalise)
                    && let Some(outcome) = [true, false].into_iter().find(|&outcome| cx.is_known(branch.test, outcome))
                {
                    (branch.test, *decided) = (cx.constant(outcome), true);
                }
                for (outcome, arm) in [true, false].into_iter().zip(&mut branch.arms) {
                    let before = cx.facts.depth();
                    cx.learn(branch.test, outcome);
                    visit(cx, arm, in_kernel, decided);
                    cx.facts.truncate(before);
                }
                let leaves =
                    |arm: &Region| matches!(arm.end, End::Exit(..)) || in_kernel && arm.end == End::Unreachable;
                if let Some(left) = branch.arms.iter().position(leaves) {
                    cx.learn(branch.test, left == 1);
                }
            }
            // A step made it from loops that had been looked at, and its own branches are meant to stay.
            Stmt::For(count) if count.threads().is_some() => {}
            Stmt::For(count) => {
                *decided |= drop_needless_cap(cx, count).is_some();
                cx.learn_counter(count);
                learn_carried(cx, count);
                visit(cx, &mut count.body, in_kernel || count.parallel, decided);
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, in_kernel, decided)),
        }
    }
    cx.facts.truncate(known);
}

/// `k <= i` is counted up to `min(i, MAX - 1) + 1` while nothing is known of `i`. The minimum hides the loop's shape.
fn drop_needless_cap(cx: &mut Context, count: &mut For) -> Option<()> {
    let (Some(capped), offset) = cx.split_offset(count.end) else { return None };
    let Node::Binary(BinaryOp::Min, last, cap) = cx[capped] else { return None };
    (cx.as_int(cap) == Some(i64::from(i32::MAX) - 1)).then_some(())?;
    let is_below = cx.compare(CompareOp::Le, last, cap);
    cx.is_known(is_below, true).then(|| count.end = cx.binary_imm(BinaryOp::Add, last, offset))
}

/// Bounds the carried integers that count some of the trips, or that remember one of them.
fn learn_carried(cx: &mut Context, count: &For) {
    let End::Yield(next) = &count.body.end else { return };
    if cx.ty(count.index) != Type::I32 || !count.body.any_effect(|effect| matches!(effect, Effect::Check(_))) {
        return;
    }
    for ((&param, &init), &next) in count.params.iter().zip(&count.inits).zip(next) {
        if cx.ty(param) != Type::I32 {
            continue;
        }
        let counts = Update::of(cx, param, next).filter(|_| cx.is_uniform(init)).is_some_and(|update| {
            update.op == BinaryOp::Add && matches!(cx[update.term], Node::Convert(_, test) if cx.ty(test) == Type::Bool)
        });
        let remembers = matches!(cx[next], Node::Select(_, taken, kept) if (taken, kept) == (count.index, param));
        if !counts && !remembers {
            continue;
        }
        let [first, start, end] = [init, count.start, count.end].map(|value| cx.exact(value));
        if counts {
            let most = first.plus(&end).minus(&start).offset(-1);
            if cx.prove(&Poly::constant(i32::MAX).minus(&most)) {
                cx.learn_range(param, &first, &most);
            }
        } else if cx.prove(&start.minus(&first)) {
            cx.learn_range(param, &first, &end.offset(-1));
        }
    }
}

/// Proves a bounds check whose index has too many quotients, remainders and selections to search through at once.
///
/// Each of them is bounded on its own. The bounds stay as facts, so neighbouring indices are proved in a few steps.
fn is_known_by_parts(cx: &mut Context, test: Value) -> bool {
    let Node::Compare(CompareOp::ULt, index, _) = cx[test] else { return false };
    let known = cx.facts.depth();
    let proved = cx.attempt(|cx| {
        learn_parts(cx, index);
        cx.facts.depth() > known && cx.is_known(test, true)
    });
    if !proved {
        cx.facts.truncate(known);
    }
    proved
}

fn learn_parts(cx: &mut Context, index: Value) {
    let mut parts = Vec::new();
    walk_values(cx, vec![index], |part| {
        parts.push(part);
        parts.len() < MAX_PARTS
    });
    parts.sort_unstable();
    for part in parts {
        let atom = Poly::atom(part);
        let is_computed = !matches!(cx[part], Node::Var(_) | Node::Builtin(_)) && !cx.is_uniform(part);
        if is_computed
            && cx.ty(part).is_int()
            && cx.poly(part) == atom
            && let Some((least, greatest)) = cx.least(&atom).zip(cx.greatest(&atom))
        {
            cx.learn_range(part, &least, &greatest);
        }
    }
}

/// Makes divisions of numbers that cannot be negative unsigned, which is cheaper everywhere.
pub fn drop_signs(cx: &mut Context, body: &mut Region) {
    let mut unsigned = Substitution::default();
    for value in used_values(cx, body) {
        if let Node::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), a, b) = cx[value]
            && cx.ty(a).is_int()
            && !cx.is_uniform(value)
            && cx.attempt(|cx| cx.prove_at_least(b, 1) && cx.prove_at_least(a, 0))
        {
            let [a, b] = [a, b].map(|operand| unsigned.value(cx, operand));
            let replacement = cx.binary(if op == BinaryOp::Div { BinaryOp::UDiv } else { BinaryOp::URem }, a, b);
            unsigned.insert(value, replacement);
        }
    }
    unsigned.apply(cx, body);
}
