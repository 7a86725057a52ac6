//! The parts of `Object`, `Throwable` and `Objects` that are native, or that format messages.

use super::super::classes::{OBJECT, THROWABLE};
use super::super::state::*;
use super::super::throw::{self, CAUSE, Fault, INDEX_EXCEPTION, MESSAGE, SUPPRESSED};
use super::super::{Evaluator, Flow};
use super::Call;
use crate::class::{Primitive, Relation, dotted};
use crate::{ClassId, FieldRef};
use updraft_ir::{Type, Value};

const STRING: &str = "Ljava/lang/String;";
const CAUSE_TYPE: &str = "Ljava/lang/Throwable;";

impl Evaluator<'_> {
    pub(super) fn object_method(&mut self, call: &Call<'_>) -> Flow<bool> {
        match call.name {
            "clone" => self.clone_object()?,
            "getClass" => {
                let object = self.pop_non_null()?;
                let class =
                    self.map_cases(&object, |this, it, _| this.class_of(it).map(|it| Referent::Class(it).into()))?;
                self.push(class);
            }
            "hashCode" if self.identity_hash()? => {}
            "hashCode" | "toString" => {
                let cause = format!("it calls {} on an object whose class does not define it", call.name);
                return self.refuse(cause, "Override the method, or use a record.");
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Replaces the reference on the stack by its identity hash, if it can only be to an object that the host can name.
    pub(super) fn identity_hash(&mut self) -> Flow<bool> {
        if !self.state.slots.stack[self.top(1)?].referents().all(|it| matches!(it, Referent::Host(_) | Referent::Null))
        {
            return Ok(false);
        }
        let object = self.pop_ref()?;
        self.map_cases_to(Type::I32, &object, Self::identity).map(|hash| self.push(hash)).map(|()| true)
    }

    /// The constructors of `Object` and its plain subclasses do nothing, and those of exceptions only keep a message.
    pub(super) fn jdk_constructor(&mut self, owner: ClassId, class: &str, call: &Call<'_>) -> Flow<bool> {
        if matches!(class, OBJECT | "java/lang/Record" | "java/lang/Number") {
            return self.pop_ref().map(|_| true);
        }
        let class_id = self.find_class(owner, class)?;
        if !self.is_throwable(class_id)? {
            return Ok(false);
        }
        let parameters = &call.signature.parameters[..];
        let (slot, mut arguments) = (self.top(call.signature.parameter_slots() + 1)?, self.pop_all(parameters)?);
        let cause = self.cause_among(&arguments)?;
        self.push(cause);
        match *parameters {
            [STRING, ..] => self.push(arguments.swap_remove(0)),
            [CAUSE_TYPE] => {
                let cause = self.reference(arguments.swap_remove(0))?;
                let has_cause = self.points_to(&cause, |referent| referent != Referent::Null);
                self.push(cause);
                self.stringify(CAUSE_TYPE)?;
                let text = self.pop_ref()?;
                self.choose(Some(has_cause), text.into(), Referent::Null.into()).map(|it| self.push(it))?;
            }
            [only] => {
                self.push_literal(match class {
                    INDEX_EXCEPTION => "Index out of range: ",
                    throw::ARRAY_INDEX_EXCEPTION => "Array index out of range: ",
                    throw::STRING_INDEX_EXCEPTION => "String index out of range: ",
                    _ => "",
                });
                self.push(arguments.swap_remove(0));
                self.stringify(only)?;
                self.join_strings()?;
            }
            _ => self.push(Referent::Null),
        }
        let [exception, cause, message] = [0, 1, 2].map(|k| self.state.slots.stack[slot + k].clone());
        self.state.slots.stack.truncate(slot);
        self.set_hidden(&exception, MESSAGE, &message)?;
        self.set_hidden(&exception, CAUSE, &cause).map(|()| true)
    }

    /// Whatever its declared type, the argument of a constructor of the JDK's that is an exception becomes the cause.
    fn cause_among(&mut self, arguments: &[Val]) -> Flow<Val> {
        let throwable = self.library_class(THROWABLE)?;
        for argument in arguments {
            if let Val::Ref(reference) = argument
                && !self.instances(reference, throwable)?.is_empty()
            {
                return self.map_cases(reference, |this, it, _| {
                    Ok(if this.is_instance(it, throwable)? { it } else { Referent::Null }.into())
                });
            }
        }
        Ok(Referent::Null.into())
    }

    /// The message of an exception on the Java heap.
    pub fn host_message(&mut self, exception: Referent) -> Flow<Val> {
        let class = self.library_class(THROWABLE)?;
        self.read_final_field(exception, &FieldRef { class, name: "detailMessage".into(), descriptor: STRING.into() })
    }

    /// Sets a field of an exception or a builder that the task created.
    pub(super) fn set_hidden(&mut self, object: &Val, position: usize, val: &Val) -> Flow {
        let object = self.reference(object.clone())?;
        self.for_cases(&object, |this, referent, guard| {
            let id = this.with_hidden(referent, position)?;
            this.update(id, position, val.clone(), guard)
        })
    }

    /// Replaces an exception or a builder on the stack by one of its fields.
    pub(super) fn get_hidden(&mut self, position: usize) -> Flow {
        let object = self.pop_non_null()?;
        let val = self.map_cases(&object, |this, referent, _| {
            this.with_hidden(referent, position).map(|id| this.object(id).fields[position].clone())
        })?;
        self.push(val);
        Ok(())
    }

    fn with_hidden(&self, referent: Referent, position: usize) -> Flow<VirtualId> {
        match referent {
            Referent::Virtual(id) if matches!(self.object(id).fields.get(position), Some(Val::Ref(_))) => Ok(id),
            _ => self.refuse("it uses an exception or a StringBuilder of the host's", "Create it in the kernel."),
        }
    }

    pub(super) fn throwable_method(&mut self, call: &Call<'_>) -> Flow<bool> {
        match call.name {
            "getMessage" => self.get_message()?,
            "getCause" => self.get_hidden(CAUSE)?,
            "fillInStackTrace" => {}
            "addSuppressed" => self.add_suppressed()?,
            "initCause" => {
                let cause = self.pop_ref()?;
                let exception = self.state.slots.stack[self.top(1)?].clone();
                self.set_hidden(&exception, CAUSE, &cause.into())?;
            }
            "toString" => self.describe_exception()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn get_message(&mut self) -> Flow {
        let exception = self.pop_non_null()?;
        let message = self.map_cases(&exception, |this, referent, _| match referent {
            Referent::Virtual(_) => {
                this.with_hidden(referent, MESSAGE).map(|id| this.object(id).fields[MESSAGE].clone())
            }
            _ => this.host_message(referent),
        })?;
        self.push(message);
        Ok(())
    }

    fn add_suppressed(&mut self) -> Flow {
        let (last, pairs) = (self.pop_non_null()?, self.library_class("[Ljava/lang/Object;")?);
        self.duplicate_top()?;
        self.get_hidden(SUPPRESSED)?;
        let (earlier, exception) = (self.pop_ref()?, self.pop_ref()?);
        let pair = self.create(Shape::Array(pairs, 2), vec![last.into(), earlier.into()]);
        self.set_hidden(&exception.into(), SUPPRESSED, &pair.into())
    }

    fn describe_exception(&mut self) -> Flow {
        let exception = self.pop_non_null()?;
        self.dispatch(&exception, |this, exception| {
            let name = dotted(&this.class_name_of(exception)?);
            this.push(exception);
            this.get_message()?;
            let message = this.pop_ref()?;
            this.dispatch(&message, |this, message| {
                if message == Referent::Null {
                    this.push_literal(&name);
                    return Ok(());
                }
                this.push_literal(&format!("{name}: "));
                this.push(message);
                this.join_strings()
            })
        })
    }

    /// The JDK's own checks of indices, whose last argument chooses the exception.
    pub(super) fn precondition(&mut self, call: &Call<'_>) -> Flow<bool> {
        if !call.name.starts_with("check") {
            return Ok(false);
        }
        let class = match self.pop_ref()?.only() {
            Some(Referent::Host(path)) if &*self.imports[path].name == "AIOOBE_FORMATTER" => {
                throw::ARRAY_INDEX_EXCEPTION
            }
            Some(Referent::Host(path)) if &*self.imports[path].name == "SIOOBE_FORMATTER" => {
                throw::STRING_INDEX_EXCEPTION
            }
            _ => INDEX_EXCEPTION,
        };
        let has_message = &*self.frame().method.class != "java.nio.Buffer";
        self.index_check(call, class, has_message)
    }

    /// The checks of `Objects`, whose own bytecode formats its messages.
    pub(super) fn index_check(&mut self, call: &Call<'_>, class: &str, has_message: bool) -> Flow<bool> {
        let message = match call.name {
            "checkIndex" => "Index {} out of bounds for length {}",
            "checkFromToIndex" => "Range [{}, {}) out of bounds for length {}",
            "checkFromIndexSize" => "Range [{}, {} + {}) out of bounds for length {}",
            _ => return Ok(false),
        };
        let ty = call.primitive(0).map_or(Type::I32, Primitive::ty);
        let (length, mut first) = (self.pop_scalar(ty)?, self.pop_scalar(ty)?);
        let second =
            if call.name == "checkIndex" { first } else { std::mem::replace(&mut first, self.pop_scalar(ty)?) };
        let (zero, room) = (self.function.values.number(ty, 0), self.function.values.sub(length, first));
        let (conditions, operands): (&[(Value, Relation, Value)], &[Value]) = match call.name {
            "checkIndex" => (&[(first, Relation::Lt, length)], &[first, length]),
            "checkFromToIndex" => {
                (&[(first, Relation::Le, second), (second, Relation::Le, length)], &[first, second, length])
            }
            _ => (
                &[(zero, Relation::Le, second), (first, Relation::Le, length), (second, Relation::Le, room)],
                &[first, first, second, length],
            ),
        };
        for &(left, relation, right) in [(zero, Relation::Le, first)].iter().chain(conditions) {
            let ok = self.relate(left, relation, right);
            self.check(ok, &Fault { class, message: has_message.then_some(message) }, operands)?;
        }
        self.push(first);
        Ok(true)
    }
}
