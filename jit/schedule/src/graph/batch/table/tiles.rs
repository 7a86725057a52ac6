//! Gives one large table the whole device. It is cut into tiles, and each launch fills one diagonal of them.
//!
//! A tile works on a copy in local memory, and stores to device memory only the elements that its own cells write. What a sweep carries waits
//! in device memory for the next tile of its row.
//!
//! Where a loop fills the same table again and again, as Gauss and Seidel's method does, each pass follows a few diagonals
//! behind the one before, in the same launches.

use super::layout::Layout;
use super::strip::{Strip, like};
use super::{Table, diagonals, subgroup};
use crate::graph::batch::checks_first::take_checks;
use crate::graph::batch::distribute::{Group, define, provided, share_nest};
use crate::graph::batch::roles::{Prefer, iterations, mark, unmark};
use crate::graph::batch::{barriers, estimate};
use crate::graph::flatten::tentatively;
use updraft_analysis::{Context, Footprint, Poly, Variance, barrier, element_for, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, LANES, Op, Region, Space, Stmt, Type, Value, ValueList};

/// The most passes, and the most rows in each, so that the rows of all that are under way can be numbered.
const MAX_PASSES: i64 = 1 << 14;

/// The rows of a tile, the chunks that each takes, and the threads that copy it in.
#[derive(Clone, Copy)]
struct Shape {
    rows: u32,
    chunk: u32,
    chunks: u32,
    threads: u32,
    /// Whether [one subgroup](subgroup) fills it, so that the other threads only copy.
    in_registers: bool,
}

/// The statements that fill a table in tiles, if `stmt` fills one that is worth it.
pub(in crate::graph::batch) fn in_tiles(cx: &mut Context, stmt: &Stmt) -> Option<Vec<Stmt>> {
    let Stmt::For(outer @ For { parallel: false, .. }) = stmt else { return None };
    let repeated = only_table(cx, outer).and_then(|_| tentatively(cx, |cx| tile(cx, outer, true)));
    repeated.or_else(|| tile(cx, outer, false))
}

/// The loop that is all of each of several `passes`, if they differ in nothing but the values that they compute.
fn only_table<'a>(cx: &mut Context, passes: &'a For) -> Option<&'a For> {
    let [table @ Stmt::For(rows @ For { parallel: false, .. })] = &passes.body.stmts[..] else { return None };
    let (mut with_pass, span) = (Variance::of([passes.index]), cx.span(passes.start, passes.end));
    let moves = &mut |stmt: &Stmt| match stmt {
        Stmt::Op(op) => op.effect.buffer().is_some() && with_pass.varies(cx, op.args[0]),
        Stmt::For(count) => with_pass.varies(cx, count.start) || with_pass.varies(cx, count.end),
        _ => false,
    };
    let is_plain = !table.any(moves)
        && passes.params.is_empty()
        && rows.params.is_empty()
        && !passes.body.escapes()
        && (cx.ty(passes.index), cx.as_int(passes.step)) == (Type::I32, Some(1));
    (is_plain && cx.is_uniform(passes.start) && cx.peek(span)? > 1).then_some(rows)
}

