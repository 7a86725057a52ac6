//! Gathers for a nest in which each iteration updates neighbouring elements, as in `f[i] += flux; f[i + 1] -= flux`.
//!
//! An element's thread runs each of the few iterations that reach it, earliest first, and keeps only its own stores.

use super::{is_box, levels, without_loops};
use crate::prepare::surroundings::is_long;
use crate::simplify::remove_dead_code_in;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses};
use updraft_ir::{BinaryOp, CompareOp, Effect, For, Op, Region, Stmt};

/// Each element repeats the work of at most this many iterations, which are no further away than `MAX_SHIFT`.
const MAX_NEIGHBOURS: usize = 9;
const MAX_SHIFT: i128 = 8;

/// For each level, how many iterations later an array's first access comes to the element of another.
type Shift = Vec<i128>;

pub(super) fn turn(cx: &mut Context, nest: &For) -> Option<Stmt> {
    let footprint = Footprint::of(&nest.body.stmts);
    let (mut levels, mut arrays) = (levels(cx, nest), footprint.buffers());
    arrays.retain(|it| footprint.written.contains(it));
    let first = cx.poly(accesses(&nest.body, *arrays.first()?)[0].args[0]);
    levels.truncate(levels.iter().position(|it| !first.atoms().any(|atom| atom == it.index)).unwrap_or(levels.len()));
    (!levels.is_empty() && levels.iter().all(|level| is_box(cx, level))).then_some(())?;
    let (mut inside, mut shifts) = (Variance::inside(&Stmt::For(nest.clone())), Vec::<(&Op, Shift)>::new());
    for &array in &arrays {
        (cx.is_global(array) && footprint.is_alone(&cx.function, array)).then_some(())?;
        let ops = accesses(&nest.body, array);
        let base = cx.poly(ops[0].args[0]);
        let strides: Vec<Poly> = levels.iter().map(|level| base.split(level.index).0).collect();
        for op in ops {
            let distance = cx.poly(op.args[0]).minus(&base);
            (!distance.atoms().any(|atom| inside.varies(cx, atom))).then_some(())?;
            shifts.push((op, shift(cx, &strides, &distance)?));
        }
    }
    let mut kinds: Vec<Shift> =
        shifts.iter().filter(|it| it.0.effect.writes().is_some()).map(|it| it.1.clone()).collect();
    kinds.sort_unstable_by(|a, b| b.cmp(a));
    kinds.dedup();
    ((2..=MAX_NEIGHBOURS).contains(&kinds.len()) && cx.can_reorder(nest) && is_long(cx, nest)).then_some(())?;

    (!levels.iter().all(|level| cx.is_independent(level))).then_some(())?;

    let (body, mut stmts) = (without_loops(&nest.body, &levels[1..]), Vec::new());
    let points = cx.vars_like(&levels.iter().map(|level| level.index).collect::<Vec<_>>());
    for kind in &kinds {
        let (mut own, is_foreign) = (body.clone(), |op: &Op| shifts.iter().any(|it| it.0 == op && it.1 != *kind));
        own.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)) || !is_foreign(op));
        remove_dead_code_in(cx, &mut own);
        (!own.any(&mut |stmt| matches!(stmt, Stmt::Op(op) if is_foreign(op)))).then_some(())?;
        let (mut exists, mut counters) = (cx.always(), Vec::new());
        for ((level, &point), &by) in levels.iter().zip(&points).zip(kind) {
            let counter = cx.binary_imm(BinaryOp::Sub, point, by as i64);
            let (has_begun, goes_on) = (cx.compare(CompareOp::Le, level.start, counter), cx.less(counter, level.end));
            exists = [has_begun, goes_on].into_iter().fold(exists, |all, test| cx.and(all, test));
            counters.push((level.index, counter));
        }
        stmts.push(Stmt::when(exists, cx.copy(&own, &counters).stmts));
    }
    for (depth, (level, &point)) in levels.iter().zip(&points).enumerate().rev() {
        [level.start, level.end].iter().all(|&limit| cx.within(limit, -(1 << 30), 1 << 30)).then_some(())?;
        let along = || kinds.iter().map(|kind| kind[depth] as i64);
        let start = cx.binary_imm(BinaryOp::Add, level.start, along().min()?);
        let range = [start, cx.binary_imm(BinaryOp::Add, level.end, along().max()?), level.step];
        stmts = vec![Stmt::For(For {
            parallel: true,
            loc: level.loc,
            ..For::sequential(point, range, Region::new(stmts))
        })];
    }
    // The shifts were only a guess at which point an element belongs to.
    let mut turned = cx.copy(&Region::new(stmts), &[]);
    cx.learn_counters(&turned);
    (!turned.any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.parallel && !cx.is_independent(count))))
        .then_some(())?;
    cx.explain(nest.loc, "its iterations update their neighbours, so each element collects its own updates");
    turned.stmts.pop()
}

/// The iterations of each level that come nearest to a `distance` between indices, given the index's `strides`.
fn shift(cx: &mut Context, strides: &[Poly], distance: &Poly) -> Option<Shift> {
    let mut left = distance.eval(|atom| cx.peek(atom))?;
    let now = strides.iter().map(|stride| stride.eval(|atom| cx.peek(atom)).filter(|&it| it != 0));
    let mut now: Vec<(usize, i128)> = now.collect::<Option<Vec<_>>>()?.into_iter().enumerate().collect();
    now.sort_by_key(|&(_, stride)| -stride.abs());
    let mut shift = vec![0; strides.len()];
    for (level, stride) in now {
        shift[level] = (left + stride.abs() / 2).div_euclid(stride.abs()) * stride.signum();
        left -= shift[level] * stride;
    }
    shift.iter().all(|by| by.abs() <= MAX_SHIFT).then_some(shift)
}
