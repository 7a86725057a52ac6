//! Lets a sweep be blocked whose steps update the very row and column that they read, as Floyd and Warshall's do.
//!
//! Those updates nearly always leave their elements as they were. So the sweep runs on the assumption that they do, and
//! compares in place of storing. If one would have made a change, the arrays are put back and the sweep runs as written.

use super::piece::{guarded, operations};
use crate::graph::nests::{Rows, inputs};
use crate::nest::Axis;
use updraft_analysis::{Context, Dependence, Footprint, free_variables, has_parallel_loop, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, For, If, Op, Region, Stmt, Type, Value};

/// A sweep whose loops are parallel on that assumption.
pub(super) struct Hopeful {
    pub sweep: For,
    arrays: Vec<Array>,
}

/// An array that the sweep writes.
struct Array {
    buffer: Buffer,
    /// Holds all indices at which it does.
    range: [Value; 2],
    /// For each element, whether it would have changed.
    marks: Buffer,
}

impl Hopeful {
    pub fn of(cx: &mut Context, count: &For) -> Option<Hopeful> {
        let (last, before) = count.body.stmts.split_last().filter(|_| count.params.is_empty())?;
        // A loop that was marked parallel has been given a test for each step, and a form for when that fails.
        let is_notice = |effect: &Effect| matches!(effect, Effect::Notice(_));
        let (nest, has_test) = match last {
            Stmt::If(If { arms, .. }) => {
                match &arms[1 - arms.iter().position(|arm| arm.any_effect(is_notice))?].stmts[..] {
                    [nest] => (nest, true),
                    _ => return None,
                }
            }
            _ => (last, false),
        };
        let (Stmt::For(mut outer), footprint) = (nest.clone(), Footprint::of([nest])) else { return None };
        let is_plain = |effect: &Effect| matches!(*effect, Effect::Load(it) | Effect::Store(it) if cx.is_global(it));
        let is_only_a_test = Footprint::of(before).written.iter().all(|&buffer| has_test && !cx.is_global(buffer));
        (is_only_a_test && !outer.body.any_effect(|effect| !is_plain(effect))).then_some(())?;
        let mut stmts = inputs(cx, before, free_variables(cx, nest), &footprint)?;
        let written: Vec<Buffer> =
            footprint.buffers().into_iter().filter(|it| footprint.written.contains(it)).collect();
        let mut pivots = Vec::new();
        find_pivots(cx, &mut outer, &written, &mut pivots)?;
        (!pivots.is_empty() && written.iter().all(|&buffer| footprint.is_alone(&cx.function, buffer))).then_some(())?;
        let arrays: Vec<Array> =
            written.into_iter().map(|it| Array::new(cx, &outer.body, it)).collect::<Option<_>>()?;
        stmts.push(Stmt::For(outer));
        let mut body = Region::new(stmts);
        body.walk_mut(&mut |stmt| {
            let Stmt::For(inner) = stmt else { return };
            for &(_, buffer, pivot) in pivots.iter().filter(|pivot| pivot.0 == inner.index) {
                let (is_pivot, array) =
                    (cx.compare(CompareOp::Eq, inner.index, pivot), arrays.iter().find(|it| it.buffer == buffer));
                replace_ops(&mut inner.body, &mut |op, out| {
                    let Some(array) = array.filter(|_| op.effect == Effect::Store(buffer)) else { return false };
                    let arms = [array.compare(cx, op), vec![Stmt::Op(op.clone())]].map(Region::new);
                    out.push(Stmt::If(If { test: is_pivot, arms, results: Default::default() }));
                    true
                });
            }
        });
        Some(Hopeful { sweep: For { body, ..count.clone() }, arrays })
    }

