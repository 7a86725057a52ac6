//! Tests a nest that only stores to the arrays in doubt, by counting.
//!
//! Each store also sets a byte beside its element. If as many bytes are set in the end as there were stores, no two of
//! them met. That needs no atomic operation, and no iteration has to stop. Otherwise the run in order makes the same
//! stores again, since nothing has read those that raced.
//!
//! Stores at the cursors of a table, as in `out[next[key]++] = x`, fill the ranges that the cursors have passed. Those are
//! marked afterwards, unless each ends before the next one starts, which spares half of the scattered stores.

use super::inspector::searches;
use super::slice::slice;
use super::speculation::back_up;
use super::{Flag, Suspect, Test};
use updraft_analysis::{Context, Footprint, Update, Variance, accesses, has_loop, replace_ops, store};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, Op, Region, Stmt, Type, Value};

/// Arrays that are stored to side by side, and their marks.
struct Tally {
    arrays: Vec<Buffer>,
    /// The stores to the first array.
    stores: Vec<Op>,
    length: Value,
}

/// Statements that either do the nest's work, or leave memory so that it can run again.
///
/// It also finds an iteration that stores twice to one element, so it declines a nest that may do so on purpose.
pub(super) fn run(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Test> {
    let tallies = find(cx, nest, suspects)?;
    let (zero, one) = (cx.int(0), cx.int(1));
    let total = cx.add_scratch("stores", Element::I64, one);
    cx.function.buffers[total].reduce = true;
    let add = |cx: &mut Context, amount: Value| {
        let amount = cx.convert(Type::I64, amount);
        Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), total), &[zero, amount], &[])
    };
    let mut counting = Region::new(vec![Stmt::For(nest.clone())]);
    count_stores(cx, &mut counting, false, &|op| tallies.iter().any(|it| it.stores.contains(op)), &add);
    let mut stmts = vec![store(total, zero, cx.constant(0_i64))];
    stmts.extend(slice(cx, counting.stmts, nest, own, &[]).filter(|counting| !searches(counting))?);
    let undo = back_up(cx, &mut stmts, nest, own, false)?;

    let cursors = if let [only] = &tallies[..] { Cursors::of(cx, nest, only) } else { None };
    let (mut marking, mut after) = (nest.clone(), Vec::new());
    for Tally { arrays, stores, length } in tallies {
        let marks = cx.add_scratch("marks", Element::I8, length);
        let clear = if cursors.is_some() { &mut after } else { &mut stmts };
        cx.each_in_parallel(clear, length, nest.loc, |_, out, index| out.push(store(marks, index, zero)));
        let mut beside = marks;
        if let Some(cursors) = &cursors {
            cursors.mark(cx, &mut after, nest, marks, length);
            cx.tallies.insert(marks, Vec::new());
            beside = cx.add_scratch("marks", Element::I8, length);
            cx.unread.insert(beside);
        }
        cx.tallies.insert(beside, arrays);
        replace_ops(&mut marking.body, &mut |op, out| {
            out.extend(stores.contains(op).then(|| store(beside, op.args[0], one)));
            false
        });
        cx.each_in_parallel(&mut after, length, nest.loc, |cx, out, index| {
            let mark = cx.load(out, marks, index);
            let less = cx.sub(zero, mark);
            out.push(add(cx, less));
        });
    }
    let may_meet = match cursors {
        Some(cursors) => cursors.around(cx, &mut stmts, marking),
        None => {
            stmts.push(Stmt::For(marking));
            cx.always()
        }
    };
    stmts.push(Stmt::when(may_meet, after));
    let lost = cx.load(&mut stmts, total, zero);
    let is_short = cx.compare_imm(CompareOp::Ne, lost, 0);
    let fails = cx.and(may_meet, is_short);
    stmts.push(Stmt::when(fails, undo));
    Some(Test { stmts, fails })
}

/// A table of places, of which each store takes one and moves it on by one.
struct Cursors {
    table: Buffer,
    length: Value,
    /// What it held before the nest.
    starts: Buffer,
}

