//! Tests a nest while it runs, and undoes it if the test fails (Rauchwerger and Padua's LRPD test).
//!
//! It serves where the indices depend on what the nest writes. An iteration stops before it touches an element that
//! another has marked, so there is never a race. It may still have read too early what an earlier one had yet to write,
//! so a failed check counts as a conflict too: if it is real, the run in order throws.

use super::marks::Shadow;
use super::slice::{in_iterations, leave_if};
use super::{Flag, Suspect, Test};
use updraft_analysis::{Context, Footprint, has_parallel_loop};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, For, Label, Op, Region, Stmt, Type};

/// Statements that either do the nest's work, or leave memory so that it can run again.
pub(super) fn run(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Test> {
    let (shadows, mut stmts) = (Shadow::all(cx, nest, suspects)?, Vec::new());
    let (flag, reads_early) = (Flag::new(cx), shadows.iter().any(Shadow::watches_reads));
    stmts.push(flag.clear(cx));
    shadows.iter().for_each(|shadow| shadow.clear(cx, &mut stmts));
    let undo = back_up(cx, &mut stmts, nest, own, reads_early)?;

    // What was read too early may keep a loop from ending, so those with no count watch the flag.
    let polls = reads_early && nest.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(_)));
    let (zero, one) = (cx.int(0), cx.int(1));
    let combine = Effect::Atomic(AtomicOp::Combine(BinaryOp::Or), flag.0);
    let give_up =
        |cx: &mut Context| vec![if polls { Stmt::op(combine.clone(), &[zero, one], &[]) } else { flag.set(cx) }];
    let mut body = Region::new(vec![Stmt::For(nest.clone())]);
    body.walk_mut(&mut |stmt| {
        if let (Stmt::Loop(repeat), true) = (stmt, polls) {
            repeat.body.stmts.insert(0, Stmt::op(combine.clone(), &[zero, zero], &[cx.var(Type::I32)]));
        }
    });
    let watch = &mut |cx: &mut Context, op: &Op, out: &mut Vec<Stmt>, label: Label| {
        for shadow in &shadows {
            if let Some(meets) = shadow.mark(cx, out, op, nest) {
                out.push(leave_if(meets, give_up(cx), label));
            }
        }
        match op.effect {
            Effect::Check(_) => out.push(leave_if(cx.not(op.args[0]), give_up(cx), label)),
            _ if op.effect == combine => {
                out.push(Stmt::Op(op.clone()));
                out.push(leave_if(cx.compare(CompareOp::Ne, op.results[0], zero), Vec::new(), label));
            }
            _ => return false,
        }
        true
    };
    stmts.extend(in_iterations(cx, body, watch, &mut { give_up }).stmts);
    let fails = flag.is_set(cx, &mut stmts);
    stmts.push(Stmt::when(fails, undo));
    Some(Test { stmts, fails })
}

/// Appends the copies that a second run of `nest` needs, and gives the statements that put them back.
pub(super) fn back_up(
    cx: &mut Context,
    stmts: &mut Vec<Stmt>,
    nest: &For,
    own: &[Buffer],
    reads_early: bool,
) -> Option<Vec<Stmt>> {
    (!nest.body.any_effect(|effect| !effect.is_access_or_check())).then_some(())?;
    let mut undo = Vec::new();
    for buffer in to_restore(cx, nest, own, reads_early) {
        let backup = cx.copy_of(stmts, buffer, nest.loc)?;
        cx.copy_array(&mut undo, [backup, buffer], cx.function.buffers[buffer].length?, nest.loc);
    }
    Some(undo)
}

/// The arrays that a second run would not put right by itself.
fn to_restore(cx: &mut Context, nest: &For, own: &[Buffer], reads_early: bool) -> Vec<Buffer> {
    let footprint = Footprint::of(&nest.body.stmts);
    let mut written = footprint.buffers();
    written.retain(|buffer| footprint.written.contains(buffer) && !own.contains(buffer));
    let mut reread = written.clone();
    reread.retain(|&buffer| !cx.are_disjoint(nest, buffer, |_, other| other.effect.reads().is_some()));
    // Unless each iteration does a beginning of what it does in order, it may store where it should not.
    let may_stray = reads_early
        || nest.body.stmts.iter().any(has_parallel_loop)
        || nest.body.any_effect(|effect| matches!(effect, Effect::Atomic(..)));
    if may_stray && !reread.is_empty() { written } else { reread }
}
