//! Remembers what elements hold, so that loads of them can be dropped.

use rustc_hash::FxHashMap;
use updraft_ir::{Buffer, Effect, Function, Op, Region, Space, Value, ValueList, Values};

/// An element: the buffer, and the index split into a base and a constant. Two with one base differ if these do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub buffer: Buffer,
    pub base: Option<Value>,
    pub offset: i32,
}

/// The elements that a load or a store touches.
pub(super) fn places(values: &Values, op: &Op) -> impl Iterator<Item = Place> + use<> {
    let access = match op.effect {
        Effect::Load(buffer) => Some((buffer, values.split_offset(op.args[0]), op.results.len())),
        Effect::Store(buffer) => Some((buffer, values.split_offset(op.args[0]), op.args.len() - 1)),
        _ => None,
    };
    access.into_iter().flat_map(|(buffer, (base, offset), width)| {
        (0..width as i64).map(move |lane| Place { buffer, base, offset: (offset + lane) as i32 })
    })
}

/// Whether the writes of other threads, or of a copy, may show after `effect`.
pub(super) fn is_fence(effect: &Effect) -> bool {
    effect.is_convergent() || matches!(effect, Effect::Atomic(..) | Effect::AwaitCopies(_) | Effect::Launch(_))
}

/// The buffers whose contents may change while a region runs.
pub(super) struct Changes {
    written: Vec<Buffer>,
    pub fenced: bool,
}

impl Changes {
    pub fn of(region: &Region) -> Changes {
        let mut changes = Changes { written: Vec::new(), fenced: false };
        region.walk_ops(|op| {
            changes.fenced |= is_fence(&op.effect);
            if let Some(buffer) = op.effect.writes().filter(|buffer| !changes.written.contains(buffer)) {
                changes.written.push(buffer);
            }
        });
        changes
    }

    pub fn writes(&self, function: &Function, buffer: Buffer) -> bool {
        self.written.iter().any(|&written| function.may_alias(written, buffer))
    }
}

/// When a buffer's elements were last overwritten. Later knowledge of them is still true.
#[derive(Clone, Copy, Default)]
struct Overwrites {
    latest: u32,
    /// The base of the latest stores. They spare that base's other elements, which only `earlier` writes affect.
    base: Option<Option<Value>>,
    earlier: u32,
}

#[derive(Clone, Copy)]
struct Known {
    value: Value,
    time: u32,
    /// Whether a store showed it, and not a load.
    stored: bool,
}

pub(super) struct Contents {
    known: FxHashMap<Place, Known>,
    noted: Vec<Place>,
    overwrites: FxHashMap<Buffer, Overwrites>,
    /// The buffers that other threads may write.
    shared: Vec<Buffer>,
    clock: u32,
}

impl Contents {
    pub fn new(function: &Function) -> Contents {
        let changes = Changes::of(&function.body);
        let is_shared = |&buffer: &Buffer| match function.buffers[buffer].space {
            Space::Global => changes.writes(function, buffer),
            ref space => *space == Space::Local,
        };
        let shared = function.buffers.keys().filter(is_shared).collect();
        Contents { known: FxHashMap::default(), noted: Vec::new(), overwrites: FxHashMap::default(), shared, clock: 1 }
    }

    /// A point to [`Contents::forget_since`].
    pub fn mark(&self) -> usize {
        self.noted.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for place in self.noted.drain(mark..) {
            self.known.remove(&place);
        }
    }

    /// Whether a load of `buffer` gives the same throughout a region with these changes.
    pub fn is_stable(&self, function: &Function, changes: &Changes, buffer: Buffer) -> bool {
        !(changes.writes(function, buffer) || changes.fenced && self.shared.contains(&buffer))
    }

    /// Forgets what an earlier trip of a loop may have changed.
    pub fn enter_loop(&mut self, function: &Function, body: &Region, parallel: bool) {
        let changes = Changes::of(body);
        changes.written.iter().for_each(|&buffer| self.overwrite(function, buffer, None));
        if changes.fenced || parallel {
            self.fence();
        }
    }

    /// Takes note of `op`, and gives its results if it is not needed: it loads or stores what is known to be there.
    pub fn visit(&mut self, function: &mut Function, op: &Op) -> Option<ValueList> {
        match op.effect {
            Effect::Load(buffer) => {
                let (all, lanes) = (places(&function.values, op), places(&function.values, op));
                let known = all.map(|place| self.value_at(function, place)).collect::<Option<_>>();
                let known = known.filter(|_| !function.buffers[buffer].reduce);
                if known.is_none() {
                    lanes.zip(&op.results).for_each(|(place, &result)| self.note(place, result, false));
                }
                return known;
            }
            Effect::Store(buffer) => {
                let is_there = |(place, &value)| self.current(place).is_some_and(|known| known.value == value);
                if places(&function.values, op).zip(&op.args[1..]).all(is_there) {
                    return Some(ValueList::new());
                }
                let lanes = places(&function.values, op);
                self.overwrite(function, buffer, Some(function.values.split_offset(op.args[0]).0));
                for (place, &value) in lanes.zip(&op.args[1..]) {
                    self.note(place, function.values.as_stored(function.buffers[buffer].element, value), true);
                }
            }
            ref effect => {
                effect.writes().into_iter().for_each(|buffer| self.overwrite(function, buffer, None));
                if is_fence(effect) {
                    self.fence();
                }
            }
        }
        None
    }

    fn value_at(&self, function: &mut Function, place: Place) -> Option<Value> {
        let data = &function.buffers[place.buffer];
        if let (Space::Constant(bytes), None) = (&data.space, place.base) {
            return Some(function.values.constant(data.element.load_from(bytes, place.offset.try_into().ok()?)?));
        }
        self.current(place).map(|known| known.value)
    }

    /// Whether an element is known to hold what this thread stored.
    pub fn was_stored(&self, place: Place) -> bool {
        self.current(place).is_some_and(|known| known.stored)
    }

    fn current(&self, place: Place) -> Option<Known> {
        let known = *self.known.get(&place)?;
        let overwrites = self.overwrites.get(&place.buffer).copied().unwrap_or_default();
        let spared = overwrites.base == Some(place.base);
        (known.time > if spared { overwrites.earlier } else { overwrites.latest }).then_some(known)
    }

    fn note(&mut self, place: Place, value: Value, stored: bool) {
        self.known.insert(place, Known { value, time: self.clock, stored });
        self.noted.push(place);
    }

    fn overwrite(&mut self, function: &Function, written: Buffer, base: Option<Option<Value>>) {
        let mut forget = |buffer: Buffer, base: Option<Option<Value>>| {
            let old = self.overwrites.entry(buffer).or_default();
            let earlier = if old.base == base { old.earlier } else { old.latest };
            *old = Overwrites { latest: self.clock, base, earlier };
        };
        if function.buffers[written].alias_class.is_some() {
            let others =
                function.buffers.keys().filter(|&other| other != written && function.may_alias(other, written));
            others.for_each(|other| forget(other, None));
        }
        forget(written, base);
        self.clock += 1;
    }

    fn fence(&mut self) {
        for &buffer in &self.shared {
            self.overwrites.insert(buffer, Overwrites { latest: self.clock, ..Overwrites::default() });
        }
        self.clock += 1;
    }
}
