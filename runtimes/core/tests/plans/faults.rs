//! Fails each driver call of a plan's life in turn.

use crate::device;
use crate::host::{self, Ints, Kernel, TOUCHED};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use updraft_runtime::device::ErrorKind;
use updraft_runtime::plan::{Plan, Role};
use updraft_runtime::{Context, Error};

/// A plan that adds 3 to each of its outputs, which come back by every route that there is.
struct Subject {
    plan: Plan,
    outputs: Vec<(Arc<Ints>, usize)>,
}

impl Subject {
    fn new(context: &Arc<Context>, kernel: Kernel) -> Self {
        let routes = [(1, true), (200, true), (1000, true), (1000, false)];
        let array = |value, (stride, is_owned)| Ints::new(&vec![value; TOUCHED * stride], is_owned);
        let (inputs, outputs) = (routes.map(|route| array(1, route)), routes.map(|route| (array(0, route), route.0)));
        let amount = if kernel == Kernel::Add { 2 } else { 3 };
        let tasks = inputs.iter().zip(&outputs).map(|(from, (to, stride))| kernel.on(from, to, *stride, amount));
        let both_ways =
            outputs.iter().flat_map(|(array, _)| [(Role::UploadAlways, array), (Role::DownloadAlways, array)]);
        let graph = host::graph(tasks.collect(), &both_ways.collect::<Vec<_>>());
        Self { plan: host::plan(vec![graph], context, true), outputs: outputs.into() }
    }

    /// Executes, and checks that the outputs are all new, or all old if there is an error that does not say otherwise.
    fn execute(&mut self) -> Result<(), Error> {
        let values =
            |added| self.outputs.iter().flat_map(|(array, stride)| array.every(*stride)).map(move |x| x + added);
        let (old, new): (Vec<_>, Vec<_>) = (values(0).collect(), values(3).collect());
        let outcome = self.plan.execute(0..1);
        match &outcome {
            Ok(()) => assert_eq!(values(0).collect::<Vec<_>>(), new),
            Err(error) if error.to_string().contains("may be partly updated") => {}
            Err(error) => assert_eq!(values(0).collect::<Vec<_>>(), old, "after {error}"),
        }
        outcome
    }
}

#[test]
fn every_failed_call_is_reported_and_survived() {
    for (kind, kernel) in [(ErrorKind::Failed, Kernel::Add), (ErrorKind::OutOfMemory, Kernel::Divide)] {
        let (context, probe) = device::open(kernel == Kernel::Add);
        for call in 0.. {
            *probe.fault.lock().unwrap() = Some((call, kind));
            let mut subject = Subject::new(&context, kernel);
            for error in (0..3).filter_map(|_| subject.execute().err()) {
                assert!(error.to_string().contains("test device") && error.to_string().contains("failed"), "{error}");
            }
            let was_reached = probe.fault.lock().unwrap().take().is_none();
            subject.execute().unwrap();
            drop(subject);
            context.trim();
            assert_eq!(probe.live.load(SeqCst), 0, "a leak after call {call} failed");
            if !was_reached {
                assert!(call > 20, "only {call} calls were made");
                break;
            }
        }
    }
}

#[test]
fn a_lost_device_keeps_saying_so_and_leaks_nothing() {
    let (context, probe) = device::open(true);
    let mut subject = Subject::new(&context, Kernel::Add);
    subject.execute().unwrap();
    *probe.fault.lock().unwrap() = Some((0, ErrorKind::Lost));
    for mut subject in [subject, Subject::new(&context, Kernel::Add)] {
        assert!(matches!(subject.execute(), Err(Error::Device(error)) if error.kind == ErrorKind::Lost));
    }
    context.trim();
    assert_eq!(probe.live.load(SeqCst), 0);
}

#[test]
fn a_rejected_kernel_is_refused_before_anything_is_allocated() {
    let (context, probe) = device::open(true);
    *probe.fault.lock().unwrap() = Some((0, ErrorKind::Build));
    assert!(matches!(Subject::new(&context, Kernel::Add).execute(), Err(Error::Refused(_))));
    assert_eq!(probe.submissions.lock().unwrap().len(), 0);
}

#[test]
fn a_full_device_says_what_was_wanted_and_what_is_free() {
    let (context, _) = device::open(true);
    let huge = Ints::pretending(1 << 40);
    let mut plan = host::plan(vec![host::graph(vec![Kernel::Add.on(&huge, &huge, 1, 0)], &[])], &context, true);
    let Err(Error::OutOfMemory(message)) = plan.execute(0..1) else { panic!("a terabyte was allocated") };
    assert!(message.contains("1099511627776 bytes") && message.contains("12345 bytes free"), "{message}");
    Subject::new(&context, Kernel::Add).execute().unwrap();
}
