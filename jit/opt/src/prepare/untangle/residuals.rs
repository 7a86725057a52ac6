//! Makes a loop that works in place write down the terms of what it carries, as of the residual of a Gauss-Seidel sweep.
//!
//! They are combined afterwards, in their order. The loop then only depends on itself through its arrays, which leaves it
//! free to run by diagonals or by levels.

use crate::prepare::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, Update, Variance, free_variables, store};
use updraft_ir::{BinaryOp, Buffer, Element, For, Node, Stmt, Type, Value};

pub(super) fn combine_afterwards(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (footprint, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let is_reread = |cx: &mut Context, array| {
        footprint.read.contains(&array) && !cx.trips_are_apart(count, array) && cx.updates(count, array).is_none()
    };
    let mut written = footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && !own.contains(it));
    (!count.params.is_empty() && written.any(|array| is_reread(cx, array))).then_some(())?;

    let (mut rest, top) = (count.clone(), Surroundings::none(cx));
    let Terms { columns, updates, places } = write_down(cx, &mut rest, top, &mut Vec::new())?;
    let (mut out, range) = (vec![Stmt::For(rest)], [cx.int(0), places, cx.int(1)]);
    cx.count(&mut out, range, &count.inits, |cx, out, place, so_far| {
        let combined = columns.iter().zip(&updates).zip(so_far).map(|((&column, update), &before)| {
            let term = cx.load(out, column, place);
            cx.binary(update.op, before, term)
        });
        combined.collect()
    });
    if let Some(Stmt::For(combining)) = out.last_mut() {
        (combining.results, combining.loc) = (count.results.clone(), count.loc);
    }
    cx.explain(count.loc, "the terms of what it carries are written down, and combined afterwards in their order");
    Some(out)
}

/// For each variable, an array with the term of every iteration, and how that is combined.
struct Terms {
    columns: Vec<Buffer>,
    updates: Vec<Update>,
    places: Value,
}

/// Makes `count`, and the loops that it passes its variables through, carry nothing. `carried` has those of the loops `around`.
fn write_down(cx: &mut Context, count: &mut For, around: Surroundings, carried: &mut Vec<Value>) -> Option<Terms> {
    (count.counts_by_ones(cx) && count.runs_to_the_end()).then_some(())?;
    let within = around.within(cx, &For { parallel: true, ..count.clone() });
    let (params, next) = (std::mem::take(&mut count.params), std::mem::take(&mut count.body.end));
    (count.inits, count.results) = Default::default();
    carried.extend(&params);

    let passes_all =
        |stmt: &Stmt| matches!(stmt, Stmt::For(it) if it.inits == params && it.results[..] == *next.args());
    let terms = if let Some(Stmt::For(inner)) = count.body.stmts.iter_mut().find(|stmt| passes_all(stmt)) {
        carried.extend(&inner.results);
        write_down(cx, inner, within, carried)?
    } else {
        let updates = params.iter().zip(next.args()).map(|(&param, &next)| exact_update(cx, param, next));
        let (updates, (place, places)) = (updates.collect::<Option<Vec<_>>>()?, within.numbered(cx, 1)?);
        let mut with_carried = Variance::of(carried.iter().copied());
        let is_plain = |it: &Update| !with_carried.varies(cx, it.term) && cx.ty(it.term) != Type::Bool;
        updates.iter().all(is_plain).then_some(())?;
        let mut columns = Vec::new();
        for update in &updates {
            let element = Element::of(cx.ty(update.term));
            columns.push(cx.add_scratch("terms", element, places));
            count.body.stmts.push(store(columns[columns.len() - 1], place, update.term));
        }
        Terms { columns, updates, places }
    };
    let is_seen = |stmt: &Stmt| free_variables(cx, stmt).iter().any(|it| carried.contains(it));
    (!count.body.stmts.iter().any(is_seen)).then_some(terms)
}

/// [`Update::of`], unless making one term of several, or of a fused product, would round differently.
fn exact_update(cx: &mut Context, param: Value, next: Value) -> Option<Update> {
    fn rounds_once(cx: &Context, param: Value, value: Value) -> bool {
        match cx[value] {
            Node::Binary(_, a, b) => [a, b].contains(&param),
            Node::Select(_, a, b) => [a, b].into_iter().all(|arm| rounds_once(cx, param, arm)),
            _ => value == param,
        }
    }
    let update = Update::of(cx, param, next)?;
    let rounds = cx.ty(param).is_float() && matches!(update.op, BinaryOp::Add | BinaryOp::Mul);
    (!rounds || rounds_once(cx, param, next)).then_some(update)
}
