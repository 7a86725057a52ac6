//! Copies the parts of arrays that a piece works on into arrays of its own, which stay on the chip.
//!
//! Each step reads what the one before wrote, and would otherwise wait for device memory twice. A piece that has no
//! rows gets one group, which has room for what its steps only read, and for a whole panel of a matrix.

use super::piece::{Blocking, Piece, guarded, operations};
use crate::graph::batch::provided;
use crate::graph::nests::divide;
use updraft_analysis::{Context, Footprint, Poly, Variance, accesses, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, If, Op, Region, Space, Stmt, Type, Value};

/// The most elements of a window that each row has.
const MAX_IN_ROW: u32 = 64;
/// What a group needs of local memory for passing values, in bytes.
const RESERVE: u32 = 12 << 10;
/// The room for a long side is a multiple of this, so that a program serves several sizes.
const GRANULE: u32 = 32;
/// The lines of a large window that a thread loads at once, and the elements from which a window is large.
const LINES_IN_FLIGHT: u32 = 4;
const LARGE: u32 = 2048;

/// The elements `corner + strides * places`.
#[derive(Clone)]
struct Window {
    buffer: Buffer,
    corner: Poly,
    /// The least stride comes first.
    sides: Vec<Side>,
}

#[derive(Clone)]
struct Side {
    /// One term, whose atoms are uniform.
    stride: Poly,
    /// The number of places, and a constant that it does not exceed.
    extent: Poly,
    room: u32,
}

/// The most steps of a block whose panel of `height` elements of so many `bytes` fits on the chip.
pub(super) fn widest_panel(cx: &Context, height: u32, bytes: u32) -> u32 {
    cx.target.local_memory.saturating_sub(RESERVE) / bytes / (height.next_multiple_of(GRANULE) + 1)
}

/// Whether all that the steps of a piece with no rows both read and write can stay on the chip.
pub(super) fn holds_all(cx: &mut Context, blocking: &Blocking, piece: &Piece) -> bool {
    let (always, footprint) = (cx.always(), Footprint::of(&piece.steps.body.stmts));
    let mut room = cx.target.local_memory.saturating_sub(RESERVE);
    revisited(&footprint)
        .into_iter()
        .all(|buffer| Finder { blocking, piece, mask: always }.written(cx, buffer, &mut room).is_some())
}

/// The arrays that are both read and written.
pub(super) fn revisited(footprint: &Footprint) -> Vec<Buffer> {
    footprint.buffers().into_iter().filter(|it| footprint.written.contains(it) && footprint.read.contains(it)).collect()
}

/// Rewrites the steps of `piece`, which run if `mask` holds. Gives the nests that fill the windows of what all its rows
/// only read, if a group `shares` those, and the nests that must come before a row's steps and after them.
pub(super) fn localise(
    cx: &mut Context,
    blocking: &Blocking,
    piece: &mut Piece,
    mask: Value,
    shares: bool,
) -> [Vec<Stmt>; 3] {
    let footprint = Footprint::of(&piece.steps.body.stmts);
    let [mut operands, mut before, mut after]: [Vec<Stmt>; 3] = Default::default();
    let mut room = cx.target.local_memory.saturating_sub(RESERVE);
    for buffer in revisited(&footprint) {
        if let Some((window, looks_up)) = (Finder { blocking, piece, mask }).written(cx, buffer, &mut room) {
            let copy = window.redirect(cx, &mut piece.steps.body, looks_up);
            window.transfer(cx, blocking, &mut before, copy, false);
            window.transfer(cx, blocking, &mut after, copy, true);
        }
    }
    for buffer in footprint.buffers().into_iter().filter(|_| shares) {
        while !footprint.changes(&cx.function, buffer)
            && let Some(window) = (Finder { blocking, piece, mask }).read(cx, buffer, &mut room)
        {
            let copy = window.redirect(cx, &mut piece.steps.body, false);
            window.transfer(cx, blocking, &mut operands, copy, false);
        }
    }
    [operands, before, after]
}

#[derive(Clone, Copy)]
struct Finder<'a> {
    blocking: &'a Blocking,
    piece: &'a Piece,
    mask: Value,
}

