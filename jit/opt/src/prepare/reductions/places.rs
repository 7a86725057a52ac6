//! Gives each update that a loop could make a place of its own in a list, in Java's order.
//!
//! Where limits are known, the counters tell the place. Where iterations walk the rows of a sparse matrix or a graph, a
//! running total of the rows' lengths is found first.

use super::Reduced;
use crate::prepare::slice::slice;
use updraft_analysis::{Context, Footprint, Variance, has_loop, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, Element, For, Op, Region, Stmt, Type, Value};

/// The most places, as a power of two.
pub(super) const MAX_BITS: u32 = 28;

pub(super) struct Places {
    /// How many there are, as a uniform `I32`.
    pub count: Value,
    /// The place of each update, in the order of the text.
    pub of: Vec<Value>,
    /// What an iteration must start with, so that they are known.
    pub head: Vec<Stmt>,
}

impl Places {
    /// For the stores to `buffer` in `outline`, which stands for the body of `count`, if every loop has a known limit.
    pub fn regular(cx: &mut Context, count: &For, outline: &Region, buffer: Buffer) -> Option<Places> {
        let outline = For { body: outline.clone(), ..count.clone() };
        let positions = cx.positions(&outline, &|op| op.effect == Effect::Store(buffer));
        (positions.are_distinct && cx.is_below(positions.estimate, MAX_BITS)).then(|| {
            let of = positions.of.iter().map(|&position| cx.convert(Type::I32, position)).collect();
            Places { count: cx.convert(Type::I32, positions.count), of, head: Vec::new() }
        })
    }

    /// Like [`Places::regular`], but also for rows whose lengths data decides.
    pub fn find(cx: &mut Context, reduced: &mut Reduced, outline: &Region, buffer: Buffer) -> Option<Places> {
        let regular = Places::regular(cx, &reduced.count, outline, buffer);
        let limit = regular.as_ref().and_then(|it| cx.peek(it.count)).map_or(i64::MAX, |count| count / 2);
        Places::ragged(cx, reduced, outline, buffer, limit).or(regular)
    }

    /// The rows are expected to fit in the array that they walk. If they do not, the loop runs as it was written.
    fn ragged(cx: &mut Context, reduced: &mut Reduced, outline: &Region, buffer: Buffer, limit: i64) -> Option<Places> {
        let (count, row) = (reduced.count.clone(), only_loop(outline, buffer)?);
        let (iterations, entries) = (cx.span_bound(&count), cx.function.buffers[cx.walked_by(row)?].length?);
        let mut inside = Variance::of_variables(&[], std::slice::from_ref(outline));
        let is_update = |op: &Op| op.effect == Effect::Store(buffer);
        // Iterations that are marked parallel, and whose counter is part of the index, most likely keep apart.
        let mut indices = Vec::new();
        outline.walk_ops(|op| indices.extend(is_update(op).then(|| op.args[0])));
        let has_own_row = count.parallel && indices.iter().any(|&it| cx.poly(it).atoms().any(|it| it == count.index));
        let counts = [&count, row].iter().all(|it| it.counts_by_ones(cx));
        let is_loaded = [row.start, row.end].iter().any(|&limit| inside.varies(cx, limit));
        (is_loaded && counts && !has_own_row && count.params.is_empty() && !count.body.escapes()).then_some(())?;
        let within = cx.positions_in(&row.body, &is_update, u32::BITS);
        let (wide, room) = (cx.convert(Type::F64, entries), cx.convert(Type::I64, entries));
        let (estimate, places) = (cx.mul(wide, within.estimate), cx.mul(room, within.count));
        (within.are_distinct && cx.is_below(estimate, MAX_BITS) && cx.peek(places)? < limit).then_some(())?;
        cx.within(iterations, 1, 1 << MAX_BITS).then_some(())?;

        let (iterations, number) = (cx.convert(Type::I32, iterations), cx.sub(count.index, count.start));
        let [lengths, starts] = ["lengths", "starts"].map(|name| cx.add_scratch(name, Element::I32, iterations));
        let (mut measuring, length) = (outline.clone(), cx.span(row.start, row.end));
        insert_before(&mut measuring, row.index, &store(lengths, number, length));
        measuring.stmts.insert(0, store(lengths, number, cx.int(0)));
        let (measuring, own) = (For { body: measuring, parallel: true, ..count.clone() }, cx.own_arrays(&count));
        let mut stmts = slice(cx, vec![Stmt::For(measuring)], &count, &own, &[])?;
        let (range, none) = ([cx.int(0), cx.span(count.start, count.end), cx.int(1)], cx.constant(0_i64));
        let total = cx.count(&mut stmts, range, &[none], |cx, out, number, before| {
            let length = cx.load(out, lengths, number);
            out.push(store(starts, number, cx.convert(Type::I32, before[0])));
            let length = cx.convert(Type::I64, length);
            let length = cx.binary_imm(BinaryOp::And, length, u32::MAX.into());
            [cx.add(before[0], length)][..].into()
        });
        let fits = cx.compare(CompareOp::Le, total[0], room);
        reduced.require(cx, stmts, fits);

        let mut head = Vec::new();
        let (start, own) = (cx.load(&mut head, starts, number), cx.sub(row.index, row.start));
        let (entry, each) = (cx.add(start, own), cx.convert(Type::I32, within.count));
        let first = cx.mul(entry, each);
        let place = |position: Value| {
            let position = cx.convert(Type::I32, position);
            cx.add(first, position)
        };
        let of = within.of.into_iter().map(place).collect();
        Some(Places { count: cx.convert(Type::I32, places), of, head })
    }
}

/// The outermost loop in `region` that holds all its stores to `buffer`.
fn only_loop(region: &Region, buffer: Buffer) -> Option<&For> {
    let writes = |stmt: &&Stmt| Footprint::of([*stmt]).written.contains(&buffer);
    let mut writers = region.stmts.iter().filter(writes);
    let (stmt, None) = (writers.next().filter(|stmt| has_loop(stmt))?, writers.next()) else { return None };
    match stmt {
        Stmt::For(count) => Some(count),
        Stmt::Loop(_) => None,
        _ => {
            let mut arms = stmt.regions().iter().filter(|arm| arm.stmts.iter().any(|stmt| writes(&stmt)));
            let (arm, None) = (arms.next()?, arms.next()) else { return None };
            only_loop(arm, buffer)
        }
    }
}

/// Puts `new` before the loop that has this counter.
fn insert_before(region: &mut Region, counter: Value, new: &Stmt) {
    match region.stmts.iter().position(|stmt| matches!(stmt, Stmt::For(count) if count.index == counter)) {
        Some(place) => region.stmts.insert(place, new.clone()),
        None => region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|it| insert_before(it, counter, new)),
    }
}
