//! Keeps one graph ready to run, redoing only what a change has made out of date.
//!
//! From the most work to the least: new code or arrays form the units again; a new variant writes the script again;
//! new scalars or grids rewrite single commands; and with no change, the script runs as it is.

use super::Shared;
use super::arrangement::{self, Arrangements};
use super::arrays::Arrays;
use super::atomics;
use super::batch;
use super::chain::Link;
use super::fusion;
use super::intermediates::{self, Debt};
use super::pace::Stopping;
use super::report::Reporter;
use super::residency::{Residency, ViewId};
use super::script::Script;
use super::sequential;
use super::spec::{GraphOptions, GraphSpec};
use super::storage::State;
use super::tuner::Tuner;
use super::unit::{Task, Unit};
use crate::compile::in_parallel;
use crate::host::{Binding, HostArray, Memory};
use crate::{Error, Result};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::time::Instant;
use updraft_outline::Grid;

pub struct Graph {
    index: usize,
    pub spec: GraphSpec,
    pub options: GraphOptions,
    tasks: Vec<Task>,
    pub arrays: Arrays,
    arrangements: Arrangements,
    /// Arrays at either end of a mapped region, which are held even if no task uses them.
    mapped: Vec<Arc<dyn HostArray>>,
    units: Vec<Unit>,
    script: Script,
    tuner: Tuner,
    pub link: Link,
    reporter: Reporter,
    /// The residency's version when the arrays were last held, unless something else has outdated them since.
    laid_out: Option<u64>,
    /// The tasks whose scalars or grid have changed.
    touched: Vec<usize>,
    has_outdated_units: bool,
    /// Whether a unit would be better off on the JVM if one of its loops failed its test.
    may_leave: bool,
    /// What each unit that may skip stores left out when it last ran. They are due after a successful execution.
    debts: Vec<(usize, Option<Debt>)>,
    are_debts_due: bool,
    stores_everything: bool,
}

impl Graph {
    pub fn new(index: usize, spec: GraphSpec) -> Self {
        Self {
            index,
            tasks: spec.task_names.iter().map(|_| Task::default()).collect(),
            spec,
            options: GraphOptions::default(),
            arrays: Arrays::default(),
            arrangements: Arrangements::default(),
            mapped: Vec::new(),
            units: Vec::new(),
            script: Script::default(),
            tuner: Tuner::default(),
            link: Link::default(),
            reporter: Reporter::default(),
            laid_out: None,
            touched: Vec::new(),
            has_outdated_units: false,
            may_leave: false,
            debts: Vec::new(),
            are_debts_due: false,
            stores_everything: false,
        }
    }

    pub fn invalidate(&mut self) {
        self.laid_out = None;
    }

    pub fn set_grid(&mut self, task: usize, grid: Option<Grid>) {
        // Whether a task has a grid decides whether it can be fused.
        if std::mem::replace(&mut self.tasks[task].grid, grid).is_some() != grid.is_some() {
            self.invalidate();
        }
        self.touched.push(task);
    }

    pub fn keep_mapped(&mut self, array: &Arc<dyn HostArray>) {
        if !self.mapped.iter().any(|known| known.info().key == array.info().key) {
            self.mapped.push(array.clone());
        }
        self.invalidate();
    }

    /// How its next execution can be stopped.
    pub fn stopping(&self) -> Option<Stopping> {
        let (is_strict, rivals_time) = (self.options.is_stoppable, self.tuner.time_to_beat());
        self.options.stop.map(|must_stop| Stopping { must_stop, is_strict, rivals_time })
    }

    /// Drops the commands and the memory that only they use.
    pub fn drop_script(&mut self) {
        self.script = Script::default();
        self.arrangements.forget_use();
        self.are_debts_due = false;
    }

    /// Whether the last execution may have left out any stores.
    pub fn has_debts(&self) -> bool {
        self.are_debts_due && !self.debts.is_empty()
    }

    /// Whether the last execution left out the stores to an array.
    pub fn owes(&self, view: ViewId) -> bool {
        let mut owed = self.debts.iter().filter_map(|(_, debt)| debt.as_ref()).flat_map(|debt| &debt.arrays);
        self.are_debts_due && owed.any(|&array| self.arrays.entries[array].view == view)
    }

