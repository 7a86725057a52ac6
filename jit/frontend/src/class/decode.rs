//! Turns the parser's opcodes into [`Instruction`]s.

use super::pool;
use super::{CallSite, Constant, Instruction, Invocation, Member, Name, Primitive, Relation, Test, ThreeWay, array_of};
use cafebabe::attributes::{AttributeData, BootstrapMethodEntry};
use cafebabe::bytecode::{Opcode, PrimitiveArrayType};
use cafebabe::constant_pool::{
    BootstrapArgument, InvokeDynamic, LiteralConstant, Loadable, MemberRef, MethodHandle, NameAndType, ObjectArrayType,
};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use updraft_ir::{BinaryOp, Scalar, Type};

/// Decodes the methods of one class, which share their names.
pub(super) struct Decoder<'a> {
    bootstraps: &'a [BootstrapMethodEntry<'a>],
    names: FxHashSet<Name>,
}

impl<'a> Decoder<'a> {
    pub fn new(file: &'a cafebabe::ClassFile<'a>) -> Decoder<'a> {
        let bootstraps = file.attributes.iter().find_map(|attribute| match &attribute.data {
            AttributeData::BootstrapMethods(entries) => Some(&entries[..]),
            _ => None,
        });
        Decoder { bootstraps: bootstraps.unwrap_or_default(), names: FxHashSet::default() }
    }

    pub fn name(&mut self, text: &str) -> Name {
        self.names.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.names.insert(name.clone());
            name
        })
    }

    /// Decodes `opcode`. `target` gives the position that a relative jump leads to.
    pub fn instruction(&mut self, opcode: &Opcode<'_>, target: impl Fn(i32) -> usize) -> Instruction {
        use Instruction as I;
        use Opcode::*;
        if let Some(simple) = number(opcode).map(|n| I::Constant(Constant::Scalar(n))).or_else(|| operator(opcode)) {
            return simple;
        }
        if let Some((test, jump)) = branch(opcode) {
            return I::Branch(test, target(jump));
        }
        match opcode {
            Ldc(loadable) | LdcW(loadable) | Ldc2W(loadable) => I::Constant(match loadable {
                Loadable::LiteralConstant(literal) => self.literal(literal),
                Loadable::ClassInfo(class) => Constant::Class(self.name(class)),
                Loadable::MethodHandle(_) | Loadable::MethodType(_) | Loadable::Dynamic(_) => Constant::Computed,
            }),
            &(Iload(slot) | Fload(slot) | Aload(slot)) => I::Load { slot, width: 1 },
            &(Lload(slot) | Dload(slot)) => I::Load { slot, width: 2 },
            &(Istore(slot) | Fstore(slot) | Astore(slot)) => I::Store { slot, width: 1 },
            &(Lstore(slot) | Dstore(slot)) => I::Store { slot, width: 2 },
            &Iinc(slot, amount) => I::Increment(slot, amount.into()),
            &Goto(jump) => I::Goto(target(jump)),
            Lookupswitch(table) => {
                let cases = table.match_offsets.iter().map(|&(key, jump)| (key, target(jump)));
                I::Switch(cases.collect(), target(table.default))
            }
            Tableswitch(table) => {
                let cases = (table.low..=table.high).zip(&table.jumps).map(|(key, &jump)| (key, target(jump)));
                I::Switch(cases.collect(), target(table.default))
            }
            New(class) => I::New(self.name(class)),
            &Newarray(ty) => I::NewArray(self.name(&format!("[{}", primitive(ty).descriptor())), 1),
            Anewarray(class) => I::NewArray(array_of(&self.class(class)).into(), 1),
            Multianewarray(class, dimensions) => I::NewArray(self.class(class), *dimensions),
            Checkcast(class) => I::CheckCast(self.class(class)),
            Instanceof(class) => I::InstanceOf(self.class(class)),
            Getfield(member) => I::GetField(self.reference(member)),
            Putfield(member) => I::PutField(self.reference(member)),
            Getstatic(member) => I::GetStatic(self.reference(member)),
            Putstatic(member) => I::PutStatic(self.reference(member)),
            Invokestatic(member) => I::Invoke(Invocation::Static, self.reference(member)),
            Invokespecial(member) => I::Invoke(Invocation::Special, self.reference(member)),
            Invokevirtual(member) | Invokeinterface(member, _) => {
                I::Invoke(Invocation::Virtual, self.reference(member))
            }
            Invokedynamic(site) => self.call_site(site).map_or(I::Obsolete, I::InvokeDynamic),
            _ => I::Obsolete,
        }
    }

    fn class(&mut self, class: &ObjectArrayType<'_>) -> Name {
        match class {
            ObjectArrayType::ArrayType(descriptor) => self.name(&descriptor.to_string()),
            ObjectArrayType::BinaryName(name) => self.name(name),
        }
    }

    fn member(&mut self, class: &str, NameAndType { name, descriptor }: &NameAndType<'_>) -> Arc<Member> {
        Arc::new(Member { class: self.name(class), name: self.name(name), descriptor: self.name(descriptor) })
    }

    fn reference(&mut self, member: &MemberRef<'_>) -> Arc<Member> {
        self.member(&member.class_name, &member.name_and_type)
    }

    fn handle(&mut self, handle: &MethodHandle<'_>) -> Arc<Member> {
        self.member(&handle.class_name, &handle.member_ref)
    }

    fn literal(&mut self, literal: &LiteralConstant<'_>) -> Constant {
        match *literal {
            LiteralConstant::Integer(x) => Constant::Scalar(x.into()),
            LiteralConstant::Float(x) if let Some(bootstrap) = pool::bootstrap_of(x) => {
                self.enum_description(bootstrap).unwrap_or(Constant::Computed)
            }
            LiteralConstant::Float(x) => Constant::Scalar(x.into()),
            LiteralConstant::Long(x) => Constant::Scalar(x.into()),
            LiteralConstant::Double(x) => Constant::Scalar(x.into()),
            LiteralConstant::String(ref text) => Constant::Text(self.name(text)),
            LiteralConstant::StringBytes(_) => Constant::Computed,
        }
    }

    /// The constant `EnumDesc.of(ClassDesc.of(class), name)`, if the bootstrap method at `position` computes one.
    fn enum_description(&mut self, position: usize) -> Option<Constant> {
        use BootstrapArgument::{LiteralConstant as Literal, MethodHandle as Handle};
        use LiteralConstant::{Float, String};
        let [Handle(factory), Literal(Float(class)), Literal(String(name))] =
            &self.bootstraps.get(position)?.arguments[..]
        else {
            return None;
        };
        let [_, Literal(String(class))] = &self.bootstraps.get(pool::bootstrap_of(*class)?)?.arguments[..] else {
            return None;
        };
        (factory.class_name == "java/lang/Enum$EnumDesc")
            .then(|| Constant::Enum(class.replace('.', "/").into(), self.name(name)))
    }

    fn call_site(&mut self, site: &InvokeDynamic<'_>) -> Option<Arc<CallSite>> {
        let bootstrap = self.bootstraps.get(usize::from(site.attr_index))?;
        let arguments = bootstrap.arguments.iter().map(|argument| match argument {
            BootstrapArgument::LiteralConstant(literal) => self.literal(literal),
            BootstrapArgument::ClassInfo(class) => Constant::Class(self.name(class)),
            BootstrapArgument::MethodHandle(handle) => Constant::Handle(handle.kind, self.handle(handle)),
            BootstrapArgument::MethodType(descriptor) => Constant::MethodType(self.name(descriptor)),
        });
        Some(Arc::new(CallSite {
            arguments: arguments.collect(),
            name: self.name(&site.name_and_type.name),
            descriptor: self.name(&site.name_and_type.descriptor),
            bootstrap: self.handle(&bootstrap.method),
        }))
    }
}

