//! Caches the operands of an inner loop that all points share, as the bodies of an n-body sum are.
//!
//! Read directly, each cache line of them would stall the whole group at once. Here each thread fetches one trip of the
//! next strip, long before it is needed.

use super::strips::{Cached, Strips};
use crate::nest::Nest;
use crate::steps::{Declined, Draft, Rewrite, require, tile};
use crate::text::Field;
use updraft_analysis::{Context, Footprint, Variance, store};
use updraft_ir::{BinaryOp, Effect, End, For, Op, Space, Stmt, Substitution, Value};

const MAX_LOADS: usize = 16;

/// The first loop of the nest whose trips each load something for all points, and those loads.
pub(crate) fn find<'a>(cx: &mut Context, nest: &'a Nest) -> Option<(&'a For, Vec<&'a Op>)> {
    let footprint = Footprint::of(&nest.body.stmts);
    // A check may be what makes a load safe.
    let unchecked = !nest.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
    nest.body.stmts.iter().filter(|_| unchecked).find_map(|stmt| {
        let Stmt::For(count) = stmt else { return None };
        let others =
            nest.axes.iter().map(|axis| axis.index).chain(nest.variables()).filter(|&variable| variable != count.index);
        let (mut per_point, mut per_trip) = (Variance::of(others), Variance::of([count.index]));
        let shared = count.body.stmts.iter().filter_map(|stmt| match stmt {
            Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. })
                if cx.is_global(*buffer) && !footprint.changes(&cx.function, *buffer) =>
            {
                (per_trip.varies(cx, op.args[0]) && !per_point.varies(cx, op.args[0])).then_some(op)
            }
            _ => None,
        });
        let mut loads: Vec<&Op> = shared.collect();
        let ty = cx.ty(loads.first()?.results[0]);
        loads.retain(|load| cx.ty(load.results[0]) == ty);
        let counts = count.counts_by_ones(cx) && matches!(count.body.end, End::Yield(_));
        let fixed = cx.is_uniform(count.start) && cx.is_uniform(count.end) && !count.body.escapes();
        (counts && fixed && loads.len() <= MAX_LOADS).then_some((count, loads))
    })
}

/// Keeps those operands in local memory, for as many iterations as a group has threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Broadcast {
    /// The copies of the loop's body.
    pub unroll: u32,
}

impl Default for Broadcast {
    fn default() -> Broadcast {
        Broadcast { unroll: 1 }
    }
}

/// The loop, and the loads that each row of the local array holds.
pub(crate) struct Shared {
    count: For,
    loads: Vec<Op>,
    strips: Strips,
}

impl Rewrite for Broadcast {
    type Found = Shared;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("unroll", &mut self.unroll)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Shared, Declined> {
        let (count, loads) = find(cx, &draft.nest).ok_or("no inner loop has operands that all iterations share")?;
        let strips = Strips::new(cx, draft, count, draft.tiles().group.iter().product(), self.unroll)?;
        let bytes = strips.depth * loads.len() as u32 * cx.ty(loads[0].results[0]).bits() / 8;
        require(2 * bytes <= cx.target.modest_local_memory(), "its strips do not fit in local memory")?;
        Ok(Shared { count: count.clone(), loads: loads.into_iter().cloned().collect(), strips })
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, Shared { count, loads, strips }: Shared) {
        let ([width, height, _], columns) = (draft.tiles().group, loads.len() as u32);
        let local = cx.add_array("shared", Space::Local, cx.ty(loads[0].results[0]), strips.depth * columns);
        cx.padded.insert(local);
        draft.nest.body.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && let Some(column) = loads.iter().position(|load| load == op)
            {
                (op.effect, op.args[0]) = (Effect::Load(local), cx.linear(&[(strips.row, columns)], column as u32));
            }
        });
        let thread = tile::thread(cx, [width, height]);
        let fetch = move |cx: &mut Context, first: Value, out: &mut Vec<Stmt>| {
            let (counter, last) = (cx.add(first, thread), cx.binary_imm(BinaryOp::Sub, count.end, 1));
            let mut own = Substitution::of([(count.index, cx.binary(BinaryOp::Min, counter, last))]);
            for (column, load) in (0..).zip(&loads) {
                let index = own.value(cx, load.args[0]);
                let (index, cell) = (cx.canonical(index), cx.linear(&[(thread, columns)], column));
                let value = cx.load(out, load.effect.reads().expect("a load"), index);
                out.push(store(local, cell, value));
            }
        };
        draft.cached =
            Some(Cached { strips, fetch: Box::new(fetch), fragments: None, common: None, is_active: cx.always() });
    }
}
