//! The partial evaluator.
//!
//! It runs bytecode on a symbolic [`State`]. Numbers are IR values; a reference is a choice among known referents; the
//! objects that the task creates exist in the state only. A branch that cannot be decided forks the state, and
//! [`join`] merges states where control meets again.
//!
//! The evaluator is optimistic. When it finds that it has assumed too much, such as that an array is never indexed by
//! a variable, it records a [`Hints`] entry and starts again. Hints only grow, so this ends.

mod addresses;
mod advice;
mod allocation;
mod arenas;
mod arrays;
mod bounds;
mod call;
mod classes;
mod collections;
mod control;
mod exchanges;
mod exports;
mod fields;
mod finish;
mod imports;
mod initialisers;
mod intrinsics;
mod join;
mod lambda;
mod linkage;
mod linked;
mod loops;
mod machine;
mod matrices;
mod recursion;
mod references;
mod report;
mod scratch;
mod shapes;
mod state;
mod step;
mod stored;
mod text;
mod throw;
mod totals;
mod unpacking;
mod value_arrays;
mod volatile;
mod walk;

use crate::class::{Invocation, Method, Name, Primitive, Signature};
use crate::error::Problem;
use crate::structure::{BlockId, Structure};
use crate::{ClassId, Error, FieldName, Host, HostError, ObjectId, Options, Refusal, Translation, limits};
use cranelift_entity::PrimaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use state::*;
use std::collections::BTreeSet;
use std::convert::Infallible;

use std::rc::Rc;
use std::sync::Arc;
use updraft_ir::{Effect, End, Function, Label, Loc, LocData, Op, SourceMap, Stmt, Value, ValueList};

/// Why evaluation does not go on to the next instruction.
enum Stop {
    /// Control leaves the current region in this way.
    Left(End),
    Refused(Box<Refusal>),
    /// The JVM threw an exception.
    Thrown,
    /// The hints have changed.
    Restart,
    /// The open loop at this depth should be unrolled, if it has at most this many trips.
    Unroll(usize, usize),
}

type Flow<T = ()> = Result<T, Stop>;

/// The outcome of something that never goes on to the next instruction.
type Diverges = Flow<Infallible>;

/// An instruction, with the calls that it was inlined through. It is the same in every attempt.
type Place = u64;

/// What earlier attempts have learnt.
#[derive(Default)]
struct Hints {
    /// The allocations that must be in memory: arrays with variable indices, and objects that a recursion changes.
    in_memory: FxHashSet<Place>,
    /// The arrays that must not be, since several from one allocation exist at once.
    in_values: FxHashSet<Place>,
    /// The same for arrays that are too long for values, and take several allocations in turn.
    pooled: FxHashSet<Place>,
    /// The new arrays of arrays whose rows must be objects of their own.
    apart: FxHashSet<Place>,
    /// The length of the rows that each matrix is given, if it is created with none.
    widths: FxHashMap<Place, u32>,
    /// Where the JDK's queues and lists keep their elements.
    collections: value_arrays::Home,
    /// What is put in each of those, and in each long array whose type does not tell.
    elements: FxHashMap<Place, Vec<value_arrays::Element>>,
    /// The way to the longest host array, if the task first uses it after giving something room for the longest.
    longest: Option<Vec<crate::Origin>>,
    /// Whether streams must be reduced without trees, since an attempt with one was refused.
    avoids_trees: bool,
    /// The loops that could not be unrolled.
    rolled: FxHashSet<Place>,
    /// The branches that the task's arguments decide, where evaluating both sides led to a refusal.
    decided: FxHashSet<Place>,
    /// The numeric fields that each loop changes. Without these, each level of a nest would double the work.
    varying: FxHashMap<Place, FxHashSet<loops::FieldKey>>,
    /// The methods that call themselves too deeply to be inlined.
    recursive: FxHashSet<*const Method>,
    /// Those of them that call themselves inside a try block, and so must return their exceptions.
    catching: FxHashSet<*const Method>,
    /// The fields of host objects that the task writes.
    written_fields: BTreeSet<FieldName>,
    /// The host objects among whose fields or elements references are exchanged.
    exchanges: Vec<exchanges::Exchange>,
    links: linked::Links,
    arenas: arenas::ArenaHints,
    /// The host arrays whose elements are the limits of loops.
    shapes: FxHashSet<ObjectId>,
    /// The host arrays that the task updates atomically.
    updated: FxHashSet<ObjectId>,
    /// The type through which each direct buffer and native segment is reached.
    views: FxHashMap<ObjectId, crate::class::Primitive>,
    /// The host arrays of objects that are not packed, or were not for a time.
    unpacked: FxHashMap<ObjectId, unpacking::Unpacking>,
    /// Whether the task marks a loop parallel.
    has_parallel_loop: bool,
    /// Whether it asks for its place in a grid.
    uses_grid: bool,
    /// Whether loops must keep objects' identities, because one that a loop copied was then changed or compared.
    keep_identities: bool,
}

