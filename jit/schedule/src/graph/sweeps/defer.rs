//! Puts off, until a block's last step, the iterations of its parallel loops that none of its steps waits for.
//!
//! In `for (k) { x[k] /= l[k][k]; parallel (i > k) x[i] -= l[i][k] * x[k]; }`, those are all `i` past the block. Each
//! becomes a row of a new piece, which takes the block's steps by itself, from operands that the steps keep for it. Both
//! pieces are then split along the next axis, which leaves an elimination as a corner, two panels and a contraction.

use super::exchanges;
use super::operands::Operands;
use super::piece::{Blocking, Piece, When, axis_of, extreme, guarded, hull, operations, take_mask};
use crate::graph::nests::Rows;
use crate::nest::Axis;
use updraft_analysis::{Context, Footprint, Poly, Variance, closure, free_variables, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, If, Node, Op, Region, Stmt, Substitution, Type, Value};

/// The most axes along which a block is split.
const MAX_SPLITS: u32 = 4;

/// The pieces that do the work of `piece`, in order. The first has its rows, and what it carries.
pub(super) fn split(cx: &mut Context, blocking: &Blocking, piece: Piece) -> Vec<Piece> {
    split_up_to(cx, blocking, piece, MAX_SPLITS)
}

fn split_up_to(cx: &mut Context, blocking: &Blocking, piece: Piece, splits: u32) -> Vec<Piece> {
    let wide = if splits == 0 { Vec::new() } else { wide_loops(cx, blocking, &piece) };
    for seed in wide.iter().rev() {
        let mut classes = vec![alike(cx, seed, &wide, Effect::writes), alike(cx, seed, &wide, touched)];
        classes.dedup();
        for window in windows(cx, blocking, &piece, seed) {
            for class in &classes {
                let mark = cx.assume.mark();
                if let Some((near, far)) = Splitter::split(cx, blocking, &piece, class, window)
                    && let far = far.into_iter().flat_map(|far| split_up_to(cx, blocking, far, splits - 1))
                    && let far = far.collect::<Vec<Piece>>()
                    // A row that still walks a long loop in each step would only lose threads.
                    && far.iter().all(|piece| wide_loops(cx, blocking, piece).is_empty())
                {
                    return [split_up_to(cx, blocking, near, splits - 1), far].concat();
                }
                cx.assume.retract(mark);
            }
        }
    }
    vec![piece]
}

/// The parallel loops that are longer than a block, and that only branches and parallel loops hold. Inner ones come last.
pub(super) fn wide_loops(cx: &mut Context, blocking: &Blocking, piece: &Piece) -> Vec<For> {
    let (mut regions, mut wide) = (vec![&piece.steps.body], Vec::new());
    for place in 0.. {
        let Some(&region) = regions.get(place) else { break };
        for stmt in &region.stmts {
            match stmt {
                Stmt::If(branch) if branch.results.is_empty() => regions.extend(&branch.arms),
                Stmt::For(count) if axis_of(cx, count).is_some() => {
                    let most = cx.longest_span(count.start, count.end).and_then(|most| cx.peek(most));
                    wide.extend(most.is_none_or(|most| most > blocking.size.into()).then(|| count.clone()));
                    regions.push(&count.body);
                }
                _ => {}
            }
        }
    }
    wide
}

fn touched(effect: &Effect) -> Option<Buffer> {
    effect.buffer()
}

/// `seed`, and the loops beside it that move along the same axis of an array, in the accesses that `buffer_of` names.
fn alike<'a>(
    cx: &mut Context,
    seed: &'a For,
    all: &'a [For],
    buffer_of: fn(&Effect) -> Option<Buffer>,
) -> Vec<&'a For> {
    let mut strides = |count: &For| -> Vec<(Buffer, Poly)> {
        let stride = |op: &Op| Some((buffer_of(&op.effect)?, cx.poly(op.args[0]).split(count.index).0));
        operations(&count.body).into_iter().filter_map(stride).filter(|it| it.1 != Poly::default()).collect()
    };
    let (own, mut class) = (strides(seed), vec![seed]);
    for count in all {
        let is_beside =
            |other: &&For| other.index != count.index && !holds(&other.body, count) && !holds(&count.body, other);
        if class.iter().all(is_beside) && strides(count).iter().any(|stride| own.contains(stride)) {
            class.push(count);
        }
    }
    class
}

