//! Reshapes what sequential loops carry, so that the rest of their trips can overlap.

use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, closure, escapes, free_variables};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, If, Node, Op, Region, Stmt, Substitution, Value, ValueList};

/// The most trips for which a stored element is carried.
const MAX_AGE: i64 = 4;

/// Tells whether any loop changed.
pub(super) fn separate(cx: &mut Context, body: &mut Region) -> bool {
    let whole = Footprint::of(&body.stmts);
    visit(cx, body, &whole)
}

/// Carries every element that a loop directly in `body` stores and loads again in its next iteration.
pub fn carry_recurrences(cx: &mut Context, body: &mut Region) {
    for mut stmt in std::mem::take(&mut body.stmts) {
        while let Stmt::For(count) = &mut stmt
            && carry_recurrence(cx, count, &mut body.stmts).is_some()
        {}
        body.stmts.push(stmt);
    }
}

fn visit(cx: &mut Context, body: &mut Region, whole: &Footprint) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut body.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, whole));
        changed |= load_ahead(cx, &mut stmt, whole, &mut body.stmts);
        if let Stmt::For(count @ For { parallel: false, .. }) = &mut stmt {
            changed |= carry_recurrence(cx, count, &mut body.stmts).is_some();
            for position in (0..count.body.stmts.len()).rev() {
                changed |= update_outside_branch(cx, &mut count.body, &count.params, position).is_some();
            }
        }
        body.stmts.push(stmt);
    }
    changed
}

/// Takes out of a loop the loads that follow an exit, but are the same on every trip and safe even if it is taken.
fn load_ahead(cx: &mut Context, stmt: &mut Stmt, whole: &Footprint, before: &mut Vec<Stmt>) -> bool {
    if !matches!(stmt, Stmt::For(For { parallel: false, .. }) | Stmt::Loop(_)) {
        return false;
    }
    let (mut inside, count) = (Variance::inside(stmt), before.len());
    before.extend(stmt.regions_mut()[0].stmts.extract_if(.., |inner| {
        matches!(inner, Stmt::Op(Op { effect: Effect::Load(buffer), args, .. })
            if !whole.changes(&cx.function, *buffer) && !inside.varies(cx, args[0]))
            && is_safe_load(cx, inner)
    }));
    before.len() > count
}

/// Carries the elements that a trip stores and the next few load, as in `a[j] += a[j - 1]` (predictive commoning).
fn carry_recurrence(cx: &mut Context, count: &mut For, before: &mut Vec<Stmt>) -> Option<()> {
    let plain = !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
    let footprint = Footprint::of(&count.body.stmts);
    (plain && count.runs_to_the_end()).then_some(())?;
    let ops = || {
        count
            .body
            .stmts
            .iter()
            .enumerate()
            .filter_map(|(position, stmt)| if let Stmt::Op(op) = stmt { Some((position, op)) } else { None })
    };
    let mut with_data = Variance::of_variables(&count.params, std::slice::from_ref(&count.body));
    let (store, loads) = ops().find_map(|(stored_at, store)| {
        let buffer = store.effect.writes()?;
        let only_writer = accesses(&count.body, buffer).iter().filter(|op| op.effect == store.effect).count() == 1
            && footprint.is_alone(&cx.function, buffer);
        if !only_writer || cx.function.buffers[buffer].element.bytes() < 4 || with_data.varies(cx, store.args[0]) {
            return None;
        }
        // Only an index that moves evenly leaves an older element as it was, and has those since then in bounds.
        let (stride, rest) = cx.poly(store.args[0]).split(count.index);
        let mut with_trip = Variance::of([count.index]);
        let is_even = [1, -1].map(Poly::constant).contains(&stride)
            && cx.as_int(count.step) == Some(1)
            && !rest.atoms().any(|atom| with_trip.varies(cx, atom));
        let loads = (1..=if is_even { MAX_AGE } else { 1 }).filter_map(|age| {
            let earlier = index_before(cx, count, store, count.index, age);
            let is_earlier = |&(position, op): &(usize, &Op)| {
                position < stored_at && op.effect == Effect::Load(buffer) && cx.poly(op.args[0]) == cx.poly(earlier)
            };
            ops().find(is_earlier).map(|(position, load)| (age, position, load.results[0]))
        });
        let loads: Vec<_> = loads.collect();
        (!loads.is_empty()).then(|| (store.clone(), loads))
    })?;
    let has_trip = cx.less(count.start, count.end);
    cx.is_known(has_trip, true).then_some(())?;
    let mut newer = store.args[1];
    for age in 1..=loads.last()?.0 {
        let first = index_before(cx, count, &store, count.start, age);
        let held = loads.iter().find(|load| load.0 == age).map_or_else(|| cx.var_like(newer), |load| load.2);
        count.carry(cx.load(before, store.effect.writes()?, first), held, newer, cx.var_like(held));
        newer = held;
    }
    let mut positions = 0..;
    count.body.stmts.retain(|_| positions.next().is_some_and(|it| loads.iter().all(|load| load.1 != it)));
    Some(())
}

