//! Makes a block's exchanges of rows before any of its deferred updates, as LAPACK does for a pivoted elimination.
//!
//! A step updates all rows below its own alike, but for one kept factor each. A later step exchanges two of those rows.
//! It may do so first, if the two factors change places too.

use super::piece::{Blocking, Piece, axis_of, guarded, operations};
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Variance, conjuncts, has_loop, store, uses};
use updraft_ir::{Buffer, CompareOp, Effect, For, Op, Region, Stmt, Substitution, Value};

/// If each step of `piece` is an exchange and an update, the pieces that exchange the factors, exchange the rows and
/// update. Its first axis runs along the rows, and only it uses the buffers that are `kept`.
pub(super) fn separate(cx: &mut Context, blocking: &Blocking, piece: &Piece, kept: &[Buffer]) -> Option<Vec<Piece>> {
    let (steps, footprint) = (&piece.steps, Footprint::of(&piece.steps.body.stmts));
    let (mut loads, work): (Vec<Stmt>, Vec<Stmt>) =
        steps.body.stmts.iter().cloned().partition(|stmt| footprint.can_repeat(&cx.function, stmt));
    // What was kept once for each step can be fetched ahead of any test.
    let (place, mut work) = (cx.sub(steps.index, blocking.first), Region::new(work));
    work.retain_ops(&mut |op| {
        let is_fetch = matches!(op.effect, Effect::Load(it) if kept.contains(&it)) && op.args[0] == place;
        loads.extend(is_fetch.then(|| Stmt::Op(op.clone())));
        !is_fetch
    });
    let (update, exchange) = work.stmts.split_last()?;
    let exchange = &if let [guarded] = exchange { guarded.clone() } else { Stmt::when(cx.always(), exchange.to_vec()) };
    let ((tests, swap), (update_tests, [Stmt::For(rows)])) = (under_tests(cx, exchange), under_tests(cx, update))
    else {
        return None;
    };
    let (matrix, places) = as_exchange(swap)?;
    let (own, factors) = as_update(cx, rows, matrix, kept)?;
    let mut in_block = Variance::of_variables(&[steps.index], std::slice::from_ref(&steps.body));
    let [row_poly, start] = [own, rows.start].map(|value| cx.poly(value));
    let follows = start.split(steps.index).0.as_constant() == Some(1)
        && start.atoms().all(|atom| atom == steps.index || !in_block.varies(cx, atom))
        && row_poly.atoms().chain([rows.end]).all(|atom| atom == rows.index || !in_block.varies(cx, atom));
    (follows && footprint.is_alone(&cx.function, matrix)).then_some(())?;

    let at = |cx: &mut Context, index: Value, row: Value| Substitution::of([(rows.index, row)]).value(cx, index);
    let is_row = |cx: &mut Context, index: Value, row: Value| {
        let element = at(cx, own, row);
        cx.poly(element) == cx.poly(index)
    };
    let one = cx.int(1);
    let pivot = cx.sub(rows.start, one);
    let other = places[1 - places.iter().position(|&place| is_row(cx, place, pivot))?];
    let atoms: Vec<Value> = cx.poly(other).atoms().collect();
    let chosen = atoms.into_iter().find(|&atom| is_row(cx, other, atom))?;
    let is_known_row =
        |op: &Op| op.effect != Effect::Load(matrix) || op.args[0] == own || is_row(cx, op.args[0], pivot);
    operations(&rows.body).into_iter().all(is_known_row).then_some(())?;
    let is_below = [cx.compare(CompareOp::Le, pivot, chosen), cx.less(chosen, rows.end)];
    // The factors serve every column, so each column that is updated must make the same exchanges.
    let mut by_column = Variance::of([piece.rows.axes[0].index]);
    let (of_column, of_step): (Vec<Value>, Vec<Value>) =
        tests.into_iter().partition(|&test| by_column.varies(cx, test));
    let is_alike = of_column.iter().all(|test| update_tests.contains(test) && !in_block.varies(cx, *test))
        && !factors.iter().map(|factor| factor.1).chain([chosen]).any(|value| by_column.varies(cx, value));
    (is_alike && is_below.into_iter().all(|test| cx.is_known(test, true))).then_some(())?;

    let earlier = Axis { index: cx.var_like(steps.index), start: blocking.first, end: steps.end };
    let mut swaps = Vec::new();
    for (buffer, index) in factors {
        let index = Substitution::of([(steps.index, earlier.index)]).value(cx, index);
        let cells = [pivot, chosen].map(|row| at(cx, index, row));
        let [a, b] = cells.map(|cell| cx.load(&mut swaps, buffer, cell));
        swaps.extend([store(buffer, cells[0], b), store(buffer, cells[1], a)]);
    }
    let is_later = cx.less(earlier.index, steps.index);
    let is_due = of_step.into_iter().fold(is_later, |all, test| cx.and(all, test));
    let mut of_factors = piece.clone();
    of_factors.rows = Rows { axes: [&[earlier], &piece.rows.axes[1..]].concat(), earlier: piece.rows.earlier.clone() };
    let of_step = loads.iter().filter(|load| !load.args().iter().any(|&arg| by_column.varies(cx, arg)));
    let swaps = [of_step.cloned().collect(), guarded(cx, is_due, swaps)].concat();
    let [exchange, update] = [exchange, update].map(|stmt| [&loads[..], std::slice::from_ref(stmt)].concat());
    Some(vec![of_factors.with_body(cx, swaps), piece.with_body(cx, exchange), piece.with_body(cx, update)])
}

