//! Finds devices, and numbers them for Java.

use super::{native_method, shutdown};
use crate::java::{Jvm, Outcome, new_longs, new_texts, parse_properties, with_java};
use jni::objects::JObject;
use jni::sys::{jint, jlong};
use jni::{jni_sig, jni_str};
use parking_lot::Mutex;
use std::sync::Arc;
use updraft_runtime::Context;
use updraft_runtime::device::{
    Api, Backend, Capability, Device, Devices, Discover, Discovery, DiskCache, ErrorKind, Settings, probe,
};
use updraft_runtime::host::Host;

static MACHINE: Mutex<Option<Arc<Machine>>> = Mutex::new(None);

/// The devices of this process.
pub struct Machine {
    devices: Devices,
    disk: Arc<DiskCache>,
    /// The devices that Java has heard of, by their ids.
    contexts: Mutex<Vec<Arc<Context>>>,
}

fn runtimes(settings: &Settings, disk: &Arc<DiskCache>) -> Vec<(Api, Discover)> {
    if let Some(interpreter) = updraft_interpreter::runtime(settings) {
        return vec![interpreter];
    }
    let vetted = |discover: fn(&Settings) -> Discovery| -> Discover {
        let disk = disk.clone();
        Box::new(move |settings| probe::vet(alone_in_jvm(|| discover(settings)), settings, &disk))
    };
    vec![
        (Api::Cuda, Box::new(updraft_cuda::discover)),
        (Api::OpenCl, vetted(updraft_opencl::discover)),
        (Api::LevelZero, vetted(discover_level_zero)),
    ]
}

/// Keeps the copies of this library in other class loaders from starting drivers at the same time.
///
/// While one thread starts PoCL's devices, another finds none, or crashes on a half-made one. The copies share no
/// statics, so the lock is the monitor of an interned string, whose text must stay the same in every version.
fn alone_in_jvm(discover: impl Fn() -> Discovery) -> Discovery {
    let locked = with_java(|env| {
        let name = env.new_string("dev.updraft: starting drivers")?;
        let shared = env.call_method(&name, jni_str!("intern"), jni_sig!("()Ljava/lang/String;"), &[])?.l()?;
        let _monitor = env.lock_obj(&shared)?;
        Ok(discover())
    });
    // The result is kept for good, so a JVM that cannot give the lock must not leave it empty.
    locked.unwrap_or_else(|_| discover())
}

/// A process normally ends without tidying up. Level Zero's leak checker would count the context and the cached kernels
/// among the leaks, so under it they are given back at exit. What an open plan holds is still counted.
fn discover_level_zero(settings: &Settings) -> Discovery {
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn release() {
        let _ = std::panic::catch_unwind(|| drop(MACHINE.try_lock().and_then(|mut machine| machine.take())));
    }
    let found = updraft_level_zero::discover(settings);
    if std::env::var_os("ZEL_ENABLE_BASIC_LEAK_CHECKER").is_some() {
        atexit(release);
    }
    found
}

impl Machine {
    pub fn get() -> Outcome<Arc<Machine>> {
        if let Some(machine) = &*MACHINE.lock() {
            return Ok(machine.clone());
        }
        let settings = parse_properties(|property| Ok(Settings::parse(property)?))?;
        #[cfg(target_os = "linux")]
        super::aliases::publish();
        let disk = Arc::new(DiskCache::new(&settings));
        let runtimes = runtimes(&settings, &disk);
        // If the notice cannot be given, Java's exception is pending and surfaces when the native method returns.
        let devices = Devices::new(settings, runtimes, |line| drop(Jvm.notice(line)));
        Ok(MACHINE.lock().get_or_insert(Arc::new(Machine { devices, disk, contexts: Mutex::default() })).clone())
    }

    pub fn context(&self, id: jint) -> Arc<Context> {
        self.contexts.lock()[id as usize].clone()
    }

    /// The GPUs that code is written for besides those that run it.
    pub fn dump_targets(&self) -> impl Iterator<Item = &updraft_ir::Target> {
        self.devices.settings().dump_targets.iter().map(|(_, target)| target)
    }

