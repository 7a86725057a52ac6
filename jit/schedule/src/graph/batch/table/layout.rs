//! Finds the row and the column that each access of a table names, relative to the iteration that makes it.

use super::Table;
use updraft_analysis::{Context, Poly, Variance, accesses};
use updraft_ir::{BinaryOp, Buffer, Region, Stmt, Substitution, Type, Value};

/// The farthest that two accesses to an element may be apart, in rows or in columns.
const MAX_DISTANCE: i128 = 8;

/// An array whose element for a row and a column is at `direction * (pitch * row + column + origin)`.
pub(super) struct Layout {
    pub buffer: Buffer,
    pub direction: i128,
    /// Zero if all rows share one row of memory.
    pub pitch: Poly,
    pub origin: Poly,
    /// Sweep by sweep: those of its columns, those before it, and those after it, each in order.
    pub accesses: Vec<Access>,
}

pub(super) struct Access {
    pub index: Value,
    pub is_store: bool,
    pub sweep: usize,
    /// The column at which it happens, and the first and the last that this can be.
    pub column: Poly,
    columns: [Poly; 2],
    /// The rows and the columns from there to the element.
    pub offset: [i128; 2],
}

impl Layout {
    /// The layout, if all accesses move along a row by ones and no element has two places in it.
    pub fn of(cx: &mut Context, table: &Table, buffer: Buffer) -> Option<Layout> {
        let (mut inside, mut with_row) = (table.inside(), Variance::of([table.rows.index]));
        let mut found: Option<Layout> = None;
        for (number, sweep) in table.sweeps.iter().enumerate() {
            let counter = sweep.columns.index;
            let [start, end] = [sweep.columns.start, sweep.columns.end].map(|limit| cx.exact(limit));
            let parts: [Vec<&Stmt>; 3] =
                [sweep.columns.body.stmts.iter().collect(), sweep.before.clone(), sweep.after.clone()];
            for (stmts, only) in parts.into_iter().zip([None, Some(start.offset(-1)), Some(end.clone())]) {
                let columns = only.clone().map_or([start.clone(), end.offset(-1)], |only| [only.clone(), only]);
                let column = only.unwrap_or(Poly::atom(counter));
                for op in accesses(&Region::new(stmts.into_iter().cloned().collect()), buffer) {
                    let index = cx.poly(op.args[0]);
                    let falls = index.split(counter).0.as_constant() == Some(-1);
                    let direction = found.as_ref().map_or(if falls { -1 } else { 1 }, |layout| layout.direction);
                    let (pitch, rest) = index.scaled(direction).minus(&column).split(table.rows.index);
                    let moves = |atom| inside.varies(cx, atom) || with_row.varies(cx, atom);
                    (!pitch.atoms().chain(rest.atoms()).any(moves)).then_some(())?;
                    let layout = found.get_or_insert_with(|| Layout {
                        buffer,
                        direction,
                        pitch: pitch.clone(),
                        origin: rest.clone(),
                        accesses: Vec::new(),
                    });
                    let offset = layout.offset(&rest).filter(|_| pitch == layout.pitch)?;
                    let (is_store, column, columns) = (op.effect.writes().is_some(), column.clone(), columns.clone());
                    layout.accesses.push(Access {
                        index: op.args[0],
                        is_store,
                        sweep: number,
                        column,
                        columns,
                        offset,
                    });
                }
            }
        }
        found.filter(|layout| !layout.has_rows() || cx.attempt(|cx| layout.rows_are_apart(cx, &mut with_row).is_some()))
    }

    pub fn has_rows(&self) -> bool {
        self.pitch != Poly::default()
    }

    /// The index of the element at a row and a column.
    pub fn index(&self, cx: &mut Context, row: Value, column: Value) -> Value {
        let [pitch, origin] = [&self.pitch, &self.origin].map(|poly| poly.build(cx, Type::I32));
        let start = cx.mul(pitch, row);
        let index = cx.linear(&[(start, 1), (origin, 1), (column, 1)], 0);
        cx.binary_imm(BinaryOp::Mul, index, self.direction as i64)
    }

    fn offset(&self, rest: &Poly) -> Option<[i128; 2]> {
        let at = |row: i128| Some([row, rest.minus(&self.origin).minus(&self.pitch.scaled(row)).as_constant()?]);
        let nearest = (-MAX_DISTANCE..=MAX_DISTANCE).filter_map(at).min_by_key(|it| (it[1].abs(), it[0].abs()));
        nearest.filter(|nearest| nearest[1].abs() <= MAX_DISTANCE)
    }

    fn rows_are_apart(&self, cx: &mut Context, with_row: &mut Variance) -> Option<()> {
        let width = if cx.prove(&self.pitch) { self.pitch.clone() } else { self.pitch.scaled(-1) };
        let [lows, highs] = [Context::least, Context::greatest]
            .into_iter()
            .enumerate()
            .map(|(side, bound)| {
                let end = |access: &Access| {
                    let column = access.columns[side].offset(access.offset[1]);
                    if column.atoms().any(|atom| with_row.varies(cx, atom)) { bound(cx, &column) } else { Some(column) }
                };
                self.accesses.iter().map(end).collect::<Option<Vec<Poly>>>()
            })
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()?;
        let fits = |cx: &mut Context, low: &Poly, high: &Poly| cx.prove(&width.minus(&high.minus(low)).offset(-1));
        lows.iter().all(|low| highs.iter().all(|high| fits(cx, low, high))).then_some(())
    }

    /// The most columns by which a later sweep touches an element sooner than an earlier one.
    pub fn reach(&self) -> u32 {
        let pairs = self.accesses.iter().flat_map(|early| self.accesses.iter().map(move |late| (early, late)));
        let meeting = pairs.filter(|(early, late)| {
            let follows = !self.has_rows() || (late.offset[0], early.sweep) < (early.offset[0], late.sweep);
            follows && (early.is_store || late.is_store)
        });
        meeting.map(|(early, late)| (late.offset[1] - early.offset[1]).max(0) as u32).max().unwrap_or(0)
    }

    /// The first column that so many rows from `first` on touch, and the one past their last.
    pub fn columns(&self, cx: &mut Context, row: Value, [first, count]: [Value; 2]) -> [Value; 2] {
        let past = cx.add(first, count);
        let rows = [first, cx.binary_imm(BinaryOp::Sub, past, 1)];
        [(0, BinaryOp::Min), (1, BinaryOp::Max)].map(|(side, op)| {
            let mut ends = Vec::new();
            for access in &self.accesses {
                let end = access.columns[side].offset(access.offset[1] + side as i128).build(cx, Type::I32);
                ends.extend(rows.map(|own| Substitution::of([(row, own)]).value(cx, end)));
            }
            ends.into_iter().reduce(|a, b| cx.binary(op, a, b)).expect("the array is accessed")
        })
    }

    /// The least and the greatest offset, in rows and in columns.
    pub fn extremes(&self) -> [[i128; 2]; 2] {
        [0, 1].map(|side| {
            let offsets = self.accesses.iter().map(|access| access.offset[side]);
            offsets.fold([i128::MAX, i128::MIN], |[low, high], offset| [low.min(offset), high.max(offset)])
        })
    }
}
