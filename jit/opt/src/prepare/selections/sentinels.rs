//! Gives their plainest form to searches that start with no candidate, as `if (best < 0 || a[i] < a[best]) best = i`
//! does, or that only look at the best so far under a condition.
//!
//! The first iteration to choose itself is found beforehand, as a minimum. The search starts from that choice, and
//! passes over the iterations up to it.

use crate::prepare::speculation::test_indices;
use crate::simplify::remove_dead_code_in;
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Variance, used_values};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, If, Node, Op, Region, Stmt, Substitution, Value, ValueList};

/// A shorter search is left to one thread anyway.
const MIN_TRIPS: i64 = 128;
/// Deeper choices are not followed.
const MAX_DEPTH: u32 = 8;

/// Tells whether any loop changed.
pub(super) fn find_first_choices(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= find_first_choices(cx, inner));
        let mut stmts = None;
        if let Stmt::For(count) = &stmt
            && !count.params.is_empty()
            && only_looks(cx, count)
        {
            stmts = (0..count.params.len()).find_map(|position| cx.attempt_some(|cx| rewritten(cx, count, position)));
            changed |= stmts.is_some();
        }
        region.stmts.extend(stmts.unwrap_or_else(|| vec![stmt]));
    }
    changed
}

/// What stands for a loop that carries a choice at `position`.
fn rewritten(cx: &mut Context, count: &For, position: usize) -> Option<Vec<Stmt>> {
    is_long_choice(cx, count, position).then_some(())?;
    let mut out = Vec::new();
    let (mut search, after) = match Sentinel::of(cx, count, position) {
        Some(sentinel) => {
            let (search, results) = sentinel.peel(cx, &mut out);
            (with_loads_first(cx, &search, position).unwrap_or(search), Some(results))
        }
        None => (with_loads_first(cx, count, position)?, None),
    };
    let (mut stmts, always) = (Vec::new(), cx.always());
    let next = without_branches(cx, &mut stmts, &search.body, always, &mut Substitution::default());
    search.body = Region::yielding(stmts, &next);
    for position in 0..next.len() {
        let mut taken = Vec::new();
        if let Some(is_set) = when_set(cx, &search, position, &mut taken)
            && !taken.is_empty()
            && taken.iter().all(|&it| it == taken[0])
            && matches!(cx[next[position]], Node::Select(..))
        {
            search.body.end.args_mut()[position] = cx.select(is_set, taken[0], search.params[position]);
        }
    }
    Some(out.into_iter().chain([Stmt::For(search)]).chain(after).collect())
}

/// Whether a loop counts by ones to its end, and its body ends and changes nothing whatever it loads.
fn only_looks(cx: &Context, count: &For) -> bool {
    let is_foreign = &mut |stmt: &Stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Load(from), results, .. }) => {
            results.len() != 1 || cx.function.buffers[*from].length.is_none()
        }
        Stmt::Op(op) => !matches!(op.effect, Effect::Check(_)),
        Stmt::For(inner) => ![inner.start, inner.end, inner.step].iter().all(|&limit| cx.is_uniform(limit)),
        Stmt::If(_) => false,
        Stmt::Loop(_) | Stmt::Block(_) => true,
    };
    let leaves = &mut |stmt: &Stmt| stmt.regions().iter().any(|inner| !matches!(inner.end, End::Yield(_)));
    count.counts_by_ones(cx) && !count.body.any(is_foreign) && !Stmt::For(count.clone()).any(leaves)
}

/// Whether a long loop only ever sets its value at `position` to its counter.
fn is_long_choice(cx: &mut Context, count: &For, position: usize) -> bool {
    let mut taken = Vec::new();
    if when_set(cx, count, position, &mut taken).is_none()
        || taken.is_empty()
        || taken.iter().any(|&it| it != count.index)
    {
        return false;
    }
    let (trips, has_trip) = (cx.trips(count), cx.less(count.start, count.end));
    cx.reaches(trips, MIN_TRIPS) && cx.is_known(has_trip, true)
}

