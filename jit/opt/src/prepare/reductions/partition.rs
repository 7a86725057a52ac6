//! Makes updates by index in Java's order, whatever their function: a stable partition by index, then a loop for each
//! element over its own updates.
//!
//! The partition is a counting sort whose buckets are an index and a stretch of the updates. Atomic counts fill a bucket
//! in any order. It holds few updates, so each then finds its place by counting those that came before it. That would take
//! quadratic time in the buckets of a very hot index, whose updates are numbered by one walk along their stretch instead.
//!
//! Where a loop over time leaves the indices as they are, as with the edges of a mesh, they are only sorted once.

use super::Reduced;
use super::places::{MAX_BITS, Places};
use super::records::{Deferred, Pairs, Records, each_with_key};
use crate::prepare::slice::slice;
use updraft_analysis::{Context, Footprint, Updates, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, Loc, Loop, Region, Stmt, Type, Value};

/// The updates that a bucket holds on average.
const BUCKET: i64 = 4;
/// The most that it holds without being crowded.
const ROOMY: i64 = 1 << 12;

pub(super) fn update_in_order(
    cx: &mut Context,
    reduced: &mut Reduced,
    (array, places): (Buffer, Places),
    updates: &Updates,
) -> Option<()> {
    let (length, element) = (cx.function.buffers[array].length?, cx.function.buffers[array].element);
    cx.within(length, 1, 1 << MAX_BITS).then_some(())?;
    let are_apart = reduced.count.parallel && places.head.is_empty() && cx.trips_are_apart(&reduced.count, array);
    let rows = are_apart.then(|| cx.span_bound(&reduced.count)).map(|rows| cx.convert(Type::I32, rows));
    let (deferred, loc) =
        (Deferred::new(cx, reduced, (array, places), updates.outline(), &updates.assignments), reduced.count.loc);
    cx.explain(loc, "its updates are sorted by index, and each element then takes its own in order");
    let sorted = Sorted::new(cx, reduced, &deferred.records, (length, rows));
    cx.each_in_parallel(&mut reduced.after, length, loc, |cx, out, key| {
        let (range, first) = (sorted.places(cx, out, key), cx.load(out, array, key));
        let last = cx.count(out, range, &[first], |cx, out, place, old| {
            let record = sorted.read(cx, out, &deferred.records, place);
            let new = deferred.apply(cx, record, old[0]);
            [cx.as_stored(element, new)][..].into()
        });
        out.push(store(array, key, last[0]));
    });
    Some(())
}

/// The records of a loop, in the order of their keys.
pub(super) struct Sorted {
    partition: Partition,
    /// Whether they are only sorted once. The partition then holds their numbers, and not their operands.
    is_steady: bool,
}

impl Sorted {
    /// Adds the sort of `records`, whose keys are below `length`, and may lie in `rows` as for [`Partition::in_rows`].
    pub fn new(
        cx: &mut Context,
        reduced: &mut Reduced,
        records: &Records,
        (length, rows): (Value, Option<Value>),
    ) -> Sorted {
        let (loc, keys) = (reduced.count.loc, (records.keys, records.count));
        let is_steady = find_keys_once(cx, reduced, records, length).is_some();
        let partition = if is_steady {
            cx.explain(loc, "its indices stay the same, so they are sorted only once");
            let numbers = cx.add_scratch("numbers", Element::I32, records.count);
            cx.each_in_parallel(&mut reduced.once, records.count, loc, |_, out, place| {
                out.push(store(numbers, place, place))
            });
            Partition::in_rows(cx, &mut reduced.once, keys, &[numbers], (length, rows), loc)
        } else {
            Partition::in_rows(cx, &mut reduced.after, keys, &records.columns, (length, rows), loc)
        };
        Sorted { partition, is_steady }
    }

    /// The range of the records with this key.
    pub fn places(&self, cx: &mut Context, out: &mut Vec<Stmt>, key: Value) -> [Value; 3] {
        self.partition.places(cx, out, key)
    }

