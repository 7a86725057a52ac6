//! Turns a table that is filled by anti-diagonals back into one that is filled by rows, so that it can be tiled.

use super::Table;
use super::layout::Layout;
use updraft_analysis::{Context, Poly};
use updraft_ir::{CompareOp, For, Region, Stmt, Type};
use updraft_opt::simplify::simplify_region;

/// The loop over rows that does what a loop over diagonals around a parallel loop does.
pub(super) fn by_rows(cx: &mut Context, diagonals: &For) -> Option<For> {
    let [Stmt::For(cells @ For { parallel: true, .. })] = &diagonals.body.stmts[..] else { return None };
    let is_plain = |count: &For| count.counts_by_ones(cx) && count.params.is_empty();
    (is_plain(diagonals) && is_plain(cells)).then_some(())?;
    let (row, diagonal) = (Poly::atom(cells.index), Poly::atom(diagonals.index));
    let bound = Poly::constant(1 << 29);
    let [rows, columns] = [row.clone(), diagonal.minus(&row)].map(|coordinate| {
        let (low, high) = (cx.least(&coordinate)?, cx.greatest(&coordinate)?.offset(1));
        (cx.prove(&low.plus(&bound)) && cx.prove(&bound.minus(&high))).then_some(())?;
        let range = [low.build(cx, Type::I32), high.build(cx, Type::I32), cx.int(1)];
        let count = For { loc: diagonals.loc, ..For::sequential(cx.var(Type::I32), range, Region::default()) };
        cx.learn_counter(&count);
        Some(count)
    });
    let (rows, columns) = (rows?, columns?);
    let sum = cx.add(rows.index, columns.index);
    let mut tests = Vec::new();
    for (count, counter) in [(diagonals, diagonals.index), (cells, cells.index)] {
        tests.extend([cx.compare(CompareOp::Le, count.start, counter), cx.less(counter, count.end)]);
    }
    let cell = cx.copy(
        &Region::yielding(cells.body.stmts.clone(), &tests),
        &[(diagonals.index, sum), (cells.index, rows.index)],
    );
    cell.end.args().iter().all(|&test| cx.is_known(test, true)).then_some(())?;
    let mut body = Region::new(vec![Stmt::For(For { body: Region::new(cell.stmts), ..columns })]);
    simplify_region(cx, &mut body);
    let rows = For { body, ..rows };
    // Both orders agree on which of two cells comes first, unless one is above the other and to its right.
    let table = Table::of(cx, &rows)?;
    (table.skew == 0 && table.layouts.iter().all(Layout::has_rows)).then(|| rows.clone())
}
