//! Recipes for a GPU and a nest with no inner loop.

use super::{Model, ceiling, floor};
use crate::peephole::appends::holds_reservation;
use crate::steps::{Coalesce, Peel, Schedule};
use updraft_analysis::{Context, Touch, Variance, has_effect, is_near};
use updraft_ir::{Effect, Stmt};

/// A point that computes this many values takes all the registers that a thread can have.
const HEAVY_POINT: u32 = 1500;
/// Below this many values, a point costs little beside its memory accesses.
const LIGHT_POINT: u32 = 64;
/// Neighbours whose elements lie this far apart gather, and so many gathers take a thread's spare registers.
const FAR_APART: i64 = 16;
const MANY_GATHERS: f64 = 24.0;
/// With so many branches, a point's time goes into waiting for one load after another.
const MANY_BRANCHES: usize = 8;
/// A group that moves fewer bytes than this is done before the device has started the next, if it has many to start.
const GROUP_BYTES: u32 = 6000;
const MANY_GROUPS: u32 = 8;

/// Blocks that make wide accesses and share the loads of neighbours.
pub(super) fn elementwise(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let profile = model.profile;
    if profile.trips > 0 || appends(model) {
        return Vec::new();
    }
    // Points that each gather much have loads enough under way, and share none.
    let gathers = profile.accesses(|touch| !touch.is_store && profile.stride(touch, 0).abs() >= FAR_APART);
    let wide = if gathers > MANY_GATHERS && profile.tiled.len() == 1 { 1 } else { model.jam.min(model.width.max(4)) };
    let (pack, repeat) = model.along_x(wide);
    let tall = |rows: u32| rows.min(model.jam / wide);
    let crossed = profile.share(|touch| is_near(profile.stride(touch, 1)) && profile.stride(touch, 0).abs() > 4);
    let mut ranked = Vec::new();
    if profile.size >= HEAVY_POINT {
        // Small groups waste the fewest registers, and squarish ones share the most neighbours.
        // A second copy for the interior would save a few selections and split subgroups.
        let shapes = [(128, 0), (128, 4), (64, 0), (128, 3), (256, 2), (64, 10), (256, 0)];
        return shapes.map(|(threads, groups)| model.stacked(threads, 32, [1, 1], [1, 1]).resident(groups)).into();
    } else if loading_branches(model, cx) >= MANY_BRANCHES {
        // The points of a block would take turns at their branches, and only hold the registers of other threads.
        let shapes = [(256, 1), (128, 1), (128, 2)];
        return shapes.map(|(threads, points)| model.stacked(threads, 32, [pack.min(points), 1], [1, 1])).into();
    } else if crossed > 0.0 {
        // Square blocks keep whole memory sectors in use in both directions.
        let (rows, widths) = (tall(4), if pack > 1 { [4, 8] } else { [8, 4] });
        ranked.extend(widths.map(|across| model.peeled(256, across, [pack, rows], [repeat, 1])));
        ranked.push(model.peeled(256, 8, [1, 1], [wide, rows]));
    } else if profile.reuse(1) > 0.2 {
        let rows = if profile.touches.len() > 16 { [4, 8, 2] } else { [2, 1, 4] };
        // Overlapping windows pay for adjacent points even where they cannot be packed.
        let (pack, repeat) = if profile.reuse(0) > 0.6 { (wide, 1) } else { (pack, repeat) };
        ranked.extend(rows.map(|rows| model.peeled(128, 32, [pack, tall(rows)], [repeat, 1])));
        ranked.push(model.stacked(128, 32, [pack, tall(rows[0])], [repeat, 1]));
        ranked.push(model.stacked(128, 32, [1, model.jam.min(2 * rows[0])], [1, 1]));
        ranked.push(model.peeled(256, 256, [pack, tall(rows[0])], [repeat, 1]));
    }
    let bytes: u32 = profile.touches.iter().map(|touch| cx.element_bytes(touch.buffer)).sum();
    let threads = ceiling((GROUP_BYTES / (wide * bytes).max(1)).into(), 512);
    let is_large = profile.points() >= i64::from(MANY_GROUPS * model.target.compute_units * threads * wide);
    ranked.extend((threads > 128 && is_large).then(|| model.peeled(threads, threads, [pack, 1], [repeat, 1])));
    ranked.push(model.peeled(128, 128, [pack, 1], [repeat, 1]));
    ranked.push(model.peeled(128, 128, [pack.div_ceil(2), 1], [repeat.div_ceil(2), 1]));
    ranked.push(model.stacked(256, 32, [1, 1], [1, 1]));
    ranked
}

