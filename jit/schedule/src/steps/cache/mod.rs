//! Passes the operands that a group's threads share through local memory, a strip of the inner loop at a time.
//!
//! A load qualifies if it varies with the loop and with only one of the two tiled axes.

pub(crate) mod broadcast;
pub(crate) mod fragments;
mod operand;
mod strips;

pub(crate) use broadcast::Broadcast;
pub(crate) use strips::Cached;

use super::peel::Interior;
use super::pipeline::await_copies;
use super::{Declined, Draft, Rewrite, predicate, require, tile};
use crate::nest::Nest;
use crate::text::Field;
use fragments::Fragments;
use operand::{Fetchers, Operand};
use strips::{Common, Strips};
use updraft_analysis::{Context, Footprint, Poly, Variance, escapes};
use updraft_ir::{CompareOp, Effect, End, For, If, LANES, Op, Region, Stmt, Substitution, Type, Value, ValueList};

const MAX_OPERANDS: usize = 6;

/// The loads that qualify, each with the side that it varies with.
type Loads<'a> = Vec<(&'a Op, usize)>;

/// The loop to stage, if any, and its loads.
pub(crate) fn find<'a>(
    cx: &mut Context,
    nest: &Nest,
    region: &'a Region,
    sides: [Value; 2],
) -> Option<(&'a For, Loads<'a>)> {
    region.stmts.iter().find_map(|stmt| match stmt {
        Stmt::If(branch)
            if branch.results.is_empty()
                && !escapes(stmt)
                && branch.arms.iter().all(|arm| arm.end == End::default()) =>
        {
            branch.arms.iter().find_map(|arm| find(cx, nest, arm, sides))
        }
        Stmt::For(count) if count.counts_by_ones(cx) && matches!(count.body.end, End::Yield(_)) => {
            let footprint = Footprint::of(&nest.body.stmts);
            let mut with_data = Variance::of(nest.variables().into_iter().filter(|&variable| variable != count.index));
            let [mut with_trip, mut with_x, mut with_y] =
                [count.index, sides[0], sides[1]].map(|root| Variance::of([root]));
            let mut loads = Vec::new();
            count.body.walk_ops(|op| {
                let Effect::Load(buffer) = op.effect else { return };
                let (x, y) = (with_x.varies(cx, op.args[0]), with_y.varies(cx, op.args[0]));
                let stable = cx.is_global(buffer) && !footprint.changes(&cx.function, buffer);
                if stable && x != y && with_trip.varies(cx, op.args[0]) && !with_data.varies(cx, op.args[0]) {
                    loads.push((op, usize::from(y)));
                }
            });
            let both = [0, 1].iter().all(|side| loads.iter().any(|load| load.1 == *side));
            let only_reads = count.body.stmts.iter().all(|stmt| footprint.can_repeat(&cx.function, stmt));
            let fixed = [count.start, count.end]
                .into_iter()
                .all(|limit| cx.is_host(limit) || only_reads && slopes(cx, nest, limit).is_some())
                && !count.body.escapes();
            (both && fixed && loads.len() <= MAX_OPERANDS).then_some((count, loads))
        }
        _ => None,
    })
}

/// [`find`] for a nest as it will be once its branches that give values have been [predicated](super::Predicate).
/// It also tells whether it took that.
pub(crate) fn find_predicated<'a>(
    cx: &mut Context,
    nest: &'a Nest,
    sides: [Value; 2],
) -> Option<(&'a For, Loads<'a>, bool)> {
    if let Some((count, loads)) = find(cx, nest, &nest.body, sides) {
        return Some((count, loads, false));
    }
    nest.body.stmts.iter().find_map(|stmt| {
        let found = stmt.regions().iter().find_map(|arm| find(cx, nest, arm, sides))?;
        predicate::is_plain(cx, &Footprint::of(&nest.body.stmts), stmt).then_some((found.0, found.1, true))
    })
}

