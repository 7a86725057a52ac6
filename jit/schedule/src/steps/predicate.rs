//! If-conversion: turns branches that only load and compute into selections.
//!
//! The points of a block can then share loads although they disagree on a test, as at the padding of a convolution.
//! The part of a test on which they always agree stays a branch.

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use updraft_analysis::{Context, Footprint, Poly, Variance, conjuncts, has_effect};
use updraft_ir::{BinaryOp, Buffer, Effect, End, If, Region, Stmt, Substitution, Value, ValueList};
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
        let (whole, nest) = (Footprint::of(&draft.nest.body.stmts), &mut draft.nest);
        let mut roots = draft.sides.iter().map(|&side| nest.axes[side].index).collect::<Vec<_>>();
        nest.body.walk(&mut |stmt| {
            roots.extend(stmt.results());
            roots.extend(stmt.params().into_iter().skip(matches!(stmt, Stmt::For(_)).into()));
        });
        Converter { whole, per_point: Variance::of(roots) }.region(cx, &mut nest.body);
        simplify_region(cx, &mut nest.body);
        draft.is_predicated = true;
    }
}

/// Whether the step has anything to do in a `part` of the nest.
pub(crate) fn has_plain_branch(cx: &mut Context, nest: &Nest, part: &Region) -> bool {
    let whole = Footprint::of(&nest.body.stmts);
    part.any(&mut |stmt| is_plain(cx, &whole, stmt))
}

/// Whether `stmt` is a branch that only loads and computes, in a nest with this `whole` footprint.
pub(super) fn is_plain(cx: &mut Context, whole: &Footprint, stmt: &Stmt) -> bool {
    // A loop may run without its test if that does not bound it.
    let is_other = |inner: &Stmt| match inner {
        Stmt::Block(_) | Stmt::Loop(_) => true,
        Stmt::For(count) if ![count.start, count.end, count.step].iter().all(|&limit| cx.is_uniform(limit)) => true,
        _ => inner.regions().iter().any(|arm| !matches!(arm.end, End::Yield(_))),
    };
    let is_stable = |effect: &Effect| matches!(*effect, Effect::Load(buffer) if !whole.changes(&cx.function, buffer));
    if !matches!(stmt, Stmt::If(_))
        || has_effect(stmt, |effect| !is_stable(effect))
        || stmt.any(&mut |inner| is_other(inner))
    {
        return false;
    }
    let read = Footprint::of([stmt]).buffers();
    !read.is_empty() && read.iter().all(|&buffer| has_elements(cx, buffer))
}

/// Whether `buffer` is an array in device memory that is not empty.
pub(super) fn has_elements(cx: &mut Context, buffer: Buffer) -> bool {
    let length = cx.function.buffers[buffer].length.filter(|_| cx.is_global(buffer));
    length.is_some_and(|length| cx.within(length, 1, i32::MAX.into()))
}

/// `index`, moved into an array that [has elements](has_elements), unless it is known to lie there.
pub(super) fn clamped(cx: &mut Context, buffer: Buffer, index: Value) -> Value {
    let length = cx.function.buffers[buffer].length.expect("an array");
    let last = cx.exact(length).offset(-1);
    if cx.prove_between(index, &Poly::default(), &last) {
        return index;
    }
    let (index, last) = (cx.canonical(index), cx.binary_imm(BinaryOp::Sub, length, 1));
    let above = cx.binary_imm(BinaryOp::Max, index, 0);
    cx.binary(BinaryOp::Min, above, last)
}

struct Converter {
    whole: Footprint,
    /// What may differ among the points of a block.
    per_point: Variance,
}

impl Converter {
    fn region(&mut self, cx: &mut Context, region: &mut Region) {
        let mut pending = std::mem::take(region);
        while !pending.stmts.is_empty() {
            let mut stmt = pending.stmts.remove(0);
            if !is_plain(cx, &self.whole, &stmt) {
                stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner));
                region.stmts.push(stmt);
            } else if let Some(branch) = self.keep_shared_test(cx, &stmt) {
                append_branch(cx, branch, &mut region.stmts);
            } else {
                run_always(cx, stmt, &mut region.stmts, &mut pending);
            }
        }
        region.end = pending.end;
    }

    /// A plain branch that only tests what all points agree on, if there is any such thing.
    fn keep_shared_test(&mut self, cx: &mut Context, stmt: &Stmt) -> Option<If> {
        let Stmt::If(branch @ If { arms: [_, other], .. }) = stmt else { return None };
        let (own, shared): (Vec<_>, _) =
            conjuncts(cx, branch.test).into_iter().partition(|&part| self.per_point.varies(cx, part));
        (!shared.is_empty() && other.stmts.is_empty()).then_some(())?;
        let [own, test] = [own, shared].map(|parts| parts.into_iter().fold(cx.always(), |all, part| cx.and(all, part)));
        let (results, known) = (cx.vars_like(&branch.results), cx.facts.depth());
        let (mut taken, mut stmts) = (Region::yielding(Vec::new(), &results), Vec::new());
        cx.learn(test, true);
        run_always(cx, Stmt::If(If { test: own, results, ..branch.clone() }), &mut stmts, &mut taken);
        cx.facts.truncate(known);
        Some(If { test, arms: [Region { stmts, ..taken }, other.clone()], results: branch.results.clone() })
    }
}

/// Appends a branch whose second arm is empty. It joins one before it with the same test, so that they share loads.
fn append_branch(cx: &mut Context, mut branch: If, out: &mut Vec<Stmt>) {
    let Some(Stmt::If(before)) = out.last_mut().filter(|it| matches!(it, Stmt::If(it) if it.test == branch.test))
    else {
        return out.push(Stmt::If(branch));
    };
    for (first, second) in before.arms.iter_mut().zip(&mut branch.arms) {
        Substitution::of(before.results.iter().copied().zip(first.end.args().iter().copied())).apply(cx, second);
        first.stmts.append(&mut second.stmts);
        first.end = End::Yield(first.end.args().iter().chain(second.end.args()).copied().collect::<ValueList>());
    }
    before.results.extend(branch.results);
}

/// Appends `stmt` without its branches, and gives their results to what comes `after` it.
fn run_always(cx: &mut Context, mut stmt: Stmt, out: &mut Vec<Stmt>, after: &mut Region) {
    let flatten = |cx: &mut Context, mut region: Region, out: &mut Vec<Stmt>| {
        while !region.stmts.is_empty() {
            run_always(cx, region.stmts.remove(0), out, &mut region);
        }
        region.end
    };
    match &mut stmt {
        Stmt::Op(load) => load.args[0] = clamped(cx, load.effect.reads().expect("a load"), load.args[0]),
        Stmt::For(count) => count.body.end = flatten(cx, std::mem::take(&mut count.body), &mut count.body.stmts),
        Stmt::If(branch) => {
            let [then, otherwise] = std::mem::take(&mut branch.arms).map(|arm| flatten(cx, arm, out));
            let chosen = then.args().iter().zip(otherwise.args()).map(|(&a, &b)| cx.select(branch.test, a, b));
            let pairs: Vec<_> = branch.results.iter().copied().zip(chosen).collect();
            return cx.replace(after, &pairs);
        }
        _ => unreachable!("a plain branch holds only loads, branches and counted loops"),
    }
    out.push(stmt);
}
