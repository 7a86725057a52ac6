//! The native half of `dev.updraft.bridge.MappedArrays`, `Pressure` and `Heap`.

use super::native_method;
use crate::java::{make_accessible, new_longs};
use jni::objects::JObject;
use jni::sys::jlong;
use updraft_runtime::device::HostMemory;

native_method! {
    mapPages<'local>(env, bytes: jlong) -> JObject<'local> {
        let Some(pages) = updraft_runtime::map_pages(bytes as usize, true) else { return Ok(JObject::null()) };
        Ok(new_longs(env, &[pages.pointer().0 as jlong, Box::into_raw(Box::new(pages)) as jlong])?)
    }
}

native_method! {
    unmapPages<'local>(_env, handle: jlong) {
        // SAFETY: `MappedArrays` passes each handle that `mapPages` gave it once.
        drop(unsafe { Box::from_raw(handle as *mut HostMemory) });
        Ok(())
    }
}

native_method! {
    heldByPlans<'local>(_env) -> jlong {
        Ok(updraft_runtime::held_by_plans() as jlong)
    }
}

native_method! {
    makeAccessible<'local>(env, method: JObject<'local>) {
        Ok(make_accessible(env, &method)?)
    }
}
