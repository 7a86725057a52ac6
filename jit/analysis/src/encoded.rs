//! Recognises the narrow numbers that tensor cores take, by how a task decodes them.

use updraft_ir::{BinaryOp, MatrixInput, Node, Type, UnaryOp, Value, Values};

/// The format that `value` is decoded from, and the integer that holds its bits.
pub fn decoded_from(values: &Values, value: Value) -> Option<(MatrixInput, Value)> {
    let with = |value: Value, wanted: BinaryOp, number: i64| match values[value] {
        Node::Binary(op, a, b) if op == wanted && values.as_int(b) == Some(number) => Some(a),
        _ => None,
    };
    let (input, bits) = match values[value] {
        Node::Var(Type::I32) => return Some((MatrixInput::I8, value)),
        Node::Binary(BinaryOp::And, ..) => return Some((MatrixInput::U8, with(value, BinaryOp::And, 0xff)?)),
        Node::Unary(UnaryOp::HalfToFloat, bits) => (MatrixInput::F16, bits),
        Node::Bitcast(Type::F32, wide) => {
            (MatrixInput::BF16, with(wide, BinaryOp::Shl, 16).or(with(wide, BinaryOp::Mul, 1 << 16))?)
        }
        _ => return None,
    };
    Some((input, with(bits, BinaryOp::And, 0xffff).unwrap_or(bits)))
}
