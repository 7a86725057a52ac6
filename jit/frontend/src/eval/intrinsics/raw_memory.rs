//! `Unsafe`, and what the JDK builds on it with method handles: `VarHandle` and the accessors of `MemorySegment`.
//!
//! Buffers and the atomic classes need nothing more, and are compiled from their own bytecode.

use super::super::addresses::low_zeros;
use super::super::classes::Field;
use super::super::state::*;
use super::super::throw::{Fault, INDEX_EXCEPTION};
use super::super::{Evaluator, Flow};
use super::Call;
use crate::ClassId;
use crate::class::{Invocation, Member, Primitive, Relation, Signature};
use std::rc::Rc;
use updraft_ir::{AtomicOp, BinaryOp, CompareOp, Type, Value};

pub(super) const SEGMENT: &str = "jdk/internal/foreign/AbstractMemorySegmentImpl";
pub(super) const VAR_HANDLE: &str = "java/lang/invoke/VarHandle";
const LAYOUT: &str = "java/lang/foreign/ValueLayout";
const ROUTINES: &str = "dev/updraft/kernel/MemoryRoutines";
const MISUSE: &str = "java/lang/IllegalArgumentException";

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Read,
    Write,
    Update(AtomicOp),
}

/// How the names of `Unsafe`'s methods start. A longer start comes before a shorter.
const OPERATIONS: [(&str, Operation); 12] = [
    ("getAndAdd", Operation::Update(AtomicOp::Combine(BinaryOp::Add))),
    ("getAndBitwiseAnd", Operation::Update(AtomicOp::Combine(BinaryOp::And))),
    ("getAndBitwiseOr", Operation::Update(AtomicOp::Combine(BinaryOp::Or))),
    ("getAndBitwiseXor", Operation::Update(AtomicOp::Combine(BinaryOp::Xor))),
    ("getAndSet", Operation::Update(AtomicOp::Exchange)),
    ("compareAndExchange", Operation::Update(AtomicOp::CompareExchange)),
    ("compareAndSet", Operation::Update(AtomicOp::CompareExchange)),
    ("compareAndSwap", Operation::Update(AtomicOp::CompareExchange)),
    ("weakCompareAndSet", Operation::Update(AtomicOp::CompareExchange)),
    ("putOrdered", Operation::Write),
    ("put", Operation::Write),
    ("get", Operation::Read),
];

/// One access to memory.
struct Access {
    operation: Operation,
    primitive: Primitive,
    operands: Vec<Value>,
    /// Whether other threads' updates must be seen.
    is_volatile: bool,
    is_big_endian: bool,
    /// Whether a check has shown the address to be a multiple of the size.
    is_aligned: bool,
}

impl Access {
    fn plain(operation: Operation, primitive: Primitive) -> Access {
        Access {
            operation,
            primitive,
            operands: Vec::new(),
            is_volatile: false,
            is_big_endian: false,
            is_aligned: false,
        }
    }

    /// What the method of `Unsafe` with this name does.
    fn named(name: &str) -> Option<Access> {
        let (operation, rest) = OPERATIONS.iter().find_map(|&(start, it)| Some((it, name.strip_prefix(start)?)))?;
        let rest = rest.to_lowercase();
        let primitive = Primitive::all().find(|primitive| rest.starts_with(primitive.keyword()))?;
        let is_volatile = ["volatile", "acquire", "release", "opaque"].iter().any(|mode| rest.ends_with(mode));
        Some(Access { is_volatile: is_volatile || name.contains("Ordered"), ..Access::plain(operation, primitive) })
    }
}

