//! Records a list of commands as Level Zero command lists.
//!
//! A driver resolves the memory of a copy when the copy is appended, and that memory may be freed between executions.
//! So a list is cut into sections. Those of launches name only their frames, and are recorded once. Those of copies are
//! recorded again at each submission, into the same command list.
//!
//! Level Zero orders nothing by itself, so a barrier follows each command. All lanes share one engine.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use updraft_runtime::device::frames::Frames;
use updraft_runtime::device::{Changes, Command, DevicePointer, Grid, Kernel, Operation, Result, Timing};

use crate::context::{Context, Owned};
use crate::describe::structure;
use crate::kernel::LevelZeroKernel;

/// What a list keeps between submissions. Command lists come first, to be destroyed before what they name.
#[derive(Default)]
pub struct Recording {
    frames_upload: Option<NativeList>,
    sections: Vec<Section>,
    timestamps: Option<Timestamps>,
    frames: Frames,
}

/// Consecutive commands that share a command list.
struct Section {
    list: NativeList,
    commands: Range<usize>,
    /// The launches that the list holds, if it can be executed again as it is.
    reusable: Option<Vec<(Arc<dyn Kernel>, Grid)>>,
}

/// The launch's kernel and grid, if recording it depends on nothing else.
fn frame_launch(command: &Command) -> Option<(&Arc<dyn Kernel>, Grid)> {
    let Operation::Launch(launch) = &command.operation else { return None };
    launch.kernel.downcast::<LevelZeroKernel>().takes_frame().then_some((&launch.kernel, launch.grid))
}

impl Recording {
    /// Brings the command lists up to date, and returns them in the order of execution.
    pub fn update(
        &mut self,
        context: &Arc<Context>,
        commands: &[Command],
        changes: Changes<'_>,
        timed: bool,
    ) -> Result<Vec<ze_command_list_handle_t>> {
        let frames = self.frames.update(commands, changes, |bytes| context.allocate(bytes))?;
        let mut lists = Vec::new();
        if let Some(upload) = frames.upload {
            let list = match &mut self.frames_upload {
                Some(list) => list,
                none => none.insert(NativeList::new(context)?),
            };
            list.record(|list| list.append(&upload, Default::default(), null_mut()))?;
            lists.push(list.handle.raw());
        }
        if frames.moved || timed {
            self.sections.clear();
            self.timestamps =
                (timed && !commands.is_empty()).then(|| Timestamps::new(context, commands)).transpose()?;
        }

        let (mut start, mut count) = (0, 0);
        for chunk in commands.chunk_by(|a, b| frame_launch(a).is_some() == frame_launch(b).is_some()) {
            let range = start..start + chunk.len();
            if count == self.sections.len() {
                self.sections.push(Section { list: NativeList::new(context)?, commands: 0..0, reusable: None });
            }
            let section = &mut self.sections[count];
            if !section.holds(&range, chunk) {
                section.reusable = None;
                section.list.record(|list| {
                    range.clone().zip(chunk).try_for_each(|(index, command)| {
                        let event = self.timestamps.as_ref().and_then(|timestamps| timestamps.events[index].as_ref());
                        list.append(
                            &command.operation,
                            self.frames.arguments(index),
                            event.map_or(null_mut(), Owned::raw),
                        )
                    })
                })?;
                let launches =
                    chunk.iter().map(|command| frame_launch(command).map(|(kernel, grid)| (kernel.clone(), grid)));
                (section.commands, section.reusable) = (range.clone(), launches.collect());
            }
            lists.push(section.list.handle.raw());
            (start, count) = (range.end, count + 1);
        }
        self.sections.truncate(count);
        Ok(lists)
    }

    /// When each command of the last submission ran, if it was timed.
    pub fn timings(&self, context: &Context) -> Result<Vec<Timing>> {
        self.timestamps.as_ref().map_or(Ok(Vec::new()), |timestamps| timestamps.read(context))
    }
}

impl Section {
    fn holds(&self, range: &Range<usize>, commands: &[Command]) -> bool {
        let same = |((kernel, grid), command): (&(Arc<dyn Kernel>, Grid), _)| {
            frame_launch(command).is_some_and(|now| Arc::ptr_eq(now.0, kernel) && now.1 == *grid)
        };
        self.commands == *range
            && self.reusable.as_ref().is_some_and(|launches| launches.iter().zip(commands).all(same))
    }
}

struct NativeList {
    handle: Owned<_ze_command_list_handle_t>,
    context: Arc<Context>,
}