/// [`in_tiles`] for a loop over rows, or for one over passes if the table `is_repeated`.
fn tile(cx: &mut Context, outer: &For, is_repeated: bool) -> Option<Vec<Stmt>> {
    let count = if is_repeated { only_table(cx, outer)? } else { outer };
    // With fewer rows or columns, one group does as well.
    let least = i64::from(2 * cx.target.compute_units).clamp(64, 256);
    (iterations(cx, count) >= least && cx.is_uniform(count.start) && cx.is_uniform(count.end)).then_some(())?;
    let mut unchecked = Region::new(vec![Stmt::For(outer.clone())]);
    let checks = take_checks(cx, &mut unchecked)?;
    let [Stmt::For(outer)] = &unchecked.stmts[..] else { unreachable!("only checks were taken out") };
    let (count, passes) = if is_repeated { (only_table(cx, outer)?, Some(outer)) } else { (outer, None) };
    let mut rows = diagonals::by_rows(cx, count).or_else(|| {
        let mut marked = count.body.clone();
        mark(cx, &mut marked, Prefer::Sharing);
        Table::prepare(cx, count, &marked, Prefer::Sharing)
    })?;
    unmark(&mut rows.body);
    let table = Table::of(cx, &rows)?;
    let is_global = Footprint::of(&rows.body.stmts).written.iter().all(|&buffer| cx.is_global(buffer));
    let is_wide = table.sweeps.iter().all(|sweep| iterations(cx, sweep.columns) >= least);
    let (count, chunk) = (table.sweeps.len() as u32, |most: u32| most - (most + table.skew + 1) % 2);
    let span = cx.span(rows.start, rows.end);
    let (_, width) = table.extent(cx, rows.start, span, 1);
    (is_global && is_wide && cx.within(span, 1, 1 << 24) && cx.within(width, 1, 1 << 28)).then_some(())?;
    let repeats = passes.map(|passes| cx.span(passes.start, passes.end)).unwrap_or(cx.int(1));
    let has_rows = |buffer: &Buffer| table.layouts.iter().any(|layout| layout.buffer == *buffer && layout.has_rows());
    let is_near = Footprint::of(&rows.body.stmts).written.iter().all(has_rows);
    (!is_repeated || is_near && cx.within(repeats, 1, MAX_PASSES) && cx.within(span, 1, MAX_PASSES)).then_some(())?;
    let shapes = [(64, 2, 64), (32, 4, 24), (128, 4, 64), (32, 2, 32), (128, 2, 128), (256, 4, 256)].map(
        |(rows, most, chunks)| Shape {
            rows: (rows / count.next_power_of_two()).max(32),
            chunk: chunk(most),
            chunks,
            threads: (2 * rows).clamp(128, 256),
            in_registers: false,
        },
    );
    let suits_subgroup = subgroup::suits(cx, &table);
    let for_subgroups = [(128, 128), (128, 256), (256, 128), (64, 128)].into_iter().filter(|_| suits_subgroup);
    let for_subgroups =
        for_subgroups.map(|(rows, chunks)| Shape { rows, chunk: 1, chunks, threads: 512, in_registers: true });
    let fits = |shape: &Shape| {
        let bytes = |layout: &Layout| {
            copy_extents(&table, layout, *shape).iter().product::<u32>() * cx.element_bytes(layout.buffer)
        };
        shape.threads <= cx.target.max_group_size
            && table.layouts.iter().map(bytes).sum::<u32>() <= cx.target.local_memory - 1024
    };
    let shapes: Vec<Shape> = for_subgroups.chain(shapes).filter(fits).collect();
    let extents = [span, width, repeats].map(|extent| cx.peek(extent).unwrap_or(1) as f64);
    let time = |shape: Shape| {
        let tiles =
            [extents[0] / f64::from(shape.rows), extents[1] / f64::from(shape.chunk * shape.chunks)].map(f64::ceil);
        let launches = tiles[0] + tiles[1] + (extents[2] - 1.0) * f64::from(delay(&table, shape));
        let counts = [launches, tiles[0] * tiles[1] * extents[2]];
        // A lane's cells follow each other with no wait for memory.
        let (lead, cells) = if shape.in_registers {
            (LANES, shape.rows / (2 * LANES))
        } else {
            (shape.rows * count, shape.chunk * count)
        };
        (estimate::by_tiles(cx, counts, shape.threads, shape.chunks + lead, cells), shape)
    };
    let mut ranked: Vec<(f64, Shape)> = shapes.into_iter().map(time).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.truncate(4);
    let shape = cx.choose(ranked)?.1;
    let columns = shape.chunk * shape.chunks;
    cx.explain(
        rows.loc,
        format_args!("the table is filled in tiles of {} x {columns}, one diagonal of them at a time", shape.rows),
    );
    passes.iter().for_each(|passes| cx.explain(passes.loc, "each pass over the table follows close behind the last"));
    Some([checks, fill(cx, &table, shape, passes)].concat())
}

/// The diagonals by which a strip of tiles follows the one above it.
fn lag(table: &Table) -> u32 {
    if table.skew > 0 || table.layouts.iter().any(touches_corners) { 2 } else { 1 }
}

