//! The way of one operand from global memory to its strip in local memory.

use super::Cache;
use super::strips::Strips;
use crate::steps::block::Side;
use crate::steps::{Declined, require};
use updraft_analysis::{Context, Strides, is_adjacent, store, used_values, uses};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Op, Space, Stmt, Substitution, Type, Value};

/// Keeps the rows of a strip on different banks, and still aligned.
const PADDING: u32 = 4;

/// The furthest value that the loop computes from `loaded` and constants alone, and that is all it needs of `loaded`.
pub(crate) fn decoded(cx: &Context, count: &For, mut loaded: Value) -> Value {
    let (all, direct) = (used_values(cx, &count.body), uses(&count.body));
    loop {
        let mut users = all.iter().copied().filter(|&value| cx[value].operands().contains(&loaded));
        let (Some(user), None) = (users.next(), users.next()) else { return loaded };
        let is_own = cx[user].operands().iter().all(|&operand| operand == loaded || cx.is_uniform(operand));
        if !is_own || direct.contains(&loaded) || cx.ty(user) == Type::Bool {
            return loaded;
        }
        loaded = user;
    }
}

/// The lesser of two indices, where a negative one counts as huge.
fn lesser(cx: &mut Context, a: Value, b: Value) -> Value {
    let is_first = cx.compare(CompareOp::ULt, a, b);
    cx.select(is_first, a, b)
}

/// The loop whose operands are cached, and the threads that fetch them.
pub(super) struct Fetchers {
    pub step: Cache,
    pub count: For,
    pub strips: Strips,
    pub thread: Value,
    pub threads: u32,
}

/// A load that varies with the loop and with one side of the tile.
pub(super) struct Operand {
    pub load: Op,
    pub side: Side,
    pub local: Buffer,
    /// What the strip holds: the load's result, or what is [`decoded`] from it.
    value: Value,
    global: Buffer,
    /// Its index, in terms of the counters of the loop and of the side.
    index: Value,
    /// Whether consecutive iterations, rather than consecutive points, are adjacent in global memory.
    trips_adjacent: bool,
    /// The distances in the strip between iterations, and between points.
    strides: [u32; 2],
    /// The elements that a thread fetches at once.
    width: u32,
    /// Whether it is copied in the background.
    pub copy: bool,
    /// The greatest index to fetch from, if the strip may reach outside the array.
    last: Option<Value>,
}

impl Operand {
    /// Plans the strips of a `load` from `index`. If it is `in_bounds`, every element of every strip may be read.
    pub fn new(
        cx: &mut Context,
        fetchers: &Fetchers,
        (load, index): (&Op, Value),
        (side, number): (&Side, usize),
        in_bounds: bool,
    ) -> Result<Operand, Declined> {
        let (Fetchers { step, count, threads, .. }, global) = (fetchers, load.effect.reads().expect("a load"));
        let (data, depth, extent) = (cx.function.buffers[global].clone(), step.depth, side.extent);
        let length = data.length.filter(|&length| cx.within(length, 4, i32::MAX.into())).ok_or("an operand is tiny")?;
        let [trips_adjacent, points_adjacent] = [count.index, side.axis.index].map(|it| is_adjacent(cx, index, it));
        let (fast, origin, run) =
            if trips_adjacent { (count.index, count.start, depth) } else { (side.axis.index, side.first, extent) };
        let base = cx.poly(index).split(fast).1.plus(&cx.poly(origin));
        let widest = cx.widest_access(global).min(4).min(run).min(extent * depth / threads).max(1);
        // A copy cannot widen, decode or scatter what it moves.
        let copy = step.copy && data.element.bytes() >= 4;
        let by_points = trips_adjacent && (step.tensor || step.straight >> number & 1 == 1);
        let packs = if trips_adjacent { cx.is_uniform(count.start) && (by_points || !copy) } else { points_adjacent };
        let packs = packs
            && cx.attempt(|cx| {
                cx.is_poly_multiple(&Strides::default(), &base, widest)
                    && (in_bounds || cx.assume.multiple(&cx.function.values, length, widest))
            });
        let width = if packs { widest } else { 1 };
        let divides = extent * depth >= *threads && run / width <= *threads && threads.is_power_of_two();
        require(divides, "its strips do not divide among the threads")?;
        let value = if copy { load.results[0] } else { decoded(cx, count, load.results[0]) };
        let ty = cx.ty(value);
        // The lanes that read a fragment of floats take eight points from each of four rows.
        let pitch = extent + if step.tensor && ty == Type::F32 { 2 * PADDING } else { PADDING };
        let strides = if by_points { [1, depth + PADDING] } else { [pitch, 1] };
        let local = cx.add_array(&data.name, Space::Local, ty, (depth * strides[0]).max(extent * strides[1]));
        let last = (!in_bounds).then(|| cx.binary_imm(BinaryOp::Sub, length, width.into()));
        let (load, side) = (load.clone(), side.clone());
        Ok(Operand { load, side, local, value, global, index, trips_adjacent, strides, width, copy, last })
    }

