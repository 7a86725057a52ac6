//! Exact simplifications, applied as values are made.
//!
//! Besides the usual identities they keep a normal form that analyses rely on: a constant is the second operand, and
//! the constant term of an integer sum is outermost, so that neighbouring indices share their base.

use crate::{BinaryOp, CompareOp, Node, Scalar, Type, UnaryOp, Value, Values};
use BinaryOp::*;

impl Values {
    pub(crate) fn fold(&mut self, node: Node) -> Value {
        if node.operands().iter().all(|&operand| self.as_const(operand).is_some())
            && let Some(result) = node.apply(|operand| self.as_const(operand).expect("just tested"))
        {
            return self.constant(result);
        }
        let simpler = match node {
            Node::Unary(op, a) => self.fold_unary(op, a),
            Node::Binary(op, a, b) if op.commutes() && self.rank(a) > self.rank(b) => Some(self.binary(op, b, a)),
            Node::Binary(op, a, b) => match self.ty(a) {
                Type::Bool => self.fold_logic(op, a, b),
                Type::I32 | Type::I64 => self.fold_sum(op, a, b).or_else(|| self.fold_int(op, a, b)),
                Type::F32 | Type::F64 => self.fold_float(op, a, b),
            },
            Node::Compare(op, a, b) => self.fold_compare(op, a, b),
            Node::Select(test, a, b) => self.fold_select(test, a, b),
            Node::Convert(to, a) | Node::Bitcast(to, a) if self.ty(a) == to => Some(a),
            Node::Convert(to, a) => self.fold_convert(to, a),
            Node::Bitcast(_, a) => match self[a] {
                Node::Bitcast(_, original) => Some(original),
                _ => None,
            },
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(node))
    }

    fn rank(&self, value: Value) -> (bool, Value) {
        (self.as_const(value).is_some(), value)
    }

    fn fold_unary(&mut self, op: UnaryOp, a: Value) -> Option<Value> {
        match (op, self[a]) {
            (UnaryOp::Neg | UnaryOp::Not, Node::Unary(inner, x)) if inner == op => Some(x),
            (UnaryOp::Abs, Node::Unary(UnaryOp::Abs | UnaryOp::Neg, x)) => Some(self.unary(op, x)),
            (UnaryOp::Not, Node::Compare(compare, x, y)) => {
                let ordered = self.ty(x).is_int();
                let negated = match compare {
                    CompareOp::Eq => CompareOp::Ne,
                    CompareOp::Ne => CompareOp::Eq,
                    CompareOp::Lt if ordered => CompareOp::Le,
                    CompareOp::Le if ordered => CompareOp::Lt,
                    CompareOp::ULt => CompareOp::ULe,
                    CompareOp::ULe => CompareOp::ULt,
                    CompareOp::Lt | CompareOp::Le => return None,
                };
                Some(self.compare(negated, y, x))
            }
            _ => None,
        }
    }

    fn fold_logic(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        match (op, self.as_const(b).map(Scalar::is_true)) {
            (And, Some(true)) | (Or | Xor, Some(false)) => Some(a),
            (And, Some(false)) | (Or, Some(true)) => Some(b),
            (Xor, Some(true)) => Some(self.not(a)),
            (And | Or, None) if a == b => Some(a),
            (And | Or, None) if self[b] == Node::Unary(UnaryOp::Not, a) => Some(self.constant(op == Or)),
            _ => None,
        }
    }

    /// Moves constant terms outwards. Integers form a ring, so this is exact despite overflow.
    fn fold_sum(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let ((left, m), (right, n)) = (self.split_offset(a), self.split_offset(b));
        let (base, offset) = match (op, left, right) {
            // `~x + 1` is a negation, which some drivers need to have spelt in a special way.
            (Add, Some(x), None)
                if n == 1
                    && m == 0
                    && let Some(y) = self.complemented(x) =>
            {
                (self.unary(UnaryOp::Neg, y), 0)
            }
            (Add, Some(x), None) if m != 0 || n == 0 => (x, m.wrapping_add(n)),
            (Add, Some(x), Some(y)) if m != 0 || n != 0 => (self.add(x, y), m.wrapping_add(n)),
            (Sub, Some(x), None) => (x, m.wrapping_sub(n)),
            (Sub, None, Some(y)) => (self.unary(UnaryOp::Neg, y), m.wrapping_sub(n)),
            (Sub, Some(x), Some(y)) if m != 0 || n != 0 => (self.sub(x, y), m.wrapping_sub(n)),
            (Mul, Some(x), None) if m != 0 => (self.mul(x, b), m.wrapping_mul(n)),
            _ => return None,
        };
        Some(if offset == 0 { base } else { self.binary_imm(Add, base, offset) })
    }

