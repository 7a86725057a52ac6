//! Copies the part of an array that a piece works on into an array of its own, which stays on the chip.
//!
//! Each step reads what the one before wrote, and would otherwise wait for device memory twice.

use super::piece::{Blocking, Piece, guarded, operations};
use updraft_analysis::{Context, Footprint, Poly, Variance, store};
use updraft_ir::{Buffer, CompareOp, Effect, If, Op, Region, Space, Stmt, Type, Value};

/// The most elements of a window that one group has, and of one that each row has.
const MAX_ELEMENTS: [u32; 2] = [64 * 65, 64];

/// The elements `base + strides * places`, for all places within a block.
#[derive(PartialEq)]
struct Window {
    base: Poly,
    /// The least comes first.
    strides: Vec<Poly>,
}

/// Rewrites the steps of `piece`, which run if `mask` holds. Gives what must come before them and after them.
pub(super) fn localise(cx: &mut Context, blocking: &Blocking, piece: &mut Piece, mask: Value) -> [Vec<Stmt>; 2] {
    let (footprint, [mut before, mut after]) = (Footprint::of(&piece.steps.body.stmts), [Vec::new(), Vec::new()]);
    for buffer in
        footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && footprint.read.contains(it))
    {
        if let Some(window) = find(cx, blocking, piece, buffer, mask) {
            let (pitch, element) = (blocking.size + 1, cx.function.buffers[buffer].element);
            let length = blocking.size * pitch.pow(window.strides.len() as u32 - 1);
            let copy = cx.function.add_array("window", Space::Private, element, length);
            let mut body = piece.steps.body.clone();
            body.walk_mut(&mut |stmt| {
                if let Stmt::Op(op) = stmt
                    && let Some(places) = window.places(cx, blocking, piece, buffer, op)
                {
                    op.effect.map_buffers(|_| copy);
                    op.args[0] = cell(cx, blocking, &places);
                }
            });
            piece.steps.body = body;
            window.each(cx, blocking, &mut before, &[], &|cx, out, index, places| {
                let [element, _] = load_element(cx, out, buffer, index);
                out.push(store(copy, cell(cx, blocking, places), element));
            });
            // The steps may not write all of the window, and what they leave alone is not theirs to store.
            window.each(cx, blocking, &mut after, &[], &|cx, out, index, places| {
                let ([old, exists], cell) = (load_element(cx, out, buffer, index), cell(cx, blocking, places));
                let new = cx.load(out, copy, cell);
                let [old_bits, new_bits] = [old, new].map(|value| cx.bits(value));
                let has_changed = cx.compare(CompareOp::Ne, old_bits, new_bits);
                out.push(Stmt::when(cx.and(exists, has_changed), vec![store(buffer, index, new)]));
            });
        }
    }
    [before, after]
}

/// The window that holds all stores to `buffer`, if no other access meets them.
fn find(cx: &mut Context, blocking: &Blocking, piece: &Piece, buffer: Buffer, mask: Value) -> Option<Window> {
    let ops = operations(&piece.steps.body);
    let stores: Vec<&Op> = ops.iter().copied().filter(|op| op.effect == Effect::Store(buffer)).collect();
    let (window, _) = Window::of(cx, blocking, piece, stores[0].args[0])?;
    let own: Vec<&Op> = ops.into_iter().filter(|op| window.places(cx, blocking, piece, buffer, op).is_some()).collect();
    let room = MAX_ELEMENTS[usize::from(!piece.rows.axes.is_empty())];
    // Each element must have one place only.
    let is_fit = match &window.strides[..] {
        [stride] => blocking.size <= room && cx.prove(&stride.offset(-1)),
        [column, row] => {
            blocking.size * (blocking.size + 1) <= room
                && cx.prove(&column.offset(-1))
                && cx.prove(&row.minus(&column.scaled(blocking.size.into())))
        }
        _ => false,
    };
    (is_fit && stores.iter().all(|op| own.contains(op)) && cx.function.buffers[buffer].length.is_some())
        .then_some(())?;
    let mut whole = Vec::new();
    window.each(cx, blocking, &mut whole, &[], &|_, out, index, _| out.push(store(buffer, index, stores[0].args[1])));
    piece.keeps_rows_apart(cx, blocking, whole, piece.rows.axes.len()).then_some(())?;
    let steps = Piece::new(cx, &piece.rows, &piece.steps).steps;
    let pairs = operations(&piece.steps.body).into_iter().zip(operations(&steps.body));
    let own: Vec<&Op> = pairs.filter(|pair| own.contains(&pair.0)).map(|pair| pair.1).collect();
    let all = guarded(cx, mask, vec![Stmt::For(steps.clone())]);
    piece.are_disjoint(cx, blocking, &[], all, &[], |a, b| own.contains(&a) != own.contains(&b)).then_some(window)
}

