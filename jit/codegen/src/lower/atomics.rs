//! Turns the atomics that a target lacks into compare-and-swap loops.
//!
//! What remains: everything on integers, exchanges of any type, and on PTX the addition of floats, and from Pascal on
//! of doubles.

use super::rewrite_ops;
use smallvec::smallvec;
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CodeFormat, CompareOp, Effect, Function, If, Loop, Op, Region, Space, Stmt, Target,
    Type, UnaryOp, ValueList,
};

/// 2^-100. Adding this much or more absorbs a denormal and cannot produce one.
const ABSORBS_DENORMALS: f32 = f32::from_bits((127 - 100) << 23);

pub fn lower(function: &mut Function, target: &Target) {
    let mut body = std::mem::take(&mut function.body);
    rewrite_ops(&mut body, &mut |op, out| {
        let Effect::Atomic(AtomicOp::Combine(combine), buffer) = op.effect else {
            return out.push(Stmt::Op(op));
        };
        let ty = function.buffers[buffer].element.ty();
        let oldest = if ty == Type::F64 { 60 } else { 50 };
        let has_type = ty != Type::F64 || target.fp64 && target.long_atomics;
        let native_sum =
            combine == BinaryOp::Add && has_type && matches!(target.format, CodeFormat::Ptx { sm } if sm >= oldest);
        out.push(if native_sum && ty == Type::F32 && function.buffers[buffer].space == Space::Global {
            sum_keeping_denormals(function, op, buffer)
        } else if native_sum || ty.is_int() {
            Stmt::Op(op)
        } else {
            swap_loop(function, &op, combine, buffer)
        });
    });
    function.body = body;
}

/// PTX's atomic addition flushes denormals in global memory, so tiny terms take the loop.
fn sum_keeping_denormals(function: &mut Function, op: Op, buffer: Buffer) -> Stmt {
    let values = &mut function.values;
    let (size, limit) = (values.unary(UnaryOp::Abs, op.args[1]), values.constant(ABSORBS_DENORMALS));
    let test = values.compare(CompareOp::Lt, size, limit);
    let [slow, fast] = [(); 2].map(|()| {
        let results = op.results.iter().map(|&old| values.var_like(old)).collect();
        Op { results, ..op.clone() }
    });
    let arms = [swap_loop(function, &slow, BinaryOp::Add, buffer), Stmt::Op(fast)].map(|stmt| {
        let results = stmt.results().clone();
        Region::yielding(vec![stmt], &results)
    });
    Stmt::If(If { test, arms, results: op.results })
}

/// The first swap expects zero, which spares a load: if that is wrong, it learns the element all the same.
fn swap_loop(function: &mut Function, op: &Op, combine: BinaryOp, buffer: Buffer) -> Stmt {
    let label = function.new_label();
    let values = &mut function.values;
    let (index, operand) = (op.args[0], op.args[1]);
    let ty = values.ty(operand);
    let (expected, seen) = (values.var(ty), values.var(ty));
    let [wanted, next] = [expected, seen].map(|old| values.binary(combine, old, operand));
    let swap = Op {
        effect: Effect::Atomic(AtomicOp::CompareExchange, buffer),
        args: smallvec![index, expected, wanted],
        results: smallvec![seen],
        loc: op.loc,
    };
    let bits = ty.bits_type();
    let [expected_bits, seen_bits, next_bits] = [expected, seen, next].map(|value| values.bitcast(bits, value));
    let [missed, changes] = [expected_bits, next_bits].map(|other| values.compare(CompareOp::Ne, seen_bits, other));
    let again = values.and(missed, changes);
    let old: ValueList = op.results.iter().map(|_| seen).collect();
    Stmt::Loop(Loop {
        label,
        params: smallvec![expected],
        inits: smallvec![values.number(ty, 0)],
        body: Region::yielding(vec![Stmt::Op(swap), Stmt::exit_if(again, label, &[seen])], &old),
        results: op.results.clone(),
        parallel: false,
        loc: op.loc,
    })
}
