//! A part of a block's work, and the questions that decide whether work can move between parts.

use super::{accumulators, corner, window};
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Poly, Variance, conjuncts, element_for};
use updraft_ir::{BinaryOp, Block, Buffer, CompareOp, End, For, Node, Op, Region, Stmt, Type, Value};

/// The most elements that are kept of one value for one block.
const MAX_KEPT: i64 = 1 << 26;

/// The block that is being taken.
pub(super) struct Blocking {
    /// The loop over blocks, without its body.
    pub blocks: For,
    pub first: Value,
    pub size: u32,
    /// The most steps of a block, as an `I64`.
    most: Value,
}

impl Blocking {
    pub fn new(cx: &mut Context, sweep: &For, size: u32) -> Blocking {
        let (number, steps) = (cx.var(Type::I32), cx.span(sweep.start, sweep.end));
        let range = [cx.int(0), cx.div_ceil(steps, size), cx.int(1)];
        let blocks = For { loc: sweep.loc, ..For::sequential(number, range, Region::default()) };
        cx.learn_counter(&blocks);
        let (first, most) = (cx.linear(&[(sweep.start, 1), (number, size)], 0), cx.constant(i64::from(size)));
        Blocking { blocks, first, size, most }
    }

    /// One block that has all steps.
    pub fn whole(cx: &mut Context, sweep: &For) -> Blocking {
        let (range, steps) = ([0, 1, 1].map(|limit| cx.int(limit)), cx.span(sweep.start, sweep.end));
        let blocks = For::sequential(cx.var(Type::I32), range, Region::default());
        Blocking { blocks, first: sweep.start, size: u32::MAX, most: cx.convert(Type::I64, steps) }
    }
}

/// Some of the work of a block's steps, which each of the rows does for itself.
#[derive(Clone)]
pub(super) struct Piece {
    pub rows: Rows,
    pub steps: For,
}

/// Device memory for a value of each step of a block, and of each point of the loops around that value.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    pub buffer: Buffer,
    pub index: Value,
}

/// Where, in one step, statements stand.
#[derive(Clone, Copy)]
pub(super) enum When {
    /// Before the operation with this position in the step, or in an earlier step.
    Before(usize),
    /// From that operation on, or in a later step.
    From(usize),
    /// Like `Before`, without the steps before one that is given for each point of an axis.
    Between(Axis, Value, usize),
}

impl Piece {
    /// Its variables are new, so that nothing that was known of the old ones is taken to hold.
    pub fn new(cx: &mut Context, rows: &Rows, steps: &For) -> Piece {
        let mut copy = cx.copy(&Region::new(vec![Stmt::For(steps.clone())]), &[]);
        cx.learn_counters(&copy);
        let Some(Stmt::For(steps)) = copy.stmts.pop() else { unreachable!("a copy of a loop") };
        Piece { rows: rows.clone(), steps }
    }

    pub fn with_body(&self, cx: &mut Context, stmts: Vec<Stmt>) -> Piece {
        let body = Region { stmts, end: self.steps.body.end.clone() };
        Piece::new(cx, &self.rows, &For { body, ..self.steps.clone() })
    }

    /// New memory for a value of type `ty` inside the loops `around`, unless they are too long or have no known limits.
    pub fn keep(&self, cx: &mut Context, blocking: &Blocking, around: &[Axis], ty: Type) -> Option<Kept> {
        let (mut index, mut length) = (cx.sub(self.steps.index, blocking.first), blocking.most);
        let mark = cx.assume.mark();
        // Rows come last, since neighbouring threads take neighbouring rows.
        for axis in around.iter().chain(&self.rows.axes) {
            let [low, high] = hull(cx, axis)?;
            // Starting from zero, and by whole vectors, keeps what is aligned so.
            let low = if cx.prove_at_least(low, 0) { cx.int(0) } else { low };
            let extent = cx.span(low, high);
            let vectors = cx.div_ceil(extent, 4);
            let (pitch, offset) = (cx.linear(&[(vectors, 4)], 0), cx.sub(axis.index, low));
            let (before, wide) = (cx.mul(index, pitch), cx.convert(Type::I64, pitch));
            (index, length) = (cx.add(before, offset), cx.times(length, wide));
            if !cx.within(extent, 1, MAX_KEPT) || !cx.within(length, 1, MAX_KEPT) {
                cx.assume.retract(mark);
                return None;
            }
        }
        let length = cx.convert(Type::I32, length);
        Some(Kept { buffer: cx.add_scratch("kept", element_for(ty), length), index })
    }

