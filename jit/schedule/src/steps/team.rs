//! Combines a value across the threads of a group, through local memory, always in the same order.

use updraft_analysis::{Context, barrier, identity, store};
use updraft_ir::{BinaryOp, Space, Stmt, Value};

/// The most values that one thread combines at a level of the tree.
const RADIX: u32 = 16;

/// A thread's place in a group of `rows` by `members` threads.
#[derive(Clone, Copy)]
pub(crate) struct Team {
    pub row: Value,
    pub rows: u32,
    pub member: Value,
    pub members: u32,
    /// Whether the thread is one of them. A further thread only reads what the one in its place does.
    pub takes_part: Value,
}

impl Team {
    /// A group that is one row.
    pub fn whole_group(cx: &mut Context, thread: Value, threads: u32) -> Team {
        Team { row: cx.int(0), rows: 1, member: thread, members: threads, takes_part: cx.always() }
    }

    /// Whether the thread is the first of its row.
    pub fn is_leader(&self, cx: &mut Context) -> Value {
        let is_first = cx.is_zero(self.member);
        cx.and(self.takes_part, is_first)
    }

    /// Gives every thread the combination of `value` over its row. All threads of the group must get here, once.
    pub fn combine(&self, cx: &mut Context, out: &mut Vec<Stmt>, op: BinaryOp, value: Value) -> Value {
        let ty = cx.ty(value);
        let (mut value, mut count) = (cx.widened(value), self.members);
        while count > 1 {
            let cells = cx.add_array("partial", Space::Local, ty, self.rows * count);
            let (own, active) = (cx.linear(&[(self.row, count), (self.member, 1)], 0), cx.int(count));
            let active = if count == self.members { cx.always() } else { cx.less(self.member, active) };
            out.extend([Stmt::when(cx.and(self.takes_part, active), vec![store(cells, own, value)]), barrier()]);
            let remaining = (count / RADIX).max(1);
            let column = cx.div_rem(self.member, remaining).1;
            let part = |part| {
                let cell = cx.linear(&[(self.row, count), (column, 1)], part * remaining);
                cx.load(out, cells, cell)
            };
            let parts: Vec<Value> = (0..count / remaining).map(part).collect();
            value = parts.into_iter().reduce(|a, b| cx.binary(op, a, b)).expect("a row has members");
            count = remaining;
        }
        cx.narrowed(value, ty)
    }

    /// Gives every thread the sum of `value` over the members before it, in some order. All must get here, once.
    pub fn sum_before(&self, cx: &mut Context, out: &mut Vec<Stmt>, mut value: Value) -> Value {
        let ty = cx.ty(value);
        let none = identity(cx, BinaryOp::Add, ty);
        let (mut before, mut count, mut place, mut stores) = (none, self.members, self.member, self.takes_part);
        while count > 1 {
            let (radix, cells) = (count.min(RADIX / 2), cx.add_array("totals", Space::Local, ty, self.rows * count));
            let (own, (block, column)) = (cx.linear(&[(self.row, count), (place, 1)], 0), cx.div_rem(place, radix));
            out.extend([Stmt::when(stores, vec![store(cells, own, value)]), barrier()]);
            value = none;
            for other in 0..radix {
                let (cell, other) = (cx.linear(&[(self.row, count), (block, radix)], other), cx.int(other));
                let (total, is_before) = (cx.load(out, cells, cell), cx.less(other, column));
                let counted = cx.select(is_before, total, none);
                (before, value) = (cx.add(before, counted), cx.add(value, total));
            }
            let is_first = cx.is_zero(column);
            (count, place, stores) = (count / radix, block, cx.and(stores, is_first));
        }
        before
    }
}
