//! The rivals for one task, their times, and which of them runs next.

use crate::compile::{Family, Variant, compiler_thread, in_parallel};
use crate::plan::commands::StageTimes;
use crate::plan::unit::Unit;
use crate::{Context, exit};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use updraft_outline::{Arguments, Options};

/// Below this, launching takes longer than the kernel, and timings are mostly noise.
const SHORTEST_TUNED: Duration = Duration::from_micros(10);

/// A nest is left alone if the graph's kernels take this many times as long, and a task's shape likewise.
const NEST_SHARE: u32 = 100;
const SHAPE_SHARE: u32 = 20;

/// What a kernel's first timing may add because it is cold, and what any later one may be off by.
const COLD: Duration = Duration::from_millis(1);
const JITTER: Duration = Duration::from_micros(2);

/// With so many cores, compiling rivals that may not be needed delays nothing.
const SPARE_CORES: usize = 8;

/// A shape's first execution writes its commands, and its second records them.
const TRIALS: u32 = 3;

/// What each launch may add to those two executions.
const RECORDING: Duration = Duration::from_micros(15);

/// A rival must take at most this share of the champion's time.
const MARGIN: f64 = 0.985;

/// How many choices of shape may change, one after another.
const MOST_CHANGES: usize = 3;

/// What the rivals differ in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Shapes,
    Nests,
    /// The only rival has each nest's best schedule. Its kernels were timed one by one, but run side by side.
    Together,
    /// The same where they do not, so that it needs no trial.
    Final,
}

impl Round {
    /// Whether the time of the whole execution decides, and not that of each stage.
    pub fn is_about_whole(self) -> bool {
        matches!(self, Round::Shapes | Round::Together)
    }
}

struct Entrant {
    variant: Arc<Variant>,
    trials: u32,
    /// Of the whole execution.
    launches: u32,
    /// The shortest times: of the whole execution for shapes, and of each stage for nests.
    times: Vec<Duration>,
}

/// The task that a contest is about.
#[derive(Clone)]
struct Subject {
    family: Arc<Family>,
    context: Arc<Context>,
    arguments: Arguments,
    follows_failure: bool,
}

pub struct Contest {
    pub round: Round,
    subject: Subject,
    /// The units that run it. They have the same variant and sizes.
    units: Vec<usize>,
    /// Whether their arguments keep changing.
    is_moving: bool,
    /// The cost model's choice for these sizes, once it has been compiled.
    favourite: Option<Arc<Variant>>,
    champion: Arc<Variant>,
    /// Which of the champion's stages take long enough to matter, if that is known.
    heavy: Option<Vec<bool>>,
    /// The choices of shape that have been changed.
    settled: Vec<usize>,
    /// The rivals to compile.
    wanted: Vec<Options>,
    /// The champion comes first.
    entrants: Vec<Entrant>,
    running: Option<usize>,
}

pub fn is_open(unit: &Unit) -> bool {
    unit.variant.as_ref().is_some_and(|variant| variant.is_open(&unit.arguments))
}

pub fn launches(units: &[Unit]) -> u32 {
    units.iter().map(|unit| unit.bound.dispatches.len() as u32).sum()
}

fn total_times(units: &[usize], kernel_times: &[StageTimes], stages: usize) -> Vec<Duration> {
    (0..stages).map(|stage| units.iter().filter_map(|&unit| kernel_times.get(unit)?.get(stage)).sum()).collect()
}

impl Contest {
    /// The contests that are worth holding, given one execution's times.
    pub fn survey(units: &[Unit], kernel_times: &[StageTimes]) -> Vec<Contest> {
        let mut open: Vec<_> = (units.iter().enumerate().filter(|(_, unit)| is_open(unit)))
            .filter_map(|(position, unit)| {
                let variant = unit.variant.as_ref()?;
                Some(((Arc::as_ptr(variant), variant.program.scale(&unit.arguments), unit.follows_failure), position))
            })
            .collect();
        open.sort();
        let whole = kernel_times.iter().flatten().sum();
        let contest =
            |twins: &[(_, usize)]| Self::new(units, twins.iter().map(|it| it.1).collect(), kernel_times, whole);
        open.chunk_by(|a, b| a.0 == b.0).filter_map(contest).collect()
    }

