//! Loads what the next few steps of an item need from device memory while the last few run.
//!
//! A step of a group is a few instructions between barriers, and would otherwise wait for memory every time.

use super::distribute::{define, provided};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, Variance, barrier, has_effect, has_parallel_loop, used_values};
use updraft_ir::{Buffer, CompareOp, Effect, End, For, Loc, Op, Region, Stmt, Type, Value, ValueList};

/// The most steps whose loads start together, the most registers that those fill, and the most values in all their code.
const MAX_STEPS: usize = 8;
const MAX_WORDS: usize = 24;
const MAX_SIZE: usize = 2400;

/// The arrays in device memory that a sequential loop, known by its line, writes, but never at an element that another
/// of its steps touches.
pub(super) type Steady = FxHashSet<(Option<Loc>, Buffer)>;

/// Looks at a marked `body`, in which the loops still show which elements they touch.
pub(super) fn steady_arrays(cx: &mut Context, body: &Region, on_chip: &[Buffer]) -> Steady {
    let (mut steady, mut unsteady) = (Steady::default(), Steady::default());
    body.walk(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        for buffer in Footprint::of([stmt]).written {
            let is_asked =
                !count.parallel && has_parallel_loop(stmt) && cx.is_global(buffer) && !on_chip.contains(&buffer);
            if is_asked && cx.trips_are_apart(count, buffer) { &mut steady } else { &mut unsteady }
                .insert((count.loc, buffer));
        }
    });
    steady.retain(|entry| entry.0.is_some() && !unsteady.contains(entry));
    steady
}

fn meets(stmt: &Stmt) -> bool {
    has_effect(stmt, Effect::is_convergent)
}

/// Rewrites the innermost loops in which the threads of a group meet.
pub(super) fn load_steps_ahead(cx: &mut Context, region: &mut Region, steady: &Steady) {
    let holds_steps = &mut |inner: &Stmt| matches!(inner, Stmt::For(_) | Stmt::Loop(_)) && meets(inner);
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            other if !meets(other) => {}
            Stmt::For(count) if !count.body.any(holds_steps) => _ = in_batches(cx, count, steady, &mut region.stmts),
            _ => stmt.regions_mut().iter_mut().for_each(|inner| load_steps_ahead(cx, inner, steady)),
        }
        region.stmts.push(stmt);
    }
}

/// A load that can start before its step.
struct Early {
    load: Op,
    /// Whether the step makes it, and the variable that the step gets its result in.
    test: Value,
    loaded: Value,
}

/// Appends the loads for the first batch of steps to `before`.
fn in_batches(cx: &mut Context, count: &mut For, steady: &Steady, before: &mut Vec<Stmt>) -> Option<()> {
    let is_plain = count.counts_by_ones(cx) && matches!(count.body.end, End::Yield(_));
    (is_plain && count.loc.is_some() && !count.body.escapes()).then_some(())?;
    let (mut step, mut early, always) = (count.clone(), Vec::new(), cx.always());
    let footprint = Footprint::of(&count.body.stmts);
    let mut finder = Finder {
        count,
        steady,
        footprint,
        stored: Vec::new(),
        data: Variance::of_variables(&count.params, std::slice::from_ref(&count.body)),
    };
    finder.take_loads(cx, &mut step.body, always, &mut early);
    let words: usize = early.iter().map(|it| cx.ty(it.loaded).bits() as usize / 32).sum();
    let steps = MAX_STEPS.min(MAX_WORDS.checked_div(words)?).min(MAX_SIZE / used_values(cx, &count.body).len());
    let steps = 1_u32 << steps.checked_ilog2()?;

    let span = cx.span(step.start, step.end);
    let is_whole = cx.is_known_multiple(span, steps);
    let load_batch = |cx: &mut Context, out: &mut Vec<Stmt>, batch: Value| {
        let mut loaded = ValueList::new();
        for copy in 0..steps {
            let number = cx.linear(&[(batch, steps)], copy);
            let (index, exists) = (cx.add(step.start, number), cx.compare(CompareOp::ULt, number, span));
            loaded.extend(early.iter().map(|load| load.start(cx, out, (step.index, index), exists)));
        }
        loaded
    };
    (count.index, count.start, count.end) = (cx.var(Type::I32), cx.int(0), cx.div_ceil(span, steps));
    // The code before the loop may have stored what is now loaded ahead of the first step's barrier.
    before.push(barrier());
    let (first, next, mut stmts) = (load_batch(cx, before, count.start), cx.linear(&[(count.index, 1)], 1), Vec::new());
    let (ready, later, mut carried) = (cx.vars_like(&first), load_batch(cx, &mut stmts, next), step.params.clone());
    for (copy, loaded) in (0..).zip(ready.chunks(early.len())) {
        let number = cx.linear(&[(count.index, steps)], copy);
        let exists = if copy == 0 || is_whole { always } else { cx.compare(CompareOp::ULt, number, span) };
        let loaded: Vec<(Value, Value)> = early.iter().map(|it| it.loaded).zip(loaded.iter().copied()).collect();
        let index = cx.add(step.start, number);
        carried = provided(cx, &mut stmts, exists, &carried, |cx, out| cx.trip(out, &step, index, &carried, &loaded));
    }
    count.body = Region::yielding(stmts, &carried);
    for ((first, ready), later) in first.into_iter().zip(ready).zip(later) {
        count.carry(first, ready, later, cx.var_like(first));
    }
    Some(())
}