    /// The `x` of `~x`.
    fn complemented(&self, value: Value) -> Option<Value> {
        let Node::Binary(Xor, x, mask) = self[value] else { return None };
        (self.as_int(mask) == Some(-1)).then_some(x)
    }

    fn fold_int(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        // `Math.clamp` takes an `int` as a `long`.
        if matches!(op, Min | Max)
            && let Some((x, y)) = self.narrowed(a).zip(self.narrowed(b))
        {
            let extreme = self.binary(op, x, y);
            return Some(self.convert(ty, extreme));
        }
        let Some(n) = self.as_int(b) else {
            return match (op, self[a], self[b]) {
                (Sub | Xor, ..) if a == b => Some(self.number(ty, 0)),
                (And | Or | Min | Max, ..) if a == b => Some(a),
                (Sub, Node::Binary(Add, x, y), _) if x == b || y == b => Some(if x == b { y } else { x }),
                (Add, _, Node::Binary(Sub, x, y)) if y == a => Some(x),
                (Add, _, Node::Unary(UnaryOp::Neg, y)) => Some(self.sub(a, y)),
                (Add, Node::Unary(UnaryOp::Neg, x), _) => Some(self.sub(b, x)),
                _ => None,
            };
        };
        let count = n & i64::from(ty.bits() - 1);
        match (op, n, self[a]) {
            (Shl | Shr | UShr, ..) if count == 0 => Some(a),
            (Shl, ..) if self.split_offset(a).1 != 0 => Some(self.binary_imm(Mul, a, 1 << count)),
            (Shl | Shr | UShr, ..) if count != n => Some(self.binary_imm(op, a, count)),
            (Or | Xor, 0, _) | (Mul | Div | UDiv, 1, _) | (And, -1, _) => Some(a),
            (Mul | And, 0, _) | (Rem | URem, 1, _) | (Rem, -1, _) => Some(self.number(ty, 0)),
            (Or, -1, _) => Some(b),
            (Mul | Div, -1, _) => Some(self.unary(UnaryOp::Neg, a)),
            (UDiv, 2.., _) if n.count_ones() == 1 => Some(self.binary_imm(UShr, a, n.trailing_zeros().into())),
            (URem, 2.., _) if n.count_ones() == 1 => Some(self.binary_imm(And, a, n - 1)),
            (And, 1, Node::Convert(_, flag)) if self.ty(flag) == Type::Bool => Some(a),
            (Mul | And | Or | Xor | Min | Max, _, Node::Binary(inner, x, m))
                if inner == op && self.as_const(m).is_some() =>
            {
                let both = self.binary(op, m, b);
                Some(self.binary(op, x, both))
            }
            _ => None,
        }
    }

    fn fold_float(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let Some(constant) = self.as_const(b) else {
            return (matches!(op, Min | Max) && a == b).then_some(a);
        };
        let x = constant.as_float()?;
        match op {
            Mul | Div if x == 1.0 => Some(a),
            Add | Sub if x == 0.0 && x.is_sign_negative() == (op == Add) => Some(a),
            // The reciprocal of a moderate power of two is exact.
            Div if x.to_bits() << 12 == 0 && (1e-30..1e30).contains(&x.abs()) => {
                let reciprocal = self.constant(Scalar::F64(x.recip()).convert(constant.ty()));
                Some(self.mul(a, reciprocal))
            }
            _ => None,
        }
    }

    fn fold_compare(&mut self, op: CompareOp, a: Value, b: Value) -> Option<Value> {
        if matches!(op, CompareOp::Eq | CompareOp::Ne) && self.rank(a) > self.rank(b) {
            return Some(self.compare(op, b, a));
        }
        if a == b && self.ty(a).is_int() {
            return Some(self.constant(matches!(op, CompareOp::Eq | CompareOp::Le | CompareOp::ULe)));
        }
        if let (Some(x), Some(y)) = (self.narrowed(a), self.narrowed(b))
            && !matches!(op, CompareOp::ULt | CompareOp::ULe)
        {
            return Some(self.compare(op, x, y));
        }
        if let (CompareOp::Eq | CompareOp::Ne, Node::Convert(_, x), Node::Convert(_, y)) = (op, self[a], self[b])
            && [x, y].iter().all(|&flag| self.ty(flag) == Type::Bool)
        {
            let differ = self.binary(Xor, x, y);
            return Some(if op == CompareOp::Eq { self.not(differ) } else { differ });
        }
        // Booleans, three-way comparisons and tags are choices among constants, which a comparison sees through.
        let choice = if self.as_const(b).is_some() { a } else { self.as_const(a).map(|_| b)? };
        let (test, x, y) = match self[choice] {
            Node::Convert(ty, flag) if self.ty(flag) == Type::Bool => (flag, self.number(ty, 1), self.number(ty, 0)),
            Node::Select(test, x, y) if self.is_choice_of_constants(choice, 3) => (test, x, y),
            _ => return None,
        };
        let [x, y] = [x, y].map(|arm| if choice == a { self.compare(op, arm, b) } else { self.compare(op, a, arm) });
        Some(self.select(test, x, y))
    }

