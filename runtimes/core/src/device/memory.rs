//! Memory on a device, and host memory that its driver knows.

use std::fmt;

/// The alignment in bytes of every allocation.
pub const ALIGNMENT: usize = 256;

/// A place that a device can address. It does not keep the memory alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DevicePointer {
    /// The allocation's address, or the driver's handle where memory has no addresses. The default, 0, is null.
    pub base: u64,
    /// Bytes from the start of the allocation.
    pub offset: u64,
}

impl DevicePointer {
    /// The place `bytes` further on in the same allocation.
    #[must_use]
    pub fn advanced(self, bytes: u64) -> Self {
        Self { base: self.base, offset: self.offset.wrapping_add(bytes) }
    }

    /// The absolute address, on a device whose memory has addresses.
    pub fn address(self) -> u64 {
        self.base.wrapping_add(self.offset)
    }
}

/// An address in this process. It does not keep the memory alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPointer(pub usize);

impl HostPointer {
    /// The address of `pointer`.
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    /// The address `bytes` further on.
    #[must_use]
    pub fn advanced(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    /// The address as a raw pointer.
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// An allocation on a device, freed on drop.
pub struct DeviceMemory {
    pointer: DevicePointer,
    bytes: u64,
    _owner: Box<dyn Send + Sync>,
}

impl DeviceMemory {
    /// Wraps an allocation that dropping `owner` frees.
    pub fn new(base: u64, bytes: u64, owner: impl Send + Sync + 'static) -> Self {
        Self { pointer: DevicePointer { base, offset: 0 }, bytes, _owner: Box::new(owner) }
    }

    /// Wraps an allocation at address `base` that has [`ALIGNMENT`] bytes to spare, for drivers that align less.
    pub fn aligned_within(base: u64, bytes: u64, owner: impl Send + Sync + 'static) -> Self {
        let offset = base.next_multiple_of(ALIGNMENT as u64) - base;
        Self { pointer: DevicePointer { base, offset }, bytes, _owner: Box::new(owner) }
    }

    /// The first byte.
    pub fn pointer(&self) -> DevicePointer {
        self.pointer
    }

    /// The size asked for.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl fmt::Debug for DeviceMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} device bytes at {:#x}", self.bytes, self.pointer.base)
    }
}

/// Host memory that a driver has allocated or registered, released on drop.
pub struct HostMemory {
    pointer: HostPointer,
    mapped: Option<DevicePointer>,
    bytes: usize,
    _owner: Box<dyn Send + Sync>,
}

impl HostMemory {
    /// Wraps memory that dropping `owner` releases.
    pub fn new(
        pointer: HostPointer,
        mapped: Option<DevicePointer>,
        bytes: usize,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        Self { pointer, mapped, bytes, _owner: Box::new(owner) }
    }

    /// Wraps memory that kernels reach at the host's own address.
    pub fn in_place(pointer: HostPointer, bytes: usize, owner: impl Send + Sync + 'static) -> Self {
        Self::new(pointer, Some(DevicePointer { base: pointer.0 as u64, offset: 0 }), bytes, owner)
    }

    /// The first byte, for the host and for uploads and downloads.
    pub fn pointer(&self) -> HostPointer {
        self.pointer
    }

    /// The first byte for kernels, if they can use this memory in place.
    ///
    /// Kernels see what the host wrote before the submission, and the host sees their writes after the wait.
    pub fn mapped(&self) -> Option<DevicePointer> {
        self.mapped
    }

    /// The size asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} host bytes at {:#x}", self.bytes, self.pointer.0)
    }
}
