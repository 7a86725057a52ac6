//! Keeps the elements of an item's array in the registers of the threads that store them.
//!
//! Shared loops deal their iterations in turn, so a thread often meets the same elements in all of them. It then reads
//! those from its registers. Local memory only keeps a copy if some thread also reads the elements of another.

use super::distribute::Group;
use updraft_analysis::{Context, accesses, replace_ops};
use updraft_ir::{Buffer, Effect, Op, Region, Space, Stmt};

/// Rewrites the code of a `group`, in which short loops have been unrolled.
pub(super) fn keep_in_registers(cx: &mut Context, body: &mut Region, group: Group, on_chip: &[Buffer]) {
    let mut room = cx.target.registers.min(cx.target.speeds.resident_threads * 32 / group.threads) / 4;
    for &array in on_chip {
        let (data, length) = (cx.function.buffers[array].clone(), cx.function.constant_length(array).unwrap_or(0));
        let slots = length.div_ceil(group.threads);
        let slot_of = |cx: &mut Context, op: &Op| {
            let (factor, rest) = cx.poly(op.args[0]).split(group.thread);
            let is_own = matches!(op.effect, Effect::Load(_) | Effect::Store(_)) && factor.as_constant() == Some(1);
            let slot = rest.divided(group.threads.into())?.as_constant()?;
            u32::try_from(slot).ok().filter(|&slot| is_own && slot < slots)
        };
        let ops: Vec<(bool, bool)> = accesses(body, array)
            .into_iter()
            .map(|op| (op.effect.writes().is_some(), slot_of(cx, op).is_some()))
            .collect();
        let words = slots * data.element.ty().bits() / 32;
        if ops.contains(&(true, false)) || !ops.contains(&(false, true)) || words > room {
            continue;
        }
        room -= words;
        let (is_exchanged, own) =
            (ops.contains(&(false, false)), cx.function.add_array(data.name, Space::Private, data.element, slots));
        replace_ops(body, &mut |op, out| {
            let is_access = op.effect.buffer() == Some(array);
            let Some(slot) = is_access.then(|| slot_of(cx, op)).flatten() else { return false };
            let mut moved = op.clone();
            moved.effect.map_buffers(|_| own);
            moved.args[0] = cx.int(slot);
            out.push(Stmt::Op(moved));
            !is_exchanged || op.effect.writes().is_none()
        });
    }
}
