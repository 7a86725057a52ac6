//! Answers the front end's questions during one translation.

use super::links::{self, Hasher, Links, loader_of};
use super::members::Members;
use super::{Result, class_files};
use crate::java::{call_back, text};
use cranelift_entity::PrimaryMap;
use jni::errors::Error;
use jni::objects::{JClass, JObject, JObjectArray, JValue, JValueOwned};
use jni::refs::{Global, Weak};
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use updraft_frontend::class::{ClassFile, Primitive, dotted};
use updraft_frontend::{ClassId, FieldRef, HostError, HostValue, Kind, LambdaClass, ObjectId, Step};

/// A class of Updraft's jar. The JVM loads this library anew for each class loader that has the jar.
static LIBRARY: OnceLock<Weak<JClass<'static>>> = OnceLock::new();

/// Tells the front end where Updraft's own classes are, by one of them.
pub fn remember_library(env: &mut Env<'_>, class: &JClass<'_>) -> Result<()> {
    let class = env.new_weak_ref(class)?;
    LIBRARY.get_or_init(|| class);
    Ok(())
}

/// Why a question has no answer.
pub enum Failure {
    Host(HostError),
    Jni(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Jni(error)
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Failure {
        Failure::Host(error)
    }
}

#[derive(Default)]
pub struct Session {
    pub links: Links,
    pub objects: PrimaryMap<ObjectId, Global<JObject<'static>>>,
    by_hash: FxHashMap<i32, Vec<ObjectId>>,
    /// The error that the front end was told of.
    pub failure: Option<Error>,
}

impl Session {
    pub fn report(&mut self, failure: Failure) -> HostError {
        match failure {
            Failure::Host(error) => error,
            Failure::Jni(error) => {
                self.failure = Some(error);
                HostError::Thrown
            }
        }
    }

    pub fn roots(
        &mut self,
        env: &mut Env<'_>,
        code: &JObject<'_>,
        arguments: &JObjectArray<'_>,
    ) -> Result<(ObjectId, Vec<Option<ObjectId>>)> {
        let count = arguments.len(env)?;
        env.with_local_frame(2 * count + 4, |env| {
            let code = self.intern(env, code)?.ok_or(Error::NullPtr("a task's code"))?;
            let argument = |index| arguments.get_element(env, index).and_then(|argument| self.intern(env, &argument));
            Ok((code, (0..count).map(argument).collect::<Result<_>>()?))
        })
    }

