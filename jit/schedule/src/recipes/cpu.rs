//! The schedules that suit a CPU behind an OpenCL driver.
//!
//! The driver makes vectors of neighbouring threads. That suits a nest whose neighbouring points touch neighbouring
//! elements. Where each point walks along a row of its own, every access would be a gather, so there are two more
//! forms: a lone thread that interleaves several rows, and one vector that is spread along a row.

use super::{LONG_LOOP, Model, floor};
use crate::cost::profile::{Touch, is_near};
use crate::nest::Nest;
use crate::plan::{Schedule, Spreading, Tiling};
use crate::steps::bind::has_private_array;
use crate::steps::cooperate::{self, Carried};
use crate::steps::cycles;
use updraft_analysis::{Context, Variance, has_loop, used_values};
use updraft_ir::{BinaryOp, Node, Stmt, UnaryOp};

/// The operations that a core does in a cycle: on scalars, and on the elements of vectors.
const SCALAR_RATE: f64 = 4.0;
const VECTOR_RATE: f64 = 24.0;
/// The cycles for an element of a gather, for a step of a chain that is kept in order, and to set up a spread loop.
const GATHER_CYCLES: f64 = 2.0;
const STEP_CYCLES: f64 = 3.0;
const SPREAD_CYCLES: f64 = 100.0;
/// Elements this far apart fall in one set of the first cache, which has fewer ways than a vector has lanes.
const CONFLICT_BYTES: i64 = 4096;
/// A point with no more operations than this is bound by their latency.
const SHORT_TRIP: u32 = 16;

impl Model<'_> {
    pub(crate) fn on_cpu(&self, cx: &mut Context, nest: &Nest) -> Vec<Schedule> {
        let mut ranked: Vec<Schedule> =
            self.across_points(nest, cycles::may_occur(cx, &nest.body)).into_iter().map(Schedule::Tile).collect();
        let profile = self.profile;
        if profile.trips == 0 {
            return ranked;
        }
        let most = floor(profile.points() / i64::from(self.target.compute_units), self.affordable);
        let interleaved = |rows: u32| Schedule::Tile(self.tiling(1, 1, [most.min(rows), 1], [1, 1]));
        let is_gather = |touch: &Touch| is_near(touch.loop_stride) && profile.stride(touch, 0).abs() > 4;
        if profile.share(is_gather) <= 0.2 || profile.reuse(1) > 0.2 {
            ranked.push(interleaved(8));
            return ranked;
        }
        // Each form's cycles for one trip of a point's loops.
        let gather = |touch: &Touch| {
            let bytes = profile.stride(touch, 0) * i64::from(cx.function.buffers[touch.buffer].element.bytes());
            touch.count * GATHER_CYCLES * if bytes % CONFLICT_BYTES == 0 { 4.0 } else { 1.0 }
        };
        let gathers: f64 = profile.touches.iter().filter(|touch| is_gather(touch)).map(gather).sum();
        let (size, trips) = (f64::from(profile.size + hidden_operations(cx, nest)), profile.trips as f64);
        let mut forms = vec![(size / VECTOR_RATE + gathers / trips, ranked[0]), (size / SCALAR_RATE, interleaved(8))];
        if let Ok(loops @ [_, ..]) = cooperate::loops(cx, &nest.body).as_deref()
            && cooperate::one_round(cx, nest).is_none()
            && profile.trips >= LONG_LOOP
            && !has_private_array(cx, nest)
            && nest.fits_one_counter(cx)
        {
            let lanes = self.target.subgroup_size;
            let steps: u32 = loops.iter().map(|count| Carried::of(cx, count, false).steps).sum();
            let waiting = f64::from(steps) * STEP_CYCLES + loops.len() as f64 * SPREAD_CYCLES / trips;
            let repeat = floor(profile.trips / i64::from(lanes), self.affordable.min(4));
            forms.push((
                size / VECTOR_RATE + waiting,
                Schedule::Spread(Spreading { repeat, ..Spreading::plain(1, lanes) }),
            ));
        }
        forms.sort_by(|a, b| a.0.total_cmp(&b.0));
        forms.into_iter().map(|form| form.1).chain([interleaved(4)]).collect()
    }

    /// Threads take single columns, and several rows where those share loads.
    fn across_points(&self, nest: &Nest, cycle: bool) -> Vec<Tiling> {
        let profile = self.profile;
        let lanes = self.target.subgroup_size;
        let spare = floor(profile.points() / i64::from(4 * self.target.compute_units), 1024).max(lanes);
        let threads = spare.min(if profile.points() > 1 << 16 && profile.trips == 0 { 1024 } else { 256 });
        let crossed = profile.share(|touch| is_near(profile.stride(touch, 1)) && profile.stride(touch, 0).abs() > 4);
        let rows = if profile.reuse(1) > 0.2 { self.jam.min(8) } else { 1 };
        let mut ranked = Vec::new();
        if crossed > 0.0 && profile.trips == 0 {
            ranked.extend([lanes, 2 * lanes].map(|across| self.tiling(1024, across, [1, 1], [1, 1])));
        } else if rows > 1 && profile.trips > 0 {
            ranked.extend(
                [2, 1].map(|repeat| self.tiling(4 * lanes, lanes, [1, rows], [repeat.min(self.jam / rows), 1])),
            );
        } else if rows > 1 && (profile.touches.len() > 16 || profile.extent(0) >= 64 * i64::from(lanes)) {
            // A vector at the border takes its rows one by one, so few shared loads pay only if most vectors are inside.
            ranked.extend([4, 8, 2].map(|height| self.tiling(256, 256, [1, rows.min(height)], [1, 1])));
        }
        let plain = self.tiling(threads, threads, [1, 1], [1, 1]);
        ranked.extend(cycle.then_some(Tiling { unroll: 8, cycle, ..plain }));
        if profile.trips > 0 && profile.touches.iter().all(|touch| touch.count < 2.0) && leaves_a_loop(nest) {
            // A vector that tests for the exit at every trip spends its time on masks.
            ranked.push(Tiling { unroll: 8, ..plain });
        }
        let chains = floor(i64::from(spare / lanes), self.affordable.min(4));
        let interleaved = (profile.trips > 0).then(|| self.tiling(lanes, lanes, [1, 1], [chains, 1]));
        // A short trip waits for the one before it, unless other vectors fill the gap.
        let waits = profile.size <= SHORT_TRIP && profile.share(|touch| profile.stride(touch, 0).abs() > 1) == 0.0;
        ranked.extend(interleaved.filter(|_| waits));
        ranked.extend([plain, Tiling { interior: false, ..plain }].into_iter().chain(interleaved));
        ranked
    }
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
