//! Keeps the verdict of a test of independence while the arrays that it read are unchanged.
//!
//! A verdict is a flag in device memory, which the loop's two forms read. It is kept by leaving the test's launches out
//! of the commands. Writing those again takes time, so a test whose arrays change now and then waits longer each time.

use super::arrays::Arrays;
use super::residency::{Residency, StorageId};
use super::unit::Unit;
use crate::Result;
use crate::compile::Variant;
use crate::device::{DeviceMemory, DevicePointer};
use crate::memory::Allocation;
use std::ops::Range;
use std::sync::Arc;
use updraft_outline::{Dispatch, Inspection};

/// How much longer a test waits each time that its kept verdict goes out of date.
const BACKOFF: u32 = 4;

/// Those of one stage.
#[derive(Default)]
pub struct Verdicts(Vec<Verdict>);

struct Verdict {
    /// The position of its unit in the graph.
    unit: usize,
    inspection: Inspection,
    /// The kernels and arguments that it was reached with.
    code: (Arc<Variant>, Vec<Dispatch>),
    /// The memory of its flags. Other scratch buffers are shared between units.
    flags: Vec<Allocation<DeviceMemory>>,
    inputs: Vec<StorageId>,
    /// The sum of their changes when the last execution began.
    changes: Option<u64>,
    /// How many executions in a row it has held for, and how many that must be before it is kept.
    streak: u32,
    patience: u32,
    is_kept: bool,
}

fn code(unit: &Unit, inspection: &Inspection) -> (Arc<Variant>, Vec<Dispatch>) {
    let variant = unit.variant.clone().expect("only generated kernels have tests");
    (variant, inspection.dispatches.iter().map(|&position| unit.bound.dispatches[position].clone()).collect())
}

impl Verdicts {
    /// Forgets all verdicts, and makes room for those of the units at `positions`.
    pub fn renew(
        &mut self,
        residency: &Residency,
        arrays: &Arrays,
        units: &[Unit],
        positions: Range<usize>,
    ) -> Result<()> {
        // Flags that stay in place let the commands keep their recording.
        let mut spare = std::mem::take(&mut self.0).into_iter().flat_map(|verdict| verdict.flags);
        for (position, unit) in positions.clone().zip(&units[positions]) {
            for inspection in &unit.work.inspections {
                let allocate = |&flag: &usize| match (spare.next(), unit.work.scratch[flag]) {
                    (Some(memory), bytes) if memory.bytes() >= bytes => Ok(memory),
                    (_, bytes) => unit.shape.context.allocate_scratch(bytes as usize),
                };
                let storage = |&input: &usize| residency.view(arrays.entries[unit.arrays[input]].view).storage;
                self.0.push(Verdict {
                    unit: position,
                    inspection: inspection.clone(),
                    code: code(unit, inspection),
                    flags: inspection.flags.iter().map(allocate).collect::<Result<_>>()?,
                    inputs: inspection.inputs.iter().map(storage).collect(),
                    changes: None,
                    streak: 0,
                    patience: 1,
                    is_kept: false,
                });
            }
        }
        Ok(())
    }

    /// Follows a change that kept the shape of a unit's work. Returns false if that outdates a kept verdict.
    pub fn follow(&mut self, position: usize, unit: &Unit) -> bool {
        self.0.iter_mut().filter(|verdict| verdict.unit == position).all(|verdict| {
            let now = code(unit, &verdict.inspection);
            let is_same = Arc::ptr_eq(&now.0, &verdict.code.0) && now.1 == verdict.code.1;
            (verdict.code, verdict.changes) = (now, verdict.changes.filter(|_| is_same));
            is_same || !verdict.is_kept
        })
    }

    /// Decides which verdicts the next execution keeps: none, unless `may_keep`. Returns whether that has changed.
    pub fn review(&mut self, residency: &Residency, may_keep: bool) -> bool {
        let changes_of = |&id: &StorageId| {
            let storage = residency.storage(id);
            storage.views.iter().all(|&view| !residency.view(view).is_lent).then_some(storage.changes)
        };
        let mut has_changed = false;
        for verdict in &mut self.0 {
            let now: Option<u64> = verdict.inputs.iter().map(changes_of).sum();
            let holds = std::mem::replace(&mut verdict.changes, now) == now && now.is_some() && may_keep;
            if verdict.is_kept && !holds {
                verdict.patience = verdict.patience.saturating_mul(BACKOFF);
            }
            verdict.streak = if holds { verdict.streak.saturating_add(1) } else { 0 };
            let is_kept = verdict.streak >= verdict.patience;
            has_changed |= std::mem::replace(&mut verdict.is_kept, is_kept) != is_kept;
        }
        has_changed
    }

    /// Whether the call with this number, of the unit at `position`, is left out.
    pub fn skips(&self, position: usize, call: usize) -> bool {
        let has_call = |verdict: &Verdict| verdict.inspection.dispatches.binary_search(&call).is_ok();
        self.0.iter().any(|verdict| verdict.is_kept && verdict.unit == position && has_call(verdict))
    }

    /// The scratch buffers of the unit at `position` that are flags, and where they are.
    pub fn flags(&self, position: usize) -> impl Iterator<Item = (usize, DevicePointer)> {
        let own = self.0.iter().filter(move |verdict| verdict.unit == position);
        own.flat_map(|it| it.inspection.flags.iter().copied().zip(it.flags.iter().map(|flag| flag.pointer())))
    }
}
