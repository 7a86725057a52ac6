//! Takes the order out of a loop's stores at indices that data decides, as in `place[name[i]] = i`.
//!
//! Of the stores to one element only the last counts. So each writes its value down and enters its place in Java's order
//! into a maximum, and each element then takes the value of the winner.

use super::places::{MAX_BITS, Places};
use super::{Reduced, is_irregular};
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Assignment, Context, Footprint, accesses, replace_ops, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, DeviceKind, Effect, Element, Stmt};

/// For an `array` that a sequential loop stores to, and never loads.
pub(super) fn keep_last(cx: &mut Context, reduced: &mut Reduced, array: Buffer) -> Option<()> {
    let (count, data) = (reduced.count.clone(), cx.function.buffers[array].clone());
    let (footprint, length) = (Footprint::of(&count.body.stmts), data.length?);
    let only_stores = !footprint.read.contains(&array) && footprint.is_alone(&cx.function, array);
    (cx.target.kind == DeviceKind::Gpu && only_stores).then_some(())?;
    let stores = accesses(&count.body, array).into_iter();
    let stores: Vec<_> =
        stores.map(|op| Assignment { index: op.args[0], old: op.args[1], new: op.args[1], loc: op.loc }).collect();
    (is_irregular(cx, &count, &stores) && is_long(cx, &count) && !cx.writes_in_any_order(&count, &footprint, array))
        .then_some(())?;
    cx.within(length, 1, 1 << MAX_BITS).then_some(())?;
    let places = Places::find(cx, reduced, &count.body, array)?;

    let (winners, none) = (cx.add_scratch("last stores", Element::I32, length), cx.int(-1));
    let values = cx.add_scratch("values", data.element, places.count);
    cx.expanded.insert(values);
    cx.each_in_parallel(&mut reduced.before, length, count.loc, |_, out, index| out.push(store(winners, index, none)));
    let mut of = places.of.iter();
    replace_ops(&mut reduced.count.body, &mut |op, out| {
        let Some(&place) = (op.effect == Effect::Store(array)).then(|| of.next()).flatten() else { return false };
        let enter = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Max), winners), &[op.args[0], place], &[]);
        out.extend([store(values, place, op.args[1]), enter]);
        true
    });
    reduced.count.body.stmts.splice(..0, places.head);
    cx.each_in_parallel(&mut reduced.after, length, count.loc, |cx, out, index| {
        let (winner, mut stmts) = (cx.load(out, winners, index), Vec::new());
        let value = cx.load(&mut stmts, values, winner);
        stmts.push(store(array, index, value));
        out.push(Stmt::when(cx.less(none, winner), stmts));
    });
    cx.explain(count.loc, "each element takes the last of the stores to it");
    Some(())
}
