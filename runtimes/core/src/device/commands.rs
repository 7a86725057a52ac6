//! Lists of copies and launches that track their own changes.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{DevicePointer, HostPointer, Kernel};

/// The value of one kernel argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A scalar's bits, zero-extended.
    Scalar(u64),
    /// A place in device or mapped memory.
    Memory(DevicePointer),
}

impl Slot {
    /// The slot's 64 bits, on a device whose memory has addresses.
    pub fn bits(self) -> u64 {
        match self {
            Self::Scalar(bits) => bits,
            Self::Memory(pointer) => pointer.address(),
        }
    }
}

/// The arguments of a launch. Most fit without an allocation.
pub type Slots = SmallVec<[Slot; 12]>;

/// The threads of a launch. A grid with no groups runs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Work-groups along x, y and z.
    pub groups: [u32; 3],
    /// Threads of one work-group along x, y and z.
    pub group_size: [u32; 3],
}

impl Grid {
    /// Whether the grid has no threads.
    pub fn is_empty(&self) -> bool {
        self.groups.contains(&0)
    }
}

/// One run of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// A kernel built by the device that runs the list.
    pub kernel: Arc<dyn Kernel>,
    /// The threads to run.
    pub grid: Grid,
    /// Every slot of the kernel in order, the runtime's own included.
    pub slots: Slots,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel) && self.grid == other.grid && self.slots == other.slots
    }
}

impl Launch {
    /// Whether `other` runs the same kernel on the same memory.
    fn touches_same(&self, other: &Launch) -> bool {
        let is_same = |(a, b): (&Slot, &Slot)| a == b || matches!((a, b), (Slot::Scalar(_), Slot::Scalar(_)));
        Arc::ptr_eq(&self.kernel, &other.kernel) && self.slots.iter().zip(&other.slots).all(is_same)
    }
}

/// For each command, the earlier ones that it waits for. Any other launch may run beside it, unless a command that is no
/// launch lies between them. If it is empty, each waits for the one before.
pub type Branches = Vec<SmallVec<[usize; 2]>>;

/// What a command does. A size of zero is allowed and does nothing.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields of a copy explain themselves")]
#[expect(clippy::large_enum_variant, reason = "slots are inline so that rewriting a list does not allocate")]
pub enum Operation {
    /// Copies from any host memory to the device.
    Upload { from: HostPointer, to: DevicePointer, bytes: usize },
    /// Copies from the device to any host memory.
    Download { from: DevicePointer, to: HostPointer, bytes: usize },
    /// Copies between ranges of device memory that do not overlap.
    Copy { from: DevicePointer, to: DevicePointer, bytes: usize },
    /// Sets every byte of a range of device memory.
    Fill { to: DevicePointer, value: u8, bytes: usize },
    /// Runs a kernel.
    Launch(Launch),
}

impl Operation {
    /// Whether there is nothing to do. Drivers reject such calls, so runtimes skip them.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Upload { bytes, .. }
            | Self::Download { bytes, .. }
            | Self::Copy { bytes, .. }
            | Self::Fill { bytes, .. } => *bytes == 0,
            Self::Launch(launch) => launch.grid.is_empty(),
        }
    }
}

/// Commands in one lane run in order; different lanes may overlap.
///
/// A runtime may also run the whole list in order, so that order must be a correct one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lane {
    /// The lane of every command that does not ask for another.
    #[default]
    Main,
    /// For uploads that overlap kernels.
    Upload,
    /// For downloads that overlap kernels.
    Download,
}

impl Lane {
    /// The number of lanes; `lane as usize` is below it.
    pub const COUNT: usize = 3;
}

/// An operation and its place in the order.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// What to do.
    pub operation: Operation,
    /// The lane whose earlier commands finish first.
    pub lane: Lane,
    /// The indices of earlier commands in other lanes that also finish first.
    pub after: SmallVec<[usize; 2]>,
}

/// When a command ran, in nanoseconds of the device's clock since the list started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// When the command started.
    pub start: u64,
    /// How long it took.
    pub duration: u64,
}

impl Timing {
    /// For runtimes: timings from each command's start and end on any one clock. Empty commands have neither.
    pub fn from_spans(spans: &[Option<(u64, u64)>]) -> Vec<Self> {
        let origin = spans.iter().flatten().map(|&(start, _)| start).min().unwrap_or(0);
        let relative = |(start, end): (u64, u64)| Self { start: start - origin, duration: end.saturating_sub(start) };
        spans.iter().map(|span| span.map(relative).unwrap_or_default()).collect()
    }
}

/// How a list differs from its last submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Changes<'a> {
    /// Only the operations at these indices differ, if any. The same index may appear twice.
    Operations(&'a [usize]),
    /// The list is new, or its length, order or timing differs.
    Everything,
}

/// Commands to run together, for one device.
///
/// Keep a list and submit it again: the runtime records it (as a CUDA graph, a Level Zero command list, frames on the
/// device) and then pays only for what changed. Change it in place with [`CommandList::set`] and its siblings, or
/// [`CommandList::clear`] it and push everything again. Writing an equal value is no change.
#[derive(Default)]
pub struct CommandList {
    /// The first `len` are the list. The rest are left from before `clear`, to compare with.
    commands: Vec<Command>,
    len: usize,
    timed: bool,
    /// For each command, how many its timing stands for. Empty if each stands for itself.
    weights: Vec<u32>,
    branches: Arc<Branches>,
    /// Whether the branches were found for the present kernels and memory.
    has_branches: bool,
    changed: Vec<usize>,
    reordered: bool,
    recording: Option<Box<dyn Any + Send>>,
}

