//! One execution of a graph, written once and run many times.
//!
//! Stages on different devices overlap until one needs what another wrote. Nothing reaches the user's arrays until
//! every stage is known to have succeeded, unless no kernel can fail.

use super::Shared;
use super::arrays::Arrays;
use super::atomics;
use super::checkpoint::{self, Checkpoints};
use super::commands::StageTimes;
use super::failure::exception;
use super::journal::EventKind;
use super::port::PortId;
use super::residency::{Residency, StorageId, ViewId};
use super::seed::Seed;
use super::spec::{GraphOptions, GraphSpec};
use super::stage::{Route, Stage};
use super::storage::State;
use super::unit::Unit;
use super::usage::Usage;
use crate::device::{DeviceError, ErrorKind};
use crate::memory::zeroed_bytes;
use crate::{Error, Result};
use rustc_hash::FxHashSet;
use std::sync::Arc;

#[derive(Default)]
pub struct Script {
    stages: Vec<Stage>,
    is_current: bool,
    /// Whether the last execution ran to its end.
    has_succeeded: bool,
    is_timed: bool,
    gives_nothing: bool,
    /// The storages that the downloads bring back whole.
    returned: Vec<StorageId>,
    /// Arrays that should come back although no task here writes them: another graph may have.
    collected: Vec<ViewId>,
    /// Arrays that other threads may update atomically too.
    contended: Vec<ViewId>,
    /// Arrays of which only a part restarts, while the rest carries on from the device's contents.
    carried: Vec<ViewId>,
    /// The storages that the running execution has touched, with the state of what it found there and did not upload.
    at_stake: Vec<(StorageId, State)>,
    /// Only if an execution may have to start again.
    checkpoints: Option<Checkpoints>,
    kernel_times: Vec<StageTimes>,
    /// What kernels said in the last execution, with the positions of their units.
    pub notices: Vec<(usize, String)>,
}

impl Script {
    pub fn is_outdated(&self) -> bool {
        !self.is_current
    }

    /// Whether it cannot throw, and the host has nothing to do with it once it has been submitted.
    pub fn gives_nothing(&self) -> bool {
        self.gives_nothing
    }

    pub fn invalidate(&mut self) {
        self.is_current = false;
    }

    pub fn set_timed(&mut self, timed: bool) {
        self.is_timed = timed;
        for stage in &mut self.stages {
            stage.main.list.set_timed(timed);
            stage.commit.list.set_timed(timed);
        }
    }

    /// How long each unit's kernels took in the last timed execution.
    pub fn kernel_times(&self) -> &[StageTimes] {
        &self.kernel_times
    }

    /// Brings the launches of a unit up to date, after a change that kept the shape of its work.
    pub fn rewrite_calls(&mut self, residency: &Residency, arrays: &Arrays, position: usize, unit: &Unit) {
        let stage = self.stages.iter_mut().find(|stage| stage.units.contains(&position));
        self.is_current = self.is_current && stage.is_some_and(|s| s.rewrite_calls(residency, arrays, position, unit));
    }

    /// Must follow the last [`Script::rewrite_calls`], since new kernels may depend on each other in new ways.
    pub fn find_branches(&mut self, residency: &Residency, arrays: &Arrays, units: &[Unit]) {
        if self.is_current {
            self.stages.iter_mut().for_each(|stage| stage.find_branches(residency, arrays, units));
        }
    }

    /// Decides which tests the next execution leaves out. Returns whether that, and nothing else, outdates the script.
    pub fn review_verdicts(&mut self, residency: &Residency, may_keep: bool) -> bool {
        let may_keep = std::mem::take(&mut self.has_succeeded) && may_keep;
        let review = |changed, stage: &mut Stage| stage.verdicts.review(residency, may_keep) | changed;
        let has_changed = self.is_current && self.stages.iter_mut().fold(false, review);
        self.is_current &= !has_changed;
        has_changed
    }

