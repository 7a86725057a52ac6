//! The rewrite: a group loads its tile, takes some steps in registers, and stores the cells that are still right.

use super::block::Phase;
use super::cuboid::{Cuboid, Point};
use super::model::{Changes, Field, Source, Stencil, Tap, Update, Version};
use super::tiling::{Position, Tiling};
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, barrier, store};
use updraft_ir::{BinaryOp, Buffer, CompareOp, Effect, For, If, Region, Space, Stmt, Substitution, Type, Value};

/// What one launch does.
pub(super) struct Launch<'a> {
    /// The first iteration of the time loop that it takes, and the limit.
    pub steps: [Value; 2],
    /// The time loop's own limit.
    pub end: Value,
    /// For the array of each carried field, where it is now and where it goes.
    pub arrays: &'a FxHashMap<Buffer, [Buffer; 2]>,
}

/// A parallel loop over the tiles. With no `launch`, there is no time loop and no field is carried.
pub(super) fn tiles(cx: &mut Context, stencil: &Stencil, tiling: &Tiling, launch: Option<Launch>) -> For {
    let (tile, thread) = (cx.var(Type::I32), cx.var(Type::I32));
    let (position, threads) = (Position::new(cx, stencil, tiling, tile, thread), tiling.threads.iter().product());
    let [zero, one, count] = [0, 1, tiling.tiles.iter().product()].map(|number| cx.int(number));
    let time = launch.as_ref().map(|launch| {
        let [first, last] = launch.steps;
        (For::sequential(cx.var(Type::I32), [first, last, one], Region::default()), launch.end)
    });
    let mut writer = Writer {
        stencil,
        tiling,
        position,
        thread,
        threads,
        time,
        before: vec![Stmt::op(Effect::Threads(threads as u32), &[], &[thread])],
        step: Vec::new(),
        cells: FxHashMap::default(),
        tables: FxHashMap::default(),
    };
    let body = Region::new(writer.group(cx, launch.map(|launch| launch.arrays)));
    For { parallel: true, ..For::sequential(tile, [zero, count, one], body) }
}

struct Writer<'a> {
    stencil: &'a Stencil,
    tiling: &'a Tiling,
    position: Position<'a>,
    thread: Value,
    threads: i64,
    /// The loop over this launch's steps, which gets its body last, and the limit of all launches.
    time: Option<(For, Value)>,
    /// The statements before that loop, and those inside it.
    before: Vec<Stmt>,
    step: Vec<Stmt>,
    /// What a cell of a version is, in the thread that lies this way from here.
    cells: FxHashMap<(Version, Point, Point), Value>,
    tables: FxHashMap<(Buffer, Value), Value>,
}

const HERE: Point = [0; 3];

