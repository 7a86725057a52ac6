//! Looks for two trips of a parallel loop that touch one element, given the actual arguments.
//!
//! It answers only with a witness. It samples the trips of each load and store, guesses from the strides of the others
//! where they reach the same element, and evaluates both places. A witness must hold for several made-up contents of
//! memory, so indices that are loaded hardly ever give one, while a test of a trip's own data may go either way.

mod touches;
mod trip;

pub use touches::Touches;

use super::Variance;
use crate::Context;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::sync::Arc;
use touches::{Counter, Source, Touch};
use trip::{Trip, World};
use updraft_ir::{Buffer, Evaluator, For, Scalar, Values};

/// The places that one search may evaluate.
const BUDGET: u32 = 6000;

/// The ordinals that are sampled between a loop's second and its last, by the number of loops to sample.
const BETWEEN: [i64; 3] = [24, 3, 1];

/// The loops of a nest from this one on are sampled at their first trip only.
const SAMPLED_LOOPS: usize = 3;

/// The trips that the loops around the parallel one are searched on, given how many they have.
const OUTER_TRIPS: [fn(i64) -> i64; 3] = [|_| 0, |_| 1, |trips| trips / 2];

/// Indices that agree in both of these do not agree by chance.
const RANDOM: [World; 2] = [World::Random(0), World::Random(1)];

const WORLDS: [World; 4] = [RANDOM[0], RANDOM[1], World::Filled(0), World::Filled(1)];

/// The trips that each loop around a touch has completed, outermost first.
type Ordinals = Vec<i64>;

/// An element that two trips touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conflict {
    /// The buffer that one of them writes.
    pub buffer: Buffer,
    /// Whether the other writes too, and does not read.
    pub both_write: bool,
}

/// A touch of the loop's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Access {
    touch: Touch,
    /// The first of the buffers that overlap its own, and how many elements further on its own starts.
    memory: (Buffer, i64),
    /// Whether its index is the same on each trip of the parallel loop.
    is_shared: bool,
}

/// The question whether the trips of one loop conflict.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    accesses: Vec<Access>,
    sources: Arc<BTreeMap<updraft_ir::Value, Source>>,
    /// The number of loops around the parallel one.
    level: usize,
    /// Whether to sample only the ends of each loop.
    is_quick: bool,
}

impl Context<'_> {
    /// A conflict between trips of `count` in one of `buffers`. Arguments with another answer fail a guard.
    pub fn find_conflict(&mut self, touches: &Touches, count: &For, buffers: &[Buffer]) -> Option<Conflict> {
        let level_in = |touch: &Touch| touch.counters.iter().position(|counter| counter.index == count.index);
        let (mut per_trip, mut seen) = (Variance::through(self, [count.index], &count.body), FxHashSet::default());
        let own = touches.all.iter().filter(|it| buffers.contains(&it.buffer) && level_in(it).is_some());
        let accesses = own.filter(|&touch| seen.insert(touch)).map(|touch| Access {
            touch: touch.clone(),
            memory: self.memory_of(touch.buffer),
            is_shared: !per_trip.varies(self, touch.index),
        });
        let accesses: Vec<_> = accesses.collect();
        let level = level_in(&accesses.first()?.touch)?;
        let search = Search { accesses, sources: touches.sources.clone(), level, is_quick: false };
        self.assume.search(&self.function.values, search)
    }

    fn memory_of(&self, buffer: Buffer) -> (Buffer, i64) {
        let (function, bytes) = (&self.function, self.function.buffers[buffer].element.bytes());
        let alike = function.global_buffers().zip(&self.arguments.buffers).filter(|&(other, _)| {
            function.may_alias(buffer, other) && function.buffers[other].element.bytes() == bytes
        });
        let starts: Vec<_> = alike.map(|(other, facts)| (other, facts.alias_offset)).collect();
        let own = starts.iter().find(|start| start.0 == buffer);
        own.map_or((buffer, 0), |own| (starts[0].0, (own.1 - starts[0].1) / i64::from(bytes)))
    }
}

impl Search {
    /// The same search, cheap enough to repeat whenever an argument changes.
    pub fn quick(self) -> Search {
        Search { is_quick: true, ..self }
    }

