//! Scratch memory with a place for each element of an array that a loop may update.

use updraft_analysis::Context;
use updraft_ir::{Buffer, Element, Stmt, Value};

pub(super) struct Table {
    pub buffer: Buffer,
    length: Value,
    /// The index that all updates have, if they do. The table is then one cell.
    only: Option<Value>,
}

impl Table {
    /// A table for `array`. `fixed` has the updates' indices if they are the same in every iteration, and in bounds.
    pub fn new(cx: &mut Context, array: Buffer, element: Element, fixed: Option<Vec<Value>>) -> Option<Table> {
        let only = fixed.filter(|all| all.iter().all(|&index| index == all[0])).map(|all| all[0]);
        let length = if only.is_some() { cx.int(1) } else { cx.function.buffers[array].length? };
        Some(Table { buffer: cx.add_scratch("table", element, length), length, only })
    }

    /// The place of the array's element at `index`.
    pub fn place(&self, cx: &mut Context, index: Value) -> Value {
        if self.only.is_some() { cx.int(0) } else { index }
    }

    /// Appends `body` for each index of the array and its place.
    pub fn each(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value),
    ) {
        match self.only {
            Some(index) => {
                let place = cx.int(0);
                body(cx, out, index, place);
            }
            None => cx.each_in_parallel(out, self.length, None, |cx, out, index| body(cx, out, index, index)),
        }
    }
}
