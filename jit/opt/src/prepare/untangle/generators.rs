//! Frees a loop from the seed of a linear congruential generator, such as `java.util.Random`, if every iteration draws
//! equally often. Each iteration computes its own seed from the first, by repeated squaring (Brown, "Random Number
//! Generation with Arbitrary Strides", 1994).

use super::states::{congruential_mask, exact_total, needed_for};
use updraft_analysis::{Context, Footprint, free_variables};
use updraft_ir::{BinaryOp, CompareOp, End, For, Region, Stmt, Value, ValueList};

pub(super) fn jump_ahead(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (position, (alone, mask)) = (0..count.params.len()).find_map(|it| Some((it, generator(cx, count, it)?)))?;
    let (bound, mut out) = (cx.span_bound(count), Vec::new());
    let bits = cx.peek(bound)?.ilog2() + 1;
    (bits < i32::BITS && cx.within(bound, 0, (1 << bits) - 1)).then_some(())?;
    // What an iteration makes of two seeds tells what it makes of any.
    let (first, ty) = (count.inits[position], cx.ty(mask));
    let [zero, minus_one] = [0, -1].map(|seed| cx.number(ty, seed));
    let [increment, below] = [zero, minus_one].map(|seed| cx.trip(&mut out, &alone, count.start, &[seed], &[])[0]);
    // The first seed may have bits outside the mask, which it keeps until something is drawn.
    let is_masked = cx.compare(CompareOp::Ne, mask, minus_one);
    let never_draws = cx.compare(CompareOp::Eq, below, minus_one);
    let step = Step { multiplier: cx.sub(increment, below), increment };
    let seed_after = |cx: &mut Context, iterations: Value| {
        let (jumped, is_first) = (step.repeated(cx, first, iterations, bits), cx.is_zero(iterations));
        let (seed, is_untouched) = (cx.and(jumped, mask), cx.or(is_first, never_draws));
        let keeps_bits = cx.and(is_masked, is_untouched);
        cx.select(keeps_bits, first, seed)
    };

    let (mut rest, mut next) = (count.clone(), ValueList::from(count.body.end.args()));
    for list in [&mut rest.params, &mut rest.inits, &mut rest.results, &mut next] {
        list.remove(position);
    }
    let [own, last] = [cx.sub(count.index, count.start), cx.span(count.start, count.end)].map(|it| seed_after(cx, it));
    rest.body.end = End::Yield(next);
    cx.replace(&mut rest.body, &[(count.params[position], own)]);
    out.extend([Stmt::For(rest), cx.define(&[count.results[position]], Region::yielding(Vec::new(), &[last]))]);
    cx.explain(count.loc, "each iteration computes its own seed of the random generator");
    Some(out)
}

/// The loop with only the variable at `position`, and its mask, if that is a seed which all iterations advance alike.
fn generator(cx: &mut Context, count: &For, position: usize) -> Option<(For, Value)> {
    let alone = needed_for(cx, count, &[count.results[position]])?;
    // With no loop around it, the counter shows among the free variables.
    let trip = cx.define(&[], alone.body.clone());
    let is_alike = Footprint::of([&trip]).read.is_empty() && !free_variables(cx, &trip).contains(&count.index);
    (is_alike && alone.params.len() == 1 && exact_total(cx, &alone, 0).is_none()).then_some(())?;
    congruential_mask(cx, &alone).map(|mask| (alone, mask))
}

/// `multiplier * seed + increment`.
#[derive(Clone, Copy)]
struct Step {
    multiplier: Value,
    increment: Value,
}

impl Step {
    fn apply(self, cx: &mut Context, seed: Value) -> Value {
        let product = cx.mul(seed, self.multiplier);
        cx.add(product, self.increment)
    }

    /// `seed` after a number of steps that has no more than so many `bits`.
    fn repeated(mut self, cx: &mut Context, mut seed: Value, steps: Value, bits: u32) -> Value {
        for bit in 0..bits {
            let digit = cx.binary_imm(BinaryOp::And, steps, 1 << bit);
            let (is_clear, advanced) = (cx.is_zero(digit), self.apply(cx, seed));
            seed = cx.select(is_clear, seed, advanced);
            self = Step {
                multiplier: cx.mul(self.multiplier, self.multiplier),
                increment: self.apply(cx, self.increment),
            };
        }
        seed
    }
}
