//! Finds beforehand what each load will read from an array that a loop changes by index, as in `out[next[key]++] = x`.
//!
//! That works if the indices and the changes do not depend on what other loads of the array find. A slice writes them
//! down, each element takes its own in order and notes what it was, and the loop then reads those notes in its place.

use super::partition::Partition;
use super::places::{MAX_BITS, Places};
use super::records::Deferred;
use super::{Reduced, is_irregular};
use crate::prepare::slice::slice;
use updraft_analysis::{Assignment, Context, Footprint, Variance, escapes, replace_ops, store, touches};
use updraft_ir::{Buffer, CompareOp, Effect, Element, For, Op, Region, Stmt, Value};

/// What stands for a long sequential loop, which it leaves with one array fewer.
pub(in crate::prepare) fn find_beforehand(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let footprint = Footprint::of(&count.body.stmts);
    footprint.buffers().into_iter().find_map(|array| {
        let is_changed = footprint.read.contains(&array) && footprint.written.contains(&array);
        (is_changed && cx.is_global(array) && footprint.is_alone(&cx.function, array)).then_some(())?;
        without(cx, count, array)
    })
}

fn without(cx: &mut Context, count: &For, array: Buffer) -> Option<Vec<Stmt>> {
    let (data, mut outline, mut visits) = (cx.function.buffers[array].clone(), count.body.clone(), Vec::new());
    mark_visits(cx, &mut outline, array, &mut visits);
    let (length, loc) = (data.length?, count.loc);
    (is_irregular(cx, count, &visits) && !cx.trips_are_apart(count, array) && cx.within(length, 1, 1 << MAX_BITS))
        .then_some(())?;
    let mut reduced = Reduced::of(count, None);
    let places = Places::find(cx, &mut reduced, &outline, array)?;
    let (olds, total) = (cx.add_scratch("old values", data.element, places.count), places.count);
    let mut rest = For { body: outline.clone(), ..count.clone() };
    replace_ops(&mut rest.body, &mut |op, out| {
        let visit = visits.iter().position(|it| op.effect == Effect::Load(array) && op.results[0] == it.old);
        out.extend(
            visit.map(|it| Stmt::Op(Op { effect: Effect::Load(olds), args: [places.of[it]][..].into(), ..op.clone() })),
        );
        op.effect.buffer() == Some(array)
    });
    rest.body.stmts.splice(..0, places.head.clone());

    // The slice has none of the checks that keep an index in bounds.
    outline.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && op.effect == Effect::Store(array)
        {
            let (is_valid, none) = (cx.compare(CompareOp::ULt, op.args[0], length), cx.int(-1));
            op.args[0] = cx.select(is_valid, op.args[0], none);
        }
    });
    let deferred = Deferred::new(cx, &mut reduced, (array, places), &outline, &visits);
    let (noting, own) = (For { parallel: true, ..reduced.count.clone() }, cx.own_arrays(count));
    let noting = Region::new(slice(cx, vec![Stmt::For(noting)], count, &own, &[])?);
    (!noting.any(&mut |stmt| matches!(stmt, Stmt::For(it) if it.parallel && !it.params.is_empty()))).then_some(())?;

    let (out, numbers, records) =
        (&mut reduced.before, cx.add_scratch("numbers", Element::I32, total), &deferred.records);
    out.extend(noting.stmts);
    cx.each_in_parallel(out, total, loc, |_, out, place| out.push(store(numbers, place, place)));
    let sorted = Partition::new(cx, out, (records.keys, total), &[numbers], length, loc);
    cx.each_in_parallel(out, length, loc, |cx, out, key| {
        let (range, first) = (sorted.places(cx, out, key), cx.load(out, array, key));
        let last = cx.count(out, range, &[first], |cx, out, place, old| {
            let number = cx.load(out, sorted.columns[0], place);
            let record = records.read(cx, out, &records.columns, number);
            out.push(store(olds, number, old[0]));
            let new = deferred.apply(cx, record, old[0]);
            [cx.as_stored(data.element, new)][..].into()
        });
        out.push(store(array, key, last[0]));
    });
    cx.explain(loc, format_args!("what it will read from `{}` is found beforehand, element by element", data.name));
    let mut stmts = Vec::new();
    Reduced { count: rest, ..reduced }.finish(cx, &mut stmts, count);
    Some(stmts)
}

/// Lists the visits to elements of `array`: a load, a store, or a load and the store that follows it. Each is left with
/// one store that no branch of its own holds.
fn mark_visits(cx: &mut Context, region: &mut Region, array: Buffer, visits: &mut Vec<Assignment>) {
    let mut position = 0;
    while position < region.stmts.len() {
        match &mut region.stmts[position] {
            Stmt::Op(op) if op.effect == Effect::Store(array) => visits.push(Assignment {
                index: op.args[0],
                old: cx.var_like(op.args[1]),
                new: op.args[1],
                loc: op.loc,
            }),
            Stmt::Op(op) if op.effect == Effect::Load(array) => {
                let mut visit = Assignment { index: op.args[0], old: op.results[0], new: op.results[0], loc: op.loc };
                let next = (position + 1..region.stmts.len())
                    .find(|&it| touches(&region.stmts[it], array) || escapes(&region.stmts[it]));
                position += 1;
                if let Some(next) = next
                    && let Some(new) = stored(cx, &region.stmts[next], array, &visit)
                    && !Variance::inside(&region.stmts[next]).varies(cx, new)
                {
                    let mut rest = Region::new(vec![region.stmts.remove(next)]);
                    rest.retain_ops(&mut |op| op.effect != Effect::Store(array));
                    region.stmts.splice(next..next, rest.stmts);
                    (visit.new, position) = (new, next);
                }
                region.stmts.insert(position, store(array, visit.index, visit.old));
                visits.push(visit);
            }
            other => other.regions_mut().iter_mut().for_each(|inner| mark_visits(cx, inner, array, visits)),
        }
        position += 1;
    }
}

/// What `stmt` leaves in the element of a `visit`, if all that it does to the `array` is to store there, perhaps under tests.
fn stored(cx: &mut Context, stmt: &Stmt, array: Buffer, visit: &Assignment) -> Option<Value> {
    match stmt {
        Stmt::Op(op) => (op.effect == Effect::Store(array) && op.args[0] == visit.index).then(|| op.args[1]),
        Stmt::If(branch) if !escapes(stmt) => {
            let mut outcome = |arm: &Region| {
                let mut users = arm.stmts.iter().filter(|it| touches(it, array));
                match (users.next(), users.next()) {
                    (None, _) => Some(visit.old),
                    (Some(only), None) => stored(cx, only, array, visit),
                    _ => None,
                }
            };
            let (taken, other) = (outcome(&branch.arms[0])?, outcome(&branch.arms[1])?);
            Some(cx.select(branch.test, taken, other))
        }
        _ => None,
    }
}
