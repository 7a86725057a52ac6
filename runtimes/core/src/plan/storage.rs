//! The devices' copies of one range of host memory.

use super::port::{PortId, Ports};
use super::residency::ViewId;
use crate::device::{DeviceMemory, DevicePointer, HostMemory, HostPointer};
use crate::host::{HostArray, Memory};
use crate::memory::{Allocation, copy_bytes, zeroed_bytes};
use crate::{Context, Error, Result};
use smallvec::SmallVec;
use std::sync::Arc;

/// How a storage's contents relate to the host's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// It has none, and takes the host's when they are next needed.
    Empty,
    /// They came from the host or went to it.
    Shared,
    /// A kernel wrote them, and the host has not seen them.
    Newer,
    /// They were [`State::Newer`] when the execution described here failed.
    Lost(Arc<str>),
}

/// Where a device should keep a storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In its own memory.
    Device,
    /// In host memory that kernels can address, if there is such.
    Mapped,
    /// In the host's array itself, if kernels can address it.
    InPlace,
}

/// A host array that a driver has registered.
pub struct Pin {
    memory: HostMemory,
    /// Declared last, so that it outlives the registration.
    _array: Arc<dyn HostArray>,
}

impl Pin {
    pub fn new(context: &Context, array: &Arc<dyn HostArray>) -> Option<Pin> {
        let Memory::Owned(address) = array.info().memory else { return None };
        // SAFETY: owned memory lasts as long as its array, which the pin keeps.
        let memory = unsafe { context.device().register_host(HostPointer(address), array.info().bytes) }?;
        Some(Pin { memory, _array: array.clone() })
    }

    pub fn pointer(&self) -> HostPointer {
        self.memory.pointer()
    }
}

/// Other plans may have borrowed it.
#[derive(Clone)]
enum Place {
    Device(Arc<Allocation<DeviceMemory>>),
    Mapped(Arc<Allocation<HostMemory>>),
    Registered { _pin: Arc<Pin> },
}

/// One device's copy of a storage.
#[derive(Clone)]
pub struct Replica {
    pub port: PortId,
    pub pointer: DevicePointer,
    /// Whether it has the storage's contents.
    pub current: bool,
    /// Whether another plan allocated it.
    pub is_borrowed: bool,
    place: Place,
}

impl Replica {
    fn new(port: PortId, pointer: DevicePointer, place: Place) -> Self {
        Self { port, pointer, current: false, is_borrowed: false, place }
    }

    /// Allocates `bytes` as near to what is `wanted` as the device allows, short of in place.
    pub fn allocate(ports: &Ports, port: PortId, bytes: usize, wanted: Placement) -> Result<Replica> {
        let context = &ports[port].context;
        if wanted != Placement::Device && context.maps_host_memory()? {
            let memory = context.allocate_pinned(bytes)?;
            if let Some(pointer) = memory.mapped() {
                return Ok(Replica::new(port, pointer, Place::Mapped(Arc::new(memory))));
            }
        }
        let memory = context.allocate(bytes)?;
        Ok(Replica::new(port, memory.pointer(), Place::Device(Arc::new(memory))))
    }

    pub fn in_place(ports: &Ports, port: PortId, array: &Arc<dyn HostArray>) -> Option<Replica> {
        let pin = Pin::new(&ports[port].context, array)?;
        Some(Replica::new(port, pin.memory.mapped()?, Place::Registered { _pin: Arc::new(pin) }))
    }

    pub fn placement(&self) -> Placement {
        match self.place {
            Place::Device(_) => Placement::Device,
            Place::Mapped(_) => Placement::Mapped,
            Place::Registered { .. } => Placement::InPlace,
        }
    }

    /// Where the host finds it, if it is mapped.
    pub fn on_host(&self) -> Option<HostPointer> {
        if let Place::Mapped(memory) = &self.place { Some(memory.pointer()) } else { None }
    }

    /// The most bytes that it could hold for another storage.
    pub fn capacity(&self) -> usize {
        match &self.place {
            Place::Device(memory) if Arc::strong_count(memory) == 1 && !self.is_borrowed => memory.bytes() as usize,
            Place::Mapped(memory) if Arc::strong_count(memory) == 1 && !self.is_borrowed => memory.bytes() as usize,
            _ => 0,
        }
    }

    /// Replaces `bytes` from `offset` with what `fill` gives: in pieces if this is device memory, and otherwise all at
    /// once. In place, the host's bytes are there already.
    pub fn write(
        &mut self,
        ports: &mut Ports,
        (offset, bytes): (usize, usize),
        mut fill: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let port = &mut ports[self.port];
        match &self.place {
            Place::Device(memory) => {
                assert!((offset + bytes) as u64 <= memory.bytes(), "an upload past the end of an allocation");
                // SAFETY: the range is inside the allocation.
                unsafe { port.upload(self.pointer.advanced(offset as u64), bytes, fill) }
            }
            Place::Mapped(memory) => {
                port.wait()?;
                // SAFETY: this plan's queue is idle. A race with a plan that shares the memory is the program's own.
                fill(0, unsafe { &mut *memory.range(offset, bytes) })
            }
            Place::Registered { .. } => Ok(()),
        }
    }

    pub fn write_from(&mut self, ports: &mut Ports, offset: usize, from: &[u8]) -> Result<()> {
        self.write(ports, (offset, from.len()), |at, piece| {
            copy_bytes(piece, &from[at..at + piece.len()]);
            Ok(())
        })
    }

