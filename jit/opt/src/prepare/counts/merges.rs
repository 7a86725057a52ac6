//! Gives a count to the loops in which cursors walk along arrays, so that they can be cut into runs.
//!
//! In a merge or an intersection, each step moves one of two cursors or both. Iteration `d` of the counted loop takes the
//! step that starts where they have moved `d` places together, a diagonal of Odeh and others' merge path.

use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Variance};
use updraft_ir::{
    BinaryOp, Block, CompareOp, Effect, End, For, If, Loop, Node, Op, Region, Stmt, Type, Value, ValueList,
};

/// Cursors and their limits stay below this, so that no sum of them overflows.
const MAX_PLACE: i64 = 1 << 29;

/// Appends a counted loop that takes the steps of a merge. `repeat` then goes on from there, and finds nothing to do.
pub(super) fn merge(cx: &mut Context, repeat: &mut Loop, out: &mut Vec<Stmt>) -> Option<()> {
    let (End::Exit(label, next), [first, second, rest @ ..]) = (&repeat.body.end, &repeat.body.stmts[..]) else {
        return None;
    };
    let step = Region::yielding(rest.to_vec(), next);
    (*label == repeat.label && !step.escapes()).then_some(())?;
    let mut inside = Variance::of_variables(&repeat.params, std::slice::from_ref(&repeat.body));
    let (mut slots, mut ends, mut total, mut room) = (Vec::new(), Vec::new(), cx.int(0), cx.int(0));
    for stmt in [first, second] {
        let Stmt::If(If { test, arms: [Region { stmts, end: End::Exit(..) }, other], .. }) = stmt else { return None };
        let Node::Compare(CompareOp::Le, limit, cursor) = cx[*test] else { return None };
        let slot = repeat.params.iter().position(|&param| param == cursor).filter(|slot| !slots.contains(slot))?;
        let is_plain = stmts.is_empty() && *other == Region::default() && !inside.varies(cx, limit);
        (is_plain && moves_by_one(cx, &step, cursor, next[slot])).then_some(())?;
        let (init, length) = (repeat.inits[slot], reach(cx, &step, cursor)?);
        (cx.within(init, 0, MAX_PLACE) && cx.within(length, 0, MAX_PLACE)).then_some(())?;
        let limit = cx.binary(BinaryOp::Min, limit, length);
        let [own, most] = [limit, length].map(|limit| cx.span(init, limit));
        (total, room) = (cx.add(total, own), cx.add(room, most));
        slots.push(slot);
        ends.push(*test);
    }
    let (index, range) = (cx.var(Type::I32), [cx.int(0), cx.binary(BinaryOp::Min, total, room), cx.int(1)]);
    let [i, j] = [0, 1].map(|side| cx.sub(repeat.params[slots[side]], repeat.inits[slots[side]]));
    let diagonal = cx.add(i, j);
    let (is_due, has_ended) = (cx.compare(CompareOp::Le, diagonal, index), cx.or(ends[0], ends[1]));
    let (goes_on, first_goes_on) = (cx.not(has_ended), cx.not(ends[0]));
    // Once a cursor is at its limit, the other moves on idly. Every diagonal then has a place that a bisection can find.
    let second_has_ended = cx.and(ends[1], first_goes_on);
    let idle = [second_has_ended, ends[0]].map(|moves| {
        let moves = cx.and(is_due, moves);
        cx.convert(Type::I32, moves)
    });
    let mut waiting = repeat.params.clone();
    slots.iter().zip(idle).for_each(|(&slot, idle)| waiting[slot] = cx.add(waiting[slot], idle));
    let (after, results) = (cx.vars_like(&repeat.params), cx.vars_like(&repeat.params));
    let arms = [step, Region::yielding(Vec::new(), &waiting)];
    let body =
        Region::yielding(vec![Stmt::If(If { test: cx.and(is_due, goes_on), arms, results: after.clone() })], &after);
    let (params, inits) = (repeat.params.clone(), repeat.inits.clone());
    let mut count =
        For { params, inits, results: results.clone(), loc: repeat.loc, ..For::sequential(index, range, body) };
    let mut reached = results;
    for (&slot, idle) in slots.iter().zip(idle) {
        let [so_far, in_all] = [Type::I32; 2].map(|ty| cx.var(ty));
        count.carry(range[0], so_far, cx.add(so_far, idle), in_all);
        reached[slot] = cx.sub(reached[slot], in_all);
    }
    let counted = cx.copy(&Region::yielding(vec![Stmt::For(count)], &reached), &[]);
    matches!(&counted.stmts[0], Stmt::For(count) if is_long(cx, count)).then_some(())?;
    repeat.inits = counted.end.args().into();
    out.extend(counted.stmts);
    Some(())
}

