//! The kernel cache in processes that are killed, run out of room, or work all at once.
//!
//! Each test starts this program again to run only itself, and finds its part in the environment.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::disk_cache::{cache, files};

const FOLDER: &str = "UPDRAFT_TEST_CACHE";
const KEY: &[&[u8]] = &[b"kernel"];
const ENTRY_BYTES: usize = 20_000;

/// The cache's folder, in a child.
fn given_folder() -> Option<PathBuf> {
    env::var_os(FOLDER).map(PathBuf::from)
}

/// Runs the current test in a child, after the shell commands `setup`.
fn start_child(folder: &Path, setup: &str) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup} exec \"$@\""), "sh"]).arg(env::current_exe().unwrap());
    shell.args(["--exact", std::thread::current().name().unwrap()]);
    shell.env(FOLDER, folder).stdout(Stdio::null()).spawn().unwrap()
}

fn write(folder: &Path, value: u8) {
    cache(folder).put(KEY, &[value; ENTRY_BYTES]);
}

/// The value that the entry is filled with. It must be whole.
fn read(folder: &Path) -> u8 {
    let entry = cache(folder).get(KEY).expect("there is an entry");
    assert!(entry == [entry[0]; ENTRY_BYTES]);
    entry[0]
}

#[test]
fn kill_9_at_any_moment_leaves_a_whole_entry() {
    if let Some(folder) = given_folder() {
        return (0..100_000).for_each(|round| write(&folder, 1 + (round % 200) as u8));
    }
    let root = tempfile::tempdir().unwrap();
    for _ in 0..5 {
        write(root.path(), 0);
        let mut child = start_child(root.path(), "");
        while read(root.path()) == 0 {
            assert!(child.try_wait().unwrap().is_none(), "the writer has stopped");
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_ne!(read(root.path()), 0);
    }
}

/// The limit on file sizes ends the child with a signal, in the very middle of its write.
#[test]
fn death_in_mid_write_leaves_the_old_entry() {
    if let Some(folder) = given_folder() {
        return write(&folder, 2);
    }
    let root = tempfile::tempdir().unwrap();
    write(root.path(), 1);
    let status = start_child(root.path(), "ulimit -c 0; ulimit -f 4;").wait().unwrap();
    assert_eq!(status.signal(), Some(libc::SIGXFSZ));
    assert_eq!((read(root.path()), files(root.path()).len()), (1, 2));
    write(root.path(), 3);
    assert_eq!(read(root.path()), 3);
}

/// With that signal ignored, the write fails half way, as on a full disk.
#[test]
fn running_out_of_room_keeps_the_old_entry_and_leaves_no_litter() {
    if let Some(folder) = given_folder() {
        return write(&folder, 2);
    }
    let root = tempfile::tempdir().unwrap();
    write(root.path(), 1);
    assert!(start_child(root.path(), "trap '' XFSZ; ulimit -f 4;").wait().unwrap().success());
    assert_eq!((read(root.path()), files(root.path()).len()), (1, 1));
}

#[test]
fn sixteen_processes_never_show_each_other_half_an_entry() {
    if let Some(folder) = given_folder() {
        for _ in 0..10 {
            write(&folder, std::process::id() as u8);
            read(&folder);
        }
        return;
    }
    let root = tempfile::tempdir().unwrap();
    let children: Vec<_> = (0..16).map(|_| start_child(root.path(), "")).collect();
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(files(root.path()).len(), 1);
}
