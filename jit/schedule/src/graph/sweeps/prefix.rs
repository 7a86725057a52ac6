//! Computes for all steps of a block at once the part of their inner loops that lies before the block.
//!
//! In `for (i) { s = b[i]; for (k < i) s -= l[i][k] * x[k]; x[i] = s; }`, the block's steps need nothing of each other
//! until `k` reaches the first of them. What the loop carries there is kept, and each step goes on from it.
//!
//! Better still, where there is room for all the sums, each step adds its term to those of all later steps as soon as it
//! can. The sweep then updates instead of gathering, and no step has a chain of additions left.

use super::piece::{Blocking, Kept, Piece, When, axis_of, extreme, operations};
use crate::graph::nests::{Rows, inputs};
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Variance, closure, free_variables, has_loop, store};
use updraft_ir::{BinaryOp, Effect, For, Node, Op, Region, Stmt, Substitution, Type, Value};

/// Shortens the inner loops of `piece`, and gives the nests that must run before it.
pub(super) fn take_prefixes(cx: &mut Context, blocking: &Blocking, piece: &mut Piece) -> Vec<Stmt> {
    rewrite(cx, blocking, piece, None)
}

/// Replaces the inner loops of a [whole](Blocking::whole) sweep by updates, and gives the nests that must run before it.
pub(super) fn add_terms_eagerly(cx: &mut Context, whole: &Blocking, piece: &mut Piece) -> Vec<Stmt> {
    rewrite(cx, whole, piece, Some(Vec::new()))
}

fn rewrite(cx: &mut Context, blocking: &Blocking, piece: &mut Piece, updates: Option<Vec<Stmt>>) -> Vec<Stmt> {
    let (around, earlier, position, nests) = Default::default();
    let mut finder = Finder { blocking, piece, around, earlier, position, nests, updates };
    let mut body = piece.steps.body.clone();
    finder.region(cx, &mut body);
    let Finder { nests, updates, .. } = finder;
    *piece = piece.with_body(cx, [body.stmts, updates.unwrap_or_default()].concat());
    nests
}

struct Finder<'a> {
    blocking: &'a Blocking,
    piece: &'a Piece,
    /// The parallel loops around the present statement, and what a point of them has run before it.
    around: Vec<Axis>,
    earlier: Vec<Stmt>,
    /// The number of a step's operations that come before it.
    position: usize,
    nests: Vec<Stmt>,
    /// What ends each step, if terms are added eagerly.
    updates: Option<Vec<Stmt>>,
}

