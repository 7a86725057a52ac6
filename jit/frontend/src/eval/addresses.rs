//! Turns an address, as `Unsafe` takes it, into elements of an array.
//!
//! An address outside the heap is a sum in which one term is the start of a direct buffer or a native segment of the
//! host's. That memory is viewed as an off-heap array of the widest type that suits all of the task's accesses,
//! or as several such windows if it has more elements than an `int` can count.

use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::class::{Member, Primitive};
use crate::{FieldRef, Path, View, limits};
use updraft_ir::{BinaryOp, CompareOp, Node, Type, Value, Values};

const ADVICE: &str = "Use the accessors of an array, a ByteBuffer or a MemorySegment.";

/// Consecutive elements of a primitive array, which hold one number.
pub struct Units {
    /// The array, or its windows.
    arrays: Vec<Referent>,
    pub unit: Primitive,
    /// The first one's distance in bytes from the start of the array, as a `long`.
    offset: Value,
    /// Its index, modulo 2^32.
    first: Value,
    pub count: u32,
}

impl Evaluator<'_> {
    /// Whether a field holds the address of its object's memory.
    pub fn is_address(&self, field: &FieldRef) -> bool {
        matches!(
            (&*self.class_name(field.class), &*field.name),
            ("java/nio/Buffer", "address") | ("jdk/internal/foreign/NativeMemorySegmentImpl", "min")
        )
    }

    /// Where the `primitive` at `offset` from `base` is. That is a primitive array, or null for an address.
    ///
    /// `is_aligned` says that a check has shown the address to be a multiple of the size.
    pub fn units(
        &mut self,
        base: Referent,
        offset: Value,
        primitive: Primitive,
        is_aligned: bool,
        guard: Option<Value>,
    ) -> Flow<Units> {
        let (mut terms, size) = (Vec::new(), primitive.element().bytes());
        add_terms(&self.function.values, offset, &mut terms);
        let arrays = if base == Referent::Null {
            let start = terms.iter().position(|term| self.imports.addresses.contains_key(term));
            let Some(start) = start.map(|position| terms.swap_remove(position)) else {
                return self.refuse("it uses memory that no buffer or segment of the host's stands for", ADVICE);
            };
            let zeros = terms.iter().map(|&term| low_zeros(&self.function.values, term)).min().unwrap_or(3);
            let alignment = if is_aligned { size } else { size.min(1 << zeros.min(3)) };
            self.views_for(self.imports.addresses[&start], primitive, alignment)?
        } else {
            let header = self.array_header(base)?;
            terms.push(self.function.values.number(Type::I64, -header));
            vec![base]
        };
        let unit = self.primitive_of(arrays[0])?.filter(|unit| unit.element().bytes() <= size);
        let Some(unit) = unit else { return self.refuse("it uses a part of an array's element", ADVICE) };
        let count = size / unit.element().bytes();
        let (first, is_whole) = self.index_of(&terms, unit.element().bytes().ilog2(), arrays.len() == 1);
        let offset = terms.into_iter().reduce(|a, b| self.function.values.add(a, b));
        let offset = offset.unwrap_or_else(|| self.function.values.number(Type::I64, 0));
        let units = Units { arrays, unit, offset, first, count };

        // Java has checked this already, unless the task uses `Unsafe` itself or its arithmetic wraps.
        for ok in [is_whole].into_iter().chain(self.are_inside(&units)?) {
            let skipped = guard.map(|guard| self.function.values.not(guard));
            let ok = skipped.map_or(ok, |skipped| self.function.values.or(skipped, ok));
            self.bail_out_unless(ok, "it uses an address outside its array, or between two elements", ADVICE)?;
        }
        Ok(units)
    }

    /// Whether the first unit is inside the memory, and whether the last is.
    fn are_inside(&mut self, units: &Units) -> Flow<[Value; 2]> {
        let (&last, full) = units.arrays.split_last().expect("there is an array");
        let (length, count) = (self.length(&last.into())?, i64::from(units.count));
        let values = &mut self.function.values;
        if full.is_empty() {
            let ends = [0, count - 1].map(|position| values.binary_imm(BinaryOp::Add, units.first, position));
            return Ok(ends.map(|index| values.compare(CompareOp::ULt, index, length)));
        }
        let (length, zero) = (values.convert(Type::I64, length), values.number(Type::I64, 0));
        let latest = values.binary_imm(BinaryOp::Add, length, full.len() as i64 * View::WINDOW_LENGTH - count);
        let latest = values.binary_imm(BinaryOp::Mul, latest, units.unit.element().bytes().into());
        Ok([values.compare(CompareOp::Le, zero, units.offset), values.compare(CompareOp::Le, units.offset, latest)])
    }

    /// What `access` gives for the array and the index of one of the units. It must confine itself to the
    /// guard, and give zero elsewhere.
    pub fn at_unit(
        &mut self,
        units: &Units,
        position: u32,
        guard: Option<Value>,
        mut access: impl FnMut(&mut Self, Referent, Value, Option<Value>) -> Flow<Val>,
    ) -> Flow<Val> {
        let size = i64::from(units.unit.element().bytes());
        let (mut result, mut is_beyond) = (Val::Dead, None);
        for (window, &array) in (0..).zip(&units.arrays) {
            let (values, skipped) = (&mut self.function.values, window * View::WINDOW_LENGTH - i64::from(position));
            let end = (skipped + View::WINDOW_LENGTH) * size;
            let is_last = window + 1 == units.arrays.len() as i64;
            let is_before_end = (!is_last).then(|| values.compare_imm(CompareOp::Lt, units.offset, end));
            let is_here = [guard, is_beyond, is_before_end].into_iter().flatten().reduce(|a, b| values.and(a, b));
            let index = values.binary_imm(BinaryOp::Add, units.first, (-skipped as i32).into());
            result = match (result, access(self, array, index, is_here)?) {
                (Val::Scalar(earlier), Val::Scalar(found)) => either(&mut self.function.values, earlier, found).into(),
                (_, found) => found,
            };
            is_beyond = is_before_end.map(|is_before_end| self.function.values.not(is_before_end));
        }
        Ok(result)
    }

    /// The offset of an array's first element.
    fn array_header(&mut self, array: Referent) -> Flow<i64> {
        let Some(primitive) = self.primitive_of(array)? else {
            return self.refuse("it uses the address of an object", ADVICE);
        };
        let (class, name) =
            ("jdk/internal/misc/Unsafe", format!("ARRAY_{}_BASE_OFFSET", primitive.keyword().to_uppercase()));
        let owner = self.library_class(class)?;
        let descriptor = if self.class_file(owner)?.field(&name, "J").is_some() { "J" } else { "I" };
        self.get_static(owner, &Member::new(class, &name, descriptor))?;
        let header = self.pop_scalar(if descriptor == "J" { Type::I64 } else { Type::I32 })?;
        self.function.values.as_int(header).map_or_else(|| self.malformed("an array's layout varies"), Ok)
    }

    /// The view of a buffer or a segment that serves an access with this alignment, or its windows.
    fn views_for(&mut self, memory: Path, primitive: Primitive, alignment: u32) -> Flow<Vec<Referent>> {
        let object = self.imports[memory].object;
        let known = self.memory.hints.views.get(&object).copied();
        let mut unit = match (known, alignment) {
            (Some(known), _) if known.element().bytes() <= alignment => known,
            (_, 1) => Primitive::Byte,
            _ if alignment == primitive.element().bytes() => primitive,
            (_, 2) => Primitive::Short,
            _ => Primitive::Int,
        };
        if known != Some(unit)
            && self.ask(|host| host.view(object, View { primitive: unit, window: Some(0) }))?.is_none()
        {
            unit = Primitive::Byte;
        }
        if self.memory.hints.views.insert(object, unit).is_some_and(|old| old != unit) {
            return Err(Stop::Restart);
        }
        let whole = self.import_view(memory, View { primitive: unit, window: None })?;
        if whole != Referent::Null {
            return Ok(vec![whole]);
        }
        let mut windows = Vec::new();
        for window in 0..=limits::WINDOWS {
            match self.import_view(memory, View { primitive: unit, window: Some(window) })? {
                Referent::Null if window == 0 => return self.refuse("it uses memory that has no address", ADVICE),
                Referent::Null => return Ok(windows),
                array => windows.push(array),
            }
        }
        let most = i64::from(limits::WINDOWS) * View::WINDOW_LENGTH;
        let cause = format!("`{}` holds more than {most} elements", self.imports[memory].name);
        self.refuse(cause, "Run the task once for each slice of it.")
    }

    /// The sum of `terms` as an index of elements of `1 << shift` bytes, and whether the division is exact.
    ///
    /// If the index `is_checked` itself, it may be another one where `int` arithmetic wraps.
    fn index_of(&mut self, terms: &[Value], shift: u32, is_checked: bool) -> (Value, Value) {
        let values = &mut self.function.values;
        let (mut index, mut rest) = (values.constant(0), values.number(Type::I64, 0));
        for &term in terms {
            match quotient(values, term, shift, is_checked) {
                Some(quotient) => index = values.add(index, quotient),
                None => rest = values.add(rest, term),
            }
        }
        let (whole, part) = (
            values.binary_imm(BinaryOp::Shr, rest, shift.into()),
            values.binary_imm(BinaryOp::And, rest, (1 << shift) - 1),
        );
        let whole = values.convert(Type::I32, whole);
        (values.add(index, whole), values.compare_imm(CompareOp::Eq, part, 0))
    }

    /// Reads a number whose least significant byte comes first, unless it `is_big_endian`.
    pub fn read_units(
        &mut self,
        units: &Units,
        primitive: Primitive,
        is_big_endian: bool,
        guard: Option<Value>,
    ) -> Flow<Value> {
        let (ty, width) = (primitive.ty().bits_type(), 8 * units.unit.element().bytes());
        let mut bits = self.function.values.number(ty, 0);
        for position in 0..units.count {
            let unit = self.at_unit(units, position, guard, Self::read_from)?;
            let (unit, values) = (self.scalar(&unit, units.unit.ty())?, &mut self.function.values);
            let unit = values.bitcast(units.unit.ty().bits_type(), unit);
            let unit = values.convert(ty, unit);
            let unit = if units.count > 1 { values.binary_imm(BinaryOp::And, unit, (1 << width) - 1) } else { unit };
            let (unit, place) = if is_big_endian {
                (reversed(values, unit, width), units.count - 1 - position)
            } else {
                (unit, position)
            };
            let placed = values.binary_imm(BinaryOp::Shl, unit, (place * width).into());
            bits = values.or(bits, placed);
        }
        let is_as_loaded = units.unit == primitive && !is_big_endian;
        let bits = if is_as_loaded { bits } else { self.function.values.as_stored(primitive.element(), bits) };
        Ok(self.function.values.bitcast(primitive.ty(), bits))
    }

    /// The reverse of [`Self::read_units`].
    pub fn write_units(&mut self, units: &Units, value: Value, is_big_endian: bool, guard: Option<Value>) -> Flow {
        let width = 8 * units.unit.element().bytes();
        for position in 0..units.count {
            let values = &mut self.function.values;
            let place = if is_big_endian { units.count - 1 - position } else { position };
            let bits = values.bitcast(values.ty(value).bits_type(), value);
            let unit = values.binary_imm(BinaryOp::UShr, bits, (place * width).into());
            let unit = values.convert(units.unit.ty().bits_type(), unit);
            let unit = if is_big_endian { reversed(values, unit, width) } else { unit };
            let unit = values.as_stored(units.unit.element(), unit);
            let unit = values.bitcast(units.unit.ty(), unit).into();
            self.at_unit(units, position, guard, |this, array, index, guard| {
                this.write_to(array, index, &unit, guard).map(|()| Val::Dead)
            })?;
        }
        Ok(())
    }
}

