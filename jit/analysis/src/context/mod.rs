//! The state of one compilation.

mod build;

pub use build::{barrier, element_for, store};

use crate::paths::Paths;
use crate::{Arguments, Options};
use crate::{Assumptions, Bounds, Poly, Polys, closure};
use rustc_hash::FxHashSet;
use std::fmt::Display;
use updraft_ir::{Buffer, Function, Loc, Node, Region, Scalar, Space, Substitution, Target, Value, Values};

const IN_ORDER: &str = "the @Parallel loop runs in order";

/// A task on its way to becoming a program. It dereferences to the task's values.
pub struct Context<'a> {
    /// The task, as the passes so far have left it.
    pub function: Function,
    /// The device.
    pub target: &'a Target,
    /// What the user and the runtime chose.
    pub options: &'a Options,
    /// The actual arguments.
    pub arguments: &'a Arguments,
    /// The guards so far.
    pub assume: Assumptions<'a>,
    /// The polynomials found so far.
    pub polys: Polys,
    /// What holds at the place that is being analysed.
    pub facts: Bounds,
    /// The loops and tests around each counted loop.
    pub(crate) paths: Paths,
    /// For the counter of each loop over a sparse row, the average length of a row, as a uniform `I64`.
    pub(crate) row_lengths: rustc_hash::FxHashMap<Value, Value>,
    /// For the counter of each loop, the arrays that live for one of its iterations.
    pub(crate) own_arrays: rustc_hash::FxHashMap<Value, Vec<Buffer>>,
    /// The steps left to the proof under way.
    pub fuel: u32,
    /// The variables of the host program, which kernels receive as parameters.
    pub host_variables: FxHashSet<Value>,
    /// The global buffers whose element 0 is not aligned to 16 bytes.
    pub unaligned: FxHashSet<Buffer>,
    /// The number of alternatives at each call of [`Context::choose`] so far.
    pub choices: Vec<u32>,
    /// The entry of [`Options::candidates`] for the stage that is being scheduled.
    pub candidate: u32,
    /// The arrays that schedules added, which have room for points that do not exist.
    pub padded: FxHashSet<Buffer>,
    /// The scratch buffers in which a pass has given each iteration places of its own, which needs no proof.
    pub expanded: FxHashSet<Buffer>,
    /// The scratch buffers of tests that only look at indices, whose verdicts may outlast an execution.
    pub inspecting: FxHashSet<Buffer>,
    /// For the marks of each tally, the arrays whose stores it counts. Those stores need no order.
    pub tallies: rustc_hash::FxHashMap<Buffer, Vec<Buffer>>,
    /// The marks that only tell schedules which stores are counted. Kernels leave their stores out.
    pub unread: FxHashSet<Buffer>,
    /// For the counter of a loop over groups, the arrays that they load only at their start, and store whole at their end.
    pub passed_through: rustc_hash::FxHashMap<Value, Vec<Buffer>>,
    /// The alternative that `-Dupdraft.schedule=rank:N` asks every such call for.
    pub rank: Option<u32>,
    /// The checks in loops that the user did not mark parallel. A thread must make them in Java's order.
    pub unmarked_checks: FxHashSet<updraft_ir::Site>,
    /// Whether [`Options::races`] has kept a loop parallel whose iterations may meet.
    pub has_races: bool,
    /// What the user should see once.
    pub notices: Vec<String>,
    /// The lines of `-Dupdraft.explain`.
    pub explanation: Vec<String>,
}

impl std::ops::Deref for Context<'_> {
    type Target = Values;

    fn deref(&self) -> &Values {
        &self.function.values
    }
}

impl std::ops::DerefMut for Context<'_> {
    fn deref_mut(&mut self) -> &mut Values {
        &mut self.function.values
    }
}

impl<'a> Context<'a> {
    /// Starts to compile `task`. The `params` are [those of the host program](Arguments::host_params).
    pub fn new(
        task: &Function,
        arguments: &'a Arguments,
        params: &'a [Scalar],
        target: &'a Target,
        options: &'a Options,
    ) -> Self {
        let mut function = task.clone();
        let buffers: Vec<(Buffer, _)> = function.global_buffers().zip(&arguments.buffers).collect();
        buffers.iter().for_each(|&(buffer, facts)| function.buffers[buffer].alias_class = facts.alias_class);
        Context {
            function,
            target,
            options,
            arguments,
            assume: Assumptions::new(params),
            polys: Default::default(),
            facts: Default::default(),
            paths: Default::default(),
            row_lengths: Default::default(),
            own_arrays: Default::default(),
            fuel: 0,
            host_variables: Default::default(),
            unaligned: buffers.iter().filter(|(_, facts)| !facts.aligned).map(|&(buffer, _)| buffer).collect(),
            choices: Vec::new(),
            candidate: 0,
            padded: Default::default(),
            expanded: Default::default(),
            inspecting: Default::default(),
            tallies: Default::default(),
            unread: Default::default(),
            passed_through: Default::default(),
            rank: None,
            unmarked_checks: Default::default(),
            has_races: false,
            notices: Vec::new(),
            explanation: Vec::new(),
        }
    }

    /// Lets `edit` change the function's body while it uses the rest of the context.
    pub fn edit_body<T>(&mut self, edit: impl FnOnce(&mut Self, &mut Region) -> T) -> T {
        let mut body = std::mem::take(&mut self.function.body);
        let result = edit(self, &mut body);
        self.function.body = body;
        result
    }

