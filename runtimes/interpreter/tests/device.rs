//! The interpreter keeps a device's contract.

use updraft_codegen::{FAILURE_FLAG_BYTES, FAILURE_RECORD_BYTES, decode_failure};
use updraft_interpreter::InterpreterDevice;
use updraft_ir::{Target, parse};
use updraft_runtime::device::{CommandList, Device, Grid, HostPointer, Launch, Operation, Result, Settings, Slot};

const STATUS_BYTES: usize = FAILURE_RECORD_BYTES + FAILURE_FLAG_BYTES;

/// Launches `body` twice in four threads, over `x = [1, 2, 3, 4]` with `k = 10`. Gives `x` and the failure record.
fn run_twice(body: &str) -> Result<([i32; 4], [u8; FAILURE_RECORD_BYTES])> {
    let device = InterpreterDevice::new(Target::H100);
    let function = parse(&format!("function f(k: i32) {{\n global x: i32\n i = local_id.x\n {body}\n }}")).unwrap();
    let kernel = device
        .interpret(&function, &updraft_codegen::Options { follows_failure: true, ..Default::default() })
        .unwrap()?;
    let (data, status) = (device.allocate(16)?, device.allocate(STATUS_BYTES as u64)?);
    let (mut x, mut record, flag) =
        ([1, 2, 3, 4], [0; FAILURE_RECORD_BYTES], status.pointer().advanced(FAILURE_RECORD_BYTES as u64));
    let slots = [Slot::Memory(status.pointer()), Slot::Memory(flag), Slot::Scalar(0), Slot::Memory(data.pointer())];
    let grid = Grid { groups: [1; 3], group_size: [4, 1, 1] };
    let mut launch = Launch { kernel, grid, slots: slots.into_iter().chain([Slot::Scalar(10)]).collect() };
    let (host_x, host_record) = (HostPointer::of(x.as_mut_ptr()), HostPointer::of(record.as_mut_ptr()));
    let mut list = CommandList::new();
    list.push(Operation::Fill { to: status.pointer(), value: 0, bytes: STATUS_BYTES });
    list.push(Operation::Upload { from: host_x, to: data.pointer(), bytes: 16 });
    list.push(Operation::Launch(launch.clone()));
    launch.slots[2] = Slot::Scalar(1);
    list.push(Operation::Launch(launch));
    list.push(Operation::Download { from: data.pointer(), to: host_x, bytes: 16 });
    list.push(Operation::Download { from: status.pointer(), to: host_record, bytes: FAILURE_RECORD_BYTES });
    let mut queue = device.queue()?;
    // SAFETY: everything that the list names outlives the wait, and the sizes match.
    unsafe { queue.submit(&mut list)? };
    queue.wait()?;
    Ok((x, record))
}

#[test]
fn kernels_run_in_order() {
    let (x, record) = run_twice("v = load x[i]\n store x[i], v * k").unwrap();
    assert_eq!((x, decode_failure(&record)), ([100, 200, 300, 400], None));
}

#[test]
fn a_failure_is_recorded_and_stops_later_kernels() {
    let (x, record) = run_twice("check i < 1, k\n v = load x[i]\n store x[i], v * k").unwrap();
    assert_eq!((x[0], decode_failure(&record).unwrap().operands[0]), (10, 10));
}

#[test]
fn a_race_is_an_error() {
    let error = run_twice("store x[0], i").unwrap_err().to_string();
    assert!(error.contains("Threads of one work-group race"), "{error}");
}

#[test]
fn properties_choose_the_interpreter_and_its_target() {
    let target = |name: &str, value: &str| {
        Settings::parse(|asked| (asked == name).then(|| value.into())).map(|settings| settings.interpreter)
    };
    assert_eq!(target("updraft.interpreter", " SM_90 "), Ok(Some(Target::H100)));
    assert_eq!(target("updraft.interpreter", "cpu"), Ok(Some(Target::CPU)));
    assert_eq!(target("updraft.sanitize", "false"), Ok(None));
    assert!(target("updraft.sanitize", "True").unwrap().is_some());
    assert!(target("updraft.interpreter", "h100").unwrap_err().to_string().contains("sm_90"));
}
