//! What a driver is asked to do once a plan has warmed up.

use crate::device::{self, Probe};
use crate::host::{self, Ints, Kernel, Pending, TOUCHED};
use std::sync::atomic::Ordering::SeqCst;
use updraft_codegen::RUNTIME_SLOTS;
use updraft_runtime::device::{Command, Lane, Operation, Slot};
use updraft_runtime::host::{Binding, HostBuffer, TaskCode, Tasks};
use updraft_runtime::plan::{GraphOptions, GraphSpec, Plan, Role};

/// The one submission that an execution makes, and how many of its commands differ from the time before.
fn submission(plan: &mut Plan, probe: &Probe) -> (Vec<Command>, Option<usize>) {
    probe.submissions.lock().unwrap().clear();
    plan.execute(0..1).unwrap();
    let [only] = std::mem::take(&mut *probe.submissions.lock().unwrap()).try_into().expect("one submission");
    only
}

fn count(commands: &[Command], test: impl Fn(&Command) -> bool) -> usize {
    commands.iter().filter(|command| test(command)).count()
}

#[test]
fn equal_tasks_share_a_kernel_and_a_new_scalar_changes_one_command() {
    let (context, probe) = device::open(true);
    let [from, to] = [1, 0].map(|value| Ints::new(&[value; TOUCHED], true));
    let tasks = (0..20).map(|_| Kernel::Add.on(&from, &to, 1, 100)).collect();
    let mut plan = host::plan(vec![host::graph(tasks, &[(Role::DownloadAlways, &to)])], &context, false);
    plan.execute(0..1).unwrap();
    assert_eq!(submission(&mut plan, &probe).1, Some(0));
    plan.tasks_mut::<Pending>(0).0.push((7, Kernel::Add.on(&from, &to, 1, 200)));
    assert_eq!(submission(&mut plan, &probe).1, Some(1));
    assert_eq!(to.every(1), [3 * 20 * 101 + 100; TOUCHED]);
    assert_eq!(probe.builds.load(SeqCst), 1);
}

#[test]
fn each_launch_starts_where_the_last_ended_and_no_recording_changes() {
    for tasks in 1..=3 {
        let (context, probe) = device::open(true);
        let [from, to] = [1, 0].map(|value| Ints::new(&[value; 3000], true));
        let graph = host::graph(
            (0..tasks).map(|_| Kernel::Add.on(&from, &to, 1, 10)).collect(),
            &[(Role::DownloadAlways, &to)],
        );
        let mut plan = host::plan(vec![graph], &context, false);
        (0..4).for_each(|_| plan.execute(0..1).unwrap());
        let mut directions = Vec::new();
        for _ in 0..2 {
            let (commands, changes) = submission(&mut plan, &probe);
            assert_eq!(changes, Some(0));
            directions.extend(commands.iter().filter_map(|command| match &command.operation {
                Operation::Launch(launch) => Some(launch.slots[RUNTIME_SLOTS + 2].bits()),
                _ => None,
            }));
        }
        assert_eq!(directions.len(), 2 * tasks);
        assert!(directions.windows(2).all(|pair| pair[0] + pair[1] == 1), "{directions:?}");
        assert_eq!(to.every(1), [6 * 11 * tasks as i32; 3000]);
    }
}

#[test]
fn small_arrays_travel_in_one_copy_each_way() {
    let (context, probe) = device::open(false);
    let arrays: Vec<_> = (0..6).map(|value| Ints::new(&[value; 70], value % 2 == 0)).collect();
    let tasks = arrays.chunks(2).map(|pair| Kernel::Add.on(&pair[0], &pair[1], 1, 10)).collect();
    let transfers = arrays.iter().flat_map(|array| [(Role::UploadAlways, array), (Role::DownloadAlways, array)]);
    let mut plan = host::plan(vec![host::graph(tasks, &transfers.collect::<Vec<_>>())], &context, false);
    let (commands, _) = submission(&mut plan, &probe);
    assert_eq!(count(&commands, |command| matches!(command.operation, Operation::Upload { .. })), 1);
    assert_eq!(count(&commands, |command| matches!(command.operation, Operation::Download { .. })), 1);
    assert_eq!(arrays.iter().map(|array| array.every(69)[1]).collect::<Vec<_>>(), [0, 11, 2, 15, 4, 19]);
}

#[test]
fn large_transfers_overlap_the_kernel() {
    let (context, probe) = device::open(true);
    let (trips, stride) = (8200, 256);
    let [from, to] = [1, 0].map(|value| Ints::new(&vec![value; trips * stride + 5], true));
    let transfers = [(Role::UploadAlways, &from), (Role::UploadAlways, &to), (Role::DownloadAlways, &to)];
    let graph = host::graph(vec![Kernel::Add.on(&from, &to, stride, 10)], &transfers);
    let mut plan = host::plan(vec![graph], &context, true);
    plan.execute(0..1).unwrap();
    for index in (0..=trips).map(|trip| trip * stride) {
        from.set(index, index as i32);
        to.set(index + 1, -1);
    }
    let (commands, _) = submission(&mut plan, &probe);
    for lane in [Lane::Upload, Lane::Main, Lane::Download] {
        assert!(count(&commands, |command| command.lane == lane) >= 2, "{commands:?}");
    }
    let expected = |index: usize| [index as i32 + 21, -1].get(index % stride).copied().unwrap_or(0);
    assert!(to.every(1).into_iter().eq((0..trips * stride + 5).map(expected)));
}