/// The `Bool` that says whether an iteration sets the value at `position`, in terms of the variables of all its
/// branches. The values that it can get are added to `taken`.
fn when_set(cx: &mut Context, count: &For, position: usize, taken: &mut Vec<Value>) -> Option<Value> {
    type Choices = FxHashMap<Value, [Value; 3]>;
    fn follow(
        cx: &mut Context,
        known: (&Choices, Value),
        value: Value,
        depth: u32,
        taken: &mut Vec<Value>,
    ) -> Option<Value> {
        let own = if let Node::Select(test, a, b) = cx[value] { Some([test, a, b]) } else { None };
        let Some([test, a, b]) = own.or_else(|| known.0.get(&value).copied()) else {
            taken.extend((value != known.1).then_some(value));
            return Some(cx.constant(value != known.1));
        };
        let depth = depth.checked_sub(1)?;
        let (a, b) = (follow(cx, known, a, depth, taken)?, follow(cx, known, b, depth, taken)?);
        Some(cx.select(test, a, b))
    }
    let mut choices = Choices::default();
    count.body.walk(&mut |stmt| {
        if let Stmt::If(If { test, arms: [first, second], results }) = stmt {
            let given = first.end.args().iter().zip(second.end.args());
            choices.extend(results.iter().zip(given).map(|(&result, (&a, &b))| (result, [*test, a, b])));
        }
    });
    follow(cx, (&choices, count.params[position]), count.body.end.args()[position], MAX_DEPTH, taken)
}

/// A search whose choice is negative until an iteration makes one.
struct Sentinel<'a> {
    count: &'a For,
    /// The positions of the choice, and then of the values that are set together with it.
    chosen: Vec<usize>,
    /// The tests for a choice, each with its outcome once there is one.
    tests: Vec<(Value, Value)>,
    /// What an iteration yields for those values, and whether it sets them, while there is none. It cannot fail.
    at_first: Region,
}

