//! Separates a task's nests from the code between them, and from the control flow that the host follows.

use super::collapse::collapse;
use super::steer::{Repeated, carry_in_memory, flatten};
use crate::can_share;
use rustc_hash::FxHashMap;
use updraft_analysis::MAX_DISPATCHES;
use updraft_analysis::{Context, escapes, has_effect, has_loop, has_parallel_loop, store};
use updraft_ir::{CompareOp, Effect, Element, End, For, If, Label, Loop, Op, Region, Stmt, Type, Value, ValueList};

/// Below this much work in a trip, one thread is done before the host could have asked whether to go on.
const WORTH_ASKING: i64 = 128;
/// Below this much work in a trip, one group is done before the next kernel could have started.
const WORTH_LAUNCHING: i64 = 4096;
const MANY_LAUNCHES: i64 = 8;

pub(super) enum Work {
    /// Statements that run once.
    Serial(Vec<Stmt>),
    /// The same, with long loops that the threads of one group share.
    Shared(Vec<Stmt>),
    /// A parallel loop.
    Nest(For),
    /// A parallel loop whose iterations are [work-groups](super::groups).
    Groups(For),
}

/// What becomes of one placeholder in the host program.
pub(super) struct Stage {
    /// Statements that fetch what earlier stages computed. Every thread runs them.
    pub prologue: Vec<Stmt>,
    /// Whether the work is to be done. Only the device can tell.
    pub condition: Value,
    pub work: Work,
}

impl Stage {
    /// The work and its condition, as one statement.
    pub fn to_stmt(&self) -> Stmt {
        let stmts = match &self.work {
            Work::Serial(stmts) | Work::Shared(stmts) => stmts.clone(),
            Work::Nest(count) | Work::Groups(count) => vec![Stmt::For(count.clone())],
        };
        Stmt::when(self.condition, stmts)
    }

    pub fn has_effects(&self) -> bool {
        match &self.work {
            Work::Serial(stmts) | Work::Shared(stmts) => {
                stmts.iter().any(|stmt| has_effect(stmt, |effect| !matches!(effect, Effect::Load(_))))
            }
            Work::Nest(_) | Work::Groups(_) => true,
        }
    }
}

/// Gives the host program, in which `Launch(k)` stands for the k-th stage, and the stages.
///
/// A loop of the host program that ends in a load runs again while the cell that it names is not zero.
pub(super) fn cut(cx: &mut Context, mut body: Region) -> (Region, Vec<Stage>) {
    let mut cutter = Cutter { stages: Vec::new(), repeats: 1, repeated: FxHashMap::default() };
    let always = cx.always();
    cutter.region(cx, &mut body, always);
    (body, cutter.stages)
}

/// Moves each one-thread stage into the next, if that is one too and is launched right after it.
pub(super) fn join_serial(cx: &mut Context, host: &Region, stages: &mut [Stage]) {
    host.stmts.iter().flat_map(Stmt::regions).for_each(|inner| join_serial(cx, inner, stages));
    for pair in host.stmts.windows(2) {
        let [Some(first), Some(second)] = [&pair[0], &pair[1]].map(stage_of) else { continue };
        if [first, second].iter().all(|&number| matches!(stages[number].work, Work::Serial(_))) {
            let always = cx.always();
            let stmts = [first, second].map(|number| {
                let empty = Stage { prologue: Vec::new(), condition: always, work: Work::Serial(Vec::new()) };
                let stage = std::mem::replace(&mut stages[number], empty);
                // Both may fetch the same variables, and the second those that the first defines.
                cx.copy(&Region::new([stage.prologue.clone(), vec![stage.to_stmt()]].concat()), &[]).stmts
            });
            stages[second].work = Work::Serial(stmts.concat());
        }
    }
}

/// The stage that a statement of the host program stands for.
pub fn stage_of(stmt: &Stmt) -> Option<usize> {
    if let Stmt::Op(Op { effect: Effect::Launch(stage), .. }) = stmt { Some(*stage as usize) } else { None }
}

struct Cutter {
    stages: Vec<Stage>,
    /// How often the host runs the region that is being cut, as far as is known.
    repeats: i64,
    repeated: FxHashMap<Label, Repeated>,
}

