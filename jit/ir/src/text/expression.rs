//! Parses pure values.

use super::ParseError;
use super::lexer::Token;
use super::names::{DIMENSIONS, INFIX, Named};
use super::parser::Parser;
use crate::{BinaryOp, Builtin, CompareOp, Node, Scalar, Type, UnaryOp, Value, ValueList};

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Value, ParseError> {
        self.nested(|parser| {
            let test = parser.operators(1)?;
            if !parser.tokens.eat("?") {
                return Ok(test);
            }
            let a = parser.expression()?;
            parser.tokens.expect(":")?;
            let b = parser.expression()?;
            parser.make(Node::Select(test, a, b))
        })
    }

    /// Expressions between commas, up to the end of the statement.
    pub(super) fn expressions(&mut self) -> Result<ValueList, ParseError> {
        let mut list = ValueList::new();
        while !self.tokens.at_statement_end() && (list.is_empty() || self.tokens.eat(",")) {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    fn operators(&mut self, weakest: u8) -> Result<Value, ParseError> {
        let mut left = self.operand()?;
        while let Some((_, precedence, node)) = INFIX.iter().find(|op| op.1 >= weakest && self.tokens.at(op.0)) {
            self.tokens.advance();
            let right = self.operators(precedence + 1)?;
            left = self.make(node(left, right))?;
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Value, ParseError> {
        match (self.tokens.peek(), self.tokens.ahead(1)) {
            (Token::Number(_), _) => self.literal(""),
            (Token::Word("-"), Token::Number(_)) => {
                self.tokens.advance();
                self.literal("-")
            }
            (&Token::Word(sign @ ("-" | "!")), _) => {
                self.tokens.advance();
                let operand = self.nested(Self::operand)?;
                self.make(Node::Unary(if sign == "-" { UnaryOp::Neg } else { UnaryOp::Not }, operand))
            }
            (Token::Word("("), _) => {
                self.tokens.advance();
                let inner = self.expression()?;
                self.tokens.expect(")")?;
                Ok(inner)
            }
            (Token::Word(_), Token::Word("(")) => self.call(),
            _ => {
                let name = self.tokens.name()?;
                match (self.values.get(name), leaf(name)) {
                    (Some(&value), _) => Ok(value),
                    (_, Some(node)) => self.make(node),
                    _ => self.tokens.error(format!("`{name}` is not defined")),
                }
            }
        }
    }

    fn literal(&mut self, sign: &str) -> Result<Value, ParseError> {
        let constant = self.tokens.take("a number in range", |token| {
            let Token::Number(digits) = token else { return None };
            let text = format!("{sign}{digits}");
            Some(match (text.strip_suffix('L'), text.strip_suffix('f')) {
                (Some(long), _) => Scalar::I64(long.parse().ok()?),
                (_, Some(float)) => Scalar::F32(float.parse().ok()?),
                _ if text.contains(['.', 'e']) => Scalar::F64(text.parse().ok()?),
                _ => Scalar::I32(text.parse().ok()?),
            })
        })?;
        self.make(Node::Const(constant))
    }

    fn call(&mut self) -> Result<Value, ParseError> {
        let name = self.tokens.name()?;
        self.tokens.expect("(")?;
        let args = self.expressions()?;
        self.tokens.expect(")")?;
        let node = match *args {
            [a] => None
                .or(UnaryOp::named(name).map(|op| Node::Unary(op, a)))
                .or(Type::named(name).map(|to| Node::Convert(to, a)))
                .or(name.strip_prefix("bitcast.").and_then(Type::named).map(|to| Node::Bitcast(to, a))),
            [a, b] => None
                .or(BinaryOp::named(name).map(|op| Node::Binary(op, a, b)))
                .or(CompareOp::named(name).map(|op| Node::Compare(op, a, b))),
            [a, b, c] if name == "fma" => Some(Node::Fma(a, b, c)),
            _ => None,
        };
        match node {
            Some(node) => self.make(node),
            None => self.tokens.error(format!("there is no operation `{name}` of {} operands", args.len())),
        }
    }

    fn make(&mut self, node: Node) -> Result<Value, ParseError> {
        let values = &mut self.function.values;
        if !values.is_well_typed(node) {
            let types: Vec<_> = node.operands().iter().map(|&operand| values.ty(operand).name()).collect();
            return self.tokens.error(format!("the operation does not apply to {}", types.join(" and ")));
        }
        Ok(if self.folds { values.make(node) } else { values.intern(node) })
    }
}

/// A truth value, a builtin such as `local_id.x`, or the bits of a float such as `f32.7fc00000`.
fn leaf(name: &str) -> Option<Node> {
    let Some((stem, suffix)) = name.split_once('.') else {
        return Some(Node::Const(Scalar::Bool(name.parse().ok()?)));
    };
    if let Some(ty) = Type::named(stem) {
        return Some(Node::Const(Scalar::from_bits(ty, u64::from_str_radix(suffix, 16).ok()?)));
    }
    let dimension = DIMENSIONS.iter().position(|&axis| axis == suffix)? as u8;
    Some(Node::Builtin(match stem {
        "local_id" => Builtin::LocalId(dimension),
        "group_id" => Builtin::GroupId(dimension),
        "local_size" => Builtin::LocalSize(dimension),
        "group_count" => Builtin::GroupCount(dimension),
        "global_offset" => Builtin::GlobalOffset(dimension),
        _ => return None,
    }))
}