    fn is_choice_of_constants(&self, value: Value, depth: u32) -> bool {
        match self[value] {
            Node::Const(_) => true,
            Node::Convert(_, flag) => self.ty(flag) == Type::Bool,
            Node::Select(_, a, b) if depth > 0 => [a, b].iter().all(|&arm| self.is_choice_of_constants(arm, depth - 1)),
            _ => false,
        }
    }

    /// The `F32` or `I32` that an `F64` or `I64` equals, if that is evident.
    fn narrowed(&mut self, wide: Value) -> Option<Value> {
        let narrow = match self.ty(wide) {
            Type::F64 => Type::F32,
            Type::I64 => Type::I32,
            _ => return None,
        };
        match self[wide] {
            Node::Convert(_, original) if self.ty(original) == narrow => Some(original),
            Node::Const(c) if c.convert(narrow).convert(c.ty()) == c => Some(self.constant(c.convert(narrow))),
            _ => None,
        }
    }

    fn fold_select(&mut self, test: Value, a: Value, b: Value) -> Option<Value> {
        match (self[test], self[a], self[b]) {
            (Node::Const(known), ..) => Some(if known.is_true() { a } else { b }),
            _ if a == b => Some(a),
            (Node::Unary(UnaryOp::Not, inverse), ..) => Some(self.select(inverse, b, a)),
            (_, Node::Select(inner, x, _), _) if inner == test => Some(self.select(test, x, b)),
            (_, _, Node::Select(inner, _, y)) if inner == test => Some(self.select(test, a, y)),
            (_, Node::Const(Scalar::Bool(true)), _) => Some(self.or(test, b)),
            (_, _, Node::Const(Scalar::Bool(false))) => Some(self.and(test, a)),
            (_, Node::Const(Scalar::Bool(false)), _) | (_, _, Node::Const(Scalar::Bool(true))) => {
                let inverse = self.not(test);
                Some(if self.as_const(a).is_some() { self.and(inverse, b) } else { self.or(inverse, a) })
            }
            (Node::Compare(op @ (CompareOp::Eq | CompareOp::Ne), x, y), ..)
                if self.ty(x).is_int() && [(x, y), (y, x)].contains(&(a, b)) =>
            {
                Some(if op == CompareOp::Ne { a } else { b })
            }
            (Node::Compare(CompareOp::Lt | CompareOp::Le, x, y), ..) if self.ty(x).is_int() && (x, y) == (a, b) => {
                Some(self.binary(Min, a, b))
            }
            (Node::Compare(CompareOp::Lt | CompareOp::Le, x, y), ..) if self.ty(x).is_int() && (x, y) == (b, a) => {
                Some(self.binary(Max, a, b))
            }
            _ => match (self.as_int(a), self.as_int(b)) {
                (Some(1), Some(0)) => Some(self.convert(self.ty(a), test)),
                (Some(0), Some(1)) => {
                    let inverse = self.not(test);
                    Some(self.convert(self.ty(a), inverse))
                }
                _ => None,
            },
        }
    }

    fn fold_convert(&mut self, to: Type, a: Value) -> Option<Value> {
        if let Node::Convert(_, original) = self[a]
            && matches!(
                (self.ty(original), self.ty(a)),
                (Type::I32, Type::I64 | Type::F64) | (Type::F32, Type::F64) | (Type::Bool, Type::I32 | Type::I64)
            )
        {
            return Some(self.convert(to, original));
        }
        if self.ty(a) != Type::F64 {
            return None;
        }
        // A double has over twice a float's precision, so rounding twice is harmless for these operations (Figueroa).
        let narrow = match self[a] {
            Node::Unary(op @ (UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Rint | UnaryOp::Abs | UnaryOp::Neg), x) => {
                Node::Unary(op, self.narrowed(x)?)
            }
            Node::Unary(UnaryOp::Sqrt, x) if to == Type::F32 => Node::Unary(UnaryOp::Sqrt, self.narrowed(x)?),
            Node::Binary(op, x, y) if to == Type::F32 => Node::Binary(op, self.narrowed(x)?, self.narrowed(y)?),
            _ => return None,
        };
        let narrow = self.make(narrow);
        Some(self.convert(to, narrow))
    }
}
