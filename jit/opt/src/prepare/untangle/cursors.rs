//! Guesses, mostly by bisection, where the cursors of a loop stand after some iterations.
//!
//! The guess is right if the arrays that they walk are sorted. The loop itself is asked whether a cursor would move, so
//! nothing need be known of how it compares. Like any guess, it is then checked.

use crate::prepare::counts::{moves_by_one, reach};
use updraft_analysis::Context;
use updraft_ir::{BinaryOp, CompareOp, For, If, Region, Stmt, Type, Value, ValueList};

/// How a loop's variables walk along arrays. The limits are those of [`reach`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cursors {
    /// One goes on in an inner loop, which has this counter, until it finds what the iteration looks for.
    Search { counter: Value, limit: Value },
    /// Each iteration moves one of two.
    Merge { limits: [Value; 2] },
    /// One leaps ahead whenever the counter comes up to it, so it is soon right from any start.
    Lead,
}

impl Cursors {
    pub fn of(cx: &mut Context, count: &For) -> Option<Cursors> {
        match (&count.params[..], count.body.end.args()) {
            (&[cursor], _) if cx.ty(cursor) == Type::I32 => {
                let tests = [cx.compare(CompareOp::Le, cursor, count.index), cx.less(count.index, cursor)];
                let mut deciding = count.body.stmts.iter().filter(|stmt| matches!(stmt, Stmt::If(_)));
                if deciding.any(|branch| tests.contains(&branch.args()[0])) {
                    return Some(Cursors::Lead);
                }
                let mut searches = Vec::new();
                count.body.walk(&mut |stmt| searches.extend(if let Stmt::For(it) = stmt { Some(it) } else { None }));
                let [search] = searches[..] else { return None };
                let (base, offset) = cx.split_offset(search.start);
                (base == Some(cursor) && search.body.escapes() && cx.as_int(search.step) == Some(1)).then_some(())?;
                let limit = reach(cx, &search.body, search.index)?;
                Some(Cursors::Search { counter: search.index, limit: cx.binary_imm(BinaryOp::Sub, limit, offset) })
            }
            (&[i, j], &[next_i, next_j]) => {
                (moves_by_one(cx, &count.body, i, next_i) && moves_by_one(cx, &count.body, j, next_j)).then_some(())?;
                Some(Cursors::Merge { limits: [reach(cx, &count.body, i)?, reach(cx, &count.body, j)?] })
            }
            _ => None,
        }
    }

    /// Appends the guess at what `count` carries once so many iterations, at least one, are `done`.
    pub fn guess(self, cx: &mut Context, out: &mut Vec<Stmt>, count: &For, done: Value) -> ValueList {
        let next = cx.add(count.start, done);
        let (last, inits) = (cx.binary_imm(BinaryOp::Sub, next, 1), &count.inits);
        match self {
            Cursors::Lead => [next][..].into(),
            Cursors::Search { counter, limit } => {
                let mut one_step = count.clone();
                one_step.body.walk_mut(&mut |stmt| {
                    if let Stmt::For(search) = stmt
                        && search.index == counter
                    {
                        let second = cx.binary_imm(BinaryOp::Add, search.start, 1);
                        search.end = cx.binary(BinaryOp::Min, search.end, second);
                    }
                });
                let found = first_at_rest(cx, out, [inits[0], limit], |cx, out, cursor| {
                    let after = cx.trip(out, &one_step, last, &[cursor], &[]);
                    cx.less(cursor, after[0])
                });
                [found][..].into()
            }
            Cursors::Merge { limits } => {
                let both = cx.linear(&[(inits[0], 1), (inits[1], 1), (done, 1)], 0);
                let (least, most) = (cx.sub(both, limits[1]), cx.sub(both, inits[1]));
                let range = [cx.binary(BinaryOp::Max, inits[0], least), cx.binary(BinaryOp::Min, limits[0], most)];
                let found = first_at_rest(cx, out, range, |cx, out, first| {
                    let second = cx.sub(both, first);
                    let second = cx.binary_imm(BinaryOp::Sub, second, 1);
                    let after = cx.trip(out, count, last, &[first, second], &[]);
                    cx.less(first, after[0])
                });
                [found, cx.sub(both, found)][..].into()
            }
        }
    }
}

/// Appends a bisection for the first place in a range from which a cursor no longer `moves`, or else the range's end.
fn first_at_rest(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    range: [Value; 2],
    moves: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value) -> Value,
) -> Value {
    let halvings = [cx.int(0), cx.int(i32::BITS - 1), cx.int(1)];
    let last = cx.count(out, halvings, &range, |cx, out, _, open| {
        let (width, mut stmts) = (cx.sub(open[1], open[0]), Vec::new());
        let half = cx.binary_imm(BinaryOp::UShr, width, 1);
        let middle = cx.add(open[0], half);
        let (moves, above) = (moves(cx, &mut stmts, middle), cx.binary_imm(BinaryOp::Add, middle, 1));
        let narrowed = [cx.select(moves, above, open[0]), cx.select(moves, open[1], middle)];
        let (arms, results) =
            ([Region::yielding(stmts, &narrowed), Region::yielding(Vec::new(), open)], cx.vars_like(open));
        out.push(Stmt::If(If { test: cx.less(open[0], open[1]), arms, results: results.clone() }));
        results
    });
    last[0]
}
