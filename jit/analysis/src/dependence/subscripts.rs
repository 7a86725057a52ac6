//! Takes flat indices apart into rows and columns again, to compare them one subscript at a time.

use crate::{Context, Poly, Variance};
use updraft_ir::Value;

/// A subscript as `stride * counter + rest`, where the rest is the same on every trip.
struct Linear {
    stride: i128,
    rest: Poly,
}

impl Context<'_> {
    /// Whether two indices can only be equal on the same trip of the loop with this `counter`.
    ///
    /// `inside` tells what the loop defines. Both indices must be exact.
    pub(super) fn meet_only_within_a_trip(&mut self, counter: Value, inside: &mut Variance, pair: [&Poly; 2]) -> bool {
        let mut rest = pair.map(Poly::clone);
        let mut subscripts = Vec::new();
        for pitch in self.pitches(pair) {
            let mut columns = rest.clone();
            let rows = columns.each_mut().map(|index| {
                let rows = take_rows(index, &pitch);
                // The last columns are written as `n - 1`, which looks like the start of the next row.
                let borrowed = i128::from(self.prove(&index.scaled(-1).offset(-1)));
                *index = index.plus(&pitch.scaled(borrowed));
                rows.offset(-borrowed)
            });
            let is_column =
                |cx: &mut Self, column: &Poly| cx.prove(column) && cx.prove(&pitch.minus(column).offset(-1));
            if self.attempt(|cx| columns.iter().all(|column| is_column(cx, column))) {
                subscripts.push(rows);
                rest = columns;
            }
        }
        subscripts.push(rest);

        // What each trip's counter must be for the indices to meet.
        let mut required = [Vec::new(), Vec::new()];
        for pair in &subscripts {
            let is_fixed = pair.each_ref().map(|subscript| subscript.atoms().all(|atom| !inside.varies(self, atom)));
            let gap = pair[0].minus(&pair[1]);
            if is_fixed.contains(&true) && [1, -1].into_iter().any(|sign| self.prove(&gap.scaled(sign).offset(-1))) {
                return true;
            }
            let [Some(a), Some(b)] = pair.each_ref().map(|subscript| self.linear_in(counter, inside, subscript)) else {
                continue;
            };
            match (a.stride, b.stride) {
                (1 | -1, 0) => required[0].push(b.rest.minus(&a.rest).scaled(a.stride)),
                (0, 1 | -1) => required[1].push(a.rest.minus(&b.rest).scaled(b.stride)),
                (first, second) if first == second && first != 0 && a.rest == b.rest => return true,
                _ => {}
            }
        }
        required[0].iter().any(|trip| required[1].contains(trip))
    }

    /// The uniform factors of the varying terms of both indices, greatest first.
    fn pitches(&mut self, pair: [&Poly; 2]) -> Vec<Poly> {
        let mut pitches = Vec::new();
        for (monomial, coefficient) in pair.into_iter().flat_map(Poly::terms) {
            let uniform: Vec<Value> = monomial.iter().copied().filter(|&atom| self.is_uniform(atom)).collect();
            let pitch = Poly::term(&uniform, coefficient.abs());
            if uniform.len() < monomial.len() && pitch != Poly::constant(1) && !pitches.contains(&pitch) {
                pitches.push(pitch);
            }
        }
        pitches.sort_by_cached_key(|pitch| std::cmp::Reverse(pitch.eval(|atom| self.peek(atom))));
        pitches
    }

    fn linear_in(&self, counter: Value, inside: &mut Variance, subscript: &Poly) -> Option<Linear> {
        let (stride, rest) = subscript.split(counter);
        let is_fixed = rest.atoms().all(|atom| !inside.varies(self, atom));
        is_fixed.then_some(Linear { stride: stride.as_constant()?, rest })
    }
}

/// Removes the multiples of `pitch`, which is one term, from `index`, and gives how many they were.
fn take_rows(index: &mut Poly, pitch: &Poly) -> Poly {
    let (factors, size) = &pitch.terms()[0];
    let divisible = factors.iter().fold(index.clone(), |quotient, &atom| quotient.split(atom).0);
    let rows = divisible.terms().iter().fold(Poly::default(), |rows, (monomial, coefficient)| {
        // Rounding to the nearest keeps the constant of `(i + 1) * 64 + j - 1` with the column that it moves.
        let whole = (coefficient + size / 2).div_euclid(*size);
        rows.plus(&Poly::term(monomial, whole))
    });
    match rows.times(pitch) {
        Some(taken) => *index = index.minus(&taken),
        None => return Poly::default(),
    }
    rows
}
