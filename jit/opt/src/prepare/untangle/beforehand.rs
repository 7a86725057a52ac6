//! Does first, for all iterations at once, the start of a loop's body that no earlier iteration has a say in (loop
//! distribution with scalar expansion). What remains loads its results.

use super::{has_check, in_parallel, is_plain, renamed};
use crate::prepare::array_expansion::into_rows;
use crate::prepare::surroundings::Surroundings;
use updraft_analysis::{
    Context, Footprint, Update, Variance, element_for, escapes, free_variables, has_loop, store, uses, walk_values,
};
use updraft_ir::{Buffer, For, Region, Stmt, Value};

/// The fewest iterations, and the least work in each, that pay for passing results through memory.
const MIN_POINTS: i64 = 32;
const MIN_WORK: i64 = 16;

pub(super) fn split(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let split = |cx: &mut Context, count: &For| {
        let top = Surroundings::none(cx);
        Splitter::new(count).split(cx, count, top)
    };
    let (first, rest) = with_rows(cx, count).and_then(|count| split(cx, &count)).or_else(|| split(cx, count))?;
    // A kernel that fails stops those after it, which may have had an earlier failure.
    (!has_check(&first.regions()[0]) || !has_check(&rest.body)).then_some(())?;
    cx.explain(count.loc, "what no earlier iteration affects is computed beforehand, in parallel");
    Some([renamed(cx, first), vec![Stmt::For(rest)]].concat())
}

/// `count` with a row of device memory for each array of an iteration that its start would have to pass on.
fn with_rows(cx: &mut Context, count: &For) -> Option<For> {
    let (mut own, mut splitter) = (cx.own_arrays(count), Splitter::new(count));
    (!own.is_empty()).then_some(())?;
    splitter.carried.extend(&count.params);
    let (head, tail) = count.body.stmts.split_at(splitter.free_length(cx, count, true, &own));
    let parts = [head, tail].map(|part| Footprint::of(part).buffers());
    own.retain(|array| parts.iter().all(|part| part.contains(array)));
    let (mut expanded, parallel) = (count.clone(), For { parallel: true, ..count.clone() });
    let within = Surroundings::of(cx, &[&parallel]);
    (!own.is_empty() && own.iter().all(|&array| into_rows(cx, &mut expanded.body, within, array).is_some()))
        .then_some(expanded)
}

struct Splitter {
    /// What the outermost loop touches.
    whole: Footprint,
    /// What it carries, and the loops in it on the way to the one that is cut.
    carried: Vec<Value>,
}

impl Splitter {
    fn new(count: &For) -> Splitter {
        Splitter { whole: Footprint::of(&count.body.stmts), carried: Vec::new() }
    }

    /// The parallel nest, and the loop that remains.
    fn split(&mut self, cx: &mut Context, count: &For, around: Surroundings) -> Option<(Stmt, For)> {
        self.carried.extend(&count.params);
        let within = around.within(cx, &For { parallel: true, ..count.clone() });
        let (head, tail) = count.body.stmts.split_at(self.free_length(cx, count, around.is_top(), &[]));
        let is_check = |stmt: &Stmt| stmt.checked().is_some();
        let (mut loads, mut others) = (Vec::new(), Vec::<Stmt>::new());
        for stmt in head {
            let is_result = |used: &Value| others.iter().any(|other| other.results().contains(used));
            let repeats = self.whole.can_repeat(&cx.function, stmt) && !free_variables(cx, stmt).iter().any(is_result);
            if repeats { &mut loads } else { &mut others }.push(stmt.clone());
        }
        let rest = Region { stmts: tail.to_vec(), end: count.body.end.clone() };
        if others.iter().all(is_check) {
            let [Stmt::For(inner), after @ ..] = tail else { return None };
            let mut with_carried = Variance::of(self.carried.iter().copied());
            (is_plain(cx, inner) && ![inner.start, inner.end].iter().any(|&limit| with_carried.varies(cx, limit)))
                .then_some(())?;
            let (nest, inner) = self.split(cx, inner, within)?;
            let body = Region { stmts: [&loads[..], &[Stmt::For(inner)], after].concat(), ..rest };
            return Some((in_parallel(count, [head, &[nest]].concat()), For { body, ..count.clone() }));
        }
        (pays(cx, count, head, tail) && cx.reaches(within.points(), MIN_POINTS)).then_some(())?;
        let (number, points) = within.numbered(cx, 1)?;
        let (mut first, mut stmts, mut pairs) = (head.to_vec(), loads, Vec::new());
        for value in self.passed_on(cx, &others, &rest) {
            let (kept, variable) = (cx.add_scratch("results", element_for(cx.ty(value)), points), cx.var_like(value));
            first.push(store(kept, number, cx.widened(value)));
            stmts.push(cx.fetch([kept], number, &[variable]));
            pairs.push((value, variable));
        }
        let mut body = Region { stmts: [stmts, rest.stmts].concat(), end: rest.end };
        cx.replace(&mut body, &pairs);
        Some((in_parallel(count, first), For { body, ..count.clone() }))
    }

