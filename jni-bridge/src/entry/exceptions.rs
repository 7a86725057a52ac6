//! Turns failures into Java exceptions.

use super::native_method;
use crate::java::{Failure, Outcome, call_back};
use jni::errors::Result as JniResult;
use jni::objects::{JClass, JObject, JThrowable, JValue};
use jni::signature::{Primitive, ReturnType};
use jni::{Env, jni_sig, jni_str};
use std::any::Any;
use updraft_runtime::device::ErrorKind;
use updraft_runtime::{Error, Thrown, panic_message};

/// The kinds that `Callbacks.failure` knows, in its order.
#[derive(Clone, Copy)]
enum Kind {
    Refused,
    NeedsFp64,
    OverLimit,
    OutOfMemory,
    Lost,
    Stopped,
    Other,
}

pub fn of_panic(panic: &(dyn Any + Send)) -> Failure {
    Error::Misuse(format!("Updraft has a bug; please report it: {}", panic_message(panic))).into()
}

/// Leaves an exception pending. One that is pending already is the cause of the failure, and stays.
pub fn throw(env: &mut Env<'_>, failure: Failure) -> JniResult<()> {
    if env.exception_check() {
        return Ok(());
    }
    let (kind, message) = match failure {
        Failure::Jni(error) => (Kind::Other, format!("A call to the JVM failed: {error}")),
        Failure::Plan(Error::Refused(message)) => (Kind::Refused, message),
        Failure::Plan(Error::NeedsFp64(message)) => (Kind::NeedsFp64, message),
        Failure::Plan(Error::OverLimit(message)) => (Kind::OverLimit, message),
        Failure::Plan(Error::OutOfMemory(message)) => (Kind::OutOfMemory, message),
        Failure::Plan(Error::Device(error)) if error.kind == ErrorKind::Lost => (Kind::Lost, error.to_string()),
        Failure::Plan(Error::Stopped) => (Kind::Stopped, String::new()),
        Failure::Plan(error) => (Kind::Other, error.to_string()),
    };
    let message = env.new_string(message)?;
    let (arguments, signature) =
        ([JValue::Int(kind as i32), JValue::Object(&message)], jni_sig!("(ILjava/lang/String;)Ljava/lang/Throwable;"));
    let exception = call_back(env, jni_str!("failure"), signature, &arguments)?.l()?;
    let exception = env.cast_local::<JThrowable<'_>>(exception)?;
    env.throw(exception)
}

/// Throws what a kernel threw. `code` is its task's, and leads to a class loader that knows the exception.
pub fn rethrow(env: &mut Env<'_>, thrown: &Thrown, code: &JObject<'_>) -> Outcome<()> {
    let exception = crate::host::rebuild_exception(env, thrown, code)?;
    let exception = env.cast_local::<JThrowable<'_>>(exception)?;
    Ok(env.throw(exception)?)
}

native_method! {
    newThrowable<'local>(env, class: JClass<'local>, message: JObject<'local>) -> JObject<'local> {
        let (exception, throwable) = (env.alloc_object(&class)?, env.find_class(jni_str!("java/lang/Throwable"))?);
        let constructor = env.get_method_id(&throwable, jni_str!("<init>"), jni_sig!("(Ljava/lang/String;)V"))?;
        let (void, arguments) = (ReturnType::Primitive(Primitive::Void), [JValue::Object(&message).as_jni()]);
        // SAFETY: Java passes a subclass of Throwable and a string, which is what the constructor takes.
        unsafe { env.call_nonvirtual_method_unchecked(&exception, &throwable, constructor, void, &arguments) }?;
        Ok(exception)
    }
}
