//! Computes contractions of bytes or 16-bit floats on tensor cores, with the rest of the nest fused in.
//!
//! A subgroup keeps a block of sums in its registers, and strips of both factors pass through local memory. Most tensor
//! cores take fragments of them from registers. Hopper's need none: they multiply a whole strip in the background. On
//! AMD's matrix cores, a whole wave takes the place of a subgroup.

mod contraction;
mod operand;

pub(crate) use contraction::{Contraction, Factor, NO_PRODUCT};
pub(crate) use operand::{Layout, Operand, Overhang};

use super::block::Block;
use super::coarsen::{Point, jam};
use super::pipeline::{StripLoop, await_copies};
use super::{Declined, Draft, Rewrite, require};
use crate::Kernel;
use crate::nest::Nest;
use crate::text::Field;
use contraction::Product;
use operand::STEPS;
use updraft_analysis::{Context, barrier};
use updraft_ir::{
    BinaryOp, Builtin, CodeFormat, Effect, LANES, MatrixInput, Region, Space, Stmt, SubgroupOp, Target, Value,
    ValueList, WAVE_LANES,
};

/// The points along each axis that one load of fragments covers.
pub(crate) const BLOCK: u32 = 16;
/// The most sums that a subgroup can hold.
const MAX_SUMS: u32 = 4096;

/// The threads that share a block.
pub(crate) fn lanes(target: &Target) -> u32 {
    if target.matrix_cores { WAVE_LANES } else { LANES }
}

/// Appends a matrix operation on the fragments of A, B and C, and gives its sums.
pub(crate) fn multiply_add(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    op: SubgroupOp,
    operands: [&[Value]; 3],
) -> ValueList {
    let sums = cx.vars_like(operands[2]);
    out.push(Stmt::op(Effect::Subgroup(op), &operands.concat(), &sums));
    sums
}

/// Gives each block to the tensor cores of one subgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tensorize {
    /// Whether four subgroups at a time multiply straight from local memory, rather than from fragments in registers.
    pub direct: bool,
}

impl Tensorize {
    /// Whether the device can run the contraction of `nest` with so many `subgroups` to a tile, each with a `block`.
    pub fn suits(
        &self,
        target: &Target,
        (nest, contraction): (&Nest, &Contraction),
        subgroups @ [across, down]: [u32; 2],
        block @ [columns, rows]: [u32; 2],
    ) -> Result<(), Declined> {
        let (in_waves, products) = (target.matrix_cores, &contraction.products);
        require(in_waves || matches!(target.format, CodeFormat::Ptx { sm: 80.. }), "the device has none")?;
        require(!self.direct || target.format == CodeFormat::Ptx { sm: 90 }, "they do not read local memory here")?;
        let is_unsigned = |product: &Product| product.input.factors().contains(&MatrixInput::U8);
        require(!in_waves || !products.iter().any(is_unsigned), "those of this device take no unsigned bytes")?;
        // Drivers before CUDA 12.4 cannot mix them there.
        let is_mixed = |product: &Product| product.input.factors() != [product.input; 2];
        require(!self.direct || !products.iter().any(is_mixed), "it multiplies signed bytes by unsigned ones")?;
        let may_throw = nest.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
        require(!may_throw || !self.direct && !in_waves, "a thread that fails a check would be missed by the others")?;
        let (threads, sums) = (across * down * lanes(target), columns * rows * products.len() as u32);
        require(threads <= target.max_group_size.min(512) && sums <= MAX_SUMS, "it is too large for the device")?;
        let even =
            |side: usize| block[side] >= BLOCK && (threads / 8..=threads).contains(&(subgroups[side] * block[side]));
        let by_fours = across == 1 && down >= 4 && rows == BLOCK && columns >= 64;
        require(even(0) && even(1) && (by_fours || !self.direct), "its tiles do not divide among the threads")
    }
}

/// A contraction, the way of each product's columns and rows, and the kernels that must run first.
pub(crate) struct Planned {
    contraction: Contraction,
    operands: Vec<[Operand; 2]>,
    copies: Vec<Kernel>,
}

