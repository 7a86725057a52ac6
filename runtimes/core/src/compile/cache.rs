//! A concurrent map that forgets what was used longest ago.

use dashmap::DashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Cache<K, V> {
    entries: DashMap<K, (Arc<V>, u64)>,
    clock: AtomicU64,
    capacity: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: DashMap::new(), clock: AtomicU64::new(0), capacity }
    }

    /// `create` runs under a lock, so it must be quick.
    pub fn get_or_insert(&self, key: K, create: impl FnOnce() -> V) -> Arc<V> {
        let now = self.clock.fetch_add(1, Relaxed);
        let value = {
            let mut entry = self.entries.entry(key).or_insert_with(|| (Arc::new(create()), now));
            entry.1 = now;
            entry.0.clone()
        };
        if self.entries.len() > self.capacity {
            self.forget_older_half();
        }
        value
    }

    fn forget_older_half(&self) {
        let mut uses: Vec<u64> = self.entries.iter().map(|entry| entry.1).collect();
        uses.sort_unstable();
        let median = uses.get(uses.len() / 2).copied().unwrap_or(0);
        self.entries.retain(|_, (_, used)| *used >= median);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_bounded_and_keeps_what_is_in_use() {
        const CAPACITY: usize = 100;
        let cache = Cache::new(CAPACITY);
        let favourite = cache.get_or_insert(0, || "first");
        for key in 1..3 * CAPACITY {
            cache.get_or_insert(key, || "other");
            assert!(Arc::ptr_eq(&cache.get_or_insert(0, || "again"), &favourite));
        }
        assert!(cache.entries.len() <= CAPACITY);
    }
}
