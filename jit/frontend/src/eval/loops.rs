//! Evaluates loops.
//!
//! The state at a loop's header is guessed, and the body is evaluated again whenever its back edges show the guess to
//! be too narrow. A loop is unrolled only if something in it needs its counter to be a constant.

use super::allocation::{Allocation, SHORT};
use super::join::{Fit, Header};
use super::state::*;
use super::{Diverges, Evaluator, Flow, Place, Stop};
use crate::limits;
use fixedbitset::FixedBitSet;
use std::rc::Rc;
use updraft_ir::{BinaryOp, CompareOp, End, Evaluator as Constants, Label, Loop, Node, Stmt, Type, Value, ValueList};

/// How often a header may gain virtual objects before we conclude that it always will.
const GROWTH_ROUNDS: usize = 8;

/// The most trips that are unrolled for speed alone, or while it is unknown whether the loop goes on.
pub const FEW_TRIPS: usize = 64;

/// The most work that goes into such trips if arenas could hold what the loop creates.
const UNCERTAIN_WORK: u64 = 10_000;

/// Evaluates one trip, given the label that starts the next.
type Body<'b, 'a> = &'b mut dyn FnMut(&mut Evaluator<'a>, Label) -> Diverges;

/// A field of the objects of one shape that are created in one place.
pub type FieldKey = (Shape, Option<Place>, usize);

/// A loop whose body is being evaluated for all trips at once.
pub struct OpenLoop {
    /// The next value when the loop was entered.
    scope: Value,
    /// The parameters that start as constants.
    counters: ValueList,
    pub params: ValueList,
    /// The parameters that are local variables, each with its first value.
    pub starts: Vec<(Value, Value)>,
    /// The first allocation that it may have made.
    pub first_allocation: AllocationId,
    /// The objects up to this one are older than the loop.
    pub last_object: VirtualId,
    pub may_unroll: bool,
    pub is_parallel: bool,
}

/// Where a loop or recursion began, for telling what was made inside it.
#[derive(Clone, Copy)]
pub struct Mark {
    pub scope: Value,
    pub first_edge: usize,
    pub last_object: VirtualId,
    pub first_allocation: AllocationId,
}

impl<'a> Evaluator<'a> {
    pub fn mark(&self) -> Mark {
        Mark {
            scope: self.function.values.next(),
            first_edge: self.edges.len(),
            last_object: VirtualId(self.objects_made),
            first_allocation: self.allocations.next_key(),
        }
    }

    /// Evaluates a loop that assigns these variables. It is left only by exits to outer labels.
    pub fn repeat(&mut self, assigned: &FixedBitSet, parallel: bool, body: Body<'_, 'a>) -> Diverges {
        let (mut entry, place, mark) = (self.save_state()?, self.place(), self.mark());
        self.collect_garbage(&mut entry)?;
        self.note_loop(parallel);
        let at = self.cursor();
        loop {
            let may_unroll = !parallel && !self.memory.hints.rolled.contains(&place);
            let outcome = match may_unroll && self.is_in_vector_api() {
                true => Err(Stop::Unroll(self.loops.len(), FEW_TRIPS)),
                false => self.rolled(&entry, assigned, parallel, may_unroll, body),
            };
            let trips = match outcome {
                Err(Stop::Unroll(depth, trips)) if depth == self.loops.len() => trips,
                outcome => return outcome,
            };
            // Trips that the arguments rule out may be what is refused, so a second try lets them decide the loop's test.
            self.go_back_to(at);
            let test = self.place_of_exit();
            for decides in [false, true] {
                if decides && !(self.memory.hints.arenas.are_allowed && self.memory.hints.decided.insert(test)) {
                    break;
                }
                self.edges.truncate(mark.first_edge);
                self.state = entry.clone();
                match self.region(|this| this.unrolled(trips, body)) {
                    Ok(region) => return self.splice(region),
                    Err(Stop::Refused(_)) if self.memory.spent <= limits::INSTRUCTIONS => self.go_back_to(at),
                    Err(stop) => return Err(stop),
                }
            }
            self.edges.truncate(mark.first_edge);
            self.memory.hints.rolled.insert(place);
            self.go_back_to(at);
        }
    }

