//! If-conversion: turns branches that only load and compute into selections.
//!
//! The points of a block can then share loads although they disagree on a test, as at the padding of a convolution.

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use updraft_analysis::{Context, Footprint, Poly};
use updraft_ir::{BinaryOp, End, Region, Stmt};
use updraft_opt::simplify::simplify_region;

/// Runs both arms of such branches. An index that only the test kept inside its array is clamped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Predicate;

impl Rewrite for Predicate {
    type Found = ();

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(), Declined> {
        require(has_plain_branch(cx, &draft.nest, &draft.nest.body), "it has no branch that only loads and computes")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        let whole = Footprint::of(&draft.nest.body.stmts);
        convert(cx, &whole, &mut draft.nest.body);
        simplify_region(cx, &mut draft.nest.body);
    }
}

/// Whether the step has anything to do in a `part` of the nest.
pub(crate) fn has_plain_branch(cx: &mut Context, nest: &Nest, part: &Region) -> bool {
    let whole = Footprint::of(&nest.body.stmts);
    part.any(&mut |stmt| is_plain(cx, &whole, stmt))
}

fn is_plain(cx: &mut Context, whole: &Footprint, stmt: &Stmt) -> bool {
    let is_other = |inner: &Stmt| {
        matches!(inner, Stmt::Block(_)) || inner.regions().iter().any(|arm| !matches!(arm.end, End::Yield(_)))
    };
    if !matches!(stmt, Stmt::If(_)) || !whole.can_repeat(&cx.function, stmt) || stmt.any(&mut |inner| is_other(inner)) {
        return false;
    }
    let read = Footprint::of([stmt]).buffers();
    let has_elements = |&buffer: &_| {
        let length = cx.function.buffers[buffer].length.filter(|_| cx.is_global(buffer));
        length.is_some_and(|length| cx.within(length, 1, i32::MAX.into()))
    };
    !read.is_empty() && read.iter().all(has_elements)
}

fn convert(cx: &mut Context, whole: &Footprint, region: &mut Region) {
    let mut pending = std::mem::take(region);
    while !pending.stmts.is_empty() {
        let mut stmt = pending.stmts.remove(0);
        if is_plain(cx, whole, &stmt) {
            run_always(cx, stmt, &mut region.stmts, &mut pending);
        } else {
            stmt.regions_mut().iter_mut().for_each(|inner| convert(cx, whole, inner));
            region.stmts.push(stmt);
        }
    }
    region.end = pending.end;
}

/// Appends the loads of `stmt`, and gives its results to what comes `after` it.
fn run_always(cx: &mut Context, stmt: Stmt, out: &mut Vec<Stmt>, after: &mut Region) {
    match stmt {
        Stmt::Op(mut load) => {
            let length = load.effect.reads().and_then(|buffer| cx.function.buffers[buffer].length).expect("an array");
            let last = cx.exact(length).offset(-1);
            if !cx.prove_between(load.args[0], &Poly::default(), &last) {
                let (index, last) = (cx.canonical(load.args[0]), cx.binary_imm(BinaryOp::Sub, length, 1));
                let above = cx.binary_imm(BinaryOp::Max, index, 0);
                load.args[0] = cx.binary(BinaryOp::Min, above, last);
            }
            out.push(Stmt::Op(load));
        }
        Stmt::If(branch) => {
            let [then, otherwise] = branch.arms.map(|mut arm| {
                while !arm.stmts.is_empty() {
                    run_always(cx, arm.stmts.remove(0), out, &mut arm);
                }
                arm.end
            });
            let chosen = then.args().iter().zip(otherwise.args()).map(|(&a, &b)| cx.select(branch.test, a, b));
            let pairs: Vec<_> = branch.results.iter().copied().zip(chosen).collect();
            cx.replace(after, &pairs);
        }
        _ => unreachable!("a plain branch holds only loads and branches"),
    }
}
