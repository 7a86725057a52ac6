//! Writes a [`Parcel`] at the end of a task that has stored references on the Java heap.
//!
//! Everything that those may lead to is written, whichever case holds, except for the elements of arrays in memory.

use super::allocation::Allocation;
use super::arenas::Arena;
use super::arrays::ELEMENTS;
use super::state::*;
use super::{Evaluator, Flow};
use crate::class::{Primitive, simple_name};
use crate::{BufferSource, ClassId, Contents, FieldRef, NewArena, NewObject, Parcel, Part, Path, Places, Slot, Target};

use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Buffer, BufferData, CompareOp, Element, Space, Type, Value};

const ADVICE: &str = "Keep the result in numbers, arrays, records, lists or other objects of those.";

/// A parcel that is being written.
struct Packer {
    buffer: Buffer,
    /// The words that have fixed positions, from the second on.
    words: Vec<Word>,
    objects: Vec<VirtualId>,
    slots: Vec<(Ref, Slot)>,
    /// The runs of elements that follow those words. At most one of each list is not empty.
    runs: Vec<Vec<Run>>,
    /// The position among those of each allocation that holds rows.
    blocks: FxHashMap<AllocationId, usize>,
}

enum Word {
    Value(Value),
    /// Where the runs start that are at the position whose condition holds.
    Offset(Vec<(Value, usize)>),
}

/// The first elements of a buffer.
struct Run {
    buffer: Buffer,
    count: Value,
    /// Whether a slot refers to them.
    is_needed: Value,
}

impl Packer {
    fn next_word(&self) -> u32 {
        1 + self.words.len() as u32
    }
}

