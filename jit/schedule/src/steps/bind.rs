//! Gives each group a tile of a nest, and each thread a block of the tile.

use crate::Kernel;
use crate::OuterAxis;
use crate::Reversible;
use crate::cost::profile::Profile;
use crate::nest::{Axis, Nest};
use crate::plan::Tiling;
use crate::steps::block::{Block, Side};
use crate::steps::cache::Staging;
use crate::steps::cache::broadcast::Broadcast;
use crate::steps::coalesce;
use crate::steps::cycles;
use crate::steps::peel::Interior;
use crate::steps::privatise::Privatised;
use crate::steps::tile::{self, Map};
use crate::steps::unroll;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Builtin, CompareOp, DeviceKind, If, Region, Space, Stmt, Value};

const MAX_POINTS: u32 = 256;
/// The fewest threads in a group on a GPU, where there are points enough. Every GPU allows as many along `z`.
const SMALL_GROUP: u32 = 64;
/// The most values for which blocks at the border are jammed too.
const MAX_MASKED_SIZE: u32 = 400;

pub(crate) fn tile(
    cx: &mut Context,
    nest: &Nest,
    profile: &Profile,
    tiling: &Tiling,
    privatised: &Privatised,
) -> Result<Kernel, &'static str> {
    let mut tiling = *tiling;
    if profile.tiled.len() == 1 {
        (tiling.group[1], tiling.pack[1], tiling.repeat[1]) = (1, 1, 1);
    }
    if tiling.threads() > cx.target.max_group_size
        || tiling.pack.iter().chain(&tiling.repeat).map(|n| n.ilog2()).sum::<u32>() > MAX_POINTS.ilog2()
    {
        return Err("it is too large for the device");
    }
    if (tiling.points() > 1 || tiling.broadcast) && has_private_array(cx, nest) {
        return Err("each point has an array of its own");
    }
    let others: Vec<Axis> =
        (0..nest.axes.len()).filter(|axis| !profile.tiled.contains(axis)).map(|axis| nest.axes[axis]).collect();
    let mut sides: Vec<Side> = profile
        .tiled
        .iter()
        .enumerate()
        .map(|(dimension, &axis)| Side::new(cx, nest.axes[axis], &tiling, dimension))
        .collect();
    let (depth, layers) = (depth(cx, &tiling, privatised, &others), tile::points(cx, &others));
    let mut tiles = [cx.int(1), cx.int(1), if depth == 1 { layers } else { cx.div_ceil(layers, depth) }];
    sides.iter().zip(&mut tiles).for_each(|(side, tiles)| *tiles = cx.div_ceil(side.span, side.extent));
    let map = Map::new(cx, tiles, privatised.group_limit(cx, tiling.threads()));
    if tiling.gather && map.direct.contains(&false) {
        return Err("a group takes several tiles");
    }
    let tile = map.tile(cx);
    for (dimension, side) in sides.iter_mut().enumerate() {
        let thread =
            if tiling.group[dimension] == 1 { cx.int(0) } else { cx.builtin(Builtin::LocalId(dimension as u8)) };
        side.enter(cx, tile[dimension], thread);
    }
    let outer = match profile.tiled.iter().position(|&axis| axis == 0) {
        Some(dimension) => Some((dimension, sides[dimension].origin, sides[dimension].extent)),
        None => (others.len() == 1).then(|| (2, others[0].start, depth)),
    };
    let outer = outer.filter(|outer| map.direct[outer.0]).map(|(dimension, origin, trips_per_group)| OuterAxis {
        dimension: dimension as u8,
        origin,
        trips_per_group,
    });
    let layer = if depth == 1 {
        tile[2]
    } else {
        let own = cx.builtin(Builtin::LocalId(2));
        cx.linear(&[(tile[2], depth), (own, 1)], 0)
    };
    let block = Block { sides, others: tile::coordinates(cx, &others, layer) };
    let stmts = if tiling.stage > 0 {
        let mut body = nest.body.clone();
        let (active, tile) = (Interior::active(cx, nest), block.tile(cx));
        let staging = Staging::redirect_loads(cx, nest, &mut body, &block.sides, &tile, &tiling)?;
        let jammed = block.jam(cx, &body, true);
        vec![Stmt::when(active.meets(cx, &tile), staging.fill_strips(cx, jammed))]
    } else if tiling.broadcast {
        let mut body = nest.body.clone();
        let broadcast = Broadcast::redirect_loads(cx, nest, &mut body, &tiling)?;
        let (jammed, thread) = (block.jam(cx, &body, true), tile::thread(cx, tiling.group));
        broadcast.fill_strips(cx, jammed, thread)
    } else {
        let stmts = run(cx, &block, nest, profile, &tiling)?;
        if depth == 1 { stmts } else { vec![Stmt::when(cx.compare(CompareOp::ULt, layer, layers), stmts)] }
    };
    Ok(Kernel {
        body: Region::new(nest.prologue.iter().cloned().chain(map.wrap(cx, tile, stmts)).collect()),
        group_size: [tiling.group[0], tiling.group[1], depth],
        groups: map.groups,
        dimensions: nest.axes.len().min(3) as u8,
        resident_groups: Some(tiling.resident).filter(|&groups| groups > 0),
        outer,
        reversible: if privatised.order_matters() { Reversible::Groups } else { Reversible::Tiles },
    })
}