fn primitive(ty: PrimitiveArrayType) -> Primitive {
    match ty {
        PrimitiveArrayType::Boolean => Primitive::Boolean,
        PrimitiveArrayType::Char => Primitive::Char,
        PrimitiveArrayType::Float => Primitive::Float,
        PrimitiveArrayType::Double => Primitive::Double,
        PrimitiveArrayType::Byte => Primitive::Byte,
        PrimitiveArrayType::Short => Primitive::Short,
        PrimitiveArrayType::Int => Primitive::Int,
        PrimitiveArrayType::Long => Primitive::Long,
    }
}

fn number(opcode: &Opcode<'_>) -> Option<Scalar> {
    use Opcode::*;
    Some(match *opcode {
        IconstM1 => Scalar::I32(-1),
        Iconst0 => Scalar::I32(0),
        Iconst1 => Scalar::I32(1),
        Iconst2 => Scalar::I32(2),
        Iconst3 => Scalar::I32(3),
        Iconst4 => Scalar::I32(4),
        Iconst5 => Scalar::I32(5),
        Bipush(n) => Scalar::I32(n.into()),
        Sipush(n) => Scalar::I32(n.into()),
        Lconst0 => Scalar::I64(0),
        Lconst1 => Scalar::I64(1),
        Fconst0 => Scalar::F32(0.0),
        Fconst1 => Scalar::F32(1.0),
        Fconst2 => Scalar::F32(2.0),
        Dconst0 => Scalar::F64(0.0),
        Dconst1 => Scalar::F64(1.0),
        _ => return None,
    })
}

