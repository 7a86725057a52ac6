//! Computes in a table beforehand each costly value that varies with only some of the loops around it.
//!
//! `exp(-rate * years[i])`, in a loop over `i` inside a loop over scenarios, is otherwise computed again for every
//! scenario. So are the powers of a root that the butterflies of an FFT carry, which also tie those to their order.
//! The table also has the entries that no iteration asks for, so its loads test their indices.

use super::speculation::{can_speculate, test_indices};
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{
    Context, Footprint, UNKNOWN_TRIPS, closure, defined, element_for, free_variables, has_effect, has_loop,
    has_parallel_loop, operation_cost, store, used_values, uses,
};
use updraft_ir::{BinaryOp, End, For, Loc, Loop, Node, Region, Stmt, Type, Value};

/// The fewest operations that are worth a load, and those that are worth a load that misses the cache.
const MIN_COST: f64 = 20.0;
const HIGH_COST: f64 = 200.0;
/// The operations that an iteration is worth if it need no longer wait for the one before.
const ORDER_COST: f64 = 1000.0;
/// The most steps that one thread takes to fill a table.
const MAX_CHAIN: i64 = 1 << 13;
/// The fewest uses of each entry, and the launches that the time saved must be worth.
const MIN_REUSE: i64 = 8;
const MIN_LAUNCHES: f64 = 8.0;
/// A sum with no more trips than this will be unrolled, and what only depends on its counter becomes a constant.
const UNROLLED_TRIPS: i64 = 32;
/// So many rows for each compute unit fill the device, if a subgroup takes each.
const MANY_ROWS: i64 = 64;

/// Some of a nest's loops, as one bit for each. They are numbered in the order in which they start.
type Loops = u64;

/// Tells whether any nest changed.
pub(super) fn tabulate(cx: &mut Context, region: &mut Region) -> bool {
    visit(cx, region, None).1
}

/// Gives the nests that fill tables and can move ahead of `owner`, the sequential loop whose body this is.
fn visit(cx: &mut Context, region: &mut Region, owner: Option<&Stmt>) -> (Vec<Stmt>, bool) {
    let (mut ahead, mut changed) = (Vec::new(), false);
    for mut stmt in std::mem::take(&mut region.stmts) {
        let mut tables = Vec::new();
        match &mut stmt {
            Stmt::For(nest) if nest.parallel => tables = in_nest(cx, nest),
            other if has_parallel_loop(other) => {
                let repeating = matches!(other, Stmt::For(_) | Stmt::Loop(_)).then(|| other.clone());
                for inner in other.regions_mut() {
                    let (more, has_changed) = visit(cx, inner, repeating.as_ref());
                    changed |= has_changed;
                    tables.extend(more);
                }
            }
            _ => {}
        }
        changed |= !tables.is_empty();
        for table in tables {
            let is_steady = owner.is_some_and(|owner| {
                let (inside, footprint) = (defined(owner), Footprint::of([owner]));
                !free_variables(cx, &table).iter().any(|used| inside.contains(used))
                    && !Footprint::of([&table]).read.iter().any(|&buffer| footprint.changes(&cx.function, buffer))
            });
            // Nests that follow each other may still be joined, so no table comes between them.
            let own = Footprint::of([&table]);
            let is_passed = |it: &Stmt| {
                matches!(it, Stmt::For(nest) if nest.parallel && nest.results.is_empty())
                    && !own.conflicts(&cx.function, &Footprint::of([it]))
            };
            let place = region.stmts.iter().rposition(|it| !is_passed(it)).map_or(0, |last| last + 1);
            if is_steady { ahead.push(table) } else { region.stmts.insert(place, table) }
        }
        region.stmts.push(stmt);
    }
    (ahead, changed)
}

