//! Spells a lowered kernel as SPIR-V for OpenCL and Level Zero.

mod memory;
mod module;
mod values;

use crate::lower::{Kernel, Line, Listing, Mark};
use cranelift_entity::SecondaryMap;
use module::Assembler;
use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr::Operand;
use rspirv::spirv::{
    BuiltIn, Decoration, ExecutionMode, ExecutionModel, FunctionControl, FunctionParameterAttribute, MemorySemantics,
    Op as Code, Scope, StorageClass, Word,
};
use updraft_ir::{Buffer, Builtin, Effect, Node, Op, Type, Value};

pub fn emit(kernel: &Kernel, minor: u8) -> Vec<u8> {
    let (ids, pointers) = Default::default();
    let mut writer = Writer { kernel, out: Assembler::new(minor), ids, pointers, routines: Vec::new() };
    writer.routines = kernel.routines.iter().map(|routine| writer.routine(routine)).collect();
    writer.entry();
    writer.out.builder.module().assemble().into_iter().flat_map(Word::to_le_bytes).collect()
}

/// The text form of a module that [`emit`] made.
pub fn disassemble(code: &[u8]) -> String {
    rspirv::dr::load_bytes(code).expect("emitted SPIR-V parses").disassemble()
}

/// A basic block's label and the ways into it.
#[derive(Clone, Default)]
struct Target {
    label: Word,
    /// Its place in the function, once it has started.
    position: usize,
    /// For each variable, the operands of its phi.
    incoming: Vec<Vec<Operand>>,
}

struct Writer<'a> {
    kernel: &'a Kernel,
    out: Assembler,
    ids: SecondaryMap<Value, Word>,
    /// The address of element 0 of each buffer.
    pointers: SecondaryMap<Buffer, Word>,
    routines: Vec<Word>,
}

impl<'a> Writer<'a> {
    /// Defines a function for `routine`.
    fn routine(&mut self, routine: &'a Kernel) -> Word {
        let caller = std::mem::replace(&mut self.kernel, routine);
        let result = routine.result().expect("a routine gives a value");
        let params: Vec<Word> = routine.function.params.iter().map(|&ty| self.out.ty(ty)).collect();
        let (ty, builder) = (self.out.ty(self.ty(result)), &mut self.out.builder);
        let signature = builder.type_function(ty, params.iter().copied());
        let function = builder.begin_function(ty, None, FunctionControl::DONT_INLINE, signature).expect("none is open");
        builder.name(function, &routine.entry);
        let args: Vec<Word> = params.iter().map(|&ty| builder.function_parameter(ty).expect("one is open")).collect();
        builder.begin_block(None).expect("none is open");
        for (value, node) in routine.inputs() {
            if let Node::Param(position, _) = node {
                self.ids[value] = args[position as usize];
            }
        }
        self.read_builtins();
        routine.steps().into_iter().for_each(|value| self.ids[value] = self.value(value));
        let result = self.id(result);
        self.out.builder.ret_value(result).expect("a block is open");
        self.out.end_function();
        self.kernel = caller;
        function
    }

    fn entry(&mut self) {
        let (void, byte, long) = (self.out.builder.type_void(), self.out.int(8), self.out.int(64));
        let heap_type = self.out.pointer(StorageClass::CrossWorkgroup, byte);
        let builder = &mut self.out.builder;
        let signature = builder.type_function(void, [heap_type, long]);
        let function = builder.begin_function(void, None, FunctionControl::NONE, signature).expect("none is open");
        let [heap, offset] = [heap_type, long].map(|ty| builder.function_parameter(ty).expect("a function is open"));
        builder.name(heap, "heapBase");
        builder.name(offset, "frameOffset");
        builder.decorate(heap, Decoration::FuncParamAttr, [FunctionParameterAttribute::NoAlias.into()]);
        let first = builder.begin_block(None).expect("none is open");

        self.declare_arrays();
        self.read_frame(heap, offset);
        self.read_builtins();
        self.listing(&Listing::of(self.kernel), first);

        self.out.end_function();
        let Assembler { builder, interface, .. } = &mut self.out;
        builder.entry_point(ExecutionModel::Kernel, function, &self.kernel.entry, interface);
        builder.execution_mode(function, ExecutionMode::ContractionOff, []);
        if let Some(size) = self.kernel.function.group_size {
            builder.execution_mode(function, ExecutionMode::LocalSize, size);
        }
    }

