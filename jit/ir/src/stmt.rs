//! Statements: effects and structured control flow.

use crate::{BinaryOp, Buffer, Loc, Site, SubgroupOp, Type, Value, Values};
use cranelift_entity::entity_impl;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// Operands or results.
pub type ValueList = SmallVec<[Value; 4]>;

/// The name of a [`Block`] or a [`Loop`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(u32);
entity_impl!(Label, "L");

/// Statements that run in order, and what happens after the last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The statements.
    pub stmts: Vec<Stmt>,
    /// How the region is left.
    pub end: End,
}

/// How a region is left.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// Gives values to the statement that owns the region: its results, or a [`For`]'s next carried values.
    Yield(ValueList),
    /// Leaves an enclosing [`Block`] with its results, or starts the next trip of an enclosing [`Loop`].
    Exit(Label, ValueList),
    /// Control never gets here: a check before it always fails, or a statement before it always exits.
    Unreachable,
}

impl Default for End {
    fn default() -> End {
        End::Yield(ValueList::new())
    }
}

impl End {
    /// The values that are passed on.
    pub fn args(&self) -> &[Value] {
        match self {
            End::Yield(args) | End::Exit(_, args) => args,
            End::Unreachable => &[],
        }
    }

    /// The values that are passed on.
    pub fn args_mut(&mut self) -> &mut [Value] {
        match self {
            End::Yield(args) | End::Exit(_, args) => args,
            End::Unreachable => &mut [],
        }
    }
}

/// How an atomic operation combines the element with its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// `Add`, `Min` or `Max` of any 32- or 64-bit type, or `And`, `Or` or `Xor` of integers.
    Combine(BinaryOp),
    /// Stores the operand.
    Exchange,
    /// Takes the expected value and a new one, which it stores if the element has the expected bits.
    CompareExchange,
}

/// What an [`Op`] does. Indices are `I32`s that count elements, and only a [`Effect::Check`] tests them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// `results = buffer[index..]`. Several results are a power of two, of at most 16 bytes, aligned to their size.
    Load(Buffer),
    /// Takes `index, values..`, with the same rule for several values.
    Store(Buffer),
    /// Takes `index, operands..`, on a global or local buffer. The one result, if there is one, is the old element.
    Atomic(AtomicOp, Buffer),
    /// Takes `ok, operands..` and throws unless `ok`. The operands are for the message. After all that a check can have,
    /// one more is its [position](Op::position).
    Check(Site),
    /// Has the host show this text once, and goes on.
    Notice(Arc<str>),
    /// Waits for the work-group, and orders its accesses to local and global memory.
    Barrier,
    /// Takes `to_index, from_index, wanted` and, if `wanted`, starts to copy `count` elements from global to local
    /// memory, as an aligned load and store of that many would. They arrive no later than [`Effect::AwaitCopies`] says.
    Copy {
        /// The local buffer.
        to: Buffer,
        /// The global buffer, with the same kind of element.
        from: Buffer,
        /// The number of elements.
        count: u8,
    },
    /// Closes the batch of copies that this thread has started.
    CommitCopies,
    /// Waits until no more than this many of the thread's newest batches are under way.
    AwaitCopies(u8),
    /// Exchanges data among the lanes of a subgroup.
    Subgroup(SubgroupOp),
    /// Prints its operands by a `printf` format.
    Print(Arc<str>),
    /// Makes each iteration of the parallel loop whose body it starts a work-group of this many threads, all of which
    /// run the body, and gives the thread's number. It occurs in tasks only. Until the optimiser has fixed a size that
    /// the task computes, it is zero here, and is the one operand.
    Threads(u32),
    /// Gives whether the device is a GPU, its local memory in bytes, and the most threads in its work-groups. It occurs
    /// in tasks only, which are translated for all devices at once.
    DescribeDevice,
    /// Takes three group counts and the scalar arguments, and runs the launch with this number. It occurs in the
    /// optimiser's host programs only, never in tasks or kernels.
    Launch(u32),
}

impl Effect {
    /// The buffer that is read, if any.
    pub fn reads(&self) -> Option<Buffer> {
        match *self {
            Effect::Load(buffer) | Effect::Atomic(_, buffer) | Effect::Copy { from: buffer, .. } => Some(buffer),
            Effect::Subgroup(SubgroupOp::LoadMatrix { from, .. } | SubgroupOp::StartProduct { from, .. }) => Some(from),
            _ => None,
        }
    }

    /// The buffer that is written, if any.
    pub fn writes(&self) -> Option<Buffer> {
        match *self {
            Effect::Store(buffer) | Effect::Atomic(_, buffer) | Effect::Copy { to: buffer, .. } => Some(buffer),
            _ => None,
        }
    }

