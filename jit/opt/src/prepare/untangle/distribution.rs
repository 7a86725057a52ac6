//! Gives the arrays that a loop fills or updates loops of their own, where they have nothing to do with the rest of it
//! (loop distribution). The sums of a matrix's rows and those of its columns can then each go their own way.

use super::renamed;
use crate::prepare::speculation::drop_passed_checks;
use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, Effect, For, Region, Stmt};

pub(super) fn distribute(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    // Every part would have to repeat a loop that might not end.
    (!count.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(_)))).then_some(())?;
    let (whole, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let mut left = whole.buffers();
    left.retain(|it| whole.written.contains(it) && !own.contains(it));
    let mut parts = Vec::new();
    for array in left.clone() {
        let others: Vec<Buffer> = left.iter().copied().filter(|&it| it != array).collect();
        let is_free = cx.is_global(array) && whole.is_alone(&cx.function, array);
        if !is_free || others.is_empty() && count.results.is_empty() {
            continue;
        }
        let (Some(part), rest) = (only(cx, count, &[array], false), only(cx, count, &others, true)) else { continue };
        let reads = |count: &For| Footprint::of(&count.body.stmts).read;
        let is_apart = part.params.is_empty()
            && reads(&part).iter().all(|&it| it == array || !whole.changes(&cx.function, it))
            && rest.is_none_or(|rest| !reads(&rest).contains(&array));
        if is_apart && (cx.trips_are_apart(count, array) || cx.updates(count, array).is_some()) {
            parts.extend(renamed(cx, Stmt::For(part)));
            left = others;
        }
    }
    if parts.is_empty() {
        return without_results(cx, count, &left);
    }
    cx.explain(count.loc, "the arrays that have nothing to do with each other get loops of their own");
    // The loop with the checks comes first, so the others never run if one fails.
    Some(only(cx, count, &left, true).map(Stmt::For).into_iter().chain(parts).collect())
}

/// `count` in two, if what it carries and what it does to its `arrays` do not need each other.
fn without_results(cx: &mut Context, count: &For, arrays: &[Buffer]) -> Option<Vec<Stmt>> {
    (!count.results.is_empty() && !arrays.is_empty()).then_some(())?;
    let (mut stores, whole) =
        (cx.copy(&Region::new(vec![Stmt::For(count.clone())]), &[]), Footprint::of(&count.body.stmts));
    remove_dead_code_in(cx, &mut stores);
    let mut unchecked = count.clone();
    drop_passed_checks(&mut unchecked.body);
    let carrying = only(cx, &unchecked, &[], true)?;
    let is_apart = matches!(&stores.stmts[..], [Stmt::For(it)] if it.params.is_empty())
        && !Footprint::of(&carrying.body.stmts).buffers().into_iter().any(|it| whole.changes(&cx.function, it));
    (is_apart && !cx.is_independent(count)).then_some(())?;
    cx.explain(count.loc, "what it carries and what it stores get loops of their own");
    Some([stores.stmts, vec![Stmt::For(carrying)]].concat())
}

/// What is left of `count` if only its stores to `arrays` matter, and, if it `is_main`, its checks and its results.
fn only(cx: &mut Context, count: &For, arrays: &[Buffer], is_main: bool) -> Option<For> {
    let own = if is_main { cx.own_arrays(count) } else { Vec::new() };
    let mut region = Region::yielding(vec![Stmt::For(count.clone())], if is_main { &count.results } else { &[] });
    region.retain_ops(&mut |op| match op.effect {
        Effect::Store(buffer) => arrays.contains(&buffer) || own.contains(&buffer),
        _ => true,
    });
    if !is_main {
        drop_passed_checks(&mut region);
    }
    remove_dead_code_in(cx, &mut region);
    if let Some(Stmt::For(part)) = region.stmts.pop() { Some(part) } else { None }
}
