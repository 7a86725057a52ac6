//! Packs several items into one subgroup, where the loops of one would leave most of its lanes idle.
//!
//! Each item gets the code of a small group, with a part of every local array and of the lanes. The items meet at the
//! same barriers, so they must all take the same way to those.

use super::placement::{Placed, RESERVE};
use super::roles::{Role, role};
use super::terms::Terms;
use crate::Nest;
use crate::arrays::move_accesses;
use crate::nest::computed_variables;
use crate::steps::tile::points;
use updraft_analysis::{Context, Footprint, Variance, escapes, has_parallel_loop};
use updraft_ir::{BinaryOp, Effect, End, LANES, Region, Space, Stmt, SubgroupOp, Value};

/// Fewer lanes than this would not fill a sector of device memory.
const WIDTHS: [u32; 2] = [8, 16];

/// The numbers of lanes that an item of `nest` could get, given its marked form.
pub(super) fn widths(cx: &mut Context, nest: &Nest, placed: &Placed, number: Value) -> Vec<u32> {
    let variables = nest.axes.iter().map(|axis| axis.index).chain([number]).chain(computed_variables(&placed.body));
    // An item that fails leaves early, and a table has barriers of its own.
    let is_plain = !placed.body.any_effect(|effect| matches!(effect, Effect::Check(_) | Effect::Barrier));
    if cx.options.generalise || !is_plain || !keeps_in_step(cx, &placed.body, placed, &mut Variance::of(variables)) {
        return Vec::new();
    }
    let count = points(cx, &nest.axes);
    let count = cx.peek(count).unwrap_or(1);
    let fits = |items: u32| count % i64::from(items) == 0 && items * (placed.bytes + RESERVE) <= cx.target.local_memory;
    WIDTHS.into_iter().filter(|width| fits(LANES / width)).collect()
}

fn keeps_in_step(cx: &mut Context, region: &Region, placed: &Placed, per_item: &mut Variance) -> bool {
    region.stmts.iter().all(|stmt| {
        let has_terms =
            &mut |inner: &Stmt| matches!(inner, Stmt::For(it) if Terms::of(cx, it, &placed.on_chip).is_some());
        let meets = has_parallel_loop(stmt) || stmt.any(has_terms);
        let deciding = match stmt {
            _ if !meets || matches!(role(cx, stmt), Role::Shared(..)) => return !escapes(stmt),
            Stmt::For(count) => vec![count.start, count.end, count.step],
            Stmt::If(branch) => vec![branch.test],
            _ => return false,
        };
        !deciding.into_iter().any(|value| per_item.varies(cx, value))
            && stmt
                .regions()
                .iter()
                .all(|it| matches!(it.end, End::Yield(_)) && keeps_in_step(cx, it, placed, per_item))
    })
}

/// Rewrites the code for one item of so many `lanes`, for the item in a `slot` of its subgroup.
pub(super) fn share_subgroup(cx: &mut Context, body: &mut Region, lanes: u32, slot: Value) {
    let pitch = |length: u32, _| if length < lanes { length | 1 } else { length.next_multiple_of(2 * lanes) + lanes };
    share_arrays(cx, body, (slot, LANES / lanes), pitch);
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect == Effect::Subgroup(SubgroupOp::Shuffle)
        {
            let own = cx.binary_imm(BinaryOp::And, op.args[1], (lanes - 1).into());
            op.args[1] = cx.linear(&[(slot, lanes), (own, 1)], 0);
        }
    });
}

/// Gives the item in a `slot`, of so many `items`, its part of each local array. The `pitch` for a length and a size of
/// element puts equal indices of different items on different banks.
pub(super) fn share_arrays(
    cx: &mut Context,
    body: &mut Region,
    (slot, items): (Value, u32),
    pitch: impl Fn(u32, u32) -> u32,
) {
    for array in Footprint::of(&body.stmts).buffers() {
        let data = cx.function.buffers[array].clone();
        let Some(length) = cx.function.constant_length(array).filter(|_| data.space == Space::Local) else { continue };
        let pitch = pitch(length, data.element.bytes());
        let all = cx.function.add_array(data.name, data.space, data.element, pitch * items);
        move_accesses(body, array, all, |index| {
            let index = cx.linear(&[(slot, pitch), (index, 1)], 0);
            cx.canonical(index)
        });
    }
}