impl Rewrite for Tensorize {
    type Found = Planned;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("direct", &mut self.direct)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Planned, Declined> {
        draft.require_plain_points(cx)?;
        let (nest, [across, down, _]) = (&draft.nest, draft.tiles().group);
        let [x, y] = &draft.tiles().block.sides[..] else { return Err(NO_PRODUCT) };
        let contraction = Contraction::find(cx, nest, x.axis.index)?;
        let are_tiled = contraction.axes().map(|axis| axis.index) == [x.axis.index, y.axis.index];
        require(
            are_tiled && x.origin == x.axis.start,
            "its tiles do not lie along the rows and columns of the product",
        )?;
        self.suits(cx.target, (nest, &contraction), [across, down], draft.block.extents())?;
        let layout = Layout { extents: [x.extent, y.extent], swizzled: self.direct };
        let element = cx.function.buffers[contraction.products[0].factors[0].buffer].element;
        let local = cx.function.add_array("strips", Space::Local, element, layout.bytes() / element.bytes());
        let (mut operands, mut copies) = (Vec::new(), Vec::new());
        for product in &contraction.products {
            let [columns, rows] = [0, 1].map(|side| Operand::new(cx, nest, product, layout, side, local, &mut copies));
            operands.push([columns?, rows?]);
        }
        Ok(Planned { contraction, operands, copies })
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, Planned { contraction, operands, copies }: Planned) {
        let ([across, down, _], extents, thread) =
            (draft.tiles().group, draft.block.extents(), cx.builtin(Builtin::LocalId(0)));
        let (number, lane) = cx.div_rem(thread, lanes(cx.target));
        let (line, column) = cx.div_rem(number, across);
        let own = [cx.linear(&[(column, extents[0])], 0), cx.linear(&[(line, extents[1])], 0)];
        let threads = across * down * lanes(cx.target);
        let subgroup = Subgroup { tile: draft.tiles().block.clone(), threads, extents, own, direct: self.direct };
        let (mut out, mut sums) = (Vec::new(), Vec::new());
        for (product, operands) in contraction.products.iter().zip(&operands) {
            out.extend((!sums.is_empty()).then(barrier));
            sums.push((product.sum, subgroup.accumulate(cx, &mut out, product, operands, &mut draft.strip_loops)));
        }
        subgroup.finish(cx, &mut out, lane, &contraction.epilogue, &sums);
        (draft.code, draft.group_size) = (Region::new(out), [threads, 1, 1]);
        draft.kernels.extend(copies);
    }
}

/// A subgroup's part of a tile. Pairs are for the columns and then the rows.
struct Subgroup {
    tile: Block,
    /// The threads of the whole group.
    threads: u32,
    /// The points of its block, and the distances from the tile's first point to the block's.
    extents: [u32; 2],
    own: [Value; 2],
    direct: bool,
}

impl Subgroup {
    /// Appends the loop over the strips of a product, and gives this lane's sums.
    fn accumulate(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        product: &Product,
        operands @ [columns, rows]: &[Operand; 2],
        loops: &mut Vec<StripLoop>,
    ) -> ValueList {
        let (trips, depth) = (cx.span(product.trips.start, product.trips.end), operand::depth(product));
        let range @ [zero, strips, _] = [cx.int(0), cx.div_ceil(trips, depth), cx.int(1)];
        let count = (self.extents[0] * self.extents[1] / lanes(cx.target)) as usize;
        let (zeros, wait) = (vec![cx.zero_like(product.sum); count], Effect::Subgroup(SubgroupOp::AwaitProducts(0)));
        let sums = cx.count(out, range, &zeros, |cx, out, strip, carried| {
            let first = cx.linear(&[(product.trips.start, 1), (strip, depth)], 0);
            for (operand, side) in operands.iter().zip(&self.tile.sides) {
                let overhang = if side.ragged { Overhang::Earlier(side.extent) } else { Overhang::None };
                out.extend(operand.fetch(cx, self.threads, [side.first, first], &self.tile.others, overhang));
            }
            out.extend(await_copies().into_iter().chain([barrier()]));
            if !self.direct {
                return (0..STEPS)
                    .fold(carried.into(), |sums, step| self.multiply(cx, out, product, operands, step, sums));
            }
            let (top, sums) = (cx.binary_imm(BinaryOp::And, self.own[1], -64), cx.vars_like(carried));
            let (factors, transposed) =
                ([rows.strip(cx, top), columns.strip(cx, zero)], [rows.transposed, columns.transposed]);
            let start =
                Effect::Subgroup(SubgroupOp::StartProduct { from: rows.local, input: product.input, transposed });
            out.extend([Stmt::op(start, &[&factors, carried].concat(), &sums), Stmt::op(wait.clone(), &[], &[])]);
            sums
        });
        loops.push(StripLoop::close(out, strips, false));
        if !self.direct {
            return sums;
        }
        let arrived = cx.vars_like(&sums);
        out.push(Stmt::op(wait, &sums, &arrived));
        arrived
    }

