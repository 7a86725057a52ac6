//! What a reduction starts from: the values that the host last wrote, never the previous result.

use crate::Result;
use crate::host::HostArray;
use crate::memory::{are_equal, copy_bytes, zeroed_bytes};
use std::ops::Range;

/// An element counts as written if the host says so, or if it differs from what it was last seen to hold.
pub struct Seed {
    pub start: Vec<u8>,
    /// The bytes that reductions update. The others carry on as in any array.
    pub updated: Vec<Range<usize>>,
    /// For the next upload: the device's contents, if the host has not seen them.
    pub carried: Option<Vec<u8>>,
    seen: Vec<u8>,
    /// The host's counts of writes at the last look, and at the one before.
    counts: [Vec<i32>; 2],
}

impl Seed {
    /// Starts from `start`, or else from what the array holds now.
    pub fn new(array: &dyn HostArray, start: Option<Vec<u8>>) -> Result<Self> {
        let mut seen = zeroed_bytes(array.info().bytes)?;
        array.read(0, &mut seen)?;
        let mut counts = <[Vec<i32>; 2]>::default();
        array.count_writes(&mut counts[0])?;
        let start = start.unwrap_or_else(|| seen.clone());
        assert_eq!(start.len(), seen.len(), "a reduction starts from a whole array");
        Ok(Self { start, updated: Vec::new(), carried: None, seen, counts })
    }

    /// Whether some elements do not restart.
    pub fn is_partial(&self) -> bool {
        let reach = |end: usize, range: &Range<usize>| if range.start <= end { end.max(range.end) } else { end };
        self.updated.iter().fold(0, reach) < self.start.len()
    }

    /// Takes note of what the host has written, given what the array holds `now`.
    pub fn observe(&mut self, array: &dyn HostArray, now: &[u8]) -> Result<()> {
        let (size, [counts, earlier]) = (array.info().element_bytes, &mut self.counts);
        array.count_writes(earlier)?;
        std::mem::swap(counts, earlier);
        if are_equal(now, &self.seen) && are_equal(bytemuck::cast_slice(counts), bytemuck::cast_slice(earlier)) {
            return Ok(());
        }
        for index in 0..now.len() / size {
            let element = index * size..(index + 1) * size;
            if counts.get(index) != earlier.get(index) || now[element.clone()] != self.seen[element.clone()] {
                for copy in [&mut self.start, &mut self.seen].into_iter().chain(&mut self.carried) {
                    copy[element.clone()].copy_from_slice(&now[element.clone()]);
                }
            }
        }
        Ok(())
    }

    /// Turns the array's contents into what an upload sends.
    pub fn restart(&mut self, contents: &mut [u8]) {
        self.carried.take().into_iter().for_each(|carried| copy_bytes(contents, &carried));
        self.updated.iter().for_each(|range| copy_bytes(&mut contents[range.clone()], &self.start[range.clone()]));
    }

    /// Takes note of a download.
    pub fn downloaded(&mut self, offset: usize, bytes: &[u8]) {
        copy_bytes(&mut self.seen[offset..offset + bytes.len()], bytes);
    }
}
