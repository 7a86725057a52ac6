//! The little reflection that generic code needs, on classes that are known.

use super::super::state::*;
use super::super::{Evaluator, Flow};
use super::Call;
use crate::ClassId;
use crate::class::{Invocation, Member, Primitive, array_of, class_of_descriptor, dotted, source_name};

impl Evaluator<'_> {
    /// The methods of `Class` and of `java.lang.reflect.Array`.
    pub(super) fn reflection(&mut self, call: &Call<'_>) -> Flow<bool> {
        match (call.name, &call.signature.parameters[..]) {
            ("getName", []) => self.with_class(|this, class| {
                this.push_literal(&dotted(&this.class_name(class)));
                Ok(())
            }),
            ("getSimpleName" | "getCanonicalName", []) => self.with_class(|this, class| {
                let name = this.class_name(class);
                let is_simple = call.name == "getSimpleName";
                this.push_literal(&if is_simple { source_name(&name) } else { name.replace(['/', '$'], ".") });
                Ok(())
            }),
            ("getEnumConstants" | "getEnumConstantsShared", []) => self.with_class(|this, class| {
                if !this.is_enum(class)? {
                    this.push(Referent::Null);
                    return Ok(());
                }
                let name = this.class_name(class);
                this.invoke(class, Invocation::Static, &Member::new(&name, "values", &format!("(){}", array_of(&name))))
            }),
            ("getComponentType" | "componentType", []) => self.with_class(Self::component_type),
            ("getSuperclass", []) => self.with_class(|this, class| {
                this.superclass(class).map(|parent| this.push(parent.map_or(Referent::Null, Referent::Class)))
            }),
            ("getLength", [_]) => {
                let array = self.pop_non_null()?;
                self.length(&array).map(|length| self.push(length))
            }
            ("isArray", []) => self.with_class(|this, class| {
                let is_array = this.function.values.constant(this.class_name(class).starts_with('['));
                this.push_truth(is_array);
                Ok(())
            }),
            ("isInstance", [_]) => {
                let object = self.pop_ref()?;
                self.with_class(|this, class| this.instance_of(&object, class).map(|holds| this.push_truth(holds)))
            }
            ("cast", [_]) => {
                let object = self.pop_ref()?;
                self.with_class(|this, class| {
                    let message = |this: &mut Self, classes: [ClassId; 2]| {
                        let [actual, wanted] = classes.map(|class| dotted(&this.class_name(class)));
                        Ok(format!("Cannot cast {actual} to {wanted}"))
                    };
                    this.cast_saying(object.clone(), class, message).map(|cast| this.push(cast))
                })
            }
            ("newInstance", [_, "I"]) => {
                let length = self.pop_int()?;
                self.with_class(|this, class| {
                    this.push(length);
                    let name = this.class_name(class);
                    let primitive = Primitive::all().find(|primitive| primitive.keyword() == &*name);
                    this.new_arrays(
                        class,
                        &primitive.map_or_else(|| array_of(&name), |it| format!("[{}", it.descriptor())),
                        1,
                    )
                })
            }
            _ => self.reflection_unsupported(),
        }
        .map(|()| true)
    }

    /// Pops a class, and evaluates `arm` for each that it may be.
    fn with_class(&mut self, mut arm: impl FnMut(&mut Self, ClassId) -> Flow) -> Flow {
        let class = self.pop_non_null()?;
        self.dispatch(&class, |this, class| match class {
            Referent::Class(class) => arm(this, class),
            _ => this.reflection_unsupported(),
        })
    }

    fn component_type(&mut self, class: ClassId) -> Flow {
        let component = match self.class_name(class).strip_prefix('[') {
            None => Referent::Null,
            Some(inner) if Primitive::of(inner).is_some() => return self.reflection_unsupported(),
            Some(inner) => Referent::Class(self.find_class(class, class_of_descriptor(inner))?),
        };
        self.push(component);
        Ok(())
    }

    pub(super) fn reflection_unsupported<T>(&self) -> Flow<T> {
        self.refuse("it uses reflection", "Do that on the host, and pass the result as an argument.")
    }
}
