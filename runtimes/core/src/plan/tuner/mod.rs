//! Lets a graph that keeps running try other schedules on its own executions.
//!
//! All schedules give the same bits, so every trial is also a real execution. Rivals compile in the background, and
//! winners go to the disk cache, from where later processes take them at once.
//!
//! A task's shape comes first, and is judged by the time of the whole execution, since shapes differ in how many
//! launches they need. Then all nests try their schedules at once, each timed by itself, so the number of trials does
//! not grow with the number of nests. Long kernels may run side by side, so their winners must also win together.
//! When sizes have changed a lot, all of it starts again.

mod contest;

use super::commands::StageTimes;
use super::unit::Unit;
use crate::compile::compiler_thread;
use crate::exit;
use contest::{Contest, Round};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::Duration;

/// A graph is tuned once it has run this often and this long.
const WARM_RUNS: u32 = 2;
const WARM_TIME: Duration = Duration::from_millis(20);

/// Recording this many launches takes so long that only the execution after it shows the graph's speed.
const MANY_LAUNCHES: u32 = 256;

/// If its launches take less than this on average, a graph is bound by launching, which trials slow down severalfold.
const SHORTEST_LAUNCH: Duration = Duration::from_micros(3);

/// Each time that it starts again it waits twice as long, up to this many times, so that tuning stays a small share.
const MOST_DOUBLINGS: u32 = 9;

/// Trials follow one another until they have lost this much time. After that the best so far runs this often for each
/// slow trial, so that the median time holds, and for at least this many times as long as the trial lost.
const REGRET: Duration = Duration::from_millis(200);
const REST: u32 = 2;
const SLOW: f64 = 1.1;

#[derive(Default)]
pub struct Tuner {
    phase: Phase,
    /// The shortest execution since it last started.
    usual: Option<Duration>,
    /// How much longer than usual its trials have taken, in all.
    regret: Duration,
    /// The executions of rest that slow trials have earned since the last, not counting those that the regret allows.
    rest: u32,
    /// The host's time for changing kernels since the last trial.
    switching: Duration,
    /// How often it has started again.
    restarts: u32,
    /// Whether it must do so once it is done.
    is_outdated: bool,
    /// Its compiler threads give up once this is dropped.
    token: Arc<()>,
}

enum Phase {
    WarmingUp {
        runs: u32,
        time: Duration,
    },
    /// One timed execution tells which nests matter.
    Surveying,
    Compiling(Receiver<Vec<Contest>>),
    Racing(Vec<Contest>),
    /// With the number of executions that are left.
    Resting(Vec<Contest>, u32),
    Done,
}

impl Default for Phase {
    fn default() -> Self {
        Phase::WarmingUp { runs: 0, time: Duration::ZERO }
    }
}

impl Tuner {
    /// Whether it needs to know how long the next execution takes.
    pub fn wants_waits(&self) -> bool {
        matches!(self.phase, Phase::WarmingUp { .. } | Phase::Surveying | Phase::Racing(_))
    }

    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    /// How long an execution has taken so far, if the next one may try other kernels.
    pub fn time_to_beat(&self) -> Option<Duration> {
        self.usual.filter(|_| matches!(self.phase, Phase::Racing(_)))
    }

    /// Says that there is new code, or that sizes have changed a lot.
    pub fn reopen(&mut self) {
        self.is_outdated |= !matches!(self.phase, Phase::WarmingUp { .. } | Phase::Surveying);
    }

    /// Counts the host's `time` for getting other kernels ready against the trial that called for them.
    pub fn charge(&mut self, time: Duration) {
        if matches!(self.phase, Phase::Racing(_) | Phase::Resting(..)) {
            self.switching += time;
        }
    }

    pub fn wants_timings(&self) -> bool {
        match &self.phase {
            Phase::Surveying => true,
            Phase::Racing(contests) => contests.iter().all(|contest| !contest.round.is_about_whole()),
            _ => false,
        }
    }

