//! Unrolls innermost loops, so that the loads of several trips are under way together.

use super::coarsen::{Point, jam};
use super::{Declined, Draft, Rewrite, require};
use crate::text::Field;
use updraft_analysis::{Context, Footprint, Variance, free_variables, has_effect, has_loop, rereads, used_values};
use updraft_ir::{
    BinaryOp, Block, CodeFormat, CompareOp, DeviceKind, Effect, End, For, Node, Op, Region, Scalar, Stmt, Type,
    UnaryOp, Value, ValueList,
};

/// The most values in an unrolled body.
const MAX_SIZE: usize = 2400;
/// Beside a trip with more values than this, the loop's own test and jump cost next to nothing.
pub(crate) const LONG_TRIP: usize = 200;
/// The fewest carried values that make a row.
const ROW_VALUES: usize = 40;
/// Keeps the step of a batch from overflowing.
const MAX_STEP: i64 = 1 << 22;
/// The trips of an outer loop that share an inner loop's loads.
const OUTER_FACTOR: u32 = 8;
/// The most loads of a trip that start ahead of it, each of which holds a register meanwhile.
const MAX_EARLY_LOADS: usize = 4;

/// Gives the innermost loops of a thread up to `factor` copies of their bodies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unroll {
    pub factor: u32,
}

impl Default for Unroll {
    fn default() -> Unroll {
        Unroll { factor: 2 }
    }
}

impl Rewrite for Unroll {
    type Found = ();

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("factor", &mut self.factor)]
    }

    fn check(&self, _: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(self.factor.is_power_of_two(), "its factor is no power of two")?;
        require(draft.nest.body.stmts.iter().any(has_loop), "it has no inner loop")?;
        let multiplies = |effect: &Effect| matches!(effect, Effect::Subgroup(_)) && !effect.meets_lanes();
        require(!draft.code.any_effect(multiplies), "its loops run on tensor cores")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        draft.strip_loops.clear();
        innermost(cx, &mut draft.code, self.factor);
    }
}

/// Gives each innermost counted loop of `region` up to `factor` copies of its body.
pub(crate) fn innermost(cx: &mut Context, region: &mut Region, factor: u32) {
    innermost_by(cx, region, factor, unroll);
}

/// Like [`innermost`], with `rewrite` in place of [`unroll`].
pub(crate) fn innermost_by(
    cx: &mut Context,
    region: &mut Region,
    factor: u32,
    rewrite: fn(&mut Context, For, u32, &mut Vec<Stmt>),
) {
    // The loads of several trips would push such a row out of its registers, wherever in the kernel they are.
    if region.any(&mut |stmt| matches!(stmt, Stmt::For(count) if holds_a_row(cx, count))) {
        return;
    }
    for mut stmt in std::mem::take(&mut region.stmts) {
        // Lanes meet in the same trip, which one could run in a batch and another among those left over.
        let lanes_meet = has_effect(&stmt, Effect::meets_lanes);
        match stmt {
            Stmt::For(count) if !lanes_meet && !count.body.stmts.iter().any(has_loop) => {
                rewrite(cx, count, factor, &mut region.stmts);
            }
            Stmt::For(count) if !lanes_meet && factor > 1 && shares_loads(cx, &count) => {
                let mut jammed = Region::default();
                unroll(cx, count, OUTER_FACTOR, &mut jammed.stmts);
                jammed
                    .stmts
                    .iter_mut()
                    .flat_map(Stmt::regions_mut)
                    .for_each(|inner| innermost(cx, inner, factor.min(4)));
                region.stmts.extend(jammed.stmts);
            }
            Stmt::For(count) if !lanes_meet && seldom_loops(&count) && leading_loads(cx, &count) > 0 => {
                unroll(cx, count, factor, &mut region.stmts);
            }
            _ => {
                stmt.regions_mut().iter_mut().for_each(|inner| innermost_by(cx, inner, factor, rewrite));
                region.stmts.push(stmt);
            }
        }
    }
}

