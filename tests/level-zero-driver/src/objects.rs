//! Handles, the count of live objects, and failures on demand.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};

/// The loader's own check, `ZE_ENABLE_HANDLE_LIFETIME`, takes no lock, and so rejects good handles under threads.
static LIVE_HANDLES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
static LIVE_OBJECTS: AtomicI64 = AtomicI64::new(0);
static CALLS_UNTIL_FAILURE: AtomicI64 = AtomicI64::new(-1);
static FAILURE: AtomicU32 = AtomicU32::new(ZE_RESULT_SUCCESS);

/// The number of objects and allocations that have not been destroyed.
#[unsafe(no_mangle)]
extern "C" fn updraft_test_driver_live_objects() -> i64 {
    LIVE_OBJECTS.load(Ordering::SeqCst)
}

/// Lets `calls` more calls succeed and fails the next with `status`; a negative count fails none. Returns whether the
/// previous request was still waiting.
#[unsafe(no_mangle)]
extern "C" fn updraft_test_driver_fail_after(calls: i64, status: ze_result_t) -> bool {
    FAILURE.store(status, Ordering::SeqCst);
    CALLS_UNTIL_FAILURE.swap(calls, Ordering::SeqCst) >= 0
}

/// Runs the body of a call that can fail, unless it is this call's turn to.
pub fn fallible(body: impl FnOnce() -> Result<(), ze_result_t>) -> ze_result_t {
    if CALLS_UNTIL_FAILURE.fetch_sub(1, Ordering::SeqCst) == 0 {
        return FAILURE.load(Ordering::SeqCst);
    }
    body().err().unwrap_or(ZE_RESULT_SUCCESS)
}

/// Fails with `status` unless `condition` holds.
pub fn require(condition: bool, status: ze_result_t) -> Result<(), ze_result_t> {
    if condition { Ok(()) } else { Err(status) }
}

/// Counts as a live object until it is dropped.
pub struct Live(());

impl Live {
    pub fn new() -> Self {
        LIVE_OBJECTS.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        LIVE_OBJECTS.fetch_sub(1, Ordering::SeqCst);
    }
}

/// What a kind of handle points to.
pub trait Object: Sized {
    type Handle;

    /// Stores a new handle to the object in `out`.
    unsafe fn publish(self, out: *mut *mut Self::Handle) -> Result<(), ze_result_t> {
        let handle = Box::into_raw(Box::new((self, Live::new())));
        LIVE_HANDLES.lock().unwrap().insert(handle.addr());
        out.write(handle.cast());
        Ok(())
    }

    /// The object behind a handle.
    unsafe fn of<'a>(handle: *mut Self::Handle) -> &'a mut Self {
        assert!(LIVE_HANDLES.lock().unwrap().contains(&handle.addr()), "a handle that is not alive was used");
        &mut (*handle.cast::<(Self, Live)>()).0
    }

    /// The entry point that destroys a handle.
    unsafe extern "C" fn destroy(handle: *mut Self::Handle) -> ze_result_t {
        assert!(LIVE_HANDLES.lock().unwrap().remove(&handle.addr()), "a handle that is not alive was destroyed");
        drop(Box::from_raw(handle.cast::<(Self, Live)>()));
        ZE_RESULT_SUCCESS
    }
}

/// Answers a query for a size or count, which fills in `out` too unless it is null.
pub unsafe fn answer<T: Copy, N: TryFrom<usize>>(items: &[T], count: *mut N, out: *mut T) -> ze_result_t {
    fallible(|| {
        count.write(N::try_from(items.len()).ok().expect("the count fits"));
        if !out.is_null() {
            out.copy_from_nonoverlapping(items.as_ptr(), items.len());
        }
        Ok(())
    })
}
