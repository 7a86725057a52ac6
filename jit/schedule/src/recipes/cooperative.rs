//! The ways to share a nest's inner loops among the threads of a GPU.

use super::{CODE_BUDGET, LONG_LOOP, Model, ceiling, floor, vector_width};
use crate::steps::balance::SparseRows;
use crate::steps::cooperate::{self, Carried, Speculation, registers};
use crate::steps::flatten::Ragged;
use crate::steps::summary::Tree;
use crate::steps::{Balance, Cooperate, Flatten, Fuse, Pipeline, Schedule, Tile};
use updraft_analysis::{Context, Profile, Touch, Variance, diverges, is_near};
use updraft_ir::{FloatMode, For, Target};

/// The fewest terms for which summaries pay if they keep their sign, and whatever their signs.
const LONG_SUM: i64 = 1024;
const LONG_MIXED_SUM: i64 = 1 << 14;
/// The same in 32-bit words, whatever their signs, where sums are so few that the time is that of one.
const LONG_CHAIN: i64 = 1536;
/// How much faster a summarised sum is, and what its barriers and its first runs take.
const SUMMARY_GAIN: i64 = 4;
const SUMMARY_CYCLES: i64 = 10_000;
/// The most terms that one member summarises.
const LONGEST_RUN: u32 = 32;
/// The loads that a member can have under way without spilling, among resident groups.
const LOADS_IN_FLIGHT: f64 = 32.0;

/// From this [skew](Profile::skew) on, evening out the work of threads is worth a trial.
const NOTABLE_SKEW: f64 = 1.25;

/// A sparse row with fewer values than this needs few registers.
const LIGHT_ROW: u32 = 24;

/// For sparse rows. A group's rows about fill a strip, if that leaves enough groups.
pub(super) fn sparse_rows(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let Some(rows) = SparseRows::find(cx, model.nest) else { return Vec::new() };
    let (points, units) = (model.profile.points(), i64::from(model.target.compute_units));
    let length = rows.entries(cx).map_or(model.profile.trips, |entries| entries / points).max(1);
    let schedule = |(threads, repeat): (u32, u32)| {
        let (threads, repeat) = (threads.min(model.target.max_group_size), repeat.min(model.affordable));
        let rows = floor((i64::from(threads * repeat) / length).min(points / (2 * units)), threads);
        let balance = Balance { threads, repeat: ceiling(i64::from(rows) * length / i64::from(threads), repeat) };
        // The owners of long rows would take registers that the other threads need more.
        let groups =
            if model.profile.size < LIGHT_ROW { model.target.speeds.resident_threads * 5 / 8 / threads } else { 0 };
        Schedule::default().with(Tile::of([rows, 1])).with(balance).with(Pipeline::DOUBLE_BUFFERING).resident(groups)
    };
    [(256, 8), (128, 8), (256, 4)].map(schedule).into()
}

/// For inner loops that carry nothing, and whose lengths are data.
pub(super) fn ragged_rows(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let (nest, mut with_data) = (model.nest, Variance::of(model.nest.variables()));
    let is_ragged = Ragged::find(cx, nest).is_ok_and(|Ragged { count, .. }| {
        let span = cx.poly(count.end).minus(&cx.poly(count.start));
        span.atoms().any(|atom| with_data.varies(cx, atom))
    });
    let suits = is_ragged && !nest.has_private_array(cx) && (nest.axes.len() == 1 || nest.fits_one_counter(cx));
    // Short rows share their sectors with their neighbours.
    let are_long = model.profile.trips >= 2 * LONG_LOOP;
    let schedule = |(rows, repeat, deal): (u32, u32, bool)| {
        let tiles = Tile::of([rows.min(model.target.max_group_size), 1]);
        Schedule::default()
            .with_if(nest.axes.len() > 1, Fuse)
            .with(tiles)
            .with(Flatten { repeat: repeat.min(model.affordable), deal })
    };
    let shapes = [(256, 4, are_long), (256, 4, !are_long), (256, 2, are_long), (128, 4, are_long)];
    if suits { shapes.map(schedule).into() } else { Vec::new() }
}

