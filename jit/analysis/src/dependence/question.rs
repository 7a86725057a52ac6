//! The exact test: can two iterations of a loop touch one element, given the actual arguments?
//!
//! A question holds all that it needs, so that the host can ask it again when the arguments change.

use super::cases::{Case, Constants, Limits};
use super::encode::{Encoder, Outcome, Side};
use super::linear::{Formula, Linear};
use crate::paths::{Counter, Frame};
use crate::{closure, walk_values};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{BinaryOp, Evaluator, Node, Range, Scalar, Value, Values};

/// For variables that would make an index non-linear.
const FEW_CASES: Limits = Limits { iterations: 64, cases: 1024 };
/// For all the iterations of a loop whose indices stay non-linear, as a reversal of bits is.
const ALL_POINTS: Limits = Limits { iterations: 1 << 13, cases: 1 << 13 };
/// Whole sets of iterations are compared when loops are blocked, whose limits then have many more cases.
const BLOCKED_EFFORT: usize = 40;
/// The fuel for such a question, whatever the task has left.
const BLOCKED_FUEL: usize = 64_000_000;
const INDICES: Range = (i32::MIN as i128, i32::MAX as i128);

/// A load or a store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub index: Value,
    /// Where its buffer starts among those that overlap it, in elements.
    pub offset: i64,
    pub is_store: bool,
    /// What leads to it, starting with the loop itself.
    pub frames: Vec<Frame>,
}

/// Which iterations are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Among {
    /// Any two.
    Distinct,
    /// Any two, or one and itself.
    All,
    /// Any two, leaving out the stores of the one with this counter.
    DistinctBut(Value),
}

/// Asks which pairs of accesses can meet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub(super) counter: Value,
    /// What leads to the loop.
    pub(super) outer: Vec<Frame>,
    pub(super) accesses: Vec<Access>,
    /// Positions in `accesses`. The first of a pair is a store.
    pub(super) pairs: Vec<[usize; 2]>,
    pub(super) among: Among,
    /// The variables that differ between iterations.
    pub(super) varying: Vec<Value>,
    /// The ranges of variables that are narrower than their types.
    pub(super) narrow: Vec<(Value, Range)>,
    /// Whether it is enough to learn that one pair may meet.
    pub(super) is_quick: bool,
    /// The work after which all that is open stays unknown.
    pub(super) fuel: usize,
}

/// What is found for each pair of a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Answer(pub(super) Vec<Outcome>);

impl Answer {
    /// Whether code that was made for this answer is right for `other`, and not needlessly in order.
    pub fn serves(&self, other: &Answer) -> bool {
        (!self.0.contains(&Outcome::Surely) || other.0.contains(&Outcome::Surely))
            && self.0.iter().zip(&other.0).all(|(&own, &other)| own != Outcome::Never || other == Outcome::Never)
    }

    pub(super) fn is_never(&self) -> bool {
        self.0.iter().all(|&outcome| outcome == Outcome::Never)
    }
}

/// An access in one iteration.
struct Instance {
    counter: Linear,
    /// Its index, and a form that is congruent to that.
    index: Linear,
    form: Linear,
    reached: Formula,
}

impl Frame {
    /// The values that it says something about.
    pub(super) fn values(&self) -> Vec<Value> {
        match self {
            Frame::Branch(test, _) | Frame::Check(test) => vec![*test],
            Frame::Loop(header) => header.counter.iter().flat_map(|it| [it.index, it.start, it.end, it.step]).collect(),
            Frame::Cursor(cursor) => vec![cursor.param, cursor.init],
            Frame::Opaque => Vec::new(),
        }
    }
}

impl Question {
    /// The same question, with so much work allowed.
    pub fn with_fuel(self, fuel: usize) -> Question {
        Question { fuel: if self.among == Among::All { BLOCKED_FUEL } else { fuel }, ..self }
    }

    /// The uniform values that the answer depends on.
    pub fn inputs(&self, values: &Values) -> Vec<Value> {
        let mut roots = self.roots(self.frames());
        for frame in self.frames() {
            if let Frame::Loop(header) = frame {
                roots.extend(header.carried.iter().flat_map(|it| [it.init, it.next]));
                roots.extend(header.stays.iter().map(|stay| stay.0));
            }
        }
        closure(values, roots).into_iter().filter(|&value| matches!(values[value], Node::Param(..))).collect()
    }

