//! Estimates the time of a batch with a thread for each item, and with a group for each.

use super::roles::{Role, inner_axis, iterations, role};
use updraft_analysis::{Context, Footprint, Variance, closure, has_parallel_loop};
use updraft_ir::{Buffer, For, LANES, Op, Region, Space, Stmt, Value};

/// The instructions that a subgroup could have issued while it makes an access whose lanes share no line of memory,
/// an access to private arrays that are too long for registers, and a barrier.
const SCATTERED_ACCESS: f64 = 48.0;
const PRIVATE_ACCESS: f64 = 16.0;
const BARRIER: f64 = 6.0;
/// The same for combining a value over a group.
const COMBINE: f64 = 40.0;
/// Stands in for the iterations of a loop that is not counted.
const UNKNOWN_ITERATIONS: f64 = 32.0;

/// Instructions of one item.
#[derive(Clone, Copy, Default)]
struct Cost {
    /// Those of all its subgroups together.
    issued: f64,
    /// Those of its busiest thread.
    span: f64,
}

impl Cost {
    fn add(&mut self, other: Cost, times: f64) {
        self.issued += other.issued * times;
        self.span += other.span * times;
    }
}

/// The cycles that `items` take with a thread each. Neighbouring threads differ in `fastest`.
pub(super) fn by_threads(cx: &mut Context, body: &Region, fastest: Value, items: f64) -> f64 {
    let words = |&buffer: &Buffer| {
        let data = &cx.function.buffers[buffer];
        cx.function.constant_length(buffer).filter(|_| data.space == Space::Private).unwrap_or(0)
            * data.element.bytes().div_ceil(4)
    };
    let spills = Footprint::of(&body.stmts).buffers().iter().map(words).sum::<u32>() > cx.target.registers / 2;
    let mut lanes = Lanes { varying: Variance::through(cx, [fastest], body), counter: fastest, on_chip: &[], spills };
    let each = lanes.serial(cx, body, &[]);
    let resident = f64::from(cx.target.speeds.busy_threads);
    cycles(cx, Cost { issued: each / f64::from(LANES), span: each }, items, resident)
}

/// The same for a marked `body` and groups of `threads`, which keep the arrays `on_chip` in so many `bytes`.
pub(super) fn by_groups(
    cx: &mut Context,
    body: &Region,
    on_chip: &[Buffer],
    bytes: u32,
    threads: u32,
    items: f64,
) -> f64 {
    const MAX_GROUPS: u32 = 32;
    let cost = group_cost(cx, body, on_chip, threads);
    let resident = (cx.target.local_memory / (bytes + 1024)).min(cx.target.speeds.resident_threads / 2 / threads);
    cycles(cx, cost, items, f64::from(resident.clamp(1, MAX_GROUPS)))
}

fn cycles(cx: &Context, cost: Cost, items: f64, resident: f64) -> f64 {
    let (speeds, per_unit) = (cx.target.speeds, (items / f64::from(cx.target.compute_units)).ceil());
    let issuing = per_unit * cost.issued * f64::from(LANES) / f64::from(speeds.operations);
    let waiting = (per_unit / resident).ceil() * cost.span * f64::from(speeds.latency);
    issuing.hypot(waiting)
}

fn group_cost(cx: &mut Context, region: &Region, on_chip: &[Buffer], threads: u32) -> Cost {
    let subgroups = f64::from(threads.div_ceil(LANES));
    let all = |instructions: f64| Cost { issued: instructions * subgroups, span: instructions };
    let lanes_of = |cx: &Context, count: &For| Lanes {
        varying: Variance::through(cx, [count.index], &count.body),
        counter: count.index,
        on_chip,
        spills: false,
    };
    let mut cost = Cost::default();
    for stmt in &region.stmts {
        match role(cx, stmt) {
            Role::Shared(count, folds) => {
                let (mut innermost, mut points) = (count, iterations(cx, count) as f64);
                while let Some(inner) = inner_axis(cx, innermost, &innermost.body) {
                    (innermost, points) = (inner, points * iterations(cx, inner) as f64);
                }
                let each = lanes_of(cx, innermost).serial(cx, &innermost.body, &[innermost.index]);
                let (rounds, busy) = ((points / f64::from(threads)).ceil(), (points / f64::from(LANES)).ceil());
                cost.add(Cost { issued: busy * each, span: rounds * each }, 1.0);
                cost.add(all(BARRIER + COMBINE * folds.len() as f64), 1.0);
            }
            Role::Skewed(table) => {
                let chunk = f64::from(table.chunk(cx, threads));
                let rows = iterations(cx, table.rows) as f64;
                let ramp = rows.min(threads.into()) * table.sweeps.len() as f64 * (chunk + f64::from(table.skew));
                for sweep in &table.sweeps {
                    let mut lanes = lanes_of(cx, table.rows);
                    let each = lanes.serial(cx, &sweep.columns.body, &[sweep.columns.index]) + 2.0 * BARRIER / chunk;
                    cost.add(
                        all(each),
                        (rows / f64::from(threads)).ceil() * (iterations(cx, sweep.columns) as f64 + ramp),
                    );
                }
            }
            Role::Control => {
                let repeats = repeats(cx, stmt);
                stmt.regions().iter().for_each(|inner| cost.add(group_cost(cx, inner, on_chip, threads), repeats));
            }
            Role::Serial => {
                let (alone, counter) = (Region::new(vec![stmt.clone()]), cx.int(0));
                let each =
                    Lanes { varying: Variance::default(), counter, on_chip, spills: false }.serial(cx, &alone, &[]);
                cost.add(Cost { issued: each, span: each }, 1.0);
            }
        }
    }
    cost
}

