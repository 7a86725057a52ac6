//! Makes a group reserve its places in a list with one atomic operation.
//!
//! A GPU serves the atomics on one address in turn, about 2 ns each, so a list that every thread appends to is slower
//! than the memory it fills. Here threads count in local memory and put off what they do with their places until the
//! end of the kernel, where one of them adds the group's total to the real counter.

use super::Kernel;
use crate::analysis::{Footprint, Variance, escapes, free_variables, has_effect};
use crate::context::{Context, barrier, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, Builtin, CompareOp, DeviceKind, Effect, End, Op, Region, Space, Stmt, Value,
};

const ADD: AtomicOp = AtomicOp::Combine(BinaryOp::Add);

/// An element that is the same for all threads.
struct Counter {
    buffer: Buffer,
    index: Value,
    /// One local element: first the group's total, and then where its places start.
    shared: Buffer,
}

#[derive(Default)]
struct Appends {
    counters: Vec<Counter>,
    /// Sets the private flags that say which parts a thread has put off.
    prologue: Vec<Stmt>,
    /// Those parts, last first.
    deferred: Vec<Stmt>,
}

/// Tells whether the kernel had anything to aggregate.
pub(crate) fn aggregate_appends(cx: &mut Context, kernel: &mut Kernel) -> bool {
    let [width, height, depth] = kernel.group_size;
    if cx.target.kind != DeviceKind::Gpu || width * height * depth == 1 || kernel.body.end != End::default() {
        return false;
    }
    let mut appends = Appends::default();
    appends.visit(cx, &mut kernel.body, &mut Footprint::default());
    let Appends { counters, mut prologue, deferred } = appends;
    if counters.is_empty() {
        return false;
    }
    let [x, y, z] = [0, 1, 2].map(|dimension| cx.builtin(Builtin::LocalId(dimension)));
    let (thread, zero) = (cx.linear(&[(x, 1), (y, width), (z, width * height)], 0), cx.int(0));
    let mut reserve = Vec::new();
    for (number, Counter { buffer, index, shared }) in (0..).zip(counters) {
        // Leaders in different subgroups wait for their atomics at the same time.
        let leader = number * cx.target.subgroup_size % (width * height * depth);
        let (leads, mut stmts) = (cx.compare_imm(CompareOp::Eq, thread, leader.into()), Vec::new());
        let total = cx.load(&mut stmts, shared, zero);
        let (first, any) = (cx.var_like(total), cx.compare_imm(CompareOp::Ne, total, 0));
        let add = Stmt::op(Effect::Atomic(ADD, buffer), &[index, total], &[first]);
        stmts.push(Stmt::when(any, vec![add, store(shared, zero, first)]));
        reserve.push(Stmt::when(leads, stmts));
        prologue.push(Stmt::when(leads, vec![store(shared, zero, cx.zero_like(total))]));
    }
    let work = std::mem::take(&mut kernel.body.stmts);
    kernel.body.stmts = [prologue, work, reserve, deferred.into_iter().rev().collect()].join(&barrier());
    true
}

impl Appends {
    /// Walks backwards, so that `later` is what the statements that stay touch from here on.
    fn visit(&mut self, cx: &mut Context, region: &mut Region, later: &mut Footprint) {
        let after_region = later.clone();
        for position in (0..region.stmts.len()).rev() {
            if self.defer(cx, region, position, &after_region) {
                *later = after_region.clone();
                continue;
            }
            let stmt = &mut region.stmts[position];
            if matches!(stmt, Stmt::If(_) | Stmt::Block(_)) {
                stmt.regions_mut().iter_mut().for_each(|inner| self.visit(cx, inner, &mut later.clone()));
            }
            later.add(stmt);
        }
    }

    /// Puts off the rest of `region` if the statement at `position` reserves places, and nobody could tell.
    fn defer(&mut self, cx: &mut Context, region: &mut Region, position: usize, later: &Footprint) -> bool {
        let Stmt::Op(Op { effect: Effect::Atomic(ADD, buffer), args, results, .. }) = &region.stmts[position] else {
            return false;
        };
        let (buffer, &[index, amount], &[place]) = (*buffer, &args[..], &results[..]) else { return false };
        // A positive amount makes a total of zero mean that nobody needs a place.
        let is_append =
            cx.is_global(buffer) && cx.is_host(index) && cx.as_int(amount).is_some_and(|n| (1..=1024).contains(&n));
        let rest = Stmt::when(cx.always(), region.stmts[position..].to_vec());
        let (footprint, mut inside) = (Footprint::of([&rest]), Variance::inside(&rest));
        let is_self_contained = !escapes(&rest)
            && !has_effect(&rest, |effect| effect.is_convergent() || matches!(effect, Effect::Print(_)))
            && footprint.buffers().iter().all(|&buffer| cx.is_global(buffer))
            && region.end != End::Unreachable
            && !region.end.args().iter().any(|&arg| inside.varies(cx, arg));
        if !is_append || !is_self_contained || later.conflicts(&cx.function, &footprint) {
            return false;
        }

        let (shared, zero) = (self.counter(cx, buffer, index), cx.int(0));
        let rest = region.stmts.split_off(position + 1);
        let (own, pending) = (cx.var_like(place), cx.always());
        region.stmts[position] = Stmt::op(Effect::Atomic(ADD, shared), &[zero, amount], &[own]);
        let mut rest = Region::new(vec![Stmt::when(pending, rest)]);
        let (mut stmts, mut pairs) = (Vec::new(), Vec::new());
        let pending = self.carry(cx, region, &mut stmts, pending);
        let (first, own) = (cx.load(&mut stmts, shared, zero), self.carry(cx, region, &mut stmts, own));
        for variable in free_variables(cx, &rest.stmts[0]) {
            let restored =
                if variable == place { cx.add(first, own) } else { self.carry(cx, region, &mut stmts, variable) };
            pairs.push((variable, restored));
        }
        cx.replace(&mut rest, &pairs);
        stmts.push(Stmt::when(pending, rest.stmts));
        self.deferred.extend(stmts.into_iter().rev());
        true
    }

    /// Saves `value` at the end of `from` and appends its reload to `to`. It reads as zero in threads that never got there.
    fn carry(&mut self, cx: &mut Context, from: &mut Region, to: &mut Vec<Stmt>, value: Value) -> Value {
        let (ty, stored, zero) = (cx.ty(value), cx.widened(value), cx.int(0));
        let cell = cx.add_array("deferred", Space::Private, ty, 1);
        self.prologue.push(store(cell, zero, cx.zero_like(stored)));
        from.stmts.push(store(cell, zero, stored));
        let loaded = cx.load(to, cell, zero);
        cx.narrowed(loaded, ty)
    }

    fn counter(&mut self, cx: &mut Context, buffer: Buffer, index: Value) -> Buffer {
        if let Some(known) = self.counters.iter().find(|known| (known.buffer, known.index) == (buffer, index)) {
            return known.shared;
        }
        let shared = cx.add_array("appended", Space::Local, cx.function.buffers[buffer].element.ty(), 1);
        self.counters.push(Counter { buffer, index, shared });
        shared
    }
}
