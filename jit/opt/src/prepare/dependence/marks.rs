//! Shadow arrays, in which iterations mark the elements that they touch, as in Rauchwerger and Padua's LRPD test.
//!
//! A mark has the number of an iteration, or zero for several, and says whether the element was read, written or both.
//! Marking is atomic, so of two iterations that meet, the second finds out before it touches the element.

use super::Suspect;
use updraft_analysis::{Context, Footprint, Variance, store};
use updraft_ir::{
    AtomicOp, BinaryOp, Buffer, CompareOp, Effect, Element, For, Loop, Op, Region, Space, Stmt, Type, Value,
};

const READ: i64 = 1;
const WRITTEN: i64 = 2;
/// The factor of an iteration's number in a mark.
const KINDS: i64 = 4;

pub(super) struct Shadow {
    pub marks: Buffer,
    pub length: Value,
    /// The buffers that it stands for, and where each starts in it.
    memory: Vec<(Buffer, i64)>,
    ops: Vec<Op>,
    /// The mark of the present iteration, without its kind.
    owner: Value,
    /// Whether the high half of a mark is the value that was stored, so that iterations may all store the same.
    has_values: bool,
}

impl Shadow {
    /// The shadows for all `suspects` of `nest`.
    pub fn all(cx: &mut Context, nest: &For, suspects: &[Suspect]) -> Option<Vec<Shadow>> {
        let mut merged: Vec<Suspect> = Vec::new();
        for suspect in suspects.iter().rev() {
            // Iterations of an inner loop that never meet cannot meet as parts of the outer loop's either.
            let holds_all = |inner: &&mut Suspect| {
                let is_inside = |op: &Op| inner.count.body.any(&mut |stmt| matches!(stmt, Stmt::Op(it) if it == op));
                inner.buffer == suspect.buffer && suspect.doubt.ops.iter().all(is_inside)
            };
            match merged.iter_mut().find(holds_all) {
                Some(inner) => inner.doubt.ops.extend(suspect.doubt.ops.iter().cloned()),
                None => merged.push(suspect.clone()),
            }
        }
        let (mut shadows, footprint) = (Vec::<Shadow>::new(), Footprint::of(&nest.body.stmts));
        for suspect in merged {
            let shadow = Shadow::new(cx, &footprint, suspect)?;
            // Arrays that are written side by side need one shadow for all.
            let indices =
                |shadow: &Shadow| shadow.ops.iter().map(|op| (op.args[0], op.results.len())).collect::<Vec<_>>();
            let is_alike = |other: &&mut Shadow| {
                [&shadow, &**other].iter().all(|it| !it.has_values && it.memory.iter().all(|part| part.1 == 0))
                    && other.owner == shadow.owner
                    && indices(other) == indices(&shadow)
            };
            match shadows.iter_mut().find(is_alike) {
                Some(other) => {
                    other.length = cx.binary(BinaryOp::Max, other.length, shadow.length);
                    cx.function.buffers[other.marks].length = Some(other.length);
                    other.memory.extend(shadow.memory);
                    other.ops.extend(shadow.ops);
                }
                None => shadows.push(shadow),
            }
        }
        Some(shadows)
    }

    fn new(cx: &mut Context, footprint: &Footprint, suspect: Suspect) -> Option<Shadow> {
        // Each iteration of the loops around an inner one may have its own private array.
        let is_shared = cx.function.buffers[suspect.buffer].space == Space::Global || suspect.around.is_empty();
        (suspect.runs_once() && is_shared).then_some(())?;
        let (mut number, mut iterations) = (cx.constant(0_i64), cx.constant(1.0_f64));
        for count in suspect.around.iter().flatten().chain([&suspect.count]) {
            let (progress, bound) = (cx.progress(count), cx.span_bound(count));
            let (first, factor) = (cx.mul(number, bound), cx.convert(Type::F64, bound));
            (number, iterations) = (cx.add(first, progress), cx.mul(iterations, factor));
        }
        let are_few = cx.is_below(iterations, 28);
        (are_few || cx.is_below(iterations, 60)).then_some(())?;
        let has_values =
            are_few && cx.function.buffers[suspect.buffer].element.bytes() <= 4 && spreads_values(cx, &suspect);
        let element = if are_few && !has_values { Element::I32 } else { Element::I64 };
        let (number, memory) = (cx.convert(element.ty(), number), cx.overlapping(footprint, suspect.buffer)?);
        let (owner, mut length) = (cx.binary_imm(BinaryOp::Add, number, 1), cx.int(0));
        for &(buffer, offset) in &memory {
            let own = cx.function.buffers[buffer].length?;
            let end = cx.binary_imm(BinaryOp::Add, own, offset);
            length = if memory.len() == 1 { end } else { cx.binary(BinaryOp::Max, length, end) };
        }
        let (marks, owner) = (cx.add_scratch("marks", element, length), cx.binary_imm(BinaryOp::Mul, owner, KINDS));
        Some(Shadow { marks, length, memory, ops: suspect.doubt.ops, owner, has_values })
    }

    pub fn watches_reads(&self) -> bool {
        self.ops.iter().any(|op| op.effect.reads().is_some())
    }

    /// Appends a loop that clears all marks.
    pub fn clear(&self, cx: &mut Context, out: &mut Vec<Stmt>) {
        let none = cx.zero_like(self.owner);
        cx.each_in_parallel(out, self.length, None, |_, out, index| out.push(store(self.marks, index, none)));
    }