    /// [`Records::read`] for a place in that range.
    pub fn read(&self, cx: &mut Context, out: &mut Vec<Stmt>, records: &Records, place: Value) -> Pairs {
        if self.is_steady {
            let number = cx.load(out, self.partition.columns[0], place);
            records.read(cx, out, &records.columns, number)
        } else {
            records.read(cx, out, &self.partition.columns, place)
        }
    }
}

/// Moves the writing of the keys out of the loop around, if they are the same on each of its trips.
fn find_keys_once(cx: &mut Context, reduced: &mut Reduced, records: &Records, length: Value) -> Option<()> {
    let around = reduced.around.clone().filter(|_| reduced.count.params.is_empty() && !reduced.count.body.escapes())?;
    let (mut rest, mut finding) = (reduced.count.clone(), For { parallel: true, ..reduced.count.clone() });
    rest.body.retain_ops(&mut |op| op.effect != Effect::Store(records.keys));
    // The slice has none of the checks that keep a key in bounds.
    finding.body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect == Effect::Store(records.keys)
        {
            let (is_valid, none) = (cx.compare(CompareOp::ULt, op.args[1], length), cx.int(-1));
            op.args[1] = cx.select(is_valid, op.args[1], none);
        }
    });
    let own = cx.own_arrays(&rest);
    let found = slice(cx, vec![Stmt::For(finding)], &rest, &own, &[])?;
    around.leaves_alone(cx, &found).then_some(())?;
    let clearing = reduced.before.extract_if(.., |stmt| Footprint::of([&*stmt]).written.contains(&records.keys));
    reduced.once.extend(clearing.chain(found));
    reduced.count = rest;
    Some(())
}

/// Records in the order of their keys, and with equal keys in the order that they had.
pub(in crate::prepare) struct Partition {
    pub columns: Vec<Buffer>,
    /// Where each bucket starts, and how many buckets a key has.
    starts: Buffer,
    stretches: Value,
}

impl Partition {
    /// Appends the sort of `count` records, whose `keys` are below `length`. One with a negative key is left out.
    pub fn new(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        keys: (Buffer, Value),
        columns: &[Buffer],
        length: Value,
        loc: Option<Loc>,
    ) -> Partition {
        Partition::in_rows(cx, out, keys, columns, (length, None), loc)
    }

