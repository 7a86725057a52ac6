//! Adds floats by index in any order, with the same bits on every run and on every device.
//!
//! A first pass finds the greatest exponent among each element's terms. The terms are then cut to a fixed point below
//! it and added as integers, as in Demmel and Nguyen's reproducible sums. They keep more bits than the float has.

use super::super::slice::slice;
use super::{Reduced, atomic};
use updraft_analysis::{Context, Updates, has_loop, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, Stmt, Type, Value};

use BinaryOp::*;

/// The updates that a loop is taken to have room for, if nothing bounds them.
const MOST_UPDATES: f64 = (1_u64 << 36) as f64;
/// From this many elements on, no group has a copy of the sums, and the time is that of the atomic operations.
const MANY_ELEMENTS: i64 = 4097;

/// Rewrites the loop, unless its `terms` cannot be computed beforehand.
pub(super) fn sum(
    cx: &mut Context,
    reduced: &mut Reduced,
    array: Buffer,
    updates: &Updates,
    terms: &[Value],
) -> Option<()> {
    let (count, all, length) = (&reduced.count, &updates.assignments, cx.function.buffers[array].length?);
    let format = Format::new(cx, count, array, updates);
    let exponents = cx.add_scratch("exponents", Element::I32, length);
    let elements = cx.convert(Type::I64, length);
    let is_large = cx.peek(elements) >= Some(MANY_ELEMENTS);
    cx.function.buffers[exponents].may_race = is_large;
    let mut body = updates.rewritten(cx, |cx, out, number| {
        let (exponent, index) = (format.exponent(cx, terms[number]), all[number].index);
        // Few terms raise the exponent, and a load that comes too early only costs an update.
        let raises = is_large.then(|| cx.load(out, exponents, index)).map(|known| cx.less(known, exponent));
        let raises = raises.unwrap_or_else(|| cx.always());
        out.push(Stmt::when(raises, vec![atomic(Max, exponents, index, exponent, &all[number])]));
    });
    // The slice only loads and raises maxima, so the iterations of a heavy inner loop can have threads of their own too.
    for stmt in &mut body.stmts {
        if let Stmt::For(inner) = stmt {
            let is_free = inner.params.is_empty() && !inner.body.escapes();
            inner.parallel |= inner.counts_by_ones(cx) && is_free && inner.body.stmts.iter().any(has_loop);
        }
    }
    let first_pass = slice(cx, vec![Stmt::For(For { body, parallel: true, ..count.clone() })], count, &[], &[])?;
    cx.explain(count.loc, "its terms are added as integers, so that their order does not matter");

    let limbs: Vec<Buffer> = (0..format.limbs).map(|_| cx.add_scratch("sums", Element::I64, length)).collect();
    cx.each_in_parallel(&mut reduced.before, length, count.loc, |cx, out, index| {
        out.push(store(exponents, index, cx.int(0)));
        out.extend(limbs.iter().map(|&limb| store(limb, index, cx.constant(0_i64))));
    });
    reduced.before.extend(first_pass);
    cx.each_in_parallel(&mut reduced.after, length, count.loc, |cx, out, index| {
        let (greatest, mut stmts) = (cx.load(out, exponents, index), Vec::new());
        let sums: Vec<Value> = limbs.iter().map(|&limb| cx.load(&mut stmts, limb, index)).collect();
        let total = format.decode(cx, &sums, greatest);
        cx.update(&mut stmts, array, index, Add, total);
        out.push(Stmt::when(cx.compare_imm(CompareOp::Ne, greatest, 0), stmts));
    });
    reduced.count.body = updates.rewritten(cx, |cx, out, number| {
        let assignment = &all[number];
        let greatest = cx.load(out, exponents, assignment.index);
        let mut parts = format.encode(cx, terms[number], greatest, !is_large);
        if let ([_, low], [carry, whole], true) = (&limbs[..], &mut parts[..], is_large) {
            let old = cx.var(Type::I64);
            out.push(Stmt::op(Effect::Atomic(AtomicOp::Combine(Add), *low), &[assignment.index, *whole], &[old]));
            let lost = format.overflow(cx, old, *whole);
            *carry = cx.add(*carry, lost);
            parts.pop();
        }
        for (&limb, part) in limbs.iter().zip(parts) {
            let add = atomic(Add, limb, assignment.index, part, assignment);
            out.push(Stmt::when(cx.compare_imm(CompareOp::Ne, part, 0), vec![add]));
        }
    });
    Some(())
}