/// The one of two numbers that is not zero. Unlike a selection, this folds once the other is known.
fn either(values: &mut Values, a: Value, b: Value) -> Value {
    let ty = values.ty(a);
    let [a, b] = [a, b].map(|number| values.bitcast(ty.bits_type(), number));
    let bits = values.or(a, b);
    values.bitcast(ty, bits)
}

fn add_terms(values: &Values, sum: Value, terms: &mut Vec<Value>) {
    match values[sum] {
        Node::Binary(BinaryOp::Add, a, b) if terms.len() < 32 => {
            [a, b].into_iter().for_each(|it| add_terms(values, it, terms))
        }
        _ => terms.push(sum),
    }
}

/// How many of an integer's lowest bits are evidently zero, up to 3.
pub fn low_zeros(values: &Values, value: Value) -> u32 {
    fn search(values: &Values, value: Value, depth: u32) -> u32 {
        let inner = |operand| depth.checked_sub(1).map_or(0, |depth| search(values, operand, depth));
        let zeros = match values[value] {
            Node::Const(constant) => constant.bits().trailing_zeros(),
            Node::Convert(_, operand) if values.ty(operand).is_int() => inner(operand),
            Node::Binary(BinaryOp::Add | BinaryOp::Sub, a, b) => inner(a).min(inner(b)),
            Node::Binary(BinaryOp::Mul, a, b) => inner(a) + inner(b),
            Node::Binary(BinaryOp::Shl, a, b) => inner(a) + values.as_int(b).map_or(0, |count| count as u32 & 31),
            _ => 0,
        };
        zeros.min(3)
    }
    search(values, value, 8)
}