impl Finder<'_> {
    /// The window that holds all stores to `buffer`, and whether the loads that are not known to lie in it may do so.
    fn written(&self, cx: &mut Context, buffer: Buffer, room: &mut u32) -> Option<(Window, bool)> {
        let (Finder { blocking, piece, mask }, has_rows) = (*self, !self.piece.rows.axes.is_empty());
        Footprint::of(&piece.steps.body.stmts).is_alone(&cx.function, buffer).then_some(())?;
        let ops = accesses(&piece.steps.body, buffer);
        let stores: Vec<&Op> = ops.iter().copied().filter(|op| op.effect == Effect::Store(buffer)).collect();
        let window = stores.iter().chain(&ops).find_map(|seed| {
            let square = self.around(cx, seed)?;
            let holds = |cx: &mut Context, window: &Window| stores.iter().all(|op| window.places(cx, op).is_some());
            if holds(cx, &square) {
                return Some(square);
            }
            (0..square.sides.len())
                .filter(|_| !has_rows)
                .find_map(|side| self.lengthened(cx, &square, side, &stores).filter(|panel| holds(cx, panel)))
        })?;
        (window.is_one_to_one(cx) && (!has_rows || window.length() <= MAX_IN_ROW)).then_some(())?;
        let left = room.checked_sub(window.bytes(cx))?;
        let mut whole = Region::default();
        window.transfer(cx, blocking, &mut whole.stmts, buffer, true);
        whole.retain_ops(&mut |op| op.effect.writes().is_some());
        piece.keeps_rows_apart(cx, blocking, whole.stmts, piece.rows.axes.len()).then_some(())?;

        let steps = Piece::new(cx, &piece.rows, &piece.steps).steps;
        let pairs = operations(&piece.steps.body).into_iter().zip(operations(&steps.body));
        let own: Vec<&Op> = pairs.filter(|pair| window.places(cx, pair.0).is_some()).map(|pair| pair.1).collect();
        let all = guarded(cx, mask, vec![Stmt::For(steps.clone())]);
        let is_apart = piece.are_disjoint(cx, blocking, &[], all, &[], |a, b| own.contains(&a) != own.contains(&b));
        (is_apart || !has_rows && window.sides[0].stride.as_constant() == Some(1)).then_some(())?;
        *room = left;
        Some((window, !is_apart))
    }

    /// A window for some of the loads of `buffer`, which the steps leave as it is. All rows have the same.
    fn read(&self, cx: &mut Context, buffer: Buffer, room: &mut u32) -> Option<Window> {
        let mut by_row = self.piece.rows.variance();
        accesses(&self.piece.steps.body, buffer).into_iter().find_map(|load| {
            let window = self.around(cx, load).filter(|window| window.places(cx, load).is_some())?;
            (!window.corner.atoms().any(|atom| by_row.varies(cx, atom))).then_some(())?;
            *room = room.checked_sub(window.bytes(cx))?;
            Some(window)
        })
    }

    /// The window of `op`, if its counters all stay within the block.
    fn around(&self, cx: &mut Context, op: &Op) -> Option<Window> {
        let (buffer, size) = (op.effect.buffer()?, self.blocking.size);
        let length = cx.function.buffers[buffer].length?;
        let mut inside = Variance::inside(&Stmt::For(self.piece.steps.clone()));
        let (index, first) = (cx.poly(op.args[0]), cx.poly(self.blocking.first));
        let (mut corner, mut sides) =
            (index.filter(|term| !term.iter().any(|&atom| inside.varies(cx, atom))), Vec::new());
        for (term, factor) in index.minus(&corner).terms() {
            let pitch: Vec<Value> = term.iter().copied().filter(|&atom| cx.is_uniform(atom)).collect();
            (pitch.len() + 1 == term.len()).then_some(())?;
            let counter = if *factor > 0 { first.clone() } else { first.offset(i128::from(size) - 1) };
            corner = corner.plus(&Poly::term(&pitch, *factor).times(&counter)?);
            sides.push(Side { stride: Poly::term(&pitch, factor.abs()), extent: Poly::constant(size), room: size });
        }
        sides.sort_by_cached_key(|side| side.stride.eval(|atom| cx.peek(atom)));
        (matches!(sides.len(), 1 | 2) && cx.within(length, 1, i32::MAX.into())).then_some(Window {
            buffer,
            corner,
            sides,
        })
    }

    /// `square` with one `side` that reaches as far as the `stores` do.
    fn lengthened(&self, cx: &mut Context, square: &Window, side: usize, stores: &[&Op]) -> Option<Window> {
        let first = cx.poly(self.blocking.first);
        let last = |op: &&Op| {
            let place = square.split(cx, op)?.swap_remove(side);
            cx.greatest(&place.plus(&first))
        };
        let lasts: Vec<Poly> = stores.iter().map(last).collect::<Option<_>>()?;
        let end = lasts.into_iter().max_by_key(|last| last.eval(|atom| cx.peek(atom)))?.offset(1);
        let longest = end.minus(&cx.least(&first)?);
        let room =
            u32::try_from(longest.eval(|atom| cx.peek(atom))?).ok().filter(|&now| now < cx.target.local_memory)?;
        let (mut panel, room) = (square.clone(), room.max(1).next_multiple_of(GRANULE));
        (panel.sides[side].extent, panel.sides[side].room) = (end.minus(&first), room);
        cx.prove(&Poly::constant(room).minus(&longest)).then_some(panel)
    }
}

