//! Takes a sweep a block of steps at a time, as blocked factorisations and triangular solves do, by splitting index sets
//! (Carr and Kennedy, "Compiler blockability of numerical algorithms", 1992).
//!
//! A sweep is a sequential loop whose steps each finish a row, a column or an element from those before. Little of a
//! block's work needs the block's own results. The rest is done for all of its steps at once, in nests that are
//! contractions: [before them](prefix) if a step gathers from earlier ones, and [after them](defer) if it updates later
//! ones. Each element keeps the order of its operations.

mod accumulators;
mod corner;
mod defer;
mod exchanges;
mod lanes;
mod operands;
mod piece;
mod pivots;
mod prefix;
mod quotients;
mod turn;
mod wavefronts;
mod window;

pub(super) use wavefronts::by_diagonals;

use super::batch::as_one_group;
use super::nests::{Rows, inputs};
use crate::nest::Axis;
use piece::{Blocking, Piece};
use pivots::Hopeful;
use updraft_analysis::{Context, Footprint, escapes, free_variables, has_effect, has_loop, replace_outer_loops};
use updraft_ir::{BinaryOp, DeviceKind, Effect, End, For, Region, Stmt, Type, ValueList};

/// The fewest steps for which blocks are worth timing, and those from which they are the first choice.
const MIN_STEPS: i64 = 64;
const MANY_STEPS: i64 = 256;
/// Keeps the limits of blocks from overflowing.
const MAX_STEP: i64 = 1 << 29;
/// The steps of a block. It is longer where the work inside it is one short parallel loop for each.
const SIZES: [u32; 2] = [32, 64];
const LONG_SIZES: [u32; 3] = [128, 64, 32];
/// The same where the steps need whole columns, as a search for a pivot does, and one group holds those.
const PANEL_SIZES: [u32; 2] = [16, 8];

/// Tells whether any loop changed.
pub(super) fn block_sweeps(cx: &mut Context, region: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu || cx.has_races {
        return false;
    }
    replace_outer_loops(cx, region, &mut |cx, stmt| {
        visit(cx, std::slice::from_ref(stmt), &Rows::default()).or_else(|| hopefully(cx, stmt))
    })
}

/// What stands for the nest in which all `rows` run `stmts`, if a sweep among those is blocked.
fn visit(cx: &mut Context, stmts: &[Stmt], rows: &Rows) -> Option<Vec<Stmt>> {
    // Rows that take turns would not throw in Java's order.
    let is_movable = |effect: &Effect| match *effect {
        Effect::Load(buffer) | Effect::Store(buffer) => cx.is_global(buffer),
        _ => matches!(effect, Effect::Check(_)) && rows.axes.is_empty(),
    };
    stmts.iter().all(|stmt| !escapes(stmt) && !has_effect(stmt, |effect| !is_movable(effect))).then_some(())?;
    let whole = Footprint::of(rows.earlier.iter().chain(stmts));
    (0..stmts.len()).find_map(|place| {
        let (before, [stmt @ Stmt::For(count), after @ ..]) = stmts.split_at(place) else { return None };
        (is_plain(cx, count) && (rows.axes.is_empty() || count.params.is_empty())).then_some(())?;
        let earlier = [&rows.earlier[..], before].concat();
        let rows_for = |users: &[Stmt]| {
            let needed = users.iter().flat_map(|user| free_variables(cx, user)).collect();
            Some(Rows { axes: rows.axes.clone(), earlier: inputs(cx, &earlier, needed, &whole)? })
        };
        let (mut own, later) = (rows_for(std::slice::from_ref(stmt))?, rows_for(after)?);
        let blocked = if count.parallel {
            own.axes.push(Axis { index: count.index, start: count.start, end: count.end });
            visit(cx, &count.body.stmts, &own)?
        } else {
            has_many_steps(cx, count).then_some(())?;
            let turned = turn::by_columns(cx, count, &own);
            block(cx, turned.as_ref().unwrap_or(count), &own, turned.is_some())?
        };
        let last = visit(cx, after, &later).unwrap_or_else(|| later.around(cx, after.to_vec(), count.loc));
        Some([rows.around(cx, before.to_vec(), count.loc), blocked, last].concat())
    })
}

/// What stands for a sweep that can be blocked if its steps leave their [pivots] as they are.
fn hopefully(cx: &mut Context, stmt: &Stmt) -> Option<Vec<Stmt>> {
    let Stmt::For(count @ For { parallel: false, .. }) = stmt else { return None };
    (is_plain(cx, count) && has_many_steps(cx, count)).then_some(())?;
    cx.attempt_some(|cx| {
        let hopeful = Hopeful::of(cx, count)?;
        let blocked = block(cx, &hopeful.sweep, &Rows::default(), true)?;
        Some(hopeful.guard(cx, blocked, count))
    })
}

/// Whether `count` holds loops, and counts by ones between limits that the host knows.
fn is_plain(cx: &Context, count: &For) -> bool {
    (cx.ty(count.index), cx.as_int(count.step)) == (Type::I32, Some(1))
        && cx.is_uniform(count.start)
        && cx.is_uniform(count.end)
        && matches!(count.body.end, End::Yield(_))
        && count.body.stmts.iter().any(has_loop)
}