/// Whether the only loops in `count` are uncounted and under a branch, as an insertion into a short list is.
fn seldom_loops(count: &For) -> bool {
    count.body.stmts.iter().all(|stmt| !has_loop(stmt) || matches!(stmt, Stmt::If(_)))
        && !count.body.any(&mut |stmt| matches!(stmt, Stmt::For(_)))
}

/// Whether several trips of `outer`, jammed, would share the loads of a loop inside it.
fn shares_loads(cx: &mut Context, outer: &For) -> bool {
    let shares = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if rereads(&cx.function, outer, inner) > 0);
    outer.body.stmts.iter().any(shares) && can_overlap(cx, outer).is_ok()
}

/// Whether a loop carries a row of values that feed each other, which is work enough to overlap. Sums do not.
fn holds_a_row(cx: &Context, count: &For) -> bool {
    let is_fed = |(param, &next): (&Value, &Value)| {
        let others = count.params.iter().copied().filter(|other| other != param);
        Variance::through(cx, others, &count.body).varies(cx, next)
    };
    // Copies let a window that slides move on by renaming.
    let slides = || count.body.end.args().iter().any(|next| count.params.contains(next));
    count.params.len() >= ROW_VALUES && !slides() && count.params.iter().zip(count.body.end.args()).take(3).any(is_fed)
}

/// Appends a loop over whole batches of trips, and `count` itself for those that are left.
pub(crate) fn unroll(cx: &mut Context, mut count: For, factor: u32, out: &mut Vec<Stmt>) {
    let (size, step) = (used_values(cx, &count.body).len().max(1), count.step);
    let factor = factor.min(1 << (MAX_SIZE / size).max(1).ilog2());
    if factor < 2
        || cx.ty(step) != Type::I32
        || !matches!(count.body.end, End::Yield(_))
        || size > LONG_TRIP && waits_for_exits(cx, &count)
        || !cx.within(step, 1, MAX_STEP)
    {
        return out.push(Stmt::For(count));
    }
    let (span, batch) = (cx.span(count.start, count.end), cx.linear(&[(step, factor)], 0));
    let even = cx.as_int(batch).is_some_and(|batch| cx.is_known_multiple(span, batch as u32));
    // The last trip of a strided loop needs only the first place of its stride.
    let slack = if even { cx.int(0) } else { cx.binary_imm(BinaryOp::Sub, step, 1) };
    let padded = cx.add(span, slack);
    let excess = if even { slack } else { cx.binary(BinaryOp::URem, padded, batch) };
    let left_over = cx.sub(excess, slack);
    let range = [count.start, cx.sub(count.end, left_over), batch];
    let in_step = can_interleave(cx, &count, true).is_ok();
    let run_batch = |cx: &mut Context, out: &mut Vec<Stmt>, first: Value, carried: &[Value]| {
        let trips: Vec<Value> = (0..factor).map(|copy| cx.linear(&[(first, 1), (step, copy)], 0)).collect();
        if in_step {
            return jam_trips(cx, &count, &trips, carried, out);
        }
        one_after_another(cx, &count, &trips, carried, out)
    };
    (count.start, count.inits) = if only_tests(cx, &count) {
        speculate(cx, range, &count.inits, run_batch, out)
    } else {
        (range[1], cx.count(out, range, &count.inits, run_batch))
    };
    out.push(Stmt::For(count));
}

/// Whether the statements of a loop are nothing but tests for its exits.
fn only_tests(cx: &mut Context, count: &For) -> bool {
    count.body.escapes() && count.body.stmts.iter().all(|stmt| exit_test(cx, stmt).is_some())
}

/// Whether each trip must wait for the exits of the one before it, with no load to start meanwhile.
fn waits_for_exits(cx: &mut Context, count: &For) -> bool {
    count.body.escapes() && leading_loads(cx, count) == 0 && !only_tests(cx, count)
}

