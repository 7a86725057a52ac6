//! Tiles stencils in time: a group takes several steps of a sequential loop for one pass over memory.
//!
//! Tiles overlap (Krishnamoorthy and others, 2007). Each also computes a halo of its neighbours' cells, of which every
//! step spoils some, so groups never wait for each other. Every cell gets the operations that the nests give it. A run
//! of nests with no loop around it is fused in the same way, as one step.

mod block;
mod cost;
mod cuboid;
mod flow;
mod kernel;
mod layout;
mod model;

mod pieces;
mod recognise;
mod shapes;
mod tiling;
mod time;

use super::flatten::tentatively;
use kernel::Launch;
use model::{Field, Stencil};
use rustc_hash::FxHashMap;
use tiling::Tiling;
use updraft_analysis::{Context, has_effect, has_parallel_loop};
use updraft_ir::{BinaryOp, Buffer, DeviceKind, Effect, For, Loc, Region, Stmt, Value};

/// Fewer iterations than this cannot fill the two launches that bring the arrays back to their places.
const MIN_TRIPS: i64 = 2;
const MAX_TRIPS: i64 = 1 << 28;
/// The most device memory that the second copies of the arrays may take, in bytes.
const MAX_SCRATCH: i64 = 2 << 30;
/// The most nests that are fused where there is no loop.
const MAX_FUSED: usize = 12;

/// Tells whether anything was tiled.
pub(super) fn tile(cx: &mut Context, region: &mut Region) -> bool {
    // Tiles are made for one size of grid.
    if cx.target.kind != DeviceKind::Gpu || cx.options.generalise {
        return false;
    }
    let (mut changed, mut place) = (false, 0);
    while let Some(stmt) = region.stmts.get(place) {
        let replacement = match stmt {
            Stmt::For(count) if count.parallel => tentatively(cx, |cx| fuse(cx, &region.stmts[place..])),
            Stmt::For(count) if is_plain(stmt) => tentatively(cx, |cx| Some((1, tile_loop(cx, count.clone())?))),
            _ => None,
        };
        if let Some((replaced, stmts)) = replacement {
            let added = stmts.len();
            region.stmts.splice(place..place + replaced, stmts);
            (changed, place) = (true, place + added);
            continue;
        }
        if !matches!(stmt, Stmt::For(count) if count.parallel) {
            region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= tile(cx, inner));
        }
        place += 1;
    }
    changed
}

/// Whether `stmt` holds nests that only load, store and check.
fn is_plain(stmt: &Stmt) -> bool {
    has_parallel_loop(stmt) && !has_effect(stmt, Effect::is_special)
}

/// How many of the nests that `stmts` start with are fused, and what takes their place.
fn fuse(cx: &mut Context, stmts: &[Stmt]) -> Option<(usize, Vec<Stmt>)> {
    let is_nest = |stmt: &&Stmt| matches!(stmt, Stmt::For(count) if count.parallel) && is_plain(stmt);
    let nests = stmts.iter().take(MAX_FUSED).take_while(is_nest).count();
    let Stmt::For(first) = &stmts[0] else { return None };
    // A small task gains too little to be tied to its sizes.
    let (work, speeds) = (cx.loop_work(first), cx.target.speeds);
    (nests > 1 && cx.peek(work)? >= (cx.target.compute_units * speeds.resident_threads).into()).then_some(())?;
    let mut longest = None;
    for length in 2..=nests {
        let fusable = |cx: &mut Context| {
            let stencil = recognise::recognise(cx, &stmts[..length], None)?;
            let reads_results =
                stencil.updates.iter().any(|it| it.taps().any(|tap| tap.1.version >= stencil.made_by(0)));
            (reads_results && !stencil.fields.iter().any(Field::is_carried)).then_some(stencil)
        };
        let Some(stencil) = tentatively(cx, fusable) else { break };
        longest = Some((length, stencil));
    }
    let (length, stencil) = longest?;
    let tiling = choose(cx, &stencil, 1, first.loc, &format!("{length} nests are fused"))?;
    Some((length, vec![Stmt::For(For { loc: first.loc, ..kernel::tiles(cx, &stencil, &tiling, None) })]))
}