    fn rolled(
        &mut self,
        entry: &State,
        assigned: &FixedBitSet,
        parallel: bool,
        may_unroll: bool,
        body: Body<'_, 'a>,
    ) -> Diverges {
        let (mark, loc) = (self.mark(), self.loc());
        let at = self.cursor();
        let mut header = self.first_guess(entry, assigned);
        let mut growth = 0;
        loop {
            let starts = header.state.slots.locals.iter().zip(&entry.slots.locals).filter_map(|pair| match pair {
                (&Val::Scalar(param), &Val::Scalar(start)) => Some((param, start)),
                _ => None,
            });
            let starts: Vec<(Value, Value)> = starts.collect();
            let counters =
                starts.iter().filter_map(|&(param, start)| self.function.values.as_const(start).map(|_| param));
            self.loops.push(OpenLoop {
                scope: mark.scope,
                counters: counters.collect(),
                params: header.params.clone(),
                starts,
                first_allocation: mark.first_allocation,
                last_object: mark.last_object,
                may_unroll,
                is_parallel: parallel,
            });
            self.state = header.state.clone();
            let label = self.function.new_label();
            let region = self.region(|this| body(this, label));
            let parallel = self.loops.pop().is_some_and(|open| open.is_parallel);
            let region = region?;
            self.go_back_to(at);
            let mut latches = self.take_edges(label, mark.first_edge)?;
            for latch in &mut latches {
                self.end_trip(&header.state, &mut latch.state)?;
                self.forbid_new_arrays(&latch.state, mark, true)?;
            }
            let states: Vec<_> = std::iter::once(entry).chain(latches.iter().map(|latch| &latch.state)).collect();
            match self.fit(&header, &states, mark.scope, !self.memory.hints.keep_identities)? {
                Fit::Covers(arguments) => {
                    arguments[1..].iter().try_for_each(|carried| self.forbid_polling(carried))?;
                    self.remember_varying(&header);
                    let mut arguments = arguments.into_iter();
                    let inits = arguments.next().expect("the entry is the first edge");
                    self.exits.extend(latches.iter().zip(arguments).map(|(it, args)| (it.provisional, (label, args))));
                    let (params, results) = (header.params, ValueList::new());
                    self.stmts.push(Stmt::Loop(Loop { label, params, inits, body: region, results, parallel, loc }));
                    return Err(Stop::Left(End::Unreachable));
                }
                Fit::Widened(wider) => {
                    growth += usize::from(wider.state.heap.len() > header.state.heap.len());
                    header = wider;
                    self.edges.truncate(mark.first_edge);
                }
            }
            if growth > GROWTH_ROUNDS / 2 && !may_unroll {
                self.move_later_objects(&header.state, mark.last_object)?;
            }
            match (growth > GROWTH_ROUNDS, may_unroll) {
                (false, _) => {}
                (true, true) => return Err(Stop::Unroll(self.loops.len(), limits::UNROLLED_TRIPS)),
                (true, false) => {
                    return self.refuse(
                        "each iteration of this loop makes a longer string, or a longer chain of lambdas or exceptions",
                        "Collect the characters in a char[], or do that on the host.",
                    );
                }
            }
        }
    }

    /// Assumes that the numbers that the loop assigns or was seen to change vary, and that nothing else does.
    fn first_guess(&mut self, entry: &State, assigned: &FixedBitSet) -> Header {
        let mut header = Header { state: entry.clone(), params: ValueList::new() };
        for slot in assigned.ones() {
            if let Val::Scalar(value) = &mut header.state.slots.locals[slot] {
                *value = self.function.values.var_like(*value);
                header.params.push(*value);
            }
        }
        let Some(varying) = self.memory.hints.varying.get(&self.place()) else { return header };
        for object in header.state.heap.values_mut() {
            for position in 0..object.fields.len() {
                if let Val::Scalar(value) = object.fields[position]
                    && varying.contains(&(object.shape, object.place, position))
                {
                    let param = self.function.values.var_like(value);
                    Rc::make_mut(object).fields[position] = param.into();
                    header.params.push(param);
                }
            }
        }
        header
    }

    fn remember_varying(&mut self, header: &Header) {
        let place = self.place();
        for object in header.state.heap.values() {
            for (position, field) in object.fields.iter().enumerate() {
                if matches!(field, Val::Scalar(value) if header.params.contains(value)) {
                    self.memory.hints.varying.entry(place).or_default().insert((object.shape, object.place, position));
                }
            }
        }
    }

    fn unrolled(&mut self, trips: usize, body: Body<'_, 'a>) -> Diverges {
        let (mut uncertain_trips, spent) = (0, self.memory.spent);
        let first_allocation = self.allocations.next_key();
        for trip in 0..=trips {
            self.limit_unrolling(self.memory.spent - spent)?;
            // Many rows are better off in an arena than each with code of its own.
            if trip == FEW_TRIPS + 1 && self.arrays_alive_since(first_allocation) > FEW_TRIPS && !self.is_in_thread() {
                break;
            }
            let (label, exits) = (self.function.new_label(), self.edges.len());
            self.block(label, |this| body(this, label))?;
            uncertain_trips += usize::from(self.edges.len() > exits);
            let is_costly = self.memory.hints.arenas.are_allowed && self.memory.spent - spent > UNCERTAIN_WORK;
            if uncertain_trips > FEW_TRIPS || (uncertain_trips > 1 && is_costly) {
                break;
            }
        }
        self.refuse("a loop cannot be unrolled", "Give it constant bounds.")
    }

    fn arrays_alive_since(&self, first: AllocationId) -> usize {
        self.state.reachable(self.roots(&self.state)).into_iter().filter(|it| it.allocation() >= Some(first)).count()
    }