    /// A copy of `region` with the first value of each pair replaced by the second.
    ///
    /// Its variables are numbered in the order of their definitions, which proofs and index forms go by.
    pub fn copy(&mut self, region: &Region, pairs: &[(Value, Value)]) -> Region {
        Substitution::of(pairs.iter().copied()).copy_region(&mut self.function, region)
    }

    /// Replaces values in what `region` uses.
    pub fn replace(&mut self, region: &mut Region, pairs: &[(Value, Value)]) {
        Substitution::of(pairs.iter().copied()).apply(self, region);
    }

    /// Whether the host can compute `value` when it launches a kernel.
    pub fn is_host(&self, value: Value) -> bool {
        self.is_uniform(value) || closure(self, [value]).into_iter().all(|part| self.is_host_operation(part))
    }

    /// Whether the host can compute `value` once it has the operands. Only the device has its own estimates.
    pub fn is_host_operation(&self, value: Value) -> bool {
        match self[value] {
            Node::Var(_) => self.host_variables.contains(&value),
            Node::Builtin(_) => false,
            Node::Unary(op, _) => !op.is_estimate(),
            _ => true,
        }
    }

    /// Whether `effect` is one of the [`Context::unmarked_checks`].
    pub fn is_unmarked_check(&self, effect: &updraft_ir::Effect) -> bool {
        matches!(effect, updraft_ir::Effect::Check(site) if self.unmarked_checks.contains(site))
    }

    /// Whether `buffer` lies in device memory.
    pub fn is_global(&self, buffer: Buffer) -> bool {
        self.function.buffers[buffer].space == Space::Global
    }

    /// Whether each thread has a copy of its own of `buffer`.
    pub fn is_private(&self, buffer: Buffer) -> bool {
        self.function.buffers[buffer].space == Space::Private
    }

    /// The size of an element of `buffer`.
    pub fn element_bytes(&self, buffer: Buffer) -> u32 {
        self.function.buffers[buffer].element.bytes()
    }

    /// Whether `count` can be taken to be a multiple of `size`, in a program that need not serve all sizes.
    pub fn is_known_multiple(&mut self, count: Value, size: u32) -> bool {
        !self.options.generalise && self.assume.multiple(&self.function.values, count, size)
    }

    /// The user's line for `loc`, as a stack trace shows it.
    pub fn place(&self, loc: Option<Loc>) -> String {
        let frame = self.function.source.users_frame(loc);
        frame.map_or_else(|| self.function.name.clone(), ToString::to_string)
    }

    /// Adds a line to the report of `-Dupdraft.explain`.
    pub fn explain(&mut self, loc: Option<Loc>, text: impl Display) {
        let line = format!("{}: {text}", self.place(loc));
        if !self.explanation.contains(&line) {
            self.explanation.push(line);
        }
    }

    /// Tells the user that a loop marked `@Parallel` is not run in parallel.
    pub fn notice_in_order(&mut self, loc: Option<Loc>, reason: impl Display) {
        let text = format!("{IN_ORDER}, because {reason}");
        let line = format!("{}: {text}", self.place(loc));
        if !self.notices.contains(&line) {
            self.notices.push(line);
        }
        self.explain(loc, text);
    }

    /// Takes back [`Context::notice_in_order`] for a loop that runs in parallel after all.
    pub fn withdraw_notice(&mut self, loc: Option<Loc>) {
        let start = format!("{}: {IN_ORDER}", self.place(loc));
        for lines in [&mut self.notices, &mut self.explanation] {
            lines.retain(|line| !line.starts_with(&start));
        }
    }

    /// Picks one of several shapes for a part of the task, which are listed best first and all give the same bits. A plan
    /// that keeps running tries the others. Later choices may depend on this one.
    pub fn choose<T>(&mut self, mut alternatives: Vec<T>) -> Option<T> {
        if alternatives.len() < 2 {
            return alternatives.pop();
        }
        let wanted = self.options.choices.get(self.choices.len()).copied().or(self.rank).unwrap_or(0) as usize;
        self.choices.push(if self.rank.is_some() { 1 } else { alternatives.len() as u32 });
        Some(alternatives.swap_remove(if wanted < alternatives.len() { wanted } else { 0 }))
    }

    /// What a uniform integer is now. Only speed may depend on the answer.
    pub fn peek(&mut self, value: Value) -> Option<i64> {
        self.assume.peek_int(&self.function.values, value)
    }

    /// What a uniform `Bool` is now, and so whenever the program runs.
    pub fn pin(&mut self, test: Value) -> Option<bool> {
        self.assume.pin(&self.function.values, test).map(|known| known.is_true())
    }

    /// Whether an integer is uniform and lies between `low` and `high` whenever the program runs.
    pub fn within(&mut self, value: Value, low: i64, high: i64) -> bool {
        self.assume.within(&self.function.values, value, low, high)
    }

    /// [`Context::within`] for an integer that may also follow the counters of the host's loops.
    pub fn host_within(&mut self, value: Value, low: i64, high: i64) -> bool {
        if self.is_uniform(value) {
            return self.within(value, low, high);
        }
        self.is_host(value) && self.prove_between(value, &Poly::constant(low), &Poly::constant(high))
    }
}
