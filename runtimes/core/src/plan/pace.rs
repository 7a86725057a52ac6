//! Keeps each submission short, so that an execution can be stopped, and a device's system does not reset it.
//!
//! Grids are measured in waves, the groups that a device can run at once. A kernel's first launch starts with one wave
//! and takes more at a time as it learns how long they last. A list that is known to be short is submitted as it is.
//!
//! Under a watchdog, or if the user has asked, this is *strict*. Otherwise short executions must lose nothing, so kernels
//! without long loops are taken to be brief, slices grow faster, and nobody is asked to stop until some time has passed.

use super::port::Port;
use crate::device::{Command, CommandList, Grid, Kernel, Launch, Operation, Slot, Timing};
use crate::{Error, Result};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use updraft_codegen::RUNTIME_SLOTS;
use updraft_ir::Target;

/// The seconds that a part of a list should take. The shortest watchdog, that of Windows, allows two.
const PART: f64 = 0.05;

/// A list that takes no longer stays whole, and so keeps its recording and its overlap of copies and kernels.
const WHOLE: f64 = 0.2;

/// How many times larger a slice may be than the one before, or a scalar than any that its kernel was timed with.
const GROWTH: u64 = 4;

/// Later groups may cost far more than the first, so a grid that has not been timed is cut at least this often.
const FIRST_SLICES: u64 = 64;

/// The growth of slices, unless pacing is strict.
const QUICK_GROWTH: u64 = 16;

/// The seconds that a wave without long loops is first taken to need.
const BRIEF_WAVE: f64 = 5e-6;

/// Each launch takes this much longer outside a recording. Unless pacing is strict, a list may be longer than [`WHOLE`] by
/// what cutting it would lose, up to [`LONGEST_WHOLE`].
const UNRECORDED: f64 = 5e-6;
const LONGEST_WHOLE: f64 = 1.0;

/// The bytes in a second of the slowest copies.
const SLOWEST_COPY: f64 = 1e9;

/// Says whether the execution that this thread is running must stop.
pub type Stop = fn() -> Result<bool>;

/// How one graph's execution can be stopped.
#[derive(Clone, Copy)]
pub struct Stopping {
    pub must_stop: Stop,
    pub is_strict: bool,
    /// If it tries kernels that do the work of earlier ones, how long it took with those.
    pub rivals_time: Option<Duration>,
}

/// How long a list should take, for as long as neither it nor what is known of its kernels changes.
#[derive(Clone, Copy)]
pub struct Forecast {
    version: u64,
    /// The seconds of its kernels and copies, if it is short enough to stay whole.
    whole: Option<f64>,
    /// Whether it would be run in another way if it turned out to be slower. Otherwise nothing need time it.
    may_be_cut: bool,
}

/// What a plan knows of how long its kernels take on one device.
#[derive(Default)]
pub struct Pace {
    pub stopping: Option<Stopping>,
    /// Whether the execution has launched anything.
    has_launched: bool,
    /// When it was first timed. A short one never is, since reading the clock would add much to it.
    began: Option<Instant>,
    kernels: FxHashMap<usize, Timed>,
    /// Counts the changes to `kernels`.
    version: u64,
    /// The seconds in which the whole lists that are running should certainly be over.
    allowed: Option<f64>,
}

struct Timed {
    /// Keeps its address from being given to another kernel.
    kernel: Weak<dyn Kernel>,
    /// The seconds that a wave took, in the slowest part of the grid.
    wave: f64,
    /// The largest bits of each scalar so far. Any of them may be a trip count.
    scalars: Vec<u64>,
}

fn key(launch: &Launch) -> usize {
    Arc::as_ptr(&launch.kernel).addr()
}

fn scalars(launch: &Launch) -> impl Iterator<Item = u64> {
    launch.slots.iter().skip(RUNTIME_SLOTS).map(|slot| if let Slot::Scalar(bits) = *slot { bits } else { 0 })
}

fn groups(grid: &Grid) -> u64 {
    grid.groups.iter().fold(1, |all, &count| all.saturating_mul(count.into()))
}

