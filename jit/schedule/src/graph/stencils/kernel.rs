//! The rewrite: a group loads its tile, takes some steps in registers, and stores the cells that are still right.
//!
//! A tile either stays, and loops over the steps, or streams along the outermost axis. It then takes all steps for each
//! layer, each a little behind the one before, and has no halo along that axis (Matsumura and others' AN5D, 2020).

use super::cuboid::{Cuboid, Point};
use super::flow::{Flow, HERE, Phase};
use super::model::{Changes, Field, Source, Stencil, Tap, Update, Version};
use super::tiling::{Position, Tiling};
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, For, If, Region, Scalar, Space, Stmt, Substitution, Type, Value,
};

/// What one launch does.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    /// The first iteration of the time loop that it takes, and the limit. A stream takes all that its tiling can.
    pub steps: [Value; 2],
    /// The limit of the last launch.
    pub end: Value,
    /// For the array of each carried field, where it is now and where it goes.
    pub arrays: &'a FxHashMap<Buffer, [Buffer; 2]>,
}

/// A parallel loop over the tiles. With no `launch`, there is no time loop and no field is carried.
pub(super) fn tiles(cx: &mut Context, stencil: &Stencil, tiling: &Tiling, launch: Option<Launch>) -> For {
    let stencil = &stencil.repeated(if tiling.block.stream.is_some() { tiling.steps } else { 1 });
    let (tile, thread, flow) = (cx.var(Type::I32), cx.var(Type::I32), &Flow::new(stencil, &tiling.block));
    let (position, threads) = (Position::new(cx, stencil, tiling, tile, thread), tiling.threads.iter().product());
    let [zero, one, count] = [0, 1, tiling.tiles.iter().product()].map(|number| cx.int(number));
    let (repeat, steps) = match (tiling.block.stream, launch) {
        (Some(axis), _) => {
            let lag = flow.lags.iter().copied().fold(0, i64::max);
            (Some(position.layers(cx, axis, lag)), launch.map(|launch| launch.steps))
        }
        (None, Some(Launch { steps: [first, end], .. })) => {
            let time = cx.var(Type::I32);
            (Some(For::sequential(time, [first, end, one], Region::default())), Some([time, cx.add(time, one)]))
        }
        (None, None) => (None, None),
    };
    let is_last = match launch.zip(steps) {
        Some((launch, [_, next])) => cx.compare(CompareOp::Eq, next, launch.end),
        None => cx.always(),
    };
    let writer = Writer {
        stencil,
        tiling,
        flow,
        position,
        arrays: launch.map(|launch| launch.arrays),
        thread,
        threads,
        time: steps.map(|steps| steps[0]),
        is_last,
        repeat,
        before: vec![Stmt::op(Effect::Threads(threads as u32), &[], &[thread])],
        loads: Vec::new(),
        step: Vec::new(),
        cells: FxHashMap::default(),
        tables: FxHashMap::default(),
    };
    let stmts = if let Some(axis) = tiling.block.stream { writer.stream(cx, axis) } else { writer.stay(cx) };
    For { parallel: true, ..For::sequential(tile, [zero, count, one], Region::new(stmts)) }
}

struct Writer<'a> {
    stencil: &'a Stencil,
    tiling: &'a Tiling,
    flow: &'a Flow,
    position: Position<'a>,
    arrays: Option<&'a FxHashMap<Buffer, [Buffer; 2]>>,
    thread: Value,
    threads: i64,
    /// The time of the stencil's step, and whether no other follows it in any launch.
    time: Option<Value>,
    is_last: Value,
    /// The loop over steps or layers, which gets its body last.
    repeat: Option<For>,
    /// The statements before that loop, the loads that its body starts with, and the rest of that.
    before: Vec<Stmt>,
    loads: Vec<Stmt>,
    step: Vec<Stmt>,
    /// What a cell of a version is, in the thread that lies this way from here.
    cells: FxHashMap<(Version, Point, Point), Value>,
    tables: FxHashMap<(Buffer, Value), Value>,
}

