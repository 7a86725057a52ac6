//! Runs a block's steps in one subgroup, whose lanes keep the row that it works on in their registers.
//!
//! Each step waits for the one before, so its latency is all that counts. Every lane runs the code between the parallel
//! loops, and takes the iterations that touch its own elements. Any other element comes by a shuffle. What the steps only
//! read lies in local memory, where the whole group has put it.

use super::piece::{Blocking, Piece, operations, take_mask};
use super::{quotients, window};
use crate::graph::batch::{Group, has_shuffles, provided, share_nest, shuffle};
use crate::graph::nests::groups;
use crate::steps::tile::coordinates;
use crate::steps::unroll::unroll;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, barrier, has_loop, has_parallel_loop, store};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, End, For, LANES, Op, Region, Space, Stmt, Type, Value, ValueList,
};

/// With more rows than this to a compute unit, a thread for each wastes less.
const MAX_ROWS: i64 = 48;
/// The rows of a group, which share what the steps only read.
const ROWS_TOGETHER: u32 = 8;
/// The elements of that which one thread fetches, if there are no rows.
const FETCHES: u32 = 16;
/// The steps of a slot whose operands are loaded together.
const STEPS_TOGETHER: u32 = 4;

/// The groups that do the work of a piece whose loops all lie within the block.
pub(super) fn in_subgroups(cx: &mut Context, blocking: &Blocking, piece: &Piece) -> Option<Vec<Stmt>> {
    let mut rows = piece.rows.axes.iter().map(|axis| cx.longest_span(axis.start, axis.end).and_then(|it| cx.peek(it)));
    let rows = rows.try_fold(1_i64, |all, span| all.checked_mul(span?))?;
    let is_plain = piece.steps.params.is_empty() && piece.steps.body.stmts.iter().any(has_parallel_loop);
    (has_shuffles(cx) && is_plain && rows <= MAX_ROWS * i64::from(cx.target.compute_units)).then_some(())?;
    let mut piece = Piece::new(cx, &piece.rows, &piece.steps);
    let mask = take_mask(cx, &mut piece.steps);
    let [fills, mut before, mut after] = window::localise(cx, blocking, &mut piece, mask, true);
    let operands = Footprint::of(&fills).written;
    operands.iter().for_each(|&operand| cx.function.buffers[operand].space = Space::Local);
    hold_elements(cx, &mut piece.steps, &mut before, &mut after)?;
    let slots = blocking.size.div_ceil(LANES);
    let steps = quotients::by_reciprocals(cx, blocking, &piece.steps, &before);
    let mut steps = steps.unwrap_or_else(|| vec![Stmt::For(piece.steps.clone())]);
    let parts = cut_by_slots(cx, &mut steps, slots);
    let mut work = Region::new([before, steps, after].concat());
    let mut lanes = Lanes::new(cx, &work, slots)?;
    lanes.region(cx, &mut work)?;
    for stmt in std::mem::take(&mut work.stmts) {
        let Stmt::For(mut steps) = stmt else {
            work.stmts.push(stmt);
            continue;
        };
        load_operands_first(cx, &mut steps.body);
        let factor = if parts.contains(&steps.index) { STEPS_TOGETHER } else { 1 };
        unroll(cx, steps, factor, &mut work.stmts);
    }

    let (mask, loc) = (piece.narrow_rows(cx, mask), piece.steps.loc);
    let longest = operands.iter().filter_map(|&operand| cx.function.constant_length(operand)).max().unwrap_or(0);
    let together = if piece.rows.axes.is_empty() { 1 } else { ROWS_TOGETHER };
    let threads = (LANES * together).max(1 << (longest / FETCHES).max(1).ilog2()).min(cx.target.max_group_size);
    let (count, mut out) = (piece.rows.count(cx), Vec::new());
    let size = (cx.div_ceil(count, together), threads);
    groups(cx, &mut out, size, loc, |cx, out, group, thread| {
        for fill in &fills {
            let Stmt::For(fill) = fill else { unreachable!("a window is filled by one nest") };
            share_nest(cx, out, fill, Group { thread, threads });
        }
        let (subgroup, lane) = cx.div_rem(thread, LANES);
        let row = cx.linear(&[(group, together), (subgroup, 1)], 0);
        let (has_row, exists) = (cx.compare_imm(CompareOp::Lt, subgroup, together.into()), cx.less(row, count));
        let pairs = [coordinates(cx, &piece.rows.axes, row), vec![(lanes.lane, lane)]].concat();
        let own = Region::new([piece.rows.earlier.clone(), vec![Stmt::when(mask, work.stmts)]].concat());
        out.extend([barrier(), Stmt::when(cx.and(has_row, exists), cx.copy(&own, &pairs).stmts)]);
    });
    cx.explain(loc, "a subgroup takes a block's steps, with a row in its registers");
    Some(out)
}

