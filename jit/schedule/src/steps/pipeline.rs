//! Software pipelining: lets a group fill local memory for later strips of a loop while it works on the present one.
//!
//! Other steps leave a loop over strips in its plain form: fetch a strip, barrier, use it, barrier. Here the arrays that
//! are fetched into get several stages, which the strips take in turn. That saves one barrier, and lets fetches start
//! ahead of time.

use super::{Declined, Draft, Rewrite, require};
use crate::text::Field;
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Footprint, Variance, barrier, free_variables, has_effect};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, Op, Region, Space, Stmt, SubgroupOp, Value, ValueList};

/// A loop in the plain form, whose last barrier guards nothing but the local arrays that it fetches into.
#[derive(Clone, Copy)]
pub(crate) struct StripLoop {
    index: Value,
    /// The number of strips, with those of a loop that continues this one.
    strips: Value,
    /// Whether it takes the strips after those of the loop just before it.
    continues: bool,
}

impl StripLoop {
    /// Ends the last statement of `out`, a loop that so far fetches, waits at a barrier and uses its strip.
    pub fn close(out: &mut [Stmt], strips: Value, continues: bool) -> StripLoop {
        let Some(Stmt::For(count)) = out.last_mut() else { unreachable!("a loop over strips") };
        count.body.stmts.push(barrier());
        StripLoop { index: count.index, strips, continues }
    }
}

