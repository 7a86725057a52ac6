//! Advances the values that a cooperative loop carries in Java's order.
//!
//! The members leave their terms in local memory, and one thread for each row, its owner, takes them in turn. The owners
//! are neighbours, so that one subgroup advances many rows at once. That subgroup is one of its own, or changes from
//! strip to strip: each is tied to one of a compute unit's schedulers, which would otherwise do all of this work.

use super::{Carried, Cooperate, Speculation, Trips};
use crate::steps::team::Team;
use crate::steps::unroll;
use updraft_analysis::{Context, barrier, element_for, store};
use updraft_ir::{BinaryOp, Buffer, Builtin, CompareOp, For, Region, Space, Stmt, Substitution, Value, ValueList};

/// Keeps the owners on different banks, and their terms aligned.
const PADDING: u32 = 4;
/// The terms that an owner loads before it needs the first.
const BATCH: u32 = 64;
/// The fewest runs of a strip that are worth summarising.
const MIN_RUNS: u32 = 8;

pub(crate) struct Owners<'a> {
    pub(super) plan: &'a Cooperate,
    pub(super) team: Team,
    pub(super) count: &'a For,
    pub(super) carried: &'a Carried,
    pub(super) trips: Trips,
    /// For each term, its values in a strip.
    pub(super) terms: Vec<Buffer>,
    /// For each carried value, what each trip of a strip starts with, if statements use it.
    pub(super) seen: Vec<Buffer>,
    /// For each ordered value, what it is so far in each row.
    pub(super) values: Vec<Buffer>,
    /// Each row's origin and span, unless all rows have the same.
    pub(super) limits: [Option<Buffer>; 2],
    /// Whether the owners follow summaries of runs of terms.
    summarises: bool,
    is_crowded: bool,
}

/// One row's share of a strip.
pub(super) struct Turn {
    pub(super) strip: Value,
    pub(super) row: Value,
    /// The row's limits, as in [`Trips`].
    pub(super) origin: Value,
    pub(super) span: Value,
}

