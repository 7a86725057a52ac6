//! The objects on the Java heap that the task reaches, and the bindings that they need.
//!
//! An object has one path: a second way to it only adds the expectation that both agree.

use super::classes::{Field, is_jdk};
use super::state::*;
use super::{Evaluator, Flow};
use crate::class::{Method, Name, Primitive, Variable};
use crate::{
    Bindings, BufferSource, ClassId, Collection, Expect, Fact, FieldRef, HostValue, Mutable, ObjectId, Origin, Path,
    PathData, ScalarSource, View,
};
use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{Buffer, BufferData, Element, Scalar, Space, Value};

/// The largest table that becomes part of a kernel's code.
const TABLE_BYTES: u32 = 16 << 10;

#[derive(Default)]
pub struct Imports {
    pub bindings: Bindings,
    /// The value that each scalar parameter has now.
    pub arguments: Vec<Scalar>,
    /// The source of each global buffer, used or not.
    pub sources: FxHashMap<Buffer, BufferSource>,
    pub collections: PrimaryMap<CollectionId, Collection>,
    pub mutables: Vec<Mutable>,
    /// Whether a reading can change while the task's code and arguments, and all of `mutables`, stay the same.
    pub is_changeable: bool,
    /// The classes of the records that are packed by value.
    pub by_value: FxHashSet<ClassId>,
    /// The index that last selected an element of each packed array.
    pub selections: FxHashMap<Path, Value>,
    /// The packed array that each load from a column comes from.
    pub loaded: FxHashMap<Value, Path>,
    /// How many paths follow a field for the second time or later.
    pub nodes: u32,
    /// The array behind each load that could be a parameter instead.
    pub loaded_sizes: FxHashMap<Value, ObjectId>,
    /// The array, the index and the parameter of each element that the host reads.
    pub sizes: Vec<(Path, i32, Value)>,
    /// The arrays whose volatile reads are plain loads.
    pub polled: FxHashSet<Path>,
    /// The buffer or segment that starts at each address.
    pub addresses: FxHashMap<Value, Path>,
    objects: FxHashMap<Path, Import>,
    by_origin: FxHashMap<Origin, Referent>,
    by_object: FxHashMap<ObjectId, Path>,
    scalars: FxHashMap<ScalarSource, Value>,
    buffers: FxHashMap<BufferSource, Buffer>,
    tables: FxHashMap<Path, Option<Table>>,
    facts: FxHashSet<Fact>,
}

/// An object on the Java heap.
pub struct Import {
    pub object: ObjectId,
    pub class: ClassId,
    /// What reports call it.
    pub name: Name,
    pub constancy: Constancy,
}

/// How much of an object can be folded into the kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Constancy {
    /// Nothing: other executions may see another object.
    Variable,
    /// Its final fields, since it is reached through final fields from a static one.
    Constant,
    /// Also its elements, since it is a table that the JDK, Updraft or a compiler made and never changes.
    Table,
}

/// The elements of a constant array.
#[derive(Clone)]
pub struct Table {
    pub buffer: Buffer,
    pub bytes: std::sync::Arc<[u8]>,
}

impl std::ops::Index<Path> for Imports {
    type Output = Import;

    fn index(&self, path: Path) -> &Import {
        &self.objects[&path]
    }
}

impl Imports {
    /// Adds the next path, which leads to `referent`.
    fn add(&mut self, origin: Origin, expect: Expect, referent: Referent) -> Referent {
        self.by_origin.insert(origin.clone(), referent);
        self.bindings.paths.push(PathData { origin, expect });
        referent
    }

    pub fn assume(&mut self, fact: Fact) {
        if self.facts.insert(fact.clone()) {
            self.bindings.facts.push(fact);
        }
    }

    /// Assumes that a scalar parameter keeps its present value.
    pub fn assume_parameter(&mut self, position: u32) {
        let position = position as usize;
        self.assume(Fact::Equals(self.bindings.scalars[position].clone(), self.arguments[position]));
    }

    /// The task's code, or one of its arguments.
    pub fn root(&self, origin: &Origin) -> Referent {
        self.by_origin[origin]
    }

