//! Accepts a loop whose iterations meet, but only to claim elements in a way that no order can change.
//!
//! In `if (depth[w] == -1) depth[w] = level + 1`, whoever comes first stores what any other would, and a second store
//! changes nothing. The loop may also ask whether `depth[v] == level`, if a claim never changes the answer.

use super::{Suspect, Test};
use updraft_analysis::{Context, Footprint, Variance, accesses, closure, conjuncts, uses};
use updraft_ir::{CompareOp, Effect, For, If, Node, Op, Region, Stmt, Substitution, Value};

/// A test of a few scalars, which fails if a claim could change the answer to such a question.
pub(super) fn test(cx: &mut Context, nest: &For, suspect: &Suspect) -> Option<Test> {
    let (body, buffer) = (&suspect.count.body, suspect.buffer);
    let footprint = Footprint::of(&body.stmts);
    let (loads, stores): (Vec<&Op>, Vec<&Op>) =
        accesses(body, buffer).into_iter().partition(|op| op.effect == Effect::Load(buffer));
    let stored = *stores.first()?.args.get(1)?;
    let stored = cx.function.values.as_stored(cx.function.buffers[buffer].element, stored);
    let mut inside = Variance::inside(&Stmt::For(nest.clone()));
    let is_plain = footprint.is_alone(&cx.function, buffer)
        && cx.ty(stored).is_int()
        && stores.iter().all(|op| op.effect == Effect::Store(buffer) && op.args[1] == stores[0].args[1])
        && !inside.varies(cx, stored);
    is_plain.then_some(())?;

    // Each claim's variable and its test of that. What is left of the body may only ask questions.
    let (mut rest, mut claims) = (body.clone(), Vec::new());
    rest.walk_mut(&mut |stmt| {
        let Stmt::If(branch) = stmt else { return };
        let Some((load, test, others)) =
            loads.iter().find_map(|load| as_claim(cx, branch, load, &footprint, &mut inside))
        else {
            return;
        };
        claims.push((load, test));
        *stmt = Stmt::when(others, Vec::new());
    });
    (!rest.any_effect(|effect| *effect == Effect::Store(buffer))).then_some(())?;
    let (used, mut fails) = (uses(&rest), cx.constant(false));
    let is_loaded = |value: &Value| loads.iter().any(|load| load.results[0] == *value);
    (!used.iter().any(is_loaded)).then_some(())?;
    for user in closure(cx, used).into_iter().filter(|&it| cx[it].operands().iter().any(is_loaded)).collect::<Vec<_>>()
    {
        let Node::Compare(CompareOp::Eq | CompareOp::Ne, a, b) = cx[user] else { return None };
        let asked = Some(if is_loaded(&a) { b } else { a }).filter(|&asked| !inside.varies(cx, asked))?;
        let mut changes = cx.compare(CompareOp::Eq, asked, stored);
        for &(load, test) in &claims {
            let is_claimed = Substitution::of([(load, asked)]).value(cx, test);
            changes = cx.or(changes, is_claimed);
        }
        fails = cx.or(fails, changes);
    }
    // Once claimed, an element must not be claimed for something else, which another order would have done first.
    (claims.len() == 1).then_some(())?;
    // The sanitizer runs the loop as it was written, and shows the user every race.
    cx.function.buffers[buffer].may_race |= !cx.options.sanitize;
    Some(Test { stmts: Vec::new(), fails })
}

/// If `branch` claims the element that `load` gives: that variable, the test of it, and the other tests of the branch.
fn as_claim(
    cx: &mut Context,
    branch: &If,
    load: &Op,
    footprint: &Footprint,
    inside: &mut Variance,
) -> Option<(Value, Value, Value)> {
    let taken = 1 - branch.arms.iter().position(|arm| *arm == Region::default())?;
    let (arm, index, old) = (&branch.arms[taken], load.args[0], load.results[0]);
    // Whoever wins must do the same, and nothing in the loop may see who did.
    let mut is_same_for_all = |stmt: &Stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Store(buffer), args, .. }) => {
            (args[0] == index || !inside.varies(cx, args[0]))
                && !inside.varies(cx, args[1])
                && (Effect::Load(*buffer) == load.effect && args[0] == index
                    || !footprint.read.iter().any(|&read| cx.function.may_alias(read, *buffer)))
        }
        Stmt::Op(Op { effect: Effect::Check(_), args, .. }) => {
            let mut is_own = false;
            updraft_analysis::walk_values(cx, args.to_vec(), |value| {
                is_own |= value != index && matches!(cx[value], Node::Var(_)) && inside.varies(cx, value);
                value != index
            });
            !is_own
        }
        _ => false,
    };
    let stores = arm.any_effect(|effect| effect.writes() == load.effect.reads());
    (stores && arm.end == Region::default().end && arm.stmts.iter().all(&mut is_same_for_all)).then_some(())?;
    let (test, always) = (if taken == 0 { branch.test } else { cx.not(branch.test) }, cx.always());
    let (own, others): (Vec<Value>, Vec<Value>) =
        conjuncts(cx, test).into_iter().partition(|&part| closure(cx, [part]).contains(&old));
    let [own, others] = [own, others].map(|parts| parts.into_iter().fold(always, |all, part| cx.and(all, part)));
    let is_fixed = |value: Value| value == old || !matches!(cx[value], Node::Var(_)) || !inside.varies(cx, value);
    closure(cx, [own]).into_iter().all(is_fixed).then_some((old, own, others))
}
