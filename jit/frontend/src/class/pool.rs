//! The bytes of the constant pool.
//!
//! The parser rejects dynamic constants as arguments of bootstrap methods. javac uses them for enum constants in
//! pattern switches, and one such switch would make its whole class unreadable. Before parsing, each is therefore
//! disguised as a `float`, which takes the same room: a NaN that no compiler emits, whose low bits name the constant's
//! bootstrap method.

use std::borrow::Cow;
use std::ops::Range;

const DISGUISE: [u8; 2] = [0x7f, 0xdc];

/// Where the pool's entries start, after the magic number, the version and their count.
const START: usize = 10;

const FLOAT: u8 = 4;
const DYNAMIC: u8 = 17;

/// Where each entry is in `file`, as far as that is well formed. The sizes are from the JVM specification, section 4.4.
fn entries(file: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let short = |at: usize| file.get(at..at + 2).map(|bytes| usize::from(u16::from_be_bytes([bytes[0], bytes[1]])));
    let (mut at, mut index) = (START, 1);
    std::iter::from_fn(move || {
        let (bytes, indices) = match file.get(at).filter(|_| Some(index) < short(START - 2))? {
            1 => (3 + short(at + 1)?, 1),
            5 | 6 => (9, 2),
            7 | 8 | 16 | 19 | 20 => (3, 1),
            15 => (4, 1),
            _ => (5, 1),
        };
        (at, index) = (at + bytes, index + indices);
        (at <= file.len()).then_some(at - bytes..at)
    })
}

/// The pool's entries.
pub(super) fn bytes(file: &[u8]) -> &[u8] {
    entries(file).last().map_or(&[], |last| &file[START..last.end])
}

/// `file` with its dynamic constants disguised.
pub(super) fn disguise(file: &[u8]) -> Cow<'_, [u8]> {
    let mut result = Cow::Borrowed(file);
    for entry in entries(file) {
        if let [DYNAMIC, high, low, ..] = file[entry.clone()] {
            result.to_mut()[entry].copy_from_slice(&[FLOAT, DISGUISE[0], DISGUISE[1], high, low]);
        }
    }
    result
}

/// The position of the bootstrap method of the dynamic constant that `float` is a disguise of, if it is one.
pub(super) fn bootstrap_of(float: f32) -> Option<usize> {
    let [a, b, high, low] = float.to_be_bytes();
    ([a, b] == DISGUISE).then(|| u16::from_be_bytes([high, low]).into())
}
