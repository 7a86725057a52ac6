//! Finds a load that surely takes what another iteration stores. It serves warnings, so it records no guard.

use super::encode::Outcome;
use super::question::Among;
use super::survey::Survey;
use crate::Context;
use updraft_ir::{Buffer, For, Loc};

/// The work for one array, which is a few milliseconds.
const FUEL: usize = 200_000;

impl Context<'_> {
    /// The lines of a store to `buffer` and of a load of the same element in another iteration of `count`, if the
    /// present arguments leave no doubt that there are such.
    pub fn certain_flow(&mut self, count: &For, buffer: Buffer) -> Option<[Option<Loc>; 2]> {
        let mark = self.assume.mark();
        let are_apart = self.strides_differ(count, buffer);
        self.assume.retract(mark);
        let survey = Survey::of(self, count, buffer).filter(|_| !are_apart)?;
        let mut pairs = survey.pairs();
        pairs.retain(|&[_, other]| !survey.accesses()[other].is_store);
        let question = survey.question(pairs.clone(), Among::Distinct, false).with_fuel(FUEL);
        let outcomes = question.answer(&self.function.values, self.assume.evaluator()).0.0;
        let certain = outcomes.iter().position(|&outcome| outcome == Outcome::Surely)?;
        Some(pairs[certain].map(|position| survey.ops[position][0].loc))
    }
}
