//! Runs a graph whose arrays are larger than the device should hold, a window at a time.
//!
//! Kernels are compiled for the whole arrays and given pointers that make each window appear at its true indices, so
//! batches change no result. What would otherwise stay on the device between executions is kept in host memory.

use super::Shared;
use super::arrays::Arrays;
use super::commands::{Addresses, Commands, Purpose, Scratch};
use super::journal::EventKind;
use super::overlap::footprint;
use super::residency::ViewId;
use super::script::warn_of_partial_download;
use super::spec::GraphOptions;
use super::storage::{Placement, Replica, State};
use super::unit::Unit;
use crate::compile::{Part, Step};
use crate::device::ALIGNMENT;
use crate::memory::{copy_bytes, zeroed_bytes};
use crate::{Error, Result};
use std::ops::Range;

/// How often the number of parts is doubled in search of windows that fit.
const REFINEMENTS: u32 = 3;

/// The batch size, if there is one and an array exceeds it.
pub fn size(options: &GraphOptions, arrays: &Arrays) -> Option<usize> {
    let bytes = options.batch_bytes? as usize;
    arrays.entries.iter().any(|entry| entry.info().bytes > bytes).then_some(bytes)
}

/// One array's way through a unit.
struct Window {
    view: ViewId,
    /// The bytes that each part may touch.
    ranges: Vec<Range<usize>>,
    is_read: bool,
    is_written: bool,
}

/// A unit, cut so that every window fits.
struct Cut {
    parts: Vec<Part>,
    windows: Vec<Window>,
}

pub fn run(
    shared: &mut Shared,
    (arrays, units): (&Arrays, &[Unit]),
    options: &GraphOptions,
    bytes: usize,
) -> Result<()> {
    let cuts = units.iter().map(|unit| cut(shared, arrays, unit, bytes)).collect::<Result<Vec<_>>>()?;
    let is_written = |view| cuts.iter().flat_map(|cut| &cut.windows).any(|w| w.view == view && w.is_written);
    let is_input = |view| cuts.iter().flat_map(|cut| &cut.windows).find(|w| w.view == view).is_some_and(|w| w.is_read);
    for entry in &arrays.entries {
        leave_device(shared, entry.view, entry.modes.upload_always)?;
        let storage = shared.residency.storage_mut(shared.residency.view(entry.view).storage);
        // Results that do not go straight to the user's array need another place, and so does an input that is read
        // from the host only once.
        let stays = !entry.modes.upload_always && entry.info().writable && is_input(entry.view);
        if (stays || (is_written(entry.view) && !entry.modes.download_always)) && storage.stash.is_none() {
            let mut contents = zeroed_bytes(storage.bytes)?;
            entry.array.read(0, &mut contents)?;
            (storage.stash, storage.state) = (Some(contents), State::Shared);
        }
    }
    for (position, cut) in cuts.iter().enumerate() {
        run_unit(shared, (arrays, units), position, cut, options.observed).map_err(warn_of_partial_download)?;
    }
    for entry in &arrays.entries {
        shared.residency.mark_run(entry.view);
        if entry.modes.download_always && shared.residency.storage_of(entry.view).state == State::Newer {
            shared.download(entry.view, (0, entry.info().bytes))?;
        }
    }
    Ok(())
}

/// Moves an array's contents off the devices, or drops them if they are about to be `replaced`.
fn leave_device(shared: &mut Shared, view: ViewId, replaced: bool) -> Result<()> {
    let id = shared.residency.view(view).storage;
    if replaced {
        shared.residency.storage_mut(id).discard(State::Empty);
    }
    shared.residency.storage(id).check_not_lost()?;
    shared.residency.evict(&mut shared.ports, id)
}

