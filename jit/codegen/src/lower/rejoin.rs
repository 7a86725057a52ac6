//! Makes the lanes that part at a branch in a loop meet again in the same iteration, although one arm may leave the loop.
//!
//! NVIDIA's lanes only meet where all the paths from a branch do. With a `break` in one arm that is after the loop, so
//! each iteration would split them further. Such a statement gets one way out, and its exits are taken after it.
//! The same goes for a loop with several ways out, of which a check that fails is one.

use super::checks::is_check;
use super::divergence;
use super::runs::{Run, holds};
use rustc_hash::FxHashSet;
use updraft_ir::{Block, Effect, End, Function, Label, Op, Region, Stmt, Target};

/// Gives the labels of the places where lanes now meet.
pub fn lower(function: &mut Function, target: &Target) -> FxHashSet<Label> {
    let mut meetings = FxHashSet::default();
    if target.quirks.joins_late && function.body.any(&mut |stmt| has_inner_exit(stmt)) {
        let mut alike = divergence::taken_alike(function, &function.body).into_iter();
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
    let mut stmts = std::mem::take(&mut region.stmts).into_iter();
    while let Some(mut stmt) = stmts.next() {
        let mut parts = !stmt.regions().is_empty() && alike.next() == Some(false);
        let outer = if is_loop(&stmt) { Some(&[][..]) } else { iteration };
        let inner = outer.map(|labels| [labels, stmt.label().as_slice()].concat());
        stmt.regions_mut().iter_mut().for_each(|arm| parts |= visit(function, arm, inner.as_deref(), alike, meetings));
        any_parts |= parts;
        let is_late = match &stmt {
            // The exits among a histogram's updates are for threads that fail, which is not worth any instructions.
            Stmt::If(_) if holds(&stmt, |effect| matches!(effect, Effect::Atomic(..))) => false,
            Stmt::If(_) => has_inner_exit(&stmt) && inner.is_some_and(|labels| leaves(&stmt, &labels)),
            // What follows a loop that has found something would otherwise run once for each iteration that does.
            Stmt::Block(block) => block.body.escapes_past(Some(block.label)) && block.body.any(&mut |it| is_loop(it)),
            // So would what follows a loop that has found nothing, for each of the lanes' numbers of trips.
            _ => escapes(&stmt) && size(stmts.as_slice()) > size(std::slice::from_ref(&stmt)),
        };
        if !parts || !is_late || !can_wait(&stmt) {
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

/// Lets `join` replace each loop or block that lanes leave at different times, and in which they may also fail a check.
/// No place lies on all paths from it, so each lane may run the rest of the kernel by itself. That only matters if a
/// loop or a check comes `later`, and inside another loop `ptxas` finds a place.
///
/// It goes backwards, and `alike` ends with what [`divergence::taken_alike`] says of `region`.
pub fn where_checks_part(
    region: &mut Region,
    alike: &mut Vec<bool>,
    mut later: bool,
    join: &mut impl FnMut(Stmt) -> [Stmt; 2],
) {
    for place in (0..region.stmts.len()).rev() {
        let stmt = &mut region.stmts[place];
        let (can_fail, has_loop) = (holds(stmt, is_check), stmt.any(&mut |inner| is_loop(inner)));
        let is_due = later && can_fail && !matches!(stmt, Stmt::If(_)) && !escapes(stmt) && can_wait(stmt);
        if is_loop(stmt) {
            stmt.regions()[0].walk(&mut |inner| _ = alike.pop_if(|_| !inner.regions().is_empty()));
        } else {
            stmt.regions_mut().iter_mut().rev().for_each(|inner| where_checks_part(inner, alike, later, join));
        }
        let parts = !stmt.regions().is_empty() && alike.pop() == Some(false);
        if parts && is_due {
            let stmt = region.stmts.remove(place);
            region.stmts.splice(place..place, join(stmt));
        }
        later |= can_fail || has_loop;
    }
}

fn is_loop(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(_) | Stmt::Loop(_))
}

/// Whether lanes can wait for each other after `stmt`. One that holds a lock must not wait for those that want it.
fn can_wait(stmt: &Stmt) -> bool {
    let may_lock = |op: &Op| matches!(op.effect, Effect::Atomic(..)) && !op.results.is_empty();
    !stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if op.effect.is_convergent() || may_lock(op)))
}

/// The statements at all depths.
fn size(stmts: &[Stmt]) -> usize {
    stmts.len() + stmts.iter().flat_map(Stmt::regions).map(|inner| size(&inner.stmts)).sum::<usize>()
}

fn escapes(stmt: &Stmt) -> bool {
    stmt.regions().iter().any(|region| region.escapes_past(stmt.label()))
}

/// Whether a statement inside `stmt` can be left by an exit.
fn has_inner_exit(stmt: &Stmt) -> bool {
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
