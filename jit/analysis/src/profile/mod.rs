//! Measures a nest for the cost model, by following one point's indices and then its neighbours'.
//!
//! Sampling sees through clamps, divisions and gathers alike. Nothing but speed depends on what it finds.

mod operations;

pub use operations::{Operations, operation_cost};

use crate::{Context, UNKNOWN_TRIPS, Variance, closure, has_loop, uses};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Buffer, Effect, End, Evaluator, For, Node, Region, Scalar, Stmt, Value};

/// Stands in for an extent that is not known, or that must not matter.
const LARGE_EXTENT: i64 = 1 << 12;
/// Stands in for a number that all points load from the same place, such as a length or a position.
const LOADED_SIZE: i64 = 1023;
/// A variant serves extents up to this factor from the one that it was made for.
const SIZE_CLASS: i64 = 4;

/// A parallel loop whose limits are the same at every point. All three values are `I32`s.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The counter.
    pub index: Value,
    /// Its first value.
    pub start: Value,
    /// Its exclusive limit.
    pub end: Value,
}

/// The parallel loops of a nest, outermost first, and what each of its points does.
#[derive(Clone, Copy)]
struct Nest<'a> {
    axes: &'a [Axis],
    body: &'a Region,
}

/// A load or store of global memory.
#[derive(Clone, Debug)]
pub struct Touch {
    /// The array.
    pub buffer: Buffer,
    /// Whether it changes the element.
    pub is_store: bool,
    /// How often a point makes it.
    pub count: f64,
    /// The element that a point near the middle of the nest starts with.
    pub index: i64,
    /// How far the index moves for a step along each axis.
    pub strides: Vec<i64>,
    /// The same for a step of the outermost inner loop around it.
    pub loop_stride: i64,
    /// And for a step of the innermost.
    pub inner_stride: i64,
}

impl Touch {
    /// The shortest distance by which a loop moves the index, or zero.
    pub fn walk(&self) -> i64 {
        [self.loop_stride, self.inner_stride].into_iter().map(i64::abs).filter(|&stride| stride > 0).min().unwrap_or(0)
    }
}

/// What a typical point of a nest does.
pub struct Profile {
    /// The trips along each axis.
    pub extents: Vec<i64>,
    /// The axes that are tiled, `x` first.
    pub tiled: Vec<usize>,
    /// Its accesses to global memory.
    pub touches: Vec<Touch>,
    /// The operations of a point, counted once each.
    pub size: u32,
    /// The trips of its longest outermost loop, or 0.
    pub trips: i64,
    /// Its operations, each counted as often as it runs.
    pub work: Operations,
    /// How many times as long as a typical point the slowest of a subgroup takes, for its loops that have no count.
    pub skew: f64,
}

/// Whether neighbours with this stride share a cache line.
pub fn is_near(stride: i64) -> bool {
    (1..=4).contains(&stride.abs())
}