    /// Whether `moved`, which belongs to one step, can pass all of this piece's work that comes `when` that step runs.
    /// What is `kept` for it does not count.
    pub fn can_pass(&self, cx: &mut Context, blocking: &Blocking, moved: &[Stmt], when: When, kept: &[Buffer]) -> bool {
        let (step, next) = (self.steps.index, cx.linear(&[(self.steps.index, 1)], 1));
        let others = match when {
            When::Before(_) => For { end: step, ..self.steps.clone() },
            When::From(_) => For { start: next, ..self.steps.clone() },
            When::Between(_, start, _) => For { start, end: step, ..self.steps.clone() },
        };
        let parts = [moved.to_vec(), self.steps.body.stmts.clone(), vec![Stmt::For(others)]];
        let [moved, same, others] = parts.map(|stmts| cx.copy(&Region::new(stmts), &[]));
        let mut passed = operations(&same);
        match when {
            When::Before(position) | When::Between(.., position) => passed.truncate(position),
            When::From(position) => drop(passed.drain(..position)),
        }
        passed.extend(operations(&others));
        let own = operations(&moved);
        let stmts = [&moved, &same, &others].into_iter().flat_map(|part| part.stmts.clone()).collect();
        let is_pair = |a: &Op, b: &Op| own.contains(&a) && passed.contains(&b);
        let around = if let When::Between(axis, ..) = when { vec![axis] } else { Vec::new() };
        self.are_disjoint(cx, blocking, &around, stmts, kept, |a, b| is_pair(a, b) || is_pair(b, a))
    }

    /// Whether no store in `stmts` meets an access with which it passes `test`. They are part of one step of one row,
    /// inside the loops `around`. Buffers that are `exempt` do not count.
    pub fn are_disjoint(
        &self,
        cx: &mut Context,
        blocking: &Blocking,
        around: &[Axis],
        stmts: Vec<Stmt>,
        exempt: &[Buffer],
        test: impl Fn(&Op, &Op) -> bool,
    ) -> bool {
        let (footprint, range) = (Footprint::of(&stmts), [0, 1, 1].map(|limit| cx.int(limit)));
        let once = For::sequential(cx.var(Type::I32), range, Region::new(stmts));
        let inner = Rows { axes: around.to_vec(), earlier: Vec::new() }.loops(cx, vec![Stmt::For(once.clone())], None);
        self.learn_paths(cx, blocking, inner);
        let mut written = footprint.buffers().into_iter().filter(|it| footprint.written.contains(it));
        cx.attempt(|cx| written.all(|buffer| exempt.contains(&buffer) || cx.are_disjoint(&once, buffer, &test)))
    }

    /// Lets dependence tests know what leads to the loops of `stmts`, if they were the body of a step.
    fn learn_paths(&self, cx: &mut Context, blocking: &Blocking, stmts: Vec<Stmt>) {
        let steps =
            For::sequential(self.steps.index, [self.steps.start, self.steps.end, self.steps.step], Region::new(stmts));
        let body = Region::new(self.rows.loops(cx, vec![Stmt::For(steps)], None));
        cx.learn_paths(&Region::new(vec![Stmt::For(For { body, ..blocking.blocks.clone() })]));
    }

    /// Whether the rows would keep to elements of their own along the first few `axes`, if each ran `stmts`.
    pub fn keeps_rows_apart(&self, cx: &mut Context, blocking: &Blocking, stmts: Vec<Stmt>, axes: usize) -> bool {
        let (across, around) = self.rows.axes.split_at(axes);
        let [across, around] = [across, around].map(|axes| Rows { axes: axes.to_vec(), earlier: Vec::new() });
        let mut inner = across.loops(cx, stmts, None);
        let body = Region::new(around.loops(cx, inner.clone(), None));
        cx.learn_paths(&Region::new(vec![Stmt::For(For { body, ..blocking.blocks.clone() })]));
        (0..axes).all(|_| {
            let Some(Stmt::For(count)) = inner.pop() else { unreachable!("a loop for each axis") };
            inner.clone_from(&count.body.stmts);
            cx.is_independent(&count)
        })
    }

