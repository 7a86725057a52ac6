//! The tree of a kernel's regions, as placement needs it.

use super::indices;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use updraft_ir::{Effect, End, Function, Label, Region, Space, Stmt, Value};

/// A region. They are numbered in the order of a walk that visits outer ones first.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope(u32);
entity_impl!(Scope);

/// The place before a region's statement, or before its end.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub scope: Scope,
    pub position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Arm,
    Loop,
}

pub struct ScopeData {
    pub kind: Kind,
    /// The place of the statement that owns it.
    pub owner: Point,
    pub depth: u32,
    /// Whether it only moves data, so that it is a guard, which is usually passed, and not a rare path.
    pub is_guard: bool,
    /// The depth of the label that its end exits to, or its own. Deeper loops are left by then.
    pub end_depth: u32,
    /// For each position, the first from which control is sure to get there, failures aside.
    pub certain_from: Vec<usize>,
    /// For each position, the first that does not come between two loads from global memory.
    pub after_loads: Vec<usize>,
    /// The positions of its barriers.
    pub barriers: Vec<usize>,
}

pub struct Scopes {
    pub tree: PrimaryMap<Scope, ScopeData>,
    /// The first place where each value could be computed.
    pub earliest: SecondaryMap<Value, Point>,
    /// Where statements use each value.
    pub uses: SecondaryMap<Value, SmallVec<[Point; 2]>>,
    label_depths: FxHashMap<Label, u32>,
    cold: FxHashSet<Label>,
}

impl Scopes {
    pub fn of(function: &Function, cold: &FxHashSet<Label>) -> Scopes {
        let (tree, earliest, uses) = (PrimaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        let mut scopes = Scopes { tree, earliest, uses, label_depths: FxHashMap::default(), cold: cold.clone() };
        scopes.enter(function, &function.body, Kind::Block, Point::default(), 0);
        let values = &function.values;
        for value in (0..values.count()).map(Value::new) {
            let operands = values[value].operands().into_iter().map(|operand| scopes.earliest[operand]);
            if let Some(last) = operands.max_by_key(|point| (scopes.tree[point.scope].depth, point.position)) {
                scopes.earliest[value] = last;
            }
        }
        scopes
    }

    /// The innermost scope that holds both.
    pub fn common(&self, mut a: Scope, mut b: Scope) -> Scope {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.tree[*later].owner.scope;
        }
        a
    }

    /// Adds `region`, and returns the least depth of a label that a successful thread may exit to from it.
    fn enter(&mut self, function: &Function, region: &Region, kind: Kind, owner: Point, depth: u32) -> u32 {
        let (end_depth, mut reach) = match &region.end {
            End::Exit(label, _) if self.cold.contains(label) => (self.label_depths[label], u32::MAX),
            End::Exit(label, _) => (self.label_depths[label], self.label_depths[label]),
            End::Yield(_) | End::Unreachable => (depth, u32::MAX),
        };
        let moves_data = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op.effect.buffer().is_some());
        let is_guard = kind == Kind::Arm && !region.stmts.is_empty() && region.stmts.iter().all(moves_data);
        let after_loads = after_loads(function, region);
        let is_barrier = |&at: &usize| matches!(&region.stmts[at], Stmt::Op(op) if op.effect == Effect::Barrier);
        let barriers = (0..region.stmts.len()).filter(is_barrier).collect();
        let scope = self.tree.push(ScopeData {
            kind,
            owner,
            depth,
            is_guard,
            end_depth,
            certain_from: vec![0],
            after_loads,
            barriers,
        });
        let mut certain_from = 0;
        for (position, stmt) in region.stmts.iter().enumerate() {
            let here = Point { scope, position };
            indices::operands(&function.values, stmt).into_iter().for_each(|operand| self.uses[operand].push(here));
            self.label_depths.extend(stmt.label().map(|label| (label, depth + 1)));
            for param in stmt.params() {
                self.earliest[param] = Point { scope: self.tree.next_key(), position: 0 };
            }
            let kind = match stmt {
                Stmt::If(_) => Kind::Arm,
                Stmt::Loop(_) | Stmt::For(_) => Kind::Loop,
                Stmt::Block(_) | Stmt::Op(_) => Kind::Block,
            };
            for inner in stmt.regions() {
                let inner_reach = self.enter(function, inner, kind, here, depth + 1);
                if inner_reach <= depth {
                    certain_from = position + 1;
                }
                reach = reach.min(inner_reach);
            }
            self.tree[scope].certain_from.push(certain_from);
            stmt.results().iter().for_each(|&result| self.earliest[result] = Point { scope, position: position + 1 });
        }
        region.end.args().iter().for_each(|&arg| self.uses[arg].push(Point { scope, position: region.stmts.len() }));
        reach
    }
}

fn after_loads(function: &Function, region: &Region) -> Vec<usize> {
    let is_load = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => matches!(op.effect, Effect::Load(from) if function.buffers[from].space == Space::Global),
        _ => false,
    };
    let only_loads = |stmt: &Stmt| match stmt {
        Stmt::If(branch) => branch.arms.iter().all(|arm| arm.stmts.iter().all(is_load)),
        _ => is_load(stmt),
    };
    let mut after: Vec<usize> = (0..=region.stmts.len()).collect();
    for (position, stmt) in region.stmts.iter().enumerate().rev() {
        if only_loads(stmt) && stmt.any(&mut |inner| is_load(inner)) {
            after[position] = after[position + 1];
        }
    }
    after
}
