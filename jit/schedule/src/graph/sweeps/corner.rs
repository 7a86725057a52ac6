//! Reshapes the steps of a block's corner so that a group's threads each take a few of its elements at once.
//!
//! A step's update is a loop over rows around one over a part of each row. A group would deal only the rows if they
//! also do other work, or if their parts differ in length, and each thread would then wait for one element after another.

use super::piece::{Blocking, axis_of};
use updraft_analysis::{Context, Footprint, Poly, Variance, has_parallel_loop, store, uses, walk_values};
use updraft_ir::{Effect, For, Node, Region, Space, Stmt, Type, Value};

/// The elements of a corner that one thread should take.
pub(super) const ELEMENTS: u32 = 4;

/// Rewrites the nests of a step, whose loops all lie within the block.
pub(super) fn square_off(cx: &mut Context, blocking: &Blocking, region: &mut Region) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(rows) if let Some(nests) = split(cx, blocking, rows) => {
                region.stmts.extend(nests);
                continue;
            }
            Stmt::If(branch) => branch.arms.iter_mut().for_each(|arm| square_off(cx, blocking, arm)),
            _ => {}
        }
        region.stmts.push(stmt);
    }
}

fn fits(cx: &mut Context, blocking: &Blocking, count: &For) -> bool {
    let span = cx.poly(count.end).minus(&cx.poly(count.start));
    axis_of(cx, count).is_some() && cx.prove(&Poly::constant(blocking.size).minus(&span))
}

/// What the rows do before their inner loop, that loop as a full square, and what they do after it.
fn split(cx: &mut Context, blocking: &Blocking, rows: &For) -> Option<Vec<Stmt>> {
    let place = rows.body.stmts.iter().position(has_parallel_loop)?;
    let (before, [Stmt::For(inner), after @ ..]) = rows.body.stmts.split_at(place) else { return None };
    let can_fail = rows.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
    (!can_fail && !rows.body.escapes() && fits(cx, blocking, rows) && fits(cx, blocking, inner)).then_some(())?;
    let (mut first, made) = (before.to_vec(), Region::new(before.to_vec()));
    let mut earlier = Variance::of_variables(&[], std::slice::from_ref(&made));
    (!earlier.varies(cx, inner.start) && !earlier.varies(cx, inner.end)).then_some(())?;
    let (place, column) = (cx.sub(rows.index, rows.start), cx.var(Type::I32));
    let [element, last] = [Stmt::For(inner.clone()), Stmt::when(cx.always(), after.to_vec())]
        .map(|later| pass_on(cx, blocking, (&mut earlier, &mut first), &later, place));

    let index = cx.add(inner.start, column);
    let (exists, range) = (cx.less(index, inner.end), [0, blocking.size, 1].map(|limit| cx.int(limit)));
    let element = Region::new(vec![Stmt::when(exists, cx.copy(&element, &[(inner.index, index)]).stmts)]);
    let square = Stmt::For(For { parallel: true, loc: inner.loc, ..For::sequential(column, range, element) });
    let nest = |stmts: Vec<Stmt>| Stmt::For(For { body: Region::new(stmts), ..rows.clone() });
    let parts = [first, vec![square], last.stmts].into_iter().filter(|stmts| !Footprint::of(stmts).written.is_empty());
    let nests: Vec<Stmt> = parts.map(nest).collect();
    Some(nests.into_iter().flat_map(|nest| cx.copy(&Region::new(vec![nest]), &[]).stmts).collect())
}

/// The body of a `later` statement, which gets the `earlier` values of a row through arrays that `first` fills at its `place`.
fn pass_on(
    cx: &mut Context,
    blocking: &Blocking,
    (earlier, first): (&mut Variance, &mut Vec<Stmt>),
    later: &Stmt,
    place: Value,
) -> Region {
    let (mut inside, mut body, mut needed) = (Variance::inside(later), later.regions()[0].clone(), Vec::new());
    // Of a factor such as `a[i][k] / a[k][k]`, the quotient is passed on.
    walk_values(cx, uses(&body), |value| {
        let is_variable = matches!(cx[value], Node::Var(_));
        let is_needed =
            earlier.varies(cx, value) && (is_variable || cx.ty(value).is_float() && !inside.varies(cx, value));
        needed.extend(is_needed.then_some(value));
        !is_needed
    });
    let (mut loads, mut pairs) = (Vec::new(), Vec::new());
    for value in needed {
        let (ty, stored) = (cx.ty(value), cx.widened(value));
        let cells = cx.add_array("factors", Space::Private, ty, blocking.size);
        first.push(store(cells, place, stored));
        let loaded = cx.load(&mut loads, cells, place);
        pairs.push((value, cx.narrowed(loaded, ty)));
    }
    cx.replace(&mut body, &pairs);
    body.stmts.splice(..0, loads);
    body
}
