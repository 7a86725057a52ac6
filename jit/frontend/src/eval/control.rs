//! Builds branches and blocks around the evaluation of their contents.
//!
//! What an exit passes is known only when its block is closed, so it gets a provisional label until then.

use super::state::*;
use super::{Diverges, Evaluator, Flow, Stop};
use crate::limits;
use crate::structure::BlockId;
use std::mem;
use updraft_ir::{Block, Effect, End, If, Label, Region, Stmt, Value, ValueList};

/// An exit whose target is still open.
pub struct Edge {
    pub target: Label,
    pub provisional: Label,
    pub state: State,
}

impl Evaluator<'_> {
    /// The region that evaluating `body` builds. The state is left undefined.
    pub fn region(&mut self, body: impl FnOnce(&mut Self) -> Diverges) -> Flow<Region> {
        if self.nesting == limits::NESTING {
            let cause = format!("its branches, loops and calls are nested more than {} deep", limits::NESTING);
            return self.refuse(cause, "Flatten them, or look the result up in a table.");
        }
        let (outer, truths) = (mem::take(&mut self.stmts), self.bounds.truths.len());
        self.nesting += 1;
        let Err(stop) = body(self);
        self.nesting -= 1;
        self.bounds.truths.truncate(truths);
        let stmts = mem::replace(&mut self.stmts, outer);
        match stop {
            Stop::Left(end) => Ok(Region { stmts, end }),
            other => Err(other),
        }
    }

    /// Makes `region` the rest of the current one.
    pub fn splice<T>(&mut self, region: Region) -> Flow<T> {
        self.append(region.stmts)?;
        Err(Stop::Left(region.end))
    }

    fn append(&mut self, stmts: Vec<Stmt>) -> Flow {
        self.spend(stmts.len() / 16)?;
        self.stmts.extend(stmts);
        Ok(())
    }

    /// Leaves for `target` with the current state.
    pub fn leave<T>(&mut self, target: Label) -> Flow<T> {
        let provisional = self.function.new_label();
        self.edges.push(Edge { target, provisional, state: mem::take(&mut self.state) });
        Err(Stop::Left(End::Exit(provisional, ValueList::new())))
    }

    /// Evaluates `arm` where `test` holds, and goes on where it does not.
    pub fn fork(&mut self, test: Value, arm: impl FnOnce(&mut Self) -> Diverges) -> Flow {
        match self.function.values.as_const(test) {
            Some(known) if known.is_true() => return arm(self).map(drop),
            Some(_) => return Ok(()),
            None => {}
        }
        let saved = self.save_state()?;
        let at = self.cursor();
        let mut arm = self.region(|this| {
            this.bounds.truths.push((test, true));
            arm(this)
        })?;
        self.bounds.truths.push((test, false));
        self.state = saved;
        self.go_back_to(at);
        match (&mut arm.stmts[..], &arm.end) {
            // An arm that only throws is a check.
            ([Stmt::Op(op)], End::Unreachable) if matches!(op.effect, Effect::Check(_)) => {
                op.args[0] = self.function.values.not(test);
                self.stmts.append(&mut arm.stmts);
            }
            _ => self.stmts.push(only_if(test, arm)),
        }
        Ok(())
    }

    /// The block and the instruction that are being evaluated.
    pub fn cursor(&self) -> Option<(BlockId, usize)> {
        self.frames.last().map(|frame| (frame.block, frame.position))
    }

    pub fn go_back_to(&mut self, cursor: Option<(BlockId, usize)>) {
        if let (Some(frame), Some(cursor)) = (self.frames.last_mut(), cursor) {
            (frame.block, frame.position) = cursor;
        }
    }

    pub fn save_state(&mut self) -> Flow<State> {
        self.spend((self.state.slots.iter().count() + self.state.heap.len()) / 8)?;
        Ok(self.state.clone())
    }

    /// Evaluates `body`, and goes on with the states in which it leaves for `label`.
    pub fn block(&mut self, label: Label, body: impl FnOnce(&mut Self) -> Diverges) -> Flow {
        let (first_edge, scope) = (self.edges.len(), self.function.values.next());
        let earlier = self.last_decidable;
        let mut body = self.region(body)?;
        let mut edges = self.take_edges(label, first_edge)?;
        if edges.is_empty() {
            return self.splice(body);
        }
        if let [only] = &mut edges[..]
            && self.straighten(&mut body, only.provisional)
        {
            self.state = mem::take(&mut only.state);
            return self.append(body.stmts);
        }
        let joined = self.join_after_block(&edges.iter().map(|edge| &edge.state).collect::<Vec<_>>(), scope)?;
        for (position, edge) in edges.iter().enumerate() {
            self.exits.insert(edge.provisional, (label, joined.arguments(position)));
        }
        if let Some(branch) = self.last_decidable.filter(|_| self.last_decidable != earlier) {
            self.bounds.deciders.extend(joined.variables.iter().map(|&variable| (variable, branch)));
        }
        self.stmts.push(Stmt::Block(Block { label, body, results: joined.variables }));
        self.state = joined.state;
        Ok(())
    }

    /// Removes the edges to `label`, none of which comes before `first`.
    pub fn take_edges(&mut self, label: Label, first: usize) -> Flow<Vec<Edge>> {
        self.spend((self.edges.len() - first) / 16)?;
        Ok(self.edges.extract_if(first.., |edge| edge.target == label).collect())
    }

    /// Turns branches round, if it can, so that the exit to `label` ends `region`. Then no block is needed.
    fn straighten(&mut self, region: &mut Region, label: Label) -> bool {
        if matches!(region.end, End::Exit(target, _) if target == label) {
            return true;
        }
        for position in (0..region.stmts.len()).rev() {
            let Stmt::If(If { test, arms: [arm, _], .. }) = &mut region.stmts[position] else { continue };
            if self.straighten(arm, label) {
                let (test, arm) = (self.function.values.not(*test), mem::take(arm));
                let rest = Region { stmts: region.stmts.split_off(position + 1), end: mem::take(&mut region.end) };
                region.stmts[position] = only_if(test, rest);
                region.stmts.extend(arm.stmts);
                region.end = arm.end;
                return true;
            }
        }
        false
    }

    /// Evaluates `arm` for the first of `tests` that holds, or else for one past the last, and joins the outcomes.
    ///
    /// A join renames objects, so references that are needed afterwards must be on the stack.
    pub fn branch(&mut self, tests: &[Value], mut arm: impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        if tests.is_empty() {
            return arm(self, 0);
        }
        let label = self.function.new_label();
        self.block(label, |this| {
            for (position, &test) in tests.iter().enumerate() {
                this.fork(test, |this| arm(this, position).and_then(|()| this.leave(label)))?;
            }
            arm(this, tests.len())?;
            this.leave(label)
        })
    }

    /// [`Self::branch`] on which case of `reference` holds.
    pub fn dispatch(&mut self, reference: &Ref, mut arm: impl FnMut(&mut Self, Referent) -> Flow) -> Flow {
        let others = &reference.cases[..reference.cases.len() - 1];
        let tests: Vec<_> = others.iter().filter_map(|case| self.guard(reference, case.0)).collect();
        self.branch(&tests, |this, position| arm(this, reference.cases[position].1))
    }

    /// Emits an operation that runs only where the guard holds. Its result is zero elsewhere.
    pub fn emit_if(&mut self, guard: Option<Value>, effect: Effect, args: &[Value], result: Option<Value>) {
        let Some(test) = guard else { return self.emit(effect, args, result.as_slice()) };
        let values = &mut self.function.values;
        let (inner, zero) = (result.map(|it| values.var_like(it)), result.map(|it| values.number(values.ty(it), 0)));
        self.emit(effect, args, inner.as_slice());
        let op = self.stmts.pop().into_iter().collect();
        let arms = [Region::yielding(op, inner.as_slice()), Region::yielding(Vec::new(), zero.as_slice())];
        self.stmts.push(Stmt::If(If { test, arms, results: result.into_iter().collect() }));
    }

    /// Gives the exits in `region` whose targets are closed their real labels and arguments.
    pub fn resolve_exits(&mut self, region: &mut Region) {
        if let End::Exit(provisional, _) = region.end
            && let Some((label, args)) = self.exits.remove(&provisional)
        {
            region.end = End::Exit(label, args);
        }
        region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| self.resolve_exits(inner));
    }
}

/// A branch with nothing in its second arm.
pub fn only_if(test: Value, arm: Region) -> Stmt {
    Stmt::If(If { test, arms: [arm, Region::default()], results: ValueList::new() })
}
