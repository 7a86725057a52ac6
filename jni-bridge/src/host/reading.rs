//! Reads a task's arguments from the Java heap, and tests what its translation assumes of them.

use super::links::{self, Links};
use super::members::Members;
use super::{Packing, Result, Translation, internals};
use cranelift_entity::{EntityRef, PrimaryMap};
use jni::Env;
use jni::objects::{JClass, JObject, JObjectArray};
use std::sync::Arc;
use updraft_frontend::{Bindings, BufferSource, Collection, Expect, Fact, Origin, Path, ScalarSource};
use updraft_ir::{Buffer, Evaluator, Function, Scalar};

/// The arguments of a translation's function.
pub struct Reading<'local> {
    /// The bits of each scalar parameter.
    pub scalars: Vec<u64>,
    /// What is behind each global buffer.
    pub buffers: Vec<Source<'local>>,
    /// What each path leads to.
    pub(super) objects: PrimaryMap<Path, JObject<'local>>,
}

/// What is behind a global buffer.
pub struct Source<'local> {
    /// A primitive array or an `Elements`, or else the object that is packed.
    pub object: JObject<'local>,
    /// The objects on the way to it, outermost first.
    pub owners: Vec<JObject<'local>>,
    /// How the buffer is made from the object, unless that is an array.
    pub packing: Option<Arc<Packing>>,
}

/// The objects at the ends of a translation's paths, each of which is of the expected class.
struct Reader<'t, 'local> {
    bindings: &'t Bindings,
    links: &'t Links,
    objects: PrimaryMap<Path, JObject<'local>>,
}

impl Translation {
    /// Reads the function's arguments for `code.apply(arguments...)`, unless the translation does not hold for them.
    ///
    /// It leaves local references in the caller's frame.
    pub fn read<'local>(
        &self,
        env: &mut Env<'local>,
        code: &JObject<'_>,
        arguments: &JObjectArray<'_>,
    ) -> Result<Option<Reading<'local>>> {
        self.read_except(env, code, arguments, None)
    }

    /// [`Self::read`], but given an earlier reading's scalars it takes the arrays of objects to be as they were then.
    pub fn read_except<'local>(
        &self,
        env: &mut Env<'local>,
        code: &JObject<'_>,
        arguments: &JObjectArray<'_>,
        earlier: Option<&[u64]>,
    ) -> Result<Option<Reading<'local>>> {
        let mut reader = Reader { bindings: &self.bindings, links: &self.links, objects: PrimaryMap::new() };
        if !reader.follow_paths(env, code, arguments)? {
            return Ok(None);
        }
        for fact in &self.bindings.facts {
            let is_trusted = earlier.is_some()
                && matches!(
                    fact,
                    Fact::Kinds(..) | Fact::Unique(_) | Fact::Rectangular(..) | Fact::Short(..) | Fact::Zero(..)
                );
            if !is_trusted && !reader.holds(env, fact)? {
                return Ok(None);
            }
        }
        let scalars = self.bindings.scalars.iter().enumerate().map(|(position, source)| match (source, earlier) {
            (ScalarSource::Members(_) | ScalarSource::Width(_) | ScalarSource::DataLength(..), Some(earlier)) => {
                Ok(earlier[position])
            }
            _ => reader.scalar(env, source).map(Scalar::bits),
        });
        let scalars: Vec<_> = scalars.collect::<Result<_>>()?;
        let buffers = self.ways.iter().enumerate().map(|(position, way)| {
            let packing = match &self.parcels[position] {
                Some(order) => {
                    let given = order.paths.iter().map(|&path| env.new_weak_ref(&reader.objects[path]));
                    let words = self.length_of(Buffer::new(position), &scalars);
                    Some(Arc::new(order.packing(words, given.collect::<Result<_>>()?, &self.links)))
                }
                None => self.packings[position].clone(),
            };
            reader.source(env, way, packing)
        });
        Ok(Some(Reading { buffers: buffers.collect::<Result<_>>()?, scalars, objects: reader.objects }))
    }

    fn length_of(&self, buffer: Buffer, scalars: &[u64]) -> usize {
        let Function { params, buffers, values, .. } = &*self.function;
        let arguments: Vec<_> = params.iter().zip(scalars).map(|(&ty, &bits)| Scalar::from_bits(ty, bits)).collect();
        buffers[buffer].length.map_or(0, |length| Evaluator::new(&arguments).eval(values, length).bits() as usize)
    }
}

