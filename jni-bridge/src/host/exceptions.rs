//! Makes the exception that a kernel threw, with the fields and the cause that it had there.

use super::Result;
use super::class_files::catch;
use super::links::primitive_value;
use crate::java::{call_back, new_longs, new_texts};
use jni::objects::{JObject, JValue};
use jni::signature::RuntimeFieldSignature;
use jni::strings::JNIString;
use jni::{Env, jni_sig, jni_str};
use updraft_frontend::class::Primitive;
use updraft_ir::{Piece, Site, ThrownField};
use updraft_runtime::Thrown;

/// `code` is the task's, and leads to a class loader that knows the exception.
pub fn rebuild_exception<'local>(
    env: &mut Env<'local>,
    thrown: &Thrown,
    code: &JObject<'_>,
) -> Result<JObject<'local>> {
    Rebuilder { thrown, code }.exception(env, thrown.failure.site)
}

struct Rebuilder<'a, 'code> {
    thrown: &'a Thrown,
    code: &'a JObject<'code>,
}

impl Rebuilder<'_, '_> {
    fn exception<'local>(&self, env: &mut Env<'local>, site: Site) -> Result<JObject<'local>> {
        let (source, site) = (&self.thrown.source, &self.thrown.source.sites[site]);
        env.ensure_local_capacity(16 + 8 * site.fields.len())?;
        let stack = || source.stack(site.loc);
        let names = stack().flat_map(|frame| [Some(&*frame.class), Some(&*frame.method), frame.file.as_deref()]);
        let names = new_texts(env, &names.collect::<Vec<_>>())?;
        let lines = new_longs(env, &stack().map(|frame| frame.line.map_or(-1, i64::from)).collect::<Vec<_>>())?;
        let class = env.new_string(&site.exception)?;
        let message = site.message.as_ref().map_or(Ok(JObject::null()), |pieces| self.text(env, pieces))?;
        let arguments = [self.code, &class, &message, &names, &lines].map(JValue::Object);
        let signature = jni_sig!(
            "(Ljava/lang/Object;Ljava/lang/String;Ljava/lang/String;[Ljava/lang/String;[J)Ljava/lang/Throwable;"
        );
        let exception = call_back(env, jni_str!("kernelException"), signature, &arguments)?.l()?;
        site.fields.iter().try_for_each(|field| self.set_field(env, &exception, field))?;
        if let Some(cause) = site.cause {
            let cause = self.exception(env, cause)?;
            env.set_field(&exception, jni_str!("cause"), jni_sig!("Ljava/lang/Throwable;"), JValue::Object(&cause))?;
        }
        for &suppressed in &site.suppressed {
            let (suppressed, signature) = (self.exception(env, suppressed)?, jni_sig!("(Ljava/lang/Throwable;)V"));
            env.call_method(&exception, jni_str!("addSuppressed"), signature, &[JValue::Object(&suppressed)])?;
        }
        Ok(exception)
    }

    /// The descriptor and the bits of a piece that is a number.
    fn number(&self, piece: &Piece) -> [i64; 2] {
        match piece {
            &Piece::Operand(index, descriptor) => {
                [descriptor as i64, self.thrown.failure.operands[usize::from(index)] as i64]
            }
            Piece::Formatted(_, piece) => self.number(piece),
            Piece::Text(_) => [0, 0],
        }
    }

    fn text<'local>(&self, env: &mut Env<'local>, pieces: &[Piece]) -> Result<JObject<'local>> {
        let texts = new_texts(env, &pieces.iter().flat_map(conversion_and_text).collect::<Vec<_>>())?;
        let numbers = new_longs(env, &pieces.iter().flat_map(|piece| self.number(piece)).collect::<Vec<_>>())?;
        let signature = jni_sig!("([Ljava/lang/String;[J)Ljava/lang/String;");
        call_back(env, jni_str!("kernelText"), signature, &[&texts, &numbers].map(JValue::Object))?.l()
    }

    /// An exception whose class could not be found is a stand-in, and has none of its fields.
    fn set_field(&self, env: &mut Env<'_>, exception: &JObject<'_>, field: &ThrownField) -> Result<()> {
        let object;
        let value = match (Primitive::of(&field.descriptor), &field.value[..]) {
            (Some(primitive), [number]) => primitive_value(primitive, self.number(number)[1] as u64),
            (_, pieces) => {
                let (text, descriptor) = (self.text(env, pieces)?, env.new_string(&field.descriptor)?);
                let signature =
                    jni_sig!("(Ljava/lang/Throwable;Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;");
                let arguments = [exception, &descriptor, &text].map(JValue::Object);
                object = call_back(env, jni_str!("kernelField"), signature, &arguments)?.l()?;
                JValue::Object(&object)
            }
        };
        let signature = RuntimeFieldSignature::from_str(&field.descriptor)?;
        match env.set_field(exception, JNIString::new(&field.name), signature.field_signature(), value) {
            Err(_) if !env.exception_check() || catch(env, jni_str!("java/lang/NoSuchFieldError"))? => Ok(()),
            outcome => outcome,
        }
    }
}

fn conversion_and_text(piece: &Piece) -> [Option<&str>; 2] {
    match piece {
        Piece::Text(text) => [None, Some(text)],
        Piece::Operand(..) => [None, None],
        Piece::Formatted(conversion, piece) => [Some(conversion), conversion_and_text(piece)[1]],
    }
}
