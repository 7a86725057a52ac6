//! Streams are compiled from the JDK's own bytecode, which comes down to one loop over the source.
//!
//! A parallel pipeline takes the JDK's sequential path too, and that loop is marked parallel. The few terminal
//! operations that would hide a reduction from the optimiser have replacements in `StreamRoutines`.

use super::super::{Evaluator, Flow};
use super::Call;
use crate::ClassId;
use crate::class::Member;
use updraft_ir::{CompareOp, Type};

pub(super) const PIPELINE: &str = "java/util/stream/AbstractPipeline";
pub(super) const ROUTINES: &str = "dev/updraft/kernel/StreamRoutines";

impl Evaluator<'_> {
    pub(super) fn pipeline_method(&mut self, class: ClassId, call: &Call<'_>) -> Flow<bool> {
        match call.name {
            "isParallel" if self.frames.last().is_some_and(|caller| caller.class == class) => {
                let (_, no) = (self.pop_ref()?, self.int(0));
                self.push(no);
                Ok(true)
            }
            "copyInto" => {
                let receiver = self.top(3)?;
                self.state.slots.stack.extend_from_within(receiver..=receiver);
                self.get_field(class, &Member::new(PIPELINE, "sourceStage", &format!("L{PIPELINE};")))?;
                self.get_field(class, &Member::new(PIPELINE, "parallel", "Z"))?;
                let (is_parallel, place) = (self.pop_scalar(Type::I32)?, self.place());
                let is_ordered = self
                    .frames
                    .iter()
                    .rev()
                    .take_while(|it| it.method.class.starts_with("java."))
                    .any(|it| &*it.method.name == "forEachOrdered");
                match self.function.values.is_uniform(is_parallel)
                    && self.constant_int(is_parallel)? == Some(1)
                    && !is_ordered
                {
                    true => self.parallel_streams.insert(place),
                    false => self.parallel_streams.remove(&place),
                };
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// Whether a loop that begins here walks the source of a parallel stream.
    pub fn is_parallel_source(&self) -> bool {
        let walking = self.frames.iter().rev().take_while(|frame| &*frame.method.name == "forEachRemaining").count();
        walking > 0
            && self
                .frames
                .iter()
                .rev()
                .nth(walking)
                .is_some_and(|caller| self.parallel_streams.contains(&caller.origin))
    }

    /// A method of `IntStream` or one of its siblings, which the class with this name implements.
    pub(super) fn stream_method(&mut self, class: &str, call: &Call<'_>) -> Flow<bool> {
        let interface = class.replace("Reference", "").replace("Pipeline", "Stream");
        let descriptor = call.descriptor.replacen('(', &format!("(L{interface};"), 1);
        self.replace(ROUTINES, &Call::new(call.name, &descriptor))
    }

    pub(super) fn stream_intrinsic(&mut self, name: &str) -> Flow<bool> {
        match name {
            "runsOnce" => {
                let runs_once = self.runs_once();
                let answer = self.int(runs_once.into());
                self.push(answer);
            }
            "requireRoom" => {
                let has_room = self.pop_int()?;
                let ok = self.function.values.compare_imm(CompareOp::Ne, has_room, 0);
                let cause = "it makes an array of a stream that has more elements than its source";
                self.bail_out_unless(ok, cause, "Pass an array for the result, and fill it.")?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
