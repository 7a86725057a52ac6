//! Exceptions. One that a handler catches is an exit to that handler; any other is a check.

use super::classes::{THROWABLE_FIELDS, is_jdk};
use super::state::*;
use super::text::Template;
use super::{Diverges, Evaluator, Flow, Frame, Stop};
use crate::ClassId;
use crate::class::{Member, Name, dotted};
use crate::structure::BlockId;
use rustc_hash::FxHashMap;
use updraft_ir::{Effect, End, Failure, Loc, Op, Site, SiteData, Stmt, ThrownField, Type, Value};

/// The positions of an exception's hidden fields.
pub const MESSAGE: usize = 0;
pub const CAUSE: usize = 1;
pub const TRACE: usize = 2;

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
const OUT_OF_BOUNDS: &str = "Index {} out of bounds for length {}";

pub const NULL: Fault = Fault { class: "java/lang/NullPointerException", message: None };
pub const DIVISION: Fault = Fault::new("java/lang/ArithmeticException", "/ by zero");
pub const ARRAY_INDEX: Fault = Fault::new(ARRAY_INDEX_EXCEPTION, OUT_OF_BOUNDS);
pub const INDEX: Fault = Fault::new(INDEX_EXCEPTION, OUT_OF_BOUNDS);
pub const STRING_INDEX: Fault = Fault::new("java/lang/StringIndexOutOfBoundsException", OUT_OF_BOUNDS);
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
                template.add_operand(operand, if self.function.values.ty(operand) == Type::I64 { 'J' } else { 'I' });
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

    fn raise_unless(&mut self, ok: Value, class: &str, message: Option<Template>) -> Flow {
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
        // Without its check a stack overflow would overwrite memory.
        let implicit = class != super::recursion::OVERFLOW;
        let (site, operands) = site_of(class, message, self.loc());
        self.emit_check(ok, SiteData { implicit, ..site }, operands)
    }

    fn emit_check(&mut self, ok: Value, data: SiteData, operands: Vec<Value>) -> Flow {
        let loc = data.loc;
        let site = *self.sites.entry(data).or_insert_with_key(|data| self.source.sites.push(data.clone()));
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
            let (owner, handlers) = (frame.class, frame.structure.blocks[frame.block].handlers.clone());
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
        let (Referent::Virtual(id), true) = (exception, self.is_throwable(class)?) else {
            return self.refuse("it throws an exception that was created on the host", "Create it where it is thrown.");
        };
        match self.handler_for(class)? {
            Some(Catcher::Handler(depth, handler)) => {
                if depth + 1 < self.frames.len() {
                    self.state.slots = self.frames[depth].suspended.clone();
                }
                self.state.slots.stack = vec![exception.into()];
                return self.leave_for_block(depth, self.frames[depth].block, handler);
            }
            Some(Catcher::Recursion(open)) => return self.return_exception(open, exception),
            None => {}
        }
        let [message, trace] = [MESSAGE, TRACE].map(|field| self.reference(self.object(id).fields[field].clone()));
        let fields = self.own_fields(id, class)?;
        let (message, trace, class) = (message?, trace?, self.class_name(class));
        self.dispatch(&trace, |this, trace| {
            this.dispatch(&message, |this, message| {
                let message = (message != Referent::Null).then(|| this.template(message)).transpose()?;
                let loc = if let Referent::Trace(loc) = trace { Some(loc) } else { None };
                let never = this.function.values.constant(false);
                let (mut site, mut operands) = site_of(&class, message, loc);
                for (name, descriptor, value) in &fields {
                    let position = operands.iter().position(|known| known == value).unwrap_or(operands.len());
                    if position < Failure::MAX_OPERANDS {
                        operands.extend((position == operands.len()).then_some(value));
                        site.fields.push(ThrownField {
                            name: name.to_string(),
                            descriptor: *descriptor,
                            operand: position as u8,
                        });
                    }
                }
                this.emit_check(never, site, operands)
            })
        })
    }

    /// The name, type and value of each primitive field that the user's classes give an exception.
    fn own_fields(&mut self, exception: VirtualId, class: ClassId) -> Flow<Vec<(Name, char, Value)>> {
        let (mut fields, mut next) = (Vec::<(Name, char, Value)>::new(), Some(class));
        while let Some(class) = next.filter(|&class| !is_jdk(&self.class_name(class))) {
            let file = self.class_file(class)?;
            for declared in &file.fields {
                let field =
                    self.resolve_field(class, &Member::new(&file.name, &declared.name, &declared.descriptor))?;
                // The host finds a field by its name, so it cannot reach one that a subclass hides.
                if let (Some(descriptor), false) = (declared.descriptor.parse().ok(), field.is_static)
                    && fields.iter().all(|known| known.0 != declared.name)
                    && let Val::Scalar(value) = self.read_field(&Referent::Virtual(exception).into(), &field)?
                {
                    fields.push((declared.name.clone(), descriptor, value));
                }
            }
            next = self.superclass(class)?;
        }
        Ok(fields)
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
    (SiteData { exception: dotted(class), message, fields: Vec::new(), implicit: false, loc }, operands)
}
