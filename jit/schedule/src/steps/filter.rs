//! Finds the candidates in a strip of an inner loop first, and then runs only those.
//!
//! In `for (z : zones) if (box[z].contains(p)) heavy(z)`, a subgroup runs the heavy part whenever one lane needs it. If each
//! lane first notes its own candidates as bits, all take their first together, and then their second. This is the
//! postponed leaf of Aila and Laine's speculative traversal (2009). Other iterations would have done nothing.

use super::coarsen::Point;
use super::probe::Probe;
use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use crate::text::Field;
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Footprint, Variance, closure, has_loop, operation_cost, used_values};
use updraft_ir::{
    BinaryOp, CompareOp, Effect, End, For, If, Loop, Node, Region, Stmt, Type, UnaryOp, Value, ValueList,
};

/// The iterations that one word has a bit for.
const BITS: u32 = i32::BITS;
/// Work with no loop is heavy if it takes this many times as long as its test and the way to the next candidate.
const HEAVY: f64 = 3.0;
const NEXT_CANDIDATE: f64 = 12.0;

/// Lets each point run only the iterations of its inner loops that pass their tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filter {
    /// The most words of bits for a strip.
    pub words: u32,
}

impl Default for Filter {
    fn default() -> Filter {
        Filter { words: 1 }
    }
}

/// The test of one loop.
pub(crate) struct Sieve {
    probe: Probe,
    /// Holds in every iteration that does something, whatever the iterations before it did.
    passes: Value,
    /// A guess at the part of the iterations that pass, and whether the rest of their work is much.
    passing: f64,
    is_heavy: bool,
}

/// The sieve for each loop's counter.
type Sieves = FxHashMap<Value, Sieve>;

/// Of the loops of `nest` whose heavy work lies under a test, the least part of the iterations that seem to pass.
pub(crate) fn least_passing(cx: &mut Context, nest: &Nest) -> Option<f64> {
    sieves(cx, nest).values().filter(|sieve| sieve.is_heavy).map(|sieve| sieve.passing).reduce(f64::min)
}

/// The sieves of the heavy loops, or of all if none is.
fn sieves(cx: &mut Context, nest: &Nest) -> Sieves {
    let (mut found, footprint) = (Sieves::default(), Footprint::of(&nest.body.stmts));
    if !nest.body.any_effect(Effect::is_convergent) {
        nest.body.walk(&mut |stmt| {
            if let Stmt::For(count) = stmt {
                found.extend(Sieve::of(cx, nest, &footprint, count).map(|sieve| (count.index, sieve)));
            }
        });
    }
    if found.values().any(|sieve| sieve.is_heavy) {
        found.retain(|_, sieve| sieve.is_heavy);
    }
    found
}

impl Rewrite for Filter {
    type Found = Sieves;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("words", &mut self.words)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Sieves, Declined> {
        require((1..=16).contains(&self.words), "its strips are too long")?;
        let found = sieves(cx, &draft.nest);
        require(!found.is_empty(), "no inner loop has a test that can be made ahead").map(|()| found)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, sieves: Sieves) {
        self.visit(cx, &mut draft.nest.body, &sieves);
        draft.nest.body = cx.copy(&draft.nest.body, &[]);
        cx.learn_counters(&draft.nest.body);
    }
}

impl Filter {
    /// Takes inner loops first, while the variables that their sieves name still exist.
    fn visit(&self, cx: &mut Context, region: &mut Region, sieves: &Sieves) {
        for stmt in &mut region.stmts {
            stmt.regions_mut().iter_mut().for_each(|inner| self.visit(cx, inner, sieves));
            if let Stmt::For(count) = stmt
                && let Some(sieve) = sieves.get(&count.index)
            {
                let trips = cx.trips(count);
                let needed = cx.peek(trips).map_or(1, |trips| (trips.max(1) as u64).div_ceil(BITS.into()));
                *count = sieve.in_strips(cx, count, needed.min(self.words.into()) as u32);
            }
        }
    }
}

