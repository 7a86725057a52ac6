//! Stages the operands of an inner loop that all points share, as the bodies of an n-body sum are.
//!
//! Read directly, each cache line of them would stall the whole group at once. Here each thread fetches one trip of the
//! next strip, long before it is needed.

use crate::nest::Nest;
use crate::plan::Tiling;
use crate::steps::pipeline::Strips;
use updraft_analysis::{Context, Footprint, Variance, store};
use updraft_ir::{BinaryOp, Buffer, Effect, End, For, Op, Region, Space, Stmt, Substitution, Type, Value};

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
        let counts = cx.as_int(count.step) == Some(1)
            && cx.ty(count.index) == Type::I32
            && matches!(count.body.end, End::Yield(_));
        let fixed = cx.is_uniform(count.start) && cx.is_uniform(count.end) && !count.body.escapes();
        (counts && fixed && loads.len() <= MAX_LOADS).then_some((count, loads))
    })
}

pub(crate) struct Broadcast<'a> {
    count: &'a For,
    loads: Vec<&'a Op>,
    strips: Strips,
    /// Each row holds what the loads of one trip give.
    local: Buffer,
}

impl<'a> Broadcast<'a> {
    /// Makes `body` read the shared operands from a local array, which [`Broadcast::fill_strips`] then fills.
    pub fn redirect_loads(
        cx: &mut Context,
        nest: &'a Nest,
        body: &mut Region,
        tiling: &Tiling,
    ) -> Result<Self, &'static str> {
        let (count, loads) = find(cx, nest).ok_or("no loop has operands that all points share")?;
        let strips = Strips::new(cx, count, tiling.threads(), tiling.unroll)?;
        let (ty, length) = (cx.ty(loads[0].results[0]), 2 * strips.depth * loads.len() as u32);
        if length * ty.bits() / 8 > cx.target.modest_local_memory() {
            return Err("its strips do not fit in local memory");
        }
        let local = cx.add_array("shared", Space::Local, ty, length);
        body.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && let Some(column) = loads.iter().position(|load| *load == op)
            {
                (op.effect, op.args[0]) =
                    (Effect::Load(local), cx.linear(&[(strips.row, loads.len() as u32)], column as u32));
            }
        });
        Ok(Broadcast { count, loads, strips, local })
    }

    pub fn fill_strips(&self, cx: &mut Context, jammed: Region, thread: Value) -> Vec<Stmt> {
        self.strips.cut(cx, jammed, self.local, &|cx, first, row, out| {
            let (trip, last) = (cx.add(first, thread), cx.binary_imm(BinaryOp::Sub, self.count.end, 1));
            let mut own = Substitution::of([(self.count.index, cx.binary(BinaryOp::Min, trip, last))]);
            let columns = self.loads.len() as u32;
            let fetch = |(column, load): (u32, &&Op)| {
                let index = own.value(cx, load.args[0]);
                let (index, cell) = (cx.canonical(index), cx.linear(&[(row, columns), (thread, columns)], column));
                store(self.local, cell, cx.load(out, load.effect.reads().expect("a load"), index))
            };
            (0..).zip(&self.loads).map(fetch).collect()
        })
    }
}
