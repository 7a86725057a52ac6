//! One pass in program order, which rebuilds each statement from its simplified parts.
//!
//! A statement is rebuilt by a `close_` function, which gives a region to stand in its place. What that region
//! yields replaces the statement's results in all that follows.

use super::Oracle;
use super::elements::keep_in_values;
use super::exits::{bare, only, side_exit, yields};
use super::facts::Facts;
use super::loads::Contents;
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Block, Effect, End, For, Function, If, Loop, Op, Region, Scalar, Stmt, Value};

pub(super) struct Rewriter<'a> {
    pub function: &'a mut Function,
    pub facts: Facts,
    pub contents: Contents,
    /// The counters of the loops met so far.
    pub counters: FxHashSet<Value>,
    /// For each open region, the results of its branches that only choose, by their test and two outcomes.
    choices: Vec<FxHashMap<[Value; 3], Value>>,
    oracle: Oracle<'a>,
    rewritten: SecondaryMap<Value, PackedOption<Value>>,
    /// The oldest variable that was replaced. Values that depend only on older ones stay as they are.
    oldest_replaced: Option<Value>,
}

pub(super) fn rewrite<'a>(function: &'a mut Function, oracle: Oracle<'a>) {
    let (facts, contents) = (Facts::new(function), Contents::new(function));
    let (body, rewritten) = (std::mem::take(&mut function.body), SecondaryMap::new());
    let (counters, choices) = (FxHashSet::default(), Vec::new());
    let mut rewriter =
        Rewriter { function, facts, contents, counters, choices, oracle, rewritten, oldest_replaced: None };
    rewriter.function.body = rewriter.region(body);
}

