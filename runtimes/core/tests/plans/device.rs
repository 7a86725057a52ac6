//! A device that is as unhelpful as a driver may be.
//!
//! It runs nothing until it is waited for, and then in the least convenient order that the lanes allow. It can fail
//! any one call, and it counts what is alive. The interpreter does the work.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use updraft_interpreter::InterpreterDevice;
use updraft_ir::{Function, Speeds, Target};
use updraft_runtime::Context;
use updraft_runtime::device::*;

const SMALL_GPU: Target = Target { compute_units: 1, cache: 0, ..Target::H100 };

thread_local! {
    /// How far the host's clock is ahead, by what [`Probe::seconds`] says of this thread's submissions.
    pub static PRETENDED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

#[derive(Default)]
pub struct Probe {
    /// The number of calls until one fails, and how it does.
    pub fault: Mutex<Option<(usize, ErrorKind)>>,
    /// Allocations and registrations.
    pub live: AtomicUsize,
    pub builds: AtomicUsize,
    /// How many milliseconds a launch is said to take, if not one.
    pub milliseconds: Mutex<Option<Clock>>,
    /// How many seconds a whole submission is said to take.
    pub seconds: Mutex<Option<Clock<[Command]>>>,
    pub waits: AtomicUsize,
    /// How many lists were asked for their timings.
    pub timed: AtomicUsize,
    /// Changes each command before it runs.
    pub bug: Mutex<Option<fn(&mut Operation)>>,
    /// Every submission, and how many of its commands had changed if not all.
    pub submissions: Mutex<Vec<(Vec<Command>, Option<usize>)>>,
}

pub type Clock<T = Launch> = Box<dyn Fn(&T) -> u64 + Send>;

impl Probe {
    fn call(&self, name: &str) -> Result<()> {
        match &mut *self.fault.lock().unwrap() {
            Some((0, ErrorKind::Lost)) => Err(DeviceError::new(ErrorKind::Lost, "test device", "it is gone")),
            fault @ Some((0, _)) => {
                Err(DeviceError::new(fault.take().unwrap().1, "test device", format!("{name} failed")))
            }
            Some((calls, _)) => {
                *calls -= 1;
                Ok(())
            }
            None => Ok(()),
        }
    }
}

struct Alive(Arc<Probe>);

impl Alive {
    fn new(probe: &Arc<Probe>) -> Self {
        probe.live.fetch_add(1, SeqCst);
        Self(probe.clone())
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.live.fetch_sub(1, SeqCst);
    }
}

struct TestDevice {
    inner: InterpreterDevice,
    maps_host_memory: bool,
    probe: Arc<Probe>,
}

/// A GPU with one compute unit and no cache, whose kernels can address pinned memory or not.
pub fn new(maps_host_memory: bool) -> (Arc<dyn Device>, Arc<Probe>) {
    posing_as(SMALL_GPU, maps_host_memory)
}

fn posing_as(target: Target, maps_host_memory: bool) -> (Arc<dyn Device>, Arc<Probe>) {
    let (inner, probe) = (InterpreterDevice::new(target), Arc::default());
    let device = TestDevice { inner, maps_host_memory, probe: Arc::clone(&probe) };
    (Arc::new(device), probe)
}

/// A [new] device, ready for plans.
pub fn open(maps_host_memory: bool) -> (Arc<Context>, Arc<Probe>) {
    ready(new(maps_host_memory))
}

/// The same with a watchdog, and room for one group at a time.
pub fn open_watched() -> (Arc<Context>, Arc<Probe>) {
    let speeds = Speeds { resident_groups: 1, ..SMALL_GPU.speeds };
    ready(posing_as(Target { watchdog: true, speeds, ..SMALL_GPU }, true))
}

/// A device whose launches cost so little that small kernels are not joined.
pub fn open_eager() -> (Arc<Context>, Arc<Probe>) {
    ready(posing_as(Target { speeds: Speeds { launch_nanos: 1, ..SMALL_GPU.speeds }, ..SMALL_GPU }, true))
}

/// The same, but so slow to compute that small kernels are long.
pub fn open_slow() -> (Arc<Context>, Arc<Probe>) {
    let speeds = Speeds { launch_nanos: 1, clock_mhz: 1, ..SMALL_GPU.speeds };
    ready(posing_as(Target { speeds, ..SMALL_GPU }, true))
}

fn ready((device, probe): (Arc<dyn Device>, Arc<Probe>)) -> (Arc<Context>, Arc<Probe>) {
    let disk = DiskCache::new(&Settings { no_cache: true, ..Settings::default() });
    (Arc::new(Context::new(device, Arc::new(disk), false)), probe)
}

impl Device for TestDevice {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    fn start(&self) -> Result<()> {
        Ok(())
    }

    fn allocate(&self, bytes: u64) -> Result<DeviceMemory> {
        self.probe.call("allocation")?;
        let memory = self.inner.allocate(bytes)?;
        Ok(DeviceMemory::new(memory.pointer().base, bytes, (memory, Alive::new(&self.probe))))
    }

    fn allocate_host(&self, bytes: usize) -> Result<HostMemory> {
        self.probe.call("pinned allocation")?;
        let memory = self.inner.allocate_host(bytes)?;
        let mapped = memory.mapped().filter(|_| self.maps_host_memory);
        Ok(HostMemory::new(memory.pointer(), mapped, bytes, (memory, Alive::new(&self.probe))))
    }

    unsafe fn register_host(&self, start: HostPointer, bytes: usize) -> Option<HostMemory> {
        self.probe.call("registration").ok()?;
        Some(HostMemory::new(start, None, bytes, Alive::new(&self.probe)))
    }

    fn free_memory(&self) -> Option<u64> {
        Some(12345)
    }

    fn interpret(&self, kernel: &Function, options: &updraft_codegen::Options) -> Option<Result<Arc<dyn Kernel>>> {
        self.probe.builds.fetch_add(1, SeqCst);
        self.probe.call("build").map_or_else(|error| Some(Err(error)), |()| self.inner.interpret(kernel, options))
    }

    fn build(&self, source: &KernelSource<'_>) -> Result<Arc<dyn Kernel>> {
        self.inner.build(source)
    }

    fn load(&self, source: &KernelSource<'_>, binary: &[u8]) -> Result<Arc<dyn Kernel>> {
        self.inner.load(source, binary)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.probe.call("queue creation")?;
        Ok(Box::new(LateQueue { inner: self.inner.queue()?, pending: CommandList::new(), probe: self.probe.clone() }))
    }
}

struct LateQueue {
    inner: Box<dyn Queue>,
    pending: CommandList,
    probe: Arc<Probe>,
}

/// Downloads as early as they may run, and uploads as late.
fn worst_order(commands: &[Command]) -> Vec<usize> {
    let mut order = Vec::new();
    while order.len() < commands.len() {
        let next_in = |lane| (0..commands.len()).find(|index| commands[*index].lane == lane && !order.contains(index));
        let mut heads = [Lane::Download, Lane::Main, Lane::Upload].into_iter().filter_map(next_in);
        order.push(heads.find(|&index| commands[index].after.iter().all(|earlier| order.contains(earlier))).unwrap());
    }
    order
}

impl Queue for LateQueue {
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        list.submit_with(|commands, changes, (): &mut ()| {
            self.probe.call("submission").inspect_err(|_| self.pending.clear())?;
            let changed = if let Changes::Operations(indices) = changes { Some(indices.len()) } else { None };
            self.probe.submissions.lock().unwrap().push((commands.to_vec(), changed));
            let seconds = self.probe.seconds.lock().unwrap().as_ref().map_or(0, |clock| clock(commands));
            PRETENDED.set(PRETENDED.get() + Duration::from_secs(seconds));
            for index in worst_order(commands) {
                let mut operation = commands[index].operation.clone();
                self.probe.bug.lock().unwrap().iter().for_each(|bug| bug(&mut operation));
                self.pending.push(operation);
            }
            Ok(())
        })
    }

    fn wait(&mut self) -> Result<()> {
        self.probe.waits.fetch_add(1, SeqCst);
        let mut pending = std::mem::take(&mut self.pending);
        // SAFETY: those who submitted these commands keep their memory until this wait is over.
        unsafe { self.inner.submit(&mut pending) }?;
        self.probe.call("wait")
    }

    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        self.probe.timed.fetch_add(1, SeqCst);
        let clock = self.probe.milliseconds.lock().unwrap();
        let timing = |command: &Command| match (&command.operation, &*clock) {
            (Operation::Launch(launch), Some(clock)) => Timing { start: 0, duration: 1_000_000 * clock(launch) },
            _ => Timing { start: 0, duration: 1_000_000 },
        };
        Ok(list.commands().iter().map(timing).collect())
    }
}
