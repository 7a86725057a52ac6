//! Checks in kernels where every thread must reach every barrier.
//!
//! The kernel is seen as a skeleton, made of the barriers and the statements around them, and the barrier-free runs
//! in between. A thread that fails reports, leaves its run and skips all later ones, so it never touches memory
//! again; the variables of a skipped run are zero. It must still walk the skeleton as the others do. So before the
//! skeleton branches on a variable, the group votes, and returns as one if any of its threads has failed.

use super::checks::{Reporting, is_check};
use super::runs::{Departure, Run, holds};
use smallvec::smallvec;
use updraft_ir::{Block, Buffer, CompareOp, Effect, Element, End, Function, Label, Region, Space, Stmt, Type, Value};

/// Rewrites `body` for a block with the label `done`. `failed_before` says that an earlier kernel has failed.
pub fn lower(
    function: &mut Function,
    reporting: &mut Reporting,
    body: Region,
    done: Label,
    failed_before: Option<Value>,
) -> Region {
    let thread_failed = function.add_array("thread_failed", Space::Private, Element::I32, 1);
    let group_failed = function.add_array("group_failed", Space::Local, Element::I32, 1);
    let (zero, one) = (function.values.constant(0), function.values.constant(1));
    let initial = failed_before.map_or(zero, |failed| function.values.convert(Type::I32, failed));
    let mut group = Group {
        function,
        reporting,
        thread_failed,
        group_failed,
        zero,
        one,
        done,
        frames: Vec::new(),
        may_have_failed: failed_before.is_some(),
        has_voted: false,
    };
    let mut region = group.skeleton(body, None, false);
    let mut prologue = vec![Stmt::op(Effect::Store(thread_failed), &[zero, initial], &[])];
    if group.has_voted {
        prologue.push(Stmt::op(Effect::Store(group_failed), &[zero, zero], &[]));
        prologue.push(Stmt::op(Effect::Barrier, &[], &[]));
    }
    region.stmts.splice(..0, prologue);
    region
}

/// A region of the skeleton that encloses the statement at hand.
struct Frame {
    label: Option<Label>,
    /// Whether a barrier can follow before control leaves the region's statement.
    barrier_ahead: bool,
}

struct Group<'a> {
    function: &'a mut Function,
    reporting: &'a mut Reporting,
    thread_failed: Buffer,
    group_failed: Buffer,
    zero: Value,
    one: Value,
    done: Label,
    frames: Vec<Frame>,
    /// Whether a check may have failed since the last vote.
    may_have_failed: bool,
    has_voted: bool,
}