impl Rewriter<'_> {
    /// `test`, or true if the facts or the oracle vouch for it.
    pub fn expect(&mut self, test: Value) -> Value {
        let values = &mut self.function.values;
        let test = self.facts.refine(values, test);
        let vouched = values.as_const(test).is_none() && values.is_uniform(test) && (self.oracle)(values, test);
        if vouched { values.constant(true) } else { test }
    }

    /// The result of an earlier branch that made the same choice between `a` and `b`.
    pub fn chosen(&self, test: Value, a: Value, b: Value) -> Option<Value> {
        self.choices.iter().find_map(|choices| choices.get(&[test, a, b]).copied())
    }

    fn known(&self, value: Value) -> Option<Value> {
        let untouched = self.oldest_replaced.is_none() || self.function.values.newest_var(value) < self.oldest_replaced;
        if untouched { Some(value) } else { self.rewritten[value].expand() }
    }

    fn value(&mut self, value: Value) -> Value {
        let mut pending = smallvec::SmallVec::<[Value; 16]>::from_slice(&[value]);
        while let Some(&top) = pending.last().filter(|_| self.known(value).is_none()) {
            let node = self.function.values[top];
            if let Some(operand) = node.operands().into_iter().find(|&operand| self.known(operand).is_none()) {
                pending.push(operand);
            } else {
                let rebuilt = node.map(|operand| self.known(operand).unwrap_or(operand));
                self.rewritten[top] = if rebuilt == node { top } else { self.function.values.make(rebuilt) }.into();
                pending.pop();
            }
        }
        let value = self.known(value).unwrap_or(value);
        self.facts.choose(&mut self.function.values, value)
    }

    fn scoped(&mut self, region: Region, enter: impl FnOnce(&mut Self)) -> Region {
        let marks = (self.facts.mark(), self.contents.mark());
        enter(self);
        let region = self.region(region);
        self.facts.forget_since(marks.0);
        self.contents.forget_since(marks.1);
        region
    }

    fn region(&mut self, region: Region) -> Region {
        self.choices.push(FxHashMap::default());
        let region = self.statements(region);
        self.choices.pop();
        region
    }

    fn statements(&mut self, Region { mut stmts, mut end }: Region) -> Region {
        let mut done = Vec::with_capacity(stmts.len());
        stmts.reverse();
        while let Some(mut stmt) = stmts.pop() {
            let updated = self.stored_before(&stmt);
            if !updated.is_empty() {
                let kept = keep_in_values(self.function, stmt, &updated);
                stmts.extend([kept.loads, kept.stmts, kept.stores].into_iter().flatten().rev());
                continue;
            }
            stmt.args_mut().into_iter().for_each(|arg| *arg = self.value(*arg));
            let (results, first) = (stmt.results().clone(), done.len());
            let outcome = match stmt {
                Stmt::Op(op) => self.op(op, &mut done),
                other => {
                    let replacement = self.compound(other);
                    done.extend(replacement.stmts);
                    replacement.end
                }
            };
            let End::Yield(replacements) = outcome else { return Region { stmts: done, end: outcome } };
            for (result, replacement) in results.into_iter().zip(replacements).filter(|(old, new)| old != new) {
                self.rewritten[result] = replacement.into();
                self.oldest_replaced = Some(self.oldest_replaced.map_or(result, |oldest| oldest.min(result)));
            }
            done[first..].iter().for_each(|stmt| self.learn_from(stmt));
        }
        end.args_mut().iter_mut().for_each(|arg| *arg = self.value(*arg));
        Region { stmts: done, end }
    }

    fn learn_from(&mut self, stmt: &Stmt) {
        let values = &self.function.values;
        match stmt {
            Stmt::Op(Op { effect: Effect::Check(_), args, .. }) => self.facts.assume(values, args[0], true),
            Stmt::Op(Op { effect: Effect::Load(buffer), results, .. }) => {
                results.iter().for_each(|&result| self.facts.note_load(result, &self.function.buffers[*buffer]));
            }
            Stmt::If(If { test, arms, results }) if arms.iter().all(|arm| arm.stmts.is_empty() && yields(arm)) => {
                let outcomes = std::iter::zip(arms[0].end.args(), arms[1].end.args()).map(|(&a, &b)| [*test, a, b]);
                self.choices.last_mut().expect("a region is open").extend(outcomes.zip(results.iter().copied()));
            }
            _ => side_exit(stmt).into_iter().for_each(|(test, _)| self.facts.assume(values, test, false)),
        }
    }

    fn op(&mut self, mut op: Op, done: &mut Vec<Stmt>) -> End {
        let mut outcome = End::Yield(op.results.clone());
        if let Effect::Check(_) = op.effect {
            op.args[0] = self.facts.refine(&mut self.function.values, op.args[0]);
            match self.function.values.as_const(op.args[0]).map(Scalar::is_true) {
                Some(true) => return outcome,
                Some(false) => outcome = End::Unreachable,
                None => {}
            }
        } else if let Some(known) = self.contents.visit(self.function, &op) {
            return End::Yield(known);
        }
        done.push(Stmt::Op(op));
        outcome
    }

    fn compound(&mut self, stmt: Stmt) -> Region {
        match stmt {
            Stmt::Op(_) => only(stmt),
            Stmt::If(If { test, arms: [then, otherwise], results }) => {
                let test = self.facts.refine(&mut self.function.values, test);
                if let Some(known) = self.function.values.as_const(test) {
                    return self.region(if known.is_true() { then } else { otherwise });
                }
                let arms = [(then, true), (otherwise, false)].map(|(arm, holds)| {
                    if arm == Region::default() {
                        return arm;
                    }
                    self.scoped(arm, |this| this.facts.assume(&this.function.values, test, holds))
                });
                self.close_if(test, arms, &results)
            }
            Stmt::Block(Block { label, body, results }) => {
                let body = self.scoped(body, |_| {});
                self.close_block(label, body, &results)
            }
            Stmt::Loop(repeat) => {
                self.contents.enter_loop(self.function, &repeat.body, repeat.parallel);
                let body = self.scoped(repeat.body, |_| {});
                self.close_loop(Loop { body, ..repeat })
            }
            Stmt::For(count) => {
                let entered = self.function.values.compare(updraft_ir::CompareOp::Lt, count.start, count.end);
                let entered = self.facts.refine(&mut self.function.values, entered);
                if self.function.values.as_const(entered) == Some(Scalar::Bool(false)) {
                    return bare(End::Yield(count.inits));
                }
                self.counters.insert(count.index);
                self.contents.enter_loop(self.function, &count.body, count.parallel);
                let For { index, start, end, .. } = count;
                let body =
                    self.scoped(count.body, |this| this.facts.note_counter(&this.function.values, index, start, end));
                self.close_for(For { body, ..count })
            }
        }
    }
}
