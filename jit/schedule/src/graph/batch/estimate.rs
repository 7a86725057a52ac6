//! Estimates the time of a batch with a thread for each item, and with a group for each.
//!
//! It counts in the cost model's simple operations, and takes every machine number from the target's `Speeds`.

use super::distribute::{has_folds, run_length};
use super::roles::{Role, inner_axis, is_table, iterations, role};
use super::running::Running;
use super::table::Systolic;
use super::terms::{STRIP, Terms};
use updraft_analysis::{
    Context, Footprint, UNKNOWN_TRIPS, Variance, closure, has_loop, has_parallel_loop, is_near, operation_cost,
};
use updraft_ir::{Buffer, For, LANES, Op, Region, Space, Stmt, Value};

/// The most elements of a row that a thread is taken to keep in registers.
const SHORT_ROW: f64 = 32.0;
/// How often an arm that nothing shares is taken to run, beside one that is shared.
const FALLBACK_CHANCE: f64 = 1.0 / 16.0;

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

/// The cycles that `items` take with a thread each. Neighbouring threads differ in `fastest`. If the item's
/// `own` arrays are given, `body` is marked, and the rows of its tables are jammed.
pub(super) fn by_threads(cx: &mut Context, body: &Region, fastest: Value, items: f64, own: Option<&[Buffer]>) -> f64 {
    let words = |&buffer: &Buffer| {
        let data = &cx.function.buffers[buffer];
        cx.function.constant_length(buffer).filter(|_| data.space == Space::Private).unwrap_or(0)
            * data.element.bytes().div_ceil(4)
    };
    let spills = Footprint::of(&body.stmts).buffers().iter().map(words).sum::<u32>() > cx.target.registers / 2;
    let bytes = own
        .unwrap_or_default()
        .iter()
        .filter_map(|&array| Some(f64::from(cx.function.constant_length(array)?) * f64::from(cx.element_bytes(array))));
    let at_once = items.min(f64::from(cx.target.compute_units * cx.target.speeds.busy_threads));
    let misses = bytes.sum::<f64>() * at_once > f64::from(cx.target.cache.max(1 << 20));
    let lanes = Lanes { spills, misses, own, ..Lanes::along(cx, fastest, body, &[]) };
    by_lanes(cx, lanes, body, items, u32::MAX)
}

/// The same if a thread has the arrays `held` in its registers.
pub(super) fn in_registers(cx: &mut Context, body: &Region, fastest: Value, items: f64, held: &[Buffer]) -> f64 {
    let each = Lanes { held, spills: true, ..Lanes::along(cx, fastest, body, &[]) }.serial(cx, body, &[]);
    // The elements are worked on side by side, so that a thread seldom waits for its last result.
    let cost = Cost { issued: each / f64::from(LANES), span: each / 2.0 };
    cycles(cx, cost, items, cx.target.speeds.busy_threads.into())
}

/// The same if it has the arrays `on_chip` in local memory, which has room for so many `threads`.
pub(super) fn in_local_memory(
    cx: &mut Context,
    body: &Region,
    fastest: Value,
    items: f64,
    on_chip: &[Buffer],
    threads: u32,
) -> f64 {
    let lanes = Lanes::along(cx, fastest, body, on_chip);
    by_lanes(cx, lanes, body, items, threads)
}

fn by_lanes(cx: &mut Context, mut lanes: Lanes, body: &Region, items: f64, threads: u32) -> f64 {
    let each = lanes.serial(cx, body, &[]);
    // Half as many threads as keep a unit busy do so too, when each overlaps its own operations.
    let resident = f64::from(cx.target.speeds.busy_threads.min(threads.saturating_mul(2)));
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
    let cost = group_cost(cx, body, on_chip, threads);
    let packed = (LANES / threads).max(1);
    cycles(cx, cost, items, f64::from(packed) * resident_groups(cx, threads * packed, bytes * packed))
}

/// The same for one item whose `threads` are a cluster.
pub(super) fn by_cluster(cx: &mut Context, body: &Region, threads: u32) -> f64 {
    let (cost, speeds) = (group_cost(cx, body, &[], threads), cx.target.speeds);
    let each = Cost { issued: cost.issued / f64::from(cx.target.cluster_size()), ..cost };
    cycles(cx, each, 1.0, 1.0) + meetings(cx, body) * f64::from(speeds.cluster_nanos * speeds.clock_mhz) / 1e3
}