impl Cursors {
    fn of(cx: &mut Context, nest: &For, tally: &Tally) -> Option<Cursors> {
        let ([only], footprint) = (&tally.stores[..], Footprint::of(&nest.body.stmts)) else { return None };
        let table = footprint.buffers().into_iter().find(|&table| {
            let [load, moved] = accesses(&nest.body, table)[..] else { return false };
            (&load.effect, &moved.effect) == (&Effect::Load(table), &Effect::Store(table))
                && (load.args[0], load.results[0]) == (moved.args[0], only.args[0])
                && cx.split_offset(moved.args[1]) == (Some(load.results[0]), 1)
                && [moved, only].iter().all(|op| go_together(&nest.body, load, op))
        })?;
        let data = cx.function.buffers[table].clone();
        let is_plain = cx.is_global(table) && data.element == Element::I32 && footprint.is_alone(&cx.function, table);
        let length = data.length.filter(|_| is_plain)?;
        Some(Cursors { table, length, starts: cx.add_scratch("starts", Element::I32, length) })
    }

    /// Appends `nest`, and gives the `Bool` that says that some range does not end before the next one starts.
    fn around(&self, cx: &mut Context, out: &mut Vec<Stmt>, nest: For) -> Value {
        let (flag, loc) = (Flag::new(cx), nest.loc);
        out.push(flag.clear(cx));
        cx.copy_array(out, [self.table, self.starts], self.length, loc);
        out.push(Stmt::For(nest));
        cx.each_in_parallel(out, self.length, loc, |cx, out, index| {
            let (next, mut stmts) = (cx.linear(&[(index, 1)], 1), Vec::new());
            let [end, start] =
                [(self.table, index), (self.starts, next)].map(|(from, at)| cx.load(&mut stmts, from, at));
            stmts.push(Stmt::when(cx.less(start, end), vec![flag.set(cx)]));
            out.push(Stmt::when(cx.less(next, self.length), stmts));
        });
        flag.is_set(cx, out)
    }

    /// Appends the marking of all ranges. A cursor that has moved was checked against the `length` of the `marks`.
    fn mark(&self, cx: &mut Context, out: &mut Vec<Stmt>, nest: &For, marks: Buffer, length: Value) {
        cx.each_in_parallel(out, self.length, nest.loc, |cx, out, index| {
            let [start, end] = [self.starts, self.table].map(|from| cx.load(out, from, index));
            let (end, one) = (cx.binary(BinaryOp::Min, end, length), cx.int(1));
            cx.each(out, [start, end, one], |_, out, place| out.push(store(marks, place, one)));
        });
    }
}

fn find(cx: &mut Context, nest: &For, suspects: &[Suspect]) -> Option<Vec<Tally>> {
    let (footprint, mut tallies) = (Footprint::of(&nest.body.stmts), Vec::<Tally>::new());
    for &Suspect { buffer, .. } in suspects {
        if tallies.iter().any(|it| it.arrays.contains(&buffer)) {
            continue;
        }
        let (stores, length) = (accesses(&nest.body, buffer), cx.function.buffers[buffer].length?);
        let is_plain = cx.is_global(buffer)
            && footprint.is_alone(&cx.function, buffer)
            && stores.iter().all(|op| op.effect == Effect::Store(buffer));
        let is_single = stores.len() == 1
            && !nest.body.any(&mut |it| matches!(it, Stmt::For(_) | Stmt::Loop(_)) && holds(it, stores[0]));
        (is_plain && (is_single || stores.iter().all(|op| is_at_cursor(cx, nest, op)))).then_some(())?;
        let is_alike = |tally: &&mut Tally| {
            tally.stores.len() == stores.len()
                && tally
                    .stores
                    .iter()
                    .zip(&stores)
                    .all(|(a, b)| a.args[0] == b.args[0] && go_together(&nest.body, a, b))
        };
        match tallies.iter_mut().find(is_alike) {
            Some(tally) => {
                tally.arrays.push(buffer);
                tally.length = cx.binary(BinaryOp::Max, tally.length, length);
            }
            None => tallies.push(Tally { arrays: vec![buffer], stores: stores.into_iter().cloned().collect(), length }),
        }
    }
    Some(tallies)
}

