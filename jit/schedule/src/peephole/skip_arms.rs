//! Lets a vector of threads skip a costly arm that none of them takes, for CPU drivers.
//!
//! Intel's vectoriser runs both arms of a branch under masks, whatever they cost, and jumps only over loops. So the arm
//! becomes a loop whose single trip the driver cannot count.

use rustc_hash::FxHashSet;
use updraft_analysis::{Context, closure, escapes, has_effect, has_loop, used_values};
use updraft_ir::{BinaryOp, Builtin, CompareOp, Effect, End, If, Loop, Region, Stmt, Type, Value, ValueList};

/// The operations from which an arm is worth a jump.
const COSTLY: usize = 64;
/// A masked access is often a gather, which costs this many operations.
const ACCESS: usize = 8;

/// Lets a vector on a CPU skip a costly arm that none of its threads takes.
pub fn skip_costly_arms(cx: &mut Context, body: &mut Region, group_size: [u32; 3]) {
    if !cx.target.quirks.runs_both_arms || group_size == [1; 3] {
        return;
    }
    body.walk_mut(&mut |stmt| {
        if !matches!(stmt, Stmt::If(_)) || has_loop(stmt) || escapes(stmt) || has_effect(stmt, Effect::is_convergent) {
            return;
        }
        if let Stmt::If(branch) = stmt
            && let Some(arm) = costly_arm(cx, branch)
        {
            branch.arms[arm] = as_one_trip(cx, std::mem::take(&mut branch.arms[arm]));
        }
    });
}

/// The costlier of two ways to do something, which is usually the rare one. A branch with an empty arm is a guard.
fn costly_arm(cx: &Context, branch: &If) -> Option<usize> {
    let yields = |arm: &Region| matches!(arm.end, End::Yield(_)) && *arm != Region::default();
    if cx.is_host(branch.test) || !branch.arms.iter().all(yields) {
        return None;
    }
    let used = branch.arms.each_ref().map(|arm| used_values(cx, arm));
    let costs = [0, 1].map(|arm| {
        let anyway: FxHashSet<Value> = closure(cx, [branch.test]).into_iter().chain(used[1 - arm].clone()).collect();
        let is_own = |value: &&Value| !anyway.contains(value) && !cx.is_uniform(**value);
        used[arm].iter().filter(is_own).count() + ACCESS * branch.arms[arm].stmts.len()
    });
    let arm = usize::from(costs[1] > costs[0]);
    (costs[arm] >= COSTLY).then_some(arm)
}

fn as_one_trip(cx: &mut Context, arm: Region) -> Region {
    let (label, trip, zero) = (cx.function.new_label(), cx.var(Type::I32), cx.int(0));
    // The results seem to change with each trip, or the driver would take them out of the loop and delete it.
    let before: ValueList = arm.end.args().iter().map(|&result| cx.var_like(result)).collect();
    let after: ValueList = arm.end.args().iter().zip(&before).map(|(&new, &old)| toggled(cx, old, new)).collect();
    let group = cx.builtin(Builtin::GroupId(0));
    let never = cx.binary_imm(BinaryOp::Shr, group, 31);
    let (next, mut stmts) = (cx.linear(&[(trip, 1)], 1), arm.stmts);
    stmts.push(Stmt::exit_if(cx.compare(CompareOp::ULt, trip, never), label, &[&after[..], &[next]].concat()));
    let inits = before.iter().map(|&old| cx.zero_like(old)).chain([zero]).collect();
    let (params, results) = (before.iter().copied().chain([trip]).collect(), cx.vars_like(&after));
    let body = Region::yielding(stmts, &after);
    let once = Loop { label, params, inits, body, results: results.clone(), parallel: false, loc: None };
    Region::yielding(vec![Stmt::Loop(once)], &results)
}

/// The exclusive or of two values' bits.
fn toggled(cx: &mut Context, a: Value, b: Value) -> Value {
    let ty = cx.ty(a);
    if !ty.is_float() {
        return cx.binary(BinaryOp::Xor, a, b);
    }
    let [a, b] = [a, b].map(|value| cx.bits(value));
    let bits = cx.binary(BinaryOp::Xor, a, b);
    cx.bitcast(ty, bits)
}
