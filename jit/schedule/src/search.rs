//! Picks the schedule of a nest: the recipes propose, the cost model ranks, and the first that is legal runs.

use crate::cost::estimate;
use crate::peephole::reverse;
use crate::recipes;
use crate::steps::privatise::Privatised;
use crate::steps::{Bind, Cache, Declined, Draft, Schedule, Step, Tile, cooperate, tile, totals_in_registers};
use crate::text::Request;
use crate::{Estimate, Kernel, Nest, Reversible};
use updraft_analysis::{Context, Error, Profile};
use updraft_ir::{For, Stmt};

const MAX_CANDIDATES: usize = 8;
/// One recipe leaves room for a few of the others' schedules, in case the estimates are wrong.
const MAX_ALIKE: usize = 6;
/// How much faster a recipe must seem than the one before it, to be preferred.
const HANDICAP: f64 = 1.05;
/// A schedule that seems to take this many times as long as the best is not worth the time of a trial.
const HOPELESS: f64 = 2.5;

/// A nest, and what is known of it.
struct Search<'a> {
    nest: &'a Nest,
    profile: Profile,
    privatised: Privatised,
}

/// The kernels for a nest, and the number of schedules that are worth timing.
pub fn schedule(cx: &mut Context, nest: &Nest) -> Result<(Vec<Kernel>, u32), Error> {
    let (known, request) = (cx.facts.depth(), Request::parse(cx.options.schedule.as_deref())?);
    let search = Search::new(cx, nest);
    let held = totals_in_registers(cx, nest, &search.profile);
    let search = held.as_ref().map_or(search, |nest| Search::new(cx, nest));
    let nest = search.nest;
    let (mut ranked, mut candidates) = (search.rank(cx), 1);
    match request {
        Request::Best => {
            candidates = ranked.len() as u32;
            let first = Some(cx.candidate as usize).filter(|&first| first < ranked.len());
            ranked.drain(..first.unwrap_or(0));
        }
        Request::Rank(rank) => drop(ranked.drain(..rank.min(ranked.len() - 1))),
        Request::Exactly(ref schedule) => ranked = vec![schedule.clone()],
        Request::Random(seed) => ranked = vec![search.legal_part(cx, recipes::random(seed))],
    }
    let plain = Schedule::default().with(Tile::of([cx.target.max_group_size.min(64), 1]));
    let attempt = |schedule: &Schedule| {
        let schedule = search.complete(schedule.clone());
        let (position, reason) = match search.follow(cx, &schedule) {
            Ok(kernels) => return Some((schedule, kernels)),
            Err(problem) => problem,
        };
        let text = format!("declined `{}` in `{schedule}`, because {reason}", schedule.0[position].name());
        cx.explain(nest.loc, &text);
        if matches!(request, Request::Exactly(_)) {
            cx.notices.push(format!("{}: -Dupdraft.schedule does not apply here: {text}", cx.place(nest.loc)));
        }
        None
    };
    let (schedule, mut kernels) = ranked.iter().chain([&plain]).find_map(attempt).expect("plain tiles always apply");
    let shape = nest.shape(cx);
    cx.explain(nest.loc, format_args!("{shape} iterations run as: {schedule}"));
    if candidates > 1 && candidates as usize == ranked.len() {
        let rivals: Vec<String> = ranked[1..].iter().map(Schedule::to_string).collect();
        cx.explain(nest.loc, format_args!("a plan that keeps running also tries: {}", rivals.join("; ")));
    }
    explain_inner_loops(cx, nest, &schedule);
    let points = tile::points(cx, &nest.axes);
    let reverses = reverse::pays(cx, &nest.body, points, &search.profile);
    let present = search.privatised.order_matters().then(|| estimate_at_present_sizes(cx, nest, &schedule));
    for kernel in &mut kernels {
        kernel.present_estimate = present.filter(|_| kernel.estimate.is_some());
        (kernel.loc, kernel.reversible) = (nest.loc, if reverses { kernel.reversible } else { Reversible::Nothing });
    }
    cx.facts.truncate(known);
    Ok((kernels, candidates))
}

fn estimate_at_present_sizes(cx: &mut Context, nest: &Nest, schedule: &Schedule) -> Estimate {
    let guards = cx.assume.mark();
    let profile = nest.profile(cx, false);
    cx.assume.retract(guards);
    estimate(cx, &profile, schedule)
}

