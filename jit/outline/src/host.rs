//! Interprets a host program, which gives the list of launches that an execution replays.

use crate::{Bound, Dispatch, Error, MAX_DISPATCHES, Program, Repeat, program::Launch};
use rustc_hash::FxHashMap;
use updraft_ir::{Effect, End, Evaluator, Label, Op, Region, Scalar, Stmt, Value};

/// A loop that the device steers is written out until it has about this many launches, which then share one question.
const LAUNCHES_PER_QUESTION: usize = 16;

/// One run of a host program.
pub(crate) struct Host<'a> {
    program: &'a Program,
    params: &'a [Scalar],
    variables: FxHashMap<Value, Scalar>,
    evaluator: Evaluator<'a>,
    /// What has been launched so far.
    pub bound: Bound,
    regions_run: usize,
}

impl<'a> Host<'a> {
    pub fn new(program: &'a Program, params: &'a [Scalar]) -> Self {
        let evaluator = Evaluator::new(params);
        Host { program, params, variables: Default::default(), evaluator, bound: Bound::default(), regions_run: 0 }
    }

    pub fn int(&mut self, value: Value) -> i64 {
        self.evaluator.eval(&self.program.values, value).as_int().expect("sizes are integers")
    }

    pub fn eval_all(&mut self, values: &[Value]) -> Vec<Scalar> {
        values.iter().map(|&value| self.evaluator.eval(&self.program.values, value)).collect()
    }

    pub fn assign(&mut self, variables: &[Value], scalars: &[Scalar]) {
        if !variables.is_empty() {
            self.variables.extend(std::iter::zip(variables, scalars).map(|(&variable, &scalar)| (variable, scalar)));
            self.evaluator = Evaluator::new(self.params);
            self.variables.iter().for_each(|(&variable, &scalar)| self.evaluator.define(variable, scalar));
        }
    }

    /// Gives how the region was left: the label of the exit, if it was one, and the values passed.
    pub fn run(&mut self, region: &Region) -> Result<(Option<Label>, Vec<Scalar>), Error> {
        self.regions_run += 1;
        if self.bound.dispatches.len() > MAX_DISPATCHES || self.regions_run > 8 * MAX_DISPATCHES {
            return Err(Error::TooManyLaunches);
        }
        for stmt in &region.stmts {
            let mut passed = self.eval_all(&stmt.args());
            let mut exit = None;
            match stmt {
                Stmt::Op(op) => self.launch(&op.effect, &passed),
                Stmt::If(branch) => (exit, passed) = self.run(&branch.arms[usize::from(!passed[0].is_true())])?,
                Stmt::Block(block) => (exit, passed) = self.run(&block.body)?,
                Stmt::Loop(repeat) if let Some(answer) = self.answer(&repeat.body) => {
                    self.repeat(&repeat.body, answer)?
                }
                Stmt::Loop(repeat) => loop {
                    self.assign(&repeat.params, &passed);
                    (exit, passed) = self.run(&repeat.body)?;
                    if exit != Some(repeat.label) {
                        break;
                    }
                },
                Stmt::For(count) => {
                    let [start, end, step] = [count.start, count.end, count.step].map(|limit| self.int(limit));
                    passed.drain(..3);
                    for index in (start..end).step_by(step as usize) {
                        passed.insert(0, Scalar::I64(index).convert(self.program.values.ty(count.index)));
                        self.assign(&stmt.params(), &passed);
                        (exit, passed) = self.run(&count.body)?;
                        if exit.is_some() {
                            break;
                        }
                    }
                }
            }
            if exit.is_some() && exit != stmt.label() {
                return Ok((exit, passed));
            }
            self.assign(stmt.results(), &passed);
        }
        let exit = match region.end {
            End::Yield(_) => None,
            End::Exit(label, _) => Some(label),
            // A kernel's check fails before this point, so the program ends: no statement has this label.
            End::Unreachable => Some(cranelift_entity::packed_option::ReservedValue::reserved_value()),
        };
        Ok((exit, self.eval_all(region.end.args())))
    }

    /// The scratch buffer that says whether to run `body` again, if the device steers its loop.
    fn answer(&self, body: &Region) -> Option<usize> {
        let Stmt::Op(Op { effect: Effect::Load(cell), .. }) = body.stmts.last()? else { return None };
        Some(self.program.answers[cell])
    }

    /// Trips past the loop's end do nothing, so several can run before the host asks.
    fn repeat(&mut self, body: &Region, answer: usize) -> Result<(), Error> {
        let (start, questions) = (self.bound.dispatches.len(), self.bound.repeats.len());
        self.run(body)?;
        let launches = self.bound.dispatches.len() - start;
        if self.bound.repeats.len() == questions {
            (1..LAUNCHES_PER_QUESTION / launches.max(1)).try_for_each(|_| self.run(body).map(drop))?;
        }
        self.bound.repeats.push(Repeat { dispatches: start..self.bound.dispatches.len(), answer });
        Ok(())
    }

    /// The only other operation is the load that ends a [repeated](Host::repeat) loop.
    fn launch(&mut self, effect: &Effect, args: &[Scalar]) {
        let &Effect::Launch(number) = effect else { return };
        let Launch { kernel, stage, dimensions, ref buffers, is_reversible } = self.program.launches[number as usize];
        let groups = [0, 1, 2].map(|axis| args[axis].as_int().unwrap_or(0).max(0) as u32);
        if !groups.contains(&0) {
            let group_size = self.program.kernels[kernel].group_size.expect("kernels have a group size");
            let (buffers, scalars) = (buffers.clone(), args[3..].to_vec());
            self.bound.dispatches.push(Dispatch {
                kernel,
                stage,
                dimensions,
                groups,
                group_size,
                buffers,
                scalars,
                is_reversible,
            });
        }
    }
}
