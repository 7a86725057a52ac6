//! The inequalities that hold at some point of a function.

use super::Poly;
use rustc_hash::FxHashMap;
use updraft_ir::Value;

/// A stack of polynomials that are at least zero, each filed under the atom that it bounds.
#[derive(Default)]
pub struct Bounds {
    by_atom: FxHashMap<Value, Vec<Poly>>,
    /// The atom of each, oldest first.
    atoms: Vec<Value>,
}

impl Bounds {
    /// How many there are, for [`Bounds::truncate`].
    pub fn depth(&self) -> usize {
        self.atoms.len()
    }

    /// Adds a bound on `atom`.
    pub fn push(&mut self, atom: Value, poly: Poly) {
        self.by_atom.entry(atom).or_default().push(poly);
        self.atoms.push(atom);
    }

    /// Forgets all but the oldest `len`.
    pub fn truncate(&mut self, len: usize) {
        for atom in self.atoms.drain(len.min(self.atoms.len())..) {
            self.by_atom.get_mut(&atom).and_then(Vec::pop);
        }
    }

    /// Those that bound `atom`, newest first.
    pub fn of(&self, atom: Value) -> impl Iterator<Item = &Poly> {
        self.by_atom.get(&atom).into_iter().flatten().rev()
    }
}