    /// The buffer that is read, or else the one that is written.
    pub fn buffer(&self) -> Option<Buffer> {
        self.reads().or(self.writes())
    }

    /// Whether it is a load, a store, an atomic operation or a check.
    pub fn is_access_or_check(&self) -> bool {
        !self.is_special() || matches!(self, Effect::Atomic(..))
    }

    /// Whether it is anything but a load, a store or a check.
    pub fn is_special(&self) -> bool {
        !matches!(self, Effect::Load(_) | Effect::Store(_) | Effect::Check(_))
    }

    /// Whether threads take part in it together, so that it must stay under the control flow that it has.
    pub fn is_convergent(&self) -> bool {
        matches!(self, Effect::Barrier | Effect::Subgroup(_) | Effect::Threads(_))
    }

    /// Whether its result depends on which lanes reach it together, so that it must keep its place among loops.
    pub fn meets_lanes(&self) -> bool {
        matches!(self, Effect::Subgroup(SubgroupOp::Ballot | SubgroupOp::Shuffle | SubgroupOp::Fold(_)))
    }

    /// Replaces each buffer that is named.
    pub fn map_buffers(&mut self, mut f: impl FnMut(Buffer) -> Buffer) {
        match self {
            Effect::Load(buffer) | Effect::Store(buffer) | Effect::Atomic(_, buffer) => *buffer = f(*buffer),
            Effect::Copy { to, from, .. } => (*to, *from) = (f(*to), f(*from)),
            Effect::Subgroup(SubgroupOp::LoadMatrix { from, .. } | SubgroupOp::StartProduct { from, .. }) => {
                *from = f(*from)
            }
            _ => {}
        }
    }
}

/// A statement with no regions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    /// What it does.
    pub effect: Effect,
    /// Its operands.
    pub args: ValueList,
    /// The variables that it defines.
    pub results: ValueList,
    /// Where it comes from.
    pub loc: Option<Loc>,
}

impl Op {
    /// For a check, an `I64` that rises in Java's order. Of the checks that fail in a kernel, the least is reported.
    pub fn position(&self) -> Option<Value> {
        self.args.get(1 + crate::Failure::MAX_OPERANDS).copied().filter(|_| matches!(self.effect, Effect::Check(_)))
    }
}

/// Runs one of two regions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct If {
    /// The `Bool` that chooses.
    pub test: Value,
    /// The regions for true and for false.
    pub arms: [Region; 2],
    /// The variables that take what the arm yields.
    pub results: ValueList,
}

/// A region that can be left early.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// An exit to this label continues after the block.
    pub label: Label,
    /// The region.
    pub body: Region,
    /// The variables that take what is yielded or passed to the label.
    pub results: ValueList,
}

/// A region that runs again at each exit to its label. Yielding ends the loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// An exit to this label starts the next trip.
    pub label: Label,
    /// The variables that each trip starts with.
    pub params: ValueList,
    /// Their values on the first trip.
    pub inits: ValueList,
    /// The region.
    pub body: Region,
    /// The variables that take what is yielded.
    pub results: ValueList,
    /// Whether the user marked the loop's counter `@Parallel`. Only a [`For`] can act on it.
    pub parallel: bool,
    /// Where the loop starts.
    pub loc: Option<Loc>,
}

/// `for (index = start; index < end; index += step)`, on `I32` or `I64`, with values carried from trip to trip.
///
/// The step is positive and `index + step` never overflows. The body may exit to a label outside the loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct For {
    /// The counter, a variable.
    pub index: Value,
    /// Its first value.
    pub start: Value,
    /// Its exclusive limit.
    pub end: Value,
    /// Its increment, which is 1 in a parallel loop.
    pub step: Value,
    /// The carried variables.
    pub params: ValueList,
    /// Their values on the first trip.
    pub inits: ValueList,
    /// The region, which yields the next carried values.
    pub body: Region,
    /// The variables that take the last carried values.
    pub results: ValueList,
    /// Whether the user promises that the trips are independent. Running them in order is always right.
    pub parallel: bool,
    /// Where the loop starts.
    pub loc: Option<Loc>,
}

impl For {
    /// A loop over `[start, end, step]` that runs in order, carries nothing and has no source line.
    pub fn sequential(index: Value, [start, end, step]: [Value; 3], body: Region) -> For {
        let (params, inits, results) = Default::default();
        For { index, start, end, step, params, inits, body, results, parallel: false, loc: None }
    }

    /// Whether the counter is an `I32` whose step is 1.
    pub fn counts_by_ones(&self, values: &Values) -> bool {
        values.ty(self.index) == Type::I32 && values.as_int(self.step) == Some(1)
    }

