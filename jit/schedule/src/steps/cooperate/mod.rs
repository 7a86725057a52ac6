//! Cooperative loops: shares the inner loops of each point, or row, among several threads.
//!
//! All that a trip does without its carried values is done by the members, a strip of trips at a time, so neighbouring
//! threads touch neighbouring elements. A carried value whose order cannot be seen is combined across the members at
//! the end. The others are left to [`Owners`].

mod loops;
mod owners;
pub(crate) mod registers;
mod runs;
mod speculation;

pub(crate) use loops::{Carried, has_only_temporaries, loops, one_round};
pub(crate) use speculation::Speculation;

use super::coarsen::{Point, jam};
use super::pipeline::StripLoop;
use super::team::Team;
use super::{Declined, Draft, Rewrite, require, unroll};
use crate::text::Field;
use loops::{changes_memory, is_rounds};
use owners::Owners;
use updraft_analysis::{Context, Footprint, barrier, has_loop};
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CompareOp, DeviceKind, FloatMode, For, If, Region, Stmt, Type, Value, ValueList,
};

/// The trips of the loops inside a member's own trips that wait for memory together.
const TRIPS_IN_FLIGHT: u32 = 16;

/// Gives each block, or row, to a team of threads: its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cooperate {
    /// The threads of a team.
    pub members: u32,
    /// The adjacent iterations that a member takes.
    pub pack: u32,
    /// How many such packs it takes in each strip.
    pub repeat: u32,
    /// Whether neighbouring threads belong to neighbouring teams, as suits a walk down columns.
    pub across: bool,
    /// Whether one strip covers the row, which then stays in registers from loop to loop.
    pub registers: bool,
    /// The subgroups that do only the owners' work, while the members prepare the next strip. They divide the values
    /// that do not depend on each other. With none, the members take turns.
    pub apart: u32,
    /// The float sums whose owners follow summaries of runs of terms.
    pub speculate: Speculation,
    /// Whether float sums may be reordered, if fast math is on.
    pub reorder: bool,
}

impl Default for Cooperate {
    fn default() -> Cooperate {
        let (across, registers, apart, reorder) = Default::default();
        Cooperate { members: 32, pack: 1, repeat: 1, across, registers, apart, speculate: Speculation::Never, reorder }
    }
}

impl Cooperate {
    /// The iterations of a row that are under way at once.
    pub fn strip(&self) -> u32 {
        self.members * self.run()
    }

    /// A member's iterations in a strip.
    pub fn run(&self) -> u32 {
        self.pack * self.repeat
    }

    /// The place in a strip of the first member's iteration with this `number`.
    fn offset(&self, number: u32) -> u32 {
        number / self.pack * self.members * self.pack + number % self.pack
    }

    /// The thread's place among so many `rows`, and its number among all their members.
    fn team(&self, cx: &mut Context, rows: u32) -> (Team, Value) {
        let (mut thread, mut takes_part, all) = (cx.builtin(Builtin::LocalId(0)), cx.always(), rows * self.members);
        if self.apart > 0 {
            (takes_part, thread) = (cx.compare_imm(CompareOp::Lt, thread, all.into()), cx.div_rem(thread, all).1);
        }
        let (slow, fast) = cx.div_rem(thread, if self.across { rows } else { self.members });
        let (row, member) = match self.across {
            _ if rows == 1 => (cx.int(0), thread),
            true => (fast, slow),
            false => (slow, fast),
        };
        (Team { row, rows, member, members: self.members, takes_part }, thread)
    }
}

