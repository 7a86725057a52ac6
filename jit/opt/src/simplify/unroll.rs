//! Replaces loops that have few trips by copies of their bodies.

use super::choices::choose_among_elements;
use super::exits::{ends_at, exits_to, side_exit, size, yields};
use super::promote::MAX_ELEMENTS;
use super::simplify;
use std::slice;
use updraft_analysis::{Footprint, Variance, uses, walk_values};
use updraft_ir::{
    Block, Buffer, CompareOp, End, For, Function, If, Loop, Region, Space, Stmt, Substitution, Value, ValueList, Values,
};

/// The most trips, and the most statements and operations in all copies together.
struct Budget {
    trips: usize,
    work: usize,
}

/// Enough for a 7x7 filter with clamped indices.
const PLAIN: Budget = Budget { trips: 32, work: 1200 };
/// Constant indices move a private array into registers, which is worth more code.
const FREEING_AN_ARRAY: Budget = Budget { trips: 256, work: 6000 };
/// Arrays no longer than this are seldom all in use at once.
pub(crate) const SHORT_ARRAY: u32 = 64;
/// A trip that adds up this many loads is a whole window of a filter. More copies would leave no room for a block of points.
const WINDOW_LOADS: usize = 48;
/// Inner bounds that depend on an outer counter become constants one level at a time.
const MAX_LEVELS: usize = 4;

/// The statements of all trips of a loop with constant bounds, and its last carried values.
pub fn unroll_fully(function: &mut Function, count: &For) -> Option<(Vec<Stmt>, ValueList)> {
    function.values.as_const(count.start)?;
    let trips = trips_if_entered(&mut function.values, count)?;
    Some(copy_trips(function, count, trips))
}

/// Unrolls the sequential loops that have a small, constant number of trips, and simplifies the function if there
/// were any. Gives whether there were. The function must have been simplified.
pub fn unroll_small_loops(function: &mut Function) -> bool {
    let unrolls = |_: &usize| {
        let mut body = std::mem::take(&mut function.body);
        let freeable = freeable_arrays(function, &body);
        let changed = unroll_within(function, &freeable, &mut body);
        function.body = body;
        if changed {
            simplify(function);
        }
        changed
    };
    let unrolled = (0..MAX_LEVELS).take_while(unrolls).count() > 0;
    if unrolled && choose_among_elements(function) {
        simplify(function);
    }
    unrolled
}

/// The private arrays of `body` that could end up in registers: the short ones, and the others if they fit together.
fn freeable_arrays(function: &Function, body: &Region) -> Vec<Buffer> {
    let length = |array: &Buffer| function.constant_length(*array).unwrap_or(u32::MAX);
    let mut arrays = Footprint::of(&body.stmts).buffers();
    arrays.retain(|array| function.buffers[*array].space == Space::Private && length(array) <= MAX_ELEMENTS);
    let long: u32 = arrays.iter().map(length).filter(|&length| length > SHORT_ARRAY).sum();
    arrays.retain(|array| length(array) <= SHORT_ARRAY || long <= MAX_ELEMENTS);
    arrays
}

/// The number of trips, if the bounds are constants or a constant apart. Such bounds may wrap, and then give none.
fn trips_if_entered(values: &mut Values, count: &For) -> Option<usize> {
    let step = values.as_int(count.step).filter(|&step| step > 0 && yields(&count.body))?;
    let span = match (values.as_int(count.start), values.as_int(count.end)) {
        (Some(start), Some(end)) => end.checked_sub(start)?.max(0),
        _ => Some(values.sub(count.end, count.start)).and_then(|span| values.as_int(span))?,
    };
    Some(usize::try_from(span).ok()?.div_ceil(step as usize))
}

/// Appends a copy of `body` to `stmts`, and gives the values that it passes on.
fn copy_trip(
    function: &mut Function,
    body: &Region,
    vars: &[Value],
    args: &[Value],
    stmts: &mut Vec<Stmt>,
) -> ValueList {
    let copy = Substitution::of(vars.iter().copied().zip(args.iter().copied())).copy_region(function, body);
    stmts.extend(copy.stmts);
    copy.end.args().into()
}

fn copy_trips(function: &mut Function, count: &For, trips: usize) -> (Vec<Stmt>, ValueList) {
    let vars = [&[count.index], &count.params[..]].concat();
    let (mut stmts, mut index, mut carried) = (Vec::new(), count.start, count.inits.clone());
    for _ in 0..trips {
        carried = copy_trip(function, &count.body, &vars, &[&[index], &carried[..]].concat(), &mut stmts);
        index = function.values.add(index, count.step);
    }
    (stmts, carried)
}

