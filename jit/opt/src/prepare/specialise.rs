//! Fixes the few uniform values whose exact value is worth a variant of the kernel.

use crate::simplify::{SHORT_ARRAY, unroll_fully};
use updraft_analysis::{Context, has_loop, has_parallel_loop, rereads, used_values};
use updraft_ir::{DeviceKind, Effect, For, Node, Op, Region, Space, Stmt, Value};

/// The most trips for which an inner loop is made constant, so that it can be unrolled.
const SMALL_TRIP_COUNT: i64 = 16;
/// The same for a loop inside another, as the row of a window is: its trips share loads with the next point's.
const WINDOW_TRIP_COUNT: i64 = 32;

/// The greatest stride, dilation or padding that is made constant, and the least work of a nest for which it is.
const SMALL_STEP: i64 = 4;
const HEAVY_NEST: i64 = 1 << 24;

/// Decides the uniform branches that hold loops, and fixes small inner trip counts. Tells whether anything changed.
pub(super) fn specialise(cx: &mut Context, body: &mut Region) -> bool {
    let mut wanted: Vec<Value> = Vec::new();
    find(cx, body, false, &mut wanted);
    find_geometry(cx, body, &mut wanted);
    let pinned = wanted.into_iter().filter_map(|value| {
        let constant = cx.assume.pin(&cx.function.values, value)?;
        Some((value, cx.constant(constant)))
    });
    let pinned: Vec<_> = pinned.filter(|(value, constant)| value != constant).collect();
    cx.replace(body, &pinned);
    !pinned.is_empty()
}

fn find(cx: &mut Context, region: &Region, in_loop: bool, wanted: &mut Vec<Value>) {
    for stmt in &region.stmts {
        match stmt {
            Stmt::If(branch) if cx.is_uniform(branch.test) && has_loop(stmt) && !cx.options.generalise => {
                wanted.push(branch.test);
            }
            Stmt::For(count) if !has_parallel_loop(stmt) && !cx.options.generalise => {
                // The limits may move with an outer counter, as a window's do, while their distance stays.
                let most = if in_loop && !count.body.stmts.iter().any(has_loop) {
                    WINDOW_TRIP_COUNT
                } else {
                    SMALL_TRIP_COUNT
                };
                let span = cx.poly(count.end).minus(&cx.poly(count.start));
                let trips = span.eval(|atom| cx.peek(atom));
                if trips.is_some_and(|trips| (1..=most.into()).contains(&trips) || walks_own_array(cx, count, trips)) {
                    wanted.extend(span.atoms().filter(|&atom| !matches!(cx[atom], Node::Const(_))));
                }
            }
            _ => {}
        }
        if let Stmt::For(count) = stmt
            && is_group_size(cx, count.step)
        {
            wanted.push(count.step);
        }
        let in_loop = in_loop || matches!(stmt, Stmt::For(_)) && !has_parallel_loop(stmt);
        stmt.regions().iter().for_each(|inner| find(cx, inner, in_loop, wanted));
    }
}

/// Finds the small strides, dilations and paddings of heavy convolutions. As constants, they show which points of a
/// block load the same elements, and which never meet the border.
fn find_geometry(cx: &mut Context, region: &Region, wanted: &mut Vec<Value>) {
    for stmt in region.stmts.iter().filter(|stmt| has_parallel_loop(stmt)) {
        let Stmt::For(nest @ For { parallel: true, .. }) = stmt else {
            stmt.regions().iter().for_each(|inner| find_geometry(cx, inner, wanted));
            continue;
        };
        let (mut points, mut taps, mut places) = (Vec::new(), Vec::new(), Vec::new());
        stmt.walk(&mut |inner| match inner {
            Stmt::For(count) if count.parallel => points.push(count.index),
            Stmt::For(count) => taps.push(count.index),
            Stmt::Op(Op { effect: Effect::Load(_), args, .. }) => places.push(args[0]),
            _ => {}
        });
        let work = cx.loop_work(nest);
        if taps.len() < 2 || cx.options.generalise || cx.peek(work).is_none_or(|work| work < HEAVY_NEST) {
            continue;
        }
        for place in places {
            let index = cx.poly(place);
            let holds = |atoms: &[Value], counters: &[Value]| atoms.iter().any(|atom| counters.contains(atom));
            // In a window, a point and a tap both move the index by small steps.
            let mut atoms: Vec<Value> = Vec::new();
            for (own, coefficient) in index.terms() {
                let is_short = own.iter().all(|&atom| !cx.is_uniform(atom) || is_small(cx, atom));
                atoms.extend(own.iter().filter(|_| is_short && coefficient.abs() <= SMALL_STEP.into()));
            }
            if holds(&atoms, &points) && holds(&atoms, &taps) {
                wanted.extend(atoms.into_iter().filter(|&atom| cx.is_uniform(atom)));
            }
        }
    }
}