    /// The statement that clears the mark of `op`, if it has one.
    pub fn unmark(&self, cx: &mut Context, op: &Op) -> Option<Stmt> {
        Some(store(self.marks, self.place(cx, op)?, cx.zero_like(self.owner)))
    }

    /// Appends the marking for `op`, if it is watched, and gives the `Bool` that says that it met another iteration.
    /// `nest` tells whether a neighbouring operation can make the same mark.
    pub fn mark(&self, cx: &mut Context, out: &mut Vec<Stmt>, op: &Op, nest: &For) -> Option<Value> {
        let (place, mut kind) = (self.place(cx, op)?, kind_of(op));
        if !self.has_values {
            let mut neighbours =
                siblings(&nest.body, op).into_iter().filter(|other| self.place(cx, other) == Some(place));
            (neighbours.next()? == op).then_some(())?;
            kind = neighbours.fold(kind, |kind, other| kind | kind_of(other));
        }
        let (seen, mut mark) = (cx.var_like(self.owner), cx.binary_imm(BinaryOp::Add, self.owner, kind));
        if !self.has_values && !self.watches_reads() {
            out.push(Stmt::op(Effect::Atomic(AtomicOp::Exchange, self.marks), &[place, mark], &[seen]));
            let [is_marked, is_foreign] =
                [cx.zero_like(seen), mark].map(|other| cx.compare(CompareOp::Ne, seen, other));
            return Some(cx.and(is_marked, is_foreign));
        }
        if let (true, Some(&stored)) = (self.has_values, op.args.get(1)) {
            let bits = cx.bits(stored);
            let wide = cx.convert(Type::I64, bits);
            let high = cx.binary_imm(BinaryOp::Shl, wide, 32);
            mark = cx.or(mark, high);
        }
        let (label, expected, met) = (cx.function.new_label(), cx.var_like(seen), cx.var(Type::Bool));
        let ((wanted, _), (next, meets)) = (self.after(cx, expected, mark, kind), self.after(cx, seen, mark, kind));
        let [missed, changes] = [expected, next].map(|other| cx.compare(CompareOp::Ne, seen, other));
        let swap = Stmt::op(Effect::Atomic(AtomicOp::CompareExchange, self.marks), &[place, expected, wanted], &[seen]);
        let body = Region::yielding(vec![swap, Stmt::exit_if(cx.and(missed, changes), label, &[seen])], &[meets]);
        let [params, inits, results] = [expected, cx.zero_like(seen), met].map(|value| [value][..].into());
        out.push(Stmt::Loop(Loop { label, params, inits, body, results, parallel: false, loc: op.loc }));
        Some(met)
    }

    /// What the mark `old` becomes by an access of this `kind`, and whether that is a conflict, which leaves it alone.
    fn after(&self, cx: &mut Context, old: Value, mark: Value, kind: i64) -> (Value, Value) {
        let owners = if self.has_values { i64::from(u32::MAX) } else { -1 } & -KINDS;
        let [owner, kinds] = [owners, KINDS - 1].map(|mask| cx.binary_imm(BinaryOp::And, old, mask));
        let (is_free, is_own) = (cx.is_zero(old), cx.compare(CompareOp::Eq, owner, self.owner));
        let (is_own, both) = (cx.or(is_free, is_own), cx.or(mark, kinds));
        let [shared, old_shared] = [mark, old].map(|mark| cx.binary_imm(BinaryOp::And, mark, !owners));
        let can_share = cx.constant(kind == READ || self.has_values);
        let agrees = cx.compare(CompareOp::Eq, shared, old_shared);
        let shares = cx.and(can_share, agrees);
        let (otherwise, is_fine) = (cx.select(shares, shared, old), cx.or(is_own, shares));
        (cx.select(is_own, both, otherwise), cx.not(is_fine))
    }

    fn place(&self, cx: &mut Context, op: &Op) -> Option<Value> {
        let buffer = op.effect.buffer().filter(|_| self.ops.contains(op))?;
        Some(cx.binary_imm(BinaryOp::Add, op.args[0], self.memory.iter().find(|part| part.0 == buffer)?.1))
    }
}

fn kind_of(op: &Op) -> i64 {
    if op.effect.writes().is_some() { WRITTEN } else { READ }
}

/// The operations of the region that holds `op`, unless several do. Statements alike cannot be told apart.
fn siblings<'a>(body: &'a Region, op: &'a Op) -> Vec<&'a Op> {
    let mut regions = vec![body];
    body.walk(&mut |stmt| regions.extend(stmt.regions()));
    let ops =
        |region: &'a Region| region.stmts.iter().filter_map(|it| if let Stmt::Op(op) = it { Some(op) } else { None });
    regions.retain(|region| ops(region).any(|other| other == op));
    if let [region] = regions[..] { ops(region).collect() } else { vec![op] }
}

/// Whether an iteration stores one value in many places, as a vertex gives its depth to its neighbours. Others are then
/// likely to store the same.
fn spreads_values(cx: &Context, suspect: &Suspect) -> bool {
    suspect.count.body.any(&mut |stmt| {
        let mut inside = Variance::inside(stmt);
        let mut is_spread = |op: &Op| {
            suspect.doubt.ops.contains(op) && op.args.get(1).is_some_and(|&stored| !inside.varies(cx, stored))
        };
        matches!(stmt, Stmt::For(_)) && stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if is_spread(op)))
    })
}
