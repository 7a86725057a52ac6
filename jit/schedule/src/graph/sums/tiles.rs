//! The three kernels of a sum: the totals of its tiles, their leaps, and the walk along those.
//!
//! In a group, each thread has a run of a tile's terms, and the leaps of those runs make a tree.

use super::{Family, Terms};
use crate::graph::nests::groups;
use crate::steps::leap::{Leap, Passage, Tree};
use crate::steps::team::Team;
use updraft_analysis::{Context, barrier, identity, store};
use updraft_ir::{BinaryOp, Buffer, Element, If, Loc, Region, Space, Stmt, Value, ValueList};

const THREADS: u32 = 256;
/// The terms in a run, where a group or a thread takes each tile.
const RUNS: [u32; 2] = [16, 4];
/// The floats in local memory for each thread, besides its terms: two trees and a total.
const THREAD_WORDS: u32 = 2 * Tree::WORDS + 1;

/// Who takes a tile in the first two kernels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Groups,
    /// One thread, whose neighbours have the same tile of other sums.
    Threads,
}

pub(super) struct Tiles<'a> {
    family: &'a Family,
    terms: &'a Terms,
    shape: Shape,
    loc: Option<Loc>,
    run: u32,
    /// The tiles of a lane.
    count: Value,
}

impl<'a> Tiles<'a> {
    /// Whether the device can run the groups.
    pub fn fit(cx: &Context, family: &Family) -> bool {
        cx.target.max_group_size >= THREADS && Self::longest_run(cx, family).is_some()
    }

    fn longest_run(cx: &Context, family: &Family) -> Option<u32> {
        let words = |run: u32| THREADS * (THREAD_WORDS + (run + 1) * family.width() as u32);
        [16, 8, 4, 2, 1].into_iter().find(|&run| words(run) * family.ty.bits() / 8 <= cx.target.local_memory)
    }

    pub fn new(cx: &mut Context, family: &'a Family, terms: &'a Terms, shape: Shape, loc: Option<Loc>) -> Self {
        let longest = Self::longest_run(cx, family).expect("the groups fit");
        let run = longest.min(RUNS[usize::from(shape == Shape::Threads)]);
        Tiles { family, terms, shape, loc, run, count: cx.div_ceil(terms.length, run * THREADS) }
    }

