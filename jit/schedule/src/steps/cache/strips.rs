//! Cuts a loop into strips, each of which reads its operands from rows of local arrays: one row for each iteration.

use super::fragments::Fragments;
use crate::steps::block::divides;
use crate::steps::pipeline::StripLoop;
use crate::steps::{Declined, Draft, require, unroll};
use updraft_analysis::{Context, Footprint, barrier};
use updraft_ir::{Buffer, CompareOp, Effect, For, If, Op, Region, Stmt, Type, Value, ValueList};

/// Appends what fills the local arrays with the strip that starts at an iteration.
pub(super) type Fetch = Box<dyn Fn(&mut Context, Value, &mut Vec<Stmt>)>;

#[derive(Clone, Copy)]
pub(crate) struct Strips {
    /// Stands for the row of the local arrays that holds the current iteration.
    pub row: Value,
    /// The iterations of a strip.
    pub depth: u32,
    /// Whether every strip is full.
    pub even: bool,
    /// The copies of the loop's body.
    unroll: u32,
}

impl Strips {
    pub fn new(cx: &mut Context, draft: &Draft, count: &For, depth: u32, unroll: u32) -> Result<Strips, Declined> {
        draft.require_one_layer()?;
        require(draft.cached.is_none() && draft.interior.is_none(), "it already has a cache, or two kinds of block")?;
        require(!draft.nest.has_private_array(cx), "each iteration has an array of its own")?;
        require(depth.is_power_of_two() && unroll.is_power_of_two(), "its sizes are no powers of two")?;
        let trips = cx.span(count.start, count.end);
        require(!cx.is_uniform(trips) || cx.within(trips, 1, 1 << 30), "its inner loop is empty")?;
        Ok(Strips { row: cx.var(Type::I32), depth, even: divides(cx, trips, depth), unroll })
    }
}

/// The iterations that all points of a tile have, where their limits differ.
#[derive(Clone, Copy)]
pub(super) struct Common {
    /// Stands for whether the current strip lies among them, so that no point needs its test.
    pub flag: Value,
    pub range: [Value; 2],
}

/// A loop that reads local arrays which nothing fills yet.
pub(crate) struct Cached {
    pub(super) strips: Strips,
    pub(super) fetch: Fetch,
    /// Set if tensor cores take the whole strips.
    pub(super) fragments: Option<Fragments>,
    pub(super) common: Option<Common>,
    /// Whether the tile has any work.
    pub(super) is_active: Value,
}

impl Cached {
    /// Whether tensor cores take the sums, which must then stay in the order of their points.
    pub fn has_fragments(&self) -> bool {
        self.fragments.is_some()
    }

    /// Cuts the loop in a thread's `code`, and fetches each strip before it is used.
    pub fn fill(&self, cx: &mut Context, code: Region) -> (Region, Vec<StripLoop>) {
        let (mut out, mut loops) = (Vec::new(), Vec::new());
        for stmt in code.stmts {
            match stmt {
                Stmt::For(count) if Footprint::of(&count.body.stmts).read.iter().any(|it| cx.padded.contains(it)) => {
                    loops.extend(self.cut(cx, &count, &mut out));
                }
                other => out.push(other),
            }
        }
        (Region::new(vec![Stmt::when(self.is_active, join_masked_stores(cx, &out))]), loops)
    }

