//! Turns a straight `Loop` with a counter into a `For`.
//!
//! A falling counter `c` becomes the rising `-c - 1`, which reverses the order and cannot overflow. Where the counter
//! might wrap, a test chooses between the `For` and the loop as it was.

use super::carried::{distance, final_index, trips};
use super::exits::{bind, is_slight, only, sequence, side_exit, size, vars_like, zeros_like};
use super::facts::full_range;
use super::rewrite::Rewriter;
use rustc_hash::FxHashSet;
use std::slice;
use updraft_analysis::{Variance, walk_values};
use updraft_ir::{
    BinaryOp, CompareOp, Effect, End, For, Loop, Node, Region, Scalar, Stmt, Substitution, Type, UnaryOp, Value,
    ValueList, Values,
};

/// A larger loop is not worth a second copy.
const MAX_COPIED: usize = 2000;

/// How a loop counts.
pub(super) struct Counter {
    /// The side exit that ends the count.
    position: usize,
    /// The part of its test that does so, and the others.
    stop: Value,
    other_stops: Value,
    /// Which carried value counts, and what is added to it on each trip.
    slot: usize,
    stride: Value,
    /// The carried value is the index, or its mirror image if the counter falls, plus `shift`.
    falls: bool,
    shift: Value,
    start: Value,
    end: Value,
    step: Value,
    /// Whether the test ends the trip, as in `do .. while`.
    tests_last: bool,
    /// The type of the counter of trips that replaces the index, if one does.
    trip_type: Option<Type>,
    /// When all this is true of the loop.
    valid: Value,
}

/// A test that continues a loop, as `counter op limit` for a rising counter.
struct Comparison {
    op: CompareOp,
    counter: Value,
    limit: Value,
    falls: bool,
}

fn mirror_if(values: &mut Values, falls: bool, value: Value) -> Value {
    if !falls {
        return value;
    }
    let negated = values.unary(UnaryOp::Neg, value);
    values.binary_imm(BinaryOp::Sub, negated, 1)
}

/// The tests that make `test` true, or false if not `holds`, each by itself.
pub(super) fn alternatives(values: &mut Values, test: Value, holds: bool, found: &mut Vec<Value>) {
    match values[test] {
        Node::Unary(UnaryOp::Not, inverse) => alternatives(values, inverse, !holds, found),
        Node::Binary(op, a, b) if found.len() < 8 && op == if holds { BinaryOp::Or } else { BinaryOp::And } => {
            alternatives(values, a, holds, found);
            alternatives(values, b, holds, found);
        }
        _ => found.push(if holds { test } else { values.not(test) }),
    }
}

/// Adds to `conditions` what the answer relies on.
fn comparison(
    values: &mut Values,
    inside: &mut Variance,
    stop: Value,
    conditions: &mut Vec<Value>,
) -> Option<Comparison> {
    let continues = values.not(stop);
    let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le | CompareOp::Ne), a, b) = values[continues] else {
        return None;
    };
    let falls = inside.varies(values, b);
    let (mut counter, mut limit) = if falls { (b, a) } else { (a, b) };
    if !values.ty(counter).is_int() || inside.varies(values, limit) {
        return None;
    }
    if let Node::Convert(Type::I64, narrow) = values[counter]
        && values.ty(narrow) == Type::I32
    {
        let narrow_limit = values.convert(Type::I32, limit);
        let restored = values.convert(Type::I64, narrow_limit);
        conditions.push(values.compare(CompareOp::Eq, restored, limit));
        (counter, limit) = (narrow, narrow_limit);
    }
    Some(Comparison { op, counter, limit, falls })
}

/// The test that two variables have met, which come towards each other by ones, as one of where the lower has got to.
fn meeting(values: &mut Values, repeat: &Loop, stop: Value) -> Option<Value> {
    let Node::Compare(CompareOp::Le, high, low) = values[stop] else { return None };
    let start = |variable: Value, step: i64| {
        let slot = repeat.params.iter().position(|&param| param == variable)?;
        (values.split_offset(repeat.body.end.args()[slot]) == (Some(variable), step)).then(|| repeat.inits[slot])
    };
    let (first, last) = (start(low, 1)?, start(high, -1)?);
    let last = values.binary(BinaryOp::Max, first, last);
    let gap = values.sub(last, first);
    let half = values.binary_imm(BinaryOp::UShr, gap, 1);
    let middle = values.sub(last, half);
    Some(values.compare(CompareOp::Le, middle, low))
}

