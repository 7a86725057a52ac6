//! A JVM that is made up as it is asked: every field holds a one or an instance of its declared type.

use cranelift_entity::PrimaryMap;
use std::collections::HashMap;
use std::sync::Arc;
use updraft_frontend::class::{ClassFile, Member, Name, Primitive};
use updraft_frontend::{
    ClassId, FieldRef, Host, HostError, HostException, HostValue, Kind, LambdaClass, ObjectId, RowLengths, Step,
};
use updraft_ir::Scalar;

const OBJECT: &str = "java/lang/Object";

/// The class of the task. As one of the JDK's, it may call their private methods.
const TASK: &str = "java/Task$$Lambda";

/// How many references lead on from an argument before they are null.
const DEPTH: usize = 3;

/// The length of every array.
const LENGTH: u32 = 3;

/// How many supertypes a class may have. A JVM would have refused a class that is its own.
const SUPERTYPES: usize = 64;

#[derive(Clone)]
struct Class {
    name: Name,
    file: Option<Arc<ClassFile>>,
    parent: Option<ClassId>,
    /// The class itself, its superclasses and their interfaces.
    supertypes: Vec<ClassId>,
}

/// Classes, which can serve many translations, and the objects of one.
pub struct StandIn<F> {
    /// Gives the bytes of the class with a name.
    read: F,
    classes: PrimaryMap<ClassId, Class>,
    /// A class that is still being loaded has no id.
    by_name: HashMap<Name, Option<ClassId>>,
    target: Option<Member>,
    /// The class of each object, and how far it is from an argument.
    objects: PrimaryMap<ObjectId, (ClassId, usize)>,
}

fn unavailable(name: &str) -> HostError {
    HostError::Unavailable { cause: format!("the stand-in has no {name}"), advice: String::new() }
}

fn class_name(descriptor: &str) -> &str {
    match Primitive::of(descriptor) {
        Some(primitive) => primitive.box_class(),
        None => descriptor.strip_prefix('L').and_then(|rest| rest.strip_suffix(';')).unwrap_or(descriptor),
    }
}

impl<F: Fn(&str) -> Option<Vec<u8>>> StandIn<F> {
    /// A stand-in that gets the bytes of the class with a name from `read`.
    pub fn new(read: F) -> Self {
        StandIn { read, classes: PrimaryMap::new(), by_name: HashMap::new(), target: None, objects: PrimaryMap::new() }
    }

    /// Makes a reference to `target`, and arguments with these descriptors.
    pub fn task(
        &mut self,
        target: Member,
        parameters: &[String],
    ) -> Result<(ObjectId, Vec<Option<ObjectId>>), HostError> {
        self.objects.clear();
        self.target = Some(target);
        let arguments = parameters.iter().map(|parameter| self.instance(parameter, 0)).collect::<Result<_, _>>()?;
        let class = self.library_class(TASK)?;
        Ok((self.objects.push((class, 0)), arguments))
    }

    fn instance(&mut self, descriptor: &str, depth: usize) -> Result<Option<ObjectId>, HostError> {
        let class = self.library_class(class_name(descriptor))?;
        Ok((depth <= DEPTH).then(|| self.objects.push((class, depth))))
    }

    fn load(&mut self, name: &str) -> Result<Class, HostError> {
        let mut class = Class { name: name.into(), file: None, parent: None, supertypes: Vec::new() };
        let mut parents = Vec::new();
        if let Some(bytes) = (self.read)(name) {
            class.file = Some(Arc::new(ClassFile::parse(name, &bytes)?));
            let file = crate::outline(&bytes).map_err(|_| unavailable(name))?;
            parents.extend(file.super_class.iter().chain(&file.interfaces).map(|parent| parent.to_string()));
        } else if name.ends_with("Exception") || name.ends_with("Error") {
            parents.push("java/lang/Throwable".to_owned());
        }
        if parents.is_empty() != (name == OBJECT) {
            parents = vec![OBJECT.to_owned()];
        }
        for parent in parents {
            let parent = self.library_class(&parent)?;
            // A JVM would have refused a class that names an exception as an interface.
            let throwable = self.by_name.get("java/lang/Throwable").copied().flatten();
            if class.parent.is_some() && throwable.is_some_and(|it| self.classes[parent].supertypes.contains(&it)) {
                return Err(unavailable(name));
            }
            class.parent.get_or_insert(parent);
            class.supertypes.extend(&self.classes[parent].supertypes);
        }
        class.supertypes.sort_unstable();
        class.supertypes.dedup();
        class.supertypes.push(self.classes.next_key());
        if class.supertypes.len() > SUPERTYPES { Err(unavailable(name)) } else { Ok(class) }
    }

    fn component(&self, array: ClassId) -> Result<String, HostError> {
        self.classes[array].name.strip_prefix('[').map(str::to_owned).ok_or_else(|| unavailable("such array"))
    }
}

impl<F: Fn(&str) -> Option<Vec<u8>>> Host for StandIn<F> {
    fn find_class(&mut self, _: ClassId, name: &str) -> Result<ClassId, HostError> {
        self.library_class(name)
    }

