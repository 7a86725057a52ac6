//! Fuses consecutive parallel loops, so that a consumer takes its input from a register. Every store still happens.
//!
//! The consumer is element-wise. The producer may have inner loops, as a matrix product has before its bias and ReLU.

use updraft_analysis::{Context, Footprint, Poly, has_loop, has_parallel_loop};
use updraft_ir::{CompareOp, Effect, For, Region, Stmt, Type};

/// The most statements in a fused loop, which bounds its registers and its compile time.
const MAX_STATEMENTS: usize = 512;

/// Tells whether any loops were fused.
pub(super) fn fuse(cx: &mut Context, region: &mut Region) -> bool {
    let mut fused_any = false;
    for stmt in std::mem::take(&mut region.stmts) {
        if let (Some(Stmt::For(first)), Stmt::For(second)) = (region.stmts.last_mut(), &stmt)
            && let Some(both) = join(cx, first, second).or_else(|| {
                let reshaped = shaped_like(cx, first, second)?;
                join(cx, first, &reshaped)
            })
        {
            cx.explain(second.loc, "fused with the loop before it");
            (*first, fused_any) = (both, true);
        } else {
            region.stmts.push(stmt);
        }
    }
    fused_any
}

/// Whether a loop is parallel, only loads and stores, and has no loops but parallel ones and those that carry a value.
fn is_plain(count: &For) -> bool {
    let is_other = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => !matches!(op.effect, Effect::Load(_) | Effect::Store(_)),
        Stmt::For(inner) => !inner.parallel && inner.params.is_empty(),
        _ => matches!(stmt, Stmt::Loop(_)),
    };
    count.parallel && !count.body.any(&mut |stmt| is_other(stmt))
}

/// Whether a loop is plain, and all the loops in it are parallel.
fn is_elementwise(count: &For) -> bool {
    is_plain(count) && !count.body.any(&mut |stmt| matches!(stmt, Stmt::For(inner) if !inner.parallel))
}

/// The single loop `flat` as a nest with the limits of `producer`, if that has inner loops and as many points.
fn shaped_like(cx: &mut Context, producer: &For, flat: &For) -> Option<For> {
    let levels: Vec<&For> = std::iter::successors(Some(producer), |outer| match outer.body.stmts.last() {
        Some(Stmt::For(inner)) if inner.parallel => Some(inner),
        _ => None,
    })
    .collect();
    let is_fixed =
        |count: &For| cx.ty(count.index) == Type::I32 && cx.is_uniform(count.start) && cx.is_uniform(count.end);
    let suits = (2..=4).contains(&levels.len()) && levels.iter().all(|level| is_fixed(level)) && is_fixed(flat);
    let is_flat = is_elementwise(flat) && !flat.body.stmts.iter().any(has_loop);
    (suits && is_flat && is_plain(producer) && !is_elementwise(producer)).then_some(())?;
    let (counters, mut number, mut points) =
        (levels.iter().map(|_| cx.var(Type::I32)).collect::<Vec<_>>(), cx.int(0), Poly::constant(1));
    for (level, &counter) in levels.iter().zip(&counters) {
        let (span, offset) = (cx.sub(level.end, level.start), cx.sub(counter, level.start));
        let has_points = cx.compare(CompareOp::Lt, level.start, level.end);
        (cx.pin(has_points)?).then_some(())?;
        let before = cx.mul(number, span);
        (number, points) = (cx.add(before, offset), points.times(&cx.exact(level.end).minus(&cx.exact(level.start)))?);
    }
    let gap = cx.exact(flat.end).minus(&cx.exact(flat.start)).minus(&points);
    cx.attempt(|cx| cx.prove(&gap) && cx.prove(&gap.scaled(-1))).then_some(())?;
    let index = cx.add(flat.start, number);
    let mut body = cx.copy(&flat.body, &[(flat.index, index)]);
    for (level, index) in levels.iter().zip(counters).rev() {
        let count = For { index, start: level.start, end: level.end, body, ..flat.clone() };
        body = Region::new(vec![Stmt::For(count)]);
    }
    if let Some(Stmt::For(nest)) = body.stmts.pop() { Some(nest) } else { None }
}

fn join(cx: &mut Context, first: &For, second: &For) -> Option<For> {
    let size = first.body.stmts.len() + second.body.stmts.len();
    if !is_plain(first) || !is_elementwise(second) || size > MAX_STATEMENTS || cx.ty(first.index) != cx.ty(second.index)
    {
        return None;
    }
    let footprints = [first, second].map(|count| Footprint::of(&count.body.stmts));
    let (whole, mut joined) = (Footprint::of(first.body.stmts.iter().chain(&second.body.stmts)), None);
    cx.attempt(|cx| {
        let same_trips = [(first.start, second.start), (first.end, second.end)].into_iter().all(|(a, b)| {
            let gap = cx.exact(a).minus(&cx.exact(b));
            gap == Poly::default() || cx.prove(&gap) && cx.prove(&gap.scaled(-1))
        });
        if !same_trips {
            return false;
        }
        let mut both = first.clone();
        let added = cx.copy(&second.body, &[(second.index, first.index)]);
        cx.learn_counters(&added);
        // What the second loads before its own inner loop must not keep that from the first's.
        let moves = |stmt: &&Stmt| whole.can_repeat(&cx.function, stmt) && added.stmts.iter().any(has_loop);
        let (early, late) = added.stmts.split_at(added.stmts.iter().take_while(moves).count());
        both.body.stmts = [early, &first.body.stmts, late].concat();
        both.body.end = added.end;
        let shared = [(0, 1), (1, 0)]
            .into_iter()
            .flat_map(|(user, writer)| footprints[user].buffers().into_iter().map(move |buffer| (buffer, writer)));
        let shared: Vec<_> =
            shared.filter(|&(buffer, writer)| footprints[writer].changes(&cx.function, buffer)).collect();
        if first.body.end != Region::default().end
            || !shared.iter().all(|&(buffer, _)| cx.trips_are_apart(&both, buffer))
        {
            return false;
        }
        // Two inner loops side by side would be worse than two kernels.
        fuse(cx, &mut both.body);
        let only_loads = |before: &[Stmt]| before.iter().all(|stmt| whole.can_repeat(&cx.function, stmt));
        let is_one_nest = both.body.stmts.split_last().is_some_and(|(_, before)| only_loads(before));
        joined = (is_one_nest || !both.body.stmts.iter().any(has_parallel_loop)).then_some(both);
        joined.is_some()
    });
    joined
}
