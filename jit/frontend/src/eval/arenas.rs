//! The heap of a task that keeps more objects alive than can be told when it is compiled, as a `HashMap` does.
//!
//! Such objects lie in *arenas*. An arena holds objects of one class, with an array for each field, and a reference is a
//! position in it. How much of it is in use is part of the [`State`], like a variable. Nothing is freed singly: an arena
//! is emptied between the trips of a loop if nothing leads into it (Tofte and Talpin's regions).
//!
//! Objects in values cost nothing, so arenas are only allowed once a translation without them has been refused. Even
//! then an object moves there only where it is found to pile up, or is stored in memory.

use super::classes::{OBJECT, is_jdk};
use super::state::*;
use super::{Evaluator, Flow, Place, Stop};
use crate::class::{Primitive, array_of, simple_name};
use crate::{ClassId, Variant, limits};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use updraft_ir::{BinaryOp, CompareOp, Space, Type, Value};

/// What attempts have learnt about arenas.
#[derive(Default)]
pub struct ArenaHints {
    pub are_allowed: bool,
    /// Where objects are created in arenas, with the shape that they would have in values.
    places: FxHashMap<Place, Option<Shape>>,
    /// The shapes whose objects are all created in arenas.
    shapes: FxHashSet<Shape>,
    /// The arenas, by their numbers.
    keys: Vec<Key>,
    /// Those that the whole task shares, in device memory. Each thread has the others for itself.
    shared: FxHashSet<ArenaId>,
}

/// What the objects of one arena have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    class: ClassId,
    /// The length of each, if they are arrays of one length.
    width: Option<u32>,
    /// Where the object was created whose methods create them. This keeps the nodes of two maps apart.
    owner: Option<Place>,
    is_in_thread: bool,
}

/// The memory of an arena.
#[derive(Clone)]
pub struct Arena {
    /// An array for each field, or one for the elements of all the arrays.
    pub columns: Vec<AllocationId>,
    /// Where each array starts and how long it is, if they are arrays.
    pub extents: Option<[AllocationId; 2]>,
    /// How many objects there is room for, and how many elements.
    room: [Value; 2],
}

impl ArenaHints {
    pub fn are_used(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn class(&self, id: ArenaId) -> ClassId {
        self.keys[id.0 as usize].class
    }

    fn width(&self, id: ArenaId) -> Option<u32> {
        self.keys[id.0 as usize].width
    }
}

impl Evaluator<'_> {
    /// Starts the task with all arenas empty.
    pub fn open_arenas(&mut self) {
        self.state.in_use = vec![self.int(0).into(); 2 * self.memory.hints.arenas.keys.len()];
    }

    /// Starts again with these objects in arenas, unless that is not allowed or none of them can be moved.
    pub fn move_to_arenas(&mut self, state: Option<&State>, objects: impl IntoIterator<Item = Referent>) -> Flow {
        if !self.memory.hints.arenas.are_allowed {
            return Ok(());
        }
        let mut is_news = false;
        for referent in objects {
            let (place, shape) = match referent {
                Referent::Virtual(id) => {
                    let object = &state.unwrap_or(&self.state).heap[&id];
                    (object.place, Some(object.shape))
                }
                _ if let Some(id) = referent.allocation() => (Some(self.allocations[id].place), None),
                _ => continue,
            };
            let can_move = match shape {
                Some(Shape::Instance(class)) => !self.is_throwable(class)?,
                _ => matches!(shape, None | Some(Shape::Array(..))),
            };
            if can_move {
                let ArenaHints { places, shapes, .. } = &mut self.memory.hints.arenas;
                // Each place takes another attempt, and inlining makes many places of one.
                let is_common = place.is_none() || places.values().filter(|&&known| known == shape).count() > 1;
                is_news |= shape.is_some_and(|shape| is_common && shapes.insert(shape));
                is_news |= place.is_some_and(|place| places.insert(place, shape).is_none());
            }
        }
        if is_news { Err(Stop::Restart) } else { Ok(()) }
    }

    /// [`Self::move_to_arenas`] for the objects in `state` that were created after `last`.
    pub fn move_later_objects(&mut self, state: &State, last: VirtualId) -> Flow {
        let mut later: Vec<_> = state.heap.keys().copied().filter(|&id| id > last).collect();
        later.sort_unstable();
        self.move_to_arenas(Some(state), later.into_iter().map(Referent::Virtual))
    }

