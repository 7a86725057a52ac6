//! Loads what the next few steps of an item need from device memory all at once.
//!
//! A step of a group is a few instructions between barriers, and would otherwise wait for memory every time.

use super::distribute::{define, provided};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, Variance, barrier, has_effect, has_parallel_loop, used_values};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, End, For, Loc, Op, Region, Stmt, Type, Value, ValueList};
use updraft_opt::simplify::{simplify_region, unroll_small_loops};

/// The most steps whose loads start together, the most loads, and the most values in all their code.
const MAX_STEPS: usize = 8;
const MAX_LOADS: usize = 24;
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

/// Rewrites the innermost loops around barriers in the code of a group.
pub(super) fn load_steps_ahead(cx: &mut Context, body: &mut Region, steady: &Steady) {
    simplify_region(cx, body);
    std::mem::swap(&mut cx.function.body, body);
    unroll_small_loops(&mut cx.function);
    std::mem::swap(&mut cx.function.body, body);
    visit(cx, body, steady);
}

fn has_barrier(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| *effect == Effect::Barrier)
}

fn visit(cx: &mut Context, region: &mut Region, steady: &Steady) {
    for stmt in region.stmts.iter_mut().filter(|stmt| has_barrier(stmt)) {
        let holds_steps = |inner: &Stmt| matches!(inner, Stmt::For(_) | Stmt::Loop(_)) && has_barrier(inner);
        match stmt {
            Stmt::For(count) if !count.body.any(&mut |inner| holds_steps(inner)) => _ = in_batches(cx, count, steady),
            _ => stmt.regions_mut().iter_mut().for_each(|inner| visit(cx, inner, steady)),
        }
    }
}

/// A load that can start before its step.
struct Early {
    load: Op,
    /// Whether the step makes it, and the variable that the step gets its result in.
    test: Value,
    loaded: Value,
}

fn in_batches(cx: &mut Context, count: &mut For, steady: &Steady) -> Option<()> {
    let is_plain =
        cx.ty(count.index) == Type::I32 && cx.as_int(count.step) == Some(1) && matches!(count.body.end, End::Yield(_));
    (is_plain && count.loc.is_some() && !count.body.escapes()).then_some(())?;
    let (mut step, mut early, always) = (count.clone(), Vec::new(), cx.always());
    let footprint = Footprint::of(&count.body.stmts);
    let mut finder = Finder {
        count,
        steady,
        footprint,
        data: Variance::of_variables(&count.params, std::slice::from_ref(&count.body)),
    };
    finder.take_loads(cx, &mut step.body, always, &mut early);
    let steps =
        MAX_STEPS.min(MAX_LOADS.checked_div(early.len())?).min(MAX_SIZE / used_values(cx, &count.body).len()) as u32;
    (steps > 1).then_some(())?;

    let span = cx.span(step.start, step.end);
    (count.index, count.start, count.end) = (cx.var(Type::I32), cx.int(0), cx.div_ceil(span, steps));
    let (mut loads, mut work, mut carried) = (Vec::new(), Vec::new(), step.params.clone());
    for copy in 0..steps {
        let number = cx.linear(&[(count.index, steps)], copy);
        let (index, exists) =
            (cx.add(step.start, number), if copy == 0 { always } else { cx.compare(CompareOp::ULt, number, span) });
        let start = |Early { load, test, loaded }: &Early| {
            let own = cx.copy(
                &Region::yielding(vec![Stmt::Op(load.clone())], &[*test, load.results[0]]),
                &[(step.index, index)],
            );
            let (&[test, result], none) = (own.end.args(), cx.zero_like(*loaded)) else {
                unreachable!("two were passed")
            };
            let is_made = cx.binary(BinaryOp::And, exists, test);
            let result = provided(cx, &mut loads, is_made, &[none], |_, out| {
                out.extend(own.stmts);
                ValueList::from(&[result][..])
            });
            (*loaded, result[0])
        };
        let loaded: Vec<(Value, Value)> = early.iter().map(start).collect();
        carried = provided(cx, &mut work, exists, &carried, |cx, out| cx.trip(out, &step, index, &carried, &loaded));
    }
    // The code before the loop may have stored what is now loaded ahead of the step's first barrier.
    count.body = Region::yielding([vec![barrier()], loads, work].concat(), &carried);
    Some(())
}

struct Finder<'a> {
    count: &'a For,
    steady: &'a Steady,
    footprint: Footprint,
    /// Tells what cannot be known before the step.
    data: Variance,
}

impl Finder<'_> {
    fn take_loads(&mut self, cx: &mut Context, region: &mut Region, test: Value, early: &mut Vec<Early>) {
        for stmt in &mut region.stmts {
            match stmt {
                Stmt::Op(load @ Op { effect: Effect::Load(_), .. }) if self.is_early(cx, load) => {
                    let (load, length) =
                        (load.clone(), load.effect.reads().and_then(|it| cx.function.buffers[it].length));
                    let inside = length.map_or(test, |length| cx.compare(CompareOp::ULt, load.args[0], length));
                    let loaded = cx.var_like(load.results[0]);
                    *stmt = define(cx, &load.results, &[loaded]);
                    early.push(Early { load, test: cx.and(test, inside), loaded });
                }
                Stmt::Op(op) => _ = op.effect.writes().map(|buffer| self.footprint.read.remove(&buffer)),
                Stmt::If(branch) if !self.data.varies(cx, branch.test) => {
                    for (own, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&mut branch.arms) {
                        let both = cx.and(test, own);
                        self.take_loads(cx, arm, both, early);
                    }
                }
                other => {
                    Footprint::of([&*other]).written.iter().for_each(|buffer| _ = self.footprint.read.remove(buffer))
                }
            }
        }
    }

    /// A buffer leaves the footprint's reads at the step's first store to it.
    fn is_early(&mut self, cx: &Context, load: &Op) -> bool {
        let Effect::Load(buffer) = load.effect else { return false };
        let is_steady = self.steady.contains(&(self.count.loc, buffer)) && self.footprint.read.contains(&buffer);
        cx.is_global(buffer)
            && (is_steady || !self.footprint.changes(&cx.function, buffer))
            && !self.data.varies(cx, load.args[0])
    }
}
