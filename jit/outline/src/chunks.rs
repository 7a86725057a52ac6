//! Lets the host run a nest a range of groups at a time, and tells it which elements each range touches.

use super::intervals::{Interval, Intervals, hull};
use crate::program::Chunking;
use updraft_analysis::{Context, Footprint, accesses};
use updraft_ir::{BinaryOp, Buffer, Builtin, Effect, Stmt, Type, Value};
use updraft_schedule::{Kernel, Nest};

pub(super) fn prepare(cx: &mut Context, nest: &Nest, kernels: &mut [Kernel], buffers: &[Buffer]) -> Option<Chunking> {
    let [kernel] = kernels else { return None };
    let outer = kernel.outer?;
    if nest.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_))) {
        return None;
    }
    let window = [0; 2].map(|_| cx.var(Type::I32));
    cx.host_variables.extend(window);
    let group = cx.builtin(Builtin::GroupId(outer.dimension));
    let moved = cx.add(group, window[0]);
    cx.replace(&mut kernel.body, &[(group, moved)]);
    let groups = &mut kernel.groups[usize::from(outer.dimension)];
    let whole = [cx.int(0), std::mem::replace(groups, cx.sub(window[1], window[0]))];

    let (axis, origin) = (&nest.axes[0], cx.convert(Type::I64, outer.origin));
    let [first, limit] = window.map(|group| {
        let group = cx.convert(Type::I64, group);
        let trips = cx.binary_imm(BinaryOp::Mul, group, outer.trips_per_group.into());
        cx.add(origin, trips)
    });
    let end = cx.convert(Type::I64, axis.end);
    let limit = cx.binary(BinaryOp::Min, limit, end);
    let mut intervals = Intervals::default();
    intervals.set(axis.index, [first, cx.binary_imm(BinaryOp::Add, limit, -1)]);
    nest.axes[1..].iter().for_each(|inner| intervals.set_counter(cx, inner.index, inner.start, inner.end));
    nest.body.walk(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            intervals.set_counter(cx, count.index, count.start, count.end);
        }
    });
    let footprints = buffers.iter().map(|&buffer| footprint(cx, nest, buffer, &mut intervals)).collect();
    let lengths = buffers.iter().map(|&buffer| cx.function.buffers[buffer].length).collect::<Option<_>>()?;
    Some(Chunking { window, whole, footprints, lengths })
}

/// The least and greatest index into `buffer`, given the intervals of the nest's counters.
fn footprint(cx: &mut Context, nest: &Nest, buffer: Buffer, intervals: &mut Intervals) -> Option<Interval> {
    if Footprint::of(&nest.prologue).read.contains(&buffer) {
        return None;
    }
    let ends: Vec<Value> = accesses(&nest.body, buffer).iter().flat_map(|op| intervals.of(cx, op.args[0])).collect();
    Some(if ends.is_empty() { [0_i64, -1].map(|end| cx.constant(end)) } else { hull(cx, &ends) })
}