    /// Allocates what the units need and writes their commands. Lists that come out the same keep their recordings.
    pub fn write(
        &mut self,
        shared: &mut Shared,
        (arrays, units): (&Arrays, &[Unit]),
        options: &GraphOptions,
        keeps_verdicts: bool,
    ) -> Result<()> {
        let runs: Vec<&[Unit]> = units.chunk_by(|a, b| a.shape.port == b.shape.port).collect();
        let ports = || runs.iter().map(|run| run[0].shape.port);
        if !self.stages.iter().map(|stage| stage.port).eq(ports()) {
            self.stages = ports().map(Stage::new).collect();
        }
        let mut usages = Usage::of_graph(&mut shared.residency, arrays, &runs)?;
        usages.retain(|_| !runs.is_empty());
        let travelling = usages.iter().flat_map(|usage| &usage.uploads).map(|&position| &arrays.entries[position]);
        let views = travelling.map(|entry| (entry, shared.residency.view(entry.view)));
        self.contended = views.clone().filter(|(_, view)| view.pending().is_some()).map(|(it, _)| it.view).collect();
        let partial = views.filter(|(_, view)| view.seed.as_ref().is_some_and(Seed::is_partial));
        self.carried = partial.filter(|(entry, _)| !entry.modes.upload_always).map(|(entry, _)| entry.view).collect();
        let may_end_early = options.is_stoppable || units.iter().any(|unit| unit.work.can_fail);
        let is_sure = runs.len() == 1 && self.contended.is_empty() && !may_end_early;

        // Arrays that travel together are allocated together, so that one copy can take them.
        usages.sort_by_key(|usage| (usage.uploads.is_empty(), usage.uploads.is_empty() == usage.downloads.is_empty()));
        for usage in &usages {
            for &(stage, _) in &usage.stages {
                let (port, start) = (self.stages[stage].port, shared.journal.now());
                let may_skip_copies = [!options.observed, !options.observed && is_sure];
                let placement = usage.placement(shared, &shared.ports[port].context, arrays, may_skip_copies);
                if shared.residency.place(&mut shared.ports, usage.storage, port, placement)? {
                    let bytes = shared.residency.reported_bytes(usage.storage);
                    shared.journal.record_bytes(EventKind::Allocate, start, bytes);
                }
            }
        }
        let mut first_unit = 0;
        for (index, stage) in self.stages.iter_mut().enumerate() {
            stage.units = first_unit..first_unit + runs[index].len();
            first_unit = stage.units.end;
            stage.choose_transfers(shared, arrays, &usages, index);
            if !keeps_verdicts {
                stage.verdicts.renew(&shared.residency, arrays, units, stage.units.clone())?;
            }
            stage.write(shared, arrays, units, is_sure)?;
        }

        let returned = usages.iter().filter(|usage| usage.is_covered_by(&usage.downloads, &shared.residency, arrays));
        self.returned = returned.map(|usage| usage.storage).collect();
        let mut collect: Vec<bool> = arrays.entries.iter().map(|entry| entry.modes.download_always).collect();
        usages.iter().flat_map(|usage| &usage.downloads).for_each(|&position| collect[position] = false);
        let collected = arrays.entries.iter().zip(collect).filter(|(entry, collect)| *collect && entry.info().writable);
        self.collected = collected.map(|(entry, _)| entry.view).collect();
        // A CPU driver gains nothing, and must not be running when the process exits.
        let is_apart = |stage: &Stage| !shared.ports[stage.port].context.device().info().shares_host_memory;
        self.gives_nothing = is_sure
            && self.collected.is_empty()
            && self.stages.iter().all(|stage| stage.downloads.is_empty() && stage.lets_go_of_host() && is_apart(stage));
        let may_restart = !self.contended.is_empty() || units.iter().any(checkpoint::may_restart);
        self.checkpoints = may_restart.then(Checkpoints::default);
        self.is_current = true;
        Ok(())
    }

    /// Returns false, having given the host nothing, if its atomic updates conflict with another thread's.
    pub fn run(
        &mut self,
        shared: &mut Shared,
        (arrays, units): (&Arrays, &[Unit]),
        graph: (usize, &GraphSpec),
        waits: bool,
    ) -> Result<bool> {
        self.at_stake.clear();
        self.notices.clear();
        self.checkpoints.iter_mut().for_each(Checkpoints::begin);
        self.carried.iter().try_for_each(|&view| shared.residency.carry(&mut shared.ports, view))?;
        if self.stages.is_empty() {
            stash_uploads(&mut shared.residency, arrays)?;
        }
        if self.is_timed {
            self.kernel_times = vec![Vec::new(); units.len()];
        }
        let started = (0..self.stages.len()).try_for_each(|index| self.start(shared, units, index));
        if started.is_ok() && !waits {
            shared.ports[self.stages[0].port].is_behind = true;
            arrays.entries.iter().for_each(|entry| shared.residency.mark_run(entry.view));
            return Ok(true);
        }
        let finished = started.and(shared.settle());
        let outcome = finished.and_then(|()| self.check(shared, units, graph.0));
        if let Err(error) = outcome {
            let error = self.abandon(&mut shared.residency, (arrays, units), error, graph.1);
            if matches!(&error, Error::Thrown(thrown) if checkpoint::restarts(thrown.site())) {
                self.roll_back(shared)?;
            }
            return Err(error);
        }
        arrays.entries.iter().for_each(|entry| shared.residency.mark_run(entry.view));
        self.is_current &= !self.stages.iter().any(|stage| stage.is_provisional);
        if !self.commit(shared).map_err(warn_of_partial_download)? {
            self.roll_back(shared)?;
            return Ok(false);
        }
        if self.is_timed {
            for Stage { port, main, commit, .. } in &mut self.stages {
                for commands in [main, commit] {
                    commands.account(
                        &mut shared.ports[*port],
                        &mut shared.journal,
                        units,
                        (&mut self.kernel_times, 1),
                    )?;
                }
            }
        }
        self.has_succeeded = true;
        Ok(true)
    }