/// No fewer groups than can run at once, so that those of a small grid may still wait for each other.
fn groups_in_wave(grid: &Grid, target: &Target) -> u64 {
    let threads = grid.group_size.iter().fold(1u32, |all, &size| all.saturating_mul(size.max(1)));
    let in_unit = (target.speeds.resident_threads / threads).clamp(1, target.speeds.resident_groups);
    u64::from(target.compute_units) * u64::from(in_unit)
}

fn waves(grid: &Grid, target: &Target) -> u64 {
    groups(grid).div_ceil(groups_in_wave(grid, target))
}

fn longest_copies(commands: &[Command]) -> f64 {
    let bytes = |command: &Command| match command.operation {
        Operation::Upload { bytes, .. }
        | Operation::Download { bytes, .. }
        | Operation::Copy { bytes, .. }
        | Operation::Fill { bytes, .. } => bytes,
        Operation::Launch(_) => 0,
    };
    commands.iter().map(bytes).sum::<usize>() as f64 / SLOWEST_COPY
}

impl Pace {
    pub fn begin_execution(&mut self) {
        (self.has_launched, self.began) = (false, None);
    }

    /// Notes how long a wait took. Data can make kernels slower, and they are then timed afresh.
    pub fn waiting<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        let Some(allowed) = self.allowed.take() else { return wait() };
        let (start, outcome) = (Instant::now(), wait());
        self.began.get_or_insert(start);
        if start.elapsed().as_secs_f64() > allowed {
            self.kernels.clear();
            self.version += 1;
        }
        outcome
    }

    fn check(&mut self) -> Result<()> {
        let Some(Stopping { must_stop, is_strict, .. }) = self.stopping else { return Ok(()) };
        let is_first = !std::mem::replace(&mut self.has_launched, true);
        let is_long = !is_first && self.began.get_or_insert_with(Instant::now).elapsed().as_secs_f64() > WHOLE;
        if (is_strict || is_long) && must_stop()? { Err(Error::Stopped) } else { Ok(()) }
    }

    fn is_strict(&self, target: &Target) -> bool {
        target.watchdog || self.stopping.is_some_and(|stopping| stopping.is_strict)
    }

    fn forecast(&mut self, commands: &[Command], target: &Target, is_sliceable: impl Fn(usize) -> bool) -> Forecast {
        let mut longest = WHOLE;
        if !self.is_strict(target) {
            // Slices would make a rival look slower than it is.
            let is_trial = self.stopping.and_then(|it| it.rivals_time).is_some_and(|it| it.as_secs_f64() <= WHOLE);
            for (index, command) in commands.iter().enumerate() {
                if let Operation::Launch(launch) = &command.operation
                    && (!is_sliceable(index) || is_trial && !self.kernels.contains_key(&key(launch)))
                    && self.wave(launch).is_none()
                {
                    self.record(launch, BRIEF_WAVE);
                }
            }
            longest = (WHOLE + UNRECORDED * commands.len() as f64).min(LONGEST_WHOLE);
        }
        let time: Option<f64> = commands.iter().map(|command| self.time(&command.operation, target)).sum();
        let whole = time.filter(|&time| time <= longest).map(|time| time + longest_copies(commands));
        let may_be_cut = self.is_strict(target) || (0..commands.len()).any(is_sliceable);
        Forecast { version: self.version, whole, may_be_cut }
    }

    /// The seconds that a wave of `launch` takes, if that is known.
    fn wave(&self, launch: &Launch) -> Option<f64> {
        let timed = self.kernels.get(&key(launch))?;
        let is_like = |(bits, &most): (u64, &u64)| bits / GROWTH <= most;
        scalars(launch).zip(&timed.scalars).all(is_like).then_some(timed.wave)
    }

    /// The seconds that `operation` spends in a kernel, if they are known.
    fn time(&self, operation: &Operation, target: &Target) -> Option<f64> {
        match operation {
            Operation::Launch(launch) if !operation.is_empty() => {
                Some(self.wave(launch)? * waves(&launch.grid, target) as f64)
            }
            _ => Some(0.0),
        }
    }

    fn record(&mut self, launch: &Launch, wave: f64) {
        self.version += 1;
        self.kernels.retain(|_, timed| timed.kernel.strong_count() > 0);
        let earlier = self.kernels.remove(&key(launch)).into_iter().flat_map(|timed| timed.scalars);
        let scalars = scalars(launch).zip(earlier.chain(std::iter::repeat(0))).map(|(a, b)| a.max(b)).collect();
        self.kernels.insert(key(launch), Timed { kernel: Arc::downgrade(&launch.kernel), wave, scalars });
    }
}

