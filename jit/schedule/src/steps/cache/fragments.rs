//! Multiplies the strips of a cached product of doubles or floats on tensor cores.
//!
//! In a group that is four threads wide, with packs of two columns, each thread's block is just the sums that a matrix
//! operation leaves in its lane. So only the work on a whole strip changes, and all else runs as it does without them.
//!
//! Doubles get the bits of the loop. A float is split into a high and a low TF32, and three products of those keep about
//! its precision (Ootomo and Yokota, "Recovering single precision accuracy from Tensor Cores", 2022).

use super::strips::Strips;
use crate::nest::Nest;
use crate::steps::block::Block;
use crate::steps::tensorize::{NO_PRODUCT, multiply_add};
use crate::steps::{Declined, Draft, require};
use updraft_analysis::{Context, Variance, closure};
use updraft_ir::{
    BinaryOp, Builtin, CodeFormat, Effect, FloatMode, For, MatrixInput, Node, Op, Region, Stmt, SubgroupOp, TF32_MASK,
    Type, UnaryOp, Value, ValueList,
};

/// The threads of a subgroup along `x` and `y`, and the adjacent points of each.
pub(crate) const SUBGROUP: [u32; 2] = [4, 8];
pub(crate) const PACK: [u32; 2] = [2, 1];

/// Whether `count` carries one sum, of products of a factor along each side, that tensor cores can add up.
pub(crate) fn require_product(
    cx: &Context,
    nest: &Nest,
    (count, loads): (&For, &[(&Op, usize)]),
    sides: [Value; 2],
) -> Result<(), Declined> {
    let ([sum], &[next]) = (&count.params[..], count.body.end.args()) else { return Err(NO_PRODUCT) };
    let (a, b) = match cx[next] {
        Node::Fma(a, b, old) if old == *sum => (a, b),
        _ => return Err(NO_PRODUCT),
    };
    let is_along = |factor: Value, side: usize| {
        let is_own = |variable: &Value| loads.iter().any(|load| load.1 == side && load.0.results[0] == *variable);
        let foreign = nest.variables().into_iter().filter(|variable| *variable != count.index && !is_own(variable));
        !Variance::of(foreign.chain([sides[1 - side]])).varies(cx, factor)
    };
    let has_sides = [[a, b], [b, a]].into_iter().any(|[x, y]| is_along(x, 0) && is_along(y, 1));
    require(has_sides && count.body.stmts.len() == loads.len(), NO_PRODUCT)?;
    match (cx.ty(next), cx.target.format) {
        (Type::F64, CodeFormat::Ptx { sm: 90 }) => {}
        (Type::F32, CodeFormat::Ptx { sm: 80 | 90 | 100 }) => require(
            cx.options.floats == FloatMode::Fast,
            "they round differently from Java, which -Dtornado.enable.fastMathOptimizations=true allows",
        )?,
        _ => return Err("those of this device are no faster for its numbers"),
    }
    require(cx.is_uniform(count.start) && cx.is_uniform(count.end), "the limits of its loop move")?;
    require(!nest.body.any_effect(|effect| matches!(effect, Effect::Check(_))), "it can throw")
}

/// Whether the blocks and tiles of a `draft` are laid out as fragments are.
pub(super) fn require_layout(draft: &Draft, depth: u32) -> Result<(), Declined> {
    let [width, height, _] = draft.tiles().group;
    let suits = width == SUBGROUP[0] && height >= SUBGROUP[1] && draft.block.pack == PACK && draft.block.repeat[1] > 1;
    require(suits && depth >= 8, "its blocks are not those of tensor cores")
}

/// What multiplies one strip.
pub(super) struct Fragments {
    /// For `x` and `y`, the loads from the strips, which yield the factor.
    factors: [Region; 2],
    /// The counter, and what stands for its row of the strips.
    counter: Value,
    row: Value,
    depth: u32,
    block: Block,
    repeat: [u32; 2],
    height: u32,
}

impl Fragments {
    /// `count` reads its operands from the strips by now.
    pub fn new(cx: &Context, draft: &Draft, Strips { row, depth, .. }: Strips, count: &For) -> Fragments {
        let Node::Fma(a, b, _) = cx[count.body.end.args()[0]] else { unreachable!("it was tested") };
        let (tiles, x) = (draft.tiles(), draft.tiles().block.sides[0].axis.index);
        let is_x_first = Variance::through(cx, [x], &count.body).varies(cx, a);
        let factors = if is_x_first { [a, b] } else { [b, a] }.map(|factor| {
            let needed = closure(cx, [factor]);
            let loads = count.body.stmts.iter().filter(|load| needed.contains(&load.results()[0]));
            Region::yielding(loads.cloned().collect(), &[factor])
        });
        let (block, repeat, height) = (tiles.block.clone(), draft.block.repeat, tiles.group[1]);
        Fragments { factors, counter: count.index, row, depth, block, repeat, height }
    }

