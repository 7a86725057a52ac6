//! Makes a group reserve its places in a list with one atomic operation.
//!
//! A GPU serves the atomics on one address in turn, about 2 ns each, so a list that every thread appends to is slower
//! than the memory it fills. Here threads count in local memory and put off what they do with their places until the
//! end of the kernel, where one of them adds the group's total to the real counter.

use crate::Kernel;
use updraft_analysis::{Context, Footprint, Poly, Variance, barrier, escapes, has_effect, store, uses, walk_values};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, Builtin, CompareOp, DeviceKind, Effect, End, Op, Region, Space, Stmt, Value,
};

const ADD: AtomicOp = AtomicOp::Combine(BinaryOp::Add);
const MAX_AMOUNT: i64 = 1024;

/// `place = buffer[index]; buffer[index] += amount`, done atomically by the threads for which `when` holds.
struct Append {
    when: Value,
    buffer: Buffer,
    index: Value,
    amount: Value,
    place: Value,
}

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
pub fn aggregate_appends(cx: &mut Context, kernel: &mut Kernel) -> bool {
    aggregate(cx, &mut kernel.body, kernel.group_size)
}

/// [`aggregate_appends`] for any `region` that all threads of a group run together.
pub(crate) fn aggregate(cx: &mut Context, region: &mut Region, [width, height, depth]: [u32; 3]) -> bool {
    if cx.target.kind != DeviceKind::Gpu || width * height * depth == 1 || region.end != End::default() {
        return false;
    }
    let mut appends = Appends::default();
    appends.visit(cx, region, Footprint::default());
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
    let work = std::mem::take(&mut region.stmts);
    region.stmts = [prologue, work, reserve, deferred.into_iter().rev().collect()].join(&barrier());
    true
}

impl Appends {
    /// `later` is what the statements after `region` touch.
    fn visit(&mut self, cx: &mut Context, region: &mut Region, mut later: Footprint) {
        let mut staying = region.stmts.len();
        if let Some(position) = (0..staying).find(|&position| can_defer(cx, region, position, &later)) {
            self.defer(cx, region, position);
            staying = position;
        }
        for stmt in region.stmts[..staying].iter_mut().rev() {
            if matches!(stmt, Stmt::If(_) | Stmt::Block(_)) && has_effect(stmt, is_add) {
                stmt.regions_mut().iter_mut().for_each(|inner| self.visit(cx, inner, later.clone()));
            }
            later.add(stmt);
        }
    }

    /// Puts off the statements from `position` on, and leaves in their place only the counting.
    fn defer(&mut self, cx: &mut Context, region: &mut Region, position: usize) {
        let (always, mut stmts, mut pairs) = (cx.always(), Vec::new(), Vec::new());
        let mut rest = Region::new(region.stmts.split_off(position));
        let mut inside = Variance::of_variables(&[], std::slice::from_ref(&rest));
        let mut inputs = Vec::new();
        walk_values(cx, uses(&rest), |value| {
            let is_inner = inside.varies(cx, value);
            inputs.extend((!is_inner && !cx.is_host(value)).then_some(value));
            is_inner
        });
        for Append { when, buffer, index, amount, place } in appends(cx, &rest.stmts).expect("it was found before") {
            let (shared, zero, own) = (self.counter(cx, buffer, index), cx.int(0), cx.var_like(place));
            let mut counting = Region::new(vec![Stmt::op(Effect::Atomic(ADD, shared), &[zero, amount], &[own])]);
            let (own, first) = (self.carry(cx, &mut counting, &mut stmts, own), cx.load(&mut stmts, shared, zero));
            region.stmts.push(Stmt::when(when, counting.stmts));
            pairs.push((place, cx.add(first, own)));
        }
        rest.retain_ops(&mut |op| !reserves(op));
        pairs.extend(inputs.into_iter().map(|input| (input, self.carry(cx, region, &mut stmts, input))));
        cx.replace(&mut rest, &pairs);
        let pending = self.carry(cx, region, &mut stmts, always);
        stmts.push(Stmt::when(pending, rest.stmts));
        self.deferred.extend(stmts.into_iter().rev());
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

fn is_add(effect: &Effect) -> bool {
    matches!(effect, Effect::Atomic(ADD, _))
}

fn reserves(op: &Op) -> bool {
    is_add(&op.effect) && !op.results.is_empty()
}

/// Whether `stmt` uses the result of an atomic addition, at any depth.
pub(crate) fn holds_reservation(stmt: &Stmt) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if reserves(op)))
}

/// Whether the statements from `position` on start by reserving places, and could run last without anybody telling.
fn can_defer(cx: &mut Context, region: &Region, position: usize, later: &Footprint) -> bool {
    if !holds_reservation(&region.stmts[position]) || region.end == End::Unreachable {
        return false;
    }
    let rest = Stmt::when(cx.always(), region.stmts[position..].to_vec());
    let (footprint, mut inside) = (Footprint::of([&rest]), Variance::inside(&rest));
    let is_order_sensitive = |effect: &Effect| match *effect {
        Effect::Load(buffer) => footprint.changes(&cx.function, buffer),
        Effect::Atomic(..) => !is_add(effect),
        _ => effect.is_convergent() || matches!(effect, Effect::Print(_)),
    };
    !escapes(&rest)
        && !has_effect(&rest, is_order_sensitive)
        && footprint.buffers().iter().all(|&buffer| cx.is_global(buffer))
        && !later.conflicts(&cx.function, &footprint)
        && !region.end.args().iter().any(|&arg| inside.varies(cx, arg))
        && appends(cx, &region.stmts[position..])
            .is_some_and(|appends| appends.iter().all(|append| !inside.varies(cx, append.when)))
}

/// Every reservation in `stmts`, if each is an append that only branches enclose.
fn appends(cx: &mut Context, stmts: &[Stmt]) -> Option<Vec<Append>> {
    let mut found = Vec::new();
    for stmt in stmts.iter().filter(|stmt| holds_reservation(stmt)) {
        match stmt {
            Stmt::Op(Op { effect: Effect::Atomic(_, buffer), args, results, .. }) => {
                let (buffer, index, amount) = (*buffer, args[0], args[1]);
                let last = cx.exact(cx.function.buffers[buffer].length?).offset(-1);
                // With small, positive amounts, a total of zero means that nobody needs a place.
                let is_append = cx.as_int(amount).is_some_and(|amount| (1..=MAX_AMOUNT).contains(&amount))
                    && cx.is_uniform(index)
                    && cx.prove_between(index, &Poly::default(), &last);
                found.push(is_append.then_some(Append {
                    when: cx.always(),
                    buffer,
                    index,
                    amount,
                    place: results[0],
                })?);
            }
            Stmt::If(branch) => {
                for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&branch.arms) {
                    let inner = appends(cx, &arm.stmts)?;
                    found.extend(inner.into_iter().map(|append| Append { when: cx.and(test, append.when), ..append }));
                }
            }
            _ => return None,
        }
    }
    Some(found)
}