    /// Appends the loads of one `step`'s fragments, and the matrix operations that add their products to `sums`.
    fn multiply(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        product: &Product,
        operands: &[Operand; 2],
        step: u32,
        mut sums: ValueList,
    ) -> ValueList {
        let in_waves = cx.target.matrix_cores;
        let [columns, rows] = [0, 1].map(|side| {
            let load = |offset| {
                let (operand, first) = (&operands[side], cx.linear(&[(self.own[side], 1)], offset));
                if in_waves {
                    operand.load_for_wave(cx, out, first, step)
                } else {
                    operand.load(cx, out, first, step, side == 1)
                }
            };
            (0..self.extents[side]).step_by(BLOCK as usize).flat_map(load).collect::<Vec<Value>>()
        });
        // The words of a lane for 16 points.
        let (op, share) =
            if in_waves { (SubgroupOp::Mfma(product.input), 2) } else { (SubgroupOp::Mma(product.input), 4) };
        let pairs = rows.chunks(share).flat_map(|a| columns.chunks(2).map(move |b| (a, b)));
        for ((a, b), sums) in pairs.zip(sums.chunks_mut(4)) {
            let results = multiply_add(cx, out, op, [a, b, sums]);
            sums.copy_from_slice(&results);
        }
        sums
    }

    /// Appends the `epilogue` for each of the lane's points, 16 rows at a time, with the values of each variable in `sums`.
    fn finish(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        lane: Value,
        epilogue: &Region,
        sums: &[(Value, ValueList)],
    ) {
        let (in_waves, share) = (cx.target.matrix_cores, self.extents[0] * BLOCK / lanes(cx.target));
        let (row, column) = cx.div_rem(lane, if in_waves { 16 } else { 4 });
        for top in (0..self.extents[1]).step_by(BLOCK as usize) {
            let point = |cell: u32| {
                let (mut pairs, mut exists) = (self.tile.others.clone(), cx.always());
                let places = if in_waves {
                    [((column, 1), cell / 4 * 16), ((row, 4), top + cell % 4)]
                } else {
                    [((column, 2), cell / 4 * 8 + cell % 2), ((row, 1), top + cell / 2 % 2 * 8)]
                };
                for ((side, &own), (within, offset)) in self.tile.sides.iter().zip(&self.own).zip(places) {
                    let counter = cx.linear(&[(side.first, 1), (own, 1), within], offset);
                    pairs.push((side.axis.index, counter));
                    if side.ragged {
                        let [done, span] = [counter, side.axis.end].map(|end| cx.sub(end, side.axis.start));
                        let inside = cx.less(done, span);
                        exists = cx.and(exists, inside);
                    }
                }
                pairs.extend(sums.iter().map(|(sum, values)| (*sum, values[(top / BLOCK * share + cell) as usize])));
                Point::new(pairs, exists)
            };
            let mut points: Vec<Point> = (0..share).map(point).collect();
            jam(cx, &mut points, &epilogue.stmts, out);
        }
    }
}