    /// The origins of the paths that lead to an object, outermost first.
    pub fn way_to(&self, path: Path) -> Vec<Origin> {
        let origin = |path: Path| self.bindings.paths[path].origin.clone();
        let mut way: Vec<_> = std::iter::successors(Some(origin(path)), |it| it.holder().map(origin)).collect();
        way.reverse();
        way
    }

    /// The length of an array, if that has been needed.
    pub fn length(&self, array: Path) -> Option<Value> {
        self.scalars.get(&ScalarSource::Length(array)).copied()
    }

    pub fn rename(&mut self, path: Path, name: Name) {
        self.objects.entry(path).and_modify(|import| import.name = name);
    }
}

impl Evaluator<'_> {
    pub fn import_root(&mut self, origin: Origin, object: Option<ObjectId>) -> Flow<Referent> {
        let name = if let Origin::Argument(position) = origin { format!("argument {position}") } else { "task".into() };
        self.import(origin, object, name.into(), Constancy::Variable)
    }

    fn import(&mut self, origin: Origin, object: Option<ObjectId>, name: Name, constancy: Constancy) -> Flow<Referent> {
        let path = self.imports.bindings.paths.next_key();
        let (expect, referent) = match object {
            None => (Expect::Null, Referent::Null),
            Some(object) if let Some(&first) = self.imports.by_object.get(&object) => {
                self.imports.objects.entry(first).and_modify(|it| it.constancy = it.constancy.max(constancy));
                (Expect::Same(first), self.host_object(first)?)
            }
            Some(object) => {
                let class = self.ask(|host| host.class_of(object))?;
                if &*self.class_name(class) == "java/lang/Class" {
                    let meant = self.ask(|host| host.class_meant_by(object))?;
                    self.imports.assume(Fact::Class(path, meant));
                    return Ok(self.imports.add(origin, Expect::Instance(class), Referent::Class(meant)));
                }
                // Equal numbers often share a box, which must not tie two parameters together.
                if Primitive::in_box(&self.class_name(class)).is_none() {
                    self.imports.by_object.insert(object, path);
                }
                self.imports.objects.insert(path, Import { object, class, name, constancy });
                (Expect::Instance(class), self.host_object(path)?)
            }
        };
        Ok(self.imports.add(origin, expect, referent))
    }

    /// Reads a field that keeps its value while the task runs. With no holder it is a static field.
    pub fn import_field(&mut self, holder: Option<Path>, field: &FieldRef, is_final: bool) -> Flow<Val> {
        let origin =
            holder.map_or_else(|| Origin::Static(field.clone()), |holder| Origin::Field(holder, field.clone()));
        let source = ScalarSource::Field(holder, field.clone());
        if let Some(&known) = self.imports.by_origin.get(&origin) {
            return Ok(known.into());
        } else if let Some(&known) = self.imports.scalars.get(&source) {
            return Ok(known.into());
        }
        let constancy = match holder {
            _ if !is_final => Constancy::Variable,
            Some(holder) => self.imports[holder].constancy,
            None if self.holds_table(field) => Constancy::Table,
            None => Constancy::Constant,
        };
        let object = holder.map(|holder| self.imports[holder].object);
        let value = self.ask(|host| host.read_field(object, field))?;
        if !is_final && matches!(value, HostValue::Scalar(_)) {
            self.imports.mutables.push(Mutable::Scalar(source.clone()));
        }
        match value {
            HostValue::Scalar(scalar) if let Some(holder) = holder.filter(|_| self.is_address(field)) => {
                let address = self.import_scalar(source, scalar, false);
                self.imports.addresses.insert(address, holder);
                Ok(address.into())
            }
            HostValue::Scalar(scalar) => {
                // A switch on an enum that is an argument should fold, and the ordinal as good as names the constant.
                let is_ordinal = &*field.name == "ordinal" && &*self.class_name(field.class) == "java/lang/Enum";
                Ok(self.import_scalar(source, scalar, is_ordinal || constancy > Constancy::Variable).into())
            }
            HostValue::Reference(object) => {
                holder.filter(|_| object.is_some()).map_or(Ok(()), |holder| self.note_path(holder, field))?;
                let name = holder.filter(|_| &*field.name == "elements").map(|it| self.imports[it].name.clone());
                let name = name.unwrap_or(field.name.clone());
                let import = if is_final { Self::import } else { Self::import_mutable };
                import(self, origin, object, name, constancy).map(Val::from)
            }
        }
    }

    fn import_mutable(
        &mut self,
        origin: Origin,
        object: Option<ObjectId>,
        name: Name,
        constancy: Constancy,
    ) -> Flow<Referent> {
        let path = self.imports.bindings.paths.next_key();
        let referent = self.import(origin, object, name, constancy)?;
        self.imports.mutables.push(Mutable::Reference(path));
        Ok(referent)
    }

    /// Whether nothing changes what this static final field leads to.
    fn holds_table(&self, field: &FieldRef) -> bool {
        let class = self.class_name(field.class);
        let is_generated =
            ["$SwitchMap$", "$EnumSwitchMapping$", "$VALUES"].iter().any(|it| field.name.starts_with(it));
        is_generated || is_jdk(&class) || class.starts_with("dev/updraft/math/")
    }

    /// A parameter that now has the value `scalar`, or if it `is_steady` that value itself.
    pub fn import_scalar(&mut self, source: ScalarSource, scalar: Scalar, is_steady: bool) -> Value {
        if let Some(&known) = self.imports.scalars.get(&source) {
            return known;
        }
        let value = if is_steady {
            self.imports.assume(Fact::Equals(source.clone(), scalar));
            self.function.values.constant(scalar)
        } else {
            self.imports.bindings.scalars.push(source.clone());
            self.imports.arguments.push(scalar);
            self.function.add_param(scalar.ty())
        };
        self.imports.scalars.insert(source, value);
        value
    }

    /// An element of an array of objects, which is known to be long enough.
    pub fn import_element(&mut self, array: Path, index: u32) -> Flow<Referent> {
        let origin = Origin::Element(array, index);
        if let Some(&known) = self.imports.by_origin.get(&origin) {
            return Ok(known);
        }
        let Import { object, name, constancy, .. } = &self.imports[array];
        let (object, name) = (*object, format!("{name}[{index}]").into());
        let constancy = if *constancy == Constancy::Table { Constancy::Table } else { Constancy::Variable };
        let element = self.ask(|host| host.array_element(object, index))?;
        let import = if constancy == Constancy::Table { Self::import } else { Self::import_mutable };
        import(self, origin, element, name, constancy)
    }

    /// The memory of a direct buffer or a native segment as an off-heap array, or null if there can be none.
    pub fn import_view(&mut self, memory: Path, view: View) -> Flow<Referent> {
        let origin = Origin::View(memory, view);
        if let Some(&known) = self.imports.by_origin.get(&origin) {
            return Ok(known);
        }
        let (object, name) = (self.imports[memory].object, self.imports[memory].name.clone());
        let array = self.ask(|host| host.view(object, view))?;
        self.import(origin, array, name, Constancy::Variable)
    }

    /// The length of an array, which is a constant if it `is_steady`.
    pub fn import_length(&mut self, array: Path, is_steady: bool) -> Flow<Value> {
        let &Import { object, class, constancy, .. } = &self.imports[array];
        if &*self.class_name(class) == super::arrays::ELEMENTS {
            let length = self.import_field(
                Some(array),
                &FieldRef { class, name: "length".into(), descriptor: "I".into() },
                true,
            )?;
            return self.scalar(&length, updraft_ir::Type::I32);
        }
        let source = ScalarSource::Length(array);
        if let Some(&known) = self.imports.scalars.get(&source) {
            return Ok(known);
        } else if !self.class_name(class).starts_with('[') {
            return self.malformed("an array is expected");
        }
        let length = self.ask(|host| host.array_length(object))?;
        Ok(self.import_scalar(source, Scalar::I32(length as i32), is_steady || constancy > Constancy::Variable))
    }

    /// The type of the elements of an array, unless they are objects.
    pub fn imported_primitive(&mut self, array: Path) -> Flow<Option<Primitive>> {
        let &Import { object, class, .. } = &self.imports[array];
        let name = self.class_name(class);
        if &*name != super::arrays::ELEMENTS {
            return Ok(Primitive::in_array(&name));
        }
        let field = FieldRef { class, name: "type".into(), descriptor: "C".into() };
        let source = ScalarSource::Field(Some(array), field.clone());
        let code = match self.imports.scalars.get(&source) {
            Some(&known) => self.function.values.as_const(known),
            None => match self.ask(|host| host.read_field(Some(object), &field))? {
                HostValue::Scalar(code) => Some(code),
                HostValue::Reference(_) => None,
            },
        };
        let Some(code) = code else { return self.malformed("an off-heap array has no type") };
        self.import_scalar(source, code, true);
        Ok(Primitive::of(&char::from(code.bits() as u8).to_string()))
    }

    pub fn import_buffer(&mut self, source: BufferSource, name: &str, element: Element, length: Value) -> Buffer {
        *self.imports.buffers.entry(source).or_insert_with_key(|source| {
            let buffer = self.function.buffers.push(BufferData::new(name, Space::Global, element, Some(length)));
            self.imports.sources.insert(buffer, source.clone());
            buffer
        })
    }

    /// The buffer that holds a primitive array.
    pub fn import_array(&mut self, array: Path, primitive: Primitive) -> Flow<Buffer> {
        if let Some(&known) = self.imports.buffers.get(&BufferSource::Array(array)) {
            return Ok(known);
        }
        let (length, name) = (self.import_length(array, false)?, self.imports[array].name.clone());
        Ok(self.import_buffer(BufferSource::Array(array), &name, primitive.element(), length))
    }

    /// The one-element buffer that holds a field that tasks write.
    pub fn import_cell(&mut self, holder: Path, field: &Field, primitive: Primitive) -> Buffer {
        let is_atomic = field.name.class.starts_with("java/util/concurrent/atomic/");
        let (one, name) =
            (self.int(1), if is_atomic { self.imports[holder].name.clone() } else { field.name.name.clone() });
        self.import_buffer(BufferSource::Field(holder, field.reference.clone()), &name, primitive.element(), one)
    }

    /// The contents of a primitive array, if it is a small table.
    pub fn import_table(&mut self, array: Path, primitive: Primitive) -> Flow<Option<Table>> {
        let &Import { object, class, constancy, .. } = &self.imports[array];
        if constancy != Constancy::Table || !self.class_name(class).starts_with('[') {
            return Ok(None);
        } else if let Some(known) = self.imports.tables.get(&array) {
            return Ok(known.clone());
        }
        let length = self.ask(|host| host.array_length(object))?;
        let mut table = None;
        if (1..=TABLE_BYTES / primitive.element().bytes()).contains(&length) {
            let bytes: std::sync::Arc<[u8]> = self.ask(|host| host.array_bytes(object))?.into();
            let name = self.imports[array].name.to_string();
            let buffer = self.function.add_array(name, Space::Constant(bytes.clone()), primitive.element(), length);
            table = Some(Table { buffer, bytes });
        }
        self.imports.tables.insert(array, table.clone());
        Ok(table)
    }

    pub fn assume_distinct(&mut self, a: Path, b: Path) {
        if self.imports[a].constancy.min(self.imports[b].constancy) == Constancy::Variable {
            self.imports.assume(Fact::Distinct(a.min(b), a.max(b)));
        }
    }

    /// The characters of a string, which is assumed to keep them.
    pub fn assume_text(&mut self, string: Path) -> Flow<String> {
        let object = self.imports[string].object;
        let text = self.ask(|host| host.text(object))?;
        self.imports.assume(Fact::Text(string, text.clone()));
        Ok(text)
    }

    /// Names host objects after the parameters of the task's method.
    pub fn name_arguments(&mut self, method: &Method, arguments: &[Val]) {
        let variables = method.code.iter().flat_map(|code| &code.variables);
        for (Variable { slot, .. }, name) in variables.filter(|(variable, _)| variable.scope.start == 0) {
            if let Some(Referent::Host(path)) = arguments.get(usize::from(*slot)).and_then(|it| it.referents().next()) {
                self.imports.rename(path, name.clone());
            }
        }
    }
}
