//! Prepares a task that starts work-groups of its own.
//!
//! Such a grid runs exactly as it is written, so no pass may fuse, split, reorder or test it. The passes therefore see
//! the task in parts: the body of each grid as a kernel, and each run of statements between grids as a task.

use super::Part;
use crate::passes::PassManager;
use crate::simplify::simplify_task;
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Error, Footprint, escapes, has_loop, starts_groups, used_values};
use updraft_ir::{
    Block, Buffer, Builtin, DeviceKind, Effect, End, For, Function, Loop, Node, Op, Region, Space, Stmt, Value,
};

/// What to run, and on which parts.
#[derive(Clone, Copy)]
struct Passes<'a> {
    parts: &'a [Part],
    run: &'a dyn Fn(&mut Context, &PassManager, Part),
}

/// Answers the task's questions about the device.
pub(super) fn describe_device(cx: &mut Context) {
    let target = cx.target;
    let is_gpu = target.kind == DeviceKind::Gpu;
    let answers = [is_gpu.into(), target.local_memory, target.max_group_size].map(|answer| cx.int(answer));
    cx.edit_body(|cx, body| {
        let mut pairs = Vec::new();
        body.retain_ops(&mut |op| {
            let asks = op.effect == Effect::DescribeDevice;
            pairs.extend(op.results.iter().copied().zip(answers).filter(|_| asks));
            !asks
        });
        if !pairs.is_empty() {
            cx.replace(body, &pairs);
        }
    });
}

/// Fixes the size of each grid's groups, and drops the grids that these arguments do not reach.
pub(super) fn specialise(cx: &mut Context) -> Result<(), Error> {
    while cx.function.body.stmts.iter().any(starts_groups) && cx.edit_body(decide) {
        simplify_task(cx);
    }
    let (Function { body, values, .. }, most) = (&mut cx.function, cx.target.max_group_size);
    let mut problem = None;
    body.walk_mut(&mut |stmt| {
        let Stmt::Op(Op { effect: Effect::Threads(fixed @ 0), args, .. }) = stmt else { return };
        match args.pop().and_then(|size| values.as_int(size)) {
            Some(size) if (1..=most.into()).contains(&size) => *fixed = size as u32,
            Some(size) => problem = Some(format!("A work-group of {size} threads exceeds this device's {most}.")),
            None => problem = Some("A work-group's size may depend only on constants and the task's arguments.".into()),
        }
    });
    match problem {
        Some(problem) => Err(Error::Grid(problem)),
        None if body.stmts.iter().any(starts_groups) => cx.edit_body(leave_users_grid),
        None => Ok(()),
    }
}

fn decide(cx: &mut Context, body: &mut Region) -> bool {
    let mut pinned = Vec::new();
    pin_decisions(cx, body, &mut pinned);
    cx.replace(body, &pinned);
    !pinned.is_empty()
}

/// A check of the arguments is decided too, so that sizes which it rejects never reach an allocation or a launch.
fn pin_decisions(cx: &mut Context, region: &Region, pinned: &mut Vec<(Value, Value)>) {
    for stmt in &region.stmts {
        let decisive = match stmt {
            Stmt::Op(op) if matches!(op.effect, Effect::Check(_) | Effect::Threads(0)) => Some(op.args[0]),
            Stmt::If(branch) if is_boundary(stmt) && !cx.options.generalise => Some(branch.test),
            _ => None,
        };
        let decisive = decisive.filter(|&value| cx.as_const(value).is_none());
        let known = decisive.and_then(|value| cx.assume.pin(&cx.function.values, value));
        pinned.extend(decisive.zip(known.map(|known| cx.constant(known))));
        match (stmt, known) {
            (Stmt::If(branch), Some(known)) => pin_decisions(cx, &branch.arms[usize::from(!known.is_true())], pinned),
            _ if is_boundary(stmt) => stmt.regions().iter().for_each(|inner| pin_decisions(cx, inner, pinned)),
            _ => {}
        }
    }
}

/// Calls `run` with each of these `parts` of the task in turn as the function's body.
pub(super) fn in_parts(cx: &mut Context, parts: &[Part], run: &dyn Fn(&mut Context, &PassManager, Part)) {
    let body = std::mem::take(&mut cx.function.body);
    let mut body = cx.copy(&body, &[]);
    share_private_arrays(cx, &body, &mut FxHashSet::default());
    visit(cx, &mut body, Passes { parts, run });
    cx.function.body = body;
    simplify_task(cx);
}

