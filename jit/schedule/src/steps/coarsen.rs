//! Thread coarsening: runs the same statements for several points in one thread, in step.
//!
//! A value is copied only along the axes that it varies with, so an 8x8 block of a matrix product loads 16 operands a
//! step. Loops and branches on which the points agree are shared. Each point keeps the order of its own operations.

use super::{Declined, Draft, Rewrite, chase, require};
use crate::text::Field;
use updraft_analysis::{Context, Footprint, escapes, free_variables, has_effect, has_loop, used_values};
use updraft_ir::{DeviceKind, Effect, End, For, If, Op, Region, Scalar, Space, Stmt, Substitution, Value, ValueList};

/// Makes blocks of points along `x` and `y`. The mapping runs the points of a block in step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Coarsen {
    /// The adjacent points of a block.
    pub pack: [u32; 2],
    /// How many such packs it has, a group's width apart.
    pub repeat: [u32; 2],
}

impl Default for Coarsen {
    fn default() -> Coarsen {
        Coarsen { pack: [1; 2], repeat: [1; 2] }
    }
}

impl Coarsen {
    /// The points of a block along `x` and `y`.
    pub fn extents(&self) -> [u32; 2] {
        [0, 1].map(|side| self.pack[side] * self.repeat[side])
    }
}

impl Rewrite for Coarsen {
    type Found = ();

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("pack", &mut self.pack), ("repeat", &mut self.repeat)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(self.extents().iter().all(|&extent| extent <= 256), "its blocks are too large")?;
        require(!draft.nest.has_private_array(cx), "each iteration has an array of its own")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        if cx.target.kind == DeviceKind::Gpu {
            chase::start_loads_early(cx, &mut draft.nest.body);
        }
        draft.block = *self;
    }
}

/// One of the points.
#[derive(Clone)]
pub(crate) struct Point {
    /// What the statements' values are at this point.
    pub values: Substitution,
    /// Whether the point exists. If not, it touches no global memory, and its values mean nothing.
    pub mask: Value,
}

impl Point {
    pub fn new(pairs: impl IntoIterator<Item = (Value, Value)>, mask: Value) -> Point {
        Point { values: Substitution::of(pairs), mask }
    }

    pub fn get(&mut self, cx: &mut Context, value: Value) -> Value {
        self.values.value(cx, value)
    }

    pub fn get_all(&mut self, cx: &mut Context, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.get(cx, value)).collect()
    }

    pub fn define(&mut self, variables: &[Value], values: &[Value]) {
        std::iter::zip(variables, values).for_each(|(&variable, &value)| self.values.insert(variable, value));
    }
}

/// Appends `stmts` for all `points`. No statement may exit to a label outside itself.
pub(crate) fn jam(cx: &mut Context, points: &mut [Point], stmts: &[Stmt], out: &mut Vec<Stmt>) {
    if points.len() > 1 && may_fail_out_of_order(cx, stmts) {
        return points.chunks_mut(1).for_each(|point| jam(cx, point, stmts, out));
    }
    for stmt in stmts {
        match stmt {
            Stmt::Op(op) => jam_op(cx, points, op, out),
            _ if points.len() > 1 && !has_effect(stmt, |effect| !matches!(effect, Effect::Load(_))) => {
                jam_distinct(cx, points, stmt, out);
            }
            _ => jam_control(cx, points, stmt, out),
        }
    }
}

/// A thread stops at its first failure. With its points in step, an earlier point may then have a check still to fail.
pub(crate) fn may_fail_out_of_order(cx: &Context, stmts: &[Stmt]) -> bool {
    let checking = stmts.iter().filter(|stmt| has_effect(stmt, |effect| cx.is_unmarked_check(effect)));
    let is_staged = Footprint::of(stmts).buffers().iter().any(|&it| cx.function.buffers[it].space == Space::Local);
    !is_staged && checking.map(|stmt| if has_loop(stmt) { 2 } else { 1 }).sum::<u32>() > 1
}

/// Groups the points by `keys`, and gives each group's members and the mask that any of them has.
fn group_by(cx: &mut Context, points: &[Point], keys: &[ValueList]) -> Vec<(Vec<usize>, Value)> {
    let mut groups: Vec<(Vec<usize>, Value)> = Vec::new();
    for (number, point) in points.iter().enumerate() {
        match groups.iter_mut().find(|(members, _)| keys[members[0]] == keys[number]) {
            Some((members, mask)) => {
                if !members.iter().any(|&member| points[member].mask == point.mask) {
                    *mask = cx.or(*mask, point.mask);
                }
                members.push(number);
            }
            None => groups.push((vec![number], point.mask)),
        }
    }
    groups
}

