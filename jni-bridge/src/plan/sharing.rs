//! Finds the graphs of a plan that must not pack their arrays of objects.
//!
//! A packed buffer is a copy of many rows or fields, and only the array that they were packed from names it. A write
//! would be missed by another buffer with one of those objects, and so would a transfer that names one.

use super::Objects;
use super::array::JavaArray;
use super::crowds::Crowds;
use crate::host;
use crate::java::Outcome;
use jni::Env;
use jni::objects::JObject;
use jni::refs::Weak;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use updraft_runtime::host::{HostArray, ObjectId};
use updraft_runtime::plan::{Named, Role};

/// A global buffer of a task.
pub struct Use {
    pub array: Arc<JavaArray>,
    /// The objects on the way to it.
    pub owners: Vec<ObjectId>,
    pub is_written: bool,
}

impl Use {
    fn is_among(&self, objects: &FxHashSet<ObjectId>) -> bool {
        objects.contains(&self.array.info().key.object) || self.owners.iter().any(|owner| objects.contains(owner))
    }
}

/// The objects that the transfers of one kind stand for.
#[derive(Default)]
struct Names {
    uploaded: FxHashSet<ObjectId>,
    downloaded: FxHashSet<ObjectId>,
    persisted: FxHashSet<ObjectId>,
    consumed: FxHashSet<ObjectId>,
    /// The first three as Java arrays, until those are collected. To fill one takes a call into the JVM for each row.
    gathered: [Weak<JObject<'static>>; 3],
}

#[derive(Default)]
struct Graph {
    uses: Vec<Use>,
    names: Names,
    binds_elements: bool,
}

/// What each graph of a plan was last seen to use and to name.
pub struct Sharing {
    graphs: Vec<Graph>,
    /// Whether any of them has ever packed.
    packs: bool,
}

/// What [`Sharing::check`] found.
pub enum Verdict {
    Separate,
    /// Some graphs now [bind elements](Sharing::binds_elements), and must be read again.
    Unpacked,
    /// An array that is too long for that shares its objects.
    Hopeless,
}

impl Sharing {
    pub fn new(graphs: usize) -> Self {
        Self { graphs: (0..graphs).map(|_| Graph::default()).collect(), packs: false }
    }

    /// Whether a graph's short arrays of objects are bound element by element.
    pub fn binds_elements(&self, graph: usize) -> bool {
        self.graphs[graph].binds_elements
    }

    pub fn set_transfers(&mut self, graph: usize, transfers: &[(Role, Named)]) {
        let mut names = Names::default();
        for (role, named) in transfers {
            let objects = match role {
                Role::UploadOnce => continue,
                Role::UploadAlways => &mut names.uploaded,
                Role::DownloadAlways => &mut names.downloaded,
                Role::Persist => &mut names.persisted,
                Role::Consume(_) => &mut names.consumed,
            };
            objects.extend(named.objects());
        }
        (self.graphs[graph].names, self.graphs[graph].uses) = (names, Vec::new());
    }

    /// Takes note of the buffers that a graph now has.
    pub fn check(
        &mut self,
        env: &mut Env<'_>,
        (objects, crowds): (&Objects, &mut Crowds),
        graph: usize,
        uses: Vec<Use>,
    ) -> Outcome<Verdict> {
        self.packs |= uses.iter().any(|it| it.array.is_copy());
        self.graphs[graph].uses = uses;
        if !self.packs {
            return Ok(Verdict::Separate);
        }
        let mut packers = self.packers_shared_with_others(env, graph)?;
        let own = &mut self.graphs[graph];
        if share(env, &own.uses.iter().collect::<Vec<_>>())? || own.names_a_packed_object(env, objects, crowds)? {
            packers.push(graph);
        }
        if packers.is_empty() {
            return Ok(Verdict::Separate);
        }
        packers.retain(|&packer| !self.graphs[packer].binds_elements);
        for &packer in &packers {
            (self.graphs[packer].binds_elements, self.graphs[packer].uses) = (true, Vec::new());
        }
        Ok(if packers.is_empty() { Verdict::Hopeless } else { Verdict::Unpacked })
    }

    /// The graphs that pack an object which passes between `graph` and another in a different buffer.
    fn packers_shared_with_others(&self, env: &mut Env<'_>, graph: usize) -> Outcome<Vec<usize>> {
        let uses = |index: usize| self.graphs[index].uses.iter().map(move |it| (index, it));
        let others = || (0..self.graphs.len()).filter(|&other| other != graph).flat_map(uses);
        let is_copy = |(_, it): &(usize, &Use)| it.array.is_copy();
        let from_here = uses(graph).filter(is_copy).flat_map(|packed| others().map(move |other| (packed, other)));
        let from_there = others().filter(is_copy).flat_map(|packed| uses(graph).map(move |own| (packed, own)));
        let is_consumed = |it: &Use| self.graphs.iter().any(|graph| it.is_among(&graph.names.consumed));
        let mut packers = Vec::new();
        for ((packer, packed), (_, other)) in from_here.chain(from_there) {
            let is_handed_on =
                || packed.array.info().key != other.array.info().key && [packed, other].into_iter().any(is_consumed);
            if !packers.contains(&packer) && is_handed_on() && share(env, &[packed, other])? {
                packers.push(packer);
            }
        }
        Ok(packers)
    }
}

impl Graph {
    /// Whether a transfer stands for a row or an object of a packed buffer, but not for the buffer.
    fn names_a_packed_object(&mut self, env: &mut Env<'_>, objects: &Objects, crowds: &mut Crowds) -> Outcome<bool> {
        let Names { uploaded, downloaded, persisted, gathered, .. } = &mut self.names;
        let sets = [(&*uploaded, false), (&*downloaded, true), (&*persisted, true)];
        for ((set, is_outgoing), gathered) in sets.into_iter().zip(gathered).filter(|((set, _), _)| !set.is_empty()) {
            let is_missed = |it: &&Use| it.array.is_copy() && (it.is_written || !is_outgoing) && !it.is_among(set);
            for packed in self.uses.iter().filter(is_missed) {
                let is_named = env.with_local_frame(16, |env| {
                    let Some(held) = packed.array.held(env, packed.is_written)? else { return Ok(false) };
                    let named = match gathered.upgrade_local(env)?.filter(|named| !named.is_null()) {
                        Some(named) => named,
                        None => {
                            let (named, _) = objects.gather(env, |id| set.contains(&id))?;
                            *gathered = env.new_weak_ref(&named)?;
                            named
                        }
                    };
                    let mut is_named = host::packs_any(env, &held, &named)?;
                    for crowd in crowds.among(set) {
                        is_named |= env.with_local_frame(16, |env| {
                            let members = crowd.members(env)?;
                            host::packs_any(env, &held, &members)
                        })?;
                    }
                    Outcome::Ok(is_named)
                })?;
                if is_named {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Whether a row or a field that is written is in two of the buffers.
fn share(env: &mut Env<'_>, uses: &[&Use]) -> Outcome<bool> {
    if !uses.iter().any(|it| it.array.is_copy()) {
        return Ok(false);
    }
    env.with_local_frame(uses.len() + 16, |env| {
        let mut buffers = Vec::new();
        for it in uses {
            buffers.extend(it.array.held(env, it.is_written)?);
        }
        Ok(host::shares_objects(env, &buffers)?)
    })
}
