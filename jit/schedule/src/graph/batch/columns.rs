//! Gives one group several items that are neighbouring columns of an array, with their threads interleaved.
//!
//! A group for one column would use only a part of each sector of device memory that it loads or stores.

use super::packing::share_arrays;
use super::placement::{Placed, RESERVE};
use super::radix::BANK_BYTES;
use crate::Nest;
use crate::graph::nests::groups;
use crate::steps::tile::{coordinates, points};
use updraft_analysis::{Context, has_loop};
use updraft_ir::{Effect, Region, Stmt, Target, Value};

/// With more threads, each would have too few registers for its elements.
const MAX_THREADS: u32 = 512;

/// How many items of `nest`, with so many `threads` each, a group should take, if that is several. They meet at the
/// same barriers, so the form must be nothing but shared loops that pass no values between threads.
pub(super) fn together(cx: &mut Context, nest: &Nest, placed: &Placed, threads: u32) -> Option<u32> {
    let is_plain = |stmt: &Stmt| match stmt {
        Stmt::For(count) => count.parallel && count.params.is_empty(),
        _ => !has_loop(stmt),
    };
    let is_other = |effect: &Effect| !matches!(effect, Effect::Load(_) | Effect::Store(_));
    (placed.body.stmts.iter().all(is_plain) && !placed.body.any_effect(is_other)).then_some(())?;
    let (counter, mut apart) = (nest.axes.last()?.index, Target::SECTOR_BYTES);
    placed.body.walk_ops(|op| {
        let Some(array) = op.effect.writes().filter(|it| cx.is_global(*it) && !placed.on_chip.contains(it)) else {
            return;
        };
        let stride = cx.poly(op.args[0]).split(counter).0.as_constant().and_then(|it| u32::try_from(it).ok());
        let bytes = stride.map(|stride| stride.saturating_mul(cx.element_bytes(array)));
        apart = apart.min(bytes.filter(|&bytes| bytes > 0).unwrap_or(apart));
    });
    let (count, room) = (points(cx, &nest.axes), cx.target.local_memory.saturating_sub(RESERVE) / placed.bytes.max(1));
    let busy = cx.peek(count)? / i64::from(cx.target.compute_units);
    let most = (Target::SECTOR_BYTES / apart).min(MAX_THREADS.min(cx.target.max_group_size) / threads).min(room);
    let items = 1 << i64::from(most).min(busy).checked_ilog2()?;
    (items > 1 && cx.assume.multiple(&cx.function.values, count, items)).then_some(items)
}

/// The loop over groups that each run `body`, the code of one `thread` of an item's `threads`, for so many `items`.
pub(super) fn interleave(
    cx: &mut Context,
    (nest, number): (&Nest, Value),
    mut body: Region,
    (thread, threads): (Value, u32),
    items: u32,
) -> Stmt {
    let (count, mut out) = (points(cx, &nest.axes), Vec::new());
    let count = cx.div_rem(count, items).0;
    groups(cx, &mut out, (count, items * threads), nest.loc, |cx, out, group, place| {
        let (own, slot) = cx.div_rem(place, items);
        let pitch = |length: u32, bytes: u32| length.next_multiple_of(BANK_BYTES / bytes) + BANK_BYTES / bytes / items;
        share_arrays(cx, &mut body, (slot, items), pitch);
        let item = cx.linear(&[(group, items), (slot, 1)], 0);
        let pairs = [coordinates(cx, &nest.axes, item), vec![(number, item), (thread, own)]];
        out.extend(cx.copy(&body, &pairs.concat()).stmts);
    });
    cx.explain(nest.loc, format_args!("a group takes {items} neighbouring columns"));
    out.remove(0)
}