fn jam_op(cx: &mut Context, points: &mut [Point], op: &Op, out: &mut Vec<Stmt>) {
    let buffer = op.effect.buffer();
    let mut args: Vec<ValueList> = points.iter_mut().map(|point| point.get_all(cx, &op.args)).collect();
    if buffer.is_some() {
        args.iter_mut().for_each(|args| args[0] = cx.canonical(args[0]));
    }
    let mut groups = if matches!(op.effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_)) {
        group_by(cx, points, &args)
    } else {
        points.iter().enumerate().map(|(number, point)| (vec![number], point.mask)).collect()
    };
    if let Some(buffer) = buffer {
        // Neighbours end up side by side, ready to be packed.
        groups.sort_by_key(|(members, _)| cx.split_offset(args[members[0]][0]));
        if cx.padded.contains(&buffer) {
            let always = cx.always();
            groups.iter_mut().for_each(|group| group.1 = always);
        }
    }
    for run in groups.chunk_by(|a, b| a.1 == b.1) {
        let copy = |(members, _): &(Vec<usize>, Value)| {
            Stmt::Op(Op { args: args[members[0]].clone(), results: cx.vars_like(&op.results), ..op.clone() })
        };
        let copies = run.iter().map(copy).collect();
        let results = under_mask(cx, run[0].1, copies, out);
        for ((members, _), results) in run.iter().zip(results.chunks(op.results.len().max(1))) {
            members.iter().for_each(|&member| points[member].define(&op.results, results));
        }
    }
}

/// Appends `stmts`, to run if `mask` holds, and gives all their results, which are otherwise zero.
fn under_mask(cx: &mut Context, mask: Value, stmts: Vec<Stmt>, out: &mut Vec<Stmt>) -> ValueList {
    let inner: ValueList = stmts.iter().flat_map(|stmt| stmt.results().clone()).collect();
    if cx.as_const(mask).is_some_and(Scalar::is_true) {
        out.extend(stmts);
        return inner;
    }
    let zeros: ValueList = inner.iter().map(|&value| cx.zero_like(value)).collect();
    let results = cx.vars_like(&inner);
    let arms = [Region::yielding(stmts, &inner), Region::yielding(Vec::new(), &zeros)];
    out.push(Stmt::If(If { test: mask, arms, results: results.clone() }));
    results
}

/// Runs a statement that changes nothing once for all points that give it the same inputs.
fn jam_distinct(cx: &mut Context, points: &mut [Point], stmt: &Stmt, out: &mut Vec<Stmt>) {
    let inputs = free_variables(cx, stmt);
    let keys: Vec<ValueList> = points.iter_mut().map(|point| point.get_all(cx, &inputs)).collect();
    let groups = group_by(cx, points, &keys);
    let mut leaders: Vec<Point> = groups
        .iter()
        .map(|(members, mask)| Point::new(inputs.iter().copied().zip(keys[members[0]].clone()), *mask))
        .collect();
    jam_control(cx, &mut leaders, stmt, out);
    for ((members, _), mut leader) in groups.into_iter().zip(leaders) {
        let results = leader.get_all(cx, stmt.results());
        members.into_iter().for_each(|member| points[member].define(stmt.results(), &results));
    }
}

fn jam_control(cx: &mut Context, points: &mut [Point], stmt: &Stmt, out: &mut Vec<Stmt>) {
    let args: Vec<ValueList> = points.iter_mut().map(|point| point.get_all(cx, &stmt.args())).collect();
    let agree = |count: usize| args.iter().all(|own| own[..count] == args[0][..count]);
    let yields = stmt.regions().iter().all(|region| matches!(region.end, End::Yield(_))) && !escapes(stmt);
    let read = Footprint::of([stmt]).read;
    let reads_memory = read.iter().any(|&buffer| cx.is_global(buffer));
    // All threads of a group must reach a loop that reads a cache.
    let staged =
        read.iter().any(|&buffer| cx.padded.contains(&buffer) && cx.function.buffers[buffer].space == Space::Local);
    match stmt {
        Stmt::For(count) if yields && (points.len() > 1 || staged) && agree(3) => {
            share_loop(cx, points, count, &args, out)
        }
        Stmt::For(_) if yields && points.len() > 1 && !staged => {
            let limits: Vec<ValueList> = args.iter().map(|args| args[..3].into()).collect();
            for (members, mask) in group_by(cx, points, &limits) {
                let (mut agreeing, mut stmts): (Vec<Point>, _) =
                    (members.iter().map(|&member| points[member].clone()).collect(), Vec::new());
                jam_control(cx, &mut agreeing, stmt, &mut stmts);
                let results = under_mask(cx, mask, stmts, out);
                let each = stmt.results().len().max(1);
                members
                    .into_iter()
                    .zip(results.chunks(each))
                    .for_each(|(member, own)| points[member].define(stmt.results(), own));
            }
        }
        Stmt::If(branch) if yields && points.len() > 1 && agree(1) && !staged => {
            share_branch(cx, points, branch, args[0][0], out)
        }
        Stmt::If(branch) if yields && branch.results.is_empty() && (staged || points.len() > 1 && reads_memory) => {
            predicate(cx, points, branch, has_loop(stmt) && !staged, out);
        }
        _ if points.len() > 1 && !staged && cx.target.kind == DeviceKind::Gpu && chase::is_chase(cx, stmt) => {
            chase::in_step(cx, points, stmt, out)
        }
        _ => match rare_arm(cx, stmt).filter(|_| yields && points.len() > 1) {
            Some(rare) => share_rare_test(cx, points, stmt, rare, out),
            None => points.iter_mut().for_each(|point| {
                let results = run_alone(cx, point, stmt, out);
                point.define(stmt.results(), &results);
            }),
        },
    }
}

