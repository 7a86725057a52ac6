//! Cuts a method into basic blocks, numbered in reverse postorder.

use super::{BasicBlock, BlockId, Exit};
use crate::class::{Code, Instruction, Test};
use crate::error::Problem;
use fixedbitset::FixedBitSet;

/// The most pairs of a block and a handler, or of a block and 64 variables, that a method may have.
const MAX_TABLE: usize = 1 << 22;

/// The reachable blocks of `code`. The entry is first, and only a loop's edges lead backwards.
pub(super) fn basic_blocks(code: &Code) -> Result<Vec<BasicBlock>, Problem> {
    let starts = block_starts(code)?;
    if starts.len() * code.handlers.len().max(code.max_locals / 64) > MAX_TABLE {
        return Err(Problem::new("a method has too many branches for its variables and handlers", "Split it up."));
    }
    let ends = starts.iter().skip(1).copied().chain([code.instructions.len()]);
    let mut blocks: Vec<_> = starts.iter().zip(ends).map(|(&start, end)| cut(code, &starts, start, end)).collect();
    let order = reverse_postorder(&blocks)?;
    let mut numbers = vec![0; blocks.len()];
    order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
    let renumbered = order.iter().map(|&block| {
        let mut block = std::mem::take(&mut blocks[block]);
        block.successors_mut().for_each(|successor| *successor = numbers[*successor]);
        block
    });
    Ok(renumbered.collect())
}

fn block_starts(code: &Code) -> Result<Vec<usize>, Problem> {
    let count = code.instructions.len();
    if count == 0 {
        return Err(Problem::malformed("a method is empty"));
    }
    let mut starts = FixedBitSet::with_capacity(count + 1);
    starts.insert(0);
    for handler in &code.handlers {
        starts.extend([handler.covers.start, handler.covers.end, handler.start]);
    }
    for (position, instruction) in code.instructions.iter().enumerate() {
        match instruction {
            &(Instruction::Branch(_, target) | Instruction::Goto(target)) => starts.insert(target),
            Instruction::Switch(cases, default) => starts.extend(cases.iter().map(|case| case.1).chain([*default])),
            Instruction::Return(_) | Instruction::Throw => {}
            &(Instruction::Load { slot, width } | Instruction::Store { slot, width })
                if usize::from(slot) + usize::from(width) > code.max_locals =>
            {
                return Err(Problem::malformed("a variable does not exist"));
            }
            &Instruction::Increment(slot, _) if usize::from(slot) >= code.max_locals => {
                return Err(Problem::malformed("a variable does not exist"));
            }
            _ => continue,
        }
        starts.insert(position + 1);
    }
    Ok(starts.ones().filter(|&start| start < count).collect())
}

fn cut(code: &Code, starts: &[usize], start: usize, end: usize) -> BasicBlock {
    let block_at = |position: usize| starts.partition_point(|&start| start < position);
    let last = end - 1;
    let (body_end, exit) = match &code.instructions[last] {
        &Instruction::Branch(test, target) => {
            let arms = [block_at(target), block_at(end)];
            match (test, &code.instructions[start..last]) {
                (Test::Zero(relation), [.., Instruction::Compare(three_way)]) => {
                    (last - 1, Exit::Branch(Test::Numbers(*three_way, relation), arms))
                }
                _ => (last, Exit::Branch(test, arms)),
            }
        }
        &Instruction::Goto(target) => (last, Exit::Goto(block_at(target))),
        Instruction::Switch(keys, default) => {
            let mut keys: Vec<_> = keys.iter().filter(|case| case.1 != *default).collect();
            keys.sort_by_key(|&&(key, target)| (target, key));
            let cases = keys.chunk_by(|a, b| a.1 == b.1);
            let cases = cases.map(|case| (case.iter().map(|case| case.0).collect(), block_at(case[0].1)));
            (last, Exit::Switch(cases.collect(), block_at(*default)))
        }
        &Instruction::Return(width) => (last, Exit::Return(width)),
        Instruction::Throw => (last, Exit::Throw),
        _ => (end, Exit::Goto(block_at(end))),
    };
    let can_throw = code.instructions[start..end].iter().any(Instruction::can_throw);
    let handlers = code.handlers.iter().filter(|handler| can_throw && handler.covers.contains(&start));
    BasicBlock {
        body: start..body_end,
        last,
        exit,
        handlers: handlers.map(|handler| (handler.class.clone(), block_at(handler.start))).collect(),
        ..BasicBlock::default()
    }
}

fn reverse_postorder(blocks: &[BasicBlock]) -> Result<Vec<BlockId>, Problem> {
    let mut seen = FixedBitSet::with_capacity(blocks.len());
    let mut order = Vec::new();
    // Later blocks are finished first, so that the order follows the source where it can.
    let unvisited = |block: BlockId| {
        let mut successors: Vec<_> = blocks[block].successors().collect();
        successors.sort_unstable();
        (block, successors)
    };
    seen.insert(0);
    let mut trail = vec![unvisited(0)];
    while let Some((block, successors)) = trail.last_mut() {
        match successors.pop() {
            Some(next) if next == blocks.len() => return Err(Problem::malformed("control runs off a method's end")),
            Some(next) if seen.put(next) => {}
            Some(next) => trail.push(unvisited(next)),
            None => {
                order.push(*block);
                trail.pop();
            }
        }
    }
    order.reverse();
    Ok(order)
}