fn cut(shared: &Shared, arrays: &Arrays, unit: &Unit, batch_bytes: usize) -> Result<Cut> {
    let refuse = |cause: &str| {
        Error::Refused(format!(
            "Cannot run {} in batches of {batch_bytes} bytes: {cause}. Remove withBatch(), or use larger batches.",
            unit.name()
        ))
    };
    let mut windows: Vec<Window> = Vec::new();
    for (entry, access) in unit.arrays.iter().map(|&array| &arrays.entries[array]).zip(&unit.work.access) {
        let (view, storage) = (shared.residency.view(entry.view), shared.residency.storage_of(entry.view));
        if !view.is_divisible() || view.range() != (0, storage.bytes) || storage.views.len() > 1 {
            return Err(refuse("it uses objects, or arrays that overlap"));
        }
        if access.written && !entry.info().writable {
            return Err(Error::Misuse(format!("{} writes an array whose memory is read-only", unit.name())));
        }
        match windows.iter_mut().find(|window| window.view == entry.view) {
            Some(window) => (window.is_read, window.is_written) = (true, window.is_written || access.written),
            None => {
                let (is_read, is_written) = (!access.overwritten, access.written);
                windows.push(Window { view: entry.view, ranges: Vec::new(), is_read, is_written });
            }
        }
    }
    let largest = unit.arrays.iter().map(|&array| arrays.entries[array].info().bytes).max().unwrap_or(0);
    let fewest = u32::try_from(largest.div_ceil(batch_bytes.max(1)).max(1)).unwrap_or(u32::MAX);
    for count in (0..=REFINEMENTS).map(|doublings| fewest.saturating_mul(1 << doublings)) {
        let parts =
            unit.parts(count)?.ok_or_else(|| refuse("it is not one parallel loop that neither throws nor reduces"))?;
        for window in &mut windows {
            window.ranges =
                parts.iter().map(|part| footprint(&shared.residency, arrays, unit, part, window.view)).collect();
        }
        if windows.iter().flat_map(|window| &window.ranges).all(|range| range.len() <= batch_bytes) {
            // A window that its part does not fill by itself must start from the array's contents.
            for window in &mut windows {
                window.is_read |= window.ranges.windows(2).any(|pair| pair[0].end > pair[1].start);
            }
            return Ok(Cut { parts, windows });
        }
    }
    Err(refuse("its accesses cross from one batch into others"))
}

fn run_unit(
    shared: &mut Shared,
    (arrays, units): (&Arrays, &[Unit]),
    position: usize,
    cut: &Cut,
    timed: bool,
) -> Result<()> {
    let (unit, port) = (&units[position], units[position].shape.port);
    let allocate = |window: &Window| {
        let bytes = window.ranges.iter().map(Range::len).max().unwrap_or(0);
        Replica::allocate(&shared.ports, port, ALIGNMENT + bytes, Placement::Device)
    };
    let mut memory = cut.windows.iter().map(allocate).collect::<Result<Vec<_>>>()?;
    let mut scratch = Scratch::default();
    scratch.reserve(unit)?;
    let mut commands = Commands::default();
    commands.list.set_timed(timed);
    for (index, part) in cut.parts.iter().enumerate() {
        let pointer = |&array: &usize| {
            let window = cut.windows.iter().position(|window| window.view == arrays.entries[array].view);
            let window = window.expect("every buffer has a window");
            let skipped = cut.windows[window].ranges[index].start / ALIGNMENT * ALIGNMENT;
            memory[window].pointer.advanced((skipped as u64).wrapping_neg())
        };
        let addresses = Addresses::new(position, unit.arrays.iter().map(pointer).collect(), &scratch, None);
        commands.clear();
        for step in &part.steps {
            let Step::Call(call) = step else { unreachable!("generated code only launches kernels") };
            commands.push(Purpose::of_call(position, call), addresses.launch(call));
        }
        for (window, replica) in cut.windows.iter().zip(&mut memory).filter(|(window, _)| window.is_read) {
            fill(shared, window.view, window.ranges[index].clone(), replica)?;
        }
        let queue = &mut shared.ports[port];
        // SAFETY: the part touches only its windows, which outlive the wait, as the list does.
        unsafe { commands.submit(queue, &shared.journal) }.and(queue.wait())?;
        if timed {
            commands.account(queue, &mut shared.journal, units, (&mut vec![Vec::new(); units.len()], 1))?;
        }
        for (window, replica) in cut.windows.iter().zip(&mut memory).filter(|(window, _)| window.is_written) {
            drain(shared, window.view, window.ranges[index].clone(), replica)?;
        }
    }
    Ok(())
}

/// A window keeps the low bits of its position, so that its elements are aligned as the kernel expects.
fn fill(shared: &mut Shared, view: ViewId, range: Range<usize>, replica: &mut Replica) -> Result<()> {
    let (start, offset) = (shared.journal.now(), range.start % ALIGNMENT);
    let array = &shared.residency.view(view).array;
    match &shared.residency.storage_of(view).stash {
        Some(stash) => replica.write_from(&mut shared.ports, offset, &stash[range.clone()])?,
        None => replica.write(&mut shared.ports, (offset, range.len()), |at, to| array.read(range.start + at, to))?,
    }
    shared.journal.record_bytes(EventKind::Upload, start, range.len() as u64);
    Ok(())
}

fn drain(shared: &mut Shared, view: ViewId, range: Range<usize>, replica: &mut Replica) -> Result<()> {
    let (start, array) = (shared.journal.now(), shared.residency.view(view).array.clone());
    let storage = shared.residency.storage_mut(shared.residency.view(view).storage);
    replica.read(&mut shared.ports, (range.start % ALIGNMENT, range.len()), |at, from| {
        let Some(stash) = &mut storage.stash else { return array.write(range.start + at, from) };
        copy_bytes(&mut stash[range.start + at..][..from.len()], from);
        storage.state = State::Newer;
        Ok(())
    })?;
    shared.journal.record_bytes(EventKind::Download, start, range.len() as u64);
    Ok(())
}
