//! The hash-consed graph of pure values.

use crate::{BinaryOp, Builtin, CompareOp, Element, Scalar, Type, UnaryOp};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

/// A node of [`Values`]. Operands always have smaller numbers than their users.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// How a value is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A constant.
    Const(Scalar),
    /// The function's scalar parameter with this index.
    Param(u32, Type),
    /// The thread's place in the grid.
    Builtin(Builtin),
    /// A variable, defined by exactly one statement. Variables are never shared.
    Var(Type),
    /// An operation on one value.
    Unary(UnaryOp, Value),
    /// An operation on two values.
    Binary(BinaryOp, Value, Value),
    /// A comparison.
    Compare(CompareOp, Value, Value),
    /// `test ? a : b`.
    Select(Value, Value, Value),
    /// `a * b + c`, rounded once.
    Fma(Value, Value, Value),
    /// Java's cast to a numeric type, saturating from floats. A `Bool` becomes 0 or 1.
    Convert(Type, Value),
    /// The same bits as another type of the same width.
    Bitcast(Type, Value),
    /// A call, whose operands come first in the array. It occurs in lowered kernels only.
    Call(Callee, [Value; 3]),
}

/// A pure routine that stands in for an operation that a device lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Callee {
    /// Its position among the routines of its kernel.
    pub number: u8,
    /// How many operands it takes.
    pub operands: u8,
    /// The type of its result.
    pub ty: Type,
}

/// The operands of a node. Every walk asks for them, so unlike a `SmallVec` they never involve the heap.
#[derive(Clone, Copy)]
pub struct Operands {
    values: [Value; 3],
    count: u8,
}

impl Operands {
    /// Takes at most three.
    #[inline]
    pub fn of<const COUNT: usize>(operands: [Value; COUNT]) -> Operands {
        let mut values = [Value(0); 3];
        values[..COUNT].copy_from_slice(&operands);
        Operands { values, count: COUNT as u8 }
    }
}

impl std::ops::Deref for Operands {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.values[..self.count.into()]
    }
}

impl IntoIterator for Operands {
    type Item = Value;
    type IntoIter = std::iter::Take<std::array::IntoIter<Value, 3>>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.values.into_iter().take(self.count.into())
    }
}

impl Node {
    /// The operands, in order.
    #[inline]
    pub fn operands(self) -> Operands {
        match self {
            Node::Const(_) | Node::Param(..) | Node::Builtin(_) | Node::Var(_) => Operands::of([]),
            Node::Unary(_, a) | Node::Convert(_, a) | Node::Bitcast(_, a) => Operands::of([a]),
            Node::Binary(_, a, b) | Node::Compare(_, a, b) => Operands::of([a, b]),
            Node::Select(a, b, c) | Node::Fma(a, b, c) => Operands::of([a, b, c]),
            Node::Call(callee, values) => Operands { values, count: callee.operands },
        }
    }

    /// The same operation on other operands.
    pub fn map(self, mut f: impl FnMut(Value) -> Value) -> Node {
        match self {
            Node::Const(_) | Node::Param(..) | Node::Builtin(_) | Node::Var(_) => self,
            Node::Unary(op, a) => Node::Unary(op, f(a)),
            Node::Convert(to, a) => Node::Convert(to, f(a)),
            Node::Bitcast(to, a) => Node::Bitcast(to, f(a)),
            Node::Binary(op, a, b) => Node::Binary(op, f(a), f(b)),
            Node::Compare(op, a, b) => Node::Compare(op, f(a), f(b)),
            Node::Select(a, b, c) => Node::Select(f(a), f(b), f(c)),
            Node::Fma(a, b, c) => Node::Fma(f(a), f(b), f(c)),
            Node::Call(callee, args) => Node::Call(callee, args.map(f)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    node: Node,
    ty: Type,
    newest_var: Option<Value>,
    uniform: bool,
}

/// All values of a function. Equal computations are the same [`Value`], and unused ones are simply never emitted.
#[derive(Clone, Debug, Default)]
pub struct Values {
    entries: PrimaryMap<Value, Entry>,
    interned: FxHashMap<Node, Value>,
}

impl PartialEq for Values {
    fn eq(&self, other: &Values) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Values {}

impl std::hash::Hash for Values {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.entries.values().for_each(|entry| entry.node.hash(state));
    }
}

impl std::ops::Index<Value> for Values {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.entries[value].node
    }
}

impl Values {
    /// The value of `node`, simplified as far as is exact.
    pub fn make(&mut self, node: Node) -> Value {
        match self.interned.get(&node) {
            Some(&value) => value,
            None => self.fold(node),
        }
    }

    /// The value of exactly `node`, with no simplification.
    pub fn intern(&mut self, node: Node) -> Value {
        if let Some(&value) = self.interned.get(&node) {
            return value;
        }
        let is_var = matches!(node, Node::Var(_));
        let operands = node.operands();
        let entry = Entry {
            node,
            ty: self.result_type(node),
            newest_var: if is_var {
                Some(self.next())
            } else {
                operands.iter().filter_map(|&v| self.newest_var(v)).max()
            },
            uniform: match node {
                Node::Var(_) | Node::Builtin(_) => false,
                Node::Unary(op, _) if op.is_estimate() => false,
                _ => operands.iter().all(|&v| self.is_uniform(v)),
            },
        };
        let value = self.entries.push(entry);
        if !is_var {
            self.interned.insert(node, value);
        }
        value
    }

    fn result_type(&self, node: Node) -> Type {
        match node {
            Node::Const(constant) => constant.ty(),
            Node::Param(_, ty) | Node::Var(ty) | Node::Convert(ty, _) | Node::Bitcast(ty, _) => ty,
            Node::Builtin(_) | Node::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros | UnaryOp::FloatToHalf, _) => {
                Type::I32
            }
            Node::Unary(UnaryOp::HalfToFloat, _) => Type::F32,
            Node::Compare(..) => Type::Bool,
            Node::Call(callee, _) => callee.ty,
            Node::Unary(_, a) | Node::Binary(_, a, _) | Node::Select(_, a, _) | Node::Fma(a, ..) => self.ty(a),
        }
    }

    /// The value's type.
    pub fn ty(&self, value: Value) -> Type {
        self.entries[value].ty
    }

    /// The number of values made so far.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The number that the next new value will get.
    pub fn next(&self) -> Value {
        self.entries.next_key()
    }

    /// The most recently made variable that `value` depends on.
    pub fn newest_var(&self, value: Value) -> Option<Value> {
        self.entries[value].newest_var
    }

    /// Whether `value` depends on parameters and constants only, so that the host can compute it.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.entries[value].uniform
    }