/// The branches of a point that data decides and that load, inside another such branch.
fn loading_branches(model: &Model, cx: &Context) -> usize {
    let mut with_data = Variance::of(model.nest.variables());
    let mut loads_by_data = |stmt: &Stmt| {
        matches!(stmt, Stmt::If(branch) if with_data.varies(cx, branch.test))
            && has_effect(stmt, |effect| matches!(effect, Effect::Load(_)))
    };
    let (mut branches, mut inner) = (Vec::new(), 0);
    model.nest.body.walk(&mut |stmt| branches.extend(loads_by_data(stmt).then_some(stmt)));
    for stmt in &branches {
        let holds = |outer: &&Stmt| outer.regions().iter().any(|arm| arm.any(&mut |it| std::ptr::eq(it, *stmt)));
        inner += usize::from(branches.iter().any(holds));
    }
    inner
}

/// For points that each fill the gap to the next with fields that one access cannot store.
pub(super) fn interleaved(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let stores = || model.profile.touches.iter().filter(|touch| touch.is_store);
    let record_bytes = |touch: &Touch| {
        let fields = stores().filter(|other| other.buffer == touch.buffer).count() as u32;
        let bytes = fields * cx.element_bytes(touch.buffer);
        (model.profile.stride(touch, 0) == fields.into() && 16 % bytes != 0).then_some(bytes)
    };
    let suits = model.profile.trips == 0 && model.jam > 1 && !appends(model);
    let Some(bytes) = stores().filter_map(record_bytes).max().filter(|_| suits) else { return Vec::new() };
    let threads = floor((model.target.modest_local_memory() / 4 / bytes).into(), 256).max(32);
    let pack = floor((48 / bytes).into(), model.jam.min(model.width));
    let schedule = |(across, pack, fewer): (u32, u32, u32)| {
        model.flat((threads / fewer).max(32), across, [pack, 1], [1, 1]).with_if(model.border, Peel).with(Coalesce)
    };
    [(32, pack, 1), (threads, pack, 1), (32, (2 * pack).min(model.jam), 2)].map(schedule).into()
}

fn appends(model: &Model) -> bool {
    model.profile.trips == 0 && model.profile.size < HEAVY_POINT && model.nest.body.stmts.iter().any(holds_reservation)
}

/// For a nest that appends to a list. Each group makes one atomic and waits for it, so groups take many points, but not
/// so many to a thread that too few threads are left to work meanwhile.
pub(super) fn appending(model: &Model, _: &mut Context) -> Vec<Schedule> {
    let usual = if model.profile.size < LIGHT_POINT { 8 } else { 2 };
    let shapes = [(256, usual), (256, usual / 2), (512, usual), (128, usual), (256, usual * 2), (512, usual / 2)];
    let schedule = |(threads, points): (u32, u32)| {
        let (pack, repeat) = model.along_x(points.min(model.jam));
        // The smallest group is left all the registers it wants, in case the others spill.
        model.stacked(threads, threads, [pack, 1], [repeat, 1]).resident(if threads > 128 { 1024 / threads } else { 0 })
    };
    if appends(model) { shapes.map(schedule).into() } else { Vec::new() }
}