/// How often the threads of a large group wait for each other in a marked `region`.
fn meetings(cx: &mut Context, region: &Region) -> f64 {
    let own = |stmt: &Stmt| match role(cx, stmt) {
        // What is carried goes up a tree of two levels.
        Role::Shared(count, _) => 1.0 + 2.0 * count.params.len() as f64,
        Role::Control => repeats(cx, stmt) * stmt.regions().iter().map(|inner| meetings(cx, inner)).sum::<f64>(),
        _ => f64::from(has_loop(stmt) || !Footprint::of([stmt]).written.is_empty()),
    };
    region.stmts.iter().map(own).sum()
}

/// The groups of so many `threads`, each with so many `bytes` on the chip, that share a compute unit.
fn resident_groups(cx: &Context, threads: u32, bytes: u32) -> f64 {
    let fitting = (cx.target.local_memory / (bytes + 1024)).max(1);
    cx.target.speeds.groups_at_once(threads.into()).min(fitting.into())
}

/// The instructions of `region`, which lies in the loop `count` of a thread that has the arrays `held` in registers.
/// Neighbouring lanes have other iterations of the loop around that.
pub(super) fn instructions(cx: &mut Context, region: &Region, count: &For, held: &[Buffer]) -> f64 {
    let counter = cx.int(0);
    Lanes { held, ..Lanes::along(cx, counter, &Region::default(), &[]) }.serial(
        cx,
        region,
        &Stmt::For(count.clone()).params(),
    )
}

fn cycles(cx: &Context, cost: Cost, items: f64, resident: f64) -> f64 {
    let (speeds, per_unit) = (cx.target.speeds, (items / f64::from(cx.target.compute_units)).ceil());
    let issuing = per_unit * cost.issued * f64::from(LANES) / f64::from(speeds.operations);
    let waiting = (per_unit / resident).ceil() * cost.span * f64::from(speeds.latency);
    issuing.hypot(waiting)
}

