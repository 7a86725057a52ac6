//! Takes the trips that a binary search is sure to make with no test at all.
//!
//! A range of `n` elements is not empty before it has been halved `log2(n + 1)` times, whatever the data. Every probe
//! lies within the first range, so testing that range's ends stands for all bounds checks.

use super::coarsen::{Point, jam};
use updraft_analysis::{Context, Poly, Variance, free_variables};
use updraft_ir::{BinaryOp, CompareOp, Effect, Loop, Node, Op, Stmt, Type, UnaryOp, Value, ValueList};

/// Below this, all ways to write a midpoint give the same.
const MAX_LIMIT: i64 = 1 << 30;
/// The most tests on the way to a choice of half.
const MAX_TESTS: u32 = 3;

/// A loop that carries nothing but the two ends of a range, and keeps one half of it in each trip.
pub(super) struct Bisection<'a> {
    repeat: &'a Loop,
    /// The positions of the lower and the upper end among the loop's variables.
    ends: [usize; 2],
    /// How many elements the range has beyond the distance of its ends: 1 if it includes both, and -1 if neither.
    excess: i64,
    loads: Vec<Stmt>,
    /// For each index that is probed, its distance from the midpoint, and what it must be below.
    probes: Vec<[Value; 2]>,
}

impl<'a> Bisection<'a> {
    /// `repeat` starts by leaving if it `is_done`.
    pub fn of(cx: &mut Context, repeat: &'a Loop, is_done: Value) -> Option<Bisection<'a>> {
        let Node::Compare(op @ (CompareOp::Le | CompareOp::Lt), a, b) = cx[is_done] else { return None };
        let are_ints = repeat.params.iter().chain([&a]).all(|&value| cx.ty(value) == Type::I32);
        (repeat.params.len() == 2 && are_ints).then_some(())?;
        let size = cx.poly(a).minus(&cx.poly(b)).offset((op == CompareOp::Lt).into());
        [[0, 1], [1, 0]].into_iter().find_map(|ends: [usize; 2]| {
            let [low, high] = ends.map(|end| Poly::atom(repeat.params[end]));
            let excess = size.minus(&high).plus(&low).as_constant().filter(|excess| excess.abs() <= 1)?;
            let middle = midpoints(cx, ends.map(|end| repeat.params[end])).into_iter().find(|middle| {
                let halves = [
                    [low.clone(), middle.offset(-i128::from(excess > 0))],
                    [middle.offset((excess >= 0).into()), high.clone()],
                ];
                is_one_of(cx, ends.map(|end| repeat.body.end.args()[end]), &halves, MAX_TESTS)
            })?;
            let mut bisection =
                Bisection { repeat, ends, excess: excess as i64, loads: Vec::new(), probes: Vec::new() };
            repeat.body.stmts[1..].iter().try_for_each(|stmt| bisection.add(cx, stmt, &middle))?;
            Some(bisection)
        })
    }

    fn add(&mut self, cx: &mut Context, stmt: &Stmt, middle: &Poly) -> Option<()> {
        let Stmt::Op(Op { effect, args, results, .. }) = stmt else { return None };
        let (index, length) = match (effect, cx[args[0]]) {
            (Effect::Check(_), Node::Compare(CompareOp::ULt, index, length)) => (index, length),
            (&Effect::Load(buffer), _) if results.len() == 1 => {
                self.loads.push(stmt.clone());
                (args[0], cx.function.buffers[buffer].length?)
            }
            _ => return None,
        };
        let mut inside = Variance::of_variables(&self.repeat.params, std::slice::from_ref(&self.repeat.body));
        let distance = cx.poly(index).minus(middle);
        (cx.ty(index) == Type::I32 && !distance.atoms().chain([length]).any(|it| inside.varies(cx, it)))
            .then_some(())?;
        let probe = [distance.build(cx, Type::I32), length];
        self.probes.extend((!self.probes.contains(&probe)).then_some(probe));
        Some(())
    }

    /// Appends the trips that all `points` are sure to make, and gives each point's variables after them.
    pub fn sure_trips(&self, cx: &mut Context, points: &[Point], out: &mut Vec<Stmt>) -> Vec<ValueList> {
        let (size, mut points) = (self.sure_size(cx), self.unmasked(cx, points));
        let (sizes, mut inits) = (points.iter_mut().map(|point| point.get(cx, size)).collect::<Vec<_>>(), Vec::new());
        points.iter_mut().for_each(|point| inits.extend(point.get_all(cx, &self.repeat.inits)));
        let least = sizes.into_iter().reduce(|a, b| cx.binary(BinaryOp::Min, a, b)).expect("there are points");
        let outcomes = cx.linear(&[(least, 1)], 1);
        let (zeros, top) = (cx.unary(UnaryOp::LeadingZeros, outcomes), cx.int(i32::BITS - 1));
        let range = [cx.int(0), cx.sub(top, zeros), cx.int(1)];
        let results = cx.count(out, range, &inits, |cx, out, _, ends| {
            points.iter_mut().zip(ends.chunks(2)).for_each(|(point, own)| point.define(&self.repeat.params, own));
            jam(cx, &mut points, &self.loads, out);
            points.iter_mut().flat_map(|point| point.get_all(cx, self.repeat.body.end.args())).collect()
        });
        results.chunks(2).map(ValueList::from).collect()
    }

    /// A point that is masked repeats the search of one that is not, which costs less than masking each load.
    fn unmasked(&self, cx: &mut Context, points: &[Point]) -> Vec<Point> {
        let inner = Stmt::Loop(Loop { inits: ValueList::new(), ..self.repeat.clone() });
        let inputs = [&self.repeat.inits[..], &free_variables(cx, &inner)].concat();
        let own: Vec<ValueList> = points.iter().map(|point| point.clone().get_all(cx, &inputs)).collect();
        let or_else = |cx: &mut Context, number: usize, others: &[Value]| -> ValueList {
            own[number].iter().zip(others).map(|(&own, &other)| cx.select(points[number].mask, own, other)).collect()
        };
        let shared = (1..own.len()).fold(own[0].clone(), |shared, number| or_else(cx, number, &shared));
        let point = |number| Point::new(inputs.iter().copied().zip(or_else(cx, number, &shared)), cx.always());
        (0..own.len()).map(point).collect()
    }

    /// The elements of the first range, or none if a probe in it could fail.
    fn sure_size(&self, cx: &mut Context) -> Value {
        let [low, high] = self.ends.map(|end| self.repeat.inits[end]);
        let last = cx.binary_imm(BinaryOp::Sub, high, (self.excess < 1).into());
        let tests = [cx.compare(CompareOp::ULe, low, last), cx.compare_imm(CompareOp::ULt, last, MAX_LIMIT - 1)];
        let mut is_safe = cx.and(tests[0], tests[1]);
        for &[distance, length] in &self.probes {
            for end in [low, last].into_iter().skip(usize::from(cx.as_int(distance) == Some(0))) {
                let index = cx.add(end, distance);
                let is_inside = cx.compare(CompareOp::ULt, index, length);
                is_safe = cx.and(is_safe, is_inside);
            }
        }
        let (span, none) = (cx.sub(high, low), cx.int(0));
        let size = cx.binary_imm(BinaryOp::Add, span, self.excess);
        cx.select(is_safe, size, none)
    }
}

/// The usual spellings of the midpoint.
fn midpoints(cx: &mut Context, [low, high]: [Value; 2]) -> Vec<Poly> {
    let (sum, span, mut all) = (cx.add(low, high), cx.sub(high, low), Vec::new());
    for (op, operand) in [(BinaryOp::UShr, 1), (BinaryOp::Shr, 1), (BinaryOp::Div, 2), (BinaryOp::UDiv, 2)] {
        let [mean, half] = [sum, span].map(|whole| cx.binary_imm(op, whole, operand));
        all.extend([cx.poly(mean), cx.poly(half).plus(&Poly::atom(low))]);
    }
    all
}

/// Whether a `pair` is one of two `halves`, however a few `tests` turn out.
fn is_one_of(cx: &mut Context, pair: [Value; 2], halves: &[[Poly; 2]; 2], tests: u32) -> bool {
    let first_test = pair.iter().find_map(|&it| if let Node::Select(test, ..) = cx[it] { Some(test) } else { None });
    let Some(test) = first_test else { return halves.contains(&pair.map(|value| cx.poly(value))) };
    tests > 0
        && [0, 1].into_iter().all(|arm| {
            let chosen = pair.map(|value| match cx[value] {
                Node::Select(own, a, b) if own == test => [a, b][arm],
                _ => value,
            });
            is_one_of(cx, chosen, halves, tests - 1)
        })
}
