//! Finds carried values that only ever have terms combined into them, through any depth of branches and loops.
//!
//! Such a value after a trip is its value before the trip, combined with what the trip makes of the identity.

use super::{Change, MAX_DEPTH, Matcher, Update};
use crate::free_variables;
use updraft_ir::{BinaryOp, End, For, Region, Stmt, Value, Values};

/// A variable that each iteration combines with a term, or else sets to one.
pub struct Total {
    /// How it is combined.
    pub op: BinaryOp,
    /// The `Bool` that says that an iteration sets it, if any does.
    pub restarts: Option<Value>,
}

impl Total {
    /// The positions of those among `totals` that are sums which never start again.
    pub fn sums(totals: &[Total]) -> Vec<usize> {
        (0..totals.len()).filter(|&at| (totals[at].op, totals[at].restarts) == (BinaryOp::Add, None)).collect()
    }

    /// What `count` carries at `position`, if that is a total which nothing else in the loop sees. It may be one such
    /// as `starts ? x : total + x`, or the last of some values.
    pub fn of(values: &mut Values, count: &For, position: usize) -> Option<Total> {
        if let Some(op) = folded_by(values, count, position) {
            return Some(Total { op, restarts: None });
        }
        let (param, next) = (count.params[position], count.body.end.args());
        let mut matcher = Matcher::new(values, param);
        let is_unseen = !count.body.stmts.iter().any(|stmt| free_variables(values, stmt).contains(&param))
            && (0..next.len()).all(|other| other == position || !matcher.derived.varies(values, next[other]));
        let change = matcher.change(values, next[position], MAX_DEPTH).filter(|_| is_unseen)?;
        // A run that does not set such a value gives the identity, which must leave it as it is.
        let keeps = if values.ty(param).is_float() { BinaryOp::Max } else { BinaryOp::Or };
        Some(Total { op: change.update.map_or(keeps, |it| it.op), restarts: Some(change.restarts) })
    }
}

/// The one operation by which `count` changes its carried value at `position`, if nothing else in it sees that value.
/// Products are left out, because no device has an atomic operation for them.
pub fn folded_by(values: &mut Values, count: &For, position: usize) -> Option<BinaryOp> {
    let matcher = Matcher::new(values, count.params[position]);
    Chain { matcher, values, op: None }.through(count, position).filter(|&op| op != BinaryOp::Mul)
}

/// The same for a flag that starts as a constant and is only ever given the other truth, as in `changed = true`.
pub fn flag_folded_by(values: &mut Values, count: &For, position: usize) -> Option<BinaryOp> {
    let (op, truth) = match values.as_int(count.inits[position])? {
        0 => (BinaryOp::Or, 1),
        1 => (BinaryOp::And, 0),
        _ => return None,
    };
    let mut matcher = Matcher::new(values, count.params[position]);
    let term = values.number(values.ty(count.params[position]), truth);
    matcher.known.insert(term, Some(Change { update: Some(Update { op, term }), restarts: matcher.never }));
    Chain { matcher, values, op: Some(op) }.through(count, position)
}

struct Chain<'a> {
    values: &'a mut Values,
    matcher: Matcher,
    op: Option<BinaryOp>,
}

impl Chain<'_> {
    fn through(mut self, count: &For, position: usize) -> Option<BinaryOp> {
        let passed = self.region(&count.body)?;
        self.op.filter(|_| passed == [position])
    }

    /// The positions at which `region` yields links, unless it uses one in another way.
    fn region(&mut self, region: &Region) -> Option<Vec<usize>> {
        region.stmts.iter().try_for_each(|stmt| self.stmt(stmt))?;
        let passed = self.positions(region.end.args())?;
        (passed.is_empty() || matches!(region.end, End::Yield(_))).then_some(passed)
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        if !self.uses_link(stmt) {
            return Some(());
        }
        let passed = match stmt {
            Stmt::If(branch) if !self.is_derived(branch.test) => {
                let passed = self.region(&branch.arms[0])?;
                (self.region(&branch.arms[1])? == passed).then_some(passed)?
            }
            Stmt::For(inner) => {
                // A loop that starts again from the outer value on each trip would drop terms.
                (!self.uses_link(&Stmt::For(For { inits: Default::default(), ..inner.clone() }))).then_some(())?;
                let passed = self.positions(&inner.inits)?;
                passed.iter().for_each(|&position| self.matcher.add_link(inner.params[position]));
                (self.region(&inner.body)? == passed).then_some(passed)?
            }
            _ => return None,
        };
        passed.iter().for_each(|&position| self.matcher.add_link(stmt.results()[position]));
        Some(())
    }

    fn positions(&mut self, list: &[Value]) -> Option<Vec<usize>> {
        let positions: Vec<usize> = (0..list.len()).filter(|&position| self.is_derived(list[position])).collect();
        for &position in &positions {
            if let Some(update) = self.matcher.chain(self.values, list[position])? {
                (*self.op.get_or_insert(update.op) == update.op).then_some(())?;
            }
        }
        Some(positions)
    }

    fn uses_link(&mut self, stmt: &Stmt) -> bool {
        free_variables(self.values, stmt).into_iter().any(|used| self.is_derived(used))
    }

    fn is_derived(&mut self, value: Value) -> bool {
        self.matcher.derived.varies(self.values, value)
    }
}
