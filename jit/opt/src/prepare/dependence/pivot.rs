//! Tests a loop in which only one iteration's stores are in the way of others, as the pivot row's are in an elimination
//! or in Floyd and Warshall's algorithm.
//!
//! A store that leaves an element as it was is no write. So that iteration runs beforehand, and compares in place of
//! storing.

use super::slice::{slice, with_loop};
use super::{Suspect, Test};
use crate::prepare::surroundings::demote_all;
use updraft_analysis::{Context, Footprint, accesses, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Region, Space, Stmt, Type};

/// The test for all `suspects` of one loop.
pub(super) fn test(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Test> {
    let Suspect { count, doubt, .. } = &suspects[0];
    let pivot = doubt.pivot.filter(|_| suspects.iter().all(|other| other.doubt.pivot == doubt.pivot))?;
    let (buffers, footprint): (Vec<Buffer>, _) =
        (suspects.iter().map(|it| it.buffer).collect(), Footprint::of(&nest.body.stmts));
    // The loop must find these arrays as they are before the nest.
    let stores = |body, buffer| accesses(body, buffer).iter().filter(|op| op.effect.writes().is_some()).count();
    let is_first =
        |&it: &Buffer| footprint.is_alone(&cx.function, it) && stores(&nest.body, it) == stores(&count.body, it);
    (suspects[0].runs_once() && buffers.iter().all(is_first)).then_some(())?;

    let (zero, one) = (cx.int(0), cx.int(1));
    let changes = cx.add_scratch("changes", updraft_ir::Element::I32, one);
    let compared = with_loop(nest, count.index, |count| {
        let mut body = cx.copy(&count.body, &[(count.index, pivot)]);
        replace_ops(&mut body, &mut |op, out| {
            let Effect::Store(buffer) = op.effect else { return false };
            if buffers.contains(&buffer) {
                let element = cx.function.buffers[buffer].element;
                let [old, new] =
                    [cx.load(out, buffer, op.args[0]), cx.as_stored(element, op.args[1])].map(|it| cx.bits(it));
                let differ = cx.compare(CompareOp::Ne, old, new);
                let differ = cx.convert(Type::I32, differ);
                cx.update(out, changes, zero, BinaryOp::Or, differ);
            }
            false
        });
        let (has_begun, goes_on) = (cx.compare(CompareOp::Le, count.start, pivot), cx.less(pivot, count.end));
        let arms = [body, Region::default()];
        Stmt::If(updraft_ir::If { test: cx.and(has_begun, goes_on), arms, results: Default::default() })
    });
    let mut test = Region::new(slice(cx, compared, nest, own, &buffers)?);
    // It is a small part of the nest's work, which one group shares sooner than more kernels could start.
    demote_all(&mut test);
    cx.function.buffers[changes].space = Space::Private;
    test.stmts.insert(0, store(changes, zero, zero));
    let changed = cx.load(&mut test.stmts, changes, zero);
    Some(Test { stmts: test.stmts, fails: cx.compare(CompareOp::Ne, changed, zero) })
}
