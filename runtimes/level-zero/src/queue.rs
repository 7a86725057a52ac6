//! Executes recorded command lists.

use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use updraft_runtime::device::{CommandList, Queue, Result, Timing};

use crate::context::{Context, Owned};
use crate::describe::structure;
use crate::recording::Recording;

/// A Level Zero command queue.
pub struct LevelZeroQueue {
    handle: Owned<_ze_command_queue_handle_t>,
    context: Arc<Context>,
}

impl LevelZeroQueue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (ze, about) = (context.ze, &context.about);
        let description = structure!(
            ze_command_queue_desc_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: about.queue_group,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        );
        // SAFETY: the calls are a pair.
        let handle = unsafe {
            context.create("zeCommandQueueCreate", ze.zeCommandQueueDestroy, |out| {
                ze.zeCommandQueueCreate(context.raw, about.device, &description, out)
            })
        }?;
        Ok(Self { handle, context: context.clone() })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        let status = unsafe { self.context.ze.zeCommandQueueSynchronize(self.handle.raw(), u64::MAX) };
        self.context.check("zeCommandQueueSynchronize", status)
    }
}

impl Queue for LevelZeroQueue {
    unsafe fn submit(&mut self, list: &mut CommandList) -> Result<()> {
        let (context, timed) = (&self.context, list.is_timed());
        context.health.alive()?;
        let executed = list.submit_with(|commands, changes, recording: &mut Recording| {
            let mut lists = recording.update(context, commands, changes, timed)?;
            if lists.is_empty() {
                return Ok(());
            }
            // SAFETY: the lists are closed and idle, and the caller vouches for what they do.
            let status = unsafe {
                context.ze.zeCommandQueueExecuteCommandLists(
                    self.handle.raw(),
                    lists.len() as u32,
                    lists.as_mut_ptr(),
                    null_mut(),
                )
            };
            context.check("zeCommandQueueExecuteCommandLists", status)
        });
        executed.inspect_err(|_| _ = self.wait())
    }

    fn wait(&mut self) -> Result<()> {
        // A wait can fail for want of memory while the work goes on, and callers then free what the work uses.
        self.synchronize().inspect_err(|_| _ = self.synchronize())
    }

    fn timings(&mut self, list: &mut CommandList) -> Result<Vec<Timing>> {
        list.recording::<Recording>().map_or(Ok(Vec::new()), |recording| recording.timings(&self.context))
    }
}

impl Drop for LevelZeroQueue {
    fn drop(&mut self) {
        _ = self.wait();
    }
}
