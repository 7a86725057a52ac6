//! The pipeline, from a task and its arguments to a program.

use crate::{Arguments, Error, Options, Program, outline};
use updraft_analysis::{Assumptions, Context};
use updraft_ir::{Buffer, Function, Target};

/// Compiles `task` for `arguments`, and for all others that the program [accepts](Program::accepts).
pub fn compile(task: &Function, arguments: &Arguments, target: &Target, options: &Options) -> Result<Program, Error> {
    let params = arguments.host_params();
    let mut function = task.clone();
    let buffers: Vec<(Buffer, _)> = function.global_buffers().zip(&arguments.buffers).collect();
    buffers.iter().for_each(|&(buffer, facts)| function.buffers[buffer].alias_class = facts.alias_class);
    let mut cx = Context {
        function,
        target,
        options,
        arguments,
        assume: Assumptions::new(&params),
        polys: Default::default(),
        facts: Default::default(),
        fuel: 0,
        host_variables: Default::default(),
        unaligned: buffers.iter().filter(|(_, facts)| !facts.aligned).map(|&(buffer, _)| buffer).collect(),
        notices: Vec::new(),
        explanation: Vec::new(),
    };
    let threads = updraft_opt::prepare(&mut cx)?;
    let program = outline::outline(&mut cx, threads)?;
    Ok(Program {
        notices: cx.notices,
        explanation: cx.explanation,
        values: cx.function.values,
        guards: cx.assume.into_guards(),
        buffers: arguments.buffers.clone(),
        group_size: arguments.grid.map(|grid| grid.local),
        ..program
    })
}