/// How a term becomes integers, the most significant first.
struct Format {
    ty: Type,
    /// The stored bits of the float's significand.
    fraction: i64,
    limbs: i64,
    /// The bits of a term in each limb, a uniform `I32`. The rest are room for all terms.
    width: Value,
}

impl Format {
    fn new(cx: &mut Context, count: &For, array: Buffer, updates: &Updates) -> Format {
        let outline = For { body: updates.outline().clone(), ..count.clone() };
        let positions = cx.positions(&outline, &|op| op.effect == Effect::Store(array));
        let most = cx.constant(MOST_UPDATES);
        let updates = if positions.are_distinct { cx.binary(Min, positions.estimate, most) } else { most };
        let updates = cx.convert(Type::I64, updates);
        let spare = cx.unary(updraft_ir::UnaryOp::LeadingZeros, updates);
        let (ty, width) = (cx.function.buffers[array].element.ty(), cx.binary_imm(Add, spare, -2));
        let (fraction, limbs) = if ty == Type::F32 { (23, 1) } else { (52, 2) };
        Format { ty, fraction, limbs, width: cx.binary_imm(Min, width, 62 / limbs) }
    }

    /// The exponent of infinities and NaNs.
    fn infinite(&self) -> i64 {
        (1 << (i64::from(self.ty.bits()) - 1 - self.fraction)) - 1
    }

    /// The exponent as it is stored, but 1 for a denormal or 0.0. It is 0 for -0.0, which changes no sum.
    fn exponent(&self, cx: &mut Context, term: Value) -> Value {
        let (bits, stored) = (cx.bits(term), self.stored_exponent(cx, term));
        let counts = cx.compare_imm(CompareOp::Ne, bits, -1 << (self.ty.bits() - 1));
        let least = cx.convert(Type::I32, counts);
        cx.binary(Max, stored, least)
    }

    fn stored_exponent(&self, cx: &mut Context, term: Value) -> Value {
        let bits = cx.bits(term);
        let high = cx.binary_imm(UShr, bits, self.fraction);
        let high = cx.convert(Type::I32, high);
        cx.binary_imm(And, high, self.infinite())
    }

    /// The limbs of `term`, given the `greatest` exponent. If that is not finite, the first limb counts the terms that
    /// are not below infinity in its low half, and those that are not above its negative in the high one.
    ///
    /// Unless it is to be `split`, all of a finite term goes to the last limb, which may then overflow.
    fn encode(&self, cx: &mut Context, term: Value, greatest: Value, split: bool) -> Vec<Value> {
        let (bits, stored, zero) = (cx.bits(term), self.stored_exponent(cx, term), cx.constant(0_i64));
        let (bits, is_normal) = (cx.convert(Type::I64, bits), cx.compare_imm(CompareOp::Ne, stored, 0));
        let (fraction, hidden) = (cx.binary_imm(And, bits, (1 << self.fraction) - 1), cx.convert(Type::I64, is_normal));
        let [fraction, hidden] =
            [(fraction, 62 - self.fraction), (hidden, 62)].map(|(part, by)| cx.binary_imm(Shl, part, by));
        let (exponent, kept) = (cx.binary_imm(Max, stored, 1), cx.binary_imm(Mul, self.width, self.limbs));
        let (smaller, significand) = (cx.sub(greatest, exponent), cx.or(fraction, hidden));
        let dropped = cx.sub(smaller, kept);
        let dropped = cx.binary_imm(Min, dropped, 0);
        let dropped = cx.binary_imm(Add, dropped, 63);
        let (size, is_negative) = (cx.binary(UShr, significand, dropped), cx.less(bits, zero));
        let negated = cx.sub(zero, size);
        let whole = cx.select(is_negative, negated, size);
        let limbs = match self.limbs {
            1 => vec![whole],
            _ if split => self.split(cx, whole).into(),
            _ => vec![zero, whole],
        };

        let [above, below] = [f64::INFINITY, f64::NEG_INFINITY].map(|infinity| {
            let infinity = cx.constant(updraft_ir::Scalar::F64(infinity).convert(self.ty));
            let (is_same, is_nan) = (cx.compare(CompareOp::Eq, term, infinity), cx.compare(CompareOp::Ne, term, term));
            let counts = cx.or(is_same, is_nan);
            cx.convert(Type::I64, counts)
        });
        let below = cx.binary_imm(Shl, below, 32);
        let (counts, is_finite) = (cx.or(above, below), cx.compare_imm(CompareOp::Ne, greatest, self.infinite()));
        limbs.into_iter().zip([counts, zero]).map(|(limb, otherwise)| cx.select(is_finite, limb, otherwise)).collect()
    }

