//! Builds an `If` in its simplest form: a check, a side exit, selections, or a branch with one combined test.

use super::exits::{keep_yielded, kept, only, vars_like, yields};
use super::rewrite::Rewriter;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use updraft_analysis::Variance;
use updraft_ir::{
    BinaryOp, Effect, End, Function, If, Node, Op, Region, Scalar, Stmt, UnaryOp, Value, ValueList, Values,
};

/// The most work, in additions, that is done needlessly to save a branch.
const SPECULATION: u32 = 32;
/// The most values that an estimate of that work looks at.
const MAX_VISITS: usize = 200;

impl Rewriter<'_> {
    /// The results keep `names`, if there are any.
    pub fn close_if(&mut self, mut test: Value, mut arms: [Region; 2], names: &[Value]) -> Region {
        let values = &mut self.function.values;
        let impossible = |arm: &Region| arm.stmts.is_empty() && arm.end == End::Unreachable;
        let known = values.as_const(test).map(|known| usize::from(!known.is_true()));
        if let Some(taken) = known.or(arms.iter().position(impossible).map(|never| 1 - never)) {
            return std::mem::take(&mut arms[taken]);
        }
        let rank = |arm: &Region| (!only_throws(values, arm), yields(arm), yields(arm) && arm.stmts.is_empty());
        if rank(&arms[1]) < rank(&arms[0]) {
            test = values.not(test);
            arms.reverse();
        }
        let [first, second] = &arms;
        if first.stmts.is_empty() && first == second {
            return std::mem::take(&mut arms[0]);
        }
        if !yields(first) {
            return self.close_leaving(test, arms);
        }
        match take_common_store(self.function, &mut arms) {
            Some(mut store) => {
                let mut region = self.close_yielding(test, arms, &[]);
                store.args[1] = region.end.args()[0];
                region.stmts.push(Stmt::Op(store));
                Region::new(region.stmts)
            }
            None => self.close_yielding(test, arms, names),
        }
    }

    /// The first arm never yields, so the second can follow the `If`.
    fn close_leaving(&mut self, test: Value, [mut leaving, mut rest]: [Region; 2]) -> Region {
        let values = &mut self.function.values;
        let stmt = if only_throws(values, &leaving) {
            let mut check = leaving.stmts.remove(0);
            *check.args_mut()[0] = values.not(test);
            check
        } else {
            Stmt::If(If { test, arms: [leaving, Region::default()], results: ValueList::new() })
        };
        rest.stmts.insert(0, stmt);
        rest
    }

    fn close_yielding(&mut self, test: Value, mut arms: [Region; 2], names: &[Value]) -> Region {
        let pairs: Vec<_> = std::iter::zip(arms[0].end.args(), arms[1].end.args()).map(|(&a, &b)| (a, b)).collect();
        let mut first_with: FxHashMap<_, _> =
            pairs.iter().filter_map(|&(a, b)| Some(((a, b), self.chosen(test, a, b)?))).collect();
        let values = &mut self.function.values;
        let names = if names.is_empty() { vars_like(values, arms[0].end.args()) } else { names.into() };
        let mut inside = if pairs.is_empty() { Variance::default() } else { Variance::of_variables(&[], &arms) };
        let is_pure = arms.iter().all(|arm| arm.stmts.is_empty());
        let all_cheap = is_pure && is_cheap(values, test, &pairs);
        let mut outcome = ValueList::new();
        for (&(a, b), &name) in pairs.iter().zip(&names) {
            let outside = !inside.varies(values, a) && !inside.varies(values, b);
            let selects = a == b || all_cheap || outside && is_free(values, test, (a, b));
            outcome.push(if selects { values.select(test, a, b) } else { *first_with.entry((a, b)).or_insert(name) });
        }
        let keep: Vec<bool> = outcome.iter().zip(&names).map(|(value, name)| value == name).collect();
        let results = kept(&names, &keep);
        if is_pure && results.is_empty() {
            return Region::yielding(Vec::new(), &outcome);
        }
        arms.iter_mut().for_each(|arm| keep_yielded(arm, &keep));
        let mut region = only(Stmt::If(merge_nested(values, If { test, arms, results })));
        region.end = End::Yield(outcome);
        region
    }
}

