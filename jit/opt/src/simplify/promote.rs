//! Keeps elements in values instead of memory. A statement that stores to one gains a result for it.

use super::exits::vars_like;
use super::loads::{Place, places};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Block, Effect, End, For, Function, Label, Loop, Op, Region, Scalar, Space, Stmt, Value, ValueList};

/// More elements than this would not stay in registers anyway.
pub(super) const MAX_ELEMENTS: u32 = 256;

/// Replaces the private arrays whose indices are all constants.
pub(super) fn promote_private_arrays(function: &mut Function) {
    let is_small = |buffer| function.constant_length(buffer).is_some_and(|length| length <= MAX_ELEMENTS);
    let (mut slots, mut seen, mut indexed) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    function.body.walk_ops(|op| {
        for place in places(&function.values, op) {
            let data = &function.buffers[place.buffer];
            if data.space == Space::Private && !data.reduce && is_small(place.buffer) && seen.insert(place) {
                slots.push(place);
                indexed.extend(place.base.map(|_| place.buffer));
            }
        }
    });
    slots.retain(|place| !indexed.contains(&place.buffer));
    if !slots.is_empty() {
        let zero = |place: &Place| function.values.constant(Scalar::zero(function.buffers[place.buffer].element.ty()));
        let mut held: Vec<Value> = slots.iter().map(zero).collect();
        let stmts = std::mem::take(&mut function.body.stmts);
        function.body.stmts = promote(function, stmts, &slots, &mut held);
    }
}

/// Replaces the accesses to `slots`, which nothing else may overlap. `held` has their values, before and after.
pub(super) fn promote(function: &mut Function, stmts: Vec<Stmt>, slots: &[Place], held: &mut Vec<Value>) -> Vec<Stmt> {
    let numbers = slots.iter().enumerate().map(|(number, &place)| (place, number)).collect();
    let mut promoter = Promoter { function, numbers, accesses: Vec::new(), passed: FxHashMap::default() };
    let (mut region, mut accesses) = (Region::new(stmts), vec![0; slots.len()]);
    region.walk_ops(|op| promoter.slots(op).for_each(|slot| accesses[slot] += 1));
    promoter.accesses = accesses;
    promoter.region(&mut region, &[], held);
    region.stmts
}

struct Promoter<'a> {
    function: &'a mut Function,
    numbers: FxHashMap<Place, usize>,
    /// How many operations touch each slot.
    accesses: Vec<usize>,
    /// The slots that an exit to each label passes.
    passed: FxHashMap<Label, Vec<usize>>,
}

fn select(held: &[Value], slots: &[usize]) -> ValueList {
    slots.iter().map(|&slot| held[slot]).collect()
}

impl Promoter<'_> {
    fn slots(&self, op: &Op) -> impl Iterator<Item = usize> {
        places(&self.function.values, op).filter_map(|place| self.numbers.get(&place).copied())
    }

    fn region(&mut self, region: &mut Region, yielded: &[usize], held: &mut Vec<Value>) {
        region.stmts.retain_mut(|stmt| self.stmt(stmt, held));
        match &mut region.end {
            End::Yield(args) => args.extend(select(held, yielded)),
            End::Exit(label, args) => args.extend(select(held, &self.passed[label])),
            End::Unreachable => {}
        }
    }

    /// Gives whether the statement stays.
    fn stmt(&mut self, stmt: &mut Stmt, held: &mut Vec<Value>) -> bool {
        if let Stmt::Op(op) = stmt {
            let slots: Vec<usize> = self.slots(op).collect();
            match op.effect {
                _ if slots.is_empty() => {}
                Effect::Store(buffer) => {
                    let element = self.function.buffers[buffer].element;
                    for (&slot, &value) in slots.iter().zip(&op.args[1..]) {
                        held[slot] = self.function.values.as_stored(element, value);
                    }
                    return false;
                }
                // A block with no exits binds the results, and the next rewrite dissolves it.
                _ => {
                    let (body, results) = (Region::yielding(Vec::new(), &select(held, &slots)), op.results.clone());
                    *stmt = Stmt::Block(Block { label: self.function.new_label(), body, results });
                }
            }
            return true;
        }
        let mut stored = Vec::new();
        for region in stmt.regions() {
            region.walk_ops(|op| stored.extend(self.slots(op).filter(|_| op.effect.writes().is_some())));
        }
        if matches!(stmt, Stmt::For(For { parallel: true, .. }) | Stmt::Loop(Loop { parallel: true, .. })) {
            // An array that only this loop uses is each trip's own, even if a trip reads what it has not written.
            let mut outside = self.accesses.clone();
            stmt.regions()[0].walk_ops(|op| self.slots(op).for_each(|slot| outside[slot] -= 1));
            stored.retain(|&slot| outside[slot] > 0);
        }
        stored.sort_unstable();
        stored.dedup();
        self.passed.extend(stmt.label().map(|label| (label, stored.clone())));
        let mut rename = |held: &mut Vec<Value>| {
            let vars = vars_like(&mut self.function.values, &select(held, &stored));
            stored.iter().zip(&vars).for_each(|(&slot, &var)| held[slot] = var);
            vars
        };
        let mut inner = held.clone();
        if let Stmt::Loop(Loop { params, inits, .. }) | Stmt::For(For { params, inits, .. }) = stmt {
            inits.extend(select(held, &stored));
            params.extend(rename(&mut inner));
        }
        stmt.results_mut().extend(rename(held));
        stmt.regions_mut().iter_mut().for_each(|region| self.region(region, &stored, &mut inner.clone()));
        true
    }
}
