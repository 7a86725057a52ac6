//! Runs many levels of a network of butterflies for one pass over memory.
//!
//! A level of a bitonic sort, or of a Fourier or Walsh-Hadamard transform in place, pairs elements whose indices differ in
//! a few bits. Levels that use few bits between them never leave the tile in which only those vary, however far apart its
//! elements lie. Every element gets the operations that the nests give it.

mod host;
mod kernel;
mod level;
mod span;

use super::flatten::tentatively;
use kernel::Shape;
use level::Level;
use rustc_hash::FxHashSet;
use span::Span;
use updraft_analysis::{Context, has_parallel_loop};
use updraft_ir::{Buffer, DeviceKind, For, Region, Stmt};

/// Levels that use fewer bits than this between them are loops over records, and not a network.
const MIN_RANK: u32 = 6;
/// The bytes of a tile and the registers of a thread's elements, best first.
const SHAPES: [(u32, u32); 5] = [(64 << 10, 32), (32 << 10, 32), (128 << 10, 32), (64 << 10, 64), (32 << 10, 16)];
/// A smaller tile takes so few levels that the launches cost more than more groups gain.
const MIN_TILE: u32 = 10;

/// Tells whether any levels were fused.
pub(super) fn fuse(cx: &mut Context, region: &mut Region) -> bool {
    // The levels are made for one size.
    if cx.target.kind != DeviceKind::Gpu || cx.options.generalise {
        return false;
    }
    let mut changed = tentatively(cx, |cx| {
        *region = fuse_region(cx, region)?;
        Some(())
    })
    .is_some();
    for stmt in region.stmts.iter_mut().filter(|stmt| !matches!(stmt, Stmt::For(count) if count.parallel)) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= fuse(cx, inner));
    }
    changed
}

/// A statement, and the level that it is.
type Step = (Stmt, Option<Level>);

fn fuse_region(cx: &mut Context, region: &Region) -> Option<Region> {
    let nests = region.stmts.iter().filter(|stmt| matches!(stmt, Stmt::For(_))).count();
    (nests >= 3 || region.stmts.iter().any(|stmt| host::holds_levels(cx, stmt))).then_some(())?;
    let mut region = region.clone();
    let (mut steps, mut results): (Vec<Step>, Vec<_>) = (Vec::new(), Vec::new());
    for stmt in std::mem::take(&mut region.stmts) {
        let mut own = Region::new(vec![stmt]);
        cx.replace(&mut own, &results);
        let stmt = own.stmts.remove(0);
        let network = |cx: &mut Context| {
            let (stmts, last) = host::holds_levels(cx, &stmt).then(|| host::unrolled(cx, &stmt))??;
            let steps = steps_of(cx, stmts)?;
            results.extend(stmt.results().iter().copied().zip(last));
            Some(steps)
        };
        match tentatively(cx, network) {
            Some(levels) => steps.extend(levels),
            None => steps.push(step_of(cx, stmt)),
        }
    }
    cx.replace(&mut region, &results);
    let mut is_fused = false;
    let bits = |step: &Step| step.1.as_ref().map(|level| level.bits);
    for run in steps.chunk_by(|a, b| bits(a) == bits(b)) {
        let fused = is_network(run).then(|| fuse_run(cx, run)).flatten();
        is_fused |= fused.is_some();
        region.stmts.extend(fused.unwrap_or_else(|| run.iter().map(|step| step.0.clone()).collect()));
    }
    is_fused.then_some(region)
}

fn step_of(cx: &mut Context, stmt: Stmt) -> Step {
    let level = matches!(stmt, Stmt::For(_)).then(|| tentatively(cx, |cx| Level::of(cx, &stmt))).flatten();
    (stmt, level)
}

/// The steps of an unrolled loop, if nearly all are levels of a network.
fn steps_of(cx: &mut Context, stmts: Vec<Stmt>) -> Option<Vec<Step>> {
    let (mut steps, mut others) = (Vec::new(), 0);
    for stmt in stmts {
        steps.push(step_of(cx, stmt));
        others += usize::from(steps.last()?.1.is_none());
        (others <= 2 + steps.len() / 4).then_some(())?;
    }
    is_network(&steps).then_some(steps)
}

fn is_network(steps: &[Step]) -> bool {
    let masks = steps.iter().filter_map(|step| step.1.as_ref()).flat_map(|level| level.span.basis().iter().copied());
    Span::default().with(masks).rank() >= MIN_RANK
}

