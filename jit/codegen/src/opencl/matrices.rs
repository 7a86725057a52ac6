//! AMD's matrix instructions in OpenCL C, as Clang's builtins.

use super::Writer;
use updraft_ir::{MatrixInput, Op, Value};

impl Writer<'_> {
    pub(super) fn mfma(&mut self, input: MatrixInput, op: &Op) {
        let (name, factor, sum) = match input {
            MatrixInput::F16 => {
                self.enable("cl_khr_fp16");
                ("f32_16x16x16f16", "half4", "float")
            }
            MatrixInput::BF16 => ("f32_16x16x16bf16_1k", "short4", "float"),
            MatrixInput::I8 => ("i32_16x16x32_i8", "long", "int"),
            _ => unreachable!("a wave multiplies {input:?}"),
        };
        let list = |values: &[Value]| values.iter().map(|&value| self.whole(value)).collect::<Vec<_>>().join(", ");
        let [a, b] = [&op.args[..2], &op.args[2..4]].map(|words| format!("as_{factor}((uint2)({}))", list(words)));
        let (c, all) = (list(&op.args[4..]), format!("{}_all", op.results[0]));
        // The zeros ask for no broadcasts among the lanes.
        put!(self, "const {sum}4 {all} = __builtin_amdgcn_mfma_{name}({a}, {b}, ({sum}4)({c}), 0, 0, 0);");
        for (position, &result) in op.results.iter().enumerate() {
            self.define(result, &format!("{all}.s{position}"));
        }
    }
}