impl Sieve {
    /// The test may only read what nothing in the nest, whose `footprint` this is, changes.
    fn of(cx: &mut Context, nest: &Nest, footprint: &Footprint, count: &For) -> Option<Sieve> {
        let counts = count.counts_by_ones(cx);
        let branches = count.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::If(_) | Stmt::Block(_)));
        (counts && (branches || !count.params.is_empty()) && matches!(count.body.end, End::Yield(_))).then_some(())?;
        let mut probe = Probe::of(cx, count, &[]);
        let acts = probe.acts(cx, &count.params, &mut |_, _| false);

        let mut state = count.params.to_vec();
        for (load, mask) in &mut probe.loads {
            let (array, index) = (load.effect.reads()?, load.args[0]);
            if footprint.changes(&cx.function, array) || Variance::of(state.iter().copied()).varies(cx, index) {
                state.extend(&load.results);
            }
            // With no branch around them, the loads of several iterations can be under way together.
            let length = cx.function.buffers[array].length?;
            let is_inside = cx.compare(CompareOp::ULt, index, length);
            *mask = if cx.is_known(is_inside, true) { cx.always() } else { is_inside };
        }
        let passes = Weakening { state: Variance::of(state), known: FxHashMap::default() }.of(cx, acts, true);
        let needed = probe.keep_for(cx, &[passes]);
        let mut per_point = Variance::through(cx, nest.axes.iter().map(|axis| axis.index), &nest.body);
        (needed.contains(&count.index) && per_point.varies(cx, passes)).then_some(())?;

        let [test, all] = [Vec::from_iter(needed), used_values(cx, &count.body)].map(|values| {
            values.into_iter().filter(|&it| !cx.is_uniform(it)).map(|it| operation_cost(cx, it)).sum::<f64>()
        });
        let is_heavy = count.body.stmts.iter().any(has_loop) || all >= HEAVY * (test + NEXT_CANDIDATE);
        let mut checks = Vec::new();
        count.body.walk_ops(|op| checks.extend(matches!(op.effect, Effect::Check(_)).then(|| op.args[0])));
        Some(Sieve { passing: likelihood(cx, passes, &checks), probe, passes, is_heavy })
    }

    /// The loop that stands for `count`, with so many `words` to a strip.
    fn in_strips(&self, cx: &mut Context, count: &For, words: u32) -> For {
        let (span, zero, one, mut made) = (cx.span(count.start, count.end), cx.int(0), cx.int(1), Vec::new());
        let (whole, rest) = cx.div_rem(span, words * BITS);
        let begun = cx.binary(BinaryOp::Min, rest, one);
        let range = [zero, cx.add(whole, begun), one];
        cx.count(&mut made, range, &count.inits, |cx, out, strip, carried| {
            let (range, none) = ([zero, cx.int(words), one], vec![zero; words as usize]);
            let masks = cx.count(out, range, &none, |cx, out, word, masks| {
                let before = cx.linear(&[(strip, words * BITS), (word, BITS)], 0);
                let bits = self.word(cx, out, count, before, span);
                masks[1..].iter().copied().chain([bits]).collect()
            });
            let first = cx.linear(&[(count.start, 1), (strip, words * BITS)], 0);
            run_candidates(cx, out, count, first, &masks, carried)
        });
        let Some(Stmt::For(strips)) = made.pop() else { unreachable!("the loop was just made") };
        For { results: count.results.clone(), loc: count.loc, ..strips }
    }

    /// Appends the tests of the iterations that follow so many `before`, of a whole `span`. The first has the highest bit.
    fn word(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, before: Value, span: Value) -> Value {
        let (zero, most, left) = (cx.int(0), cx.int(BITS), cx.sub(span, before));
        let (is_begun, is_last) = (cx.compare(CompareOp::ULt, before, span), cx.compare(CompareOp::ULt, left, most));
        let trips = cx.select(is_last, left, most);
        let trips = cx.select(is_begun, trips, zero);
        let (first, range) = (cx.add(count.start, before), [zero, trips, cx.int(1)]);
        let bits = cx.count(out, range, &[zero], |cx, out, offset, bits| {
            let mut trip = [Point::new([(count.index, cx.add(first, offset))], cx.always())];
            self.probe.run(cx, out, &mut trip);
            let passes = trip[0].get(cx, self.passes);
            let bit = cx.convert(Type::I32, passes);
            [cx.linear(&[(bits[0], 2), (bit, 1)], 0)][..].into()
        });
        let unused = cx.sub(most, trips);
        cx.binary(BinaryOp::Shl, bits[0], unused)
    }
}

