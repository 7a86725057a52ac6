//! Runs one thread until it has to wait.

use super::code::{Instruction, Register};
use super::group::{Launch, THREAD_DEPTH};
use super::memory::{Cursor, Datum};
use super::races::Touch;
use super::{FaultKind, Stop};
use crate::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Failure, Loc, Node, Op, Scalar, Site};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Why a thread is not running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Finished,
    /// It is at the barrier before this instruction.
    Barrier(usize, Option<Loc>),
    /// It waits for the lanes of its subgroup that have not got to this instruction.
    Lanes(usize),
}

#[derive(Default)]
pub(super) struct Thread {
    pub registers: Vec<Datum>,
    /// Its linear index in its group.
    pub number: usize,
    /// What each of its products that are under way has read, and may read again until it is awaited.
    pub products: VecDeque<Vec<Cursor>>,
    /// Its time on the clock since the last barrier.
    pub strand: u64,
    next: usize,
    private: Vec<Datum>,
    /// The elements that copies have yet to deliver: those since the last commit, and the batches before.
    copying: Vec<(Cursor, Datum)>,
    batches: VecDeque<Vec<(Cursor, Datum)>>,
}

impl Thread {
    pub fn reset(&mut self, registers: usize, private_elements: usize) {
        self.registers.resize(registers, None);
        self.private.clear();
        self.private.resize(private_elements, None);
        self.copying.clear();
        self.batches.clear();
        self.products.clear();
        self.next = 0;
    }

    fn get(&self, register: Register) -> Datum {
        self.registers[register.index()]
    }

    fn compute(&self, node: Node) -> Datum {
        let mut is_defined = true;
        node.map(|operand| {
            is_defined &= self.get(operand).is_some();
            operand
        });
        match node {
            _ if is_defined => node.apply(|operand| self.get(operand).unwrap_or(Scalar::Bool(false))),
            Node::Select(test, a, b) => self.get(if self.get(test)?.is_true() { a } else { b }),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                self.get(a).or(self.get(b)).filter(|&known| known == Scalar::Bool(op == BinaryOp::Or))
            }
            _ => None,
        }
    }

    fn compute_flushing(&self, node: Node) -> Datum {
        let flush = |x| match x {
            Scalar::F32(x) if x.is_subnormal() => Scalar::F32(0f32.copysign(x)),
            _ => x,
        };
        let exact = self.compute(node)?;
        if matches!(node, Node::Select(..) | Node::Bitcast(..)) {
            return Some(exact);
        }
        node.apply(|operand| self.get(operand).map_or(exact, flush)).map(flush)
    }
}

