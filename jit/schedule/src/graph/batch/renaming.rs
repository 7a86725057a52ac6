//! Frees a loop that updates an array in place, but only reads elements that it has not written yet, as the knapsack's
//! `for (w = limit; w >= weight; w--) best[w] = max(best[w], best[w - weight] + value)` does.
//!
//! Those elements are copied first (node splitting), and both loops are then parallel.

use super::roles::iterations;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, has_loop, store};
use updraft_ir::{Buffer, BufferData, CompareOp, Effect, End, For, If, Region, Stmt, Type, Value};

/// The fewest iterations that pay for the copy, within an item and with the whole device.
const MIN_IN_ITEM: i64 = 32;
const MIN_ALONE: i64 = 1024;

/// Tells whether any loop changed. It only looks into parallel loops `in_item`.
pub(super) fn copy_what_is_read_ahead(cx: &mut Context, region: &mut Region, in_item: bool) -> bool {
    let mut changed = false;
    for stmt in &mut region.stmts {
        match stmt {
            Stmt::For(count) if count.parallel => {}
            Stmt::For(count) if let Some(split) = split(cx, count, if in_item { MIN_IN_ITEM } else { MIN_ALONE }) => {
                (*stmt, changed) = (split, true);
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= copy_what_is_read_ahead(cx, inner, in_item)),
        }
    }
    changed
}

fn split(cx: &mut Context, count: &For, least: i64) -> Option<Stmt> {
    let footprint = Footprint::of(&count.body.stmts);
    let is_plain = count.params.is_empty()
        && count.counts_by_ones(cx)
        && count.body.end == End::default()
        && !count.body.escapes()
        && !count.body.stmts.iter().any(has_loop)
        && !count.body.any_effect(Effect::is_special);
    let is_endless = |cx: &mut Context| cx.longest_span(count.start, count.end).is_none() && least == MIN_ALONE;
    (is_plain && (iterations(cx, count) >= least || is_endless(cx))).then_some(())?;
    let (mut renamed, mut copies, mut is_ahead) = (count.clone(), Vec::new(), cx.always());
    for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
        footprint.is_alone(&cx.function, buffer).then_some(())?;
        for (index, distance) in reads_ahead(cx, count, buffer)? {
            let (zero, data) = (cx.int(0), cx.function.buffers[buffer].clone());
            let test = cx.compare(CompareOp::Le, zero, distance);
            (!cx.is_known(test, false) && cx.peek(data.length?) >= Some(least)).then_some(())?;
            is_ahead = if cx.is_known(test, true) { is_ahead } else { cx.and(is_ahead, test) };
            let (written, index) = (index, cx.canonical(index));
            let (exists, mut fill) = (cx.compare(CompareOp::ULt, index, data.length?), Vec::new());
            let old = cx.function.buffers.push(BufferData { alias_class: None, reduce: false, ..data });
            let element = cx.load(&mut fill, buffer, index);
            fill.push(store(old, index, element));
            copies.push(Stmt::when(if cx.is_known(exists, true) { cx.always() } else { exists }, fill));
            renamed.body.walk_mut(&mut |stmt| match stmt {
                Stmt::Op(op) if op.effect == Effect::Load(buffer) && op.args[0] == written => {
                    op.effect = Effect::Load(old)
                }
                _ => {}
            });
        }
    }
    (!copies.is_empty()).then_some(())?;
    let loops =
        [For { body: Region::new(copies), ..count.clone() }, renamed].map(|it| Stmt::For(For { parallel: true, ..it }));
    let loops = loops.map(|stmt| cx.copy(&Region::new(vec![stmt]), &[]).stmts).concat();
    let in_order = if is_ahead == cx.always() { Vec::new() } else { vec![Stmt::For(count.clone())] };
    let arms = [Region::new(loops), Region::new(in_order)];
    cx.learn_counters(&arms[0]);
    Some(Stmt::If(If { test: is_ahead, arms, results: Default::default() }))
}

/// The indices of the loads of `buffer` that are not of the one element that an iteration stores last, each with the
/// iterations until it is stored. That number is right modulo 2^32, and so for any two indices that are in bounds.
fn reads_ahead(cx: &mut Context, count: &For, buffer: Buffer) -> Option<Vec<(Value, Value)>> {
    let (ops, mut inside) =
        (accesses(&count.body, buffer), Variance::of_variables(&[], std::slice::from_ref(&count.body)));
    let first_store = ops.iter().position(|op| op.effect.writes().is_some())?;
    let stored = cx.poly(ops[first_store].args[0]);
    let (stride, rest) = stored.split(count.index);
    let direction = stride.as_constant().filter(|stride| stride.abs() == 1)?;
    let mut with_counter = Variance::of([count.index]);
    let mut is_fixed =
        |cx: &Context, poly: &Poly| poly.atoms().all(|it| !inside.varies(cx, it) && !with_counter.varies(cx, it));
    is_fixed(cx, &rest).then_some(())?;
    let mut found: Vec<(Value, Value)> = Vec::new();
    for (place, op) in ops.iter().enumerate() {
        let distance = cx.poly(op.args[0]).minus(&stored).scaled(direction);
        if distance != Poly::default() && !found.iter().any(|it| it.0 == op.args[0]) {
            (place < first_store && is_fixed(cx, &distance)).then_some(())?;
            found.push((op.args[0], distance.build(cx, Type::I32)));
        }
    }
    (ops[first_store..].iter().all(|op| cx.poly(op.args[0]) == stored)).then_some(found)
}