impl NativeList {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let (ze, about) = (context.ze, &context.about);
        let description = structure!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, commandQueueGroupOrdinal: about.queue_group);
        // SAFETY: the calls are a pair.
        let handle = unsafe {
            context.create("zeCommandListCreate", ze.zeCommandListDestroy, |out| {
                ze.zeCommandListCreate(context.raw, about.device, &description, out)
            })
        }?;
        Ok(Self { handle, context: context.clone() })
    }

    /// Replaces the list's commands with those that `append` gives.
    fn record(&mut self, append: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        // SAFETY: `Queue::submit` requires that the list is not in flight.
        self.context.check("zeCommandListReset", unsafe { self.context.ze.zeCommandListReset(self.handle.raw()) })?;
        append(self)?;
        // SAFETY: the list is open.
        self.context.check("zeCommandListClose", unsafe { self.context.ze.zeCommandListClose(self.handle.raw()) })
    }

    fn append(&self, operation: &Operation, frame: (DevicePointer, u64), event: ze_event_handle_t) -> Result<()> {
        let address = |pointer: DevicePointer| pointer.address() as *mut c_void;
        match *operation {
            _ if operation.is_empty() => return Ok(()),
            Operation::Upload { from, to, bytes } => self.copy(from.as_ptr(), address(to), bytes, event),
            Operation::Download { from, to, bytes } => self.copy(address(from), to.as_ptr(), bytes, event),
            Operation::Copy { from, to, bytes } => self.copy(address(from), address(to), bytes, event),
            Operation::Fill { to, value, bytes } => self.fill(address(to), value, bytes, event),
            Operation::Launch(ref launch) => {
                launch.kernel.downcast::<LevelZeroKernel>().append(&self.handle, launch, frame, event)
            }
        }?;
        // SAFETY: the list is open.
        let status =
            unsafe { self.context.ze.zeCommandListAppendBarrier(self.handle.raw(), null_mut(), 0, null_mut()) };
        self.context.check("zeCommandListAppendBarrier", status)
    }

    fn copy(&self, from: *mut c_void, to: *mut c_void, bytes: usize, event: ze_event_handle_t) -> Result<()> {
        // SAFETY: the caller of `Queue::submit` vouches for both ranges.
        let status = unsafe {
            self.context.ze.zeCommandListAppendMemoryCopy(self.handle.raw(), to, from, bytes, event, 0, null_mut())
        };
        self.context.check("zeCommandListAppendMemoryCopy", status)
    }

    fn fill(&self, to: *mut c_void, value: u8, bytes: usize, event: ze_event_handle_t) -> Result<()> {
        // The specification does not say that the pattern is copied, so it is static.
        static PATTERNS: [[u8; 4]; 256] = {
            let (mut patterns, mut value) = ([[0; 4]; 256], 0);
            while value < patterns.len() {
                patterns[value] = [value as u8; 4];
                value += 1;
            }
            patterns
        };
        let pattern = &PATTERNS[usize::from(value)];
        let width = 1 << (to as usize | bytes | pattern.len() | self.context.about.max_fill_pattern).trailing_zeros();
        // SAFETY: the caller of `Queue::submit` vouches for the range.
        let status = unsafe {
            self.context.ze.zeCommandListAppendMemoryFill(
                self.handle.raw(),
                to,
                pattern.as_ptr().cast(),
                width,
                bytes,
                event,
                0,
                null_mut(),
            )
        };
        self.context.check("zeCommandListAppendMemoryFill", status)
    }
}

/// An event for each command that does something, and then their pool, which must be destroyed last.
struct Timestamps {
    events: Vec<Option<Owned<_ze_event_handle_t>>>,
    _pool: Owned<_ze_event_pool_handle_t>,
}

impl Timestamps {
    fn new(context: &Arc<Context>, commands: &[Command]) -> Result<Self> {
        let (ze, mut device) = (context.ze, context.about.device);
        let description = structure!(
            ze_event_pool_desc_t,
            ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            count: commands.len() as u32,
        );
        // SAFETY: the calls are a pair, and the list holds one device.
        let pool = unsafe {
            context.create("zeEventPoolCreate", ze.zeEventPoolDestroy, |out| {
                ze.zeEventPoolCreate(context.raw, &description, 1, &mut device, out)
            })
        }?;
        let event = |index| {
            let description = structure!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC, index: index, signal: ZE_EVENT_SCOPE_FLAG_HOST);
            // SAFETY: the calls are a pair, and the index is in the pool.
            unsafe {
                context
                    .create("zeEventCreate", ze.zeEventDestroy, |out| ze.zeEventCreate(pool.raw(), &description, out))
            }
        };
        let events = (0..)
            .zip(commands)
            .map(|(index, command)| (!command.operation.is_empty()).then(|| event(index)).transpose());
        Ok(Self { events: events.collect::<Result<_>>()?, _pool: pool })
    }

    fn read(&self, context: &Context) -> Result<Vec<Timing>> {
        let about = &context.about;
        // The clock wraps, within minutes on some GPUs, so each reading is taken as a step from the one before.
        let (mut last, mut elapsed) = (None, 0);
        let mut nanoseconds = |ticks: u64| {
            let step = ticks.wrapping_sub(last.replace(ticks).unwrap_or(ticks)) & about.tick_mask;
            elapsed += if step > about.tick_mask / 2 { 0 } else { step };
            (elapsed as f64 * about.nanoseconds_per_tick) as u64
        };
        let mut span = |event: &Owned<_ze_event_handle_t>| {
            let mut result = ze_kernel_timestamp_result_t::default();
            // SAFETY: the event's pool has timestamps.
            let status = unsafe { context.ze.zeEventQueryKernelTimestamp(event.raw(), &mut result) };
            context.check("zeEventQueryKernelTimestamp", status)?;
            Ok((nanoseconds(result.global.kernelStart), nanoseconds(result.global.kernelEnd)))
        };
        let spans = self.events.iter().map(|event| event.as_ref().map(&mut span).transpose());
        Ok(Timing::from_spans(&spans.collect::<Result<Vec<_>>>()?))
    }
}