    /// Whether only a failed check can end the loop before its limit.
    pub fn runs_to_the_end(&self) -> bool {
        matches!(self.body.end, End::Yield(_)) && !self.body.escapes()
    }

    /// The size of the work-groups that the iterations are, if they are, and the variable for a thread's number.
    pub fn threads(&self) -> Option<(u32, Value)> {
        self.body.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Threads(size), results, .. }) => Some((*size, results[0])),
            _ => None,
        })
    }

    /// Adds a carried variable `param`, which starts as `init`, becomes `next` and ends as `result`. The body must yield.
    pub fn carry(&mut self, init: Value, param: Value, next: Value, result: Value) {
        self.inits.push(init);
        self.params.push(param);
        self.body.end = End::Yield(self.body.end.args().iter().copied().chain([next]).collect());
        self.results.push(result);
    }

    /// Undoes [`For::carry`]. Whatever still uses `param` or its result needs another definition of it.
    pub fn stop_carrying(&mut self, param: Value) {
        let position = self.params.iter().position(|&own| own == param).expect("the loop carries it");
        let End::Yield(next) = &mut self.body.end else { panic!("the body must yield") };
        for list in [&mut self.params, &mut self.inits, &mut self.results, next] {
            list.remove(position);
        }
    }
}

/// A statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Stmt {
    Op(Op),
    If(If),
    Block(Block),
    Loop(Loop),
    For(For),
}

impl Stmt {
    /// An operation that has no source line.
    pub fn op(effect: Effect, args: &[Value], results: &[Value]) -> Stmt {
        Stmt::Op(Op { effect, args: args.into(), results: results.into(), loc: None })
    }

    /// Runs `stmts` if `test` holds.
    pub fn when(test: Value, stmts: Vec<Stmt>) -> Stmt {
        Stmt::If(If { test, arms: [Region::new(stmts), Region::default()], results: smallvec![] })
    }

    /// Leaves by `label` if `test` holds.
    pub fn exit_if(test: Value, label: Label, args: &[Value]) -> Stmt {
        let leave = Region { stmts: Vec::new(), end: End::Exit(label, args.into()) };
        Stmt::If(If { test, arms: [leave, Region::default()], results: smallvec![] })
    }

    /// What it tests, if it is a check.
    pub fn checked(&self) -> Option<Value> {
        match self {
            Stmt::Op(Op { effect: Effect::Check(_), args, .. }) => Some(args[0]),
            _ => None,
        }
    }

    /// The regions directly inside.
    pub fn regions(&self) -> &[Region] {
        match self {
            Stmt::Op(_) => &[],
            Stmt::If(If { arms, .. }) => arms,
            Stmt::Block(Block { body, .. }) | Stmt::Loop(Loop { body, .. }) | Stmt::For(For { body, .. }) => {
                std::slice::from_ref(body)
            }
        }
    }

    /// The regions directly inside.
    pub fn regions_mut(&mut self) -> &mut [Region] {
        match self {
            Stmt::Op(_) => &mut [],
            Stmt::If(If { arms, .. }) => arms,
            Stmt::Block(Block { body, .. }) | Stmt::Loop(Loop { body, .. }) | Stmt::For(For { body, .. }) => {
                std::slice::from_mut(body)
            }
        }
    }

    /// The values that are used on entry, outside the regions.
    pub fn args(&self) -> ValueList {
        match self {
            Stmt::Op(op) => op.args.clone(),
            Stmt::If(branch) => smallvec![branch.test],
            Stmt::Block(_) => smallvec![],
            Stmt::Loop(repeat) => repeat.inits.clone(),
            Stmt::For(count) => [count.start, count.end, count.step].iter().chain(&count.inits).copied().collect(),
        }
    }

    /// The values of [`Stmt::args`], in the same order.
    pub fn args_mut(&mut self) -> SmallVec<[&mut Value; 4]> {
        match self {
            Stmt::Op(op) => op.args.iter_mut().collect(),
            Stmt::If(branch) => smallvec![&mut branch.test],
            Stmt::Block(_) => smallvec![],
            Stmt::Loop(repeat) => repeat.inits.iter_mut().collect(),
            Stmt::For(For { start, end, step, inits, .. }) => [start, end, step].into_iter().chain(inits).collect(),
        }
    }

    /// The variables that are defined for the regions: a loop's counter and carried variables.
    pub fn params(&self) -> ValueList {
        match self {
            Stmt::Loop(repeat) => repeat.params.clone(),
            Stmt::For(count) => std::iter::once(&count.index).chain(&count.params).copied().collect(),
            _ => smallvec![],
        }
    }

