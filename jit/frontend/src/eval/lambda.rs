//! Lambdas and method references, whether the task creates them or is given them.

use super::classes::{Callee, OBJECT, is_objects_method};
use super::state::*;
use super::{Evaluator, Flow};
use crate::class::{CallSite, Constant, Invocation, Member, Name, Primitive, Signature, class_of_descriptor};
use crate::{ClassId, FieldRef, LambdaClass};
use cafebabe::constant_pool::ReferenceKind;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use std::rc::Rc;

#[derive(Default)]
pub struct Lambdas {
    all: PrimaryMap<LambdaId, Rc<Lambda>>,
    by_site: FxHashMap<*const CallSite, LambdaId>,
    by_class: FxHashMap<ClassId, Option<LambdaId>>,
}

pub struct Lambda {
    pub interfaces: Vec<ClassId>,
    /// The class from which its target is resolved.
    owner: ClassId,
    /// The name and descriptor of the method that it implements, where these are known.
    implements: Option<(Name, Name)>,
    target: Member,
    /// How the target is called, where that is known.
    invocation: Option<Invocation>,
    /// The captured values. Only those of a lambda on the Java heap are real fields.
    captures: Vec<FieldRef>,
}

impl std::ops::Index<LambdaId> for Lambdas {
    type Output = Rc<Lambda>;

    fn index(&self, id: LambdaId) -> &Rc<Lambda> {
        &self.all[id]
    }
}

