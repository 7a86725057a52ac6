//! Lets a graph that keeps running try other schedules on its own executions.
//!
//! All schedules give the same bits, so every trial is also a real execution. Rivals compile in the background, and
//! winners go to the disk cache, from where later processes take them at once.

use super::unit::Unit;
use crate::compile::{Variant, compiler_thread};
use crate::exit;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

/// A graph is tuned once it has run this often and this long.
const WARM_RUNS: u32 = 3;
const WARM_TIME: Duration = Duration::from_millis(20);

/// Below this, launching takes longer than the kernel, and timings are mostly noise.
const SHORTEST_TUNED: Duration = Duration::from_micros(20);

/// From this length on, one timing tells a much slower kernel from a merely cold one.
const SHORTEST_CERTAIN: Duration = Duration::from_millis(1);

const TRIALS: u32 = 3;

/// A rival must take at most this share of the favourite's time.
const MARGIN: f64 = 0.985;

/// One unit's schedules, the favourite first, with the shortest time of each.
struct Contest {
    unit: usize,
    entrants: Vec<(Arc<Variant>, Duration)>,
}

#[derive(Default)]
pub struct Tuner(Phase);

enum Phase {
    WarmingUp {
        runs: u32,
        time: Duration,
    },
    /// One timed execution tells which units matter.
    Surveying,
    /// The thread gives up once the token is dropped.
    Compiling(Receiver<Vec<Contest>>, Arc<()>),
    Racing {
        contests: Vec<Contest>,
        round: usize,
        trial: u32,
    },
    Done,
}

impl Default for Phase {
    fn default() -> Self {
        Phase::WarmingUp { runs: 0, time: Duration::ZERO }
    }
}

impl Tuner {
    /// Call before an execution, and give the result to [`Tuner::finish`].
    pub fn start(&self) -> Option<Instant> {
        matches!(self.0, Phase::WarmingUp { .. }).then(Instant::now)
    }

    /// Starts again if it had finished, because there is new code.
    pub fn reopen(&mut self) {
        if matches!(self.0, Phase::Done) {
            self.0 = Phase::default();
        }
    }

    pub fn wants_timings(&self) -> bool {
        matches!(self.0, Phase::Surveying | Phase::Racing { .. })
    }

    /// Takes note of a successful execution. Returns whether it gave any unit another variant.
    pub fn finish(&mut self, started: Option<Instant>, units: &mut [Unit], kernel_times: &[Duration]) -> bool {
        self.0 = match std::mem::replace(&mut self.0, Phase::Done) {
            Phase::WarmingUp { runs, time } if runs < WARM_RUNS || time < WARM_TIME => {
                Phase::WarmingUp { runs: runs + 1, time: time + started.map_or(Duration::ZERO, |at| at.elapsed()) }
            }
            Phase::WarmingUp { .. } if units.iter().any(is_open) => Phase::Surveying,
            Phase::WarmingUp { .. } | Phase::Done => Phase::Done,
            Phase::Surveying => compile_rivals(units, kernel_times),
            Phase::Compiling(results, token) => match results.try_recv() {
                Ok(contests) => Phase::Racing { contests, round: 0, trial: 0 },
                Err(TryRecvError::Empty) => Phase::Compiling(results, token),
                Err(TryRecvError::Disconnected) => Phase::Done,
            },
            Phase::Racing { mut contests, round, trial } => {
                // A unit whose arguments have led it to another variant has left its contest.
                contests.retain_mut(|contest| contest.time(units, kernel_times));
                let is_decided = trial + 1 == TRIALS || contests.iter().all(|contest| contest.is_hopeless(round));
                let (round, trial) = if is_decided { (round + 1, 0) } else { (round, trial + 1) };
                let is_over = contests.iter().all(|contest| contest.entrants.len() <= round);
                let changed = contests.iter().filter(|contest| contest.field(units, round, is_over)).count() > 0;
                if !is_over {
                    self.0 = Phase::Racing { contests, round, trial };
                }
                return changed;
            }
        };
        false
    }
}

fn is_open(unit: &Unit) -> bool {
    unit.variant.as_ref().is_some_and(|variant| variant.has_untried_rivals(&unit.arguments))
}

fn compile_rivals(units: &[Unit], kernel_times: &[Duration]) -> Phase {
    let token = Arc::new(());
    let heavy =
        units.iter().enumerate().filter(|&(index, unit)| is_open(unit) && kernel_times[index] >= SHORTEST_TUNED);
    let job = |(index, unit): (usize, &Unit)| {
        let (family, favourite) = unit.family.clone().zip(unit.variant.clone())?;
        let (context, arguments, follows) = (unit.shape.context.clone(), unit.arguments.clone(), unit.follows_failure);
        let wanted = Arc::downgrade(&token);
        Some(move || {
            let is_wanted = || wanted.strong_count() > 0 && !exit::is_exiting();
            let rivals = family.build_rivals(&context.compiler, &favourite, &arguments, follows, is_wanted);
            let entrants = std::iter::once(favourite).chain(rivals).map(|variant| (variant, Duration::MAX));
            Contest { unit: index, entrants: entrants.collect() }
        })
    };
    let jobs: Vec<_> = heavy.filter_map(job).collect();
    if jobs.is_empty() {
        return Phase::Done;
    }
    let (sender, results) = channel();
    exit::spawn(compiler_thread(), move || drop(sender.send(jobs.into_iter().map(|job| job()).collect())));
    Phase::Compiling(results, token)
}

impl Contest {
    /// Credits the entrant that just ran. Returns false if none did.
    fn time(&mut self, units: &[Unit], kernel_times: &[Duration]) -> bool {
        let running = units.get(self.unit).and_then(|unit| unit.variant.as_ref());
        let entrant = self.entrants.iter_mut().find(|(variant, _)| running.is_some_and(|r| Arc::ptr_eq(r, variant)));
        entrant.map(|(_, best)| *best = kernel_times[self.unit].min(*best)).is_some()
    }

    /// Whether the round's entrant is so slow that another trial would only waste the user's time.
    fn is_hopeless(&self, round: usize) -> bool {
        let to_beat = self.entrants[0].1.max(SHORTEST_CERTAIN);
        self.entrants.get(round).is_none_or(|(_, time)| *time / 2 > to_beat)
    }

    /// Gives the unit this round's entrant, or else the best so far. Returns whether that is a change.
    fn field(&self, units: &mut [Unit], round: usize, is_over: bool) -> bool {
        let (favourite, to_beat) = &self.entrants[0];
        let fastest = self.entrants.iter().min_by_key(|(_, time)| *time);
        let best = fastest.filter(|(_, time)| time.as_secs_f64() < MARGIN * to_beat.as_secs_f64());
        let chosen = self.entrants.get(round).or(best).map_or(favourite, |(variant, _)| variant);
        let unit = &mut units[self.unit];
        if let Some(family) = unit.family.as_ref().filter(|_| is_over) {
            family.remember_winner(&unit.shape.context.compiler, favourite, chosen, &unit.arguments);
        }
        let changed = !unit.variant.replace(chosen.clone()).is_some_and(|old| Arc::ptr_eq(&old, chosen));
        unit.outdated |= changed;
        changed
    }
}
