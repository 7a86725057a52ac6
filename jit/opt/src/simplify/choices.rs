//! Makes the few accesses to a short private array whose index varies a choice among all its elements.
//!
//! An insertion into a sorted list ends in one such store, which alone would keep the whole list out of registers.

use super::unroll::SHORT_ARRAY;
use updraft_analysis::{Footprint, accesses, replace_ops, store};
use updraft_ir::{Buffer, CompareOp, Effect, For, Function, Op, Region, Space, Stmt, Type, Values};

/// The longest array whose varying accesses need not be rare.
const MAX_LENGTH: u32 = 32;
/// A guess at how often a loop's body runs.
const TRIPS: usize = 16;

/// Tells whether any array now has only constant indices.
pub(super) fn choose_among_elements(function: &mut Function) -> bool {
    let (mut body, mut changed) = (std::mem::take(&mut function.body), false);
    for array in Footprint::of(&body.stmts).buffers() {
        let is_private = function.buffers[array].space == Space::Private;
        let Some(length) = function.constant_length(array).filter(|&it| is_private && it <= SHORT_ARRAY) else {
            continue;
        };
        if pays(&function.values, &body, array, length) {
            replace_ops(&mut body, &mut |op, out| {
                let varies = varies(&function.values, op, array);
                if varies {
                    spell_out(&mut function.values, op, array, length, out);
                }
                varies
            });
            changed = true;
        }
    }
    function.body = body;
    changed
}

fn varies(values: &Values, op: &Op, array: Buffer) -> bool {
    op.effect.buffer() == Some(array) && values.as_int(op.args[0]).is_none()
}

/// Whether the array belongs to one thread, and each loop saves as many accesses as it gains selections.
fn pays(values: &Values, body: &Region, array: Buffer, length: u32) -> bool {
    let all = accesses(body, array);
    let is_plain = |op: &&Op| !matches!(op.effect, Effect::Atomic(..)) && op.args.len() + op.results.len() == 2;
    let is_worth = |region: &Region| {
        let own = accesses(region, array);
        let varying = own.iter().filter(|op| varies(values, op, array)).count();
        varying * length as usize <= own.len() - varying
    };
    // As when a sum that nested loops have built is written out once.
    let [constant, varying] = weigh(values, body, array);
    let is_rare = varying.saturating_mul(length as usize * TRIPS) <= constant;
    let mut is_shared = |stmt: &Stmt| match stmt {
        Stmt::For(count) if count.parallel => ![0, all.len()].contains(&accesses(&count.body, array).len()),
        _ => false,
    };
    let mut loses = |stmt: &Stmt| match stmt {
        Stmt::For(For { parallel: false, .. }) | Stmt::Loop(_) => !is_worth(&stmt.regions()[0]),
        _ => false,
    };
    all.iter().any(|op| varies(values, op, array))
        && all.iter().all(is_plain)
        && (is_rare || length <= MAX_LENGTH && is_worth(body) && !body.any(&mut loses))
        && !body.any(&mut is_shared)
}

/// Guesses how many accesses run with a constant index, and how many with another.
fn weigh(values: &Values, region: &Region, array: Buffer) -> [usize; 2] {
    let mut counts = [0usize; 2];
    for stmt in &region.stmts {
        if let Stmt::Op(op) = stmt
            && op.effect.buffer() == Some(array)
        {
            counts[usize::from(varies(values, op, array))] += 1;
        }
        let trips = if matches!(stmt, Stmt::For(For { parallel: false, .. }) | Stmt::Loop(_)) { TRIPS } else { 1 };
        for inner in stmt.regions().iter().map(|inner| weigh(values, inner, array)) {
            counts = [0, 1].map(|kind| counts[kind].saturating_add(inner[kind].saturating_mul(trips)));
        }
    }
    counts
}

fn spell_out(values: &mut Values, op: &Op, array: Buffer, length: u32, out: &mut Vec<Stmt>) {
    let (model, mut chosen) = (*op.results.first().unwrap_or(&op.args[op.args.len() - 1]), None);
    for number in 0..length {
        let (index, element) = (values.number(Type::I32, number.into()), values.var_like(model));
        out.push(Stmt::op(Effect::Load(array), &[index], &[element]));
        let is_meant = values.compare(CompareOp::Eq, op.args[0], index);
        if op.results.is_empty() {
            out.push(store(array, index, values.select(is_meant, model, element)));
        } else {
            chosen = Some(chosen.map_or(element, |earlier| values.select(is_meant, element, earlier)));
        }
    }
    // A branch that is always taken binds the result, and the next rewrite dissolves it.
    out.extend(chosen.map(|chosen| {
        let arms = [(); 2].map(|()| Region::yielding(Vec::new(), &[chosen]));
        Stmt::If(updraft_ir::If { test: values.constant(true), arms, results: op.results.clone() })
    }));
}
