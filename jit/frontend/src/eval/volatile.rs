//! A device reads the host's memory once, so a loop there must not wait for another thread to change it.
//!
//! Merely computing with a volatile value is right: the other thread may as well have come after the task.

use super::classes::{Field, is_jdk};
use super::state::*;
use super::{Evaluator, Flow};
use crate::class::{Name, Primitive};
use rustc_hash::FxHashSet;
use updraft_ir::Value;

/// What a volatile read of the host's memory has given in a loop.
pub struct Watched {
    val: Val,
    name: Name,
}

impl Evaluator<'_> {
    /// Notes a read of a field of the host's.
    pub fn watch_field(&mut self, field: &Field, val: &Val) {
        let class = &*field.name.class;
        // JShell puts a test of this flag in every loop, so that a snippet can be stopped. No result depends on it.
        if class == "REPL/$Cancel$" {
            return;
        }
        // Elsewhere in the JDK such fields are caches.
        let is_signal = !is_jdk(class) || (class.starts_with("java/util/concurrent/") && !class.contains("Striped64"));
        let is_flag = field.primitive == Some(Primitive::Boolean) || class.ends_with("/AtomicBoolean");
        // A number that the task changes is its own count.
        if field.is_volatile && is_signal && (is_flag || field.primitive.is_none() || !self.is_written(&field.name)) {
            self.watch(
                if is_jdk(class) { crate::class::simple_name(class).into() } else { field.name.name.clone() },
                val,
            );
        }
    }

    pub fn watch(&mut self, name: Name, val: &Val) {
        if !(self.loops.is_empty() && self.recursions.is_empty()) {
            self.watched.push(Watched { val: val.clone(), name });
        }
    }

    /// Refuses a branch on `operand`, if that comes from a volatile read in a loop that is still open.
    pub fn forbid_waiting(&mut self, operand: &Val) -> Flow {
        if self.loops.is_empty() && self.recursions.is_empty() {
            self.watched.clear();
        }
        if self.watched.is_empty() {
            return Ok(());
        }
        let inputs = if let Val::Scalar(value) = *operand { self.inputs_of(value) } else { FxHashSet::default() };
        let decides = |watched: &&Watched| match watched.val {
            Val::Scalar(value) => inputs.contains(&value),
            _ => watched.val == *operand,
        };
        self.watched.iter().find(decides).map_or(Ok(()), |watched| self.refuse_waiting(watched))
    }

    /// Refuses a loop that keeps what a volatile read gave for its next trip.
    pub fn forbid_polling(&self, carried: &[Value]) -> Flow {
        let is_carried = |watched: &&Watched| matches!(watched.val, Val::Scalar(value) if carried.contains(&value));
        self.watched.iter().find(is_carried).map_or(Ok(()), |watched| self.refuse_waiting(watched))
    }

    /// Everything that `value` is computed from.
    pub fn inputs_of(&self, value: Value) -> FxHashSet<Value> {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                pending.extend(self.function.values[value].operands());
                if let Some(super::bounds::Bound::OneOf(sources)) = self.bounds.variables.get(&value) {
                    pending.extend(sources);
                }
            }
        }
        seen
    }

    fn refuse_waiting(&self, Watched { name, .. }: &Watched) -> Flow {
        self.refuse(
            format!("a loop watches `{name}`, and a device would not see another thread change it"),
            "Read it into a variable before the loop, or test it on the host between calls.",
        )
    }
}
