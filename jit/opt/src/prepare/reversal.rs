//! Gives a closed form to the counter that an FFT steps through the bit reversals of 0, 1, 2 and so on (Gold and Rader).
//!
//! There are many ways to step it, each with an inner loop that ties the iterations to their order. So a loop that only
//! computes with a carried integer is run here, and its values are compared with the reversals.

use updraft_analysis::{Context, closure, escapes, free_variables, has_effect, has_loop, used_values};
use updraft_ir::interpret::Interpreter;
use updraft_ir::{BinaryOp, CompareOp, End, For, Function, If, Node, Region, Stmt, Substitution, Type, Value};

/// The trips of a loop that is worth running here.
const TRIPS: std::ops::RangeInclusive<i64> = 15..=1 << 16;
/// The trips that the inner loops may make for each of those.
const STEPS_PER_TRIP: u64 = 8;

/// Tells whether any loop changed.
pub(super) fn close_counters(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count) = stmt else { return };
        let positions = count.params.len();
        let is_closed =
            |&position: &usize| !cx.options.generalise && cx.attempt(|cx| close(cx, count, position).is_some());
        if (0..positions).filter(is_closed).count() > 0 {
            changed = true;
            if let Some(whole) = over_all_places(cx, count) {
                *stmt = whole;
            }
        }
    });
    changed
}

fn close(cx: &mut Context, count: &mut For, position: usize) -> Option<()> {
    let (End::Yield(next), param) = (&count.body.end, count.params[position]) else { return None };
    let is_plain = cx.ty(param) == Type::I32 && count.counts_by_ones(cx);
    (is_plain && cx.as_int(count.inits[position]) == Some(0)).then_some(())?;
    let (next, mut known, mut steps) = (next[position], vec![param], Vec::new());
    for stmt in count.body.stmts.iter().filter(|stmt| !has_effect(stmt, |_| true) && !escapes(stmt)) {
        let used = free_variables(cx, stmt);
        if !used.is_empty() && used.iter().all(|it| known.contains(it)) {
            known.extend(stmt.results());
            steps.push(stmt.clone());
        }
    }
    let is_known = |part: &Value| !matches!(cx[*part], Node::Var(_) | Node::Builtin(_)) || known.contains(part);
    (steps.iter().any(has_loop) && closure(cx, [next]).iter().all(is_known)).then_some(())?;
    let span = cx.span(count.start, count.end);
    let trips = cx.assume.pin(&cx.function.values, span)?.as_int().filter(|trips| TRIPS.contains(trips))?;
    let (bits, done) = ((trips as u32).next_power_of_two().ilog2(), cx.sub(count.index, count.start));
    let [now, then] = [0, 1].map(|ahead| {
        let number = cx.linear(&[(done, 1)], ahead);
        reversed(cx, number, bits)
    });

    let stop = Region { stmts: Vec::new(), end: End::Unreachable };
    let test = If {
        test: cx.compare(CompareOp::Ne, next, then),
        arms: [stop, Region::default()],
        results: Default::default(),
    };
    let trial = Region::yielding([steps.clone(), vec![Stmt::If(test)]].concat(), &[next]);
    let mut trial = For::sequential(count.index, [count.start, count.end, count.step], trial);
    (trial.params, trial.inits, trial.results) = ([param][..].into(), [cx.int(0)][..].into(), cx.vars_like(&[param]));
    let body = Region::new(vec![Stmt::For(trial)]);
    free_variables(cx, &body.stmts[0]).is_empty().then_some(())?;
    let (parts, all) = (used_values(cx, &body), cx.arguments.host_params());
    for part in parts.into_iter().filter(|&part| matches!(cx[part], Node::Param(..))).collect::<Vec<_>>() {
        cx.assume.pin(&cx.function.values, part)?;
    }
    let params = all.iter().map(|scalar| scalar.ty()).collect();
    let mut interpreter =
        Interpreter::new(&Function { body, params, buffers: Default::default(), ..cx.function.clone() });
    interpreter.fuel = STEPS_PER_TRIP * trips as u64;
    interpreter.run(&all, &[]).ok()?;

    let mut rest = count.body.clone();
    rest.stmts.retain(|stmt| !steps.contains(stmt));
    cx.replace(&mut rest, &[(next, then), (param, now)]);
    (!used_values(cx, &rest).iter().any(|used| known.contains(used))).then(|| count.body = rest)
}

/// The loop from zero to a power of two, as the levels of a transform are, if it does nothing at either end anyway.
fn over_all_places(cx: &mut Context, count: &For) -> Option<Stmt> {
    let ([Stmt::If(branch)], &[next]) = (&count.body.stmts[..], count.body.end.args()) else { return None };
    let (start, end) = (cx.as_int(count.start)?, cx.as_int(count.end)?);
    let whole = i64::from(u32::try_from(end).ok()?.checked_next_power_of_two()?);
    let at = |cx: &mut Context, value: Value, index: i64| {
        let index = cx.int(index);
        Substitution::of([(count.index, index)]).value(cx, value)
    };
    let is_idle = |index| {
        let test = at(cx, branch.test, index);
        cx.as_const(test).is_some_and(|test| !test.is_true()) && branch.arms[1] == Region::default()
    };
    ((0..=1).contains(&start) && whole - end <= 1 && (0..start).chain(end..whole).all(is_idle)).then_some(())?;
    let range = [0, whole, 1].map(|limit| cx.int(limit));
    let all = For::sequential(count.index, range, Region::new(count.body.stmts.clone()));
    let (all, last) = (For { parallel: count.parallel, loc: count.loc, ..all }, at(cx, next, end - 1));
    Some(cx.define(&count.results, Region::yielding(vec![Stmt::For(all)], &[last])))
}

/// The low `bits` of `number`, in the opposite order.
fn reversed(cx: &mut Context, number: Value, bits: u32) -> Value {
    let swaps = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f), (8, 0x00ff_00ff), (16, 0x0000_ffff)];
    let all = swaps.into_iter().fold(number, |value, (distance, mask)| {
        let (low, shifted) =
            (cx.binary_imm(BinaryOp::And, value, mask), cx.binary_imm(BinaryOp::UShr, value, distance));
        let (raised, lowered) =
            (cx.binary_imm(BinaryOp::Shl, low, distance), cx.binary_imm(BinaryOp::And, shifted, mask));
        cx.or(raised, lowered)
    });
    cx.binary_imm(BinaryOp::UShr, all, (32 - bits).into())
}