/// The points of the `others` axes that a group takes. Small tiles would each leave most of a subgroup idle.
fn depth(cx: &Context, tiling: &Tiling, privatised: &Privatised, others: &[Axis]) -> u32 {
    let threads_meet = tiling.stage > 0 || tiling.broadcast || tiling.gather || !privatised.is_empty();
    if cx.target.kind != DeviceKind::Gpu || others.is_empty() || threads_meet {
        return 1;
    }
    (SMALL_GROUP.min(cx.target.max_group_size) / tiling.threads()).max(1)
}

pub(crate) fn has_private_array(cx: &Context, nest: &Nest) -> bool {
    Footprint::of(&nest.body.stmts).written.iter().any(|&buffer| cx.function.buffers[buffer].space == Space::Private)
}

/// Jams a block's points if all of them are in the interior, and otherwise masks them or takes them one by one.
fn run(
    cx: &mut Context,
    block: &Block,
    nest: &Nest,
    profile: &Profile,
    tiling: &Tiling,
) -> Result<Vec<Stmt>, &'static str> {
    let interior = if tiling.interior { Interior::find(cx, nest) } else { Interior::everywhere(nest) };
    let mut together = block.jam(cx, &interior.body, false);
    let rewrite = if tiling.cycle { cycles::unroll_and_watch } else { unroll::unroll };
    unroll::innermost_by(cx, &mut together, tiling.unroll, rewrite);
    let corners = [[0, 0], tiling.group.map(|threads| threads - 1)].map(|corner| {
        let thread = corner.map(|place| cx.int(place));
        block.of_thread(cx, thread)
    });
    let tile_is_clear = corners[0].is_clear_up_to(cx, &corners[1], &interior);
    let test = if tiling.gather {
        coalesce::coalesce_stores(cx, &mut together, tiling.group)?;
        tile_is_clear
    } else {
        block.is_clear_up_to(cx, block, &interior)
    };
    let (mut rest, mut shared) = (Vec::new(), None);
    if test == cx.always() || block.size() == 1 && !interior.has_border() && !tiling.gather {
    } else if profile.trips == 0 && profile.size * block.size() <= MAX_MASKED_SIZE {
        rest = block.jam(cx, &nest.body, true).stmts;
    } else if cx.target.kind == DeviceKind::Gpu && block.size() > 1 && !tiling.gather {
        shared = Some(Stmt::when(cx.not(tile_is_clear), share_border(cx, block, nest, &interior, tiling.group)));
    } else {
        let range = [0, block.size(), 1].map(|limit| cx.int(limit));
        cx.each(&mut rest, range, |cx, out, number| out.push(one_point(cx, block, nest, number)));
    }
    let own = Stmt::If(If { test, arms: [together, Region::new(rest)], results: Default::default() });
    Ok([own].into_iter().chain(shared).collect())
}

/// Deals the points of the blocks that are not clear to all threads of the group. A block at the left or right edge
/// would otherwise hold up its subgroup for each of its points.
///
/// Few rounds have work if blocks are dealt along the border: by columns, unless it also crosses the middle one.
fn share_border(cx: &mut Context, block: &Block, nest: &Nest, interior: &Interior, group: [u32; 2]) -> Vec<Stmt> {
    let (thread, mut stmts) = (tile::thread(cx, group), Vec::new());
    let [top, bottom] = [0, group[1] - 1].map(|line| {
        let thread = [group[0] / 2, line].map(|place| cx.int(place));
        block.of_thread(cx, thread)
    });
    let by_columns = top.is_clear_up_to(cx, &bottom, interior);
    let range = [0, block.size(), 1].map(|limit| cx.int(limit));
    cx.each(&mut stmts, range, |cx, out, round| {
        let dealt = cx.linear(&[(round, group[0] * group[1]), (thread, 1)], 0);
        let (owner, number) = cx.div_rem(dealt, block.size());
        let ((column, line), (turned_line, turned_column)) = (cx.div_rem(owner, group[1]), cx.div_rem(owner, group[0]));
        let owner = [(column, turned_column), (line, turned_line)].map(|(a, b)| cx.select(by_columns, a, b));
        let block = block.of_thread(cx, owner);
        let is_done = block.is_clear_up_to(cx, &block, interior);
        out.push(Stmt::when(cx.not(is_done), vec![one_point(cx, &block, nest, number)]));
    });
    stmts
}

fn one_point(cx: &mut Context, block: &Block, nest: &Nest, number: Value) -> Stmt {
    let (pairs, exists) = block.point(cx, number);
    Stmt::when(exists, cx.copy(&nest.body, &pairs).stmts)
}