    /// The variables of [`Stmt::params`], in the same order.
    pub fn params_mut(&mut self) -> SmallVec<[&mut Value; 4]> {
        match self {
            Stmt::Loop(repeat) => repeat.params.iter_mut().collect(),
            Stmt::For(For { index, params, .. }) => std::iter::once(index).chain(params).collect(),
            _ => smallvec![],
        }
    }

    /// The variables that are defined for the statements after this one.
    pub fn results(&self) -> &ValueList {
        match self {
            Stmt::Op(Op { results, .. })
            | Stmt::If(If { results, .. })
            | Stmt::Block(Block { results, .. })
            | Stmt::Loop(Loop { results, .. })
            | Stmt::For(For { results, .. }) => results,
        }
    }

    /// The variables of [`Stmt::results`].
    pub fn results_mut(&mut self) -> &mut ValueList {
        match self {
            Stmt::Op(Op { results, .. })
            | Stmt::If(If { results, .. })
            | Stmt::Block(Block { results, .. })
            | Stmt::Loop(Loop { results, .. })
            | Stmt::For(For { results, .. }) => results,
        }
    }

    /// The label of a block or loop.
    pub fn label(&self) -> Option<Label> {
        match self {
            Stmt::Block(Block { label, .. }) | Stmt::Loop(Loop { label, .. }) => Some(*label),
            _ => None,
        }
    }

    /// Visits this statement and all inside it, outer ones first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        visit(self);
        self.regions().iter().for_each(|region| region.walk(visit));
    }

    /// Whether this statement or one inside it passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Stmt) -> bool) -> bool {
        test(self) || self.regions().iter().any(|region| region.any(test))
    }
}

impl Region {
    /// A region that yields nothing.
    pub fn new(stmts: Vec<Stmt>) -> Region {
        Region { stmts, end: End::default() }
    }

    /// A region that yields `values`.
    pub fn yielding(stmts: Vec<Stmt>, values: &[Value]) -> Region {
        Region { stmts, end: End::Yield(values.into()) }
    }

    /// Visits every statement at any depth, outer ones first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        self.stmts.iter().for_each(|stmt| stmt.walk(visit));
    }

    /// Visits every operation at any depth, in order.
    pub fn walk_ops<'a>(&'a self, mut visit: impl FnMut(&'a Op)) {
        self.walk(&mut |stmt| {
            if let Stmt::Op(op) = stmt {
                visit(op);
            }
        });
    }

    /// Visits every statement at any depth, outer ones first.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        for stmt in &mut self.stmts {
            visit(stmt);
            stmt.regions_mut().iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    /// Removes the operations at any depth that fail `test`. Nothing may use their results.
    pub fn retain_ops(&mut self, test: &mut impl FnMut(&Op) -> bool) {
        self.stmts.retain(|stmt| !matches!(stmt, Stmt::Op(op) if !test(op)));
        self.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|region| region.retain_ops(test));
    }

    /// Whether a statement at any depth passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Stmt) -> bool) -> bool {
        self.stmts.iter().any(|stmt| stmt.any(test))
    }

    /// Whether an operation at any depth has an effect that passes `test`.
    pub fn any_effect(&self, mut test: impl FnMut(&Effect) -> bool) -> bool {
        self.any(&mut |stmt| matches!(stmt, Stmt::Op(op) if test(&op.effect)))
    }

    /// Visits every value that a statement or the end of a region uses directly, at any depth.
    pub fn walk_uses(&self, visit: &mut impl FnMut(Value)) {
        for stmt in &self.stmts {
            stmt.args().into_iter().for_each(&mut *visit);
            stmt.regions().iter().for_each(|region| region.walk_uses(visit));
        }
        self.end.args().iter().copied().for_each(visit);
    }

    /// Replaces every value that [`Region::walk_uses`] visits.
    pub fn map_uses(&mut self, f: &mut impl FnMut(Value) -> Value) {
        for stmt in &mut self.stmts {
            stmt.args_mut().into_iter().for_each(|arg| *arg = f(*arg));
            stmt.regions_mut().iter_mut().for_each(|region| region.map_uses(f));
        }
        self.end.args_mut().iter_mut().for_each(|arg| *arg = f(*arg));
    }

    /// Whether control can leave by an exit to a label outside this region.
    pub fn escapes(&self) -> bool {
        self.escapes_past(None)
    }

    /// Like [`Region::escapes`], where exits to `own` do not count.
    pub fn escapes_past(&self, own: Option<Label>) -> bool {
        fn search(region: &Region, inside: &mut Vec<Label>) -> bool {
            matches!(&region.end, End::Exit(label, _) if !inside.contains(label))
                || region.stmts.iter().any(|stmt| {
                    inside.extend(stmt.label());
                    stmt.regions().iter().any(|region| search(region, inside))
                })
        }
        search(self, &mut Vec::from_iter(own))
    }
}
