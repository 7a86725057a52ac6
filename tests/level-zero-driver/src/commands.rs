//! Command lists, queues and events.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Instant;

use level_zero_sys::*;
use updraft_runtime::device::{self, Grid, Launch, Operation, Slot};

use crate::cpu;
use crate::memory::{Heap, heap};
use crate::modules::{Kernel, Program};
use crate::objects::{Object, fallible, require};
use crate::properties::{COMPUTE_GROUP, MAX_FILL_PATTERN, NANOSECONDS_PER_TICK, TIMESTAMP_BITS};

enum Work {
    Barrier,
    Copy { from: usize, to: usize, bytes: usize },
    Fill { to: usize, pattern: Vec<u8>, bytes: usize },
    Launch { program: Weak<Program>, grid: Grid, slots: Vec<Slot>, indirect: bool },
}

struct Command {
    work: Work,
    /// The serial numbers of the allocations that it named when it was appended.
    allocations: Vec<u64>,
    event: Option<Timestamp>,
}

type Timestamp = Arc<OnceLock<ze_kernel_timestamp_data_t>>;

/// Queues share the commands while the list is in flight.
#[derive(Default)]
pub struct List {
    commands: Arc<Vec<Command>>,
    closed: bool,
}

impl Object for List {
    type Handle = _ze_command_list_handle_t;
}

impl Drop for List {
    fn drop(&mut self) {
        assert_eq!(Arc::strong_count(&self.commands), 1, "a command list was reset or destroyed in flight");
    }
}

pub struct Queue {
    pending: Vec<Arc<Vec<Command>>>,
    backend: Box<dyn device::Queue>,
}

impl Object for Queue {
    type Handle = _ze_command_queue_handle_t;
}

impl Drop for Queue {
    fn drop(&mut self) {
        assert!(self.pending.is_empty(), "a queue was destroyed with work in flight");
    }
}

pub struct EventPool {
    description: ze_event_pool_desc_t,
    events: Arc<()>,
}

impl Object for EventPool {
    type Handle = _ze_event_pool_handle_t;
}

impl Drop for EventPool {
    fn drop(&mut self) {
        assert_eq!(Arc::strong_count(&self.events), 1, "a pool was destroyed before its events");
    }
}

pub struct Event {
    timestamp: Timestamp,
    _pool: Arc<()>,
}

impl Object for Event {
    type Handle = _ze_event_handle_t;
}

pub unsafe extern "C" fn create_list(
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    description: *const ze_command_list_desc_t,
    out: *mut ze_command_list_handle_t,
) -> ze_result_t {
    assert_eq!((*description).commandQueueGroupOrdinal, COMPUTE_GROUP, "that queue group runs no kernels");
    fallible(|| List::default().publish(out))
}

pub unsafe extern "C" fn reset_list(list: ze_command_list_handle_t) -> ze_result_t {
    fallible(|| {
        *List::of(list) = List::default();
        Ok(())
    })
}

pub unsafe extern "C" fn close_list(list: ze_command_list_handle_t) -> ze_result_t {
    fallible(|| {
        List::of(list).closed = true;
        Ok(())
    })
}

/// `ranges` are the addresses and sizes that the work names.
unsafe fn append(
    list: ze_command_list_handle_t,
    work: Work,
    ranges: &[(usize, usize)],
    event: ze_event_handle_t,
    waits: u32,
) -> ze_result_t {
    fallible(|| {
        require(waits == 0, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)?;
        let (list, mut heap) = (List::of(list), heap());
        assert!(!list.closed, "a command was appended to a closed list");
        let allocations =
            ranges.iter().filter_map(|&(start, bytes)| Some(heap.holding(start, bytes)?.serial)).collect();
        let event = (!event.is_null()).then(|| Event::of(event).timestamp.clone());
        Arc::get_mut(&mut list.commands).expect("an open list is idle").push(Command { work, allocations, event });
        Ok(())
    })
}

pub unsafe extern "C" fn append_barrier(
    list: ze_command_list_handle_t,
    event: ze_event_handle_t,
    waits: u32,
    _: *mut ze_event_handle_t,
) -> ze_result_t {
    append(list, Work::Barrier, &[], event, waits)
}

pub unsafe extern "C" fn append_copy(
    list: ze_command_list_handle_t,
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    event: ze_event_handle_t,
    waits: u32,
    _: *mut ze_event_handle_t,
) -> ze_result_t {
    let (from, to) = (from as usize, to as usize);
    assert!(from.abs_diff(to) >= bytes, "the ranges of a copy overlap");
    append(list, Work::Copy { from, to, bytes }, &[(from, bytes), (to, bytes)], event, waits)
}

pub unsafe extern "C" fn append_fill(
    list: ze_command_list_handle_t,
    to: *mut c_void,
    pattern: *const c_void,
    width: usize,
    bytes: usize,
    event: ze_event_handle_t,
    waits: u32,
    _: *mut ze_event_handle_t,
) -> ze_result_t {
    assert!(width.is_power_of_two() && width <= MAX_FILL_PATTERN && bytes.is_multiple_of(width), "bad fill pattern");
    let (to, pattern) = (to as usize, std::slice::from_raw_parts(pattern.cast(), width).to_vec());
    append(list, Work::Fill { to, pattern, bytes }, &[(to, bytes)], event, waits)
}