    /// How many statements at the start of a loop's body can run beforehand, if it could pass on these `arrays`.
    fn free_length(&self, cx: &mut Context, count: &For, may_store: bool, arrays: &[Buffer]) -> usize {
        let stmts = &count.body.stmts;
        let is_tied =
            |stmt: &Stmt| escapes(stmt) || free_variables(cx, stmt).iter().any(|it| self.carried.contains(it));
        let mut length = stmts.iter().position(is_tied).unwrap_or(stmts.len());
        let (own, mut apart) = (cx.own_arrays(count), arrays.to_vec());
        for buffer in Footprint::of(&stmts[..length]).buffers() {
            let is_alone = cx.is_global(buffer) && self.whole.is_alone(&cx.function, buffer);
            apart.extend((may_store && is_alone && cx.trips_are_apart(count, buffer)).then_some(buffer));
        }
        loop {
            let later = Footprint::of(&stmts[length..]).buffers();
            let is_shared = |buffer: &Buffer| {
                self.whole.changes(&cx.function, *buffer)
                    && !apart.contains(buffer)
                    && (!own.contains(buffer) || later.contains(buffer))
            };
            match stmts[..length].iter().position(|stmt| Footprint::of([stmt]).buffers().iter().any(is_shared)) {
                Some(position) => length = position,
                None => return length,
            }
        }
    }

    /// The values that `rest` needs of statements that it does not repeat, as late in their computation as can be.
    fn passed_on(&self, cx: &Context, dropped: &[Stmt], rest: &Region) -> Vec<Value> {
        let mut is_late = Variance::of_variables(&self.carried, std::slice::from_ref(rest));
        let mut with_dropped = Variance::of(dropped.iter().flat_map(|stmt| stmt.results().clone()));
        let mut passed = Vec::new();
        walk_values(cx, uses(rest), |value| {
            let is_late = is_late.varies(cx, value);
            passed.extend((!is_late && with_dropped.varies(cx, value)).then_some(value));
            is_late
        });
        passed
    }
}

/// A loop that only adds up its terms in order is left whole, for the steps that share such sums.
fn pays(cx: &mut Context, count: &For, head: &[Stmt], tail: &[Stmt]) -> bool {
    let mut carried = count.params.iter().zip(count.body.end.args());
    let is_sum = tail.is_empty() && carried.all(|(&param, &next)| Update::of(cx, param, next).is_some());
    let work = cx.work(head);
    let is_heavy = head.iter().any(has_loop) && cx.reaches(work, MIN_WORK);
    let stores = Footprint::of(head).written.iter().any(|&buffer| cx.is_global(buffer));
    !is_sum && (is_heavy || stores && !tail.iter().any(has_loop))
}
