//! Turns a `break` on the counter, or a second bound in a loop's test, into an earlier end.

use super::carried::{distance, final_index};
use super::counted::alternatives;
use super::exits::{bind, sequence, side_exit, vars_like};
use super::facts::full_range;
use super::rewrite::Rewriter;
use updraft_analysis::Variance;
use updraft_ir::{BinaryOp, CompareOp, For, Node, Region, Value};

/// A loop with a constant number of trips up to this is better unrolled.
const FEW_TRIPS: i64 = 8;

impl Rewriter<'_> {
    /// If the body starts by leaving once the index passes a limit, gives a shorter loop that is followed by the exit.
    pub fn end_at_break(&mut self, count: &mut For) -> Option<Region> {
        let (test, leave) = side_exit(count.body.stmts.first()?).filter(|(_, arm)| arm.stmts.is_empty())?;
        let values = &mut self.function.values;
        let span = values.sub(count.end, count.start);
        if values.as_int(span).is_some_and(|trips| trips <= FEW_TRIPS) {
            return None;
        }
        let (mut stops, leave) = (Vec::new(), leave.clone());
        alternatives(values, test, true, &mut stops);
        let (stop, end) = stops.iter().find_map(|&stop| Some((stop, self.earlier_end(count, stop)?)))?;

        let values = &mut self.function.values;
        let never = values.constant(false);
        let others = stops.iter().filter(|&&other| other != stop).fold(never, |any, &other| values.or(any, other));
        if others == never {
            count.body.stmts.remove(0);
        } else {
            *count.body.stmts[0].args_mut()[0] = others;
        }
        let (last, results) = (final_index(values, count.start, end, count.step), vars_like(values, &count.results));
        let stopped = values.compare(CompareOp::Lt, last, count.end);
        let leave =
            bind(values, &[&[count.index], &count.params[..]].concat(), &[&[last], &results[..]].concat(), leave);
        let after = self.close_if(stopped, [leave, Region::yielding(Vec::new(), &results)], &[]);
        let body = std::mem::take(&mut count.body);
        let shorter = self.close_for(For { end, body, ..count.clone() });
        Some(sequence(&mut self.function.values, shorter, &results, after))
    }

    /// The loop's end, or the first index for which `stop` holds if that is less.
    fn earlier_end(&mut self, count: &For, stop: Value) -> Option<Value> {
        let values = &mut self.function.values;
        let Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), mut limit, tested) = values[stop] else { return None };
        let mut inside = Variance::of_variables(&[&[count.index], &count.params[..]].concat(), &[]);
        let offset = distance(values, &mut inside, tested, count.index).filter(|_| !inside.varies(values, limit))?;
        let mut conditions = Vec::new();
        if op == CompareOp::Lt {
            conditions.push(values.compare_imm(CompareOp::Lt, limit, full_range(values.ty(limit)).1 as i64));
            limit = values.binary_imm(BinaryOp::Add, limit, 1);
        }
        if values.as_int(offset) != Some(0) {
            // With these signs, and a step of 1, the sum meets the limit before it can wrap.
            let (zero, first) = (values.number(values.ty(limit), 0), values.add(count.start, offset));
            conditions.push(values.compare_imm(CompareOp::Eq, count.step, 1));
            conditions.extend([offset, count.start, first, limit].map(|x| values.compare(CompareOp::Le, zero, x)));
        }
        let always = values.constant(true);
        conditions.into_iter().all(|condition| self.expect(condition) == always).then(|| {
            let values = &mut self.function.values;
            let first_stopped = values.sub(limit, offset);
            values.binary(BinaryOp::Min, count.end, first_stopped)
        })
    }
}