impl Evaluator<'_> {
    /// The methods of both `Unsafe`s and of `ScopedMemoryAccess`. The runtime keeps an arena open while it copies.
    pub(super) fn unsafe_access(&mut self, call: &Call<'_>) -> Flow<bool> {
        let parameters = &call.signature.parameters[..];
        let (Some(mut access), Some(at)) = (Access::named(call.name), parameters.iter().position(|&it| it == "J"))
        else {
            return Ok(false);
        };
        let mut arguments = self.pop_all(parameters)?;
        self.pop_ref()?;
        if call.name.ends_with("Unaligned") && parameters.last() == Some(&"Z") {
            let flag = self.scalar(&arguments.pop().unwrap_or_default(), Type::I32)?;
            access.is_big_endian = self.byte_order(flag)?;
        }
        access.operands =
            arguments[at + 1..].iter().map(|it| self.scalar(it, access.primitive.ty())).collect::<Flow<_>>()?;
        let base = self.reference(at.checked_sub(1).map_or(Referent::Null.into(), |base| arguments[base].clone()))?;
        let old = self.access(&base, self.scalar(&arguments[at], Type::I64)?, &access)?;
        if call.name.contains("ompareAndS") {
            let bits = access.primitive.ty().bits_type();
            let pair = [self.scalar(&old, access.primitive.ty())?, access.operands[0]];
            let [old, expected] = pair.map(|value| self.function.values.bitcast(bits, value));
            let succeeded = self.relate(old, Relation::Eq, expected);
            self.push_truth(succeeded);
        } else if call.signature.result != "V" {
            self.push(old);
        }
        Ok(true)
    }

    fn byte_order(&mut self, is_big_endian: Value) -> Flow<bool> {
        match self.constant_int(is_big_endian)? {
            Some(flag) => Ok(flag != 0),
            None => self.refuse("the byte order of an access varies", "Set the order once, on the host."),
        }
    }

    /// Gives what was read.
    fn access(&mut self, base: &Ref, offset: Value, access: &Access) -> Flow<Val> {
        self.map_cases(base, |this, base, guard| {
            let old = if base == Referent::Null || this.class_name_of(base)?.starts_with('[') {
                this.access_elements(base, offset, access, guard)?
            } else {
                this.access_field(base, offset, access, guard)?
            };
            Ok(if access.operation == Operation::Write { Val::Dead } else { old })
        })
    }

    fn access_elements(&mut self, base: Referent, offset: Value, access: &Access, guard: Option<Value>) -> Flow<Val> {
        let units = self.units(base, offset, access.primitive, access.is_aligned, guard)?;
        let is_word = units.unit == access.primitive && units.unit.element().bytes() >= 4;
        let op = match access.operation {
            Operation::Read if access.is_volatile && is_word => {
                return self.at_unit(&units, 0, guard, Self::read_volatile_element);
            }
            Operation::Read if !access.is_volatile => {
                return self.read_units(&units, access.primitive, access.is_big_endian, guard).map(Val::from);
            }
            Operation::Write if !access.is_volatile => {
                return self.write_units(&units, access.operands[0], access.is_big_endian, guard).map(|()| Val::Dead);
            }
            Operation::Write if is_word => AtomicOp::Exchange,
            Operation::Update(op) if is_word => op,
            _ => return self.narrow_atomic(),
        };
        self.at_unit(&units, 0, guard, |this, array, index, guard| {
            this.update_element(op, array, index, &access.operands, guard)
        })
    }

    fn access_field(&mut self, holder: Referent, offset: Value, access: &Access, guard: Option<Value>) -> Flow<Val> {
        let field = self.field_at(holder, offset, access.primitive)?;
        let op = match access.operation {
            Operation::Read if access.is_volatile => return self.read_volatile_field(holder, &field, guard),
            Operation::Read => return self.read_field(&holder.into(), &field),
            Operation::Write if access.is_volatile && access.primitive.element().bytes() >= 4 => AtomicOp::Exchange,
            Operation::Write => {
                return self.write_field(holder, &field, &access.operands[0].into(), guard).map(|()| Val::Dead);
            }
            Operation::Update(_) if access.primitive.element().bytes() < 4 => return self.narrow_atomic(),
            Operation::Update(op) => op,
        };
        self.update_field(op, holder, &field, &access.operands, guard)
    }

    fn narrow_atomic<T>(&self) -> Flow<T> {
        self.refuse("it needs an atomic operation that a device lacks", "Use an int, a long, a float or a double.")
    }

    fn field_at(&mut self, holder: Referent, offset: Value, primitive: Primitive) -> Flow<Rc<Field>> {
        let offset = self.function.values.convert(Type::I32, offset);
        let offset = self.constant_int(offset)?.map(i64::from);
        let mut next = Some(self.class_of(holder)?).filter(|_| !matches!(holder, Referent::Class(_)));
        while let Some(class) = next {
            let file = self.class_file(class)?;
            for declared in file.fields.iter().filter(|field| &*field.descriptor == primitive.descriptor()) {
                let field =
                    self.resolve_field(class, &Member::new(&file.name, &declared.name, &declared.descriptor))?;
                if !field.is_static && Some(self.ask(|host| host.field_offset(&field.reference))?) == offset {
                    return Ok(field);
                }
            }
            next = self.superclass(class)?;
        }
        self.refuse("it reaches into an object by an offset", "Name the field, and keep it out of static fields.")
    }

    /// A handle's class has a static method for each mode of access, which takes the handle first.
    pub(super) fn var_handle(&mut self, call: &Call<'_>) -> Flow<bool> {
        let (given, slot) = (&call.signature.parameters, self.top(call.signature.parameter_slots() + 1)?);
        let handle = self.state.slots.stack[slot].referents().collect::<Vec<_>>();
        let mut next = if let [handle @ Referent::Host(_)] = handle[..] { Some(self.class_of(handle)?) } else { None };
        while let Some(class) = next {
            let file = self.class_file(class)?;
            let serves = |method: &&std::sync::Arc<crate::class::Method>| {
                let wanted = Signature::of(&method.descriptor).parameters;
                *method.name == *call.name && wanted.len() == given.len() + 1 && wanted[0].contains(VAR_HANDLE)
            };
            if let Some(method) = file.methods.iter().find(serves) {
                return self
                    .call_access_mode(class, &Member::new(&file.name, call.name, &method.descriptor), call)
                    .map(|()| true);
            }
            next = self.superclass(class)?;
        }
        self.refuse(
            "it uses a VarHandle of a kind that needs the JVM",
            "Use the accessors of the segment, array or object.",
        )
    }

    fn call_access_mode(&mut self, class: ClassId, mode: &Member, call: &Call<'_>) -> Flow {
        let (Signature { parameters: wanted, result }, caller) = (Signature::of(&mode.descriptor), self.frame().class);
        let arguments = self.pop_all(&call.signature.parameters)?;
        for ((argument, given), wanted) in arguments.into_iter().zip(&call.signature.parameters).zip(&wanted[1..]) {
            self.adapt(caller, argument, given, wanted).map(|adapted| self.push(adapted))?;
        }
        self.invoke(class, Invocation::Static, mode)?;
        self.adapt_result(caller, result, call.signature.result)
    }

    /// The methods of a buffer's or a segment's `class` that work on a whole range.
    pub(super) fn bulk_access(&mut self, class: &str, call: &Call<'_>) -> Flow<bool> {
        let is_replaced = match call.name {
            "getArray" | "putArray" => return self.replace_method(ROUTINES, class, call),
            "toArray" | "fill" if class == SEGMENT => {
                return self.replace_method(ROUTINES, "java/lang/foreign/MemorySegment", call);
            }
            "copy" if class == SEGMENT => self.replace(ROUTINES, call)?,
            "mismatch" if class == SEGMENT => false,
            "putBuffer" => false,
            _ => return Ok(false),
        };
        if is_replaced { Ok(true) } else { self.bulk_unsupported() }
    }

    pub(super) fn bulk_unsupported<T>(&self) -> Flow<T> {
        self.refuse("it copies or compares two buffers or segments as a whole", "Write a loop over their elements.")
    }

    /// `get`, `set`, `getAtIndex` and `setAtIndex`, with the JDK's checks.
    pub(super) fn segment_access(&mut self, call: &Call<'_>) -> Flow<bool> {
        let (mut access, is_indexed) = match (call.name.strip_suffix("AtIndex"), call.name) {
            (Some("get"), _) | (_, "get") if let Some(it) = Primitive::of(call.signature.result) => {
                (Access::plain(Operation::Read, it), call.name != "get")
            }
            (Some("set"), _) | (_, "set") if let Some(it) = call.primitive(2) => {
                (Access::plain(Operation::Write, it), call.name != "set")
            }
            _ => return Ok(false),
        };
        if access.operation == Operation::Write {
            access.operands.push(self.pop_scalar(access.primitive.ty())?);
        }
        let (place, segment) = (self.pop_scalar(Type::I64)?, self.top(2)?);
        let size = i64::from(access.primitive.element().bytes());
        let offset = if is_indexed { self.function.values.binary_imm(BinaryOp::Mul, place, size) } else { place };

        if access.operation == Operation::Write {
            let is_read_only = self.query(segment, SEGMENT, "isReadOnly", "()Z").and_then(|()| self.pop_int())?;
            // The runtime refuses a kernel that holds a store to such memory, whether or not it is reached.
            let is_read_only = self.constant_int(is_read_only)?.map_or(is_read_only, |known| self.int(known));
            let ok = self.function.values.compare_imm(CompareOp::Eq, is_read_only, 0);
            self.check_with_text(ok, MISUSE, "Attempt to write a read-only segment")?;
        }
        let length = self.query(segment, SEGMENT, "byteSize", "()J").and_then(|()| self.pop_scalar(Type::I64))?;
        let (values, message) =
            (&mut self.function.values, "Out of bound access on a segment of {} bytes; new offset = {}");
        let end = if is_indexed {
            values.binary_imm(BinaryOp::Shr, length, size.ilog2().into())
        } else {
            values.binary_imm(BinaryOp::Sub, length, size - 1)
        };
        let zero = values.number(Type::I64, 0);
        for ok in [values.compare(CompareOp::Le, zero, place), values.compare(CompareOp::Lt, place, end)] {
            self.check(ok, &Fault::new(INDEX_EXCEPTION, message), &[length, offset])?;
        }
        access.is_aligned = self.check_alignment(segment, offset, size)?;
        access.is_big_endian = self.is_big_endian(segment + 1)?;

        let start = self.query(segment, SEGMENT, "unsafeGetOffset", "()J").and_then(|()| self.pop_scalar(Type::I64))?;
        let base =
            self.query(segment, SEGMENT, "unsafeGetBase", "()Ljava/lang/Object;").and_then(|()| self.pop_ref())?;
        self.state.slots.stack.truncate(segment);
        let address = self.function.values.add(start, offset);
        match self.access(&base, address, &access)? {
            Val::Scalar(byte) if access.primitive == Primitive::Boolean => {
                let truth = self.function.values.compare_imm(CompareOp::Ne, byte, 0);
                self.push_truth(truth);
            }
            Val::Dead => {}
            number => self.push(number),
        }
        Ok(true)
    }

    /// Pushes what a method with no parameters gives for the object in a slot of the stack.
    fn query(&mut self, slot: usize, class: &str, name: &str, descriptor: &str) -> Flow {
        self.state.slots.stack.extend_from_within(slot..=slot);
        self.invoke_library(Invocation::Virtual, class, name, descriptor)
    }

    /// Tells whether the layout, which is above the segment on the stack, demands a multiple of `size`.
    fn check_alignment(&mut self, segment: usize, offset: Value, size: i64) -> Flow<bool> {
        let alignment =
            self.query(segment + 1, LAYOUT, "byteAlignment", "()J").and_then(|()| self.pop_scalar(Type::I64))?;
        let narrow = self.function.values.convert(Type::I32, alignment);
        let known = self.constant_int(narrow)?.map(i64::from);
        // An offset that is evidently a multiple leaves a check of the segment alone, which the host makes.
        let is_multiple = known.is_some_and(|known| known <= 1 << low_zeros(&self.function.values, offset));
        let offset = if is_multiple { self.function.values.number(Type::I64, 0) } else { offset };
        self.state.slots.stack.extend_from_within(segment..=segment);
        self.push(offset);
        self.push(alignment);
        self.invoke_library(Invocation::Virtual, SEGMENT, "isAlignedForElement", "(JJ)Z")?;
        let is_aligned = self.pop_int()?;
        let ok = self.function.values.compare_imm(CompareOp::Ne, is_aligned, 0);
        self.check_with_text(ok, MISUSE, "Target offset is incompatible with the layout's alignment constraint")?;
        Ok(known >= Some(size))
    }

    fn is_big_endian(&mut self, layout: usize) -> Flow<bool> {
        let class = self.library_class("java/nio/ByteOrder")?;
        self.query(layout, LAYOUT, "order", "()Ljava/nio/ByteOrder;")?;
        self.get_static(class, &Member::new("java/nio/ByteOrder", "BIG_ENDIAN", "Ljava/nio/ByteOrder;"))?;
        let (big, order) = (self.pop_ref()?, self.pop_ref()?);
        let is_big = self.same(&order, &big)?;
        let flag = self.function.values.convert(Type::I32, is_big);
        self.byte_order(flag)
    }
}
