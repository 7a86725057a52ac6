//! Keeps track of the free parts of one block.

use std::collections::BTreeMap;

/// The free ranges of a block. Taking the lowest fit puts consecutive requests side by side, which lets their copies
/// be merged.
#[derive(Debug)]
pub struct FreeRanges {
    size: u64,
    lengths_by_start: BTreeMap<u64, u64>,
}

impl FreeRanges {
    pub fn new(size: u64) -> Self {
        Self { size, lengths_by_start: BTreeMap::from([(0, size)]) }
    }

    pub fn is_all_free(&self) -> bool {
        self.lengths_by_start.get(&0) == Some(&self.size)
    }

    /// The start of a range of `length` that is no longer free.
    pub fn take(&mut self, length: u64) -> Option<u64> {
        let (&start, &free) = self.lengths_by_start.iter().find(|&(_, &free)| free >= length)?;
        self.lengths_by_start.remove(&start);
        if free > length {
            self.lengths_by_start.insert(start + length, free - length);
        }
        Some(start)
    }

    pub fn give_back(&mut self, start: u64, length: u64) {
        let length = length + self.lengths_by_start.remove(&(start + length)).unwrap_or(0);
        match self.lengths_by_start.range_mut(..start).next_back() {
            Some((before, free)) if before + *free == start => *free += length,
            _ => drop(self.lengths_by_start.insert(start, length)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_all_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ranges = FreeRanges::new(1000);
        let mut taken: Vec<(u64, u64)> = Vec::new();
        for _ in 0..5000 {
            let length = random.u64(1..90);
            if random.bool() && !taken.is_empty() {
                let (start, length) = taken.swap_remove(random.usize(..taken.len()));
                ranges.give_back(start, length);
            } else if let Some(start) = ranges.take(length) {
                assert!(start + length <= 1000);
                assert!(taken.iter().all(|&(other, size)| other + size <= start || start + length <= other));
                taken.push((start, length));
            }
        }
        taken.into_iter().for_each(|(start, length)| ranges.give_back(start, length));
        assert!(ranges.is_all_free());
    }
}