fn unroll_within(function: &mut Function, freeable: &[Buffer], region: &mut Region) -> bool {
    let mut changed = false;
    for stmt in &mut region.stmts {
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= unroll_within(function, freeable, inner));
        let unrolled = match &*stmt {
            Stmt::For(count) if !count.parallel => unroll_for(function, freeable, stmt, count),
            Stmt::Loop(repeat) if !repeat.parallel => unroll_loop(function, freeable, stmt, repeat),
            _ => None,
        };
        if let Some(unrolled) = unrolled {
            (*stmt, changed) = (unrolled, true);
        }
    }
    changed
}

fn unroll_for(function: &mut Function, freeable: &[Buffer], stmt: &Stmt, count: &For) -> Option<Stmt> {
    let trips = trips_if_entered(&mut function.values, count).filter(|&trips| fits(function, freeable, stmt, trips))?;
    let (stmts, carried) = copy_trips(function, count, trips);
    let arms = [Region::yielding(stmts, &carried), Region::yielding(Vec::new(), &count.inits)];
    let test = function.values.compare(CompareOp::Lt, count.start, count.end);
    Some(Stmt::If(If { test, arms, results: count.results.clone() }))
}

fn unroll_loop(function: &mut Function, freeable: &[Buffer], stmt: &Stmt, repeat: &Loop) -> Option<Stmt> {
    let trips =
        trips_until_exit(&mut function.values, repeat).filter(|&trips| fits(function, freeable, stmt, trips))?;
    let (mut stmts, mut carried) = (Vec::new(), repeat.inits.clone());
    for _ in 0..trips {
        carried = copy_trip(function, &repeat.body, &repeat.params, &carried, &mut stmts);
    }
    let body = Region { stmts, end: End::Unreachable };
    Some(Stmt::Block(Block { label: repeat.label, body, results: repeat.results.clone() }))
}

/// The trip on which the constants among the carried values make a side exit certain.
fn trips_until_exit(values: &mut Values, repeat: &Loop) -> Option<usize> {
    let is_straight =
        ends_at(&repeat.body, repeat.label) && !repeat.body.stmts.iter().any(|stmt| exits_to(stmt, repeat.label));
    let mut carried = repeat.inits.clone();
    for trip in 1..=PLAIN.trips {
        let pairs = repeat.params.iter().copied().zip(carried.iter().copied());
        let constants: Vec<_> = pairs.filter(|pair| values.as_const(pair.1).is_some()).collect();
        let mut known = (is_straight && !constants.is_empty()).then(|| Substitution::of(constants))?;
        for (test, _) in repeat.body.stmts.iter().filter_map(side_exit) {
            let test = known.value(values, test);
            if values.as_const(test).is_some_and(|outcome| outcome.is_true()) {
                return Some(trip);
            }
        }
        carried = repeat.body.end.args().iter().map(|&next| known.value(values, next)).collect();
    }
    None
}

fn fits(function: &Function, freeable: &[Buffer], stmt: &Stmt, trips: usize) -> bool {
    let (values, body) = (&function.values, &stmt.regions()[0]);
    let (mut counted, mut frees_an_array, mut has_loop) = (Variance::of_variables(&stmt.params(), &[]), false, false);
    let (mut has_parallel_loop, mut loads) = (false, 0);
    body.walk(&mut |inner| match inner {
        Stmt::Op(op) => {
            let buffer = op.effect.buffer();
            loads += usize::from(op.effect.reads().is_some_and(|it| function.buffers[it].space == Space::Global));
            frees_an_array |=
                buffer.is_some_and(|buffer| freeable.contains(&buffer)) && counted.varies(values, op.args[0]);
        }
        Stmt::For(For { parallel, .. }) | Stmt::Loop(Loop { parallel, .. }) => {
            (has_loop, has_parallel_loop) = (true, has_parallel_loop || *parallel);
        }
        _ => {}
    });
    let budget = if frees_an_array { FREEING_AN_ARRAY } else { PLAIN };
    let adds_windows = loads >= WINDOW_LOADS && stmt.results().iter().any(|&sum| values.ty(sum).is_float());
    if trips > budget.trips || has_parallel_loop || (has_loop || adds_windows) && !frees_an_array {
        return false;
    }
    let (mut inside, mut work) = (Variance::of_variables(&stmt.params(), slice::from_ref(body)), size(&body.stmts));
    walk_values(values, uses(body), |value| {
        let varies = inside.varies(values, value);
        work += usize::from(varies && !values[value].operands().is_empty());
        varies
    });
    trips * work <= budget.work
}
