//! Drops the stores to arrays that only carried values between loops that have since been fused.

use crate::Access;
use crate::context::Context;
use updraft_ir::{Buffer, Effect, Region, Stmt};

/// Acts on [`crate::Options::discard`], but only if running the task again on what it leaves would give the same.
pub(super) fn discard(cx: &mut Context, body: &mut Region, buffers: &[Buffer], access: &mut [Access]) {
    let changes_input = |(&buffer, access): (&Buffer, &Access)| {
        access.written && (access.read || cx.function.buffers[buffer].alias_class.is_some())
    };
    if buffers.iter().zip(&*access).any(changes_input) {
        return;
    }
    for &position in &cx.options.discard {
        if access[position].overwritten {
            access[position] = Access::default();
            drop_stores(body, buffers[position]);
        }
    }
}

fn drop_stores(region: &mut Region, buffer: Buffer) {
    region.stmts.retain(|stmt| !matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(buffer)));
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| drop_stores(inner, buffer));
}
