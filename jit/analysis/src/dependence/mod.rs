//! Whether the iterations of a loop depend on each other through memory.
//!
//! The tests come in order of cost, as in Maydan, Hennessy and Lam's cascade. `strides` and `subscripts` reason about
//! sizes as symbols, so that their guards are a few inequalities. `question` is exact for the actual sizes, and is asked
//! again when those change. What neither decides must be tested on the data.

mod atomics;
mod cases;
mod encode;
mod flow;
mod linear;
mod omega;
mod question;
mod strides;
mod subscripts;
mod survey;

pub use question::{Answer, Question};
pub use survey::narrow_range;

use crate::paths::Frame;
use crate::{Context, Footprint, Updates, accesses, closure};
use encode::Outcome;
use question::Among;
use survey::Survey;
use updraft_ir::{AtomicOp, BinaryOp, Buffer, Effect, For, Loc, Op, Region, Stmt, Value};

/// The work that finding a distance may take.
const DISTANCE_FUEL: usize = 200_000;

/// How the iterations of a loop relate through one array.
#[derive(Clone, Debug)]
pub enum Dependence {
    /// No iteration changes an element that another uses, for all arguments that pass the guards.
    Independent,
    /// Iterations may meet, but only in updates `a[f(i)] op= v`.
    Update(Updates),
    /// They do meet.
    Carried(Conflict),
    /// Only the data can tell.
    Undecided(Doubt),
}

/// Two accesses that come to one element in different iterations.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    /// The lines of a store, and of the other access.
    pub locs: [Option<Loc>; 2],
    /// Whether the other is a store too.
    pub both_write: bool,
    /// Whether all iterations name the same element.
    pub is_one_element: bool,
    /// How much greater the counter is at the other access than at the store, if that is always the same.
    pub distance: Option<i64>,
}

/// What a test must look at.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// The loads that may meet a store of another iteration, and those stores.
    pub ops: Vec<Op>,
    /// The counter of the only iteration whose stores others may meet, as with the pivot row of an elimination.
    pub pivot: Option<Value>,
}

