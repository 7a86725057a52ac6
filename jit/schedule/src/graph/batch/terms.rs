//! Lets a group compute together the part of a sequential loop's steps that no earlier step changes.
//!
//! In an ordered sum that is each term, and in a walk over a text the hash at each place. The threads compute those of a
//! strip of steps, one step each, and the steps then load them from local memory.

use super::accumulators;
use super::distribute::define;
use super::estimate::instructions;
use super::placement::Placed;
use super::roles::{Role, iterations, role, unmark};
use updraft_analysis::{
    Context, Footprint, Variance, closure, defined, free_variables, has_effect, has_parallel_loop, store, uses,
    walk_values,
};
use updraft_ir::{BinaryOp, Buffer, Effect, For, Node, Region, Stmt, Value};
use updraft_opt::{can_speculate, test_indices};

/// The fewest steps, and the fewest operations saved in each, that pay for two barriers a strip.
const MIN_STEPS: i64 = 24;
const MIN_SAVED: f64 = 12.0;
/// The most values that a step is handed, and the steps of a strip.
const MAX_TERMS: usize = 8;
pub(super) const STRIP: u32 = 128;

/// A loop's body, in two parts.
pub(super) struct Terms {
    /// It yields the values that the `late` part needs.
    early: Region,
    pub late: Region,
    /// The loops over elements that were taken out of that, each of whose iterations can run a whole strip of steps.
    pub accumulators: Vec<For>,
    /// The operations that a step no longer has.
    pub saved: f64,
}

impl Terms {
    /// The parts of a sequential loop in a marked item, if enough can be done early.
    pub fn of(cx: &mut Context, count: &For, on_chip: &[Buffer]) -> Option<Terms> {
        let is_plain = count.counts_by_ones(cx);
        (is_plain && count.runs_to_the_end()).then_some(())?;
        (iterations(cx, count) >= MIN_STEPS).then_some(())?;
        let (footprint, mut in_order) = (Footprint::of(&count.body.stmts), Variance::of_variables(&count.params, &[]));
        let (mut early, mut late) = (Vec::new(), Region { stmts: Vec::new(), end: count.body.end.clone() });
        // Stores can be early too, if only what the loop carries ties its steps to their order.
        let mut is_apart = None;
        for stmt in &count.body.stmts {
            let mut can_pass = |cx: &mut Context| {
                let own = Footprint::of([stmt]);
                own.buffers().iter().all(|&buffer| cx.is_global(buffer))
                    && !own.conflicts(&cx.function, &Footprint::of(&late.stmts))
                    && !late.stmts.iter().any(has_check)
                    && *is_apart.get_or_insert_with(|| !count.params.is_empty() && cx.is_independent(count))
            };
            let is_free = !free_variables(cx, stmt).into_iter().any(|used| in_order.varies(cx, used));
            if is_free && !has_parallel_loop(stmt) && (can_speculate(cx, &footprint, stmt) || can_pass(cx)) {
                early.push(stmt.clone());
            } else {
                in_order.add_variables(&defined(stmt).into_iter().collect::<Vec<_>>());
                late.stmts.push(stmt.clone());
            }
        }
        // A later step's check must not fail before an earlier step's.
        (!early.iter().any(has_check) || !late.stmts.iter().any(has_check)).then_some(())?;
        let mut with_data = Variance::of(early.iter().flat_map(|stmt| stmt.results().clone()));
        let (mut with_step, mut terms) = (Variance::of([count.index]), Vec::new());
        walk_values(cx, uses(&late), |value| {
            let is_offset = cx.ty(value).is_int()
                && matches!(cx[value], Node::Binary(BinaryOp::Add | BinaryOp::Mul, _, by) if cx.is_uniform(by));
            if in_order.varies(cx, value) || is_offset {
                return true;
            }
            let is_costly = || cx.ty(value).is_float() && closure(cx, [value]).len() as f64 >= MIN_SAVED;
            terms.extend((with_data.varies(cx, value) || with_step.varies(cx, value) && is_costly()).then_some(value));
            false
        });
        (1..=MAX_TERMS).contains(&terms.len()).then_some(())?;
        let early = Region::yielding(early, &terms);
        let saved = instructions(cx, &early, count, &[]) - f64::from(cx.target.speeds.near_access) * terms.len() as f64;
        // A thread by itself would wait for each line of device memory. Steps that threads share are prefetched.
        let is_far = |effect: &Effect| effect.reads().is_some_and(|it| cx.is_global(it) && !on_chip.contains(&it));
        let waits = early.any_effect(is_far) && !late.stmts.iter().any(has_parallel_loop);
        let accumulators = accumulators::take(cx, count, &mut late, on_chip);
        let pays = saved >= MIN_SAVED || waits && saved >= 0.0 || !accumulators.is_empty();
        pays.then_some(Terms { early, late, accumulators, saved: saved.max(0.0) })
    }

