//! The JVM's instructions, with their families folded together.

use super::{Member, Name, Primitive};
use cafebabe::constant_pool::ReferenceKind;
use std::sync::Arc;
use updraft_ir::{BinaryOp, Scalar, Type};

/// An instruction. Widths count stack slots, and targets are positions in the method's instructions.
#[derive(Clone, Debug)]
pub(crate) enum Instruction {
    Nop,
    Null,
    Constant(Constant),
    Load {
        slot: u16,
        width: u8,
    },
    Store {
        slot: u16,
        width: u8,
    },
    Increment(u16, i32),
    Pop(u8),
    /// Copies the top `count` slots to below the `under` slots that are beneath them.
    Duplicate {
        count: u8,
        under: u8,
    },
    Swap,
    Binary(BinaryOp, Type),
    Negate(Type),
    Convert(Type, Type),
    Narrow(Primitive),
    Compare(ThreeWay),
    Branch(Test, usize),
    Goto(usize),
    Switch(Box<[(i32, usize)]>, usize),
    Return(u8),
    Throw,
    New(Name),
    /// The class of the array, and how many lengths are given.
    NewArray(Name, u8),
    ArrayLength,
    /// `None` is for arrays of objects. `Byte` also stands for `Boolean`.
    ArrayLoad(Option<Primitive>),
    ArrayStore(Option<Primitive>),
    GetField(Arc<Member>),
    PutField(Arc<Member>),
    GetStatic(Arc<Member>),
    PutStatic(Arc<Member>),
    Invoke(Invocation, Arc<Member>),
    InvokeDynamic(Arc<CallSite>),
    CheckCast(Name),
    InstanceOf(Name),
    Monitor,
    /// An instruction that no compiler for Java 8 or later emits.
    Obsolete,
}

impl Instruction {
    /// Whether evaluating it can lead to a handler.
    pub fn can_throw(&self) -> bool {
        use Instruction::*;
        match self {
            Binary(op, _) => matches!(op, BinaryOp::Div | BinaryOp::Rem),
            Throw | NewArray(..) | ArrayLength | ArrayLoad(_) | ArrayStore(_) | GetField(_) | PutField(_) => true,
            Invoke(..) | InvokeDynamic(_) | CheckCast(_) | Monitor => true,
            _ => false,
        }
    }
}

/// How a call finds its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Invocation {
    Static,
    Special,
    Virtual,
}

/// A comparison that gives -1, 0 or 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreeWay {
    pub ty: Type,
    /// What it gives if an operand is NaN.
    pub unordered: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    /// An `int` has this relation to zero.
    Zero(Relation),
    /// A three-way comparison of two numbers has this relation to zero.
    Numbers(ThreeWay, Relation),
    /// Whether two references are the same is as given.
    Same(bool),
    /// Whether a reference is null is as given.
    Null(bool),
}

/// An entry of the constant pool.
#[derive(Clone, Debug)]
pub(crate) enum Constant {
    Scalar(Scalar),
    Text(Name),
    Class(Name),
    MethodType(Name),
    Handle(ReferenceKind, Arc<Member>),
    /// The description of an enum's constant: the enum's class, and the constant's name.
    Enum(Name, Name),
    /// Any other that a bootstrap method computes.
    Computed,
}

/// An `invokedynamic`.
#[derive(Debug)]
pub(crate) struct CallSite {
    pub name: Name,
    pub descriptor: Name,
    pub bootstrap: Arc<Member>,
    pub arguments: Vec<Constant>,
}