fn repeats(cx: &mut Context, stmt: &Stmt) -> f64 {
    match stmt {
        Stmt::For(count) => iterations(cx, count) as f64,
        Stmt::Loop(_) => UNKNOWN_ITERATIONS,
        _ => 1.0,
    }
}

/// How the lanes of a subgroup differ.
struct Lanes<'a> {
    varying: Variance,
    /// The variable that rises by one from lane to lane.
    counter: Value,
    on_chip: &'a [Buffer],
    spills: bool,
}

impl Lanes<'_> {
    /// The instructions that one thread takes for `region`, given the variables that are new each time.
    fn serial(&mut self, cx: &mut Context, region: &Region, params: &[Value]) -> f64 {
        let mut fresh = Variance::of_variables(params, std::slice::from_ref(region));
        let operands = region.stmts.iter().flat_map(Stmt::args).chain(region.end.args().iter().copied());
        let is_computed = |value: &&Value| !cx[**value].operands().is_empty() && fresh.varies(cx, **value);
        let computed = closure(cx, operands).iter().filter(is_computed).count() as f64;
        region.stmts.iter().fold(computed, |sum, stmt| {
            let inside: f64 = stmt.regions().iter().map(|inner| self.serial(cx, inner, &stmt.params())).sum();
            sum + if let Stmt::Op(op) = stmt { self.access(cx, op) } else { repeats(cx, stmt) * (inside + 1.0) }
        })
    }

    fn access(&mut self, cx: &mut Context, op: &Op) -> f64 {
        let Some(buffer) = op.effect.reads().or(op.effect.writes()) else { return 1.0 };
        let stride = cx.poly(op.args[0]).split(self.counter).0.as_constant();
        let is_near =
            !self.varying.varies(cx, op.args[0]) || stride.is_some_and(|stride| (1..=4).contains(&stride.abs()));
        match cx.function.buffers[buffer].space {
            _ if self.on_chip.contains(&buffer) => 4.0,
            Space::Private if self.spills => PRIVATE_ACCESS,
            Space::Global if !is_near => SCATTERED_ACCESS,
            Space::Global => 4.0,
            _ => 1.0,
        }
    }
}

/// The cycles that the launches of `stmts` take, which deal the instructions of a marked `body` evenly to the whole
/// device. If the items `share` an operand, tiles across them load most of it once.
pub(super) fn by_stages(cx: &mut Context, stmts: &[Stmt], body: &Region, items: f64, share: bool) -> f64 {
    let (speeds, reused) = (cx.target.speeds, if share { Footprint::of(&body.stmts).buffers() } else { Vec::new() });
    let issued = group_cost(cx, body, &reused, LANES).issued * items / if share { 3.0 } else { 1.0 };
    let launching = launches(cx, stmts) * f64::from(speeds.launch_nanos * speeds.clock_mhz) / 1e3;
    launching + issued * f64::from(LANES) / f64::from(speeds.operations * cx.target.compute_units)
}

/// The kernels that `stmts` would launch.
pub(super) fn launches(cx: &mut Context, stmts: &[Stmt]) -> f64 {
    let own = |stmt: &Stmt| match stmt {
        Stmt::For(count) if count.parallel => 1.0,
        _ if !has_parallel_loop(stmt) => f64::from(!Footprint::of([stmt]).written.is_empty()),
        _ => repeats(cx, stmt) * stmt.regions().iter().map(|inner| launches(cx, &inner.stmts)).sum::<f64>(),
    };
    stmts.iter().map(own).sum()
}

/// The cycles for a table of so many `tiles` down and across, each of which takes so many `steps` of so many `cells`.
pub(super) fn by_tiles(cx: &Context, tiles: [f64; 2], steps: u32, cells: u32) -> f64 {
    const STEP: f64 = 10.0;
    const CELL: f64 = 4.0;
    const RESIDENT_TILES: f64 = 4.0;
    let speeds = cx.target.speeds;
    let tile =
        f64::from(steps * speeds.latency) * (STEP + CELL * f64::from(cells)) + f64::from(4 * speeds.memory_latency);
    let (launches, at_once) = (tiles[0] + tiles[1], RESIDENT_TILES * f64::from(cx.target.compute_units));
    launches * f64::from(speeds.launch_nanos * speeds.clock_mhz) / 1e3
        + launches.max(tiles[0] * tiles[1] / at_once) * tile
}