    /// Makes up for the stores that the last execution left out, and leaves out none in future.
    pub fn store_intermediates(&mut self, shared: &mut Shared) -> Result<()> {
        for (unit, debt) in self.debts.iter().filter(|_| self.are_debts_due) {
            if let Some(debt) = debt.as_ref().filter(|debt| !debt.arrays.is_empty()) {
                intermediates::repay(shared, &self.arrays, &self.tasks, &self.units[*unit], debt)?;
                (self.stores_everything, self.laid_out) = (true, None);
            }
        }
        self.are_debts_due = false;
        Ok(())
    }

    pub fn needs_layout(&self, residency: &Residency) -> bool {
        self.laid_out != Some(residency.version) || self.arrays.has_new_source(residency)
    }

    /// Compiles what is missing, for tasks that have just been read. No array is allocated or copied.
    pub fn prepare(&mut self, shared: &mut Shared) -> Result<()> {
        shared.journal.graph = self.options.observed.then_some(self.index);
        if self.needs_layout(&shared.residency) {
            self.lay_out(shared)?;
        }
        for task in self.touched.drain(..) {
            let unit = self.units.partition_point(|unit| unit.shape.tasks.end <= task);
            self.units[unit].set_values(&self.tasks);
            self.has_outdated_units |= self.units[unit].outdated;
        }
        if self.has_outdated_units {
            let started = Instant::now();
            self.update_units(shared)?;
            self.has_outdated_units = false;
            self.tuner.charge(started.elapsed());
        }
        Ok(())
    }

    /// Runs a graph that has just been prepared.
    pub fn run(&mut self, shared: &mut Shared, is_mid_chain: bool) -> Result<()> {
        shared.residency.runs += 1;
        self.are_debts_due = false;
        self.arrangements.freeze(shared)?;
        if let Some(batch_bytes) = batch::size(&self.options, &self.arrays) {
            shared.settle()?;
            return batch::run(shared, (&self.arrays, &self.units), &self.options, batch_bytes);
        }
        let is_tuned = shared.flags.tuning && !self.options.observed;
        // A rival runs its tests, so the kernels that it is compared with must do so too.
        let keeps_verdicts = self.script.review_verdicts(&shared.residency, !is_tuned || self.tuner.is_done());
        if self.script.is_outdated() {
            shared.settle()?;
            self.link = Link::default();
            let started = Instant::now();
            let mut written = self.script.write(shared, (&self.arrays, &self.units), &self.options, keeps_verdicts);
            // The host's collector knows nothing of device memory, so it may have had no reason to run.
            if matches!(written, Err(Error::OutOfMemory(_))) {
                shared.host.collect_garbage()?;
                shared.residency.release_dead();
                written = self.script.write(shared, (&self.arrays, &self.units), &self.options, false);
            }
            shared.residency.drop_spare_memory();
            written?;
            self.tuner.charge(started.elapsed());
        }
        let may_return_early = is_mid_chain && !self.options.observed && self.script.gives_nothing();
        let is_measured = is_tuned && self.tuner.wants_waits();
        let waits = is_measured || !(may_return_early && self.link.is_short());
        let is_clocked = waits && (is_measured || may_return_early || self.may_leave);
        if is_clocked {
            shared.settle()?;
        }
        let started = is_clocked.then(|| shared.host.now());
        self.script.set_timed(self.options.observed || self.tuner.wants_timings());
        if !atomics::retrying(|| self.script.run(shared, (&self.arrays, &self.units), (self.index, &self.spec), waits))?
        {
            return Err(Error::Refused(format!(
                "Cannot run {} on a device: other threads keep changing a value that it updates atomically.",
                self.units[0].name()
            )));
        }
        let elapsed = started.map(|at| shared.host.now() - at);
        match elapsed {
            Some(time) => self.link.waited(time),
            None if !waits => self.link.left_running(shared),
            None => {}
        }
        for (position, notice) in self.script.notices.iter().filter(|_| self.may_leave) {
            if sequential::judge(shared, &self.units[*position], notice, elapsed.unwrap_or_default()) {
                (self.units[*position].outdated, self.has_outdated_units) = (true, true);
            }
        }
        for (position, debt) in &mut self.debts {
            let unit = &self.units[*position];
            if debt.as_ref().is_none_or(|debt| debt.arguments != unit.arguments) {
                *debt =
                    Some(Debt { arguments: unit.arguments.clone(), arrays: intermediates::skipped(unit).collect() });
            }
        }
        self.are_debts_due = true;
        self.arrangements.note_use(&shared.residency);
        if is_tuned {
            self.has_outdated_units |=
                self.tuner.finish(elapsed.unwrap_or_default(), &mut self.units, self.script.kernel_times());
        }
        Ok(())
    }

