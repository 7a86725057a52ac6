//! Makes one axis of those along which the same operands of a contraction vary, as an `einsum` is made a matrix product.
//!
//! A layer over 512 sequences of 10 steps has 5,120 rows, and a tile need not end where a sequence does.

use crate::nest::{Axis, Nest};
use crate::steps::tile;
use crate::text::Request;
use updraft_analysis::{Context, Variance, is_adjacent};
use updraft_ir::{BinaryOp, DeviceKind, Effect, Op, Stmt, Type, Value};

/// The most operands of a contraction, and its fewest terms: in a sum, and in all for each compute unit.
const MAX_OPERANDS: usize = 6;
const MIN_TRIPS: i64 = 16;
const MIN_TERMS: i64 = 1 << 16;
/// Tiles fill an axis well if it is a multiple of their size, or this long.
const TILE: i64 = 64;
const LONG_AXIS: i64 = 512;

impl Nest {
    /// Merges the axes that tiles would fill badly into others like them.
    pub fn merge_axes(&mut self, cx: &mut Context) {
        // The user's steps name the loops as they are written, and the host cuts a nest into chunks along the first.
        let is_forced = matches!(Request::parse(cx.options.schedule.as_deref()), Ok(Request::Exactly(_)));
        if cx.target.kind != DeviceKind::Gpu || is_forced || cx.options.chunked || cx.options.generalise {
            return;
        }
        while let Some([outer, inner]) = self.axes_to_merge(cx) {
            let [rows, columns] = [outer, inner].map(|place| self.axes[place]);
            let (index, end) = (cx.var(Type::I32), tile::points(cx, &[rows, columns]));
            // With no remainder in it, an index that runs on from row to row folds to the counter itself.
            let width = cx.span(columns.start, columns.end);
            let row = cx.binary(BinaryOp::UDiv, index, width);
            let size = cx.sub(columns.end, columns.start);
            let before = cx.mul(row, size);
            let column = cx.sub(index, before);
            let pairs = [(rows, row), (columns, column)].map(|(axis, own)| (axis.index, cx.add(axis.start, own)));
            self.body = cx.copy(&self.body, &pairs);
            self.body.walk_mut(&mut |stmt| {
                if let Stmt::Op(Op { effect: Effect::Load(_) | Effect::Store(_), args, .. }) = stmt {
                    args[0] = cx.canonical(args[0]);
                }
            });
            self.axes[inner] = Axis { index, start: cx.int(0), end };
            self.axes.remove(outer);
        }
    }

    /// The positions of two such axes.
    fn axes_to_merge(&self, cx: &mut Context) -> Option<[usize; 2]> {
        let (indices, trips) = self.operands(cx).filter(|_| self.axes.len() > 2)?;
        let mut extents = Vec::new();
        let mut kinds = Vec::new();
        for axis in &self.axes {
            let (span, mut variance) = (cx.span(axis.start, axis.end), Variance::of([axis.index]));
            extents.push(cx.peek(span)?);
            kinds.push(indices.iter().fold(0_u32, |kind, &index| kind << 1 | u32::from(variance.varies(cx, index))));
        }
        let terms = extents.iter().fold(trips, |terms, &extent| terms.saturating_mul(extent));
        let is_side = |kind: u32| kind != 0 && kinds.iter().any(|&other| other != 0 && other & kind == 0);
        let pair = (0..kinds.len()).rev().find_map(|inner| {
            let is_ragged = extents[inner] % TILE != 0 && extents[inner] < LONG_AXIS;
            let outer = kinds[..inner].iter().rposition(|&kind| kind == kinds[inner])?;
            (is_ragged && extents[outer] > 1 && is_side(kinds[inner])).then_some([outer, inner])
        })?;
        // An operand that lies along the inner axis keeps its wide loads only if its rows follow each other.
        let [outer, inner] = pair.map(|place| self.axes[place].index);
        let breaks_off = |&index: &Value| {
            let stride = cx.poly(index).split(outer).0.eval(|atom| cx.peek(atom));
            is_adjacent(cx, index, inner) && stride != Some(extents[pair[1]].into())
        };
        (!indices.iter().any(breaks_off)).then_some(())?;
        let spans = pair.map(|place| cx.span(self.axes[place].start, self.axes[place].end));
        let is_legal =
            |cx: &mut Context| spans.iter().all(|&span| cx.within(span, 1, 1 << 30)) && self.fits_one_counter(cx);
        (terms >= MIN_TERMS * i64::from(cx.target.compute_units) && cx.attempt(is_legal)).then_some(pair)
    }

    /// The indices of the loads in the nest's first loop, and its trips, if that loop does nothing else.
    fn operands(&self, cx: &mut Context) -> Option<(Vec<Value>, i64)> {
        let count = self.body.stmts.iter().find_map(|stmt| if let Stmt::For(it) = stmt { Some(it) } else { None })?;
        let span = cx.span(count.start, count.end);
        let trips = cx.peek(span).filter(|&trips| trips >= MIN_TRIPS)?;
        let mut with_data = Variance::of(self.variables().into_iter().filter(|&variable| variable != count.index));
        let index = |stmt: &Stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Load(_), args, .. }) if !with_data.varies(cx, args[0]) => Some(args[0]),
            _ => None,
        };
        let indices: Vec<Value> = count.body.stmts.iter().map(index).collect::<Option<_>>()?;
        (indices.len() <= MAX_OPERANDS).then_some((indices, trips))
    }
}
