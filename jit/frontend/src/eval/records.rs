//! Host arrays of records that tasks store into.
//!
//! A device cannot make objects on the Java heap, so such an array is packed by value, as [`RecordLayout`] says. A load
//! makes a new record of the words there, and the host makes one for each element that has changed.

use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::class::{Primitive, class_of_descriptor, simple_name};
use crate::{BufferSource, ClassId, Collection, Column, FieldName, FieldRef, Path, RecordLayout};
use cafebabe::FieldAccessFlags;
use updraft_ir::{BinaryOp, Buffer, CompareOp, Element, Type, Value};

/// How deeply records may nest. One that can hold its own kind has no layout.
const NESTING: u32 = 6;

/// The words of one element, which are visited in order.
struct Words {
    buffer: Buffer,
    next: Value,
    stride: Value,
    guard: Option<Value>,
}

/// Tasks agree on how arrays are packed as they do for fields, so the elements of a class of arrays have a field's name.
fn elements_of(array_class: &str) -> FieldName {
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

    /// Whether the task has loaded records of this class by value, so that their identities are lost.
    pub fn is_by_value(&self, class: ClassId) -> bool {
        self.imports.by_value.contains(&class)
    }

    /// Reacts to a store into a host array of objects that is not yet packed by value.
    pub fn pack_by_value<T>(&mut self, array: Referent) -> Flow<T> {
        if let Referent::Host(path) = array {
            let class = self.imports[path].class;
            if self.layout_of(class, &self.class_name(class)[1..], NESTING)?.is_some()
                && self.memory.hints.written_fields.insert(elements_of(&self.class_name(class)))
            {
                return Err(Stop::Restart);
            }
        }
        self.references_unsupported()
    }

    pub fn references_unsupported<T>(&self) -> Flow<T> {
        self.refuse(
            "it stores a reference in an array on the Java heap that is not one of plain records",
            "Change the objects that are there, or use a one-dimensional array of records that hold only numbers and records.",
        )
    }

    fn layout_of(&mut self, from: ClassId, descriptor: &str, depth: u32) -> Flow<Option<RecordLayout>> {
        let class = self.find_class(from, class_of_descriptor(descriptor))?;
        if depth == 0 || self.superclass(class)?.is_none_or(|parent| &*self.class_name(parent) != "java/lang/Record") {
            return Ok(None);
        }
        let mut fields = Vec::new();
        for field in self.class_file(class)?.fields.iter().filter(|it| !it.flags.contains(FieldAccessFlags::STATIC)) {
            self.spend(4)?;
            let mut inner = None;
            if Primitive::of(&field.descriptor).is_none() {
                let Some(layout) = self.layout_of(class, &field.descriptor, depth - 1)? else { return Ok(None) };
                inner = Some(layout);
            }
            fields.push((FieldRef { class, name: field.name.clone(), descriptor: field.descriptor.clone() }, inner));
        }
        self.imports.by_value.insert(class);
        Ok(Some(RecordLayout { class, fields }))
    }

    fn words(&mut self, array: Path, index: Value, guard: Option<Value>) -> Flow<(RecordLayout, Words)> {
        let class = self.imports[array].class;
        let Some(layout) = self.layout_of(class, &self.class_name(class)[1..], NESTING)? else {
            return self.references_unsupported();
        };
        let (stride, name) = (self.import_length(array, false)?, self.imports[array].name.clone());
        let length = self.function.values.binary_imm(BinaryOp::Mul, stride, layout.words() as i64);
        let source = BufferSource::Column(Collection { array, steps: Vec::new() }, Column::Records(layout.clone()));
        let buffer = self.import_buffer(source, &name, Element::I32, length);
        Ok((layout, Words { buffer, next: index, stride, guard }))
    }

    fn advance(&mut self, words: &mut Words) -> Value {
        let following = self.function.values.add(words.next, words.stride);
        std::mem::replace(&mut words.next, following)
    }

    pub fn load_record(&mut self, array: Path, index: Value, guard: Option<Value>) -> Flow<Val> {
        let (layout, mut words) = self.words(array, index, guard)?;
        self.load_words(&layout, &mut words)
    }

    fn load_word(&mut self, words: &mut Words) -> Value {
        let index = self.advance(words);
        self.load(words.buffer, index, words.guard)
    }

    fn load_words(&mut self, layout: &RecordLayout, words: &mut Words) -> Flow<Val> {
        let (presence, mut fields) = (self.load_word(words), Vec::new());
        for (field, inner) in &layout.fields {
            fields.push(match (inner, Primitive::of(&field.descriptor).map_or(Type::I32, Primitive::ty)) {
                (Some(inner), _) => self.load_words(inner, words)?,
                (None, ty) => self.load_number(ty, words).into(),
            });
        }
        let record = self.create(Shape::Instance(layout.class), fields);
        let is_present = self.function.values.compare_imm(CompareOp::Ne, presence, 0);
        self.choose(Some(is_present), record.into(), Referent::Null.into())
    }

    fn load_number(&mut self, ty: Type, words: &mut Words) -> Value {
        let mut bits = self.load_word(words);
        if ty.bits() == 64 {
            let (high, values) = (self.load_word(words), &mut self.function.values);
            let [low, high] = [bits, high].map(|word| values.convert(Type::I64, word));
            let (low, high) =
                (values.binary_imm(BinaryOp::And, low, 0xffff_ffff), values.binary_imm(BinaryOp::Shl, high, 32));
            bits = values.or(low, high);
        }
        self.function.values.bitcast(ty, bits)
    }

    pub fn store_record(&mut self, array: Path, index: Value, record: &Val, guard: Option<Value>) -> Flow {
        let (class, record) = (self.imports[array].class, self.reference(record.clone())?);
        self.imports.bindings.written_fields.insert(elements_of(&self.class_name(class)));
        let (layout, mut words) = self.words(array, index, guard)?;
        let record = self.storable(class, record, guard)?;
        self.store_words(&layout, &record, &mut words)
    }

    fn store_word(&mut self, word: Value, words: &mut Words) -> Flow {
        let index = self.advance(words);
        self.store(words.buffer, index, &word.into(), words.guard)
    }

    /// The words after a null's first are not read, so they may be anything.
    fn store_words(&mut self, layout: &RecordLayout, record: &Ref, words: &mut Words) -> Flow {
        let instances = self.instances(record, layout.class)?;
        let is_present = self.points_to(record, |referent| instances.contains(&referent));
        let presence = self.function.values.convert(Type::I32, is_present);
        self.store_word(presence, words)?;
        let present = record.narrowed(|referent| instances.contains(&referent));
        for (field, inner) in &layout.fields {
            let member = crate::class::Member::new(&self.class_name(field.class), &field.name, &field.descriptor);
            let field = self.resolve_field(layout.class, &member)?;
            let val = match &present {
                Some(present) => self.read_field(present, &field)?,
                None => self.default_value(field.primitive),
            };
            match (inner, field.primitive.map_or(Type::I32, Primitive::ty)) {
                (Some(inner), _) => self.store_words(inner, &self.reference(val)?, words)?,
                (None, ty) => self.store_number(self.scalar(&val, ty)?, words)?,
            }
        }
        Ok(())
    }

    fn store_number(&mut self, number: Value, words: &mut Words) -> Flow {
        let is_wide = self.function.values.ty(number).bits() == 64;
        let bits = self.function.values.bitcast(if is_wide { Type::I64 } else { Type::I32 }, number);
        [0, 32].into_iter().take(1 + usize::from(is_wide)).try_for_each(|shift| {
            let shifted = self.function.values.binary_imm(BinaryOp::UShr, bits, shift);
            let word = self.function.values.convert(Type::I32, shifted);
            self.store_word(word, words)
        })
    }

    pub fn identity_lost<T>(&self, class: ClassId) -> Flow<T> {
        let name = simple_name(&self.class_name(class));
        let cause = format!("it compares two {name} records with ==, and an array that tasks store into holds copies");
        self.refuse(cause, "Compare their components.")
    }
}
