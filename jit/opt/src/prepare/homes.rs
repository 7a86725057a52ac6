//! Moves to device memory the private arrays that belong to the whole task, and not to one of its threads.
//!
//! The loops over such an array can then run in parallel, and a `@Reduce` variable is like a `@Reduce` parameter.

use super::surroundings::is_long;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, BufferData, For, Loop, Node, Region, Space, Stmt, Value};

/// A shorter array may yet become values.
const SHORT: u32 = 256;
/// One no longer than this stays private even if a long loop updates it.
const TINY: u32 = 16;
/// A loop with this many iterations may yet run in parallel, each with arrays of its own.
const MANY_ITERATIONS: i64 = 64;
/// No thread has room for a longer one.
const LONG: u32 = 1 << 15;

/// Places each `@Reduce` variable and new array. One that stays a thread's own keeps its order.
pub(super) fn place_totals(cx: &mut Context, body: &mut Region) {
    for total in private_arrays(cx, |data| data.reduce) {
        let uses = Uses::of(body, total);
        if uses.in_nest && uses.outside && !is_per_thread(cx) {
            share(cx, body, total);
        }
        cx.function.buffers[total].reduce = false;
    }
}

/// Places the other arrays. One that only a sequential loop uses may still be private to each of its iterations.
pub(super) fn place_arrays(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    for array in private_arrays(cx, |_| true) {
        let (length, uses) = (cx.function.constant_length(array).unwrap_or(0), Uses::of(body, array));
        let spans_loops = body.stmts.iter().filter(|stmt| is_used(stmt, array)).count() > 1;
        let is_large = length > SHORT && (uses.in_nest || spans_loops || length > LONG);
        if uses.outside && (is_large || length > TINY && takes_long_loop(cx, body, array)) {
            share(cx, body, array);
            changed = true;
        }
    }
    changed
}

/// Whether `array` outlives a long loop that uses it, as a gradient does that is summed over many samples.
fn takes_long_loop(cx: &mut Context, region: &Region, array: Buffer) -> bool {
    region.stmts.iter().filter(|stmt| is_used(stmt, array)).any(|stmt| match stmt {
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

fn is_used(stmt: &Stmt, array: Buffer) -> bool {
    Footprint::of([stmt]).buffers().contains(&array)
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
        for stmt in region.stmts.iter().filter(|stmt| is_used(stmt, array)) {
            match stmt {
                Stmt::Loop(Loop { parallel: true, .. }) | Stmt::For(For { parallel: true, .. }) => self.in_nest = true,
                Stmt::Op(_) => self.outside = true,
                _ => stmt.regions().iter().for_each(|inner| self.find(inner, array)),
            }
        }
    }
}