/// The index of `store`, `age` trips before the one with this `counter`.
fn index_before(cx: &mut Context, count: &For, store: &Op, counter: Value, age: i64) -> Value {
    let back = cx.binary_imm(BinaryOp::Mul, count.step, age);
    let earlier = cx.sub(counter, back);
    Substitution::of([(count.index, earlier)]).value(cx, store.args[0])
}

/// Turns `if (test) sum += term` into a branch for the term alone, and a selection of the sum. The branch is at
/// `position` in the `body` of a loop that has these `carried` variables.
pub fn update_outside_branch(cx: &mut Context, body: &mut Region, carried: &[Value], position: usize) -> Option<()> {
    let stmt @ Stmt::If(branch) = &body.stmts[position] else { return None };
    let uses_carried = |stmt: &Stmt| free_variables(cx, stmt).iter().any(|used| carried.contains(used));
    let mut with_carried = Variance::of(carried.iter().copied());
    let yields = branch.arms.iter().all(|arm| matches!(arm.end, End::Yield(_))) && !escapes(stmt);
    if !yields
        || !uses_carried(stmt)
        || with_carried.varies(cx, branch.test)
        || branch.arms.iter().flat_map(|arm| &arm.stmts).any(uses_carried)
    {
        return None;
    }
    // Each arm passes out the values that its updates are computed from. Heavy updates are better left in their branch.
    let terms = branch.arms.each_ref().map(|arm| {
        let (updates, rest): (Vec<Value>, Vec<Value>) =
            closure(cx, arm.end.args().iter().copied()).into_iter().partition(|&value| with_carried.varies(cx, value));
        let is_needed = |term: &Value| {
            arm.end.args().contains(term) || updates.iter().any(|&update| cx[update].operands().contains(term))
        };
        let terms: ValueList = rest.into_iter().filter(|term| !cx.is_uniform(*term) && is_needed(term)).collect();
        (updates.len() <= 3 * arm.end.args().len()).then_some(terms)
    });
    let [Some(first), Some(second)] = terms else { return None };
    let (branch, mut stmts, mut outcomes) = (branch.clone(), Vec::new(), Vec::new());
    for ((test, arm), terms) in [branch.test, cx.not(branch.test)].into_iter().zip(branch.arms).zip([first, second]) {
        let mut passed = Substitution::default();
        if is_nearly_always(cx, test) && arm.stmts.iter().all(|stmt| is_safe_load(cx, stmt)) {
            stmts.extend(arm.stmts);
        } else {
            let (zeros, results): (ValueList, _) =
                (terms.iter().map(|&term| cx.zero_like(term)).collect(), cx.vars_like(&terms));
            passed = Substitution::of(terms.iter().copied().zip(results.iter().copied()));
            stmts.push(Stmt::If(If {
                test,
                arms: [Region::yielding(arm.stmts, &terms), Region::yielding(Vec::new(), &zeros)],
                results,
            }));
        }
        outcomes.push(arm.end.args().iter().map(|&value| passed.value(cx, value)).collect::<ValueList>());
    }
    let chosen = branch
        .results
        .iter()
        .enumerate()
        .map(|(k, &result)| (result, cx.select(branch.test, outcomes[0][k], outcomes[1][k])));
    let chosen: Vec<_> = chosen.collect();
    body.stmts.splice(position..=position, stmts);
    cx.replace(body, &chosen);
    Some(())
}

/// As `j != i` is.
fn is_nearly_always(cx: &mut Context, test: Value) -> bool {
    matches!(cx[test], Node::Compare(CompareOp::Ne, a, b) if [a, b].iter().all(|&side| cx.ty(side).is_int() && cx.as_const(side).is_none()))
}

fn is_safe_load(cx: &mut Context, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Op(op @ Op { effect: Effect::Load(_), .. }) if cx.prove_in_bounds(op))
}
