//! Finds statements that all work on the same batch, and whose items never meet, as the stages of many FFTs do.
//!
//! Such statements are one parallel loop over the items, with their control flow inside it (fusion and interchange).

use super::windows::Window;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, escapes, has_effect, has_parallel_loop};
use updraft_ir::{Effect, For, Region, Stmt, Type, Value};

/// The most nests whose accesses are compared pair by pair.
const FEW_NESTS: usize = 4;

/// The longest run at the start of `stmts` that is one loop over items, and that loop. It has several nests, or a
/// sequential loop around one.
pub(super) fn leading_batch(cx: &mut Context, stmts: &[Stmt]) -> Option<(usize, For)> {
    let mut first = None;
    stmts.first()?.walk(&mut |stmt| match stmt {
        Stmt::For(count) if count.parallel => first = first.or(Some(count)),
        _ => {}
    });
    let first = first
        .filter(|first| cx.ty(first.index) == Type::I32 && cx.is_uniform(first.start) && cx.is_uniform(first.end))?;
    let mut batch = For { index: cx.var(Type::I32), body: Region::default(), ..first.clone() };
    cx.learn_counter(&batch);
    let (mut taken, whole) = (0, Footprint::of(stmts));
    for stmt in stmts {
        // With checks, the first exception in Java's order might not be that of the first item that fails.
        let is_plain = has_parallel_loop(stmt)
            && stmt.results().is_empty()
            && !escapes(stmt)
            && !has_effect(stmt, |effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
        let mut part = Region::new(vec![stmt.clone()]);
        if !is_plain || take_item(cx, &mut part, &batch, &whole).is_none() {
            break;
        }
        let (part, mut longer) = (cx.copy(&part, &[]), batch.clone());
        cx.learn_counters(&part);
        longer.body.stmts.extend(part.stmts);
        if !cx.attempt(|cx| items_are_apart(cx, &longer)) {
            break;
        }
        (batch, taken) = (longer, taken + 1);
    }
    (taken > 1 || taken == 1 && !matches!(&stmts[0], Stmt::For(count) if count.parallel)).then_some((taken, batch))
}

fn items_are_apart(cx: &mut Context, batch: &For) -> bool {
    let axes = [Axis { index: batch.index, start: batch.start, end: batch.end }];
    let footprint = Footprint::of(&batch.body.stmts);
    footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)).all(|buffer| {
        match Window::of(cx, &batch.body, buffer, 1 << 30) {
            Some(window) => window.is_exclusive(cx, &axes),
            None => batch.body.stmts.len() <= FEW_NESTS && cx.trips_are_apart(batch, buffer),
        }
    })
}

/// Replaces each outermost parallel loop by its iteration for the item. All else must be safe to repeat.
fn take_item(cx: &mut Context, region: &mut Region, batch: &For, whole: &Footprint) -> Option<()> {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(count) if count.parallel => {
                let is_same = |cx: &mut Context, a: Value, b: Value| cx.ty(a) == cx.ty(b) && cx.poly(a) == cx.poly(b);
                let has_phases = count.body.stmts.iter().any(has_parallel_loop);
                (has_phases && is_same(cx, count.start, batch.start) && is_same(cx, count.end, batch.end))
                    .then_some(())?;
                region.stmts.extend(cx.copy(&count.body, &[(count.index, batch.index)]).stmts);
                continue;
            }
            Stmt::Op(_) => whole.can_repeat(&cx.function, &stmt).then_some(())?,
            other => other.regions_mut().iter_mut().try_for_each(|inner| take_item(cx, inner, batch, whole))?,
        }
        region.stmts.push(stmt);
    }
    Some(())
}
