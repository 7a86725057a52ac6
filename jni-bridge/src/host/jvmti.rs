//! Asks the JVM's tool interface what bytecode a class has. It needs no agent and no flag.

use super::Result;
use jni::objects::JClass;
use jni::strings::JNIStr;
use jni::sys::{JNI_OK, jclass, jint, jmethodID};
use jni::{Env, jni_sig, jni_str};
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use updraft_frontend::class::LoadedClass;

const VERSION_1_2: jint = 0x3001_0200;

/// `can_get_bytecodes` and `can_get_constant_pool`, which are bits 3 and 35.
const CAPABILITIES: [u32; 4] = [1 << 3, 1 << 3, 0, 0];

type Tool = *mut *const Functions;
type Unused<const COUNT: usize> = [*const c_void; COUNT];

/// The start of `jvmtiInterface_1`. The comments give the specification's function numbers.
#[repr(C)]
struct Functions {
    _to_46: Unused<46>,
    deallocate: unsafe extern "system" fn(Tool, *mut c_void) -> jint, // 47
    _to_51: Unused<4>,
    get_class_methods: unsafe extern "system" fn(Tool, jclass, *mut jint, *mut *mut jmethodID) -> jint, // 52
    _to_63: Unused<11>,
    get_method_name:
        unsafe extern "system" fn(Tool, jmethodID, *mut *mut c_char, *mut *mut c_char, *mut *mut c_char) -> jint, // 64
    _to_74: Unused<10>,
    get_bytecodes: unsafe extern "system" fn(Tool, jmethodID, *mut jint, *mut *mut u8) -> jint, // 75
    _to_126: Unused<51>,
    dispose_environment: unsafe extern "system" fn(Tool) -> jint, // 127
    _to_141: Unused<14>,
    add_capabilities: unsafe extern "system" fn(Tool, *const [u32; 4]) -> jint, // 142
    _to_145: Unused<3>,
    get_constant_pool: unsafe extern "system" fn(Tool, jclass, *mut jint, *mut jint, *mut *mut u8) -> jint, // 146
}

/// An environment of the tool interface.
struct Inspector {
    tool: Tool,
    functions: &'static Functions,
}

/// What the JVM loaded for `class`, unless it has no tool interface.
pub fn loaded_class(env: &mut Env<'_>, class: &JClass<'_>) -> Result<Option<LoadedClass>> {
    // Only a linked class has methods. This links it without initialising it.
    env.call_method(class, jni_str!("getFields"), jni_sig!("()[Ljava/lang/reflect/Field;"), &[])?;
    let (vm, mut tool) = (env.get_java_vm()?.get_raw(), null_mut());
    // SAFETY: the JVM is running and this thread is attached to it.
    if unsafe { ((**vm).v1_2.GetEnv)(vm, &mut tool, VERSION_1_2) } != JNI_OK {
        return Ok(None);
    }
    let tool: Tool = tool.cast();
    // SAFETY: an environment starts with a pointer to its functions, which the JVM never frees.
    Ok(Inspector { tool, functions: unsafe { &**tool } }.inspect(class))
}

impl Inspector {
    fn inspect(&self, class: &JClass<'_>) -> Option<LoadedClass> {
        let (tool, class, functions) = (self.tool, class.as_raw(), self.functions);
        // SAFETY: here and below, the arguments are as the specification has them, and the class is kept loaded.
        succeeded(unsafe { (functions.add_capabilities)(tool, &CAPABILITIES) })?;
        // SAFETY: as above.
        let pool =
            self.array(|count, bytes| unsafe { (functions.get_constant_pool)(tool, class, &mut 0, count, bytes) })?;
        let mut loaded = LoadedClass { pool, ..LoadedClass::default() };
        // SAFETY: as above.
        for method in self.array(|count, ids| unsafe { (functions.get_class_methods)(tool, class, count, ids) })? {
            let (mut name, mut descriptor) = (null_mut(), null_mut());
            // SAFETY: as above.
            succeeded(unsafe { (functions.get_method_name)(tool, method, &mut name, &mut descriptor, null_mut()) })?;
            // SAFETY: the call has just made both strings.
            let key = unsafe { (self.text(name), self.text(descriptor)) };
            // SAFETY: as above. A native method gives an error.
            let code = self.array(|count, code| unsafe { (functions.get_bytecodes)(tool, method, count, code) });
            loaded.methods.extend(code.map(|code| (key, code)));
        }
        Some(loaded)
    }

    /// The array that `get` has the tool interface allocate, through a pointer to its length and one to its start.
    fn array<T: Copy>(&self, get: impl FnOnce(&mut jint, &mut *mut T) -> jint) -> Option<Vec<T>> {
        let (mut count, mut start) = (0, null_mut());
        succeeded(get(&mut count, &mut start))?;
        // SAFETY: the call succeeded, so `start` holds `count` elements.
        let items = (count > 0).then(|| unsafe { std::slice::from_raw_parts(start, count as usize) }.to_vec());
        // SAFETY: the tool interface allocated it, or it is null.
        unsafe { (self.functions.deallocate)(self.tool, start.cast()) };
        Some(items.unwrap_or_default())
    }

    /// # Safety
    /// The tool interface must have allocated the string, which this frees.
    unsafe fn text(&self, start: *mut c_char) -> String {
        // SAFETY: its strings are terminated, and in modified UTF-8.
        let text = unsafe { JNIStr::from_ptr(start) }.to_str().into_owned();
        // SAFETY: the caller vouches for it.
        unsafe { (self.functions.deallocate)(self.tool, start.cast()) };
        text
    }
}

impl Drop for Inspector {
    fn drop(&mut self) {
        // SAFETY: the environment is ours, and is not used again.
        unsafe { (self.functions.dispose_environment)(self.tool) };
    }
}

fn succeeded(status: jint) -> Option<()> {
    (status == 0).then_some(())
}
