//! Work-groups that a task starts itself, its scratch arrays, and what `dev.updraft.algorithms` asks of the compiler.

use super::super::state::*;
use super::super::{Evaluator, Flow, Stop};
use super::Call;
use crate::class::{Invocation, Primitive, class_of_descriptor};
use std::rc::Rc;
use updraft_ir::{Effect, End, For, Space, Stmt, Value};

/// The grid whose body is being evaluated.
#[derive(Clone, Copy)]
pub struct OpenGroups {
    index: Value,
    thread: Value,
    count: Value,
    size: Value,
}

impl Evaluator<'_> {
    /// Evaluates `Intrinsics.launch(count, size, body)`.
    pub(super) fn launch_groups(&mut self) -> Flow {
        let (body, size, count) = (Val::from(self.pop_ref()?), self.pop_int()?, self.pop_int()?);
        if self.groups.is_some() || !self.recursions.is_empty() {
            let cause = "it starts work-groups inside a work-group or a recursion";
            return self.refuse(cause, "Start them from the task's own loops.");
        }
        self.share_with_groups(&body);
        let (saved, edges, at) = (self.save_state()?, self.edges.len(), self.cursor());
        // A thread's changes to an object that is held in values would be lost, so these send it to memory.
        self.state.heap.values_mut().for_each(|object| Rc::make_mut(object).is_frozen = true);
        let [index, thread] = [(); 2].map(|()| self.function.values.var_like(count));
        self.groups = Some(OpenGroups { index, thread, count, size });
        let region = self.region(|this| {
            this.emit(Effect::Threads(0), &[size], &[thread]);
            this.push(body);
            this.invoke_library(Invocation::Virtual, "java/lang/Runnable", "run", "()V")?;
            Err(Stop::Left(End::default()))
        });
        self.groups = None;
        let region = region?;
        self.state = saved;
        self.go_back_to(at);
        if self.edges.len() > edges {
            return self.refuse("it catches an exception that a work-group throws", "Catch it around execute().");
        }
        let limits = [self.int(0), count, self.int(1)];
        let groups = For { parallel: true, loc: self.loc(), ..For::sequential(index, limits, region) };
        self.stmts.push(Stmt::For(groups));
        Ok(())
    }

    /// Moves the task's own arrays that `body` can reach to device memory.
    fn share_with_groups(&mut self, body: &Val) {
        for id in self.state.reachable(std::iter::once(body)).into_iter().filter_map(Referent::allocation) {
            let space = &mut self.function.buffers[self.allocations[id].buffer].space;
            if *space == Space::Private {
                *space = Space::Global;
            }
        }
    }

    /// What a question about the grid gives inside work-groups that the task has started.
    pub(super) fn place_in_groups(&mut self, name: &str, axis: u8) -> Option<Value> {
        let (OpenGroups { index, thread, count, size }, values) = (self.groups?, &mut self.function.values);
        Some(match (name, axis) {
            ("localId", 0) => thread,
            ("groupId", 0) => index,
            ("localSize", 0) => size,
            ("globalSize", 0) => values.mul(count, size),
            ("globalId", 0) => {
                let first = values.mul(index, size);
                values.add(first, thread)
            }
            ("localId" | "groupId" | "globalId", _) => values.constant(0),
            ("localSize" | "globalSize", _) => values.constant(1),
            _ => return None,
        })
    }

    /// Evaluates a method of `dev.updraft.Scratch`. A thread gets an ordinary array of its own.
    pub(super) fn scratch_array(&mut self, owner: crate::ClassId, call: &Call<'_>) -> Flow<bool> {
        let name = class_of_descriptor(call.signature.result);
        let Some(primitive) = Primitive::in_array(name) else { return Ok(false) };
        if self.is_in_thread() {
            return self.new_arrays(owner, name, 1).map(|()| true);
        }
        let (length, class) = (self.pop_int()?, self.library_class(name)?);
        if !self.function.values.is_uniform(length) {
            let cause = "the length of a scratch array depends on a loop's counter or on data";
            return self.refuse(cause, "Give it the greatest length that it may need.");
        }
        self.check_size(length)?;
        let id = self.allocate_on_device(class, primitive, length)?;
        self.push(Referent::Prefix(id, length));
        Ok(true)
    }

    /// Evaluates a method of `dev.updraft.algorithms.Jit`.
    pub(super) fn question(&mut self, call: &Call<'_>) -> Flow<bool> {
        let answer = match call.name {
            "isCompiling" => true,
            "isInThread" => self.is_in_thread(),
            "isInLoop" => !self.loops.is_empty(),
            "isConstant" => self.pop_int().map(|value| self.function.values.as_const(value).is_some())?,
            "isUniform" => self.pop_int().map(|value| self.function.values.is_uniform(value))?,
            "constant" => {
                let value = self.pop_int()?;
                let Some(constant) = self.constant_int(value)? else {
                    let cause = "the size of a matrix or a transform is not known when the task is compiled";
                    return self.refuse(cause, "Make it depend only on constants and the task's arguments.");
                };
                let constant = self.int(constant);
                self.push(constant);
                return Ok(true);
            }
            "device" => {
                let wanted = self.pop_selector("device property", 3)?;
                let properties = [(); 3].map(|()| self.function.values.var(updraft_ir::Type::I32));
                self.emit(Effect::DescribeDevice, &[], &properties);
                self.push(properties[wanted]);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.push_answer(answer);
        Ok(true)
    }

    /// Whether an array access is one of the algorithms' own. They check their arguments on entry instead.
    pub fn is_trusted_access(&self) -> bool {
        let mut classes = self.frames.iter().rev().map(|frame| &*frame.method.class);
        classes
            .find(|&class| class != "dev.updraft.Atomics")
            .is_some_and(|it| it.starts_with("dev.updraft.algorithms."))
    }
}
