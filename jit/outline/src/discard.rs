//! Drops the stores to arrays that only carried values between loops that have since been fused.

use crate::Access;
use updraft_analysis::Context;
use updraft_ir::{Buffer, Effect, Region};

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
            body.retain_ops(&mut |op| op.effect != Effect::Store(buffers[position]));
        }
    }
}