fn group_cost(cx: &mut Context, region: &Region, on_chip: &[Buffer], threads: u32) -> Cost {
    let subgroups = f64::from(threads) / f64::from(LANES);
    // One subgroup runs what cannot be shared, for all the items that it has.
    let alone = |instructions: f64| Cost { issued: instructions * subgroups.min(1.0), span: instructions };
    let all = |instructions: f64| Cost { issued: instructions * subgroups, span: instructions };
    let lanes_of = |cx: &Context, count: &For| Lanes::along(cx, count.index, &count.body, on_chip);
    let (speeds, barrier) = (cx.target.speeds, f64::from(cx.target.speeds.barrier));
    // Several subgroups wait for each other, and join their parts through local memory.
    let meeting = if threads > LANES { 2.0 * (barrier + f64::from(speeds.near_access)) } else { 0.0 };
    let mut cost = Cost::default();
    for stmt in &region.stmts {
        let role = role(cx, stmt);
        if let (Role::Serial | Role::Control, Stmt::For(count)) = (&role, stmt)
            && let Some(terms) = Terms::of(cx, count, on_chip)
        {
            let mut step =
                Cost { issued: terms.saved / f64::from(LANES), span: terms.saved / f64::from(threads.min(STRIP)) };
            for elements in &terms.accumulators {
                let each = lanes_of(cx, elements).serial(cx, &elements.body, &[elements.index]);
                let [rounds, busy] =
                    [threads, LANES].map(|width| (iterations(cx, elements) as f64 / f64::from(width)).ceil());
                // The element stays in a register, and the loads of several steps are under way together.
                let each = (each - f64::from(speeds.near_access)).max(1.0);
                step.add(Cost { issued: busy * each, span: rounds * each / 4.0 }, 1.0);
            }
            if matches!(role, Role::Control) || !terms.accumulators.is_empty() {
                step.add(group_cost(cx, &terms.late, on_chip, threads), 1.0);
            } else {
                let counter = cx.int(0);
                let whole =
                    Lanes::along(cx, counter, &Region::default(), on_chip).serial(cx, &count.body, &stmt.params());
                let rest = (whole - terms.saved).max(1.0);
                step.add(alone(rest), 1.0);
            }
            cost.add(step, repeats(cx, stmt));
            continue;
        }
        match role {
            Role::Shared(count, folds) => {
                let (mut innermost, mut points) = (count, iterations(cx, count) as f64);
                while let Some(inner) = inner_axis(cx, innermost, &innermost.body) {
                    (innermost, points) = (inner, points * iterations(cx, inner) as f64);
                }
                let each = lanes_of(cx, innermost).serial(cx, &innermost.body, &[innermost.index]);
                let (rounds, busy) = ((points / f64::from(threads)).ceil(), (points / f64::from(LANES)).ceil());
                let busy = if threads < LANES { rounds * subgroups } else { busy };
                // The iterations that a thread has under way together hide most of each other's latencies, and so do
                // the many results of one.
                let overlapped = if innermost.body.stmts.iter().any(has_loop) { rounds } else { 0.5 + rounds / 2.0 };
                let stores =
                    innermost.body.stmts.iter().filter(|it| matches!(it, Stmt::Op(op) if op.effect.writes().is_some()));
                let independent = (stores.count() as f64 / 4.0).clamp(1.0, 3.0);
                cost.add(Cost { issued: busy * each, span: overlapped * each / independent }, 1.0);
                let (ties, run) = (folds.contests.len(), run_length(cx, count, &folds.running, threads));
                for total in folds.running.iter().map(Running::slice) {
                    let terms = lanes_of(cx, total).serial(cx, &total.body, &[total.index]);
                    let scan = f64::from((threads.ilog2() + 2) * (speeds.near_access + 2)) + meeting;
                    cost.add(all(terms + scan / f64::from(run)), rounds);
                }
                let levels = |&param: &Value| {
                    if has_folds(cx, cx.ty(param)) && threads >= LANES { 1 } else { threads.min(LANES).ilog2() }
                };
                let folding = (count.params.iter().map(levels).sum::<u32>() + ties as u32) * (speeds.near_access + 1);
                cost.add(all(barrier + f64::from(folding) + meeting * (count.params.len() + ties) as f64), 1.0);
            }
            Role::Skewed(table) if let Some(systolic) = Systolic::of(cx, &table, threads, on_chip) => {
                // The rows of a lane overlap each other.
                cost.add(Cost { issued: systolic.instructions, span: systolic.instructions / 2.0 }, 1.0);
            }
            Role::Skewed(table) => {
                let chunk = f64::from(table.chunk(cx, threads));
                let rows = iterations(cx, table.rows) as f64;
                let ramp = rows.min(threads.into()) * table.sweeps.len() as f64 * (chunk + f64::from(table.skew));
                for sweep in &table.sweeps {
                    let mut lanes = lanes_of(cx, table.rows);
                    let each = lanes.serial(cx, &sweep.columns.body, &[sweep.columns.index]) + 2.0 * barrier / chunk;
                    cost.add(
                        all(each),
                        (rows / f64::from(threads)).ceil() * (iterations(cx, sweep.columns) as f64 + ramp),
                    );
                }
            }
            Role::Control => {
                let repeats = repeats(cx, stmt);
                for inner in stmt.regions() {
                    // Beside an arm that is shared, one that is not is mostly there for when a test of independence fails.
                    let chance = if inner.stmts.iter().any(has_parallel_loop) { 1.0 } else { FALLBACK_CHANCE };
                    cost.add(group_cost(cx, inner, on_chip, threads), repeats * chance);
                }
            }
            Role::Serial => {
                let (own, counter) = (Region::new(vec![stmt.clone()]), cx.int(0));
                let each = Lanes::along(cx, counter, &Region::default(), on_chip).serial(cx, &own, &[]);
                cost.add(alone(each), 1.0);
            }
        }
    }
    cost
}

fn repeats(cx: &mut Context, stmt: &Stmt) -> f64 {
    match stmt {
        Stmt::For(count) => iterations(cx, count) as f64,
        Stmt::Loop(_) => UNKNOWN_TRIPS as f64,
        _ => 1.0,
    }
}

/// How the lanes of a subgroup differ.
struct Lanes<'a> {
    varying: Variance,
    /// The variable that rises by one from lane to lane.
    counter: Value,
    on_chip: &'a [Buffer],
    /// The arrays whose accesses become uses of registers.
    held: &'a [Buffer],
    /// The counters of the loops around the present statement, each with its trips.
    around: Vec<(Value, f64)>,
    /// Whether private arrays are too long for registers.
    spills: bool,
    /// Whether the arrays that are to become private outgrow the cache.
    misses: bool,
    /// The arrays that are to become private, if the rows of tables are jammed.
    own: Option<&'a [Buffer]>,
}