/// Submits a list that has launches. If it may be long, it is run in parts instead and waited for, and the result has
/// the timings of its commands. `is_sliceable` says which of them end with the ids of their first group, and
/// `last` keeps the list's forecast.
///
/// # Safety
/// As for [`crate::device::Queue::submit`].
pub unsafe fn submit(
    port: &mut Port,
    list: &mut CommandList,
    last: &mut Option<Forecast>,
    is_sliceable: impl Fn(usize) -> bool,
) -> Result<Option<Vec<Timing>>> {
    let (pace, target, commands) = (&mut port.pace, &port.context.device().info().target, list.commands());
    if target.watchdog || pace.stopping.is_some() {
        pace.check()?;
        let known = last.filter(|last| last.version == pace.version && !list.has_changed());
        let forecast = last.insert(known.unwrap_or_else(|| pace.forecast(commands, target, &is_sliceable)));
        let Some(time) = forecast.whole else {
            let (target, timings) = (target.clone(), vec![Timing::default(); commands.len()]);
            let run = Run { port, target, is_timed: list.is_timed(), start: Instant::now(), timings };
            return run.all(commands, is_sliceable).map(Some);
        };
        if forecast.may_be_cut || pace.allowed.is_some() {
            *pace.allowed.get_or_insert(WHOLE) += time;
        }
    }
    // SAFETY: the caller's promise.
    unsafe { port.submit(list) }.map(|()| None)
}

/// One run of a list in parts, whose memory the caller of [`submit`] vouches for.
struct Run<'a> {
    port: &'a mut Port,
    target: Target,
    is_timed: bool,
    start: Instant,
    timings: Vec<Timing>,
}