    /// What the first limb must gain if the last wraps around when `term` is added to `old`.
    fn overflow(&self, cx: &mut Context, old: Value, term: Value) -> Value {
        let (sum, zero) = (cx.add(old, term), cx.constant(0_i64));
        let [from_old, from_term] = [old, term].map(|operand| cx.binary(Xor, sum, operand));
        let (turned, sign) = (cx.and(from_old, from_term), cx.binary_imm(Shr, term, 63));
        let (wraps, direction, bits) = (cx.less(turned, zero), cx.binary_imm(Or, sign, 1), cx.int(64));
        let place = cx.sub(bits, self.width);
        let lost = cx.binary(Shl, direction, place);
        cx.select(wraps, lost, zero)
    }

    /// The bits of `whole` above a limb's width, and those within it.
    fn split(&self, cx: &mut Context, whole: Value) -> [Value; 2] {
        let high = cx.binary(Shr, whole, self.width);
        let raised = cx.binary(Shl, high, self.width);
        [high, cx.sub(whole, raised)]
    }

    /// The float that the `sums` of limbs stand for.
    fn decode(&self, cx: &mut Context, sums: &[Value], greatest: Value) -> Value {
        let (bias, lower) = (cx.int(self.infinite() / 2), cx.binary_imm(Mul, self.width, -1));
        let [unit, down] = [cx.binary_imm(Add, lower, 1), lower].map(|by| {
            let exponent = cx.add(bias, by);
            self.power(cx, exponent)
        });
        let mut total = cx.convert(self.ty, sums[0]);
        if let [high, low] = *sums {
            let [carry, rest] = self.split(cx, low);
            let [high, rest] = [cx.add(high, carry), rest].map(|part| cx.convert(self.ty, part));
            let rest = cx.mul(rest, down);
            total = cx.add(high, rest);
        }
        let (scaled, scale) = (cx.mul(total, unit), self.power(cx, greatest));
        let finite = cx.mul(scaled, scale);

        // The scale is then infinite, and infinities of both signs add up to NaN.
        let (zero, negative) = (cx.zero_like(scale), cx.unary(updraft_ir::UnaryOp::Neg, scale));
        let counts = [cx.binary_imm(Shl, sums[0], 32), cx.binary_imm(UShr, sums[0], 32)].map(|count| cx.is_zero(count));
        let [above, below] =
            [(counts[0], scale), (counts[1], negative)].map(|(none, infinity)| cx.select(none, zero, infinity));
        let (infinite, is_finite) = (cx.add(above, below), cx.compare_imm(CompareOp::Ne, greatest, self.infinite()));
        cx.select(is_finite, finite, infinite)
    }

    /// The power of two that has this stored exponent.
    fn power(&self, cx: &mut Context, exponent: Value) -> Value {
        let wide = cx.convert(self.ty.bits_type(), exponent);
        let bits = cx.binary_imm(Shl, wide, self.fraction);
        cx.bitcast(self.ty, bits)
    }
}
