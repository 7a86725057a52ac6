//! Keeps what the device holds of an array of objects with those objects, wherever the host puts them.
//!
//! A packed view remembers the objects that it was made from, and gives its results to them. Once the host's array
//! holds others, or holds them in another order, the results come back and the array is packed afresh.

use super::Shared;
use super::arrays::Arrays;
use super::residency::{Residency, ViewId};
use super::storage::State;
use crate::Result;
use crate::host::{Memory, ObjectId};

/// The arrays of objects that one graph packs.
#[derive(Default)]
pub struct Arrangements {
    groups: Vec<Group>,
    /// The plan's count of rearrangements when this graph last looked.
    seen: u64,
}

/// The views that are packed from one array of objects.
struct Group {
    object: ObjectId,
    views: Vec<ViewId>,
    /// Whether every execution uploads them.
    is_uploaded: bool,
    /// Whether the last execution needed none of them. They have no contents, and yet are not about to be packed.
    is_unused: bool,
}

impl Arrangements {
    pub fn of(shared: &Shared, arrays: &Arrays) -> Self {
        let mut packed: Vec<_> = arrays.entries.iter().filter(|entry| entry.info().memory == Memory::Packed).collect();
        packed.sort_by_key(|entry| entry.info().key.object);
        let groups = packed.chunk_by(|a, b| a.info().key.object == b.info().key.object).map(|entries| Group {
            object: entries[0].info().key.object,
            views: entries.iter().map(|entry| entry.view).collect(),
            is_uploaded: entries.iter().any(|entry| entry.modes.upload_always),
            is_unused: false,
        });
        Self { groups: groups.collect(), seen: shared.residency.rearrangements }
    }

    /// Lets go of what is about to be packed again, after a quick look. Returns whether there is any such array.
    pub fn check(&mut self, shared: &mut Shared) -> Result<bool> {
        let mut repacks = false;
        for Group { object, views, is_uploaded, is_unused } in &self.groups {
            let residency = &mut shared.residency;
            let stays = |id: &&ViewId| !is_uploaded && (*is_unused || residency.storage_of(**id).has_contents());
            match views.iter().filter(stays).find_map(|&id| residency.view(id).frozen.clone()) {
                Some(frozen) if frozen.is_rearranged(false)? => unpack_rearranged(shared, |other| other == *object)?,
                Some(_) => {}
                None if views.iter().any(|id| stays(&id)) => {}
                None => {
                    views.iter().for_each(|&id| residency.view_mut(id).frozen = None);
                    repacks = true;
                }
            }
        }
        let count = shared.residency.rearrangements;
        Ok(repacks | (std::mem::replace(&mut self.seen, count) != count))
    }

    /// Remembers the objects of each view that is about to be packed.
    pub fn freeze(&self, shared: &mut Shared) -> Result<()> {
        self.groups.iter().flat_map(|group| &group.views).try_for_each(|&id| shared.residency.view_mut(id).freeze())
    }

    /// Takes note of a successful execution.
    pub fn note_use(&mut self, residency: &Residency) {
        for group in &mut self.groups {
            group.is_unused = !group.views.iter().any(|&id| residency.storage_of(id).has_contents());
        }
    }

    /// Makes the next execution look at every array as a first one does.
    pub fn forget_use(&mut self) {
        self.groups.iter_mut().for_each(|group| group.is_unused = false);
    }
}

/// Takes a thorough look at the views of some objects, and takes those that the host has rearranged off the device.
pub fn unpack_rearranged(shared: &mut Shared, is_wanted: impl Fn(ObjectId) -> bool) -> Result<()> {
    let frozen = shared.residency.frozen_views().filter(|&id| is_wanted(shared.residency.view(id).info().key.object));
    let mut views: Vec<_> = frozen.collect();
    views.sort_by_key(|&id| shared.residency.view(id).last_run);
    for id in views {
        let view = shared.residency.view(id);
        if view.array.is_alive() && view.host().is_rearranged(true)? {
            let (storage, bytes) = (view.storage, view.info().bytes);
            if shared.residency.storage(storage).state == State::Newer {
                shared.download(id, (0, bytes))?;
            }
            if shared.residency.storage(storage).has_contents() {
                shared.residency.storage_mut(storage).discard(State::Empty);
            }
            shared.residency.view_mut(id).frozen = None;
            shared.residency.rearrangements += 1;
        }
    }
    Ok(())
}
