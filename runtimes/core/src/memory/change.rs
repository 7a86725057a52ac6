//! Gives the host what a task changed in an array, while other threads work on the same array.

use super::copy::in_pieces;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

/// Runs of this many bytes usually change altogether or not at all.
const BLOCK_BYTES: usize = 256;

/// How a task changes an array, which decides what other threads may do to the same elements meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// By plain stores. Other threads leave those elements alone.
    Stores,
    /// By atomic additions of integers whose results it ignores. They commute with what other threads add.
    Adds,
    /// By other atomic operations. They hold only if no other thread has changed the element since it was read.
    Swaps,
}

/// Some elements as a task found them and as it left them.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// What it found.
    pub before: &'a [u8],
    /// What it left.
    pub after: &'a [u8],
    /// The size of an element.
    pub element_bytes: usize,
    /// How it changed them.
    pub update: Update,
}

impl Change<'_> {
    /// The position of each element that differs, and its bits before and after.
    pub fn elements(&self) -> impl Iterator<Item = (usize, u64, u64)> {
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let pairs = self.before.chunks(self.element_bytes).zip(self.after.chunks(self.element_bytes)).enumerate();
        pairs.filter(|(_, (old, new))| old != new).map(move |(index, (old, new))| (index, bits(old), bits(new)))
    }

    /// Whether an element that it changes is no longer as it was found.
    pub fn conflicts_with(&self, now: &[u8]) -> bool {
        let element = |index: usize| index * self.element_bytes..(index + 1) * self.element_bytes;
        self.elements().any(|(index, ..)| now[element(index)] != self.before[element(index)])
    }

    /// Makes an atomic change through `compare_exchange`, which takes a position, the expected bits and new ones, and
    /// gives the bits that it found. Returns false if the first swap fails, while there is still nothing to undo.
    pub fn exchange<E>(&self, mut compare_exchange: impl FnMut(usize, u64, u64) -> Result<u64, E>) -> Result<bool, E> {
        let mut may_give_up = self.update == Update::Swaps;
        for (index, old, new) in self.elements() {
            let mut expected = old;
            loop {
                let found = compare_exchange(index, expected, expected.wrapping_add(new.wrapping_sub(old)))?;
                if std::mem::replace(&mut expected, found) == found {
                    break;
                } else if may_give_up {
                    return Ok(false);
                }
            }
            may_give_up = false;
        }
        Ok(true)
    }

    /// Makes the change in the array's own memory, and writes no other byte. See [`Change::exchange`] for the result.
    pub fn apply(&self, to: &mut [u8]) -> bool {
        assert_eq!([self.before.len(), self.after.len()], [to.len(); 2], "a change to a range of another length");
        if self.update != Update::Stores {
            return self.apply_atomically(to);
        }
        in_pieces(to, |at, to| {
            let (before, after) = (&self.before[at..], &self.after[at..]);
            match self.element_bytes {
                1 => store_changes::<1>(to, before, after),
                2 => store_changes::<2>(to, before, after),
                4 => store_changes::<4>(to, before, after),
                _ => store_changes::<8>(to, before, after),
            }
        });
        true
    }

    fn apply_atomically(&self, to: &mut [u8]) -> bool {
        let (start, size) = (to.as_mut_ptr(), self.element_bytes);
        assert!(matches!(size, 4 | 8) && start.addr().is_multiple_of(size), "atomics are aligned words");
        let Ok(is_done) = self.exchange::<Infallible>(|index, expected, new| {
            Ok(if size == 4 {
                // SAFETY: the element is inside `to`, and aligned.
                let cell = unsafe { AtomicU32::from_ptr(start.cast::<u32>().add(index)) };
                cell.compare_exchange(expected as u32, new as u32, SeqCst, SeqCst).unwrap_or_else(|found| found).into()
            } else {
                // SAFETY: the same.
                let cell = unsafe { AtomicU64::from_ptr(start.cast::<u64>().add(index)) };
                cell.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            })
        });
        is_done
    }
}

fn store_changes<const SIZE: usize>(to: &mut [u8], before: &[u8], after: &[u8]) {
    let blocks = to.chunks_mut(BLOCK_BYTES).zip(before.chunks(BLOCK_BYTES)).zip(after.chunks(BLOCK_BYTES));
    for ((to, before), after) in blocks {
        let (to, _) = to.as_chunks_mut::<SIZE>();
        let [before, after] = [before, after].map(|bytes| &bytes.as_chunks::<SIZE>().0[..to.len()]);
        match std::iter::zip(before, after).filter(|(old, new)| old != new).count() {
            0 => {}
            changed if changed == to.len() => to.copy_from_slice(after),
            _ => {
                for ((to, _), new) in to.iter_mut().zip(before).zip(after).filter(|((_, old), new)| old != new) {
                    // SAFETY: it is a reference. A plain store might be merged with its neighbours, who are not ours.
                    unsafe { std::ptr::write_volatile(to, *new) };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_elements_are_stored() {
        let mut random = fastrand::Rng::with_seed(1);
        for (size, density) in [1, 2, 4, 8].into_iter().flat_map(|size| [0, 1, 50, 100].map(|it| (size, it))) {
            let changed: Vec<bool> = (0..1001).map(|_| random.u8(..100) < density).collect();
            let bytes = |of: &dyn Fn(bool, usize) -> u8| -> Vec<u8> {
                (0..1001 * size).map(|at| of(changed[at / size], at % size)).collect()
            };
            let (before, after) = (bytes(&|_, _| 0), bytes(&|changed, byte| u8::from(changed && byte == 0)));
            let mut host = bytes(&|_, _| 7);
            assert!(
                Change { before: &before, after: &after, element_bytes: size, update: Update::Stores }.apply(&mut host)
            );
            assert!(host == bytes(&|changed, byte| if changed { u8::from(byte == 0) } else { 7 }));
        }
    }

    #[test]
    fn additions_commute_and_swaps_give_up() {
        let (before, after) = (bytemuck::bytes_of(&[5, 5]), bytemuck::bytes_of(&[-1, 5]));
        for (update, outcome) in [(Update::Adds, (true, [94, 9])), (Update::Swaps, (false, [100, 9]))] {
            let mut host = [100, 9];
            let is_done = Change { before, after, element_bytes: 4, update }.apply(bytemuck::bytes_of_mut(&mut host));
            assert_eq!((is_done, host), outcome);
        }
    }
}