impl<'a> Sentinel<'a> {
    fn of(cx: &mut Context, count: &'a For, position: usize) -> Option<Sentinel<'a>> {
        let best = count.params[position];
        (cx.as_int(count.inits[position])? < 0 && cx.prove_at_least(count.start, 0)).then_some(())?;
        let (mut tests, mut is_tested) = (Vec::new(), false);
        for test in used_values(cx, &count.body) {
            let Node::Compare(CompareOp::Lt | CompareOp::Le | CompareOp::Eq | CompareOp::Ne, a, b) = cx[test] else {
                continue;
            };
            if [(a, b), (b, a)].iter().any(|&(own, other)| own == best && cx.as_int(other).is_some_and(|it| it <= 0)) {
                let [before, zero, one] = [count.inits[position], cx.int(0), cx.int(1)]
                    .map(|value| Substitution::of([(best, value)]).value(cx, test));
                tests.extend((zero == one).then_some((test, one)));
                is_tested |= zero == one && before != one;
            }
        }
        is_tested.then_some(())?;
        let is_set = when_set(cx, count, position, &mut Vec::new())?;
        let others = (0..count.params.len())
            .filter(|&it| it != position && when_set(cx, count, it, &mut Vec::new()) == Some(is_set));
        let chosen: Vec<usize> = [position].into_iter().chain(others).collect();

        let next: ValueList = chosen.iter().map(|&it| count.body.end.args()[it]).collect();
        let firsts: Vec<_> = chosen.iter().map(|&it| (count.params[it], count.inits[it])).collect();
        let mut at_first = cx.copy(&Region::yielding(count.body.stmts.clone(), &next), &firsts);
        at_first.retain_ops(&mut |op| !matches!(op.effect, Effect::Check(_)));
        remove_dead_code_in(cx, &mut at_first);
        (!used_values(cx, &at_first).iter().any(|used| count.params.contains(used))).then_some(())?;
        test_indices(cx, &mut at_first);
        let sets = cx.compare(CompareOp::Ne, at_first.end.args()[0], count.inits[position]);
        let sets = if Substitution::of(firsts).value(cx, is_set) == cx.always() { cx.always() } else { sets };
        at_first.end = End::Yield(at_first.end.args().iter().copied().chain([sets]).collect());
        Some(Sentinel { count, chosen, tests, at_first })
    }

    /// Appends what finds the first choice. Gives the loop that goes on from it, and what defines the results.
    fn peel(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> (For, Stmt) {
        let count = self.count;
        let trip = |cx: &mut Context, out: &mut Vec<Stmt>, index: Value| {
            let copy = cx.copy(&self.at_first, &[(count.index, index)]);
            out.extend(copy.stmts);
            ValueList::from(copy.end.args())
        };
        let first = if self.at_first.end.args().last() == Some(&cx.always()) {
            count.start
        } else {
            cx.count(out, [count.start, count.end, count.step], &[count.end], |cx, out, index, least| {
                let sets = trip(cx, out, index)[self.chosen.len()];
                let own = cx.select(sets, index, count.end);
                [cx.binary(BinaryOp::Min, least[0], own)][..].into()
            })[0]
        };
        // The clamp shows later proofs that the choice is one of the iterations.
        let last = cx.binary_imm(BinaryOp::Sub, count.end, 1);
        let clamped = cx.binary(BinaryOp::Min, first, last);
        let clamped = cx.binary(BinaryOp::Max, clamped, count.start);
        let (mut inits, mut starts) = (count.inits.clone(), trip(cx, out, clamped));
        starts[0] = clamped;
        self.chosen.iter().zip(starts).for_each(|(&position, start)| inits[position] = start);

        let firsts: Vec<_> = self.chosen.iter().map(|&it| (count.params[it], count.inits[it])).collect();
        let mut arms = [cx.copy(&count.body, &self.tests), cx.copy(&count.body, &firsts)];
        self.chosen.iter().for_each(|&position| arms[1].end.args_mut()[position] = count.params[position]);
        let (next, mut results) = (cx.vars_like(&inits), cx.vars_like(&inits));
        let branch = Stmt::If(If { test: cx.less(first, count.index), arms, results: next.clone() });
        let body = Region::yielding(vec![branch], &next);
        cx.learn_counters(&body);
        let search = For { inits, body, results: results.clone(), ..count.clone() };
        let is_found = cx.less(first, count.end);
        self.chosen.iter().for_each(|&it| results[it] = cx.select(is_found, results[it], count.inits[it]));
        (search, cx.define(&count.results, Region::yielding(Vec::new(), &results)))
    }
}

/// The loop with no branch around its loads at the choice, if those can be shown to be in bounds.
fn with_loads_first(cx: &mut Context, count: &For, position: usize) -> Option<For> {
    let (best, mut count) = (count.params[position], count.clone());
    let (mut with_best, mut ops) = (Variance::of([best]), Vec::new());
    count.body.walk_ops(|op| ops.extend(with_best.varies(cx, op.args[0]).then(|| op.clone())));
    ops.iter().any(|op| !count.body.stmts.contains(&Stmt::Op(op.clone()))).then_some(())?;
    let rest: Vec<Value> = count.params.iter().copied().filter(|&param| param != best).chain([count.index]).collect();
    let (mut inside, mut head) = (Variance::of_variables(&rest, std::slice::from_ref(&count.body)), Vec::new());
    for op in &ops {
        let length = op.effect.reads().and_then(|array| cx.function.buffers[array].length);
        let test = length.map_or(op.args[0], |length| cx.compare(CompareOp::ULt, op.args[0], length));
        (!inside.varies(cx, op.args[0])).then_some(())?;
        let holds = |choice: Value| {
            let test = Substitution::of([(best, choice)]).value(cx, test);
            cx.is_known(test, true)
        };
        [count.index, count.inits[position]].into_iter().all(holds).then_some(())?;
        if let Effect::Load(array) = op.effect {
            let own = Substitution::of([(best, count.index)]).value(cx, op.args[0]);
            cx.load(&mut head, array, own);
            head.push(Stmt::Op(op.clone()));
        }
    }
    count.body.retain_ops(&mut |op| !ops.contains(op));
    count.body.stmts.splice(..0, head);
    Some(count)
}

/// Appends the statements of `region` for when `path` holds, each under a test of its own, and gives what it yields.
/// The results of its branches become selections, which are added to `known`.
fn without_branches(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    region: &Region,
    path: Value,
    known: &mut Substitution,
) -> ValueList {
    for stmt in &region.stmts {
        if let Stmt::If(If { test, arms, results }) = stmt {
            let test = known.value(cx, *test);
            let paths = [test, cx.not(test)].map(|side| cx.and(path, side));
            let [first, second] = [0, 1].map(|arm| without_branches(cx, out, &arms[arm], paths[arm], known));
            for ((&result, a), b) in results.iter().zip(first).zip(second) {
                known.insert(result, cx.select(test, a, b));
            }
            continue;
        }
        let mut alone = Region::new(vec![stmt.clone()]);
        known.apply(cx, &mut alone);
        if path == cx.always() || matches!(&alone.stmts[0], Stmt::Op(load) if cx.attempt(|cx| cx.prove_in_bounds(load)))
        {
            out.append(&mut alone.stmts);
            continue;
        }
        let zeros: ValueList = stmt.results().iter().map(|&result| cx.zero_like(result)).collect();
        let arms = [cx.copy(&Region::yielding(alone.stmts, stmt.results()), &[]), Region::yielding(Vec::new(), &zeros)];
        out.push(Stmt::If(If { test: path, arms, results: stmt.results().clone() }));
    }
    region.end.args().iter().map(|&value| known.value(cx, value)).collect()
}
