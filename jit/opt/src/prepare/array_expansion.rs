//! Makes the long array that each point has for itself a row of one array in device memory (array expansion).
//!
//! A private array ties all of a point's loops to one thread. As a row it lets lanes share them, and nests be cut out.

use super::chunks;
use super::interchange::promote_if_starved;
use super::surroundings::Surroundings;
use updraft_analysis::{Attention, Context, Footprint, Variance, accesses, has_loop, rereads};
use updraft_ir::{Buffer, DeviceKind, For, Region, Space, Stmt};

/// A shorter array is better kept in registers or in local memory, and so is one up to `LONG` if points are many.
const SHORT: u32 = 48;
const LONG: u32 = 128;
/// The same for an array between products.
const SHORT_LAYER: u32 = 17;
const MANY_POINTS: i64 = 512;

/// The private arrays for which the shape of their nest decides.
#[derive(Default)]
struct Verdicts {
    /// Those between products whose operands points could share, such as the layers of a network.
    expanded: Vec<Buffer>,
    /// Those of attention that is streamed, and so needs no rows.
    kept: Vec<Buffer>,
}

/// Tells whether any array changed.
pub(super) fn expand_private_arrays(cx: &mut Context, body: &mut Region) -> bool {
    if cx.target.kind != DeviceKind::Gpu {
        return false;
    }
    let (task, mut verdicts, top) = (body.clone(), Verdicts::default(), Surroundings::none(cx));
    let mut changed = judge_nests(cx, &task, body, &mut verdicts);
    for array in arrays_from(cx, body, SHORT_LAYER).into_iter().filter(|array| !verdicts.kept.contains(array)) {
        changed |= find_owner(cx, body, top, (array, verdicts.expanded.contains(&array))).is_some();
    }
    changed
}

/// The private arrays in `region` with at least so many `elements`.
fn arrays_from(cx: &Context, region: &Region, elements: u32) -> Vec<Buffer> {
    let mut arrays = Footprint::of(&region.stmts).buffers();
    arrays.retain(|&array| {
        cx.function.buffers[array].space == Space::Private && cx.function.constant_length(array) >= Some(elements)
    });
    arrays
}

/// Adds to the `verdicts`. Tells whether it has cut a nest into chunks, so that its rows fit in scratch memory.
fn judge_nests(cx: &mut Context, task: &Region, region: &mut Region, verdicts: &mut Verdicts) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &stmt {
            Stmt::For(nest) if nest.parallel && Attention::of(cx, nest).is_some() => {
                verdicts.kept.extend(arrays_from(cx, &nest.body, SHORT_LAYER))
            }
            Stmt::For(nest) if nest.parallel && has_layers(cx, nest) => {
                let parts = in_chunks(cx, task, nest);
                changed |= parts.is_some();
                let mut parts = parts.unwrap_or_else(|| Region::new(vec![stmt]));
                verdicts.expanded.extend(arrays_from(cx, &parts, SHORT_LAYER));
                region.stmts.append(&mut parts.stmts);
                continue;
            }
            Stmt::For(nest) if nest.parallel => {}
            _ => stmt.regions_mut().iter_mut().for_each(|inner| changed |= judge_nests(cx, task, inner, verdicts)),
        }
        region.stmts.push(stmt);
    }
    changed
}

/// Whether a point has more in its arrays than registers hold, and a product whose operands it shares with others.
fn has_layers(cx: &Context, nest: &For) -> bool {
    let (levels, arrays) = (chunks::levels(nest), arrays_from(cx, &nest.body, SHORT_LAYER));
    let is_shared = |stmt: &Stmt| {
        let Stmt::For(inner) = stmt else { return false };
        !inner.body.stmts.iter().any(has_loop) && levels.iter().any(|level| rereads(&cx.function, level, inner) > 0)
    };
    let is_product = |stmt: &Stmt| {
        let Stmt::For(outer) = stmt else { return false };
        let is_own = |array: &Buffer| arrays.contains(array);
        outer.body.stmts.iter().any(is_shared)
            && outer.body.stmts.iter().filter(|inner| has_loop(inner)).count() == 1
            && Footprint::of([stmt]).buffers().iter().any(is_own)
    };
    arrays.iter().filter_map(|&array| cx.function.constant_length(array)).sum::<u32>() > LONG
        && levels[levels.len() - 1].body.stmts.iter().any(is_product)
}

fn in_chunks(cx: &mut Context, task: &Region, nest: &For) -> Option<Region> {
    let (levels, arrays) = (chunks::levels(nest), arrays_from(cx, &nest.body, SHORT_LAYER));
    let longest = arrays.iter().filter_map(|&array| cx.function.constant_length(array)).max()?;
    let body = &levels.last()?.body;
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

/// Expands an array in the innermost parallel loop that holds all of its uses, if that is wanted or pays.
fn find_owner(cx: &mut Context, region: &mut Region, around: Surroundings, wish: (Buffer, bool)) -> Option<()> {
    let array = wish.0;
    let mut users = region.stmts.iter_mut().filter(|stmt| Footprint::of([&**stmt]).buffers().contains(&array));
    let (user, None) = (users.next()?, users.next()) else { return None };
    let Stmt::For(count) = user else { return None };
    // Trips that shared a row would have to take turns.
    promote_if_starved(cx, count, around);
    let within = around.within(cx, count);
    find_owner(cx, &mut count.body, within, wish).or_else(|| expand(cx, count, within, wish))
}

fn expand(cx: &mut Context, count: &mut For, around: Surroundings, (array, is_wanted): (Buffer, bool)) -> Option<()> {
    let length = cx.function.constant_length(array)?;
    let pays =
        count.parallel && (is_wanted || length > LONG || length >= SHORT && around.has_fewer_per_unit(cx, MANY_POINTS));
    (pays && count.body.stmts.iter().any(has_loop) && can_share_loops(cx, &count.body, array)).then_some(())?;
    into_rows(cx, &mut count.body, around, array)?;
    cx.explain(count.loc, "the arrays of its iterations become the rows of one");
    Some(())
}

/// Puts a row of device memory for each point `around` a `body` in the place of its private `array`.
pub(super) fn into_rows(cx: &mut Context, body: &mut Region, around: Surroundings, array: Buffer) -> Option<()> {
    let length = cx.function.constant_length(array)?;
    let (point, points) = around.numbered(cx, length)?;
    let (data, size) = (cx.function.buffers[array].clone(), cx.linear(&[(points, length)], 0));
    let rows = cx.add_scratch(&data.name, data.element, size);
    cx.expanded.insert(rows);
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect.buffer() == Some(array)
        {
            op.effect.map_buffers(|_| rows);
            op.args[0] = cx.linear(&[(point, length), (op.args[0], 1)], 0);
        }
    });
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