    fn roll_back(&mut self, shared: &mut Shared) -> Result<()> {
        self.checkpoints.iter_mut().try_for_each(|saved| saved.restore(&mut shared.residency, &mut shared.ports))
    }

    fn start(&mut self, shared: &mut Shared, units: &[Unit], index: usize) -> Result<()> {
        let stage = &mut self.stages[index];
        stage.needs.iter().try_for_each(|&storage| provide(shared, storage, stage.port))?;
        for change in &stage.changes {
            let is_first = || !self.at_stake.iter().any(|(storage, _)| *storage == change.storage);
            if let Some(saved) = self.checkpoints.as_mut().filter(|_| change.written && !change.uploaded && is_first())
            {
                saved.save(&shared.residency, &mut shared.ports, change.storage, stage.port)?;
            }
            let storage = shared.residency.storage_mut(change.storage);
            let is_unseen = !change.uploaded && matches!(storage.state, State::Newer | State::Lost(_));
            let is_here = storage.replica_mut(stage.port).current;
            let found = match &storage.state {
                _ if change.uploaded => State::Empty,
                State::Newer if !is_here => State::Lost(Arc::default()),
                State::Shared if !is_here => State::Empty,
                state => state.clone(),
            };
            self.at_stake.push((change.storage, found));
            storage.changed_on(stage.port, if change.written || is_unseen { State::Newer } else { State::Shared });
        }
        for upload in &stage.uploads {
            match (upload.route, &mut stage.mailbox) {
                (Route::Mailbox(offset), Some(mailbox)) => {
                    let view = shared.residency.view_mut(upload.view);
                    // SAFETY: only this stage's commands use its mailbox, and they have not been submitted.
                    view.read(0, unsafe { mailbox.slice(offset, view.info().bytes) })?;
                }
                // SAFETY: only this graph's commands use the memory, and they have finished.
                (Route::Private(memory), _) => unsafe {
                    let view = shared.residency.view_mut(upload.view);
                    view.read(0, std::slice::from_raw_parts_mut(memory.as_ptr(), view.info().bytes))?;
                },
                (Route::ByHost, _) => shared.upload(upload.view, stage.port)?,
                _ => {}
            }
        }
        let port = &mut shared.ports[stage.port];
        stage.failures.iter_mut().try_for_each(|failures| failures.clear(port))?;
        let kernel_times = self.is_timed.then_some(&mut self.kernel_times[..]);
        // SAFETY: the script was written for the memory that the plan now has, and the plan waits for its queues
        // before it changes either, or touches what they use.
        unsafe { stage.rounds.run(port, &mut shared.journal, units, kernel_times) }?;
        // SAFETY: the same.
        unsafe { stage.main.submit(port, &shared.journal) }
    }

    /// Throws what the first kernel to fail threw. All queues must be idle.
    fn check(&mut self, shared: &Shared, units: &[Unit], graph: usize) -> Result<()> {
        let mut first = None;
        for records in self.stages.iter_mut().filter_map(|stage| stage.failures.as_mut()) {
            // SAFETY: the execution has finished.
            unsafe {
                first = first.or(records.take());
                records.take_notices(units, &mut self.notices);
            }
        }
        for (unit, notice) in &self.notices {
            if units[*unit].family.as_ref().is_some_and(|family| family.is_new_notice(notice)) {
                shared.host.notice(notice)?;
            }
        }
        let Some((unit, failure)) = first else { return Ok(()) };
        Err(exception(graph, &units[unit], &failure).map_or_else(
            || {
                let device = shared.ports[units[unit].shape.port].context.device().info().label();
                DeviceError::new(ErrorKind::Failed, &device, "a kernel left a damaged failure record").into()
            },
            |thrown| Error::Thrown(Box::new(thrown)),
        ))
    }

