//! Removes the stores that nothing can read: those overwritten first, and those to arrays that are never loaded.

use super::loads::{Place, is_fence, places};
use rustc_hash::FxHashSet;
use updraft_analysis::escapes;
use updraft_ir::{Buffer, Effect, Function, Op, Region, Space, Stmt};

pub(super) fn remove_dead_stores(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    let mut read = FxHashSet::default();
    body.walk_ops(|op| read.extend(op.effect.reads()));
    sweep(function, &read, &mut body);
    function.body = body;
}

fn sweep(function: &Function, read: &FxHashSet<Buffer>, region: &mut Region) {
    let mut overwritten = FxHashSet::<Place>::default();
    region.stmts.reverse();
    region.stmts.retain_mut(|stmt| {
        stmt.regions_mut().iter_mut().for_each(|inner| sweep(function, read, inner));
        if let Stmt::Op(op @ Op { effect: Effect::Store(_), .. }) = stmt {
            let mut is_read = |place: Place| {
                let data = &function.buffers[place.buffer];
                (data.space == Space::Global || read.contains(&place.buffer))
                    && (data.reduce || overwritten.insert(place))
            };
            return places(&function.values, op).filter(|&place| is_read(place)).count() > 0;
        }
        if !overwritten.is_empty() && escapes(stmt) {
            overwritten.clear();
        }
        if !overwritten.is_empty() {
            stmt.walk(&mut |inner| {
                if let Stmt::Op(op) = inner {
                    forget_read(function, op, &mut overwritten);
                }
            });
        }
        true
    });
    region.stmts.reverse();
}

fn forget_read(function: &Function, op: &Op, overwritten: &mut FxHashSet<Place>) {
    if is_fence(&op.effect) {
        overwritten.clear();
    } else if let Some(buffer) = op.effect.reads() {
        overwritten.retain(|place| !function.may_alias(place.buffer, buffer));
    }
}
