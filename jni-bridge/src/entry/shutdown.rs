//! Ends the use of drivers as the JVM's last step, after the program's shutdown hooks, which may still need a device.
//!
//! `Runtime.addShutdownHook` gives no order, and the JVM's tool interface slows virtual threads down for good. So this
//! takes one of the numbered hooks through which the JDK orders its own steps. Where that fails, as it would on a JVM
//! that has no such hooks, the runtime's exit handlers are left.

use jni::errors::Result;
use jni::objects::{JObject, JObjectArray, JValue};
use jni::strings::JNIStr;
use jni::{Env, NativeMethod, jni_sig, jni_str};
use std::ops::Range;
use std::sync::OnceLock;

const SHUTDOWN: &JNIStr = jni_str!("java/lang/Shutdown");

/// The hooks that the JDK does not use. Each copy of Updraft in a process needs one.
const FREE_SLOTS: Range<i32> = 3..10;

/// `final class UpdraftExit implements Runnable { public native void run(); }`, with no constructor.
///
/// It gets a loader of its own, because a hook that was one of Updraft's classes would keep them from being unloaded.
const HOOK_CLASS: &[u8] = b"\xCA\xFE\xBA\xBE\0\0\0\x34\
    \0\x09\x01\0\x0BUpdraftExit\x07\0\x01\x01\0\x10java/lang/Object\x07\0\x03\
    \x01\0\x12java/lang/Runnable\x07\0\x05\x01\0\x03run\x01\0\x03()V\
    \0\x30\0\x02\0\x04\0\x01\0\x06\0\0\
    \0\x01\x01\x01\0\x07\0\x08\0\0\0\0";

static SLOT: OnceLock<i32> = OnceLock::new();

extern "system" fn run(_env: *mut jni::sys::JNIEnv, _hook: jni::sys::jobject) {
    updraft_runtime::exit::shut_down();
}

pub fn add_hook(env: &mut Env<'_>) {
    if try_add_hook(env).is_err() {
        env.exception_clear();
    }
}

fn try_add_hook(env: &mut Env<'_>) -> Result<()> {
    let (loaders, no_parent) = (env.find_class(jni_str!("java/security/SecureClassLoader"))?, JObject::null());
    let loader = env.new_object(&loaders, jni_sig!("(Ljava/lang/ClassLoader;)V"), &[JValue::Object(&no_parent)])?;
    let loader = env.cast_local::<jni::objects::JClassLoader<'_>>(loader)?;
    let class = env.define_class(Some(jni_str!("UpdraftExit")), &loader, HOOK_CLASS)?;
    // SAFETY: `run` takes what an instance method with no parameters is given, and the hook goes before this library.
    unsafe {
        let method = NativeMethod::from_raw_parts(jni_str!("run"), jni_str!("()V"), run as *mut _);
        env.register_native_methods(&class, &[method])?;
    }
    let (hook, shutdown) = (env.alloc_object(&class)?, env.find_class(SHUTDOWN)?);
    for slot in FREE_SLOTS.rev() {
        let arguments = [JValue::Int(slot), JValue::Bool(true), JValue::Object(&hook)];
        if env.call_static_method(&shutdown, jni_str!("add"), jni_sig!("(IZLjava/lang/Runnable;)V"), &arguments).is_ok()
        {
            SLOT.get_or_init(|| slot);
            break;
        }
        env.exception_clear();
    }
    Ok(())
}

/// Frees the slot, when the library is unloaded.
pub fn remove_hook(env: &mut Env<'_>) -> Result<()> {
    let Some(&slot) = SLOT.get() else { return Ok(()) };
    let shutdown = env.find_class(SHUTDOWN)?;
    let hooks = env.get_static_field(&shutdown, jni_str!("hooks"), jni_sig!("[Ljava/lang/Runnable;"))?.l()?;
    env.cast_local::<JObjectArray<'_>>(hooks)?.set_element(env, slot as usize, JObject::null())
}
