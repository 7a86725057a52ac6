//! Copies an array of records beforehand into one plane for each field, so that neighbouring points load neighbours.
//!
//! A window that slides over pixels of many channels reads each of them again and again, with every lane in a line of
//! its own. In the copy, a subgroup reads one line or two.

use super::predicate::has_elements;
use super::{Declined, Draft, Rewrite, require, tile};
use crate::nest::Nest;
use updraft_analysis::{Context, Footprint, Poly, store};
use updraft_ir::{BinaryOp, Buffer, Effect, Stmt, Type, Value};

/// The fields that a record may have, and those that one thread copies.
const FIELDS: std::ops::RangeInclusive<i128> = 3..=1024;
const RUN: u32 = 8;

/// Applies to the loads in inner loops whose index moves by a constant number of elements along `x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deinterleave;

/// An array that is read as records.
pub(crate) struct Records {
    pub buffer: Buffer,
    fields: u32,
    /// The index of each load, as a number of records and a number of elements after those.
    loads: Vec<(Value, [Poly; 2])>,
}

/// The arrays of a nest whose tiles lie along the axis at position `x`.
pub(crate) fn find(cx: &mut Context, nest: &Nest, x: usize) -> Vec<Records> {
    let (x, whole, mut loads) = (nest.axes[x].index, Footprint::of(&nest.body.stmts), Vec::new());
    for stmt in &nest.body.stmts {
        let Stmt::For(count) = stmt else { continue };
        count.body.walk_ops(|op| match op.effect {
            Effect::Load(buffer) if op.results.len() == 1 => loads.push((buffer, op.args[0])),
            _ => {}
        });
    }
    let mut found: Vec<Records> = Vec::new();
    for (buffer, index) in loads {
        if !cx.is_global(buffer) || whole.changes(&cx.function, buffer) || cx.ty(index) != Type::I32 {
            continue;
        }
        let Some((fields, parts)) = split(cx, index, x).filter(|_| fits(cx, buffer)) else { continue };
        match found.iter_mut().find(|records| (records.buffer, records.fields) == (buffer, fields)) {
            Some(records) => records.loads.push((index, parts)),
            None => found.push(Records { buffer, fields, loads: vec![(index, parts)] }),
        }
    }
    found
}

/// The step of `index` along `x`, how many such steps it has, and the elements that are left, which are never negative.
fn split(cx: &mut Context, index: Value, x: Value) -> Option<(u32, [Poly; 2])> {
    let whole = cx.exact(index);
    let fields = whole.split(x).0.as_constant().filter(|fields| FIELDS.contains(fields))?;
    let terms = whole.terms().iter().filter(|term| term.1 % fields == 0);
    let records = terms.fold(Poly::default(), |sum, (atoms, factor)| sum.plus(&Poly::term(atoms, factor / fields)));
    let rest = whole.minus(&records.scaled(fields));
    let is_moderate = cx.attempt(|cx| cx.prove(&rest) && cx.prove(&Poly::constant(i32::MAX).minus(&rest)));
    is_moderate.then_some((fields as u32, [records, rest]))
}

/// Whether a copy of `buffer` fits in scratch memory.
fn fits(cx: &mut Context, buffer: Buffer) -> bool {
    let most = i64::from(cx.target.scratch).min(1 << 30);
    let length = cx.function.buffers[buffer].length.filter(|&length| cx.ty(length) == Type::I32);
    has_elements(cx, buffer) && length.is_some_and(|length| cx.host_within(length, 1, most))
}

impl Rewrite for Deinterleave {
    type Found = Vec<Records>;

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Vec<Records>, Declined> {
        let found = find(cx, &draft.nest, draft.sides[0]);
        require(!found.is_empty(), "no inner loop reads an array of records").map(|()| found)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, found: Vec<Records>) {
        for Records { buffer, fields, loads } in found {
            let data = cx.function.buffers[buffer].clone();
            let (length, runs) = (data.length.expect("it fits"), fields.div_ceil(RUN));
            let plane = cx.div_ceil(length, fields);
            let (cells, tasks) = (cx.linear(&[(plane, fields)], 0), cx.linear(&[(plane, runs)], 0));
            let copy = cx.add_scratch("planes", data.element, cells);
            let place = |cx: &mut Context, field: Value, record: Value| {
                let first = cx.mul(field, plane);
                cx.add(first, record)
            };
            for (index, parts) in loads {
                let [records, rest] = parts.map(|part| part.build(cx, Type::I32));
                let (further, field) = cx.div_rem(rest, fields);
                let record = cx.add(records, further);
                let moved = place(cx, field, record);
                draft.nest.body.walk_mut(&mut |stmt| match stmt {
                    Stmt::Op(op)
                        if op.effect == Effect::Load(buffer) && op.args[0] == index && op.results.len() == 1 =>
                    {
                        (op.effect, op.args[0]) = (Effect::Load(copy), moved)
                    }
                    _ => {}
                });
            }
            draft.kernels.push(tile::helper_kernel(cx, &draft.nest, tasks, |cx, task| {
                let [run, record] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, task, plane));
                let (mut stmts, mut stores, all) = (Vec::new(), Vec::new(), cx.int(fields));
                for within in 0..RUN.min(fields) {
                    let field = cx.linear(&[(run, RUN)], within);
                    let (index, last) =
                        (cx.linear(&[(record, fields), (field, 1)], 0), cx.binary_imm(BinaryOp::Sub, length, 1));
                    let nearest = cx.binary(BinaryOp::Min, index, last);
                    let (value, cell) = (cx.load(&mut stmts, buffer, nearest), place(cx, field, record));
                    stores.push(Stmt::when(cx.less(field, all), vec![store(copy, cell, value)]));
                }
                [stmts, stores].concat()
            }));
        }
    }
}
