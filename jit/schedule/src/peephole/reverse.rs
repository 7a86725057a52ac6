//! Lets a launch walk its arrays from the end.
//!
//! When the arrays outgrow the cache, a launch leaves only their ends there, and a second that starts from the front
//! evicts those before it needs them. So the runtime has every other launch start where the last one finished.

use crate::Kernel;
use updraft_analysis::{Context, Footprint, Profile};
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, DeviceKind, Effect, For, Label, Loop, Region, Stmt, SubgroupOp, Type, Value,
};

/// What of a kernel may run in the opposite order, with the same bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reversible {
    Nothing,
    Groups,
    /// The groups, and the tiles that each takes.
    Tiles,
}

/// With more operations than this to a byte, a kernel does not wait for memory.
const MOST_OPERATIONS_PER_BYTE: f64 = 30.0;

/// Whether it matters to the time of a nest, with this `body` and so many `points`, what the cache holds.
pub(crate) fn pays(cx: &mut Context, body: &Region, points: Value, profile: &Profile) -> bool {
    // The profile of a float reduction ignores sizes.
    let points = cx.peek(points).unwrap_or(profile.points()) as f64;
    let bytes = bytes(cx, body, |buffer| points * profile.accesses(|touch| touch.buffer == buffer));
    let operations = (f64::from(profile.size) * profile.trips.max(1) as f64).max(2.0 * profile.accesses(|_| true));
    outgrows_cache(cx, bytes) && points * operations < bytes * MOST_OPERATIONS_PER_BYTE
}

/// For a kernel whose author chose the grid. One with an uncounted loop may be waiting for an earlier group.
pub(crate) fn as_written(cx: &mut Context, body: &Region) -> Reversible {
    let mut may_wait = false;
    body.walk(&mut |stmt| may_wait |= matches!(stmt, Stmt::Loop(_)));
    let bytes = bytes(cx, body, |_| f64::INFINITY);
    // A kernel on tensor cores does not wait for memory, and may start its longest groups first.
    let multiplies = body.any_effect(|effect| matches!(effect, Effect::Subgroup(SubgroupOp::Mma(_))));
    if outgrows_cache(cx, bytes) && !may_wait && !multiplies && !cx.options.sanitize {
        Reversible::Groups
    } else {
        Reversible::Nothing
    }
}

/// The size of the arrays of `body`, counting no more elements of each than it has `accesses`.
fn bytes(cx: &mut Context, body: &Region, accesses: impl Fn(Buffer) -> f64) -> f64 {
    let of_buffer = |buffer| {
        let data = &cx.function.buffers[buffer];
        let (length, size) = (data.length.filter(|_| cx.is_global(buffer)), data.element.bytes());
        accesses(buffer).min(length.and_then(|length| cx.peek(length)).unwrap_or(0) as f64) * f64::from(size)
    };
    Footprint::of(&body.stmts).buffers().into_iter().map(of_buffer).sum()
}

/// Parts of a GPU's cache hold copies of the same lines, so arrays well below its size already evict each other.
fn outgrows_cache(cx: &Context, bytes: f64) -> bool {
    cx.target.kind == DeviceKind::Gpu && bytes > f64::from(cx.target.cache / 3)
}

/// Gives the variable, zero or one, that now tells the kernel to run backwards, if it may.
pub fn make_reversible(cx: &mut Context, kernel: &mut Kernel) -> Option<Value> {
    if kernel.reversible == Reversible::Nothing || sees_progress(cx, &kernel.body) {
        return None;
    }
    let direction = cx.var(Type::I32);
    let backwards = cx.compare_imm(CompareOp::Ne, direction, 0);
    let mut pairs = Vec::new();
    for (dimension, groups) in (0..).zip(kernel.groups) {
        if cx.as_int(groups) == Some(1) {
            continue;
        }
        let group = cx.builtin(Builtin::GroupId(dimension));
        if kernel.reversible == Reversible::Tiles {
            reverse_tiles(cx, &mut kernel.body, (group, groups), backwards);
        }
        let last = cx.binary_imm(BinaryOp::Add, groups, -1);
        let mirrored = cx.sub(last, group);
        pairs.push((group, cx.select(backwards, mirrored, group)));
    }
    cx.replace(&mut kernel.body, &pairs);
    (!pairs.is_empty()).then_some(direction)
}

