//! A driver that gives wrong results is found out once, and left alone.

use crate::device;
use std::sync::atomic::Ordering::SeqCst;
use updraft_runtime::device::{Discovery, DiskCache, Operation, Settings, Slot, probe};

fn ends_loops_early(operation: &mut Operation) {
    if let Operation::Launch(launch) = operation {
        launch.slots[4] = Slot::Scalar(launch.slots[4].bits().min(65_535));
    }
}

fn never_delivers(operation: &mut Operation) {
    if let Operation::Download { bytes, .. } = operation {
        *bytes = 0;
    }
}

#[test]
fn only_a_faulty_driver_is_left_out_and_each_is_tested_once() {
    type Bug = fn(&mut Operation);
    let cases: [(Option<Bug>, _); 3] =
        [(None, None), (Some(ends_loops_early), Some("a long loop")), (Some(never_delivers), Some("no results"))];
    for (bug, fault) in cases {
        let (folder, (device, watch)) = (tempfile::tempdir().unwrap(), device::new(true));
        *watch.bug.lock().unwrap() = bug;
        let vet = |no_probe| {
            let settings = Settings { cache_folder: Some(folder.path().into()), no_probe, ..Settings::default() };
            let found = Discovery { devices: vec![device.clone()], problems: Vec::new() };
            probe::vet(found, &settings, &DiskCache::new(&settings))
        };
        for _ in 0..2 {
            let Discovery { devices, problems } = vet(false);
            assert_eq!((devices.len(), problems.len()), if fault.is_some() { (0, 1) } else { (1, 0) }, "{problems:?}");
            assert!(fault.is_none_or(|fault| problems[0].contains(fault)), "{problems:?}");
        }
        assert_eq!((watch.builds.load(SeqCst), vet(true).devices.len()), (1, 1));
    }
}
