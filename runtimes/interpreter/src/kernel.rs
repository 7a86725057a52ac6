//! A kernel, and the calling convention that generated code would follow.

use std::io::Write;
use updraft_codegen::{Options, Slot, encode_failure};
use updraft_ir::interpret::{self, FaultKind, Interpreter, Printed, Stop, Window};
use updraft_ir::{Function, Scalar, Target, verify};
use updraft_runtime::device::{self, Grid, Kernel, KernelProperties};

#[derive(Debug)]
pub(crate) struct InterpretedKernel {
    interpreter: Interpreter,
    roles: Vec<Slot>,
    lowered: bool,
    follows_failure: bool,
    max_group_size: u32,
}

/// What is looked for in kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The first fault of a scheduled kernel.
    Scheduled,
    /// The same, once it is lowered. It then reports its own failures, and looks at the flag itself.
    Lowered,
    /// All the races of a user's kernel.
    Sanitize,
}

impl InterpretedKernel {
    pub fn new(kernel: &Function, options: &Options, target: &Target, mode: Mode) -> Result<Self, String> {
        let lowered = mode == Mode::Lowered;
        verify(kernel).map_err(|error| format!("the compiler made a malformed kernel: {error}"))?;
        let mut interpreter = if lowered {
            let mut function = updraft_codegen::lowered(kernel, target, options).map_err(|error| error.to_string())?;
            // Threads read the flag while others set it, and use the record's entries again.
            let reporting: Vec<_> = function.global_buffers().skip(kernel.global_buffers().count()).collect();
            reporting.into_iter().for_each(|buffer| function.buffers[buffer].reduce = true);
            let mut interpreter = Interpreter::new(&function);
            interpreter.flushes_denormals = !target.denormals;
            interpreter
        } else {
            Interpreter::new(kernel)
        };
        interpreter.collects_races = mode == Mode::Sanitize;
        let (roles, follows_failure) = (Slot::all(kernel), options.follows_failure && !lowered);
        let max_group_size = target.max_group_size * target.cluster_size();
        Ok(InterpretedKernel { interpreter, roles, lowered, follows_failure, max_group_size })
    }

    /// A failed check is recorded as a device would. The error is the report of a fault that ended the launch, and
    /// `races` gets that of the races which did not, unless it has one for this kernel.
    pub fn run<'a>(
        &self,
        grid: Grid,
        slots: &[device::Slot],
        memory: impl Fn(device::Slot) -> Window<'a>,
        races: &mut Vec<String>,
    ) -> Result<(), String> {
        let (mut record, mut flag, mut buffers, mut params) = (&[][..], &[][..], Vec::new(), Vec::new());
        let mut launch = Scalar::I64(0);
        for (&role, &slot) in self.roles.iter().zip(slots) {
            match role {
                Slot::FailureRecord => record = memory(slot).bytes,
                Slot::FailureFlag => flag = memory(slot).bytes,
                Slot::LaunchNumber => launch = Scalar::I64(slot.bits() as i64),
                Slot::Buffer(_) => buffers.push(memory(slot)),
                // The lowering makes a `double` a `long` for a target that has none.
                Slot::Scalar(..) => {
                    params.push(Scalar::from_bits(self.interpreter.function().params[params.len()], slot.bits()));
                }
            }
        }
        buffers.extend([record, flag].map(|bytes| Window { skipped: 0, bytes }).into_iter().filter(|_| self.lowered));
        params.extend(self.lowered.then_some(launch));
        let is_flagged = || flag.iter().any(|byte| byte.get() != 0);
        let has_failed = is_flagged();
        if has_failed && self.follows_failure {
            return Ok(());
        }
        match self.interpreter.launch_in_windows(&params, &buffers, interpret::Grid::new(grid.groups, grid.group_size))
        {
            Ok(output) => print(output.printed),
            Err(Stop::Thrown(_)) if has_failed => Ok(()),
            Err(Stop::Thrown(failure)) => {
                flag[0].set(1);
                record.iter().zip(encode_failure(&failure)).for_each(|(cell, byte)| cell.set(byte));
                Ok(())
            }
            // Once a thread has left, the others may compute with what it never wrote. They must still stay in bounds.
            Err(Stop::Fault(fault)) if !has_failed && is_flagged() && fault.kind != FaultKind::OutOfBounds => Ok(()),
            Err(Stop::Fault(fault)) => {
                let heading = format!("in {}: ", self.interpreter.function().name);
                if fault.kind != FaultKind::Race || !self.interpreter.collects_races {
                    return Err(heading + &fault.report);
                }
                if !races.iter().any(|known| known.starts_with(&heading)) {
                    races.push(heading + &fault.report);
                }
                Ok(())
            }
        }
    }
}

fn print(printed: Printed) -> Result<(), String> {
    for (format, operands) in printed {
        let operands = operands.iter().map(|operand| match operand {
            Scalar::Bool(false) => &0 as &dyn sprintf::Printf,
            Scalar::Bool(true) => &1,
            Scalar::I32(x) => x,
            Scalar::I64(x) => x,
            Scalar::F32(x) => x,
            Scalar::F64(x) => x,
        });
        let text = sprintf::vsprintf(&format, &operands.collect::<Vec<_>>());
        let text = text.map_err(|error| format!("cannot print {format:?}: {error}"))?;
        // Like a driver's printf, it loses what cannot be written.
        _ = std::io::stdout().write_all(text.as_bytes());
    }
    _ = std::io::stdout().flush();
    Ok(())
}

impl Kernel for InterpretedKernel {
    fn properties(&self) -> KernelProperties {
        KernelProperties { max_group_size: self.max_group_size, registers: None, private_bytes: 0 }
    }

    fn native_binary(&self) -> device::Result<Option<Vec<u8>>> {
        Ok(None)
    }
}
