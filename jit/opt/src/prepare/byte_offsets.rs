//! Makes indices of the byte offsets that a loop steps through, as in `segment.get(JAVA_INT, offset)` with `offset += 8`.
//!
//! Only the counted loop shows that such an offset is a multiple of the element's size. Its index is then affine, and
//! its test of alignment is the same in every iteration.

use updraft_analysis::{Context, Poly, used_values};
use updraft_ir::{BinaryOp, Node, Region, Substitution, Type, Value};

/// Tells whether there were any such offsets.
pub(super) fn divide(cx: &mut Context, body: &mut Region) -> bool {
    let (mut simpler, mut changed) = (Substitution::default(), false);
    for value in used_values(cx, body) {
        if let Some(new) = (!cx.is_uniform(value)).then(|| index(cx, value).or_else(|| remainder(cx, value))).flatten()
        {
            let new = simpler.value(cx, new);
            simpler.insert(value, new);
            changed = true;
        }
    }
    simpler.apply(cx, body);
    changed
}

/// `(int) (offset >> shift)` with no shift of what varies.
fn index(cx: &mut Context, value: Value) -> Option<Value> {
    let Node::Convert(Type::I32, wide) = cx[value] else { return None };
    let Node::Binary(BinaryOp::Shr, offset, count) = cx[wide] else { return None };
    let Some(shift @ 1..=3) = cx.as_int(count).filter(|_| cx.ty(wide) == Type::I64) else { return None };
    let (quotient, rest) = cx.attempt_some(|cx| {
        let offset = unconverted(cx, offset, |cx, narrow| cx.exact(narrow));
        separate(cx, &offset, 1 << shift)
    })?;
    let (quotient, rest) = (quotient.build(cx, Type::I32), rest.build(cx, Type::I64));
    let rest = cx.binary(BinaryOp::Shr, rest, count);
    let rest = cx.convert(Type::I32, rest);
    Some(cx.add(quotient, rest))
}

/// `offset & (size - 1)` without what varies.
fn remainder(cx: &mut Context, value: Value) -> Option<Value> {
    let Node::Binary(BinaryOp::And, offset, mask) = cx[value] else { return None };
    let Some(low @ (1 | 3 | 7)) = cx.as_int(mask) else { return None };
    let offset = low_bits(cx, offset);
    let rest = separate(cx, &offset, low + 1)?.1.build(cx, Type::I32);
    let rest = cx.binary_imm(BinaryOp::And, rest, low);
    let ty = cx.ty(value);
    Some(cx.convert(ty, rest))
}

/// The terms of `offset` that vary, divided by `size`, and the others.
fn separate(cx: &Context, offset: &Poly, size: i64) -> Option<(Poly, Poly)> {
    let rest = offset.filter(|term| term.iter().all(|&atom| cx.is_uniform(atom)));
    Some((offset.minus(&rest).divided(size.into())?, rest))
}

/// A polynomial that equals an integer in its low bits.
fn low_bits(cx: &mut Context, value: Value) -> Poly {
    unconverted(cx, value, low_bits)
}

/// The polynomial of `value`, with what `expand` gives for each term that is converted between `int` and `long`.
fn unconverted(cx: &mut Context, value: Value, expand: fn(&mut Context, Value) -> Poly) -> Poly {
    let mut sum = Poly::default();
    for (atoms, coefficient) in cx.poly(value).terms() {
        let expanded = match atoms[..] {
            [atom]
                if let Node::Convert(_, from) = cx[atom]
                    && cx.ty(from).is_int() =>
            {
                expand(cx, from).times(&Poly::constant(*coefficient))
            }
            _ => None,
        };
        sum = sum.plus(&expanded.unwrap_or_else(|| Poly::term(atoms, *coefficient)));
    }
    sum
}
