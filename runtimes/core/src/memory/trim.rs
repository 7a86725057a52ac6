//! Has the C library give freed memory back to the system.
//!
//! glibc keeps freed blocks of up to 32 MiB in a pool for each thread. The JVM's off-heap arrays, a CPU driver's memory
//! and the compilers' graphs all come from there, so a process would hold the sum of every thread's worst moment.
//! `malloc_trim` releases all but the free end of each pool. Only `mallopt` limits that, and it affects the whole of a
//! process that is not ours, so it is left until our frees are plainly what fills the pools.

use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// Less than this is left for the next allocations to use.
const WORTHWHILE_BYTES: u64 = 8 << 20;

/// Frees come in bursts, after a collection or a compilation.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// A trim locks each pool in turn, so the next waits this many times as long as it took.
const PAUSE_FACTOR: u32 = 5;

/// A program that has freed this much keeps making large arrays.
const CHURN_BYTES: u64 = 1 << 30;

struct Backlog {
    bytes: u64,
    /// All that was ever noted by size.
    total: u64,
    has_thread: bool,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { bytes: 0, total: 0, has_thread: false });

/// Says that `bytes` went back to `malloc`, or are about to. Once they add up, a short-lived thread trims its pools.
pub fn note_freed(bytes: u64) {
    let mut backlog = BACKLOG.lock();
    let before = backlog.total;
    backlog.total = before.saturating_add(bytes);
    if before < CHURN_BYTES && backlog.total >= CHURN_BYTES {
        allocator::keep_pools_short();
    }
    backlog.add(bytes);
}

/// Says that much was freed, though nobody counted it.
pub(crate) fn note_much_freed() {
    BACKLOG.lock().add(WORTHWHILE_BYTES);
}

impl Backlog {
    fn add(&mut self, bytes: u64) {
        self.bytes = self.bytes.saturating_add(bytes);
        if allocator::KEEPS_FREED_MEMORY && self.bytes >= WORTHWHILE_BYTES && !self.has_thread {
            self.has_thread = std::thread::Builder::new().name("updraft-trim".into()).spawn(work_off_backlog).is_ok();
        }
    }
}

/// Ends with one more trim after a whole pause with no backlog, because a note may come before its free.
fn work_off_backlog() {
    let mut pause = SHORTEST_PAUSE;
    loop {
        std::thread::sleep(pause);
        let was_worthwhile = std::mem::take(&mut BACKLOG.lock().bytes) >= WORTHWHILE_BYTES;
        let start = Instant::now();
        allocator::trim();
        pause = SHORTEST_PAUSE.max(start.elapsed() * PAUSE_FACTOR);
        let mut backlog = BACKLOG.lock();
        if !was_worthwhile && backlog.bytes < WORTHWHILE_BYTES {
            backlog.has_thread = false;
            return;
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator {
    pub const KEEPS_FREED_MEMORY: bool = true;

    /// Left to itself, glibc raises this to the largest block ever freed, and lets each pool's end grow to twice that.
    const LARGEST_POOLED_BYTES: libc::c_int = 2 << 20;

    pub fn trim() {
        // SAFETY: the call has no requirements.
        unsafe { libc::malloc_trim(0) };
    }

    /// Does nothing if the user has tuned `malloc`.
    pub fn keep_pools_short() {
        let tunables = ["GLIBC_TUNABLES", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"];
        if tunables.into_iter().all(|name| std::env::var_os(name).is_none()) {
            for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
                // SAFETY: each parameter is one word, which `malloc` itself rewrites while other threads read it.
                unsafe { libc::mallopt(parameter, LARGEST_POOLED_BYTES) };
            }
        }
    }
}

/// Other C libraries give large blocks back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod allocator {
    pub const KEEPS_FREED_MEMORY: bool = false;

    pub fn trim() {}

    pub fn keep_pools_short() {}
}
