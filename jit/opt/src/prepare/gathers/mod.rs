//! Turns a nest whose iterations update the same elements at regular places into one in which each element collects its
//! own updates, in Java's order.

mod neighbours;
mod windows;

use updraft_analysis::{Context, Footprint, ends_in_notice, has_loop};
use updraft_ir::{DeviceKind, Effect, End, For, If, Region, Stmt};

/// Tells whether any nest changed.
pub(super) fn gather(cx: &mut Context, region: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu || ends_in_notice(region) {
        return false;
    }
    let mut changed = false;
    for stmt in &mut region.stmts {
        let mut turned = None;
        if let Stmt::For(count) = stmt
            && is_box(cx, count)
            && !count.body.any_effect(Effect::is_special)
        {
            turned =
                [windows::turn, neighbours::turn].into_iter().find_map(|turn| cx.attempt_some(|cx| turn(cx, count)));
        }
        match turned {
            Some(turned) => (*stmt, changed) = (turned, true),
            None => stmt.regions_mut().iter_mut().for_each(|inner| changed |= gather(cx, inner)),
        }
    }
    changed
}

/// Whether a loop counts by ones between uniform limits, and carries nothing.
fn is_box(cx: &Context, level: &For) -> bool {
    [level.start, level.end].iter().all(|&limit| cx.is_uniform(limit))
        && level.counts_by_ones(cx)
        && level.params.is_empty()
        && level.body.end == End::default()
        && !level.body.escapes()
}

/// `nest`, and the loops that lie in each other at its end.
fn levels<'a>(cx: &Context, nest: &'a For) -> Vec<&'a For> {
    let footprint = Footprint::of(&nest.body.stmts);
    std::iter::successors(Some(nest), |level| last_loop(cx, &level.body, &footprint)).collect()
}

/// The loop that ends `body`, also under a test, if only loads and checks come before it.
fn last_loop<'a>(cx: &Context, body: &'a Region, footprint: &Footprint) -> Option<&'a For> {
    let (last, before) = body.stmts.split_last()?;
    let is_check = |stmt: &Stmt| stmt.checked().is_some();
    before.iter().all(|stmt| is_check(stmt) || footprint.can_repeat(&cx.function, stmt)).then_some(())?;
    match last {
        Stmt::For(inner) => Some(inner),
        Stmt::If(If { arms: [arm, other], .. }) if *other == Region::default() && has_loop(last) => {
            last_loop(cx, arm, footprint)
        }
        _ => None,
    }
}

/// `body` with each of the `levels`, which lie in each other at its end, replaced by its own body.
fn without_loops(body: &Region, levels: &[&For]) -> Region {
    let mut body = body.clone();
    if let Some((level, inner)) = levels.split_first() {
        match body.stmts.pop() {
            Some(Stmt::If(mut branch)) => {
                branch.arms[0] = without_loops(&branch.arms[0], levels);
                body.stmts.push(Stmt::If(branch));
            }
            _ => body.stmts.extend(without_loops(&level.body, inner).stmts),
        }
    }
    body
}
