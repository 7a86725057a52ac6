//! Writes the code by which a work-group runs one item.
//!
//! All threads follow the item's control flow and hold its variables. They take the iterations of its shared loops in
//! turn. The first thread alone runs whatever else writes memory or takes long, and passes the results to the others.

use super::contest::{Contest, at};
use super::folds::Folds;
use super::roles::{Prefer, Role, inner_axis, is_rectangular, iterations, mark, role, unmark};
use super::running::Running;
use super::table::Systolic;
use crate::nest::Axis;
use crate::steps::coarsen::{Point, jam};
use crate::steps::team::Team;
use crate::steps::tile::{coordinates, points};
use rustc_hash::FxHashSet;
use updraft_analysis::{
    Context, Footprint, Poly, barrier, escapes, has_effect, has_loop, identity, store, used_values,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Block, Buffer, CodeFormat, CompareOp, Effect, For, If, LANES, Label, Region, Space, Stmt,
    SubgroupOp, Type, Value, ValueList,
};

/// The most iterations that a thread has under way together, and the most values in all of them.
const MAX_IN_FLIGHT: i64 = 4;
const MAX_SIZE: usize = 400;
/// No counter ever has this value.
const NEVER: i32 = i32::MAX;

/// A thread's place in its group.
#[derive(Clone, Copy)]
pub(in crate::graph) struct Group {
    pub thread: Value,
    pub threads: u32,
}

impl Group {
    /// Gives every thread the combination of `value` over the group.
    pub fn combine(self, cx: &mut Context, out: &mut Vec<Stmt>, op: BinaryOp, value: Value) -> Value {
        if !has_shuffles(cx) || cx.ty(value) == Type::Bool {
            out.push(barrier());
            return Team::whole_group(cx, self.thread, self.threads).combine(cx, out, op, value);
        }
        let (subgroup, lane) = cx.div_rem(self.thread, LANES);
        let part = if has_folds(cx, cx.ty(value)) && self.threads >= LANES {
            let part = cx.var_like(value);
            out.push(Stmt::op(Effect::Subgroup(SubgroupOp::Fold(op)), &[value], &[part]));
            part
        } else {
            (0..LANES.min(self.threads).ilog2()).fold(value, |part, level| {
                let partner = cx.binary_imm(BinaryOp::Xor, lane, 1 << level);
                let other = shuffle(cx, out, part, partner);
                cx.binary(op, part, other)
            })
        };
        if self.threads <= LANES {
            return part;
        }
        out.push(barrier());
        let takes_part = cx.is_zero(lane);
        Team { row: cx.int(0), rows: 1, member: subgroup, members: self.threads / LANES, takes_part }
            .combine(cx, out, op, part)
    }
}

/// Whether lanes exchange values without local memory.
pub(in crate::graph) fn has_shuffles(cx: &Context) -> bool {
    matches!(cx.target.format, CodeFormat::Ptx { .. })
}

/// Whether one instruction combines values of this type over a subgroup.
pub(super) fn has_folds(cx: &Context, ty: Type) -> bool {
    ty == Type::I32 && matches!(cx.target.format, CodeFormat::Ptx { sm: 80.. })
}

/// Appends the exchange that gives the `value` of another `lane`.
pub(in crate::graph) fn shuffle(cx: &mut Context, out: &mut Vec<Stmt>, value: Value, lane: Value) -> Value {
    let (ty, value) = (cx.ty(value), cx.widened(value));
    let other = cx.var_like(value);
    out.push(Stmt::op(Effect::Subgroup(SubgroupOp::Shuffle), &[value, lane], &[other]));
    cx.narrowed(other, ty)
}

