//! Advances the values that a spread loop carries in Java's order.
//!
//! The lanes leave their terms in local memory, and one thread for each row, its owner, takes them in turn. The owners
//! are neighbours, so that one subgroup advances many rows at once. That subgroup is one of its own, or changes from
//! strip to strip: each is tied to one of a compute unit's schedulers, which would otherwise do all of this work.

use super::combine::Team;
use super::plan::Spreading;
use super::spread::{Carried, Trips};
use super::unroll;
use crate::context::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, Builtin, CompareOp, For, Region, Space, Stmt, Substitution, Value, ValueList};

/// Keeps the owners on different banks, and their terms aligned.
const PADDING: u32 = 4;
/// The terms that an owner loads before it needs the first.
const BATCH: u32 = 64;

pub(super) struct Owners<'a> {
    plan: &'a Spreading,
    team: Team,
    count: &'a For,
    carried: &'a Carried,
    trips: Trips,
    /// For each term, its values in a strip.
    terms: Vec<Buffer>,
    /// For each carried value, what each trip of a strip starts with, if statements use it.
    seen: Vec<Buffer>,
    /// For each ordered value, what it is so far in each row.
    values: Vec<Buffer>,
    /// Each row's origin and span, unless all rows have the same.
    limits: [Option<Buffer>; 2],
}

impl<'a> Owners<'a> {
    /// Appends what gives the owners their first values.
    pub fn new(
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        plan: &'a Spreading,
        team: Team,
        count: &'a For,
        carried: &'a Carried,
        trips: Trips,
    ) -> Self {
        let length = if plan.keep { 1 } else { 2 } * plan.rows * (plan.strip() + PADDING);
        let terms =
            carried.terms.iter().map(|&term| cx.add_array("terms", Space::Local, cx.ty(term), length)).collect();
        let seen = count.params.iter().filter(|_| carried.is_seen);
        let seen = seen.map(|&param| cx.add_array("seen", Space::Local, cx.ty(param), length)).collect();
        let mut stores = Vec::new();
        let mut by_row = |cx: &mut Context, value| {
            let cells = cx.add_array("row", Space::Local, cx.ty(value), plan.rows);
            stores.push(store(cells, team.row, cx.widened(value)));
            cells
        };
        let values = carried.ordered.iter().map(|&position| by_row(cx, count.inits[position])).collect();
        let limits = [trips.origin, trips.span].map(|limit| (!cx.is_host(limit)).then(|| by_row(cx, limit)));
        out.push(Stmt::when(team.is_leader(cx), stores));
        Owners { plan, team, count, carried, trips, terms, seen, values, limits }
    }

    /// Where a term lies. Strips alternate between two halves, so that one barrier a strip is enough.
    fn cell(&self, cx: &mut Context, strip: Value, row: Value, offset: Value) -> Value {
        let (rows, pitch, half) = (self.plan.rows, self.plan.strip() + PADDING, cx.div_rem(strip, 2).1);
        let (by_row, by_trip) = if self.plan.across { (1, rows) } else { (pitch, 1) };
        cx.linear(&[(row, by_row), (half, rows * pitch), (offset, by_trip)], 0)
    }

    /// Appends the stores of the `terms` of the lane's trip at `offset` in a strip.
    pub fn leave(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value, offset: Value, terms: &[Value]) {
        let cell = self.cell(cx, strip, self.team.row, offset);
        out.extend(self.terms.iter().zip(terms).map(|(&cells, &term)| store(cells, cell, cx.widened(term))));
    }

