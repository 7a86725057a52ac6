//! Has the driver compile PTX. It keeps the results in its own cache on disk.
//!
//! Of the driver's three ways, only a library serves. Loading a module holds the context for as long as it compiles,
//! which stalls every launch and every other build. The linker compiles relocatable code, in which division calls out
//! and costs registers.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, Once};

use cudarc::driver::sys::CUjit_option::{self, *};
use cudarc::driver::sys::{CUlibrary, CUmodule, CUresult};
use updraft_runtime::device::{KernelSource, Result};

use crate::context::{Context, Owned};
use crate::driver;

const LOG_BYTES: usize = 4096;

/// The options that a user may give PTX builds, each followed by a number, as TornadoVM spells them.
const USER_OPTIONS: [(&str, CUjit_option); 2] =
    [("CU_JIT_OPTIMIZATION_LEVEL", CU_JIT_OPTIMIZATION_LEVEL), ("CU_JIT_MAX_REGISTERS", CU_JIT_MAX_REGISTERS)];

/// Compiled PTX, loaded in one context.
pub struct Module {
    pub raw: CUmodule,
    _library: Owned<CUlibrary>,
    /// The driver may compile again for another context, so what it was given outlives the library.
    _request: Request,
}

struct Request {
    ptx: CString,
    log: Vec<u8>,
    options: Vec<CUjit_option>,
    /// Options that are numbers travel in the pointer itself.
    values: Vec<*mut c_void>,
}

impl Request {
    fn new(context: &Context, source: &KernelSource<'_>, ptx: &str) -> Result<Self> {
        let mut log = vec![0u8; LOG_BYTES];
        let logging =
            [(CU_JIT_ERROR_LOG_BUFFER, log.as_mut_ptr() as usize), (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_BYTES - 1)];
        let lines = ptx.contains(".file").then_some((CU_JIT_GENERATE_LINE_INFO, 1));
        let all = logging.into_iter().chain(lines).chain(user_options(source.options));
        let (options, values) = all.map(|(option, value)| (option, value as *mut c_void)).unzip();
        Ok(Self { ptx: context.health.c_string("the source", ptx)?, log, options, values })
    }
}

impl Module {
    /// Compiles `ptx`, the code of `source`. The context must be current.
    pub fn load(context: &Arc<Context>, source: &KernelSource<'_>, ptx: &str) -> Result<Self> {
        start_compiler();
        let (mut request, mut raw) = (Request::new(context, source, ptx)?, null_mut());
        let (code, count) = (request.ptx.as_ptr().cast(), request.options.len() as u32);
        let (options, values) = (request.options.as_mut_ptr(), request.values.as_mut_ptr());
        // SAFETY: the calls are a pair, and the request outlives the library.
        let library = unsafe {
            context.create("cuLibraryLoadData", driver::cuLibraryUnload, |out| {
                driver::cuLibraryLoadData(out, code, options, values, count, null_mut(), null_mut(), 0)
            })
        };
        let loaded = library.and_then(|library| {
            // SAFETY: the library is alive.
            let status = unsafe { driver::cuLibraryGetModule(&mut raw, library.raw()) };
            context.check("cuLibraryGetModule", status).map(|()| library)
        });
        let log = || CStr::from_bytes_until_nul(&request.log).unwrap_or_default().to_string_lossy();
        let library = loaded.map_err(|error| error.of_build(source, &log()))?;
        Ok(Self { raw, _library: library, _request: request })
    }
}

/// Driver 580 has been seen to call a null pointer while several threads made its first loads. It seems to start its
/// compiler with no lock, so one thread does that beforehand.
fn start_compiler() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let mut linker = null_mut();
        // SAFETY: there are no options, and only a linker that was created is destroyed.
        unsafe {
            if driver::cuLinkCreate_v2(0, null_mut(), null_mut(), &mut linker) == CUresult::CUDA_SUCCESS {
                driver::cuLinkDestroy(linker);
            }
        }
    });
}

fn user_options(text: &str) -> Vec<(CUjit_option, usize)> {
    let words: Vec<_> = text.split_whitespace().collect();
    let option = |pair: &[&str]| {
        let (_, option) = USER_OPTIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(pair[0]))?;
        Some((*option, pair[1].parse().ok()?))
    };
    words.windows(2).filter_map(option).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_options_are_picked_from_the_users_flags() {
        let options = user_options("CU_JIT_CACHE_MODE 0  cu_jit_max_registers 64 CU_JIT_OPTIMIZATION_LEVEL");
        assert_eq!(options, [(CU_JIT_MAX_REGISTERS, 64)]);
    }
}
