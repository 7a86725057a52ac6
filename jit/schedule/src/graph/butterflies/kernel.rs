//! The rewrite: a group takes one coset of a large span through many levels.
//!
//! That tile is shared out in rounds. In each, a thread keeps a coset of a small span in registers and runs the levels
//! that stay within it. Between rounds the elements change hands through local memory.

use super::level::{Level, Wing};
use super::span::{Span, extracted};
use crate::graph::bits::{Sum, Sums};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, Effect, For, Region, Space, Stmt, Substitution, Type, Value};

/// The ranks of the spans that a group and a thread take, and the size of the widest element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub tile: u32,
    pub thread: u32,
    pub bytes: u32,
}

impl Shape {
    /// The low bits of an index that make this many bytes.
    pub fn low_bits(&self, bytes: u32) -> impl Iterator<Item = u32> + Clone + use<> {
        (0..(bytes / self.bytes).ilog2()).map(|bit| 1 << bit)
    }
}

/// A parallel loop over the cosets of `tile`, which holds the spans of all `levels`.
pub(super) fn tiles(cx: &mut Context, levels: &[&Level], tile: &Span, shape: Shape) -> For {
    let (number, thread, all) = (cx.var(Type::I32), cx.var(Type::I32), (1 << levels[0].bits) - 1);
    let mut stmts = vec![Stmt::op(Effect::Threads(1 << (shape.tile - shape.thread)), &[], &[thread])];
    let origin = Sum::deposited(all & !tile.pivots()).build(cx, number);
    let (rounds, mut locals) = (rounds(levels, tile, shape), BTreeMap::new());
    for (position, (span, levels)) in rounds.iter().enumerate() {
        let base = cx.var(Type::I32);
        let place = Sum::deposited(extracted(!span.pivots(), tile.pivots())).build(cx, thread);
        let (sums, out, wings, tables) =
            (Sums::new(base, all & !span.pivots()), Vec::new(), BTreeMap::new(), FxHashMap::default());
        let mut round = Round { tile, span, base, place, sums, out, wings, tables, locals: &mut locals };
        if position == 0 && levels.is_empty() {
            rounds[1].1.iter().flat_map(|level| level.outputs.keys()).for_each(|wing| round.hand_over(cx, wing.0));
        }
        levels.iter().for_each(|level| round.run(cx, level));
        let mut body = Region::new(round.finish(cx, position + 1 == rounds.len()));
        let first = first_index(cx, origin, thread, tile, span);
        cx.replace(&mut body, &[(base, first)]);
        stmts.extend(body.stmts);
    }
    let range = [0, 1 << (levels[0].bits - shape.tile), 1].map(|number| cx.int(number));
    For { parallel: true, ..For::sequential(number, range, Region::new(stmts)) }
}

/// A thread's span in each round, and the levels that it runs.
fn rounds<'a>(levels: &[&'a Level], tile: &Span, shape: Shape) -> Vec<(Span, Vec<&'a Level>)> {
    let mut rounds: Vec<(Span, Vec<&Level>)> = Vec::new();
    for &level in levels {
        let joined = rounds.last().map(|round| round.0.with(level.span.basis().iter().copied()));
        match (rounds.last_mut(), joined.filter(|span| span.rank() <= shape.thread)) {
            (Some(round), Some(span)) => (round.0, _) = (span, round.1.push(level)),
            _ => rounds.push((level.span.clone(), vec![level])),
        }
    }
    // Device memory wants a thread to take 16 bytes at once, and its neighbours the rest of a line.
    let (wide, line) = (shape.low_bits(16), shape.low_bits(128).sum::<u32>());
    let scatters = |round: &(Span, _)| round.0.pivots() & line & !wide.clone().sum::<u32>() != 0;
    if scatters(&rounds[0]) {
        rounds.insert(0, Default::default());
    }
    rounds.extend(rounds.last().is_some_and(scatters).then(Default::default));
    let last = rounds.len() - 1;
    for (position, round) in rounds.iter_mut().enumerate() {
        let wide = wide.clone().filter(|_| position == 0 || position == last);
        round.0 = round.0.filled(shape.thread, wide.chain(tile.basis().iter().rev().copied()));
    }
    rounds
}

/// The base of a thread's coset of `span`, within the coset of `tile` whose base is `origin`.
fn first_index(cx: &mut Context, origin: Value, thread: Value, tile: &Span, span: &Span) -> Value {
    let pivots = Sum::deposited(tile.pivots() & !span.pivots()).build(cx, thread);
    let others = tile.basis().iter().filter(|mask| span.pivots() >> mask.ilog2() & 1 == 0);
    let rest = (0..).zip(others).fold(origin, |rest, (bit, &mask)| {
        let shifted = cx.binary_imm(BinaryOp::UShr, thread, bit);
        let is_taken = cx.binary_imm(BinaryOp::And, shifted, 1);
        let tail = cx.binary_imm(BinaryOp::Mul, is_taken, (mask & !tile.pivots()).into());
        cx.binary(BinaryOp::Xor, rest, tail)
    });
    cx.add(rest, pivots)
}

