//! Takes the few very long rows of a sparse nest beforehand, such as the hubs of a graph.
//!
//! Such a row holds up its group long after all others have finished. So one nest lists those rows, and a second runs
//! only their loops, under a schedule for long ones. It never throws. The nest itself then takes a row's results from
//! there, or runs the loop as written if the row was not listed or would fail a check.

use crate::steps::coarsen::Point;
use crate::steps::probe::Probe;
use crate::steps::unroll;
use updraft_analysis::{Context, Footprint, element_for, has_loop, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, DeviceKind, Effect, Element, For, If, Region, Stmt, Type, Value,
};

/// The entries for each thread of the device from which a nest takes much longer than three more launches.
const BUSY: i64 = 16;
/// With so many, those launches cost too little to risk doing without them.
const VERY_BUSY: i64 = 128;
/// A row is long if it has this part of a compute unit's share of all entries, and this many times the average.
const PART: u32 = 32;
const SKEW: i64 = 16;
/// The rows to a compute unit that the list has room for.
const LISTED: u32 = 7;

/// Tells whether any nest changed. Only timings can show whether rows are skewed, so both ways are offered.
pub(super) fn take_first(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(nest) if nest.parallel => {
                if let Some(rows) = Rows::of(cx, nest)
                    && cx.choose(vec![rows.is_very_busy, !rows.is_very_busy]) == Some(true)
                {
                    region.stmts.extend(rows.split(cx, nest));
                    changed = true;
                }
            }
            other => other.regions_mut().iter_mut().for_each(|inner| changed |= take_first(cx, inner)),
        }
        region.stmts.push(stmt);
    }
    changed
}

/// A nest whose first inner loop walks a row, and only reads.
struct Rows {
    /// That loop, and the statements before it.
    count: For,
    before: Vec<Stmt>,
    probe: Probe,
    /// The number of rows, and the entries from which one is long.
    rows: Value,
    limit: Value,
    is_very_busy: bool,
}

impl Rows {
    fn of(cx: &mut Context, nest: &For) -> Option<Rows> {
        let (before, rest) = nest.body.stmts.split_at(nest.body.stmts.iter().position(has_loop)?);
        let (Stmt::For(count), footprint) = (&rest[0], Footprint::of(&nest.body.stmts)) else { return None };
        let only_reads = |effect: &Effect| match *effect {
            Effect::Load(buffer) => cx.is_global(buffer) && !footprint.changes(&cx.function, buffer),
            _ => matches!(effect, Effect::Check(_)),
        };
        let is_plain = cx.target.kind == DeviceKind::Gpu
            && [nest, count].iter().all(|it| it.counts_by_ones(cx))
            && before.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt))
            && Footprint::of(before).read.iter().all(|&buffer| cx.is_global(buffer))
            && !count.params.is_empty()
            && count.runs_to_the_end()
            && !count.body.stmts.iter().any(has_loop)
            && !count.body.any_effect(|effect| !only_reads(effect));
        let average = cx.average_row(count).filter(|_| is_plain)?;
        // A row that a group cannot share gains nothing by going first.
        unroll::can_overlap(cx, count).ok()?;
        let (rows, target) = (cx.span(nest.start, nest.end), cx.target);
        let wide = cx.convert(Type::I64, rows);
        let entries = cx.times(wide, average);
        let limit = cx.div_rem(entries, PART * target.compute_units).0;
        let per_thread = cx.peek(entries)? / i64::from(target.compute_units * target.speeds.resident_threads);
        let (is_busy, is_very_busy) = (per_thread >= BUSY, per_thread >= VERY_BUSY);
        (is_busy && cx.peek(limit)? >= SKEW * cx.peek(average)? && cx.within(rows, 1, i32::MAX.into())).then_some(())?;
        let (probe, limit) = (Probe::of(cx, count, &[]), cx.convert(Type::I32, limit));
        Some(Rows { count: count.clone(), before: before.to_vec(), probe, rows, limit, is_very_busy })
    }

    /// Rewrites `nest`, and gives what must run before it.
    fn split(self, cx: &mut Context, nest: &mut For) -> Vec<Stmt> {
        cx.explain(nest.loc, "its longest rows are taken beforehand, each by a whole group");
        let (count, row) = (&self.count, cx.sub(nest.index, nest.start));
        let is_done = cx.add_scratch("done", Element::I8, self.rows);
        let tables: Vec<Buffer> =
            count.params.iter().map(|&param| cx.add_scratch("results", element_for(cx.ty(param)), self.rows)).collect();
        let (mut out, list) = (Region::default(), List::new(cx));
        list.fill(cx, &mut out.stmts, nest, &self, is_done);
        cx.each_in_parallel(&mut out.stmts, list.room, count.loc, |cx, out, slot| {
            let (counter, [start, end]) =
                (cx.load(out, list.rows, slot), list.limits(cx, slot).map(|it| cx.load(out, list.limits, it)));
            let mut stmts = self.before.clone();
            let results = self.run(cx, &mut stmts, [start, end]);
            let (fails, results) = results.split_last().expect("the flag is carried");
            let mut keep: Vec<Stmt> =
                tables.iter().zip(results).map(|(&to, &it)| store(to, row, cx.widened(it))).collect();
            keep.push(store(is_done, row, cx.int(1)));
            let (is_listed, passes) = (cx.less(start, end), cx.not(*fails));
            stmts.push(Stmt::when(cx.and(is_listed, passes), keep));
            out.extend(cx.copy(&Region::new(stmts), &[(nest.index, counter)]).stmts);
        });

        let (mut stmts, own, kept) = (Vec::new(), cx.vars_like(&count.results), cx.vars_like(&count.results));
        let done = cx.load(&mut stmts, is_done, row);
        let skips = cx.compare_imm(CompareOp::Ne, done, 0);
        stmts.push(Stmt::For(For {
            end: cx.select(skips, count.start, count.end),
            results: own.clone(),
            ..count.clone()
        }));
        let arms = [Region::yielding(vec![cx.fetch(tables, row, &kept)], &kept), Region::yielding(Vec::new(), &own)];
        stmts.push(Stmt::If(If { test: skips, arms, results: count.results.clone() }));
        nest.body.stmts.splice(self.before.len()..=self.before.len(), stmts);
        out.stmts
    }

    /// Appends the loop of a row. Its last result says whether it would have thrown.
    fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, [start, end]: [Value; 2]) -> Vec<Value> {
        let (count, range) = (&self.count, [start, end, cx.int(1)]);
        let inits = [&count.inits[..], &[cx.constant(false)]].concat();
        let results = cx.count(out, range, &inits, |cx, out, index, carried| {
            let given = count.params.iter().copied().zip(carried.iter().copied());
            let mut trip = [Point::new(given.chain([(count.index, index)]), cx.always())];
            self.probe.run(cx, out, &mut trip);
            let mut next = trip[0].get_all(cx, &self.probe.next);
            let failures = trip[0].get_all(cx, &self.probe.departures);
            next.push(failures.into_iter().fold(carried[next.len()], |any, fails| cx.or(any, fails)));
            next
        });
        results.to_vec()
    }
}

