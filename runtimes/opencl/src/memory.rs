//! Allocation and copies, in each of OpenCL's ways of having memory.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ocl::ffi::{self, cl_command_queue, cl_event};
use updraft_runtime::device::{ALIGNMENT, DeviceMemory, DevicePointer, ErrorKind, HostMemory, HostPointer, Result};
use updraft_runtime::map_pages;

use crate::context::Context;
use crate::handle::{Handle, Raw};
use crate::usm::Usm;

const CL_MEM_FLAGS_INTEL: u64 = 0x10001;
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: u64 = 1 << 23;

/// How a device's memory is allocated and named.
#[derive(Clone, Copy)]
pub enum Model {
    /// Any address of the process will do. CPU drivers and some integrated GPUs have this.
    System,
    /// Intel's unified shared memory.
    Usm(Usm),
    /// Shared virtual memory buffers, which the host can use in place only if they are fine-grained.
    Svm { fine_grained: bool },
    /// OpenCL 1.2's buffer objects, which have no addresses.
    Buffers,
}

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum Place {
    Host(HostPointer),
    Device(DevicePointer),
}

impl Place {
    fn address(self) -> *mut c_void {
        match self {
            Self::Host(pointer) => pointer.as_ptr(),
            Self::Device(pointer) => pointer.address() as *mut c_void,
        }
    }
}

/// Shared virtual or unified memory, freed on drop.
struct Addressed {
    address: Raw,
    context: Arc<Context>,
}

impl Drop for Addressed {
    fn drop(&mut self) {
        let context = self.context.handle.raw();
        match self.context.model {
            // SAFETY: the extension allocated it, and `Queue::submit` requires that nothing in flight uses it.
            Model::Usm(usm) => _ = unsafe { (usm.free)(context, self.address.0) },
            // SAFETY: likewise for `clSVMAlloc`.
            _ => unsafe { ffi::clSVMFree(context, self.address.0) },
        }
    }
}

/// A buffer in pinned host memory, mapped until it is dropped. This is how vendors say to get fast copies.
pub struct MappedBuffer {
    address: Raw,
    buffer: Handle,
    queue: Handle,
}

impl MappedBuffer {
    /// The first byte, for commands.
    pub fn pointer(&self) -> DevicePointer {
        DevicePointer { base: self.buffer.raw() as u64, offset: 0 }
    }
}

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        // SAFETY: this undoes the one mapping.
        unsafe {
            ffi::clEnqueueUnmapMemObject(self.queue.raw(), self.buffer.raw(), self.address.0, 0, null(), null_mut())
        };
        // SAFETY: the queue is alive.
        unsafe { ffi::clFinish(self.queue.raw()) };
    }
}

impl Context {
    /// Allocates device memory.
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<DeviceMemory> {
        let size = self.status.0.allocation_size(bytes)?;
        let memory = match self.model {
            Model::Buffers => {
                let buffer = self.resident_buffer(if self.has_exact_buffers { bytes.max(1) as usize } else { size })?;
                return Ok(DeviceMemory::new(buffer.raw() as u64, bytes, buffer));
            }
            // SAFETY: the device is this context's, and the properties end in zero, and the status may be null.
            Model::Usm(usm) => self.own(size, unsafe {
                let properties = self.usm_properties(size);
                (usm.allocate_device)(
                    self.handle.raw(),
                    self.device.0,
                    properties.as_ptr(),
                    size + ALIGNMENT,
                    0,
                    null_mut(),
                )
            }),
            Model::System => {
                let pages = self.pages(size)?;
                return Ok(DeviceMemory::new(pages.pointer().0 as u64, bytes, pages));
            }
            Model::Svm { .. } => self.svm(size, 0),
        }?;
        Ok(DeviceMemory::aligned_within(memory.address.0 as u64, bytes, memory))
    }

    /// Allocates host memory that the driver can copy directly.
    pub fn allocate_host(self: &Arc<Self>, bytes: usize) -> Result<HostMemory> {
        let size = self.status.0.allocation_size(bytes as u64)?;
        let memory = match self.model {
            // SAFETY: the properties end in zero, and the status may be null.
            Model::Usm(usm) => self.own(size, unsafe {
                (usm.allocate_host)(
                    self.handle.raw(),
                    self.usm_properties(size).as_ptr(),
                    size + ALIGNMENT,
                    0,
                    null_mut(),
                )
            }),
            Model::System => {
                let pages = self.pages(size)?;
                return Ok(HostMemory::in_place(pages.pointer(), bytes, pages));
            }
            Model::Svm { fine_grained: true } => self.svm(size, ffi::CL_MEM_SVM_FINE_GRAIN_BUFFER),
            Model::Svm { fine_grained: false } | Model::Buffers => {
                let mapped = self.map(self.buffer(size + ALIGNMENT, ffi::CL_MEM_ALLOC_HOST_PTR)?, size + ALIGNMENT)?;
                let start = HostPointer((mapped.address.0 as usize).next_multiple_of(ALIGNMENT));
                return Ok(HostMemory::new(start, None, bytes, mapped));
            }
        }?;
        let base = memory.address.0 as usize;
        let start = base.next_multiple_of(ALIGNMENT);
        let mapped = DevicePointer { base: base as u64, offset: (start - base) as u64 };
        Ok(HostMemory::new(HostPointer(start), Some(mapped), bytes, memory))
    }

