//! On CPU drivers that take SPIR-V, makes a value that a loop only overwrites seem to depend on the one before.
//!
//! Intel's CPU driver ends the process when it vectorises a loop that keeps the last result of a library function. It
//! does not vectorise a recurrence.

use super::hidden_zero;
use rustc_hash::FxHashSet;
use updraft_ir::{BinaryOp, CodeFormat, CompareOp, Function, Node, Region, Stmt, Target, Type, Value, Values};

pub fn chain(function: &mut Function, target: &Target) {
    if !target.quirks.crashes_vectorising || !matches!(target.format, CodeFormat::SpirV { .. }) {
        return;
    }
    let values = &mut function.values;
    let needed = computed_with(values, &function.body);
    function.body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        let carried = count.body.end.args_mut().iter_mut().zip(&count.params);
        for (next, &param) in carried.filter(|(_, param)| !needed.contains(param)) {
            *next = after(values, param, *next);
        }
    });
}

/// The values that are more than passed on or chosen.
fn computed_with(values: &Values, body: &Region) -> FxHashSet<Value> {
    let (mut needed, mut seen, mut pending) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    body.walk_ops(|op| needed.extend(&op.args));
    body.walk_uses(&mut |value| pending.push(value));
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            let operands = values[value].operands();
            needed.extend(&operands[..if let Node::Select(..) = values[value] { 1 } else { operands.len() }]);
            pending.extend(operands);
        }
    }
    needed
}

/// `value`, by way of `earlier`.
fn after(values: &mut Values, earlier: Value, value: Value) -> Value {
    let (zero, ty) = (hidden_zero(values, 2), values.ty(value));
    let (bits_type, zero) = match ty {
        Type::Bool => (ty, values.compare_imm(CompareOp::Ne, zero, 0)),
        Type::I32 | Type::F32 => (Type::I32, zero),
        Type::I64 | Type::F64 => (Type::I64, values.convert(Type::I64, zero)),
    };
    let [earlier, value] = [earlier, value].map(|it| values.bitcast(bits_type, it));
    let nothing = values.and(earlier, zero);
    let same = values.binary(BinaryOp::Xor, value, nothing);
    values.bitcast(ty, same)
}
