//! What the lanes of a subgroup work out together.

use updraft_analysis::{Context, identity};
use updraft_ir::{
    BinaryOp, Block, Builtin, CompareOp, Effect, Failure, If, LANES, Node, Region, Stmt, SubgroupOp, Type, UnaryOp,
    Value, ValueList,
};

/// A thread's place in its subgroup.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub lane: Value,
    /// Holds in every thread. A vote on it leaves out those that have failed a check, where one on a constant is folded.
    is_present: Value,
}

impl Lanes {
    /// For a group of so many `subgroups`.
    pub fn new(cx: &mut Context, subgroups: u32) -> Lanes {
        let thread = cx.builtin(Builtin::LocalId(0));
        let lane = if subgroups == 1 { thread } else { cx.div_rem(thread, LANES).1 };
        Lanes { lane, is_present: cx.compare_imm(CompareOp::Lt, thread, (subgroups * LANES).into()) }
    }

    /// Appends `stmt` for the first lane alone, which passes on its results.
    pub fn by_first(self, cx: &mut Context, out: &mut Vec<Stmt>, stmt: &Stmt) {
        let (mut own, fresh, first) = (stmt.clone(), cx.vars_like(stmt.results()), cx.int(0));
        *own.results_mut() = fresh.clone();
        let zeros: ValueList = fresh.iter().map(|&value| cx.zero_like(value)).collect();
        let (arms, results) =
            ([Region::yielding(vec![own], &fresh), Region::yielding(Vec::new(), &zeros)], cx.vars_like(&fresh));
        out.push(Stmt::If(If { test: cx.is_zero(self.lane), arms, results: results.clone() }));
        self.stop_with_the_failed(cx, out, stmt);
        let passed: ValueList = results.iter().map(|&value| shuffle(cx, out, value, first)).collect();
        define(cx, out, stmt.results(), &passed);
    }

    /// Stops all lanes if one has failed a check in `stmt`, since they would go on with values that it never gave. This
    /// check comes after all positions, and so is never the one that is reported.
    pub fn stop_with_the_failed(self, cx: &mut Context, out: &mut Vec<Stmt>, stmt: &Stmt) {
        let mut check = None;
        stmt.walk(&mut |inner| {
            if let Stmt::Op(op) = inner
                && matches!(op.effect, Effect::Check(_))
            {
                check = Some(op.effect.clone());
            }
        });
        if let Some(check) = check {
            let (present, mut args) = (ballot(cx, out, self.is_present), [cx.int(0); 2 + Failure::MAX_OPERANDS]);
            args[0] = cx.compare_imm(CompareOp::Eq, present, -1);
            args[1 + Failure::MAX_OPERANDS] = cx.constant(1_i64 << Failure::POSITION_BITS);
            out.push(Stmt::op(check, &args, &[]));
        }
    }

    /// The combination of all lanes' values.
    pub fn combine(self, cx: &mut Context, out: &mut Vec<Stmt>, op: BinaryOp, value: Value) -> Value {
        (0..LANES.ilog2()).fold(value, |value, level| {
            let partner = cx.binary_imm(BinaryOp::Xor, self.lane, 1 << level);
            let other = shuffle(cx, out, value, partner);
            cx.binary(op, value, other)
        })
    }

    /// The combination of the earlier lanes' terms, and that of all.
    pub fn scan(self, cx: &mut Context, out: &mut Vec<Stmt>, op: BinaryOp, term: Value) -> [Value; 2] {
        let ty = cx.ty(term);
        if let Some((test, step)) = as_count(cx, term).filter(|_| op == BinaryOp::Add) {
            let votes = ballot(cx, out, test);
            return [self.below(cx, votes), votes].map(|votes| times_count(cx, step, votes));
        }
        let neutral = identity(cx, op, ty);
        let earlier = |cx: &mut Context, out: &mut Vec<Stmt>, value: Value, distance: i64| {
            let (source, is_first) =
                (cx.binary_imm(BinaryOp::Sub, self.lane, distance), cx.compare_imm(CompareOp::Lt, self.lane, distance));
            let other = shuffle(cx, out, value, source);
            cx.select(is_first, neutral, other)
        };
        let through = (0..LANES.ilog2()).fold(term, |value, level| {
            let other = earlier(cx, out, value, 1 << level);
            cx.binary(op, other, value)
        });
        let last = cx.int(LANES - 1);
        [earlier(cx, out, through, 1), shuffle(cx, out, through, last)]
    }

    /// The lanes that get here with the same `key`, of which only so many low `bits` differ.
    pub fn peers(self, cx: &mut Context, out: &mut Vec<Stmt>, key: Value, bits: u32) -> Value {
        let present = ballot(cx, out, self.is_present);
        (0..bits).fold(present, |peers, bit| {
            let own = cx.binary_imm(BinaryOp::And, key, 1 << bit);
            let is_set = cx.compare_imm(CompareOp::Ne, own, 0);
            let votes = ballot(cx, out, is_set);
            let others = cx.binary_imm(BinaryOp::Xor, votes, -1);
            let alike = cx.select(is_set, votes, others);
            cx.and(peers, alike)
        })
    }

    /// Those of `lanes` that come before this one.
    pub fn below(self, cx: &mut Context, lanes: Value) -> Value {
        let one = cx.int(1);
        let own = cx.binary(BinaryOp::Shl, one, self.lane);
        let earlier = cx.sub(own, one);
        cx.and(lanes, earlier)
    }
}

/// `step` times the number of `lanes`.
pub(super) fn times_count(cx: &mut Context, step: Value, lanes: Value) -> Value {
    let (count, ty) = (cx.unary(UnaryOp::PopCount, lanes), cx.ty(step));
    let count = cx.convert(ty, count);
    cx.mul(count, step)
}

/// An integer that is a constant step or zero, as when it is that step, and the step.
fn as_count(cx: &mut Context, term: Value) -> Option<(Value, Value)> {
    match cx[term] {
        Node::Const(_) => Some((cx.always(), term)),
        Node::Convert(ty, test) if cx.ty(test) == Type::Bool => Some((test, cx.number(ty, 1))),
        Node::Select(test, a, b) if cx.as_int(a) == Some(0) || cx.as_int(b) == Some(0) => {
            let (test, counted) = if cx.as_int(b) == Some(0) { (test, a) } else { (cx.not(test), b) };
            as_count(cx, counted).map(|(inner, step)| (cx.and(test, inner), step))
        }
        _ => None,
    }
}

/// A bit for each lane that gets here and passes `test`.
pub(super) fn ballot(cx: &mut Context, out: &mut Vec<Stmt>, test: Value) -> Value {
    let votes = cx.var(Type::I32);
    out.push(Stmt::op(Effect::Subgroup(SubgroupOp::Ballot), &[test], &[votes]));
    votes
}

/// What `value` is in the lane `source`.
pub(super) fn shuffle(cx: &mut Context, out: &mut Vec<Stmt>, value: Value, source: Value) -> Value {
    let (ty, number) = (cx.ty(value), cx.widened(value));
    let other = cx.var_like(number);
    out.push(Stmt::op(Effect::Subgroup(SubgroupOp::Shuffle), &[number, source], &[other]));
    cx.narrowed(other, ty)
}

/// Gives `variables` their values.
pub(super) fn define(cx: &mut Context, out: &mut Vec<Stmt>, variables: &[Value], values: &[Value]) {
    if !variables.is_empty() {
        let (label, body) = (cx.function.new_label(), Region::yielding(Vec::new(), values));
        out.push(Stmt::Block(Block { label, body, results: variables.into() }));
    }
}
