//! Finds classes, fields and methods as the JVM does, and remembers the answers.

use super::{Evaluator, Flow};
use crate::class::{ClassFile, Member, Method, Name, Primitive, simple_name};
use crate::{ClassId, FieldName, FieldRef};
use cafebabe::{FieldAccessFlags, MethodAccessFlags};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;

pub const OBJECT: &str = "java/lang/Object";
pub const THROWABLE: &str = "java/lang/Throwable";

/// The hidden fields with which every exception starts: its message, cause, stack trace and suppressed exceptions.
pub const THROWABLE_FIELDS: usize = 4;

#[derive(Default)]
pub struct Classes {
    by_name: FxHashMap<Option<ClassId>, FxHashMap<Name, ClassId>>,
    files: FxHashMap<ClassId, Arc<ClassFile>>,
    subtypes: FxHashMap<(ClassId, ClassId), bool>,
    layouts: FxHashMap<ClassId, Rc<[Option<Primitive>]>>,
    fields: FxHashMap<(ClassId, Member), Rc<Field>>,
    methods: FxHashMap<(ClassId, Member), Option<Callee>>,
}

/// A resolved field.
pub struct Field {
    pub reference: FieldRef,
    pub name: FieldName,
    pub primitive: Option<Primitive>,
    pub is_static: bool,
    pub is_final: bool,
    pub is_volatile: bool,
    pub is_reduced: bool,
    /// Its position in the layout of its class and of every subclass.
    pub position: usize,
}

/// A resolved method.
#[derive(Clone)]
pub struct Callee {
    pub class: ClassId,
    pub method: Arc<Method>,
}

/// Whether the class with this name is the JDK's.
pub fn is_jdk(class: &str) -> bool {
    ["java/", "javax/", "jdk/", "sun/"].iter().any(|package| class.starts_with(package))
}

