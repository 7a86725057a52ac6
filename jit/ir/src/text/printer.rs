//! Prints a function. It never panics on a malformed one, since that is when it is needed most.

use super::names::{CONDITIONAL, DIMENSIONS, INFIX, Named, PREFIX};
use crate::{
    AtomicOp, Buffer, Builtin, Effect, End, Function, Label, Loc, Node, Op, Piece, Region, Scalar, Site, Space, Stmt,
    SubgroupOp, UnaryOp, Value,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

/// A longer expression gets a name, even if it is used once.
const LONGEST_EXPRESSION: usize = 60;
const ATOM: u8 = PREFIX + 1;

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer {
            function: self,
            brief: out.alternate(),
            out: String::new(),
            indent: 0,
            uses: count_uses(self),
            spelt: FxHashMap::default(),
            names: 0,
            labels: FxHashMap::default(),
            locs: Vec::new(),
            loc_numbers: FxHashMap::default(),
            sites: BTreeSet::new(),
        };
        printer.function();
        out.write_str(&printer.out)
    }
}

impl Display for Scalar {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Scalar::Bool(x) => write!(out, "{x}"),
            Scalar::I32(x) => write!(out, "{x}"),
            Scalar::I64(x) => write!(out, "{x}L"),
            Scalar::F32(x) if x.is_finite() => write!(out, "{x:?}f"),
            Scalar::F64(x) if x.is_finite() => write!(out, "{x:?}"),
            _ => write!(out, "{}.{:x}", self.ty().name(), self.bits()),
        }
    }
}

fn count_uses(function: &Function) -> SecondaryMap<Value, u32> {
    let mut pending: Vec<Value> = function.buffers.values().filter_map(|data| data.length).collect();
    function.body.walk_uses(&mut |value| pending.push(value));
    let mut uses = SecondaryMap::new();
    while let Some(value) = pending.pop() {
        uses[value] += 1;
        if uses[value] == 1 {
            pending.extend(function.values[value].operands());
        }
    }
    uses
}

struct Printer<'a> {
    function: &'a Function,
    brief: bool,
    out: String,
    indent: usize,
    uses: SecondaryMap<Value, u32>,
    /// The name or the expression of each value, with its precedence.
    spelt: FxHashMap<Value, (String, u8)>,
    names: u32,
    labels: FxHashMap<Label, usize>,
    locs: Vec<Loc>,
    loc_numbers: FxHashMap<Loc, usize>,
    sites: BTreeSet<Site>,
}

/// `prefix` and the item, or nothing.
fn pieces(pieces: &[Piece]) -> String {
    fn spell(piece: &Piece) -> String {
        match piece {
            Piece::Text(text) => format!("{text:?}"),
            Piece::Operand(index, descriptor) => format!("{index} {descriptor}"),
            Piece::Formatted(conversion, piece) => format!("format {conversion:?} {}", spell(piece)),
        }
    }
    format!("[{}]", pieces.iter().map(spell).collect::<Vec<_>>().join(" "))
}

fn optional(prefix: &str, item: Option<impl Display>) -> String {
    item.map_or_else(String::new, |item| format!("{prefix}{item}"))
}

fn flag(word: &str, set: bool) -> &str {
    if set { word } else { "" }
}

