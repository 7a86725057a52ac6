//! Runs in parallel a loop whose iterations meet where its data says, as a sparse triangular solve or a pass over a
//! graph's edges does, if that data is there before the loop (the wavefronts of Saltz, Mirchandaney and Crowley).
//!
//! An inspector sorts the uses of each element into Java's order. A write must wait for the reads before it, and any use
//! for the write before it. Kahn's algorithm then puts the iterations into levels, in none of which two meet, and the
//! levels run one after another. So every element sees its reads and writes in Java's order.
//!
//! The loop runs as it was written if the levels are too narrow to pay, or if a check might fail.

mod uses;

use super::Flag;
use super::lift::{Inspection, Movables};
use crate::prepare::accumulate::through_cells;
use crate::prepare::reductions::Partition;
use crate::prepare::slice::with_own_arrays;
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Dependence, Footprint, ends_in_notice, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, DeviceKind, Effect, Element, For, If, Loc, Loop, Region, Space, Stmt, Type,
    Value,
};
use uses::Uses;

/// One thread is done with fewer iterations sooner than the inspector.
const MIN_ITERATIONS: i64 = 1 << 12;
const MAX_USES: i64 = 1 << 27;
/// An iteration with more work than this can keep a group busy by itself.
const MAX_TRIP_WORK: i64 = 1 << 10;
/// A level takes about as long as one thread does for this many iterations.
const NARROWEST_LEVEL: i64 = 16;
/// Each launch has threads for the widest level, so one with more iterations, or with more than a share of all, is cut.
const WIDEST_LEVEL: i64 = 1 << 16;
const WIDEST_SHARE: u32 = 8;
/// The threads that share the uses of one iteration in the inspector.
const SHARERS: u32 = 8;
/// The levels that may be narrower at first, as they are at the corner of a mesh.
const FIRST_LEVELS: i64 = 128;

/// Tells whether any loop changed.
pub(in crate::prepare) fn run_by_levels(cx: &mut Context, body: &mut Region) -> bool {
    cx.target.kind == DeviceKind::Gpu && rewrite_in(cx, body, &mut Movables::default())
}

fn rewrite_in(cx: &mut Context, region: &mut Region, inspectors: &mut Movables) -> bool {
    let mut changed = false;
    for mut stmt in if ends_in_notice(region) { Vec::new() } else { std::mem::take(&mut region.stmts) } {
        if let Stmt::For(count @ For { parallel: false, .. }) = &stmt
            && let Some(stmts) = cx.attempt_some(|cx| rewritten(cx, count, inspectors))
        {
            region.stmts.extend(stmts);
            changed = true;
            continue;
        }
        if !matches!(&stmt, Stmt::For(count) if count.parallel) {
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= rewrite_in(cx, inner, inspectors));
            region.stmts.extend(inspectors.take_out_invariant(cx, &mut stmt));
        }
        region.stmts.push(stmt);
    }
    changed
}

fn rewritten(cx: &mut Context, count: &For, inspectors: &mut Movables) -> Option<Vec<Stmt>> {
    (count.counts_by_ones(cx) && count.runs_to_the_end() && !count.body.any_effect(Effect::is_special)).then_some(())?;
    let (iterations, trip_work) = (cx.span(count.start, count.end), cx.work(&count.body.stmts));
    (cx.peek(iterations)? >= MIN_ITERATIONS && cx.peek(trip_work)? <= MAX_TRIP_WORK && is_long(cx, count))
        .then_some(())?;
    let (shared, flag) = (meeting_places(cx, count)?, Flag::new(cx));
    let uses = Uses::of(cx, count, &shared, flag)?;
    [iterations, uses.keys, uses.expected].iter().all(|&size| cx.within(size, 1, MAX_USES)).then_some(())?;
    let (mut out, plain, fetch) = through_cells(cx, count)?;

    let (levels, mut work) = (Levels::new(cx, iterations, flag, count.loc), Vec::new());
    levels.find(cx, &mut work, count, &uses);
    let fails = inspectors.add(cx, &mut out, vec![Inspection { flag, work, is_unordered: false }]);
    let mut in_order = with_own_arrays(cx, vec![Stmt::For(plain.clone())], &cx.own_arrays(count));
    let cause = "with this data, most of its iterations must wait for the one before";
    let text = format!("{}: the loop runs on one thread, because {cause}.", cx.place(count.loc));
    in_order.push(Stmt::op(Effect::Notice(text.into()), &[], &[]));
    let arms = [Region::new(in_order), Region::new(levels.run(cx, &plain))];
    out.extend([Stmt::If(If { test: fails, arms, results: Default::default() }), fetch]);
    cx.withdraw_notice(count.loc);
    cx.explain(
        count.loc,
        "its iterations are sorted into levels by what they wait for, and each level runs in parallel",
    );
    Some(out)
}

