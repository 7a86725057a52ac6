//! The objects that any graph of a plan consumes.

use super::spec::{Named, Role};
use crate::host::ObjectId;
use rustc_hash::FxHashMap;

/// Counts the transfers that consume each object, so that a change costs no more than the graph that changes.
#[derive(Default)]
pub struct Consumed(FxHashMap<ObjectId, u32>);

impl Consumed {
    pub fn contains(&self, object: &ObjectId) -> bool {
        self.0.contains_key(object)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Follows a graph from its `old` transfers to its `new` ones. Returns whether an object came or went.
    pub fn replace(&mut self, old: &[(Role, Named)], new: &[(Role, Named)]) -> bool {
        let before = self.0.len();
        objects(new).for_each(|object| *self.0.entry(object).or_default() += 1);
        let most = self.0.len();
        for object in objects(old) {
            let count = self.0.get_mut(&object).expect("the old transfers were counted");
            *count -= 1;
            if *count == 0 {
                self.0.remove(&object);
            }
        }
        before != most || most != self.0.len()
    }
}

fn objects(transfers: &[(Role, Named)]) -> impl Iterator<Item = ObjectId> {
    transfers.iter().filter(|(role, _)| matches!(role, Role::Consume(_))).flat_map(|(_, named)| named.objects())
}