pub unsafe extern "C" fn append_launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: *const ze_group_count_t,
    event: ze_event_handle_t,
    waits: u32,
    _: *mut ze_event_handle_t,
) -> ze_result_t {
    let (kernel, groups) = (Kernel::of(kernel), *groups);
    let slots: Vec<_> = kernel.arguments.iter().map(|argument| argument.expect("an argument was never set")).collect();
    let pointers = slots.iter().filter(|slot| matches!(slot, Slot::Memory(_)));
    let ranges: Vec<_> = pointers.map(|slot| (slot.bits() as usize, 0)).collect();
    let grid = Grid {
        groups: [groups.groupCountX, groups.groupCountY, groups.groupCountZ],
        group_size: kernel.group_size.expect("the group size was never set"),
    };
    assert!(!grid.is_empty(), "a launch has no groups");
    let indirect = kernel.indirect_access & ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE != 0;
    append(
        list,
        Work::Launch { program: Arc::downgrade(&kernel.program), grid, slots, indirect },
        &ranges,
        event,
        waits,
    )
}

pub unsafe extern "C" fn create_queue(
    _: ze_context_handle_t,
    _: ze_device_handle_t,
    description: *const ze_command_queue_desc_t,
    out: *mut ze_command_queue_handle_t,
) -> ze_result_t {
    assert_eq!((*description).ordinal, COMPUTE_GROUP, "that queue group runs no kernels");
    fallible(|| {
        Queue { pending: Vec::new(), backend: cpu().queue().map_err(|_| ZE_RESULT_ERROR_UNKNOWN)? }.publish(out)
    })
}

pub unsafe extern "C" fn execute(
    queue: ze_command_queue_handle_t,
    count: u32,
    lists: *mut ze_command_list_handle_t,
    fence: ze_fence_handle_t,
) -> ze_result_t {
    fallible(|| {
        require(fence.is_null(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)?;
        for &list in std::slice::from_raw_parts(lists, count as usize) {
            let list = List::of(list);
            assert!(
                list.closed && Arc::strong_count(&list.commands) == 1,
                "a list was executed while open or in flight"
            );
            Queue::of(queue).pending.push(list.commands.clone());
        }
        Ok(())
    })
}

pub unsafe extern "C" fn synchronize(queue: ze_command_queue_handle_t, _timeout: u64) -> ze_result_t {
    fallible(|| {
        let (queue, mut heap) = (Queue::of(queue), heap());
        let pending = std::mem::take(&mut queue.pending);
        let commands: Vec<&Command> = pending.iter().flat_map(|list| list.iter()).collect();
        let unordered = commands.split(|command| matches!(command.work, Work::Barrier));
        let ran =
            unordered.flat_map(|commands| commands.iter().rev()).try_for_each(|command| queue.run(&mut heap, command));
        heap.expose(|_| false);
        ran.map_err(|error| {
            eprintln!("Level Zero test driver: {error}");
            ZE_RESULT_ERROR_UNKNOWN
        })
    })
}

impl Queue {
    unsafe fn run(&mut self, heap: &mut Heap, command: &Command) -> device::Result<()> {
        assert!(
            command.allocations.iter().all(|&serial| heap.is_live(serial)),
            "a command names memory that was freed"
        );
        let indirect = matches!(command.work, Work::Launch { indirect: true, .. });
        heap.expose(|allocation| command.allocations.contains(&allocation.serial) || (indirect && allocation.resident));
        let start = ticks();
        match &command.work {
            Work::Barrier => {}
            Work::Copy { from, to, bytes } => ptr::copy_nonoverlapping(*from as *const u8, *to as *mut u8, *bytes),
            Work::Fill { to, pattern, bytes } => {
                let target = std::slice::from_raw_parts_mut(*to as *mut u8, *bytes);
                target.chunks_exact_mut(pattern.len()).for_each(|chunk| chunk.copy_from_slice(pattern));
            }
            Work::Launch { program, grid, slots, .. } => {
                let kernel = program.upgrade().expect("a launch names a module that was destroyed").kernel.clone();
                let mut list = device::CommandList::new();
                list.push(Operation::Launch(Launch { kernel, grid: *grid, slots: slots[..].into() }));
                self.backend.submit(&mut list).and_then(|()| self.backend.wait())?;
            }
        }
        if let Some(event) = &command.event {
            let signalled = event.set(ze_kernel_timestamp_data_t { kernelStart: start, kernelEnd: ticks() });
            assert!(signalled.is_ok(), "an event was signalled twice without a reset");
        }
        Ok(())
    }
}

/// The clock starts just before it wraps.
fn ticks() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    (ORIGIN.elapsed().as_nanos() as u64 / NANOSECONDS_PER_TICK).wrapping_sub(1000) % (1 << TIMESTAMP_BITS)
}

pub unsafe extern "C" fn create_event_pool(
    _: ze_context_handle_t,
    description: *const ze_event_pool_desc_t,
    _devices: u32,
    _: *mut ze_device_handle_t,
    out: *mut ze_event_pool_handle_t,
) -> ze_result_t {
    fallible(|| EventPool { description: *description, events: Arc::default() }.publish(out))
}

pub unsafe extern "C" fn create_event(
    pool: ze_event_pool_handle_t,
    description: *const ze_event_desc_t,
    out: *mut ze_event_handle_t,
) -> ze_result_t {
    let pool = EventPool::of(pool);
    assert!((*description).index < pool.description.count, "an event is outside its pool");
    fallible(|| {
        require(
            pool.description.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        )?;
        Event { timestamp: Timestamp::default(), _pool: pool.events.clone() }.publish(out)
    })
}

pub unsafe extern "C" fn query_timestamp(
    event: ze_event_handle_t,
    out: *mut ze_kernel_timestamp_result_t,
) -> ze_result_t {
    fallible(|| {
        let span = *Event::of(event).timestamp.get().ok_or(ZE_RESULT_NOT_READY)?;
        out.write(ze_kernel_timestamp_result_t { global: span, context: span });
        Ok(())
    })
}
