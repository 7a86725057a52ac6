//! The classes and fields that a translation names, as JNI knows them, and small helpers for reading objects.

use super::Result;
use crate::java::text;
use cranelift_entity::PrimaryMap;
use jni::errors::Error;
use jni::ids::{JFieldID, JStaticFieldID, JStaticMethodID};
use jni::objects::{JByteArray, JClass, JIntArray, JObject, JValue, JValueOwned};
use jni::refs::Weak;
use jni::signature::{JavaType, ReturnType, RuntimeFieldSignature, RuntimeMethodSignature};
use jni::strings::JNIString;
use jni::{Env, jni_sig, jni_str};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use updraft_frontend::class::{Name, Primitive};
use updraft_frontend::{BufferSource, ClassId, Column, FieldRef, Layout, NewObject, Step, Variant};
use updraft_ir::Scalar;

#[derive(Default)]
pub struct Links {
    classes: PrimaryMap<ClassId, (Name, Weak<JClass<'static>>)>,
    fields: FxHashMap<FieldRef, Field>,
    statics: FxHashMap<FieldRef, (JStaticFieldID, JavaType)>,
    /// The `valueOf` of each primitive's box.
    boxers: [OnceLock<JStaticMethodID>; 8],
}

/// An instance field.
#[derive(Clone, Copy)]
pub struct Field {
    id: JFieldID,
    ty: JavaType,
}

impl Links {
    pub fn name(&self, class: ClassId) -> &Name {
        &self.classes[class].0
    }

    pub fn classes(&self) -> impl Iterator<Item = ClassId> {
        self.classes.keys()
    }

