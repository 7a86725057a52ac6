//! Satisfies `ocl`'s request to link OpenCL with an empty library, since `src/loader.rs` defines the symbols.

use std::path::PathBuf;
use std::{env, fs};

const EMPTY_ARCHIVE: &str = "!<arch>\n";

/// Zig, which links for other platforms, takes no archive in place of a shared library, but does take a script.
const EMPTY_SCRIPT: &str = "GROUP ( libOpenCL.a )\n";

/// Describes macOS's own framework, with none of its symbols, so that linking needs no SDK.
const EMPTY_FRAMEWORK: &str = "--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos, x86_64-macos ]
install-name: '/System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL'
...
";

fn main() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::create_dir_all(folder.join("OpenCL.framework")).expect("OUT_DIR is writable");
    for (name, contents) in [
        ("libOpenCL.a", EMPTY_ARCHIVE),
        ("OpenCL.lib", EMPTY_ARCHIVE),
        ("libOpenCL.so", EMPTY_SCRIPT),
        ("OpenCL.framework/OpenCL.tbd", EMPTY_FRAMEWORK),
    ] {
        fs::write(folder.join(name), contents).expect("OUT_DIR is writable");
    }
    println!("cargo::rustc-link-search=native={}", folder.display());
    // A build script runs on the host, and a Mac has the real framework.
    if !cfg!(target_os = "macos") {
        println!("cargo::rustc-link-search=framework={}", folder.display());
    }
    println!("cargo::rerun-if-changed=build.rs");
}
