//! Gives each block to one thread.

use super::block::Block;
use super::peel::Interior;
use super::{Declined, Draft, Rewrite, require, tile};
use crate::nest::Nest;
use crate::peephole::appends::holds_reservation;
use updraft_analysis::Context;
use updraft_ir::{DeviceKind, End, For, If, Region, Stmt, Value};
use updraft_opt::simplify::simplify_region;

const MAX_POINTS: u32 = 256;
/// The most values for which blocks at the border run in step too.
const MAX_MASKED_SIZE: u32 = 400;
/// The most for which blocks inside a triangle get code of their own.
const MAX_DOUBLED_SIZE: u32 = 1200;

/// Runs the points of a block in step, in the thread that has the block's place in the tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bind;

impl Rewrite for Bind {
    type Found = ();

    fn check(&self, _: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(draft.tiles().block.size() <= MAX_POINTS, "its blocks are too large for one thread")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        let mut block = draft.tiles().block.clone();
        draft.group_size = draft.tiles().group;
        if let Some(cached) = draft.cached.take() {
            // Every thread helps to fill the cache, so points that do not exist are masked.
            block.sides.iter_mut().for_each(|side| side.test_by_packs(cx));
            let mut together = block.jam_product(cx, &draft.nest.body);
            if !cached.has_fragments() {
                snake(&mut together, draft.block.extents());
            }
            (draft.code, draft.strip_loops) = cached.fill(cx, together);
        } else {
            let interior = draft.interior.take().unwrap_or_else(|| Interior::everywhere(&draft.nest));
            draft.code = if draft.is_predicated {
                block.jam_whole(cx, &interior.body)
            } else if let Some(code) = in_triangle(cx, draft, &interior.body) {
                code
            } else {
                block.jam(cx, &interior.body, false)
            };
            if cx.target.kind == DeviceKind::Gpu {
                snake(&mut draft.code, draft.block.extents());
            }
            draft.border = Some(Border { interior, by_tiles: false });
        }
    }
}

/// The code of a whole block of light points, where only a part of the nest does anything, as in a loop over pairs.
///
/// Most blocks lie all inside that part, where they need no tests and can load whole packs, or all outside it.
fn in_triangle(cx: &mut Context, draft: &Draft, body: &Region) -> Option<Region> {
    let (block, profile) = (&draft.tiles().block, draft.profile);
    let is_light = profile.trips == 0 && block.size() > 1 && profile.size * block.size() <= MAX_DOUBLED_SIZE;
    // A group's threads make their reservations together.
    (cx.target.kind == DeviceKind::Gpu && is_light && !body.stmts.iter().any(holds_reservation)).then_some(())?;
    let mut active = Interior::active(cx, &Nest { body: body.clone(), ..draft.nest.clone() });
    active.has_border().then_some(())?;
    simplify_region(cx, &mut active.body);
    let ends = block.ends_up_to(cx, block).0;
    let crossing = Stmt::when(active.meets(cx, &ends), block.jam(cx, body, false).stmts);
    let arms = [block.jam(cx, &active.body, false), Region::new(vec![crossing])];
    Some(Region::new(vec![Stmt::If(If { test: active.contains(cx, &ends), arms, results: Default::default() })]))
}

/// Has the loops of a block take every other row of its sums backwards, so that each sum shares a factor with the one
/// before. NVIDIA's cores keep that factor at hand, and a multiply-add that reads three registers takes a cycle more.
fn snake(code: &mut Region, [columns, rows]: [u32; 2]) {
    let (points, rows) = ((columns * rows) as usize, rows as usize);
    code.walk_mut(&mut |stmt| {
        if let Stmt::For(For { inits, params, body: Region { end: End::Yield(next), .. }, results, .. }) = stmt
            && columns > 2
            && params.len() >= points
            && params.len().is_multiple_of(points)
        {
            let row = params.len() / rows;
            for values in [inits, params, next, results] {
                values.chunks_mut(row).skip(1).step_by(2).for_each(<[Value]>::reverse);
            }
        }
    });
}

/// The blocks that are not whole, or not in the interior.
pub(crate) struct Border {
    interior: Interior,
    /// Whether all blocks of a tile count as such if one does, so that the threads of the other tiles can meet.
    pub by_tiles: bool,
}

impl Border {
    /// Runs `code` where it applies. The points of other blocks are masked, or taken one by one.
    pub fn surround(&self, cx: &mut Context, draft: &Draft, code: Region) -> Vec<Stmt> {
        let (Draft { nest, profile, .. }, tiles, interior) = (draft, draft.tiles(), &self.interior);
        let (block, group) = (&tiles.block, [tiles.group[0], tiles.group[1]]);
        let corners = [[0, 0], group.map(|threads| threads - 1)].map(|corner| {
            let thread = corner.map(|place| cx.int(place));
            block.of_thread(cx, thread)
        });
        let tile_is_clear = corners[0].is_clear_up_to(cx, &corners[1], interior);
        let test = if self.by_tiles { tile_is_clear } else { block.is_clear_up_to(cx, block, interior) };
        let (mut rest, mut shared) = (Vec::new(), None);
        if test == cx.always() || block.size() == 1 && !interior.has_border() && !self.by_tiles {
        } else if profile.trips == 0 && profile.size * block.size() <= MAX_MASKED_SIZE {
            rest = block.jam(cx, &nest.body, true).stmts;
        } else if cx.target.kind == DeviceKind::Gpu && block.size() > 1 && !self.by_tiles {
            shared = Some(Stmt::when(cx.not(tile_is_clear), share_border(cx, block, nest, interior, group)));
        } else {
            let range = [0, block.size(), 1].map(|limit| cx.int(limit));
            cx.each(&mut rest, range, |cx, out, number| out.push(one_point(cx, block, nest, number)));
        }
        let own = Stmt::If(If { test, arms: [code, Region::new(rest)], results: Default::default() });
        vec![Stmt::when(tiles.has_layer, [own].into_iter().chain(shared).collect())]
    }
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