    /// A conflict that the evaluator's parameters lead to.
    pub fn run(&self, values: &Values, evaluator: &mut Evaluator) -> Option<Conflict> {
        let trip = Trip::new(values, evaluator, &self.sources, self.level);
        let mut searcher = Searcher { search: self, trip, budget: BUDGET };
        let outer = &self.accesses[0].touch.counters[..self.level];
        let mut places = Vec::from(OUTER_TRIPS.map(|pick| searcher.pick(outer, pick)));
        places.dedup();
        places.into_iter().flatten().find_map(|outer| searcher.within(&outer))
    }
}

/// An index as a linear function of the ordinals, going by its first steps.
struct Model {
    /// The index where each ordinal makes it least.
    least: i64,
    /// For each loop from the parallel one inwards, its position, its stride and its last ordinal. Long strides come first.
    strides: Vec<(usize, i64, i64)>,
}

impl Model {
    /// Ordinals that give `index`. Those that do not matter stay as in `near`, as does the one at `fixed`.
    fn solve(&self, index: i64, mut near: Ordinals, fixed: Option<usize>) -> Option<Ordinals> {
        let (mut gap, mirrored) =
            (index - self.least, |steps, stride, last| if stride < 0 { last - steps } else { steps });
        for &(position, stride, last) in self.strides.iter().filter(|it| Some(it.0) == fixed) {
            gap = gap.checked_sub(mirrored(near[position], stride, last).checked_mul(stride.abs())?)?;
        }
        for &(position, stride, last) in self.strides.iter().filter(|it| Some(it.0) != fixed && it.1 != 0) {
            near[position] = mirrored(gap.div_euclid(stride.abs()), stride, last);
            gap = gap.rem_euclid(stride.abs());
        }
        (gap == 0).then_some(near)
    }
}

struct Searcher<'s, 'a> {
    search: &'s Search,
    trip: Trip<'s, 'a>,
    budget: u32,
}

impl Searcher<'_, '_> {
    /// Goes to a place, and tells whether it exists.
    fn go_to(&mut self, world: World, counters: &[Counter], ordinals: &[i64]) -> bool {
        self.budget = self.budget.saturating_sub(1);
        self.trip.go_to(world, counters, ordinals)
    }

    /// The place at which each loop is on the trip that `pick` gives for its number of trips, or else on its last.
    fn pick(&mut self, counters: &[Counter], pick: fn(i64) -> i64) -> Option<Ordinals> {
        let mut ordinals = Ordinals::new();
        for counter in counters {
            self.go_to(RANDOM[0], counters, &ordinals);
            let trips = self.trip.trips(counter);
            ordinals.push(Some(pick(trips).min(trips - 1)).filter(|&ordinal| ordinal >= 0)?);
        }
        Some(ordinals)
    }

    /// Searches on one trip of the loops around the parallel one.
    fn within(&mut self, outer: &[i64]) -> Option<Conflict> {
        let accesses = &self.search.accesses;
        let models: Vec<_> = accesses.iter().map(|access| self.model(access, outer)).collect();
        for access in accesses {
            for ordinals in self.samples(&access.touch.counters, outer) {
                let Some(index) = self.index_at(RANDOM[0], access, &ordinals) else { continue };
                let rivals = accesses.iter().zip(&models).filter(|(other, _)| {
                    other.memory.0 == access.memory.0 && (access.touch.stored.is_some() || other.touch.stored.is_some())
                });
                for (other, model) in rivals {
                    for guess in self.guesses(index, &ordinals, other, model) {
                        if let Some(conflict) = self.judge(index, [(access, &ordinals), (other, &guess)]) {
                            return Some(conflict);
                        }
                    }
                }
                if self.budget == 0 {
                    return None;
                }
            }
        }
        None
    }

    /// The index of an access in its memory, unless the place does not exist.
    fn index_at(&mut self, world: World, access: &Access, ordinals: &[i64]) -> Option<i64> {
        self.go_to(world, &access.touch.counters, ordinals).then(|| self.index(access))
    }

    fn index(&mut self, access: &Access) -> i64 {
        self.trip.integer(access.touch.index) + access.memory.1
    }

    fn model(&mut self, access: &Access, outer: &[i64]) -> Model {
        let counters = &access.touch.counters;
        let mut ordinals = outer.to_vec();
        ordinals.resize(counters.len(), 0);
        self.go_to(RANDOM[0], counters, &ordinals);
        let first = self.index(access);
        let mut model = Model { least: first, strides: Vec::new() };
        for position in outer.len()..counters.len() {
            self.go_to(RANDOM[0], counters, &ordinals[..position]);
            let last = (self.trip.trips(&counters[position]) - 1).clamp(0, i32::MAX.into());
            ordinals[position] = 1;
            self.go_to(RANDOM[0], counters, &ordinals);
            ordinals[position] = 0;
            let stride = self.index(access) - first;
            model.least += (stride * last).clamp(i32::MIN.into(), 0);
            model.strides.push((position, stride, last));
        }
        model.strides.sort_by_key(|it| -it.1.abs());
        model
    }