/// Cuts the first sequential loop of `stmts` into a loop for each slot. It is then known which registers a step's own
/// element lies in, and which are finished. Gives the counters of those loops.
fn cut_by_slots(cx: &mut Context, stmts: &mut Vec<Stmt>, slots: u32) -> Vec<Value> {
    let position = stmts.iter().position(|stmt| matches!(stmt, Stmt::For(count) if !count.parallel));
    let Some(position) = position.filter(|_| slots > 1) else { return Vec::new() };
    let Stmt::For(steps) = stmts.remove(position) else { unreachable!("it was just found") };
    let (span, mut parts) = (cx.span(steps.start, steps.end), Region::default());
    let last = (0..slots).fold(steps.inits.clone(), |carried, slot| {
        let left = cx.binary_imm(BinaryOp::Sub, span, (slot * LANES).into());
        let range = [cx.int(0), cx.binary_imm(BinaryOp::Min, left, LANES.into()), cx.int(1)];
        cx.count(&mut parts.stmts, range, &carried, |cx, out, number, carried| {
            let index = cx.linear(&[(steps.start, 1), (number, 1)], slot * LANES);
            cx.trip(out, &steps, index, carried, &[])
        })
    });
    cx.learn_counters(&parts);
    let counters = parts.stmts.iter().map(|part| part.params()[0]).collect();
    parts.stmts.push(cx.define(&steps.results, Region::yielding(Vec::new(), &last)));
    stmts.splice(position..position, parts.stmts);
    counters
}

/// `test`, or its outcome if that is known.
fn decided(cx: &mut Context, test: Value) -> Value {
    [true, false].into_iter().find(|&outcome| cx.is_known(test, outcome)).map_or(test, |outcome| cx.constant(outcome))
}

/// Gives a window of its own to each array of which the steps update one element. Fails unless they then store nothing
/// to device memory that another lane could touch.
fn hold_elements(cx: &mut Context, steps: &mut For, before: &mut Vec<Stmt>, after: &mut Vec<Stmt>) -> Option<()> {
    let (footprint, mut inside) = (Footprint::of(&steps.body.stmts), Variance::inside(&Stmt::For(steps.clone())));
    for buffer in footprint.buffers() {
        if !footprint.written.contains(&buffer) || !cx.is_global(buffer) {
            continue;
        }
        let ops = accesses(&steps.body, buffer);
        footprint.is_alone(&cx.function, buffer).then_some(())?;
        if ops.len() == 1 && cx.trips_are_apart(steps, buffer) {
            continue;
        }
        let (index, zero) = (ops[0].args[0], cx.int(0));
        let is_certain = steps.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::Op(op) if op == ops[0]));
        (is_certain && !inside.varies(cx, index) && ops.iter().all(|op| op.args[0] == index)).then_some(())?;
        let element = cx.function.buffers[buffer].element;
        let held = cx.function.add_array("held", Space::Private, element, 1);
        steps.body.walk_mut(&mut |stmt| match stmt {
            Stmt::Op(op) if touched(op) == Some(buffer) => {
                op.effect.map_buffers(|_| held);
                op.args[0] = zero;
            }
            _ => {}
        });
        let (old, new) = (cx.load(before, buffer, index), cx.load(after, held, zero));
        before.push(store(held, zero, old));
        after.push(store(buffer, index, new));
    }
    Some(())
}

/// A step's operands are then on their way while it waits for its first shuffle.
fn load_operands_first(cx: &Context, step: &mut Region) {
    let mut with_data = Variance::of_variables(&[], std::slice::from_ref(step));
    step.stmts.sort_by_cached_key(|stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Load(buffer), args, .. }) => {
            cx.function.buffers[*buffer].space != Space::Local || with_data.varies(cx, args[0])
        }
        _ => true,
    });
}