fn has_many_steps(cx: &mut Context, count: &For) -> bool {
    let steps = cx.trips(count);
    looks_like_a_sweep(cx, count) && cx.reaches(steps, MIN_STEPS)
}

/// The sweep in blocks, if that is possible and is the choice. One that `was_serial` has no parallel loop otherwise.
fn block(cx: &mut Context, count: &For, rows: &Rows, was_serial: bool) -> Option<Vec<Stmt>> {
    let (steps, mark) = (cx.trips(count), cx.assume.mark());
    let is_modest = [count.start, count.end].into_iter().all(|limit| cx.within(limit, -MAX_STEP, MAX_STEP));
    let mut shapes: Vec<Option<Shape>> =
        if is_modest { shapes(cx, count, rows) } else { Vec::new() }.into_iter().map(Some).collect();
    shapes.retain(|shape| cx.peek(steps) >= shape.as_ref().map(|shape| 2 * i64::from(shape.size)));
    shapes.insert(if cx.peek(steps) < Some(MANY_STEPS) && !was_serial { 0 } else { shapes.len() }, None);
    let chosen = cx.choose(shapes).flatten().and_then(|Shape { start, sweep, size, trial }| {
        Some((start, trial.or_else(|| Blocked::new(cx, &sweep, rows, size))?, sweep))
    });
    let Some((start, blocked, sweep)) = chosen else {
        cx.assume.retract(mark);
        return None;
    };
    let size = blocked.blocking.size;
    if !start.is_empty() {
        cx.explain(count.loc, "each step adds its terms to the sums of all later steps");
    }
    cx.explain(count.loc, format_args!("it sweeps in blocks of {size} steps, whose other work is done at once"));
    Some([start, vec![blocked.into_loop(cx, &sweep, &count.results)]].concat())
}

/// One way to take a sweep in blocks.
struct Shape {
    /// What runs before the sweep.
    start: Vec<Stmt>,
    sweep: For,
    size: u32,
    /// Its blocks, if they have been made already.
    trial: Option<Blocked>,
}

/// The ways that are worth timing, best first.
fn shapes(cx: &mut Context, count: &For, rows: &Rows) -> Vec<Shape> {
    let (whole, mut piece) = (Blocking::whole(cx, count), Piece::new(cx, rows, count));
    let (mut shapes, mark) = (Vec::new(), cx.assume.mark());
    accumulators::carry(cx, &whole, &mut piece);
    let start = prefix::add_terms_eagerly(cx, &whole, &mut piece);
    let eager = (!start.is_empty()).then(|| Blocked::new(cx, &piece.steps, rows, SIZES[0])).flatten();
    match eager.filter(|eager| eager.pieces.len() > 1 && eager.panel_height(cx).is_none()) {
        Some(trial) => shapes = in_sizes(cx, (&start, &piece.steps, rows), trial),
        None => cx.assume.retract(mark),
    }
    if let Some(trial) = Blocked::new(cx, count, rows, SIZES[0]) {
        let wanted = if shapes.is_empty() { usize::MAX } else { 1 };
        shapes.extend(in_sizes(cx, (&[], count, rows), trial).into_iter().take(wanted));
    }
    shapes
}

/// The shapes for a sweep whose `trial` has the first of [`SIZES`].
fn in_sizes(cx: &mut Context, (start, sweep, rows): (&[Stmt], &For, &Rows), trial: Blocked) -> Vec<Shape> {
    let shape = |size, trial| Shape { start: start.to_vec(), sweep: sweep.clone(), size, trial };
    let (mut shapes, mut sizes) = (Vec::new(), trial.sizes());
    if let Some(size) = trial.panel_size(cx)
        && let Some(panel) = Blocked::new(cx, sweep, rows, size)
        && window::holds_all(cx, &panel.blocking, &panel.pieces[0])
    {
        shapes.push(shape(size, Some(panel)));
        shapes.extend((size > PANEL_SIZES[1]).then(|| shape(PANEL_SIZES[1], None)));
        sizes = &SIZES[..1];
    }
    let mut trial = Some(trial);
    shapes.extend(sizes.iter().map(|&size| shape(size, trial.take_if(|_| size == SIZES[0]))));
    shapes
}

/// A quick test: an inner loop's limits follow the steps, or it reads one changing place for each step.
fn looks_like_a_sweep(cx: &mut Context, count: &For) -> bool {
    let footprint = Footprint::of(&count.body.stmts);
    let follows = |cx: &mut Context, value| cx.poly(value).atoms().any(|atom| atom == count.index);
    count.body.any(&mut |stmt| {
        let Stmt::For(inner) = stmt else { return false };
        let is_pivot = |cx: &mut Context, stmt: &Stmt| {
            operands::shared_load(cx, stmt, inner, &[], &footprint).is_some_and(|load| follows(cx, load.args[0]))
        };
        follows(cx, inner.start) || follows(cx, inner.end) || inner.body.any(&mut |it| is_pivot(cx, it))
    })
}