impl Profile {
    /// Measures a `body` inside parallel loops. With `ignore_sizes`, the profile is the same for all arguments.
    pub fn of(cx: &mut Context, axes: &[Axis], body: &Region, ignore_sizes: bool) -> Profile {
        let nest = Nest { axes, body };
        let ignore_sizes = ignore_sizes || cx.options.generalise;
        let extent = |axis: &Axis| {
            let span = cx.span(axis.start, axis.end);
            // Where the loops around the nest decide its limits, a typical launch has half of the most trips.
            let most = cx.longest_span(axis.start, axis.end).filter(|_| !cx.is_uniform(span) && !ignore_sizes);
            if let Some(most) = most.and_then(|most| cx.peek(most)) {
                return (most / 2).max(1);
            }
            let average = cx.row_lengths.get(&axis.index).copied().filter(|_| !ignore_sizes);
            if let Some(average) = average.and_then(|average| cx.peek(average)) {
                return average.max(LARGE_EXTENT);
            }
            match cx.peek(span).filter(|_| !ignore_sizes || cx.as_const(span).is_some()) {
                Some(now) if cx.within(span, now / SIZE_CLASS, now.max(64) * SIZE_CLASS) => now.max(1),
                _ if nest.axes.len() == 1 => LARGE_EXTENT * LARGE_EXTENT,
                _ => LARGE_EXTENT,
            }
        };
        let extents: Vec<i64> = nest.axes.iter().map(extent).collect();
        let params = cx.arguments.host_params();
        let params = params
            .iter()
            .map(|&param| if ignore_sizes { Scalar::I64(LARGE_EXTENT).convert(param.ty()) } else { param });
        let params: Vec<Scalar> = params.collect();
        let variables = typical_values(cx, nest, ignore_sizes);
        let sample = |step| Sample::take(cx, nest, &params, &variables, step);
        let Sample { mut touches, trips, counts, .. } = sample(Step::None);
        for step in (0..nest.axes.len()).map(Step::Axis).chain([Step::Loops, Step::InnerLoops]) {
            for (touch, moved) in touches.iter_mut().zip(sample(step).touches) {
                match step {
                    Step::Loops => touch.loop_stride = moved.index - touch.index,
                    Step::InnerLoops => touch.inner_stride = moved.index - touch.index,
                    _ => touch.strides.push(moved.index - touch.index),
                }
            }
        }
        let (statements, roots) = roots(nest.body);
        let is_computed = |value: &Value| !cx.is_uniform(*value) && !cx[*value].operands().is_empty();
        let size = statements + closure(cx, roots.iter().copied()).into_iter().filter(is_computed).count() as u32;
        let (mut all, mut uncounted) = (1.0, FxHashSet::default());
        nest.body.walk(&mut |stmt| {
            all += stmt.results().iter().filter_map(|result| counts.get(result)).sum::<f64>();
            uncounted.extend(if matches!(stmt, Stmt::Loop(_)) { crate::defined(stmt) } else { Default::default() });
        });
        let skew = 1.0 + (uncounted.iter().filter_map(|variable| counts.get(variable)).sum::<f64>() / all).min(1.0);
        let work = Operations::default();
        let mut profile = Profile { extents, tiled: Vec::new(), touches, size, trips, work, skew };
        while profile.tiled.len() < nest.axes.len().min(2) {
            let free = (0..nest.axes.len()).filter(|axis| !profile.tiled.contains(axis));
            profile.tiled.extend(free.max_by(|&a, &b| profile.merit(a).total_cmp(&profile.merit(b))));
        }
        let sides = profile.tiled.first_chunk().filter(|_| trips > 0).map(|sides| sides.map(|side| axes[side].index));
        profile.work = Operations::of(cx, nest.body, &roots, sides, counts);
        profile
    }

    /// How much is gained by tiling `axis` next: adjacent accesses, and for `y` also loads that it leaves alone.
    fn merit(&self, axis: usize) -> f64 {
        let gain = |touch: &Touch| match (touch.strides[axis], self.tiled.first()) {
            (1 | -1, _) => touch.count * if touch.is_store { 1.25 } else { 1.0 },
            (stride, _) if is_near(stride) => touch.count / 2.0,
            (0, Some(&x)) if touch.strides[x] != 0 => touch.count,
            _ => 0.0,
        };
        (0.01 + self.touches.iter().map(gain).sum::<f64>()) * self.extents[axis].min(8) as f64
    }

    /// The points of the whole nest.
    pub fn points(&self) -> i64 {
        self.extents.iter().fold(1, |points, &extent| points.saturating_mul(extent))
    }

    /// The extent along `x` or `y`.
    pub fn extent(&self, side: usize) -> i64 {
        self.tiled.get(side).map_or(1, |&axis| self.extents[axis])
    }

    /// The stride of `touch` along `x` or `y`.
    pub fn stride(&self, touch: &Touch, side: usize) -> i64 {
        self.tiled.get(side).map_or(0, |&axis| touch.strides[axis])
    }

    /// How many of a point's accesses pass `test`.
    pub fn accesses(&self, test: impl Fn(&Touch) -> bool) -> f64 {
        self.touches.iter().filter(|touch| test(touch)).map(|touch| touch.count).sum()
    }

    /// The share of a point's accesses that pass `test`.
    pub fn share(&self, test: impl Fn(&Touch) -> bool) -> f64 {
        self.accesses(test) / self.accesses(|_| true).max(1.0)
    }

    /// The loads that a point needs, where a thread takes a block of them. One that a subgroup shares counts as half.
    pub fn loads_per_point(&self, [columns, rows]: [u32; 2]) -> f64 {
        let (mut seen, mut loads) = (FxHashSet::default(), 0.0);
        for touch in self.touches.iter().filter(|touch| !touch.is_store) {
            let [x, y] = [0, 1].map(|side| self.stride(touch, side));
            for point in 0..i64::from(columns * rows) {
                let index = touch.index + point % i64::from(columns) * x + point / i64::from(columns) * y;
                if seen.insert((touch.buffer, index)) {
                    loads += touch.count * if x == 0 { 0.5 } else { 1.0 };
                }
            }
        }
        loads / f64::from(columns * rows)
    }