/// If each arm only stores to the same element, makes them yield the values instead, and gives one of the stores.
fn take_common_store(function: &Function, arms: &mut [Region; 2]) -> Option<Op> {
    let ([Stmt::Op(a)], [Stmt::Op(b)]) = (&arms[0].stmts[..], &arms[1].stmts[..]) else { return None };
    let is_plain = matches!(a.effect, Effect::Store(buffer) if !function.buffers[buffer].reduce);
    let is_same = a.effect == b.effect && [a, b].iter().all(|op| op.args.len() == 2 && op.args[0] == a.args[0]);
    if !is_plain || !is_same || arms.iter().any(|arm| arm.end != End::default()) {
        return None;
    }
    let store = a.clone();
    *arms = [a, b].map(|op| Region::yielding(Vec::new(), &op.args[1..]));
    Some(store)
}

/// Whether `arm` is a check that always fails.
fn only_throws(values: &Values, arm: &Region) -> bool {
    matches!(&arm.stmts[..], [Stmt::Op(Op { effect: Effect::Check(_), args, .. })]
        if values.as_const(args[0]) == Some(Scalar::Bool(false)))
        && arm.end == End::Unreachable
}

/// Turns `if a { if b { .. } }` into `if a & b { .. }`.
fn merge_nested(values: &mut Values, mut outer: If) -> If {
    let [first, second] = &mut outer.arms;
    if let [Stmt::If(inner)] = &mut first.stmts[..]
        && second.stmts.is_empty()
        && inner.arms[1] == *second
        && first.end.args() == &inner.results[..]
        && is_cheap(values, outer.test, &[(inner.test, outer.test)])
    {
        outer.test = values.and(outer.test, inner.test);
        *first = std::mem::take(&mut inner.arms[0]);
    }
    outer
}

/// Whether a result can leave a branch that stays. Only the cheapest do, lest work move out of a rare arm.
fn is_free(values: &Values, test: Value, pair: (Value, Value)) -> bool {
    needless_work(values, test, &[pair]) <= 2
}

fn is_cheap(values: &Values, test: Value, pairs: &[(Value, Value)]) -> bool {
    needless_work(values, test, pairs) <= SPECULATION
}

/// The greater of the two arms' costs, counting only values that neither the test nor the other arm needs.
fn needless_work(values: &Values, test: Value, pairs: &[(Value, Value)]) -> u32 {
    const BOTH: usize = 3;
    let mut pending = BTreeMap::new();
    let need = |pending: &mut BTreeMap<Value, usize>, value: Value, arms: usize| {
        if !values.is_uniform(value) && !matches!(values[value], Node::Var(_) | Node::Builtin(_)) {
            *pending.entry(value).or_insert(0) |= arms;
        }
    };
    need(&mut pending, test, BOTH);
    for &(a, b) in pairs {
        need(&mut pending, a, 1);
        need(&mut pending, b, 2);
    }
    // Users are newer than their operands, so all that need a value are known when its turn comes.
    let mut work = [0; BOTH + 1];
    for _ in 0..MAX_VISITS {
        let undecided = work[1].max(work[2]) <= SPECULATION && pending.values().any(|&arms| arms != BOTH);
        let Some((value, arms)) = pending.pop_last().filter(|_| undecided) else { break };
        work[arms] += match values[value] {
            Node::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::UDiv | BinaryOp::URem, ..)
            | Node::Unary(UnaryOp::Sqrt, _) => 12,
            _ => 1,
        };
        values[value].operands().into_iter().for_each(|operand| need(&mut pending, operand, arms));
    }
    work[1].max(work[2])
}
