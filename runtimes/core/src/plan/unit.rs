//! What is compiled as a whole: one task, or a run of element-wise tasks that are fused.

use super::arrays::Arrays;
use super::port::PortId;
use super::residency::Residency;
use crate::compile::{Family, Part, Recipe, Variant, Work, in_parallel};
use crate::host::{Binding, TaskCode};
use crate::{Context, Result};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use updraft_ir::{Function, Scalar, Site};
use updraft_outline::{Arguments, Bound, BufferFacts, Dispatch, Grid};

/// The alignment that lets kernels use their widest loads.
const VECTOR_BYTES: usize = 16;

/// A task as its graph last saw it.
#[derive(Default)]
pub struct Task {
    pub binding: Option<Binding>,
    pub grid: Option<Grid>,
    /// How long its binding took to get, until that is reported.
    pub translation_time: Duration,
}

impl Task {
    pub fn binding(&self) -> &Binding {
        self.binding.as_ref().expect("tasks are read before they are compiled")
    }
}

/// All that decides which family a unit belongs to.
#[derive(Clone)]
pub struct Shape {
    pub tasks: Range<usize>,
    pub port: PortId,
    pub context: Arc<Context>,
    pub recipe: Recipe,
    /// Each task's code, and the unit's position for each of its buffers.
    pub members: Vec<(TaskCode, Vec<usize>)>,
}

impl Shape {
    pub fn is(&self, other: &Shape) -> bool {
        (&self.tasks, self.port, &self.recipe) == (&other.tasks, other.port, &other.recipe)
            && std::iter::zip(&self.members, &other.members).all(|(a, b)| a.0.is(&b.0) && a.1 == b.1)
    }

    fn functions(&self) -> impl Iterator<Item = (&Arc<Function>, &[usize])> {
        self.members.iter().filter_map(|(code, positions)| match code {
            TaskCode::Translated(function) => Some((function, &**positions)),
            TaskCode::Prebuilt(_) | TaskCode::Library(_) => None,
        })
    }

    fn function(&self) -> Arc<Function> {
        match &self.functions().collect::<Vec<_>>()[..] {
            [(only, _)] => Arc::clone(only),
            many => {
                let parts: Vec<_> = many.iter().map(|&(function, positions)| (&**function, positions)).collect();
                Arc::new(updraft_outline::concatenate(&parts))
            }
        }
    }
}

pub struct Unit {
    pub shape: Shape,
    /// The position among the graph's arrays of each buffer.
    pub arrays: Vec<usize>,
    pub arguments: Arguments,
    pub family: Option<Arc<Family>>,
    pub variant: Option<Arc<Variant>>,
    pub bound: Bound,
    /// Whether a kernel before this unit's, on the same device, can fail.
    pub follows_failure: bool,
    pub work: Work,
    /// Whether `work` no longer matches the arguments.
    pub outdated: bool,
    /// How often its scalars or grid have changed since the tuner last asked.
    pub changes: u32,
    /// How long finding the variant took, until that is reported.
    pub compile_time: Duration,
}

impl Unit {
    pub fn new(shape: Shape) -> Self {
        let (arrays, arguments, bound, work, compile_time) = Default::default();
        Self {
            shape,
            arrays,
            arguments,
            family: None,
            variant: None,
            bound,
            follows_failure: false,
            work,
            outdated: true,
            changes: 0,
            compile_time,
        }
    }

    pub fn name(&self) -> &str {
        self.shape.members[0].0.name()
    }

    /// Its first task, and that task's method with the simple name of its class, as events name them.
    pub fn label(&self) -> (usize, String) {
        let frames = self.shape.functions().take(1).flat_map(|(function, _)| function.source.locs.values());
        let class =
            frames.filter(|frame| *frame.method == *self.name()).find_map(|frame| frame.class.rsplit('.').next());
        (self.shape.tasks.start, class.into_iter().chain([self.name()]).collect::<Vec<_>>().join("."))
    }

    /// Whether its code is a user's kernel or a library's, and so knows nothing of failures.
    pub fn is_prebuilt(&self) -> bool {
        self.shape.functions().next().is_none()
    }

    /// Takes the graph's arrays at `positions` as its buffers.
    pub fn set_arrays(&mut self, positions: Vec<usize>, arrays: &Arrays, residency: &Residency) {
        let views: Vec<_> = positions.iter().map(|&position| residency.view(arrays.entries[position].view)).collect();
        let mut facts: Vec<_> = (views.iter())
            .map(|view| BufferFacts { aligned: view.offset.is_multiple_of(VECTOR_BYTES), ..BufferFacts::default() })
            .collect();
        // Buffers of one storage are one class, even if they only overlap through a third.
        let mut first_in_storage = rustc_hash::FxHashMap::default();
        for (position, view) in views.iter().enumerate() {
            let first = *first_in_storage.entry(view.storage).or_insert(position);
            if first != position {
                (facts[first].alias_class, facts[position].alias_class) = (Some(first as u32), Some(first as u32));
                facts[position].alias_offset = view.offset as i64 - views[first].offset as i64;
            }
        }
        self.outdated |= facts != self.arguments.buffers || self.is_prebuilt();
        (self.arguments.buffers, self.arrays) = (facts, positions);
    }

