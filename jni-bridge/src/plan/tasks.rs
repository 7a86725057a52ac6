//! Keeps the translation and the binding of each task of a graph up to date with the Java heap.

use super::Objects;
use super::array::JavaArray;
use super::crowds::Crowds;
use super::library::{LibraryCall, Place};
use super::sharing::{Sharing, Use, Verdict};
use crate::host::{self, FieldName, Options, Reading, Translation, Versions, Watch};
use crate::java::{Outcome, call_back, with_java};
use jni::objects::{JObject, JObjectArray};
use jni::refs::Weak;
use jni::{Env, JValue, jni_sig, jni_str};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use updraft_ir::FloatMode;
use updraft_runtime::device::RoutineCall;
use updraft_runtime::host::{Binding, HostArray, HostBuffer, Memory, TaskCode, Tasks};
use updraft_runtime::plan::GraphOptions;
use updraft_runtime::{Error, Flags, Result};

/// How many of a plan's latest translations are tried on a task before it is translated itself.
const SHARED_TRANSLATIONS: usize = 64;

/// Another thread may change a task's objects between its translation and its first reading, but not forever.
const MAX_ATTEMPTS: usize = 8;

/// Readings hold a local reference to every object on the way to every array.
const LOCAL_REFERENCES: usize = 1024;

/// What the graphs of a plan have in common.
pub struct PlanFacts {
    pub objects: Objects,
    pub crowds: Crowds,
    pub sharing: Sharing,
    /// The fields that any task writes. No task may take one as a scalar, since the host's value can be out of date.
    written_fields: BTreeSet<FieldName>,
    translations: Vec<Arc<Translated>>,
    versions: Versions,
    /// How often a class that some task runs has been found redefined.
    redefinitions: u32,
}

impl PlanFacts {
    pub fn new(objects: Objects, graphs: usize) -> Self {
        let (crowds, written_fields, translations, versions) = Default::default();
        Self {
            objects,
            crowds,
            sharing: Sharing::new(graphs),
            written_fields,
            translations,
            versions,
            redefinitions: 0,
        }
    }
}

struct Translated {
    translation: Translation,
    float_mode: FloatMode,
    group_size: Option<[u32; 3]>,
    bind_elements: bool,
    follows_exchanges: bool,
    /// How many written fields were known. Their set only grows.
    known_fields: usize,
}

impl Translated {
    fn suits(&self, options: &Options) -> bool {
        self.float_mode == options.float_mode
            && self.bind_elements == options.bind_elements
            && (self.follows_exchanges == options.follows_exchanges || !self.translation.has_exchanges())
            && (self.group_size == options.group_size || !self.translation.uses_group_size())
            && (self.known_fields == options.fields_in_memory.len()
                || !self.translation.reads_any(&options.fields_in_memory))
    }
}

#[derive(Default)]
struct Task {
    group_size: Option<[u32; 3]>,
    translated: Option<Arc<Translated>>,
    /// What was last reported, with its arrays again in their own type.
    reported: Option<(Binding, Vec<Arc<JavaArray>>)>,
    /// What can change in that, once the task has been read twice with the same arrays.
    watch: Option<Watch>,
    /// The binding of a prebuilt task, which never changes.
    prebuilt: Option<Binding>,
    /// What a library task asks of a vendor's library, and of whose.
    library: Option<LibraryCall>,
    place: Option<Place>,
}

impl Task {
    /// Reads what can change of the task, if that is only scalars. Gives its binding if that has changed.
    fn read_again(&mut self, env: &mut Env<'_>) -> Outcome<Option<Option<Binding>>> {
        let (Some(translated), Some((binding, _)), Some(watch)) = (&self.translated, &mut self.reported, &self.watch)
        else {
            return Ok(None);
        };
        let scalars = translated.translation.read_again(env, watch, &binding.scalars)?;
        Ok(scalars.map(|scalars| with_scalars(binding, scalars)))
    }

