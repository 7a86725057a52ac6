//! Finds the variables of a loop that depend on no others, and how their state at the start of a run can be known.

use super::cursors::Cursors;
use crate::simplify::remove_dead_code_in;
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, Update, Variance, closure, folded_by, used_values};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, Node, Region, Stmt, Type, UnaryOp, Value};

/// Deeper expressions are not followed.
const MAX_DEPTH: u32 = 12;

/// Some of the variables that a loop carries, which depend on none of the others.
pub(super) struct State {
    /// The loop with nothing else in it.
    pub count: For,
    pub kind: Kind,
}

/// What a run of iterations does to a state.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// It combines the state with a term, exactly.
    Total(BinaryOp),
    /// It gives `a * state + b` for some integers `a` and `b`.
    Affine,
    /// The state is 0 or 1, so it is affine whatever it does.
    Flag,
    /// It moves cursors along arrays, which are likely to be sorted.
    Walk(Cursors),
    /// It keeps the best candidate so far.
    Contest,
    /// It seems likely to end alike from any start, as a filter or an automaton does.
    Forgetful,
}

impl State {
    /// The state to take out of `count` first.
    pub fn find(cx: &mut Context, count: &For) -> Option<State> {
        let mut slices: Vec<For> =
            count.results.iter().filter_map(|&result| needed_for(cx, count, &[result])).collect();
        let mut effects = Region::new(vec![Stmt::For(count.clone())]);
        remove_dead_code_in(cx, &mut effects);
        let mut seen: Vec<Value> = effects.stmts.iter().flat_map(Stmt::params).collect();
        seen.extend(slices.iter().filter(|slice| slice.params.len() > 1).flat_map(|slice| slice.params.clone()));
        slices.sort_by_key(|slice| slice.params.len());
        let longest = slices.last().map_or(0, |slice| slice.params.len());
        // Taking all at once saves passes over memory, but a state that is found for certain comes before a guess.
        let states = needed_for(cx, count, &count.results).into_iter().chain(slices).filter_map(|slice| {
            // Variables that do not need each other may have different winners.
            let kind = Kind::of(cx, &slice, slice.params.len() <= longest)?;
            let is_reduction = matches!(kind, Kind::Total(_)) && !seen.contains(&slice.params[0]);
            // A flag that says whether there is a candidate yet belongs to its contest.
            let rank = (kind == Kind::Forgetful, kind == Kind::Flag && is_latch(cx, &slice));
            (!is_reduction).then_some((rank, State { count: slice, kind }))
        });
        states.min_by_key(|it| it.0).map(|it| it.1)
    }
}

/// Whether the one variable of `count` only ever changes to one constant.
fn is_latch(cx: &Context, count: &For) -> bool {
    let mut found = Vec::new();
    Paths::of(cx, count).outcomes(cx, count.body.end.args()[0], MAX_DEPTH, &mut found);
    found.retain(|&it| it != count.params[0]);
    found.iter().all(|&it| it == found[0] && cx.as_const(it).is_some())
}

/// The operation with which a variable takes in its terms, if their order makes no difference.
pub(super) fn exact_total(cx: &mut Context, count: &For, position: usize) -> Option<BinaryOp> {
    let is_int = cx.ty(count.params[position]).is_int();
    folded_by(cx, count, position).filter(|op| is_int || matches!(op, BinaryOp::Min | BinaryOp::Max))
}

/// The bits that matter, if each iteration of `count` makes its one variable `a * state + b` in those, and clears the others.
pub(super) fn congruential_mask(cx: &mut Context, count: &For) -> Option<Value> {
    let (&[param], &[next]) = (&count.params[..], count.body.end.args()) else { return None };
    let (mut paths, ty) = (Paths::of(cx, count), cx.ty(param));
    let mask = paths.final_mask(cx, next);
    (ty.is_int() && paths.is_affine(cx, next, mask)).then(|| mask.unwrap_or_else(|| cx.number(ty, -1)))
}

/// What is left of `count` if only these `results` matter.
pub(super) fn needed_for(cx: &mut Context, count: &For, results: &[Value]) -> Option<For> {
    let mut bare = Region::yielding(vec![Stmt::For(count.clone())], results);
    bare.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)));
    remove_dead_code_in(cx, &mut bare);
    if let Some(Stmt::For(slice)) = bare.stmts.pop() { Some(slice) } else { None }
}

