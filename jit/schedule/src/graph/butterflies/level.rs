//! The test of legality: whether a nest is one level of a network of butterflies.
//!
//! Each of its iterations must stay within one coset of a small [`Span`]. Sample iterations suggest the span, and
//! running all the iterations of a coset on symbols proves it.

use super::span::Span;
use crate::graph::bits::{Bit, Counters, Sum, Sums};
use crate::graph::flatten::{Access, Flat, all, clamped, flatten, loads_for};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use updraft_analysis::{Context, Footprint};
use updraft_ir::{Buffer, End, Region, Stmt, Substitution, Type, Value};

/// Enough for a butterfly of radix 8 on complex numbers.
const MAX_RANK: u32 = 4;
const SAMPLES: usize = 12;
/// A sequential loop with more iterations than this is an axis of its nest, and is not unrolled.
const MAX_UNROLLED: i64 = 8;

/// An element of a coset: its array, and the exclusive or of its index and the coset's base.
pub(super) type Wing = (Buffer, u32);

/// What a nest does to each coset of the indices below `1 << bits`.
pub(super) struct Level {
    pub bits: u32,
    pub span: Span,
    /// The variable for the base.
    pub base: Value,
    /// The variables for what the wings hold before.
    pub inputs: BTreeMap<Wing, Value>,
    /// Loads from elsewhere in arrays that the nest does not write, in order: the variable, the array and the index.
    pub tables: Vec<(Value, Buffer, Value)>,
    pub outputs: BTreeMap<Wing, Value>,
}

impl Level {
    pub fn of(cx: &mut Context, nest: &Stmt) -> Option<Level> {
        let footprint = Footprint::of([nest]);
        let is_plain = |&it: &Buffer| cx.function.buffers[it].alias_class.is_none() && !cx.function.buffers[it].reduce;
        (nest.results().is_empty() && footprint.buffers().iter().all(is_plain)).then_some(())?;
        let nest = with_axes(cx, nest);
        let flat = flatten(cx, &[nest])?;
        let counters = Counters::of(cx, &flat)?;
        let (anchor, span, winged) = flat.accesses.iter().filter(|access| access.is_store).find_map(|store| {
            let anchor = counters.bits_of(cx, store.index)?;
            let (span, winged) = sample(cx, &flat.accesses, &counters, store)?;
            Some((anchor, span, winged))
        })?;
        let mask = |test: fn(&Bit) -> bool| (0..32).filter(|&at| test(&anchor[at])).map(|at| 1 << at).sum::<u32>();
        let (moving, flipped) = (mask(|bit| bit.source.is_some()), mask(|bit| bit.is_flipped));
        let bits = (moving | flipped | span.pivots()).checked_ilog2()? + 1;
        // Every coset must have the same iterations, and every iteration an anchor of its own.
        let free = ((1 << bits) - 1) & !span.pivots();
        (bits < 31 && free & !moving == 0 && moving.count_ones() == counters.total()).then_some(())?;

        let base = cx.var(Type::I32);
        let level = Level { bits, span, base, inputs: BTreeMap::new(), tables: Vec::new(), outputs: BTreeMap::new() };
        let mut run =
            Run { flat: &flat, winged, sums: Sums::new(base, free), free, level, touched: FxHashMap::default() };
        for member in run.level.span.members().into_iter().filter(|member| (member ^ flipped) & !moving == 0) {
            let index = Sum::variable(free, member ^ flipped).bits()?;
            let number = |bit: usize| index[anchor.iter().position(|it| it.source == Some(bit)).expect("it moves one")];
            let values = counters.values(cx, base, number);
            run.iteration(cx, member, Substitution::of(values))?;
        }
        Some(run.level)
    }
}

/// The nest with its long loops marked parallel. That they are is proved afterwards.
fn with_axes(cx: &mut Context, nest: &Stmt) -> Stmt {
    let mut mark = |stmt: &mut Stmt| {
        let Stmt::For(count) = stmt else { return };
        let span = cx.poly(count.end).minus(&cx.poly(count.start)).build(cx, Type::I32);

        let is_plain = count.body.end == End::default() && cx.as_int(count.step) == Some(1);
        count.parallel |= is_plain && cx.peek(span) > Some(MAX_UNROLLED);
    };
    let mut nest = Region::new(vec![nest.clone()]);
    nest.walk_mut(&mut mark);
    nest.stmts.remove(0)
}

