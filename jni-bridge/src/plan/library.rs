//! Decides whether a library task runs in a vendor's library, or as its Java code.

use crate::java::Jvm;
use std::sync::Arc;
use updraft_runtime::device::RoutineCall;
use updraft_runtime::host::{Binding, Host, HostBuffer, TaskCode};
use updraft_runtime::plan::GraphOptions;
use updraft_runtime::{Context, LibraryTask, Result};

/// What a graph's options say about one of its library tasks.
#[derive(Clone)]
pub struct Place {
    context: Arc<Context>,
    checks: bool,
}

impl Place {
    /// A library cannot work on a part of its arrays, so a graph that runs in batches has no place for one.
    pub fn of(options: &GraphOptions, task: usize) -> Option<Self> {
        let context = options.devices.get(task).filter(|_| options.batch_bytes.is_none())?;
        Some(Self { context: context.clone(), checks: options.checks })
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context) && self.checks == other.checks
    }
}

/// The routine that a task stands for, and its arrays.
pub struct LibraryCall {
    call: RoutineCall,
    /// None while the task has arrays that the routine cannot take.
    pub buffers: Option<Vec<HostBuffer>>,
    /// The last place that was asked, and what it offered.
    answer: Option<(Place, Option<Arc<LibraryTask>>)>,
}

impl LibraryCall {
    /// A task that only has new arrays keeps what was prepared for the `earlier` ones.
    pub fn new(call: RoutineCall, buffers: Vec<HostBuffer>, earlier: Option<Self>) -> Self {
        let answer = earlier.filter(|earlier| earlier.call == call).and_then(|earlier| earlier.answer);
        Self { call, buffers: Some(buffers), answer }
    }

    /// Whether the routine is meant for tensor cores, so that its Java code may use them too.
    pub fn is_inexact(&self) -> bool {
        self.call.is("tensor-cores")
    }

    /// The task's binding, if a library runs it there.
    pub fn binding(&mut self, place: &Place, explains: bool) -> Result<Option<Binding>> {
        let Some(buffers) = &self.buffers else { return Ok(None) };
        if self.answer.as_ref().is_none_or(|(asked, _)| asked != place) {
            let prepared = LibraryTask::prepare(&place.context, &self.call, place.checks);
            if explains {
                let how = match &prepared {
                    Ok(task) => format!("in {}", task.library),
                    Err(why) => format!("as Java on {why}"),
                };
                Jvm.print(&format!("The library task {} runs {how}.\n", self.call.name))?;
            }
            self.answer = Some((place.clone(), prepared.ok().map(Arc::new)));
        }
        let task = self.answer.as_ref().and_then(|(_, task)| task.clone());
        Ok(task.map(|task| Binding {
            code: TaskCode::Library(task),
            scalars: Vec::new(),
            buffers: buffers.clone(),
            is_inexact: false,
        }))
    }
}
