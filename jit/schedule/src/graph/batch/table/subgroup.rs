//! Lets one subgroup fill a tile [in registers](super::systolic), as a small table of its own.
//!
//! Only a few tiles are ever ready at once, so the time of one is what counts, and a barrier after every few columns
//! would be most of it.

use super::streams::Stream;
use super::strip::Strip;
use super::{Systolic, Table};
use crate::graph::batch::distribute::has_shuffles;
use crate::graph::flatten::tentatively;
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, CompareOp, Effect, For, LANES, Region, Stmt, Type, Value};

/// A subgroup that is alone only hides the latency of its loads behind its own steps.
const UNROLLED_STEPS: u32 = 8;

/// Whether a table is a plain rectangle, whose tiles only hand each other cells.
pub(super) fn suits(cx: &Context, table: &Table) -> bool {
    let carries = !table.rows.params.is_empty() || !table.sweeps[0].columns.params.is_empty();
    has_shuffles(cx) && table.is_rectangle(cx) && !carries && Stream::all(table, &[]).is_some()
}

/// What a group runs for the part of a `strip` that is one tile. The table has `span` rows, and a full tile `height`.
pub(super) fn fill(
    cx: &mut Context,
    table: &Table,
    strip: &Strip,
    (span, height): (Value, u32),
    thread: Value,
) -> Option<Stmt> {
    tentatively(cx, |cx| {
        let is_whole = cx.is_known_multiple(span, height);
        let count = if is_whole { cx.int(height) } else { strip.rows };
        let tile = as_table(cx, table, strip, count);
        let tile = Table::of(cx, &tile)?;
        let mut systolic = Systolic::of(cx, &tile, LANES, &[]).filter(|systolic| systolic.height() >= height)?;
        systolic.unrolled = UNROLLED_STEPS;
        let mut work = Region::default();
        systolic.run(cx, &mut work.stmts, thread);
        // They only part one strip of rows from the next.
        work.retain_ops(&mut |op| op.effect != Effect::Barrier);
        Some(Stmt::when(cx.compare_imm(CompareOp::Lt, thread, LANES.into()), work.stmts))
    })
}

/// The loops over `count` rows of a tile and over its columns, which both count from zero.
fn as_table(cx: &mut Context, table: &Table, strip: &Strip, count: Value) -> For {
    let (columns, [zero, one]) = (table.sweeps[0].columns, [0, 1].map(|limit| cx.int(limit)));
    let first = cx.binary(BinaryOp::Max, columns.start, strip.origin);
    let (before, after) = (cx.sub(first, strip.origin), cx.sub(columns.end, first));
    let width = cx.sub(strip.chunks, before);
    let width = [after, strip.chunks].into_iter().fold(width, |width, most| cx.binary(BinaryOp::Min, width, most));
    let [row, column] = [(); 2].map(|()| cx.var(Type::I32));
    let mut rows = table.rows.clone();
    let is_sweep = |stmt: &&mut Stmt| matches!(stmt, Stmt::For(it) if it.index == columns.index);
    if let Some(Stmt::For(sweep)) = rows.body.stmts.iter_mut().find(is_sweep) {
        (sweep.index, sweep.start, sweep.end) = (column, zero, width);
    }
    let pairs = [(rows.index, cx.add(strip.first, row)), (columns.index, cx.add(first, column))];
    cx.replace(&mut rows.body, &pairs);
    let rows = For { loc: rows.loc, ..For::sequential(row, [zero, count, one], rows.body) };
    let mut copy = cx.copy(&Region::new(vec![Stmt::For(rows)]), &[]);
    cx.learn_counters(&copy);
    let Some(Stmt::For(rows)) = copy.stmts.pop() else { unreachable!("a copy of a loop") };
    rows
}