    /// Distrusts what a failed execution may have written. Where the host has the contents, they are uploaded again.
    fn abandon(
        &mut self,
        residency: &mut Residency,
        (arrays, units): (&Arrays, &[Unit]),
        error: Error,
        spec: &GraphSpec,
    ) -> Error {
        let failure = match &error {
            Error::Thrown(thrown) => {
                let place = thrown
                    .source
                    .stack(thrown.site().loc)
                    .next()
                    .map(|frame| format!(" at {frame}"))
                    .unwrap_or_default();
                format!("task {}.{} threw {}{place}", spec.name, spec.task_names[thrown.task], thrown.site().exception)
            }
            other => format!("task graph {} failed: {other}", spec.name),
        };
        let lost = State::Lost(failure.into());
        // On one device, the units before the one that threw have finished, and generated ones after it did nothing.
        let failed = match (&error, &self.stages[..]) {
            (Error::Thrown(thrown), [_]) if !units.iter().any(Unit::is_prebuilt) => {
                units.iter().position(|unit| unit.shape.tasks.contains(&thrown.task))
            }
            _ => None,
        };
        let written_by = |units: &[Unit]| -> FxHashSet<StorageId> {
            let buffers = units.iter().flat_map(|unit| unit.arrays.iter().zip(&unit.work.access));
            let written = buffers.filter(|(_, access)| access.written);
            written.map(|(&array, _)| residency.view(arrays.entries[array].view).storage).collect()
        };
        let written = failed.map(|failed| (written_by(&units[..failed]), written_by(&units[failed..=failed])));
        // What the first stage to touch a storage found is what counts.
        for (id, found) in self.at_stake.iter().rev() {
            let is_whole = written.as_ref().is_some_and(|(_, partly)| !partly.contains(id));
            let is_untouched = is_whole && written.as_ref().is_some_and(|(wholly, _)| !wholly.contains(id));
            let storage = residency.storage_mut(*id);
            match found {
                State::Shared if is_untouched => storage.state = State::Shared,
                State::Newer if is_whole => {}
                State::Empty | State::Shared => storage.discard(State::Empty),
                State::Newer | State::Lost(_) => storage.discard(lost.clone()),
            }
        }
        if self.stages.iter().any(|stage| stage.writes_host) { warn_of_partial_download(error) } else { error }
    }

    fn commit(&mut self, shared: &mut Shared) -> Result<bool> {
        if !self.contended.is_empty() {
            self.stages
                .iter_mut()
                .try_for_each(|stage| stage.deliver(shared, |view| self.contended.contains(&view)))?;
            if !atomics::hand_over(&shared.residency, &self.contended)? {
                return Ok(false);
            }
        }
        for stage in &mut self.stages {
            let port = &mut shared.ports[stage.port];
            // SAFETY: as in `start`; nothing touches the arrays before the wait.
            unsafe { stage.commit.submit(port, &shared.journal) }.and(port.wait())?;
            stage.deliver(shared, |view| !self.contended.contains(&view))?;
        }
        self.returned.iter().for_each(|&storage| shared.residency.storage_mut(storage).state = State::Shared);
        for &view in &self.collected {
            if !matches!(shared.residency.storage_of(view).state, State::Empty | State::Shared) {
                shared.download(view, (0, shared.residency.view(view).info().bytes))?;
            }
        }
        Ok(true)
    }
}

/// A graph with no task has no device. What it uploads for other graphs waits in host memory until one needs it.
fn stash_uploads(residency: &mut Residency, arrays: &Arrays) -> Result<()> {
    for entry in &arrays.entries {
        let (id, storage) = (residency.view(entry.view).storage, residency.storage_of(entry.view));
        if entry.modes.upload_always || (storage.state == State::Empty && entry.modes.consumed.is_none()) {
            let mut contents = zeroed_bytes(storage.bytes)?;
            for view in storage.views.clone() {
                let view = residency.view_mut(view);
                if !view.mapped && view.array.is_alive() {
                    view.read(0, &mut contents[view.offset..][..view.info().bytes])?;
                }
            }
            residency.storage_mut(id).discard(State::Shared);
            residency.storage_mut(id).stash = Some(contents);
        }
    }
    Ok(())
}

/// Makes sure that a storage's contents are on a device.
pub fn provide(shared: &mut Shared, id: StorageId, port: PortId) -> Result<()> {
    let storage = shared.residency.storage_mut(id);
    if storage.replica_mut(port).current {
        return Ok(());
    }
    storage.check_not_lost()?;
    if storage.has_contents() {
        return storage.migrate(&mut shared.ports, port);
    }
    for view in storage.views.clone() {
        if !shared.residency.view(view).mapped && shared.residency.view(view).array.is_alive() {
            shared.upload(view, port)?;
        }
    }
    shared.residency.storage_mut(id).changed_on(port, State::Shared);
    Ok(())
}

pub fn warn_of_partial_download(mut error: Error) -> Error {
    if let Error::Device(error) = &mut error {
        error.cause += ". The download did not finish, so the graph's output arrays may be partly updated";
    }
    error
}
