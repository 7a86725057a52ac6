//! Routines of NVIDIA's libraries, which a queue launches like kernels.

mod blas;
mod dnn;
mod fft;
mod loader;
mod sparse;

use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::CUstream;
use smallvec::SmallVec;
use updraft_runtime::device::{ErrorKind, Kernel, KernelProperties, Launch, Result, Routine, RoutineCall};

pub use self::loader::toolkit;
use self::loader::{Handle, Outcome};
use crate::context::Context;

/// The handles of one device. Each has a current stream, so one call at a time may use them.
#[derive(Default)]
pub struct Handles {
    blas: Handle<cudarc::cublas::sys::cublasContext>,
    blas_lt: Handle<cudarc::cublaslt::sys::cublasLtContext>,
    dnn: Handle<cudarc::cudnn::sys::cudnnContext>,
    sparse: Handle<cudarc::cusparse::sys::cusparseContext>,
}

/// Where one run of a routine works.
struct Operands<'a> {
    stream: CUstream,
    inputs: &'a [*mut c_void],
    output: *mut c_void,
    workspace: *mut c_void,
}

/// Appends a routine to a stream. It is only given arrays of the sizes that its call states.
type Enqueue = Box<dyn Fn(&mut Handles, &Operands<'_>) -> Outcome + Send>;

/// A routine whose descriptors have been made.
struct Prepared {
    library: &'static str,
    workspace_bytes: usize,
    spoils_input: bool,
    enqueue: Enqueue,
}

impl Prepared {
    fn new(
        library: &'static str,
        workspace_bytes: usize,
        enqueue: impl Fn(&mut Handles, &Operands<'_>) -> Outcome + Send + 'static,
    ) -> Self {
        Self { library, workspace_bytes, spoils_input: false, enqueue: Box::new(enqueue) }
    }
}

/// Stands for an array where a library only looks at the alignment.
const ALIGNED: *mut c_void = std::ptr::without_provenance_mut(Routine::ALIGNMENT);

/// For the factors alpha and beta, which the libraries take by address.
fn factor(value: &f32) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A prepared routine, as a command list holds it.
pub struct CudaRoutine {
    library: &'static str,
    /// It is only taken to be dropped while the context is current.
    enqueue: Mutex<Option<Enqueue>>,
    context: Arc<Context>,
}

impl CudaRoutine {
    /// Fails if the library is not installed or declines the call.
    pub fn prepare(context: &Arc<Context>, call: &RoutineCall, checks: bool) -> Result<Routine> {
        let (_current, handles) = (context.enter()?, &mut lock(&context.libraries));
        let prepared = match &*call.name {
            "gemm" if call.is("other-activation") => Err("cuBLASLt lacks its activation".into()),
            "gemm" => blas::matrix_product(handles, call),
            "gemv" => blas::vector_product(handles, call),
            "fft" => fft::transform(call),
            "softmax" => dnn::softmax(handles, call),
            "activation" => dnn::activation(handles, call),
            "pool" => dnn::max_pool(handles, call),
            "convolution" => dnn::convolution(handles, call),
            "sparse" if checks => Err("cuSPARSE checks no index, so it needs -Dupdraft.checks=false".into()),
            "sparse" => sparse::product(handles, call),
            other => Err(format!("no routine of NVIDIA's is bound for {other}")),
        };
        let Prepared { library, workspace_bytes, spoils_input, enqueue } =
            prepared.map_err(|cause| context.health.error(ErrorKind::Unsupported, cause))?;
        let kernel = Arc::new(Self { library, enqueue: Mutex::new(Some(enqueue)), context: context.clone() });
        Ok(Routine { kernel, library, workspace_bytes, spoils_input })
    }

    /// The routine that `launch` runs, unless it runs a kernel.
    pub fn of(launch: &Launch) -> Option<&Self> {
        (&*launch.kernel as &dyn std::any::Any).downcast_ref()
    }

    /// # Safety
    /// As for `Queue::submit`. The context must be current.
    pub unsafe fn launch(&self, stream: CUstream, launch: &Launch) -> Result<()> {
        let pointers: SmallVec<[*mut c_void; 8]> = launch.slots.iter().map(|slot| slot.bits() as _).collect();
        let [ref inputs @ .., output, workspace] = pointers[..] else {
            unreachable!("a routine has an output and a workspace")
        };
        let operands = Operands { stream, inputs, output, workspace };
        let handles = &mut lock(&self.context.libraries);
        let enqueued = lock(&self.enqueue).iter().try_for_each(|enqueue| enqueue(handles, &operands));
        enqueued.map_err(|cause| self.context.health.error(ErrorKind::Failed, cause))
    }
}

impl Drop for CudaRoutine {
    fn drop(&mut self) {
        let _current = self.context.enter();
        lock(&self.enqueue).take();
    }
}

impl Kernel for CudaRoutine {
    fn properties(&self) -> KernelProperties {
        KernelProperties { max_group_size: 1, registers: None, private_bytes: 0 }
    }

    fn native_binary(&self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

impl fmt::Debug for CudaRoutine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a routine of {}", self.library)
    }
}