impl Window {
    /// The distances in the copy. The longer side is contiguous, and one spare element keeps its lines on different banks.
    fn pitches(&self) -> Vec<u32> {
        match &self.sides[..] {
            [first, second] if first.room < second.room => vec![second.room + 1, 1],
            [first, _] => vec![1, first.room + 1],
            _ => vec![1],
        }
    }

    fn length(&self) -> u32 {
        self.sides.iter().zip(self.pitches()).map(|(side, pitch)| side.room * pitch).max().unwrap_or(0)
    }

    fn bytes(&self, cx: &Context) -> u32 {
        self.length().saturating_mul(cx.element_bytes(self.buffer))
    }

    fn cell(&self, cx: &mut Context, places: &[Value]) -> Value {
        let terms: Vec<_> = places.iter().copied().zip(self.pitches()).collect();
        cx.linear(&terms, 0)
    }

    /// Whether no element has two places.
    fn is_one_to_one(&self, cx: &mut Context) -> bool {
        let mut reach = Some(Poly::constant(1));
        for side in &self.sides {
            reach =
                reach.filter(|reach| cx.prove(&side.stride.minus(reach))).and_then(|_| side.stride.times(&side.extent));
        }
        reach.is_some_and(|reach| cx.prove(&Poly::constant(i32::MAX).minus(&reach)))
    }

    /// The distance of an access from the corner, in strides of each side.
    fn split(&self, cx: &mut Context, op: &Op) -> Option<Vec<Poly>> {
        (op.effect.buffer() == Some(self.buffer)).then_some(())?;
        let (mut rest, mut places) = (cx.poly(op.args[0]).minus(&self.corner), Vec::new());
        for side in self.sides.iter().rev() {
            let [place, remainder] = divide(&rest, &side.stride)?;
            rest = remainder;
            places.insert(0, place);
        }
        (rest == Poly::default()).then_some(places)
    }

    /// The places of `op`, if it is known to lie in the window.
    fn places(&self, cx: &mut Context, op: &Op) -> Option<Vec<Poly>> {
        let places = self.split(cx, op)?;
        let lies_inside = |cx: &mut Context| {
            let mut sides = places.iter().zip(&self.sides);
            sides.all(|(place, side)| cx.prove(place) && cx.prove(&side.extent.minus(place).offset(-1)))
        };
        cx.attempt(lies_inside).then_some(places)
    }

    /// Makes the accesses of `body` name a new copy, which it gives. If it `looks_up`, the other loads test their index.
    fn redirect(&self, cx: &mut Context, body: &mut Region, looks_up: bool) -> Buffer {
        let element = cx.function.buffers[self.buffer].element;
        let copy = cx.function.add_array("window", Space::Private, element, self.length());
        self.redirect_to(cx, body, copy, looks_up);
        copy
    }

    fn redirect_to(&self, cx: &mut Context, region: &mut Region, copy: Buffer, looks_up: bool) {
        for stmt in &mut region.stmts {
            match stmt {
                Stmt::Op(op) if let Some(places) = self.places(cx, op) => {
                    let places: Vec<Value> = places.iter().map(|place| place.build(cx, Type::I32)).collect();
                    op.effect.map_buffers(|_| copy);
                    op.args[0] = self.cell(cx, &places);
                }
                Stmt::Op(op) if looks_up && op.effect == Effect::Load(self.buffer) => {
                    *stmt = self.look_up(cx, op, copy)
                }
                _ => stmt.regions_mut().iter_mut().for_each(|inner| self.redirect_to(cx, inner, copy, looks_up)),
            }
        }
    }

