//! The schedules that suit a CPU behind an OpenCL driver.

use super::{Model, floor};
use crate::schedule::plan::Tiling;
use crate::schedule::profile::is_near;

impl Model<'_> {
    /// A CPU's driver makes vectors along `x`, so threads take single columns, and rows where those share loads.
    pub(super) fn on_cpu(&self) -> Vec<Tiling> {
        let profile = self.profile;
        let lanes = self.target.subgroup_size;
        let spare = floor(profile.points() / i64::from(4 * self.target.compute_units), 1024).max(lanes);
        let threads = spare.min(if profile.points() > 1 << 16 && profile.trips == 0 { 1024 } else { 256 });
        let crossed = profile.share(|touch| is_near(profile.stride(touch, 1)) && profile.stride(touch, 0).abs() > 4);
        let rows = if profile.reuse(1) > 0.2 { self.jam.min(8) } else { 1 };
        let mut ranked = Vec::new();
        if crossed > 0.0 && profile.trips == 0 {
            ranked.extend([lanes, 2 * lanes].map(|across| self.tiling(1024, across, [1, 1], [1, 1])));
        } else if rows > 1 && profile.trips > 0 {
            ranked.extend(
                [2, 1].map(|repeat| self.tiling(4 * lanes, lanes, [1, rows], [repeat.min(self.jam / rows), 1])),
            );
        } else if rows > 1 && profile.touches.len() > 16 {
            ranked.push(self.tiling(256, 256, [1, rows.min(4)], [1, 1]));
        }
        let plain = self.tiling(threads, threads, [1, 1], [1, 1]);
        ranked.extend([plain, Tiling { interior: false, ..plain }]);
        if profile.trips > 0 {
            ranked.push(self.tiling(lanes, lanes, [1, 1], [self.affordable.min(2), 1]));
            ranked.push(self.tiling(1, 1, [self.affordable.min(8), 1], [1, 1]));
        }
        ranked
    }
}