fn holds(region: &Region, count: &For) -> bool {
    region.any(&mut |stmt| matches!(stmt, Stmt::For(inner) if inner.index == count.index))
}

/// Guesses at the iterations of `count` that the steps of a block wait for. `None` is that they wait for none.
fn windows(cx: &mut Context, blocking: &Blocking, piece: &Piece, count: &For) -> Vec<Option<[Value; 2]>> {
    let (step, size) = (piece.steps.index, i64::from(blocking.size));
    let mut in_block = Variance::inside(&Stmt::For(piece.steps.clone()));
    let mut at_first = |cx: &mut Context, limit: Value, slope: i128| {
        let (factor, rest) = cx.poly(limit).split(step);
        let follows = factor.as_constant() == Some(slope) && !rest.atoms().any(|atom| in_block.varies(cx, atom));
        follows.then(|| Substitution::of([(step, blocking.first)]).value(cx, limit))
    };
    let (rising, falling) = (at_first(cx, count.start, 1), at_first(cx, count.end, -1));
    let starts = match (rising, falling) {
        (Some(start), _) => vec![(start, -1), (start, 0)],
        (_, Some(end)) => vec![(end, 1 - size), (end, -size)],
        _ => {
            let [_, end] = hull(cx, &Axis { index: count.index, start: count.start, end: count.end })
                .unwrap_or([blocking.first; 2]);
            vec![(blocking.first, 0), (cx.sub(end, blocking.first), -size)]
        }
    };
    let window = |(base, offset)| Some([offset, offset + size].map(|n| cx.binary_imm(BinaryOp::Add, base, n)));
    let whole = (rising.is_none() && falling.is_none()).then_some(None);
    whole.into_iter().chain(starts.into_iter().map(window)).collect()
}

/// Splits the loops of one class into the iterations inside a window, which stay, and the others.
struct Splitter<'a> {
    blocking: &'a Blocking,
    piece: &'a Piece,
    class: &'a [&'a For],
    window: Option<[Value; 2]>,
    /// The new axis, and the test for its points that are outside the window.
    far: Axis,
    is_far: Value,
    footprint: Footprint,
    /// The parallel loops around the present statement.
    around: Vec<Axis>,
    /// The variables that the far statements after it use.
    needed: Vec<Value>,
    kept: Vec<Buffer>,
    /// The operations that stay and come after it, and after the earliest split loop so far.
    later: usize,
    after_split: usize,
}

