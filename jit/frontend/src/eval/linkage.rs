//! The `invokedynamic` call sites that compilers emit.

use super::classes::OBJECT;
use super::state::*;
use super::{Evaluator, Flow, throw};
use crate::ClassId;
use crate::class::{CallSite, Constant, Invocation, Member, Primitive, Relation, Signature, simple_name, source_name};
use updraft_ir::{BinaryOp, CompareOp, Type, Value};

const OBJECTS: &str = "java/util/Objects";

impl Evaluator<'_> {
    pub fn invoke_dynamic(&mut self, owner: ClassId, site: &CallSite) -> Flow {
        match (&*site.bootstrap.class, &*site.bootstrap.name) {
            ("java/lang/invoke/LambdaMetafactory", _) => self.new_lambda(owner, site),
            ("java/lang/invoke/StringConcatFactory", _) => self.concatenate(site),
            ("java/lang/runtime/SwitchBootstraps", name) => self.pattern_switch(owner, site, name == "enumSwitch"),
            ("java/lang/runtime/ObjectMethods", _) => self.record_method(owner, site),
            ("org/codehaus/groovy/vmplugin/v8/IndyInterface", "staticArrayAccess") => self.groovy_element(site),
            ("org/codehaus/groovy/vmplugin/v8/IndyInterface", _) => self.refuse(
                "Groovy chooses a method or a conversion there while the program runs",
                "Mark the class with @CompileStatic, and give its variables types.",
            ),
            (class, name) => self.refuse(
                format!("it makes a call that {}.{name} links at run time", simple_name(class)),
                "Write the kernel in a statically compiled form.",
            ),
        }
    }

    /// Groovy counts a negative index from the end. A kernel leaves that to the JVM, unless the index is a constant.
    fn groovy_element(&mut self, site: &CallSite) -> Flow {
        let Signature { parameters, result, .. } = Signature::of(&site.descriptor);
        let stored = parameters.get(2).map(|element| self.pop_as(Primitive::of(element))).transpose()?;
        let (mut index, array) = (self.pop_int()?, self.pop_non_null()?);
        if self.function.values.as_int(index).is_some_and(|index| index < 0) {
            index = self.length(&array).map(|length| self.function.values.add(length, index))?;
        }
        let zero = self.int(0);
        let ok = self.relate(index, Relation::Ge, zero);
        self.bail_out_unless(ok, "it counts an index from the end of an array", "Add the array's length to it.")?;
        self.push(array);
        self.push(index);
        let Some(stored) = stored else { return self.array_load(Primitive::of(result), &throw::ARRAY_INDEX) };
        self.push(stored);
        self.array_store(Primitive::of(parameters[2]), &throw::ARRAY_INDEX)
    }

    fn concatenate(&mut self, site: &CallSite) -> Flow {
        let mut operands = Signature::of(&site.descriptor).parameters;
        let (recipe, mut constants) = match site.arguments.split_first() {
            Some((Constant::Text(recipe), constants)) => (recipe.to_string(), constants.iter()),
            _ => ("\u{1}".repeat(operands.len()), [].iter()),
        };
        // The last operand is on top of the stack, so the string grows from its end.
        let mut literals = recipe.rsplit(['\u{1}', '\u{2}']);
        self.push_literal(literals.next().unwrap_or_default());
        for (marker, literal) in recipe.rmatches(['\u{1}', '\u{2}']).zip(literals) {
            if marker == "\u{2}" {
                let Some(Constant::Text(text)) = constants.next_back() else { return self.malformed("a bad recipe") };
                self.push_literal(text);
            } else {
                let Some(descriptor) = operands.pop() else { return self.malformed("a bad recipe") };
                let (rest, operand) = (self.pop_ref()?, self.pop_as(Primitive::of(descriptor))?);
                self.push(rest);
                self.push(operand);
                self.stringify(descriptor)?;
            }
            self.prepend()?;
            self.push_literal(literal);
            self.prepend()?;
        }
        Ok(())
    }

    /// Joins the string on top of the stack to the front of the one below it.
    fn prepend(&mut self) -> Flow {
        self.swap()?;
        self.join_strings()
    }

    /// Gives the position of the first label that matches, from a given one on, or -1 for null.
    fn pattern_switch(&mut self, owner: ClassId, site: &CallSite, is_enum: bool) -> Flow {
        let (restart, mut texts) = (self.pop_int()?, Vec::new());
        for label in &site.arguments {
            texts.push(match label {
                Constant::Text(text) if !is_enum => {
                    self.duplicate_top()?;
                    self.push_literal(text);
                    self.swap()?;
                    self.invoke_library(Invocation::Virtual, "java/lang/String", "equals", &format!("(L{OBJECT};)Z"))?;
                    let equals = self.pop_int()?;
                    Some(self.function.values.compare_imm(CompareOp::Ne, equals, 0))
                }
                _ => None,
            });
        }
        let selector = self.pop_ref()?;
        let position = self.map_cases_to(Type::I32, &selector, |this, referent| {
            if referent == Referent::Null {
                return Ok(this.int(-1));
            }
            let mut result = this.int(site.arguments.len() as i32);
            for (position, label) in site.arguments.iter().enumerate().rev() {
                let matches = texts[position].map_or_else(|| this.matches_label(owner, referent, label), Ok)?;
                let position = this.int(position as i32);
                let is_next = this.relate(restart, Relation::Le, position);
                let is_chosen = this.function.values.and(matches, is_next);
                result = this.function.values.select(is_chosen, position, result);
            }
            Ok(result)
        })?;
        self.push(position);
        Ok(())
    }

    fn matches_label(&mut self, owner: ClassId, referent: Referent, label: &Constant) -> Flow<Value> {
        let matches = match label {
            Constant::Class(name) => {
                self.find_class(owner, name).and_then(|class| self.is_instance(referent, class))?
            }
            Constant::Enum(class, name) => {
                let class = self.find_class(owner, class)?;
                self.is_instance(referent, class)? && self.enum_name(referent)? == **name
            }
            Constant::Text(text) => self.enum_name(referent)? == **text,
            &Constant::Scalar(number) if number.ty() == Type::I32 => {
                if Primitive::in_box(&self.class_name_of(referent)?).is_some() {
                    let (value, number) =
                        (self.unbox(referent.into(), Primitive::Int)?, self.function.values.constant(number));
                    return Ok(self.relate(value, Relation::Eq, number));
                }
                false
            }
            _ => return self.refuse("a switch has a primitive pattern", "Use if and else."),
        };
        Ok(self.function.values.constant(matches))
    }

    pub fn enum_name(&mut self, constant: Referent) -> Flow<String> {
        let class = self.library_class("java/lang/Enum")?;
        let field = self.resolve_field(class, &Member::new("java/lang/Enum", "name", "Ljava/lang/String;"))?;
        let name = self.read_field(&constant.into(), &field)?;
        let Some(name) = self.reference(name)?.only() else { return self.malformed("an enum has no name") };
        self.fixed_text(name)
    }

    /// A record's `equals`, `hashCode` or `toString`. The record stays on the stack while its components are visited.
    fn record_method(&mut self, owner: ClassId, site: &CallSite) -> Flow {
        let components = site.arguments.iter().filter_map(|argument| match argument {
            Constant::Handle(_, field) => Some(&**field),
            _ => None,
        });
        let components: Vec<_> = components.collect();
        match &*site.name {
            "equals" => self.record_equals(owner, &components),
            "hashCode" => self.record_hash(owner, &components),
            _ => self.record_text(owner, &components),
        }
    }

    /// Pushes a component of the record in stack slot `slot`.
    fn push_component(&mut self, owner: ClassId, slot: usize, component: &Member) -> Flow {
        self.state.slots.stack.extend_from_within(slot..=slot);
        self.get_field(owner, component)
    }

    fn record_equals(&mut self, owner: ClassId, components: &[&Member]) -> Flow {
        let (slot, other) = (self.top(2)?, self.pop_ref()?);
        let is_alike = self.instance_of(&other, owner)?;
        let instances = self.instances(&other, owner)?;
        self.branch(&[is_alike], |this, arm| {
            let other = other.narrowed(|referent| instances.contains(&referent)).filter(|_| arm == 0);
            let mut equal = this.function.values.constant(other.is_some());
            if let Some(other) = other {
                this.push(other);
                for component in components {
                    this.push_component(owner, slot, component)?;
                    this.push_component(owner, slot + 1, component)?;
                    let same = this.components_equal(&component.descriptor)?;
                    equal = this.function.values.and(equal, same);
                }
            }
            this.state.slots.stack.truncate(slot);
            this.push_truth(equal);
            Ok(())
        })
    }

    fn components_equal(&mut self, descriptor: &str) -> Flow<Value> {
        let (difference, wanted) = match Primitive::of(descriptor) {
            None => {
                self.invoke_library(Invocation::Static, OBJECTS, "equals", &format!("(L{OBJECT};L{OBJECT};)Z"))?;
                (self.pop_int()?, CompareOp::Ne)
            }
            Some(primitive) if primitive.ty().is_float() => {
                let compare = format!("({descriptor}{descriptor})I");
                self.invoke_library(Invocation::Static, primitive.box_class(), "compare", &compare)?;
                (self.pop_int()?, CompareOp::Eq)
            }
            Some(primitive) => {
                let (a, b) = (self.pop_scalar(primitive.ty())?, self.pop_scalar(primitive.ty())?);
                return Ok(self.relate(a, Relation::Eq, b));
            }
        };
        Ok(self.function.values.compare_imm(wanted, difference, 0))
    }

    fn record_hash(&mut self, owner: ClassId, components: &[&Member]) -> Flow {
        let (slot, mut hash) = (self.top(1)?, self.int(0));
        for component in components {
            self.push_component(owner, slot, component)?;
            let (class, descriptor) = match Primitive::of(&component.descriptor) {
                Some(primitive) => (primitive.box_class(), format!("({})I", component.descriptor)),
                None => (OBJECTS, format!("(L{OBJECT};)I")),
            };
            self.invoke_library(Invocation::Static, class, "hashCode", &descriptor)?;
            let (own, scaled) = (self.pop_int()?, self.function.values.binary_imm(BinaryOp::Mul, hash, 31));
            hash = self.function.values.add(scaled, own);
        }
        self.state.slots.stack.truncate(slot);
        self.push(hash);
        Ok(())
    }

    fn record_text(&mut self, owner: ClassId, components: &[&Member]) -> Flow {
        let (slot, name) = (self.top(1)?, source_name(&self.class_name(owner)));
        self.push_literal(&format!("{name}["));
        for (position, component) in components.iter().enumerate() {
            self.push_literal(&format!("{}{}=", if position == 0 { "" } else { ", " }, component.name));
            self.join_strings()?;
            self.push_component(owner, slot, component)?;
            self.stringify(&component.descriptor)?;
            self.join_strings()?;
        }
        self.push_literal("]");
        self.join_strings()?;
        self.state.slots.stack.remove(slot);
        Ok(())
    }
}
