//! New arrays of objects that are held in memory, each element by value as in [`super::stored`].
//!
//! That is for an array of plain values that is not short, and for the storage of the JDK's queues and lists once they
//! are found to change by a varying amount. Such a collection gets all of its room at the start, and grows in place.
//!
//! Where the array's type does not tell what it holds, earlier attempts do. The host's objects are then held by position.

use super::allocation::{Allocation, SHORT};
use super::classes::OBJECT;
use super::state::*;
use super::stored::NESTING;
use super::{Evaluator, Flow, Place, Stop};
use crate::class::{Invocation, Member, Primitive, array_of, simple_name};
use crate::{ClassId, Collection, Layout, Origin, Refusal, Step, Variant, limits};
use updraft_ir::{BinaryOp, CompareOp, Space, Type, Value};

/// The collections that keep their elements in one array, which `grow` replaces by a copy.
const COLLECTIONS: [&str; 3] = ["java.util.ArrayDeque", "java.util.ArrayList", "java.util.PriorityQueue"];

pub const ARRAY_LIST: &str = "java/util/ArrayList";

const OUTGROWN: (&str, &str) =
    ("a collection outgrows its room", "Give it a capacity that is enough, or use a primitive array.");

/// The work after which a loop is no longer unrolled for the sake of collections that memory may hold as well.
const UNROLLING: u64 = limits::INSTRUCTIONS / 50;

/// Where the JDK's queues and lists keep their elements.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Home {
    #[default]
    Values,
    /// In memory, because values took long.
    OnTrial,
    /// In values, because that trial failed.
    ValuesAgain,
    /// In memory, because values failed.
    Memory,
}

impl Home {
    fn is_memory(self) -> bool {
        matches!(self, Home::OnTrial | Home::Memory)
    }
}

/// A kind of object that has been stored in an array.
#[derive(Clone, PartialEq)]
pub enum Element {
    Value(ClassId),
    /// A member of the collection that these steps make of the array at the end of this way.
    Member(Vec<Origin>, Vec<Step>, ClassId),
    InArena(ArenaId),
    /// The host's object at the end of this way.
    Given(Vec<Origin>),
    Text(String),
}

