//! Methods that call themselves.
//!
//! Such calls are inlined like any other, which unrolls a recursion that constants bound. A method that is entered too
//! often is instead evaluated once, like a loop's body: for a guess at all of its arguments, and with a guess at what
//! its recursive calls return. Other methods of the cycle are inlined into it. [`super::machine`] then makes a loop of it.

use super::classes::Callee;
use super::join::{Fit, Header};
use super::loops::Mark;
use super::machine::{self, Body};
use super::state::*;

use super::{Diverges, Evaluator, Flow, Frame, Stop};
use crate::class::{Instruction, Method, Primitive, Signature};
use crate::limits;
use crate::structure::Exit;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;
use updraft_ir::{Block, CompareOp, End, Label, Region, Stmt, Type, Value, ValueList};

/// How many activations of one method may be inlined into each other.
const INLINED_ACTIVATIONS: usize = 32;

/// How much work may go into inlining a method into itself more than a few times.
const INLINING_BUDGET: u64 = 20_000;

/// How often the guesses may be widened.
const ROUNDS: usize = 64;

/// A recursive method that is being evaluated for all of its activations at once.
pub struct Recursion {
    method: Arc<Method>,
    /// The position of its frame.
    frame: usize,
    mark: Mark,

    /// The target of its recursive calls.
    entry: Label,
    /// The target of its returns.
    done: Label,
    /// Whether it returns its exceptions, each above a dummy result, so that earlier activations can catch them.
    returns_exceptions: bool,
    /// The number of activations below the current one, those of enclosing recursions included.
    depth: Value,
    /// The blocks that stand for the calls that are not tail calls.
    calls: machine::Calls,
    /// The guess at what it returns, unless it is not known to return.
    result: Option<Header>,
}

