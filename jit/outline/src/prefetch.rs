//! Finds the inputs that a launch reads nearly whole, such as the weights of a layer.
//!
//! Where a launch starts before the last one has ended, it brings them into the cache while it waits. A chain of small
//! kernels otherwise leaves the memory idle in some, and waits for it in the others.

use crate::intervals::{Intervals, hull};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{Context, Footprint, accesses, closure, has_effect};
use updraft_ir::{BinaryOp, Buffer, Builtin, CodeFormat, CompareOp, Prefetch, Region, Stmt, Type, Value};
use updraft_schedule::{Kernel, Nest, stage_of};

/// The most ranges of one kernel, each of which costs three parameters.
const MAX_RANGES: usize = 4;
/// The most loads of an array that are looked at.
const MAX_LOADS: usize = 64;
/// A launch takes no more than this part of the cache, since the one before is still using it.
const CACHE_SHARE: u32 = 3;
/// A task with no more bytes than this in all is done sooner than a prefetch, which a kernel must wait for.
const TINY_TASK: i64 = 16 << 10;
/// The part of an input that the task may write.
const WRITTEN_SHARE: f64 = 1.0 / 16.0;

/// A [`Prefetch`] whose parameters the host computes.
pub(crate) struct Range {
    pub buffer: Buffer,
    pub units: [Value; 3],
}

pub(crate) struct Prefetcher {
    /// What the task has just written is in the cache anyway.
    inputs: Vec<Buffer>,
    /// The stages in the host's loops.
    repeated: FxHashSet<usize>,
}

impl Prefetcher {
    /// The `arguments` that a `task` leaves mostly as they are, such as a table to which it adds one row.
    pub fn inputs(cx: &mut Context, arguments: &[Buffer], task: &Region) -> Vec<Buffer> {
        let overlaps = matches!(cx.target.format, CodeFormat::Ptx { sm: 90.. }) && !cx.options.chunked;
        let bytes = |&buffer: &Buffer| {
            let data = &cx.function.buffers[buffer];
            let each = i64::from(data.element.bytes());
            data.length.and_then(|length| cx.peek(length)).unwrap_or(0) * each
        };
        let overlaps = overlaps && arguments.iter().map(bytes).sum::<i64>() > TINY_TASK;
        let footprint = Footprint::of(&task.stmts);
        let is_input = |&buffer: &Buffer| {
            let is_barely_written = |cx: &mut Context| {
                let length = cx.function.buffers[buffer].length.and_then(|length| cx.peek(length)).unwrap_or(0);
                footprint.written.contains(&buffer) && stores(cx, task, buffer) < length as f64 * WRITTEN_SHARE
            };
            overlaps
                && !cx.unaligned.contains(&buffer)
                && footprint.read.contains(&buffer)
                && (!footprint.changes(&cx.function, buffer) || is_barely_written(cx))
        };
        arguments.iter().copied().filter(is_input).collect()
    }

    pub fn new(inputs: Vec<Buffer>, host: &Region) -> Prefetcher {
        let mut repeated = FxHashSet::default();
        host.walk(&mut |stmt| {
            if matches!(stmt, Stmt::For(_) | Stmt::Loop(_)) {
                stmt.walk(&mut |inner| repeated.extend(stage_of(inner)));
            }
        });
        Prefetcher { inputs, repeated }
    }

    /// The ranges for a `kernel` of a `stage`. Its `nest`, if it has one, shows the indices more plainly.
    pub fn ranges(&self, cx: &mut Context, stage: usize, nest: Option<&Nest>, kernel: &Kernel) -> Vec<Range> {
        let body = nest.map_or(&kernel.body, |nest| &nest.body);
        let read = Footprint::of(&body.stmts).read;
        let inputs: Vec<Buffer> = self.inputs.iter().copied().filter(|input| read.contains(input)).collect();
        if inputs.is_empty() {
            return Vec::new();
        }
        let mut counters = Counters::of(cx, nest, kernel, body);
        let most = cx.target.cache / CACHE_SHARE / Prefetch::UNIT_BYTES;
        let (mut room, mut ranges) = (cx.constant(i64::from(most)), Vec::new());
        for buffer in inputs {
            let Some([first, length]) = counters.units_read(cx, body, buffer) else { continue };
            let fits = cx.compare(CompareOp::Le, length, room);
            // A loop's next trip finds the same range where the last one left it.
            let is_cached = self.repeated.contains(&stage) && cx.is_uniform(first);
            let none = cx.constant(0_i64);
            let length = cx.select(fits, length, none);
            if is_cached || cx.peek(length) == Some(0) || ranges.len() == MAX_RANGES {
                continue;
            }
            room = cx.sub(room, length);
            let share = share_of_group(cx, kernel, length);
            ranges.push(Range { buffer, units: [first, length, share].map(|it| cx.convert(Type::I32, it)) });
        }
        ranges
    }
}

