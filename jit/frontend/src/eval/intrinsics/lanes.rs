//! The subgroup operations of `dev.updraft.subgroup.Lanes`. All others are Java on top of these.

use super::super::{Evaluator, Flow};
use super::Call;
use updraft_ir::{BinaryOp, CompareOp, Effect, MatrixInput, SubgroupOp, Type, Value};

/// The formats in the order of their numbers in `Lanes`.
const FORMATS: [MatrixInput; 5] =
    [MatrixInput::F16, MatrixInput::BF16, MatrixInput::I8, MatrixInput::E4M3, MatrixInput::E5M2];

/// The words of A and B, which the four sums follow.
const OPERAND_WORDS: usize = 6;

impl Evaluator<'_> {
    pub(super) fn lanes(&mut self, call: &Call<'_>) -> Flow<bool> {
        self.note_grid();
        match (call.name, call.primitive(0)) {
            ("shuffle", Some(primitive)) => {
                let (source, value) = (self.pop_int()?, self.pop_scalar(primitive.ty())?);
                self.across_lanes(SubgroupOp::Shuffle, &[value, source], primitive.ty());
            }
            ("ballot", _) => {
                let vote = self.pop_int()?;
                let vote = self.function.values.compare_imm(CompareOp::Ne, vote, 0);
                self.across_lanes(SubgroupOp::Ballot, &[vote], Type::I32);
            }
            ("multiply", _) => self.multiply_fragments()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The one method of `QuantizationUtils` that devices have an instruction for.
    pub(super) fn byte_dot(&mut self) -> Flow<bool> {
        let (sum, b, a) = (self.pop_int()?, self.pop_int()?, self.pop_int()?);
        let dot = self.function.values.binary(BinaryOp::ByteDot, a, b);
        let total = self.function.values.add(sum, dot);
        self.push(total);
        Ok(true)
    }

    fn across_lanes(&mut self, op: SubgroupOp, args: &[Value], ty: Type) {
        let result = self.function.values.var(ty);
        self.emit(Effect::Subgroup(op), args, &[result]);
        self.push(result);
    }

    fn multiply_fragments(&mut self) -> Flow {
        let (words, format) = (self.pop_non_null()?, FORMATS[self.pop_selector("element format", FORMATS.len())?]);
        let indices: [Value; OPERAND_WORDS + 4] =
            std::array::from_fn(|index| self.function.values.constant(index as i32));
        let mut args = Vec::new();
        for (position, &index) in indices.iter().enumerate() {
            let word = self.read_element(&words, index)?;
            let ty = if position < OPERAND_WORDS { Type::I32 } else { format.accumulator() };
            let bits = self.scalar(&word, Type::I32)?;
            args.push(self.function.values.bitcast(ty, bits));
        }
        let sums = [(); 4].map(|()| self.function.values.var(format.accumulator()));
        self.emit(Effect::Subgroup(SubgroupOp::Mma(format)), &args, &sums);
        for (&index, sum) in indices[OPERAND_WORDS..].iter().zip(sums) {
            let bits = self.function.values.bitcast(Type::I32, sum);
            self.write_element(&words, index, &bits.into())?;
        }
        Ok(())
    }
}
