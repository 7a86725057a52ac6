//! Compiles prebuilt CUDA C++ kernels to PTX, where the toolkit's NVRTC library is installed.

use cudarc::nvrtc::{CompileError, CompileOptions, compile_ptx_with_opts, sys};
use updraft_ir::CodeFormat;
use updraft_runtime::device::{ErrorKind, KernelSource, Result};

use crate::context::Context;
use crate::libraries::toolkit;

/// The PTX for `text`, which is the code of `source`.
pub fn compile(context: &Context, source: &KernelSource<'_>, text: &str) -> Result<String> {
    let health = &context.health;
    // SAFETY: NVRTC's initialisers ask nothing of the caller.
    if !unsafe { sys::is_culib_present() } {
        let cause = format!(
            "{} is written in CUDA C++, which needs NVRTC; put the CUDA toolkit's libraries on the library path, or \
             compile it to PTX with nvcc",
            source.entry
        );
        return Err(health.error(ErrorKind::Unsupported, cause));
    }
    let text = health.c_string("the source", text)?;
    let mut options: Vec<_> = health
        .c_string("the options", source.options)?
        .to_string_lossy()
        .split_whitespace()
        .map(str::to_owned)
        .collect();
    if let CodeFormat::Ptx { sm } = context.info.target.format
        && !options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture"))
    {
        options.push(format!("--gpu-architecture=compute_{sm}"));
    }
    let include_paths = vec![toolkit().join("include").display().to_string()];
    let options = CompileOptions { options, include_paths, ..CompileOptions::default() };
    compile_ptx_with_opts(text.to_string_lossy(), options).map(|ptx| ptx.to_src()).map_err(|error| {
        let log = match &error {
            CompileError::CompileError { log, .. } => log.to_string_lossy().into_owned(),
            other => other.to_string(),
        };
        health.error(ErrorKind::Build, "NVRTC rejected it").of_build(source, &log)
    })
}
