//! Exceptions. One that a handler catches is an exit to that handler; any other is a check.

use super::classes::THROWABLE_FIELDS;
use super::intrinsics::ROUTINES;
use super::state::*;
use super::text::Template;
use super::{Diverges, Evaluator, Flow, Frame, Stop};
use crate::ClassId;
use crate::class::{Primitive, dotted};
use crate::structure::BlockId;
use rustc_hash::FxHashMap;
use updraft_ir::{Effect, End, Loc, Op, Site, SiteData, Stmt, Type, Value};

/// The positions of an exception's hidden fields.
pub const MESSAGE: usize = 0;
pub const CAUSE: usize = 1;
pub const TRACE: usize = 2;
/// Null, or a pair of the exception that was suppressed last and the same for those before it.
pub const SUPPRESSED: usize = 3;

/// An exception that the JVM or the JDK raises. Each `{}` in its message stands for an operand.
pub struct Fault<'f> {
    pub class: &'f str,
    pub message: Option<&'f str>,
}

impl<'f> Fault<'f> {
    pub const fn new(class: &'f str, message: &'f str) -> Fault<'f> {
        Fault { class, message: Some(message) }
    }
}

pub const ARRAY_INDEX_EXCEPTION: &str = "java/lang/ArrayIndexOutOfBoundsException";
pub const INDEX_EXCEPTION: &str = "java/lang/IndexOutOfBoundsException";
pub const STRING_INDEX_EXCEPTION: &str = "java/lang/StringIndexOutOfBoundsException";
pub const NULL: &str = "java/lang/NullPointerException";
const BAILOUT: &str = "uk/ac/manchester/tornado/api/exceptions/TornadoBailoutRuntimeException";
const OUT_OF_BOUNDS: &str = "Index {} out of bounds for length {}";

pub const DIVISION: Fault = Fault::new("java/lang/ArithmeticException", "/ by zero");
pub const ARRAY_INDEX: Fault = Fault::new(ARRAY_INDEX_EXCEPTION, OUT_OF_BOUNDS);
pub const INDEX: Fault = Fault::new(INDEX_EXCEPTION, OUT_OF_BOUNDS);
pub const STRING_INDEX: Fault = Fault::new(STRING_INDEX_EXCEPTION, OUT_OF_BOUNDS);
pub const NEGATIVE_SIZE: Fault = Fault::new("java/lang/NegativeArraySizeException", "{}");

/// What takes a thrown exception.
pub enum Catcher {
    /// A block of the frame at this position.
    Handler(usize, BlockId),
    /// The open recursion at this position, which returns it.
    Recursion(usize),
}

pub type Sites = FxHashMap<SiteData, Site>;

