//! Brings a function into the normal form that analyses and schedules expect.
//!
//! - Branches are nested `If`s with results. An arm that does not yield comes first, and the other arm is then empty.
//! - A `Block` remains only where a loop is left early, and starts with that loop.
//! - A loop is a `For` wherever it counts. Any other `Loop` ends in its only exit to its own label.
//! - No check or test repeats what is known, no load repeats an earlier access, and nothing is dead.
//!
//! The work is in place: values and buffers keep their numbers, and free variables are left alone. Accesses to
//! `@Reduce` buffers keep their shape. When a check fails, memory is unspecified, so stores move past checks; checks
//! keep their order.

mod block;
mod bounded;
mod branch;
mod breaks;
mod carried;
mod choices;
mod counted;
mod dead;
mod dead_stores;
mod elements;
mod exits;
mod facts;
mod flags;
mod hoist;
mod loads;
mod promote;
mod repeat;
mod rewrite;
mod unroll;

pub(crate) use carried::trips;
pub(crate) use elements::{Kept, keep_stored_in_values};
pub(crate) use unroll::SHORT_ARRAY;
pub use unroll::{unroll_fully, unroll_small_loops};

use std::hash::BuildHasher;
use updraft_analysis::{Context, Guard};
use updraft_ir::{Function, Region, Scalar, Value, Values};

/// A round exposes work for the next one, about once per level of loops. Stopping early only costs speed.
const MAX_ROUNDS: usize = 12;

/// Says whether a uniform `Bool` may be taken as true.
pub type Oracle<'a> = &'a mut dyn FnMut(&Values, Value) -> bool;

/// Simplifies `function`, keeping its meaning for all arguments.
pub fn simplify(function: &mut Function) {
    simplify_assuming(function, &mut |_, _| false);
}

/// Simplifies the whole task. Uniform tests that nearly always hold become guards.
pub fn simplify_task(cx: &mut Context) {
    let holds = &mut |values: &Values, test| cx.assume.assume(values, Guard::Equal(test, Scalar::Bool(true)));
    simplify_assuming(&mut cx.function, holds);
}

/// Simplifies a region of the task, which may have free variables.
pub fn simplify_region(cx: &mut Context, region: &mut Region) {
    std::mem::swap(&mut cx.function.body, region);
    simplify_task(cx);
    std::mem::swap(&mut cx.function.body, region);
}

/// Only removes from `region` what neither an effect nor what it yields depends on.
pub fn remove_dead_code_in(cx: &mut Context, region: &mut Region) {
    std::mem::swap(&mut cx.function.body, region);
    dead::remove_dead_code(&mut cx.function);
    std::mem::swap(&mut cx.function.body, region);
}

/// Like [`simplify`], but asks `oracle` before it adds a uniform test that nearly always holds, such as that a
/// counter cannot overflow or that a loop has a trip.
pub fn simplify_assuming(function: &mut Function, oracle: Oracle) {
    let fingerprint = |function: &Function| rustc_hash::FxBuildHasher.hash_one(&function.body);
    let mut before = fingerprint(function);
    for _ in 0..MAX_ROUNDS {
        rewrite::rewrite(function, oracle);
        promote::promote_private_arrays(function);
        dead_stores::remove_dead_stores(function);
        dead::remove_dead_code(function);
        let after = fingerprint(function);
        if std::mem::replace(&mut before, after) == after {
            break;
        }
    }
}