/// What ends a fetch that copies in the background.
pub(crate) fn await_copies() -> [Stmt; 2] {
    [Effect::CommitCopies, Effect::AwaitCopies(0)].map(|effect| Stmt::op(effect, &[], &[]))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pipeline {
    /// The strips that local memory holds.
    pub stages: u32,
    /// How many strips before its use a fetch starts.
    pub ahead: u32,
    /// Whether the operands of matrix operations also leave local memory one batch early, as in NVIDIA's CUTLASS.
    pub prefetch: bool,
}

impl Default for Pipeline {
    fn default() -> Pipeline {
        Pipeline { stages: 2, ahead: 1, prefetch: false }
    }
}

impl Pipeline {
    /// Lets some threads fill one stage while slower ones still read the other.
    pub const DOUBLE_BUFFERING: Pipeline = Pipeline { stages: 2, ahead: 0, prefetch: false };
}

/// The elements of one stage of each array.
type Stages = FxHashMap<Buffer, u32>;

impl Rewrite for Pipeline {
    type Found = Stages;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("stages", &mut self.stages), ("ahead", &mut self.ahead), ("prefetch", &mut self.prefetch)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Stages, Declined> {
        require(!draft.strip_loops.is_empty(), "no loop passes strips through local memory")?;
        require((2..=8).contains(&self.stages), "a pipeline has between 2 and 8 stages")?;
        let (mut loops, mut stages) = (Vec::new(), Stages::default());
        draft.code.walk(&mut |stmt| match stmt {
            Stmt::For(count) if draft.strip_loops.iter().any(|strips| strips.index == count.index) => loops.push(count),
            _ => {}
        });
        for count in loops {
            let (fetch, work) = halves(count);
            require(self.ahead + u32::from(is_in_background(work)) < self.stages, "it has too few stages")?;
            require(self.ahead == 0 || can_run_ahead(cx, count), "its fetches do more than fill local memory")?;
            let continues = draft.strip_loops.iter().any(|strips| strips.index == count.index && strips.continues);
            let has_batches = self.ahead > 0 && (continues || batches(work).is_some());
            require(!self.prefetch || has_batches, "it has no batches of matrix operations to prefetch for")?;
            for array in Footprint::of(fetch).written.into_iter().filter(|&array| is_local(cx, array)) {
                let length = cx.function.constant_length(array).expect("a local array's length");
                stages.insert(array, length.next_multiple_of(cx.widest_access(array)));
            }
        }
        Ok(stages)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, stages: Stages) {
        let mut arrays: Vec<_> = stages.iter().collect();
        arrays.sort_unstable();
        for (&array, &length) in arrays {
            cx.function.buffers[array].length = Some(cx.int(self.stages * length));
        }
        Pipeliner { step: *self, stages, loops: std::mem::take(&mut draft.strip_loops) }.region(cx, &mut draft.code);
    }
}

/// The statements that fetch a strip, and those that use it.
fn halves(count: &For) -> (&[Stmt], &[Stmt]) {
    let stmts = &count.body.stmts;
    let middle = stmts.iter().position(|stmt| *stmt == barrier()).expect("a barrier follows the fetch");
    (&stmts[..middle], &stmts[middle + 1..stmts.len() - 1])
}

fn effect(stmt: &Stmt) -> Option<&Effect> {
    if let Stmt::Op(op) = stmt { Some(&op.effect) } else { None }
}

fn is_local(cx: &Context, buffer: Buffer) -> bool {
    cx.function.buffers[buffer].space == Space::Local
}

fn loads(fetch: &[Stmt]) -> bool {
    fetch.iter().any(|stmt| has_effect(stmt, |effect| matches!(effect, Effect::Load(_))))
}

/// Whether the work on a strip can go on into the next iteration, and so holds its stage for that long.
fn is_in_background(work: &[Stmt]) -> bool {
    matches!(work.last().and_then(effect), Some(Effect::Subgroup(SubgroupOp::AwaitProducts(_))))
}

fn can_run_ahead(cx: &Context, count: &For) -> bool {
    let ((fetch, work), footprint) = (halves(count), Footprint::of(&count.body.stmts));
    let only_fills = |stmt: &Stmt| match effect(stmt) {
        Some(Effect::Store(array) | Effect::Copy { to: array, .. }) => is_local(cx, *array),
        Some(Effect::CommitCopies | Effect::AwaitCopies(_)) => true,
        _ => footprint.can_repeat(&cx.function, stmt),
    };
    let uses_carried = |stmt: &Stmt| free_variables(cx, stmt).iter().any(|used| count.params.contains(used));
    let (mut fetched, mut is_used) = (Variance::of_variables(&[], &[Region::new(fetch.to_vec())]), false);
    Region::yielding(work.to_vec(), count.body.end.args()).walk_uses(&mut |value| is_used |= fetched.varies(cx, value));
    fetch.iter().all(|stmt| only_fills(stmt) && !uses_carried(stmt)) && !is_used
}

/// Cuts `work` into runs of loads, each with the matrix operations that follow it.
fn batches(work: &[Stmt]) -> Option<Vec<(&[Stmt], &[Stmt])>> {
    let multiplies = |stmt: &Stmt| {
        matches!(effect(stmt), Some(Effect::Subgroup(SubgroupOp::Mma(_) | SubgroupOp::Mfma(_) | SubgroupOp::DoubleMma)))
    };
    let runs: Vec<&[Stmt]> = work.chunk_by(|a, b| multiplies(a) == multiplies(b)).collect();
    let alternate = runs.len() >= 4 && runs.len().is_multiple_of(2) && !multiplies(&work[0]);
    alternate.then(|| runs.chunks(2).map(|pair| (pair[0], pair[1])).collect())
}

struct Pipeliner {
    step: Pipeline,
    stages: Stages,
    loops: Vec<StripLoop>,
}

/// A fetch, in the part that can start early and the part that must come last.
struct Fetch {
    start: Vec<Stmt>,
    finish: Vec<Stmt>,
}

impl Pipeliner {
    fn region(&self, cx: &mut Context, region: &mut Region) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner));
            if let Stmt::For(count) = &mut stmt
                && let Some(&strips) = self.loops.iter().find(|strips| strips.index == count.index)
            {
                let ((fetch, work), stage) = (halves(count), cx.div_rem(count.index, self.step.stages).1);
                count.body.stmts = match self.step.ahead {
                    0 => [self.in_stage(cx, fetch, stage), self.in_stage(cx, work, stage)].join(&barrier()),
                    _ if strips.continues => [self.in_stage(cx, work, stage), vec![barrier()]].concat(),
                    _ => self.run_ahead(cx, count, strips.strips, &mut region.stmts),
                };
            }
            region.stmts.push(stmt);
        }
    }

    /// `stmts`, on one `stage` of the arrays.
    fn in_stage(&self, cx: &mut Context, stmts: &[Stmt], stage: Value) -> Vec<Stmt> {
        let mut moved = Region::new(stmts.to_vec());
        moved.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt
                && let Some(&length) =
                    op.effect.writes().or(op.effect.reads()).and_then(|array| self.stages.get(&array))
            {
                let indices =
                    if matches!(op.effect, Effect::Subgroup(SubgroupOp::StartProduct { .. })) { 2 } else { 1 };
                for index in &mut op.args[..indices] {
                    let (base, offset) = cx.split_offset(*index);
                    let terms: Vec<_> = base.into_iter().map(|base| (base, 1)).chain([(stage, length)]).collect();
                    let moved = cx.linear(&terms, 0);
                    *index = cx.binary_imm(BinaryOp::Add, moved, offset);
                }
            }
        });
        moved.stmts
    }

    /// The fetch of a `strip` into a `stage`. Its copies are only made if they are `wanted`.
    fn fetch(&self, cx: &mut Context, count: &For, [strip, stage, wanted]: [Value; 3]) -> Fetch {
        let copy = cx.copy(&Region::new(halves(count).0.to_vec()), &[(count.index, strip)]);
        let mut stmts = self.in_stage(cx, &copy.stmts, stage);
        for stmt in &mut stmts {
            match stmt {
                Stmt::Op(Op { effect: Effect::Copy { .. }, args, .. }) => args[2] = cx.and(args[2], wanted),
                Stmt::Op(Op { effect: Effect::AwaitCopies(pending), .. }) => *pending = self.step.ahead as u8 - 1,
                _ => {}
            }
        }
        let is_last = |stmt: &Stmt| matches!(effect(stmt), Some(Effect::Store(_) | Effect::AwaitCopies(_)));
        let (finish, start) = stmts.into_iter().partition(is_last);
        Fetch { start, finish }
    }

    /// Appends the fetches of the first strips, and gives a body for `count` that fetches a later one.
    fn run_ahead(&self, cx: &mut Context, count: &mut For, strips: Value, out: &mut Vec<Stmt>) -> Vec<Stmt> {
        let (Pipeline { stages, ahead, prefetch }, plain) = (self.step, count.clone());
        let (work, always) = (halves(&plain).1, cx.always());
        // Past the end, loads take the last strip again. So do copies, to save a test, unless that leaves one under way.
        let refetches = stages == 2 || loads(halves(&plain).0);
        let last = cx.binary_imm(BinaryOp::Sub, strips, 1);
        let fetch = |cx: &mut Context, strip: Value, stage: Value| {
            let wanted = if refetches && ahead == 1 { always } else { cx.less(strip, strips) };
            let strip =
                if refetches && cx.as_int(strip) != Some(0) { cx.binary(BinaryOp::Min, strip, last) } else { strip };
            self.fetch(cx, &plain, [strip, stage, wanted])
        };
        let mut first = Vec::new();
        for number in 0..ahead {
            let (strip, waits) = (cx.int(number), number + 1 == ahead && !is_in_background(work));
            let Fetch { start, mut finish } = fetch(cx, strip, strip);
            finish.retain(|stmt| waits || !matches!(effect(stmt), Some(Effect::AwaitCopies(_))));
            first.extend([start, finish].concat());
        }
        let has_strips = !refetches || cx.within(strips, 1, i32::MAX.into());
        out.push(Stmt::when(if has_strips { always } else { cx.compare_imm(CompareOp::Ne, strips, 0) }, first));
        out.extend((!is_in_background(work)).then(barrier));

        let ([stage, next_stage], [free, _]) = (self.stage_counter(cx, count, 0), self.stage_counter(cx, count, ahead));
        let later = cx.linear(&[(count.index, 1)], ahead);
        let Fetch { start, mut finish } = fetch(cx, later, free);
        finish.push(barrier());
        if prefetch {
            return self.prefetch(cx, count, work, Fetch { start, finish }, [stage, next_stage], out);
        }
        let mut work = self.in_stage(cx, work, stage);
        if !is_in_background(&work) {
            return [start, work, finish].concat();
        }
        work.pop();
        [finish, work, start, vec![Stmt::op(Effect::Subgroup(SubgroupOp::AwaitProducts(1)), &[], &[])]].concat()
    }

    /// The stage of the strip that is `distance` after the present one, and of the strip after that.
    fn stage_counter(&self, cx: &mut Context, count: &mut For, distance: u32) -> [Value; 2] {
        if self.step.stages == 2 {
            return [distance, distance + 1].map(|distance| {
                let strip = cx.linear(&[(count.index, 1)], distance);
                cx.div_rem(strip, 2).1
            });
        }
        let (stage, zero) = (cx.var_like(count.index), cx.int(0));
        let above = cx.linear(&[(stage, 1)], 1);
        let wraps = cx.compare_imm(CompareOp::Eq, above, self.step.stages.into());
        let next = cx.select(wraps, zero, above);
        count.carry(cx.int(distance), stage, next, cx.var_like(stage));
        [stage, next]
    }

    /// Loads each batch's operands during the batch before, across strips too, and spreads the fetch among them.
    fn prefetch(
        &self,
        cx: &mut Context,
        count: &mut For,
        work: &[Stmt],
        mut fetch: Fetch,
        [stage, next_stage]: [Value; 2],
        out: &mut Vec<Stmt>,
    ) -> Vec<Stmt> {
        let batches = batches(work).expect("it was tested");
        let (mut loaded, mut words) = (Variance::of_variables(&[], &[Region::new(batches[0].0.to_vec())]), Vec::new());
        for word in batches[0].1.iter().flat_map(Stmt::args) {
            words.extend((loaded.varies(cx, word) && !words.contains(&word)).then_some(word));
        }
        let [first, following] =
            [[cx.int(0); 2], [cx.linear(&[(count.index, 1)], 1), next_stage]].map(|[strip, stage]| {
                let loads = cx.copy(&Region::yielding(batches[0].0.to_vec(), &words), &[(count.index, strip)]);
                (self.in_stage(cx, &loads.stmts, stage), ValueList::from(loads.end.args()))
            });
        out.extend(first.0);
        let (carried, mut body) = (cx.vars_like(&words), Region::default());
        for ((&init, &param), &next) in first.1.iter().zip(&carried).zip(&following.1) {
            count.carry(init, param, next, cx.var_like(param));
        }
        fetch.finish.splice(..0, fetch.start.pop_if(|stmt| effect(stmt) == Some(&Effect::CommitCopies)));
        let mut shares = fetch.start.chunks(fetch.start.len().div_ceil(batches.len() - 1).max(1));
        for pair in batches.windows(2) {
            body.stmts.extend(self.in_stage(cx, pair[1].0, stage));
            body.stmts.extend(shares.next().into_iter().flatten().chain(pair[0].1).cloned());
        }
        body.stmts.extend([&fetch.finish, &following.0, batches[batches.len() - 1].1].concat());
        cx.replace(&mut body, &words.into_iter().zip(carried).collect::<Vec<_>>());
        body.stmts
    }
}
