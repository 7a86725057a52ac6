//! Proves inequalities between indices, loop limits and lengths.
//!
//! This is symbolic range propagation (Blume and Eigenmann). A polynomial's newest atom is replaced by one of its
//! bounds until only uniform values are left. The host can test what remains, so a proof ends in a guard.

use super::{Guard, Poly};
use crate::Context;
use updraft_ir::{BinaryOp, Builtin, CompareOp, For, Node, Op, Region, Stmt, Type, UnaryOp, Value};

/// Enough for an index with three clamped coordinates.
const FUEL: u32 = 1500;

/// One way to get rid of an atom.
enum Step {
    /// `scale * atom` is bounded by `limit`, and `scale` is positive.
    Bound { scale: Poly, limit: Poly },
    /// The atom is the first value if the test holds, and otherwise the second.
    Cases(Value, [Value; 2]),
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Any proof that the polynomial is at least zero.
    Prove,
    /// The greatest lower bound that can be found.
    Bound,
}

fn limits(ty: Type) -> [i128; 2] {
    [-(1 << (ty.bits() - 1)), (1 << (ty.bits() - 1)) - 1]
}

impl Context<'_> {
    /// The polynomial that equals an integer modulo its range.
    pub fn poly(&mut self, value: Value) -> Poly {
        Poly::clone(&self.polys.of(&self.function.values, value))
    }

    /// The value that all ways of writing an index's polynomial share.
    pub fn canonical(&mut self, index: Value) -> Value {
        let ty = self.ty(index);
        self.poly(index).build(self, ty)
    }

    /// Whether `poly` is at least zero here.
    pub fn prove(&mut self, poly: &Poly) -> bool {
        self.fuel = FUEL;
        self.holds(poly)
    }

    /// Whether an integer lies between `low` and `high` here, both included.
    pub fn prove_between(&mut self, value: Value, low: &Poly, high: &Poly) -> bool {
        self.fuel = FUEL;
        let poly = self.poly(value);
        self.is_between(&poly, low, high)
    }

    /// Whether the elements that `op` loads or stores are in bounds here.
    pub fn prove_in_bounds(&mut self, op: &Op) -> bool {
        let length = op.effect.buffer().and_then(|it| self.function.buffers[it].length);
        length.is_some_and(|length| {
            let last = self.exact(length).offset(-(op.results.len().max(op.args.len() - 1) as i128));
            self.prove_between(op.args[0], &Poly::default(), &last)
        })
    }

    /// Whether an integer is at least `low` here, for a `low` that is not negative.
    pub fn prove_at_least(&mut self, value: Value, low: i64) -> bool {
        let poly = self.exact(value);
        self.prove(&poly.offset(-i128::from(low)))
    }

    /// A uniform polynomial that `poly` is never below.
    pub fn least(&mut self, poly: &Poly) -> Option<Poly> {
        self.fuel = FUEL;
        self.lower(poly, Goal::Bound)
    }

    /// A uniform polynomial that `poly` is never above.
    pub fn greatest(&mut self, poly: &Poly) -> Option<Poly> {
        Some(self.least(&poly.scaled(-1))?.scaled(-1))
    }

    /// A polynomial that equals an integer here, and not only modulo its range.
    pub fn exact(&mut self, value: Value) -> Poly {
        self.fuel = FUEL;
        self.expand(value)
    }

    /// Whether a `Bool` is known to be `expected` here.
    pub fn is_known(&mut self, test: Value, expected: bool) -> bool {
        self.fuel = FUEL;
        self.attempt(|cx| cx.decide(test, expected))
    }

    /// Takes it as a fact that a `Bool` is `expected`, until the facts are truncated.
    pub fn learn(&mut self, test: Value, expected: bool) {
        self.fuel = FUEL;
        self.learn_test(test, expected);
    }

    /// Takes the range of a loop's counter as a fact.
    pub fn learn_counter(&mut self, count: &For) {
        let (start, end) = (self.exact(count.start), self.exact(count.end));
        // The last value of a counter with a constant stride can be well below its limit.
        let slack = match (end.minus(&start).as_constant(), self.as_int(count.step)) {
            (Some(span @ 1..), Some(step)) => (span - 1) % i128::from(step) + 1,
            (None, Some(step @ 2..=64)) if self.is_uniform(count.end) && self.is_uniform(count.start) => {
                let span = Guard::Multiple(end.minus(&start), step as u32);
                if self.assume.assume(&self.function.values, span) { step.into() } else { 1 }
            }
            _ => 1,
        };
        self.learn_range(count.index, &start, &end.offset(-slack));
        if let Some((threads @ 1.., thread)) = count.threads() {
            self.learn_range(thread, &Poly::default(), &Poly::constant(threads - 1));
        }
    }

    /// Takes it as a fact that a variable or builtin lies between `low` and `high`.
    pub fn learn_range(&mut self, atom: Value, low: &Poly, high: &Poly) {
        let value = Poly::atom(atom);
        self.facts.push(atom, value.minus(low));
        self.facts.push(atom, high.minus(&value));
    }

    /// Takes the ranges of all counters and loaded lengths in `region` as facts. They hold wherever those are visible.
    pub fn learn_counters(&mut self, region: &Region) {
        self.learn_loops(region, false);
    }

    /// [`Context::learn_counters`], where `is_task` says that `region` runs only once.
    pub fn learn_loops(&mut self, region: &Region, is_task: bool) {
        self.learn_paths(region);
        region.walk(&mut |stmt| match stmt {
            Stmt::For(count) => self.learn_counter(count),
            Stmt::Op(op) if let Some(longest) = op.effect.reads().and_then(|it| self.function.buffers[it].longest) => {
                let (none, longest) = (Poly::default(), Poly::constant(longest));
                op.results.iter().for_each(|&length| self.learn_range(length, &none, &longest));
            }
            _ => {}
        });
        self.learn_row_lengths(region, is_task);
    }

    /// Notes the loops and tests that lead to each loop in `region`, for the dependence tests.
    pub fn learn_paths(&mut self, region: &Region) {
        self.paths.learn(region);
    }

    /// Runs `proof`, and keeps its guards only if it succeeds.
    pub fn attempt(&mut self, proof: impl FnOnce(&mut Self) -> bool) -> bool {
        self.attempt_some(|cx| proof(cx).then_some(())).is_some()
    }

    /// Runs `search`, and keeps its guards only if it finds something.
    pub fn attempt_some<T>(&mut self, search: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.assume.mark();
        let found = search(self);
        if found.is_none() {
            self.assume.retract(mark);
        }
        found
    }

    fn holds(&mut self, poly: &Poly) -> bool {
        match poly.as_constant() {
            Some(n) => n >= 0,
            None => self.attempt(|cx| cx.lower(poly, Goal::Prove).is_some()),
        }
    }

    fn is_between(&mut self, poly: &Poly, low: &Poly, high: &Poly) -> bool {
        self.attempt(|cx| cx.holds(&poly.minus(low)) && cx.holds(&high.minus(poly)))
    }

    fn fits(&mut self, poly: &Poly, ty: Type) -> bool {
        let [low, high] = limits(ty).map(Poly::constant);
        self.is_between(poly, &low, &high)
    }

    fn expand(&mut self, value: Value) -> Poly {
        let (poly, atom) = (self.poly(value), Poly::atom(value));
        if poly == atom || self.fits(&poly, self.ty(value)) { poly } else { atom }
    }

    fn decide(&mut self, test: Value, expected: bool) -> bool {
        match self[test] {
            Node::Const(known) => known.is_true() == expected,
            Node::Unary(UnaryOp::Not, inverse) => self.decide(inverse, !expected),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if (op == BinaryOp::And) == expected => {
                self.attempt(|cx| cx.decide(a, expected) && cx.decide(b, expected))
            }
            Node::Binary(BinaryOp::And | BinaryOp::Or, a, b) => self.decide(a, expected) || self.decide(b, expected),
            Node::Compare(_, a, _) if !self.ty(a).is_int() => false,
            Node::Compare(..) if !expected => {
                let inverse = self.not(test);
                self.decide(inverse, true)
            }
            Node::Compare(op @ (CompareOp::ULt | CompareOp::ULe), a, b) => {
                let (a, b) = (self.poly(a), self.expand(b));
                self.is_between(&a, &Poly::default(), &b.offset(-i128::from(op == CompareOp::ULt)))
            }
            Node::Compare(op, a, b) => {
                let gap = self.expand(b).minus(&self.expand(a));
                match op {
                    CompareOp::Eq => self.is_between(&gap, &Poly::default(), &Poly::default()),
                    CompareOp::Ne => self.holds(&gap.offset(-1)) || self.holds(&gap.scaled(-1).offset(-1)),
                    _ => self.holds(&gap.offset(-i128::from(op == CompareOp::Lt))),
                }
            }
            _ => false,
        }
    }

    fn learn_test(&mut self, test: Value, expected: bool) {
        match self[test] {
            _ if self.is_uniform(test) => {}
            Node::Unary(UnaryOp::Not, inverse) => self.learn_test(inverse, !expected),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if (op == BinaryOp::And) == expected => {
                self.learn_test(a, expected);
                self.learn_test(b, expected);
            }
            Node::Compare(_, a, _) if !self.ty(a).is_int() => {}
            Node::Compare(..) if !expected => {
                let inverse = self.not(test);
                self.learn_test(inverse, true);
            }
            Node::Compare(op, a, b) => {
                let (a, b) = (self.expand(a), self.expand(b));
                let gap = b.minus(&a);
                let learnt = match op {
                    CompareOp::Lt => vec![gap.offset(-1)],
                    CompareOp::Le => vec![gap],
                    CompareOp::Eq => vec![gap.scaled(-1), gap],
                    CompareOp::Ne if self.holds(&gap) => vec![gap.offset(-1)],
                    CompareOp::Ne if self.holds(&gap.scaled(-1)) => vec![gap.scaled(-1).offset(-1)],
                    CompareOp::ULt | CompareOp::ULe if self.holds(&b) => {
                        vec![gap.offset(-i128::from(op == CompareOp::ULt)), a]
                    }
                    _ => vec![],
                };
                for poly in learnt {
                    if let Some(atom) = self.newest_atom(&poly) {
                        self.facts.push(atom, poly);
                    }
                }
            }
            _ => {}
        }
    }

    /// The atom whose bounds may mention the others.
    fn newest_atom(&self, poly: &Poly) -> Option<Value> {
        let is_group = |atom| matches!(self[atom], Node::Builtin(Builtin::GroupId(_)));
        let varying = poly.atoms().filter(|&atom| !self.is_uniform(atom));
        varying.max_by_key(|&atom| (self.newest_var(atom), !is_group(atom), atom))
    }

    fn lower(&mut self, poly: &Poly, goal: Goal) -> Option<Poly> {
        let Some(atom) = self.newest_atom(poly) else {
            let accepted =
                goal == Goal::Bound || self.assume.assume(&self.function.values, Guard::NonNegative(poly.clone()));
            return accepted.then(|| poly.clone());
        };
        self.fuel = self.fuel.checked_sub(1)?;
        let (factor, rest) = poly.split(atom);
        let from_above = !self.holds(&factor);
        if from_above && !self.holds(&factor.scaled(-1)) {
            return None;
        }
        let mut best: Option<(i128, Poly)> = None;
        // Looking into the atom takes proofs of its own, which a fact often makes needless.
        for steps in [Self::steps_from_facts, Self::steps_from_operands] {
            for step in steps(self, atom, from_above) {
                let mark = self.assume.mark();
                match self.take_step(step, &factor, &rest, goal) {
                    Some(bound) if goal == Goal::Prove => return Some(bound),
                    Some(bound) => {
                        let now = bound.eval(|atom| self.peek(atom))?;
                        best = best.filter(|best| best.0 >= now).or(Some((now, bound)));
                    }
                    None => self.assume.retract(mark),
                }
            }
        }
        best.map(|best| best.1)
    }

    fn take_step(&mut self, step: Step, factor: &Poly, rest: &Poly, goal: Goal) -> Option<Poly> {
        match step {
            Step::Bound { scale, limit } if goal == Goal::Prove || scale.as_constant() == Some(1) => {
                // An integer is at least zero exactly when `scale` times it is above `-scale`.
                let scaled = factor.times(&limit)?.plus(&rest.times(&scale)?).plus(&scale).offset(-1);
                self.lower(&scaled, goal)
            }
            // A bound must stay whole, so it can use only a scale that divides the atom's factor.
            Step::Bound { scale, limit } => {
                let multiple = factor.divided(scale.as_constant()?)?;
                self.lower(&multiple.times(&limit)?.plus(rest), goal)
            }
            Step::Cases(test, arms) => {
                let mut bounds = Vec::new();
                for (expected, arm) in [true, false].into_iter().zip(arms) {
                    let known = self.facts.depth();
                    self.learn_test(test, expected);
                    let bound = factor.times(&self.expand(arm)).and_then(|term| self.lower(&term.plus(rest), goal));
                    self.facts.truncate(known);
                    bounds.push(bound?);
                }
                // A bound serves for as long as the other stays above it.
                let gap = bounds[1].minus(&bounds[0]);
                let second_is_less = goal == Goal::Bound && !self.holds(&gap) && self.holds(&gap.scaled(-1));
                Some(bounds.swap_remove(second_is_less.into()))
            }
        }
    }

    /// The facts that bound `atom`, newest first.
    fn steps_from_facts(&mut self, atom: Value, from_above: bool) -> Vec<Step> {
        let sign = if from_above { -1 } else { 1 };
        let mut steps = Vec::new();
        for fact in self.facts.of(atom) {
            let (factor, rest) = fact.split(atom);
            if factor.as_constant().is_some_and(|n| n.signum() == sign) {
                steps.push(Step::Bound { scale: factor.scaled(sign), limit: rest.scaled(-sign) });
            }
        }
        steps
    }

    /// The other ways to bound `atom`, likeliest first.
    fn steps_from_operands(&mut self, atom: Value, from_above: bool) -> Vec<Step> {
        let (mut bounds, mut steps) = (Vec::new(), Vec::new());
        self.structural_steps(atom, from_above, &mut bounds, &mut steps);
        bounds.push(Poly::constant(limits(self.ty(atom))[usize::from(from_above)]));
        steps.extend(bounds.into_iter().map(|limit| Step::Bound { scale: Poly::constant(1), limit }));
        steps
    }

    fn structural_steps(&mut self, atom: Value, from_above: bool, bounds: &mut Vec<Poly>, steps: &mut Vec<Step>) {
        let ty = self.ty(atom);
        let up_to = |high: Poly| if from_above { high } else { Poly::default() };
        match self[atom] {
            Node::Select(test, a, b) => steps.push(Step::Cases(test, [a, b])),
            Node::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) if (op == BinaryOp::Min) == from_above => {
                bounds.extend([self.expand(b), self.expand(a)]);
            }
            Node::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b) => {
                let test = self.compare(CompareOp::Le, a, b);
                steps.push(Step::Cases(test, if op == BinaryOp::Min { [a, b] } else { [b, a] }));
            }
            Node::Unary(UnaryOp::Abs, a) => {
                let (negative, negated) = (self.compare_imm(CompareOp::Lt, a, 0), self.unary(UnaryOp::Neg, a));
                steps.push(Step::Cases(negative, [negated, a]));
            }
            Node::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros, a) => {
                bounds.push(up_to(Poly::constant(self.ty(a).bits())));
            }
            Node::Convert(_, a) if self.ty(a) == Type::Bool => bounds.push(up_to(Poly::constant(1))),
            Node::Convert(_, a) if self.ty(a).is_int() => {
                let original = self.expand(a);
                bounds.extend((ty == Type::I64 || self.fits(&original, ty)).then_some(original));
            }
            Node::Binary(BinaryOp::And, a, b) => {
                bounds.extend([b, a].into_iter().filter_map(|mask| self.at_least(mask, 0)).map(up_to));
            }
            Node::Binary(BinaryOp::Or | BinaryOp::Xor, a, b) => {
                bounds.extend(self.at_least(a, 0).zip(self.at_least(b, 0)).map(|(a, b)| up_to(a.plus(&b))));
            }
            Node::Binary(BinaryOp::Shl, a, b) => {
                let Some(factor @ 1..) = self.as_int(a) else { return };
                let count = self.expand(b);
                let [least, most] =
                    [1, -1].map(|sign| Some(self.lower(&count.scaled(sign), Goal::Bound)?.as_constant()? * sign));
                if let (Some(least @ 0..63), Some(most @ 0..63)) = (least, most)
                    && i128::from(factor) << most <= limits(ty)[1]
                {
                    bounds.push(Poly::constant(i128::from(factor) << if from_above { most } else { least }));
                }
            }
            Node::Binary(op @ (BinaryOp::Shr | BinaryOp::UShr), a, b) => {
                let Some(count @ 1..62) = self.as_int(b) else { return };
                let dividend = if op == BinaryOp::Shr { Some(self.expand(a)) } else { self.at_least(a, 0) };
                let divisor = Poly::constant(1_i64 << count);
                match dividend {
                    Some(dividend) => self.quotient_steps(dividend, divisor, from_above, bounds, steps),
                    None => bounds.push(up_to(Poly::constant((1_i128 << (i64::from(ty.bits()) - count)) - 1))),
                }
            }
            Node::Binary(BinaryOp::Div | BinaryOp::UDiv, a, b) => {
                if let Some((divisor, dividend)) = self.at_least(b, 1).zip(self.at_least(a, 0)) {
                    self.quotient_steps(dividend, divisor, from_above, bounds, steps);
                }
            }
            Node::Binary(op @ (BinaryOp::Rem | BinaryOp::URem), a, b) => {
                let Some(divisor) = self.at_least(b, 1) else { return };
                let dividend = self.at_least(a, 0);
                let signed = op == BinaryOp::Rem && dividend.is_none() && !from_above;
                bounds.push(if signed { divisor.scaled(-1).offset(1) } else { up_to(divisor.offset(-1)) });
                let quotient = self.binary(if op == BinaryOp::Rem { BinaryOp::Div } else { BinaryOp::UDiv }, a, b);
                let whole = divisor.times(&self.poly(quotient));
                bounds.extend(dividend.zip(whole).map(|(dividend, whole)| dividend.minus(&whole)));
            }
            _ => {}
        }
    }

    /// Bounds a quotient that is rounded down.
    fn quotient_steps(
        &mut self,
        dividend: Poly,
        divisor: Poly,
        from_above: bool,
        bounds: &mut Vec<Poly>,
        steps: &mut Vec<Step>,
    ) {
        if !from_above && self.holds(&dividend) {
            bounds.push(Poly::default());
        }
        if from_above
            && self.newest_atom(&divisor).is_none()
            && let Some(most) = self.lower(&dividend.scaled(-1), Goal::Bound).map(|least| least.scaled(-1))
            && self.is_between(&most, &Poly::default(), &Poly::constant(i64::MAX))
        {
            let [most, divisor] = [&most, &divisor].map(|poly| poly.build(self, Type::I64));
            let quotient = self.binary(BinaryOp::Div, most, divisor);
            bounds.push(self.poly(quotient));
        }
        let limit = if from_above { dividend } else { dividend.minus(&divisor).offset(1) };
        steps.push(Step::Bound { scale: divisor, limit });
    }

    fn at_least(&mut self, value: Value, low: i128) -> Option<Poly> {
        let poly = self.expand(value);
        self.holds(&poly.offset(-low)).then_some(poly)
    }
}
