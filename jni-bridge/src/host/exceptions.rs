//! Gives an exception of the user's the fields that it had in the kernel.

use super::Result;
use super::class_files::catch;
use super::links::primitive_value;
use jni::objects::JObject;
use jni::signature::RuntimeFieldSignature;
use jni::strings::JNIString;
use jni::{Env, jni_str};
use updraft_frontend::class::Primitive;
use updraft_runtime::Thrown;

/// Sets the fields of `exception`. One whose class could not be found is a stand-in, and has none of them.
pub fn restore_fields(env: &mut Env<'_>, exception: &JObject<'_>, thrown: &Thrown) -> Result<()> {
    for field in &thrown.fields {
        let Some(primitive) = Primitive::of(&field.descriptor.to_string()) else { continue };
        let signature = RuntimeFieldSignature::from_str(primitive.descriptor())?;
        let value = primitive_value(primitive, thrown.operands[usize::from(field.operand)]);
        match env.set_field(exception, JNIString::new(&field.name), signature.field_signature(), value) {
            Err(_) if !env.exception_check() || catch(env, jni_str!("java/lang/NoSuchFieldError"))? => {}
            outcome => outcome?,
        }
    }
    Ok(())
}
