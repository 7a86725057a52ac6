//! Spells a lowered kernel as OpenCL C 1.2, for people to read too.
//!
//! Integers are unsigned, because Java's wrap around, and are cast where the sign matters.

/// Appends a line.
macro_rules! put {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.line(&text)
    }};
}

mod matrices;
mod memory;
mod values;

use crate::lower::{Body, Kernel, Step};
use crate::names;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use updraft_ir::{Effect, End, For, Label, Loc, Node, Op, Stmt, SubgroupOp, Type, Value};

/// A value that is used once is written in its user's expression if it is no longer than this.
const LONGEST_INLINED: usize = 56;

pub fn emit(kernel: &Kernel) -> String {
    let mut writer = Writer::new(kernel);
    let routines: String = kernel.routines.iter().map(|routine| Writer::new(routine).routine(&mut writer)).collect();
    let parameters = writer.parameters().join(",\n    ");
    writer.declare_buffers();
    writer.read_inputs();
    writer.body(&kernel.body(), &[]);

    let values = &kernel.function.values;
    if (0..values.count()).any(|value| values.ty(Value::new(value)) == Type::F64) {
        writer.enable("cl_khr_fp64");
    }
    let Writer { preamble, code, .. } = writer;
    let preamble: String = preamble.into_iter().map(|item| item + "\n").collect();
    let size =
        kernel.function.group_size.map(|[x, y, z]| format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))\n"));
    let (size, entry) = (size.unwrap_or_default(), &kernel.entry);
    format!(
        "#pragma OPENCL FP_CONTRACT OFF\n{preamble}\n{routines}{size}__kernel void {entry}(\n    {parameters})\n{{\n{code}}}\n"
    )
}

