//! Gives an extreme that comparisons pick the sign of zero that Java's order gives it.
//!
//! `if (x > r) r = x` keeps the first zero that it meets, while a maximum prefers 0.0 to -0.0. So each zero also enters
//! its position and its sign in a table, and a result that is zero takes the sign of the winner there.

use super::Reduced;
use super::table::Table;
use updraft_analysis::{Combiner, Context, Updates, identity, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, Stmt, Type, UnaryOp, Value};

pub(super) struct Ties {
    table: Table,
    /// `Min` if the first zero wins, and `Max` if the last does.
    op: BinaryOp,
    positions: Vec<Value>,
}

impl Ties {
    /// Gives `Some(None)` if no comparison picks among floats, and `None` if the order cannot be told.
    pub fn new(
        cx: &mut Context,
        reduced: &mut Reduced,
        buffer: Buffer,
        updates: &Updates,
        combiners: &[Combiner],
        fixed: Option<Vec<Value>>,
    ) -> Option<Option<Ties>> {
        if combiners.iter().all(|it| it.comparison.is_none()) {
            return Some(None);
        }
        let comparison =
            combiners[0].comparison.filter(|&first| combiners.iter().all(|it| it.comparison == Some(first)))?;
        let outline = For { body: updates.outline().clone(), ..reduced.count.clone() };
        let positions = cx.positions(&outline, &|op| op.effect == Effect::Store(buffer));
        (positions.are_distinct && cx.is_below(positions.estimate, 61)).then_some(())?;
        let op = if comparison == CompareOp::Lt { BinaryOp::Min } else { BinaryOp::Max };
        let (table, neutral) = (Table::new(cx, buffer, Element::I64, fixed)?, identity(cx, op, Type::I64));
        table.each(cx, &mut reduced.before, |cx, out, index, place| {
            let (first, before_all) = (cx.load(out, buffer, index), cx.constant(-1_i64));
            let (is_zero, key) = (cx.is_zero(first), key(cx, before_all, first));
            out.push(store(table.buffer, place, cx.select(is_zero, key, neutral)));
        });
        table.each(cx, &mut reduced.after, |cx, out, index, place| {
            let (result, winner) = (cx.load(out, buffer, index), cx.load(out, table.buffer, place));
            let (sign, zero) = (cx.binary_imm(BinaryOp::And, winner, 1), cx.zero_like(result));
            let (is_positive, negative) = (cx.is_zero(sign), cx.unary(UnaryOp::Neg, zero));
            let signed = store(buffer, index, cx.select(is_positive, zero, negative));
            out.push(Stmt::when(cx.is_zero(result), vec![signed]));
        });
        Some(Some(Ties { table, op, positions: positions.of }))
    }

    /// Appends what the assignment with this `number` must do besides its update.
    pub fn note(&self, cx: &mut Context, out: &mut Vec<Stmt>, number: usize, index: Value, term: Value) {
        let args = [self.table.place(cx, index), key(cx, self.positions[number], term)];
        let enter = Stmt::op(Effect::Atomic(AtomicOp::Combine(self.op), self.table.buffer), &args, &[]);
        out.push(Stmt::when(cx.is_zero(term), vec![enter]));
    }
}

fn key(cx: &mut Context, position: Value, zero: Value) -> Value {
    let bits = cx.bits(zero);
    let is_negative = cx.compare_imm(CompareOp::Ne, bits, 0);
    let (twice, sign) = (cx.binary_imm(BinaryOp::Mul, position, 2), cx.convert(Type::I64, is_negative));
    cx.add(twice, sign)
}