    /// The class, which something that the caller holds keeps loaded.
    pub fn class<'local>(&self, env: &mut Env<'local>, class: ClassId) -> Result<JClass<'local>> {
        self.classes[class].1.upgrade_local(env)?.ok_or(Error::ObjectFreed)
    }

    pub fn is_class(&self, env: &Env<'_>, id: ClassId, class: &JClass<'_>) -> Result<bool> {
        env.is_same_object(&self.classes[id].1, class)
    }

    pub fn is_instance(&self, env: &mut Env<'_>, id: ClassId, object: &JObject<'_>) -> Result<bool> {
        let class = self.class(env, id)?;
        let is_instance = env.is_instance_of(object, &class);
        env.delete_local_ref(class);
        is_instance
    }

    /// The `valueOf` of the class that boxes a primitive.
    pub fn value_of(&self, env: &mut Env<'_>, id: ClassId, primitive: Primitive) -> Result<JStaticMethodID> {
        let known = &self.boxers[primitive as usize];
        if let Some(&method) = known.get() {
            return Ok(method);
        }
        let signature = RuntimeMethodSignature::from_str(format!("({})L{};", primitive.descriptor(), self.name(id)))?;
        let class = self.class(env, id)?;
        let method = env.get_static_method_id(&class, jni_str!("valueOf"), signature.method_signature())?;
        Ok(*known.get_or_init(|| method))
    }

    pub fn is_unloaded(&self, env: &Env<'_>, id: ClassId) -> Result<bool> {
        self.classes[id].1.is_garbage_collected(env)
    }

    pub fn find(&self, env: &Env<'_>, class: &JClass<'_>) -> Result<Option<ClassId>> {
        for id in self.classes.keys() {
            if self.is_class(env, id, class)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub fn link_class(&mut self, env: &mut Env<'_>, class: &JClass<'_>) -> Result<ClassId> {
        if let Some(id) = self.find(env, class)? {
            return Ok(id);
        }
        let name = env.call_method(class, jni_str!("getName"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
        let name = text(env, &name)?.replace('.', "/");
        Ok(self.classes.push((name.into(), env.new_weak_ref(class)?)))
    }

    /// Looks a field up, which initialises its class.
    pub fn link_field(&mut self, env: &mut Env<'_>, field: &FieldRef, is_static: bool) -> Result<()> {
        if self.fields.contains_key(field) || self.statics.contains_key(field) {
            return Ok(());
        }
        let (class, name) = (self.class(env, field.class)?, JNIString::new(&field.name));
        let signature = RuntimeFieldSignature::from_str(&field.descriptor)?;
        let signature = signature.field_signature();
        let ty = signature.ty();
        if is_static {
            self.statics.insert(field.clone(), (env.get_static_field_id(&class, name, signature)?, ty));
        } else {
            self.fields.insert(field.clone(), Field { id: env.get_field_id(&class, name, signature)?, ty });
        }
        env.delete_local_ref(class);
        Ok(())
    }

    pub fn link_steps(&mut self, env: &mut Env<'_>, steps: &[Step]) -> Result<()> {
        steps.iter().flat_map(Step::fields).try_for_each(|field| self.link_field(env, field, false))
    }

    pub fn link_source(&mut self, env: &mut Env<'_>, source: &BufferSource) -> Result<()> {
        if let BufferSource::Column(collection, _) = source {
            self.link_steps(env, &collection.steps)?;
        }
        match source {
            BufferSource::Field(_, it) | BufferSource::Column(_, Column::Field(it)) => self.link_field(env, it, false),
            BufferSource::Exchanged(_, places) => {
                places.fields().iter().try_for_each(|field| self.link_field(env, field, false))
            }
            BufferSource::Parcel(_, parcel) => {
                let instances = parcel.objects.iter().flat_map(|object| match object {
                    NewObject::Instance(_, fields) => &fields[..],
                    NewObject::Array(..) => &[],
                });
                let in_arenas = parcel.arenas.iter().flat_map(|arena| arena.fields()).map(|(field, _)| field);
                let mut fields = instances.map(|(field, _)| field).chain(in_arenas).chain(parcel.places.fields());
                fields.try_for_each(|field| self.link_field(env, field, false))?;
                parcel.collections().try_for_each(|collection| self.link_steps(env, &collection.steps))?;
                parcel.layouts().try_for_each(|layout| self.link_layout(env, layout))
            }
            BufferSource::Stored(_, stored) | BufferSource::Column(_, Column::Stored(stored)) => {
                stored.field.iter().try_for_each(|field| self.link_field(env, field, false))?;
                self.link_layout(env, &stored.layout)
            }
            _ => Ok(()),
        }
    }

    fn link_layout(&mut self, env: &mut Env<'_>, layout: &Layout) -> Result<()> {
        layout.variants.iter().try_for_each(|variant| match variant {
            Variant::Constant(field) => self.link_field(env, field, true),
            Variant::Member(..) | Variant::InArena(_) | Variant::Given(_) | Variant::Text(_) => Ok(()),
            Variant::Instance(_, fields) => fields.iter().try_for_each(|(field, inner)| {
                self.link_field(env, field, false)?;
                inner.iter().try_for_each(|inner| self.link_layout(env, inner))
            }),
        })
    }

    pub fn field(&self, field: &FieldRef) -> Field {
        self.fields[field]
    }

    /// An instance field as a `java.lang.reflect.Field` that makes no access checks.
    pub fn reflected<'local>(&self, env: &mut Env<'local>, field: &FieldRef) -> Result<JObject<'local>> {
        let (class, raw) = (self.class(env, field.class)?, env.get_raw());
        // SAFETY: the environment is this thread's, and the id is of an instance field of this class.
        let reflected =
            unsafe { ((**raw).v1_2.ToReflectedField)(raw, class.as_raw(), self.field(field).id.into_raw(), false) };
        // SAFETY: that is a new local reference, or null, which the next call refuses.
        let reflected = unsafe { JObject::from_raw(env, reflected) };
        crate::java::make_accessible(env, &reflected)?;
        env.delete_local_ref(class);
        Ok(reflected)
    }

    /// Reads a field of `holder`, or with no holder a static field.
    ///
    /// # Safety
    /// `holder` must be an instance of the field's class.
    pub unsafe fn read<'local>(
        &self,
        env: &mut Env<'local>,
        holder: Option<&JObject<'_>>,
        field: &FieldRef,
    ) -> Result<JValueOwned<'local>> {
        if let Some(holder) = holder {
            // SAFETY: the caller vouches for the class.
            return unsafe { self.field(field).get(env, holder) };
        }
        let (class, (id, ty)) = (self.class(env, field.class)?, self.statics[field]);
        // SAFETY: the id and the type were found together in this class, which is still loaded.
        let value = unsafe { env.get_static_field_unchecked(&class, id, ty) };
        env.delete_local_ref(class);
        value
    }
}

impl Field {
    /// # Safety
    /// `holder` must be an instance of the field's class.
    pub unsafe fn get<'local>(self, env: &mut Env<'local>, holder: &JObject<'_>) -> Result<JValueOwned<'local>> {
        // SAFETY: the id and the type were found together, and the caller vouches for the class.
        unsafe { env.get_field_unchecked(holder, self.id, self.ty) }
    }

    /// # Safety
    /// `holder` must be an instance of the field's class, and `value` must have the field's type.
    pub unsafe fn set(self, env: &mut Env<'_>, holder: &JObject<'_>, value: JValue<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the class and the type.
        unsafe { env.set_field_unchecked(holder, self.id, value) }
    }
}

