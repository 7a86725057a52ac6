//! What the steps on a graph need to take statements out of their place, and to put new nests around them.

use crate::nest::Axis;
use crate::steps::tile;
use updraft_analysis::{Context, Footprint, Poly, Variance, escapes, free_variables, has_effect};
use updraft_ir::{Effect, For, Loc, Region, Stmt, Type, Value};

/// The parallel loops around some statements.
#[derive(Clone, Default)]
pub(super) struct Rows {
    pub axes: Vec<Axis>,
    /// What a point runs before those statements.
    pub earlier: Vec<Stmt>,
}

impl Rows {
    pub fn count(&self, cx: &mut Context) -> Value {
        tile::points(cx, &self.axes)
    }

    /// Tells what differs from row to row.
    pub fn variance(&self) -> Variance {
        let results = self.earlier.iter().flat_map(Stmt::results).copied();
        Variance::of(self.axes.iter().map(|axis| axis.index).chain(results))
    }

    /// The number of the row that the counters of the axes stand for.
    pub fn number(&self, cx: &mut Context) -> Value {
        tile::number(cx, &self.axes)
    }

    /// The nest in which each row runs `stmts`. It defines the very variables that they use.
    pub fn loops(&self, cx: &mut Context, stmts: Vec<Stmt>, loc: Option<Loc>) -> Vec<Stmt> {
        self.axes.iter().rev().fold([self.earlier.clone(), stmts].concat(), |body, axis| {
            let count = For::sequential(axis.index, [axis.start, axis.end, cx.int(1)], Region::new(body));
            vec![Stmt::For(For { parallel: true, loc, ..count })]
        })
    }

    /// [`Rows::loops`] with variables of its own.
    pub fn around(&self, cx: &mut Context, stmts: Vec<Stmt>, loc: Option<Loc>) -> Vec<Stmt> {
        let nest = Region::new(self.loops(cx, stmts, loc));
        cx.copy(&nest, &[]).stmts
    }
}

/// Appends `count` work-groups of `size` threads. `body` gets the number of the group and that of the thread.
pub(super) fn groups(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    (count, size): (Value, u32),
    loc: Option<Loc>,
    body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value),
) {
    cx.each_in_parallel(out, count, loc, |cx, out, group| {
        let thread = cx.var(Type::I32);
        out.push(Stmt::op(Effect::Threads(size), &[], &[thread]));
        body(cx, out, group, thread);
    });
}

/// The statements of `earlier` that `needed` variables come from, if they give the same anywhere in `whole`.
pub(super) fn inputs(cx: &Context, earlier: &[Stmt], mut needed: Vec<Value>, whole: &Footprint) -> Option<Vec<Stmt>> {
    let mut inputs = Vec::new();
    for stmt in earlier.iter().rev() {
        // What follows a check or an exit may count on it.
        (!escapes(stmt) && !has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))).then_some(())?;
        if stmt.results().iter().any(|result| needed.contains(result)) {
            whole.can_repeat(&cx.function, stmt).then_some(())?;
            needed.extend(free_variables(cx, stmt));
            inputs.insert(0, stmt.clone());
        }
    }
    Some(inputs)
}

/// The terms of `index` that are multiples of `stride`, which is one term, as that multiple; and its other terms.
pub(super) fn divide(index: &Poly, stride: &Poly) -> Option<[Poly; 2]> {
    let (atoms, factor) = &stride.terms()[0];
    let multiples = atoms.iter().fold(index.clone(), |quotient, &atom| quotient.split(atom).0);
    let whole = multiples.terms().iter().filter(|term| term.1 % factor == 0);
    let quotient = whole.fold(Poly::default(), |sum, term| sum.plus(&Poly::term(&term.0, term.1 / factor)));
    let rest = index.minus(&quotient.times(stride)?);
    Some([quotient, rest])
}