impl Writer<'_> {
    fn stay(mut self, cx: &mut Context) -> Vec<Stmt> {
        let (stencil, block) = (self.stencil, self.tiling.block);
        self.load_fields(cx);
        self.before.append(&mut self.loads);
        let fields = (0..stencil.fields.len()).filter(|&field| stencil.fields[field].is_carried());
        let cells = fields.clone().flat_map(|field| block.cells(0).map(move |cell| (field, cell, HERE)));
        let carried: Vec<_> = cells.map(|key| (key, self.cells[&key], cx.var_like(self.cells[&key]))).collect();
        self.cells.extend(carried.iter().map(|&(key, _, now)| (key, now)));
        self.take_step(cx);
        for ((field, cell, _), first, now) in carried {
            let last = cx.var_like(first);
            let next = self.cells.insert((stencil.last_of(field), cell, HERE), last).expect("the step has made it");
            self.repeat.as_mut().expect("only a loop carries fields").carry(first, now, next, last);
        }
        let stores = fields.flat_map(|field| self.stores(cx, field)).collect();
        [self.finish(), stores].concat()
    }

    fn stream(mut self, cx: &mut Context, axis: usize) -> Vec<Stmt> {
        let stencil = self.stencil;
        self.load_fields(cx);
        for &(version, cell) in &self.flow.kept {
            let ty = cx.function.buffers[stencil.fields[stencil.field_of(version)].buffer].element.ty();
            self.cells.insert((version, cell, HERE), cx.var(ty));
        }
        self.take_step(cx);
        for field in (0..stencil.fields.len()).filter(|&field| stencil.fields[field].is_carried()) {
            let stores = self.stores(cx, field);
            self.step.extend(stores);
        }
        for &(version, mut cell) in &self.flow.kept {
            let now = self.cells[&(version, cell, HERE)];
            cell[axis] += 1;
            let (first, next) = (Scalar::zero(cx.ty(now)), self.cells[&(version, cell, HERE)]);
            self.repeat.as_mut().expect("a stream is a loop").carry(cx.constant(first), now, next, cx.var_like(now));
        }
        self.finish()
    }

    fn finish(mut self) -> Vec<Stmt> {
        let mut body = [self.loads, self.step].concat();
        if let Some(mut repeat) = self.repeat {
            repeat.body.stmts = body;
            body = vec![Stmt::For(repeat)];
        }
        self.before.append(&mut body);
        self.before
    }

    fn load_fields(&mut self, cx: &mut Context) {
        for (number, field) in self.stencil.fields.iter().enumerate() {
            for cell in self.tiling.block.cells(0) {
                let value = match self.arrays.filter(|_| field.is_carried()) {
                    Some(arrays) => {
                        let index = self.index(cx, field, cell);
                        cx.load(&mut self.loads, arrays[&field.buffer][0], index)
                    }
                    None => self.load_if_kept(cx, field, cell),
                };
                self.cells.insert((number, cell, HERE), value);
            }
        }
    }

    /// Stores the cells of a field's last version that are this tile's. Those that have one test stay together.
    fn stores(&self, cx: &mut Context, number: usize) -> Vec<Stmt> {
        let (field, version) = (&self.stencil.fields[number], self.stencil.last_of(number));
        let mut runs: Vec<(Value, Vec<Stmt>)> = Vec::new();
        for cell in self.tiling.block.cells(self.flow.lags[version]) {
            let (buffer, is_written) = match self.arrays.filter(|_| field.is_carried()) {
                Some(arrays) => {
                    (arrays[&field.buffer][1], self.position.lies_in(cx, cell, &Cuboid::of(field.layout.extents)))
                }
                None => (field.buffer, self.is_renewed(cx, field, cell)),
            };
            let (is_owned, index) = (self.position.owns(cx, cell), self.index(cx, field, cell));
            let (test, store) =
                (cx.and(is_owned, is_written), store(buffer, index, self.cells[&(version, cell, HERE)]));
            match runs.iter_mut().find(|run| run.0 == test) {
                Some(run) => run.1.push(store),
                None => runs.push((test, vec![store])),
            }
        }
        runs.into_iter().map(|(test, stores)| Stmt::when(test, stores)).collect()
    }

    fn index(&self, cx: &mut Context, field: &Field, cell: Point) -> Value {
        let coordinates = self.position.coordinates(cx, cell, field.layout.extents);
        field.layout.index(cx, field.base, coordinates)
    }

    /// Whether each step writes `cell` of a field that is not carried.
    fn is_renewed(&self, cx: &mut Context, field: &Field, cell: Point) -> Value {
        let never = cx.constant(false);
        field.renewed_by.iter().flatten().fold(never, |any, &update| {
            let (update, mut at_cell) = (&self.stencil.updates[update], self.at(cx, cell, 0));
            let changes = self.changes(cx, update, cell, &mut at_cell);
            cx.or(any, changes)
        })
    }

    /// Loads a cell that no step writes. The others may be changing, and what they held does not matter.
    fn load_if_kept(&mut self, cx: &mut Context, field: &Field, cell: Point) -> Value {
        let (is_renewed, exists) =
            (self.is_renewed(cx, field, cell), self.position.exists(cx, cell, field.layout.extents));
        let (is_kept, index, mut load) = (cx.not(is_renewed), self.index(cx, field, cell), Vec::new());
        let loaded = cx.load(&mut load, field.buffer, index);
        let arms = [Region::yielding(load, &[loaded]), Region::yielding(Vec::new(), &[cx.zero_like(loaded)])];
        let (test, value) = (cx.and(is_kept, exists), cx.var_like(loaded));
        self.loads.push(Stmt::If(If { test, arms, results: [value].into_iter().collect() }));
        value
    }

    fn take_step(&mut self, cx: &mut Context) {
        let (stencil, phases) = (self.stencil, &self.flow.phases);
        let exchanges = phases.iter().filter(|phase| !phase.fetched.is_empty()).count();
        let (mut areas, mut done) = (FxHashMap::default(), 0);
        for phase in phases {
            if !phase.fetched.is_empty() {
                // A thread may start to write for the next exchange while another still reads from this one.
                let area = if done + 1 == exchanges && done % 2 == 0 && self.repeat.is_some() { 2 } else { done % 2 };
                self.exchange(cx, phase, area, &mut areas);
                done += 1;
            }
            phase.updates.clone().for_each(|update| self.update(cx, update));
            let is_done =
                |&number: &usize| phase.updates.clone().any(|it| stencil.made_by(it) == stencil.last_of(number));
            for number in (0..stencil.fields.len()).filter(is_done).filter(|&it| !stencil.fields[it].is_carried()) {
                // The very last step stores it, so that it need not stay in registers.
                let stores = self.stores(cx, number);
                self.step.push(Stmt::when(self.is_last, stores));
            }
        }
        self.step.extend((exchanges == 1 && self.repeat.is_some()).then(barrier));
    }

    /// Passes cells through local memory, where each has a row with a place for every thread.
    fn exchange(&mut self, cx: &mut Context, phase: &Phase, area: usize, areas: &mut FxHashMap<(usize, Type), Buffer>) {
        let (mut rows, mut used) = (FxHashMap::default(), FxHashMap::default());
        for (version, cell) in phase.published() {
            let value = self.cells[&(version, cell, HERE)];
            let ty = cx.ty(value);
            let buffer = *areas.entry((area, ty)).or_insert_with(|| cx.add_array("edges", Space::Local, ty, 0));
            let end = used.entry(ty).and_modify(|end| *end += self.threads).or_insert(self.threads);
            let length = cx.function.constant_length(buffer).map_or(0, i64::from).max(*end);
            cx.function.buffers[buffer].length = Some(cx.int(length));
            let row = *end - self.threads;
            self.step.push(store(buffer, cx.binary_imm(BinaryOp::Add, self.thread, row), value));
            rows.insert((version, cell), (buffer, row));
        }
        self.step.push(barrier());
        for &(version, cell, way) in &phase.fetched {
            // A thread at the tile's edge has no neighbour there, and any other will do.
            let distance = (0..3).fold(0, |distance, axis| distance * self.tiling.threads[axis] + way[axis]);
            let other = cx.binary_imm(BinaryOp::Add, self.thread, distance.rem_euclid(self.threads));
            let (other, (buffer, row)) = (cx.binary_imm(BinaryOp::URem, other, self.threads), rows[&(version, cell)]);
            let index = cx.binary_imm(BinaryOp::Add, other, row);
            self.cells.insert((version, cell, way), cx.load(&mut self.step, buffer, index));
        }
    }

    /// Gives the coordinates and the time their values for `cell`.
    fn at(&self, cx: &mut Context, cell: Point, delay: i64) -> Substitution {
        let coordinates = self.position.coordinates(cx, cell, self.stencil.extents);
        let time = self.stencil.time.zip(self.time.map(|time| cx.binary_imm(BinaryOp::Add, time, delay)));
        Substitution::of(self.stencil.axes.into_iter().zip(coordinates).chain(time))
    }

    fn changes(&self, cx: &mut Context, update: &Update, cell: Point, at_cell: &mut Substitution) -> Value {
        let never = cx.constant(false);
        let is_inside = update.cells.iter().fold(never, |any, cells| {
            let is_inside = self.position.lies_in(cx, cell, cells);
            cx.or(any, is_inside)
        });
        let test = at_cell.value(cx, update.test);
        cx.and(is_inside, test)
    }

    fn update(&mut self, cx: &mut Context, number: usize) {
        let (update, block) = (&self.stencil.updates[number], self.tiling.block);
        for cell in block.cells(self.flow.lags[self.stencil.made_by(number)]) {
            let mut value = self.cells[&(update.previous, cell, HERE)];
            if update.cells.iter().any(|cells| block.may_lie_in(cell, cells)) {
                let mut at_cell = self.at(cx, cell, update.delay);
                for (variable, source) in &update.inputs {
                    let input = match *source {
                        Source::Taps(ref taps) => self.read(cx, cell, taps).unwrap_or_else(|| cx.zero_like(*variable)),
                        Source::Table { buffer, index, changes } => {
                            let index = at_cell.value(cx, index);
                            self.look_up(cx, buffer, index, changes)
                        }
                    };
                    at_cell.insert(*variable, input);
                }
                let (changes, new) = (self.changes(cx, update, cell, &mut at_cell), at_cell.value(cx, update.value));
                if let Some((buffer, index)) = update.probe {
                    let (is_owned, index) = (self.position.owns(cx, cell), at_cell.value(cx, index));
                    self.step.push(Stmt::when(cx.and(changes, is_owned), vec![store(buffer, index, new)]));
                } else {
                    value = cx.select(changes, new, value);
                }
            }
            self.cells.insert((self.stencil.made_by(number), cell, HERE), value);
        }
    }

    fn read(&self, cx: &mut Context, cell: Point, taps: &[(Cuboid, Tap)]) -> Option<Value> {
        let block = self.tiling.block;
        let mut choices = taps.iter().filter(|(cells, _)| block.may_lie_in(cell, cells)).map(|(cells, tap)| {
            let (target, way) = block.target(cell, tap);
            (cells, self.cells[&(tap.version, target, way)])
        });
        let (_, usual) = choices.next()?;
        Some(choices.filter(|choice| choice.1 != usual).fold(usual, |otherwise, (cells, value)| {
            let is_inside = self.position.lies_in(cx, cell, cells);
            cx.select(is_inside, value, otherwise)
        }))
    }

    /// Loads from a table as early as possible: before the exchange, once for all steps, or a step ahead.
    fn look_up(&mut self, cx: &mut Context, buffer: Buffer, index: Value, changes: Changes) -> Value {
        if let Some(&known) = self.tables.get(&(buffer, index)) {
            return known;
        }
        let value = match (changes, &mut self.repeat) {
            (Changes::Never | Changes::WithTime, _) if self.tiling.block.stream.is_some() => {
                cx.load(&mut self.loads, buffer, index)
            }
            (Changes::Never, Some(_)) => cx.load(&mut self.before, buffer, index),
            (Changes::WithTime, Some(time)) => {
                let later = cx.binary_imm(BinaryOp::Add, time.index, 1);
                let [first, next] = [time.start, later].map(|at| Substitution::of([(time.index, at)]).value(cx, index));
                let (first, next) = (cx.load(&mut self.before, buffer, first), cx.load(&mut self.step, buffer, next));
                let now = cx.var_like(first);
                time.carry(first, now, next, cx.var_like(first));
                now
            }
            _ => cx.load(&mut self.step, buffer, index),
        };
        self.tables.insert((buffer, index), value);
        value
    }
}
