//! Subgroup operations that every lane executes, active or not.
//!
//! Where the target has instructions for them, what is left are shuffles of an `I32` from a lane that exists, ballots,
//! and its matrix operations. Elsewhere lanes talk through local memory, between barriers.

use super::matrices;
use smallvec::smallvec;
use updraft_ir::{
    AtomicOp, BinaryOp, Block, Buffer, Builtin, CodeFormat, CompareOp, Effect, Element, Function, LANES, MatrixInput,
    Op, Region, Space, Stmt, SubgroupOp, Target, Type, Value, ValueList,
};

pub struct Lanes<'a> {
    pub function: &'a mut Function,
    /// The thread's index in its subgroup.
    pub lane: Value,
    /// The ballots of activity that are visible, each after the `Bool` that it counts.
    pub masks: Vec<(Value, Value)>,
    target: &'a Target,
    /// The thread's linear index in its group.
    thread: Value,
    /// The local arrays made so far, each after the number of words that it has for a thread.
    boards: Vec<(usize, Buffer)>,
}

/// Words that each lane offers to the others.
pub struct Offer {
    words: ValueList,
    board: Option<Buffer>,
}

impl<'a> Lanes<'a> {
    pub fn new(function: &'a mut Function, target: &'a Target) -> Lanes<'a> {
        let (values, group_size) = (&mut function.values, function.group_size);
        let dimensions = (0..3u8).rev().filter(|&d| group_size.is_none_or(|size| size[usize::from(d)] > 1));
        let thread = dimensions.fold(values.constant(0), |outer, d| {
            let (size, id) = (values.builtin(Builtin::LocalSize(d)), values.builtin(Builtin::LocalId(d)));
            let first = values.mul(outer, size);
            values.add(first, id)
        });
        let lane = values.binary_imm(BinaryOp::And, thread, (LANES - 1).into());
        Lanes { function, lane, masks: Vec::new(), target, thread, boards: Vec::new() }
    }

    pub fn is_native(&self) -> bool {
        matches!(self.target.format, CodeFormat::Ptx { .. })
    }

    fn has_instruction(&self, kind: SubgroupOp) -> bool {
        let oldest = match kind {
            SubgroupOp::Mma(MatrixInput::E4M3 | MatrixInput::E5M2) if !self.target.fp8_products => return false,
            SubgroupOp::Mma(MatrixInput::E4M3 | MatrixInput::E5M2) => 89,
            SubgroupOp::Mma(_) | SubgroupOp::Fold(_) => 80,
            SubgroupOp::Mfma(_) => return self.target.matrix_cores,
            SubgroupOp::StartProduct { .. } | SubgroupOp::AwaitProducts(_) | SubgroupOp::DoubleMma => 90,
            _ => 75,
        };
        matches!(self.target.format, CodeFormat::Ptx { sm } if sm >= oldest)
    }

    /// Appends `op`, in which the `active` lanes take part.
    pub fn op(&mut self, mut op: Op, active: Value, out: &mut Vec<Stmt>) {
        let Effect::Subgroup(kind) = op.effect else { return out.push(Stmt::Op(op)) };
        if let SubgroupOp::LoadMatrix { .. } = kind {
            let zero = self.function.values.constant(0);
            op.args[0] = self.function.values.select(active, op.args[0], zero);
        }
        let results = match kind {
            SubgroupOp::Ballot => {
                let vote = self.function.values.and(active, op.args[0]);
                smallvec![self.ballot(vote, out)]
            }
            SubgroupOp::Shuffle => smallvec![self.shuffle(op.args[0], op.args[1], active, out)],
            _ if self.has_instruction(kind) => return out.push(Stmt::Op(op)),
            SubgroupOp::StartProduct { .. }
            | SubgroupOp::AwaitProducts(_)
            | SubgroupOp::Mfma(_)
            | SubgroupOp::Fold(_)
            | SubgroupOp::DoubleMma => {
                unreachable!("{kind:?} is scheduled only where it exists")
            }
            SubgroupOp::Mma(input) => matrices::multiply(self, input, &op.args, out),
            SubgroupOp::LoadMatrix { from, transposed } => matrices::load(self, from, transposed, &op, out),
        };
        self.define(&op.results, &results, out);
    }

    /// Gives `variables` their values.
    pub fn define(&mut self, variables: &[Value], values: &[Value], out: &mut Vec<Stmt>) {
        if !variables.is_empty() {
            let (label, body) = (self.function.new_label(), Region::yielding(Vec::new(), values));
            out.push(Stmt::Block(Block { label, body, results: variables.into() }));
        }
    }

    /// Whether `test` holds in any of the threads that must stay in step.
    pub fn any(&mut self, test: Value, out: &mut Vec<Stmt>) -> Value {
        let (zero, one) = (self.function.values.constant(0), self.function.values.constant(1));
        let votes = if self.is_native() { self.vote(test, out) } else { self.collect(test, self.thread, one, out) };
        self.function.values.compare(CompareOp::Ne, votes, zero)
    }

    fn ballot(&mut self, test: Value, out: &mut Vec<Stmt>) -> Value {
        let values = &mut self.function.values;
        let all_full = self.function.group_size.is_some_and(|size| size.iter().product::<u32>() % LANES == 0);
        if all_full && test == values.constant(true) {
            return values.constant(-1);
        }
        if let Some(&(_, mask)) = self.masks.iter().find(|(counted, _)| *counted == test) {
            return mask;
        }
        let one = values.constant(1);
        let bit = values.binary(BinaryOp::Shl, one, self.lane);
        let mask = if self.is_native() { self.vote(test, out) } else { self.collect(test, self.lane, bit, out) };
        self.masks.push((test, mask));
        mask
    }

    /// NVIDIA's assembler turns an integer that is only ever 0 or 1 into a predicate, and can then invert it for a vote
    /// that reads it directly. So the test is joined with a comparison that is always true, which the assembler cannot know.
    fn vote(&mut self, test: Value, out: &mut Vec<Stmt>) -> Value {
        let values = &mut self.function.values;
        let [group, groups] = [Builtin::GroupId(2), Builtin::GroupCount(2)].map(|id| values.builtin(id));
        let hidden_truth = values.compare(CompareOp::Ne, group, groups);
        let guarded = if values.as_const(test).is_some() { test } else { values.and(hidden_truth, test) };
        self.native(SubgroupOp::Ballot, &[guarded], out)
    }

    fn shuffle(&mut self, value: Value, wanted: Value, active: Value, out: &mut Vec<Stmt>) -> Value {
        let mask = self.ballot(active, out);
        let values = &mut self.function.values;
        let mut source = values.binary_imm(BinaryOp::And, wanted, (LANES - 1).into());
        if values.as_int(mask) != Some(-1) {
            let shifted = values.binary(BinaryOp::UShr, mask, source);
            let bit = values.binary_imm(BinaryOp::And, shifted, 1);
            let absent = values.compare_imm(CompareOp::Eq, bit, 0);
            source = values.select(absent, self.lane, source);
        }
        let ty = values.ty(value);
        let int = ty.bits_type();
        let bits = values.bitcast(int, value);
        let shifts = (0..ty.bits().into()).step_by(32);
        let words = shifts.clone().map(|shift| {
            let shifted = values.binary_imm(BinaryOp::UShr, bits, shift);
            values.convert(Type::I32, shifted)
        });
        let (words, mut joined): (ValueList, _) = (words.collect(), values.number(int, 0));

        let offer = self.offer(&words, out);
        for (position, shift) in shifts.enumerate() {
            let word = self.read(&offer, source, position, out);
            let values = &mut self.function.values;
            let wide = values.convert(int, word);
            let unsigned = values.binary_imm(BinaryOp::And, wide, u32::MAX.into());
            let placed = values.binary_imm(BinaryOp::Shl, unsigned, shift);
            joined = values.or(joined, placed);
        }
        self.withdraw(offer, out);
        self.function.values.bitcast(ty, joined)
    }

    pub fn offer(&mut self, words: &[Value], out: &mut Vec<Stmt>) -> Offer {
        let board = (!self.is_native()).then(|| self.board(words.len()));
        if let Some(board) = board {
            for (position, &word) in words.iter().enumerate() {
                out.push(Stmt::op(Effect::Store(board), &[self.place(self.thread, position), word], &[]));
            }
            out.push(barrier());
        }
        Offer { words: words.into(), board }
    }

    /// The word that `lane` offers at `position`.
    pub fn read(&mut self, offer: &Offer, lane: Value, position: usize, out: &mut Vec<Stmt>) -> Value {
        let Some(board) = offer.board else {
            return self.native(SubgroupOp::Shuffle, &[offer.words[position], lane], out);
        };
        let first = self.function.values.sub(self.thread, self.lane);
        let owner = self.function.values.add(first, lane);
        let index = self.place(owner, position);
        self.effect(Effect::Load(board), &[index], out)
    }

    pub fn withdraw(&mut self, offer: Offer, out: &mut Vec<Stmt>) {
        out.extend(offer.board.map(|_| barrier()));
    }

    /// The union of `bits` over the threads that pass `test`, in a team where this thread is number `member`.
    fn collect(&mut self, test: Value, member: Value, bits: Value, out: &mut Vec<Stmt>) -> Value {
        let board = self.board(1);
        let values = &mut self.function.values;
        let (zero, leader) = (values.constant(0), values.sub(self.thread, member));
        let clear = Stmt::op(Effect::Store(board), &[leader, zero], &[]);
        let add = Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Or), board), &[leader, bits], &[]);
        let leads = values.compare(CompareOp::Eq, member, zero);
        out.extend([Stmt::when(leads, vec![clear]), barrier(), Stmt::when(test, vec![add]), barrier()]);
        let union = self.effect(Effect::Load(board), &[leader], out);
        out.push(barrier());
        union
    }

    fn threads(&self) -> u32 {
        self.function
            .group_size
            .map_or(self.target.max_group_size, |size| size.iter().product())
            .next_multiple_of(LANES)
    }

    fn board(&mut self, words: usize) -> Buffer {
        self.boards.iter().find(|(room, _)| *room >= words).map(|&(_, board)| board).unwrap_or_else(|| {
            let board = self.function.add_array("lanes", Space::Local, Element::I32, self.threads() * words as u32);
            self.boards.push((words, board));
            board
        })
    }

    fn place(&mut self, thread: Value, position: usize) -> Value {
        let row = i64::from(self.threads()) * position as i64;
        self.function.values.binary_imm(BinaryOp::Add, thread, row)
    }

    fn native(&mut self, kind: SubgroupOp, args: &[Value], out: &mut Vec<Stmt>) -> Value {
        self.effect(Effect::Subgroup(kind), args, out)
    }

    /// Appends an effect that gives an `I32`.
    pub fn effect(&mut self, effect: Effect, args: &[Value], out: &mut Vec<Stmt>) -> Value {
        let result = self.function.values.var(Type::I32);
        out.push(Stmt::op(effect, args, &[result]));
        result
    }
}

fn barrier() -> Stmt {
    Stmt::op(Effect::Barrier, &[], &[])
}
