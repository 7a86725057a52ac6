//! Removes the loop that fills a new array with zeros, if every element is stored again before it is read.
//!
//! The statements after it are followed with the end of the part that they have stored so far, from the first element on.
//! A loop that is left with all the accesses then has an array for each trip, which is how a scratch array that was
//! allocated only once stops tying the trips to their order (array privatisation).

use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, touches};
use updraft_ir::{Buffer, Effect, End, For, Op, Region, Space, Stmt, Value};

/// Tells whether there were any.
pub(super) fn remove_overwritten(cx: &mut Context, body: &mut Region) -> bool {
    let task = body.clone();
    visit(cx, body, &task, false)
}

/// Does it only for the arrays that then belong to the trips of a loop, before they would be given a place.
pub(super) fn privatise_scratch(cx: &mut Context, body: &mut Region) -> bool {
    let task = body.clone();
    visit(cx, body, &task, true)
}

fn visit(cx: &mut Context, region: &mut Region, task: &Region, needs_loop: bool) -> bool {
    let mut changed = false;
    for place in (0..region.stmts.len()).rev() {
        region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= visit(cx, inner, task, needs_loop));
        let Some(array) = filled(cx, &region.stmts[place]) else { continue };
        let uses = |stmts: &[Stmt]| stmts.iter().filter(|stmt| touches(stmt, array)).cloned().collect::<Vec<_>>();
        let later = uses(&region.stmts[place + 1..]);
        let others = accesses(task, array).len() - 1;
        let is_first = accesses(&Region::new(later.clone()), array).len() == others;
        // A loop that holds all the accesses will be taken to start each trip with a new array.
        let mut lives = (!needs_loop).then_some(&later);
        later.iter().for_each(|stmt| {
            stmt.walk(&mut |inner| match inner {
                Stmt::For(count) if accesses(&count.body, array).len() == others => lives = Some(&count.body.stmts),
                _ => {}
            })
        });
        if is_first && lives.is_some_and(|it| cx.attempt(|cx| follow(cx, it, array, &[], Poly::default()).is_some())) {
            region.stmts.remove(place);
            changed = true;
        }
    }
    changed
}

/// The private array that `stmt` only fills.
fn filled(cx: &Context, stmt: &Stmt) -> Option<Buffer> {
    let Stmt::For(count) = stmt else { return None };
    let [Stmt::Op(Op { effect: Effect::Store(array), .. })] = count.body.stmts[..] else { return None };
    let is_plain = count.params.is_empty() && count.body.end == End::default();
    (is_plain && cx.function.buffers[array].space == Space::Private).then_some(array)
}

/// Gives how far `array` has been stored after `stmts`, unless they may load an element that has not been. Before them
/// it has been stored up to `end`, and up to each of `others`.
fn follow(cx: &mut Context, stmts: &[Stmt], array: Buffer, others: &[Poly], mut end: Poly) -> Option<Poly> {
    let length = Poly::constant(cx.function.constant_length(array)?);
    for stmt in stmts.iter().filter(|stmt| touches(stmt, array)) {
        if end == length {
            break;
        }
        let ends = [others, std::slice::from_ref(&end)].concat();
        match stmt {
            Stmt::Op(op) if op.effect == Effect::Store(array) => {
                end = end.offset((cx.exact(op.args[0]) == end).into());
            }
            Stmt::Op(op) => {
                let is_below = |end: &Poly| cx.prove_between(op.args[0], &Poly::default(), &end.offset(-1));
                ends.iter().any(is_below).then_some(())?;
            }
            Stmt::For(count) if let Some(further) = extend(cx, count, array, &ends, &end) => end = further,
            _ => stmt
                .regions()
                .iter()
                .try_for_each(|inner| follow(cx, &inner.stmts, array, others, end.clone()).map(drop))?,
        }
    }
    Some(end)
}

/// How far a loop takes the `end`, if each iteration goes on where the one before has stopped.
fn extend(cx: &mut Context, count: &For, array: Buffer, ends: &[Poly], end: &Poly) -> Option<Poly> {
    (count.counts_by_ones(cx) && count.runs_to_the_end()).then_some(())?;
    let own = first_stored(cx, &count.body, array)?;
    let mut inside = Variance::of_variables(&count.params, std::slice::from_ref(&count.body));
    let (stride, rest) = own.split(count.index);
    let mut with_counter = Variance::of([count.index]);
    (!rest.atoms().chain(stride.atoms()).any(|atom| inside.varies(cx, atom) || with_counter.varies(cx, atom)))
        .then_some(())?;
    let at = |cx: &mut Context, counter: Value| Some(stride.times(&cx.exact(counter))?.plus(&rest));
    let (first, last) = (at(cx, count.start)?, at(cx, count.end)?);
    (cx.prove(&stride) && cx.prove(&end.minus(&first)) && cx.prove(&last.minus(end))).then_some(())?;
    (follow(cx, &count.body.stmts, array, ends, own.clone())? == own.plus(&stride)).then_some(last)
}

/// The element that the first store of `region` names, in the first iteration of any loop around it.
fn first_stored(cx: &mut Context, region: &Region, array: Buffer) -> Option<Poly> {
    match region.stmts.iter().find(|&stmt| Footprint::of([stmt]).written.contains(&array))? {
        Stmt::Op(op) => Some(cx.exact(op.args[0])),
        Stmt::For(count) => {
            let (stride, rest) = first_stored(cx, &count.body, array)?.split(count.index);
            Some(stride.times(&cx.exact(count.start))?.plus(&rest))
        }
        _ => None,
    }
}