    /// What stands for the sweep as `written`, given the `blocked` form of this one.
    pub fn guard(self, cx: &mut Context, blocked: Vec<Stmt>, written: &For) -> Vec<Stmt> {
        let (zero, one, loc) = (cx.int(0), cx.int(1), written.loc);
        let failed = cx.add_scratch("failed", Element::I32, one);
        let (mut out, mut tests, mut restores) = (vec![store(failed, zero, zero)], Vec::new(), Vec::new());
        for Array { buffer, range, marks } in self.arrays {
            let backup = cx.add_scratch("backup", cx.function.buffers[buffer].element, range[1]);
            let index = cx.var(Type::I32);
            let elements = Rows { axes: vec![Axis { index, start: range[0], end: range[1] }], earlier: Vec::new() };
            let [mut save, mut test, mut restore] = [vec![store(marks, index, zero)], Vec::new(), Vec::new()];
            for (stmts, to, from) in [(&mut save, backup, buffer), (&mut restore, buffer, backup)] {
                let element = cx.load(stmts, from, index);
                stmts.push(store(to, index, element));
            }
            let mark = cx.load(&mut test, marks, index);
            test.push(Stmt::when(cx.compare_imm(CompareOp::Ne, mark, 0), vec![store(failed, zero, one)]));
            for (nests, stmts) in [(&mut out, save), (&mut tests, test), (&mut restores, restore)] {
                nests.extend(elements.around(cx, stmts, loc));
            }
        }
        out.extend(blocked.into_iter().chain(tests));
        let state = cx.load(&mut out, failed, zero);
        let has_failed = cx.compare_imm(CompareOp::Ne, state, 0);
        let again = Stmt::For(written.clone());
        if has_parallel_loop(&again) {
            out.extend(guarded(cx, has_failed, restores));
            // The host would launch every step of a loop in a branch, but it asks the device before it repeats this one.
            out.push(Stmt::For(For { end: cx.select(has_failed, written.end, written.start), ..written.clone() }));
        } else {
            out.extend(guarded(cx, has_failed, [restores, vec![again]].concat()));
        }
        out
    }
}

/// Marks `count` and the loops in it parallel, if each is so but for the stores of one iteration to some arrays. Notes its
/// counter, each of those arrays and that iteration.
fn find_pivots(
    cx: &mut Context,
    count: &mut For,
    written: &[Buffer],
    pivots: &mut Vec<(Value, Buffer, Value)>,
) -> Option<()> {
    let is_plain = count.params.is_empty() && count.counts_by_ones(cx);
    (is_plain && !count.body.escapes()).then_some(())?;
    for &buffer in written {
        match cx.conflicts(count, buffer) {
            Dependence::Independent => {}
            Dependence::Undecided(doubt) => pivots.push((count.index, buffer, doubt.pivot?)),
            _ => return None,
        }
    }
    count.parallel = true;
    let mut regions = vec![&mut count.body];
    while let Some(region) = regions.pop() {
        for stmt in &mut region.stmts {
            match stmt {
                Stmt::For(inner) => find_pivots(cx, inner, written, pivots)?,
                _ => regions.extend(stmt.regions_mut()),
            }
        }
    }
    Some(())
}

impl Array {
    fn new(cx: &mut Context, body: &Region, buffer: Buffer) -> Option<Array> {
        let mut stores = operations(body).into_iter().filter(|op| op.effect == Effect::Store(buffer));
        let index = stores.next()?.args[0];
        stores.all(|op| op.args[0] == index).then_some(())?;
        let (index, length) = (cx.exact(index), cx.function.buffers[buffer].length?);
        let limits = [cx.least(&index)?, cx.greatest(&index)?.offset(1)].map(|limit| limit.build(cx, Type::I64));
        let length = cx.convert(Type::I64, length);
        let range = limits.map(|limit| {
            let limit = cx.binary(BinaryOp::Min, limit, length);
            let limit = cx.binary_imm(BinaryOp::Max, limit, 0);
            cx.convert(Type::I32, limit)
        });
        Some(Array { buffer, range, marks: cx.add_scratch("marks", Element::I8, range[1]) })
    }

    /// What marks the element that the store `op` would change.
    fn compare(&self, cx: &mut Context, op: &Op) -> Vec<Stmt> {
        let (element, mut out) = (cx.function.buffers[self.buffer].element, Vec::new());
        let [old, new] =
            [cx.load(&mut out, self.buffer, op.args[0]), cx.as_stored(element, op.args[1])].map(|it| cx.bits(it));
        let mark = store(self.marks, op.args[0], cx.int(1));
        out.push(Stmt::when(cx.compare(CompareOp::Ne, old, new), vec![mark]));
        out
    }
}
