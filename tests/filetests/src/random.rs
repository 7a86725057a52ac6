//! Random functions, as text, with the raw control flow that the front end gives.

use fastrand::Rng;
use std::ops::Range;
use updraft_ir::Scalar;

const TYPES: [&str; 5] = ["i32", "i64", "f32", "f64", "bool"];
const INTS: [i32; 16] = [0, 1, 1, 2, 3, 4, 5, 8, -1, -2, 24, 31, 255, i32::MAX, i32::MAX - 3, i32::MIN];
const FLOATS: [f64; 10] = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, 1e30, f64::NAN, f64::INFINITY];

/// The buffers and the types of their elements. Each has eight.
const BUFFERS: [(&str, &str); 7] =
    [("a", "i32"), ("b", "i32"), ("c", "i32"), ("bytes", "i32"), ("x", "f32"), ("own", "i32"), ("own", "i32")];
const HEADER: &str = "function f(n: i32, m: i32, wide: i64, real: f32) {
global a: i32[8] alias 0
global b: i32[8] alias 0
global c: i32[8]
global bytes: i8[8]
global x: f32[8]
global longs: i64[64]
global doubles: f64[64]
global points: i32[400]
";
/// Declares a new private array, which hides any earlier one.
const OWN: &str = "private own: i32[8]\nfor k in 0..8 { store own[k], k }\n";

/// The seeds to test: those in `UPDRAFT_SEEDS=first..end`, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("UPDRAFT_SEEDS") else { return default };
    let (first, end) = text.split_once("..").expect("UPDRAFT_SEEDS is first..end");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Arguments for any function of this module.
pub fn arguments(random: &mut Rng) -> [Scalar; 4] {
    let mut int = || if random.u8(..4) == 0 { INTS[random.usize(..INTS.len())] } else { random.i32(-2..9) };
    let (n, m, wide) = (int(), int(), i64::from(int()) << (32 * (int() & 1)));
    [n.into(), m.into(), wide.into(), (FLOATS[random.usize(..FLOATS.len())] as f32).into()]
}

/// A function of branches, loops, exits and accesses. Its loops may be marked parallel when they are not.
pub fn statements(seed: u64) -> String {
    body(Writer::new(seed))
}

/// Like [`statements`], but with nests of at most 400 points anywhere in it, whose trips are independent.
pub fn task(seed: u64) -> String {
    body(Writer { has_nests: true, ..Writer::new(seed) })
}

fn body(mut writer: Writer) -> String {
    for _ in 0..writer.random.usize(1..4) {
        writer.statement(4);
    }
    for position in 0..3 {
        let value = writer.variable("i32");
        writer.line(format!("store longs[{position}], i64({value})"));
    }
    writer.text + "}"
}

/// A function that stores deep expressions.
pub fn expressions(seed: u64) -> String {
    let mut writer = Writer::new(seed);
    for position in 0..32 {
        let ty = writer.pick(&TYPES);
        let value = writer.expression(ty, 3);
        let name = writer.define(ty);
        writer.line(format!("{name} = {value}"));
        let (buffer, wide) = if ty.starts_with('f') { ("doubles", "f64") } else { ("longs", "i64") };
        writer.line(format!("store {buffer}[{position}], {wide}({name})"));
    }
    writer.text + "}"
}

type Ty = &'static str;

/// Somewhere to exit to.
#[derive(Clone)]
struct Target {
    label: String,
    /// What a loop's counter always becomes.
    counter: Option<String>,
    types: Vec<Ty>,
}

struct Writer {
    random: Rng,
    text: String,
    names: usize,
    variables: Vec<(String, Ty)>,
    targets: Vec<Target>,
    /// Tests and indices that were used, since passes look for repeats.
    tests: Vec<String>,
    indices: Vec<String>,
    has_nests: bool,
    /// Inside a nest, the only element that may be written.
    point: Option<String>,
}