    /// The flags that an allocation needs for its size, with room to align it.
    fn size_flags(&self, size: usize) -> u64 {
        let is_large = self.usual_allocation_limit.is_some_and(|limit| (size + ALIGNMENT) as u64 > limit);
        if is_large { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 }
    }

    fn usm_properties(&self, size: usize) -> [u64; 3] {
        match self.size_flags(size) {
            0 => [0; 3],
            flags => [CL_MEM_FLAGS_INTEL, flags, 0],
        }
    }

    pub fn pages(&self, size: usize) -> Result<HostMemory> {
        let full = || self.status.error(ErrorKind::OutOfMemory, format!("the system cannot map {size} bytes"));
        map_pages(size, false).ok_or_else(full)
    }

    /// OpenCL promises no alignment above 128 bytes, so allocations leave room to align within them.
    fn svm(self: &Arc<Self>, size: usize, flags: u64) -> Result<Addressed> {
        // SAFETY: the model says that the device has this kind of memory.
        self.own(size, unsafe {
            ffi::clSVMAlloc(
                self.handle.raw(),
                ffi::CL_MEM_READ_WRITE | flags | self.size_flags(size),
                size + ALIGNMENT,
                0,
            )
        })
    }

    fn own(self: &Arc<Self>, size: usize, address: *mut c_void) -> Result<Addressed> {
        if address.is_null() {
            return Err(self.status.error(ErrorKind::OutOfMemory, format!("the driver cannot allocate {size} bytes")));
        }
        Ok(Addressed { address: Raw(address), context: self.clone() })
    }

    fn buffer(&self, size: usize, flags: u64) -> Result<Handle> {
        let flags = flags | self.size_flags(size);
        // SAFETY: the flags ask for no host pointer.
        unsafe {
            self.status.create("clCreateBuffer", ffi::clReleaseMemObject, |code| {
                ffi::clCreateBuffer(self.handle.raw(), ffi::CL_MEM_READ_WRITE | flags, size, null_mut(), code)
            })
        }
    }

    /// # Safety
    /// The range must outlive the buffer.
    pub unsafe fn buffer_over(&self, start: HostPointer, size: usize) -> Result<Handle> {
        let flags = ffi::CL_MEM_READ_WRITE | ffi::CL_MEM_USE_HOST_PTR | self.size_flags(size);
        // SAFETY: the caller's promise.
        unsafe {
            self.status.create("clCreateBuffer", ffi::clReleaseMemObject, |code| {
                ffi::clCreateBuffer(self.handle.raw(), flags, size, start.as_ptr(), code)
            })
        }
    }

