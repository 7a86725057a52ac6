//! Bounds the variables that inner loops count with, as in `out[i * width + kept++] = x`.
//!
//! Such a cursor keeps to its row if it takes at most one step for each iteration, or only steps while it is below a limit.

use super::Frame;
use crate::{closure, conjuncts};
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, CompareOp, End, For, Node, Range, Region, Stmt, Type, Value, Values};

/// Larger steps are not followed, so that no product can overflow.
const MAX_STEP: i128 = 1 << 20;
/// The most values that are looked at for one variable.
const FUEL: u32 = 400;

/// What holds of a carried variable at the start of each iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub param: Value,
    pub init: Value,
    /// The counter of its loop, where that starts, and the least and the most that an iteration adds, up to wrapping.
    pub steps: Option<([Value; 2], Range)>,
    /// Whether it never falls, not even by wrapping.
    pub rises: bool,
}

/// How a value differs from a variable.
#[derive(Clone, Copy)]
struct Growth {
    steps: Option<Range>,
    rises: bool,
}

impl Growth {
    const NONE: Growth = Growth { steps: Some((0, 0)), rises: true };

    fn either(self, other: Growth) -> Growth {
        let steps = self.steps.zip(other.steps).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        Growth { steps, rises: self.rises && other.rises }
    }

    fn then(self, other: Growth) -> Growth {
        let steps = self.steps.zip(other.steps).map(|(a, b)| (a.0 + b.0, a.1 + b.1));
        Growth { steps: steps.filter(|it| it.1.max(-it.0) <= MAX_STEP), rises: self.rises && other.rises }
    }
}

/// The statement that gives each variable of a loop's body as a result, and the variable's place among its results.
pub struct Definitions<'a> {
    values: &'a Values,
    results: FxHashMap<Value, (&'a Stmt, usize)>,
    fuel: u32,
}

impl<'a> Definitions<'a> {
    pub fn of(values: &'a Values, body: &'a Region) -> Definitions<'a> {
        let mut results = FxHashMap::default();
        body.walk(&mut |stmt| {
            if matches!(stmt, Stmt::If(_) | Stmt::For(_)) {
                results.extend(stmt.results().iter().enumerate().map(|(place, &result)| (result, (stmt, place))));
            }
        });
        Definitions { values, results, fuel: 0 }
    }

    /// The cursors that `index` is computed from, among the variables of the loops in `frames`.
    pub fn cursors(&mut self, frames: &[Frame], index: Value) -> Vec<Frame> {
        let (mut used, mut found) = (closure(self.values, [index]), Vec::new());
        for frame in frames.iter().rev() {
            let Frame::Loop(header) = frame else { continue };
            for carried in &header.carried {
                self.fuel = FUEL;
                let is_used = used.contains(&carried.param) && self.values.ty(carried.param) == Type::I32;
                let Some(growth) = is_used.then(|| self.growth(carried.next, carried.param, &[])).flatten() else {
                    continue;
                };
                let counter = header.counter.filter(|it| self.values.as_int(it.step) == Some(1));
                let counter = counter.filter(|it| self.values.ty(it.index) == Type::I32);
                let steps = counter.map(|it| [it.index, it.start]).zip(growth.steps);
                if steps.is_some() || growth.rises {
                    let (param, init) = (carried.param, carried.init);
                    found.push(Frame::Cursor(Cursor { param, init, steps, rises: growth.rises }));
                    used.extend(closure(self.values, [init]));
                }
            }
        }
        found
    }

    /// How `value` follows from `from`, where the tests that are `known` hold.
    fn growth(&mut self, value: Value, from: Value, known: &[Value]) -> Option<Growth> {
        self.fuel = self.fuel.checked_sub(1)?;
        match self.values[value] {
            _ if value == from => Some(Growth::NONE),
            Node::Select(test, a, b) => self.choice(test, [a, b], from, known),
            Node::Binary(BinaryOp::Add, a, b) => [(a, b), (b, a)].into_iter().find_map(|(before, term)| {
                let step = self.step(before, term, known)?;
                Some(self.growth(before, from, known)?.then(step))
            }),
            _ => match *self.results.get(&value)? {
                (Stmt::If(branch), place) => {
                    let [End::Yield(a), End::Yield(b)] = branch.arms.each_ref().map(|arm| &arm.end) else {
                        return None;
                    };
                    self.choice(branch.test, [a[place], b[place]], from, known)
                }
                (Stmt::For(count), place) => {
                    let before = self.growth(count.inits[place], from, known)?;
                    Some(before.then(self.over_loop(count, place)?))
                }
                _ => None,
            },
        }
    }

    fn choice(&mut self, test: Value, [a, b]: [Value; 2], from: Value, known: &[Value]) -> Option<Growth> {
        let taken = self.growth(a, from, &[known, &conjuncts(self.values, test)].concat())?;
        Some(taken.either(self.growth(b, from, known)?))
    }

    /// What adding `term` does to `before`. One more than a number that is below another cannot wrap.
    fn step(&self, before: Value, term: Value, known: &[Value]) -> Option<Growth> {
        let (steps, tests) = match self.values[term] {
            Node::Convert(_, test) if self.values.ty(test) == Type::Bool => ((0, 1), conjuncts(self.values, test)),
            _ => self.values.as_int(term).map(|step| ((step.into(), step.into()), Vec::new()))?,
        };
        let is_limit =
            |&test: &Value| matches!(self.values[test], Node::Compare(CompareOp::Lt, low, _) if low == before);
        Some(Growth { steps: Some(steps), rises: steps.1 == 1 && tests.iter().chain(known).any(is_limit) })
    }

    /// What all the iterations of `count` do to the variable at this `place`.
    fn over_loop(&mut self, count: &For, place: usize) -> Option<Growth> {
        let End::Yield(next) = &count.body.end else { return None };
        let each = self.growth(next[place], count.params[place], &[])?;
        let trips = self.values.as_int(count.start).zip(self.values.as_int(count.end));
        let most = trips.map(|(start, end)| (i128::from(end) - i128::from(start)).max(0));
        let steps = each.steps.zip(most).map(|((low, high), most)| (low.min(0) * most, high.max(0) * most));
        Some(Growth { steps, ..each })
    }
}
