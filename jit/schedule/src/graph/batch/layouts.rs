//! Lays out what the lanes of a shared loop read, where each of them walks a row of its own.
//!
//! Rows of a power of two put all lanes on one bank of local memory, and on different lines of device memory.

use super::placement::Placed;
use super::roles::{is_table, iterations};
use super::windows::split;
use crate::Nest;
use crate::arrays::move_accesses;
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Poly, has_parallel_loop, is_near, store};
use updraft_ir::{Buffer, Effect, For, Op, Region, Stmt, Target, Type, Value};
use updraft_opt::test_indices;

/// The fewest lanes that must be at work, and that must meet on one bank.
const MIN_LANES: i64 = 8;
/// The most bytes of an operand that is turned. Every group reads all of it, from the first cache.
const MAX_TURNED_BYTES: i64 = 128 << 10;

/// The loops of a marked `body` whose iterations go to neighbouring lanes.
fn along_lanes(cx: &mut Context, body: &Region) -> Vec<For> {
    let mut loops = Vec::new();
    body.walk(&mut |stmt| match stmt {
        Stmt::For(count) if count.parallel && !is_table(count) && !count.body.stmts.iter().any(has_parallel_loop) => {
            loops.extend((iterations(cx, count) >= MIN_LANES).then(|| count.clone()));
        }
        _ => {}
    });
    loops
}

/// Adds an element to each row of an array on the chip, if lanes would otherwise meet on one bank.
pub(super) fn pad_rows(cx: &mut Context, placed: &mut Placed) {
    // A table knows its arrays by their indices.
    if placed.body.any_effect(|effect| *effect == Effect::Barrier) {
        return;
    }
    let mut pitches: Vec<(Buffer, u32)> = Vec::new();
    for count in along_lanes(cx, &placed.body) {
        count.body.walk_ops(|op| {
            let Some(array) = op.effect.buffer().filter(|it| placed.on_chip.contains(it)) else {
                return;
            };
            let stride =
                cx.poly(op.args[0]).split(count.index).0.as_constant().and_then(|it| u32::try_from(it.abs()).ok());
            let words = cx.element_bytes(array) / 4;
            let meets =
                |stride: &u32| *stride >= Target::BANKS / 2 && words > 0 && stride.is_multiple_of(MIN_LANES as u32);
            pitches.extend(stride.filter(meets).map(|stride| (array, stride)));
        });
    }
    for place in 0..placed.on_chip.len() {
        let (array, all) = (placed.on_chip[place], || pitches.iter());
        let commonest = all().filter(|it| it.0 == array).max_by_key(|&own| all().filter(|&it| it == own).count());
        let (Some(&(_, pitch)), Some(length)) = (commonest, cx.function.constant_length(array)) else { continue };
        let (data, mut on_chip, mut body) =
            (cx.function.buffers[array].clone(), placed.on_chip.clone(), placed.body.clone());
        on_chip[place] = cx.function.add_array(data.name, data.space, data.element, length + length / pitch);
        move_accesses(&mut body, array, on_chip[place], |index| {
            let row = row_of(cx, index, pitch);
            let padded = cx.add(index, row);
            cx.canonical(padded)
        });
        if let Some(padded) = placed.with(cx, body, on_chip) {
            *placed = padded;
        }
    }
}

/// `index / pitch`, for an index that is in bounds.
fn row_of(cx: &mut Context, index: Value, pitch: u32) -> Value {
    let last = Poly::constant(pitch - 1);
    match split(&cx.poly(index), &Poly::constant(pitch)) {
        Some([row, column]) if cx.attempt(|cx| cx.prove(&column) && cx.prove(&last.minus(&column))) => {
            row.build(cx, Type::I32)
        }
        _ => cx.div_rem(index, pitch).0,
    }
}

/// Makes the marked `body` of `nest` read a transposed copy of each small matrix that all items share, such as the weights
/// of a layer. Gives the nests that make the copies.
pub(super) fn turn_operands(cx: &mut Context, nest: &Nest, body: &mut Region) -> Vec<Stmt> {
    let (whole, mut counters, mut fills) = (Footprint::of(&nest.body.stmts), Vec::new(), Vec::new());
    body.walk(&mut |stmt| match stmt {
        Stmt::For(count)
            if cx.is_uniform(count.start) && cx.is_uniform(count.end) && cx.as_int(count.step) == Some(1) =>
        {
            counters.push([count.index, count.start, count.end]);
        }
        _ => {}
    });
    let mut turned: Vec<(Op, Buffer, Value)> = Vec::new();
    for lanes in along_lanes(cx, body) {
        lanes.body.walk_ops(|op| {
            let Effect::Load(buffer) = op.effect else { return };
            if cx.is_global(buffer) && whole.read.contains(&buffer) && !whole.changes(&cx.function, buffer) {
                let found = cx.attempt_some(|cx| turn(cx, op, &lanes, &counters, &mut fills));
                turned.extend(found.map(|(copy, index)| (op.clone(), copy, index)));
            }
        });
    }
    body.walk_mut(&mut |stmt| {
        if let Stmt::Op(op) = stmt
            && let Some(&(_, copy, index)) = turned.iter().find(|it| it.0 == *op)
        {
            (op.effect, op.args[0]) = (Effect::Load(copy), index);
        }
    });
    fills
}

/// Appends to `fills` the copy for one `load`, and gives it with the index in it.
fn turn(
    cx: &mut Context,
    load: &Op,
    lanes: &For,
    counters: &[[Value; 3]],
    fills: &mut Vec<Stmt>,
) -> Option<(Buffer, Value)> {
    let (buffer, index) = (load.effect.reads()?, cx.poly(load.args[0]));
    let stride = index.split(lanes.index).0.eval(|atom| cx.peek(atom))?;
    let is_counted = |atom: Value| cx.is_uniform(atom) || counters.iter().any(|it| it[0] == atom);
    (!is_near(stride as i64) && load.results.len() == 1 && index.atoms().all(is_counted)).then_some(())?;
    let mut axes: Vec<[Value; 3]> =
        counters.iter().copied().filter(|it| index.atoms().any(|atom| atom == it[0])).collect();
    axes.sort_by_key(|axis| axis[0] == lanes.index);
    let (data, mut place, mut length) = (cx.function.buffers[buffer].clone(), cx.int(0), cx.int(1));
    (axes.len() > 1 && data.length.is_some()).then_some(())?;
    let most = MAX_TURNED_BYTES / i64::from(data.element.bytes());
    for &[counter, start, end] in &axes {
        (cx.ty(counter) == Type::I32).then_some(())?;
        let (span, offset) = (cx.span(start, end), cx.sub(counter, start));
        let before = cx.mul(place, span);
        (place, length) = (cx.add(before, offset), cx.mul(length, span));
        (cx.within(span, 1, 1 << 13) && cx.within(length, 1, most)).then_some(())?;
    }
    let (copy, mut stmts) = (cx.add_scratch(&data.name, data.element, length), Vec::new());
    let source = index.build(cx, Type::I32);
    let element = cx.load(&mut stmts, buffer, source);
    stmts.push(store(copy, place, element));
    let axes = axes.into_iter().map(|[index, start, end]| Axis { index, start, end }).collect();
    let mut fill = Region::new(Rows { axes, earlier: Vec::new() }.around(cx, stmts, lanes.loc));
    cx.learn_counters(&fill);
    test_indices(cx, &mut fill);
    fills.extend(fill.stmts);
    Some((copy, place))
}
