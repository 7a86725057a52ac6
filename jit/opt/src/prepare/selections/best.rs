//! Carries the best element of a search beside its index, where the loop is written `if (a[i] < a[best]) best = i`.
//!
//! The load at the carried index would tie each iteration to the one before, and would need a check.

use updraft_analysis::{Context, Footprint, Variance, uses, walk_values};
use updraft_ir::{CompareOp, Effect, End, For, Node, Op, Region, Stmt, Substitution, Value};

/// Tells whether any loop changed.
pub(super) fn carry_element(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= carry_element(cx, inner));
        if let Stmt::For(count @ For { parallel: false, .. }) = &mut stmt {
            for position in 0..count.params.len() {
                changed |= cx.attempt(|cx| carry(cx, count, position, &mut region.stmts).is_some());
            }
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Does it for the index that `count` carries at `position`. What the first iteration did with that goes `before`.
fn carry(cx: &mut Context, count: &mut For, position: usize, before: &mut Vec<Stmt>) -> Option<()> {
    let (End::Yield(next), best) = (&count.body.end, count.params[position]) else { return None };
    let Node::Select(test, first, second) = cx[next[position]] else { return None };
    let is_taken = if (first, second) == (best, count.index) { cx.not(test) } else { test };
    [(first, second), (second, first)].contains(&(best, count.index)).then_some(())?;
    // Every iteration makes these, and nothing that could end it comes between them.
    let is_plain = |stmt: &Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Load(_) | Effect::Check(_), .. }));
    let head = count
        .body
        .stmts
        .iter()
        .map_while(|stmt| if let (true, Stmt::Op(op)) = (is_plain(stmt), stmt) { Some(op) } else { None });
    let (mut with_best, footprint) = (Variance::of([best]), Footprint::of(&count.body.stmts));
    let (chosen, others): (Vec<&Op>, Vec<&Op>) = head.partition(|op| with_best.varies(cx, op.args[0]));
    (!chosen.is_empty()).then_some(())?;

    let rest: Vec<Value> = count.params.iter().copied().filter(|&param| param != best).chain([count.index]).collect();
    let mut inside = Variance::of_variables(&rest, std::slice::from_ref(&count.body));
    let (mut loads, mut carried) = (Vec::new(), Vec::new());
    for op in &chosen {
        let [now, at_first] =
            [count.index, count.inits[position]].map(|it| Substitution::of([(best, it)]).value(cx, op.args[0]));
        (!inside.varies(cx, op.args[0])).then_some(())?;
        let Effect::Load(buffer) = op.effect else {
            // The check passes for the first choice, and passed for every later one when that was made.
            let is_checked =
                others.iter().any(|other| matches!(other.effect, Effect::Check(_)) && other.args[0] == now);
            (cx.is_known(at_first, true) && (is_checked || cx.is_known(now, true))).then_some(())?;
            continue;
        };
        let own = others.iter().find(|other| other.effect == op.effect && cx.poly(other.args[0]) == cx.poly(now))?;
        // The first element is now loaded ahead of the checks that it may have counted on, and even if there are no trips.
        let exists = cx.function.buffers[buffer].length.map(|length| cx.compare(CompareOp::ULt, at_first, length))?;
        (!footprint.changes(&cx.function, buffer) && cx.is_known(exists, true)).then_some(())?;
        carried.push((cx.load(&mut loads, buffer, at_first), op.results[0], own.results[0]));
    }
    let chosen: Vec<Stmt> = chosen.into_iter().cloned().map(Stmt::Op).collect();
    count.body.stmts.retain(|stmt| !chosen.contains(stmt));
    // What is carried is the key that the loop compares, such as the element's magnitude.
    let mut with_kept = Variance::of(carried.iter().map(|it| it.1));
    let (mut inside, mut keys) = (Variance::inside(&Stmt::For(count.clone())), Vec::new());
    walk_values(cx, uses(&count.body), |value| {
        let is_key = with_kept.varies(cx, value) && !inside.varies(cx, value);
        keys.extend(is_key.then_some(value));
        !is_key
    });
    let mut at_first = Substitution::of(carried.iter().map(|it| (it.1, it.0)));
    let (mut now, mut params) = (Substitution::of(carried.iter().map(|it| (it.1, it.2))), Vec::new());
    for key in keys {
        let (param, own) = (cx.var_like(key), now.value(cx, key));
        count.carry(at_first.value(cx, key), param, cx.select(is_taken, own, key), cx.var_like(key));
        params.push((key, param));
    }
    cx.replace(&mut count.body, &params);
    // A search from 1 may as well compare the first element with itself, and its loads are then aligned.
    let test = cx[is_taken];
    let is_strict = matches!(test, Node::Compare(CompareOp::Lt, a, b) if now.value(cx, a) == now.value(cx, b));
    let is_bare = count.body.stmts.len() == carried.len() && count.params.len() == 1 + params.len();
    let is_from_one = [count.inits[position], count.start, count.step].map(|it| cx.as_int(it)) == [0, 1, 1].map(Some);
    if is_strict && is_bare && is_from_one {
        count.start = count.inits[position];
    }
    before.extend(loads);
    Some(())
}