impl Rewrite for Cooperate {
    /// The code of a team, and the point to run it at.
    type Found = (Region, Point);

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            ("threads", &mut self.members),
            ("pack", &mut self.pack),
            ("repeat", &mut self.repeat),
            ("across", &mut self.across),
            ("registers", &mut self.registers),
            ("owners", &mut self.apart),
            ("speculate", &mut self.speculate),
            ("reorder", &mut self.reorder),
        ]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(Region, Point), Declined> {
        draft.require_plain_tiles()?;
        let ([width, height, _], sizes) = (draft.tiles().group, [self.members, self.pack, self.repeat]);
        require(sizes.iter().all(|size| size.is_power_of_two()), "its sizes are no powers of two")?;
        let is_modest = self.run() * draft.tiles().block.size() <= 256 && self.apart <= 8;
        require(
            is_modest && width * height * self.members <= cx.target.max_group_size,
            "it is too large for the device",
        )?;
        let row = self.team(cx, width * height).0.row;
        let (line, column) = if height == 1 { (cx.int(0), row) } else { cx.div_rem(row, width) };
        let block = draft.tiles().block.of_thread(cx, [column, line]);
        let (body, point) = if block.size() == 1 {
            let (counters, exists) = block.numbered(cx, 0);
            (draft.nest.body.clone(), Point::new(counters, exists))
        } else {
            (block.jam(cx, &draft.nest.body, true), Point::new([], cx.always()))
        };
        let shared = loops(cx, &body)?;
        require(!shared.is_empty(), "it has no inner loop")?;
        require(has_only_temporaries(cx, &body, &shared), "its inner loops share a private array")?;
        let is_single = self.run() * block.size() == 1;
        require(is_single || !draft.nest.has_private_array(cx), "a member's iterations would share an array")?;
        let is_seen = shared.iter().any(|count| !unroll::split_at_carried(cx, count).1.is_empty());
        require(self.apart == 0 || !is_seen, "its members must wait for the owners")?;
        if self.registers {
            require(block.size() == 1 && one_round(cx, &draft.nest).is_none(), "its loops do not walk one row")?;
            require(registers::fit_one_strip(cx, &body, self.strip()), "one strip does not cover its loops")?;
        }
        Ok((registers::align_starts(cx, &body, self.pack), point))
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (mut body, point): (Region, Point)) {
        let (rows, slot) = (draft.tiles().group.iter().product(), cx.var(Type::I32));
        if self.registers {
            registers::hold_rows(cx, &draft.nest, &mut body, self.run(), slot);
        }
        let ((team, thread), is_crowded) = (self.team(cx, rows), draft.resident_groups.is_some());
        let (unsynchronised, term_arrays, strip_loops, out) = Default::default();
        let mut cooperation = Cooperation {
            plan: self,
            team,
            thread,
            slot,
            point,
            is_crowded,
            unsynchronised,
            term_arrays,
            strip_loops,
            out,
        };
        cooperation.region(cx, &body);
        (draft.code, draft.strip_loops) = (Region::new(cooperation.out), cooperation.strip_loops);
        draft.group_size = [rows * self.members + self.apart * rows.max(cx.target.subgroup_size), 1, 1];
    }
}

struct Cooperation<'a> {
    plan: &'a Cooperate,
    team: Team,
    thread: Value,
    /// Stands for a trip's number among its member's, in the indices of rows that are kept in registers.
    slot: Value,
    /// The thread's row. Its members all hold the same values.
    point: Point,
    /// Whether several groups share the registers of a compute unit.
    is_crowded: bool,
    /// What was touched since the last barrier.
    unsynchronised: Footprint,
    /// The arrays that earlier loops passed their terms through.
    term_arrays: Vec<Buffer>,
    strip_loops: Vec<StripLoop>,
    out: Vec<Stmt>,
}

/// The trips of a cooperative loop.
#[derive(Clone, Copy)]
pub(crate) struct Trips {
    /// Where the first strip starts, which is `skipped` trips before the loop does.
    pub origin: Value,
    pub skipped: u32,
    /// The distance from the origin to the loop's end.
    pub span: Value,
    /// The greatest of 1, a pack and a strip that is known to divide the span.
    pub granule: u32,
    /// For a kept row, how many of its packs every member is known to have. At most one more is partly there.
    pub whole_packs: Option<u32>,
}

/// A loop that is being shared.
struct Looping<'a> {
    count: &'a For,
    carried: &'a Carried,
    trips: Trips,
    owners: Option<&'a Owners<'a>>,
}

