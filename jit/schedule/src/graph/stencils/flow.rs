//! When a thread computes each cell, how long it keeps it, and which cells it gets from other threads.

use super::block::Block;
use super::cuboid::Point;
use super::model::{Stencil, Version};
use std::collections::BTreeSet;
use std::ops::Range;

/// The way from a thread to itself.
pub(super) const HERE: Point = [0; 3];

/// One iteration of a thread's loop, which is over time for a block that stays and over layers for one that streams.
pub(super) struct Flow {
    /// For each version, the layers that it is behind the loads.
    pub lags: Vec<i64>,
    pub phases: Vec<Phase>,
    /// The cells of earlier layers that a stream keeps.
    pub kept: BTreeSet<(Version, Point)>,
}

/// Updates that need only one barrier, which comes before them.
pub(super) struct Phase {
    pub updates: Range<usize>,
    /// The cells that they read from other threads, each with the way to that thread.
    pub fetched: BTreeSet<(Version, Point, Point)>,
}

impl Phase {
    /// The cells that each thread gives to others.
    pub fn published(&self) -> BTreeSet<(Version, Point)> {
        self.fetched.iter().map(|&(version, cell, _)| (version, cell)).collect()
    }
}

impl Flow {
    pub fn new(stencil: &Stencil, block: &Block) -> Flow {
        let lags = block.stream.map_or_else(|| vec![0; stencil.versions()], |axis| lags(stencil, axis));
        let (mut phases, mut used) = (vec![Phase { updates: 0..0, fetched: BTreeSet::new() }], BTreeSet::new());
        for (number, update) in stencil.updates.iter().enumerate() {
            let (lag, mut fetched) = (lags[stencil.made_by(number)], BTreeSet::new());
            used.extend(block.cells(lag).map(|cell| (update.previous, cell)));
            for (cells, tap) in update.taps() {
                for cell in block.cells(lag).filter(|&cell| block.may_lie_in(cell, cells)) {
                    let (target, way) = block.target(cell, tap);
                    used.insert((tap.version, target));
                    fetched.extend((way != HERE).then_some((tap.version, target, way)));
                }
            }
            let last = phases.last_mut().expect("there is a first phase");
            if block.stream.is_some() || fetched.iter().all(|it| it.0 < stencil.made_by(last.updates.start)) {
                last.updates.end += 1;
                last.fetched.append(&mut fetched);
            } else {
                phases.push(Phase { updates: number..number + 1, fetched });
            }
        }
        let mut kept = BTreeSet::new();
        for ((version, mut cell), axis) in used.into_iter().filter_map(|used| Some((used, block.stream?))) {
            while cell[axis] < -lags[version] && kept.insert((version, cell)) {
                cell[axis] += 1;
            }
        }
        Flow { lags, phases, kept }
    }
}

/// An update waits for the layers that it reads. It waits for one more if they come from memory, which takes time, or
/// from another thread, so that one exchange serves all updates.
fn lags(stencil: &Stencil, stream: usize) -> Vec<i64> {
    let mut lags = vec![0; stencil.fields.len()];
    for update in &stencil.updates {
        let reads = update.taps().map(|(_, tap)| {
            let is_late = tap.version < stencil.fields.len() || (0..3).any(|it| it != stream && tap.offset[it] != 0);
            lags[tap.version] + tap.offset[stream] + i64::from(is_late)
        });
        lags.push(reads.fold(lags[update.previous], i64::max));
    }
    lags
}
