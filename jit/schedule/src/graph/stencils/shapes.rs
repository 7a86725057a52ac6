//! Estimates the time of a stencil for each shape of tile, and with its nests left as they are.

use super::block::Block;
use super::cuboid::{Cuboid, Point};
use super::model::{Changes, Source, Stencil, Update};
use super::tiling::Tiling;
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{Context, closure, walk_values};
use updraft_ir::{BinaryOp, Buffer, Node, Target, Type, UnaryOp, Value};

const STEPS: [i64; 16] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64, 128];
const THREADS: [i64; 13] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256];
const MAX_BLOCK: i64 = 64;
/// The operations of a thread's step, beyond which the driver takes too long and the code outgrows its cache.
const MAX_OPERATIONS: f64 = 4000.0;
/// The registers for addresses, tests and what is being computed.
const SPARE_REGISTERS: f64 = 28.0;
/// The cycles that a barrier and the trip through local memory add to a thread's step.
const EXCHANGE_CYCLES: f64 = 100.0;
/// Tiles come first if they are estimated to be this much faster, and are tried if they are not this much slower.
const MARGIN: f64 = 1.15;

/// The tilings that are worth trying for `trips` iterations, best first. `None` leaves the nests alone.
pub(super) fn ranked(cx: &Context, stencil: &Stencil, trips: i64) -> Vec<Option<Tiling>> {
    let model = Model::new(cx, stencil, trips);
    let (untiled, mut all) = (model.untiled(), model.tilings());
    all.retain(|(cycles, _)| *cycles < untiled * MARGIN);
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Some(&(least, best)) = all.first() else { return vec![None] };
    let threads = |tiling: &Tiling| tiling.threads.iter().product::<i64>();
    let cells = |tiling: &Tiling| tiling.block.size.iter().product::<i64>();
    let kinds: [&dyn Fn(&Tiling) -> bool; 5] = [
        &|other| cells(other) < cells(&best),
        &|other| cells(other) >= cells(&best) && other.block.size[2] != best.block.size[2],
        &|other| threads(other) * cells(other) * 3 <= threads(&best) * cells(&best) * 2,
        &|other| other.steps * 2 >= best.steps * 3,
        &|other| other.steps * 3 <= best.steps * 2,
    ];
    let mut picked: Vec<usize> = kinds.iter().filter_map(|differs| all.iter().position(|it| differs(&it.1))).collect();
    picked.retain(|&position| all[position].0 < 2.0 * least);
    picked.sort_unstable();
    picked.dedup();
    let mut ranked: Vec<_> = [0].iter().chain(&picked).map(|&position| Some(all[position].1)).collect();
    // Estimates are not so poor that nests which seem three times slower could win.
    if untiled < 3.0 * least {
        ranked.insert(if least * MARGIN < untiled { ranked.len() } else { 0 }, None);
    }
    ranked
}

/// Operations, in the time of a simple one on 32 bits.
#[derive(Clone, Copy, Default)]
struct Work {
    all: f64,
    doubles: f64,
}

/// What one thread needs with a certain block.
struct Needs {
    block: Block,
    registers: f64,
    /// For each step.
    work: Work,
    exchanged_bytes: f64,
    exchanges: f64,
    local_bytes: f64,
}

/// All times are in cycles.
struct Model<'a> {
    cx: &'a Context<'a>,
    target: &'a Target,
    stencil: &'a Stencil,
    trips: i64,
    /// What each update adds for one cell.
    work: Vec<Work>,
    /// The tables with an element for each cell, and how their indices change.
    tables: Vec<(Buffer, Changes, usize)>,
    /// What memory delivers in a cycle.
    bandwidth: f64,
}

impl<'a> Model<'a> {
    fn new(cx: &'a Context<'a>, stencil: &'a Stencil, trips: i64) -> Self {
        let mut seen = FxHashSet::default();
        let work = stencil.updates.iter().map(|update| work_of(cx, update, &mut seen)).collect();
        let mut indices: FxHashMap<_, FxHashSet<Value>> = FxHashMap::default();
        for (buffer, changes, index) in stencil.updates.iter().flat_map(|update| tables_of(cx, stencil, update)) {
            indices.entry((buffer, changes)).or_default().insert(index);
        }
        let mut tables: Vec<_> = indices.iter().map(|(&(buffer, changes), all)| (buffer, changes, all.len())).collect();
        tables.sort_unstable_by_key(|table| table.0);
        let (target, speeds) = (cx.target, cx.target.speeds);
        let bandwidth = f64::from(speeds.bandwidth) * 1000.0 / f64::from(speeds.clock_mhz);
        let mut model = Model { cx, target, stencil, trips, work, tables, bandwidth };
        let arrays = stencil.fields.iter().map(|field| field.buffer).chain(model.tables.iter().map(|table| table.0));
        if model.cells() * arrays.map(|buffer| model.bytes(buffer)).sum::<f64>() < f64::from(target.cache / 2) {
            model.bandwidth *= 1.5;
        }
        model
    }

