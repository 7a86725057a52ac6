//! Which buffers statements read and write.

use super::{escapes, has_effect, has_loop};
use rustc_hash::FxHashSet;
use updraft_ir::{Buffer, Effect, Function, Stmt};

/// The buffers that some statements read and write.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// Those that may be read.
    pub read: FxHashSet<Buffer>,
    /// Those that may be written.
    pub written: FxHashSet<Buffer>,
}

impl Footprint {
    /// What `stmts` touch, at any depth.
    pub fn of<'a>(stmts: impl IntoIterator<Item = &'a Stmt>) -> Footprint {
        let mut footprint = Footprint::default();
        stmts.into_iter().for_each(|stmt| footprint.add(stmt));
        footprint
    }

    /// Adds what `stmt` touches.
    pub fn add(&mut self, stmt: &Stmt) {
        stmt.walk(&mut |inner| {
            if let Stmt::Op(op) = inner {
                self.read.extend(op.effect.reads());
                self.written.extend(op.effect.writes());
            }
        });
    }

    /// Every buffer that is touched, in order.
    pub fn buffers(&self) -> Vec<Buffer> {
        let mut all: Vec<Buffer> = self.read.union(&self.written).copied().collect();
        all.sort_unstable();
        all
    }

    /// Whether the contents of `buffer` may change.
    pub fn changes(&self, function: &Function, buffer: Buffer) -> bool {
        self.written.iter().any(|&written| function.may_alias(written, buffer))
    }

    /// Whether no other buffer that is touched may share memory with `buffer`.
    pub fn is_alone(&self, function: &Function, buffer: Buffer) -> bool {
        self.read.iter().chain(&self.written).all(|&other| other == buffer || !function.may_alias(other, buffer))
    }

    /// Whether the order of these statements and the other's matters to memory.
    pub fn conflicts(&self, function: &Function, other: &Footprint) -> bool {
        other.buffers().iter().any(|&buffer| self.changes(function, buffer))
            || self.read.iter().any(|&buffer| other.changes(function, buffer))
    }

    /// Whether `stmt` gives the same results wherever among these statements it runs, and does nothing else.
    pub fn can_repeat(&self, function: &Function, stmt: &Stmt) -> bool {
        let is_stable_load =
            |effect: &Effect| matches!(*effect, Effect::Load(buffer) if !self.changes(function, buffer));
        !has_loop(stmt) && !escapes(stmt) && !has_effect(stmt, |effect| !is_stable_load(effect))
    }
}
