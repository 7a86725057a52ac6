//! Finds carried values that only ever have terms combined into them, through any depth of branches and loops.
//!
//! Such a value after a trip is its value before the trip, combined with what the trip makes of the identity.

use super::{Variance, free_variables};
use rustc_hash::FxHashSet;
use updraft_ir::{BinaryOp, End, For, Node, Region, Stmt, Value, Values};

/// Deeper expressions are not followed, to spare the native stack.
const MAX_DEPTH: u32 = 256;

/// The one operation by which `count` changes its carried value at `position`, if nothing else in it sees that value.
pub fn folded_by(values: &Values, count: &For, position: usize) -> Option<BinaryOp> {
    let param = count.params[position];
    let mut chain = Chain { values, links: [param].into_iter().collect(), derived: Variance::of([param]), op: None };
    let passed = chain.region(&count.body)?;
    (passed == [position]).then_some(chain.op?)
}

struct Chain<'a> {
    values: &'a Values,
    /// The values that are the carried one, with terms combined into it.
    links: FxHashSet<Value>,
    derived: Variance,
    op: Option<BinaryOp>,
}

impl Chain<'_> {
    /// The positions at which `region` yields links, unless it uses one in another way.
    fn region(&mut self, region: &Region) -> Option<Vec<usize>> {
        region.stmts.iter().try_for_each(|stmt| self.stmt(stmt))?;
        let passed = self.positions(region.end.args())?;
        (passed.is_empty() || matches!(region.end, End::Yield(_))).then_some(passed)
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        if !free_variables(self.values, stmt).into_iter().any(|used| self.is_derived(used)) {
            return Some(());
        }
        let passed = match stmt {
            Stmt::If(branch) if !self.is_derived(branch.test) => {
                let passed = self.region(&branch.arms[0])?;
                (self.region(&branch.arms[1])? == passed).then_some(passed)?
            }
            Stmt::For(inner) if ![inner.start, inner.end, inner.step].iter().any(|&limit| self.is_derived(limit)) => {
                let passed = self.positions(&inner.inits)?;
                passed.iter().for_each(|&position| self.add(inner.params[position]));
                // A loop that starts again from the outer value on each trip would drop terms.
                let restarts =
                    free_variables(self.values, &Stmt::For(For { inits: Default::default(), ..inner.clone() }))
                        .into_iter()
                        .any(|used| self.is_derived(used));
                (!restarts && self.region(&inner.body)? == passed).then_some(passed)?
            }
            _ => return None,
        };
        passed.iter().for_each(|&position| self.add(stmt.results()[position]));
        Some(())
    }

    fn positions(&mut self, list: &[Value]) -> Option<Vec<usize>> {
        let positions: Vec<usize> = (0..list.len()).filter(|&position| self.is_derived(list[position])).collect();
        positions.iter().all(|&position| self.is_link(list[position], MAX_DEPTH)).then_some(positions)
    }

    fn is_link(&mut self, value: Value, depth: u32) -> bool {
        use BinaryOp::*;
        let is_link = match self.values[value] {
            _ if self.links.contains(&value) => true,
            _ if depth == 0 => false,
            Node::Binary(op @ (Add | Sub | And | Or | Xor | Min | Max), a, b) => {
                let (link, term) = if op != Sub && self.is_derived(b) { (b, a) } else { (a, b) };
                let op = if op == Sub { Add } else { op };
                *self.op.get_or_insert(op) == op && !self.is_derived(term) && self.is_link(link, depth - 1)
            }
            Node::Select(test, a, b) => {
                !self.is_derived(test) && self.is_link(a, depth - 1) && self.is_link(b, depth - 1)
            }
            _ => false,
        };
        self.links.extend(is_link.then_some(value));
        is_link
    }

    fn is_derived(&mut self, value: Value) -> bool {
        self.derived.varies(self.values, value)
    }

    fn add(&mut self, variable: Value) {
        self.links.insert(variable);
        self.derived.add_variables(&[variable]);
    }
}
