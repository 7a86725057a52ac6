//! Collects what one loop does to one array, and to the arrays that overlap it.

use super::question::{Access, Among, Question};
use crate::paths::cursors::Definitions;
use crate::paths::{Frame, Paths};
use crate::{Context, Footprint, Variance, closure, defined, free_variables};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_ir::{BinaryOp, Buffer, Effect, Element, For, Node, Op, Range, Region, Stmt, UnaryOp, Value};

/// The most parts into which one test is taken.
const MAX_PARTS: usize = 16;

/// The accesses of a loop to one piece of memory.
pub struct Survey {
    /// With no pairs yet.
    question: Question,
    /// The operations that each access stands for.
    pub ops: Vec<Vec<Op>>,
    /// Tells what differs between iterations.
    pub varying: Variance,
    /// Whether an index rearranges the counter's bits, so that only trying every iteration can settle it.
    scrambles: bool,
}

impl Context<'_> {
    /// The buffers of `footprint` that may overlap `buffer`, each with its first element's place among them all.
    /// There is no answer if their elements do not line up.
    pub fn overlapping(&self, footprint: &Footprint, buffer: Buffer) -> Option<Vec<(Buffer, i64)>> {
        let function = &self.function;
        if footprint.is_alone(function, buffer) {
            return Some(vec![(buffer, 0)]);
        }
        let mut starts: Vec<_> = function.global_buffers().zip(&self.arguments.buffers).collect();
        starts.retain(|&(other, _)| function.may_alias(other, buffer) && footprint.buffers().contains(&other));
        let (first, element) = (starts.iter().map(|it| it.1.alias_offset).min()?, function.buffers[buffer].element);
        let place = |&(other, facts): &(Buffer, &crate::BufferFacts)| {
            let (bytes, size) = (facts.alias_offset - first, i64::from(element.bytes()));
            (function.buffers[other].element == element && bytes % size == 0).then_some((other, bytes / size))
        };
        starts.iter().map(place).collect()
    }
}

impl Survey {
    pub fn of(cx: &Context, count: &For, buffer: Buffer) -> Option<Survey> {
        let (stmt, footprint) = (Stmt::For(count.clone()), Footprint::of(&count.body.stmts));
        let memory = cx.overlapping(&footprint, buffer)?;
        let (mut paths, mut found, mut narrow) = (Paths::default(), Vec::new(), FxHashMap::default());
        paths.walk(&stmt, None, &mut |op, path| {
            let Some(touched) = op.effect.buffer() else { return };
            found.extend(memory.iter().find(|it| it.0 == touched).map(|it| (op, it.1, path)));
            let range = narrow_range(cx.function.buffers[touched].element);
            narrow.extend(op.results.first().copied().zip(range));
        });
        let (own, mut varying) = (defined(&stmt), Variance::of_variables(&stmt.params(), &[]));
        find_varying(cx, &count.body, &footprint, &mut varying);
        let mut outer = cx.paths.to_loop(count.index);
        // The loop may have been moved out of one that held it.
        outer.retain(|frame| !closure(cx, frame.values()).iter().any(|value| own.contains(value)));

        let (mut accesses, mut ops) = (Vec::new(), Vec::<Vec<Op>>::new());
        let mut definitions = Definitions::of(cx, &count.body);
        for (op, offset, path) in found {
            let is_scalar = match op.effect {
                Effect::Load(_) => op.results.len() == 1,
                Effect::Store(_) => op.args.len() == 2,
                _ => matches!(op.effect, Effect::Atomic(..)),
            };
            is_scalar.then_some(())?;
            let mut frames = paths.frames(path);
            keep_relevant(cx, &mut frames, &outer, &[op.args[0]], Some(&own));
            let cursors = definitions.cursors(&frames[1..], op.args[0]);
            frames.extend(cursors);
            let access = Access { index: op.args[0], offset, is_store: op.effect.writes().is_some(), frames };
            match accesses.iter().position(|known| *known == access) {
                Some(position) => ops[position].push(op.clone()),
                None => {
                    accesses.push(access);
                    ops.push(vec![op.clone()]);
                }
            }
        }
        let inner =
            accesses.iter().flat_map(|access| access.frames.iter().flat_map(Frame::values).chain([access.index]));
        keep_relevant(cx, &mut outer, &[], &inner.collect::<Vec<_>>(), None);
        let mut variables: Vec<Value> = own.into_iter().filter(|&variable| varying.varies(cx, variable)).collect();
        let mut narrow: Vec<_> = narrow.into_iter().collect();
        variables.sort_unstable();
        narrow.sort_unstable();
        let mut with_counter = Variance::of([count.index]);
        let parts = closure(cx, accesses.iter().map(|access| access.index));
        let scrambles = !parts.iter().any(|part| *part != count.index && variables.contains(part))
            && parts.iter().any(|&part| {
                matches!(cx[part], Node::Binary(BinaryOp::Or, a, b) if with_counter.varies(cx, a) && with_counter.varies(cx, b))
            });
        let (counter, pairs, among) = (count.index, Vec::new(), Among::Distinct);
        let question =
            Question { counter, outer, accesses, pairs, among, varying: variables, narrow, is_quick: false, fuel: 0 };
        Some(Survey { question, ops, varying, scrambles })
    }

