//! Tells the user what each kernel costs, and warns of those that leave most of a GPU idle for long.

use crate::Program;
use std::time::Duration;
use updraft_analysis::{Context, closure, has_effect, has_loop};
use updraft_ir::{CompareOp, DeviceKind, Effect, Loc, Node, Region, Stmt, Value};
use updraft_schedule::{Estimate, Kernel, Limit};

/// A kernel with fewer threads than this share of those that keep the device busy has a small part of it.
const SMALL_SHARE: f64 = 1.0 / 16.0;
/// Such a kernel is worth a notice if one launch, and all of them together, take this many microseconds.
const LONG_LAUNCH: f64 = 200.0;
const LONG_IN_ALL: f64 = 20_000.0;

/// One thread takes at least this long for each element that it walks past, and a shorter walk does not matter.
const MICROS_TO_AN_ELEMENT: f64 = 0.03;
const LONG_WALK: i64 = 1 << 16;

/// A core of the host runs a thread's code at least this many times as fast as a GPU does.
const HOST_SPEED: f64 = 5.0;
/// It reads and writes memory at most this many times as slowly.
const HOST_SLOWNESS: f64 = 500.0;

/// An estimate for one thread lets its loads overlap. It is this many times too low if each must wait for the last.
const LATENCY_DOUBT: f64 = 30.0;

/// A kernel that has work only if a test of the data fails, and then leaves a notice.
#[derive(Clone, Debug)]
pub(crate) struct StandIn {
    notices: Vec<String>,
    /// The most that its launches can take, and what the host would lose on the task's other loops, in microseconds.
    longest: f64,
    loss: f64,
}

impl Program {
    /// [`Program::gain_on_host`] for data with which a kernel has left `notice`, in an execution of this length.
    pub fn gain_after(&self, notice: &str, elapsed: Duration) -> Duration {
        let named = self.stand_ins.iter().filter(|stand_in| stand_in.notices.iter().any(|it| it == notice));
        let gain = |it: &StandIn| it.longest.min(elapsed.as_micros() as f64) * (1.0 - 1.0 / HOST_SPEED) - it.loss;
        Duration::from_micros(named.map(gain).fold(0.0, f64::max) as u64)
    }

    /// The most that [`Program::gain_after`] can give.
    pub fn greatest_gain(&self) -> Duration {
        let notices = self.stand_ins.iter().flat_map(|stand_in| &stand_in.notices);
        notices.map(|notice| self.gain_after(notice, Duration::MAX)).max().unwrap_or_default()
    }
}

/// What is known of one of a program's launches.
pub(crate) struct Report {
    loc: Option<Loc>,
    estimate: Estimate,
    group_size: u32,
    /// Whether its loops surely run. Those under a branch may be there for a case that never comes.
    is_certain: bool,
    /// Whether a loop may end before its limit.
    may_end_early: bool,
    /// Whether it stands in for a loop that has failed a test, and then tells the user so itself.
    is_fallback: bool,
    notices: Vec<String>,
    /// Whether a loop that data ends holds counted ones, whose limits then say little.
    is_open_ended: bool,
}

/// How often the host comes to a statement in one execution.
#[derive(Clone, Copy)]
struct Times {
    count: i64,
    /// Whether branches or moving limits may make it fewer, and whether an uncounted loop repeats them all.
    at_most: bool,
    is_repeated: bool,
}

