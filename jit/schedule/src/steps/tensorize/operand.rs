//! The way of a contraction's factor from global memory, through local memory, to the fragments of tensor cores.
//!
//! Strips are copied 16 bytes at a time. A factor that does not allow that as it lies, for its strides, alignment or
//! length, is first gathered by a kernel of its own into aligned rows that are padded with zeros.

use super::contraction::{Factor, Product};
use crate::Kernel;
use crate::nest::{Axis, Nest};
use crate::steps::Declined;
use crate::steps::tile;
use updraft_analysis::{Context, Poly, Strides, Variance, is_adjacent};
use updraft_ir::{
    BinaryOp, Buffer, Builtin, Effect, STRIP_BYTES, Stmt, SubgroupOp, Substitution, Type, Value, ValueList,
};

/// The matrix operations in a row that a strip feeds.
pub(crate) const STEPS: u32 = 4;
const CHUNK_BYTES: u32 = 16;

/// How the strips of both factors lie in local memory.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The columns and the rows of a tile.
    pub extents: [u32; 2],
    /// Whether chunks are permuted, as tensor cores that read local memory want them, rather than padded.
    pub swizzled: bool,
}

impl Layout {
    /// The local memory that is set aside for a strip along `side`, whichever way it lies.
    fn strip_bytes(self, side: usize) -> u32 {
        let (extent, padding) = (self.extents[side], if self.swizzled { 0 } else { CHUNK_BYTES });
        (extent * (STRIP_BYTES + padding)).max(STRIP_BYTES / 2 * (2 * extent + padding))
    }

    pub fn bytes(self) -> u32 {
        self.strip_bytes(0) + self.strip_bytes(1)
    }
}

/// The trips of a strip.
pub(crate) fn depth(product: &Product) -> u32 {
    STRIP_BYTES * 8 / product.input.bits()
}

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    source: Factor,
    /// The contraction's counter.
    trip: Value,
    /// The array of both strips, and where this factor's starts.
    pub local: Buffer,
    start: u32,
    swizzled: bool,
    /// Whether a row of the strip holds consecutive points, rather than consecutive trips.
    pub transposed: bool,
    /// The elements of a chunk.
    width: u32,
    /// The strip's rows and the chunks of each.
    shape: [u32; 2],
}

/// What the points past the end of an axis read. Their sums are dropped.
#[derive(Clone, Copy)]
pub(crate) enum Overhang {
    /// There are none.
    None,
    Last,
    /// The points of the tile before, which lie this far back. Many copies of one point would queue for its lines.
    Earlier(u32),
}

impl Operand {
    /// Plans the strips along `side`, in the array `local`. A kernel that must run first joins `gathers`.
    pub fn new(
        cx: &mut Context,
        nest: &Nest,
        product: &Product,
        layout: Layout,
        side: usize,
        local: Buffer,
        gathers: &mut Vec<Kernel>,
    ) -> Result<Operand, Declined> {
        let (trips, factor, extent) = (product.trips, product.factors[side], layout.extents[side]);
        let size = product.input.bits() / 8;
        let (width, depth) = (CHUNK_BYTES / size, depth(product));
        let [along_trips, along_points] = [trips, factor.axis].map(|axis| is_adjacent(cx, factor.index, axis.index));
        let mut lies_in_chunks = |along: Axis| {
            let first = cx.poly(factor.index).split(along.index).1.plus(&cx.poly(along.start));
            let [span, total] = [along, trips].map(|axis| cx.span(axis.start, axis.end));
            !cx.options.generalise
                && cx.widest_access(factor.buffer) == width
                && cx.attempt(|cx| {
                    cx.is_poly_multiple(&Strides::default(), &first, width)
                        && cx.assume.multiple(&cx.function.values, span, width)
                        && cx.assume.multiple(&cx.function.values, total, depth)
                })
        };
        // Only 16-bit elements can be transposed on their way out of local memory.
        let transposed = !along_trips && along_points && size == 2 && lies_in_chunks(factor.axis);
        let source = if transposed || along_trips && lies_in_chunks(trips) {
            factor
        } else {
            gather(cx, nest, product, factor, along_points, gathers)?
        };
        let shape = if transposed { [depth, extent / width] } else { [extent, depth / width] };
        let start = side as u32 * layout.strip_bytes(0) / size;
        Ok(Operand { source, trip: trips.index, local, start, swizzled: layout.swizzled, transposed, width, shape })
    }

    /// Plans strips of so many `rows` of `columns` 16-bit elements, which lie in chunks. `column` counts along a row.
    pub fn of_rows(source: Factor, column: Value, local: Buffer, [rows, columns]: [u32; 2]) -> Operand {
        let width = CHUNK_BYTES / 2;
        let shape = [rows, columns / width];
        Operand { source, trip: column, local, start: 0, swizzled: false, transposed: false, width, shape }
    }