/// Rewrites the [marked](super::roles::mark) body of an item. The arrays that its threads share must not be private.
///
/// Every part of the code gets a barrier before it, most of which are [needless](super::barriers).
pub(super) fn distribute(cx: &mut Context, body: &mut Region, group: Group, on_chip: &[Buffer]) {
    let mut contended = FxHashSet::default();
    body.walk_ops(|op| contended.extend(op.effect.writes().filter(|_| matches!(op.effect, Effect::Atomic(..)))));
    let can_fail = body.any_effect(|effect| matches!(effect, Effect::Check(_)));
    let abandon = can_fail.then(|| cx.function.new_label());
    Distributor { group, on_chip, contended, abandon }.region(cx, body);
    if let Some(label) = abandon {
        *body = Region::new(vec![Stmt::Block(Block { label, body: std::mem::take(body), results: ValueList::new() })]);
    }
    unmark(body);
}

/// A statement that gives each of `variables` its value.
pub(super) fn define(cx: &mut Context, variables: &[Value], values: &[Value]) -> Stmt {
    let label = cx.function.new_label();
    Stmt::Block(Block { label, body: Region::yielding(Vec::new(), values), results: variables.into() })
}

/// Appends `work` for when `test` holds, and gives what it gives, or `otherwise`.
pub(in crate::graph) fn provided(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    test: Value,
    otherwise: &[Value],
    work: impl FnOnce(&mut Context, &mut Vec<Stmt>) -> ValueList,
) -> ValueList {
    let mut stmts = Vec::new();
    let given = work(cx, &mut stmts);
    let (arms, results) =
        ([Region::yielding(stmts, &given), Region::yielding(Vec::new(), otherwise)], cx.vars_like(otherwise));
    out.push(Stmt::If(If { test, arms, results: results.clone() }));
    results
}

struct Distributor<'a> {
    group: Group,
    on_chip: &'a [Buffer],
    /// The arrays that other groups may change at any time, so that two threads could load different values.
    contended: FxHashSet<Buffer>,
    /// The end of an item in which a thread can fail.
    abandon: Option<Label>,
}

