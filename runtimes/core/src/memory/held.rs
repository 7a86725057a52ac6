//! Counts the memory that plans hold, of which the host's collector knows nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static HELD: AtomicU64 = AtomicU64::new(0);

/// The bytes of device and pinned memory that are in use, with an estimate for the plans themselves.
pub fn held_by_plans() -> u64 {
    HELD.load(Relaxed)
}

/// Counts some bytes until it is dropped.
pub struct Charge(u64);

impl Charge {
    pub fn new(bytes: u64) -> Self {
        HELD.fetch_add(bytes, Relaxed);
        Self(bytes)
    }

    pub fn bytes(&self) -> u64 {
        self.0
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Relaxed);
    }
}
