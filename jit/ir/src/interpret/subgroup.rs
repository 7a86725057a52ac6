//! Runs the lanes of a subgroup in step.
//!
//! Lanes pause at subgroup operations and between the trips of loops. The code is laid out in the order of the
//! statements, so running the lanes that are furthest behind brings them together wherever they can meet.

use super::code::Instruction;
use super::group::Launch;
use super::memory::Datum;
use super::thread::{Pause, Thread};
use super::{FaultKind, Stop};
use crate::{
    BinaryOp, Buffer, Effect, LANES, MatrixInput, Op, STRIP_ALIGNMENT, STRIP_BYTES, Scalar, SubgroupOp, TF32_MASK,
    UnaryOp,
};
use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};

type Results = SmallVec<[Datum; 4]>;

impl Launch<'_> {
    /// Runs `lanes` until each has finished or is at a barrier, and leaves which in `pauses`.
    pub fn run_lanes(&mut self, lanes: &mut [Thread], pauses: &mut Vec<Pause>) -> Result<(), Stop> {
        pauses.clear();
        for lane in lanes.iter_mut() {
            lane.strand = self.clock.next_strand();
            pauses.push(self.resume(lane)?);
        }
        let place = |pause: &Pause| if let Pause::Lanes(place) = *pause { Some(place) } else { None };
        while let Some(earliest) = pauses.iter().filter_map(place).min() {
            let active: Vec<usize> = (0..lanes.len()).filter(|&lane| pauses[lane] == Pause::Lanes(earliest)).collect();
            if let Instruction::Effect(op) = &self.code.instructions[earliest - 1]
                && let Effect::Subgroup(kind) = op.effect
            {
                let results = active.iter().map(|&lane| self.share(kind, op, lanes, &active, lane));
                for (&lane, data) in active.iter().zip(results.collect::<Result<Vec<_>, _>>()?) {
                    op.results
                        .iter()
                        .zip(data)
                        .for_each(|(result, datum)| lanes[lane].registers[result.index()] = datum);
                }
            }
            for lane in active {
                self.clock.return_to(lanes[lane].strand);
                pauses[lane] = self.resume(&mut lanes[lane])?;
            }
        }
        Ok(())
    }

    /// What `op` gives to one of the `active` lanes.
    fn share(
        &mut self,
        kind: SubgroupOp,
        op: &Op,
        lanes: &mut [Thread],
        active: &[usize],
        lane: usize,
    ) -> Result<Results, Stop> {
        let arg = |lane: usize, position: usize| lanes[lane].registers[op.args[position].index()];
        if !matches!(kind, SubgroupOp::Shuffle | SubgroupOp::Ballot) && active.len() < self.code.lanes {
            let report =
                format!("A matrix operation needs {} lanes, and {} reach it together.", self.code.lanes, active.len());
            return Err(self.fault(FaultKind::DivergentBarrier, report, op.loc));
        }
        let (g, t) = (lane / 4, lane % 4);
        Ok(match kind {
            SubgroupOp::Shuffle => {
                let source = self.defined(arg(lane, 1), "a lane", op.loc)?.bits() as usize % LANES as usize;
                smallvec![arg(if active.contains(&source) { source } else { lane }, 0)]
            }
            SubgroupOp::Fold(how) => {
                let terms = active.iter().map(|&other| arg(other, 0));
                smallvec![terms.reduce(|a, b| Some(how.apply(a?, b?))).flatten()]
            }
            SubgroupOp::Ballot => {
                let bits = active.iter().map(|&voter| Some(i32::from(arg(voter, 0)?.is_true()) << voter));
                smallvec![bits.sum::<Option<i32>>().map(Scalar::I32)]
            }
            SubgroupOp::Mma(input) => {
                let sum = |cell: usize| {
                    (0..8).try_fold(arg(lane, 6 + cell)?, |sum, word| {
                        let a = arg(4 * g + word % 4, cell / 2 + word / 4 * 2)?;
                        let b = arg(4 * (2 * t + cell % 2) + word % 4, 4 + word / 4)?;
                        Some(accumulate(input, sum, a.bits(), b.bits()))
                    })
                };
                (0..4).map(sum).collect()
            }
            SubgroupOp::DoubleMma => {
                let double = |lane: usize, position: usize| arg(lane, position)?.as_float();
                let sum = |cell: usize| {
                    (0..4).try_fold(double(lane, 3 + cell)?, |sum, k| {
                        Some(double(4 * g + k, cell / 2)?.mul_add(double(4 * (2 * t + cell % 2) + k, 2)?, sum))
                    })
                };
                (0..4).map(|cell| sum(cell).map(Scalar::F64)).collect()
            }
            SubgroupOp::Mfma(input) => {
                let sum = |cell: usize| {
                    let (row, column) = (lane / 16 * 4 + cell, lane % 16);
                    (0..8).try_fold(arg(lane, 4 + cell)?, |sum, word| {
                        let a = arg(word / 2 * 16 + row, word % 2)?;
                        let b = arg(word / 2 * 16 + column, 2 + word % 2)?;
                        Some(accumulate(input, sum, a.bits(), b.bits()))
                    })
                };
                (0..4).map(sum).collect()
            }
            SubgroupOp::LoadMatrix { from, transposed } => {
                self.clock.return_to(lanes[lane].strand);
                let mut words = Results::new();
                for matrix in 0..op.results.len() {
                    let [low, high] = [2 * t, 2 * t + 1].map(|cell| {
                        let (row, column) = if transposed { (cell, g) } else { (g, cell) };
                        self.cell(from, arg(8 * matrix + row, 0), column, op)
                    });
                    words.push(low?.zip(high?).map(|(low, high)| Scalar::I32((low | high << 16) as i32)));
                }
                words
            }
            SubgroupOp::StartProduct { from, input, transposed } => {
                self.product(&mut lanes[lane], op, from, input, transposed)?
            }
            SubgroupOp::AwaitProducts(under_way) => {
                let passed = (0..op.args.len()).map(|position| arg(lane, position)).collect();
                let Thread { products, strand, .. } = &mut lanes[lane];
                self.clock.return_to(*strand);
                let due = products.len().saturating_sub(under_way.into());
                products.drain(..due).flatten().try_for_each(|at| self.read(&[], at).map(drop))?;
                passed
            }
        })
    }

    fn product(
        &mut self,
        thread: &mut Thread,
        op: &Op,
        from: Buffer,
        input: MatrixInput,
        transposed: [bool; 2],
    ) -> Result<Results, Stop> {
        self.clock.return_to(thread.strand);
        let args: Vec<Datum> = op.args.iter().map(|arg| thread.registers[arg.index()]).collect();
        let (size, line_bytes, mut touched) = (input.bits() as usize / 8, STRIP_BYTES as usize, Vec::new());
        // The words of a row of A or a column of B.
        let mut words = |side: usize, point: usize| -> Result<Vec<Option<u64>>, Stop> {
            let first = self.locate(from, args[side], STRIP_ALIGNMENT as usize / size, op.loc)?;
            let mut words = vec![Some(0); line_bytes / 4];
            for k in 0..line_bytes / size {
                let (line, byte) =
                    if transposed[side] { (point / 64 * 64 + k, point % 64 * size) } else { (point, k * size) };
                let index = first.index + (line * line_bytes + (byte ^ (line % 8 * 16))) / size;
                let at = self.locate(from, Some(Scalar::I32(index as i32)), 1, op.loc)?;
                touched.extend((byte % 16 == 0).then_some(at));
                let bits = self.read(&[], at)?.map(|element| element.bits() & ((1 << input.bits()) - 1));
                let word = &mut words[k * size / 4];
                *word = word.zip(bits).map(|(word, bits)| word | bits << (k * size % 4 * 8));
            }
            Ok(words)
        };
        let top = thread.number / 32 % 4 * 16 + thread.number % 32 / 4;
        let (rows, mut sums) = ([words(0, top)?, words(0, top + 8)?], Results::from(&args[2..]));
        for (tile, sums) in sums.chunks_mut(4).enumerate() {
            let left = 8 * tile + thread.number % 4 * 2;
            let columns = [words(1, left)?, words(1, left + 1)?];
            for (cell, sum) in sums.iter_mut().enumerate() {
                let mut pairs = rows[cell / 2].iter().zip(&columns[cell % 2]);
                *sum = sum.and_then(|sum| pairs.try_fold(sum, |sum, (&a, &b)| Some(accumulate(input, sum, a?, b?))));
            }
        }
        thread.products.push_back(touched);
        Ok(sums)
    }

    /// The 16 bits in `column` of the row that starts at `index`.
    fn cell(&mut self, buffer: Buffer, index: Datum, column: usize, op: &Op) -> Result<Option<u64>, Stop> {
        let size = self.function.buffers[buffer].element.bytes() as usize;
        let row = self.locate(buffer, index, 16 / size, op.loc)?;
        let [low, high] = [2 * column, 2 * column + 1].map(|byte| {
            Ok(self.read(&[], row.lane(byte / size))?.map(|element| element.bits() >> (byte % size * 8) & 0xff))
        });
        Ok(low?.zip(high?).map(|(low, high)| low | high << 8))
    }
}