    /// The answer for the evaluator's parameters, and the fuel that it took.
    pub fn answer(&self, values: &Values, uniform: &mut Evaluator) -> (Answer, usize) {
        let (mut outcomes, mut left) = (vec![Outcome::Never; self.pairs.len()], self.fuel);
        self.in_each_case(values, uniform, |encoder, case, wanted| {
            let mut found = self.in_case(encoder, case, wanted);
            let is_open = matches!(found.iter().max(), Some(Outcome::Unknown | Outcome::Perhaps));
            if is_open && !self.is_quick && self.among == Among::Distinct && !encoder.is_spent() {
                self.try_all_points(encoder, case, &mut found);
            }
            // The cases that are still to come stay unknown too.
            let least = if encoder.is_spent() { Outcome::Unknown } else { Outcome::Never };
            outcomes.iter_mut().zip(found).for_each(|(outcome, found)| *outcome = found.max(*outcome).max(least));
            left = encoder.constants.fuel.get();
            left > 0 && (!self.is_quick || outcomes.iter().all(|&outcome| outcome == Outcome::Never))
        });
        (Answer(outcomes), self.fuel - left)
    }

    fn in_case(&self, encoder: &mut Encoder, case: &Case, wanted: &FxHashSet<Value>) -> Vec<Outcome> {
        let (around, instances) = (encoder.passed(&self.outer), self.instances(encoder, case, wanted));
        let pivot = if let Among::DistinctBut(pivot) = self.among { Some(encoder.int(pivot)) } else { None };
        let meet = |encoder: &Encoder, store: &Instance, other: &Instance| {
            let mut meet = vec![Formula::equal(&store.index, &other.index)];
            meet.extend((self.among != Among::All).then(|| Formula::unequal(&store.counter, &other.counter)));
            meet.extend(pivot.iter().map(|pivot| Formula::unequal(&store.counter, pivot)));
            encoder.solve(vec![&Formula::All(meet), &around, &store.reached, &other.reached])
        };
        // An iteration that keeps to a row or a column of its own settles all pairs at once.
        let hulls = [(Side::First, 0), (Side::Second, 1)].map(|(side, which)| {
            let reached: Vec<&Instance> = instances[which].iter().flatten().collect();
            let (forms, counter): (Vec<Linear>, _) =
                (reached.iter().map(|it| it.form.clone()).collect(), reached.first()?.counter.clone());
            let form =
                encoder.hull(&forms, &counter, side).filter(|_| self.accesses.iter().all(|it| it.offset == 0))?;
            Some(Instance { counter, index: encoder.wrapped(&form, INDICES), form, reached: Formula::known(true) })
        });
        if matches!(&hulls, [Some(first), Some(second)] if meet(encoder, first, second) == Outcome::Never) {
            return vec![Outcome::Never; self.pairs.len()];
        }
        let mut found = vec![Outcome::Unknown; self.pairs.len()];
        for (outcome, &[store, other]) in found.iter_mut().zip(&self.pairs) {
            *outcome = match (&instances[0][store], &instances[1][other]) {
                (Some(store), Some(other)) => meet(encoder, store, other),
                _ => Outcome::Never,
            };
            if encoder.is_spent() || self.is_quick && *outcome != Outcome::Never {
                break;
            }
        }
        found
    }

    /// The number by which the counter of the other access of a pair exceeds the store's, if it is always the same.
    pub(super) fn distance(&self, pair: usize, values: &Values, uniform: &mut Evaluator) -> Option<i64> {
        let mut found = Vec::new();
        self.in_each_case(values, uniform, |encoder, case, wanted| {
            let (around, instances) = (encoder.passed(&self.outer), self.instances(encoder, case, wanted));
            let [store, other] = self.pairs[pair];
            let (Some(store), Some(other)) = (&instances[0][store], &instances[1][other]) else { return true };
            let (gap, meet) = (other.counter.minus(&store.counter), Formula::equal(&store.index, &other.index));
            let distinct = Formula::unequal(&store.counter, &other.counter);
            let can = |more: Formula| {
                encoder.solve(vec![&more, &meet, &distinct, &around, &store.reached, &other.reached]) != Outcome::Never
            };
            let (mut low, mut high) = encoder.range(&gap);
            while low < high {
                let middle = (low + high).div_euclid(2);
                if can(Formula::at_most(&gap, &Linear::constant(middle))) { high = middle } else { low = middle + 1 }
            }
            let least = Linear::constant(low);
            if can(Formula::equal(&gap, &least)) {
                found.push(i64::try_from(low).ok().filter(|_| !can(Formula::less(&least, &gap))));
            }
            found.extend(encoder.is_spent().then_some(None));
            found.dedup();
            found.len() < 2 && !encoder.is_spent()
        });
        if let [distance] = found[..] { distance } else { None }
    }

