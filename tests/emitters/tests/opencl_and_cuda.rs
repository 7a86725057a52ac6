//! Every device that is present computes what the interpreter does, in each format that it takes.

use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use updraft_codegen::{FAILURE_FLAG_BYTES, FAILURE_RECORD_BYTES, Options, decode_failure, emit};
use updraft_emitter_tests::kernels;
use updraft_ir::interpret::{self, Array, Interpreter, Stop};
use updraft_ir::{CodeFormat, Element, Failure, Function, Scalar, Target, Type};
use updraft_runtime::device::{
    Code, CommandList, Device, Grid, HostPointer, KernelSource, Launch, Operation, Settings, Slot,
};

const GRID: Grid = Grid { groups: [4, 1, 1], group_size: [64, 1, 1] };
const LENGTH: usize = 4096;
const PASSING: i32 = 250;
const FAILING: i32 = 249;

static DEVICES: LazyLock<Vec<Arc<dyn Device>>> = LazyLock::new(|| {
    let mut devices = updraft_cuda::discover(&Settings::default()).devices;
    devices.extend(updraft_opencl::discover(&Settings::default()).devices);
    devices.dedup_by_key(|device| (device.info().platform.clone(), device.info().target.format));
    assert!(!devices.is_empty(), "no driver was found; `./dev test` installs two");
    devices
});

/// Each pair of 16 awkward numbers lands at one index of the first two buffers. Random bits follow.
fn contents(element: Element, position: usize) -> Array {
    let ty = element.ty();
    let least = Scalar::from_bits(ty, 1).as_float().unwrap_or(0.0);
    let (big, nan, infinity) = (2f64.powi(31), f64::NAN, f64::INFINITY);
    let reals =
        [0.0, -0.0, 1.0, -1.0, 2.5, -3.5, 0.1, least, -least * 4097.0, big, -1e19, 3e38, 65520.0, nan, infinity, 3e-6];
    let top = i64::MIN >> (64 - ty.bits());
    let ints = [0, 1, -1, 2, 7, -8, 31, 32, 65, -65, 0x7c01, 0x83ff, (1 << 24) + 1, top, !top, top + 1];
    let mut random = fastrand::Rng::with_seed(position as u64);
    let element_at = |index: usize| match (index, (index >> (position % 2 * 4)) % 16) {
        (256.., _) => Scalar::from_bits(ty, random.u64(..)),
        (_, choice) if ty.is_float() => Scalar::F64(reals[choice]).convert(ty),
        (_, choice) => Scalar::I64(ints[choice]).convert(ty),
    };
    Array::new(element, (0..LENGTH).map(element_at))
}

fn grid(kernel: &Function) -> Grid {
    if kernel.group_size == Some([1; 3]) { Grid { groups: [256, 1, 1], group_size: [1; 3] } } else { GRID }
}

fn inputs(kernel: &Function) -> Vec<Array> {
    kernel
        .global_buffers()
        .enumerate()
        .map(|(position, buffer)| contents(kernel.buffers[buffer].element, position))
        .collect()
}

fn params(kernel: &Function, n: i32) -> Vec<Scalar> {
    kernel.params.iter().map(|&ty| if ty == Type::I32 { Scalar::I32(n) } else { Scalar::F32(1.1) }).collect()
}

fn interpreted(kernel: &Function, n: i32) -> Result<Vec<Array>, Failure> {
    let arrays = inputs(kernel);
    let buffers: Vec<_> = arrays.iter().map(Array::bytes).collect();
    let grid = interpret::Grid::new(grid(kernel).groups, grid(kernel).group_size);
    match Interpreter::new(kernel).launch(&params(kernel, n), &buffers, grid) {
        Ok(_) => Ok(arrays),
        Err(Stop::Thrown(failure)) => Err(failure),
        Err(Stop::Fault(fault)) => panic!("{}: {}", kernel.name, fault.report),
    }
}

