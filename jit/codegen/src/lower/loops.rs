//! Turns counted loops into a guard around a loop that tests at the bottom, the form that drivers unroll.

use updraft_ir::{CompareOp, End, For, Function, If, Loop, Region, Stmt, ValueList};

pub fn rotate(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    body.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            *stmt = rotated(function, count);
        }
    });
    function.body = body;
}

pub fn rotated(function: &mut Function, count: &mut For) -> Stmt {
    let label = function.new_label();
    let values = &mut function.values;
    let led_by = |first, rest: &ValueList| std::iter::once(first).chain(rest.iter().copied()).collect::<ValueList>();
    let mut body = std::mem::take(&mut count.body);
    if let End::Yield(carried) = &body.end {
        let next = values.add(count.index, count.step);
        let more = values.compare(CompareOp::Lt, next, count.end);
        body.stmts.push(Stmt::exit_if(more, label, &led_by(next, carried)));
    }
    let mut repeat = Loop {
        label,
        params: led_by(count.index, &count.params),
        inits: led_by(count.start, &count.inits),
        body,
        results: count.results.clone(),
        parallel: false,
        loc: count.loc,
    };
    let test = values.compare(CompareOp::Lt, count.start, count.end);
    if values.as_const(test).is_some_and(|entered| entered.is_true()) {
        return Stmt::Loop(repeat);
    }
    repeat.results.iter_mut().for_each(|result| *result = values.var_like(*result));
    let last = repeat.results.clone();
    let arms = [Region::yielding(vec![Stmt::Loop(repeat)], &last), Region::yielding(Vec::new(), &count.inits)];
    Stmt::If(If { test, arms, results: count.results.clone() })
}