    fn new(all: &[Unit], units: Vec<usize>, kernel_times: &[StageTimes], whole: Duration) -> Option<Self> {
        let unit = &all[units[0]];
        let (family, champion) = unit.family.clone().zip(unit.variant.clone())?;
        let times = total_times(&units, kernel_times, champion.program.candidates.len());
        let shortest = (SHORTEST_TUNED * units.len() as u32).max(whole / NEST_SHARE);
        let own: Duration = times.iter().sum();
        let (context, arguments) = (unit.shape.context.clone(), unit.arguments.clone());
        (own >= shortest.max(2 * SHORTEST_TUNED)).then(|| Self {
            round: if own >= whole / SHAPE_SHARE { Round::Shapes } else { Round::Nests },
            subject: Subject { family, context, arguments, follows_failure: unit.follows_failure },
            is_moving: unit.changes > 2,
            units,
            favourite: None,
            champion,
            heavy: Some(times.iter().map(|&time| time >= shortest).collect()),
            settled: Vec::new(),
            wanted: Vec::new(),
            entrants: Vec::new(),
            running: None,
        })
    }

    /// Starts from the cost model's choice for these sizes, or ends at once if the disk cache has a winner for them.
    fn find_favourite(&mut self) {
        let Subject { family, context, arguments, .. } = &self.subject;
        if !self.champion.suits(arguments) {
            let generalise = self.is_moving || self.champion.options.generalise;
            let options = Options { generalise, ..family.recipe.options.clone() };
            let fresh = family.rival(&context.compiler, &self.champion, arguments, options);
            let known = fresh.as_ref().and_then(|it| family.recall_winner(&context.compiler, it, arguments));
            if fresh.is_none() || known.is_some() {
                self.round = Round::Final;
            }
            self.favourite.clone_from(&fresh);
            (self.champion, self.heavy) = (known.or(fresh).unwrap_or(self.champion.clone()), None);
        } else {
            self.favourite = Some(self.champion.clone());
        }
    }

    fn choose_rivals(&mut self) {
        if self.round == Round::Shapes {
            self.wanted = self.champion.other_shapes(&self.settled);
            self.round = if self.wanted.is_empty() { Round::Nests } else { Round::Shapes };
        }
        if self.round == Round::Nests {
            self.wanted = self.other_schedules();
        }
    }

    fn other_schedules(&self) -> Vec<Options> {
        self.champion.other_schedules(|stage| self.heavy.as_ref().is_none_or(|heavy| heavy[stage]))
    }

    /// Starts to build the kernels of the round of nests while the shapes still compete. Most nests keep their form
    /// whichever shape wins, so that round then finds them in the compiler's cache.
    fn build_ahead(&self, is_wanted: impl Fn() -> bool + Send + Sync + 'static) {
        let (subject, champion, rivals) = (self.subject.clone(), self.champion.clone(), self.other_schedules());
        exit::spawn(compiler_thread(), move || {
            let Subject { family, context, arguments, .. } = &subject;
            map_in_parallel(rivals, |options| {
                let rival = family.rival(&context.compiler, &champion, arguments, options)?;
                subject.forms(&rival)?.into_iter().try_for_each(|(kernel, follows)| {
                    is_wanted().then(|| rival.build(&context.compiler, &family.recipe, kernel, follows))?.ok()
                })
            });
        });
    }

    /// Credits the entrant that just ran. A trial that the arguments have spoilt is not repeated.
    pub fn record(&mut self, units: &[Unit], whole: Duration, kernel_times: &[StageTimes]) {
        let Some(entrant) = self.running.take().map(|running| &mut self.entrants[running]) else { return };
        let runs_it = |&unit: &usize| units.get(unit)?.variant.as_ref().filter(|it| Arc::ptr_eq(it, &entrant.variant));
        let times = match self.round {
            Round::Shapes | Round::Together => vec![whole],
            _ => total_times(&self.units, kernel_times, entrant.times.len()),
        };
        if self.units.iter().all(|unit| runs_it(unit).is_some()) {
            entrant.times.iter_mut().zip(times).for_each(|(best, time)| *best = time.min(*best));
        }
        entrant.trials += 1;
        entrant.launches = launches(units);
    }

    /// Whether one of an entrant's times says anything that the champion's does not.
    fn contests(&self, entrant: &Entrant, part: usize) -> bool {
        self.round.is_about_whole() || candidate(&entrant.variant, part) != candidate(&self.champion, part)
    }

    /// The position of the entrant that has won a stage, or for shapes the whole, and its time.
    fn best(&self, part: usize) -> (usize, Duration) {
        let to_beat = self.entrants[0].times[part];
        let rivals = self.entrants.iter().enumerate().filter(|(_, it)| self.contests(it, part));
        let fastest = rivals.map(|(position, it)| (position, it.times[part])).min_by_key(|&(_, time)| time);
        fastest.filter(|(_, time)| time.as_secs_f64() < MARGIN * to_beat.as_secs_f64()).unwrap_or((0, to_beat))
    }

