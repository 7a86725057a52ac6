//! The native half of `dev.updraft.bridge.Arrangement`.

use crate::host::Packing;
use crate::java::{Outcome, with_java};
use jni::objects::{JObject, JValue};
use jni::refs::Weak;
use jni::{Env, jni_sig, jni_str};
use updraft_runtime::Error;

/// The objects that a buffer is packed from. They may lead back to the plan, so the Java session keeps them alive.
pub struct Arrangement(Weak<JObject<'static>>);

impl Arrangement {
    /// `kept` is the session's set of arrangements.
    pub fn new(env: &mut Env<'_>, kept: &JObject<'_>, array: &JObject<'_>, packing: &Packing) -> Outcome<Self> {
        let nesting = packing.nesting().unwrap_or(0);
        let (class, members) =
            (env.find_class(jni_str!("dev/updraft/bridge/Arrangement"))?, packing.gather(env, array)?);
        let arguments =
            [JValue::Object(kept), JValue::Object(array), JValue::Int(nesting as i32), JValue::Object(&members)];
        let signature = jni_sig!("(Ljava/util/Set;[Ljava/lang/Object;I[Ljava/lang/Object;)V");
        let object = env.new_object(&class, signature, &arguments)?;
        Ok(Self(env.new_weak_ref(&object)?))
    }

    fn object<'local>(&self, env: &mut Env<'local>) -> Outcome<JObject<'local>> {
        Ok(self.0.upgrade_local(env)?.ok_or_else(|| Error::Misuse("The plan has been collected".into()))?)
    }

    pub fn members<'local>(&self, env: &mut Env<'local>) -> Outcome<JObject<'local>> {
        let object = self.object(env)?;
        Ok(env.get_field(&object, jni_str!("members"), jni_sig!("[Ljava/lang/Object;"))?.l()?)
    }

    /// Whether `array` is still arranged like this: down to its first field, and with `packing` all the way.
    pub fn holds_for(&self, env: &mut Env<'_>, array: &JObject<'_>, packing: Option<&Packing>) -> Outcome<bool> {
        let members = packing.map_or(Ok(JObject::null()), |packing| packing.gather(env, array))?;
        let (object, signature) = (self.object(env)?, jni_sig!("([Ljava/lang/Object;[Ljava/lang/Object;)Z"));
        let arguments = [JValue::Object(array), JValue::Object(&members)];
        Ok(env.call_method(&object, jni_str!("holdsFor"), signature, &arguments)?.z()?)
    }
}

impl Drop for Arrangement {
    fn drop(&mut self) {
        // If that fails, the objects stay for as long as the session.
        let _ = with_java(|env| {
            let object = self.object(env)?;
            Ok(env.call_method(&object, jni_str!("release"), jni_sig!("()V"), &[])?.v()?)
        });
    }
}
