//! How much of the device the loops around a statement keep busy, which tells whether more parallelism would pay.

use crate::context::Context;
use updraft_ir::{DeviceKind, For, Value};

/// The work from which a loop is worth kernels of its own, on a GPU, where one group shares shorter ones, and on a CPU.
const LONG_ON_GPU: i64 = 1 << 14;
const LONG_ON_CPU: i64 = 1 << 16;
/// With fewer points than this to a compute unit, even a group for each leaves a GPU waiting.
pub(super) const FEW_POINTS: i64 = 16;

/// The parallel loops around a statement.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    depth: u32,
    /// An estimate of their trips together.
    points: Value,
}

impl Surroundings {
    pub fn none(cx: &mut Context) -> Surroundings {
        Surroundings { depth: 0, points: cx.constant(1_i64) }
    }

    /// Those of the body of `count`.
    pub fn within(self, cx: &mut Context, count: &For) -> Surroundings {
        if !count.parallel {
            return self;
        }
        let trips = cx.trips(count);
        Surroundings { depth: self.depth + 1, points: cx.times(self.points, trips) }
    }

    pub fn is_top(self) -> bool {
        self.depth == 0
    }

    pub fn has_few_points(self, cx: &mut Context) -> bool {
        self.has_fewer_per_unit(cx, FEW_POINTS)
    }

    pub fn has_fewer_per_unit(self, cx: &mut Context, points: i64) -> bool {
        cx.peek(self.points).is_some_and(|now| now < points * i64::from(cx.target.compute_units))
    }
}

/// Whether a loop outside all parallel ones is worth the whole device.
pub(super) fn is_long(cx: &mut Context, count: &For) -> bool {
    let work = cx.loop_work(count);
    cx.reaches(work, if cx.target.kind == DeviceKind::Gpu { LONG_ON_GPU } else { LONG_ON_CPU })
}
