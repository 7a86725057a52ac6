//! Notices when a debugger, jshell or an agent redefines a class whose code a plan has compiled.

use super::links::loader_of;
use super::{Result, Translation};
use jni::ids::JFieldID;
use jni::objects::JClass;
use jni::refs::Weak;
use jni::signature::{JavaType, Primitive};
use jni::{Env, jni_sig, jni_str};
use std::time::{Duration, Instant};

/// Redefining a class takes longer than this, so executions that follow each other closely can share one look.
const LOOK_LASTS: Duration = Duration::from_micros(50);

const LIBRARY: [&str; 4] =
    ["uk/ac/manchester/tornado/api/", "dev/updraft/kernel/", "dev/updraft/math/", "dev/updraft/memory/"];

/// The field in which the JVM counts a class's redefinitions. OpenJ9 has none.
fn counter(env: &mut Env<'_>) -> Result<Option<JFieldID>> {
    let classes = env.find_class(jni_str!("java/lang/Class"))?;
    let field = env.get_field_id(&classes, jni_str!("classRedefinedCount"), jni_sig!("I")).ok();
    env.exception_clear();
    env.delete_local_ref(classes);
    Ok(field)
}

fn read(env: &mut Env<'_>, class: &JClass<'_>, counter: JFieldID) -> Result<i32> {
    // SAFETY: the field is an `int` of `java.lang.Class`.
    unsafe { env.get_field_unchecked(class, counter, JavaType::Primitive(Primitive::Int)) }?.i()
}

/// How often a class has been redefined, as far as the JVM tells.
pub fn version_of(env: &mut Env<'_>, class: &JClass<'_>) -> Result<i32> {
    counter(env)?.map_or(Ok(0), |counter| read(env, class, counter))
}

/// The program's classes that some translations were made from.
#[derive(Default)]
pub struct Versions {
    classes: Vec<(Weak<JClass<'static>>, JFieldID, i32)>,
    looked: Option<Instant>,
}

impl Versions {
    /// Adds the classes of a new translation. The JDK's, Updraft's and lambdas' own are left out, to keep looks short.
    pub fn watch(&mut self, env: &mut Env<'_>, translation: &Translation) -> Result<()> {
        let Some(counter) = counter(env)? else { return Ok(()) };
        let is_library = |name: &str| LIBRARY.iter().any(|package| name.starts_with(package));
        for id in translation.links.classes() {
            let name = translation.links.name(id);
            if name.starts_with('[') || name.contains("$$Lambda") || is_library(name) {
                continue;
            }
            env.with_local_frame(4, |env| -> Result<()> {
                let class = translation.links.class(env, id)?;
                let is_known =
                    self.classes.iter().any(|(known, ..)| env.is_same_object(known, &class).unwrap_or(false));
                if !is_known && !loader_of(env, &class)?.is_null() {
                    self.classes.push((env.new_weak_ref(&class)?, counter, read(env, &class, counter)?));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whether a watched class may have been redefined since the last look.
    pub fn may_change(&self) -> bool {
        !self.classes.is_empty() && self.looked.is_none_or(|at| at.elapsed() >= LOOK_LASTS)
    }

    /// Whether a class has been redefined. If so, none is watched any more.
    pub fn take_change(&mut self, env: &mut Env<'_>) -> Result<bool> {
        self.looked = Some(Instant::now());
        let mut has_changed = false;
        for (class, counter, version) in &self.classes {
            if let Some(class) = class.upgrade_local(env)? {
                has_changed |= read(env, &class, *counter)? != *version;
                env.delete_local_ref(class);
            }
        }
        if has_changed {
            self.classes.clear();
        }
        Ok(has_changed)
    }
}
