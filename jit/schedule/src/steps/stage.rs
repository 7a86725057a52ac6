//! Copies the small window of an array that a point uses again and again to an array of its own, which lies on chip.
//!
//! The window may be a row that a decision tree looks into, or a column of counts. Neighbouring threads would otherwise
//! each keep another line of the cache busy.

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use crate::nest::computed_variables;
use crate::text::Field;
use updraft_analysis::{
    Context, Footprint, Poly, Profile, Variance, accesses, has_loop, narrow_range, replace_ops, store,
};
use updraft_ir::{Buffer, CompareOp, DeviceKind, Effect, For, If, Op, Region, Space, Stmt, Type, Value};
use updraft_opt::simplify::{simplify_region, unroll_fully};

/// How often a point must use each element of a window, on average.
const REUSE: f64 = 4.0;
/// The most that a point's totals may take of its thread's registers.
const REGISTER_BYTES: u32 = 256;

/// Gives each point a copy of its windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stage {
    /// The most that the windows of a point may take together.
    pub bytes: u32,
}

impl Default for Stage {
    fn default() -> Stage {
        Stage { bytes: 256 }
    }
}

/// The elements `base + stride * offset` of an array, for each `offset` below `length`.
pub(crate) struct Window {
    pub buffer: Buffer,
    base: Value,
    stride: Value,
    pub length: u32,
    /// Each index that the point uses, and its offset.
    offsets: Vec<(Value, Value)>,
    /// Whether every offset is known to lie in the window. Otherwise it is tested.
    is_complete: bool,
    pub is_written: bool,
}

impl Stage {
    /// The elements of `buffer` that a point will have a copy of, if that is likely, going by its share of the array.
    pub fn seems_to_copy(&self, cx: &mut Context, profile: &Profile, buffer: Buffer) -> Option<f64> {
        let data = cx.function.buffers[buffer].clone();
        let length = (cx.peek(data.length?)? / profile.points()) as f64;
        let fits = length > 1.0 && length * f64::from(data.element.bytes()) <= self.bytes.into();
        (fits && profile.accesses(|touch| touch.buffer == buffer) >= REUSE * length).then_some(length)
    }

    /// The windows of `nest` that are worth copying, and fit.
    pub fn windows(&self, cx: &mut Context, nest: &Nest, profile: &Profile) -> Vec<Window> {
        let (footprint, mut room, mut windows) = (Footprint::of(&nest.body.stmts), self.bytes, Vec::new());
        nest.body.walk_ops(|op| {
            if let Effect::Load(from) = op.effect
                && let Some((low, high)) = narrow_range(cx.function.buffers[from].element)
            {
                cx.learn_range(op.results[0], &Poly::constant(low), &Poly::constant(high));
            }
        });
        for buffer in footprint.buffers() {
            let (size, uses) = (cx.element_bytes(buffer), profile.accesses(|it| it.buffer == buffer));
            let longest = (room / size).min((uses / REUSE) as u32);
            if longest > 1 && footprint.is_alone(&cx.function, buffer) {
                let mark = cx.assume.mark();
                match Window::of(cx, nest, buffer, longest) {
                    Some(window) => {
                        room -= window.length * size;
                        windows.push(window);
                    }
                    None => cx.assume.retract(mark),
                }
            }
        }
        windows
    }
}

/// `nest` with a point's own totals in registers, where an inner loop updates each at a constant offset.
///
/// That gains under every schedule. The simplifier cannot do it for updates under a branch, since it does not know that no
/// other point has the element.
pub(crate) fn totals_in_registers(cx: &mut Context, nest: &Nest, profile: &Profile) -> Option<Nest> {
    (cx.target.kind == DeviceKind::Gpu && profile.trips > 0 && !nest.has_private_array(cx)).then_some(())?;
    let mark = cx.assume.mark();
    let mut windows = Stage { bytes: REGISTER_BYTES }.windows(cx, nest, profile);
    windows.retain(|window| window.is_written && window.has_fixed_places(cx, nest));
    if windows.is_empty() {
        cx.assume.retract(mark);
        return None;
    }
    cx.explain(nest.loc, "each iteration keeps its own totals in registers");
    let mut nest = nest.clone();
    for (window, own) in windows.iter().zip(copy_all(cx, &mut nest, &windows)) {
        for stmt in std::mem::take(&mut nest.body.stmts) {
            let copies = match &stmt {
                Stmt::For(count) if window.is_walked_by(cx, count) && !accesses(&count.body, own).is_empty() => {
                    unroll_fully(&mut cx.function, count)
                }
                _ => None,
            };
            nest.body.stmts.extend(copies.map_or(vec![stmt], |(stmts, _)| stmts));
        }
    }
    simplify_region(cx, &mut nest.body);
    Some(nest)
}