/// Kernels for a run of levels of one size.
fn fuse_run(cx: &mut Context, run: &[Step]) -> Option<Vec<Stmt>> {
    let levels: Vec<&Level> = run.iter().filter_map(|step| step.1.as_ref()).collect();
    let shapes = shapes(cx, &levels);
    let mut shapes: Vec<Option<Shape>> = shapes.into_iter().map(Some).collect();
    shapes.insert(if is_batch(cx, run, &levels) { 0 } else { shapes.len() }, None);
    let shape = cx.choose(shapes)??;
    let Stmt::For(For { loc, .. }) = run[run.len() - 1].0 else { unreachable!("a level is a loop") };
    let (mut rest, mut stmts) = (&levels[..], Vec::new());
    while !rest.is_empty() {
        let (count, tile) = longest_pass(rest, shape);
        stmts.push(Stmt::For(For { loc, ..kernel::tiles(cx, &rest[..count], &tile, shape) }));
        rest = &rest[count..];
    }
    let (passes, [tile, thread]) = (stmts.len(), [shape.tile, shape.thread].map(|rank| 1 << rank));
    let text = format!("in tiles of {tile} elements, {thread} for each thread");
    cx.explain(loc, format_args!("{} levels of butterflies take {passes} passes, {text}", levels.len()));
    Some(stmts)
}

/// Whether the levels are those of many transforms that each fit on the chip. A group for each then also takes the
/// steps before and after them.
fn is_batch(cx: &Context, run: &[Step], levels: &[&Level]) -> bool {
    let span = Span::default().with(levels.iter().flat_map(|level| level.span.basis().iter().copied()));
    let arrays: FxHashSet<Buffer> = written(levels).collect();
    let bytes: u32 = arrays.iter().map(|&buffer| cx.element_bytes(buffer)).sum();
    let is_nested = |(stmt, _): &Step| {
        stmt.regions()[0].stmts.iter().any(has_parallel_loop) && !stmt.any(&mut |it| matches!(it, Stmt::If(_)))
    };
    run.iter().all(is_nested)
        && u64::from(bytes) << span.rank() <= cx.target.modest_local_memory().into()
        && 1 << (levels[0].bits - span.rank()) >= cx.target.compute_units
}

fn written<'a>(levels: &'a [&Level]) -> impl Iterator<Item = Buffer> + 'a {
    levels.iter().flat_map(|level| level.outputs.keys().map(|wing| wing.0))
}

fn shapes(cx: &Context, levels: &[&Level]) -> Vec<Shape> {
    let arrays: FxHashSet<Buffer> = written(levels).collect();
    let sizes = arrays.iter().map(|&buffer| cx.function.buffers[buffer].element.ty().bits() / 8);
    let (bytes, together) = (sizes.clone().max().unwrap_or(4), sizes.sum::<u32>().max(4));
    let (bits, widest) = (levels[0].bits, levels.iter().map(|level| level.span.rank()).max().unwrap_or(0));
    let filling = bits.saturating_sub(cx.target.compute_units.ilog2()).max(MIN_TILE).min(bits);
    let mut shapes = Vec::new();
    for (tile_bytes, registers) in SHAPES {
        let room = tile_bytes.min(cx.target.local_memory / 17 * 16) / together;
        let thread = (registers.min(cx.target.registers / 2) * 4 / together).max(2).ilog2();
        let tile = room.max(1).ilog2().min(filling).min(thread + cx.target.max_group_size.ilog2());
        // A small tile still needs several subgroups.
        let shape = Shape { tile, thread: thread.min(tile.saturating_sub(7)).max(widest).max(2), bytes };
        let fits = tile >= shape.thread + 5 && tile - shape.thread <= cx.target.max_group_size.ilog2();
        shapes.extend((fits && !shapes.contains(&shape)).then_some(shape));
    }
    shapes
}

/// How many of the first `levels` one tile can take, and its span. It always has whole lines of memory.
fn longest_pass(levels: &[&Level], shape: Shape) -> (usize, Span) {
    let (mut count, mut tile) = (0, Span::default().with(shape.low_bits(128)));
    while let Some(level) = levels.get(count) {
        let (wider, pass) = (tile.with(level.span.basis().iter().copied()), &levels[..=count]);
        let is_table = |buffer| pass.iter().any(|level| level.tables.iter().any(|table| table.1 == buffer));
        if wider.rank() > shape.tile || written(pass).any(is_table) {
            break;
        }
        (count, tile) = (count + 1, wider);
    }
    (count, tile.filled(shape.tile, (0..levels[0].bits).map(|bit| 1 << bit)))
}
