//! A device with a queue, and short ways to use them.

use std::sync::Arc;

use updraft_codegen::{Module, Options};
use updraft_runtime::device::{
    CommandList, Device, DeviceMemory, DevicePointer, Grid, HostPointer, Kernel, KernelSource, Launch, Operation,
    Queue, Slot,
};

const GROUP_SIZE: u32 = 32;

const ADD: &str = r#"function "add"(n: i32, k: i32) {
    global from: i32[n]
    global to: i32[n]
    i = group_id.x * local_size.x + local_id.x
    if i < n {
        old = load from[i]
        store to[i], old + k
    }
}"#;

/// A device under test.
pub struct Rig {
    /// The device.
    pub device: Arc<dyn Device>,
    /// A queue of the device.
    pub queue: Box<dyn Queue>,
    /// Stores `from[i] + k` in `to[i]`, for each `i` below `n`.
    pub add: Arc<dyn Kernel>,
}

impl Rig {
    /// The slot of `k` in [`Rig::add`], after the runtime's three, two buffers and `n`.
    pub const ADDEND_SLOT: usize = 6;

    /// Starts the device.
    pub fn new(device: &Arc<dyn Device>) -> Self {
        Self { device: device.clone(), queue: device.queue().unwrap(), add: build(&**device, ADD) }
    }

    /// The code of [`Rig::add`].
    pub fn add_module(&self) -> Module {
        emit(&*self.device, ADD)
    }

    /// Builds a kernel from the IR's text form.
    pub fn build(&self, text: &str) -> Arc<dyn Kernel> {
        build(&*self.device, text)
    }

    /// Submits the list and waits for it. The checks keep whatever it names alive meanwhile.
    pub fn run(&mut self, list: &mut CommandList) {
        // SAFETY: the wait follows at once.
        unsafe { self.queue.submit(list) }.and_then(|()| self.queue.wait()).unwrap();
    }

    /// Runs the operations in order, once.
    pub fn run_once(&mut self, operations: impl IntoIterator<Item = Operation>) {
        self.run(&mut list_of(operations));
    }

    /// New device memory that holds `values`.
    pub fn holding(&mut self, values: &[i32]) -> DeviceMemory {
        let memory = self.device.allocate(size_of_val(values) as u64).unwrap();
        let from = HostPointer::of(values.as_ptr());
        self.run_once([Operation::Upload { from, to: memory.pointer(), bytes: size_of_val(values) }]);
        memory
    }

    /// What the memory holds.
    pub fn read(&mut self, memory: &DeviceMemory) -> Vec<i32> {
        let mut values = vec![0; memory.bytes() as usize / size_of::<i32>()];
        let to = HostPointer::of(values.as_mut_ptr());
        self.run_once([Operation::Download { from: memory.pointer(), to, bytes: memory.bytes() as usize }]);
        values
    }

    /// A launch of [`Rig::add`].
    pub fn adding(&self, from: DevicePointer, to: DevicePointer, n: usize, k: i32) -> Operation {
        launch(&self.add, n, &[from, to], &[n as i32, k])
    }
}

/// A list of the operations.
pub fn list_of(operations: impl IntoIterator<Item = Operation>) -> CommandList {
    let mut list = CommandList::new();
    for operation in operations {
        list.push(operation);
    }
    list
}

/// A grid of at least `threads` along x.
pub fn grid(threads: usize) -> Grid {
    Grid { groups: [(threads as u32).div_ceil(GROUP_SIZE), 1, 1], group_size: [GROUP_SIZE, 1, 1] }
}

/// A launch of a kernel that cannot fail, so that it needs no failure record.
pub fn launch(kernel: &Arc<dyn Kernel>, threads: usize, buffers: &[DevicePointer], scalars: &[i32]) -> Operation {
    let null = Slot::Memory(DevicePointer::default());
    let buffers = buffers.iter().map(|&buffer| Slot::Memory(buffer));
    let scalars = scalars.iter().map(|&scalar| Slot::Scalar(scalar.cast_unsigned().into()));
    let slots = [null, null, Slot::Scalar(0)].into_iter().chain(buffers).chain(scalars).collect();
    Operation::Launch(Launch { kernel: kernel.clone(), grid: grid(threads), slots })
}

/// `first`, `first + 1` and so on.
pub fn counting(first: i32, count: usize) -> Vec<i32> {
    (first..).take(count).collect()
}

fn emit(device: &dyn Device, text: &str) -> Module {
    updraft_codegen::emit(&updraft_ir::parse(text).unwrap(), &device.info().target, &Options::default()).unwrap()
}

fn build(device: &dyn Device, text: &str) -> Arc<dyn Kernel> {
    KernelSource::with_module(&emit(device, text), |source| device.build(&source)).unwrap()
}
