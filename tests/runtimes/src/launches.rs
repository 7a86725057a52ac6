//! Checks of kernels, command lists and queues.

use std::thread;

use updraft_runtime::device::{CommandList, ErrorKind, Grid, HostPointer, KernelSource, Lane, Operation, Slot};

use crate::rig::{Rig, counting, grid, launch, list_of};

pub fn replays_see_every_change(rig: &mut Rig) {
    const N: usize = 100;
    let [input, output, elsewhere] = [0; 3].map(|_| rig.holding(&[0; N]));
    let (from, to) = (input.pointer(), output.pointer());
    let chain: Vec<_> = (0..8).map(|step| rig.adding(if step == 0 { from } else { to }, to, N, 1)).collect();
    let mut list = list_of(chain.clone());
    // Runtimes record a list once it has run a few times.
    let expect = |rig: &mut Rig, list: &mut CommandList, memory, expected: [i32; N]| {
        for _ in 0..6 {
            rig.run(list);
            assert_eq!(rig.read(memory), expected);
        }
    };
    expect(rig, &mut list, &output, [8; N]);

    list.set_slot(3, Rig::ADDEND_SLOT, Slot::Scalar(101));
    expect(rig, &mut list, &output, [108; N]);

    list.set_grid(3, grid(64));
    expect(rig, &mut list, &output, std::array::from_fn(|i| if i < 64 { 108 } else { 7 }));

    let double = rig.build(
        r#"function "double"(n: i32) {
            global values: i32[n]
            i = group_id.x * local_size.x + local_id.x
            if i < n {
                old = load values[i]
                store values[i], old * 2
            }
        }"#,
    );
    list.set(3, launch(&double, N, &[to], &[N as i32]));
    drop(double);
    expect(rig, &mut list, &output, [10; N]);

    list.set(7, rig.adding(to, elsewhere.pointer(), N, 50));
    expect(rig, &mut list, &elsewhere, [59; N]);

    list.set_grid(3, grid(0));
    expect(rig, &mut list, &elsewhere, [56; N]);

    list.set(3, Operation::Fill { to, value: 0, bytes: 4 * N });
    expect(rig, &mut list, &elsewhere, [53; N]);

    list.clear();
    chain.into_iter().take(5).for_each(|operation| _ = list.push(operation));
    expect(rig, &mut list, &output, [5; N]);
}

pub fn lists_run_in_the_order_of_submission(rig: &mut Rig) {
    let memory = rig.holding(&[0; 500]);
    let start = memory.pointer();
    let mut lists: Vec<_> = (0..20).map(|step| list_of([rig.adding(start, start, 500, step)])).collect();
    lists[10] = list_of([Operation::Fill { to: start, value: 0, bytes: 2000 }]);
    lists[15] = CommandList::new();
    for list in &mut lists {
        // SAFETY: the lists and the memory outlive the wait.
        unsafe { rig.queue.submit(list) }.unwrap();
    }
    rig.queue.wait().unwrap();
    assert_eq!(rig.read(&memory), [(11..20).sum::<i32>() - 15; 500]);
}

pub fn lanes_keep_their_dependencies(rig: &mut Rig) {
    const CHUNK: usize = 1 << 16;
    const BYTES: usize = 4 * CHUNK;
    let (mut source, mut target) = (vec![0; 8 * CHUNK], vec![0; 8 * CHUNK]);
    let (from, to) = (HostPointer::of(source.as_mut_ptr()), HostPointer::of(target.as_mut_ptr()));
    // SAFETY: the vectors outlive the registrations.
    let _pinned = [from, to].map(|start| unsafe { rig.device.register_host(start, 8 * BYTES) });
    let [input, output] = [0; 2].map(|_| rig.device.allocate(8 * BYTES as u64).unwrap());
    let mut list = CommandList::new();
    for offset in (0..8).map(|chunk| chunk * BYTES) {
        let [input, output] = [&input, &output].map(|memory| memory.pointer().advanced(offset as u64));
        let upload =
            list.push_in(Lane::Upload, &[], Operation::Upload { from: from.advanced(offset), to: input, bytes: BYTES });
        let add = list.push_in(Lane::Main, &[upload], rig.adding(input, output, CHUNK, 3));
        list.push_in(
            Lane::Download,
            &[add],
            Operation::Download { from: output, to: to.advanced(offset), bytes: BYTES },
        );
    }
    for first in [0, 1000, -77] {
        source.copy_from_slice(&counting(first, 8 * CHUNK));
        rig.run(&mut list);
        assert!(target == counting(first + 3, 8 * CHUNK));
    }
}

