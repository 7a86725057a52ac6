//! Decides whether linear constraints have a solution in integers, by the Omega test (Pugh, 1991).
//!
//! Equalities are solved with Euclid's algorithm, and inequalities by Fourier and Motzkin's elimination, with Pugh's
//! dark shadow and splinters where that is not exact. Alternatives are tried one by one.

use super::linear::{Formula, Linear, Unknown, gcd};
use std::cell::Cell;
use std::collections::BTreeMap;

/// The coefficients that one search may look at, which take a few milliseconds.
const BUDGET: usize = 200_000;
/// The passes over the constraints that narrow the unknowns' ranges. The second finds what the first made visible.
const NARROWING_ROUNDS: usize = 3;

/// A coefficient for each unknown, then a constant.
type Row = Vec<i128>;

/// Whether all `formulas` can hold at once. `unknowns` lists all that they mention, each with its range.
///
/// Gives `None` if it is too much work to find out. The work is taken from `fuel`. An `effort` of 1 is the usual.
pub fn is_satisfiable(
    formulas: &[&Formula],
    unknowns: &[(Unknown, (i128, i128))],
    effort: usize,
    fuel: &Cell<usize>,
) -> Option<bool> {
    let budget = (effort * BUDGET).min(fuel.get());
    let mut solver = Solver { unknowns, budget };
    let answer = solver.search(System::default(), formulas.to_vec());
    fuel.set(fuel.get() - (budget - solver.budget));
    answer
}

#[derive(Clone, Default)]
struct System {
    zero: Vec<Row>,
    non_negative: Vec<Row>,
}

struct Solver<'a> {
    unknowns: &'a [(Unknown, (i128, i128))],
    budget: usize,
}

