//! A compiled task: kernels, and the host program that launches them.

use crate::host::Host;
use crate::inspections::Inspecting;
use crate::report::StandIn;
use crate::{Arguments, BufferFacts, Error};
use rustc_hash::FxHashMap;
use std::ops::Range;
use updraft_analysis::Guard;
use updraft_ir::{Buffer, Effect, Element, Evaluator, Function, Region, Scalar, Value, Values};

/// What a task does to a global buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// It may be read.
    pub read: bool,
    /// It may be written.
    pub written: bool,
    /// A successful run writes every element before it reads any, so that its old contents do not matter.
    pub overwritten: bool,
    /// A successful run writes every element. Without [`crate::Options::finds_filled`], it is `overwritten`.
    pub filled: bool,
    /// It is a `@Reduce` result whose old contents matter, so that each run needs the host's values again.
    pub reduced: bool,
}

/// Memory that a kernel is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// The task's global buffer at this position.
    Argument(usize),
    /// The scratch buffer at this position.
    Scratch(usize),
}

/// One run of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// Its position in [`Program::kernels`].
    pub kernel: usize,
    /// The position in [`Program::candidates`] of the stage that it belongs to.
    pub stage: usize,
    /// The number of dimensions that are in use.
    pub dimensions: u8,
    /// The number of groups, never zero.
    pub groups: [u32; 3],
    /// The size of a group.
    pub group_size: [u32; 3],
    /// The kernel's global buffers, in order.
    pub buffers: Vec<Memory>,
    /// The kernel's parameters.
    pub scalars: Vec<Scalar>,
    /// Whether the first parameter, a zero, may be made one. The kernel then takes its work in the opposite order.
    pub is_reversible: bool,
}

/// A program with its arguments filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bound {
    /// The size in bytes of each scratch buffer. They are aligned to 16 bytes, and their contents do not matter.
    pub scratch: Vec<u64>,
    /// The kernels to run, in order.
    pub dispatches: Vec<Dispatch>,
    /// The loops among them, in the order of their ends. Two are apart, or one lies inside the other.
    pub repeats: Vec<Repeat>,
    /// The elements that reductions may update, each range with the position of its global buffer.
    pub reduced: Vec<(usize, Range<u64>)>,
}

/// Dispatches that run again for as long as they say so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repeat {
    /// Their positions in [`Bound::dispatches`].
    pub dispatches: Range<usize>,
    /// The scratch buffer in which they leave an `I32` that is zero once they are done. A failed check ends them too.
    pub answer: usize,
}

/// A part of a task's work, which can run as soon as its share of the data is on the device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The kernels to run, in order.
    pub dispatches: Vec<Dispatch>,
    /// For each global buffer, the elements that the chunk may touch. Ranges of different chunks may overlap.
    pub elements: Vec<Range<u64>>,
}

/// The fixed part of a dispatch.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub kernel: usize,
    pub stage: usize,
    pub dimensions: u8,
    pub buffers: Vec<Memory>,
    pub is_reversible: bool,
}

/// How the outermost parallel loop of a program can be cut.
#[derive(Clone, Debug)]
pub(crate) struct Chunking {
    /// The host variables for a chunk's first group and its limit.
    pub window: [Value; 2],
    /// What they are for the whole loop.
    pub whole: [Value; 2],
    /// For each global buffer, the least and the greatest index that a chunk may use, if known.
    pub footprints: Vec<Option<[Value; 2]>>,
    /// The length of each global buffer.
    pub lengths: Vec<Value>,
}

/// A task compiled for one target, and for all arguments that pass its guards.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The kernels. Their sites are the task's, and equal kernels of different tasks are numbered alike.
    pub kernels: Vec<Function>,
    /// What happens to each global buffer.
    pub access: Vec<Access>,
    /// Lines that the user should see once, such as why a `@Parallel` loop runs in order.
    pub notices: Vec<String>,
    /// The lines of `-Dupdraft.explain`.
    pub explanation: Vec<String>,
    /// For each of [`crate::Options::candidates`], how many values are worth timing. All give the same bits.
    pub candidates: Vec<u32>,
    /// The number of alternatives for each of [`crate::Options::choices`]. All give the same bits.
    pub choices: Vec<u32>,
    /// How much sooner a core of the host would be done, because the task is mostly one long sequential loop.
    pub gain_on_host: std::time::Duration,
    pub(crate) stand_ins: Vec<StandIn>,
    pub(crate) inspecting: Inspecting,
    pub(crate) values: Values,
    pub(crate) sizes: Vec<Value>,
    pub(crate) guards: Vec<Guard>,
    pub(crate) buffers: Vec<BufferFacts>,
    pub(crate) group_size: Option<Option<[u32; 3]>>,
    pub(crate) scratch: Vec<(Element, Value)>,
    pub(crate) launches: Vec<Launch>,
    pub(crate) host: Region,
    /// The position in `scratch` of each cell that the host program loads.
    pub(crate) answers: FxHashMap<Buffer, usize>,
    pub(crate) chunking: Option<Chunking>,
    /// The least and greatest index of each update by a reduction, with the position of its global buffer.
    pub(crate) reduced: Vec<(usize, [Value; 2])>,
}

