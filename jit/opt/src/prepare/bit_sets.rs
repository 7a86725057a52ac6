//! Keeps a short private array of flags as the bits of one integer, which a register can hold whatever the indices.

use updraft_analysis::{Context, Footprint, Poly, accesses, replace_ops, store};
use updraft_ir::{BinaryOp, Buffer, Effect, Element, For, Op, Region, Space, Stmt, Type, Value};

/// Tells whether any array changed.
pub(super) fn pack_flags(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    for array in Footprint::of(&body.stmts).buffers() {
        if let Some(ty) = word_for(cx, body, array) {
            let name = cx.function.buffers[array].name.clone();
            BitSet { array, word: cx.add_array(&name, Space::Private, ty, 1), ty }.replace(cx, body);
            changed = true;
        }
    }
    changed
}

/// The type that has a bit for each element of `array`, if they are all flags.
fn word_for(cx: &mut Context, body: &Region, array: Buffer) -> Option<Type> {
    let (data, length) = (&cx.function.buffers[array], cx.function.constant_length(array)?);
    (data.lives_for_one_iteration() && data.element == Element::I8).then_some(())?;
    let ty = [Type::I32, Type::I64].into_iter().find(|ty| length <= ty.bits())?;
    let mut is_plain = |op: &Op| match (&op.effect, &op.args[1..]) {
        (Effect::Store(_), &[value]) => cx.prove_between(value, &Poly::default(), &Poly::constant(1)),
        (effect, _) => matches!(effect, Effect::Load(_)) && op.results.len() == 1,
    };
    accesses(body, array).into_iter().all(&mut is_plain).then_some(ty)
}

struct BitSet {
    array: Buffer,
    word: Buffer,
    ty: Type,
}

impl BitSet {
    fn replace(&self, cx: &mut Context, body: &mut Region) {
        let (first, empty) = (cx.int(0), cx.number(self.ty, 0));
        // This shows that no bit passes from one iteration to the next.
        self.home(body).stmts.insert(0, store(self.word, first, empty));
        self.replace_fills(cx, body);
        replace_ops(body, &mut |op, out| {
            if op.effect == Effect::Store(self.array) {
                let (one, flag) = (cx.number(self.ty, 1), cx.convert(self.ty, op.args[1]));
                let [place, bits] = [one, flag].map(|bit| cx.binary(BinaryOp::Shl, bit, op.args[0]));
                self.set(cx, out, place, bits);
            } else if op.effect == Effect::Load(self.array) {
                let word = cx.load(out, self.word, first);
                let shifted = cx.binary(BinaryOp::UShr, word, op.args[0]);
                let low = cx.convert(Type::I32, shifted);
                let flag = cx.binary_imm(BinaryOp::And, low, 1);
                out.push(cx.define(&op.results, Region::yielding(Vec::new(), &[flag])));
            } else {
                return false;
            }
            true
        });
    }

    /// The innermost region that holds all accesses.
    fn home<'a>(&self, region: &'a mut Region) -> &'a mut Region {
        let all = accesses(region, self.array).len();
        let holds_all = |inner: &Region| accesses(inner, self.array).len() == all;
        let place = region.stmts.iter().position(|stmt| {
            // A loop that fills the array is part of its life, and not around it.
            self.as_fill(stmt).is_none() && stmt.regions().iter().any(holds_all)
        });
        let Some(place) = place else { return region };
        let inner = region.stmts[place].regions_mut().iter_mut().find(|inner| holds_all(inner));
        self.home(inner.expect("it was just found"))
    }

    /// The loop and its one store, if that is at the counter.
    fn as_fill<'a>(&self, stmt: &'a Stmt) -> Option<(&'a For, Value)> {
        let Stmt::For(count) = stmt else { return None };
        let [Stmt::Op(op)] = &count.body.stmts[..] else { return None };
        let is_fill = op.effect == Effect::Store(self.array) && op.args[0] == count.index;
        (is_fill && count.body.end == Default::default()).then(|| (count, op.args[1]))
    }

    fn replace_fills(&self, cx: &mut Context, region: &mut Region) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            let fill = self.as_fill(&stmt).filter(|(count, _)| cx.as_int(count.step) == Some(1));
            if let Some((count, flag)) = fill.and_then(|(count, value)| Some((count, cx.as_int(value)?))) {
                let (before, until) = (self.below(cx, count.start), self.below(cx, count.end));
                let from = cx.binary_imm(BinaryOp::Xor, before, -1);
                let places = cx.and(from, until);
                let bits = cx.binary_imm(BinaryOp::Mul, places, flag);
                self.set(cx, &mut region.stmts, places, bits);
            } else {
                stmt.regions_mut().iter_mut().for_each(|inner| self.replace_fills(cx, inner));
                region.stmts.push(stmt);
            }
        }
    }

    /// The bits whose places are less than `limit`.
    fn below(&self, cx: &mut Context, limit: Value) -> Value {
        let (all, width) = (cx.number(self.ty, -1), cx.int(self.ty.bits()));
        let limit = cx.binary_imm(BinaryOp::Max, limit, 0);
        let (rest, is_within) = (cx.binary(BinaryOp::Shl, all, limit), cx.less(limit, width));
        let low = cx.binary(BinaryOp::Xor, rest, all);
        cx.select(is_within, low, all)
    }

    /// Gives the `places` the values that they have in `bits`.
    fn set(&self, cx: &mut Context, out: &mut Vec<Stmt>, places: Value, bits: Value) {
        let (first, others) = (cx.int(0), cx.binary_imm(BinaryOp::Xor, places, -1));
        let old = cx.load(out, self.word, first);
        let kept = if bits == places { old } else { cx.and(old, others) };
        out.push(store(self.word, first, cx.or(kept, bits)));
    }
}
