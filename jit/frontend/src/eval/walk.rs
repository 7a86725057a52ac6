//! Follows the structure of the current method.

use super::state::*;
use super::{Diverges, Evaluator, Flow, Stop};
use crate::class::{Instruction, Relation, Test, ThreeWay};
use crate::structure::{BasicBlock, BlockId, Exit};
use updraft_ir::{BinaryOp, CompareOp, Type, Value};

/// Evaluates something, and gives the block that comes next in the same region.
type Step<'s, 'a> = &'s mut dyn FnMut(&mut Evaluator<'a>) -> Flow<BlockId>;

impl<'a> Evaluator<'a> {
    /// Evaluates `block` and all that it dominates.
    pub fn walk(&mut self, mut block: BlockId) -> Diverges {
        let structure = self.frame().structure.clone();
        loop {
            let (id, basic) = (block, &structure.blocks[block]);
            // A method that never returns may well be an endless loop.
            let starts_doom = basic.is_doomed && id > 0 && (basic.throws.is_some() || !structure.blocks[0].is_doomed);
            if starts_doom && !self.frame().is_doomed {
                return self.doomed(id, basic);
            }
            self.enter_block(id, basic);
            block = match &basic.heads {
                None => self.basic_block(id, basic)?,
                Some(info) => self.followed_by(&info.followers, &mut |this| {
                    let outcome = this.repeat(
                        &info.assigned,
                        info.is_parallel || this.is_parallel_source(),
                        &mut |this, again| {
                            this.frame().labels.insert((id, true), again);
                            this.enter_block(id, basic);
                            let next = this.basic_block(id, basic)?;
                            this.walk(next)
                        },
                    );
                    outcome.map(|never| match never {})
                })?,
            };
        }
    }

    fn enter_block(&mut self, id: BlockId, block: &BasicBlock) {
        let frame = self.frame();
        (frame.block, frame.position) = (id, block.body.start);
        forget_dead(&mut self.state.slots.locals, block);
    }

    /// Evaluates `inner` inside a block for each of `followers`, and all of those but the last, which comes next.
    fn followed_by(&mut self, followers: &[BlockId], inner: Step<'_, 'a>) -> Flow<BlockId> {
        let Some((&last, others)) = followers.split_last() else { return inner(self) };
        let label = self.function.new_label();
        self.frame().labels.insert((last, false), label);
        self.block(label, |this| {
            let next = this.followed_by(others, inner)?;
            this.walk(next)
        })?;
        Ok(last)
    }

    fn basic_block(&mut self, id: BlockId, block: &BasicBlock) -> Flow<BlockId> {
        // The values of instructions that come before the followers' blocks need not be passed out of them.
        let comes_first = block.handlers.is_empty();
        if comes_first {
            self.instructions(block.body.clone())?;
        }
        self.followed_by(&block.followers, &mut |this| {
            if !comes_first {
                this.instructions(block.body.clone())?;
            }
            this.frame().position = block.last;
            this.spend(1)?;
            this.exit(id, &block.exit)
        })
    }

    fn exit(&mut self, from: BlockId, exit: &Exit) -> Flow<BlockId> {
        match exit {
            &Exit::Goto(target) => self.jump(from, target),
            &Exit::Branch(test, [taken, other]) => {
                let holds = self.test(test)?;
                self.forbid_waiting(&holds.into())?;
                if self.frame().structure.blocks[from].heads.is_some() {
                    self.find_shapes(holds)?;
                }
                let holds = self.decided(holds)?;
                let blocks = &self.frame().structure.blocks;
                // The shorter arm is nested, so that `if (done) break;` leaves the rest of a loop flat.
                let is_short = |target: BlockId| !blocks[target].is_inline || blocks[target].is_doomed;
                let (test, nested, flat) = match is_short(taken) && !blocks[other].is_doomed {
                    true => (holds, taken, other),
                    false => (self.function.values.not(holds), other, taken),
                };
                self.jump_if(test, from, nested, flat)
            }
            Exit::Switch(cases, default) => {
                let key = self.pop_int()?;
                self.forbid_waiting(&key.into())?;
                for (keys, target) in cases {
                    self.spend(keys.len())?;
                    let test = self.is_among(key, keys);
                    if self.function.values.as_const(test).is_some_and(|known| known.is_true()) {
                        return self.jump(from, *target);
                    }
                    self.fork(test, |this| this.arm(from, *target))?;
                }
                self.jump(from, *default)
            }
            &Exit::Return(width) => {
                self.state.slots = Slots { locals: Vec::new(), stack: self.pop_slots(width.into())? };
                let label = self.frame().return_label;
                self.leave(label)
            }
            Exit::Throw => {
                self.check_not_null(&Instruction::Throw)?;
                let exception = self.pop_ref()?;
                self.throw(&exception).map(|never| match never {})
            }
        }
    }

    /// `test`, or its present value if it depends on the task's arguments alone and a hint says so. The JDK's images
    /// need no hint, since they serve every format, and set some up on first use.
    fn decided(&mut self, test: Value) -> Flow<Value> {
        if !self.function.values.is_uniform(test) || self.function.values.as_const(test).is_some() {
            return Ok(test);
        } else if !self.memory.hints.decided.contains(&self.place())
            && !self.frame().method.class.contains(".awt.image.")
        {
            self.last_decidable = Some(self.place());
            return Ok(test);
        }
        let number = self.function.values.convert(Type::I32, test);
        Ok(self.constant_int(number)?.map_or(test, |number| self.function.values.constant(number != 0)))
    }

