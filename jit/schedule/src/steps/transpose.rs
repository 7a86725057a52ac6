//! Copies small operands beforehand, so that what the rows of a block need lies side by side.
//!
//! The filters of a convolution usually lie one after another. In the copy, one wide load serves four of them.

use super::predicate::{clamped, has_elements};
use super::{Declined, Draft, Rewrite, require, tile};
use crate::nest::{Axis, Nest};
use updraft_analysis::{Context, Footprint, Variance, is_adjacent, store};
use updraft_ir::{Buffer, Effect, Element, Op, Region, Stmt, Type, Value};

/// The elements that a row of a copy is a multiple of, so that wide loads are aligned.
const ALIGNMENT: u32 = 16;

/// Applies to the loads in inner loops that all points along `x` share, and that lie apart along `y`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Transpose;

/// Loads that move with the same counters, and so share a copy. It has a row for each load and each value of those.
pub(crate) struct Table {
    /// The counters, with that of `y` last.
    axes: Vec<Axis>,
    element: Element,
    loads: Vec<(Buffer, Value)>,
}

/// The tables for a nest whose tiles lie along the axes at these positions.
pub(crate) fn find(cx: &mut Context, nest: &Nest, sides: &[usize]) -> Vec<Table> {
    let &[x, y] = sides else { return Vec::new() };
    let (x, y, whole) = (nest.axes[x], nest.axes[y], Footprint::of(&nest.body.stmts));
    let (mut counters, mut loads) = (Vec::new(), Vec::new());
    nest.body.walk(&mut |stmt| match stmt {
        Stmt::For(count) if count.counts_by_ones(cx) => {
            counters.push(Axis { index: count.index, start: count.start, end: count.end })
        }
        Stmt::Op(Op { effect: Effect::Load(buffer), args, .. }) => loads.push((*buffer, args[0])),
        _ => {}
    });
    let inner = counters.clone();
    counters.splice(..0, nest.axes.iter().copied().filter(|axis| ![x.index, y.index].contains(&axis.index)));
    counters.push(y);
    counters.retain(|axis| cx.is_uniform(axis.start) && cx.is_uniform(axis.end));
    let all = nest.axes.iter().map(|axis| axis.index).chain(nest.variables());
    let mut foreign = Variance::of(all.filter(|&variable| counters.iter().all(|axis| axis.index != variable)));
    let mut tables: Vec<Table> = Vec::new();
    for (buffer, index) in loads {
        let moves = |axis: &Axis| Variance::of([axis.index]).varies(cx, index);
        let axes: Vec<Axis> = counters.iter().copied().filter(moves).collect();
        let suits = moves(&y) && inner.iter().any(moves) && !foreign.varies(cx, index);
        if !suits || whole.changes(&cx.function, buffer) || is_adjacent(cx, index, y.index) || !has_elements(cx, buffer)
        {
            continue;
        }
        let (element, indices) = (cx.function.buffers[buffer].element, |axes: &[Axis]| {
            axes.iter().map(|axis| axis.index).collect::<Vec<_>>()
        });
        match tables.iter_mut().find(|table| table.element == element && indices(&table.axes) == indices(&axes)) {
            Some(table) if table.loads.contains(&(buffer, index)) => {}
            Some(table) => table.loads.push((buffer, index)),
            None => tables.push(Table { axes, element, loads: vec![(buffer, index)] }),
        }
    }
    tables.retain(|table| table.is_small(cx));
    tables
}

impl Table {
    /// Whether it fits in scratch memory, also with its rows padded.
    fn is_small(&self, cx: &mut Context) -> bool {
        let rows = cx.constant(i64::from(ALIGNMENT) * self.loads.len() as i64);
        let bound = self.axes.iter().fold(rows, |product, axis| {
            let span = cx.span(axis.start, axis.end);
            let span = cx.convert(Type::I64, span);
            cx.times(product, span)
        });
        let spans: Vec<Value> = self.axes.iter().map(|axis| cx.span(axis.start, axis.end)).collect();
        let most = i64::from(cx.target.scratch);
        cx.attempt(|cx| spans.iter().all(|&span| cx.within(span, 1, most)) && cx.within(bound, 1, most))
    }
}

impl Rewrite for Transpose {
    type Found = Vec<Table>;

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Vec<Table>, Declined> {
        let tables = find(cx, &draft.nest, &draft.sides);
        require(!tables.is_empty(), "no small operand lies apart along its rows").map(|()| tables)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, tables: Vec<Table>) {
        for Table { axes, element, loads } in tables {
            let (y, outer) = axes.split_last().expect("it moves along `y`");
            let (columns, count) = (cx.span(y.start, y.end), loads.len() as u32);
            let (chunks, rows) = (cx.div_ceil(columns, ALIGNMENT), tile::points(cx, outer));
            let (pitch, number) = (cx.linear(&[(chunks, ALIGNMENT)], 0), tile::number(cx, outer));
            let (all_rows, column) = (cx.linear(&[(rows, count)], 0), cx.sub(y.index, y.start));
            let length = cx.mul(all_rows, pitch);
            let (copy, mut copying) = (cx.add_scratch("transposed", element, length), Vec::new());
            for (position, (buffer, index)) in (0..).zip(loads) {
                let row = cx.linear(&[(number, count)], position);
                let first = cx.mul(row, pitch);
                let (place, inside) = (cx.add(first, column), clamped(cx, buffer, index));
                let value = cx.load(&mut copying, buffer, inside);
                copying.push(store(copy, place, value));
                draft.nest.body.walk_mut(&mut |stmt| match stmt {
                    Stmt::Op(op) if op.effect == Effect::Load(buffer) && op.args[0] == index => {
                        (op.effect, op.args[0]) = (Effect::Load(copy), place)
                    }
                    _ => {}
                });
            }
            let tasks = tile::points(cx, &axes);
            draft.kernels.push(tile::helper_kernel(cx, &draft.nest, tasks, |cx, task| {
                let counters = tile::coordinates(cx, &axes, task);
                cx.copy(&Region::new(copying), &counters).stmts
            }));
        }
    }
}
