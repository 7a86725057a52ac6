//! Works out what an iteration would do, without doing it.
//!
//! Its branches become masks and selections, and only its loads remain. Each is made only if it is in bounds, so a probe
//! is safe for an iteration that the loop never gets to, and with carried values that it never has.

use crate::steps::coarsen::{Point, jam};
use rustc_hash::FxHashSet;
use updraft_analysis::{Context, Footprint, closure, escapes};
use updraft_ir::{Buffer, CompareOp, Effect, End, For, Label, Node, Op, Region, Stmt, Substitution, Value, ValueList};

/// One iteration of a loop. Each mask is a `Bool` that says whether it gets to some place.
#[derive(Default)]
pub(crate) struct Probe {
    /// The loads, with their masks.
    pub loads: Vec<(Op, Value)>,
    /// What it carries on.
    pub next: ValueList,
    /// The masks of its stores, atomic operations and inner loops.
    pub effects: Vec<Value>,
    /// The masks under which it leaves the loop or throws.
    pub departures: Vec<Value>,
    /// The variables that follow from its effects, and which a probe therefore cannot know.
    pub unknown: Vec<Value>,
    /// What it loads from arrays that it may have changed. A probe has that right only if the iteration has no effect.
    pub stale: Vec<Value>,
    /// Whether an inner loop has exits, which a probe does not follow.
    pub is_partial: bool,
}

impl Probe {
    /// The probe for the body of `count`, with the first value of each pair replaced by the second.
    pub fn of(cx: &mut Context, count: &For, pairs: &[(Value, Value)]) -> Probe {
        let (known, always) = (Substitution::of(pairs.iter().copied()), cx.always());
        let mut walk = Walk { probe: Probe::default(), known, stored: FxHashSet::default(), blocks: Vec::new() };
        let next = walk.region(cx, &count.body, always).map_or_else(|| count.params.clone(), |end| end.1);
        Probe { next, ..walk.probe }
    }

    /// Drops the loads that `wanted` values do not need, and gives all that they do need.
    pub fn keep_for(&mut self, cx: &Context, wanted: &[Value]) -> FxHashSet<Value> {
        let mut needed: FxHashSet<Value> = closure(cx, wanted.iter().copied()).into_iter().collect();
        for (load, mask) in self.loads.iter().rev() {
            if load.results.iter().any(|result| needed.contains(result)) {
                needed.extend(closure(cx, [load.args[0], *mask]));
            }
        }
        self.loads.retain(|(load, _)| load.results.iter().any(|result| needed.contains(result)));
        needed
    }

    /// Holds if an iteration has an effect, departs, or changes its `params`. The loads are prepared for that.
    pub fn acts(&mut self, cx: &mut Context, params: &[Value], is_rare: &mut Rarity) -> Value {
        let none = cx.constant(false);
        let changes = params.iter().zip(&self.next).fold(none, |any, (&param, &next)| {
            let own = may_differ(cx, param, next, is_rare);
            cx.or(any, own)
        });
        let acts = self.effects.iter().chain(&self.departures).fold(changes, |acts, &mask| cx.or(acts, mask));
        // What follows from an effect only matters in an iteration that has one, and so acts anyway.
        let unknown: Vec<_> = self.unknown.iter().map(|&variable| (variable, cx.zero_like(variable))).collect();
        let mut known = Substitution::of(unknown);
        for (load, mask) in &mut self.loads {
            (load.args[0], *mask) = (known.value(cx, load.args[0]), known.value(cx, *mask));
        }
        known.value(cx, acts)
    }

    /// Appends the loads for all `points`, which then know their values.
    pub fn run(&self, cx: &mut Context, out: &mut Vec<Stmt>, points: &mut [Point]) {
        let masks: Vec<Value> = points.iter().map(|point| point.mask).collect();
        for (load, mask) in &self.loads {
            for (point, &exists) in points.iter_mut().zip(&masks) {
                let is_reached = point.get(cx, *mask);
                point.mask = cx.and(exists, is_reached);
            }
            jam(cx, points, &[Stmt::Op(load.clone())], out);
        }
        points.iter_mut().zip(masks).for_each(|(point, exists)| point.mask = exists);
    }
}

/// Tells whether a test holds so seldom that what it lets through is not worth working out.
pub(crate) type Rarity<'a> = dyn FnMut(&Context, Value) -> bool + 'a;