    /// Reads the task without walking its arrays of objects, if its arrays are the same. Gives its binding if that has
    /// changed.
    fn glance(
        &mut self,
        env: &mut Env<'_>,
        code: &JObject<'_>,
        arguments: &JObjectArray<'_>,
    ) -> Outcome<Option<Option<Binding>>> {
        let (Some(translated), Some((binding, arrays))) = (&self.translated, &mut self.reported) else {
            return Ok(None);
        };
        if !arrays.iter().any(|array| array.info().memory == Memory::Packed) {
            return Ok(None);
        }
        let Some(reading) = translated.translation.read_except(env, code, arguments, Some(&binding.scalars))? else {
            return Ok(None);
        };
        for (array, source) in arrays.iter().zip(&reading.buffers) {
            if !array.is_of(env, &source.object, source.packing.as_ref())? {
                return Ok(None);
            }
        }
        Ok(Some(with_scalars(binding, reading.scalars)))
    }
}

/// Gives a binding new scalars, and returns it if they differ.
fn with_scalars(binding: &mut Binding, scalars: Vec<u64>) -> Option<Binding> {
    let old = std::mem::replace(&mut binding.scalars, scalars);
    (old != binding.scalars).then(|| binding.clone())
}

pub struct JavaTasks {
    facts: Arc<Mutex<PlanFacts>>,
    /// The graph's index in its plan.
    graph: usize,
    /// An `Object[]` of each task's code and arguments in turn, which the Java session keeps alive.
    calls: Weak<JObject<'static>>,
    tasks: Vec<Task>,
    options: Options,
    /// The tasks that read something that can change.
    volatile: Vec<usize>,
    /// Whether every task must be looked at.
    is_unsettled: bool,
    /// Whether the next execution packs arrays of objects, which may have changed in any way.
    repacks: bool,
    /// Whether a task has new arrays, or has walked its arrays of objects, since the last search for shared objects.
    may_share: bool,
    /// The plan's count of redefinitions when the tasks were translated.
    redefinitions: u32,
    explains: bool,
}

impl JavaTasks {
    pub fn new(facts: Arc<Mutex<PlanFacts>>, graph: usize, count: usize, flags: &Flags) -> Self {
        let mut options = Options::default();
        options.recursion_depth = flags.recursion_depth.unwrap_or(options.recursion_depth);
        let tasks = (0..count).map(|_| Task::default()).collect();
        Self {
            facts,
            graph,
            calls: Weak::default(),
            tasks,
            options,
            volatile: Vec::new(),
            is_unsettled: true,
            repacks: false,
            may_share: false,
            redefinitions: 0,
            explains: flags.explain,
        }
    }

    /// Gives the tasks their code and arguments, for the first time or again.
    pub fn bind(&mut self, env: &Env<'_>, calls: &JObject<'_>) -> Outcome<()> {
        self.calls = env.new_weak_ref(calls)?;
        self.tasks.iter_mut().for_each(|task| task.reported = None);
        self.tasks.iter_mut().flat_map(|task| &mut task.library).for_each(|library| library.buffers = None);
        self.is_unsettled = true;
        Ok(())
    }

    pub fn bind_prebuilt(&mut self, task: usize, binding: Binding) {
        self.tasks[task].prebuilt = Some(binding);
    }

    pub fn bind_library(&mut self, task: usize, call: RoutineCall, buffers: Vec<HostBuffer>) {
        let library = &mut self.tasks[task].library;
        *library = Some(LibraryCall::new(call, buffers, library.take()));
    }

    pub fn configure(&mut self, options: &GraphOptions) {
        self.is_unsettled |= std::mem::replace(&mut self.options.float_mode, options.floats) != options.floats;
        for (index, task) in self.tasks.iter_mut().enumerate() {
            let place = Place::of(options, index);
            if task.library.is_some() && task.place != place {
                (task.reported, self.is_unsettled) = (None, true);
            }
            task.place = place;
        }
    }

    pub fn set_group_size(&mut self, task: usize, size: Option<[u32; 3]>) {
        let task = &mut self.tasks[task];
        let is_used = task.translated.as_ref().is_some_and(|translated| translated.translation.uses_group_size());
        self.is_unsettled |= std::mem::replace(&mut task.group_size, size) != size && is_used;
    }

