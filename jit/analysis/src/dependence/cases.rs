//! Lists the values that some variables of the loops around a statement take together.
//!
//! A span that doubles, a stage's number and the tag of a swapped array have few values. With one case for each,
//! products, masks and divisions by them are linear.

use crate::paths::{Frame, Header};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::Cell;
use updraft_ir::{BinaryOp, Evaluator, Node, Scalar, Value, Values};

/// Anything deeper counts as unknown, which keeps the host's stack small.
pub const MAX_DEPTH: u32 = 96;

/// The fuel that looking up or computing a value takes.
const STEP: usize = 2;

/// The values of some variables.
pub type Case = SmallVec<[(Value, Scalar); 4]>;

/// Computes what the arguments and a [`Case`] decide.
pub struct Constants<'a, 'b> {
    pub values: &'a Values,
    uniform: &'a mut Evaluator<'b>,
    known: FxHashMap<Value, Option<Scalar>>,
    /// The work left to the question, in the solver's units. Without any, nothing is known.
    pub fuel: Cell<usize>,
}

impl<'a, 'b> Constants<'a, 'b> {
    pub fn new(values: &'a Values, uniform: &'a mut Evaluator<'b>, fuel: usize) -> Self {
        Constants { values, uniform, known: FxHashMap::default(), fuel: fuel.into() }
    }

    pub fn enter(&mut self, case: &Case) {
        self.known.clear();
        self.known.extend(case.iter().map(|&(variable, scalar)| (variable, Some(scalar))));
    }

    pub fn get(&mut self, value: Value) -> Option<Scalar> {
        self.compute(value, MAX_DEPTH)
    }

    pub fn int(&mut self, value: Value) -> Option<i128> {
        self.get(value)?.as_int().map(i128::from)
    }

    fn compute(&mut self, value: Value, depth: u32) -> Option<Scalar> {
        self.fuel.set(self.fuel.get().saturating_sub(STEP));
        if self.values.is_uniform(value) {
            return Some(self.uniform.eval(self.values, value));
        } else if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let (node, depth) = (self.values[value], depth.checked_sub(1).filter(|_| self.fuel.get() > 0)?);
        let is_exact = !matches!(node, Node::Unary(op, _) if op.is_estimate());
        let is_known = is_exact && node.operands().into_iter().all(|operand| self.compute(operand, depth).is_some());
        let scalar = is_known.then(|| node.apply(|operand| self.get(operand).expect("just computed"))).flatten();
        self.known.insert(value, scalar);
        scalar
    }

    fn refutes(&mut self, test: Value, outcome: bool) -> bool {
        self.get(test).is_some_and(|known| known.is_true() != outcome)
    }

    /// The cases that extend `outer` and can pass `frames`, with values for as many `wanted` variables as can be had.
    pub fn cases(&mut self, frames: &[Frame], wanted: &FxHashSet<Value>, outer: &Case, limits: Limits) -> Vec<Case> {
        let mut cases = vec![outer.clone()];
        for frame in frames {
            match *frame {
                _ if self.fuel.get() == 0 => return vec![outer.clone()],
                Frame::Branch(test, outcome) => cases.retain(|case| {
                    self.enter(case);
                    !self.refutes(test, outcome)
                }),
                Frame::Loop(ref header) => {
                    let mut inside = Vec::new();
                    let fits = cases.iter().all(|case| {
                        inside.extend(self.iterations(header, wanted, case, limits.iterations));
                        inside.len() <= limits.cases
                    });
                    cases = if fits { inside } else { cases };
                }
                Frame::Check(_) | Frame::Cursor(_) | Frame::Opaque => {}
            }
        }
        cases
    }

    fn iterations(&mut self, header: &Header, wanted: &FxHashSet<Value>, outer: &Case, most: usize) -> Vec<Case> {
        let mut header = header.clone();
        header.carried.retain(|carried| wanted.contains(&carried.param));
        // With its counter, a loop is known to stop.
        header.counter = header.counter.filter(|counter| wanted.contains(&counter.index) || !header.carried.is_empty());
        let mut found = self.run(&header, outer, most);
        if found.is_none() && header.counter.take().is_some() {
            found = self.run(&header, outer, most);
        }
        // A variable that counts or is loaded must not hide the others.
        let (all, values) = (header.carried.clone(), self.values);
        let counts = |next: Value| matches!(values[next], Node::Binary(BinaryOp::Add | BinaryOp::Sub, ..));
        self.enter(outer);
        header.carried.retain(|carried| !counts(carried.next) && self.get(carried.init).is_some());
        if found.is_none() && header.carried != all {
            found = self.run(&header, outer, most);
        }
        found.unwrap_or_else(|| vec![outer.clone()])
    }

    /// Runs a loop's header until it stops or comes to a state that it has had.
    fn run(&mut self, header: &Header, outer: &Case, most: usize) -> Option<Vec<Case>> {
        self.enter(outer);
        let first =
            header.carried.iter().map(|it| (it.param, it.init)).chain(header.counter.map(|it| (it.index, it.start)));
        let mut state: Case = first.map(|(variable, init)| Some((variable, self.get(init)?))).collect::<Option<_>>()?;
        let limits = match header.counter {
            Some(counter) => Some((self.int(counter.end)?, self.get(counter.step)?)),
            None => None,
        };
        let mut cases: Vec<Case> = Vec::new();
        loop {
            let case: Case = outer.iter().chain(&state).copied().collect();
            let has_ended = match limits {
                Some((end, step)) => {
                    let left = end - i128::from(state.last()?.1.as_int()?);
                    (left <= i128::from(step.as_int()?) * most as i128).then_some(left <= 0)?
                }
                None => cases.contains(&case),
            };
            if has_ended {
                return Some(cases);
            }
            (cases.len() < most).then_some(())?;
            self.enter(&case);
            cases.push(case);
            if header.stays.iter().any(|&(test, outcome)| self.refutes(test, outcome)) {
                return Some(cases);
            }
            for (variable, carried) in state.iter_mut().zip(&header.carried) {
                variable.1 = self.get(carried.next)?;
            }
            if let Some((counter, (_, step))) = state.last_mut().zip(limits) {
                counter.1 = BinaryOp::Add.apply(counter.1, step);
            }
        }
    }
}

/// How far [`Constants::cases`] goes. Past a limit, a loop's variables stay unknown.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The iterations of one run of a loop.
    pub iterations: usize,
    /// The cases in all.
    pub cases: usize,
}
