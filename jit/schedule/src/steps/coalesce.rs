//! Passes interleaved results through local memory, so that a subgroup stores whole lines of them.
//!
//! Where a thread fills more than one access with adjacent fields, each of its subgroup's stores covers only part of
//! every sector. The caches take loads like that in their stride, but pass each such store on by itself.

use super::{Declined, Draft, Rewrite, require, tile};
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, barrier, store};
use updraft_ir::{Buffer, Builtin, Effect, Op, Region, Space, Stmt, Substitution, Value};

/// The adjacent elements that each thread stores, after those of the thread before it along `x`.
pub(crate) struct Fields {
    buffer: Buffer,
    /// The index of the thread's first.
    first: Value,
    count: u32,
}

/// Stores the results of a tile's lines of threads in the order of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Coalesce;

impl Rewrite for Coalesce {
    type Found = Vec<Fields>;

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Vec<Fields>, Declined> {
        draft.require_one_layer()?;
        require(draft.border.is_some(), "some of its threads have no points")?;
        // Others would store for a thread that has failed a check.
        let is_plain = !draft.code.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
        require(is_plain, "it can throw, or has atomic operations")?;
        let (mut room, threads) = (cx.target.modest_local_memory(), draft.group_size[0] * draft.group_size[1]);
        let fitting = |buffer| {
            let fields = Fields::of(cx, &draft.code, buffer)?;
            room = room.checked_sub(threads * fields.count * cx.element_bytes(buffer))?;
            Some(fields)
        };
        let found: Vec<Fields> = Footprint::of(&draft.code.stmts).buffers().into_iter().filter_map(fitting).collect();
        require(!found.is_empty(), "no array is stored as adjacent fields that fit in local memory").map(|()| found)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, found: Vec<Fields>) {
        let (group, mut flushes) = ([draft.group_size[0], draft.group_size[1]], vec![barrier()]);
        for fields in found {
            let (length, element) = (group[0] * group[1] * fields.count, cx.function.buffers[fields.buffer].element);
            let local = cx.function.add_array("fields", Space::Local, element, length);
            fields.redirect(cx, &mut draft.code, local, group);
            fields.flush(cx, &mut flushes, local, group);
        }
        draft.code.stmts.extend(flushes);
        draft.border.iter_mut().for_each(|border| border.by_tiles = true);
    }
}

fn store_to(stmt: &Stmt, buffer: Buffer) -> Option<&Op> {
    if let Stmt::Op(op) = stmt { Some(op).filter(|op| op.effect == Effect::Store(buffer)) } else { None }
}

impl Fields {
    fn of(cx: &mut Context, body: &Region, buffer: Buffer) -> Option<Fields> {
        let since_first = &body.stmts[body.stmts.iter().position(|stmt| store_to(stmt, buffer).is_some())?..];
        let (stores, others): (Vec<&Stmt>, Vec<&Stmt>) =
            since_first.iter().partition(|stmt| store_to(stmt, buffer).is_some());
        let is_seen = Footprint::of(others).buffers().iter().any(|&other| cx.function.may_alias(other, buffer));
        let all_stores = accesses(body, buffer).into_iter().filter(|op| op.effect.writes().is_some()).count();
        (cx.is_global(buffer) && !is_seen && all_stores == stores.len()).then_some(())?;

        let mut indices: Vec<Value> = stores.iter().map(|stmt| stmt.args()[0]).collect();
        indices.sort_by_key(|&index| cx.split_offset(index).1);
        let (first, count) = (cx.poly(indices[0]), indices.len() as u32);
        let are_adjacent = (0..).zip(&indices).all(|(field, &index)| cx.poly(index) == first.offset(field));
        let column = cx.builtin(Builtin::LocalId(0));
        let (stride, rest) = first.split(column);
        let mut per_thread = Variance::of_variables(&[], std::slice::from_ref(body));
        let mut per_column = Variance::of([column]);
        let is_shared = rest.atoms().all(|atom| !per_column.varies(cx, atom) && !per_thread.varies(cx, atom));
        let is_one_access = count.is_power_of_two() && count <= cx.widest_access(buffer);
        (are_adjacent && is_shared && stride == Poly::constant(count) && !is_one_access).then_some(Fields {
            buffer,
            first: indices[0],
            count,
        })
    }

    fn redirect(&self, cx: &mut Context, body: &mut Region, local: Buffer, group: [u32; 2]) {
        let (thread, first) = (tile::thread(cx, group), cx.poly(self.first));
        for stmt in &mut body.stmts {
            if let Some(op) = store_to(stmt, self.buffer) {
                let field = cx.poly(op.args[0]).minus(&first).constant_term() as u32;
                *stmt = store(local, cx.linear(&[(thread, self.count)], field), op.args[1]);
            }
        }
    }

    /// Appends the stores of a line of threads' fields, with neighbouring threads at neighbouring packs.
    fn flush(&self, cx: &mut Context, out: &mut Vec<Stmt>, local: Buffer, group: [u32; 2]) {
        let (thread, column) = (tile::thread(cx, group), cx.builtin(Builtin::LocalId(0)));
        let own = cx.linear(&[(thread, self.count)], 0);
        let mut first_column = Substitution::of([(column, cx.int(0))]);
        let [from, to] = [own, self.first].map(|index| first_column.value(cx, index));
        let pack = cx.widest_access(self.buffer).min(1 << self.count.trailing_zeros());
        for field in 0..self.count {
            let [from, to] = [from, to].map(|line| {
                let index = cx.linear(&[(line, 1), (column, pack)], field / pack * group[0] * pack + field % pack);
                cx.canonical(index)
            });
            let value = cx.load(out, local, from);
            out.push(store(self.buffer, to, value));
        }
    }
}
