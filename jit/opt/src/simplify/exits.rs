//! Finding, redirecting and joining the ends of regions.

use updraft_ir::{Block, End, If, Label, Region, Scalar, Stmt, Substitution, Value, ValueList, Values};

/// A region with no statements.
pub(super) fn bare(end: End) -> Region {
    Region { stmts: Vec::new(), end }
}

/// A region that runs `stmt` and yields its results.
pub(super) fn only(stmt: Stmt) -> Region {
    Region { end: End::Yield(stmt.results().clone()), stmts: vec![stmt] }
}

pub(super) fn yields(region: &Region) -> bool {
    matches!(region.end, End::Yield(_))
}

pub(super) fn ends_at(region: &Region, label: Label) -> bool {
    matches!(region.end, End::Exit(target, _) if target == label)
}

pub(super) fn region_exits_to(region: &Region, label: Label) -> bool {
    ends_at(region, label) || region.stmts.iter().any(|stmt| exits_to(stmt, label))
}

pub(super) fn exits_to(stmt: &Stmt, label: Label) -> bool {
    stmt.regions().iter().any(|region| region_exits_to(region, label))
}

/// What each exit to `label` passes.
pub(super) fn passed_to(regions: &[Region], label: Label) -> Vec<&[Value]> {
    fn search<'a>(regions: &'a [Region], label: Label, found: &mut Vec<&'a [Value]>) {
        for region in regions {
            region.stmts.iter().for_each(|stmt| search(stmt.regions(), label, found));
            found.extend(ends_at(region, label).then(|| region.end.args()));
        }
    }
    let mut found = Vec::new();
    search(regions, label, &mut found);
    found
}

/// Replaces each exit to `label` by what `replace` makes of its values.
pub(super) fn redirect(regions: &mut [Region], label: Label, replace: &mut impl FnMut(&[Value]) -> End) {
    for region in regions {
        region.stmts.iter_mut().for_each(|stmt| redirect(stmt.regions_mut(), label, replace));
        if ends_at(region, label) {
            region.end = replace(region.end.args());
        }
    }
}

/// The test and the arm of `if test { ...; exit }`.
pub(super) fn side_exit(stmt: &Stmt) -> Option<(Value, &Region)> {
    match stmt {
        Stmt::If(If { test, arms: [arm, other], .. }) if !yields(arm) && *other == Region::default() => {
            Some((*test, arm))
        }
        _ => None,
    }
}

/// `region` with `args` in place of `vars`.
pub(super) fn bind(values: &mut Values, vars: &[Value], args: &[Value], mut region: Region) -> Region {
    if vars != args {
        Substitution::of(vars.iter().copied().zip(args.iter().copied())).apply(values, &mut region);
    }
    region
}

/// Runs `first`, and then `second` with what was yielded in place of `vars`.
pub(super) fn sequence(values: &mut Values, mut first: Region, vars: &[Value], second: Region) -> Region {
    if let End::Yield(args) = &first.end {
        let second = bind(values, vars, args, second);
        first.stmts.extend(second.stmts);
        first.end = second.end;
    }
    first
}

/// The body of `block`, with `leave` in place of each way to its end. `leave` is only an exit.
pub(super) fn without_block(values: &mut Values, Block { label, mut body, results }: Block, leave: Region) -> Region {
    redirect(std::slice::from_mut(&mut body), label, &mut |args| bind(values, &results, args, leave.clone()).end);
    sequence(values, body, &results, leave)
}

pub(super) fn vars_like(values: &mut Values, models: &[Value]) -> ValueList {
    models.iter().map(|&model| values.var_like(model)).collect()
}

/// Values of the right types for a path on which they are never used.
pub(super) fn zeros_like(values: &mut Values, models: &[Value]) -> ValueList {
    models.iter().map(|&model| values.constant(Scalar::zero(values.ty(model)))).collect()
}

/// The items of `list` at the positions that `keep` marks.
pub(super) fn kept(list: &[Value], keep: &[bool]) -> ValueList {
    list.iter().zip(keep).filter(|(_, keep)| **keep).map(|(&value, _)| value).collect()
}

/// Drops the values that `keep` does not mark from what `region` yields.
pub(super) fn keep_yielded(region: &mut Region, keep: &[bool]) {
    if let End::Yield(args) = &mut region.end {
        *args = kept(args, keep);
    }
}

/// The number of statements at any depth.
pub(super) fn size(stmts: &[Stmt]) -> usize {
    let mut count = 0;
    stmts.iter().for_each(|stmt| stmt.walk(&mut |_| count += 1));
    count
}

/// Whether `stmts` are few and plain enough to be copied, or left in a loop that they are no part of.
pub(super) fn is_slight(stmts: &[Stmt]) -> bool {
    let mut weighty = |stmt: &Stmt| match stmt {
        Stmt::Op(op) => op.effect.is_convergent(),
        _ => matches!(stmt, Stmt::Loop(_) | Stmt::For(_)),
    };
    size(stmts) <= 6 && !stmts.iter().any(|stmt| stmt.any(&mut weighty))
}
