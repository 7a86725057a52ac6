//! Issues command lists to CUDA streams.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult, CUstream, CUstream_flags};
use updraft_runtime::device::lanes::{self, Streams};
use updraft_runtime::device::{
    CommandList, DevicePointer, HostPointer, Lane, Launch, Operation, Queue, Result, Timing,
};

use crate::context::{Context, Owned};
use crate::driver;
use crate::graph::Graphs;
use crate::kernel::CudaKernel;
use crate::libraries::CudaRoutine;
use crate::memory::{self, Registration};

/// What a list keeps between submissions.
#[derive(Default)]
struct Recording {
    graphs: Graphs,
    /// For a timed list, an event before it and a pair around each command.
    origin: Option<Owned<CUevent>>,
    spans: Vec<Option<[Owned<CUevent>; 2]>>,
}

/// A stream for each lane in use.
pub struct CudaQueue {
    lanes: [Option<Owned<CUstream>>; Lane::COUNT],
    /// Memory that copies in flight rely on being pinned, whoever pinned it.
    pinned: Vec<Arc<Registration>>,
    context: Arc<Context>,
}

impl CudaQueue {
    pub fn new(context: Arc<Context>) -> Self {
        Self { lanes: Default::default(), pinned: Vec::new(), context }
    }

    fn lane(&mut self, lane: Lane) -> Result<CUstream> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the calls are a pair.
        let create = || unsafe {
            self.context.create("cuStreamCreate", driver::cuStreamDestroy_v2, |out| driver::cuStreamCreate(out, flags))
        };
        match &mut self.lanes[lane as usize] {
            Some(stream) => Ok(stream.raw()),
            empty => Ok(empty.insert(create()?).raw()),
        }
    }

    fn event(&mut self, lane: Lane, flags: CUevent_flags) -> Result<Owned<CUevent>> {
        let (stream, context) = (self.lane(lane)?, &self.context);
        // SAFETY: the calls are a pair. The driver keeps an event that is destroyed early until it has happened.
        let event = unsafe {
            context.create("cuEventCreate", driver::cuEventDestroy_v2, |out| driver::cuEventCreate(out, flags as u32))
        }?;
        // SAFETY: both are of the current context.
        context.check("cuEventRecord", unsafe { driver::cuEventRecord(event.raw(), stream) }).map(|()| event)
    }

    /// Waits for the first `lanes` lanes, even if one fails.
    fn drain(&mut self, lanes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let finish = |stream: &Owned<CUstream>| {
            // SAFETY: the stream is alive.
            self.context.check("cuStreamSynchronize", unsafe { driver::cuStreamSynchronize(stream.raw()) })
        };
        let result = self.lanes[..lanes].iter().flatten().map(finish).fold(Ok(()), Result::and);
        self.pinned.clear();
        result
    }

    /// Calls `copy` with the host address, the offset and the size of each piece of a transfer.
    fn transfer(
        &mut self,
        call: &str,
        host: HostPointer,
        bytes: usize,
        copy: impl Fn(HostPointer, u64, usize) -> CUresult,
    ) -> Result<()> {
        memory::pieces(host.0..host.0 + bytes, &mut self.pinned).try_for_each(|piece| {
            self.context.check(call, copy(HostPointer(piece.start), (piece.start - host.0) as u64, piece.len()))
        })
    }

    /// # Safety
    /// As for `Queue::submit`.
    unsafe fn enqueue(&mut self, stream: CUstream, operation: &Operation) -> Result<()> {
        // SAFETY: the caller vouches for the operation.
        unsafe {
            match *operation {
                Operation::Upload { from, to, bytes } => {
                    self.transfer("cuMemcpyHtoDAsync", from, bytes, |host, offset, bytes| {
                        driver::cuMemcpyHtoDAsync_v2(to.address() + offset, host.as_ptr(), bytes, stream)
                    })
                }
                Operation::Download { from, to, bytes } => {
                    self.transfer("cuMemcpyDtoHAsync", to, bytes, |host, offset, bytes| {
                        driver::cuMemcpyDtoHAsync_v2(host.as_ptr(), from.address() + offset, bytes, stream)
                    })
                }
                Operation::Copy { from, to, bytes } => self.context.check(
                    "cuMemcpyDtoDAsync",
                    driver::cuMemcpyDtoDAsync_v2(to.address(), from.address(), bytes, stream),
                ),
                Operation::Fill { to, value, bytes } => self.fill(stream, to, value, bytes),
                Operation::Launch(ref launch) => match CudaRoutine::of(launch) {
                    Some(routine) => routine.launch(stream, launch),
                    None => self.launch(stream, launch),
                },
            }
        }
    }

    unsafe fn fill(&self, stream: CUstream, to: DevicePointer, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        self.context.check("cuMemsetD8Async", unsafe { driver::cuMemsetD8Async(to.address(), value, bytes, stream) })
    }

    unsafe fn launch(&self, stream: CUstream, launch: &Launch) -> Result<()> {
        CudaKernel::describe(launch, |it| {
            // SAFETY: the caller vouches for the arguments, which the driver copies.
            let status = unsafe {
                driver::cuLaunchKernel(
                    it.func,
                    it.gridDimX,
                    it.gridDimY,
                    it.gridDimZ,
                    it.blockDimX,
                    it.blockDimY,
                    it.blockDimZ,
                    it.sharedMemBytes,
                    stream,
                    it.kernelParams,
                    null_mut(),
                )
            };
            self.context.check("cuLaunchKernel", status)
        })
    }
}

