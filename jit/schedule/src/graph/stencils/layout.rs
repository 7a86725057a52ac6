//! How an array holds a grid, as its indices show.

use super::cuboid::Point;
use crate::graph::flatten::Access;
use updraft_analysis::{Context, Poly};
use updraft_ir::{BinaryOp, Buffer, Value};

/// The most numbers that an array may have for each cell.
const MAX_COMPONENTS: i64 = 32;

/// Each element of an array is one component of one cell. Components lie side by side, or each in a grid of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub pitches: Point,
    pub extents: Point,
    /// The index of each component of the first cell.
    pub bases: Vec<i64>,
}

impl Layout {
    /// The layout that an access to `buffer` inside `rank` loops shows, if there is one. Its length is pinned.
    pub fn of(cx: &mut Context, accesses: &[Access], buffer: Buffer, rank: usize) -> Option<Layout> {
        let length = cx.function.buffers[buffer].length?;
        let length = cx.assume.pin(&cx.function.values, length)?.as_int()?;
        let mut telling: Vec<_> =
            accesses.iter().filter(|it| it.buffer == buffer && it.counters.len() == rank).collect();
        telling.sort_by_key(|access| !access.is_store);
        telling.into_iter().find_map(|access| Layout::shown_by(cx, access, length))
    }

    fn shown_by(cx: &mut Context, access: &Access, length: i64) -> Option<Layout> {
        let index = cx.poly(access.index);
        let strides = strides(&index, &access.counters)?;
        let (outermost, row) = strides[0];
        let first = 3 - strides.len();
        let mut pitches = [length; 3];
        pitches[first..].iter_mut().zip(&strides).for_each(|(pitch, stride)| *pitch = stride.1);
        // A loop over the cells of one colour takes every other one, from a start that varies.
        let varying = index.terms().iter().filter(|term| !term.0.is_empty());
        pitches[2] = varying.fold(0, |divisor, term| greatest_common_divisor(divisor, term.1.abs() as i64));

        let mark = cx.assume.mark();
        let used = cx.greatest(&Poly::atom(outermost)).and_then(|last| last.as_constant());
        cx.assume.retract(mark);
        let (used, rows) = (i64::try_from(used?).ok()? + 1, length / row.max(pitches[2]));
        let grids = (1..=MAX_COMPONENTS).rfind(|grids| rows % grids == 0 && rows / grids >= used).unwrap_or(1);
        pitches[..first].fill(length / grids);
        let sizes = [length / grids, pitches[0], pitches[1]];
        let fits = (0..3).all(|axis| sizes[axis] > 0 && sizes[axis] % pitches[axis] == 0);
        (fits && length % grids == 0 && grids * pitches[2] <= MAX_COMPONENTS).then(|| Layout {
            pitches,
            extents: [0, 1, 2].map(|axis| sizes[axis] / pitches[axis]),
            bases: (0..grids).flat_map(|grid| (0..pitches[2]).map(move |part| grid * sizes[0] + part)).collect(),
        })
    }

    /// The index of the component at `base` of the cell with these coordinates.
    pub fn index(&self, cx: &mut Context, base: i64, cell: [Value; 3]) -> Value {
        let terms = (0..3).filter(|&axis| self.extents[axis] > 1).map(|axis| (cell[axis], self.pitches[axis] as u32));
        cx.linear(&terms.collect::<Vec<_>>(), base as u32)
    }

    /// The base of the component and the coordinates of the cell that an index within the array names.
    pub fn place(&self, cx: &mut Context, index: Value) -> (Value, [Value; 3]) {
        let cell = [0, 1, 2].map(|axis| {
            let rows = cx.binary_imm(BinaryOp::Div, index, self.pitches[axis]);
            cx.binary_imm(BinaryOp::Rem, rows, self.extents[axis])
        });
        let first = self.index(cx, 0, cell);
        (cx.sub(index, first), cell)
    }

    pub fn length(&self) -> i64 {
        self.extents.iter().product::<i64>() * self.bases.len() as i64
    }
}

/// Each counter and how far it moves `index`, the farthest first. All must move it forwards.
pub(super) fn strides(index: &Poly, counters: &[Value]) -> Option<Vec<(Value, i64)>> {
    let stride = |&counter: &Value| {
        let stride = i32::try_from(index.split(counter).0.as_constant()?).ok()?;
        (stride > 0).then_some((counter, i64::from(stride)))
    };
    let mut strides = counters.iter().map(stride).collect::<Option<Vec<_>>>()?;
    strides.sort_by_key(|stride| -stride.1);
    Some(strides)
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