impl Solver<'_> {
    fn search(&mut self, mut system: System, mut pending: Vec<&Formula>) -> Option<bool> {
        self.spend(system.zero.len() + system.non_negative.len())?;
        let mut choices = Vec::new();
        while let Some(formula) = pending.pop() {
            match formula {
                Formula::NonNegative(form) => system.non_negative.push(self.row(form)),
                Formula::Zero(form) => system.zero.push(self.row(form)),
                Formula::All(parts) => pending.extend(parts),
                Formula::Any(_) => choices.push(formula),
                Formula::Opaque => {}
            }
        }
        let so_far = self.bounded(system.clone());
        // The formulas that the question itself is made of were found last, and decide the most.
        let Some(Formula::Any(alternatives)) = choices.pop().filter(|_| so_far != Some(false)) else { return so_far };
        any(alternatives.iter().map(|chosen| {
            self.search(system.clone(), [chosen].into_iter().chain(choices.iter().rev().copied()).collect())
        }))
    }

    fn spend(&mut self, rows: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub((1 + rows) * (1 + self.unknowns.len()));
        (self.budget > 0).then_some(())
    }

    fn row(&self, form: &Linear) -> Row {
        let mut row = vec![0; self.unknowns.len() + 1];
        for &(unknown, coefficient) in &form.terms {
            row[self.unknowns.iter().position(|it| it.0 == unknown).expect("all unknowns are listed")] = coefficient;
        }
        row[self.unknowns.len()] = form.constant;
        row
    }

    /// Narrows the unknowns' ranges, which settles most of those that count how often a value has wrapped around.
    fn bounded(&mut self, mut system: System) -> Option<bool> {
        let mut ranges: Vec<(i128, i128)> = self.unknowns.iter().map(|unknown| unknown.1).collect();
        let negated: Vec<Row> = system.zero.iter().map(|row| negated(row)).collect();
        for _ in 0..NARROWING_ROUNDS {
            for row in system.non_negative.iter().chain(&system.zero).chain(&negated) {
                narrow(row, &mut ranges);
                if ranges.iter().any(|range| range.0 > range.1) {
                    return Some(false);
                }
            }
        }
        for (&(unknown, _), (low, high)) in self.unknowns.iter().zip(ranges) {
            let above = self.row(&Linear::unknown(unknown).offset(-low));
            if low == high {
                system.zero.push(above);
            } else {
                system.non_negative.extend([above, self.row(&Linear::unknown(unknown).scaled(-1).offset(high))]);
            }
        }
        self.solve(system)
    }

    fn solve(&mut self, mut system: System) -> Option<bool> {
        let last = self.unknowns.len();
        self.spend(system.non_negative.len())?;
        while let Some(equality) = system.zero.pop() {
            if !system.substitute(equality)? {
                return Some(false);
            }
        }
        // Of rows that differ only in their constants, the least counts.
        let mut tightest: BTreeMap<Row, i128> = BTreeMap::new();
        for mut row in system.non_negative {
            let constant = row.pop()?;
            match row.iter().fold(0, |divisor, &coefficient| gcd(coefficient, divisor)) {
                0 if constant < 0 => return Some(false),
                0 => {}
                divisor => {
                    row.iter_mut().filter(|n| divisor > 1 && **n != 0).for_each(|n| *n /= divisor);
                    let least = tightest.entry(row).or_insert(i128::MAX);
                    *least = constant.div_euclid(divisor).min(*least);
                }
            }
        }
        let mut rows = Vec::new();
        for (row, &constant) in &tightest {
            let whole = [&row[..], &[constant]].concat();
            match tightest.get(&negated(row)).and_then(|opposite| opposite.checked_add(constant)) {
                Some(..0) => return Some(false),
                Some(0) => system.zero.push(whole),
                _ => rows.push(whole),
            }
        }
        if !system.zero.is_empty() {
            return self.solve(System { zero: system.zero, non_negative: rows });
        }
        let cost = |column: usize| {
            let [lower, upper] = [1, -1].map(|sign| rows.iter().map(move |row| row[column] * sign).filter(|&n| n > 0));
            let widest = lower.clone().max().min(upper.clone().max()).unwrap_or(0);
            (widest.max(1), lower.count() * upper.count())
        };
        match (0..last).filter(|&column| rows.iter().any(|row| row[column] != 0)).min_by_key(|&column| cost(column)) {
            Some(column) => {
                let (widest, combinations) = cost(column);
                self.spend(combinations)?;
                self.eliminate(&rows, column, widest == 1)
            }
            None => Some(true),
        }
    }

    fn eliminate(&mut self, rows: &[Row], column: usize, is_exact: bool) -> Option<bool> {
        let real = self.solve(shadow(rows, column, false)?);
        if is_exact || real == Some(false) {
            return real;
        }
        let dark = self.solve(shadow(rows, column, true)?);
        if dark == Some(true) {
            return dark;
        }
        // A solution between the two shadows lies close to one of the lower bounds.
        let widest = rows.iter().map(|row| -row[column]).max()?;
        for lower in rows.iter().filter(|row| row[column] > 0) {
            for gap in 0..=(lower[column].checked_mul(widest)? - lower[column] - widest).div_euclid(widest) {
                let mut splinter = lower.clone();
                *splinter.last_mut()? -= gap;
                if self.solve(System { zero: vec![splinter], non_negative: rows.to_vec() })? {
                    return Some(true);
                }
            }
        }
        dark
    }
}

impl System {
    /// Removes an unknown by means of `equality`, and tells whether that has a solution.
    fn substitute(&mut self, mut equality: Row) -> Option<bool> {
        let last = equality.len() - 1;
        loop {
            let present = (0..last).filter(|&column| equality[column] != 0);
            let Some(least) = present.min_by_key(|&column| equality[column].abs()) else {
                return Some(equality[last] == 0);
            };
            // The change of unknown `x = y - quotients * others` leaves only remainders in the equality.
            let mut quotients: Row = equality.iter().map(|coefficient| coefficient / equality[least]).collect();
            quotients[least] = 0;
            for row in self.zero.iter_mut().chain(&mut self.non_negative).chain([&mut equality]) {
                if row[least] != 0 {
                    *row = combination([1, -row[least]], [row, &quotients])?;
                }
            }
            if (0..last).all(|column| column == least || equality[column] == 0) {
                self.zero.iter_mut().chain(&mut self.non_negative).for_each(|row| row[least] = 0);
                return Some(equality[last] == 0);
            }
        }
    }
}

