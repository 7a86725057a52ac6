//! The schedules that suit a CPU behind an OpenCL driver.
//!
//! The driver makes vectors of neighbouring threads. That suits a nest whose neighbouring points touch neighbouring
//! elements. Where each point walks along a row of its own, every access would be a gather, so there are two more
//! forms: a lone thread that interleaves several rows, and one vector that moves along a row.

use super::{LONG_LOOP, Model, floor};
use crate::nest::Nest;
use crate::steps::cooperate::{self, Carried};
use crate::steps::{Cooperate, Schedule, SkipCycles, Unroll, cycles};
use updraft_analysis::{Context, Touch, Variance, has_loop, is_near, used_values};
use updraft_ir::{BinaryOp, Node, Stmt, UnaryOp};

/// The cycles for an element of a gather, and to set up a cooperative loop.
const GATHER_CYCLES: f64 = 2.0;
const SHARING_CYCLES: f64 = 100.0;
/// Elements this far apart fall in one set of the first cache, which has fewer ways than a vector has lanes.
const CONFLICT_BYTES: i64 = 4096;
/// A point with no more operations than this is bound by their latency.
const SHORT_TRIP: u32 = 16;

pub(super) fn vectors(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (Model { nest, profile, target, .. }, mut ranked) = (*model, across_points(model, cx));
    if profile.trips == 0 {
        return ranked;
    }
    let most = floor(profile.points() / i64::from(target.compute_units), model.affordable);
    let interleaved = |rows: u32| model.peeled(1, 1, [most.min(rows), 1], [1, 1]);
    let is_gather = |touch: &Touch| is_near(touch.loop_stride) && profile.stride(touch, 0).abs() > 4;
    if profile.share(is_gather) <= 0.2 || profile.reuse(1) > 0.2 {
        ranked.push(interleaved(8));
        return ranked;
    }
    // Each form's cycles for one iteration of a point's loops.
    let gather = |touch: &Touch| {
        let bytes = profile.stride(touch, 0) * i64::from(cx.element_bytes(touch.buffer));
        touch.count * GATHER_CYCLES * if bytes % CONFLICT_BYTES == 0 { 4.0 } else { 1.0 }
    };
    let gathers: f64 = profile.touches.iter().filter(|touch| is_gather(touch)).map(gather).sum();
    let (size, trips) = (f64::from(profile.size + hidden_operations(cx, nest)), profile.trips as f64);
    let (in_vectors, alone) =
        (size / f64::from(target.speeds.operations), size * 4.0 / f64::from(target.speeds.thread_quarters));
    let mut forms = vec![(in_vectors + gathers / trips, ranked.swap_remove(0)), (alone, interleaved(8))];
    if let Ok(loops @ [_, ..]) = cooperate::loops(cx, &nest.body).as_deref()
        && cooperate::one_round(cx, nest).is_none()
        && profile.trips >= LONG_LOOP
        && !nest.has_private_array(cx)
        && nest.fits_one_counter(cx)
    {
        let carried: Vec<Carried> = loops.iter().map(|count| Carried::of(cx, count, false)).collect();
        let steps: u32 = carried.iter().map(|carried| carried.steps).sum();
        let waiting = f64::from(steps * target.speeds.latency) + loops.len() as f64 * SHARING_CYCLES / trips;
        let repeat = floor(profile.trips / i64::from(target.subgroup_size), model.affordable.min(4));
        let team = Cooperate { members: target.subgroup_size, repeat, ..Cooperate::default() };
        forms.push((in_vectors + waiting, model.in_teams(1, team, carried.iter().any(|it| !it.ordered.is_empty()))));
    }
    forms.sort_by(|a, b| a.0.total_cmp(&b.0));
    forms.into_iter().map(|form| form.1).chain([interleaved(4)]).collect()
}

/// Threads take single columns, and several rows where those share loads.
fn across_points(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (profile, lanes) = (model.profile, model.target.subgroup_size);
    let spare = floor(profile.points() / i64::from(4 * model.target.compute_units), 1024).max(lanes);
    let threads = spare.min(if profile.points() > 1 << 16 && profile.trips == 0 { 1024 } else { 256 });
    let crossed = profile.share(|touch| is_near(profile.stride(touch, 1)) && profile.stride(touch, 0).abs() > 4);
    let rows = if profile.reuse(1) > 0.2 { model.jam.min(8) } else { 1 };
    let mut ranked = Vec::new();
    if crossed > 0.0 && profile.trips == 0 {
        ranked.extend([lanes, 2 * lanes].map(|across| model.peeled(1024, across, [1, 1], [1, 1])));
    } else if rows > 1 && profile.trips > 0 {
        ranked
            .extend([2, 1].map(|repeat| model.peeled(4 * lanes, lanes, [1, rows], [repeat.min(model.jam / rows), 1])));
    } else if rows > 1 && (profile.touches.len() > 16 || profile.extent(0) >= 64 * i64::from(lanes)) {
        // A vector at the border takes its rows one by one, so few shared loads pay only if most vectors are inside.
        ranked.extend([4, 8, 2].map(|height| model.peeled(256, 256, [1, rows.min(height)], [1, 1])));
    }
    let (plain, batches) = (model.peeled(threads, threads, [1, 1], [1, 1]), Unroll { factor: 8 });
    ranked.extend(cycles::may_occur(cx, &model.nest.body).then(|| plain.clone().with(SkipCycles(batches))));
    if profile.trips > 0 && profile.touches.iter().all(|touch| touch.count < 2.0) && leaves_a_loop(model.nest) {
        // A vector that tests for the exit at every iteration spends its time on masks.
        ranked.push(plain.clone().with(batches));
    }
    let chains = floor(i64::from(spare / lanes), model.affordable.min(4));
    let interleaved = (profile.trips > 0).then(|| model.peeled(lanes, lanes, [1, 1], [chains, 1]));
    // A short iteration waits for the one before it, unless other vectors fill the gap.
    let waits = profile.size <= SHORT_TRIP && profile.share(|touch| profile.stride(touch, 0).abs() > 1) == 0.0;
    ranked.extend(interleaved.clone().filter(|_| waits));
    ranked.extend([plain, model.flat(threads, threads, [1, 1], [1, 1])].into_iter().chain(interleaved));
    ranked
}

fn leaves_a_loop(nest: &Nest) -> bool {
    nest.body.stmts.iter().any(|stmt| stmt.any(&mut |inner| matches!(inner, Stmt::For(count) if count.body.escapes())))
}

/// What the slow float operations of a point's loops cost beyond one operation each.
fn hidden_operations(cx: &Context, nest: &Nest) -> u32 {
    let repeated = nest.body.stmts.iter().filter(|stmt| has_loop(stmt)).flat_map(|stmt| {
        let (mut inside, used) = (Variance::inside(stmt), stmt.regions().iter().flat_map(|body| used_values(cx, body)));
        used.filter(move |&value| cx.ty(value).is_float() && inside.varies(cx, value))
    });
    let hidden = repeated.map(|value| match cx[value] {
        Node::Binary(BinaryOp::Div, ..) | Node::Unary(UnaryOp::Sqrt, _) => 10,
        Node::Binary(BinaryOp::Min | BinaryOp::Max, _, limit) if cx.as_const(limit).is_none() => 6,
        _ => 0,
    });
    hidden.sum()
}
