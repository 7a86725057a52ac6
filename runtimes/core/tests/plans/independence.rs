//! What plans do about loops whose independence is tested on the data.

use crate::device::{self, PRETENDED};
use crate::host::{self, Ints, Kernel, Pending};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use updraft_ir::Function;
use updraft_runtime::device::Operation;
use updraft_runtime::host::{Binding, HostBuffer, TaskCode};
use updraft_runtime::plan::{Plan, Role};
use updraft_runtime::{Error, Flags};

const LENGTH: usize = 4096;

/// Of the first `n` elements.
fn scatter(places: &Arc<Ints>, out: &Arc<Ints>, n: usize) -> Binding {
    static FUNCTION: LazyLock<Arc<Function>> = LazyLock::new(|| {
        let text = r#"function "scatter"(length: i32, n: i32) {
            global places: i32[length]
            global out: i32[length]
            for parallel i in 0..n {
                place = load places[i]
                old = load out[place]
                store out[place], old * 3 + i
            }
        }"#;
        Arc::new(updraft_ir::parse(text).unwrap())
    });
    let buffers = [places, out].map(|array| HostBuffer { array: array.clone(), owners: Vec::new() }).into();
    let scalars = vec![LENGTH as u64, n as u64];
    Binding { code: TaskCode::Translated(FUNCTION.clone()), scalars, buffers, is_inexact: false }
}

#[test]
fn a_verdict_is_kept_until_what_it_was_reached_with_changes() {
    let (context, probe) = device::open_eager();
    // Only the last iteration meets another, and the second task always fails its test.
    let mut model = Vec::from_iter((0..LENGTH as i32 - 1).chain([0]));
    let [places, same, zeros, out, other] =
        [&model[..], &[0; LENGTH], &[0; LENGTH], &[0; LENGTH], &[0; LENGTH]].map(|values| Ints::new(values, false));
    let transfers = [(Role::Persist, &places), (Role::UploadAlways, &same), (Role::DownloadAlways, &out)];
    let graphs = vec![
        host::graph(vec![scatter(&places, &out, LENGTH - 1), scatter(&same, &other, LENGTH)], &transfers),
        host::graph(vec![Kernel::Set.on(&zeros, &places, 1, 7)], &[(Role::Consume(Some(0)), &places)]),
    ];
    let mut plan = host::plan(graphs, &context, false);
    let mut expected = vec![0_i32; LENGTH];
    let mut launches = |plan: &mut Plan, model: &[i32], n: usize| {
        probe.submissions.lock().unwrap().clear();
        plan.execute(0..1).unwrap();
        for (i, &place) in model[..n].iter().enumerate() {
            expected[place as usize] = expected[place as usize].wrapping_mul(3).wrapping_add(i as i32);
        }
        assert_eq!(out.every(1), expected);
        let commands = std::mem::take(&mut *probe.submissions.lock().unwrap()).into_iter().flat_map(|it| it.0);
        commands.filter(|command| matches!(command.operation, Operation::Launch(_))).count()
    };
    let mut tests_and_then_keeps = |plan: &mut Plan, model: &[i32], n: usize| {
        let all = launches(plan, model, n);
        assert!((0..20).any(|_| launches(plan, model, n) < all));
        assert!(launches(plan, model, n) < all);
    };
    tests_and_then_keeps(&mut plan, &model, LENGTH - 1);

    plan.tasks_mut::<Pending>(0).0.push((0, scatter(&places, &out, LENGTH)));
    tests_and_then_keeps(&mut plan, &model, LENGTH);

    model[LENGTH - 1] = LENGTH as i32 - 1;
    places.set(LENGTH - 1, model[LENGTH - 1]);
    plan.upload(0, &places.named()).unwrap();
    tests_and_then_keeps(&mut plan, &model, LENGTH);

    plan.execute(1..2).unwrap();
    tests_and_then_keeps(&mut plan, &[7; LENGTH], LENGTH);
}

#[test]
fn only_a_slow_execution_on_one_thread_sends_a_task_away_and_only_for_a_while() {
    for may_fall_back in [true, false] {
        let (context, probe) = device::open_slow();
        let places = Ints::new(&Vec::from_iter(0..LENGTH as i32), false);
        let out = Ints::new(&[0; LENGTH], false);
        let graph = host::graph(
            vec![scatter(&places, &out, LENGTH)],
            &[(Role::UploadAlways, &places), (Role::DownloadAlways, &out)],
        );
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
