//! Kernels that between them use every statement, and every operation on every type.
//!
//! Each runs as 256 threads, in groups of 64 or alone, on buffers of 4096 elements. Its parameters are an `int`, for which 250 makes
//! every check pass and 249 makes one thread fail, and then a `float`.

use updraft_ir::{
    BinaryOp, BufferData, CompareOp, Effect, Element, Function, Node, Scalar, Space, Stmt, Type, UnaryOp, Value,
    Values, parse, verify,
};

const NUMBERS: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

/// All the kernels.
pub fn kernels() -> Vec<Function> {
    let written =
        include_str!("kernels.uir").split("\n\n").map(|text| parse(text).unwrap_or_else(|e| panic!("{e}\n{text}")));
    // A CPU driver has other routines for code that it does not vectorise.
    let alone = |ty| Function { name: format!("{ty:?} arithmetic alone"), group_size: Some([1; 3]), ..arithmetic(ty) };
    let kernels: Vec<Function> = written.chain(NUMBERS.map(arithmetic)).chain(NUMBERS.map(alone)).collect();
    kernels.iter().for_each(|kernel| verify(&parse(&kernel.to_string()).unwrap()).unwrap());
    kernels
}

/// A kernel that applies every exact operation on `ty` to two inputs, and stores each result in a buffer of its own.
fn arithmetic(ty: Type) -> Function {
    let mut kernel = Function::new(format!("{ty:?} arithmetic"));
    let index = kernel.values.global_id(0);
    let inputs = [(); 2].map(|()| kernel.values.var(ty));
    for input in inputs {
        let buffer = kernel.buffers.push(BufferData::new("in", Space::Global, Element::of(ty), None));
        kernel.body.stmts.push(Stmt::op(Effect::Load(buffer), &[index], &[input]));
    }
    for result in operations(&mut kernel.values, inputs) {
        let result = kernel.values.convert(kernel.values.ty(result).max(Type::I32), result);
        let element = Element::of(kernel.values.ty(result));
        let buffer = kernel.buffers.push(BufferData::new("out", Space::Global, element, None));
        kernel.body.stmts.push(Stmt::op(Effect::Store(buffer), &[index, result], &[]));
    }
    kernel
}

fn operations(values: &mut Values, [a, b]: [Value; 2]) -> Vec<Value> {
    use {BinaryOp::*, CompareOp::*, UnaryOp::*};
    let ty = values.ty(a);
    let mut nodes = vec![Node::Unary(Neg, a), Node::Unary(Abs, a)];
    nodes.extend([Add, Sub, Mul, Min, Max].map(|op| Node::Binary(op, a, b)));
    nodes.extend([Eq, Ne, Lt, Le].map(|op| Node::Compare(op, a, b)));
    nodes.extend(NUMBERS.map(|to| Node::Convert(to, a)));
    let (less, equal, small) = (values.compare(Lt, a, b), values.compare(Eq, a, b), values.compare_imm(Le, a, 1));
    nodes.extend([Node::Select(less, a, b), Node::Select(small, less, equal), Node::Binary(Xor, less, small)]);
    if ty.is_int() {
        // Division by zero may give anything, but must not trap.
        let (zero, count) = (values.compare_imm(Eq, b, 0), values.convert(Type::I32, b));
        nodes.extend([Div, Rem, UDiv, URem].map(|op| Node::Select(zero, b, values.binary(op, a, b))));
        nodes.extend([MulHigh, UMulHigh, And, Or, Xor].map(|op| Node::Binary(op, a, b)));
        nodes.extend([Shl, Shr, UShr].map(|op| Node::Binary(op, a, count)));
        nodes.extend([PopCount, LeadingZeros].map(|op| Node::Unary(op, a)));
        nodes.extend([ULt, ULe].map(|op| Node::Compare(op, a, b)));
        for divisor in [7, -8, 10] {
            nodes.extend([Div, URem].map(|op| Node::Binary(op, a, values.number(ty, divisor))));
        }
        nodes.push(Node::Unary(HalfToFloat, values.convert(Type::I32, a)));
    } else {
        let one = values.number(ty, 1);
        nodes.extend([Node::Binary(Div, a, b), Node::Binary(Div, one, b), Node::Fma(a, b, a)]);
        nodes.extend([Sqrt, Floor, Ceil, Rint].map(|op| Node::Unary(op, a)));
        let product = values.mul(a, b);
        nodes.push(Node::Binary(Add, product, a));
        for limit in [0.0, -0.0, 1.5] {
            nodes.extend([Min, Max].map(|op| Node::Binary(op, a, values.constant(Scalar::F64(limit).convert(ty)))));
        }
        let single = values.convert(Type::F32, a);
        nodes.push(Node::Unary(HalfToFloat, values.unary(FloatToHalf, single)));
        // The product is rounded to a `float` first.
        let single_product = values.convert(Type::F32, product);
        nodes.push(Node::Unary(HalfToFloat, values.unary(FloatToHalf, single_product)));
    }
    nodes.into_iter().map(|node| values.make(node)).collect()
}
