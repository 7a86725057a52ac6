//! On CPU drivers, passes a thread's ids through memory in a kernel with many barriers.
//!
//! After each barrier Intel's CPU driver computes again whatever follows from the ids alone, and once the kernel has a
//! few dozen stretches between barriers, the pass that does so ends the process. It leaves alone what was loaded. The
//! driver then no longer sees which addresses are consecutive, so kernels with few barriers keep their plain ids.

use super::divergence::local_ids;
use super::hidden_zero;
use updraft_ir::{Buffer, Effect, Element, Function, Region, Space, Stmt, Substitution, Target, Type, Values};

/// The branches around a barrier start stretches of their own, so this is well below the driver's limit.
const MANY_BARRIERS: i64 = 12;

/// The most copies that the driver is expected to make of a loop's body.
const UNROLLED: i64 = 8;

/// Gives the array that the ids are loaded from, if they are.
pub fn hide(function: &mut Function, target: &Target) -> Option<Buffer> {
    if !target.quirks.crashes_vectorising || barriers(&function.values, &function.body) < MANY_BARRIERS {
        return None;
    }
    let ids = local_ids(&function.values);
    let table = function.add_array("thread ids", Space::Private, Element::I32, 2);
    let values = &mut function.values;
    // Both are zero, but the driver cannot tell that they are equal.
    let [to, from] = [0, 1].map(|axis| hidden_zero(values, axis));
    let pairs: Vec<_> = ids.into_iter().map(|id| (id, values.var(Type::I32))).collect();
    Substitution::of(pairs.iter().copied()).apply(values, &mut function.body);
    let detours = pairs.into_iter().flat_map(|(id, loaded)| {
        [Stmt::op(Effect::Store(table), &[to, id], &[]), Stmt::op(Effect::Load(table), &[from], &[loaded])]
    });
    function.body.stmts.splice(..0, detours);
    Some(table)
}

/// About how many barriers `region` has once the driver has unrolled its loops.
fn barriers(values: &Values, region: &Region) -> i64 {
    let count = |stmt: &Stmt| {
        let copies = match stmt {
            Stmt::Op(op) => return i64::from(op.effect == Effect::Barrier),
            Stmt::For(count) => match [count.start, count.end].map(|limit| values.as_int(limit)) {
                [Some(start), Some(end)] => end.saturating_sub(start).clamp(1, UNROLLED),
                _ => 1,
            },
            Stmt::Loop(_) => UNROLLED,
            Stmt::If(_) | Stmt::Block(_) => 1,
        };
        copies * stmt.regions().iter().map(|inner| barriers(values, inner)).sum::<i64>()
    };
    region.stmts.iter().map(count).sum::<i64>().min(MANY_BARRIERS)
}