/// `value >> shift` as an `I32` with no shift in it, which stays affine, if `value` is evidently a multiple.
fn quotient(values: &mut Values, value: Value, shift: u32, may_wrap: bool) -> Option<Value> {
    (low_zeros(values, value) >= shift).then_some(())?;
    match values[value] {
        Node::Const(constant) => Some(values.constant((constant.as_int()? >> shift) as i32)),
        Node::Convert(ty, operand) if values.ty(operand).is_int() && (may_wrap || ty == Type::I64) => {
            quotient(values, operand, shift, may_wrap)
        }
        _ if (shift == 0 || !may_wrap) && values.ty(value) == Type::I32 => {
            Some(values.binary_imm(BinaryOp::Shr, value, shift.into()))
        }
        Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => {
            let (a, b) = (quotient(values, a, shift, may_wrap)?, quotient(values, b, shift, may_wrap)?);
            Some(values.binary(op, a, b))
        }
        Node::Binary(BinaryOp::Mul, a, b) => {
            let own = low_zeros(values, b).min(shift);
            let (a, b) = (quotient(values, a, shift - own, may_wrap)?, quotient(values, b, own, may_wrap)?);
            Some(values.mul(a, b))
        }
        Node::Binary(BinaryOp::Shl, a, b) if let Some(count @ 0..32) = values.as_int(b) => {
            let own = (count as u32).min(shift);
            let a = quotient(values, a, shift - own, may_wrap)?;
            Some(values.binary_imm(BinaryOp::Shl, a, count - i64::from(own)))
        }
        _ => (shift == 0).then(|| values.convert(Type::I32, value)),
    }
}

/// The low `width` bits of an integer, with their bytes in the other order.
fn reversed(values: &mut Values, bits: Value, width: u32) -> Value {
    (0..width).step_by(8).fold(values.number(values.ty(bits), 0), |result, shift| {
        let lowered = values.binary_imm(BinaryOp::UShr, bits, shift.into());
        let byte = values.binary_imm(BinaryOp::And, lowered, 0xff);
        let raised = values.binary_imm(BinaryOp::Shl, byte, (width - 8 - shift).into());
        values.or(result, raised)
    })
}
