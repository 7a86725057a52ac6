//! Computes `double` in software, for a device that has none. Every `double` becomes the `long` with its bits.

use super::routines::{self, Routines};
use super::{arithmetic, replace_values};
use crate::Options;
use rustc_hash::FxHashMap;
use updraft_ir::Type::{F32, F64, I32, I64};
use updraft_ir::{
    BinaryOp, Element, End, FloatMode, Function, Label, Node, Region, Scalar, Stmt, Substitution, Target, Type,
    UnaryOp, Value, ValueList, Values,
};

/// A routine of no more values than this costs less than its call.
const LONGEST_INLINED: usize = 16;

/// The names of the methods of [`SoftDouble::CLASS`], by their descriptors.
const METHODS: [(&str, &[&str]); 6] = [
    ("(J)J", &["negate", "abs", "sqrt", "floor", "ceil", "rint", "fromLong", "toLong"]),
    ("(JJ)J", &["add", "subtract", "multiply", "divide", "min", "max"]),
    ("(JJJ)J", &["fma"]),
    ("(JJ)I", &["compare"]),
    ("(I)J", &["fromInt", "fromFloat"]),
    ("(J)I", &["toInt", "toFloat"]),
];

/// The routines for `double`, which are written in Java.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SoftDouble(Vec<Function>);

impl SoftDouble {
    /// The class that has them.
    pub const CLASS: &str = "dev/updraft/math/SoftDouble";

    /// `translate` gives the static method with a name and a descriptor as a function that yields its result.
    pub fn new<E>(mut translate: impl FnMut(&str, &str) -> Result<Function, E>) -> Result<SoftDouble, E> {
        let methods = METHODS.iter().flat_map(|&(descriptor, names)| names.iter().map(move |&name| (name, descriptor)));
        let routines = methods.map(|(name, descriptor)| Ok(without_branches(name, translate(name, descriptor)?)));
        routines.collect::<Result<_, _>>().map(SoftDouble)
    }
}

pub fn lower(function: &mut Function, target: &Target, options: &Options, routines: &mut Routines) {
    let Some(library) = options.soft_double.filter(|_| !target.fp64) else { return };
    let as_bits = |ty: Type| if ty == F64 { I64 } else { ty };
    function.params.iter_mut().for_each(|ty| *ty = as_bits(*ty));
    let arrays = function.buffers.values_mut().filter(|buffer| buffer.element == Element::F64);
    arrays.for_each(|buffer| buffer.element = Element::I64);

    let (old, values) = (function.values.clone(), &mut function.values);
    let mut software = Software { values, library, routines, target };
    replace_values(&mut function.body, &old, |value, node| match node {
        Node::Const(Scalar::F64(x)) => software.values.constant(x.to_bits() as i64),
        Node::Param(position, ty) => software.values.intern(Node::Param(position, as_bits(ty))),
        Node::Var(ty) => software.values.var(as_bits(ty)),
        _ => match old[value].operands().first().map(|&first| old.ty(first)) {
            Some(from) if from == F64 || old.ty(value) == F64 => software.operation(node, from),
            _ => software.values.intern(node),
        },
    });
}

struct Software<'a> {
    values: &'a mut Values,
    library: &'a SoftDouble,
    routines: &'a mut Routines,
    target: &'a Target,
}

