//! Gives the front end a deep stack on the calling thread.
//!
//! The evaluator recurses as deeply as the task nests, and a Java thread may have very little stack. Another thread
//! would not do: the caller may be in the midst of initialising a class that the task needs. So the evaluator runs on
//! a stack of its own, and returns to the thread's for each call into the JVM, which knows no other.

use super::jvm::Session;
use super::{Result, internals};
use corosensei::stack::DefaultStack;
use corosensei::{CoroutineResult, ScopedCoroutine, Yielder};
use jni::Env;
use jni::errors::{Error, JniError};
use std::sync::Arc;
use updraft_frontend::class::{ClassFile, Name, Primitive};
use updraft_frontend::{
    ClassId, FieldRef, Host, HostError, HostException, HostValue, Kind, LambdaClass, ObjectId, RowLengths, Step, View,
    limits,
};

/// Runs `work` with [`limits::STACK_BYTES`] of stack.
pub fn with_host<T>(env: &mut Env<'_>, session: &mut Session, work: impl FnOnce(&mut dyn Host) -> T) -> Result<T> {
    let stack = DefaultStack::new(limits::STACK_BYTES).map_err(|_| Error::JniCall(JniError::NoMemory))?;
    let coroutine = ScopedCoroutine::with_stack(stack, |yielder, ()| work(&mut Jvm { env, session, yielder }));
    match coroutine.scope(|mut coroutine| coroutine.resume(())) {
        CoroutineResult::Return(result) => Ok(result),
        CoroutineResult::Yield(never) => match never {},
    }
}

struct Jvm<'a, 'local> {
    env: &'a mut Env<'local>,
    session: &'a mut Session,
    yielder: &'a Yielder<(), std::convert::Infallible>,
}

struct SameThread<F>(F);

// SAFETY: it only passes to `on_parent_stack`, which stays on this thread. That asks for `Send` to keep the yielder out
// of its closure, and ours holds none.
unsafe impl<F> Send for SameThread<F> {}

impl<F: FnOnce() -> T, T> SameThread<F> {
    fn call(self) -> T {
        self.0()
    }
}

impl Jvm<'_, '_> {
    fn ask<T>(
        &mut self,
        question: impl FnOnce(&mut Session, &mut Env<'_>) -> Result<T, super::jvm::Failure>,
    ) -> Result<T, HostError> {
        let (env, session) = (&mut *self.env, &mut *self.session);
        let call = SameThread(|| {
            let answer = env.with_local_frame(32, |env| question(session, env));
            answer.map_err(|failure| session.report(failure))
        });
        self.yielder.on_parent_stack(|| call.call())
    }
}

impl Host for Jvm<'_, '_> {
    fn find_class(&mut self, from: ClassId, name: &str) -> Result<ClassId, HostError> {
        self.ask(|session, env| session.find_class(env, Some(from), name))
    }

    fn library_class(&mut self, name: &str) -> Result<ClassId, HostError> {
        self.ask(|session, env| session.find_class(env, None, name))
    }

    fn class_name(&self, class: ClassId) -> Name {
        self.session.links.name(class).clone()
    }

    fn class_file(&mut self, class: ClassId) -> Result<Arc<ClassFile>, HostError> {
        self.ask(|session, env| session.class_file(env, class))
    }

    fn lambda_class(&mut self, class: ClassId) -> Result<Option<Arc<LambdaClass>>, HostError> {
        self.ask(|session, env| Ok(session.lambda_class(env, class)?))
    }

    fn home(&mut self, class: ClassId) -> Result<String, HostError> {
        self.ask(|session, env| Ok(session.home(env, class)?))
    }

    fn class_meant_by(&mut self, object: ObjectId) -> Result<ClassId, HostError> {
        self.ask(|session, env| Ok(session.class_meant_by(env, object)?))
    }

