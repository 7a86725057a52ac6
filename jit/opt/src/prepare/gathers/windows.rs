//! Gathers for a nest that adds to overlapping windows of an array, as in `out[t * hop + k] += x`. That is the shape of
//! overlap-add, of products of polynomials and of transposed convolutions.
//!
//! The index is read as a number whose digits each come from one counter or two. The inner of two is then known from the
//! digit and the outer one. The other loops keep their order, so each element keeps that of its updates.

use super::{is_box, levels, without_loops};
use crate::prepare::surroundings::is_long;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, replace_ops, store};
use updraft_ir::{BinaryOp, CompareOp, Element, For, Region, Space, Stmt, Substitution, Type, Value};

/// With fewer iterations of the loop over the windows, it can as well stay around the others.
const MIN_WINDOWS: i64 = 12;
/// Digits and strides stay below this.
const MAX_SIZE: i64 = 1 << 30;

/// A loop whose counter is part of the index.
#[derive(Clone, Copy)]
struct Term {
    level: usize,
    /// Whether the index falls as the counter rises. The loop's iterations are then numbered from its end.
    falls: bool,
    /// What the digit gains from one iteration to the next, and the iterations.
    stride: Value,
    span: Value,
}

struct Digit {
    /// What the index gains from one value to the next, and the number of values.
    unit: Value,
    extent: Value,
    /// The outer one first.
    terms: Vec<Term>,
}

pub(super) fn turn(cx: &mut Context, nest: &For) -> Option<Stmt> {
    let footprint = Footprint::of(&nest.body.stmts);
    let mut written = footprint.written.iter().copied();
    let (array, None) = (written.next()?, written.next()) else { return None };
    let (ops, mut levels) = (accesses(&nest.body, array), levels(cx, nest));
    let index = ops[0].args[0];
    (ops.len() > 1 && ops.iter().all(|op| op.args[0] == index)).then_some(())?;
    let (mut rest, mut strides) = (cx.poly(index), Vec::new());
    for level in &levels {
        let stride;
        (stride, rest) = rest.split(level.index);
        strides.push(stride);
    }
    let depth = strides.iter().rposition(|stride| *stride != Poly::default())? + 1;
    levels.truncate(depth);
    let mut inside = Variance::inside(&Stmt::For(nest.clone()));
    let is_affine = strides.iter().flat_map(Poly::atoms).all(|atom| cx.is_uniform(atom))
        && !rest.atoms().any(|atom| inside.varies(cx, atom));
    (is_affine
        && levels.iter().all(|level| is_box(cx, level))
        && footprint.is_alone(&cx.function, array)
        && cx.can_reorder(nest))
    .then_some(())?;
    let digits = digits(cx, &levels, &strides)?;
    let slides = |digit: &Digit| digit.terms.len() == 2 && cx.peek(digit.terms[0].span) >= Some(MIN_WINDOWS);
    (digits.iter().any(slides) && is_long(cx, nest)).then_some(())?;
    cx.explain(nest.loc, "its windows overlap, so each element collects its own updates");
    Some(rebuild(cx, &levels, &digits))
}

/// The digits of an index whose `strides` along the levels these are, the least first.
fn digits(cx: &mut Context, levels: &[&For], strides: &[Poly]) -> Option<Vec<Digit>> {
    let mut terms = Vec::new();
    for (level, (count, stride)) in levels.iter().zip(strides).enumerate() {
        let (signed, span) = (stride.build(cx, Type::I32), cx.span(count.start, count.end));
        let now = cx.peek(signed)?;
        let stride = stride.scaled(now.signum().into()).build(cx, Type::I32);
        terms.push((now.abs(), Term { level, falls: now < 0, stride, span }));
    }
    terms.sort_by_key(|&(now, term)| (now, std::cmp::Reverse(term.level)));
    let mut digits: Vec<Digit> = Vec::new();
    for (now, term) in terms {
        cx.within(term.span, 1, MAX_SIZE).then_some(())?;
        if now == 0 {
            (strides[term.level] == Poly::default()).then_some(())?;
            continue;
        }
        cx.within(term.stride, 1, MAX_SIZE).then_some(())?;
        let covered = digits.last().map(|digit| wide_product(cx, digit.unit, digit.extent));
        let wide = cx.convert(Type::I64, term.stride);
        let overlaps = covered.map(|covered| cx.less(wide, covered));
        match digits.last_mut() {
            Some(digit) if cx.pin(overlaps?)? => {
                let remainder = cx.binary(BinaryOp::URem, term.stride, digit.unit);
                (digit.terms.len() == 1 && cx.within(remainder, 0, 0)).then_some(())?;
                let (stride, last) =
                    (cx.binary(BinaryOp::UDiv, term.stride, digit.unit), cx.binary_imm(BinaryOp::Sub, term.span, 1));
                let added = wide_product(cx, stride, last);
                cx.within(added, 0, MAX_SIZE / 2).then_some(())?;
                let added = cx.mul(stride, last);
                digit.extent = cx.add(digit.extent, added);
                digit.terms.push(Term { stride, ..term });
                digit.terms.sort_by_key(|term| term.level);
            }
            _ => {
                let terms = vec![Term { stride: cx.int(1), ..term }];
                digits.push(Digit { unit: term.stride, extent: term.span, terms })
            }
        }
    }
    // Indices that wrap around could come to one element from two points.
    let all = digits.last().map(|digit| wide_product(cx, digit.unit, digit.extent))?;
    cx.within(all, 1, 1 << 32).then_some(digits)
}

