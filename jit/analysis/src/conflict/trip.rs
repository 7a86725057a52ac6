//! Evaluates a task's values on the host for one trip of its loops, with made-up contents of memory.

use super::touches::{Counter, Source};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use updraft_ir::{BinaryOp, Buffer, Evaluator, Node, Scalar, Type, Value, Values};

/// Anything deeper counts as unknown, which keeps the host's stack small.
const DEPTH: u32 = 48;

/// The bounds of a loop are hardly ever this close by the chance of made-up numbers.
const PLAUSIBLE_SPAN: u64 = 64;

/// What stands in for the contents of memory, and for whatever else the host cannot compute.
#[derive(Clone, Copy)]
pub enum World {
    /// Positive numbers that look random, from this seed.
    Random(u8),
    /// This number everywhere.
    Filled(i64),
}

impl World {
    fn number(self, ty: Type, key: impl Hash) -> Scalar {
        let number = match self {
            World::Random(seed) => 1 + (fastrand::Rng::with_seed(FxBuildHasher.hash_one((seed, key))).i64(0..1 << 20)),
            World::Filled(number) => number,
        };
        if ty == Type::Bool { Scalar::Bool(number & 1 != 0) } else { Scalar::I64(number).convert(ty) }
    }

    /// What an element holds.
    pub fn element(self, ty: Type, buffer: Buffer, index: Scalar) -> Scalar {
        self.number(ty, (buffer, index))
    }
}

/// What a value is on one trip.
#[derive(Clone, Copy)]
pub struct Sample {
    pub scalar: Scalar,
    /// Whether it depends on the counter of the parallel loop, or of one inside it.
    moves: bool,
    /// Whether it depends on the world.
    is_made_up: bool,
    /// Whether it depends on data of the trip's own, and so could be anything.
    pub is_free: bool,
}

/// A place in a nest of loops.
pub struct Trip<'t, 'a> {
    values: &'t Values,
    uniform: &'t mut Evaluator<'a>,
    sources: &'t BTreeMap<Value, Source>,
    /// The number of loops around the parallel one.
    level: usize,
    world: World,
    /// The trips that each loop entered so far has completed.
    ordinals: Vec<i64>,
    known: FxHashMap<Value, Sample>,
}

impl<'t, 'a> Trip<'t, 'a> {
    pub fn new(
        values: &'t Values,
        uniform: &'t mut Evaluator<'a>,
        sources: &'t BTreeMap<Value, Source>,
        level: usize,
    ) -> Self {
        let (ordinals, known) = Default::default();
        Trip { values, uniform, sources, level, world: World::Random(0), ordinals, known }
    }

    /// Goes to the trip with these ordinals, of as many of `counters`. Tells whether the loops have such trips.
    pub fn go_to(&mut self, world: World, counters: &[Counter], ordinals: &[i64]) -> bool {
        self.world = world;
        self.ordinals.clear();
        self.known.clear();
        let mut exists = true;
        for (counter, &ordinal) in counters.iter().zip(ordinals) {
            exists &= (0..self.trips(counter)).contains(&ordinal);
            let (start, step) = (self.sample(counter.start), self.integer(counter.step));
            let offset = Scalar::I64(ordinal.wrapping_mul(step)).convert(start.scalar.ty());
            let (scalar, moves) = (BinaryOp::Add.apply(start.scalar, offset), self.ordinals.len() >= self.level);
            self.known.insert(counter.index, Sample { scalar, moves, ..start });
            self.ordinals.push(ordinal);
        }
        exists
    }

    /// The trips of the next loop inwards. One that data bound has at most the fewest with which it matters.
    pub fn trips(&mut self, counter: &Counter) -> i64 {
        let span = self.integer(counter.end).saturating_sub(self.integer(counter.start));
        let trips = (span.max(0) as u64).div_ceil(self.integer(counter.step).max(1) as u64) as i64;
        if ![counter.start, counter.end, counter.step].into_iter().any(|value| self.sample(value).is_made_up) {
            return trips;
        }
        let fewest = if self.ordinals.len() == self.level { 2 } else { 1 };
        if span.unsigned_abs() < PLAUSIBLE_SPAN { trips.min(fewest) } else { fewest }
    }

    pub fn integer(&mut self, value: Value) -> i64 {
        self.sample(value).scalar.as_int().expect("counters and indices are integers")
    }

    pub fn sample(&mut self, value: Value) -> Sample {
        self.evaluate(value, DEPTH)
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Sample {
        if self.values.is_uniform(value) {
            let scalar = self.uniform.eval(self.values, value);
            return Sample { scalar, moves: false, is_made_up: false, is_free: false };
        } else if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let sample = match (self.values[value], depth.checked_sub(1)) {
            (Node::Var(_), Some(depth)) => self.variable(value, depth),
            (Node::Builtin(_), _) | (_, None) => self.unknown(value, true),
            (node, Some(depth)) => self.operation(node, depth),
        };
        self.known.insert(value, sample);
        sample
    }

    fn variable(&mut self, variable: Value, depth: u32) -> Sample {
        match self.sources.get(&variable) {
            Some(&Source::Element(buffer, index)) => {
                let Sample { scalar: index, moves, .. } = self.evaluate(index, depth);
                let scalar = self.world.element(self.values.ty(variable), buffer, index);
                Sample { scalar, moves, is_made_up: true, is_free: moves }
            }
            Some(&Source::Same(value)) => self.evaluate(value, depth),
            Some(&Source::Carried(init, around)) if self.ordinals.get(around) == Some(&0) => self.evaluate(init, depth),
            Some(&Source::Carried(_, around)) => self.unknown(variable, around >= self.level),
            Some(&Source::Other(around)) => self.unknown(variable, around > self.level),
            None => self.unknown(variable, true),
        }
    }

    fn unknown(&self, value: Value, moves: bool) -> Sample {
        let trip = self.ordinals.get(self.level).filter(|_| moves);
        Sample {
            scalar: self.world.number(self.values.ty(value), (value, trip)),
            moves,
            is_made_up: true,
            is_free: moves,
        }
    }

    fn operation(&mut self, node: Node, depth: u32) -> Sample {
        let operands: smallvec::SmallVec<[_; 3]> =
            node.operands().into_iter().map(|operand| (operand, self.evaluate(operand, depth))).collect();
        let samples = || operands.iter().map(|operand| operand.1);
        let decisive = match node {
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), ..) => Some(Scalar::Bool(op == BinaryOp::Or)),
            _ => None,
        };
        if let Some(decided) = samples().find(|sample| !sample.is_free && Some(sample.scalar) == decisive) {
            return decided;
        }
        let scalar_of = |wanted| operands.iter().find(|operand| operand.0 == wanted).expect("an operand").1.scalar;
        Sample {
            scalar: node.apply(scalar_of).expect("it is no leaf"),
            moves: samples().any(|sample| sample.moves),
            is_made_up: samples().any(|sample| sample.is_made_up),
            is_free: samples().any(|sample| sample.is_free),
        }
    }
}
