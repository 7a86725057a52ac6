//! Keeps a small array that a nest only updates in local memory, and passes each group's totals on once.
//!
//! A group has as many copies as fit. With one for each thread, an update is a plain load and store.

use crate::Kernel;
use crate::replace_updates;
use crate::steps::team::Team;
use updraft_analysis::{Context, accesses, barrier, identity, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, LANES, Op, Space, Stmt, Type, Value};

/// The local memory that the copies of all bins may take, in bytes, unless each thread can have its own.
const SHARED_BYTES: u32 = 64 * 1024;
/// The lengths up to this that one kernel serves differ little, so that more threads can have their own copies.
const SHORT: u32 = 128;
const SHORT_STEP: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Bins {
    buffer: Buffer,
    op: BinaryOp,
    /// What the length does not exceed.
    capacity: u32,
}

impl Bins {
    /// The bins for `buffer`, if they fit beside `others`.
    pub fn new(cx: &mut Context, buffer: Buffer, op: BinaryOp, others: &[Bins]) -> Option<Bins> {
        let length = cx.function.buffers[buffer].length?;
        let now = u32::try_from(cx.peek(length)?).ok().filter(|&now| now <= SHARED_BYTES)?.max(1);
        let capacity = if now <= SHORT { now.next_multiple_of(SHORT_STEP) } else { now.next_power_of_two() };
        let all = [others, &[Bins { buffer, op, capacity }]].concat();
        (bytes(cx, &all) <= shared_room(cx) && cx.within(length, 0, capacity.into())).then(|| all[others.len()])
    }

    /// Rewrites `kernel`, in which each bin has so many `copies`.
    pub fn privatise(self, cx: &mut Context, team: &Team, copies: u32, kernel: &mut Kernel) {
        let data = cx.function.buffers[self.buffer].clone();
        let (size, in_halves) = (self.capacity * copies, copies < team.members && self.counts_in_longs(cx, kernel));
        let (ty, words) = if in_halves { (Type::I32, 2 * size) } else { (data.element.ty(), size) };
        let cells = cx.add_array(&data.name, Space::Local, ty, words);
        // Neighbouring lanes have neighbouring copies, so they do not meet on a bank. Nor do the lanes that fill the banks
        // again, if each has the bin after its neighbour's.
        let rounds =
            if copies < LANES.min(team.members) { cx.div_rem(team.member, LANES / copies).0 } else { cx.int(0) };
        let turned = cx.add(team.member, rounds);
        let (neutral, own_copy) = (identity(cx, self.op, data.element.ty()), cx.div_rem(turned, copies).1);
        let update = |buffer, args: [_; 2]| Stmt::op(Effect::Atomic(AtomicOp::Combine(self.op), buffer), &args, &[]);
        replace_updates(cx, &mut kernel.body, &mut |cx, out, op| {
            let mine = op.effect.writes() == Some(self.buffer);
            let cell = cx.linear(&[(op.args[0], copies), (own_copy, 1)], 0);
            match mine {
                true if copies == team.members => cx.update(out, cells, cell, self.op, op.args[1]),
                true if in_halves => add_by_halves(cx, out, cells, (cell, size), op.args[1]),
                true => out.push(update(cells, [cell, op.args[1]])),
                false => {}
            }
            mine
        });
        let (mut stmts, threads, all) = (Vec::new(), cx.int(team.members), cx.int(words));
        let empty = identity(cx, self.op, ty);
        cx.each(&mut stmts, [team.member, all, threads], |_, out, cell| out.push(store(cells, cell, empty)));
        stmts.push(barrier());
        stmts.append(&mut kernel.body.stmts);
        stmts.push(barrier());
        cx.each(&mut stmts, [team.member, data.length.expect("bins have a length"), threads], |cx, out, bin| {
            let range = [cx.int(0), cx.int(copies), cx.int(1)];
            let total = cx.count(out, range, &[neutral], |cx, out, copy, total| {
                let turned = cx.add(bin, copy);
                let copy = cx.div_rem(turned, copies).1;
                let cell = cx.linear(&[(bin, copies), (copy, 1)], 0);
                let part =
                    if in_halves { load_halves(cx, out, cells, (cell, size)) } else { cx.load(out, cells, cell) };
                [cx.binary(self.op, total[0], part)][..].into()
            });
            let [bits, none] = [total[0], neutral].map(|value| cx.bits(value));
            out.push(Stmt::when(cx.compare(CompareOp::Ne, bits, none), vec![update(self.buffer, [bin, total[0]])]));
        });
        kernel.body.stmts = stmts;
    }

    /// Whether the bins are `long`s that only take small constants.
    fn counts_in_longs(self, cx: &Context, kernel: &Kernel) -> bool {
        let is_small =
            |op: &&Op| cx.ty(op.args[1]) == Type::I64 && matches!(cx.as_int(op.args[1]), Some(0..=0xff_ffff));
        self.op == BinaryOp::Add && accesses(&kernel.body, self.buffer).iter().all(is_small)
    }
}

/// Appends the addition of a small `term` to the low half of a `long`, whose high half lies so many cells `further`.
/// NVIDIA's local memory only adds 32 bits at once, and a `long` would take a loop.
fn add_by_halves(cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, (cell, further): (Value, u32), term: Value) {
    let (add, term) = (Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), cells), cx.convert(Type::I32, term));
    let (old, carry) = (cx.var(Type::I32), [cx.linear(&[(cell, 1)], further), cx.int(1)]);
    let new = cx.add(old, term);
    out.push(Stmt::op(add.clone(), &[cell, term], &[old]));
    out.push(Stmt::when(cx.compare(CompareOp::ULt, new, old), vec![Stmt::op(add, &carry, &[])]));
}

/// Appends the loads of a `long` that [`add_by_halves`] adds to.
fn load_halves(cx: &mut Context, out: &mut Vec<Stmt>, cells: Buffer, (cell, further): (Value, u32)) -> Value {
    let [low, high] = [cell, cx.linear(&[(cell, 1)], further)].map(|cell| {
        let half = cx.load(out, cells, cell);
        cx.convert(Type::I64, half)
    });
    let (low, high) = (cx.binary_imm(BinaryOp::And, low, u32::MAX.into()), cx.binary_imm(BinaryOp::Shl, high, 32));
    cx.or(low, high)
}

/// The most threads of a group that can each have their own copy of `all`.
pub(super) fn most_owners(cx: &Context, all: &[Bins]) -> u32 {
    cx.target.modest_local_memory() / bytes(cx, all).max(1)
}

/// The copies of `all` in a group of `threads`.
pub(super) fn copies(cx: &Context, all: &[Bins], threads: u32) -> u32 {
    if threads <= most_owners(cx, all) {
        return threads;
    }
    (1 << (shared_room(cx) / bytes(cx, all)).ilog2()).min(cx.target.subgroup_size).min(threads)
}

fn shared_room(cx: &Context) -> u32 {
    SHARED_BYTES.min(cx.target.local_memory / 2)
}

fn bytes(cx: &Context, all: &[Bins]) -> u32 {
    all.iter().map(|bins| bins.capacity * cx.element_bytes(bins.buffer)).sum()
}
