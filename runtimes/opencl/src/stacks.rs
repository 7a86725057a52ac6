//! Gives CPU drivers stacks that hold what the compiler allows a work-group.
//!
//! These drivers keep private and local arrays on the stack of whichever thread runs the group, and overflow it without a check.
//! PoCL runs groups on its own threads, which have the process's default size. Intel's driver also runs them on the
//! thread that waits, which is a Java thread with a megabyte or less. Only the part of a stack that is used takes memory.

use std::sync::{Mutex, PoisonError};

use corosensei::stack::DefaultStack;
use updraft_ir::Target;

/// With room for the driver's own frames, and for spilled values.
const STACK_BYTES: usize = (Target::CPU_GROUP_PRIVATE_MEMORY + (32 << 20)) as usize;

/// The bytes that even a small Java thread has to spare.
pub const ALWAYS_FREE: u64 = 96 << 10;

/// Makes a call that may run work-groups, on a large stack if `needed`.
pub fn with_room<T>(needed: bool, call: impl FnOnce() -> T) -> T {
    static IDLE: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());
    let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    let take = || {
        let kept = idle().pop();
        kept.or_else(|| DefaultStack::new(STACK_BYTES).ok())
    };
    // A wait cannot be refused, so without the address space for a stack it takes its chance.
    let Some(mut stack) = needed.then(take).flatten() else { return call() };
    let result = corosensei::on_stack(&mut stack, call);
    idle().push(stack);
    result
}

/// Makes a call that may start a driver's threads, with large stacks as the default meanwhile.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn with_large_default<T>(call: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn pthread_getattr_default_np(attributes: *mut libc::pthread_attr_t) -> std::ffi::c_int;
        fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> std::ffi::c_int;
    }
    // Returns the size that it replaces.
    let replace_default = |bytes: usize| {
        // SAFETY: the attributes are used only once the first call has initialised them.
        unsafe {
            let (mut attributes, mut previous) = (std::mem::zeroed(), 0);
            (pthread_getattr_default_np(&mut attributes) == 0).then(|| {
                libc::pthread_attr_getstacksize(&attributes, &mut previous);
                libc::pthread_attr_setstacksize(&mut attributes, bytes);
                pthread_setattr_default_np(&attributes);
                libc::pthread_attr_destroy(&mut attributes);
                previous
            })
        }
    };
    let previous = replace_default(STACK_BYTES);
    let result = call();
    previous.and_then(replace_default);
    result
}

/// Elsewhere the default cannot be changed.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn with_large_default<T>(call: impl FnOnce() -> T) -> T {
    call()
}
