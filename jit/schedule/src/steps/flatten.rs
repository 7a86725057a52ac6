//! Deals the iterations of a tile's inner loops evenly to threads, wherever each loop starts and however long it is.
//!
//! Each thread finds the length of one row. The running total of those lengths numbers the tile's entries, and a thread
//! finds the row of an entry by a binary search in it: Baxter's load-balancing search. Where tiles are few, several
//! groups take turns at the entries of each.

use super::coarsen::{Point, jam};
use super::{Declined, Draft, Rewrite, require, unroll};
use crate::nest::Nest;
use crate::peephole::appends::aggregate;
use crate::text::Field;
use updraft_analysis::{Context, Footprint, Variance, barrier, free_variables, has_loop, store};
use updraft_ir::{BinaryOp, Buffer, Builtin, CompareOp, Effect, For, If, Region, Space, Stmt, Type, Value};

/// The most variables that an inner loop may take from its row.
const MAX_INPUTS: usize = 8;

/// Gives the inner loops of all the rows of a tile to all the threads of its group, which has one for each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flatten {
    /// The entries that a thread has under way at once.
    pub repeat: u32,
    /// Whether rows are dealt to tiles in turn. Long rows often lie together, as a graph's hubs do in a frontier.
    pub deal: bool,
}

impl Default for Flatten {
    fn default() -> Flatten {
        Flatten { repeat: 1, deal: false }
    }
}

/// A nest that ends in its only inner loop, perhaps under branches. That loop carries nothing and has no order.
pub(crate) struct Ragged {
    pub count: For,
    /// The variables of its row that the loop uses.
    inputs: Vec<Value>,
    /// All that comes before the loop.
    head: Region,
}

impl Ragged {
    pub fn find(cx: &mut Context, nest: &Nest) -> Result<Ragged, Declined> {
        let mut head = nest.body.clone();
        let count = last_region(&mut head).stmts.pop().filter(|_| !head.stmts.iter().any(has_loop));
        let Some(Stmt::For(count)) = count else { return Err("it does not end in its only inner loop") };
        let counts = count.counts_by_ones(cx);
        require(counts && count.params.is_empty(), "its inner loop carries a value, or does not count by ones")?;
        unroll::can_overlap(cx, &count)?;
        let (mut per_row, work) = (nest.per_point(), Stmt::when(cx.always(), count.body.stmts.clone()));
        let mut inputs = free_variables(cx, &work);
        inputs.retain(|&input| input != count.index && per_row.varies(cx, input));
        require(inputs.len() <= MAX_INPUTS, "its inner loop uses too much of its row")?;
        Ok(Ragged { count, inputs, head })
    }

    /// Whether several groups can run the head, while others are already in the loop. Where an atomic operation hands
    /// out the place of a store, as at the end of a queue, the author has made sure that it is free.
    fn can_repeat_head(&self, cx: &Context) -> bool {
        let (read, mut handed_out) =
            (Footprint::of(&self.head.stmts).read, Variance::through(cx, [], &self.count.body));
        let mut is_stable = !self.head.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Check(_)));
        self.count.body.walk_ops(|op| {
            let meets = op.effect.writes().is_some_and(|own| read.iter().any(|&it| cx.function.may_alias(own, it)));
            is_stable &= !meets || handed_out.varies(cx, op.args[0]);
        });
        is_stable
    }
}

/// The innermost region that ends `region` and holds a loop, where branches lead to one.
fn last_region(region: &mut Region) -> &mut Region {
    let arm = match region.stmts.last() {
        Some(Stmt::If(branch)) if branch.results.is_empty() && branch.arms.iter().all(|arm| !arm.escapes()) => {
            branch.arms.iter().position(|arm| arm.stmts.iter().any(has_loop))
        }
        _ => None,
    };
    match arm {
        Some(arm) => last_region(&mut region.stmts.last_mut().expect("a branch").regions_mut()[arm]),
        None => region,
    }
}

