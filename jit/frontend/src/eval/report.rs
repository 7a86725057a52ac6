//! Describes an exception that nothing catches, so that the host can make one like it.

use super::classes::is_jdk;
use super::state::*;
use super::text::Template;
use super::throw::{CAUSE, MESSAGE, SUPPRESSED, TRACE};
use super::{Evaluator, Flow};
use crate::ClassId;
use crate::class::{Member, Primitive, class_of_descriptor, dotted};
use std::rc::Rc;
use updraft_ir::{Piece, SiteData, ThrownField, Value};

/// How many causes and suppressed exceptions are described.
const RELATED: u32 = 16;

/// What has been gathered so far.
struct Report {
    operands: Vec<Value>,
    room: u32,
    /// A field of a virtual object that may refer to several things, so that there is no single description.
    undecided: Option<(VirtualId, usize, Ref)>,
}

impl Evaluator<'_> {
    /// Ends the thread with a failed check.
    pub fn report(&mut self, exception: Referent) -> Flow {
        let mut report = Report { operands: Vec::new(), room: RELATED, undecided: None };
        let site = self.describe(exception, &mut report)?;
        let Some((id, position, choice)) = report.undecided else {
            let never = self.function.values.constant(false);
            return self.emit_check(never, site, report.operands);
        };
        self.dispatch(&choice, |this, case| {
            let object = this.state.heap.get_mut(&id).expect("the heap holds what is referred to");
            Rc::make_mut(object).fields[position] = case.into();
            this.report(exception)
        })
    }

    fn describe(&mut self, exception: Referent, report: &mut Report) -> Flow<SiteData> {
        self.spend(8)?;
        let class = self.class_of(exception)?;
        let mut site = SiteData { exception: dotted(&self.class_name(class)), ..SiteData::default() };
        let [message, cause, trace, mut suppressed] = match exception {
            Referent::Virtual(id) => {
                [MESSAGE, CAUSE, TRACE, SUPPRESSED].map(|field| self.decided_field(id, field, report))
            }
            _ => {
                let message = self.host_message(exception)?.referents().next();
                [message, None, self.loc().map(Referent::Trace), None].map(|it| it.unwrap_or(Referent::Null))
            }
        };
        site.message = (message != Referent::Null).then(|| self.pieces(message, report)).transpose()?;
        site.loc = if let Referent::Trace(loc) = trace { Some(loc) } else { None };
        site.fields = self.own_fields(exception, class, report)?;
        site.cause = self.related(cause, report)?;
        while let Referent::Virtual(pair) = suppressed {
            let last = self.decided_field(pair, 0, report);
            site.suppressed.splice(..0, self.related(last, report)?);
            suppressed = if report.room > 0 { self.decided_field(pair, 1, report) } else { Referent::Null };
        }
        Ok(site)
    }

    fn related(&mut self, exception: Referent, report: &mut Report) -> Flow<Option<updraft_ir::Site>> {
        let has_room = report.room > 0;
        report.room = report.room.saturating_sub(1);
        if exception == Referent::Null || !has_room {
            return Ok(None);
        }
        self.describe(exception, report).map(|site| Some(self.site(site)))
    }

    /// What a field refers to, or null until that is decided.
    fn decided_field(&self, id: VirtualId, position: usize, report: &mut Report) -> Referent {
        let Some(Val::Ref(reference)) = self.object(id).fields.get(position) else { return Referent::Null };
        reference.only().unwrap_or_else(|| {
            report.undecided.get_or_insert_with(|| (id, position, reference.clone()));
            Referent::Null
        })
    }

    fn pieces(&mut self, string: Referent, report: &mut Report) -> Flow<Vec<Piece>> {
        let template = self.template(string)?;
        Ok(report.take(&template))
    }

    /// The numbers, strings and enum constants in the fields that the user's classes give an exception.
    fn own_fields(&mut self, exception: Referent, class: ClassId, report: &mut Report) -> Flow<Vec<ThrownField>> {
        let (mut fields, mut names, mut next) = (Vec::new(), Vec::new(), Some(class));
        while let Some(class) = next.filter(|&class| !is_jdk(&self.class_name(class))) {
            let file = self.class_file(class)?;
            for declared in &file.fields {
                let field =
                    self.resolve_field(class, &Member::new(&file.name, &declared.name, &declared.descriptor))?;
                // The host finds a field by its name, so it cannot reach one that a subclass hides.
                if field.is_static || names.contains(&declared.name) {
                    continue;
                }
                names.push(declared.name.clone());
                let ty = self.reported_type(class, &declared.descriptor)?;
                let value = match (ty, exception) {
                    (None, _) => continue,
                    (Some(Reported::Text | Reported::Constant), Referent::Virtual(id)) => {
                        self.decided_field(id, field.position, report).into()
                    }
                    _ => self.read_field(&exception.into(), &field)?,
                };
                let template = match (ty, value.referents().next()) {
                    (Some(Reported::Number(primitive)), _) => {
                        Template::number(self.scalar(&value, primitive.ty())?, primitive)
                    }
                    (_, None | Some(Referent::Null)) => continue,
                    (Some(Reported::Constant), Some(constant)) => Template::of(&self.enum_name(constant)?),
                    (_, Some(string)) => self.template(string)?,
                };
                let value = report.take(&template);
                // A number for which the check has no room stays zero.
                if field.primitive.is_none() || matches!(value[..], [Piece::Operand(..)]) {
                    let (name, descriptor) = (declared.name.to_string(), declared.descriptor.to_string());
                    fields.push(ThrownField { name, descriptor, value });
                }
            }
            next = self.superclass(class)?;
        }
        Ok(fields)
    }

    fn reported_type(&mut self, owner: ClassId, descriptor: &str) -> Flow<Option<Reported>> {
        if let Some(primitive) = Primitive::of(descriptor) {
            return Ok(Some(Reported::Number(primitive)));
        } else if descriptor == "Ljava/lang/String;" {
            return Ok(Some(Reported::Text));
        }
        let class = self.find_class(owner, class_of_descriptor(descriptor))?;
        Ok(self.is_enum(class)?.then_some(Reported::Constant))
    }
}

/// The types of field that reach the host.
#[derive(Clone, Copy)]
enum Reported {
    Number(Primitive),
    Text,
    Constant,
}

impl Report {
    /// The pieces of `template`, in terms of the report's operands.
    fn take(&mut self, template: &Template) -> Vec<Piece> {
        let mut own = Template { pieces: Vec::new(), operands: std::mem::take(&mut self.operands) };
        own.add(template);
        self.operands = own.operands;
        own.pieces
    }
}
