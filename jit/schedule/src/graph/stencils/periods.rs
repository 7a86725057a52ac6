//! Gives a time loop whose steps take turns with their arrays a body in which every access names one array.

use super::MIN_TRIPS;
use updraft_analysis::{Context, Poly, Variance, used_values};
use updraft_ir::{BinaryOp, For, Node, Region, Stmt, Type, Value};

const MAX_PERIOD: i64 = 4;

/// Unrolls a loop that takes its counter modulo a small number by that number, and gives a loop for what is left over.
pub(super) fn unroll_by_remainders(cx: &mut Context, count: &mut For) -> Option<Stmt> {
    let start = cx.as_int(count.start).filter(|&start| start >= 0)?;
    let mut remainders: Vec<(Value, i64, i64)> = Vec::new();
    for value in used_values(cx, &count.body) {
        let Node::Binary(op, dividend, divisor) = cx[value] else { continue };
        let period = match (op, cx.as_int(divisor)) {
            (BinaryOp::Rem | BinaryOp::URem, Some(period @ 2..=MAX_PERIOD)) => period,
            (BinaryOp::And, Some(mask @ (1 | 3))) => mask + 1,
            _ => continue,
        };
        let (base, offset) = cx.split_offset(dividend);
        let is_turn = base == Some(count.index) && (0..=super::MAX_TRIPS).contains(&(start + offset));
        remainders.extend(is_turn.then_some((value, start + offset, period)));
    }
    let (period, original) = (remainders.iter().map(|it| it.2).max()?, count.clone());
    remainders.retain(|it| period % it.2 == 0);
    let span = cx.span(count.start, count.end);
    (count.index, count.start, count.end) = (cx.var(Type::I32), cx.int(0), cx.div_rem(span, period as u32).0);
    let mut stmts = Vec::new();
    for turn in 0..period {
        let known: Vec<_> =
            remainders.iter().map(|&(value, first, period)| (value, cx.int((first + turn) % period))).collect();
        let time = cx.linear(&[(count.index, period as u32)], (start + turn) as u32);
        cx.trip(&mut stmts, &original, time, &[], &known);
    }
    count.body = Region::new(stmts);
    let start = cx.linear(&[(count.end, period as u32)], start as u32);
    Some(Stmt::For(For { start, ..original }))
}

/// The last iteration of a loop that was unrolled by the period of its swaps may stop early. This takes it out, along
/// with the tests for that, and gives it.
pub(super) fn split_off_partial_period(cx: &mut Context, count: &mut For) -> Vec<Stmt> {
    let (original, facts, mut with_time) = (count.clone(), cx.facts.depth(), Variance::of([count.index]));
    let [start, end] = [count.start, count.end].map(|limit| cx.exact(limit));
    if !cx.prove(&end.minus(&start).minus(&Poly::constant(MIN_TRIPS))) {
        return Vec::new();
    }
    cx.learn_range(count.index, &start, &end.offset(-2));
    for stmt in &mut count.body.stmts {
        if let Stmt::If(branch) = stmt
            && with_time.varies(cx, branch.test)
            && cx.is_known(branch.test, true)
        {
            branch.test = cx.always();
        }
    }
    cx.facts.truncate(facts);
    if *count == original {
        return Vec::new();
    }
    count.end = cx.binary_imm(BinaryOp::Sub, count.end, 1);
    cx.copy(&original.body, &[(original.index, count.end)]).stmts
}
