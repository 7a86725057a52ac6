//! Holds a row that several cooperative loops walk in the registers of its members.
//!
//! When one strip covers the row, a member meets the same elements in every loop. They are loaded once, before the first
//! loop, and stored once, after the last.

use crate::nest::Nest;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, has_effect, has_loop, store};
use updraft_ir::{Buffer, Effect, For, Op, Region, Space, Stmt, Substitution, Type, Value};

/// Takes the first few trips out of loops that only read and start just off a multiple of `pack`.
pub(crate) fn align_starts(cx: &mut Context, body: &Region, pack: u32) -> Region {
    let mut aligned = Region::default();
    for mut stmt in body.stmts.iter().cloned() {
        if let Stmt::For(count) = &mut stmt
            && let Some(start @ 1..1024) = cx.as_int(count.start)
            && !count.body.any_effect(|effect| !matches!(effect, Effect::Load(_)))
            && !count.body.stmts.iter().any(has_loop)
            && cx.within(count.end, 1024.min(start + i64::from(pack)), i32::MAX.into())
        {
            let even = (start as u32).next_multiple_of(pack);
            for trip in start as u32..even {
                let trip = cx.int(trip);
                count.inits = cx.trip(&mut aligned.stmts, count, trip, &count.inits, &[]);
            }
            count.start = cx.int(even);
        }
        aligned.stmts.push(stmt);
    }
    aligned
}

/// The elements of an array that some loops all reach in the same way.
pub(crate) struct Row {
    buffer: Buffer,
    /// The positions of those loops.
    loops: Vec<usize>,
    /// The first of them, which is the one whose counter `index` mentions.
    first: For,
    index: Value,
    /// The least start among them.
    start: i64,
    read_first: bool,
    written: bool,
}

fn is_access(op: &Op, buffer: Buffer) -> bool {
    op.effect == Effect::Load(buffer) || op.effect == Effect::Store(buffer)
}

/// The rows of `body` that are worth keeping.
pub(crate) fn find_rows(cx: &mut Context, nest: &Nest, body: &Region) -> Vec<Row> {
    let footprint = Footprint::of(&body.stmts);
    let buffers = footprint.buffers();
    let may_keep = |cx: &Context, buffer| {
        cx.is_global(buffer) && buffers.iter().all(|&other| other == buffer || !cx.function.may_alias(other, buffer))
    };
    // A check may be what makes a load safe.
    let up_to_last_loop = &body.stmts[..body.stmts.iter().rposition(has_loop).map_or(0, |last| last + 1)];
    if up_to_last_loop.iter().any(|stmt| has_effect(stmt, |effect| matches!(effect, Effect::Check(_)))) {
        return Vec::new();
    }
    let row = |&buffer: &Buffer| {
        may_keep(cx, buffer).then(|| find_row(cx, nest, body, buffer, footprint.written.contains(&buffer)))?
    };
    buffers.iter().filter_map(row).collect()
}

fn find_row(cx: &mut Context, nest: &Nest, body: &Region, buffer: Buffer, written: bool) -> Option<Row> {
    let (mut row, mut covered): (Option<Row>, _) = (None, 0);
    for (position, stmt) in body.stmts.iter().enumerate() {
        let Stmt::For(count) = stmt else { continue };
        let ops = accesses(&count.body, buffer);
        let Some(op) = ops.first() else { continue };
        let start = cx.as_int(count.start).filter(|start| *start >= 0)?;
        // With a store to a private array, a loop around others would pass for one that runs in rounds.
        (!written || !count.body.stmts.iter().any(has_loop)).then_some(())?;
        let read_first = op.effect == Effect::Load(buffer);
        let row = row.get_or_insert_with(|| Row {
            buffer,
            loops: Vec::new(),
            first: count.clone(),
            index: op.args[0],
            start,
            read_first,
            written,
        });
        let own_index = Substitution::of([(row.first.index, count.index)]).value(cx, row.index);
        let own_index = cx.canonical(own_index);
        let always =
            count.body.stmts.iter().filter(|stmt| matches!(stmt, Stmt::Op(op) if is_access(op, buffer))).count();
        let same = ops.iter().all(|op| cx.canonical(op.args[0]) == own_index);
        if always != ops.len() || !same || count.end != row.first.end || written && start != row.start {
            return None;
        }
        row.loops.push(position);
        (row.start, covered) = (row.start.min(start), covered + ops.len());
    }
    let row = row.filter(|row| row.loops.len() > 1 && (!written || covered == accesses(body, buffer).len()))?;
    let mut with_data = Variance::of(nest.variables().into_iter().filter(|&variable| variable != row.first.index));
    let moves = Variance::of([row.first.index]).varies(cx, row.index);
    (moves && !with_data.varies(cx, row.index)).then_some(row)
}

/// Whether the first `strip` iterations are all that the loops of `body` have.
pub(super) fn fit_one_strip(cx: &mut Context, body: &Region, strip: u32) -> bool {
    let strip = i64::from(strip);
    body.stmts.iter().all(|stmt| match stmt {
        Stmt::For(count) => {
            let ends_in_it = cx.within(count.end, 1, strip)
                || cx.prove_between(count.end, &Poly::constant(1), &Poly::constant(strip));
            cx.as_int(count.start).is_some_and(|start| (0..strip).contains(&start)) && ends_in_it
        }
        _ => !has_loop(stmt),
    })
}

/// Redirects the accesses to each row to a private array of `length`, at `slot`, and adds loops to fill and to empty it.
pub(super) fn hold_rows(cx: &mut Context, nest: &Nest, body: &mut Region, length: u32, slot: Value) {
    // Loops to add, each with the position of the statement that it comes before.
    let mut added = Vec::new();
    for row in find_rows(cx, nest, body) {
        let data = cx.function.buffers[row.buffer].clone();
        let registers = cx.function.add_array(&data.name, Space::Private, data.element, length);
        cx.padded.insert(registers);
        for &position in &row.loops {
            for stmt in &mut body.stmts[position].regions_mut()[0].stmts {
                if let Stmt::Op(op) = stmt
                    && is_access(op, row.buffer)
                {
                    op.effect.map_buffers(|_| registers);
                    op.args[0] = slot;
                }
            }
        }
        let mut copy = |from: (Buffer, Value), to: (Buffer, Value)| {
            let mut stmts = Vec::new();
            let element = cx.load(&mut stmts, from.0, from.1);
            stmts.push(store(to.0, to.1, element));
            let (params, inits, results) = Default::default();
            let start = cx.number(Type::I32, row.start);
            Stmt::For(For { start, params, inits, results, body: Region::new(stmts), parallel: true, ..row.first })
        };
        let (memory, kept) = ((row.buffer, row.index), (registers, slot));
        added.extend(row.read_first.then(|| (row.loops[0], copy(memory, kept))));
        added.extend(row.written.then(|| (row.loops[row.loops.len() - 1] + 1, copy(kept, memory))));
    }
    added.sort_by_key(|(position, _)| std::cmp::Reverse(*position));
    added.into_iter().for_each(|(position, stmt)| body.stmts.insert(position, stmt));
}
