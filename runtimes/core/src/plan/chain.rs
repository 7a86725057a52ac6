//! Lets a short graph that only prepares data for the next one return while the device is still working.
//!
//! The host can then submit the next graph at once. Nobody can tell but by a clock, so a graph waits whenever it looks
//! like what someone would time: if it is the plan's last, if it runs twice in a row, or if it is long.

use super::storage::State;
use super::{Plan, Shared};
use crate::Result;
use std::time::Duration;

/// Beside a longer execution, the wait costs little.
const LONGEST_UNAWAITED: Duration = Duration::from_millis(1);

/// One execution in this many is waited for, to see whether it is still short.
const MEASURED_EVERY: u32 = 64;

/// What one graph knows about leaving its executions running.
#[derive(Default)]
pub struct Link {
    /// How many more executions need not be waited for.
    credit: u32,
    /// The plan's count of waits when it last left one running.
    left_at: Option<u64>,
}

impl Link {
    /// Whether the next execution may be left running, as far as its length goes.
    pub fn is_short(&self) -> bool {
        self.credit > 0
    }

    pub fn waited(&mut self, time: Duration) {
        self.credit = if time <= LONGEST_UNAWAITED { MEASURED_EVERY } else { 0 };
    }

    pub fn left_running(&mut self, shared: &Shared) {
        (self.credit, self.left_at) = (self.credit - 1, Some(shared.settlements));
    }

    /// Waits if the graph's own commands may still be running.
    pub fn settle(&mut self, shared: &mut Shared) -> Result<()> {
        if self.left_at.take() == Some(shared.settlements) { shared.settle() } else { Ok(()) }
    }
}

impl Shared {
    /// Waits for all that was submitted.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.settlements += 1;
        let outcome = self.ports.wait();
        self.distrust_failed_executions();
        outcome
    }

    /// If an execution that had already returned has since failed, nothing that only a device has can be trusted.
    pub(super) fn distrust_failed_executions(&mut self) {
        if let Some(error) = self.ports.take_late_failure() {
            self.residency.distrust(&State::Lost(format!("an earlier execution failed: {error}").into()));
        }
    }
}

impl Plan {
    /// Whether an execution of `graph` is plainly followed by another graph's.
    pub(super) fn is_mid_chain(&mut self, graph: usize) -> bool {
        self.last_graph.replace(graph).is_some_and(|last| last != graph)
            && graph + 1 < self.graphs.len()
            && !self.shared.shares_memory
    }
}