/// About how many stores `region` makes to `buffer`.
fn stores(cx: &mut Context, region: &Region, buffer: Buffer) -> f64 {
    let writes = |stmt: &&Stmt| has_effect(stmt, |effect| effect.writes() == Some(buffer));
    let count = |stmt: &Stmt| {
        let trips = match stmt {
            Stmt::Op(_) => return 1.0,
            Stmt::For(count) if count.threads().is_none() => {
                cx.longest_span(count.start, count.end).and_then(|most| cx.peek(most))
            }
            Stmt::For(_) | Stmt::Loop(_) => None,
            _ => Some(1),
        };
        trips.map_or(f64::INFINITY, |trips| {
            trips as f64 * stmt.regions().iter().map(|inner| stores(cx, inner, buffer)).sum::<f64>()
        })
    };
    region.stmts.iter().filter(writes).map(count).sum()
}

/// Only the groups that find a free compute unit can start early.
fn share_of_group(cx: &mut Context, kernel: &Kernel, length: Value) -> Value {
    let groups = kernel.groups.iter().fold(cx.constant(1_i64), |all, &groups| {
        let groups = cx.convert(Type::I64, groups);
        cx.times(all, groups)
    });
    let groups = clamp(cx, groups, 1, cx.target.compute_units.into());
    let share = cx.binary(BinaryOp::Div, length, groups);
    cx.binary_imm(BinaryOp::Add, share, 1)
}

fn clamp(cx: &mut Context, value: Value, low: i64, high: i64) -> Value {
    let value = cx.binary_imm(BinaryOp::Min, value, high);
    cx.binary_imm(BinaryOp::Max, value, low)
}

/// The loop counters and thread numbers of a launch.
#[derive(Default)]
struct Counters {
    intervals: Intervals,
    /// About how many values each takes, as an `I64`.
    trips: FxHashMap<Value, Value>,
}

impl Counters {
    fn of(cx: &mut Context, nest: Option<&Nest>, kernel: &Kernel, body: &Region) -> Counters {
        let (mut counters, zero, one) = (Counters::default(), cx.int(0), cx.int(1));
        for side in 0..3 {
            let ends = [kernel.groups[usize::from(side)], cx.int(kernel.group_size[usize::from(side)])];
            for (id, end) in [Builtin::GroupId(side), Builtin::LocalId(side)].into_iter().zip(ends) {
                let id = cx.builtin(id);
                counters.add(cx, id, [zero, end, one]);
            }
        }
        nest.iter()
            .flat_map(|nest| &nest.axes)
            .for_each(|axis| counters.add(cx, axis.index, [axis.start, axis.end, one]));
        body.walk(&mut |stmt| {
            if let Stmt::For(count) = stmt {
                counters.add(cx, count.index, [count.start, count.end, count.step]);
            }
        });
        counters
    }

    fn add(&mut self, cx: &mut Context, counter: Value, [start, end, step]: [Value; 3]) {
        self.intervals.set_counter(cx, counter, start, end);
        let ([low, high], [step, _]) = (self.intervals.of(cx, counter), self.intervals.of(cx, step));
        let (span, step) = (cx.sub(high, low), cx.binary_imm(BinaryOp::Max, step, 1));
        let steps = cx.binary(BinaryOp::Div, span, step);
        let mut trips = cx.binary_imm(BinaryOp::Add, steps, 1);
        // Threads that start apart and step over each other share a loop.
        if !cx.is_host(start) {
            trips = cx.binary_imm(BinaryOp::Add, span, 1);
        }
        self.trips.insert(counter, trips);
    }

    /// Where the part of `buffer` that `body` reads starts, and its length, which is zero unless at least half of it is read.
    fn units_read(&mut self, cx: &mut Context, body: &Region, buffer: Buffer) -> Option<[Value; 2]> {
        let (loads, data) = (accesses(body, buffer), cx.function.buffers[buffer].clone());
        (loads.len() <= MAX_LOADS && loads.iter().all(|op| !op.results.is_empty())).then_some(())?;
        let (zero, one) = (cx.constant(0_i64), cx.constant(1_i64));
        let (mut ends, mut elements) = (Vec::new(), zero);
        for load in loads {
            ends.extend(self.intervals.of(cx, load.args[0]));
            let trips = closure(cx, [load.args[0]]).into_iter().filter_map(|part| self.trips.get(&part).copied());
            let own = trips.collect::<Vec<_>>().into_iter().fold(one, |all, trips| cx.times(all, trips));
            elements = cx.add(elements, own);
        }
        let ([low, high], length) = (hull(cx, &ends), cx.convert(Type::I64, data.length?));
        let span = cx.sub(high, low);
        // Indices that data decides seem to reach far past the array.
        let (half, most) = (cx.binary_imm(BinaryOp::Shr, span, 1), cx.binary(BinaryOp::Min, elements, length));
        let is_dense = cx.less(half, most);
        let (end, start) = (cx.binary_imm(BinaryOp::Add, high, 1), cx.binary(BinaryOp::Max, low, zero));
        let per_unit = i64::from(Prefetch::UNIT_BYTES / data.element.bytes());
        let [first, last] =
            [start, cx.binary(BinaryOp::Min, end, length)].map(|it| cx.binary_imm(BinaryOp::Div, it, per_unit));
        let units = cx.span(first, last);
        Some([first, cx.select(is_dense, units, zero)])
    }
}
