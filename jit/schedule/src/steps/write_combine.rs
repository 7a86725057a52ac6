//! Collects on the chip what a point stores at each of its cursors, as in `out[next[key]++] = x`, and then stores whole
//! runs. This is the software write-combining of partitioning sorts (Wassenberg and Sanders, 2010).
//!
//! Device memory takes as long for one element as for the sector that it lies in. What does not fit in a cursor's slots is
//! stored at once: such a cursor is busy, so its stores are neighbours anyway.

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use crate::text::Field;
use updraft_analysis::{Context, Footprint, accesses, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, For, If, Op, Region, Space, Stmt, Type, ValueList};

/// The most elements that a point holds back of one array.
const MAX_HELD: u32 = 1 << 14;

/// Holds back a point's stores at the cursors of its own table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WriteCombine {
    /// The elements that each cursor can hold back.
    pub slots: u32,
}

impl Default for WriteCombine {
    fn default() -> WriteCombine {
        WriteCombine { slots: 8 }
    }
}

/// A loop whose stores take their places from a table of cursors, and move those on by one.
pub(crate) struct Scatter {
    /// Its position in the nest.
    position: usize,
    pub trips: i64,
    table: Buffer,
    pub cursors: u32,
    /// What takes a place, and the stores that go there. A tally counts those, so they need no order.
    take: Op,
    stores: Vec<Op>,
}

impl Scatter {
    pub fn find(cx: &mut Context, nest: &Nest) -> Option<Scatter> {
        nest.body.stmts.iter().enumerate().find_map(|(position, stmt)| {
            let Stmt::For(count) = stmt else { return None };
            let counts = (cx.ty(count.index), cx.as_int(count.step)) == (Type::I32, Some(1));
            (counts && count.params.is_empty() && !count.body.escapes()).then_some(())?;
            Footprint::of([stmt]).buffers().into_iter().find_map(|table| Scatter::at(cx, position, count, table))
        })
    }

    fn at(cx: &mut Context, position: usize, count: &For, table: Buffer) -> Option<Scatter> {
        let (data, [take, moved]) = (&cx.function.buffers[table], &accesses(&count.body, table)[..]) else {
            return None;
        };
        let are_cursors = (&data.space, data.element) == (&Space::Private, Element::I32)
            && (&take.effect, &moved.effect) == (&Effect::Load(table), &Effect::Store(table))
            && (take.results.len(), take.args[0]) == (1, moved.args[0])
            && cx.split_offset(moved.args[1]) == (Some(take.results[0]), 1);
        let beside = beside(&count.body, take).filter(|beside| are_cursors && beside.contains(moved))?;
        let footprint = Footprint::of(&count.body.stmts);
        let is_at_cursor = |op: &&Op| {
            matches!(op.effect, Effect::Store(to) if cx.is_tallied(&footprint, to) && !cx.unread.contains(&to))
                && op.args[..op.args.len() - 1] == take.results[..]
        };
        let stores: Vec<Op> = beside.into_iter().filter(is_at_cursor).cloned().collect();
        let (cursors, trips) = (cx.function.constant_length(table)?, cx.trips(count));
        (!stores.is_empty()).then_some(())?;
        Some(Scatter { position, trips: cx.peek(trips)?, table, cursors, take: (*take).clone(), stores })
    }

    /// What one slot of every cursor takes.
    pub fn bytes(&self, cx: &Context) -> u32 {
        self.cursors * self.arrays().map(|array| cx.element_bytes(array)).sum::<u32>()
    }

    fn arrays(&self) -> impl Iterator<Item = Buffer> {
        self.stores.iter().filter_map(|op| op.effect.writes())
    }
}

/// The operations of the region that holds `op`, unless that can be left early.
fn beside<'a>(region: &'a Region, op: &Op) -> Option<Vec<&'a Op>> {
    let own: Vec<&Op> =
        region.stmts.iter().filter_map(|it| if let Stmt::Op(op) = it { Some(op) } else { None }).collect();
    if own.contains(&op) {
        return (!region.escapes()).then_some(own);
    }
    region.stmts.iter().flat_map(Stmt::regions).find_map(|inner| beside(inner, op))
}

