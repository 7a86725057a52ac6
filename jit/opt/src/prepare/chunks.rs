//! Runs a nest a chunk at a time, so that scratch memory for each of its points stays within bounds.

use updraft_analysis::{Context, Footprint, accesses};
use updraft_ir::{For, Region, Space, Stmt, Type};

/// The fewest iterations of a chunk, which should still fill a tile.
const MIN_CHUNK: i64 = 16;

/// The parallel loops from `outer` inwards, each of which is all of the body of the one before.
pub(super) fn levels(outer: &For) -> Vec<&For> {
    let inner = |count: &&'_ For| matches!(count.body.stmts[..], [Stmt::For(For { parallel: true, .. })]);
    let mut levels = vec![outer];
    while let Some([Stmt::For(next)]) = levels.last().copied().filter(inner).map(|count| &count.body.stmts[..]) {
        levels.push(next);
    }
    levels
}

/// A copy of the loops of `levels`, with `stmts` for the body of the innermost.
pub(super) fn around(cx: &mut Context, levels: &[&For], stmts: Vec<Stmt>) -> Vec<Stmt> {
    let wrap = |inner, &outer: &&For| Region::new(vec![Stmt::For(For { body: inner, ..outer.clone() })]);
    let nest = cx.copy(&levels.iter().rfold(Region::new(stmts), wrap), &[]);
    cx.learn_counters(&nest);
    nest.stmts
}

/// If so many `elements` for each point are too many, gives a loop over chunks of `nest`, and a nest for what is left.
pub(super) fn cut(cx: &mut Context, task: &Region, nest: &For, elements: i64) -> Option<Region> {
    let (levels, most) = (levels(nest), i64::from(cx.target.scratch));
    let spans: Vec<_> = levels.iter().map(|level| cx.span(level.start, level.end)).collect();
    let extents = spans.iter().map(|&span| cx.peek(span).filter(|_| cx.ty(span) == Type::I32));
    let extents: Vec<i64> = extents.collect::<Option<_>>()?;
    let total = extents.iter().try_fold(elements, |total, &extent| total.checked_mul(extent))?;
    // A kernel that fails stops those after it, which may have had an earlier failure.
    (total > most && !nest.body.any_effect(|effect| cx.is_unmarked_check(effect))).then_some(())?;
    let room = |depth: usize| most / (total / extents[depth]);
    let longest = (0..levels.len()).rev().max_by_key(|&depth| extents[depth])?;
    // The outermost of three loops is usually a batch, whose items share nothing.
    let depth = if levels.len() > 2 && room(0) > 0 { 0 } else { longest };
    (room(depth) >= MIN_CHUNK || depth == 0 && levels.len() > 1 && room(0) > 0).then_some(())?;
    let (level, size) = (levels[depth], 1_u32 << room(depth).ilog2());
    cx.within(spans[depth], 0, i32::MAX.into()).then_some(())?;
    cx.explain(level.loc, format_args!("it runs {size} iterations at a time, which bounds its scratch memory"));

    let ((chunks, rest), mut out) = (cx.div_rem(spans[depth], size), Vec::new());
    let part = |cx: &mut Context, chunk, end| {
        let (index, start) = (cx.var(Type::I32), cx.int(0));
        let counter = cx.linear(&[(level.start, 1), (chunk, size), (index, 1)], 0);
        let own = For { index, start, end, body: cx.copy(&level.body, &[(level.index, counter)]), ..level.clone() };
        around(cx, &levels[..depth], vec![Stmt::For(own)])
    };
    let (range, whole) = ([cx.int(0), chunks, cx.int(1)], cx.int(size));
    cx.each(&mut out, range, |cx, out, chunk| out.extend(part(cx, chunk, whole)));
    if !cx.assume.multiple(&cx.function.values, spans[depth], size) {
        let mut last = Region::new(part(cx, chunks, rest));
        // An array that two nests use would be one for all their points.
        for array in Footprint::of(&last.stmts).buffers() {
            let data = cx.function.buffers[array].clone();
            if data.space == Space::Private && accesses(task, array).len() == accesses(&nest.body, array).len() {
                let own = cx.function.buffers.push(data);
                last.walk_mut(&mut |stmt| {
                    if let Stmt::Op(op) = stmt {
                        op.effect.map_buffers(|buffer| if buffer == array { own } else { buffer });
                    }
                });
            }
        }
        out.append(&mut last.stmts);
    }
    let both = cx.copy(&Region::new(out), &[]);
    cx.learn_counters(&both);
    Some(both)
}
