//! Checks every device of this machine against the `Device` contract, and prints each runtime's fixed costs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use updraft_runtime::device::{CommandList, Device, Discovery, Operation, Settings, Slot};
use updraft_runtime_tests::{CHECKS, Rig, list_of};

const RUNTIMES: &[fn(&Settings) -> Discovery] =
    &[updraft_cuda::discover, updraft_opencl::discover, updraft_level_zero::discover];

fn main() -> ExitCode {
    let (mut devices, mut failures) = (0, 0);
    for discover in RUNTIMES {
        let start = Instant::now();
        let found = discover(&Settings::default());
        found.problems.iter().for_each(|problem| println!("{problem}"));
        let listing_time = start.elapsed();
        for device in &found.devices {
            println!("{}, listed in {listing_time:.1?}\n  {:?}", device.info().label(), device.info().target);
            devices += 1;
            failures += catch_unwind(AssertUnwindSafe(|| check(device))).unwrap_or(1);
        }
    }
    println!("{devices} devices, {failures} failures");
    if devices > 0 && failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the number of checks that fail.
fn check(device: &Arc<dyn Device>) -> usize {
    let start = Instant::now();
    device.start().unwrap();
    println!("  started in {:.1?}", start.elapsed());
    let start = Instant::now();
    let mut rig = Rig::new(device);
    println!("  first kernel built in {:.1?}", start.elapsed());
    let failed = CHECKS.iter().filter(|(name, check)| {
        let passed = catch_unwind(AssertUnwindSafe(|| check(&mut rig))).is_ok();
        println!("  {name}: {}", if passed { "ok" } else { "FAILED" });
        !passed
    });
    let failures = failed.count();
    print_fixed_costs(&mut rig);
    failures
}

fn print_fixed_costs(rig: &mut Rig) {
    const N: usize = 1024;
    let (memory, host) = (rig.holding(&[0; N]), rig.device.allocate_host(4 * N).unwrap());
    let add = rig.adding(memory.pointer(), memory.pointer(), N, 1);
    let upload = Operation::Upload { from: host.pointer(), to: memory.pointer(), bytes: 4 * N };
    let download = Operation::Download { from: memory.pointer(), to: host.pointer(), bytes: 4 * N };
    for count in [1, 2, 3, 8, 100] {
        time(rig, &format!("{count} launches"), vec![add.clone(); count], |_, _| {});
    }
    time(rig, "100 launches, each with a new scalar", vec![add.clone(); 100], |list, run| {
        (0..100).for_each(|index| list.set_slot(index, Rig::ADDEND_SLOT, Slot::Scalar(run)));
    });
    time(rig, "upload and 8 launches", [vec![upload.clone()], vec![add.clone(); 8]].concat(), |_, _| {});
    time(rig, "4 KiB round trip, pinned", vec![upload, add, download], |_, _| {});
    if let Some(mapped) = host.mapped() {
        time(rig, "4 KiB round trip, mapped", vec![rig.adding(mapped, mapped, N, 1)], |_, _| {});
    }
}

fn time(rig: &mut Rig, what: &str, operations: Vec<Operation>, change: impl Fn(&mut CommandList, u64)) {
    let mut list = list_of(operations);
    let run_once = |run| {
        let start = Instant::now();
        change(&mut list, run);
        rig.run(&mut list);
        start.elapsed()
    };
    let mut times: Vec<_> = (0..200).map(run_once).collect();
    times.sort();
    println!("  {what}: median {:.1?}", times[times.len() / 2]);
}
