//! What a reduction starts from: the values that the host last wrote, never the previous result.

use crate::Result;
use crate::host::HostArray;
use crate::memory::zeroed_bytes;
use std::ops::Range;

/// An element counts as written if the host says so, or if it differs from what it was last seen to hold.
pub struct Seed {
    pub start: Vec<u8>,
    /// The bytes that reductions update. The others carry on as in any array.
    pub updated: Vec<Range<usize>>,
    /// For the next upload: the device's contents, if the host has not seen them.
    pub carried: Option<Vec<u8>>,
    seen: Vec<u8>,
    counts: Vec<i32>,
}

impl Seed {
    /// Starts from `start`, or else from what the array holds now.
    pub fn new(array: &dyn HostArray, start: Option<Vec<u8>>) -> Result<Self> {
        let mut seen = zeroed_bytes(array.info().bytes)?;
        array.read(0, &mut seen)?;
        let mut counts = vec![0; seen.len() / array.info().element_bytes];
        array.count_writes(&mut counts)?;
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
        let (size, earlier) = (array.info().element_bytes, self.counts.clone());
        array.count_writes(&mut self.counts)?;
        if now == self.seen && earlier == self.counts {
            return Ok(());
        }
        for (index, (count, earlier)) in self.counts.iter().zip(earlier).enumerate() {
            let element = index * size..(index + 1) * size;
            if *count != earlier || now[element.clone()] != self.seen[element.clone()] {
                for copy in [&mut self.start, &mut self.seen].into_iter().chain(&mut self.carried) {
                    copy[element.clone()].copy_from_slice(&now[element.clone()]);
                }
            }
        }
        Ok(())
    }

    /// Turns the array's contents into what an upload sends.
    pub fn restart(&mut self, contents: &mut [u8]) {
        self.carried.take().into_iter().for_each(|carried| contents.copy_from_slice(&carried));
        self.updated.iter().for_each(|range| contents[range.clone()].copy_from_slice(&self.start[range.clone()]));
    }

    /// Takes note of a download.
    pub fn downloaded(&mut self, offset: usize, bytes: &[u8]) {
        self.seen[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
}