impl Queue for CudaQueue {
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        self.context.health.alive()?;
        let (timed, _current) = (list.is_timed(), self.context.enter()?);
        let sample: Vec<_> = (0..if timed { list.commands().len() } else { 0 }).map(|it| list.weight(it) > 0).collect();
        let branches = list.branches().filter(|branches| !branches.is_empty()).cloned();
        let issued = list.submit_with(|commands, changes, recording: &mut Recording| {
            recording.spans.clear();
            if timed {
                recording.graphs = Graphs::default();
                recording.origin = Some(self.event(Lane::Main, CUevent_flags::CU_EVENT_DEFAULT)?);
                recording.spans.resize_with(commands.len(), || None);
            } else {
                recording.graphs.update(&self.context, (commands, branches.as_deref()), changes);
            }
            lanes::issue(commands, true, &mut Submission { queue: self, recording, sample: &sample })
        });
        issued.inspect_err(|_| _ = self.drain(Lane::COUNT))
    }

    fn wait(&mut self) -> Result<()> {
        self.drain(1)
    }

    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        let Some(Recording { origin: Some(origin), spans, .. }) = list.recording() else { return Ok(Vec::new()) };
        let _current = self.context.enter()?;
        let between = |first: &Owned<CUevent>, second: &Owned<CUevent>| {
            let mut milliseconds = 0.0;
            // SAFETY: both events are alive and were recorded.
            let status = unsafe { driver::cuEventElapsedTime(&mut milliseconds, first.raw(), second.raw()) };
            self.context.check("cuEventElapsedTime", status).map(|()| (f64::from(milliseconds) * 1e6) as u64)
        };
        let span = |[start, end]: &[Owned<CUevent>; 2]| {
            let began = between(origin, start)?;
            Ok((began, began + between(start, end)?))
        };
        let spans = spans.iter().map(|events| events.as_ref().map(span).transpose());
        Ok(Timing::from_spans(&spans.collect::<Result<Vec<_>>>()?))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        _ = self.drain(Lane::COUNT);
    }
}

/// One submission of a list, whose memory the caller of `Queue::submit` vouches for.
struct Submission<'a> {
    queue: &'a mut CudaQueue,
    recording: &'a mut Recording,
    /// Which commands to time.
    sample: &'a [bool],
}

impl Streams for Submission<'_> {
    type Event = Owned<CUevent>;

    fn run(&mut self, lane: Lane, index: usize, operation: &Operation) -> Result<()> {
        let stream = self.queue.lane(lane)?;
        match self.recording.graphs.covering(index) {
            // SAFETY: the caller of `Queue::submit` vouches for the launches.
            Some(graph) if graph.run.start == index => unsafe { graph.launch(&self.queue.context, stream) },
            Some(_) => Ok(()),
            None => {
                let timed = self.sample.get(index) == Some(&true);
                let start = timed.then(|| self.queue.event(lane, CUevent_flags::CU_EVENT_DEFAULT)).transpose()?;
                // SAFETY: the caller of `Queue::submit` vouches for the operation.
                unsafe { self.queue.enqueue(stream, operation) }?;
                if let Some(start) = start {
                    self.recording.spans[index] =
                        Some([start, self.queue.event(lane, CUevent_flags::CU_EVENT_DEFAULT)?]);
                }
                Ok(())
            }
        }
    }

    fn signal(&mut self, lane: Lane) -> Result<Self::Event> {
        self.queue.event(lane, CUevent_flags::CU_EVENT_DISABLE_TIMING)
    }

    fn hold(&mut self, lane: Lane, event: &Self::Event) -> Result<()> {
        // SAFETY: both are of the current context.
        let status = unsafe { driver::cuStreamWaitEvent(self.queue.lane(lane)?, event.raw(), 0) };
        self.queue.context.check("cuStreamWaitEvent", status)
    }
}
