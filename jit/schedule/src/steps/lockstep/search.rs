//! Shares a loop in which most iterations change nothing, such as a search, or one that keeps the best few.
//!
//! Lanes probe a strip of iterations with the state as it is. That is right up to the first that would change
//! something, which then runs alone. The next strip starts after it. This is the partial vector execution of Baghsorkhi
//! and others' FlexVec (2016).

use super::lanes::{Lanes, ballot};
use crate::steps::coarsen::Point;
use crate::steps::probe::Probe;
use updraft_analysis::{Context, Footprint, Variance};
use updraft_ir::{BinaryOp, CompareOp, End, For, If, LANES, Loop, Node, Region, Stmt, UnaryOp, Value};

/// Deeper expressions are not followed.
const MAX_DEPTH: u32 = 12;

pub(super) struct Search {
    probe: Probe,
    /// The `Bool` that says that an iteration does something.
    acts: Value,
    repeat: u32,
}

/// What lanes have found in the strip that starts at the variable `from`.
pub(super) struct Hit {
    from: Value,
    /// Whether an iteration does something, the counter of the first that does, and where the next strip starts.
    pub exists: Value,
    counter: Value,
    next: Value,
}

impl Search {
    /// There is none unless it seems rare for an iteration to do something.
    pub fn of(cx: &mut Context, count: &For, repeat: u32) -> Option<Search> {
        let (mut probe, footprint) = (Probe::of(cx, count, &[]), Footprint::of(&count.body.stmts));
        let changing =
            probe.loads.iter().filter(|it| it.0.effect.reads().is_some_and(|it| footprint.written.contains(&it)));
        let variables: Vec<Value> = changing.flat_map(|it| it.0.results.clone()).chain(count.params.clone()).collect();
        let mut state = State { derived: Variance::of(variables.iter().copied()), variables };
        let is_rare = probe.effects.iter().all(|it| probe.departures.contains(it) || state.is_rare(cx, *it, MAX_DEPTH))
            && count
                .params
                .iter()
                .zip(&probe.next)
                .all(|(&param, &next)| state.mostly_stays(cx, param, next, MAX_DEPTH));
        is_rare.then_some(())?;

        let acts = probe.acts(cx, &count.params, &mut |cx, test| state.is_rare(cx, test, MAX_DEPTH));
        probe.keep_for(cx, &[acts]);
        Some(Search { probe, acts, repeat })
    }

    /// Appends the probes of one strip.
    pub fn look_ahead(&self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, lanes: Lanes) -> Hit {
        let (from, strip) = (cx.var_like(count.index), cx.int(LANES * self.repeat));
        let left = cx.sub(count.end, from);
        let is_last = cx.compare(CompareOp::ULt, left, strip);
        let length = cx.select(is_last, left, strip);
        let (last, always) = (cx.binary_imm(BinaryOp::Sub, length, 1), cx.always());
        // Lanes past the end repeat the last iteration, and so are never the first to act.
        let point = |number: u32| {
            let offset = cx.linear(&[(lanes.lane, 1)], number * LANES);
            let offset = cx.binary(BinaryOp::Min, offset, last);
            Point::new([(count.index, cx.add(from, offset))], always)
        };
        let mut points: Vec<Point> = (0..self.repeat).map(point).collect();
        self.probe.run(cx, out, &mut points);
        let first = (0..self.repeat).zip(&mut points).rev().fold(length, |later, (number, point)| {
            let acts = point.get(cx, self.acts);
            let votes = ballot(cx, out, acts);
            let (lowered, others) = (cx.binary_imm(BinaryOp::Sub, votes, 1), cx.binary_imm(BinaryOp::Xor, votes, -1));
            let before = cx.and(lowered, others);
            let lane = cx.unary(UnaryOp::PopCount, before);
            let (none, own) = (cx.is_zero(votes), cx.linear(&[(lane, 1)], number * LANES));
            cx.select(none, later, own)
        });
        let (exists, counter) = (cx.less(first, length), cx.add(from, first));
        let after = cx.binary_imm(BinaryOp::Add, counter, 1);
        Hit { from, exists, counter, next: cx.select(exists, after, counter) }
    }
}

impl Hit {
    /// The loop that stands for `count`. Each of its trips runs `probing`, and then `body` if there is a hit.
    pub fn around(self, cx: &mut Context, count: &For, mut probing: Vec<Stmt>, mut body: Region) -> Stmt {
        cx.replace(&mut body, &[(count.index, self.counter)]);
        let (label, carried) = (cx.function.new_label(), cx.vars_like(&count.params));
        let arms = [body, Region::yielding(Vec::new(), &count.params)];
        probing.push(Stmt::If(If { test: self.exists, arms, results: carried.clone() }));
        let with = |first: Value, rest: &[Value]| std::iter::once(first).chain(rest.iter().copied()).collect();
        let arms = [Region { stmts: probing, end: End::Exit(label, with(self.next, &carried)) }, Region::default()];
        let trip = If { test: cx.less(self.from, count.end), arms, results: Default::default() };
        Stmt::Loop(Loop {
            label,
            params: with(self.from, &count.params),
            inits: with(count.start, &count.inits),
            body: Region::yielding(vec![Stmt::If(trip)], &count.params),
            results: count.results.clone(),
            parallel: false,
            loc: count.loc,
        })
    }
}

/// What a loop keeps from one iteration to the next.
struct State {
    variables: Vec<Value>,
    derived: Variance,
}

impl State {
    /// Whether `test` compares something new with something kept. As a loop keeps better ones, fewer beat them.
    fn is_rare(&mut self, cx: &Context, test: Value, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        match cx[test] {
            Node::Compare(CompareOp::Lt | CompareOp::Le, a, b) => [(a, b), (b, a)]
                .into_iter()
                .any(|(kept, new)| self.variables.contains(&kept) && !self.derived.varies(cx, new)),
            Node::Unary(UnaryOp::Not, inverse) => self.is_rare(cx, inverse, depth),
            Node::Binary(BinaryOp::And | BinaryOp::Or, a, b) => {
                self.is_rare(cx, a, depth) || self.is_rare(cx, b, depth)
            }
            _ => false,
        }
    }

    fn mostly_stays(&mut self, cx: &Context, param: Value, next: Value, depth: u32) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        match cx[next] {
            _ if next == param => true,
            Node::Binary(BinaryOp::Min | BinaryOp::Max, a, b) => a == param || b == param,
            Node::Select(test, a, b) => match [a, b].map(|arm| self.mostly_stays(cx, param, arm, depth)) {
                [true, true] => true,
                [false, false] => false,
                _ => self.is_rare(cx, test, depth),
            },
            _ => false,
        }
    }
}
