//! Straightens a `Loop`: its body becomes a sequence with side exits, which ends in the only exit to its label.
//!
//! Structuring by dominators puts the code that follows a loop inside it, on the path that leaves. Such tails move
//! out, behind a block of their own.

use super::exits::{
    bare, bind, ends_at, exits_to, is_slight, only, passed_to, redirect, region_exits_to, sequence, side_exit,
    vars_like, without_block, yields,
};
use super::rewrite::Rewriter;
use std::slice;
use updraft_analysis::{Variance, has_loop, uses, walk_values};
use updraft_ir::{Effect, End, If, Label, Loop, Node, Region, Stmt, Value, ValueList};

/// Code that has moved out of the loop.
struct Tail {
    label: Label,
    /// The loop's values that the code uses, which exits to the label pass.
    inputs: ValueList,
    code: Region,
}

/// A loop that is being straightened.
struct Straightening {
    label: Label,
    parallel: bool,
    inside: Variance,
    /// The values that start a next trip. A tail takes these whole, so as not to compute them again.
    next: Vec<Value>,
    tails: Vec<Tail>,
}

impl Straightening {
    /// Whether `code` should stay in the loop: lanes that leave in different trips must not meet in it, and where it
    /// always throws, an exit would look like a `break`.
    fn keeps(&self, code: &Region) -> bool {
        let throws = code.end == End::Unreachable && !code.stmts.is_empty() && !code.escapes();
        throws && (self.parallel || !code.stmts.iter().any(has_loop)) || code.any_effect(Effect::meets_lanes)
    }
}

impl Rewriter<'_> {
    pub fn close_loop(&mut self, mut repeat: Loop) -> Region {
        let (label, mut body) = (repeat.label, std::mem::take(&mut repeat.body));
        let next = passed_to(slice::from_ref(&body), label);
        if next.is_empty() {
            return bind(&mut self.function.values, &repeat.params, &repeat.inits, body);
        }
        let inside = Variance::of_variables(&repeat.params, slice::from_ref(&body));
        let mut work =
            Straightening { label, parallel: repeat.parallel, inside, next: next.concat(), tails: Vec::new() };
        let done = yields(&body).then(|| self.function.new_label());
        if let Some(done) = done {
            body.end = End::Exit(done, body.end.args().into());
        }
        body = self.move_tails(&mut work, body);
        if body.stmts.iter().any(|stmt| exits_to(stmt, label)) {
            let trip = self.function.new_label();
            redirect(slice::from_mut(&mut body), label, &mut |args| End::Exit(trip, args.into()));
            body = self.close_block(trip, body, &[]);
            if let End::Yield(args) = body.end {
                body.end = End::Exit(label, args);
            }
        }
        work.inside = Variance::of_variables(&repeat.params, slice::from_ref(&body));
        if let Some(Stmt::If(first)) = body.stmts.iter_mut().find(|stmt| side_exit(stmt).is_some()) {
            first.arms[0] = self.move_out(&mut work, std::mem::take(&mut first.arms[0]));
        }

        let mut region = self.close_straight_loop(Loop { body, results: ValueList::new(), ..repeat });
        for Tail { label, inputs, code } in work.tails.into_iter().rev() {
            region = self.close_block(label, region, &[]);
            region = sequence(&mut self.function.values, region, &inputs, code);
        }
        match done {
            Some(done) => self.close_block(done, region, &[]),
            None => region,
        }
    }

    /// Gives a region that never yields.
    fn close_straight_loop(&mut self, mut repeat: Loop) -> Region {
        if !ends_at(&repeat.body, repeat.label) {
            return bind(&mut self.function.values, &repeat.params, &repeat.inits, repeat.body);
        }
        // A parallel loop's exit would be taken for a dependence of another kind.
        if !repeat.parallel {
            self.break_at_flag(&mut repeat);
        }
        self.drop_redundant_carried(&mut repeat.params, &mut repeat.inits, &mut repeat.body);
        let hoisted = Region::new(self.take_invariants(&repeat.params, &mut repeat.body));
        let rest = match self.find_counter(&repeat) {
            Some(counter) => self.count(repeat, counter),
            None => Region { end: End::Unreachable, ..only(Stmt::Loop(repeat)) },
        };
        sequence(&mut self.function.values, hoisted, &[], rest)
    }

    fn move_tails(&mut self, work: &mut Straightening, mut region: Region) -> Region {
        if yields(&region) || ends_at(&region, work.label) {
            self.move_inner_tails(work, &mut region.stmts);
            return region;
        }
        let Some(last) = region.stmts.iter().rposition(|stmt| exits_to(stmt, work.label)) else {
            return if is_slight(&region.stmts) { region } else { self.move_out(work, region) };
        };
        let tail = Region { stmts: region.stmts.split_off(last + 1), end: std::mem::take(&mut region.end) };
        if work.keeps(&tail) {
            self.move_inner_tails(work, &mut region.stmts);
            region.stmts.extend(tail.stmts);
            return Region { end: tail.end, ..region };
        }
        let leave = self.move_out(work, tail);
        let stmt = region.stmts.remove(last);
        self.move_inner_tails(work, &mut region.stmts);
        // The paths that reach the tail now leave directly.
        let threaded = match stmt {
            Stmt::If(If { test, arms, results }) => {
                let arms = arms.map(|arm| {
                    let arm = sequence(&mut self.function.values, arm, &results, leave.clone());
                    self.move_tails(work, arm)
                });
                self.close_if(test, arms, &[])
            }
            Stmt::Block(block) => {
                let body = without_block(&mut self.function.values, block, leave);
                self.move_tails(work, body)
            }
            stmt => Region { stmts: vec![stmt], end: leave.end },
        };
        sequence(&mut self.function.values, region, &[], threaded)
    }

    fn move_inner_tails(&mut self, work: &mut Straightening, stmts: &mut [Stmt]) {
        for stmt in stmts {
            let Stmt::If(branch) = stmt else { continue };
            for arm in &mut branch.arms {
                *arm = self.move_tails(work, std::mem::take(arm));
            }
        }
    }

    /// Makes `code`, which leaves the loop, a tail. Gives the exit that stands for it.
    fn move_out(&mut self, work: &mut Straightening, code: Region) -> Region {
        debug_assert!(!region_exits_to(&code, work.label));
        if code.stmts.is_empty() || work.keeps(&code) {
            return code;
        }
        let values = &mut self.function.values;
        let (mut own, mut passed) = (Variance::of_variables(&[], slice::from_ref(&code)), ValueList::new());
        walk_values(values, uses(&code), |value| {
            let varies = work.inside.varies(values, value);
            let is_whole = matches!(values[value], Node::Var(_)) || work.next.contains(&value);
            let is_input = varies && is_whole && !own.varies(values, value);
            passed.extend(is_input.then_some(value));
            (varies || own.varies(values, value)) && !is_input
        });
        let inputs = vars_like(values, &passed);
        let (code, label) = (bind(values, &passed, &inputs, code), self.function.new_label());
        work.tails.push(Tail { label, inputs, code });
        bare(End::Exit(label, passed))
    }
}
