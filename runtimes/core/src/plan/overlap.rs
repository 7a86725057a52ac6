//! Overlaps a unit's uploads, kernels and downloads by cutting all three into parts.
//!
//! Each array is copied front to back. A part's kernels wait for the upload to pass the last element that they may
//! touch, and the download follows up to the first element that any later part may touch. That is right whatever the
//! parts touch, and fast when they move through the arrays in order.

use super::Shared;
use super::arrays::Arrays;
use super::commands::{Addresses, Commands, Purpose};
use super::journal::EventKind;
use super::residency::{Residency, ViewId};
use super::stage::{Route, Stage, Transfer};
use super::unit::Unit;
use crate::compile::{Part, Step};
use crate::device::Lane;
use crate::host::Memory;
use crate::{Context, Result};
use std::ops::Range;

/// A smaller copy does not reach the speed of the bus.
const SMALLEST_PART_BYTES: usize = 4 << 20;

const MAX_PARTS: usize = 16;

/// Whether a graph of one unit moves enough to be compiled for cutting.
pub fn is_worthwhile(shared: &Shared, context: &Context, arrays: &Arrays) -> bool {
    let moved = arrays.entries.iter().filter(|entry| entry.modes.upload_always || entry.modes.download_always);
    let direct = moved.map(|entry| entry.info()).filter(|info| matches!(info.memory, Memory::Owned(_)));
    let bytes: usize = direct.map(|info| info.bytes).sum();
    shared.flags.overlap && !shared.works_on_host_memory(context) && bytes >= 2 * SMALLEST_PART_BYTES
}

/// The bytes of a view that a part may touch, through any of the unit's buffers.
pub fn footprint(residency: &Residency, arrays: &Arrays, unit: &Unit, part: &Part, view: ViewId) -> Range<usize> {
    let buffers = unit.arrays.iter().zip(&part.elements).filter(|(array, _)| arrays.entries[**array].view == view);
    let ranges = buffers.map(|(_, elements)| elements.clone()).filter(|elements| !elements.is_empty());
    let elements = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
    let info = residency.view(view).info();
    let byte = |element: u64| (element as usize * info.element_bytes).min(info.bytes);
    byte(elements.start)..byte(elements.end)
}

/// A direct transfer and how far it has come.
struct Stream<'a> {
    transfer: &'a Transfer,
    bytes: usize,
    done: usize,
}

impl Stream<'_> {
    /// Copies up to `end`, and gives the command if there was anything to copy.
    fn advance(&mut self, commands: &mut Commands, kind: EventKind, end: usize, after: &[usize]) -> Option<usize> {
        let range = Some(self.done..end).filter(|range| !range.is_empty())?;
        self.done = end;
        let lane = if kind == EventKind::Upload { Lane::Upload } else { Lane::Download };
        let purpose = Purpose::Transfer(kind, range.len() as u64);
        Some(commands.push_in(lane, after, purpose, self.transfer.direct(kind, range)?))
    }
}

fn streams<'a>(residency: &Residency, transfers: &'a [Transfer]) -> Vec<Stream<'a>> {
    let direct = transfers.iter().filter(|transfer| matches!(transfer.route, Route::Direct(_)));
    direct.map(|transfer| Stream { transfer, bytes: residency.view(transfer.view).info().bytes, done: 0 }).collect()
}

/// Writes the direct transfers and the kernels of a stage of one unit, unless they cannot usefully be cut.
pub fn write(
    stage: &mut Stage,
    residency: &Residency,
    arrays: &Arrays,
    unit: &Unit,
    addresses: &Addresses,
) -> Result<bool> {
    let (mut uploads, mut downloads) = (streams(residency, &stage.uploads), streams(residency, &stage.downloads));
    let count = part_count(unit, uploads.iter().chain(&downloads).map(|stream| stream.bytes).sum());
    let overlapping = arrays.entries.iter().any(|entry| residency.storage_of(entry.view).views.len() > 1);
    if count < 2 || overlapping {
        return Ok(false);
    }
    let Some(parts) = unit.parts(count)? else { return Ok(false) };
    let touched = |part: &Part, stream: &Stream<'_>| footprint(residency, arrays, unit, part, stream.transfer.view);
    let commands = &mut stage.main;
    let (mut uploaded, mut computed) = (None, None);
    // One more round than there are parts copies what no part touches.
    for index in 0..=parts.len() {
        let (part, later) = (parts.get(index), parts.get(index + 1..).unwrap_or_default());
        for stream in &mut uploads {
            let end = part.map_or(stream.bytes, |part| touched(part, stream).end);
            uploaded = stream.advance(commands, EventKind::Upload, end, &[]).or(uploaded);
        }
        for step in part.iter().flat_map(|part| &part.steps) {
            let Step::Call(call) = step else { unreachable!("generated code only launches kernels") };
            let purpose = Purpose::of_call(0, call);
            computed = Some(commands.push_in(Lane::Main, uploaded.as_slice(), purpose, addresses.launch(call)));
        }
        let after: Vec<usize> = uploaded.into_iter().chain(computed).collect();
        for stream in &mut downloads {
            let pending = later.iter().map(|part| touched(part, stream)).filter(|range| !range.is_empty());
            let upload = uploads.iter().find(|upload| upload.transfer.view == stream.transfer.view);
            let end = pending.map(|range| range.start).chain(upload.map(|upload| upload.done)).min();
            stream.advance(commands, EventKind::Download, end.unwrap_or(stream.bytes), &after);
        }
    }
    Ok(true)
}

/// As many parts as keep each copy fast and each launch large enough to fill the device.
fn part_count(unit: &Unit, bytes: usize) -> u32 {
    let groups = unit.work.calls().map(|call| call.grid.groups.iter().map(|&count| count as usize).product::<usize>());
    let compute_units = unit.shape.context.device().info().target.compute_units as usize;
    let filling = groups.max().unwrap_or(0) * 2 / (3 * compute_units.max(1));
    1 << (bytes / SMALLEST_PART_BYTES).min(filling).clamp(1, MAX_PARTS).ilog2()
}
