//! Unrolls the loops over the levels of a transform or a tree, as in `for (half = 1; half < n; half *= 2)`.
//!
//! They have few iterations, and in each copy the strides are constants. Checks and independence can then be proved,
//! divisions become shifts, and the elements that one item of a batch touches are known. The size is fixed by a guard.

use super::swaps::is_straight;
use crate::simplify::unroll_fully;
use updraft_analysis::{Context, Variance, has_loop, has_parallel_loop, used_values, walk_values};
use updraft_ir::{BinaryOp, Block, DeviceKind, End, For, Loop, Node, Region, Stmt, Substitution, Value, ValueList};

/// Enough for an item that fills the local memory of any device.
const MAX_LEVELS: usize = 16;
/// The most values in all copies of one loop together.
const MAX_SIZE: usize = 6000;

/// Tells whether any loop changed.
pub(super) fn unroll(cx: &mut Context, body: &mut Region) -> bool {
    let mut sizes = Vec::new();
    if cx.options.generalise || cx.arguments.grid.is_some() || !visit(cx, body, false, &mut sizes) {
        return false;
    }
    cx.replace(body, &sizes);
    true
}

/// Adds the values that were fixed to `sizes`.
fn visit(cx: &mut Context, region: &mut Region, in_batch: bool, sizes: &mut Vec<(Value, Value)>) -> bool {
    let mut changed = false;
    for stmt in &mut region.stmts {
        let is_wanted = (in_batch
            || cx.target.kind == DeviceKind::Gpu && (is_around_a_batch(stmt) || is_pyramid(cx, stmt)))
            && stmt.regions().iter().any(|it| it.stmts.iter().any(has_loop));
        let unrolled = match &*stmt {
            Stmt::Loop(repeat) if is_wanted => unroll_doubling(cx, repeat, in_batch, sizes),
            Stmt::For(count) if is_wanted => unroll_shifting(cx, count, sizes),
            _ => None,
        };
        if let Some(unrolled) = unrolled {
            (*stmt, changed) = (unrolled, true);
            continue;
        }
        let in_batch = in_batch || matches!(stmt, Stmt::For(count) if count.parallel);
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, in_batch, sizes));
    }
    changed
}

/// Whether a loop holds a nest of parallel loops whose outermost limits do not move with it.
fn is_around_a_batch(stmt: &Stmt) -> bool {
    stmt.regions().iter().flat_map(|body| &body.stmts).any(
        |inner| matches!(inner, Stmt::For(batch) if batch.parallel && batch.body.stmts.iter().any(has_parallel_loop)),
    )
}

/// Whether a loop holds a nest of which two limits move with what it carries, as the sides of an image that is halved do.
fn is_pyramid(cx: &Context, stmt: &Stmt) -> bool {
    let Stmt::Loop(repeat) = stmt else { return false };
    // The limits of a transform's loops move too, but one grows as the other shrinks.
    let moves = |count: &For| {
        cx.as_int(count.step) == Some(1) && sides(cx, count.end).iter().any(|side| repeat.params.contains(side))
    };
    repeat.body.stmts.iter().any(|stmt| {
        let Stmt::For(outer) = stmt else { return false };
        moves(outer) && outer.body.stmts.iter().any(|inner| matches!(inner, Stmt::For(inner) if moves(inner)))
    })
}

/// The values that a `limit` evidently grows with.
fn sides(cx: &Context, limit: Value) -> Vec<Value> {
    let mut found = Vec::new();
    walk_values(cx, vec![limit], |value| {
        found.push(value);
        match cx[value] {
            Node::Binary(BinaryOp::Add | BinaryOp::Min | BinaryOp::Max, ..) => true,
            Node::Binary(_, _, by) => cx.as_int(by).is_some(),
            _ => false,
        }
    });
    found
}

