//! Objects and their fields.

use super::classes::Field;
use super::state::*;
use super::stored::NESTING;
use super::{Evaluator, Flow, Stop};
use crate::class::{Member, Primitive, simple_name};
use crate::{ClassId, Column, FieldRef, Step};
use std::rc::Rc;
use updraft_ir::{Buffer, Type, Value};

pub const DOUBLE_ADDER: &str = "java/util/concurrent/atomic/DoubleAdder";

impl Evaluator<'_> {
    /// Pushes an object that is not yet constructed.
    pub fn new_object(&mut self, owner: ClassId, name: &str) -> Flow {
        if name == "java/lang/StringBuilder" {
            let empty = self.literal("");
            let builder = self.create(Shape::Builder, vec![empty.into()]);
            self.push(builder);
            return Ok(());
        }
        self.note_collection(name);
        let class = self.find_class(owner, name)?;
        if self.belongs_in_arena(name, Some(Shape::Instance(class))) {
            return self.new_arena_object(class);
        }
        let (layout, place, hints) = (self.layout(class)?, self.place(), &self.memory.hints);
        let in_memory = hints.in_memory.contains(&place) && !hints.in_values.contains(&place);
        let mut fields = if self.is_throwable(class)? { self.exception_fields() } else { Vec::new() };
        self.spend(layout.len() / 4)?;
        for &primitive in &layout[fields.len()..] {
            fields.push(match primitive {
                Some(primitive) if in_memory => self.new_cell(class, primitive)?.into(),
                _ => self.default_value(primitive),
            });
        }
        let object = self.create(Shape::Instance(class), fields);
        self.push(object);
        Ok(())
    }

    pub fn get_field(&mut self, owner: ClassId, member: &Member) -> Flow {
        let object = self.pop_non_null()?;
        let val = match self.intrinsic_field(member) {
            Some(val) => val,
            None => self.resolve_field(owner, member).and_then(|field| self.read_field(&object, &field))?,
        };
        self.push(val);
        Ok(())
    }

    pub fn put_field(&mut self, owner: ClassId, member: &Member) -> Flow {
        let field = self.resolve_field(owner, member)?;
        let val = self.pop_as(field.primitive)?;
        let object = self.pop_non_null()?;
        self.for_cases(&object, |this, referent, guard| this.write_field(referent, &field, &val, guard))
    }

    pub fn get_static(&mut self, owner: ClassId, member: &Member) -> Flow {
        if &*member.class == "java/lang/System" {
            let prints = matches!(&*member.name, "out" | "err");
            let advice = if prints {
                "Print with Debug.printf."
            } else {
                "Ask on the host, and pass the answer as an argument."
            };
            let (cause, tests) = (format!("it uses System.{}", member.name), self.bounds.truths.iter());
            // A warning about odd data is seldom printed. Each open loop accounts for one test.
            let depends_on_data =
                tests.filter(|(test, _)| !self.function.values.is_uniform(*test)).count() > self.loops.len();
            return if prints && depends_on_data { self.bail_out(&cause, advice) } else { self.refuse(cause, advice) };
        }
        let field = self.resolve_field(owner, member)?;
        if !field.is_static {
            return self.missing(member);
        }
        self.initialise(field.reference.class)?;
        let val = self.import_field(None, &field.reference, field.is_final)?;
        self.watch_field(&field, &val);
        if field.is_reduced {
            self.mark_reduced(&val, false)?;
        }
        self.push(val);
        Ok(())
    }

    /// Reads a field of an object that is not null.
    pub fn read_field(&mut self, object: &Ref, field: &Field) -> Flow<Val> {
        self.map_cases(object, |this, referent, guard| {
            this.require_field(referent, field)?;
            if let Referent::InArena(id, position) = referent {
                let column = this.arena_column(id, field.position)?;
                return this.read_from(column, position, guard);
            } else if let Referent::Virtual(id) = referent {
                let position = this.position(id, field)?;
                this.mark_own_field(id, position, field)?;
                let stored = this.object(id).fields[position].clone();
                return match (stored, field.primitive) {
                    (Val::Ref(cell), Some(_)) => this.map_cases(&cell, |this, cell, _| {
                        let (buffer, index) = this.own_cell(cell)?;
                        Ok(this.load(buffer, index, None).into())
                    }),
                    (stored, _) => Ok(stored),
                };
            }
            let val = this.read_host_field(referent, field, guard)?;
            this.watch_field(field, &val);
            if field.is_reduced {
                this.mark_reduced(&val, false)?;
            }
            Ok(val)
        })
    }

    fn read_host_field(&mut self, referent: Referent, field: &Field, guard: Option<Value>) -> Flow<Val> {
        if !self.is_written(&field.name) {
            self.imports.bindings.steady_fields.extend((!field.is_final).then(|| field.name.clone()));
            return self.read_steady_field(referent, &field.reference, field.is_final || self.is_in_vector_api());
        }
        if let Some((number, position)) = self.exchanged_field(referent, field)? {
            return Ok(self.exchanged(number)[position].clone());
        }
        let Some(primitive) = field.primitive else {
            return self.field_cell(referent, field).and_then(|cell| self.load_value(&cell, guard));
        };
        let (buffer, index) = self.host_cell(referent, field)?;
        let loaded = self.load(buffer, index, guard);
        Ok(self.function.values.bitcast(primitive.ty(), loaded).into())
    }

    fn require_field(&mut self, referent: Referent, field: &Field) -> Flow {
        if field.is_static || !self.is_instance(referent, field.reference.class)? {
            return self.malformed("an object lacks a field");
        }
        if self.is_string(referent)? { self.strings_unsupported() } else { Ok(()) }
    }

    fn position(&self, id: VirtualId, field: &Field) -> Flow<usize> {
        match self.object(id) {
            Object { shape: Shape::Instance(_) | Shape::Boxed(_), fields, .. } if field.position < fields.len() => {
                Ok(field.position)
            }
            _ => self.opaque(&field.reference),
        }
    }

    fn opaque<T>(&self, field: &FieldRef) -> Flow<T> {
        let cause = format!("it needs the insides of {}", simple_name(&self.class_name(field.class)));
        self.refuse(cause, "Do that on the host, and pass the result as an argument.")
    }

    /// Reads a final field of a host object or a member.
    pub fn read_final_field(&mut self, referent: Referent, field: &FieldRef) -> Flow<Val> {
        self.read_steady_field(referent, field, true)
    }

    fn read_steady_field(&mut self, referent: Referent, field: &FieldRef, is_final: bool) -> Flow<Val> {
        match referent {
            Referent::Host(path) => self.import_field(Some(path), field, is_final),
            Referent::Member(id, _, index) if Primitive::of(&field.descriptor).is_some() => {
                self.load_column(id, Column::Field(field.clone()), index).map(Val::from)
            }
            Referent::Member(id, _, index) => {
                self.note_step(id, field)?;
                let inner = self.derived(id, Step::Field(field.clone()));
                self.member(inner, index).map(Val::from)
            }
            _ => self.opaque(field),
        }
    }

    /// Whether this task or another writes a field of host objects.
    pub fn is_written(&self, name: &crate::FieldName) -> bool {
        self.memory.hints.written_fields.contains(name) || self.options.fields_in_memory.contains(name)
    }

    /// Where a primitive field of a host object or a member is, given that the task writes it.
    pub fn written_cell(&mut self, referent: Referent, field: &Field) -> Flow<(Buffer, Value)> {
        self.note_written(&field.name)?;
        self.host_cell(referent, field)
    }

    fn host_cell(&mut self, referent: Referent, field: &Field) -> Flow<(Buffer, Value)> {
        match (referent, field.primitive) {
            // It keeps the bits of its sum in a `long`, and an atomic addition needs the number.
            (Referent::Host(path), Some(Primitive::Long))
                if &*self.class_name(self.imports[path].class) == DOUBLE_ADDER =>
            {
                Ok((self.import_cell(path, field, Primitive::Double), self.int(0)))
            }
            (Referent::Host(path), Some(primitive)) => {
                let cell = self.import_cell(path, field, primitive);
                if field.is_reduced {
                    self.mark_total(cell, false);
                }
                Ok((cell, self.int(0)))
            }
            (Referent::Member(id, _, index), Some(_)) => self.member_cell(id, index, field),
            _ => self.opaque(&field.reference),
        }
    }

    fn own_cell(&mut self, cell: Referent) -> Flow<(Buffer, Value)> {
        let Referent::Array(id) = cell else { return self.malformed("a field has the wrong type") };
        Ok((self.allocations[id].buffer, self.int(0)))
    }

    pub fn write_field(&mut self, referent: Referent, field: &Field, val: &Val, guard: Option<Value>) -> Flow {
        self.require_field(referent, field)?;
        if let Referent::InArena(id, position) = referent {
            let column = self.arena_column(id, field.position)?;
            return self.write_to(column, position, val, guard);
        }
        let Referent::Virtual(id) = referent else {
            // The JDK would only keep these to save making them again.
            let is_view = field.name.class.starts_with("java/util/")
                && matches!(&*field.name.name, "entrySet" | "keySet" | "values");
            if is_view || self.is_in_vector_api() {
                return Ok(());
            } else if let Val::Ref(object) = val {
                self.note_written(&field.name)?;
                // Only an object that the host can name can hold what is not a plain value.
                if let Referent::Member(id, ..) = referent
                    && self.layout_of(field.reference.class, &field.reference.descriptor, NESTING)?.is_none()
                {
                    self.unpack(id)?;
                }
                return match self.exchanged_field(referent, field)? {
                    Some(place) => self.write_exchanged(place, val, guard),
                    None => self.field_cell(referent, field).and_then(|cell| self.store_value(&cell, object, guard)),
                };
            }
            let (buffer, index) = self.written_cell(referent, field)?;
            let value = self.scalar(val, field.primitive.map_or(Type::I32, Primitive::ty))?;
            let stored = self.function.values.bitcast(self.function.buffers[buffer].element.ty(), value);
            return self.store(buffer, index, &stored.into(), guard);
        };
        let position = self.position(id, field)?;
        match self.object(id).fields[position].clone() {
            Val::Ref(cell) if field.primitive.is_some() => self.for_cases(&cell, |this, cell, own_guard| {
                let (buffer, index) = this.own_cell(cell)?;
                let both = guard.into_iter().chain(own_guard).reduce(|a, b| this.function.values.and(a, b));
                this.store(buffer, index, val, both)
            }),
            _ => self.update(id, position, val.clone(), guard),
        }
    }

    /// Changes a field or an element of a virtual object where the guard holds.
    pub fn update(&mut self, id: VirtualId, position: usize, val: Val, guard: Option<Value>) -> Flow {
        let &Object { place, is_copied, is_frozen, .. } = self.object(id);
        if is_frozen {
            if place.is_some_and(|place| self.memory.hints.in_memory.insert(place)) {
                return Err(Stop::Restart);
            }
            self.move_to_arenas(None, [Referent::Virtual(id)])?;
            return self.refuse(
                "a recursive method or a work-group changes an object in a way that its callers cannot see",
                "Return the new value, or keep it in primitive fields of an object that is created before the recursion.",
            );
        } else if is_copied {
            return self.need_identity(id);
        }
        let new = self.choose(guard, val, self.object(id).fields[position].clone())?;
        let object = self.state.heap.get_mut(&id).expect("the heap holds what is referred to");
        Rc::make_mut(object).fields[position] = new;
        Ok(())
    }

    /// The number in a box, converted to `wanted`.
    pub fn unbox(&mut self, reference: Ref, wanted: Primitive) -> Flow<Value> {
        let reference = self.non_null(reference)?;
        self.map_cases_to(wanted.ty(), &reference, |this, referent| {
            let (primitive, val) = match referent {
                Referent::Virtual(id) if let Shape::Boxed(primitive) = this.object(id).shape => {
                    (primitive, this.object(id).fields[0].clone())
                }
                _ => this.read_box(referent, wanted)?,
            };
            let value = this.scalar(&val, primitive.ty())?;
            Ok(this.function.values.convert(wanted.ty(), value))
        })
    }

    fn read_box(&mut self, referent: Referent, wanted: Primitive) -> Flow<(Primitive, Val)> {
        let class = self.class_of(referent)?;
        let name = self.class_name(class);
        let Some(primitive) = Primitive::in_box(&name) else {
            let cause = format!("a {} is given where a {} is needed", simple_name(&name), wanted.keyword());
            return self.refuse(cause, "Pass a value of the parameter's type.");
        };
        let field = FieldRef { class, name: "value".into(), descriptor: primitive.descriptor().into() };
        match referent {
            Referent::Virtual(id) => Ok((primitive, self.object(id).fields[0].clone())),
            _ => Ok((primitive, self.read_final_field(referent, &field)?)),
        }
    }
}