    /// The same where the records may be so many equal `rows`, no two of which have a key in common. Each row is then
    /// cut into all the stretches, since one would otherwise hold all the records of a key.
    fn in_rows(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (keys, count): (Buffer, Value),
        columns: &[Buffer],
        (length, rows): (Value, Option<Value>),
        loc: Option<Loc>,
    ) -> Partition {
        let (zero, one) = (cx.int(0), cx.int(1));
        let stretch = cx.binary_imm(BinaryOp::Mul, length, BUCKET);
        let period = rows.map(|rows| cx.binary(BinaryOp::UDiv, count, rows));
        let stretch = rows.map_or(stretch, |rows| {
            let share = cx.binary(BinaryOp::UDiv, stretch, rows);
            cx.add(share, one)
        });
        let stretches = cx.binary(BinaryOp::UDiv, period.unwrap_or(count), stretch);
        let stretches = cx.add(stretches, one);
        let buckets = cx.mul(stretches, length);
        let limit = cx.add(buckets, one);
        let starts = cx.add_scratch("buckets", Element::I32, limit);
        let [slots, members] = ["slots", "members"].map(|name| cx.add_scratch(name, Element::I32, count));
        let sorted: Vec<Buffer> =
            columns.iter().map(|&it| cx.function.buffers.push(cx.function.buffers[it].clone())).collect();
        cx.expanded.extend(sorted.iter().chain([&slots, &members]));
        let bucket_of = |cx: &mut Context, place: Value, key: Value| {
            let place = period.map_or(place, |period| cx.binary(BinaryOp::URem, place, period));
            let (first, own) = (cx.mul(key, stretches), cx.binary(BinaryOp::UDiv, place, stretch));
            cx.add(first, own)
        };

        cx.each_in_parallel(out, limit, loc, |_, out, bucket| out.push(store(starts, bucket, zero)));
        each_with_key(cx, out, (keys, count), loc, |cx, out, place, key| {
            let (args, slot) = ([bucket_of(cx, place, key), one], cx.var(Type::I32));
            out.extend([
                Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), starts), &args, &[slot]),
                store(slots, place, slot),
            ]);
        });
        cx.count(out, [zero, limit, one], &[zero], |cx, out, bucket, before| {
            let size = cx.load(out, starts, bucket);
            out.push(store(starts, bucket, before[0]));
            [cx.add(before[0], size)][..].into()
        });
        each_with_key(cx, out, (keys, count), loc, |cx, out, place, key| {
            let bucket = bucket_of(cx, place, key);
            let (start, slot) = (cx.load(out, starts, bucket), cx.load(out, slots, place));
            out.push(store(members, cx.add(start, slot), place));
        });
        let may_crowd = !cx.within(length, 0, ROOMY / BUCKET) && !cx.within(count, 0, ROOMY);
        let limits = |cx: &mut Context, out: &mut Vec<Stmt>, bucket: Value| {
            let [start, end] = [bucket, cx.add(bucket, one)].map(|bucket| cx.load(out, starts, bucket));
            let size = cx.sub(end, start);
            (start, end, if may_crowd { cx.compare_imm(CompareOp::Lt, size, ROOMY + 1) } else { cx.always() })
        };
        if may_crowd {
            cx.each_in_parallel(out, buckets, loc, |cx, out, bucket| {
                let ((start, end, is_roomy), mut stmts) = (limits(cx, out, bucket), Vec::new());
                let key = cx.binary(BinaryOp::UDiv, bucket, stretches);
                rank_in_order(cx, &mut stmts, [keys, members, slots], key, [start, end]);
                out.push(Stmt::when(cx.not(is_roomy), stmts));
            });
        }
        each_with_key(cx, out, (keys, count), loc, |cx, out, place, key| {
            let bucket = bucket_of(cx, place, key);
            let ((start, end, is_roomy), known) = (limits(cx, out, bucket), cx.load(out, slots, place));
            let (end, first) = (cx.select(is_roomy, end, start), cx.select(is_roomy, start, known));
            let rank = cx.count(out, [start, end, one], &[first], |cx, out, member, rank| {
                let other = cx.load(out, members, member);
                let is_earlier = cx.less(other, place);
                let step = cx.convert(Type::I32, is_earlier);
                [cx.add(rank[0], step)][..].into()
            });
            for (&from, &to) in columns.iter().zip(&sorted) {
                let operand = cx.load(out, from, place);
                out.push(store(to, rank[0], operand));
            }
        });
        Partition { columns: sorted, starts, stretches }
    }

    /// The range of the records with this key.
    pub fn places(&self, cx: &mut Context, out: &mut Vec<Stmt>, key: Value) -> [Value; 3] {
        let one = cx.int(1);
        let [start, end] = [key, cx.add(key, one)].map(|key| {
            let bucket = cx.mul(key, self.stretches);
            cx.load(out, self.starts, bucket)
        });
        [start, end, one]
    }
}

/// Appends the walk that gives each record with a `key` in one bucket its rank, from `start` up to `end`.
fn rank_in_order(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    [keys, members, ranks]: [Buffer; 3],
    key: Value,
    [start, end]: [Value; 2],
) {
    let (one, never) = (cx.int(1), cx.int(i32::MAX));
    let first = cx.count(out, [start, end, one], &[never], |cx, out, member, least| {
        let place = cx.load(out, members, member);
        [cx.binary(BinaryOp::Min, least[0], place)][..].into()
    });
    let (label, [place, rank], mut stmts) = (cx.function.new_label(), [(); 2].map(|()| cx.var(Type::I32)), Vec::new());
    let other = cx.load(&mut stmts, keys, place);
    let is_member = cx.compare(CompareOp::Eq, other, key);
    let step = cx.convert(Type::I32, is_member);
    let next = [cx.add(place, one), cx.add(rank, step)];
    stmts.extend([
        Stmt::when(is_member, vec![store(ranks, place, rank)]),
        Stmt::exit_if(cx.less(next[1], end), label, &next),
    ]);
    let (params, inits, body) = ([place, rank][..].into(), [first[0], start][..].into(), Region::new(stmts));
    out.push(Stmt::Loop(Loop { label, params, inits, body, results: Default::default(), parallel: false, loc: None }));
}