    fn id(&self, device: &Arc<dyn Device>) -> jlong {
        let mut contexts = self.contexts.lock();
        let known = contexts.iter().position(|context| std::ptr::addr_eq(context.device(), Arc::as_ptr(device)));
        known.unwrap_or_else(|| {
            let settings = self.devices.settings();
            let checks_accesses = settings.interpreter.is_some() || !settings.allows(Capability::Pooling);
            contexts.push(Arc::new(Context::new(device.clone(), self.disk.clone(), checks_accesses)));
            contexts.len() - 1
        }) as jlong
    }
}

/// Called by the JVM once the library's class loader has been collected. Gives back the drivers' contexts.
#[unsafe(no_mangle)]
extern "system" fn JNI_OnUnload(_vm: *mut jni::sys::JavaVM, _reserved: *mut std::ffi::c_void) {
    // There is nobody left to tell of a panic.
    let _ = std::panic::catch_unwind(|| {
        updraft_runtime::exit::hold_off(|| drop(MACHINE.lock().take()));
        let _ = with_java(|env| Ok(shutdown::remove_hook(env)?));
        updraft_runtime::stop_copy_threads();
    });
}

native_method! {
    initialise<'local>(env, library: jni::objects::JClass<'local>) {
        shutdown::add_hook(env);
        Ok(crate::host::remember_library(env, &library)?)
    }
}

native_method! {
    loadDrivers<'local>(_env) {
        let settings = parse_properties(|property| Ok(Settings::parse(property)?))?;
        // CUDA is asked first by default. Where it has a GPU, the other drivers are never loaded.
        if settings.interpreter.is_none() && settings.enables(Backend::Cuda) {
            updraft_cuda::start();
        }
        Ok(())
    }
}

native_method! {
    preferredDevice<'local>(env) -> JObject<'local> {
        let machine = Machine::get()?;
        let id = machine.devices.default_device().map(|device| machine.id(device));
        id.iter().for_each(|&id| machine.context(id as jint).start_in_background());
        Ok(new_longs(env, id.as_slice())?)
    }
}

native_method! {
    survivingDevice<'local>(env) -> JObject<'local> {
        let machine = Machine::get()?;
        let mut devices = machine.devices.backends().iter().flat_map(|backend| &backend.devices);
        let alive = devices.find(|device| !device.start().is_err_and(|error| error.kind == ErrorKind::Lost));
        Ok(new_longs(env, alive.map(|device| machine.id(device)).as_slice())?)
    }
}

native_method! {
    devices<'local>(env) -> JObject<'local> {
        let machine = Machine::get()?;
        let devices = machine.devices.backends().iter().flat_map(|backend| &backend.devices);
        Ok(new_longs(env, &devices.map(|device| machine.id(device)).collect::<Vec<_>>())?)
    }
}

native_method! {
    problems<'local>(env) -> JObject<'local> {
        Ok(new_texts(env, &Machine::get()?.devices.problems().into_iter().map(Some).collect::<Vec<_>>())?)
    }
}

native_method! {
    deviceNames<'local>(env, id: jint) -> JObject<'local> {
        let context = Machine::get()?.context(id);
        let info = context.device().info();
        let version = if info.language_version.is_empty() { &info.driver_version } else { &info.language_version };
        let names = [info.backend.name(), info.api.name(), &info.platform, &info.name, version, info.class.name()];
        Ok(new_texts(env, &names.map(Some))?)
    }
}

native_method! {
    deviceNumbers<'local>(env, id: jint) -> JObject<'local> {
        let context = Machine::get()?.context(id);
        let (info, target) = (context.device().info(), &context.device().info().target);
        let sizes = [info.memory_bytes, info.max_allocation_bytes, target.local_memory.into(), info.constant_bytes];
        let counts = [target.compute_units, info.clock_mhz, target.max_group_size];
        let counts = counts.into_iter().chain(info.max_group_extent).chain([target.fp64.into()]);
        let numbers = sizes.into_iter().chain(counts.map(u64::from));
        Ok(new_longs(env, &numbers.map(|number| number as i64).collect::<Vec<_>>())?)
    }
}

native_method! {
    launchCount<'local>(_env) -> jlong {
        Ok(updraft_runtime::plan::launch_count() as jlong)
    }
}
