//! Parses a function's header, buffers and statements.

use super::ParseError;
use super::lexer::{Token, Tokens};
use super::names::Named;
use crate::{
    AtomicOp, BinaryOp, Block, Buffer, BufferData, Effect, Element, End, For, Function, If, Label, Loc, Loop,
    MatrixInput, Op, Region, SourceMap, Space, Stmt, SubgroupOp, Type, Value, ValueList,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Regions and expressions nest no deeper than this, which bounds the native stack.
const MAX_DEPTH: u32 = 200;

pub(super) struct Parser<'a> {
    pub tokens: Tokens<'a>,
    pub function: Function,
    pub source: SourceMap,
    pub values: FxHashMap<&'a str, Value>,
    pub locs: FxHashMap<&'a str, Loc>,
    pub folds: bool,
    buffers: FxHashMap<&'a str, Buffer>,
    labels: FxHashMap<&'a str, Label>,
    depth: u32,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, folds: bool) -> Result<Self, ParseError> {
        Ok(Parser {
            tokens: Tokens::new(text)?,
            function: Function::default(),
            source: SourceMap::default(),
            values: FxHashMap::default(),
            locs: FxHashMap::default(),
            folds,
            buffers: FxHashMap::default(),
            labels: FxHashMap::default(),
            depth: 0,
        })
    }

    pub fn function(mut self) -> Result<Function, ParseError> {
        self.tokens.skip_lines();
        self.tokens.expect("function")?;
        self.function.name = self.tokens.text().or_else(|_| self.tokens.name().map(String::from))?;
        self.tokens.expect("(")?;
        while !self.tokens.eat(")") {
            if !self.function.params.is_empty() {
                self.tokens.expect(",")?;
            }
            let name = self.tokens.name()?;
            self.tokens.expect(":")?;
            let param = self.function.add_param(self.tokens.word("a type", Type::named)?);
            self.values.insert(name, param);
        }
        if self.tokens.eat("group") {
            self.function.group_size = Some([self.tokens.number()?, self.tokens.number()?, self.tokens.number()?]);
        }
        self.function.is_alone = self.tokens.eat("alone");
        if self.tokens.eat("resident") {
            self.function.resident_groups = Some(self.tokens.number()?);
        }
        self.function.is_long = self.tokens.eat("long");
        self.function.body = self.region()?;
        self.tables()?;
        self.function.source = Arc::new(self.source);
        Ok(self.function)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, ParseError>) -> Result<T, ParseError> {
        if self.depth == MAX_DEPTH {
            return self.tokens.error(format!("nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn region(&mut self) -> Result<Region, ParseError> {
        self.tokens.expect("{")?;
        let mut stmts = Vec::new();
        let end = loop {
            self.tokens.skip_lines();
            let defines = matches!(self.tokens.ahead(1), Token::Word("=" | ":" | ","));
            match self.tokens.peek() {
                _ if defines => stmts.extend(self.nested(Self::definition)?),
                Token::Word("}" | "yield" | "exit" | "unreachable") => break self.end()?,
                Token::Word("global" | "local" | "private" | "constant") => self.declare_buffer()?,
                _ => stmts.push(self.nested(Self::statement)?),
            }
        };
        self.tokens.skip_lines();
        self.tokens.expect("}")?;
        Ok(Region { stmts, end })
    }

    fn end(&mut self) -> Result<End, ParseError> {
        Ok(if self.tokens.eat("exit") {
            let label = self.tokens.word("a label", |name| self.labels.get(name).copied())?;
            End::Exit(label, self.expressions()?)
        } else if self.tokens.eat("unreachable") {
            End::Unreachable
        } else {
            self.tokens.eat("yield");
            End::Yield(self.expressions()?)
        })
    }

    fn declare_buffer(&mut self) -> Result<(), ParseError> {
        let (space, name) = (self.tokens.name()?, self.tokens.name()?);
        let title = self.tokens.text().unwrap_or_else(|_| name.into());
        self.tokens.expect(":")?;
        let element = self.tokens.word("an element type", Element::named)?;
        let length = if self.tokens.at("[") { Some(self.index()?) } else { None };
        let space = match space {
            "global" => Space::Global,
            "local" => Space::Local,
            "private" => Space::Private,
            _ => Space::Constant(self.tokens.take("bytes in hexadecimal", |token| match token {
                Token::Text(digits) => hex::decode(digits).ok().map(Arc::from),
                _ => None,
            })?),
        };
        let (reduce, goes_on) = (self.tokens.eat("reduce"), self.tokens.eat("on"));
        let is_temporary = self.tokens.eat("temporary");
        let alias_class = if self.tokens.eat("alias") { Some(self.tokens.number()?) } else { None };
        let data =
            BufferData { reduce, goes_on, is_temporary, alias_class, ..BufferData::new(title, space, element, length) };
        self.buffers.insert(name, self.function.buffers.push(data));
        Ok(())
    }

    /// `names = statement`, or `name = expression`, which is no statement.
    fn definition(&mut self) -> Result<Option<Stmt>, ParseError> {
        let mut names = Vec::new();
        while names.is_empty() || self.tokens.eat(",") {
            let name = self.tokens.name()?;
            names
                .push((name, if self.tokens.eat(":") { Some(self.tokens.word("a type", Type::named)?) } else { None }));
        }
        self.tokens.expect("=")?;
        let has_effect = matches!(self.tokens.peek(), Token::Word("if" | "block" | "loop" | "for" | "load" | "atomic"));
        if let ([(name, None)], false) = (&names[..], has_effect) {
            let value = self.expression()?;
            self.values.insert(name, value);
            return Ok(None);
        }
        let mut stmt = self.statement()?;
        for (position, (name, written)) in names.into_iter().enumerate() {
            let evident = match &stmt {
                Stmt::Op(op) => op.effect.reads().map(|buffer| self.function.buffers[buffer].element.ty()),
                Stmt::For(count) => count.inits.get(position).map(|&init| self.function.values.ty(init)),
                _ => None,
            };
            let Some(ty) = written.or(evident) else { return self.tokens.error(format!("`{name}` needs a type")) };
            let result = self.define(name, ty);
            stmt.results_mut().push(result);
        }
        Ok(Some(stmt))
    }

    fn define(&mut self, name: &'a str, ty: Type) -> Value {
        let var = self.function.values.var(ty);
        self.values.insert(name, var);
        var
    }

    fn statement(&mut self) -> Result<Stmt, ParseError> {
        let results = ValueList::new();
        Ok(if self.tokens.eat("if") {
            let (test, then) = (self.expression()?, self.region()?);
            let otherwise = if self.tokens.eat("else") { self.region()? } else { Region::default() };
            Stmt::If(If { test, arms: [then, otherwise], results })
        } else if self.tokens.eat("block") {
            Stmt::Block(Block { label: self.new_label()?, body: self.region()?, results })
        } else if self.tokens.eat("loop") {
            let (parallel, label) = (self.tokens.eat("parallel"), self.new_label()?);
            let (params, inits) = self.carried()?;
            Stmt::Loop(Loop { label, params, inits, loc: self.loc()?, body: self.region()?, results, parallel })
        } else if self.tokens.eat("for") {
            Stmt::For(self.counted_loop()?)
        } else {
            let (effect, args) = self.effect()?;
            Stmt::Op(Op { effect, args, results, loc: self.loc()? })
        })
    }

    fn counted_loop(&mut self) -> Result<For, ParseError> {
        let (parallel, name) = (self.tokens.eat("parallel"), self.tokens.name()?);
        self.tokens.expect("in")?;
        let start = self.expression()?;
        self.tokens.expect("..")?;
        let (end, ty) = (self.expression()?, self.function.values.ty(start));
        if !ty.is_int() {
            return self.tokens.error("a counter is an integer");
        }
        let step = if self.tokens.eat("step") { self.expression()? } else { self.function.values.number(ty, 1) };
        let index = self.define(name, ty);
        let (params, inits) = self.carried()?;
        let (loc, body) = (self.loc()?, self.region()?);
        Ok(For { index, start, end, step, params, inits, body, results: ValueList::new(), parallel, loc })
    }

    fn new_label(&mut self) -> Result<Label, ParseError> {
        let label = self.function.new_label();
        self.labels.insert(self.tokens.name()?, label);
        Ok(label)
    }

    fn carried(&mut self) -> Result<(ValueList, ValueList), ParseError> {
        let (mut params, mut inits) = (ValueList::new(), ValueList::new());
        while self.tokens.eat(if params.is_empty() { "with" } else { "," }) {
            let name = self.tokens.name()?;
            self.tokens.expect("=")?;
            let init = self.expression()?;
            params.push(self.define(name, self.function.values.ty(init)));
            inits.push(init);
        }
        Ok((params, inits))
    }

    fn effect(&mut self) -> Result<(Effect, ValueList), ParseError> {
        let mut args = ValueList::new();
        let effect = match self.tokens.name()? {
            "load" => Effect::Load(self.element(&mut args)?),
            "store" => Effect::Store(self.element(&mut args)?),
            "atomic" => {
                let op = self.tokens.word("an atomic operation", |name| match name {
                    "exchange" => Some(AtomicOp::Exchange),
                    "compare_exchange" => Some(AtomicOp::CompareExchange),
                    _ => BinaryOp::named(name).map(AtomicOp::Combine),
                })?;
                Effect::Atomic(op, self.element(&mut args)?)
            }
            "check" => Effect::Check(self.site()?),
            "barrier" => Effect::Barrier,
            "threads" => Effect::Threads(self.tokens.number()?),
            "describe_device" => Effect::DescribeDevice,
            "launch" => Effect::Launch(self.tokens.number()?),
            "copy" => {
                let (count, to) = (self.tokens.number()?, self.element(&mut args)?);
                Effect::Copy { to, from: self.element(&mut args)?, count }
            }
            "shuffle" => Effect::Subgroup(SubgroupOp::Shuffle),
            "fold" => Effect::Subgroup(SubgroupOp::Fold(self.tokens.word("an operation", BinaryOp::named)?)),
            "ballot" => Effect::Subgroup(SubgroupOp::Ballot),
            "double_mma" => Effect::Subgroup(SubgroupOp::DoubleMma),
            "mfma" => Effect::Subgroup(SubgroupOp::Mfma(self.tokens.word("a matrix input", MatrixInput::named)?)),
            "mma" => Effect::Subgroup(SubgroupOp::Mma(self.tokens.word("a matrix input", MatrixInput::named)?)),
            "load_matrix" => {
                let transposed = self.tokens.eat("transposed");
                Effect::Subgroup(SubgroupOp::LoadMatrix { from: self.element(&mut args)?, transposed })
            }
            "start_product" => {
                let input = self.tokens.word("a matrix input", MatrixInput::named)?;
                let transposed = ["transposed_a", "transposed_b"].map(|word| self.tokens.eat(word));
                Effect::Subgroup(SubgroupOp::StartProduct { from: self.element(&mut args)?, input, transposed })
            }
            "await_products" => Effect::Subgroup(SubgroupOp::AwaitProducts(self.tokens.number()?)),
            "commit_copies" => Effect::CommitCopies,
            "await_copies" => Effect::AwaitCopies(self.tokens.number()?),
            "notice" => Effect::Notice(self.tokens.text()?.into()),
            "print" => Effect::Print(self.tokens.text()?.into()),
            other => return self.tokens.error(format!("there is no statement `{other}`")),
        };
        self.tokens.eat(",");
        args.extend(self.expressions()?);
        Ok((effect, args))
    }

    /// `buffer[index]`, whose index joins `args`.
    fn element(&mut self, args: &mut ValueList) -> Result<Buffer, ParseError> {
        self.tokens.eat(",");
        let buffer = self.tokens.word("a buffer", |name| self.buffers.get(name).copied())?;
        args.push(self.index()?);
        Ok(buffer)
    }

    fn index(&mut self) -> Result<Value, ParseError> {
        self.tokens.expect("[")?;
        let index = self.expression()?;
        self.tokens.expect("]")?;
        Ok(index)
    }
}
