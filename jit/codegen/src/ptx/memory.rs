//! Buffers and their accesses in PTX.

use super::{Operand, Writer, dynamic_local_bytes, suffix};
use crate::lower::ARRAY_ALIGNMENT;
use std::fmt::{Display, Write};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, Element, Op, STRIP_ALIGNMENT, Space, Type, Value};

const VPRINTF: &str = ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 operands);\n";

/// One operand, or a vector of them.
pub(super) fn list(items: &[impl Display]) -> String {
    let text = items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() == 1 { text } else { format!("{{{text}}}") }
}

fn vector(count: usize) -> &'static str {
    match count {
        1 => "",
        2 => ".v2",
        _ => ".v4",
    }
}

fn element_suffix(element: Element) -> &'static str {
    match element {
        Element::I8 => "s8",
        Element::I16 => "s16",
        Element::U16 => "u16",
        _ => suffix(element.ty()),
    }
}

impl Writer<'_> {
    pub(super) fn declare_buffers(&mut self) {
        let kernel = self.kernel;
        let dynamic = dynamic_local_bytes(kernel) > 0;
        if dynamic {
            let alignment = if kernel.has_products { STRIP_ALIGNMENT } else { ARRAY_ALIGNMENT };
            self.global(format_args!(".extern .shared .align {alignment} .b8 shared_memory[]"));
        }
        let mut shared_offset = 0;
        for (&buffer, memory) in &kernel.memory {
            let (space, bytes) = (&kernel.function.buffers[buffer].space, kernel.array_bytes(buffer));
            let array = format!(".align {ARRAY_ALIGNMENT} .b8 array_{buffer}[{bytes}]");
            let width = if *space == Space::Local { 32 } else { 64 };
            put!(self, ".reg .b{width} %{buffer}");
            match space {
                Space::Global => {
                    put!(self, "ld.param.u64 %{buffer}, [slot{}]", memory.slot.expect("a global buffer has a slot"));
                    put!(self, "cvta.to.global.u64 %{buffer}, %{buffer}");
                    continue;
                }
                Space::Local if dynamic => {
                    put!(self, "mov.u32 %{buffer}, shared_memory");
                    put!(self, "add.u32 %{buffer}, %{buffer}, {shared_offset}");
                    shared_offset += bytes;
                    continue;
                }
                Space::Local => put!(self, ".shared {array}"),
                Space::Private => put!(self, ".local {array}"),
                // The constant cache would serve a warp's different indices one at a time.
                Space::Constant(table) => self.global(format_args!(".global {array} = {}", initializer(table))),
            }
            put!(self, "mov.u{width} %{buffer}, array_{buffer}");
        }
    }

    fn global(&mut self, declaration: std::fmt::Arguments) {
        writeln!(self.globals, "{declaration};").expect("strings grow");
    }

    pub(super) fn element(&self, buffer: Buffer) -> Element {
        self.kernel.function.buffers[buffer].element
    }

    pub(super) fn space(&self, buffer: Buffer) -> &'static str {
        match self.kernel.function.buffers[buffer].space {
            Space::Global | Space::Constant(_) => "global",
            Space::Local => "shared",
            Space::Private => "local",
        }
    }

    pub(super) fn address(&mut self, buffer: Buffer, index: Value) -> String {
        let size = self.element(buffer).bytes();
        let (base, offset) = self.kernel.split_index(index);
        let (ty, product) = if self.space(buffer) == "shared" { (Type::I32, "lo") } else { (Type::I64, "wide") };
        let (bytes, address) = (self.temporary(ty), self.temporary(ty));
        // `ptxas` makes one instruction of these two, but two of `mad.wide`.
        put!(self, "mul.{product}.s32 {bytes}, {}, {size}", self.operand(base));
        put!(self, "add.{} {address}, %{buffer}, {bytes}", suffix(ty));
        if offset == 0 { format!("[{address}]") } else { format!("[{address}+{}]", offset * size) }
    }

    pub(super) fn operands(&self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    pub(super) fn load(&mut self, buffer: Buffer, index: Value, results: &[Value]) {
        let (element, space) = (self.element(buffer), self.space(buffer));
        let cache = if space == "global" && self.kernel.memory[&buffer].read_only { ".nc" } else { "" };
        let address = self.address(buffer, index);
        let bits = element.bytes() as usize * 8;
        if bits >= 32 || results.len() == 1 {
            let (shape, ty) = (vector(results.len()), element_suffix(element));
            return put!(self, "ld.{space}{cache}{shape}.{ty} {}, {address}", list(&self.operands(results)));
        }
        let word_bits = (bits * results.len()).min(32);
        let words: Vec<Operand> = results.chunks(32 / bits).map(|_| self.temporary(Type::I32)).collect();
        put!(self, "ld.{space}{cache}{}.u{word_bits} {}, {address}", vector(words.len()), list(&words));
        for (&word, parts) in words.iter().zip(results.chunks(32 / bits)) {
            for (position, &part) in parts.iter().enumerate() {
                self.extract(part, word, position * bits / 8, bits / 8, element != Element::U16);
            }
        }
    }

    pub(super) fn store(&mut self, buffer: Buffer, index: Value, values: &[Value]) {
        let (element, space, mut parts) = (self.element(buffer), self.space(buffer), self.operands(values));
        let mut bits = element.bytes() * 8;
        while bits < 32 && parts.len() > 1 {
            let selector = if bits == 8 { "0x0040" } else { "0x5410" };
            let join = |pair: &[Operand]| {
                let both = self.temporary(Type::I32);
                put!(self, "prmt.b32 {both}, {}, {}, {selector}", pair[0], pair[1]);
                both
            };
            parts = parts.chunks(2).map(join).collect();
            bits *= 2;
        }
        let address = self.address(buffer, index);
        let kind = if element.ty().is_float() { 'f' } else { 's' };
        put!(self, "st.{space}{}.{kind}{bits} {address}, {}", vector(parts.len()), list(&parts));
    }

    pub(super) fn atomic(&mut self, atomic: AtomicOp, buffer: Buffer, op: &Op) {
        let (ty, space, address) = (self.element(buffer).ty(), self.space(buffer), self.address(buffer, op.args[0]));
        // An update that changes nothing is a load, and an exchange that reads nothing is a store. Neither has to queue.
        let (operand, relaxed) = (op.args[1], format!("relaxed.gpu.{space}.b{}", ty.bits()));
        let is_plain = self.has_scopes && space == "global";
        let is_zero = self.kernel.function.values.as_int(operand) == Some(0);
        match (atomic, op.results.first()) {
            (AtomicOp::Combine(BinaryOp::Add | BinaryOp::Or), Some(&old)) if is_zero && is_plain => {
                return put!(self, "ld.{relaxed} {}, {address}", self.operand(old));
            }
            (AtomicOp::Exchange, None) if is_plain => {
                return put!(self, "st.{relaxed} {address}, {}", self.operand(operand));
            }
            (AtomicOp::Combine(combine @ (BinaryOp::Min | BinaryOp::Max)), None) if ty.is_float() => {
                return self.float_extreme(combine, space, &address, operand);
            }
            _ => {}
        }
        let name = match atomic {
            AtomicOp::Combine(BinaryOp::Add) if ty.is_float() => "add.f",
            AtomicOp::Combine(BinaryOp::Add) => "add.u",
            AtomicOp::Combine(BinaryOp::Min) => "min.s",
            AtomicOp::Combine(BinaryOp::Max) => "max.s",
            AtomicOp::Combine(BinaryOp::And) => "and.b",
            AtomicOp::Combine(BinaryOp::Or) => "or.b",
            AtomicOp::Combine(BinaryOp::Xor) => "xor.b",
            AtomicOp::Combine(other) => unreachable!("an atomic {other:?}"),
            AtomicOp::Exchange => "exch.b",
            AtomicOp::CompareExchange => "cas.b",
        };
        let (bits, operands) = (ty.bits(), list(&self.operands(&op.args[1..])));
        let operands = operands.trim_matches(['{', '}']);
        let old = match op.results.first() {
            Some(&old) => self.operand(old),
            None if matches!(atomic, AtomicOp::Combine(_)) => {
                return put!(self, "red.{space}.{name}{bits} {address}, {operands}");
            }
            None => self.temporary(ty),
        };
        put!(self, "atom.{space}.{name}{bits} {old}, {address}, {operands}");
    }

    /// Positive floats are ordered as signed integers, and negative ones the other way round as unsigned ones. A NaN
    /// takes the sign with which it wins.
    fn float_extreme(&mut self, combine: BinaryOp, space: &str, address: &str, term: Value) {
        let (ty, term) = (self.ty(term), self.operand(term));
        let (width, bits, test) = (ty.bits(), self.temporary(ty), self.temporary(Type::Bool));
        let (signed, unsigned, nan) = if combine == BinaryOp::Max {
            ("max", "min", u64::MAX >> (65 - width))
        } else {
            ("min", "max", u64::MAX >> (64 - width))
        };
        put!(self, "mov.f{width} {bits}, {term}");
        put!(self, "setp.nan.f{width} {test}, {bits}, {bits}");
        put!(self, "selp.b{width} {bits}, {nan:#x}, {bits}, {test}");
        put!(self, "setp.lt.s{width} {test}, {bits}, 0");
        put!(self, "@!{test} red.{space}.{signed}.s{width} {address}, {bits}");
        put!(self, "@{test} red.{space}.{unsigned}.u{width} {address}, {bits}");
    }

    pub(super) fn copy(&mut self, to: Buffer, from: Buffer, count: u8, args: &[Value]) {
        let bytes = self.element(to).bytes() * u32::from(count);
        let (to, from) = (self.address(to, args[0]), self.address(from, args[1]));
        // Only whole 16-byte copies can bypass the first-level cache.
        let cache = if bytes == 16 { "cg" } else { "ca" };
        // The rest of the line belongs to this strip or the next, and memory delivers whole lines faster.
        let line = if self.fetches_lines { ".L2::128B" } else { "" };
        put!(self, "@{} cp.async.{cache}.shared.global{line} {to}, {from}, {bytes}", self.operand(args[2]));
    }

    /// Calls `vprintf`, which takes the operands in memory, each aligned to its size.
    pub(super) fn print(&mut self, format: &str, args: &[Value]) {
        if !self.globals.contains(VPRINTF) {
            self.globals.push_str(VPRINTF);
        }
        let (text, packed) = (self.temporary(Type::I64), self.temporary(Type::I64));
        let (id, bytes) = (self.registers, [format.as_bytes(), &[0]].concat());
        self.global(format_args!(".global .b8 format{id}[{}] = {}", bytes.len(), initializer(&bytes)));
        put!(self, ".local .align 8 .b8 operands{id}[{}]", 8 * args.len().max(1));
        let mut offset = 0u32;
        for &arg in args {
            let (ty, size) = (suffix(self.ty(arg)), self.ty(arg).bits() / 8);
            offset = offset.next_multiple_of(size);
            put!(self, "st.local.{ty} [operands{id}+{offset}], {}", self.operand(arg));
            offset += size;
        }
        put!(self, "cvta.global.u64 {text}, format{id}");
        put!(self, "cvta.local.u64 {packed}, operands{id}");
        self.code.push_str("\t{\n");
        put!(self, ".param .b64 format, operands");
        put!(self, ".param .b32 status");
        put!(self, "st.param.b64 [format], {text}");
        put!(self, "st.param.b64 [operands], {packed}");
        put!(self, "call (status), vprintf, (format, operands)");
        self.code.push_str("\t}\n");
    }
}

fn initializer(bytes: &[u8]) -> String {
    let numbers: Vec<String> = bytes.iter().map(u8::to_string).collect();
    format!("{{{}}}", if numbers.is_empty() { "0".to_owned() } else { numbers.join(",") })
}
