//! Carries the element that a loop updates in a value, where the loop reads other elements of the same array, as in
//! `for (k < i) x[i] -= l[i][k] * x[k]`.

use super::piece::{Blocking, Piece, axis_of, guarded, operations};
use crate::nest::Axis;
use updraft_analysis::{Context, Variance, has_loop, store};
use updraft_ir::{CompareOp, Effect, For, Op, Region, Space, Stmt, Value};
use updraft_opt::simplify::simplify_region;

/// Does it for the sequential loops inside the steps.
pub(super) fn carry(cx: &mut Context, blocking: &Blocking, piece: &mut Piece) {
    let mut body = piece.steps.body.clone();
    visit(cx, blocking, piece, &mut body, &mut Vec::new());
    *piece = piece.with_body(cx, body.stmts);
}

fn visit(cx: &mut Context, blocking: &Blocking, piece: &Piece, region: &mut Region, around: &mut Vec<Axis>) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(count) if let Some(axis) = axis_of(cx, count) => {
                around.push(axis);
                visit(cx, blocking, piece, &mut count.body, around);
                around.pop();
            }
            Stmt::For(count) => {
                let (always, has_trips) = (cx.always(), cx.less(count.start, count.end));
                if let Some(stmts) = carried(cx, (blocking, piece, around), count, [always, has_trips]) {
                    region.stmts.extend(stmts);
                    continue;
                }
            }
            Stmt::If(branch) => branch.arms.iter_mut().for_each(|arm| visit(cx, blocking, piece, arm, around)),
            _ => {}
        }
        region.stmts.push(stmt);
    }
}

/// Does it for the loop over the steps, which runs if `mask` holds.
pub(super) fn carry_through_block(
    cx: &mut Context,
    blocking: &Blocking,
    piece: &Piece,
    mask: Value,
) -> Option<Vec<Stmt>> {
    let (steps, has_trips) = (Piece::new(cx, &piece.rows, &piece.steps).steps, cx.always());
    carried(cx, (blocking, piece, &[]), &steps, [mask, has_trips])
}

/// What stands for `count`, which runs if `is_reached`.
fn carried(
    cx: &mut Context,
    (blocking, piece, around): (&Blocking, &Piece, &[Axis]),
    count: &For,
    [is_reached, has_trips]: [Value; 2],
) -> Option<Vec<Stmt>> {
    let (mut stmt, ops) = (Stmt::For(count.clone()), operations(&count.body));
    let is_plain = count.params.is_empty()
        && !count.body.stmts.iter().any(has_loop)
        && !count.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
    let mut inside = Variance::inside(&stmt);
    let element_of = |op: &Op| Some((op.effect.buffer()?, op.args[0]));
    let stores =
        ops.into_iter().filter(|op| is_plain && op.effect.writes().is_some() && !inside.varies(cx, op.args[0]));
    let mut elements: Vec<_> = stores.filter_map(element_of).collect();
    elements.sort_unstable();
    elements.dedup();
    let own = |op: &Op| elements.iter().position(|&element| Some(element) == element_of(op));
    let reached = guarded(cx, is_reached, vec![stmt.clone()]);
    (!elements.is_empty() && piece.are_disjoint(cx, blocking, around, reached, &[], |a, b| own(a) != own(b)))
        .then_some(())?;

    let (zero, mut out, mut after) = (cx.int(0), Vec::new(), Vec::new());
    for &(buffer, index) in &elements {
        let (data, is_own) = (cx.function.buffers[buffer].clone(), |op: &Op| element_of(op) == Some((buffer, index)));
        let is_store = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if is_own(op) && op.effect.writes().is_some());
        // The element is loaded even if no trip would have used it.
        let (is_certain, is_inside) =
            (count.body.stmts.iter().any(is_store), cx.compare(CompareOp::ULt, index, data.length?));
        (is_certain && has_trips == cx.always() || cx.is_known(is_inside, true)).then_some(())?;
        // The simplifier turns a private array into values, under whatever branches.
        let held = cx.function.add_array("held", Space::Private, data.element, 1);
        stmt.regions_mut()[0].walk_mut(&mut |inner| match inner {
            Stmt::Op(op) if is_own(op) => {
                op.effect.map_buffers(|_| held);
                op.args[0] = zero;
            }
            _ => {}
        });
        let (old, new) = (cx.load(&mut out, buffer, index), cx.load(&mut after, held, zero));
        out.push(store(held, zero, old));
        let [old_bits, new_bits] = [old, new].map(|value| cx.bits(value));
        let is_stored = if is_certain { has_trips } else { cx.compare(CompareOp::Ne, old_bits, new_bits) };
        after.extend(guarded(cx, is_stored, vec![store(buffer, index, new)]));
    }
    let out = [out, vec![stmt], after].concat();
    let mut region = Region::new(out);
    simplify_region(cx, &mut region);
    Some(region.stmts)
}