/// The long rows. A slot that is not used has the first row, and no entries.
struct List {
    room: Value,
    rows: Buffer,
    limits: Buffer,
}

impl List {
    fn new(cx: &mut Context) -> List {
        let [room, twice] = [1, 2].map(|factor| cx.int(factor * LISTED * cx.target.compute_units));
        List {
            room,
            rows: cx.add_scratch("rows", Element::I32, room),
            limits: cx.add_scratch("limits", Element::I32, twice),
        }
    }

    fn limits(&self, cx: &mut Context, slot: Value) -> [Value; 2] {
        [0, 1].map(|side| cx.linear(&[(slot, 2)], side))
    }

    fn enter(&self, cx: &mut Context, slot: Value, row: Value, limits: [Value; 2]) -> Vec<Stmt> {
        let places = self.limits(cx, slot);
        vec![
            store(self.rows, slot, row),
            store(self.limits, places[0], limits[0]),
            store(self.limits, places[1], limits[1]),
        ]
    }

    /// Appends the nests that clear the list and `is_done`, and then enter the long rows.
    fn fill(&self, cx: &mut Context, out: &mut Vec<Stmt>, nest: &For, rows: &Rows, is_done: Buffer) {
        let (zero, one, count) = (cx.int(0), cx.int(1), &rows.count);
        let used = cx.add_scratch("listed", Element::I32, one);
        cx.each_in_parallel(out, self.room, nest.loc, |cx, out, slot| {
            out.extend(self.enter(cx, slot, nest.start, [zero; 2]));
            out.push(Stmt::when(cx.is_zero(slot), vec![store(used, zero, zero)]));
        });
        let (slot, length, mut stmts) = (cx.var(Type::I32), cx.span(count.start, count.end), rows.before.clone());
        let listing = vec![
            Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), used), &[zero, one], &[slot]),
            Stmt::when(cx.less(slot, self.room), self.enter(cx, slot, nest.index, [count.start, count.end])),
        ];
        stmts.push(store(is_done, cx.sub(nest.index, nest.start), zero));
        stmts.push(Stmt::when(cx.less(rows.limit, length), listing));
        out.extend(cx.copy(&Region::new(vec![Stmt::For(For { body: Region::new(stmts), ..nest.clone() })]), &[]).stmts);
    }
}
