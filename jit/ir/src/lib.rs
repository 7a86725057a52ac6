//! Updraft's structured graph IR.
//!
//! A [`Function`] has two halves. Pure operations are total, follow Java's semantics and float in a hash-consed
//! graph ([`Values`]), which folds as it is built. Effects and control flow are statements ([`Stmt`]), ordered within
//! nested regions. A statement defines variables, which are visible to the statements after it in its region and to
//! the regions inside those; a pure value may be used wherever all of its variables are visible.
//!
//! There are no calls and no pointers. Memory is a fixed set of typed [`Buffer`]s.

#![forbid(unsafe_code)]

mod buffer;
mod eval;
mod fold;
mod function;
pub mod interpret;
mod ops;
mod range;
mod rebuild;
mod scalar;
mod source;
mod stmt;
mod subgroup;
mod text;
mod values;
mod verify;

pub use buffer::{Buffer, BufferData, Element, Space};
pub use eval::Evaluator;
pub use function::{FloatMode, Function, Prefetch};
pub use ops::{BinaryOp, Builtin, CompareOp, UnaryOp};
pub use range::Range;
pub use rebuild::Substitution;
pub use scalar::{Scalar, Type};
pub use source::{Failure, Loc, LocData, Piece, Site, SiteData, SourceMap, ThrownField};
pub use stmt::{AtomicOp, Block, Effect, End, For, If, Label, Loop, Op, Region, Stmt, ValueList};
pub use subgroup::{LANES, MatrixInput, STRIP_ALIGNMENT, STRIP_BYTES, SubgroupOp, TF32_MASK, WAVE_LANES};
pub use text::{ParseError, parse, parse_unfolded};
pub use updraft_target::{CodeFormat, DeviceKind, Quirks, Speeds, Target, profiles};
pub use values::{Callee, Node, Operands, Value, Values};
pub use verify::{VerifyError, verify};
