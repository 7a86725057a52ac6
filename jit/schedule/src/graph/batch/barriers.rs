//! Removes the barriers that order nothing.
//!
//! Code for a group is first written with a barrier before each of its parts. One is kept if the part after it may
//! meet what other threads have touched since the last.

use updraft_analysis::{Context, Footprint, has_effect};
use updraft_ir::{Effect, Region, Stmt};

pub(super) fn remove_needless(cx: &Context, body: &mut Region) {
    visit(cx, body, &mut Footprint::default());
}

fn has_barrier(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| *effect == Effect::Barrier)
}

/// What may run before the next barrier. That includes the start of a loop with barriers further in, such as a scan.
fn before_barriers(stmts: &[Stmt]) -> Vec<&Stmt> {
    let mut part = Vec::new();
    for stmt in stmts {
        match stmt {
            Stmt::Op(op) if op.effect == Effect::Barrier => break,
            _ if has_barrier(stmt) => part.extend(stmt.regions().iter().flat_map(|it| before_barriers(&it.stmts))),
            _ => part.push(stmt),
        }
    }
    part
}

fn shared_footprint<'a>(cx: &Context, stmts: impl IntoIterator<Item = &'a Stmt>) -> Footprint {
    let mut footprint = Footprint::of(stmts);
    for buffers in [&mut footprint.read, &mut footprint.written] {
        buffers.retain(|&buffer| !cx.is_private(buffer));
    }
    footprint
}

fn add(pending: &mut Footprint, more: Footprint) {
    pending.read.extend(more.read);
    pending.written.extend(more.written);
}

/// `pending` is what may have been touched since the last barrier.
fn visit(cx: &Context, region: &mut Region, pending: &mut Footprint) {
    let mut stmts = std::mem::take(&mut region.stmts).into_iter();
    while let Some(mut stmt) = stmts.next() {
        match &mut stmt {
            Stmt::Op(op) if op.effect == Effect::Barrier => {
                let part = before_barriers(stmts.as_slice());
                if !pending.conflicts(&cx.function, &shared_footprint(cx, part)) {
                    continue;
                }
                *pending = Footprint::default();
            }
            other => {
                let whole = shared_footprint(cx, [&*other]);
                if has_barrier(other) {
                    let repeats = matches!(other, Stmt::For(_) | Stmt::Loop(_));
                    for inner in other.regions_mut() {
                        let mut entry = pending.clone();
                        add(&mut entry, if repeats { whole.clone() } else { Footprint::default() });
                        visit(cx, inner, &mut entry);
                    }
                }
                add(pending, whole);
            }
        }
        region.stmts.push(stmt);
    }
}