impl Cooperation<'_> {
    fn region(&mut self, cx: &mut Context, region: &Region) {
        for stmt in &region.stmts {
            let mask = self.point.mask;
            if let Stmt::If(branch) = stmt
                && has_loop(stmt)
            {
                let test = self.point.get(cx, branch.test);
                for (test, arm) in [test, cx.not(test)].into_iter().zip(&branch.arms) {
                    self.point.mask = cx.and(mask, test);
                    self.region(cx, arm);
                }
            } else if let Stmt::For(count) = stmt
                && is_rounds(cx, count)
            {
                self.rounds(cx, count);
            } else {
                self.synchronise(cx, stmt);
                if matches!(stmt, Stmt::For(_)) {
                    self.share_loop(cx, stmt);
                } else {
                    let is_leader = if changes_memory(stmt) { self.team.is_leader(cx) } else { mask };
                    self.point.mask = cx.and(mask, is_leader);
                    jam(cx, std::slice::from_mut(&mut self.point), std::slice::from_ref(stmt), &mut self.out);
                }
            }
            self.point.mask = mask;
        }
    }

    /// Each round ends in a barrier, after which its local arrays can be used again.
    fn rounds(&mut self, cx: &mut Context, count: &For) {
        let (mut out, before) = (std::mem::take(&mut self.out), self.unsynchronised.clone());
        let inits = self.point.get_all(cx, &count.inits);
        let results = cx.count(&mut out, [count.start, count.end, count.step], &inits, |cx, out, index, carried| {
            self.point.define(&[count.index], &[index]);
            self.point.define(&count.params, carried);
            self.region(cx, &count.body);
            out.extend(self.out.drain(..).chain([barrier()]));
            self.point.get_all(cx, count.body.end.args())
        });
        self.point.define(&count.results, &results);
        (self.out, self.unsynchronised) = (out, before);
    }

    /// Adds a barrier if `stmt` could meet what another member did before it.
    fn synchronise(&mut self, cx: &Context, stmt: &Stmt) {
        let mut touched = Footprint::of([stmt]);
        touched.read.retain(|&buffer| cx.is_global(buffer));
        touched.written.retain(|&buffer| cx.is_global(buffer));
        if self.unsynchronised.conflicts(&cx.function, &touched) {
            self.out.push(barrier());
            self.unsynchronised = Footprint::default();
        }
        self.unsynchronised.add(stmt);
    }

    fn share_loop(&mut self, cx: &mut Context, stmt: &Stmt) {
        let Stmt::For(count) = self.point.values.clone().copy_stmt(&mut cx.function, stmt) else {
            unreachable!("a copy of a loop")
        };
        let carried = Carried::of(cx, &count, self.plan.reorder && cx.options.floats == FloatMode::Fast);
        let (trips, strip) = (self.trips(cx, &count), self.plan.strip());
        let mut out = std::mem::take(&mut self.out);
        let owners = (!carried.ordered.is_empty()).then(|| {
            Owners::new(
                cx,
                &mut out,
                (self.plan, self.team, self.is_crowded),
                &count,
                &carried,
                trips,
                &mut self.term_arrays,
            )
        });
        let strips = match &owners {
            _ if self.plan.registers => cx.int(1),
            // Owners bring barriers, so all rows take as many strips as the longest.
            Some(_) if !cx.is_host(trips.span) => {
                let group = Team::whole_group(cx, self.thread, self.team.rows * self.plan.members);
                let team = Team { takes_part: self.team.takes_part, ..group };
                let own = cx.div_ceil(trips.span, strip);
                team.combine(cx, &mut out, BinaryOp::Max, own)
            }
            _ => cx.div_ceil(trips.span, strip),
        };
        let run_strip = |cx: &mut Context, out: &mut Vec<Stmt>, number: Value, partials: &[Value]| {
            self.run_strip(
                cx,
                out,
                &Looping { count: &count, carried: &carried, trips, owners: owners.as_ref() },
                number,
                partials,
            )
        };
        let neutral: ValueList = carried.unordered.iter().map(|(_, update)| update.identity(cx)).collect();
        let range = [cx.int(0), strips, cx.int(1)];
        let partials = if self.plan.registers {
            run_strip(cx, &mut out, range[0], &neutral)
        } else {
            let partials = cx.count(&mut out, range, &neutral, run_strip);
            self.strip_loops.extend(owners.is_some().then(|| StripLoop::close(&mut out, strips, false)));
            partials
        };
        let mut results = count.inits.clone();
        for (partial, &(position, update)) in partials.into_iter().zip(&carried.unordered) {
            let total = self.team.combine(cx, &mut out, update.op, partial);
            results[position] = cx.binary(update.op, results[position], total);
        }
        let last = owners.iter().flat_map(|owners| owners.finish(cx, &mut out));
        last.zip(&carried.ordered).for_each(|(value, &position)| results[position] = value);
        self.point.define(stmt.results(), &results);
        self.out = out;
    }

    /// Appends one strip, and gives the member's share of each unordered value after it.
    fn run_strip(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        looping: &Looping,
        strip: Value,
        before: &[Value],
    ) -> ValueList {
        let &Looping { count, carried, trips, owners } = looping;
        let (mut partials, mut work) = (ValueList::from(before), Vec::new());
        let (mut points, existing) = self.run_members(cx, &mut work, count, trips, strip);
        for ((number, point), exists) in (0..).zip(&mut points).zip(existing) {
            for (partial, &(_, update)) in partials.iter_mut().zip(&carried.unordered) {
                let (term, neutral) = (point.get(cx, update.term), update.identity(cx));
                let term = cx.select(exists, term, neutral);
                *partial = cx.binary(update.op, *partial, term);
            }
            if let Some(owners) = owners.filter(|_| exists != cx.constant(false)) {
                let terms = point.get_all(cx, &carried.terms);
                owners.leave(cx, &mut work, number, &terms);
            }
        }
        if self.plan.apart > 0 {
            let arms = [Region::yielding(work, &partials), Region::yielding(Vec::new(), before)];
            partials = cx.vars_like(before);
            work = vec![Stmt::If(If { test: self.team.takes_part, arms, results: partials.clone() })];
        }
        out.extend(work);
        owners.iter().for_each(|owners| owners.take(cx, out, strip));
        if let Some(owners) = owners.filter(|_| carried.is_seen) {
            out.push(barrier());
            for (number, point) in (0..).zip(&mut points) {
                point.define(&count.params, &owners.seen_at(cx, out, number));
            }
            jam(cx, &mut points, unroll::split_at_carried(cx, count).1, out);
        }
        partials
    }

    fn trips(&self, cx: &mut Context, count: &For) -> Trips {
        let skipped = cx.as_int(count.start).map_or(0, |start| start.rem_euclid(self.plan.strip().into()));
        let skipped = if self.plan.registers { skipped } else { 0 };
        let origin = cx.binary_imm(BinaryOp::Sub, count.start, skipped);
        let mut span = cx.span(origin, count.end);
        if !cx.is_host(span) {
            let zero = cx.int(0);
            span = cx.select(self.point.mask, span, zero);
        }
        let divides = |size: &u32| cx.is_known_multiple(span, *size);
        let granule = [self.plan.strip(), self.plan.pack].into_iter().find(divides).unwrap_or(1);
        let layer = i64::from(self.plan.members * self.plan.pack);
        let whole = cx.peek(span).filter(|_| self.plan.registers && !cx.options.generalise).map(|now| now / layer);
        let whole = whole.filter(|whole| cx.within(span, whole * layer, (whole + 1) * layer - 1));
        Trips { origin, skipped: skipped as u32, span, granule, whole_packs: whole.map(|whole| whole as u32) }
    }

    /// Appends the member's trips of a strip. Gives them, and for each whether it exists.
    fn run_members(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        count: &For,
        trips: Trips,
        strip: Value,
    ) -> (Vec<Point>, Vec<Value>) {
        let Cooperate { members, pack, repeat, .. } = *self.plan;
        let (mut points, mut existing) = (Vec::new(), Vec::new());
        for number in 0..pack * repeat {
            let first = number / pack * members * pack;
            let [distance, pack_distance] = [number % pack, 0]
                .map(|within| cx.linear(&[(strip, self.plan.strip()), (self.team.member, pack)], first + within));
            let mut exists = match trips.granule {
                _ if let Some(whole) = trips.whole_packs.filter(|&whole| whole != number / pack) => {
                    cx.constant(number / pack < whole)
                }
                // A row of its own length may be given more strips than it needs, even strips of one trip.
                granule if granule == self.plan.strip() && cx.is_host(trips.span) => cx.always(),
                granule => {
                    cx.compare(CompareOp::ULt, if granule == pack { pack_distance } else { distance }, trips.span)
                }
            };
            if first < trips.skipped {
                let skipped = cx.int(trips.skipped);
                let started = cx.compare(
                    CompareOp::Le,
                    skipped,
                    if trips.skipped.is_multiple_of(pack) { pack_distance } else { distance },
                );
                exists = cx.and(exists, started);
            }
            let pairs = [(count.index, cx.add(trips.origin, distance)), (self.slot, cx.int(number))];
            points.push(Point::new(pairs, cx.and(self.point.mask, exists)));
            existing.push(exists);
        }
        // A kept row leaves few registers, so the loads of several other arrays are asked for a few at a time.
        let arrays = Footprint::of(&count.body.stmts).read.into_iter().filter(|&buffer| cx.is_global(buffer)).count();
        for points in
            points.chunks_mut(if self.plan.registers && arrays > 1 { pack.max(8) } else { pack * repeat } as usize)
        {
            let mut trips = Region::default();
            jam(cx, points, unroll::split_at_carried(cx, count).0, &mut trips.stmts);
            if cx.target.kind == DeviceKind::Gpu {
                unroll::innermost(cx, &mut trips, (TRIPS_IN_FLIGHT / points.len() as u32).max(1));
            }
            out.extend(trips.stmts);
        }
        (points, existing)
    }
}
