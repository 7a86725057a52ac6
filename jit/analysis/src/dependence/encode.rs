//! Translates the integers and tests of two iterations into linear formulas.
//!
//! The translation is exact for sums, for products, shifts, masks and divisions by constants, for extremes and for
//! selections, wrapping included. Anything else becomes an unknown that may have any value in its range.

use super::cases::{Case, Constants, MAX_DEPTH};
use super::linear::{Formula, Linear, Unknown, gcd};
use super::omega::is_satisfiable;
use crate::Variance;
use crate::paths::cursors::Cursor;
use crate::paths::{Counter, Frame};
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, CompareOp, Node, Range, Type, UnaryOp, Value};

/// Larger coefficients get an unknown of their own, so that no sum of products can overflow.
const MAX_COEFFICIENT: i128 = 1 << 40;
/// The most runs of ones in a mask that is followed.
const MAX_RUNS: u32 = 2;

/// How deep the operands of an `or` are followed, to see that they have no bit in common.
const BIT_DEPTH: u32 = 6;

/// Whose value it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    First,
    Second,
    /// It is the same in both iterations.
    Both,
}

struct Definition {
    range: Range,
    side: Side,
    /// What ties the unknown to others.
    formula: Formula,
}

/// Whether formulas can hold together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Never,
    /// The search gave up.
    Unknown,
    /// They can if what was not translated allows it.
    Perhaps,
    Surely,
}

pub struct Encoder<'a, 'b> {
    pub constants: Constants<'a, 'b>,
    /// Tells what differs between iterations.
    varying: Variance,
    counters: &'a FxHashMap<Value, Counter>,
    /// The ranges of variables that are narrower than their types.
    narrow: &'a [(Value, Range)],
    side: Side,
    unknowns: Vec<Definition>,
    known: FxHashMap<(Value, Side), Linear>,
    quotients: FxHashMap<(Linear, i128), Linear>,
    depth: u32,
    /// How many times the usual work a search may take.
    pub effort: usize,
    /// Whether the case is one that the data may never give.
    pub is_hypothetical: bool,
}

fn range_of(ty: Type) -> Range {
    (-(1 << (ty.bits() - 1)), (1 << (ty.bits() - 1)) - 1)
}

impl<'a, 'b> Encoder<'a, 'b> {
    pub fn new(
        constants: Constants<'a, 'b>,
        varying: &[Value],
        counters: &'a FxHashMap<Value, Counter>,
        narrow: &'a [(Value, Range)],
    ) -> Self {
        let (varying, (unknowns, known, quotients)) = (Variance::of(varying.iter().copied()), Default::default());
        Encoder {
            constants,
            varying,
            counters,
            narrow,
            side: Side::First,
            unknowns,
            known,
            quotients,
            depth: 0,
            effort: 1,
            is_hypothetical: false,
        }
    }

    /// Forgets everything, for another case of the loops around both iterations.
    pub fn reset(&mut self, case: &Case) {
        (self.unknowns, self.known, self.quotients) = Default::default();
        self.constants.enter(case);
    }

    /// Goes on with one iteration, in a case of the loops inside it. Of its values only `kept` stays what it was.
    pub fn enter(&mut self, side: Side, case: &Case, kept: Value) {
        self.side = side;
        self.known.retain(|&(value, whose), _| whose != side || value == kept);
        self.constants.enter(case);
    }