impl Printer<'_> {
    fn line(&mut self, text: &str) {
        self.out.extend(std::iter::repeat_n("    ", self.indent).chain([text.trim_end(), "\n"]));
    }

    fn function(&mut self) {
        let function = self.function;
        let params: Vec<_> = function.params.iter().enumerate().map(|(k, ty)| format!("p{k}: {}", ty.name())).collect();
        let group = optional(" group ", function.group_size.map(|[x, y, z]| format!("{x} {y} {z}")));
        let alone = if function.is_alone { " alone" } else { "" };
        let resident = optional(" resident ", function.resident_groups);
        let long = if function.is_long { " long" } else { "" };
        self.line(&format!("function {:?}({}){group}{alone}{resident}{long} {{", function.name, params.join(", ")));
        self.indent += 1;
        function.buffers.keys().for_each(|buffer| self.buffer(buffer));
        self.indent -= 1;
        self.region(&function.body);
        self.line("}");
        if !self.brief {
            self.tables();
        }
    }

    fn buffer(&mut self, buffer: Buffer) {
        let data = &self.function.buffers[buffer];
        let (space, bytes) = match &data.space {
            Space::Global => ("global", None),
            Space::Local => ("local", None),
            Space::Private => ("private", None),
            Space::Constant(bytes) => ("constant", Some(format!("\"{}\"", hex::encode(bytes)))),
        };
        let length = optional("", data.length.map(|length| format!("[{}]", self.value(length))));
        let facts = [
            optional(" ", bytes),
            flag(if data.goes_on { " reduce on" } else { " reduce" }, data.reduce).into(),
            flag(" temporary", data.is_temporary).into(),
            optional(" alias ", data.alias_class),
        ];
        self.line(&format!("{space} {buffer} {:?}: {}{length}{}", data.name, data.element.name(), facts.concat()));
    }

    fn tables(&mut self) {
        let source = &self.function.source;
        let mut sites = std::mem::take(&mut self.sites);
        for (site, data) in source.sites.iter().rev() {
            if sites.contains(&site) {
                sites.extend(data.cause.iter().chain(&data.suppressed));
            }
        }
        for site in sites {
            let Some(data) = source.sites.get(site) else { continue };
            let fields =
                data.fields.iter().map(|it| format!(" field {:?} {:?} {}", it.name, it.descriptor, pieces(&it.value)));
            let mut details = optional(" ", data.message.as_deref().map(pieces));
            details.extend(fields.chain([optional(" cause ", data.cause)]));
            details.extend(data.suppressed.iter().map(|other| format!(" suppressed {other}")));
            let (implicit, loc) = (flag(" implicit", data.implicit), self.loc(data.loc));
            self.line(&format!("{site}{implicit} {:?}{details}{loc}", data.exception));
        }
        let mut number = 0;
        while let Some(frame) = self.locs.get(number).and_then(|&loc| source.locs.get(loc)) {
            let file = optional(" ", frame.file.as_ref().map(|file| format!("{file:?}")));
            let (line, caller) = (optional(" ", frame.line), self.loc(frame.caller));
            self.line(&format!("loc{number} {:?} {:?}{file}{line}{caller}", frame.class, frame.method));
            number += 1;
        }
    }

    fn loc(&mut self, loc: Option<Loc>) -> String {
        let number = loc.filter(|_| !self.brief).map(|loc| {
            *self.loc_numbers.entry(loc).or_insert_with(|| {
                self.locs.push(loc);
                self.locs.len() - 1
            })
        });
        optional(" @loc", number)
    }

    fn label(&mut self, label: Label) -> String {
        let next = self.labels.len();
        format!("L{}", self.labels.entry(label).or_insert(next))
    }

    fn region(&mut self, region: &Region) {
        self.indent += 1;
        region.stmts.iter().for_each(|stmt| self.stmt(stmt));
        let args = self.values(region.end.args()).join(", ");
        match &region.end {
            End::Yield(values) if values.is_empty() => {}
            End::Yield(_) => self.line(&format!("yield {args}")),
            End::Exit(label, _) => {
                let label = self.label(*label);
                self.line(&format!("exit {label} {args}"));
            }
            End::Unreachable => self.line("unreachable"),
        }
        self.indent -= 1;
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let args = self.values(&stmt.args());
        let typed = match stmt {
            Stmt::Op(op) => op.effect.reads().is_none() || op.effect.is_convergent(),
            _ => !matches!(stmt, Stmt::For(_)),
        };
        let results = stmt.results().iter().map(|&result| {
            let ty = typed.then(|| self.function.values.ty(result).name());
            self.name(result) + &optional(": ", ty)
        });
        let results = results.collect::<Vec<_>>().join(", ");
        let head = match stmt {
            Stmt::Op(op) => self.op(op, &args),
            Stmt::If(_) => format!("if {} {{", args[0]),
            Stmt::Block(block) => format!("block {} {{", self.label(block.label)),
            Stmt::Loop(repeat) => {
                let (label, carried) = (self.label(repeat.label), self.carried(&repeat.params, &args));
                format!("loop {}{label}{carried}{} {{", flag("parallel ", repeat.parallel), self.loc(repeat.loc))
            }
            Stmt::For(count) => {
                let (parallel, index) = (flag("parallel ", count.parallel), self.name(count.index));
                let step = optional(" step ", Some(&args[2]).filter(|step| !["1", "1L"].contains(&step.as_str())));
                let (carried, loc) = (self.carried(&count.params, &args[3..]), self.loc(count.loc));
                format!("for {parallel}{index} in {}..{}{step}{carried}{loc} {{", args[0], args[1])
            }
        };
        self.line(&format!("{results}{}{head}", flag(" = ", !results.is_empty())));
        if let [first, rest @ ..] = stmt.regions() {
            self.region(first);
            for other in rest.iter().filter(|&other| *other != Region::default()) {
                self.line("} else {");
                self.region(other);
            }
            self.line("}");
        }
    }

    fn carried(&mut self, params: &[Value], inits: &[String]) -> String {
        let pairs: Vec<_> = params.iter().zip(inits).map(|(&p, init)| format!("{} = {init}", self.name(p))).collect();
        format!("{}{}", flag(" with ", !pairs.is_empty()), pairs.join(", "))
    }

    fn op(&mut self, op: &Op, args: &[String]) -> String {
        let (head, buffers) = match op.effect {
            Effect::Load(buffer) => ("load".into(), vec![buffer]),
            Effect::Store(buffer) => ("store".into(), vec![buffer]),
            Effect::Atomic(AtomicOp::Combine(op), buffer) => (format!("atomic {}", op.name()), vec![buffer]),
            Effect::Atomic(AtomicOp::Exchange, buffer) => ("atomic exchange".into(), vec![buffer]),
            Effect::Atomic(AtomicOp::CompareExchange, buffer) => ("atomic compare_exchange".into(), vec![buffer]),
            Effect::Check(site) => {
                self.sites.insert(site);
                (format!("check {site}"), vec![])
            }
            Effect::DescribeDevice => ("describe_device".into(), vec![]),
            Effect::Barrier => ("barrier".into(), vec![]),
            Effect::Threads(size) => (format!("threads {size}"), vec![]),
            Effect::Launch(kernel) => (format!("launch {kernel}"), vec![]),
            Effect::Copy { to, from, count } => (format!("copy {count}"), vec![to, from]),
            Effect::Subgroup(SubgroupOp::Shuffle) => ("shuffle".into(), vec![]),
            Effect::Subgroup(SubgroupOp::Fold(op)) => (format!("fold {}", op.name()), vec![]),
            Effect::Subgroup(SubgroupOp::Ballot) => ("ballot".into(), vec![]),
            Effect::Subgroup(SubgroupOp::Mma(input)) => (format!("mma {}", input.name()), vec![]),
            Effect::Subgroup(SubgroupOp::DoubleMma) => ("double_mma".into(), vec![]),
            Effect::Subgroup(SubgroupOp::Mfma(input)) => (format!("mfma {}", input.name()), vec![]),
            Effect::Subgroup(SubgroupOp::LoadMatrix { from, transposed }) => {
                (format!("load_matrix{}", flag(" transposed", transposed)), vec![from])
            }
            Effect::Subgroup(SubgroupOp::StartProduct { from, input, transposed: [a, b] }) => (
                format!("start_product {}{}{}", input.name(), flag(" transposed_a", a), flag(" transposed_b", b)),
                vec![from],
            ),
            Effect::Subgroup(SubgroupOp::AwaitProducts(products)) => (format!("await_products {products}"), vec![]),
            Effect::CommitCopies => ("commit_copies".into(), vec![]),
            Effect::AwaitCopies(batches) => (format!("await_copies {batches}"), vec![]),
            Effect::Notice(ref text) => (format!("notice {text:?}"), vec![]),
            Effect::Print(ref format) => (format!("print {format:?}"), vec![]),
        };
        let args =
            args.iter().enumerate().map(|(k, arg)| buffers.get(k).map_or(arg.clone(), |b| format!("{b}[{arg}]")));
        let args = args.collect::<Vec<_>>().join(", ");
        format!("{head}{}{args}{}", flag(" ", !args.is_empty()), self.loc(op.loc))
    }

    fn name(&mut self, value: Value) -> String {
        let name = format!("v{}", self.names);
        self.names += 1;
        self.spelt.insert(value, (name.clone(), ATOM));
        name
    }

    fn values(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Spells `value`, after printing a line for each part of it that needs a name.
    fn value(&mut self, value: Value) -> String {
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let operands = self.function.values[top].operands();
            if self.spelt.contains_key(&top) {
                pending.pop();
            } else if let Some(&operand) = operands.iter().find(|operand| !self.spelt.contains_key(operand)) {
                pending.push(operand);
            } else {
                let (text, precedence) = self.expression(top);
                if !operands.is_empty() && (self.uses[top] > 1 || (top != value && text.len() > LONGEST_EXPRESSION)) {
                    let name = self.name(top);
                    self.line(&format!("{name} = {text}"));
                } else {
                    self.spelt.insert(top, (text, precedence));
                }
            }
        }
        self.spelt[&value].0.clone()
    }

    fn operand(&self, value: Value, weakest: u8) -> String {
        let (text, precedence) = &self.spelt[&value];
        if *precedence < weakest { format!("({text})") } else { text.clone() }
    }

    fn expression(&self, value: Value) -> (String, u8) {
        let node = self.function.values[value];
        if let Node::Binary(_, a, b) | Node::Compare(_, a, b) = node
            && let Some(&(symbol, precedence, _)) = INFIX.iter().find(|infix| infix.2(a, b) == node)
        {
            // Few readers know how shifts and bitwise operators rank, so their operands get parentheses anyway.
            let (left, right) = match symbol {
                "+" | "-" | "*" | "/" | "%" => (precedence, precedence + 1),
                "==" | "!=" | "<" | "<=" => (7, 7),
                _ => (PREFIX, PREFIX),
            };
            return (format!("{} {symbol} {}", self.operand(a, left), self.operand(b, right)), precedence);
        }
        let call = |name: &str| {
            let operands: Vec<_> = node.operands().iter().map(|&operand| self.operand(operand, CONDITIONAL)).collect();
            format!("{name}({})", operands.join(", "))
        };
        let text = match node {
            Node::Const(constant) => constant.to_string(),
            Node::Param(index, _) => format!("p{index}"),
            Node::Var(_) => format!("undefined_{value}"),
            Node::Builtin(builtin) => builtin_name(builtin),
            Node::Unary(op @ (UnaryOp::Neg | UnaryOp::Not), a) if self.function.values.as_const(a).is_none() => {
                return (format!("{}{}", if op == UnaryOp::Neg { "-" } else { "!" }, self.operand(a, ATOM)), PREFIX);
            }
            Node::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|operand| self.operand(operand, CONDITIONAL + 1));
                return (format!("{test} ? {a} : {b}"), CONDITIONAL);
            }
            Node::Unary(op, _) => call(op.name()),
            Node::Binary(op, ..) => call(op.name()),
            Node::Compare(op, ..) => call(op.name()),
            Node::Fma(..) => call("fma"),
            Node::Call(callee, _) => call(&format!("routine{}", callee.number)),
            Node::Convert(to, _) => call(to.name()),
            Node::Bitcast(to, _) => call(&format!("bitcast.{}", to.name())),
        };
        (text, ATOM)
    }
}

fn builtin_name(builtin: Builtin) -> String {
    let (stem, dimension) = match builtin {
        Builtin::LocalId(dimension) => ("local_id", dimension),
        Builtin::GroupId(dimension) => ("group_id", dimension),
        Builtin::LocalSize(dimension) => ("local_size", dimension),
        Builtin::GroupCount(dimension) => ("group_count", dimension),
        Builtin::GlobalOffset(dimension) => ("global_offset", dimension),
    };
    format!("{stem}.{}", DIMENSIONS.get(usize::from(dimension)).unwrap_or(&"?"))
}
