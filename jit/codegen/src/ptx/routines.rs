//! Routines and their calls in PTX.

use super::{Writer, suffix};
use updraft_ir::{Callee, Value};

impl Writer<'_> {
    /// The definition of the routine that this writer is for.
    pub(super) fn routine(mut self) -> String {
        let (routine, result) = (self.kernel, self.kernel.result().expect("a routine gives a value"));
        self.read_inputs();
        routine.steps().into_iter().for_each(|value| self.value(value));
        put!(self, "st.param.{} [result], {}", suffix(self.ty(result)), self.operand(result));
        put!(self, "ret");
        let params = routine.function.params.iter().enumerate();
        let params: Vec<String> = params.map(|(slot, ty)| format!(".param .b{} slot{slot}", ty.bits())).collect();
        let (bits, registers) = (self.ty(result).bits(), self.declare_registers());
        let head = format!(".func (.param .b{bits} result) {}({})", routine.entry, params.join(", "));
        format!("{head}\n{{\n{registers}\n{}}}\n", self.code)
    }

    pub(super) fn call(&mut self, value: Value, callee: Callee, args: &[Value]) {
        self.code.push_str("\t{\n");
        for (position, &arg) in args.iter().enumerate() {
            put!(self, ".param .b{} operand{position}", self.ty(arg).bits());
            put!(self, "st.param.{} [operand{position}], {}", suffix(self.ty(arg)), self.operand(arg));
        }
        let operands: Vec<String> = (0..args.len()).map(|position| format!("operand{position}")).collect();
        put!(self, ".param .b{} answer", callee.ty.bits());
        let name = &self.kernel.routines[usize::from(callee.number)].entry;
        put!(self, "call (answer), {name}, ({})", operands.join(", "));
        put!(self, "ld.param.{} {}, [answer]", suffix(callee.ty), self.operand(value));
        self.code.push_str("\t}\n");
    }
}