    fn cells(&self) -> f64 {
        self.stencil.extents.iter().product::<i64>() as f64
    }

    fn bytes(&self, buffer: Buffer) -> f64 {
        self.cx.function.buffers[buffer].element.bytes().into()
    }

    fn registers(&self, buffer: Buffer) -> f64 {
        (self.cx.function.buffers[buffer].element.ty().bits() / 32).into()
    }

    /// The time of one compute unit for `work`.
    fn arithmetic(&self, work: Work) -> f64 {
        let speeds = self.target.speeds;
        work.all.max(work.doubles * f64::from(speeds.fp64_slowdown)) / f64::from(speeds.operations)
    }

    fn launch(&self) -> f64 {
        f64::from(self.target.speeds.launch_nanos) * f64::from(self.target.speeds.clock_mhz) / 1000.0 * 0.7
    }

    fn untiled(&self) -> f64 {
        let updates: Vec<_> = self.stencil.updates.iter().zip(&self.work).collect();
        let nest = |updates: &[(&Update, &Work)]| {
            let (mut read, mut bytes, mut arithmetic) = (FxHashSet::default(), 0.0, 0.0);
            for &(update, &work) in updates {
                let fields = update.taps().map(|(_, tap)| &self.stencil.fields[self.stencil.field_of(tap.version)]);
                let tables = tables_of(self.cx, self.stencil, update).into_iter().map(|table| (table.0, 0));
                let new = fields.map(|field| (field.buffer, field.base)).chain(tables).filter(|&it| read.insert(it));
                let moved = new.map(|it| it.0).chain([self.stencil.fields[update.field].buffer]);
                let cells = update.cells.iter().map(Cuboid::volume).sum::<i64>() as f64;
                bytes += cells * moved.map(|buffer| self.bytes(buffer)).sum::<f64>();
                arithmetic +=
                    cells * self.arithmetic(Work { all: work.all + update.inputs.len() as f64 + 4.0, ..work });
            }
            self.launch() + (bytes / self.bandwidth).max(arithmetic / f64::from(self.target.compute_units))
        };
        self.trips as f64 * updates.chunk_by(|a, b| a.0.nest == b.0.nest).map(nest).sum::<f64>()
    }

    fn tilings(&self) -> Vec<(f64, Tiling)> {
        let Stencil { extents, time, .. } = *self.stencil;
        let most = if time.is_some() { (self.trips + 1) / 2 } else { 1 };
        let mut steps = STEPS.map(|steps| steps.min(most)).to_vec();
        steps.dedup();
        let halos = self.stencil.halos(steps[steps.len() - 1] as usize);
        let sides = |lengths: &[i64]| {
            let fitting = extents.map(|extent| Vec::from_iter(lengths.iter().copied().filter(|&it| it < 2 * extent)));
            let choices = Cuboid::of(fitting.each_ref().map(|lengths| lengths.len() as i64));
            Vec::from_iter(choices.points().map(|choice| [0, 1, 2].map(|axis| fitting[axis][choice[axis] as usize])))
        };
        let mut groups = sides(&THREADS);
        groups.retain(|group| {
            let threads = group.iter().product::<i64>();
            threads % 32 == 0 && threads <= self.target.max_group_size.into() && group[2] >= extents[2].min(8)
        });
        let mut tilings = Vec::new();
        for needs in sides(&[1, 2, 4, 8]).into_iter().filter_map(|size| self.needs(size)) {
            for &threads in &groups {
                let Some(resident) = self.resident(&needs, threads) else { continue };
                let tiling =
                    |&steps: &i64| Tiling::new(self.stencil, needs.block, threads, steps, &halos[steps as usize - 1]);
                tilings.extend(steps.iter().map_while(tiling).map(|it| (self.tiled(&needs, &it, resident), it)));
            }
        }
        tilings
    }