impl<'a> Owners<'a> {
    /// Appends what gives the owners their first values. Terms go to `spare` arrays first, to which new ones are added.
    pub fn new(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        (plan, team, is_crowded): (&'a Cooperate, Team, bool),
        count: &'a For,
        carried: &'a Carried,
        trips: Trips,
        spare: &mut Vec<Buffer>,
    ) -> Self {
        let summarises = carried.summarised_from().is_some_and(|least| least <= plan.speculate)
            && trips.skipped == 0
            && !(plan.across || plan.apart > 0)
            && plan.members >= plan.repeat.max(MIN_RUNS);
        let length = team.rows * Self::pitch(plan, plan.speculate != Speculation::Never);
        let mut terms: Vec<Buffer> = Vec::new();
        for &term in &carried.terms {
            let suits = |cells: &&Buffer| {
                cx.function.buffers[**cells].element == element_for(cx.ty(term)) && !terms.contains(cells)
            };
            terms.push(spare.iter().find(suits).copied().unwrap_or_else(|| {
                spare.push(cx.add_array("terms", Space::Local, cx.ty(term), length));
                spare[spare.len() - 1]
            }));
        }
        let seen = count.params.iter().filter(|_| carried.is_seen);
        let seen = seen.map(|&param| cx.add_array("seen", Space::Local, cx.ty(param), length)).collect();
        let mut stores = Vec::new();
        let mut by_row = |cx: &mut Context, value| {
            let cells = cx.add_array("row", Space::Local, cx.ty(value), team.rows);
            stores.push(store(cells, team.row, cx.widened(value)));
            cells
        };
        let values = carried.ordered.iter().map(|&position| by_row(cx, count.inits[position])).collect();
        let limits = [trips.origin, trips.span].map(|limit| (!cx.is_host(limit)).then(|| by_row(cx, limit)));
        out.push(Stmt::when(team.is_leader(cx), stores));
        Owners { plan, team, count, carried, trips, terms, seen, values, limits, summarises, is_crowded }
    }

    /// The distance between rows. Where members read whole runs, each run is padded too.
    pub(super) fn pitch(plan: &Cooperate, in_runs: bool) -> u32 {
        plan.strip() + PADDING * if in_runs { plan.members + 1 } else { 1 }
    }

    /// Where the term lies that is `offset` past the start of a run.
    pub(super) fn cell(&self, cx: &mut Context, row: Value, run: Value, offset: Value) -> Value {
        let (rows, pitch) = (self.team.rows, Self::pitch(self.plan, self.summarises));
        let (by_row, by_trip) = if self.plan.across { (1, rows) } else { (pitch, 1) };
        cx.linear(&[(row, by_row), (run, self.plan.run() + PADDING), (offset, by_trip)], 0)
    }

    /// Where the terms of the member's trip with this `number` lie.
    pub(super) fn member_cell(&self, cx: &mut Context, number: u32) -> Value {
        let Cooperate { members, pack, repeat, .. } = *self.plan;
        let (run, offset) = if self.summarises {
            let (run, place) = cx.div_rem(self.team.member, repeat);
            (cx.linear(&[(run, 1)], number / pack * members / repeat), cx.linear(&[(place, pack)], number % pack))
        } else {
            (cx.int(0), cx.linear(&[(self.team.member, pack)], self.plan.offset(number)))
        };
        self.cell(cx, self.team.row, run, offset)
    }

    /// Appends the stores of the `terms` of the member's trip with this `number`.
    pub fn leave(&self, cx: &mut Context, out: &mut Vec<Stmt>, number: u32, terms: &[Value]) {
        let cell = self.member_cell(cx, number);
        out.extend(self.terms.iter().zip(terms).map(|(&cells, &term)| store(cells, cell, cx.widened(term))));
    }

    /// Appends the wait for a strip's terms, and the owners' work on them.
    pub fn take(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value) {
        out.push(barrier());
        if self.summarises {
            return self.take_in_runs(cx, out, strip);
        }
        let teams = if self.carried.are_entangled { 1 } else { self.plan.apart.clamp(1, self.values.len() as u32) };
        for team in 0..teams {
            out.push(self.by_owners(cx, strip, team, |cx, out, turn| {
                let (before, run, end) = (self.current(cx, out, turn.row), cx.int(0), self.trips_in_strip(cx, turn));
                let after = self.step_through(cx, out, turn, [run, end], self.carried.words.div_ceil(teams), &before);
                // The work on the other teams' values is dead.
                let own = self.values.iter().zip(after).skip(team as usize).step_by(teams as usize);
                out.extend(own.map(|(&cells, value)| store(cells, turn.row, cx.widened(value))));
            }));
        }
    }

    /// A statement that does `work` in one `team` of owners alone.
    pub(super) fn by_owners(
        &self,
        cx: &mut Context,
        strip: Value,
        team: u32,
        work: impl FnOnce(&mut Context, &mut Vec<Stmt>, &Turn),
    ) -> Stmt {
        let ((row, is_owner), mut stmts) = (self.own_row(cx, strip, team), Vec::new());
        let mut limits = [self.trips.origin, self.trips.span];
        for (limit, cells) in limits.iter_mut().zip(self.limits) {
            *limit = cells.map_or(*limit, |cells| cx.load(&mut stmts, cells, row));
        }
        work(cx, &mut stmts, &Turn { strip, row, origin: limits[0], span: limits[1] });
        Stmt::when(is_owner, stmts)
    }

    /// Where a row's trips end in a strip, which may be before it starts.
    pub(super) fn trips_in_strip(&self, cx: &mut Context, turn: &Turn) -> Value {
        let width = self.plan.strip();
        if self.trips.granule == width && cx.is_host(self.trips.span) {
            return cx.int(width);
        }
        let done = cx.linear(&[(turn.strip, width)], 0);
        let left = cx.sub(turn.span, done);
        cx.binary_imm(BinaryOp::Min, left, width.into())
    }

    /// Appends a loop over the trips from the start of a `run` to the offset `end`, and gives the values after it.
    /// Each trip needs terms of that many `words`.
    pub(super) fn step_through(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        turn: &Turn,
        [run, end]: [Value; 2],
        words: u32,
        before: &[Value],
    ) -> ValueList {
        let (range, mut steps) = ([cx.int(self.trips.skipped), end, cx.int(1)], Region::default());
        let after = cx.count(&mut steps.stmts, range, before, |cx, out, offset, current| {
            let trip = self.load_trip(cx, out, turn, run, offset);
            let cell = self.cell(cx, turn.row, run, offset);
            out.extend(self.seen.iter().zip(current).map(|(&cells, &value)| store(cells, cell, cx.widened(value))));
            self.advance(cx, trip, current)
        });
        // Kept rows and the values that are seen need the registers too, and resident groups share them.
        let batch = if self.plan.registers || self.carried.is_seen || self.is_crowded { BATCH / 2 } else { BATCH };
        let longest = if self.summarises { self.plan.run() } else { self.plan.strip() };
        unroll::innermost(cx, &mut steps, longest.min(1 << (batch / words.max(1)).ilog2()));
        out.extend(steps.stmts);
        after
    }

    /// Appends the loads of a trip's terms, and gives them and its counter.
    pub(super) fn load_trip(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        turn: &Turn,
        run: Value,
        offset: Value,
    ) -> Substitution {
        let place = [(turn.origin, 1), (turn.strip, self.plan.strip()), (run, self.plan.run()), (offset, 1)];
        let mut trip = Substitution::of([(self.count.index, cx.linear(&place, 0))]);
        let cell = self.cell(cx, turn.row, run, offset);
        for (&term, &cells) in self.carried.terms.iter().zip(&self.terms) {
            let (stored, ty) = (cx.load(out, cells, cell), cx.ty(term));
            trip.insert(term, cx.narrowed(stored, ty));
        }
        trip
    }

    /// The ordered values after a `trip` that starts with `current`.
    pub(super) fn advance(&self, cx: &mut Context, mut trip: Substitution, current: &[Value]) -> ValueList {
        self.ordered().zip(current).for_each(|(param, &value)| trip.insert(param, value));
        self.carried.ordered.iter().map(|&position| trip.value(cx, self.count.body.end.args()[position])).collect()
    }

    pub(super) fn ordered(&self) -> impl Iterator<Item = Value> {
        self.carried.ordered.iter().map(|&position| self.count.params[position])
    }

    /// The row that the thread owns in a strip, and whether it owns one.
    pub(super) fn own_row(&self, cx: &mut Context, strip: Value, team: u32) -> (Value, Value) {
        let (threads, subgroup) = (self.team.rows * self.plan.members, cx.target.subgroup_size.max(self.team.rows));
        let thread = cx.builtin(Builtin::LocalId(0));
        if self.plan.apart > 0 {
            let row = cx.binary_imm(BinaryOp::Sub, thread, (threads + team * subgroup).into());
            return (row, cx.compare_imm(CompareOp::ULt, row, self.team.rows.into()));
        }
        if threads <= subgroup && self.team.rows == 1 {
            return (cx.int(0), cx.is_zero(thread));
        }
        let moved = cx.linear(&[(thread, 1), (strip, subgroup)], 0);
        let row = cx.div_rem(moved, threads).1;
        (row, cx.compare_imm(CompareOp::Lt, row, self.team.rows.into()))
    }

    pub(super) fn current(&self, cx: &mut Context, out: &mut Vec<Stmt>, row: Value) -> ValueList {
        self.load_ordered(cx, out, &self.values, row)
    }

    /// What the member's trip with this `number` started with, once the owners have taken its strip.
    pub fn seen_at(&self, cx: &mut Context, out: &mut Vec<Stmt>, number: u32) -> ValueList {
        let cell = self.member_cell(cx, number);
        self.load_ordered(cx, out, &self.seen, cell)
    }

    pub(super) fn load_ordered(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        arrays: &[Buffer],
        index: Value,
    ) -> ValueList {
        let load = |(&cells, &position): (&Buffer, &usize)| {
            let (stored, ty) = (cx.load(out, cells, index), cx.ty(self.count.params[position]));
            cx.narrowed(stored, ty)
        };
        arrays.iter().zip(&self.carried.ordered).map(load).collect()
    }

    /// Gives every member the last ordered values of its row.
    pub fn finish(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        out.push(barrier());
        self.current(cx, out, self.team.row)
    }
}
