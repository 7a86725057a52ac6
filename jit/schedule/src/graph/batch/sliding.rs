//! Lets one thread pass once over an item's data, with what it needs of that in registers.
//!
//! An autocorrelation or a bank of filters is a few long sums over the same elements. They are [jammed](jam_sums) into one
//! loop, whose loads become a [window](slide_windows) that slides. An array that is then read only once need not exist.

use super::distribute::define;
use super::roles::iterations;
use std::collections::BTreeMap;
use updraft_analysis::{
    Context, Footprint, Poly, UNKNOWN_TRIPS, Variance, accesses, has_loop, replace_ops, used_values,
};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Op, Region, Stmt, Substitution, Type, Value, ValueList};
use updraft_opt::simplify::simplify_region;

/// The most sums that are jammed, which is also the most elements of a window, and the most values in all their terms.
const MAX_SUMS: i64 = 40;
const MAX_SIZE: usize = 1000;

/// The `body` of an item as one thread should run it, if it has sums to jam.
pub(super) fn in_one_pass(cx: &mut Context, body: &Region) -> Option<Region> {
    let mut body = body.clone();
    jam_all(cx, &mut body).then_some(())?;
    // A loop that fills an array can only be recomputed while it carries nothing.
    for with_fills in [false, true] {
        simplify_region(cx, &mut body);
        body = cx.copy(&body, &[]);
        cx.learn_counters(&body);
        slide_windows(cx, &mut body, with_fills);
        let whole = Footprint::of(&body.stmts);
        recompute_arrays(cx, &mut body, &whole);
    }
    Some(body)
}

fn is_regular(cx: &Context, count: &For) -> bool {
    count.counts_by_ones(cx) && count.runs_to_the_end()
}

fn jam_all(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::For(outer) = &stmt
            && cx.attempt(|cx| jam_sums(cx, outer, &mut region.stmts).is_some())
        {
            changed = true;
            continue;
        }
        stmt.regions_mut().iter_mut().for_each(|inner| changed |= jam_all(cx, inner));
        region.stmts.push(stmt);
    }
    changed
}