    /// The share of accesses that load what the next point along `x` or `y` loads too.
    pub fn reuse(&self, side: usize) -> f64 {
        let loads: FxHashSet<_> =
            self.touches.iter().filter(|touch| !touch.is_store).map(|touch| (touch.buffer, touch.index)).collect();
        let varies = |touch: &Touch| touch.loop_stride != 0 || touch.strides.iter().any(|&stride| stride != 0);
        let repeats = |touch: &Touch| {
            !touch.is_store && varies(touch) && loads.contains(&(touch.buffer, touch.index + self.stride(touch, side)))
        };
        if side < self.tiled.len() { self.share(repeats) } else { 0.0 }
    }
}

/// Made-up values for the variables that a nest uses. A counter of the host is halfway to its limit.
fn typical_values(cx: &mut Context, nest: Nest, ignore_sizes: bool) -> Vec<(Value, i64)> {
    let limits = nest.axes.iter().flat_map(|axis| [axis.start, axis.end]);
    let mut variables = closure(cx, uses(nest.body).into_iter().chain(limits));
    variables.retain(|&value| matches!(cx[value], Node::Var(_)));
    let typical = |variable: Value| {
        if !cx.host_variables.contains(&variable) {
            return (variable, LOADED_SIZE);
        }
        let zero = cx.zero_like(variable);
        let most = (cx.ty(variable).is_int() && !ignore_sizes).then(|| cx.longest_span(zero, variable)).flatten();
        (variable, most.and_then(|most| cx.peek(most)).map_or(UNKNOWN_TRIPS, |most| (most / 2) | 1))
    };
    variables.into_iter().map(typical).collect()
}

/// The number of statements and what they use. Indices are left out, since the points of a block share most of that work.
fn roots(body: &Region) -> (u32, Vec<Value>) {
    let (mut statements, mut roots) = (1, Vec::new());
    body.walk(&mut |stmt| {
        let indexed = matches!(stmt, Stmt::Op(op) if op.effect.buffer().is_some());
        roots.extend(stmt.args().into_iter().skip(indexed.into()));
        roots.extend(stmt.regions().iter().flat_map(|region| region.end.args()));
        statements += 1;
    });
    (statements, roots)
}