impl Evaluator<'_> {
    /// Evaluates a call. The state's stack holds the arguments, and afterwards the result.
    pub fn call_or_recurse(&mut self, callee: &Callee) -> Flow {
        let method = &callee.method;
        if let Some(open) = self.recursions.iter().position(|open| Arc::ptr_eq(&open.method, method)) {
            return self.recurse(open);
        } else if self.memory.hints.recursive.contains(&Arc::as_ptr(method)) {
            return self.recursion(callee);
        }
        if self.is_inlined_enough(method) {
            self.memory.hints.recursive.insert(Arc::as_ptr(method));
            return Err(Stop::Restart);
        }
        let label = self.function.new_label();
        self.block(label, |this| this.run_body(callee, label))
    }

    /// Whether a method that is about to be called has been inlined into itself as often as it should be.
    fn is_inlined_enough(&self, method: &Arc<Method>) -> bool {
        let activations: Vec<_> = self.frames.iter().filter(|frame| Arc::ptr_eq(&frame.method, method)).collect();
        let [outermost, _, .., latest] = activations[..] else { return false };
        // Streams inside streams go through the same methods of the JDK, and are no recursion.
        let is_library = ["java.", "dev.updraft.kernel."].iter().any(|package| method.class.starts_with(package));
        let is_nested_use = is_library && self.frames.last().is_some_and(|caller| !Arc::ptr_eq(&caller.method, method));
        // The levels of a pyramid end where constants say. As one loop, their parallel loops would lose their sizes.
        let is_pyramid = latest.tests_before == self.bounds.truths.len()
            && self.memory.hints.has_parallel_loop
            && self.loops.iter().all(|open| !open.is_parallel);
        let budget = if is_pyramid { limits::INSTRUCTIONS / 8 } else { INLINING_BUDGET };
        let is_costly =
            self.memory.spent - outermost.spent_before > budget || self.frames.len() > limits::CALL_DEPTH / 2;
        activations.len() >= INLINED_ACTIVATIONS || (is_costly && !is_nested_use)
    }

    fn recursion(&mut self, callee: &Callee) -> Flow {
        let (entry, mark) = (self.save_state()?, self.mark());
        let returns_exceptions = self.memory.hints.catching.contains(&Arc::as_ptr(&callee.method));
        self.recursions.push(Recursion {
            method: callee.method.clone(),
            frame: self.frames.len(),
            mark,

            entry: self.function.new_label(),
            done: self.function.new_label(),
            returns_exceptions,
            depth: self.function.values.var(Type::I32),
            calls: machine::Calls::default(),
            result: None,
        });
        let settled = self.settle(callee, &entry);
        let recursion = self.recursions.pop().expect("it was pushed above");
        self.emit_machine(settled?, recursion)?;
        if returns_exceptions { self.rethrow() } else { Ok(()) }
    }

    /// Throws the exception on top of the stack, unless it is null.
    fn rethrow(&mut self) -> Flow {
        let exception = self.pop_ref()?;
        let Some(thrown) = exception.narrowed(|referent| referent != Referent::Null) else { return Ok(()) };
        let has_thrown = self.points_to(&exception, |referent| referent != Referent::Null);
        self.fork(has_thrown, |this| {
            // The slots of the method that made the call are still suspended.
            this.state.slots = this.frames.last().map(|frame| frame.suspended.clone()).unwrap_or_default();
            this.throw(&thrown)
        })
    }

    /// The recursion that returns the exceptions that leave the frame at this position, if there is one.
    pub fn returning_recursion(&self, frame: usize) -> Option<usize> {
        self.recursions.iter().position(|open| open.returns_exceptions && open.frame == frame)
    }

    /// Returns an exception from the current activation of a recursion.
    pub fn return_exception(&mut self, open: usize, exception: Referent) -> Flow {
        let Recursion { method, done, .. } = &self.recursions[open];
        let (method, done) = (method.clone(), *done);
        self.state.slots = Slots::default();
        let result = Signature::of(&method.descriptor).result;
        if result != "V" {
            let dummy = self.default_value(Primitive::of(result));
            self.push(dummy);
        }
        self.push(exception);
        self.leave(done)
    }

    fn activation(&mut self, callee: &Callee) -> Diverges {
        let (label, &mut Recursion { done, returns_exceptions, .. }) = (self.function.new_label(), self.innermost());
        if !returns_exceptions {
            return self.run_body(callee, done);
        }
        self.block(label, |this| this.run_body(callee, label))?;
        self.push(Referent::Null);
        self.leave(done)
    }

    fn recursion_limit(&self) -> u32 {
        self.options.recursion_depth.clamp(2, machine::MAX_DEPTH)
    }

    fn innermost(&mut self) -> &mut Recursion {
        self.recursions.last_mut().expect("a recursion is open")
    }

    /// Evaluates the body until the guesses at its arguments and its result hold.
    fn settle(&mut self, callee: &Callee, entry: &State) -> Flow<Body> {
        let &mut Recursion { mark, entry: again, done, depth, .. } = self.innermost();
        let mut header = Header { state: entry.clone(), params: ValueList::new() };
        for round in 0..ROUNDS {
            if round >= ROUNDS / 8 {
                let result = self.innermost().result.as_ref().map(|result| result.state.clone());
                result
                    .iter()
                    .chain([&header.state])
                    .try_for_each(|it| self.move_later_objects(it, mark.last_object))?;
            }
            self.edges.truncate(mark.first_edge);
            header.state.heap.values_mut().for_each(|object| Rc::make_mut(object).is_frozen = true);
            self.state = header.state.clone();
            let region = self.region(|this| this.activation(callee))?;
            let (calls, returns) = (self.take_edges(again, mark.first_edge)?, self.take_edges(done, mark.first_edge)?);
            let states: Vec<_> = std::iter::once(entry).chain(calls.iter().map(|call| &call.state)).collect();
            let mut arguments = match self.fit(&header, &states, mark.scope, false)? {
                Fit::Covers(arguments) => arguments.into_iter(),
                Fit::Widened(wider) => {
                    (header, self.innermost().result) = (wider, None);
                    continue;
                }
            };
            let states: Vec<_> = returns.iter().map(|edge| &edge.state).collect();
            let Some(results) = self.settle_result(&states, mark)? else { continue };
            let inits = arguments.next().expect("the entry is the first edge");
            self.exits.extend(calls.iter().zip(arguments).map(|(edge, args)| (edge.provisional, (again, args))));
            self.exits.extend(returns.iter().zip(results).map(|(edge, args)| (edge.provisional, (done, args))));
            let base = self.recursions.iter().rev().nth(1).map(|outer| outer.depth).unwrap_or_else(|| self.int(0));
            return Ok(Body { region, params: header.params, inits, again, done, depth, base, scope: mark.scope });
        }
        self.refuse(
            format!(
                "the recursion of {} makes ever longer strings, or chains of lambdas or exceptions",
                callee.method.title()
            ),
            "Collect the characters in a char[], or do that on the host.",
        )
    }

    /// What each return passes, unless the guess at the result had to be widened.
    fn settle_result(&mut self, returns: &[&State], mark: Mark) -> Flow<Option<Vec<ValueList>>> {
        returns.iter().try_for_each(|state| self.forbid_new_arrays(state, mark, false))?;
        let (guess, results) = match self.innermost().result.take() {
            None if returns.is_empty() => return Ok(Some(Vec::new())),
            None => (self.header_of(returns, mark.scope)?, None),
            Some(guess) => match self.fit(&guess, returns, mark.scope, false)? {
                Fit::Covers(results) => (guess, Some(results)),
                Fit::Widened(wider) => (wider, None),
            },
        };
        self.innermost().result = Some(guess);
        Ok(results)
    }

    /// Evaluates a call of the open recursion at this position.
    fn recurse(&mut self, open: usize) -> Flow {
        let depth = self.innermost().depth;
        let Recursion { frame, mark, entry, returns_exceptions, ref method, .. } = self.recursions[open];
        let frames = &self.frames[frame..];
        let is_in_try = frames.iter().any(Frame::is_in_try);
        let inner_catches = self.recursions[open + 1..].iter().any(|inner| inner.returns_exceptions);
        if (is_in_try || inner_catches) && self.memory.hints.catching.insert(Arc::as_ptr(method)) {
            return Err(Stop::Restart);
        }
        let callee = |k: usize| frames.get(k + 1).map_or(method, |next| &next.method);
        let is_tail =
            (0..frames.len()).all(|k| is_tail_call(&frames[k], callee(k))) && open + 1 == self.recursions.len();
        let state = self.save_state()?;
        self.forbid_new_arrays(&state, mark, false)?;
        if is_tail && !is_in_try {
            return self.leave(entry);
        }
        let deepest = i64::from(self.recursion_limit()) - 1;
        let has_room = self.function.values.compare_imm(CompareOp::Lt, depth, deepest);
        let cause = format!("its recursion is more than {} calls deep", deepest + 1);
        let advice = format!("Use a loop, or raise -Dupdraft.recursion.depth, up to {}.", machine::MAX_DEPTH);
        self.bail_out_unless(has_room, &cause, &advice)?;
        let (label, body) = (self.function.new_label(), self.region(|this| this.leave(entry))?);
        self.recursions[open].calls.insert(label, depth);
        self.state = state;
        let results = self.receive_result(open);
        self.stmts.push(Stmt::Block(Block { label, body, results: results.clone().unwrap_or_default() }));
        results.ok_or(Stop::Left(End::Unreachable))?;
        if returns_exceptions { self.rethrow() } else { Ok(()) }
    }

    /// Replaces the arguments on the stack by a fresh copy of the guess at the result, and gives its variables.
    fn receive_result(&mut self, open: usize) -> Option<ValueList> {
        let Recursion { result, mark, .. } = &self.recursions[open];
        let (mut result, params, last_outer) =
            (result.as_ref()?.state.clone(), result.as_ref()?.params.clone(), mark.last_object);
        let variables: ValueList = params.iter().map(|&param| self.function.values.var_like(param)).collect();
        result.map_values(&mut |value| params.iter().position(|&it| it == value).map_or(value, |k| variables[k]));
        let inner: Vec<_> = result.heap.keys().copied().filter(|&id| id > last_outer).collect();
        // An argument that comes back does so as a copy.
        if inner.iter().any(|id| result.heap[id].is_frozen) {
            for referent in self.state.reachable(self.state.slots.iter()) {
                if let Referent::Virtual(id) = referent {
                    self.state.heap.entry(id).and_modify(|object| Rc::make_mut(object).is_copied = true);
                }
            }
        }
        let names: FxHashMap<_, _> = inner.into_iter().map(|id| (id, self.new_object_id())).collect();
        let rename = |val: &mut Val| {
            let Val::Ref(reference) = val else { return };
            for (_, referent) in &mut reference.cases {
                if let Referent::Virtual(id) = referent {
                    *id = names.get(id).copied().unwrap_or(*id);
                }
            }
        };
        result.slots.stack.iter_mut().for_each(rename);
        for (id, mut object) in result.heap {
            if names.contains_key(&id) {
                let copy = Rc::make_mut(&mut object);
                copy.fields.iter_mut().for_each(rename);
                copy.is_copied |= copy.is_frozen;
            }
            self.state.heap.entry(names.get(&id).copied().unwrap_or(id)).or_insert(object);
        }
        (self.state.slots, self.state.in_use) = (result.slots, result.in_use);
        Some(variables)
    }

    fn emit_machine(&mut self, mut body: Body, recursion: Recursion) -> Flow {
        let limit = self.recursion_limit();
        if !machine::needs_stack(&body, &recursion.calls) {
            let depths = self.recursions.iter_mut().flat_map(|outer| outer.calls.values_mut());
            depths.filter(|depth| **depth == body.depth).for_each(|depth| *depth = body.base);
        }
        self.resolve_exits(&mut body.region);
        // Exceptions that are caught outside take values with them, which the machine may have to reload.
        let mut escapes: FxHashMap<_, _> = self.edges[recursion.mark.first_edge..]
            .iter_mut()
            .map(|edge| (edge.provisional, &mut edge.state))
            .collect();
        machine::for_each_end(&mut body.region, &mut |region| {
            if let End::Exit(label, args) = &mut region.end
                && let Some(state) = escapes.get_mut(label)
            {
                state.map_values(&mut |value| {
                    args.push(value);
                    value
                });
            }
        });
        let results = recursion.result.as_ref().map(|result| result.params.clone()).unwrap_or_default();
        let block = machine::build(&mut self.function, body, &recursion.calls, results, limit);
        let mut wrapper = Region::new(vec![block]);
        machine::for_each_end(&mut wrapper, &mut |region| {
            if let End::Exit(label, args) = &mut region.end
                && let Some(state) = escapes.get_mut(label)
            {
                let mut reloaded = std::mem::take(args).into_iter();
                state.map_values(&mut |value| reloaded.next().unwrap_or(value));
            }
        });
        self.stmts.extend(wrapper.stmts);
        let mut result = recursion.result.map(|result| result.state);
        if self.recursions.is_empty() {
            let objects = escapes.into_values().chain(&mut result).flat_map(|state| state.heap.values_mut());
            objects.for_each(|object| Rc::make_mut(object).is_frozen = false);
        }
        self.state = result.ok_or(Stop::Left(End::Unreachable))?;
        Ok(())
    }
}

/// Whether `frame` returns at once what its call of `callee` returns.
fn is_tail_call(frame: &Frame, callee: &Method) -> bool {
    let (blocks, code) = (&frame.structure.blocks, frame.method.code.as_ref());
    let block = &blocks[frame.block];
    let is_direct = matches!(code.map(|code| &code.instructions[frame.position]), Some(Instruction::Invoke(_, member))
        if (&member.name, &member.descriptor) == (&callee.name, &callee.descriptor));
    let returns = match block.exit {
        Exit::Goto(next) => blocks[next].body.is_empty() && matches!(blocks[next].exit, Exit::Return(_)),
        ref exit => matches!(exit, Exit::Return(_)),
    };
    let same_result = Signature::of(&frame.method.descriptor).result == Signature::of(&callee.descriptor).result;
    is_direct && returns && same_result && frame.position + 1 == block.body.end
}
