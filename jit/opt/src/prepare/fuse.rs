//! Fuses consecutive parallel loops, so that a consumer takes its input from a register. Every store still happens.
//!
//! One of the two is element-wise. It may follow inner loops, as a bias and a ReLU follow a matrix product. It may also
//! feed a reduction, or give the sums of a product their first values.

use updraft_analysis::{Context, Footprint, Poly, has_loop, has_parallel_loop};
use updraft_ir::{AtomicOp, CompareOp, Effect, For, Region, Stmt, Type};

/// The most statements in a fused loop, which bounds its registers and its compile time.
const MAX_STATEMENTS: usize = 512;

/// Which pairs of loops are fused.
#[derive(Clone, Copy, PartialEq)]
enum Pairs {
    /// An element-wise loop or a reduction, and the loop before it.
    Ends,
    /// Sums, and the element-wise loop that starts them.
    Starts,
}

/// Tells whether any loops were fused.
pub(super) fn fuse(cx: &mut Context, region: &mut Region) -> bool {
    let fused = fuse_pairs(cx, region, Pairs::Ends);
    fuse_repeated_products(cx, region) | fused
}

/// The same for `c[i][j] = ...` and the sums into `c` after it, once those are innermost.
pub(super) fn fuse_starts(cx: &mut Context, region: &mut Region) -> bool {
    fuse_pairs(cx, region, Pairs::Starts)
}

/// Gives the products in sequential loops, such as a network's layers, their epilogues. The other nests there stay as
/// they are for the steps that tile time.
fn fuse_repeated_products(cx: &mut Context, region: &mut Region) -> bool {
    let mut fused = false;
    for stmt in &mut region.stmts {
        let Stmt::For(repeat @ For { parallel: false, .. }) = stmt else { continue };
        let known = cx.facts.depth();
        cx.learn_counter(repeat);
        let is_product = |cx: &Context, count: &For| {
            levels(cx, count).is_some_and(|levels| levels.len() > 1) && is_plain(count) && !is_elementwise(count)
        };
        fused |=
            fuse_after(cx, &mut repeat.body, Pairs::Ends, is_product) | fuse_repeated_products(cx, &mut repeat.body);
        cx.facts.truncate(known);
    }
    fused
}

fn fuse_pairs(cx: &mut Context, region: &mut Region, pairs: Pairs) -> bool {
    fuse_after(cx, region, pairs, |_, _| true)
}

/// Fuses each loop into the one before it, if that `suits`.
fn fuse_after(cx: &mut Context, region: &mut Region, pairs: Pairs, suits: impl Fn(&Context, &For) -> bool) -> bool {
    let mut fused_any = false;
    for stmt in std::mem::take(&mut region.stmts) {
        if let (Some(Stmt::For(first)), Stmt::For(second)) = (region.stmts.last_mut(), &stmt)
            && suits(cx, first)
            && let Some(both) = join(cx, first, second, pairs).or_else(|| match pairs {
                Pairs::Ends => shaped_like(cx, first, second).and_then(|second| join(cx, first, &second, pairs)),
                Pairs::Starts => shaped_like(cx, second, first).and_then(|first| join(cx, &first, second, pairs)),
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

/// Whether `second` only adds up what it loads, some of it from `first`, into totals that `first` does not touch.
fn reduces(cx: &Context, first: &For, second: &For) -> bool {
    let [before, own] = [first, second].map(|count| Footprint::of(&count.body.stmts));
    let is_other = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => match op.effect {
            Effect::Atomic(AtomicOp::Combine(_), total) => {
                !op.results.is_empty()
                    || !cx.is_uniform(op.args[0])
                    || before.buffers().iter().any(|&it| cx.function.may_alias(it, total))
            }
            ref other => !matches!(other, Effect::Load(_)),
        },
        Stmt::For(inner) => !inner.parallel,
        _ => matches!(stmt, Stmt::Loop(_)),
    };
    second.parallel && !own.read.is_disjoint(&before.written) && !second.body.any(&mut |stmt| is_other(stmt))
}

/// Whether `second` goes on with every array that `first` sets.
fn continues(first: &For, second: &For) -> bool {
    let [before, own] = [first, second].map(|count| Footprint::of(&count.body.stmts));
    before.written.is_subset(&own.written) && before.written.is_subset(&own.read)
}

fn is_fixed(cx: &Context, count: &For) -> bool {
    cx.ty(count.index) == Type::I32 && cx.is_uniform(count.start) && cx.is_uniform(count.end)
}

/// The parallel loops of a nest, if none has limits that move.
fn levels<'a>(cx: &Context, nest: &'a For) -> Option<Vec<&'a For>> {
    let levels = std::iter::successors(Some(nest), |outer| match outer.body.stmts.last() {
        Some(Stmt::For(inner)) if inner.parallel => Some(inner),
        _ => None,
    });
    levels.map(|level| is_fixed(cx, level).then_some(level)).collect()
}

/// The single loop `flat` as a nest with the limits of `producer`, if that has inner loops and as many points.
fn shaped_like(cx: &mut Context, producer: &For, flat: &For) -> Option<For> {
    let levels = levels(cx, producer)?;
    let suits = (2..=4).contains(&levels.len()) && is_fixed(cx, flat);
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

fn join(cx: &mut Context, first: &For, second: &For, pairs: Pairs) -> Option<For> {
    let size = first.body.stmts.len() + second.body.stmts.len();
    let suits = match pairs {
        Pairs::Ends if is_elementwise(second) => is_plain(first),
        Pairs::Ends => is_elementwise(first) && reduces(cx, first, second),
        Pairs::Starts => {
            is_elementwise(first) && is_plain(second) && !is_elementwise(second) && continues(first, second)
        }
    };
    if !suits || size > MAX_STATEMENTS || cx.ty(first.index) != cx.ty(second.index) {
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
        let moves = |stmt: &&Stmt| whole.can_repeat(&cx.function, stmt) && added.stmts.iter().any(has_parallel_loop);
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
        fuse_pairs(cx, &mut both.body, pairs);
        let only_loads = |before: &[Stmt]| before.iter().all(|stmt| whole.can_repeat(&cx.function, stmt));
        let is_one_nest = both.body.stmts.split_last().is_some_and(|(_, before)| only_loads(before));
        joined = (is_one_nest || !both.body.stmts.iter().any(has_parallel_loop)).then_some(both);
        joined.is_some()
    });
    joined
}
