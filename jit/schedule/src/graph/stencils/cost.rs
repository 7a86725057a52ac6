//! Estimates the time of a stencil in tiles of some shape, and with its nests left as they are. Times are in cycles.

use super::block::Block;
use super::cuboid::{Cuboid, Point};
use super::flow::Flow;
use super::model::{Changes, Source, Stencil, Update};
use super::tiling::Tiling;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};
use updraft_analysis::{Context, closure, walk_values};
use updraft_ir::{BinaryOp, Buffer, Node, Type, UnaryOp, Value};

const MAX_BLOCK: f64 = 64.0;
/// The operations in a thread's loop, beyond which the driver takes too long and the code outgrows its cache.
const MAX_OPERATIONS: f64 = 4000.0;
/// The registers for addresses, tests and what is being computed.
const SPARE_REGISTERS: f64 = 28.0;
/// What a barrier and the trip through local memory add to a thread's step.
const EXCHANGE_CYCLES: f64 = 100.0;
/// The bytes that local memory moves in a cycle.
const LOCAL_BANDWIDTH: f64 = 128.0;
/// How much faster the cache is than device memory.
const CACHE_GAIN: f64 = 1.5;

/// Operations, in the time of a simple one on 32 bits.
#[derive(Clone, Copy, Default)]
struct Work {
    all: f64,
    doubles: f64,
}

/// What one thread needs, for each iteration of its loop.
#[derive(Default)]
pub(super) struct Needs {
    registers: f64,
    work: Work,
    exchanges: f64,
    exchanged_bytes: f64,
    local_bytes: f64,
    /// The most layers by which a stream's stores follow its loads.
    lag: f64,
}

pub(super) struct Model<'a> {
    cx: &'a Context<'a>,
    stencil: &'a Stencil,
    trips: i64,
    /// What each update adds for one cell.
    work: Vec<Work>,
    /// The indices at which a cell reads each table that has an element for every cell.
    tables: BTreeMap<(Buffer, Changes), BTreeSet<Value>>,
    /// The bytes that memory delivers in a cycle, and those that the cache does.
    bandwidth: [f64; 2],
    untiled_step: f64,
}

impl<'a> Model<'a> {
    pub fn new(cx: &'a Context<'a>, stencil: &'a Stencil, trips: i64) -> Self {
        let (mut seen, mut tables) = (FxHashSet::default(), BTreeMap::<_, BTreeSet<Value>>::new());
        let work = stencil.updates.iter().map(|update| work_of(cx, update, &mut seen)).collect();
        for (buffer, changes, index) in stencil.updates.iter().flat_map(|update| tables_of(cx, stencil, update)) {
            tables.entry((buffer, changes)).or_default().insert(index);
        }
        let memory = f64::from(cx.target.speeds.bandwidth) * 1000.0 / f64::from(cx.target.speeds.clock_mhz);
        let bandwidth = [memory, memory * CACHE_GAIN];
        let mut model = Model { cx, stencil, trips, work, tables, bandwidth, untiled_step: 0.0 };
        let arrays = stencil.fields.iter().map(|field| field.buffer).chain(model.tables.keys().map(|table| table.0));
        let bytes = volume(stencil.extents) * arrays.map(|buffer| model.bytes(buffer)).sum::<f64>();
        if bytes < f64::from(cx.target.cache / 2) {
            model.bandwidth[0] = model.bandwidth[1];
        }
        let updates: Vec<_> = stencil.updates.iter().zip(&model.work).collect();
        model.untiled_step = updates.chunk_by(|a, b| a.0.nest == b.0.nest).map(|nest| model.nest(nest)).sum();
        model
    }

    pub fn untiled(&self) -> f64 {
        self.trips as f64 * self.untiled_step
    }

    fn bytes(&self, buffer: Buffer) -> f64 {
        self.cx.element_bytes(buffer).into()
    }

    fn registers(&self, buffer: Buffer) -> f64 {
        (self.cx.function.buffers[buffer].element.ty().bits() / 32).into()
    }

    /// The time of one compute unit for `work`.
    fn arithmetic(&self, work: Work) -> f64 {
        let speeds = self.cx.target.speeds;
        work.all.max(work.doubles * f64::from(speeds.fp64_slowdown)) / f64::from(speeds.operations)
    }

    /// Part of a launch overlaps the one before.
    fn launch(&self) -> f64 {
        let speeds = self.cx.target.speeds;
        f64::from(speeds.launch_nanos) * f64::from(speeds.clock_mhz) / 1000.0 * 0.7
    }