    /// The room that such a row takes.
    pub fn padded(columns: u32) -> u32 {
        columns + CHUNK_BYTES / 2
    }

    /// The same strips, for loads that take their rows for the trips of a product.
    pub fn turned(&self) -> Operand {
        Operand { transposed: !self.transposed, ..*self }
    }

    /// One more chunk after each row spreads the rows over the banks.
    pub fn pitch(&self) -> u32 {
        (self.shape[1] + 1) * self.width
    }

    /// The distances between the points of a padded strip, and between its trips.
    fn strides(&self) -> (u32, u32) {
        if self.transposed { (1, self.pitch()) } else { (self.pitch(), 1) }
    }

    /// The index of the part of a swizzled strip that starts `distance` points in, a multiple of 64.
    pub fn strip(&self, cx: &mut Context, distance: Value) -> Value {
        cx.linear(&[(distance, 8 * self.width)], self.start)
    }

    /// The copies by which this thread, one of `threads`, helps to bring in a strip.
    ///
    /// `corner` is the strip's first point and trip, and `batch` gives the other axes their values.
    pub fn fetch(
        &self,
        cx: &mut Context,
        threads: u32,
        corner: [Value; 2],
        batch: &[(Value, Value)],
        overhang: Overhang,
    ) -> Vec<Stmt> {
        let ([rows, chunks], axis, thread) = (self.shape, self.source.axis, cx.builtin(Builtin::LocalId(0)));
        let (own_row, own_chunk) = cx.div_rem(thread, chunks);
        let (own_place, pitch) = if self.swizzled {
            // A thread's rows are a multiple of eight apart, so one permutation serves them all.
            let ((panel, chunk), phase) = (cx.div_rem(own_chunk, 8), cx.div_rem(own_row, 8).1);
            let moved = cx.binary(BinaryOp::Xor, chunk, phase);
            (cx.linear(&[(panel, 8 * rows), (moved, 1)], 0), 8 * self.width)
        } else {
            (own_chunk, self.pitch())
        };
        let copy = |first_row| {
            let (row, column) = (cx.linear(&[(own_row, 1)], first_row), cx.linear(&[(own_chunk, self.width)], 0));
            let (point, trip) = if self.transposed { (column, row) } else { (row, column) };
            let (mut point, trip) = (cx.add(corner[0], point), cx.add(corner[1], trip));
            let last = cx.binary_imm(BinaryOp::Sub, axis.end, if self.transposed { self.width.into() } else { 1 });
            point = match overhang {
                Overhang::None => point,
                Overhang::Last => cx.binary(BinaryOp::Min, point, last),
                Overhang::Earlier(distance) => {
                    let (exists, earlier) =
                        (cx.less(point, axis.end), cx.binary_imm(BinaryOp::Sub, point, distance.into()));
                    let earlier = cx.binary(BinaryOp::Max, earlier, axis.start);
                    cx.select(exists, point, earlier)
                }
            };
            let place = batch.iter().copied().chain([(axis.index, point), (self.trip, trip)]);
            let from = Substitution::of(place).value(cx, self.source.index);
            let to = cx.linear(&[(row, pitch), (own_place, self.width)], self.start);
            let effect = Effect::Copy { to: self.local, from: self.source.buffer, count: self.width as u8 };
            Stmt::op(effect, &[to, cx.canonical(from), cx.always()], &[])
        };
        (0..rows).step_by((threads / chunks) as usize).map(copy).collect()
    }

    /// Appends the load of four words: the fragments of the 16 points from `first`, for one `step`.
    ///
    /// They come as one fragment of A if `is_rows`, and otherwise as two of B.
    pub fn load(&self, cx: &mut Context, out: &mut Vec<Stmt>, first: Value, step: u32, is_rows: bool) -> ValueList {
        let thread = cx.builtin(Builtin::LocalId(0));
        let (matrix, row) = cx.div_rem(thread, 8);
        let matrix = cx.div_rem(matrix, 4).1;
        let (high, low) = cx.div_rem(matrix, 2);
        let (later_points, later_trips) = if is_rows { (low, high) } else { (high, low) };
        let (per_point, per_trip) = self.strides();
        let terms = [
            (row, self.pitch()),
            (later_points, 8 * per_point),
            (later_trips, self.width * per_trip),
            (first, per_point),
        ];
        let index = cx.linear(&terms, self.start + step * 2 * self.width * per_trip);
        let words: ValueList = (0..4).map(|_| cx.var(Type::I32)).collect();
        let op = SubgroupOp::LoadMatrix { from: self.local, transposed: self.transposed };
        out.push(Stmt::op(Effect::Subgroup(op), &[index], &words));
        words
    }

