//! Keeps an item's arrays in the registers of its one thread, by giving all their accesses constant indices.
//!
//! Only the loops that walk them are unrolled. One whose limits move gets a copy for each value that its counter can have,
//! and skips the copies outside its limits, several at a time.

use super::distribute::{define, provided};
use super::roles::is_table;
use crate::graph::flatten::tentatively;
use updraft_analysis::{Context, Footprint, Variance, has_parallel_loop, replace_ops, store, used_values};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, End, For, Op, Region, Stmt, Value, ValueList};

/// The registers that a thread needs beside its arrays.
const RESERVE: u32 = 48;
/// The most statements, and the most values, in the unrolled code.
const MAX_SIZE: usize = 6000;
/// The most elements of a short array.
const SHORT: u64 = 36;
/// The copies that one test skips.
const CHUNK: usize = 8;
/// No counter that walks such an array is as far from zero as this.
const FAR: i64 = 1 << 16;

/// The `body` of an item with constant indices into its `arrays`, if all of them fit.
pub(super) fn with_constant_indices(
    cx: &mut Context,
    body: &Region,
    arrays: &[Buffer],
    registers: u32,
) -> Option<Region> {
    // Short arrays are mostly temporaries, of which about half are in use at once.
    let words = |&array: &Buffer| {
        let length = u64::from(cx.function.constant_length(array)?);
        let words = length * u64::from(cx.element_bytes(array).div_ceil(4));
        Some(if length <= SHORT { words / 2 } else { words })
    };
    let (words, room) = (arrays.iter().map(words).sum::<Option<u64>>()?, registers.saturating_sub(RESERVE));
    (words <= u64::from(room) && !cx.options.generalise).then_some(())?;
    tentatively(cx, |cx| {
        let mut body = body.clone();
        Unroller { arrays, room: MAX_SIZE }.region(cx, &mut body, false)?;
        (used_values(cx, &body).len() <= MAX_SIZE).then_some(body)
    })
}

/// Does it for the arrays that the iterations of each shared loop make, in the marked `body` of a group of `threads`.
pub(super) fn in_shared_loops(cx: &mut Context, body: &mut Region, threads: u32) {
    let registers = cx.target.registers.min(cx.target.speeds.resident_threads * 32 / threads);
    body.walk_mut(&mut |stmt| {
        let Stmt::For(count @ For { parallel: true, .. }) = stmt else { return };
        let mut arrays = Footprint::of(&count.body.stmts).buffers();
        arrays.retain(|&array| cx.is_private(array));
        if !arrays.is_empty()
            && !is_table(count)
            && !count.body.stmts.iter().any(has_parallel_loop)
            && let Some(unrolled) = with_constant_indices(cx, &count.body, &arrays, registers)
        {
            count.body = unrolled;
        }
    });
}

/// Whether the iterations of a shared loop in a marked `body` each fill a short table, whose limits data decides.
pub(super) fn fills_own_rows(cx: &Context, body: &Region) -> bool {
    body.any(&mut |stmt| {
        let Stmt::For(shared @ For { parallel: true, .. }) = stmt else { return false };
        let own = cx.own_arrays(shared);
        shared.body.any(&mut |inner| {
            matches!(inner, Stmt::For(columns) if !cx.is_uniform(columns.end)
                && !columns.body.escapes()
                && Footprint::of([inner]).written.iter().any(|array| own.contains(array)))
        })
    })
}

struct Unroller<'a> {
    arrays: &'a [Buffer],
    /// The statements that may still be written.
    room: usize,
}

