//! Questions about the actual arguments. Every answer that code depends on becomes a guard of the program.

use super::Poly;
use super::dependence::{Answer, Question};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use updraft_ir::{Evaluator, Scalar, Value, Values};

/// The work for all of a task's questions about dependences, which is about a second.
const TASK_FUEL: usize = 48_000_000;
/// The work for one of them, and what each still gets once the task's is used up.
const MOST_FUEL: usize = 24_000_000;
const LEAST_FUEL: usize = 200_000;

/// A fact about uniform values that the host tests before it launches, in arithmetic that cannot overflow.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    /// The polynomial is at least zero.
    NonNegative(Poly),
    /// The polynomial is a multiple of the number.
    Multiple(Poly, u32),
    /// The value is this constant.
    Equal(Value, Scalar),
    /// The iterations of a loop meet as they did.
    Answers(Arc<Asked>),
}

/// A question about dependences, with the answer that it had for some parameters.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Asked {
    question: Question,
    inputs: Vec<(Value, Scalar)>,
    answer: Answer,
}

impl Guard {
    /// Whether the fact is true of the evaluator's parameters.
    pub fn holds(&self, values: &Values, evaluator: &mut Evaluator) -> bool {
        let mut eval = |poly: &Poly| poly.eval(|atom| evaluator.eval(values, atom).as_int());
        match self {
            Guard::NonNegative(poly) => eval(poly).is_some_and(|n| n >= 0),
            Guard::Multiple(poly, factor) => eval(poly).is_some_and(|n| n % i128::from(*factor) == 0),
            Guard::Equal(value, constant) => evaluator.eval(values, *value) == *constant,
            Guard::Answers(asked) => {
                asked.inputs.iter().all(|&(input, was)| evaluator.eval(values, input) == was)
                    || asked.answer.serves(&asked.question.answer(values, evaluator).0)
            }
        }
    }
}

/// The actual arguments, and the guards collected so far.
pub struct Assumptions<'a> {
    evaluator: Evaluator<'a>,
    guards: Vec<Guard>,
    /// What is left of [`TASK_FUEL`].
    fuel: usize,
}

impl<'a> Assumptions<'a> {
    /// Assumes nothing yet of these parameters.
    pub fn new(params: &'a [Scalar]) -> Self {
        Assumptions { evaluator: Evaluator::new(params), guards: Vec::new(), fuel: TASK_FUEL }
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
            Guard::Answers(_) => false,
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

    /// The answer to `question` now, which serves in every run of the program.
    pub(crate) fn ask(&mut self, values: &Values, question: &Question) -> Answer {
        let question = question.clone().with_fuel(self.fuel.clamp(LEAST_FUEL, MOST_FUEL));
        let (answer, spent) = question.answer(values, &mut self.evaluator);
        self.fuel = self.fuel.saturating_sub(spent.min(MOST_FUEL));
        let inputs = question.inputs(values).into_iter().map(|input| (input, self.evaluator.eval(values, input)));
        let asked = Asked { inputs: inputs.collect(), question, answer: answer.clone() };
        self.guards.push(Guard::Answers(Arc::new(asked)));
        answer
    }

    /// Computes uniform values. Nothing is recorded.
    pub(crate) fn evaluator(&mut self) -> &mut Evaluator<'a> {
        &mut self.evaluator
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
