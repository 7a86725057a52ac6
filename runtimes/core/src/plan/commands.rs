//! A command list that knows what each command is for, and how a unit's steps become commands.

use super::failure::FailureRecords;
use super::journal::{EventKind, Journal};
use super::pace::{self, Forecast};
use super::port::Port;
use super::serpentine::Serpentine;
use super::unit::Unit;
use crate::Result;
use crate::compile::{Call, Operand, new_launch_number};
use crate::device::{CommandList, DeviceMemory, DevicePointer, Lane, Launch, Operation, Slot, Timing};
use crate::memory::Allocation;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use updraft_codegen::RUNTIME_SLOTS;
use updraft_outline::Memory;

/// The tuner times at most this many launches of a kernel, since timing one can take longer than running it.
const SAMPLE: usize = 32;

static LAUNCHES: AtomicU64 = AtomicU64::new(0);

/// The number of kernels that this process has launched.
pub fn launch_count() -> u64 {
    LAUNCHES.load(Relaxed)
}

/// What a command is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A transfer, with the size that users are told.
    Transfer(EventKind, u64),
    /// A kernel, with the position of its unit.
    Call {
        unit: usize,
        stage: usize,
        dimensions: u8,
        is_sliceable: bool,
    },
    Housekeeping,
}

impl Purpose {
    pub fn of_call(unit: usize, call: &Call) -> Self {
        let is_sliceable = call.operands.last() == Some(&Operand::FirstGroup);
        Self::Call { unit, stage: call.stage, dimensions: call.dimensions, is_sliceable }
    }
}

/// How long the kernels of each stage of a unit's program took.
pub type StageTimes = Vec<Duration>;

#[derive(Default)]
pub struct Commands {
    pub list: CommandList,
    pub serpentine: Serpentine,
    purposes: Vec<Purpose>,
    launches: u64,
    /// When the list was last submitted and how long that took, if the graph is observed.
    submission: (Duration, Duration),
    /// If it then ran in parts, when its commands did.
    timings: Option<Vec<Timing>>,
    forecast: Option<Forecast>,
}

impl Commands {
    pub fn clear(&mut self) {
        self.list.clear();
        self.serpentine.clear();
        self.purposes.clear();
        self.launches = 0;
    }

    pub fn len(&self) -> usize {
        self.purposes.len()
    }

    pub fn is_call(&self, index: usize) -> bool {
        matches!(self.purposes[index], Purpose::Call { .. })
    }

    pub fn push(&mut self, purpose: Purpose, operation: Operation) -> usize {
        self.push_in(Lane::Main, &[], purpose, operation)
    }

    pub fn push_in(&mut self, lane: Lane, after: &[usize], purpose: Purpose, operation: Operation) -> usize {
        self.purposes.push(purpose);
        self.launches += u64::from(matches!(purpose, Purpose::Call { .. }));
        self.list.push_in(lane, after, operation)
    }

    /// The first `count` commands so many `times`, and then the rest. All must be in the main lane.
    pub fn repeating(&self, count: usize, times: u64) -> Self {
        let mut longer = Self::default();
        for index in (0..times).flat_map(|_| 0..count).chain(count..self.len()) {
            let mut operation = self.list.commands()[index].operation.clone();
            if let Operation::Launch(launch) = &mut operation
                && launch.slots[RUNTIME_SLOTS - 1] != Slot::Scalar(0)
            {
                launch.slots[RUNTIME_SLOTS - 1] = Slot::Scalar(new_launch_number());
            }
            let place = longer.push(self.purposes[index], operation);
            self.serpentine.slot_of(index).into_iter().for_each(|slot| longer.serpentine.add(place, slot));
        }
        longer
    }

    /// # Safety
    /// As for [`crate::device::Queue::submit`].
    pub unsafe fn submit(&mut self, port: &mut Port, journal: &Journal) -> Result<()> {
        let start = journal.now();
        self.serpentine.turn(&mut self.list);
        if self.list.is_timed() {
            let weights = if journal.graph.is_some() { Vec::new() } else { self.sample() };
            self.serpentine.due(&mut self.list).set_weights(weights);
        }
        let list = self.serpentine.due(&mut self.list);
        let is_sliceable = |index: usize| matches!(self.purposes[index], Purpose::Call { is_sliceable: true, .. });
        // A list that runs in parts is waited for, and its kernels must count while they run.
        LAUNCHES.fetch_add(self.launches, Relaxed);
        // SAFETY: the caller's promise, as the commands differ in no address.
        self.timings = unsafe {
            if self.launches == 0 {
                port.submit(list).map(|()| None)
            } else {
                pace::submit(port, list, &mut self.forecast, is_sliceable)
            }
        }?;
        if journal.graph.is_some() {
            let running = self.timings.iter().flatten().map(|timing| Duration::from_nanos(timing.duration)).sum();
            self.submission = (start, (journal.now() - start).saturating_sub(running));
        }
        Ok(())
    }

