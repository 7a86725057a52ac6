//! Carries in variables the single elements that a loop sets when it finds something better, as in
//! `if (score > best) { best = score; result[0] = i; }`. The loop is then a selection, which can lose its order.

use crate::prepare::surroundings::is_long;
use crate::simplify::{Kept, keep_stored_in_values};
use updraft_analysis::{Context, Footprint, Variance, accesses, has_loop, has_parallel_loop};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, If, Node, Op, Region, Stmt, Value};

/// More elements than this are not one choice.
const MAX_ELEMENTS: usize = 8;

/// Carries the cell of a table that a loop improves from other cells, as in `t[i][j] = min(t[i][j], t[i][k] + t[k][j])`.
pub(in crate::prepare) fn carry_best(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= carry_best(cx, inner));
        let Some((count, cells)) = improved_cells(cx, &stmt) else {
            region.stmts.push(stmt);
            continue;
        };
        let has_trip = cx.less(count.start, count.end);
        let Kept { loads, stmts, stores } = keep_stored_in_values(&mut cx.function, stmt.clone(), &cells);
        let mut body = [loads.clone(), stmts].concat();
        // No other thread may see a store that Java would not have made.
        for (load, store) in loads.iter().zip(stores) {
            let [old, new] = [load.results()[0], store.args()[1]].map(|value| cx.bits(value));
            body.push(Stmt::when(cx.compare(CompareOp::Ne, old, new), vec![store]));
        }
        let arms = [Region::yielding(body, &count.results), Region::yielding(Vec::new(), &count.inits)];
        let (arms, results) = (arms.map(|arm| cx.copy(&arm, &[])), count.results.clone());
        cx.learn_counters(&arms[0]);
        region.stmts.push(Stmt::If(If { test: has_trip, arms, results }));
        changed = true;
    }
    changed
}

/// The stores of an innermost loop, if they go to fixed cells in bounds, when its other accesses beat what one holds.
fn improved_cells<'a>(cx: &mut Context, stmt: &'a Stmt) -> Option<(&'a For, Vec<Op>)> {
    let Stmt::For(count @ For { parallel: false, .. }) = stmt else { return None };
    let is_plain = !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
    (is_plain && !count.body.stmts.iter().any(has_loop) && !count.body.escapes()).then_some(())?;
    let (footprint, mut inside, mut stores) = (Footprint::of(&count.body.stmts), Variance::inside(stmt), Vec::new());
    count.body.walk_ops(|op| stores.extend(op.effect.writes().map(|buffer| (buffer, op.clone()))));
    let is_fixed = |(buffer, op): &(Buffer, Op)| {
        let is_free = cx.is_global(*buffer) && !cx.function.buffers[*buffer].reduce;
        is_free && op.args.len() == 2 && !inside.varies(cx, op.args[0]) && footprint.is_alone(&cx.function, *buffer)
    };
    (stores.len() <= MAX_ELEMENTS && stores.iter().all(is_fixed)).then_some(())?;
    let is_contest = |(buffer, store): &(Buffer, Op)| {
        let (own, others): (Vec<&Op>, Vec<&Op>) =
            accesses(&count.body, *buffer).into_iter().partition(|op| op.args[0] == store.args[0]);
        let held: Vec<Value> = own.iter().flat_map(|op| op.results.clone()).collect();
        let is_extreme = |value| match cx[value] {
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) => held.contains(&a) || held.contains(&b),
            _ => false,
        };
        let mut with_held = Variance::of(held.iter().copied());
        let mut compares = |it: &Stmt| matches!(it, Stmt::If(branch) if with_held.varies(cx, branch.test));
        // With no other cell read, it is an update that other threads may make too.
        !others.is_empty() && (is_extreme(store.args[1]) || count.body.any(&mut compares))
    };
    stores.iter().any(is_contest).then_some(())?;
    let is_own = |cx: &mut Context, (buffer, store): &(Buffer, Op)| {
        let is_cell = |op: &Op| op.args[0] == store.args[0];
        cx.prove_in_bounds(store) && cx.are_disjoint(count, *buffer, |a, b| is_cell(a) != is_cell(b))
    };
    cx.attempt(|cx| stores.iter().all(|store| is_own(cx, store)))
        .then(|| (count, stores.into_iter().map(|(_, op)| op).collect()))
}

/// Tells whether any loop changed. Only loops outside all parallel ones do, where no other thread sees the elements.
pub(in crate::prepare) fn carry_results(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let cells = if has_parallel_loop(&stmt) { Vec::new() } else { chosen_cells(cx, &stmt) };
        if !cells.is_empty() {
            let stores = cells.iter().flat_map(|&cell| accesses(&stmt.regions()[0], cell)).cloned().collect::<Vec<_>>();
            let Kept { loads, stmts, stores } = keep_stored_in_values(&mut cx.function, stmt, &stores);
            region.stmts.extend([loads, stmts, stores].concat());
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= carry_results(cx, inner));
        }
        region.stmts.push(stmt);
    }
    changed
}

/// The arrays that a loop writes, if it only writes a few fixed elements, and its own past decides when.
fn chosen_cells(cx: &mut Context, stmt: &Stmt) -> Vec<Buffer> {
    let Stmt::For(count) = stmt else { return Vec::new() };
    let (footprint, mut inside) = (Footprint::of(&count.body.stmts), Variance::inside(stmt));
    let mut cells = footprint.buffers();
    cells.retain(|&buffer| footprint.written.contains(&buffer) && cx.is_global(buffer));
    cells.retain(|&buffer| {
        let ops = accesses(&count.body, buffer);
        let base = |index| cx.split_offset(index).0;
        let is_few = ops.len() <= 2 * MAX_ELEMENTS && ops.iter().all(|op| base(op.args[0]) == base(ops[0].args[0]));
        let is_plain = ops.iter().all(|op| !matches!(op.effect, Effect::Atomic(..)) && !inside.varies(cx, op.args[0]));
        is_few && is_plain && !cx.function.buffers[buffer].reduce && footprint.is_alone(&cx.function, buffer)
    });
    let mut past = Vec::new();
    stmt.walk(&mut |inner| match inner {
        Stmt::For(count) => past.extend(&count.params),
        Stmt::Op(op) if op.effect.reads().is_some_and(|buffer| cells.contains(&buffer)) => past.extend(&op.results),
        _ => {}
    });
    let mut with_past = Variance::of(past);
    let is_choice = stmt.any(&mut |inner| {
        matches!(inner, Stmt::If(branch) if with_past.varies(cx, branch.test))
            && Footprint::of([inner]).written.iter().any(|buffer| cells.contains(buffer))
    });
    let applies = is_choice
        && !count.body.escapes()
        && is_long(cx, count)
        && cx.attempt(|cx| cells.iter().flat_map(|&it| accesses(&count.body, it)).all(|op| cx.prove_in_bounds(op)));
    if applies { cells } else { Vec::new() }
}