    fn nest(&self, updates: &[(&Update, &Work)]) -> f64 {
        let (stencil, mut read, mut bytes, mut arithmetic) = (self.stencil, FxHashSet::default(), 0.0, 0.0);
        for &(update, &work) in updates {
            let fields = update.taps().map(|(_, tap)| &stencil.fields[stencil.field_of(tap.version)]);
            let tables = tables_of(self.cx, stencil, update).into_iter().map(|table| (table.0, 0));
            let new = fields.map(|field| (field.buffer, field.base)).chain(tables).filter(|&it| read.insert(it));
            let moved = new.map(|it| it.0).chain([stencil.fields[update.field].buffer]);
            let cells = update.cells.iter().map(Cuboid::volume).sum::<i64>() as f64;
            bytes += cells * moved.map(|buffer| self.bytes(buffer)).sum::<f64>();
            arithmetic += cells * self.arithmetic(Work { all: work.all + update.inputs.len() as f64 + 4.0, ..work });
        }
        self.launch() + (bytes / self.bandwidth[0]).max(arithmetic / f64::from(self.cx.target.compute_units))
    }

    /// What a thread needs whose loop runs `code`, which is one or more steps of the stencil, unless that is too much.
    pub fn needs(&self, code: &Stencil, block: Block) -> Option<Needs> {
        let (cells, most) = (volume(block.size), f64::from(self.cx.target.registers));
        let steps = (code.updates.len() / self.work.len()) as f64;
        let of_fields = |carried: bool| {
            let fields = code.fields.iter().filter(|field| field.is_carried() == carried);
            fields.map(|field| self.registers(field.buffer)).sum::<f64>()
        };
        // The elements that neighbouring cells read from a table overlap, and one that changes is loaded a step ahead.
        let tables = self.tables.iter().map(|(&(buffer, changes), indices)| {
            let copies = (0.7 + 0.3 * indices.len() as f64) * if changes == Changes::WithTime { 2.0 } else { steps };
            self.registers(buffer) * copies
        });
        // A new version is computed while the old one is still needed.
        let for_each_cell = of_fields(true) + (0.5 * of_fields(false)).max(0.5) + tables.sum::<f64>();
        let mut needs = Needs { registers: SPARE_REGISTERS + cells * for_each_cell, ..Needs::default() };
        (cells <= MAX_BLOCK && needs.registers + cells * (steps - 1.0) * of_fields(true) <= most).then_some(())?;

        for (update, each) in code.updates.iter().zip(self.work.iter().cycle()) {
            let active =
                block.cells(0).filter(|&cell| update.cells.iter().any(|it| block.may_lie_in(cell, it))).count();
            needs.work.all += active as f64 * (each.all + 1.0);
            needs.work.doubles += active as f64 * each.doubles;
        }
        let registers = |version| self.registers(code.fields[code.field_of(version)].buffer);
        let (flow, mut widest) = (Flow::new(code, &block), [0.0_f64; 2]);
        for phase in flow.phases.iter().filter(|phase| !phase.fetched.is_empty()) {
            let published = phase.published();
            let given = published.iter().map(|it| registers(it.0)).sum::<f64>();
            let taken = phase.fetched.iter().map(|it| registers(it.0)).sum::<f64>();
            needs.exchanges += 1.0;
            needs.exchanged_bytes += 4.0 * (given + taken);
            needs.work.all += (published.len() + phase.fetched.len()) as f64;
            widest = [widest[0].max(given), widest[1].max(taken)];
        }
        let kept = flow.kept.iter().map(|it| registers(it.0)).sum::<f64>();
        needs.registers += kept + 0.6 * widest[1] / steps;
        if block.stream.is_some() {
            let accesses = 2.0 * of_fields(true) + of_fields(false) + steps * self.tables.len() as f64;
            needs.work.all += kept + 2.0 * cells * accesses + 10.0 * steps + 20.0;
            needs.lag = flow.lags.iter().max().map_or(0.0, |&lag| lag as f64);
        }
        // Exchanges take turns with two or three areas, each of which has an array for every type.
        let types: BTreeSet<Type> =
            code.fields.iter().map(|it| self.cx.function.buffers[it.buffer].element.ty()).collect();
        let areas = 2.0 + needs.exchanges % 2.0;
        needs.local_bytes = 4.0 * widest[0] * needs.exchanges.min(areas * types.len() as f64);
        (needs.work.all <= MAX_OPERATIONS && needs.registers <= most).then_some(needs)
    }

    /// How many groups fit on a compute unit, if any does.
    pub fn resident(&self, needs: &Needs, threads: Point) -> Option<i64> {
        let (threads, target) = (volume(threads), self.cx.target);
        let by_registers = f64::from(target.speeds.resident_threads) * 32.0 / (threads * needs.registers.max(32.0));
        let by_memory = f64::from(target.local_memory) / (threads * needs.local_bytes + 1024.0);
        Some(by_registers.min(by_memory) as i64).filter(|&resident| resident > 0)
    }