/// What outlives an attempt.
#[derive(Default)]
struct Memory {
    hints: Hints,
    classes: classes::Classes,
    surveys: collections::Surveys,
    /// The classes whose initialisers have run, each with what it threw.
    initialised: FxHashMap<ClassId, Vec<crate::HostException>>,
    /// The work done so far, in instructions.
    spent: u64,
}

/// An activation of an inlined method.
struct Frame {
    class: ClassId,
    method: Arc<Method>,
    structure: Arc<Structure>,
    block: BlockId,
    position: usize,
    /// Where the method was called.
    origin: Place,
    /// Where the object was created that owns what the method creates in arenas.
    owner: Option<Place>,
    /// The work that had been done when it was called.
    spent_before: u64,
    /// How many tests were on the way to its call.
    tests_before: usize,
    /// The labels that jumps to blocks use: forward, and from inside the loop that the block heads.
    labels: FxHashMap<(BlockId, bool), Label>,
    return_label: Label,
    /// Whether it is on its way to an exception.
    is_doomed: bool,
    /// The line of the call that it is making, once that has been needed.
    calling_from: Option<Loc>,
    /// Its variables and stack, while it is making a call.
    suspended: Slots,
}

/// One attempt at a translation.
struct Evaluator<'a> {
    host: &'a mut dyn Host,
    options: &'a Options,
    memory: &'a mut Memory,
    /// Whether this attempt has changed the hints, so that its result is not the best.
    is_stale: bool,
    /// The last branch that forked although the task's arguments decide it.
    last_decidable: Option<Place>,
    function: Function,
    source: SourceMap,
    locs: FxHashMap<(*const Method, Option<u32>, Option<Loc>), Loc>,
    sites: throw::Sites,
    /// The statements of the region that is being built.
    stmts: Vec<Stmt>,
    nesting: usize,
    state: State,
    frames: Vec<Frame>,
    /// The exits whose targets are still open.
    edges: Vec<control::Edge>,
    /// The real label and arguments of each exit whose target is closed, by its provisional label.
    exits: FxHashMap<Label, (Label, ValueList)>,
    bounds: bounds::Bounds,
    loops: Vec<loops::OpenLoop>,
    recursions: Vec<recursion::Recursion>,
    watched: Vec<volatile::Watched>,
    groups: Option<intrinsics::OpenGroups>,

    imports: imports::Imports,
    allocations: PrimaryMap<AllocationId, allocation::Allocation>,
    exchanges: Vec<exchanges::OpenExchange>,
    arenas: FxHashMap<ArenaId, arenas::Arena>,
    pools: scratch::Pools,
    /// Whether anything has depended on how many threads run it.
    has_counted_threads: bool,
    /// Whether one of the JDK's queues or lists has been created.
    has_collections: bool,
    totals: totals::Totals,
    /// The calls that push the elements of a parallel stream through its pipeline.
    parallel_streams: FxHashSet<Place>,
    /// The size of the latest stream's source, if the host can tell it.
    stream_length: Option<Value>,
    /// Whether the stream that is being put together may have more elements than its source.
    stream_grows: bool,
    /// Whether a stream has been reduced in a tree.
    has_trees: bool,
    /// The least that has been taken for the length of the longest array, at the present arguments.
    least_longest: Option<i32>,
    /// The method that the user gave as the task.
    title: Option<String>,
    texts: text::Texts,
    lambdas: lambda::Lambdas,
    objects_made: u32,
}

pub(crate) fn translate(
    host: &mut dyn Host,
    code: ObjectId,
    arguments: &[Option<ObjectId>],
    options: &Options,
) -> Result<Translation, Error> {
    attempt(host, options, &|evaluator| evaluator.task(code, arguments))
}

pub(crate) fn translate_routine(
    host: &mut dyn Host,
    class: &str,
    name: &str,
    descriptor: &str,
) -> Result<Function, Error> {
    let signature = Signature::of(descriptor);
    let ty = |descriptor| Primitive::of(descriptor).expect("a routine takes and gives numbers").ty();
    let call = |this: &mut Evaluator<'_>| {
        for &parameter in &signature.parameters {
            let argument = this.function.add_param(ty(parameter));
            this.push(argument);
        }
        this.invoke_library(Invocation::Static, class, name, descriptor)?;
        Err(Stop::Left(End::Yield([this.pop_scalar(ty(signature.result))?][..].into())))
    };
    Ok(attempt(host, &Options::default(), &|evaluator| evaluator.region(call))?.function)
}