    fn frames(&self) -> impl Iterator<Item = &Frame> + Clone {
        self.outer.iter().chain(self.accesses.iter().flat_map(|access| &access.frames))
    }

    fn roots<'a>(&self, frames: impl Iterator<Item = &'a Frame>) -> Vec<Value> {
        let pivot = if let Among::DistinctBut(pivot) = self.among { Some(pivot) } else { None };
        frames.flat_map(Frame::values).chain(self.accesses.iter().map(|access| access.index)).chain(pivot).collect()
    }

    /// Calls `ask` in each case of the loops around this one, until it gives false.
    fn in_each_case(
        &self,
        values: &Values,
        uniform: &mut Evaluator,
        mut ask: impl FnMut(&mut Encoder, &Case, &FxHashSet<Value>) -> bool,
    ) {
        let headers = || self.frames().filter_map(|frame| if let Frame::Loop(it) = frame { Some(it) } else { None });
        let counters: FxHashMap<Value, Counter> =
            headers().filter_map(|it| it.counter).map(|it| (it.index, it)).collect();
        let inner = self.accesses.iter().flat_map(|access| &access.frames);
        let mentioned = closure(values, self.roots(inner));
        let mut wanted: FxHashSet<Value> = non_linear(values, &mentioned);
        wanted.retain(|it| *it != self.counter && counters.get(it).is_some_and(|counter| !counter.parallel));
        let mut pending = closure(values, self.roots(self.frames()));
        while let Some(value) = pending.pop() {
            let carried = headers().flat_map(|header| &header.carried).find(|it| it.param == value);
            if let Some(carried) = carried.filter(|_| wanted.insert(value)) {
                let sources = closure(values, [carried.init, carried.next]);
                wanted.extend(sources.iter().filter(|&it| *it != self.counter && counters.contains_key(it)));
                pending.extend(sources);
            }
        }
        let mut encoder =
            Encoder::new(Constants::new(values, uniform, self.fuel), &self.varying, &counters, &self.narrow);
        encoder.effort = if self.among == Among::All { BLOCKED_EFFORT } else { 1 };
        let mut seen = FxHashSet::default();
        for mut case in encoder.constants.cases(&self.outer, &wanted, &Case::new(), FEW_CASES) {
            // Cases that differ only in what led to them are one.
            case.retain(|it| mentioned.contains(&it.0) || self.starts_inner_variable(values, it.0));
            if !seen.insert(case.clone()) {
                continue;
            }
            encoder.reset(&case);
            let bit = self.chosen_bit(&mut encoder.constants);
            encoder.is_hypothetical = bit.is_some();
            for place in 0..if bit.is_some() { i32::BITS } else { 1 } {
                let case: Case = case.iter().copied().chain(bit.map(|bit| (bit, Scalar::I32(1 << place)))).collect();
                encoder.reset(&case);
                if !ask(&mut encoder, &case, &wanted) {
                    return;
                }
            }
        }
    }

    /// The one `1 << k` in the indices whose `k` data decides for all iterations, as a gate's qubit is.
    fn chosen_bit(&self, constants: &mut Constants) -> Option<Value> {
        let values = constants.values;
        let mut bits = closure(values, self.accesses.iter().map(|access| access.index));
        bits.retain(|&part| {
            matches!(values[part], Node::Binary(BinaryOp::Shl, one, _) if values.as_const(one) == Some(Scalar::I32(1)))
                && !closure(values, [part]).iter().any(|it| self.varying.contains(it))
                && constants.get(part).is_none()
        });
        if let [bit] = bits[..] { Some(bit) } else { None }
    }

    fn starts_inner_variable(&self, values: &Values, variable: Value) -> bool {
        self.accesses.iter().flat_map(|access| &access.frames[1..]).any(|frame| {
            matches!(frame, Frame::Loop(header)
                if closure(values, header.carried.iter().flat_map(|it| [it.init, it.next])).contains(&variable))
        })
    }

    /// Each access in the first iteration and in the second, unless it is never reached.
    fn instances(&self, encoder: &mut Encoder, outer: &Case, wanted: &FxHashSet<Value>) -> [Vec<Option<Instance>>; 2] {
        let inside = |access: &Access| encoder.constants.cases(&access.frames[1..], wanted, outer, FEW_CASES);
        let cases: Vec<Vec<Case>> = self.accesses.iter().map(inside).collect();
        [Side::First, Side::Second].map(|side| {
            let instance = |(access, cases): (&Access, &Vec<Case>)| {
                encoder.enter(side, if let [only] = &cases[..] { only } else { outer }, self.counter);
                let counter = encoder.int(self.counter);
                let (index, reached) = match cases.len() {
                    0 => return None,
                    1 => (encoder.congruent(access.index), encoder.passed(&access.frames)),
                    _ => {
                        let reached = encoder.passed(&access.frames[..1]);
                        let forms = cases.iter().map(|case| {
                            encoder.enter(side, case, self.counter);
                            encoder.congruent(access.index)
                        });
                        let forms: Vec<Linear> = forms.collect();
                        (encoder.hull(&forms, &counter, side).unwrap_or_else(|| encoder.opaque(INDICES, side)), reached)
                    }
                };
                Some(Instance {
                    counter,
                    index: encoder.wrapped(&index, INDICES).offset(access.offset.into()),
                    form: index,
                    reached,
                })
            };
            let instances = self.accesses.iter().zip(&cases).map(instance).collect();
            encoder.enter(side, outer, self.counter);
            instances
        })
    }

    /// Computes every index of every iteration, if they are few and depend on no data, and so settles open pairs.
    fn try_all_points(&self, encoder: &mut Encoder, outer: &Case, outcomes: &mut [Outcome]) -> Option<()> {
        let open: Vec<usize> = (0..outcomes.len()).filter(|&pair| outcomes[pair] != Outcome::Never).collect();
        let mut pending: Vec<usize> = open.iter().flat_map(|&pair| self.pairs[pair]).collect();
        pending.sort_unstable();
        pending.dedup();
        let (all, mut base, mut is_exact) = (self.varying.iter().copied().collect(), None, !encoder.is_hypothetical);
        // For each access, the least and the greatest counter with which it comes to each element.
        let mut visits = vec![FxHashMap::<u32, Range>::default(); self.accesses.len()];
        while let Some(&first) = pending.first() {
            let frames = &self.accesses[first].frames;
            let alike: Vec<usize> = pending.extract_if(.., |&mut it| self.accesses[it].frames == *frames).collect();
            for point in encoder.constants.cases(frames, &all, outer, ALL_POINTS) {
                encoder.enter(Side::First, &point, self.counter);
                let counter = encoder.constants.int(self.counter)?;
                is_exact &= frames.iter().all(|frame| {
                    *frame != Frame::Opaque && frame.values().iter().all(|&it| encoder.constants.get(it).is_some())
                });
                for &position in &alike {
                    let Access { index, offset, .. } = self.accesses[position];
                    let form = encoder.congruent(index).offset(offset.into());
                    (encoder.is_shared(&form) && *base.get_or_insert_with(|| form.terms.clone()) == form.terms)
                        .then_some(())?;
                    let seen = visits[position].entry(form.constant as u32).or_insert((counter, counter));
                    *seen = (seen.0.min(counter), seen.1.max(counter));
                }
            }
        }
        for pair in open {
            let [store, other] = self.pairs[pair].map(|position| &visits[position]);
            let meet = store.iter().any(|(at, own)| other.get(at).is_some_and(|other| other != own || own.0 != own.1));
            outcomes[pair] = match (meet, is_exact) {
                (false, _) => Outcome::Never,
                (true, true) => Outcome::Surely,
                (true, false) => Outcome::Perhaps,
            };
        }
        Some(())
    }
}

/// The values that those in `all` depend on other than linearly.
fn non_linear(values: &Values, all: &[Value]) -> FxHashSet<Value> {
    use BinaryOp::*;
    let (mut roots, mut found) = (Vec::new(), FxHashSet::default());
    for &value in all.iter().filter(|&&value| values.ty(value).is_int()) {
        match values[value] {
            Node::Binary(Shl | Shr | UShr | Div | Rem | UDiv | URem, _, b) => roots.push(b),
            Node::Binary(Mul | And | Or | Xor, a, b) if !values.is_uniform(a) && !values.is_uniform(b) => {
                roots.extend([a, b])
            }
            _ => {}
        }
    }
    walk_values(values, roots, |value| !values.is_uniform(value) && found.insert(value));
    found
}
