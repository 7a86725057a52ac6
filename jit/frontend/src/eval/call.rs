//! Resolves calls and inlines them.

use super::classes::{Callee, is_jdk};
use super::state::*;
use super::{Evaluator, Flow, Frame};
use crate::class::{Invocation, Member, Primitive, Signature, simple_name, slots};
use crate::{ClassId, limits};
use cafebabe::MethodAccessFlags;
use std::mem;
use std::sync::Arc;

/// What a virtual call runs for one receiver.
#[derive(Clone)]
enum Target {
    Method(Callee),
    Lambda(LambdaId),
}

impl Target {
    fn is(&self, other: &Target) -> bool {
        match (self, other) {
            (Target::Method(a), Target::Method(b)) => Arc::ptr_eq(&a.method, &b.method),
            (Target::Lambda(a), Target::Lambda(b)) => a == b,
            _ => false,
        }
    }
}

impl Evaluator<'_> {
    /// Calls `code.apply`, whose receiver and boxed arguments are on the stack.
    pub fn apply_task(&mut self, code: Referent, arguments: usize) -> Flow {
        let class = self.class_of(code)?;
        let descriptor = format!("({})V", "Ljava/lang/Object;".repeat(arguments));
        if let Some(lambda) = self.lambda_of(code)? {
            return self.call_lambda(lambda, &descriptor);
        }
        let callee = self.select_method(class, &Member::new(&self.class_name(class), "apply", &descriptor), None)?;
        self.call(&callee)
    }

    /// Calls a method of the JDK or of Updraft's library.
    pub fn invoke_library(&mut self, invocation: Invocation, class: &str, name: &str, descriptor: &str) -> Flow {
        let owner = self.library_class(class)?;
        self.invoke(owner, invocation, &Member::new(class, name, descriptor))
    }

    /// Evaluates a call that code in `owner` makes.
    pub fn invoke(&mut self, owner: ClassId, invocation: Invocation, member: &Member) -> Flow {
        let receiver = match invocation {
            Invocation::Static => None,
            _ => Some(self.receiver(&member.descriptor)?),
        };
        if self.intrinsic(owner, member)? {
            return Ok(());
        }
        let class = self.find_class(owner, &member.class)?;
        let Some(receiver) = receiver.filter(|_| invocation == Invocation::Virtual) else {
            let Some(callee) = self.find_method(class, member)? else { return self.missing(member) };
            if callee.method.is(MethodAccessFlags::STATIC) != (invocation == Invocation::Static) {
                return self.missing(member);
            }
            return self.call(&callee);
        };
        // From outside, only the JDK's public and protected methods can be called.
        let is_public = is_jdk(&member.class) && !is_jdk(&self.class_name(owner));
        let declared = if is_public { None } else { self.find_method(class, member)? };
        match declared {
            Some(private) if private.method.is(MethodAccessFlags::PRIVATE) => self.call(&private),
            _ => self.invoke_virtual(&receiver, member, declared.as_ref()),
        }
    }

    /// The receiver of a call whose arguments are on the stack, after a null check.
    fn receiver(&mut self, descriptor: &str) -> Flow<Ref> {
        let slot = self.top(Signature::of(descriptor).parameter_slots() + 1)?;
        let receiver = self.reference(self.state.slots.stack[slot].clone())?;
        let receiver = self.non_null(receiver)?;
        self.state.slots.stack[slot] = receiver.clone().into();
        Ok(receiver)
    }

    fn invoke_virtual(&mut self, receiver: &Ref, member: &Member, declared: Option<&Callee>) -> Flow {
        let mut targets: Vec<(Target, Vec<Referent>)> = Vec::new();
        for &(_, referent) in &receiver.cases {
            let target = self.target(referent, member, declared)?;
            match targets.iter_mut().find(|known| known.0.is(&target)) {
                Some((_, referents)) => referents.push(referent),
                None => targets.push((target, vec![referent])),
            }
        }
        let others = &targets[..targets.len() - 1];
        let tests: Vec<_> = others.iter().map(|it| self.points_to(receiver, |case| it.1.contains(&case))).collect();
        let slot = self.top(Signature::of(&member.descriptor).parameter_slots() + 1)?;
        self.branch(&tests, |this, position| {
            let (target, referents) = &targets[position];
            let narrowed = receiver.narrowed(|case| referents.contains(&case)).expect("a target has a receiver");
            this.state.slots.stack[slot] = narrowed.into();
            match target {
                Target::Method(callee) => this.call(callee),
                &Target::Lambda(lambda) => this.call_lambda(lambda, &member.descriptor),
            }
        })
    }

    fn target(&mut self, receiver: Referent, member: &Member, declared: Option<&Callee>) -> Flow<Target> {
        if let Some(lambda) = self.lambda_of(receiver)? {
            return Ok(self.lambda_method(lambda, member)?.map_or(Target::Lambda(lambda), Target::Method));
        }
        let class = self.class_of(receiver)?;
        self.select_method(class, member, declared).map(Target::Method)
    }

    /// Inlines a method whose arguments are on the stack.
    pub fn call(&mut self, callee: &Callee) -> Flow {
        let method = &callee.method;
        if self.intrinsic_method(callee)? {
            return Ok(());
        }
        if method.code.is_none() {
            let kind = if method.is(MethodAccessFlags::NATIVE) { "native" } else { "abstract" };
            let advice = "Call it on the host, and pass the result as an argument.";
            return self.refuse(format!("{} is {kind}, so it has no bytecode", method.title()), advice);
        }
        let signature = Signature::of(&method.descriptor);
        let receivers = usize::from(!method.is(MethodAccessFlags::STATIC));
        let arguments = self.pop_slots(signature.parameter_slots() + receivers)?;
        if method.is(MethodAccessFlags::SYNCHRONIZED) {
            self.synchronize(arguments[..receivers].first().unwrap_or(&Val::Dead))?;
        }
        for &position in method.reduced.iter().filter(|&&position| position < signature.parameters.len()) {
            let slot: usize = signature.parameters[..position].iter().map(|parameter| slots(parameter)).sum();
            self.mark_reduced(&arguments[receivers + slot], true)?;
        }
        if self.title.is_none() && !method.is(MethodAccessFlags::BRIDGE) {
            // `Updraft.call` wraps the user's method in some of its own.
            let is_wrapper = method.class.starts_with("dev.updraft.plan.") || &*method.class == "dev.updraft.Updraft";
            (self.function.name, self.title) = (method.name.to_string(), (!is_wrapper).then(|| method.title()));
            self.name_arguments(method, &arguments);
        }
        let mut caller = mem::replace(&mut self.state.slots, Slots { locals: Vec::new(), stack: arguments });
        self.exchange_suspended(&mut caller);
        let outcome = self.call_or_recurse(callee);
        self.exchange_suspended(&mut caller);
        outcome?;
        let result = mem::replace(&mut self.state.slots, caller).stack;
        self.state.slots.stack.extend(result);
        self.conform_result(signature.result)
    }

    fn exchange_suspended(&mut self, slots: &mut Slots) {
        if let Some(frame) = self.frames.last_mut() {
            mem::swap(&mut frame.suspended, slots);
            frame.calling_from = None;
        }
    }

    /// Checks that the result on the stack has the type that its method declares.
    fn conform_result(&mut self, descriptor: &str) -> Flow {
        if descriptor != "V" {
            let result = self.pop_as(Primitive::of(descriptor))?;
            self.push(result);
        }
        Ok(())
    }

    /// Evaluates a method's body, which leaves for `return_label`. The stack holds its arguments and nothing else.
    pub fn run_body(&mut self, callee: &Callee, return_label: updraft_ir::Label) -> super::Diverges {
        if self.frames.len() == limits::CALL_DEPTH {
            let cause = format!("its calls are nested more than {} deep", limits::CALL_DEPTH);
            return self.refuse(cause, "Use a loop in place of the chain of calls.");
        }
        let code = callee.method.code.as_ref().expect("the caller has tested it");
        let structure = code.structure().map_err(|mut problem| {
            problem.cause = format!("in {}, {}", callee.method.title(), problem.cause);
            self.refusal(problem)
        })?;
        if self.state.slots.stack.len() > code.max_locals {
            return self.malformed(&format!("{} has no room for its arguments", simple_name(&callee.method.class)));
        }
        self.spend(1 + code.max_locals / 8)?;
        let receiver = self.state.slots.stack.first().filter(|_| !callee.method.is(MethodAccessFlags::STATIC));
        let owner = self.owner_in_method_of(receiver.and_then(|it| it.referents().next()));
        self.state.slots.locals = mem::take(&mut self.state.slots.stack);
        self.state.slots.locals.resize(code.max_locals, Val::Dead);
        self.frames.push(Frame {
            class: callee.class,
            method: callee.method.clone(),
            structure,
            block: 0,
            position: 0,
            origin: self.place(),
            owner,
            spent_before: self.memory.spent,
            tests_before: self.bounds.truths.len(),
            labels: Default::default(),
            return_label,
            is_doomed: false,
            calling_from: None,
            suspended: Slots::default(),
        });
        let outcome = self.walk(0);
        self.frames.pop();
        outcome
    }
}