/// The diagonals by which a pass follows the one before. That has then done every tile whose copy meets a tile's own, the
/// last of which lie in the next strip, and lean back from there.
fn delay(table: &Table, shape: Shape) -> u32 {
    let margins = table.layouts.iter().map(|layout| layout.extremes()[1]).map(|[left, right]| (right - left) as u32);
    let reach = 2 * table.skew * shape.rows * table.sweeps.len() as u32 + margins.max().unwrap_or(0);
    lag(table) + 1 + reach.div_ceil(shape.chunk * shape.chunks)
}

/// The rows and the columns of a tile's copy of an array.
fn copy_extents(table: &Table, layout: &Layout, shape: Shape) -> [u32; 2] {
    let [rows, columns] = layout.extremes().map(|[low, high]| (high - low) as u32);
    let columns = columns + shape.chunk * shape.chunks + table.skew * shape.rows * table.sweeps.len() as u32;
    // With an even pitch, the odd lag keeps the threads on different banks.
    [if layout.has_rows() { rows + shape.rows } else { 1 }, columns.next_multiple_of(2)]
}

/// Whether a tile's copy may hold elements that the tiles at its corners write.
fn touches_corners(layout: &Layout) -> bool {
    let [rows, columns] = layout.extremes();
    let mut stores = layout.accesses.iter().filter(|access| access.is_store);
    if layout.has_rows() {
        layout.reach() > 0 || stores.any(|it| it.offset != [rows[1], columns[1]])
    } else {
        columns[0] < columns[1]
    }
}

