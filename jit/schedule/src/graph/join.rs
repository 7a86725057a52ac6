//! Joins consecutive small kernels into one work-group, with a barrier in the place of each launch.
//!
//! The code between a step's large nests is a few kernels that each do less work than it takes to start one. One of them
//! may have barriers of its own, and decides the group's size. The threads of the others are dealt to that group.

use super::Scheduled;
use super::batch::{Group, share_nest};
use super::stages::stage_of;
use crate::nest::Axis;
use crate::steps::tile::{coordinates, points};
use crate::{Estimate, Kernel, Nest};
use updraft_analysis::{Context, Footprint, Touch, barrier, has_loop, store};
use updraft_ir::{Builtin, DeviceKind, Effect, End, For, LANES, Region, Space, Stmt, Type};

/// The most threads of a kernel that one thread of the group stands in for.
const MAX_SHARE: u32 = 8;
/// Joining code that runs for longer than so many launches gains nothing.
const MAX_LAUNCHES: f64 = 8.0;
/// What a compute unit exchanges with the second-level cache in a cycle.
const BYTES_PER_CYCLE: f64 = 64.0;

/// A kernel that can be joined.
#[derive(Clone, Copy)]
struct Part {
    /// Its stage, and its place among the stage's kernels.
    stage: usize,
    place: usize,
    /// The most threads that it has.
    threads: u32,
    /// Whether its threads work together, so that it needs a group of just that size.
    is_team: bool,
    can_fail: bool,
}

/// Looks at every run of launches in the `host` program.
pub(super) fn join_small_kernels(cx: &mut Context, host: &Region, stages: &mut [Scheduled]) {
    // A forced schedule is there to be seen at work.
    if cx.target.kind != DeviceKind::Gpu || cx.options.sanitize || cx.has_races || cx.options.schedule.is_some() {
        return;
    }
    host.stmts.iter().flat_map(Stmt::regions).for_each(|inner| join_small_kernels(cx, inner, stages));
    for launches in host.stmts.split(|stmt| stage_of(stmt).is_none()) {
        let own = launches.iter().filter_map(stage_of);
        let kernels: Vec<_> =
            own.flat_map(|stage| (0..stages[stage].kernels.len()).map(move |it| (stage, it))).collect();
        let mut run: Vec<Part> = Vec::new();
        for &(stage, place) in kernels.iter().filter(|_| kernels.len() > 1) {
            let part = Part::of(cx, stages, stage, place);
            if part.is_none_or(|part| group_size(cx, &[&run[..], &[part]].concat()).is_none()) {
                join(cx, stages, &std::mem::take(&mut run));
            }
            run.extend(part);
        }
        join(cx, stages, &run);
    }
}

impl Part {
    fn of(cx: &mut Context, stages: &[Scheduled], stage: usize, place: usize) -> Option<Part> {
        let (Scheduled { nest, kernels }, launch) = (&stages[stage], f64::from(cx.target.speeds.launch_nanos) / 1e3);
        let kernel =
            Some(&kernels[place]).filter(|kernel| kernel.body.end == End::default() && !kernel.is_cluster(cx))?;
        let mut buffers = Footprint::of(&kernel.body.stmts).buffers().into_iter();
        let has_arrays = buffers.any(|buffer| !cx.is_global(buffer));
        let (is_team, size) = (kernel.body.any_effect(Effect::is_convergent), kernel.group_size.iter().product());
        let can_fail = kernel.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
        let is_one_group = kernel.is_one_group(cx);
        let threads = if is_team {
            (is_one_group && kernel.group_size[0] == size).then_some(size)?
        } else if has_arrays {
            return None;
        } else if is_one_group && size == 1 {
            (kernel.estimate(cx).micros <= MAX_LAUNCHES * launch).then_some(1)?
        } else {
            let nest = nest.as_ref().filter(|_| kernels.len() == 1 && !can_fail)?;
            (!kernel.body.stmts.iter().any(has_loop)).then(|| few_points(cx, nest))??
        };
        Some(Part { stage, place, threads, is_team, can_fail })
    }
}

/// The most points of a nest, if one compute unit is done with them sooner than a launch would be.
fn few_points(cx: &mut Context, nest: &Nest) -> Option<u32> {
    let one = cx.constant(1_i64);
    let most = nest.axes.iter().try_fold(one, |all, axis| {
        let span = cx.longest_span(axis.start, axis.end)?;
        Some(cx.times(all, span))
    })?;
    let (limit, known) = (i64::from(MAX_SHARE * cx.target.max_group_size.min(1024)), cx.facts.depth());
    let count = cx.peek(most).filter(|&count| count <= limit)?;
    nest.learn(cx);
    let (profile, speeds) = (nest.profile(cx, false), cx.target.speeds);
    cx.facts.truncate(known);
    let cycles = |touch: &Touch| {
        let stride = touch.strides.iter().map(|stride| stride.unsigned_abs()).filter(|&stride| stride > 0).min();
        let bytes = stride.unwrap_or(0) as f64 * f64::from(cx.element_bytes(touch.buffer));
        touch.count * (bytes / BYTES_PER_CYCLE).min(1.0)
    };
    let each = profile.touches.iter().map(cycles).sum::<f64>() + profile.work.operations / f64::from(speeds.operations);
    (profile.points() as f64 * each <= speeds.launch_cycles() / 2.0 && !cx.reaches(most, limit + 1))
        .then_some(count.max(2) as u32)
}