/// The work of one block.
struct Blocked {
    blocking: Blocking,
    /// What the sweep carries into it.
    params: ValueList,
    prefixes: Vec<Stmt>,
    pieces: Vec<Piece>,
}

impl Blocked {
    /// Gives nothing if no work can leave the steps.
    fn new(cx: &mut Context, count: &For, rows: &Rows, size: u32) -> Option<Blocked> {
        let blocking = Blocking::new(cx, count, size);
        let (first, limit) = (blocking.first, cx.linear(&[(blocking.first, 1)], size));
        let (params, end) = (cx.vars_like(&count.params), cx.binary(BinaryOp::Min, limit, count.end));
        let mut piece = Piece::new(cx, rows, &For { start: first, end, inits: params.clone(), ..count.clone() });
        accumulators::carry(cx, &blocking, &mut piece);
        let prefixes = prefix::take_prefixes(cx, &blocking, &mut piece);
        let pieces = defer::split(cx, &blocking, piece);
        (!prefixes.is_empty() || pieces.len() > 1).then_some(Blocked { blocking, params, prefixes, pieces })
    }

    /// The lengths of block to try, best first. A block can be longer if all that stays in it is one loop for each step.
    fn sizes(&self) -> &'static [u32] {
        match self.pieces[0].rows.axes.len() {
            _ if !self.prefixes.is_empty() || self.pieces.len() != 2 => &SIZES,
            0 => &LONG_SIZES,
            _ => &LONG_SIZES[1..],
        }
    }

    /// The iterations of the longest loop that stays in the steps, if one outside all rows is longer than a block.
    fn panel_height(&self, cx: &mut Context) -> Option<i64> {
        let first = Some(&self.pieces[0]).filter(|first| first.rows.axes.is_empty())?;
        let wide = defer::wide_loops(cx, &self.blocking, first);
        let height = |count: &For| cx.longest_span(count.start, count.end).and_then(|most| cx.peek(most));
        wide.iter().map(height).map(|most| most.unwrap_or(i64::MAX)).max()
    }

    /// The steps of a block whose panel would fit on the chip, in whole vectors.
    fn panel_size(&self, cx: &mut Context) -> Option<u32> {
        let height = u32::try_from(self.panel_height(cx)?).ok().filter(|&height| height < cx.target.local_memory)?;
        let written = window::revisited(&Footprint::of(&self.pieces[0].steps.body.stmts));
        let bytes = written.iter().map(|&buffer| cx.element_bytes(buffer)).max()?;
        // Any other array, such as a right side, is taken to be one more column.
        let columns = window::widest_panel(cx, height + 1, bytes).saturating_sub(written.len() as u32 - 1);
        Some(columns.min(PANEL_SIZES[0]) / 4 * 4).filter(|&size| size > 0)
    }

    /// The loop over blocks that stands for `sweep`, and gives these `results`.
    fn into_loop(self, cx: &mut Context, sweep: &For, results: &ValueList) -> Stmt {
        let (Blocked { blocking, params, prefixes: mut stmts, pieces }, mut next) = (self, ValueList::new());
        for mut piece in pieces {
            let wide = defer::wide_loops(cx, &blocking, &piece);
            let mark = cx.assume.mark();
            if let Some(groups) = wide.is_empty().then(|| lanes::in_subgroups(cx, &blocking, &piece)).flatten() {
                stmts.extend(groups);
                continue;
            }
            cx.assume.retract(mark);
            let threads = if wide.is_empty() { blocking.size.pow(2) / corner::ELEMENTS } else { u32::MAX };
            let is_one_group =
                piece.rows.axes.is_empty() && (wide.is_empty() || window::holds_all(cx, &blocking, &piece));
            if piece.rows.axes.is_empty() && !is_one_group {
                unmark_short_loops(&mut piece.steps.body, &wide);
            }
            let nest = piece.into_nest(cx, &blocking, is_one_group);
            cx.learn_counters(&Region::new(nest.clone()));
            for stmt in nest {
                next.extend(stmt.results().iter().copied().filter(|_| !params.is_empty()));
                stmts.extend(is_one_group.then(|| as_one_group(cx, &stmt, threads)).flatten().unwrap_or(vec![stmt]));
            }
        }
        let (body, inits, results) = (Region::yielding(stmts, &next), sweep.inits.clone(), results.clone());
        Stmt::For(For { params, inits, results, body, ..blocking.blocks })
    }
}

/// Leaves the loops beside the `wide` ones to the group that runs the code between nests, which saves their launches.
fn unmark_short_loops(region: &mut Region, wide: &[For]) {
    for stmt in &mut region.stmts {
        let has_wide = stmt.any(&mut |inner| matches!(inner, Stmt::For(count) if wide.contains(count)));
        match stmt {
            Stmt::For(count) => count.parallel &= has_wide,
            _ => stmt.regions_mut().iter_mut().for_each(|inner| unmark_short_loops(inner, wide)),
        }
    }
}
