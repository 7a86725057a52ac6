//! Shows from a bounds check that a counter cannot wrap, as in `for (t = 0; t <= last; t++) a[t]` with a loaded `last`.

use super::rewrite::Rewriter;
use updraft_analysis::{Polys, Variance};
use updraft_ir::{CompareOp, Effect, Loop, Node, Op, Stmt, Type, Value};

impl Rewriter<'_> {
    /// Whether a check of `repeat` fails before `counter` wraps. It, or its mirror image, rises by ones from `start`.
    ///
    /// An index with a fixed stride passes a check of its length on at most that many trips.
    pub fn fails_before_wrapping(
        &mut self,
        repeat: &Loop,
        inside: &mut Variance,
        counter: Value,
        start: Value,
    ) -> bool {
        repeat.body.stmts.iter().any(|stmt| {
            let values = &mut self.function.values;
            let Stmt::Op(Op { effect: Effect::Check(_), args, .. }) = stmt else { return false };
            let Node::Compare(CompareOp::ULt, index, length) = values[args[0]] else { return false };
            let (stride, rest) = Polys::default().of(values, index).split(counter);
            let moves_evenly = stride.atoms().chain(rest.atoms()).all(|atom| !inside.varies(values, atom));
            if values.ty(index) != Type::I32 || values.ty(counter) != Type::I32 || !moves_evenly {
                return false;
            }
            let stride = stride.build(values, Type::I32);
            let [first, trips] = [start, length].map(|value| values.convert(Type::I64, value));
            let (last, zero) = (values.add(first, trips), values.constant(0));
            let conditions = [
                values.compare(CompareOp::Ne, stride, zero),
                values.compare(CompareOp::Le, zero, length),
                values.compare_imm(CompareOp::Lt, last, i64::from(i32::MAX) - 2),
            ];
            let always = values.constant(true);
            conditions.into_iter().all(|condition| self.expect(condition) == always)
        })
    }
}
