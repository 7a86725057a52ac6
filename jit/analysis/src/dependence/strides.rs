//! Proves from their strides that the iterations of a loop touch different elements, whatever the sizes.

use crate::{Context, Footprint, Poly, Variance, accesses};
use updraft_ir::{Buffer, For, Node, Stmt, Value};

/// The most pairs of indices that are compared by their subscripts.
const MAX_PAIRS: usize = 64;

impl Context<'_> {
    /// Whether no element of `buffer` that a trip of `count` writes is touched by another.
    pub(super) fn strides_differ(&mut self, count: &For, buffer: Buffer) -> bool {
        if !Footprint::of(&count.body.stmts).is_alone(&self.function, buffer) {
            return false;
        }
        let ops = accesses(&count.body, buffer);
        let [written, all] = [true, false].map(|only_stores| {
            let chosen = ops.iter().filter(|op| !only_stores || op.effect.writes().is_some());
            let mut indices: Vec<Value> = chosen.map(|op| op.args[0]).collect();
            indices.sort_unstable();
            indices.dedup();
            indices
        });
        let mut inside = Variance::inside(&Stmt::For(count.clone()));
        if self.never_repeat(count, &mut inside, &all) {
            return true;
        }
        if self.attempt(|cx| cx.have_a_stride_each(count, &mut inside, &all)) {
            return true;
        }
        // Bounds of remainders and selections are slow to find and seldom enough. The exact test does better with those.
        let is_affine = |index: &Value| {
            self.poly(*index).atoms().all(|atom| matches!(self[atom], Node::Var(_)) || !inside.varies(self, atom))
        };
        written.len() * all.len() <= MAX_PAIRS
            && all.iter().all(is_affine)
            && self.attempt(|cx| {
                let exact: Vec<Poly> = all.iter().map(|&index| cx.exact(index)).collect();
                let stores = all.iter().zip(&exact).filter(|(index, _)| written.contains(index));
                stores.flat_map(|(_, a)| exact.iter().map(move |b| [a, b])).all(|[a, b]| {
                    cx.meet_only_within_a_trip(count.index, &mut inside, [a, b])
                        || cx.is_always_less(a, b)
                        || cx.is_always_less(b, a)
                })
            })
    }

    /// Whether the indices move by one odd stride, and are whole lengths of the loop apart. Even if they wrap, no two
    /// trips then come to one place.
    fn never_repeat(&mut self, count: &For, inside: &mut Variance, indices: &[Value]) -> bool {
        let Some(&first) = indices.first() else { return true };
        let (first, length) = (self.poly(first), self.poly(count.end).minus(&self.poly(count.start)));
        let (stride, rest) = first.split(count.index);
        let Some(odd) = stride.as_constant().filter(|stride| stride % 2 != 0) else { return false };
        rest.atoms().all(|atom| !inside.varies(self, atom))
            && match *indices {
                [_] => true,
                [_, second] => [odd, -odd].map(|sign| first.plus(&length.scaled(sign))).contains(&self.poly(second)),
                _ => false,
            }
    }

    /// Whether all values of `low` lie below all values of `high`.
    fn is_always_less(&mut self, low: &Poly, high: &Poly) -> bool {
        self.attempt(|cx| {
            cx.greatest(low).zip(cx.least(high)).is_some_and(|(most, least)| cx.prove(&least.minus(&most).offset(-1)))
        })
    }

    /// Whether all indices are `stride * counter + base + inner`, where `inner` spans less than a stride, or, like a
    /// column of a matrix, is a multiple of something that the counter stays below.
    fn have_a_stride_each(&mut self, count: &For, inside: &mut Variance, indices: &[Value]) -> bool {
        let mut shared = None;
        let mut inner_parts = Vec::new();
        for &index in indices {
            let exact = self.exact(index);
            let (stride, rest) = exact.split(count.index);
            let base = rest.filter(|term| !term.is_empty() && term.iter().all(|&atom| !inside.varies(self, atom)));
            inner_parts.push(rest.minus(&base));
            let uniform = stride.atoms().all(|atom| self.is_uniform(atom));
            if !uniform || *shared.get_or_insert_with(|| (stride.clone(), base.clone())) != (stride, base) {
                return false;
            }
        }
        let Some((stride, _)) = shared else { return true };
        let stride = if self.prove(&stride) { stride } else { stride.scaled(-1) };
        let step = Poly::constant(self.as_int(count.step).unwrap_or(1));
        let Some(reach) = stride.times(&step) else { return false };
        self.prove(&stride.offset(-1))
            && (self.spans_less_than(&inner_parts, &reach) || self.are_columns(count, &stride, &inner_parts))
    }

    fn spans_less_than(&mut self, parts: &[Poly], reach: &Poly) -> bool {
        let Some(lows) = parts.iter().map(|part| self.least(part)).collect::<Option<Vec<_>>>() else { return false };
        let low = lows.into_iter().min_by_key(|low| low.eval(|atom| self.peek(atom))).unwrap_or_default();
        self.attempt(|cx| {
            parts.iter().all(|part| cx.prove(&part.minus(&low)) && cx.prove(&low.plus(reach).minus(part).offset(-1)))
        })
    }

    fn are_columns(&mut self, count: &For, stride: &Poly, parts: &[Poly]) -> bool {
        let Some(pitch) = parts.iter().flat_map(Poly::atoms).find(|&atom| self.is_uniform(atom)) else { return false };
        let span = self.exact(count.end).minus(&self.exact(count.start));
        parts
            .iter()
            .all(|part| part.split(pitch).1 == parts[0].split(pitch).1 && part.split(pitch).1.as_constant().is_some())
            && span.times(stride).is_some_and(|reach| self.prove(&Poly::atom(pitch).minus(&reach)))
    }
}
