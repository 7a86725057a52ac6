//! The three kernels of a sum: the totals of its tiles, their summaries, and the walk along those.
//!
//! In a group, each thread has a run of a tile's terms, and the summaries of those runs make a tree.

use super::terms::{Family, Lane, Terms};
use crate::graph::nests::groups;
use crate::steps::summary::{Passage, Summary, Tree};
use crate::steps::team::Team;
use crate::steps::unroll;
use updraft_analysis::{Context, barrier, identity, store};
use updraft_ir::{BinaryOp, Buffer, Element, If, Loc, Region, Space, Stmt, Value, ValueList};

const THREADS: u32 = 256;
/// Threads make short tiles, whose summaries are quick to search for, unless the walk would then have more than this.
const MOST_TILES: i64 = 1024;
/// The floats in local memory for each thread, besides its terms: two trees and a total.
const THREAD_WORDS: u32 = 2 * Tree::WORDS + 1;

/// The iterations of a thread's loop whose loads are under way together.
const LOADS_AHEAD: u32 = 16;

/// A tile, and its lane.
type Place<'a> = (Value, &'a Lane);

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
        let needed = cx.peek(terms.length).map_or(1, |length| length / (MOST_TILES * i64::from(THREADS)) + 1);
        let run = if shape == Shape::Threads { longest.min((needed as u32).next_power_of_two()) } else { longest };
        Tiles { family, terms, shape, loc, run, count: cx.div_ceil(terms.length, run * THREADS) }
    }

    /// Appends the kernels, and gives the buffer in which they leave each lane's result.
    pub fn add_up(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Buffer {
        let (totals, lanes) = (self.find_totals(cx, out), self.terms.lanes);
        let results = cx.add_scratch("sums", Element::of(self.family.ty), lanes);
        let summaries = self.family.is_ordered.then(|| self.find_summaries(cx, out, totals));
        groups(cx, out, (lanes, THREADS), self.loc, |cx, out, lane, thread| {
            let (lane, taken) = (&self.terms.lane(cx, lane), self.taken(cx));
            let mut sum = match summaries {
                Some(summaries) => self.walk(cx, out, summaries, lane, thread),
                None => self.guess(cx, out, totals, (taken, lane), thread),
            };
            if summaries.is_none() && self.shape == Shape::Threads {
                let rest = self.total(cx, out, (taken, lane), Some(thread));
                sum = cx.binary(self.family.op, sum, rest);
            }
            out.push(by_first(cx, Some(thread), vec![store(results, lane.number, sum)]));
        });
        results
    }

    /// The addends of a tile.
    pub fn length(&self) -> u32 {
        self.run * THREADS
    }

    /// Appends kernels, and gives the buffer in which they leave the sums of all lanes before each tile and after the last.
    pub fn find_starts(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Buffer {
        let (totals, ty, rows) =
            (self.find_totals(cx, out), self.family.ty, cx.binary_imm(BinaryOp::Add, self.count, 1));
        let (summaries, cells) = (self.find_summaries(cx, out, totals), cx.mul(rows, self.terms.lanes));
        let starts = cx.add_scratch("starts", Element::of(ty), cells);
        groups(cx, out, (self.terms.lanes, THREADS), self.loc, |cx, out, lane, thread| {
            let (lane, zero, one) = (&self.terms.lane(cx, lane), cx.int(0), cx.int(1));
            let near = cx.add_array("summaries", Space::Local, ty, THREADS * Summary::WORDS);
            let note = |cx: &mut Context, tile: Value, sum: Value| {
                let cell = self.cell(cx, tile, lane);
                by_first(cx, Some(thread), vec![store(starts, cell, sum)])
            };
            let (range, init) = ([zero, cx.div_ceil(self.count, THREADS), one], self.terms.init(cx, out, lane));
            let last = cx.count(out, range, &[init], |cx, out, stretch, sum| {
                let (first, last) = (cx.linear(&[(stretch, THREADS)], 0), cx.sub(self.count, one));
                let (tile, left) = (cx.add(first, thread), cx.sub(self.count, first));
                let nearest = cx.binary(BinaryOp::Min, tile, last);
                let cell = self.cell(cx, nearest, lane);
                out.push(barrier());
                Summary::load(cx, out, summaries, cell).store(cx, out, near, thread);
                out.push(barrier());
                let range = [zero, cx.binary_imm(BinaryOp::Min, left, THREADS.into()), one];
                cx.count(out, range, sum, |cx, out, within, sum| {
                    let (tile, summary) = (cx.add(first, within), Summary::load(cx, out, near, within));
                    out.push(note(cx, tile, sum[0]));
                    [self.cross(cx, out, summary, (tile, lane), thread, sum[0])][..].into()
                })
            });
            out.push(note(cx, self.count, last[0]));
        });
        starts
    }

    /// Appends the kernel that adds up each tile in any order, and gives the buffer of its results.
    fn find_totals(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> Buffer {
        let cells = cx.mul(self.count, self.terms.lanes);
        let totals = cx.add_scratch("totals", Element::of(self.family.ty), cells);
        self.each_tile(cx, out, |cx, out, place @ (tile, lane), thread| {
            let total = self.total(cx, out, place, thread);
            let cell = self.cell(cx, tile, lane);
            out.push(by_first(cx, thread, vec![store(totals, cell, total)]));
        });
        totals
    }

    /// Appends the kernels that make a summary of each tile, and gives the buffer of those.
    fn find_summaries(&self, cx: &mut Context, out: &mut Vec<Stmt>, totals: Buffer) -> Buffer {
        let (ty, cells) = (self.family.ty, cx.mul(self.count, self.terms.lanes));
        let words = cx.linear(&[(cells, Summary::WORDS)], 0);
        let [summaries, guesses] = [("summaries", words), ("guesses", cells)]
            .map(|(name, length)| cx.add_scratch(name, Element::of(ty), length));
        if self.shape == Shape::Threads {
            self.terms.each_lane(cx, out, self.loc, |cx, out, lane| {
                // The walk takes a last tile that is not whole.
                let last = cx.binary_imm(BinaryOp::Sub, self.count, 1);
                let cell = self.cell(cx, last, lane);
                Summary::none(cx, ty).store(cx, out, summaries, cell);
                let (range, init) = ([cx.int(0), self.taken(cx), cx.int(1)], self.terms.init(cx, out, lane));
                cx.count(out, range, &[init], |cx, out, tile, sum| {
                    let cell = self.cell(cx, tile, lane);
                    let total = cx.load(out, totals, cell);
                    out.push(store(guesses, cell, sum[0]));
                    [cx.add(sum[0], total)][..].into()
                });
            });
        }
        self.each_tile(cx, out, |cx, out, place @ (tile, lane), thread| {
            let (cell, mut last) = (self.cell(cx, tile, lane), Vec::new());
            let summary = if let Some(thread) = thread {
                let guess = self.guess(cx, out, totals, place, thread);
                let (tree, first) = (self.grow(cx, out, place, thread, guess).0, cx.int(0));
                tree.summary_from(cx, &mut last, first, first)
            } else {
                let guess = cx.load(out, guesses, cell);
                self.summarise_alone(cx, &mut last, place, guess)
            };
            summary.store(cx, &mut last, summaries, cell);
            out.push(by_first(cx, thread, last));
        });
        summaries
    }

    fn cell(&self, cx: &mut Context, tile: Value, lane: &Lane) -> Value {
        let before = cx.mul(tile, self.terms.lanes);
        cx.add(before, lane.number)
    }

    /// The tiles that the first kernels take. Threads only take whole ones, so that their loops are a plain contraction.
    fn taken(&self, cx: &mut Context) -> Value {
        if self.shape == Shape::Threads { cx.div_rem(self.terms.length, self.run * THREADS).0 } else { self.count }
    }

    /// Appends a kernel. `body` gets a tile and its lane, and the thread's number if a group has them.
    fn each_tile(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Place, Option<Value>),
    ) {
        let (lanes, count) = (self.terms.lanes, self.taken(cx));
        if self.shape == Shape::Threads {
            return cx.each_in_parallel(out, count, self.loc, |cx, out, tile| {
                self.terms.each_lane(cx, out, self.loc, |cx, out, lane| body(cx, out, (tile, lane), None))
            });
        }
        let cells = cx.mul(count, lanes);
        groups(cx, out, (cells, THREADS), self.loc, |cx, out, cell, thread| {
            let [tile, lane] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, cell, lanes));
            let lane = self.terms.lane(cx, lane);
            body(cx, out, (tile, &lane), Some(thread))
        });
    }

    /// Appends the loads of a thread's share of a tile. Neighbouring threads have neighbouring terms.
    fn share(&self, cx: &mut Context, out: &mut Vec<Stmt>, (tile, lane): Place, thread: Value) -> Vec<ValueList> {
        let (last, neutral) = (cx.binary_imm(BinaryOp::Sub, self.terms.length, 1), self.family.neutral(cx));
        let addend = |layer| {
            let number = cx.linear(&[(tile, self.run * THREADS), (thread, 1)], layer * THREADS);
            let (exists, nearest) = (cx.less(number, self.terms.length), cx.binary(BinaryOp::Min, number, last));
            let addend = self.terms.addend(cx, out, lane, nearest);
            addend.into_iter().zip(&neutral).map(|(value, &neutral)| cx.select(exists, value, neutral)).collect()
        };
        (0..self.run).map(addend).collect()
    }

    /// Appends a loop over the terms of a whole tile, for a thread that has it alone.
    fn each_term(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (tile, lane): Place,
        inits: &[Value],
        step: impl FnOnce(&mut Context, &[Value], &[Value]) -> ValueList,
    ) -> ValueList {
        let range = [0, self.run * THREADS, 1].map(|limit| cx.int(limit));
        cx.count(out, range, inits, |cx, out, within, carried| {
            let number = cx.linear(&[(tile, self.run * THREADS), (within, 1)], 0);
            let addend = self.terms.addend(cx, out, lane, number);
            step(cx, carried, &addend)
        })
    }

    fn total(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: Place, thread: Option<Value>) -> Value {
        let none = identity(cx, self.family.op, self.family.ty);
        let Some(thread) = thread else {
            return self.each_term(cx, out, place, &[none], |cx, sum, addend| {
                [self.family.step(cx, sum[0], addend)][..].into()
            })[0];
        };
        let own = self.share(cx, out, place, thread).iter().fold(none, |sum, addend| self.family.step(cx, sum, addend));
        Team::whole_group(cx, thread, THREADS).combine(cx, out, self.family.op, own)
    }

    /// Appends how a group adds the totals of the tiles before `tile` to the lane's first value.
    fn guess(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        totals: Buffer,
        (tile, lane): Place,
        thread: Value,
    ) -> Value {
        let (op, init) = (self.family.op, self.terms.init(cx, out, lane));
        let (range, none) = ([thread, tile, cx.int(THREADS)], identity(cx, op, self.family.ty));
        let own = cx.count(out, range, &[none], |cx, out, earlier, sum| {
            let cell = self.cell(cx, earlier, lane);
            let total = cx.load(out, totals, cell);
            [cx.binary(op, sum[0], total)][..].into()
        })[0];
        let all = Team::whole_group(cx, thread, THREADS).combine(cx, out, op, own);
        cx.binary(op, init, all)
    }

    fn summarise_alone(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: Place, guess: Value) -> Summary {
        let mut is_first = true;
        Summary::of(cx, out, guess, |cx, out, start| {
            let mut run = Region::default();
            let end = self.each_term(cx, &mut run.stmts, place, &start.state(), |cx, state, addend| {
                self.pass(cx, Passage::at(state), addend).state()
            });
            // A schedule caches the first run. Few threads make the others, which only have their own loads to overlap.
            if !std::mem::take(&mut is_first) {
                unroll::innermost(cx, &mut run, LOADS_AHEAD);
            }
            out.append(&mut run.stmts);
            Passage::at(&end)
        })
    }

    fn pass(&self, cx: &mut Context, passage: Passage, addend: &[Value]) -> Passage {
        let always = cx.always();
        passage.step(cx, always, |cx, sum| self.family.step(cx, sum, addend))
    }

    /// Appends what brings a tile into local memory. Gives the summaries for a sum that is near `start` before
    /// it, and its terms.
    fn grow(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        place: Place,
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
        let leaf = Summary::of(cx, out, guess, |cx, _, start| {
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
    fn walk(&self, cx: &mut Context, out: &mut Vec<Stmt>, summaries: Buffer, lane: &Lane, thread: Value) -> Value {
        let (zero, init, team) = (cx.int(0), self.terms.init(cx, out, lane), Team::whole_group(cx, thread, THREADS));
        let range = [zero, cx.div_ceil(self.count, THREADS), cx.int(1)];
        let summary_of = |cx: &mut Context, out: &mut Vec<Stmt>, tile: Value| {
            let cell = self.cell(cx, tile, lane);
            Summary::load(cx, out, summaries, cell)
        };
        cx.count(out, range, &[init], |cx, out, stretch, sum| {
            let (first, last) = (cx.linear(&[(stretch, THREADS)], 0), cx.binary_imm(BinaryOp::Sub, self.count, 1));
            let (tile, left) = (cx.add(first, thread), cx.sub(self.count, first));
            let (nearest, exists) = (cx.binary(BinaryOp::Min, tile, last), cx.less(thread, left));
            let leaf = summary_of(cx, out, nearest).or_stay(cx, out, exists);
            out.push(barrier());
            let (tree, count) =
                (Tree::grow(cx, out, team, &[leaf])[0], cx.binary_imm(BinaryOp::Min, left, THREADS.into()));
            let end = tree.follow(cx, out, [zero, count], sum[0], |cx, out, within, sum| {
                let tile = cx.add(first, within);
                let summary = summary_of(cx, out, tile);
                self.cross(cx, out, summary, (tile, lane), thread, sum)
            });
            [end][..].into()
        })[0]
    }

    /// Appends a group's way across one tile, by its `summary` if that suits, and gives the sum after it.
    fn cross(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        summary: Summary,
        place: Place,
        thread: Value,
        sum: Value,
    ) -> Value {
        let (mut again, end) = (Vec::new(), cx.var_like(sum));
        let redone = self.redo(cx, &mut again, place, thread, sum);
        let arms = [Region::yielding(Vec::new(), &[summary.take(cx, sum)]), Region::yielding(again, &[redone])];
        out.push(Stmt::If(If { test: summary.suits(cx, sum), arms, results: [end][..].into() }));
        end
    }

    /// Appends what takes a tile again, from the true sum before it, and gives every thread the sum after it. At worst that
    /// takes a few times as long as adding its terms in order.
    fn redo(&self, cx: &mut Context, out: &mut Vec<Stmt>, place: Place, thread: Value, sum: Value) -> Value {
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
