//! Finds the dispatches that only test indices. They need not run again while the arrays that they read stay the same.

use crate::program::{Bound, Dispatch, Memory, Program};
use rustc_hash::FxHashSet;
use updraft_analysis::Footprint;
use updraft_ir::Function;

/// Dispatches that change nothing but their own scratch buffers, and are done before any other reads those.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// Their positions in [`Bound::dispatches`], in order.
    pub dispatches: Vec<usize>,
    /// The global buffers that they read.
    pub inputs: Vec<usize>,
    /// The scratch buffers from which later dispatches take the verdict.
    pub flags: Vec<usize>,
}

/// What a program's tests are made of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inspecting {
    scratch: FxHashSet<usize>,
    /// For each kernel and each of its global buffers, whether it is written.
    writes: Vec<Vec<bool>>,
}

impl Inspecting {
    pub fn new(scratch: FxHashSet<usize>, kernels: &[Function]) -> Self {
        let writes = |kernel: &Function| {
            let footprint = Footprint::of(&kernel.body.stmts);
            kernel.global_buffers().map(|buffer| footprint.written.contains(&buffer)).collect()
        };
        let writes = if scratch.is_empty() { Vec::new() } else { kernels.iter().map(writes).collect() };
        Self { scratch, writes }
    }

    fn uses<'a>(&'a self, dispatch: &'a Dispatch) -> impl Iterator<Item = (Memory, bool)> + 'a {
        dispatch.buffers.iter().copied().zip(self.writes[dispatch.kernel].iter().copied())
    }

    /// Whether each dispatch belongs to an inspection, and the scratch buffers that those leave for the others.
    fn members(&self, bound: &Bound) -> (Vec<bool>, FxHashSet<usize>) {
        let mut own = self.scratch.clone();
        loop {
            let is_member = |(position, dispatch): (usize, &Dispatch)| {
                let is_allowed = |(memory, is_written): (Memory, bool)| match memory {
                    Memory::Argument(_) => !is_written,
                    Memory::Scratch(buffer) => own.contains(&buffer),
                };
                self.uses(dispatch).all(is_allowed)
                    && self.uses(dispatch).any(|(_, is_written)| is_written)
                    && !bound.repeats.iter().any(|repeat| repeat.dispatches.contains(&position))
            };
            let members: Vec<bool> = bound.dispatches.iter().enumerate().map(is_member).collect();
            let (mut flags, count) = (FxHashSet::default(), own.len());
            for (dispatch, &is_member) in bound.dispatches.iter().zip(&members) {
                for (memory, is_written) in self.uses(dispatch) {
                    let Memory::Scratch(buffer) = memory else { continue };
                    if is_written && (!is_member || flags.contains(&buffer)) {
                        own.remove(&buffer);
                    } else if !is_member {
                        flags.insert(buffer);
                    }
                }
            }
            if own.len() == count {
                return (members, flags);
            }
        }
    }
}

impl Program {
    /// The inspections among the dispatches of `bound`. No two share a scratch buffer.
    pub fn inspections(&self, bound: &Bound) -> Vec<Inspection> {
        if self.inspecting.scratch.is_empty() {
            return Vec::new();
        }
        let (members, flags) = self.inspecting.members(bound);
        let mut groups: Vec<(Vec<usize>, FxHashSet<Memory>)> = Vec::new();
        for (position, dispatch) in bound.dispatches.iter().enumerate().filter(|&(position, _)| members[position]) {
            let scratch = || dispatch.buffers.iter().filter(|memory| matches!(memory, Memory::Scratch(_)));
            let (mut dispatches, mut used) = (vec![position], FxHashSet::from_iter(dispatch.buffers.iter().copied()));
            for (others, theirs) in groups.extract_if(.., |(_, theirs)| scratch().any(|it| theirs.contains(it))) {
                dispatches.extend(others);
                used.extend(theirs);
            }
            groups.push((dispatches, used));
        }
        let inspection = |(dispatches, used): (Vec<usize>, FxHashSet<Memory>)| {
            let mut it = Inspection { dispatches, ..Inspection::default() };
            for memory in used {
                match memory {
                    Memory::Argument(position) => it.inputs.push(position),
                    Memory::Scratch(position) => it.flags.extend(flags.get(&position)),
                }
            }
            [&mut it.dispatches, &mut it.inputs, &mut it.flags].into_iter().for_each(|list| list.sort_unstable());
            it
        };
        groups.into_iter().map(inspection).collect()
    }
}