fn fill(cx: &mut Context, table: &Table, shape: Shape, passes: Option<&For>) -> Vec<Stmt> {
    let (rows, count, mut out) = (table.rows, table.sweeps.len() as u32, Vec::new());
    let (span, zero, one) = (cx.span(rows.start, rows.end), cx.int(0), cx.int(1));
    let (origin, width) = table.extent(cx, rows.start, span, shape.chunk);
    let (strips, across) = (cx.div_ceil(span, shape.rows), cx.div_ceil(width, shape.chunk * shape.chunks));
    let (lag, delay, last_strip) = (lag(table), delay(table, shape), cx.binary_imm(BinaryOp::Sub, strips, 1));
    let diagonals = cx.linear(&[(across, 1), (last_strip, lag)], 0);
    // Each pass that is under way has room of its own for what its rows carry.
    let [repeats, under_way] =
        passes.map_or([one; 2], |passes| [cx.span(passes.start, passes.end), cx.div_ceil(diagonals, delay)]);
    let under_way = cx.binary(BinaryOp::Min, repeats, under_way);
    let all_rows = cx.mul(span, under_way);

    // The totals of all sweeps lie in order in one array each, and the rest of a sweep's state in arrays of its own.
    let (initial, parts) = (table.initial_states(cx), cx.linear(&[(all_rows, count)], 0));
    let array = |cx: &mut Context, &like: &Value| cx.add_scratch("carried", element_for(cx.ty(like)), parts);
    let totals: Vec<Buffer> = rows.params.iter().map(|param| array(cx, param)).collect();
    let own = |state: &ValueList| {
        totals.iter().copied().chain(state[totals.len()..].iter().map(|it| array(cx, it))).collect()
    };
    let saved: Vec<Vec<Buffer>> = initial.iter().map(own).collect();
    let save = |cx: &mut Context, row: Value, states: &[ValueList]| -> Vec<Stmt> {
        let mut stores = Vec::new();
        for ((number, arrays), state) in (0..).zip(&saved).zip(states) {
            let place = cx.linear(&[(row, count)], number);
            stores.extend(arrays.iter().zip(state).map(|(&array, &value)| store(array, place, cx.widened(value))));
        }
        stores
    };
    let row = cx.var(Type::I32);
    let body = Region::new(save(cx, row, &initial));
    out.push(Stmt::For(For { parallel: true, loc: rows.loc, ..For::sequential(row, [zero, all_rows, one], body) }));

    let later = cx.binary_imm(BinaryOp::Sub, repeats, 1);
    let launches = cx.linear(&[(diagonals, 1), (later, delay)], 0);
    cx.each(&mut out, [zero, launches, one], |cx, out, launch| {
        let pass = if passes.is_some() { cx.var(Type::I32) } else { zero };
        let (waited, room) = (cx.linear(&[(pass, delay)], 0), cx.binary(BinaryOp::URem, pass, under_way));
        let (diagonal, room) = (cx.sub(launch, waited), cx.mul(room, span));
        let (number, thread) = (cx.var(Type::I32), cx.var(Type::I32));
        cx.learn_range(thread, &Poly::default(), &Poly::constant(shape.threads - 1));
        let (skipped, behind) = (cx.linear(&[(number, shape.rows)], 0), cx.linear(&[(number, lag)], 0));
        let (first, left, tile) = (cx.add(rows.start, skipped), cx.sub(span, skipped), cx.sub(diagonal, behind));
        let (ahead, back) = (
            cx.linear(&[(origin, 1), (tile, shape.chunk * shape.chunks)], 0),
            cx.linear(&[(skipped, table.skew * count)], 0),
        );
        let (active, chunks) = (cx.binary_imm(BinaryOp::Min, left, shape.rows.into()), cx.int(shape.chunks));
        let strip = Strip { first, rows: active, origin: cx.sub(ahead, back), chunk: shape.chunk, chunks };
        let (row, exists, mut body) =
            (cx.linear(&[(room, 1), (skipped, 1), (thread, 1)], 0), cx.less(thread, active), Region::default());
        let Copies { rows: cached, arrays: copies, stores } =
            copy_in(cx, &mut body.stmts, table, &strip, shape, thread);
        let states = provided(cx, &mut body.stmts, exists, &initial.concat(), |cx, out| {
            let mut states = ValueList::new();
            for ((number, arrays), state) in (0..).zip(&saved).zip(&initial) {
                let (place, variables) = (cx.linear(&[(row, count)], number), cx.vars_like(state));
                out.push(cx.fetch(arrays.iter().copied(), place, &variables));
                states.extend(variables);
            }
            states
        });
        let cached = Table { skew: table.skew, ..Table::parse(cx, &cached).expect("only its accesses have changed") };
        match shape.in_registers.then(|| subgroup::fill(cx, &cached, &strip, (span, shape.rows), thread)).flatten() {
            Some(work) => body.stmts.extend([barrier(), work]),
            None => {
                let states = cached.run_strip(cx, &mut body.stmts, thread, &strip, true, &like(&initial, &states));
                body.stmts.push(Stmt::when(exists, save(cx, row, &states)));
            }
        }
        for back in &stores {
            body.stmts.push(barrier());
            share_nest(cx, &mut body.stmts, back, Group { thread, threads: shape.threads });
        }
        barriers::remove_needless(cx, &mut body);
        copies.into_iter().for_each(|copy| cx.function.buffers[copy].space = Space::Local);

        // In a skewed or triangular table, some tiles hold no column of any row.
        let (low, width) = table.extent(cx, first, active, shape.chunk);
        let (high, past) = (cx.add(low, width), cx.linear(&[(strip.origin, 1)], shape.chunk * shape.chunks));
        let (reaches, is_before_end) = (cx.less(low, past), cx.less(strip.origin, high));
        let mut work = vec![Stmt::when(cx.and(reaches, is_before_end), body.stmts)];
        let (mut index, mut range) = (number, followers(cx, diagonal, lag, [across, strips]));
        if let Some(passes) = passes {
            // Each pass that is under way gets a group for every strip, and only those on its diagonal work.
            let (has_begun, is_unfinished) = (cx.compare(CompareOp::Le, range[0], number), cx.less(number, range[1]));
            let due = Region::new(vec![Stmt::when(cx.and(has_begun, is_unfinished), work)]);
            let [oldest, end] = followers(cx, launch, delay, [diagonals, repeats]);
            let (group, active) = (cx.var(Type::I32), cx.span(oldest, end));
            let [newer, strip] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, group, strips));
            let own = cx.add(oldest, newer);
            let pairs = [(pass, own), (number, strip), (passes.index, cx.add(passes.start, own))];
            (work, index, range) = (cx.copy(&due, &pairs).stmts, group, [zero, cx.mul(active, strips)]);
        }
        work.insert(0, Stmt::op(Effect::Threads(shape.threads), &[], &[thread]));
        let groups = For::sequential(index, [range[0], range[1], one], Region::new(work));
        out.push(Stmt::For(For { parallel: true, loc: rows.loc, ..groups }));
    });
    let results = table.join_parts(cx, &mut out, &totals, parts, &rows.inits);
    out.push(define(cx, &rows.results, &results));
    out
}