impl<'local> Reader<'_, 'local> {
    fn follow_paths(
        &mut self,
        env: &mut Env<'local>,
        code: &JObject<'_>,
        arguments: &JObjectArray<'_>,
    ) -> Result<bool> {
        env.ensure_local_capacity(self.bindings.paths.len() + 16)?;
        let is_argument = |path: &&updraft_frontend::PathData| matches!(path.origin, Origin::Argument(_));
        if arguments.len(env)? != self.bindings.paths.values().filter(is_argument).count() {
            return Ok(false);
        }
        for path in self.bindings.paths.values() {
            let object = match path.origin {
                Origin::Code => env.new_local_ref(code)?,
                Origin::Argument(index) => arguments.get_element(env, index as usize)?,
                Origin::Static(ref field) if self.links.is_unloaded(env, field.class)? => return Ok(false),
                Origin::Static(ref field) | Origin::Field(_, ref field) => {
                    self.field(env, path.origin.holder(), field)?.l()?
                }
                Origin::View(memory, view) => internals::view(env, &self.objects[memory], view)?,
                Origin::Element(array, index) => {
                    let array = env.new_cast_local_ref::<JObjectArray>(&self.objects[array])?;
                    if index as usize >= array.len(env)? {
                        return Ok(false);
                    }
                    let element = array.get_element(env, index as usize)?;
                    env.delete_local_ref(array);
                    element
                }
            };
            if !self.is_expected(env, &object, path.expect)? {
                return Ok(false);
            }
            self.objects.push(object);
        }
        Ok(true)
    }

    fn is_expected(&self, env: &mut Env<'_>, object: &JObject<'_>, expect: Expect) -> Result<bool> {
        match expect {
            Expect::Null => Ok(object.is_null()),
            Expect::Same(first) => env.is_same_object(object, &self.objects[first]),
            Expect::Instance(_) if object.is_null() => Ok(false),
            Expect::Instance(expected) => {
                let class = env.get_object_class(object)?;
                let is_expected = self.links.is_class(env, expected, &class);
                env.delete_local_ref(class);
                is_expected
            }
        }
    }

    fn field<'env>(
        &self,
        env: &mut Env<'env>,
        holder: Option<Path>,
        field: &updraft_frontend::FieldRef,
    ) -> Result<jni::objects::JValueOwned<'env>> {
        // SAFETY: the holder has the class that it had when the translation read this field from it.
        unsafe { self.links.read(env, holder.map(|holder| &self.objects[holder]), field) }
    }

    fn members<'env>(&self, env: &mut Env<'env>, collection: &Collection) -> Result<Members<'env>> {
        Members::of(env, self.links, &self.objects[collection.array], &collection.steps)
    }

    fn scalar(&self, env: &mut Env<'_>, source: &ScalarSource) -> Result<Scalar> {
        let length = match source {
            ScalarSource::Field(holder, field) => return links::scalar(&self.field(env, *holder, field)?),
            ScalarSource::Identity(object) => {
                env.with_local_frame(4, |env| links::Hasher::new(env)?.hash(env, &self.objects[*object]))? as usize
            }
            &ScalarSource::Element(array, index) => return links::int_element(env, &self.objects[array], index),
            ScalarSource::Length(array) => links::array_length(env, &self.objects[*array])?,
            ScalarSource::Members(all) => env.with_local_frame(16, |env| self.members(env, all).map(|it| it.count))?,
            ScalarSource::Width(all) => env.with_local_frame(16, |env| self.members(env, all)?.first_length(env))?,
            ScalarSource::DataLength(all, primitive) => env.with_local_frame(16, |env| {
                self.members(env, all)?.rows(env, Some(*primitive)).map(|rows| rows.total)
            })?,
        };
        Ok(Scalar::I32(length as i32))
    }

    fn holds(&self, env: &mut Env<'_>, fact: &Fact) -> Result<bool> {
        match fact {
            Fact::Equals(source, value) => Ok(self.scalar(env, source)? == *value),
            Fact::Text(string, text) => Ok(crate::java::text(env, &self.objects[*string])? == *text),
            Fact::OtherText(string, text) => Ok(crate::java::text(env, &self.objects[*string])? != *text),
            Fact::Class(object, class) => {
                self.links.is_class(env, *class, &*env.as_cast::<JClass>(&self.objects[*object])?)
            }
            Fact::Uninitialised(class) => env.with_local_frame(8, |env| {
                let class = self.links.class(env, *class)?;
                internals::needs_initialising(env, &class)
            }),
            Fact::Untracked(tracker) => internals::stop_tracking(env, &self.objects[*tracker]).map(|()| true),
            Fact::Distinct(a, b) => Ok(!env.is_same_object(&self.objects[*a], &self.objects[*b])?),
            Fact::Unique(all) => env.with_local_frame(16, |env| Ok(!self.members(env, all)?.has_duplicates(env)?)),
            Fact::Zero(all, field) => {
                env.with_local_frame(16, |env| self.members(env, all)?.is_zero(env, self.links, field))
            }
            Fact::Rectangular(all, rows) => {
                env.with_local_frame(16, |env| Ok(self.members(env, all)?.rows(env, *rows)?.width.is_some()))
            }
            Fact::Short(all, rows, limit) => {
                env.with_local_frame(16, |env| Ok(self.members(env, all)?.rows(env, *rows)?.longest <= *limit))
            }
            Fact::Kinds(all, kinds) => env.with_local_frame(16, |env| {
                let found =
                    self.members(env, all)?.census(env)?.kinds(env, |env, class| self.links.find(env, class))?;
                Ok(found.is_some_and(|found| found.len() == kinds.len() && found.iter().all(|it| kinds.contains(it))))
            }),
            Fact::Disjoint(all, others, paths) => env.with_local_frame(16, |env| {
                let members = self.members(env, all)?;
                let mut is_shared = false;
                for &path in paths {
                    is_shared |= members.contains(env, &self.objects[path])?;
                }
                for other in others {
                    let other = self.members(env, other)?;
                    is_shared |= members.contains_any(env, &other)?;
                }
                Ok(!is_shared)
            }),
        }
    }

    fn source(&self, env: &mut Env<'local>, way: &Way, packing: Option<Arc<Packing>>) -> Result<Source<'local>> {
        env.ensure_local_capacity(way.owners.len() + 16)?;
        let owners = way.owners.iter().map(|&owner| env.new_local_ref(&self.objects[owner])).collect::<Result<_>>()?;
        Ok(Source { object: env.new_local_ref(&self.objects[way.end])?, owners, packing })
    }
}

/// The paths behind a [`Source`]. Finding them takes a pass over all paths, which an execution cannot afford.
pub(super) struct Way {
    end: Path,
    owners: Vec<Path>,
}

impl Way {
    pub fn to(source: &BufferSource, bindings: &Bindings) -> Way {
        let (BufferSource::Array(end)
        | BufferSource::Field(end, _)
        | BufferSource::Stored(end, _)
        | BufferSource::Exchanged(end, _)
        | BufferSource::Parcel(end, _)
        | BufferSource::Column(Collection { array: end, .. }, _)) = *source;
        // An object that is reached in several ways belongs to the holders on all of them.
        let (mut is_owner, mut pending) = (vec![false; bindings.paths.len()], vec![end]);
        while let Some(held) = pending.pop() {
            let ways = bindings.paths.iter().filter(|&(path, data)| path == held || data.expect == Expect::Same(held));
            let holders = ways.filter_map(|(_, data)| data.origin.holder());
            pending.extend(holders.filter(|holder| !std::mem::replace(&mut is_owner[holder.index()], true)));
        }
        Way { end, owners: bindings.paths.keys().filter(|path| is_owner[path.index()] && *path != end).collect() }
    }
}
