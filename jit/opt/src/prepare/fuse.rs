//! Fuses consecutive parallel loops, so that a consumer takes its input from a register. Every store still happens.

use updraft_analysis::{Context, Footprint, Poly};
use updraft_ir::{Effect, For, Region, Stmt};

/// The most statements in a fused loop, which bounds its registers and its compile time.
const MAX_STATEMENTS: usize = 512;

/// Tells whether any loops were fused.
pub(super) fn fuse(cx: &mut Context, region: &mut Region) -> bool {
    let mut fused_any = false;
    for stmt in std::mem::take(&mut region.stmts) {
        if let (Some(Stmt::For(first)), Stmt::For(second)) = (region.stmts.last_mut(), &stmt)
            && let Some(both) = join(cx, first, second)
        {
            cx.explain(second.loc, "fused with the loop before it");
            (*first, fused_any) = (both, true);
        } else {
            region.stmts.push(stmt);
        }
    }
    fused_any
}

/// Whether a loop is a nest of parallel loops around code that has no loop and cannot throw.
fn is_elementwise(count: &For) -> bool {
    let is_plain = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => matches!(op.effect, Effect::Load(_) | Effect::Store(_)),
        Stmt::For(inner) => inner.parallel,
        _ => !matches!(stmt, Stmt::Loop(_)),
    };
    count.parallel && !count.body.any(&mut |stmt| !is_plain(stmt))
}

fn join(cx: &mut Context, first: &For, second: &For) -> Option<For> {
    let size = first.body.stmts.len() + second.body.stmts.len();
    if !is_elementwise(first)
        || !is_elementwise(second)
        || size > MAX_STATEMENTS
        || cx.ty(first.index) != cx.ty(second.index)
    {
        return None;
    }
    let footprints = [first, second].map(|count| Footprint::of(&count.body.stmts));
    let mut joined = None;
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
        both.body.stmts.extend(added.stmts);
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
        let nested = |stmt: &Stmt| stmt.any(&mut |inner| matches!(inner, Stmt::For(_)));
        joined = (both.body.stmts.len() == 1 || !both.body.stmts.iter().any(nested)).then_some(both);
        joined.is_some()
    });
    joined
}