fn run_alone(cx: &mut Context, point: &Point, stmt: &Stmt, out: &mut Vec<Stmt>) -> ValueList {
    let copy = point.values.clone().copy_stmt(&mut cx.function, stmt);
    under_mask(cx, point.mask, vec![copy], out)
}

/// The arm of a branch that is likely a rare case: the larger, where the other only computes.
fn rare_arm(cx: &Context, stmt: &Stmt) -> Option<usize> {
    let Stmt::If(branch) = stmt else { return None };
    let sizes = branch.arms.each_ref().map(|arm| (!arm.stmts.is_empty(), used_values(cx, arm).len()));
    let rare = usize::from(sizes[1] > sizes[0]);
    let only_loads = !has_effect(stmt, |effect| !matches!(*effect, Effect::Load(buffer) if !cx.is_global(buffer)));
    (only_loads && branch.arms[1 - rare].stmts.is_empty()).then_some(rare)
}

/// Tests once whether any point takes the rare arm. If none does, their work is one straight run.
fn share_rare_test(cx: &mut Context, points: &mut [Point], stmt: &Stmt, rare: usize, out: &mut Vec<Stmt>) {
    let test = if rare == 0 { stmt.args()[0] } else { cx.not(stmt.args()[0]) };
    let (mut any, mut stmts, mut results) = (cx.constant(false), Vec::new(), ValueList::new());
    for point in points.iter_mut() {
        let taken = point.get(cx, test);
        let taken = cx.and(point.mask, taken);
        any = cx.or(any, taken);
        results.extend(run_alone(cx, point, stmt, &mut stmts));
    }
    let arms = [Region::yielding(stmts, &results), jam_region(cx, points, &stmt.regions()[1 - rare])];
    out.push(Stmt::If(If { test: any, arms, results: replicate(cx, points, stmt.results()) }));
}

/// The statements of `region` for all points, yielding what each of them does in turn.
fn jam_region(cx: &mut Context, points: &mut [Point], region: &Region) -> Region {
    let mut stmts = Vec::new();
    jam(cx, points, &region.stmts, &mut stmts);
    let yielded: ValueList = points.iter_mut().flat_map(|point| point.get_all(cx, region.end.args())).collect();
    Region::yielding(stmts, &yielded)
}

/// Gives each point its own copy of `variables`, and returns all the copies.
fn replicate(cx: &mut Context, points: &mut [Point], variables: &[Value]) -> ValueList {
    let copy = |point: &mut Point| {
        let copies = cx.vars_like(variables);
        point.define(variables, &copies);
        copies
    };
    points.iter_mut().flat_map(copy).collect()
}

fn share_loop(cx: &mut Context, points: &mut [Point], count: &For, args: &[ValueList], out: &mut Vec<Stmt>) {
    let index = cx.var_like(count.index);
    points.iter_mut().for_each(|point| point.define(&[count.index], &[index]));
    let params = replicate(cx, points, &count.params);
    let body = jam_region(cx, points, &count.body);
    let results = replicate(cx, points, &count.results);
    let (&[start, end, step, ..], inits) = (&args[0][..], args.iter().flat_map(|args| args[3..].to_vec()).collect())
    else {
        unreachable!("a counted loop has three limits")
    };
    out.push(Stmt::For(For { index, start, end, step, params, inits, body, results, parallel: false, loc: count.loc }));
}

fn share_branch(cx: &mut Context, points: &mut [Point], branch: &If, test: Value, out: &mut Vec<Stmt>) {
    let arms = branch.arms.each_ref().map(|arm| jam_region(cx, points, arm));
    out.push(Stmt::If(If { test, arms, results: replicate(cx, points, &branch.results) }));
}

/// Turns a branch on which points differ into masks, so that their loads are still issued together.
fn predicate(cx: &mut Context, points: &mut [Point], branch: &If, skip_if_none: bool, out: &mut Vec<Stmt>) {
    let masks: Vec<Value> = points.iter().map(|point| point.mask).collect();
    for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&branch.arms) {
        let mut any = cx.constant(!skip_if_none);
        for (point, &mask) in points.iter_mut().zip(&masks) {
            let taken = point.get(cx, test);
            point.mask = cx.and(mask, taken);
            any = cx.or(any, point.mask);
        }
        let stmts = jam_region(cx, points, arm).stmts;
        if skip_if_none { out.push(Stmt::when(any, stmts)) } else { out.extend(stmts) }
    }
    points.iter_mut().zip(masks).for_each(|(point, mask)| point.mask = mask);
}
