//! Any text is refused or read, and a function that verifies prints as text that reads back the same.

#![no_main]

use updraft_ir::{parse, parse_unfolded, verify};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for function in [parse(text), parse_unfolded(text)].into_iter().flatten() {
        let printed = function.to_string();
        if verify(&function).is_ok() {
            let again = parse_unfolded(&printed).unwrap_or_else(|error| panic!("{error} in\n{printed}"));
            assert_eq!(again.to_string(), printed);
        }
    }
});
