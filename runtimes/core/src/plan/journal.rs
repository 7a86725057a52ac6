//! A record of what observed graphs did, from which the host makes profiles and traces.

use crate::device::Grid;
use std::time::{Duration, Instant};

/// What an [`Event`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A task was translated and optimised.
    Compile,
    /// A kernel's code was emitted.
    Emit,
    /// The driver built or loaded a kernel.
    Build,
    /// Memory was allocated for an array.
    Allocate,
    /// Data went to a device.
    Upload,
    /// A kernel ran.
    Launch,
    /// Data came back.
    Download,
}

/// Something that a graph did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The graph's index in its plan.
    pub graph: usize,
    /// The task's index in its graph, and the name of its method.
    pub task: Option<(usize, String)>,
    /// When it began, since the plan was opened.
    pub start: Duration,
    /// How long it took, by the device's clock for commands.
    pub duration: Duration,
    /// How long the host took to submit it.
    pub dispatch: Duration,
    /// The size of a transfer or an allocation.
    pub bytes: u64,
    /// The number of dimensions of a launch, and its threads.
    pub grid: Option<(u8, Grid)>,
}

pub struct Journal {
    origin: Instant,
    /// The graph at work, if it is observed.
    pub graph: Option<usize>,
    pub events: Vec<Event>,
}

impl Journal {
    pub fn new() -> Self {
        Self { origin: Instant::now(), graph: None, events: Vec::new() }
    }

    /// The time, which is not even read unless the graph is observed.
    pub fn now(&self) -> Duration {
        self.graph.map_or(Duration::ZERO, |_| self.origin.elapsed())
    }

    /// If the graph is observed, records what began at `start` and has just ended, for the caller to add to.
    pub fn record(&mut self, kind: EventKind, start: Duration) -> Option<&mut Event> {
        let (graph, duration, dispatch) = (self.graph?, self.now().saturating_sub(start), Duration::ZERO);
        self.events.push(Event { kind, graph, task: None, start, duration, dispatch, bytes: 0, grid: None });
        self.events.last_mut()
    }

    /// Records an allocation, or a transfer that the host did or waited for itself.
    pub fn record_bytes(&mut self, kind: EventKind, start: Duration, bytes: u64) {
        if let Some(event) = self.record(kind, start) {
            (event.bytes, event.dispatch) = (bytes, event.duration);
        }
    }
}