    fn samples(&mut self, counters: &[Counter], outer: &[i64]) -> Vec<Ordinals> {
        let inside = &counters[outer.len()..];
        let between = if self.search.is_quick { 0 } else { BETWEEN[inside.len().min(SAMPLED_LOOPS) - 1] };
        let mut places = vec![outer.to_vec()];
        for (position, counter) in inside.iter().enumerate() {
            for place in std::mem::take(&mut places) {
                self.go_to(RANDOM[0], counters, &place);
                let trips = self.trip.trips(counter).min(if position < SAMPLED_LOOPS { i32::MAX.into() } else { 1 });
                let spaced = (1..=between).map(|k| trips * k / (between + 1));
                let mut ordinals: Vec<_> = [0, 1, trips - 1].into_iter().chain(spaced).collect();
                ordinals.retain(|ordinal| (0..trips).contains(ordinal));
                ordinals.sort_unstable();
                ordinals.dedup();
                places.extend(ordinals.into_iter().map(|ordinal| [&place[..], &[ordinal]].concat()));
            }
        }
        places
    }

    /// The places on other trips than that of `from` where `other` may have this index.
    fn guesses(&self, index: i64, from: &[i64], other: &Access, model: &Model) -> Vec<Ordinals> {
        let level = self.search.level;
        let on = |trip: i64| {
            let mut near = from.to_vec();
            near.resize(other.touch.counters.len(), 0);
            near[level] = trip;
            near
        };
        let trip = from[level];
        let neighbours = [trip + 1, trip - 1].map(|trip| model.solve(index, on(trip), Some(level)));
        // An index such as `i / 2` is far from linear, but repeats at once.
        let next = (trip == 0).then(|| on(1));
        let mut guesses: Vec<_> =
            neighbours.into_iter().chain([model.solve(index, on(trip), None), next]).flatten().collect();
        guesses.retain(|guess| guess[level] != trip && guess.iter().all(|&ordinal| ordinal >= 0));
        guesses
    }

    /// The conflict between two places, if there is one. The first has `index` in the first world.
    fn judge(&mut self, index: i64, mut pair: [(&Access, &[i64]); 2]) -> Option<Conflict> {
        if self.index_at(RANDOM[0], pair[1].0, pair[1].1) != Some(index) {
            return None;
        }
        pair.sort_by_key(|(access, _)| access.touch.stored.is_none());
        let [(store, _), (other, _)] = pair;
        // The trips of Floyd and Warshall's algorithm all read an element that one of them stores again unchanged.
        let is_pivot = other.is_shared && !store.is_shared && other.touch.stored.is_none();
        let happens = |world| {
            let are_reached = pair.into_iter().all(|(access, ordinals)| {
                self.go_to(world, &access.touch.counters, ordinals);
                let reached = self.trip.sample(access.touch.reached);
                reached.scalar.is_true() || reached.is_free && !is_pivot
            });
            are_reached && !(is_pivot && self.is_unchanged(world, pair[0]))
        };
        let both_write = other.touch.stored.is_some();
        let is_real = WORLDS.into_iter().any(happens)
            && matches!(pair.map(|it| self.index_at(RANDOM[1], it.0, it.1)), [Some(a), Some(b)] if a == b)
            && (!both_write || RANDOM.into_iter().any(|it| self.stored(it, pair[0]) != self.stored(it, pair[1])));
        is_real.then_some(Conflict { buffer: store.touch.buffer, both_write })
    }

    fn stored(&mut self, world: World, (access, ordinals): (&Access, &[i64])) -> Option<Scalar> {
        self.go_to(world, &access.touch.counters, ordinals);
        Some(self.trip.sample(access.touch.stored?).scalar)
    }

    /// Whether a store leaves its element as it was.
    fn is_unchanged(&mut self, world: World, store: (&Access, &[i64])) -> bool {
        let Touch { buffer, index, .. } = store.0.touch;
        self.stored(world, store)
            .is_some_and(|new| new == world.element(new.ty(), buffer, self.trip.sample(index).scalar))
    }
}
