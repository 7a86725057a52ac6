//! Separates an index's constant term, so that neighbouring accesses share one address.
//!
//! An index that is used lies in `[0, 2^31)`. Taking a non-negative constant from it cannot overflow, so its base may
//! be extended by its sign. A negative constant has no such guarantee; those indices first get a lower base.

use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{BinaryOp, Effect, Function, Node, Stmt, SubgroupOp, Type, Value, ValueList, Values};

/// Keeps an offset within a signed 32-bit number of bytes.
const LARGEST_OFFSET: i64 = 1 << 27;

/// How many of an effect's first operands are indices.
pub fn count(effect: &Effect) -> usize {
    match effect {
        Effect::Load(_) | Effect::Store(_) | Effect::Atomic(..) => 1,
        Effect::Subgroup(SubgroupOp::LoadMatrix { .. }) => 1,
        Effect::Copy { .. } => 2,
        _ => 0,
    }
}

pub fn split(values: &Values, index: Value) -> (Value, u32) {
    match values.split_offset(index) {
        (Some(base), offset @ 0..LARGEST_OFFSET) => (base, offset as u32),
        _ => (index, 0),
    }
}

/// The values that `stmt` needs on entry. An index needs only its base.
pub fn operands(values: &Values, stmt: &Stmt) -> ValueList {
    let mut args = stmt.args();
    if let Stmt::Op(op) = stmt {
        args[..count(&op.effect)].iter_mut().for_each(|index| *index = split(values, *index).0);
    }
    args
}

/// Measures the indices that share a base from the lowest of them.
pub fn rebase(function: &mut Function) {
    let Function { body, values, .. } = function;
    let mut lowest: FxHashMap<Value, i64> = FxHashMap::default();
    body.walk_ops(|op| {
        for &index in &op.args[..count(&op.effect)] {
            if let (Some(base), offset @ ..0) = values.split_offset(index)
                && -offset < LARGEST_OFFSET / 2
            {
                lowest.entry(base).and_modify(|low| *low = offset.min(*low)).or_insert(offset);
            }
        }
    });
    body.walk_mut(&mut |stmt| {
        let Stmt::Op(op) = stmt else { return };
        for index in &mut op.args[..count(&op.effect)] {
            if let (Some(base), offset) = values.split_offset(*index)
                && let Some(&low) = lowest.get(&base)
                && (1..LARGEST_OFFSET).contains(&(offset - low))
            {
                *index = [low, offset - low].into_iter().fold(base, |sum, term| {
                    let term = values.number(Type::I32, term);
                    values.intern(Node::Binary(BinaryOp::Add, sum, term))
                });
            }
        }
    });
}

/// Extends each base to 64 bits, as a value with a place of its own. Left to LLVM, an extension that a branch and the
/// code after it both need becomes a phi, in which Intel's vectoriser no longer sees consecutive addresses.
pub fn widen(function: &mut Function) {
    // A processor's loads extend with zeros at no cost. Its gathers take signed indices, so this is for lone threads.
    let mut loaded = FxHashSet::default();
    if function.group_size == Some([1; 3]) {
        function.body.walk_ops(|op| loaded.extend(op.results.iter().copied()));
    }
    let Function { body, values, .. } = function;
    body.walk_mut(&mut |stmt| {
        let Stmt::Op(op) = stmt else { return };
        for index in &mut op.args[..count(&op.effect)] {
            let (base, offset) = split(values, *index);
            let wide = match values.as_int(base) {
                Some(constant) => values.constant(constant),
                None => values.intern(Node::Convert(Type::I64, base)),
            };
            let is_unsigned = offset == 0 && loaded.contains(&base);
            let wide = if is_unsigned { values.binary_imm(BinaryOp::And, wide, u32::MAX.into()) } else { wide };
            *index = values.binary_imm(BinaryOp::Add, wide, offset.into());
        }
    });
}
