//! Plans on a device whose system would reset it after a long launch.

use crate::device;
use crate::host::{self, Ints, Kernel};
use updraft_runtime::device::Operation;
use updraft_runtime::plan::Role;

#[test]
fn a_grid_that_has_not_been_timed_runs_a_wave_at_a_time() {
    let (context, probe) = device::open_watched();
    let values: Vec<i32> = (0..20_000).collect();
    let [from, to] = [(); 2].map(|()| Ints::new(&values, true));
    let transfers = [(Role::UploadAlways, &from), (Role::UploadAlways, &to), (Role::DownloadAlways, &to)];
    let mut plan = host::plan(vec![host::graph(vec![Kernel::Add.on(&from, &to, 1, 5)], &transfers)], &context, true);
    plan.execute(0..1).unwrap();
    assert!(to.every(1).into_iter().eq(values.iter().map(|value| 2 * value + 5)));

    let submissions = probe.submissions.lock().unwrap();
    let launches: Vec<_> = submissions
        .iter()
        .filter_map(|(commands, _)| match &commands[0].operation {
            Operation::Launch(launch) => Some((commands.len(), launch.grid.groups)),
            _ => None,
        })
        .collect();
    assert!(launches.len() > 2 && launches[0] == (1, [1; 3]), "{launches:?}");
}
