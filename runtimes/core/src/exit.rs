//! Keeps a driver's destructors from running under a call into it.
//!
//! `exit` stops no threads, and a driver whose compiler is torn down during a build crashes the process. So an exit
//! handler waits for the long calls that are under way, and lets no other start. A Java shutdown hook could not do
//! that: other hooks may still need the device.

use parking_lot::RwLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Calls share it, and the exit handler takes it for good.
static GATE: RwLock<()> = RwLock::new(());

/// Handlers run newest first, and drivers add theirs as their parts are first used. So ours is added again around each
/// of this many builds.
const REGISTRATIONS: u32 = 256;

/// Runs a call that allocates, or that starts, runs or waits for kernels. In an exiting process it never returns.
pub(crate) fn hold_off<T>(call: impl FnOnce() -> T) -> T {
    pass(&GATE, call)
}

fn pass<T>(gate: &RwLock<()>, call: impl FnOnce() -> T) -> T {
    let open = gate.read();
    let result = call();
    drop(open);
    // The caller would go on to fill or free the driver's memory, just as that is unmapped.
    drop(gate.read());
    result
}

/// Runs a call that may initialise a part of a driver.
pub(crate) fn hold_off_initialisation<T>(call: impl FnOnce() -> T) -> T {
    static REGISTERED: AtomicU32 = AtomicU32::new(0);
    let register = || {
        if REGISTERED.fetch_update(Relaxed, Relaxed, |count| (count < REGISTRATIONS).then_some(count + 1)).is_ok() {
            add_handler();
        }
    };
    hold_off(|| {
        register();
        let result = call();
        register();
        result
    })
}

#[cfg(unix)]
fn add_handler() {
    /// A kernel that never ends must not keep the process from ending.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

    extern "C" fn close_gate() {
        static CLOSING: std::sync::Once = std::sync::Once::new();
        CLOSING.call_once(|| std::mem::forget(GATE.try_write_for(PATIENCE)));
    }

    // SAFETY: the handler cannot unwind, and the C library runs it before this library is unloaded.
    unsafe { libc::atexit(close_gate) };
}

/// Windows ends all other threads before it runs any destructor.
#[cfg(not(unix))]
fn add_handler() {}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::Duration;

    #[test]
    fn a_call_that_the_exit_waited_for_does_not_return() {
        let (gate, (events, seen)) = (RwLock::new(()), channel());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                pass(&gate, || {
                    events.send("called").unwrap();
                    while gate.try_read().is_some() {
                        std::thread::yield_now();
                    }
                });
                events.send("returned").unwrap();
            });
            assert_eq!(seen.recv(), Ok("called"));
            let _closed = gate.write();
            assert_eq!(seen.recv_timeout(Duration::from_millis(50)), Err(RecvTimeoutError::Timeout));
        });
    }
}
