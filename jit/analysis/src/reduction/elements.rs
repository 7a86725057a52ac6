//! Recognises loops that use an array only in updates: each new element is a function of the old one, and nothing else
//! sees either.

use crate::{Context, Footprint, Update, Variance, identity, used_values};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, Element, End, For, If, Loc, Node, Op, Region, Stmt, Type, Value,
};

/// One `a[index] = f(a[index])`.
#[derive(Clone, Copy, Debug)]
pub struct Assignment {
    /// The element.
    pub index: Value,
    /// The variable for what it held.
    pub old: Value,
    /// What it is given, of which a narrow element keeps the low bits.
    pub new: Value,
    /// The line.
    pub loc: Option<Loc>,
}

/// How an [`Assignment`] combines a term with the element.
#[derive(Clone, Copy, Debug)]
pub struct Combiner {
    /// The operation and the term.
    pub update: Update,
    /// Set for an extreme of floats that a comparison picks. That finds 0.0 and -0.0 equal, and keeps the first of them
    /// if it is strict, or else the last.
    pub comparison: Option<CompareOp>,
}

/// All that a loop does to an array.
#[derive(Clone, Debug)]
pub struct Updates {
    /// In the order of the loop's text.
    pub assignments: Vec<Assignment>,
    buffer: Buffer,
    /// The loop's body without the array's loads, and with one store for each assignment.
    body: Region,
}

impl Context<'_> {
    /// The updates that `count` makes to `buffer`, if it has no other use for it.
    pub fn updates(&mut self, count: &For, buffer: Buffer) -> Option<Updates> {
        Footprint::of(&count.body.stmts).is_alone(&self.function, buffer).then_some(())?;
        let (mut body, mut pairing) = (count.body.clone(), Pairing { buffer, assignments: Vec::new() });
        pairing.region(self, &mut body, &mut None)?;
        let updates = Updates { assignments: pairing.assignments, buffer, body };
        let mut olds = Vec::new();
        count.body.walk_ops(|op| olds.extend(op.results.first().filter(|_| op.effect == Effect::Load(buffer))));
        let rest = updates.rewritten(self, |_, _, _| {});
        let mut with_old = Variance::of(olds.iter().copied());
        let sees_only_its_own = |it: &Assignment| {
            let mut with_others = Variance::of(olds.iter().copied().filter(|&old| old != it.old));
            !with_old.varies(self, it.index) && !with_others.varies(self, it.new)
        };
        let is_unseen = updates.assignments.iter().all(sees_only_its_own)
            && !used_values(self, &rest).iter().any(|used| olds.contains(used));
        (is_unseen && !updates.assignments.is_empty()).then_some(updates)
    }
}

impl Updates {
    /// The loop's body, with what `replace` appends for each assignment, given its position, in the place of that.
    pub fn rewritten(&self, cx: &mut Context, mut replace: impl FnMut(&mut Context, &mut Vec<Stmt>, usize)) -> Region {
        let (mut body, mut positions) = (self.body.clone(), 0..);
        crate::replace_ops(&mut body, &mut |op, out| {
            let is_update = op.effect == Effect::Store(self.buffer);
            if is_update {
                replace(cx, out, positions.next().expect("the range has no end"));
            }
            is_update
        });
        body
    }

    /// The loop's body, in which a store to the array marks each assignment.
    pub fn outline(&self) -> &Region {
        &self.body
    }
}

