//! Translates the library's routines for `double`, once, when a device first needs them.

use super::{Error, jvm, stack};
use jni::Env;
use std::sync::OnceLock;
use updraft_runtime::SoftDouble;

/// The routines.
pub fn soft_double(env: &mut Env<'_>) -> Result<&'static SoftDouble, Error> {
    static ROUTINES: OnceLock<SoftDouble> = OnceLock::new();
    if let Some(routines) = ROUTINES.get() {
        return Ok(routines);
    }
    let mut session = jvm::Session::default();
    let outcome = stack::with_host(env, &mut session, |host| {
        SoftDouble::new(|name, descriptor| {
            updraft_frontend::translate_routine(host, SoftDouble::CLASS, name, descriptor)
        })
    });
    let routines = outcome?.map_err(|error| Error::of(error, &mut session))?;
    Ok(ROUTINES.get_or_init(|| routines))
}
