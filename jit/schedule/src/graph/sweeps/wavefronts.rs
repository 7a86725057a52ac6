//! Fills a table by diagonals where it was written by rows, and no other step has found parallel work in it (Lamport's
//! hyperplane method). That serves the cells which look along a whole row and column, as in a parser or an RNA fold.

use super::piece::{hull, operations};
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Variance, has_parallel_loop, replace_outer_loops};
use updraft_ir::{BinaryOp, DeviceKind, Effect, End, For, Op, Region, Stmt, Type};

/// The least work of a row for which a diagonal is worth a launch.
const MIN_ROW_WORK: i64 = 1 << 12;

/// Tells whether any loop changed.
pub(in crate::graph) fn by_diagonals(cx: &mut Context, region: &mut Region) -> bool {
    let mut attempt = |cx: &mut Context, stmt: &Stmt| cx.attempt_some(|cx| skew(cx, stmt));
    cx.target.kind == DeviceKind::Gpu && replace_outer_loops(cx, region, &mut attempt)
}

fn skew(cx: &mut Context, stmt: &Stmt) -> Option<Vec<Stmt>> {
    let Stmt::For(rows) = stmt else { return None };
    let (Stmt::For(cells), head) = rows.body.stmts.split_last()? else { return None };
    let is_plain = |count: &For| {
        (cx.ty(count.index), cx.as_int(count.step)) == (Type::I32, Some(1))
            && count.body.end == End::default()
            && !count.body.escapes()
    };
    // Diagonals would not throw in Java's order.
    let is_movable = |effect: &Effect| matches!(*effect, Effect::Load(it) | Effect::Store(it) if cx.is_global(it));
    let footprint = Footprint::of(&rows.body.stmts);
    let mut with_head = Variance::of(head.iter().flat_map(|it| it.results().clone()));
    let is_table = is_plain(rows)
        && is_plain(cells)
        && !has_parallel_loop(stmt)
        && !rows.body.any_effect(|effect| !is_movable(effect))
        && head.iter().all(|it| footprint.can_repeat(&cx.function, it))
        && ![cells.start, cells.end].iter().any(|&limit| with_head.varies(cx, limit));
    is_table.then_some(())?;
    let work = cx.loop_work(cells);
    cx.reaches(work, MIN_ROW_WORK).then_some(())?;

    let [start, end] = [cells.start, cells.end].map(|limit| cx.add(rows.index, limit));
    hull(cx, &Axis { index: rows.index, start: rows.start, end: rows.end })?;
    hull(cx, &Axis { index: cells.index, start: cells.start, end: cells.end })?;
    let [first, last] = hull(cx, &Axis { index: cells.index, start, end })?;
    follows_diagonals(cx, rows, cells, head).then_some(())?;

    let (mut out, range) = (Vec::new(), [first, last, cx.int(1)]);
    cx.each(&mut out, range, |cx, out, diagonal| {
        let column = cx.sub(diagonal, rows.index);
        let (is_before, is_below) = (cx.less(column, cells.start), cx.less(column, cells.end));
        let has_started = cx.not(is_before);
        let mut cell = head.to_vec();
        cx.trip(&mut cell, cells, column, &[], &[]);
        let body = Region::new(vec![Stmt::when(cx.and(has_started, is_below), cell)]);
        out.extend(cx.copy(&Region::new(vec![Stmt::For(For { body, parallel: true, ..rows.clone() })]), &[]).stmts);
    });
    cx.withdraw_notice(rows.loc);
    cx.explain(rows.loc, "the table is filled one diagonal at a time");
    Some(out)
}

/// Whether no cell meets one of a later row whose diagonal is the same as its own, or an earlier one.
fn follows_diagonals(cx: &mut Context, rows: &For, cells: &For, head: &[Stmt]) -> bool {
    let (row, diagonal) = (cx.var(Type::I32), cx.add(rows.index, cells.index));
    let mut later = cx.copy(&rows.body, &[(rows.index, row)]);
    let Some(Stmt::For(passed)) = later.stmts.last_mut() else { unreachable!("a copy of the row") };
    let level = cx.sub(diagonal, row);
    let is_passed = cx.less(level, passed.index);
    let is_passed = cx.not(is_passed);
    passed.body.stmts = vec![Stmt::when(is_passed, std::mem::take(&mut passed.body.stmts))];
    let range = [cx.binary_imm(BinaryOp::Add, rows.index, 1), rows.end, rows.step];
    let later = Stmt::For(For::sequential(row, range, later));

    let range = [0, 1, 1].map(|limit| cx.int(limit));
    let both = Region::new([&cells.body.stmts[..], &[later]].concat());
    let once = Stmt::For(For::sequential(cx.var(Type::I32), range, both));
    let cells = Stmt::For(For { body: Region::new(vec![once]), ..cells.clone() });
    let nest = Stmt::For(For { body: Region::new([head, &[cells]].concat()), ..rows.clone() });
    let nest = cx.copy(&Region::new(vec![nest]), &[]);
    cx.learn_counters(&nest);
    cx.learn_paths(&nest);
    let last_loop = |region: &Region| match region.stmts.last() {
        Some(Stmt::For(count)) => count.clone(),
        _ => unreachable!("built above"),
    };
    let once = last_loop(&last_loop(&last_loop(&nest).body).body);
    let (later, footprint) = (last_loop(&once.body).body, Footprint::of(&once.body.stmts));
    let later = operations(&later);
    let is_pair = |a: &Op, b: &Op| later.contains(&a) != later.contains(&b);
    footprint.written.iter().all(|&buffer| cx.are_disjoint(&once, buffer, is_pair))
}