impl Distributor<'_> {
    fn region(&self, cx: &mut Context, region: &mut Region) {
        let stmts = std::mem::take(&mut region.stmts);
        let (mut out, mut serial) = (Vec::new(), Vec::new());
        for (place, stmt) in stmts.iter().enumerate() {
            let role = role(cx, stmt);
            if matches!(role, Role::Serial) && !escapes(stmt) {
                serial.push(stmt.clone());
                continue;
            }
            let later = Region { stmts: stmts[place..].to_vec(), end: region.end.clone() };
            self.serial(cx, &mut out, std::mem::take(&mut serial), &later);
            out.push(barrier());
            match role {
                Role::Shared(count, folds) => self.share(cx, &mut out, count, &folds),
                Role::Skewed(table) => match Systolic::of(cx, &table, self.group.threads, self.on_chip) {
                    Some(systolic) => {
                        self.check_first(cx, &mut out, systolic.checks.clone());
                        systolic.run(cx, &mut out, self.group.thread);
                    }
                    None => table.run(cx, &mut out, self.group),
                },
                Role::Serial if self.can_all_run(cx, stmt) => out.push(stmt.clone()),
                Role::Serial | Role::Control => {
                    let mut stmt = stmt.clone();
                    stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner));
                    out.push(stmt);
                }
            }
        }
        self.serial(cx, &mut out, serial, &Region { stmts: Vec::new(), end: region.end.clone() });
        region.stmts = out;
    }

    /// Appends `checks`, after which the item only goes on if no thread has failed.
    fn check_first(&self, cx: &mut Context, out: &mut Vec<Stmt>, checks: Vec<Stmt>) {
        let Some(label) = self.abandon.filter(|_| !checks.is_empty()) else { return };
        let (passed, zero, one) = (cx.add_array("passed", Space::Local, Type::I32, 1), cx.int(0), cx.int(1));
        let mut checks = Region::new(checks);
        mark(cx, &mut checks, Prefer::Sharing);
        self.region(cx, &mut checks);
        let count = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), passed), &[zero, one], &[]);
        out.extend([barrier(), store(passed, zero, zero)].into_iter().chain(checks.stmts));
        out.extend([barrier(), count, barrier()]);
        let passed = cx.load(out, passed, zero);
        let has_failed = cx.compare_imm(CompareOp::Ne, passed, self.group.threads.into());
        out.extend([Stmt::exit_if(has_failed, label, &[]), barrier()]);
    }

    /// Whether every thread would get the same from `stmt`, and change nothing.
    fn can_all_run(&self, cx: &Context, stmt: &Stmt) -> bool {
        !has_effect(stmt, |effect| match *effect {
            Effect::Load(buffer) => {
                cx.is_private(buffer) || self.contended.iter().any(|&other| cx.function.may_alias(buffer, other))
            }
            _ => !matches!(effect, Effect::Check(_)),
        })
    }

    /// Appends statements with nothing to share, whose results `later` may use.
    fn serial(&self, cx: &mut Context, out: &mut Vec<Stmt>, mut stmts: Vec<Stmt>, later: &Region) {
        // Further subgroups would only take turns with the first at a loop.
        let is_for_leader = |stmt: &Stmt| !self.can_all_run(cx, stmt) || has_loop(stmt) && self.group.threads > LANES;
        let first = stmts.iter().position(is_for_leader).unwrap_or(stmts.len());
        let last = stmts.iter().rposition(is_for_leader).map_or(first, |last| last + 1);
        let after = stmts.split_off(last);
        let mut own = stmts.split_off(first);
        out.push(barrier());
        out.extend(stmts);
        if !own.is_empty() {
            let needed: FxHashSet<Value> =
                [later, &Region::new(after.clone())].iter().flat_map(|user| used_values(cx, user)).collect();
            let passed: Vec<Value> =
                own.iter().flat_map(Stmt::results).copied().filter(|it| needed.contains(it)).collect();
            let cells: Vec<Buffer> =
                passed.iter().map(|&it| cx.add_array("passed", Space::Local, cx.ty(it), 1)).collect();
            let zero = cx.int(0);
            own.extend(cells.iter().zip(&passed).map(|(&cell, &value)| store(cell, zero, cx.widened(value))));
            // A first thread that has failed passes nothing on, and proofs of indices count on what it would have passed.
            let abandon = self.abandon.filter(|_| passed.iter().any(|&value| cx.ty(value).is_int()));
            let finished = abandon.map(|_| cx.add_array("finished", Space::Local, Type::I32, 1));
            out.extend(finished.into_iter().flat_map(|finished| [barrier(), store(finished, zero, zero)]));
            own.extend(finished.map(|finished| store(finished, zero, cx.int(1))));
            let (own, is_leader) = (cx.copy(&Region::new(own), &[]).stmts, cx.is_zero(self.group.thread));
            out.extend([barrier(), Stmt::when(is_leader, own), barrier(), cx.fetch(cells, zero, &passed)]);
            if let Some((label, finished)) = abandon.zip(finished) {
                let has_finished = cx.load(out, finished, zero);
                out.push(Stmt::exit_if(cx.is_zero(has_finished), label, &[]));
            }
        }
        out.push(barrier());
        out.extend(after);
    }

    /// Each thread searches from the same start, and notes for each contest the iteration of its best.
    fn share(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, folds: &Folds) {
        if count.params.is_empty() {
            return share_nest(cx, out, count, self.group);
        }
        let (mut inits, own) = (count.inits.clone(), count.inits.len());
        for &(position, op) in &folds.exact {
            let ty = cx.ty(inits[position]);
            inits[position] = identity(cx, op, ty);
        }
        inits.extend(folds.contests.iter().map(|_| cx.int(NEVER)));
        let parts = self.in_turns(cx, out, (count, &inits), &folds.running, |cx, out, index, carried| {
            let mut next = cx.trip(out, count, index, &carried[..own], &[]);
            for ((positions, contest), &when) in folds.contests.iter().zip(&carried[own..]) {
                let has_won = contest.beats(cx, &at(&next, positions), &at(carried, positions));
                next.push(cx.select(has_won, index, when));
            }
            next
        });
        let mut results = parts[..own].to_vec();
        for &(position, op) in &folds.exact {
            let total = self.group.combine(cx, out, op, parts[position]);
            results[position] = cx.binary(op, count.inits[position], total);
        }
        for ((positions, contest), &when) in folds.contests.iter().zip(&parts[own..]) {
            let winners = self.winners(cx, out, *contest, &at(&parts, positions), when);
            positions.iter().zip(winners).for_each(|(&position, winner)| results[position] = winner);
        }
        out.push(define(cx, &count.results, &results));
    }

    /// Appends the loop in which each thread runs a `trip` for its own iterations, and gives what they carry.
    fn in_turns(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (count, inits): (&For, &[Value]),
        running: &[Running],
        trip: impl Fn(&mut Context, &mut Vec<Stmt>, Value, &[Value]) -> ValueList,
    ) -> ValueList {
        let (span, run) = (cx.span(count.start, count.end), run_length(cx, count, running, self.group.threads));
        let batch = run * self.group.threads;
        let range = [cx.int(0), cx.div_ceil(span, batch), cx.int(1)];
        cx.count(out, range, inits, |cx, out, round, carried| {
            let iterations = (0..run).map(|place| {
                let number = cx.linear(&[(round, batch), (self.group.thread, run)], place);
                (cx.add(count.start, number), is_below(cx, number, span, batch))
            });
            let (iterations, mut own, mut totals) =
                (iterations.collect::<Vec<_>>(), ValueList::from(carried), Vec::new());
            for total in running {
                let part = iterations.iter().fold(total.neutral(cx), |part, &(index, exists)| {
                    provided(cx, out, exists, &part, |cx, out| total.advance(cx, out, index, &part))
                });
                let [before, after] =
                    total.scan(cx, out, self.group, part).map(|it| total.after(cx, carried[total.position], &it));
                own[total.position] = before;
                totals.push((total.position, after));
            }
            for (index, exists) in iterations {
                own = provided(cx, out, exists, &own, |cx, out| trip(cx, out, index, &own));
            }
            totals.into_iter().for_each(|(position, after)| own[position] = after);
            own
        })
    }

    /// Gives all threads the values of the one whose `own` are best, and were found first, at the iteration `found`.
    fn winners(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        contest: Contest,
        own: &[Value],
        found: Value,
    ) -> Vec<Value> {
        let never = cx.int(NEVER);
        let score = contest.score(cx, own);
        let best = self.group.combine(cx, out, contest.op, score);
        let is_best = cx.compare(CompareOp::Eq, score, best);
        let when = cx.select(is_best, found, never);
        let first = self.group.combine(cx, out, BinaryOp::Min, when);
        // If no candidate has won, all threads still have what they started with.
        let is_winner = cx.compare(CompareOp::Eq, found, first);
        let winners = own.iter().map(|&value| {
            let (ty, wide) = (cx.ty(value), cx.widened(value));
            let bits = cx.bits(wide);
            let none = cx.zero_like(bits);
            let offered = cx.select(is_winner, bits, none);
            let bits = self.group.combine(cx, out, BinaryOp::Or, offered);
            if ty.is_float() { cx.bitcast(ty, bits) } else { cx.narrowed(bits, ty) }
        });
        winners.collect()
    }
}