impl Cutter {
    fn region(&mut self, cx: &mut Context, region: &mut Region, condition: Value) {
        let (mut serial, mut pending) = (Vec::new(), std::mem::take(&mut region.stmts));
        let host = &mut region.stmts;
        pending.reverse();
        while let Some(stmt) = pending.pop() {
            match stmt {
                Stmt::Loop(repeat) if self.repeated.contains_key(&repeat.label) => {
                    self.add_serial(cx, host, condition, &mut serial);
                    host.push(self.repeat(cx, repeat, condition));
                }
                _ if !has_parallel_loop(&stmt) && !escapes(&stmt) => serial.push(stmt),
                Stmt::For(count) if count.parallel => {
                    self.add_serial(cx, host, condition, &mut serial);
                    self.add_nest(cx, host, condition, count);
                }
                _ if is_quicker_in_one_group(cx, &stmt) => serial.push(stmt),
                mut stmt if let Some(trips) = self.host_trips(cx, &stmt) => {
                    self.add_serial(cx, host, condition, &mut serial);
                    if condition != cx.always() {
                        go_on_after_throws(cx, &mut stmt);
                    }
                    let outer = self.repeats;
                    self.repeats *= trips;
                    stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner, condition));
                    self.repeats = outer;
                    host.push(stmt);
                }
                Stmt::If(branch) if branch.results.is_empty() => {
                    self.add_serial(cx, host, condition, &mut serial);
                    for (test, mut arm) in [branch.test, cx.not(branch.test)].into_iter().zip(branch.arms) {
                        let both = cx.and(condition, test);
                        self.region(cx, &mut arm, both);
                        host.append(&mut arm.stmts);
                    }
                }
                _ if is_slight(cx, &stmt) => {
                    cx.explain(None, "small parallel loops under control flow that data decides share one kernel");
                    serial.push(stmt);
                }
                Stmt::For(count) if !count.params.is_empty() => {
                    pending.extend(carry_in_memory(cx, count).into_iter().rev())
                }
                _ => pending.extend(flatten(cx, stmt, &mut self.repeated).into_iter().rev()),
            }
        }
        self.add_serial(cx, host, condition, &mut serial);
    }

    /// Cuts the body of a loop that the device steers, and ends it with the host's question whether to go on.
    fn repeat(&mut self, cx: &mut Context, mut repeat: Loop, condition: Value) -> Stmt {
        let Repeated { pending, number } = self.repeated[&repeat.label];
        cx.explain(repeat.loc, "the host repeats it, and asks the device when to stop");
        self.region(cx, &mut repeat.body, condition);
        let (zero, one, always, mut answer) = (cx.int(0), cx.int(1), cx.always(), Vec::new());
        let (again, pending) = (cx.add_scratch("again", Element::I32, one), cx.load(&mut answer, pending, zero));
        let is_due = cx.compare(CompareOp::Eq, pending, number);
        let goes_on = cx.and(condition, is_due);
        answer.push(store(again, zero, cx.convert(Type::I32, goes_on)));
        self.add(&mut repeat.body.stmts, always, Work::Serial(answer));
        repeat.body.stmts.push(Stmt::op(Effect::Load(again), &[], &[]));
        Stmt::Loop(repeat)
    }

    /// Takes the statements of `serial`. Loops that a group can share are kept apart from those that it cannot.
    fn add_serial(&mut self, cx: &mut Context, host: &mut Vec<Stmt>, condition: Value, serial: &mut Vec<Stmt>) {
        let mut runs: Vec<(Option<bool>, Vec<Stmt>)> = Vec::new();
        for stmt in serial.drain(..) {
            let is_shareable = can_share(cx, &stmt);
            let shared = (has_loop(&stmt) || !is_shareable).then_some(is_shareable);
            match runs.last_mut() {
                Some((kind, run)) if kind.zip(shared).is_none_or(|(kind, shared)| kind == shared) => {
                    *kind = kind.or(shared);
                    run.push(stmt);
                }
                _ => runs.push((shared, vec![stmt])),
            }
        }
        for (shared, run) in runs {
            self.add(host, condition, if shared == Some(true) { Work::Shared(run) } else { Work::Serial(run) });
        }
    }

    fn add_nest(&mut self, cx: &mut Context, host: &mut Vec<Stmt>, condition: Value, count: For) {
        if count.threads().is_some() {
            return self.add(host, condition, Work::Groups(count));
        }
        let Some((test, flat)) = collapse(cx, &count) else { return self.add(host, condition, Work::Nest(count)) };
        let arms = [flat, count].map(|nest| {
            let mut launch = Vec::new();
            self.add(&mut launch, condition, Work::Nest(nest));
            Region::new(launch)
        });
        host.push(Stmt::If(If { test, arms, results: Default::default() }));
    }

    fn add(&mut self, host: &mut Vec<Stmt>, condition: Value, work: Work) {
        host.push(Stmt::op(Effect::Launch(self.stages.len() as u32), &[], &[]));
        self.stages.push(Stage { prologue: Vec::new(), condition, work });
    }

    /// How often the host would run the regions of `stmt`, if it can follow it. Its variables are then the host's.
    fn host_trips(&self, cx: &mut Context, stmt: &Stmt) -> Option<i64> {
        let mut trips = 1;
        if let Stmt::For(count) = stmt {
            let span = cx.span(count.start, count.end);
            trips = cx.peek(span).zip(cx.peek(count.step)).map_or(1, |(span, step)| (span / step.max(1)).max(1));
        }
        let before = cx.host_variables.clone();
        // A statement that exits was accepted along with the one that it leaves.
        let few = escapes(stmt) || trips.saturating_mul(self.repeats) <= MAX_DISPATCHES as i64 / 4;
        if few && adopt(cx, stmt) {
            return Some(trips.min(MAX_DISPATCHES as i64 / self.repeats).max(1));
        }
        cx.host_variables = before;
        None
    }
}