fn count_users(kernel: &Kernel) -> SecondaryMap<Value, u32> {
    let (values, mut users) = (&kernel.function.values, SecondaryMap::new());
    kernel.function.body.walk(&mut |stmt| {
        let passed_on = stmt.regions().iter().flat_map(|region| region.end.args()).copied();
        kernel.operands(stmt).into_iter().chain(passed_on).for_each(|value| users[value] += 1);
    });
    for value in (0..values.count()).rev().map(Value::new) {
        if users[value] > 0 {
            values[value].operands().into_iter().for_each(|operand| users[operand] += 1);
        }
    }
    users
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::I32 => "uint",
        Type::I64 => "ulong",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

struct Writer<'a> {
    kernel: &'a Kernel,
    /// What comes before the kernel. Sorting puts pragmas first.
    preamble: BTreeSet<String>,
    code: String,
    depth: usize,
    users: SecondaryMap<Value, u32>,
    /// The expressions of the values that have no variable.
    inlined: FxHashMap<Value, String>,
    /// The variables that an exit to each label assigns.
    labels: FxHashMap<Label, &'a [Value]>,
    jumped_to: FxHashSet<Label>,
    /// The loop that `continue` would repeat, unless it is a counted one.
    innermost_loop: Option<Label>,
    last_line: Option<(&'a str, u32)>,
}

impl<'a> Writer<'a> {
    fn new(kernel: &'a Kernel) -> Writer<'a> {
        Writer {
            kernel,
            preamble: BTreeSet::new(),
            code: String::new(),
            depth: 1,
            users: count_users(kernel),
            inlined: FxHashMap::default(),
            labels: FxHashMap::default(),
            jumped_to: FxHashSet::default(),
            innermost_loop: None,
            last_line: None,
        }
    }

    /// The definition of the routine that this writer is for.
    fn routine(mut self, caller: &mut Writer) -> String {
        let (routine, result) = (self.kernel, self.kernel.result().expect("a routine gives a value"));
        self.read_inputs();
        for value in routine.steps() {
            let expression = self.expression(value);
            self.define(value, &expression);
        }
        put!(self, "return {};", self.whole(result));
        caller.preamble.append(&mut self.preamble);
        let params = routine.function.params.iter().enumerate();
        let params: Vec<String> = params.map(|(position, &ty)| format!("{} scalar{position}", type_name(ty))).collect();
        let head = format!("{} {}({})", type_name(self.ty(result)), routine.entry, params.join(", "));
        format!("__attribute__((noinline)) static {head}\n{{\n{}}}\n\n", self.code)
    }

    fn line(&mut self, text: &str) {
        self.depth -= usize::from(text.starts_with('}'));
        self.code.extend(std::iter::repeat_n("    ", self.depth).chain([text, "\n"]));
        self.depth += usize::from(text.ends_with('{'));
    }

    fn enable(&mut self, extension: &str) {
        self.preamble.insert(format!("#pragma OPENCL EXTENSION {extension} : enable"));
    }

    fn ty(&self, value: Value) -> Type {
        self.kernel.function.values.ty(value)
    }

    fn define(&mut self, value: Value, expression: &str) {
        put!(self, "const {} {value} = {expression};", type_name(self.ty(value)));
    }

    /// Writes `body`, whose yield assigns `yielded`.
    fn body(&mut self, body: &Body<'a>, yielded: &[Value]) {
        for run in body.steps.split_inclusive(|step| matches!(step, Step::Stmt(..))) {
            let used_nearby: FxHashSet<Value> = run.iter().flat_map(|step| self.inlinable_operands(step)).collect();
            for step in run {
                match *step {
                    Step::Let(value) => {
                        let expression = self.expression(value);
                        if self.users[value] == 1 && used_nearby.contains(&value) && expression.len() <= LONGEST_INLINED
                        {
                            self.inlined.insert(value, expression);
                        } else {
                            self.inlined.remove(&value);
                            self.define(value, &expression);
                        }
                    }
                    Step::Stmt(stmt, ref bodies) => self.stmt(stmt, bodies),
                }
            }
        }
        match body.end {
            End::Yield(args) => self.assign(yielded, args),
            End::Exit(label, args) => {
                self.assign(self.labels[label], args);
                if self.innermost_loop == Some(*label) {
                    put!(self, "continue;");
                } else {
                    self.jumped_to.insert(*label);
                    put!(self, "goto {label};");
                }
            }
            End::Unreachable => put!(self, "return;"),
        }
    }

    fn inlinable_operands(&self, step: &Step) -> Vec<Value> {
        match *step {
            Step::Let(value) => self.kernel.function.values[value].operands().to_vec(),
            Step::Stmt(stmt @ (Stmt::Op(_) | Stmt::If(_)), _) => self.kernel.operands(stmt).to_vec(),
            Step::Stmt(..) => Vec::new(),
        }
    }

    /// Assigns all variables at once.
    fn assign(&mut self, variables: &[Value], args: &[Value]) {
        let changed: Vec<_> = variables.iter().zip(args).filter(|(variable, arg)| variable != arg).collect();
        let is_variable =
            |arg: &Value| matches!(self.kernel.function.values[*arg], Node::Var(_)) && variables.contains(arg);
        if changed.iter().any(|(_, arg)| is_variable(arg)) {
            for (variable, arg) in &changed {
                put!(self, "const {} next_{variable} = {};", type_name(self.ty(**arg)), self.whole(**arg));
            }
            changed.iter().for_each(|(variable, _)| put!(self, "{variable} = next_{variable};"));
        } else {
            changed.iter().for_each(|(variable, arg)| put!(self, "{variable} = {};", self.whole(**arg)));
        }
    }

    fn declare(&mut self, variables: &[Value], inits: &[Value]) {
        for (position, &variable) in variables.iter().enumerate() {
            let init = inits.get(position).map(|&init| format!(" = {}", self.whole(init))).unwrap_or_default();
            put!(self, "{} {variable}{init};", type_name(self.ty(variable)));
        }
    }

    fn stmt(&mut self, stmt: &'a Stmt, bodies: &[Body<'a>]) {
        match stmt {
            Stmt::Op(op) => self.op(op),
            Stmt::If(branch) => {
                self.declare(&branch.results, &[]);
                put!(self, "if ({}) {{", self.whole(branch.test));
                self.body(&bodies[0], &branch.results);
                if !bodies[1].steps.is_empty() || *bodies[1].end != End::default() {
                    put!(self, "}} else {{");
                    self.body(&bodies[1], &branch.results);
                }
                put!(self, "}}");
            }
            Stmt::Block(block) => {
                self.declare(&block.results, &[]);
                self.labels.insert(block.label, &block.results);
                put!(self, "{{");
                self.body(&bodies[0], &block.results);
                put!(self, "}}");
                self.label(block.label);
            }
            Stmt::Loop(repeat) => {
                self.mark_line(repeat.loc);
                self.declare(&repeat.results, &[]);
                self.declare(&repeat.params, &repeat.inits);
                self.labels.insert(repeat.label, &repeat.params);
                put!(self, "for (;;) {{");
                self.loop_body(Some(repeat.label), &bodies[0], &repeat.results);
                if matches!(bodies[0].end, End::Yield(_)) {
                    put!(self, "break;");
                }
                self.label(repeat.label);
                put!(self, "}}");
            }
            Stmt::For(count) => self.counted_loop(count, &bodies[0]),
        }
    }

    fn counted_loop(&mut self, count: &For, body: &Body<'a>) {
        self.mark_line(count.loc);
        self.declare(&count.params, &count.inits);
        // The counter is signed, which tells the compiler that it does not overflow.
        let (ty, counter) = (type_name(self.ty(count.index)), format!("i{}", count.index.index()));
        let [start, end, step] = [count.start, count.end, count.step].map(|value| self.signed(value));
        put!(self, "for ({} {counter} = {start}; {counter} < {end}; {counter} += {step}) {{", &ty[1..]);
        self.define(count.index, &counter);
        self.loop_body(None, body, &count.params);
        put!(self, "}}");
        count.results.iter().zip(&count.params).for_each(|(&result, param)| self.define(result, &param.to_string()));
    }

    fn loop_body(&mut self, label: Option<Label>, body: &Body<'a>, yielded: &[Value]) {
        let outer = std::mem::replace(&mut self.innermost_loop, label);
        self.body(body, yielded);
        self.innermost_loop = outer;
    }

    fn label(&mut self, label: Label) {
        if self.jumped_to.contains(&label) {
            put!(self, "{label}:;");
        }
    }

    fn op(&mut self, op: &Op) {
        self.mark_line(op.loc);
        match op.effect {
            Effect::Load(buffer) => self.load(buffer, op.args[0], &op.results),
            Effect::Store(buffer) => self.store(buffer, op.args[0], &op.args[1..]),
            Effect::Atomic(atomic, buffer) => self.atomic(atomic, buffer, op),
            Effect::Barrier => put!(self, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"),
            Effect::Subgroup(SubgroupOp::Mfma(input)) => self.mfma(input, op),
            Effect::Print(ref format) => {
                let operands: String = op.args.iter().map(|&arg| format!(", {}", self.signed(arg))).collect();
                put!(self, "printf({}{operands});", names::string_literal(format));
            }
            _ => unreachable!("{:?} is lowered", op.effect),
        }
    }

    fn mark_line(&mut self, loc: Option<Loc>) {
        if let Some((file, line)) = self.kernel.source_line(loc)
            && self.last_line.replace((file, line)) != Some((file, line))
        {
            put!(self, "// {}:{line}", names::printable(file));
        }
    }
}