    /// The code and the arguments of a task.
    pub fn call<'local>(&self, env: &mut Env<'local>, task: usize) -> Outcome<[JObject<'local>; 2]> {
        let calls = self.calls.upgrade_local(env)?.expect("a session keeps its tasks");
        let calls = env.cast_local::<JObjectArray<'_>>(calls)?;
        Ok([calls.get_element(env, 2 * task)?, calls.get_element(env, 2 * task + 1)?])
    }

    /// The task's binding, if it is not the one last reported.
    fn look_at(&mut self, env: &mut Env<'_>, facts: &mut PlanFacts, index: usize) -> Outcome<Option<Binding>> {
        let task = &mut self.tasks[index];
        if !self.is_unsettled
            && let Some(change) = task.read_again(env)?
        {
            return Ok(change);
        }
        task.watch = None;
        let ready_made = match task.library.as_mut().zip(task.place.as_ref()) {
            Some((library, place)) => library.binding(place, self.explains)?,
            None => task.prebuilt.clone(),
        };
        if let Some(binding) = ready_made {
            task.translated = None;
            return Ok(task.reported.replace((binding.clone(), Vec::new())).is_none().then_some(binding));
        }
        let [code, arguments] = self.call(env, index)?;
        let arguments = env.cast_local::<JObjectArray<'_>>(arguments)?;
        if !(self.is_unsettled || self.repacks)
            && let Some(change) = self.tasks[index].glance(env, &code, &arguments)?
        {
            return Ok(change);
        }
        self.options.group_size = self.tasks[index].group_size;
        let mut earlier = self.tasks[..index].iter().filter_map(|task| task.translated.as_ref());
        self.options.follows_exchanges =
            !facts.written_fields.is_empty() && earlier.any(|it| it.translation.has_exchanges());
        let (translated, reading) = self.read(env, facts, index, (&code, &arguments))?;
        let mut earlier = self.tasks[..index].iter().filter_map(|task| task.translated.as_ref());
        if translated.translation.has_exchanges() && earlier.any(|it| it.translation.has_parcels()) {
            let cause =
                "it uses references on the Java heap after another task of its graph has stored new objects there";
            let task = &translated.translation.function.name;
            return Err(Error::Refused(format!(
                "Cannot compile {task}: {cause}.\nDo both in one task, or in two graphs."
            ))
            .into());
        }
        let function = translated.translation.function.clone();
        let task = &mut self.tasks[index];
        let translation = &task.translated.insert(translated).translation;

        let is_same_code =
            |binding: &Binding| matches!(&binding.code, TaskCode::Translated(f) if Arc::ptr_eq(f, &function));
        if let Some((binding, arrays)) = task.reported.as_mut().filter(|(binding, _)| is_same_code(binding)) {
            let mut is_same = true;
            for (array, source) in arrays.iter().zip(&reading.buffers) {
                is_same = is_same && array.is(env, &source.object, source.packing.as_ref())?;
            }
            if is_same {
                if arrays.iter().any(|array| array.is_copy()) {
                    self.may_share = true;
                } else {
                    task.watch = translation.watch(env, &reading)?;
                }
                return Ok(with_scalars(binding, reading.scalars));
            }
        }
        self.may_share = true;
        let (mut buffers, mut arrays) = (Vec::new(), Vec::new());
        for source in &reading.buffers {
            let array = facts.objects.array(env, &source.object, source.packing.as_ref())?;
            let owners = source.owners.iter().map(|owner| facts.objects.id(env, owner)).collect::<Outcome<_>>()?;
            buffers.push(HostBuffer { array: array.clone(), owners });
            arrays.push(array);
        }
        facts.crowds.claim(env, &facts.objects, &mut buffers)?;
        let is_inexact = task.library.as_ref().is_some_and(LibraryCall::is_inexact);
        let binding = Binding { code: TaskCode::Translated(function), scalars: reading.scalars, buffers, is_inexact };
        task.reported = Some((binding.clone(), arrays));
        Ok(Some(binding))
    }

    /// The buffers of the translated tasks.
    fn uses(&self) -> Vec<Use> {
        let mut uses = Vec::new();
        for task in &self.tasks {
            let Some((translated, (binding, arrays))) = task.translated.as_ref().zip(task.reported.as_ref()) else {
                continue;
            };
            let buffers = arrays.iter().zip(&binding.buffers).zip(translated.translation.written_buffers());
            uses.extend(buffers.map(|((array, buffer), &is_written)| Use {
                array: array.clone(),
                owners: buffer.owners.clone(),
                is_written,
            }));
        }
        uses
    }

    /// Reads a task through its own translation, another task's, or a new one: the first whose assumptions hold.
    fn read<'local>(
        &self,
        env: &mut Env<'local>,
        facts: &mut PlanFacts,
        index: usize,
        (code, arguments): (&JObject<'_>, &JObjectArray<'_>),
    ) -> Outcome<(Arc<Translated>, Reading<'local>)> {
        let known = self.tasks[index].translated.iter().chain(facts.translations.iter().rev());
        for translated in known.filter(|translated| translated.suits(&self.options)) {
            if let Some(reading) = translated.translation.read(env, code, arguments)? {
                return Ok((translated.clone(), reading));
            }
        }
        for _ in 0..MAX_ATTEMPTS {
            let translation = translate(env, code, arguments, &self.options)?;
            if !translation.written_buffers().contains(&true) {
                call_back(env, jni_str!("writesNothing"), jni_sig!("(Ljava/lang/Object;)V"), &[JValue::Object(code)])?;
            }
            facts.written_fields.extend(translation.written_fields().iter().cloned());
            facts.versions.watch(env, &translation)?;
            let Options { float_mode, group_size, bind_elements, follows_exchanges, .. } = self.options;
            let known_fields = self.options.fields_in_memory.len();
            let translated = Arc::new(Translated {
                translation,
                float_mode,
                group_size,
                bind_elements,
                follows_exchanges,
                known_fields,
            });
            if facts.translations.len() == SHARED_TRANSLATIONS {
                facts.translations.remove(0);
            }
            facts.translations.push(translated.clone());
            if let Some(reading) = translated.translation.read(env, code, arguments)? {
                return Ok((translated, reading));
            }
        }
        Err(Error::Misuse(
            "A task's objects keep changing while it is compiled. Change them between executions.".into(),
        )
        .into())
    }
}

