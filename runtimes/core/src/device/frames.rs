//! The frames through which SPIR-V kernels get their slots.
//!
//! Each list owns one allocation with a frame for each launch, so no two launches in flight share one. Frames stay on
//! the device and are uploaded again only when a slot changes.

use super::{Changes, Command, DeviceMemory, DevicePointer, HostPointer, Operation, Result, Slot};

const SLOT_BYTES: usize = size_of::<u64>();

/// The frames of one command list.
#[derive(Default)]
pub struct Frames {
    /// Where each command's slots begin in `words`, and then where the last ends.
    starts: Vec<usize>,
    words: Vec<u64>,
    heap: Option<DeviceMemory>,
}

/// What must happen before the list can run.
#[derive(Debug, Default)]
pub struct FrameUpdate {
    /// An upload that must finish first. It reads from the [`Frames`], which must not change meanwhile.
    pub upload: Option<Operation>,
    /// Whether frames moved, so that recorded launches name the wrong ones.
    pub moved: bool,
}

impl Frames {
    /// Brings the frames up to date with `commands`.
    pub fn update(
        &mut self,
        commands: &[Command],
        changes: Changes<'_>,
        allocate: impl FnOnce(u64) -> Result<DeviceMemory>,
    ) -> Result<FrameUpdate> {
        let fits = |&index: &usize| slots(&commands[index]).len() == self.starts[index + 1] - self.starts[index];
        match changes {
            Changes::Operations(changed) if changed.iter().all(fits) => Ok(self.patch(commands, changed)),
            _ => self.lay_out(commands, allocate),
        }
    }

    /// The `heapBase` and `frameOffset` arguments of the launch at `index`.
    pub fn arguments(&self, index: usize) -> (DevicePointer, u64) {
        (self.heap_base(), (self.starts[index] * SLOT_BYTES) as u64)
    }

    fn heap_base(&self) -> DevicePointer {
        self.heap.as_ref().map(DeviceMemory::pointer).unwrap_or_default()
    }

    fn patch(&mut self, commands: &[Command], changed: &[usize]) -> FrameUpdate {
        let (mut first, mut end) = (usize::MAX, 0);
        for &index in changed {
            for (position, slot) in (self.starts[index]..).zip(slots(&commands[index])) {
                if std::mem::replace(&mut self.words[position], slot.bits()) != slot.bits() {
                    (first, end) = (first.min(position), end.max(position + 1));
                }
            }
        }
        FrameUpdate { upload: self.upload(first, end), moved: false }
    }

    fn lay_out(
        &mut self,
        commands: &[Command],
        allocate: impl FnOnce(u64) -> Result<DeviceMemory>,
    ) -> Result<FrameUpdate> {
        self.starts.clear();
        self.words.clear();
        for command in commands {
            self.starts.push(self.words.len());
            self.words.extend(slots(command).iter().map(|slot| slot.bits()));
        }
        self.starts.push(self.words.len());
        let bytes = (self.words.len() * SLOT_BYTES) as u64;
        if bytes > self.heap.as_ref().map_or(0, DeviceMemory::bytes) {
            self.heap = Some(allocate(bytes.next_power_of_two())?);
        }
        Ok(FrameUpdate { upload: self.upload(0, self.words.len()), moved: true })
    }

    fn upload(&self, first: usize, end: usize) -> Option<Operation> {
        (first < end).then(|| Operation::Upload {
            from: HostPointer::of(self.words[first..].as_ptr()),
            to: self.heap_base().advanced((first * SLOT_BYTES) as u64),
            bytes: (end - first) * SLOT_BYTES,
        })
    }
}

fn slots(command: &Command) -> &[Slot] {
    match &command.operation {
        Operation::Launch(launch) => &launch.slots,
        _ => &[],
    }
}
