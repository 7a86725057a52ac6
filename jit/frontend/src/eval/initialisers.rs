//! Static initialisers, which Java runs when a class is first used. A kernel needs static fields before it starts.
//!
//! Running an initialiser early cannot be seen if the class is certain to be used, or if the initialiser keeps to
//! itself. Any other waits: the task bails out if it does get there.

use super::classes::{Callee, is_jdk};
use super::{Evaluator, Flow};
use crate::class::{Instruction, Member, simple_name};
use crate::{ClassId, Fact, HostException};
use updraft_ir::{Piece, SiteData};

/// How many methods are searched for side effects.
const METHODS: usize = 64;

/// The starts of the names of the JDK's classes that deal with the world outside.
const OUTSIDE: [&str; 9] = [
    "java/io/",
    "java/lang/Process",
    "java/lang/Runtime",
    "java/lang/System",
    "java/lang/Thread",
    "java/net/",
    "java/nio/channels/",
    "java/nio/file/",
    "java/util/logging/",
];

impl Evaluator<'_> {
    /// Prepares for reading a static field of `class`.
    pub fn initialise(&mut self, class: ClassId) -> Flow {
        if !self.memory.initialised.contains_key(&class) {
            let is_due = !is_jdk(&self.class_name(class)) && self.ask(|host| host.needs_initialising(class))?;
            // Each open loop accounts for one test.
            let is_conditional = self.bounds.truths.len() > self.loops.len();
            if is_due && is_conditional && self.has_side_effects(class)? {
                return self.postpone(class);
            }
            let thrown = if is_due { self.ask(|host| host.initialise(class))? } else { Vec::new() };
            self.memory.initialised.insert(class, thrown);
        }
        let thrown = self.memory.initialised[&class].clone();
        self.throw_again(&thrown)
    }

    fn postpone(&mut self, class: ClassId) -> Flow {
        self.imports.assume(Fact::Uninitialised(class));
        self.imports.is_changeable = true;
        let cause = format!("it needs the static initialiser of {} to run", simple_name(&self.class_name(class)));
        self.bail_out(&cause, "Use that class on the host first.")
    }

    /// Makes the kernel throw what an initialiser threw, if anything.
    fn throw_again(&mut self, thrown: &[HostException]) -> Flow {
        let (mut site, loc) = (None, self.loc());
        for HostException { class, message } in thrown.iter().rev() {
            let (message, cause) = (message.clone().map(|it| vec![Piece::Text(it)]), site.map(|it| self.site(it)));
            site = Some(SiteData { exception: class.clone(), message, cause, loc, ..SiteData::default() });
        }
        let never = self.function.values.constant(false);
        site.map_or(Ok(()), |site| self.emit_check(never, site, Vec::new()))
    }

    /// Whether initialising `class` evidently deals with the world outside, or with the state of other classes.
    fn has_side_effects(&mut self, class: ClassId) -> Flow<bool> {
        let (mut methods, mut next) = (Vec::new(), 0);
        self.add_initialisers(class, &mut methods)?;
        while let Some(Callee { class: owner, method }) = methods.get(next).filter(|_| next < METHODS).cloned() {
            next += 1;
            for instruction in method.code.iter().flat_map(|code| &code.instructions) {
                match instruction {
                    Instruction::Invoke(_, member) | Instruction::GetStatic(member) if reaches_outside(member) => {
                        return Ok(true);
                    }
                    Instruction::Invoke(_, member) | Instruction::GetStatic(member) if is_jdk(&member.class) => {}
                    Instruction::GetStatic(member) | Instruction::PutStatic(member) => {
                        let field = self.resolve_field(owner, member)?;
                        let holder = field.reference.class;
                        let is_mutable = !field.is_final || member.descriptor.starts_with("Ljava/util/");
                        if is_mutable && !self.ask(|host| host.needs_initialising(holder))? {
                            return Ok(true);
                        }
                        self.add_initialisers(holder, &mut methods)?;
                    }
                    Instruction::Invoke(_, member) if !member.class.starts_with('[') => {
                        let target = self.find_class(owner, &member.class)?;
                        self.add_initialisers(target, &mut methods)?;
                        add_new(&mut methods, self.find_method(target, member)?);
                    }
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    /// Adds the initialisers that are yet to run of `class` and its superclasses.
    fn add_initialisers(&mut self, class: ClassId, methods: &mut Vec<Callee>) -> Flow {
        if is_jdk(&self.class_name(class)) || !self.ask(|host| host.needs_initialising(class))? {
            return Ok(());
        }
        add_new(methods, self.declared_method(class, "<clinit>", "()V")?);
        self.superclass(class)?.map_or(Ok(()), |parent| self.add_initialisers(parent, methods))
    }
}

fn add_new(methods: &mut Vec<Callee>, callee: Option<Callee>) {
    let is_new = |new: &Callee| methods.iter().all(|known| !std::sync::Arc::ptr_eq(&known.method, &new.method));
    let callee = callee.filter(is_new);
    methods.extend(callee);
}

fn reaches_outside(member: &Member) -> bool {
    let reads_property =
        member.class.starts_with("java/lang/") && matches!(&*member.name, "getBoolean" | "getInteger" | "getLong");
    reads_property || (&*member.name != "arraycopy" && OUTSIDE.iter().any(|start| member.class.starts_with(start)))
}