/// Whether the length of a loop inside `count` follows from its counter.
fn limits_inner_loop(cx: &Context, count: &For) -> bool {
    let mut with_counter = Variance::of([count.index]);
    count.body.any(&mut |stmt| {
        matches!(stmt, Stmt::For(inner) if with_counter.varies(cx, inner.start) != with_counter.varies(cx, inner.end))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    None,
    Axis(usize),
    Loops,
    InnerLoops,
}

struct Sample<'a> {
    evaluator: Evaluator<'a>,
    step: Step,
    touches: Vec<Touch>,
    trips: i64,
    /// How often the point defines each variable.
    counts: FxHashMap<Value, f64>,
    /// The variables that stand for data which differs between points.
    made_up: FxHashSet<Value>,
}

impl<'a> Sample<'a> {
    /// Follows a point near the middle of the nest, moved by `step`.
    fn take(cx: &Context, nest: Nest, params: &'a [Scalar], variables: &[(Value, i64)], step: Step) -> Sample<'a> {
        let counts = nest.axes.iter().map(|axis| (axis.index, 1.0)).collect();
        let mut sample = Sample {
            evaluator: Evaluator::new(params),
            step,
            touches: Vec::new(),
            trips: 0,
            counts,
            made_up: FxHashSet::default(),
        };
        variables.iter().for_each(|&(variable, typical)| sample.define(cx, variable, typical));
        for (number, axis) in nest.axes.iter().enumerate() {
            let (start, end) = (sample.int(cx, axis.start), sample.int(cx, axis.end));
            // Outer axes are further along, which puts the point inside a lower triangle and off any diagonal.
            let middle = (start + (end - start - 1) * 4 / (7 + number as i64)) & !1;
            sample.define(cx, axis.index, middle + i64::from(step == Step::Axis(number)));
        }
        sample.region(cx, nest.body, 1.0, true);
        sample
    }

    fn int(&mut self, cx: &Context, value: Value) -> i64 {
        self.evaluator.eval(cx, value).as_int().map_or(0, |n| n.clamp(-(1 << 40), 1 << 40))
    }

    fn is_made_up(&self, cx: &Context, value: Value) -> bool {
        !self.made_up.is_empty() && closure(cx, [value]).iter().any(|part| self.made_up.contains(part))
    }

    fn define(&mut self, cx: &Context, variable: Value, n: i64) {
        let ty = cx.ty(variable);
        self.evaluator
            .define(variable, if ty.is_float() { Scalar::I64(n).convert(ty) } else { Scalar::from_bits(ty, n as u64) });
    }

    fn region(&mut self, cx: &Context, region: &Region, count: f64, outermost: bool) {
        for stmt in &region.stmts {
            let (mut inner_count, mut result, mut args) = (count, 1, stmt.args().to_vec());
            let mut trips = matches!(stmt, Stmt::Loop(_)).then_some(UNKNOWN_TRIPS);
            match stmt {
                Stmt::Op(op) => {
                    if let Some(buffer) = op.effect.buffer() {
                        let (index, is_store) = (self.int(cx, op.args[0]), !matches!(op.effect, Effect::Load(_)));
                        result = if let Some(longest) = cx.function.buffers[buffer].longest {
                            if longest < 1 << 16 { i64::from(longest / 2) | 1 } else { UNKNOWN_TRIPS }
                        } else if cx.is_uniform(op.args[0]) {
                            LOADED_SIZE
                        } else {
                            // Elements that lie a power of two apart must not seem to have the same low bits.
                            self.made_up.extend(&op.results);
                            let place = index.rem_euclid(1 << 24);
                            place * UNKNOWN_TRIPS + place / 257
                        };
                        let touch = Touch {
                            buffer,
                            is_store,
                            count,
                            index,
                            strides: Vec::new(),
                            loop_stride: 0,
                            inner_stride: 0,
                        };
                        self.touches.extend(cx.is_global(buffer).then_some(touch));
                    }
                }
                Stmt::For(inner) => {
                    let [start, end, step] = [inner.start, inner.end, inner.step].map(|limit| self.int(cx, limit));
                    let span = ((end - start) / step.max(1)).max(1);
                    let average = cx.row_lengths.get(&inner.index).copied();
                    trips = Some(match average.map(|average| self.int(cx, average)) {
                        // A subgroup waits for the longest of its rows.
                        Some(average @ 2..) => average.max((2 * average).min(UNKNOWN_TRIPS)),
                        Some(_) => span.min(UNKNOWN_TRIPS),
                        // Made-up data must not make a loop seem endless.
                        None if [inner.start, inner.end].iter().any(|&it| self.is_made_up(cx, it)) => {
                            span.min(2 * UNKNOWN_TRIPS)
                        }
                        None => span,
                    });
                    let moves = outermost && self.step == Step::Loops
                        || self.step == Step::InnerLoops && !inner.body.stmts.iter().any(has_loop);
                    // A triangle is measured halfway along, since its first row may be empty.
                    let skipped = if limits_inner_loop(cx, inner) && average.is_none() { span / 2 } else { 0 };
                    self.define(cx, inner.index, start + (skipped + i64::from(moves)) * step);
                    args.drain(..3);
                }
                _ => {}
            }
            if let Some(trips) = trips {
                inner_count *= trips as f64;
                self.trips = self.trips.max(if outermost { trips } else { 0 });
                for (&param, &init) in stmt.params().iter().rev().zip(args.iter().rev()) {
                    let n = if cx.ty(init).is_int() { self.int(cx, init) } else { 1 };
                    self.define(cx, param, n);
                }
            }
            self.counts.extend(stmt.params().into_iter().map(|param| (param, inner_count)));
            self.counts.extend(stmt.results().iter().map(|&result| (result, count)));
            stmt.regions().iter().for_each(|inner| self.region(cx, inner, inner_count, outermost && trips.is_none()));
            let yielded =
                stmt.regions().iter().find(|inner| matches!(inner.end, End::Yield(_))).map(|inner| inner.end.args());
            for (position, &variable) in stmt.results().iter().enumerate() {
                let n = yielded
                    .filter(|_| cx.ty(variable).is_int())
                    .map_or(result, |yielded| self.int(cx, yielded[position]));
                self.define(cx, variable, n);
            }
        }
    }
}
