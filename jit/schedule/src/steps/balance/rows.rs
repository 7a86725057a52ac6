//! Finds sparse rows in a nest, and the range of entries that those of a tile make together.

use super::is_check;
use crate::nest::Nest;
use crate::steps::coarsen::Point;
use crate::steps::unroll;
use updraft_analysis::{
    Context, Footprint, Poly, Variance, barrier, closure, defined, has_loop, store, uses, walk_values,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Builtin, CompareOp, Effect, End, For, If, Loop, Op, Region, Space, Stmt, Substitution, Type,
    Value, ValueList,
};

const MAX_TERMS: usize = 4;

/// A nest of one axis, whose first loop walks a row of entries that tables give.
pub(crate) struct SparseRows {
    pub(super) before: Vec<Stmt>,
    /// The loop as it is written.
    pub(super) count: For,
    pub(super) after: Vec<Stmt>,
    /// Where the loop ends, unless it skips all its entries with an end that equals its start.
    pub(super) end: Value,
    /// The place of an entry among those of all rows, and the loop's body for that place.
    pub(super) place: Value,
    pub(super) trip: Region,
    /// What the carried values need from a trip, which is the same whichever row it belongs to.
    pub(super) terms: Vec<Value>,
    layout: Layout,
}

enum Layout {
    /// A row runs from `starts[row]` to `starts[row + 1]`. This is the load of its start.
    Starts(Op),
    /// Each row has limits of its own, as the rows of a Java matrix have. Its entries lie this far from its counter.
    Shifted(Value),
}

/// The places of the entries of a tile's rows.
pub(super) struct Range {
    /// Where they start and end. Every place between belongs to one of the rows.
    pub all: [Value; 2],
    /// Where the thread's own row starts, where its loop ends, and where its entries end.
    pub own: [Value; 3],
}

impl SparseRows {
    pub fn find(cx: &mut Context, nest: &Nest) -> Option<SparseRows> {
        let (before, rest) = nest.body.stmts.split_at(nest.body.stmts.iter().position(has_loop)?);
        let ([axis], (Stmt::For(count), after)) = (&nest.axes[..], rest.split_first()?) else { return None };
        let footprint = Footprint::of(&nest.body.stmts);
        let only_reads = |stmt: &Stmt| footprint.can_repeat(&cx.function, stmt);
        let is_plain =
            before.iter().all(only_reads) && count.body.stmts.iter().all(|it| is_check(it) || only_reads(it));
        (is_plain && count.counts_by_ones(cx)).then_some(())?;
        let end = cx.end_unless_skipped(count);
        let layout = Layout::starts(cx, nest, before, [count.start, end])
            .or_else(|| Layout::shifted(cx, nest, before, count, end))?;
        (!nest.has_private_array(cx) && unroll::can_overlap(cx, count).is_ok()).then_some(())?;
        let (place, trip) = match layout {
            Layout::Starts(_) => (count.index, count.body.clone()),
            Layout::Shifted(shift) => by_place(cx, count, shift),
        };

        let own = before.iter().flat_map(defined).chain(count.params.iter().copied()).chain([axis.index]);
        let (mut per_row, mut terms) = (Variance::of(own), Vec::new());
        walk_values(cx, trip.end.args().to_vec(), |value| {
            let varies = per_row.varies(cx, value);
            terms.extend((!varies && !cx.is_uniform(value) && value != place).then_some(value));
            varies
        });
        // What a check reports may depend on the row, since only the owner ever does that.
        let needs =
            |stmt: &Stmt| if is_check(stmt) { vec![stmt.args()[0]] } else { uses(&Region::new(vec![stmt.clone()])) };
        let is_shared = !trip.stmts.iter().flat_map(needs).any(|value| per_row.varies(cx, value));
        (is_shared && (1..=MAX_TERMS).contains(&terms.len())).then_some(SparseRows {
            before: before.to_vec(),
            count: count.clone(),
            after: after.to_vec(),
            end,
            place,
            trip,
            terms,
            layout,
        })
    }

    /// The entries of all rows together, going by an array that the loop walks.
    pub fn entries(&self, cx: &mut Context) -> Option<i64> {
        let length = self.trip.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Load(buffer), args, .. }) if args[0] == self.place => {
                cx.function.buffers[*buffer].length
            }
            _ => None,
        });
        cx.peek(length?)
    }

    /// Appends what finds the range of so many `rows` from the `first`, of which each of the first `threads` owns one.
    pub(super) fn range(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        counter: Value,
        [first, rows]: [Value; 2],
        (owner, threads): (&mut Point, u32),
    ) -> Range {
        let own = [self.count.start, self.count.end, self.end].map(|limit| owner.get(cx, limit));
        match &self.layout {
            Layout::Starts(start) => {
                let [low, high] = [first, cx.add(first, rows)].map(|row| {
                    let index = Substitution::of([(counter, row)]).value(cx, start.args[0]);
                    cx.load(out, start.effect.reads().expect("a load"), index)
                });
                let (is_negative, high) = (cx.compare_imm(CompareOp::Lt, low, 0), cx.binary(BinaryOp::Max, low, high));
                Range { all: [low, cx.select(is_negative, low, high)], own }
            }
            &Layout::Shifted(shift) => {
                let (shift, zero) = (owner.get(cx, shift), cx.int(0));
                let places = own.map(|limit| cx.add(shift, limit));
                // A row whose places are negative or wrap around is left out, like an empty one.
                let tests = [
                    cx.less(own[0], own[2]),
                    cx.less(places[0], places[2]),
                    cx.compare(CompareOp::Le, zero, places[0]),
                ];
                let has_places = tests.into_iter().fold(owner.mask, |all, test| cx.and(all, test));
                let own = places.map(|place| cx.select(has_places, place, zero));
                Range { all: join(cx, out, threads, rows, [own[0], own[2]]), own }
            }
        }
    }
}

