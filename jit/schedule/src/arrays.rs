//! Moves the accesses of one array to another.

use updraft_analysis::Context;
use updraft_ir::{Buffer, Region, Space, Stmt, Value};

/// Makes the accesses of `body` name the array `to` in place of `from`, each at the `place` for its old index.
pub(crate) fn move_accesses(body: &mut Region, from: Buffer, to: Buffer, mut place: impl FnMut(Value) -> Value) {
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect.buffer() == Some(from)
        {
            op.effect.map_buffers(|_| to);
            op.args[0] = place(op.args[0]);
        }
    });
}

/// Moves the `array` that each of so many `threads` has for itself to local memory. The elements of neighbouring threads
/// lie side by side, so that those use different banks whatever their indices.
pub fn interleave_on_chip(cx: &mut Context, body: &mut Region, array: Buffer, (thread, threads): (Value, u32)) {
    let (data, length) = (cx.function.buffers[array].clone(), cx.function.constant_length(array));
    let all = cx.function.add_array(data.name, Space::Local, data.element, length.expect("it is short") * threads);
    move_accesses(body, array, all, |index| cx.linear(&[(index, threads), (thread, 1)], 0));
}
