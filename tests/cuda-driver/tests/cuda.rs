//! The CUDA runtime on drivers and GPUs that are not here.

#![cfg(target_os = "linux")]

use cudarc::driver::sys::CUresult;
use libloading::Library;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use updraft_cuda_driver::State;
use updraft_runtime::device::*;

fn with_state<T>(visit: impl FnOnce(&mut State) -> T) -> T {
    static DRIVER: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: Cargo builds the stand-in beside the test, and it has no initialisers.
        unsafe { Library::new(std::env::current_exe().unwrap().with_file_name("libupdraft_cuda_driver.so")) }.unwrap()
    });
    // SAFETY: this is the function's type, and one compiler built both sides.
    let state = unsafe { DRIVER.get::<fn() -> MutexGuard<'static, Option<State>>>(b"stand_in_state") }.unwrap();
    visit(state().get_or_insert_default())
}

/// Runs `test` on what a driver of this version finds, and requires that it leaks nothing.
fn posing_as(version: i32, sm: i32, test: impl FnOnce(Discovery)) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    with_state(|state| (state.version, state.sm, state.launches) = (version, sm, Vec::new()));
    test(updraft_cuda::discover(&Settings::default()));
    assert_eq!(with_state(|state| state.alive.values().map(|object| object.0).collect::<Vec<_>>()), [""; 0]);
}

fn launch(kernel: Arc<dyn Kernel>) -> Operation {
    Operation::Launch(Launch { kernel, grid: Grid { groups: [1; 3], group_size: [1; 3] }, slots: Slots::new() })
}

fn build_all(device: &dyn Device) -> Vec<Arc<dyn Kernel>> {
    let build = |kernel| {
        let module = updraft_codegen::emit(&kernel, &device.info().target, &Default::default()).unwrap();
        KernelSource::with_module(&module, |source| device.build(&source)).unwrap()
    };
    updraft_emitter_tests::kernels().into_iter().map(build).collect()
}

fn run(queue: &mut dyn Queue, list: &mut CommandList) -> Result<()> {
    // SAFETY: the tests keep their memory, and the stand-in runs no kernel.
    unsafe { queue.submit(list) }.and(queue.wait())
}

#[test]
fn a_driver_that_is_too_old_is_named() {
    posing_as(11_080, 86, |found| {
        assert!(found.devices.is_empty() && found.problems[0].contains("for CUDA 11.8"), "{:?}", found.problems);
    });
}

#[test]
fn every_gpu_and_driver_gets_code_that_it_takes() {
    for (version, sm) in [(12_000, 50), (12_000, 61), (12_000, 75), (12_000, 89), (12_040, 89), (13_000, 120)] {
        posing_as(version, sm, |found| assert!(!build_all(&*found.devices[0]).is_empty()));
    }
}

#[test]
fn data_makes_a_round_trip() {
    posing_as(12_000, 75, |found| {
        let (device, sent, mut received) = (&found.devices[0], [1_u8, 2, 3], [0_u8; 3]);
        let [first, second] = [(); 2].map(|()| device.allocate(3).unwrap());
        let mut list = CommandList::new();
        list.push(Operation::Upload { from: HostPointer::of(&sent), to: first.pointer(), bytes: 3 });
        list.push(Operation::Copy { from: first.pointer(), to: second.pointer(), bytes: 3 });
        list.push(Operation::Download { from: second.pointer(), to: HostPointer::of(received.as_mut_ptr()), bytes: 3 });
        run(&mut *device.queue().unwrap(), &mut list).unwrap();
        assert_eq!(received, sent);
    });
}

#[test]
fn only_a_kernel_that_waits_by_itself_is_started_early() {
    for (version, sm, graph) in [(13_000, 90, "graph~-~"), (12_020, 90, "graph---"), (13_000, 86, "graph---")] {
        posing_as(version, sm, |found| {
            let (device, mut list) = (&found.devices[0], CommandList::new());
            let ptx = KernelSource::new(Code::Ptx(".version 7.0 .target sm_80 .entry own() {}"), "own");
            let [ours, users] = [build_all(&**device).remove(0), device.build(&ptx).unwrap()].map(launch);
            [&ours, &ours, &users, &ours].into_iter().for_each(|it| _ = list.push(it.clone()));
            let mut queue = device.queue().unwrap();
            (0..2).for_each(|_| run(&mut *queue, &mut list).unwrap());
            assert_eq!(with_state(|state| state.launches.split_off(4)), [graph]);
            list.set(1, users);
            run(&mut *queue, &mut list).unwrap();
            assert!(!with_state(|state| state.launches.pop()).unwrap().starts_with("graph~"));
        });
    }
}

#[test]
fn branches_hold_until_a_launch_gets_another_kernel() {
    posing_as(13_000, 90, |found| {
        let (device, mut list) = (&found.devices[0], CommandList::new());
        let [first, second] = [(); 2].map(|()| launch(build_all(&**device).remove(0)));
        (0..3).for_each(|_| _ = list.push(first.clone()));
        list.set_branches(vec![[][..].into(), [][..].into(), [1, 0].into()].into());
        let mut queue = device.queue().unwrap();
        let mut edges = |list: &mut CommandList| {
            (0..4).for_each(|_| run(&mut *queue, list).unwrap());
            with_state(|state| state.launches.pop()).unwrap()
        };
        assert_eq!(edges(&mut list), "graph--");
        list.set(1, second);
        assert_eq!(edges(&mut list), "graph~~");
    });
}

#[test]
fn a_timeout_is_explained_and_loses_the_device() {
    posing_as(12_000, 75, |found| {
        let (device, mut list) = (&found.devices[0], CommandList::new());
        list.push(launch(build_all(&**device).remove(0)));
        with_state(|state| state.fault = Some(CUresult::CUDA_ERROR_LAUNCH_TIMEOUT));
        let error = run(&mut *device.queue().unwrap(), &mut list).unwrap_err();
        assert!(error.kind == ErrorKind::Lost && error.cause.contains("from its display"), "{error}");
        assert_eq!(device.start().unwrap_err().kind, ErrorKind::Lost);
    });
}