    /// Whether an object of the class `name` that is created here belongs in an arena.
    pub fn belongs_in_arena(&self, name: &str, shape: Option<Shape>) -> bool {
        let ArenaHints { are_allowed, places, shapes, .. } = &self.memory.hints.arenas;
        // The nodes and tables of the JDK's collections would all get there in the end.
        let class = name.trim_start_matches("[L").trim_end_matches(';');
        let is_node = is_jdk(class) && (class.ends_with("$Node") || class.ends_with("Map$Entry"));
        let is_collections = is_node && self.frames.last().is_some_and(|it| it.method.class.starts_with("java.util."));
        *are_allowed
            && (is_collections || places.contains_key(&self.place()) || shape.is_some_and(|it| shapes.contains(&it)))
    }

    /// The owner of what a method creates, given its receiver.
    pub fn owner_in_method_of(&self, receiver: Option<Referent>) -> Option<Place> {
        match receiver {
            Some(Referent::Virtual(id)) => self.object(id).place,
            Some(Referent::InArena(id, _)) => self.memory.hints.arenas.keys[id.0 as usize].owner,
            _ => self.frames.last()?.owner,
        }
    }

    /// Pushes an instance that is not yet constructed.
    pub fn new_arena_object(&mut self, class: ClassId) -> Flow {
        let (id, one) = (self.arena_for(class, None)?, self.int(1));
        let position = self.take_room(id, 0, one)?;
        for column in self.arena(id)?.columns {
            let zero = self.default_value(self.allocations[column].primitive);
            self.write_to(self.whole(column), position, &zero, None)?;
        }
        self.push(Referent::InArena(id, position));
        Ok(())
    }

    /// Pushes an array of the class `name` that has these lengths, if it belongs in an arena.
    pub fn new_arena_arrays(&mut self, owner: ClassId, name: &str, lengths: &[Value]) -> Flow<bool> {
        if !self.memory.hints.arenas.are_allowed {
            return Ok(false);
        }
        let (class, present) = (self.find_class(owner, name)?, self.present_int(lengths[0]));
        if !self.belongs_in_arena(name, present.map(|length| Shape::Array(class, length as u32))) {
            return Ok(false);
        }
        lengths.iter().try_for_each(|&length| self.check_size(length))?;
        self.push_arena_array(owner, name, lengths).map(|()| true)
    }

    fn push_arena_array(&mut self, owner: ClassId, name: &str, lengths: &[Value]) -> Flow {
        let (class, length, one) = (self.find_class(owner, name)?, lengths[0], self.int(1));
        let is_row = Primitive::in_array(name).is_some()
            && self.present_int(length).is_some_and(|it| (1..=limits::SHARED_ELEMENTS as i32).contains(&it));
        let width = if is_row { self.constant_int(length)? } else { None };
        let id = self.arena_for(class, width.map(|width| width as u32))?;
        let (Arena { columns, extents, .. }, position) = (self.arena(id)?, self.take_room(id, 0, one)?);
        let start =
            if width.is_some() { self.extent_in_arena(id, position, 0)? } else { self.take_room(id, 1, length)? };
        for (column, value) in extents.into_iter().flatten().zip([start, length]) {
            self.store(self.allocations[column].buffer, position, &value.into(), None)?;
        }
        let (words, end) = (self.room_in(columns[0]).1, self.function.values.add(start, length));
        let [start, end] = [start, end].map(|index| self.function.values.binary_imm(BinaryOp::Mul, index, words));
        self.clear_range(columns[0], start, end);
        let array = Referent::InArena(id, position);
        self.push(array);
        if lengths.len() == 1 {
            return Ok(());
        }
        self.count_up(length, |this, index| {
            this.push_arena_array(owner, &name[1..], &lengths[1..])?;
            let row = this.pop_ref()?;
            this.write_to(array, index, &row.into(), None)
        })
    }

    /// Where an array in an arena starts, if `which` is 0, or how long it is, if `which` is 1.
    pub fn extent_in_arena(&mut self, id: ArenaId, position: Value, which: usize) -> Flow<Value> {
        Ok(match (self.arena(id)?.extents, self.memory.hints.arenas.width(id)) {
            (_, Some(width)) if which == 0 => self.function.values.binary_imm(BinaryOp::Mul, position, width.into()),
            (_, Some(width)) => self.int(width as i32),
            (Some(extents), None) => self.load(self.allocations[extents[which]].buffer, position, None),
            (None, None) => return self.malformed("an array is expected"),
        })
    }

