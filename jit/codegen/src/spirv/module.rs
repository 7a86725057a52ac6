//! A SPIR-V module under construction, which declares each type, constant and capability once, when it is first used.

use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, LinkageType, MemoryAccess, MemoryModel, Op, OpenclStd100Op,
    StorageClass, Word,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use updraft_ir::{Element, Scalar, Type};

/// A type or constant: its opcode and the words of its type and operands.
type Declaration = (Op, SmallVec<[Word; 3]>);

pub struct Assembler {
    pub builder: Builder,
    /// The variables that the entry point must list.
    pub interface: Vec<Word>,
    minor: u8,
    library: Word,
    capabilities: Vec<Capability>,
    declarations: FxHashMap<Declaration, Word>,
    inputs: FxHashMap<BuiltIn, Word>,
    /// What the open function has loaded from those.
    builtins: FxHashMap<BuiltIn, Word>,
    files: FxHashMap<String, Word>,
}

impl Assembler {
    pub fn new(minor: u8) -> Assembler {
        let mut builder = Builder::new();
        builder.set_version(1, minor);
        builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let library = builder.ext_inst_import("OpenCL.std");
        let (declarations, inputs, builtins, files) = Default::default();
        let (interface, capabilities) = Default::default();
        let mut out =
            Assembler { builder, interface, minor, library, capabilities, declarations, inputs, builtins, files };
        for capability in [Capability::Addresses, Capability::Linkage, Capability::Kernel] {
            out.require(capability);
        }
        out
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
            self.builder.capability(capability);
        }
    }

    fn declare(&mut self, op: Op, key: &[Word], make: impl FnOnce(&mut Builder) -> Word) -> Word {
        *self.declarations.entry((op, key.into())).or_insert_with(|| make(&mut self.builder))
    }

    pub fn int(&mut self, bits: u32) -> Word {
        match bits {
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.declare(Op::TypeInt, &[bits], |builder| builder.type_int(bits, 0))
    }

    pub fn ty(&mut self, ty: Type) -> Word {
        if ty == Type::F64 {
            self.require(Capability::Float64);
        }
        match ty {
            Type::Bool => self.declare(Op::TypeBool, &[], Builder::type_bool),
            Type::I32 | Type::I64 => self.int(ty.bits()),
            Type::F32 | Type::F64 => self.declare(Op::TypeFloat, &[ty.bits()], |b| b.type_float(ty.bits(), None)),
        }
    }

    pub fn element(&mut self, element: Element) -> Word {
        if element.ty().is_float() { self.ty(element.ty()) } else { self.int(element.bytes() * 8) }
    }

    /// A vector of `count` components, or for one the component itself.
    pub fn vector(&mut self, component: Word, count: u32) -> Word {
        if count == 1 {
            return component;
        }
        if count > 4 {
            self.require(Capability::Vector16);
        }
        self.declare(Op::TypeVector, &[component, count], |builder| builder.type_vector(component, count))
    }

    pub fn array(&mut self, element: Word, length: u32) -> Word {
        let length = self.constant(Scalar::I64(length.into()));
        self.declare(Op::TypeArray, &[element, length], |builder| builder.type_array(element, length))
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.declare(Op::TypePointer, &[class as Word, pointee], |builder| builder.type_pointer(None, class, pointee))
    }

    pub fn constant(&mut self, constant: Scalar) -> Word {
        let ty = self.ty(constant.ty());
        match constant {
            Scalar::Bool(true) => self.declare(Op::ConstantTrue, &[], |builder| builder.constant_true(ty)),
            Scalar::Bool(false) => self.declare(Op::ConstantFalse, &[], |builder| builder.constant_false(ty)),
            _ => self.number(ty, constant.ty().bits(), constant.bits()),
        }
    }

    /// The constant of a numeric type with these bits.
    pub fn number(&mut self, ty: Word, width: u32, bits: u64) -> Word {
        self.declare(Op::Constant, &[ty, bits as Word, (bits >> 32) as Word], |builder| match width {
            64 => builder.constant_bit64(ty, bits),
            _ => builder.constant_bit32(ty, bits as Word),
        })
    }

    pub fn word(&mut self, word: Word) -> Word {
        self.constant(Scalar::I32(word as i32))
    }

    /// Declares a variable of the type `pointee`. A function's own must come before its other instructions.
    pub fn variable(&mut self, class: StorageClass, pointee: Word, initializer: Option<Word>) -> Word {
        let (ty, id) = (self.pointer(class, pointee), self.builder.id());
        let operands = std::iter::once(class.into()).chain(initializer.map(Operand::IdRef)).collect();
        let variable = Instruction::new(Op::Variable, Some(ty), Some(id), operands);
        if class == StorageClass::Function {
            self.builder.insert_into_block(InsertPoint::Begin, variable).expect("a block is open");
            return id;
        }
        self.builder.insert_types_global_values(InsertPoint::End, variable);
        if class == StorageClass::Input || self.minor >= 4 {
            self.interface.push(id);
        }
        id
    }

    pub fn end_function(&mut self) {
        self.builder.end_function().expect("a function is open");
        self.builtins.clear();
    }

    fn declare_input(&mut self, builtin: BuiltIn, ty: Word) -> Word {
        let variable = self.variable(StorageClass::Input, ty, None);
        let name = format!("__spirv_BuiltIn{builtin:?}");
        self.builder.decorate(variable, Decoration::BuiltIn, [builtin.into()]);
        self.builder.decorate(variable, Decoration::Constant, []);
        self.builder.decorate(variable, Decoration::LinkageAttributes, [name.into(), LinkageType::Import.into()]);
        self.inputs.insert(builtin, variable);
        variable
    }

    /// Loads a builtin variable of the type `ty`.
    pub fn input(&mut self, builtin: BuiltIn, ty: Word) -> Word {
        if let Some(&loaded) = self.builtins.get(&builtin) {
            return loaded;
        }
        let variable = self.inputs.get(&builtin).copied().unwrap_or_else(|| self.declare_input(builtin, ty));
        let loaded = self.op(Op::Load, ty, &[variable]);
        self.builtins.insert(builtin, loaded);
        loaded
    }

    /// One dimension of a builtin, as a 32-bit integer.
    pub fn builtin(&mut self, builtin: BuiltIn, dimension: u8) -> Word {
        let (int, long) = (self.int(32), self.int(64));
        let vector = self.vector(long, 3);
        let all = self.input(builtin, vector);
        let wide = self.extract(long, all, dimension.into());
        self.op(Op::UConvert, int, &[wide])
    }

    /// Appends an instruction whose operands are all ids.
    pub fn op(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.builder.id();
        let instruction =
            Instruction::new(op, Some(ty), Some(id), operands.iter().copied().map(Operand::IdRef).collect());
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("a block is open");
        id
    }

    /// Calls a function of OpenCL's library.
    pub fn call(&mut self, function: OpenclStd100Op, ty: Word, operands: &[Word]) -> Word {
        let operands = operands.iter().copied().map(Operand::IdRef);
        self.builder.ext_inst(ty, None, self.library, function as Word, operands).expect("a block is open")
    }

    pub fn extract(&mut self, ty: Word, vector: Word, position: u32) -> Word {
        self.builder.composite_extract(ty, None, vector, [position]).expect("a block is open")
    }

    pub fn load(&mut self, ty: Word, pointer: Word, alignment: u32, volatile: bool) -> Word {
        let access = MemoryAccess::ALIGNED | if volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
        self.builder.load(ty, None, pointer, Some(access), [alignment.into()]).expect("a block is open")
    }

    pub fn store(&mut self, pointer: Word, value: Word, alignment: u32) {
        self.builder.store(pointer, value, Some(MemoryAccess::ALIGNED), [alignment.into()]).expect("a block is open");
    }

    pub fn line(&mut self, file: &str, line: u32) {
        let name = *self.files.entry(file.replace('\0', "")).or_insert_with_key(|file| self.builder.string(file));
        self.builder.line(name, line, 0);
    }
}
