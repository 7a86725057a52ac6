//! The loops and tests that lead to a statement.

pub mod cursors;

use crate::escapes;
use cursors::Cursor;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use updraft_ir::{Effect, End, Op, Region, Stmt, Value};

/// The frames that are kept of a path. Forgetting a test loses only precision.
const MAX_TESTS: usize = 96;

/// The counter of a counted loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub step: Value,
    pub parallel: bool,
}

/// A variable that a loop carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    pub param: Value,
    pub init: Value,
    pub next: Value,
}

/// How the variables of a loop go from one iteration to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    pub counter: Option<Counter>,
    pub carried: Vec<Carried>,
    /// Tests, with the outcomes that they have in any iteration that another follows.
    pub stays: Vec<(Value, bool)>,
}

/// One thing that control has passed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// A test had this outcome.
    Branch(Value, bool),
    /// A check passed.
    Check(Value),
    /// A loop was entered.
    Loop(Arc<Header>),
    /// A variable of one of those loops has kept within bounds.
    Cursor(Cursor),
    /// Control could have left, under a condition that is not known.
    Opaque,
}

/// The last frame of a path, unless it is empty.
pub type Path = Option<usize>;

/// The paths to the operations and counted loops of a region. They share their beginnings.
#[derive(Default)]
pub struct Paths {
    frames: Vec<(Frame, Path)>,
    to_loop: FxHashMap<Value, Path>,
}

impl Paths {
    /// Notes the path to each counted loop in `region`.
    pub fn learn(&mut self, region: &Region) {
        self.region(region, None, &mut |_, _| {});
    }

    /// What leads to the loop with this counter, as far as it has been learnt.
    pub fn to_loop(&self, counter: Value) -> Vec<Frame> {
        self.frames(self.to_loop.get(&counter).copied().flatten())
    }

    /// The frames of `path`, outermost first.
    pub fn frames(&self, path: Path) -> Vec<Frame> {
        let (mut frames, mut is_cut) = (Vec::new(), false);
        for place in std::iter::successors(path, |&place| self.frames[place].1) {
            match &self.frames[place].0 {
                frame if frames.len() < MAX_TESTS || matches!(frame, Frame::Loop(_)) => frames.push(frame.clone()),
                _ => is_cut = true,
            }
        }
        frames.extend(is_cut.then_some(Frame::Opaque));
        frames.reverse();
        frames
    }

    /// Gives `visit` each operation in `stmt`, with the path to it from the start of `stmt`.
    pub fn walk<'a>(&mut self, stmt: &'a Stmt, path: Path, visit: &mut impl FnMut(&'a Op, Path)) {
        match stmt {
            Stmt::Op(op) => visit(op, path),
            Stmt::If(branch) => {
                for (outcome, arm) in [true, false].into_iter().zip(&branch.arms) {
                    let inside = self.push(Frame::Branch(branch.test, outcome), path);
                    self.region(arm, inside, visit);
                }
            }
            Stmt::Block(block) => self.region(&block.body, path, visit),
            Stmt::Loop(_) | Stmt::For(_) => {
                if let Stmt::For(count) = stmt {
                    self.to_loop.insert(count.index, path);
                }
                let inside = self.push(Frame::Loop(Arc::new(Header::of(stmt))), path);
                self.region(&stmt.regions()[0], inside, visit);
            }
        }
    }

    /// A load counts as coming after the checks that directly follow it. If one of those fails, it has had no effect.
    fn region<'a>(&mut self, region: &'a Region, mut path: Path, visit: &mut impl FnMut(&'a Op, Path)) {
        let mut loads = Vec::new();
        for stmt in &region.stmts {
            match stmt {
                Stmt::Op(op @ Op { effect: Effect::Load(_), .. }) => loads.push(op),
                Stmt::Op(op @ Op { effect: Effect::Check(_), .. }) => path = self.push(Frame::Check(op.args[0]), path),
                _ => {
                    loads.drain(..).for_each(|load| visit(load, path));
                    self.walk(stmt, path, visit);
                    if escapes(stmt) {
                        let passed =
                            passing(stmt).map_or(Frame::Opaque, |(test, outcome)| Frame::Branch(test, outcome));
                        path = self.push(passed, path);
                    }
                }
            }
        }
        loads.into_iter().for_each(|load| visit(load, path));
    }

    fn push(&mut self, frame: Frame, path: Path) -> Path {
        self.frames.push((frame, path));
        Some(self.frames.len() - 1)
    }
}

/// The test of `if (test) exit`, and its outcome when control goes on.
fn passing(stmt: &Stmt) -> Option<(Value, bool)> {
    let Stmt::If(branch) = stmt else { return None };
    let left = branch.arms.iter().position(|arm| !matches!(arm.end, End::Yield(_)))?;
    (!branch.arms[1 - left].escapes()).then_some((branch.test, left == 1))
}

impl Header {
    fn of(stmt: &Stmt) -> Header {
        let body = &stmt.regions()[0];
        let (counter, params, inits, is_known) = match stmt {
            Stmt::For(it) => {
                let counter =
                    Counter { index: it.index, start: it.start, end: it.end, step: it.step, parallel: it.parallel };
                (Some(counter), &it.params, &it.inits, matches!(body.end, End::Yield(_)))
            }
            Stmt::Loop(it) => {
                let repeats = |region: &Region| matches!(region.end, End::Exit(label, _) if label == it.label);
                (
                    None,
                    &it.params,
                    &it.inits,
                    repeats(body) && !body.any(&mut |inner| inner.regions().iter().any(repeats)),
                )
            }
            _ => unreachable!("only loops have headers"),
        };
        let nexts = if is_known { body.end.args() } else { &[] };
        let carried = params.iter().zip(inits).zip(nexts).map(|((&param, &init), &next)| Carried { param, init, next });
        Header { counter, carried: carried.collect(), stays: body.stmts.iter().filter_map(passing).collect() }
    }
}
