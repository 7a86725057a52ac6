//! The commands of a stage up to the end of its last loop that data decides, such as `while (error.get(0) > limit)`.
//!
//! They are cut where such loops start and end. After a loop's last list, the host reads from the device whether to go
//! back to its first.

use super::commands::{Commands, Purpose, StageTimes};
use super::journal::Journal;
use super::port::Port;
use super::unit::Unit;
use crate::device::{DevicePointer, HostMemory, Operation};
use crate::memory::Allocation;
use crate::{Context, Result};
use updraft_codegen::FAILURE_FLAG_BYTES;

/// A loop's answer, which the failure flag follows in host memory.
const ANSWER_BYTES: usize = size_of::<i32>();
const REPLY_BYTES: usize = ANSWER_BYTES + FAILURE_FLAG_BYTES;

#[derive(Default)]
pub struct Rounds {
    /// Each list, and the position of the one to go back to if it ends a loop.
    lists: Vec<(Commands, Option<usize>)>,
    /// The first list of each loop that is being written.
    open: Vec<usize>,
    reply: Option<Allocation<HostMemory>>,
}

impl Rounds {
    pub fn clear(&mut self) {
        (self.lists, self.open) = Default::default();
    }

    /// Starts a loop. The commands so far are taken from `written`.
    pub fn begin(&mut self, written: &mut Commands) {
        self.lists.push((std::mem::take(written), None));
        self.open.push(self.lists.len());
    }

    /// Ends the innermost loop with the commands of `written`. It repeats until `answer` is zero or `failed` is not.
    pub fn end(
        &mut self,
        context: &Context,
        written: &mut Commands,
        answer: DevicePointer,
        failed: Option<DevicePointer>,
    ) -> Result<()> {
        let reply = self.reply.take().map_or_else(|| context.allocate_pinned(REPLY_BYTES), Ok)?;
        let to = self.reply.insert(reply).pointer();
        written.push(Purpose::Housekeeping, Operation::Download { from: answer, to, bytes: ANSWER_BYTES });
        if let Some(from) = failed {
            let to = to.advanced(ANSWER_BYTES);
            written.push(Purpose::Housekeeping, Operation::Download { from, to, bytes: FAILURE_FLAG_BYTES });
        }
        self.lists.push((std::mem::take(written), self.open.pop()));
        Ok(())
    }

    /// Runs the lists and waits for them. With `kernel_times`, they are timed.
    ///
    /// # Safety
    /// As for [`Commands::submit`].
    pub unsafe fn run(
        &mut self,
        port: &mut Port,
        journal: &mut Journal,
        units: &[Unit],
        mut kernel_times: Option<&mut [StageTimes]>,
    ) -> Result<()> {
        let Some(reply) = &mut self.reply else { return Ok(()) };
        // SAFETY: only these lists write the reply, and each has been waited for.
        unsafe { reply.slice(0, REPLY_BYTES) }.fill(0);
        let (mut position, mut visits) = (0, vec![0u64; self.lists.len()]);
        while let Some((commands, first)) = self.lists.get_mut(position) {
            // The tuner times ever fewer rounds, and each stands for those since the last.
            visits[position] += 1;
            let weight = match visits[position] {
                _ if journal.graph.is_some() => 1,
                visit if visit.is_power_of_two() => visit.div_ceil(2) as u32,
                _ => 0,
            };
            commands.list.set_timed(kernel_times.is_some() && weight > 0);
            // SAFETY: the caller's promise.
            unsafe { commands.submit(port, journal) }.and(port.wait())?;
            if let Some(kernel_times) = kernel_times.as_mut().filter(|_| weight > 0) {
                commands.account(port, journal, units, (kernel_times, weight))?;
            }
            // SAFETY: the queue is idle.
            let (answer, failed) = unsafe { reply.slice(0, REPLY_BYTES) }.split_at(ANSWER_BYTES);
            let [goes_on, has_failed] = [answer, failed].map(|word| word.iter().any(|&byte| byte != 0));
            position = first.filter(|_| goes_on && !has_failed).unwrap_or(position + 1);
        }
        Ok(())
    }
}