/// Whether `next`, a value of `body`, is always `cursor` or one more.
pub(in crate::prepare) fn moves_by_one(cx: &Context, body: &Region, cursor: Value, next: Value) -> bool {
    let both = |pair: [Value; 2]| pair.into_iter().all(|next| moves_by_one(cx, body, cursor, next));
    match cx[next] {
        _ if cx.ty(cursor) != Type::I32 => false,
        _ if matches!(cx.split_offset(next), (Some(base), 0 | 1) if base == cursor) => true,
        Node::Binary(BinaryOp::Add, a, b) => [[a, b], [b, a]]
            .iter()
            .any(|&[base, step]| base == cursor && matches!(cx[step], Node::Convert(_, it) if cx.ty(it) == Type::Bool)),
        Node::Select(_, a, b) => both([a, b]),
        _ => body.any(&mut |stmt| {
            let Stmt::If(If { arms, results, .. }) = stmt else { return false };
            let (End::Yield(a), End::Yield(b)) = (&arms[0].end, &arms[1].end) else { return false };
            results.iter().position(|&result| result == next).is_some_and(|place| both([a[place], b[place]]))
        }),
    }
}

/// The least `cursor` for which a load of `body` that follows it would be past the end of its array. It is uniform.
pub(in crate::prepare) fn reach(cx: &mut Context, body: &Region, cursor: Value) -> Option<Value> {
    let mut limits = Vec::new();
    body.walk_ops(|op| {
        if let Effect::Load(array) = op.effect
            && let ((Some(base), offset), Some(length)) =
                (cx.split_offset(op.args[0]), cx.function.buffers[array].length)
            && base == cursor
        {
            limits.push(cx.binary_imm(BinaryOp::Sub, length, offset));
        }
    });
    limits.into_iter().reduce(|a, b| cx.binary(BinaryOp::Min, a, b))
}

/// Counts the searches in a long loop that go on from where the last one ended, and that only a bounds check limits.
pub(super) fn count_searches(cx: &mut Context, outer: &mut For) -> bool {
    let (mut changed, whole) = (false, outer.clone());
    for stmt in &mut outer.body.stmts {
        let Stmt::Block(block) = stmt else { continue };
        let [Stmt::Loop(Loop { inits, .. })] = &block.body.stmts[..] else { continue };
        let goes_on =
            whole.params.iter().zip(&whole.inits).zip(whole.body.end.args()).any(|((&param, &init), &next)| {
                inits[..] == [param] && block.results[..] == [next] && cx.within(init, 0, MAX_PLACE)
            });
        if goes_on
            && let Some((counted, _)) = counted_search(cx, block)
            && cx.attempt(|cx| is_long(cx, &whole))
        {
            (block.body, changed) = (counted, true);
        }
    }
    changed
}

/// The body of `block` with a count for its search, and the check that limits that, as it fails where the count ends.
/// Only a search that starts there comes so far.
pub(super) fn counted_search(cx: &mut Context, block: &Block) -> Option<(Region, Stmt)> {
    let [Stmt::Loop(search)] = &block.body.stmts[..] else { return None };
    let End::Exit(again, next) = &search.body.end else { return None };
    let (slot, length, check) = search.body.stmts.iter().find_map(|stmt| {
        let Stmt::Op(Op { effect: Effect::Check(_), args, .. }) = stmt else { return None };
        let Node::Compare(CompareOp::ULt, index, length) = cx[args[0]] else { return None };
        let (Some(cursor), 0..=MAX_PLACE) = cx.split_offset(index) else { return None };
        let slot = search.params.iter().position(|&param| param == cursor)?;
        (cx.split_offset(next[slot]) == (Some(cursor), 1) && cx.ty(cursor) == Type::I32).then_some((slot, length, stmt))
    })?;
    let (cursor, end) = (search.params[slot], cx.int(i32::MAX));
    let others = |values: &[Value]| -> ValueList { [&values[..slot], &values[slot + 1..]].concat()[..].into() };
    let (body, mut exits) = (Region::yielding(search.body.stmts.clone(), &others(next)), Vec::new());
    body.walk(&mut |stmt| {
        exits.extend(stmt.regions().iter().filter(|it| matches!(it.end, End::Exit(..))).map(|it| it.end.clone()));
    });
    let End::Exit(_, found) = exits.first()? else { return None };
    let only_finds = exits.iter().all(|exit| *exit == End::Exit(block.label, found.clone()));
    let mut inside = Variance::of_variables(&others(&search.params), std::slice::from_ref(&search.body));
    let is_fixed = check.args().iter().all(|&arg| !inside.varies(cx, arg)) && cx.within(length, 0, MAX_PLACE);
    (*again == search.label && only_finds && found.contains(&cursor) && is_fixed).then_some(())?;
    let (params, inits) = (others(&search.params), others(&search.inits));
    let plain = For::sequential(cursor, [search.inits[slot], end, cx.int(1)], body);
    let count = For { results: cx.vars_like(&params), params, inits, loc: search.loc, ..plain };
    let at_end: ValueList = found.iter().map(|&it| if it == cursor { end } else { cx.zero_like(it) }).collect();
    let check = cx.copy(&Region::new(vec![check.clone()]), &[(cursor, end)]).stmts.pop()?;
    Some((Region::yielding(vec![Stmt::For(count)], &at_end), check))
}
