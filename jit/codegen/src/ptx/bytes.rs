//! Follows where each byte of an `int` comes from, so that unpacking and packing again is one `prmt`, or nothing.
//!
//! The steps in between are still written, and `ptxas` drops those that nothing else uses.

use super::{Operand, Writer};
use updraft_ir::{BinaryOp, Node, Scalar, Type, UnaryOp, Value};

/// One byte of a register, or its sign in all eight bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Byte {
    source: Operand,
    /// As `prmt` selects it: the position, plus 8 for the sign.
    selector: usize,
}

const ZERO: Byte = Byte { source: Operand::Constant(Scalar::I32(0)), selector: 0 };

impl Byte {
    fn sign(self) -> Byte {
        if self == ZERO { ZERO } else { Byte { selector: self.selector | 8, ..self } }
    }
}

impl Writer<'_> {
    /// Defines `value` as the `size` bytes of `word` from `first` on, extended by their sign if `signed`.
    pub(super) fn extract(&mut self, value: Value, word: Operand, first: usize, size: usize, signed: bool) {
        let byte = |position| Byte { source: word, selector: first + position };
        let fill = if signed { byte(size - 1).sign() } else { ZERO };
        let bytes = std::array::from_fn(|position| if position < size { byte(position) } else { fill });
        self.origins.insert(value, bytes);
        self.permute(value, bytes);
    }

    /// Notes the bytes of `value`. If it joins those of at most two registers, writes it and returns true.
    pub(super) fn joins_bytes(&mut self, value: Value) -> bool {
        if let Some([low, high]) = self.halves(value).filter(|_| self.packs_halves) {
            put!(self, "cvt.rn.f16x2.f32 {}, {}, {}", self.operand(value), self.operand(high), self.operand(low));
            return true;
        }
        let Some(bytes) = self.trace(value) else { return false };
        self.origins.insert(value, bytes);
        matches!(self.kernel.function.values[value], Node::Binary(BinaryOp::Or, ..)) && self.permute(value, bytes)
    }

    /// The two floats whose halves make up `value`, if it is such a pair.
    fn halves(&self, value: Value) -> Option<[Value; 2]> {
        let values = &self.kernel.function.values;
        let Node::Binary(BinaryOp::Or, a, b) = values[value] else { return None };
        let float = |part: Value, wanted: BinaryOp, number: i64| match values[part] {
            Node::Binary(op, half, by) if op == wanted && values.as_int(by) == Some(number) => match values[half] {
                Node::Unary(UnaryOp::FloatToHalf, float) => Some(float),
                _ => None,
            },
            _ => None,
        };
        let pair = |(low, high)| Some([float(low, BinaryOp::And, 0xffff)?, float(high, BinaryOp::Shl, 16)?]);
        [(a, b), (b, a)].into_iter().find_map(pair)
    }

    fn trace(&self, value: Value) -> Option<[Byte; 4]> {
        let values = &self.kernel.function.values;
        let (Node::Binary(op, a, b), Type::I32) = (values[value], values.ty(value)) else { return None };
        let bytes_of = |value| {
            let own = || std::array::from_fn(|selector| Byte { source: self.operand(value), selector });
            self.origins.get(&value).copied().unwrap_or_else(own)
        };
        let (left, right, number) = (bytes_of(a), bytes_of(b), values.as_int(b));
        let shift = number.filter(|bits| bits % 8 == 0).map(|bits| bits as usize / 8);
        let byte = |position: usize| match op {
            BinaryOp::Or if left[position] == ZERO => Some(right[position]),
            BinaryOp::Or if right[position] == ZERO => Some(left[position]),
            BinaryOp::And if number?.to_le_bytes()[position] == 0 => Some(ZERO),
            BinaryOp::And if number?.to_le_bytes()[position] == 0xff => Some(left[position]),
            BinaryOp::Shl => Some(position.checked_sub(shift?).map_or(ZERO, |lower| left[lower])),
            BinaryOp::UShr => Some(left.get(position + shift?).copied().unwrap_or(ZERO)),
            BinaryOp::Shr => Some(left.get(position + shift?).copied().unwrap_or(left[3].sign())),
            _ => None,
        };
        Some([byte(0)?, byte(1)?, byte(2)?, byte(3)?])
    }

    fn permute(&mut self, value: Value, bytes: [Byte; 4]) -> bool {
        let (result, first) = (self.operand(value), bytes[0].source);
        let second = bytes.iter().map(|byte| byte.source).find(|&source| source != first).unwrap_or(first);
        if bytes.iter().any(|byte| byte.source != first && byte.source != second) {
            return false;
        }
        let digits = bytes.iter().rev().map(|byte| byte.selector + if byte.source == first { 0 } else { 4 });
        match digits.fold(0, |selector, digit| selector << 4 | digit) {
            0x3210 => put!(self, "mov.b32 {result}, {first}"),
            selector => put!(self, "prmt.b32 {result}, {first}, {second}, {selector:#06x}"),
        }
        true
    }
}
