//! A task whose loop fails its test leaves the device, if that pays.

use crate::device::{self, PRETENDED};
use crate::host::{self, Ints};
use std::sync::Arc;
use std::time::Duration;
use updraft_runtime::host::{Binding, HostBuffer, TaskCode};
use updraft_runtime::plan::Role;
use updraft_runtime::{Error, Flags};

const LENGTH: usize = 4096;

fn scatter(places: &Arc<Ints>, out: &Arc<Ints>) -> Binding {
    let text = r#"function "scatter"(n: i32) {
        global places: i32[n]
        global out: i32[n]
        for parallel i in 0..n {
            place = load places[i]
            old = load out[place]
            store out[place], old * 3 + i
        }
    }"#;
    let buffers = [places, out].map(|array| HostBuffer { array: array.clone(), owners: Vec::new() }).into();
    let code = TaskCode::Translated(Arc::new(updraft_ir::parse(text).unwrap()));
    Binding { code, scalars: vec![LENGTH as u64], buffers, is_inexact: false }
}

#[test]
fn only_a_slow_execution_on_one_thread_sends_a_task_away_and_only_for_a_while() {
    for may_fall_back in [true, false] {
        let (context, probe) = device::open_slow();
        let places = Ints::new(&Vec::from_iter(0..LENGTH as i32), false);
        let out = Ints::new(&[0; LENGTH], false);
        let graph =
            host::graph(vec![scatter(&places, &out)], &[(Role::UploadAlways, &places), (Role::DownloadAlways, &out)]);
        let flags = Flags { may_fall_back, tuning: false, ..Flags::parse(|_| None).unwrap() };
        let mut plan = host::plan_with(vec![graph], &context, flags);
        let mut is_refused = |second_place: i32, seconds: u64| {
            places.set(1, second_place);
            *probe.seconds.lock().unwrap() = Some(Box::new(move |_| seconds));
            match plan.execute(0..1) {
                Err(Error::Refused(cause)) => cause.contains("one iteration writes an element of `out`"),
                other => other.map(|()| false).unwrap(),
            }
        };
        // A slow execution that passes the test does not count, whatever an earlier one did.
        assert!(!is_refused(1, 1000) && !is_refused(1, 1000));
        assert!(!is_refused(0, 1000));
        assert_eq!([is_refused(0, 0), is_refused(1, 0)], [may_fall_back; 2]);
        PRETENDED.set(PRETENDED.get() + Duration::from_secs(100_000));
        assert!(!is_refused(1, 1000) && !is_refused(1, 1000));
    }
}
