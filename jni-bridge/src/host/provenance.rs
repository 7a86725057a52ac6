//! Finds a class's file, and tells whether it is still the one that the class was loaded from.
//!
//! The JVM's tool interface knows, but opening it slows virtual threads down for good. So it is asked only if the file
//! system cannot vouch that the file has been there, unchanged, since the process began.

use super::class_files::catch;
use super::links::loader_of;
use super::{Result, jvmti};
use crate::java::text;
use jni::objects::{JByteArray, JClass, JObject, JValue};
use jni::{Env, jni_sig, jni_str};
use std::path::Path;

/// What has become of a class's file.
pub enum Found {
    Original(Vec<u8>),
    Changed,
    Missing,
}

pub fn find(env: &mut Env<'_>, class: &JClass<'_>, name: &str) -> Result<Found> {
    let (entry, source) = (format!("{name}.class"), code_source(env, class)?);
    // Going to the source is several times faster, when cold, than a search that starts with the JDK's modules.
    let direct = match source.strip_prefix("file:") {
        Some(path) => read_direct(env, &percent_encoding::percent_decode_str(path).decode_utf8_lossy(), &entry)?,
        None => None,
    };
    let (bytes, is_untouched) = match direct {
        Some((bytes, is_untouched)) => (Some(bytes), is_untouched),
        None => (read_resource(env, class, &entry)?, source.starts_with("jrt:")),
    };
    let Some(bytes) = bytes else {
        return Ok(jvmti::rebuilt_file(env, class)?.map_or(Found::Missing, Found::Original));
    };
    let is_untouched = is_untouched && (source.starts_with("jrt:") || super::versions::version_of(env, class)? == 0);
    let is_original = is_untouched || jvmti::loaded_class(env, class)?.is_none_or(|loaded| loaded.is_from(&bytes));
    Ok(if is_original { Found::Original(bytes) } else { Found::Changed })
}

/// The address of the folder, jar or module that `class` came from. It is empty if that is unknown.
fn code_source(env: &mut Env<'_>, class: &JClass<'_>) -> Result<String> {
    if loader_of(env, class)?.is_null() {
        return Ok("jrt:".to_owned());
    }
    let mut object: JObject = env.new_local_ref(class)?.into();
    for (getter, signature) in [
        (jni_str!("getProtectionDomain"), jni_sig!("()Ljava/security/ProtectionDomain;")),
        (jni_str!("getCodeSource"), jni_sig!("()Ljava/security/CodeSource;")),
        (jni_str!("getLocation"), jni_sig!("()Ljava/net/URL;")),
        (jni_str!("toExternalForm"), jni_sig!("()Ljava/lang/String;")),
    ] {
        object = env.call_method(&object, getter, signature, &[])?.l()?;
        if object.is_null() {
            return Ok(String::new());
        }
    }
    text(env, &object)
}

/// An entry of the folder or jar at `root`, and whether it predates the process.
fn read_direct(env: &mut Env<'_>, root: &str, entry: &str) -> Result<Option<(Vec<u8>, bool)>> {
    if Path::new(root).is_dir() {
        let file = Path::new(root).join(entry);
        // Renaming a folder changes no file in it, but it does change the folder.
        let is_untouched = || file.ancestors().take_while(|path| path.starts_with(root)).all(predates_process);
        return Ok(std::fs::read(&file).ok().map(|bytes| (bytes, is_untouched())));
    }
    match read_jar(env, root, entry) {
        Err(_) if catch(env, jni_str!("java/io/IOException"))? => Ok(None),
        bytes => Ok(bytes?.map(|bytes| (bytes, predates_process(Path::new(root))))),
    }
}

fn read_jar(env: &mut Env<'_>, path: &str, entry: &str) -> Result<Option<Vec<u8>>> {
    const OPEN_READ: i32 = 1;
    let (path, entry) = (env.new_string(path)?, env.new_string(entry)?);
    let file = env.new_object(jni_str!("java/io/File"), jni_sig!("(Ljava/lang/String;)V"), &[JValue::Object(&path)])?;
    let jar_file = jni_str!("java/util/jar/JarFile");
    let version = env
        .call_static_method(jar_file, jni_str!("runtimeVersion"), jni_sig!("()Ljava/lang/Runtime$Version;"), &[])?
        .l()?;
    let arguments = [JValue::Object(&file), JValue::Bool(false), JValue::Int(OPEN_READ), JValue::Object(&version)];
    let jar = env.new_object(jar_file, jni_sig!("(Ljava/io/File;ZILjava/lang/Runtime$Version;)V"), &arguments)?;
    let find = jni_sig!("(Ljava/lang/String;)Ljava/util/zip/ZipEntry;");
    let mut stream = env.call_method(&jar, jni_str!("getEntry"), find, &[JValue::Object(&entry)])?.l()?;
    if !stream.is_null() {
        let open = jni_sig!("(Ljava/util/zip/ZipEntry;)Ljava/io/InputStream;");
        stream = env.call_method(&jar, jni_str!("getInputStream"), open, &[JValue::Object(&stream)])?.l()?;
    }
    let bytes = drain(env, &stream)?;
    env.call_method(&jar, jni_str!("close"), jni_sig!("()V"), &[])?;
    Ok(bytes)
}

fn read_resource(env: &mut Env<'_>, class: &JClass<'_>, entry: &str) -> Result<Option<Vec<u8>>> {
    let (path, open) = (env.new_string(format!("/{entry}"))?, jni_sig!("(Ljava/lang/String;)Ljava/io/InputStream;"));
    let stream = env.call_method(class, jni_str!("getResourceAsStream"), open, &[JValue::Object(&path)])?.l()?;
    drain(env, &stream)
}

/// Reads and closes a stream, unless it is null.
fn drain(env: &mut Env<'_>, stream: &JObject<'_>) -> Result<Option<Vec<u8>>> {
    if stream.is_null() {
        return Ok(None);
    }
    let bytes = env.call_method(stream, jni_str!("readAllBytes"), jni_sig!("()[B"), &[])?.l()?;
    env.call_method(stream, jni_str!("close"), jni_sig!("()V"), &[])?;
    let bytes = env.cast_local::<JByteArray>(bytes)?;
    env.convert_byte_array(&bytes).map(Some)
}

/// Whether a file's last change of any kind, whose time no program can set, came before this process began.
#[cfg(target_os = "linux")]
fn predates_process(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    use std::sync::LazyLock;
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    static START: LazyLock<Option<SystemTime>> = LazyLock::new(|| {
        let (now, status) = (SystemTime::now(), std::fs::read_to_string("/proc/self/stat").ok()?);
        // The 22nd field, which is the 20th after the name, counts hundredths of a second from boot.
        let started: f64 = status.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        let uptime: f64 = std::fs::read_to_string("/proc/uptime").ok()?.split_whitespace().next()?.parse().ok()?;
        // Both clocks are coarse, so err towards an earlier start.
        now.checked_sub(Duration::try_from_secs_f64(uptime - started / 100.0 + 0.03).ok()?)
    });
    let changed = path.metadata().map(|file| UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32));
    changed.is_ok_and(|changed| START.is_some_and(|start| changed < start))
}

#[cfg(not(target_os = "linux"))]
fn predates_process(_: &Path) -> bool {
    false
}
