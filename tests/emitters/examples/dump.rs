//! Writes the test kernels as GPUs would get them, for their vendors' compilers. Usage: `dump FOLDER TARGET...`

use std::path::PathBuf;
use updraft_codegen::{Error, Options, emit};
use updraft_ir::CodeFormat;
use updraft_runtime::device::profiles;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or("usage: dump FOLDER TARGET...")?);
    std::fs::create_dir_all(&folder)?;
    let options = Options { follows_failure: true, source_lines: true, ..Options::default() };
    for name in arguments {
        let target = profiles::named(&name).ok_or_else(|| format!("there is no target {name}"))?;
        let extension = match target.format {
            CodeFormat::SpirV { .. } => "spv",
            CodeFormat::Ptx { .. } => "ptx",
            CodeFormat::OpenClC => "cl",
        };
        for (number, kernel) in updraft_emitter_tests::kernels().iter().enumerate() {
            match emit(kernel, &target, &options) {
                Err(Error::NoFp64 { .. } | Error::LocalMemory { .. }) => {}
                module => std::fs::write(folder.join(format!("kernel-{name}-{number}.{extension}")), module?.code)?,
            }
        }
    }
    Ok(())
}