/// The test that the square of a variable has reached a uniform limit, as one of the variable, which rises by ones.
/// It comes with the conditions under which no square on the way overflows.
fn square_root(values: &mut Values, repeat: &Loop, stop: Value) -> Option<(Value, Vec<Value>)> {
    const LARGEST_ROOT: i64 = i32::MAX.isqrt() as i64;
    let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), limit, square) = values[stop] else { return None };
    let Node::Binary(BinaryOp::Mul, factor, other) = values[square] else { return None };
    (factor == other && values.ty(factor).is_int() && values.is_uniform(limit)).then_some(())?;
    let variable = if let Node::Convert(_, narrow) = values[factor] { narrow } else { factor };
    let slot = repeat.params.iter().position(|&param| param == variable)?;
    let first = values.as_int(repeat.inits[slot])?;
    let rises = values.split_offset(repeat.body.end.args()[slot]) == (Some(variable), 1);
    (rises && (0..=LARGEST_ROOT).contains(&first)).then_some(())?;
    let fits = values.compare_imm(CompareOp::Lt, limit, LARGEST_ROOT * LARGEST_ROOT);
    let least = values.binary_imm(BinaryOp::Add, limit, (op == CompareOp::Lt).into());
    let least = values.convert(Type::F64, least);
    let root = values.unary(UnaryOp::Sqrt, least);
    let root = values.unary(UnaryOp::Ceil, root);
    let end = values.convert(values.ty(variable), root);
    Some((values.compare(CompareOp::Le, end, variable), vec![fits]))
}

/// The same test in unsigned terms, which is never taken for a counter's, so that a loop is copied only once.
fn uncountable(values: &mut Values, stop: Value) -> Value {
    let Node::Compare(op, a, b) = values[stop] else { return stop };
    let least = full_range(values.ty(a)).0 as i64;
    let [x, y] = [a, b].map(|operand| values.binary_imm(BinaryOp::Xor, operand, least));
    match op {
        CompareOp::Lt => values.compare(CompareOp::ULt, x, y),
        CompareOp::Le => values.compare(CompareOp::ULe, x, y),
        _ => {
            let difference = values.binary(BinaryOp::Xor, x, y);
            values.compare_imm(CompareOp::ULt, difference, 1)
        }
    }
}

/// Whether the only variables in `root` are counters, whose ranges are known.
fn is_provable(values: &Values, counters: &FxHashSet<Value>, root: Value) -> bool {
    let mut provable = true;
    walk_values(values, vec![root], |value| {
        provable &= !matches!(values[value], Node::Var(_)) || counters.contains(&value);
        provable && values.newest_var(value).is_some()
    });
    provable
}