impl Rewrite for Stage {
    type Found = Vec<Window>;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("bytes", &mut self.bytes)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Vec<Window>, Declined> {
        require(draft.block == Default::default(), "its points already run in blocks")?;
        let windows = self.windows(cx, &draft.nest, draft.profile);
        require(!windows.is_empty(), "no point keeps to a small part of an array").map(|()| windows)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, windows: Vec<Window>) {
        copy_all(cx, &mut draft.nest, &windows);
    }
}

/// Makes the points of `nest` use copies of the `windows`, and gives those.
pub(crate) fn copy_all(cx: &mut Context, nest: &mut Nest, windows: &[Window]) -> Vec<Buffer> {
    let copies = windows.iter().map(|window| window.copy(cx, nest)).collect();
    // A window knows its indices by their variables, so those are only renewed at the end.
    nest.body = cx.copy(&nest.body, &[]);
    cx.learn_counters(&nest.body);
    copies
}

impl Window {
    fn of(cx: &mut Context, nest: &Nest, buffer: Buffer, longest: u32) -> Option<Window> {
        let (ops, mut inner) = (accesses(&nest.body, buffer), Variance::of(nest.variables()));
        let is_plain = |op: &&Op| !matches!(op.effect, Effect::Atomic(..)) && op.args.len() + op.results.len() == 2;
        (ops.iter().all(is_plain) && cx.function.buffers[buffer].length.is_some()).then_some(())?;
        let parts: Vec<[Poly; 3]> = ops.iter().map(|op| take_apart(cx, op.args[0], &mut inner)).collect();
        let [base, stride, _] = &parts[0];
        parts.iter().all(|part| part[..2] == parts[0][..2]).then_some(())?;
        // The least step of an axis is taken to be the length of a row.
        let steps = nest.axes.iter().filter_map(|axis| base.split(axis.index).0.eval(|atom| cx.peek(atom)));
        let row = steps.filter(|&step| step != 0).min()?;

        let offsets: Vec<_> = ops.iter().zip(&parts).map(|(op, it)| (op.args[0], it[2].build(cx, Type::I32))).collect();
        let greatest = parts.iter().map(|part| cx.greatest(&part[2])?.eval(|atom| cx.peek(atom)));
        let last = greatest.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()).filter(|&last| {
            (0..longest.into()).contains(&last)
                && offsets.iter().all(|it| cx.prove_between(it.1, &Poly::default(), &Poly::constant(last)))
        });
        let length = u32::try_from(last.map_or(row, |last| last + 1)).ok().filter(|it| (2..=longest).contains(it))?;
        let is_written = ops.iter().any(|op| op.effect.writes().is_some());
        let [base, stride] = [base, stride].map(|poly| poly.build(cx, Type::I32));
        let window = Window { buffer, base, stride, length, offsets, is_complete: last.is_some(), is_written };
        let pays =
            if is_written { window.is_complete && window.is_own(cx, nest) } else { window.is_gathered(cx, nest) };
        pays.then_some(window)
    }

    pub fn bytes(&self, cx: &Context) -> u32 {
        self.length * cx.element_bytes(self.buffer)
    }

    /// Whether every offset is a constant, but for those in outermost loops that clear or finish the window.
    fn has_fixed_places(&self, cx: &Context, nest: &Nest) -> bool {
        nest.body.stmts.iter().all(|stmt| {
            let counter = match stmt {
                Stmt::For(count) if self.is_walked_by(cx, count) => Some(count.index),
                _ => None,
            };
            let is_fixed = |index| {
                self.offsets.iter().any(|it| it.0 == index && (Some(it.1) == counter || cx.as_int(it.1).is_some()))
            };
            let touches = |op: &Op| op.effect.buffer() == Some(self.buffer);
            !stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if touches(op) && !is_fixed(op.args[0])))
        })
    }

    /// Whether `count` is a plain loop that is no longer than the window.
    fn is_walked_by(&self, cx: &Context, count: &For) -> bool {
        let is_short = |bound| cx.as_int(bound).is_some_and(|bound| (0..=self.length.into()).contains(&bound));
        is_short(count.start)
            && is_short(count.end)
            && count.results.is_empty()
            && !count.body.stmts.iter().any(has_loop)
    }

    /// Whether data decides an offset. Other schedules serve a window that counters walk.
    fn is_gathered(&self, cx: &mut Context, nest: &Nest) -> bool {
        let mut with_data = Variance::of(computed_variables(&nest.body));
        self.offsets.iter().any(|it| with_data.varies(cx, it.1))
    }

    /// Whether the windows of different points have no element in common.
    fn is_own(&self, cx: &mut Context, nest: &Nest) -> bool {
        let (mut body, range) = (Region::default(), [0, self.length, 1].map(|limit| cx.int(limit)));
        cx.each(&mut body.stmts, range, |cx, out, offset| {
            let old = self.index(cx, offset);
            let element = cx.load(out, self.buffer, old);
            out.push(store(self.buffer, old, element));
        });
        cx.learn_counters(&body);
        nest.axes.iter().rev().all(|axis| {
            let count = For::sequential(axis.index, [axis.start, axis.end, range[2]], std::mem::take(&mut body));
            let are_apart = cx.trips_are_apart(&count, self.buffer);
            body.stmts.push(Stmt::For(count));
            are_apart
        })
    }

    fn index(&self, cx: &mut Context, offset: Value) -> Value {
        let distance = cx.mul(offset, self.stride);
        cx.add(self.base, distance)
    }

    /// Makes the points of `nest` use a copy, and gives that.
    fn copy(&self, cx: &mut Context, nest: &mut Nest) -> Buffer {
        let data = cx.function.buffers[self.buffer].clone();
        let length = data.length.expect("the array has a length");
        let last_base = cx.exact(length).offset(-i128::from(self.length));
        let is_whole = cx.as_int(self.stride) == Some(1) && cx.prove_between(self.base, &Poly::default(), &last_base);
        let own = cx.function.add_array(data.name, Space::Private, data.element, self.length);
        replace_ops(&mut nest.body, &mut |op, out| {
            if op.effect.buffer() != Some(self.buffer) {
                return false;
            }
            let mut near = op.clone();
            near.effect.map_buffers(|_| own);
            near.args[0] = self.offsets.iter().find(|it| it.0 == op.args[0]).expect("every index has an offset").1;
            if self.is_complete {
                out.push(Stmt::Op(near));
                return true;
            }
            let test = cx.compare_imm(CompareOp::ULt, near.args[0], self.length.into());
            let arms = [near, op.clone()].map(|load| {
                let results = cx.vars_like(&op.results);
                Region::yielding(vec![Stmt::Op(Op { results: results.clone(), ..load })], &results)
            });
            out.push(Stmt::If(If { test, arms, results: op.results.clone() }));
            true
        });
        let [filling, emptying] = [true, false].map(|fills| {
            let (mut out, range) = (Region::default(), [0, self.length, 1].map(|limit| cx.int(limit)));
            cx.each(&mut out.stmts, range, |cx, out, offset| {
                let (index, mut stmts) = (self.index(cx, offset), Vec::new());
                let [from, to] =
                    if fills { [(self.buffer, index), (own, offset)] } else { [(own, offset), (self.buffer, index)] };
                let element = cx.load(&mut stmts, from.0, from.1);
                stmts.push(store(to.0, to.1, element));
                let is_inside = cx.compare(CompareOp::ULt, index, length);
                out.extend(if is_whole { stmts } else { vec![Stmt::when(is_inside, stmts)] });
            });
            out
        });
        let stmts = [
            filling.stmts,
            std::mem::take(&mut nest.body.stmts),
            if self.is_written { emptying.stmts } else { Vec::new() },
        ];
        nest.body = Region::new(stmts.concat());
        own
    }
}

/// An index as `base + stride * offset`, where only the offset varies within a point.
fn take_apart(cx: &mut Context, index: Value, inner: &mut Variance) -> [Poly; 3] {
    let whole = cx.poly(index);
    let moving = whole.filter(|term| term.iter().any(|&atom| inner.varies(cx, atom)));
    let base = whole.minus(&moving);
    if let [(atoms, coefficient)] = moving.terms() {
        let (offset, stride): (Vec<Value>, Vec<Value>) = atoms.iter().partition(|&&atom| inner.varies(cx, atom));
        if !stride.is_empty() || *coefficient != 1 {
            return [base, Poly::term(&stride, *coefficient), Poly::term(&offset, 1)];
        }
    }
    let constant = base.constant_term();
    [base.offset(-constant), Poly::constant(1), moving.offset(constant)]
}