/// Makes `nest` load what is worth a table, and gives the nests that fill those.
fn in_nest(cx: &mut Context, nest: &mut For) -> Vec<Stmt> {
    if !nest.body.stmts.iter().any(has_loop) || nest.threads().is_some() {
        return Vec::new();
    }
    let written = Stmt::For(nest.clone());
    let mut survey =
        Survey { footprint: Footprint::of([&written]), room: (cx.target.cache / 2).into(), ..Survey::default() };
    survey.record(cx, &written, 0);
    survey.search(cx, &written, 0);
    let used: FxHashSet<Value> = used_values(cx, &nest.body).into_iter().collect();
    for number in 0..survey.levels.len() {
        survey.take_carried(cx, number, &used);
    }
    let (mut fills, mut pairs, mut loads) = (Vec::new(), Vec::new(), FxHashMap::<Value, Vec<Stmt>>::default());
    for table in &survey.tables {
        let home = &survey.levels[innermost(table.loops)];
        fills.push(survey.fill(cx, table, nest.loc, &mut pairs, loads.entry(home.counter).or_default()));
        cx.explain(home.loc, "what it computes again and again is now looked up in a table");
    }
    cx.replace(&mut nest.body, &pairs);
    let mut insert = |count: &mut For| _ = count.body.stmts.splice(..0, loads.remove(&count.index).unwrap_or_default());
    insert(nest);
    nest.body.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            insert(count);
        }
    });
    join_short(cx, fills)
}

/// Makes one launch of the `fills` that are single parallel loops of a few groups.
fn join_short(cx: &mut Context, fills: Vec<Stmt>) -> Vec<Stmt> {
    let (mut short, mut others, mut longest) = (Vec::new(), Vec::new(), cx.int(0));
    for fill in fills {
        let span = match &fill {
            Stmt::For(count) if !count.body.stmts.iter().any(has_loop) => Some(cx.span(count.start, count.end)),
            _ => None,
        };
        match (fill, span.filter(|&span| cx.peek(span).is_some_and(|span| span <= MAX_CHAIN))) {
            (Stmt::For(count), Some(span)) => {
                longest = cx.binary(BinaryOp::Max, longest, span);
                short.push((count, span));
            }
            (fill, _) => others.push(fill),
        }
    }
    if let Some((For { loc, .. }, _)) = short.first() {
        cx.each_in_parallel(&mut others, longest, *loc, |cx, out, entry| {
            for (count, span) in &short {
                let pairs = [(count.index, cx.add(count.start, entry))];
                out.push(Stmt::when(cx.less(entry, *span), cx.copy(&count.body, &pairs).stmts));
            }
        });
    }
    others
}

/// The number of the innermost of `loops`, or of the nest's outermost if there are none.
fn innermost(loops: Loops) -> usize {
    loops.checked_ilog2().unwrap_or(0) as usize
}

/// A loop of the nest.
struct Level<'a> {
    /// Missing if the loop does not count by ones.
    count: Option<&'a For>,
    counter: Value,
    loc: Option<Loc>,
    trips: Value,
    is_parallel: bool,
    /// Itself and the loops around it.
    chain: Loops,
}

/// The values that vary with the same `loops`.
struct Table<'a> {
    loops: Loops,
    /// The loop that carries the values, if one does.
    carrier: Option<&'a For>,
    /// Each counter with the limits that it stays within. The last runs fastest.
    axes: Vec<(Value, [Value; 2])>,
    entries: i64,
    values: Vec<Value>,
}

#[derive(Default)]
struct Survey<'a> {
    footprint: Footprint,
    levels: Vec<Level<'a>>,
    /// The loops that a value follows from. It has none if it also depends on what a loop carries or stores.
    depends: FxHashMap<Value, Option<Loops>>,
    /// The statements that could run anywhere, in order, each with the loops around it, and which defines each variable.
    movable: Vec<(&'a Stmt, Loops)>,
    sources: FxHashMap<Value, usize>,
    searched: FxHashSet<Value>,
    tables: Vec<Table<'a>>,
    /// The bytes of the cache that further tables may take.
    room: i64,
}