    /// What stands for a `load` that may or may not lie in the window, whose first stride is one.
    fn look_up(&self, cx: &mut Context, load: &Op, copy: Buffer) -> Stmt {
        let corner = self.corner.build(cx, Type::I32);
        let distance = cx.sub(load.args[0], corner);
        let places = match self.sides.get(1).map(|side| side.stride.build(cx, Type::I32)) {
            Some(pitch) => [BinaryOp::URem, BinaryOp::UDiv].map(|op| cx.binary(op, distance, pitch)).to_vec(),
            None => vec![distance],
        };
        let test = places.iter().zip(&self.sides).fold(cx.always(), |all, (&place, side)| {
            let extent = side.extent.build(cx, Type::I32);
            let is_inside = cx.compare(CompareOp::ULt, place, extent);
            cx.and(all, is_inside)
        });
        let arms = [(copy, self.cell(cx, &places)), (self.buffer, load.args[0])].map(|(buffer, index)| {
            let mut stmts = Vec::new();
            let element = cx.load(&mut stmts, buffer, index);
            Region::yielding(stmts, &[element])
        });
        Stmt::If(If { test, arms, results: load.results.clone() })
    }

    /// Appends the parallel loops that fill `copy`, or that store it back. The window may reach past its array.
    fn transfer(&self, cx: &mut Context, blocking: &Blocking, out: &mut Vec<Stmt>, copy: Buffer, is_back: bool) {
        let (outer, loc) = (&self.sides[self.sides.len() - 1], blocking.blocks.loc);
        let lines = if self.length() < LARGE { 1 } else { LINES_IN_FLIGHT.min(1 << outer.room.trailing_zeros()) };
        let extents: Vec<Value> = self.sides.iter().map(|side| side.extent.build(cx, Type::I32)).collect();
        let some_lines = |cx: &mut Context, out: &mut Vec<Stmt>, inner: &[Value], batch: Value| {
            let mut stores = Vec::new();
            for line in 0..lines {
                let line = cx.linear(&[(batch, lines)], line);
                let places = [inner, &[line]].concat();
                let (index, cell) = (self.index(cx, &places), self.cell(cx, &places));
                let length = cx.function.buffers[self.buffer].length.expect("a window is in an array with a length");
                let (exists, zero) = (cx.compare(CompareOp::ULt, index, length), cx.int(0));
                if is_back {
                    let is_whole = lines == 1 || outer.extent.as_constant().is_some();
                    let is_inside = if is_whole { cx.always() } else { cx.less(line, extents[inner.len()]) };
                    let element = cx.load(out, copy, cell);
                    stores.push(Stmt::when(cx.and(exists, is_inside), vec![store(self.buffer, index, element)]));
                } else if self.sides.len() == 1 {
                    let ty = cx.function.buffers[copy].element.ty();
                    let none = cx.number(ty, 0);
                    let element =
                        provided(cx, out, exists, &[none], |cx, out| cx.load_many(out, self.buffer, index, 1));
                    stores.push(store(copy, cell, element[0]));
                } else {
                    let nearest = cx.select(exists, index, zero);
                    stores.push(store(copy, cell, cx.load(out, self.buffer, nearest)));
                }
            }
            out.extend(stores);
        };
        let batches = cx.div_ceil(extents[extents.len() - 1], lines);
        cx.each_in_parallel(out, batches, loc, |cx, out, batch| match extents[..] {
            [width, _] => cx.each_in_parallel(out, width, loc, |cx, out, place| some_lines(cx, out, &[place], batch)),
            _ => some_lines(cx, out, &[], batch),
        });
    }

    fn index(&self, cx: &mut Context, places: &[Value]) -> Value {
        self.sides.iter().zip(places).fold(self.corner.build(cx, Type::I32), |index, (side, &place)| {
            let stride = side.stride.build(cx, Type::I32);
            let offset = cx.mul(stride, place);
            cx.add(index, offset)
        })
    }
}
