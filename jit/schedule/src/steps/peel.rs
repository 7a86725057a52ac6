//! Splits the interior of a nest from its border.
//!
//! A comparison, minimum, maximum or wrap-around of affine values usually comes out the same way nearly everywhere. A thread whose
//! whole block lies on that side needs none of them, and its indices become affine.

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Footprint, Poly, Variance, used_values};
use updraft_ir::{BinaryOp, CompareOp, Node, Region, Stmt, Substitution, Type, Value};
use updraft_opt::simplify::simplify_region;

const MAX_OFFSET: i128 = 3;

/// Gives the blocks away from the borders code of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Peel;

impl Rewrite for Peel {
    type Found = Interior;

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Interior, Declined> {
        require(draft.cached.is_none(), "all threads of a group must run one loop over its cache")?;
        Some(Interior::find(cx, &draft.nest)).filter(Interior::has_border).ok_or("it has no tests for a border")
    }

    fn rewrite(&self, _: &mut Context, draft: &mut Draft, interior: Interior) {
        draft.interior = Some(interior);
    }
}

/// The nest's body for points in the interior.
pub(crate) struct Interior {
    pub body: Region,
    /// The interior is where each of these is at least zero. They are affine in the axes, and fit an `I32`.
    margins: Vec<Poly>,
}

impl Interior {
    /// The whole nest, with no test removed.
    pub fn everywhere(nest: &Nest) -> Interior {
        Interior { body: nest.body.clone(), margins: Vec::new() }
    }

    pub fn find(cx: &mut Context, nest: &Nest) -> Interior {
        let mut finder = Finder { nest, counters: FxHashMap::default(), margins: Vec::new() };
        nest.body.walk(&mut |stmt| {
            if let Stmt::For(count) = stmt {
                finder.counters.insert(count.index, [count.start, count.end]);
            }
        });
        let mut decided = Substitution::default();
        for value in used_values(cx, &nest.body) {
            let rebuilt = decided.value(cx, value);
            if let Some(usual) = finder.usual_outcome(cx, rebuilt) {
                decided.insert(value, usual);
            }
        }
        let mut body = nest.body.clone();
        decided.apply(cx, &mut body);
        if !finder.margins.is_empty() {
            simplify_region(cx, &mut body);
        }
        Interior { body, margins: finder.margins }
    }

    /// The part of the nest where its body does anything, as far as affine tests around it tell. Its body lacks those.
    pub fn active(cx: &mut Context, nest: &Nest) -> Interior {
        let (mut active, mut per_point) = (Interior::everywhere(nest), Variance::of(nest.variables()));
        let Some((Stmt::If(branch), before)) = nest.body.stmts.split_last() else { return active };
        let idle = branch.arms[1] == Region::default()
            && before.iter().all(|stmt| Footprint::default().can_repeat(&cx.function, stmt));
        let mut passed = Vec::new();
        let mut tests: Vec<Value> = idle.then_some(branch.test).into_iter().collect();
        while let Some(test) = tests.pop() {
            match cx[test] {
                Node::Binary(BinaryOp::And, a, b) => tests.extend([a, b]),
                Node::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b)
                    if cx.ty(a) == Type::I32 && !per_point.varies(cx, test) =>
                {
                    let margin = cx.exact(b).minus(&cx.exact(a)).offset(-i128::from(op == CompareOp::Lt));
                    let is_axis = |atom| {
                        nest.axes.iter().any(|axis| axis.index == atom) && margin.split(atom).0.as_constant().is_some()
                    };
                    if margin.atoms().all(|atom| cx.is_host(atom) || is_axis(atom)) && fits(cx, &margin) {
                        active.margins.push(margin);
                        passed.push((test, cx.always()));
                    }
                }
                _ => {}
            }
        }
        cx.replace(&mut active.body, &passed);
        active
    }

    /// Whether some point of a block may lie inside, given the block as for [`Interior::contains`].
    pub fn meets(&self, cx: &mut Context, block: &[(Value, [Value; 2])]) -> Value {
        let flipped: Vec<_> = block.iter().map(|&(counter, [least, greatest])| (counter, [greatest, least])).collect();
        self.contains(cx, &flipped)
    }

    pub fn has_border(&self) -> bool {
        !self.margins.is_empty()
    }

    /// Whether a block of points lies in the interior, given each axis's counter and its least and greatest value.
    pub fn contains(&self, cx: &mut Context, block: &[(Value, [Value; 2])]) -> Value {
        let always = cx.always();
        self.margins.iter().fold(always, |inside, margin| {
            let falls = |counter| margin.split(counter).0.constant_term() < 0;
            let mut corner =
                Substitution::of(block.iter().map(|&(counter, ends)| (counter, ends[usize::from(falls(counter))])));
            let (margin, zero) = (margin.build(cx, Type::I32), cx.int(0));
            let least = corner.value(cx, margin);
            let holds = cx.compare(CompareOp::Le, zero, least);
            cx.and(inside, holds)
        })
    }
}

fn fits(cx: &mut Context, margin: &Poly) -> bool {
    cx.attempt(|cx| cx.prove(&margin.offset(1 << 31)) && cx.prove(&Poly::constant(i32::MAX).minus(margin)))
}

struct Finder<'a> {
    nest: &'a Nest,
    /// The limits of the inner loops.
    counters: FxHashMap<Value, [Value; 2]>,
    margins: Vec<Poly>,
}