impl Evaluator<'_> {
    /// Sends the host what each of an object's places holds now. It is paired with what the place held at first.
    pub fn export(&mut self, holder: Path, places: Places, held: Vec<Option<(Ref, Referent)>>) -> Flow {
        let data = BufferData::new(&*self.imports[holder].name, Space::Global, Element::I32, None);
        let (words, objects, slots, runs, blocks) = Default::default();
        let mut packer = Packer { buffer: self.function.buffers.push(data), words, objects, slots, runs, blocks };
        let mut slots = Vec::new();
        for place in held {
            let Some((now, before)) = place else {
                slots.push(None);
                continue;
            };
            let mut slot = self.pack_reference(&mut packer, &now)?;
            if let Some(position) = now.cases.iter().position(|case| case.1 == before) {
                slot.targets[position] = Target::Unchanged;
            }
            slots.push(Some(slot));
        }
        let mut objects = Vec::new();
        while let Some(&id) = packer.objects.get(objects.len()) {
            objects.push(self.pack_object(&mut packer, id)?);
        }
        let packed: Vec<_> =
            packer.slots.iter().flat_map(|(reference, _)| &reference.cases).map(|case| case.1).collect();
        let arenas =
            self.arenas_behind(packed)?.into_iter().map(|id| self.pack_arena(&mut packer, id)).collect::<Flow<_>>()?;
        let parcel = Parcel { places, slots, objects, arenas };
        self.imports.sources.insert(packer.buffer, BufferSource::Parcel(holder, parcel));
        self.write_parcel(packer)
    }

    fn pack_reference(&mut self, packer: &mut Packer, reference: &Ref) -> Flow<Slot> {
        if let Some((_, slot)) = packer.slots.iter().rev().take(64).find(|known| known.0 == *reference) {
            return Ok(slot.clone());
        }
        self.spend(8 * reference.cases.len())?;
        let (zero, own) = (self.int(0), packer.runs.len());
        packer.runs.push(Vec::new());
        let (mut targets, mut words, mut offsets) = (Vec::new(), [zero; 3], Vec::new());
        for (position, &(number, referent)) in (0..).zip(&reference.cases) {
            let holds = self.guard(reference, number).unwrap_or_else(|| self.function.values.constant(true));
            let (target, [index, length]) = match referent.allocation() {
                Some(id) => self.pack_array(referent, id)?,
                None => (self.target_of(packer, referent)?, [referent.index().unwrap_or(zero), zero]),
            };
            let values = &mut self.function.values;
            let own_words = [values.constant(position), index, length];
            words = std::array::from_fn(|word| values.select(holds, own_words[word], words[word]));
            if let (Target::Array { contents, .. }, Some(id)) = (&target, referent.allocation()) {
                offsets.push((holds, self.add_run(packer, own, id, contents, [holds, length])?));
            }
            targets.push(target);
        }
        let slot = Slot { word: packer.next_word(), targets };
        packer.words.extend(words.map(Word::Value).into_iter().chain([Word::Offset(offsets)]));
        packer.slots.push((reference.clone(), slot.clone()));
        Ok(slot)
    }

    fn target_of(&mut self, packer: &mut Packer, referent: Referent) -> Flow<Target> {
        Ok(match referent {
            Referent::Null => Target::Null,
            Referent::Host(path) => Target::Given(path),
            Referent::Member(id, class, _) => Target::Member(self.steady_collection(id)?, class),
            Referent::InArena(id, _) => Target::InArena(id.0),
            Referent::Text(_) => Target::Text(self.fixed_text(referent)?),
            Referent::Virtual(id) => {
                let known = packer.objects.iter().position(|&known| known == id);
                packer.objects.extend(known.is_none().then_some(id));
                Target::Object(known.unwrap_or(packer.objects.len() - 1))
            }
            _ => return self.cannot_export("a Class or a stack trace"),
        })
    }

    fn cannot_export<T>(&self, what: &str) -> Flow<T> {
        self.refuse(format!("it returns {what} or leaves one on the Java heap, and only the JVM can make that"), ADVICE)
    }

    /// An array in memory, with the index and the length for its slot.
    fn pack_array(&mut self, array: Referent, id: AllocationId) -> Flow<(Target, [Value; 2])> {
        self.require_unmoved(array)?;
        let (class, length) = (self.class_of(array)?, self.length(&array.into())?);
        let Allocation { primitive, length: stride, ref layout, .. } = self.allocations[id];
        let (layout, first) = (layout.clone(), self.int(0));
        let (contents, index) = match (array, primitive, layout) {
            _ if &*self.class_name(class) == ELEMENTS => return self.cannot_export("a new off-heap array"),
            (Referent::Row(_, row), Some(primitive), _) => (Contents::Row(primitive, stride), row),
            (Referent::Block(_, depth, number), Some(primitive), _) => {
                (Contents::Block(primitive, stride, self.allocations[id].sides[depth.into()..].to_vec()), number)
            }
            (Referent::Matrix(..), Some(primitive), _) => {
                (Contents::Rows(primitive, stride), self.length(&Referent::Row(id, first).into())?)
            }
            (_, Some(primitive), _) => (Contents::Numbers(primitive), first),
            (_, _, Some(layout)) => (Contents::Values(layout), first),
            _ => return self.cannot_export("a local array of halves"),
        };
        Ok((Target::Array { class, allocation: id.as_u32(), contents }, [index, length]))
    }

    /// Has an array's elements written where it `holds`, and gives the position of its runs. That is `own`, unless it
    /// shares an allocation with other rows.
    fn add_run(
        &mut self,
        packer: &mut Packer,
        own: usize,
        id: AllocationId,
        contents: &Contents,
        [holds, length]: [Value; 2],
    ) -> Flow<usize> {
        let (buffer, zero) = (self.allocations[id].buffer, self.int(0));
        let room = self.function.buffers[buffer].length.expect("an allocation has a length");
        let words = match contents {
            Contents::Numbers(_) => 1,
            Contents::Values(layout) => layout.words() as i64,
            Contents::Row(..) | Contents::Rows(..) | Contents::Block(..) => {
                if matches!(contents, Contents::Rows(..)) && self.allocations[id].marks.is_some() {
                    self.for_each_index(length, |this, row| this.require_row(id, row, true, Some(holds)))?;
                }
                let position = *packer.blocks.entry(id).or_insert_with(|| {
                    packer.runs.push(vec![Run { buffer, count: room, is_needed: holds }]);
                    packer.runs.len() - 1
                });
                let run = &mut packer.runs[position][0];
                run.is_needed = self.function.values.or(run.is_needed, holds);
                return Ok(position);
            }
        };
        // The length means nothing if the array is in an object that is not sent after all.
        let values = &mut self.function.values;
        let count = values.binary_imm(BinaryOp::Mul, length, words);
        let count = values.binary(BinaryOp::Min, count, room);
        let count = values.binary(BinaryOp::Max, count, zero);
        packer.runs[own].push(Run { buffer, count, is_needed: holds });
        Ok(own)
    }

    fn pack_object(&mut self, packer: &mut Packer, id: VirtualId) -> Flow<NewObject> {
        let (object, class) = (self.object(id).clone(), self.class_of(Referent::Virtual(id))?);
        let name = self.class_name(class);
        match object.shape {
            Shape::Array(..) => {
                let primitive = Primitive::in_array(&name);
                let parts = object.fields.iter().map(|element| self.pack_part(packer, primitive, element));
                Ok(NewObject::Array(class, parts.collect::<Flow<_>>()?))
            }
            Shape::Boxed(primitive) => {
                let field = FieldRef { class, name: "value".into(), descriptor: primitive.descriptor().into() };
                let part = self.pack_part(packer, Some(primitive), &object.fields[0])?;
                Ok(NewObject::Instance(class, vec![(field, part)]))
            }
            Shape::Instance(_) if self.is_throwable(class)? => self.cannot_export("an exception"),
            Shape::Instance(_) => self.pack_instance(packer, id, class),
            Shape::Lambda(_) => self.cannot_export("a lambda"),
            Shape::Text(_) | Shape::Builder | Shape::Substring => {
                self.cannot_export(&format!("a new {}", simple_name(&name)))
            }
        }
    }

    fn pack_instance(&mut self, packer: &mut Packer, id: VirtualId, class: ClassId) -> Flow<NewObject> {
        let mut fields = Vec::new();
        for field in self.instance_fields(class)? {
            if self.object(id).is_copied && !field.is_final {
                return self.need_identity(id);
            }
            let val = self.read_field(&Referent::Virtual(id).into(), &field)?;
            let val = self.without_spare_room(id, field.reference.class, val)?;
            fields.push((field.reference.clone(), self.pack_part(packer, field.primitive, &val)?));
        }
        Ok(NewObject::Instance(class, fields))
    }

    /// Everything that is in use in an arena is sent, whether or not a reference leads to it.
    fn pack_arena(&mut self, packer: &mut Packer, id: ArenaId) -> Flow<NewArena> {
        let (Arena { columns, extents, .. }, [count, elements]) = (self.arena(id)?, self.in_use(id)?);
        let (number, class) = (id.0, self.memory.hints.arenas.class(id));
        let mut pack =
            |this: &mut Self, column, count| this.pack_reference(packer, &Referent::Prefix(column, count).into());
        if let Some([_, lengths]) = extents {
            let (lengths, elements) = (pack(self, lengths, count)?, pack(self, columns[0], elements)?);
            return Ok(NewArena::Arrays { number, class, lengths, elements });
        }
        let mut fields = Vec::new();
        for field in self.instance_fields(class)? {
            fields.push((field.reference.clone(), pack(self, columns[field.position], count)?));
        }
        packer.words.push(Word::Value(count));
        Ok(NewArena::Instances { number, class, count: packer.next_word() - 1, fields })
    }

    fn pack_part(&mut self, packer: &mut Packer, primitive: Option<Primitive>, val: &Val) -> Flow<Part> {
        let Some(primitive) = primitive else {
            return self.pack_reference(packer, &self.reference(val.clone())?).map(Part::Reference);
        };
        let (first, number) = (packer.next_word(), self.scalar(val, primitive.ty())?);
        packer.words.extend(self.words_of(number).into_iter().map(Word::Value));
        Ok(Part::Number(primitive, first))
    }

    fn write_parcel(&mut self, mut packer: Packer) -> Flow {
        let zero = self.int(0);
        for run in packer.runs.iter_mut().flatten() {
            run.count = self.function.values.select(run.is_needed, run.count, zero);
        }
        let fixed = self.int(packer.next_word() as i32);
        let (mut end, mut offsets) = (fixed, Vec::new());
        let mut capacity = self.function.values.convert(Type::I64, fixed);
        for runs in &packer.runs {
            offsets.push(end);
            let mut longest = self.function.values.number(Type::I64, 0);
            for run in runs {
                let BufferData { element, length, .. } = self.function.buffers[run.buffer];
                let (words, values) = (i64::from(element.ty().bits() / 32), &mut self.function.values);
                let room = values.convert(Type::I64, length.expect("an allocation has a length"));
                let room = values.binary_imm(BinaryOp::Mul, room, words);
                longest = values.binary(BinaryOp::Max, longest, room);
                let used = values.binary_imm(BinaryOp::Mul, run.count, words);
                end = values.add(end, used);
            }
            capacity = self.function.values.add(capacity, longest);
        }
        let fits = self.function.values.compare_imm(CompareOp::Le, capacity, i32::MAX.into());
        self.bail_out_unless(fits, "the new arrays that it leaves to the host may be too long", "Split the task.")?;
        let capacity = self.function.values.convert(Type::I32, capacity);
        let length = self.function.values.select(fits, capacity, fixed);
        self.function.buffers[packer.buffer].length = Some(length);
        // Each reading sizes the parcel anew.
        self.imports.is_changeable |= length != fixed;

        for (runs, &offset) in packer.runs.iter().zip(&offsets) {
            runs.iter().try_for_each(|run| self.write_run(run, packer.buffer, offset))?;
        }
        let words = packer.words.iter().map(|word| match word {
            &Word::Value(value) => value,
            Word::Offset(options) => options
                .iter()
                .fold(fixed, |rest, &(holds, position)| self.function.values.select(holds, offsets[position], rest)),
        });
        let words: Vec<_> = words.collect();
        (0..).zip(std::iter::once(end).chain(words)).try_for_each(|(position, word)| {
            let position = self.int(position);
            self.store(packer.buffer, position, &word.into(), None)
        })
    }

    fn write_run(&mut self, run: &Run, parcel: Buffer, offset: Value) -> Flow {
        self.for_each_index(run.count, |this, index| {
            let element = this.load(run.buffer, index, None);
            let words = this.words_of(element);
            let first = this.function.values.binary_imm(BinaryOp::Mul, index, words.len() as i64);
            let first = this.function.values.add(offset, first);
            (0..).zip(words).try_for_each(|(position, word)| {
                let position = this.function.values.binary_imm(BinaryOp::Add, first, position);
                this.store(parcel, position, &word.into(), None)
            })
        })
    }
}
