//! The native half of `dev.updraft.bridge.NativeSession`.

use super::devices::Machine;
use super::{exceptions, native_method};
use crate::java::{Jvm, Outcome, map_objects, new_longs, new_texts, numbers, parse_properties, text, texts};
use crate::plan::{JavaTasks, Objects, PlanFacts};
use jni::Env;
use jni::objects::{JBooleanArray, JByteArray, JIntArray, JLongArray, JObject, JObjectArray};
use jni::sys::{jboolean, jint, jlong};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use updraft_ir::FloatMode;
use updraft_outline::Grid;
use updraft_runtime::device::RoutineCall;
use updraft_runtime::host::{Binding, HostArray, HostBuffer, TaskCode};
use updraft_runtime::plan::{Contents, Event, GraphOptions, GraphSpec, Loan, Named, Plan, Role};
use updraft_runtime::{Error, Flags, Prebuilt, PrebuiltArgument};

struct Session {
    plan: Plan,
    facts: Arc<Mutex<PlanFacts>>,
    /// Stays set if a call ends in a panic.
    is_interrupted: bool,
}

impl Session {
    /// Runs `call` on the session behind a handle.
    fn with<T>(handle: jlong, call: impl FnOnce(&mut Session) -> Outcome<T>) -> Outcome<T> {
        // SAFETY: `NativeSession` passes only the handle that `open` gave it, until `close`, and makes one call at a
        // time, even from class initialisers that a call runs.
        let session = unsafe { &mut *(handle as *mut Session) };
        if std::mem::replace(&mut session.is_interrupted, true) {
            session.plan.recover();
        }
        let outcome = call(session);
        session.is_interrupted = false;
        outcome
    }

    /// A negative index stands for all graphs.
    fn graphs(&self, graph: jint) -> Range<usize> {
        usize::try_from(graph).map_or(self.plan.all_graphs(), |graph| graph..graph + 1)
    }

    fn tasks(&mut self, graph: jint) -> &mut JavaTasks {
        self.plan.tasks_mut(graph as usize)
    }

    fn named(&self, env: &mut Env<'_>, reach: &JObject<'_>) -> Outcome<Named> {
        Ok(self.facts.lock().objects.named(env, reach)?.0)
    }

    fn array(&self, env: &mut Env<'_>, array: &JObject<'_>) -> Outcome<Arc<dyn HostArray>> {
        Ok(self.facts.lock().objects.array(env, array, None)?)
    }

    fn buffers(&self, env: &mut Env<'_>, arrays: &JObject<'_>) -> Outcome<Vec<HostBuffer>> {
        let buffer = |env: &mut Env<'_>, array: &JObject<'_>| {
            Ok(HostBuffer { array: self.array(env, array)?, owners: Vec::new() })
        };
        let mut buffers = map_objects(env, arrays, buffer)?;
        let PlanFacts { objects, crowds, .. } = &mut *self.facts.lock();
        crowds.claim(env, objects, &mut buffers)?;
        Ok(buffers)
    }
}

native_method! {
    open<'local>(env, names: JObject<'local>, task_names: JObject<'local>, infer: JBooleanArray<'local>, kept: JObject<'local>) -> jlong {
        let flags = parse_properties(|property| Ok(Flags::parse(property)?))?;
        let names = texts(env, &names)?;
        let facts = Arc::new(Mutex::new(PlanFacts::new(Objects::new(env, &kept)?, names.len())));
        let (task_names, infer) = (map_objects(env, &task_names, texts)?, numbers(env, &infer)?);
        let graph = |(index, (name, task_names)): (usize, (String, Vec<String>))| {
            let tasks = Box::new(JavaTasks::new(facts.clone(), index, task_names.len(), &flags));
            GraphSpec { name, task_names, tasks, transfers: Vec::new(), infer_transfers: infer[index] }
        };
        let graphs = names.into_iter().zip(task_names).enumerate().map(graph).collect();
        let plan = Plan::new(graphs, flags, Box::new(Jvm));
        Ok(Box::into_raw(Box::new(Session { plan, facts, is_interrupted: false })) as jlong)
    }
}

native_method! {
    close<'local>(_env, handle: jlong) {
        // SAFETY: `NativeSession` closes the handle that `open` gave it once, while no other call is using it.
        drop(unsafe { Box::from_raw(handle as *mut Session) });
        Ok(())
    }
}

