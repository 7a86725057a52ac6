//! Sets of indices that are closed under exclusive or.

/// All that exclusive or makes of some masks. The elements whose indices differ by one of them form a coset.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Span {
    /// In rising order. The highest bit of each, its pivot, is in no other.
    basis: Vec<u32>,
}

impl Span {
    pub fn basis(&self) -> &[u32] {
        &self.basis
    }

    pub fn rank(&self) -> u32 {
        self.basis.len() as u32
    }

    /// Each coset has one index in which none of these bits is set, its base.
    pub fn pivots(&self) -> u32 {
        self.basis.iter().map(|mask| 1 << mask.ilog2()).sum()
    }

    pub fn with(&self, masks: impl IntoIterator<Item = u32>) -> Span {
        let mut basis = self.basis.clone();
        for mask in masks {
            let new = basis.iter().fold(mask, |mask, &old| mask.min(mask ^ old));
            if new != 0 {
                basis.iter_mut().for_each(|old| *old = (*old).min(*old ^ new));
                basis.push(new);
            }
        }
        basis.sort_unstable();
        Span { basis }
    }

    /// Adds as many of the first `masks` as bring it to this rank.
    pub fn filled(&self, rank: u32, masks: impl IntoIterator<Item = u32>) -> Span {
        masks.into_iter().fold(self.clone(), |span, mask| if span.rank() < rank { span.with([mask]) } else { span })
    }

    pub fn members(&self) -> Vec<u32> {
        let doubled =
            |half: Vec<u32>, mask: &u32| half.iter().copied().chain(half.iter().map(|it| it ^ mask)).collect();
        self.basis.iter().fold(vec![0], doubled)
    }
}

/// The bits of `number` at the places of `mask`, side by side.
pub(super) fn extracted(number: u32, mask: u32) -> u32 {
    (0..32).rev().filter(|at| mask >> at & 1 == 1).fold(0, |bits, at| bits << 1 | number >> at & 1)
}