impl Early {
    /// Appends the load for one value of the step's counter, if that step `exists`.
    fn start(&self, cx: &mut Context, out: &mut Vec<Stmt>, counter: (Value, Value), exists: Value) -> Value {
        let load = Region::yielding(vec![Stmt::Op(self.load.clone())], &[self.test, self.load.results[0]]);
        let own = cx.copy(&load, &[counter]);
        let &[test, result] = own.end.args() else { unreachable!("two were passed") };
        let (is_made, none) = (cx.and(exists, test), cx.zero_like(result));
        provided(cx, out, is_made, &[none], |_, out| {
            out.extend(own.stmts);
            ValueList::from(&[result][..])
        })[0]
    }
}

struct Finder<'a> {
    count: &'a For,
    steady: &'a Steady,
    footprint: Footprint,
    /// What the thread has stored since the last barrier.
    stored: Vec<(Buffer, Value)>,
    /// Tells what cannot be known before the step.
    data: Variance,
}

impl Finder<'_> {
    fn take_loads(&mut self, cx: &mut Context, region: &mut Region, test: Value, early: &mut Vec<Early>) {
        for stmt in &mut region.stmts {
            match stmt {
                Stmt::Op(load @ Op { effect: Effect::Load(_), .. }) if self.is_early(cx, load) => {
                    // Only a check in the step could keep it from a load whose element does not exist.
                    let has_checks = self.count.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
                    let length =
                        load.effect.reads().filter(|_| has_checks).and_then(|it| cx.function.buffers[it].length);
                    let load = load.clone();
                    let inside = length.map_or(test, |length| cx.compare(CompareOp::ULt, load.args[0], length));
                    let loaded = cx.var_like(load.results[0]);
                    *stmt = define(cx, &load.results, &[loaded]);
                    early.push(Early { load, test: cx.and(test, inside), loaded });
                }
                Stmt::Op(Op { effect: Effect::Store(buffer), args, .. }) if args.len() == 2 => {
                    self.stored.push((*buffer, args[0]))
                }
                Stmt::Op(op) if op.effect != Effect::Barrier => {
                    _ = op.effect.writes().map(|buffer| self.footprint.read.remove(&buffer))
                }
                Stmt::If(branch) if !self.data.varies(cx, branch.test) => {
                    for (own, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&mut branch.arms) {
                        let both = cx.and(test, own);
                        self.take_loads(cx, arm, both, early);
                    }
                }
                other => {
                    let passed = self.stored.iter().map(|it| it.0).filter(|_| meets(other));
                    let written = Footprint::of([&*other]).written.into_iter().chain(passed);
                    written.for_each(|buffer| _ = self.footprint.read.remove(&buffer));
                }
            }
        }
    }

    /// A buffer leaves the footprint's reads once other threads may have stored to it in the step.
    fn is_early(&mut self, cx: &mut Context, load: &Op) -> bool {
        let Effect::Load(buffer) = load.effect else { return false };
        let is_steady = self.steady.contains(&(self.count.loc, buffer))
            && self.footprint.read.contains(&buffer)
            && self.stored.iter().filter(|it| it.0 == buffer).all(|it| {
                let distance = cx.poly(it.1).minus(&cx.poly(load.args[0])).as_constant();
                load.results.len() == 1 && distance.is_some_and(|distance| distance as i32 != 0)
            });
        cx.is_global(buffer)
            && (is_steady || !self.footprint.changes(&cx.function, buffer))
            && !self.data.varies(cx, load.args[0])
    }
}
