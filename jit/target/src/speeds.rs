//! How fast a device is. Only estimates of time depend on these numbers, never results.

/// The rates and latencies of a device. A rate is for one compute unit and one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speeds {
    /// The cycles in a microsecond.
    pub clock_mhz: u32,
    /// What device memory delivers to all compute units together, in gigabytes a second.
    pub bandwidth: u32,
    /// The rate of simple operations on 32 bits, when all lanes are in use.
    pub operations: u32,
    /// The rate of one thread's independent operations, in quarters.
    pub thread_quarters: u32,
    /// How many operations on `float` take the time of one on `double`.
    pub fp64_slowdown: u32,
    /// How many simple operations take the time of a division or a root.
    pub division_slowdown: u32,
    /// How many take the time of a shuffle, or of an access to local memory or to one line of device memory.
    pub near_access: u32,
    /// The same for an access to a private array that is too long for registers.
    pub spilled_access: u32,
    /// The same for an access in which every lane has a line of its own.
    pub scattered_access: u32,
    /// The same for a barrier.
    pub barrier: u32,
    /// The rate of multiply-adds of 16-bit floats on tensor cores. Bytes take half the time.
    pub matrix_operations: u32,
    /// The cycles until an operation's result can be used.
    pub latency: u32,
    /// The cycles until a load from device memory arrives.
    pub memory_latency: u32,
    /// The threads that a compute unit can hold at once.
    pub resident_threads: u32,
    /// The groups that it can hold at once, however small.
    pub resident_groups: u32,
    /// The threads that it needs to hide latencies.
    pub busy_threads: u32,
    /// What one more launch adds to a list of them, in nanoseconds.
    pub launch_nanos: u32,
    /// What a barrier of a cluster adds, with the loads that follow it. It was measured as a share of a launch.
    pub cluster_nanos: u32,
}

impl Speeds {
    /// An NVIDIA H100, as measured.
    pub const H100: Speeds = Speeds {
        clock_mhz: 1980,
        bandwidth: 2990,
        operations: 128,
        thread_quarters: 2,
        fp64_slowdown: 2,
        division_slowdown: 10,
        near_access: 4,
        spilled_access: 16,
        scattered_access: 48,
        barrier: 6,
        matrix_operations: 1536,
        latency: 7,
        memory_latency: 700,
        resident_threads: 2048,
        resident_groups: 32,
        busy_threads: 512,
        launch_nanos: 2000,
        cluster_nanos: 1400,
    };

    /// A guess at a GPU for desktop computers.
    pub const GPU: Speeds = Speeds {
        clock_mhz: 1500,
        bandwidth: 400,
        fp64_slowdown: 32,
        matrix_operations: 512,
        resident_threads: 1024,
        launch_nanos: 5000,
        ..Speeds::H100
    };

    /// Two cores with 512-bit vectors.
    pub const CPU: Speeds = Speeds {
        clock_mhz: 3000,
        bandwidth: 30,
        operations: 24,
        thread_quarters: 16,
        fp64_slowdown: 2,
        matrix_operations: 0,
        latency: 3,
        memory_latency: 20,
        resident_threads: 256,
        busy_threads: 256,
        launch_nanos: 4000,
        ..Speeds::H100
    };

    /// The cycles that one more launch takes.
    pub fn launch_cycles(&self) -> f64 {
        f64::from(self.launch_nanos) * f64::from(self.clock_mhz) / 1e3
    }

    /// The cycles in which device memory delivers so many `bytes`.
    pub fn memory_cycles(&self, bytes: f64) -> f64 {
        bytes / f64::from(self.bandwidth) * f64::from(self.clock_mhz) / 1e3
    }

    /// The groups of so many `threads` that share a compute unit. Typical threads have registers for half of its room.
    pub fn groups_at_once(&self, threads: f64) -> f64 {
        (f64::from(self.resident_threads) / 2.0 / threads).clamp(1.0, self.resident_groups.into())
    }

    /// These speeds at the clock rate that a driver reports, where zero means that it does not know.
    pub const fn at_clock(self, clock_mhz: u32) -> Speeds {
        if clock_mhz == 0 { self } else { Speeds { clock_mhz, ..self } }
    }

    /// The speeds that follow from an NVIDIA GPU's compute capability, such as 90, and its bandwidth.
    pub const fn nvidia(sm: u32, bandwidth: u32) -> Speeds {
        let (operations, fp64_slowdown, matrix_operations, resident_threads) = match sm {
            60 | 70 => (64, 2, 512, 2048),
            80 => (64, 2, 1024, 2048),
            90 | 100 => return Speeds { bandwidth, ..Speeds::H100 },
            ..80 => (64, 32, 256, 1024),
            _ => (128, 64, 512, 1536),
        };
        Speeds { bandwidth, operations, fp64_slowdown, matrix_operations, resident_threads, ..Speeds::H100 }
    }
}
