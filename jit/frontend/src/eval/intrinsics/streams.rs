//! Streams are compiled from the JDK's own bytecode, which comes down to one loop over the source.
//!
//! A parallel pipeline takes the JDK's sequential path too, and that loop is marked parallel. The few terminal
//! operations that would hide a reduction from the optimiser have replacements in `StreamRoutines`, and the
//! commonest sources in `StreamSources`.

use super::super::classes::is_jdk;
use super::super::state::*;
use super::super::{Evaluator, Flow, Stop};
use super::Call;
use crate::class::{Invocation, Member, Name, Primitive};
use crate::{ClassId, limits};
use updraft_ir::{BinaryOp, CompareOp, End, Node, Type};

pub(super) const PIPELINE: &str = "java/util/stream/AbstractPipeline";
pub const ROUTINES: &str = "dev/updraft/kernel/StreamRoutines";
pub(super) const SOURCES: &str = "dev/updraft/kernel/StreamSources";

impl Evaluator<'_> {
    pub(super) fn pipeline_method(&mut self, class: ClassId, call: &Call<'_>) -> Flow<bool> {
        match call.name {
            "isParallel" if self.frames.last().is_some_and(|caller| caller.class == class) => {
                let (_, no) = (self.pop_ref()?, self.int(0));
                self.push(no);
                Ok(true)
            }
            "copyInto" => {
                self.note_source()?;
                self.stream_grows = false;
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

    /// Evaluates `range` or `rangeClosed`, unless it goes up to the greatest number, as a search with no end does.
    pub(super) fn range_stream(&mut self, call: &Call<'_>) -> Flow<bool> {
        let Some(ty) = call.primitive(1).map(Primitive::ty) else { return Ok(false) };
        let end = self.scalar(&self.state.slots.stack[self.top(ty.bits() as usize / 32)?], ty)?;
        let is_endless = self.function.values.as_int(end) == Some(i64::MAX >> (64 - ty.bits()));
        if is_endless { Ok(false) } else { self.replace(SOURCES, call) }
    }

    /// Notes the size of the spliterator on the stack, since what collects its elements may need room for them all.
    fn note_source(&mut self) -> Flow {
        let slot = self.top(1)?;
        let Some(source) = self.reference(self.state.slots.stack[slot].clone())?.only() else { return Ok(()) };
        // Only the JDK's and ours are known not to mind being asked twice.
        let is_known = |class: Name| is_jdk(&class) || class.starts_with(SOURCES);
        if source == Referent::Null || !self.runs_once() || !is_known(self.class_name_of(source)?) {
            return Ok(());
        }
        self.push(source);
        self.invoke_library(Invocation::Virtual, "java/util/Spliterator", "getExactSizeIfKnown", "()J")?;
        let size = self.pop_scalar(Type::I64)?;
        if self.function.values.is_uniform(size) {
            let size = self.function.values.binary_imm(BinaryOp::Min, size, limits::STREAM_ROOM.into());
            self.stream_length = Some(self.function.values.convert(Type::I32, size));
        }
        Ok(())
    }

    /// Whether an array that is created here is for a stream's elements, so that none is read before it is written.
    pub fn is_for_stream(&self) -> bool {
        self.frames.last().is_some_and(|frame| &*self.class_name(frame.class) == ROUTINES)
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
        self.stream_grows |= call.name.starts_with("flatMap") || call.name.starts_with("mapMulti");
        let interface = class.replace("Reference", "").replace("Pipeline", "Stream");
        Ok(self.replace_method(ROUTINES, &interface, call)? || self.replace_method(SOURCES, &interface, call)?)
    }

    /// Has later attempts do without trees, if this one has any. Their arrays cannot hold every kind of object.
    pub fn avoid_trees(&mut self) -> bool {
        self.memory.hints.avoids_trees |= self.has_trees;
        self.has_trees
    }

    /// Whether `stream` is the start of a pipeline whose source is one of ours that counts with an `int`.
    fn is_ours(&mut self, pipeline: ClassId, stream: Referent) -> Flow<bool> {
        let field = Member::new(PIPELINE, "sourceSpliterator", "Ljava/util/Spliterator;");
        self.push(stream);
        self.get_field(pipeline, &field)?;
        let (source, class) = (self.pop_ref()?, self.library_class(&format!("{SOURCES}$IntIndices"))?);
        source.only().map_or(Ok(false), |source| self.is_instance(source, class))
    }

    pub(super) fn stream_intrinsic(&mut self, name: &str) -> Flow<bool> {
        let answer = match name {
            "runsOnce" => self.runs_once(),
            "mayGrow" => self.stream_grows,
            "mayUseArrays" => {
                let may = self.runs_once() && !self.stream_grows && !self.memory.hints.avoids_trees;
                self.has_trees |= may;
                may
            }
            "isUniformInt" => {
                let (number, values) = (self.pop_scalar(Type::I64)?, &mut self.function.values);
                let fits = values.compare_imm(CompareOp::Le, number, i32::MAX.into());
                let (is_uniform, fits) = (values.is_uniform(number), values.convert(Type::I32, fits));
                is_uniform && self.present_int(fits) == Some(1)
            }
            "isOneIntOperation" => self.is_one_operation(Type::I32, "Int", "(II)I")?,
            "isOneLongOperation" => self.is_one_operation(Type::I64, "Long", "(JJ)J")?,
            "isOurs" => {
                let (stream, pipeline) = (self.pop_ref()?, self.library_class(PIPELINE)?);
                stream.only().map_or(Ok(false), |stream| self.is_ours(pipeline, stream))?
            }
            "truncated" => return self.truncate(),
            _ => return Ok(false),
        };
        self.push_answer(answer);
        Ok(true)
    }

    /// Pops a binary operator, and tries it on two unknown numbers. Nothing that this does is kept.
    fn is_one_operation(&mut self, ty: Type, name: &str, descriptor: &str) -> Flow<bool> {
        let (operator, operands) = (self.pop_ref()?, [(); 2].map(|()| self.function.values.var(ty)));
        let (saved, edges, at) = (self.save_state()?, self.edges.len(), self.cursor());
        let trial = self.region(|this| {
            this.push(operator);
            operands.into_iter().for_each(|operand| this.push(operand));
            this.invoke_library(
                Invocation::Virtual,
                &format!("java/util/function/{name}BinaryOperator"),
                &format!("applyAs{name}"),
                descriptor,
            )?;
            Err(Stop::Left(End::Yield([this.pop_scalar(ty)?][..].into())))
        })?;
        self.state = saved;
        self.edges.truncate(edges);
        self.go_back_to(at);
        Ok(
            matches!(trial.end.args(), &[result] if matches!(self.function.values[result], Node::Binary(_, a, b) if [a, b] == operands)),
        )
    }

    /// Shortens a stream's array. Nothing else refers to it, so the shorter one can take over its memory.
    fn truncate(&mut self) -> Flow<bool> {
        let array = self.reference(self.state.slots.stack[self.top(2)?].clone())?;
        let Some(id) = array.only().and_then(Referent::allocation) else { return Ok(false) };
        let (length, _) = (self.pop_int()?, self.pop_ref()?);
        self.push(Referent::Prefix(id, length));
        Ok(true)
    }
}