    /// Reads what may have changed. Returns whether a task has other code or other arrays.
    pub fn read_tasks(&mut self, shared: &mut Shared) -> Result<bool> {
        shared.journal.graph = self.options.observed.then_some(self.index);
        let repacks = self.arrangements.check(shared)?;
        let is_rebound = self.refresh(shared, repacks)?;
        if is_rebound && shared.packs_objects {
            // New code may pack more of the objects, and an array that comes back into use has not been watched.
            let buffers = self.tasks.iter().flat_map(|task| &task.binding).flat_map(|binding| &binding.buffers);
            let objects: FxHashSet<_> = buffers.map(|buffer| buffer.array.info().key.object).collect();
            let before = shared.residency.rearrangements;
            arrangement::unpack_rearranged(shared, |object| objects.contains(&object))?;
            if shared.residency.rearrangements != before {
                self.refresh(shared, true)?;
            }
        }
        Ok(is_rebound)
    }

    fn refresh(&mut self, shared: &mut Shared, repacks: bool) -> Result<bool> {
        let (mut since, mut is_rebound) = (shared.journal.now(), false);
        self.spec.tasks.refresh(repacks, &mut |index, binding| {
            let task = &mut self.tasks[index];
            if task.binding.as_ref().is_some_and(|old| differs_only_in_scalars(old, &binding)) {
                self.touched.push(index);
            } else {
                (self.laid_out, is_rebound) = (None, true);
                shared.packs_objects |= binding.buffers.iter().any(|it| it.array.info().memory == Memory::Packed);
            }
            task.binding = Some(binding);
            let now = shared.journal.now();
            task.translation_time = now - std::mem::replace(&mut since, now);
        })?;
        Ok(is_rebound)
    }

    /// Brings back what only the device has of each packed array whose elements the tasks now take one by one. The
    /// host's objects are the only way from one form to the other.
    pub fn unpack(&mut self, shared: &mut Shared) -> Result<()> {
        let buffers = self.tasks.iter().flat_map(|task| &task.binding).flat_map(|binding| &binding.buffers);
        let in_use: FxHashSet<_> = buffers.clone().map(|buffer| &buffer.array.info().key).collect();
        let left = self.arrays.entries.iter().filter(|entry| !in_use.contains(&entry.info().key));
        for packed in left.filter(|entry| entry.info().memory == Memory::Packed) {
            let whole = packed.info().key.object;
            let mut elements = buffers.clone().filter(|buffer| buffer.owners.contains(&whole)).peekable();
            if elements.peek().is_some() && shared.residency.storage_of(packed.view).state == State::Newer {
                shared.download(packed.view, (0, packed.info().bytes))?;
                elements.for_each(|element| shared.residency.outdate(&element.array.info().key));
            }
        }
        Ok(())
    }