impl<'a> Lanes<'a> {
    fn along(cx: &Context, counter: Value, body: &Region, on_chip: &'a [Buffer]) -> Lanes<'a> {
        let varying = Variance::through(cx, cx.as_const(counter).is_none().then_some(counter), body);
        Lanes { varying, counter, on_chip, held: &[], around: Vec::new(), spills: false, misses: false, own: None }
    }

    /// The instructions that one thread takes for `region`, given the variables that are new each time.
    fn serial(&mut self, cx: &mut Context, region: &Region, params: &[Value]) -> f64 {
        let mut fresh = Variance::of_variables(params, std::slice::from_ref(region));
        let operands = |stmt: &Stmt| {
            let is_held = matches!(stmt, Stmt::Op(op) if op.effect.buffer().is_some_and(|it| self.held.contains(&it)));
            stmt.args().into_iter().skip(is_held.into())
        };
        let operands = region.stmts.iter().flat_map(operands).chain(region.end.args().iter().copied());
        let is_computed = |value: &Value| !cx[*value].operands().is_empty() && fresh.varies(cx, *value);
        let computed =
            closure(cx, operands).into_iter().filter(is_computed).map(|value| operation_cost(cx, value)).sum();
        region.stmts.iter().fold(computed, |sum, stmt| {
            if let (Some(own), Stmt::For(count)) = (self.own, stmt)
                && is_table(count)
                && let Role::Skewed(table) = role(cx, stmt)
                && let Some(systolic) = Systolic::of(cx, &table, 1, own)
            {
                return sum + systolic.instructions;
            }
            let depth = self.around.len();
            self.around.extend(if let Stmt::For(count) = stmt { Some((count.index, repeats(cx, stmt))) } else { None });
            let inside: f64 = stmt.regions().iter().map(|inner| self.serial(cx, inner, &stmt.params())).sum();
            self.around.truncate(depth);
            sum + if let Stmt::Op(op) = stmt { self.access(cx, op).into() } else { repeats(cx, stmt) * (inside + 1.0) }
        })
    }

    fn access(&mut self, cx: &mut Context, op: &Op) -> u32 {
        let (Some(buffer), speeds) = (op.effect.buffer(), cx.target.speeds) else { return 1 };
        let stride = cx.poly(op.args[0]).split(self.counter).0.as_constant();
        let is_near = !self.varying.varies(cx, op.args[0]) || stride.is_some_and(|stride| is_near(stride as i64));
        // A short row that every trip of the loop around reads again stays in registers.
        let is_reread = op.effect.writes().is_none()
            && matches!(self.around[..], [.., (outer, _), (_, trips)] if trips <= SHORT_ROW && !Variance::of([outer]).varies(cx, op.args[0]));
        match cx.function.buffers[buffer].space {
            _ if self.held.contains(&buffer) => 0,
            _ if self.on_chip.contains(&buffer) => speeds.near_access,
            _ if self.own.is_some_and(|own| own.contains(&buffer)) => {
                if self.misses {
                    speeds.scattered_access
                } else {
                    speeds.spilled_access
                }
            }
            Space::Private if self.spills => speeds.spilled_access,
            Space::Global if is_reread => 1,
            Space::Global if !is_near => speeds.scattered_access,
            Space::Global => speeds.near_access,
            _ => 1,
        }
    }
}

/// The cycles that the launches of `stmts` take, which deal the instructions of a marked `body` evenly to the whole
/// device. If the items `share` an operand, tiles across them load most of it once.
pub(super) fn by_stages(cx: &mut Context, stmts: &[Stmt], body: &Region, items: f64, share: bool) -> f64 {
    let (speeds, reused) = (cx.target.speeds, if share { Footprint::of(&body.stmts).buffers() } else { Vec::new() });
    let issued = group_cost(cx, body, &reused, LANES).issued * items / if share { 3.0 } else { 1.0 };
    let launching = launches(cx, stmts) * speeds.launch_cycles();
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

/// The cycles for so many `launches` of so many `tiles` of a table in all, each of which takes so many `threads` so many
/// `steps` of so many `cells`.
pub(super) fn by_tiles(cx: &Context, [launches, tiles]: [f64; 2], threads: u32, steps: u32, cells: u32) -> f64 {
    let speeds = cx.target.speeds;
    let step = speeds.barrier + speeds.near_access * (1 + cells);
    // A tile waits for memory when it loads its cells and its state, and when it stores them.
    let tile = f64::from(steps * speeds.latency) * f64::from(step) + f64::from(4 * speeds.memory_latency);
    let at_once = speeds.groups_at_once(threads.into()) * f64::from(cx.target.compute_units);
    launches * speeds.launch_cycles() + launches.max(tiles / at_once) * tile
}
