//! Tells whether a class file is still the one that its class was loaded from.
//!
//! The JVM's tool interface knows, but opening it slows virtual threads down for good. So it is asked only if the file
//! system cannot vouch that the file has been there, unchanged, since the process began.

use super::links::text;
use super::{Result, jvmti};
use jni::objects::{JClass, JObject, JValue};
use jni::{Env, jni_sig, jni_str};
use std::path::Path;

/// Whether `class` was loaded from `bytes`, which its loader now gives for `resource`.
pub fn is_original(env: &mut Env<'_>, class: &JClass<'_>, resource: &str, bytes: &[u8]) -> Result<bool> {
    Ok(is_untouched(env, class, resource)? || jvmti::loaded_class(env, class)?.is_none_or(|it| it.is_from(bytes)))
}

fn is_untouched(env: &mut Env<'_>, class: &JClass<'_>, resource: &str) -> Result<bool> {
    if env.call_method(class, jni_str!("getClassLoader"), jni_sig!("()Ljava/lang/ClassLoader;"), &[])?.l()?.is_null() {
        return Ok(true);
    }
    let domain =
        env.call_method(class, jni_str!("getProtectionDomain"), jni_sig!("()Ljava/security/ProtectionDomain;"), &[])?;
    let source =
        env.call_method(domain.l()?, jni_str!("getCodeSource"), jni_sig!("()Ljava/security/CodeSource;"), &[])?.l()?;
    if source.is_null() {
        return Ok(false);
    }
    let root = env.call_method(source, jni_str!("getLocation"), jni_sig!("()Ljava/net/URL;"), &[])?.l()?;
    let path = env.new_string(resource)?;
    let found = env
        .call_method(
            class,
            jni_str!("getResource"),
            jni_sig!("(Ljava/lang/String;)Ljava/net/URL;"),
            &[JValue::Object(&path)],
        )?
        .l()?;
    let (Some(root), Some(found)) = (address(env, &root)?, address(env, &found)?) else { return Ok(false) };
    let (Some(root_path), Some(found)) =
        (root.strip_prefix("file:"), found.trim_start_matches("jar:").strip_prefix("file:"))
    else {
        return Ok(root.starts_with("jrt:"));
    };
    let [root, found] = [root_path, found].map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
    let (root, found) = (Path::new(&*root), Path::new(found.split_once("!/").map_or(&*found, |(jar, _)| jar)));
    // Renaming a folder changes no file in it, but it does change the folder.
    Ok(found.starts_with(root) && found.ancestors().take_while(|it| it.starts_with(root)).all(predates_process))
}

fn address(env: &mut Env<'_>, url: &JObject<'_>) -> Result<Option<String>> {
    if url.is_null() {
        return Ok(None);
    }
    let address = env.call_method(url, jni_str!("toExternalForm"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
    text(env, &address).map(Some)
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