impl<'a> Splitter<'a> {
    fn split(
        cx: &mut Context,
        blocking: &'a Blocking,
        piece: &'a Piece,
        class: &'a [&'a For],
        window: Option<[Value; 2]>,
    ) -> Option<(Piece, Vec<Piece>)> {
        let (far, is_far) = far_axis(cx, class, window)?;
        let footprint = Footprint::of(&piece.steps.body.stmts);
        let (around, needed, kept, later, after_split) = Default::default();
        let mut splitter = Splitter {
            blocking,
            piece,
            class,
            window,
            far,
            is_far,
            footprint,
            around,
            needed,
            kept,
            later,
            after_split,
        };
        let [mut near, mut moved] = splitter.region(cx, &piece.steps.body)?;
        for &param in &piece.steps.params {
            let [saved, fetched] = splitter.pass_on(cx, param)?;
            near.splice(..0, saved);
            moved.splice(..0, fetched);
        }
        let near = Piece {
            steps: For { body: Region { stmts: near, ..piece.steps.body.clone() }, ..piece.steps.clone() },
            ..piece.clone()
        };
        let position = operations(&near.steps.body).len() - splitter.after_split;
        let row = Rows { axes: vec![far], earlier: Vec::new() }.loops(cx, moved.clone(), None);
        near.can_pass(cx, blocking, &row, When::From(position), &splitter.kept).then_some(())?;

        let For { index, start, end, step, loc, .. } = piece.steps;
        let rows = Rows { axes: [&[far], &piece.rows.axes[..]].concat(), earlier: piece.rows.earlier.clone() };
        let far = Piece::new(cx, &rows, &For { loc, ..For::sequential(index, [start, end, step], Region::new(moved)) });
        far.keeps_rows_apart(cx, blocking, vec![Stmt::For(far.steps.clone())], 1).then_some(())?;
        let far = exchanges::separate(cx, blocking, &far, &splitter.kept).unwrap_or(vec![far]);
        Some((Piece::new(cx, &near.rows, &near.steps), far))
    }

    /// The statements of `region` that stay, and those that move.
    fn region(&mut self, cx: &mut Context, region: &Region) -> Option<[Vec<Stmt>; 2]> {
        let (mut near, mut far) = (Vec::new(), Vec::new());
        for stmt in region.stmts.iter().rev() {
            let later = self.later;
            let [stays, moves] = match stmt {
                Stmt::For(count) if self.class.iter().any(|it| it.index == count.index) => {
                    self.split_loop(cx, count)?
                }
                _ if self.class.iter().any(|count| stmt.regions().iter().any(|inner| holds(inner, count))) => {
                    self.split_inside(cx, stmt)?
                }
                _ => self.leave(cx, stmt)?,
            };
            self.later = later + operations(&Region::new(stays.clone())).len();
            near.splice(..0, stays);
            far.splice(..0, moves);
        }
        Some([near, far])
    }

    fn split_inside(&mut self, cx: &mut Context, stmt: &Stmt) -> Option<[Vec<Stmt>; 2]> {
        let (mut parts, outer) = ([stmt.clone(), stmt.clone()], self.around.len());
        if let Stmt::For(count) = stmt {
            self.around.push(axis_of(cx, count)?);
        }
        for (place, inner) in stmt.regions().iter().enumerate().rev() {
            for (part, stmts) in parts.iter_mut().zip(self.region(cx, inner)?) {
                part.regions_mut()[place].stmts = stmts;
            }
        }
        self.around.truncate(outer);
        self.needed.extend(closure(cx, stmt.args()).into_iter().filter(|&part| matches!(cx[part], Node::Var(_))));
        // The next split looks for the tests of the row around the whole step.
        if let Stmt::For(count) = &mut parts[1] {
            let mask = take_mask(cx, count);
            parts[1] = guarded(cx, mask, vec![parts[1].clone()]).remove(0);
        }
        Some(parts.map(|part| vec![part]))
    }

    /// A statement stays. Its results are loaded again where that gives the same, and otherwise kept.
    fn leave(&mut self, cx: &mut Context, stmt: &Stmt) -> Option<[Vec<Stmt>; 2]> {
        let [mut near, mut far] = [vec![stmt.clone()], Vec::new()];
        if stmt.results().iter().any(|result| self.needed.contains(result))
            && self.footprint.can_repeat(&cx.function, stmt)
        {
            self.needed.extend(free_variables(cx, stmt));
            return Some([near.clone(), near]);
        }
        for &result in stmt.results() {
            let [saved, fetched] = self.pass_on(cx, result)?;
            near.extend(saved);
            far.extend(fetched);
        }
        Some([near, far])
    }

    /// What keeps `variable` and what fetches it, if it is needed.
    fn pass_on(&mut self, cx: &mut Context, variable: Value) -> Option<[Option<Stmt>; 2]> {
        if !self.needed.contains(&variable) {
            return Some([None, None]);
        }
        let kept = self.piece.keep(cx, self.blocking, &self.around, cx.ty(variable))?;
        self.kept.push(kept.buffer);
        let fetch = match cx.ty(variable) {
            Type::Bool => cx.fetch([kept.buffer], kept.index, &[variable]),
            _ => Stmt::op(Effect::Load(kept.buffer), &[kept.index], &[variable]),
        };
        Some([store(kept.buffer, kept.index, cx.widened(variable)), fetch].map(Some))
    }

    fn split_loop(&mut self, cx: &mut Context, count: &For) -> Option<[Vec<Stmt>; 2]> {
        (!count.body.any_effect(|effect| matches!(effect, Effect::Check(_)))).then_some(())?;
        let (mut body, mut saves) = (count.body.clone(), Vec::new());
        let (blocking, piece, footprint) = (self.blocking, self.piece, &self.footprint);
        let mut operands =
            Operands { blocking, piece, count, footprint, around: self.around.clone(), kept: &mut self.kept };
        operands.keep(cx, &mut body, &mut saves)?;
        self.after_split = self.later;
        let near = self.window.map(|[low, high]| {
            let (start, end) =
                (extreme(cx, BinaryOp::Max, count.start, low), extreme(cx, BinaryOp::Min, count.end, high));
            Stmt::For(For { start, end, ..count.clone() })
        });
        let tests = [cx.compare(CompareOp::Le, count.start, self.far.index), cx.less(self.far.index, count.end)];
        let far = cx.copy(&body, &[(count.index, self.far.index)]).stmts;
        let far = tests.into_iter().fold(far, |far, test| vec![Stmt::when(test, far)]);
        let far = self.without_known_tests(cx, far);
        let far = guarded(cx, self.is_far, far);
        self.needed.extend(far.iter().flat_map(|stmt| free_variables(cx, stmt)));
        Some([saves.into_iter().chain(near).collect(), far])
    }

    /// `stmts` without the branches that every far iteration takes, as it does `i != k`. A test that only tells the side
    /// of the window becomes one that is the same for all steps.
    fn without_known_tests(&self, cx: &mut Context, stmts: Vec<Stmt>) -> Vec<Stmt> {
        let sides = if let Node::Binary(BinaryOp::Or, a, b) = cx[self.is_far] { [a, b] } else { [self.is_far; 2] };
        let flatten = |stmt: Stmt| {
            let Stmt::If(branch @ If { test, .. }) = &stmt else { return vec![stmt] };
            let outcomes = sides.map(|side| {
                let known = cx.facts.depth();
                cx.learn(side, true);
                let outcome = [true, false].into_iter().find(|&outcome| cx.is_known(*test, outcome));
                cx.facts.truncate(known);
                outcome
            });
            let arms = branch.arms.clone().map(|arm| Region { stmts: self.without_known_tests(cx, arm.stmts), ..arm });
            let test = match outcomes {
                [Some(a), Some(b)] if a != b => sides[usize::from(b)],
                [Some(a), Some(_)] if branch.results.is_empty() => return arms[usize::from(!a)].stmts.clone(),
                _ => *test,
            };
            vec![Stmt::If(If { test, arms, ..branch.clone() })]
        };
        stmts.into_iter().flat_map(flatten).collect()
    }
}

