//! Runs several levels of a transform in each thread's registers.
//!
//! Where one level stores an element and the next loads it, the bits of their iterations correspond. A bit that
//! corresponds to a choice among an iteration's own accesses is *free*: a thread runs the iterations for both of its
//! values. The others are the bits of the thread's number.

use super::phase::{Phase, Touch};
use crate::graph::batch::distribute::provided;
use crate::graph::bits::{Bit, Sum, Sums};
use crate::graph::flatten::all;
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, store};
use updraft_ir::{Buffer, For, Region, Space, Stmt, Substitution, Type, Value};

/// A thread that has bytes of device memory this far apart to itself keeps its neighbours from filling a line.
const SCATTERING: std::ops::Range<i64> = 16..128;

pub(super) struct Round<'a> {
    pub phases: &'a [Phase],
    /// For each phase and each bit of its iterations, the first bit in the round that corresponds to it.
    classes: Vec<Vec<usize>>,
    /// The classes that are the bits of a thread's number, from the lowest.
    pub threads: Vec<usize>,
}

impl<'a> Round<'a> {
    /// The round, if no thread then needs what another has stored, and device memory is still read in whole lines.
    pub fn of(phases: &'a [Phase]) -> Option<Round<'a>> {
        let number = |(place, phase): (usize, &Phase)| {
            (0..phase.counters.total() as usize).map(|bit| 32 * place + bit).collect()
        };
        let (mut classes, mut free): (Vec<Vec<usize>>, _) =
            (phases.iter().enumerate().map(number).collect(), Vec::new());
        for (place, phase) in phases.iter().enumerate() {
            for Touch { access, bits, .. } in &phase.touches {
                let Some(writer) = phases[..place].iter().rposition(|it| it.footprint.written.contains(&access.buffer))
                else {
                    continue;
                };
                let (own, stored) = (bits.as_ref()?, phases[writer].stores(access.buffer).next()?);
                for (own, stored) in own.iter().zip(stored).filter(|_| !access.is_store) {
                    match [(place, own), (writer, stored)].map(|(phase, bit)| bit.source.map(|source| (phase, source)))
                    {
                        [Some(a), Some(b)] => {
                            let [a, b] = [a, b].map(|(phase, bit)| classes[phase][bit]);
                            classes
                                .iter_mut()
                                .flatten()
                                .filter(|class| **class == a.max(b))
                                .for_each(|class| *class = a.min(b));
                        }
                        [a, b] => free.extend(a.or(b)),
                    }
                }
            }
        }
        let is_everywhere = |class: &usize| classes.iter().all(|own| own.iter().filter(|&it| it == class).count() == 1);
        let is_free = |class: &usize| free.iter().any(|&(phase, bit)| classes[phase][bit] == *class);
        let threads = classes[0].iter().copied().filter(|class| is_everywhere(class) && !is_free(class)).collect();
        let mut round = Round { phases, classes, threads };
        round.order_threads().then_some(round)
    }

    /// One phase by itself.
    pub fn alone(phases: &'a [Phase]) -> Round<'a> {
        let bits: Vec<usize> = (0..phases[0].counters.total() as usize).collect();
        Round { phases, classes: vec![bits.clone()], threads: bits }
    }

    /// Gives neighbouring threads neighbouring elements, in device memory above all. Tells whether that is possible.
    fn order_threads(&mut self) -> bool {
        let touches = |test: fn(&Phase) -> bool| {
            let phases = self.phases.iter().zip(&self.classes).filter(move |(phase, _)| test(phase));
            phases.flat_map(|(phase, own)| phase.touches.iter().map(move |touch| (touch, own)))
        };
        let bit_of = |own: &[usize], class: &usize| own.iter().position(|it| it == class).expect("every phase has it");
        let mut threads = self.threads.clone();
        if let Some((strides, own)) =
            touches(Phase::is_copy).find_map(|(touch, own)| Some((touch.strides.as_ref()?, own)))
        {
            threads.sort_by_key(|class| strides[bit_of(own, class)]);
        } else if let Some((bits, own)) = touches(|_| true).find_map(|(touch, own)| Some((touch.bits.as_ref()?, own))) {
            threads.sort_by_key(|class| bits.iter().position(|bit| bit.source == Some(bit_of(own, class))));
        }
        let is_coalesced = touches(Phase::is_copy).all(|(touch, own)| {
            let near = touch.strides.iter().flatten().zip(own).filter(|(stride, _)| SCATTERING.contains(stride));
            near.into_iter().all(|(_, class)| threads.iter().take(5).any(|it| it == class))
        });
        self.threads = threads;
        is_coalesced
    }

    /// The most registers that the results of one phase fill.
    pub fn registers(&self, cx: &Context) -> u64 {
        let each = |phase: &Phase| {
            let stores = phase.touches.iter().filter(|touch| touch.access.is_store);
            let words: u32 = stores.map(|touch| cx.ty(touch.access.value).bits() / 32).sum();
            u64::from(words) << (phase.counters.total() as usize - self.threads.len())
        };
        self.phases.iter().map(each).max().unwrap_or(0)
    }

    /// The shared loops over the threads. Arrays on the chip only get their last contents, and those only if they are
    /// `live`. `place` gives the array and the index at which an element of one lies.
    pub fn build(
        &self,
        cx: &mut Context,
        live: &[Buffer],
        mut place: impl FnMut(&mut Context, Buffer, Value) -> (Buffer, Value),
    ) -> Vec<Stmt> {
        let (thread, count) = (cx.var(Type::I32), 1_u32 << self.threads.len());
        let (mut sums, mut held) = (Sums::new(thread, count - 1), FxHashMap::<(Buffer, Sum), Value>::default());
        // The loads of what the round changes come before all else.
        let (mut loads, mut work, mut loaded, mut crosses) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (number, (phase, classes)) in self.phases.iter().zip(&self.classes).enumerate() {
            let is_written =
                |array: Buffer, from: usize| self.phases[from..].iter().any(|it| it.footprint.written.contains(&array));
            let free: Vec<usize> = (0..classes.len()).filter(|&bit| !self.threads.contains(&classes[bit])).collect();
            let mut stored = Vec::new();
            for choice in 0..1_u32 << free.len() {
                let bit = |bit: usize| match free.iter().position(|&it| it == bit) {
                    Some(position) => Bit { source: None, is_flipped: choice >> position & 1 == 1 },
                    None => Bit { source: self.threads.iter().position(|&it| it == classes[bit]), is_flipped: false },
                };
                let mut known = Substitution::of(phase.counters.values(cx, thread, bit));
                let mut own = FxHashMap::default();
                for Touch { access, bits, .. } in &phase.touches {
                    let key = bits.map(|bits| (access.buffer, Sum::of_bits(bits.map(|it| it.source.map_or(it, bit)))));
                    if let Some(&value) =
                        key.filter(|_| !access.is_store).and_then(|key| own.get(&key).or(held.get(&key)))
                    {
                        known.insert(access.value, value);
                        continue;
                    }
                    let (buffer, index) = match key {
                        Some((array, index)) => {
                            let index = index.build(cx, thread);
                            place(cx, array, index)
                        }
                        None => (access.buffer, known.value(cx, access.index)),
                    };
                    let index = sums.plain(cx, index);
                    let index = cx.canonical(index);
                    if access.is_store {
                        let value = known.value(cx, access.value);
                        own.extend(key.map(|key| (key, value)));
                        if key.is_none() || live.contains(&access.buffer) && !is_written(access.buffer, number + 1) {
                            work.push(store(buffer, index, value));
                            crosses |= loaded.iter().any(|it: &(Buffer, Value, Value)| it.0 == buffer)
                                && !loaded.iter().any(|it| (it.0, it.1) == (buffer, index));
                        }
                        continue;
                    }
                    let (is_early, none) = (is_written(access.buffer, number), cx.zero_like(access.value));
                    let test = if key.is_some() { cx.always() } else { all(cx, &access.tests) };
                    let (test, out) = (known.value(cx, test), if is_early { &mut loads } else { &mut work });
                    let value = provided(cx, out, test, &[none], |cx, out| cx.load_many(out, buffer, index, 1))[0];
                    loaded.extend(is_early.then_some((buffer, index, value)));
                    held.extend(key.map(|key| (key, value)));
                    known.insert(access.value, value);
                }
                stored.extend(own);
            }
            held.retain(|key, _| !phase.footprint.written.contains(&key.0));
            held.extend(stored);
        }
        // If threads store where others load, they keep what they have loaded across a barrier.
        let parts = if crosses {
            let zero = cx.int(0);
            let values: Vec<Value> = loaded.iter().map(|it| it.2).collect();
            let kept: Vec<Buffer> =
                values.iter().map(|&it| cx.add_array("register", Space::Private, cx.ty(it), 1)).collect();
            loads.extend(kept.iter().zip(&values).map(|(&register, &value)| store(register, zero, value)));
            work.insert(0, cx.fetch(kept, zero, &values));
            vec![loads, work]
        } else {
            vec![[loads, work].concat()]
        };
        let range = [0, count, 1].map(|limit| cx.int(limit));
        let shared = |stmts| Stmt::For(For { parallel: true, ..For::sequential(thread, range, Region::new(stmts)) });
        parts.into_iter().flat_map(|stmts| cx.copy(&Region::new(vec![shared(stmts)]), &[]).stmts).collect()
    }
}