/// Holds if `next` differs from `param`.
fn may_differ(cx: &mut Context, param: Value, next: Value, is_rare: &mut Rarity) -> Value {
    match cx[next] {
        Node::Select(test, a, b) if [a, b].contains(&param) => {
            let (other, is_chosen) = if b == param { (a, test) } else { (b, cx.not(test)) };
            let differs = if is_rare(cx, is_chosen) { cx.always() } else { may_differ(cx, param, other, is_rare) };
            cx.and(is_chosen, differs)
        }
        _ => {
            let [before, after] = [param, next].map(|value| cx.bits(value));
            cx.compare(CompareOp::Ne, before, after)
        }
    }
}

/// A mask, and the values that come with it.
type Arrival = (Value, ValueList);

struct Walk {
    probe: Probe,
    known: Substitution,
    /// The arrays that the iteration may have changed so far.
    stored: FxHashSet<Buffer>,
    /// The blocks around the statement at hand, and the exits to each so far.
    blocks: Vec<(Label, Vec<Arrival>)>,
}

impl Walk {
    /// Gives how `region` yields, if it can. What follows a departure keeps its mask, since it no longer matters.
    fn region(&mut self, cx: &mut Context, region: &Region, mut mask: Value) -> Option<Arrival> {
        for stmt in &region.stmts {
            let exits = self.exits();
            let arrivals = match stmt {
                Stmt::Op(op) => {
                    self.op(cx, op, mask);
                    continue;
                }
                Stmt::If(branch) => {
                    let test = self.known.value(cx, branch.test);
                    let arms = [test, cx.not(test)].into_iter().zip(&branch.arms).filter_map(|(test, arm)| {
                        let inside = cx.and(mask, test);
                        self.region(cx, arm, inside)
                    });
                    arms.collect()
                }
                Stmt::Block(block) => {
                    self.blocks.push((block.label, Vec::new()));
                    let end = self.region(cx, &block.body, mask);
                    self.blocks.pop().expect("it was just pushed").1.into_iter().chain(end).collect()
                }
                Stmt::For(_) | Stmt::Loop(_) => {
                    self.effect(stmt, mask);
                    continue;
                }
            };
            let (arrived, results) = merge(cx, arrivals)?;
            stmt.results().iter().zip(results).for_each(|(&variable, value)| self.known.insert(variable, value));
            mask = if self.exits() == exits { mask } else { arrived };
        }
        let args = region.end.args().iter().map(|&arg| self.known.value(cx, arg)).collect();
        let block = self.blocks.iter_mut().find(|block| matches!(region.end, End::Exit(label, _) if label == block.0));
        match (&region.end, block) {
            (End::Yield(_), _) => return Some((mask, args)),
            (_, Some((_, exits))) => exits.push((mask, args)),
            (_, None) => self.probe.departures.push(mask),
        }
        None
    }

    fn exits(&self) -> usize {
        self.blocks.iter().map(|block| block.1.len()).sum()
    }

    fn op(&mut self, cx: &mut Context, op: &Op, mask: Value) {
        let first = op.args.first().map(|&arg| self.known.value(cx, arg));
        match (&op.effect, first) {
            (Effect::Check(_), Some(passes)) => {
                let fails = cx.not(passes);
                self.probe.departures.push(cx.and(mask, fails));
            }
            (&Effect::Load(buffer), Some(index)) if let Some(length) = cx.function.buffers[buffer].length => {
                let is_inside = cx.compare(CompareOp::ULt, index, length);
                let mask = if cx.is_known(is_inside, true) { mask } else { cx.and(mask, is_inside) };
                self.probe.loads.push((Op { args: [index][..].into(), ..op.clone() }, mask));
                if self.stored.iter().any(|&stored| cx.function.may_alias(stored, buffer)) {
                    self.probe.stale.extend(&op.results);
                }
            }
            _ => self.effect(&Stmt::Op(op.clone()), mask),
        }
    }

    fn effect(&mut self, stmt: &Stmt, mask: Value) {
        self.probe.effects.push(mask);
        self.probe.unknown.extend(stmt.results());
        self.stored.extend(Footprint::of([stmt]).written);
        self.probe.is_partial |= escapes(stmt);
    }
}

/// One arrival for several, which exclude each other.
fn merge(cx: &mut Context, arrivals: Vec<Arrival>) -> Option<Arrival> {
    arrivals.into_iter().rev().reduce(|(later, others), (mask, values)| {
        (cx.or(mask, later), values.iter().zip(others).map(|(&own, other)| cx.select(mask, own, other)).collect())
    })
}
