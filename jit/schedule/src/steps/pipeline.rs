//! Cuts a loop into strips whose operands reach local memory while the strip before is computed.
//!
//! The local arrays have two halves, each with a row for every trip of a strip, so one barrier a strip is enough.

use crate::steps::unroll;
use updraft_analysis::{Context, Footprint, barrier};
use updraft_ir::{BinaryOp, Buffer, For, Region, Stmt, Type, Value, ValueList};

/// Appends the loads of the strip that starts at a trip. Gives the statements that make it visible from a row on.
pub(crate) type Fetch<'a> = &'a dyn Fn(&mut Context, Value, Value, &mut Vec<Stmt>) -> Vec<Stmt>;

pub(crate) struct Strips {
    /// Stands for the row of the local arrays that holds the current trip.
    pub row: Value,
    /// The trips of a strip.
    pub depth: u32,
    /// Whether every strip is full.
    pub even: bool,
    /// The copies of the loop's body.
    unroll: u32,
}

impl Strips {
    pub fn new(cx: &mut Context, count: &For, depth: u32, unroll: u32) -> Result<Strips, &'static str> {
        let trips = cx.span(count.start, count.end);
        if cx.is_uniform(trips) && !cx.within(trips, 1, 1 << 30) {
            return Err("its inner loop is empty");
        }
        let even = !cx.options.generalise && cx.assume.multiple(&cx.function.values, trips, depth);
        Ok(Strips { row: cx.var(Type::I32), depth, even, unroll })
    }

    /// Cuts the loop of `region` that reads `local`.
    pub fn cut(&self, cx: &mut Context, region: Region, local: Buffer, fetch: Fetch) -> Vec<Stmt> {
        let mut out = Vec::new();
        for stmt in region.stmts {
            match stmt {
                Stmt::For(count) if Footprint::of(&count.body.stmts).read.contains(&local) => {
                    self.cut_loop(cx, &count, fetch, &mut out)
                }
                other => out.push(other),
            }
        }
        out
    }

    fn cut_loop(&self, cx: &mut Context, count: &For, fetch: Fetch, out: &mut Vec<Stmt>) {
        let (zero, one, trips) = (cx.int(0), cx.int(1), cx.span(count.start, count.end));
        let ((full, rest), strips) = (cx.div_rem(trips, self.depth), cx.div_ceil(trips, self.depth));
        let last_strip = cx.sub(strips, one);
        let start_of = |cx: &mut Context, strip| cx.linear(&[(count.start, 1), (strip, self.depth)], 0);
        let first_row = |cx: &mut Context, strip| {
            let half = cx.and(strip, one);
            cx.linear(&[(half, self.depth)], 0)
        };
        let one_trip = |cx: &mut Context, out: &mut Vec<Stmt>, strip, step, carried: &[Value]| {
            let [trip, row] = [start_of(cx, strip), first_row(cx, strip)].map(|first| cx.add(first, step));
            cx.trip(out, count, trip, carried, &[(self.row, row)])
        };
        let publish = fetch(cx, count.start, zero, out);
        out.extend(publish.into_iter().chain([barrier()]));
        let carried = cx.count(out, [zero, full, one], &count.inits, |cx, out, strip, carried| {
            let next = cx.add(strip, one);
            let fetched = cx.binary(BinaryOp::Min, next, last_strip);
            let (from, to) = (start_of(cx, fetched), first_row(cx, next));
            let (publish, depth, mut work) = (fetch(cx, from, to, out), cx.int(self.depth), Region::default());
            let carried = if self.unroll >= self.depth {
                (0..self.depth).fold(ValueList::from(carried), |carried, step| {
                    let step = cx.int(step);
                    one_trip(cx, out, strip, step, &carried)
                })
            } else {
                cx.count(&mut work.stmts, [zero, depth, one], carried, |cx, out, step, carried| {
                    one_trip(cx, out, strip, step, carried)
                })
            };
            unroll::innermost(cx, &mut work, self.unroll);
            out.extend(work.stmts.into_iter().chain(publish).chain([barrier()]));
            carried
        });
        // With even strips this loop is empty, and only names the results.
        let range = [zero, if self.even { zero } else { rest }, one];
        cx.count(out, range, &carried, |cx, out, step, carried| one_trip(cx, out, full, step, carried));
        out.last_mut().expect("the loop").results_mut().clone_from(&count.results);
        out.push(barrier());
    }
}
