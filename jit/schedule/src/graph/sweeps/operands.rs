//! Keeps what all iterations of a deferred loop take from their step, since later steps may change it.
//!
//! Kept operands also lie side by side and apart from the array that is updated, as a tiled contraction needs them.

use super::piece::{Blocking, Kept, Piece, axis_of};
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Variance, defined, store, uses, walk_values};
use updraft_ir::{Buffer, CompareOp, Effect, For, If, Node, Op, Region, Stmt, Value};

/// The load that `stmt` is, if the `sweep` changes its array, and all trips of `count` take the same element at each
/// point of the loops `between`.
pub(super) fn shared_load<'a>(
    cx: &Context,
    stmt: &'a Stmt,
    count: &For,
    between: &[Axis],
    sweep: &Footprint,
) -> Option<&'a Op> {
    let Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. }) = stmt else { return None };
    let mut variables = defined(&Stmt::For(count.clone()));
    variables.retain(|&variable| between.iter().all(|axis| axis.index != variable));
    let mut parts = between.iter().flat_map(|axis| [axis.start, axis.end]).chain([op.args[0]]);
    let mut by_trip = Variance::of(variables);
    (sweep.changes(&cx.function, *buffer) && !parts.any(|part| by_trip.varies(cx, part))).then_some(op)
}

pub(super) struct Operands<'a> {
    pub blocking: &'a Blocking,
    pub piece: &'a Piece,
    /// The deferred loop, and the parallel loops around it.
    pub count: &'a For,
    pub around: Vec<Axis>,
    /// What the piece touches.
    pub footprint: &'a Footprint,
    /// The buffers that hold operands.
    pub kept: &'a mut Vec<Buffer>,
}

impl Operands<'_> {
    /// Makes `body`, which is that of the loop, load its operands from where the statements appended to `saves` put them.
    pub fn keep(&mut self, cx: &mut Context, body: &mut Region, saves: &mut Vec<Stmt>) -> Option<()> {
        let mut shared = Vec::new();
        body.walk(&mut |stmt| shared.extend(shared_load(cx, stmt, self.count, &[], self.footprint).cloned()));
        body.retain_ops(&mut |op| !shared.contains(op));
        let mut by_trip = Variance::of_variables(&[self.count.index], std::slice::from_ref(body));
        // Of a factor such as `a[i][k] / a[k][k]`, the quotient is kept.
        let mut operands = Vec::new();
        walk_values(cx, uses(body), |value| {
            let is_factor = cx.ty(value).is_float() && !matches!(cx[value], Node::Var(_)) && !cx.is_uniform(value);
            let is_operand =
                shared.iter().any(|load| load.results[0] == value) || is_factor && !by_trip.varies(cx, value);
            operands.extend(is_operand.then_some(value));
            !is_operand
        });
        let (mut own, mut fetches, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
        shared.iter().try_for_each(|load| safe_load(cx, &mut own, load))?;
        for operand in operands {
            let Kept { buffer, index } = self.add(cx, &[], operand)?;
            own.push(store(buffer, index, operand));
            pairs.push((operand, cx.load(&mut fetches, buffer, index)));
        }
        saves.extend(cx.copy(&Region::new(own), &[]).stmts);
        cx.replace(body, &pairs);
        self.keep_rows(cx, body, &mut Vec::new(), saves)?;
        body.stmts.splice(..0, fetches);
        Some(())
    }

    /// The same for the elements that differ only along inner parallel loops, which are `between`.
    fn keep_rows(
        &mut self,
        cx: &mut Context,
        region: &mut Region,
        between: &mut Vec<Axis>,
        saves: &mut Vec<Stmt>,
    ) -> Option<()> {
        for stmt in &mut region.stmts {
            if let Some(load) = shared_load(cx, stmt, self.count, between, self.footprint) {
                let (Kept { buffer, index }, mut copy) = (self.add(cx, between, load.results[0])?, Vec::new());
                safe_load(cx, &mut copy, load)?;
                copy.push(store(buffer, index, load.results[0]));
                saves.extend(Rows { axes: between.clone(), earlier: Vec::new() }.around(cx, copy, self.count.loc));
                *stmt = Stmt::op(Effect::Load(buffer), &[index], &load.results);
                continue;
            }
            let outer = between.len();
            between.extend(if let Stmt::For(inner) = stmt { axis_of(cx, inner) } else { None });
            stmt.regions_mut().iter_mut().try_for_each(|inner| self.keep_rows(cx, inner, between, saves))?;
            between.truncate(outer);
        }
        Some(())
    }

    fn add(&mut self, cx: &mut Context, between: &[Axis], operand: Value) -> Option<Kept> {
        let kept = self.piece.keep(cx, self.blocking, &[&self.around[..], between].concat(), cx.ty(operand))?;
        self.kept.push(kept.buffer);
        Some(kept)
    }
}

/// Appends `load`, whose index is only known to be in bounds if some iteration uses it.
fn safe_load(cx: &mut Context, out: &mut Vec<Stmt>, load: &Op) -> Option<()> {
    let (buffer, index) = (load.effect.reads()?, load.args[0]);
    let length = cx.function.buffers[buffer].length?;
    let test = cx.compare(CompareOp::ULt, index, length);
    if cx.is_known(test, true) {
        out.push(Stmt::Op(load.clone()));
    } else {
        let mut stmts = Vec::new();
        let element = cx.load(&mut stmts, buffer, index);
        let arms = [Region::yielding(stmts, &[element]), Region::yielding(Vec::new(), &[cx.zero_like(element)])];
        out.push(Stmt::If(If { test, arms, results: load.results.clone() }));
    }
    Some(())
}