/// The host cannot stop where `stmt` throws if only the device knows whether it runs. Later kernels see a failure anyway.
fn go_on_after_throws(cx: &mut Context, stmt: &mut Stmt) {
    let results: ValueList = stmt.results().iter().map(|&result| cx.zero_like(result)).collect();
    for region in stmt.regions_mut().iter_mut().filter(|region| region.end == End::Unreachable) {
        region.end = End::Yield(results.clone());
    }
}

/// Whether `stmt` is a loop around nests so small that a group's barriers cost less than a launch for each.
fn is_quicker_in_one_group(cx: &mut Context, stmt: &Stmt) -> bool {
    let Stmt::For(count) = stmt else { return false };
    let is_unknown = &mut |inner: &Stmt| matches!(inner, Stmt::For(it) if cx.longest_span(it.start, it.end).is_none());
    if stmt.any(is_unknown) || escapes(stmt) {
        return false;
    }
    let (trips, each) = (cx.trips(count), cx.work(&count.body.stmts));
    cx.peek(trips) >= Some(MANY_LAUNCHES)
        && cx.peek(each) < Some(WORTH_LAUNCHING)
        && can_share(cx, stmt)
        && !cx.reaches(each, WORTH_LAUNCHING)
}

/// Whether the nests in `stmt` are so small that one thread should run all of it.
fn is_slight(cx: &mut Context, stmt: &Stmt) -> bool {
    let mut nests = Vec::new();
    stmt.walk(&mut |inner| nests.extend(matches!(inner, Stmt::For(count) if count.parallel).then_some(inner)));
    let is_small = |nest: &&Stmt| {
        let Stmt::For(count) = nest else { return true };
        let work = cx.loop_work(count);
        count.threads().is_none()
            && cx.longest_span(count.start, count.end).is_some()
            && !cx.reaches(work, WORTH_ASKING)
    };
    nests.iter().all(is_small)
}

/// Makes the variables of `stmt` the host's, and tells whether the host can compute all that they are given.
fn adopt(cx: &mut Context, stmt: &Stmt) -> bool {
    cx.host_variables.extend(stmt.params().iter().chain(stmt.results()));
    stmt.args().iter().all(|&arg| cx.is_host(arg))
        && stmt.regions().iter().all(|region| {
            region.stmts.iter().filter(|inner| escapes(inner)).all(|inner| adopt(cx, inner))
                && (region.end == End::Unreachable || region.end.args().iter().all(|&arg| cx.is_host(arg)))
        })
}
