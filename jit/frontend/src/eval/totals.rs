//! Passes `@Reduce` on to the optimiser, which knows it as a property of buffers.
//!
//! So a float variable or field that is marked lives in memory, and so does a new array. Integers need no mark.

use super::arrays::ELEMENTS;
use super::classes::Field;
use super::state::*;
use super::{Evaluator, Flow, Place, Stop};
use crate::FieldRef;
use crate::class::Primitive;
use rustc_hash::FxHashMap;
use updraft_ir::{Buffer, Space, Type};

const NATIVE_ARRAY: &str = "uk/ac/manchester/tornado/api/types/arrays/TornadoNativeArray";

/// The element that holds each `@Reduce` variable, by the call of its method, its slot and its type.
pub type Totals = FxHashMap<(Place, u16, Type), AllocationId>;

impl Evaluator<'_> {
    /// What a variable keeps for a value that the current instruction stores in it.
    pub fn store_variable(&mut self, slot: u16, val: Val) -> Flow<Val> {
        let frame = self.frame();
        let (class, origin, position) = (frame.class, frame.origin, frame.position);
        // A variable's scope starts after its first store.
        let mut marked = frame.method.code.iter().flat_map(|code| &code.reduced);
        if !marked.any(|it| it.slot == slot && (it.scope.start.saturating_sub(1)..it.scope.end).contains(&position)) {
            return Ok(val);
        }
        let value = match val {
            Val::Scalar(value) if self.function.values.ty(value).is_float() && self.recursions.is_empty() => value,
            _ => return self.mark_reduced(&val, false).map(|()| val),
        };
        let key = (origin, slot, self.function.values.ty(value));
        if !self.totals.contains_key(&key) {
            let id = self.allocate(
                class,
                Space::Private,
                if key.2 == Type::F32 { Primitive::Float } else { Primitive::Double },
                1,
            )?;
            self.totals.insert(key, id);
        }
        let (id, first) = (self.totals[&key], self.int(0));
        self.mark_total(self.allocations[id].buffer, false);
        self.store(self.allocations[id].buffer, first, &val, None).map(|()| Referent::Array(id).into())
    }

    /// The reverse of [`Self::store_variable`].
    pub fn load_variable(&mut self, kept: Val) -> Val {
        let first = kept.referents().next();
        match first {
            Some(Referent::Array(id)) if self.totals.values().any(|&total| total == id) => {
                let first = self.int(0);
                self.load(self.allocations[id].buffer, first, None).into()
            }
            _ => kept,
        }
    }

    /// Prepares for an access to a field of an object that the task has created.
    pub fn mark_own_field(&mut self, id: VirtualId, position: usize, field: &Field) -> Flow {
        match &self.object(id).fields[position] {
            _ if !field.is_reduced => Ok(()),
            &Val::Scalar(value) if self.function.values.ty(value).is_float() => self.move_to_memory(id),
            val => self.mark_reduced(&val.clone(), false),
        }
    }

    /// Marks the arrays that `val` refers to. Only a parameter's result starts afresh at each execution.
    pub fn mark_reduced(&mut self, val: &Val, is_parameter: bool) -> Flow {
        for referent in val.referents().filter(|&it| it != Referent::Null) {
            let (native_array, class) = (self.library_class(NATIVE_ARRAY)?, self.class_of(referent)?);
            match referent {
                Referent::Host(_) if self.is_subtype(class, native_array)? => {
                    let field = FieldRef {
                        class: native_array,
                        name: "elements".into(),
                        descriptor: format!("L{ELEMENTS};").into(),
                    };
                    let elements = self.read_final_field(referent, &field)?;
                    self.mark_reduced(&elements, is_parameter)?;
                }
                Referent::Host(path) if let Some(primitive) = self.imported_primitive(path)? => {
                    let buffer = self.import_array(path, primitive)?;
                    self.mark_total(buffer, is_parameter);
                }
                Referent::Virtual(id) if self.primitive_of(referent)?.is_some_and(|it| it.ty().is_float()) => {
                    self.move_to_memory(id)?
                }
                _ => {
                    referent.allocation().into_iter().for_each(|id| self.mark_total(self.allocations[id].buffer, false))
                }
            }
        }
        Ok(())
    }

    pub fn mark_total(&mut self, buffer: Buffer, is_parameter: bool) {
        let data = &mut self.function.buffers[buffer];
        data.goes_on = !is_parameter && (data.goes_on || !data.reduce);
        data.reduce = true;
    }

    fn move_to_memory(&mut self, id: VirtualId) -> Flow {
        let is_news = self.object(id).place.is_some_and(|place| self.memory.hints.in_memory.insert(place));
        if is_news { Err(Stop::Restart) } else { Ok(()) }
    }
}
