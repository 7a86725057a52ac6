//! Gives meaning to the user's grid.
//!
//! A task that only has `@Parallel` loops means its sequential Java, whatever the grid. A kernel that sees nothing but
//! global ids is a parallel nest in disguise, and is scheduled like one. Any other runs exactly as the grid says.

use crate::simplify::simplify_task;
use updraft_analysis::{Context, Error, Grid, Poly, conjuncts, has_parallel_loop, starts_groups, used_values};
use updraft_ir::{BinaryOp, Builtin, CompareOp, Effect, For, Node, Region, Space, Stmt, Type, Value};

/// The most threads in a group whose size the user left open.
const DEFAULT_GROUP_SIZE: u32 = 256;

/// The shape of a launch that the user chose.
pub struct Threads {
    /// The threads of a group.
    pub group_size: [u32; 3],
    /// The number of groups, which the host computes.
    pub groups: [Value; 3],
    /// The dimensions that are in use.
    pub dimensions: u8,
}

#[derive(Default)]
pub(super) struct Binding {
    /// Set if the task is one kernel.
    pub threads: Option<Threads>,
    /// Whether the grid became parallel loops, whose threads have no order to keep.
    pub implied_loops: bool,
}

pub(super) fn bind(cx: &mut Context) -> Result<Binding, Error> {
    let one_thread = Grid { global: [1; 3], local: Some([1; 3]), offset: [0; 3] };
    let grid = cx.arguments.grid.unwrap_or(one_thread);
    let [global, offset] = [grid.global, grid.offset].map(|sizes| {
        sizes.map(|size| if cx.arguments.grid.is_some() { cx.function.add_param(Type::I32) } else { cx.int(size) })
    });
    let mut body = std::mem::take(&mut cx.function.body);
    let has_loops = body.stmts.iter().any(has_parallel_loop);
    let is_plain = !sees_groups(cx, &body) && (has_loops || cx.arguments.grid.is_none());
    let binding = if is_plain || body.stmts.iter().any(starts_groups) {
        Binding::default()
    } else {
        let offsets = (0..3).map(|axis| {
            let is_zero = cx.within(offset[axis], 0, 0);
            (cx.builtin(Builtin::GlobalOffset(axis as u8)), if is_zero { cx.int(0) } else { offset[axis] })
        });
        let offsets: Vec<_> = offsets.collect();
        cx.replace(&mut body, &offsets);
        if !has_loops && as_nest(cx, &mut body, global) {
            Binding { threads: None, implied_loops: true }
        } else {
            Binding { threads: Some(as_kernel(cx, &mut body, &grid, global)?), implied_loops: false }
        }
    };
    cx.function.body = body;
    simplify_task(cx);
    Ok(binding)
}

fn sees_groups(cx: &Context, body: &Region) -> bool {
    let is_local = |buffer| cx.function.buffers[buffer].space == Space::Local;
    used_values(cx, body).iter().any(|&value| matches!(cx[value], Node::Builtin(_)))
        || body.any_effect(|effect: &Effect| effect.is_convergent() || effect.buffer().is_some_and(is_local))
}

fn as_nest(cx: &mut Context, body: &mut Region, global: [Value; 3]) -> bool {
    let counters = [0; 3].map(|_| cx.var(Type::I32));
    let mut pairs = Vec::new();
    for axis in 0..3 {
        let [groups, size] = [Builtin::GroupCount, Builtin::LocalSize].map(|id| cx.builtin(id(axis as u8)));
        pairs.extend([(cx.global_id(axis as u8), counters[axis]), (cx.mul(groups, size), global[axis])]);
    }
    let mut nest = cx.copy(body, &pairs);
    if sees_groups(cx, &nest) {
        return false;
    }
    let (start, step) = (cx.int(0), cx.int(1));
    let mut loc = None;
    nest.walk_ops(|op| loc = loc.or(op.loc));
    for (axis, (index, end)) in counters.into_iter().zip(global).enumerate() {
        if axis > 0 && cx.within(end, 1, 1) {
            cx.replace(&mut nest, &[(index, start)]);
        } else {
            let (params, inits, results) = Default::default();
            let count = For { index, start, end, step, params, inits, body: nest, results, parallel: true, loc };
            nest = Region::new(vec![Stmt::For(narrowed(cx, count))]);
        }
    }
    *body = nest;
    true
}