/// The tests around all that `stmt` does, and what they hold.
fn under_tests<'a>(cx: &mut Context, stmt: &'a Stmt) -> (Vec<Value>, &'a [Stmt]) {
    let (mut tests, mut stmts) = (Vec::new(), std::slice::from_ref(stmt));
    while let [Stmt::If(branch)] = stmts
        && let Some(empty) = branch.arms.iter().position(|arm| *arm == Region::default())
    {
        let test = if empty == 1 { branch.test } else { cx.not(branch.test) };
        tests.extend(conjuncts(cx, test));
        stmts = &branch.arms[1 - empty].stmts;
    }
    (tests, stmts)
}

/// The array and the two indices, if `stmts` exchange two elements.
fn as_exchange(stmts: &[Stmt]) -> Option<(Buffer, [Value; 2])> {
    let [Stmt::Op(a), Stmt::Op(b), Stmt::Op(c), Stmt::Op(d)] = stmts else { return None };
    let buffer = a.effect.reads().filter(|_| a.effect == b.effect)?;
    let is_crossed = |[to, from]: [&Op; 2]| {
        [c, d].iter().any(|op| op.effect == Effect::Store(buffer) && op.args[..] == [to.args[0], from.results[0]])
    };
    (is_crossed([a, b]) && is_crossed([b, a])).then_some((buffer, [a.args[0], b.args[0]]))
}

/// The one element of `matrix` that a trip of `rows` changes, and its kept factors, if nothing else tells trips apart.
fn as_update(cx: &Context, rows: &For, matrix: Buffer, kept: &[Buffer]) -> Option<(Value, Vec<(Buffer, Value)>)> {
    let (ops, mut by_row, mut factors) = (operations(&rows.body), Variance::of([rows.index]), Vec::new());
    let own = ops.iter().find(|op| op.effect == Effect::Store(matrix))?.args[0];
    let mut rest = rows.body.clone();
    rest.retain_ops(&mut |_| false);
    let mut others = uses(&rest);
    for op in ops {
        others.extend(&op.args[1..]);
        match op.effect {
            Effect::Store(buffer) if buffer == matrix && op.args[0] == own => {}
            Effect::Load(buffer) if buffer == matrix => {}
            Effect::Load(buffer) if kept.contains(&buffer) && by_row.varies(cx, op.args[0]) => {
                factors.push((buffer, op.args[0]))
            }
            Effect::Load(_) => others.push(op.args[0]),
            _ => return None,
        }
    }
    let is_plain = axis_of(cx, rows).is_some() && !rows.body.stmts.iter().any(has_loop);
    (is_plain && !others.into_iter().any(|value| by_row.varies(cx, value))).then_some((own, factors))
}