/// For a limit that moves by constant steps along the axes, whether it falls along each.
fn slopes(cx: &mut Context, nest: &Nest, limit: Value) -> Option<Vec<(Value, bool)>> {
    let poly = cx.exact(limit);
    let slope = |counter| Some((counter, poly.split(counter).0.as_constant()? < 0));
    let slopes: Vec<_> = nest.axes.iter().map(|axis| slope(axis.index)).collect::<Option<_>>()?;
    let affine = poly.atoms().all(|atom| cx.is_host(atom) || slopes.iter().any(|slope| slope.0 == atom));
    let moderate = Poly::constant(1 << 29);
    (affine && cx.prove(&moderate.plus(&poly)) && cx.prove(&moderate.minus(&poly))).then_some(slopes)
}

/// Gives a loop whose limits move the trips of all points of the `tile`. A point's carried values skip the others'.
fn widen(cx: &mut Context, nest: &Nest, count: &mut For, tile: &[(Value, [Value; 2])]) -> Common {
    let (mut own_trip, mut common) =
        (cx.always(), Common { flag: cx.var(Type::Bool), range: [count.start, count.end] });
    for (is_end, limit) in [(false, &mut count.start), (true, &mut count.end)] {
        let Some(slopes) = slopes(cx, nest, *limit).filter(|_| !cx.is_host(*limit)) else { continue };
        let inside = if is_end { cx.less(count.index, *limit) } else { cx.compare(CompareOp::Le, *limit, count.index) };
        let [widest, narrowest] = [!is_end, is_end].map(|falls| {
            let at = |&(counter, ends): &(Value, [Value; 2])| {
                (counter, ends[usize::from(slopes.contains(&(counter, falls)))])
            };
            Substitution::of(tile.iter().map(at)).value(cx, *limit)
        });
        (own_trip, *limit, common.range[usize::from(is_end)]) = (cx.and(own_trip, inside), widest, narrowest);
    }
    let own_trip = cx.or(common.flag, own_trip);
    let mut stmts = std::mem::take(&mut count.body.stmts);
    let next = count.body.end.args();
    // Staged loads are safe on any trip, but others must stay under the test.
    let next: ValueList = if Footprint::of(&stmts).read.iter().any(|&buffer| cx.is_global(buffer)) {
        let (arms, results) =
            ([Region::yielding(stmts, next), Region::yielding(Vec::new(), &count.params)], cx.vars_like(next));
        stmts = vec![Stmt::If(If { test: own_trip, arms, results: results.clone() })];
        results
    } else {
        next.iter().zip(&count.params).map(|(&next, &kept)| cx.select(own_trip, next, kept)).collect()
    };
    count.body = Region::yielding(stmts, &next);
    common
}

/// Keeps the operands that vary along one side of a tile in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cache {
    /// The iterations of a strip.
    pub depth: u32,
    /// Whether strips are copied in the background, rather than through registers.
    pub copy: bool,
    pub unroll: u32,
    pub straight: u32,
    /// Whether tensor cores multiply the strips. See [`fragments`].
    pub tensor: bool,
    /// The blocks along `x` that one subgroup takes, or zero if they follow the threads' ids. See [`woven`].
    pub weave: u32,
    /// The most adjacent iterations that neighbouring threads copy one by one, or zero for a whole strip's.
    pub run: u32,
}

impl Default for Cache {
    fn default() -> Cache {
        Cache { depth: 8, copy: false, unroll: 0, straight: 0, tensor: false, weave: 0, run: 0 }
    }
}

pub(crate) struct Staging {
    fetchers: Fetchers,
    operands: Vec<Operand>,
}

impl Rewrite for Cache {
    type Found = Staging;

