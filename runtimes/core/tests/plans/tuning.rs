//! Plans find the schedules that the test device says are fastest.

use crate::device::{self, Probe};
use crate::host::{self, Ints, Pending};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, LazyLock};
use updraft_ir::Function;
use updraft_runtime::device::{Command, Launch, Operation};
use updraft_runtime::host::{Binding, HostBuffer, TaskCode};
use updraft_runtime::plan::{Plan, Role};
use updraft_runtime::{Context, Flags};

const LENGTH: usize = 8192;

/// Two nests that cannot be fused, on the first `n` elements.
fn task(arrays: &[Arc<Ints>; 2], n: usize) -> Binding {
    static FUNCTION: LazyLock<Arc<Function>> = LazyLock::new(|| {
        let text = r#"function "twice"(length: i32, n: i32) {
            global a: i32[length]
            global b: i32[length]
            for parallel i in 0..n {
                store a[i], i
            }
            for parallel j in 0..n {
                x = load a[n - 1 - j]
                store b[j], x + j
            }
        }"#;
        Arc::new(updraft_ir::parse(text).unwrap())
    });
    let buffers = arrays.iter().map(|array| HostBuffer { array: array.clone(), owners: Vec::new() }).collect();
    Binding {
        code: TaskCode::Translated(FUNCTION.clone()),
        scalars: vec![LENGTH as u64, n as u64],
        buffers,
        is_inexact: false,
    }
}

struct Rig {
    context: Arc<Context>,
    probe: Arc<Probe>,
    arrays: [Arc<Ints>; 2],
}

impl Rig {
    fn new() -> Self {
        Self::on(device::open_eager())
    }

    fn on((context, probe): (Arc<Context>, Arc<Probe>)) -> Self {
        Self { context, probe, arrays: [(); 2].map(|()| Ints::new(&[0; LENGTH], false)) }
    }

    fn plan(&self, n: usize) -> Plan {
        let graph = host::graph(vec![task(&self.arrays, n)], &[(Role::DownloadAlways, &self.arrays[1])]);
        host::plan_with(vec![graph], &self.context, Flags::parse(|_| None).unwrap())
    }

    /// Executes a plan, checks its result, and gives its two kernels.
    fn kernels(&self, plan: &mut Plan, n: usize) -> [usize; 2] {
        self.probe.submissions.lock().unwrap().clear();
        plan.execute(0..1).unwrap();
        assert_eq!(self.arrays[1].every(1)[..n], vec![n as i32 - 1; n]);
        let commands = std::mem::take(&mut *self.probe.submissions.lock().unwrap()).into_iter().flat_map(|it| it.0);
        let kernel = |operation| if let Operation::Launch(launch) = operation { Some(identity(&launch)) } else { None };
        commands.filter_map(|command| kernel(command.operation)).collect::<Vec<_>>().try_into().unwrap()
    }

    /// Executes a plan until it has run the same kernels, which are `wanted`, more often than any trial or rest does.
    fn settle(&self, plan: &mut Plan, n: usize, wanted: impl Fn([usize; 2]) -> bool) -> [usize; 2] {
        let (mut latest, mut repeats) = ([0; 2], 0);
        for _ in 0..5000 {
            let kernels = self.kernels(plan, n);
            repeats =
                if std::mem::replace(&mut latest, kernels) == kernels && wanted(kernels) { repeats + 1 } else { 0 };
            if repeats == 20 {
                return kernels;
            }
        }
        panic!("the plan never settled");
    }

    /// Executes a plan until tuning is over, so that a new plan times nothing, and gives the kernels that have won.
    fn winners(&self, plan: &mut Plan) -> [usize; 2] {
        for _ in 0..500 {
            (0..10).for_each(|_| _ = self.kernels(plan, LENGTH));
            let (mut new, timed) = (self.plan(LENGTH), self.probe.timed.load(SeqCst));
            let [.., last] = [(); 4].map(|()| self.kernels(&mut new, LENGTH));
            if self.probe.timed.load(SeqCst) == timed {
                return last;
            }
        }
        panic!("tuning never ended");
    }

    fn say_are_fast(&self, is_fast: impl Fn(usize, &Launch) -> bool + Send + 'static) {
        let clock = move |launch: &Launch| if is_fast(identity(launch), launch) { 10 } else { 20 };
        *self.probe.milliseconds.lock().unwrap() = Some(Box::new(clock));
    }
}

fn identity(launch: &Launch) -> usize {
    Arc::as_ptr(&launch.kernel).addr()
}

#[test]
fn each_nest_gets_its_own_winner_which_serves_later_plans_at_once() {
    let rig = Rig::new();
    let mut plan = rig.plan(LENGTH);
    let [first, second] = rig.kernels(&mut plan, LENGTH);
    // No one index for the whole task is best: the first nest wants any rival, and the second its favourite.
    let slots = |launch: &Launch| {
        launch.slots.iter().filter(|it| matches!(it, updraft_runtime::device::Slot::Memory(_))).count()
    };
    rig.say_are_fast(move |kernel, launch| if slots(launch) == 3 { kernel != first } else { kernel == second });
    let winners = rig.settle(&mut plan, LENGTH, |[a, b]| a != first && b == second);
    assert_eq!(rig.kernels(&mut rig.plan(LENGTH), LENGTH), winners);
}

#[test]
fn each_scale_gets_its_own_winner() {
    let (rig, small) = (Rig::new(), LENGTH / 16);
    let mut plan = rig.plan(LENGTH);
    let favourites = rig.kernels(&mut plan, LENGTH);
    rig.say_are_fast(move |kernel, _| !favourites.contains(&kernel));
    let large = rig.settle(&mut plan, LENGTH, |kernels| kernels.iter().all(|it| !favourites.contains(it)));

    let resize = |plan: &mut Plan, n| plan.tasks_mut::<Pending>(0).0.push((0, task(&rig.arrays, n)));
    resize(&mut plan, small);
    rig.say_are_fast(move |kernel, _| !large.contains(&kernel));
    rig.settle(&mut plan, small, |kernels| kernels.iter().all(|it| !large.contains(it)));
    resize(&mut plan, LENGTH);
    assert_eq!(rig.kernels(&mut plan, LENGTH), large);
}

#[test]
fn long_kernels_that_win_one_by_one_must_also_win_together() {
    for (seconds_with_rivals, rivals_win) in [(200, false), (50, true)] {
        let rig = Rig::on(device::open_slow());
        *rig.probe.seconds.lock().unwrap() = Some(Box::new(|_| 100));
        let mut plan = rig.plan(LENGTH);
        let favourites = rig.kernels(&mut plan, LENGTH);
        rig.say_are_fast(move |kernel, _| !favourites.contains(&kernel));
        let is_rival =
            move |it: &Command| matches!(&it.operation, Operation::Launch(it) if !favourites.contains(&identity(it)));
        let clock = move |commands: &[Command]| if commands.iter().any(is_rival) { seconds_with_rivals } else { 100 };
        *rig.probe.seconds.lock().unwrap() = Some(Box::new(clock));
        assert_eq!(rig.winners(&mut plan).map(|kernel| !favourites.contains(&kernel)), [rivals_win; 2]);
    }
}
