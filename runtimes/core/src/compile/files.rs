//! Writes kernels to files for people and tools to read.

use crate::{Error, Result};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use updraft_codegen::Module;
use updraft_ir::{CodeFormat, Function};

/// Leaves room for a number and an extension within the 255 bytes that file systems allow.
const LONGEST_STEM_BYTES: usize = 160;

/// For `-Dupdraft.dump`: writes a kernel's IR and code. Their name holds a hash, so processes can share the folder.
pub fn dump(folder: &Path, target: Option<&str>, kernel: &Function, module: &Module) -> Result<()> {
    let target = target.map(|name| format!("-{name}")).unwrap_or_default();
    let stem = format!("{}{target}-{}", file_stem(&kernel.name), hex::encode(&Sha256::digest(&module.code)[..4]));
    let write = || {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join(format!("{stem}.ir")), kernel.to_string())?;
        std::fs::write(folder.join(format!("{stem}.{}", names(module.format).1)), &module.code)
    };
    write().map_err(|cause| Error::Misuse(format!("Cannot write to -Dupdraft.dump={}: {cause}", folder.display())))
}

/// For `-Dtornado.debug`: writes a module to a private temporary folder, and gives the lines that say so.
pub fn announce(temp_folder: &Path, task: &str, module: &Module) -> String {
    let (language, extension) = names(module.format);
    let number = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let name = format!("{number}-{}.{extension}", file_stem(&format!("{task}{}", module.entry)));
    let write = || -> std::io::Result<String> {
        let file = private_folder(temp_folder, &format!("tornadoVM-{}", language.to_lowercase()))?.join(name);
        std::fs::File::create_new(&file)?.write_all(&module.code)?;
        Ok(file.display().to_string())
    };
    let file = write().unwrap_or_else(|cause| format!("not written to {}: {cause}", temp_folder.display()));
    format!("{language}-File : {file}\nSet entry point: {}\n", module.entry)
}

fn names(format: CodeFormat) -> (&'static str, &'static str) {
    match format {
        CodeFormat::SpirV { .. } => ("SPIRV", "spv"),
        CodeFormat::Ptx { .. } => ("PTX", "ptx"),
        CodeFormat::OpenClC => ("OpenCL", "cl"),
    }
}

/// Any name as one harmless part of a path.
fn file_stem(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || "._$".contains(c) { c } else { '_' };
    let mut stem: String = name.trim_start_matches('.').chars().map(safe).collect();
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM_BYTES));
    stem
}

/// `parent/name`, unless someone else has taken that name or can look inside: then a new folder beside it.
#[cfg(unix)]
fn private_folder(parent: &Path, name: &str) -> std::io::Result<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    const PRIVATE: u32 = 0o700;
    let folder = parent.join(name);
    let _taken = std::fs::DirBuilder::new().mode(PRIVATE).create(&folder);
    let found = folder.symlink_metadata()?;
    if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o777 == PRIVATE {
        return Ok(folder);
    }
    let (prefix, permissions) = (format!("{name}-"), std::fs::Permissions::from_mode(PRIVATE));
    Ok(tempfile::Builder::new().prefix(&prefix).permissions(permissions).tempdir_in(parent)?.keep())
}

/// The temporary folder is the user's own.
#[cfg(not(unix))]
fn private_folder(parent: &Path, name: &str) -> std::io::Result<PathBuf> {
    std::fs::create_dir_all(parent.join(name)).map(|()| parent.join(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_inside_its_folder() {
        assert_eq!(file_stem("../a/\"b\"\n größe"), "_a__b___größe");
        assert_eq!(file_stem(&"é".repeat(300)), "é".repeat(LONGEST_STEM_BYTES / 2));
    }

    #[test]
    #[cfg(unix)]
    fn a_folder_that_others_can_read_is_not_used() {
        use std::os::unix::fs::PermissionsExt;
        let parent = tempfile::tempdir().unwrap();
        let first = private_folder(parent.path(), "modules").unwrap();
        assert_eq!(first, parent.path().join("modules"));
        std::fs::set_permissions(&first, std::fs::Permissions::from_mode(0o755)).unwrap();
        let second = private_folder(parent.path(), "modules").unwrap();
        assert_ne!(second, first);
        assert_eq!(second.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}
