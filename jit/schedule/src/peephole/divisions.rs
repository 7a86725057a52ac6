//! Computes batches of exact `float` divisions and square roots from the hardware's estimates, with one branch.
//!
//! A driver refines an estimate too (Markstein), but gives each operation its own branch for extreme operands, and
//! does not overlap work across branches. Here independent operations share the branch, whose rare side leaves them all
//! to the driver. The steps give the correctly rounded result for estimates as close as NVIDIA's.

use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Variance};
use updraft_ir::{
    BinaryOp, CodeFormat, CompareOp, If, Node, Operands, Region, Stmt, Substitution, Type, UnaryOp, Value,
};

const MAX_BATCH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Root,
    Reciprocal,
    ReciprocalRoot,
    Quotient,
}

/// An operation that can be refined.
struct Candidate {
    value: Value,
    kind: Kind,
    /// The dividend, which only a quotient uses, and the other operand.
    operands: [Value; 2],
    /// The first statement that needs it.
    needed: usize,
    timing: Timing,
}

/// When a value can be computed: before which statement at the earliest, and after how many candidates in a row.
#[derive(Clone, Copy, Default)]
struct Timing {
    ready: usize,
    depth: u32,
}

/// Gives each batch of exact divisions and roots one branch.
pub fn batch_divisions(cx: &mut Context, body: &mut Region) {
    if matches!(cx.target.format, CodeFormat::Ptx { .. }) && cx.target.exact_division {
        visit(cx, body, None);
    }
}

fn classify(cx: &Context, value: Value) -> Option<(Kind, [Value; 2])> {
    let is_one = |value| cx.as_const(value) == Some(1.0_f32.into());
    match cx[value] {
        _ if cx.ty(value) != Type::F32 || cx.is_uniform(value) => None,
        Node::Unary(UnaryOp::Sqrt, x) => Some((Kind::Root, [x, x])),
        Node::Binary(BinaryOp::Div, a, b) if is_one(a) => match cx[b] {
            Node::Unary(UnaryOp::Sqrt, x) => Some((Kind::ReciprocalRoot, [x, x])),
            _ => Some((Kind::Reciprocal, [b, b])),
        },
        Node::Binary(BinaryOp::Div, a, b) => Some((Kind::Quotient, [a, b])),
        _ => None,
    }
}

/// What does not vary in the enclosing loop is left floating, so that it can be hoisted.
fn visit(cx: &mut Context, region: &mut Region, mut in_loop: Option<&mut Variance>) {
    let mut candidates = find(cx, region);
    candidates.retain(|candidate| in_loop.as_mut().is_none_or(|variance| variance.varies(cx, candidate.value)));
    candidates.sort_by_key(|candidate| (candidate.needed, candidate.timing.depth));
    let mut refined = Substitution::default();
    let stmts = std::mem::take(&mut region.stmts).into_iter().map(Some).chain([None]);
    for (position, stmt) in stmts.enumerate() {
        while let Some(&Candidate { kind, timing, .. }) = candidates.first().filter(|first| first.needed == position) {
            let joins = |other: &mut Candidate| {
                other.kind == kind && other.timing.depth == timing.depth && other.timing.ready <= position
            };
            let batch: Vec<Candidate> = candidates.extract_if(.., joins).take(MAX_BATCH).collect();
            region.stmts.extend((batch.len() > 1).then(|| compute(cx, &batch, &mut refined)));
        }
        let mut own = Region::new(stmt.into_iter().collect());
        refined.apply(cx, &mut own);
        for stmt in &mut own.stmts {
            let mut inside = matches!(stmt, Stmt::For(_) | Stmt::Loop(_)).then(|| Variance::inside(stmt));
            for inner in stmt.regions_mut() {
                visit(cx, inner, inside.as_mut().or(in_loop.as_deref_mut()));
            }
        }
        region.stmts.append(&mut own.stmts);
    }
    region.end.args_mut().iter_mut().for_each(|arg| *arg = refined.value(cx, *arg));
}