impl Launch<'_> {
    pub fn resume(&mut self, thread: &mut Thread) -> Result<Pause, Stop> {
        let code = self.code;
        while let Some(instruction) = code.instructions.get(thread.next) {
            thread.next += 1;
            match *instruction {
                Instruction::Compute(result, node) if self.flushes_denormals => {
                    thread.registers[result.index()] = thread.compute_flushing(node);
                }
                Instruction::JumpUnless(test, _) if self.flushes_denormals && thread.get(test).is_none() => {}
                Instruction::Compute(result, node) => thread.registers[result.index()] = thread.compute(node),
                Instruction::Effect(ref op) if op.effect == Effect::Barrier => {
                    return Ok(Pause::Barrier(thread.next, op.loc));
                }
                Instruction::Effect(ref op) if matches!(op.effect, Effect::Subgroup(_)) => {
                    return Ok(Pause::Lanes(thread.next));
                }
                Instruction::Effect(ref op) => self.effect(thread, op)?,
                Instruction::Assign(ref lists) => {
                    let data: SmallVec<[Datum; 8]> = lists[1].iter().map(|&arg| thread.get(arg)).collect();
                    lists[0].iter().zip(data).for_each(|(var, datum)| thread.registers[var.index()] = datum);
                }
                Instruction::Jump(target) => thread.next = code.targets[target],
                Instruction::JumpUnless(test, target) => {
                    if !self.defined(thread.get(test), "a branch", None)?.is_true() {
                        thread.next = code.targets[target];
                    }
                }
                Instruction::Repeat(end) => {
                    self.burn_fuel()?;
                    if code.in_step {
                        return Ok(Pause::Lanes(code.targets[end]));
                    }
                }
                Instruction::Count { index, end, done, loc } => {
                    let more = thread.compute(Node::Compare(CompareOp::Lt, index, end));
                    if self.defined(more, "a loop's bounds", loc)?.is_true() {
                        self.burn_fuel()?;
                    } else {
                        thread.next = code.targets[done];
                    }
                }
                Instruction::Step { index, step } => {
                    let next = thread.compute(Node::Binary(BinaryOp::Add, index, step));
                    if next.and_then(Scalar::as_int) <= thread.get(index).and_then(Scalar::as_int) {
                        return Err(self.fault(
                            FaultKind::BrokenPromise,
                            "A loop's counter does not rise.".into(),
                            None,
                        ));
                    }
                    thread.registers[index.index()] = next;
                    if code.in_step {
                        return Ok(Pause::Lanes(thread.next));
                    }
                }
                Instruction::Fork => self.clock.fork(),
                Instruction::NextTrip => _ = self.clock.next_strand(),
                Instruction::Join(depth) => self.clock.join(THREAD_DEPTH + depth),
                Instruction::Unreachable => {
                    return Err(self.fault(FaultKind::BrokenPromise, "Unreachable code is reached.".into(), None));
                }
            }
        }
        Ok(Pause::Finished)
    }

    fn burn_fuel(&mut self) -> Result<(), Stop> {
        let out_of_fuel = || self.fault(FaultKind::OutOfFuel, "The loops take too many iterations.".into(), None);
        self.fuel = self.fuel.checked_sub(1).ok_or_else(out_of_fuel)?;
        Ok(())
    }

    fn effect(&mut self, thread: &mut Thread, op: &Op) -> Result<(), Stop> {
        match op.effect {
            Effect::Load(buffer) => {
                let at = self.locate(buffer, thread.get(op.args[0]), op.results.len(), op.loc)?;
                for (lane, result) in op.results.iter().enumerate() {
                    thread.registers[result.index()] = self.read(&thread.private, at.lane(lane))?;
                }
            }
            Effect::Store(buffer) => {
                let at = self.locate(buffer, thread.get(op.args[0]), op.args.len() - 1, op.loc)?;
                for (lane, &value) in op.args[1..].iter().enumerate() {
                    let datum = thread.get(value);
                    self.write(&mut thread.private, at.lane(lane), datum, Touch::Write)?;
                }
            }
            Effect::Atomic(kind, buffer) => self.atomic(thread, op, kind, buffer)?,
            Effect::Check(site) => self.check(thread, op, site)?,
            Effect::Copy { to, from, count } => self.start_copy(thread, op, [to, from], count.into())?,
            Effect::CommitCopies => thread.batches.push_back(std::mem::take(&mut thread.copying)),
            Effect::AwaitCopies(under_way) => {
                let due = thread.batches.len().saturating_sub(under_way.into());
                for (at, datum) in thread.batches.drain(..due).flatten() {
                    self.write(&mut [], at, datum, Touch::Write)?;
                }
            }
            Effect::Notice(ref text) => self.output.notices.push(text.clone()),
            Effect::Print(ref format) => {
                let operands = op.args.iter().map(|&arg| self.defined(thread.get(arg), "what is printed", op.loc));
                self.output.printed.push((format.clone(), operands.collect::<Result<_, _>>()?));
            }
            Effect::Barrier | Effect::Subgroup(_) | Effect::Threads(_) | Effect::DescribeDevice | Effect::Launch(_) => {
                unreachable!("{:?} is not one thread's work", op.effect)
            }
        }
        Ok(())
    }

    fn atomic(&mut self, thread: &mut Thread, op: &Op, kind: AtomicOp, buffer: Buffer) -> Result<(), Stop> {
        let at = self.locate(buffer, thread.get(op.args[0]), 1, op.loc)?;
        let (old, operand) = (self.peek(&[], at), thread.get(op.args[1]));
        let new = match kind {
            AtomicOp::Combine(combine) => old.zip(operand).map(|(old, operand)| combine.apply(old, operand)),
            AtomicOp::Exchange => operand,
            AtomicOp::CompareExchange if old.is_none() || operand.is_none() => None,
            AtomicOp::CompareExchange if old == operand => thread.get(op.args[2]),
            AtomicOp::CompareExchange => old,
        };
        op.results.iter().for_each(|result| thread.registers[result.index()] = old);
        self.write(&mut [], at, new, Touch::Atomic)
    }

    fn check(&mut self, thread: &mut Thread, op: &Op, site: Site) -> Result<(), Stop> {
        if self.defined(thread.get(op.args[0]), "a check", op.loc)?.is_true() {
            return Ok(());
        }
        let mut operands = [0; Failure::MAX_OPERANDS];
        for (bits, &arg) in operands.iter_mut().zip(&op.args[1..]) {
            *bits = self.defined(thread.get(arg), "an exception's message", op.loc)?.bits();
        }
        let failure = Failure { site, operands };
        let Some(position) = op.position().and_then(|position| thread.get(position)?.as_int()) else {
            return Err(Stop::Thrown(failure));
        };
        // The other threads go on, and may come to an earlier failure.
        self.failure = self.failure.take().filter(|first| first.0 <= position).or(Some((position, failure)));
        thread.next = self.code.instructions.len();
        Ok(())
    }

    /// The destination is undefined until the copy is awaited.
    fn start_copy(&mut self, thread: &mut Thread, op: &Op, [to, from]: [Buffer; 2], count: usize) -> Result<(), Stop> {
        if self.defined(thread.get(op.args[2]), "a copy", op.loc)?.is_true() {
            let to = self.locate(to, thread.get(op.args[0]), count, op.loc)?;
            let from = self.locate(from, thread.get(op.args[1]), count, op.loc)?;
            for lane in 0..count {
                self.write(&mut [], to.lane(lane), None, Touch::Write)?;
                thread.copying.push((to.lane(lane), self.read(&[], from.lane(lane))?));
            }
        }
        Ok(())
    }
}