    /// Long executions are precious, so only a close race is run again.
    fn needs_trial(&self, entrant: &Entrant) -> bool {
        let is_close = |part: usize| {
            let (time, best) = (entrant.times[part], self.best(part).1);
            let tolerance = if entrant.trials == 1 { 1.15 } else { 1.03 };
            let slack = match self.round {
                Round::Shapes | Round::Together => COLD + RECORDING * entrant.launches,
                _ if entrant.trials == 1 => COLD,
                _ => JITTER,
            };
            time.as_secs_f64() <= tolerance * best.as_secs_f64() + slack.as_secs_f64()
        };
        let is_contested = |part: usize| {
            let is_champion = Arc::ptr_eq(&entrant.variant, &self.champion);
            self.contests(entrant, part) || (is_champion && self.entrants.iter().any(|it| self.contests(it, part)))
        };
        entrant.trials == 0
            || (entrant.trials < TRIALS && (0..entrant.times.len()).any(|part| is_contested(part) && is_close(part)))
    }

    /// Whether a shape is in the middle of its trials, which must follow one another.
    pub fn is_steadying(&self) -> bool {
        self.round.is_about_whole() && self.entrants.iter().any(|it| it.trials > 0 && self.needs_trial(it))
    }

    /// Gives its units an entrant that needs a trial if one `may_run`, or else the champion. Returns whether it is one.
    pub fn field(&mut self, units: &mut [Unit], may_run: bool) -> bool {
        let open = self.entrants.iter().enumerate().filter(|(_, it)| may_run && self.needs_trial(it));
        // Shapes keep running until their commands are steady. Nests take turns, so that a slow spell hits them all.
        let order = |it: &Entrant| if self.round.is_about_whole() { 0 } else { it.trials };
        self.running = open.min_by_key(|(_, it)| order(it)).map(|(position, _)| position);
        let chosen = match self.running {
            Some(running) => &self.entrants[running].variant,
            None => self.leader(),
        };
        for unit in units.iter_mut().enumerate().filter(|(position, _)| self.units.contains(position)).map(|it| it.1) {
            let is_ours = unit.family.as_ref().is_some_and(|family| Arc::ptr_eq(family, &self.subject.family));
            if is_ours && chosen.program.accepts(&unit.arguments) && chosen.suits(&unit.arguments) {
                unit.outdated |= !unit.variant.replace(chosen.clone()).is_some_and(|old| Arc::ptr_eq(&old, chosen));
            }
        }
        self.running.is_some()
    }

    /// The entrant that is fastest as a whole, so far.
    fn leader(&self) -> &Arc<Variant> {
        let total = |it: &Entrant| it.times.iter().fold(Duration::ZERO, |sum, &time| sum.saturating_add(time));
        let Some(champion) = self.entrants.first() else { return &self.champion };
        let faster = self.entrants.iter().filter(|it| total(it).as_secs_f64() < MARGIN * total(champion).as_secs_f64());
        &faster.min_by_key(|it| total(it)).unwrap_or(champion).variant
    }

    /// Ends a round whose trials are over. Returns whether there is another.
    pub fn advance(&mut self) -> bool {
        let mut leader = self.leader().clone();
        match self.round {
            Round::Shapes => {
                let choice = |variant: &Variant, at: usize| variant.options.choices.get(at).copied().unwrap_or(0);
                let changed =
                    (0..leader.options.choices.len()).find(|&at| choice(&leader, at) != choice(&self.champion, at));
                self.settled.extend(changed);
                self.heavy.take_if(|_| changed.is_some());
                if changed.is_none() || self.settled.len() == MOST_CHANGES {
                    self.round = Round::Nests;
                }
            }
            Round::Nests if !self.entrants.is_empty() => {
                let stages = 0..leader.program.candidates.len();
                let best = stages.clone().map(|stage| candidate(&self.entrants[self.best(stage).0].variant, stage));
                let candidates: Vec<u32> = best.collect();
                let may_overlap = leader.program.kernels.iter().filter(|kernel| kernel.is_long).count() > 1;
                if may_overlap {
                    leader = self.champion.clone();
                }
                self.round = Round::Final;
                if stages.into_iter().any(|stage| candidates[stage] != candidate(&leader, stage)) {
                    self.wanted = vec![Options { candidates, ..leader.options.clone() }];
                    self.round = if may_overlap { Round::Together } else { Round::Final };
                }
            }
            Round::Nests | Round::Together | Round::Final => self.round = Round::Final,
        }
        (self.champion, self.entrants) = (leader, Vec::new());
        let is_over = self.round == Round::Final && self.wanted.is_empty();
        if let Some(favourite) = self.favourite.as_ref().filter(|_| is_over) {
            self.subject.family.remember_winner(&self.subject.context.compiler, favourite, &self.champion);
        }
        !is_over
    }
}