    /// Takes the scalars and the grid that its tasks now have.
    pub fn set_values(&mut self, tasks: &[Task]) {
        let tasks = &tasks[self.shape.tasks.clone()];
        let types = self.shape.functions().flat_map(|(function, _)| &function.params);
        let bits = tasks.iter().flat_map(|task| &task.binding().scalars);
        let scalars: Vec<_> = types.zip(bits).map(|(&ty, &bits)| Scalar::from_bits(ty, bits)).collect();
        let differ = (&scalars, tasks[0].grid) != (&self.arguments.scalars, self.arguments.grid);
        (self.outdated, self.changes) = (self.outdated | differ, self.changes.saturating_add(differ.into()));
        self.outdated |= self.is_prebuilt();
        (self.arguments.scalars, self.arguments.grid) = (scalars, tasks[0].grid);
    }

    /// Finds a variant for the arguments without compiling, if that is possible.
    pub fn find_variant(&mut self) -> bool {
        self.variant.take_if(|variant| !variant.program.accepts(&self.arguments));
        self.variant = self.variant.take().or_else(|| self.family.as_ref()?.find(&self.arguments));
        self.variant.is_some()
    }

    /// Changes to a variant that has won for such sizes, if its own was chosen for others. Returns whether it has one
    /// that suits them.
    pub fn follow_sizes(&mut self) -> bool {
        let Some((family, variant)) = self.family.as_ref().zip(self.variant.as_mut()) else { return true };
        variant.suits(&self.arguments) || family.find_winner(&self.arguments).map(|winner| *variant = winner).is_some()
    }

    pub fn compile_variant(&mut self) -> Result<()> {
        let (start, compiler) = (Instant::now(), &self.shape.context.compiler);
        let family = self.family.get_or_insert_with(|| compiler.family(&self.shape.function(), &self.shape.recipe));
        self.variant = Some(family.find_or_compile(compiler, &self.arguments)?);
        self.compile_time += start.elapsed();
        Ok(())
    }

    /// Runs the variant's host program.
    pub fn bind(&mut self) -> Result<()> {
        if let Some((family, variant)) = self.family.as_ref().zip(self.variant.as_ref()) {
            self.bound = variant.program.bind(&self.arguments).map_err(|error| family.misuse(&error))?;
        }
        Ok(())
    }

    pub fn can_fail(&self) -> bool {
        let fails = |variant: &Arc<Variant>| self.bound.dispatches.iter().any(|call| variant.can_fail[call.kernel]);
        self.variant.as_ref().is_some_and(fails)
    }

    /// Builds, in parallel, the kernels that these dispatches of these units need.
    pub fn build_kernels<'a>(units: impl Iterator<Item = (&'a Unit, &'a [Dispatch])>) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut missing = Vec::new();
        for (unit, dispatches) in units {
            let Some(variant) = &unit.variant else { continue };
            for (kernel, follows) in variant.forms(dispatches, unit.follows_failure) {
                if variant.built(kernel, follows).is_none() && seen.insert((Arc::as_ptr(variant), kernel, follows)) {
                    missing.push((&unit.shape, variant, kernel, follows));
                }
            }
        }
        in_parallel(missing, |(shape, variant, kernel, follows)| {
            variant.build(&shape.context.compiler, &shape.recipe, kernel, follows)
        })
    }

    /// The work for the current arguments. Generated kernels must have been built.
    pub fn new_work(&self, tasks: &[Task]) -> Result<Work> {
        let task = &tasks[self.shape.tasks.start];
        let arrays = || task.binding().buffers.iter().map(|buffer| buffer.array.info()).collect::<Vec<_>>();
        match &task.binding().code {
            TaskCode::Prebuilt(prebuilt) => {
                let (compiler, flags) = (&self.shape.context.compiler, &self.shape.recipe.driver_flags);
                return prebuilt.work(compiler, flags, (&task.binding().scalars, &arrays()), task.grid);
            }
            TaskCode::Library(library) => return Ok(library.work(&arrays(), &self.arguments.buffers)),
            TaskCode::Translated(_) => {}
        }
        let variant = self.variant.as_ref().expect("a unit has a variant before it has work");
        Ok(Work {
            access: variant.program.access.clone(),
            light_uses: variant.light_uses(&self.bound),
            reduced: self.bound.reduced.clone(),
            scratch: self.bound.scratch.clone(),
            steps: variant.steps_with_loops(&self.bound, self.follows_failure),
            inspections: variant.program.inspections(&self.bound),
            can_fail: self.can_fail(),
        })
    }

    /// The work in at most `count` independent parts, if it can be cut.
    pub fn parts(&self, count: u32) -> Result<Option<Vec<Part>>> {
        let Some(variant) = self.variant.as_ref().filter(|_| !self.work.can_fail) else { return Ok(None) };
        let Some(chunks) = variant.program.chunks(&self.arguments, count) else { return Ok(None) };
        Unit::build_kernels(chunks.iter().map(|chunk| (self, &*chunk.dispatches)))?;
        let part = |chunk: updraft_outline::Chunk| Part {
            steps: variant.steps(&chunk.dispatches, self.follows_failure),
            elements: chunk.elements,
        };
        Ok(Some(chunks.into_iter().map(part).collect()))
    }

    /// The task that a site of the unit's function came from.
    pub fn task_of(&self, site: Site) -> usize {
        let mut sites = 0;
        let passed = self.shape.functions().take_while(|(function, _)| {
            sites += function.source.sites.len();
            sites <= site.as_u32() as usize
        });
        (self.shape.tasks.start + passed.count()).min(self.shape.tasks.end - 1)
    }
}