/// The neighbouring iterations that each of so many `threads` takes between two scans.
pub(super) fn run_length(cx: &mut Context, count: &For, running: &[Running], threads: u32) -> u32 {
    if running.is_empty() || count.body.stmts.iter().any(has_loop) {
        return 1;
    }
    1 << (iterations(cx, count) / i64::from(threads)).clamp(1, MAX_IN_FLIGHT).ilog2()
}

/// Whether `number` is below `span`, given that it is below the next multiple of `batch`.
fn is_below(cx: &mut Context, number: Value, span: Value, batch: u32) -> Value {
    let is_whole = cx.as_int(span).is_some_and(|span| span % i64::from(batch) == 0);
    if is_whole { cx.always() } else { cx.compare(CompareOp::ULt, number, span) }
}

/// Appends a shared loop that carries nothing, together with the shared loops directly inside it.
pub(in crate::graph) fn share_nest(cx: &mut Context, out: &mut Vec<Stmt>, count: &For, group: Group) {
    let axis = |count: &For| Axis { index: count.index, start: count.start, end: count.end };
    let (mut axes, mut before, mut innermost, mut total) =
        (vec![axis(count)], Vec::new(), count, iterations(cx, count));
    while let Some(inner) = inner_axis(cx, innermost, &innermost.body) {
        let (so_far, span) = (points(cx, &axes), cx.span(inner.start, inner.end));
        let is_small = |cx: &mut Context| {
            [so_far, span].iter().all(|&extent| cx.prove_between(extent, &Default::default(), &Poly::constant(1 << 15)))
        };
        if !is_rectangular(cx, count, inner) || !cx.is_uniform(span) || !cx.attempt(is_small) {
            break;
        }
        before.extend_from_slice(innermost.body.stmts.split_last().expect("the inner loop").1);
        axes.push(axis(inner));
        (innermost, total) = (inner, total * iterations(cx, inner));
    }
    let (mut body, mut group) = (innermost.body.clone(), group);
    // A loop whose limits move gets a row of threads, and the rows take the iterations of the loops around it.
    if let Some(inner) = inner_axis(cx, innermost, &innermost.body) {
        let width = (iterations(cx, inner).clamp(1, group.threads.into()) as u32).next_power_of_two();
        let width = width
            .min(LANES.max(group.threads / (total.clamp(1, group.threads.into()) as u32).next_power_of_two()))
            .min(group.threads);
        let (row, column) = cx.div_rem(group.thread, width);
        body.stmts.pop();
        share_nest(cx, &mut body.stmts, inner, Group { thread: column, threads: width });
        group = Group { thread: row, threads: group.threads / width };
    }
    body.stmts.splice(..0, before);
    let span = points(cx, &axes);
    let has_own_array = Footprint::of(&body.stmts).buffers().iter().any(|&it| cx.is_private(it));
    let room = if has_own_array || body.stmts.iter().any(has_loop) {
        1
    } else {
        MAX_SIZE / used_values(cx, &body).len().max(1)
    };
    let in_flight =
        ((total.max(1) as u64).div_ceil(group.threads.into()) as i64).min(room as i64).clamp(1, MAX_IN_FLIGHT) as u32;
    let batch = in_flight * group.threads;
    let is_one_batch = cx.prove_between(span, &Default::default(), &Poly::constant(batch));
    let range = [cx.int(0), if is_one_batch { cx.int(1) } else { cx.div_ceil(span, batch) }, cx.int(1)];
    cx.each(out, range, |cx, out, round| {
        let point = |copy: u32| {
            let number = cx.linear(&[(round, batch), (group.thread, 1)], copy * group.threads);
            let is_whole = is_one_batch && cx.as_int(span) >= Some(i64::from((copy + 1) * group.threads));
            let exists = if is_whole {
                cx.always()
            } else if is_one_batch {
                cx.compare(CompareOp::ULt, number, span)
            } else {
                is_below(cx, number, span, batch)
            };
            Point::new(coordinates(cx, &axes, number), exists)
        };
        let mut points: Vec<Point> = (0..in_flight).map(point).collect();
        let loads =
            body.stmts.iter().take_while(|stmt| matches!(stmt, Stmt::Op(op) if op.effect.writes().is_none())).count();
        if loads == 0 && in_flight > 1 {
            return jam(cx, &mut points, &body.stmts, out);
        }
        // All loads start first. Each point's own accesses stay side by side, where they can become wide ones.
        let (first, rest) = body.stmts.split_at(if in_flight > 1 { loads } else { 0 });
        points.chunks_mut(1).for_each(|point| jam(cx, point, first, out));
        for Point { mut values, mask } in points {
            out.push(Stmt::when(mask, values.copy_region(&mut cx.function, &Region::new(rest.to_vec())).stmts));
        }
    });
}
