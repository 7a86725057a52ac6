//! Turns `done = true`, or `i = limit`, into the `break` that it stands for (jump threading over the back edge).
//!
//! The counter is then a counter again, and the other carried values need no selections.

use super::exits::{bind, side_exit};
use super::rewrite::Rewriter;
use updraft_analysis::closure;
use updraft_ir::{If, Loop, Node, Region, Stmt, Substitution, Type, Value, ValueList};

/// The most conditions that are tried for one exit.
const MAX_CONDITIONS: usize = 8;

impl Rewriter<'_> {
    /// Where a condition of one trip makes the next leave at once, leaves at the end of this one instead.
    pub fn break_at_flag(&mut self, repeat: &mut Loop) -> Option<()> {
        let mut exits = repeat.body.stmts.iter().map_while(side_exit).take_while(|(_, arm)| arm.stmts.is_empty());
        let (first_test, leave) = exits.next()?;
        let tests: Vec<Value> = exits.take_while(|(_, arm)| *arm == leave).map(|(test, _)| test).collect();
        let (next, values) = (ValueList::from(repeat.body.end.args()), &mut self.function.values);
        let mut next_trip = Substitution::of(repeat.params.iter().copied().zip(next.iter().copied()));
        let stops = tests.into_iter().fold(first_test, |any, test| values.or(any, test));
        let (tested, stops_next) = (closure(values, [stops]), next_trip.value(values, stops));

        let deciding = repeat.params.iter().zip(&next).filter(|(param, _)| tested.contains(param));
        let conditions = closure(values, deciding.map(|(_, &next)| next)).into_iter().rev().filter_map(|value| {
            match values[value] {
                Node::Select(test, ..) => Some(test),
                Node::Convert(_, test) if values.ty(test) == Type::Bool => Some(test),
                _ => (values.ty(value) == Type::Bool).then_some(value),
            }
        });
        let conditions: Vec<Value> = conditions.filter(|&test| !values.is_uniform(test)).take(MAX_CONDITIONS).collect();
        let (condition, outcome) =
            conditions.into_iter().flat_map(|test| [(test, true), (test, false)]).find(|&(test, outcome)| {
                let values = &mut self.function.values;
                let known = Substitution::of([(test, values.constant(outcome))]).value(values, stops_next);
                // That `limit + 1` is past a limit which is an argument takes a guard.
                values.constant(true) == self.expect(known)
            })?;
        let values = &mut self.function.values;

        let [taken, stayed] = [outcome, !outcome].map(|outcome| [values.constant(outcome)]);
        let leave = bind(values, &repeat.params, &next, leave.clone());
        let arms = [bind(values, &[condition], &taken, leave), Region::default()];
        let test = if outcome { condition } else { values.not(condition) };
        repeat.body.stmts.push(Stmt::If(If { test, arms, results: ValueList::new() }));
        let mut staying = Substitution::of([(condition, stayed[0])]);
        repeat.body.end.args_mut().iter_mut().for_each(|arg| *arg = staying.value(values, *arg));
        Some(())
    }
}
