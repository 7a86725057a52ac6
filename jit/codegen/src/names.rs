//! Makes users' text safe to put in code.

use std::fmt::Write;
use updraft_ir::CodeFormat;

/// Some drivers name files after kernels.
const LONGEST_IDENTIFIER: usize = 64;

/// Functions that a driver's generated code may call, also with an `f` added.
const C_SYMBOLS: [&str; 16] = [
    "main", "printf", "memcpy", "memmove", "memset", "barrier", "fma", "fabs", "floor", "ceil", "rint", "sqrt", "exp2",
    "log2", "sin", "cos",
];

/// An ASCII identifier that starts with a letter and resembles `text`.
pub fn identifier(text: &str) -> String {
    let prefix = (!text.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('x');
    let rest = text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    prefix.into_iter().chain(rest).take(LONGEST_IDENTIFIER).collect()
}

/// The entry point for a Java method. The text formats have too many reserved words to take its bare name.
pub fn entry(method: &str, format: CodeFormat) -> String {
    let name = identifier(method);
    let taken = C_SYMBOLS.iter().any(|symbol| matches!(name.strip_prefix(symbol), Some("" | "f")));
    if matches!(format, CodeFormat::SpirV { .. }) && !taken { name } else { format!("java_{name}") }
}

/// A C string literal of ASCII characters that holds the UTF-8 bytes of `text`.
pub fn string_literal(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'\n' => literal.push_str("\\n"),
            // A question mark could start a trigraph.
            b' '..=b'~' if !matches!(byte, b'"' | b'\\' | b'?') => literal.push(byte.into()),
            _ => write!(literal, "\\{byte:03o}").expect("strings grow"),
        }
    }
    literal + "\""
}

/// `text` with every character replaced that could end a comment or a file name.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || " .:$()<>-".contains(c) { c } else { '_' }).collect()
}