    /// Appends the wait for a strip's terms, and the owners' work on them.
    pub fn take(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value) {
        let (width, mut stmts) = (self.plan.strip(), Vec::new());
        let (row, is_owner) = self.own_row(cx, strip);
        let mut limits = [self.trips.origin, self.trips.span];
        for (limit, cells) in limits.iter_mut().zip(self.limits) {
            *limit = cells.map_or(*limit, |cells| cx.load(&mut stmts, cells, row));
        }
        let done = cx.linear(&[(strip, width)], 0);
        let left = cx.sub(limits[1], done);
        let end = if self.trips.granule == width && cx.is_host(self.trips.span) {
            cx.int(width)
        } else {
            cx.binary_imm(BinaryOp::Min, left, width.into())
        };
        let (range, before) = ([cx.int(self.trips.skipped), end, cx.int(1)], self.current(cx, &mut stmts, row));
        let after = cx.count(&mut stmts, range, &before, |cx, out, offset, current| {
            let ordered = || self.carried.ordered.iter();
            let mut trip =
                Substitution::of(ordered().map(|&position| self.count.params[position]).zip(current.iter().copied()));
            trip.insert(self.count.index, cx.linear(&[(limits[0], 1), (done, 1), (offset, 1)], 0));
            let cell = self.cell(cx, strip, row, offset);
            for (&term, &cells) in self.carried.terms.iter().zip(&self.terms) {
                let (stored, ty) = (cx.load(out, cells, cell), cx.ty(term));
                trip.insert(term, cx.narrowed(stored, ty));
            }
            out.extend(self.seen.iter().zip(current).map(|(&cells, &value)| store(cells, cell, cx.widened(value))));
            ordered().map(|&position| trip.value(cx, self.count.body.end.args()[position])).collect()
        });
        stmts.extend(self.values.iter().zip(after).map(|(&cells, value)| store(cells, row, cx.widened(value))));
        let mut taken = Region::new(stmts);
        unroll::innermost(cx, &mut taken, width.min((BATCH / self.carried.words.max(1)).next_power_of_two()));
        out.extend([barrier(), Stmt::when(is_owner, taken.stmts)]);
    }

    /// The row that the thread owns in a strip, and whether it owns one.
    fn own_row(&self, cx: &mut Context, strip: Value) -> (Value, Value) {
        let (threads, subgroup) = (self.plan.rows * self.plan.lanes, cx.target.subgroup_size.max(self.plan.rows));
        let thread = cx.builtin(Builtin::LocalId(0));
        if self.plan.apart {
            let row = cx.binary_imm(BinaryOp::Sub, thread, threads.into());
            return (row, cx.compare_imm(CompareOp::ULt, row, self.plan.rows.into()));
        }
        if threads <= subgroup && self.plan.rows == 1 {
            return (cx.int(0), cx.is_zero(thread));
        }
        let moved = cx.linear(&[(thread, 1), (strip, subgroup)], 0);
        let row = cx.div_rem(moved, threads).1;
        (row, cx.compare_imm(CompareOp::Lt, row, self.plan.rows.into()))
    }

    fn current(&self, cx: &mut Context, out: &mut Vec<Stmt>, row: Value) -> ValueList {
        self.load_ordered(cx, out, &self.values, row)
    }

    /// What the lane's trip at `offset` in a strip started with, once the owners have taken that strip.
    pub fn seen_at(&self, cx: &mut Context, out: &mut Vec<Stmt>, strip: Value, offset: Value) -> ValueList {
        let cell = self.cell(cx, strip, self.team.row, offset);
        self.load_ordered(cx, out, &self.seen, cell)
    }

    fn load_ordered(&self, cx: &mut Context, out: &mut Vec<Stmt>, arrays: &[Buffer], index: Value) -> ValueList {
        let load = |(&cells, &position): (&Buffer, &usize)| {
            let (stored, ty) = (cx.load(out, cells, index), cx.ty(self.count.params[position]));
            cx.narrowed(stored, ty)
        };
        arrays.iter().zip(&self.carried.ordered).map(load).collect()
    }

    /// Gives every lane the last ordered values of its row.
    pub fn finish(&self, cx: &mut Context, out: &mut Vec<Stmt>) -> ValueList {
        out.push(barrier());
        self.current(cx, out, self.team.row)
    }
}