    /// The array that holds the field at this position for all the objects of an arena, or that holds their elements.
    pub fn arena_column(&mut self, id: ArenaId, position: usize) -> Flow<Referent> {
        self.arena(id).map(|arena| self.whole(arena.columns[position]))
    }

    /// A column as an array. Its length is never looked at, since the positions in it are our own.
    fn whole(&self, column: AllocationId) -> Referent {
        let length = self.function.buffers[self.allocations[column].buffer].length;
        Referent::Prefix(column, length.expect("an allocation has a length"))
    }

    /// How many objects an arena has in use, and how many elements.
    pub fn in_use(&mut self, id: ArenaId) -> Flow<[Value; 2]> {
        let [objects, elements] =
            [0, 1].map(|which| self.scalar(&self.state.in_use[2 * id.0 as usize + which], Type::I32));
        let (objects, width) = (objects?, self.memory.hints.arenas.width(id));
        Ok([
            objects,
            width.map_or(elements, |it| Ok(self.function.values.binary_imm(BinaryOp::Mul, objects, it.into())))?,
        ])
    }

    /// Takes `amount` more objects, if `which` is 0, or elements, if it is 1. Gives the position of the first.
    fn take_room(&mut self, id: ArenaId, which: usize, amount: Value) -> Flow<Value> {
        let (room, first) = (self.arena(id)?.room[which], self.in_use(id)?[which]);
        let values = &mut self.function.values;
        let (left, next) = (values.sub(room, first), values.add(first, amount));
        let ok = values.compare(CompareOp::Le, amount, left);
        let name = simple_name(&self.class_name(self.memory.hints.arenas.class(id)));
        let cause = format!("it creates more {name} objects than a device has reserved room for");
        self.bail_out_unless(ok, &cause, "Keep the data in primitive arrays.")?;
        self.state.in_use[2 * id.0 as usize + which] = next.into();
        Ok(first)
    }

    fn arena_for(&mut self, class: ClassId, width: Option<u32>) -> Flow<ArenaId> {
        if self.groups.is_some() {
            return self.refuse("a work-group keeps more objects alive than it can count", "Use primitive arrays.");
        }
        let is_in_thread = self.loops.iter().any(|open| open.is_parallel);
        let key = Key { class, width, owner: self.frames.last().and_then(|frame| frame.owner), is_in_thread };
        let (is_tasks, ArenaHints { keys, shared, .. }) =
            (self.loops.is_empty() && self.runs_once(), &mut self.memory.hints.arenas);
        let known = keys.iter().position(|&known| known == key);
        let id = ArenaId(known.unwrap_or(keys.len()) as u32);
        keys.extend(known.is_none().then_some(key));
        if (is_tasks && shared.insert(id)) || known.is_none() { Err(Stop::Restart) } else { Ok(id) }
    }

    /// The memory of an arena, which is reserved on first use.
    pub fn arena(&mut self, id: ArenaId) -> Flow<Arena> {
        if let Some(known) = self.arenas.get(&id) {
            return Ok(known.clone());
        }
        let (key, room) = (self.memory.hints.arenas.keys[id.0 as usize], self.room_of_arena(id)?);
        let name = self.class_name(key.class);
        let arena = if name.starts_with('[') {
            let elements = self.new_column(id, 0, key.class, room[1])?;
            let integers = self.library_class("[I")?;
            let extents = [self.new_column(id, 1, integers, room[0])?, self.new_column(id, 2, integers, room[0])?];
            Arena { columns: vec![elements], extents: Some(extents), room }
        } else {
            let mut columns = Vec::new();
            for (position, primitive) in self.layout(key.class)?.iter().enumerate() {
                let name = primitive.map_or_else(|| array_of(OBJECT), |it| format!("[{}", it.descriptor()));
                let class = self.library_class(&name)?;
                columns.push(self.new_column(id, position, class, room[0])?);
            }
            Arena { columns, extents: None, room }
        };
        self.arenas.insert(id, arena.clone());
        Ok(arena)
    }

