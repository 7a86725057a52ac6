//! Flattens a body into labelled blocks and jumps, for the formats that have no structured control flow.

use super::{Body, Kernel, Step};
use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{End, Label, Op, Stmt, Value};

/// The start of a basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark(u32);
entity_impl!(Mark, "L");

#[derive(Clone, Copy)]
pub enum Line<'a> {
    Let(Value),
    Op(&'a Op),
    /// Starts a block, which the line before never falls into.
    Start(Mark),
    /// Passes values to the variables of a block.
    Jump(Mark, &'a [Value]),
    /// Goes to the first block if the test holds. Neither has variables.
    Branch(Value, [Mark; 2]),
    Return,
}

/// The reachable blocks of a kernel, each after those that dominate it. The first has no mark.
#[derive(Default)]
pub struct Listing<'a> {
    pub lines: Vec<Line<'a>>,
    /// The variables that each block defines.
    pub params: PrimaryMap<Mark, &'a [Value]>,
    /// The arms that only jump, with where they jump and what they pass. That can be passed before the test.
    pub shortcuts: FxHashMap<Mark, (Mark, &'a [Value])>,
    reached: EntitySet<Mark>,
    /// The labels that few trips of a loop exit to, with many values. The other trips should not pass those.
    rare: FxHashSet<Label>,
    labels: FxHashMap<Label, Mark>,
}

impl<'a> Listing<'a> {
    /// Flattens a kernel whose counted loops have been rotated.
    pub fn of(kernel: &'a Kernel) -> Listing<'a> {
        let mut listing = Listing { rare: &kernel.cold | &kernel.meetings, ..Listing::default() };
        listing.body(&kernel.body(), None);
        listing
    }

    fn body(&mut self, body: &Body<'a>, after: Option<Mark>) {
        for step in &body.steps {
            match *step {
                Step::Let(value) => self.lines.push(Line::Let(value)),
                Step::Stmt(Stmt::Op(op), _) => self.lines.push(Line::Op(op)),
                Step::Stmt(stmt, ref bodies) => {
                    let next = self.params.push(stmt.results());
                    self.control(stmt, bodies, next);
                    if !self.reached.contains(next) {
                        return;
                    }
                    self.lines.push(Line::Start(next));
                }
            }
        }
        match (body.end, after) {
            (End::Yield(args), Some(after)) => self.jump(after, args),
            (End::Exit(label, args), _) => self.jump(self.labels[label], args),
            (End::Yield(_), None) | (End::Unreachable, _) => self.lines.push(Line::Return),
        }
    }

    fn control(&mut self, stmt: &'a Stmt, bodies: &[Body<'a>], after: Mark) {
        match stmt {
            Stmt::If(branch) => {
                let arms = [(); 2].map(|()| self.params.push(&[]));
                self.lines.push(Line::Branch(branch.test, arms));
                for (arm, body) in arms.into_iter().zip(bodies) {
                    self.lines.push(Line::Start(arm));
                    self.body(body, Some(after));
                    if let Some(&Line::Jump(to, args)) = self.lines.last()
                        && body.steps.is_empty()
                        && !matches!(body.end, End::Exit(label, _) if self.rare.contains(label))
                    {
                        self.shortcuts.insert(arm, (to, args));
                    }
                }
            }
            Stmt::Block(block) => {
                self.labels.insert(block.label, after);
                self.body(&bodies[0], Some(after));
            }
            Stmt::Loop(repeat) => {
                let head = self.params.push(&repeat.params);
                self.labels.insert(repeat.label, head);
                self.jump(head, &repeat.inits);
                self.lines.push(Line::Start(head));
                self.body(&bodies[0], Some(after));
            }
            Stmt::Op(_) | Stmt::For(_) => unreachable!("operations have no regions, and counted loops are rotated"),
        }
    }

    fn jump(&mut self, to: Mark, args: &'a [Value]) {
        self.reached.insert(to);
        self.lines.push(Line::Jump(to, args));
    }
}
