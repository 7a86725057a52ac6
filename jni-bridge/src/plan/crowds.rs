//! Transfers that stand for very many objects, such as the rows of a tall matrix.
//!
//! To number an object takes several calls into the JVM, and tasks hardly ever reach a member of such a crowd by itself.
//! So the question is turned round: each object that a task does reach is looked for in the crowd. If it is there, the
//! named object becomes one of its buffer's owners.

use super::Objects;
use crate::java::call_back;
use jni::errors::Result;
use jni::objects::{JObject, JObjectArray, JValue};
use jni::refs::Weak;
use jni::{Env, jni_sig, jni_str};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_runtime::host::{HostBuffer, ObjectId};

/// Up to this many objects are numbered one by one.
const FEW: usize = 1024;

/// An object that a transfer names, and that leads to many others.
pub struct Crowd {
    id: ObjectId,
    object: Weak<JObject<'static>>,
    /// An `Object[]` of those others. Once it has been collected, they are found again.
    members: Weak<JObject<'static>>,
    /// Whether each object that was looked for lately is a member.
    answers: FxHashMap<ObjectId, bool>,
    /// The graphs whose transfers name it.
    graphs: Vec<usize>,
}

impl Crowd {
    /// Gives nothing if the members are few.
    pub fn of(env: &Env<'_>, id: ObjectId, object: &JObject<'_>, members: &JObject<'_>) -> Result<Option<Crowd>> {
        if env.as_cast::<JObjectArray<'_>>(members)?.len(env)? <= FEW {
            return Ok(None);
        }
        let (object, members) = (env.new_weak_ref(object)?, env.new_weak_ref(members)?);
        Ok(Some(Crowd { id, object, members, answers: FxHashMap::default(), graphs: Vec::new() }))
    }

    pub fn members<'local>(&mut self, env: &mut Env<'local>) -> Result<JObject<'local>> {
        if let Some(members) = self.members.upgrade_local(env)? {
            return Ok(members);
        }
        let object = self.object.upgrade_local(env)?.unwrap_or_default();
        let signature = jni_sig!("(Ljava/lang/Object;)[Ljava/lang/Object;");
        let members = call_back(env, jni_str!("reachable"), signature, &[JValue::Object(&object)])?.l()?;
        self.members = env.new_weak_ref(&members)?;
        Ok(members)
    }

    /// Makes sure that there is an answer for each of `ids`.
    fn look_for(&mut self, env: &mut Env<'_>, objects: &Objects, ids: &FxHashSet<ObjectId>) -> Result<()> {
        if ids.iter().all(|id| self.answers.contains_key(id)) {
            return Ok(());
        }
        if self.answers.len() > FEW {
            self.answers.retain(|id, _| ids.contains(id));
        }
        let members = self.members(env)?;
        let found = objects.among(env, &members, |id| ids.contains(&id) && !self.answers.contains_key(&id))?;
        self.answers.extend(found.into_iter().map(|id| (id, true)));
        ids.iter().for_each(|&id| _ = self.answers.entry(id).or_insert(false));
        Ok(())
    }
}

/// The crowds that the graphs of a plan name.
#[derive(Default)]
pub struct Crowds(Vec<Crowd>);

impl Crowds {
    /// Replaces those of one graph.
    pub fn set(&mut self, graph: usize, named: impl Iterator<Item = Crowd>) {
        self.0.iter_mut().for_each(|crowd| crowd.graphs.retain(|&other| other != graph));
        for mut crowd in named {
            if let Some(position) = self.0.iter().position(|known| known.id == crowd.id) {
                crowd.graphs = self.0.remove(position).graphs;
            }
            crowd.graphs.push(graph);
            self.0.push(crowd);
        }
        self.0.retain(|crowd| !crowd.graphs.is_empty());
    }

    pub fn among(&mut self, objects: &FxHashSet<ObjectId>) -> impl Iterator<Item = &mut Crowd> {
        self.0.iter_mut().filter(|crowd| objects.contains(&crowd.id))
    }

    /// Makes each crowd an owner of the buffers that one of its members is or holds.
    pub fn claim(&mut self, env: &mut Env<'_>, objects: &Objects, buffers: &mut [HostBuffer]) -> Result<()> {
        for crowd in &mut self.0 {
            let is_apart = |buffer: &HostBuffer| !way_to(buffer).any(|id| id == crowd.id);
            let mut others: Vec<_> = buffers.iter_mut().filter(|buffer| is_apart(buffer)).collect();
            let ids = others.iter().flat_map(|buffer| way_to(buffer)).collect();
            env.with_local_frame(16, |env| crowd.look_for(env, objects, &ids))?;
            others.retain(|buffer| way_to(buffer).any(|id| crowd.answers[&id]));
            others.into_iter().for_each(|buffer| buffer.owners.insert(0, crowd.id));
        }
        Ok(())
    }
}

fn way_to(buffer: &HostBuffer) -> impl Iterator<Item = ObjectId> {
    buffer.owners.iter().copied().chain([buffer.array.info().key.object])
}