/// For long inner loops that the threads of a team could share.
pub(super) fn teams(model: &Model, cx: &mut Context) -> Vec<Schedule> {
    let nest = model.nest;
    let loops = cooperate::loops(cx, &nest.body).unwrap_or_else(|reason| {
        cx.explain(nest.loc, format_args!("threads cannot share its inner loops, because {reason}"));
        Vec::new()
    });
    if loops.is_empty() || !cooperate::has_only_temporaries(cx, &nest.body, &loops) || !nest.fits_one_counter(cx) {
        return Vec::new();
    }
    let one_round = cooperate::one_round(cx, nest).map(|round| round.profile(cx, false));
    let profile = one_round.as_ref().unwrap_or(model.profile);
    if profile.trips < LONG_LOOP {
        return Vec::new();
    }
    let (sharing, mut ranked) = (Sharing::new(cx, profile, &loops, nest.has_private_array(cx)), Vec::new());
    // With threads enough, teams only help where each thread would walk along a row of its own, or where `while`
    // loops make some iterations far longer than others.
    let walks_rows = sharing.along_rows && one_round.is_none();
    if 2 * sharing.rows_per_unit() >= model.target.speeds.busy_threads.into()
        && !walks_rows
        && profile.skew < NOTABLE_SKEW
    {
        return Vec::new();
    }
    if one_round.is_none() && !sharing.across && !registers::find_rows(cx, nest, &nest.body).is_empty() {
        // Registers must hold the longest row, and not only a typical one.
        let spans: Vec<_> = loops.iter().filter_map(|count| cx.longest_span(count.start, count.end)).collect();
        let longest = spans.into_iter().filter_map(|span| cx.peek(span)).fold(profile.trips, i64::max);
        ranked = sharing.keeping(cx, longest);
    }
    ranked.extend(if sharing.words > 0 || sharing.across { sharing.with_owners() } else { sharing.unordered() });
    let schedule = |plan: Plan| model.in_teams(plan.rows, plan.team, sharing.words > 0).resident(plan.resident);
    ranked.into_iter().map(schedule).collect()
}

impl Model<'_> {
    /// So many `rows` to a group, each for one `team`.
    pub(super) fn in_teams(&self, rows: u32, team: Cooperate, has_owners: bool) -> Schedule {
        let tiles = Schedule::default().with_if(self.nest.axes.len() > 1, Fuse).with(Tile::of([rows, 1]));
        // Members that summarise are never idle while an owner works.
        let overlaps = has_owners && !team.registers && team.speculate == Speculation::Never;
        tiles.with(team).with_if(overlaps, Pipeline::DOUBLE_BUFFERING)
    }
}

/// The teams of a group, and the groups that should fit on a compute unit.
#[derive(Clone, Copy, PartialEq)]
struct Plan {
    rows: u32,
    team: Cooperate,
    resident: u32,
}

impl Plan {
    fn edited(mut self, edit: impl FnOnce(&mut Cooperate)) -> Plan {
        edit(&mut self.team);
        self
    }
}

/// What matters about the loops that are to be shared.
#[derive(Clone, Copy)]
struct Sharing<'a> {
    target: &'a Target,
    profile: &'a Profile,
    /// The 32-bit words and the operations that the owners take for a trip of all loops.
    words: u32,
    steps: u32,
    /// The words of the loop that has most.
    most_words: u32,
    /// The subgroups that could do the owners' work apart, if their chains of operations are long.
    apart: u32,
    /// The best guess, if any sum is long enough to summarise.
    guess: Option<Speculation>,
    reorder: bool,
    /// Whether the loops mostly walk down columns, and whether they often walk along rows.
    across: bool,
    along_rows: bool,
    pack: u32,
    /// The most trips that a member may take in a strip.
    per_member: u32,
}

