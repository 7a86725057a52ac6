//! Picks the schedule of a nest.

use crate::cost::profile::Profile;
use crate::peephole::reverse;
use crate::plan::{Request, Schedule, Tiling};
use crate::steps::privatise::Privatised;
use crate::steps::{balance, bind, cooperate, tensorize};
use crate::{Kernel, Nest, Reversible, recipes};
use updraft_analysis::{Context, Error};

/// The kernels for a nest, and the number of schedules that are worth timing.
pub fn schedule(cx: &mut Context, nest: &Nest) -> Result<(Vec<Kernel>, u32), Error> {
    let known = cx.facts.depth();
    nest.learn(cx);
    let privatised = Privatised::find(cx, nest);
    let profile = Profile::of(cx, nest, privatised.order_matters());
    let (ranked, rank) = match Request::parse(cx.options.schedule.as_deref())? {
        Request::Best => (recipes::rank(cx, nest, &profile, &privatised), None),
        Request::Rank(rank) => (recipes::rank(cx, nest, &profile, &privatised), Some(rank)),
        Request::Exactly(schedule) => (vec![schedule], None),
        Request::Random(seed) => (vec![Schedule::random(seed)], None),
    };
    let candidates = if rank.is_some() { 1 } else { ranked.len() as u32 };
    let candidate = Some(cx.candidate as usize).filter(|&candidate| candidate < ranked.len());
    let first = rank.map_or(candidate.unwrap_or(0), |rank| rank.min(ranked.len() - 1));
    let shape = nest.shape(cx);
    let plain = Schedule::Tile(Tiling::plain([cx.target.max_group_size.min(64), 1]));
    let attempt = |schedule: &Schedule| {
        let mut before = Vec::new();
        let outcome = match schedule {
            Schedule::Tile(tiling) => bind::tile(cx, nest, &profile, tiling, &privatised),
            _ if !privatised.is_empty() => Err("it has a reduction or a histogram"),
            Schedule::Spread(spreading) => cooperate::spread(cx, nest, spreading),
            Schedule::Stream(streaming) => balance::stream(cx, nest, streaming),
            Schedule::Tensor(plan) => tensorize::contract(cx, nest, &profile, plan, &mut before),
        };
        match &outcome {
            Ok(_) => cx.explain(nest.loc, format_args!("{} iterations run as: {schedule}", shape)),
            Err(reason) => cx.explain(nest.loc, format_args!("declined `{schedule}`, because {reason}")),
        }
        Some((before, outcome.ok()?))
    };
    let (mut kernels, mut kernel) =
        ranked[first..].iter().chain([&plain]).find_map(attempt).expect("a plain tiling always applies");
    if ranked.len() > 1 && first == 0 {
        let rivals: Vec<String> = ranked[1..].iter().map(Schedule::to_string).collect();
        cx.explain(nest.loc, format_args!("a plan that keeps running also tries: {}", rivals.join("; ")));
    }
    if !reverse::pays(cx, nest, &profile) {
        kernel.reversible = Reversible::Nothing;
    }
    kernels.extend(privatised.apply(cx, nest, kernel));
    cx.facts.truncate(known);
    Ok((kernels, candidates))
}