impl CommandList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// The commands in order.
    pub fn commands(&self) -> &[Command] {
        &self.commands[..self.len]
    }

    /// Empties the list but keeps its recording, in case much the same commands are pushed again.
    pub fn clear(&mut self) {
        (self.len, self.has_branches) = (0, false);
    }

    /// Appends an operation to the main lane and returns its index.
    pub fn push(&mut self, operation: Operation) -> usize {
        self.push_in(Lane::Main, &[], operation)
    }

    /// Appends an operation to `lane`, to start once the commands at `after` have finished, and returns its index.
    pub fn push_in(&mut self, lane: Lane, after: &[usize], operation: Operation) -> usize {
        let index = self.len;
        assert!(after.iter().all(|&earlier| earlier < index), "a command can only wait for earlier ones");
        (self.len, self.has_branches) = (index + 1, false);
        match self.commands.get(index) {
            Some(old) if old.lane == lane && *old.after == *after => self.set(index, operation),
            _ => {
                self.commands.truncate(index);
                self.commands.push(Command { operation, lane, after: after.into() });
                self.reordered = true;
            }
        }
        index
    }

    /// Replaces the operation at `index`.
    pub fn set(&mut self, index: usize, operation: Operation) {
        let old = &mut self.commands[..self.len][index].operation;
        if *old != operation {
            self.has_branches &=
                matches!((&*old, &operation), (Operation::Launch(a), Operation::Launch(b)) if a.touches_same(b));
            *old = operation;
            self.mark(index);
        }
    }

    /// Replaces one slot of the launch at `index`.
    pub fn set_slot(&mut self, index: usize, slot: usize, value: Slot) {
        if std::mem::replace(&mut self.launch_mut(index).slots[slot], value) != value {
            self.has_branches &= matches!(value, Slot::Scalar(_));
            self.mark(index);
        }
    }

    /// Replaces the grid of the launch at `index`.
    pub fn set_grid(&mut self, index: usize, grid: Grid) {
        if std::mem::replace(&mut self.launch_mut(index).grid, grid) != grid {
            self.mark(index);
        }
    }

    /// Says which launches may run side by side. That holds until a command gets another kernel or other memory.
    pub fn set_branches(&mut self, branches: Arc<Branches>) {
        self.reordered |= self.branches != branches;
        (self.branches, self.has_branches) = (branches, true);
    }

    /// What [`CommandList::set_branches`] was given, if that still holds. A runtime is free to ignore it.
    pub fn branches(&self) -> Option<&Arc<Branches>> {
        self.has_branches.then_some(&self.branches)
    }

    /// Asks for device timestamps around each command, which slows the list down.
    pub fn set_timed(&mut self, timed: bool) {
        self.reordered |= self.timed != timed;
        self.timed = timed;
    }

    /// Whether timestamps were asked for.
    pub fn is_timed(&self) -> bool {
        self.timed
    }

    /// Says for each command how many its timing stands for. A runtime need not time those of weight 0.
    pub fn set_weights(&mut self, weights: Vec<u32>) {
        self.weights = weights;
    }

    /// How many commands the timing of the one at `index` stands for.
    pub fn weight(&self, index: usize) -> u32 {
        self.weights.get(index).copied().unwrap_or(1)
    }

    /// Whether it differs from what was last submitted.
    pub fn has_changed(&self) -> bool {
        self.reordered || !self.changed.is_empty() || self.len < self.commands.len()
    }

    /// For runtimes: calls `submit` with the commands, their changes since the last call, and the runtime's own record
    /// of the list. After a failure, everything counts as changed.
    pub fn submit_with<R: Any + Send + Default, E>(
        &mut self,
        submit: impl FnOnce(&[Command], Changes<'_>, &mut R) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.len < self.commands.len() {
            self.commands.truncate(self.len);
            self.reordered = true;
        }
        if !self.has_branches && !self.branches.is_empty() {
            (self.branches, self.reordered) = (Arc::default(), true);
        }
        if self.recording::<R>().is_none() {
            self.recording = Some(Box::new(R::default()));
            self.reordered = true;
        }
        let recording = self.recording.as_mut().and_then(|any| any.downcast_mut()).expect("it was just created");
        let changes = if self.reordered { Changes::Everything } else { Changes::Operations(&self.changed) };
        let result = submit(&self.commands, changes, recording);
        self.changed.clear();
        self.reordered = result.is_err();
        result
    }

    /// For runtimes: the record that [`CommandList::submit_with`] left.
    pub fn recording<R: Any>(&self) -> Option<&R> {
        self.recording.as_ref()?.downcast_ref()
    }

    fn launch_mut(&mut self, index: usize) -> &mut Launch {
        match &mut self.commands[..self.len][index].operation {
            Operation::Launch(launch) => launch,
            other => panic!("command {index} is no launch: {other:?}"),
        }
    }

    fn mark(&mut self, index: usize) {
        // A list that is rewritten many times between submissions must not grow.
        self.reordered |= self.changed.len() > 2 * self.commands.len();
        if !self.reordered && self.changed.last() != Some(&index) {
            self.changed.push(index);
        }
    }
}