impl Evaluator<'_> {
    /// Raises `fault` unless `ok`.
    pub fn check(&mut self, ok: Value, fault: &Fault, operands: &[Value]) -> Flow {
        if self.function.values.as_const(ok).is_some_and(|known| known.is_true()) {
            return Ok(());
        }
        let message = fault.message.map(|message| {
            let mut literals = message.split("{}");
            let mut template = Template::of(literals.next().unwrap_or_default());
            for (&operand, literal) in operands.iter().zip(literals) {
                let is_wide = self.function.values.ty(operand) == Type::I64;
                template.add(&Template::number(operand, if is_wide { Primitive::Long } else { Primitive::Int }));
                template.add_text(literal);
            }
            template
        });
        self.raise_unless(ok, fault.class, message)
    }

    /// Raises an exception of the JDK's with a fixed message unless `ok`.
    pub fn check_with_text(&mut self, ok: Value, class: &str, message: &str) -> Flow {
        self.raise_unless(ok, class, Some(Template::of(message)))
    }

    /// Raises an exception of the JDK's unless `ok`.
    pub fn raise_unless(&mut self, ok: Value, class: &str, message: Option<Template>) -> Flow {
        if self.function.values.as_const(ok).is_some_and(|known| known.is_true()) {
            return Ok(());
        }
        if !self.recursions.is_empty() || self.frames.iter().any(Frame::is_in_try) {
            let class = self.library_class(class)?;
            if self.handler_for(class)?.is_some() {
                let fails = self.function.values.not(ok);
                return self.fork(fails, |this| {
                    let mut fields = this.exception_fields();
                    fields[MESSAGE] = message.map_or(Referent::Null, |message| this.string(message)).into();
                    let exception = this.create(Shape::Instance(class), fields);
                    this.throw(&exception.into())
                });
            }
        }

        let (site, operands) = site_of(class, message, self.loc());
        self.emit_check(ok, SiteData { implicit: true, ..site }, operands)
    }

    /// Refuses the task if it gets here.
    pub fn bail_out<T>(&mut self, cause: &str, advice: &str) -> Flow<T> {
        let never = self.function.values.constant(false);
        self.bail_out_unless(never, cause, advice)?;
        unreachable!("a check that always fails leaves")
    }

    /// Refuses the task while it runs, unless `ok`. No handler takes that, and the JVM can start the task again.
    pub fn bail_out_unless(&mut self, ok: Value, cause: &str, advice: &str) -> Flow {
        if self.function.values.as_const(ok).is_some_and(|known| known.is_true()) {
            return Ok(());
        }
        let loc = self.loc();
        let line = self.source.users_frame(loc).map(|frame| format!("    at {frame}\n")).unwrap_or_default();
        let message = format!("A device cannot finish {}: {cause}.\n{line}{advice}", self.task_title());
        let (site, operands) = site_of(BAILOUT, Some(Template::of(&message)), loc);
        self.emit_check(ok, site, operands)
    }

    pub fn site(&mut self, data: SiteData) -> Site {
        *self.sites.entry(data).or_insert_with_key(|data| self.source.sites.push(data.clone()))
    }

    pub fn emit_check(&mut self, ok: Value, data: SiteData, operands: Vec<Value>) -> Flow {
        let (loc, site) = (data.loc, self.site(data));
        let args = std::iter::once(ok).chain(operands).collect();
        self.stmts.push(Stmt::Op(Op { effect: Effect::Check(site), args, results: Default::default(), loc }));
        match self.function.values.as_const(ok) {
            Some(known) if !known.is_true() => Err(Stop::Left(End::Unreachable)),
            _ => Ok(()),
        }
    }

    /// The hidden fields of an exception that is created here.
    pub fn exception_fields(&mut self) -> Vec<Val> {
        let mut fields = vec![Referent::Null.into(); THROWABLE_FIELDS];
        fields[TRACE] = self.loc().map_or(Referent::Null, Referent::Trace).into();
        fields
    }

    /// What would take an exception of `class` that is thrown here.
    pub fn handler_for(&mut self, class: ClassId) -> Flow<Option<Catcher>> {
        for depth in (0..self.frames.len()).rev() {
            let frame = &self.frames[depth];
            let (owner, mut handlers) = (frame.class, frame.structure.blocks[frame.block].handlers.clone());
            // What ends a stream's search is no exception to the user's code that it passes through.
            if self.class_name(class).starts_with(ROUTINES)
                && ![ROUTINES, "java/"].iter().any(|it| self.class_name(owner).starts_with(it))
            {
                handlers.retain(|(caught, _)| caught.is_none());
            }
            for (caught, handler) in handlers {
                let caught = caught.map(|name| self.find_class(owner, &name)).transpose()?;
                if caught.map_or(Ok(true), |caught| self.is_subtype(class, caught))? {
                    return Ok(Some(Catcher::Handler(depth, handler)));
                }
            }
            if let Some(open) = self.returning_recursion(depth) {
                return Ok(Some(Catcher::Recursion(open)));
            }
        }
        Ok(None)
    }

    /// Throws an exception that is not null.
    pub fn throw(&mut self, exception: &Ref) -> Diverges {
        self.dispatch(exception, |this, exception| this.throw_object(exception))?;
        unreachable!("no arm goes on")
    }

    fn throw_object(&mut self, exception: Referent) -> Flow {
        let class = self.class_of(exception)?;
        if !self.is_throwable(class)? {
            return self.malformed("something is thrown that is no exception");
        }
        match self.handler_for(class)? {
            Some(Catcher::Handler(depth, handler)) => {
                if depth + 1 < self.frames.len() {
                    self.state.slots = self.frames[depth].suspended.clone();
                }
                self.state.slots.stack = vec![exception.into()];
                self.leave_for_block(depth, self.frames[depth].block, handler)
            }
            Some(Catcher::Recursion(open)) => self.return_exception(open, exception),
            None => self.report(exception),
        }
    }

    /// Throws an exception that nothing catches.
    pub fn throw_without_message(&mut self, class: ClassId) -> Diverges {
        let (never, loc) = (self.function.values.constant(false), self.loc());
        self.emit_check(never, site_of(&self.class_name(class), None, loc).0, Vec::new())?;
        unreachable!("a check that always fails leaves")
    }
}

/// What an explicit throw reports, and its operands.
fn site_of(class: &str, message: Option<Template>, loc: Option<Loc>) -> (SiteData, Vec<Value>) {
    let (message, operands) = message.map_or((None, Vec::new()), |it| (Some(it.pieces), it.operands));
    (SiteData { exception: dotted(class), message, loc, ..SiteData::default() }, operands)
}