impl<'a> Survey<'a> {
    fn levels(&self, loops: Loops) -> impl Iterator<Item = &Level<'a>> {
        self.levels.iter().enumerate().filter(move |(number, _)| loops >> number & 1 == 1).map(|(_, level)| level)
    }

    fn depends(&mut self, cx: &Context, value: Value) -> Option<Loops> {
        let mut pending = vec![value];
        while let Some(top) = pending.pop() {
            let operands = cx[top].operands();
            match operands.iter().find(|operand| !self.depends.contains_key(operand)) {
                _ if self.depends.contains_key(&top) => {}
                Some(&operand) => pending.extend([top, operand]),
                None => {
                    let all = operands.iter().try_fold(0, |all, operand| Some(all | self.depends[operand]?));
                    self.depends.insert(top, all);
                }
            }
        }
        self.depends[&value]
    }

    /// Notes what the variables of `stmt` depend on, which lies in the loops `around`.
    fn record(&mut self, cx: &mut Context, stmt: &'a Stmt, mut around: Loops) {
        let mut loops = None;
        if can_speculate(cx, &self.footprint, stmt) {
            loops = free_variables(cx, stmt).into_iter().try_fold(0, |all, used| Some(all | self.depends(cx, used)?));
            self.sources.extend(stmt.results().iter().map(|&result| (result, self.movable.len())));
            self.movable.push((stmt, around));
        }
        self.depends.extend(stmt.results().iter().map(|&result| (result, loops)));
        self.depends.extend(stmt.params().into_iter().map(|param| (param, None)));
        if let Stmt::For(For { loc, parallel, .. }) | Stmt::Loop(Loop { loc, parallel, .. }) = stmt
            && let Some(own) = Loops::checked_shl(1, self.levels.len() as u32)
        {
            around |= own;
            let (trips, counter) = (cx.constant(UNKNOWN_TRIPS), cx.int(0));
            let mut level = Level { count: None, counter, loc: *loc, trips, is_parallel: *parallel, chain: around };
            if let Stmt::For(count) = stmt {
                (level.counter, level.trips) = (count.index, cx.trips(count));
                level.count = Some(count).filter(|_| count.counts_by_ones(cx));
                self.depends.insert(count.index, level.count.map(|_| own));
            }
            self.levels.push(level);
        }
        stmt.regions().iter().flat_map(|inner| &inner.stmts).for_each(|inner| self.record(cx, inner, around));
    }

    /// Finds the largest values that are worth a table among those that `stmt` needs.
    fn search(&mut self, cx: &mut Context, stmt: &'a Stmt, around: Loops) {
        self.search_values(cx, stmt.args().to_vec(), around);
        let own = self.levels.iter().find(|level| matches!(stmt, Stmt::For(count) if count.index == level.counter));
        let around = own.map_or(around, |level| level.chain);
        for inner in stmt.regions() {
            // The movable ones are only searched if something needs them.
            for stmt in &inner.stmts {
                if stmt.results().first().is_none_or(|result| !self.sources.contains_key(result)) {
                    self.search(cx, stmt, around);
                }
            }
            self.search_values(cx, inner.end.args().to_vec(), around);
        }
    }

    fn search_values(&mut self, cx: &mut Context, mut pending: Vec<Value>, around: Loops) {
        while let Some(value) = pending.pop() {
            if cx.is_uniform(value) || !self.searched.insert(value) || self.take(cx, value, around).is_some() {
                continue;
            }
            pending.extend(cx[value].operands());
            if let Some(&source) = self.sources.get(&value) {
                let (stmt, around) = self.movable[source];
                self.search(cx, stmt, around);
            }
        }
    }

    /// Gives `value` a place in a table, if that pays where it is used in the loops `around`.
    fn take(&mut self, cx: &mut Context, value: Value, around: Loops) -> Option<()> {
        // An integer may be an index, whose form the later proofs need.
        let loops = self.depends(cx, value).filter(|_| cx.ty(value).is_float())?;
        // A value is computed once in the innermost loop that it varies in, but by every thread that uses it.
        let parallel = self.levels(around).filter(|level| level.is_parallel).last()?.chain;
        let repeating = self.levels[innermost(loops)].chain | parallel;
        (repeating != loops && !self.is_own_to_rows(cx, loops)).then_some(())?;
        let (cost, has_loads) = self.cost(cx, value, loops, parallel);
        let is_short = |level: &Level| {
            level.count.is_some_and(|count| !count.params.is_empty())
                && cx.as_int(level.trips).is_some_and(|it| it <= UNROLLED_TRIPS)
        };
        (cost >= MIN_COST && (has_loads || loops == 0 || !self.levels(loops).all(is_short))).then_some(())?;

        self.pays(cx, loops, repeating, cost).then_some(())?;
        if !self.tables.iter().any(|table| table.loops == loops) {
            let table = cx.attempt_some(|cx| self.table(cx, loops))?;
            self.tables.push(table);
        }
        let place = self.tables.iter().position(|table| table.loops == loops)?;
        let bytes = self.tables[place].entries * i64::from(cx.ty(value).bits() / 8);
        if bytes > self.room && cost < HIGH_COST {
            self.tables.retain(|table| !table.values.is_empty());
            return None;
        }
        self.room -= bytes.min(self.room);
        self.tables[place].values.push(value);
        Some(())
    }

    /// Whether `loops` is just the nest's outermost, with rows enough to fill the device. The threads that share a row
    /// then compute its values once and keep the row in registers, where a table would make them read it again.
    fn is_own_to_rows(&self, cx: &mut Context, loops: Loops) -> bool {
        let rows = i64::from(cx.target.compute_units) * MANY_ROWS;
        loops == 1 && cx.reaches(self.levels[0].trips, rows)
    }

    /// Whether a table pays for what takes `cost` operations in all of the `repeating` loops, and varies with some `loops`.
    fn pays(&self, cx: &mut Context, loops: Loops, repeating: Loops, cost: f64) -> bool {
        let [runs, reuse] = [repeating, repeating & !loops].map(|loops| {
            let one = cx.constant(1_i64);
            self.levels(loops).fold(one, |product, level| cx.times(product, level.trips))
        });
        let speeds = cx.target.speeds;
        let needed = MIN_LAUNCHES * speeds.launch_cycles() * f64::from(speeds.operations * cx.target.compute_units);
        cx.reaches(runs, (needed / cost) as i64 + 1) && cx.reaches(reuse, MIN_REUSE)
    }

    /// Gives a table to all that the loop with this `number` carries, if nothing else then ties it to its order.
    fn take_carried(&mut self, cx: &mut Context, number: usize, used: &FxHashSet<Value>) -> Option<()> {
        let (count, chain) = (self.levels[number].count?, self.levels[number].chain);
        let is_plain =
            matches!(count.body.end, End::Yield(_)) && cx.is_uniform(count.start) && cx.is_uniform(count.end);
        let are_floats = !count.params.is_empty() && count.params.iter().all(|&param| cx.ty(param).is_float());
        (is_plain && are_floats && !count.results.iter().any(|result| used.contains(result))).then_some(())?;
        let (inside, mut loops) = (defined(&Stmt::For(count.clone())), 1 << number);
        for part in closure(cx, count.inits.iter().chain(count.body.end.args()).copied()) {
            if matches!(cx[part], Node::Var(_)) && part != count.index && !count.params.contains(&part) {
                loops |= self.depends(cx, part).filter(|_| !inside.contains(&part))?;
            }
        }
        (chain != loops && cx.peek(self.levels[number].trips)? <= MAX_CHAIN && cx.is_independent(count))
            .then_some(())?;
        self.pays(cx, loops, chain, ORDER_COST).then_some(())?;
        let table = self.table(cx, loops)?;
        self.room -= Some(table.entries * 8 * count.params.len() as i64).filter(|&bytes| bytes <= self.room)?;
        self.tables.push(Table { carrier: Some(count), values: count.params.to_vec(), ..table });
        Some(())
    }

    /// The operations that `value` takes each time that it is computed, and whether any is a load.
    fn cost(&mut self, cx: &mut Context, value: Value, loops: Loops, parallel: Loops) -> (f64, bool) {
        let (mut cost, mut has_loads, mut pending, mut seen) = (0.0, false, vec![value], FxHashSet::default());
        while let Some(part) = pending.pop() {
            let is_outside = |own: Loops| innermost(own | parallel) < innermost(loops | parallel);
            if cx.is_uniform(part) || !seen.insert(part) || self.depends(cx, part).is_some_and(is_outside) {
                continue;
            }
            let operands = cx[part].operands();
            cost += if operands.is_empty() { 0.0 } else { operation_cost(cx, part) };
            pending.extend(operands);
            if let Some(&source) = self.sources.get(&part) {
                let stmt = self.movable[source].0;
                let (work, access) = (cx.work(std::slice::from_ref(stmt)), f64::from(cx.target.speeds.near_access));
                cost += cx.peek(work).unwrap_or(0) as f64 * 2.0 * access;
                has_loads |= has_effect(stmt, |_| true);
                pending.extend(stmt.args().into_iter().chain(stmt.regions().iter().flat_map(uses)));
            }
        }
        (cost, has_loads)
    }

    /// An empty table, if the counters of `loops` have few enough values.
    fn table(&self, cx: &mut Context, loops: Loops) -> Option<Table<'a>> {
        let mut counts: Vec<&For> = self.levels(loops).map(|level| level.count).collect::<Option<_>>()?;
        // Neighbouring threads should load neighbouring entries.
        counts.sort_by_key(|count| count.parallel && !count.body.stmts.iter().any(has_parallel_loop));
        let (mut axes, mut entries) = (Vec::new(), cx.constant(1_i64));
        for count in counts {
            let [start, end] = [count.start, count.end].map(|limit| cx.exact(limit));
            let [start, end] = [cx.least(&start)?, cx.greatest(&end)?].map(|limit| limit.build(cx, Type::I64));
            let span = cx.sub(end, start);
            (cx.within(start, -(1 << 29), 1 << 29) && cx.within(span, 1, 1 << 29)).then_some(())?;
            entries = cx.times(entries, span);
            axes.push((count.index, [start, end].map(|limit| cx.convert(Type::I32, limit))));
        }
        let fits = cx.within(entries, 1, (cx.target.scratch / 4).into());
        Some(Table { loops, carrier: None, axes, entries: cx.peek(entries).filter(|_| fits)?, values: Vec::new() })
    }

    /// The nest that fills `table`. Each of its values is paired with the result of one of the `loads`.
    fn fill(
        &self,
        cx: &mut Context,
        table: &Table,
        loc: Option<Loc>,
        pairs: &mut Vec<(Value, Value)>,
        loads: &mut Vec<Stmt>,
    ) -> Stmt {
        let (mut index, mut length) = (cx.int(0), cx.int(1));
        for &(counter, [start, end]) in &table.axes {
            let (span, offset) = (cx.sub(end, start), cx.sub(counter, start));
            let before = cx.mul(index, span);
            (index, length) = (cx.add(before, offset), cx.mul(length, span));
        }
        let mut stmts = Vec::new();
        for &value in &table.values {
            let buffer = cx.add_scratch("table", element_for(cx.ty(value)), length);
            stmts.push(store(buffer, index, value));
            pairs.push((value, cx.load(loads, buffer, index)));
        }
        let mut axes = table.axes.clone();
        if let Some(count) = table.carrier {
            axes.retain(|axis| axis.0 != count.index);
            stmts = vec![Stmt::For(For { body: Region::yielding(stmts, count.body.end.args()), ..count.clone() })];
        }
        let mut needed: FxHashSet<Value> = stmts.iter().flat_map(|stmt| free_variables(cx, stmt)).collect();
        for (stmt, _) in self.movable.iter().rev() {
            if stmt.results().iter().any(|result| needed.contains(result)) {
                needed.extend(free_variables(cx, stmt));
                stmts.insert(0, (*stmt).clone());
            }
        }
        let stmts = axes.iter().rev().fold(stmts, |body, &(counter, [start, end])| {
            let count = For::sequential(counter, [start, end, cx.int(1)], Region::new(body));
            vec![Stmt::For(For { parallel: true, loc, ..count })]
        });
        let mut nest = cx.copy(&Region::new(stmts), &[]);
        cx.learn_counters(&nest);
        test_indices(cx, &mut nest);
        // As one statement it can move as a whole.
        if axes.is_empty() { cx.define(&[], nest) } else { nest.stmts.remove(0) }
    }
}
