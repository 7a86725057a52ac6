//! A host with arrays of `int` and three kernels.

use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Instant;
use updraft_ir::Function;
use updraft_runtime::host::*;
use updraft_runtime::plan::{GraphOptions, GraphSpec, Named, Plan, Role};
use updraft_runtime::{Context, Flags, Result};

/// Kernels touch about this many elements of an array of any size, so that the interpreter is quick.
pub const TOUCHED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// `to[k] += from[k] + amount`
    Add,
    /// `to[k] += amount / from[k]`
    Divide,
    /// `to[k] = from[k] + amount`, on all elements.
    Set,
}

impl Kernel {
    fn function(self) -> Arc<Function> {
        static FUNCTIONS: LazyLock<[Arc<Function>; 3]> = LazyLock::new(|| {
            let strided = ("trips", "stride");
            [
                (strided, "", "y + (x + amount)"),
                (strided, "check site0 x != 0", "y + amount / x"),
                (("n", "1"), "", "x + amount"),
            ]
            .map(|((trips, stride), check, value)| {
                let text = format!(
                    r#"function "kernel"(n: i32, trips: i32, stride: i32, amount: i32) {{
                        global from: i32[n]
                        global to: i32[n]
                        for parallel i in 0..{trips} {{
                            x = load from[i * {stride}]
                            {check}
                            y = load to[i * {stride}]
                            store to[i * {stride}], {value}
                        }}
                    }}
                    site0 implicit "java.lang.ArithmeticException""#
                );
                Arc::new(updraft_ir::parse(&text).unwrap())
            })
        });
        FUNCTIONS[self as usize].clone()
    }

    /// The task that touches every `stride`th element.
    pub fn on(self, from: &Arc<Ints>, to: &Arc<Ints>, stride: usize, amount: i32) -> Binding {
        let length = to.cells.len();
        let buffers = [from, to].map(|array| HostBuffer { array: array.clone(), owners: Vec::new() }).into();
        let scalars = vec![length as u64, length.div_ceil(stride) as u64, stride as u64, u64::from(amount as u32)];
        Binding { code: TaskCode::Translated(self.function()), scalars, buffers, is_inexact: false }
    }
}

pub struct Ints {
    info: ArrayInfo,
    cells: Arc<[AtomicI32]>,
}

impl Ints {
    pub fn new(values: &[i32], is_owned: bool) -> Arc<Self> {
        static OBJECTS: AtomicU64 = AtomicU64::new(0);
        let cells: Arc<[AtomicI32]> = values.iter().copied().map(AtomicI32::new).collect();
        let info = ArrayInfo {
            key: ArrayKey { object: ObjectId(OBJECTS.fetch_add(1, Relaxed)), part: None },
            bytes: 4 * values.len(),
            element_bytes: 4,
            header_bytes: 0,
            memory: if is_owned { Memory::Owned(cells.as_ptr().expose_provenance()) } else { Memory::Movable },
            writable: true,
        };
        Arc::new(Self { info, cells })
    }

    /// An array of one element that claims to be larger.
    pub fn pretending(bytes: usize) -> Arc<Self> {
        let small = Self::new(&[0], false);
        Arc::new(Self { info: ArrayInfo { bytes, ..small.info.clone() }, cells: small.cells.clone() })
    }

    /// The same elements, as if they were the fields of many objects.
    pub fn packed(values: &[i32]) -> Arc<Self> {
        let plain = Self::new(values, false);
        Arc::new(Self { info: ArrayInfo { memory: Memory::Packed, ..plain.info.clone() }, cells: plain.cells.clone() })
    }

    pub fn set(&self, index: usize, value: i32) {
        self.cells[index].store(value, Relaxed);
    }

    pub fn every(&self, stride: usize) -> Vec<i32> {
        self.cells.iter().step_by(stride).map(|cell| cell.load(Relaxed)).collect()
    }

    pub fn named(self: &Arc<Self>) -> Named {
        Named { object: self.info.key.object, reachable: Vec::new(), arrays: vec![self.clone()] }
    }

    fn address(&self, offset: usize, bytes: usize) -> *mut u8 {
        assert!(offset + bytes <= 4 * self.cells.len());
        self.cells.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset)
    }
}

impl HostArray for Ints {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn read(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the range is in bounds, and one thread uses the array.
        unsafe { self.address(offset, to.len()).copy_to(to.as_mut_ptr(), to.len()) };
        Ok(())
    }

    fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: as above, and atomics may be written through a shared reference.
        unsafe { self.address(offset, from.len()).copy_from(from.as_ptr(), from.len()) };
        Ok(())
    }

    fn merge(&self, offset: usize, change: &Change<'_>) -> Result<bool> {
        let bytes = change.after.len();
        // SAFETY: as above.
        Ok(change.apply(unsafe { std::slice::from_raw_parts_mut(self.address(offset, bytes), bytes) }))
    }

    fn weaken(&self) -> Result<Arc<dyn HostArray>> {
        Ok(Arc::new(Self {
            info: ArrayInfo { memory: Memory::Movable, ..self.info.clone() },
            cells: self.cells.clone(),
        }))
    }

    fn is_alive(&self) -> bool {
        true
    }
}

/// The bindings that the plan has yet to hear of, by task.
pub struct Pending(pub Vec<(usize, Binding)>);

impl Tasks for Pending {
    fn refresh(&mut self, _: bool, changed: &mut dyn FnMut(usize, Binding)) -> Result<()> {
        self.0.drain(..).for_each(|(task, binding)| changed(task, binding));
        Ok(())
    }
}

struct Silent;

impl Host for Silent {
    fn print(&self, text: &str) -> Result<()> {
        panic!("nothing was asked for, but the plan printed {text}")
    }

    fn now(&self) -> Instant {
        Instant::now() + crate::device::PRETENDED.get()
    }

    fn notice(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

pub fn graph(tasks: Vec<Binding>, transfers: &[(Role, &Arc<Ints>)]) -> GraphSpec {
    GraphSpec {
        name: "g".into(),
        task_names: (0..tasks.len()).map(|task| format!("t{task}")).collect(),
        tasks: Box::new(Pending(tasks.into_iter().enumerate().collect())),
        transfers: transfers.iter().map(|(role, array)| (*role, array.named())).collect(),
        infer_transfers: false,
    }
}

pub fn options(devices: Vec<Arc<Context>>) -> GraphOptions {
    GraphOptions { devices, checks: true, ..GraphOptions::default() }
}

pub fn plan(graphs: Vec<GraphSpec>, context: &Arc<Context>, fusion: bool) -> Plan {
    plan_with(graphs, context, Flags { fusion, tuning: false, ..Flags::parse(|_| None).unwrap() })
}

pub fn plan_with(graphs: Vec<GraphSpec>, context: &Arc<Context>, flags: Flags) -> Plan {
    let counts: Vec<usize> = graphs.iter().map(|graph| graph.task_names.len()).collect();
    let mut plan = Plan::new(graphs, flags, Box::new(Silent));
    for (graph, count) in counts.into_iter().enumerate() {
        plan.configure(graph, options(vec![context.clone(); count])).unwrap();
    }
    plan
}