    fn fields(&mut self) -> Vec<Field<'_>> {
        let Cache { depth, copy, unroll, straight, tensor, weave, run } = self;
        let sizes: [Field; 3] = [("depth", depth), ("async", copy), ("unroll", unroll)];
        let layout: [Field; 4] = [("straight", straight), ("tensor", tensor), ("weave", weave), ("run", run)];
        sizes.into_iter().chain(layout).collect()
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Staging, Declined> {
        let (nest, block, [width, height, _]) = (&draft.nest, &draft.tiles().block, draft.tiles().group);
        let [x, y] = &block.sides[..] else { return Err("it has only one parallel loop") };
        let sides = [x.axis.index, y.axis.index];
        let (count, loads) =
            find(cx, nest, &nest.body, sides).ok_or("no inner loop has operands to share along both parallel loops")?;
        if self.tensor {
            fragments::require_product(cx, nest, (count, &loads), sides)?;
            fragments::require_layout(draft, self.depth)?;
        }
        let can_weave = self.weave.is_power_of_two() && self.weave <= width.min(LANES / 2) && !self.tensor;
        require(self.weave == 0 || can_weave && self.weave * height >= LANES, "its subgroups do not fit its tiles")?;
        require(self.run == 0 || self.run.is_power_of_two(), "its sizes are no powers of two")?;
        let strips =
            Strips::new(cx, draft, count, self.depth, if self.unroll == 0 { self.depth } else { self.unroll })?;
        let (thread, threads) = (tile::thread(cx, [width, height]), width * height);
        let fetchers = Fetchers { step: *self, count: count.clone(), strips, thread, threads };
        let checked = nest.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
        let is_on_top = nest.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::For(top) if top == count));
        let unconditional = !checked && !moves(cx, count) && is_on_top && strips.even;
        let (mut operands, mut bytes) = (Vec::new(), 0);
        for (load, number) in loads {
            let (side, index) =
                (&block.sides[number], Substitution::of(block.others.iter().copied()).value(cx, load.args[0]));
            let certain = count.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::Op(op) if op == load));
            let operand =
                Operand::new(cx, &fetchers, (load, index), (side, number), unconditional && certain && !side.ragged)?;
            bytes += super::draft::bytes_of(cx, operand.local);
            operands.push(operand);
        }
        require(2 * bytes <= cx.target.modest_local_memory(), "its strips do not fit in local memory")?;
        Ok(Staging { fetchers, operands })
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, Staging { fetchers, operands }: Staging) {
        let (strips, tile) = (fetchers.strips, draft.tiles().block.tile(cx));
        let (is_active, mut count) = (Interior::active(cx, &draft.nest).meets(cx, &tile), fetchers.count.clone());
        for operand in &operands {
            cx.padded.insert(operand.local);
            operand.read_from_strip(cx, &mut count, strips.row);
        }
        let common = moves(cx, &count).then(|| widen(cx, &draft.nest, &mut count, &tile));
        if self.weave > 0 {
            let place = woven(cx, fetchers.thread, draft.tiles().group[0], self.weave);
            let block = draft.tiles().block.of_thread(cx, place);
            draft.tiles.as_mut().expect("it was tiled").block = block;
        }
        let fragments = self.tensor.then(|| Fragments::new(cx, draft, strips, &count));
        draft.nest.body.walk_mut(&mut |stmt| match stmt {
            Stmt::For(own) if own.index == count.index => own.clone_from(&count),
            _ => {}
        });
        let fetch = move |cx: &mut Context, first, out: &mut Vec<Stmt>| {
            let stores: Vec<Stmt> =
                operands.iter().flat_map(|operand| operand.fetch(cx, &fetchers, first, out)).collect();
            out.extend(stores);
            out.extend(operands.iter().any(|operand| operand.copy).then(await_copies).into_iter().flatten());
        };
        draft.cached = Some(Cached { strips, fetch: Box::new(fetch), fragments, common, is_active });
    }
}

/// The place of a `thread`'s block in a tile that is `width` blocks wide, if its subgroup takes `across` of them.
///
/// Local memory serves a wide load in half the time if every four lanes ask for only two addresses. So four lanes take
/// a square of blocks, which holds for the operands of both sides.
fn woven(cx: &mut Context, thread: Value, width: u32, across: u32) -> [Value; 2] {
    let (subgroup, lane) = cx.div_rem(thread, LANES);
    let ((pair, lower), (down, right)) = (cx.div_rem(lane, 2), cx.div_rem(subgroup, width / across));
    let (pairs_down, column) = cx.div_rem(pair, across);
    [
        cx.linear(&[(right, across), (column, 1)], 0),
        cx.linear(&[(down, LANES / across), (pairs_down, 2), (lower, 1)], 0),
    ]
}

/// Whether the limits of a loop differ from point to point, or from launch to launch.
fn moves(cx: &Context, count: &For) -> bool {
    !cx.is_uniform(count.start) || !cx.is_uniform(count.end)
}
