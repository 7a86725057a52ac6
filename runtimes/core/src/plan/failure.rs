//! Where kernels report a failed check, and how it becomes an exception.

use super::port::Port;
use super::unit::Unit;
use crate::device::{CommandList, DeviceMemory, DevicePointer, HostMemory, Operation};
use crate::memory::Allocation;
use crate::{Context, Result, Thrown};
use updraft_codegen::{FAILURE_RECORD_BYTES, FLAG_AND_LOCKS_BYTES, NOTICE_OFFSET, decode_failure, notice_word};
use updraft_ir::{Effect, Failure};

/// Records follow the flag and its locks at the next 8-byte boundary.
const RECORDS_OFFSET: usize = FLAG_AND_LOCKS_BYTES.next_multiple_of(8);

/// A flag that a stage's kernels share, and a record for each of its units that can fail.
///
/// The records are host memory that kernels write directly, so success costs no copy. Only on a device that cannot do
/// that do they lie behind the flag and come back with each execution.
pub struct FailureRecords {
    on_device: Allocation<DeviceMemory>,
    on_host: Allocation<HostMemory>,
    /// The position in the graph of each record's unit.
    units: Vec<usize>,
    is_clear: bool,
}

impl FailureRecords {
    pub fn new(context: &Context, units: Vec<usize>) -> Result<Self> {
        let bytes = units.len() * FAILURE_RECORD_BYTES;
        let (on_device, on_host) = (context.allocate(RECORDS_OFFSET + bytes)?, context.allocate_pinned(bytes)?);
        Ok(Self { on_device, on_host, units, is_clear: false })
    }

    pub fn serves(&self, units: &[usize]) -> bool {
        self.units == units
    }

    pub fn flag(&self) -> DevicePointer {
        self.on_device.pointer()
    }

    pub fn record(&self, unit: usize) -> Option<DevicePointer> {
        let first = self.on_host.mapped().unwrap_or(self.flag().advanced(RECORDS_OFFSET as u64));
        Some(first.advanced((self.units.binary_search(&unit).ok()? * FAILURE_RECORD_BYTES) as u64))
    }

    /// The copy that must follow the kernels, if they cannot write the host's records themselves.
    pub fn download(&self) -> Option<Operation> {
        let from = self.flag().advanced(RECORDS_OFFSET as u64);
        let copy = Operation::Download { from, to: self.on_host.pointer(), bytes: self.bytes() };
        self.on_host.mapped().is_none().then_some(copy)
    }

    /// Zeroes the flag and the records, unless the last execution left them so.
    pub fn clear(&mut self, port: &mut Port) -> Result<()> {
        if std::mem::take(&mut self.is_clear) {
            return Ok(());
        }
        let (mut list, bytes) = (CommandList::new(), self.bytes());
        list.push(Operation::Fill { to: self.flag(), value: 0, bytes: RECORDS_OFFSET + bytes });
        // SAFETY: the range is this device's, and both it and the list outlive the wait.
        unsafe { port.submit(&mut list) }.and(port.wait())?;
        // SAFETY: the queue is idle.
        unsafe { self.on_host.slice(0, bytes) }.fill(0);
        Ok(())
    }

    /// The unit that failed, and how.
    ///
    /// # Safety
    /// The execution must have finished.
    pub unsafe fn take(&mut self) -> Option<(usize, Failure)> {
        let bytes = self.bytes();
        // SAFETY: the caller's promise.
        let (records, _) = unsafe { self.on_host.slice(0, bytes) }.as_chunks();
        let failure = records.iter().zip(&self.units).find_map(|(record, &unit)| Some((unit, decode_failure(record)?)));
        self.is_clear = failure.is_none();
        failure
    }

    /// The notices that kernels have left in this execution, each with the position of its unit.
    ///
    /// # Safety
    /// The execution must have finished.
    pub unsafe fn take_notices(&mut self, units: &[Unit], notices: &mut Vec<(usize, String)>) {
        let (bytes, is_mapped) = (self.bytes(), self.on_host.mapped().is_some());
        // SAFETY: the caller's promise.
        let records = unsafe { self.on_host.slice(0, bytes) }.chunks_mut(FAILURE_RECORD_BYTES);
        for (record, &unit) in records.zip(&self.units) {
            let word = &mut record[NOTICE_OFFSET..][..8];
            if *word == [0; 8] {
                continue;
            }
            let mut found = None;
            for kernel in units[unit].variant.iter().flat_map(|variant| &variant.program.kernels) {
                kernel.body.walk_ops(|op| match &op.effect {
                    Effect::Notice(text) if notice_word(text).to_le_bytes() == *word => found = Some(text.to_string()),
                    _ => {}
                });
            }
            notices.extend(found.map(|text| (unit, text)));
            word.fill(0);
            self.is_clear &= is_mapped;
        }
    }

    fn bytes(&self) -> usize {
        self.units.len() * FAILURE_RECORD_BYTES
    }
}

/// What the host should throw for a failure of `unit`, unless the record names no site of its.
pub fn exception(graph: usize, unit: &Unit, failure: &Failure) -> Option<Thrown> {
    let source = &unit.family.as_ref()?.function.source;
    source.sites.get(failure.site)?;
    Some(Thrown { failure: failure.clone(), source: source.clone(), graph, task: unit.task_of(failure.site) })
}