impl Layout {
    fn starts(cx: &mut Context, nest: &Nest, before: &[Stmt], limits: [Value; 2]) -> Option<Layout> {
        let [start, end] = limits.map(|limit| {
            before.iter().find_map(|stmt| match stmt {
                Stmt::Op(op) if op.results[..] == [limit] => Some(op),
                _ => None,
            })
        });
        let row = nest.axes[0].index;
        let (start, end, next_row) = (start?, end?, cx.linear(&[(row, 1)], 1));
        let next_start = Substitution::of([(row, next_row)]).value(cx, start.args[0]);
        (start.effect == end.effect
            && cx.poly(next_start) == cx.poly(end.args[0])
            && !Variance::of(nest.variables()).varies(cx, start.args[0]))
        .then(|| Layout::Starts(start.clone()))
    }

    /// Rows that data picks, or that have one length, seldom follow each other.
    fn shifted(cx: &mut Context, nest: &Nest, before: &[Stmt], count: &For, end: Value) -> Option<Layout> {
        let (mut with_data, mut is_picked) = (Variance::of(nest.variables()), false);
        Region::new(before.to_vec()).walk_ops(|op| is_picked |= with_data.varies(cx, op.args[0]));
        let mut with_trip = Variance::inside(&Stmt::For(count.clone()));
        let shift = count.body.stmts.iter().find_map(|stmt| {
            let Stmt::Op(Op { effect: Effect::Load(_), args, .. }) = stmt else { return None };
            let shift = cx.poly(args[0]).minus(&Poly::atom(count.index));
            let is_fixed = !shift.atoms().any(|atom| with_trip.varies(cx, atom));
            is_fixed.then_some(shift)
        })?;
        let (start, length) = (shift.plus(&cx.poly(count.start)), cx.poly(end).minus(&cx.poly(count.start)));
        let are_data = [start, length].iter().all(|it| it.atoms().any(|atom| with_data.varies(cx, atom)));
        (are_data && !is_picked).then(|| Layout::Shifted(shift.build(cx, Type::I32)))
    }
}

/// A variable for the counter plus `shift`, and the body of `count` in terms of it.
fn by_place(cx: &mut Context, count: &For, shift: Value) -> (Value, Region) {
    let (place, sum) = (cx.var(Type::I32), cx.poly(shift).plus(&Poly::atom(count.index)));
    let mut pairs = vec![(count.index, cx.sub(place, shift))];
    for value in closure(cx, uses(&count.body)) {
        if cx.ty(value) == Type::I32 {
            let rest = cx.poly(value).minus(&sum);
            if rest.atoms().all(|atom| cx.is_uniform(atom)) {
                pairs.push((value, rest.plus(&Poly::atom(place)).build(cx, Type::I32)));
            }
        }
    }
    (place, cx.copy(&count.body, &pairs))
}

/// Appends the joining of the ranges of the first `rows` threads. A range that ends at zero is passed over. Unless each
/// starts where the one before it ends, the result is empty.
fn join(cx: &mut Context, out: &mut Vec<Stmt>, threads: u32, rows: Value, [start, end]: [Value; 2]) -> [Value; 2] {
    let ends = cx.add_array("ends", Space::Local, Type::I32, threads);
    let [low, high, broken] = ["low", "high", "broken"].map(|name| cx.add_array(name, Space::Local, Type::I32, 1));
    let (zero, one, thread) = (cx.int(0), cx.int(1), cx.builtin(Builtin::LocalId(0)));
    let clearing = Stmt::when(cx.is_zero(thread), vec![store(low, zero, zero), store(broken, zero, zero)]);
    out.extend([store(ends, thread, end), clearing, barrier()]);

    let (has_entries, next) = (cx.less(zero, end), cx.add(thread, one));
    let is_last = cx.compare(CompareOp::Eq, next, rows);
    let (asks, label, row, mut stmts) =
        (cx.or(has_entries, is_last), cx.function.new_label(), cx.var(Type::I32), Vec::new());
    let (has_earlier, earlier) = (cx.less(zero, row), cx.sub(row, one));
    let earlier = cx.select(has_earlier, earlier, zero);
    let found = cx.load(&mut stmts, ends, earlier);
    let again = Region { stmts: Vec::new(), end: End::Exit(label, [earlier][..].into()) };
    let is_empty = cx.is_zero(found);
    let test = cx.and(has_earlier, is_empty);
    stmts.push(Stmt::If(If { test, arms: [again, Region::default()], results: ValueList::new() }));
    let (body, previous) = (Region::yielding(stmts, &[cx.select(has_earlier, found, zero)]), cx.var(Type::I32));
    let [params, inits, results] = [row, cx.select(asks, thread, zero), previous].map(|it| [it][..].into());
    out.push(Stmt::Loop(Loop { label, params, inits, body, results, parallel: false, loc: None }));

    let (follows, misses) = (cx.less(zero, previous), cx.compare(CompareOp::Ne, previous, start));
    let raise = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Or), broken), &[zero, one], &[]);
    let first = Stmt::when(cx.is_zero(previous), vec![store(low, zero, start)]);
    let later = Stmt::when(cx.and(follows, misses), vec![raise]);
    let last = Stmt::when(is_last, vec![store(high, zero, cx.select(has_entries, end, previous))]);
    out.extend([Stmt::when(has_entries, vec![first, later]), last, barrier()]);
    let [low, high, broken] = [low, high, broken].map(|cell| cx.load(out, cell, zero));
    let is_whole = cx.is_zero(broken);
    [low, cx.select(is_whole, high, low)]
}