fn translate(
    env: &mut Env<'_>,
    code: &JObject<'_>,
    arguments: &JObjectArray<'_>,
    options: &Options,
) -> Outcome<Translation> {
    Ok(updraft_runtime::refusing_panics(|| Ok(host::translate(env, code, arguments, options)))??)
}

impl Tasks for JavaTasks {
    fn refresh(&mut self, repacks: bool, changed: &mut dyn FnMut(usize, Binding)) -> Result<()> {
        let facts = self.facts.clone();
        let mut guard = facts.lock();
        let facts = &mut *guard;
        let mut look_at = |tasks: &mut Self, facts: &mut PlanFacts, index| {
            let binding =
                with_java(|env| env.with_local_frame(LOCAL_REFERENCES, |env| tasks.look_at(env, facts, index)));
            binding.map(|binding| binding.into_iter().for_each(|binding| changed(index, binding)))
        };
        if facts.versions.may_change() && with_java(|env| Ok(facts.versions.take_change(env)?))? {
            facts.translations.clear();
            facts.redefinitions += 1;
        }
        if std::mem::replace(&mut self.redefinitions, facts.redefinitions) != facts.redefinitions {
            self.tasks.iter_mut().for_each(|task| task.translated = None);
            self.is_unsettled = true;
        }
        self.repacks = repacks;
        let binds_elements = facts.sharing.binds_elements(self.graph);
        self.is_unsettled |= std::mem::replace(&mut self.options.bind_elements, binds_elements) != binds_elements;
        if !self.is_unsettled {
            (0..self.volatile.len()).try_for_each(|position| look_at(self, facts, self.volatile[position]))?;
        }
        while self.is_unsettled || self.options.fields_in_memory.len() != facts.written_fields.len() {
            self.is_unsettled = true;
            self.options.fields_in_memory.clone_from(&facts.written_fields);
            (0..self.tasks.len()).try_for_each(|index| look_at(self, facts, index))?;
            let can_change = |task: &Task| task.translated.as_ref().is_some_and(|known| !known.translation.is_fixed());
            self.volatile = (0..self.tasks.len()).filter(|&index| can_change(&self.tasks[index])).collect();
            self.is_unsettled = false;
        }
        if !std::mem::take(&mut self.may_share) {
            return Ok(());
        }
        let verdict =
            with_java(|env| facts.sharing.check(env, (&facts.objects, &mut facts.crowds), self.graph, self.uses()));
        if let Ok(Verdict::Separate) = verdict {
            return Ok(());
        }
        (self.is_unsettled, self.may_share) = (true, true);
        if let Verdict::Hopeless = verdict? {
            let (cause, advice) = host::sharing_problem();
            return Err(Error::Refused(format!("Cannot compile the task graph: {cause}.\n{advice}")));
        }
        drop(guard);
        self.refresh(repacks, changed)
    }
}