/// Appends all the few iterations of `outer`, with one loop for the part that their long inner loops have in common.
fn jam_sums(cx: &mut Context, outer: &For, out: &mut Vec<Stmt>) -> Option<()> {
    let (first, last) = (cx.as_int(outer.start)?, cx.as_int(outer.end)? - 1);
    let place = outer.body.stmts.iter().position(has_loop)?;
    let (before, [Stmt::For(inner), after @ ..]) = outer.body.stmts.split_at(place) else { return None };
    let count = last - first + 1;
    let is_plain = is_regular(cx, outer) && is_regular(cx, inner) && outer.params.is_empty();
    let is_small = (2..=MAX_SUMS).contains(&count) && count as usize * used_values(cx, &inner.body).len() <= MAX_SIZE;
    let is_flat = !inner.body.stmts.iter().chain(after).any(has_loop);
    let only_accesses = !outer.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
    (is_plain && is_small && is_flat && only_accesses && iterations(cx, inner) >= 2 * count.max(16)).then_some(())?;
    let mut inside = Variance::of_variables(&[], std::slice::from_ref(&outer.body));
    let [start, end] = [inner.start, inner.end].map(|limit| {
        let (slope, rest) = cx.exact(limit).split(outer.index);
        let is_fixed =
            !rest.atoms().any(|atom| inside.varies(cx, atom) || Variance::of([outer.index]).varies(cx, atom));
        slope.as_constant().filter(|slope| slope.abs() <= 1 && is_fixed).map(|slope| (slope as i64, rest))
    });
    let ((start_slope, start), (end_slope, end)) = (start?, end?);
    let (latest, earliest) = ((start_slope * first).max(start_slope * last), (end_slope * first).min(end_slope * last));
    let [start, end] = [start.offset(latest.into()), end.offset(earliest.into())];
    // Sums that only accumulate store nothing that moves with their terms.
    let mut with_term = Variance::of([inner.index]);
    let stores_terms = inner
        .body
        .any(&mut |it| matches!(it, Stmt::Op(op) if op.effect.writes().is_some() && with_term.varies(cx, op.args[0])));
    (!stores_terms && cx.prove(&end.minus(&start).offset(-1)) && cx.is_independent(outer)).then_some(())?;

    let [start, end] = [start, end].map(|limit| limit.build(cx, Type::I32));
    let mut copies: Vec<(For, Vec<Stmt>)> = Vec::new();
    for index in first..=last {
        let pairs = [(outer.index, cx.int(index))];
        let mut own = cx.copy(&outer.body, &pairs).stmts;
        let after = own.split_off(before.len() + 1);
        let Some(Stmt::For(mut sum)) = own.pop() else { unreachable!("a copy of the loop") };
        out.extend(own);
        for offset in start_slope * index - latest..0 {
            let term = cx.binary_imm(BinaryOp::Add, start, offset);
            sum.inits = cx.trip(out, &sum, term, &sum.inits, &[]);
        }
        copies.push((sum, after));
    }
    let inits: Vec<Value> = copies.iter().flat_map(|(sum, _)| sum.inits.clone()).collect();
    let (range, each) = ([start, end, inner.step], inner.params.len());
    let sums = cx.count(out, range, &inits, |cx, out, term, sums| {
        let next = copies
            .iter()
            .enumerate()
            .map(|(copy, (sum, _))| cx.trip(out, sum, term, &sums[copy * each..][..each], &[]));
        next.flatten().collect()
    });
    if let Some(Stmt::For(jammed)) = out.last_mut() {
        jammed.loc = inner.loc;
    }
    for (copy, (sum, after)) in copies.into_iter().enumerate() {
        let left = end_slope * (first + copy as i64) - earliest;
        let totals = (0..left).fold(ValueList::from(&sums[copy * each..][..each]), |so_far, offset| {
            let term = cx.binary_imm(BinaryOp::Add, end, offset);
            cx.trip(out, &sum, term, &so_far, &[])
        });
        out.push(define(cx, &sum.results, &totals));
        out.extend(after);
    }
    Some(())
}

/// Carries each element that an innermost loop loads again a few iterations later (predictive commoning). Loops that
/// fill a private array are left alone, unless `with_fills`.
pub(super) fn slide_windows(cx: &mut Context, region: &mut Region, with_fills: bool) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match &mut stmt {
            Stmt::For(count) if !with_fills && filled(cx, count).is_some() => {}
            Stmt::For(count) if !count.body.stmts.iter().any(has_loop) => slide(cx, count, &mut region.stmts),
            other => other.regions_mut().iter_mut().for_each(|inner| slide_windows(cx, inner, with_fills)),
        }
        region.stmts.push(stmt);
    }
}