    fn library_class(&mut self, name: &str) -> Result<ClassId, HostError> {
        if let Some(known) = self.by_name.get(name) {
            return known.ok_or_else(|| unavailable(name));
        }
        self.by_name.insert(name.into(), None);
        let class = self.load(name)?;
        let id = self.classes.push(class);
        self.by_name.insert(name.into(), Some(id));
        Ok(id)
    }

    fn class_name(&self, class: ClassId) -> Name {
        self.classes[class].name.clone()
    }

    fn class_file(&mut self, class: ClassId) -> Result<Arc<ClassFile>, HostError> {
        self.classes[class].file.clone().ok_or_else(|| unavailable(&self.classes[class].name))
    }

    fn lambda_class(&mut self, class: ClassId) -> Result<Option<Arc<LambdaClass>>, HostError> {
        let members = self.target.clone().filter(|_| &*self.classes[class].name == TASK);
        Ok(members.map(|target| Arc::new(LambdaClass { interfaces: vec![class], members: vec![target] })))
    }

    fn home(&mut self, _: ClassId) -> Result<String, HostError> {
        Ok("the stand-in".to_owned())
    }

    fn class_meant_by(&mut self, _: ObjectId) -> Result<ClassId, HostError> {
        self.library_class(OBJECT)
    }

    fn superclass(&mut self, class: ClassId) -> Result<Option<ClassId>, HostError> {
        Ok(self.classes[class].parent)
    }

    fn is_subtype(&mut self, class: ClassId, parent: ClassId) -> Result<bool, HostError> {
        match (self.component(class), self.component(parent)) {
            (Ok(inner), Ok(other)) if Primitive::of(&inner).or(Primitive::of(&other)).is_none() => {
                let (inner, other) = (self.library_class(class_name(&inner))?, self.library_class(class_name(&other))?);
                self.is_subtype(inner, other)
            }
            _ => Ok(self.classes[class].supertypes.contains(&parent)),
        }
    }

    fn class_of(&mut self, object: ObjectId) -> Result<ClassId, HostError> {
        Ok(self.objects[object].0)
    }

    fn read_field(&mut self, object: Option<ObjectId>, field: &FieldRef) -> Result<HostValue, HostError> {
        match Primitive::of(&field.descriptor) {
            Some(primitive) => Ok(HostValue::Scalar(Scalar::I32(1).convert(primitive.ty()))),
            None => self
                .instance(&field.descriptor, object.map_or(0, |it| self.objects[it].1 + 1))
                .map(HostValue::Reference),
        }
    }

    fn array_length(&mut self, _: ObjectId) -> Result<u32, HostError> {
        Ok(LENGTH)
    }

    fn array_element(&mut self, array: ObjectId, _: u32) -> Result<Option<ObjectId>, HostError> {
        let (class, depth) = self.objects[array];
        self.instance(&self.component(class)?, depth + 1)
    }

    fn array_bytes(&mut self, array: ObjectId) -> Result<Vec<u8>, HostError> {
        let primitive =
            Primitive::of(&self.component(self.objects[array].0)?).ok_or_else(|| unavailable("such array"))?;
        Ok(vec![0; (LENGTH * primitive.element().bytes()) as usize])
    }

    fn text(&mut self, _: ObjectId) -> Result<String, HostError> {
        Ok("text".to_owned())
    }

    fn kinds(&mut self, array: ObjectId, steps: &[Step]) -> Result<Vec<Kind>, HostError> {
        let class = self.objects[array].0;
        let mut descriptor = match steps.first() {
            Some(Step::Itself) => format!("L{};", self.class_name(class)),
            _ => self.component(class)?,
        };
        for step in steps {
            descriptor = match step {
                Step::Itself | Step::Reach(_) => descriptor,
                Step::Field(field) => field.descriptor.to_string(),
                Step::Flatten => descriptor.strip_prefix('[').ok_or_else(|| unavailable("such array"))?.to_owned(),
            };
        }
        let class = self.library_class(class_name(&descriptor))?;
        Ok(std::iter::once(Kind::Null).chain((steps.len() < DEPTH).then_some(Kind::Instance(class))).collect())
    }

    fn row_lengths(&mut self, _: ObjectId, _: &[Step], _: Option<Primitive>) -> Result<RowLengths, HostError> {
        Ok(RowLengths { width: None, longest: LENGTH })
    }

    fn has_duplicates(&mut self, _: ObjectId, _: &[Step]) -> Result<bool, HostError> {
        Ok(true)
    }

    fn is_zero(&mut self, _: ObjectId, _: &[Step], _: &FieldRef) -> Result<bool, HostError> {
        Ok(false)
    }

    fn needs_initialising(&mut self, _: ClassId) -> Result<bool, HostError> {
        Ok(false)
    }

    fn initialise(&mut self, _: ClassId) -> Result<Vec<HostException>, HostError> {
        Ok(Vec::new())
    }

    fn field_offset(&mut self, _: &FieldRef) -> Result<i64, HostError> {
        Err(unavailable("offsets"))
    }

    fn view(&mut self, _: ObjectId, _: updraft_frontend::View) -> Result<Option<ObjectId>, HostError> {
        Ok(None)
    }

    fn identity(&mut self, object: ObjectId) -> Result<i32, HostError> {
        Ok(object.as_u32() as i32 + 1)
    }
}
