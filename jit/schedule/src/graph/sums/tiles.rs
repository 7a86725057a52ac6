//! The three kernels of a sum: the totals of its tiles, their leaps, and the walk along those.
//!
//! A group takes a tile as a tree. Each thread has a run of terms, and the leaps of [`FAN`] runs make that of a branch.

use super::{Family, Terms};
use crate::graph::nests::groups;
use crate::steps::leap::{LEAPS_AT_ONCE, Leap, Passage, follow};
use crate::steps::team::Team;
use updraft_analysis::{Context, barrier, identity, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Element, Loc, Space, Stmt, Value, ValueList};

const FAN: u32 = 16;
const THREADS: u32 = FAN * FAN;
/// The terms in a run, where a group or a thread takes each tile.
const RUNS: [u32; 2] = [16, 4];
/// The local memory for each thread, besides its terms: a total, a guess and two leaps, with some to spare.
const THREAD_BYTES: u32 = 96;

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

/// A tile in local memory.
struct Tree {
    terms: Vec<Buffer>,
    /// The leaps of the branches.
    branches: Buffer,
}

impl<'a> Tiles<'a> {
    /// Whether the device can run the groups.
    pub fn fit(cx: &Context) -> bool {
        cx.target.max_group_size >= THREADS && Self::longest_run(cx, 16).is_some()
    }

    fn longest_run(cx: &Context, addend_bytes: u32) -> Option<u32> {
        let fits = |run: &u32| THREADS * (THREAD_BYTES + (run + 1) * addend_bytes) <= cx.target.local_memory;
        [16, 8, 4, 2, 1].into_iter().find(fits)
    }

