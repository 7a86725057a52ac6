//! What plans need from the program that embeds them: its arrays, its tasks' arguments and its console.
//!
//! Plans call these traits only on the thread that called the plan.

pub use crate::memory::{Change, Update};

use crate::Result;
use std::any::Any;
use std::sync::Arc;
use std::time::Instant;
use updraft_ir::Function;

/// The identity of a host object, within one plan. It is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub u64);

/// The identity of an array: an object, or one of the arrays that are derived from it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayKey {
    /// The array itself, or the object that it is derived from.
    pub object: ObjectId,
    /// Which of the derived arrays, such as one field of an array of records.
    pub part: Option<Arc<str>>,
}

/// Where an array's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// At an address that is valid for as long as the [`HostArray`] exists, so that devices may use it directly.
    Owned(usize),
    /// At an address that someone else may free. It tells which arrays overlap, and is never dereferenced.
    Borrowed(usize),
    /// In a heap that may move them.
    Movable,
    /// Spread over many objects. They can only be read and written all at once.
    Packed,
    /// In one field of an object.
    Field,
    /// Nowhere: kernels write 32-bit words for the host to act on, the first of which says how many there are.
    Message,
}

/// What never changes about an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayInfo {
    /// Its identity.
    pub key: ArrayKey,
    /// The size of its elements together.
    pub bytes: usize,
    /// The size of one element.
    pub element_bytes: usize,
    /// What the host counts towards its size beside the elements. Only reports use it.
    pub header_bytes: usize,
    /// Where the elements are.
    pub memory: Memory,
    /// Whether the host's elements may be changed.
    pub writable: bool,
}

impl ArrayInfo {
    /// The address of the elements, if they have a fixed one.
    pub fn address(&self) -> Option<usize> {
        match self.memory {
            Memory::Owned(address) | Memory::Borrowed(address) => Some(address),
            Memory::Movable | Memory::Packed | Memory::Field | Memory::Message => None,
        }
    }

    /// How many bytes the two have at the same addresses.
    pub fn shared_bytes(&self, other: &ArrayInfo) -> usize {
        let Some((own, others)) = self.address().zip(other.address()) else { return 0 };
        (own + self.bytes).min(others + other.bytes).saturating_sub(own.max(others))
    }

    /// Whether they have any.
    pub fn overlaps(&self, other: &ArrayInfo) -> bool {
        self.shared_bytes(other) > 0
    }

    /// The size that users are told.
    pub fn reported_bytes(&self) -> u64 {
        (self.bytes + self.header_bytes) as u64
    }
}

/// An array of the host's.
pub trait HostArray: Send + Sync {
    /// What never changes about it.
    fn info(&self) -> &ArrayInfo;

    /// Fills `to` with the bytes from `offset` on.
    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()>;

    /// Replaces the bytes from `offset` on.
    fn write(&self, offset: usize, from: &[u8]) -> Result<()>;

    /// Writes only the elements from `offset` on that `change` changes. Returns false, having written none, if that
    /// [conflicts](Update::Swaps) with another thread.
    fn merge(&self, offset: usize, change: &Change<'_>) -> Result<bool>;

    /// Gives a number for each element that changes whenever the host writes it, from the first call on. Where writes
    /// cannot be observed, `counts` is left empty.
    fn count_writes(&self, _counts: &mut Vec<i32>) -> Result<()> {
        Ok(())
    }

    /// If it is packed from an array of objects: the same array, but of the objects that are in it now, in this order.
    fn freeze(&self) -> Result<Option<Arc<dyn HostArray>>> {
        Ok(None)
    }

    /// For a [frozen](HostArray::freeze) array: whether the host's arrays now hold other objects, or in another order.
    /// Only a `thorough` look follows their fields too, and it takes as long as packing.
    fn is_rearranged(&self, _thorough: bool) -> Result<bool> {
        Ok(false)
    }

    /// The same array, held so that the host can reclaim it. Its memory is never [`Memory::Owned`].
    fn weaken(&self) -> Result<Arc<dyn HostArray>>;

    /// Whether the host still has the array.
    fn is_alive(&self) -> bool;
}

/// An array that a task uses, and how the task reaches it.
#[derive(Clone)]
pub struct HostBuffer {
    /// The array.
    pub array: Arc<dyn HostArray>,
    /// The objects on the way from an argument to the array, outermost first. A transfer may name any of them.
    pub owners: Vec<ObjectId>,
}

/// A task's code with the values that it runs on.
#[derive(Clone)]
pub struct Binding {
    /// What to run.
    pub code: TaskCode,
    /// The bits of each scalar parameter.
    pub scalars: Vec<u64>,
    /// The array behind each global buffer.
    pub buffers: Vec<HostBuffer>,
    /// Whether it allows fast math whatever its graph does, as a library's product of halves does.
    pub is_inexact: bool,
}

/// The code of a task. A task whose code has not changed gives the same `Arc` again.
#[derive(Clone)]
pub enum TaskCode {
    /// What the front end made of a method.
    Translated(Arc<Function>),
    /// A kernel that the user compiled.
    Prebuilt(Arc<crate::Prebuilt>),
    /// A routine of a vendor's library.
    Library(Arc<crate::LibraryTask>),
}

impl TaskCode {
    pub(crate) fn is(&self, other: &TaskCode) -> bool {
        match (self, other) {
            (Self::Translated(a), Self::Translated(b)) => Arc::ptr_eq(a, b),
            (Self::Prebuilt(a), Self::Prebuilt(b)) => Arc::ptr_eq(a, b),
            (Self::Library(a), Self::Library(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The name of the method or kernel.
    pub fn name(&self) -> &str {
        match self {
            Self::Translated(function) => &function.name,
            Self::Prebuilt(prebuilt) => &prebuilt.entry,
            Self::Library(task) => task.library,
        }
    }
}

/// The tasks of one graph, as the host holds them.
pub trait Tasks: Any + Send {
    /// Reports the tasks whose binding differs from the last one reported: at first, all of them.
    ///
    /// Plans call this before every execution, so it should look only at what can change. After an error, what was
    /// already reported stays reported. Unless it `repacks`, arrays of objects are as they were at the last call.
    fn refresh(&mut self, repacks: bool, changed: &mut dyn FnMut(usize, Binding)) -> Result<()>;
}

/// The program that embeds a plan.
pub trait Host: Send {
    /// Writes text that the user asked for to standard output.
    fn print(&self, text: &str) -> Result<()>;

    /// Shows a kernel's code, wherever the user wants it.
    fn print_kernel(&self, code: &str) -> Result<()> {
        self.print(code)
    }

    /// Drops the plans and arrays that the program can no longer reach, because a device is full.
    fn collect_garbage(&self) -> Result<()> {
        Ok(())
    }

    /// The clock by which executions are compared.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Tells the user, in one line, that something runs other than as asked.
    fn notice(&self, line: &str) -> Result<()>;
}