fn is_small(cx: &mut Context, value: Value) -> bool {
    cx.peek(value).is_some_and(|now| (0..=SMALL_STEP).contains(&now))
}

/// Whether `count` fills a short private array of a thread in the user's grid. The array's length is fixed anyway.
fn walks_own_array(cx: &Context, count: &For, trips: i128) -> bool {
    let is_walked = |array| {
        cx.function.buffers[array].space == Space::Private
            && cx.function.constant_length(array).is_some_and(|length| trips == length.into() && length <= SHORT_ARRAY)
    };
    let fills = |op: &Op| op.effect.writes().is_some_and(is_walked) && op.args[0] == count.index;
    cx.arguments.grid.is_some() && count.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::Op(op) if fills(op)))
}

/// Whether `value` is an argument that repeats the size of the user's groups, which is fixed anyway.
fn is_group_size(cx: &mut Context, value: Value) -> bool {
    let pays = cx.target.kind == DeviceKind::Gpu && !cx.options.generalise;
    let sizes = cx.arguments.grid.and_then(|grid| grid.local).filter(|_| pays);
    sizes.zip(cx.peek(value)).is_some_and(|(sizes, now)| sizes.iter().any(|&size| now == size.into()))
}

/// The most values in all copies of a loop that is unrolled for the sake of its loads.
const MAX_UNROLLED: i64 = 6000;

/// Unrolls the short loops that read the same row on each trip of the loop around them. The loads can then leave both
/// loops, and the row stays in registers. Tells whether there were any.
pub(super) fn unroll_rereading_loops(cx: &mut Context, body: &mut Region) -> bool {
    let mut unrolled = false;
    body.walk_mut(&mut |stmt| {
        let Stmt::For(outer @ For { parallel: false, .. }) = stmt else { return };
        for position in (0..outer.body.stmts.len()).rev() {
            let Stmt::For(inner) = &outer.body.stmts[position] else { continue };
            let words = rereads(&cx.function, outer, inner);
            let (span, start) = (cx.span(inner.start, inner.end), inner.start);
            // A CPU's registers are few, but its spills land in a cache that no gather can beat.
            let room = if cx.target.kind == DeviceKind::Cpu { 128 } else { cx.target.registers / 2 + 1 };
            let is_small = |cx: &Context, trips: i64| trips * used_values(cx, &inner.body).len() as i64 <= MAX_UNROLLED;
            let fits = cx
                .peek(span)
                .is_some_and(|trips| words > 0 && trips * i64::from(words) <= room.into() && is_small(cx, trips));
            if !fits || inner.parallel || inner.body.stmts.iter().any(has_loop) || cx.options.generalise {
                continue;
            }
            let trips = cx.assume.pin(&cx.function.values, span).expect("it is uniform");
            let trips = cx.constant(trips);
            let fixed = For { end: cx.add(start, trips), ..inner.clone() };
            if let Some((stmts, results)) = unroll_fully(&mut cx.function, &fixed) {
                outer.body.stmts.splice(position..=position, stmts);
                cx.replace(&mut outer.body, &fixed.results.into_iter().zip(results).collect::<Vec<_>>());
                unrolled = true;
            }
        }
    });
    unrolled
}