impl Unroller<'_> {
    /// The array that `op` touches, and its length, if it is one of the item's.
    fn array_of(&self, cx: &Context, op: &Op) -> Option<(Buffer, i64)> {
        let array = op.effect.buffer().filter(|array| self.arrays.contains(array))?;
        Some((array, cx.function.constant_length(array)?.into()))
    }

    fn region(&mut self, cx: &mut Context, region: &mut Region, in_loop: bool) -> Option<()> {
        // Beside a loop that walks an array, one more pass over it costs little.
        let walks = &mut |stmt: &Stmt| matches!(stmt, Stmt::For(count) if !self.walks(cx, count).is_empty());
        let in_loop = in_loop && !region.any(walks);
        for mut stmt in std::mem::take(&mut region.stmts) {
            self.room = self.room.checked_sub(1)?;
            if let Stmt::Op(op) = &stmt
                && let Some((array, length)) = self.array_of(cx, op)
                && cx.as_int(op.args[0]).is_none()
            {
                self.room = self.room.checked_sub(length as usize).filter(|_| !in_loop)?;
                by_selection(cx, &mut region.stmts, op, array, length)?;
                continue;
            }
            if let Stmt::For(count) = &stmt {
                let walks = self.walks(cx, count);
                if !walks.is_empty() {
                    self.unroll(cx, &mut region.stmts, count, &walks)?;
                    continue;
                }
                cx.learn_counter(count);
            }
            let in_loop = in_loop || matches!(stmt, Stmt::For(_) | Stmt::Loop(_));
            stmt.regions_mut().iter_mut().try_for_each(|inner| self.region(cx, inner, in_loop))?;
            region.stmts.push(stmt);
        }
        Some(())
    }

    /// The accesses whose indices follow the counter of a loop.
    fn walks(&self, cx: &Context, count: &For) -> Vec<Op> {
        let (mut with_counter, mut walks) = (Variance::of([count.index]), Vec::new());
        count.body.walk_ops(|op| {
            if self.array_of(cx, op).is_some() && with_counter.varies(cx, op.args[0]) {
                walks.push(op.clone());
            }
        });
        walks
    }

    /// The values of the counter outside which none of the `walks` names an element that exists.
    fn useful_range(&self, cx: &mut Context, count: &For, walks: &[Op]) -> Option<[i64; 2]> {
        walks.iter().try_fold([FAR, -FAR], |[low, high], op| {
            let (stride, rest) = cx.poly(op.args[0]).split(count.index);
            let (length, offset) = (self.array_of(cx, op)?.1, i64::try_from(rest.as_constant()?).ok()?);
            let first = match stride.as_constant()? {
                1 => -offset,
                -1 => offset + 1 - length,
                _ => return None,
            };
            Some([low.min(first), high.max(first + length)])
        })
    }

    fn unroll(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, walks: &[Op]) -> Option<()> {
        let is_plain = count.counts_by_ones(cx);
        (is_plain && matches!(count.body.end, End::Yield(_))).then_some(())?;
        let [start, end] = [count.start, count.end].map(|limit| cx.exact(limit));
        let [least, greatest] =
            [cx.least(&start), cx.greatest(&end)].map(|bound| i64::try_from(bound?.as_constant()?).ok());
        let [least, greatest] = [least.unwrap_or(i32::MIN.into()), greatest.unwrap_or(i32::MAX.into())];
        let [low, high] = self.useful_range(cx, count, walks).unwrap_or([least, greatest]);
        let (low, high) = (low.max(least), high.min(greatest));
        (-FAR < low && low <= high && high < FAR).then_some(())?;

        let mut carried = count.inits.clone();
        if least < low {
            let end = cx.binary_imm(BinaryOp::Min, count.end, low);
            carried = self.outside(cx, out, &For { end, inits: carried, ..count.clone() }, walks)?;
        }
        let mut is_possible = true;
        for first in (low..high).step_by(CHUNK) {
            let last = high.min(first + CHUNK as i64) - 1;
            let test = overlaps(cx, count, first, last);
            carried = provided(cx, out, test, &carried, |cx, out| {
                (first..=last).fold(carried.clone(), |carried, index| {
                    let (test, index) = (overlaps(cx, count, index, index), cx.int(index));
                    let mut trip = Region::default();
                    let next = cx.trip(&mut trip.stmts, count, index, &carried, &[]);
                    is_possible = is_possible && self.region(cx, &mut trip, true).is_some();
                    self.masked(cx, out, test, trip, [&next, &carried])
                })
            });
            is_possible.then_some(())?;
        }
        if high < greatest {
            let start = cx.binary_imm(BinaryOp::Max, count.start, high);
            carried = self.outside(cx, out, &For { start, inits: carried, ..count.clone() }, walks)?;
        }
        out.push(define(cx, &count.results, &carried));
        Some(())
    }

    /// Appends `trip` for when `test` holds, and gives `next` or else what was `carried`. One that only touches registers
    /// always runs, and selects what it stores, since a branch would keep it from overlapping its neighbours.
    fn masked(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        test: Value,
        mut trip: Region,
        [next, carried]: [&[Value]; 2],
    ) -> ValueList {
        let is_held = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if self.array_of(cx, op).is_some());
        if !trip.stmts.iter().all(is_held) || test == cx.always() {
            return provided(cx, out, test, carried, |_, out| {
                out.extend(trip.stmts);
                next.into()
            });
        }
        replace_ops(&mut trip, &mut |op, out| {
            let Effect::Store(array) = op.effect else { return false };
            let old = cx.load(out, array, op.args[0]);
            out.push(store(array, op.args[0], cx.select(test, op.args[1], old)));
            true
        });
        out.extend(trip.stmts);
        next.iter().zip(carried).map(|(&next, &old)| cx.select(test, next, old)).collect()
    }

    /// Appends iterations that could only reach their `walks` past a check that fails, and gives what they carry on.
    fn outside(&mut self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, walks: &[Op]) -> Option<ValueList> {
        let mut rest = Region::yielding(vec![Stmt::For(count.clone())], &count.results);
        replace_ops(&mut rest, &mut |op, out| {
            walks.contains(op) && {
                let zeros: ValueList = op.results.iter().map(|&result| cx.zero_like(result)).collect();
                out.push(define(cx, &op.results, &zeros));
                true
            }
        });
        let mut rest = cx.copy(&rest, &[]);
        self.region(cx, &mut rest, true)?;
        out.extend(rest.stmts);
        Some(rest.end.args().into())
    }
}

/// Whether the limits of a loop may let its counter have a value from `first` to `last`.
fn overlaps(cx: &mut Context, count: &For, first: i64, last: i64) -> Value {
    let [first, last] = [first, last].map(|index| cx.int(index));
    let tests = [cx.compare(CompareOp::Le, count.start, last), cx.less(first, count.end)];
    let tests = tests.map(|test| if cx.is_known(test, true) { cx.always() } else { test });
    cx.and(tests[0], tests[1])
}

/// Appends what stands for an access whose index data decides, which compares it with that of every element.
fn by_selection(cx: &mut Context, out: &mut Vec<Stmt>, op: &Op, array: Buffer, length: i64) -> Option<()> {
    let mut value = match (&op.effect, &op.args[..], &op.results[..]) {
        (Effect::Load(_), _, &[result]) => cx.zero_like(result),
        (Effect::Store(_), &[_, stored], _) => stored,
        _ => return None,
    };
    for place in 0..length {
        let (is_named, place) = (cx.compare_imm(CompareOp::Eq, op.args[0], place), cx.int(place));
        let element = cx.load(out, array, place);
        if op.results.is_empty() {
            out.push(store(array, place, cx.select(is_named, value, element)));
        } else {
            value = cx.select(is_named, element, value);
        }
    }
    out.extend((!op.results.is_empty()).then(|| define(cx, &op.results, &[value])));
    Some(())
}
