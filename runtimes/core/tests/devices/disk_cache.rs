//! The kernel cache on a disk that misbehaves.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use updraft_runtime::device::{Api, Backend, Code, DeviceClass, DiskCache, KernelSource, Settings};

use crate::fake::FakeDevice;

fn device() -> FakeDevice {
    FakeDevice::new("fake", Backend::OpenCl, Api::OpenCl, DeviceClass::Cpu)
}

pub fn cache(folder: &Path) -> DiskCache {
    DiskCache::new(&Settings { cache_folder: Some(folder.into()), ..Settings::default() })
}

fn source(text: &str) -> KernelSource<'_> {
    KernelSource::new(Code::OpenClC(text), "entry")
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("kernels")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Builds the same kernel twice, as two runs of a program would, and returns the builds and loads that took.
fn two_runs(folder: &Path) -> (usize, usize) {
    let device = device();
    (0..2).for_each(|_| _ = cache(folder).build(&device, &source("kernel")).unwrap());
    device.counts()
}

#[test]
fn a_second_run_loads_what_the_first_built_whatever_the_folder_is_called() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(two_runs(&root.path().join("my files/données")), (1, 1));
}

#[test]
fn code_options_entry_and_driver_all_tell_entries_apart() {
    let (root, mut device) = (tempfile::tempdir().unwrap(), device());
    let cache = cache(root.path());
    let first = source("one");
    for source in [
        first.clone(),
        source("two"),
        KernelSource { options: "-w", ..source("one") },
        KernelSource { entry: "e", ..source("one") },
    ] {
        cache.build(&device, &source).unwrap();
    }
    device.info.driver_version = "2".to_owned();
    cache.build(&device, &first).unwrap();
    device.info.max_allocation_bytes = 1 << 33;
    cache.build(&device, &first).unwrap();
    device.info.target.exact_division = false;
    cache.build(&device, &first).unwrap();
    assert_eq!(device.counts(), (7, 0));
}

#[test]
fn any_truncation_or_flipped_bit_is_rebuilt_and_never_loaded() {
    let root = tempfile::tempdir().unwrap();
    two_runs(root.path());
    let [entry] = &files(root.path())[..] else { panic!("one kernel makes one file") };
    let whole = fs::read(entry).unwrap();
    for position in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[position] ^= 1 << (position % 8);
        for damaged in [&whole[..position], &flipped] {
            fs::write(entry, damaged).unwrap();
            assert_eq!(two_runs(root.path()), (1, 1));
        }
    }
}

#[test]
fn an_entry_under_the_wrong_name_is_not_loaded() {
    let (root, device) = (tempfile::tempdir().unwrap(), device());
    let build_both = || ["one", "two"].map(|text| cache(root.path()).build(&device, &source(text)).unwrap());
    build_both();
    let [first, second] = &files(root.path())[..] else { panic!("two kernels make two files") };
    fs::copy(first, second).unwrap();
    build_both();
    assert_eq!(device.counts(), (3, 1));
}

#[test]
fn a_binary_that_the_driver_rejects_is_rebuilt() {
    let (root, device) = (tempfile::tempdir().unwrap(), FakeDevice { rejects_binaries: true, ..device() });
    two_runs(root.path());
    cache(root.path()).build(&device, &source("kernel")).unwrap();
    assert_eq!(device.counts(), (1, 1));
}

#[test]
fn a_folder_that_cannot_be_written_only_costs_time() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("file"), "").unwrap();
    assert_eq!(two_runs(&root.path().join("file")), (2, 0));

    two_runs(root.path());
    let entry = files(root.path()).remove(0);
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    assert_eq!(two_runs(root.path()), (2, 0));
    assert_eq!(files(root.path()), [entry], "a failed write leaves nothing behind");
}

#[cfg(unix)]
#[test]
fn nothing_is_loaded_from_where_other_users_can_write() {
    use std::os::unix::fs::PermissionsExt;
    let root = tempfile::tempdir().unwrap();
    let open_to_all = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    two_runs(root.path());
    let kernels = root.path().join("kernels");
    assert_eq!(fs::metadata(&kernels).unwrap().permissions().mode() & 0o777, 0o700);

    open_to_all(&files(root.path())[0], 0o666);
    assert_eq!(two_runs(root.path()), (1, 1));
    for folder in [&kernels, root.path()] {
        open_to_all(folder, 0o777);
        assert_eq!(two_runs(root.path()), (2, 0));
        open_to_all(folder, 0o700);
    }
    // As in /tmp, others can add to the parent but not replace what is ours.
    open_to_all(root.path(), 0o1777);
    assert_eq!(two_runs(root.path()), (0, 2));
}

#[test]
fn the_oldest_entries_and_abandoned_writes_go_when_it_is_full() {
    let root = tempfile::tempdir().unwrap();
    let cache = cache(root.path()).with_capacity(10_000);
    cache.put(&[b"first"], &[0; 1000]);
    let [abandoned, foreign] = [".tmp12345.updraft", "notes.txt"].map(|name| root.path().join("kernels").join(name));
    [&abandoned, &foreign].into_iter().for_each(|path| fs::write(path, [0; 1000]).unwrap());
    for path in files(root.path()) {
        fs::File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(600))
            .unwrap();
    }
    (0..8u8).for_each(|key| cache.put(&[&[key]], &[key; 1000]));
    assert!(cache.get(&[b"first"]).is_none() && !abandoned.exists() && foreign.exists());
    (8..40u8).for_each(|key| cache.put(&[&[key]], &[key; 1000]));
    assert!((7..=11).contains(&files(root.path()).len()));
}
