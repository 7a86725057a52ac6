//! Gives each check its position in Java's order, so that no check ties a loop to that order.
//!
//! Of the checks that fail in a kernel, the one with the least position is reported. A failed execution copies nothing
//! back, so it does not matter that later iterations have run.

use updraft_analysis::{Context, has_loop, has_parallel_loop};
use updraft_ir::{Effect, Failure, Op, Region, Stmt};

/// The bits for the counter of a loop that nothing bounds. The first with which positions fit in a long are taken.
const COUNTER_BITS: [u32; 5] = [32, 27, 18, 9, 0];

fn is_check(op: &Op) -> bool {
    matches!(op.effect, Effect::Check(_))
}

/// It leaves nothing to simplify.
pub(super) fn place_checks(cx: &mut Context, body: &mut Region) -> bool {
    if !body.stmts.iter().any(|stmt| has_loop(stmt) && stmt.any(&mut |it| matches!(it, Stmt::Op(op) if is_check(op)))) {
        return false;
    }
    let positions = COUNTER_BITS.into_iter().find_map(|bits| {
        let positions = cx.positions_in(body, &is_check, bits);
        cx.is_below(positions.estimate, Failure::POSITION_BITS).then_some(positions.of)
    });
    let (mut positions, zero) = (positions.unwrap_or_default().into_iter(), cx.int(0));
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && is_check(op)
            && let Some(position) = positions.next()
        {
            op.args.resize(1 + Failure::MAX_OPERANDS, zero);
            op.args.push(position);
        }
    });
    note_unmarked(cx, body);
    false
}

/// Lists the checks of the loops that the user has not marked parallel.
fn note_unmarked(cx: &mut Context, region: &Region) {
    for stmt in &region.stmts {
        match stmt {
            Stmt::For(count) if count.parallel => {}
            Stmt::For(count) if !has_parallel_loop(stmt) => count.body.walk_ops(|op| {
                if let Effect::Check(site) = op.effect {
                    cx.unmarked_checks.insert(site);
                }
            }),
            _ => stmt.regions().iter().for_each(|inner| note_unmarked(cx, inner)),
        }
    }
}