    /// An allocation has one buffer. So an array that must outlive the next one from there is held in values, or, if a
    /// loop makes it and it is not short, takes several allocations in turn.
    pub fn forbid_new_arrays(&mut self, state: &State, mark: Mark, is_loop: bool) -> Flow {
        if self.allocations.next_key() == mark.first_allocation {
            return Ok(());
        }
        let mut is_new = false;
        for referent in state.reachable(self.roots(state)) {
            let Some(id) = referent.allocation().filter(|&id| id >= mark.first_allocation) else { continue };
            let Allocation { ref layout, may_be_values, may_be_pooled, .. } = self.allocations[id];
            if layout.is_some() || !(may_be_values || (is_loop && may_be_pooled)) {
                self.move_to_arenas(None, [referent])?;
            }
            let (allocation, hints) = (&self.allocations[id], &mut self.memory.hints);
            let is_short = self.function.constant_length(allocation.buffer).is_some_and(|length| length <= SHORT);
            if is_loop && allocation.is_pooled {
                continue;
            } else if is_loop && !(is_short && allocation.may_be_values) && allocation.may_be_pooled {
                hints.pooled.insert(allocation.place);
            } else if allocation.may_be_values {
                hints.in_values.insert(allocation.place);
            } else {
                return self.refuse(
                    format!("`{}` is created anew while an earlier one is still in use", allocation.name),
                    "Create it once, before the loop or recursion, and reuse it.",
                );
            }
            is_new = true;
        }
        if is_new { Err(Stop::Restart) } else { Ok(()) }
    }

    /// Asks for the loop that `index` counts with to be unrolled, if it has at most this many trips.
    pub fn prefer_constant(&self, index: Value, trips: usize) -> Flow {
        let Some(variable) = self.function.values.newest_var(index) else { return Ok(()) };
        let depth = self.loops.iter().position(|open| open.may_unroll && open.counters.contains(&variable));
        depth.map_or(Ok(()), |depth| Err(Stop::Unroll(depth, trips)))
    }

    /// The constant that `value` is, if need be by unrolling, or by assuming that the task's arguments stay the same.
    pub fn constant_int(&mut self, value: Value) -> Flow<Option<i32>> {
        let values = &self.function.values;
        if let Some(variable) = values.newest_var(value) {
            let depth = self.loops.iter().rposition(|open| open.may_unroll && open.scope <= variable);
            return depth.map_or(Ok(None), |depth| Err(Stop::Unroll(depth, limits::UNROLLED_TRIPS)));
        }
        let (mut pending, mut seen, mut params, mut sizes) = (vec![value], FixedBitSet::new(), Vec::new(), Vec::new());
        while let Some(value) = pending.pop() {
            let number = cranelift_entity::EntityRef::index(value);
            seen.grow(number + 1);
            match (values[value], self.options.group_size) {
                _ if seen.put(number) => {}
                (Node::Param(position, _), _) => params.push(position),
                (Node::Builtin(updraft_ir::Builtin::LocalSize(axis)), size) => {
                    self.imports.bindings.uses_group_size = true;
                    let Some(size) = size else { return Ok(None) };
                    sizes.push((value, size[usize::from(axis)] as i32));
                }
                (Node::Builtin(_), _) => return Ok(None),
                (node, _) => pending.extend(node.operands()),
            }
        }
        let mut constants = Constants::new(&self.imports.arguments);
        sizes.into_iter().for_each(|(builtin, size)| constants.define(builtin, size.into()));
        let constant = constants.eval(values, value).as_int();
        params.into_iter().for_each(|position| self.imports.assume_parameter(position));
        Ok(constant.map(|n| n as i32))
    }

    /// What an `int` is for the present arguments, if they decide it. Nothing is assumed.
    pub fn present_int(&self, value: Value) -> Option<i32> {
        let values = &self.function.values;
        let present = values.is_uniform(value).then(|| Constants::new(&self.imports.arguments).eval(values, value));
        present?.as_int().map(|n| n as i32)
    }

    /// Evaluates `for (int i = 0; i < count; i++) body(i)`, with the stack as it is.
    pub fn count_up(&mut self, count: Value, mut body: impl FnMut(&mut Self, Value) -> Flow) -> Flow {
        let (slot, done, zero) = (self.state.slots.locals.len(), self.function.new_label(), self.int(0));
        self.state.slots.locals.push(zero.into());
        self.block(done, |this| {
            this.repeat(&std::iter::once(slot).collect(), false, &mut |this, again| {
                let index = this.scalar(&this.state.slots.locals[slot], Type::I32)?;
                let is_done = this.function.values.compare(CompareOp::Le, count, index);
                this.fork(is_done, |this| {
                    this.state.slots.locals.truncate(slot);
                    this.leave(done)
                })?;
                body(this, index)?;
                this.state.slots.locals[slot] = this.function.values.binary_imm(BinaryOp::Add, index, 1).into();
                this.leave(again)
            })
        })
    }
}
