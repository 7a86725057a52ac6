//! Tasks that run as a routine of a vendor's library, on the plan's own buffers and queue.

use super::{Built, Call, Operand, Step, Work};
use crate::Context;
use crate::device::{self, Grid, RoutineCall};
use crate::exit::initialising;
use crate::host::ArrayInfo;
use std::sync::Arc;
use std::time::Instant;
use updraft_outline::{Access, BufferFacts, Memory};

const WORKSPACE: usize = 0;

/// A routine that one device has prepared. The task's buffers are its inputs, and then its output.
pub struct LibraryTask {
    /// The library's name.
    pub library: &'static str,
    built: Arc<Built>,
    workspace_bytes: usize,
    spoils_input: bool,
}

impl LibraryTask {
    /// See [`device::Device::routine`].
    pub fn prepare(context: &Context, call: &RoutineCall, checks: bool) -> device::Result<Self> {
        let start = Instant::now();
        let device::Routine { kernel, library, workspace_bytes, spoils_input } =
            initialising(|| context.device().routine(call, checks))?;
        let built = Arc::new(Built::foreign(kernel, start));
        Ok(Self { library, built, workspace_bytes, spoils_input })
    }

    /// The routine works on a copy of any array that it cannot take where it lies.
    pub(crate) fn work(&self, arrays: &[&ArrayInfo], facts: &[BufferFacts]) -> Work {
        let mut work = Work { scratch: vec![self.workspace_bytes as u64], ..Work::default() };
        let (output, mut operands, mut copy_back) = (arrays.len() - 1, Vec::new(), None);
        for (position, (info, own)) in arrays.iter().zip(facts).enumerate() {
            let (mut operand, written) = (Operand::Memory(Memory::Argument(position), 0), position == output);
            let meets_output = own.alias_class.is_some() && own.alias_class == facts[output].alias_class;
            if !own.aligned || (!written && (self.spoils_input || meets_output)) {
                let (copy, bytes) = (Operand::Memory(Memory::Scratch(work.scratch.len()), 0), info.bytes);
                work.scratch.push(bytes as u64);
                work.steps.push(Step::Copy { from: operand, to: copy, bytes });
                copy_back = written.then_some(Step::Copy { from: copy, to: operand, bytes });
                operand = copy;
            }
            operands.push(operand);
            work.access.push(Access { read: true, written, ..Access::default() });
        }
        operands.push(Operand::Memory(Memory::Scratch(WORKSPACE), 0));
        let (kernel, grid) = (self.built.clone(), Grid { groups: [1; 3], group_size: [1; 3] });
        work.steps.push(Step::Call(Call { kernel, stage: 0, dimensions: 1, grid, operands, direction: None }));
        work.steps.extend(copy_back);
        work
    }
}
