//! The rows of a table as streams of elements, which each sweep sees through a window in registers.
//!
//! An element's *position* is its column, counted so that no sweep stores behind the column that it is at. A sweep at
//! some column can so pass on the element at that position, and must by then have been given those a few further on.

use super::Table;
use super::layout::{Access, Layout};
use updraft_analysis::{Context, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, Effect, Op, Region, Space, Stmt, Value, ValueList};

/// The row of an array that lies `row` rows from the one at hand.
pub(super) struct Stream<'a> {
    pub layout: &'a Layout,
    pub row: i128,
    /// Whether no earlier row has touched it, so that it comes from memory.
    pub is_new: bool,
    /// The column of position zero.
    pub shift: i128,
}

impl<'a> Stream<'a> {
    /// The streams of a table, unless a row stores to the row of another, or shares one that is not its item's `own`.
    pub fn all(table: &'a Table, own: &[Buffer]) -> Option<Vec<Stream<'a>>> {
        let mut streams = Vec::new();
        for layout in &table.layouts {
            let [[top, bottom], _] = layout.extremes();
            let stores = || layout.accesses.iter().filter(|access| access.is_store);
            let is_plain = if layout.has_rows() {
                stores().all(|it| it.offset[0] == bottom)
            } else {
                own.contains(&layout.buffer)
            };
            let shift = stores().map(|access| access.offset[1]).min().filter(|_| is_plain)?;
            streams.extend((top..=bottom).map(|row| Stream {
                layout,
                row,
                is_new: layout.has_rows() && row == bottom,
                shift,
            }));
        }
        Some(streams)
    }

    fn accesses(&self, sweep: usize) -> impl Iterator<Item = &Access> {
        self.layout.accesses.iter().filter(move |access| access.sweep == sweep && access.offset[0] == self.row)
    }

    /// How far behind its column, and how far ahead of it, a sweep touches the stream.
    pub fn reach(&self, sweep: usize) -> [u32; 2] {
        [-1, 1].map(|sign| self.accesses(sweep).map(|it| sign * (it.offset[1] - self.shift)).fold(0, i128::max) as u32)
    }

    /// The index of the element at `position`, for the row at hand.
    pub fn index(&self, cx: &mut Context, row: Value, position: Value) -> Value {
        let [row, column] =
            [(row, self.row), (position, self.shift)].map(|(it, by)| cx.binary_imm(BinaryOp::Add, it, by as i64));
        self.layout.index(cx, row, column)
    }
}

/// Variables that statements can assign. The simplifier turns them into values.
pub(super) struct Registers(Vec<(Buffer, Value)>);

impl Registers {
    pub fn new(cx: &mut Context, out: &mut Vec<Stmt>, values: &[Value]) -> Registers {
        let register = |&value: &Value| (cx.add_array("register", Space::Private, cx.ty(value), 1), value);
        let registers = Registers(values.iter().map(register).collect());
        registers.set(cx, out, values);
        registers
    }

    pub fn get(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        let (variables, zero): (ValueList, _) = (self.0.iter().map(|it| cx.var_like(it.1)).collect(), cx.int(0));
        out.push(cx.fetch(self.0.iter().map(|it| it.0), zero, &variables));
        variables
    }

    pub fn set(&self, cx: &mut Context, out: &mut Vec<Stmt>, values: &[Value]) {
        let zero = cx.int(0);
        out.extend(self.0.iter().zip(values).map(|(it, &value)| store(it.0, zero, cx.widened(value))));
    }
}

/// The elements of a stream around the column of one sweep.
pub(super) struct Window {
    elements: Buffer,
    behind: u32,
    pub ahead: u32,
}

impl Window {
    pub fn new(cx: &mut Context, out: &mut Vec<Stmt>, stream: &Stream, [behind, ahead]: [u32; 2]) -> Window {
        let element = cx.function.buffers[stream.layout.buffer].element;
        let elements = cx.function.add_array("window", Space::Private, element, behind + ahead + 1);
        let zero = cx.number(element.ty(), 0);
        out.extend((0..=behind + ahead).map(|place| store(elements, cx.int(place), zero)));
        Window { elements, behind, ahead }
    }

    /// Moves on by a column.
    pub fn take(&self, cx: &mut Context, out: &mut Vec<Stmt>, newest: Value) {
        let last = self.behind + self.ahead;
        for place in 0..=last {
            let [to, from] = [place, place + 1].map(|place| cx.int(place));
            let element = if place == last { newest } else { cx.load(out, self.elements, from) };
            out.push(store(self.elements, to, element));
        }
    }

    /// The element at the sweep's own column.
    pub fn pass(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Value {
        let place = cx.int(self.behind);
        cx.load(out, self.elements, place)
    }
}

/// Makes a copy of a `sweep` use its `windows`. A table that has rows of its own still gets every store.
pub(super) fn redirect(cx: &mut Context, code: &mut Region, sweep: usize, streams: &[Stream], windows: &[Window]) {
    let mut seen: Vec<Buffer> = Vec::new();
    replace_ops(code, &mut |op, out| {
        let (Effect::Load(buffer) | Effect::Store(buffer)) = op.effect else { return false };
        let Some(Stream { layout, shift, .. }) = streams.iter().find(|it| it.layout.buffer == buffer) else {
            return false;
        };
        let earlier = seen.iter().filter(|&&other| other == buffer).count();
        seen.push(buffer);
        let access =
            layout.accesses.iter().filter(|it| it.sweep == sweep).nth(earlier).expect("the layout has them all");
        let is_own =
            |(stream, _): &(&Stream, &Window)| stream.layout.buffer == buffer && stream.row == access.offset[0];
        let (_, window) = streams.iter().zip(windows).find(is_own).expect("every row has a stream");
        let mut moved: Op = op.clone();
        moved.effect.map_buffers(|_| window.elements);
        moved.args[0] = cx.int(i64::from(window.behind) + (access.offset[1] - shift) as i64);
        out.push(Stmt::Op(moved));
        !(access.is_store && layout.has_rows())
    });
}