impl Evaluator<'_> {
    pub fn find_class(&mut self, from: ClassId, name: &str) -> Flow<ClassId> {
        // Only the JDK can define the classes in `java`.
        self.class_named(Some(from).filter(|_| !name.starts_with("java/")), name)
    }

    pub fn library_class(&mut self, name: &str) -> Flow<ClassId> {
        self.class_named(None, name)
    }

    fn class_named(&mut self, from: Option<ClassId>, name: &str) -> Flow<ClassId> {
        if let Some(&class) = self.memory.classes.by_name.get(&from).and_then(|classes| classes.get(name)) {
            return Ok(class);
        }
        let class = self.ask(|host| match from {
            Some(from) => host.find_class(from, name),
            None => host.library_class(name),
        })?;
        self.memory.classes.by_name.entry(from).or_default().insert(name.into(), class);
        Ok(class)
    }

    pub fn class_file(&mut self, class: ClassId) -> Flow<Arc<ClassFile>> {
        if let Some(file) = self.memory.classes.files.get(&class) {
            return Ok(file.clone());
        }
        let file = self.ask(|host| host.class_file(class))?;
        self.memory.classes.files.insert(class, file.clone());
        Ok(file)
    }

    pub fn is_subtype(&mut self, class: ClassId, parent: ClassId) -> Flow<bool> {
        if let Some(&known) = self.memory.classes.subtypes.get(&(class, parent)) {
            return Ok(known);
        }
        let holds = class == parent || self.ask(|host| host.is_subtype(class, parent))?;
        self.memory.classes.subtypes.insert((class, parent), holds);
        Ok(holds)
    }

    pub fn is_throwable(&mut self, class: ClassId) -> Flow<bool> {
        let throwable = self.library_class(THROWABLE)?;
        self.is_subtype(class, throwable)
    }

    pub fn is_enum(&mut self, class: ClassId) -> Flow<bool> {
        Ok(self.superclass(class)?.is_some_and(|parent| &*self.class_name(parent) == "java/lang/Enum"))
    }

    pub fn superclass(&mut self, class: ClassId) -> Flow<Option<ClassId>> {
        self.ask(|host| host.superclass(class))
    }

    fn interfaces(&mut self, class: ClassId) -> Flow<Vec<ClassId>> {
        self.class_file(class)?.interfaces.iter().map(|name| self.find_class(class, name)).collect()
    }

    /// The types of the fields of an instance, those of its superclasses first.
    pub fn layout(&mut self, class: ClassId) -> Flow<Rc<[Option<Primitive>]>> {
        if let Some(layout) = self.memory.classes.layouts.get(&class) {
            return Ok(layout.clone());
        }
        let name = self.class_name(class);
        let layout: Rc<[_]> = match self.superclass(class)? {
            _ if is_jdk(&name) && self.is_throwable(class)? => [None; THROWABLE_FIELDS].into(),
            Some(parent) if &*name != "java/lang/Record" => {
                let (inherited, file) = (self.layout(parent)?, self.class_file(class)?);
                let own = file.fields.iter().filter(|field| !field.flags.contains(FieldAccessFlags::STATIC));
                inherited.iter().copied().chain(own.map(|field| Primitive::of(&field.descriptor))).collect()
            }
            _ => [].into(),
        };
        self.memory.classes.layouts.insert(class, layout.clone());
        Ok(layout)
    }

    /// The fields of an instance, those of its own class first.
    pub fn instance_fields(&mut self, class: ClassId) -> Flow<Vec<Rc<Field>>> {
        let (mut fields, mut next) = (Vec::new(), Some(class));
        while let Some(owner) = next.filter(|&owner| ![OBJECT, "java/lang/Record"].contains(&&*self.class_name(owner)))
        {
            let file = self.class_file(owner)?;
            for declared in file.fields.iter().filter(|field| !field.flags.contains(FieldAccessFlags::STATIC)) {
                fields.push(self.resolve_field(owner, &Member::new(&file.name, &declared.name, &declared.descriptor))?);
            }
            next = self.superclass(owner)?;
        }
        Ok(fields)
    }

    /// The field that code in `from` means by `member`.
    pub fn resolve_field(&mut self, from: ClassId, member: &Member) -> Flow<Rc<Field>> {
        let key = (from, member.clone());
        if let Some(field) = self.memory.classes.fields.get(&key) {
            return Ok(field.clone());
        }
        let class = self.find_class(from, &member.class)?;
        let Some(field) = self.search_field(class, member)? else { return self.missing(member) };
        self.memory.classes.fields.insert(key, field.clone());
        Ok(field)
    }

    fn search_field(&mut self, class: ClassId, member: &Member) -> Flow<Option<Rc<Field>>> {
        let file = self.class_file(class)?;
        let Some(field) = file.field(&member.name, &member.descriptor) else {
            // A compiler refuses a name that both a superclass and an interface supply, so the order is free.
            let parent = self.superclass(class)?.filter(|&parent| &*self.class_name(parent) != OBJECT);
            for parent in parent.into_iter().chain(self.interfaces(class)?) {
                if let Some(field) = self.search_field(parent, member)? {
                    return Ok(Some(field));
                }
            }
            return Ok(None);
        };
        let is_static = |field: &crate::class::Field| field.flags.contains(FieldAccessFlags::STATIC);
        let later = file.fields.iter().skip_while(|&other| !std::ptr::eq(other, field)).filter(|it| !is_static(it));
        let position = match is_static(field) {
            true => None,
            false => self.layout(class)?.len().checked_sub(later.count()),
        };
        Ok(Some(Rc::new(Field {
            reference: FieldRef { class, name: field.name.clone(), descriptor: field.descriptor.clone() },
            name: FieldName { class: file.name.clone(), name: field.name.clone() },
            primitive: Primitive::of(&field.descriptor),
            is_static: is_static(field),
            is_final: field.flags.contains(FieldAccessFlags::FINAL),
            is_volatile: field.flags.contains(FieldAccessFlags::VOLATILE),
            is_reduced: field.is_reduced,
            position: position.unwrap_or(usize::MAX),
        })))
    }

    /// The method that `class` itself declares, if any.
    pub fn declared_method(&mut self, class: ClassId, name: &str, descriptor: &str) -> Flow<Option<Callee>> {
        Ok(self.class_file(class)?.method(name, descriptor).map(|method| Callee { class, method: method.clone() }))
    }

    /// The method that `class` declares or inherits for `member`, if any. It may be abstract.
    pub fn find_method(&mut self, class: ClassId, member: &Member) -> Flow<Option<Callee>> {
        let key = (class, member.clone());
        if let Some(callee) = self.memory.classes.methods.get(&key) {
            return Ok(callee.clone());
        }
        let callee = self.search_method(class, member)?;
        self.memory.classes.methods.insert(key, callee.clone());
        Ok(callee)
    }

    fn search_method(&mut self, class: ClassId, member: &Member) -> Flow<Option<Callee>> {
        let mut interfaces = Vec::new();
        let mut next = Some(class);
        while let Some(class) = next {
            next = self.superclass(class)?;
            let name = self.class_name(class);
            // Reading the JDK's class files is slow the first time, and most searches can do without `Object`'s.
            if name.starts_with('[') || (&*name == OBJECT && !is_objects_method(&member.name)) {
                continue;
            }
            if let Some(callee) = self.declared_method(class, &member.name, &member.descriptor)? {
                return Ok(Some(callee));
            }
            interfaces.extend(self.interfaces(class)?);
        }
        self.interface_method(interfaces, member)
    }

    /// The most specific method for `member` in `pending` and their superinterfaces, if any. It may be abstract.
    pub fn interface_method(&mut self, mut pending: Vec<ClassId>, member: &Member) -> Flow<Option<Callee>> {
        let (mut seen, mut found) = (Vec::new(), Vec::new());
        while let Some(interface) = pending.pop() {
            if !seen.contains(&interface) {
                seen.push(interface);
                let callee = self.declared_method(interface, &member.name, &member.descriptor)?;
                match callee.filter(|it| !it.method.is(MethodAccessFlags::STATIC | MethodAccessFlags::PRIVATE)) {
                    Some(callee) => found.push(callee),
                    None => pending.extend(self.interfaces(interface)?),
                }
            }
        }
        let mut best: Option<Callee> = None;
        for candidate in &found {
            let mut others = found.iter().filter(|other| other.class != candidate.class);
            let is_hidden =
                others.try_fold(false, |any, other| Ok(any || self.is_subtype(other.class, candidate.class)?))?;
            if !is_hidden && best.as_ref().is_none_or(|best| best.method.code.is_none()) {
                best = Some(candidate.clone());
            }
        }
        Ok(best)
    }

    /// The method that a virtual call of `declared` runs on an instance of `class`.
    pub fn select_method(&mut self, class: ClassId, member: &Member, declared: Option<&Callee>) -> Flow<Callee> {
        let mut start = Some(class);
        while let Some(callee) = start.map(|class| self.find_method(class, member)).transpose()?.flatten() {
            let is_visible = declared.is_none_or(|declared| {
                declared.method.is(MethodAccessFlags::PUBLIC | MethodAccessFlags::PROTECTED)
                    || package(&declared.method) == package(&callee.method)
            });
            if is_visible && !callee.method.is(MethodAccessFlags::STATIC | MethodAccessFlags::PRIVATE) {
                return Ok(callee);
            }
            start = self.superclass(callee.class)?;
        }
        self.missing(member)
    }

    pub fn missing<T>(&self, member: &Member) -> Flow<T> {
        let cause = format!("{}.{} does not exist", simple_name(&member.class), member.name);
        self.refuse(cause, "Compile the program against the classes that it runs with.")
    }
}

fn package(method: &Method) -> &str {
    method.class.rsplit_once('.').map_or("", |(package, _)| package)
}

/// Whether `Object` has a method with this name.
pub fn is_objects_method(name: &str) -> bool {
    matches!(name, "equals" | "hashCode" | "toString" | "getClass" | "clone" | "wait" | "notify" | "notifyAll")
}