/// Says what became of the parallel loops that are not among the axes of `nest`.
fn explain_inner_loops(cx: &mut Context, nest: &Nest, schedule: &Schedule) {
    let mut places = Vec::new();
    nest.body.walk(&mut |stmt| {
        if let Stmt::For(count @ For { parallel: true, .. }) = stmt {
            places.push(count.loc);
        }
    });
    let team = schedule.0.iter().find_map(|step| match step {
        Step::Cooperate(team) => Some(team.members),
        Step::Lockstep(_) => Some(updraft_ir::LANES),
        _ => None,
    });
    for loc in places {
        let obstacle = cooperate::loops(cx, &nest.body).err();
        let reason = obstacle.or(nest.has_private_array(cx).then_some("each outer iteration has an array of its own"));
        let reason = reason.unwrap_or("sharing it among threads is not estimated to be faster");
        match team {
            Some(threads) => cx.explain(loc, format_args!("the inner parallel loop is shared by {threads} threads")),
            None => {
                cx.explain(loc, format_args!("the inner parallel loop runs in order in each thread, because {reason}"))
            }
        }
    }
}

impl Nest {
    /// Whether the best schedule leaves each point to one thread. Asking assumes nothing about the arguments.
    pub(crate) fn gets_thread_for_each(&self, cx: &mut Context) -> bool {
        let (known, guards, lines) = (cx.facts.depth(), cx.assume.mark(), cx.explanation.len());
        let best = Search::new(cx, self).rank(cx).swap_remove(0);
        cx.facts.truncate(known);
        cx.assume.retract(guards);
        cx.explanation.truncate(lines);
        best.0.contains(&Bind.into())
    }
}

impl<'a> Search<'a> {
    fn new(cx: &mut Context, nest: &'a Nest) -> Search<'a> {
        nest.learn(cx);
        let privatised = Privatised::find(cx, nest);
        Search { nest, profile: nest.profile(cx, privatised.order_matters()), privatised }
    }

    /// The schedules to consider, best first. All give the same bits.
    fn rank(&self, cx: &mut Context) -> Vec<Schedule> {
        let mut timed: Vec<(f64, Schedule)> = Vec::new();
        let proposals = recipes::propose(cx, self.nest, &self.profile, &self.privatised);
        let most = if proposals.len() > 1 { MAX_ALIKE } else { MAX_CANDIDATES };
        for (earlier, schedules) in (0..).zip(proposals) {
            // A recipe knows more of its own schedules than the estimate does, so they keep their order.
            let mut micros = 0.0_f64;
            for schedule in schedules.into_iter().take(most) {
                micros = micros.max(HANDICAP.powi(earlier) * estimate(cx, &self.profile, &schedule).micros);
                timed.push((micros, self.complete(schedule)));
            }
        }
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut ranked, best) = (Vec::new(), timed[0].1.clone());
        let limit = HOPELESS * timed[0].0;
        for (_, schedule) in timed.into_iter().take_while(|(micros, _)| *micros <= limit) {
            let is_alike = rounding(&schedule) == rounding(&best) && !ranked.contains(&schedule);
            ranked.extend(is_alike.then_some(schedule));
        }
        // Where the order of a sum follows from the schedule, timings must have no say.
        let reorders = self.privatised.order_matters() || rounding(&best) == Rounding::Reordered;
        ranked.truncate(if reorders { 1 } else { MAX_CANDIDATES });
        ranked
    }

    fn complete(&self, schedule: Schedule) -> Schedule {
        schedule.completed(!self.privatised.is_empty())
    }

    fn follow(&self, cx: &mut Context, schedule: &Schedule) -> Result<Vec<Kernel>, (usize, Declined)> {
        let time = estimate(cx, &self.profile, schedule);
        Draft::new(self.nest, &self.profile, &self.privatised).follow(cx, schedule, time)
    }

    /// `schedule` without the steps that are declined.
    fn legal_part(&self, cx: &mut Context, mut schedule: Schedule) -> Schedule {
        loop {
            let whole = self.complete(schedule.clone());
            let Err((position, _)) = self.follow(cx, &whole) else { return schedule };
            // A step that cannot be left out is declined for what comes before it.
            let own = schedule.0.iter().position(|step| *step == whole.0[position]);
            let Some(culprit) = own.or((!schedule.0.is_empty()).then_some(0)) else { return schedule };
            schedule.0.remove(culprit);
        }
    }
}

/// How a schedule may round float sums under fast math.
#[derive(PartialEq)]
enum Rounding {
    InOrder,
    TensorCores,
    Reordered,
}

fn rounding(schedule: &Schedule) -> Rounding {
    let of_step = |step: &Step| match step {
        Step::Tensorize(_) | Step::Cache(Cache { tensor: true, .. }) => Some(Rounding::TensorCores),
        Step::Cooperate(team) if team.reorder => Some(Rounding::Reordered),
        _ => None,
    };
    schedule.0.iter().find_map(of_step).unwrap_or(Rounding::InOrder)
}