    /// Appends the loop `count` in strips, whose terms pass through these `cells`.
    fn in_strips(mut self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, cells: &[Buffer]) {
        if self.late.stmts.iter().any(has_check) {
            test_indices(cx, &mut self.early);
        }
        unmark(&mut self.early);
        let (terms, span) = (self.early.end.args().to_vec(), cx.span(count.start, count.end));
        let handed = cx.vars_like(&terms);
        let pairs: Vec<_> = terms.iter().copied().zip(handed.iter().copied()).collect();
        cx.replace(&mut self.late, &pairs);
        self.accumulators.iter_mut().for_each(|elements| cx.replace(&mut elements.body, &pairs));
        let fetched = |cx: &mut Context, out: &mut Vec<Stmt>, place: Value| {
            let own = cx.vars_like(&handed);
            out.push(cx.fetch(cells.iter().copied(), place, &own));
            handed.iter().copied().zip(own).collect::<Vec<_>>()
        };
        let step = For { body: self.late, ..count.clone() };
        let range = [cx.int(0), cx.div_ceil(span, STRIP), cx.int(1)];
        let results = cx.count(out, range, &count.inits, |cx, out, strip, carried| {
            let first = cx.linear(&[(count.start, 1), (strip, STRIP)], 0);
            let left = cx.sub(count.end, first);
            let steps = cx.binary_imm(BinaryOp::Min, left, STRIP.into());
            cx.each_in_parallel(out, steps, count.loc, |cx, out, place| {
                let pairs = [(count.index, cx.add(first, place))];
                let own = cx.copy(&self.early, &pairs);
                out.extend(own.stmts);
                out.extend(cells.iter().zip(own.end.args()).map(|(&cell, &term)| store(cell, place, cx.widened(term))));
            });
            let results = cx.count(out, [range[0], steps, range[2]], carried, |cx, out, place, carried| {
                let (own, index) = (fetched(cx, out, place), cx.add(first, place));
                cx.trip(out, &step, index, carried, &own)
            });
            if let Some(Stmt::For(steps)) = out.last_mut() {
                steps.loc = count.loc;
                let only_checks = steps.params.is_empty() && Footprint::of(&steps.body.stmts).written.is_empty();
                steps.parallel = only_checks && !steps.body.stmts.iter().any(has_parallel_loop);
            }
            for elements in &self.accumulators {
                let mut body = Region::default();
                cx.each(&mut body.stmts, [range[0], steps, range[2]], |cx, out, place| {
                    let own = [fetched(cx, out, place), vec![(count.index, cx.add(first, place))]].concat();
                    out.extend(cx.copy(&elements.body, &own).stmts);
                });
                out.push(Stmt::For(For { body, ..elements.clone() }));
            }
            results
        });
        out.push(define(cx, &count.results, &results));
    }
}

fn has_check(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))
}

/// Rewrites the sequential loops of a marked item.
pub(super) fn compute_together(cx: &mut Context, placed: &mut Placed) {
    let mut body = std::mem::take(&mut placed.body);
    let changed = visit(cx, &mut body, placed);
    placed.body = if changed { cx.copy(&body, &[]) } else { body };
    if changed {
        cx.learn_counters(&placed.body);
    }
}

fn visit(cx: &mut Context, region: &mut Region, placed: &mut Placed) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if matches!(role(cx, &stmt), Role::Serial | Role::Control) {
            if let Stmt::For(count) = &stmt
                && let Some(mut terms) = Terms::of(cx, count, &placed.on_chip)
                && let Some(cells) = placed.add_cells(cx, terms.early.end.args(), STRIP)
            {
                visit(cx, &mut terms.late, placed);
                terms.in_strips(cx, &mut region.stmts, count, &cells);
                changed = true;
                continue;
            }
            stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, placed));
        }
        region.stmts.push(stmt);
    }
    changed
}
