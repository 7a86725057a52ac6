//! Makes the long array that each point has for itself a row of one array in device memory (array expansion).
//!
//! A private array ties all of a point's loops to one thread. As a row it lets lanes share them, and nests be cut out.

use super::surroundings::Surroundings;
use updraft_analysis::{Context, Footprint, Variance, accesses, has_loop};
use updraft_ir::{Buffer, DeviceKind, For, Region, Space, Stmt};

/// A shorter array is better kept in registers or in local memory, and so is one up to `LONG` if points are many.
const SHORT: u32 = 48;
const LONG: u32 = 128;
const MANY_POINTS: i64 = 512;

/// Tells whether any array changed.
pub(super) fn expand_private_arrays(cx: &mut Context, body: &mut Region) -> bool {
    let mut arrays = Footprint::of(&body.stmts).buffers();
    arrays.retain(|&array| {
        cx.function.buffers[array].space == Space::Private && cx.function.constant_length(array) >= Some(SHORT)
    });
    let top = Surroundings::none(cx);
    cx.target.kind == DeviceKind::Gpu
        && arrays.into_iter().filter(|&array| find_owner(cx, body, top, array).is_some()).count() > 0
}

/// Expands `array` in the innermost parallel loop that holds all of its uses.
fn find_owner(cx: &mut Context, region: &mut Region, around: Surroundings, array: Buffer) -> Option<()> {
    let mut users = region.stmts.iter_mut().filter(|stmt| Footprint::of([&**stmt]).buffers().contains(&array));
    let (user, None) = (users.next()?, users.next()) else { return None };
    let Stmt::For(count) = user else { return None };
    let within = around.within(cx, count);
    find_owner(cx, &mut count.body, within, array).or_else(|| expand(cx, count, within, array))
}

fn expand(cx: &mut Context, count: &mut For, around: Surroundings, array: Buffer) -> Option<()> {
    let length = cx.function.constant_length(array)?;
    let pays = count.parallel && (length > LONG || around.has_fewer_per_unit(cx, MANY_POINTS));
    (pays && count.body.stmts.iter().any(has_loop) && can_share_loops(cx, &count.body, array)).then_some(())?;
    let (point, points) = around.numbered(cx, length)?;
    let (data, size) = (cx.function.buffers[array].clone(), cx.linear(&[(points, length)], 0));
    let rows = cx.add_scratch(&data.name, data.element, size);
    cx.expanded.insert(rows);
    count.body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect.reads().or(op.effect.writes()) == Some(array)
        {
            op.effect.map_buffers(|_| rows);
            op.args[0] = cx.linear(&[(point, length), (op.args[0], 1)], 0);
        }
    });
    cx.explain(count.loc, "the arrays of its trips become the rows of one");
    Some(())
}

/// Whether the trips of each innermost or parallel loop that writes `array` keep to elements of their own, or
/// only accumulate in one.
fn can_share_loops(cx: &mut Context, body: &Region, array: Buffer) -> bool {
    !body.any(&mut |stmt| match stmt {
        Stmt::Loop(repeat) => !accesses(&repeat.body, array).is_empty(),
        Stmt::For(count) if count.parallel || !count.body.stmts.iter().any(has_loop) => {
            let ops = accesses(&count.body, array);
            let mut inside = Variance::inside(stmt);
            let accumulates = !count.parallel && ops.iter().all(|op| !inside.varies(cx, op.args[0]));
            ops.iter().any(|op| op.effect.writes().is_some()) && !accumulates && !cx.trips_are_apart(count, array)
        }
        _ => false,
    })
}
