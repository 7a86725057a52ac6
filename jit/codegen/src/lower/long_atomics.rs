//! Makes atomic operations on 64 bits out of those on 32, for a device that has no others.
//!
//! Each array that gets them is taken as twice as many words. Sums and bitwise updates that nobody reads meanwhile go
//! word by word. All else takes one of the locks that follow the failure flag.

use super::{hidden_zero, rewrite_ops};
use crate::abi::{FAILURE_FLAG_BYTES, LOCKS};
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use updraft_ir::BinaryOp::{self, Add, And, Max, Min, Mul, Or, Shl, Shr, Sub, UShr, Xor};
use updraft_ir::Type::{I32, I64};
use updraft_ir::{
    AtomicOp, Block, Buffer, Builtin, CompareOp, Effect, Element, Function, Loop, Op, Region, Space, Stmt,
    Substitution, Target, Value, ValueList,
};

/// Whether a kernel may need locks, and so a failure flag.
pub fn may_lock(kernel: &Function, target: &Target) -> bool {
    let is_long = |buffer: Buffer| kernel.buffers[buffer].element.bytes() == 8;
    !target.long_atomics && kernel.body.any_effect(|effect| matches!(*effect, Effect::Atomic(_, it) if is_long(it)))
}

pub fn lower(function: &mut Function, target: &Target, flag: Buffer) {
    if !may_lock(function, target) {
        return;
    }
    // For each array, the one way in which it is updated, if its elements are not read as well.
    let mut updates: FxHashMap<Buffer, Option<BinaryOp>> = FxHashMap::from_iter([(flag, None)]);
    function.body.walk_ops(|op| match op.effect {
        Effect::Atomic(atomic, buffer) if function.buffers[buffer].element.bytes() == 8 => {
            let own = match atomic {
                AtomicOp::Combine(combine) if op.results.is_empty() && !is_aliased(function, buffer) => Some(combine),
                _ => None,
            };
            updates.entry(buffer).and_modify(|known| *known = known.filter(|_| *known == own)).or_insert(own);
        }
        _ => {}
    });
    for &buffer in updates.keys() {
        let (data, values) = (&mut function.buffers[buffer], &mut function.values);
        (data.element, data.length) = (Element::I32, data.length.map(|length| values.binary_imm(Mul, length, 2)));
    }

    let (mut body, mut results) = (std::mem::take(&mut function.body), Vec::new());
    rewrite_ops(&mut body, &mut |op, out| {
        let Some((&buffer, &update)) = op.effect.buffer().and_then(|buffer| updates.get_key_value(&buffer)) else {
            return out.push(Stmt::Op(op));
        };
        let low = function.values.binary_imm(Mul, op.args[0], 2);
        let joined = Words { function, out, buffer, flag, low }.access(&op, update);
        results.extend(op.results.iter().copied().zip(joined));
    });
    // In this order, no result is rebuilt before those that it follows from.
    let mut joined = Substitution::default();
    for (result, bits) in results {
        let (bits, ty) = (joined.value(&mut function.values, bits), function.values.ty(result));
        joined.insert(result, function.values.bitcast(ty, bits));
    }
    joined.apply(&mut function.values, &mut body);
    function.body = body;
}

fn is_aliased(function: &Function, buffer: Buffer) -> bool {
    function.buffers.keys().any(|other| other != buffer && function.may_alias(buffer, other))
}

/// An element as two words, of which the first has the index `low`.
struct Words<'a> {
    function: &'a mut Function,
    out: &'a mut Vec<Stmt>,
    buffer: Buffer,
    flag: Buffer,
    low: Value,
}

