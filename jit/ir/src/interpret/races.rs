//! Finds unordered accesses to an element.
//!
//! Everything runs in sequence, so a clock that ticks at each switch of thread or trip tells accesses apart. What is
//! unordered with the present is a few intervals of that clock: the earlier groups, the group's earlier threads since
//! its last barrier, and the earlier trips of each enclosing parallel loop.

use crate::Loc;
use rustc_hash::FxHashMap;
use std::ops::Range;

const PAGE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Touch {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, Default)]
struct Access {
    /// Zero is before anything ran.
    time: u64,
    loc: Option<Loc>,
}

/// An earlier access that is unordered with the present one.
pub(super) struct Conflict {
    pub touch: Touch,
    pub loc: Option<Loc>,
    /// Which interval it is in, outermost first.
    pub level: usize,
}

/// For each element, one access of each kind: the oldest that may still be unordered with a later one.
#[derive(Default)]
pub(super) struct History(FxHashMap<usize, Box<[[Access; 3]]>>);

#[derive(Default)]
pub(super) struct Clock {
    now: u64,
    /// The latest time so far, which `now` is unless a lane has gone back to its strand.
    latest: u64,
    unordered: Vec<Range<u64>>,
}

impl Clock {
    /// Starts a set of unordered strands.
    pub fn fork(&mut self) {
        self.tick();
        self.unordered.push(self.now..self.now);
    }

    /// Starts the next strand of the innermost set, and returns its time.
    pub fn next_strand(&mut self) -> u64 {
        self.tick();
        self.return_to(self.now);
        self.now
    }

    /// Goes on with a strand of the innermost set, which is unordered with all the others.
    pub fn return_to(&mut self, strand: u64) {
        self.now = strand;
        if let Some(innermost) = self.unordered.last_mut() {
            innermost.end = self.latest + u64::from(strand != self.latest);
        }
    }

    fn tick(&mut self) {
        self.latest += 1;
        self.now = self.latest;
    }

    /// Ends all but the `depth` outermost sets.
    pub fn join(&mut self, depth: usize) {
        self.unordered.truncate(depth);
    }

    fn level(&self, access: Access) -> Option<usize> {
        self.unordered.iter().position(|interval| interval.contains(&access.time) && access.time != self.now)
    }
}

impl History {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Records an access to the element `key`. Threads that store equal values do not conflict, hence `changes`.
    pub fn touch(
        &mut self,
        clock: &Clock,
        key: usize,
        touch: Touch,
        changes: bool,
        loc: Option<Loc>,
    ) -> Option<Conflict> {
        let page = self.0.entry(key / PAGE).or_insert_with(|| vec![Default::default(); PAGE].into());
        let earlier = &mut page[key % PAGE];
        // A store that leaves an element as it was counts as a read, but may repeat the store of another thread.
        let is_silent = touch == Touch::Write && !changes;
        let touch = if is_silent { Touch::Read } else { touch };
        let conflict = [Touch::Write, Touch::Atomic, Touch::Read].into_iter().find_map(|other| {
            let access = earlier[other as usize];
            let clashes = if other == Touch::Write { !is_silent } else { other != touch };
            Some(Conflict { touch: other, loc: access.loc, level: clashes.then(|| clock.level(access))?? })
        });
        if clock.level(earlier[touch as usize]).is_none() {
            earlier[touch as usize] = Access { time: clock.now, loc };
        }
        conflict
    }
}
