//! Subgroup operations in PTX. Every lane that has not exited executes them, so their masks are full.

use super::memory::list;
use super::{Operand, Writer};
use crate::lower::{Line, Listing};
use updraft_ir::{
    BinaryOp, Buffer, Effect, MatrixInput, Node, Op, STRIP_ALIGNMENT, STRIP_BYTES, SubgroupOp, Type, Value,
};

/// One instruction sums over this much of a row and a column.
const STEP_BYTES: u32 = 32;

impl Writer<'_> {
    pub(super) fn subgroup(&mut self, kind: SubgroupOp, op: &Op) {
        let (results, args) = (list(&self.operands(&op.results)), self.operands(&op.args));
        match kind {
            SubgroupOp::Shuffle => put!(self, "shfl.sync.idx.b32 {results}, {}, {}, 31, -1", args[0], args[1]),
            SubgroupOp::Fold(how) => {
                let name = match how {
                    BinaryOp::Add => "add.s32",
                    BinaryOp::Min => "min.s32",
                    BinaryOp::Max => "max.s32",
                    BinaryOp::And => "and.b32",
                    BinaryOp::Or => "or.b32",
                    _ => "xor.b32",
                };
                put!(self, "redux.sync.{name} {results}, {}, -1", args[0]);
            }
            SubgroupOp::Ballot => put!(self, "vote.sync.ballot.b32 {results}, {}, -1", args[0]),
            SubgroupOp::Mma(input) => {
                self.multiplies_fp8 |= matches!(input, MatrixInput::E4M3 | MatrixInput::E5M2);
                let (sum, elements) = type_names(input);
                self.multiply(op, 8 * STEP_BYTES / input.bits(), format_args!("{sum}.{elements}.{sum}"));
            }
            SubgroupOp::DoubleMma => self.multiply(op, 4, format_args!("f64.f64.f64.f64")),
            SubgroupOp::Mfma(_) => unreachable!("{kind:?} is scheduled only where it exists"),
            SubgroupOp::LoadMatrix { from, transposed } => {
                let (address, count) = (self.address(from, op.args[0]), op.results.len());
                let (order, results) = (if transposed { ".trans" } else { "" }, results.trim_matches(['{', '}']));
                put!(self, "ldmatrix.sync.aligned.m8n8.x{count}{order}.shared.b16 {{{results}}}, {address}");
            }
            SubgroupOp::StartProduct { from, input, transposed } => self.start_product(op, from, input, transposed),
            SubgroupOp::AwaitProducts(pending) => {
                put!(self, "wgmma.wait_group.sync.aligned {pending}");
                self.copy_all(&self.operands(&op.results), &args);
            }
        }
    }

    fn multiply(&mut self, op: &Op, depth: u32, types: std::fmt::Arguments) {
        // Fragments must be in registers.
        let registers: Vec<_> = op.args.iter().map(|&arg| self.temporary(self.ty(arg))).collect();
        self.copy_all(&registers, &self.operands(&op.args));
        let (factors, c) = registers.split_at(registers.len() - 4);
        let (a, b) = factors.split_at(factors.len() / 3 * 2);
        let vectors =
            [&self.operands(&op.results), a, b, c].map(|all| format!("{{{}}}", list(all).trim_matches(['{', '}'])));
        put!(self, "mma.sync.aligned.m16n8k{depth}.row.col.{types} {}", vectors.join(", "));
    }

    /// Keeps each sum in one register from product to product. At any move of it, `ptxas` would wait for them all.
    pub(super) fn share_accumulators(&mut self, listing: &Listing) {
        for line in &listing.lines {
            match *line {
                Line::Op(op @ Op { effect: Effect::Subgroup(SubgroupOp::StartProduct { .. }), .. }) => {
                    for (&old, &new) in op.args[2..].iter().zip(&op.results) {
                        let is_variable = matches!(self.kernel.function.values[old], Node::Var(_));
                        let owner = if is_variable { *self.accumulators.entry(old).or_insert(old) } else { new };
                        self.accumulators.insert(new, owner);
                    }
                }
                Line::Jump(mark, args) => {
                    for (&param, arg) in listing.params[mark].iter().zip(args) {
                        if let Some(&owner) = self.accumulators.get(arg) {
                            self.accumulators.entry(param).or_insert(owner);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn start_product(&mut self, op: &Op, from: Buffer, input: MatrixInput, transposed: [bool; 2]) {
        let sums = self.operands(&op.results);
        self.copy_all(&sums, &self.operands(&op.args[2..]));
        let steps = (0..STRIP_BYTES / STEP_BYTES)
            .map(|step| [0, 1].map(|side| self.descriptor(from, op.args[side], step, transposed[side])));
        let steps: Vec<_> = steps.collect();
        let ((sum, elements), columns, depth) = (type_names(input), 2 * sums.len(), 8 * STEP_BYTES / input.bits());
        let [turns_a, turns_b] = transposed.map(u8::from);
        let options = match input {
            MatrixInput::I8 | MatrixInput::U8 | MatrixInput::U8I8 | MatrixInput::I8U8 => String::new(),
            MatrixInput::E4M3 | MatrixInput::E5M2 | MatrixInput::TF32 => ", 1, 1".to_owned(),
            MatrixInput::F16 | MatrixInput::BF16 => format!(", 1, 1, {turns_a}, {turns_b}"),
        };
        let (shape, sums) = (format!("m64n{columns}k{depth}.{sum}.{elements}"), list(&sums));
        put!(self, "wgmma.fence.sync.aligned");
        for [a, b] in steps {
            put!(self, "wgmma.mma_async.sync.aligned.{shape} {sums}, {a}, {b}, 1{options}");
        }
        put!(self, "wgmma.commit_group.sync.aligned");
    }

    /// The matrix descriptor for one step of the strip at `index`. Its fields count chunks of 16 bytes.
    fn descriptor(&mut self, buffer: Buffer, index: Value, step: u32, transposed: bool) -> Operand {
        const SWIZZLE_128: u32 = 1 << 30;
        let skipped = step * if transposed { STEP_BYTES / 2 * STRIP_BYTES } else { STEP_BYTES };
        let next_64_points = if transposed { 64 * STRIP_BYTES / 16 } else { 1 };
        let (low, descriptor) = (self.temporary(Type::I32), self.temporary(Type::I64));
        put!(self, "mad.lo.s32 {low}, {}, {}, %{buffer}", self.operand(index), self.element(buffer).bytes());
        put!(self, "bfe.u32 {low}, {low}, 4, 14");
        put!(self, "add.u32 {low}, {low}, {:#x}", next_64_points << 16 | skipped >> 4);
        put!(self, "mov.b64 {descriptor}, {{{low}, {:#x}}}", SWIZZLE_128 | STRIP_ALIGNMENT >> 4);
        descriptor
    }
}

/// What PTX calls the sums and the elements of both factors.
fn type_names(input: MatrixInput) -> (&'static str, &'static str) {
    match input {
        MatrixInput::F16 => ("f32", "f16.f16"),
        MatrixInput::BF16 => ("f32", "bf16.bf16"),
        MatrixInput::I8 => ("s32", "s8.s8"),
        MatrixInput::U8 => ("s32", "u8.u8"),
        MatrixInput::U8I8 => ("s32", "u8.s8"),
        MatrixInput::I8U8 => ("s32", "s8.u8"),
        MatrixInput::E4M3 => ("f32", "e4m3.e4m3"),
        MatrixInput::E5M2 => ("f32", "e5m2.e5m2"),
        MatrixInput::TF32 => ("f32", "tf32.tf32"),
    }
}
