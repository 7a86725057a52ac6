//! The text form. `Display` prints a function whole; `{:#}` leaves out source lines and what checks throw.
//!
//! ```text
//! function "scale"(n: i32, a: f32) {
//!     global x: f32[n]                    ; also local, private and constant; then `reduce`, `reduce on` or `alias 0`
//!     for parallel i in 0..n {
//!         check ult(i, n), i, n
//!         old = load x[i]
//!         sum = for k in 0..8 step 2 with s = old {
//!             yield s * a + f32(k)
//!         }
//!         r: f32 = if sum < 0.0f { yield -sum } else { yield sum }
//!         store x[i], r
//!     }
//!     last: i32 = loop again with j = n {
//!         if j > 1 { exit again j >> 1 }
//!         yield j
//!     }
//! }
//! ```
//!
//! Expressions have Java's operators, precedence and literals; other operations are calls. `name = expression` names
//! a pure value, which floats: its place in the text means nothing. The printer numbers names in order of appearance,
//! so equal functions print equally. Sites keep their numbers, since kernels report them.

mod expression;
mod lexer;
mod names;
mod parser;
mod printer;
mod tables;

use crate::Function;

/// Why a text is not a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

/// Reads a function, folding its values as the front end would. Only pure values are type-checked: see
/// [`crate::verify`].
pub fn parse(text: &str) -> Result<Function, ParseError> {
    parser::Parser::new(text, true)?.function()
}

/// Reads a function and keeps each value exactly as it is written.
pub fn parse_unfolded(text: &str) -> Result<Function, ParseError> {
    parser::Parser::new(text, false)?.function()
}
