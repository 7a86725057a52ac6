//! The frame, buffers and their accesses in SPIR-V.

use super::Writer;
use crate::lower::{ARRAY_ALIGNMENT, table_elements};
use rspirv::spirv::{Capability, Decoration, MemoryAccess, Op as Code, OpenclStd100Op, Scope, StorageClass, Word};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, Element, Node, Op, Scalar, Space, Type, Value};

impl Writer<'_> {
    fn element(&self, buffer: Buffer) -> Element {
        self.kernel.function.buffers[buffer].element
    }

    fn class(&self, buffer: Buffer) -> StorageClass {
        match self.kernel.function.buffers[buffer].space {
            Space::Global => StorageClass::CrossWorkgroup,
            Space::Local => StorageClass::Workgroup,
            Space::Private => StorageClass::Function,
            Space::Constant(_) => StorageClass::UniformConstant,
        }
    }

    pub(super) fn declare_arrays(&mut self) {
        for (&buffer, memory) in &self.kernel.memory {
            let table = match &self.kernel.function.buffers[buffer].space {
                Space::Global => continue,
                Space::Constant(bytes) => Some(&**bytes),
                Space::Local | Space::Private => None,
            };
            self.pointers[buffer] = self.array(self.class(buffer), self.element(buffer), memory.length, table);
            if memory.escapes {
                let element = self.out.element(self.element(buffer));
                let pointer = self.out.pointer(StorageClass::Function, element);
                let holder = self.out.variable(StorageClass::Function, pointer, None);
                let volatile = Some(MemoryAccess::VOLATILE);
                self.out.builder.store(holder, self.pointers[buffer], volatile, []).expect("a block is open");
            }
        }
    }

    /// Declares an array, and returns the address of its first element.
    fn array(&mut self, class: StorageClass, element: Element, length: u32, table: Option<&[u8]>) -> Word {
        let out = &mut self.out;
        let ty = out.element(element);
        let array = out.array(ty, length);
        let initializer = table.map(|bytes| {
            let numbers = table_elements(bytes, element, length).map(|bits| out.number(ty, element.bytes() * 8, bits));
            let numbers: Vec<Word> = numbers.collect();
            out.builder.constant_composite(array, numbers)
        });
        let variable = out.variable(class, array, initializer);
        out.builder.decorate(variable, Decoration::Alignment, [ARRAY_ALIGNMENT.into()]);
        if table.is_some() {
            out.builder.decorate(variable, Decoration::Constant, []);
        }
        let (pointer, zero) = (out.pointer(class, ty), out.constant(Scalar::I64(0)));
        out.op(Code::InBoundsPtrAccessChain, pointer, &[variable, zero, zero])
    }

    /// Loads each slot once, and makes one pointer for each array: a conversion at every access defeats vectorisers.
    pub(super) fn read_frame(&mut self, heap: Word, offset: Word) {
        let (byte, int, long) = (self.out.int(8), self.out.int(32), self.out.int(64));
        let [bytes, longs] = [byte, long].map(|ty| self.out.pointer(StorageClass::CrossWorkgroup, ty));
        let frame = self.out.op(Code::InBoundsPtrAccessChain, bytes, &[heap, offset]);
        let frame = self.out.op(Code::Bitcast, longs, &[frame]);
        let read = |writer: &mut Self, slot: usize| {
            let slot = writer.out.constant(Scalar::I64(slot as i64));
            let address = writer.out.op(Code::InBoundsPtrAccessChain, longs, &[frame, slot]);
            writer.out.load(long, address, 8, false)
        };
        for (&buffer, memory) in &self.kernel.memory {
            if let Some(slot) = memory.slot {
                let (address, element) = (read(self, slot), self.out.element(self.element(buffer)));
                let pointer = self.out.pointer(StorageClass::CrossWorkgroup, element);
                self.pointers[buffer] = self.out.op(Code::ConvertUToPtr, pointer, &[address]);
            }
        }
        for (value, node) in self.kernel.inputs() {
            let Node::Param(position, ty) = node else { continue };
            let slot = read(self, self.kernel.slot_of_param(position));
            let bits = if ty.bits() == 32 { self.out.op(Code::UConvert, int, &[slot]) } else { slot };
            self.ids[value] = self.with_bits(ty, bits);
        }
    }

    /// The value of type `ty` that has the bits of an integer.
    pub(super) fn with_bits(&mut self, ty: Type, bits: Word) -> Word {
        let id = self.out.ty(ty);
        if ty.is_float() { self.out.op(Code::Bitcast, id, &[bits]) } else { bits }
    }

    /// The address of an element, as a pointer to `pointee`.
    fn address(&mut self, buffer: Buffer, index: Value, pointee: Word) -> Word {
        let (class, element, long) = (self.class(buffer), self.out.element(self.element(buffer)), self.out.int(64));
        let (base, offset) = self.kernel.split_index(index);
        let mut index = self.id(base);
        if offset != 0 {
            let offset = self.out.constant(Scalar::I64(offset.into()));
            index = self.out.op(Code::IAdd, long, &[index, offset]);
        }
        let [own, wanted] = [element, pointee].map(|ty| self.out.pointer(class, ty));
        let address = self.out.op(Code::InBoundsPtrAccessChain, own, &[self.pointers[buffer], index]);
        if own == wanted { address } else { self.out.op(Code::Bitcast, wanted, &[address]) }
    }

    pub(super) fn load(&mut self, buffer: Buffer, index: Value, results: &[Value]) {
        let (element, count) = (self.element(buffer), results.len() as u32);
        let (stored, int) = (self.out.element(element), self.out.int(32));
        let vector = self.out.vector(stored, count);
        let address = self.address(buffer, index, vector);
        let loaded = self.out.load(vector, address, element.bytes() * count, self.kernel.memory[&buffer].volatile);
        for (position, &result) in (0..).zip(results) {
            let part = if count == 1 { loaded } else { self.out.extract(stored, loaded, position) };
            self.ids[result] = match element {
                Element::I8 | Element::I16 => self.out.op(Code::SConvert, int, &[part]),
                Element::U16 => self.out.op(Code::UConvert, int, &[part]),
                _ => part,
            };
        }
    }

    pub(super) fn store(&mut self, buffer: Buffer, index: Value, values: &[Value]) {
        let (element, count) = (self.element(buffer), values.len() as u32);
        let stored = self.out.element(element);
        let vector = self.out.vector(stored, count);
        let narrow = |&value| {
            let id = self.id(value);
            if element.bytes() < 4 { self.out.op(Code::UConvert, stored, &[id]) } else { id }
        };
        let parts: Vec<Word> = values.iter().map(narrow).collect();
        // Older drivers take only constants in OpCompositeConstruct.
        let mut whole = if count == 1 { parts[0] } else { self.out.op(Code::Undef, vector, &[]) };
        for (position, &part) in (0..).zip(&parts).filter(|_| count > 1) {
            whole = self.out.builder.composite_insert(vector, None, part, whole, [position]).expect("a block is open");
        }
        let address = self.address(buffer, index, vector);
        self.out.store(address, whole, element.bytes() * count);
    }

    pub(super) fn atomic(&mut self, atomic: AtomicOp, buffer: Buffer, op: &Op) {
        let ty = self.element(buffer).ty();
        if ty.bits() == 64 {
            self.out.require(Capability::Int64Atomics);
        }
        let int = self.out.int(ty.bits());
        let scope = if self.class(buffer) == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
        let relaxed = self.out.word(0);
        let mut operands = vec![self.address(buffer, op.args[0], int), self.out.word(scope as Word), relaxed];
        if atomic == AtomicOp::CompareExchange {
            operands.push(relaxed);
        }
        // The new value comes before the expected one.
        for &arg in op.args[1..].iter().rev() {
            let id = self.id(arg);
            operands.push(if ty.is_float() { self.out.op(Code::Bitcast, int, &[id]) } else { id });
        }
        let code = match atomic {
            AtomicOp::Combine(BinaryOp::Add) => Code::AtomicIAdd,
            AtomicOp::Combine(BinaryOp::Min) => Code::AtomicSMin,
            AtomicOp::Combine(BinaryOp::Max) => Code::AtomicSMax,
            AtomicOp::Combine(BinaryOp::And) => Code::AtomicAnd,
            AtomicOp::Combine(BinaryOp::Or) => Code::AtomicOr,
            AtomicOp::Combine(BinaryOp::Xor) => Code::AtomicXor,
            AtomicOp::Combine(other) => unreachable!("an atomic {other:?}"),
            AtomicOp::Exchange => Code::AtomicExchange,
            AtomicOp::CompareExchange => Code::AtomicCompareExchange,
        };
        let old = self.out.op(code, int, &operands);
        if let Some(&result) = op.results.first() {
            self.ids[result] = self.with_bits(ty, old);
        }
    }

    pub(super) fn print(&mut self, format: &str, args: &[Value]) {
        let length = format.len() as u32 + 1;
        let mut operands =
            vec![self.array(StorageClass::UniformConstant, Element::I8, length, Some(format.as_bytes()))];
        operands.extend(args.iter().map(|&arg| self.id(arg)));
        let int = self.out.int(32);
        self.out.call(OpenclStd100Op::printf, int, &operands);
    }
}