impl Kind {
    fn of(cx: &mut Context, count: &For, may_be_contest: bool) -> Option<Kind> {
        // From a wrong state, such a loop might not end.
        (!count.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(_)))).then_some(())?;
        let mut paths = Paths::of(cx, count);
        if let (&[param], &[next]) = (&count.params[..], count.body.end.args()) {
            if let Some(op) = exact_total(cx, count, 0) {
                return Some(Kind::Total(op));
            } else if paths.is_flag(cx, count.inits[0], MAX_DEPTH) && paths.is_flag(cx, next, MAX_DEPTH) {
                return Some(Kind::Flag);
            } else if cx.ty(param).is_int() && paths.is_affine(cx, next, None) {
                return Some(Kind::Affine);
            }
        }
        let walk = Cursors::of(cx, count).map(Kind::Walk);
        walk.or_else(|| (may_be_contest && paths.only_choose(cx)).then_some(Kind::Contest))
            .or_else(|| paths.seem_forgetful(cx).then_some(Kind::Forgetful))
    }
}

/// The ways from a state to the next.
struct Paths<'a> {
    count: &'a For,
    with_state: Variance,
}

impl<'a> Paths<'a> {
    fn of(cx: &Context, count: &'a For) -> Paths<'a> {
        Paths { count, with_state: Variance::through(cx, count.params.iter().copied(), &count.body) }
    }

    /// Adds to `found` the values that `value` is chosen from, by any tests.
    fn outcomes(&mut self, cx: &Context, value: Value, depth: u32, found: &mut Vec<Value>) {
        let parts = match cx[value] {
            _ if depth == 0 || !self.with_state.varies(cx, value) => None,
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) => Some([a, b]),
            _ => self.cases(cx, value).map(|(_, arms)| arms),
        };
        match parts {
            Some(parts) => parts.into_iter().for_each(|part| self.outcomes(cx, part, depth - 1, found)),
            None => found.push(value),
        }
    }

    /// Whether each variable stays as it is, or becomes a flag or something that the iteration brings, as one does.
    fn only_choose(&mut self, cx: &Context) -> bool {
        let (count, mut takes_data) = (self.count, false);
        let all_choose = count.params.iter().zip(count.body.end.args()).all(|(&param, &next)| {
            let mut found = Vec::new();
            self.outcomes(cx, next, MAX_DEPTH, &mut found);
            let may_stay = found.contains(&param);
            found.retain(|&it| it != param && !matches!(cx[it], Node::Convert(_, test) if cx.ty(test) == Type::Bool));
            takes_data |= may_stay && found.iter().any(|&it| !cx.is_uniform(it));
            (may_stay || found.iter().all(|&it| cx.is_uniform(it)))
                && !found.iter().any(|&it| self.with_state.varies(cx, it))
        });
        all_choose && takes_data
    }

    /// The test and the two values of a selection, or of the branch that defines a variable.
    fn cases(&self, cx: &Context, value: Value) -> Option<(Value, [Value; 2])> {
        if let Node::Select(test, a, b) = cx[value] {
            return Some((test, [a, b]));
        }
        let mut found = None;
        self.count.body.walk(&mut |stmt| {
            if let Stmt::If(branch) = stmt
                && let Some(position) = branch.results.iter().position(|&result| result == value)
                && let [End::Yield(a), End::Yield(b)] = branch.arms.each_ref().map(|arm| &arm.end)
            {
                found = Some((branch.test, [a[position], b[position]]));
            }
        });
        found
    }