/// Appends the iterations of `count` that have a bit in `masks`, which start at `first`, and gives what they carry on.
fn run_candidates(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    count: &For,
    first: Value,
    masks: &[Value],
    carried: &[Value],
) -> ValueList {
    let (label, left, params) = (cx.function.new_label(), cx.vars_like(masks), cx.vars_like(carried));
    let (mut word, mut before) = (cx.int(0), cx.int(0));
    for (number, &bits) in left.iter().enumerate().rev() {
        let (is_empty, start) = (cx.is_zero(bits), cx.int(number as u32 * BITS));
        (word, before) = (cx.select(is_empty, word, bits), cx.select(is_empty, before, start));
    }
    let (offset, top) = (cx.unary(UnaryOp::LeadingZeros, word), cx.int(i32::MIN));
    let bit = cx.binary(BinaryOp::UShr, top, offset);
    let (rest, mut stmts) = (cx.binary(BinaryOp::Xor, word, bit), Vec::new());
    let without = |(number, &bits): (u32, &Value)| {
        let is_taken = cx.compare_imm(CompareOp::Eq, before, (number * BITS).into());
        cx.select(is_taken, rest, bits)
    };
    let mut next: ValueList = (0..).zip(&left).map(without).collect();
    let index = cx.linear(&[(first, 1), (before, 1), (offset, 1)], 0);
    next.extend(cx.trip(&mut stmts, count, index, &params, &[]));
    let arms = [Region { stmts, end: End::Exit(label, next) }, Region::default()];
    let trip = If { test: cx.compare_imm(CompareOp::Ne, word, 0), arms, results: ValueList::new() };
    let results = cx.vars_like(carried);
    out.push(Stmt::Loop(Loop {
        label,
        params: [&left[..], &params[..]].concat().into(),
        inits: [masks, carried].concat().into(),
        body: Region::yielding(vec![Stmt::If(trip)], &params),
        results: results.clone(),
        parallel: false,
        loc: count.loc,
    }));
    results
}

/// Takes the parts that depend on a loop's `state` out of tests.
struct Weakening {
    state: Variance,
    known: FxHashMap<(Value, bool), Value>,
}

impl Weakening {
    /// A test that is `outcome` whenever `test` is.
    fn of(&mut self, cx: &mut Context, test: Value, outcome: bool) -> Value {
        if let Some(&known) = self.known.get(&(test, outcome)) {
            return known;
        }
        let weaker = match cx[test] {
            _ if !self.state.varies(cx, test) => test,
            Node::Unary(UnaryOp::Not, inverse) => {
                let inverse = self.of(cx, inverse, !outcome);
                cx.not(inverse)
            }
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                let [a, b] = [a, b].map(|part| self.of(cx, part, outcome));
                cx.binary(op, a, b)
            }
            _ => cx.constant(outcome),
        };
        self.known.insert((test, outcome), weaker);
        weaker
    }
}

/// How likely `test` is by its form alone, as Ball and Larus predict branches. The tests of `checks` always hold.
fn likelihood(cx: &mut Context, test: Value, checks: &[Value]) -> f64 {
    let failures: Vec<Value> = checks.iter().map(|&check| cx.not(check)).collect();
    let mut known = FxHashMap::<Value, f64>::default();
    for value in closure(cx, [test]) {
        let of = |part: Value| known[&part];
        let own = match cx[value] {
            _ if checks.contains(&value) => 1.0,
            _ if failures.contains(&value) => 0.0,
            Node::Unary(UnaryOp::Not, inverse) => 1.0 - of(inverse),
            Node::Binary(BinaryOp::And, a, b) => of(a) * of(b),
            Node::Binary(BinaryOp::Or, a, b) => of(a) + of(b) - of(a) * of(b),
            Node::Compare(CompareOp::Eq, ..) => 0.1,
            Node::Compare(CompareOp::Ne, ..) => 0.9,
            _ => 0.5,
        };
        known.insert(value, own);
    }
    known[&test]
}