/// For a loop with a variable that is multiplied or divided by a constant.
fn unroll_doubling(cx: &mut Context, repeat: &Loop, in_batch: bool, sizes: &mut Vec<(Value, Value)>) -> Option<Stmt> {
    let next = is_straight(repeat).then(|| repeat.body.end.args())?;
    let is_scaled = |(&param, &next): (&Value, &Value)| match cx[next] {
        Node::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr, a, b) => {
            a == param && cx.as_int(b).is_some()
        }
        _ => next != param && matches!(cx[next], Node::Binary(BinaryOp::Add, a, b) if a == param && b == param),
    };
    let position = repeat.params.iter().zip(next).position(is_scaled)?;
    let (level, mut data) = (repeat.params[position], Variance::inside(&Stmt::Loop(repeat.clone())));
    let ends_the_loop = |stmt: &Stmt| match stmt {
        Stmt::If(branch) if matches!(branch.arms[0].end, End::Exit(..)) => Some(branch.test),
        _ => None,
    };
    let tests = repeat.body.stmts.iter().filter_map(ends_the_loop);
    let test = tests.into_iter().find(|&test| Variance::of([level]).varies(cx, test) && data.varies(cx, test))?;
    let inputs = uniform_inputs(cx, &[test, repeat.inits[position]]);
    let constants = present_values(cx, &inputs);
    let mut fixed = Substitution::of(constants.iter().copied());
    let [test, mut now] = [test, repeat.inits[position]].map(|value| fixed.value(cx, value));
    let mut copies = 1;
    loop {
        let mut known = Substitution::of([(level, now)]);
        let leaves = known.value(cx, test);
        if cx.as_const(leaves)?.is_true() {
            break;
        }
        (now, copies) = (known.value(cx, next[position]), copies + 1);
        (copies <= MAX_LEVELS + 1).then_some(())?;
    }
    pin_if_small(cx, &repeat.body, copies, &constants, sizes)?;
    let (mut stmts, mut carried) = (Vec::new(), repeat.inits.clone());
    for _ in 0..copies {
        let pairs: Vec<_> = repeat.params.iter().copied().zip(carried).collect();
        let mut copy = cx.copy(&repeat.body, &pairs);
        if !in_batch {
            cx.separate_arrays(&repeat.body.stmts, &mut copy.stmts);
        }
        carried = ValueList::from(copy.end.args());
        stmts.extend(copy.stmts);
    }
    let body = Region { stmts, end: End::Unreachable };
    Some(Stmt::Block(Block { label: repeat.label, body, results: repeat.results.clone() }))
}

/// For a counted loop whose counter is the distance of a shift.
fn unroll_shifting(cx: &mut Context, count: &For, sizes: &mut Vec<(Value, Value)>) -> Option<Stmt> {
    let (mut counted, mut inner) =
        (Variance::of([count.index]), Variance::of_variables(&[], std::slice::from_ref(&count.body)));
    let is_level = |&value: &Value| {
        matches!(cx[value], Node::Binary(op, _, distance) if op.is_shift() && counted.varies(cx, distance))
            && !inner.varies(cx, value)
    };
    (!count.parallel && used_values(cx, &count.body).iter().any(is_level)).then_some(())?;
    let levels = cx.span(count.start, count.end);
    let levels = usize::try_from(cx.peek(levels)?).ok().filter(|&levels| levels <= MAX_LEVELS)?;
    (cx.is_uniform(count.start) && cx.as_int(count.step) == Some(1) && matches!(count.body.end, End::Yield(_)))
        .then_some(())?;
    let inputs = uniform_inputs(cx, &[count.start, count.end]);
    let constants = present_values(cx, &inputs);
    pin_if_small(cx, &count.body, levels, &constants, sizes)?;
    let mut fixed = Substitution::of(constants);
    let [start, end] = [count.start, count.end].map(|limit| fixed.value(cx, limit));
    let (stmts, last) = unroll_fully(&mut cx.function, &For { start, end, ..count.clone() })?;
    let label = cx.function.new_label();
    Some(Stmt::Block(Block { label, body: Region::yielding(stmts, &last), results: count.results.clone() }))
}

/// The uniform values that `roots` are computed from. Of `n / 2`, that is `n`, which fixes more.
fn uniform_inputs(cx: &Context, roots: &[Value]) -> Vec<Value> {
    let mut inputs = Vec::new();
    walk_values(cx, roots.to_vec(), |value| {
        let unknown = cx[value].operands().into_iter().filter(|&operand| cx.as_const(operand).is_none()).count();
        let is_input = cx.is_uniform(value) && cx.as_const(value).is_none() && unknown != 1;
        inputs.extend(is_input.then_some(value));
        !is_input
    });
    inputs
}

fn present_values(cx: &mut Context, inputs: &[Value]) -> Vec<(Value, Value)> {
    let present = |&input: &Value| {
        let now = cx.assume.peek(&cx.function.values, input).expect("it is uniform");
        (input, cx.constant(now))
    };
    inputs.iter().map(present).collect()
}

fn pin_if_small(
    cx: &mut Context,
    body: &Region,
    copies: usize,
    constants: &[(Value, Value)],
    sizes: &mut Vec<(Value, Value)>,
) -> Option<()> {
    (copies * used_values(cx, body).len() <= MAX_SIZE).then(|| {
        constants.iter().for_each(|&(input, _)| _ = cx.assume.pin(&cx.function.values, input));
        sizes.extend(constants);
    })
}
