//! New arrays that have no fixed place or size: they are long, outlive their trip of a loop, or are sized by data.

use super::arrays::ELEMENTS;
use super::state::*;
use super::{Evaluator, Flow, Place, Stop};
use crate::class::{Primitive, simple_name};
use crate::{ClassId, Path, ScalarSource, limits};
use rustc_hash::FxHashMap;
use std::mem;
use updraft_ir::{BinaryOp, CompareOp, Node, Space, Type, Value};

/// The allocations that one instruction takes in turn for arrays of one size.
pub type Pools = FxHashMap<(Place, Vec<Value>), Vec<AllocationId>>;

impl Evaluator<'_> {
    /// Pushes an array in an allocation that nothing else is using, of those that this instruction has for `size`.
    ///
    /// `allocate` makes another allocation, and `begin` makes the new array in one.
    pub fn take_from_pool(
        &mut self,
        size: &[Value],
        mut allocate: impl FnMut(&mut Self) -> Flow<AllocationId>,
        mut begin: impl FnMut(&mut Self, AllocationId) -> Flow<Referent>,
    ) -> Flow {
        let key = (self.place(), size.to_vec());
        if !self.memory.hints.pooled.contains(&key.0) {
            let id = allocate(self)?;
            return begin(self, id).map(|array| self.push(array));
        }
        let mut pool = self.pools.get(&key).cloned().unwrap_or_default();
        let users = self.references_into(&pool);
        while pool.len() <= users.len() {
            let id = allocate(self)?;
            self.allocations[id].is_pooled = true;
            pool.push(id);
        }
        // Each reference keeps one allocation busy, so the last of these is free if no other is.
        let mut free = Vec::new();
        for &id in &pool[..users.len()] {
            let unused =
                users.iter().map(|user| self.points_to(user, |it| it.allocation() != Some(id))).collect::<Vec<_>>();
            free.push(unused.into_iter().reduce(|a, b| self.function.values.and(a, b)).expect("there is a user"));
        }
        self.pools.insert(key, pool.clone());
        // The choice is a pure value, so that the optimiser can follow it from trip to trip.
        let mut arrays = Vec::new();
        let mut choice = self.int(users.len() as i32);
        for (number, &is_free) in free.iter().enumerate().rev() {
            let number = self.int(number as i32);
            choice = self.function.values.select(is_free, number, choice);
        }
        for (number, &id) in (0..).zip(&pool[..=users.len()]) {
            let is_chosen = self.function.values.compare_imm(CompareOp::Eq, choice, number.into());
            if self.function.values.as_const(is_chosen).is_none_or(|known| known.is_true()) {
                let first = self.stmts.len();
                arrays.push((number, begin(self, id)?.into()));
                let clearing = self.stmts.split_off(first);
                self.stmts.push(updraft_ir::Stmt::when(is_chosen, clearing));
            }
        }
        self.pick(choice, &arrays).map(|array| self.push(array))
    }

    /// The different live references that may point into one of these allocations.
    fn references_into(&self, pool: &[AllocationId]) -> Vec<Ref> {
        let roots = || self.roots(&self.state);
        let mut objects: Vec<_> = self
            .state
            .reachable(roots())
            .into_iter()
            .filter_map(|it| if let Referent::Virtual(id) = it { Some(id) } else { None })
            .collect();
        objects.sort_unstable();
        let mut users: Vec<Ref> = Vec::new();
        for val in roots().chain(objects.into_iter().flat_map(|id| &self.object(id).fields)) {
            let is_user = val.referents().any(|it| it.allocation().is_some_and(|id| pool.contains(&id)));
            if let (true, Val::Ref(reference)) = (is_user, val)
                && !users.contains(reference)
            {
                users.push(reference.clone());
            }
        }
        users
    }

    /// Whether the code at hand runs once for each of many threads.
    pub fn is_in_thread(&mut self) -> bool {
        self.has_counted_threads = true;
        self.groups.is_some()
            || self.memory.hints.uses_grid
            || !self.recursions.is_empty()
            || self.loops.iter().any(|open| open.is_parallel)
    }

    /// Whether it will not, so that its new arrays can be in device memory. The optimiser gives threads the loops of
    /// a task that marks none.
    pub fn runs_once(&mut self) -> bool {
        !self.is_in_thread() && (self.loops.is_empty() || self.memory.hints.has_parallel_loop)
    }

    /// Notes that a loop begins.
    pub fn note_loop(&mut self, is_parallel: bool) {
        let is_news = is_parallel && !mem::replace(&mut self.memory.hints.has_parallel_loop, true);
        self.is_stale |= is_news && self.has_counted_threads;
    }

    /// Notes that each thread of a grid runs the whole task.
    pub fn note_grid(&mut self) {
        let is_news = self.groups.is_none() && !mem::replace(&mut self.memory.hints.uses_grid, true);
        self.is_stale |= is_news && self.has_counted_threads;
    }

    /// Pushes a long array in device memory, if the code runs once. The host works out its size at each execution.
    ///
    /// Each of its elements takes so many `words` of the type `primitive`.
    pub fn new_shared_array(
        &mut self,
        owner: ClassId,
        name: &str,
        (primitive, words): (Primitive, i64),
        length: Value,
    ) -> Flow<bool> {
        let limit = i64::from(limits::VARYING_LENGTH) / words;
        let is_long = |this: &Self, length| this.present_int(length).is_some_and(|it| i64::from(it) > limit);
        let bound = match self.function.values[length] {
            _ if self.function.values.is_uniform(length) => Some(length),
            Node::Binary(BinaryOp::Min, a, b) => [a, b].into_iter().find(|&it| self.function.values.is_uniform(it)),
            _ => None,
        };
        let is_unbounded = bound.is_none() && !self.is_counted(length) && self.upper_bound(length)? > limit.into();
        if !(is_unbounded || bound.is_some_and(|bound| is_long(self, bound))) || !self.runs_once() {
            return Ok(false);
        }
        self.check_size(length)?;
        let room = bound.map_or_else(|| self.guess_room(length, name, None), Ok)?;
        let (class, values) = (self.find_class(owner, name)?, &mut self.function.values);
        let room = if words > 1 { values.binary_imm(BinaryOp::Min, room, i64::from(i32::MAX) / words) } else { room };
        let [room, total] = [room, length].map(|count| values.binary_imm(BinaryOp::Mul, count, words));
        let room = values.binary_imm(BinaryOp::Max, room, 1);
        let allocate = |this: &mut Self| {
            let id = this.allocate_on_device(class, primitive, room)?;
            this.allocations[id].may_be_pooled = true;
            Ok(id)
        };
        self.take_from_pool(&[room], allocate, |this, id| {
            if !this.is_for_stream() {
                this.clear(id, total);
            }
            Ok(Referent::Prefix(id, length))
        })?;
        Ok(true)
    }

    /// An array in device memory, whose length is uniform and whose contents are undefined.
    pub fn allocate_on_device(&mut self, class: ClassId, primitive: Primitive, length: Value) -> Flow<AllocationId> {
        let id = self.allocate(class, Space::Global, primitive, 0)?;
        let (name, data) =
            (format!("new {}[]", primitive.keyword()), &mut self.function.buffers[self.allocations[id].buffer]);
        (data.length, data.name, self.allocations[id].name) = (Some(length), name.clone(), name);
        Ok(id)
    }

    /// Whether unrolling the open loops could make `value` a constant.
    pub fn is_counted(&self, value: Value) -> bool {
        let is_counter = |input: &Value| self.loops.iter().any(|open| open.may_unroll && open.params.contains(input));
        let inputs = self.inputs_of(value);
        inputs.iter().filter(|&&input| matches!(self.function.values[input], Node::Var(_))).all(is_counter)
    }

    /// Bails out if a new array of the class `name`, whose length has no evident bound, needs more than the room that
    /// it gets. That is `fixed`, or else as much as the task's longest array.
    pub fn guess_room(&mut self, length: Value, name: &str, fixed: Option<u32>) -> Flow<Value> {
        // It is better to know the length, if the task's arguments choose it.
        let branch = self.inputs_of(length).iter().filter_map(|input| self.bounds.deciders.get(input)).max().copied();
        if branch.is_some_and(|branch| self.memory.hints.decided.insert(branch)) {
            return Err(Stop::Restart);
        }

        let room = if let Some(room) = fixed { self.int(room as i32) } else { self.longest_array()? };
        let limit = fixed
            .map_or("that of the task's longest array".into(), |room| format!("the {room} that a thread has room for"));
        let cause = format!("the length of a new {} depends on data, and exceeds {limit}", simple_name(name));
        let ok = self.function.values.compare(CompareOp::Le, length, room);
        self.bail_out_unless(ok, &cause, "Bound it, as in Math.min(length, 4096), or pass the array as an argument.")?;
        Ok(room)
    }

    /// The length of the task's longest array or of its latest stream, or else a modest one.
    pub fn longest_array(&mut self) -> Flow<Value> {
        if let Some(way) = self.memory.hints.longest.clone() {
            self.follow(&way).and_then(|array| self.import_length(array, false))?;
        }
        let mut longest = self.int(limits::VARYING_LENGTH as i32);
        for length in self.known_lengths().into_iter().map(|(_, length)| length).chain(self.stream_length) {
            longest = self.function.values.binary(BinaryOp::Max, longest, length);
        }
        self.least_longest = self.least_longest.into_iter().chain(self.present_int(longest)).min();
        Ok(longest)
    }

    /// Starts again if the task has gone on to use a longer array than one that it took for its longest.
    pub fn look_for_longer_array(&mut self) -> Flow {
        let Some(least) = self.least_longest.filter(|_| self.memory.hints.longest.is_none()) else { return Ok(()) };
        let longest = self.known_lengths().into_iter().map(|(array, length)| (self.present_int(length), array)).max();
        let Some((_, array)) = longest.filter(|&(length, _)| length > Some(least)) else { return Ok(()) };
        self.memory.hints.longest = Some(self.imports.way_to(array));
        Err(Stop::Restart)
    }

    /// The host arrays whose lengths are parameters.
    fn known_lengths(&mut self) -> Vec<(Path, Value)> {
        let lengths = (0..).zip(&self.imports.bindings.scalars).filter_map(|(position, source)| {
            let array = match *source {
                ScalarSource::Length(array) => array,
                ScalarSource::Field(Some(array), ref field) if &*self.host.class_name(field.class) == ELEMENTS => array,
                _ => return None,
            };
            Some((array, self.function.values.intern(Node::Param(position, Type::I32))))
        });
        lengths.collect()
    }
}
