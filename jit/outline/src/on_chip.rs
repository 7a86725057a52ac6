//! Keeps the threads' own arrays in local memory on a GPU, where they fit.
//!
//! An array with a varying index cannot live in registers. A driver puts it in device memory, and every store to it
//! then goes through to the second-level cache.

use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, Builtin, DeviceKind, Space};
use updraft_schedule::{Kernel, interleave_on_chip};

/// The threads that must still fit on a compute unit, if the launch has that many for each.
const RESIDENT_THREADS: i64 = 512;

pub(super) fn keep_private_arrays(cx: &mut Context, kernel: &mut Kernel) {
    let touched = Footprint::of(&kernel.body.stmts).buffers();
    let [private, local] = [Space::Private, Space::Local].map(|space| {
        touched.iter().copied().filter(|&buffer| cx.function.buffers[buffer].space == space).collect::<Vec<_>>()
    });
    // What a user's kernel takes of local memory was chosen with all of it in mind.
    if cx.target.kind != DeviceKind::Gpu || private.is_empty() || !local.is_empty() || kernel.is_cluster(cx) {
        return;
    }
    let threads: u32 = kernel.group_size.iter().product();
    let length = |cx: &Context, buffer: Buffer| cx.function.constant_length(buffer).expect("a private array's length");
    let bytes = |&buffer: &Buffer| i64::from(length(cx, buffer)) * i64::from(cx.element_bytes(buffer));
    let group_bytes = private.iter().map(bytes).sum::<i64>() * i64::from(threads) + 1024;
    let groups = kernel.groups.iter().try_fold(1_i64, |all, &groups| all.checked_mul(cx.peek(groups)?));
    let per_unit = groups.map_or(i64::MAX, |groups| (groups - 1) / i64::from(cx.target.compute_units) + 1);
    if group_bytes * per_unit.min(RESIDENT_THREADS / i64::from(threads)).max(1) > cx.target.local_memory.into() {
        return;
    }
    let [width, height, _] = kernel.group_size;
    let ids = [0, 1, 2].map(|side| {
        if kernel.group_size[usize::from(side)] > 1 { cx.builtin(Builtin::LocalId(side)) } else { cx.int(0) }
    });
    let thread = cx.linear(&[(ids[0], 1), (ids[1], width), (ids[2], width * height)], 0);
    private.into_iter().for_each(|array| interleave_on_chip(cx, &mut kernel.body, array, (thread, threads)));
}

/// Moves the local arrays of a cluster to device memory, which is all that its compute units share.
pub(super) fn evict_from_cluster(cx: &mut Context, kernel: &Kernel) {
    if kernel.is_cluster(cx) {
        for array in Footprint::of(&kernel.body.stmts).buffers() {
            let space = &mut cx.function.buffers[array].space;
            *space = if *space == Space::Local { Space::Global } else { space.clone() };
        }
    }
}
