//! Parses each class's file once, and reads the constant pools of the classes that have none.

use super::Result;
use super::jvm::Failure;
use super::provenance::{self, Found};
use crate::java::text;
use jni::objects::{JClass, JObjectArray, JValue};
use jni::refs::Weak;
use jni::strings::JNIStr;
use jni::{Env, jni_sig, jni_str};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use updraft_frontend::HostError;
use updraft_frontend::class::{ClassFile, Member, Name, dotted};

/// The parsed files of the classes with each name. No Java code runs while this is locked.
static PARSED: Mutex<BTreeMap<Name, Vec<Parsed>>> = Mutex::new(BTreeMap::new());

struct Parsed {
    class: Weak<JClass<'static>>,
    /// How often a debugger or an agent had redefined it.
    version: i32,
    file: Arc<ClassFile>,
}

pub fn class_file(env: &mut Env<'_>, class: &JClass<'_>, name: &Name) -> Result<Arc<ClassFile>, Failure> {
    let version = super::versions::version_of(env, class)?;
    for known in PARSED.lock().get(name).into_iter().flatten() {
        if known.version == version && env.is_same_object(&known.class, class)? {
            return Ok(known.file.clone());
        }
    }
    let unavailable =
        |cause: String, advice: &str| Failure::Host(HostError::Unavailable { cause, advice: advice.into() });
    let bytes = match provenance::find(env, class, name)? {
        Found::Original(bytes) => bytes,
        Found::Changed => {
            let cause = format!("the class file of {} differs from the class that the JVM is running", dotted(name));
            let advice = "If the file has changed, restart the program. If an agent rewrites the class, exclude it.";
            return Err(unavailable(cause, advice));
        }
        Found::Missing => {
            let cause = format!("neither the loader of {} nor the JVM gives out its class file", dotted(name));
            let advice = "Define it as an ordinary class, not a hidden one, or have its loader serve it as a resource.";
            return Err(unavailable(cause, advice));
        }
    };
    let file = Arc::new(ClassFile::parse(name, &bytes)?);
    let mut parsed = PARSED.lock();
    parsed.retain(|_, classes| {
        classes.retain(|known| !known.class.is_garbage_collected(env).unwrap_or(false));
        !classes.is_empty()
    });
    parsed.entry(name.clone()).or_default().push(Parsed {
        class: env.new_weak_ref(class)?,
        version,
        file: file.clone(),
    });
    Ok(file)
}

/// The fields and methods in the constant pool of a loaded class. JNI may call what `java.base` does not export.
pub fn pool_members(env: &mut Env<'_>, class: &JClass<'_>) -> Result<Vec<Member>> {
    let pool = env
        .call_method(class, jni_str!("getConstantPool"), jni_sig!("()Ljdk/internal/reflect/ConstantPool;"), &[])?
        .l()?;
    let mut members = Vec::new();
    for index in 1..env.call_method(&pool, jni_str!("getSize"), jni_sig!("()I"), &[])?.i()? {
        members.extend(env.with_local_frame(8, |env| -> Result<_> {
            let index = [JValue::Int(index)];
            let tag = env.call_method(
                &pool,
                jni_str!("getTagAt"),
                jni_sig!("(I)Ljdk/internal/reflect/ConstantPool$Tag;"),
                &index,
            );
            // `Tag` lacks the kinds of constant that are newer than Java 10.
            if tag.is_err() && catch(env, jni_str!("java/lang/IllegalArgumentException"))? {
                return Ok(None);
            }
            let tag = env.call_method(tag?.l()?, jni_str!("name"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
            if !text(env, &tag)?.ends_with("REF") {
                return Ok(None);
            }
            let parts = env
                .call_method(&pool, jni_str!("getMemberRefInfoAt"), jni_sig!("(I)[Ljava/lang/String;"), &index)?
                .l()?;
            let parts = env.cast_local::<JObjectArray>(parts)?;
            let mut part = |index| parts.get_element(env, index).and_then(|part| text(env, &part));
            Ok(Some(Member::new(&part(0)?, &part(1)?, &part(2)?)))
        })?);
    }
    Ok(members)
}

/// Clears the pending exception if it is of this class.
pub fn catch(env: &mut Env<'_>, class: &JNIStr) -> Result<bool> {
    let Some(exception) = env.exception_occurred() else { return Ok(false) };
    env.exception_clear();
    let is_caught = env.is_instance_of(&exception, class)?;
    if !is_caught {
        env.throw(&exception)?;
    }
    Ok(is_caught)
}
