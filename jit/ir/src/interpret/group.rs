//! Runs the groups of a launch, and the threads of each from barrier to barrier.

use super::code::Code;
use super::memory::{Datum, Memory};
use super::races::Clock;
use super::thread::{Pause, Thread};
use super::{Fault, FaultKind, Grid, Interpreter, Output, Stop, Window};
use crate::{Builtin, Failure, Function, Loc, Node, Scalar};
use cranelift_entity::EntityRef;

/// The sets of unordered strands that enclose a thread: the groups, and the threads of its own.
pub(super) const THREAD_DEPTH: usize = 2;

pub(super) struct Launch<'a> {
    pub function: &'a Function,
    pub code: &'a Code,
    pub memory: Memory<'a>,
    pub clock: Clock,
    pub output: Output,
    /// The earliest failure so far, with its position.
    pub failure: Option<(i64, Failure)>,
    pub fuel: u64,
    pub finds_races: bool,
    /// The races so far, if the launch goes on after them: the two lines of each, and its report.
    pub races: Option<Vec<([Option<Loc>; 2], Stop)>>,
    pub flushes_denormals: bool,
    params: &'a [Scalar],
    grid: Grid,
    /// Threads that have finished, kept for their allocations.
    idle: Vec<Thread>,
}

fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

impl<'a> Launch<'a> {
    pub fn new(of: &'a Interpreter, params: &'a [Scalar], buffers: &[Window<'a>], grid: Grid) -> Self {
        let Interpreter { ref function, ref code, fuel, finds_races, collects_races, flushes_denormals } = *of;
        assert!(params.iter().map(|param| param.ty()).eq(function.params.iter().copied()), "wrong parameters");
        let (memory, clock) = (Memory::new(function, buffers), Clock::default());
        Launch {
            function,
            code,
            memory,
            clock,
            output: Output::default(),
            failure: None,
            fuel,
            finds_races,
            races: collects_races.then(Vec::new),
            flushes_denormals,
            params,
            grid,
            idle: vec![],
        }
    }

    pub fn run(mut self) -> Result<Output, Stop> {
        let outcome = self.groups();
        let mut reports: Vec<String> = self.races.iter().flatten().map(|(_, race)| race.to_string()).collect();
        let kind = match outcome {
            _ if reports.is_empty() => return outcome.map(|()| self.output),
            Err(Stop::Fault(fault)) => {
                reports.push(fault.report);
                fault.kind
            }
            _ => FaultKind::Race,
        };
        Err(Stop::Fault(Box::new(Fault { kind, report: reports.join("\n") })))
    }

    fn groups(&mut self) -> Result<(), Stop> {
        self.clock.fork();
        for group in points(self.grid.groups) {
            self.clock.join(1);
            self.clock.next_strand();
            match self.group(group) {
                // Once a thread has left, the others may compute with what it never wrote.
                Err(Stop::Fault(fault)) if self.failure.is_some() && fault.kind != FaultKind::OutOfBounds => {}
                outcome => outcome?,
            }
        }
        self.failure.take().map_or(Ok(()), |(_, failure)| Err(Stop::Thrown(failure)))
    }

    pub fn fault(&self, kind: FaultKind, report: String, loc: Option<Loc>) -> Stop {
        Stop::fault(self.function, kind, report, &[("", loc)])
    }

    pub fn defined(&self, datum: Datum, role: &str, loc: Option<Loc>) -> Result<Scalar, Stop> {
        datum.ok_or_else(|| {
            self.fault(FaultKind::Undefined, format!("Memory that was never written decides {role}."), loc)
        })
    }

    fn group(&mut self, group: [u32; 3]) -> Result<(), Stop> {
        self.memory.start_group();
        let (mut starting, mut waiting) = (points(self.grid.group_size), Vec::new());
        let (together, mut lanes, mut pauses) =
            (if self.code.in_step { self.code.lanes } else { 1 }, Vec::new(), Vec::new());
        loop {
            self.clock.join(1);
            self.clock.fork();
            let (mut resuming, mut first_pause) = (std::mem::take(&mut waiting).into_iter(), None);
            loop {
                let threads =
                    std::iter::from_fn(|| resuming.next().or_else(|| Some(self.start(group, starting.next()?))));
                lanes.extend(threads.take(together));
                if lanes.is_empty() {
                    break;
                }
                self.run_lanes(&mut lanes, &mut pauses)?;
                for (thread, &pause) in lanes.drain(..).zip(&pauses) {
                    // A thread that has finished counts as arrived.
                    if pause == Pause::Finished {
                        self.idle.push(thread);
                        continue;
                    }
                    let first = *first_pause.get_or_insert(pause);
                    if first != pause {
                        return Err(self.divergence(first, pause));
                    }
                    waiting.push(thread);
                }
            }
            if waiting.is_empty() {
                return Ok(());
            }
        }
    }

    fn start(&mut self, group: [u32; 3], local: [u32; 3]) -> Thread {
        let mut thread = self.idle.pop().unwrap_or_default();
        thread.reset(self.code.registers, self.memory.private_elements);
        let [width, height, _] = self.grid.group_size;
        thread.number = ((local[2] * height + local[1]) * width + local[0]) as usize;
        for &(register, leaf) in &self.code.leaves {
            let along = |sizes: [u32; 3], dimension: u8| Scalar::I32(sizes[usize::from(dimension)] as i32);
            thread.registers[register.index()] = Some(match leaf {
                Node::Const(constant) => constant,
                Node::Param(position, _) => self.params[position as usize],
                Node::Builtin(Builtin::LocalId(dimension)) => along(local, dimension),
                Node::Builtin(Builtin::GroupId(dimension)) => along(group, dimension),
                Node::Builtin(Builtin::LocalSize(dimension)) => along(self.grid.group_size, dimension),
                Node::Builtin(Builtin::GroupCount(dimension)) => along(self.grid.groups, dimension),
                Node::Builtin(Builtin::GlobalOffset(dimension)) => self.grid.offset[usize::from(dimension)].into(),
                _ => unreachable!("{leaf:?} is no leaf"),
            });
        }
        thread
    }

    fn divergence(&self, first: Pause, second: Pause) -> Stop {
        let places = [("One", first), ("Another", second)].map(|(who, pause)| match pause {
            Pause::Barrier(_, loc) => (format!("{who} waits"), loc),
            Pause::Finished | Pause::Lanes(_) => unreachable!("only barriers hold up a group"),
        });
        let report = "The threads of a work-group do not all reach the same barrier.".into();
        let places = places.each_ref().map(|(heading, loc)| (heading.as_str(), *loc));
        Stop::fault(self.function, FaultKind::DivergentBarrier, report, &places)
    }
}
