//! Small conversions and calls that the rest of the bridge shares.

use jni::errors::Result as JniResult;
use jni::objects::{JObject, JObjectArray, JPrimitiveArray, JString, JValue, JValueOwned, TypeArray};
use jni::signature::MethodSignature;
use jni::strings::JNIStr;
use jni::{Env, JavaVM, jni_sig, jni_str};
use updraft_runtime::{Error, Result};

/// Enough for any callback that does not loop over objects.
const LOCAL_REFERENCES: usize = 32;

/// The failure of an entry point or a callback.
#[derive(Debug)]
pub enum Failure {
    /// JNI failed. A Java exception is usually pending, and stays so until the entry point returns.
    Jni(jni::errors::Error),
    Plan(Error),
}

pub type Outcome<T> = std::result::Result<T, Failure>;

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Self::Jni(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Plan(error)
    }
}

impl From<updraft_runtime::device::SettingError> for Failure {
    fn from(error: updraft_runtime::device::SettingError) -> Self {
        Self::Plan(Error::Misuse(error.to_string()))
    }
}

/// For callbacks from a plan: runs `call` in a new local frame of the Java thread that called the plan.
pub fn with_java<T>(call: impl FnOnce(&mut Env<'_>) -> Outcome<T>) -> Result<T> {
    let outcome = JavaVM::singleton().map_err(Failure::from).and_then(|vm| vm.with_local_frame(LOCAL_REFERENCES, call));
    outcome.map_err(|failure| match failure {
        Failure::Jni(error) => Error::Host(Box::new(error)),
        Failure::Plan(error) => error,
    })
}

/// Calls a static method of `dev.updraft.bridge.Callbacks`.
pub fn call_back<'local>(
    env: &mut Env<'local>,
    method: &JNIStr,
    signature: MethodSignature<'_, '_>,
    arguments: &[JValue<'_>],
) -> JniResult<JValueOwned<'local>> {
    // Given a name, the `jni` crate would ask the thread's context loader, which may know another copy of Updraft.
    let class = env.find_class(jni_str!("dev/updraft/bridge/Callbacks"))?;
    let result = env.call_static_method(&class, method, signature, arguments);
    env.delete_local_ref(class);
    result
}

/// Runs `visit` on each element of an `Object[]`, in a local frame of its own.
pub fn map_objects<T>(
    env: &mut Env<'_>,
    array: &JObject<'_>,
    mut visit: impl FnMut(&mut Env<'_>, &JObject<'_>) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    let array = env.as_cast::<JObjectArray<'_>>(array)?;
    let length = array.len(env)?;
    let element = |index| {
        env.with_local_frame(LOCAL_REFERENCES, |env| {
            let element = array.get_element(env, index)?;
            visit(env, &element)
        })
    };
    (0..length).map(element).collect()
}

pub fn text(env: &Env<'_>, string: &JObject<'_>) -> JniResult<String> {
    env.as_cast::<JString<'_>>(string)?.try_to_string(env)
}

pub fn texts(env: &mut Env<'_>, strings: &JObject<'_>) -> Outcome<Vec<String>> {
    map_objects(env, strings, |env, string| Ok(text(env, string)?))
}

/// A `String[]`, with null for `None`.
pub fn new_texts<'local>(env: &mut Env<'local>, texts: &[Option<&str>]) -> JniResult<JObject<'local>> {
    let array = JObjectArray::<JString<'_>>::new(env, texts.len(), JString::null())?;
    for (index, text) in texts.iter().enumerate() {
        if let Some(text) = text {
            let string = env.new_string(text)?;
            array.set_element(env, index, &string)?;
            env.delete_local_ref(string);
        }
    }
    Ok(array.into())
}

pub fn numbers<T: TypeArray + Default>(env: &Env<'_>, array: &JPrimitiveArray<'_, T>) -> JniResult<Vec<T>> {
    let mut numbers = vec![T::default(); array.len(env)?];
    array.get_region(env, 0, &mut numbers)?;
    Ok(numbers)
}

pub fn new_longs<'local>(env: &mut Env<'local>, numbers: &[i64]) -> JniResult<JObject<'local>> {
    let array = env.new_long_array(numbers.len())?;
    array.set_region(env, 0, numbers)?;
    Ok(array.into())
}

/// Switches the access checks of a reflected field or method off.
pub fn make_accessible(env: &mut Env<'_>, member: &JObject<'_>) -> JniResult<()> {
    env.set_field(member, jni_str!("override"), jni_sig!("Z"), JValue::Bool(true))
}

/// Runs `parse` with access to the system properties.
pub fn parse_properties<T>(parse: impl FnOnce(&dyn Fn(&str) -> Option<String>) -> Outcome<T>) -> Outcome<T> {
    let failure = std::cell::OnceCell::new();
    let parsed = parse(&|name| with_java(|env| Ok(property(env, name)?)).map_err(|error| failure.set(error)).ok()?);
    failure.into_inner().map_or(parsed, |error| Err(error.into()))
}

fn property(env: &mut Env<'_>, name: &str) -> JniResult<Option<String>> {
    let (name, signature) = (env.new_string(name)?, jni_sig!("(Ljava/lang/String;)Ljava/lang/String;"));
    let class = env.find_class(jni_str!("java/lang/System"))?;
    let value = env.call_static_method(&class, jni_str!("getProperty"), signature, &[JValue::Object(&name)])?.l()?;
    (!value.is_null()).then(|| text(env, &value)).transpose()
}

/// Standard output, Updraft's log and the collector, as the Java program has set them up.
pub struct Jvm;

impl Jvm {
    /// Whether the execution that this thread is running must stop.
    pub fn must_stop() -> Result<bool> {
        with_java(|env| Ok(call_back(env, jni_str!("mustStop"), jni_sig!("()Z"), &[])?.z()?))
    }

    fn send(method: &JNIStr, text: &str) -> Result<()> {
        with_java(|env| {
            let text = env.new_string(text)?;
            call_back(env, method, jni_sig!("(Ljava/lang/String;)V"), &[JValue::Object(&text)])?;
            Ok(())
        })
    }
}

impl updraft_runtime::host::Host for Jvm {
    fn print(&self, text: &str) -> Result<()> {
        Self::send(jni_str!("print"), text)
    }

    fn print_kernel(&self, code: &str) -> Result<()> {
        Self::send(jni_str!("printKernel"), code)
    }

    fn collect_garbage(&self) -> Result<()> {
        with_java(|env| Ok(call_back(env, jni_str!("collectGarbage"), jni_sig!("()V"), &[])?.v()?))
    }

    fn notice(&self, line: &str) -> Result<()> {
        Self::send(jni_str!("notice"), line)
    }
}