native_method! {
    bind<'local>(
        env,
        handle: jlong,
        graph: jint,
        calls: JObject<'local>,
        roles: JIntArray<'local>,
        reaches: JObject<'local>
    ) {
        Session::with(handle, |session| {
            if reaches.is_null() {
                return session.tasks(graph).bind(env, &calls);
            }
            let role = |code| match code {
                0 => Role::UploadOnce,
                1 => Role::UploadAlways,
                2 => Role::DownloadAlways,
                3 => Role::Persist,
                consumed => Role::Consume(usize::try_from(consumed - 5).ok()),
            };
            let read = map_objects(env, &reaches, |env, reach| session.facts.lock().objects.named(env, reach))?;
            let (named, crowds): (Vec<_>, Vec<_>) = read.into_iter().unzip();
            session.facts.lock().crowds.set(graph as usize, crowds.into_iter().flatten());
            let transfers: Vec<_> = numbers(env, &roles)?.into_iter().map(role).zip(named).collect();
            session.facts.lock().sharing.set_transfers(graph as usize, &transfers);
            session.tasks(graph).bind(env, &calls)?;
            Ok(session.plan.set_transfers(graph as usize, transfers)?)
        })
    }
}

native_method! {
    bindPrebuilt<'local>(
        env,
        handle: jlong,
        graph: jint,
        task: jint,
        names: JObject<'local>,
        kinds: JIntArray<'local>,
        scalars: JLongArray<'local>,
        arrays: JObject<'local>,
        atomics: JIntArray<'local>,
        header_bytes: jint
    ) {
        Session::with(handle, |session| {
            let argument = |kind| match kind {
                -1 => PrebuiltArgument::Context,
                -2 => PrebuiltArgument::Array(false),
                -3 => PrebuiltArgument::Array(true),
                -4 => PrebuiltArgument::Counter,
                bytes => PrebuiltArgument::Scalar(bytes as u8),
            };
            let arguments = numbers(env, &kinds)?.into_iter().map(argument).collect();
            let (names, atomics) = (texts(env, &names)?, numbers(env, &atomics)?);
            let (file, names) = (names[3].clone().into(), [0, 1, 2].map(|index| &*names[index]));
            let code = Prebuilt::new(names, file, arguments, atomics, header_bytes as usize);
            let binding = Binding {
                code: TaskCode::Prebuilt(Arc::new(code)),
                scalars: numbers(env, &scalars)?.into_iter().map(|bits| bits as u64).collect(),
                buffers: session.buffers(env, &arrays)?,
is_inexact: false,
            };
            session.tasks(graph).bind_prebuilt(task as usize, binding);
            Ok(())
        })
    }
}

native_method! {
    bindLibrary<'local>(
        env,
        handle: jlong,
        graph: jint,
        task: jint,
        routine: JObject<'local>,
        names: JObject<'local>,
        values: JIntArray<'local>,
        arrays: JObject<'local>
    ) {
        Session::with(handle, |session| {
            let numbers = texts(env, &names)?.into_iter().zip(numbers(env, &values)?).collect();
            let (call, buffers) = (RoutineCall { name: text(env, &routine)?, numbers }, session.buffers(env, &arrays)?);
            session.tasks(graph).bind_library(task as usize, call, buffers);
            Ok(())
        })
    }
}

native_method! {
    configure<'local>(
        env,
        handle: jlong,
        graph: jint,
        devices: JIntArray<'local>,
        switches: JBooleanArray<'local>,
        batch_bytes: jlong,
        memory_limit: jlong,
        driver_flags: JObject<'local>
    ) {
        let machine = Machine::get()?;
        let [fma, fast_math, checks, observed, print_kernels, debug, stoppable] = numbers(env, &switches)?[..] else {
            unreachable!("there are seven switches")
        };
        let contracted = if fma { FloatMode::Contract } else { FloatMode::Exact };
        let unless_zero = |bytes: jlong| u64::try_from(bytes).ok().filter(|&bytes| bytes > 0);
        let devices: Vec<_> = numbers(env, &devices)?.into_iter().map(|id| machine.context(id)).collect();
        let targets = devices.iter().map(|it| &it.device().info().target);
        let lacks_double = targets.chain(machine.dump_targets()).any(|target| !target.fp64);
        let options = GraphOptions {
            soft_double: lacks_double.then(|| crate::host::soft_double(env)).transpose()?,
            stop: Some(Jvm::must_stop),
            is_stoppable: stoppable,
            devices,
            floats: if fast_math { FloatMode::Fast } else { contracted },
            checks,
            batch_bytes: unless_zero(batch_bytes),
            memory_limit: unless_zero(memory_limit),
            observed,
            print_kernels,
            debug,
            driver_flags: text(env, &driver_flags)?,
        };
        Session::with(handle, |session| {
            session.tasks(graph).configure(&options);
            Ok(session.plan.configure(graph as usize, options)?)
        })
    }
}

