//! Moves out of an inner loop the loads that are the same on every iteration but lie under a branch.
//!
//! `simplify` only moves what the first iteration is sure to reach. A load that is provably in range may also be made in
//! vain, so `x >= left && y >= bottom` loads `y` once. So may any other, under a test of its index, which serves
//! `while (i < end[u] && j < end[v])`.

use updraft_analysis::{Context, Footprint, Variance, has_parallel_loop};
use updraft_ir::{CompareOp, Effect, If, Op, Region, Stmt};

/// Each load that moves holds a register throughout the loop.
const MAX_LOADS: usize = 12;

/// Tells whether any load moved.
pub(super) fn hoist(cx: &mut Context, body: &mut Region) -> bool {
    let mut moved = false;
    for stmt in &mut body.stmts {
        let known = cx.facts.depth();
        match stmt {
            Stmt::For(count) if count.threads().is_some() => {}
            Stmt::For(count) if count.parallel && !count.body.stmts.iter().any(has_parallel_loop) => {
                cx.learn_counter(count);
                let whole = Footprint::of(&count.body.stmts);
                moved |= within_point(cx, &mut count.body, &whole);
            }
            _ => {
                if let Stmt::For(count) = stmt {
                    cx.learn_counter(count);
                }
                stmt.regions_mut().iter_mut().for_each(|inner| moved |= hoist(cx, inner));
            }
        }
        cx.facts.truncate(known);
    }
    moved
}

/// No load moves if its buffer changes anywhere in the `whole` point.
fn within_point(cx: &mut Context, region: &mut Region, whole: &Footprint) -> bool {
    let mut moved = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let known = cx.facts.depth();
        if matches!(stmt, Stmt::For(_) | Stmt::Loop(_)) {
            let (mut inside, mut loads) = (Variance::inside(&stmt), Vec::new());
            let certain =
                stmt.regions()[0].stmts.iter().filter(|it| matches!(it, Stmt::Op(_))).cloned().collect::<Vec<_>>();
            stmt.regions_mut()[0].retain_ops(&mut |op| {
                let before = loads.len();
                loads.extend((before < MAX_LOADS).then(|| as_safe(cx, op, whole, &mut inside, &certain)).flatten());
                loads.len() == before
            });
            moved |= !loads.is_empty();
            region.stmts.extend(loads);
        }
        if let Stmt::For(count) = &stmt {
            cx.learn_counter(count);
        }
        stmt.regions_mut().iter_mut().for_each(|inner| moved |= within_point(cx, inner, whole));
        cx.facts.truncate(known);
        region.stmts.push(stmt);
    }
    moved
}

/// A load that can run before its loop. It is only worth a test if it is `certain` in a trip that does not exit.
fn as_safe(cx: &mut Context, op: &Op, whole: &Footprint, inside: &mut Variance, certain: &[Stmt]) -> Option<Stmt> {
    let Effect::Load(buffer) = op.effect else { return None };
    let is_steady = cx.is_global(buffer) && !whole.changes(&cx.function, buffer) && !inside.varies(cx, op.args[0]);
    let (length, load) = (cx.function.buffers[buffer].length.filter(|_| is_steady)?, Stmt::Op(op.clone()));
    if cx.attempt(|cx| cx.prove_in_bounds(op)) {
        return Some(load);
    }
    (op.results.len() == 1 && certain.contains(&load)).then_some(())?;
    let (own, zero) = (cx.vars_like(&op.results), cx.zero_like(op.results[0]));
    let tested = Region::yielding(vec![Stmt::Op(Op { results: own.clone(), ..op.clone() })], &own);
    let (test, arms) =
        (cx.compare(CompareOp::ULt, op.args[0], length), [tested, Region::yielding(Vec::new(), &[zero])]);
    Some(Stmt::If(If { test, arms, results: op.results.clone() }))
}