    /// Appends the kernels, and gives the buffer in which they leave each lane's result.
    pub fn add_up(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Buffer {
        let (ty, lanes, cells) = (self.family.ty, self.terms.lanes, cx.mul(self.count, self.terms.lanes));
        let [totals, results] =
            [("totals", cells), ("sums", lanes)].map(|(name, length)| cx.add_scratch(name, Element::of(ty), length));
        self.each_tile(cx, out, |cx, out, [tile, lane], thread| {
            let total = self.total(cx, out, [tile, lane], thread);
            let cell = self.cell(cx, tile, lane);
            out.push(by_first(cx, thread, vec![store(totals, cell, total)]));
        });
        if !self.family.is_ordered {
            groups(cx, out, (lanes, THREADS), self.loc, |cx, out, lane, thread| {
                let sum = self.guess(cx, out, totals, [self.count, lane], Some(thread));
                out.push(by_first(cx, Some(thread), vec![store(results, lane, sum)]));
            });
            return results;
        }
        let words = cx.linear(&[(cells, Leap::WORDS)], 0);
        let leaps = cx.add_scratch("leaps", Element::of(ty), words);
        self.each_tile(cx, out, |cx, out, [tile, lane], thread| {
            let (guess, mut last) = (self.guess(cx, out, totals, [tile, lane], thread), Vec::new());
            let leap = if let Some(thread) = thread {
                let (tree, first) = (self.grow(cx, out, [tile, lane], thread, guess).0, cx.int(0));
                tree.leap_from(cx, &mut last, first, first)
            } else {
                self.leap_alone(cx, &mut last, [tile, lane], guess)
            };
            let cell = self.cell(cx, tile, lane);
            leap.store(cx, &mut last, leaps, cell);
            out.push(by_first(cx, thread, last));
        });
        groups(cx, out, (lanes, THREADS), self.loc, |cx, out, lane, thread| {
            let sum = self.walk(cx, out, leaps, lane, thread);
            out.push(by_first(cx, Some(thread), vec![store(results, lane, sum)]));
        });
        results
    }

    fn cell(&self, cx: &mut Context, tile: Value, lane: Value) -> Value {
        let before = cx.mul(tile, self.terms.lanes);
        cx.add(before, lane)
    }

    /// Appends a kernel. `body` gets a tile and its lane, and the thread's number if a group has them.
    fn each_tile(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, [Value; 2], Option<Value>),
    ) {
        let lanes = self.terms.lanes;
        if self.shape == Shape::Threads {
            return cx.each_in_parallel(out, self.count, self.loc, |cx, out, tile| {
                cx.each_in_parallel(out, lanes, self.loc, |cx, out, lane| body(cx, out, [tile, lane], None))
            });
        }
        let cells = cx.mul(self.count, lanes);
        groups(cx, out, (cells, THREADS), self.loc, |cx, out, cell, thread| {
            let place = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, cell, lanes));
            body(cx, out, place, Some(thread))
        });
    }

    /// Appends the loads of a thread's share of a tile. Neighbouring threads have neighbouring terms.
    fn share(&self, cx: &mut Context, out: &mut Vec<Stmt>, [tile, lane]: [Value; 2], thread: Value) -> Vec<ValueList> {
        let (last, neutral) = (cx.binary_imm(BinaryOp::Sub, self.terms.length, 1), self.family.neutral(cx));
        let addend = |layer| {
            let number = cx.linear(&[(tile, self.run * THREADS), (thread, 1)], layer * THREADS);
            let (exists, nearest) = (cx.less(number, self.terms.length), cx.binary(BinaryOp::Min, number, last));
            let addend = self.terms.addend(cx, out, lane, nearest);
            addend.into_iter().zip(&neutral).map(|(value, &neutral)| cx.select(exists, value, neutral)).collect()
        };
        (0..self.run).map(addend).collect()
    }

    /// Appends a loop over the terms of a tile, for a thread that has it alone.
    fn each_term(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        [tile, lane]: [Value; 2],
        inits: &[Value],
        step: impl FnOnce(&mut Context, &[Value], &[Value]) -> ValueList,
    ) -> ValueList {
        let first = cx.linear(&[(tile, self.run * THREADS)], 0);
        let left = cx.sub(self.terms.length, first);
        let range = [cx.int(0), cx.binary_imm(BinaryOp::Min, left, (self.run * THREADS).into()), cx.int(1)];
        cx.count(out, range, inits, |cx, out, within, carried| {
            let number = cx.add(first, within);
            let addend = self.terms.addend(cx, out, lane, number);
            step(cx, carried, &addend)
        })
    }

    fn total(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: [Value; 2], thread: Option<Value>) -> Value {
        let none = identity(cx, self.family.op, self.family.ty);
        let Some(thread) = thread else {
            return self.each_term(cx, out, place, &[none], |cx, sum, addend| {
                [self.family.step(cx, sum[0], addend)][..].into()
            })[0];
        };
        let own = self.share(cx, out, place, thread).iter().fold(none, |sum, addend| self.family.step(cx, sum, addend));
        Team::whole_group(cx, thread, THREADS).combine(cx, out, self.family.op, own)
    }

    /// Appends what adds the totals of the tiles before `tile` to the lane's first value.
    fn guess(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        totals: Buffer,
        [tile, lane]: [Value; 2],
        thread: Option<Value>,
    ) -> Value {
        let (op, init) = (self.family.op, self.terms.init(cx, out, lane));
        let range = [thread.unwrap_or(cx.int(0)), tile, cx.int(if thread.is_some() { THREADS } else { 1 })];
        let none = identity(cx, op, self.family.ty);
        let own = cx.count(out, range, &[none], |cx, out, earlier, sum| {
            let cell = self.cell(cx, earlier, lane);
            let total = cx.load(out, totals, cell);
            [cx.binary(op, sum[0], total)][..].into()
        })[0];
        let all = thread.map_or(own, |thread| Team::whole_group(cx, thread, THREADS).combine(cx, out, op, own));
        cx.binary(op, init, all)
    }

    fn leap_alone(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: [Value; 2], guess: Value) -> Leap {
        Leap::of(cx, out, guess, |cx, out, start| {
            Passage::at(&self.each_term(cx, out, place, &start.state(), |cx, state, addend| {
                self.pass(cx, Passage::at(state), addend).state()
            }))
        })
    }

    fn pass(&self, cx: &mut Context, passage: Passage, addend: &[Value]) -> Passage {
        let always = cx.always();
        passage.step(cx, always, |cx, sum| self.family.step(cx, sum, addend))
    }

    /// Appends what brings a tile into local memory. Gives the leaps for a sum that is near `start` before it, and its terms.
    fn grow(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        place: [Value; 2],
        thread: Value,
        start: Value,
    ) -> (Tree, Vec<Buffer>) {
        let (ty, team) = (self.family.ty, Team::whole_group(cx, thread, THREADS));
        let array = |_| cx.add_array("terms", Space::Local, ty, THREADS * (self.run + 1));
        let terms: Vec<Buffer> = (0..self.family.width()).map(array).collect();
        for (layer, addend) in (0..).zip(self.share(cx, out, place, thread)) {
            // One spare element after each run keeps the threads on different banks.
            let (run, within) = cx.div_rem(thread, self.run);
            let cell = cx.linear(&[(run, self.run + 1), (within, 1)], layer * THREADS / self.run * (self.run + 1));
            out.extend(terms.iter().zip(addend).map(|(&cells, value)| store(cells, cell, value)));
        }
        out.push(barrier());
        let (own, none) = (self.load_run(cx, out, &terms, thread), identity(cx, BinaryOp::Add, ty));
        let total = own.iter().fold(none, |sum, addend| self.family.step(cx, sum, addend));
        let before = team.sum_before(cx, out, total);
        let guess = cx.add(start, before);
        let leaf = Leap::of(cx, out, guess, |cx, _, start| {
            own.iter().fold(start, |passage, addend| self.pass(cx, passage, addend))
        });
        (Tree::grow(cx, out, team, &[leaf])[0], terms)
    }

    fn load_run(&self, cx: &mut Context, out: &mut Vec<Stmt>, terms: &[Buffer], run: Value) -> Vec<ValueList> {
        let addend = |within| {
            let cell = cx.linear(&[(run, self.run + 1)], within);
            terms.iter().map(|&cells| cx.load(out, cells, cell)).collect()
        };
        (0..self.run).map(addend).collect()
    }

    /// Appends a group's way along the tiles of a lane, which every thread follows, and gives the sum at its end.
    fn walk(&self, cx: &mut Context, out: &mut Vec<Stmt>, leaps: Buffer, lane: Value, thread: Value) -> Value {
        let (zero, init, team) = (cx.int(0), self.terms.init(cx, out, lane), Team::whole_group(cx, thread, THREADS));
        let range = [zero, cx.div_ceil(self.count, THREADS), cx.int(1)];
        let leap_of = |cx: &mut Context, out: &mut Vec<Stmt>, tile: Value| {
            let cell = self.cell(cx, tile, lane);
            Leap::load(cx, out, leaps, cell)
        };
        cx.count(out, range, &[init], |cx, out, stretch, sum| {
            let (first, last) = (cx.linear(&[(stretch, THREADS)], 0), cx.binary_imm(BinaryOp::Sub, self.count, 1));
            let (tile, left) = (cx.add(first, thread), cx.sub(self.count, first));
            let (nearest, exists) = (cx.binary(BinaryOp::Min, tile, last), cx.less(thread, left));
            let leaf = leap_of(cx, out, nearest).or_stay(cx, out, exists);
            out.push(barrier());
            let (tree, count) =
                (Tree::grow(cx, out, team, &[leaf])[0], cx.binary_imm(BinaryOp::Min, left, THREADS.into()));
            let end = tree.follow(cx, out, [zero, count], sum[0], |cx, out, within, sum| {
                let (tile, mut again) = (cx.add(first, within), Vec::new());
                let (leap, redone) = (leap_of(cx, out, tile), self.redo(cx, &mut again, [tile, lane], thread, sum));
                let arms = [Region::yielding(Vec::new(), &[leap.take(cx, sum)]), Region::yielding(again, &[redone])];
                let end = cx.var_like(sum);
                out.push(Stmt::If(If { test: leap.suits(cx, sum), arms, results: [end][..].into() }));
                end
            });
            [end][..].into()
        })[0]
    }

    /// Appends what takes a tile again, from the true sum before it, and gives every thread the sum after it. At worst that
    /// takes a few times as long as adding its terms in order.
    fn redo(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: [Value; 2], thread: Value, sum: Value) -> Value {
        let (reached, zero, runs) =
            (cx.add_array("reached", Space::Local, self.family.ty, 1), cx.int(0), cx.int(THREADS));
        let ((tree, terms), mut descent) = (self.grow(cx, out, place, thread, sum), Vec::new());
        let end = tree.follow(cx, &mut descent, [zero, runs], sum, |cx, out, run, sum| {
            self.load_run(cx, out, &terms, run).iter().fold(sum, |sum, addend| self.family.step(cx, sum, addend))
        });
        descent.push(store(reached, zero, end));
        out.extend([by_first(cx, Some(thread), descent), barrier()]);
        cx.load(out, reached, zero)
    }
}

/// Runs `stmts` in the first thread of a group, or in a thread that works alone.
fn by_first(cx: &mut Context, thread: Option<Value>, stmts: Vec<Stmt>) -> Stmt {
    Stmt::when(thread.map_or(cx.always(), |thread| cx.is_zero(thread)), stmts)
}
