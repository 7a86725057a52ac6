//! What a task does on a device for one set of arguments, with memory still named by position.

use super::{Built, Variant, slices};
use crate::device::Grid;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use updraft_outline::{Access, Bound, Dispatch, Inspection, Memory};

/// Lets a kernel tell its own failure from an earlier launch's. The first that can fail in an execution has zero.
static LAUNCH_NUMBERS: AtomicU64 = AtomicU64::new(1);

/// A number for a launch that can fail, and that follows another such.
pub fn new_launch_number() -> u64 {
    LAUNCH_NUMBERS.fetch_add(1, Relaxed)
}

/// So many threads start at once, and wait for memory together.
const FEW_THREADS: u32 = 16 << 10;

/// An argument of a kernel, or an end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Scalar(u64),
    /// A buffer, and a distance in bytes from its element 0.
    Memory(Memory, i64),
    FailureRecord,
    FailureFlag,
    /// The id of the first group along an axis, which is zero unless the grid is cut.
    FirstGroup,
}

/// One run of a kernel.
#[derive(Clone)]
pub struct Call {
    pub kernel: Arc<Built>,
    /// See [`Dispatch::stage`].
    pub stage: usize,
    pub dimensions: u8,
    pub grid: Grid,
    pub operands: Vec<Operand>,
    /// The operand, if any, that makes it run backwards when it is one.
    pub direction: Option<usize>,
}

#[derive(Clone)]
pub enum Step {
    Call(Call),
    Copy {
        from: Operand,
        to: Operand,
        bytes: usize,
    },
    /// Sets the start of the scratch buffer at this position.
    Initialise(usize, Vec<u8>),
    /// Starts a loop.
    Begin,
    /// Goes back to the start of the innermost loop, unless the `i32` in the scratch buffer at this position is zero.
    RepeatWhile(usize),
}

/// A share of a task's steps, with the elements of each buffer that they may touch.
pub struct Part {
    pub steps: Vec<Step>,
    pub elements: Vec<Range<u64>>,
}

#[derive(Default)]
pub struct Work {
    /// What happens to each buffer.
    pub access: Vec<Access>,
    /// How many kernels use each buffer, if none has many threads, or uses it in a loop or atomically.
    pub light_uses: Vec<Option<u32>>,
    /// See [`Bound::reduced`].
    pub reduced: Vec<(usize, Range<u64>)>,
    /// The size of each scratch buffer.
    pub scratch: Vec<u64>,
    pub steps: Vec<Step>,
    /// Their dispatches are numbered as [`Work::calls`] are.
    pub inspections: Vec<Inspection>,
    pub can_fail: bool,
}

impl Variant {
    /// Which form of its kernel each dispatch needs, given whether something before them can fail.
    pub fn forms<'a>(
        &'a self,
        dispatches: &'a [Dispatch],
        mut follows_failure: bool,
    ) -> impl Iterator<Item = (usize, bool)> + 'a {
        // Several rounds of a loop run before the host looks, so any kernel in it may follow any other.
        follows_failure |= self.program.is_steered() && self.can_fail.contains(&true);
        dispatches.iter().map(move |dispatch| {
            let form = (dispatch.kernel, follows_failure);
            follows_failure |= self.can_fail[dispatch.kernel];
            form
        })
    }

    /// See [`Work::light_uses`].
    pub fn light_uses(&self, bound: &Bound) -> Vec<Option<u32>> {
        let mut uses = vec![bound.repeats.is_empty().then_some(0); self.program.access.len()];
        for dispatch in &bound.dispatches {
            let threads =
                dispatch.groups.iter().chain(&dispatch.group_size).fold(1u32, |n, &size| n.saturating_mul(size));
            for (memory, &is_busy) in dispatch.buffers.iter().zip(&self.busy_buffers[dispatch.kernel]) {
                if let Memory::Argument(position) = *memory {
                    uses[position] = uses[position].filter(|_| threads <= FEW_THREADS && !is_busy).map(|n| n + 1);
                }
            }
        }
        uses
    }

    /// # Panics
    /// Unless the [forms](Variant::forms) have been built.
    pub fn steps(&self, dispatches: &[Dispatch], follows_failure: bool) -> Vec<Step> {
        let step = |(dispatch, (kernel, follows_failure)): (&Dispatch, _)| {
            let number = if self.can_fail[kernel] && follows_failure { new_launch_number() } else { 0 };
            let runtime = [Operand::FailureRecord, Operand::FailureFlag, Operand::Scalar(number)];
            let buffers = dispatch.buffers.iter().map(|&memory| Operand::Memory(memory, 0));
            let scalars = dispatch.scalars.iter().map(|scalar| Operand::Scalar(scalar.bits()));
            let slice = slices::operands(dispatch.groups).filter(|_| self.is_sliceable[kernel]);
            Step::Call(Call {
                kernel: self.built(kernel, follows_failure).expect("kernels are built before they are called").clone(),
                stage: dispatch.stage,
                dimensions: dispatch.dimensions,
                grid: Grid { groups: dispatch.groups, group_size: dispatch.group_size },
                operands: runtime.into_iter().chain(buffers).chain(scalars).chain(slice).collect(),
                direction: dispatch.is_reversible.then_some(runtime.len() + dispatch.buffers.len()),
            })
        };
        dispatches.iter().zip(self.forms(dispatches, follows_failure)).map(step).collect()
    }

    /// [`Variant::steps`] for a whole program, with its loops.
    pub fn steps_with_loops(&self, bound: &Bound, follows_failure: bool) -> Vec<Step> {
        let mut begins = vec![0; bound.dispatches.len()];
        bound.repeats.iter().for_each(|repeat| begins[repeat.dispatches.start] += 1);
        let (mut steps, mut repeats) = (Vec::new(), bound.repeats.iter().peekable());
        for (position, call) in self.steps(&bound.dispatches, follows_failure).into_iter().enumerate() {
            steps.extend(std::iter::repeat_n(Step::Begin, begins[position]).chain([call]));
            while let Some(repeat) = repeats.next_if(|repeat| repeat.dispatches.end == position + 1) {
                steps.push(Step::RepeatWhile(repeat.answer));
            }
        }
        steps
    }
}

impl Work {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(|step| if let Step::Call(call) = step { Some(call) } else { None })
    }

    /// Whether the commands of `other` can replace these one for one, with all else left as it is.
    pub fn has_shape_of(&self, other: &Work) -> bool {
        let only_calls = |work: &Work| work.calls().count() == work.steps.len();
        (&self.access, &self.scratch, self.can_fail) == (&other.access, &other.scratch, other.can_fail)
            && (&self.light_uses, &self.reduced) == (&other.light_uses, &other.reduced)
            && self.inspections == other.inspections
            && self.steps.len() == other.steps.len()
            && only_calls(self)
            && only_calls(other)
            && std::iter::zip(self.calls(), other.calls()).all(|(a, b)| a.direction == b.direction)
    }
}
