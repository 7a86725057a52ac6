//! Threads for compiling. Passes and drivers recurse, and the caller's stack may be tiny.

use crate::{Error, Result, refusing_panics};
use parking_lot::Mutex;
use std::thread::Builder;

/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 256 << 20;

pub fn compiler_thread() -> Builder {
    Builder::new().name("updraft-compiler".into()).stack_size(STACK_BYTES)
}

/// Runs `work` on every job, on up to one thread a core, and gives the first job's error if there are any.
pub fn in_parallel<J: Send>(jobs: Vec<J>, work: impl Fn(J) -> Result<()> + Sync) -> Result<()> {
    let count = match jobs.len() {
        0 => return Ok(()),
        1 => 1,
        many => many.min(std::thread::available_parallelism().map_or(1, usize::from)),
    };
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let next = || queue.lock().next();
    let worker =
        || std::iter::from_fn(next).find_map(|(index, job)| Some((index, refusing_panics(|| work(job)).err()?)));
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..count {
            match compiler_thread().spawn_scoped(scope, worker) {
                Ok(thread) => threads.push(thread),
                Err(_) if !threads.is_empty() => break,
                Err(cause) => return Err(Error::OutOfMemory(format!("Cannot start a compiler thread: {cause}"))),
            }
        }
        let failures = threads.into_iter().filter_map(|thread| thread.join().expect("jobs catch their panics"));
        failures.min_by_key(|(index, _)| *index).map_or(Ok(()), |(_, error)| Err(error))
    })
}
