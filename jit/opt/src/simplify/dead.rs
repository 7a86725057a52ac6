//! Removes the loads, results, carried values and whole statements that no effect depends on.

use super::exits::{keep_yielded, kept};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use updraft_ir::{Effect, End, For, Function, Label, Loop, Region, Stmt, Value, ValueList};

pub(super) fn remove_dead_code(function: &mut Function) {
    let mut flow = Flow::default();
    flow.region(&function.body, &[]);
    flow.needed.extend(function.body.end.args());
    let mut live = EntitySet::with_capacity(function.values.count());
    while let Some(value) = flow.needed.pop() {
        if live.insert(value) {
            let operands = function.values[value].operands();
            if operands.is_empty() {
                flow.needed.extend(flow.sources.remove(&value).unwrap_or_default());
            }
            flow.needed.extend(operands);
        }
    }
    Sweeper { live, taken: FxHashMap::default() }.region(&mut function.body);
}

/// Whether `stmt` matters by itself, whatever is inside it. A `Loop` might never end.
fn has_effect(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Op(op) => !matches!(op.effect, Effect::Load(_)),
        _ => matches!(stmt, Stmt::Loop(_)),
    }
}

#[derive(Default)]
struct Flow<'a> {
    needed: Vec<Value>,
    /// What each variable needs, if it is needed.
    sources: FxHashMap<Value, ValueList>,
    targets: FxHashMap<Label, &'a [Value]>,
}

impl<'a> Flow<'a> {
    fn pass(&mut self, args: &[Value], vars: &[Value]) {
        vars.iter().zip(args).for_each(|(&var, &arg)| self.sources.entry(var).or_default().push(arg));
    }

    /// Gives whether the region matters even if nothing that it yields is used.
    fn region(&mut self, region: &'a Region, takes: &[Value]) -> bool {
        let matters = region.stmts.iter().filter(|stmt| self.stmt(stmt)).count() > 0;
        match &region.end {
            End::Yield(args) => self.pass(args, takes),
            End::Exit(label, args) => match self.targets.get(label) {
                Some(takes) => self.pass(args, takes),
                None => self.needed.extend(args),
            },
            End::Unreachable => {}
        }
        matters || !matches!(region.end, End::Yield(_))
    }

    fn stmt(&mut self, stmt: &'a Stmt) -> bool {
        let (mut controls, mut takes) = (stmt.args(), stmt.results());
        match stmt {
            Stmt::Block(block) => drop(self.targets.insert(block.label, &block.results)),
            Stmt::Loop(Loop { label, params, inits, .. }) => {
                controls.clear();
                self.pass(inits, params);
                self.targets.insert(*label, params);
            }
            Stmt::For(For { params, inits, results, .. }) => {
                controls.truncate(3);
                self.pass(inits, params);
                self.pass(params, results);
                takes = params;
            }
            _ => {}
        }
        let matters = stmt.regions().iter().filter(|region| self.region(region, takes)).count() > 0 || has_effect(stmt);
        if matters {
            self.needed.extend(controls);
        } else {
            stmt.results().iter().for_each(|&result| self.sources.entry(result).or_default().extend(controls.clone()));
        }
        matters
    }
}

struct Sweeper {
    live: EntitySet<Value>,
    /// Which values the exits to each label still pass.
    taken: FxHashMap<Label, Vec<bool>>,
}

impl Sweeper {
    fn marks(&self, vars: &[Value]) -> Vec<bool> {
        vars.iter().map(|&var| self.live.contains(var)).collect()
    }

    /// Gives whether the region matters even if nothing that it yields is used.
    fn region(&mut self, region: &mut Region) -> bool {
        let mut matters = !matches!(region.end, End::Yield(_));
        region.stmts.retain_mut(|stmt| {
            let is_used = stmt.results().iter().any(|&result| self.live.contains(result));
            let stmt_matters = self.stmt(stmt);
            matters |= stmt_matters;
            stmt_matters || is_used
        });
        if let End::Exit(label, args) = &mut region.end
            && let Some(keep) = self.taken.get(label)
        {
            *args = kept(args, keep);
        }
        matters
    }

    fn stmt(&mut self, stmt: &mut Stmt) -> bool {
        if let Stmt::Op(op) = stmt {
            if matches!(op.effect, Effect::Atomic(..)) {
                op.results.retain(|result| self.live.contains(*result));
            }
            return has_effect(stmt);
        }
        let mut keep = self.marks(stmt.results());
        let mut passed = keep.clone();
        if let Stmt::Loop(Loop { params, inits, .. }) | Stmt::For(For { params, inits, .. }) = stmt {
            passed = self.marks(params);
            (*params, *inits) = (kept(params, &passed), kept(inits, &passed));
        }
        match stmt.label() {
            Some(label) => drop(self.taken.insert(label, passed)),
            None => keep = passed,
        }
        *stmt.results_mut() = kept(stmt.results(), &keep);
        let mut matters = has_effect(stmt);
        for region in stmt.regions_mut() {
            keep_yielded(region, &keep);
            matters |= self.region(region);
        }
        matters
    }
}
