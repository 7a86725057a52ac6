//! References on the Java heap that tasks overwrite: elements of arrays, and fields.
//!
//! A device cannot make objects there, so these are packed by value, as a [`Layout`] says, which only immutable objects
//! have. A load makes a new object of the words, and the host makes one for each reference that has changed.

use super::classes::{Field, OBJECT};
use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::class::{ClassFile, Member, Primitive, class_of_descriptor, simple_name};
use crate::{BufferSource, ClassId, Column, FieldName, FieldRef, Layout, Stored, Variant, limits};
use cafebabe::{ClassAccessFlags, FieldAccessFlags};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Element, Type, Value};

/// How deeply objects may nest. A type that can hold its own kind has no layout.
pub const NESTING: u32 = 6;

/// Where the words of one reference are.
pub struct Cell {
    layout: Layout,
    buffer: Buffer,
    first: Value,
    stride: Value,
    /// Whether it is on the Java heap, and not in an array that the task has created.
    is_hosts: bool,
}

/// Tasks agree on how arrays are packed as they do for fields, so the elements of a class of arrays have a field's name.
pub fn elements_of(array_class: &str) -> FieldName {
    FieldName { class: array_class.into(), name: "[]".into() }
}

impl Evaluator<'_> {
    /// Whether tasks store into host arrays of this class. If not, the translation assumes that they do not.
    pub fn is_stored_into(&mut self, array_class: ClassId) -> bool {
        let name = elements_of(&self.class_name(array_class));
        let is_stored_into = self.is_written(&name);
        self.imports.bindings.steady_fields.extend((!is_stored_into).then_some(name));
        is_stored_into
    }

    /// Whether the task has loaded objects of this class by value, so that their identities are lost.
    pub fn is_by_value(&self, class: ClassId) -> bool {
        self.imports.by_value.contains(&class)
    }

    /// Notes that the task writes a field of host objects, and starts again if it took the field to be steady.
    pub fn note_written(&mut self, name: &FieldName) -> Flow {
        self.imports.bindings.written_fields.insert(name.clone());
        let was_steady = self.imports.bindings.steady_fields.contains(name);
        if self.memory.hints.written_fields.insert(name.clone()) && was_steady { Err(Stop::Restart) } else { Ok(()) }
    }

    /// Stores an element of a host array of objects where the guard holds, at an index that is in range there.
    pub fn store_element(&mut self, array: Referent, index: Value, element: &Val, guard: Option<Value>) -> Flow {
        let class = self.class_of(array)?;
        match array.allocation() {
            Some(id) => self.admit(id, &self.reference(element.clone())?)?,
            None => self.note_written(&elements_of(&self.class_name(class)))?,
        }
        let cell = self.element_cell(array, index)?;
        let element = self.storable(class, self.reference(element.clone())?, guard)?;
        self.store_value(&cell, &element, guard)
    }

    /// Where an element of a host array of objects is, given that tasks store into it.
    pub fn element_cell(&mut self, array: Referent, index: Value) -> Flow<Cell> {
        if let Some(id) = array.allocation()
            && let Some(layout) = self.allocations[id].layout.clone()
        {
            let first = self.function.values.binary_imm(BinaryOp::Mul, index, layout.words() as i64);
            return Ok(Cell {
                layout,
                buffer: self.allocations[id].buffer,
                first,
                stride: self.int(1),
                is_hosts: false,
            });
        }
        let class = self.class_of(array)?;
        let name = self.class_name(class);
        let layout =
            self.required_layout(class, &name[1..], &format!("an element of a given {}", simple_name(&name)))?;
        self.cell(array, Stored { field: None, layout }, index)
    }

    /// Where a field of a host object or a member is, given that it holds a reference and that tasks write it.
    pub fn field_cell(&mut self, holder: Referent, field: &Field) -> Flow<Cell> {
        let FieldRef { class, name, descriptor } = &field.reference;
        let (layout, zero) = (self.required_layout(*class, descriptor, &format!("the field `{name}`"))?, self.int(0));
        self.cell(holder, Stored { field: Some(field.reference.clone()), layout }, zero)
    }

    fn cell(&mut self, holder: Referent, stored: Stored, index: Value) -> Flow<Cell> {
        let (layout, is_field) = (stored.layout.clone(), stored.field.is_some());
        let (buffer, start, stride) = match holder {
            Referent::Host(path) => {
                let stride = if is_field { self.int(1) } else { self.import_length(path, false)? };
                let length = self.function.values.binary_imm(BinaryOp::Mul, stride, layout.words() as i64);
                let name = stored.field.as_ref().map_or(&self.imports[path].name, |field| &field.name).clone();
                (
                    self.import_buffer(BufferSource::Stored(path, stored), &name, Element::I32, length),
                    self.int(0),
                    stride,
                )
            }
            Referent::Member(id, _, position) => {
                let start =
                    if is_field { self.first_position(id, position)? } else { self.row_offset(id, None, position)? };
                let stride = self.stored_count(id, &stored)?;
                (self.column(id, Column::Stored(stored))?, start, stride)
            }
            _ => return self.malformed("an object is expected"),
        };
        Ok(Cell { layout, buffer, first: self.function.values.add(start, index), stride, is_hosts: true })
    }

    fn required_layout(&mut self, from: ClassId, descriptor: &str, place: &str) -> Flow<Layout> {
        let Some(layout) = self.layout_of(from, descriptor, NESTING)? else {
            let advice = if descriptor.starts_with('[') {
                "Copy the elements into the array that is there, or keep the order of the rows in an int[]."
            } else {
                "Change the object that is there, or use an enum, a box or an immutable class that holds only numbers and such values."
            };
            return self.refuse(
                format!("it stores a reference in {place}, on the Java heap, and its type is not one of plain values"),
                advice,
            );
        };
        Ok(layout)
    }

    pub fn layout_of(&mut self, from: ClassId, descriptor: &str, depth: u32) -> Flow<Option<Layout>> {
        if depth == 0 || descriptor.starts_with('[') {
            return Ok(None);
        }
        let class = self.find_class(from, class_of_descriptor(descriptor))?;
        let variants = self.variants_of(class, depth)?.filter(|variants| variants.len() < limits::ALTERNATIVES);
        let Some(variants) = variants else { return Ok(None) };
        let mut is_open = false;
        for variant in &variants {
            if let &Variant::Instance(class, _) = variant {
                is_open |= !self.class_file(class)?.flags.contains(ClassAccessFlags::FINAL);
            }
        }
        Ok(Some(Layout { class, variants, is_open }))
    }

    fn variants_of(&mut self, class: ClassId, depth: u32) -> Flow<Option<Vec<Variant>>> {
        let file = self.class_file(class)?;
        self.spend(4 + file.fields.len() + file.permitted.len())?;
        let reference = |field: &crate::class::Field| FieldRef {
            class,
            name: field.name.clone(),
            descriptor: field.descriptor.clone(),
        };
        if self.is_enum(class)? {
            let constants = file.fields.iter().filter(|field| field.flags.contains(FieldAccessFlags::ENUM));
            return Ok(Some(constants.map(|field| Variant::Constant(reference(field))).collect()));
        } else if file.flags.contains(ClassAccessFlags::ABSTRACT) && !file.permitted.is_empty() {
            let mut variants = Vec::new();
            for name in &file.permitted {
                let Some(layout) = self.layout_of(class, name, depth - 1)? else { return Ok(None) };
                variants.extend(layout.variants);
            }
            return Ok(Some(variants));
        }
        let own: Vec<_> = file.fields.iter().filter(|field| !field.flags.contains(FieldAccessFlags::STATIC)).collect();
        let is_immutable = own.iter().all(|field| field.flags.contains(FieldAccessFlags::FINAL));
        let is_concrete = !file.flags.contains(ClassAccessFlags::ABSTRACT)
            && (!own.is_empty() || has_equals(&file))
            && &*file.name != OBJECT;
        if !is_immutable || !is_concrete || own.len() != self.layout(class)?.len() {
            return Ok(None);
        }
        let mut fields = Vec::new();
        for field in own {
            let is_object = Primitive::of(&field.descriptor).is_none();
            let inner = is_object.then(|| self.layout_of(class, &field.descriptor, depth - 1)).transpose()?;
            if inner == Some(None) {
                return Ok(None);
            }
            fields.push((reference(field), inner.flatten()));
        }
        self.imports.by_value.insert(class);
        Ok(Some(vec![Variant::Instance(class, fields)]))
    }

    fn word_indices(&mut self, cell: &Cell) -> Vec<Value> {
        let next = |&index: &Value| Some(self.function.values.add(index, cell.stride));
        std::iter::successors(Some(cell.first), next).take(cell.layout.words()).collect()
    }

    /// What a cell refers to, where the guard holds.
    pub fn load_value(&mut self, cell: &Cell, guard: Option<Value>) -> Flow<Val> {
        let words: Vec<_> = self.word_indices(cell).into_iter().map(|it| self.load(cell.buffer, it, guard)).collect();
        self.decode(&cell.layout, &words)
    }

    fn decode(&mut self, layout: &Layout, words: &[Value]) -> Flow<Val> {
        if layout.is_open {
            let ok = self.function.values.compare_imm(CompareOp::Ne, words[0], (Layout::FOREIGN as i32).into());
            let cause = format!(
                "it reads an instance of a subclass of {} where it also stores objects",
                simple_name(&self.class_name(layout.class))
            );
            self.bail_out_unless(ok, &cause, "Keep objects of one class there, or make the class sealed.")?;
        }
        let mut options = Vec::new();
        for (number, variant) in (1..).zip(&layout.variants) {
            let (class, fields) = match variant {
                Variant::Instance(class, fields) => (*class, fields),
                _ => {
                    let (holds, first) =
                        (self.function.values.compare_imm(CompareOp::Eq, words[0], number.into()), self.int(0));
                    let position = words.get(1).map_or(first, |&word| self.function.values.select(holds, word, first));
                    options.push((number, self.referent_of(variant, position)?.into()));
                    continue;
                }
            };
            let (mut rest, mut vals) = (&words[1..], Vec::new());
            for field in fields {
                let own = rest.split_off(..Layout::words_of_field(field)).expect("the layout has room");
                vals.push(match &field.1 {
                    Some(inner) => self.decode(inner, own)?,
                    None => self
                        .decode_number(Primitive::of(&field.0.descriptor).map_or(Type::I32, Primitive::ty), own)
                        .into(),
                });
            }
            let copy = self.create(Shape::Instance(class), vals);
            if let Referent::Virtual(id) = copy {
                self.state.heap.entry(id).and_modify(|object| std::rc::Rc::make_mut(object).is_loaded = true);
            }
            options.push((number, copy.into()));
        }
        options.push((0, Referent::Null.into()));
        self.pick(words[0], &options)
    }

    fn decode_number(&mut self, ty: Type, words: &[Value]) -> Value {
        let values = &mut self.function.values;
        let &[low, high] = words else { return values.bitcast(ty, words[0]) };
        let [low, high] = [low, high].map(|word| values.convert(Type::I64, word));
        let (low, high) =
            (values.binary_imm(BinaryOp::And, low, 0xffff_ffff), values.binary_imm(BinaryOp::Shl, high, 32));
        let bits = values.or(low, high);
        values.bitcast(ty, bits)
    }

    /// Makes a cell refer to something like `object`, where the guard holds.
    pub fn store_value(&mut self, cell: &Cell, object: &Ref, guard: Option<Value>) -> Flow {
        let words = self.encode(&cell.layout, object, cell.is_hosts)?;
        let mut stores = self.word_indices(cell).into_iter().zip(words);
        stores.try_for_each(|(index, word)| self.store(cell.buffer, index, &word.into(), guard))
    }

    fn encode(&mut self, layout: &Layout, object: &Ref, is_hosts: bool) -> Flow<Vec<Value>> {
        let mut words = vec![self.int(0); layout.words()];
        for (number, variant) in (1..).zip(&layout.variants) {
            let mut own = vec![self.int(number)];
            let holds = match variant {
                Variant::Instance(class, fields) => {
                    let mut instances = Vec::new();
                    for instance in self.instances(object, *class)? {
                        instances.extend((!self.refers_to(layout, instance)?).then_some(instance));
                    }
                    let Some(instance) = object.narrowed(|referent| instances.contains(&referent)) else { continue };
                    self.require_copyable(*class, &instances, is_hosts)?;
                    fields.iter().try_for_each(|field| self.encode_field(&instance, field, &mut own, is_hosts))?;
                    self.points_to(object, |referent| instances.contains(&referent))
                }
                _ => {
                    let kind = self.referent_of(variant, own[0])?;
                    let Some(&(_, held)) = object.cases.iter().find(|case| case.1.is_like(kind)) else { continue };
                    own.extend(held.index());
                    self.points_to(object, |referent| referent == held)
                }
            };
            words.iter_mut().zip(own).for_each(|(word, own)| *word = self.function.values.select(holds, own, *word));
        }
        Ok(words)
    }

    /// A stored object comes back as a new one of `class`. That must be as good as each of `instances`.
    fn require_copyable(&mut self, class: ClassId, instances: &[Referent], is_hosts: bool) -> Flow {
        let (name, file) = (simple_name(&self.class_name(class)), self.class_file(class)?);
        for &instance in instances {
            if self.class_of(instance)? != class {
                return self.refuse(
                    format!("it stores an instance of a subclass of {name} by value"),
                    "Make the class sealed and abstract.",
                );
            } else if is_hosts
                && !has_equals(&file)
                && !matches!(instance, Referent::Virtual(id) if !self.object(id).is_loaded)
            {
                return self.refuse(
                    format!("it moves a {name} to another place on the Java heap, and a copy would not equal it"),
                    "Give the class an equals method, or store a new object.",
                );
            }
        }
        Ok(())
    }

    fn encode_field(
        &mut self,
        object: &Ref,
        (field, inner): &(FieldRef, Option<Layout>),
        words: &mut Vec<Value>,
        is_hosts: bool,
    ) -> Flow {
        let member = Member::new(&self.class_name(field.class), &field.name, &field.descriptor);
        let field = self.resolve_field(field.class, &member)?;
        let val = self.read_field(object, &field)?;
        if let Some(inner) = inner {
            return self.encode(inner, &self.reference(val)?, is_hosts).map(|inner| words.extend(inner));
        }
        let ty = field.primitive.map_or(Type::I32, Primitive::ty);
        self.scalar(&val, ty).map(|number| words.extend(self.words_of(number)))
    }

    /// The bits of a number, the low word first.
    pub fn words_of(&mut self, number: Value) -> Vec<Value> {
        let values = &mut self.function.values;
        let ty = values.ty(number);
        let bits = values.bitcast(ty.bits_type(), number);
        let word = |shift| {
            let shifted = values.binary_imm(BinaryOp::UShr, bits, shift);
            values.convert(Type::I32, shifted)
        };
        (0..ty.bits().into()).step_by(32).map(word).collect()
    }

    /// What a variant that is not copied stands for, given the position that it holds if it has one.
    fn referent_of(&mut self, variant: &Variant, position: Value) -> Flow<Referent> {
        Ok(match *variant {
            Variant::Constant(ref field) => {
                self.import_field(None, field, true)?.referents().next().unwrap_or(Referent::Null)
            }
            Variant::Member(ref collection, class) => {
                Referent::Member(self.collection(collection.clone()), class, position)
            }
            Variant::InArena(number) => Referent::InArena(ArenaId(number), position),
            Variant::Given(path) => Referent::Host(path),
            Variant::Text(ref text) => self.literal(text),
            Variant::Instance(..) => unreachable!("an instance is copied"),
        })
    }

    /// Whether `layout` has a variant that refers to `referent` itself, and not to a copy.
    pub fn refers_to(&mut self, layout: &Layout, referent: Referent) -> Flow<bool> {
        let (position, mut variants) =
            (self.int(0), layout.variants.iter().filter(|it| !matches!(it, Variant::Instance(..))));
        variants.try_fold(false, |any, variant| Ok(any || self.referent_of(variant, position)?.is_like(referent)))
    }

    pub fn identity_lost<T>(&mut self, class: ClassId) -> Flow<T> {
        // The task's own arrays may be short enough to keep the objects themselves.
        let (own, known) =
            (self.allocations.values().filter(|it| it.layout.is_some()), self.memory.hints.in_values.len());
        self.memory.hints.in_values.extend(own.map(|allocation| allocation.place));
        if self.memory.hints.in_values.len() > known {
            return Err(Stop::Restart);
        }
        let name = simple_name(&self.class_name(class));
        let cause = format!("it compares two {name} objects with ==, and those that tasks store in memory are copies");
        self.refuse(cause, "Use equals.")
    }
}

/// Whether a copy of an instance is as good as the instance, as it is for records, boxes and Kotlin's data classes.
pub fn has_equals(file: &ClassFile) -> bool {
    file.method("equals", &format!("(L{OBJECT};)Z")).is_some()
}