/// Evaluates a function's body.
type Body<'b> = &'b dyn Fn(&mut Evaluator<'_>) -> Flow<updraft_ir::Region>;

/// Translates `body` with its objects in values if it can, and otherwise with arenas.
fn attempt(host: &mut dyn Host, options: &Options, body: Body<'_>) -> Result<Translation, Error> {
    let mut memory = Memory::default();
    let refusal = match settle(host, options, &mut memory, body) {
        Err(refusal @ Error::Refused(_)) => refusal,
        outcome => return outcome,
    };
    (memory.hints, memory.spent) = (Hints::default(), 0);
    (memory.hints.arenas.are_allowed, memory.hints.collections) = (true, value_arrays::Home::Memory);
    match settle(host, options, &mut memory, body) {
        // With no arena at all, running out of work says less than the first cause does.
        Err(Error::Refused(_)) if memory.spent > limits::INSTRUCTIONS && !memory.hints.arenas.are_used() => {
            Err(refusal)
        }
        outcome => outcome,
    }
}

/// Evaluates `body` until the hints no longer change.
fn settle(host: &mut dyn Host, options: &Options, memory: &mut Memory, body: Body<'_>) -> Result<Translation, Error> {
    loop {
        let mut evaluator = Evaluator::new(host, options, memory);
        match body(&mut evaluator) {
            Err(Stop::Thrown) => return Err(Error::Thrown),
            Err(Stop::Restart) => {}
            _ if evaluator.is_stale && evaluator.memory.spent <= limits::INSTRUCTIONS => {}
            Ok(body) => return Ok(evaluator.finish(body)),
            Err(Stop::Refused(refusal)) if evaluator.move_collections(Some(&refusal)) => {}
            Err(Stop::Refused(_)) if evaluator.avoid_trees() => {}
            // What is refused may be behind a switch that is off, as in `if (verbose) System.out.println(x)`.
            Err(Stop::Refused(_)) if evaluator.decide_last_branch() || evaluator.move_collections(None) => {}
            Err(Stop::Refused(refusal)) => return Err(Error::Refused(refusal)),
            Err(Stop::Left(_) | Stop::Unroll(..)) => unreachable!("the task's region and its loops take these"),
        }
    }
}

impl<'a> Evaluator<'a> {
    fn new(host: &'a mut dyn Host, options: &'a Options, memory: &'a mut Memory) -> Evaluator<'a> {
        Evaluator {
            host,
            options,
            memory,
            is_stale: false,
            last_decidable: None,
            function: Function::default(),
            source: SourceMap::default(),
            locs: FxHashMap::default(),
            sites: throw::Sites::default(),
            stmts: Vec::new(),
            nesting: 0,
            state: State::default(),
            frames: Vec::new(),
            edges: Vec::new(),
            exits: FxHashMap::default(),
            bounds: bounds::Bounds::default(),
            loops: Vec::new(),
            recursions: Vec::new(),
            watched: Vec::new(),
            groups: None,

            imports: imports::Imports::default(),
            allocations: PrimaryMap::new(),
            exchanges: Vec::new(),
            arenas: FxHashMap::default(),
            pools: scratch::Pools::default(),
            has_counted_threads: false,
            has_collections: false,
            totals: totals::Totals::default(),
            parallel_streams: FxHashSet::default(),
            stream_length: None,
            stream_grows: false,
            has_trees: false,
            least_longest: None,
            title: None,
            texts: text::Texts::default(),
            lambdas: lambda::Lambdas::default(),
            objects_made: 0,
        }
    }

    fn task(&mut self, code: ObjectId, arguments: &[Option<ObjectId>]) -> Flow<updraft_ir::Region> {
        let mut body = self.region(|this| {
            let code = this.import_root(crate::Origin::Code, Some(code))?;
            this.push(code);
            for (position, &argument) in (0..).zip(arguments) {
                let argument = this.import_root(crate::Origin::Argument(position), argument)?;
                this.push(argument);
            }
            this.open_arenas();
            this.open_exchanges()?;
            this.apply_task(code, arguments.len())?;
            this.close_exchanges()?;
            this.look_for_longer_array()?;
            Err(Stop::Left(End::default()))
        })?;
        body.stmts.splice(..0, self.check_shapes()?);
        Ok(body)
    }

    fn decide_last_branch(&mut self) -> bool {
        let Memory { hints, spent, .. } = &mut *self.memory;
        // The branch may be the one that ends a loop, which can then be unrolled.
        hints.rolled.clear();
        *spent <= limits::INSTRUCTIONS / 4 && self.last_decidable.is_some_and(|place| hints.decided.insert(place))
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("instructions are evaluated in a frame")
    }

    /// Counts work against the limit on a task's size.
    fn spend(&mut self, instructions: usize) -> Flow {
        self.memory.spent += instructions as u64;
        if self.memory.spent <= limits::INSTRUCTIONS {
            return Ok(());
        }
        let cause = format!("with its calls inlined it has more than {} instructions", limits::INSTRUCTIONS);
        self.refuse(cause, "Call large methods from fewer places, by using loops, or split the task.")
    }

    fn place(&self) -> Place {
        self.place_at(|frame| frame.position)
    }

    /// The place of the branch that ends the current block.
    fn place_of_exit(&self) -> Place {
        self.place_at(|frame| frame.structure.blocks[frame.block].last)
    }

    fn place_at(&self, position: impl Fn(&Frame) -> usize) -> Place {
        use std::hash::BuildHasher;
        let here = self.frames.last().map(|frame| (frame.origin, Arc::as_ptr(&frame.method), position(frame)));
        rustc_hash::FxBuildHasher.hash_one(here)
    }

    /// The current source line.
    fn loc(&mut self) -> Option<Loc> {
        let known = self.frames.iter().rposition(|frame| frame.calling_from.is_some());
        let mut loc = known.and_then(|depth| self.frames[depth].calling_from);
        let innermost = self.frames.len().checked_sub(1)?;
        for depth in known.map_or(0, |depth| depth + 1)..=innermost {
            let frame = &mut self.frames[depth];
            let key = (Arc::as_ptr(&frame.method), frame.line(), loc);
            loc = Some(*self.locs.entry(key).or_insert_with(|| self.source.locs.push(frame.describe(loc))));
            frame.calling_from = loc.filter(|_| depth < innermost);
        }
        loc
    }

    fn emit(&mut self, effect: Effect, args: &[Value], results: &[Value]) {
        let loc = self.loc();
        self.stmts.push(Stmt::Op(Op { effect, args: args.into(), results: results.into(), loc }));
    }

    fn int(&mut self, n: i32) -> Value {
        self.function.values.constant(n)
    }

    fn task_title(&self) -> String {
        self.title.clone().unwrap_or_else(|| "the task".to_owned())
    }

    fn refusal(&self, problem: Problem) -> Stop {
        // Where the work runs out says little.
        let is_too_large = self.memory.spent > limits::INSTRUCTIONS;
        let Problem { cause, advice } = if is_too_large { problem } else { advice::reworded(&self.frames, problem) };
        let task = self.task_title();
        let stack = self.frames.iter().rev().map(|frame| frame.describe(None)).collect();
        Stop::Refused(Box::new(Refusal { task, cause, advice, stack }))
    }

    fn refuse<T>(&self, cause: impl Into<String>, advice: impl Into<String>) -> Flow<T> {
        Err(self.refusal(Problem::new(cause, advice)))
    }

    fn malformed<T>(&self, what: &str) -> Flow<T> {
        Err(self.refusal(Problem::malformed(what)))
    }

    /// Asks the host a question.
    fn ask<T>(&mut self, question: impl FnOnce(&mut dyn Host) -> Result<T, HostError>) -> Flow<T> {
        question(self.host).map_err(|error| match error {
            HostError::Unavailable { cause, advice } => self.refusal(Problem { cause, advice }),
            HostError::Thrown => Stop::Thrown,
        })
    }

    fn class_name(&self, class: ClassId) -> Name {
        self.host.class_name(class)
    }

    /// Creates an object in the state.
    fn create(&mut self, shape: Shape, fields: Vec<Val>) -> Referent {
        let id = self.new_object_id();
        let object =
            Object { shape, fields, place: Some(self.place()), is_copied: false, is_frozen: false, is_loaded: false };
        self.state.heap.insert(id, Rc::new(object));
        Referent::Virtual(id)
    }

    fn new_object_id(&mut self) -> VirtualId {
        self.objects_made += 1;
        VirtualId(self.objects_made)
    }
}

impl Frame {
    fn is_in_try(&self) -> bool {
        !self.structure.blocks[self.block].handlers.is_empty()
    }

    fn line(&self) -> Option<u32> {
        self.method.code.as_ref()?.line(self.position)
    }

    fn describe(&self, caller: Option<Loc>) -> LocData {
        let Method { class, name, source_file, .. } = &*self.method;
        LocData { class: class.clone(), method: name.clone(), file: source_file.clone(), line: self.line(), caller }
    }
}
