//! Turns the atomics that a target lacks into compare-and-swap loops, and skips those that cannot move an extreme.
//!
//! What remains: everything on integers, exchanges of any type, and on PTX the addition of floats, and from Pascal on
//! of doubles. So do extremes of floats on PTX that give no result, and only where the element is no NaN.

use super::{each_region, rewrite_ops};
use smallvec::smallvec;
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CodeFormat, CompareOp, Effect, Function, If, Loop, Op, Region, Space, Stmt, Target,
    Type, UnaryOp, Value, ValueList,
};

/// 2^-100. Adding this much or more absorbs a denormal and cannot produce one.
const ABSORBS_DENORMALS: f32 = f32::from_bits((127 - 100) << 23);

pub fn lower(function: &mut Function, target: &Target) {
    let mut body = std::mem::take(&mut function.body);
    let mut atomics = Vec::new();
    body.walk_ops(|op| atomics.extend(if let Effect::Atomic(how, to) = op.effect { Some((how, to)) } else { None }));
    rewrite_ops(&mut body, &mut |op, out| {
        let (Effect::Atomic(AtomicOp::Combine(combine), buffer), None) =
            (op.effect.clone(), as_extreme(function, &atomics, &op))
        else {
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
            swap_loop(function, &op, combine, buffer, None)
        });
    });
    test_extremes_first(function, target, &atomics, &mut body);
    function.body = body;
}

/// The operation and the buffer of an update that is worth a test, given all the kernel's `atomics`.
fn as_extreme(function: &Function, atomics: &[(AtomicOp, Buffer)], op: &Op) -> Option<(BinaryOp, Buffer)> {
    let Effect::Atomic(how @ AtomicOp::Combine(combine @ (BinaryOp::Min | BinaryOp::Max)), buffer) = op.effect else {
        return None;
    };
    let data = &function.buffers[buffer];
    let is_slow = data.space == Space::Global || data.element.ty().is_float();
    let moves_one_way = atomics.iter().all(|other| other.0 == how || !function.may_alias(other.1, buffer));
    (op.results.is_empty() && is_slow && moves_one_way).then_some((combine, buffer))
}

/// Of many updates of a minimum or a maximum few change it, and a plain load from the nearest cache shows which might.
/// The element only moves one way, so a load that is out of date only costs an update that was not needed.
fn test_extremes_first(function: &mut Function, target: &Target, atomics: &[(AtomicOp, Buffer)], body: &mut Region) {
    // Lanes that part at a loop of swaps may not meet again, and would then run all that follows one by one.
    let orders_bits = matches!(target.format, CodeFormat::Ptx { .. }) && target.fp64 && target.long_atomics;
    each_region(body, &mut |region| {
        let mut stmts = std::mem::take(&mut region.stmts).into_iter().peekable();
        while stmts.peek().is_some() {
            // A run of updates has its loads under way together, and one branch.
            let (mut updates, mut any) = (Vec::new(), function.values.constant(false));
            while let Some(Stmt::Op(op)) = stmts.peek()
                && let Some((combine, buffer)) = as_extreme(function, atomics, op)
                && let Some(Stmt::Op(op)) = stmts.next()
            {
                function.buffers[buffer].may_race = true;
                let (values, term) = (&mut function.values, op.args[1]);
                let (seen, is_float) = (values.var_like(term), values.ty(term).is_float());
                region.stmts.push(Stmt::op(Effect::Load(buffer), &op.args[..1], &[seen]));
                let [low, high] = if combine == BinaryOp::Max { [term, seen] } else { [seen, term] };
                // Zeros that compare as equal may differ in their signs.
                let loses = values.compare(if is_float { CompareOp::Lt } else { CompareOp::Le }, low, high);
                let (may_win, next) = (values.not(loses), values.binary(combine, seen, term));
                any = values.or(any, may_win);
                updates.push(if is_float && orders_bits {
                    let is_number = values.compare(CompareOp::Eq, seen, seen);
                    let bits = values.ty(term).bits_type();
                    let [old, new] = [seen, term].map(|value| values.bitcast(bits, value));
                    let differs = values.compare(CompareOp::Ne, old, new);
                    let matters = values.and(is_number, differs);
                    Stmt::when(values.and(may_win, matters), vec![Stmt::Op(op)])
                } else if is_float {
                    let bits = values.ty(term).bits_type();
                    let [before, after] = [seen, next].map(|value| values.bitcast(bits, value));
                    let changes = values.compare(CompareOp::Ne, before, after);
                    Stmt::when(changes, vec![swap_loop(function, &op, combine, buffer, Some(seen))])
                } else {
                    Stmt::when(may_win, vec![Stmt::Op(op)])
                });
            }
            match updates.len() {
                0 => region.stmts.extend(stmts.next()),
                _ => region.stmts.push(Stmt::when(any, updates)),
            }
        }
    });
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
    let arms = [swap_loop(function, &slow, BinaryOp::Add, buffer, None), Stmt::Op(fast)].map(|stmt| {
        let results = stmt.results().clone();
        Region::yielding(vec![stmt], &results)
    });
    Stmt::If(If { test, arms, results: op.results })
}

/// With no `guess` the first swap expects zero, which spares a load: if that is wrong, it learns the element all the same.
fn swap_loop(function: &mut Function, op: &Op, combine: BinaryOp, buffer: Buffer, guess: Option<Value>) -> Stmt {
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
        inits: smallvec![guess.unwrap_or_else(|| values.number(ty, 0))],
        body: Region::yielding(vec![Stmt::Op(swap), Stmt::exit_if(again, label, &[seen])], &old),
        results: op.results.clone(),
        parallel: false,
        loc: op.loc,
    })
}
