//! Brings a time loop into the form that tiles need, in which iterations differ only in their counter.

use super::MIN_TRIPS;
use updraft_analysis::{Context, Poly, Variance, element_for, store};
use updraft_ir::{BinaryOp, End, For, If, Region, Stmt};

/// The last iteration of a loop that was unrolled by the period of its swaps may stop early. This takes it out, along
/// with the tests for that, and gives it.
pub(super) fn split_off_partial_period(cx: &mut Context, count: &mut For) -> Option<Stmt> {
    let (original, facts, mut with_time) = (count.clone(), cx.facts.depth(), Variance::of([count.index]));
    let [start, end] = [count.start, count.end].map(|limit| cx.exact(limit));
    cx.prove(&end.minus(&start).minus(&Poly::constant(MIN_TRIPS))).then_some(())?;
    cx.learn_range(count.index, &start, &end.offset(-2));
    let mut results = Vec::new();
    for stmt in std::mem::take(&mut count.body.stmts) {
        match stmt {
            Stmt::If(If { test, arms: [Region { stmts, end: End::Yield(values) }, _], results: variables })
                if with_time.varies(cx, test) && cx.is_known(test, true) =>
            {
                count.body.stmts.extend(stmts);
                results.push(variables.into_iter().zip(values).collect::<Vec<_>>());
            }
            other => count.body.stmts.push(other),
        }
    }
    results.iter().rev().for_each(|pairs| cx.replace(&mut count.body, pairs));
    cx.facts.truncate(facts);
    (*count != original).then_some(())?;
    (count.end, count.results) = (cx.binary_imm(BinaryOp::Sub, count.end, 1), cx.vars_like(&original.results));
    let rest = For { start: count.end, inits: count.results.clone(), ..original.clone() };
    let Some(Stmt::For(rest)) = cx.copy(&Region::new(vec![Stmt::For(rest)]), &[]).stmts.pop() else {
        unreachable!("it is a loop")
    };

    Some(Stmt::For(For { results: original.results, ..rest }))
}

/// Takes what a loop carries, such as a clock, out of it. Gives a loop that notes beforehand what each iteration gets.
pub(super) fn tabulate_carried(cx: &mut Context, count: &mut For) -> Option<Vec<Stmt>> {
    let End::Yield(next) = std::mem::take(&mut count.body.end) else { return None };
    let mut inside = Variance::of_variables(&[], std::slice::from_ref(&count.body));
    (!next.iter().any(|&value| inside.varies(cx, value))).then_some(())?;
    if next.is_empty() {
        return Some(Vec::new());
    }
    let (span, place) = (cx.span(count.start, count.end), cx.sub(count.index, count.start));
    let (mut stores, mut loads, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
    for &param in &count.params {
        let table = cx.add_scratch("carried", element_for(cx.ty(param)), span);
        stores.push(store(table, place, cx.widened(param)));
        let noted = cx.load(&mut loads, table, place);
        pairs.push((param, cx.narrowed(noted, cx.ty(param))));
    }
    let notes = For { body: Region::yielding(stores, &next), ..count.clone() };
    cx.replace(&mut count.body, &pairs);
    loads.append(&mut count.body.stmts);
    let index = cx.var_like(count.index);
    let body = cx.copy(&Region::new(loads), &[(count.index, index)]);
    *count = For { loc: count.loc, ..For::sequential(index, [count.start, count.end, count.step], body) };
    cx.learn_counter(count);
    Some(vec![Stmt::For(notes)])
}
