//! Pure values in SPIR-V.

use super::Writer;
use rspirv::spirv::{Op, OpenclStd100Op as Library, Word};
use updraft_ir::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value};

impl Writer<'_> {
    pub(super) fn value(&mut self, value: Value) -> Word {
        let node = self.kernel.function.values[value];
        let operands = node.operands();
        let (ty, from) = (self.out.ty(self.ty(value)), self.ty(operands[0]));
        let mut ids: smallvec::SmallVec<[Word; 3]> = operands.iter().map(|&operand| self.id(operand)).collect();
        let spelling = match node {
            Node::Unary(op @ (UnaryOp::PopCount | UnaryOp::LeadingZeros), _) if from == Type::I64 => {
                let long = self.out.int(64);
                ids[0] = self.spell(unary(op), long, &ids);
                Spelling::Core(Op::UConvert)
            }
            Node::Unary(UnaryOp::Not, _) => {
                ids.push(self.out.constant(Scalar::Bool(true)));
                unary(UnaryOp::Not)
            }
            Node::Unary(op, _) => unary(op),
            Node::Binary(op, ..) => {
                if op.is_shift() && from == Type::I64 {
                    ids[1] = self.out.op(Op::UConvert, ty, &ids[1..]);
                }
                binary(op, from)
            }
            Node::Compare(op, ..) => Spelling::Core(compare(op, from)),
            Node::Select(..) => Spelling::Core(Op::Select),
            Node::Fma(..) => Spelling::Call(Library::fma),
            Node::Convert(to, _) => Spelling::Core(match (from.is_float(), to.is_float()) {
                (false, false) => Op::SConvert,
                (false, true) => Op::ConvertSToF,
                (true, false) => Op::ConvertFToS,
                (true, true) => Op::FConvert,
            }),
            Node::Bitcast(..) => Spelling::Core(Op::Bitcast),
            Node::Call(callee, _) => {
                ids.insert(0, self.routines[usize::from(callee.number)]);
                Spelling::Core(Op::FunctionCall)
            }
            leaf => unreachable!("{leaf:?} is never placed"),
        };
        self.spell(spelling, ty, &ids)
    }

    fn spell(&mut self, spelling: Spelling, ty: Word, operands: &[Word]) -> Word {
        match spelling {
            Spelling::Core(op) => self.out.op(op, ty, operands),
            Spelling::Call(function) => self.out.call(function, ty, operands),
        }
    }
}

enum Spelling {
    Core(Op),
    Call(Library),
}

fn unary(op: UnaryOp) -> Spelling {
    use Spelling::{Call, Core};
    match op {
        UnaryOp::Neg => Core(Op::FNegate),
        // Against `true`: Intel's GPU compiler (22.43) ends the process on `OpLogicalNot`.
        UnaryOp::Not => Core(Op::LogicalNotEqual),
        UnaryOp::Abs => Call(Library::fabs),
        UnaryOp::Sqrt => Call(Library::sqrt),
        UnaryOp::Floor => Call(Library::floor),
        UnaryOp::Ceil => Call(Library::ceil),
        UnaryOp::Rint => Call(Library::rint),
        UnaryOp::PopCount => Call(Library::popcount),
        UnaryOp::LeadingZeros => Call(Library::clz),
        UnaryOp::ApproxReciprocal => Call(Library::native_recip),
        UnaryOp::ApproxRsqrt => Call(Library::native_rsqrt),
        UnaryOp::ApproxExp2 => Call(Library::native_exp2),
        UnaryOp::ApproxLog2 => Call(Library::native_log2),
        UnaryOp::ApproxSin => Call(Library::native_sin),
        UnaryOp::ApproxCos => Call(Library::native_cos),
        UnaryOp::HalfToFloat | UnaryOp::FloatToHalf => unreachable!("{op:?} is lowered"),
    }
}

fn binary(op: BinaryOp, ty: Type) -> Spelling {
    use BinaryOp::*;
    use Spelling::{Call, Core};
    match (op, ty) {
        (Add, Type::F32 | Type::F64) => Core(Op::FAdd),
        (Sub, Type::F32 | Type::F64) => Core(Op::FSub),
        (Mul, Type::F32 | Type::F64) => Core(Op::FMul),
        (Div, Type::F32 | Type::F64) => Core(Op::FDiv),
        (And, Type::Bool) => Core(Op::LogicalAnd),
        (Or, Type::Bool) => Core(Op::LogicalOr),
        (Xor, Type::Bool) => Core(Op::LogicalNotEqual),
        (Add, _) => Core(Op::IAdd),
        (Sub, _) => Core(Op::ISub),
        (Mul, _) => Core(Op::IMul),
        (Div, _) => Core(Op::SDiv),
        (Rem, _) => Core(Op::SRem),
        (UDiv, _) => Core(Op::UDiv),
        (URem, _) => Core(Op::UMod),
        (And, _) => Core(Op::BitwiseAnd),
        (Or, _) => Core(Op::BitwiseOr),
        (Xor, _) => Core(Op::BitwiseXor),
        (Shl, _) => Core(Op::ShiftLeftLogical),
        (Shr, _) => Core(Op::ShiftRightArithmetic),
        (UShr, _) => Core(Op::ShiftRightLogical),
        (MulHigh, _) => Call(Library::s_mul_hi),
        (UMulHigh, _) => Call(Library::u_mul_hi),
        (Min, _) => Call(Library::s_min),
        (ByteDot, _) => unreachable!("{op:?} is lowered"),
        (Max, _) => Call(Library::s_max),
    }
}

fn compare(op: CompareOp, ty: Type) -> Op {
    match (op, ty.is_float()) {
        (CompareOp::Eq, true) => Op::FOrdEqual,
        (CompareOp::Ne, true) => Op::FUnordNotEqual,
        (CompareOp::Lt, true) => Op::FOrdLessThan,
        (CompareOp::Le, true) => Op::FOrdLessThanEqual,
        (CompareOp::Eq, _) => Op::IEqual,
        (CompareOp::Ne, _) => Op::INotEqual,
        (CompareOp::Lt, _) => Op::SLessThan,
        (CompareOp::Le, _) => Op::SLessThanEqual,
        (CompareOp::ULt, _) => Op::ULessThan,
        (CompareOp::ULe, _) => Op::ULessThanEqual,
    }
}
