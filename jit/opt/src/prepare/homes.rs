//! Moves to device memory the private arrays that belong to the whole task, and not to one of its threads.
//!
//! The loops over such an array can then run in parallel, and a `@Reduce` variable is like a `@Reduce` parameter.

use super::own_totals;
use super::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Variance, accesses, has_loop, starts_groups, touches};
use updraft_ir::{Buffer, BufferData, Effect, For, Loop, Node, Region, Space, Stmt, Value};

/// A shorter array may yet become values.
const SHORT: u32 = 256;
/// One no longer than this stays private even if a long loop updates it.
const TINY: u32 = 16;
/// A loop with this many iterations may yet run in parallel, each with arrays of its own.
const MANY_ITERATIONS: i64 = 64;
/// No thread has room for a longer one.
const LONG: u32 = 1 << 15;

/// Places each `@Reduce` variable and new array. One that stays a point's own keeps its mark for [`own_totals`].
pub(super) fn place_totals(cx: &mut Context, body: &mut Region) {
    for total in private_arrays(cx, |data| data.reduce) {
        let (uses, is_task) = (Uses::of(body, total), !is_per_thread(cx));
        if uses.in_nest && uses.outside && is_task {
            share(cx, body, total);
        } else {
            own_totals::unmark_loops(body, total);
        }
        let gets_passes = is_task && !cx.options.sanitize && !body.stmts.iter().any(starts_groups);
        cx.function.buffers[total].reduce = gets_passes && !uses.outside;
    }
}

/// Places the short arrays in which all the iterations of a loop count or add up, before they can become values.
pub(super) fn place_tables(cx: &mut Context, body: &mut Region) {
    let mut tables = private_arrays(cx, |data| !data.reduce);
    tables.retain(|&array| cx.function.constant_length(array) <= Some(SHORT) && is_table(cx, body, array, false));
    if !tables.is_empty() && !is_per_thread(cx) {
        tables.into_iter().for_each(|array| share(cx, body, array));
    }
}

/// Whether `array` is made in `region`, outside all parallel loops, and a loop then updates it by index. If a loop is
/// around the region, that may yet become parallel, so only a loop that the user has marked counts.
fn is_table(cx: &Context, region: &Region, array: Buffer, is_in_loop: bool) -> bool {
    let is_loop = |stmt: &Stmt| matches!(stmt, Stmt::Loop(_) | Stmt::For(_));
    let is_parallel =
        |stmt: &Stmt| matches!(stmt, Stmt::Loop(Loop { parallel: true, .. }) | Stmt::For(For { parallel: true, .. }));
    let users: Vec<&Stmt> = region.stmts.iter().filter(|stmt| touches(stmt, array)).collect();
    if let [only] = users[..] {
        let is_in_loop = is_in_loop || is_loop(only);
        return !is_parallel(only) && only.regions().iter().any(|inner| is_table(cx, inner, array, is_in_loop));
    }
    let mut updates = |stmt: &Stmt| {
        let [body] = stmt.regions() else { return false };
        let mut computed = Vec::new();
        body.walk_ops(|op| computed.extend(&op.results));
        let (ops, mut with_data) = (accesses(body, array), Variance::of(computed));
        let is_wanted = |index| {
            is_parallel(stmt) && cx.as_const(index).is_none()
                || is_loop(stmt)
                    && !is_in_loop
                    && cx.function.constant_length(array) <= Some(TINY)
                    && with_data.varies(cx, index)
        };
        let updated = ops.iter().filter(|store| {
            store.results.is_empty() && ops.iter().any(|load| !load.results.is_empty() && load.args[0] == store.args[0])
        });
        updated.map(|store| store.args[0]).any(is_wanted)
    };
    users.into_iter().any(|user| user.any(&mut updates))
}

/// Places the arrays that pass from one loop to another, so that the loops that fill them can be found to be parallel.
pub(super) fn place_results(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    for array in private_arrays(cx, |_| true) {
        let is_large = cx.function.constant_length(array) > Some(SHORT);
        if is_large && Uses::of(body, array).outside && spans_loops(cx, body, array) {
            share(cx, body, array);
            changed = true;
        }
    }
    changed
}

