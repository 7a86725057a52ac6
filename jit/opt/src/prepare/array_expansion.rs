//! Makes the long array that each point has for itself a row of one array in device memory (array expansion).
//!
//! A private array ties all of a point's loops to one thread. As a row it lets lanes share them, and nests be cut out.

use super::chunks;
use super::surroundings::Surroundings;
use updraft_analysis::{Attention, Context, Footprint, Variance, accesses, has_loop, rereads};
use updraft_ir::{Buffer, DeviceKind, For, Region, Space, Stmt};

/// A shorter array is better kept in registers or in local memory, and so is one up to `LONG` if points are many.
const SHORT: u32 = 48;
const LONG: u32 = 128;
const MANY_POINTS: i64 = 512;

/// Tells whether any array changed.
pub(super) fn expand_private_arrays(cx: &mut Context, body: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu {
        return false;
    }
    let (task, mut streamed) = (body.clone(), Footprint::default());
    let is_cut = cut_large_nests(cx, &task, body, &mut streamed);
    let (arrays, top) = (long_arrays(cx, body), Surroundings::none(cx));
    let arrays = arrays.into_iter().filter(|array| !streamed.written.contains(array));
    arrays.filter(|&array| find_owner(cx, body, top, array).is_some()).count() > 0 || is_cut
}

fn long_arrays(cx: &Context, region: &Region) -> Vec<Buffer> {
    let mut arrays = Footprint::of(&region.stmts).buffers();
    arrays.retain(|&array| {
        cx.function.buffers[array].space == Space::Private && cx.function.constant_length(array) >= Some(SHORT)
    });
    arrays
}

/// Runs nests in chunks whose rows would not fit in scratch memory, if their points could share the operands of
/// products. Attention that is `streamed` needs no rows.
fn cut_large_nests(cx: &mut Context, task: &Region, region: &mut Region, streamed: &mut Footprint) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &stmt {
            Stmt::For(nest) if nest.parallel && Attention::of(cx, nest).is_some() => streamed.add(&stmt),
            Stmt::For(nest) if nest.parallel => {
                if let Some(mut parts) = in_chunks(cx, task, nest) {
                    region.stmts.append(&mut parts.stmts);
                    changed = true;
                    continue;
                }
            }
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= cut_large_nests(cx, task, inner, streamed)),
        }
        region.stmts.push(stmt);
    }
    changed
}

fn in_chunks(cx: &mut Context, task: &Region, nest: &For) -> Option<Region> {
    let (levels, arrays) = (chunks::levels(nest), long_arrays(cx, &nest.body));
    let longest =
        arrays.iter().filter_map(|&array| cx.function.constant_length(array)).max().filter(|&it| it > LONG)?;
    let is_shared = |inner: &Stmt| matches!(inner, Stmt::For(inner) if levels.iter().any(|level| rereads(&cx.function, level, inner) > 0));
    let has_product = |stmt: &Stmt| stmt.regions().iter().any(|it| has_loop(stmt) && it.any(&mut |it| is_shared(it)));
    let body = &levels.last()?.body;
    body.stmts.iter().any(has_product).then_some(())?;
    let are_own = arrays
        .iter()
        .all(|&array| accesses(task, array).len() == accesses(body, array).len() && can_share_loops(cx, body, array));
    // Chunks change the order of the points, whose independence nothing has tested yet.
    let (footprint, mut parts) = (Footprint::of(&body.stmts), None);
    cx.attempt(|cx| {
        let keeps_apart = |&buffer: &Buffer| {
            if cx.is_global(buffer) {
                levels.iter().all(|level| level.params.is_empty() && cx.trips_are_apart(level, buffer))
            } else {
                cx.function.buffers[buffer].is_temporary
            }
        };
        let is_legal = are_own && !nest.body.escapes() && footprint.written.iter().all(keeps_apart);
        parts = is_legal.then(|| chunks::cut(cx, task, nest, longest.into())).flatten();
        parts.is_some()
    });
    parts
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