impl Software<'_> {
    /// `node`, which takes or gives a `double`, and whose first operand had the type `from`.
    fn operation(&mut self, node: Node, from: Type) -> Value {
        let name = match node {
            Node::Select(..) => return self.values.intern(node),
            Node::Bitcast(_, a) => return a,
            Node::Convert(F64, a) if from == F64 => return a,
            Node::Compare(op, a, b) => {
                let order = self.call("compare", &[a, b]);
                return self.values.compare_imm(op, order, 0);
            }
            Node::Convert(F32, a) => {
                let bits = self.call("toFloat", &[a]);
                return self.values.bitcast(F32, bits);
            }
            Node::Convert(F64, a) if from == F32 => {
                let bits = self.values.bitcast(I32, a);
                return self.call("fromFloat", &[bits]);
            }
            Node::Convert(F64, a) if from != I64 => {
                let int = self.values.convert(I32, a);
                return self.call("fromInt", &[int]);
            }
            Node::Convert(F64, _) => "fromLong",
            Node::Convert(I64, _) => "toLong",
            Node::Convert(I32, _) => "toInt",
            Node::Unary(UnaryOp::Neg, _) => "negate",
            Node::Unary(UnaryOp::Abs, _) => "abs",
            Node::Unary(UnaryOp::Sqrt, _) => "sqrt",
            Node::Unary(UnaryOp::Floor, _) => "floor",
            Node::Unary(UnaryOp::Ceil, _) => "ceil",
            Node::Unary(UnaryOp::Rint, _) => "rint",
            Node::Binary(BinaryOp::Add, ..) => "add",
            Node::Binary(BinaryOp::Sub, ..) => "subtract",
            Node::Binary(BinaryOp::Mul, ..) => "multiply",
            Node::Binary(BinaryOp::Div, ..) => "divide",
            Node::Binary(BinaryOp::Min, ..) => "min",
            Node::Binary(BinaryOp::Max, ..) => "max",
            Node::Fma(..) => "fma",
            _ => unreachable!("{node:?} on doubles"),
        };
        self.call(name, &node.operands())
    }

    fn call(&mut self, name: &str, args: &[Value]) -> Value {
        let routine = self.library.0.iter().find(|routine| routine.name == name).expect("every method is listed");
        if routine.values.count() <= LONGEST_INLINED {
            return routines::expand(routine, args, |node| self.values.make(node));
        }
        self.routines.call(self.values, &format!("double_{name}"), args, || {
            // Its floats are only estimates.
            let (mut lowered, options) =
                (routine.clone(), Options { float_mode: FloatMode::Fast, ..Options::default() });
            arithmetic::lower(&mut lowered, self.target, &options);
            lowered
        })
    }
}

/// The threads that come to some place, and the values that they bring.
type Arrival = (Value, ValueList);

/// A method that has only branches and blocks as one value, with nothing else in its table.
fn without_branches(name: &str, mut method: Function) -> Function {
    let always = method.values.constant(true);
    let mut selector =
        Selector { values: &mut method.values, chosen: Substitution::default(), exits: FxHashMap::default() };
    let (_, result) = selector.region(&method.body, always).expect("a routine returns");
    let (mut body, mut values) = (Region::yielding(Vec::new(), &result), Values::default());
    replace_values(&mut body, &method.values, |_, node| values.intern(node));
    Function { params: method.params, values, body, ..Function::new(name) }
}

struct Selector<'a> {
    values: &'a mut Values,
    chosen: Substitution,
    exits: FxHashMap<Label, Arrival>,
}

impl Selector<'_> {
    /// What `region` yields, if it can, where it is `reached`.
    fn region(&mut self, region: &Region, mut reached: Value) -> Option<Arrival> {
        for stmt in &region.stmts {
            let (passed, results) = match stmt {
                Stmt::If(branch) => {
                    let test = self.chosen.value(self.values, branch.test);
                    let sides = [test, self.values.not(test)].map(|side| self.values.and(reached, side));
                    let [yes, no] = [0, 1].map(|arm| self.region(&branch.arms[arm], sides[arm]));
                    self.merge(yes, no, Some(test))?
                }
                Stmt::Block(block) => {
                    let (yielded, exited) = (self.region(&block.body, reached), self.exits.remove(&block.label));
                    self.merge(exited, yielded, None)?
                }
                _ => unreachable!("a routine has no loops and no effects"),
            };
            if stmt.regions().iter().any(|inner| inner.escapes_past(stmt.label())) {
                reached = passed;
            }
            stmt.results().iter().zip(results).for_each(|(&variable, value)| self.chosen.insert(variable, value));
        }
        let arrival = (reached, region.end.args().iter().map(|&arg| self.chosen.value(self.values, arg)).collect());
        let End::Exit(label, _) = region.end else { return (region.end != End::Unreachable).then_some(arrival) };
        let earlier = self.exits.remove(&label);
        let all = self.merge(Some(arrival), earlier, None)?;
        self.exits.insert(label, all);
        None
    }

    /// Joins two ways to one place. A `test` that tells them apart may be simpler than the condition of the first.
    fn merge(&mut self, first: Option<Arrival>, second: Option<Arrival>, test: Option<Value>) -> Option<Arrival> {
        let (Some((p, a)), Some((q, b))) = (&first, &second) else { return first.or(second) };
        let values = std::iter::zip(a, b).map(|(&a, &b)| self.values.select(test.unwrap_or(*p), a, b)).collect();
        Some((self.values.or(*p, *q), values))
    }
}