impl<'a> Sharing<'a> {
    fn new<'c: 'a>(cx: &mut Context<'c>, profile: &'a Profile, loops: &[&For], has_arrays: bool) -> Sharing<'a> {
        let words = |carried: &Carried| carried.words.max(1) << u32::from(carried.is_seen);
        let [exact, reordered] = [false, cx.options.floats == FloatMode::Fast].map(|reorder| {
            let carried = loops.iter().map(|count| Carried::of(cx, count, reorder));
            carried.filter(|carried| !carried.ordered.is_empty()).collect::<Vec<Carried>>()
        });
        let reorder = reordered.iter().map(words).sum::<u32>() < exact.iter().map(words).sum();
        let ordered = if reorder { reordered } else { exact };
        let chains = |carried: &Carried| if carried.are_entangled { 1 } else { carried.ordered.len() as u32 };
        let long_chains = ordered.iter().filter(|carried| carried.steps > 2 * chains(carried)).map(chains).max();
        let summarised_from = ordered.iter().filter_map(Carried::summarised_from).min();

        let (last, is_alone) = (profile.extents.len() - 1, profile.points() == 1);
        let along_rows =
            profile.share(|touch| is_near(touch.loop_stride) && (touch.strides[last].abs() > 4 || is_alone));
        let across = profile.share(|touch| is_near(touch.strides[last]) && touch.loop_stride.abs() > 4) > along_rows;
        let loads = profile.accesses(|touch| !touch.is_store);
        let in_flight = (LOADS_IN_FLIGHT * profile.trips as f64 / loads.max(1.0)).max(4.0) as u32;
        let is_uneven = has_arrays || loops.iter().any(|count| diverges(cx, &count.body));
        let must_wait = is_uneven || ordered.iter().any(|carried| carried.is_seen);
        let most = if is_uneven { 1 } else { 16 };
        let per_member = floor((CODE_BUDGET / 4 / profile.size).min(in_flight.next_power_of_two()).into(), most);
        // Summaries take each column by itself, which wastes most of every sector.
        let may_summarise = !reorder && (!across || profile.points() <= i64::from(cx.target.compute_units));
        let width = vector_width(cx, profile, |touch| touch.loop_stride, usize::MAX);
        Sharing {
            target: cx.target,
            profile,
            words: ordered.iter().map(words).sum(),
            steps: ordered.iter().map(|carried| carried.steps).sum(),
            most_words: ordered.iter().map(words).max().unwrap_or(0),
            apart: long_chains.filter(|_| !must_wait).unwrap_or(0).min(2),
            guess: summarised_from.filter(|_| profile.trips >= LONG_SUM && may_summarise).map(|least| match least {
                _ if profile.trips >= LONG_MIXED_SUM && !across => Speculation::Always,
                Speculation::OneSigned => least,
                _ => Speculation::Never,
            }),
            reorder,
            across,
            along_rows: along_rows > 0.2,
            pack: if across { 1 } else { width.min(per_member).min(floor(profile.trips / 32, 16)) },
            per_member,
        }
    }

    fn rows_per_unit(&self) -> i64 {
        self.profile.points() / i64::from(self.target.compute_units)
    }

    /// A plan with about `threads`, whose members take up to `per_member` trips of a strip.
    fn plan(&self, rows: u32, threads: u32, per_member: u32) -> Plan {
        let Sharing { profile, pack, across, reorder, .. } = *self;
        let members = floor(profile.trips / i64::from(pack), threads.min(self.target.max_group_size) / rows);
        let room = self.target.local_memory.min(48 * 1024).checked_div(8 * self.words * rows * members);
        let repeat =
            floor(profile.trips / i64::from(members * pack), per_member.min(room.unwrap_or(per_member)) / pack);
        // Left alone, a long computation takes so many registers that too few groups overlap their phases.
        let resident = if profile.size > 64 { 1024 / (rows * members).max(32) } else { 0 };
        Plan { rows, team: Cooperate { members, pack, repeat, across, reorder, ..Cooperate::default() }, resident }
    }

    /// For rows that several loops walk, if the few that fit on chip, each waiting for its owner, beat reading them again.
    fn keeping(&self, cx: &Context, longest: i64) -> Vec<Plan> {
        let (Sharing { profile, pack, reorder, .. }, guess) = (*self, self.guess.unwrap_or(Speculation::Never));
        let speeds = self.target.speeds;
        let bytes_per_cycle =
            1e3 * f64::from(speeds.bandwidth) / f64::from(speeds.clock_mhz * self.target.compute_units);
        let cycles = profile.trips * i64::from(self.steps) * i64::from(speeds.latency);
        let cycles = if guess == Speculation::Never { cycles } else { cycles / SUMMARY_GAIN + SUMMARY_CYCLES };
        let row_bytes = 4 * i64::from(self.most_words.max(1)) * profile.trips;
        let resident = (i64::from(self.target.local_memory) * 2 / 3 / row_bytes).clamp(1, 64);
        let bytes = |touch: &Touch| touch.count * f64::from(cx.element_bytes(touch.buffer));
        if (cycles / resident) as f64 * bytes_per_cycle >= profile.touches.iter().map(bytes).sum() {
            return Vec::new();
        }
        let longest = ceiling(longest, 1 << 20);
        let plan = |per_member: u32| {
            let per_member = floor((CODE_BUDGET / profile.size).into(), per_member).min(longest / 8).max(pack);
            let members = longest / per_member;
            let rows = (128 / members).clamp(1, 32);
            let fits = rows * members <= self.target.max_group_size
                && 4 * self.most_words * rows * longest <= self.target.modest_local_memory();
            let repeat = per_member / pack;
            let team =
                Cooperate { members, pack, repeat, registers: true, speculate: guess, reorder, ..Cooperate::default() };
            fits.then_some(Plan { rows, team, resident: 0 })
        };
        let per_member = match self.words {
            // With a compute unit for each row, what its members do between the owner's turns is all waiting.
            _ if self.rows_per_unit() == 0 && guess == Speculation::Never => [4, 8, 32],
            0 => [16, 32, 8],
            _ => [32, 16, 64],
        };
        let mut ranked: Vec<Plan> = per_member.into_iter().filter_map(plan).collect();
        if self.guess.is_some() && !ranked.is_empty() {
            let other = if guess == Speculation::Never { Speculation::Always } else { Speculation::Never };
            ranked.truncate(2);
            ranked.push(ranked[0].edited(|team| team.speculate = other));
        }
        ranked
    }

    /// For sums whose time is that of one row, since there are few.
    fn summarising(&self) -> Vec<Plan> {
        let (pack, guess) = (self.pack, Speculation::Always);
        let plan = |members: u32| {
            let run = ceiling(self.profile.trips / i64::from(members), LONGEST_RUN).max(LONGEST_RUN / 4);
            let run = floor((CODE_BUDGET / 2 / self.profile.size).into(), run).max(pack);
            // Padded terms for the widest loop, and a tree for each sum.
            let words = self.most_words * (run + 4) + self.words * (Tree::WORDS + 1);
            let room = self.target.modest_local_memory() / (4 * words);
            let members = ceiling(self.profile.trips / i64::from(run), floor(room.into(), members));
            let (members, repeat) = (members.min(self.target.max_group_size), run / pack);
            Plan {
                rows: 1,
                team: Cooperate { members, pack, repeat, speculate: guess, ..Cooperate::default() },
                resident: 0,
            }
        };
        let members = if self.rows_per_unit() < 2 { [256, 128, 512] } else { [128, 256, 64] };
        let mut plans: Vec<Plan> = members.into_iter().filter(|_| self.guess.is_some()).map(plan).collect();
        plans.dedup();
        plans
    }

    fn with_owners(&self) -> Vec<Plan> {
        let per_member = self.per_member;
        let shapes =
            |rows| [self.plan(rows, 256, per_member), self.plan(rows, 512, per_member.div_ceil(2).max(self.pack))];
        let mut plans: Vec<Plan> = [32, 16, 8, 4, 1]
            .into_iter()
            .filter(|&rows| i64::from(rows) <= self.profile.points())
            .flat_map(shapes)
            .collect();
        // Where no layout coalesces, neighbouring rows at least share the loads that do not depend on the row.
        plans.iter_mut().for_each(|plan| plan.team.across |= !self.along_rows && plan.rows >= 8);
        plans.sort_by(|a, b| self.cost(a).total_cmp(&self.cost(b)));
        plans.dedup();
        let mut summarising = if self.rows_per_unit() < 16 { self.summarising() } else { Vec::new() };
        let mut ranked = Vec::new();
        // The summaries of a compute unit's rows add to each other's time, where their owners would work side by side.
        let is_long = self.profile.trips * i64::from(self.most_words) >= LONG_CHAIN * (1 + self.rows_per_unit() / 2);
        if (is_long || self.guess > Some(Speculation::Never)) && self.rows_per_unit() < 8 {
            ranked.append(&mut summarising);
        }
        if self.apart > 0 {
            // A long chain sets the pace, so its owners do nothing else, and no strip should wait for them.
            let per_unit = (self.profile.points() as u32).div_ceil(plans[0].rows * self.target.compute_units);
            let mut shapes = [(128, 2 * per_member), (256, per_member), (128, per_member)];
            shapes.swap(0, usize::from(per_unit <= 2));
            ranked.extend(shapes.map(|(threads, per_member)| {
                Plan {
                    resident: per_unit.min(800 / (threads + self.apart * self.target.subgroup_size)),
                    ..self
                        .plan(plans[0].rows, threads, per_member)
                        .edited(|team| (team.apart, team.across) = (self.apart, !self.along_rows))
                }
            }));
        }
        let turned = (!self.along_rows).then(|| plans[0].edited(|team| team.across ^= true));
        let (best, others) = plans.split_at(plans.len().min(2));
        let hedges = summarising.into_iter().take(1).chain(others.iter().copied().take(2)).chain(turned);
        ranked.extend(best.iter().copied().chain(hedges));
        ranked
    }

    /// For loops that carry nothing whose order matters.
    fn unordered(&self) -> Vec<Plan> {
        let wanted = i64::from(self.target.compute_units * self.target.speeds.resident_threads) / self.profile.points();
        let members = floor(wanted, 256).max(floor(self.profile.trips / 8, 32));
        let plan = |members: u32| self.plan(256 / members, 256, self.per_member);
        [members, (members * 4).min(256), (members / 4).max(2)].map(plan).into()
    }

    /// The time of a plan with owners, as a multiple of the best possible.
    fn cost(&self, plan: &Plan) -> f64 {
        let threads = plan.rows * plan.team.members;
        let local_bytes = 8 * self.words * plan.rows * plan.team.strip() + 2048;
        let by_threads = if plan.resident > 0 { plan.resident } else { self.target.speeds.resident_threads / threads };
        let resident = f64::from(by_threads.min(self.target.local_memory / local_bytes).clamp(1, 32));
        let per_unit = (self.profile.points() as f64 / f64::from(plan.rows * self.target.compute_units)).max(1e-3);
        // The last wave of groups takes as long as a full one.
        let at_once = resident.min(per_unit.ceil());
        let waves = (per_unit / at_once).ceil() * at_once / per_unit;
        let starved =
            (2.0 * f64::from(self.target.speeds.busy_threads) / (at_once * f64::from(threads))).max(1.0).sqrt();
        // An owners' subgroup issues every step, however few rows it has, which takes from any other groups.
        let owners_share = if self.along_rows || self.across {
            0.02 * f64::from(self.words)
        } else {
            f64::from(self.steps + self.words) / f64::from(self.profile.size)
        };
        let idle_owners =
            owners_share * f64::from(self.target.subgroup_size) / f64::from(plan.rows) * (per_unit / 4.0).min(1.0);
        // Short runs of memory waste sectors, and with nothing to stream, few rows share few loads.
        let run = if plan.team.across || !self.along_rows { plan.rows } else { plan.team.members * plan.team.pack };
        // A strip has a fixed cost, and a row's last is half empty.
        let strips = 1.0
            + 1.0 / f64::from(plan.team.pack * plan.team.repeat)
            + f64::from(plan.team.strip()) / (2 * self.profile.trips) as f64;
        waves * starved * strips * (1.0 + idle_owners) * (1.0 + 2.0 / f64::from(run))
    }
}
