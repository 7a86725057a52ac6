//! Finds switches that claim more cases than their method has bytes.
//!
//! `cafebabe` reserves room for the cases before it reads them, so a damaged count could exhaust memory.

use cafebabe::attributes::AttributeData;
use cafebabe::{ClassFile, ParseError, ParseOptions};

const IINC: u8 = 0x84;
const TABLESWITCH: u8 = 0xaa;
const LOOKUPSWITCH: u8 = 0xab;
const WIDE: u8 = 0xc4;

/// Whether every instruction of a class file ends inside its method.
pub fn fit(bytes: &[u8]) -> Result<bool, ParseError> {
    let ClassFile { methods, .. } =
        cafebabe::parse_class_with_options(bytes, ParseOptions::default().parse_bytecode(false))?;
    Ok(methods.iter().flat_map(|method| &method.attributes).all(|attribute| match &attribute.data {
        AttributeData::Code(code) => is_whole(code.code),
        _ => true,
    }))
}

fn is_whole(code: &[u8]) -> bool {
    std::iter::successors(Some(0), |&start| end_of(code, start)).last() == Some(code.len())
}

/// Where the instruction at `start` ends (JVMS 6.5), if there is one.
fn end_of(code: &[u8], start: usize) -> Option<usize> {
    let aligned = (start + 1).next_multiple_of(4);
    let word = |index: usize| Some(i64::from(i32::from_be_bytes(*code.get(aligned + 4 * index..)?.first_chunk()?)));
    let after_words = |count: i64| aligned.checked_add(usize::try_from(count).ok()?.checked_mul(4)?);
    let length = match *code.get(start)? {
        TABLESWITCH => return after_words(3 + (word(2)? - word(1)? + 1).max(0)),
        LOOKUPSWITCH => return after_words(2 + 2 * (word(1)? & 0xffff_ffff)),
        WIDE if *code.get(start + 1)? == IINC => 6,
        0xb9 | 0xba | 0xc8 | 0xc9 => 5,
        WIDE | 0xc5 => 4,
        0x11 | 0x13 | 0x14 | IINC | 0x99..=0xa8 | 0xb2..=0xb8 | 0xbb | 0xbd | 0xc0 | 0xc1 | 0xc6 | 0xc7 => 3,
        0x10 | 0x12 | 0x15..=0x19 | 0x36..=0x3a | 0xa9 | 0xbc => 2,
        _ => 1,
    };
    Some(start + length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn switch(opcode: u8, words: &[i32]) -> Vec<u8> {
        [opcode, 0, 0, 0].into_iter().chain(words.iter().flat_map(|word| word.to_be_bytes())).collect()
    }

    #[test]
    fn a_switch_must_have_the_cases_that_it_claims() {
        assert!(is_whole(&switch(TABLESWITCH, &[0, 5, 6, 0, 0])));
        assert!(!is_whole(&switch(TABLESWITCH, &[0, i32::MIN, i32::MAX, 0, 0])));
        assert!(is_whole(&switch(LOOKUPSWITCH, &[0, 1, 7, 0])));
        assert!(!is_whole(&switch(LOOKUPSWITCH, &[0, -1, 7, 0])));
    }
}