/// The arrays in which only the data can tell where iterations meet, unless they surely meet in some other.
fn meeting_places(cx: &mut Context, count: &For) -> Option<Vec<Buffer>> {
    let (footprint, own, mut shared) = (Footprint::of(&count.body.stmts), cx.own_arrays(count), Vec::new());
    for buffer in footprint.buffers().into_iter().filter(|buffer| !own.contains(buffer)) {
        (cx.function.buffers[buffer].space != Space::Private).then_some(())?;
        if footprint.written.contains(&buffer) {
            footprint.is_alone(&cx.function, buffer).then_some(())?;
            match cx.conflicts(count, buffer) {
                Dependence::Independent => {}
                Dependence::Undecided(_) => shared.push(buffer),
                Dependence::Carried(_) | Dependence::Update(_) => return None,
            }
        }
    }
    Some(shared)
}

/// The iterations of a loop, numbered from zero, in an order that keeps its dependences.
#[derive(Clone, Copy)]
struct Levels {
    iterations: Value,
    /// The most that a level has.
    widest: Value,
    /// Their numbers, level by level.
    order: Buffer,
    /// Where each level starts in `order`, and where the last ends.
    starts: Buffer,
    /// A cell for the number of levels.
    depth: Buffer,
    /// Set if there is no such order after all.
    flag: Flag,
    loc: Option<Loc>,
}

impl Levels {
    fn new(cx: &mut Context, iterations: Value, flag: Flag, loc: Option<Loc>) -> Levels {
        let (most, one) = (most_levels(cx, iterations), cx.int(1));
        let places = cx.binary_imm(BinaryOp::Add, most, 1);
        let [order, starts, depth] = [("order", iterations), ("levels", places), ("depth", one)]
            .map(|(name, length)| cx.add_scratch(name, Element::I32, length));
        cx.expanded.insert(order);
        let share = cx.div_ceil(iterations, WIDEST_SHARE);
        let widest = cx.binary_imm(BinaryOp::Min, share, WIDEST_LEVEL);
        Levels { iterations, widest, order, starts, depth, flag, loc }
    }

    /// Appends the inspector.
    fn find(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, uses: &Uses) {
        let (graph, mut rest) = (Graph::new(cx, *self, uses), Vec::new());
        graph.count_uses(cx, out, count, uses);
        let has_failed = self.flag.is_set(cx, out);
        let owners = graph.link(cx, &mut rest, count, uses);
        self.peel(cx, &mut rest, &graph, owners);
        out.push(Stmt::when(cx.not(has_failed), rest));
    }

