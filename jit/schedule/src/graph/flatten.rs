//! Reads parallel nests as a list of loads and stores, each of which is done for all iterations before the next.
//!
//! That order is as good as any other, since the iterations are independent. Branches become tests of each access, short
//! sequential loops are unrolled, and private arrays become values.

use rustc_hash::FxHashMap;
use updraft_analysis::{Context, closure, has_parallel_loop};
use updraft_ir::{
    BinaryOp, Buffer, Effect, End, For, If, Node, Op, Region, Space, Stmt, Substitution, Type, Value, ValueList,
};

/// More statements than this are too much arithmetic to wait for memory.
const MAX_STATEMENTS: usize = 1500;
/// The most parts of a cell, by the number of axes: as many as it has neighbours, and itself.
const MAX_PARTS: [i64; 4] = [1, 3, 9, 27];

#[derive(Clone)]
pub(super) struct Access {
    pub buffer: Buffer,
    pub index: Value,
    /// What is stored, or the variable for what is loaded.
    pub value: Value,
    pub is_store: bool,
    /// The counters of the parallel loops around it.
    pub counters: Vec<Value>,
    /// What must hold for it to happen, outermost first. The limits of the counters are among them.
    pub tests: Vec<Value>,
    /// The position of the outermost statement that holds it.
    pub nest: usize,
}

#[derive(Default)]
pub(super) struct Flat {
    pub accesses: Vec<Access>,
    /// For each check, the counters around it and tests that all hold if it fails.
    pub failures: Vec<(Vec<Value>, Vec<Value>)>,
    /// The start and the end of each counter.
    pub limits: FxHashMap<Value, [Value; 2]>,
}

/// Keeps the guards of `rewrite` only if it gives something, and none of its facts.
pub(super) fn tentatively<T>(cx: &mut Context, rewrite: impl FnOnce(&mut Context) -> Option<T>) -> Option<T> {
    let facts = cx.facts.depth();
    let result = cx.attempt_some(rewrite);
    cx.facts.truncate(facts);
    result
}

/// Reads `stmts`, with the sizes that they depend on pinned. The ranges of the counters become facts.
pub(super) fn flatten(cx: &mut Context, stmts: &[Stmt]) -> Option<Flat> {
    let mut flattener = Flattener { known: pin_sizes(cx, stmts), ..Flattener::default() };
    for (nest, stmt) in stmts.iter().enumerate() {
        flattener.nest = nest;
        flattener.stmt(cx, stmt)?;
        flattener.private.clear();
    }
    Some(flattener.flat)
}

/// Replaces the parameters in the limits and indices of loops by what they are now.
fn pin_sizes(cx: &mut Context, stmts: &[Stmt]) -> Vec<(Value, Value)> {
    let mut roots = Vec::new();
    for stmt in stmts {
        stmt.walk(&mut |inner| {
            if let Stmt::For(count) = inner {
                roots.extend([count.start, count.end, count.step]);
                count.body.walk_ops(|op| roots.extend(op.args.first()));
            }
        });
    }
    let mut sizes = closure(cx, roots);
    sizes.retain(|&part| matches!(cx[part], Node::Param(_, Type::I32)));
    let pin = |size| Some((size, cx.assume.pin(&cx.function.values, size).map(|now| cx.constant(now))?));
    sizes.into_iter().filter_map(pin).collect()
}

#[derive(Default)]
struct Flattener {
    /// What each pinned size and each variable in scope stands for.
    known: Vec<(Value, Value)>,
    /// The same, with what has been rebuilt from it.
    rebuilt: Option<Substitution>,
    private: FxHashMap<(Buffer, i64), Value>,
    counters: Vec<Value>,
    tests: Vec<Value>,
    nest: usize,
    statements: usize,
    flat: Flat,
}

impl Flattener {
    fn rebuilt(&mut self) -> &mut Substitution {
        self.rebuilt.get_or_insert_with(|| Substitution::of(self.known.iter().copied()))
    }

    fn values(&mut self, cx: &mut Context, values: &[Value]) -> ValueList {
        values.iter().map(|&value| self.rebuilt().value(cx, value)).collect()
    }

    fn define(&mut self, variables: &[Value], values: &[Value]) {
        for (&variable, &value) in variables.iter().zip(values) {
            self.known.push((variable, value));
            self.rebuilt().insert(variable, value);
        }
    }

