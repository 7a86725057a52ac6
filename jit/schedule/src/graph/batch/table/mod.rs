//! Fills a table by skewing (Lamport's hyperplane method, 1974): each thread takes a row, a few columns behind the row
//! before.
//!
//! The loop over rows holds one or more loops over columns, its sweeps. Every element that the loop writes is only
//! touched near one column, so a sweep may run as soon as the earlier ones have passed. What a sweep carries stays in its
//! thread, and every element keeps the order of its operations.

mod diagonals;
mod layout;
mod streams;
mod strip;
mod subgroup;
mod systolic;
mod tiles;
mod totals;

pub(super) use systolic::{Systolic, fill_alone};
pub(super) use tiles::in_tiles;

use super::roles::{Prefer, iterations};
use layout::Layout;
use totals::Totals;
use updraft_analysis::{Context, Footprint, Poly, Variance, free_variables, has_effect, has_loop};
use updraft_ir::{CompareOp, Effect, For, Region, Stmt};

/// The fewest rows and columns that make up for the threads that idle at the start and at the end.
const MIN_EXTENT: i64 = 16;

/// A loop over the rows of a table.
pub(super) struct Table<'a> {
    pub rows: &'a For,
    /// Statements that give the same wherever in the row they run.
    inputs: Vec<&'a Stmt>,
    pub sweeps: Vec<Sweep<'a>>,
    /// How many columns back a later sweep may reach.
    pub skew: u32,
    /// The arrays through which sweeps depend on each other.
    layouts: Vec<Layout>,
    totals: Totals,
}

/// A loop over columns, with what must happen just before its first column and just after its last.
pub(super) struct Sweep<'a> {
    before: Vec<&'a Stmt>,
    pub columns: &'a For,
    after: Vec<&'a Stmt>,
}

impl<'a> Table<'a> {
    /// The loop in the form that [`Table::of`] takes best, if it is a table that is preferred, or whose `marked` body
    /// writes memory in a loop that cannot be shared.
    pub fn prepare(cx: &mut Context, rows: &For, marked: &Region, prefer: Prefer) -> Option<For> {
        let is_serial = |stmt: &Stmt| matches!(stmt, Stmt::For(columns) if !columns.parallel && !Footprint::of([stmt]).written.is_empty());
        let is_needed = marked.stmts.iter().any(is_serial);
        ((is_needed || prefer == Prefer::Tables) && iterations(cx, rows) >= MIN_EXTENT).then_some(())?;
        let mut table = rows.clone();
        updraft_opt::carry_recurrences(cx, &mut table.body);
        let shares_rows = |table: &Table| !table.layouts.is_empty() && !table.layouts.iter().any(Layout::has_rows);
        [table, rows.clone()]
            .into_iter()
            .find(|rows| Table::of(cx, rows).is_some_and(|it| is_needed || shares_rows(&it)))
    }

