//! The recipes for a GPU and inner loops whose order, or whose indices, data decides.

use super::{Model, ceiling, floor};
use crate::steps::write_combine::Scatter;
use crate::steps::{Filter, Lockstep, Schedule, Stage, Throttle, Tile, Unroll, WriteCombine, cooperate, filter, stage};
use updraft_analysis::{Context, Touch};
use updraft_ir::{CodeFormat, LANES, Stmt, Target};

/// The subgroups of a group, where each has a point and they need no barrier.
const SUBGROUPS: u32 = 8;
/// The part of a point's work that lanes must share if a thread for each point would fill the device, and otherwise.
const SHARE_WHEN_FULL: f64 = 0.9;
const SHARE_WHEN_IDLE: f64 = 0.5;
/// The part of the cache that sectors which are half written may take.
const CACHE_PARTS: u32 = 3;
/// The fewest points whose held stores a compute unit must have room for.
const COMBINING_POINTS: u32 = 8;
/// If at most this part of a loop's iterations seem to pass a test, a filter is likely to pay, and it may up to the second.
const FEW_PASS: f64 = 0.2;
const SOME_PASS: f64 = 0.8;

/// For inner loops whose heavy work lies under a test that few iterations pass.
pub(super) fn filtered(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    filters(model, cx, 0.0..FEW_PASS, &[8, 2])
}

/// The same where only timings can tell.
pub(super) fn perhaps_filtered(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    filters(model, cx, FEW_PASS..SOME_PASS, &[2])
}

fn filters(model: &Model, cx: &mut Context, passing: std::ops::Range<f64>, words: &[u32]) -> Vec<Schedule> {
    if model.profile.trips == 0 || !filter::least_passing(cx, model.nest).is_some_and(|part| passing.contains(&part)) {
        return Vec::new();
    }
    let plain = model.flat(128, 32, [1, 1], [1, 1]).with(Unroll { factor: 8 });
    words.iter().map(|&words| plain.clone().with(Filter { words })).collect()
}

/// For points that look into a small row of their own.
pub(super) fn staged(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let stage = Stage { bytes: model.target.local_memory / model.target.speeds.busy_threads };
    let windows = if model.profile.trips == 0 { Vec::new() } else { stage.windows(cx, model.nest, model.profile) };
    let Some(bytes) = windows.iter().map(|window| window.bytes(cx)).reduce(|all, own| all + own) else {
        return Vec::new();
    };
    // Local memory is taken from the first cache. A group that needs over half of it is alone, and leaves the rest.
    let alone = ceiling((model.target.local_memory / 2 / bytes).into(), 1024);
    let fills_device = model.profile.points() >= i64::from(4 * alone * model.target.compute_units);
    let schedule = |threads| model.flat(threads, threads, [1, 1], [1, 1]).with(stage).with(Unroll { factor: 4 });
    if fills_device { [alone, alone / 2, 128] } else { [128, 256, 512] }.map(schedule).into()
}

/// For inner loops that only lanes which vote can share, and for those that feed a histogram.
pub(super) fn in_lockstep(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (Model { target, profile, privatised, .. }, mut nest) = (*model, model.nest.clone());
    // Elsewhere a vote takes three barriers.
    let votes = matches!(target.format, CodeFormat::Ptx { .. });
    if !votes || profile.trips == 0 || privatised.order_matters() {
        return Vec::new();
    }
    // A team can share such loops too, but its owner would take every iteration of a search for the best few.
    let suits_team = privatised.is_empty() && !nest.has_private_array(cx) && cooperate::loops(cx, &nest.body).is_ok();
    if suits_team && !nest.body.any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.params.len() > 2)) {
        return Vec::new();
    }
    let stage = Stage { bytes: target.local_memory / LANES };
    let windows = stage.windows(cx, &nest, profile);
    let is_staged = privatised.is_empty() && windows.iter().any(|window| window.is_written);
    if is_staged {
        stage::copy_all(cx, &mut nest, &windows);
    }
    let Ok(shared) = Lockstep::default().share(cx, &nest, 1) else { return Vec::new() };
    let is_idle = profile.points() < i64::from(target.compute_units * target.speeds.busy_threads / SUBGROUPS);
    // With threads enough, lanes only help where each thread would load from a row of its own.
    let is_apart = |it: &Touch| !it.is_store && it.count > 1.0 && profile.stride(it, 0).abs() > 4;
    if suits_team && !shared.keeps_several
        || (shared.keeps_several || !profile.touches.iter().any(is_apart)) && !is_idle
    {
        return Vec::new();
    }
    let is_alone = shared.needs_own_group(cx, &nest);
    if shared.share < if is_idle { SHARE_WHEN_IDLE } else { SHARE_WHEN_FULL } || is_alone && !privatised.is_empty() {
        return Vec::new();
    }
    let per_unit = profile.points() / i64::from(target.compute_units);
    let rows = if is_alone { 1 } else { floor(per_unit / 4, if privatised.has_bins() { 16 } else { SUBGROUPS }) };
    let most = floor((super::CODE_BUDGET / 4 / profile.size).into(), 8);
    let schedule = |repeat: u32| {
        let lanes = Lockstep { repeat: repeat.min(most), ..Lockstep::default() };
        Schedule::default().with_if(is_staged, stage).with(Tile::of([rows, 1])).with(lanes)
    };
    let usual = if is_idle { [8, 4] } else { [4, 1] }.map(schedule);
    // Each cursor keeps a sector of each array that it fills half written.
    let cursors: u32 = windows.iter().filter(|window| window.is_written).map(|window| window.length).sum();
    let scatters =
        profile.touches.iter().filter(|it| it.is_store && !windows.iter().any(|own| own.buffer == it.buffer));
    let open_bytes = target.compute_units * rows * cursors * scatters.count() as u32 * Target::SECTOR_BYTES;
    let fitting = (target.cache / CACHE_PARTS).checked_div(open_bytes).filter(|_| is_staged && !is_idle);
    let fitting = fitting.filter(|&groups| groups < target.speeds.resident_groups).map(|groups| groups.max(4));
    let throttled = fitting.into_iter().flat_map(|groups| [groups, groups / 2, (2 * groups).min(32)]);
    let combined = Scatter::find(cx, &nest).filter(|_| !is_idle).map(|scatter| combining(cx, &scatter));
    let combined = combined.into_iter().flatten().map(|step| schedule(8).with(step));
    combined.chain(throttled.map(|groups| schedule(8).with(Throttle { groups }))).chain(usual).collect()
}

/// For cursors that are too many for a subgroup's stores to be neighbours, and that each take several elements.
fn combining(cx: &Context, scatter: &Scatter) -> Vec<WriteCombine> {
    let run = (scatter.trips / i64::from(scatter.cursors.max(1))).min((Target::SECTOR_BYTES / 4).into()) as u32;
    let fits = |&slots: &u32| scatter.bytes(cx).saturating_mul(slots) <= cx.target.local_memory / COMBINING_POINTS;
    let suits = scatter.cursors >= LANES && run > 2;
    [3 * run / 2, run, 2 * run].into_iter().filter(|it| suits && fits(it)).map(|slots| WriteCombine { slots }).collect()
}