    /// Gives what the region yields.
    fn region(&mut self, cx: &mut Context, region: &Region) -> Option<ValueList> {
        let End::Yield(results) = &region.end else { return None };
        region.stmts.iter().try_for_each(|stmt| self.stmt(cx, stmt))?;
        Some(self.values(cx, results))
    }

    fn stmt(&mut self, cx: &mut Context, stmt: &Stmt) -> Option<()> {
        self.statements += 1;
        let results = match stmt {
            _ if self.statements > MAX_STATEMENTS => return None,
            Stmt::Op(op) => self.op(cx, op)?,
            Stmt::If(branch) => self.branch(cx, branch)?,
            Stmt::For(count) if count.parallel && count.params.is_empty() && cx.ty(count.index) == Type::I32 => {
                let limits = self.values(cx, &[count.start, count.end]);
                // A short loop inside a cell is over the cell's parts, such as colours or directions.
                let trips = cx.as_int(limits[0]).zip(cx.as_int(limits[1])).map(|(start, end)| end - start);
                let is_innermost = !count.body.stmts.iter().any(has_parallel_loop);
                let most = MAX_PARTS.get(self.counters.len()).filter(|_| is_innermost || self.counters.len() == 3);
                let is_short = trips.zip(most).is_some_and(|(trips, &most)| trips <= most);
                if is_short { self.unrolled(cx, count)? } else { self.parallel(cx, count, limits[0], limits[1])? }
            }
            Stmt::For(count) => self.unrolled(cx, count)?,
            Stmt::Block(_) | Stmt::Loop(_) => return None,
        };
        self.define(stmt.results(), &results);
        Some(())
    }

    fn parallel(&mut self, cx: &mut Context, count: &For, start: Value, end: Value) -> Option<ValueList> {
        let (index, depth) = (cx.var(Type::I32), self.tests.len());
        cx.learn_counter(&For::sequential(index, [start, end, count.step], Region::default()));
        let early = cx.less(index, start);
        self.tests.extend([cx.not(early), cx.less(index, end)]);
        self.counters.push(index);
        self.flat.limits.insert(index, [start, end]);
        self.define(&[count.index], &[index]);
        let results = self.region(cx, &count.body);
        self.counters.pop();
        self.tests.truncate(depth);
        results
    }

    fn unrolled(&mut self, cx: &mut Context, count: &For) -> Option<ValueList> {
        let range = self.values(cx, &[count.start, count.end, count.step]);
        let span = i64::try_from(cx.exact(range[1]).minus(&cx.exact(range[0])).as_constant()?).ok()?;
        let step = usize::try_from(cx.as_int(range[2])?).ok()?;
        let (mut carried, depth) = (self.values(cx, &count.inits), self.known.len());
        for offset in (0..span).step_by(step.max(1)) {
            self.statements += 1;
            (self.statements <= MAX_STATEMENTS).then_some(())?;
            self.define(&[count.index], &[cx.binary_imm(BinaryOp::Add, range[0], offset)]);
            self.define(&count.params, &carried);
            carried = self.region(cx, &count.body)?;
            self.known.truncate(depth);
            self.rebuilt = None;
        }
        Some(carried)
    }

    fn branch(&mut self, cx: &mut Context, branch: &If) -> Option<ValueList> {
        let test = self.values(cx, &[branch.test])[0];
        if let Some(known) = cx.as_const(test) {
            return self.region(cx, &branch.arms[usize::from(!known.is_true())]);
        }
        let (before, mut outcomes) = (self.private.clone(), Vec::new());
        for (arm, test) in branch.arms.iter().zip([test, cx.not(test)]) {
            self.tests.push(test);
            outcomes.push((self.region(cx, arm)?, std::mem::replace(&mut self.private, before.clone())));
            self.tests.pop();
        }
        let [(first, taken), (second, other)] = &outcomes[..] else { unreachable!("a branch has two arms") };
        self.private.clone_from(other);
        for (&place, &value) in taken {
            self.private.entry(place).and_modify(|old| *old = cx.select(test, value, *old)).or_insert(value);
        }
        Some(first.iter().zip(second).map(|(&a, &b)| cx.select(test, a, b)).collect())
    }