    pub fn of(cx: &mut Context, rows: &'a For) -> Option<Table<'a>> {
        let mut table = Table::parse(cx, rows)?;
        (table.has_even_limits(cx) && table.sweeps_are_apart(cx)).then_some(())?;
        let footprint = Footprint::of(&rows.body.stmts);
        for buffer in footprint.buffers().into_iter().filter(|buffer| footprint.written.contains(buffer)) {
            footprint.is_alone(&cx.function, buffer).then_some(())?;
            if table.sweeps.len() > 1 || !cx.trips_are_apart(rows, buffer) {
                let layout = Layout::of(cx, &table, buffer)?;
                table.skew = table.skew.max(layout.reach());
                table.layouts.push(layout);
            }
        }
        Some(table)
    }

    /// Finds the parts of a row, whatever they depend on.
    fn parse(cx: &mut Context, rows: &'a For) -> Option<Table<'a>> {
        let counts_by_ones = |cx: &Context, count: &For| {
            let is_plain = count.counts_by_ones(cx);
            is_plain && count.runs_to_the_end()
        };
        let is_foreign =
            |it: &Effect| !matches!(it, Effect::Load(_) | Effect::Store(_) | Effect::Check(_) | Effect::Barrier);
        (counts_by_ones(cx, rows) && !rows.body.any_effect(is_foreign)).then_some(())?;
        let footprint = Footprint::of(&rows.body.stmts);
        let (mut inputs, mut sweeps, mut waiting) = (Vec::new(), Vec::<Sweep>::new(), Vec::<&Stmt>::new());
        let mut late = rows.params.to_vec();
        for stmt in &rows.body.stmts {
            let only_reads = !has_effect(stmt, |effect| match *effect {
                Effect::Load(buffer) => footprint.changes(&cx.function, buffer),
                _ => !matches!(effect, Effect::Check(_)),
            });
            // What follows a check may count on it.
            let is_guarded = || waiting.iter().any(|it| has_effect(it, |effect| matches!(effect, Effect::Check(_))));
            match stmt {
                Stmt::Op(op) if op.effect == Effect::Barrier => continue,
                _ if only_reads
                    && !is_guarded()
                    && !free_variables(cx, stmt).iter().any(|used| late.contains(used)) =>
                {
                    inputs.push(stmt);
                    continue;
                }
                Stmt::For(columns) if counts_by_ones(cx, columns) && iterations(cx, columns) >= MIN_EXTENT => {
                    sweeps.push(Sweep { before: std::mem::take(&mut waiting), columns, after: Vec::new() });
                }
                _ if has_loop(stmt) => return None,
                _ => waiting.push(stmt),
            }
            late.extend(stmt.results());
        }
        let last = sweeps.last_mut()?;
        let has_columns = cx.compare(CompareOp::Le, last.columns.start, last.columns.end);
        (waiting.is_empty() || cx.is_known(has_columns, true)).then_some(())?;
        last.after = waiting;
        let totals = Totals::of(cx, rows, &sweeps)?;
        Some(Table { rows, inputs, sweeps, skew: 0, layouts: Vec::new(), totals })
    }

    /// Whether each row is nothing but one sweep over the same columns, and needs no later column of an earlier row.
    fn is_rectangle(&self, cx: &Context) -> bool {
        let ([sweep], mut with_row) = (&self.sweeps[..], Variance::of([self.rows.index])) else { return false };
        self.skew == 0
            && (sweep.before.is_empty() && sweep.after.is_empty())
            && [sweep.columns.start, sweep.columns.end].iter().all(|&limit| !with_row.varies(cx, limit))
    }

    /// Tells what differs within a row.
    fn inside(&self) -> Variance {
        Variance::of_variables(&self.rows.params, std::slice::from_ref(&self.rows.body))
    }

    /// Whether the limits of each sweep move evenly with the row, so that the first and the last row have the extremes.
    fn has_even_limits(&self, cx: &mut Context) -> bool {
        let (mut inside, mut with_row) = (self.inside(), Variance::of([self.rows.index]));
        let bound = Poly::constant(1 << 30);
        self.sweeps.iter().flat_map(|sweep| [sweep.columns.start, sweep.columns.end]).all(|limit| {
            let (slope, rest) = cx.exact(limit).split(self.rows.index);
            let is_fixed = slope.as_constant() == Some(0);
            !inside.varies(cx, limit)
                && slope.as_constant().is_some()
                && rest.atoms().all(|atom| !with_row.varies(cx, atom))
                && (is_fixed || cx.prove_between(limit, &bound.scaled(-1), &bound))
        })
    }

    /// Whether a sweep needs no variable of another, but for the totals that pass straight through all of them.
    fn sweeps_are_apart(&self, cx: &Context) -> bool {
        let mut foreign = self.rows.params.to_vec();
        self.sweeps.len() == 1
            || self.totals.threaded.len() == self.sweeps.len()
                && self.sweeps.iter().zip(&self.totals.threaded).all(|(sweep, positions)| {
                    let mut columns = sweep.columns.clone();
                    positions.iter().for_each(|&position| columns.inits[position] = columns.params[position]);
                    let own = [Stmt::For(columns)];
                    let stmts = || sweep.before.iter().copied().chain(&own).chain(sweep.after.iter().copied());
                    let is_apart = stmts().flat_map(|it| free_variables(cx, it)).all(|used| !foreign.contains(&used));
                    foreign.extend(stmts().flat_map(|stmt| stmt.results().clone()));
                    is_apart
                })
    }
}