    fn superclass(&mut self, class: ClassId) -> Result<Option<ClassId>, HostError> {
        self.ask(|session, env| Ok(session.superclass(env, class)?))
    }

    fn is_subtype(&mut self, class: ClassId, parent: ClassId) -> Result<bool, HostError> {
        self.ask(|session, env| {
            let (class, parent) = (session.links.class(env, class)?, session.links.class(env, parent)?);
            Ok(env.is_assignable_from(&class, &parent)?)
        })
    }

    fn class_of(&mut self, object: ObjectId) -> Result<ClassId, HostError> {
        self.ask(|session, env| Ok(session.class_of(env, object)?))
    }

    fn read_field(&mut self, object: Option<ObjectId>, field: &FieldRef) -> Result<HostValue, HostError> {
        self.ask(|session, env| Ok(session.read_field(env, object, field)?))
    }

    fn array_length(&mut self, array: ObjectId) -> Result<u32, HostError> {
        self.ask(|session, env| Ok(super::links::array_length(env, &session.objects[array])? as u32))
    }

    fn array_element(&mut self, array: ObjectId, index: u32) -> Result<Option<ObjectId>, HostError> {
        self.ask(|session, env| Ok(session.array_element(env, array, index)?))
    }

    fn array_bytes(&mut self, array: ObjectId) -> Result<Vec<u8>, HostError> {
        self.ask(|session, env| Ok(session.array_bytes(env, array)?))
    }

    fn text(&mut self, string: ObjectId) -> Result<String, HostError> {
        self.ask(|session, env| Ok(crate::java::text(env, &session.objects[string])?))
    }

    fn kinds(&mut self, array: ObjectId, steps: &[Step]) -> Result<Vec<Kind>, HostError> {
        self.ask(|session, env| Ok(session.kinds(env, array, steps)?))
    }

    fn row_lengths(
        &mut self,
        array: ObjectId,
        steps: &[Step],
        rows: Option<Primitive>,
    ) -> Result<RowLengths, HostError> {
        self.ask(|session, env| {
            let rows = session.members(env, array, steps)?.rows(env, rows)?;
            Ok(RowLengths { width: rows.width, longest: rows.longest })
        })
    }

    fn has_duplicates(&mut self, array: ObjectId, steps: &[Step]) -> Result<bool, HostError> {
        self.ask(|session, env| Ok(session.members(env, array, steps)?.has_duplicates(env)?))
    }

    fn is_zero(&mut self, array: ObjectId, steps: &[Step], field: &FieldRef) -> Result<bool, HostError> {
        self.ask(|session, env| {
            session.links.link_field(env, field, false)?;
            Ok(session.members(env, array, steps)?.is_zero(env, &session.links, field)?)
        })
    }

    fn needs_initialising(&mut self, class: ClassId) -> Result<bool, HostError> {
        self.ask(|session, env| {
            let class = session.links.class(env, class)?;
            Ok(internals::needs_initialising(env, &class)?)
        })
    }

    fn initialise(&mut self, class: ClassId) -> Result<Vec<HostException>, HostError> {
        self.ask(|session, env| {
            let class = session.links.class(env, class)?;
            Ok(internals::initialise(env, &class)?)
        })
    }

    fn field_offset(&mut self, field: &FieldRef) -> Result<i64, HostError> {
        self.ask(|session, env| {
            let class = session.links.class(env, field.class)?;
            Ok(internals::field_offset(env, &class, &field.name)?)
        })
    }

    fn view(&mut self, memory: ObjectId, view: View) -> Result<Option<ObjectId>, HostError> {
        self.ask(|session, env| {
            let view = internals::view(env, &session.objects[memory], view)?;
            Ok(session.intern(env, &view)?)
        })
    }

    fn identity(&mut self, object: ObjectId) -> Result<i32, HostError> {
        self.ask(|session, env| Ok(super::links::Hasher::new(env)?.hash(env, &session.objects[object])?))
    }
}