    fn needs(&self, size: Point) -> Option<Needs> {
        let (stencil, block, cells) = (self.stencil, Block::new(self.stencil, size), size.iter().product::<i64>());
        let of_fields = |carried: bool| {
            let fields = stencil.fields.iter().filter(|field| field.is_carried() == carried);
            fields.map(|field| self.registers(field.buffer)).sum::<f64>()
        };
        // A new version is computed while the old one is still needed, and a table's neighbouring cells overlap.
        let copies = |changes, indices: usize| {
            (0.7 + 0.3 * indices as f64) * f64::from(1 + u8::from(changes == Changes::WithTime))
        };
        let tables =
            self.tables.iter().map(|&(buffer, changes, indices)| self.registers(buffer) * copies(changes, indices));
        let for_each_cell = of_fields(true) + (0.5 * of_fields(false)).max(0.5) + tables.sum::<f64>();
        let mut registers = SPARE_REGISTERS + cells as f64 * for_each_cell;
        (cells <= MAX_BLOCK && registers <= self.target.registers.into()).then_some(())?;

        let mut work = Work::default();
        for (update, each) in stencil.updates.iter().zip(&self.work) {
            let active = block.cells().filter(|&cell| update.cells.iter().any(|it| block.may_lie_in(cell, it))).count();
            work.all += active as f64 * (each.all + 1.0);
            work.doubles += active as f64 * each.doubles;
        }
        let bytes = |version| 4.0 * self.registers(stencil.fields[stencil.field_of(version)].buffer);
        let (mut exchanged_bytes, mut exchanges, mut most) = (0.0, 0.0_f64, [0.0_f64; 2]);
        for phase in block.phases(stencil).iter().filter(|phase| !phase.fetched.is_empty()) {
            let published = phase.published();
            let given = published.iter().map(|it| bytes(it.0)).sum::<f64>();
            let taken = phase.fetched.iter().map(|it| bytes(it.0)).sum::<f64>();
            (exchanged_bytes, exchanges) = (exchanged_bytes + given + taken, exchanges + 1.0);
            work.all += (published.len() + phase.fetched.len()) as f64;
            most = [most[0].max(given), most[1].max(taken)];
        }
        registers += most[1] / 4.0 * 0.6;
        // Values of different types have different arrays, which two or three areas each need.
        let types: FxHashSet<Type> =
            stencil.fields.iter().map(|it| self.cx.function.buffers[it.buffer].element.ty()).collect();
        let areas = if exchanges % 2.0 == 0.0 { 2.0 } else { 3.0 };
        let local_bytes = most[0] * exchanges.min(areas * types.len() as f64);
        (work.all <= MAX_OPERATIONS).then_some(Needs {
            block,
            registers,
            work,
            exchanged_bytes,
            exchanges,
            local_bytes,
        })
    }

    /// How many groups fit on a compute unit, if any does.
    fn resident(&self, needs: &Needs, threads: Point) -> Option<f64> {
        let (threads, room) = (threads.iter().product::<i64>() as f64, f64::from(self.target.speeds.resident_threads));
        let by_registers = room * 32.0 / (threads * needs.registers.max(32.0));
        let by_memory = f64::from(self.target.local_memory) / (threads * needs.local_bytes + 1024.0);
        let resident = by_registers.min(by_memory).floor();
        (resident >= 1.0 && needs.registers <= self.target.registers.into()).then_some(resident)
    }

    fn tiled(&self, needs: &Needs, tiling: &Tiling, resident: f64) -> f64 {
        let [threads, tiles, size] =
            [tiling.threads, tiling.tiles, tiling.size()].map(|it| it.iter().product::<i64>() as f64);
        let launches = if self.stencil.time.is_some() {
            2.0 * (self.trips as f64 / (2 * tiling.steps) as f64).ceil()
        } else {
            1.0
        };
        let (steps, units) = (self.trips as f64 / launches, f64::from(self.target.compute_units));
        let queued = (tiles / units).ceil();
        let (together, waves) = (resident.min(queued), (queued / resident).ceil());

        let (arithmetic, local) = (threads * self.arithmetic(needs.work), threads * needs.exchanged_bytes / 128.0);
        let waiting = needs.exchanges * EXCHANGE_CYCLES + 1.5 * needs.work.all;
        let step = (queued * overlapped(arithmetic, local, together)).max(waves * (waiting + local));
        let computing =
            steps * step + queued * threads * self.arithmetic(Work { all: 60.0 + 6.0 * size / threads, doubles: 0.0 });

        let (mut read, mut written) = (0.0, 0.0);
        for field in &self.stencil.fields {
            read += if field.is_carried() { self.bytes(field.buffer) } else { 0.0 };
            written += self.bytes(field.buffer) / if field.is_carried() { 1.0 } else { launches };
        }
        let loads = |changes| if changes == Changes::Never { 1.0 } else { steps };
        read += self.tables.iter().map(|&(buffer, changes, _)| self.bytes(buffer) * loads(changes)).sum::<f64>();
        // Halos come from the cache. Rows of blocks that are wider than one access, and short rows, waste part of each.
        let element = self.bytes(self.stencil.fields[0].buffer);
        let row = element * tiling.size()[2] as f64;
        let waste = (element * tiling.block.size[2] as f64 / 16.0).max(1.0).sqrt() * (1.0 + 32.0 / row);
        let through_cache =
            queued * waste * (size * read + self.cells() / tiles * written) / (1.5 * self.bandwidth / units).max(16.0);
        let moving = through_cache.max(self.cells() * (read + written) / self.bandwidth);
        let latency = waves * f64::from(self.target.speeds.memory_latency) / together;
        launches * (self.launch() + latency + overlapped(computing, moving, together.min(waves)))
    }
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

/// The operations of `update` for one cell, without those that have been `seen`.
fn work_of(cx: &Context, update: &Update, seen: &mut FxHashSet<Value>) -> Work {
    let mut work = Work::default();
    walk_values(cx, vec![update.test, update.value], |value| {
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
