//! Runs in parallel a loop whose iterations read what it stores a fixed distance away, as in a knapsack's table or an echo.
//!
//! If the store comes later, the load reads a copy that is made first. If it came earlier, the iterations form as many
//! chains as the distance says, and each chain gets a thread. The distance may come from data.

use super::{in_parallel, renamed};
use crate::prepare::counts::moves_by_one;
use crate::prepare::runs::loads_come_first;
use updraft_analysis::{Context, Footprint, Variance, accesses, store};
use updraft_ir::{BinaryOp, CompareOp, Effect, For, If, Op, Region, Stmt, Type, Value};

/// A constant distance below this is left to the rewrites that carry elements in variables.
const NEAR: i64 = 32;
/// A shorter loop takes one thread less time than two launches do.
const MIN_ITERATIONS: i64 = 256;
const MAX_COPIES: usize = 4;

pub(super) fn separate(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (footprint, own) = (Footprint::of(&count.body.stmts), cx.own_arrays(count));
    let mut shared = footprint.written.iter().copied().filter(|it| !own.contains(it));
    let (array, None) = (shared.next()?, shared.next()) else { return None };
    let (ops, data) = (accesses(&count.body, array), cx.function.buffers[array].clone());
    let stored = ops.iter().find(|op| op.effect == Effect::Store(array))?.args[0];
    let is_plain = count.params.is_empty()
        && cx.is_global(array)
        && footprint.is_alone(&cx.function, array)
        && loads_come_first(cx, &count.body, array)
        && ops.iter().all(|op| op.effect == Effect::Load(array) || op.args[0] == stored);
    let mut inside = Variance::inside(&Stmt::For(count.clone()));
    let (stride, base) = cx.poly(stored).split(count.index);
    let sign = stride.as_constant().filter(|sign| sign.abs() == 1)?;
    (is_plain && !base.atoms().any(|atom| inside.varies(cx, atom))).then_some(())?;
    // The index of each other load, and how many iterations earlier its element is stored.
    let mut others: Vec<(Value, Value)> = Vec::new();
    for op in ops.iter().filter(|op| op.args[0] != stored) {
        let distance = cx.poly(stored).minus(&cx.poly(op.args[0])).scaled(sign);
        (!distance.atoms().any(|atom| inside.varies(cx, atom))).then_some(())?;
        let other = (op.args[0], distance.build(cx, Type::I32));
        others.extend((!others.contains(&other)).then_some(other));
    }
    let is_far = |cx: &mut Context, distance: Value| cx.peek(distance).is_none_or(|it| it.abs() >= NEAR);
    (others.len() <= MAX_COPIES && others.iter().any(|other| is_far(cx, other.1))).then_some(())?;
    let most = cx.longest_span(count.start, count.end).or(data.length.map(|length| cx.convert(Type::I64, length)))?;
    cx.reaches(most, MIN_ITERATIONS).then_some(())?;
    let are_later = others.iter().map(|other| cx.compare_imm(CompareOp::Le, other.1, 0)).collect::<Vec<_>>();
    let are_later = are_later.into_iter().reduce(|a, b| cx.and(a, b))?;
    let known = cx.pin(are_later);
    (known == Some(true) || others.len() == 1).then_some(())?;

    let (mut copying, mut from_copies, length) = (Vec::new(), count.body.clone(), data.length?);
    for &(index, _) in &others {
        let (copy, mut stmts) = (cx.add_scratch(&data.name, data.element, length), Vec::new());
        let place = cx.canonical(index);
        let element = cx.load(&mut stmts, array, place);
        stmts.push(store(copy, place, element));
        let is_inside = cx.compare(CompareOp::ULt, place, length);
        copying.push(Stmt::when(cx.and(are_later, is_inside), stmts));
        from_copies.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && op.effect == Effect::Load(array)
                && op.args[0] == index
            {
                op.effect = Effect::Load(copy);
            }
        });
    }
    let (distance, mut chain) = (others[0].1, Vec::new());
    let (left, one) = (cx.sub(count.end, count.index), cx.int(1));
    let left = cx.sub(left, one);
    let later = cx.binary(BinaryOp::UDiv, left, distance);
    let range = [cx.int(0), cx.add(later, one), one];
    cx.each(&mut chain, range, |cx, out, link| {
        let moved = cx.mul(link, distance);
        let index = cx.add(count.index, moved);
        cx.trip(out, count, index, &[], &[]);
    });
    cx.explain(count.loc, "its iterations depend on each other at one distance, so the others go in parallel");
    let (copying, number) = (renamed(cx, in_parallel(count, copying)), cx.sub(count.index, count.start));
    match known {
        Some(true) => Some([copying, vec![in_parallel(count, from_copies.stmts)]].concat()),
        Some(false) => {
            let (span, end) = (cx.span(count.start, count.end), cx.add(count.start, distance));
            let are_long = cx.less(distance, span);
            Some(vec![in_parallel(&For { end: cx.select(are_long, end, count.end), ..count.clone() }, chain)])
        }
        None => {
            let arms =
                [from_copies, Region::new(vec![Stmt::when(cx.compare(CompareOp::ULt, number, distance), chain)])];
            let either = Stmt::If(If { test: are_later, arms, results: Default::default() });
            Some([copying, vec![in_parallel(count, vec![either])]].concat())
        }
    }
}

/// Lets a filter in place read a copy, as in `if (test) a[kept++] = a[i]`. Its cursor never gets ahead of its loads.
pub(super) fn compact_from_copy(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let footprint = Footprint::of(&count.body.stmts);
    let stays_behind = |cx: &mut Context, store: &Op, load: &Op| {
        let [(cursor, ahead), (counter, offset)] = [store, load].map(|op| cx.split_offset(op.args[0]));
        count.params.iter().position(|&param| Some(param) == cursor).is_some_and(|slot| {
            let gap = cx.exact(count.start).minus(&cx.exact(count.inits[slot])).offset((offset - ahead).into());
            counter == Some(count.index)
                && moves_by_one(cx, &count.body, count.params[slot], count.body.end.args()[slot])
                && cx.prove(&gap)
        })
    };
    let array = footprint.buffers().into_iter().find(|&array| {
        let (loads, stores): (Vec<&Op>, Vec<&Op>) =
            accesses(&count.body, array).into_iter().partition(|op| op.effect == Effect::Load(array));
        !loads.is_empty()
            && !stores.is_empty()
            && cx.is_global(array)
            && footprint.is_alone(&cx.function, array)
            && loads_come_first(cx, &count.body, array)
            && stores.iter().all(|store| loads.iter().all(|load| stays_behind(cx, store, load)))
    })?;
    let (mut out, mut from_copy) = (Vec::new(), count.clone());
    let copy = cx.copy_of(&mut out, array, count.loc)?;
    from_copy.body.walk_mut(&mut |stmt| match stmt {
        Stmt::Op(op) if op.effect == Effect::Load(array) => op.effect = Effect::Load(copy),
        _ => {}
    });
    cx.explain(count.loc, "it only overwrites what it has read, so it reads a copy");
    Some([out, vec![Stmt::For(from_copy)]].concat())
}
