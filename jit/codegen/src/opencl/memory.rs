//! Parameters, buffers and their accesses in OpenCL C.

use super::values::literal;
use super::{Writer, type_name};
use crate::lower::{ARRAY_ALIGNMENT, table_elements};
use crate::{Slot, names};
use updraft_ir::{AtomicOp, BinaryOp, Buffer, Element, Node, Op, Scalar, Space, Type, Value};

fn element_name(element: Element) -> &'static str {
    match element {
        Element::I8 => "char",
        Element::I16 => "short",
        Element::U16 => "ushort",
        _ => type_name(element.ty()),
    }
}

impl Writer<'_> {
    fn element(&self, buffer: Buffer) -> Element {
        self.kernel.function.buffers[buffer].element
    }

    /// The buffer's name. Its ending keeps it apart from keywords, macros and other buffers.
    fn name(&self, buffer: Buffer) -> String {
        format!("{}_{buffer}", names::identifier(&self.kernel.function.buffers[buffer].name))
    }

    fn space(&self, buffer: Buffer) -> &'static str {
        match self.kernel.function.buffers[buffer].space {
            Space::Global if self.kernel.memory[&buffer].read_only => "__global const",
            Space::Global => "__global",
            Space::Local => "__local",
            Space::Private => "__private",
            Space::Constant(_) => "__constant",
        }
    }

    pub(super) fn parameters(&self) -> Vec<String> {
        let describe = |(position, slot): (usize, &Slot)| {
            let user = self.kernel.memory.iter().find(|(_, memory)| memory.slot == Some(position));
            match (*slot, user) {
                (Slot::Scalar(scalar, _), _) => format!("ulong scalar{scalar}"),
                (Slot::LaunchNumber, _) => format!("ulong scalar{}", self.kernel.function.params.len() - 1),
                (_, None) => format!("__global uchar* unused{position}, ulong unused{position}_offset"),
                (_, Some((&buffer, memory))) => {
                    let (name, restrict) = (self.name(buffer), if memory.exclusive { " restrict" } else { "" });
                    format!("{} uchar*{restrict} {name}_base, ulong {name}_offset", self.space(buffer))
                }
            }
        };
        self.kernel.slots.iter().enumerate().map(describe).collect()
    }

    pub(super) fn declare_buffers(&mut self) {
        for (&buffer, memory) in &self.kernel.memory {
            let (element, name) = (self.element(buffer), self.name(buffer));
            let ty = format!("{} {}", self.space(buffer), element_name(element));
            let array = format!("{name}[{}] __attribute__((aligned({ARRAY_ALIGNMENT})))", memory.length);
            match &self.kernel.function.buffers[buffer].space {
                Space::Global => put!(self, "{ty}* {name} = ({ty}*)({name}_base + {name}_offset);"),
                Space::Private if memory.escapes => put!(self, "{ty} {array}, *volatile {name}_address = {name};"),
                Space::Local | Space::Private => put!(self, "{ty} {array};"),
                Space::Constant(bytes) => {
                    let items = table_elements(bytes, element, memory.length).map(|bits| table_item(element, bits));
                    let items: Vec<String> = items.collect();
                    let rows: Vec<String> = items.chunks(8).map(|row| row.join(", ")).collect();
                    self.preamble.insert(format!("{ty} {array} = {{\n    {}\n}};", rows.join(",\n    ")));
                }
            }
        }
    }

    fn long_index(&self, base: Value) -> String {
        match self.kernel.function.values[base] {
            Node::Const(Scalar::I64(constant)) => constant.to_string(),
            Node::Convert(_, narrow) if self.inlined.contains_key(&base) => self.signed(narrow),
            _ => self.signed(base),
        }
    }

    /// `count` elements from `index`, as something to read or assign.
    fn place(&self, buffer: Buffer, index: Value, count: usize) -> String {
        let (base, offset) = self.kernel.split_index(index);
        let offset = if offset == 0 { String::new() } else { format!(" + {offset}") };
        let first = format!("{}[{}{offset}]", self.name(buffer), self.long_index(base));
        match count {
            1 => first,
            _ => format!("*({} {}{count}*)&{first}", self.space(buffer), element_name(self.element(buffer))),
        }
    }

    pub(super) fn load(&mut self, buffer: Buffer, index: Value, results: &[Value]) {
        let (first, count) = (results[0], results.len());
        let mut place = self.place(buffer, index, count);
        if self.kernel.memory[&buffer].volatile {
            let width = if count == 1 { String::new() } else { count.to_string() };
            place =
                format!("*(volatile {} {}{width}*)&{place}", self.space(buffer), element_name(self.element(buffer)));
        }
        if count == 1 {
            return self.define(first, &place);
        }
        put!(self, "const {}{count} {first}_all = {place};", element_name(self.element(buffer)));
        for (position, &result) in results.iter().enumerate() {
            self.define(result, &format!("{first}_all.s{position:x}"));
        }
    }

    pub(super) fn store(&mut self, buffer: Buffer, index: Value, values: &[Value]) {
        let (element, count) = (self.element(buffer), values.len());
        let (ty, place) = (element_name(element), self.place(buffer, index, count));
        let part =
            |&value| if element.bytes() < 4 { format!("({ty}){}", self.operand(value)) } else { self.whole(value) };
        let parts = values.iter().map(part).collect::<Vec<_>>().join(", ");
        if count == 1 { put!(self, "{place} = {parts};") } else { put!(self, "{place} = ({ty}{count})({parts});") }
    }

    pub(super) fn atomic(&mut self, atomic: AtomicOp, buffer: Buffer, op: &Op) {
        let ty = self.element(buffer).ty();
        let name = match atomic {
            AtomicOp::Combine(BinaryOp::Add) => "add",
            AtomicOp::Combine(BinaryOp::Min) => "min",
            AtomicOp::Combine(BinaryOp::Max) => "max",
            AtomicOp::Combine(BinaryOp::And) => "and",
            AtomicOp::Combine(BinaryOp::Or) => "or",
            AtomicOp::Combine(BinaryOp::Xor) => "xor",
            AtomicOp::Combine(other) => unreachable!("an atomic {other:?}"),
            AtomicOp::Exchange => "xchg",
            AtomicOp::CompareExchange => "cmpxchg",
        };
        let (family, int) = if ty.bits() == 32 { ("atomic", "int") } else { ("atom", "long") };
        if ty.bits() == 64 {
            let basic = matches!(name, "add" | "xchg" | "cmpxchg");
            self.enable(if basic { "cl_khr_int64_base_atomics" } else { "cl_khr_int64_extended_atomics" });
        }
        let operands: String = op.args[1..].iter().map(|&arg| format!(", as_{int}({})", self.whole(arg))).collect();
        let (space, place) = (self.space(buffer), self.place(buffer, op.args[0], 1));
        let call = format!("{family}_{name}((volatile {space} {int}*)&{place}{operands})");
        match op.results.first() {
            Some(&old) => self.define(old, &format!("as_{}({call})", type_name(ty))),
            None => put!(self, "{call};"),
        }
    }
}

/// An element of a table, where `as_float` may not be called.
fn table_item(element: Element, bits: u64) -> String {
    let constant = element.load(bits);
    match (constant, constant.convert(Type::F64).as_float()) {
        (Scalar::I32(x), _) if element.bytes() < 4 => x.to_string(),
        (_, Some(x)) if x.is_nan() => "(0.0f / 0.0f)".to_owned(),
        (_, Some(x)) if x.is_infinite() => if x < 0.0 { "-INFINITY" } else { "INFINITY" }.to_owned(),
        _ => literal(constant),
    }
}