impl Run<'_> {
    fn all(mut self, commands: &[Command], is_sliceable: impl Fn(usize) -> bool) -> Result<Vec<Timing>> {
        self.port.pace.began.get_or_insert(self.start);
        self.port.wait()?;
        let (mut first, mut expected) = (0, 0.0);
        for (index, command) in commands.iter().enumerate() {
            let time = self.port.pace.time(&command.operation, &self.target).filter(|&time| time <= PART);
            if time.is_none_or(|time| expected + time > PART) {
                self.together(first, &commands[first..index], expected)?;
                (first, expected) = (index, 0.0);
            }
            if let (None, Operation::Launch(launch)) = (time, &command.operation) {
                self.in_slices(index, launch, is_sliceable(index))?;
                first = index + 1;
            }
            expected += time.unwrap_or(0.0);
        }
        self.together(first, &commands[first..], expected)?;
        Ok(self.timings)
    }

    /// Runs short commands, and corrects the times of their kernels if they did not take as long as `expected`.
    fn together(&mut self, first: usize, commands: &[Command], expected: f64) -> Result<()> {
        let taken = self.part(first, commands.iter().map(|command| command.operation.clone()))?;
        if expected > 0.0 {
            let error = expected.clamp(taken - longest_copies(commands), taken) / expected;
            let launched = |it: &Command| if let Operation::Launch(it) = &it.operation { Some(key(it)) } else { None };
            for key in commands.iter().filter_map(launched).collect::<rustc_hash::FxHashSet<_>>() {
                self.port.pace.kernels.entry(key).and_modify(|timed| timed.wave *= error);
            }
            self.port.pace.version += 1;
        }
        Ok(())
    }

    fn in_slices(&mut self, index: usize, launch: &Launch, is_sliceable: bool) -> Result<()> {
        let (known, all) = (self.port.pace.wave(launch), waves(&launch.grid, &self.target));
        let fitting = |wave: f64| ((PART / wave) as u64).max(1);
        let is_strict = self.port.pace.is_strict(&self.target);
        let (growth, first) = if is_strict { (GROWTH, all.div_ceil(FIRST_SLICES)) } else { (QUICK_GROWTH, all) };
        let most = known.map_or(first, fitting);
        let (mut allowed, mut done, mut slowest) = (known.map_or(1, fitting), 0, 0_f64);
        while done < groups(&launch.grid) {
            let mut slice = launch.clone();
            if is_sliceable {
                let wanted = allowed.saturating_mul(groups_in_wave(&launch.grid, &self.target));
                let (first, count) = next_box(launch.grid.groups, done, wanted);
                let ids = slice.slots.iter_mut().rev().zip(first.into_iter().rev());
                ids.for_each(|(slot, id)| *slot = Slot::Scalar(id.into()));
                slice.grid.groups = count;
            }
            let grid = slice.grid;
            let wave = self.part(index, std::iter::once(Operation::Launch(slice)))? / waves(&grid, &self.target) as f64;
            allowed = fitting(wave).min(allowed.saturating_mul(growth)).min(most);
            (done, slowest) = (done + groups(&grid), slowest.max(wave));
        }
        self.port.pace.record(launch, slowest);
        Ok(())
    }

    /// Runs what stands for the commands from `first` on, and gives the seconds that it took.
    fn part(&mut self, first: usize, operations: impl Iterator<Item = Operation>) -> Result<f64> {
        let (mut list, mut computes) = (CommandList::new(), false);
        list.set_timed(self.is_timed);
        for operation in operations {
            computes |= matches!(operation, Operation::Launch(_));
            list.push(operation);
        }
        if computes {
            self.port.pace.check()?;
        }
        let start = Instant::now();
        // SAFETY: the caller of `submit` vouches for the commands, whose order is a correct one.
        unsafe { self.port.submit(&mut list) }.and(self.port.wait())?;
        let taken = start.elapsed().as_secs_f64();
        let timings = if self.is_timed { self.port.timings(&mut list)? } else { Vec::new() };
        for (total, timing) in self.timings[first..].iter_mut().zip(timings) {
            if total.duration == 0 {
                total.start = (start - self.start).as_nanos() as u64 + timing.start;
            }
            total.duration += timing.duration;
        }
        Ok(taken)
    }
}

/// The first group and the size of the longest box of at most `wanted` groups that follows the first `done` of a grid.
fn next_box(grid: [u32; 3], done: u64, wanted: u64) -> ([u32; 3], [u32; 3]) {
    let strides = [1, u64::from(grid[0]), u64::from(grid[0]) * u64::from(grid[1])];
    let first = [0, 1, 2].map(|axis| (done / strides[axis] % u64::from(grid[axis])) as u32);
    let cut = (0..3).rfind(|&axis| done.is_multiple_of(strides[axis]) && strides[axis] <= wanted).unwrap_or(0);
    let along = (wanted / strides[cut]).min((grid[cut] - first[cut]).into()) as u32;
    let mut size = grid;
    size[cut..].fill(1);
    size[cut] = along;
    (first, size)
}

#[cfg(test)]
mod tests {
    use super::next_box;

    #[test]
    fn boxes_cover_a_grid_once_and_in_order() {
        for grid @ [width, height, depth] in [[7, 1, 1], [1, 5, 1], [1, 1, 4], [3, 4, 5], [6, 1, 2]] {
            for sizes in [[1, 1], [2, 5], [4, 13], [1, 30], [100, 100]] {
                let (mut seen, mut wanted) = (Vec::new(), sizes.into_iter().cycle());
                while seen.len() < (width * height * depth) as usize {
                    let (before, wanted) = (seen.len() as u64, wanted.next().unwrap());
                    let ([x, y, z], [columns, rows, layers]) = next_box(grid, before, wanted);
                    assert!(x + columns <= width && y + rows <= height && z + layers <= depth);
                    let starts = (z..z + layers).flat_map(|z| (y..y + rows).map(move |y| (z * height + y) * width));
                    seen.extend(starts.flat_map(|start| start + x..start + x + columns));
                    assert!((1..=wanted).contains(&(seen.len() as u64 - before)));
                }
                assert!(seen.into_iter().eq(0..width * height * depth));
            }
        }
    }
}