    fn cut(&self, cx: &mut Context, count: &For, out: &mut Vec<Stmt>) -> Vec<StripLoop> {
        let (Strips { depth, even, unroll, .. }, trips) = (self.strips, cx.span(count.start, count.end));
        let ((full, rest), strips) = (cx.div_rem(trips, depth), cx.div_ceil(trips, depth));
        let (zero, one, whole) = (cx.int(0), cx.int(1), cx.int(depth));
        let (mut carried, mut loops) = (count.inits.clone(), Vec::new());
        // The last strip has a loop of its own, so that the others need no test.
        for ([from, to], length) in
            [([zero, full], whole), ([full, strips], rest)].into_iter().take(2 - usize::from(even))
        {
            let is_last = !loops.is_empty();
            carried = cx.count(out, [from, to, one], &carried, |cx, out, strip, carried| {
                let first = cx.linear(&[(count.start, 1), (strip, depth)], 0);
                (self.fetch)(cx, first, out);
                out.push(barrier());
                if let Some(fragments) = self.fragments.as_ref().filter(|_| !is_last) {
                    return fragments.multiply(cx, out, first, carried);
                }
                let copies = if is_last { 1 } else { unroll };
                let Some(Common { range: [start, end], .. }) = self.common.filter(|_| !is_last) else {
                    return self.work(cx, out, count, [first, length], carried, (copies, false));
                };
                let next = cx.add(first, whole);
                let [has_begun, goes_on] = [(start, first), (next, end)].map(|(a, b)| cx.compare(CompareOp::Le, a, b));
                let arms = [(copies, true), (1, false)].map(|kind| {
                    let mut stmts = Vec::new();
                    let after = self.work(cx, &mut stmts, count, [first, length], carried, kind);
                    Region::yielding(stmts, &after)
                });
                let results = cx.vars_like(carried);
                out.push(Stmt::If(If { test: cx.and(has_begun, goes_on), arms, results: results.clone() }));
                results
            });
            loops.push(StripLoop::close(out, strips, is_last));
        }
        out.last_mut().expect("the loop").results_mut().clone_from(&count.results);
        loops
    }

    /// Appends `length` iterations from `first` on, with so many `copies` of the body, and gives what they carry on.
    fn work(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        count: &For,
        [first, length]: [Value; 2],
        carried: &[Value],
        (copies, is_common): (u32, bool),
    ) -> ValueList {
        let (Strips { row, depth, .. }, mut work) = (self.strips, Region::default());
        let flag = self.common.map(|common| (common.flag, cx.constant(is_common)));
        let iterate = |cx: &mut Context, out: &mut Vec<Stmt>, step, carried: &[Value]| {
            let (counter, pairs) = (cx.add(first, step), Vec::from_iter(flag.into_iter().chain([(row, step)])));
            cx.trip(out, count, counter, carried, &pairs)
        };
        if copies >= depth && cx.as_int(length) == Some(depth.into()) {
            return (0..depth).fold(ValueList::from(carried), |carried, step| {
                let step = cx.int(step);
                iterate(cx, out, step, &carried)
            });
        }
        let range = [cx.int(0), length, cx.int(1)];
        let after = cx.count(&mut work.stmts, range, carried, iterate);
        unroll::innermost(cx, &mut work, copies);
        out.extend(work.stmts);
        after
    }
}

/// Gives the stores of a pack one test for the usual case that all its points pass theirs, as away from a triangle's
/// diagonal they do. They can then become one wide store.
fn join_masked_stores(cx: &mut Context, mut stmts: &[Stmt]) -> Vec<Stmt> {
    let mut out = Vec::new();
    while let Some(first) = stmts.first() {
        let pack = masked_store(first).and_then(|(_, buffer, store)| {
            let (width, (base, offset)) = (cx.widest_access(buffer).min(4) as usize, cx.split_offset(store.args[0]));
            let pack: Vec<_> = stmts.get(..width)?.iter().map(masked_store).collect::<Option<_>>()?;
            let is_next = |(own, place): (&(Value, Buffer, &Op), i64)| {
                own.1 == buffer && cx.split_offset(own.2.args[0]) == (base, place)
            };
            (width > 1 && pack.iter().zip(offset..).all(is_next)).then_some(pack)
        });
        let (taken, rest) = stmts.split_at(pack.as_ref().map_or(1, Vec::len));
        out.push(pack.map_or_else(
            || first.clone(),
            |pack| {
                let test = pack.iter().fold(cx.always(), |all, own| cx.and(all, own.0));
                let plain = pack.iter().map(|own| Stmt::Op(own.2.clone())).collect();
                let arms = [Region::new(plain), Region::new(taken.to_vec())];
                Stmt::If(If { test, arms, results: ValueList::new() })
            },
        ));
        stmts = rest;
    }
    out
}

/// The test, the array and the operation, if `stmt` only stores one element under a test.
fn masked_store(stmt: &Stmt) -> Option<(Value, Buffer, &Op)> {
    let Stmt::If(If { test, arms: [taken, other], results }) = stmt else { return None };
    let [Stmt::Op(store @ Op { effect: Effect::Store(buffer), .. })] = &taken.stmts[..] else { return None };
    let is_plain = results.is_empty() && store.args.len() == 2 && taken.end == other.end && *other == Region::default();
    is_plain.then_some((*test, *buffer, store))
}