/// Whether groups can tell how far others have come, as a search that stops at its first match does.
fn sees_progress(cx: &Context, body: &Region) -> bool {
    let mut sees = false;
    body.walk_ops(|op| {
        if let Effect::Atomic(_, buffer) = op.effect
            && cx.is_global(buffer)
        {
            sees |= !op.results.is_empty() || body.any_effect(|effect| *effect == Effect::Load(buffer));
        }
    });
    sees
}

/// Reverses the loops that go from a `group` in steps of all `groups`.
fn reverse_tiles(cx: &mut Context, region: &mut Region, (group, groups): (Value, Value), backwards: Value) {
    for stmt in &mut region.stmts {
        match stmt {
            Stmt::For(count) if (count.start, count.step) == (group, groups) => {
                if !count.body.any_effect(|effect| matches!(effect, Effect::Check(_))) {
                    reverse_trips(cx, count, backwards);
                } else if can_start_again(cx, count) && !spins(cx, count) {
                    *stmt = Stmt::Loop(reverse_until_failure(cx, count.clone(), backwards));
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| reverse_tiles(cx, inner, (group, groups), backwards)),
        }
    }
}

/// Whether `count` has an update of local memory that takes a loop of exchanges. Inside a loop that lanes may start
/// again one by one, `ptxas` makes them yield to each other at every such update, which is several times slower.
fn spins(cx: &Context, count: &For) -> bool {
    count.body.any_effect(|effect| {
        matches!(*effect, Effect::Atomic(_, buffer)
            if !cx.is_global(buffer) && cx.function.buffers[buffer].element.ty() != Type::I32)
    })
}

/// Whether a thread that runs `count` a second time, on its own, fails the same checks.
fn can_start_again(cx: &Context, count: &For) -> bool {
    let footprint = Footprint::of(&count.body.stmts);
    let mut can = true;
    count.body.walk_ops(|op| {
        can &= match op.effect {
            Effect::Load(buffer) => !footprint.changes(&cx.function, buffer),
            Effect::Atomic(..) => op.results.is_empty(),
            Effect::Store(_) | Effect::Check(_) => true,
            _ => false,
        }
    });
    can
}

/// A thread stops at its first failure, which must be its earliest. So one that meets a failure on its way back starts
/// again, forwards. What it then does twice does not matter, since a failed execution copies nothing back.
fn reverse_until_failure(cx: &mut Context, mut count: For, backwards: Value) -> Loop {
    let (label, is_reversed) = (cx.function.new_label(), cx.var(Type::Bool));
    reverse_trips(cx, &mut count, is_reversed);
    turn_before_failures(cx, &mut count.body, label, is_reversed);
    let (own, loc) = (cx.vars_like(&count.results), count.loc);
    let results = std::mem::replace(&mut count.results, own.clone());
    let body = Region::yielding(vec![Stmt::For(count)], &own);
    Loop { label, params: [is_reversed][..].into(), inits: [backwards][..].into(), body, results, parallel: false, loc }
}

/// Gives each run of checks one exit to `label`.
fn turn_before_failures(cx: &mut Context, region: &mut Region, label: Label, is_reversed: Value) {
    let mut stmts = std::mem::take(&mut region.stmts);
    for inner in stmts.iter_mut().flat_map(Stmt::regions_mut) {
        turn_before_failures(cx, inner, label, is_reversed);
    }
    for run in stmts.chunk_by(|a, b| a.checked().is_some() && b.checked().is_some()) {
        if let Some(passes) = run.iter().filter_map(Stmt::checked).reduce(|a, b| cx.and(a, b)) {
            let (fails, forwards) = (cx.not(passes), cx.constant(false));
            region.stmts.push(Stmt::exit_if(cx.and(is_reversed, fails), label, &[forwards]));
        }
        region.stmts.extend_from_slice(run);
    }
}

fn reverse_trips(cx: &mut Context, count: &mut For, backwards: Value) {
    let span = cx.sub(count.end, count.start);
    let greatest = cx.binary_imm(BinaryOp::Add, span, -1);
    let (excess, taken) = (cx.binary(BinaryOp::URem, greatest, count.step), cx.sub(count.index, count.start));
    let distance = cx.sub(greatest, excess);
    let last = cx.add(count.start, distance);
    let mirrored = cx.sub(last, taken);
    let index = cx.select(backwards, mirrored, count.index);
    cx.replace(&mut count.body, &[(count.index, index)]);
}