/// Tells why the statements of different trips cannot run side by side, leaving what is carried to follow in order.
pub(crate) fn can_overlap(cx: &mut Context, count: &For) -> Result<(), &'static str> {
    can_interleave(cx, count, false)
}

/// [`can_overlap`], where trips that stay `in_one_thread` may also fill its own arrays.
fn can_interleave(cx: &mut Context, count: &For, in_one_thread: bool) -> Result<(), &'static str> {
    if !count.runs_to_the_end() {
        return Err("an inner loop can be left early");
    }
    let mut late = Variance::of(split_at_carried(cx, count).1.iter().flat_map(|stmt| stmt.results().clone()));
    if count.body.end.args().iter().any(|&next| late.varies(cx, next)) {
        return Err("what an inner loop carries decides a load or a branch that it needs");
    }
    if count.body.any_effect(|effect| *effect == Effect::Barrier) {
        return Err("threads meet in an inner loop");
    }
    if !cx.throws_one_kind(count) {
        return Err("the order of an inner loop's iterations decides which exception it throws");
    }
    let private = Footprint::of(&count.body.stmts).written.iter().any(|&buffer| cx.is_private(buffer));
    if private && !in_one_thread || (private || !count.parallel) && !cx.is_independent(count) {
        return Err("the iterations of an inner loop may touch the same element");
    }
    Ok(())
}

/// The statements of a loop before the first that uses what it carries, and the rest.
pub(crate) fn split_at_carried<'a>(cx: &Context, count: &'a For) -> (&'a [Stmt], &'a [Stmt]) {
    let uses_carried = |stmt: &Stmt| free_variables(cx, stmt).iter().any(|used| count.params.contains(used));
    count.body.stmts.split_at(count.body.stmts.iter().position(uses_carried).unwrap_or(count.body.stmts.len()))
}

/// Appends whole trips in order, after the loads that each starts with. A driver moves no load above an exit or a store.
fn one_after_another(
    cx: &mut Context,
    count: &For,
    trips: &[Value],
    carried: &[Value],
    out: &mut Vec<Stmt>,
) -> ValueList {
    let (early, late) = count.body.stmts.split_at(leading_loads(cx, count));
    let results: Vec<Value> = early.iter().flat_map(|stmt| stmt.results().clone()).collect();
    let loads = For { body: Region::yielding(early.to_vec(), &results), ..count.clone() };
    let rest = For { body: Region { stmts: late.to_vec(), end: count.body.end.clone() }, ..count.clone() };
    let loaded: Vec<ValueList> = trips.iter().map(|&trip| cx.trip(out, &loads, trip, &[], &[])).collect();
    trips.iter().zip(loaded).fold(carried.into(), |carried: ValueList, (&trip, loaded)| {
        let given: Vec<_> = results.iter().copied().zip(loaded).collect();
        cx.trip(out, &rest, trip, &carried, &given)
    })
}

/// How many statements at the start of a trip only load, from places that no earlier trip decides or changes.
fn leading_loads(cx: &Context, count: &For) -> usize {
    // Only a proof of its check says that a load is in bounds on a trip that the loop may never get to.
    if cx.target.kind != DeviceKind::Gpu || !cx.options.checks {
        return 0;
    }
    let footprint = Footprint::of(&count.body.stmts);
    let can_move = |stmt: &&Stmt| {
        matches!(stmt, Stmt::Op(Op { effect: Effect::Load(buffer), .. }) if cx.is_global(*buffer))
            && footprint.can_repeat(&cx.function, stmt)
    };
    let is_fenced = count.body.any_effect(|effect| effect.is_convergent() || matches!(effect, Effect::Atomic(..)));
    if is_fenced { 0 } else { split_at_carried(cx, count).0.iter().take_while(can_move).take(MAX_EARLY_LOADS).count() }
}