/// The range of those that are under way at some `time`, of `count` that each take `length` and start `lag` after the last.
fn followers(cx: &mut Context, time: Value, lag: u32, [length, count]: [Value; 2]) -> [Value; 2] {
    let (passed, reached) = (cx.sub(time, length), cx.div_rem(time, lag).0);
    let passed = cx.linear(&[(passed, 1)], lag);
    let (passed, reached) = (cx.binary_imm(BinaryOp::Max, passed, 0), cx.linear(&[(reached, 1)], 1));
    [cx.div_rem(passed, lag).0, cx.binary(BinaryOp::Min, reached, count)]
}

/// A tile's copies of the table's arrays.
struct Copies {
    /// The loop over rows that uses them.
    rows: For,
    /// They count as global until the code for them is written.
    arrays: Vec<Buffer>,
    /// The nests that store the cells which the loop only leaves in a copy.
    stores: Vec<For>,
}

/// Appends the loads of all that a tile may need.
fn copy_in(cx: &mut Context, out: &mut Vec<Stmt>, table: &Table, strip: &Strip, shape: Shape, thread: Value) -> Copies {
    let mut stores = Vec::new();
    let (mut rows, mut copies) = (table.rows.clone(), Vec::new());
    let lean = i128::from(table.skew * (shape.rows * table.sweeps.len() as u32 - 1));
    for layout in table.layouts.iter().filter(|layout| layout.accesses.iter().any(|access| !access.is_store)) {
        let (extents, [[top, _], [left, right]]) = (copy_extents(table, layout, shape), layout.extremes());
        let data = cx.function.buffers[layout.buffer].clone();
        let copy = cx.function.add_array(data.name, Space::Global, data.element, extents[0] * extents[1]);
        let corner = [cx.poly(strip.first).offset(top), cx.poly(strip.origin).offset(left - lean)];

        let counters = [0; 2].map(|_| cx.var(Type::I32));
        let [row, column] = [0, 1].map(|side| Poly::atom(counters[side]).plus(&corner[side]).build(cx, Type::I32));
        let index = layout.index(cx, row, column);
        let (mut fill, place) = (Vec::new(), cx.linear(&[(counters[0], extents[1]), (counters[1], 1)], 0));
        let element = cx.load(&mut fill, layout.buffer, index);
        fill.push(store(copy, place, element));
        // Past the ends of a row lie elements of other tiles.
        let [low, high] = layout.columns(cx, table.rows.index, [strip.first, strip.rows]);
        let (width, distance) = (cx.sub(high, low), cx.sub(column, low));
        let tests = [(index, data.length.expect("a task's arrays have a length")), (distance, width)]
            .map(|(a, b)| cx.compare(CompareOp::ULt, a, b));
        let cell = Region::new(vec![Stmt::when(cx.and(tests[0], tests[1]), fill)]);
        let [height, width] = [extents[0], shape.chunk * shape.chunks + (lean + right - left) as u32];
        out.push(barrier());
        let fills = if only_reads_new_cells(cx, table, layout) {
            // The first tile starts a chunk before the first column.
            let (above, before) = (height - shape.rows, (right - left) as u32 + shape.chunk);
            let below = cx.linear(&[(counters[0], 1)], above);
            vec![([above, width], cx.copy(&cell, &[])), ([shape.rows, before], cx.copy(&cell, &[(counters[0], below)]))]
        } else {
            vec![([height, width], cell)]
        };
        for (extents, cell) in fills.into_iter().filter(|fill| !fill.0.contains(&0)) {
            let fill = over_box(cx, counters, extents, cell);
            share_nest(cx, out, &fill, Group { thread, threads: shape.threads });
        }

        let mut place = |cx: &mut Context, index: Value| {
            let access =
                layout.accesses.iter().find(|access| access.index == index).expect("the layout has every access");
            let row = Poly::atom(table.rows.index).offset(access.offset[0]).minus(&corner[0]);
            let row = row.scaled(if layout.has_rows() { extents[1].into() } else { 0 });
            row.plus(&access.column.offset(access.offset[1]).minus(&corner[1])).build(cx, Type::I32)
        };
        redirect(cx, &mut rows.body, layout.buffer, copy, &mut place);
        // Neighbouring threads have different rows, so a store that every cell makes is better made afterwards.
        let is_sweep = |stmt: &&mut Stmt| matches!(stmt, Stmt::For(it) if it.index == table.sweeps[0].columns.index);
        if let Some(Stmt::For(columns)) = rows.body.stmts.iter_mut().find(is_sweep).filter(|_| layout.has_rows()) {
            let is_store = |stmt: &mut Stmt| matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(layout.buffer));
            for index in columns.body.stmts.extract_if(.., is_store).map(|store| store.args()[0]) {
                let places = [place(cx, index), cx.canonical(index)];
                stores.push(store_back(cx, table, strip, shape, [copy, layout.buffer], places));
            }
        }
        copies.push(copy);
    }
    Copies { rows, arrays: copies, stores }
}