struct Round<'a> {
    tile: &'a Span,
    span: &'a Span,
    /// A variable for the base of the thread's coset, and the place of that element in the tile.
    base: Value,
    place: Value,
    sums: Sums,
    out: Vec<Stmt>,
    wings: BTreeMap<Wing, Value>,
    tables: FxHashMap<(Buffer, Value), Value>,
    /// The local array for each array that changes hands, and whether it has been filled.
    locals: &'a mut BTreeMap<Buffer, (Buffer, bool)>,
}

impl Round<'_> {
    fn index(&self, cx: &mut Context, member: u32) -> Value {
        let flipped = cx.binary_imm(BinaryOp::Xor, self.base, (member & !self.span.pivots()).into());
        cx.binary_imm(BinaryOp::Add, flipped, (member & self.span.pivots()).into())
    }

    /// An unused element follows each line, so that threads whose elements are a power of two apart use different banks.
    fn local_index(&self, cx: &mut Context, local: Buffer, member: u32) -> Value {
        let line = line_bits(cx, local);
        let [flips, own] =
            [!self.span.pivots(), self.span.pivots()].map(|it| extracted(member & it, self.tile.pivots()));
        let place = cx.binary_imm(BinaryOp::Xor, self.place, flips.into());
        let lines = cx.binary_imm(BinaryOp::UShr, place, line.into());
        cx.linear(&[(place, 1), (lines, 1)], own + (own >> line))
    }

    /// Brings the thread's elements of `buffer` into registers.
    fn fetch(&mut self, cx: &mut Context, buffer: Buffer) {
        for member in
            self.span.members().into_iter().filter(|&it| !self.wings.contains_key(&(buffer, it))).collect::<Vec<_>>()
        {
            let (from, index) = match self.locals.get(&buffer) {
                Some(&(local, true)) => (local, self.local_index(cx, local, member)),
                _ => (buffer, self.index(cx, member)),
            };
            self.wings.insert((buffer, member), cx.load(&mut self.out, from, index));
        }
    }

    fn hand_over(&mut self, cx: &mut Context, buffer: Buffer) {
        self.fetch(cx, buffer);
        self.locals.entry(buffer).or_insert_with(|| {
            let (ty, length) = (cx.function.buffers[buffer].element.ty(), 1 << self.tile.rank());
            (cx.add_array("tile", Space::Local, ty, length + (length >> line_bits(cx, buffer))), false)
        });
    }

    fn run(&mut self, cx: &mut Context, level: &Level) {
        level.inputs.keys().for_each(|wing| self.fetch(cx, wing.0));
        level.outputs.keys().for_each(|wing| self.hand_over(cx, wing.0));
        for first in self.span.members().into_iter().filter(|member| member & level.span.pivots() == 0) {
            let inputs =
                level.inputs.iter().map(|(&(buffer, wing), &input)| (input, self.wings[&(buffer, first ^ wing)]));
            let (mut loaded, base) = (Substitution::of(inputs), self.index(cx, first));
            let (mut here, mut tables) = (Substitution::of([(level.base, base)]), Vec::new());
            // Indices and tests are made plain first, while the operands are still variables.
            let mut plain = |cx: &mut Context, value| {
                let value = here.value(cx, value);
                self.sums.plain(cx, value)
            };
            tables.extend(level.tables.iter().map(|&(variable, buffer, index)| (variable, buffer, plain(cx, index))));
            let outputs: Vec<_> = level.outputs.iter().map(|(&wing, &value)| (wing, plain(cx, value))).collect();
            for (variable, buffer, index) in tables {
                let index = loaded.value(cx, index);
                let value =
                    *self.tables.entry((buffer, index)).or_insert_with(|| cx.load(&mut self.out, buffer, index));
                loaded.insert(variable, value);
            }
            for ((buffer, wing), value) in outputs {
                self.wings.insert((buffer, first ^ wing), loaded.value(cx, value));
            }
        }
    }

    /// Stores what changes hands. A thread writes the places that it has read, so one barrier is enough.
    fn finish(mut self, cx: &mut Context, is_last: bool) -> Vec<Stmt> {
        for (buffer, (local, _)) in self.locals.clone() {
            self.fetch(cx, buffer);
            for member in self.span.members() {
                let index = if is_last { self.index(cx, member) } else { self.local_index(cx, local, member) };
                self.out.push(store(if is_last { buffer } else { local }, index, self.wings[&(buffer, member)]));
            }
            self.locals.insert(buffer, (local, true));
        }
        self.out.extend((!is_last).then(barrier));
        self.out
    }
}

/// The elements of local memory that its banks hold side by side, as a power of two.
fn line_bits(cx: &Context, buffer: Buffer) -> u32 {
    (1024 / cx.function.buffers[buffer].element.ty().bits()).ilog2()
}