    fn lay_out(&mut self, shared: &mut Shared) -> Result<()> {
        shared.settle()?;
        self.store_intermediates(shared)?;
        self.laid_out = None;
        self.script.invalidate();
        let bindings = self.tasks.iter().map(Task::binding);
        (self.arrays, self.arrangements) = Default::default();
        self.arrays = Arrays::hold(shared, (self.index, &self.spec), bindings, &self.mapped)?;
        self.arrangements = Arrangements::of(shared, &self.arrays);
        self.check_memory_limit()?;
        let mut old = std::mem::take(&mut self.units).into_iter().peekable();
        let mut shapes = fusion::form_units(shared, &self.options, &self.tasks, &self.arrays);
        if !self.stores_everything && self.options.batch_bytes.is_none() {
            intermediates::mark(shared, &self.arrays, &mut shapes);
        }
        let may_skip = (0..shapes.len()).filter(|&position| !shapes[position].0.recipe.options.discard.is_empty());
        self.debts = may_skip.map(|position| (position, None)).collect();
        for (shape, positions) in shapes {
            while old.next_if(|unit| unit.shape.tasks.start < shape.tasks.start).is_some() {}
            let mut unit = old.next_if(|unit| unit.shape.is(&shape)).unwrap_or_else(|| Unit::new(shape));
            unit.set_arrays(positions, &self.arrays, &shared.residency);
            unit.set_values(&self.tasks);
            self.units.push(unit);
        }
        self.touched.clear();
        self.has_outdated_units = true;
        self.laid_out = Some(shared.residency.version);
        Ok(())
    }

    fn check_memory_limit(&self) -> Result<()> {
        let Some(limit) = self.options.memory_limit else { return Ok(()) };
        let sizes = self.arrays.entries.iter().map(|entry| entry.info().reported_bytes());
        let needed: u64 = sizes.map(|bytes| bytes.min(self.options.batch_bytes.unwrap_or(bytes))).sum();
        if needed <= limit {
            return Ok(());
        }
        Err(Error::OverLimit(format!(
            "The arrays of task graph {} take {needed} bytes, and the plan's memory limit is {limit}. \
             Raise it with withMemoryLimit(), or split the work with withBatch().",
            self.spec.name
        )))
    }

    fn update_units(&mut self, shared: &mut Shared) -> Result<()> {
        let generated = self.units.iter_mut().filter(|unit| unit.outdated && !unit.is_prebuilt());
        let misses: Vec<_> = generated.filter_map(|unit| (!unit.find_variant()).then_some(unit)).collect();
        if !misses.is_empty() {
            self.tuner.reopen();
        }
        in_parallel(misses, Unit::compile_variant)?;
        if shared.flags.may_fall_back {
            let mut outdated = self.units.iter().filter(|unit| unit.outdated);
            outdated.try_for_each(|unit| sequential::stay_on_device(shared, unit))?;
            self.may_leave = self.units.iter().any(sequential::may_leave);
        }
        let outdated = self.units.iter_mut().filter(|unit| unit.outdated && shared.flags.tuning);
        if outdated.filter_map(|unit| (!unit.follow_sizes()).then_some(())).count() > 0 {
            self.tuner.reopen();
        }
        for stage in self.units.chunk_by_mut(|a, b| a.shape.port == b.shape.port) {
            let mut follows_failure = false;
            for unit in stage {
                if unit.outdated {
                    unit.bind()?;
                }
                unit.outdated |= std::mem::replace(&mut unit.follows_failure, follows_failure) != follows_failure;
                follows_failure |= unit.can_fail();
            }
        }
        let outdated = self.units.iter().filter(|unit| unit.outdated);
        Unit::build_kernels(outdated.map(|unit| (unit, &*unit.bound.dispatches)))?;
        for (position, unit) in self.units.iter_mut().enumerate().filter(|(_, unit)| unit.outdated) {
            let work = unit.new_work(&self.tasks)?;
            let old = std::mem::replace(&mut unit.work, work);
            if old.has_shape_of(&unit.work) {
                self.script.rewrite_calls(&shared.residency, &self.arrays, position, unit);
            } else {
                self.script.invalidate();
            }
            unit.outdated = false;
        }
        self.script.find_branches(&shared.residency, &self.arrays, &self.units);
        self.reporter.report(shared, (&self.spec, &self.options), &mut self.tasks, &mut self.units)
    }
}

fn differs_only_in_scalars(old: &Binding, new: &Binding) -> bool {
    old.code.is(&new.code) && std::iter::zip(&old.buffers, &new.buffers).all(|(a, b)| Arc::ptr_eq(&a.array, &b.array))
}