/// The span by which indices seem to differ from the `anchor`, and the arrays whose indices do.
fn sample(cx: &mut Context, accesses: &[Access], counters: &Counters, anchor: &Access) -> Option<(Span, Vec<Buffer>)> {
    let (mut random, mut spans) = (fastrand::Rng::with_seed(1), BTreeMap::<Buffer, Option<Span>>::new());
    for _ in 0..SAMPLES {
        let (number, unused) = (random.u32(..), cx.int(0));
        let values = counters.values(cx, unused, |bit| Bit { source: None, is_flipped: number >> bit & 1 == 1 });
        let mut known = Substitution::of(values);
        let mut now = |cx: &mut Context, value| {
            let value = known.value(cx, value);
            cx.as_const(value)
        };
        let anchor = now(cx, anchor.index)?.as_int()?;
        for access in accesses {
            let happens = access.tests.iter().all(|&test| now(cx, test) != Some(false.into()));
            let (span, index) = (spans.entry(access.buffer).or_insert(Some(Span::default())), now(cx, access.index));
            if happens {
                let mask = index.and_then(|index| u32::try_from(index.as_int()? ^ anchor).ok());
                *span =
                    span.as_ref().zip(mask).map(|(span, mask)| span.with([mask])).filter(|it| it.rank() <= MAX_RANK);
            }
        }
    }
    // A shorter array is a table, whatever its indices.
    let mut length = |buffer: Buffer| cx.peek(cx.function.buffers[buffer].length?);
    let whole = length(anchor.buffer);
    spans.retain(|&buffer, _| length(buffer) >= whole);
    let winged: Vec<Buffer> = spans.iter().filter(|(_, span)| span.is_some()).map(|(&buffer, _)| buffer).collect();
    let span = Span::default().with(spans.values().flatten().flat_map(|span| span.basis().to_vec()));
    let is_closed = accesses.iter().all(|access| !access.is_store || winged.contains(&access.buffer));
    (is_closed && span.rank() <= MAX_RANK).then_some((span, winged))
}

/// Runs the iterations of one coset.
struct Run<'a> {
    flat: &'a Flat,
    winged: Vec<Buffer>,
    sums: Sums,
    /// The bits that a base can have.
    free: u32,
    level: Level,
    /// The iterations that have used each wing, and whether they stored it.
    touched: FxHashMap<Wing, Vec<(u32, bool)>>,
}

impl Run<'_> {
    fn iteration(&mut self, cx: &mut Context, iteration: u32, mut known: Substitution) -> Option<()> {
        let (accesses, never) = (&self.flat.accesses, cx.constant(false));
        let mut happens = |cx: &mut Context, tests: &[Value]| {
            let test = all(cx, tests);
            let test = known.clone().value(cx, test);
            self.sums.plain(cx, test) != never
        };
        self.flat.failures.iter().all(|(_, tests)| !happens(cx, tests)).then_some(())?;
        let live: Vec<bool> = accesses.iter().map(|access| happens(cx, &access.tests)).collect();
        let stores = accesses.iter().zip(&live).filter(|(access, live)| access.is_store && **live);
        let roots: Vec<Value> = stores.flat_map(|(store, _)| [&store.tests[..], &[store.value]].concat()).collect();
        let needed: Vec<usize> = loads_for(cx, accesses, &roots).into_iter().map(|(position, _)| position).collect();
        for (position, access) in accesses.iter().enumerate() {
            if !live[position] || !access.is_store && !needed.contains(&position) {
                (!access.is_store).then(|| known.insert(access.value, cx.zero_like(access.value)));
                continue;
            }
            let test = all(cx, &access.tests);
            let [index, test] = [access.index, test].map(|value| {
                let value = known.value(cx, value);
                self.sums.plain(cx, value)
            });
            if !self.winged.contains(&access.buffer) {
                let index = if test == cx.always() { index } else { clamped(cx, access.buffer, index)? };
                let variable = cx.var_like(access.value);
                self.level.tables.push((variable, access.buffer, index));
                known.insert(access.value, variable);
                continue;
            }
            let wing = self.wing(cx, access, index, iteration)?;
            let before = *self.level.inputs.entry(wing).or_insert_with(|| cx.var_like(access.value));
            let now = self.level.outputs.get(&wing).copied().unwrap_or(before);
            if access.is_store {
                let value = known.value(cx, access.value);
                let value = self.sums.plain(cx, value);
                self.level.outputs.insert(wing, cx.select(test, value, now));
            } else {
                known.insert(access.value, now);
            }
        }
        Some(())
    }

    /// The wing at `index`, if it is one and no other iteration depends on this access, nor it on another.
    fn wing(&mut self, cx: &mut Context, access: &Access, index: Value, iteration: u32) -> Option<Wing> {
        let index = self.sums.of(cx, index)?;
        let member = self.level.span.members().into_iter().find(|&member| Sum::variable(self.free, member) == index)?;
        cx.within(cx.function.buffers[access.buffer].length?, 1 << self.level.bits, i32::MAX.into()).then_some(())?;
        let users = self.touched.entry((access.buffer, member)).or_default();
        users.push((iteration, access.is_store));
        let is_shared = users.iter().any(|user| user.0 != iteration) && users.iter().any(|user| user.1);
        (!is_shared).then_some((access.buffer, member))
    }
}
