//! Copies within the host, on several cores: one core is several times slower than the bus to a GPU.

use crate::{Error, Result};
use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::Arc;

const PIECE_BYTES: usize = 256 << 10;
const SMALLEST_SHARED_COPY: usize = 8 * PIECE_BYTES;
const MAX_THREADS: usize = 8;

static THREADS: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);

/// Copies `from` to `to`, which has the same length.
pub fn copy_bytes(to: &mut [u8], from: &[u8]) {
    assert_eq!(to.len(), from.len(), "a copy between ranges of different lengths");
    in_pieces(to, |at, piece| piece.copy_from_slice(&from[at..at + piece.len()]));
}

/// Compares two ranges.
pub(crate) fn are_equal(a: &[u8], b: &[u8]) -> bool {
    match (a.len() >= SMALLEST_SHARED_COPY && a.len() == b.len()).then(threads).flatten() {
        Some(threads) => {
            threads.install(|| a.par_chunks(PIECE_BYTES).zip(b.par_chunks(PIECE_BYTES)).all(|(a, b)| a == b))
        }
        None => a == b,
    }
}

/// Runs `work` on pieces of `bytes`, each with its offset, on several cores if there is enough to share.
pub(super) fn in_pieces(bytes: &mut [u8], work: impl Fn(usize, &mut [u8]) + Sync) {
    match (bytes.len() >= SMALLEST_SHARED_COPY).then(threads).flatten() {
        Some(threads) => threads.install(|| {
            bytes.par_chunks_mut(PIECE_BYTES).enumerate().for_each(|(index, piece)| work(index * PIECE_BYTES, piece));
        }),
        None => work(0, bytes),
    }
}

/// Room for an array's bytes on the host. `vec!` would abort the process if there were none.
pub(crate) fn zeroed_bytes(count: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(count)
        .map_err(|()| Error::OutOfMemory(format!("Cannot allocate {count} bytes of host memory")))
}

/// Lets the threads that share large copies end. The next such copy starts new ones.
pub fn stop_copy_threads() {
    THREADS.lock().take();
}

/// The pool, unless the process may start no more threads.
fn threads() -> Option<Arc<ThreadPool>> {
    let mut threads = THREADS.lock();
    if threads.is_none() {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("updraft-copy-{index}"));
        *threads = pool.build().ok().map(Arc::new);
    }
    threads.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_copy_keeps_its_ragged_end() {
        let from: Vec<u8> = (0..SMALLEST_SHARED_COPY + 77).map(|index| (index % 251) as u8).collect();
        let mut to = vec![0; from.len()];
        copy_bytes(&mut to, &from);
        assert!(to == from && are_equal(&to, &from));
        to[SMALLEST_SHARED_COPY + 76] ^= 1;
        assert!(!are_equal(&to, &from));
    }
}
