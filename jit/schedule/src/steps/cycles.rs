//! Cuts short an iteration that has come back to where it was.
//!
//! A loop that touches no memory and ignores its counter computes each state from the last alone. Once a state repeats,
//! no test that has held can fail, and whole periods can be skipped. Solvers with a fixed number of steps, and maps that
//! are iterated up to a limit, mostly settle early. Brent's method finds the period with one saved state.

use super::unroll::{exit_test, innermost_by, unroll};
use super::{Declined, Draft, Rewrite, Unroll, require};
use crate::text::Field;
use updraft_analysis::{Context, Variance};
use updraft_ir::{BinaryOp, Block, CompareOp, End, For, Label, Loop, Region, Stmt, Type, Value, ValueList};

/// A shorter loop ends before watching it could pay.
const MIN_TRIPS: i64 = 32;
/// Keeps the doubling stretches from overflowing.
const MAX_TRIPS: i64 = 1 << 30;
/// Each carried value is saved, and compared after every batch of trips.
const MAX_STATE: usize = 6;

/// Unrolls, and watches the loops that have no memory for a state that repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SkipCycles(pub Unroll);

impl Rewrite for SkipCycles {
    type Found = ();

    fn fields(&mut self) -> Vec<Field<'_>> {
        self.0.fields()
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<(), Declined> {
        self.0.check(cx, draft)?;
        require(may_occur(cx, &draft.nest.body), "no inner loop only iterates a function of floats")
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, (): ()) {
        draft.strip_loops.clear();
        innermost_by(cx, &mut draft.code, self.0.factor, unroll_and_watch);
    }
}

/// Whether `region` holds a loop whose state may repeat.
pub(crate) fn may_occur(cx: &mut Context, region: &Region) -> bool {
    region.any(&mut |stmt| matches!(stmt, Stmt::For(count) if is_memoryless(cx, count)))
}

fn is_memoryless(cx: &mut Context, count: &For) -> bool {
    let tests: Option<Vec<Value>> = count.body.stmts.iter().map(|stmt| exit_test(cx, stmt)).collect();
    let (Some(tests), End::Yield(next)) = (tests, &count.body.end) else { return false };
    let (mut with_counter, span) = (Variance::of([count.index]), cx.span(count.start, count.end));
    // Integers that are carried alone are counters and generators, which do not settle.
    count.params.iter().any(|&param| cx.ty(param).is_float())
        && count.params.len() <= MAX_STATE
        && count.counts_by_ones(cx)
        && !tests.iter().chain(next).any(|&value| with_counter.varies(cx, value))
        && cx.within(span, MIN_TRIPS, MAX_TRIPS)
}

/// Does as [`unroll`], and compares the state with a saved one after each batch.
fn unroll_and_watch(cx: &mut Context, count: For, factor: u32, out: &mut Vec<Stmt>) {
    if !is_memoryless(cx, &count) {
        return unroll(cx, count, factor, out);
    }
    let (repeated, done) = (cx.function.new_label(), cx.function.new_label());
    let finals = cx.vars_like(&count.results);
    let mut watched = Region { stmts: Vec::new(), end: End::Exit(done, finals.clone()) };
    unroll(cx, For { results: finals, ..count.clone() }, factor, &mut watched.stmts);
    let batches = match &mut watched.stmts[0] {
        Stmt::Block(speculation) => &mut speculation.body.stmts[0],
        batches => batches,
    };
    *batches = in_stretches(cx, batches, repeated);

    let (reached, period, state) = (cx.var(Type::I32), cx.var(Type::I32), cx.vars_like(&count.params));
    let results = [reached, period].into_iter().chain(state.iter().copied()).collect();
    let mut stmts = vec![Stmt::Block(Block { label: repeated, body: watched, results })];
    // What is left after whole periods needs no tests, and goes away if nothing uses the last state.
    let left = cx.sub(count.end, reached);
    let range = [cx.int(0), cx.binary(BinaryOp::URem, left, period), count.step];
    let last = cx.count(&mut stmts, range, &state, |cx, _, _, current| {
        let pairs: Vec<_> = count.params.iter().copied().zip(current.iter().copied()).collect();
        cx.copy(&Region::yielding(Vec::new(), count.body.end.args()), &pairs).end.args().into()
    });
    out.push(Stmt::Block(Block { label: done, body: Region::yielding(stmts, &last), results: count.results }));
}

/// Runs a counted loop in stretches of doubling length. If a state is the one that its stretch began with, it exits to
/// `repeated` with the counter's next value, the period and that state.
fn in_stretches(cx: &mut Context, batches: &Stmt, repeated: Label) -> Stmt {
    let Stmt::For(mut stretch) = batches.clone() else { unreachable!("unrolling begins with a counted loop") };
    let (from, saved) = (cx.var(Type::I32), cx.vars_like(&stretch.params));
    let (start, end, next) = (stretch.start, stretch.end, ValueList::from(stretch.body.end.args()));
    let (length, left) = (cx.sub(from, start), cx.sub(end, from));
    let length = cx.add(length, stretch.step);
    let length = cx.binary(BinaryOp::Min, length, left);
    let to = cx.add(from, length);

    let reached = cx.add(stretch.index, stretch.step);
    let found: ValueList = [reached, cx.sub(reached, from)].into_iter().chain(next.iter().copied()).collect();
    stretch.body.stmts.push(Stmt::exit_if(same_bits(cx, &next, &saved), repeated, &found));
    let inits = std::mem::replace(&mut stretch.inits, saved.clone());
    let after = cx.vars_like(&saved);
    let results = std::mem::replace(&mut stretch.results, after.clone());
    (stretch.start, stretch.end) = (from, to);

    let (label, loc) = (cx.function.new_label(), stretch.loc);
    let with = |counter: Value, state: &[Value]| [counter].iter().chain(state).copied().collect::<ValueList>();
    let body =
        Region::yielding(vec![Stmt::For(stretch), Stmt::exit_if(cx.less(to, end), label, &with(to, &after))], &after);
    let (params, inits) = (with(from, &saved), with(start, &inits));
    Stmt::Loop(Loop { label, params, inits, body, results, parallel: false, loc })
}

/// Equal floats would not do: the two zeros lead to different states.
fn same_bits(cx: &mut Context, these: &[Value], those: &[Value]) -> Value {
    let always = cx.always();
    these.iter().zip(those).fold(always, |same, (&this, &that)| {
        let [this, that] = [this, that].map(|value| cx.bits(value));
        let equal = cx.compare(CompareOp::Eq, this, that);
        cx.and(same, equal)
    })
}