/// Where a window's copy has the element at these places. One spare element keeps its rows on different banks.
fn cell(cx: &mut Context, blocking: &Blocking, places: &[Value]) -> Value {
    let terms: Vec<_> = places.iter().copied().zip([1, blocking.size + 1]).collect();
    cx.linear(&terms, 0)
}

impl Window {
    /// The window of an index whose counters all stay within the block, and its place along each stride.
    fn of(cx: &mut Context, blocking: &Blocking, piece: &Piece, index: Value) -> Option<(Window, Vec<Value>)> {
        let mut inside = Variance::inside(&Stmt::For(piece.steps.clone()));
        let (poly, first, last) = (cx.poly(index), cx.poly(blocking.first), Poly::constant(blocking.size - 1));
        let (mut base, mut axes) = (poly.filter(|term| !term.iter().any(|&atom| inside.varies(cx, atom))), Vec::new());
        for (term, factor) in poly.minus(&base).terms() {
            let (pitch, counters): (Vec<Value>, Vec<Value>) = term.iter().partition(|&&atom| cx.is_uniform(atom));
            let (&[counter], stride) = (&counters[..], Poly::term(&pitch, *factor)) else { return None };
            let place = cx.sub(counter, blocking.first);
            cx.prove_between(place, &Poly::default(), &last).then_some(())?;
            base = base.plus(&stride.times(&first)?);
            axes.push((stride, place));
        }
        axes.sort_by_cached_key(|(stride, _)| stride.eval(|atom| cx.peek(atom)));
        let (strides, places) = axes.into_iter().unzip();
        Some((Window { base, strides }, places))
    }

    /// The places of `op`, if it is an access to this window of `buffer`.
    fn places(
        &self,
        cx: &mut Context,
        blocking: &Blocking,
        piece: &Piece,
        buffer: Buffer,
        op: &Op,
    ) -> Option<Vec<Value>> {
        (op.effect.reads().or(op.effect.writes()) == Some(buffer)).then_some(())?;
        Window::of(cx, blocking, piece, op.args[0]).filter(|found| found.0 == *self).map(|found| found.1)
    }

    /// Appends parallel loops over the window, inside those for the `outer` places. `body` gets the index and the places.
    fn each(
        &self,
        cx: &mut Context,
        blocking: &Blocking,
        out: &mut Vec<Stmt>,
        outer: &[Value],
        body: &impl Fn(&mut Context, &mut Vec<Stmt>, Value, &[Value]),
    ) {
        if outer.len() < self.strides.len() {
            let size = cx.int(blocking.size);
            return cx.each_in_parallel(out, size, blocking.blocks.loc, |cx, out, place| {
                self.each(cx, blocking, out, &[&[place], outer].concat(), body)
            });
        }
        let index = self.strides.iter().zip(outer).fold(self.base.build(cx, Type::I32), |index, (stride, &place)| {
            let stride = stride.build(cx, Type::I32);
            let offset = cx.mul(stride, place);
            cx.add(index, offset)
        });
        body(cx, out, index, outer)
    }
}

/// Appends the load of an element of a window, which may reach past its array. Gives it, and whether it exists.
fn load_element(cx: &mut Context, out: &mut Vec<Stmt>, buffer: Buffer, index: Value) -> [Value; 2] {
    let length = cx.function.buffers[buffer].length.expect("a window is in an array with a length");
    let (test, mut stmts) = (cx.compare(CompareOp::ULt, index, length), Vec::new());
    let loaded = cx.load(&mut stmts, buffer, index);
    let arms = [Region::yielding(stmts, &[loaded]), Region::yielding(Vec::new(), &[cx.zero_like(loaded)])];
    let element = cx.var_like(loaded);
    out.push(Stmt::If(If { test, arms, results: [element][..].into() }));
    [element, test]
}
