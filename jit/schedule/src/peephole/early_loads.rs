//! Starts the loads that follow a check before it, if the check has to wait for memory.
//!
//! In `sums[keys[i]] += values[i]` the key is checked before the value is loaded, and no driver moves a load across a
//! check. So the thread would wait for memory twice. A load that moves gets a test of its own index, and is harmless.

use updraft_analysis::{Context, Footprint, Variance, escapes, has_effect, has_loop};
use updraft_ir::{BinaryOp, CompareOp, DeviceKind, Effect, If, Op, Region, Stmt, ValueList};

/// Each element that is loaded early holds a register meanwhile.
const MOST_ELEMENTS: usize = 8;

/// Moves loads of arrays that the kernel does not change.
pub fn load_before_checks(cx: &mut Context, body: &mut Region) {
    if cx.target.kind == DeviceKind::Gpu && body.any_effect(|effect| matches!(effect, Effect::Check(_))) {
        visit(cx, &Footprint::of(&body.stmts), body);
    }
}

fn visit(cx: &mut Context, whole: &Footprint, region: &mut Region) {
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| visit(cx, whole, inner));
    let (mut loaded, mut position) = (Variance::default(), 0);
    while let Some(stmt) = region.stmts.get(position) {
        match stmt {
            Stmt::Op(Op { effect: Effect::Check(_), args, .. }) if loaded.varies(cx, args[0]) => {
                // Once this check is passed, all that was loaded before it has arrived.
                let early = take_loads(cx, whole, &mut region.stmts, position, std::mem::take(&mut loaded));
                let count = early.len();
                region.stmts.splice(position..position, early);
                position += count;
            }
            Stmt::Op(Op { effect: Effect::Load(buffer), results, .. }) if cx.is_global(*buffer) => {
                loaded.add_variables(results);
            }
            _ => {}
        }
        position += 1;
    }
}

/// Removes the loads after the statement at `check` that need nothing that comes `later`, and gives them tests.
fn take_loads(
    cx: &mut Context,
    whole: &Footprint,
    stmts: &mut Vec<Stmt>,
    check: usize,
    mut later: Variance,
) -> Vec<Stmt> {
    let (mut early, mut room, mut position) = (Vec::new(), MOST_ELEMENTS, check + 1);
    let is_brief = |stmt: &&Stmt| !has_loop(stmt) && !escapes(stmt) && !has_effect(stmt, |it| *it == Effect::Barrier);
    while let Some(stmt) = stmts.get(position).filter(is_brief) {
        let tested = match stmt {
            Stmt::Op(op) if op.results.len() <= room => under_test(cx, whole, &mut later, op),
            _ => None,
        };
        later.add_variables(stmt.results());
        match tested {
            Some(tested) => {
                room -= stmts.remove(position).results().len();
                early.push(tested);
            }
            None => position += 1,
        }
    }
    early
}

/// `op` under a test of its index, if it is a load that needs nothing `later` than the check.
fn under_test(cx: &mut Context, whole: &Footprint, later: &mut Variance, op: &Op) -> Option<Stmt> {
    let Effect::Load(buffer) = op.effect else { return None };
    let is_free = cx.is_global(buffer) && !whole.changes(&cx.function, buffer) && !later.varies(cx, op.args[0]);
    let length = cx.function.buffers[buffer].length.filter(|&it| is_free && cx.ty(it) == cx.ty(op.args[0]))?;
    let last = cx.binary_imm(BinaryOp::Add, op.args[0], op.results.len() as i64 - 1);
    let (own, zeros) =
        (cx.vars_like(&op.results), op.results.iter().map(|&it| cx.zero_like(it)).collect::<ValueList>());
    let load = Region::yielding(vec![Stmt::Op(Op { results: own.clone(), ..op.clone() })], &own);
    let (test, arms) = (cx.compare(CompareOp::ULt, last, length), [load, Region::yielding(Vec::new(), &zeros)]);
    Some(Stmt::If(If { test, arms, results: op.results.clone() }))
}
