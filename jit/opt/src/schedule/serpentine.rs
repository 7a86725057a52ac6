//! Serpentine: lets a launch walk its arrays from the end.
//!
//! When the arrays outgrow the cache, a launch leaves only their ends there, and a second that starts from the front
//! evicts those before it needs them. So the runtime has every other launch start where the last one finished.

use super::Kernel;
use crate::analysis::Footprint;
use crate::context::Context;
use updraft_ir::{BinaryOp, Builtin, CompareOp, DeviceKind, Effect, For, Region, Stmt, Type, Value};

/// What of a kernel may run in the opposite order, with the same bits and no loss.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reversible {
    Nothing,
    Groups,
    /// The groups, and the tiles that each takes.
    Tiles,
}

/// Gives the variable, zero or one, that now tells the kernel to run backwards, if that can pay.
pub(crate) fn make_reversible(cx: &mut Context, kernel: &mut Kernel) -> Option<Value> {
    if kernel.reversible == Reversible::Nothing
        || cx.target.kind != DeviceKind::Gpu
        || !outgrows_cache(cx, &kernel.body)
        || sees_progress(&kernel.body)
    {
        return None;
    }
    let direction = cx.var(Type::I32);
    let backwards = cx.compare_imm(CompareOp::Ne, direction, 0);
    let mut pairs = Vec::new();
    for (dimension, groups) in (0..).zip(kernel.groups) {
        if cx.as_int(groups) == Some(1) {
            continue;
        }
        let group = cx.builtin(Builtin::GroupId(dimension));
        kernel.body.walk_mut(&mut |stmt| match stmt {
            Stmt::For(count)
                if kernel.reversible == Reversible::Tiles && (count.start, count.step) == (group, groups) =>
            {
                reverse_trips(cx, count, backwards);
            }
            _ => {}
        });
        let last = cx.binary_imm(BinaryOp::Add, groups, -1);
        let mirrored = cx.sub(last, group);
        pairs.push((group, cx.select(backwards, mirrored, group)));
    }
    cx.replace(&mut kernel.body, &pairs);
    (!pairs.is_empty()).then_some(direction)
}

/// Parts of a GPU's cache hold copies of the same lines, so arrays well below its size already evict each other.
fn outgrows_cache(cx: &mut Context, body: &Region) -> bool {
    let mut bytes = 0;
    for buffer in Footprint::of(&body.stmts).buffers() {
        let data = &cx.function.buffers[buffer];
        let (length, size) = (data.length.filter(|_| cx.is_global(buffer)), data.element.bytes());
        bytes += length.and_then(|length| cx.peek(length)).unwrap_or(0) * i64::from(size);
    }
    bytes > i64::from(cx.target.cache / 3)
}

/// Whether groups can tell how far others have come, as a search that stops at its first match does.
fn sees_progress(body: &Region) -> bool {
    let mut sees = false;
    body.walk_ops(|op| {
        if let Effect::Atomic(_, buffer) = op.effect {
            sees |= !op.results.is_empty() || body.any_effect(|effect| *effect == Effect::Load(buffer));
        }
    });
    sees
}

fn reverse_trips(cx: &mut Context, count: &mut For, backwards: Value) {
    let span = cx.sub(count.end, count.start);
    let greatest = cx.binary_imm(BinaryOp::Add, span, -1);
    let (excess, taken) = (cx.binary(BinaryOp::URem, greatest, count.step), cx.sub(count.index, count.start));
    let distance = cx.sub(greatest, excess);
    let last = cx.add(count.start, distance);
    let mirrored = cx.sub(last, taken);
    let index = cx.select(backwards, mirrored, count.index);
    cx.replace(&mut count.body, &[(count.index, index)]);
}
