//! Makes one store of two that end the arms of a branch and name the same element, for CPU drivers.
//!
//! LLVM joins such stores too, but through a choice of two addresses, which its vectoriser turns into a scatter.

use updraft_analysis::{Context, Variance};
use updraft_ir::{DeviceKind, Effect, End, If, Op, Region, Stmt};

/// Makes one store of those that both arms of a branch end in.
pub fn sink_stores(cx: &mut Context, region: &mut Region) {
    if cx.target.kind != DeviceKind::Cpu {
        return;
    }
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| sink_stores(cx, inner));
        let mut joined = Vec::new();
        if let Stmt::If(branch) = &mut stmt {
            joined.extend(std::iter::from_fn(|| take_last_store(cx, branch)).map(Stmt::Op));
        }
        region.stmts.push(stmt);
        region.stmts.extend(joined.into_iter().rev());
    }
}

/// Takes the last store out of both arms, which yield its value instead.
fn take_last_store(cx: &mut Context, branch: &mut If) -> Option<Op> {
    let [first, second] = branch.arms.each_ref().map(|arm| match (arm.stmts.last(), &arm.end) {
        (Some(Stmt::Op(op)), End::Yield(_)) if matches!(op.effect, Effect::Store(_)) && op.args.len() == 2 => {
            Some(op.clone())
        }
        _ => None,
    });
    let (first, second) = (first?, second?);
    let same = first.effect == second.effect && cx.poly(first.args[0]) == cx.poly(second.args[0]);
    if !same || Variance::of_variables(&[], &branch.arms).varies(cx, first.args[0]) {
        return None;
    }
    for (arm, value) in branch.arms.iter_mut().zip([first.args[1], second.args[1]]) {
        arm.stmts.pop();
        arm.end = End::Yield(arm.end.args().iter().copied().chain([value]).collect());
    }
    let value = cx.var_like(first.args[1]);
    branch.results.push(value);
    Some(Op { args: [first.args[0], value][..].into(), ..first })
}
