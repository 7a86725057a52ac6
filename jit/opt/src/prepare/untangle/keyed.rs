//! Runs in parallel a loop whose iterations each work on the elements at one index, their key, as a depth buffer or a
//! table of sessions does. A stable partition gives each key its iterations, and it takes them in Java's order.

use super::{in_parallel, renamed};
use crate::prepare::reductions::Partition;
use crate::prepare::runs::Table;
use crate::prepare::slice::slice;
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Variance, accesses, has_loop, has_parallel_loop, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, DeviceKind, Effect, Element, For, Op, Region, Stmt, Value};

/// With fewer keys, a partition costs more than their threads gain.
const MIN_KEYS: i64 = 8;
const MAX_ITERATIONS: i64 = 1 << 28;

/// How the iterations of a loop meet.
struct Keys {
    key: Value,
    /// The arrays that they only use at their keys, and the length of the longest.
    keyed: Vec<Buffer>,
    length: Value,
    /// The arrays to which each makes one store elsewhere.
    scattered: Vec<Buffer>,
}

impl Keys {
    fn of(cx: &mut Context, count: &For) -> Option<Keys> {
        let (footprint, iterations) = (Footprint::of(&count.body.stmts), cx.span(count.start, count.end));
        (count.params.is_empty() && cx.within(iterations, 1, MAX_ITERATIONS)).then_some(())?;
        let mut shared = footprint.buffers();
        shared.retain(|it| footprint.written.contains(it) && !cx.own_arrays(count).contains(it));
        shared.iter().all(|&it| cx.is_global(it) && footprint.is_alone(&cx.function, it)).then_some(())?;
        shared.retain(|&buffer| !cx.trips_are_apart(count, buffer));
        shared.sort_by_key(|buffer| !footprint.read.contains(buffer));
        let key = accesses(&count.body, *shared.first()?)[0].args[0];
        let (keyed, scattered): (Vec<Buffer>, Vec<Buffer>) =
            shared.iter().partition(|&&buffer| accesses(&count.body, buffer).iter().all(|op| op.args[0] == key));
        (is_own(cx, count, key) && scattered.iter().all(|&it| is_stored_once(count, it))).then_some(())?;
        let lengths = keyed.iter().map(|&buffer| cx.function.buffers[buffer].length).collect::<Option<Vec<_>>>()?;
        let length = lengths.into_iter().reduce(|a, b| cx.binary(BinaryOp::Max, a, b))?;
        cx.within(length, MIN_KEYS, MAX_ITERATIONS).then_some(())?;
        Some(Keys { key, keyed, length, scattered })
    }
}

/// Whether a long loop suits [`partition`] and has more iterations than keys, so that no test of it is likely to pass.
pub(in crate::prepare) fn is_crowded(cx: &mut Context, count: &For) -> bool {
    let is_flat = !count.body.any_effect(Effect::is_special) && !count.body.stmts.iter().any(has_parallel_loop);
    cx.attempt(|cx| {
        let suits = cx.target.kind == DeviceKind::Gpu && is_flat && is_long(cx, count);
        let Some(Keys { keyed, length, .. }) = suits.then(|| Keys::of(cx, count)).flatten() else { return false };
        let reads =
            |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op.effect.reads().is_some_and(|it| keyed.contains(&it)));
        let iterations = cx.span(count.start, count.end);
        let outnumber = cx.less(length, iterations);
        count.body.stmts.iter().any(reads) && cx.pin(outnumber) == Some(true)
    })
}