fn candidate(variant: &Variant, stage: usize) -> u32 {
    variant.options.candidates.get(stage).copied().unwrap_or(0)
}

/// Compiles and builds the entrants of each contest's next round, on all cores. One that fails is simply left out.
pub fn prepare(contests: &mut [Contest], is_wanted: impl Fn() -> bool + Clone + Send + Sync + 'static) {
    let has_spare_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() >= SPARE_CORES);
    let mut waiting: Vec<_> = contests.iter_mut().filter(|contest| contest.entrants.is_empty()).collect();
    map_in_parallel(waiting.iter_mut().collect(), |contest| {
        if contest.favourite.is_none() && contest.round != Round::Final && is_wanted() {
            contest.find_favourite();
        }
        contest.choose_rivals();
        if has_spare_cores && contest.round == Round::Shapes {
            contest.build_ahead(is_wanted.clone());
        }
        Some(())
    });
    let wanted = waiting.iter().enumerate().flat_map(|(at, contest)| contest.wanted.iter().map(move |it| (at, it)));
    let mut variants: Vec<_> = waiting.iter().map(|contest| contest.champion.clone()).enumerate().collect();
    variants.extend(map_in_parallel(wanted.collect(), |(at, options)| {
        let Contest { subject: Subject { family, context, arguments, .. }, champion, .. } = &*waiting[at];
        Some((at, is_wanted().then(|| family.rival(&context.compiler, champion, arguments, options.clone()))??))
    }));
    let forms: Vec<_> = variants.iter().map(|(at, variant)| waiting[*at].subject.forms(variant)).collect();
    let kernels =
        variants.iter().zip(&forms).flat_map(|(it, forms)| forms.iter().flatten().map(move |form| (it, form)));
    map_in_parallel(kernels.collect(), |((at, variant), &(kernel, follows))| {
        let Subject { family, context, .. } = &waiting[*at].subject;
        is_wanted().then(|| variant.build(&context.compiler, &family.recipe, kernel, follows))?.ok()
    });
    for ((at, variant), forms) in variants.into_iter().zip(forms) {
        let fits = |&(kernel, follows): &(usize, bool)| {
            let threads = variant.program.kernels[kernel].group_size.map_or(1, |size| size.iter().product());
            variant.built(kernel, follows).is_some_and(|built| threads <= built.kernel.properties().max_group_size)
        };
        let contest = &mut *waiting[at];
        let is_champion = Arc::ptr_eq(&variant, &contest.champion);
        match (forms.is_some_and(|forms| forms.iter().all(fits)), contest.round) {
            (false, _) if is_champion => contest.units.clear(),
            (false, _) => {}
            (true, Round::Final) => contest.champion = variant,
            (true, round) => {
                let parts = if round.is_about_whole() { 1 } else { contest.champion.program.candidates.len() };
                contest.entrants.push(Entrant { variant, trials: 0, launches: 0, times: vec![Duration::MAX; parts] });
            }
        }
    }
    for contest in waiting {
        contest.wanted.clear();
        if contest.units.is_empty() {
            (contest.round, contest.favourite) = (Round::Final, None);
        }
        if contest.entrants.len() < 2 || contest.units.is_empty() {
            contest.entrants.clear();
        }
    }
}

impl Subject {
    /// The kernels that a variant needs, each with whether it follows one that can fail.
    fn forms(&self, variant: &Variant) -> Option<BTreeSet<(usize, bool)>> {
        let dispatches = variant.program.bind(&self.arguments).ok()?.dispatches;
        Some(variant.forms(&dispatches, self.follows_failure).collect())
    }
}

/// The results that `work` gives, in the order of their jobs.
fn map_in_parallel<J: Send, T: Send>(jobs: Vec<J>, work: impl Fn(J) -> Option<T> + Sync) -> Vec<T> {
    let results = Mutex::new(Vec::new());
    // A job that panics has no result.
    let _ = in_parallel(jobs.into_iter().enumerate().collect(), |(position, job)| {
        let result = crate::refusing_panics(|| Ok(work(job))).ok().flatten();
        results.lock().extend(result.map(|result| (position, result)));
        Ok(())
    });
    let mut results = results.into_inner();
    results.sort_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
