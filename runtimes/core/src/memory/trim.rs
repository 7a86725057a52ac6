//! Has the C library give freed memory back to the system.
//!
//! glibc keeps freed blocks of up to 32 MiB in a pool for each thread. The JVM's off-heap arrays, a CPU driver's memory
//! and the compilers' graphs all come from there, so a process would hold the sum of every thread's worst moment.
//! `mallopt` could prevent that, but only by slowing down all the other allocations of a process that is not ours.

use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// Less than this is left for the next allocations to use.
const WORTHWHILE_BYTES: u64 = 8 << 20;

/// Frees come in bursts, after a collection or a compilation.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// A trim locks each pool in turn, so the next waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 5;

struct Backlog {
    bytes: u64,
    has_thread: bool,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { bytes: 0, has_thread: false });

/// Says that `bytes` went back to `malloc`, or are about to. Once they add up, a short-lived thread trims its pools.
pub fn note_freed(bytes: u64) {
    let Some(trim) = TRIM else { return };
    let mut backlog = BACKLOG.lock();
    backlog.bytes = backlog.bytes.saturating_add(bytes);
    if backlog.bytes >= WORTHWHILE_BYTES && !backlog.has_thread {
        let thread = std::thread::Builder::new().name("updraft-trim".into());
        backlog.has_thread = thread.spawn(move || work_off_backlog(trim)).is_ok();
    }
}

/// Says that much was freed, though nobody counted it.
pub(crate) fn note_much_freed() {
    note_freed(WORTHWHILE_BYTES);
}

/// Ends with one more trim after a whole pause with no backlog, because a note may come before its free.
fn work_off_backlog(trim: fn()) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        std::thread::sleep(pause);
        let was_worthwhile = std::mem::take(&mut BACKLOG.lock().bytes) >= WORTHWHILE_BYTES;
        let start = Instant::now();
        trim();
        pause = SHORTEST_PAUSE.max(start.elapsed() * PAUSE_FACTOR);
        let mut backlog = BACKLOG.lock();
        if !was_worthwhile && backlog.bytes < WORTHWHILE_BYTES {
            backlog.has_thread = false;
            return;
        }
    }
}

/// Other C libraries have no such call, and give large blocks back by themselves.
const TRIM: Option<fn()> = cfg_select! {
    all(target_os = "linux", target_env = "gnu") => {
        // SAFETY: the call has no requirements.
        Some(|| _ = unsafe { libc::malloc_trim(0) })
    }
    _ => None,
};