impl Context<'_> {
    /// How the iterations of `count` relate through `buffer` and the buffers that overlap it.
    pub fn dependence(&mut self, count: &For, buffer: Buffer) -> Dependence {
        match self.conflicts(count, buffer) {
            Dependence::Independent => Dependence::Independent,
            other => self.updates(count, buffer).map_or(other, Dependence::Update),
        }
    }

    /// [`Context::dependence`] for updates that are to stay loads and stores, so that it never gives `Update`.
    pub fn conflicts(&mut self, count: &For, buffer: Buffer) -> Dependence {
        if self.attempt(|cx| cx.strides_differ(count, buffer)) {
            return Dependence::Independent;
        }
        let Some(mut survey) = Survey::of(self, count, buffer) else {
            let locs = [count.loc; 2];
            return Dependence::Carried(Conflict { locs, both_write: false, is_one_element: false, distance: None });
        };
        let pairs = self.harmful_pairs(count, &mut survey);
        let question = survey.question(pairs.clone(), Among::Distinct, false);
        let outcomes = self.assume.ask(&self.function.values, &question).0;
        let open: Vec<usize> = (0..pairs.len()).filter(|&pair| outcomes[pair] != Outcome::Never).collect();
        if open.is_empty() {
            return Dependence::Independent;
        }
        let open_pairs: Vec<[usize; 2]> = open.iter().map(|&pair| pairs[pair]).collect();
        let pivot = self.pivot(count, &survey, &open_pairs);
        let mut is_fixed = |position: usize| !survey.varying.varies(self, survey.ops[position][0].args[0]);
        let is_one_element: Vec<bool> = pairs.iter().map(|pair| pair.iter().all(|&it| is_fixed(it))).collect();
        // Iterations that all name one element are taken to meet there, under whatever tests of their data.
        let certain = open.iter().copied().filter(|&pair| outcomes[pair] == Outcome::Surely || is_one_element[pair]);
        if let Some(pair) =
            certain.min_by_key(|&pair| survey.accesses()[pairs[pair][1]].is_store).filter(|_| pivot.is_none())
        {
            return Dependence::Carried(Conflict {
                locs: pairs[pair].map(|position| survey.ops[position][0].loc),
                both_write: survey.accesses()[pairs[pair][1]].is_store,
                is_one_element: is_one_element[pair],
                distance: question.with_fuel(DISTANCE_FUEL).distance(
                    pair,
                    &self.function.values,
                    self.assume.evaluator(),
                ),
            });
        }
        let suspects = (0..survey.ops.len()).filter(|position| open_pairs.as_flattened().contains(position));
        Dependence::Undecided(Doubt {
            ops: suspects.flat_map(|position| survey.ops[position].clone()).collect(),
            pivot,
        })
    }

    /// Leaves out stores of one and the same value, and accesses that the author has ordered with atomic operations.
    fn harmful_pairs(&self, count: &For, survey: &mut Survey) -> Vec<[usize; 2]> {
        let (ordered, mut pairs) = (atomics::ordered_by_atomics(self, count), survey.pairs());
        pairs.retain(|pair| {
            let ops = || pair.iter().flat_map(|&position| &survey.ops[position]);
            let stored = survey.ops[pair[0]][0].args.get(1);
            let is_same = ops().all(|op| matches!(op.effect, Effect::Store(_)) && op.args.get(1) == stored)
                && stored.is_some_and(|&stored| !survey.varying.varies(self, stored));
            !is_same && !pair.iter().any(|&position| survey.ops[position].iter().all(|op| ordered.contains(&op)))
        });
        pairs
    }

    /// The one iteration whose stores are in the way, if they may well leave their elements as they were.
    fn pivot(&mut self, count: &For, survey: &Survey, pairs: &[[usize; 2]]) -> Option<Value> {
        let mut loads = Vec::new();
        count.body.walk_ops(|op| loads.extend(matches!(op.effect, Effect::Load(_)).then_some(op)));
        let may_be_silent = |&[store, other]: &[usize; 2]| {
            let (access, op) = (&survey.accesses()[store], &survey.ops[store][0]);
            let sources = closure(self, access.frames.iter().flat_map(|it| it.values()).chain(op.args.last().copied()));
            let is_chosen = access.frames.iter().any(|frame| matches!(frame, Frame::Opaque));
            let rereads = |load: &&Op| load.effect.reads() == op.effect.writes() && load.args[0] == op.args[0];
            !survey.accesses()[other].is_store
                && (is_chosen || loads.iter().any(|load| rereads(load) && sources.contains(&load.results[0])))
        };
        pairs.iter().all(may_be_silent).then_some(())?;
        let index = survey.accesses()[pairs[0][1]].index;
        let mut candidates: Vec<Value> = self.poly(index).atoms().chain([count.start]).collect();
        let mut inside = crate::Variance::of_variables(&[count.index], std::slice::from_ref(&count.body));
        candidates.retain(|&it| self.ty(it) == self.ty(count.index) && !inside.varies(self, it));
        candidates.sort_unstable_by_key(|&it| std::cmp::Reverse(it));
        candidates.dedup();
        candidates.into_iter().find(|&it| self.never_meet(survey, pairs.to_vec(), Among::DistinctBut(it)))
    }

    fn never_meet(&mut self, survey: &Survey, pairs: Vec<[usize; 2]>, among: Among) -> bool {
        self.attempt(|cx| cx.assume.ask(&cx.function.values, &survey.question(pairs, among, true)).is_never())
    }

    /// Whether no element of `buffer` that an iteration of `count` writes is touched by another.
    pub fn trips_are_apart(&mut self, count: &For, buffer: Buffer) -> bool {
        self.attempt(|cx| cx.strides_differ(count, buffer))
            || Survey::of(self, count, buffer).is_some_and(|it| self.never_meet(&it, it.pairs(), Among::Distinct))
    }

    /// Whether no two accesses to `buffer` that pass `test` come to one element, even in the same iteration.
    /// The first is a store.
    pub fn are_disjoint(&mut self, count: &For, buffer: Buffer, test: impl Fn(&Op, &Op) -> bool) -> bool {
        Survey::of(self, count, buffer).is_some_and(|survey| {
            let (mut pairs, ops) = (survey.pairs(), &survey.ops);
            pairs.retain(|&[store, other]| ops[store].iter().any(|a| ops[other].iter().any(|b| test(a, b))));
            self.never_meet(&survey, pairs, Among::All)
        })
    }

    /// Whether a sequential loop could be marked parallel, leaving aside its carried values.
    pub fn can_run_in_parallel(&mut self, count: &For) -> bool {
        count.counts_by_ones(self) && self.can_overlap_trips(count)
    }

    /// Whether the iterations of a loop can run side by side, leaving aside its carried values.
    pub fn can_overlap_trips(&mut self, count: &For) -> bool {
        self.can_reorder(count) && self.is_independent(count)
    }

    /// Whether it cannot be seen in which order a loop's checks are made, because each has its position in Java's
    /// order or all throw the same class of exception.
    pub fn throws_one_kind(&self, count: &For) -> bool {
        let (mut thrown, mut are_placed) = (Vec::new(), true);
        count.body.walk_ops(|op| {
            if let Effect::Check(site) = op.effect {
                thrown.push(&self.function.source.sites[site].exception);
                are_placed &= op.position().is_some();
            }
        });
        are_placed || thrown.iter().all(|exception| *exception == thrown[0])
    }

    /// Notes which loops of a whole `task` hold all the accesses to a temporary array.
    pub fn learn_own_arrays(&mut self, task: &Region) {
        self.own_arrays.clear();
        for array in Footprint::of(&task.stmts).buffers() {
            if !self.function.buffers[array].lives_for_one_iteration() {
                continue;
            }
            let all = accesses(task, array).len();
            task.walk(&mut |stmt| {
                if let Stmt::For(count) = stmt
                    && accesses(&count.body, array).len() == all
                {
                    self.own_arrays.entry(count.index).or_default().push(array);
                }
            });
        }
    }

    /// The arrays that each iteration of a loop has for itself.
    pub fn own_arrays(&self, count: &For) -> Vec<Buffer> {
        let arrays = self.own_arrays.get(&count.index).into_iter().flatten().copied();
        arrays.filter(|&array| self.function.buffers[array].lives_for_one_iteration()).collect()
    }

    /// Gives `copy` new arrays in the place of those that the loops of its `original` have for each iteration.
    /// If copies shared them, the arrays would seem to outlive those loops.
    pub fn separate_arrays(&mut self, original: &[Stmt], copy: &mut [Stmt]) {
        let counters = |stmts: &[Stmt]| {
            let mut counters = Vec::new();
            stmts.iter().for_each(|stmt| {
                stmt.walk(&mut |it| counters.extend(matches!(it, Stmt::For(_)).then(|| it.params()[0])))
            });
            counters
        };
        let mut fresh = rustc_hash::FxHashMap::default();
        for (old, new) in counters(original).into_iter().zip(counters(copy)) {
            let (arrays, buffers) =
                (self.own_arrays.get(&old).cloned().unwrap_or_default(), &mut self.function.buffers);
            let renew = |array| *fresh.entry(array).or_insert_with(|| buffers.push(buffers[array].clone()));
            self.own_arrays.insert(new, arrays.into_iter().map(renew).collect());
        }
        for region in copy.iter_mut().flat_map(Stmt::regions_mut) {
            region.walk_mut(&mut |stmt| {
                if let Stmt::Op(op) = stmt {
                    op.effect.map_buffers(|buffer| fresh.get(&buffer).copied().unwrap_or(buffer));
                }
            });
        }
    }

    /// Whether nothing but its accesses to global memory ties a loop to its order.
    pub fn can_reorder(&self, count: &For) -> bool {
        let (written, own) = (Footprint::of(&count.body.stmts).written, self.own_arrays(count));
        self.throws_one_kind(count) && written.iter().all(|buffer| self.is_global(*buffer) || own.contains(buffer))
    }

    /// Whether the trips of `count` can run in any order, leaving aside its carried values and its checks.
    pub fn is_independent(&mut self, count: &For) -> bool {
        let footprint = Footprint::of(&count.body.stmts);
        let own = self.own_arrays(count);
        let mut written =
            footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && !own.contains(it));
        !count.body.escapes()
            && !count.body.any_effect(|effect| !effect.is_access_or_check())
            && self.attempt(|cx| written.all(|buffer| cx.writes_in_any_order(count, &footprint, buffer)))
    }

    /// [`Context::is_independent`] for one `buffer` of the loop's `footprint`.
    pub fn writes_in_any_order(&mut self, count: &For, footprint: &Footprint, buffer: Buffer) -> bool {
        let ops = accesses(&count.body, buffer);
        if ops.iter().any(|op| matches!(op.effect, Effect::Atomic(..))) {
            self.updates_commute(count, &ops, buffer) && footprint.is_alone(&self.function, buffer)
        } else {
            let sets_flag = |op: &&Op| matches!(op.args[..], [_, it] if self.is_uniform(it) && it == ops[0].args[1]);
            let only_flags = !footprint.read.contains(&buffer) && ops.iter().all(sets_flag);
            self.is_tallied(footprint, buffer)
                || self.trips_are_apart(count, buffer)
                || only_flags && self.is_global(buffer) && footprint.is_alone(&self.function, buffer)
        }
    }

    /// Whether statements with this `footprint` count their stores to `buffer`, and are undone if any two meet.
    pub fn is_tallied(&self, footprint: &Footprint, buffer: Buffer) -> bool {
        let counts = |(marks, arrays): (&Buffer, &Vec<Buffer>)| {
            footprint.written.contains(marks) && (*marks == buffer || arrays.contains(&buffer))
        };
        self.tallies.iter().any(counts)
    }

    /// Whether `ops` are all the same kind of update, whose order the user cannot see or has given up.
    fn updates_commute(&self, count: &For, ops: &[&Op], buffer: Buffer) -> bool {
        let data = &self.function.buffers[buffer];
        // Schedules round the same way in every run only if all iterations update one element.
        let mut inside = crate::Variance::of_variables(&[count.index], std::slice::from_ref(&count.body));
        matches!(ops[0].effect, Effect::Atomic(AtomicOp::Combine(_), _))
            && ops.iter().all(|op| op.effect == ops[0].effect && op.results.is_empty())
            && (data.element.ty().is_int()
                || matches!(ops[0].effect, Effect::Atomic(AtomicOp::Combine(BinaryOp::Min | BinaryOp::Max), _))
                || data.reduce && !ops.iter().any(|op| inside.varies(self, op.args[0])))
    }
}
