//! Computes a `long` as an `int` where only its low half is ever used, as in a generator whose output is masked.
//!
//! A GPU takes three to five instructions for a 64-bit product, and converts 64-bit integers at a fraction of the rate.

use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{Context, used_values};
use updraft_ir::{BinaryOp, End, Node, Region, Stmt, Substitution, Type, UnaryOp, Value};

/// Tells whether anything changed.
pub(super) fn narrow(cx: &mut Context, body: &mut Region) -> bool {
    let used = used_values(cx, body);
    if !used.iter().any(|&value| truncated(cx, value).is_some_and(|wide| !cx.is_uniform(wide))) {
        return false;
    }
    let wide = needed_whole(cx, body);
    let mut rebuilt = Substitution::default();
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        for (param, result) in count.params.iter_mut().zip(&mut count.results) {
            if cx.ty(*param) == Type::I64 && !wide.contains(param) {
                for variable in [param, result] {
                    let half = cx.var(Type::I32);
                    rebuilt.insert(std::mem::replace(variable, half), cx.convert(Type::I64, half));
                }
            }
        }
    });
    // A value whose high half does not matter is rebuilt as its low half, extended.
    for value in used {
        let is_narrow = cx.ty(value) == Type::I64 && !wide.contains(&value) && keeps_halves_apart(cx, value);
        if !cx.is_uniform(value) && (is_narrow || is_masked(cx, value)) {
            let halves = cx[value].map(|operand| {
                let operand = rebuilt.value(cx, operand);
                if cx.ty(operand) == Type::I64 { cx.convert(Type::I32, operand) } else { operand }
            });
            let low = cx.make(halves);
            rebuilt.insert(value, cx.convert(Type::I64, low));
        }
    }
    let before = body.clone();
    rebuilt.apply(cx, body);
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        for passed in [&mut count.inits[..]].into_iter().chain(yielded(&mut count.body.end)) {
            for (value, &param) in passed.iter_mut().zip(&count.params) {
                if cx.ty(*value) != cx.ty(param) {
                    *value = cx.convert(Type::I32, *value);
                }
            }
        }
    });
    *body != before
}

fn yielded(end: &mut End) -> Option<&mut [Value]> {
    if let End::Yield(values) = end { Some(values) } else { None }
}

/// The `I64` of whose bits `value` uses only the low half.
fn truncated(cx: &Context, value: Value) -> Option<Value> {
    match cx[value] {
        Node::Convert(Type::I32, wide) if cx.ty(wide) == Type::I64 => Some(wide),
        Node::Binary(_, wide, _) if is_masked(cx, value) => Some(wide),
        _ => None,
    }
}

/// Whether `value` is an `I64` under a mask that leaves an `I32` with no sign.
fn is_masked(cx: &Context, value: Value) -> bool {
    let is_short = |mask| cx.as_int(mask).is_some_and(|mask| (0..=i32::MAX.into()).contains(&mask));
    cx.ty(value) == Type::I64 && matches!(cx[value], Node::Binary(BinaryOp::And, _, mask) if is_short(mask))
}

/// Whether the low half of `value` is the same operation on the low halves of its operands.
fn keeps_halves_apart(cx: &Context, value: Value) -> bool {
    use BinaryOp::*;
    match cx[value] {
        Node::Binary(Add | Sub | Mul | And | Or | Xor, ..) | Node::Unary(UnaryOp::Neg, _) | Node::Select(..) => true,
        Node::Binary(Shl, _, count) => cx.as_int(count).is_some_and(|count| (0..32).contains(&count)),
        _ => false,
    }
}

/// The values of which all bits are used.
fn needed_whole(cx: &Context, body: &Region) -> FxHashSet<Value> {
    // What a counted loop carries is needed whole in all of its places or in none.
    let (mut pending, mut carried) = (body.end.args().to_vec(), FxHashMap::<Value, Vec<Value>>::default());
    body.walk(&mut |stmt| match stmt {
        Stmt::For(count) => {
            pending.extend([count.start, count.end, count.step]);
            let is_yield = matches!(count.body.end, End::Yield(_));
            pending.extend(if is_yield { &[] } else { count.body.end.args() });
            for (position, (&param, &result)) in count.params.iter().zip(&count.results).enumerate() {
                let next = count.body.end.args().get(position).filter(|_| is_yield);
                carried.insert(param, next.into_iter().copied().chain([count.inits[position]]).collect());
                carried.insert(result, vec![param]);
            }
        }
        _ => pending.extend(stmt.args().iter().chain(stmt.regions().iter().flat_map(|region| region.end.args()))),
    });
    for value in used_values(cx, body) {
        let passes_demand = cx.ty(value) == Type::I64 && keeps_halves_apart(cx, value);
        if !passes_demand && truncated(cx, value).is_none() {
            pending.extend(cx[value].operands());
        }
    }
    let mut whole = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if cx.ty(value) == Type::I64 && whole.insert(value) && !is_masked(cx, value) {
            pending.extend(cx[value].operands().iter().chain(carried.get(&value).into_iter().flatten()));
        }
    }
    whole
}
