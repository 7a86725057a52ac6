//! Subgroup operations in PTX. Every lane that has not exited executes them, so their masks are full.

use super::Writer;
use super::memory::list;
use updraft_ir::{MatrixInput, Op, SubgroupOp};

impl Writer<'_> {
    pub(super) fn subgroup(&mut self, kind: SubgroupOp, op: &Op) {
        let (results, args) = (list(&self.operands(&op.results)), self.operands(&op.args));
        match kind {
            SubgroupOp::Shuffle => put!(self, "shfl.sync.idx.b32 {results}, {}, {}, 31, -1", args[0], args[1]),
            SubgroupOp::Ballot => put!(self, "vote.sync.ballot.b32 {results}, {}, -1", args[0]),
            SubgroupOp::Mma(input) => {
                self.multiplies_fp8 |= matches!(input, MatrixInput::E4M3 | MatrixInput::E5M2);
                let (sum, element) = match input {
                    MatrixInput::F16 => ("f32", "f16"),
                    MatrixInput::BF16 => ("f32", "bf16"),
                    MatrixInput::I8 => ("s32", "s8"),
                    MatrixInput::E4M3 => ("f32", "e4m3"),
                    MatrixInput::E5M2 => ("f32", "e5m2"),
                };
                // Fragments must be in registers.
                let registers: Vec<_> = op.args.iter().map(|&arg| self.temporary(self.ty(arg))).collect();
                self.copy_all(&registers, &args);
                let [a, b, c] = [&registers[..4], &registers[4..6], &registers[6..]].map(list);
                let (depth, types) = (256 / input.bits(), format!("{sum}.{element}.{element}.{sum}"));
                put!(self, "mma.sync.aligned.m16n8k{depth}.row.col.{types} {results}, {a}, {b}, {c}");
            }
            SubgroupOp::LoadMatrix { from, transposed } => {
                let (address, count) = (self.address(from, op.args[0]), op.results.len());
                let (order, results) = (if transposed { ".trans" } else { "" }, results.trim_matches(['{', '}']));
                put!(self, "ldmatrix.sync.aligned.m8n8.x{count}{order}.shared.b16 {{{results}}}, {address}");
            }
        }
    }
}