/// The first elements of the windows are loaded `before` the loop.
fn slide(cx: &mut Context, count: &mut For, before: &mut Vec<Stmt>) {
    let (footprint, has_trip) = (Footprint::of(&count.body.stmts), cx.compare(CompareOp::Lt, count.start, count.end));
    if !is_regular(cx, count) || count.body.any_effect(|effect| !matches!(effect, Effect::Load(_) | Effect::Store(_))) {
        return;
    }
    let mut inside = Variance::of_variables(&count.params, std::slice::from_ref(&count.body));
    // The loads of each row, by how many iterations ahead they are.
    let mut rows: Vec<(Effect, Poly, BTreeMap<i128, Op>)> = Vec::new();
    for stmt in &count.body.stmts {
        let Stmt::Op(op @ Op { effect: Effect::Load(buffer), .. }) = stmt else { continue };
        let index = cx.poly(op.args[0]);
        let (stride, rest) = index.split(count.index);
        let is_fixed =
            !rest.atoms().any(|atom| inside.varies(cx, atom) || Variance::of([count.index]).varies(cx, atom));
        let Some(direction @ (1 | -1)) = stride.as_constant().filter(|_| is_fixed) else { continue };
        if !footprint.changes(&cx.function, *buffer) {
            let row = index.offset(-index.constant_term());
            let place = rows.iter().position(|it| (&it.0, &it.1) == (&op.effect, &row)).unwrap_or(rows.len());
            rows.extend((place == rows.len()).then(|| (op.effect.clone(), row, BTreeMap::new())));
            rows[place].2.insert(direction * index.constant_term(), op.clone());
        }
    }
    for (_, _, mut loads) in rows.into_iter().filter(|row| row.2.len() > 1) {
        let (newest, load) = loads.pop_last().expect("there are several");
        let width = newest - loads.keys().next().expect("there are several");
        if width > i128::from(MAX_SUMS).min(2 * loads.len() as i128) || !cx.is_known(has_trip, true) {
            continue;
        }
        count.body.stmts.retain(|stmt| !matches!(stmt, Stmt::Op(op) if loads.values().any(|own| own == op)));
        (1..=width).fold(load.results[0], |newer, age| {
            let counter = cx.binary_imm(BinaryOp::Sub, count.start, age as i64);
            let index = Substitution::of([(count.index, counter)]).value(cx, load.args[0]);
            let (index, buffer) = (cx.canonical(index), load.effect.reads().expect("it is a load"));
            let kept = loads.get(&(newest - age)).map_or_else(|| cx.var_like(newer), |op| op.results[0]);
            count.carry(cx.load(before, buffer, index), kept, newer, cx.var_like(kept));
            kept
        });
    }
}

/// The store that ends a loop, if it fills a private array element by element.
fn filled<'a>(cx: &Context, count: &'a For) -> Option<&'a Op> {
    let Some(Stmt::Op(last @ Op { effect: Effect::Store(array), .. })) = count.body.stmts.last() else { return None };
    let is_plain = is_regular(cx, count) && count.params.is_empty() && last.args[0] == count.index;
    (is_plain && cx.is_private(*array)).then_some(last)
}

/// Computes the elements of a private array where they are loaded, if that is about once each (rematerialisation).
fn recompute_arrays(cx: &mut Context, body: &mut Region, whole: &Footprint) {
    for place in (0..body.stmts.len()).rev() {
        let Stmt::For(count) = body.stmts[place].clone() else { continue };
        let Some(last @ Op { effect: Effect::Store(array), .. }) = filled(cx, &count) else { continue };
        let inputs = &count.body.stmts[..count.body.stmts.len() - 1];
        let data = cx.function.buffers[*array].clone();
        let is_only_store = accesses(body, *array).iter().filter(|op| op.effect.writes().is_some()).count() == 1;
        let is_pure = inputs.iter().all(|stmt| whole.can_repeat(&cx.function, stmt));
        let is_new = !Footprint::of(&body.stmts[..place]).read.contains(array);
        if !is_only_store || !is_pure || !is_new {
            continue;
        }
        let mut later = Region::new(body.stmts[place + 1..].to_vec());
        if loads_of(cx, &later, *array) > 2 * iterations(cx, &count) {
            continue;
        }
        let element = Region::yielding(inputs.to_vec(), &[cx.as_stored(data.element, last.args[1])]);
        replace_ops(&mut later, &mut |op, out| {
            op.effect == Effect::Load(*array) && {
                let own = cx.copy(&element, &[(count.index, op.args[0])]);
                out.extend(own.stmts);
                out.push(define(cx, &op.results, own.end.args()));
                true
            }
        });
        body.stmts.splice(place.., later.stmts);
    }
}

/// About how often `region` loads from `array`.
fn loads_of(cx: &mut Context, region: &Region, array: Buffer) -> i64 {
    let own = |stmt: &Stmt| {
        let inside: i64 = stmt.regions().iter().map(|inner| loads_of(cx, inner, array)).sum();
        match stmt {
            Stmt::Op(op) => (op.effect == Effect::Load(array)).into(),
            Stmt::For(count) => inside.saturating_mul(iterations(cx, count)),
            Stmt::Loop(_) => inside.saturating_mul(UNKNOWN_TRIPS),
            _ => inside,
        }
    };
    region.stmts.iter().map(own).fold(0, i64::saturating_add)
}