    /// [`Operand::load`] for a wave, whose lanes each read their own two words, the same way for A and B.
    pub fn load_for_wave(&self, cx: &mut Context, out: &mut Vec<Stmt>, first: Value, step: u32) -> ValueList {
        let (thread, count) = (cx.builtin(Builtin::LocalId(0)), self.width / 2);
        let (quarter, point) = cx.div_rem(thread, 16);
        let quarter = cx.div_rem(quarter, 4).1;
        let (per_point, per_trip) = self.strides();
        let terms = [(point, per_point), (quarter, count * per_trip), (first, per_point)];
        let elements: ValueList = (0..count).map(|_| cx.var(Type::I32)).collect();
        let together = if self.transposed { 1 } else { elements.len() };
        for (trip, results) in (step * 4 * count..).zip(elements.chunks(together)) {
            let index = cx.linear(&terms, self.start + trip * per_trip);
            out.push(Stmt::op(Effect::Load(self.local), &[index], results));
        }
        let bits = i64::from(64 / count);
        let pack = |elements: &[Value]| {
            elements.iter().zip(0..).fold(cx.int(0), |word, (&element, position)| {
                let own = cx.binary_imm(BinaryOp::And, element, (1 << bits) - 1);
                let placed = cx.binary_imm(BinaryOp::Shl, own, position * bits);
                cx.binary(BinaryOp::Or, word, placed)
            })
        };
        elements.chunks(elements.len() / 2).map(pack).collect()
    }
}

/// Adds a kernel that copies `factor` to whole strips of consecutive trips, and gives the copy.
fn gather(
    cx: &mut Context,
    nest: &Nest,
    product: &Product,
    factor: Factor,
    along_points: bool,
    gathers: &mut Vec<Kernel>,
) -> Result<Factor, Declined> {
    let (count, element) = (product.trips, cx.function.buffers[factor.buffer].element);
    let (width, depth) = (CHUNK_BYTES / element.bytes(), depth(product));
    let mut axes = nest.axes.clone();
    axes.retain(|axis| axis.index != factor.axis.index && Variance::of([axis.index]).varies(cx, factor.index));
    axes.push(factor.axis);
    let trips = cx.span(count.start, count.end);
    let strips = cx.div_ceil(trips, depth);
    let (pitch, chunks) = (cx.linear(&[(strips, depth)], 0), cx.linear(&[(strips, depth / width)], 0));
    let spans: Vec<Value> = axes.iter().map(|axis| cx.span(axis.start, axis.end)).collect();
    let elements = spans.iter().try_fold(Poly::atom(pitch), |product, &span| product.times(&Poly::atom(span)));
    if !elements.is_some_and(|elements| cx.prove(&Poly::constant(i32::MAX).minus(&elements))) {
        return Err("an operand is too large to copy");
    }
    let rows = tile::points(cx, &axes);
    let (length, tasks) = (cx.mul(rows, pitch), cx.mul(rows, chunks));
    let buffer = cx.add_scratch("operand", element, length);

    gathers.push(tile::helper_kernel(cx, nest, tasks, |cx, task| {
        // Neighbouring threads read neighbouring elements, and two of them fill a memory sector of the copy.
        let (row, chunk) = if along_points {
            let (pair, half) = cx.div_rem(task, 2);
            let [sector, row] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, pair, rows));
            (row, cx.linear(&[(sector, 2), (half, 1)], 0))
        } else {
            (cx.binary(BinaryOp::UDiv, task, chunks), cx.binary(BinaryOp::URem, task, chunks))
        };
        let (point, first, last) = (
            tile::coordinates(cx, &axes, row),
            cx.linear(&[(chunk, width)], 0),
            cx.binary_imm(BinaryOp::Sub, trips, 1),
        );
        let (mut stmts, row_start) = (Vec::new(), cx.mul(row, pitch));
        let mut stored = vec![cx.add(row_start, first)];
        for offset in 0..width {
            let wanted = cx.linear(&[(first, 1)], offset);
            let nearest = cx.binary(BinaryOp::Min, wanted, last);
            let place = point.iter().copied().chain([(count.index, cx.add(count.start, nearest))]);
            let index = Substitution::of(place).value(cx, factor.index);
            let (value, exists, zero) = (cx.load(&mut stmts, factor.buffer, index), cx.less(wanted, trips), cx.int(0));
            stored.push(cx.select(exists, value, zero));
        }
        stmts.push(Stmt::op(Effect::Store(buffer), &stored, &[]));
        stmts
    }));

    let row = tile::number(cx, &axes);
    let (row_start, column) = (cx.mul(row, pitch), cx.sub(count.index, count.start));
    Ok(Factor { buffer, index: cx.add(row_start, column), axis: factor.axis })
}