/// The candidates that the statements of `region` itself need.
fn find(cx: &Context, region: &Region) -> Vec<Candidate> {
    let (mut timings, mut candidates) = (FxHashMap::<Value, Timing>::default(), Vec::new());
    let uses = region.stmts.iter().map(Stmt::args).chain([region.end.args().into()]);
    for (needed, mut pending) in uses.enumerate() {
        while let Some(&value) = pending.last() {
            let class = classify(cx, value);
            let operands = class.map_or_else(|| cx[value].operands(), |(_, operands)| Operands::of(operands));
            if let Some(&operand) = operands.iter().find(|operand| !timings.contains_key(operand)) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            let latest = |a: Timing, b: Timing| Timing { ready: a.ready.max(b.ready), depth: a.depth.max(b.depth) };
            let timing = operands.iter().map(|operand| timings[operand]).fold(Timing::default(), latest);
            timings.entry(value).or_insert_with(|| {
                candidates.extend(class.map(|(kind, operands)| Candidate { value, kind, operands, needed, timing }));
                Timing { depth: timing.depth + u32::from(class.is_some()), ..timing }
            });
        }
        let results = region.stmts.get(needed).into_iter().flat_map(Stmt::results);
        timings.extend(results.map(|&result| (result, Timing { ready: needed + 1, depth: 0 })));
    }
    candidates
}

fn compute(cx: &mut Context, batch: &[Candidate], refined: &mut Substitution) -> Stmt {
    let (mut usual, mut fast, mut exact) = (cx.always(), Vec::new(), Vec::new());
    let one = cx.constant(1.0_f32);
    for candidate in batch {
        let [a, b] = candidate.operands.map(|operand| refined.value(cx, operand));
        let plain_root = cx.unary(UnaryOp::Sqrt, b);
        let (result, in_range, plain) = match candidate.kind {
            Kind::Root => (root(cx, b), is_large_enough(cx, b), plain_root),
            Kind::ReciprocalRoot => {
                let root = root(cx, b);
                (reciprocal(cx, root), is_large_enough(cx, b), cx.binary(BinaryOp::Div, one, plain_root))
            }
            Kind::Reciprocal => (reciprocal(cx, b), is_moderate(cx, b), cx.binary(BinaryOp::Div, one, b)),
            Kind::Quotient => {
                let both = [a, b].map(|operand| is_moderate(cx, operand));
                (quotient(cx, a, b), cx.and(both[0], both[1]), cx.binary(BinaryOp::Div, a, b))
            }
        };
        usual = cx.and(usual, in_range);
        fast.push(result);
        exact.push(plain);
    }
    let results = cx.vars_like(&fast);
    batch.iter().zip(&results).for_each(|(candidate, &result)| refined.insert(candidate.value, result));
    Stmt::If(If { test: usual, arms: [fast, exact].map(|values| Region::yielding(Vec::new(), &values)), results })
}

/// Whether `x` is finite and large enough that the residual of its root is exact, also where denormals are flushed.
fn is_large_enough(cx: &mut Context, x: Value) -> Value {
    let least = i64::from(2.0_f32.powi(if cx.target.denormals { -101 } else { -60 }).to_bits());
    let bits = cx.bitcast(Type::I32, x);
    let above = cx.binary_imm(BinaryOp::Sub, bits, least);
    cx.compare_imm(CompareOp::ULt, above, i64::from(f32::INFINITY.to_bits()) - least)
}

/// Whether quotients of numbers like `x`, and their residuals, are all normal.
fn is_moderate(cx: &mut Context, x: Value) -> Value {
    let [low, high] = [-60, 60].map(|exponent| cx.constant(2.0_f32.powi(exponent)));
    let size = cx.unary(UnaryOp::Abs, x);
    let (above, below) = (cx.less(low, size), cx.less(size, high));
    cx.and(above, below)
}

/// `estimate + scale * (target - estimate * factor)`, with the residual exact.
pub(crate) fn correct(cx: &mut Context, estimate: Value, factor: Value, target: Value, scale: Value) -> Value {
    let negated = cx.unary(UnaryOp::Neg, factor);
    let residual = cx.make(Node::Fma(negated, estimate, target));
    cx.make(Node::Fma(residual, scale, estimate))
}

fn root(cx: &mut Context, x: Value) -> Value {
    let (inverse, half) = (cx.unary(UnaryOp::ApproxRsqrt, x), cx.constant(0.5_f32));
    let (estimate, scale) = (cx.mul(x, inverse), cx.mul(inverse, half));
    correct(cx, estimate, estimate, x, scale)
}

fn reciprocal(cx: &mut Context, x: Value) -> Value {
    let (estimate, one) = (cx.unary(UnaryOp::ApproxReciprocal, x), cx.constant(1.0_f32));
    correct(cx, estimate, x, one, estimate)
}

fn quotient(cx: &mut Context, a: Value, b: Value) -> Value {
    let inverse = reciprocal(cx, b);
    let estimate = cx.mul(a, inverse);
    correct(cx, estimate, b, a, inverse)
}