    /// The reverse of [`Replica::write`].
    pub fn read(
        &mut self,
        ports: &mut Ports,
        (offset, bytes): (usize, usize),
        mut drain: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let port = &mut ports[self.port];
        match &self.place {
            Place::Device(memory) => {
                assert!((offset + bytes) as u64 <= memory.bytes(), "a download past the end of an allocation");
                // SAFETY: the range is inside the allocation.
                unsafe { port.download(self.pointer.advanced(offset as u64), bytes, drain) }
            }
            Place::Mapped(memory) => {
                port.wait()?;
                // SAFETY: as in `write`.
                drain(0, unsafe { &*memory.range(offset, bytes) })
            }
            Place::Registered { .. } => Ok(()),
        }
    }
}

/// The device side of one array, or of several that overlap.
pub struct Storage {
    pub bytes: usize,
    pub views: SmallVec<[ViewId; 1]>,
    pub state: State,
    pub replicas: SmallVec<[Replica; 1]>,
    /// The contents, while they are between devices.
    pub stash: Option<Vec<u8>>,
    /// Rises whenever the contents may change, unless another plan changes them.
    pub changes: u64,
}

impl Storage {
    pub fn new(bytes: usize) -> Self {
        Self { bytes, views: SmallVec::new(), state: State::Empty, replicas: SmallVec::new(), stash: None, changes: 0 }
    }

    pub fn replica(&self, port: PortId) -> Option<&Replica> {
        self.replicas.iter().find(|replica| replica.port == port)
    }

    /// # Panics
    /// If the storage has not been placed on that device.
    pub fn replica_mut(&mut self, port: PortId) -> &mut Replica {
        self.replicas.iter_mut().find(|replica| replica.port == port).expect("a storage is placed before it is used")
    }

    /// Where [`Storage::read`] finds the contents, unless they are between devices.
    pub fn current_placement(&self) -> Option<Placement> {
        self.replicas.iter().find(|replica| replica.current).map(Replica::placement)
    }

    pub fn has_contents(&self) -> bool {
        matches!(self.state, State::Shared | State::Newer)
    }

    pub fn check_not_lost(&self) -> Result<()> {
        let State::Lost(failure) = &self.state else { return Ok(()) };
        Err(Error::Misuse(format!(
            "An array's only contents were on the device, and were lost when {failure}. Overwrite it in a task, \
             upload it with EVERY_EXECUTION, or call freeDeviceMemory() to start again from the host's contents."
        )))
    }

    /// Records that only the replica on `port` has the contents.
    pub fn changed_on(&mut self, port: PortId, state: State) {
        self.replicas.iter_mut().for_each(|replica| replica.current = replica.port == port);
        (self.state, self.stash, self.changes) = (state, None, self.changes + 1);
    }

    /// Gives up the contents, for a state that has none.
    pub fn discard(&mut self, state: State) {
        self.replicas.iter_mut().for_each(|replica| replica.current = false);
        (self.state, self.stash, self.changes) = (state, None, self.changes + 1);
    }

    /// Drops a replica that is the host's array, so that the storage can be used as any other.
    pub fn leave_host_array(&mut self) {
        if self.replicas.iter().any(|replica| replica.placement() == Placement::InPlace) {
            self.replicas.retain(|replica| replica.placement() != Placement::InPlace);
            self.discard(State::Empty);
        }
    }

    /// Hands a range of the contents to `drain`, from wherever they are.
    pub fn read(
        &mut self,
        ports: &mut Ports,
        (offset, bytes): (usize, usize),
        mut drain: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        match (self.replicas.iter_mut().find(|replica| replica.current), &self.stash) {
            (Some(replica), _) => replica.read(ports, (offset, bytes), drain),
            (None, Some(stash)) => drain(0, &stash[offset..offset + bytes]),
            (None, None) => unreachable!("a storage with contents has them somewhere"),
        }
    }

    /// Copies a range of the contents into `to`.
    pub fn read_into(&mut self, ports: &mut Ports, offset: usize, to: &mut [u8]) -> Result<()> {
        self.read(ports, (offset, to.len()), |at, piece| {
            copy_bytes(&mut to[at..at + piece.len()], piece);
            Ok(())
        })
    }

    /// Drops some replicas. If they had the only contents, those wait in host memory until a device needs them.
    pub fn evict(&mut self, ports: &mut Ports, leaves: impl Fn(&Replica) -> bool) -> Result<()> {
        self.leave_host_array();
        if self.current_placement().is_some() && self.replicas.iter().all(|replica| !replica.current || leaves(replica))
        {
            let mut contents = zeroed_bytes(self.bytes)?;
            self.read_into(ports, 0, &mut contents)?;
            self.stash = Some(contents);
        }
        self.replicas.retain(|replica| !leaves(replica));
        Ok(())
    }

    /// Brings the contents to `port` from another device.
    pub fn migrate(&mut self, ports: &mut Ports, port: PortId) -> Result<()> {
        let mut contents = zeroed_bytes(self.bytes)?;
        self.read_into(ports, 0, &mut contents)?;
        let replica = self.replica_mut(port);
        replica.write_from(ports, 0, &contents)?;
        replica.current = true;
        self.stash = None;
        Ok(())
    }
}