    fn is_flag(&self, cx: &Context, value: Value, depth: u32) -> bool {
        let both = |pair: [Value; 2]| depth > 0 && pair.into_iter().all(|it| self.is_flag(cx, it, depth - 1));
        match cx[value] {
            _ if cx.ty(value) != Type::I32 => false,
            _ if self.count.params.contains(&value) => true,
            Node::Const(_) => matches!(cx.as_int(value), Some(0 | 1)),
            Node::Convert(_, test) => cx.ty(test) == Type::Bool,
            Node::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, a, b) => both([a, b]),
            _ => self.cases(cx, value).is_some_and(|(_, arms)| both(arms)),
        }
    }

    /// The values that `value` is one of, if a test or an inner loop that does not depend on the state chooses it.
    fn alternatives(&mut self, cx: &Context, value: Value) -> Option<[Value; 2]> {
        let mut found = self.cases(cx, value).map(|(test, arms)| (vec![test], arms));
        self.count.body.walk(&mut |stmt| {
            if let Stmt::For(inner) = stmt
                && let Some(at) = inner.params.iter().zip(&inner.results).position(|it| [it.0, it.1].contains(&&value))
                && inner.runs_to_the_end()
            {
                found = Some((vec![inner.start, inner.end, inner.step], [inner.inits[at], inner.body.end.args()[at]]));
            }
        });
        found.filter(|(deciders, _)| !deciders.iter().any(|&it| self.with_state.varies(cx, it))).map(|it| it.1)
    }

    /// Whether `value` is `a * state + b`, at least in the bits of a `mask` that it may apply along the way.
    fn is_affine(&mut self, cx: &Context, value: Value, mask: Option<Value>) -> bool {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if !seen.insert(value) || self.count.params.contains(&value) || !self.with_state.varies(cx, value) {
                continue;
            }
            match cx[value] {
                Node::Unary(UnaryOp::Neg, a) => pending.push(a),
                Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => pending.extend([a, b]),
                Node::Binary(BinaryOp::Mul, a, b) if !self.with_state.varies(cx, a) => pending.push(b),
                Node::Binary(BinaryOp::Mul | BinaryOp::Shl, a, b) if !self.with_state.varies(cx, b) => pending.push(a),
                Node::Binary(BinaryOp::And, a, b) if Some(b) == mask => pending.push(a),
                _ if let Some(parts) = self.alternatives(cx, value) => pending.extend(parts),
                _ => return false,
            }
        }
        true
    }

    /// The mask of low bits that every change of the state ends with, if there is one.
    fn final_mask(&mut self, cx: &Context, next: Value) -> Option<Value> {
        let (mut pending, mut seen, mut mask) = (vec![next], FxHashSet::from_iter(self.count.params.clone()), None);
        while let Some(value) = pending.pop() {
            match cx[value] {
                _ if !seen.insert(value) => {}
                Node::Binary(BinaryOp::And, _, own) if *mask.get_or_insert(own) == own => {}
                _ => pending.extend(self.alternatives(cx, value)?),
            }
        }
        mask.filter(|&mask| cx.as_int(mask).is_some_and(|bits| bits > 0 && bits & bits.wrapping_add(1) == 0))
    }

    /// Sums, products and best values so far remember everything, and so does a generator that reads no data.
    fn seem_forgetful(&mut self, cx: &mut Context) -> bool {
        use BinaryOp::*;
        let count = self.count;
        let remembers = |position: usize| {
            let (param, next) = (count.params[position], count.body.end.args()[position]);
            let mut own = needed_for(cx, count, &[count.results[position]]).into_iter().flat_map(|it| it.params);
            let mut with_own = Variance::through(cx, [param], &count.body);
            // With other variables that feed back into it, a sum is part of a filter.
            let feeds_back = own.any(|other| {
                let place = count.params.iter().position(|&it| it == other && it != param);
                place.is_some_and(|place| with_own.varies(cx, count.body.end.args()[place]))
            });
            let is_total = Update::of(cx, param, next).is_some_and(|update| !with_own.varies(cx, update.term));
            !feeds_back && (is_total || folded_by(cx, count, position) == Some(Add) || is_contest(cx, param, next))
        };
        if Footprint::of(&count.body.stmts).read.is_empty() || (0..count.params.len()).any(remembers) {
            return false;
        }
        let mut counters = Vec::new();
        count
            .body
            .walk(&mut |stmt| counters.extend(if let Stmt::For(inner) = stmt { Some(inner.index) } else { None }));
        let branches = count.body.any(&mut |stmt| {
            !matches!(stmt, Stmt::For(_)) && stmt.results().iter().any(|&it| self.with_state.varies(cx, it))
        });
        // Comparing an inner loop's counter with a constant only picks an element of a short array.
        let picks = |test: Value| match cx[test] {
            Node::Compare(CompareOp::Eq, a, b) => {
                [[a, b], [b, a]].iter().any(|it| counters.contains(&it[0]) && cx.as_int(it[1]).is_some())
            }
            _ => false,
        };
        let loses = |value: Value| match cx[value] {
            Node::Binary(Mul, ..) | Node::Fma(..) => cx.ty(value).is_float(),
            Node::Binary(Div | UDiv, ..) => cx.ty(value).is_int(),
            Node::Select(test, ..) if picks(test) => false,
            Node::Binary(Min | Max | And | Shl | Shr | UShr, ..) | Node::Select(..) => true,
            _ => false,
        };
        branches || used_values(cx, &count.body).into_iter().any(|it| loses(it) && self.with_state.varies(cx, it))
    }
}

/// Whether a variable stays as it is until something compares as better.
fn is_contest(cx: &Context, param: Value, next: Value) -> bool {
    let Node::Select(test, a, b) = cx[next] else { return false };
    let compares =
        |part: Value| matches!(cx[part], Node::Compare(CompareOp::Lt | CompareOp::Le, x, y) if [x, y].contains(&param));
    [a, b].contains(&param) && closure(cx, [test]).into_iter().any(compares)
}