/// The least and the greatest value of an atom that moves an index by a few elements at most, as a row's parity does.
fn offsets(cx: &mut Context, atom: Value) -> Option<[i128; 2]> {
    matches!(cx[atom], Node::Binary(BinaryOp::And | BinaryOp::Rem | BinaryOp::URem, _, b) if cx.as_int(b).is_some())
        .then_some(())?;
    let atom = Poly::atom(atom);
    let limits = [cx.least(&atom)?.as_constant()?, cx.greatest(&atom)?.as_constant()?];
    (limits[1] - limits[0] <= MAX_OFFSET).then_some(limits)
}

impl Finder<'_> {
    fn is_counter(&self, atom: Value) -> bool {
        self.nest.axes.iter().any(|axis| axis.index == atom) || self.counters.contains_key(&atom)
    }

    fn usual_outcome(&mut self, cx: &mut Context, value: Value) -> Option<Value> {
        use BinaryOp::{And, Max, Min, Rem, URem};
        let (Node::Compare(_, a, b) | Node::Binary(Min | Max | Rem | URem | And, a, b)) = cx[value] else {
            return None;
        };
        (cx.ty(a) == Type::I32 && !cx.is_uniform(value)).then_some(())?;
        let operands = [a, b].map(|operand| cx.poly(operand));
        let mut atoms = operands.iter().flat_map(Poly::atoms);
        let is_known = |atom| cx.is_uniform(atom) || self.is_counter(atom) || offsets(cx, atom).is_some();
        (atoms.all(is_known) && operands.iter().flat_map(Poly::atoms).any(|atom| self.is_counter(atom)))
            .then_some(())?;
        if let Node::Binary(op @ (Rem | URem | And), ..) = cx[value] {
            let (wrapped, period) = if cx.is_uniform(a) && op == And { (b, a) } else { (a, b) };
            return self.unwrap(cx, wrapped, period, op == And);
        }
        let gap = cx.exact(b).minus(&cx.exact(a));
        // What it takes for the operands to be in order, and to be in the other order.
        let (outcomes, slack) = match cx[value] {
            Node::Binary(BinaryOp::Min, ..) => ([a, b], [0, 0]),
            Node::Binary(..) => ([b, a], [0, 0]),
            Node::Compare(CompareOp::Lt, ..) => ([true, false].map(|known| cx.constant(known)), [1, 0]),
            Node::Compare(CompareOp::Le, ..) => ([true, false].map(|known| cx.constant(known)), [0, 1]),
            Node::Compare(op @ (CompareOp::Eq | CompareOp::Ne), ..) => ([cx.constant(op == CompareOp::Ne); 2], [1, 1]),
            _ => return None,
        };
        let margins = [gap.offset(-slack[0]), gap.scaled(-1).offset(-slack[1])];
        margins.into_iter().position(|margin| self.require(cx, margin).is_some()).map(|side| outcomes[side])
    }

    /// What `value` is modulo a uniform period, or under a mask of low bits, if it mostly stays within one period.
    fn unwrap(&mut self, cx: &mut Context, value: Value, mut period: Value, is_mask: bool) -> Option<Value> {
        if is_mask {
            let mask = period;
            period = cx.binary_imm(BinaryOp::Add, mask, 1);
            let overlap = cx.and(mask, period);
            (cx.peek(overlap) == Some(0) && cx.within(overlap, 0, 0)).then_some(())?;
        }
        cx.within(period, 2, i32::MAX.into()).then_some(())?;
        let (whole, period) = (cx.exact(value), cx.exact(period));
        (0..2).find_map(|periods| {
            let (offset, before) = (whole.minus(&period.scaled(periods)), self.margins.clone());
            if self
                .require(cx, offset.clone())
                .and_then(|()| self.require(cx, period.minus(&offset).offset(-1)))
                .is_none()
            {
                self.margins = before;
                return None;
            }
            Some(offset.build(cx, Type::I32))
        })
    }

    /// Makes `margin >= 0` part of the interior, if that leaves most of the nest in it.
    fn require(&mut self, cx: &mut Context, mut margin: Poly) -> Option<()> {
        for atom in margin.atoms().collect::<Vec<_>>() {
            if let Some(limits) = (!cx.is_uniform(atom)).then(|| offsets(cx, atom)).flatten() {
                let (stride, rest) = margin.split(atom);
                margin = rest.plus(&stride.scaled(limits[usize::from(stride.as_constant()? < 0)]));
            }
        }
        for counter in margin.atoms().filter(|atom| self.counters.contains_key(atom)).collect::<Vec<_>>() {
            let (stride, rest) = margin.split(counter);
            let [start, end] = self.counters[&counter].map(|limit| cx.exact(limit));
            margin = rest.plus(&stride.times(&if stride.as_constant()? < 0 { end.offset(-1) } else { start })?);
        }
        let mut worst = FxHashMap::default();
        for axis in &self.nest.axes {
            let (first, last) = (cx.peek(axis.start)?, cx.peek(axis.end)? - 1);
            let border = (last - first + 8) / 16;
            worst.insert(
                axis.index,
                if margin.split(axis.index).0.as_constant()? < 0 { last - border } else { first + border },
            );
        }
        let mostly = margin.eval(|atom| worst.get(&atom).copied().or_else(|| cx.peek(atom)))? >= 0;
        if !mostly || !fits(cx, &margin) {
            return None;
        }
        match self.margins.iter_mut().find(|known| margin.minus(known).as_constant().is_some()) {
            Some(known) if margin.constant_term() < known.constant_term() => *known = margin,
            Some(_) => {}
            None => self.margins.push(margin),
        }
        Some(())
    }
}