impl Writer<'_> {
    fn group(&mut self, cx: &mut Context, arrays: Option<&FxHashMap<Buffer, [Buffer; 2]>>) -> Vec<Stmt> {
        let (stencil, block) = (self.stencil, self.tiling.block);
        let mut carried = Vec::new();
        for (number, field) in stencil.fields.iter().enumerate() {
            for cell in block.cells() {
                let value = match arrays.filter(|_| field.is_carried()) {
                    Some(arrays) => {
                        let index = self.index(cx, field, cell);
                        let first = cx.load(&mut self.before, arrays[&field.buffer][0], index);
                        let [now, last] = [(); 2].map(|()| cx.var_like(first));
                        carried.push((number, cell, [first, now, last]));
                        now
                    }
                    None => self.load_if_kept(cx, field, cell),
                };
                self.cells.insert((number, cell, HERE), value);
            }
        }
        self.take_step(cx);
        let mut stmts = std::mem::take(&mut self.before);
        let Some(((mut time, _), arrays)) = self.time.take().zip(arrays) else {
            return [stmts, std::mem::take(&mut self.step)].concat();
        };
        let mut stores = Vec::new();
        for (number, cell, [first, now, last]) in carried {
            let field = &stencil.fields[number];
            time.carry(first, now, self.cells[&(stencil.last_of(number), cell, HERE)], last);
            let exists = self.position.lies_in(cx, cell, &Cuboid::of(field.layout.extents));
            stores.push((cell, exists, store(arrays[&field.buffer][1], self.index(cx, field, cell), last)));
        }
        time.body.stmts = std::mem::take(&mut self.step);
        stmts.push(Stmt::For(time));
        stmts.extend(self.if_owned(cx, stores));
        stmts
    }

    fn index(&self, cx: &mut Context, field: &Field, cell: Point) -> Value {
        let coordinates = self.position.coordinates(cx, cell, field.layout.extents);
        field.layout.index(cx, field.base, coordinates)
    }

    /// Whether each step writes `cell` of a field that is not carried.
    fn is_renewed(&self, cx: &mut Context, field: &Field, cell: Point) -> Value {
        let never = cx.constant(false);
        field.renewed_by.iter().flatten().fold(never, |any, &update| {
            let (update, mut at_cell) = (&self.stencil.updates[update], self.at(cx, cell));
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
        self.before.push(Stmt::If(If { test, arms, results: [value].into_iter().collect() }));
        value
    }

    /// Does each store if its test holds and its cell is this tile's. Those with one test stay together.
    fn if_owned(&self, cx: &mut Context, stores: Vec<(Point, Value, Stmt)>) -> Vec<Stmt> {
        let mut runs: Vec<(Value, Vec<Stmt>)> = Vec::new();
        for (cell, test, store) in stores {
            let is_owned = self.position.owns(cx, cell);
            let test = cx.and(is_owned, test);
            match runs.iter_mut().find(|run| run.0 == test) {
                Some(run) => run.1.push(store),
                None => runs.push((test, vec![store])),
            }
        }
        runs.into_iter().map(|(test, stores)| Stmt::when(test, stores)).collect()
    }

    fn take_step(&mut self, cx: &mut Context) {
        let (stencil, phases) = (self.stencil, self.tiling.block.phases(self.stencil));
        let exchanges = phases.iter().filter(|phase| !phase.fetched.is_empty()).count();
        let (mut areas, mut done) = (FxHashMap::default(), 0);
        for phase in &phases {
            if !phase.fetched.is_empty() {
                // A thread may start to write for the next exchange while another still reads from this one.
                let area = if done + 1 == exchanges && done % 2 == 0 && self.time.is_some() { 2 } else { done % 2 };
                self.exchange(cx, phase, area, &mut areas);
                done += 1;
            }
            phase.updates.clone().for_each(|update| self.update(cx, update));
            let is_done =
                |&number: &usize| phase.updates.clone().any(|it| stencil.made_by(it) == stencil.last_of(number));
            for number in (0..stencil.fields.len()).filter(is_done).filter(|&it| !stencil.fields[it].is_carried()) {
                self.store_renewed(cx, number);
            }
        }
        self.step.extend((exchanges == 1 && self.time.is_some()).then(barrier));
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
    fn at(&self, cx: &mut Context, cell: Point) -> Substitution {
        let coordinates = self.position.coordinates(cx, cell, self.stencil.extents);
        let time = self.stencil.time.zip(self.time.as_ref().map(|time| time.0.index));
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
        for cell in block.cells() {
            let mut value = self.cells[&(update.previous, cell, HERE)];
            if update.cells.iter().any(|cells| block.may_lie_in(cell, cells)) {
                let mut at_cell = self.at(cx, cell);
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
                value = cx.select(changes, new, value);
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

    /// Loads from a table as early as possible: once for all steps, or a step ahead.
    fn look_up(&mut self, cx: &mut Context, buffer: Buffer, index: Value, changes: Changes) -> Value {
        if let Some(&known) = self.tables.get(&(buffer, index)) {
            return known;
        }
        let value = match (changes, &mut self.time) {
            (Changes::Never, Some(_)) => cx.load(&mut self.before, buffer, index),
            (Changes::WithTime, Some((time, _))) => {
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

    /// Stores a field that is not carried, in the very last step, so that it need not stay in registers.
    fn store_renewed(&mut self, cx: &mut Context, number: usize) {
        let (field, version) = (&self.stencil.fields[number], self.stencil.last_of(number));
        let stores = self.tiling.block.cells().map(|cell| {
            let (index, value) = (self.index(cx, field, cell), self.cells[&(version, cell, HERE)]);
            (cell, self.is_renewed(cx, field, cell), store(field.buffer, index, value))
        });
        let stores = stores.collect();
        let is_last = match &self.time {
            Some((time, end)) => {
                let last = cx.binary_imm(BinaryOp::Sub, *end, 1);
                cx.compare(CompareOp::Eq, time.index, last)
            }
            None => cx.always(),
        };
        let stores = self.if_owned(cx, stores);
        self.step.push(Stmt::when(is_last, stores));
    }
}
