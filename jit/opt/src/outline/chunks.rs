//! Lets the host run a nest a range of groups at a time, and tells it which elements each range touches.

use crate::analysis::{Footprint, Poly, Variance, accesses};
use crate::context::Context;
use crate::program::Chunking;
use crate::schedule::{Kernel, Nest};
use updraft_ir::{BinaryOp, Buffer, Builtin, Effect, Type, Value};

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
    let trips = [first, cx.binary_imm(BinaryOp::Add, limit, -1)];
    let footprints = buffers.iter().map(|&buffer| footprint(cx, nest, buffer, trips)).collect();
    let lengths = buffers.iter().map(|&buffer| cx.function.buffers[buffer].length).collect::<Option<_>>()?;
    Some(Chunking { window, whole, footprints, lengths })
}

/// The least and greatest index into `buffer` while the outermost counter goes from `trips[0]` to `trips[1]`.
fn footprint(cx: &mut Context, nest: &Nest, buffer: Buffer, trips: [Value; 2]) -> Option<[Value; 2]> {
    if Footprint::of(&nest.prologue).read.contains(&buffer) {
        return None;
    }
    let mut extremes = [i64::from(i32::MAX), -1].map(|limit| cx.constant(limit));
    for op in accesses(&nest.body, buffer) {
        let (stride, rest) = cx.exact(op.args[0]).split(nest.axes[0].index);
        let mut with_counter = Variance::of([nest.axes[0].index]);
        if !stride.atoms().all(|atom| cx.is_uniform(atom)) || rest.atoms().any(|atom| with_counter.varies(cx, atom)) {
            return None;
        }
        let bounds: [Poly; 2] = [cx.least(&rest)?, cx.greatest(&rest)?];
        let stride = stride.build(cx, Type::I64);
        let [a, b] = trips.map(|trip| cx.mul(stride, trip));
        for ((extreme, bound), op) in extremes.iter_mut().zip(bounds).zip([BinaryOp::Min, BinaryOp::Max]) {
            let (moving, fixed) = (cx.binary(op, a, b), bound.build(cx, Type::I64));
            let index = cx.add(moving, fixed);
            *extreme = cx.binary(op, *extreme, index);
        }
    }
    Some(extremes)
}
