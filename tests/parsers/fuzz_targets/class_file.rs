//! Whatever the bytes of a class file, each of its methods compiles to IR that verifies, or is refused.
//!
//! Any folder of small class files makes a good corpus.

#![no_main]

use updraft_class_files::{StandIn, methods, translate, with_deep_stack};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let methods = methods(bytes);
    let Some(class) = methods.first().map(|method| &*method.member.class) else { return };
    with_deep_stack(|| {
        let mut host = StandIn::new(|name: &str| (name == class).then(|| bytes.to_vec()));
        methods.iter().for_each(|method| drop(translate(&mut host, method)));
    });
});
