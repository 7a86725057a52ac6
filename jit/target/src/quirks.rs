//! The habits and faults of drivers that the compiler works around.

/// What sets a driver's compiler apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quirks {
    /// It may repeat a load after a barrier, in place of keeping the value.
    pub repeats_loads: bool,
    /// It reorders float operations although nothing allows that.
    pub reorders_floats: bool,
    /// It can miss the place where the arms of a branch meet again, and then takes what varies to be uniform.
    pub misses_joins: bool,
    /// Lanes that part at a branch only meet again where all its paths do, even if that is after their loop.
    pub joins_late: bool,
    /// It ends the process on kernels with many barriers, and on loops that keep a function's last result.
    pub crashes_vectorising: bool,
    /// It gets negations and complements wrong in vectors of integers.
    pub misfolds_integers: bool,
    /// It vectorises a loop whose iterations update the same element of a small table.
    pub loses_updates: bool,
    /// Its vectors run both arms of a branch under masks, whatever they cost, and jump only over loops.
    pub runs_both_arms: bool,
    /// Its `fma` of floats may be a routine that gives a zero the wrong sign.
    pub missigns_fused_zeros: bool,
}

impl Quirks {
    /// A driver with none.
    pub const NONE: Quirks = Quirks {
        repeats_loads: false,
        reorders_floats: false,
        misses_joins: false,
        joins_late: false,
        crashes_vectorising: false,
        misfolds_integers: false,
        loses_updates: false,
        runs_both_arms: false,
        missigns_fused_zeros: false,
    };

    /// Intel's OpenCL driver for CPUs.
    pub const INTEL_CPU: Quirks = Quirks {
        reorders_floats: true,
        misses_joins: true,
        crashes_vectorising: true,
        misfolds_integers: true,
        loses_updates: true,
        runs_both_arms: true,
        ..Quirks::NONE
    };

    /// Mesa's rusticl, which takes `fma` from libclc for devices that have no fast one.
    pub const RUSTICL: Quirks = Quirks { missigns_fused_zeros: true, ..Quirks::NONE };

    /// PoCL 7.
    pub const POCL: Quirks = Quirks { repeats_loads: true, ..Quirks::NONE };
}
