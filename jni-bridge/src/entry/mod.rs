//! The native methods of `dev.updraft.bridge.Native`, which documents them. No panic or error crosses into the JVM
//! except as a Java exception.

#[cfg(target_os = "linux")]
mod aliases;
mod devices;
mod exceptions;
mod memory;
mod session;
mod shutdown;

use crate::java::{Failure, Outcome};
use jni::{Env, EnvUnowned};
use std::panic::{AssertUnwindSafe, catch_unwind};
use updraft_runtime::exit::hold_off;

/// Runs the body of a native method. If it fails, an exception is pending and the result means nothing.
fn guarded<'local, T: Default>(mut env: EnvUnowned<'local>, body: impl FnOnce(&mut Env<'local>) -> Outcome<T>) -> T {
    let outcome = env.with_env(|env| {
        let outcome = hold_off(|| catch_unwind(AssertUnwindSafe(|| body(env))));
        let outcome = outcome.unwrap_or_else(|panic| Err(exceptions::of_panic(&*panic)));
        outcome.or_else(|failure: Failure| exceptions::throw(env, failure).map(|()| T::default()))
    });
    outcome.resolve::<jni::errors::ThrowRuntimeExAndDefault>()
}

/// Declares a static native method of `dev.updraft.bridge.Native`, with a body that gives an [`Outcome`].
macro_rules! native_method {
    ($name:ident<$local:lifetime>($env:ident $(, $parameter:ident: $type:ty)*) $(-> $result:ty)? $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!("Java_dev_updraft_bridge_Native_", stringify!($name)))]
            extern "system" fn entry<$local>(
                env: jni::EnvUnowned<$local>,
                _class: jni::objects::JClass<$local>
                $(, $parameter: $type)*
            ) $(-> $result)? {
                super::guarded(env, |$env| $body)
            }
        };
    };
}
use native_method;