fn wide_product(cx: &mut Context, a: Value, b: Value) -> Value {
    let [a, b] = [a, b].map(|factor| cx.convert(Type::I64, factor));
    cx.mul(a, b)
}

/// A parallel loop for each digit, around the loops that remain.
fn rebuild(cx: &mut Context, levels: &[&For], digits: &[Digit]) -> Stmt {
    let (zero, one, mut exists) = (cx.int(0), cx.int(1), cx.always());
    let (mut counters, mut axes) = (Vec::new(), Vec::new());
    let mut loops: Vec<_> = levels.iter().map(|it| Some((it.index, [it.start, it.end, one]))).collect();
    let mut solve = |cx: &mut Context, term: &Term, number: Value| {
        let level = levels[term.level];
        let last = cx.sub(level.end, one);
        counters.push((level.index, if term.falls { cx.sub(last, number) } else { cx.add(level.start, number) }));
    };
    for digit in digits {
        let (place, inner) = (cx.var(Type::I32), digit.terms[digit.terms.len() - 1]);
        axes.push((place, digit.extent));
        loops[inner.level] = None;
        let [outer, _] = digit.terms[..] else {
            solve(cx, &inner, place);
            continue;
        };
        // The windows that reach a place are the last few that start before it.
        let last = cx.sub(inner.span, one);
        let length = cx.mul(last, inner.stride);
        let earlier = cx.binary(BinaryOp::UDiv, length, outer.stride);
        let (latest, final_window) = (cx.binary(BinaryOp::UDiv, place, outer.stride), cx.sub(outer.span, one));
        let (are_few, turn) = (cx.less(earlier, final_window), cx.var(Type::I32));
        let (earlier, latest) =
            if cx.pin(are_few) == Some(true) { (earlier, latest) } else { (final_window, final_window) };
        loops[outer.level] = Some((turn, [zero, cx.add(earlier, one), one]));
        let back = if outer.falls { turn } else { cx.sub(earlier, turn) };
        let window = cx.sub(latest, back);
        let start = cx.mul(window, outer.stride);
        let within = cx.sub(place, start);
        let [number, remainder] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, within, inner.stride));
        let tests = [
            cx.compare(CompareOp::ULt, window, outer.span),
            cx.compare(CompareOp::ULe, within, length),
            cx.is_zero(remainder),
        ];
        exists = tests.into_iter().fold(exists, |all, test| cx.and(all, test));
        solve(cx, &outer, window);
        solve(cx, &inner, number);
    }

    let mut body = without_loops(&levels[0].body, &levels[1..]);
    // In terms of the digits, the index evidently stays the same while an element takes its updates.
    let array = *Footprint::of(&body.stmts).written.iter().next().expect("the nest writes an array");
    let old = accesses(&body, array)[0].args[0];
    let firsts = digits.iter().flat_map(|digit| &digit.terms).map(|term| {
        let level = levels[term.level];
        (level.index, if term.falls { cx.sub(level.end, one) } else { level.start })
    });
    let firsts: Vec<_> = firsts.collect();
    let first = Substitution::of(firsts).value(cx, old);
    let new = axes.iter().zip(digits).rev().fold(first, |index, (&(place, _), digit)| {
        let moved = cx.mul(place, digit.unit);
        cx.add(index, moved)
    });
    let is_inside = accesses(&body, array).into_iter().all(|op| cx.prove_in_bounds(op));
    cx.replace(&mut body, &counters);
    // An element that is sure to exist stays in a register meanwhile.
    let (mut before, mut after, element) = (Vec::new(), Vec::new(), cx.function.buffers[array].element);
    let cells = is_inside.then(|| {
        let [cell, is_changed] =
            [element, Element::I32].map(|it| cx.function.add_array("element", Space::Private, it, 1));
        let first = cx.load(&mut before, array, new);
        before.extend([store(cell, zero, first), store(is_changed, zero, zero)]);
        let [last, flag] = [cell, is_changed].map(|it| cx.load(&mut after, it, zero));
        after.push(Stmt::when(cx.less(zero, flag), vec![store(array, new, last)]));
        (cell, is_changed)
    });
    replace_ops(&mut body, &mut |op, out| {
        let (mut op, is_own) = (op.clone(), op.effect.buffer() == Some(array));
        if is_own {
            op.args[0] = if cells.is_some() { zero } else { new };
            op.effect.map_buffers(|_| cells.map_or(array, |it| it.0));
            out.extend(cells.filter(|_| op.effect.writes().is_some()).map(|it| store(it.1, zero, one)));
            out.push(Stmt::Op(op));
        }
        is_own
    });
    let (mut stmt, loc) = (Stmt::when(exists, body.stmts), levels[0].loc);
    for (index, range) in loops.into_iter().flatten().rev() {
        stmt = Stmt::For(For { loc, ..For::sequential(index, range, Region::new(vec![stmt])) });
    }
    let mut stmts = [before, vec![stmt], after].concat();
    for (place, extent) in axes {
        let sequential = For::sequential(place, [zero, extent, one], Region::new(stmts));
        stmts = vec![Stmt::For(For { parallel: true, loc, ..sequential })];
    }
    stmts.remove(0)
}
