//! Joins accesses to adjacent elements into aligned ones of up to 16 bytes.

use super::guarded_loads;
use updraft_analysis::{Context, Footprint, Strides, escapes, has_effect};
use updraft_ir::{BinaryOp, Buffer, DeviceKind, Effect, Op, Region, Stmt, Value};

/// Loads, or stores, at constant distances from one index, with nothing between them that keeps them apart.
struct Run {
    effect: Effect,
    buffer: Buffer,
    base: Option<Value>,
    /// The distance and the position in the region of each.
    members: Vec<(i64, usize)>,
    /// The positions of the checks that loads would have to pass.
    checks: Vec<usize>,
}

/// Joins adjacent accesses into wide ones.
pub fn vectorise(cx: &mut Context, body: &mut Region) {
    // A CPU's driver makes vectors across threads, and takes those within a thread apart first.
    if cx.target.kind == DeviceKind::Gpu {
        let vectoriser = Vectoriser { strides: Strides::of(body), whole: Footprint::of(&body.stmts) };
        vectoriser.region(cx, body);
    }
}

struct Vectoriser {
    strides: Strides,
    whole: Footprint,
}

impl Vectoriser {
    fn region(&self, cx: &mut Context, region: &mut Region) {
        region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| self.region(cx, inner));
        guarded_loads::join(cx, &self.strides, region);
        let runs = find_runs(cx, &region.stmts);
        let mut slots: Vec<Option<Stmt>> = region.stmts.drain(..).map(Some).collect();
        for mut run in runs.into_iter().filter(|run| run.members.len() > 1) {
            run.members.sort_unstable();
            let mut width = cx.widest_access(run.buffer);
            while width > 1 && run.members.len() > 1 {
                if run.base.is_none_or(|base| cx.is_multiple(&self.strides, base, width)) {
                    let blocks =
                        run.members.chunk_by(|a, b| a.0.div_euclid(width.into()) == b.0.div_euclid(width.into()));
                    let left = blocks.filter(|block| !self.join(cx, &run, block, width, &mut slots));
                    run.members = left.flatten().copied().collect();
                }
                width /= 2;
            }
        }
        region.stmts.extend(slots.into_iter().flatten());
    }

    /// Replaces the accesses of one aligned block by a single one, if that pays.
    fn join(
        &self,
        cx: &mut Context,
        run: &Run,
        block: &[(i64, usize)],
        width: u32,
        slots: &mut [Option<Stmt>],
    ) -> bool {
        let is_load = run.effect == Effect::Load(run.buffer);
        // Elements that nobody asked for may be read if they exist and no thread writes them.
        let may_widen = |cx: &mut Context| {
            let length = cx.function.buffers[run.buffer].length;
            is_load
                && block.len() * 2 > width as usize
                && !self.whole.changes(&cx.function, run.buffer)
                && length.is_some_and(|length| cx.assume.multiple(&cx.function.values, length, width))
        };
        // Nobody has asked yet for those that come after a check.
        let passes = |&check: &usize| block.iter().any(|it| it.1 < check) && block.iter().any(|it| it.1 > check);
        if (block.len() != width as usize || run.checks.iter().any(passes)) && !may_widen(cx) {
            return false;
        }
        let first = block[0].0 - block[0].0.rem_euclid(width.into());
        let base = run.base.unwrap_or_else(|| cx.int(0));
        let mut joined =
            Op { effect: run.effect.clone(), args: Default::default(), results: Default::default(), loc: None };
        joined.args.push(cx.binary_imm(BinaryOp::Add, base, first));
        for offset in first..first + i64::from(width) {
            match block.iter().find(|member| member.0 == offset).and_then(|member| slots[member.1].take()) {
                Some(Stmt::Op(op)) => {
                    joined.args.extend_from_slice(&op.args[1..]);
                    joined.results.extend(op.results);
                    joined.loc = op.loc;
                }
                _ => {
                    let ty = cx.function.buffers[run.buffer].element.ty();
                    joined.results.push(cx.var(ty));
                }
            }
        }
        let positions = block.iter().map(|member| member.1);
        let position = if is_load { positions.min() } else { positions.max() };
        slots[position.expect("a block has members")] = Some(Stmt::Op(joined));
        true
    }
}

fn find_runs(cx: &Context, stmts: &[Stmt]) -> Vec<Run> {
    let (mut open, mut closed): (Vec<Run>, _) = (Vec::new(), Vec::new());
    for (position, stmt) in stmts.iter().enumerate() {
        let access = match stmt {
            Stmt::Op(op @ Op { effect: Effect::Load(buffer) | Effect::Store(buffer), .. })
                if op.args.len() + op.results.len() == 2 && !cx.is_private(*buffer) =>
            {
                Some((&op.effect, *buffer, cx.split_offset(op.args[0])))
            }
            _ => None,
        };
        if let Stmt::Op(Op { effect: Effect::Check(_), .. }) = stmt {
            closed
                .extend(open.extract_if(.., |run| run.effect != Effect::Load(run.buffer) || !cx.is_global(run.buffer)));
            open.iter_mut().for_each(|run| run.checks.push(position));
            continue;
        }
        let footprint = Footprint::of([stmt]);
        let fence = escapes(stmt) || has_effect(stmt, |effect| !matches!(effect, Effect::Load(_) | Effect::Store(_)));
        closed.extend(open.extract_if(.., |run| {
            let is_store = run.effect == Effect::Store(run.buffer);
            let conflicts = footprint.changes(&cx.function, run.buffer)
                || is_store && footprint.read.iter().any(|&read| cx.function.may_alias(read, run.buffer));
            match access {
                Some((effect, _, (base, offset))) if *effect == run.effect && base == run.base => {
                    run.members.iter().any(|member| member.0 == offset)
                }
                _ => fence || conflicts,
            }
        }));
        let Some((effect, buffer, (base, offset))) = access else { continue };
        match open.iter_mut().find(|run| run.effect == *effect && run.base == base) {
            Some(run) => run.members.push((offset, position)),
            None => open.push(Run {
                effect: effect.clone(),
                buffer,
                base,
                members: vec![(offset, position)],
                checks: Vec::new(),
            }),
        }
    }
    closed.extend(open);
    closed
}