    /// Appends Kahn's algorithm, which takes all the iterations that wait for nothing at once.
    fn peel(&self, cx: &mut Context, out: &mut Vec<Stmt>, graph: &Graph, owners: Buffer) {
        let (zero, one, loc) = (cx.int(0), cx.int(1), self.loc);
        let [waits, filled] = [("waits", self.iterations), ("filled", one)]
            .map(|(name, length)| cx.add_scratch(name, Element::I32, length));
        let add = |cx: &mut Context, out: &mut Vec<Stmt>, array: Buffer, index: Value, term: i32| {
            let (term, old) = (cx.int(term), cx.var(Type::I32));
            out.push(Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), array), &[index, term], &[old]));
            old
        };
        let append_if = |cx: &mut Context, out: &mut Vec<Stmt>, is_ready: Value, number: Value| {
            let mut stmts = Vec::new();
            let place = add(cx, &mut stmts, filled, zero, 1);
            stmts.push(store(self.order, place, number));
            out.push(Stmt::when(is_ready, stmts));
        };
        cx.each_in_parallel(out, self.iterations, loc, |_, out, number| out.push(store(waits, number, zero)));
        cx.each_in_parallel(out, self.iterations, loc, |cx, out, number| {
            graph.each_successor(cx, out, owners, [number, zero, one], |cx, out, later| {
                _ = add(cx, out, waits, later, 1)
            });
        });
        out.extend([store(filled, zero, zero), store(self.starts, zero, zero)]);
        cx.each_in_parallel(out, self.iterations, loc, |cx, out, number| {
            let left = cx.load(out, waits, number);
            let is_ready = cx.is_zero(left);
            append_if(cx, out, is_ready, number);
        });

        let ([level, start, last], mut round) = ([(); 3].map(|()| cx.var(Type::I32)), Vec::new());
        let (ready, next) = (cx.load(&mut round, filled, zero), cx.add(level, one));
        let limit = cx.add(start, self.widest);
        let (end, sharers) = (cx.binary(BinaryOp::Min, ready, limit), cx.int(SHARERS));
        round.extend([store(self.starts, next, end), store(self.depth, zero, next)]);
        self.each_of_level(cx, &mut round, [start, end], SHARERS, |cx, out, number, sharer| {
            graph.each_successor(cx, out, owners, [number, sharer, sharers], |cx, out, later| {
                let left = add(cx, out, waits, later, -1);
                let is_ready = cx.compare(CompareOp::Eq, left, one);
                append_if(cx, out, is_ready, later);
            });
        });
        let (label, allowed) = (cx.function.new_label(), most_levels(cx, end));
        let (is_open, pays) = (cx.less(end, self.iterations), cx.less(next, allowed));
        round.push(Stmt::exit_if(cx.and(is_open, pays), label, &[next, end]));
        let (params, inits, results) = ([level, start][..].into(), [zero, zero][..].into(), [last][..].into());
        let body = Region::yielding(round, &[end]);
        out.push(Stmt::Loop(Loop { label, params, inits, body, results, parallel: false, loc }));
        out.push(Stmt::when(cx.less(last, self.iterations), vec![self.flag.set(cx)]));
    }

    /// Appends a parallel loop with so many `sharers` for each number in a stretch of `order`.
    fn each_of_level(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        [start, end]: [Value; 2],
        sharers: u32,
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value),
    ) {
        let (threads, width) = (cx.linear(&[(self.widest, sharers)], 0), cx.sub(end, start));
        cx.each_in_parallel(out, threads, self.loc, |cx, out, thread| {
            let ((within, sharer), mut stmts) = (cx.div_rem(thread, sharers), Vec::new());
            let place = cx.add(start, within);
            let number = cx.load(&mut stmts, self.order, place);
            body(cx, &mut stmts, number, sharer);
            out.push(Stmt::when(cx.less(within, width), stmts));
        });
    }

    /// The executor for `count`, whose checks the inspector has made.
    fn run(&self, cx: &mut Context, count: &For) -> Vec<Stmt> {
        let (mut out, mut count, zero, one) = (Vec::new(), count.clone(), cx.int(0), cx.int(1));
        count.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Check(_)));
        let depth = cx.load(&mut out, self.depth, zero);
        cx.each(&mut out, [zero, depth, one], |cx, out, level| {
            let stretch = [level, cx.add(level, one)].map(|level| cx.load(out, self.starts, level));
            self.each_of_level(cx, out, stretch, 1, |cx, out, number, _| {
                let index = cx.add(count.start, number);
                cx.trip(out, &count, index, &[], &[]);
            });
        });
        out
    }
}

/// The most levels that pay for so many `iterations`.
fn most_levels(cx: &mut Context, iterations: Value) -> Value {
    let wide = cx.binary_imm(BinaryOp::UDiv, iterations, NARROWEST_LEVEL);
    cx.binary_imm(BinaryOp::Add, wide, FIRST_LEVELS)
}

/// Which iterations wait for which. Uses are numbered in Java's order, and have a *place* once they are sorted by key.
struct Graph {
    levels: Levels,
    /// How many uses there is room for.
    room: Value,
    /// The first use of each iteration, and the end of the last.
    firsts: Buffer,
    /// For each use, the first place of those that wait for it, and the place after their last.
    successors: [Buffer; 2],
}

impl Graph {
    fn new(cx: &mut Context, levels: Levels, uses: &Uses) -> Graph {
        let (room, ends) = (cx.convert(Type::I32, uses.expected), cx.binary_imm(BinaryOp::Add, levels.iterations, 1));
        let successors = [(); 2].map(|()| cx.add_scratch("successors", Element::I32, room));
        cx.expanded.extend(successors);
        Graph { levels, room, firsts: cx.add_scratch("first uses", Element::I32, ends), successors }
    }

