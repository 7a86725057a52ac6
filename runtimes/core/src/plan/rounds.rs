//! The commands of a stage up to the end of its last loop that data decides, such as `while (error.get(0) > limit)`.
//!
//! They are cut where such loops start and end. After a loop's last list, the host reads from the device whether to go
//! back to its first. The device idles meanwhile. Rounds past a loop's end do nothing, so the host asks less often
//! where it expects many more.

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

/// The numbers of rounds that may share one question, and the most commands in them.
const BURSTS: [u64; 2] = [16, 4];
const LONGEST_BURST: usize = 512;
/// A loop that has outrun all expectations is taken to go on for this part of its rounds so far.
const GROWTH: u64 = 4;

#[derive(Default)]
pub struct Rounds {
    lists: Vec<List>,
    /// The first list of each loop that is being written.
    open: Vec<usize>,
    reply: Option<Allocation<HostMemory>>,
}

#[derive(Default)]
struct List {
    commands: Commands,
    /// The position of the list to go back to, if this one ends a loop.
    first: Option<usize>,
    /// If it is a whole loop, how many of its commands come before the question.
    round: Option<usize>,
    /// Its commands for each of [`BURSTS`], once they have been needed.
    bursts: [Option<Commands>; BURSTS.len()],
    /// The rounds that its loop has had so far, and those that it had at least when it last ended.
    done: u64,
    expected: u64,
}

impl List {
    /// The commands to run next, and the rounds that they hold.
    fn next_burst(&mut self) -> (&mut Commands, u64) {
        // The last round that is expected runs alone, and so do the next few, which tells the length exactly.
        let ahead = match self.expected.checked_sub(self.done + 1) {
            Some(ahead) => ahead,
            None if self.done < self.expected + BURSTS[1] => 0,
            None => self.done / GROWTH,
        };
        let suits = |rounds: u64, commands: usize| rounds <= ahead && rounds as usize * commands <= LONGEST_BURST;
        let Some((place, round)) =
            self.round.and_then(|round| Some((BURSTS.iter().position(|&it| suits(it, round))?, round)))
        else {
            return (&mut self.commands, 1);
        };
        (self.bursts[place].get_or_insert_with(|| self.commands.repeating(round, BURSTS[place])), BURSTS[place])
    }

    fn count(&mut self, rounds: u64, goes_on: bool) {
        if goes_on {
            self.done += rounds;
        } else {
            self.expected = std::mem::take(&mut self.done) + 1;
        }
    }
}

impl Rounds {
    pub fn clear(&mut self) {
        (self.lists, self.open) = Default::default();
    }

    /// Starts a loop. The commands so far are taken from `written`.
    pub fn begin(&mut self, written: &mut Commands) {
        self.lists.push(List { commands: std::mem::take(written), ..List::default() });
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
        let (to, first) = (self.reply.insert(reply).pointer(), self.open.pop());
        let round = (first == Some(self.lists.len())).then_some(written.len());
        written.push(Purpose::Housekeeping, Operation::Download { from: answer, to, bytes: ANSWER_BYTES });
        if let Some(from) = failed {
            let to = to.advanced(ANSWER_BYTES);
            written.push(Purpose::Housekeeping, Operation::Download { from, to, bytes: FAILURE_FLAG_BYTES });
        }
        self.lists.push(List { commands: std::mem::take(written), first, round, ..List::default() });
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
        while let Some(list) = self.lists.get_mut(position) {
            // The tuner times ever fewer rounds, and each stands for those since the last.
            visits[position] += 1;
            let weight = match visits[position] {
                _ if journal.graph.is_some() => 1,
                visit if visit.is_power_of_two() => visit.div_ceil(2) as u32,
                _ => 0,
            };
            let (commands, rounds) = if kernel_times.is_some() { (&mut list.commands, 1) } else { list.next_burst() };
            commands.list.set_timed(kernel_times.is_some() && weight > 0);
            // SAFETY: the caller's promise.
            unsafe { commands.submit(port, journal) }.and(port.wait())?;
            if let Some(kernel_times) = kernel_times.as_mut().filter(|_| weight > 0) {
                commands.account(port, journal, units, (kernel_times, weight))?;
            }
            // SAFETY: the queue is idle.
            let (answer, failed) = unsafe { reply.slice(0, REPLY_BYTES) }.split_at(ANSWER_BYTES);
            let [goes_on, has_failed] = [answer, failed].map(|word| word.iter().any(|&byte| byte != 0));
            list.count(rounds, goes_on && !has_failed);
            position = list.first.filter(|_| goes_on && !has_failed).unwrap_or(position + 1);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bursts that a loop of so many rounds gets.
    fn bursts(list: &mut List, rounds: u64) -> Vec<u64> {
        let mut bursts = Vec::new();
        while bursts.iter().sum::<u64>() < rounds {
            let burst = list.next_burst().1;
            bursts.push(burst);
            list.count(burst, bursts.iter().sum::<u64>() < rounds);
        }
        bursts
    }

    #[test]
    fn a_loop_that_repeats_its_length_is_asked_seldom_and_runs_no_spare_round() {
        let mut list = List { round: Some(0), ..List::default() };
        assert_eq!(bursts(&mut list, 10), [1; 10]);
        assert_eq!(bursts(&mut list, 10), [4, 4, 1, 1]);
        assert!(bursts(&mut list, 1000).iter().sum::<u64>() < 1016);
        (0..4).for_each(|_| _ = bursts(&mut list, 2));
        assert_eq!(bursts(&mut list, 2), [1, 1]);
    }
}
