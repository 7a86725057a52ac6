//! Gives one sequential loop a cluster: a few compute units whose threads act as one large group.
//!
//! It suits steps that are too wide for one unit, and too short to pay for a launch each. The hardware runs the units
//! of a cluster together or not at all, so its barrier cannot hang, whoever else uses the device. They share no local
//! memory, so all data stays in device memory.

use super::estimate;
use super::placement::Placed;
use super::roles::{Role, role, widest};
use crate::Nest;
use updraft_analysis::{Context, has_parallel_loop};
use updraft_ir::{Region, Stmt, Value};

/// The most iterations of a step that each thread takes. With more, the whole device gains more than launches cost.
const MAX_SHARE: i64 = 2;
/// The same in a loop that data ends, whose every trip would also launch kernels that only steer it.
const MAX_STEERED_SHARE: i64 = 8;

/// The item of `nest`, which is its only one, as a cluster runs it. Also gives its threads, and the cycles that they take.
pub(super) fn form(cx: &mut Context, nest: &Nest, place: [Value; 2]) -> Option<(Placed, u32, f64)> {
    let (units, each) = (cx.target.cluster_size(), cx.target.max_group_size);
    let width = (units > 1).then(|| widest(cx, &nest.body))?;
    let is_steered =
        nest.body.any(&mut |stmt| matches!(stmt, Stmt::Block(_) | Stmt::Loop(_)) && has_parallel_loop(stmt));
    let share = if is_steered { MAX_STEERED_SHARE } else { MAX_SHARE };
    (i64::from(each) < width && width <= share * i64::from(units * each)).then_some(())?;
    (!has_table(cx, &nest.body)).then_some(())?;
    let (placed, threads) = (Placed::off_chip(cx, nest, place)?, (width as u32).next_power_of_two().min(units * each));
    let cycles = estimate::by_cluster(cx, &placed.body, threads);
    Some((placed, threads, cycles))
}

/// A table has a barrier after every few cells.
fn has_table(cx: &mut Context, body: &Region) -> bool {
    body.any(&mut |stmt| matches!(role(cx, stmt), Role::Skewed(_)))
}
