//! Finds the inner loops that a team can share, and what each of them carries.

use super::speculation::{Speculation, seems_one_signed};
use crate::nest::Nest;
use crate::steps::{Declined, unroll};
use updraft_analysis::{Context, Footprint, Update, Variance, accesses, escapes, has_effect, has_loop};
use updraft_ir::{BinaryOp, Effect, For, If, Region, Space, Stmt, Value};

const MAX_TERMS: usize = 8;

/// How a loop's carried values are computed once its trips are shared. Both lists hold positions among them.
#[derive(Default)]
pub(crate) struct Carried {
    pub unordered: Vec<(usize, Update)>,
    pub ordered: Vec<usize>,
    /// What the ordered values need from each trip.
    pub terms: Vec<Value>,
    /// Their size in 32-bit words.
    pub words: u32,
    /// The operations that the ordered values need on each trip.
    pub steps: u32,
    /// Whether statements use the carried values, as in a running sum that is stored at every trip.
    pub is_seen: bool,
    /// Whether some ordered value depends on another.
    pub are_entangled: bool,
    /// For each ordered value, the least setting under which it is a float sum to summarise.
    summarising: Vec<Option<Speculation>>,
}

impl Carried {
    pub fn of(cx: &mut Context, count: &For, reorder: bool) -> Carried {
        let is_seen = !unroll::split_at_carried(cx, count).1.is_empty();
        let (mut carried, next) = (Carried { is_seen, ..Carried::default() }, count.body.end.args());
        let mut with_any = Variance::of(count.params.iter().copied());
        for (position, &param) in count.params.iter().enumerate() {
            let mut with_this = Variance::of([param]);
            let alone =
                !is_seen && (0..next.len()).all(|other| other == position || !with_this.varies(cx, next[other]));
            match Update::of(cx, param, next[position]).filter(|update| alone && !with_any.varies(cx, update.term)) {
                Some(update) if reorder || update.is_exact(cx) => carried.unordered.push((position, update)),
                update => {
                    carried.ordered.push(position);
                    carried.are_entangled |= !alone;
                    carried.summarising.push(update.filter(|update| update.op == BinaryOp::Add).map(|sum| {
                        if seems_one_signed(cx, sum.term, 4) { Speculation::OneSigned } else { Speculation::Always }
                    }));
                }
            }
        }
        let mut pending: Vec<Value> = carried.ordered.iter().map(|&position| next[position]).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !seen.insert(value) || cx.is_uniform(value) || value == count.index {
            } else if with_any.varies(cx, value) {
                carried.steps += u32::from(!count.params.contains(&value));
                pending.extend(cx[value].operands());
            } else {
                carried.terms.push(value);
                carried.words += cx.ty(value).bits().div_ceil(32);
            }
        }
        carried
    }

    /// The least setting under which the owners follow summaries, if they can.
    pub fn summarised_from(&self) -> Option<Speculation> {
        self.summarising.iter().copied().collect::<Option<Vec<_>>>()?.into_iter().max()
    }
}

/// The loops of `region` to share, or why there is one that cannot be.
pub(crate) fn loops<'a>(cx: &mut Context, region: &'a Region) -> Result<Vec<&'a For>, Declined> {
    let mut found = Vec::new();
    for stmt in &region.stmts {
        match stmt {
            Stmt::For(count) if is_rounds(cx, count) => found.extend(loops(cx, &count.body)?),
            Stmt::For(count) => found.push(check_loop(cx, count).map(|()| count)?),
            Stmt::If(branch) if has_loop(stmt) && branch.results.is_empty() && !escapes(stmt) => {
                for arm in &branch.arms {
                    found.extend(loops(cx, arm)?);
                }
            }
            _ if has_loop(stmt) => return Err("an inner loop is not counted, or can be left early"),
            _ if changes_memory(stmt) && !stmt.results().is_empty() => {
                return Err("a result depends on a store or an atomic operation");
            }
            _ => {}
        }
    }
    Ok(found)
}

/// Whether each private array that `region` writes lives for one iteration of one of its `shared` loops.
pub(crate) fn has_only_temporaries(cx: &Context, region: &Region, shared: &[&For]) -> bool {
    Footprint::of(&region.stmts).written.into_iter().all(|array| {
        let (data, all) = (&cx.function.buffers[array], accesses(region, array).len());
        data.space != Space::Private
            || data.is_temporary && shared.iter().any(|count| accesses(&count.body, array).len() == all)
    })
}

/// Whether a loop must keep its order, but holds others. The whole group then takes its trips, or rounds, together.
pub(super) fn is_rounds(cx: &mut Context, count: &For) -> bool {
    count.body.stmts.iter().any(has_loop)
        && [count.start, count.end, count.step].iter().all(|&limit| cx.is_host(limit))
        && count.runs_to_the_end()
        && check_loop(cx, count).is_err()
}

/// The nest with only a middle round of each loop that has rounds, if there is one. It serves for estimates alone.
pub(crate) fn one_round(cx: &mut Context, nest: &Nest) -> Option<Nest> {
    fn flatten(cx: &mut Context, region: &Region) -> Region {
        let mut flat = Region::default();
        for stmt in &region.stmts {
            match stmt {
                Stmt::For(count) if is_rounds(cx, count) => {
                    let (span, mut round) = (cx.span(count.start, count.end), flatten(cx, &count.body));
                    let half = cx.div_rem(span, 2).0;
                    let middle = cx.add(count.start, half);
                    cx.replace(&mut round, &[(count.index, middle)]);
                    flat.stmts.extend(round.stmts);
                }
                Stmt::If(branch) if branch.results.is_empty() => {
                    let arms = branch.arms.each_ref().map(|arm| Region { end: arm.end.clone(), ..flatten(cx, arm) });
                    flat.stmts.push(Stmt::If(If { arms, ..branch.clone() }));
                }
                _ => flat.stmts.push(stmt.clone()),
            }
        }
        flat
    }
    let body = flatten(cx, &nest.body);
    (body.stmts != nest.body.stmts).then(|| Nest { prologue: Vec::new(), axes: nest.axes.clone(), body, loc: nest.loc })
}

pub(super) fn changes_memory(stmt: &Stmt) -> bool {
    has_effect(stmt, |effect| !matches!(effect, Effect::Load(_) | Effect::Check(_)))
}

fn check_loop(cx: &mut Context, count: &For) -> Result<(), Declined> {
    if !count.counts_by_ones(cx) {
        return Err("an inner loop does not count by ones");
    }
    // Each member has temporary arrays of its own.
    let mut outward = count.clone();
    outward.body.retain_ops(
        &mut |op| !matches!(op.effect, Effect::Store(to) if cx.function.buffers[to].lives_for_one_iteration()),
    );
    unroll::can_overlap(cx, &outward)?;
    if Carried::of(cx, count, false).terms.len() > MAX_TERMS { Err("an inner loop carries too much") } else { Ok(()) }
}
