//! The pipeline, from a task and its arguments to a program.

use crate::{Arguments, Error, Options, Program, access, outline};
use updraft_analysis::Context;
use updraft_ir::{Function, Target};

/// Compiles `task` for `arguments`, and for all others that the program [accepts](Program::accepts).
pub fn compile(task: &Function, arguments: &Arguments, target: &Target, options: &Options) -> Result<Program, Error> {
    let params = arguments.host_params();
    let mut cx = Context::new(task, arguments, &params, target, options);
    cx.rank = updraft_schedule::requested_rank(options)?;
    let reduced = access::reduced_elements(&mut cx);
    let prepared = updraft_opt::prepare(&mut cx)?;
    // A step may load or store more than the task does, without changing what it means.
    let as_written = cx.function.body.clone();
    let as_written = prepared.reshape(&mut cx, updraft_schedule::GRAPH_STEPS).then_some(as_written);
    prepared.polish(&mut cx);
    let program = outline::outline(&mut cx, prepared.threads, as_written)?;
    Ok(Program {
        choices: cx.choices,
        notices: cx.notices,
        explanation: cx.explanation,
        values: cx.function.values,
        guards: cx.assume.into_guards(),
        buffers: arguments.buffers.clone(),
        group_size: arguments.grid.map(|grid| grid.local),
        reduced,
        ..program
    })
}
