//! Finds the sum of products in a nest that tensor cores can compute.

use crate::cost::profile::Profile;
use crate::nest::{Axis, Nest};
use crate::steps::bind::has_private_array;
use updraft_analysis::{Context, Footprint, Variance, has_effect, has_loop};
use updraft_ir::{
    BinaryOp, Buffer, Effect, Element, End, FloatMode, For, MatrixInput, Node, Stmt, Type, UnaryOp, Value,
};

/// A load that varies with the loop and with one of the result's two axes.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub buffer: Buffer,
    pub index: Value,
    pub axis: Axis,
}

/// `sum += row * column`, in a loop that every point runs.
pub(crate) struct Contraction<'a> {
    pub before: &'a [Stmt],
    pub count: &'a For,
    pub after: &'a [Stmt],
    pub input: MatrixInput,
    /// Along `x`, the columns, and along `y`, the rows.
    pub factors: [Factor; 2],
    /// The remaining axes, each point of which is a product of its own.
    pub batch: Vec<Axis>,
}

impl<'a> Contraction<'a> {
    pub fn find(cx: &mut Context, nest: &'a Nest, profile: &Profile) -> Option<Contraction<'a>> {
        let (before, rest) = nest.body.stmts.split_at(nest.body.stmts.iter().position(has_loop)?);
        let (Stmt::For(count), after) = rest.split_first()? else { return None };
        // The factors are read before anything else happens, so nothing may stand guard over them.
        let only_loads = !before.iter().any(|stmt| has_effect(stmt, |effect| !matches!(effect, Effect::Load(_))));
        let counts = cx.ty(count.index) == Type::I32 && cx.as_int(count.step) == Some(1);
        if !only_loads || !counts || has_private_array(cx, nest) {
            return None;
        }
        let ([sum], End::Yield(next), [Stmt::Op(first), Stmt::Op(second)]) =
            (&count.params[..], &count.body.end, &count.body.stmts[..])
        else {
            return None;
        };
        let (a, b) = match cx[next[0]] {
            Node::Fma(a, b, old) if old == *sum => (a, b),
            Node::Binary(BinaryOp::Add, x, y) if x == *sum || y == *sum => match cx[if x == *sum { y } else { x }] {
                Node::Binary(BinaryOp::Mul, a, b) => (a, b),
                _ => return None,
            },
            _ => return None,
        };
        let ((input, a), (other_input, b)) = (decoded(cx, a)?, decoded(cx, b)?);
        let allowed = input == MatrixInput::I8 || cx.options.floats == FloatMode::Fast;
        let loaded = [first.results.first().copied()?, second.results.first().copied()?];
        if input != other_input || !allowed || (loaded != [a, b] && loaded != [b, a]) {
            return None;
        }

        let footprint = Footprint::of(&nest.body.stmts);
        let mut with_data = Variance::of(nest.variables().into_iter().filter(|&variable| variable != count.index));
        let mut factor = |own: &updraft_ir::Op, other: Value| {
            let (Effect::Load(buffer), index) = (&own.effect, own.args[0]) else { return None };
            let element = cx.function.buffers[*buffer].element;
            let fits = if input == MatrixInput::I8 { element == Element::I8 } else { element.bytes() == 2 };
            if !fits
                || !cx.is_global(*buffer)
                || footprint.changes(&cx.function, *buffer)
                || with_data.varies(cx, index)
            {
                return None;
            }
            let is_own = |axis: &&Axis| {
                let mut variance = Variance::of([axis.index]);
                variance.varies(cx, index) && !variance.varies(cx, other)
            };
            Some(Factor { buffer: *buffer, index, axis: *nest.axes.iter().rfind(is_own)? })
        };
        let mut factors = [factor(first, second.args[0])?, factor(second, first.args[0])?];
        if cx.function.buffers[factors[0].buffer].element != cx.function.buffers[factors[1].buffer].element {
            return None;
        }
        if factors[0].axis.index != nest.axes[profile.tiled[0]].index {
            factors.reverse();
        }
        let is_batch = |axis: &Axis| factors.iter().all(|factor| factor.axis.index != axis.index);
        let batch = nest.axes.iter().copied().filter(is_batch).collect();

        // With no points or no trips, nothing says that the factors may be read.
        let ranges = nest.axes.iter().map(|axis| (axis.start, axis.end)).chain([(count.start, count.end)]);
        let spans: Vec<Value> = ranges.map(|(start, end)| cx.span(start, end)).collect();
        let known = cx.attempt(|cx| spans.iter().all(|&span| cx.within(span, 1, 1 << 30)));
        known.then_some(Contraction { before, count, after, input, factors, batch })
    }
}

/// The format that `value` is decoded from, and the integer that holds its bits.
fn decoded(cx: &Context, value: Value) -> Option<(MatrixInput, Value)> {
    let with = |value: Value, wanted: BinaryOp, number: i64| match cx[value] {
        Node::Binary(op, a, b) if op == wanted && cx.as_int(b) == Some(number) => Some(a),
        _ => None,
    };
    let (input, bits) = match cx[value] {
        Node::Var(Type::I32) => return Some((MatrixInput::I8, value)),
        Node::Unary(UnaryOp::HalfToFloat, bits) => (MatrixInput::F16, bits),
        Node::Bitcast(Type::F32, wide) => {
            (MatrixInput::BF16, with(wide, BinaryOp::Shl, 16).or(with(wide, BinaryOp::Mul, 1 << 16))?)
        }
        _ => return None,
    };
    Some((input, with(bits, BinaryOp::And, 0xffff).unwrap_or(bits)))
}