/// Turns the usual `if (id < n)` around a kernel into the loop's limit.
fn narrowed(cx: &mut Context, mut count: For) -> For {
    let mut region = &mut count.body;
    loop {
        match region.stmts.as_mut_slice() {
            [Stmt::For(inner)] if inner.parallel => region = &mut inner.body,
            [Stmt::If(branch)] if branch.arms.contains(&Region::default()) => {
                if branch.arms[0] == Region::default() {
                    branch.test = cx.not(branch.test);
                    branch.arms.swap(0, 1);
                }
                branch.test = take_limits(cx, branch.test, count.index, &mut count.end);
                region = &mut branch.arms[0];
            }
            _ => return count,
        }
    }
}

/// Moves the parts of `test` that limit `counter` into `end`, and gives the rest.
fn take_limits(cx: &mut Context, test: Value, counter: Value, end: &mut Value) -> Value {
    let mut rest = cx.always();
    for part in conjuncts(cx, test) {
        match cx[part] {
            Node::Compare(CompareOp::Lt, a, limit) if a == counter && cx.is_uniform(limit) => {
                let gap = cx.exact(*end).minus(&cx.exact(limit));
                *end = if cx.prove(&gap) { limit } else { cx.binary(BinaryOp::Min, *end, limit) };
            }
            _ => rest = cx.and(rest, part),
        }
    }
    rest
}

fn as_kernel(cx: &mut Context, body: &mut Region, grid: &Grid, global: [Value; 3]) -> Result<Threads, Error> {
    let most = cx.target.max_group_size;
    let group_size = grid.local.unwrap_or_else(|| {
        let mut room = DEFAULT_GROUP_SIZE.min(most);
        grid.global.map(|threads| {
            let size = (1..=room).rev().find(|size| threads % size == 0).unwrap_or(1);
            room /= size;
            size
        })
    });
    if group_size.contains(&0)
        || group_size.iter().map(|&size| u64::from(size)).fold(1, u64::saturating_mul) > most.into()
    {
        return Err(Error::Grid(format!(
            "The local work size {group_size:?} does not fit this device, whose groups have 1 to {most} threads. \
             The kernel can see its group, so no other size can stand in for it."
        )));
    }
    let (mut pairs, mut groups) = (Vec::new(), global);
    for (axis, size) in group_size.into_iter().enumerate() {
        if grid.local.is_none() {
            cx.assume.pin(&cx.function.values, global[axis]);
        }
        groups[axis] = cx.div_rem(global[axis], size).0;
        if !cx.assume.multiple(&cx.function.values, global[axis], size) {
            let global = grid.global;
            return Err(Error::Grid(format!(
                "The global work size {global:?} is not a multiple of the local work size {group_size:?}."
            )));
        }
        let most = cx.target.max_groups[axis];
        if !cx.within(groups[axis], 0, most.into()) {
            return Err(Error::Grid(format!(
                "The grid has more groups in dimension {axis} than this device's {most}."
            )));
        }
        let [local, group, local_size, group_count] =
            [Builtin::LocalId, Builtin::GroupId, Builtin::LocalSize, Builtin::GroupCount]
                .map(|id| cx.builtin(id(axis as u8)));
        pairs.extend([(local_size, cx.int(size)), (group_count, groups[axis])]);
        pairs.extend((size == 1).then(|| (local, cx.int(0))));
        let last_group = cx.poly(groups[axis]).offset(-1);
        cx.learn_range(local, &Poly::default(), &Poly::constant(size - 1));
        cx.learn_range(group, &Poly::default(), &last_group);
    }
    share_out_loops(cx, body, global);
    cx.replace(body, &pairs);
    let dimensions = grid.global.iter().rposition(|&threads| threads > 1).unwrap_or(0) as u8 + 1;
    Ok(Threads { group_size, groups, dimensions })
}

/// Lets the grid's threads take the trips of `@Parallel` loops in turn, the innermost loop along dimension 0.
/// Gives the depth of the deepest nest.
fn share_out_loops(cx: &mut Context, region: &mut Region, global: [Value; 3]) -> usize {
    let depths = region.stmts.iter_mut().map(|stmt| {
        let depth = stmt.regions_mut().iter_mut().map(|inner| share_out_loops(cx, inner, global)).max().unwrap_or(0);
        let Stmt::For(count @ For { parallel: true, .. }) = stmt else { return depth };
        count.parallel = false;
        if depth < 3 {
            let id = cx.global_id(depth as u8);
            let [id, threads] = [id, global[depth]].map(|value| {
                let ty = cx.ty(count.index);
                cx.convert(ty, value)
            });
            (count.start, count.step) = (cx.add(count.start, id), threads);
        }
        depth + 1
    });
    depths.max().unwrap_or(0)
}