    fn op(&mut self, cx: &mut Context, op: &Op) -> Option<ValueList> {
        if let Effect::Check(_) = op.effect {
            let passes = self.values(cx, &op.args[..1])[0];
            self.flat.failures.push((self.counters.clone(), [&self.tests[..], &[cx.not(passes)]].concat()));
            return Some(ValueList::new());
        }
        let (Effect::Load(buffer) | Effect::Store(buffer)) = op.effect else { return None };
        (op.args.len() + op.results.len() == 2).then_some(())?;
        let args = self.values(cx, &op.args);
        let (index, stored, element) = (args[0], args.get(1).copied(), cx.function.buffers[buffer].element);
        let place = cx.as_int(index).map(|index| (buffer, index));
        let value = match (&cx.function.buffers[buffer].space, stored) {
            (Space::Private, Some(value)) if !self.counters.is_empty() => {
                self.private.insert(place?, cx.as_stored(element, value));
                return Some(ValueList::new());
            }
            (Space::Private, None) if self.private.keys().any(|other| other.0 == buffer) => {
                return Some([*self.private.get(&place?)?].into_iter().collect());
            }
            (Space::Constant(bytes), None) if let Some((_, index)) = place => {
                let constant = element.load_from(bytes, index.try_into().ok()?)?;
                return Some([cx.constant(constant)].into_iter().collect());
            }
            (Space::Global, Some(value)) => cx.as_stored(element, value),
            (Space::Global | Space::Private | Space::Constant(_), None) => cx.var(element.ty()),
            _ => return None,
        };
        let (counters, tests, is_store) = (self.counters.clone(), self.tests.clone(), stored.is_some());
        self.add(cx, Access { buffer, index, value, is_store, counters, tests, nest: self.nest });
        Some((!is_store).then_some(value).into_iter().collect())
    }

    /// Stores to one element become one, so that an element that every arm of a branch writes is seen to be written.
    fn add(&mut self, cx: &mut Context, mut access: Access) {
        while access.is_store
            && let Some(position) = self.overwritten(cx, &access)
        {
            let earlier = self.flat.accesses.remove(position);
            let shared = earlier.tests.iter().zip(&access.tests).take_while(|(a, b)| a == b).count();
            let [first, second] = [&earlier, &access].map(|it| all(cx, &it.tests[shared..]));
            access.value = cx.select(second, access.value, earlier.value);
            access.tests.truncate(shared);
            if second != cx.not(first) {
                access.tests.push(cx.binary(BinaryOp::Or, first, second));
            }
            access.tests.retain(|&test| cx.as_const(test) != Some(true.into()));
        }
        self.flat.accesses.push(access);
    }

    /// The position of an earlier store to the element of `store`, if no access since can have touched that.
    fn overwritten(&self, cx: &mut Context, store: &Access) -> Option<usize> {
        let index = cx.poly(store.index);
        for (position, other) in self.flat.accesses.iter().enumerate().rev().filter(|(_, it)| it.buffer == store.buffer)
        {
            (other.nest == store.nest && other.counters == store.counters).then_some(())?;
            if cx.poly(other.index).minus(&index).as_constant()? == 0 {
                return other.is_store.then_some(position);
            }
        }
        None
    }
}

/// The loads that `roots` are computed from, in order and with their positions.
pub(super) fn loads_for<'a>(cx: &Context, accesses: &'a [Access], roots: &[Value]) -> Vec<(usize, &'a Access)> {
    let (mut needed, mut loads) = (closure(cx, roots.iter().copied()), Vec::new());
    for (position, load) in accesses.iter().enumerate().rev().filter(|(_, access)| !access.is_store) {
        if needed.contains(&load.value) {
            needed.extend(closure(cx, [load.index]));
            loads.push((position, load));
        }
    }
    loads.reverse();
    loads
}

/// An index of `buffer` that is `index` if that is one, for a load that moves out of its branch.
pub(super) fn clamped(cx: &mut Context, buffer: Buffer, index: Value) -> Option<Value> {
    let length = cx.function.buffers[buffer].length?;
    cx.within(length, 1, i32::MAX.into()).then_some(())?;
    let (last, index) = (cx.binary_imm(BinaryOp::Sub, length, 1), cx.binary_imm(BinaryOp::Max, index, 0));
    Some(cx.binary(BinaryOp::Min, index, last))
}

/// The conjunction of `tests`.
pub(super) fn all(cx: &mut Context, tests: &[Value]) -> Value {
    let always = cx.always();
    tests.iter().fold(always, |all, &test| cx.and(all, test))
}
