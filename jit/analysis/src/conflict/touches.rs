//! Lists a task's loads and stores with the loops and tests around them, in a form that the host can evaluate.

use crate::escapes;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use updraft_ir::{Buffer, Effect, End, Function, If, Label, Op, Region, Space, Stmt, Value};

/// The range of a counted loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub step: Value,
}

/// A load or a store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    pub buffer: Buffer,
    pub index: Value,
    pub stored: Option<Value>,
    /// The `Bool` that says whether control gets here.
    pub reached: Value,
    /// The counted loops around it, outermost first.
    pub counters: Vec<Counter>,
}

/// Where a variable gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// From the element at this index, of memory that all threads share.
    Element(Buffer, Value),
    /// From this value, at least on the first trip of a loop with no count.
    Same(Value),
    /// From this value on the first trip of the counted loop that has this many others around it.
    Carried(Value, usize),
    /// From a statement that has this many counted loops around it.
    Other(usize),
}

/// All that a task loads and stores.
pub struct Touches {
    pub(super) all: Vec<Touch>,
    pub(super) sources: Arc<BTreeMap<Value, Source>>,
}

impl Touches {
    /// Those of `body`, which is the function's.
    pub fn of(function: &mut Function, body: &Region) -> Touches {
        let always = function.values.constant(true);
        let (all, sources, counters, exits) = Default::default();
        let mut collector = Collector { function, all, sources, counters, exits };
        collector.region(body, always);
        Touches { all: collector.all, sources: Arc::new(collector.sources) }
    }
}

struct Collector<'f> {
    function: &'f mut Function,
    all: Vec<Touch>,
    sources: BTreeMap<Value, Source>,
    counters: Vec<Counter>,
    /// Whether control exits to each label.
    exits: FxHashMap<Label, Value>,
}

impl Collector<'_> {
    /// Given whether control enters `region`, gives whether it yields.
    fn region(&mut self, region: &Region, mut reached: Value) -> Value {
        for stmt in &region.stmts {
            self.sources.extend(stmt.results().iter().map(|&result| (result, Source::Other(self.counters.len()))));
            let passed = self.stmt(stmt, reached);
            reached = if escapes(stmt) { passed } else { reached };
        }
        let never = self.function.values.constant(false);
        if let End::Exit(label, _) = region.end {
            let exits = self.exits.entry(label).or_insert(never);
            *exits = self.function.values.or(*exits, reached);
        }
        if matches!(region.end, End::Yield(_)) { reached } else { never }
    }

    /// Given whether control gets to `stmt`, gives whether it may get past it.
    fn stmt(&mut self, stmt: &Stmt, reached: Value) -> Value {
        match stmt {
            Stmt::Op(op) => self.op(op, reached),
            Stmt::If(branch) => return self.branch(branch, reached),
            Stmt::Block(block) => {
                let yields = self.region(&block.body, reached);
                return self.exits.get(&block.label).map_or(yields, |&exits| self.function.values.or(yields, exits));
            }
            Stmt::Loop(repeat) => {
                self.sources
                    .extend(repeat.params.iter().zip(&repeat.inits).map(|(&it, &init)| (it, Source::Same(init))));
                self.region(&repeat.body, reached);
            }
            Stmt::For(count) => {
                let (depth, carried) = (self.counters.len(), count.params.iter().zip(&count.inits));
                self.sources.extend(carried.map(|(&it, &init)| (it, Source::Carried(init, depth))));
                self.counters.push(Counter {
                    index: count.index,
                    start: count.start,
                    end: count.end,
                    step: count.step,
                });
                self.region(&count.body, reached);
                self.counters.pop();
            }
        }
        reached
    }

    fn op(&mut self, op: &Op, reached: Value) {
        let (Effect::Load(buffer) | Effect::Store(buffer)) = op.effect else { return };
        let (index, stored) = (op.args[0], op.args.get(1).copied());
        if let [result] = op.results[..]
            && self.function.buffers[buffer].space != Space::Private
        {
            self.sources.insert(result, Source::Element(buffer, index));
        }
        self.all.push(Touch { buffer, index, stored, reached, counters: self.counters.clone() });
    }

    fn branch(&mut self, branch: &If, reached: Value) -> Value {
        let inverse = self.function.values.not(branch.test);
        let [first, second] = [(branch.test, 0), (inverse, 1)].map(|(test, arm)| {
            let entered = self.function.values.and(reached, test);
            self.region(&branch.arms[arm], entered)
        });
        if let [End::Yield(yes), End::Yield(no)] = [&branch.arms[0].end, &branch.arms[1].end] {
            for (&result, (&yes, &no)) in branch.results.iter().zip(yes.iter().zip(no)) {
                self.sources.insert(result, Source::Same(self.function.values.select(branch.test, yes, no)));
            }
        }
        self.function.values.or(first, second)
    }
}
