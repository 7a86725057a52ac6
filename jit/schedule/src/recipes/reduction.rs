//! The recipe for a nest that ends in a reduction or a histogram.

use super::{Model, floor};
use crate::steps::{Schedule, Unroll};
use updraft_analysis::{Context, Touch};
use updraft_ir::DeviceKind;

/// The registers that a thread can spare for what its block loads.
const LOADED_WORDS: u32 = 48;

/// Many points to a thread, so that few totals are left to combine.
pub(super) fn privatising(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (profile, privatised) = (model.profile, model.privatised);
    let points = if profile.trips > 0 { 1 } else { model.affordable.min(if profile.size < 64 { 16 } else { 4 }) };
    // All the loads of a block are under way at once, and must not spill.
    let words = |touch: &Touch| cx.element_bytes(touch.buffer).div_ceil(4);
    let loaded: u32 = profile.touches.iter().filter(|touch| !touch.is_store).map(words).sum();
    let points = floor((LOADED_WORDS / loaded.max(1)).into(), points);
    let schedules = match model.target.kind {
        DeviceKind::Cpu if privatised.has_bins() => {
            [8, 4].map(|pack| model.flat(1, 1, [points.min(pack), 1], [1, 1])).into()
        }
        DeviceKind::Cpu => vec![model.flat(model.target.subgroup_size, 64, [1, 1], [points.min(8), 1])],
        DeviceKind::Gpu => {
            // Which thread takes which point must not depend on alignment, or the bits would.
            let pack = points.min(if privatised.order_matters() { 4 } else { model.width });
            let threads: &[u32] = match privatised.most_owners(cx) {
                _ if !privatised.has_bins() => &[256, 512],
                // Updates of the same few bins would wait for each other.
                256..512 => &[256, 128, 512],
                128..256 => &[128, 512, 1024],
                _ => &[512, 1024, 256],
            };
            threads.iter().map(|&threads| model.flat(threads, 128, [pack, 1], [points / pack, 1])).collect()
        }
    };
    schedules.into_iter().map(|schedule| schedule.with_if(profile.trips > 0, Unroll { factor: 4 })).collect()
}