#[test]
fn intermediates_of_fused_tasks_are_stored_only_once_they_are_asked_for() {
    let (context, probe) = device::open(true);
    let [from, middle, to] = [5, 0, 0].map(|value| Ints::new(&[value; TOUCHED], true));
    let tasks = vec![Kernel::Set.on(&from, &middle, 1, 100), Kernel::Set.on(&middle, &to, 1, 200)];
    let transfers = [(Role::UploadAlways, &from), (Role::DownloadAlways, &to)];
    let mut plan = host::plan(vec![host::graph(tasks, &transfers)], &context, true);
    let arrays_used = |plan: &mut Plan| {
        let (commands, _) = submission(plan, &probe);
        let [Command { operation: Operation::Launch(launch), .. }] = &commands[..] else { panic!("{commands:?}") };
        launch.slots[3..].iter().filter(|slot| matches!(slot, Slot::Memory(_))).count()
    };
    assert_eq!(arrays_used(&mut plan), 2);
    from.set(0, 7);
    plan.tasks_mut::<Pending>(0).0.push((0, Kernel::Set.on(&from, &middle, 1, 300)));
    plan.compile(0..1).unwrap();
    assert!(plan.download(0..1, &middle.named()).unwrap());
    assert_eq!(middle.every(1), [105; TOUCHED]);
    assert_eq!(arrays_used(&mut plan), 3);
    assert_eq!(to.every(TOUCHED), [507]);
}

#[test]
fn a_graph_with_no_task_uploads_for_its_consumers() {
    let (context, _) = device::open(true);
    let [from, to] = [1, 0].map(|value| Ints::new(&[value; TOUCHED], true));
    let loader = host::graph(Vec::new(), &[(Role::UploadAlways, &from)]);
    let transfers = [(Role::Consume(Some(0)), &from), (Role::DownloadAlways, &to)];
    let user = host::graph(vec![Kernel::Set.on(&from, &to, 1, 100)], &transfers);
    let mut plan = host::plan(vec![loader, user], &context, true);
    for value in 2..5 {
        from.set(0, value);
        plan.execute(0..1).unwrap();
        from.set(0, -1);
        plan.execute(1..2).unwrap();
        assert_eq!(to.every(TOUCHED), [value + 100]);
    }
}

/// Tasks that note whether each execution asked for their arrays of objects to be walked again.
struct Walks(Pending, Vec<bool>);

impl Tasks for Walks {
    fn refresh(&mut self, repacks: bool, changed: &mut dyn FnMut(usize, Binding)) -> updraft_runtime::Result<()> {
        self.1.push(repacks);
        self.0.refresh(repacks, changed)
    }
}

#[test]
fn an_array_of_objects_that_no_kernel_needs_is_not_walked_again_and_again() {
    let (context, _) = device::open(true);
    let text = "function f(n: i32) {\n global unused: i32[n]\n global out: i32[n]\n store out[0], n\n}";
    let arrays = [Ints::packed(&[0; 4]), Ints::new(&[0; 4], true)];
    let buffers = arrays.iter().map(|array| HostBuffer { array: array.clone(), owners: Vec::new() }).collect();
    let code = TaskCode::Translated(updraft_ir::parse(text).unwrap().into());
    let task = Binding { code, scalars: vec![4], buffers, is_inexact: false };
    let tasks = Box::new(Walks(Pending(vec![(0, task.clone())]), Vec::new()));
    let mut plan = host::plan(vec![GraphSpec { tasks, ..host::graph(vec![task], &[]) }], &context, false);
    plan.execute(0..1).unwrap();
    plan.tasks_mut::<Walks>(0).1.clear();
    (0..2).for_each(|_| plan.execute(0..1).unwrap());
    plan.free_memory(0..1);
    (0..2).for_each(|_| plan.execute(0..1).unwrap());
    assert_eq!(plan.tasks_mut::<Walks>(0).1, [false, false, true, false]);
}

#[test]
fn batches_see_their_windows_at_the_true_indices() {
    let (context, _) = device::open(true);
    let values: Vec<i32> = (0..5000).collect();
    let [from, to] = [Ints::new(&values, true), Ints::new(&[0; 5000], true)];
    let graph = host::graph(vec![Kernel::Set.on(&from, &to, 1, 7)], &[(Role::DownloadAlways, &to)]);
    let mut plan = host::plan(vec![graph], &context, false);
    plan.configure(0, GraphOptions { batch_bytes: Some(8192), ..host::options(vec![context]) }).unwrap();
    plan.execute(0..1).unwrap();
    assert_eq!(to.every(1), (7..5007).collect::<Vec<_>>());
}
