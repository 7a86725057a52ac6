//! Graphs that return before the device has finished, on a device that runs commands only when it is waited for.

use crate::device::{self, Probe};
use crate::host::{self, Ints, Kernel};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use updraft_runtime::Error;
use updraft_runtime::device::ErrorKind;
use updraft_runtime::plan::{Plan, Role};

/// `total += step` in graphs 0 and 1, and `out = total` in graph 2.
fn chain(maps_host_memory: bool, first: Kernel) -> (Plan, Arc<Probe>, [Arc<Ints>; 3]) {
    let (context, probe) = device::open(maps_host_memory);
    let arrays @ [step, total, out] = &[1, 0, 0].map(|value| Ints::new(&[value], true));
    let adding = |kernel: Kernel| {
        host::graph(vec![kernel.on(step, total, 1, 0)], &[(Role::UploadAlways, step), (Role::Consume(None), total)])
    };
    let transfers = [(Role::Consume(None), total), (Role::DownloadAlways, out)];
    let showing = host::graph(vec![Kernel::Set.on(total, out, 1, 0)], &transfers);
    (host::plan(vec![adding(first), adding(Kernel::Add), showing], &context, true), probe, arrays.clone())
}

/// Executes a graph, and tells whether that returned with no wait.
fn returns_early(plan: &mut Plan, probe: &Probe, graph: usize) -> bool {
    let before = probe.waits.load(SeqCst);
    plan.execute(graph..graph + 1).unwrap();
    probe.waits.load(SeqCst) == before
}

/// An execution that a busy machine has made long is waited for, so this may take a few rounds.
fn run_until_the_second_graph_is_left_running(plan: &mut Plan, probe: &Probe) {
    for _ in 0..1000 {
        plan.execute(2..3).unwrap();
        plan.execute(0..1).unwrap();
        if returns_early(plan, probe, 1) {
            return;
        }
    }
    panic!("every execution waited");
}

#[test]
fn each_link_runs_on_the_input_that_it_was_given() {
    for maps_host_memory in [false, true] {
        let (mut plan, probe, [step, _, out]) = chain(maps_host_memory, Kernel::Add);
        run_until_the_second_graph_is_left_running(&mut plan, &probe);
        plan.execute(2..3).unwrap();
        let (mut random, mut expected) = (fastrand::Rng::with_seed(1), out.every(1)[0]);
        for _ in 0..500 {
            let (graph, amount) = (random.usize(..3), random.i32(..100));
            step.set(0, amount);
            plan.execute(graph..graph + 1).unwrap();
            match graph {
                2 => assert_eq!(out.every(1), [expected]),
                _ => expected = expected.wrapping_add(amount),
            }
        }
    }
}

#[test]
fn a_graph_waits_if_it_is_repeated_or_can_throw() {
    let (mut plan, probe, _) = chain(true, Kernel::Divide);
    run_until_the_second_graph_is_left_running(&mut plan, &probe);
    plan.execute(1..2).unwrap();
    plan.execute(1..2).unwrap();
    assert!(!returns_early(&mut plan, &probe, 1));
    assert!(!returns_early(&mut plan, &probe, 0));
}

#[test]
fn a_failure_that_shows_later_spoils_what_only_the_device_had() {
    let (mut plan, probe, [_, total, _]) = chain(true, Kernel::Add);
    run_until_the_second_graph_is_left_running(&mut plan, &probe);
    *probe.fault.lock().unwrap() = Some((0, ErrorKind::Failed));
    assert!(matches!(plan.download(0..3, &total.named()), Err(Error::Device(_))));
    assert!(
        matches!(plan.download(0..3, &total.named()), Err(Error::Misuse(cause)) if cause.contains("earlier execution"))
    );
}
