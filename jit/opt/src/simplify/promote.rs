//! Keeps elements in values instead of memory. A statement that stores to one gains a result for it.

use super::exits::vars_like;
use super::loads::{Place, as_stored, places};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Block, Effect, End, Function, Label, Op, Region, Scalar, Space, Stmt, Value, ValueList};

/// More elements than this would not stay in registers anyway.
const MAX_ELEMENTS: u32 = 256;

/// Replaces the private arrays whose indices are all constants.
pub(super) fn promote_private_arrays(function: &mut Function) {
    let is_small = |buffer| function.constant_length(buffer).is_some_and(|length| length <= MAX_ELEMENTS);
    let (mut slots, mut seen, mut indexed) = (Vec::new(), FxHashSet::default(), FxHashSet::default());
    function.body.walk_ops(|op| {
        for place in places(&function.values, op) {
            if function.buffers[place.buffer].space == Space::Private && is_small(place.buffer) && seen.insert(place) {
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
    let mut promoter = Promoter { function, numbers, passed: FxHashMap::default() };
    let mut region = Region::new(stmts);
    promoter.region(&mut region, &[], held);
    region.stmts
}

struct Promoter<'a> {
    function: &'a mut Function,
    numbers: FxHashMap<Place, usize>,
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
                        held[slot] = as_stored(&mut self.function.values, element, value);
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
        stored.sort_unstable();
        stored.dedup();
        self.passed.extend(stmt.label().map(|label| (label, stored.clone())));
        let mut rename = |held: &mut Vec<Value>| {
            let vars = vars_like(&mut self.function.values, &select(held, &stored));
            stored.iter().zip(&vars).for_each(|(&slot, &var)| held[slot] = var);
            vars
        };
        let mut inner = held.clone();
        if let Stmt::Loop(updraft_ir::Loop { params, inits, .. }) | Stmt::For(updraft_ir::For { params, inits, .. }) =
            stmt
        {
            inits.extend(select(held, &stored));
            params.extend(rename(&mut inner));
        }
        stmt.results_mut().extend(rename(held));
        stmt.regions_mut().iter_mut().for_each(|region| self.region(region, &stored, &mut inner.clone()));
        true
    }
}
