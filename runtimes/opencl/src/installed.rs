//! Loads the drivers that Linux's `.icd` files name, ahead of the OpenCL loader.
//!
//! The loader skips a driver that fails to load without saying why, and some loaders start every driver while they
//! sort platforms, before signal handlers could be protected.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use crate::signals;

/// Returns whether any driver is installed, and adds to `problems` each that cannot be loaded.
pub fn load_drivers(problems: &mut Vec<String>) -> bool {
    let files = icd_files();
    for file in &files {
        if let Err(why) = load_driver(file) {
            problems.push(format!("OpenCL: the driver that {} names cannot be loaded: {why}", file.display()));
        }
    }
    signals::protect_handlers();
    !files.is_empty()
}

fn icd_files() -> Vec<PathBuf> {
    let variables = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"];
    let chosen = variables.into_iter().filter_map(env::var_os).find(|place| !place.is_empty());
    let place = PathBuf::from(chosen.unwrap_or_else(|| "/etc/OpenCL/vendors".into()));
    let listed = fs::read_dir(&place).into_iter().flatten().flatten().map(|entry| entry.path());
    listed.chain([place.clone()]).filter(|path| path.extension() == Some(OsStr::new("icd")) && path.is_file()).collect()
}

fn load_driver(icd_file: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let name = fs::read_to_string(icd_file)?;
    // SAFETY: the OpenCL loader is about to open the same library.
    let library = unsafe { Library::new(name.trim()) }?;
    std::mem::forget(library);
    Ok(())
}