impl Rewrite for Flatten {
    type Found = Ragged;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("repeat", &mut self.repeat), ("deal", &mut self.deal)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Ragged, Declined> {
        draft.require_plain_points(cx)?;
        let is_line = draft.nest.axes.len() == 1 && draft.tiles().block.size() == 1;
        require(is_line && (1..=16).contains(&self.repeat), "its threads cannot each have one row and a few entries")?;
        Ragged::find(cx, &draft.nest)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, ragged: Ragged) {
        let (threads, thread, count) = (draft.tiles().group[0], cx.builtin(Builtin::LocalId(0)), &ragged.count);
        let [turn, turns] = match &mut draft.tiles {
            Some(tiles) if draft.privatised.is_empty() && ragged.can_repeat_head(cx) => tiles.share(cx),
            _ => [cx.int(0), cx.int(1)],
        };
        let lengths = cx.add_array("lengths", Space::Local, Type::I64, threads);
        let passed: Vec<Value> = [count.start].into_iter().chain(ragged.inputs.iter().copied()).collect();
        let cells: Vec<Buffer> =
            passed.iter().map(|&it| cx.add_array("row", Space::Local, cx.ty(it), threads)).collect();

        // In place of its loop, a row leaves what the loop needs.
        let mut head = draft.nest.body.clone();
        let [start, end] = [count.start, count.end].map(|limit| cx.convert(Type::I64, limit));
        let (place, length) = (&mut last_region(&mut head).stmts, cx.span(start, end));
        place.pop();
        place.extend(cells.iter().zip(&passed).map(|(&cells, &value)| store(cells, thread, cx.widened(value))));
        place.push(store(lengths, thread, length));
        let (counters, exists) = match &mut draft.tiles {
            Some(tiles) if self.deal => tiles.deal(cx, draft.nest.axes[0], thread),
            _ => draft.tiles().block.numbered(cx, 0),
        };
        let none = cx.zero_like(length);
        let mut out =
            vec![store(lengths, thread, none), Stmt::when(exists, cx.copy(&head, &counters).stmts), barrier()];
        let totals = running_totals(cx, &mut out, lengths, threads);
        let (last, mut work) = (cx.int(threads - 1), vec![barrier()]);
        let total = cx.load(&mut out, totals, last);

        let strip = threads * self.repeat;
        let [first, step] = [cx.linear(&[(turn, strip)], 0), cx.linear(&[(turns, strip)], 0)];
        let range = [cx.convert(Type::I64, first), total, cx.convert(Type::I64, step)];
        cx.each(&mut work, range, |cx, all, base| {
            let mut trip = Region::default();
            let out = &mut trip.stmts;
            let mut earlier = None;
            let point = |number: u32| {
                let place = cx.linear(&[(thread, 1)], number * threads);
                let place = cx.convert(Type::I64, place);
                let wanted = cx.add(base, place);
                let exists = cx.less(wanted, total);
                let entry = cx.select(exists, wanted, base);
                let [row, before] = match earlier {
                    Some(found) => search_again(cx, out, totals, threads, entry, found),
                    None => search(cx, out, totals, threads, entry),
                };
                earlier = Some([row, before]);
                let low = cx.convert(Type::I32, entry);
                let offset = cx.sub(low, before);
                let load = |(&cells, &value): (&Buffer, &Value)| {
                    let (stored, ty) = (cx.load(out, cells, row), cx.ty(value));
                    cx.narrowed(stored, ty)
                };
                let loaded: Vec<Value> = cells.iter().zip(&passed).map(load).collect();
                let inputs = ragged.inputs.iter().copied().zip(loaded[1..].iter().copied());
                Point::new(inputs.chain([(count.index, cx.add(loaded[0], offset))]), exists)
            };
            let mut points: Vec<Point> = (0..self.repeat).map(point).collect();
            jam(cx, &mut points, &count.body.stmts, out);
            // The next strip counts its appends in the same cell.
            let appends = aggregate(cx, &mut trip, [threads, 1, 1]);
            all.extend(trip.stmts.into_iter().chain(appends.then(barrier)));
        });
        // A group leaves at a branch around a barrier if one of its rows has failed a check.
        out.push(Stmt::when(cx.less(none, total), work));
        (draft.code, draft.group_size) = (Region::new(out), [threads, 1, 1]);
    }
}

/// Gives an array that holds each thread's total of `lengths` up to its own, by Hillis and Steele's scan.
fn running_totals(cx: &mut Context, out: &mut Vec<Stmt>, lengths: Buffer, threads: u32) -> Buffer {
    let (mut arrays, thread) =
        ([lengths, cx.add_array("totals", Space::Local, Type::I64, threads)], cx.builtin(Builtin::LocalId(0)));
    let mut total = cx.load(out, lengths, thread);
    for distance in (0..threads.ilog2()).map(|level| 1 << level) {
        let other = cx.binary_imm(BinaryOp::Sub, thread, distance);
        let (exists, other) = (cx.compare_imm(CompareOp::Lt, thread, distance), cx.binary_imm(BinaryOp::Max, other, 0));
        let earlier = cx.load(out, arrays[0], other);
        let sum = cx.add(total, earlier);
        total = cx.select(exists, total, sum);
        out.extend([store(arrays[1], thread, total), barrier()]);
        arrays.reverse();
    }
    arrays[0]
}

/// The first of so many `rows` whose total exceeds `entry`, and the low half of the total before it.
fn search(cx: &mut Context, out: &mut Vec<Stmt>, totals: Buffer, rows: u32, entry: Value) -> [Value; 2] {
    let (mut row, mut before) = (cx.int(0), cx.int(0));
    for distance in (0..rows.ilog2()).rev().map(|level| 1 << level) {
        let [probe, further] = [distance - 1, distance].map(|offset| cx.linear(&[(row, 1)], offset));
        let total = cx.load(out, totals, probe);
        let (is_within, low) = (cx.less(entry, total), cx.convert(Type::I32, total));
        (row, before) = (cx.select(is_within, row, further), cx.select(is_within, before, low));
    }
    [row, before]
}

/// [`search`] for an entry that follows one that was `found`, and in long rows mostly shares its row.
fn search_again(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    totals: Buffer,
    rows: u32,
    entry: Value,
    found: [Value; 2],
) -> [Value; 2] {
    let (end, mut stmts) = (cx.load(out, totals, found[0]), Vec::new());
    let (other, results) = (search(cx, &mut stmts, totals, rows, entry), found.map(|it| cx.var_like(it)));
    let arms = [Region::yielding(Vec::new(), &found), Region::yielding(stmts, &other)];
    out.push(Stmt::If(If { test: cx.less(entry, end), arms, results: results[..].into() }));
    results
}
