//! On CPU drivers, turns a branch with control flow in both arms into two branches of one arm each.
//!
//! Intel's CPU driver can miss the place where such arms meet again, and then gives all lanes of a vector the value
//! that the first one chose. Vector code runs both arms in turn anyway, so the split costs nothing.

use super::{each_region, hidden_zero};
use updraft_ir::{CompareOp, End, Function, If, Region, Scalar, Stmt, Target, Type, ValueList, Values};

pub fn split(function: &mut Function, target: &Target) {
    if !target.quirks.misses_joins {
        return;
    }
    let values = &mut function.values;
    each_region(&mut function.body, &mut |region| {
        for stmt in std::mem::take(&mut region.stmts) {
            match stmt {
                Stmt::If(branch) if !values.is_uniform(branch.test) && branch.arms.iter().all(is_intricate) => {
                    region.stmts.extend(halves(values, branch));
                }
                other => region.stmts.push(other),
            }
        }
    });
}

fn is_intricate(arm: &Region) -> bool {
    matches!(arm.end, End::Yield(_))
        && arm.stmts.iter().any(|stmt| !matches!(stmt, Stmt::Op(_)))
        && !arm.any_effect(|effect| effect.is_convergent())
}

fn halves(values: &mut Values, If { test, arms: [then, otherwise], results }: If) -> [Stmt; 2] {
    let zeros: ValueList = results.iter().map(|&result| values.constant(Scalar::zero(values.ty(result)))).collect();
    let between: ValueList = results.iter().map(|&result| values.var_like(result)).collect();
    // A zero that the driver cannot foresee keeps it from joining the two branches again.
    let (zero, flag) = (hidden_zero(values, 2), values.convert(Type::I32, test));
    let inverse = values.compare(CompareOp::Eq, flag, zero);
    let second = If { test: inverse, arms: [otherwise, Region::yielding(Vec::new(), &between)], results };
    [Stmt::If(If { test, arms: [then, Region::yielding(Vec::new(), &zeros)], results: between }), Stmt::If(second)]
}