impl Report {
    pub fn of(cx: &mut Context, kernel: &Kernel) -> Report {
        let is_chosen_by_data = |stmt: &Stmt| {
            let Stmt::If(branch) = stmt else { return false };
            let is_of_thread = closure(cx, [branch.test]).into_iter().any(|part| matches!(cx[part], Node::Builtin(_)));
            has_loop(stmt) && !is_of_thread && !cx.is_host(branch.test)
        };
        let may_skip = |body: &Region| body.stmts.iter().any(is_chosen_by_data);
        let waits = |stmt: &Stmt| has_effect(stmt, |effect| *effect == Effect::Barrier);
        let is_certain = !may_skip(&kernel.body)
            && !kernel.body.any(&mut |stmt| is_chosen_by_data(stmt) && waits(stmt))
            && !kernel.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(repeat) if may_skip(&repeat.body)));
        let (loc, estimate, group_size) = (kernel.line(), kernel.estimate(cx), kernel.group_size.iter().product());
        let may_end_early = kernel.body.any(&mut |stmt| matches!(stmt, Stmt::For(count) if count.body.escapes()));
        let mut notices = Vec::new();
        kernel.body.walk_ops(|op| {
            if let Effect::Notice(text) = &op.effect {
                notices.push(text.to_string());
            }
        });
        let is_fallback = !is_certain && !notices.is_empty();
        let is_counted = |stmt: &Stmt| matches!(stmt, Stmt::For(count) if !cx.is_host(count.end));
        let is_open_ended =
            kernel.body.any(&mut |stmt| matches!(stmt, Stmt::Loop(repeat) if repeat.body.stmts.iter().any(is_counted)));
        let report =
            Report { loc, estimate, group_size, is_certain, may_end_early, is_open_ended, is_fallback, notices };
        let Some(length) = longest_walk(cx, &kernel.body, !is_certain).filter(|_| estimate.threads == 1.0) else {
            return report;
        };
        let estimate = Estimate { micros: length as f64 * MICROS_TO_AN_ELEMENT, limit: Limit::Latency, ..estimate };
        Report { estimate, is_certain: true, may_end_early: false, ..report }
    }

    /// The least time that the host would save on its launches, in microseconds. It is negative for most kernels.
    fn gain_on_host(&self, times: Times) -> f64 {
        let Estimate { micros, threads, limit } = self.estimate;
        let moves_data = matches!(limit, Limit::Memory | Limit::Scatter);
        let slowness = (threads / HOST_SPEED).min(if moves_data { HOST_SLOWNESS } else { f64::INFINITY });
        let gain = micros * (1.0 - slowness) * times.count as f64;
        if self.is_certain && !self.may_end_early && !times.at_most && micros >= LONG_LAUNCH {
            gain
        } else {
            gain.min(0.0)
        }
    }

    fn tell(&self, cx: &mut Context, number: u32, times: Times) {
        let Estimate { micros, threads, limit } = self.estimate;
        let (target, in_all) = (cx.target, micros * times.count as f64);
        let busy = f64::from(target.compute_units * target.speeds.busy_threads);
        let size = match threads as u64 {
            1 => "1 thread".to_string(),
            threads => format!("{} threads in groups of {}", with_commas(threads), self.group_size),
        };
        let launches = match times.count {
            1 if times.is_repeated => "once in each round of a loop".to_string(),
            1 => format!("{}once", if times.at_most { "at most " } else { "" }),
            count => {
                let round = if times.is_repeated { " in each round of a loop" } else { "" };
                format!("{}{} times{round}", if times.at_most { "up to " } else { "" }, with_commas(count as u64))
            }
        };
        let cause = match limit {
            Limit::Launch => "the time that any launch takes",
            Limit::Memory => "the speed of the device's memory",
            Limit::Scatter => "memory accesses that lie far apart in neighbouring threads",
            Limit::Arithmetic => "the speed of the device's arithmetic",
            Limit::Latency if threads >= busy => "waiting for memory and for the results of earlier operations",
            Limit::Latency => "the work of each thread, since there are too few to keep the device busy",
        };
        let (number, time) = (number + 1, duration(micros));
        let text = if self.is_fallback {
            format!("kernel {number} has {size} and runs {launches}. It has no work unless a test of the data fails")
        } else if threads == 1.0 && !self.is_certain && self.is_open_ended && micros >= LONG_LAUNCH {
            format!("kernel {number} has {size} and runs {launches}. The data decides how long a run takes")
        } else if threads == 1.0 && !self.is_certain && !times.is_repeated && micros >= LONG_LAUNCH {
            format!("kernel {number} has {size} and runs {launches}. The data decides whether it has any work")
        } else {
            format!("kernel {number} has {size} and runs {launches}. A run takes about {time}, limited by {cause}")
        };
        cx.explain(self.loc, text);

        // In a loop that data ends, every kernel first asks whether it is due.
        let is_likely =
            self.is_certain || threads == 1.0 && times.is_repeated && !self.is_fallback && !self.is_open_ended;
        let is_slow = limit != Limit::Memory && micros >= LONG_LAUNCH && in_all >= LONG_IN_ALL && is_likely;
        let place = format!("{}: ", cx.place(self.loc));
        let is_told = cx.notices.iter().any(|notice| notice.starts_with(&place));
        if is_slow && threads < SMALL_SHARE * busy && target.kind == DeviceKind::Gpu && !is_told && !cx.options.sanitize
        {
            let advice = if threads == 1.0 {
                "Make its iterations independent of each other and mark the loop @Parallel, or run it on the host"
            } else {
                "Give the outer @Parallel loops more iterations, or make the loops inside them independent"
            };
            // The text stays the same for all sizes, so that it is shown once.
            let few = if threads == 1.0 { "one thread" } else { "few threads" };
            cx.notices
                .push(format!("{place}this loop does much work on {few}, and leaves most of the GPU idle. {advice}."));
        }
    }
}

