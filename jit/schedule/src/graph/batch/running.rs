//! Lets a group share a loop whose iterations see a running total, such as a prefix sum, a cursor or the peak so far.
//!
//! Each thread first finds what its own run of iterations adds. A scan of those parts (Hillis and Steele) then gives it
//! the total before that run.

use super::contest::Contest;
use super::distribute::{Group, shuffle};
use updraft_analysis::{Context, Footprint, Total, barrier, escapes, free_variables, identity, store};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, LANES, Region, Space, Stmt, Value, ValueList};
use updraft_opt::simplify::remove_dead_code_in;
use updraft_opt::{loads_come_first, only_appends, test_indices};

/// A carried value that follows from terms which no carried value changes.
#[derive(Clone)]
pub(super) struct Running {
    pub position: usize,
    /// The loop with nothing but this value and its loads. It also yields whether the total starts again, if it can.
    slice: For,
    op: BinaryOp,
    /// Set for an extreme that a comparison picks, which passes over NaNs and keeps the first of two zeros.
    contest: Option<Contest>,
}

impl Running {
    pub fn of(cx: &mut Context, count: &For, position: usize) -> Option<Running> {
        let mut body = Region::yielding(count.body.stmts.clone(), &count.body.end.args()[position..=position]);
        body.retain_ops(&mut |op| matches!(op.effect, Effect::Load(_)) || !op.results.is_empty());
        remove_dead_code_in(cx, &mut body);
        let [params, inits, results] =
            [&count.params, &count.inits, &count.results].map(|all| all[position..=position].into());
        let mut slice =
            For { params, inits, results, body, ..For::sequential(count.index, limits(count), Region::default()) };
        // The slice runs before the checks, so it must end, and stay in bounds, whatever it loads.
        let is_unsafe = &mut |stmt: &Stmt| match stmt {
            Stmt::Op(op) => {
                !matches!(op.effect, Effect::Load(from) if cx.function.buffers[from].length.is_some())
                    || op.results.len() != 1
            }
            Stmt::For(inner) => !limits(inner).iter().all(|&limit| cx.is_uniform(limit)),
            Stmt::If(branch) => branch.arms.iter().any(|arm| !matches!(arm.end, End::Yield(_))),
            _ => matches!(stmt, Stmt::Loop(_)) || escapes(stmt),
        };
        (!slice.body.any(is_unsafe)).then_some(())?;
        let used = free_variables(cx, &Stmt::For(slice.clone()));
        (!used.iter().any(|variable| count.params.contains(variable))).then_some(())?;
        let Some(Total { op, restarts }) = Total::of(cx, &slice, 0) else {
            let contest = Contest::of(cx, &slice, &[0]).filter(|it| !it.ignores_signs)?;
            return Some(Running { position, slice, op: contest.op, contest: Some(contest) });
        };
        let next: ValueList = slice.body.end.args().iter().copied().chain(restarts).collect();
        slice.body = Region::yielding(slice.body.stmts, &next);
        let running = Running { position, slice, op, contest: None };
        (running.is_extreme() || !cx.ty(next[0]).is_float()).then_some(running)
    }

    pub fn is_extreme(&self) -> bool {
        matches!(self.op, BinaryOp::Min | BinaryOp::Max)
    }

    pub fn slice(&self) -> &For {
        &self.slice
    }

    /// The part that changes nothing.
    pub fn neutral(&self, cx: &mut Context) -> ValueList {
        let ty = cx.ty(self.slice.params[0]);
        let both = [identity(cx, self.op, ty), cx.constant(false)];
        both[..self.slice.body.end.args().len()].into()
    }

    /// Appends the iteration with this `index`, and gives the `part` after it.
    pub fn advance(&self, cx: &mut Context, out: &mut Vec<Stmt>, index: Value, part: &[Value]) -> ValueList {
        let mut trip = Region::default();
        let mut next = cx.trip(&mut trip.stmts, &self.slice, index, part, &[]);
        test_indices(cx, &mut trip);
        out.append(&mut trip.stmts);
        if let [_, restarts] = &mut next[..] {
            *restarts = cx.or(part[1], *restarts);
        }
        next
    }

    /// A `total` after a `later` part.
    pub fn after(&self, cx: &mut Context, total: Value, later: &[Value]) -> Value {
        if let Some(contest) = self.contest {
            let wins = contest.beats(cx, later, &[total]);
            return cx.select(wins, later[0], total);
        }
        let combined = cx.binary(self.op, total, later[0]);
        later.get(1).map_or(combined, |&restarts| cx.select(restarts, later[0], combined))
    }

