//! New arrays of objects that are held in memory, each element by value as in [`super::stored`].
//!
//! That is for an array of plain values that is not short, and for the storage of the JDK's queues and lists once they
//! are found to change by a varying amount. Such a collection gets all of its room at the start, and grows in place.

use super::allocation::SHORT;
use super::classes::OBJECT;
use super::state::*;
use super::stored::NESTING;
use super::{Evaluator, Flow, Stop};
use crate::class::{Invocation, Primitive, array_of, simple_name};
use crate::{ClassId, Layout, Refusal, limits};
use updraft_ir::{BinaryOp, CompareOp, Space, Value};

/// The collections that keep their elements in one array, which `grow` replaces by a copy.
const COLLECTIONS: [&str; 3] = ["java.util.ArrayDeque", "java.util.ArrayList", "java.util.PriorityQueue"];

impl Evaluator<'_> {
    /// Pushes a new array of objects of the class `name` in memory, if that is where it belongs.
    pub fn new_value_array(&mut self, owner: ClassId, name: &str, length: Value) -> Flow<bool> {
        if self.memory.hints.collections_in_memory && self.is_collections("<init>") {
            return self.new_storage(length).map(|()| true);
        }
        let present = self.present_int(length);
        if present.is_some_and(|length| length <= SHORT as i32) || (present.is_none() && self.is_counted(length)) {
            return Ok(false);
        }
        let place = self.place();
        let layout = if self.memory.hints.in_values.contains(&place) {
            None
        } else {
            self.layout_of(owner, &name[1..], NESTING)?
        };
        let Some(layout) = layout else { return Ok(false) };
        let (class, words) = (self.find_class(owner, name)?, layout.words() as i64);
        self.check_size(length)?;
        let fits = self.function.values.compare_imm(CompareOp::Le, length, i64::from(i32::MAX) / words);
        self.bail_out_unless(fits, "a new array of objects is too long", "Split the task.")?;
        let total = self.function.values.binary_imm(BinaryOp::Mul, length, words);
        if !self.new_shared_array(owner, "[I", Primitive::Int, total)? {
            self.vector(owner, "[I", Primitive::Int, total)?;
        }
        let mut array = self.pop_ref()?;
        for (_, referent) in &mut array.cases {
            let id = referent.allocation().expect("it was just allocated");
            self.hold_values(id, class, layout.clone());
            self.allocations[id].may_be_pooled = true;
            *referent = Referent::Prefix(id, length);
        }
        self.push(array);
        Ok(true)
    }

    fn hold_values(&mut self, id: AllocationId, class: ClassId, layout: Layout) {
        let name = format!("new {}", simple_name(&self.class_name(class)));
        let allocation = &mut self.allocations[id];
        (allocation.class, allocation.primitive, allocation.may_be_values, allocation.name) =
            (class, None, false, name);
        allocation.layout = Some(Layout { is_open: false, ..layout });
    }

    fn is_collections(&self, method: &str) -> bool {
        self.frames
            .last()
            .is_some_and(|frame| &*frame.method.name == method && COLLECTIONS.contains(&&*frame.method.class))
    }

    /// Notes that a refusal may be the fault of a collection that is held in values.
    pub fn note_collection(&mut self, class: &str) {
        self.has_collections |= COLLECTIONS.contains(&&*crate::class::dotted(class));
    }

    /// Has later attempts keep collections in memory, if there are any and `refusal`, if given, arose in one.
    pub fn move_collections(&mut self, refusal: Option<&Refusal>) -> bool {
        let is_cause =
            refusal.is_none_or(|refusal| refusal.stack.iter().any(|frame| COLLECTIONS.contains(&&*frame.class)));
        self.has_collections && is_cause && !std::mem::replace(&mut self.memory.hints.collections_in_memory, true)
    }

    /// Pushes the array of a new collection. Its elements may be of the classes that earlier attempts have stored in it.
    fn new_storage(&mut self, length: Value) -> Flow {
        let (object, class) = (self.library_class(OBJECT)?, self.library_class(&array_of(OBJECT))?);
        let mut layout = Layout { class: object, variants: Vec::new(), is_open: false };
        for element in self.memory.hints.elements.get(&self.place()).cloned().unwrap_or_default() {
            let name = self.class_name(element);
            let Some(own) = self.layout_of(element, &name, NESTING)? else {
                return self.refuse(
                    format!(
                        "it keeps a varying number of {} objects in a collection, and they are not plain values",
                        simple_name(&name)
                    ),
                    "Keep records of numbers in it, such as indices into an array.",
                );
            };
            layout.variants.extend(own.variants);
        }
        self.check_size(length)?;
        let words = layout.words() as i64;
        let id = if self.runs_once() {
            let room = self.longest_array();
            let room = self.function.values.binary_imm(BinaryOp::Min, room, i64::from(i32::MAX) / words);
            let total = self.function.values.binary_imm(BinaryOp::Mul, room, words);
            self.allocate_on_device(class, Primitive::Int, total)?
        } else {
            let wanted = self.upper_bound(length)?.clamp(0, limits::VARYING_LENGTH.into()) as u32;
            self.allocate(
                class,
                Space::Private,
                Primitive::Int,
                limits::COLLECTION_LENGTH.max(2 * wanted) * words as u32,
            )?
        };
        self.hold_values(id, class, layout);
        let none = self.int(0);
        self.extend(id, none, length).map(|array| self.push(array))
    }

    /// The array of a collection at a greater length, with nulls from `start` on.
    fn extend(&mut self, id: AllocationId, start: Value, length: Value) -> Flow<Referent> {
        let (buffer, words) =
            (self.allocations[id].buffer, self.allocations[id].layout.as_ref().map_or(1, Layout::words) as i64);
        let total = self.function.buffers[buffer].length.expect("an allocation has a length");
        let room = self.function.values.binary_imm(BinaryOp::Div, total, words);
        let ok = self.function.values.compare(CompareOp::Lt, start, room);
        self.bail_out_unless(
            ok,
            "a collection outgrows its room",
            "Give it a capacity that is enough, or use a primitive array.",
        )?;
        let length = self.function.values.binary(BinaryOp::Min, length, room);
        let [start, end] = [start, length].map(|count| self.function.values.binary_imm(BinaryOp::Mul, count, words));
        self.clear_range(id, start, end);
        Ok(Referent::Prefix(id, length))
    }

    /// Evaluates `Arrays.copyOf` for a collection that grows, and drops its old array.
    pub fn grow_in_place(&mut self) -> Flow<bool> {
        let slot = self.top(2)?;
        let old = self.state.slots.stack[slot].referents().collect::<Vec<_>>();
        let [Referent::Prefix(id, old_length)] = old[..] else { return Ok(false) };
        if self.allocations[id].layout.is_none() || !self.is_collections("grow") {
            return Ok(false);
        }
        let (length, _) = (self.pop_int()?, self.pop_ref()?);
        self.extend(id, old_length, length).map(|array| self.push(array))?;
        Ok(true)
    }

    /// Evaluates `new ArrayList()` with a capacity, so that the list has an array of its own from the start.
    pub fn new_list(&mut self) -> Flow<bool> {
        if !self.memory.hints.collections_in_memory {
            return Ok(false);
        }
        let capacity = self.int(SHORT as i32);
        self.push(capacity);
        self.invoke_library(Invocation::Special, "java/util/ArrayList", "<init>", "(I)V").map(|()| true)
    }

    /// Starts again if `element` is of a class that the array of a collection has no layout for.
    pub fn admit(&mut self, id: AllocationId, element: &Ref) -> Flow {
        let (object, place) = (self.library_class(OBJECT)?, self.allocations[id].place);
        if self.allocations[id].layout.as_ref().is_none_or(|layout| layout.class != object) {
            return Ok(());
        }
        for &(_, referent) in element.cases.iter().filter(|case| case.1 != Referent::Null) {
            let (class, known) = (self.class_of(referent)?, self.memory.hints.elements.entry(place).or_default());
            if !known.contains(&class) {
                known.push(class);
                return Err(Stop::Restart);
            }
        }
        Ok(())
    }
}