impl Words<'_> {
    /// Appends what `op` does, and gives the bits of its results.
    fn access(&mut self, op: &Op, update: Option<BinaryOp>) -> ValueList {
        let operands: ValueList = op.args[1..].iter().map(|&arg| self.function.values.bitcast(I64, arg)).collect();
        let words: Vec<Value> = operands.iter().flat_map(|&operand| self.split(operand)).collect();
        let is_flag = self.buffer == self.flag;
        match (&op.effect, update) {
            (Effect::Load(_), _) => {
                let words: ValueList = (0..2 * op.results.len()).map(|_| self.function.values.var(I32)).collect();
                self.out.push(Stmt::op(op.effect.clone(), &[self.low], &words));
                return words.chunks(2).map(|pair| self.join([pair[0], pair[1]])).collect();
            }
            (Effect::Store(_), _) => {
                self.out.push(Stmt::op(op.effect.clone(), &[&[self.low], &words[..]].concat(), &[]))
            }
            (_, Some(Add)) => {
                let old = self.word(AtomicOp::Combine(Add), 0, words[0]);
                let values = &mut self.function.values;
                let sum = values.add(old, words[0]);
                let carries = values.compare(CompareOp::ULt, sum, old);
                let carry = values.convert(I32, carries);
                let high = values.add(words[1], carry);
                self.word(AtomicOp::Combine(Add), 1, high);
            }
            // The flag is only ever set to a small number, or tested against zero.
            (&Effect::Atomic(atomic, _), _)
                if matches!(update, Some(And | Or | Xor))
                    || is_flag && matches!(atomic, AtomicOp::Exchange | AtomicOp::Combine(Or)) =>
            {
                let old = [0, 1].map(|half| self.word(atomic, half, words[half as usize]));
                return smallvec![self.join(old)];
            }
            (&Effect::Atomic(AtomicOp::Combine(extreme @ (Min | Max)), _), _) if is_flag || update.is_some() => {
                return smallvec![self.extreme(extreme, operands[0])];
            }
            (&Effect::Atomic(atomic, _), _) => {
                return smallvec![self.locked(atomic, &operands)];
            }
            (other, _) => unreachable!("{other:?} of an array that is updated atomically"),
        }
        ValueList::new()
    }

    fn split(&mut self, long: Value) -> [Value; 2] {
        let high = self.function.values.binary_imm(UShr, long, 32);
        [long, high].map(|half| self.function.values.convert(I32, half))
    }

    fn join(&mut self, words: [Value; 2]) -> Value {
        let values = &mut self.function.values;
        let [low, high] = words.map(|word| values.convert(I64, word));
        let (low, high) = (values.binary_imm(And, low, u32::MAX.into()), values.binary_imm(Shl, high, 32));
        values.or(low, high)
    }

    fn atomic(&mut self, atomic: AtomicOp, buffer: Buffer, index: Value, operand: Value) -> Value {
        let old = self.function.values.var(I32);
        self.out.push(Stmt::op(Effect::Atomic(atomic, buffer), &[index, operand], &[old]));
        old
    }

    fn word(&mut self, atomic: AtomicOp, half: i64, operand: Value) -> Value {
        let index = self.function.values.binary_imm(Add, self.low, half);
        self.atomic(atomic, self.buffer, index, operand)
    }

    /// `value`, by way of `earlier`. OpenCL 1.2 has no fence among groups, but an operation waits for its operands.
    fn after(&mut self, earlier: Value, value: Value) -> Value {
        let (zero, values) = (hidden_zero(&mut self.function.values, 2), &mut self.function.values);
        let nothing = values.and(zero, earlier);
        values.or(nothing, value)
    }

    /// Reads the high word and then the low one, after `earlier`.
    fn read(&mut self, mut earlier: Value) -> Value {
        let zero = self.function.values.constant(0);
        let [high, low] = [1, 0].map(|half| {
            let nothing = self.after(earlier, zero);
            earlier = self.word(AtomicOp::Combine(Or), half, nothing);
            earlier
        });
        self.join([low, high])
    }

    /// Most updates of a minimum or a maximum change nothing, and take no lock. Words are written in the opposite order
    /// to that of [`Words::read`], so what that gives is never beyond a value that the element is about to have.
    fn extreme(&mut self, extreme: BinaryOp, operand: Value) -> Value {
        let (label, seen) = (self.function.new_label(), self.read(self.low));
        let values = &mut self.function.values;
        let (wanted, result) = (values.binary(extreme, seen, operand), values.var(I64));
        let outer = std::mem::replace(
            self.out,
            vec![Stmt::exit_if(values.compare(CompareOp::Eq, wanted, seen), label, &[seen])],
        );
        let old = self.locked(AtomicOp::Combine(extreme), &[operand]);
        let body = Region::yielding(std::mem::replace(self.out, outer), &[old]);
        self.out.push(Stmt::Block(Block { label, body, results: smallvec![result] }));
        result
    }

    /// Gives the element's old bits. Only integers are combined: a `double` has been given a loop of swaps.
    ///
    /// A trip has no branch: a thread that did not get the lock goes through the same steps and changes nothing. One
    /// that waited in a loop of its own could keep the lock's owner, in the same subgroup, from ever running.
    fn locked(&mut self, atomic: AtomicOp, operands: &[Value]) -> Value {
        let (label, lock, outer) = (self.function.new_label(), self.lock(), std::mem::take(self.out));
        let one = self.function.values.constant(1);
        let was_held = self.atomic(AtomicOp::Combine(Or), self.flag, lock, one);
        let old = self.read(was_held);

        let values = &mut self.function.values;
        let new = match atomic {
            AtomicOp::Combine(combine) => values.binary(combine, old, operands[0]),
            AtomicOp::Exchange => operands[0],
            AtomicOp::CompareExchange => {
                let is_expected = values.compare(CompareOp::Eq, old, operands[0]);
                values.select(is_expected, operands[1], old)
            }
        };
        let (change, if_owner) = (values.binary(Xor, old, new), values.binary_imm(Sub, was_held, 1));
        let mut earlier = was_held;
        for (half, change) in (0..).zip(self.split(change)) {
            let own = self.function.values.and(change, if_owner);
            let own = self.after(earlier, own);
            earlier = self.word(AtomicOp::Combine(Xor), half, own);
        }
        let release = self.after(earlier, was_held);
        self.atomic(AtomicOp::Combine(And), self.flag, lock, release);

        let values = &mut self.function.values;
        let (again, result) = (values.compare_imm(CompareOp::Ne, was_held, 0), values.var(I64));
        self.out.push(Stmt::exit_if(again, label, &[]));
        let (body, (params, inits)) =
            (Region::yielding(std::mem::replace(self.out, outer), &[old]), Default::default());
        self.out.push(Stmt::Loop(Loop {
            label,
            params,
            inits,
            body,
            results: smallvec![result],
            parallel: false,
            loc: None,
        }));
        result
    }

    /// The index in the flag's buffer of the element's lock. Arrays that may overlap all have the same.
    fn lock(&mut self) -> Value {
        let (is_aliased, values) = (is_aliased(self.function, self.buffer), &mut self.function.values);
        let mut key = if is_aliased { values.constant(0) } else { values.binary_imm(Shr, self.low, 1) };
        if self.function.buffers[self.buffer].space == Space::Local {
            let group = values.builtin(Builtin::GroupId(0));
            key = values.add(key, group);
        }
        let lock = values.binary_imm(And, key, LOCKS as i64 - 1);
        values.binary_imm(Add, lock, (FAILURE_FLAG_BYTES / 4) as i64)
    }
}
