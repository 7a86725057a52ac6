//! Counts the operations of a point.

use crate::{Context, Update, Variance, closure};
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Node, Region, Stmt, Type, UnaryOp, Value};

/// The operations of a point, each as often as it runs, in units of one simple operation.
#[derive(Clone, Copy, Default)]
pub struct Operations {
    /// All of them.
    pub operations: f64,
    /// For `x` and `y`, those that only the other side's points differ in, such as the scaling of one factor.
    pub shared_along: [f64; 2],
    /// Those on the longest way from what each loop carries in to what it carries on.
    pub chain: f64,
    /// The same for what must be carried in order.
    pub ordered_chain: f64,
    /// Those of all the values that must be carried in order.
    pub ordered: f64,
}

impl Operations {
    /// The work on `roots`, given how often each variable of `body` is defined, and the counters of the `sides`.
    pub(super) fn of(
        cx: &mut Context,
        body: &Region,
        roots: &[Value],
        sides: Option<[Value; 2]>,
        mut counts: FxHashMap<Value, f64>,
    ) -> Operations {
        let mut work = Operations::default();
        let mut with_sides = sides.map(|sides| sides.map(|side| Variance::through(cx, [side], body)));
        for value in closure(cx, roots.iter().copied()) {
            // A value is computed in the innermost loop that it varies in.
            if let Some(count) = cx[value].operands().iter().filter_map(|it| counts.get(it).copied()).reduce(f64::max) {
                work.operations += count * operation_cost(cx, value);
                counts.insert(value, count);
                let varies = with_sides.as_mut().map(|sides| sides.each_mut().map(|side| side.varies(cx, value)));
                if let Some([x, _]) = varies.filter(|[x, y]| x != y) {
                    work.shared_along[usize::from(x)] += count * operation_cost(cx, value);
                }
            }
        }
        body.walk(&mut |stmt| {
            let Stmt::For(count) = stmt else { return };
            let mut depths: FxHashMap<Value, f64> = count.params.iter().map(|&param| (param, 0.0)).collect();
            for value in closure(cx, count.body.end.args().iter().copied()) {
                let deepest = cx[value].operands().iter().filter_map(|it| depths.get(it).copied()).reduce(f64::max);
                depths.extend(deepest.map(|depth| (value, depth + 1.0)));
            }
            let (trips, mut longest) = (counts[&count.index], [0.0_f64; 2]);
            for (&param, &next) in count.params.iter().zip(count.body.end.args()) {
                let depth = depths.get(&next).copied().unwrap_or(0.0);
                let ordered = if Update::of(cx, param, next).is_some_and(|it| it.is_exact(cx)) { 0.0 } else { depth };
                longest = [longest[0].max(depth), longest[1].max(ordered)];
                work.ordered += trips * ordered;
            }
            work.chain += trips * longest[0];
            work.ordered_chain += trips * longest[1];
        });
        work
    }
}

/// The simple operations that take as long as computing `value` from its operands.
pub fn operation_cost(cx: &Context, value: Value) -> f64 {
    let operations = match cx[value] {
        Node::Bitcast(..) | Node::Unary(UnaryOp::Neg | UnaryOp::Abs, _) => 0.0,
        Node::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Node::Unary(UnaryOp::Sqrt, _) => {
            cx.target.speeds.division_slowdown.into()
        }
        _ => 1.0,
    };
    match cx.ty(value) {
        Type::F64 => operations * f64::from(cx.target.speeds.fp64_slowdown),
        Type::I64 => operations * 2.0,
        _ => operations,
    }
}
