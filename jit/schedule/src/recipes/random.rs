//! Any schedule, for testing that all give the same results.

use crate::steps::cooperate::Speculation;
use crate::steps::{
    Balance, Bind, Broadcast, Cache, Coalesce, Coarsen, Cooperate, Deinterleave, Filter, Flatten, Fuse, Lockstep,
    Occupancy, Peel, Pipeline, Predicate, Schedule, SkipCycles, Stage, Step, Tensorize, Throttle, Tile, Transpose,
    Unroll, WriteCombine,
};

/// Steps of which some will not be legal. Small groups make for many ragged edges.
pub(crate) fn random(seed: u64) -> Schedule {
    let random = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
    let up_to = |most: u32| 1 << random.borrow_mut().u32(0..=most.ilog2());
    let one_in = |times: u32| random.borrow_mut().u32(..times) == 0;
    let (stages, unroll) = (if one_in(2) { 2 } else { 2 + up_to(2) }, Unroll { factor: up_to(4) });
    let small = |most| Coarsen { pack: [up_to(most), up_to(most)], repeat: [up_to(2), 1] };
    let ahead = random.borrow_mut().u32(..stages);
    let (mapping, block, group): (Step, _, _) = if one_in(3) {
        let team = Cooperate {
            members: up_to(32),
            pack: up_to(4),
            repeat: up_to(4),
            across: one_in(3),
            registers: one_in(4),
            apart: if one_in(3) { up_to(2) } else { 0 },
            speculate: if one_in(2) { Speculation::Always } else { Speculation::Never },
            reorder: false,
        };
        (team.into(), if one_in(3) { small(1) } else { Coarsen::default() }, [up_to(4), up_to(2), 1])
    } else if one_in(8) {
        (Balance { threads: 16 * up_to(4), repeat: up_to(4) }.into(), Coarsen::default(), [up_to(16), 1, 1])
    } else if one_in(6) {
        (Flatten { repeat: up_to(4), deal: one_in(2) }.into(), Coarsen::default(), [up_to(16), 1, 1])
    } else if one_in(4) {
        (Lockstep { repeat: up_to(4), shortest: 1 }.into(), Coarsen::default(), [if one_in(4) { 2 } else { 1 }, 1, 1])
    } else if one_in(8) {
        (Tensorize { direct: false }.into(), Coarsen { pack: [16; 2], repeat: [1; 2] }, [up_to(2), up_to(2), 1])
    } else {
        (Bind.into(), small(4), [up_to(16), up_to(8), if one_in(4) { 2 } else { 1 }])
    };
    let (weave, run) = (if group[0] * group[1] >= 32 { group[0].min(8) } else { 0 }, group[1] / 2);
    let binds = mapping == Bind.into();
    Schedule(vec![mapping])
        .with_if(one_in(3), Predicate)
        .with_if(one_in(3), Stage::default())
        .with_if(one_in(3), Transpose)
        .with_if(one_in(4), Fuse)
        .with(block)
        .with(Tile { group, axes: if one_in(4) { [1, 2] } else { [0; 2] }, align: one_in(2) })
        .with_if(one_in(8), Occupancy { groups: 2 })
        .with_if(binds && one_in(3), Peel)
        .with_if(
            binds && one_in(2),
            Cache { depth: up_to(8), copy: one_in(2), straight: up_to(4) - 1, weave, run, ..Cache::default() },
        )
        .with_if(binds && one_in(3), Broadcast { unroll: unroll.factor })
        .with_if(!one_in(4), Pipeline { stages, ahead, prefetch: !binds && one_in(4) })
        .with_if(one_in(2), SkipCycles(unroll))
        .with_if(one_in(2), unroll)
        .with_if(one_in(2), Coalesce)
        .with_if(binds && one_in(2), Filter { words: up_to(2) })
        .with_if(one_in(8), Throttle { groups: up_to(2) })
        .with_if(one_in(3), Deinterleave)
        .with_if(one_in(2), WriteCombine { slots: 1 + up_to(2) })
}
