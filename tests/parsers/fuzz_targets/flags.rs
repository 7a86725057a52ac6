//! Any values of the properties are read or refused by name, and letter case and outer spaces make no difference to
//! which. Line n of the input is the value of the nth property that is asked for; a line of `-` leaves it unset.

#![no_main]

use std::cell::RefCell;
use updraft_runtime::Flags;

/// The property that is refused, if any is.
fn refused(values: &[String]) -> Option<&'static str> {
    let asked = RefCell::new(Vec::new());
    let parsed = Flags::parse(|name| {
        let mut asked = asked.borrow_mut();
        let position = asked.iter().position(|known| known == name).unwrap_or_else(|| {
            asked.push(name.to_owned());
            asked.len() - 1
        });
        values.get(position).filter(|value| value.trim() != "-").cloned()
    });
    let error = parsed.err()?;
    assert!(error.to_string().starts_with(&format!("-D{}=", error.name)) && !error.allowed.is_empty());
    Some(error.name)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let typed: Vec<_> = text.lines().map(str::to_owned).collect();
    let shouted: Vec<_> = typed.iter().map(|value| format!(" {}\t", value.to_ascii_uppercase())).collect();
    assert_eq!(refused(&typed), refused(&shouted));
});
