//! Gives a run of statements one way out, so that threads can skip it, or meet after it whichever way they left.

use super::each_region;
use rustc_hash::FxHashSet;
use updraft_ir::{CompareOp, Effect, End, Function, Label, Region, Scalar, Stmt, Substitution, Type, Value, ValueList};

/// Whether `stmt` is or contains an effect that passes `test`.
pub fn holds(stmt: &Stmt, test: fn(&Effect) -> bool) -> bool {
    stmt.any(&mut |inner| matches!(inner, Stmt::Op(op) if test(&op.effect)))
}

/// An exit that some threads have come to, and that is yet to be taken.
#[derive(Clone)]
pub struct Departure {
    pub label: Label,
    /// The `Bool` that holds in those threads.
    pub taken: Value,
    pub args: ValueList,
}

/// The parts of a block that runs some statements.
pub struct Run {
    pub label: Label,
    /// A copy of the statements, which always ends by an exit to the label.
    pub body: Region,
    /// The statements' variables, and those of the departures.
    pub results: ValueList,
    /// What the block gives when it is skipped, which takes no departure.
    pub zeros: ValueList,
    pub departures: Vec<Departure>,
}

impl Run {
    pub fn of(function: &mut Function, stmts: Vec<Stmt>) -> Run {
        let defined = |region: &Region| region.stmts.iter().flat_map(Stmt::results).copied().collect::<ValueList>();
        let (label, original) = (function.new_label(), Region::new(stmts));
        let mut body = Substitution::default().copy_region(function, &original);
        let values = &mut function.values;

        // The number of the departure to take, from 1, and then what each passes on.
        let (mut results, way_out) = (defined(&original), values.var(Type::I32));
        let way_out_at = results.len();
        results.push(way_out);
        let (mut seen, mut departures, mut starts) = (FxHashSet::default(), Vec::new(), Vec::new());
        body.walk(&mut |stmt| seen.extend(stmt.label()));
        each_region(&mut body, &mut |inner| match &inner.end {
            End::Exit(label, args) if seen.insert(*label) => {
                let args: ValueList = args.iter().map(|&arg| values.var_like(arg)).collect();
                starts.push(results.len());
                results.extend(args.iter().copied());
                let taken = values.compare_imm(CompareOp::Eq, way_out, starts.len() as i64);
                departures.push(Departure { label: *label, taken, args });
            }
            _ => {}
        });

        let zeros: ValueList = results.iter().map(|&result| values.constant(Scalar::zero(values.ty(result)))).collect();
        each_region(&mut body, &mut |inner| {
            if let End::Exit(target, args) = &inner.end
                && let Some(position) = departures.iter().position(|departure| departure.label == *target)
            {
                let mut passed = zeros.clone();
                passed[way_out_at] = values.number(Type::I32, position as i64 + 1);
                passed[starts[position]..][..args.len()].copy_from_slice(args);
                inner.end = End::Exit(label, passed);
            }
        });
        body.end = End::Exit(label, defined(&body).into_iter().chain(zeros[way_out_at..].iter().copied()).collect());
        Run { label, body, results, zeros, departures }
    }
}