    fn room_of_arena(&mut self, id: ArenaId) -> Flow<[Value; 2]> {
        let (objects, elements) = if self.memory.hints.arenas.shared.contains(&id) {
            let (longest, values) = (self.longest_array()?, &mut self.function.values);
            let half = values.binary_imm(BinaryOp::Min, longest, (limits::SHARED_OBJECTS / 2).into());
            (values.add(half, half), limits::SHARED_ELEMENTS)
        } else {
            (self.int(limits::COLLECTION_LENGTH as i32), limits::GUESSED_LENGTH)
        };
        let (width, values) = (self.memory.hints.arenas.width(id), &mut self.function.values);
        let each = width.unwrap_or(limits::ELEMENTS_FOR_AN_ARRAY);
        let arrays = values.binary_imm(BinaryOp::Min, objects, (elements / each).max(limits::FEW_ARRAYS).into());
        Ok([if width.is_some() { arrays } else { objects }, values.binary_imm(BinaryOp::Mul, arrays, each.into())])
    }

    /// An array of `class` with undefined contents, whose layout is learnt if it holds objects.
    fn new_column(&mut self, arena: ArenaId, number: usize, class: ClassId, room: Value) -> Flow<AllocationId> {
        let (place, primitive) =
            (FxBuildHasher.hash_one((arena, number)), Primitive::in_array(&self.class_name(class)));
        let layout = primitive.is_none().then(|| self.learnt_layout(place)).transpose()?;
        let words = layout.as_ref().map_or(1, |layout| layout.words() as i64);
        let (length, primitive) =
            (self.function.values.binary_imm(BinaryOp::Mul, room, words), primitive.unwrap_or(Primitive::Int));
        let id = match self.function.values.as_int(length) {
            Some(length) if !self.memory.hints.arenas.shared.contains(&arena) => {
                self.allocate(class, Space::Private, primitive, length as u32)?
            }
            _ => self.allocate_on_device(class, primitive, length)?,
        };
        layout.into_iter().for_each(|layout| self.hold_values(id, class, layout));
        self.allocations[id].place = place;
        let name = format!("new {}", simple_name(&self.class_name(self.memory.hints.arenas.class(arena))));
        self.function.buffers[self.allocations[id].buffer].name = name;
        Ok(id)
    }

    /// The arenas that these objects lie in or lead to, in order.
    pub fn arenas_behind(&mut self, objects: impl IntoIterator<Item = Referent>) -> Flow<Vec<ArenaId>> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(objects));
        while let Some(referent) = pending.pop() {
            let layout = referent.allocation().and_then(|id| self.allocations[id].layout.clone());
            let held = layout.into_iter().flat_map(|layout| layout.variants).filter_map(|variant| match variant {
                Variant::InArena(number) => Some(ArenaId(number)),
                _ => None,
            });
            for id in held.chain(referent.arena()) {
                if !found.contains(&id) {
                    found.push(id);
                    pending.extend(self.arena(id)?.columns.into_iter().map(Referent::Array));
                }
            }
        }
        found.sort_unstable();
        Ok(found)
    }

    /// Empties the arenas that nothing leads to in `state`, which starts a trip of a loop that is not open. Gives the
    /// others.
    pub fn collect_garbage(&mut self, state: &mut State) -> Flow<Vec<ArenaId>> {
        if state.in_use.is_empty() {
            return Ok(Vec::new());
        }
        let live = self.arenas_behind(state.reachable(self.roots(state)))?;
        // The variables of a recursion's earlier activations are out of sight.
        if self.recursions.is_empty() {
            for (number, counts) in (0..).zip(state.in_use.chunks_mut(2)) {
                if !live.contains(&ArenaId(number)) {
                    counts.fill(self.int(0).into());
                }
            }
        }
        Ok(live)
    }

    /// Collects garbage after a trip of a loop that was entered in the state `entry`. Starts again if that loop runs
    /// once, and piles up objects in an arena that has only the room of a thread.
    pub fn end_trip(&mut self, entry: &State, state: &mut State) -> Flow {
        let mut is_news = false;
        for id in self.collect_garbage(state)? {
            let grows = entry.in_use[2 * id.0 as usize] != state.in_use[2 * id.0 as usize];
            is_news |= grows && self.runs_once() && self.memory.hints.arenas.shared.insert(id);
        }
        if is_news { Err(Stop::Restart) } else { Ok(()) }
    }
}