impl Evaluator<'_> {
    /// Evaluates a call site of `LambdaMetafactory`.
    pub fn new_lambda(&mut self, owner: ClassId, site: &CallSite) -> Flow {
        let signature = Signature::of(&site.descriptor);
        let id = match self.lambdas.by_site.get(&std::ptr::from_ref(site)) {
            Some(&id) => id,
            None => self.define_lambda(owner, site, &signature)?,
        };
        let captures = self.pop_all(&signature.parameters)?;
        let lambda = self.create(Shape::Lambda(id), captures);
        self.push(lambda);
        Ok(())
    }

    fn define_lambda(&mut self, owner: ClassId, site: &CallSite, signature: &Signature<'_>) -> Flow<LambdaId> {
        let [Constant::MethodType(descriptor), Constant::Handle(kind, target), extras @ ..] = &site.arguments[..]
        else {
            return self.malformed("a lambda has no target");
        };
        let mut interfaces = vec![self.find_class(owner, class_of_descriptor(signature.result))?];
        // The flags of `altMetafactory` come after the instantiated type. Their lowest bit means serializable.
        if matches!(extras, [_, Constant::Scalar(flags), ..] if flags.bits() & 1 != 0) {
            interfaces.push(self.library_class("java/io/Serializable")?);
        }
        for extra in extras {
            if let Constant::Class(marker) = extra {
                interfaces.push(self.find_class(owner, marker)?);
            }
        }
        let invocation = match kind {
            ReferenceKind::InvokeStatic => Invocation::Static,
            ReferenceKind::InvokeSpecial | ReferenceKind::NewInvokeSpecial => Invocation::Special,
            _ => Invocation::Virtual,
        };
        let capture = |&ty: &&str| FieldRef { class: owner, name: site.name.clone(), descriptor: ty.into() };
        let id = self.lambdas.all.push(Rc::new(Lambda {
            interfaces,
            owner,
            implements: Some((site.name.clone(), descriptor.clone())),
            target: Member::clone(target),
            invocation: Some(invocation),
            captures: signature.parameters.iter().map(capture).collect(),
        }));
        self.lambdas.by_site.insert(site, id);
        Ok(id)
    }

    /// The code of `referent`, if it is a lambda.
    pub fn lambda_of(&mut self, referent: Referent) -> Flow<Option<LambdaId>> {
        match referent {
            Referent::Virtual(id) if let Shape::Lambda(lambda) = self.object(id).shape => Ok(Some(lambda)),
            Referent::Host(_) | Referent::Member(..) => {
                let class = self.class_of(referent)?;
                if let Some(&known) = self.lambdas.by_class.get(&class) {
                    return Ok(known);
                }
                let lambda = self.ask(|host| host.lambda_class(class))?;
                let id = lambda.map(|lambda| self.crack(class, &lambda)).transpose()?;
                self.lambdas.by_class.insert(class, id);
                Ok(id)
            }
            _ => Ok(None),
        }
    }

    /// Besides its target, a lambda's class names only its captures, conversions and the JDK's own machinery.
    fn crack(&mut self, class: ClassId, lambda: &LambdaClass) -> Flow<LambdaId> {
        let (methods, fields): (Vec<_>, Vec<_>) = lambda.members.iter().partition(|it| it.descriptor.starts_with('('));
        let mut calls = methods.into_iter().filter(|member| !is_machinery(member));
        let Some(target) = calls.clone().find(|member| !is_conversion(member)).or_else(|| calls.next()) else {
            let advice = "Write a lambda that calls the method.";
            return self.refuse("the target of a method reference cannot be found", advice);
        };
        let mut captures: Vec<_> = fields.into_iter().filter(|field| field.name.starts_with("arg$")).collect();
        captures.sort_by_key(|field| (field.name.len(), field.name.clone()));
        captures.dedup();
        let capture = |it: &Member| FieldRef { class, name: it.name.clone(), descriptor: it.descriptor.clone() };
        Ok(self.lambdas.all.push(Rc::new(Lambda {
            interfaces: lambda.interfaces.clone(),
            owner: class,
            implements: None,
            target: target.clone(),
            invocation: (&*target.name == "<init>").then_some(Invocation::Special),
            captures: captures.into_iter().map(capture).collect(),
        })))
    }

    /// The inherited method that a call of `member` on a lambda runs, unless it runs the lambda's own code.
    pub fn lambda_method(&mut self, id: LambdaId, member: &Member) -> Flow<Option<Callee>> {
        let lambda = self.lambdas[id].clone();
        if lambda.implements.as_ref().is_some_and(|it| (&it.0, &it.1) == (&member.name, &member.descriptor)) {
            return Ok(None);
        }
        if is_objects_method(&member.name) {
            let object = self.library_class(OBJECT)?;
            if let Some(callee) = self.find_method(object, member)? {
                return Ok(Some(callee));
            }
        }
        Ok(self.interface_method(lambda.interfaces.clone(), member)?.filter(|callee| callee.method.code.is_some()))
    }

    /// Calls a lambda's own code through a method with this descriptor.
    pub fn call_lambda(&mut self, id: LambdaId, descriptor: &str) -> Flow {
        let (lambda, call) = (self.lambdas[id].clone(), Signature::of(descriptor));
        let (owner, target) = (lambda.owner, &lambda.target);
        let mut arguments = self.pop_all(&call.parameters)?;
        let receiver = self.pop_ref()?;
        for (position, capture) in lambda.captures.iter().enumerate() {
            let captured = self.map_cases(&receiver, |this, referent, _| match referent {
                Referent::Virtual(id) => Ok(this.object(id).fields[position].clone()),
                _ => this.read_final_field(referent, capture),
            })?;
            arguments.insert(position, captured);
        }
        let given = lambda.captures.iter().map(|capture| &*capture.descriptor).chain(call.parameters.iter().copied());
        let Signature { parameters: mut wanted, mut result } = Signature::of(&target.descriptor);
        let has_receiver = arguments.len() > wanted.len();
        if has_receiver {
            wanted.insert(0, &target.class);
        } else if &*target.name == "<init>" {
            self.new_object(owner, &target.class)?;
            self.duplicate_top()?;
            result = &target.class;
        }
        if arguments.len() != wanted.len() {
            let cause = format!("`{}` takes {} arguments, and is given {}", target.name, wanted.len(), arguments.len());
            return self.refuse(cause, "Pass one argument for each parameter.");
        }
        for ((argument, given), wanted) in arguments.into_iter().zip(given).zip(wanted) {
            let adapted = self.adapt(owner, argument, given, wanted)?;
            self.push(adapted);
        }
        let by_count = if has_receiver { Invocation::Virtual } else { Invocation::Static };
        self.invoke(owner, lambda.invocation.unwrap_or(by_count), target)?;
        self.adapt_result(owner, result, call.result)
    }

    /// Adapts or drops the result on the stack.
    pub fn adapt_result(&mut self, owner: ClassId, from: &str, to: &str) -> Flow {
        if from != "V" {
            let returned = self.pop_as(Primitive::of(from))?;
            if to != "V" {
                let adapted = self.adapt(owner, returned, from, to)?;
                self.push(adapted);
            }
        }
        Ok(())
    }

    /// Boxes, unboxes, widens or casts, as the class that the JVM makes for a lambda does.
    pub fn adapt(&mut self, owner: ClassId, val: Val, from: &str, to: &str) -> Flow<Val> {
        Ok(match (Primitive::of(from), Primitive::of(to)) {
            _ if from == to => val,
            (Some(from), Some(to)) => {
                let value = self.scalar(&val, from.ty())?;
                self.function.values.convert(to.ty(), value).into()
            }
            (Some(from), None) => self.create(Shape::Boxed(from), vec![val]).into(),
            (None, Some(to)) => self.unbox(self.reference(val)?, to)?.into(),
            (None, None) => self.cast_to(self.reference(val)?, owner, class_of_descriptor(to))?.into(),
        })
    }
}

fn is_machinery(member: &Member) -> bool {
    let is_plumbing = matches!(&*member.class, OBJECT | "java/io/NotSerializableException");
    (is_plumbing && &*member.name == "<init>")
        || matches!(&*member.class, "java/lang/invoke/SerializedLambda" | "java/lang/invoke/MethodHandle")
}

fn is_conversion(member: &Member) -> bool {
    let Signature { parameters, result } = Signature::of(&member.descriptor);
    let is_box = Primitive::in_box(&member.class).is_some() || &*member.class == "java/lang/Number";
    match parameters[..] {
        [] => is_box && member.name.ends_with("Value") && Primitive::of(result).is_some(),
        [only] => is_box && &*member.name == "valueOf" && Primitive::of(only).is_some(),
        _ => false,
    }
}