/// What `rows` imply without one unknown. The dark shadow also leaves room for an integer between its bounds.
fn shadow(rows: &[Row], column: usize, is_dark: bool) -> Option<System> {
    let mut non_negative: Vec<Row> = rows.iter().filter(|row| row[column] == 0).cloned().collect();
    for lower in rows.iter().filter(|row| row[column] > 0) {
        for upper in rows.iter().filter(|row| row[column] < 0) {
            let mut row = combination([-upper[column], lower[column]], [lower, upper])?;
            *row.last_mut()? -= if is_dark { (lower[column] - 1).checked_mul(-upper[column] - 1)? } else { 0 };
            non_negative.push(row);
        }
    }
    Some(System { zero: Vec::new(), non_negative })
}

/// Narrows `ranges` by what the inequality `row` says of each unknown, given the ranges of the others.
fn narrow(row: &[i128], ranges: &mut [(i128, i128)]) -> Option<()> {
    let greatest = |coefficient: i128, (low, high)| coefficient.checked_mul(if coefficient > 0 { high } else { low });
    let mut terms = row.iter().zip(&*ranges).filter(|(coefficient, _)| **coefficient != 0);
    let slack = terms.try_fold(*row.last()?, |sum, (&factor, &range)| sum.checked_add(greatest(factor, range)?))?;
    for (&coefficient, range) in row.iter().zip(ranges).filter(|(coefficient, _)| **coefficient != 0) {
        let room = slack.div_euclid(coefficient.abs());
        if coefficient > 0 {
            range.0 = range.0.max(range.1.saturating_sub(room));
        } else {
            range.1 = range.1.min(range.0.saturating_add(room));
        }
    }
    Some(())
}

fn combination([m, n]: [i128; 2], [a, b]: [&[i128]; 2]) -> Option<Row> {
    // The margin lets callers add and negate freely.
    let mut row = vec![0; a.len()];
    for (entry, (a, b)) in row.iter_mut().zip(a.iter().zip(b)).filter(|(_, (a, b))| **a != 0 || **b != 0) {
        *entry = a.checked_mul(m)?.checked_add(b.checked_mul(n)?).filter(|n| n.abs() < 1 << 120)?;
    }
    Some(row)
}

fn negated(row: &[i128]) -> Row {
    row.iter().map(|n| -n).collect()
}

/// Whether any answer is yes. It stops at the first that is.
fn any(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut otherwise = Some(false);
    for answer in answers {
        match answer {
            Some(true) => return answer,
            Some(false) => {}
            None => otherwise = None,
        }
    }
    otherwise
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(formula: &Formula, point: [i128; 3]) -> bool {
        let value = |form: &Linear| form.constant + form.terms.iter().map(|term| term.1 * point[term.0]).sum::<i128>();
        match formula {
            Formula::NonNegative(form) => value(form) >= 0,
            Formula::Zero(form) => value(form) == 0,
            Formula::All(parts) => parts.iter().all(|part| holds(part, point)),
            Formula::Any(parts) => parts.iter().any(|part| holds(part, point)),
            Formula::Opaque => true,
        }
    }

    #[test]
    fn answers_agree_with_trying_every_point() {
        let (mut random, mut answers) = (fastrand::Rng::with_seed(1), [0; 2]);
        let unknowns = [0, 1, 2].map(|unknown| (unknown, (-4, 4)));
        for _ in 0..1500 {
            let mut constraint = || {
                let form = (0..3).fold(Linear::constant(random.i128(-20..=20)), |form, unknown| {
                    form.plus_times(random.i128(-9..=9), &Linear::unknown(unknown))
                });
                match random.u8(..4) {
                    0 => Formula::Zero(form),
                    1 => {
                        Formula::All(vec![Formula::NonNegative(form.scaled(-1).offset(3)), Formula::NonNegative(form)])
                    }
                    _ => Formula::NonNegative(form),
                }
            };
            let formula =
                Formula::All(vec![constraint(), constraint(), Formula::Any(vec![constraint(), constraint()])]);
            let expected = (0..729).any(|n| holds(&formula, [n % 9 - 4, n / 9 % 9 - 4, n / 81 - 4]));
            assert_eq!(is_satisfiable(&[&formula], &unknowns, 1, &BUDGET.into()), Some(expected), "{formula:?}");
            answers[usize::from(expected)] += 1;
        }
        assert!(answers.iter().all(|&count| count > 100), "{answers:?}");
    }
}