    /// The index in the strip of an iteration's `row` and a `point`, both counted from the strip's first.
    pub fn position(&self, cx: &mut Context, row: Value, point: Value) -> Value {
        cx.linear(&[(row, self.strides[0]), (point, self.strides[1])], 0)
    }

    /// Makes the loop `count` take the operand from this `row` of the strip.
    pub fn read_from_strip(&self, cx: &mut Context, count: &mut For, row: Value) {
        let (point, cached) = (cx.sub(self.side.axis.index, self.side.first), cx.var_like(self.value));
        let load = Stmt::op(Effect::Load(self.local), &[self.position(cx, row, point)], &[cached]);
        count.body.walk_mut(&mut |stmt| {
            if *stmt.results() == self.load.results {
                stmt.clone_from(&load);
            }
        });
        cx.replace(&mut count.body, &[(self.value, cached)]);
    }

    /// Appends this thread's loads or copies for the strip that starts at `trip`, and gives the stores that follow.
    pub fn fetch(&self, cx: &mut Context, fetchers: &Fetchers, trip: Value, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        let (depth, extent, mut stores) = (fetchers.step.depth, self.side.extent, Vec::new());
        let (run, runs) = if self.trips_adjacent { (depth, extent) } else { (extent, depth) };
        let piece = match fetchers.step.run {
            most @ 1.. if self.trips_adjacent && self.width == 1 => most.max(fetchers.threads / runs).min(run),
            _ => run,
        };
        let (own_run, own_place) = cx.div_rem(fetchers.thread, piece / self.width);
        let first_runs = (0..runs).step_by((fetchers.threads * self.width / piece) as usize);
        for (first_run, start) in first_runs.flat_map(|it| (0..run).step_by(piece as usize).map(move |at| (it, at))) {
            let (slow, fast) = (cx.linear(&[(own_run, 1)], first_run), cx.linear(&[(own_place, self.width)], 0));
            let (row, point) = if self.trips_adjacent { (fast, slow) } else { (slow, fast) };
            let place =
                [(fetchers.count.index, cx.add(trip, row)), (self.side.axis.index, cx.add(self.side.first, point))];
            let index = Substitution::of(place).value(cx, self.index);
            let (mut index, position) = (cx.canonical(index), self.position(cx, row, point));
            index = cx.linear(&[(index, 1)], start);
            let position = cx.linear(&[(position, 1)], start * self.strides[0]);
            if let Some(last) = self.last {
                // Wide copies pass the first cache by, and would queue if all took the last element. So they wrap around.
                if self.copy && self.width > 1 {
                    let length = cx.linear(&[(last, 1)], self.width);
                    let wrapped = cx.sub(index, length);
                    index = lesser(cx, wrapped, index);
                }
                index = lesser(cx, index, last);
            }
            if self.copy {
                let copy = Effect::Copy { to: self.local, from: self.global, count: self.width as u8 };
                out.push(Stmt::op(copy, &[position, index, cx.always()], &[]));
                continue;
            }
            for (element, loaded) in (0..).zip(cx.load_many(out, self.global, index, self.width)) {
                let offset = element * self.strides[usize::from(!self.trips_adjacent)];
                let value = Substitution::of([(self.load.results[0], loaded)]).value(cx, self.value);
                stores.push(store(self.local, cx.linear(&[(position, 1)], offset), value));
            }
        }
        stores
    }
}