    /// Takes note of a successful execution. Returns whether it gave any unit another variant.
    pub fn finish(&mut self, elapsed: Duration, units: &mut [Unit], kernel_times: &[StageTimes]) -> bool {
        let warm_time = WARM_TIME * (1 << self.restarts.min(MOST_DOUBLINGS));
        let launches = || contest::launches(units);
        if self.wants_waits() {
            self.usual = Some(self.usual.map_or(elapsed, |usual| usual.min(elapsed)));
        }
        self.phase = match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Done if !std::mem::take(&mut self.is_outdated) => return false,
            Phase::Done => {
                units.iter_mut().for_each(|unit| unit.changes = 0);
                (self.restarts, self.usual, self.regret) = (self.restarts + 1, None, Duration::ZERO);
                Phase::default()
            }
            Phase::WarmingUp { runs, time } if runs + 1 < WARM_RUNS || time + elapsed < warm_time => {
                Phase::WarmingUp { runs: runs + 1, time: time + elapsed }
            }
            Phase::WarmingUp { runs, time } if runs < WARM_RUNS && launches() >= MANY_LAUNCHES => {
                Phase::WarmingUp { runs: runs + 1, time }
            }
            Phase::WarmingUp { .. } if elapsed < SHORTEST_LAUNCH * launches() => Phase::Done,
            Phase::WarmingUp { .. } if units.iter().any(contest::is_open) => Phase::Surveying,
            Phase::WarmingUp { .. } => Phase::Done,
            Phase::Surveying => self.compile(Contest::survey(units, kernel_times)),
            Phase::Compiling(results) => match results.try_recv() {
                Ok(contests) => self.race(contests, units),
                Err(TryRecvError::Empty) => Phase::Compiling(results),
                Err(TryRecvError::Disconnected) => Phase::Done,
            },
            Phase::Racing(mut contests) => {
                contests.iter_mut().for_each(|contest| contest.record(units, elapsed, kernel_times));
                let usual = self.usual.unwrap_or(elapsed);
                let elapsed = elapsed + std::mem::take(&mut self.switching);
                self.regret += elapsed - usual;
                if self.regret > REGRET && elapsed > usual.mul_f64(SLOW) {
                    // Recording a long graph anew may take as long as many executions.
                    let lost = (elapsed - usual).div_duration_f64(usual).ceil() as u32;
                    self.rest = self.rest.saturating_add(lost.saturating_mul(REST));
                }
                if self.rest == 0 || contests.iter().any(Contest::is_steadying) {
                    self.race(contests, units)
                } else {
                    contests.iter_mut().for_each(|contest| _ = contest.field(units, false));
                    Phase::Resting(contests, std::mem::take(&mut self.rest))
                }
            }
            Phase::Resting(contests, 1) => self.race(contests, units),
            Phase::Resting(contests, left) => Phase::Resting(contests, left - 1),
        };
        units.iter().any(|unit| unit.outdated)
    }

    /// Gives the units what they run next: a rival that needs a trial, or else the best so far.
    fn race(&self, mut contests: Vec<Contest>, units: &mut [Unit]) -> Phase {
        // The whole execution's time can only judge one change at a time.
        let is_about_whole = contests.iter().any(|contest| contest.round.is_about_whole());
        let mut is_racing = false;
        for contest in &mut contests {
            let may_run = !is_about_whole || (contest.round.is_about_whole() && !is_racing);
            is_racing |= contest.field(units, may_run);
        }
        if is_racing {
            return Phase::Racing(contests);
        }
        contests.retain_mut(|contest| {
            let goes_on = (is_about_whole && contest.round == Round::Nests) || contest.advance();
            if !goes_on {
                contest.field(units, false);
            }
            goes_on
        });
        self.compile(contests)
    }

    fn compile(&self, mut contests: Vec<Contest>) -> Phase {
        if contests.is_empty() {
            return Phase::Done;
        }
        let (wanted, (sender, results)) = (Arc::downgrade(&self.token), channel());
        exit::spawn(compiler_thread(), move || {
            contest::prepare(&mut contests, move || wanted.strong_count() > 0 && !exit::is_exiting());
            drop(sender.send(contests));
        });
        Phase::Compiling(results)
    }
}