impl Evaluator<'_> {
    /// Pushes a new array of objects of the class `name` in memory, if that is where it belongs.
    pub fn new_value_array(&mut self, owner: ClassId, name: &str, length: Value) -> Flow<bool> {
        if self.memory.hints.collections.is_memory() && self.is_collections("<init>") {
            return self.new_storage(length).map(|()| true);
        }
        let present = self.present_int(length);
        let (place, has_arenas) = (self.place(), self.memory.hints.arenas.are_allowed);
        let is_short = present.map_or_else(|| self.is_counted(length) && !has_arenas, |length| length <= SHORT as i32);
        if is_short && !(has_arenas && self.memory.hints.in_memory.contains(&place)) {
            return Ok(false);
        }
        let layout = if self.memory.hints.in_values.contains(&place) {
            None
        } else {
            self.layout_of(owner, &name[1..], NESTING)?
        };
        // The library's routines index theirs by data.
        let is_routines = self.class_name(owner).starts_with("dev/updraft/kernel/");
        // A part of a matrix, such as a batch, is the positions of its rows.
        let is_batch =
            name.starts_with("[[") && self.frames.last().is_some_and(|it| &*it.method.class == "java.util.Arrays");
        let is_too_long_for_values =
            is_routines || is_batch || present.is_none_or(|length| length > limits::OBJECT_ARRAY_LENGTH as i32);
        // A collection gets all of its room at once, and an array of arrays is no array of values.
        let may_learn = (is_batch || !name.starts_with("[["))
            && !self.memory.hints.in_values.contains(&place)
            && !self
                .frames
                .iter()
                .any(|frame| &*frame.method.name == "grow" && COLLECTIONS.contains(&&*frame.method.class));
        let layout = match layout {
            Some(layout) => layout,
            None if is_too_long_for_values && may_learn => self.learnt_layout(place)?,
            None if has_arenas && !self.may_be_block(name, present) => self.learnt_layout(place)?,
            None => return Ok(false),
        };
        let (class, words) = (self.find_class(owner, name)?, layout.words() as i64);
        self.check_size(length)?;
        let fits = self.function.values.compare_imm(CompareOp::Le, length, i64::from(i32::MAX) / words);
        self.bail_out_unless(fits, "a new array of objects is too long", "Split the task.")?;
        if !self.new_shared_array(owner, "[I", (Primitive::Int, words), length)? {
            let total = self.function.values.binary_imm(BinaryOp::Mul, length, words);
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

    pub fn hold_values(&mut self, id: AllocationId, class: ClassId, layout: Layout) {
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
        let hints = &mut self.memory.hints;
        hints.collections = match hints.collections {
            Home::OnTrial => Home::ValuesAgain,
            Home::Values | Home::ValuesAgain if self.has_collections && is_cause => Home::Memory,
            _ => return false,
        };
        hints.rolled.clear();
        true
    }

    /// Starts again with collections in memory, if there are any and unrolling a loop has taken this much work.
    pub fn limit_unrolling(&mut self, work: u64) -> Flow {
        if work < UNROLLING || !self.has_collections || self.memory.hints.collections != Home::Values {
            return Ok(());
        }
        self.memory.hints.collections = Home::OnTrial;
        Err(Stop::Restart)
    }

    /// A layout for what earlier attempts have stored in the array that is created in this place.
    pub fn learnt_layout(&mut self, place: Place) -> Flow<Layout> {
        let mut layout = Layout { class: self.library_class(OBJECT)?, variants: Vec::new(), is_open: false };
        for element in self.memory.hints.elements.get(&place).cloned().unwrap_or_default() {
            match element {
                Element::Value(class) => {
                    let name = self.class_name(class);
                    layout
                        .variants
                        .extend(self.layout_of(class, &name, NESTING)?.into_iter().flat_map(|it| it.variants));
                }
                Element::InArena(id) => layout.variants.push(Variant::InArena(id.0)),
                Element::Given(way) => layout.variants.push(Variant::Given(self.follow(&way)?)),
                Element::Text(text) => layout.variants.push(Variant::Text(text)),
                Element::Member(way, steps, class) => {
                    layout.variants.push(Variant::Member(Collection { array: self.follow(&way)?, steps }, class));
                }
            }
        }
        Ok(layout)
    }

    /// Pushes the array of a new collection.
    fn new_storage(&mut self, length: Value) -> Flow {
        let (class, layout) = (self.library_class(&array_of(OBJECT))?, self.learnt_layout(self.place())?);
        self.check_size(length)?;
        let words = layout.words() as i64;
        let id = if self.runs_once() {
            let room = self.longest_array()?;
            let wanted = if self.function.values.is_uniform(length) { length } else { room };
            let room = self.function.values.binary(BinaryOp::Max, room, wanted);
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
        // A list never looks past its size. With all of its room from the start, adding to it only moves a cursor.
        self.allocations[id].collection = Some(self.frame().method.class.clone());
        let is_list = self.is_lists(id);
        let none = self.int(0);
        let array = if is_list { Referent::Prefix(id, self.room_in(id).0) } else { self.extend(id, none, length)? };
        self.push(array);
        Ok(())
    }

    /// How many objects an allocation has room for, and the words of each.
    pub fn room_in(&mut self, id: AllocationId) -> (Value, i64) {
        let words = self.allocations[id].layout.as_ref().map_or(1, Layout::words) as i64;
        let total = self.function.buffers[self.allocations[id].buffer].length.expect("an allocation has a length");
        (self.function.values.binary_imm(BinaryOp::Div, total, words), words)
    }

    /// The array of a collection at a greater length, with nulls from `start` on.
    fn extend(&mut self, id: AllocationId, start: Value, length: Value) -> Flow<Referent> {
        let (room, words) = self.room_in(id);
        let ok = self.function.values.compare(CompareOp::Lt, start, room);
        self.bail_out_unless(ok, OUTGROWN.0, OUTGROWN.1)?;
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
        if self.allocations[id].collection.is_none() || !self.is_collections("grow") {
            return Ok(false);
        }
        let (length, _) = (self.pop_int()?, self.pop_ref()?);
        self.extend(id, old_length, length).map(|array| self.push(array))?;
        Ok(true)
    }

    fn is_lists(&self, id: AllocationId) -> bool {
        self.allocations[id].collection.as_deref() == Some("java.util.ArrayList")
    }

    /// Whether `list` is an `ArrayList` whose elements are in memory.
    fn has_all_its_room(&self, list: Referent) -> bool {
        let Referent::Virtual(id) = list else { return false };
        let is_storage = |it| matches!(it, Referent::Prefix(id, _) if self.is_lists(id));
        self.object(id).fields.iter().flat_map(Val::referents).any(is_storage)
    }

    /// Evaluates `ArrayList.grow()` for such a list.
    pub fn grow_list(&mut self) -> Flow<bool> {
        let receiver = &self.state.slots.stack[self.top(1)?];
        let is_full = receiver.referents().all(|list| self.has_all_its_room(list));
        if is_full { self.bail_out(OUTGROWN.0, OUTGROWN.1) } else { Ok(false) }
    }

    /// What the host should get for a field that `owner` declares in an object, and that holds `val`.
    pub fn without_spare_room(&mut self, object: VirtualId, owner: ClassId, mut val: Val) -> Flow<Val> {
        if let (Val::Ref(array), ARRAY_LIST) = (&mut val, &*self.class_name(owner)) {
            let size = self.resolve_field(owner, &Member::new(ARRAY_LIST, "size", "I"))?;
            let size = self.read_field(&Referent::Virtual(object).into(), &size)?;
            for (_, referent) in &mut array.cases {
                if let Referent::Prefix(_, length) = referent {
                    *length = self.scalar(&size, Type::I32)?;
                }
            }
        }
        Ok(val)
    }

    /// Evaluates `new ArrayList()` with a capacity, so that the list has an array of its own from the start.
    pub fn new_list(&mut self) -> Flow<bool> {
        if !self.memory.hints.collections.is_memory() {
            return Ok(false);
        }
        let capacity = self.int(SHORT as i32);
        self.push(capacity);
        self.invoke_library(Invocation::Special, ARRAY_LIST, "<init>", "(I)V").map(|()| true)
    }

    /// Starts again if an array's layout is learnt, and `element` is of a kind that it lacks.
    pub fn admit(&mut self, id: AllocationId, element: &Ref) -> Flow {
        let (object, place) = (self.library_class(OBJECT)?, self.allocations[id].place);
        let Some(layout) = self.allocations[id].layout.clone().filter(|layout| layout.class == object) else {
            return Ok(());
        };
        let mut is_news = false;
        for &(_, referent) in element.cases.iter().filter(|case| case.1 != Referent::Null) {
            if self.refers_to(&layout, referent)? {
                continue;
            }
            let kind = self.kind_of_element(id, referent)?;
            let (is_value, elements) = (matches!(kind, Element::Value(_)), &mut self.memory.hints.elements);
            let known = elements.entry(place).or_default();
            if !known.contains(&kind) {
                known.push(kind);
                is_news = true;
            } else if !is_value && !is_news {
                return self.refuse("it keeps objects from changing places of the host's", "Keep their indices.");
            }
        }
        if is_news { Err(Stop::Restart) } else { Ok(()) }
    }

    fn kind_of_element(&mut self, array: AllocationId, element: Referent) -> Flow<Element> {
        let class = self.class_of(element)?;
        let name = self.class_name(class);
        Ok(match element {
            Referent::Member(id, ..)
                if let Collection { array, steps } = &self.imports.collections[id]
                    && !steps.contains(&Step::Itself) =>
            {
                Element::Member(self.imports.way_to(*array), steps.clone(), class)
            }
            Referent::InArena(id, _) => Element::InArena(id),
            _ if self.layout_of(class, &name, NESTING)?.is_some() => Element::Value(class),
            Referent::Host(path) => Element::Given(self.imports.way_to(path)),
            Referent::Text(_) => Element::Text(self.fixed_text(element)?),
            _ => {
                let Allocation { class, place, .. } = self.allocations[array];
                let is_short = self
                    .function
                    .constant_length(self.allocations[array].buffer)
                    .is_some_and(|words| words <= limits::OBJECT_ARRAY_LENGTH);
                let hints = &mut self.memory.hints;
                if is_short
                    && !hints.arenas.are_allowed
                    && self.host.class_name(class).starts_with("[[")
                    && hints.in_values.insert(place)
                {
                    return Err(Stop::Restart);
                }
                self.move_to_arenas(None, [element])?;
                return self.refuse(
                    format!("it keeps many {} objects in an array or a collection", simple_name(&name)),
                    "Keep numbers, arrays, records or other instances there, or objects that the task was given.",
                );
            }
        })
    }
}