fn touched(op: &Op) -> Option<Buffer> {
    op.effect.buffer()
}

/// A window whose element `32 * slot + lane` lies in that lane's registers.
#[derive(Clone, Copy)]
struct Row {
    window: Buffer,
    registers: Buffer,
    slots: u32,
}

struct Lanes {
    lane: Value,
    /// The most slots of a row.
    slots: u32,
    rows: Vec<Row>,
    /// The elements that every lane has at this point.
    known: Vec<(Buffer, Poly, Value)>,
}

impl Lanes {
    fn new(cx: &mut Context, work: &Region, slots: u32) -> Option<Lanes> {
        let mut rows = Vec::new();
        for window in Footprint::of(&work.stmts).buffers() {
            let data = cx.function.buffers[window].clone();
            if data.space == Space::Private {
                let own = Some(cx.function.constant_length(window)?.div_ceil(LANES)).filter(|&own| own <= slots)?;
                let registers = cx.function.add_array("row", Space::Private, data.element, own);
                rows.push(Row { window, registers, slots: own });
            }
        }
        let lane = cx.var(Type::I32);
        cx.learn_range(lane, &Poly::default(), &Poly::constant(LANES - 1));
        Some(Lanes { lane, slots, rows, known: Vec::new() })
    }

    fn row_of(&self, op: &Op) -> Option<Row> {
        self.rows.iter().copied().find(|row| touched(op) == Some(row.window))
    }

    /// Rewrites what all lanes run alike.
    fn region(&mut self, cx: &mut Context, region: &mut Region) -> Option<()> {
        for mut stmt in std::mem::take(&mut region.stmts) {
            let out = &mut region.stmts;
            match &stmt {
                Stmt::Op(op) if let Some(row) = self.row_of(op) => match op.effect {
                    Effect::Load(_) => {
                        let element = self.fetch(cx, out, row, op.args[0]);
                        out.push(cx.define(&op.results, Region::yielding(Vec::new(), &[element])));
                    }
                    _ => self.put(cx, out, row, op.args[0], op.args[1]),
                },
                Stmt::Op(op) if op.effect.writes().is_some() => out.push(Stmt::when(cx.is_zero(self.lane), vec![stmt])),
                Stmt::For(count) if count.parallel => self.deal(cx, out, count)?,
                _ => {
                    for inner in stmt.regions_mut() {
                        self.known.clear();
                        self.region(cx, inner)?;
                        self.known.clear();
                    }
                    out.push(stmt);
                }
            }
        }
        Some(())
    }

    /// Appends what gives every lane the element at a `place`.
    fn fetch(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, row: Row, place: Value) -> Value {
        let poly = cx.poly(place);
        if let Some(known) = self.known.iter().find(|known| known.0 == row.window && known.1 == poly) {
            return known.2;
        }
        let first = cx.int(0);
        let first = cx.load(out, row.registers, first);
        let own = (1..row.slots).fold(first, |earlier, slot| {
            let (slot, is_earlier) = (cx.int(slot), cx.compare_imm(CompareOp::Lt, place, (slot * LANES).into()));
            let (element, is_earlier) = (cx.load(out, row.registers, slot), decided(cx, is_earlier));
            cx.select(is_earlier, earlier, element)
        });
        let element = shuffle(cx, out, own, place);
        self.known.push((row.window, poly, element));
        element
    }

    fn put(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, row: Row, place: Value, value: Value) {
        for slot in 0..row.slots {
            let (own, slot) = (cx.linear(&[(self.lane, 1)], slot * LANES), cx.int(slot));
            let is_own = cx.compare(CompareOp::Eq, own, place);
            let is_own = decided(cx, is_own);
            masked(cx, out, vec![store(row.registers, slot, value)], is_own);
        }
        let element = cx.function.buffers[row.window].element;
        self.known.retain(|known| known.0 != row.window);
        self.known.push((row.window, cx.poly(place), cx.as_stored(element, value)));
    }

