//! Finds NVIDIA's libraries, and calls their functions.
//!
//! `cudarc` gives the types. Its own loader misses the libraries of CUDA 13, and panics if a function is absent.

use std::env;
use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;

use crate::driver;

/// A call's result, or why it failed.
pub type Outcome<T = ()> = Result<T, String>;

/// A library that is opened when it is first needed, and then stays loaded.
pub struct Vendored {
    stem: &'static str,
    /// The version in its file's name, in the toolkits of CUDA 12 and 13.
    versions: [u32; 2],
    opened: OnceLock<Outcome<Library>>,
}

impl Vendored {
    pub const fn new(stem: &'static str, versions: [u32; 2]) -> Self {
        Self { stem, versions, opened: OnceLock::new() }
    }

    /// # Safety
    /// `F` must be the type of the function.
    pub unsafe fn find<F: Copy>(&self, name: &str) -> Outcome<F> {
        let library = self.opened.get_or_init(|| self.open()).as_ref()?;
        // SAFETY: the caller's promise, and the library stays loaded.
        unsafe { library.get(name.as_bytes()) }.map(|function| *function).map_err(|error| error.to_string())
    }

    /// Takes the newest that the driver can run, from the library path or else from the toolkit.
    fn open(&self) -> Outcome<Library> {
        let mut driver_version = 0;
        // SAFETY: the call only stores a number.
        unsafe { driver::cuDriverGetVersion(&mut driver_version) };
        let usable = &self.versions[..if driver_version >= 13_000 { 2 } else { 1 }];
        let (stem, toolkit) = (self.stem, toolkit());
        let file =
            |version| if cfg!(windows) { format!("{stem}64_{version}.dll") } else { format!("lib{stem}.so.{version}") };
        let folders = ["lib64", "lib", "bin"].map(|folder| toolkit.join(folder));
        let paths = usable.iter().rev().map(file).flat_map(|file| {
            [PathBuf::from(&file)].into_iter().chain(folders.iter().map(move |folder| folder.join(&file)))
        });
        // SAFETY: the libraries' initialisers ask nothing of the caller.
        paths.into_iter().find_map(|path| unsafe { Library::new(path) }.ok()).ok_or_else(|| {
            format!("{} is neither on the library path nor in {}", file(&usable[usable.len() - 1]), toolkit.display())
        })
    }
}

/// Where the CUDA toolkit is, if it is installed.
pub fn toolkit() -> PathBuf {
    env::var_os("CUDA_PATH").filter(|path| !path.is_empty()).map_or_else(|| "/usr/local/cuda".into(), PathBuf::from)
}

/// Zero is success in all the libraries. Their other statuses outgrow any enumeration that we could name.
pub fn succeeded(function: &str, status: c_int) -> Outcome {
    if status == 0 { Ok(()) } else { Err(format!("{function} failed with status {status}")) }
}

/// Declares functions of a [`Vendored`] library that mean what NVIDIA documents.
macro_rules! functions {
    ($library:ident: $($name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        unsafe fn $name($($parameter: $type),*) -> Outcome {
            type Function = unsafe extern "system" fn($($type),*) -> std::ffi::c_int;
            static FUNCTION: std::sync::OnceLock<Outcome<Function>> = std::sync::OnceLock::new();
            // SAFETY: the type is the function's.
            let call = FUNCTION.get_or_init(|| unsafe { $library.find(stringify!($name)) }).clone()?;
            // SAFETY: the caller keeps to the function's contract.
            super::loader::succeeded(stringify!($name), unsafe { call($($parameter),*) })
        }
    )*};
}
pub(super) use functions;

/// An object of a library, destroyed on drop.
pub struct Object<T: Copy> {
    raw: T,
    destroy: unsafe fn(T) -> Outcome,
}

// SAFETY: the libraries' objects belong to a context, and may be used by one thread after another.
unsafe impl<T: Copy> Send for Object<T> {}

impl<T: Copy + Default> Object<T> {
    /// Owns what `create` stores.
    ///
    /// # Safety
    /// `create` must make an object that `destroy` takes.
    pub unsafe fn new(destroy: unsafe fn(T) -> Outcome, create: impl FnOnce(*mut T) -> Outcome) -> Outcome<Self> {
        let mut raw = T::default();
        create(&mut raw).map(|()| Self { raw, destroy })
    }

    pub fn raw(&self) -> T {
        self.raw
    }
}

impl<T: Copy> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: `new` paired the object with its destructor. A failure leaves nothing to do.
        _ = unsafe { (self.destroy)(self.raw) };
    }
}

/// A library's handle, which its first user creates. That is slow and takes memory, so it lasts as long as the process.
pub struct Handle<T>(*mut T);

// SAFETY: as for `Object`.
unsafe impl<T> Send for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

impl<T> Handle<T> {
    /// The device's context must be current.
    pub fn get(&mut self, create: unsafe fn(*mut *mut T) -> Outcome) -> Outcome<*mut T> {
        if self.0.is_null() {
            let mut raw = std::ptr::null_mut();
            // SAFETY: each library's function to create a handle only needs a place to store it.
            unsafe { create(&mut raw) }?;
            self.0 = raw;
        }
        Ok(self.0)
    }
}
