//! A kernel, and the calling convention that generated code would follow.

use std::io::Write;
use updraft_codegen::{Slot, encode_failure};
use updraft_ir::interpret::{self, Bytes, Interpreter, Printed, Stop};
use updraft_ir::{Function, Scalar, Target, verify};
use updraft_runtime::device::{self, Grid, Kernel, KernelProperties};

#[derive(Debug)]
pub(crate) struct InterpretedKernel {
    interpreter: Interpreter,
    follows_failure: bool,
    max_group_size: u32,
}

impl InterpretedKernel {
    pub fn new(kernel: &Function, follows_failure: bool, target: &Target) -> Result<Self, String> {
        verify(kernel).map_err(|error| format!("the compiler made a malformed kernel: {error}"))?;
        let interpreter = Interpreter::new(kernel);
        Ok(InterpretedKernel { interpreter, follows_failure, max_group_size: target.max_group_size })
    }

    /// A failed check is recorded as a device would. The error is a fault's report.
    pub fn run<'a>(
        &self,
        grid: Grid,
        slots: &[device::Slot],
        memory: impl Fn(device::Slot) -> Bytes<'a>,
    ) -> Result<(), String> {
        let (mut record, mut flag, mut buffers, mut params) = (&[][..], &[][..], Vec::new(), Vec::new());
        for (role, &slot) in Slot::all(self.interpreter.function()).into_iter().zip(slots) {
            match role {
                Slot::FailureRecord => record = memory(slot),
                Slot::FailureFlag => flag = memory(slot),
                Slot::Reserved => {}
                Slot::Buffer(_) => buffers.push(memory(slot)),
                Slot::Scalar(_, ty) => params.push(Scalar::from_bits(ty, slot.bits())),
            }
        }
        let has_failed = flag.first().is_some_and(|byte| byte.get() != 0);
        if has_failed && self.follows_failure {
            return Ok(());
        }
        match self.interpreter.launch(&params, &buffers, interpret::Grid::new(grid.groups, grid.group_size)) {
            Ok(printed) => print(printed),
            Err(Stop::Thrown(_)) if has_failed => Ok(()),
            Err(Stop::Thrown(failure)) => {
                flag[0].set(1);
                record.iter().zip(encode_failure(&failure)).for_each(|(cell, byte)| cell.set(byte));
                Ok(())
            }
            Err(Stop::Fault(fault)) => Err(format!("in {}: {}", self.interpreter.function().name, fault.report)),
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