fn branch(opcode: &Opcode<'_>) -> Option<(Test, i32)> {
    use Opcode::*;
    let ints = |relation| Test::Numbers(ThreeWay { ty: Type::I32, unordered: 0 }, relation);
    Some(match *opcode {
        Ifeq(jump) => (Test::Zero(Relation::Eq), jump),
        Ifne(jump) => (Test::Zero(Relation::Ne), jump),
        Iflt(jump) => (Test::Zero(Relation::Lt), jump),
        Ifle(jump) => (Test::Zero(Relation::Le), jump),
        Ifgt(jump) => (Test::Zero(Relation::Gt), jump),
        Ifge(jump) => (Test::Zero(Relation::Ge), jump),
        IfIcmpeq(jump) => (ints(Relation::Eq), jump),
        IfIcmpne(jump) => (ints(Relation::Ne), jump),
        IfIcmplt(jump) => (ints(Relation::Lt), jump),
        IfIcmple(jump) => (ints(Relation::Le), jump),
        IfIcmpgt(jump) => (ints(Relation::Gt), jump),
        IfIcmpge(jump) => (ints(Relation::Ge), jump),
        IfAcmpeq(jump) => (Test::Same(true), jump),
        IfAcmpne(jump) => (Test::Same(false), jump),
        Ifnull(jump) => (Test::Null(true), jump),
        Ifnonnull(jump) => (Test::Null(false), jump),
        _ => return None,
    })
}

/// The instructions that work on the stack alone.
#[rustfmt::skip]
fn operator(opcode: &Opcode<'_>) -> Option<Instruction> {
    use {BinaryOp::*, Instruction as I, Opcode::*, Primitive::*, Type::*};
    let op = I::Binary;
    let compare = |ty, unordered| I::Compare(ThreeWay { ty, unordered });
    let dup = |count, under| I::Duplicate { count, under };
    let (load, store) = (|kind| I::ArrayLoad(Some(kind)), |kind| I::ArrayStore(Some(kind)));
    Some(match opcode {
        Iadd => op(Add, I32), Ladd => op(Add, I64), Fadd => op(Add, F32), Dadd => op(Add, F64),
        Isub => op(Sub, I32), Lsub => op(Sub, I64), Fsub => op(Sub, F32), Dsub => op(Sub, F64),
        Imul => op(Mul, I32), Lmul => op(Mul, I64), Fmul => op(Mul, F32), Dmul => op(Mul, F64),
        Idiv => op(Div, I32), Ldiv => op(Div, I64), Fdiv => op(Div, F32), Ddiv => op(Div, F64),
        Irem => op(Rem, I32), Lrem => op(Rem, I64), Frem => op(Rem, F32), Drem => op(Rem, F64),
        Ineg => I::Negate(I32), Lneg => I::Negate(I64), Fneg => I::Negate(F32), Dneg => I::Negate(F64),
        Iand => op(And, I32), Ior => op(Or, I32), Ixor => op(Xor, I32),
        Land => op(And, I64), Lor => op(Or, I64), Lxor => op(Xor, I64),
        Ishl => op(Shl, I32), Ishr => op(Shr, I32), Iushr => op(UShr, I32),
        Lshl => op(Shl, I64), Lshr => op(Shr, I64), Lushr => op(UShr, I64),

        I2l => I::Convert(I32, I64), I2f => I::Convert(I32, F32), I2d => I::Convert(I32, F64),
        L2i => I::Convert(I64, I32), L2f => I::Convert(I64, F32), L2d => I::Convert(I64, F64),
        F2i => I::Convert(F32, I32), F2l => I::Convert(F32, I64), F2d => I::Convert(F32, F64),
        D2i => I::Convert(F64, I32), D2l => I::Convert(F64, I64), D2f => I::Convert(F64, F32),
        I2b => I::Narrow(Byte), I2s => I::Narrow(Short), I2c => I::Narrow(Char),

        Lcmp => compare(I64, 0),
        Fcmpl => compare(F32, -1), Fcmpg => compare(F32, 1), Dcmpl => compare(F64, -1), Dcmpg => compare(F64, 1),

        Baload => load(Byte), Saload => load(Short), Caload => load(Char), Iaload => load(Int),
        Laload => load(Long), Faload => load(Float), Daload => load(Double), Aaload => I::ArrayLoad(None),
        Bastore => store(Byte), Sastore => store(Short), Castore => store(Char), Iastore => store(Int),
        Lastore => store(Long), Fastore => store(Float), Dastore => store(Double), Aastore => I::ArrayStore(None),
        Arraylength => I::ArrayLength,

        Dup => dup(1, 0), DupX1 => dup(1, 1), DupX2 => dup(1, 2),
        Dup2 => dup(2, 0), Dup2X1 => dup(2, 1), Dup2X2 => dup(2, 2),
        Pop => I::Pop(1), Pop2 => I::Pop(2), Swap => I::Swap, Nop => I::Nop, AconstNull => I::Null,

        Return => I::Return(0), Ireturn | Freturn | Areturn => I::Return(1), Lreturn | Dreturn => I::Return(2),
        Athrow => I::Throw, Monitorenter | Monitorexit => I::Monitor,
        _ => return None,
    })
}
