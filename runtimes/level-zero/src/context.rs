//! A started device, and the objects that it owns.

use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use updraft_runtime::device::{ErrorKind, Health, Result};

use crate::describe::{Description, structure};
use crate::imports::Imports;
use crate::status::{describe_status, kind};

/// A Level Zero context, used with one device.
pub struct Context {
    pub ze: &'static Ze,
    pub raw: ze_context_handle_t,
    pub about: Description,
    pub health: Health,
    pub imports: Imports,
}

// SAFETY: the calls that take a context may be made from several threads at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// Starts the device.
    pub fn open(about: &Description) -> Result<Self> {
        let (mut raw, health) = (null_mut(), Health::new(&about.info));
        if let Some(refusal) = &about.refusal {
            return Err(health.error(ErrorKind::Failed, refusal));
        }
        let description = structure!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        // SAFETY: the loader gave the driver.
        check(&health, "zeContextCreate", unsafe { about.ze.zeContextCreate(about.driver, &description, &mut raw) })?;
        Ok(Self { ze: about.ze, raw, about: about.clone(), health, imports: Imports::default() })
    }

    /// Checks the status that `call` returned.
    pub fn check(&self, call: &str, status: ze_result_t) -> Result<()> {
        check(&self.health, call, status)
    }

    /// Owns the object that `create` stores.
    ///
    /// # Safety
    /// `create` must make an object of this context that `destroy` takes.
    pub unsafe fn create<T>(
        self: &Arc<Self>,
        call: &str,
        destroy: unsafe extern "C" fn(*mut T) -> ze_result_t,
        create: impl FnOnce(*mut *mut T) -> ze_result_t,
    ) -> Result<Owned<T>> {
        let mut raw = null_mut();
        self.check(call, create(&mut raw))?;
        Ok(Owned { raw, destroy, _context: self.clone() })
    }
}

fn check(health: &Health, call: &str, status: ze_result_t) -> Result<()> {
    describe_status(call, status).map_err(|cause| health.error(kind(status), cause))
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every object of the context holds it, so none is left.
        unsafe { self.ze.zeContextDestroy(self.raw) };
    }
}

/// An object of the driver, destroyed on drop.
pub struct Owned<T> {
    raw: *mut T,
    destroy: unsafe extern "C" fn(*mut T) -> ze_result_t,
    _context: Arc<Context>,
}

// SAFETY: objects belong to no thread. Those that allow one caller at a time are behind a lock or a `&mut`.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// The object, for a call.
    pub fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `Context::create` paired the object with its destructor. A failure leaves nothing to do.
        unsafe { (self.destroy)(self.raw) };
    }
}
