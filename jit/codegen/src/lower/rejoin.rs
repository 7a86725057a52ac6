//! Makes the lanes that part at a branch in a loop meet again in the same iteration, although one arm may leave the loop.
//!
//! NVIDIA's lanes only meet where all the paths from a branch do. With a `break` in one arm that is after the loop, so
//! each iteration would split them further. Such a statement gets one way out, and its exits are taken after it.

use super::divergence;
use super::runs::{Run, holds};
use rustc_hash::FxHashSet;
use updraft_ir::{Block, Effect, End, Function, Label, Region, Stmt, Target};

/// Gives the labels of the places where lanes now meet.
pub fn lower(function: &mut Function, target: &Target) -> FxHashSet<Label> {
    let mut meetings = FxHashSet::default();
    if target.quirks.joins_late && function.body.any(&mut |stmt| has_inner_exit(stmt)) {
        let mut alike = divergence::taken_alike(function).into_iter();
        let mut body = std::mem::take(&mut function.body);
        visit(function, &mut body, None, &mut alike, &mut meetings);
        function.body = body;
    }
    meetings
}

/// `iteration` has the labels that an exit can take without leaving the innermost loop, if there is a loop.
/// Tells whether the threads of a group may take different ways in `region`.
fn visit(
    function: &mut Function,
    region: &mut Region,
    iteration: Option<&[Label]>,
    alike: &mut impl Iterator<Item = bool>,
    meetings: &mut FxHashSet<Label>,
) -> bool {
    let mut any_parts = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut parts = !stmt.regions().is_empty() && alike.next() == Some(false);
        let outer = if is_loop(&stmt) { Some(&[][..]) } else { iteration };
        let inner = outer.map(|labels| [labels, stmt.label().as_slice()].concat());
        stmt.regions_mut().iter_mut().for_each(|arm| parts |= visit(function, arm, inner.as_deref(), alike, meetings));
        any_parts |= parts;
        let is_late = match &stmt {
            Stmt::If(_) => has_inner_exit(&stmt) && inner.is_some_and(|labels| leaves(&stmt, &labels)),
            // What follows a loop that has found something would otherwise run once for each iteration that does.
            Stmt::Block(block) => block.body.escapes_past(Some(block.label)) && block.body.any(&mut |it| is_loop(it)),
            _ => false,
        };
        // A lane that waits for a lock must not keep its holder waiting.
        if !parts || !is_late || holds(&stmt, |effect| effect.is_convergent() || matches!(effect, Effect::Atomic(..))) {
            region.stmts.push(stmt);
            continue;
        }
        let Run { label, body, results, departures, .. } = Run::of(function, vec![stmt]);
        meetings.insert(label);
        region.stmts.push(Stmt::Block(Block { label, body, results }));
        region.stmts.extend(departures.iter().map(|exit| Stmt::exit_if(exit.taken, exit.label, &exit.args)));
    }
    any_parts
}

fn is_loop(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(_) | Stmt::Loop(_))
}

/// Whether a statement inside `stmt` can be left by an exit.
fn has_inner_exit(stmt: &Stmt) -> bool {
    let escapes = |inner: &Stmt| inner.regions().iter().any(|region| region.escapes_past(inner.label()));
    stmt.regions().iter().any(|region| region.stmts.iter().any(escapes))
}

/// Whether `stmt` has an exit to a label that is neither its own nor among `near`.
fn leaves(stmt: &Stmt, near: &[Label]) -> bool {
    let mut near = near.to_vec();
    stmt.any(&mut |inner| {
        near.extend(inner.label());
        inner.regions().iter().any(|region| matches!(&region.end, End::Exit(label, _) if !near.contains(label)))
    })
}
