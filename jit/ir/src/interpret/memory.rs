//! The buffers of a launch, and the tests that every access passes.

use super::group::Launch;
use super::races::{Conflict, History, Touch};
use super::{Bytes, FaultKind, Stop, Window};
use crate::{Buffer, Function, Loc, Scalar, Space};
use cranelift_entity::PrimaryMap;
use std::ops::Range;

/// The contents of an element or a register. `None` is undefined.
pub(super) type Datum = Option<Scalar>;

pub(super) fn read_bits(bytes: Bytes) -> u64 {
    bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(byte.get()))
}

pub(super) fn write_bits(bytes: Bytes, bits: u64) {
    bytes.iter().zip(bits.to_le_bytes()).for_each(|(cell, byte)| cell.set(byte));
}

/// Where a buffer's elements are.
#[derive(Clone, Copy)]
enum Home<'a> {
    Global(Bytes<'a>),
    Constant(&'a [u8]),
    /// From this position in the group's memory, or in the thread's.
    Local(usize),
    Private(usize),
}

pub(super) struct Memory<'a> {
    /// With the indices that are there.
    homes: PrimaryMap<Buffer, (Home<'a>, Range<usize>)>,
    local: Vec<Datum>,
    pub private_elements: usize,
    global_history: History,
    local_history: History,
}

impl<'a> Memory<'a> {
    pub fn new(function: &'a Function, buffers: &[Window<'a>]) -> Self {
        assert_eq!(buffers.len(), function.global_buffers().count(), "each global buffer is an argument");
        let (mut arguments, mut local, mut private) = (buffers.iter(), 0, 0);
        let homes = function.buffers.iter().map(|(buffer, data)| {
            let length = function.constant_length(buffer).unwrap_or(0) as usize;
            let reserve = |used: &mut usize| std::mem::replace(used, *used + length);
            match &data.space {
                Space::Global => {
                    let Window { skipped, bytes } = arguments.next().copied().unwrap_or_default();
                    let size = data.element.bytes() as usize;
                    (Home::Global(bytes), skipped / size..(skipped + bytes.len()) / size)
                }
                Space::Constant(bytes) => (Home::Constant(bytes), 0..length),
                Space::Local => (Home::Local(reserve(&mut local)), 0..length),
                Space::Private => (Home::Private(reserve(&mut private)), 0..length),
            }
        });
        let homes = homes.collect();
        let (global_history, local_history) = Default::default();
        Memory { homes, local: vec![None; local], private_elements: private, global_history, local_history }
    }

    pub fn start_group(&mut self) {
        self.local.fill(None);
        self.local_history.clear();
    }
}

/// An element that is known to be in bounds, and the line that touches it.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub buffer: Buffer,
    pub index: usize,
    pub loc: Option<Loc>,
}

impl Cursor {
    pub fn lane(self, lane: usize) -> Cursor {
        Cursor { index: self.index + lane, ..self }
    }
}

