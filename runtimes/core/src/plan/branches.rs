//! Finds the launches that can run side by side, so that one fills the compute units that another leaves idle.
//!
//! Only long kernels are worth it. Short ones stay in their chains, where each starts while the one before it ends.
//! A long one that fills the device also runs alone, since a few groups of another would keep whole groups of it out.

use super::residency::StorageId;
use crate::compile::{Call, Operand};
use crate::device::Branches;
use smallvec::smallvec;
use std::ops::Range;
use updraft_outline::Memory;

/// Longer lists stay in order, which bounds the time that the search takes.
pub const MOST_COMMANDS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place<S> {
    Storage(S),
    /// The units of a stage share their scratch buffers by position.
    Scratch(usize),
}

/// The memory that a launch uses, each with whether it may be written.
pub struct Use<S = StorageId> {
    places: Vec<(Place<S>, bool)>,
    is_long: bool,
}

impl Use {
    /// Gives nothing if the call must keep its place among all others. `storage` gives that of a unit's buffer.
    pub fn of(call: &Call, storage: impl Fn(usize) -> StorageId) -> Option<Use> {
        let groups: u64 = call.grid.groups.iter().map(|&count| u64::from(count)).product();
        let conduct = call.kernel.conduct.as_ref().filter(|it| !it.is_long || groups < it.filling_groups)?;
        let places = call.operands.iter().filter_map(|operand| match *operand {
            Operand::Memory(Memory::Argument(position), _) => Some(Place::Storage(storage(position))),
            Operand::Memory(Memory::Scratch(position), _) => Some(Place::Scratch(position)),
            _ => None,
        });
        Some(Use { places: places.zip(conduct.writes.iter().copied()).collect(), is_long: conduct.is_long })
    }
}

/// A long launch, the short ones between two of those, or a command that waits for all before it.
struct Link<S> {
    commands: Range<usize>,
    places: Option<Vec<(Place<S>, bool)>>,
}

impl<S: PartialEq> Link<S> {
    fn conflicts(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (&self.places, &other.places) else { return true };
        own.iter().any(|a| others.iter().any(|b| a.0 == b.0 && (a.1 || b.1)))
    }
}

fn links<S: Copy + PartialEq>(uses: &[Option<Use<S>>]) -> Vec<Link<S>> {
    let (is_short, mut start) = (|it: &Option<Use<S>>| it.as_ref().is_some_and(|it| !it.is_long), 0);
    let link = |run: &[Option<Use<S>>]| {
        let mut places = Vec::new();
        for place in run.iter().flatten().flat_map(|it| &it.places) {
            places.extend(Some(*place).filter(|place| !places.contains(place)));
        }
        start += run.len();
        Link { commands: start - run.len()..start, places: run[0].is_some().then_some(places) }
    };
    uses.chunk_by(|a, b| is_short(a) && is_short(b)).map(link).collect()
}

/// The branches of commands with these `uses`. No command names one that it already waits for through another.
pub fn find<S: Copy + PartialEq>(uses: &[Option<Use<S>>]) -> Branches {
    let links = if uses.iter().flatten().any(|it| it.is_long) { links(uses) } else { Vec::new() };
    if links.windows(2).all(|pair| pair[0].conflicts(&pair[1])) {
        return Branches::new();
    }
    let (mut branches, mut ancestors) = (Branches::new(), Vec::<Vec<bool>>::new());
    for (position, link) in links.iter().enumerate() {
        let (mut awaited, mut parents) = (vec![false; position], smallvec![]);
        for earlier in (0..position).rev() {
            if !awaited[earlier] && link.conflicts(&links[earlier]) {
                parents.push(links[earlier].commands.end - 1);
                awaited.iter_mut().zip(&ancestors[earlier]).for_each(|(own, &its)| *own |= its);
                awaited[earlier] = true;
            }
        }
        ancestors.push(awaited);
        branches.push(parents);
        branches.extend(link.commands.clone().skip(1).map(|index| smallvec![index - 1]));
    }
    branches
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a launch: capitals are written, small letters read, and `+` makes it long. `!` is of unknown effect.
    fn parents(launches: &str) -> Vec<Vec<usize>> {
        let read = |word: &str| {
            let letters = word.chars().filter(char::is_ascii_alphabetic);
            let places = letters.map(|it| (Place::Storage(it.to_ascii_lowercase()), it.is_ascii_uppercase())).collect();
            (word != "!").then(|| Use { places, is_long: word.contains('+') })
        };
        find(&launches.split(' ').map(read).collect::<Vec<_>>()).iter().map(|it| it.to_vec()).collect()
    }

    #[test]
    fn readers_run_side_by_side_and_writers_wait_for_them_all() {
        assert_eq!(parents("A+ aB+ aC+ A+"), [vec![], vec![0], vec![0], vec![2, 1]]);
        assert_eq!(parents("A+ B+ A+ abC"), [vec![], vec![], vec![0], vec![2, 1]]);
    }

    #[test]
    fn short_launches_stay_in_their_chain() {
        assert_eq!(parents("A+ B aC D+"), [vec![], vec![0], vec![1], vec![]]);
        assert!(parents("A B C").is_empty());
        assert!(parents("A+ aB+ bC").is_empty());
    }

    #[test]
    fn nothing_passes_a_command_of_unknown_effect() {
        assert_eq!(parents("A+ B+ ! C+ D+"), [vec![], vec![], vec![1, 0], vec![2], vec![2]]);
    }
}
