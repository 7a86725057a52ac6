//! A cheap test that is enough: each iteration keeps to its own row, as in `sums[i * width + column[e]] += x`.
//!
//! That holds if what data adds to an index is less than the distance between two rows.

use super::inspector::searches;
use super::slice::{kept_in_bounds, pruned};
use super::{Flag, Suspect, rising};
use updraft_analysis::{Context, Footprint, Poly, Variance, replace_ops};
use updraft_ir::{Buffer, CompareOp, For, Op, Region, Stmt, Type};

/// Statements that set `flag` unless all accesses in doubt keep to their rows.
pub(super) fn test(cx: &mut Context, nest: &For, own: &[Buffer], suspect: &Suspect, flag: Flag) -> Option<Vec<Stmt>> {
    let (count, ops) = (&suspect.count, &suspect.doubt.ops);
    Footprint::of(&count.body.stmts).is_alone(&cx.function, suspect.buffer).then_some(())?;
    let parts: Vec<[Poly; 3]> = ops.iter().map(|op| take_apart(cx, count, op)).collect();
    let ([base, stride, _], mut with_counter) = (parts.first()?, Variance::of([count.index]));
    let are_alike = parts.iter().all(|part| part[..2] == parts[0][..2])
        && stride.atoms().all(|atom| cx.is_uniform(atom))
        && base.atoms().all(|atom| !with_counter.varies(cx, atom));
    let (width, rows) = (are_alike.then(|| stride.build(cx, Type::I32))?, cx.span(count.start, count.end));
    let [wide, long] = [width, rows].map(|factor| cx.convert(Type::I64, factor));
    let all = cx.mul(wide, long);
    // Rows that pass the range of an int would wrap around onto others.
    cx.attempt(|cx| cx.within(width, 2, i32::MAX.into()) && cx.within(all, 0, 1 << 32)).then_some(())?;

    let mut region = Region::new(vec![Stmt::For(nest.clone())]);
    replace_ops(&mut region, &mut |op, out| {
        if let Some(place) = ops.iter().position(|it| it == op) {
            let column = parts[place][2].build(cx, Type::I32);
            out.push(Stmt::when(cx.compare(CompareOp::ULe, width, column), vec![flag.set(cx)]));
        }
        false
    });
    let mut test = pruned(cx, region.stmts, nest, own, &[]).filter(|test| !searches(&test.stmts))?;
    rising::drop_order(cx, &mut test, flag);
    Some(kept_in_bounds(cx, &test))
}

/// An index as `base + stride * counter + column`, where only the column varies within an iteration.
fn take_apart(cx: &mut Context, count: &For, op: &Op) -> [Poly; 3] {
    let mut inside = Variance::of_variables(&[], std::slice::from_ref(&count.body));
    let (stride, rest) = cx.poly(op.args[0]).split(count.index);
    let column = rest.filter(|term| term.is_empty() || term.iter().any(|&atom| inside.varies(cx, atom)));
    [rest.minus(&column), stride, column]
}