fn jam_trips(cx: &mut Context, count: &For, trips: &[Value], carried: &[Value], out: &mut Vec<Stmt>) -> ValueList {
    let always = cx.always();
    let mut points: Vec<Point> = trips.iter().map(|&trip| Point::new([(count.index, trip)], always)).collect();
    let (early, late) = split_at_carried(cx, count);
    jam(cx, &mut points, early, out);
    let last = points.iter_mut().fold(carried.into(), |carried: ValueList, point| {
        point.define(&count.params, &carried);
        point.get_all(cx, count.body.end.args())
    });
    jam(cx, &mut points, late, out);
    last
}

/// When `stmt` leaves its loop, if that is all it can do.
pub(crate) fn exit_test(cx: &mut Context, stmt: &Stmt) -> Option<Value> {
    let Stmt::If(branch) = stmt else { return None };
    let stays = branch.arms.iter().position(|arm| *arm == Region::default())?;
    let leaves = matches!(branch.arms[1 - stays].end, End::Exit(..));
    leaves.then(|| if stays == 1 { branch.test } else { cx.not(branch.test) })
}

/// Runs the batches of a loop that only computes and tests, with one branch for all the tests of a batch.
///
/// Gives the counter and the carried values at the start of the batch that would exit, which is then run again.
fn speculate(
    cx: &mut Context,
    range: [Value; 3],
    inits: &[Value],
    run_batch: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    out: &mut Vec<Stmt>,
) -> (Value, ValueList) {
    let (label, mut stmts) = (cx.function.new_label(), Vec::new());
    let mut finished = cx.count(&mut stmts, range, inits, |cx, out, first, carried| {
        let mut exits = Vec::new();
        let next = run_batch(cx, &mut exits, first, carried);
        let tests: Vec<Value> = exits.iter().filter_map(|stmt| exit_test(cx, stmt)).collect();
        let any = any_of(cx, &tests);
        out.push(Stmt::exit_if(any, label, &[carried, &[first]].concat()));
        next
    });
    finished.push(range[1]);
    let mut results = cx.vars_like(&finished);
    out.push(Stmt::Block(Block { label, body: Region::yielding(stmts, &finished), results: results.clone() }));
    (results.pop().expect("the counter is last"), results)
}

/// Whether any of `tests` may hold.
///
/// NVIDIA's float sums give only positive NaNs, so above a positive limit their bits are ordered as integers, and one
/// instruction takes the greatest of three.
fn any_of(cx: &mut Context, tests: &[Value]) -> Value {
    let exceeds = |test: Value| match cx[test] {
        Node::Compare(CompareOp::Lt, limit, sum) => Some((sum, limit)),
        Node::Unary(UnaryOp::Not, within) => match cx[within] {
            Node::Compare(CompareOp::Le, sum, limit) => Some((sum, limit)),
            _ => None,
        },
        _ => None,
    };
    let is_ordered = |&(sum, limit): &(Value, Value)| {
        matches!(cx.target.format, CodeFormat::Ptx { .. })
            && matches!(cx[sum], Node::Binary(BinaryOp::Add, ..) | Node::Fma(..))
            && matches!(cx.as_const(limit), Some(Scalar::F32(limit)) if limit > 0.0)
    };
    let pairs: Option<Vec<_>> = tests.iter().map(|&test| exceeds(test).filter(is_ordered)).collect();
    match pairs.filter(|pairs| pairs.iter().all(|pair| pair.1 == pairs[0].1)) {
        Some(pairs) => {
            let limit = cx.bitcast(Type::I32, pairs[0].1);
            let greatest = pairs.into_iter().fold(limit, |greatest, (sum, _)| {
                let bits = cx.bitcast(Type::I32, sum);
                cx.binary(BinaryOp::Max, greatest, bits)
            });
            cx.less(limit, greatest)
        }
        None => tests.iter().copied().reduce(|any, test| cx.or(any, test)).expect("the loop can exit"),
    }
}
