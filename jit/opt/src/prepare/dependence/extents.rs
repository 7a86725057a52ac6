//! Tests a loop whose iterations each fill a stretch of an array, from a place that a table gives them.
//!
//! That is how encoders, joins and lists of neighbours write. Each iteration notes the least and the greatest index that
//! it stores to. If those ranges rise, no two stores met. Nothing has read the ones that did, so another run mends them.

use super::speculation::back_up;
use super::{Flag, Suspect, Test};
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Footprint, accesses, closure, has_loop, has_parallel_loop, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, End, For, Op, Region, Space, Stmt, Type, Value};

/// Statements that either do the nest's work, or leave memory so that it can run again.
pub(super) fn run(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Test> {
    let is_flat = nest.body.end == End::default() && !nest.body.stmts.iter().any(has_parallel_loop);
    (is_flat && cx.ty(nest.index) == Type::I32 && suspects.iter().all(|it| fills_a_stretch(cx, nest, it.buffer)))
        .then_some(())?;
    let count = cx.span(nest.start, nest.end);
    cx.within(count, 0, cx.target.scratch.into()).then_some(())?;
    let (flag, number) = (Flag::new(cx), cx.sub(nest.index, nest.start));
    let mut stmts = vec![flag.clear(cx)];
    let undo = back_up(cx, &mut stmts, nest, own, false)?;

    let (mut noting, mut comparisons, first) = (nest.clone(), Vec::new(), cx.int(0));
    for &Suspect { buffer, .. } in suspects {
        let tables = [(BinaryOp::Min, i32::MAX), (BinaryOp::Max, -1)].map(|(op, none)| {
            let (end, table) =
                (cx.add_array("end", Space::Private, Type::I32, 1), cx.add_scratch("ends", Element::I32, count));
            cx.function.buffers[end].is_temporary = true;
            replace_ops(&mut noting.body, &mut |access, out| {
                if access.effect == Effect::Store(buffer) {
                    cx.update(out, end, first, op, access.args[0]);
                }
                false
            });
            noting.body.stmts.insert(0, store(end, first, cx.int(none)));
            let last = cx.load(&mut noting.body.stmts, end, first);
            noting.body.stmts.push(store(table, number, last));
            table
        });
        compare(cx, &mut comparisons, tables, count, flag);
    }
    // The other passes learn from this mark that the stores have been dealt with.
    let mark = cx.add_scratch("marks", Element::I8, count);
    noting.body.stmts.push(store(mark, number, first));
    cx.unread.insert(mark);
    cx.tallies.insert(mark, suspects.iter().map(|it| it.buffer).collect());

    stmts.push(Stmt::For(noting));
    stmts.extend(comparisons);
    let fails = flag.is_set(cx, &mut stmts);
    stmts.push(Stmt::when(fails, undo));
    Some(Test { stmts, fails })
}

/// Appends loops that set `flag` unless each range starts after all earlier ones have ended. Some may be empty.
fn compare(cx: &mut Context, out: &mut Vec<Stmt>, [lows, highs]: [Buffer; 2], count: Value, flag: Flag) {
    let (range, none) = ([cx.int(0), count, cx.int(1)], cx.int(-1));
    cx.count(out, range, &[none], |cx, out, number, reached| {
        let [low, high] = [lows, highs].map(|table| cx.load(out, table, number));
        out.push(Stmt::when(cx.compare(CompareOp::Le, low, reached[0]), vec![flag.set(cx)]));
        [cx.binary(BinaryOp::Max, reached[0], high)][..].into()
    });
}

/// Whether `nest` only stores to `buffer`, in a loop, from a place that it loads by its counter and does not change.
fn fills_a_stretch(cx: &Context, nest: &For, buffer: Buffer) -> bool {
    let (footprint, stores) = (Footprint::of(&nest.body.stmts), accesses(&nest.body, buffer));
    let is_stored = |stmt: &Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Store(to), .. }) if *to == buffer);
    let is_start = |load: &&Op| cx.split_offset(load.args[0]).0 == Some(nest.index);
    let is_cursor =
        |load: &&Op| load.effect.reads().is_some_and(|it| cx.is_global(it) && footprint.written.contains(&it));
    cx.is_global(buffer)
        && footprint.is_alone(&cx.function, buffer)
        && !footprint.read.contains(&buffer)
        && (stores.len() > 1 || nest.body.stmts.iter().any(|stmt| has_loop(stmt) && stmt.any(&mut { is_stored })))
        && stores.iter().all(|op| {
            let loads = loads_behind(cx, &nest.body, op.args[0]);
            loads.iter().any(is_start) && !loads.iter().any(is_cursor)
        })
}

/// The loads of `body` from which `value` may follow, also through what loops and branches pass on.
fn loads_behind<'a>(cx: &Context, body: &'a Region, value: Value) -> Vec<&'a Op> {
    let mut definitions = FxHashMap::default();
    body.walk(&mut |stmt| definitions.extend(stmt.params().iter().chain(stmt.results()).map(|&it| (it, stmt))));
    let (mut loads, mut pending) = (Vec::new(), closure(cx, [value]));
    while let Some(value) = pending.pop() {
        match definitions.remove(&value) {
            Some(Stmt::Op(op)) => loads.push(op),
            Some(stmt) => {
                let mut passed = stmt.args().to_vec();
                stmt.walk(&mut |inner| passed.extend(inner.regions().iter().flat_map(|it| it.end.args())));
                pending.extend(closure(cx, passed));
            }
            None => {}
        }
    }
    loads
}
