//! Makes every lane execute every subgroup operation and barrier, whatever the control flow around it.
//!
//! Hardware does not promise that lanes meet again after a branch, and emulation needs the whole group at its
//! barriers. So divergent control flow that holds a subgroup operation becomes data, as in Karrenberg and Hack's
//! "Whole-Function Vectorization" (2011): a `Bool` says whether the lane is active, both arms of a branch run, a loop
//! goes on while any lane needs it, and an inactive lane skips the runs of ordinary statements in between.

use super::lanes::Lanes;
use super::runs::{Departure, Run, holds};
use super::{divergence, loops};
use rustc_hash::FxHashSet;
use updraft_ir::{
    BinaryOp, Block, Builtin, CodeFormat, CompareOp, Effect, End, Function, If, LANES, Label, Loop, Node, Region,
    Scalar, Stmt, Target, Type, Value, ValueList, Values,
};

pub fn lower(function: &mut Function, target: &Target) {
    // NVIDIA's barriers count a thread that has returned as arrived.
    let is_native = matches!(target.format, CodeFormat::Ptx { .. });
    if !function.body.any_effect(|effect| matches!(effect, Effect::Subgroup(_)))
        && (is_native || !divergence::splits_at_barrier(function))
    {
        return;
    }
    let mut alike = divergence::taken_alike(function, &function.body).into_iter();
    let mut body = std::mem::take(&mut function.body);
    let mut pass = Predication { lanes: Lanes::new(function, target), counters: FxHashSet::default() };
    pass.together(&mut body, &mut alike);
    function.body = body;
}

/// Straight-line code, and the exits that lanes have come to in it.
#[derive(Default)]
struct Flow {
    stmts: Vec<Stmt>,
    departures: Vec<Departure>,
}

impl Flow {
    fn depart(&mut self, values: &mut Values, new: Departure) {
        let Some(known) = self.departures.iter_mut().find(|known| known.label == new.label) else {
            return self.departures.push(new);
        };
        known.taken = values.or(known.taken, new.taken);
        known.args.iter_mut().zip(new.args).for_each(|(old, arg)| *old = values.select(new.taken, arg, *old));
    }

    fn take(&mut self, label: Label) -> Option<Departure> {
        let position = self.departures.iter().position(|departure| departure.label == label)?;
        Some(self.departures.remove(position))
    }

    /// The lanes that have come to `label`, and what they bring for `variables`.
    fn arrivals(&mut self, values: &mut Values, label: Label, variables: &[Value]) -> (Value, ValueList) {
        match self.take(label) {
            Some(Departure { taken, args, .. }) => (taken, args),
            None => (values.constant(false), zeros(values, variables)),
        }
    }
}

/// Whether an effect may wait for the rest of the group, even where subgroups have instructions of their own.
fn needs_other_subgroups(effect: &Effect) -> bool {
    effect.is_convergent() && !effect.meets_lanes()
}

fn zeros(values: &mut Values, like: &[Value]) -> ValueList {
    like.iter().map(|&value| values.constant(Scalar::zero(values.ty(value)))).collect()
}

struct Predication<'a> {
    lanes: Lanes<'a>,
    /// The counters of the loops that the whole group runs in step.
    counters: FxHashSet<Value>,
}

