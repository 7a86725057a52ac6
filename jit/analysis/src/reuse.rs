//! Finds data that a loop loads again on every trip.

use super::{Footprint, Variance};
use updraft_ir::{Effect, For, Function};

/// The 32-bit words that each trip of `inner` loads from places that `outer`, the loop around it, does not change.
pub fn rereads(function: &Function, outer: &For, inner: &For) -> u32 {
    let (values, footprint) = (&function.values, Footprint::of(&outer.body.stmts));
    let mut with_outer = Variance::through(values, outer.params.iter().copied().chain([outer.index]), &outer.body);
    let (mut with_inner, mut words) = (Variance::of([inner.index]), 0);
    inner.body.walk_ops(|op| {
        if let Effect::Load(buffer) = op.effect
            && !footprint.changes(function, buffer)
            && with_inner.varies(values, op.args[0])
            && !with_outer.varies(values, op.args[0])
        {
            words += function.buffers[buffer].element.bytes().div_ceil(4);
        }
    });
    words
}
