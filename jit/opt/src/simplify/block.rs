//! Turns the exits of a `Block` into nested branches, copying no statement.
//!
//! What follows an exit moves into the arm that does not take it. Where several paths reach it, the branch yields
//! whether it took the exit, and a second branch tests that; selections then fold such flags into `&` and `|`.

use super::exits::{
    bare, bind, ends_at, exits_to, keep_yielded, kept, only, passed_to, redirect, sequence, vars_like, without_block,
    yields, zeros_like,
};
use super::rewrite::Rewriter;
use rustc_hash::FxHashMap;
use std::slice;
use updraft_analysis::Variance;
use updraft_ir::{Block, End, If, Label, Region, Stmt, Value, ValueList};

/// Each exit nests what follows it one level deeper, and every pass recurses that deep.
const MAX_EXITS: usize = 48;

fn has_few_exits(body: &Region, label: Label) -> bool {
    passed_to(slice::from_ref(body), label).len() <= MAX_EXITS
}

impl Rewriter<'_> {
    /// The results keep `names`, if there are any.
    pub fn close_block(&mut self, label: Label, body: Region, names: &[Value]) -> Region {
        if !has_few_exits(&body, label) {
            return self.keep_block(label, body, names);
        }
        self.dissolve(label, body, Some(names))
    }

    /// Makes `region` yield where it exits to `label`. `names` is there if it is the block's whole body.
    fn dissolve(&mut self, label: Label, mut region: Region, names: Option<&[Value]>) -> Region {
        if ends_at(&region, label) {
            region.end = End::Yield(region.end.args().into());
        }
        let Some(first) = region.stmts.iter().position(|stmt| exits_to(stmt, label)) else { return region };
        let rest = Region { stmts: region.stmts.split_off(first + 1), end: std::mem::take(&mut region.end) };
        let tail = match region.stmts.remove(first) {
            Stmt::If(branch) if !branch.arms.iter().all(yields) || self.only_passes_on(&branch.results, &rest) => {
                self.absorb(label, branch, rest)
            }
            stmt @ Stmt::If(_) => self.flag_exits(label, stmt, rest),
            Stmt::Block(inner)
                if yields(&rest)
                    && self.only_passes_on(&inner.results, &rest)
                    && has_few_exits(&inner.body, inner.label) =>
            {
                let leave = bare(End::Exit(label, rest.end.args().into()));
                let merged = without_block(&mut self.function.values, inner, leave);
                self.dissolve(label, merged, names)
            }
            mut stmt => {
                let own = if names.is_some() { label } else { self.function.new_label() };
                redirect(stmt.regions_mut(), label, &mut |args| End::Exit(own, args.into()));
                let mut body = self.dissolve(label, rest, None);
                body.stmts.insert(0, stmt);
                self.keep_block(own, body, names.unwrap_or_default())
            }
        };
        sequence(&mut self.function.values, region, &[], tail)
    }

    /// Whether `rest` does no work on `results`, so that it can be copied to each place that gives them.
    fn only_passes_on(&self, results: &[Value], rest: &Region) -> bool {
        let mut computed = Variance::of_variables(results, &[]);
        let is_plain = |&arg: &Value| results.contains(&arg) || !computed.varies(&self.function.values, arg);
        rest.stmts.is_empty() && rest.end.args().iter().all(is_plain)
    }

    fn absorb(&mut self, label: Label, If { test, arms, results }: If, mut rest: Region) -> Region {
        let arms = arms.map(|mut arm| {
            if yields(&arm) {
                let rest = Region { stmts: std::mem::take(&mut rest.stmts), end: rest.end.clone() };
                arm = sequence(&mut self.function.values, arm, &results, rest);
            }
            self.dissolve(label, arm, None)
        });
        self.close_if(test, arms, &[])
    }

    fn flag_exits(&mut self, label: Label, mut stmt: Stmt, rest: Region) -> Region {
        let (own, values) = (self.function.new_label(), &mut self.function.values);
        let (model, results) = (ValueList::from(passed_to(stmt.regions(), label)[0]), stmt.results().clone());
        // Where no exit is taken, repeating what one passes often leaves nothing to choose between.
        let (mut inside, mut unused) = (Variance::of_variables(&[], stmt.regions()), zeros_like(values, &model));
        unused.iter_mut().zip(&model).filter(|(_, arg)| !inside.varies(values, **arg)).for_each(|(to, arg)| *to = *arg);
        let (taken, missed, no_results) = (values.constant(true), values.constant(false), zeros_like(values, &results));
        let joined =
            |flag: Value, passed: &[Value], results: &[Value]| ValueList::from([&[flag], passed, results].concat());
        redirect(stmt.regions_mut(), label, &mut |args| End::Exit(own, joined(taken, args, &no_results)));

        let first = Region { stmts: vec![stmt], end: End::Yield(joined(missed, &unused, &results)) };
        let first = self.dissolve(own, first, None);
        let End::Yield(outcome) = &first.end else { return first };
        let (passed, yielded) = outcome[1..].split_at(model.len());
        let rest = bind(&mut self.function.values, &results, yielded, rest);
        let arms = [bare(End::Yield(passed.into())), self.dissolve(label, rest, None)];
        let second = self.close_if(outcome[0], arms, &[]);
        let first = Region::new(first.stmts);
        sequence(&mut self.function.values, first, &[], second)
    }

    /// A block without the results that are the same on every path, or equal to another.
    fn keep_block(&mut self, label: Label, mut body: Region, names: &[Value]) -> Region {
        let values = &mut self.function.values;
        let mut passed = passed_to(slice::from_ref(&body), label);
        if passed.is_empty() {
            return body;
        }
        passed.extend(yields(&body).then(|| body.end.args()));
        let names = if names.is_empty() { vars_like(values, passed[0]) } else { names.into() };
        let mut inside = Variance::of_variables(&[], slice::from_ref(&body));
        let mut first_with = FxHashMap::default();
        let outcome = names.iter().enumerate().map(|(position, &name)| {
            let column: ValueList = passed.iter().map(|args| args[position]).collect();
            let is_fixed = column.iter().all(|&arg| arg == column[0]) && !inside.varies(values, column[0]);
            if is_fixed { column[0] } else { *first_with.entry(column).or_insert(name) }
        });
        let outcome: ValueList = outcome.collect();
        let keep: Vec<bool> = outcome.iter().zip(&names).map(|(value, name)| value == name).collect();
        redirect(slice::from_mut(&mut body), label, &mut |args| End::Exit(label, kept(args, &keep)));
        keep_yielded(&mut body, &keep);
        Region { end: End::Yield(outcome), ..only(Stmt::Block(Block { label, body, results: kept(&names, &keep) })) }
    }
}