fn tile_loop(cx: &mut Context, mut count: For) -> Option<Vec<Stmt>> {
    let by_ones = count.counts_by_ones(cx);
    let is_bounded = [count.start, count.end].iter().all(|&limit| cx.within(limit, -MAX_TRIPS, MAX_TRIPS));
    (by_ones && is_bounded).then_some(())?;
    let last = time::split_off_partial_period(cx, &mut count);
    let mut stmts = time::tabulate_carried(cx, &mut count)?;
    let span = cx.span(count.start, count.end);
    let trips = cx.peek(span).filter(|&trips| trips >= MIN_TRIPS)?;
    let stencil = recognise::recognise(cx, &count.body.stmts, Some(count.index))?;
    let carried = stencil.fields.iter().filter(|field| field.is_carried());
    let mut arrays: Vec<(Buffer, i64)> = carried.map(|field| (field.buffer, field.layout.length())).collect();
    arrays.dedup();
    let bytes = |&(buffer, length): &(Buffer, i64)| length * i64::from(cx.element_bytes(buffer));
    (!arrays.is_empty() && arrays.iter().map(bytes).sum::<i64>() <= MAX_SCRATCH).then_some(())?;
    let tiling = choose(cx, &stencil, trips, count.loc, "the loop is tiled in time")?;

    // Neighbours read a tile's cells while it writes them, so launches go to second copies of the arrays and back.
    let mut there = FxHashMap::default();
    for (buffer, length) in arrays {
        let (data, length) = (cx.function.buffers[buffer].clone(), cx.int(length));
        there.insert(buffer, [buffer, cx.add_scratch(&data.name, data.element, length)]);
    }
    let back = there.iter().map(|(&buffer, &[from, to])| (buffer, [to, from])).collect();
    let (zero, one) = (cx.int(0), cx.int(1));
    let [pairs, each, limit] = share_steps(cx, &count, &tiling);
    cx.each(&mut stmts, [zero, pairs, one], |cx, out, pair| {
        let [start, middle, end] = [0, 1, 2].map(|launch| {
            let number = cx.linear(&[(pair, 2)], launch);
            let done = cx.mul(number, each);
            let step = cx.add(count.start, done);
            cx.binary(BinaryOp::Min, step, limit)
        });
        for (steps, arrays) in [([start, middle], &there), ([middle, end], &back)] {
            let tiles = kernel::tiles(cx, &stencil, &tiling, Some(Launch { steps, end: limit, arrays }));
            out.push(Stmt::For(For { loc: count.loc, ..tiles }));
        }
    });
    stmts.extend((limit != count.end).then_some(Stmt::For(For { start: limit, ..count })));
    Some(stmts.into_iter().chain(last).collect())
}

/// The number of pairs of launches, the steps of each launch, and the counter's value after all of them.
fn share_steps(cx: &mut Context, count: &For, tiling: &Tiling) -> [Value; 3] {
    let (span, pair) = (cx.span(count.start, count.end), 2 * tiling.steps as u32);
    if tiling.block.stream.is_some() {
        let pairs = cx.div_rem(span, pair).0;
        // A loop for the iterations that are left over could not be scheduled well while there are none.
        let is_even = cx.assume.multiple(&cx.function.values, span, pair);
        let limit = if is_even { count.end } else { cx.linear(&[(count.start, 1), (pairs, pair)], 0) };
        return [pairs, cx.int(tiling.steps), limit];
    }
    let (pairs, spare) = (cx.div_ceil(span, pair), cx.binary_imm(BinaryOp::Sub, span, 1));
    let launches = cx.linear(&[(pairs, 2)], 0);
    let launches = cx.binary_imm(BinaryOp::Max, launches, 1);
    let fewer = cx.binary(BinaryOp::UDiv, spare, launches);
    [pairs, cx.linear(&[(fewer, 1)], 1), count.end]
}

fn choose(cx: &mut Context, stencil: &Stencil, trips: i64, loc: Option<Loc>, what: &str) -> Option<Tiling> {
    let ranked = shapes::ranked(cx, stencil, trips);
    let tiling = cx.choose(ranked)??;
    let [grid, tile, block] = [stencil.extents, tiling.size(), tiling.block.size].map(|sizes| {
        let used = (0..3).filter(|&axis| stencil.extents[axis] > 1 || axis == 2);
        used.map(|axis| sizes[axis].to_string()).collect::<Vec<_>>().join(" x ")
    });
    let tiles = tiling.tiles.iter().product::<i64>();
    let steps =
        if stencil.time.is_some() { format!(", {} iterations in each launch", tiling.steps) } else { String::new() };
    let stream =
        tiling.block.stream.map_or(String::new(), |_| format!(" that stream through {} layers", tiling.layers()));
    cx.explain(
        loc,
        format_args!("{what}: {grid} cells in {tiles} tiles of {tile}{stream}, {block} for each thread{steps}"),
    );
    Some(tiling)
}
