//! Keeps a driver's destructors from running under a call into it.
//!
//! `exit` stops no threads, and a driver that is torn down during a build or a launch crashes or hangs the process. So
//! whatever may use a driver runs inside [`hold_off`], and [`shut_down`] waits for that and lets nothing else start.
//!
//! The host should call it before `exit`: drivers add destructors as their parts are first used, and those of a build
//! that is under way run before any exit handler of ours. The handlers serve for an exit that gives no warning.

use parking_lot::RwLock;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::Builder;
use std::time::Duration;

/// A long kernel or build must not keep the process from ending.
const PATIENCE: Duration = Duration::from_secs(2);

/// Handlers run newest first, so ours is added again around each of this many builds.
const REGISTRATIONS: u32 = 256;

/// Calls share it, and the exit takes it for good.
static GATE: RwLock<()> = RwLock::new(());

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Runs a call that may use a driver or its memory, and leaves nothing running. In an exiting process it never starts.
pub fn hold_off<T>(call: impl FnOnce() -> T) -> T {
    let _open = GATE.read();
    call()
}

/// Runs `job` inside [`hold_off`] on a thread that nobody waits for. Returns whether it started.
pub(crate) fn spawn(thread: Builder, job: impl FnOnce() + Send + 'static) -> bool {
    thread.spawn(move || hold_off(job)).is_ok()
}

/// Whether the exit is waiting, so that work which nobody needs should stop.
pub(crate) fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

/// Runs a call that may initialise a part of a driver.
pub(crate) fn initialising<T>(call: impl FnOnce() -> T) -> T {
    static REGISTERED: AtomicU32 = AtomicU32::new(0);
    let register = || {
        if REGISTERED.fetch_update(Relaxed, Relaxed, |count| (count < REGISTRATIONS).then_some(count + 1)).is_ok() {
            add_handler();
        }
    };
    register();
    let result = call();
    register();
    result
}

/// Ends all use of drivers, because the process is about to exit. If a call outlasts the wait, the process will end
/// without running destructors, where the C library allows that.
pub fn shut_down() {
    if !close_gate() {
        add_handler();
    }
}

/// Returns whether every call has ended.
fn close_gate() -> bool {
    static IS_CLOSED: OnceLock<bool> = OnceLock::new();
    IS_EXITING.store(true, Relaxed);
    *IS_CLOSED.get_or_init(|| GATE.try_write_for(PATIENCE).map(std::mem::forget).is_some())
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn add_handler() {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn handler(status: c_int, _: *mut c_void) {
        if !close_gate() {
            // SAFETY: null stands for all streams, and the process is ending anyway.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status);
            }
        }
    }

    // SAFETY: the handler cannot unwind, and on Linux this library is never unmapped.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Other C libraries do not tell a handler the exit status, so it cannot end the process itself.
#[cfg(all(unix, not(all(target_os = "linux", target_env = "gnu"))))]
fn add_handler() {
    extern "C" fn handler() {
        close_gate();
    }

    // SAFETY: the handler cannot unwind, and the C library runs it before this library is unloaded.
    unsafe { libc::atexit(handler) };
}

/// Windows ends all other threads before it runs any destructor.
#[cfg(not(unix))]
fn add_handler() {}
