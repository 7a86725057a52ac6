//! What runtimes are told about a list, and the frames and lanes that they make of it.

use std::sync::Arc;

use updraft_runtime::device::frames::Frames;
use updraft_runtime::device::lanes::{self, Streams};
use updraft_runtime::device::*;

use crate::fake::FakeKernel;

fn launch(kernel: &Arc<dyn Kernel>, scalars: &[u64]) -> Operation {
    let grid = Grid { groups: [1; 3], group_size: [1; 3] };
    Operation::Launch(Launch {
        kernel: kernel.clone(),
        grid,
        slots: scalars.iter().map(|&bits| Slot::Scalar(bits)).collect(),
    })
}

fn fill(bytes: usize) -> Operation {
    Operation::Fill { to: DevicePointer::default(), value: 0, bytes }
}

fn rewrite(list: &mut CommandList, sizes: &[usize]) {
    list.clear();
    sizes.iter().for_each(|&bytes| _ = list.push(fill(bytes)));
}

/// The indices that a submission reports as changed, or `None` for everything.
fn submit(list: &mut CommandList, outcome: std::result::Result<(), ()>) -> Option<Vec<usize>> {
    let mut changed = None;
    _ = list.submit_with(|_, changes, (): &mut ()| {
        changed = if let Changes::Operations(indices) = changes { Some(indices.to_vec()) } else { None };
        outcome
    });
    changed
}

#[test]
fn a_list_reports_only_what_differs() {
    let mut list = CommandList::new();
    let mut after = |sizes: &[usize], outcome| {
        rewrite(&mut list, sizes);
        submit(&mut list, outcome)
    };
    assert_eq!(after(&[1, 2, 3], Ok(())), None);
    assert_eq!(after(&[1, 2, 3], Ok(())), Some(vec![]));
    assert_eq!(after(&[1, 9, 3], Ok(())), Some(vec![1]));
    assert_eq!(after(&[1, 9], Ok(())), None);
    assert_eq!(after(&[1, 9, 3], Err(())), None);
    assert_eq!(after(&[1, 9, 3], Ok(())), None, "a failed submission may have recorded anything");
    assert_eq!(after(&[1, 9, 3], Ok(())), Some(vec![]));
}

#[test]
fn frames_are_uploaded_only_where_slots_change() {
    let (kernel, mut list): (Arc<dyn Kernel>, _) = (Arc::new(FakeKernel(Vec::new())), CommandList::new());
    for operation in [launch(&kernel, &[1, 2]), fill(4), launch(&kernel, &[3, 4, 5])] {
        list.push(operation);
    }
    // The offset and words of the upload, and whether frames moved.
    let update = |list: &mut CommandList| {
        let mut seen = (None, false);
        let submitted = list.submit_with(|commands, changes, frames: &mut Frames| {
            let update = frames.update(commands, changes, |bytes| Ok(DeviceMemory::new(4096, bytes, ())))?;
            seen.1 = update.moved;
            if let Some(Operation::Upload { from, to, bytes }) = update.upload {
                // SAFETY: the upload reads from `frames`.
                seen.0 =
                    Some((to.offset, unsafe { std::slice::from_raw_parts(from.as_ptr::<u64>(), bytes / 8) }.to_vec()));
            }
            Ok::<(), DeviceError>(())
        });
        submitted.map(|()| seen).unwrap()
    };
    assert_eq!(update(&mut list), (Some((0, vec![1, 2, 3, 4, 5])), true));
    assert_eq!(update(&mut list), (None, false));
    list.set_slot(2, 1, Slot::Scalar(40));
    assert_eq!(update(&mut list), (Some((24, vec![40])), false));
    list.set(1, launch(&kernel, &[7]));
    assert_eq!(update(&mut list), (Some((0, vec![1, 2, 7, 3, 40, 5])), true));
    assert_eq!(list.recording::<Frames>().unwrap().arguments(2), (DevicePointer { base: 4096, offset: 0 }, 24));
}

#[derive(Default)]
struct Transcript(Vec<String>);

impl Streams for Transcript {
    type Event = Lane;

    fn run(&mut self, lane: Lane, index: usize, _: &Operation) -> Result<()> {
        self.0.push(format!("{lane:?} runs {index}"));
        Ok(())
    }

    fn signal(&mut self, lane: Lane) -> Result<Lane> {
        Ok(lane)
    }

    fn hold(&mut self, lane: Lane, event: &Lane) -> Result<()> {
        self.0.push(format!("{lane:?} awaits {event:?}"));
        Ok(())
    }
}

#[test]
fn side_lanes_fork_from_the_main_one_and_join_it() {
    let mut list = CommandList::new();
    let upload = list.push_in(Lane::Upload, &[], fill(1));
    list.push_in(Lane::Main, &[upload], fill(0));
    list.push(fill(1));
    let issue = |overlap| {
        let mut transcript = Transcript::default();
        lanes::issue(list.commands(), overlap, &mut transcript).map(|()| transcript.0).unwrap()
    };
    assert_eq!(issue(false), ["Main runs 0", "Main runs 2"]);
    assert_eq!(
        issue(true),
        ["Upload awaits Main", "Upload runs 0", "Main awaits Upload", "Main runs 2", "Main awaits Upload"]
    );
}
