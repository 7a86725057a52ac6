//! What the tests, checks and loops that dominate a point say about values there.

use rustc_hash::FxHashMap;
use updraft_analysis::narrow_range;
use updraft_ir::{BinaryOp, BufferData, Builtin, CompareOp, Function, Node, Range, Type, UnaryOp, Value, Values};

/// How far into an expression a question looks, which keeps each answer's cost constant.
const DEPTH: u32 = 5;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const ANY_ORDER: u8 = LESS | EQUAL | GREATER;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    /// An integer or a `Bool`.
    Range(Value),
    /// The orders that two integers may be in, if signed or not. They are kept as the low end of a range.
    Order(Value, Value, bool),
}

#[derive(Default)]
pub(super) struct Facts {
    known: FxHashMap<Subject, Range>,
    undo: Vec<(Subject, Option<Range>)>,
    group_size: Option<[u32; 3]>,
}

pub(super) fn full_range(ty: Type) -> Range {
    match ty {
        Type::Bool => (0, 1),
        Type::I32 => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN.into(), i64::MAX.into()),
    }
}

/// The orders in which a comparison holds, and whether it is signed.
fn orders(op: CompareOp) -> (u8, bool) {
    match op {
        CompareOp::Eq => (EQUAL, true),
        CompareOp::Ne => (LESS | GREATER, true),
        CompareOp::Lt => (LESS, true),
        CompareOp::Le => (LESS | EQUAL, true),
        CompareOp::ULt => (LESS, false),
        CompareOp::ULe => (LESS | EQUAL, false),
    }
}

fn mirrored(orders: u8) -> u8 {
    (orders & LESS) << 2 | orders & EQUAL | (orders & GREATER) >> 2
}

impl Facts {
    pub fn new(function: &Function) -> Facts {
        let mut facts = Facts { group_size: function.group_size, ..Facts::default() };
        for length in function.buffers.values().filter_map(|data| data.length) {
            facts.narrow(&function.values, length, (0, i128::MAX));
        }
        facts
    }

    /// A point to [`Facts::forget_since`].
    pub fn mark(&self) -> usize {
        self.undo.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for (subject, old) in self.undo.drain(mark..).rev() {
            match old {
                Some(range) => self.known.insert(subject, range),
                None => self.known.remove(&subject),
            };
        }
    }

    fn set(&mut self, subject: Subject, range: Range) {
        self.undo.push((subject, self.known.insert(subject, range)));
    }

    fn narrow(&mut self, values: &Values, value: Value, (low, high): Range) {
        let old = self.range(values, value);
        let new = (old.0.max(low), old.1.min(high));
        if new != old && new.0 <= new.1 {
            self.set(Subject::Range(value), new);
        }
    }

    pub fn note_load(&mut self, result: Value, from: &BufferData) {
        if let Some(range) = from.longest.map(|longest| (0, longest.into())).or(narrow_range(from.element)) {
            self.set(Subject::Range(result), range);
        }
    }

    /// Notes that `start <= index < end`.
    pub fn note_counter(&mut self, values: &Values, index: Value, start: Value, end: Value) {
        self.relate(values, start, index, LESS | EQUAL, true);
        self.relate(values, index, end, LESS, true);
        self.relate(values, start, end, LESS, true);
    }

    pub fn assume(&mut self, values: &Values, test: Value, holds: bool) {
        self.set(Subject::Range(test), (holds.into(), holds.into()));
        match values[test] {
            Node::Unary(UnaryOp::Not, inverse) => self.assume(values, inverse, !holds),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if holds == (op == BinaryOp::And) => {
                for part in [a, b] {
                    if !self.known.contains_key(&Subject::Range(part)) {
                        self.assume(values, part, holds);
                    }
                }
            }
            Node::Compare(op, a, b) if values.ty(a).is_int() => {
                let (orders, signed) = orders(op);
                self.relate(values, a, b, if holds { orders } else { ANY_ORDER & !orders }, signed);
            }
            _ => {}
        }
    }

    fn noted_orders(&self, a: Value, b: Value, signed: bool) -> u8 {
        if a > b {
            return mirrored(self.noted_orders(b, a, signed));
        }
        self.known.get(&Subject::Order(a, b, signed)).map_or(ANY_ORDER, |orders| orders.0 as u8)
    }

    fn relate(&mut self, values: &Values, a: Value, b: Value, orders: u8, signed: bool) {
        let orders = orders & self.noted_orders(a, b, signed);
        let stored = if a > b { mirrored(orders) } else { orders };
        self.set(Subject::Order(a.min(b), a.max(b), signed), (stored.into(), 0));
        for (less, greater, orders) in [(a, b, orders), (b, a, mirrored(orders))] {
            if orders & GREATER != 0 {
                continue;
            }
            let (gap, limit) = (i128::from(orders & EQUAL == 0), self.range(values, greater));
            if signed {
                self.narrow(values, less, (i128::MIN, limit.1 - gap));
                self.narrow(values, greater, (self.range(values, less).0 + gap, i128::MAX));
            } else if limit.0 >= 0 {
                self.narrow(values, less, (0, i128::MAX));
                self.relate(values, less, greater, orders, true);
            }
        }
    }