pub fn threads_share_a_kernel(rig: &mut Rig) {
    thread::scope(|scope| {
        for addend in 1..=4 {
            let mut own = Rig { device: rig.device.clone(), queue: rig.device.queue().unwrap(), add: rig.add.clone() };
            scope.spawn(move || {
                let memory = own.holding(&[0; 64]);
                for _ in 0..10 {
                    own.run_once(vec![own.adding(memory.pointer(), memory.pointer(), 64, addend); 5]);
                }
                assert_eq!(own.read(&memory), [50 * addend; 64]);
            });
        }
    });
}

pub fn kernels_get_all_local_memory(rig: &mut Rig) {
    let count = rig.device.info().target.local_memory.min(200 * 1024) as usize / 4 / 256 * 256 - 256;
    let reverse = rig.build(&format!(
        r#"function "reverse"() {{
            global values: i32[{count}]
            local copy: i32[{count}]
            for i in local_id.x..{count} step 32 {{
                value = load values[i]
                store copy[i], value
            }}
            barrier
            for j in local_id.x..{count} step 32 {{
                mirrored = load copy[{count} - 1 - j]
                store values[j], mirrored
            }}
        }}"#
    ));
    let memory = rig.holding(&counting(0, count));
    let mut list = list_of(vec![launch(&reverse, 32, &[memory.pointer()], &[]); 3]);
    (0..3).for_each(|_| rig.run(&mut list));
    assert!(rig.read(&memory).into_iter().eq((0..count as i32).rev()));
}

pub fn timed_commands_follow_each_other(rig: &mut Rig) {
    const N: usize = 1 << 18;
    let (source, memory) = (counting(0, N), rig.device.allocate(4 * N as u64).unwrap());
    let start = memory.pointer();
    let upload = Operation::Upload { from: HostPointer::of(source.as_ptr()), to: start, bytes: 4 * N };
    let mut list = list_of([upload, rig.adding(start, start, 0, 1), rig.adding(start, start, N, 1)]);
    for timed in [true, false, true, true] {
        list.set_timed(timed);
        rig.run(&mut list);
        if timed {
            let [upload, empty, add] = rig.queue.timings(&mut list).unwrap()[..] else {
                panic!("one timing a command")
            };
            assert!(upload.duration > 0 && empty.duration == 0 && add.duration > 0, "{upload:?} {empty:?} {add:?}");
            assert!(upload.start == 0 && add.start > 0, "{upload:?} {add:?}");
        }
        assert!(rig.read(&memory) == counting(1, N));
    }
}

pub fn native_binaries_load_again(rig: &mut Rig) {
    let binary = rig.add.native_binary().unwrap();
    let loaded = binary.map(|binary| {
        KernelSource::with_module(&rig.add_module(), |source| rig.device.load(&source, &binary)).unwrap()
    });
    let memory = rig.holding(&counting(0, 70));
    rig.run_once([launch(loaded.as_ref().unwrap_or(&rig.add), 70, &[memory.pointer(); 2], &[70, 9])]);
    assert_eq!(rig.read(&memory), counting(9, 70));
}

pub fn bad_code_is_a_build_error(rig: &mut Rig) {
    let mut module = rig.add_module();
    let misnamed =
        KernelSource::with_module(&module, |source| rig.device.build(&KernelSource { entry: "absent", ..source }));
    module.code = b"no kernel at all".to_vec();
    let garbled = KernelSource::with_module(&module, |source| rig.device.build(&source));
    for (error, entry) in [(misnamed.unwrap_err(), "absent"), (garbled.unwrap_err(), &module.entry)] {
        assert_eq!(error.kind, ErrorKind::Build, "{error}");
        assert!(error.cause.contains(entry), "{error}");
    }
}

pub fn a_group_that_is_too_large_is_survived(rig: &mut Rig) {
    let memory = rig.holding(&[1; 64]);
    let mut list = list_of([rig.adding(memory.pointer(), memory.pointer(), 64, 1)]);
    list.set_grid(0, Grid { groups: [1; 3], group_size: [1024, 1024, 1] });
    // SAFETY: nothing is running after an error.
    let error = unsafe { rig.queue.submit(&mut list) }.unwrap_err();
    assert!(error.cause.contains("smaller local work size"), "{error}");
    list.set_grid(0, grid(64));
    rig.run(&mut list);
    assert_eq!(rig.read(&memory), [2; 64]);
}
