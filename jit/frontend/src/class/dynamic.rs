//! Lets the parser take dynamic constants as arguments of bootstrap methods, which it rejects.
//!
//! javac uses them for enum constants in pattern switches, and one such switch would make its whole class unreadable.
//! Before parsing, each dynamic constant is therefore disguised as a `float`, which takes the same room in the pool: a
//! NaN that no compiler emits, whose low bits name the constant's bootstrap method.

use std::borrow::Cow;

const DISGUISE: [u8; 2] = [0x7f, 0xdc];

/// Where the pool's count is, after the magic number and the version.
const POOL: usize = 8;

const FLOAT: u8 = 4;
const DYNAMIC: u8 = 17;

/// `file` with its dynamic constants disguised. Whatever is malformed is left for the parser to report.
pub(super) fn disguise(file: &[u8]) -> Cow<'_, [u8]> {
    let short = |at: usize| file.get(at..at + 2).map(|bytes| usize::from(u16::from_be_bytes([bytes[0], bytes[1]])));
    let (mut result, mut at, mut index) = (Cow::Borrowed(file), POOL + 2, 1);
    while index < short(POOL).unwrap_or(0) && at + 5 <= file.len() {
        if file[at] == DYNAMIC {
            result.to_mut()[at..at + 5].copy_from_slice(&[FLOAT, DISGUISE[0], DISGUISE[1], file[at + 1], file[at + 2]]);
        }
        // The sizes are those of the JVM specification, section 4.4.
        let (bytes, entries) = match file[at] {
            1 => (3 + short(at + 1).unwrap_or(0), 1),
            5 | 6 => (9, 2),
            7 | 8 | 16 | 19 | 20 => (3, 1),
            15 => (4, 1),
            _ => (5, 1),
        };
        (at, index) = (at + bytes, index + entries);
    }
    result
}

/// The position of the bootstrap method of the dynamic constant that `float` is a disguise of, if it is one.
pub(super) fn bootstrap_of(float: f32) -> Option<usize> {
    let [a, b, high, low] = float.to_be_bytes();
    ([a, b] == DISGUISE).then(|| u16::from_be_bytes([high, low]).into())
}