impl Finder<'_> {
    fn region(&mut self, cx: &mut Context, region: &mut Region) {
        let outer = self.earlier.len();
        for mut stmt in std::mem::take(&mut region.stmts) {
            let written = Region::new(vec![stmt.clone()]);
            let next = self.position + operations(&written).len();
            match &mut stmt {
                Stmt::For(count) if let Some(axis) = axis_of(cx, count) => {
                    self.around.push(axis);
                    self.region(cx, &mut count.body);
                    self.around.pop();
                }
                Stmt::For(count) => match self.shorten(cx, count) {
                    Some(fetch) if self.updates.is_some() => stmt = fetch,
                    fetch => region.stmts.extend(fetch),
                },
                _ => {}
            }
            self.earlier.extend(written.stmts.into_iter().filter(|stmt| !only_tests_floats(cx, stmt)));
            self.position = next;
            region.stmts.push(stmt);
        }
        self.earlier.truncate(outer);
    }

    /// Takes the prefix from `count`, and gives the statement that then fetches what it starts with. If its
    /// terms are added eagerly, that statement replaces it.
    fn shorten(&mut self, cx: &mut Context, count: &mut For) -> Option<Stmt> {
        let (steps, first) = (&self.piece.steps, self.blocking.first);
        let mut in_block = Variance::inside(&Stmt::For(steps.clone()));
        let (slope, rest) = cx.poly(count.end).split(steps.index);
        let grows = slope.as_constant() == Some(1)
            && !rest.atoms().chain([count.start]).any(|part| in_block.varies(cx, part))
            && (cx.as_int(count.step), cx.ty(count.index)) == (Some(1), Type::I32);
        let only_loads = !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_)));
        (grows && only_loads && !count.params.is_empty() && !count.body.stmts.iter().any(has_loop)).then_some(())?;
        let end = Substitution::of([(steps.index, first)]).value(cx, count.end);
        let is_shorter = cx.less(count.end, end);
        cx.is_known(is_shorter, false).then_some(())?;

        let prefix = Stmt::For(For { end, ..count.clone() });
        let mut needed = free_variables(cx, &prefix);
        let limits = closure(cx, self.around.iter().flat_map(|axis| [axis.start, axis.end]));
        let mut with_data = Variance::of(self.earlier.iter().flat_map(Stmt::results).chain(&steps.params).copied());
        (!limits.into_iter().any(|limit| with_data.varies(cx, limit))).then_some(())?;
        let earlier = inputs(cx, &self.earlier, needed.clone(), &Footprint::default())?;
        needed.extend(earlier.iter().flat_map(|stmt| free_variables(cx, stmt)));
        (!needed.iter().any(|variable| steps.params.contains(variable))).then_some(())?;
        let points = Rows { axes: self.around.clone(), earlier };
        let moved = points.loops(cx, vec![prefix.clone()], None);
        self.piece.can_pass(cx, self.blocking, &moved, When::Before(self.position), &[]).then_some(())?;

        let keep = |&param| self.piece.keep(cx, self.blocking, &self.around, cx.ty(param));
        let kept: Vec<_> = count.params.iter().map(keep).collect::<Option<_>>()?;
        let stores = kept.iter().zip(&count.results).map(|(kept, &result)| store(kept.buffer, kept.index, result));
        (count.results.iter().all(|&result| cx.ty(result) != Type::Bool)).then_some(())?;
        let step = Axis { index: steps.index, start: steps.start, end: steps.end };
        if self.updates.is_some() {
            let update = self.update(cx, count, end, &kept)?;
            self.updates.iter_mut().for_each(|updates| updates.extend_from_slice(&update));
        }
        let all = Rows {
            axes: [&[step], &self.piece.rows.axes[..], &points.axes].concat(),
            earlier: [&self.piece.rows.earlier[..], &points.earlier].concat(),
        };
        self.nests.extend(all.around(cx, [prefix].into_iter().chain(stores).collect(), count.loc));
        (count.start, count.inits) = (extreme(cx, BinaryOp::Max, count.start, end), cx.vars_like(&count.inits));
        let fetched = if self.updates.is_some() { &count.results } else { &count.inits };
        Some(cx.fetch(kept.iter().map(|kept| kept.buffer), kept[0].index, fetched))
    }

    /// The nest by which a step adds the next term of `count` to the sums of all later steps. Those are `kept`, and
    /// start with the terms before `first`.
    fn update(&self, cx: &mut Context, count: &For, first: Value, kept: &[Kept]) -> Option<Vec<Stmt>> {
        let (steps, misses_terms) = (&self.piece.steps, cx.less(first, count.start));
        cx.is_known(misses_terms, false).then_some(())?;
        let (term, mut stmts) = (Axis { index: cx.var(Type::I32), start: first, end: count.end }, Vec::new());
        let sums: Vec<Value> = kept.iter().map(|kept| cx.load(&mut stmts, kept.buffer, kept.index)).collect();
        let next = cx.trip(&mut stmts, count, term.index, &sums, &[]);
        stmts.extend(kept.iter().zip(next).map(|(kept, sum)| store(kept.buffer, kept.index, sum)));
        let needed = stmts.iter().flat_map(|stmt| free_variables(cx, stmt)).collect();
        let earlier = inputs(cx, &self.earlier, needed, &Footprint::default())?;
        let moved = Rows { axes: self.around.clone(), earlier }.loops(cx, stmts, count.loc);

        let (taken, own): (_, Vec<_>) = (cx.sub(term.index, first), kept.iter().map(|kept| kept.buffer).collect());
        let passed = When::Between(term, cx.linear(&[(steps.start, 1), (taken, 1)], 1), self.position);
        self.piece.can_pass(cx, self.blocking, &moved, passed, &own).then_some(())?;
        let later = Axis { index: cx.var(Type::I32), start: cx.linear(&[(steps.index, 1)], 1), end: steps.end };
        let moved = cx.copy(&Region::new(moved), &[(steps.index, later.index), (term.index, count.end)]);
        Some(Rows { axes: vec![later], earlier: Vec::new() }.loops(cx, moved.stmts, count.loc))
    }
}

/// Whether `stmt` is a check that no later index can count on.
fn only_tests_floats(cx: &Context, stmt: &Stmt) -> bool {
    let Stmt::Op(Op { effect: Effect::Check(_), args, .. }) = stmt else { return false };
    closure(cx, [args[0]]).into_iter().all(|part| match cx[part] {
        Node::Compare(_, a, _) => cx.ty(a).is_float(),
        Node::Var(ty) => ty.is_float(),
        _ => true,
    })
}
