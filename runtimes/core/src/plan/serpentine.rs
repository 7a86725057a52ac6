//! Runs every other reversible launch backwards, so that it starts with what the one before left in the cache.

use crate::device::{CommandList, Operation, Slot};

/// In a longer list, one launch that starts from the wrong end costs less than a second recording.
const LONGEST_MIRRORED: usize = 32;

#[derive(Default)]
pub struct Serpentine {
    /// The index of each reversible launch in its list, and the slot that holds its direction.
    launches: Vec<(usize, usize)>,
    /// The list with all directions swapped. Each keeps its own recording, so that turning round patches nothing.
    mirror: CommandList,
    submissions: usize,
    is_mirrored: bool,
}

impl Serpentine {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn add(&mut self, index: usize, slot: usize) {
        self.launches.push((index, slot));
    }

    /// The slot that holds the direction of the command at `index`, if it has one.
    pub fn slot_of(&self, index: usize) -> Option<usize> {
        self.launches.iter().find(|launch| launch.0 == index).map(|launch| launch.1)
    }

    /// Sets the directions for the next submission of `list`.
    pub fn turn(&mut self, list: &mut CommandList) {
        let ends_turned = self.launches.len() % 2 == 1 && list.commands().len() <= LONGEST_MIRRORED;
        self.is_mirrored = ends_turned && self.submissions % 2 == 1;
        self.submissions += 1;
        if self.is_mirrored {
            self.mirror.clear();
            self.mirror.set_timed(list.is_timed());
            let mut directions = self.launches.iter().zip([1, 0].into_iter().cycle()).peekable();
            for (index, command) in list.commands().iter().enumerate() {
                let mut operation = command.operation.clone();
                if let Operation::Launch(launch) = &mut operation
                    && let Some((&(_, slot), direction)) = directions.next_if(|((at, _), _)| *at == index)
                {
                    launch.slots[slot] = Slot::Scalar(direction);
                }
                self.mirror.push_in(command.lane, &command.after, operation);
            }
            list.branches().into_iter().for_each(|branches| self.mirror.set_branches(branches.clone()));
        } else {
            for (&(index, slot), direction) in self.launches.iter().zip([0, 1].into_iter().cycle()) {
                list.set_slot(index, slot, Slot::Scalar(direction));
            }
        }
    }

    /// The commands that the last [`Serpentine::turn`] made due.
    pub fn due<'a>(&'a mut self, list: &'a mut CommandList) -> &'a mut CommandList {
        if self.is_mirrored { &mut self.mirror } else { list }
    }
}
