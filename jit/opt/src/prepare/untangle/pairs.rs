//! Gives each element its own updates in a loop over pairs that updates both, as in `f[i] += x; f[j] -= x`.
//!
//! Where `j` is always above `i`, an element takes all its updates as a `j` before any as an `i`. So those of `j` can be
//! a nest of their own, with the loops interchanged. Each pair is computed twice, and every sum keeps Java's order.

use super::{has_check, in_parallel, is_plain, renamed};
use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Op, Region, Stmt, Type};

pub(super) fn gather(cx: &mut Context, outer: &For) -> Option<Vec<Stmt>> {
    let footprint = Footprint::of(&outer.body.stmts);
    let place = outer.body.stmts.iter().position(|stmt| !footprint.can_repeat(&cx.function, stmt))?;
    let (before, [Stmt::For(inner), ..]) = outer.body.stmts.split_at(place) else { return None };
    (outer.params.is_empty() && is_plain(cx, inner) && !has_check(&outer.body)).then_some(())?;
    let (own, other) = (Poly::atom(outer.index), Poly::atom(inner.index));
    let is_above = cx.prove(&other.minus(&own).offset(-1));
    (is_above || cx.prove(&own.minus(&other).offset(-1))).then_some(())?;

    let mut theirs = Vec::new();
    for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
        (cx.is_global(buffer) && footprint.is_alone(&cx.function, buffer)).then_some(())?;
        if !cx.trips_are_apart(outer, buffer) {
            theirs.extend(accesses_by_inner(cx, outer, inner, buffer)?);
        }
    }
    let is_theirs = |op: &Op| theirs.contains(op);
    let of_inner = For { body: Region::new(inner.body.stmts.clone()), ..inner.clone() };
    let mut second = with_stores(cx, &Region::new(vec![Stmt::For(of_inner)]), &is_theirs)?;
    let first = with_stores(cx, &outer.body, &|op| !is_theirs(op))?;
    let Some(Stmt::For(of_inner)) = second.stmts.pop() else { return None };
    let mut is_clean = of_inner.params.is_empty();
    of_inner.body.walk_ops(|op| is_clean &= is_theirs(op) || !footprint.written.contains(&buffer_of(op)));
    first.walk_ops(|op| is_clean &= !is_theirs(op));
    is_clean.then_some(())?;

    let mut nests = [interchanged(cx, outer, before, &of_inner, is_above)?, in_parallel(outer, first.stmts)];
    if !is_above {
        nests.reverse();
    }
    cx.explain(outer.loc, "each element of a pair takes its own updates, so it may run in parallel");
    Some(nests.into_iter().flat_map(|nest| renamed(cx, nest)).collect())
}

fn buffer_of(op: &Op) -> Buffer {
    op.effect.buffer().expect("there are only loads and stores")
}

/// Those accesses to `buffer` that the inner counter picks, if the outer one picks all others in the same way.
fn accesses_by_inner(cx: &mut Context, outer: &For, inner: &For, buffer: Buffer) -> Option<Vec<Op>> {
    let (mut found, mut width) = (Vec::new(), None);
    for op in accesses(&outer.body, buffer) {
        let index = cx.exact(op.args[0]);
        let counter = [inner.index, outer.index].into_iter().find(|&it| index.atoms().any(|atom| atom == it))?;
        let (factor, rest) = index.split(counter);
        let is_fixed = factor.atoms().all(|atom| cx.is_uniform(atom)) && *width.get_or_insert(factor.clone()) == factor;
        (is_fixed && cx.prove(&rest) && cx.prove(&factor.minus(&rest).offset(-1))).then_some(())?;
        found.extend((counter == inner.index).then(|| op.clone()));
    }
    Some(found)
}

/// `region` with only the stores that are `wanted`, and what they need.
fn with_stores(cx: &mut Context, region: &Region, wanted: &dyn Fn(&Op) -> bool) -> Option<Region> {
    let mut part = region.clone();
    part.retain_ops(&mut |op| !matches!(op.effect, Effect::Store(_)) || wanted(op));
    remove_dead_code_in(cx, &mut part);
    (!part.stmts.is_empty()).then_some(part)
}

/// A parallel loop over all that the inner counter can be, around the outer iterations in which it is that.
fn interchanged(cx: &mut Context, outer: &For, before: &[Stmt], inner: &For, is_above: bool) -> Option<Stmt> {
    let mut with_data = Variance::of(before.iter().flat_map(|stmt| stmt.results().clone()));
    (![inner.start, inner.end].iter().any(|&limit| with_data.varies(cx, limit))).then_some(())?;
    let (start, end) = (cx.exact(inner.start), cx.exact(inner.end));
    let limits = [cx.least(&start)?, cx.greatest(&end)?];
    let fits = |cx: &mut Context, limit: &Poly| cx.prove(limit) && cx.prove(&limit.scaled(-1).offset(i32::MAX.into()));
    limits.iter().all(|limit| fits(cx, limit)).then_some(())?;
    let [start, end] = limits.map(|limit| limit.build(cx, Type::I32));

    let (has_begun, goes_on) = (cx.compare(CompareOp::Le, inner.start, inner.index), cx.less(inner.index, inner.end));
    let pair = Stmt::when(cx.and(has_begun, goes_on), inner.body.stmts.clone());
    let mut others = For { body: Region::new([before, &[pair]].concat()), ..outer.clone() };
    if is_above {
        others.end = cx.binary(BinaryOp::Min, outer.end, inner.index);
    } else {
        let next = cx.binary_imm(BinaryOp::Add, inner.index, 1);
        others.start = cx.binary(BinaryOp::Max, outer.start, next);
    }
    Some(in_parallel(&For { start, end, ..inner.clone() }, vec![Stmt::For(others)]))
}
