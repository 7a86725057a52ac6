//! What the cost model says of a kernel.

/// What a kernel waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Its own start.
    Launch,
    /// The bandwidth of device memory.
    Memory,
    /// Neighbouring threads touch elements that lie far apart.
    Scatter,
    /// The rate of arithmetic.
    Arithmetic,
    /// Each thread's own steps, because there are too few threads to fill the gaps.
    Latency,
}

/// How long one launch of a kernel takes.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The time in microseconds, with that of the launch.
    pub micros: f64,
    /// The threads.
    pub threads: f64,
    /// What takes longest.
    pub limit: Limit,
}
