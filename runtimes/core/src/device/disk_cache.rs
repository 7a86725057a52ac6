//! Keeps built kernels on disk between runs.
//!
//! The cache never fails a caller: whatever goes wrong is a miss. An entry is named by the SHA-256 of its key, begins
//! with a checksum of that name and its contents, and appears by an atomic rename. So a torn, damaged or misplaced file
//! is never used, and any number of processes may share the folder. Entries hold machine code, so a folder or file
//! that another user could write is ignored.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::{Device, Kernel, KernelSource, Result, Settings};

/// When the entries pass this size, the least recently used go until a quarter is free.
const DEFAULT_CAPACITY: u64 = 512 << 20;

/// Both entries and unfinished writes end in this, so eviction removes nothing else from a folder that the user chose.
const SUFFIX: &str = ".updraft";

/// An entry's time of last use is rewritten at most this often.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

type Hash = [u8; 32];

/// A store of bytes by key, in a folder private to the user.
pub struct DiskCache {
    folder: Option<PathBuf>,
    capacity: u64,
    /// Bytes that may be written before the folder's size is next checked.
    allowance: AtomicU64,
}

impl DiskCache {
    /// The cache that `settings` ask for: by default `updraft/kernels` in the user's cache folder.
    pub fn new(settings: &Settings) -> Self {
        let folder = settings.cache_folder.clone().or_else(|| Some(dirs::cache_dir()?.join("updraft")));
        let folder = folder.filter(|_| !settings.no_cache).map(|folder| folder.join("kernels"));
        Self { folder, capacity: DEFAULT_CAPACITY, allowance: AtomicU64::new(0) }
    }

    /// The same cache, kept to about `bytes`.
    #[must_use]
    pub fn with_capacity(self, bytes: u64) -> Self {
        Self { capacity: bytes, ..self }
    }

    /// Loads the kernel's native binary if it is here; otherwise builds the kernel and keeps its binary. The key
    /// covers no included file, so this is only for generated code.
    pub fn build(&self, device: &dyn Device, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        if self.folder.is_none() {
            return device.build(source);
        }
        let info = device.info();
        let driver = (info.label(), &info.platform, &info.driver_version);
        // A runtime's own build options follow from the target, the convention and the largest allocation.
        let large_allocations = info.max_allocation_bytes > u32::MAX.into();
        let identity = format!("{:?}", (driver, &info.target, &source.convention, large_allocations));
        let key = [identity.as_bytes(), source.entry.as_bytes(), source.options.as_bytes(), source.code.bytes()];
        if let Some(kernel) = self.get(&key).and_then(|binary| device.load(source, &binary).ok()) {
            return Ok(kernel);
        }
        let kernel = device.build(source)?;
        if let Ok(Some(binary)) = kernel.native_binary() {
            self.put(&key, &binary);
        }
        Ok(kernel)
    }

    /// What was last put under `key`, if it is still there and whole.
    pub fn get(&self, key: &[&[u8]]) -> Option<Vec<u8>> {
        let name = hash(key);
        let path = entry_path(self.trusted_folder()?.as_path(), &name);
        // Opening anything but a plain file could block.
        let metadata = fs::symlink_metadata(&path).ok()?;
        if !metadata.is_file() || !is_private(&metadata) || metadata.len() > self.capacity {
            return None;
        }
        let mut file = File::open(path).ok()?;
        let (mut checksum, mut contents) = (Hash::default(), Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut contents)).ok()?;
        if metadata.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age > TOUCH_INTERVAL) {
            _ = file.set_modified(SystemTime::now());
        }
        (checksum == hash(&[&name, &contents])).then_some(contents)
    }

    /// Keeps `contents` under `key`, if the disk allows.
    pub fn put(&self, key: &[&[u8]], contents: &[u8]) {
        _ = self.try_put(&hash(key), contents);
    }

    fn try_put(&self, name: &Hash, contents: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(self.folder.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        let folder = self.trusted_folder().ok_or(io::ErrorKind::PermissionDenied)?;

        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&folder)?;
        file.write_all(&hash(&[name, contents]))?;
        file.write_all(contents)?;
        file.persist(entry_path(&folder, name))?;

        let spend = |left: u64| left.checked_sub(contents.len() as u64 + 1);
        if self.allowance.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            self.allowance.store(self.capacity / 16, Ordering::Relaxed);
            self.evict(&folder)?;
        }
        Ok(())
    }

    fn evict(&self, folder: &Path) -> io::Result<()> {
        let ours =
            fs::read_dir(folder)?.flatten().filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = ours.filter_map(describe).collect();
        let mut total: u64 = entries.iter().map(|(_, bytes, _)| bytes).sum();
        if total > self.capacity {
            entries.sort();
            for (_, bytes, path) in entries {
                if total <= self.capacity / 4 * 3 {
                    break;
                }
                // Another process may have removed it first.
                _ = fs::remove_file(path);
                total -= bytes;
            }
        }
        Ok(())
    }

    /// The folder with links resolved, unless another user could change what is in it.
    fn trusted_folder(&self) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?.canonicalize().ok()?;
        let protects = |up: &Path| fs::metadata(up).is_ok_and(|found| protects_children(up, &found));
        let trusted =
            fs::metadata(&folder).is_ok_and(|found| is_private(&found)) && folder.ancestors().skip(1).all(protects);
        trusted.then_some(folder)
    }
}

/// Each part is preceded by its length, so that different lists never give the same bytes.
fn hash(parts: &[&[u8]]) -> Hash {
    let add = |digest: Sha256, part: &&[u8]| digest.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), add).finalize().into()
}

fn entry_path(folder: &Path, name: &Hash) -> PathBuf {
    folder.join(hex::encode(name) + SUFFIX)
}

#[cfg(unix)]
use unix::{is_private, protects_children};

#[cfg(unix)]
mod unix {
    use std::fs::Metadata;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    const GROUP_WRITES: u32 = 0o020;
    const OTHERS_WRITE: u32 = 0o002;
    const STICKY: u32 = 0o1000;

    /// In a user namespace, as under Apptainer, root's folders seem to be this user's.
    const UNMAPPED: u32 = 65534;

    fn is_ours_or_roots(metadata: &Metadata) -> bool {
        metadata.uid() == 0 || metadata.uid() == rustix::process::geteuid().as_raw()
    }

    /// Whether only this user and root can write it.
    pub fn is_private(metadata: &Metadata) -> bool {
        is_ours_or_roots(metadata) && metadata.mode() & (GROUP_WRITES | OTHERS_WRITE) == 0
    }

    /// Whether no other user can replace what this user has in the folder. Many systems give each user a group of
    /// their own and make folders writable by it; every entry's owner is checked anyway.
    pub fn protects_children(folder: &Path, metadata: &Metadata) -> bool {
        let is_systems = metadata.uid() == UNMAPPED && folder.components().count() <= 2;
        let own_group = metadata.gid() == rustix::process::getegid().as_raw();
        let shared = if own_group { OTHERS_WRITE } else { GROUP_WRITES | OTHERS_WRITE };
        (is_ours_or_roots(metadata) || is_systems) && (metadata.mode() & shared == 0 || metadata.mode() & STICKY != 0)
    }
}

/// Windows keeps the default folder private through the access list that it inherits.
#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

#[cfg(not(unix))]
fn protects_children(_: &Path, _: &fs::Metadata) -> bool {
    true
}
