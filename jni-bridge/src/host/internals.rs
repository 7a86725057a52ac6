//! What only the JDK's closed classes can tell or do. JNI may call what a module does not export.

use super::{Result, links};
use crate::java::{call_back, text};
use jni::objects::{JClass, JObject, JValue};
use jni::{Env, jni_sig, jni_str};
use updraft_frontend::class::Primitive;
use updraft_frontend::{HostException, View};

fn the_unsafe<'local>(env: &mut Env<'local>) -> Result<JObject<'local>> {
    let signature = jni_sig!("()Ljdk/internal/misc/Unsafe;");
    env.call_static_method(jni_str!("jdk/internal/misc/Unsafe"), jni_str!("getUnsafe"), signature, &[])?.l()
}

/// A class that this thread is in the midst of initialising needs nothing more.
pub fn needs_initialising(env: &mut Env<'_>, class: &JClass<'_>) -> Result<bool> {
    let (access, arguments) = (the_unsafe(env)?, [JValue::Object(class)]);
    Ok(env.call_method(&access, jni_str!("shouldBeInitialized"), jni_sig!("(Ljava/lang/Class;)Z"), &arguments)?.z()?
        && !call_back(env, jni_str!("isInitialising"), jni_sig!("(Ljava/lang/Class;)Z"), &arguments)?.z()?)
}

/// Gives what the initialiser threw, if anything, followed by its cause.
pub fn initialise(env: &mut Env<'_>, class: &JClass<'_>) -> Result<Vec<HostException>> {
    let (access, signature) = (the_unsafe(env)?, jni_sig!("(Ljava/lang/Class;)V"));
    let outcome = env.call_method(&access, jni_str!("ensureClassInitialized"), signature, &[JValue::Object(class)]);
    let Some(exception) = env.exception_occurred() else { return outcome.map(|_| Vec::new()) };
    env.exception_clear();
    let cause = env.call_method(&exception, jni_str!("getCause"), jni_sig!("()Ljava/lang/Throwable;"), &[])?.l()?;
    [exception.into(), cause].iter().filter(|it| !it.is_null()).map(|it| describe(env, it)).collect()
}

fn describe(env: &mut Env<'_>, exception: &JObject<'_>) -> Result<HostException> {
    let class = env.get_object_class(exception)?;
    let name = env.call_method(&class, jni_str!("getName"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
    let message = env.call_method(exception, jni_str!("getMessage"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
    Ok(HostException {
        class: text(env, &name)?,
        message: (!message.is_null()).then(|| text(env, &message)).transpose()?,
    })
}

pub fn field_offset(env: &mut Env<'_>, class: &JClass<'_>, name: &str) -> Result<i64> {
    let (access, name) = (the_unsafe(env)?, env.new_string(name)?);
    let (signature, arguments) =
        (jni_sig!("(Ljava/lang/Class;Ljava/lang/String;)J"), [JValue::Object(class), JValue::Object(&name)]);
    env.call_method(&access, jni_str!("objectFieldOffset"), signature, &arguments)?.j()
}

/// The `Elements` over a direct buffer or a native segment, or null if there can be none.
pub fn view<'local>(env: &mut Env<'local>, memory: &JObject<'_>, view: View) -> Result<JObject<'local>> {
    let (code, window) = (view.primitive.descriptor().as_bytes()[0], view.window.map_or(-1, |window| window as i32));
    let arguments = [JValue::Object(memory), JValue::Char(code.into()), JValue::Int(window)];
    call_back(env, jni_str!("view"), jni_sig!("(Ljava/lang/Object;CI)Ljava/lang/Object;"), &arguments)?.l()
}

/// Stores the second of `bits` in a field of four or eight bytes if it has the first, and gives what it had.
pub fn compare_exchange(
    env: &mut Env<'_>,
    holder: &JObject<'_>,
    offset: i64,
    is_wide: bool,
    bits: [u64; 2],
) -> Result<u64> {
    let (name, signature, primitive) = match is_wide {
        true => (jni_str!("compareAndExchangeLong"), jni_sig!("(Ljava/lang/Object;JJJ)J"), Primitive::Long),
        false => (jni_str!("compareAndExchangeInt"), jni_sig!("(Ljava/lang/Object;JII)I"), Primitive::Int),
    };
    let ([expected, new], access) = (bits.map(|bits| links::primitive_value(primitive, bits)), the_unsafe(env)?);
    let found =
        env.call_method(&access, name, signature, &[JValue::Object(holder), JValue::Long(offset), expected, new]);
    env.delete_local_ref(access);
    Ok(links::scalar(&found?)?.bits())
}

/// Tells Java 2D to keep no copies of an image, as it does itself when it gives out the pixels.
pub fn stop_tracking(env: &mut Env<'_>, tracker: &JObject<'_>) -> Result<()> {
    env.call_method(tracker, jni_str!("setUntrackable"), jni_sig!("()V"), &[])?.v()
}