    /// Appends what adds the strip that starts at iteration `first` to the `sums` of the thread's block.
    pub fn multiply(&self, cx: &mut Context, out: &mut Vec<Stmt>, first: Value, sums: &[Value]) -> ValueList {
        let (mut sums, is_double) = (ValueList::from(sums), cx.ty(sums[0]) == Type::F64);
        let quads: u32 = if is_double { 1 } else { 2 };
        for step in (0..self.depth).step_by(4 * quads as usize) {
            // For each column or row of the thread, its element in each run of four iterations.
            let [columns, rows] = [0, 1].map(|side| {
                let own =
                    |pack| (0..quads).map(|quad| self.element(cx, out, (side, pack), first, step + 4 * quad)).collect();
                (0..self.repeat[side]).map(own).collect::<Vec<ValueList>>()
            });
            for (pair, rows) in rows.chunks(2).enumerate() {
                let a: ValueList = rows[0].iter().zip(&rows[1]).flat_map(|(&upper, &lower)| [upper, lower]).collect();
                for (pack, b) in columns.iter().enumerate() {
                    let cells = [0, 1, 2, 3].map(|cell| ((2 * pair + cell / 2) * columns.len() + pack) * 2 + cell % 2);
                    let old = cells.map(|cell| sums[cell]);
                    let new = if is_double {
                        multiply_add(cx, out, SubgroupOp::DoubleMma, [&a, b, &old])
                    } else {
                        multiply_floats(cx, out, [&a, b, &old])
                    };
                    cells.into_iter().zip(new).for_each(|(cell, sum)| sums[cell] = sum);
                }
            }
        }
        sums
    }

    /// Appends the loads for this lane's factor along a side, in one of its packs, among the four rows from `step`.
    fn element(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (side, pack): (usize, u32),
        first: Value,
        step: u32,
    ) -> Value {
        let [t, line] = [0, 1].map(|side| cx.builtin(Builtin::LocalId(side)));
        let (own, stride) =
            if side == 0 { (cx.div_rem(line, SUBGROUP[1]).1, SUBGROUP[1]) } else { (line, self.height) };
        let (along, row) = (&self.block.sides[side], cx.linear(&[(t, 1)], step));
        let point = cx.linear(&[(along.first, 1), (own, 1)], pack * stride);
        let place = [(self.row, row), (self.counter, cx.add(first, row)), (along.axis.index, point)];
        let mut loads = cx.copy(&self.factors[side], &[&place, &self.block.others[..]].concat());
        loads.stmts.iter_mut().flat_map(Stmt::args_mut).for_each(|index| *index = cx.canonical(*index));
        out.append(&mut loads.stmts);
        loads.end.args()[0]
    }
}

/// Tensor cores round towards zero, so they only add up the new terms, smallest first.
fn multiply_floats(cx: &mut Context, out: &mut Vec<Stmt>, [a, b, sums]: [&[Value]; 3]) -> ValueList {
    // An infinity must only meet the whole other factor, since a low part may be zero.
    let [(a_high, a_low), (b_high, b_low)]: [(ValueList, ValueList); 2] = [a, b].map(|fragment| {
        let split = |&element: &Value| {
            let (size, infinity) = (cx.unary(UnaryOp::Abs, element), cx.constant(f32::INFINITY));
            let (is_finite, zero) = (cx.less(size, infinity), cx.zero_like(element));
            let finite = cx.select(is_finite, element, zero);
            let bits = cx.bits(finite);
            let high = cx.binary_imm(BinaryOp::And, bits, TF32_MASK.into());
            let rounded = cx.bitcast(Type::F32, high);
            let low = cx.sub(finite, rounded);
            (high, cx.bits(low))
        };
        fragment.iter().map(split).unzip()
    });
    let [a, b]: [ValueList; 2] = [a, b].map(|fragment| fragment.iter().map(|&element| cx.bits(element)).collect());
    let zeros = ValueList::from([cx.zero_like(sums[0]); 4]);
    let terms = [(&a_low, &b_high), (&a_high, &b_low), (&a, &b)]
        .into_iter()
        .fold(zeros, |terms, (a, b)| multiply_add(cx, out, SubgroupOp::Mma(MatrixInput::TF32), [a, b, &terms]));
    sums.iter().zip(terms).map(|(&sum, term)| cx.add(sum, term)).collect()
}
