//! Kernels before and after the driver has built them.

use std::any::Any;
use std::fmt::Debug;

use updraft_codegen::Module;
use updraft_ir::CodeFormat;

use super::{DevicePointer, Result, Slot};

/// A kernel's code, in the language of the device's backend.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    /// A SPIR-V module.
    SpirV(&'a [u32]),
    /// PTX assembly.
    Ptx(&'a str),
    /// OpenCL C source.
    OpenClC(&'a str),
    /// CUDA C++ source, which needs NVRTC. Only prebuilt kernels use it.
    CudaC(&'a str),
}

impl Code<'_> {
    /// The language's name, for messages.
    pub fn language(&self) -> &'static str {
        match self {
            Self::SpirV(_) => "SPIR-V",
            Self::Ptx(_) => "PTX",
            Self::OpenClC(_) => "OpenCL C",
            Self::CudaC(_) => "CUDA C++",
        }
    }

    /// The code as a file would hold it.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::SpirV(words) => bytemuck::cast_slice(words),
            Self::Ptx(text) | Self::OpenClC(text) | Self::CudaC(text) => text.as_bytes(),
        }
    }
}

/// How a launch's slots reach a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Convention {
    /// The parameters are `(heapBase, frameOffset)`, which lead to an array of the slots. Generated SPIR-V uses it.
    Frame,
    /// Each slot is a 64-bit parameter. In OpenCL C a memory slot is two: a pointer, and an offset in bytes.
    /// Generated PTX and OpenCL C use it.
    Direct,
    /// Each slot is one parameter of the given kind. Kernels written by hand use it.
    Declared(Vec<Parameter>),
}

impl Convention {
    /// For OpenCL and Level Zero, which set arguments one by one: calls `set` with each in turn. `frame` gives the
    /// launch's [frame](super::frames::Frames::arguments).
    pub fn pass(
        &self,
        slots: &[Slot],
        frame: impl FnOnce() -> (DevicePointer, u64),
        mut set: impl FnMut(Argument) -> Result<()>,
    ) -> Result<()> {
        let long = |bits| Argument::Scalar { bits, bytes: size_of::<u64>() };
        match self {
            Self::Frame => {
                let (heap_base, frame_offset) = frame();
                set(Argument::Pointer(heap_base)).and_then(|()| set(long(frame_offset)))
            }
            Self::Direct => slots.iter().try_for_each(|slot| match *slot {
                Slot::Scalar(bits) => set(long(bits)),
                Slot::Memory(DevicePointer { base, offset }) => {
                    set(Argument::Pointer(DevicePointer { base, offset: 0 })).and_then(|()| set(long(offset)))
                }
            }),
            Self::Declared(parameters) => parameters.iter().zip(slots).try_for_each(|(parameter, slot)| {
                set(match (*parameter, *slot) {
                    (Parameter::Pointer, Slot::Memory(pointer)) => Argument::Pointer(pointer),
                    (Parameter::Pointer, Slot::Scalar(_)) => Argument::Pointer(DevicePointer::default()),
                    (Parameter::Local, slot) => Argument::Local { bytes: slot.bits() as usize },
                    (Parameter::Scalar(bytes), slot) => {
                        Argument::Scalar { bits: slot.bits(), bytes: bytes.min(8).into() }
                    }
                })
            }),
        }
    }
}

/// One argument as a driver takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A pointer.
    Pointer(DevicePointer),
    /// Work-group memory.
    Local {
        /// Its size.
        bytes: usize,
    },
    /// A scalar.
    Scalar {
        /// The value, in the low bytes.
        bits: u64,
        /// Its size, at most 8.
        bytes: usize,
    },
}

/// A parameter of a kernel written by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    /// A pointer to global or constant memory. On a device whose memory has no addresses, its offset must be zero.
    Pointer,
    /// A pointer to work-group memory. Its slot is a scalar: the size in bytes.
    Local,
    /// A scalar of this many bytes.
    Scalar(u8),
}

/// Everything that a driver needs to build a kernel.
#[derive(Clone, Debug)]
pub struct KernelSource<'a> {
    /// The module.
    pub code: Code<'a>,
    /// The kernel's name in the module.
    pub entry: &'a str,
    /// How it takes its arguments.
    pub convention: Convention,
    /// Work-group memory that the code leaves to the launch to size (PTX's `.extern .shared`), in bytes.
    pub dynamic_shared_bytes: u32,
    /// The user's options for the driver's compiler.
    pub options: &'a str,
}

impl<'a> KernelSource<'a> {
    /// Generated code in its language's convention, with no options and no dynamic memory.
    pub fn new(code: Code<'a>, entry: &'a str) -> Self {
        let convention = if matches!(code, Code::SpirV(_)) { Convention::Frame } else { Convention::Direct };
        Self { code, entry, convention, dynamic_shared_bytes: 0, options: "" }
    }

    /// Calls `use_source` with a module that an emitter wrote, as a driver takes it.
    pub fn with_module<T>(module: &Module, use_source: impl FnOnce(KernelSource<'_>) -> T) -> T {
        let (words, text);
        let code = if let CodeFormat::SpirV { .. } = module.format {
            words = bytemuck::pod_collect_to_vec(&module.code);
            Code::SpirV(&words)
        } else {
            text = String::from_utf8_lossy(&module.code);
            if module.format == CodeFormat::OpenClC { Code::OpenClC(&text) } else { Code::Ptx(&text) }
        };
        let dynamic_shared_bytes = module.dynamic_local_bytes;
        use_source(KernelSource { dynamic_shared_bytes, ..KernelSource::new(code, &module.entry) })
    }
}

/// What the driver reports of a built kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelProperties {
    /// The most threads that one work-group may have. Register use can put it below the device's limit.
    pub max_group_size: u32,
    /// Registers per thread, if the driver tells.
    pub registers: Option<u32>,
    /// Bytes of memory per thread for private arrays and spilled registers.
    pub private_bytes: u64,
}

/// A kernel built for one device. Any number of threads may launch it at once.
pub trait Kernel: Any + Debug + Send + Sync {
    /// The limits and resource use of the built code.
    fn properties(&self) -> KernelProperties;

    /// The driver's own binary, which [`super::Device::load`] takes faster than the source builds.
    fn native_binary(&self) -> Result<Option<Vec<u8>>>;
}

impl dyn Kernel {
    /// For runtimes: the kernel as the type that they built.
    ///
    /// # Panics
    /// If another runtime built it.
    pub fn downcast<K: Kernel>(&self) -> &K {
        (self as &dyn Any).downcast_ref().expect("a kernel runs on the device that built it")
    }
}
