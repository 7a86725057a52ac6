//! `System.arraycopy` and `clone`.

use super::super::state::*;
use super::super::throw::{ARRAY_INDEX_EXCEPTION, Fault};
use super::super::{Evaluator, Flow};
use crate::class::{Primitive, Relation};
use updraft_ir::{BinaryOp, Value};

/// A copy of up to this constant length is not a loop, so that arrays can stay in values.
const UNROLLED: i64 = 32;

/// One end of a copy.
struct Span {
    /// The array's slot on the stack.
    slot: usize,
    start: Value,
}

impl Evaluator<'_> {
    pub(super) fn array_copy(&mut self) -> Flow {
        let (count, to_start, to) = (self.pop_int()?, self.pop_int()?, self.pop_ref()?);
        let (from_start, from) = (self.pop_int()?, self.pop_non_null()?);
        let to = self.non_null(to)?;
        let mut types = Vec::new();
        for &(_, array) in from.cases.iter().chain(&to.cases) {
            let name = self.class_name_of(array)?;
            types.push(if name.starts_with('[') { Some(self.primitive_of(array)?) } else { None });
        }
        let Some(&Some(primitive)) = types.first().filter(|&first| types.iter().all(|other| other == first)) else {
            return self.refuse("it may copy between arrays of different types", "Give both the same element type.");
        };
        self.check_copy(
            primitive.map_or("object array", |it| it.keyword()),
            [(&from, from_start), (&to, to_start)],
            count,
        )?;
        // The arrays wait on the stack, where joins can rename them.
        let slot = self.state.slots.stack.len();
        let overlaps = from_start != to_start && self.may_overlap(&from, &to);
        self.push(from);
        self.push(to);
        self.copy(&Span { slot, start: from_start }, &Span { slot: slot + 1, start: to_start }, count, overlaps)?;
        self.state.slots.stack.truncate(slot);
        Ok(())
    }

    /// Checks as HotSpot does, with its messages.
    fn check_copy(&mut self, kind: &str, ends: [(&Ref, Value); 2], count: Value) -> Flow {
        let (zero, roles) = (self.int(0), ["source", "destination"]);
        let lengths = [self.length(ends[0].0)?, self.length(ends[1].0)?];
        let check = |this: &mut Self, ok: Value, message: &str, operands: &[Value]| {
            this.check(ok, &Fault::new(ARRAY_INDEX_EXCEPTION, &format!("arraycopy: {message}")), operands)
        };
        for (((_, start), length), role) in ends.into_iter().zip(lengths).zip(roles) {
            let ok = self.relate(start, Relation::Ge, zero);
            check(self, ok, &format!("{role} index {{}} out of bounds for {kind}[{{}}]"), &[start, length])?;
        }
        let ok = self.relate(count, Relation::Ge, zero);
        check(self, ok, "length {} is negative", &[count])?;
        for (((_, start), length), role) in ends.into_iter().zip(lengths).zip(roles) {
            let (room, end) = (self.function.values.sub(length, start), self.function.values.add(start, count));
            let ok = self.relate(count, Relation::Le, room);
            check(self, ok, &format!("last {role} index {{}} out of bounds for {kind}[{{}}]"), &[end, length])?;
        }
        Ok(())
    }

    fn read_span(&mut self, span: &Span, offset: Value) -> Flow<Val> {
        let (array, index) = self.span_element(span, offset)?;
        self.read_element(&array, index)
    }

    fn write_span(&mut self, span: &Span, offset: Value, val: &Val) -> Flow {
        let (array, index) = self.span_element(span, offset)?;
        self.write_element(&array, index, val)
    }

    fn span_element(&mut self, span: &Span, offset: Value) -> Flow<(Ref, Value)> {
        let array = self.reference(self.state.slots.stack[span.slot].clone())?;
        Ok((self.not_empty(&array)?, self.function.values.add(span.start, offset)))
    }

    fn copy(&mut self, from: &Span, to: &Span, count: Value, overlaps: bool) -> Flow {
        if let Some(count) = self.function.values.as_int(count).filter(|&count| count <= UNROLLED) {
            let offsets: Vec<_> = (0..count).map(|offset| self.int(offset as i32)).collect();
            let vals = offsets.iter().map(|&offset| self.read_span(from, offset)).collect::<Flow<Vec<_>>>()?;
            return offsets.into_iter().zip(vals).try_for_each(|(offset, val)| self.write_span(to, offset, &val));
        }
        if overlaps && self.function.values.is_uniform(count) && self.copy_through_buffer(from, to, count)? {
            return Ok(());
        }
        let upwards = self.relate(from.start, Relation::Lt, to.start);
        let last = self.function.values.binary_imm(BinaryOp::Sub, count, 1);
        self.count_up(count, |this, step| {
            let reversed = this.function.values.sub(last, step);
            let offset = if overlaps { this.function.values.select(upwards, reversed, step) } else { step };
            let val = this.read_span(from, offset)?;
            this.write_span(to, offset, &val)
        })
    }

    /// A long shift within an array has no order to keep if it goes through another.
    fn copy_through_buffer(&mut self, from: &Span, to: &Span, count: Value) -> Flow<bool> {
        let Some(array) = self.state.slots.stack[from.slot].referents().next() else { return Ok(false) };
        let (class, buffer) = (self.class_of(array)?, Span { slot: self.state.slots.stack.len(), start: self.int(0) });
        let name = self.class_name(class);
        let Some(primitive) = Primitive::in_array(&name) else { return Ok(false) };
        if !self.new_shared_array(class, &name, (primitive, 1), count)? {
            return Ok(false);
        }
        self.copy(from, &buffer, count, false)?;
        self.copy(&buffer, to, count, false).map(|()| true)
    }

    pub(super) fn clone_object(&mut self) -> Flow {
        let original = self.pop_non_null()?;
        self.dispatch(&original, |this, original| {
            let class = this.class_of(original)?;
            let name = this.class_name(class);
            if name.starts_with('[') {
                let length = this.length(&original.into())?;
                let (slot, start) = (this.state.slots.stack.len(), this.int(0));
                this.push(length);
                this.new_arrays(class, &name, 1)?;
                let copy = this.reference(this.state.slots.stack[slot].clone())?;
                let count = this.length(&copy)?;
                this.push(original);
                this.copy(&Span { slot: slot + 1, start }, &Span { slot, start }, count, false)?;
                return this.pop_ref().map(drop);
            }
            let cloneable = this.library_class("java/lang/Cloneable")?;
            let is_cloneable = this.is_subtype(class, cloneable)?;
            let ok = this.function.values.constant(is_cloneable);
            this.check_with_text(ok, "java/lang/CloneNotSupportedException", &crate::class::dotted(&name))?;
            let layout = this.layout(class)?;
            let object = if let Referent::Virtual(id) = original { Some(this.object(id).clone()) } else { None };
            let in_values =
                |it: &Object| it.fields.iter().zip(&*layout).all(|it| matches!(it, (Val::Scalar(_), _) | (_, None)));
            let Some(object) = object.filter(in_values) else {
                return this.refuse("it clones an object that is in memory", "Copy it with a constructor.");
            };
            let copy = this.create(object.shape, object.fields);
            this.push(copy);
            Ok(())
        })
    }

    fn may_overlap(&mut self, from: &Ref, to: &Ref) -> bool {
        let mut overlaps = false;
        for (&(_, a), &(_, b)) in from.cases.iter().flat_map(|a| to.cases.iter().map(move |b| (a, b))) {
            match (a, b) {
                _ if a.is_like(b) => overlaps = true,
                (Referent::Host(a), Referent::Host(b)) => self.assume_distinct(a, b),
                // A plan unpacks or refuses a written row that is reached in two ways.
                _ => {}
            }
        }
        overlaps
    }
}
