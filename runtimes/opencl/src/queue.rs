//! Enqueues command lists. OpenCL has no portable recording, so a replay enqueues again, with its frames in place.

use std::ptr::{self, null, null_mut};
use std::sync::Arc;

use ocl::ffi::{self, cl_command_queue, cl_event};
use updraft_runtime::device::frames::Frames;
use updraft_runtime::device::lanes::{self, Streams};
use updraft_runtime::device::{
    Backend, Changes, Command, CommandList, ErrorKind, Lane, Operation, Queue, Result, Timing,
};

use crate::context::Context;
use crate::handle::{Handle, Query};
use crate::kernel::OpenClKernel;
use crate::memory::Place;
use crate::stacks;

/// What a list keeps between submissions.
#[derive(Default)]
struct Recording {
    frames: Frames,
    /// The event of each command of a timed list.
    events: Vec<Option<Arc<Handle>>>,
}

/// An in-order OpenCL queue for each lane in use.
pub struct OpenClQueue {
    lanes: [Option<Handle>; Lane::COUNT],
    /// Whether `lanes` were created with timestamps, which slow every command.
    timed: bool,
    /// Whether a launch since the last wait may need more stack than the waiting thread has.
    needs_stack: bool,
    /// The event of the last command since the last wait.
    last: Option<Arc<Handle>>,
    context: Arc<Context>,
}

impl OpenClQueue {
    pub fn new(context: Arc<Context>) -> Self {
        Self { lanes: Default::default(), timed: false, needs_stack: false, last: None, context }
    }

    fn lane(&mut self, lane: Lane) -> Result<cl_command_queue> {
        match &mut self.lanes[lane as usize] {
            Some(queue) => Ok(queue.raw()),
            empty => Ok(empty.insert(self.context.command_queue(self.timed)?).raw()),
        }
    }

    fn flush(&mut self, lane: Lane) -> Result<()> {
        // SAFETY: the queue is alive.
        let status = unsafe { ffi::clFlush(self.lane(lane)?) };
        self.context.status.check("clFlush", status)
    }

    fn enqueue(&mut self, commands: &[Command], changes: Changes<'_>, recording: &mut Recording) -> Result<()> {
        let context = &self.context;
        let mut frames_upload = None;
        if context.info.backend == Backend::SpirV {
            frames_upload = recording.frames.update(commands, changes, |bytes| context.allocate(bytes))?.upload;
        }
        let overlap = !context.info.shares_host_memory;
        recording.events.clear();
        let last = commands.iter().rposition(|command| !command.operation.is_empty());
        let mut submission = Submission { queue: self, recording, last };
        match frames_upload {
            // SAFETY: the memory is the host's own, and the list that it serves is not in flight.
            Some(Operation::Upload { from, to, bytes }) if !overlap => unsafe {
                ptr::copy_nonoverlapping(from.as_ptr::<u8>(), to.address() as *mut u8, bytes);
            },
            Some(upload) => submission.enqueue(Lane::Main, 0, &upload, null_mut())?,
            None => {}
        }
        if submission.queue.timed {
            submission.recording.events.resize_with(commands.len(), || None);
        }
        lanes::issue(commands, overlap, &mut submission)
    }

    /// Enqueues the commands, with the host's arrays that they work on handed to the device meanwhile.
    fn enqueue_borrowing(
        &mut self,
        commands: &[Command],
        changes: Changes<'_>,
        recording: &mut Recording,
    ) -> Result<()> {
        let (main, uses) = (self.lane(Lane::Main)?, self.context.borrowed_by(commands));
        // SAFETY: the caller of `Queue::submit` keeps the buffers alive, and each submission maps them again.
        let handed = uses.iter().try_for_each(|used| unsafe { self.context.hand_to_device(main, used) });
        let issued = handed.and_then(|()| self.enqueue(commands, changes, recording));
        for used in &uses {
            // SAFETY: the same.
            self.last = Some(Arc::new(event_of(|event| unsafe { self.context.hand_to_host(main, used, event) })?));
        }
        issued.and_then(|()| self.flush(Lane::Main))
    }

    fn finish(&self, queue: &Handle) -> Result<()> {
        stacks::with_room(self.needs_stack, || self.context.finish(queue))
    }

    /// `clFinish` need not fail when a command has ended abnormally, and rusticl's returns early after a flush. Only an
    /// event is sure to tell.
    fn await_last_command(&self, event: Option<Arc<Handle>>) -> Result<()> {
        if let Some(event) = &event {
            // SAFETY: the list holds one live event. If its command failed, the status says how.
            stacks::with_room(self.needs_stack, || unsafe { ffi::clWaitForEvents(1, &event.raw()) });
        }
        let status = event.and_then(|event| {
            let name = ffi::CL_EVENT_COMMAND_EXECUTION_STATUS;
            // SAFETY: the event is alive, and `Query` passes valid room.
            (|room, value, size| unsafe { ffi::clGetEventInfo(event.raw(), name, room, value, size) }).value::<i32>()
        });
        status.filter(|&status| status < 0).map_or(Ok(()), |status| self.context.status.check("a command", status))
    }