/// Places the other arrays. One that only a sequential loop uses may still be private to each of its iterations.
pub(super) fn place_arrays(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    for array in private_arrays(cx, |_| true) {
        let (length, uses) = (cx.function.constant_length(array).unwrap_or(0), Uses::of(body, array));
        let is_large = length > SHORT && (uses.in_nest || length > LONG || spans_loops(cx, body, array));
        if uses.outside && (is_large || length > TINY && takes_long_loop(cx, body, array)) {
            share(cx, body, array);
            changed = true;
        }
    }
    changed
}

/// Whether `array` outlives a long loop that uses it, as a gradient does that is summed over many samples.
fn takes_long_loop(cx: &mut Context, region: &Region, array: Buffer) -> bool {
    region.stmts.iter().filter(|stmt| touches(stmt, array)).any(|stmt| match stmt {
        Stmt::For(count) if count.parallel => false,
        Stmt::For(count) => {
            let trips = cx.trips(count);
            let is_many = cx.reaches(trips, MANY_ITERATIONS);
            if cx.own_arrays(count).contains(&array) {
                !is_many && takes_long_loop(cx, &count.body, array)
            } else {
                is_many && is_long(cx, count)
            }
        }
        _ => stmt.regions().iter().any(|inner| takes_long_loop(cx, inner, array)),
    })
}

/// Whether several statements use `array`, in `region` or in code there that one thread at a time runs.
fn spans_loops(cx: &Context, region: &Region, array: Buffer) -> bool {
    let users: Vec<_> = region.stmts.iter().filter(|stmt| touches(stmt, array)).collect();
    let [user] = users[..] else { return users.len() > 1 };
    let runs_in_turn = match user {
        Stmt::For(count) => !count.parallel && passes_an_array_on(cx, count),
        Stmt::Loop(repeat) => !repeat.parallel && repeat.body.stmts.iter().any(has_loop),
        _ => true,
    };
    runs_in_turn && !is_per_thread(cx) && user.regions().iter().any(|inner| spans_loops(cx, inner, array))
}

/// Whether every trip overwrites the same elements of an array that it also reads elsewhere, as a solver's do.
fn passes_an_array_on(cx: &Context, count: &For) -> bool {
    let mut with_trip = Variance::through(cx, count.params.iter().copied().chain([count.index]), &count.body);
    let shared = Footprint::of(&count.body.stmts).buffers().into_iter();
    shared.filter(|&buffer| cx.function.buffers[buffer].space == Space::Global).any(|buffer| {
        let (stores, loads): (Vec<_>, Vec<_>) =
            accesses(&count.body, buffer).into_iter().partition(|op| op.effect == Effect::Store(buffer));
        stores.iter().any(|store| !cx.is_uniform(store.args[0]) && !with_trip.varies(cx, store.args[0]))
            && loads.iter().any(|load| stores.iter().all(|store| store.args[0] != load.args[0]))
    })
}

fn private_arrays(cx: &Context, test: fn(&BufferData) -> bool) -> Vec<Buffer> {
    let arrays = cx.function.buffers.iter().filter(|(_, data)| data.space == Space::Private && test(data));
    arrays.map(|(buffer, _)| buffer).collect()
}

fn share(cx: &mut Context, body: &mut Region, array: Buffer) {
    let data = cx.function.buffers[array].clone();
    let shared = cx.add_scratch(&data.name, data.element, data.length.expect("private memory has a length"));
    cx.function.buffers[shared].reduce = data.reduce;
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt {
            op.effect.map_buffers(|buffer| if buffer == array { shared } else { buffer });
        }
    });
}

/// Whether each thread of a grid runs the whole task.
fn is_per_thread(cx: &Context) -> bool {
    (0..cx.function.values.count() as u32).any(|number| matches!(cx[Value::from_u32(number)], Node::Builtin(_)))
}

/// Whether an array is used inside parallel loops, and outside them all.
#[derive(Default)]
struct Uses {
    in_nest: bool,
    outside: bool,
}

impl Uses {
    fn of(body: &Region, array: Buffer) -> Uses {
        let mut uses = Uses::default();
        uses.find(body, array);
        uses
    }

    fn find(&mut self, region: &Region, array: Buffer) {
        for stmt in region.stmts.iter().filter(|stmt| touches(stmt, array)) {
            match stmt {
                Stmt::Loop(Loop { parallel: true, .. }) | Stmt::For(For { parallel: true, .. }) => self.in_nest = true,
                Stmt::Op(_) => self.outside = true,
                _ => stmt.regions().iter().for_each(|inner| self.find(inner, array)),
            }
        }
    }
}