impl Rewriter<'_> {
    pub fn find_counter(&mut self, repeat: &Loop) -> Option<Counter> {
        let mut inside = Variance::of_variables(&repeat.params, slice::from_ref(&repeat.body));
        for (position, stmt) in repeat.body.stmts.iter().enumerate() {
            let Some((test, _)) = side_exit(stmt) else { continue };
            let mut stops = Vec::new();
            alternatives(&mut self.function.values, test, true, &mut stops);
            for &stop in &stops {
                let Some(mut counter) = self.counter(repeat, &mut inside, position, stop) else { continue };
                for &other in stops.iter().filter(|&&other| other != stop) {
                    counter.other_stops = self.function.values.or(counter.other_stops, other);
                }
                return Some(counter);
            }
        }
        None
    }

    fn counter(&mut self, repeat: &Loop, inside: &mut Variance, position: usize, stop: Value) -> Option<Counter> {
        let values = &mut self.function.values;
        let (plain, mut conditions) = square_root(values, repeat, stop)
            .unwrap_or_else(|| (meeting(values, repeat, stop).unwrap_or(stop), Vec::new()));
        let Comparison { op, counter, limit, mut falls } = comparison(values, inside, plain, &mut conditions)?;
        let offset_from = |(slot, &param): (usize, &Value)| Some((slot, distance(values, inside, counter, param)?));
        let (slot, offset) = repeat.params.iter().enumerate().find_map(offset_from)?;
        let stride = distance(values, inside, repeat.body.end.args()[slot], repeat.params[slot])?;
        if op == CompareOp::Ne {
            falls = values.as_int(stride)? < 0;
        }
        let (before, after) = (&repeat.body.stmts[..position], &repeat.body.stmts[position + 1..]);
        let is_bare = side_exit(&repeat.body.stmts[position])?.1.stmts.is_empty();
        let tests_last = after.is_empty() && !before.is_empty() && (offset == stride || !is_slight(before));
        if !is_bare || !tests_last && !is_slight(before) {
            return None;
        }

        let ty = values.ty(counter);
        let (least, most) = full_range(ty);
        let [zero, least, most] = [0, least, most].map(|n| values.number(ty, n as i64));
        let first = values.add(repeat.inits[slot], offset);
        let [mut start, mut end] = [first, limit].map(|value| mirror_if(values, falls, value));
        let step = if falls { values.unary(UnaryOp::Neg, stride) } else { stride };
        conditions.push(values.compare(CompareOp::Lt, zero, step));
        let by_ones = values.as_int(step) == Some(1) && counter == repeat.params[slot];
        let is_bounded = op == CompareOp::Le
            && by_ones
            && !is_provable(values, &self.counters, end)
            && self.fails_before_wrapping(repeat, inside, counter, start);
        let values = &mut self.function.values;
        if is_bounded {
            let last = values.binary_imm(BinaryOp::Min, end, i64::from(i32::MAX) - 1);
            end = values.binary_imm(BinaryOp::Add, last, 1);
        } else if op == CompareOp::Le {
            conditions.push(values.compare(CompareOp::Lt, end, most));
            end = values.binary_imm(BinaryOp::Add, end, 1);
        } else if op == CompareOp::Ne {
            let span = values.sub(end, start);
            let overshoot = values.binary(BinaryOp::URem, span, step);
            conditions
                .extend([values.compare(CompareOp::Le, start, end), values.compare(CompareOp::Eq, overshoot, zero)]);
        }
        let highest_end = values.sub(least, step);
        conditions.push(values.compare(CompareOp::Le, end, highest_end));
        let mut shift = values.unary(UnaryOp::Neg, offset);
        if tests_last {
            let second = start;
            (start, shift) = (values.sub(start, step), values.add(shift, stride));
            conditions.push(values.compare(CompareOp::Lt, start, second));
            let after_first = values.binary_imm(BinaryOp::Add, start, 1);
            end = values.binary(BinaryOp::Max, end, after_first);
        }
        let numbers_trips = repeat.parallel && (ty != Type::I32 || values.as_int(step) != Some(1));
        // The arguments tell later whether an `int` will do.
        let stays_long = ty == Type::I64 && [start, end, step].iter().all(|&it| values.is_uniform(it));
        let trip_type = numbers_trips.then_some(if stays_long { Type::I64 } else { Type::I32 });
        if numbers_trips && (ty != Type::I32 || values.as_const(step).is_none()) {
            let trips = trips(values, start, end, step);
            let most = if stays_long { i64::MAX } else { i32::MAX.into() };
            conditions.push(values.compare_imm(CompareOp::ULe, trips, most));
        }

        let (mut valid, other_stops) = (values.constant(true), values.constant(false));
        for condition in conditions {
            let condition = self.expect(condition);
            valid = self.function.values.and(valid, condition);
        }
        self.is_worth_testing(repeat, valid).then_some(Counter {
            position,
            stop,
            other_stops,
            slot,
            stride,
            falls,
            shift,
            start,
            end,
            step,
            tests_last,
            trip_type,
            valid,
        })
    }

    /// A test of loaded values could never be proved away, and two copies of a loop would be worse than one.
    fn is_worth_testing(&self, repeat: &Loop, valid: Value) -> bool {
        let values = &self.function.values;
        let provable = is_provable(values, &self.counters, valid);
        match values.as_const(valid) {
            Some(known) => known.is_true(),
            // Lanes in different copies would not meet.
            None if repeat.body.any_effect(Effect::meets_lanes) => false,
            None => (provable || repeat.parallel) && size(&repeat.body.stmts) <= MAX_COPIED,
        }
    }

    /// Gives a region that never yields.
    pub fn count(&mut self, mut repeat: Loop, counter: Counter) -> Region {
        let exact = (self.function.values.as_const(counter.valid) != Some(Scalar::Bool(true))).then(|| {
            // Nothing need be said of a copy that only a stride or a limit out of all reason leads to.
            let parallel = repeat.parallel && self.function.values.is_uniform(counter.valid);
            let mut exact = Loop { parallel, ..repeat.clone() };
            let stop = uncountable(&mut self.function.values, counter.stop);
            *exact.body.stmts[counter.position].args_mut()[0] = self.function.values.or(stop, counter.other_stops);
            let copy = Substitution::default().copy_stmt(self.function, &Stmt::Loop(exact));
            Region { end: End::Unreachable, ..only(copy) }
        });
        let leave = repeat.body.stmts[counter.position].regions()[0].end.clone();
        *repeat.body.stmts[counter.position].args_mut()[0] = counter.other_stops;
        repeat.body.end = End::Yield(repeat.body.end.args().into());
        let counted = if counter.tests_last {
            self.count_testing_last(repeat, &counter, leave)
        } else {
            // The statements before the test run once more than the rest.
            let head = Region { stmts: repeat.body.stmts[..counter.position].to_vec(), end: leave };
            let (head, params) = (Substitution::default().copy_region(self.function, &head), repeat.params.clone());
            let trips = self.build_for(repeat, &counter);
            sequence(&mut self.function.values, trips, &params, head)
        };
        match exact {
            Some(exact) => self.close_if(counter.valid, [counted, exact], &[]),
            None => counted,
        }
    }

    /// What the last trip passes on leaving is carried out of the loop.
    fn count_testing_last(&mut self, mut repeat: Loop, counter: &Counter, mut leave: End) -> Region {
        let values = &mut self.function.values;
        let mut next: ValueList = repeat.body.end.args().into();
        let mut inside = Variance::of_variables(&repeat.params, slice::from_ref(&repeat.body));
        for arg in leave.args_mut() {
            if !inside.varies(values, *arg) {
                continue;
            }
            if !next.contains(arg) {
                next.push(*arg);
                repeat.params.push(values.var_like(*arg));
                repeat.inits.extend(zeros_like(values, &[*arg]));
            }
            *arg = next.iter().zip(&repeat.params).find(|(next, _)| *next == arg).map_or(*arg, |(_, &param)| param);
        }
        repeat.body.end = End::Yield(next);
        let params = repeat.params.clone();
        let trips = self.build_for(repeat, counter);
        sequence(&mut self.function.values, trips, &params, Region { stmts: Vec::new(), end: leave })
    }

    /// Gives a region that yields the last carried values, the counter's among them.
    fn build_for(&mut self, repeat: Loop, counter: &Counter) -> Region {
        let Loop { mut params, mut inits, mut body, parallel, loc, .. } = repeat;
        let Counter { mut start, mut end, mut step, slot, .. } = *counter;
        let values = &mut self.function.values;
        let (param, init) = (params.remove(slot), inits.remove(slot));
        if let End::Yield(next) = &mut body.end {
            next.remove(slot);
        }
        if let Some(ty) = counter.trip_type {
            let trips = trips(values, start, end, step);
            (start, end, step) = (values.number(ty, 0), values.convert(ty, trips), values.number(ty, 1));
        }
        let (index, last) = (values.var_like(start), final_index(values, start, end, step));
        let [now, at_end] = [index, last].map(|index| {
            if counter.trip_type.is_some() {
                let trip = values.convert(values.ty(param), index);
                let moved = values.mul(trip, counter.stride);
                values.add(init, moved)
            } else {
                let unmirrored = mirror_if(values, counter.falls, index);
                values.add(unmirrored, counter.shift)
            }
        });
        let (mut body, results) = (bind(values, &[param], &[now], body), vars_like(values, &params));
        if values.as_const(counter.other_stops).is_some() {
            body.stmts.remove(counter.position);
        }
        let mut region = self.close_for(For { index, start, end, step, params, inits, body, results, parallel, loc });
        if let End::Yield(results) = &mut region.end {
            results.insert(slot, at_end);
        }
        region
    }
}