impl Rewrite for WriteCombine {
    type Found = Scatter;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("slots", &mut self.slots)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Scatter, Declined> {
        require(draft.block == Default::default(), "its points already run in blocks")?;
        let scatter = Scatter::find(cx, &draft.nest).ok_or("no loop stores at the cursors of a table of its own")?;
        let held = scatter.cursors.saturating_mul(self.slots);
        require((1..=MAX_HELD).contains(&held), "it would hold back too much, or nothing").map(|()| scatter)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, scatter: Scatter) {
        let Stmt::For(mut count) = draft.nest.body.stmts.remove(scatter.position) else { unreachable!("it was found") };
        let (room, mut out) = (scatter.cursors * self.slots, Region::default());
        if scatter.trips <= room.into() {
            self.combine(cx, &mut out.stmts, &scatter, count);
        } else {
            // Keys that fall at random then seldom overflow their slots.
            let (length, span) = ((2 * room).div_ceil(3), cx.span(count.start, count.end));
            let (whole, rest) = cx.div_rem(span, length);
            let partial = cx.binary_imm(BinaryOp::Min, rest, 1);
            let range = [cx.int(0), cx.add(whole, partial), cx.int(1)];
            cx.each(&mut out.stmts, range, |cx, out, round| {
                let first = cx.linear(&[(count.start, 1), (round, length)], 0);
                let left = cx.sub(count.end, first);
                let trips = cx.binary_imm(BinaryOp::Min, left, length.into());
                (count.start, count.end) = (first, cx.add(first, trips));
                self.combine(cx, out, &scatter, count);
            });
        }
        draft.nest.body.stmts.splice(scatter.position..scatter.position, out.stmts);
        draft.nest.body = cx.copy(&draft.nest.body, &[]);
        cx.learn_counters(&draft.nest.body);
    }
}

impl WriteCombine {
    /// Appends `count`, and then the stores that it has held back.
    fn combine(&self, cx: &mut Context, out: &mut Vec<Stmt>, scatter: &Scatter, mut count: For) {
        let (room, starts) =
            (scatter.cursors * self.slots, cx.add_array("starts", Space::Private, Type::I32, scatter.cursors));
        let hold = |array: Buffer| {
            let held = cx.function.add_array("held", Space::Private, cx.function.buffers[array].element, room);
            // Two of its stores only meet if those that they stand for do.
            let counting = cx.tallies.iter_mut().filter(|(marks, arrays)| **marks == array || arrays.contains(&array));
            counting.for_each(|(_, arrays)| arrays.push(held));
            held
        };
        let held: Vec<Buffer> = scatter.arrays().map(hold).collect();
        let [cursors, cells] = [scatter.cursors, room].map(|length| cx.int(length));
        cx.each_in_parallel(out, cursors, None, |cx, out, cursor| {
            let place = cx.load(out, scatter.table, cursor);
            out.push(store(starts, cursor, place));
        });

        let (cursor, place) = (scatter.take.args[0], scatter.take.results[0]);
        replace_ops(&mut count.body, &mut |op, out| {
            let Some(number) = scatter.stores.iter().position(|it| it == op) else { return false };
            let start = cx.load(out, starts, cursor);
            let slot = cx.sub(place, start);
            let cell = cx.linear(&[(cursor, self.slots), (slot, 1)], 0);
            let arms = [store(held[number], cell, op.args[1]), Stmt::Op(op.clone())].map(|it| Region::new(vec![it]));
            let test = cx.compare_imm(CompareOp::ULt, slot, self.slots.into());
            out.push(Stmt::If(If { test, arms, results: ValueList::new() }));
            true
        });
        out.push(Stmt::For(count));

        cx.each_in_parallel(out, cells, None, |cx, out, cell| {
            let (cursor, slot) = cx.div_rem(cell, self.slots);
            let [start, end] = [starts, scatter.table].map(|places| cx.load(out, places, cursor));
            let (place, taken) = (cx.add(start, slot), cx.sub(end, start));
            let stores = scatter.arrays().zip(&held).map(|(to, &from)| store(to, place, cx.load(out, from, cell)));
            let stores = stores.collect();
            out.push(Stmt::when(cx.less(slot, taken), stores));
        });
    }
}
