//! Checks of allocation and copies.

use updraft_runtime::device::{ALIGNMENT, ErrorKind, HostPointer, Operation};

use crate::rig::{Rig, counting};

pub fn copies_and_fills_touch_only_their_range(rig: &mut Rig) {
    let original = counting(0x0102_0304, 1000);
    let (memory, other) = (rig.holding(&original), rig.holding(&counting(-5000, 1000)));
    let (start, patch) = (memory.pointer(), [7u8; 13]);
    rig.run_once([
        Operation::Upload { from: HostPointer::of(patch.as_ptr()), to: start.advanced(3), bytes: 13 },
        Operation::Fill { to: start.advanced(101), value: 0xab, bytes: 55 },
        Operation::Fill { to: start.advanced(512), value: 0xcd, bytes: 256 },
        Operation::Fill { to: start, value: 0xff, bytes: 0 },
        Operation::Copy { from: other.pointer().advanced(40), to: start.advanced(2000), bytes: 400 },
        Operation::Copy { from: start.advanced(2000), to: start.advanced(3600), bytes: 400 },
    ]);
    let mut expected = original;
    expected[500..600].copy_from_slice(&counting(-4990, 100));
    expected[900..].copy_from_slice(&counting(-4990, 100));
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut expected);
    bytes[3..16].fill(7);
    bytes[101..156].fill(0xab);
    bytes[512..768].fill(0xcd);
    assert_eq!(rig.read(&memory), expected);
}

pub fn allocations_are_aligned_and_may_be_empty(rig: &mut Rig) {
    for bytes in [0, 1, 4097, 1 << 20] {
        let (device, host) = (rig.device.allocate(bytes as u64).unwrap(), rig.device.allocate_host(bytes).unwrap());
        let pointer = device.pointer();
        let position = if rig.device.info().has_addresses { pointer.address() } else { pointer.offset };
        assert_eq!((position as usize % ALIGNMENT, host.pointer().0 % ALIGNMENT), (0, 0));
        assert_eq!((device.bytes(), host.bytes()), (bytes as u64, bytes));
    }
}

pub fn running_out_of_memory_is_survived(rig: &mut Rig) {
    for bytes in [rig.device.info().max_allocation_bytes + 1, u64::MAX] {
        let error = rig.device.allocate(bytes).unwrap_err();
        assert_eq!(error.kind, ErrorKind::OutOfMemory);
        assert!(error.to_string().contains(&rig.device.info().name), "{error}");
    }
    let memory = rig.holding(&[1, 2, 3]);
    assert_eq!(rig.read(&memory), [1, 2, 3]);
}

pub fn registered_ranges_may_overlap_and_be_straddled(rig: &mut Rig) {
    let (source, mut target) = (counting(1, 50_000), vec![0; 50_000]);
    let starts = [HostPointer::of(source.as_ptr()), HostPointer::of(target.as_mut_ptr())];
    let ranges = [(10_004, 40_000), (10_004, 40_000), (20_000, 100), (50_004, 9000), (55_000, 70_000), (0, 0)];
    let (device, mut registered) = (rig.device.clone(), Vec::new());
    for (start, (offset, bytes)) in starts.into_iter().flat_map(|start| ranges.map(|range| (start, range))) {
        // SAFETY: the vectors outlive `registered`.
        registered.push(unsafe { device.register_host(start.advanced(offset), bytes) });
    }
    // The second registration of a range must outlast the first.
    registered.remove(0);
    let memory = rig.holding(&source);
    for (offset, bytes) in [(0, 10_000), (10_000, 49_010), (59_010, 140_990)] {
        let from = memory.pointer().advanced(offset as u64);
        rig.run_once([Operation::Download { from, to: starts[1].advanced(offset), bytes }]);
    }
    assert_eq!(target, source);
}

pub fn kernels_use_mapped_memory_in_place(rig: &mut Rig) {
    let (source, target) = (counting(10, 3000), rig.device.allocate_host(4 * 3000).unwrap());
    let (device, copy) = (rig.device.clone(), rig.holding(&source));
    // SAFETY: the vector outlives the registration.
    let registered = unsafe { device.register_host(HostPointer::of(source.as_ptr()), 4 * 3000) };
    let from = registered.as_ref().and_then(|memory| memory.mapped());
    let shares_addresses = device.info().shares_host_memory && device.info().has_addresses;
    assert!(!shares_addresses || (from.is_some() && target.mapped().is_some()));
    let add = rig.adding(from.unwrap_or(copy.pointer()), target.mapped().unwrap_or(copy.pointer()), 3000, 5);
    let download = Operation::Download { from: copy.pointer(), to: target.pointer(), bytes: target.bytes() };
    rig.run_once([add].into_iter().chain(target.mapped().is_none().then_some(download)));
    // SAFETY: the list has finished writing the memory.
    assert_eq!(unsafe { std::slice::from_raw_parts(target.pointer().as_ptr::<i32>(), 3000) }, counting(15, 3000));
}