    /// Appends what fills `firsts`, and sets the flag if a check may fail or the uses do not fit.
    fn count_uses(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, uses: &Uses) {
        let (Levels { iterations, flag, loc, .. }, zero) = (self.levels, cx.int(0));
        cx.each_in_parallel(out, iterations, loc, |cx, out, number| {
            let index = cx.add(count.start, number);
            let own = uses.each(cx, out, (count, index), zero, |_, _, _| {});
            out.push(store(self.firsts, number, own));
        });
        let (range, none) = ([zero, iterations, cx.int(1)], cx.constant(0_i64));
        let total = cx.count(out, range, &[none], |cx, out, number, before| {
            let own = cx.load(out, self.firsts, number);
            out.push(store(self.firsts, number, cx.convert(Type::I32, before[0])));
            let own = cx.convert(Type::I64, own);
            let own = cx.binary_imm(BinaryOp::And, own, u32::MAX.into());
            [cx.add(before[0], own)][..].into()
        });
        out.push(store(self.firsts, iterations, cx.convert(Type::I32, total[0])));
        out.push(Stmt::when(cx.less(uses.expected, total[0]), vec![flag.set(cx)]));
    }

    /// Appends what fills `successors`, and gives for each place twice the number of its iteration, plus 1 for a write.
    fn link(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, uses: &Uses) -> Buffer {
        let (Levels { iterations, loc, .. }, [from, to]) = (self.levels, self.successors);
        let [keys, owners, numbers] =
            ["keys", "owners", "uses"].map(|name| cx.add_scratch(name, Element::I32, self.room));
        let [none, zero, one] = [-1, 0, 1].map(|n| cx.int(n));
        cx.expanded.extend([keys, owners]);
        cx.each_in_parallel(out, self.room, loc, |_, out, own| {
            out.extend([(keys, none), (numbers, own), (from, zero), (to, zero)].map(|it| store(it.0, own, it.1)));
        });
        cx.each_in_parallel(out, iterations, loc, |cx, out, number| {
            let (index, first) = (cx.add(count.start, number), cx.load(out, self.firsts, number));
            uses.each(cx, out, (count, index), first, |cx, out, [own, key, is_written]| {
                let is_valid = cx.compare(CompareOp::ULt, key, uses.keys);
                out.push(store(keys, own, cx.select(is_valid, key, none)));
                out.push(store(owners, own, cx.linear(&[(number, 2), (is_written, 1)], 0)));
            });
        });
        let sorted = Partition::new(cx, out, (keys, self.room), &[owners, numbers], uses.keys, loc);
        cx.each_in_parallel(out, uses.keys, loc, |cx, out, key| {
            // The walk goes backwards, so that it knows the place of the next write.
            let [start, end, _] = sorted.places(cx, out, key);
            let range = [zero, cx.sub(end, start), one];
            cx.count(out, range, &[end], |cx, out, back, next_write| {
                let after = cx.sub(end, back);
                let place = cx.sub(after, one);
                let [owner, own] = [0, 1].map(|column| cx.load(out, sorted.columns[column], place));
                let (kind, past) = (cx.and(owner, one), cx.add(next_write[0], one));
                let is_write = cx.compare(CompareOp::Eq, kind, one);
                out.push(store(from, own, cx.select(is_write, after, next_write[0])));
                out.push(store(to, own, cx.binary(BinaryOp::Min, past, end)));
                [cx.select(is_write, place, next_write[0])][..].into()
            });
        });
        sorted.columns[0]
    }

    /// Appends a visit of each other iteration that waits for the one with this `number`, once for each reason.
    /// This `sharer` takes its share of them.
    fn each_successor(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        owners: Buffer,
        [number, sharer, sharers]: [Value; 3],
        visit: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value),
    ) {
        let one = cx.int(1);
        let [first, end] = [number, cx.add(number, one)].map(|number| cx.load(out, self.firsts, number));
        let range = [cx.add(first, sharer), end, sharers];
        cx.each(out, range, |cx, out, own| {
            let [start, end] = self.successors.map(|limits| cx.load(out, limits, own));
            cx.each(out, [start, end, one], |cx, out, place| {
                let (owner, mut stmts) = (cx.load(out, owners, place), Vec::new());
                let later = cx.binary(BinaryOp::UShr, owner, one);
                visit(cx, &mut stmts, later);
                out.push(Stmt::when(cx.compare(CompareOp::Ne, later, number), stmts));
            });
        });
    }
}