native_method! {
    setGrid<'local>(env, handle: jlong, graph: jint, task: jint, sizes: JLongArray<'local>) {
        let grid = if sizes.is_null() { None } else { Some(grid(&numbers(env, &sizes)?)?) };
        Session::with(handle, |session| {
            session.tasks(graph).set_group_size(task as usize, grid.and_then(|grid| grid.local));
            session.plan.set_grid(graph as usize, task as usize, grid);
            Ok(())
        })
    }
}

/// Reads the global sizes, the local sizes and the offsets, three of each.
fn grid(sizes: &[jlong]) -> Result<Grid, Error> {
    let [global, local, offset] = [0, 3, 6].map(|start| [0, 1, 2].map(|axis| sizes[start + axis]));
    let ends = std::iter::zip(global, offset).map(|(size, offset)| size.saturating_add(offset));
    if !sizes.iter().copied().chain(ends).all(|size| (0..=i32::MAX.into()).contains(&size)) {
        return Err(Error::Misuse(format!(
            "A grid's ids are ints, so its sizes and offsets must be from 0 to {}: the global work is {global:?}, \
             the local work {local:?} and the offset {offset:?}",
            i32::MAX
        )));
    }
    let [global, local, offset] = [global, local, offset].map(|sizes| sizes.map(|size| size as u32));
    Ok(Grid { global, local: (local != [0; 3]).then_some(local), offset })
}

native_method! {
    compile<'local>(_env, handle: jlong, graph: jint) {
        Session::with(handle, |session| Ok(session.plan.compile(session.graphs(graph))?))
    }
}

native_method! {
    execute<'local>(env, handle: jlong, graph: jint) {
        Session::with(handle, |session| match session.plan.execute(session.graphs(graph)) {
            Err(Error::Thrown(thrown)) => {
                let [code, _] = session.tasks(thrown.graph as jint).call(env, thrown.task)?;
                exceptions::rethrow(env, &thrown, &code)
            }
            other => Ok(other?),
        })
    }
}

native_method! {
    download<'local>(env, handle: jlong, graph: jint, reach: JObject<'local>, start: jlong, end: jlong) -> jboolean {
        Session::with(handle, |session| {
            let (graphs, named) = (session.graphs(graph), session.named(env, &reach)?);
            Ok(match usize::try_from(end) {
                Ok(end) => session.plan.download_range(graphs, &named, start as usize..end)?,
                Err(_) => session.plan.download(graphs, &named)?,
            })
        })
    }
}

native_method! {
    copyContents<'local>(env, handle: jlong, graph: jint, array: JObject<'local>, to: JObject<'local>) -> JObject<'local> {
        let contents = Session::with(handle, |session| {
            let (array, to) = (session.array(env, &array)?, session.array(env, &to)?);
            Ok(session.plan.copy_contents(graph as usize, &array.info().key, &*to)?)
        })?;
        let Some(Contents { is_newer, last_run }) = contents else { return Ok(JObject::null()) };
        Ok(new_longs(env, &[is_newer.into(), last_run as i64])?)
    }
}

native_method! {
    downloadAllBut<'local>(env, handle: jlong, arrays: JObject<'local>) {
        Session::with(handle, |session| {
            let keys = map_objects(env, &arrays, |env, array| Ok(session.array(env, array)?.info().key.clone()))?;
            Ok(session.plan.download_all_but(&keys.into_iter().collect())?)
        })
    }
}

native_method! {
    upload<'local>(env, handle: jlong, graph: jint, reach: JObject<'local>) {
        Session::with(handle, |session| {
            let named = session.named(env, &reach)?;
            Ok(session.plan.upload(graph as usize, &named)?)
        })
    }
}

native_method! {
    uploadAll<'local>(env, handle: jlong, graph: jint, newer: JObject<'local>) {
        Session::with(handle, |session| {
            let keys = map_objects(env, &newer, |env, array| Ok(session.array(env, array)?.info().key.clone()))?;
            Ok(session.plan.upload_all(graph as usize, &keys.into_iter().collect())?)
        })
    }
}

