//! Tests the IR's passes by running functions before and after them.
//!
//! `cases/*.ir` show one behaviour each; [`case`] describes their form. [`random`] makes functions from seeds.

#![forbid(unsafe_code)]

pub mod case;
pub mod random;

use updraft_ir::interpret::{Array, Interpreter, Stop};
use updraft_ir::{Evaluator, Failure, Function, Scalar};

/// What a run that has a meaning gives. After a failed check, memory is unspecified.
pub type Outcome = Result<Vec<Array>, Failure>;

/// Runs a task in order, on buffers of small pseudo-random numbers. Buffers of one alias class are one array.
///
/// The error is a fault, such as an access out of bounds or more than `fuel` trips.
pub fn run(function: &Function, params: &[Scalar], fuel: u64) -> Result<Outcome, Stop> {
    let (mut random, mut evaluator) = (fastrand::Rng::with_seed(1), Evaluator::new(params));
    let globals: Vec<_> = function.global_buffers().collect();
    let arrays = globals.iter().map(|&buffer| {
        let data = &function.buffers[buffer];
        let length = data.length.and_then(|length| evaluator.eval(&function.values, length).as_int()).unwrap_or(0);
        Array::new(data.element, (0..length).map(|_| Scalar::I32(random.i32(-4..12)).convert(data.element.ty())))
    });
    let arrays: Vec<Array> = arrays.collect();
    let first_alias = |&buffer| globals.iter().position(|&other| function.may_alias(buffer, other)).unwrap_or(0);
    let buffers: Vec<_> = globals.iter().map(|buffer| arrays[first_alias(buffer)].bytes()).collect();
    let mut interpreter = Interpreter::new(function);
    (interpreter.fuel, interpreter.finds_races) = (fuel, false);
    match interpreter.run(params, &buffers) {
        Ok(_) => Ok(Ok(arrays)),
        Err(Stop::Thrown(failure)) => Ok(Err(failure)),
        Err(fault) => Err(fault),
    }
}