/// Adds the products of the elements of two words to `sum`.
fn accumulate(input: MatrixInput, sum: Scalar, a: u64, b: u64) -> Scalar {
    let half = |bits: u64| UnaryOp::HalfToFloat.apply(Scalar::I32(bits as i32));
    let decode = |side: usize, bits: u64| match input.factors()[side] {
        MatrixInput::F16 => half(bits),
        MatrixInput::BF16 => Scalar::F32(f32::from_bits((bits << 16) as u32)),
        MatrixInput::I8 => Scalar::I32((bits as i8).into()),
        MatrixInput::U8 | MatrixInput::U8I8 | MatrixInput::I8U8 => Scalar::I32((bits as u8).into()),
        MatrixInput::E4M3 if bits & 0x7f == 0x7f => Scalar::F32(f32::NAN),
        MatrixInput::E4M3 => BinaryOp::Mul.apply(half((bits & 0x80) << 8 | (bits & 0x7f) << 7), Scalar::F32(256.0)),
        MatrixInput::E5M2 => half(bits << 8),
        MatrixInput::TF32 => Scalar::F32(f32::from_bits((bits as i32 & TF32_MASK) as u32)),
    };
    (0..32).step_by(input.bits() as usize).fold(sum, |sum, shift| {
        BinaryOp::Add.apply(sum, BinaryOp::Mul.apply(decode(0, a >> shift), decode(1, b >> shift)))
    })
}
