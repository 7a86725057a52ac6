//! Asks the JVM's tool interface what bytecode a class has, or for all of its file. It needs no agent and no flag.

use super::Result;
use jni::objects::JClass;
use jni::strings::JNIStr;
use jni::sys::{JNI_OK, jclass, jint, jlong, jmethodID, jobject};
use jni::{Env, jni_sig, jni_str};
use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use updraft_frontend::class::LoadedClass;

const VERSION_1_2: jint = 0x3001_0200;

/// `can_get_bytecodes` and `can_get_constant_pool`, which are bits 3 and 35.
const CAPABILITIES: [u32; 4] = [1 << 3, 1 << 3, 0, 0];
/// `can_retransform_classes`, which is bit 37.
const RETRANSFORMING: [u32; 4] = [0, 1 << 5, 0, 0];
const ENABLE: jint = 1;
const CLASS_FILE_LOAD_HOOK: jint = 54;

type Tool = *mut *const Functions;
type Unused<const COUNT: usize> = [*const c_void; COUNT];

/// The start of `jvmtiInterface_1`. The comments give the specification's function numbers.
#[repr(C)]
struct Functions {
    _to_1: Unused<1>,
    set_event_notification_mode: unsafe extern "C" fn(Tool, jint, jint, jobject, ...) -> jint, // 2
    _to_45: Unused<43>,
    allocate: unsafe extern "system" fn(Tool, jlong, *mut *mut u8) -> jint, // 46
    deallocate: unsafe extern "system" fn(Tool, *mut c_void) -> jint,       // 47
    _to_51: Unused<4>,
    get_class_methods: unsafe extern "system" fn(Tool, jclass, *mut jint, *mut *mut jmethodID) -> jint, // 52
    _to_63: Unused<11>,
    get_method_name:
        unsafe extern "system" fn(Tool, jmethodID, *mut *mut c_char, *mut *mut c_char, *mut *mut c_char) -> jint, // 64
    _to_74: Unused<10>,
    get_bytecodes: unsafe extern "system" fn(Tool, jmethodID, *mut jint, *mut *mut u8) -> jint, // 75
    _to_121: Unused<46>,
    set_event_callbacks: unsafe extern "system" fn(Tool, *const EventCallbacks, jint) -> jint, // 122
    _to_126: Unused<4>,
    dispose_environment: unsafe extern "system" fn(Tool) -> jint, // 127
    _to_141: Unused<14>,
    add_capabilities: unsafe extern "system" fn(Tool, *const [u32; 4]) -> jint, // 142
    _to_145: Unused<3>,
    get_constant_pool: unsafe extern "system" fn(Tool, jclass, *mut jint, *mut jint, *mut *mut u8) -> jint, // 146
    _to_151: Unused<5>,
    retransform_classes: unsafe extern "system" fn(Tool, jint, *const jclass) -> jint, // 152
}

/// The start of `jvmtiEventCallbacks`.
#[repr(C)]
struct EventCallbacks {
    _to_53: Unused<4>,
    class_file_load_hook: LoadHook, // 54
}

type LoadHook = unsafe extern "system" fn(
    Tool,
    *mut c_void,
    jclass,
    jobject,
    *const c_char,
    jobject,
    jint,
    *const u8,
    *mut jint,
    *mut *mut u8,
);

thread_local! {
/// While this thread asks for a class's file: that file, once it has come.
static CAUGHT: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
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
    Ok(Inspector::open(env)?.and_then(|inspector| inspector.inspect(class)))
}

/// The file that the JVM rebuilds from `class`. It lacks the annotations of local variables, and a hidden class has none.
pub fn rebuilt_file(env: &mut Env<'_>, class: &JClass<'_>) -> Result<Option<Vec<u8>>> {
    Ok(Inspector::open(env)?.and_then(|inspector| inspector.rebuild(class)))
}

/// Keeps the file of a class that this thread retransforms, and answers with an empty one, so that the JVM gives up and
/// leaves the class as it is.
unsafe extern "system" fn catch_file(
    tool: Tool,
    _: *mut c_void,
    redefined: jclass,
    _: jobject,
    _: *const c_char,
    _: jobject,
    length: jint,
    file: *const u8,
    new_length: *mut jint,
    new_file: *mut *mut u8,
) {
    if redefined.is_null()
        || !CAUGHT.try_with(|caught| caught.borrow().as_ref().is_some_and(Vec::is_empty)).unwrap_or(false)
    {
        return;
    }
    // SAFETY: the JVM passes a file of this length.
    CAUGHT.set(Some(unsafe { std::slice::from_raw_parts(file, length as usize) }.to_vec()));
    // SAFETY: the environment is ours, and the JVM passes places for the new file, which it frees.
    if unsafe { ((**tool).allocate)(tool, 1, new_file) } == 0 {
        // SAFETY: as above.
        unsafe { *new_length = 0 };
    }
}

impl Inspector {
    fn open(env: &Env<'_>) -> Result<Option<Inspector>> {
        let (vm, mut tool) = (env.get_java_vm()?.get_raw(), null_mut());
        // SAFETY: the JVM is running and this thread is attached to it.
        if unsafe { ((**vm).v1_2.GetEnv)(vm, &mut tool, VERSION_1_2) } != JNI_OK {
            return Ok(None);
        }
        let tool: Tool = tool.cast();
        // SAFETY: an environment starts with a pointer to its functions, which the JVM never frees.
        Ok(Some(Inspector { tool, functions: unsafe { &**tool } }))
    }

    fn rebuild(&self, class: &JClass<'_>) -> Option<Vec<u8>> {
        let (tool, functions) = (self.tool, self.functions);
        let callbacks = EventCallbacks { _to_53: [std::ptr::null(); 4], class_file_load_hook: catch_file };
        // SAFETY: here and below, the arguments are as the specification has them, and the class is kept loaded.
        succeeded(unsafe { (functions.add_capabilities)(tool, &RETRANSFORMING) })?;
        // SAFETY: as above.
        succeeded(unsafe { (functions.set_event_callbacks)(tool, &callbacks, size_of::<EventCallbacks>() as jint) })?;
        // SAFETY: as above.
        succeeded(unsafe { (functions.set_event_notification_mode)(tool, ENABLE, CLASS_FILE_LOAD_HOOK, null_mut()) })?;
        CAUGHT.set(Some(Vec::new()));
        // SAFETY: as above. It is meant to fail.
        unsafe { (functions.retransform_classes)(tool, 1, &class.as_raw()) };
        CAUGHT.take().filter(|file| !file.is_empty())
    }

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