fn holds(stmt: &Stmt, op: &Op) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::Op(it) if it == op))
}

/// Whether one region holds both operations, and has no exits between them.
fn go_together(region: &Region, a: &Op, b: &Op) -> bool {
    let [a_at, b_at] = [a, b].map(|op| region.stmts.iter().position(|it| matches!(it, Stmt::Op(it) if it == op)));
    match a_at.zip(b_at) {
        Some((a, b)) => !region.stmts[a.min(b)..a.max(b)].iter().any(updraft_analysis::escapes),
        None => region.stmts.iter().flat_map(Stmt::regions).any(|inner| go_together(inner, a, b)),
    }
}

/// Whether the index of `op` seems to move on with each of its stores: it is an element that is counted up or down, or
/// a variable that is.
fn is_at_cursor(cx: &mut Context, nest: &For, op: &Op) -> bool {
    let (mut loads, mut moves, mut cursors) = (Vec::new(), Vec::new(), Vec::new());
    nest.body.walk(&mut |stmt| match stmt {
        Stmt::Op(it) if matches!(it.effect, Effect::Load(_)) => loads.push(it),
        Stmt::Op(it) if matches!(it.effect, Effect::Store(_)) => moves.push(it),
        Stmt::For(count) if holds(stmt, op) && !count.body.stmts.iter().any(|it| has_loop(it) && holds(it, op)) => {
            // A store that is made whether or not the cursor moves is meant to be overwritten.
            let is_guarded = !count.body.stmts.contains(&Stmt::Op(op.clone()));
            for (&param, &next) in count.params.iter().zip(count.body.end.args()) {
                cursors.extend((is_guarded || steps_on(cx, param, next)).then_some(param));
            }
        }
        _ => {}
    });
    for load in loads {
        let mut own = moves.iter().filter(|it| it.effect.writes() == load.effect.reads() && it.args[0] == load.args[0]);
        cursors.extend(own.any(|it| steps_on(cx, load.results[0], it.args[1])).then_some(load.results[0]));
    }
    let (index, mut with_cursor) = (cx.poly(op.args[0]), Variance::of(cursors.iter().copied()));
    let moving: Vec<Value> = index.atoms().filter(|&atom| with_cursor.varies(cx, atom)).collect();
    !moving.is_empty() && moving.iter().all(|atom| cursors.contains(atom))
}

fn steps_on(cx: &mut Context, old: Value, new: Value) -> bool {
    Update::of(cx, old, new).is_some_and(|it| it.op == BinaryOp::Add && cx.as_int(it.term).is_some_and(|by| by != 0))
}

/// Adds what counts the stores of `region`, unless those directly in it are `counted` already.
fn count_stores(
    cx: &mut Context,
    region: &mut Region,
    counted: bool,
    is_wanted: &impl Fn(&Op) -> bool,
    add: &impl Fn(&mut Context, Value) -> Stmt,
) {
    let wanted = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if is_wanted(op));
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut is_whole = false;
        match &stmt {
            // All trips make the stores that lie directly in the loop.
            Stmt::For(count) if cx.as_int(count.step) == Some(1) && !count.body.escapes() => {
                let [start, end] = [count.start, count.end].map(|limit| cx.convert(Type::I64, limit));
                let (trips, each) = (cx.span(start, end), count.body.stmts.iter().filter(|it| wanted(it)).count());
                let all = cx.binary_imm(BinaryOp::Mul, trips, each as i64);
                region.stmts.extend((each > 0).then(|| add(cx, all)));
                is_whole = true;
            }
            _ if wanted(&stmt) && !counted => {
                let one = cx.int(1);
                region.stmts.push(add(cx, one));
            }
            _ => {}
        }
        stmt.regions_mut().iter_mut().for_each(|inner| count_stores(cx, inner, is_whole, is_wanted, add));
        region.stmts.push(stmt);
    }
}