    /// `test` without the parts whose outcome is known.
    pub fn refine(&self, values: &mut Values, test: Value) -> Value {
        self.refine_within(values, test, DEPTH)
    }

    fn refine_within(&self, values: &mut Values, test: Value, depth: u32) -> Value {
        if let Some(range) = self.known.get(&Subject::Range(test)) {
            return values.constant(range.0 == 1);
        }
        match values[test] {
            Node::Compare(op, a, b) if values.ty(a).is_int() => {
                let (wanted, signed) = orders(op);
                match self.possible_orders(values, a, b, signed) {
                    possible if possible & !wanted == 0 => values.constant(true),
                    possible if possible & wanted == 0 => values.constant(false),
                    _ => test,
                }
            }
            node @ (Node::Unary(..) | Node::Binary(..) | Node::Select(..)) if depth > 0 => {
                let refined = node.map(|operand| self.refine_within(values, operand, depth - 1));
                if refined == node { test } else { values.make(refined) }
            }
            _ => test,
        }
    }

    /// The arm that `value` takes, if it is a selection whose outcome is known.
    pub fn choose(&self, values: &mut Values, mut value: Value) -> Value {
        while let Node::Select(test, a, b) = values[value] {
            let test = self.refine(values, test);
            let Some(known) = values.as_const(test) else { break };
            value = if known.is_true() { a } else { b };
        }
        value
    }

    fn possible_orders(&self, values: &Values, a: Value, b: Value, signed: bool) -> u8 {
        let (x, y) = (self.range(values, a), self.range(values, b));
        if !signed && (x.0 < 0 || y.0 < 0) {
            return self.noted_orders(a, b, false);
        }
        let mut possible = self.noted_orders(a, b, true);
        possible &= u8::from(x.0 < y.1) | u8::from(x.0 <= y.1 && y.0 <= x.1) << 1 | u8::from(x.1 > y.0) << 2;
        if let ((Some(base), m), (Some(other), n)) = (values.split_offset(a), values.split_offset(b))
            && base == other
        {
            let (range, full) = (self.range(values, base), full_range(values.ty(a)));
            if range.0 + i128::from(m.min(n)) >= full.0 && range.1 + i128::from(m.max(n)) <= full.1 {
                possible &= 1 << (m.cmp(&n) as i8 + 1);
            }
        }
        possible
    }

    pub fn range(&self, values: &Values, value: Value) -> Range {
        self.range_within(values, value, DEPTH)
    }

    fn range_within(&self, values: &Values, value: Value, depth: u32) -> Range {
        let full = full_range(values.ty(value));
        let of = |operand| self.range_within(values, operand, depth - 1);
        let computed = match values[value] {
            Node::Const(constant) => return constant.as_int().map_or(full, |n| (n.into(), n.into())),
            Node::Builtin(builtin) => self.builtin_range(builtin),
            _ if depth == 0 => None,
            Node::Binary(op, a, b) => op.range(of(a), of(b), values.ty(a).bits()),
            Node::Unary(UnaryOp::Neg, a) => Some(of(a)).map(|(low, high)| (-high, -low)),
            Node::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros, _) => Some((0, 64)),
            Node::Select(_, a, b) => Some((of(a), of(b))).map(|(x, y)| (x.0.min(y.0), x.1.max(y.1))),
            Node::Convert(_, a) if values.ty(a) == Type::Bool => Some((0, 1)),
            Node::Convert(_, a) if values.ty(a).is_int() => Some(of(a)),
            _ => None,
        };
        let (low, high) = computed.filter(|range| range.0 >= full.0 && range.1 <= full.1).unwrap_or(full);
        match self.known.get(&Subject::Range(value)) {
            Some(noted) if noted.0 <= high && low <= noted.1 => (low.max(noted.0), high.min(noted.1)),
            _ => (low, high),
        }
    }

    fn builtin_range(&self, builtin: Builtin) -> Option<Range> {
        let most = i128::from(i32::MAX);
        let group = |dimension: u8| self.group_size.map_or(1 << 16, |size| size[usize::from(dimension)].into());
        match builtin {
            Builtin::LocalId(dimension) => Some((0, group(dimension) - 1)),
            Builtin::LocalSize(dimension) => Some((1, group(dimension))),
            Builtin::GroupId(_) => Some((0, most - 1)),
            Builtin::GroupCount(_) => Some((1, most)),
            _ => None,
        }
    }
}
