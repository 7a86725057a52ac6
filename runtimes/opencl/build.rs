//! Satisfies `ocl`'s request to link OpenCL with an empty library, since `src/loader.rs` defines the symbols.

use std::path::PathBuf;
use std::{env, fs};

const EMPTY_ARCHIVE: &str = "!<arch>\n";

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for name in ["libOpenCL.a", "OpenCL.lib"] {
        fs::write(folder.join(name), EMPTY_ARCHIVE).expect("OUT_DIR is writable");
    }
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rerun-if-changed=build.rs");
}