    /// The constant that `value` is, if any.
    pub fn as_const(&self, value: Value) -> Option<Scalar> {
        match self[value] {
            Node::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The integer constant that `value` is, if any.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.as_const(value)?.as_int()
    }

    /// A new variable, for a statement to define.
    pub fn var(&mut self, ty: Type) -> Value {
        self.intern(Node::Var(ty))
    }

    /// A new variable of the type of `value`.
    pub fn var_like(&mut self, value: Value) -> Value {
        self.var(self.ty(value))
    }

    /// A constant.
    pub fn constant(&mut self, constant: impl Into<Scalar>) -> Value {
        self.intern(Node::Const(constant.into()))
    }

    /// The number `n` as a constant of the numeric type `ty`.
    pub fn number(&mut self, ty: Type, n: i64) -> Value {
        self.constant(Scalar::I64(n).convert(ty))
    }

    /// A builtin.
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.intern(Node::Builtin(builtin))
    }

    /// The thread's index in the whole grid, less any [`Builtin::GlobalOffset`].
    pub fn global_id(&mut self, dimension: u8) -> Value {
        let [group, size, local] =
            [Builtin::GroupId, Builtin::LocalSize, Builtin::LocalId].map(|id| self.builtin(id(dimension)));
        let first = self.mul(group, size);
        self.add(first, local)
    }

    /// An operation on one value.
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.make(Node::Unary(op, a))
    }

    /// An operation on two values.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.make(Node::Binary(op, a, b))
    }

    /// An operation whose second operand is the number `n`.
    pub fn binary_imm(&mut self, op: BinaryOp, a: Value, n: i64) -> Value {
        let b = self.number(if op.is_shift() { Type::I32 } else { self.ty(a) }, n);
        self.binary(op, a, b)
    }

    /// A comparison.
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.make(Node::Compare(op, a, b))
    }

    /// A comparison whose second operand is the number `n`.
    pub fn compare_imm(&mut self, op: CompareOp, a: Value, n: i64) -> Value {
        let b = self.number(self.ty(a), n);
        self.compare(op, a, b)
    }

    /// `test ? a : b`.
    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        self.make(Node::Select(test, a, b))
    }

    /// Java's cast.
    pub fn convert(&mut self, to: Type, a: Value) -> Value {
        self.make(Node::Convert(to, a))
    }

    /// The same bits as another type.
    pub fn bitcast(&mut self, to: Type, a: Value) -> Value {
        self.make(Node::Bitcast(to, a))
    }

    /// What a load gives after `value` was stored in such an element.
    pub fn as_stored(&mut self, element: Element, value: Value) -> Value {
        match element {
            Element::U16 => self.binary_imm(BinaryOp::And, value, 0xffff),
            Element::I8 | Element::I16 => {
                let spare = 32 - 8 * i64::from(element.bytes());
                let raised = self.binary_imm(BinaryOp::Shl, value, spare);
                self.binary_imm(BinaryOp::Shr, raised, spare)
            }
            _ => value,
        }
    }

    /// `a + b`.
    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Add, a, b)
    }

    /// `a - b`.
    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Sub, a, b)
    }

    /// `a * b`.
    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Mul, a, b)
    }

    /// `a & b`.
    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::And, a, b)
    }

    /// `a | b`.
    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Or, a, b)
    }

    /// `!a`.
    pub fn not(&mut self, a: Value) -> Value {
        self.unary(UnaryOp::Not, a)
    }

    /// Splits an integer into a part with no constant term, if it is not a constant, and that term.
    pub fn split_offset(&self, value: Value) -> (Option<Value>, i64) {
        match self[value] {
            Node::Binary(BinaryOp::Add, base, offset) => self.as_int(offset).map(|n| (Some(base), n)),
            _ => self.as_int(value).map(|n| (None, n)),
        }
        .unwrap_or((Some(value), 0))
    }
}