/// Runs `kernel` with the failure flag set or clear at first, and returns its buffers and its failure.
fn run(
    device: &dyn Device,
    target: &Target,
    kernel: &Function,
    n: i32,
    failed_before: bool,
) -> (Vec<Array>, Option<Failure>) {
    let module = emit(kernel, target, &Options { follows_failure: failed_before, ..Options::default() }).unwrap();
    let (text, words);
    let code = match module.format {
        CodeFormat::SpirV { .. } => {
            words = module.code.chunks(4).map(bytemuck::pod_read_unaligned).collect::<Vec<u32>>();
            Code::SpirV(&words)
        }
        format => {
            text = module.listing();
            if format == CodeFormat::OpenClC { Code::OpenClC(&text) } else { Code::Ptx(&text) }
        }
    };
    let source =
        KernelSource { dynamic_shared_bytes: module.dynamic_local_bytes, ..KernelSource::new(code, &module.entry) };
    let built = device.build(&source).unwrap_or_else(|error| panic!("{}\n{error}", module.listing()));

    let arrays = inputs(kernel);
    let record = [const { Cell::new(0) }; FAILURE_RECORD_BYTES];
    let flag = vec![Cell::new(u8::from(failed_before)); FAILURE_FLAG_BYTES];
    let host: Vec<&[Cell<u8>]> = [&record[..], &flag].into_iter().chain(arrays.iter().map(Array::bytes)).collect();
    let memory: Vec<_> = host.iter().map(|bytes| device.allocate(bytes.len() as u64).unwrap()).collect();
    let copies =
        host.iter().zip(&memory).map(|(bytes, block)| (HostPointer::of(bytes.as_ptr()), block.pointer(), bytes.len()));
    let mut slots: Vec<Slot> = memory.iter().map(|block| Slot::Memory(block.pointer())).collect();
    slots.insert(2, Slot::Scalar(0));
    slots.extend(params(kernel, n).into_iter().map(|param| Slot::Scalar(param.bits())));

    let mut list = CommandList::new();
    copies.clone().for_each(|(from, to, bytes)| _ = list.push(Operation::Upload { from, to, bytes }));
    list.push(Operation::Launch(Launch { kernel: built, grid: grid(kernel), slots: slots.into() }));
    copies.for_each(|(to, from, bytes)| _ = list.push(Operation::Download { from, to, bytes }));
    let mut queue = device.queue().unwrap();
    // SAFETY: all memory outlives the wait, and the interpreter has shown that the kernel stays within its buffers.
    unsafe { queue.submit(&mut list) }.unwrap();
    queue.wait().unwrap();
    (arrays, decode_failure(&record.map(Cell::into_inner)))
}

fn assert_same(what: &str, actual: &[Array], expected: &[Array]) {
    for (position, (actual, expected)) in actual.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b) {
        let is_nan = |x: Scalar| x.as_float().is_some_and(f64::is_nan);
        for (index, (a, b)) in actual.elements().into_iter().zip(expected.elements()).enumerate() {
            assert!(a == b || is_nan(a) && is_nan(b), "{what}: buffer {position} has {a} at {index}, not {b}");
        }
    }
}

/// Calls `test` with each device and each kernel that `wanted` accepts and the device has room for.
fn each(wanted: impl Fn(&Function) -> bool, test: impl Fn(&str, &dyn Device, &Target, &Function)) {
    for kernel in kernels().iter().filter(|kernel| wanted(kernel)) {
        for device in DEVICES.iter() {
            let target = &device.info().target;
            if !matches!(emit(kernel, target, &Options::default()), Err(updraft_codegen::Error::LocalMemory { .. })) {
                test(&format!("{} as {:?}", kernel.name, target.format), &**device, target, kernel);
            }
        }
    }
}

fn assert_succeeds(what: &str, device: &dyn Device, target: &Target, kernel: &Function) {
    let expected = interpreted(kernel, PASSING).unwrap();
    let (actual, failure) = run(device, target, kernel, PASSING, false);
    assert_eq!(failure, None, "{what}");
    assert_same(what, &actual, &expected);
}

#[test]
fn results_are_the_interpreters() {
    each(|_| true, assert_succeeds);
}

#[test]
fn corrected_division_and_roots_are_exact() {
    each(
        |kernel| kernel.name == "F32 arithmetic",
        |what, device, target, kernel| {
            assert_succeeds(what, device, &Target { exact_division: false, ..target.clone() }, kernel);
        },
    );
}

#[test]
fn a_failure_is_reported_and_no_group_hangs() {
    each(
        |kernel| !kernel.source.sites.is_empty(),
        |what, device, target, kernel| {
            let expected = interpreted(kernel, FAILING).err();
            assert!(expected.is_some(), "{what}");
            assert_eq!(run(device, target, kernel, FAILING, false).1, expected, "{what}");
        },
    );
}

#[test]
fn a_kernel_does_nothing_after_a_failure() {
    each(
        |kernel| !kernel.source.sites.is_empty() || kernel.name == "atomics",
        |what, device, target, kernel| {
            let (actual, failure) = run(device, target, kernel, FAILING, true);
            assert_eq!(failure, None, "{what}");
            assert_same(what, &actual, &inputs(kernel));
        },
    );
}
