//! Other people's tools accept what the emitters write.

use std::process::Command;
use updraft_codegen::{Options, emit};
use updraft_ir::{CodeFormat, Target};

/// Runs `command` on each kernel's code, which is in the file `kernel` of its working folder.
fn assert_accepts(command: &str, target: &Target, options: Options) {
    let folder = tempfile::tempdir().unwrap();
    for kernel in updraft_emitter_tests::kernels() {
        let module = emit(&kernel, target, &options).unwrap();
        std::fs::write(folder.path().join("kernel"), &module.code).unwrap();
        // The validator's OpenCL rules know no extensions.
        let extended = module.listing().contains("OpCapability Int64Atomics");
        let command = if extended { &command.replace("opencl2.2", "spv1.2") } else { command };
        let mut words = command.split(' ');
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output();
        let output =
            output.unwrap_or_else(|error| panic!("cannot run `{command}`, which `./dev test` installs: {error}"));
        let log = String::from_utf8_lossy(&output.stderr) + String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{}\n{command}: {log}", module.listing());
    }
}

fn everything() -> Options {
    Options { follows_failure: true, source_lines: true, ..Options::default() }
}

#[test]
fn spirv_is_valid() {
    assert_accepts("spirv-val --target-env opencl2.2 kernel", &Target::CPU, Options::default());
    let newer = Target { format: CodeFormat::SpirV { minor: 4 }, exact_division: false, ..Target::CPU };
    assert_accepts("spirv-val --target-env spv1.4 kernel", &newer, everything());
}

#[test]
fn ptx_assembles() {
    assert_accepts("ptxas -arch=sm_90 kernel", &Target::H100, everything());
    let turing = Target { format: CodeFormat::Ptx { sm: 75 }, async_copies: false, ..Target::H100 };
    assert_accepts("ptxas -arch=sm_75 kernel", &turing, Options::default());
}