    pub fn intern(&mut self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<Option<ObjectId>> {
        if object.is_null() {
            return Ok(None);
        }
        let alike = self.by_hash.entry(Hasher::new(env)?.hash(env, object)?).or_default();
        for &known in &*alike {
            if env.is_same_object(&self.objects[known], object)? {
                return Ok(Some(known));
            }
        }
        alike.push(self.objects.push(env.new_global_ref(object)?));
        Ok(alike.last().copied())
    }

    pub fn find_class(&mut self, env: &mut Env<'_>, from: Option<ClassId>, name: &str) -> Result<ClassId, Failure> {
        let from = match from {
            Some(from) => self.links.class(env, from)?,
            None => LIBRARY.get().ok_or(Error::ObjectFreed)?.upgrade_local(env)?.ok_or(Error::ObjectFreed)?,
        };
        let (loader, text) = (loader_of(env, &from)?, env.new_string(dotted(name))?);
        let found = env.call_static_method(
            jni_str!("java/lang/Class"),
            jni_str!("forName"),
            jni_sig!("(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;"),
            &[JValue::Object(&text), JValue::Bool(false), JValue::Object(&loader)],
        );
        if found.is_err() && class_files::catch(env, jni_str!("java/lang/ClassNotFoundException"))? {
            let cause = format!("the class {} cannot be found", dotted(name));
            return Err(HostError::Unavailable { cause, advice: "Put it on the class path.".into() }.into());
        }
        let class = env.cast_local::<JClass>(found?.l()?)?;
        Ok(self.links.link_class(env, &class)?)
    }

    pub fn class_file(&mut self, env: &mut Env<'_>, id: ClassId) -> Result<Arc<ClassFile>, Failure> {
        let class = self.links.class(env, id)?;
        class_files::class_file(env, &class, self.links.name(id))
    }

    pub fn lambda_class(&mut self, env: &mut Env<'_>, id: ClassId) -> Result<Option<Arc<LambdaClass>>> {
        if !self.links.name(id).contains("$$Lambda/") {
            return Ok(None);
        }
        let class = self.links.class(env, id)?;
        let declared =
            env.call_method(&class, jni_str!("getInterfaces"), jni_sig!("()[Ljava/lang/Class;"), &[])?.l()?;
        let declared = env.cast_local::<JObjectArray<JClass>>(declared)?;
        let mut interfaces = Vec::new();
        for index in 0..declared.len(env)? {
            let interface = declared.get_element(env, index)?;
            interfaces.push(self.links.link_class(env, &interface)?);
        }
        Ok(Some(Arc::new(LambdaClass { interfaces, members: class_files::pool_members(env, &class)? })))
    }

    pub fn home(&mut self, env: &mut Env<'_>, class: ClassId) -> Result<String> {
        let class = self.links.class(env, class)?;
        let signature = jni_sig!("(Ljava/lang/Class;)Ljava/lang/String;");
        let module = call_back(env, jni_str!("moduleOf"), signature, &[JValue::Object(&class)])?.l()?;
        let (module, loader) = (text(env, &module)?, loader_of(env, &class)?);
        if loader.is_null() {
            return Ok(format!("{module} of loader 'bootstrap'"));
        }
        let name = env.get_field(&loader, jni_str!("nameAndId"), jni_sig!("Ljava/lang/String;"))?.l()?;
        Ok(format!("{module} of loader {}", text(env, &name)?))
    }

    pub fn class_meant_by(&mut self, env: &mut Env<'_>, object: ObjectId) -> Result<ClassId> {
        let class = env.new_cast_local_ref::<JClass>(&self.objects[object])?;
        self.links.link_class(env, &class)
    }

    pub fn superclass(&mut self, env: &mut Env<'_>, class: ClassId) -> Result<Option<ClassId>> {
        let class = self.links.class(env, class)?;
        env.get_superclass(&class)?.map(|parent| self.links.link_class(env, &parent)).transpose()
    }

    pub fn class_of(&mut self, env: &mut Env<'_>, object: ObjectId) -> Result<ClassId> {
        let class = env.get_object_class(&self.objects[object])?;
        self.links.link_class(env, &class)
    }

    pub fn read_field(&mut self, env: &mut Env<'_>, holder: Option<ObjectId>, field: &FieldRef) -> Result<HostValue> {
        self.links.link_field(env, field, holder.is_none())?;
        let (holder, class) = (holder.map(|holder| &*self.objects[holder]), self.links.class(env, field.class)?);
        if let Some(holder) = holder {
            assert!(env.is_instance_of(holder, &class)?, "the front end reads only fields that an object has");
        }
        // SAFETY: the holder's class was just tested.
        match unsafe { self.links.read(env, holder, field) }? {
            JValueOwned::Object(object) => self.intern(env, &object).map(HostValue::Reference),
            primitive => links::scalar(&primitive).map(HostValue::Scalar),
        }
    }

    pub fn array_element(&mut self, env: &mut Env<'_>, array: ObjectId, index: u32) -> Result<Option<ObjectId>> {
        let array = env.new_cast_local_ref::<JObjectArray>(&self.objects[array])?;
        let element = array.get_element(env, index as usize)?;
        self.intern(env, &element)
    }

    pub fn array_bytes(&mut self, env: &mut Env<'_>, array: ObjectId) -> Result<Vec<u8>> {
        let class = self.class_of(env, array)?;
        let primitive = Primitive::in_array(self.links.name(class)).ok_or(Error::WrongObjectType)?;
        // SAFETY: the class's name says what the array holds.
        unsafe { links::with_bytes(env, &self.objects[array], primitive, |bytes| bytes.to_vec()) }
    }

    pub fn members<'local>(
        &mut self,
        env: &mut Env<'local>,
        array: ObjectId,
        steps: &[Step],
    ) -> Result<Members<'local>> {
        self.links.link_steps(env, steps)?;
        Members::of(env, &self.links, &self.objects[array], steps)
    }

    pub fn kinds(&mut self, env: &mut Env<'_>, array: ObjectId, steps: &[Step]) -> Result<Vec<Kind>> {
        let census = self.members(env, array, steps)?.census(env)?;
        let kinds = census.kinds(env, |env, class| self.links.link_class(env, class).map(Some))?;
        Ok(kinds.expect("every class is linked"))
    }
}
