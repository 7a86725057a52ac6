//! Computes an array where the groups of a batch fetch it, in the place of the element-wise loop before them that fills
//! it (Halide's `compute_at`). That saves a pass over memory, as when signals are copied or scaled for a transform.

use updraft_analysis::{Context, Footprint, Poly, replace_ops};
use updraft_ir::{Effect, For, Op, Region, Stmt, Type};

/// Moves the last loop of those `earlier` into `groups`, if it fills an array that they
/// [pass through the chip](Context::passed_through), and gives its position.
pub(super) fn absorb(cx: &mut Context, earlier: &[Stmt], groups: &mut Stmt) -> Option<usize> {
    let position = earlier.iter().rposition(|stmt| !matches!(stmt, Stmt::Op(Op { effect: Effect::Store(_), .. })))?;
    let (before, between) = (&earlier[position], Footprint::of(&earlier[position + 1..]));
    (!Footprint::of([before]).conflicts(&cx.function, &between)).then_some(())?;
    let (Stmt::For(producer @ For { parallel: true, .. }), Stmt::For(groups)) = (before, groups) else { return None };
    let (Stmt::Op(Op { effect: Effect::Store(array), args, .. }), loads) = producer.body.stmts.split_last()? else {
        return None;
    };
    let (data, footprint) = (cx.function.buffers[*array].clone(), Footprint::of(&groups.body.stmts));
    // An element of the array itself is still as it was when its group fetches it.
    let can_move = |stmt: &Stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Load(from), args, .. }) => {
            cx.is_global(*from) && !footprint.changes(&cx.function, *from) || from == array && args[0] == producer.index
        }
        _ => false,
    };
    let suits = cx.passed_through.get(&groups.index)?.contains(array)
        && (cx.ty(producer.index), cx.as_int(producer.start)) == (Type::I32, Some(0))
        && (args.len(), args[0]) == (2, producer.index)
        && producer.params.is_empty()
        && loads.iter().all(can_move);
    let gap = cx.exact(producer.end).minus(&cx.exact(data.length?));
    (suits && (gap == Poly::default() || cx.attempt(|cx| cx.prove(&gap) && cx.prove(&gap.scaled(-1))))).then_some(())?;

    let element = Region::yielding(loads.to_vec(), &[cx.as_stored(data.element, args[1])]);
    replace_ops(&mut groups.body, &mut |op, out| {
        op.effect == Effect::Load(*array) && {
            let own = cx.copy(&element, &[(producer.index, op.args[0])]);
            out.push(cx.define(&op.results, own));
            true
        }
    });
    cx.explain(producer.loc, "fused with the loop after it");
    Some(position)
}