    pub fn accesses(&self) -> &[Access] {
        &self.question.accesses
    }

    /// Each store with each load, with itself and with each later store.
    pub fn pairs(&self) -> Vec<[usize; 2]> {
        let (accesses, all) = (self.accesses(), 0..self.ops.len());
        let pairs = all.clone().flat_map(|store| all.clone().map(move |other| [store, other]));
        pairs
            .filter(|&[store, other]| accesses[store].is_store && (other >= store || !accesses[other].is_store))
            .collect()
    }

    pub fn question(&self, pairs: Vec<[usize; 2]>, among: Among, is_quick: bool) -> Question {
        Question { pairs, among, is_quick: is_quick && !self.scrambles, ..self.question.clone() }
    }
}

/// Adds the variables of `region` that may differ between iterations. What is loaded from one unchanging place does not.
fn find_varying(cx: &Context, region: &Region, footprint: &Footprint, varying: &mut Variance) {
    for stmt in &region.stmts {
        varying.add_variables(&stmt.params());
        stmt.regions().iter().for_each(|inner| find_varying(cx, inner, footprint, varying));
        let is_fixed = matches!(stmt, Stmt::Op(_))
            && footprint.can_repeat(&cx.function, stmt)
            && !free_variables(cx, stmt).into_iter().any(|used| varying.varies(cx, used));
        if !is_fixed {
            varying.add_variables(stmt.results());
        }
    }
}

/// Drops the tests that say nothing of `roots` or of a loop's variables. Inside the loop, whose variables are `own`, such
/// a branch becomes opaque, and so does one that depends on other data.
fn keep_relevant(
    cx: &Context,
    frames: &mut Vec<Frame>,
    outer: &[Frame],
    roots: &[Value],
    own: Option<&FxHashSet<Value>>,
) {
    let instead = own.map(|_| Frame::Opaque);
    let (mut counters, mut roots) = (FxHashSet::default(), roots.to_vec());
    let mut carried = Vec::new();
    for frame in outer.iter().chain(&*frames) {
        if let Frame::Loop(header) = frame {
            // Only its check bounds a counter that goes on from where an earlier loop stopped.
            let goes_on = |start: Value| closure(cx, [start]).iter().any(|part| carried.contains(part));
            counters.extend(header.counter.filter(|it| !goes_on(it.start)).map(|counter| counter.index));
            carried.extend(header.carried.iter().map(|it| it.param));
            roots.extend(frame.values());
        }
    }
    let mut used: FxHashSet<Value> = closure(cx, roots).into_iter().collect();
    used.retain(|&value| matches!(cx[value], Node::Var(_)));
    let relevant = |frame: &Frame| match *frame {
        // That a counter is in bounds hardly ever tells two iterations apart.
        Frame::Check(test) => {
            closure(cx, [test]).iter().any(|it| used.contains(it) && !counters.contains(it)).then(|| frame.clone())
        }
        Frame::Branch(test, _) => {
            let (parts, is_used) = (closure(cx, [test]), |it: &Value| used.contains(it) || carried.contains(it));
            let is_data = |it: &Value| !is_used(it) && own.is_some_and(|own| own.contains(it));
            let matters = cx.is_uniform(test) || parts.iter().any(is_used) && !parts.iter().any(is_data);
            if matters { Some(frame.clone()) } else { instead.clone() }
        }
        Frame::Opaque => instead.clone(),
        Frame::Loop(_) | Frame::Cursor(_) => Some(frame.clone()),
    };
    *frames = frames.iter().flat_map(|frame| parts(cx, frame)).filter_map(|frame| relevant(&frame)).collect();
    frames.dedup();
}

/// A frame for each test whose outcome follows from that of `frame`.
fn parts(cx: &Context, frame: &Frame) -> Vec<Frame> {
    let Frame::Branch(test, outcome) = *frame else { return vec![frame.clone()] };
    let (mut pending, mut found) = (vec![(test, outcome)], Vec::new());
    while let Some((test, outcome)) = pending.pop() {
        match cx[test] {
            _ if found.len() + pending.len() > MAX_PARTS => found.push(Frame::Branch(test, outcome)),
            Node::Unary(UnaryOp::Not, inverse) => pending.push((inverse, !outcome)),
            Node::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) if (op == BinaryOp::And) == outcome => {
                pending.extend([(a, outcome), (b, outcome)]);
            }
            _ => found.push(Frame::Branch(test, outcome)),
        }
    }
    found
}

/// The values that a load gives, if they are fewer than its type has.
pub fn narrow_range(element: Element) -> Option<Range> {
    match element {
        Element::I8 => Some((-0x80, 0x7f)),
        Element::I16 => Some((-0x8000, 0x7fff)),
        Element::U16 => Some((0, 0xffff)),
        _ => None,
    }
}
