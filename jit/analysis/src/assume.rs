//! Questions about the actual arguments. Every answer that code depends on becomes a guard of the program.

use super::Poly;
use super::conflict::{Conflict, Search};
use rustc_hash::FxHashSet;
use updraft_ir::{Evaluator, Scalar, Value, Values};

/// A fact about uniform values that the host tests before it launches, in arithmetic that cannot overflow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The polynomial is at least zero.
    NonNegative(Poly),
    /// The polynomial is a multiple of the number.
    Multiple(Poly, u32),
    /// The value is this constant.
    Equal(Value, Scalar),
    /// The search finds a conflict between the trips of a loop, or finds none.
    Finds(Box<Search>, bool),
}

impl Guard {
    /// Whether the fact is true of the evaluator's parameters.
    pub fn holds(&self, values: &Values, evaluator: &mut Evaluator) -> bool {
        let mut eval = |poly: &Poly| poly.eval(|atom| evaluator.eval(values, atom).as_int());
        match self {
            Guard::NonNegative(poly) => eval(poly).is_some_and(|n| n >= 0),
            Guard::Multiple(poly, factor) => eval(poly).is_some_and(|n| n % i128::from(*factor) == 0),
            Guard::Equal(value, constant) => evaluator.eval(values, *value) == *constant,
            Guard::Finds(search, expected) => search.run(values, evaluator).is_some() == *expected,
        }
    }
}

/// The actual arguments, and the guards collected so far.
pub struct Assumptions<'a> {
    evaluator: Evaluator<'a>,
    guards: Vec<Guard>,
}

impl<'a> Assumptions<'a> {
    /// Assumes nothing yet of these parameters.
    pub fn new(params: &'a [Scalar]) -> Self {
        Assumptions { evaluator: Evaluator::new(params), guards: Vec::new() }
    }

    /// What a uniform value is now. Nothing is recorded, so only speed may depend on the answer.
    pub fn peek(&mut self, values: &Values, value: Value) -> Option<Scalar> {
        values.is_uniform(value).then(|| self.evaluator.eval(values, value))
    }

    /// [`Assumptions::peek`] for an integer.
    pub fn peek_int(&mut self, values: &Values, value: Value) -> Option<i64> {
        self.peek(values, value)?.as_int()
    }

    /// Whether `guard` is true now, in which case it is recorded. It must be about uniform values.
    pub fn assume(&mut self, values: &Values, guard: Guard) -> bool {
        let holds = guard.holds(values, &mut self.evaluator);
        let evident = match &guard {
            Guard::NonNegative(poly) | Guard::Multiple(poly, _) => poly.as_constant().is_some(),
            Guard::Equal(value, _) => values.as_const(*value).is_some(),
            Guard::Finds(..) => false,
        };
        if holds && !evident {
            self.guards.push(guard);
        }
        holds
    }

    /// What a uniform value is now, and so in every run of the program.
    pub fn pin(&mut self, values: &Values, value: Value) -> Option<Scalar> {
        let constant = self.peek(values, value)?;
        self.assume(values, Guard::Equal(value, constant));
        Some(constant)
    }

    /// What `search` finds now. It finds something in every run of the program, or in none.
    pub fn search(&mut self, values: &Values, search: Search) -> Option<Conflict> {
        let found = search.run(values, &mut self.evaluator);
        self.guards
            .push(Guard::Finds(Box::new(if found.is_some() { search } else { search.quick() }), found.is_some()));
        found
    }

    /// Whether an integer is uniform and lies between `low` and `high`, both included.
    pub fn within(&mut self, values: &Values, value: Value, low: i64, high: i64) -> bool {
        let atom = Poly::atom(value);
        self.peek_int(values, value).is_some_and(|n| (low..=high).contains(&n))
            && self.assume(values, Guard::NonNegative(atom.offset(-i128::from(low))))
            && self.assume(values, Guard::NonNegative(Poly::constant(high).minus(&atom)))
    }

    /// Whether an integer is uniform and a multiple of `factor`.
    pub fn multiple(&mut self, values: &Values, value: Value, factor: u32) -> bool {
        factor == 1 || values.is_uniform(value) && self.assume(values, Guard::Multiple(Poly::atom(value), factor))
    }

    /// A point to [`Assumptions::retract`] to.
    pub fn mark(&self) -> usize {
        self.guards.len()
    }

    /// Drops the guards since `mark`, which led nowhere.
    pub fn retract(&mut self, mark: usize) {
        self.guards.truncate(mark);
    }

    /// The distinct guards.
    pub fn into_guards(mut self) -> Vec<Guard> {
        let mut seen = FxHashSet::default();
        self.guards.retain(|guard| seen.insert(guard.clone()));
        self.guards
    }
}