pub(super) fn partition(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let (Keys { key, keyed, length, scattered }, iterations) = (Keys::of(cx, count)?, cx.span(count.start, count.end));
    let is_keyed = |op: &Op| op.effect.buffer().is_some_and(|it| keyed.contains(&it));
    let [keys, counters] = ["keys", "counters"].map(|name| cx.add_scratch(name, Element::I32, iterations));
    let number = cx.sub(count.index, count.start);
    // An iteration that has no key, or throws before it has one, can go with any.
    let any = cx.binary(BinaryOp::URem, number, length);
    let is_valid = cx.compare(CompareOp::ULt, key, length);
    let (mut finding, own) = (count.body.clone(), cx.select(is_valid, key, any));
    after_definition(cx, &mut finding, key, store(keys, number, own));
    let finding = [vec![store(keys, number, any), store(counters, number, count.index)], finding.stmts].concat();
    let own_arrays = cx.own_arrays(count);
    let mut out = slice(cx, vec![in_parallel(count, finding)], count, &own_arrays, &[])?;

    let (mut each, mut later) = (count.clone(), Vec::new());
    for buffer in scattered {
        later.extend(put_off(cx, &mut each, buffer, iterations, &mut out));
    }
    let sorted = Partition::new(cx, &mut out, (keys, iterations), &[counters], length, count.loc);
    cx.each_in_parallel(&mut out, length, count.loc, |cx, out, key| {
        // With its own counter as the index, an element can stay in a register.
        each.body.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && is_keyed(op)
            {
                op.args[0] = key;
            }
        });
        let range = sorted.places(cx, out, key);
        cx.each(out, range, |cx, out, place| {
            let index = cx.load(out, sorted.columns[0], place);
            cx.trip(out, &each, index, &[], &[]);
        });
    });
    cx.explain(count.loc, "its iterations are sorted by the element that they work on, so elements go in parallel");
    Some([out, later].concat())
}

/// Whether an iteration has one `key`, which data decides.
fn is_own(cx: &Context, count: &For, key: Value) -> bool {
    let in_loop = count.body.any(&mut |stmt| {
        matches!(stmt, Stmt::For(_) | Stmt::Loop(_))
            && Variance::of_variables(&stmt.params(), stmt.regions()).varies(cx, key)
    });
    !in_loop && Variance::of_variables(&[], std::slice::from_ref(&count.body)).varies(cx, key)
}

/// Puts `stmt` where `value` is first known, before any branch that reads what the loop changes.
fn after_definition(cx: &Context, region: &mut Region, value: Value, stmt: Stmt) {
    let defines = |it: &Stmt| Variance::inside(it).varies(cx, value);
    let place = region.stmts.iter().rposition(defines).expect("a statement defines it");
    let holds = |inner: &&mut Region| inner.stmts.iter().any(defines);
    match region.stmts[place].regions_mut().iter_mut().find(holds) {
        Some(inner) => after_definition(cx, inner, value, stmt),
        None => region.stmts.insert(place + 1, stmt),
    }
}

/// Whether the only access to `buffer` is a store that an iteration makes at most once.
fn is_stored_once(count: &For, buffer: Buffer) -> bool {
    let in_loop = |stmt: &Stmt| has_loop(stmt) && Footprint::of([stmt]).written.contains(&buffer);
    matches!(accesses(&count.body, buffer)[..], [op] if op.args.len() == 2) && !count.body.stmts.iter().any(in_loop)
}

/// Makes `count` write down its store to `buffer`, and gives the loop that makes them all afterwards.
fn put_off(cx: &mut Context, count: &mut For, buffer: Buffer, iterations: Value, before: &mut Vec<Stmt>) -> Vec<Stmt> {
    let (number, none) = (cx.sub(count.index, count.start), cx.int(-1));
    let like = accesses(&count.body, buffer)[0].args.clone();
    let stores = Table::new(cx, "stores", &like, iterations);
    before.extend(renamed(cx, in_parallel(count, vec![store(stores.columns[0], number, none)])));
    replace_ops(&mut count.body, &mut |op, out| {
        op.effect == Effect::Store(buffer) && {
            stores.put(cx, out, number, &op.args);
            true
        }
    });
    let mut stmts = Vec::new();
    let args = stores.get(cx, &mut stmts, number);
    stmts.push(Stmt::when(cx.less(none, args[0]), vec![store(buffer, args[0], args[1])]));
    renamed(cx, Stmt::For(For { body: Region::new(stmts), ..count.clone() }))
}