    pub fn tiled(&self, needs: &Needs, tiling: &Tiling, resident: i64) -> f64 {
        let (streams, pair) = (tiling.block.stream.is_some(), 2 * tiling.steps);
        let (launches, left_over) = match self.stencil.time {
            None => (1, 0),
            Some(_) if streams => (self.trips / pair * 2, self.trips % pair),
            Some(_) => ((self.trips + pair - 1) / pair * 2, 0),
        };
        let (launches, steps) = (launches as f64, (self.trips - left_over) as f64 / launches as f64);
        let (threads, units) = (volume(tiling.threads), f64::from(self.cx.target.compute_units));
        let queued = (volume(tiling.tiles) / units).ceil();
        let (together, waves) = (queued.min(resident as f64), (queued / resident as f64).ceil());

        let (arithmetic, local) =
            (threads * self.arithmetic(needs.work), threads * needs.exchanged_bytes / LOCAL_BANDWIDTH);
        let latency = f64::from(self.cx.target.speeds.memory_latency);
        let gathering = self.stencil.updates.iter().filter(|update| gathers(update).next().is_some()).count() as f64;
        let waiting = needs.exchanges * EXCHANGE_CYCLES + 1.5 * needs.work.all + local + gathering * latency;
        let waiting = if streams { waiting.max(1.5 * latency) } else { waiting };
        let iteration = (queued * overlapped(arithmetic, local, together)).max(waves * waiting);
        let iterations = if streams { tiling.layers() as f64 + needs.lag } else { steps };
        let setting_up = Work { all: 60.0 + 6.0 * volume(tiling.block.size), doubles: 0.0 };
        let computing = iterations * iteration + queued * threads * self.arithmetic(setting_up);

        let moving = self.moving(tiling, queued, launches, steps);
        let both = overlapped(computing, moving, if streams { 3.0 } else { together.min(waves) });
        launches * (self.launch() + waves * latency / together + both) + left_over as f64 * self.untiled_step
    }

    /// The time of one launch's loads and stores, when each compute unit has `queued` tiles.
    fn moving(&self, tiling: &Tiling, queued: f64, launches: f64, steps: f64) -> f64 {
        let (mut read, mut written, cells) = (0.0, 0.0, volume(self.stencil.extents));
        for field in &self.stencil.fields {
            read += if field.is_carried() { self.bytes(field.buffer) } else { 0.0 };
            written += self.bytes(field.buffer) / if field.is_carried() { 1.0 } else { launches };
        }
        let loads = |changes| if changes == Changes::Never { 1.0 } else { steps };
        read += self.tables.keys().map(|&(buffer, changes)| self.bytes(buffer) * loads(changes)).sum::<f64>();
        // Halos come from the cache. Blocks that are wider than one access, and short rows, waste part of each.
        let (first, size) = (&self.stencil.fields[0], tiling.size());
        let element = self.bytes(first.buffer) * first.layout.pitches[2] as f64;
        let waste =
            (element * tiling.block.size[2] as f64 / 16.0).max(1.0).sqrt() * (1.0 + 32.0 / (element * size[2] as f64));
        let bytes = volume(size) * tiling.layers() as f64 * read + cells / volume(tiling.tiles) * written;
        let through_cache = queued * waste * bytes * f64::from(self.cx.target.compute_units) / self.bandwidth[1];
        through_cache.max(cells * (read + written) / self.bandwidth[0])
    }
}

fn volume(sizes: Point) -> f64 {
    sizes.iter().product::<i64>() as f64
}

/// The time for two kinds of work, which each of some `groups` does in turn.
fn overlapped(a: f64, b: f64, groups: f64) -> f64 {
    a.max(b) + a.min(b) / groups.max(1.0)
}

/// The loads of `update` from tables that have an element for each cell.
fn tables_of(cx: &Context, stencil: &Stencil, update: &Update) -> Vec<(Buffer, Changes, Value)> {
    let of_input = |(_, source): &(Value, Source)| {
        let Source::Table { buffer, index, changes } = *source else { return None };
        let parts = closure(cx, [index]);
        let is_full = (0..3).all(|axis| stencil.extents[axis] == 1 || parts.contains(&stencil.axes[axis]));
        is_full.then_some((buffer, changes, index))
    };
    update.inputs.iter().filter_map(of_input).collect()
}

/// The indices that data decides, at which `update` reads tables. No cell shares those loads, or can start them early.
fn gathers(update: &Update) -> impl Iterator<Item = Value> {
    update.inputs.iter().filter_map(|input| match input.1 {
        Source::Table { index, changes: Changes::WithData, .. } => Some(index),
        _ => None,
    })
}

/// The operations of `update` for one cell, without those that have been `seen`.
fn work_of(cx: &Context, update: &Update, seen: &mut FxHashSet<Value>) -> Work {
    let mut work = Work { all: gathers(update).count() as f64 * f64::from(cx.target.speeds.near_access), doubles: 0.0 };
    walk_values(cx, [update.test, update.value].into_iter().chain(gathers(update)).collect(), |value| {
        let is_new = !cx.is_uniform(value) && seen.insert(value);
        let cost = match cx[value] {
            _ if !is_new => 0.0,
            Node::Var(_) => 0.0,
            Node::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Node::Unary(UnaryOp::Sqrt, _) => 10.0,
            _ => 1.0,
        };
        work.all += cost;
        work.doubles += if cx.ty(value) == Type::F64 { cost } else { 0.0 };
        is_new
    });
    work
}