    /// A global id is left as the IR computes it. Intel's CPU driver does not see that its own, once truncated to 32
    /// bits, gives consecutive addresses.
    fn read_builtins(&mut self) {
        for (value, node) in self.kernel.inputs() {
            let Node::Builtin(builtin) = node else { continue };
            self.ids[value] = match builtin {
                Builtin::LocalId(d) => self.out.builtin(BuiltIn::LocalInvocationId, d),
                Builtin::GroupId(d) => self.out.builtin(BuiltIn::WorkgroupId, d),
                Builtin::LocalSize(d) => self.out.builtin(BuiltIn::WorkgroupSize, d),
                Builtin::GroupCount(d) => self.out.builtin(BuiltIn::NumWorkgroups, d),
                Builtin::GlobalOffset(_) => unreachable!("{builtin:?} in a kernel"),
            };
        }
    }

    fn ty(&self, value: Value) -> Type {
        self.kernel.function.values.ty(value)
    }

    fn id(&mut self, value: Value) -> Word {
        match self.kernel.function.values.as_const(value) {
            Some(constant) => self.out.constant(constant),
            None => self.ids[value],
        }
    }

    fn listing(&mut self, listing: &Listing, mut current: Word) {
        let mut targets: SecondaryMap<Mark, Target> = SecondaryMap::new();
        for (mark, params) in &listing.params {
            targets[mark] =
                Target { label: self.out.builder.id(), position: 0, incoming: vec![Vec::new(); params.len()] };
        }
        for line in &listing.lines {
            match *line {
                Line::Let(value) => self.ids[value] = self.value(value),
                Line::Op(op) => self.op(op),
                Line::Start(mark) => {
                    current = self.out.builder.begin_block(Some(targets[mark].label)).expect("the last block ended");
                    targets[mark].position = self.out.builder.selected_block().expect("just begun");
                    for &param in listing.params[mark] {
                        let ty = self.out.ty(self.ty(param));
                        self.ids[param] = self.out.op(Code::Phi, ty, &[]);
                    }
                }
                Line::Jump(mark, args) => {
                    for (incoming, &arg) in targets[mark].incoming.iter_mut().zip(args) {
                        incoming.extend([self.id(arg), current].map(Operand::IdRef));
                    }
                    self.out.builder.branch(targets[mark].label).expect("a block is open");
                }
                Line::Branch(test, arms) => {
                    let (test, [yes, no]) = (self.id(test), arms.map(|arm| targets[arm].label));
                    self.out.builder.branch_conditional(test, yes, no, []).expect("a block is open");
                }
                Line::Return => self.out.builder.ret().expect("a block is open"),
            }
        }
        let blocks = &mut self.out.builder.module_mut().functions[self.routines.len()].blocks;
        for target in targets.values_mut().filter(|target| target.position > 0) {
            let phis = blocks[target.position].instructions.iter_mut();
            phis.zip(target.incoming.drain(..)).for_each(|(phi, operands)| phi.operands = operands);
        }
    }

    fn op(&mut self, op: &Op) {
        if let Some((file, line)) = self.kernel.source_line(op.loc) {
            self.out.line(file, line);
        }
        match op.effect {
            Effect::Load(buffer) => self.load(buffer, op.args[0], &op.results),
            Effect::Store(buffer) => self.store(buffer, op.args[0], &op.args[1..]),
            Effect::Atomic(atomic, buffer) => self.atomic(atomic, buffer, op),
            Effect::Barrier => {
                let fence = MemorySemantics::SEQUENTIALLY_CONSISTENT
                    | MemorySemantics::WORKGROUP_MEMORY
                    | MemorySemantics::CROSS_WORKGROUP_MEMORY;
                let [group, fence] = [Scope::Workgroup as u32, fence.bits()].map(|word| self.out.word(word));
                self.out.builder.control_barrier(group, group, fence).expect("a block is open");
            }
            Effect::Print(ref format) => self.print(format, &op.args),
            _ => unreachable!("{:?} is lowered", op.effect),
        }
    }
}
