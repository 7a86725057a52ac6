//! Recognises a search for the first best candidate, as in `if (cost < least) { least = cost; where = i; }`.
//!
//! Parts of such a search can be made apart and compared afterwards, if the earlier part wins a tie.

use updraft_analysis::{Context, Variance, conjuncts, free_variables};
use updraft_ir::{BinaryOp, CompareOp, End, For, Node, Region, Stmt, UnaryOp, Value};

/// Unrolled candidates chain their selections no deeper than this.
const MAX_DEPTH: u32 = 64;

/// Carried values that are all set together whenever a candidate beats one of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Contest {
    /// The position of that one among them, and whether it is the greatest so far or the least.
    pub leader: usize,
    pub op: BinaryOp,
    /// Whether magnitudes are compared, as they are for a pivot.
    pub ignores_signs: bool,
}

impl Contest {
    /// The contest of the values that `count` carries at `positions`, if nothing else in the loop sees them.
    pub fn of(cx: &Context, count: &For, positions: &[usize]) -> Option<Contest> {
        let mut follower = Follower { derived: Variance::default(), links: Vec::new(), found: None };
        (!positions.is_empty() && follower.repeats(cx, count, positions)).then_some(follower.found?)
    }

    /// What is compared of the contest's `values`.
    pub fn score(self, cx: &mut Context, values: &[Value]) -> Value {
        if self.ignores_signs { cx.unary(UnaryOp::Abs, values[self.leader]) } else { values[self.leader] }
    }

    /// Whether the values `new` are strictly better than the `old`.
    pub fn beats(self, cx: &mut Context, new: &[Value], old: &[Value]) -> Value {
        let [new, old] = [new, old].map(|values| self.score(cx, values));
        if self.op == BinaryOp::Max { cx.less(old, new) } else { cx.less(new, old) }
    }
}

struct Follower {
    /// The variables that stand for the contest's values at some point, and what is computed from them.
    links: Vec<Vec<Value>>,
    derived: Variance,
    found: Option<Contest>,
}

pub(super) fn at(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&position| values[position]).collect()
}

impl Follower {
    fn link(&mut self, variables: Vec<Value>) {
        self.derived.add_variables(&variables);
        self.links.push(variables);
    }

    fn repeats(&mut self, cx: &Context, count: &For, positions: &[usize]) -> bool {
        self.link(at(&count.params, positions));
        self.region(cx, &count.body, positions)
    }

    /// Whether `region` yields the contest's values at `positions`, and uses them for nothing else.
    fn region(&mut self, cx: &Context, region: &Region, positions: &[usize]) -> bool {
        let End::Yield(next) = &region.end else { return false };
        region.stmts.iter().all(|stmt| self.stmt(cx, stmt)) && self.passes(cx, next, positions)
    }

    fn passes(&mut self, cx: &Context, values: &[Value], positions: &[usize]) -> bool {
        (0..values.len()).all(|place| positions.contains(&place) || !self.derived.varies(cx, values[place]))
            && self.is_step(cx, &at(values, positions), MAX_DEPTH)
    }

    fn stmt(&mut self, cx: &Context, stmt: &Stmt) -> bool {
        if !self.sees(cx, stmt) {
            return true;
        }
        // Branches and inner loops must pass all of the values on, in their order.
        let given = match stmt {
            Stmt::If(_) if stmt.results().len() == self.links[0].len() => (0..stmt.results().len()).collect(),
            Stmt::For(inner) => (0..inner.inits.len()).filter(|&at| self.derived.varies(cx, inner.inits[at])).collect(),
            _ => Vec::new(),
        };
        let is_followed = given.len() == self.links[0].len()
            && match stmt {
                Stmt::If(branch) => {
                    !self.derived.varies(cx, branch.test) && branch.arms.iter().all(|arm| self.region(cx, arm, &given))
                }
                Stmt::For(inner) => {
                    !self.sees(cx, &Stmt::For(For { inits: Default::default(), ..inner.clone() }))
                        && self.passes(cx, &inner.inits, &given)
                        && self.repeats(cx, inner, &given)
                }
                _ => false,
            };
        self.link(at(stmt.results(), &given));
        is_followed
    }

    fn sees(&mut self, cx: &Context, stmt: &Stmt) -> bool {
        free_variables(cx, stmt).into_iter().any(|used| self.derived.varies(cx, used))
    }

    /// Whether `values` are what the contest has after some further candidates.
    fn is_step(&mut self, cx: &Context, values: &[Value], depth: u32) -> bool {
        if self.links.iter().any(|link| link == values) {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let choice = |value: &Value| if let Node::Select(test, a, b) = cx[*value] { Some([test, a, b]) } else { None };
        let Some([test, ..]) = values.iter().find_map(choice) else { return false };
        let arm = |arm: usize| -> Vec<Option<Value>> {
            values.iter().map(|value| choice(value).filter(|own| own[0] == test).map(|own| own[arm])).collect()
        };
        let (taken, kept) = (arm(1), arm(2));
        if !self.derived.varies(cx, test) {
            let arms = [taken, kept].map(|arm| arm.into_iter().collect::<Option<Vec<_>>>());
            // One arm must end the search, or a chain of such choices would take exponential time.
            return matches!(&arms, [Some(a), Some(b)] if (self.links.contains(a) || self.links.contains(b))
                && self.is_step(cx, a, depth) && self.is_step(cx, b, depth));
        }
        // A test of integers may have been negated, and its arms swapped.
        let is_negated = matches!(cx[test], Node::Compare(CompareOp::Le, a, _) if cx.ty(a).is_int())
            && taken.iter().flatten().any(|&value| self.derived.varies(cx, value));
        let (taken, mut kept) = if is_negated { (kept, taken) } else { (taken, kept) };
        let mut tests = conjuncts(cx, test);
        let is_alone = tests.len() == 1;
        tests.retain(|&part| self.derived.varies(cx, part));
        let [only] = tests[..] else { return false };
        let (low, high) = match cx[only] {
            Node::Compare(CompareOp::Lt, low, high) => (low, high),
            Node::Compare(CompareOp::Le, high, low) if is_negated => (low, high),
            _ => return false,
        };
        let (op, best, cell) =
            if self.derived.varies(cx, low) { (BinaryOp::Max, low, high) } else { (BinaryOp::Min, high, low) };
        let (ignores_signs, best, cell) = match (cx[best], cx[cell]) {
            (Node::Unary(UnaryOp::Abs, best), Node::Unary(UnaryOp::Abs, cell)) => (true, best, cell),
            _ => (false, best, cell),
        };
        // The selection of an integer by its own test has been folded.
        let is_folded = |value: &Value| {
            is_alone
                && !ignores_signs
                && cx.ty(best).is_int()
                && [Node::Binary(op, best, cell), Node::Binary(op, cell, best)].contains(&cx[*value])
        };
        let is_selected = |place: usize| (taken[place], kept[place]) == (Some(cell), Some(best));
        let Some(leader) = (0..values.len()).find(|&place| is_selected(place) || is_folded(&values[place])) else {
            return false;
        };
        kept[leader] = Some(best);
        let contest = Contest { leader, op, ignores_signs };
        *self.found.get_or_insert(contest) == contest
            && !taken.into_iter().flatten().chain([cell]).any(|value| self.derived.varies(cx, value))
            && kept.into_iter().collect::<Option<Vec<_>>>().is_some_and(|kept| self.is_step(cx, &kept, depth))
    }
}
