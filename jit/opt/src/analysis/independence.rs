//! Proves that the trips of a loop touch different elements.

use super::{Footprint, Poly, Variance};
use crate::context::Context;
use updraft_ir::{Buffer, Effect, For, Stmt};

impl Context<'_> {
    /// Whether the trips of `count` can run in any order, leaving aside its carried values and its checks.
    pub fn is_independent(&mut self, count: &For) -> bool {
        let unordered = |effect: &Effect| matches!(effect, Effect::Load(_) | Effect::Store(_) | Effect::Check(_));
        let mut written: Vec<Buffer> = Footprint::of(&count.body.stmts).written.into_iter().collect();
        written.sort_unstable();
        !count.body.escapes()
            && !count.body.any_effect(|effect| !unordered(effect))
            && self.attempt(|cx| written.iter().all(|&buffer| cx.trips_are_apart(count, buffer)))
    }

    /// Whether no element of `buffer` is touched by two trips of `count`.
    ///
    /// All indices must be `stride * counter + base + inner`, where `inner` spans less than a stride, or, like a
    /// column of a matrix, is a multiple of something that the counter stays below.
    pub fn trips_are_apart(&mut self, count: &For, buffer: Buffer) -> bool {
        let (mut indices, mut aliased) = (Vec::new(), false);
        count.body.walk_ops(|op| {
            for touched in op.effect.reads().into_iter().chain(op.effect.writes()) {
                indices.extend((touched == buffer).then(|| op.args[0]));
                aliased |= touched != buffer && self.function.may_alias(touched, buffer);
            }
        });
        indices.sort_unstable();
        indices.dedup();
        let mut inside = Variance::inside(&Stmt::For(count.clone()));
        let mut shared = None;
        let mut inner_parts = Vec::new();
        for index in indices {
            let exact = self.exact(index);
            let (stride, rest) = exact.split(count.index);
            let base = rest.filter(|term| !term.is_empty() && term.iter().all(|&atom| !inside.varies(self, atom)));
            inner_parts.push(rest.minus(&base));
            let uniform = stride.atoms().all(|atom| self.is_uniform(atom));
            if aliased || !uniform || *shared.get_or_insert_with(|| (stride.clone(), base.clone())) != (stride, base) {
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