    /// The statements that do the piece's work. If it has no rows, the last gives what it carries.
    pub fn into_nest(mut self, cx: &mut Context, blocking: &Blocking, is_one_group: bool) -> Vec<Stmt> {
        let (mask, loc) = (take_mask(cx, &mut self.steps), self.steps.loc);
        let stmts = accumulators::carry_through_block(cx, blocking, &self, mask).unwrap_or_else(|| {
            let [operands, before, after] = if is_one_group || !self.rows.axes.is_empty() {
                window::localise(cx, blocking, &mut self, mask, is_one_group)
            } else {
                Default::default()
            };
            if is_one_group {
                corner::square_off(cx, blocking, &mut self.steps.body);
            }
            let results = self.steps.results.clone();
            let body =
                Region::yielding([before, operands, vec![Stmt::For(self.steps.clone())], after].concat(), &results);
            vec![Stmt::Block(Block { label: cx.function.new_label(), body, results: cx.vars_like(&results) })]
        });
        let mask = self.narrow_rows(cx, mask);
        let stmts = guarded(cx, mask, stmts);
        self.rows.around(cx, stmts, loc)
    }

    /// Makes limits of the rows' axes out of the parts of `mask` that are such, and gives the rest of it.
    pub fn narrow_rows(&mut self, cx: &mut Context, mask: Value) -> Value {
        let mut by_row = self.rows.variance();
        let (known, mut tests) = (cx.facts.depth(), conjuncts(cx, mask));
        for axis in &mut self.rows.axes {
            tests.retain(|&test| {
                match cx[test] {
                    Node::Compare(CompareOp::Le, low, index) if index == axis.index && !by_row.varies(cx, low) => {
                        axis.start = extreme(cx, BinaryOp::Max, axis.start, low);
                    }
                    Node::Compare(CompareOp::Lt, index, high) if index == axis.index && !by_row.varies(cx, high) => {
                        axis.end = extreme(cx, BinaryOp::Min, axis.end, high);
                    }
                    _ => return true,
                }
                cx.learn(test, true);
                false
            });
        }
        tests.retain(|&test| !cx.is_known(test, true));
        cx.facts.truncate(known);
        tests.into_iter().fold(cx.always(), |all, test| cx.and(all, test))
    }
}

/// Takes the tests that are the same for all trips from around the body of a loop, and gives their conjunction.
pub(super) fn take_mask(cx: &mut Context, count: &mut For) -> Value {
    let (mut mask, mut inside) = (cx.always(), Variance::inside(&Stmt::For(count.clone())));
    while let [loads @ .., Stmt::If(branch)] = &count.body.stmts[..]
        && loads.iter().all(|stmt| Footprint::default().can_repeat(&cx.function, stmt))
        && branch.arms[1] == Region::default()
        && count.params.is_empty()
        && !inside.varies(cx, branch.test)
    {
        mask = cx.and(mask, branch.test);
        count.body.stmts = [loads, &branch.arms[0].stmts].concat();
    }
    mask
}

/// What runs `stmts` if `test` holds.
pub(super) fn guarded(cx: &mut Context, test: Value, stmts: Vec<Stmt>) -> Vec<Stmt> {
    if test == cx.always() { stmts } else { vec![Stmt::when(test, stmts)] }
}

/// The operations of a region, in order.
pub(super) fn operations(region: &Region) -> Vec<&Op> {
    let mut ops = Vec::new();
    region.walk_ops(|op| ops.push(op));
    ops
}

/// Uniform limits that hold those of `axis`.
pub(super) fn hull(cx: &mut Context, axis: &Axis) -> Option<[Value; 2]> {
    let (start, end) = (cx.exact(axis.start), cx.exact(axis.end));
    let limits = [cx.least(&start)?, cx.greatest(&end)?];
    let is_modest = |cx: &mut Context, limit: &Poly| {
        cx.prove(&limit.offset(1 << 30)) && cx.prove(&limit.scaled(-1).offset(1 << 30))
    };
    limits.iter().all(|limit| is_modest(cx, limit)).then(|| limits.map(|limit| limit.build(cx, Type::I32)))
}

/// The axis of a loop that can be split or moved as a whole.
pub(super) fn axis_of(cx: &Context, count: &For) -> Option<Axis> {
    let is_plain = count.parallel && cx.ty(count.index) == Type::I32 && count.body.end == End::default();
    is_plain.then_some(Axis { index: count.index, start: count.start, end: count.end })
}

/// The greater or the lesser of two integers, as plainly as is known to be right.
pub(super) fn extreme(cx: &mut Context, op: BinaryOp, a: Value, b: Value) -> Value {
    let ordered = [[a, b], [b, a]].into_iter().find(|&[low, high]| {
        let is_above = cx.less(high, low);
        cx.is_known(is_above, false)
    });
    ordered.map_or_else(|| cx.binary(op, a, b), |ordered| ordered[usize::from(op == BinaryOp::Max)])
}
