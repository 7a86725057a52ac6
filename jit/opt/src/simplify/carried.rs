//! Removes the carried values that a loop does not need, and builds a `For` in its simplest form.

use super::exits::{bind, kept, only, sequence, yields};
use super::rewrite::Rewriter;
use rustc_hash::FxHashMap;
use std::slice;
use updraft_analysis::Variance;
use updraft_ir::{BinaryOp, CompareOp, End, For, Node, Region, Stmt, Value, ValueList, Values};

/// The invariant `d` for which `value` is `param + d`.
pub(super) fn distance(values: &mut Values, inside: &mut Variance, mut value: Value, param: Value) -> Option<Value> {
    let ty = Some(values.ty(param)).filter(|ty| ty.is_int() && *ty == values.ty(value))?;
    let mut total = values.number(ty, 0);
    while value != param {
        (value, total) = match values[value] {
            Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) if !inside.varies(values, b) => {
                (a, values.binary(op, total, b))
            }
            Node::Binary(BinaryOp::Add, a, b) if !inside.varies(values, a) => (b, values.add(total, a)),
            _ => return None,
        };
    }
    Some(total)
}

/// The number of trips of a counted loop, unsigned.
pub(crate) fn trips(values: &mut Values, start: Value, end: Value, step: Value) -> Value {
    if values.as_int(step) == Some(1) {
        let last = values.binary(BinaryOp::Max, start, end);
        return values.sub(last, start);
    }
    let (span, zero) = (values.sub(end, start), values.number(values.ty(start), 0));
    let to_last = values.binary_imm(BinaryOp::Sub, span, 1);
    let later_trips = values.binary(BinaryOp::UDiv, to_last, step);
    let (entered, all) = (values.compare(CompareOp::Lt, start, end), values.binary_imm(BinaryOp::Add, later_trips, 1));
    values.select(entered, all, zero)
}

/// The index after the last trip of a counted loop.
pub(super) fn final_index(values: &mut Values, start: Value, end: Value, step: Value) -> Value {
    if values.as_int(step) == Some(1) {
        return values.binary(BinaryOp::Max, start, end);
    }
    let trips = trips(values, start, end, step);
    let span = values.mul(trips, step);
    values.add(start, span)
}

impl Rewriter<'_> {
    /// Drops the carried values that never change or always equal another. Gives what stands for each old one.
    pub fn drop_redundant_carried(
        &mut self,
        params: &mut ValueList,
        inits: &mut ValueList,
        body: &mut Region,
    ) -> ValueList {
        let mut first_with = FxHashMap::default();
        let replace = |((&param, &init), &next): ((&Value, &Value), &Value)| {
            if next == param || next == init { init } else { *first_with.entry((init, next)).or_insert(param) }
        };
        let replacements: ValueList = params.iter().zip(&*inits).zip(body.end.args()).map(replace).collect();
        self.replace_carried(params, inits, body, &replacements);
        replacements
    }

    fn replace_carried(&mut self, params: &mut ValueList, inits: &mut ValueList, body: &mut Region, by: &[Value]) {
        let keep: Vec<bool> = params.iter().zip(by).map(|(param, replacement)| param == replacement).collect();
        if let End::Yield(next) | End::Exit(_, next) = &mut body.end {
            *next = kept(next, &keep);
        }
        *body = bind(&mut self.function.values, params, by, std::mem::take(body));
        (*params, *inits) = (kept(params, &keep), kept(inits, &keep));
    }

    pub fn close_for(&mut self, mut count: For) -> Region {
        if count.threads().is_some() && !yields(&count.body) {
            return only(Stmt::For(count));
        }
        let values = &mut self.function.values;
        let limits = [count.start, count.end, count.step].map(|limit| values.as_int(limit).map(i128::from));
        let is_short = matches!(limits, [Some(start), Some(end), Some(step)] if start + step >= end && !count.parallel);
        if is_short || !yields(&count.body) {
            let (vars, args) = ([&[count.index], &count.params[..]], [&[count.start], &count.inits[..]]);
            let once = bind(values, &vars.concat(), &args.concat(), count.body);
            let entered = values.compare(CompareOp::Lt, count.start, count.end);
            return self.close_if(entered, [once, Region::yielding(Vec::new(), &count.inits)], &[]);
        }
        if let Some(shorter) = self.end_at_break(&mut count) {
            return shorter;
        }
        // The outcome is kept in terms of the carried variables until it is known which of them stay.
        let mut result_of: FxHashMap<Value, Value> = count.params.iter().copied().zip(count.results.clone()).collect();
        let outcome = self.drop_redundant_carried(&mut count.params, &mut count.inits, &mut count.body);
        result_of.extend(self.replace_inductions(&mut count));
        count.results = count.params.iter().map(|param| result_of[param]).collect();
        let outcome = outcome.iter().map(|value| *result_of.get(value).unwrap_or(value)).collect();
        let results = count.results.clone();
        let region = self.hoist_from_for(count);
        sequence(&mut self.function.values, region, &results, Region { stmts: Vec::new(), end: End::Yield(outcome) })
    }

    /// Computes from the index each carried value that steps evenly. Gives their final values.
    fn replace_inductions(&mut self, count: &mut For) -> Vec<(Value, Value)> {
        let values = &mut self.function.values;
        if !count.params.iter().any(|&param| values.ty(param).is_int()) {
            return Vec::new();
        }
        let mut inside =
            Variance::of_variables(&[&[count.index], &count.params[..]].concat(), slice::from_ref(&count.body));
        let (mut replacements, mut finals) = (count.params.clone(), Vec::new());
        for (position, &param) in count.params.iter().enumerate() {
            let Some(delta) = distance(values, &mut inside, count.body.end.args()[position], param) else { continue };
            let ty = values.ty(param);
            let per_unit = match (values.as_int(delta), values.as_int(count.step)) {
                (_, Some(1)) => delta,
                _ if delta == count.step => values.number(ty, 1),
                (Some(delta), Some(step)) if step > 0 && delta % step == 0 => values.number(ty, delta / step),
                _ => continue,
            };
            let last = final_index(values, count.start, count.end, count.step);
            let [now, at_end] = [count.index, last].map(|index| {
                let (index, start) = (values.convert(ty, index), values.convert(ty, count.start));
                let units = values.sub(index, start);
                let moved = values.mul(units, per_unit);
                values.add(count.inits[position], moved)
            });
            replacements[position] = now;
            finals.push((param, at_end));
        }
        self.replace_carried(&mut count.params, &mut count.inits, &mut count.body, &replacements);
        finals
    }
}