impl Predication<'_> {
    fn values(&mut self) -> &mut Values {
        &mut self.lanes.function.values
    }

    /// Rewrites a region that all threads run together. Control flow that they take `alike` stays as it is.
    fn together(&mut self, region: &mut Region, alike: &mut impl Iterator<Item = bool>) {
        let (all, masks, mut flow) = (self.values().constant(true), self.lanes.masks.len(), Flow::default());
        for mut stmt in std::mem::take(&mut region.stmts) {
            if !stmt.regions().is_empty() && alike.next() == Some(true) {
                self.counters.extend(stmt.params().first().filter(|_| matches!(stmt, Stmt::For(_))));
                stmt.regions_mut().iter_mut().for_each(|inner| self.together(inner, alike));
                flow.stmts.push(stmt);
                continue;
            }
            stmt.regions()
                .iter()
                .for_each(|inner| inner.walk(&mut |it| _ = it.regions().first().map(|_| alike.next())));
            // If it could leave the region, not all threads would take the same way through that.
            if holds(&stmt, Effect::is_convergent) {
                self.stmt(stmt, all, &mut flow);
            } else {
                flow.stmts.push(stmt);
            }
        }
        self.lanes.masks.truncate(masks);
        region.stmts = flow.stmts;
    }

    /// Appends `region` for the `active` lanes. Its yield counts as an exit to `end`.
    fn region(&mut self, region: Region, mut active: Value, end: Label, flow: &mut Flow) {
        let mut run = Vec::new();
        for stmt in region.stmts {
            if holds(&stmt, Effect::is_convergent) {
                active = self.run(std::mem::take(&mut run), active, flow);
                active = self.stmt(stmt, active, flow);
            } else {
                run.push(stmt);
            }
        }
        let taken = self.run(run, active, flow);
        match region.end {
            End::Yield(args) => flow.depart(self.values(), Departure { label: end, taken, args }),
            End::Exit(label, args) => flow.depart(self.values(), Departure { label, taken, args }),
            End::Unreachable => {}
        }
    }

    /// Appends statements that lanes run on their own, and returns the lanes that get past them.
    fn run(&mut self, stmts: Vec<Stmt>, mut active: Value, flow: &mut Flow) -> Value {
        let region = Region::new(stmts);
        if region.stmts.is_empty() || (active == self.values().constant(true) && !region.escapes()) {
            flow.stmts.extend(region.stmts);
            return active;
        }
        let Run { label, mut body, results, zeros, departures } = Run::of(self.lanes.function, region.stmts);
        body.stmts.insert(0, Stmt::exit_if(self.values().not(active), label, &zeros));
        flow.stmts.push(Stmt::Block(Block { label, body, results }));
        for departure in departures {
            let stays = self.values().not(departure.taken);
            active = self.values().and(active, stays);
            flow.depart(self.values(), departure);
        }
        active
    }

    /// Appends a statement that lanes run together, and returns the lanes that get past it.
    fn stmt(&mut self, stmt: Stmt, active: Value, flow: &mut Flow) -> Value {
        let whole = Region::new(vec![stmt]);
        let escapes = whole.escapes();
        let stmt = whole.stmts.into_iter().next().expect("just put there");
        let (results, end) = (stmt.results().clone(), self.lanes.function.new_label());
        let end = match stmt {
            Stmt::Op(op) => {
                self.lanes.op(op, active, &mut flow.stmts);
                return active;
            }
            Stmt::If(ref branch) if !escapes && self.is_uniform(&stmt, &[branch.test]) => {
                return self.keep(stmt, active, flow);
            }
            Stmt::For(ref count) if !escapes && self.is_uniform(&stmt, &[count.start, count.end, count.step]) => {
                self.counters.insert(count.index);
                return self.keep(stmt, active, flow);
            }
            Stmt::For(mut count) => {
                let rotated = loops::rotated(self.lanes.function, &mut count);
                return self.stmt(rotated, active, flow);
            }
            Stmt::If(If { test, arms, .. }) => {
                for (arm, side) in arms.into_iter().zip([test, self.values().not(test)]) {
                    let entering = self.values().and(active, side);
                    self.region(arm, entering, end, flow);
                }
                end
            }
            Stmt::Block(Block { label, body, .. }) => {
                self.region(body, active, label, flow);
                label
            }
            Stmt::Loop(repeat) => {
                self.repeat(repeat, active, end, flow);
                end
            }
        };
        let (arrived, args) = flow.arrivals(self.values(), end, &results);
        self.lanes.define(&results, &args, &mut flow.stmts);
        if escapes { arrived } else { active }
    }

    /// Appends a statement whose control flow is the same in all threads.
    fn keep(&mut self, mut stmt: Stmt, active: Value, flow: &mut Flow) -> Value {
        let results = stmt.results().clone();
        for region in stmt.regions_mut() {
            let (end, mut inner, masks) = (self.lanes.function.new_label(), Flow::default(), self.lanes.masks.len());
            self.region(std::mem::take(region), active, end, &mut inner);
            self.lanes.masks.truncate(masks);
            let (_, args) = inner.arrivals(self.values(), end, &results);
            *region = Region::yielding(inner.stmts, &args);
        }
        flow.stmts.push(stmt);
        active
    }

    /// The loop also carries which lanes are still in it, and where each of the others has left for.
    fn repeat(&mut self, mut repeat: Loop, active: Value, end: Label, flow: &mut Flow) {
        let (inside, mut trip, masks) = (self.values().var(Type::Bool), Flow::default(), self.lanes.masks.len());
        self.region(std::mem::take(&mut repeat.body), inside, end, &mut trip);
        self.lanes.masks.truncate(masks);
        let (again, mut next) = trip.arrivals(self.values(), repeat.label, &repeat.params);
        next.push(again);
        repeat.params.push(inside);
        repeat.inits.push(active);
        repeat.results.clear();

        let (values, carried_from) = (self.values(), next.len());
        for departure in std::mem::take(&mut trip.departures) {
            let [before, after] = [(); 2].map(|()| {
                let args = departure.args.iter().map(|&arg| values.var_like(arg)).collect();
                Departure { label: departure.label, taken: values.var(Type::Bool), args }
            });
            let parts =
                |state: &Departure| std::iter::once(state.taken).chain(state.args.clone()).collect::<ValueList>();
            repeat.params.extend(parts(&before));
            repeat.inits.extend(zeros(values, &parts(&before)));
            repeat.results.extend(parts(&after));
            let mut so_far = Flow { stmts: Vec::new(), departures: vec![before] };
            so_far.depart(values, departure);
            next.extend(parts(&so_far.departures[0]));
            flow.depart(values, after);
        }
        let anyone = self.lanes.any(again, &mut trip.stmts);
        trip.stmts.push(Stmt::exit_if(anyone, repeat.label, &next));
        repeat.body = Region::yielding(trip.stmts, &next[carried_from..]);
        flow.stmts.push(Stmt::Loop(repeat));
    }

    /// Whether `value` tells only which subgroup a thread is in.
    fn names_subgroup(&self, value: Value) -> bool {
        let Function { values, group_size, .. } = &*self.lanes.function;
        let (id, is_whole) = match values[value] {
            Node::Binary(BinaryOp::UShr, id, bits) => (id, values.as_int(bits).is_some_and(|n| 1 << (n & 31) >= LANES)),
            Node::Compare(CompareOp::Lt | CompareOp::ULt, id, limit) => {
                (id, values.as_int(limit).is_some_and(|limit| limit % i64::from(LANES) == 0))
            }
            _ => return false,
        };
        is_whole && values[id] == Node::Builtin(Builtin::LocalId(0)) && matches!(group_size, Some([_, 1, 1]))
    }

    /// Whether all of `roots` are the same in all threads that take part in `stmt`, in inactive lanes too.
    fn is_uniform(&self, stmt: &Stmt, roots: &[Value]) -> bool {
        let is_per_subgroup = self.lanes.is_native() && !holds(stmt, needs_other_subgroups);
        let (mut pending, mut seen) = (roots.to_vec(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            match self.lanes.function.values[value] {
                _ if is_per_subgroup && self.names_subgroup(value) => {}
                Node::Builtin(Builtin::LocalId(_)) => return false,
                Node::Var(_) if !self.counters.contains(&value) => return false,
                node => pending.extend(node.operands().into_iter().filter(|&operand| seen.insert(operand))),
            }
        }
        true
    }
}