/// The primitive that has the low bits of `bits`.
pub fn primitive_value(primitive: Primitive, bits: u64) -> JValue<'static> {
    match primitive {
        Primitive::Boolean => JValue::Bool(bits & 1 != 0),
        Primitive::Byte => JValue::Byte(bits as i8),
        Primitive::Short => JValue::Short(bits as i16),
        Primitive::Char => JValue::Char(bits as u16),
        Primitive::Int => JValue::Int(bits as i32),
        Primitive::Long => JValue::Long(bits as i64),
        Primitive::Float => JValue::Float(f32::from_bits(bits as u32)),
        Primitive::Double => JValue::Double(f64::from_bits(bits)),
    }
}

/// A primitive as it would be on the JVM's stack.
pub fn scalar(value: &JValueOwned<'_>) -> Result<Scalar> {
    Ok(match *value {
        JValueOwned::Bool(x) => Scalar::I32(x.into()),
        JValueOwned::Byte(x) => Scalar::I32(x.into()),
        JValueOwned::Short(x) => Scalar::I32(x.into()),
        JValueOwned::Char(x) => Scalar::I32(x.into()),
        JValueOwned::Int(x) => x.into(),
        JValueOwned::Long(x) => x.into(),
        JValueOwned::Float(x) => x.into(),
        JValueOwned::Double(x) => x.into(),
        JValueOwned::Object(_) | JValueOwned::Void => {
            return Err(Error::WrongJValueType("primitive", value.type_name()));
        }
    })
}

/// The loader of a class, which is null for the JVM's own.
pub fn loader_of<'local>(env: &mut Env<'local>, class: &JClass<'_>) -> Result<JObject<'local>> {
    env.call_method(class, jni_str!("getClassLoader"), jni_sig!("()Ljava/lang/ClassLoader;"), &[])?.l()
}

/// The length of an object that is known to be an array, of any type.
pub fn array_length(env: &Env<'_>, array: &JObject<'_>) -> Result<usize> {
    // SAFETY: `GetArrayLength` takes any array, and the wrapper does not own the reference.
    unsafe { JByteArray::from_raw(env, array.as_raw()) }.len(env)
}

/// An element of an `int[]`.
pub fn int_element(env: &Env<'_>, array: &JObject<'_>, index: u32) -> Result<Scalar> {
    let mut element = [0];
    env.as_cast::<JIntArray>(array)?.get_region(env, index as i32, &mut element)?;
    Ok(Scalar::I32(element[0]))
}

/// Lends the bytes of an array to `work`, which must not call the JVM.
///
/// # Safety
/// `array` must be an array of `primitive`.
pub unsafe fn with_bytes<T>(
    env: &Env<'_>,
    array: &JObject<'_>,
    primitive: Primitive,
    work: impl FnOnce(&mut [u8]) -> T,
) -> Result<T> {
    let (raw, length) = (env.get_raw(), array_length(env, array)? * primitive.element().bytes() as usize);
    // SAFETY: the environment is this thread's, and the caller vouches for the array.
    let start = unsafe { ((**raw).v1_2.GetPrimitiveArrayCritical)(raw, array.as_raw(), std::ptr::null_mut()) };
    if start.is_null() {
        return Err(Error::NullPtr("GetPrimitiveArrayCritical"));
    }
    // SAFETY: the array has this many bytes, and stays put until it is released.
    let result = work(unsafe { std::slice::from_raw_parts_mut(start.cast(), length) });
    // SAFETY: this ends the critical region that began above.
    unsafe { ((**raw).v1_2.ReleasePrimitiveArrayCritical)(raw, array.as_raw(), start, 0) };
    Ok(result)
}

/// Calls `System.identityHashCode`.
pub struct Hasher<'local> {
    system: JClass<'local>,
    method: JStaticMethodID,
}

impl<'local> Hasher<'local> {
    pub fn new(env: &mut Env<'local>) -> Result<Hasher<'local>> {
        let system = env.find_class(jni_str!("java/lang/System"))?;
        let method =
            env.get_static_method_id(&system, jni_str!("identityHashCode"), jni_sig!("(Ljava/lang/Object;)I"))?;
        Ok(Hasher { system, method })
    }

    pub fn hash(&self, env: &mut Env<'_>, object: &JObject<'_>) -> Result<i32> {
        let (returns, arguments) =
            (ReturnType::Primitive(jni::signature::Primitive::Int), [JValue::Object(object).as_jni()]);
        // SAFETY: the method is this class's, takes one object and returns an `int`.
        unsafe { env.call_static_method_unchecked(&self.system, self.method, returns, &arguments) }?.i()
    }
}
