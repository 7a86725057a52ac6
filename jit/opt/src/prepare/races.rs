//! Tells the user of a hand-written kernel that one work-group reads what another writes. It changes nothing.
//!
//! No barrier orders groups, so such a kernel's result depends on timing. The grid is written as loops around the kernel,
//! and the dependence test is asked about those over the groups.

use super::Threads;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Builtin, Effect, For, Region, Stmt, Type};

/// `threads` is missing if the grid has already become the loops of the task.
pub(super) fn notice(cx: &mut Context, threads: Option<&Threads>) {
    let footprint = Footprint::of(&cx.function.body.stmts);
    let mut suspects = footprint.buffers();
    suspects.retain(|&it| cx.is_global(it) && footprint.read.contains(&it) && footprint.changes(&cx.function, it));
    // Atomic operations are how an author orders groups.
    let is_atomic = |effect: &Effect| matches!(*effect, Effect::Atomic(_, buffer) if cx.is_global(buffer));
    if suspects.is_empty() || cx.options.races || cx.function.body.any_effect(is_atomic) {
        return;
    }
    let (loops, who) = match threads {
        Some(threads) => ((0..threads.dimensions).map(|axis| over_groups(cx, threads, axis)).collect(), "work-group"),
        None => (parallel_loops(&cx.function.body), "thread"),
    };
    let mut cases = loops.iter().flat_map(|count| suspects.iter().map(move |&buffer| (count, buffer)));
    if let Some(([store, load], buffer)) = cases.find_map(|(count, it)| Some((cx.certain_flow(count, it)?, it))) {
        let (name, store, load) = (&cx.function.buffers[buffer].name, cx.place(store), cx.place(load));
        cx.notices.push(format!(
            "{load}: a {who} reads an element of `{name}` that another writes at {store}. Nothing orders them, so the \
             result may change from run to run. Read it in a later task."
        ));
    }
}

fn parallel_loops(body: &Region) -> Vec<For> {
    let mut loops = Vec::new();
    body.walk(&mut |stmt| {
        if let Stmt::For(count @ For { parallel: true, .. }) = stmt {
            loops.push(count.clone());
        }
    });
    loops
}

/// The kernel in a loop for each of its ids, of which the outermost counts the groups along `axis`.
fn over_groups(cx: &mut Context, threads: &Threads, axis: u8) -> For {
    let (zero, one, axes) = (cx.int(0), cx.int(1), 0..threads.dimensions);
    let locals = axes.clone().map(|it| (Builtin::LocalId(it), cx.int(threads.group_size[usize::from(it)])));
    let groups = std::iter::once(axis).chain(axes.clone().filter(|&it| it != axis));
    let mut ids: Vec<_> = groups.map(|it| (Builtin::GroupId(it), threads.groups[usize::from(it)])).collect();
    ids.extend(locals);
    let counters: Vec<_> = ids.iter().map(|&(id, _)| (cx.builtin(id), cx.var(Type::I32))).collect();
    let mut pairs = counters.clone();
    for unused in threads.dimensions..3 {
        pairs.extend([Builtin::GroupId, Builtin::LocalId].map(|id| (cx.builtin(id(unused)), zero)));
    }
    let kernel = cx.function.body.clone();
    let mut body = cx.copy(&kernel, &pairs);
    for (&(_, end), &(_, counter)) in ids.iter().zip(&counters).skip(1).rev() {
        body = Region::new(vec![Stmt::For(For::sequential(counter, [zero, end, one], body))]);
    }
    For::sequential(counters[0].1, [zero, ids[0].1, one], body)
}