    fn jump_if(&mut self, test: Value, from: BlockId, target: BlockId, otherwise: BlockId) -> Flow<BlockId> {
        if self.function.values.as_const(test).is_some_and(|known| known.is_true()) {
            return self.jump(from, target);
        }
        self.fork(test, |this| this.arm(from, target))?;
        self.jump(from, otherwise)
    }

    fn arm(&mut self, from: BlockId, target: BlockId) -> Diverges {
        self.jump(from, target).and_then(|next| self.walk(next))
    }

    /// Evaluates a block from which the method can only throw. If that cannot be compiled, its exception is thrown
    /// without a message, or else it is left to the JVM.
    fn doomed(&mut self, target: BlockId, block: &BasicBlock) -> Diverges {
        let owner = self.frame().class;
        let (edges, stmts) = (self.edges.len(), self.stmts.len());
        self.frame().is_doomed = true;
        let outcome = self.walk(target);
        self.frame().is_doomed = false;
        let Err(Stop::Refused(refusal)) = outcome else { return outcome };
        self.go_back_to(Some((target, block.body.start)));
        self.edges.truncate(edges);
        self.stmts.truncate(stmts);
        self.spend(1)?;
        if let Some(exception) = &block.throws {
            let class = self.find_class(owner, exception)?;
            if self.handler_for(class)?.is_none() {
                return self.throw_without_message(class);
            }
        }
        self.bail_out(&format!("on its way to an exception {}", refusal.cause), &refusal.advice)
    }

    /// Leaves for `target`, unless it is to be evaluated here.
    fn jump(&mut self, from: BlockId, target: BlockId) -> Flow<BlockId> {
        if target > from && self.frame().structure.blocks[target].is_inline {
            return Ok(target);
        }
        self.leave_for_block(self.frames.len() - 1, from, target)
    }

    /// Leaves for a block of the frame at `depth`, whose slots are the current ones.
    pub fn leave_for_block<T>(&mut self, depth: usize, from: BlockId, target: BlockId) -> Flow<T> {
        let frame = &self.frames[depth];
        forget_dead(&mut self.state.slots.locals, &frame.structure.blocks[target]);
        self.leave(frame.labels[&(target, target <= from)])
    }

    fn test(&mut self, test: Test) -> Flow<Value> {
        let (holds, wanted) = match test {
            Test::Zero(relation) => {
                let (left, zero) = (self.pop_int()?, self.int(0));
                return Ok(self.relate(left, relation, zero));
            }
            Test::Numbers(ThreeWay { ty, unordered }, relation) => {
                let (right, left) = (self.pop_scalar(ty)?, self.pop_scalar(ty)?);
                // An order that holds for NaN is the negation of the opposite order, which does not.
                match (relation, unordered) {
                    (Relation::Lt, -1) => (self.relate(left, Relation::Ge, right), false),
                    (Relation::Le, -1) => (self.relate(left, Relation::Gt, right), false),
                    (Relation::Gt, 1) => (self.relate(left, Relation::Le, right), false),
                    (Relation::Ge, 1) => (self.relate(left, Relation::Lt, right), false),
                    _ => (self.relate(left, relation, right), true),
                }
            }
            Test::Same(wanted) => {
                let (right, left) = (self.pop_ref()?, self.pop_ref()?);
                [&left, &right].into_iter().try_for_each(|it| self.forbid_waiting(&it.clone().into()))?;
                (self.same(&left, &right)?, wanted)
            }
            Test::Null(wanted) => {
                let reference = self.pop_ref()?;
                self.forbid_waiting(&reference.clone().into())?;
                (self.points_to(&reference, |referent| referent == Referent::Null), wanted)
            }
        };
        Ok(if wanted { holds } else { self.function.values.not(holds) })
    }

    /// Compares as Java's operators do.
    pub fn relate(&mut self, left: Value, relation: Relation, right: Value) -> Value {
        let (op, left, right) = match relation {
            Relation::Eq => (CompareOp::Eq, left, right),
            Relation::Ne => (CompareOp::Ne, left, right),
            Relation::Lt => (CompareOp::Lt, left, right),
            Relation::Le => (CompareOp::Le, left, right),
            Relation::Gt => (CompareOp::Lt, right, left),
            Relation::Ge => (CompareOp::Le, right, left),
        };
        self.function.values.compare(op, left, right)
    }

    fn is_among(&mut self, key: Value, sorted: &[i32]) -> Value {
        let values = &mut self.function.values;
        let none = values.constant(false);
        sorted.chunk_by(|a, b| a.checked_add(1) == Some(*b)).fold(none, |any, run| {
            let first = values.number(Type::I32, run[0].into());
            let in_run = if run.len() == 1 {
                values.compare(CompareOp::Eq, key, first)
            } else {
                let offset = values.binary(BinaryOp::Sub, key, first);
                values.compare_imm(CompareOp::ULt, offset, run.len() as i64)
            };
            values.or(any, in_run)
        })
    }
}

fn forget_dead(locals: &mut [Val], block: &BasicBlock) {
    block.live.zeroes().for_each(|slot| locals[slot] = Val::Dead);
}
