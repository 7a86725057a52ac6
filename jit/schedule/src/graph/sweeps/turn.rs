//! Turns a sweep that fills a triangle row by row into one that fills it column by column (triangular interchange).
//!
//! In the textbook's Cholesky, `for (i) { for (j < i) l[i][j] = ..; l[i][i] = ..; }`, each element of a row needs the one
//! before, so that no loop is parallel. The elements of a column need nothing of each other.

use super::piece::{Blocking, Piece, operations};
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Variance, has_loop, used_values};
use updraft_ir::{Effect, For, Region, Stmt, Type};
use updraft_opt::simplify::simplify_region;

/// The steps of the whole `sweep` by columns, if that keeps every dependence.
pub(super) fn by_columns(cx: &mut Context, sweep: &For, rows: &Rows) -> Option<For> {
    let [Stmt::For(row), rest @ ..] = &sweep.body.stmts[..] else { return None };
    // The row either ends before the diagonal or with it.
    let overhang = cx.poly(row.end).minus(&cx.poly(sweep.index)).as_constant().filter(|n| (0..=1).contains(n))?;
    let is_plain = !row.parallel
        && row.start == sweep.start
        && (cx.as_int(row.step), cx.ty(row.index)) == (Some(1), Type::I32)
        && row.params.is_empty()
        && sweep.params.is_empty()
        && row.body.stmts.iter().any(has_loop);
    is_plain.then_some(())?;
    let below = For { end: sweep.index, body: off_diagonal(cx, sweep, row), ..row.clone() };
    // Only the diagonal keeps its order, so only it may throw.
    (!below.body.any_effect(|effect| matches!(effect, Effect::Check(_)))).then_some(())?;
    let mut diagonal = if overhang == 1 { cx.copy(&row.body, &[(row.index, sweep.index)]) } else { Region::default() };
    diagonal.stmts.extend_from_slice(rest);
    simplify_region(cx, &mut diagonal);

    let (column, lower) = (cx.var(Type::I32), cx.var(Type::I32));
    let element = cx.copy(&below.body, &[(sweep.index, lower), (row.index, column)]);
    let range = [cx.linear(&[(column, 1)], 1), sweep.end, sweep.step];
    let down = For { parallel: true, loc: row.loc, ..For::sequential(lower, range, element) };
    let mut body = cx.copy(&diagonal, &[(sweep.index, column)]);
    body.stmts.push(Stmt::For(down.clone()));
    let turned = Piece { rows: rows.clone(), steps: For { index: column, body, ..sweep.clone() } };
    cx.learn_counters(&Region::new(vec![Stmt::For(turned.steps.clone())]));

    // What now comes later than an element, but came before it, is the rest of the rows between it and the diagonal.
    let (later, range) = (cx.var(Type::I32), [down.start, lower, sweep.step]);
    let whole_row = [vec![Stmt::For(For { start: down.start, ..below })], diagonal.stmts].concat();
    let overtaken = For::sequential(later, range, cx.copy(&Region::new(whole_row), &[(sweep.index, later)]));
    let (own, overtaken) = (operations(&down.body), Region::new(vec![Stmt::For(overtaken)]));
    let stmts = [&down.body.stmts[..], &overtaken.stmts].concat();
    let axis = Axis { index: lower, start: down.start, end: down.end };
    let blocking = Blocking::new(cx, sweep, 1);
    let is_legal = cx.is_independent(&down)
        && turned.are_disjoint(cx, &blocking, &[axis], stmts, &[], |a, b| own.contains(&a) != own.contains(&b));
    is_legal.then_some(turned.steps)
}

/// The body of `row` for the elements before the diagonal.
fn off_diagonal(cx: &mut Context, sweep: &For, row: &For) -> Region {
    let (known, is_before) = (cx.facts.depth(), cx.less(row.index, sweep.index));
    cx.learn(is_before, true);
    let mut with_column = Variance::of([row.index]);
    let mut tests = used_values(cx, &row.body);
    tests.retain(|&test| cx.ty(test) == Type::Bool && with_column.varies(cx, test));
    let outcome = |test| [true, false].into_iter().find(|&it| cx.is_known(test, it)).map(|it| (test, cx.constant(it)));
    let outcomes: Vec<_> = tests.into_iter().filter_map(outcome).collect();
    cx.facts.truncate(known);
    let mut body = cx.copy(&row.body, &outcomes);
    simplify_region(cx, &mut body);
    body
}