impl Launch<'_> {
    /// The first of `count` elements that are accessed at once.
    pub fn locate(&self, buffer: Buffer, index: Datum, count: usize, loc: Option<Loc>) -> Result<Cursor, Stop> {
        let index = self.defined(index, "an index", loc)?.as_int().unwrap_or(-1);
        let ((home, Range { start: first, end: length }), data) =
            (self.memory.homes[buffer].clone(), &self.function.buffers[buffer]);
        let describe =
            |problem: &str| format!("An access to {count} of `{}`'s elements at {index} {problem}.", data.name);
        if index < 0 || index as usize + count > length {
            return Err(self.fault(FaultKind::OutOfBounds, describe(&format!("is outside its length, {length}")), loc));
        }
        let Some(index) = (index as usize).checked_sub(first) else {
            return Err(self.fault(
                FaultKind::OutOfBounds,
                describe(&format!("is before its window, at {first}")),
                loc,
            ));
        };
        let size = data.element.bytes() as usize;
        let start = if let Home::Global(bytes) = home { bytes.as_ptr().addr() } else { 0 };
        if !(start + index * size).is_multiple_of(count * size) {
            return Err(self.fault(FaultKind::Misaligned, describe("is not aligned"), loc));
        }
        Ok(Cursor { buffer, index, loc })
    }

    /// What an element holds, with no record of the access.
    pub fn peek(&self, private: &[Datum], at: Cursor) -> Datum {
        let element = self.function.buffers[at.buffer].element;
        let span = at.index * element.bytes() as usize..(at.index + 1) * element.bytes() as usize;
        match self.memory.homes[at.buffer].0 {
            Home::Global(bytes) => Some(element.load(read_bits(&bytes[span]))),
            Home::Constant(bytes) => Some(element.load(bytes[span].iter().rfold(0, |n, &b| n << 8 | u64::from(b)))),
            Home::Local(first) => self.memory.local[first + at.index],
            Home::Private(first) => private[first + at.index],
        }
    }

    pub fn read(&mut self, private: &[Datum], at: Cursor) -> Result<Datum, Stop> {
        self.record(at, Touch::Read, false)?;
        Ok(self.peek(private, at))
    }

    pub fn write(&mut self, private: &mut [Datum], at: Cursor, datum: Datum, touch: Touch) -> Result<(), Stop> {
        let element = self.function.buffers[at.buffer].element;
        let (size, datum) = (element.bytes() as usize, datum.map(|scalar| element.load(scalar.bits())));
        self.record(at, touch, datum != self.peek(private, at))?;
        match self.memory.homes[at.buffer].0 {
            Home::Global(bytes) => {
                write_bits(&bytes[at.index * size..][..size], self.defined(datum, "a stored value", at.loc)?.bits());
            }
            Home::Constant(_) => unreachable!("the verifier refuses stores to constants"),
            Home::Local(first) => self.memory.local[first + at.index] = datum,
            Home::Private(first) => private[first + at.index] = datum,
        }
        Ok(())
    }

    fn record(&mut self, at: Cursor, touch: Touch, changes: bool) -> Result<(), Stop> {
        let data = &self.function.buffers[at.buffer];
        let size = data.element.bytes() as usize;
        let (history, key) = match self.memory.homes[at.buffer].0 {
            _ if !self.finds_races || data.reduce || data.may_race => return Ok(()),
            // The size is part of the key, so that neighbouring buffers of different elements stay apart.
            Home::Global(bytes) => {
                (&mut self.memory.global_history, (bytes.as_ptr().addr() / size + at.index) ^ size.reverse_bits())
            }
            Home::Local(first) => (&mut self.memory.local_history, first + at.index),
            Home::Constant(_) | Home::Private(_) => return Ok(()),
        };
        let Some(conflict) = history.touch(&self.clock, key, touch, changes, at.loc) else { return Ok(()) };
        let lines = [at.loc.min(conflict.loc), at.loc.max(conflict.loc)];
        if self.races.iter().flatten().any(|(known, _)| *known == lines) {
            return Ok(());
        }
        let race = self.race(at, touch, conflict);
        match &mut self.races {
            Some(races) if self.failure.is_none() => races.push((lines, race)),
            _ => return Err(race),
        }
        Ok(())
    }

    fn race(&self, at: Cursor, touch: Touch, other: Conflict) -> Stop {
        let who = match other.level {
            0 => "Threads of different work-groups race",
            1 => "Threads of one work-group race, with no barrier between them,",
            _ => "Iterations or threads that run in parallel depend on each other,",
        };
        let verb = |touch| match touch {
            Touch::Read => "reads it",
            Touch::Write => "writes it",
            Touch::Atomic => "updates it atomically",
        };
        let name = &self.function.buffers[at.buffer].name;
        let report = format!("{who} on element {} of `{name}`.", self.memory.homes[at.buffer].1.start + at.index);
        let headings = [format!("One {}", verb(other.touch)), format!("Another {}", verb(touch))];
        Stop::fault(self.function, FaultKind::Race, report, &[(&headings[0], other.loc), (&headings[1], at.loc)])
    }
}