    /// Drivers put off allocating until a buffer is used, which would turn running out into a failed launch.
    fn resident_buffer(&self, size: usize) -> Result<Handle> {
        let (buffer, queue) = (self.buffer(size, 0)?, self.command_queue(false)?);
        let flags = ffi::CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
        // SAFETY: the list holds one live buffer.
        let status =
            unsafe { ffi::clEnqueueMigrateMemObjects(queue.raw(), 1, &buffer.raw(), flags, 0, null(), null_mut()) };
        match self.status.check("clEnqueueMigrateMemObjects", status).and_then(|()| self.finish(&queue)) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => Err(error),
            _ => Ok(buffer),
        }
    }

    /// Maps all `size` bytes of a buffer.
    pub fn map(&self, buffer: Handle, size: usize) -> Result<MappedBuffer> {
        let queue = self.command_queue(false)?;
        let (access, mut status) = (ffi::CL_MAP_READ | ffi::CL_MAP_WRITE, ffi::CL_SUCCESS);
        // SAFETY: the range is the whole buffer.
        let address = unsafe {
            ffi::clEnqueueMapBuffer(
                queue.raw(),
                buffer.raw(),
                ffi::CL_TRUE,
                access,
                0,
                size,
                0,
                null(),
                null_mut(),
                &mut status,
            )
        };
        self.status.check("clEnqueueMapBuffer", status)?;
        Ok(MappedBuffer { address: Raw(address), buffer, queue })
    }

    /// Enqueues a copy, storing its event in `event` unless that is null.
    ///
    /// # Safety
    /// Both ranges must hold `bytes` until the copy has finished.
    pub unsafe fn copy(
        &self,
        queue: cl_command_queue,
        from: Place,
        to: Place,
        bytes: usize,
        event: *mut cl_event,
    ) -> Result<()> {
        const NO_WAIT: u32 = ffi::CL_FALSE;
        let (source, target) = (from.address(), to.address());
        // SAFETY: the caller vouches for the ranges. Without addresses, a pointer's base is its buffer.
        let (call, status) = unsafe {
            match (self.model, from, to) {
                (Model::Buffers, Place::Device(from), Place::Device(to)) => {
                    let (start, offset) = (from.offset as usize, to.offset as usize);
                    let status =
                        ffi::clEnqueueCopyBuffer(queue, base(from), base(to), start, offset, bytes, 0, null(), event);
                    ("clEnqueueCopyBuffer", status)
                }
                (Model::Buffers, Place::Host(_), Place::Device(to)) => {
                    let offset = to.offset as usize;
                    let status =
                        ffi::clEnqueueWriteBuffer(queue, base(to), NO_WAIT, offset, bytes, source, 0, null(), event);
                    ("clEnqueueWriteBuffer", status)
                }
                (Model::Buffers, Place::Device(from), Place::Host(_)) => {
                    let offset = from.offset as usize;
                    let status =
                        ffi::clEnqueueReadBuffer(queue, base(from), NO_WAIT, offset, bytes, target, 0, null(), event);
                    ("clEnqueueReadBuffer", status)
                }
                (Model::Usm(usm), ..) => {
                    ("clEnqueueMemcpyINTEL", (usm.copy)(queue, NO_WAIT, target, source, bytes, 0, null(), event))
                }
                _ => (
                    "clEnqueueSVMMemcpy",
                    ffi::clEnqueueSVMMemcpy(queue, NO_WAIT, target, source, bytes, 0, null(), event),
                ),
            }
        };
        self.status.check(call, status)
    }

    /// Enqueues a fill, storing its event in `event` unless that is null.
    ///
    /// # Safety
    /// The range must hold `bytes` until the fill has finished.
    pub unsafe fn fill(
        &self,
        queue: cl_command_queue,
        to: DevicePointer,
        value: u8,
        bytes: usize,
        event: *mut cl_event,
    ) -> Result<()> {
        // Drivers store one pattern at a time, so use the widest that the range's alignment allows.
        let start = if self.info.has_addresses { to.address() } else { to.offset } as usize;
        let bytes_of_pattern = [value; 16];
        let width = 1 << (start | bytes | bytes_of_pattern.len()).trailing_zeros();
        let (pattern, target) = (bytes_of_pattern.as_ptr().cast(), start as *mut c_void);
        // SAFETY: the caller vouches for the range, and the driver copies the pattern before it returns.
        let (call, status) = unsafe {
            match self.model {
                Model::Buffers => (
                    "clEnqueueFillBuffer",
                    ffi::clEnqueueFillBuffer(queue, base(to), pattern, width, start, bytes, 0, null(), event),
                ),
                Model::Usm(usm) => {
                    ("clEnqueueMemFillINTEL", (usm.fill)(queue, target, pattern, width, bytes, 0, null(), event))
                }
                Model::System => return self.fill_by_copying(queue, to, value, bytes, event),
                Model::Svm { .. } => (
                    "clEnqueueSVMMemFill",
                    ffi::clEnqueueSVMMemFill(queue, target, pattern, width, bytes, 0, null(), event),
                ),
            }
        };
        self.status.check(call, status)
    }

    /// PoCL 7 crashes when it is told to fill memory that it did not allocate.
    ///
    /// # Safety
    /// As for [`Self::fill`].
    unsafe fn fill_by_copying(
        &self,
        queue: cl_command_queue,
        to: DevicePointer,
        value: u8,
        bytes: usize,
        event: *mut cl_event,
    ) -> Result<()> {
        static RUNS: [OnceLock<Vec<u8>>; 256] = [const { OnceLock::new() }; 256];
        let run = RUNS[value as usize].get_or_init(|| vec![value; 1 << 16]);
        let (mut from, mut available, mut done) = (Place::Host(HostPointer(run.as_ptr() as usize)), run.len(), 0);
        while done < bytes {
            let piece = available.min(bytes - done);
            let event = if done + piece == bytes { event } else { null_mut() };
            // SAFETY: the source is the run, which lives for ever, or the part that the queue has filled by then.
            unsafe { self.copy(queue, from, Place::Device(to.advanced(done as u64)), piece, event) }?;
            done += piece;
            (from, available) = (Place::Device(to), done);
        }
        Ok(())
    }
}

/// The buffer object or first address of the pointer's allocation.
pub fn base(pointer: DevicePointer) -> *mut c_void {
    pointer.base as *mut c_void
}