    /// Weights that pick evenly spaced launches of each kernel.
    fn sample(&self) -> Vec<u32> {
        let mut launches = FxHashMap::<_, Vec<usize>>::default();
        for (index, (purpose, command)) in self.purposes.iter().zip(self.list.commands()).enumerate() {
            if let (Purpose::Call { unit, stage, .. }, Operation::Launch(launch)) = (purpose, &command.operation) {
                launches.entry((unit, stage, Arc::as_ptr(&launch.kernel).addr())).or_default().push(index);
            }
        }
        let mut weights = vec![0; self.len()];
        for stretch in launches.values().flat_map(|all| all.chunks(all.len().div_ceil(SAMPLE))) {
            weights[stretch[stretch.len() / 2]] = stretch.len() as u32;
        }
        weights
    }

    /// After a timed list has finished: records its events, and adds that many `runs` of its kernels to the times.
    pub fn account(
        &mut self,
        port: &mut Port,
        journal: &mut Journal,
        units: &[Unit],
        (kernel_times, runs): (&mut [StageTimes], u32),
    ) -> Result<()> {
        let (submitted, dispatch) = self.submission;
        let list = self.serpentine.due(&mut self.list);
        let timings = self.timings.take().map_or_else(|| port.timings(list), Ok)?;
        for (index, ((timing, purpose), command)) in timings.iter().zip(&self.purposes).zip(list.commands()).enumerate()
        {
            let duration = Duration::from_nanos(timing.duration) * list.weight(index);
            let kind = match *purpose {
                Purpose::Transfer(kind, _) => kind,
                Purpose::Call { unit, stage, .. } => {
                    let times = &mut kernel_times[unit];
                    times.resize(times.len().max(stage + 1), Duration::ZERO);
                    times[stage] += duration * runs;
                    EventKind::Launch
                }
                Purpose::Housekeeping => continue,
            };
            let Some(event) = journal.record(kind, submitted + Duration::from_nanos(timing.start)) else { continue };
            (event.duration, event.dispatch) = (duration, dispatch / timings.len() as u32);
            match (*purpose, &command.operation) {
                (Purpose::Transfer(_, bytes), _) => event.bytes = bytes,
                (Purpose::Call { unit, dimensions, .. }, Operation::Launch(launch)) => {
                    event.task = Some(units[unit].label());
                    event.grid = Some((dimensions, launch.grid));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Where one unit's memory is.
pub struct Addresses {
    buffers: Vec<DevicePointer>,
    scratch: Vec<DevicePointer>,
    record: DevicePointer,
    flag: DevicePointer,
}

/// The scratch buffers of units that run one after another, and so can share them.
#[derive(Default)]
pub struct Scratch(Vec<Allocation<DeviceMemory>>);

impl Scratch {
    /// Makes each buffer large enough for `unit`.
    pub fn reserve(&mut self, unit: &Unit) -> Result<()> {
        for (position, &bytes) in unit.work.scratch.iter().enumerate() {
            match self.0.get_mut(position) {
                Some(buffer) if buffer.bytes() >= bytes => {}
                Some(buffer) => *buffer = unit.shape.context.allocate_scratch(bytes as usize)?,
                None => self.0.push(unit.shape.context.allocate_scratch(bytes as usize)?),
            }
        }
        Ok(())
    }
}

impl Addresses {
    /// `position` is the unit's in its graph.
    pub fn new(
        position: usize,
        buffers: Vec<DevicePointer>,
        scratch: &Scratch,
        failures: Option<&FailureRecords>,
    ) -> Self {
        Self {
            buffers,
            scratch: scratch.0.iter().map(|buffer| buffer.pointer()).collect(),
            record: failures.and_then(|failures| failures.record(position)).unwrap_or_default(),
            flag: failures.map(FailureRecords::flag).unwrap_or_default(),
        }
    }

    /// Gives some scratch buffers other places.
    pub fn with_scratch(mut self, places: impl Iterator<Item = (usize, DevicePointer)>) -> Self {
        places.for_each(|(position, pointer)| self.scratch[position] = pointer);
        self
    }

    /// # Panics
    /// If the operand is a scalar.
    pub fn pointer(&self, operand: Operand) -> DevicePointer {
        match operand {
            Operand::Memory(Memory::Argument(position), distance) => self.buffers[position].advanced(distance as u64),
            Operand::Memory(Memory::Scratch(position), distance) => self.scratch[position].advanced(distance as u64),
            Operand::FailureRecord => self.record,
            Operand::FailureFlag => self.flag,
            Operand::Scalar(_) | Operand::FirstGroup => unreachable!("a scalar has no address"),
        }
    }

    pub fn launch(&self, call: &Call) -> Operation {
        let slot = |&operand: &Operand| match operand {
            Operand::Scalar(bits) => Slot::Scalar(bits),
            Operand::FirstGroup => Slot::Scalar(0),
            memory => Slot::Memory(self.pointer(memory)),
        };
        let (kernel, slots) = (call.kernel.kernel.clone(), call.operands.iter().map(slot).collect());
        Operation::Launch(Launch { kernel, grid: call.grid, slots })
    }
}
