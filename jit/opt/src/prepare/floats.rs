//! Makes floating-point arithmetic cheaper, as far as the plan's mode allows.
//!
//! It runs before scheduling, so that all schedules of a task give the same bits.

use rustc_hash::FxHashMap;
use updraft_analysis::{Context, used_values};
use updraft_ir::{BinaryOp, CompareOp, FloatMode, Node, Region, Scalar, Substitution, Type, UnaryOp, Value};

pub(super) fn relax(cx: &mut Context, body: &mut Region) {
    let all = used_values(cx, body);
    let mut users: FxHashMap<Value, u32> = FxHashMap::default();
    all.iter().flat_map(|&value| cx[value].operands()).for_each(|operand| *users.entry(operand).or_default() += 1);
    let mut relaxed = Substitution::default();
    for value in all {
        if cx.ty(value).is_float() && !cx.is_uniform(value) {
            // Of two products, the one that nothing else needs is the one to fuse.
            let prefer_second = cx[value].operands().first().is_some_and(|first| users[first] > 1);
            let rebuilt = relaxed.value(cx, value);
            let cheaper = exact(cx, rebuilt)
                .or_else(|| estimated(cx, rebuilt))
                .or_else(|| contracted(cx, rebuilt, prefer_second));
            relaxed.insert(value, cheaper.unwrap_or(rebuilt));
        } else if cx.ty(value) == Type::Bool {
            let rebuilt = relaxed.value(cx, value);
            relaxed.insert(value, without_root(cx, rebuilt).unwrap_or(rebuilt));
        }
    }
    relaxed.apply(cx, body);
}

/// Dividing by a uniform power of two is multiplying by its reciprocal.
fn exact(cx: &mut Context, value: Value) -> Option<Value> {
    let Node::Binary(BinaryOp::Div, a, b) = cx[value] else { return None };
    if !cx.is_uniform(b) || cx.options.generalise {
        return None;
    }
    let wide = cx.convert(Type::F64, b);
    let bits = cx.bitcast(Type::I64, wide);
    let (fraction, size) = (cx.binary_imm(BinaryOp::Shl, bits, 12), cx.unary(UnaryOp::Abs, wide));
    let [low, high] = [1e-30, 1e30].map(|limit: f64| cx.constant(limit));
    let tests = [cx.less(low, size), cx.less(size, high), cx.compare_imm(CompareOp::Eq, fraction, 0)];
    let is_power = tests.into_iter().reduce(|all, test| cx.and(all, test))?;
    (cx.assume.peek(&cx.function.values, is_power) == Some(Scalar::Bool(true))).then(|| {
        cx.pin(is_power);
        times_reciprocal(cx, a, b)
    })
}

/// `sqrt(x) < limit` holds up to some `x`, which the host finds beside the square of the limit. So for `<=` and `>`.
fn without_root(cx: &mut Context, test: Value) -> Option<Value> {
    let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b) = cx[test] else { return None };
    let root_is_less = cx.is_uniform(b);
    let (root, limit) = if root_is_less { (a, b) } else { (b, a) };
    let Node::Unary(UnaryOp::Sqrt, x) = cx[root] else { return None };
    (cx.is_uniform(limit) && !cx.is_uniform(x)).then_some(())?;
    let is_below = |cx: &mut Context, x: Value| {
        let root = cx.unary(UnaryOp::Sqrt, x);
        let inclusive = (op == CompareOp::Le) == root_is_less;
        cx.compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, root, limit)
    };
    let neighbour = |cx: &mut Context, x: Value, distance: i64| {
        let (ty, bits) = (cx.ty(x), cx.bits(x));
        let moved = cx.binary_imm(BinaryOp::Add, bits, distance);
        cx.bitcast(ty, moved)
    };
    let (square, zero) = (cx.mul(limit, limit), cx.zero_like(x));
    let last = (-3..=3).fold(zero, |last, distance| {
        let candidate = neighbour(cx, square, distance);
        let is_candidate = is_below(cx, candidate);
        cx.select(is_candidate, candidate, last)
    });
    // Roots never fall, so this is all that it takes. It fails for limits that are not positive, or tiny, or huge.
    let next = neighbour(cx, last, 1);
    let ([holds, still_holds], is_ordered) = ([last, next].map(|x| is_below(cx, x)), cx.less(last, next));
    let (ends, is_normal) = (cx.not(still_holds), cx.compare_imm(CompareOp::Ne, last, 0));
    let is_edge = [ends, is_ordered, is_normal].into_iter().fold(holds, |all, part| cx.and(all, part));
    (cx.pin(is_edge) == Some(true)).then(|| {
        if !root_is_less {
            return cx.less(last, x);
        }
        let [has_root, is_small] = [(zero, x), (x, last)].map(|(low, high)| cx.compare(CompareOp::Le, low, high));
        cx.and(has_root, is_small)
    })
}

fn times_reciprocal(cx: &mut Context, a: Value, b: Value) -> Value {
    let ty = cx.ty(b);
    let one = cx.number(ty, 1);
    let reciprocal = cx.binary(BinaryOp::Div, one, b);
    cx.mul(a, reciprocal)
}

fn estimated(cx: &mut Context, value: Value) -> Option<Value> {
    if cx.options.floats != FloatMode::Fast {
        return None;
    }
    match cx[value] {
        Node::Binary(BinaryOp::Div, a, b) if cx.is_uniform(b) => Some(times_reciprocal(cx, a, b)),
        Node::Binary(BinaryOp::Div, a, b) if cx.ty(b) == Type::F32 => {
            let reciprocal = match cx[b] {
                Node::Unary(UnaryOp::Sqrt, square) => cx.unary(UnaryOp::ApproxRsqrt, square),
                _ => cx.unary(UnaryOp::ApproxReciprocal, b),
            };
            Some(cx.mul(a, reciprocal))
        }
        _ => None,
    }
}

fn contracted(cx: &mut Context, value: Value, prefer_second: bool) -> Option<Value> {
    let Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) = cx[value] else { return None };
    if cx.options.floats == FloatMode::Exact {
        return None;
    }
    let factors = [a, b].map(|operand| match cx[operand] {
        Node::Binary(BinaryOp::Mul, x, y) => Some((x, y)),
        _ => None,
    });
    let mut signed = |operand| if op == BinaryOp::Sub { cx.unary(UnaryOp::Neg, operand) } else { operand };
    let fused = match factors {
        [first, Some((x, y))] if first.is_none() || prefer_second => Node::Fma(signed(x), y, a),
        [Some((x, y)), _] => Node::Fma(x, y, signed(b)),
        _ => return None,
    };
    Some(cx.make(fused))
}
