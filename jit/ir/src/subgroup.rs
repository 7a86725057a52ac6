//! What the threads of a subgroup do together.
//!
//! A subgroup is [`LANES`] threads of a work-group with consecutive linear ids, on every device; a group's last may be
//! partial. The lanes that take part in an operation are those that reach it in the same trip of each loop around
//! it: lanes that part at a statement meet again after it. These operations do not order memory.

use crate::{BinaryOp, Buffer, Type};

/// The number of threads in a full subgroup.
pub const LANES: u32 = 32;

/// The number of threads in a wave: the two consecutive subgroups that do a [`SubgroupOp::Mfma`] together.
pub const WAVE_LANES: u32 = 2 * LANES;

/// A strip is made of lines of this many bytes, whose 16-byte chunk `c` lies at place `c ^ (line % 8)`. A line is a row
/// of A or a column of B. In a transposed strip it is one element of 64 of them, and the next 64 follow after 64 lines.
pub const STRIP_BYTES: u32 = 128;

/// The eight lines after which a strip's pattern repeats.
pub const STRIP_ALIGNMENT: u32 = 8 * STRIP_BYTES;

/// The bits of a `float` that count in a [`MatrixInput::TF32`].
pub const TF32_MASK: i32 = -1 << 13;

/// The elements of the matrices that [`SubgroupOp::Mma`] multiplies, which are packed into little-endian words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixInput {
    /// IEEE binary16.
    F16,
    /// The upper half of a `float`.
    BF16,
    /// Signed bytes.
    I8,
    /// Unsigned bytes.
    U8,
    /// Unsigned bytes in A, and signed ones in B.
    U8I8,
    /// Signed bytes in A, and unsigned ones in B.
    I8U8,
    /// 8-bit floats with 4 bits of exponent, no infinity, and NaN where all but the sign are ones.
    E4M3,
    /// The upper half of a binary16.
    E5M2,
    /// A `float` whose 13 lowest bits are ignored.
    TF32,
}

impl MatrixInput {
    /// The width of an element.
    pub fn bits(self) -> u32 {
        match self {
            MatrixInput::TF32 => 32,
            MatrixInput::F16 | MatrixInput::BF16 => 16,
            _ => 8,
        }
    }

    /// The type of the sums.
    pub fn accumulator(self) -> Type {
        if matches!(self.factors()[0], MatrixInput::I8 | MatrixInput::U8) { Type::I32 } else { Type::F32 }
    }

    /// The elements of A and of B.
    pub fn factors(self) -> [MatrixInput; 2] {
        match self {
            MatrixInput::U8I8 => [MatrixInput::U8, MatrixInput::I8],
            MatrixInput::I8U8 => [MatrixInput::I8, MatrixInput::U8],
            both => [both; 2],
        }
    }

    /// Undoes [`MatrixInput::factors`], if such elements can be multiplied.
    pub fn of(factors: [MatrixInput; 2]) -> Option<MatrixInput> {
        [factors[0], MatrixInput::U8I8, MatrixInput::I8U8].into_iter().find(|input| input.factors() == factors)
    }
}

/// An operation across a subgroup. A fold and the matrix operations need all of its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubgroupOp {
    /// Takes a number and a lane, modulo [`LANES`], and gives that lane's number, or its own if that takes no part.
    Shuffle,
    /// Takes a `Bool`, and gives an `I32` with a bit for each lane that takes part and passes true.
    Ballot,
    /// Takes an `I32` from every lane, and gives all of them combined by `Add`, `Min`, `Max`, `And`, `Or` or `Xor`. Only
    /// compute capability 8.0 and later have it, as `redux`.
    Fold(BinaryOp),
    /// Takes `a0..a3, b0, b1, c0..c3` and gives `d0..d3`, a lane's share of `D = A B + C`. The 16 rows of A and the 8
    /// columns of B are 8 words long. Devices may add floats in any order and precision.
    ///
    /// The layout is that of PTX's `mma.sync`. Lane `4g + t` holds, of rows `g` and `g + 8`, word `t` in `a0` and `a1`
    /// and word `t + 4` in `a2` and `a3`; words `t` and `t + 4` of column `g` in `b0` and `b1`; and columns `2t` and
    /// `2t + 1` of row `g` in `c0` and `c1`, and of row `g + 8` in `c2` and `c3`.
    Mma(MatrixInput),
    /// Takes `a0, a1, b0, c0..c3` and gives `d0..d3`, as [`SubgroupOp::Mma`] does, but for rows and columns of four
    /// doubles. Each sum is a chain of fused multiply-adds in order. Only compute capability 9.0 is known to have it.
    ///
    /// Lane `4g + t` holds element `t` of rows `g` and `g + 8` in `a0` and `a1`, and of column `g` in `b0`.
    DoubleMma,
    /// Takes `a0, a1, b0, b1, c0..c3` and gives `d0..d3`, as [`SubgroupOp::Mma`] does, but for 16 columns of B and all
    /// the lanes of a [wave](WAVE_LANES). It takes no 8-bit floats or unsigned bytes, and a kernel with it has no other subgroup operation.
    ///
    /// The layout is that of CDNA 3's `v_mfma` of 16 by 16, as AMD's Matrix Instruction Calculator gives it. Lane
    /// `16q + p` holds words `2q` and `2q + 1` of row `p` in `a0` and `a1`, and of column `p` in `b0` and `b1`; and rows
    /// `4q..4q + 4` of column `p` in `c0..c3`.
    Mfma(MatrixInput),
    /// Takes the index of 16 aligned bytes and gives 1, 2 or 4 words, as PTX's `ldmatrix` does.
    ///
    /// Lanes `8m..8m + 8` name the rows of the 8 by 8 matrix `m`, whose cells are 16 bits wide. Result `m` of lane
    /// `4g + t` is cells `2t` and `2t + 1` of its row `g`.
    LoadMatrix {
        /// A local buffer of integers of at most 32 bits.
        from: Buffer,
        /// Whether the cells come from column `g` instead.
        transposed: bool,
    },
    /// Takes the indices of two [strips](STRIP_BYTES), A of 64 rows and B of 8 columns for every four sums, and then the
    /// sums, and starts to add `A B` to them. Four subgroups do it together, each for 16 rows, with the sums laid out as
    /// for [`SubgroupOp::Mma`]. Only compute capability 9.0 has it, as `wgmma`.
    ///
    /// Until it is awaited, its strips must not change, and its results may only be passed on to the next. It
    /// uses up the variables that it adds to.
    StartProduct {
        /// The local buffer that holds the strips, which start at multiples of [`STRIP_ALIGNMENT`] bytes.
        from: Buffer,
        /// Their elements.
        input: MatrixInput,
        /// Whether A, and B, are transposed, which only 16-bit elements can be.
        transposed: [bool; 2],
    },
    /// Waits until no more than this many of the newest products are under way, and then gives its operands.
    AwaitProducts(u8),
}
