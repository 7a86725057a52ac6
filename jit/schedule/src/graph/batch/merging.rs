//! Makes one loop of two that pass their values straight through, as a search over a grid of candidates does.
//!
//! A group can then share all their iterations. What the inner loop alone carries starts again with each row.

use updraft_analysis::{Context, Footprint, free_variables};
use updraft_ir::{BinaryOp, Effect, For, Region, Stmt, Substitution, ValueList};

/// The most iterations of either loop, so that their product fits a counter.
const MAX_SPAN: i64 = 1 << 15;

/// The one loop that does what `outer` and the loop that ends its body do.
pub(super) fn merged(cx: &mut Context, outer: &For) -> Option<For> {
    let (Stmt::For(inner), before) = outer.body.stmts.split_last()? else { return None };
    let footprint = Footprint::of(&outer.body.stmts);
    let is_plain = |count: &&For| {
        count.counts_by_ones(cx) && cx.is_uniform(count.start) && cx.is_uniform(count.end) && count.runs_to_the_end()
    };
    let can_repeat = |stmt: &Stmt| {
        matches!(stmt, Stmt::Op(op) if matches!(op.effect, Effect::Check(_)))
            || footprint.can_repeat(&cx.function, stmt)
    };
    (!outer.params.is_empty() && [outer, inner].iter().all(is_plain) && before.iter().all(can_repeat)).then_some(())?;
    let place =
        |(next, param)| (0..inner.params.len()).find(|&at| (inner.results[at], inner.inits[at]) == (next, param));
    let passed = outer.body.end.args().iter().copied().zip(outer.params.iter().copied());
    let places: Vec<usize> = passed.map(place).collect::<Option<_>>()?;
    let mut unpassed = inner.clone();
    places.iter().for_each(|&at| unpassed.inits[at] = inner.params[at]);
    let mut used = before.iter().cloned().chain([Stmt::For(unpassed)]).flat_map(|stmt| free_variables(cx, &stmt));
    (!used.any(|variable| outer.params.contains(&variable))).then_some(())?;
    let [rows, columns] = [outer, inner].map(|count| cx.span(count.start, count.end));
    (cx.within(rows, 1, MAX_SPAN) && cx.within(columns, 1, MAX_SPAN)).then_some(())?;

    let mut inits: ValueList = inner.inits.iter().map(|&init| cx.zero_like(init)).collect();
    places.iter().zip(&outer.inits).for_each(|(&at, &init)| inits[at] = init);
    let (range, mut out) = ([cx.int(0), cx.mul(rows, columns), cx.int(1)], Vec::new());
    let mut results = cx.count(&mut out, range, &inits, |cx, out, number, carried| {
        let [row, column] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, number, columns));
        let (mut known, is_first) = (Substitution::of([(outer.index, cx.add(outer.start, row))]), cx.is_zero(column));
        known.insert(inner.index, cx.add(inner.start, column));
        out.extend(before.iter().map(|stmt| known.copy_stmt(&mut cx.function, stmt)));
        for (at, (&param, &so_far)) in inner.params.iter().zip(carried).enumerate() {
            let first = if places.contains(&at) { so_far } else { known.value(cx, inner.inits[at]) };
            known.insert(param, cx.select(is_first, first, so_far));
        }
        let trip = known.copy_region(&mut cx.function, &inner.body);
        out.extend(trip.stmts);
        trip.end.args().into()
    });
    places.iter().zip(&outer.results).for_each(|(&at, &result)| results[at] = result);
    cx.learn_counters(&Region::new(out.clone()));
    let Some(Stmt::For(both)) = out.pop() else { unreachable!("a loop was appended") };
    Some(For { results, loc: outer.loc, ..both })
}
