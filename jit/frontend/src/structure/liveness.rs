//! Finds where variables are dead, so that objects are forgotten as early as possible.

use super::BasicBlock;
use crate::class::{Code, Instruction};
use fixedbitset::FixedBitSet;

/// Fills in each block's live variables. Returns the loads and stores after which their variable is dead.
pub(super) fn analyse(code: &Code, blocks: &mut [BasicBlock]) -> FixedBitSet {
    let none = FixedBitSet::with_capacity(code.max_locals);
    blocks.iter_mut().for_each(|block| block.live = none.clone());
    let mut dead_after = FixedBitSet::with_capacity(code.instructions.len());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for id in (0..blocks.len()).rev() {
            let (mut live, mut in_handlers) = (none.clone(), none.clone());
            blocks[id].successors().for_each(|successor| live.union_with(&blocks[successor].live));
            blocks[id].handlers.iter().for_each(|&(_, handler)| in_handlers.union_with(&blocks[handler].live));
            for position in blocks[id].body.clone().rev() {
                let (slot, is_read) = match code.instructions[position] {
                    Instruction::Load { slot, .. } | Instruction::Increment(slot, _) => (usize::from(slot), true),
                    Instruction::Store { slot, .. } => (usize::from(slot), false),
                    _ => continue,
                };
                dead_after.set(position, !live[slot]);
                live.set(slot, is_read || in_handlers[slot]);
            }
            changed |= live != blocks[id].live;
            blocks[id].live = live;
        }
    }
    dead_after
}