/// Whether every cell is stored before it is read, so that a tile needs only what lies above it and before it.
fn only_reads_new_cells(cx: &Context, table: &Table, layout: &Layout) -> bool {
    let own = layout.extremes().map(|[_, last]| last);
    let is_store = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op.effect == Effect::Store(layout.buffer));
    table.is_rectangle(cx)
        && layout.has_rows()
        && table.sweeps[0].columns.body.stmts.iter().any(is_store)
        && layout.accesses.iter().all(|access| access.is_store == (access.offset == own))
}

/// The nest that takes the element of each of the first sweep's cells in a tile `from` one place `to` another.
fn store_back(
    cx: &mut Context,
    table: &Table,
    strip: &Strip,
    shape: Shape,
    [from, to]: [Buffer; 2],
    places: [Value; 2],
) -> For {
    let (columns, counters, mut cell) = (table.sweeps[0].columns, [0; 2].map(|_| cx.var(Type::I32)), Vec::new());
    let element = cx.load(&mut cell, from, places[0]);
    cell.push(store(to, places[1], element));
    let tests = [
        cx.less(counters[0], strip.rows),
        cx.compare(CompareOp::Le, columns.start, columns.index),
        cx.less(columns.index, columns.end),
    ];
    let exists = tests.into_iter().reduce(|all, test| cx.and(all, test)).expect("there are three");
    let (ahead, behind) =
        (cx.add(strip.origin, counters[1]), cx.linear(&[(counters[0], table.skew * table.sweeps.len() as u32)], 0));
    let pairs = [(table.rows.index, cx.add(strip.first, counters[0])), (columns.index, cx.sub(ahead, behind))];
    let cell = cx.copy(&Region::new(vec![Stmt::when(exists, cell)]), &pairs);
    over_box(cx, counters, [shape.rows, shape.chunk * shape.chunks], cell)
}

fn over_box(cx: &mut Context, counters: [Value; 2], extents: [u32; 2], cell: Region) -> For {
    let mut over = |side: usize, body| {
        let range = [0, extents[side], 1].map(|limit| cx.int(limit));
        For { parallel: true, ..For::sequential(counters[side], range, body) }
    };
    let columns = over(1, cell);
    over(0, Region::new(vec![Stmt::For(columns)]))
}

/// Makes the loads of `buffer` name `copy` instead, and the stores both.
fn redirect(
    cx: &mut Context,
    region: &mut Region,
    buffer: Buffer,
    copy: Buffer,
    place: &mut impl FnMut(&mut Context, Value) -> Value,
) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        stmt.regions_mut().iter_mut().for_each(|inner| redirect(cx, inner, buffer, copy, place));
        if let Stmt::Op(op) = &stmt
            && op.effect.buffer() == Some(buffer)
        {
            let mut local: Op = op.clone();
            local.effect.map_buffers(|_| copy);
            local.args[0] = place(cx, op.args[0]);
            let is_load = op.effect.writes().is_none();
            region.stmts.push(Stmt::Op(local));
            if is_load {
                continue;
            }
        }
        region.stmts.push(stmt);
    }
}