/// The elements that a loop with no count passes on its way to the end of an array, as a parser does, if they are many.
/// So does a counted one, if `counts` is set.
fn longest_walk(cx: &mut Context, region: &Region, counts: bool) -> Option<i64> {
    let length = |stmt: &Stmt| match stmt {
        Stmt::Block(block) => longest_walk(cx, &block.body, counts),
        Stmt::For(count) if counts && count.counts_by_ones(cx) && count.runs_to_the_end() => {
            Some(cx.peek(count.end)? - cx.peek(count.start)?).filter(|&length| length >= LONG_WALK)
        }
        Stmt::Loop(repeat) => {
            let Stmt::If(exit) = repeat.body.stmts.first()? else { return None };
            let Node::Compare(CompareOp::Le, limit, cursor) = cx[exit.test] else { return None };
            let slot = repeat.params.iter().position(|&param| param == cursor)?;
            let reads = &mut |stmt: &Stmt| match stmt {
                Stmt::Op(op) => op.effect.reads().is_some() && op.args[0] == cursor,
                Stmt::Loop(search) => search.inits.contains(&cursor),
                _ => false,
            };
            // A cursor that is multiplied, or that a table sends on, may leap.
            let loaded: Vec<Value> = repeat
                .body
                .stmts
                .iter()
                .filter(|it| matches!(it, Stmt::Op(_)))
                .flat_map(|it| it.results().clone())
                .collect();
            let next = cx.poly(*repeat.body.end.args().get(slot)?);
            let leaps = next.split(cursor).0.as_constant().is_none_or(|it| it > 1)
                || next.atoms().any(|it| loaded.contains(&it));
            let length = cx.peek(limit)? - cx.peek(repeat.inits[slot])?;
            (repeat.body.any(reads) && !leaps && length >= LONG_WALK).then_some(length)
        }
        _ => None,
    };
    region.stmts.iter().filter_map(length).max()
}

/// Adds a line for each launch of the `program`, whose `reports` these are, and notes what the host would gain.
pub(crate) fn tell_all(cx: &mut Context, program: &mut Program, reports: &[Report]) {
    let mut launches = Vec::new();
    visit(cx, &program.host, Times { count: 1, at_most: false, is_repeated: false }, &mut |cx, number, times| {
        reports[number as usize].tell(cx, number, times);
        launches.push((&reports[number as usize], times));
    });
    // The host would add a float `@Reduce` in another order, and a grid of one thread is the author's choice.
    let rounds = cx.function.buffers.values().any(|data| data.reduce && data.element.ty().is_float());
    if cx.target.kind != DeviceKind::Gpu || cx.arguments.grid.is_some() || cx.options.sanitize || rounds {
        return;
    }
    let gain = |&(report, times): &(&Report, Times)| report.gain_on_host(times);
    program.gain_on_host = Duration::from_micros(launches.iter().map(gain).sum::<f64>() as u64);
    for (report, times) in launches.iter().filter(|(it, _)| !it.notices.is_empty() && it.estimate.threads == 1.0) {
        // The host runs neither the loop's test nor its parallel form.
        let others = launches.iter().filter(|(other, _)| other.loc.is_some() && other.loc != report.loc);
        program.stand_ins.push(StandIn {
            notices: report.notices.clone(),
            longest: report.estimate.micros * LATENCY_DOUBT * times.count as f64,
            loss: -others.map(gain).sum::<f64>(),
        });
    }
}

fn visit(cx: &mut Context, region: &Region, times: Times, launch: &mut dyn FnMut(&mut Context, u32, Times)) {
    for stmt in &region.stmts {
        let inner = match stmt {
            Stmt::Op(op) => {
                if let Effect::Launch(number) = op.effect {
                    launch(cx, number, times);
                }
                continue;
            }
            Stmt::For(count) => {
                let (trips, span) = (cx.trips(count), cx.span(count.start, count.end));
                let at_most = times.at_most || !cx.is_uniform(span) || count.body.escapes();
                Times { count: times.count.saturating_mul(cx.peek(trips).unwrap_or(1)), at_most, ..times }
            }
            Stmt::Loop(_) => Times { is_repeated: true, ..times },
            Stmt::If(_) => Times { at_most: true, ..times },
            Stmt::Block(_) => times,
        };
        stmt.regions().iter().for_each(|region| visit(cx, region, inner, launch));
    }
}

fn with_commas(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}

/// Two digits are more than an estimate has.
fn duration(micros: f64) -> String {
    let (amount, unit) = match micros {
        ..1e3 => (micros, "microseconds"),
        ..1e6 => (micros / 1e3, "milliseconds"),
        _ => (micros / 1e6, "seconds"),
    };
    let step = 10_f64.powf(amount.log10().floor() - 1.0);
    format!("{:.*} {unit}", usize::from(amount < 10.0), (amount / step).round() * step)
}