/// Between its own grids, the task is the only thread of a grid of one.
fn leave_users_grid(cx: &mut Context, body: &mut Region) -> Result<(), Error> {
    let mut pairs = Vec::new();
    for value in used_values(cx, body) {
        match cx[value] {
            Node::Builtin(Builtin::LocalSize(_) | Builtin::GroupCount(_)) => pairs.push((value, cx.int(1))),
            Node::Builtin(_) => pairs.push((value, cx.int(0))),
            _ => {}
        }
    }
    if !pairs.is_empty() && cx.arguments.grid.is_some() {
        return Err(Error::Grid("A task that starts work-groups cannot also run on a WorkerGrid.".to_owned()));
    }
    cx.replace(body, &pairs);
    Ok(())
}

/// Whether a statement is neither a part nor in one.
fn is_boundary(stmt: &Stmt) -> bool {
    starts_groups(stmt) || escapes(stmt)
}

fn is_grid(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(count) if count.threads().is_some())
}

/// Moves each private array that several parts use to device memory.
fn share_private_arrays(cx: &mut Context, region: &Region, seen: &mut FxHashSet<Buffer>) {
    for part in region.stmts.chunk_by(|a, b| !is_boundary(a) && !is_boundary(b)) {
        if is_boundary(&part[0]) && !is_grid(&part[0]) {
            part[0].regions().iter().for_each(|inner| share_private_arrays(cx, inner, seen));
            continue;
        }
        for buffer in FxHashSet::from_iter(Footprint::of(part).buffers()) {
            let space = &mut cx.function.buffers[buffer].space;
            if !seen.insert(buffer) && *space == Space::Private {
                *space = Space::Global;
            }
        }
    }
}

fn visit(cx: &mut Context, region: &mut Region, passes: Passes) {
    let mut run = Vec::new();
    for mut stmt in std::mem::take(&mut region.stmts) {
        if !is_boundary(&stmt) {
            run.push(stmt);
            continue;
        }
        region.stmts.extend(prepare_run(cx, std::mem::take(&mut run), passes));
        let known = cx.facts.depth();
        if let Stmt::For(count) = &stmt {
            cx.learn_counter(count);
        }
        match &mut stmt {
            Stmt::For(count) if count.threads().is_some() => prepare_grid(cx, count, passes),
            other => {
                let reason = if starts_groups(other) { "it starts work-groups" } else { "it is left early" };
                if let Stmt::For(For { parallel, loc, .. }) | Stmt::Loop(Loop { parallel, loc, .. }) = other
                    && std::mem::take(parallel)
                {
                    cx.notice_in_order(*loc, reason);
                }
                other.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, passes));
            }
        }
        cx.facts.truncate(known);
        region.stmts.push(stmt);
    }
    region.stmts.extend(prepare_run(cx, run, passes));
}

fn prepare_grid(cx: &mut Context, grid: &mut For, passes: Passes) {
    let (size, thread) = grid.threads().expect("its iterations are groups");
    grid.body.retain_ops(&mut |op| !matches!(op.effect, Effect::Threads(_)));
    if size == 1 {
        let first = cx.int(0);
        cx.replace(&mut grid.body, &[(thread, first)]);
        grid.body.retain_ops(&mut |op| op.effect != Effect::Barrier);
    }
    grid.body.walk_mut(&mut |stmt| {
        if let Stmt::For(For { parallel, .. }) | Stmt::Loop(Loop { parallel, .. }) = stmt {
            *parallel = false;
        }
    });
    grid.body = run_passes(cx, std::mem::take(&mut grid.body), Part::Kernel, passes);
    grid.body.stmts.insert(0, Stmt::op(Effect::Threads(size), &[], &[thread]));
}

/// Gives statements that define the same variables as `stmts`.
fn prepare_run(cx: &mut Context, stmts: Vec<Stmt>, passes: Passes) -> Vec<Stmt> {
    let mut run = Region::new(stmts);
    if !run.stmts.iter().any(has_loop) {
        return run.stmts;
    }
    // What follows may use any of the variables. To the passes it is a launch, which they leave alone.
    let results: Vec<Value> = run.stmts.iter().flat_map(Stmt::results).copied().collect();
    run.stmts.push(Stmt::op(Effect::Launch(0), &results, &[]));
    let copy = cx.copy(&run, &[]);
    let mut body = run_passes(cx, copy, Part::Task, passes);
    let is_rest = |stmt: &mut Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Launch(_), .. }));
    if let Some(rest) = body.stmts.pop_if(is_rest) {
        body.end = End::Yield(rest.args());
    }
    vec![Stmt::Block(Block { label: cx.function.new_label(), body, results: results.into() })]
}

fn run_passes(cx: &mut Context, body: Region, part: Part, passes: Passes) -> Region {
    if cx.options.sanitize || !passes.parts.contains(&part) {
        return body;
    }
    let known = cx.facts.depth();
    cx.function.body = body;
    simplify_task(cx);
    let manager = PassManager::for_part(cx);
    (passes.run)(cx, &manager, part);
    cx.facts.truncate(known);
    std::mem::take(&mut cx.function.body)
}