impl Assignment {
    /// The operation by which it changes the element, if its steps can be taken in any order, at least up to rounding.
    pub fn combiner(&self, cx: &mut Context) -> Option<Combiner> {
        if let Some(update) = Update::of(cx, self.old, self.new) {
            return Some(Combiner { update, comparison: None });
        }
        let (test, term) = match cx[self.new] {
            Node::Select(test, term, kept) if kept == self.old => (test, term),
            Node::Select(test, kept, term) if kept == self.old => (cx.not(test), term),
            _ => return None,
        };
        let Node::Compare(comparison @ (CompareOp::Lt | CompareOp::Le), low, high) = cx[test] else { return None };
        let op = [(BinaryOp::Max, (self.old, term)), (BinaryOp::Min, (term, self.old))].into_iter();
        let (op, ty) = (op.into_iter().find(|it| it.1 == (low, high))?.0, cx.ty(term));
        (!Variance::of([self.old]).varies(cx, term)).then_some(())?;
        // A comparison passes over a NaN.
        let (is_number, neutral) = (cx.compare(CompareOp::Eq, term, term), identity(cx, op, ty));
        let update = Update { op, term: cx.select(is_number, term, neutral) };
        Some(Combiner { update, comparison: ty.is_float().then_some(comparison) })
    }
}

/// `value` without a cast that storing it in `buffer` makes anyway.
fn before_narrowing(cx: &mut Context, buffer: Buffer, value: Value) -> Value {
    let element = cx.function.buffers[buffer].element;
    let spare = 32 - 8 * i64::from(element.bytes());
    match cx[value] {
        Node::Binary(BinaryOp::And, wide, mask) if element == Element::U16 && cx.as_int(mask) == Some(0xffff) => wide,
        Node::Binary(BinaryOp::Shr, raised, by) if spare > 0 && cx.as_int(by) == Some(spare) => {
            cx.poly(raised).divided(1 << spare).map_or(value, |wide| wide.build(cx, Type::I32))
        }
        _ => value,
    }
}

struct Pairing {
    buffer: Buffer,
    assignments: Vec<Assignment>,
}

impl Pairing {
    /// Pairs each store with the load before it. `loaded` has the variable and the index of one that has no store yet.
    fn region(&mut self, cx: &mut Context, region: &mut Region, loaded: &mut Option<(Value, Value)>) -> Option<()> {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if let Stmt::If(branch) = &stmt
                && let Some(store) = loaded.and_then(|loaded| self.unconditional(cx, branch, loaded))
            {
                stmt = Stmt::Op(store);
            }
            match &mut stmt {
                Stmt::Op(op) if op.effect == Effect::Load(self.buffer) => {
                    *loaded = Some((op.results[0], op.args[0]));
                    continue;
                }
                Stmt::Op(op) if op.effect == Effect::Store(self.buffer) => {
                    let (old, index) = loaded.take().filter(|&(_, index)| index == op.args[0])?;
                    self.assignments.push(Assignment {
                        index,
                        old,
                        new: before_narrowing(cx, self.buffer, op.args[1]),
                        loc: op.loc,
                    });
                }
                Stmt::Op(op) if op.effect.writes() == Some(self.buffer) => return None,
                Stmt::If(branch) => {
                    let mut pending = [*loaded; 2];
                    for (arm, pending) in branch.arms.iter_mut().zip(&mut pending) {
                        self.region(cx, arm, pending)?;
                    }
                    *loaded = loaded.filter(|_| pending == [*loaded; 2]);
                }
                other => {
                    let before = self.assignments.len();
                    other.regions_mut().iter_mut().try_for_each(|inner| self.region(cx, inner, &mut None))?;
                    *loaded = loaded.filter(|_| self.assignments.len() == before);
                }
            }
            region.stmts.push(stmt);
        }
        Some(())
    }

    /// `if (test(old)) a[k] = x` as `a[k] = test(old) ? x : old`.
    fn unconditional(&self, cx: &mut Context, branch: &If, (old, index): (Value, Value)) -> Option<Op> {
        let taken = 1 - branch.arms.iter().position(|arm| *arm == Region::default())?;
        let Region { stmts, end: End::Yield(_) } = &branch.arms[taken] else { return None };
        let [Stmt::Op(store)] = &stmts[..] else { return None };
        let is_update = store.effect == Effect::Store(self.buffer) && store.args[0] == index;
        (is_update && Variance::of([old]).varies(cx, branch.test)).then_some(())?;
        let test = if taken == 0 { branch.test } else { cx.not(branch.test) };
        Some(Op { args: [index, cx.select(test, store.args[1], old)][..].into(), ..store.clone() })
    }
}