impl Group<'_> {
    fn skeleton(&mut self, region: Region, label: Option<Label>, repeats: bool) -> Region {
        let in_skeleton: Vec<bool> = region.stmts.iter().map(|stmt| holds(stmt, Effect::is_convergent)).collect();
        let mut remaining = in_skeleton.iter().filter(|&&has_barrier| has_barrier).count();
        let depth = self.frames.len();
        self.frames.push(Frame { label, barrier_ahead: repeats || remaining > 0 });
        let (mut out, mut run) = (Vec::new(), Vec::new());
        for (stmt, has_barrier) in region.stmts.into_iter().zip(in_skeleton) {
            if has_barrier {
                self.run(std::mem::take(&mut run), &End::default(), &mut out);
                remaining -= 1;
                self.frames[depth].barrier_ahead = repeats || remaining > 0;
                self.around_barriers(stmt, &mut out);
            } else {
                run.push(stmt);
            }
        }
        self.run(run, &region.end, &mut out);
        self.frames.pop();
        let end = if region.end == End::Unreachable { End::Exit(self.done, smallvec![]) } else { region.end };
        Region { stmts: out, end }
    }

    /// Appends a statement of the skeleton.
    fn around_barriers(&mut self, mut stmt: Stmt, out: &mut Vec<Stmt>) {
        let deciding = match &stmt {
            Stmt::If(branch) => vec![branch.test],
            Stmt::For(count) => vec![count.start, count.end, count.step],
            Stmt::Op(_) | Stmt::Block(_) | Stmt::Loop(_) => Vec::new(),
        };
        if deciding.iter().any(|&value| self.function.values.newest_var(value).is_some()) {
            self.vote(out);
        }
        let (before, checks, label) = (self.may_have_failed, holds(&stmt, is_check), stmt.label());
        let (counted, repeats) = (matches!(stmt, Stmt::For(_)), matches!(stmt, Stmt::For(_) | Stmt::Loop(_)));
        for region in stmt.regions_mut() {
            // Any other loop votes before its next trip.
            self.may_have_failed = before || (counted && checks);
            *region = self.skeleton(std::mem::take(region), label, repeats);
        }
        self.may_have_failed = before || checks;
        out.push(stmt);
    }

    /// Appends barrier-free statements, which `end` follows.
    fn run(&mut self, stmts: Vec<Stmt>, end: &End, out: &mut Vec<Stmt>) {
        let checks = stmts.iter().any(|stmt| holds(stmt, is_check));
        let mut departures = Vec::new();
        if checks || (self.may_have_failed && !stmts.is_empty()) {
            departures = self.guard(stmts, checks, out);
            self.may_have_failed = true;
        } else {
            out.extend(stmts);
        }
        let end_matters = match end {
            End::Yield(_) => false,
            End::Exit(label, _) => self.skips_barrier(Some(*label)),
            End::Unreachable => self.skips_barrier(None),
        };
        if end_matters || departures.iter().any(|departure| self.skips_barrier(Some(departure.label))) {
            self.vote(out);
        }
        out.extend(departures.iter().map(|departure| Stmt::exit_if(departure.taken, departure.label, &departure.args)));
    }

    /// Whether an exit to `label`, or a return, changes which barriers a thread meets.
    fn skips_barrier(&self, label: Option<Label>) -> bool {
        let target = self.frames.iter().position(|frame| frame.label == label).unwrap_or(0);
        self.frames[target..].iter().any(|frame| frame.barrier_ahead)
    }

    /// Appends a block that runs `stmts` unless the thread has failed, and returns the exits that must follow it.
    fn guard(&mut self, stmts: Vec<Stmt>, checks: bool, out: &mut Vec<Stmt>) -> Vec<Departure> {
        let Run { label, body: region, results, zeros, departures } = Run::of(self.function, stmts);
        let mut body = Region::yielding(Vec::new(), &zeros);
        if self.may_have_failed {
            let failed = self.is_set(self.thread_failed, &mut body.stmts);
            body.stmts.push(Stmt::exit_if(failed, label, &zeros));
        }
        if checks {
            body.stmts.extend(self.reporting.catch(self.function, region, None));
            body.stmts.push(self.set(self.thread_failed));
        } else {
            body.stmts.extend(region.stmts);
            body.end = region.end;
        }
        out.push(Stmt::Block(Block { label, body, results }));
        departures
    }

    /// The second barrier keeps a fast thread's next failure from being seen by only some of the others.
    fn vote(&mut self, out: &mut Vec<Stmt>) {
        if !std::mem::take(&mut self.may_have_failed) {
            return;
        }
        self.has_voted = true;
        let mine = self.is_set(self.thread_failed, out);
        out.extend([Stmt::when(mine, vec![self.set(self.group_failed)]), Stmt::op(Effect::Barrier, &[], &[])]);
        let anyones = self.is_set(self.group_failed, out);
        out.extend([Stmt::op(Effect::Barrier, &[], &[]), Stmt::exit_if(anyones, self.done, &[])]);
    }

    fn set(&self, flag: Buffer) -> Stmt {
        Stmt::op(Effect::Store(flag), &[self.zero, self.one], &[])
    }

    fn is_set(&mut self, flag: Buffer, out: &mut Vec<Stmt>) -> Value {
        let state = self.function.values.var(Type::I32);
        out.push(Stmt::op(Effect::Load(flag), &[self.zero], &[state]));
        self.function.values.compare(CompareOp::Ne, state, self.zero)
    }
}
