//! The front end's view of the JVM: classes and objects while a task is translated, and the task's arguments each time
//! it runs.
//!
//! Classes are held weakly and objects not at all, so a translation keeps nothing alive.

mod class_files;
mod exceptions;
mod exchanges;
mod internals;
mod jvm;
mod jvmti;
mod links;
mod members;
mod packing;
mod parcel;
mod provenance;
mod reading;
mod rows;
mod sharing;
mod soft_double;
mod stack;
mod stored;
mod versions;
mod watch;

pub use exceptions::rebuild_exception;
pub use jvm::remember_library;
pub use packing::Packing;
pub use reading::Reading;
pub use sharing::{Held, are_among, packs_any, shares_objects, sharing_problem};
pub use soft_double::soft_double;
pub use updraft_frontend::{FieldName, Options};
pub use versions::Versions;
pub use watch::Watch;

use jni::Env;
use jni::objects::{JObject, JObjectArray};
use links::Links;
use std::collections::BTreeSet;
use std::sync::Arc;
use updraft_frontend::{Bindings, BufferSource, Fact, Refusal};
use updraft_ir::Function;

type Result<T, E = jni::errors::Error> = std::result::Result<T, E>;

/// Why a task was not translated.
pub enum Error {
    /// It does something that no kernel can.
    Refused(Box<Refusal>),
    /// A call into the JVM failed. Any exception is pending.
    Jni(jni::errors::Error),
}

impl Error {
    fn of(error: updraft_frontend::Error, session: &mut jvm::Session) -> Error {
        match error {
            updraft_frontend::Error::Refused(refusal) => Error::Refused(refusal),
            updraft_frontend::Error::Thrown => {
                Error::Jni(session.failure.take().unwrap_or(jni::errors::Error::JavaException))
            }
        }
    }
}

impl From<Error> for crate::java::Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => Self::Plan(updraft_runtime::Error::Refused(refusal.to_string())),
            Error::Jni(error) => Self::Jni(error),
        }
    }
}

impl From<jni::errors::Error> for Error {
    fn from(error: jni::errors::Error) -> Error {
        Error::Jni(error)
    }
}

/// A task as IR, with the means to read its arguments.
pub struct Translation {
    /// What the task does.
    pub function: Arc<Function>,
    bindings: Bindings,
    links: Arc<Links>,
    /// How each global buffer is packed, unless it is an array.
    packings: Vec<Option<Arc<Packing>>>,
    ways: Vec<reading::Way>,
    /// What each global buffer brings to the host, if it is a parcel.
    parcels: Vec<Option<parcel::Order>>,
}

impl Translation {
    /// Whether the same code and arguments always give the same reading.
    pub fn is_fixed(&self) -> bool {
        self.bindings.mutables.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether it holds for one size of work-group only.
    pub fn uses_group_size(&self) -> bool {
        self.bindings.uses_group_size
    }

    /// The fields of host objects that the task writes.
    pub fn written_fields(&self) -> &BTreeSet<FieldName> {
        &self.bindings.written_fields
    }

    /// Whether it reads one of `fields` on the host, and so would miss what a kernel wrote to it.
    pub fn reads_any(&self, fields: &BTreeSet<FieldName>) -> bool {
        !self.bindings.steady_fields.is_disjoint(fields)
    }

    /// Whether it depends on [`Options::follows_exchanges`].
    pub fn has_exchanges(&self) -> bool {
        self.bindings.has_exchanges
    }

    /// Whether it leaves objects on the Java heap that exist only once its execution has ended.
    pub fn has_parcels(&self) -> bool {
        self.parcels.iter().any(Option::is_some)
    }

    /// Whether the task writes each global buffer.
    pub fn written_buffers(&self) -> &[bool] {
        &self.bindings.written_buffers
    }

    /// Whether it takes some arrays of objects to share no object.
    fn separates_objects(&self) -> bool {
        self.bindings.facts.iter().any(|fact| matches!(fact, Fact::Disjoint(..)))
    }
}

/// Translates `code.apply(arguments...)`. It may run class initialisers, on this thread.
pub fn translate(
    env: &mut Env<'_>,
    code: &JObject<'_>,
    arguments: &JObjectArray<'_>,
    options: &Options,
) -> Result<Translation, Error> {
    let translation = translate_once(env, code, arguments, options)?;
    let holds = |env: &mut Env<'_>| Ok::<_, Error>(translation.read(env, code, arguments)?.is_some());
    if !translation.separates_objects() || env.with_local_frame(16, holds)? {
        Ok(translation)
    } else if !options.bind_elements {
        translate(env, code, arguments, &Options { bind_elements: true, ..options.clone() })
    } else {
        let (task, (cause, advice)) = (translation.function.name.clone(), sharing_problem());
        Err(Error::Refused(Box::new(Refusal { task, cause, advice: advice.into(), stack: Vec::new() })))
    }
}

fn translate_once(
    env: &mut Env<'_>,
    code: &JObject<'_>,
    arguments: &JObjectArray<'_>,
    options: &Options,
) -> Result<Translation, Error> {
    let mut session = jvm::Session::default();
    let (code, arguments) = session.roots(env, code, arguments)?;
    let outcome =
        stack::with_host(env, &mut session, |host| updraft_frontend::translate(host, code, &arguments, options));
    let updraft_frontend::Translation { function, bindings } =
        outcome?.map_err(|error| Error::of(error, &mut session))?;
    let mut links = session.links;
    env.with_local_frame(16, |env| bindings.buffers.iter().try_for_each(|source| links.link_source(env, source)))?;
    let links = Arc::new(links);
    let packing = |source: &BufferSource| Packing::of(source, &bindings, &links).map(Arc::new);
    Ok(Translation {
        function: Arc::new(function),
        packings: bindings.buffers.iter().map(packing).collect(),
        ways: bindings.buffers.iter().map(|source| reading::Way::to(source, &bindings)).collect(),
        parcels: bindings.buffers.iter().map(parcel::Order::of).collect(),
        bindings,
        links,
    })
}
