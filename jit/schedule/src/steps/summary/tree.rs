//! Joins the summaries of a team's members in pairs, level by level, and follows them from the true start.
//!
//! The tree is made in place, as Fenwick's is. Each member's cell ends up with the longest aligned stretch of runs that
//! starts there, so the first has them all.

use super::Summary;
use crate::steps::team::Team;
use updraft_analysis::{Context, barrier};
use updraft_ir::{BinaryOp, Buffer, If, Loop, Region, Space, Stmt, Type, UnaryOp, Value, ValueList};

/// One spare cell after so many keeps the pairs of the upper levels on different banks.
const BANKS: u32 = 16;

/// The summaries of each row's runs, in local memory.
#[derive(Clone, Copy)]
pub(crate) struct Tree {
    cells: Buffer,
    members: u32,
}

impl Tree {
    /// The local memory that it takes for each member, in floats.
    pub const WORDS: u32 = Summary::WORDS + 1;

    /// Appends what makes a tree of each of the `leaves`. All threads of the group must get here, and none may still be
    /// following the trees of an earlier time.
    pub fn grow(cx: &mut Context, out: &mut Vec<Stmt>, team: Team, leaves: &[Summary]) -> Vec<Tree> {
        let members = team.members;
        let plant = |leaf: &Summary| {
            let (ty, length) = (cx.ty(leaf.end), team.rows * Tree::pitch(members) * Summary::WORDS);
            let tree = Tree { cells: cx.add_array("summaries", Space::Local, ty, length), members };
            let cell = tree.cell(cx, team.row, team.member);
            leaf.store(cx, out, tree.cells, cell);
            tree
        };
        let trees: Vec<Tree> = leaves.iter().map(plant).collect();
        let levels = [0, members.ilog2(), 1].map(|limit| cx.int(limit));
        cx.each(out, levels, |cx, out, level| {
            let pair = [0, 1].map(|side| {
                let node = cx.linear(&[(team.member, 2)], side);
                cx.binary(BinaryOp::Shl, node, level)
            });
            let (mut loads, mut stores, count) = (Vec::new(), Vec::new(), cx.int(members));
            for tree in &trees {
                let cells = pair.map(|run| tree.cell(cx, team.row, run));
                let [first, second] = cells.map(|cell| Summary::load(cx, &mut loads, tree.cells, cell));
                first.then(cx, second).store(cx, &mut stores, tree.cells, cells[0]);
            }
            out.extend([barrier(), Stmt::when(cx.less(pair[0], count), [loads, stores].concat())]);
        });
        out.push(barrier());
        trees
    }

    fn pitch(members: u32) -> u32 {
        members + members / BANKS
    }

    fn cell(self, cx: &mut Context, row: Value, run: Value) -> Value {
        let spare = cx.div_rem(run, BANKS).0;
        cx.linear(&[(row, Tree::pitch(self.members)), (run, 1), (spare, 1)], 0)
    }

    /// Appends the load of the longest summary that starts with a `run` of a `row`.
    pub fn summary_from(self, cx: &mut Context, out: &mut Vec<Stmt>, row: Value, run: Value) -> Summary {
        let cell = self.cell(cx, row, run);
        Summary::load(cx, out, self.cells, cell)
    }

    /// Appends the way of a sum along a row's runs, of which those after `count` must change nothing. Gives its end.
    ///
    /// Where no summary suits, `redo` takes one run in another way, given its number and the sum before it.
    pub fn follow(
        self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        [row, count]: [Value; 2],
        before: Value,
        redo: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value) -> Value,
    ) -> Value {
        let (sum, run, mut stmts, mut again) = (cx.var_like(before), cx.var(Type::I32), Vec::new(), Vec::new());
        let (summary, marked) =
            (self.summary_from(cx, &mut stmts, row, run), cx.binary_imm(BinaryOp::Or, run, self.members.into()));
        let negated = cx.unary(UnaryOp::Neg, marked);
        let length = cx.binary(BinaryOp::And, marked, negated);
        let skipped = [summary.take(cx, sum), cx.add(run, length)];
        let redone = [redo(cx, &mut again, run, sum), cx.linear(&[(run, 1)], 1)];
        let (next, label) = (cx.vars_like(&skipped), cx.function.new_label());
        let arms = [Region::yielding(Vec::new(), &skipped), Region::yielding(again, &redone)];
        stmts.push(Stmt::If(If { test: summary.suits(cx, sum), arms, results: next.clone() }));
        stmts.push(Stmt::exit_if(cx.less(next[1], count), label, &next));

        let (end, body) = (cx.var_like(before), Region::yielding(stmts, &next[..1]));
        let [params, inits, results] = [&[sum, run][..], &[before, cx.int(0)][..], &[end][..]].map(ValueList::from);
        out.push(Stmt::Loop(Loop { label, params, inits, body, results, parallel: false, loc: None }));
        end
    }
}