    /// Waits for every lane, even if one fails or they never joined.
    fn drain(&self) -> Result<()> {
        let finished = self.lanes.iter().flatten().map(|queue| self.finish(queue)).fold(Ok(()), Result::and);
        finished.and(self.await_last_command(self.last.clone()))
    }
}

impl Queue for OpenClQueue {
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        self.context.status.0.alive()?;
        if self.timed != list.is_timed() {
            self.wait()?;
            (self.lanes, self.timed) = (Default::default(), list.is_timed());
        }
        list.submit_with(|commands, changes, recording| self.enqueue_borrowing(commands, changes, recording))
            .inspect_err(|_| (_, self.last) = (self.drain(), None))
    }

    fn wait(&mut self) -> Result<()> {
        let Some(main) = &self.lanes[Lane::Main as usize] else { return Ok(()) };
        let last = self.last.take();
        self.finish(main).and_then(|()| self.await_last_command(last)).map(|()| self.needs_stack = false).map_err(
            |error| {
                _ = self.drain();
                // The specification leaves a context unusable once a command has ended abnormally.
                if error.kind == ErrorKind::OutOfMemory {
                    error
                } else {
                    self.context.status.error(ErrorKind::Lost, error.cause)
                }
            },
        )
    }

    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        let span = |event: &Handle| {
            let time = |name| {
                // SAFETY: the event is alive, and `Query` passes valid room.
                (|room, value, size| unsafe { ffi::clGetEventProfilingInfo(event.raw(), name, room, value, size) })
                    .value()
            };
            time(ffi::CL_PROFILING_COMMAND_START).zip(time(ffi::CL_PROFILING_COMMAND_END))
        };
        let events = list.recording::<Recording>().into_iter().flat_map(|recording| &recording.events);
        Ok(Timing::from_spans(&events.map(|event| event.as_deref().and_then(span)).collect::<Vec<_>>()))
    }
}

impl Drop for OpenClQueue {
    fn drop(&mut self) {
        _ = self.drain();
    }
}

/// One submission of a list, whose memory the caller of `Queue::submit` vouches for.
struct Submission<'a> {
    queue: &'a mut OpenClQueue,
    recording: &'a mut Recording,
    /// The index of the last command that does anything.
    last: Option<usize>,
}

impl Submission<'_> {
    fn enqueue(&mut self, lane: Lane, index: usize, operation: &Operation, event: *mut cl_event) -> Result<()> {
        if let Operation::Launch(launch) = operation {
            self.queue.needs_stack |= launch.kernel.downcast::<OpenClKernel>().needs_stack(launch);
        }
        let (queue, context) = (self.queue.lane(lane)?, &self.queue.context);
        // SAFETY: the caller of `Queue::submit` vouches for the operation.
        unsafe {
            match *operation {
                Operation::Upload { from, to, bytes } => {
                    context.copy(queue, Place::Host(from), Place::Device(to), bytes, event)
                }
                Operation::Download { from, to, bytes } => {
                    context.copy(queue, Place::Device(from), Place::Host(to), bytes, event)
                }
                Operation::Copy { from, to, bytes } => {
                    context.copy(queue, Place::Device(from), Place::Device(to), bytes, event)
                }
                Operation::Fill { to, value, bytes } => context.fill(queue, to, value, bytes, event),
                Operation::Launch(ref launch) => {
                    let frame = || self.recording.frames.arguments(index);
                    launch.kernel.downcast::<OpenClKernel>().launch(queue, launch, frame, event)
                }
            }
        }
    }
}

/// Owns the event that `enqueue` stores.
pub fn event_of(enqueue: impl FnOnce(*mut cl_event) -> Result<()>) -> Result<Handle> {
    let mut event = null_mut();
    enqueue(&mut event)?;
    // SAFETY: a command that was enqueued has stored a new event.
    Ok(unsafe { Handle::new(event, ffi::clReleaseEvent) })
}

impl Streams for Submission<'_> {
    type Event = Handle;

    fn run(&mut self, lane: Lane, index: usize, operation: &Operation) -> Result<()> {
        let is_last = self.last == Some(index);
        if !self.queue.timed && !is_last {
            return self.enqueue(lane, index, operation, null_mut());
        }
        let event = Arc::new(event_of(|event| self.enqueue(lane, index, operation, event))?);
        if is_last {
            self.queue.last = Some(event.clone());
        }
        if self.queue.timed {
            self.recording.events[index] = Some(event);
        }
        Ok(())
    }

    fn signal(&mut self, lane: Lane) -> Result<Handle> {
        let queue = self.queue.lane(lane)?;
        let event = event_of(|event| {
            // SAFETY: the queue is alive.
            let status = unsafe { ffi::clEnqueueMarkerWithWaitList(queue, 0, null(), event) };
            self.queue.context.status.check("clEnqueueMarkerWithWaitList", status)
        })?;
        // Another queue may only wait for what has been flushed.
        self.queue.flush(lane).map(|()| event)
    }

    fn hold(&mut self, lane: Lane, event: &Handle) -> Result<()> {
        // SAFETY: the list holds one live event.
        let status = unsafe { ffi::clEnqueueBarrierWithWaitList(self.queue.lane(lane)?, 1, &event.raw(), null_mut()) };
        self.queue.context.status.check("clEnqueueBarrierWithWaitList", status)
    }
}