    /// Appends a parallel loop, each of whose iterations goes to the lane that has its elements.
    fn deal(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For) -> Option<()> {
        let is_plain =
            count.body.end == End::default() && !count.body.escapes() && !count.body.stmts.iter().any(has_loop);
        (is_plain && !count.body.any_effect(|effect| matches!(effect, Effect::Check(_)))).then_some(())?;
        let (mut inside, mut fetched) = (Variance::inside(&Stmt::For(count.clone())), Vec::new());
        let (mut place, mut has_stored) = (None::<Poly>, false);
        for op in operations(&count.body) {
            let (Some(row), is_store) = (self.row_of(op), op.effect.writes().is_some()) else { continue };
            if inside.varies(cx, op.args[0]) {
                let own = cx.poly(op.args[0]);
                (*place.get_or_insert_with(|| own.clone()) == own).then_some(())?;
                has_stored |= is_store;
            } else {
                // An iteration may read what it has stored itself.
                (!is_store && !has_stored).then_some(())?;
                fetched.push((op.results[0], self.fetch(cx, out, row, op.args[0])));
            }
        }
        let (factor, rest) = match place {
            Some(place) => place.split(count.index),
            None => {
                let span = cx.poly(count.end).minus(&cx.poly(count.start));
                cx.prove(&Poly::constant(self.slots * LANES).minus(&span)).then_some(())?;
                (Poly::constant(1), cx.poly(count.start).scaled(-1))
            }
        };
        let direction = factor.as_constant().filter(|factor| factor.abs() == 1)?;
        (!rest.atoms().any(|atom| inside.varies(cx, atom))).then_some(())?;

        let mut body = count.body.clone();
        body.retain_ops(&mut |op| !fetched.iter().any(|pair| op.results.contains(&pair.0)));
        for slot in 0..self.slots {
            let index = Poly::atom(self.lane).offset((slot * LANES).into()).minus(&rest).scaled(direction);
            let (index, slot) = (index.build(cx, Type::I32), cx.int(slot));
            let (mut own, pairs) = (body.clone(), [&fetched[..], &[(count.index, index)]].concat());
            own.walk_mut(&mut |stmt| match stmt {
                Stmt::Op(op) if let Some(row) = self.row_of(op) => {
                    op.effect.map_buffers(|_| row.registers);
                    op.args[0] = slot;
                }
                _ => {}
            });
            let tests = [cx.compare(CompareOp::Le, count.start, index), cx.less(index, count.end)];
            let [has_begun, is_before_end] = tests.map(|test| decided(cx, test));
            let (exists, stmts) = (cx.and(has_begun, is_before_end), cx.copy(&own, &pairs).stmts);
            masked(cx, out, stmts, exists);
        }
        self.known.clear();
        Some(())
    }
}

/// Appends `stmts` for the lanes of a `mask`. What stays on the chip needs no branch, and so overlaps with other work.
fn masked(cx: &mut Context, out: &mut Vec<Stmt>, stmts: Vec<Stmt>, mask: Value) {
    for stmt in stmts {
        match stmt {
            Stmt::Op(mut op) if let Some(buffer) = touched(&op).filter(|&buffer| !cx.is_global(buffer)) => {
                if op.effect.writes().is_some() {
                    let old = cx.load(out, buffer, op.args[0]);
                    op.args[1] = cx.select(mask, op.args[1], old);
                } else if cx.function.buffers[buffer].space == Space::Local && !cx.prove_in_bounds(&op) {
                    let first = cx.int(0);
                    op.args[0] = cx.select(mask, op.args[0], first);
                }
                out.push(Stmt::Op(op));
            }
            Stmt::If(branch) if branch.results.is_empty() => {
                for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(branch.arms) {
                    let both = cx.and(mask, test);
                    masked(cx, out, arm.stmts, both);
                }
            }
            other => {
                let variables = other.results().clone();
                let zeros: ValueList = variables.iter().map(|&variable| cx.zero_like(variable)).collect();
                let given = provided(cx, out, mask, &zeros, |cx, out| {
                    let copy = cx.copy(&Region::yielding(vec![other], &variables), &[]);
                    out.extend(copy.stmts);
                    copy.end.args().into()
                });
                out.push(cx.define(&variables, Region::yielding(Vec::new(), &given)));
            }
        }
    }
}