/// An axis that holds all iterations of `class` outside `window`, and the test that one of its points is outside.
fn far_axis(cx: &mut Context, class: &[&For], window: Option<[Value; 2]>) -> Option<(Axis, Value)> {
    let hulls = class.iter().map(|count| axis_of(cx, count).and_then(|axis| hull(cx, &axis)));
    let hulls: Vec<[Value; 2]> = hulls.collect::<Option<_>>()?;
    let [mut start, mut end] = hulls[1..].iter().fold(hulls[0], |[low, high], &[start, end]| {
        [extreme(cx, BinaryOp::Min, low, start), extreme(cx, BinaryOp::Max, high, end)]
    });
    let (index, mut is_far) = (cx.var(Type::I32), cx.always());
    if let Some([low, high]) = window {
        let never = |cx: &mut Context, a: Value, b: Value| {
            let is_less = cx.less(a, b);
            cx.is_known(is_less, false)
        };
        if class.iter().all(|count| never(cx, count.start, low)) {
            start = extreme(cx, BinaryOp::Max, start, high);
        } else if class.iter().all(|count| never(cx, high, count.end)) {
            end = extreme(cx, BinaryOp::Min, end, low);
        } else {
            let (is_below, is_above) = (cx.less(index, low), cx.compare(CompareOp::Le, high, index));
            is_far = cx.or(is_below, is_above);
        }
        never(cx, high, low).then_some(())?;
    }
    let (low, high) = (cx.exact(start), cx.exact(end));
    cx.learn_range(index, &low, &high.offset(-1));
    Some((Axis { index, start, end }, is_far))
}