native_method! {
    reductionStart<'local>(env, handle: jlong, graph: jint, array: JObject<'local>) -> JObject<'local> {
        let start = Session::with(handle, |session| {
            let array = session.array(env, &array)?;
            Ok(session.plan.reduction_start(graph as usize, &array.info().key)?)
        })?;
        let Some(start) = start else { return Ok(JObject::null()) };
        Ok(env.byte_array_from_slice(&start)?.into())
    }
}

native_method! {
    setReductionStart<'local>(env, handle: jlong, graph: jint, array: JObject<'local>, start: JByteArray<'local>) {
        Session::with(handle, |session| {
            let (array, start) = (session.array(env, &array)?, env.convert_byte_array(&start)?);
            Ok(session.plan.set_reduction_start(graph as usize, &array, start)?)
        })
    }
}

native_method! {
    isAhead<'local>(env, handle: jlong, array: JObject<'local>) -> jboolean {
        Session::with(handle, |session| Ok(session.plan.is_ahead(&session.array(env, &array)?.info().key)))
    }
}

native_method! {
    lend<'local>(env, handle: jlong, graph: jint, array: JObject<'local>, device: jint) -> jlong {
        Session::with(handle, |session| {
            let (array, device) = (session.array(env, &array)?, Machine::get()?.context(device));
            let loan = session.plan.lend(graph as usize, &array.info().key, &device)?;
            Ok(loan.map_or(0, |loan| Box::into_raw(Box::new(loan)) as jlong))
        })
    }
}

native_method! {
    borrow<'local>(env, handle: jlong, graph: jint, array: JObject<'local>, loan: jlong) -> jboolean {
        Session::with(handle, |session| {
            let array = session.array(env, &array)?;
            // SAFETY: `NativeSession` passes what `lend` gave it, until `endLoan`.
            Ok(session.plan.borrow(graph as usize, &array.info().key, unsafe { &*(loan as *const Loan) })?)
        })
    }
}

native_method! {
    endLoan<'local>(_env, loan: jlong) {
        // SAFETY: `NativeSession` ends each loan once.
        drop(unsafe { Box::from_raw(loan as *mut Loan) });
        Ok(())
    }
}

native_method! {
    mapRegion<'local>(
        env,
        handle: jlong,
        from: jint,
        source: JObject<'local>,
        offset: jlong,
        to: jint,
        target: JObject<'local>
    ) {
        Session::with(handle, |session| {
            let (source, target) = (session.array(env, &source)?, session.array(env, &target)?);
            let offset = (offset as usize).saturating_mul(source.info().element_bytes);
            Ok(session.plan.map_region((from as usize, &source), offset, (to as usize, &target))?)
        })
    }
}

native_method! {
    freeMemory<'local>(_env, handle: jlong, graph: jint) {
        Session::with(handle, |session| {
            session.plan.free_memory(session.graphs(graph));
            Ok(())
        })
    }
}

native_method! {
    memoryInUse<'local>(_env, handle: jlong) -> jlong {
        Session::with(handle, |session| Ok(session.plan.memory_in_use() as jlong))
    }
}

native_method! {
    drainEvents<'local>(env, handle: jlong) -> JObject<'local> {
        let events = Session::with(handle, |session| Ok(session.plan.take_events()))?;
        let labels = events.iter().map(|event| Some(event.task.as_ref().map_or("", |(_, name)| name)));
        let labels = new_texts(env, &labels.collect::<Vec<_>>())?;
        let numbers: Vec<_> = events.iter().flat_map(event_numbers).collect();
        let (pair, numbers) = (JObjectArray::<JObject<'_>>::new(env, 2, &labels)?, new_longs(env, &numbers)?);
        pair.set_element(env, 0, &numbers)?;
        Ok(pair.into())
    }
}

/// An event as `Events.decode` reads it.
fn event_numbers(event: &Event) -> Vec<jlong> {
    let task = event.task.as_ref().map_or(-1, |&(task, _)| task as jlong);
    let mut numbers = vec![event.kind as jlong, event.graph as jlong, task];
    numbers.extend([event.start, event.duration, event.dispatch].map(|time| time.as_nanos() as jlong));
    let (dimensions, groups, group_size) =
        event.grid.map_or((0, [1; 3], [1; 3]), |(dimensions, grid)| (dimensions, grid.groups, grid.group_size));
    numbers.extend([event.bytes as jlong, dimensions.into()]);
    numbers.extend(groups.into_iter().chain(group_size).map(jlong::from));
    numbers
}