    /// Whether `formulas` can hold together.
    pub fn solve<'f>(&'f self, mut formulas: Vec<&'f Formula>) -> Outcome {
        let (mut unknowns, mut is_exact, mut place) = (Vec::<(Unknown, Range)>::new(), true, 0);
        while let Some(&formula) = formulas.get(place) {
            formula.walk(&mut |part| match part {
                Formula::NonNegative(form) | Formula::Zero(form) => {
                    for &(unknown, _) in &form.terms {
                        if unknowns.iter().all(|seen| seen.0 != unknown) {
                            unknowns.push((unknown, self.unknowns[unknown].range));
                            formulas.push(&self.unknowns[unknown].formula);
                        }
                    }
                }
                _ => is_exact = false,
            });
            place += 1;
        }
        match is_satisfiable(&formulas, &unknowns, self.effort, &self.constants.fuel) {
            Some(false) => Outcome::Never,
            Some(true) if is_exact && !self.is_hypothetical => Outcome::Surely,
            Some(true) => Outcome::Perhaps,
            None => Outcome::Unknown,
        }
    }

    /// What holds once control has passed `frames`.
    pub fn passed(&mut self, frames: &[Frame]) -> Formula {
        let formula = |frame: &Frame| match *frame {
            Frame::Branch(test, outcome) => self.test(test, outcome),
            Frame::Check(test) => self.test(test, true),
            Frame::Loop(ref header) if let Some(counter) = header.counter => {
                let index = self.int(counter.index);
                let [starts, ends] = [(BinaryOp::Max, counter.start), (BinaryOp::Min, counter.end)]
                    .map(|(op, limit)| self.limits(op, limit));
                let above = starts.iter().map(|start| Formula::at_most(start, &index));
                Formula::All(above.chain(ends.iter().map(|end| Formula::less(&index, end))).collect())
            }
            Frame::Loop(_) => Formula::known(true),
            Frame::Cursor(cursor) => self.within_bounds(cursor),
            Frame::Opaque => Formula::Opaque,
        };
        Formula::All(frames.iter().map(formula).collect())
    }

    fn within_bounds(&mut self, cursor: Cursor) -> Formula {
        let [now, first] = [cursor.param, cursor.init].map(|value| self.int(value));
        let mut bounds = Vec::from_iter(cursor.rises.then(|| Formula::at_most(&first, &now)));
        if let Some((counter, (least, most))) = cursor.steps {
            let [index, start] = counter.map(|value| self.int(value));
            let (trips, side) = (index.minus(&start), self.side_for(cursor.param));
            let longest = self.range(&trips).1.max(0);
            let moved = self.opaque((least.min(0) * longest, most.max(0) * longest), side);
            let place = self.wrapped(&first.plus_times(1, &moved), range_of(Type::I32));
            bounds.push(Formula::at_most(&trips.scaled(least), &moved));
            bounds.push(Formula::at_most(&moved, &trips.scaled(most)));
            bounds.push(Formula::equal(&now, &place));
        }
        Formula::All(bounds)
    }

    /// The forms of which `limit` is the extreme by `op`. To stay within each of them takes no cases.
    fn limits(&mut self, op: BinaryOp, limit: Value) -> Vec<Linear> {
        match self.constants.values[limit] {
            Node::Binary(own, a, b) if own == op => vec![self.int(a), self.int(b)],
            _ => vec![self.int(limit)],
        }
    }

    /// The form that equals an integer.
    pub fn int(&mut self, value: Value) -> Linear {
        let (form, ty) = (self.congruent(value), self.constants.values.ty(value));
        self.wrapped(&form, range_of(ty))
    }

    /// Whether the question has had all the work that it may have.
    pub fn is_spent(&self) -> bool {
        self.constants.fuel.get() == 0
    }

    /// Whether `form` is the same in both iterations.
    pub fn is_shared(&self, form: &Linear) -> bool {
        self.side_of(form) == Side::Both
    }

    /// One form for all the values of `forms`, if they depend alike on `kept` and on what both iterations share.
    pub fn hull(&mut self, forms: &[Linear], kept: &Linear, side: Side) -> Option<Linear> {
        let is_kept = |term: &(Unknown, i128)| {
            self.unknowns[term.0].side == Side::Both || kept.terms.iter().any(|own| own.0 == term.0)
        };
        let mut base = forms.first()?.clone();
        base.terms.retain(|term| is_kept(term));
        let rests: Vec<Linear> = forms.iter().map(|form| form.minus(&base)).collect();
        (!rests.iter().flat_map(|rest| &rest.terms).any(is_kept)).then_some(())?;
        // What is left is a multiple of a stride, and a little more.
        let stride = rests.iter().flat_map(|rest| &rest.terms).fold(0, |stride, term| gcd(term.1, stride)).max(1);
        let parts = rests.iter().map(|rest| {
            let ((low, high), more) = (self.range(rest), (rest.constant + stride / 2).rem_euclid(stride) - stride / 2);
            [((low - more) / stride, (high - more) / stride), (more, more)]
        });
        let [multiples, more] = parts.reduce(|a, b| [0, 1].map(|k| (a[k].0.min(b[k].0), a[k].1.max(b[k].1))))?;
        (stride.max(multiples.1 - multiples.0) < MAX_COEFFICIENT).then_some(())?;
        let [multiple, more] = [multiples, more].map(|range| self.opaque(range, side));
        Some(base.plus_times(stride, &multiple).plus_times(1, &more))
    }

    /// The number in `range`, whose size is a power of two, that is congruent to `form`.
    pub fn wrapped(&mut self, form: &Linear, (low, high): Range) -> Linear {
        let laps = self.quotient(&form.offset(-low), high - low + 1);
        let wrapped = form.plus_times(low - high - 1, &laps);
        if laps.terms.is_empty() {
            return wrapped;
        }
        // An unknown of its own has a narrow range and a small coefficient.
        let key = (wrapped, 1);
        if !self.quotients.contains_key(&key) {
            let own = self.define((low, high), self.side_of(form), |own| Formula::equal(own, &key.0));
            self.quotients.insert(key.clone(), own);
        }
        self.quotients[&key].clone()
    }

    /// A form that equals an integer modulo the range of its type.
    pub fn congruent(&mut self, value: Value) -> Linear {
        if let Some(constant) = self.constants.int(value) {
            return Linear::constant(constant);
        }
        let side = self.side_for(value);
        if let Some(known) = self.known.get(&(value, side)) {
            return known.clone();
        }
        let whole = range_of(self.constants.values.ty(value));
        self.depth += 1;
        let form = (self.depth < MAX_DEPTH && !self.is_spent()).then(|| self.translate(value, side)).flatten();
        self.depth -= 1;
        let is_small = |form: &Linear| {
            form.constant.abs() < 1 << 64 && form.terms.iter().all(|term| term.1.abs() <= MAX_COEFFICIENT)
        };
        let form = form.filter(is_small).unwrap_or_else(|| self.opaque(whole, side));
        self.known.insert((value, side), form.clone());
        form
    }

    fn translate(&mut self, value: Value, side: Side) -> Option<Linear> {
        let values = self.constants.values;
        Some(match values[value] {
            Node::Var(_) if let Some(&counter) = self.counters.get(&value) => self.counter(counter, side),
            Node::Var(_) => self.opaque(self.narrow.iter().find(|it| it.0 == value)?.1, side),
            Node::Unary(UnaryOp::Neg, a) => self.congruent(a).scaled(-1),
            Node::Unary(UnaryOp::Abs, a) => {
                let a = self.int(a);
                self.extreme(BinaryOp::Max, [a.scaled(-1), a], side)
            }
            Node::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros, a) => {
                self.opaque((0, values.ty(a).bits().into()), side)
            }
            Node::Convert(_, a) if values.ty(a) == Type::Bool => self.select(a, [1, 0].map(Linear::constant), side),
            Node::Convert(_, a) if values.ty(a).is_int() => self.int(a),
            Node::Select(test, a, b) => match self.constants.get(test) {
                Some(known) => self.congruent(if known.is_true() { a } else { b }),
                None => {
                    let arms = [a, b].map(|arm| self.int(arm));
                    self.select(test, arms, side)
                }
            },
            Node::Binary(BinaryOp::Or | BinaryOp::Xor, a, b)
                if self.possible_ones(a, BIT_DEPTH) & self.possible_ones(b, BIT_DEPTH) == 0
                    && self.has_moving_bit(value) =>
            {
                self.congruent(a).plus_times(1, &self.congruent(b))
            }
            Node::Binary(op, a, b) => {
                let (a, b) = if op.commutes() && self.constants.get(a).is_some() { (b, a) } else { (a, b) };
                let by_constant = self.constants.int(b).and_then(|n| self.by_constant(op, a, n, side));
                by_constant.or_else(|| self.binary(op, a, b, side))?
            }
            _ => return None,
        })
    }

    /// Whether a shift by a variable goes into `value`. Fixed shuffles of bits, such as a reversal, would give formulas
    /// that no search can finish.
    fn has_moving_bit(&self, value: Value) -> bool {
        let values = self.constants.values;
        let moves =
            |part: Value| matches!(values[part], Node::Binary(BinaryOp::Shl, _, by) if values.as_const(by).is_none());
        crate::closure(values, [value]).into_iter().any(moves)
    }

    /// The bits that may be set in an integer, as far as its masks and shifts tell, with its sign extended.
    fn possible_ones(&mut self, value: Value, depth: u32) -> i64 {
        if let Some(constant) = self.constants.int(value) {
            return constant as i64;
        }
        let (Node::Binary(op, a, b), 1..) = (self.constants.values[value], depth) else { return -1 };
        let spare = 64 - self.constants.values.ty(value).bits();
        let mut ones = |operand| self.possible_ones(operand, depth - 1);
        let zeros = match op {
            BinaryOp::And => return ones(a) & ones(b),
            BinaryOp::Or | BinaryOp::Xor => return ones(a) | ones(b),
            BinaryOp::Shl => self.constants.int(b).map(|distance| distance as u32 % (64 - spare)),
            BinaryOp::Mul => self.constants.int(b).filter(|factor| factor.count_ones() == 1).map(i128::trailing_zeros),
            _ => None,
        };
        zeros.map_or(-1, |zeros| self.possible_ones(a, depth - 1) << zeros << spare >> spare)
    }

    fn counter(&mut self, counter: Counter, side: Side) -> Linear {
        let [start, end] = [counter.start, counter.end].map(|limit| self.int(limit));
        let (low, high) = (self.range(&start).0, self.range(&end).1 - 1);
        let range = (low, high.max(low));
        match self.constants.int(counter.step) {
            Some(1) => self.define(range, side, |_| Formula::known(true)),
            Some(step @ 2..MAX_COEFFICIENT) => {
                let steps = self.define((0, (range.1 - low) / step), side, |_| Formula::known(true));
                start.plus_times(step, &steps)
            }
            _ => self.opaque(range, side),
        }
    }

    fn by_constant(&mut self, op: BinaryOp, a: Value, n: i128, side: Side) -> Option<Linear> {
        use BinaryOp::*;
        let bits = self.constants.values.ty(a).bits();
        let (power, unsigned) = (1 << (n as u32 % bits), (0, (1 << bits) - 1));
        let form = self.congruent(a);
        Some(match op {
            Mul | Shl => form.scaled(Some(if op == Mul { n } else { power }).filter(|n| n.abs() <= MAX_COEFFICIENT)?),
            Shr | UShr | UDiv | URem if op.is_shift() || n > 0 => {
                let dividend = if op == Shr { self.int(a) } else { self.wrapped(&form, unsigned) };
                let quotient = self.quotient(&dividend, if op.is_shift() { power } else { n });
                if op == URem { self.remainder(&dividend, n, &quotient) } else { quotient }
            }
            Div | Rem if n > 0 => {
                let dividend = self.int(a);
                let (low, high) = self.range(&dividend);
                if -n < low && high < n {
                    return Some(if op == Div { Linear::default() } else { dividend });
                } else if low >= 0 {
                    let quotient = self.quotient(&dividend, n);
                    return Some(if op == Div { quotient } else { self.remainder(&dividend, n, &quotient) });
                }
                let [down, up] = [0, n - 1].map(|padding| self.quotient(&dividend.offset(padding), n));
                let signs = [Formula::NonNegative(dividend.clone()), Formula::less(&dividend, &Linear::default())];
                let (arms, range) = if op == Div {
                    ([down, up], (low / n, high / n))
                } else {
                    ([down, up].map(|quotient| dividend.plus_times(-n, &quotient)), (1 - n, n - 1))
                };
                self.either(signs, arms, range, side)
            }
            And => self.masked(&form, n)?,
            Or | Xor => form.offset(n).plus_times(if op == Or { -1 } else { -2 }, &self.masked(&form, n)?),
            _ => return None,
        })
    }

    /// `form & mask`, up to multiples of the range of the type.
    fn masked(&mut self, form: &Linear, mask: i128) -> Option<Linear> {
        if mask < 0 {
            return Some(form.minus(&self.masked(form, !mask)?));
        }
        let edges = mask ^ mask << 1;
        (edges.count_ones() <= 2 * MAX_RUNS && mask <= MAX_COEFFICIENT).then_some(())?;
        let (mut sum, mut bits) = (Linear::default(), (0..64).filter(|bit| edges >> bit & 1 == 1));
        while let Some((low, high)) = bits.next().zip(bits.next()) {
            let [shifted, above] = [low, high].map(|bit| self.quotient(form, 1 << bit));
            sum = sum.plus_times(1 << low, &self.remainder(&shifted, 1 << (high - low), &above));
        }
        Some(sum)
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value, side: Side) -> Option<Linear> {
        use BinaryOp::*;
        if matches!(op, Add | Sub) {
            return Some(self.congruent(a).plus_times(if op == Add { 1 } else { -1 }, &self.congruent(b)));
        }
        let (ty, forms) = (self.constants.values.ty(a), [a, b].map(|operand| self.int(operand)));
        let ranges = forms.each_ref().map(|form| self.range(form));
        let is_below = |high: usize| {
            let zeros = forms[high].divisor().trailing_zeros().min(64);
            ranges[1 - high].0 >= 0 && ranges[1 - high].1 < 1 << zeros
        };
        let range = match op {
            Min | Max => return Some(self.extreme(op, forms, side)),
            Or | Xor if is_below(0) || is_below(1) => return Some(forms[0].plus_times(1, &forms[1])),
            Or | Xor if ranges.iter().all(|range| range.0 >= 0) => {
                (0, (ranges[0].1.max(ranges[1].1) as u128 + 1).next_power_of_two() as i128 - 1)
            }
            _ => op.range(ranges[0], ranges[1], ty.bits())?,
        };
        (range.0 >= range_of(ty).0 && range.1 <= range_of(ty).1).then(|| self.opaque(range, side))
    }

    fn extreme(&mut self, op: BinaryOp, [a, b]: [Linear; 2], side: Side) -> Linear {
        let range = op.range(self.range(&a), self.range(&b), 64).expect("extremes have a range");
        let orders = [Formula::at_most(&a, &b), Formula::less(&b, &a)];
        self.either(orders, if op == BinaryOp::Min { [a, b] } else { [b, a] }, range, side)
    }

    fn select(&mut self, test: Value, arms: [Linear; 2], side: Side) -> Linear {
        let (outcomes, [a, b]) =
            ([true, false].map(|it| self.test(test, it)), arms.each_ref().map(|it| self.range(it)));
        self.either(outcomes, arms, (a.0.min(b.0), a.1.max(b.1)), side)
    }

    /// The arm whose condition holds.
    fn either(&mut self, conditions: [Formula; 2], arms: [Linear; 2], range: Range, side: Side) -> Linear {
        if let Some(never) = conditions.iter().position(|condition| self.is_refuted(condition)) {
            return arms[1 - never].clone();
        }
        self.define(range, side, |own| {
            let cases = conditions.into_iter().zip(&arms).map(|(when, arm)| vec![when, Formula::equal(own, arm)]);
            Formula::Any(cases.map(Formula::All).collect())
        })
    }

    /// Whether the ranges alone show that `formula` never holds.
    fn is_refuted(&self, formula: &Formula) -> bool {
        match formula {
            Formula::NonNegative(form) => self.range(form).1 < 0,
            Formula::Zero(form) => self.range(form).0 > 0 || self.range(form).1 < 0,
            Formula::All(parts) => parts.iter().any(|part| self.is_refuted(part)),
            Formula::Any(parts) => parts.iter().all(|part| self.is_refuted(part)),
            Formula::Opaque => false,
        }
    }

    fn test(&mut self, test: Value, outcome: bool) -> Formula {
        let values = self.constants.values;
        if let Some(known) = self.constants.get(test) {
            return Formula::known(known.is_true() == outcome);
        }
        match values[test] {
            Node::Unary(UnaryOp::Not, inverse) => self.test(inverse, !outcome),
            // The depth bounds the size of a formula, whose parts are not shared.
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if self.depth + 10 < MAX_DEPTH => {
                self.depth += 10;
                let parts = vec![self.test(a, outcome), self.test(b, outcome)];
                self.depth -= 10;
                if (op == BinaryOp::And) == outcome { Formula::All(parts) } else { Formula::Any(parts) }
            }
            // `Math.floorMod` compares signs in this way.
            Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b)
                if let Some(signed) = self.sign_of(if op == CompareOp::Lt { [a, b] } else { [b, a] }) =>
            {
                let (signed, zero) = (self.int(signed), Linear::default());
                if (op == CompareOp::Lt) == outcome {
                    Formula::less(&signed, &zero)
                } else {
                    Formula::NonNegative(signed)
                }
            }
            Node::Compare(op, a, b) if values.ty(a).is_int() => {
                let [mut a, mut b] =
                    [a, b].map(|operand| (self.int(operand), (0, (1 << values.ty(operand).bits()) - 1)));
                if matches!(op, CompareOp::ULt | CompareOp::ULe) {
                    if outcome && self.range(&b.0).0 >= 0 {
                        let below = Formula::at_most(&a.0.offset((op == CompareOp::ULt).into()), &b.0);
                        return Formula::All(vec![Formula::NonNegative(a.0), below]);
                    }
                    (a.0, b.0) = (self.wrapped(&a.0, a.1), self.wrapped(&b.0, b.1));
                }
                match (op, outcome) {
                    (CompareOp::Eq, true) | (CompareOp::Ne, false) => Formula::equal(&a.0, &b.0),
                    (CompareOp::Eq | CompareOp::Ne, _) => Formula::unequal(&a.0, &b.0),
                    (CompareOp::Lt | CompareOp::ULt, true) => Formula::less(&a.0, &b.0),
                    (CompareOp::Lt | CompareOp::ULt, false) => Formula::at_most(&b.0, &a.0),
                    (_, true) => Formula::at_most(&a.0, &b.0),
                    (_, false) => Formula::less(&b.0, &a.0),
                }
            }
            _ => Formula::Opaque,
        }
    }

    /// The `x` of `x ^ n` and zero, where `n` is not negative and so leaves the sign alone.
    fn sign_of(&mut self, [mixed, zero]: [Value; 2]) -> Option<Value> {
        let Node::Binary(BinaryOp::Xor, a, b) = self.constants.values[mixed] else { return None };
        let keeps_sign = |&(_, n): &(Value, Value)| {
            self.constants.values.as_int(zero) == Some(0) && self.constants.int(n) >= Some(0)
        };
        [(a, b), (b, a)].into_iter().find(keeps_sign).map(|(signed, _)| signed)
    }

    /// `form / divisor`, rounded down.
    fn quotient(&mut self, form: &Linear, divisor: i128) -> Linear {
        let (low, high) = self.range(form);
        let (range, key) = ((low.div_euclid(divisor), high.div_euclid(divisor)), (form.clone(), divisor));
        if range.0 == range.1 || divisor == 1 {
            return if divisor == 1 { key.0 } else { Linear::constant(range.0) };
        } else if let Some(known) = self.quotients.get(&key) {
            return known.clone();
        }
        let quotient = self.define(range, self.side_of(form), |own| {
            let rest = form.plus_times(-divisor, own);
            Formula::All(vec![Formula::less(&rest, &Linear::constant(divisor)), Formula::NonNegative(rest)])
        });
        self.quotients.insert(key, quotient.clone());
        quotient
    }

    fn remainder(&mut self, form: &Linear, divisor: i128, quotient: &Linear) -> Linear {
        let rest = form.plus_times(-divisor, quotient);
        if quotient.terms.is_empty() {
            return rest;
        }
        self.define((0, divisor - 1), self.side_of(form), |own| Formula::equal(own, &rest))
    }

    pub fn range(&self, form: &Linear) -> Range {
        form.terms.iter().fold((form.constant, form.constant), |(low, high), &(unknown, coefficient)| {
            let (least, greatest) = self.unknowns[unknown].range;
            let ends = [least * coefficient, greatest * coefficient];
            (low + ends[0].min(ends[1]), high + ends[0].max(ends[1]))
        })
    }

    fn side_for(&mut self, value: Value) -> Side {
        if self.varying.varies(self.constants.values, value) { self.side } else { Side::Both }
    }

    fn side_of(&self, form: &Linear) -> Side {
        form.terms.iter().map(|term| self.unknowns[term.0].side).find(|&side| side != Side::Both).unwrap_or(Side::Both)
    }

    /// An unknown of which nothing is known but its range.
    pub fn opaque(&mut self, range: Range, side: Side) -> Linear {
        self.define(range, side, |_| Formula::Opaque)
    }

    fn define(&mut self, range: Range, side: Side, formula: impl FnOnce(&Linear) -> Formula) -> Linear {
        let own = Linear::unknown(self.unknowns.len());
        self.unknowns.push(Definition { range, side, formula: formula(&own) });
        own
    }
}