impl Program {
    /// Whether a kernel still has a check.
    pub fn can_fail(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.body.any_effect(|effect| matches!(effect, Effect::Check(_))))
    }

    /// Whether it has a loop that the device ends.
    pub fn is_steered(&self) -> bool {
        !self.answers.is_empty()
    }

    /// Whether everything that the compiler assumed is true of `arguments`.
    pub fn accepts(&self, arguments: &Arguments) -> bool {
        let params = arguments.host_params();
        let mut evaluator = Evaluator::new(&params);
        self.buffers == arguments.buffers
            && self.group_size == arguments.grid.map(|grid| grid.local)
            && self.guards.iter().all(|guard| guard.holds(&self.values, &mut evaluator))
    }

    /// The number of bits in each length and trip count that schedules were chosen for, given these arguments.
    pub fn scale(&self, arguments: &Arguments) -> Vec<u8> {
        let params = arguments.host_params();
        let mut evaluator = Evaluator::new(&params);
        let sizes = self.sizes.iter().map(|&size| evaluator.eval(&self.values, size).as_int().unwrap_or(0));
        let grid = arguments.grid.iter().flat_map(|grid| grid.global).map(i64::from);
        sizes.chain(grid).map(|size| (i64::BITS - size.max(0).leading_zeros()) as u8).collect()
    }

    /// Runs the host program on arguments that it [accepts](Program::accepts).
    pub fn bind(&self, arguments: &Arguments) -> Result<Bound, Error> {
        let params = arguments.host_params();
        let mut host = Host::new(self, &params);
        if let Some(chunking) = &self.chunking {
            let whole = host.eval_all(&chunking.whole);
            host.assign(&chunking.window, &whole);
        }
        let bytes = |&(element, length): &(Element, Value)| host.int(length).max(1) as u64 * u64::from(element.bytes());
        let scratch = self.scratch.iter().map(bytes).collect();
        let elements = |&(position, [low, high]): &(usize, [Value; 2])| {
            (position, host.int(low).max(0) as u64..(host.int(high) + 1).max(0) as u64)
        };
        let reduced = self.reduced.iter().map(elements).collect();
        host.run(&self.host)?;
        Ok(Bound { scratch, reduced, ..host.bound })
    }

    /// The work of [`Program::bind`] in at most `count` independent parts, so that transfers can overlap it.
    ///
    /// It needs [`crate::Options::chunked`], and a task that is one parallel nest and can neither throw nor reduce.
    pub fn chunks(&self, arguments: &Arguments, count: u32) -> Option<Vec<Chunk>> {
        if self.launches.is_empty() {
            return Some(vec![Chunk { dispatches: Vec::new(), elements: vec![0..0; self.access.len()] }]);
        }
        let chunking = self.chunking.as_ref()?;
        let params = arguments.host_params();
        let [start, end] = chunking.whole.map(|limit| Host::new(self, &params).int(limit));
        let trips = u64::try_from(end - start).ok()?.div_ceil(count.max(1).into()).max(1);
        let chunk = |first: i64| {
            let mut host = Host::new(self, &params);
            host.assign(&chunking.window, &[first, end.min(first + trips as i64)].map(|i| Scalar::I32(i as i32)));
            let elements = std::iter::zip(&chunking.footprints, &chunking.lengths).map(|(footprint, &length)| {
                let length = host.int(length);
                let [low, high] = footprint.map_or([0, length], |[low, high]| [host.int(low), host.int(high) + 1]);
                let low = low.clamp(0, length);
                low as u64..high.clamp(low, length) as u64
            });
            let elements = elements.collect();
            host.run(&self.host).ok()?;
            Some(Chunk { dispatches: host.bound.dispatches, elements })
        };
        (start..end).step_by(trips as usize).map(chunk).collect()
    }
}