    fn join(&self, cx: &mut Context, earlier: &[Value], later: &[Value]) -> ValueList {
        let (total, restarts) = (self.after(cx, earlier[0], later), earlier.get(1).map(|&it| cx.or(it, later[1])));
        [total].into_iter().chain(restarts).collect()
    }

    /// Gives the parts of all earlier threads joined, and those of the whole group.
    pub fn scan(&self, cx: &mut Context, out: &mut Vec<Stmt>, group: Group, part: ValueList) -> [ValueList; 2] {
        let ((subgroup, lane), lanes) = (cx.div_rem(group.thread, LANES), group.threads.min(LANES));
        let through = self.scan_lanes(cx, out, part, lane, lanes);
        let before = self.earlier(cx, out, &through, lane, 1);
        if group.threads <= LANES {
            let end = cx.int(lanes);
            return [before, self.earlier(cx, out, &through, end, 1)];
        }
        let (subgroups, is_last) = (group.threads / LANES, cx.compare_imm(CompareOp::Eq, lane, (LANES - 1).into()));
        let cells: Vec<_> =
            through.iter().map(|&it| cx.add_array("parts", Space::Local, cx.ty(it), subgroups)).collect();
        let stores = cells.iter().zip(&through).map(|(&cell, &it)| store(cell, subgroup, cx.widened(it))).collect();
        out.extend([barrier(), Stmt::when(is_last, stores), barrier()]);
        // A cluster has more subgroups than a subgroup has lanes, so their parts are scanned a row at a time.
        let width = subgroups.min(LANES);
        let (column, end, mut so_far) = (cx.div_rem(lane, width).1, cx.int(width), None::<[ValueList; 2]>);
        for first in (0..subgroups).step_by(width as usize) {
            let (place, parts) = (cx.binary_imm(BinaryOp::Add, column, first.into()), cx.vars_like(&through));
            out.push(cx.fetch(cells.clone(), place, &parts));
            let scanned = self.scan_lanes(cx, out, parts, lane, width);
            let own = cx.binary_imm(BinaryOp::Sub, subgroup, first.into());
            let own = if first + width < subgroups { cx.binary(BinaryOp::Min, own, end) } else { own };
            let row = [own, end].map(|next| self.earlier(cx, out, &scanned, next, 1));
            so_far = Some(match so_far {
                Some(above) => [0, 1].map(|it| self.join(cx, &above[it], &row[it])),
                None => row,
            });
        }
        let [earlier, all] = so_far.expect("a group has subgroups");
        [self.join(cx, &earlier, &before), all]
    }

    /// Joins the part of each of the first `lanes` to those before it.
    fn scan_lanes(&self, cx: &mut Context, out: &mut Vec<Stmt>, part: ValueList, lane: Value, lanes: u32) -> ValueList {
        (0..lanes.ilog2()).fold(part, |part, level| {
            let earlier = self.earlier(cx, out, &part, lane, 1 << level);
            self.join(cx, &earlier, &part)
        })
    }

    /// The part of the lane at this `distance` before `lane`, if there is one.
    fn earlier(&self, cx: &mut Context, out: &mut Vec<Stmt>, part: &[Value], lane: Value, distance: i64) -> ValueList {
        let source = cx.binary_imm(BinaryOp::Sub, lane, distance);
        let (is_first, neutral) = (cx.compare_imm(CompareOp::Lt, lane, distance), self.neutral(cx));
        let fetched = part.iter().zip(neutral).map(|(&value, neutral)| {
            let other = shuffle(cx, out, value, source);
            cx.select(is_first, neutral, other)
        });
        fetched.collect()
    }
}

fn limits(count: &For) -> [Value; 3] {
    [count.start, count.end, count.step]
}

/// Whether nothing but these `totals` orders the accesses of `count`, and their terms can be loaded early.
pub(super) fn only_totals_order(cx: &mut Context, count: &For, totals: &[Running]) -> bool {
    let (footprint, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let cursors: Vec<usize> = totals
        .iter()
        .filter(|it| it.op == BinaryOp::Add && it.slice.body.end.args().len() == 1)
        .map(|it| it.position)
        .collect();
    let early = Footprint::of(totals.iter().flat_map(|it| &it.slice.body.stmts));
    let mut written = footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer));
    cx.attempt(|cx| {
        written.all(|buffer| {
            if early.read.iter().any(|&read| cx.function.may_alias(read, buffer)) {
                return !own.contains(&buffer)
                    && cx.trips_are_apart(count, buffer)
                    && loads_come_first(cx, &count.body, buffer);
            }
            own.contains(&buffer)
                || footprint.is_alone(&cx.function, buffer) && only_appends(cx, count, &cursors, buffer)
                || cx.writes_in_any_order(count, &footprint, buffer)
        })
    })
}