/// The threads of a group that can run all `parts`.
fn group_size(cx: &Context, parts: &[Part]) -> Option<u32> {
    let (mut teams, most) = (parts.iter().filter(|part| part.is_team), parts.iter().map(|part| part.threads).max()?);
    let free = most.next_power_of_two().max(LANES).min(cx.target.max_group_size.min(1024));
    let size = teams.next().map_or(free, |team| team.threads);
    // Only one thread can tell the others that it has failed, by not saying that it is done.
    let can_go_on = parts[..parts.len() - 1].iter().all(|part| !part.can_fail || part.threads == 1);
    (teams.next().is_none() && can_go_on && most <= MAX_SHARE * size).then_some(size)
}

/// Puts the joined kernel in the place of the part that takes longest, and leaves the others with nothing to do.
fn join(cx: &mut Context, stages: &mut [Scheduled], parts: &[Part]) {
    let Some(threads) = group_size(cx, parts).filter(|_| parts.len() > 1) else { return };
    let kernel_of = |part: &Part| &stages[part.stage].kernels[part.place];
    let estimates: Vec<Estimate> = parts.iter().map(|part| kernel_of(part).estimate(cx)).collect();
    let weight = |number: usize| if parts[number].is_team { f64::INFINITY } else { estimates[number].micros };
    let main = (0..parts.len()).max_by(|&a, &b| weight(a).total_cmp(&weight(b))).expect("there are parts");
    let launches = (parts.len() - 1) as f64 * f64::from(cx.target.speeds.launch_nanos) / 1e3;
    let micros = estimates.iter().map(|estimate| estimate.micros).sum::<f64>() - launches;

    let (group, mut stmts) = (Group { thread: cx.builtin(Builtin::LocalId(0)), threads }, Vec::new());
    for part in parts.iter().rev() {
        let (mut own, zero) = (dealt(cx, kernel_of(part), part, group), cx.int(0));
        if part.can_fail && !stmts.is_empty() {
            let (done, is_first) = (cx.add_array("done", Space::Local, Type::I32, 1), cx.is_zero(group.thread));
            let [before, after] = [0, 1].map(|state| Stmt::when(is_first, vec![store(done, zero, cx.int(state))]));
            own = [vec![before], own, vec![after, barrier()]].concat();
            let state = cx.load(&mut own, done, zero);
            stmts = vec![Stmt::when(cx.less(zero, state), stmts)];
        } else if Footprint::of(&own).conflicts(&cx.function, &Footprint::of(&stmts)) {
            own.push(barrier());
        }
        stmts.splice(..0, own);
    }
    let (loc, resident_groups) = (kernel_of(&parts[main]).line(), kernel_of(&parts[main]).resident_groups);
    let estimate = Some(Estimate { micros, threads: threads.into(), ..estimates[main] });
    for part in parts {
        let Scheduled { nest, kernels } = &mut stages[part.stage];
        nest.take_if(|_| part.place == 0);
        kernels[part.place].body = Region::default();
    }
    stages[parts[main].stage].kernels[parts[main].place] =
        Kernel { loc, resident_groups, estimate, ..Kernel::single_group(cx, stmts, threads) };
}

/// What a `group` runs in the place of a kernel. It has variables of its own, since two kernels may fetch the same.
fn dealt(cx: &mut Context, kernel: &Kernel, part: &Part, group: Group) -> Vec<Stmt> {
    if part.is_team {
        return cx.copy(&kernel.body, &[]).stmts;
    }
    let (zero, sizes) = (cx.int(0), kernel.group_size.map(|size| cx.int(size)));
    let (mut axes, mut pairs) = (Vec::new(), Vec::new());
    type Name = fn(u8) -> Builtin;
    let levels: [(Name, Name, _); 2] =
        [(Builtin::GroupId, Builtin::GroupCount, kernel.groups), (Builtin::LocalId, Builtin::LocalSize, sizes)];
    for (id, count, ends) in levels {
        for (side, end) in [2, 1, 0].map(|side: u8| (side, ends[usize::from(side)])) {
            let index = cx.builtin(id(side));
            pairs.push((cx.builtin(count(side)), end));
            if cx.as_int(end) == Some(1) {
                pairs.push((index, zero))
            } else {
                axes.push(Axis { index, start: zero, end })
            }
        }
    }
    let (number, mut out) = (cx.var(Type::I32), Vec::new());
    pairs.extend(coordinates(cx, &axes, number));
    let body = cx.copy(&kernel.body, &pairs);
    if axes.is_empty() {
        return vec![Stmt::when(cx.is_zero(group.thread), body.stmts)];
    }
    let range = [zero, points(cx, &axes), cx.int(1)];
    share_nest(cx, &mut out, &For { parallel: true, ..For::sequential(number, range, body) }, group);
    out
}