    pub fn new(cx: &mut Context, family: &'a Family, terms: &'a Terms, shape: Shape, loc: Option<Loc>) -> Self {
        let longest = Self::longest_run(cx, family.width() as u32 * family.ty.bits() / 8).expect("the groups fit");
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
        let leaps = cx.add_scratch("leaps", Element::of(ty.bits_type()), words);
        self.each_tile(cx, out, |cx, out, [tile, lane], thread| {
            let (guess, mut last) = (self.guess(cx, out, totals, [tile, lane], thread), Vec::new());
            let leap = if let Some(thread) = thread {
                let (tree, first) = (self.grow(cx, out, [tile, lane], thread, guess), cx.int(0));
                self.join(cx, &mut last, tree.branches, first, guess)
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
        let start = Passage::new(cx, guess);
        let end = self.each_term(cx, out, place, &start.state(), |cx, state, addend| {
            start.at(state).step(cx, |cx, sum| self.family.step(cx, sum, addend)).state()
        });
        start.at(&end).leap(cx)
    }

    /// Appends what brings a tile into local memory, with the leaps for a sum that is near `start` before it.
    fn grow(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: [Value; 2], thread: Value, start: Value) -> Tree {
        let ty = self.family.ty;
        let array = |_| cx.add_array("terms", Space::Local, ty, THREADS * (self.run + 1));
        let tree = Tree { terms: (0..self.family.width()).map(array).collect(), branches: self.add_leaps(cx, FAN) };
        let (guesses, runs) = (cx.add_array("guesses", Space::Local, ty, THREADS), self.add_leaps(cx, THREADS));
        for (layer, addend) in (0..).zip(self.share(cx, out, place, thread)) {
            // One spare element after each run keeps the threads on different banks.
            let (run, within) = cx.div_rem(thread, self.run);
            let cell = cx.linear(&[(run, self.run + 1), (within, 1)], layer * THREADS / self.run * (self.run + 1));
            out.extend(tree.terms.iter().zip(addend).map(|(&cells, value)| store(cells, cell, value)));
        }
        out.push(barrier());
        let (own, none) = (self.load_run(cx, out, &tree, thread), identity(cx, BinaryOp::Add, ty));
        let total = own.iter().fold(none, |sum, addend| self.family.step(cx, sum, addend));
        let before = total_before(cx, out, thread, total);
        let guess = cx.add(start, before);
        let passage = own.iter().fold(Passage::new(cx, guess), |passage, addend| {
            passage.step(cx, |cx, sum| self.family.step(cx, sum, addend))
        });
        passage.leap(cx).store(cx, out, runs, thread);
        out.extend([store(guesses, thread, guess), barrier()]);
        let (first, mut joining) = (cx.linear(&[(thread, FAN)], 0), Vec::new());
        let guess = cx.load(&mut joining, guesses, first);
        self.join(cx, &mut joining, runs, first, guess).store(cx, &mut joining, tree.branches, thread);
        out.extend([Stmt::when(cx.compare_imm(CompareOp::Lt, thread, FAN.into()), joining), barrier()]);
        tree
    }

    fn add_leaps(&self, cx: &mut Context, count: u32) -> Buffer {
        cx.add_array("leaps", Space::Local, self.family.ty.bits_type(), (count + LEAPS_AT_ONCE) * Leap::WORDS)
    }

    fn load_run(&self, cx: &mut Context, out: &mut Vec<Stmt>, tree: &Tree, run: Value) -> Vec<ValueList> {
        let addend = |within| {
            let cell = cx.linear(&[(run, self.run + 1)], within);
            tree.terms.iter().map(|&cells| cx.load(out, cells, cell)).collect()
        };
        (0..self.run).map(addend).collect()
    }

    /// Appends what makes one leap of the [`FAN`] that start at `first`.
    fn join(&self, cx: &mut Context, out: &mut Vec<Stmt>, leaps: Buffer, first: Value, guess: Value) -> Leap {
        let passage = (0..FAN).fold(Passage::new(cx, guess), |passage, number| {
            let cell = cx.linear(&[(first, 1)], number);
            let leap = Leap::load(cx, out, leaps, cell, self.family.ty);
            passage.over(cx, leap)
        });
        passage.leap(cx)
    }

    /// Appends a group's way along the tiles of a lane, which every thread follows, and gives the sum at its end.
    fn walk(&self, cx: &mut Context, out: &mut Vec<Stmt>, leaps: Buffer, lane: Value, thread: Value) -> Value {
        let (ty, zero, init) = (self.family.ty, cx.int(0), self.terms.init(cx, out, lane));
        let (near, reached) = (self.add_leaps(cx, THREADS), cx.add_array("reached", Space::Local, ty, 1));
        let range = [zero, cx.div_ceil(self.count, THREADS), cx.int(1)];
        cx.count(out, range, &[init], |cx, out, stretch, sum| {
            let first = cx.linear(&[(stretch, THREADS)], 0);
            let (tile, left, mut fetch) = (cx.add(first, thread), cx.sub(self.count, first), Vec::new());
            let cell = self.cell(cx, tile, lane);
            Leap::load(cx, &mut fetch, leaps, cell, ty).store(cx, &mut fetch, near, thread);
            out.extend([barrier(), Stmt::when(cx.less(thread, left), fetch), barrier()]);
            let count = cx.binary_imm(BinaryOp::Min, left, THREADS.into());
            follow(cx, out, &[near], [zero, count], sum, |cx, out, tile, sum| {
                let (tile, mut descent) = (cx.add(first, tile), Vec::new());
                let tree = self.grow(cx, out, [tile, lane], thread, sum[0]);
                let sum = self.descend(cx, &mut descent, &tree, sum);
                descent.push(store(reached, zero, sum[0]));
                out.extend([by_first(cx, Some(thread), descent), barrier()]);
                [cx.load(out, reached, zero)][..].into()
            })
        })[0]
    }

    /// Appends one thread's way through a tile: by branches, and by terms where those do not suit. At worst that is as
    /// slow as adding all terms in order.
    fn descend(&self, cx: &mut Context, out: &mut Vec<Stmt>, tree: &Tree, sum: &[Value]) -> ValueList {
        let runs @ [zero, fan, _] = [0, FAN, 1].map(|n| cx.int(n));
        follow(cx, out, &[tree.branches], [zero, fan], sum, |cx, out, branch, sum| {
            cx.count(out, runs, sum, |cx, out, run, sum| {
                let run = cx.linear(&[(branch, FAN), (run, 1)], 0);
                let addends = self.load_run(cx, out, tree, run);
                [addends.iter().fold(sum[0], |sum, addend| self.family.step(cx, sum, addend))][..].into()
            })
        })
    }
}

/// Runs `stmts` in the first thread of a group, or in a thread that works alone.
fn by_first(cx: &mut Context, thread: Option<Value>, stmts: Vec<Stmt>) -> Stmt {
    Stmt::when(thread.map_or(cx.always(), |thread| cx.is_zero(thread)), stmts)
}

/// Appends what gives each thread of a group the sum of `value` over those before it, in some order.
fn total_before(cx: &mut Context, out: &mut Vec<Stmt>, thread: Value, mut value: Value) -> Value {
    let (ty, (branch, run), zero) = (cx.ty(value), cx.div_rem(thread, FAN), cx.int(0));
    let none = identity(cx, BinaryOp::Add, ty);
    let mut before = none;
    for (row, column, rows, stores) in [(branch, run, FAN, cx.always()), (zero, branch, 1, cx.is_zero(run))] {
        let (cells, own) =
            (cx.add_array("totals", Space::Local, ty, rows * FAN), cx.linear(&[(row, FAN), (column, 1)], 0));
        out.extend([Stmt::when(stores, vec![store(cells, own, value)]), barrier()]);
        value = none;
        for other in 0..FAN {
            let (cell, other) = (cx.linear(&[(row, FAN)], other), cx.int(other));
            let (total, is_before) = (cx.load(out, cells, cell), cx.less(other, column));
            let counted = cx.select(is_before, total, none);
            (before, value) = (cx.add(before, counted), cx.add(value, total));
        }
    }
    before
}