impl Writer {
    fn new(seed: u64) -> Writer {
        let params = [("n", "i32"), ("m", "i32"), ("wide", "i64"), ("real", "f32")];
        let variables = params.map(|(name, ty)| (name.to_string(), ty)).to_vec();
        let (random, text) = (Rng::with_seed(seed), format!("{HEADER}{OWN}"));
        Writer {
            random,
            text,
            names: 0,
            variables,
            targets: vec![],
            tests: vec![],
            indices: vec![],
            has_nests: false,
            point: None,
        }
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn one_in(&mut self, n: u8) -> bool {
        self.random.u8(..n) == 0
    }

    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn define(&mut self, ty: Ty) -> String {
        let name = self.name();
        self.variables.push((name.clone(), ty));
        name
    }

    fn constant(&mut self, ty: Ty) -> String {
        let constant = match ty {
            "i32" => Scalar::I32(self.pick(&INTS)),
            "i64" => Scalar::I64(i64::from(self.pick(&INTS)) << self.pick(&[0, 0, 0, 32])),
            "f32" => Scalar::F32(self.pick(&FLOATS) as f32),
            "f64" => Scalar::F64(self.pick(&FLOATS)),
            _ => Scalar::Bool(self.random.bool()),
        };
        constant.to_string()
    }

    /// A variable, more likely a recent one.
    fn variable(&mut self, ty: Ty) -> String {
        let names: Vec<_> = self.variables.iter().filter(|variable| variable.1 == ty).map(|v| v.0.clone()).collect();
        let skipped = if self.random.bool() { names.len().saturating_sub(3) } else { 0 };
        if names.is_empty() { self.constant(ty) } else { self.pick(&names[skipped..]) }
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> String {
        if depth == 0 || ty != "bool" && self.one_in(4) {
            return if self.one_in(3) { self.constant(ty) } else { self.variable(ty) };
        }
        let number = self.pick(&["i32", "i32", "i32", "i32", "i64", "f32", "f64"]);
        let forms: &[&str] = match ty {
            "bool" if number.starts_with('i') => &[
                "N < N",
                "N <= N",
                "N == N",
                "N != N",
                "ult(N, N)",
                "ule(N, N)",
                "N < N",
                "!T",
                "T & T",
                "T | T",
                "T ^ T",
                "B ? T : T",
            ],
            "bool" => &["N < N", "N <= N", "N == N", "N != N"],
            "i32" | "i64" => &[
                "T + T",
                "T + T",
                "T - T",
                "T - T",
                "T * T",
                "T & T",
                "T | T",
                "T ^ T",
                "T << I",
                "T >> I",
                "T >>> I",
                "T / K",
                "T % K",
                "udiv(T, K)",
                "urem(T, K)",
                "min(T, T)",
                "max(T, T)",
                "neg(T)",
                "abs(T)",
                "B ? T : T",
                "C(N)",
                "C(B)",
                "mul_high(T, T)",
            ],
            _ => &[
                "T + T",
                "T - T",
                "T * T",
                "T / T",
                "min(T, T)",
                "max(T, T)",
                "neg(T)",
                "abs(T)",
                "sqrt(T)",
                "floor(T)",
                "rint(T)",
                "B ? T : T",
                "C(N)",
                "C(N)",
                "fma(T, T, T)",
            ],
        };
        let filled = self.pick(forms).chars().map(|hole| match hole {
            'T' => self.expression(ty, depth - 1),
            'N' => self.expression(number, depth - 1),
            'I' => self.expression("i32", 0),
            'B' => self.expression("bool", 1),
            'K' => format!("{ty}({})", self.pick(&[1, 2, 3, 8, -1, -4, i32::MIN])),
            'C' => ty.to_string(),
            other => other.to_string(),
        });
        format!("({})", filled.collect::<String>())
    }

    fn test(&mut self) -> String {
        if self.tests.is_empty() || !self.one_in(4) {
            let depth = self.pick(&[1, 1, 2]);
            let test = self.expression("bool", depth);
            self.tests.push(test);
            return self.tests[self.tests.len() - 1].clone();
        }
        format!("{}{}", self.pick(&["", "!"]), self.pick(&self.tests.clone()))
    }

    /// An index that is in bounds, if need be thanks to a check.
    fn index(&mut self) -> String {
        let index = match self.random.u8(..8) {
            0..3 if !self.indices.is_empty() => self.pick(&self.indices.clone()),
            0..5 => self.random.u8(..8).to_string(),
            5 | 6 => format!("({} & 3) + {}", self.variable("i32"), self.random.u8(..3)),
            _ => {
                let index = self.variable("i32");
                self.line(format!("check ult({index}, 8), {index}"));
                index
            }
        };
        self.indices.push(index.clone());
        index
    }

    fn values(&mut self, types: &[Ty]) -> Vec<String> {
        let mut value = |&ty: &Ty| if self.random.bool() { self.variable(ty) } else { self.expression(ty, 1) };
        types.iter().map(&mut value).collect()
    }

    fn types(&mut self) -> Vec<Ty> {
        (0..self.random.usize(..3)).map(|_| self.pick(&["i32", "i32", "i32", "i64", "f32", "bool"])).collect()
    }

    fn exit(&mut self, target: &Target) {
        let values: Vec<_> = target.counter.iter().cloned().chain(self.values(&target.types)).collect();
        self.line(format!("exit {} {}", target.label, values.join(", ")));
    }

    /// Forgets on return what `write` brought into scope.
    fn scoped(&mut self, write: impl FnOnce(&mut Self)) {
        let marks = (self.variables.len(), self.tests.len(), self.indices.len(), self.targets.len());
        write(self);
        self.variables.truncate(marks.0);
        self.tests.truncate(marks.1);
        self.indices.truncate(marks.2);
        self.targets.truncate(marks.3);
    }

    fn some_statements(&mut self, depth: u32) {
        (0..self.pick(&[0, 0, 1, 1, 2, 3])).for_each(|_| self.statement(depth));
    }

    fn region(&mut self, depth: u32, yields: &[Ty], exits_one_in: u8) {
        self.scoped(|this| {
            this.some_statements(depth);
            if this.one_in(30) {
                this.line("check false\nunreachable".into());
            } else if !this.targets.is_empty() && this.one_in(exits_one_in) {
                let target = this.pick(&this.targets.clone());
                this.exit(&target);
            } else {
                let values = this.values(yields).join(", ");
                this.line(format!("yield {values}"));
            }
        });
    }

    fn nest(&mut self, depth: u32) {
        let outer_targets = self.targets.split_off(0);
        let levels = self.random.usize(1..3);
        self.scoped(|this| {
            let mut point = "0".to_string();
            for _ in 0..levels {
                let variable = format!("min({}, 20)", this.variable("i32"));
                let (end, index) = (this.pick(&["min(n, 20)", "17", "4", &variable]), this.define("i32"));
                let start = this.pick(&["0", "0", "2"]);
                this.line(format!("for parallel {index} in {start}..{end} {{"));
                point = format!("({point} * 20 + {index})");
                let name = this.define("i32");
                this.line(format!("{name} = load a[{index} & 7]"));
            }
            this.text += OWN;
            this.point = Some(point.clone());
            this.statement(depth);
            this.some_statements(depth);
            let value = this.expression("i32", 1);
            this.line(format!("store points[{point}], {value}"));
        });
        self.text += &("}\n".repeat(levels) + OWN);
        (self.point, self.targets) = (None, outer_targets);
    }

    fn statement(&mut self, depth: u32) {
        if self.has_nests && self.point.is_none() && self.one_in(4) {
            return self.nest(depth.min(3));
        }
        let kind = self.random.u8(..if depth == 0 { 7 } else { 18 });
        if kind < 7 {
            return self.operation(kind);
        }
        let types = self.types();
        let results: Vec<_> = types.iter().map(|&ty| (self.name(), ty)).collect();
        let names: Vec<_> = results.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let head = if names.is_empty() { String::new() } else { names.join(", ") + " = " };
        let test = self.test();
        self.text += &head;
        self.scoped(|this| match kind {
            ..12 => {
                this.line(format!("if {test} {{"));
                this.region(depth - 1, &types, 2);
                this.line("} else {".into());
                let inner = this.pick(&[0, depth - 1]);
                this.region(inner, &types, 6);
            }
            12..14 => {
                let label = this.name();
                this.line(format!("block {label} {{"));
                this.targets.push(Target { label, counter: None, types: types.clone() });
                this.statement(depth - 1);
                this.region(depth - 1, &types, 4);
            }
            14 => {
                let (start, end) = (this.pick(&["0", "1", "m"]), this.pick(&["3", "n", "n", "m + 2", "1"]));
                let (carried, index) = (this.carried(&types), this.define("i32"));
                let with = if carried.is_empty() { String::new() } else { format!("with {}", carried.join(", ")) };
                this.line(format!("for {index} in {start}..{end} {with} {{"));
                if !this.targets.is_empty() && this.one_in(2) {
                    let limit = this.pick(&["m", "(m & 7)", "4", "2147483647"]);
                    let (op, offset) = (this.pick(&[">", ">="]), this.pick(&["0", "0", "2", "(n & 3)", "m"]));
                    this.line(format!("if {index} + {offset} {op} {limit} {{"));
                    let target = this.pick(&this.targets.clone());
                    this.exit(&target);
                    this.line("}".into());
                }
                this.statement(depth - 1);
                this.region(depth - 1, &types, 12);
            }
            _ => this.repeat(depth - 1, &types),
        });
        self.line("}".into());
        self.variables.extend(results);
    }

    fn carried(&mut self, types: &[Ty]) -> Vec<String> {
        let inits = self.values(types);
        inits.iter().zip(types).map(|(init, &ty)| format!("{} = {init}", self.define(ty))).collect()
    }

    /// A loop that usually counts, with its test in any place and form.
    fn repeat(&mut self, depth: u32, yields: &[Ty]) {
        let (ty, label, types) = (self.pick(&["i32", "i32", "i32", "i64"]), self.name(), self.types());
        let falls = self.one_in(3);
        let (variable, other) = (self.variable("i32"), self.variable("i32"));
        let mut bounds = [self.pick(&["0", "1", "-3", &other]), self.pick(&["n", "5", "6", &variable])];
        let edge = self.pick(&["", "", "", "", "", " + 2147483640", " + -2147483647"]);
        let step = self.pick(&["1", "1", "1", "2", "3", "m", "1073741824"]);
        let mut op = self.pick(&["<", "<", "<=", "!="]).to_string();
        if falls {
            bounds.reverse();
            op = op.replace('<', ">");
        }
        let [start, end] = bounds.map(|bound| format!("{ty}({bound}{edge})"));
        let (carried, counter) = (self.carried(&types), self.define(ty));
        let next = format!("{counter} {} {ty}({step})", if falls { "-" } else { "+" });
        let carried: String = carried.iter().map(|pair| format!(", {pair}")).collect();
        let parallel = if !self.has_nests && self.one_in(3) { "parallel" } else { "" };
        self.line(format!("loop {parallel} {label} with {counter} = {start}{carried} {{"));
        let target = Target { label, counter: Some(next.clone()), types };
        if self.one_in(3) {
            self.some_statements(depth);
        }
        let tested = self.pick(&[&counter, &counter, &next]).clone();
        let also = if self.one_in(5) { format!("& {}", self.test()) } else { String::new() };
        self.line(format!("if ({tested} {op} {end}) {also} {{"));
        self.scoped(|this| {
            this.targets.push(target.clone());
            this.some_statements(depth);
            this.exit(&target);
        });
        self.line("}".into());
        self.region(depth, yields, 4);
    }

    fn operation(&mut self, kind: u8) {
        let ((buffer, ty), index) = (self.pick(&BUFFERS), self.index());
        let index = if buffer == "own" && !self.one_in(8) { self.random.u8(..3).to_string() } else { index };
        let (buffer, ty, index) = match self.point.clone() {
            Some(point) if kind > 1 && buffer != "own" => ("points", "i32", point),
            None if self.has_nests && self.one_in(4) => ("points", "i32", index),
            _ => (buffer, ty, index),
        };
        let value = self.expression(ty, 1);
        let line = match kind {
            0 | 1 => format!("{} = load {buffer}[{index}]", self.define(ty)),
            2 | 3 => format!("store {buffer}[{index}], {value}"),
            4 | 5 => {
                let old = self.define(ty);
                format!("{old} = load {buffer}[{index}]\nstore {buffer}[{index}], {old} + {value}")
            }
            _ if self.one_in(3) => format!("check {} | {}", self.test(), self.test()),
            _ if self.point.is_some() => format!("store {buffer}[{index}], {value}"),
            _ if self.one_in(3) => format!("{} = atomic add c[{index}], 1", self.define("i32")),
            _ => format!("store c[{index}], {}", self.variable("i32")),
        };
        self.line(line);
    }
}
